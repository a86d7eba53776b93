#pragma once

#include "analysis/angular_error.hpp"
#include "analysis/context.hpp"
#include "geometry/rasterizer.hpp"

// Grades a fault by the pixels that it changes. The result is a fraction of the image, to be compared with
// `kMinVisiblePixelFraction` only.

namespace morphlint {

/// 39 of 65,536 pixels, or about 0.1% of those that a close view of a face covers.
inline constexpr double kMinVisiblePixelFraction = 6e-4;

/// `mesh` with the deltas `positions` and `normals` at weight 1.
RenderSurface createRenderSurface(const Mesh& mesh, const Deltas& positions, const Deltas& normals = {});

/// A view of `differenceRegion`, as close as one would inspect a target that moves `targetRegion`: four times
/// as wide as that, but no wider than the mesh, whose diagonal is `meshSize`.
Viewport createViewport(const Box& differenceRegion, const Box& targetRegion, double meshSize);

/// The pixels that differ between two poses of one mesh. The view is framed on `expected`.
double measurePoseVisibility(const Mesh& mesh, const MeshTopology& topology, const RenderSurface& actual,
                             const RenderSurface& expected);

/// The pixels at which the angle `chord` of `errors` exceeds 15°, in the pose of `morph`, which has `target`
/// applied. The asset's other morphed meshes hide what they cover, posed by their target of the same name.
double measureAngleVisibility(const MeshContext& context, std::size_t target, const MorphedSurface& morph,
                              std::span<const VertexAngularError> errors, float VertexAngularError::* chord);

}  // namespace morphlint
