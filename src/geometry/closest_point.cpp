#include "geometry/closest_point.hpp"

#include <nanoflann.hpp>

namespace morphlint {

// The next two types implement nanoflann's result-set and dataset interfaces.

template <class Visit>
struct ShrinkingSearch {
  float radius;
  const Visit& visit;

  // nanoflann's limit is exclusive, so a radius of zero would match nothing.
  [[nodiscard]] float worstDist() const { return radius * radius + std::numeric_limits<float>::min(); }
  [[nodiscard]] bool full() const { return true; }
  bool addPoint(float squaredDistance, Index point) {
    if (squaredDistance < worstDist()) radius = visit(point);
    return radius >= 0;
  }
};

struct PointTree::Tree {
  static constexpr std::size_t kLeafSize = 24;

  explicit Tree(std::vector<Vec3> cloud) : points(std::move(cloud)), index(3, *this, {kLeafSize}) {}

  [[nodiscard]] std::size_t kdtree_get_point_count() const { return points.size(); }
  [[nodiscard]] float kdtree_get_pt(std::size_t i, std::size_t axis) const { return (&points[i].x)[axis]; }
  template <class Bounds>
  bool kdtree_get_bbox(Bounds& /*bounds*/) const {
    return false;
  }

  template <class Visit>
  void search(const Vec3& query, float radius, const Visit& visit) const {
    ShrinkingSearch<Visit> results{radius, visit};
    if (!points.empty()) index.findNeighbors(results, &query.x, {});
  }

  std::vector<Vec3> points;
  nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<float, Tree>, Tree, 3, Index> index;
};

PointTree::PointTree(std::vector<Vec3> points) : tree_(std::make_shared<Tree>(std::move(points))) {}

PointTree::Hit PointTree::findNearest(const Vec3& query, float radius) const {
  Hit hit;
  tree_->search(query, radius, [&](Index point) {
    hit = {point, glm::distance(query, tree_->points[point])};
    return hit.distance > 0 ? hit.distance : -1;
  });
  return hit;
}

void PointTree::search(const Vec3& query, float radius, const std::function<float(Index)>& visit) const {
  tree_->search(query, radius, visit);
}

}  // namespace morphlint
