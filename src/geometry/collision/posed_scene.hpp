#pragma once

#include <span>
#include <vector>

#include "geometry/collision/collision_scene.hpp"
#include "geometry/collision/triangle_tree.hpp"

namespace morphlint::collision {

/// Directions spread evenly over the sphere, along a Fibonacci spiral.
std::vector<Vec3> generateSphereDirections(std::size_t count);

/// A collision scene in one pose at a time, with segment and proximity queries on its triangles. Not
/// thread-safe. The scene must outlive it.
class PosedScene {
 public:
  explicit PosedScene(const CollisionScene& source);

  const CollisionScene& scene;

  /// `weights` is indexed by channel.
  void pose(std::span<const double> weights);

  [[nodiscard]] std::span<const Vec3> positions() const { return positions_; }
  [[nodiscard]] Vec3 getDisplacement(Index point) const { return positions_[point] - scene.rest[point]; }
  [[nodiscard]] Vec3 interpolateDisplacement(const Hit& hit) const;
  /// The normal at `point`, with a length of one third of the area of its triangles.
  [[nodiscard]] Vec3 computeAreaVector(Index point) const;

  /// Calls `accept` for each triangle that the segment intersects, unordered, until it returns true.
  void trace(const Vec3& from, const Vec3& to, const HitTest& accept) const;
  /// The same for each of `edges`, skipping its incident triangles. Fastest if all are in one patch.
  void traceEdges(std::span<const Edge> edges, const EdgeHitTest& accept) const {
    morphedTree_.intersectEdges(edges, accept);
    staticTree_.intersectEdges(edges, accept);
  }
  /// The id of the small spatial cluster that contains `point`.
  [[nodiscard]] Index getPatch(Index point) const { return patches_[point]; }
  /// Whether the segment hits the scene's `occluders` or a triangle accepted by `isOccluder` (any, if empty).
  [[nodiscard]] bool isOccluded(const Vec3& from, const Vec3& to, const HitTest& isOccluder) const {
    return morphedTree_.intersectSegment(from, to, isOccluder) ||
           staticTree_.intersectSegment(from, to, isOccluder) || occluderTree_.intersectSegment(from, to, {});
  }
  /// As TriangleTree::visitNear, over all triangles except the scene's `occluders`.
  [[nodiscard]] float visitNear(const Vec3& position, float radius, const NearVisit& visit) const {
    return staticTree_.visitNear(position, morphedTree_.visitNear(position, radius, visit), visit);
  }

  /// The cosine-weighted fraction of unoccluded rays from `origin` around `normal`; zero if below
  /// `minExposure`. `isOccluder` selects the triangles that block rays, by default all.
  [[nodiscard]] float measureExposure(const Vec3& origin, const Vec3& normal, float minExposure,
                                      const HitTest& isOccluder = {}) const;
  /// The exposure of the surface at `point`; the larger of both sides for a double-sided material.
  [[nodiscard]] float measurePointExposure(Index point, float minExposure) const;

 private:
  std::vector<Vec3> positions_;  // by point
  TriangleTree morphedTree_, staticTree_, occluderTree_;
  std::vector<Index> patches_;
  std::vector<Index> moved_;  // the points that are not at rest, some more than once
};

/// The sorted points of all triangles that are moved by `weights` or lie near a moved triangle.
std::vector<Index> findPointsNearMotion(const PosedScene& posed, std::span<const double> weights);

}  // namespace morphlint::collision
