#pragma once

#include <span>
#include <vector>

#include "base/math.hpp"

// An orthographic z-buffer that measures how much of an image a fault changes. Each function renders 14 views
// of 256 × 256 pixels, and returns the largest fraction of a view's pixels that differ. It stops at the first
// view that reaches `limit`. Triangles are opaque and two-sided.

namespace morphlint {

/// A mesh in one pose.
struct RenderSurface {
  std::span<const Triangle> triangles;
  std::vector<Vec3> positions;
  std::vector<Vec3> normals;  // of any length; if empty, the shading is flat
};

struct Viewport {
  DVec3 centre{0};
  double width = 0;  // of the image, in the units of the positions
  Box region;        // contains every difference, so that no pixel outside it is rendered
};

/// A pixel differs if only one surface covers it, if their normals differ by over 15°, or if their depths
/// differ by over 8 pixel widths. The surfaces may have different triangles.
double measureImageDifference(const RenderSurface& first, const RenderSurface& second,
                              const Viewport& viewport, double limit);

/// A pixel differs if `vertexErrors`, interpolated over the nearest triangle, exceeds `maxError`. A result
/// below `limit` may include hidden pixels.
double measureErrorCoverage(const RenderSurface& surface, std::span<const float> vertexErrors, float maxError,
                            const Viewport& viewport, double limit);

}  // namespace morphlint
