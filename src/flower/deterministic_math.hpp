#pragma once

#include <iterator>
#include <numbers>
#include <utility>
#include <vector>

#include "base/math.hpp"

namespace morphlint::flower {

// A seed must give identical output on every platform. Standard libraries differ in their distributions and
// in the last bit of sin, cos and pow, so only + − × ÷ and sqrt are used, which IEEE 754 specifies exactly.

struct Interval {
  double low = 0, high = 1;

  [[nodiscard]] bool contains(double value) const { return value >= low && value <= high; }
};

/// SplitMix64. Never call it twice in one expression: the evaluation order of operands is unspecified.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }
  double generateReal(double low, double high) {
    return low + (high - low) * (static_cast<double>(next() >> 11) * 0x1p-53);
  }
  /// `low` and `high` are inclusive.
  int generateInteger(int low, int high) {
    return low + static_cast<int>(next() % static_cast<unsigned>(high - low + 1));
  }

  template <typename Items>
  const auto& pick(const Items& items) {
    return items[next() % std::size(items)];
  }
  template <typename Item>
  void shuffle(std::vector<Item>& items) {
    for (std::size_t remaining = items.size(); remaining > 1; --remaining)
      std::swap(items[remaining - 1], items[next() % remaining]);
  }

 private:
  std::uint64_t state_;
};

// Angles are in revolutions: 1 is 360°.
inline double sine(double revolutions) {
  double folded = revolutions - std::floor(revolutions + 0.25);
  if (folded > 0.25) folded = 0.5 - folded;
  // Within ±π/2, the Taylor series up to x^21 is accurate to 1 or 2 ulp.
  const double x = 2 * std::numbers::pi * folded;
  double series = 1;
  for (int power = 21; power > 1; power -= 2) series = 1 - series * x * x / (power * (power - 1));
  return x * series;
}

inline double cosine(double revolutions) {
  return sine(revolutions + 0.25);
}

inline Quat makeRotation(const DVec3& axis, double revolutions) {
  return {cosine(revolutions / 2), axis * sine(revolutions / 2)};
}

inline constexpr DVec3 kUp{0, 1, 0};

/// Converts cylindrical coordinates around the Y axis. The angle runs from +X towards −Z.
inline DVec3 makeCylindricalPoint(double radius, double revolutions, double height) {
  return {radius * cosine(revolutions), height, -radius * sine(revolutions)};
}

inline double computeAxisDistance(const DVec3& point) {
  return std::sqrt(point.x * point.x + point.z * point.z);
}

}  // namespace morphlint::flower
