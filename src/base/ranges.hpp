#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <ranges>
#include <vector>

namespace morphlint {

/// Returns `projection` of each of `items`.
template <typename Range, typename Projection>
auto mapToVector(const Range& items, Projection projection) {
  return items | std::views::transform(projection) | std::ranges::to<std::vector>();
}

/// Returns 0, 1, … `count` - 1.
template <typename Integer = std::size_t>
std::vector<Integer> createIndices(std::size_t count) {
  return std::views::iota(Integer{0}, static_cast<Integer>(count)) | std::ranges::to<std::vector>();
}

/// Returns the `items` that satisfy `predicate`, which is called once for each, in order.
template <typename Range, typename Predicate>
auto filterToVector(const Range& items, Predicate predicate) {
  std::vector<std::ranges::range_value_t<Range>> selected;
  std::ranges::copy_if(items, std::back_inserter(selected), predicate);
  return selected;
}

/// Returns the indices below `count` that satisfy `predicate`, in ascending order.
template <typename Integer = std::size_t, typename Predicate>
std::vector<Integer> filterIndices(std::size_t count, Predicate predicate) {
  return filterToVector(std::views::iota(Integer{0}, static_cast<Integer>(count)), predicate);
}

/// Returns the greatest `projection` of `items`, and at least 0. Ignores NaN.
template <typename Range, typename Projection>
auto computeMaximum(const Range& items, Projection projection) {
  decltype(projection(*std::ranges::begin(items))) maximum = 0;
  for (const auto& item : items) maximum = std::max(maximum, projection(item));
  return maximum;
}

/// Sorts `items` and removes duplicates.
template <typename Item>
void sortUnique(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

/// Sorts `items` stably by descending `projection`.
template <typename Range, typename Projection>
void sortDescending(Range& items, Projection projection) {
  std::ranges::stable_sort(items, std::greater(), projection);
}

}  // namespace morphlint
