#pragma once

#include <algorithm>
#include <cmath>
#include <ranges>
#include <vector>

#include "base/math.hpp"

namespace morphlint {

/// Collects scored vertices and selects those with the highest scores.
class TopKVertices {
 public:
  void add(Index vertex, float score) { entries_.emplace_back(-score, vertex); }

  std::vector<Index> selectTop(std::size_t maxCount) {
    const auto end = entries_.begin() + static_cast<std::ptrdiff_t>(std::min(maxCount, entries_.size()));
    std::partial_sort(entries_.begin(), end, entries_.end());
    return std::span(entries_.begin(), end) | std::views::values | std::ranges::to<std::vector>();
  }

 private:
  std::vector<std::pair<float, Index>> entries_;
};

/// Returns zero unless `denominator` is positive.
inline double divideOrZero(double numerator, double denominator) {
  return denominator > 0 ? numerator / denominator : 0;
}
inline double divideOrZero(std::size_t numerator, std::size_t denominator) {
  return divideOrZero(static_cast<double>(numerator), static_cast<double>(denominator));
}

/// The golden-ratio sequence in [0, 1). Unlike a fixed stride, it does not alias with the rows of a grid.
inline double computeGoldenFraction(std::size_t index) {
  const double value = static_cast<double>(index) * 0.6180339887;
  return value - static_cast<double>(static_cast<std::int64_t>(value));
}

/// The item index of stratified sample number `sample`. The indices ascend with `sample`.
inline std::size_t computeSampleIndex(std::size_t sample, std::size_t sampleCount, std::size_t itemCount) {
  const auto jitter =
      static_cast<std::size_t>(computeGoldenFraction(sample) * static_cast<double>(itemCount - sampleCount));
  return static_cast<std::size_t>((std::uint64_t{sample} * itemCount + jitter) / sampleCount);
}

/// The element at `fraction` of the sorted order, or zero if `values` is empty. 0.5 gives the upper median.
template <typename Number>
Number computeQuantile(std::vector<Number> values, double fraction) {
  if (values.empty()) return 0;
  const auto element = values.begin() + std::lround(fraction * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), element, values.end());
  return *element;
}

}  // namespace morphlint
