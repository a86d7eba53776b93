#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <numbers>
#include <optional>
#include <ranges>
#include <span>

#include "geometry/closest_point.hpp"
#include "geometry/mesh_topology.hpp"
#include "geometry/transforms.hpp"

namespace morphlint {

/// A base mesh with spatial indices for nearest-point queries, built on first use.
class SearchableMesh {
 public:
  SearchableMesh(const Mesh& source, const Mat4& placement, std::function<const MeshTopology&()> surface);

  const Mesh& mesh;
  const Mat4 toWorld;
  const Box box;  // of the vertices that it draws
  const Box worldBox;

  [[nodiscard]] const MeshTopology& surface() const { return surface_(); }
  [[nodiscard]] std::size_t pointCount() const { return surface().pointVertices.size(); }
  [[nodiscard]] const Vec3& getPoint(Index index) const {
    return mesh.positions[surface().pointVertices[index].front()];
  }
  /// Indexed by welded point.
  [[nodiscard]] const PointTree& points() const;
  /// A deterministic, evenly distributed sample of the points.
  [[nodiscard]] std::vector<Vec3> samples() const;

  /// The closest point within `radius` on its triangles, or among its vertices if it has no triangles.
  [[nodiscard]] std::optional<ClosestPoint> findClosest(const Vec3& position, float radius) const;
  /// Computed in double precision. A triangle with zero area counts as its first vertex.
  [[nodiscard]] ClosestPoint projectOntoTriangle(const Triangle& triangle, const Vec3& position) const;

 private:
  std::function<const MeshTopology&()> surface_;
  mutable std::once_flag pointsBuilt_, triangleTreeBuilt_;
  mutable std::optional<PointTree> points_;
  mutable std::optional<collision::TriangleTree> triangleTree_;
};

inline Triangle getWeldedCorners(const MeshTopology& surface, const Triangle& triangle) {
  return {surface.vertexToPoint[triangle[0]], surface.vertexToPoint[triangle[1]],
          surface.vertexToPoint[triangle[2]]};
}

/// A view of the triangles around all copies of `point`.
inline auto getPointTriangles(const MeshTopology& surface, Index point) {
  const auto getTriangles = [&surface](Index vertex) { return surface.vertexTriangles[vertex]; };
  return surface.pointVertices[point] | std::views::transform(getTriangles) | std::views::join;
}

/// The n-th golden-ratio index below `count`. Unlike a fixed stride, it does not alias with grid rows.
inline std::size_t getLowDiscrepancyIndex(std::size_t n, std::size_t count) {
  const double fraction = glm::fract(static_cast<double>(n) * std::numbers::phi);
  return static_cast<std::size_t>(fraction * static_cast<double>(count));
}

/// A transform from a checked mesh to a reference mesh, and the quality of its fit.
struct Alignment {
  Mat4 toReference{1};
  double noise = 0;           // largest vertex distance that rounding explains, in the reference's units
  double inlierFraction = 0;  // of the sampled points that lie on the other mesh
  double error = 1;           // their mean distance from it, as a fraction of the smaller mesh's size

  [[nodiscard]] double getScale() const { return computeMeanScale(toReference); }
};

enum class SampledMesh { Checked, Reference };
enum class MatchPrimitive { Vertices, Surface };

/// A checked mesh and a reference mesh. It finds and scores the transforms that register them.
struct MeshPair {
  const SearchableMesh* checked = nullptr;
  const SearchableMesh* reference = nullptr;

  /// Checked mesh to reference mesh via world space. `modelChange` maps the checked world to the reference's.
  [[nodiscard]] Mat4 computeTransformViaWorld(const Mat4& modelChange = Mat4(1)) const;
  /// Candidate transforms between the whole meshes, from bounding boxes, landmarks and vertex indices.
  [[nodiscard]] std::vector<Mat4> fitByShape() const;
  /// The similarity fit of vertices with equal indices, if the triangles are identical. Each mesh is first
  /// transformed by its space.
  [[nodiscard]] std::optional<Mat4> fitByIndex(const Mat4& checkedSpace = Mat4(1),
                                               const Mat4& referenceSpace = Mat4(1)) const;
  /// The best-fitting candidate. Ties on a symmetric mesh are broken by target agreement, then by order.
  [[nodiscard]] Alignment selectBest(std::span<const Mat4> candidates,
                                     SampledMesh sampled = SampledMesh::Checked,
                                     MatchPrimitive primitive = MatchPrimitive::Vertices) const;
  /// From 0 to 1: how well sampled deltas of the first few targets match some target of the reference.
  [[nodiscard]] double measureTargetAgreement(const Alignment& alignment) const;
};

/// The largest distance from `shape` that simplification or smoothing explains.
double computeResamplingTolerance(const SearchableMesh& shape);

/// The step of the grid that the positions were quantized to, or 0. Unlike `surface.step`, it detects a
/// scene-wide grid, and one whose points were converted back to floats.
double detectLatticeStep(const Mesh& mesh, const MeshTopology& surface);

/// A checked mesh and a reference mesh that have geometry in common.
struct MeshLink : MeshPair {
  Alignment alignment;
  bool heuristic = false;  // by name or vertex index, after geometric matching failed

  /// The transform from the checked mesh's world placement to the reference's.
  [[nodiscard]] Mat4 worldChange() const {
    return reference->toWorld * alignment.toReference * glm::inverse(checked->toWorld);
  }
};

/// Links the morphed meshes of either asset to their counterparts in the other. Splits and merges give a mesh
/// several links, the most reliable first.
std::vector<MeshLink> linkMeshes(const std::deque<SearchableMesh>& checked,
                                 const std::deque<SearchableMesh>& reference);

}  // namespace morphlint
