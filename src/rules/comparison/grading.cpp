#include <algorithm>
#include <span>
#include <vector>

#include "analysis/visibility.hpp"
#include "geometry/pose/deform.hpp"
#include "rules/comparison/differences.hpp"

// Decides which differences from a reference are too small to see.

namespace morphlint {
namespace {

/// A larger error changes the target itself, however small or occluded that is, so it is not rendered.
constexpr double kMaxGradedEnergyFraction = 0.05;
/// Nor is a spike of this many times the longest delta, which can be thinner than a pixel.
constexpr double kMaxGradedPeakRatio = 1.5;
/// A render has no textures, so it misses a surface that slides, and one pose may occlude what another shows.
/// So errors longer than a pixel are rendered only at isolated vertices: at most this fraction of the moved
/// ones, and no whole triangle.
constexpr double kMaxGradedVertexFraction = 0.1, kPixelWidthFraction = 1.0 / 256;

/// The width of a pixel in a view of the region that `expected` moves.
double computePixelWidth(const Mesh& mesh, const MeshTopology& topology, const Deltas& expected) {
  Box region;
  for (const Index vertex : expected.vertices) region.add(DVec3(mesh.positions[vertex]));
  return kPixelWidthFraction * createViewport(region, region, topology.size).width;
}

/// Whether a render of the triangles is a valid measure of `errors`.
bool canGradeByRender(const Mesh& mesh, const MeshTopology& topology, const Deltas& expected,
                      const Deltas& errors) {
  const double pixelWidth = computePixelWidth(mesh, topology, expected);
  const auto exceedsPixel = [&](Index vertex) { return glm::length(errors.at(vertex)) > pixelWidth; };
  const auto isDisplaced = [&](Index triangle) {
    return std::ranges::all_of(mesh.triangles[triangle], exceedsPixel);
  };
  const std::vector<Index> vertices = filterToVector(errors.vertices, exceedsPixel);
  if (static_cast<double>(vertices.size()) > kMaxGradedVertexFraction * static_cast<double>(expected.size()))
    return false;
  return std::ranges::none_of(vertices, [&](Index vertex) {
    // Points and lines are not rendered.
    const std::span<const Index> triangles = topology.vertexTriangles[vertex];
    return triangles.empty() || std::ranges::any_of(triangles, isDisplaced);
  });
}

}  // namespace

bool isInvisibleError(const Mesh& mesh, const MeshTopology& topology, const Deltas& expected,
                      const Deltas& errors) {
  if (computeEnergy(errors) > kMaxGradedEnergyFraction * computeEnergy(expected) ||
      computeMaxDeltaLength(errors) > kMaxGradedPeakRatio * computeMaxDeltaLength(expected) ||
      !canGradeByRender(mesh, topology, expected, errors))
    return false;
  return measurePoseVisibility(mesh, topology, createRenderSurface(mesh, addScaled(expected, 1, errors)),
                               createRenderSurface(mesh, expected)) < kMinVisiblePixelFraction;
}

bool isInvisibleChange(const MeshComparison& mesh, const ShapeChange& change) {
  const ReferenceMeshComparison* reference = toReferenceComparison(&mesh);
  if (reference == nullptr || reference->userTolerance()) return false;
  std::vector<bool> differs(mesh.mesh.vertexCount());
  for (const Index vertex : change.difference.vertices) differs[vertex] = true;
  const Deltas expected = mesh.getExpectedRows(change.target);
  const Deltas errors = filterRows(addScaled(mesh.getActualRows(change.index), -1, expected),
                                   [&](Index vertex) -> bool { return differs[vertex]; });
  return isInvisibleError(mesh.mesh, mesh.context.topology(), expected, errors);
}

void markInvisible(Diagnostic& diagnostic) {
  diagnostic.severity = Severity::Info;
  addNote(diagnostic, "the difference changes almost no pixel of a render");
}

void gradeChanges(const MeshComparison& mesh, std::span<const ShapeChange> changes, Diagnostic& diagnostic) {
  if (std::ranges::all_of(changes,
                          [&](const ShapeChange& change) { return isInvisibleChange(mesh, change); }))
    markInvisible(diagnostic);
}

}  // namespace morphlint
