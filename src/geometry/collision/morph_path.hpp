#pragma once

#include <optional>
#include <span>
#include <vector>

#include "geometry/collision/pose_space.hpp"

namespace morphlint::collision {

/// A surface that rotates without stretching, and so is smaller at the midpoint of a linear morph.
struct Shrinkage {
  float areaFraction = 1;     // at the midpoint, relative to the smaller end
  std::vector<Index> points;  // of the shrunken triangles, smallest fraction first
};

/// The linear motion by which one channel reaches its shape: from rest, or from the preceding in-between.
class MorphPath {
 public:
  /// `scene` must outlive it.
  MorphPath(const CollisionScene& scene, const PoseSpace& poseSpace, const ChannelWeight& extreme);

  /// The shell that shrinks most, among those that rotate and fall below `maxAreaFraction`.
  [[nodiscard]] std::optional<Shrinkage> findShrinkage(float maxAreaFraction) const;
  /// Whether the path folds the surface at `points`. A rotation reverses normals too, but keeps edge lengths.
  [[nodiscard]] bool foldsSurface(std::span<const Index> points) const;

 private:
  [[nodiscard]] bool keepsEdgeLengths(const Triangle& corners) const;
  [[nodiscard]] bool hasChangedEdge(const Triangle& corners) const;
  /// Whether the volume of `shell` changes sign. A reflection does that, and also keeps edge lengths.
  [[nodiscard]] bool invertsShell(Index shell) const;

  const CollisionScene& scene_;
  std::vector<Vec3> start_, end_;  // by point
};

}  // namespace morphlint::collision
