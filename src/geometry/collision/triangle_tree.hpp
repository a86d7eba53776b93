#pragma once

#include <array>
#include <functional>
#include <glm/gtx/closest_point.hpp>
#include <span>
#include <vector>

#include "base/simd.hpp"
#include "geometry/mesh_topology.hpp"

namespace morphlint::collision {

/// The unnormalised normal, whose length is twice the triangle's area.
inline Vec3 computeFaceNormal(std::span<const Vec3> positions, const Triangle& corners) {
  return glm::cross(positions[corners[1]] - positions[corners[0]],
                    positions[corners[2]] - positions[corners[0]]);
}

/// The signed distance of `point` from the triangle's plane; positive in front.
inline float computePlaneDistance(std::span<const Vec3> positions, const Triangle& corners,
                                  const Vec3& point) {
  return glm::dot(point - positions[corners[0]], normalizeOrZero(computeFaceNormal(positions, corners)));
}

inline Vec3 interpolateBarycentric(std::span<const Vec3> values, const Triangle& corners,
                                   const Vec3& barycentric) {
  return values[corners[0]] * barycentric.x + values[corners[1]] * barycentric.y +
         values[corners[2]] * barycentric.z;
}

/// The barycentric coordinates of the point of a triangle that is closest to `point`, in the precision of
/// `Vector`. They are not finite if the triangle has zero area.
template <typename Vector>
Vector computeClosestBarycentric(const std::array<Vector, 3>& corners, const Vector& point) {
  const Vector normal = glm::cross(corners[1] - corners[0], corners[2] - corners[0]);
  const auto projectOntoPlane = [&](const Vector& origin) {
    const auto computeArea = [&](std::size_t from, std::size_t to) {
      return glm::dot(normal, glm::cross(corners[from] - origin, corners[to] - origin));
    };
    return Vector(computeArea(1, 2), computeArea(2, 0), computeArea(0, 1)) / getSquaredLength(normal);
  };
  const Vector barycentric = projectOntoPlane(point);
  if (glm::all(glm::greaterThanEqual(barycentric, Vector(0)))) return barycentric;
  Vector closest = corners[0];
  for (std::size_t edge = 0; edge < 3; ++edge) {
    const Vector onEdge = glm::closestPointOnLine(point, corners[edge], corners[(edge + 1) % 3]);
    if (getSquaredLength(onEdge - point) < getSquaredLength(closest - point)) closest = onEdge;
  }
  return projectOntoPlane(closest);
}

/// The same for an indexed triangle.
inline Vec3 findClosestBarycentric(std::span<const Vec3> positions, const Triangle& corners,
                                   const Vec3& point) {
  return computeClosestBarycentric<Vec3>(
      {positions[corners[0]], positions[corners[1]], positions[corners[2]]}, point);
}

using Int4 = std::int32_t __attribute__((vector_size(16)));
/// Four 3D vectors in structure-of-arrays layout.
using Vectors4 = std::array<Float4, 3>;
/// The minimum and maximum corners of four boxes.
using Boxes4 = std::array<Vectors4, 2>;

struct Hit {
  Index triangle = 0;
  float fraction = 0;  // of the segment's length
  Vec3 barycentric{0};
};

using HitTest = std::function<bool(const Hit&)>;
/// Receives a triangle and returns the new search radius. A negative radius ends the search.
using NearVisit = std::function<float(Index triangle)>;

/// A segment of a mesh edge. Triangles incident to `ends` are not reported as hits.
struct Edge {
  Vec3 from, to;
  std::array<Index, 2> ends;  // points
};

using EdgeHitTest = std::function<bool(std::size_t edge, const Hit&)>;

/// The minimum and maximum corners of a box of positions, and of a box of their displacements.
struct MovingBox {
  std::array<Vec3, 2> positions, motions;
};

/// A 4-wide bounding volume hierarchy with a fixed, platform-independent topology. Coordinates above 9e17,
/// whose squares overflow, intersect nothing.
class TriangleTree {
 public:
  /// Queries identify `triangles[i]` as `firstId` + i.
  TriangleTree(std::span<const Vec3> points, std::span<const Triangle> triangles, Index firstId = 0);

  /// Updates all bounds for new positions.
  void refit(std::span<const Vec3> points);
  /// Updates only the bounds that contain one of `moved`.
  void refit(std::span<const Vec3> points, std::span<const Index> moved);

  /// Calls `accept` for each triangle that the segment intersects until it returns true, and returns whether
  /// it did. An empty `accept` accepts any hit.
  [[nodiscard]] bool intersectSegment(const Vec3& from, const Vec3& to, const HitTest& accept) const;
  /// The same for each of `edges`. Edges that are close together share one traversal.
  void intersectEdges(std::span<const Edge> edges, const EdgeHitTest& accept) const;
  /// Writes a spatial cluster id for each point to `byPoint`, starting at `first`. Returns the next free id.
  [[nodiscard]] Index assignPatchIds(std::span<Index> byPoint, Index first) const;
  /// Visits at least the triangles within `radius` of `position`, and returns the final search radius.
  [[nodiscard]] float visitNear(const Vec3& position, float radius, const NearVisit& visit) const;
  /// Calls `accept` for at least the triangles that `query` may pass, until it returns true. It passes a
  /// point if their offset rotates by 90° or more, and their relative motion exceeds `minRelativeMotion`.
  /// `motions` is a copy of this tree, refitted to the displacements of the points.
  void visitSweptCandidates(const MovingBox& query, const TriangleTree& motions, float minRelativeMotion,
                            const std::function<bool(Index triangle)>& accept) const;

 private:
  static constexpr std::size_t kWidth = 4;
  static constexpr Index kLeafBit = Index{1} << 31;

  struct Node {
    Boxes4 bounds;                       // minimum and maximum by axis, one lane per child
    std::array<Index, kWidth> children;  // of `nodes_`, or of `leaves_` with kLeafBit
    Index parent;
  };
  struct Leaf {
    std::array<Vectors4, 3> corners;  // by axis, with a lane for each triangle
    std::array<Int4, 3> points;       // by corner; spare lanes repeat the last triangle
    std::array<Index, kWidth> ids;
    Index count;
  };
  struct Builder;

  void refitNode(Node& node, std::span<const Vec3> points);
  /// Calls `visit(node, point)` for each corner in each leaf, node by node.
  template <typename Visit>
  void forEachCorner(Visit visit) const;
  /// Calls `accept` for the hits in the bit mask `lanes`, and returns whether it accepted one.
  template <typename Accept>
  static bool intersectLeaf(const Leaf& leaf, unsigned lanes, const Vectors4& start, const Vectors4& span,
                            Accept accept);

  std::vector<Node> nodes_;  // parents before children
  std::vector<Leaf> leaves_;
  IndexTable pointNodes_;  // by point: the nodes whose leaves contain it; built lazily
};

}  // namespace morphlint::collision
