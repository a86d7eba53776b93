#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "base/math.hpp"
#include "base/ranges.hpp"

namespace morphlint::flower {

/// sRGB, each channel from 0 to 1.
using Color = DVec3;
/// Evenly spaced colours, each 0xRRGGBB.
using Gradient = std::vector<std::uint32_t>;

inline Color unpackColor(std::uint32_t rgb) {
  return Color(rgb >> 16, (rgb >> 8) & 0xFF, rgb & 0xFF) / 255.0;
}

/// Formats each colour like "#ff8800".
inline std::vector<std::string> formatHexColors(const Gradient& gradient) {
  return mapToVector(gradient, [](std::uint32_t rgb) { return fmt::format("#{:06x}", rgb); });
}

/// Interpolates linearly at `position`, from 0 to 1.
inline Color sampleGradient(const Gradient& gradient, double position) {
  const double scaledPosition = std::clamp(position, 0.0, 1.0) * static_cast<double>(gradient.size() - 1);
  const auto before = static_cast<std::size_t>(scaledPosition);
  const std::size_t after = std::min(before + 1, gradient.size() - 1);
  return glm::mix(unpackColor(gradient[before]), unpackColor(gradient[after]),
                  scaledPosition - std::floor(scaledPosition));
}

/// Approximates ambient occlusion, from 0 to 1, by darkening and saturating: a grey factor looks dirty.
inline Color applyOcclusion(const Color& color, double occlusion) {
  return glm::mix(color, Color(0.9, 0.84, 0.8) * color * color, occlusion);
}

inline double decodeSrgbChannel(double encoded) {
  if (encoded <= 0.04045) return encoded / 12.92;
  // x^2.4 is x² times the fifth root of x², which Newton's method finds without std::pow.
  const double x = (encoded + 0.055) / 1.055;
  double root = std::sqrt(x);
  for (int step = 0; step < 5; ++step) root = (4 * root + x * x / (root * root * root * root)) / 5;
  return x * x * root;
}

/// Converts sRGB to linear RGBA, as glTF stores vertex colours.
inline Vec4 toLinearColor(const Color& color) {
  const Color clamped = glm::clamp(color, 0.0, 1.0);
  return {decodeSrgbChannel(clamped.x), decodeSrgbChannel(clamped.y), decodeSrgbChannel(clamped.z), 1};
}

}  // namespace morphlint::flower
