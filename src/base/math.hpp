#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <glm/glm.hpp>
#include <glm/gtc/quaternion.hpp>
#include <limits>
#include <span>

#include "base/ranges.hpp"

namespace morphlint {

// Stored data is float, as in the file. Sums, fits and transforms are double.
using Vec2 = glm::vec2;
using Vec3 = glm::vec3;
using Vec4 = glm::vec4;
using DVec3 = glm::dvec3;
using DVec4 = glm::dvec4;
using Mat3 = glm::dmat3;
using Mat4 = glm::dmat4;
using Quat = glm::dquat;

using Index = std::uint32_t;
using Triangle = std::array<Index, 3>;
inline constexpr Index kNoIndex = std::numeric_limits<Index>::max();

inline float getSquaredLength(const Vec3& v) {
  return glm::dot(v, v);
}
inline double getSquaredLength(const DVec3& v) {
  return glm::dot(v, v);
}

inline float computeMaxLength(std::span<const Vec3> vectors) {
  return std::sqrt(computeMaximum(vectors, [](const Vec3& v) { return getSquaredLength(v); }));
}

/// Returns the Chebyshev distance between `a` and `b`, which have the same size.
inline double computeMaxDifference(std::span<const double> a, std::span<const double> b) {
  return computeMaximum(std::views::iota(0UZ, a.size()),
                        [&](std::size_t i) { return std::abs(a[i] - b[i]); });
}

/// Returns `v` at unit length, or zero if its length is zero.
inline Vec3 normalizeOrZero(const Vec3& v) {
  const float length = glm::length(v);
  return length > 0 ? v / length : Vec3(0);
}
inline DVec3 normalizeOrZero(const DVec3& v) {
  const double length = glm::length(v);
  return length > 0 ? v / length : DVec3(0);
}

inline bool isAllFinite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

inline double computeAngleDegrees(const DVec3& a, const DVec3& b) {
  return glm::degrees(std::atan2(glm::length(glm::cross(a, b)), glm::dot(a, b)));
}

inline DVec3 transformPoint(const Mat4& matrix, const DVec3& point) {
  return {matrix * DVec4(point, 1)};
}

/// An axis-aligned bounding box, initially empty.
struct Box {
  DVec3 min{std::numeric_limits<double>::infinity()};
  DVec3 max{-std::numeric_limits<double>::infinity()};

  [[nodiscard]] bool empty() const { return min.x > max.x; }
  [[nodiscard]] DVec3 size() const { return empty() ? DVec3(0) : max - min; }
  [[nodiscard]] DVec3 centre() const { return empty() ? DVec3(0) : (min + max) / 2.0; }
  [[nodiscard]] double diagonal() const { return glm::length(size()); }

  void add(const DVec3& point) {
    min = glm::min(min, point);
    max = glm::max(max, point);
  }
  void add(const Box& other) {
    min = glm::min(min, other.min);
    max = glm::max(max, other.max);
  }
};

struct Sphere {
  DVec3 centre{0};
  double radius = 0;
};

}  // namespace morphlint
