#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "base/math.hpp"

/// Compiles an additional AVX2 clone of a function, selected at load time if the CPU supports it. The
/// resolver runs before ThreadSanitizer is initialized, so those builds omit the clone.
#if defined(__x86_64__) && defined(__linux__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define MORPHLINT_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define MORPHLINT_VECTORIZED
#endif

namespace morphlint {

/// A SIMD vector of four floats. When it holds a 3D vector, the last lane is zero.
using Float4 = float __attribute__((vector_size(16)));

inline Float4 toFloat4(const Vec3& vector) {
  return Float4{vector.x, vector.y, vector.z, 0};
}
inline Vec3 toVec3(Float4 lanes) {
  return {lanes[0], lanes[1], lanes[2]};
}

/// The horizontal sum, broadcast to all lanes.
inline Float4 sumLanes(Float4 lanes) {
  lanes += __builtin_shufflevector(lanes, lanes, 2, 3, 0, 1);
  return lanes + __builtin_shufflevector(lanes, lanes, 1, 0, 3, 2);
}

inline float dot(Float4 a, Float4 b) {
  return sumLanes(a * b)[0];
}
inline float getSquaredLength(Float4 vector) {
  return dot(vector, vector);
}

inline Float4 cross(Float4 a, Float4 b) {
  const auto permuteYzx = [](Float4 vector) { return __builtin_shufflevector(vector, vector, 1, 2, 0, 3); };
  return permuteYzx(a * permuteYzx(b) - permuteYzx(a) * b);
}

inline Float4 normalizeOrZero(Float4 vector) {
  const float length = std::sqrt(getSquaredLength(vector));
  return length > 0 ? vector / length : Float4{};
}

/// The element 48 positions after `index`, or the last. Loops over index lists prefetch its data, since runs
/// of moved vertices are too short for the hardware prefetcher.
template <typename List>
auto getPrefetchElement(const List& list, std::size_t index) {
  constexpr std::size_t kPrefetchDistance = 48;
  return list[std::min(index + kPrefetchDistance, list.size() - 1)];
}

inline void prefetch(const void* data) {
  __builtin_prefetch(data);
}

/// Prefaults the pages of a large `block` in one system call. It is only a hint.
void prefetchPages(void* block, std::size_t bytes);

/// Reserves `count` items that will all be written, and prefaults their pages. One page fault per page is
/// slower, and serializes threads.
template <typename Item>
void reserveAndPrefault(std::vector<Item>& list, std::size_t count) {
  list.reserve(count);
  prefetchPages(list.data(), count * sizeof(Item));
}

}  // namespace morphlint
