#pragma once

#include <vector>

#include "fbx/document.hpp"

namespace morphlint::fbx {

/// The ticks of the file's times in one second.
double getTicksPerSecond(const Document& document);

/// An `AnimationCurve` as a function of seconds, constant outside its keys.
class KeyCurve {
 public:
  KeyCurve() = default;
  KeyCurve(const Document& document, const Record& curve, double ticksPerSecond);

  [[nodiscard]] bool empty() const { return keys_.empty(); }
  /// The curve must not be empty.
  [[nodiscard]] double evaluate(double time) const;
  /// Appends the times of the keys, and times just inside each step.
  void appendBreakTimes(std::vector<double>& times) const;

 private:
  /// A key and the segment that follows it.
  struct Key {
    double time = 0, value = 0;
    std::uint32_t flags = 0;
    double startSlope = 0, endSlope = 0;
    double startWeight = 1.0 / 3,
           endWeight = 1.0 / 3;  // lengths of the tangents, as fractions of the segment
  };

  void readAttributes(const Document& document, const Record& curve);
  [[nodiscard]] double computeAutomaticSlope(std::size_t index) const;

  std::vector<Key> keys_;
};

}  // namespace morphlint::fbx
