#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "geometry/collision/triangle_tree.hpp"

namespace morphlint {

/// The point of a triangle mesh that is closest to a query point.
struct ClosestPoint {
  Triangle vertices{};
  Vec3 barycentric{1, 0, 0};
  float distance = 0;  // from the query point

  /// Interpolates a per-vertex attribute at this point.
  [[nodiscard]] Vec3 interpolate(std::span<const Vec3> values) const {
    return collision::interpolateBarycentric(values, vertices, barycentric);
  }
};

/// The point of `triangle` that is closest to `point`, or nullopt if the triangle has zero area.
inline std::optional<ClosestPoint> projectOntoTriangle(std::span<const Vec3> positions,
                                                       const Triangle& triangle, const Vec3& point) {
  if (getSquaredLength(collision::computeFaceNormal(positions, triangle)) == 0) return std::nullopt;
  ClosestPoint closest{triangle, collision::findClosestBarycentric(positions, triangle, point)};
  closest.distance = glm::distance(point, closest.interpolate(positions));
  return closest;
}

/// Searches `tree` for the closest point at a distance below `radius`. `project(triangle, radius)` returns
/// the closest point of one triangle, or nullopt to skip it; its `radius` is the best distance so far.
/// After `maxTriangleCount` triangles, the best result so far is returned.
template <typename Tree, typename Project>
std::optional<ClosestPoint> findClosestPoint(const Tree& tree, const Vec3& point, float radius,
                                             const Project& project, Index maxTriangleCount = kNoIndex) {
  std::optional<ClosestPoint> closest;
  Index triangleCount = 0;
  const auto visit = [&](Index triangle) {
    const std::optional<ClosestPoint> candidate = project(triangle, radius);
    if (candidate && candidate->distance < radius) {
      closest = candidate;
      radius = candidate->distance;
    }
    return ++triangleCount < maxTriangleCount ? radius : -1;
  };
  std::ignore = tree.visitNear(point, radius, std::cref(visit));
  return closest;
}

/// Closest-point queries on a triangle mesh, in one pose at a time. `triangles` must outlive it.
class ClosestPointQuery {
 public:
  ClosestPointQuery(std::vector<Vec3> points, std::span<const Triangle> triangles)
      : points_(std::move(points)), triangles_(triangles), tree_(points_, triangles_) {}

  [[nodiscard]] std::span<const Vec3> points() const { return points_; }
  [[nodiscard]] const collision::TriangleTree& tree() const { return tree_; }
  void setPoints(std::vector<Vec3> points) {
    points_ = std::move(points);
    tree_.refit(points_);
  }

  [[nodiscard]] std::optional<ClosestPoint> findClosest(const Vec3& point, float radius) const {
    return findClosestPoint(tree_, point, radius, [&](Index triangle, float /*radius*/) {
      return projectOntoTriangle(points_, triangles_[triangle], point);
    });
  }

 private:
  std::vector<Vec3> points_;
  std::span<const Triangle> triangles_;
  collision::TriangleTree tree_;
};

/// A k-d tree for nearest-neighbour and radius queries.
class PointTree {
 public:
  explicit PointTree(std::vector<Vec3> points);

  struct Hit {
    Index point = kNoIndex;
    float distance = std::numeric_limits<float>::infinity();
  };
  [[nodiscard]] Hit findNearest(const Vec3& query,
                                float radius = std::numeric_limits<float>::infinity()) const;

  /// Calls `visit` for the points within `radius`, unordered. It returns the new radius, or a negative value
  /// to stop the search.
  void search(const Vec3& query, float radius, const std::function<float(Index)>& visit) const;

 private:
  struct Tree;
  std::shared_ptr<const Tree> tree_;
};

}  // namespace morphlint
