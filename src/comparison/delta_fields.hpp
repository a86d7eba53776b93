#pragma once

#include <array>

#include "base/mesh.hpp"

namespace morphlint {

/// Calls `visit(vertex, a's delta, b's delta)` for each vertex that either moves, in order.
template <class Visit>
void forEachMovedVertex(const Deltas& a, const Deltas& b, const Visit& visit) {
  for (std::size_t i = 0, j = 0; i < a.size() || j < b.size();) {
    const Index inA = i < a.size() ? a.vertices[i] : kNoIndex, inB = j < b.size() ? b.vertices[j] : kNoIndex;
    const Index vertex = std::min(inA, inB);
    const Vec3 fromA = inA == vertex ? a.values[i++] : Vec3(0),
               fromB = inB == vertex ? b.values[j++] : Vec3(0);
    visit(vertex, fromA, fromB);
  }
}

/// Adds a row after the last.
inline void append(Deltas& deltas, Index vertex, const Vec3& value) {
  deltas.vertices.push_back(vertex);
  deltas.values.push_back(value);
}

/// The rows for which `keep(vertex)` is true.
template <class Keep>
Deltas filterRows(const Deltas& deltas, const Keep& keep) {
  Deltas kept;
  kept.vertices.reserve(deltas.size());
  kept.values.reserve(deltas.size());
  for (std::size_t row = 0; row < deltas.size(); ++row) {
    if (keep(deltas.vertices[row])) append(kept, deltas.vertices[row], deltas.values[row]);
  }
  return kept;
}

/// a + factor × b
inline Deltas addScaled(const Deltas& a, double factor, const Deltas& b) {
  Deltas sum;
  forEachMovedVertex(a, b, [&](Index vertex, const Vec3& fromA, const Vec3& fromB) {
    append(sum, vertex, fromA + static_cast<float>(factor) * fromB);
  });
  return sum;
}

/// A count sketch of deltas: 32 signed sums. It is linear and roughly preserves distances, so all pairs of
/// targets can be compared without reading their vertices.
class CountSketch {
 public:
  CountSketch() = default;
  explicit CountSketch(const Deltas& deltas) {
    for (std::size_t row = 0; row < deltas.size(); ++row) {
      std::uint64_t hash = (deltas.vertices[row] + 1ULL) * 0x9E3779B97F4A7C15ULL;
      hash = (hash ^ hash >> 31) * 0xBF58476D1CE4E5B9ULL >> 58;
      // The first rows get one bucket each, so that the sketch of a fingerprint is exact.
      if (deltas.vertices[row] < sums_.size()) hash = 2ULL * deltas.vertices[row];
      sums_[hash / 2] += DVec3(deltas.values[row]) * (hash % 2 == 0 ? 1.0 : -1.0);
    }
    energy_ = dot(*this);
  }

  [[nodiscard]] double dot(const CountSketch& other) const {
    double sum = 0;
    for (std::size_t i = 0; i < sums_.size(); ++i) sum += glm::dot(sums_[i], other.sums_[i]);
    return sum;
  }

  [[nodiscard]] double energy() const { return energy_; }

  /// 1 for equal deltas, 0 for unrelated ones.
  [[nodiscard]] double computeSimilarity(const CountSketch& other) const {
    const double energySum = energy() + other.energy();
    return energySum > 0 ? 2 * dot(other) / energySum : 0;
  }

  /// A sort key: equal deltas have equal keys.
  [[nodiscard]] double key() const {
    double key = 0;
    // Distinct factors, so that mirrored deltas and deltas along other axes get different keys.
    for (std::size_t i = 0; i < sums_.size(); ++i)
      key += glm::dot(sums_[i], glm::sin(DVec3(1, 2, 3) * static_cast<double>(i + 1)));
    return std::isfinite(key) ? key : 0;
  }

  void add(double factor, const CountSketch& other) {
    for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i] += factor * other.sums_[i];
    energy_ = dot(*this);
  }

 private:
  std::array<DVec3, 32> sums_{};
  double energy_ = 0;
};

/// The increase in edge roughness that indicates deltas assigned to the wrong vertices.
struct RoughnessThreshold {
  double factor, offset;

  [[nodiscard]] bool isExceeded(double before, double after) const {
    return after > factor * before + offset;
  }
};

}  // namespace morphlint
