#include "analysis/visibility.hpp"

#include "geometry/transforms.hpp"

namespace morphlint {
namespace {

constexpr double kViewportToTargetRatio = 4;
/// 15°, as the length of a chord of the unit sphere.
constexpr float kVisibleChordLength = 0.261F;
/// A file with more meshes is a scene, and drawing it for each of them would take quadratic time.
constexpr std::size_t kMaxOccluderMeshes = 32;

/// Adds the corners of the triangles around `vertex` to `box`.
void addFanToBox(const MeshTopology& topology, const RenderSurface& surface, Index vertex, Box& box) {
  for (const Index triangle : topology.vertexTriangles[vertex]) {
    for (const Index corner : surface.triangles[triangle]) box.add(surface.positions[corner]);
  }
}

/// The box of the vertices that `surface` moves from their rest positions.
Box computeMovedRegion(const Mesh& mesh, const MeshTopology& topology, const RenderSurface& surface) {
  const double minDistance = computeMinVisibleGap(topology);
  Box box;
  for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
    if (mesh.drawn[vertex] != 0 &&
        getSquaredLength(surface.positions[vertex] - mesh.positions[vertex]) > minDistance * minDistance)
      box.add(surface.positions[vertex]);
  }
  return box;
}

/// Whether `other` is drawn together with `mesh`. One with the same vertex count may be a variant of it.
bool canOcclude(const Asset& asset, const Mesh& mesh, const Mesh& other) {
  return other.hasTargets() && other.vertexCount() != mesh.vertexCount() &&
         std::ranges::any_of(listMeshNodes(asset, other.index),
                             [&](std::size_t node) { return asset.nodes[node].visible; });
}

/// Appends the opaque triangles of the other morphed meshes, in the space of `context.mesh`.
void appendOccluders(const MeshContext& context, std::size_t target, std::vector<Vec3>& positions,
                     std::vector<Triangle>& triangles) {
  const Asset& asset = context.asset;
  if (asset.meshes.size() > kMaxOccluderMeshes) return;
  const std::vector<Mat4> transforms = computeMeshTransforms(asset);
  const std::string& name = context.mesh.targetNames[target];
  for (const Mesh& other : asset.meshes) {
    if (!canOcclude(asset, context.mesh, other)) continue;
    const std::optional<std::size_t> counterpart = name.empty() ? std::nullopt : other.findTarget(name);
    const Mat4 toLocal = glm::inverse(context.toWorld) * transforms[other.index];
    const auto first = static_cast<Index>(positions.size());
    for (const Vec3& position :
         createRenderSurface(other, counterpart ? *other.readDeltas(*counterpart) : Deltas()).positions)
      positions.emplace_back(transformPoint(toLocal, position));
    for (const Primitive& primitive : other.primitives) {
      if (primitive.material && !asset.materials[*primitive.material].opaque) continue;
      for (const auto& [a, b, c] :
           std::span(other.triangles).subspan(primitive.firstTriangle, primitive.triangleCount))
        triangles.push_back({first + a, first + b, first + c});
    }
  }
}

}  // namespace

RenderSurface createRenderSurface(const Mesh& mesh, const Deltas& positions, const Deltas& normals) {
  RenderSurface surface{mesh.triangles, mesh.positions, mesh.normals};
  for (std::size_t row = 0; row < positions.size(); ++row)
    surface.positions[positions.vertices[row]] += positions.values[row];
  for (std::size_t row = 0; row < normals.size() && !mesh.normals.empty(); ++row)
    surface.normals[normals.vertices[row]] += normals.values[row];
  return surface;
}

Viewport createViewport(const Box& differenceRegion, const Box& targetRegion, double meshSize) {
  const double width =
      targetRegion.empty() ? meshSize : std::min(meshSize, kViewportToTargetRatio * targetRegion.diagonal());
  return {differenceRegion.centre(), std::max({width, targetRegion.diagonal(), differenceRegion.diagonal()}),
          differenceRegion};
}

double measurePoseVisibility(const Mesh& mesh, const MeshTopology& topology, const RenderSurface& actual,
                             const RenderSurface& expected) {
  Box actualRegion, expectedRegion;
  for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
    if (actual.positions[vertex] == expected.positions[vertex] &&
        (actual.normals.empty() || actual.normals[vertex] == expected.normals[vertex]))
      continue;
    addFanToBox(topology, actual, vertex, actualRegion);
    addFanToBox(topology, expected, vertex, expectedRegion);
  }
  Viewport viewport =
      createViewport(expectedRegion, computeMovedRegion(mesh, topology, expected), topology.size);
  viewport.region.add(actualRegion);
  return measureImageDifference(actual, expected, viewport, kMinVisiblePixelFraction);
}

double measureAngleVisibility(const MeshContext& context, std::size_t target, const MorphedSurface& morph,
                              std::span<const VertexAngularError> errors, float VertexAngularError::* chord) {
  RenderSurface surface{morph.mesh.triangles, morph.mesh.positions};
  for (const Index vertex : morph.movedVertices()) surface.positions[vertex] += morph.getDelta(vertex);
  std::vector<float> chordLengths(surface.positions.size());
  Box region;
  for (const VertexAngularError& entry : errors) {
    chordLengths[entry.vertex] = std::sqrt(entry.*chord);
    if (chordLengths[entry.vertex] > kVisibleChordLength)
      addFanToBox(morph.topology, surface, entry.vertex, region);
  }
  const Viewport viewport =
      createViewport(region, computeMovedRegion(morph.mesh, morph.topology, surface), morph.topology.size);
  if (region.empty()) return 0;
  std::vector<Triangle> triangles = morph.mesh.triangles;
  appendOccluders(context, target, surface.positions, triangles);
  surface.triangles = triangles;
  chordLengths.resize(surface.positions.size());
  return measureErrorCoverage(surface, chordLengths, kVisibleChordLength, viewport, kMinVisiblePixelFraction);
}

}  // namespace morphlint
