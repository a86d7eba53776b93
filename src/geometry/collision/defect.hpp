#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "geometry/collision/posed_scene.hpp"

namespace morphlint::collision {

/// An edge that passes through a triangle. Two triangles intersect exactly where one's edge does so.
struct Crossing {
  Index from = 0, to = 0;
  Hit hit;
};

/// The crossings of the edges incident to `points`, which must be sorted.
std::vector<Crossing> findCrossings(const PosedScene& posed, std::span<const Index> points);

/// Intersections that exist in the rest pose, such as lashes embedded in a lid. They may slide as the
/// surfaces move without being new defects.
class RestIntersections {
 public:
  /// `posed` must be in the rest pose.
  explicit RestIntersections(const PosedScene& posed);

  /// Whether `point` or `triangle` is adjacent to a rest intersection with the other's shell.
  [[nodiscard]] bool contains(Index point, Index triangle) const;
  [[nodiscard]] bool contains(const Crossing& crossing) const {
    return contains(crossing.from, crossing.hit.triangle) || contains(crossing.to, crossing.hit.triangle);
  }

 private:
  const CollisionScene& scene_;
  std::vector<std::vector<Index>> shells_;  // by point: the shells that intersect its triangles
};

enum class DefectKind { Intersection, Flip };

/// A connected region that intersects or flips in a pose but not at rest. Lengths are in scene units.
struct Defect {
  DefectKind kind = DefectKind::Intersection;
  std::optional<Index> staticPart;  // the static part that is hit; nullopt for a self-intersection

  float visibleArea = 0;  // weighted by exposure; used to rank defects
  float depth = 0;
  bool protrudes = false;  // the penetrating points are exposed, not submerged
  std::size_t flippedCount = 0;

  Index worstPoint = 0;                  // the deepest visible point
  Index crossedPoint = 0;                // a point of the surface that `worstPoint` penetrates
  Vec3 position{0};                      // of `worstPoint`
  std::vector<Index> penetratingPoints;  // the points that crossed or flipped, worst first
  std::vector<Index> points;             // all points of the region, ascending

  [[nodiscard]] bool containsPoint(Index point) const { return std::ranges::binary_search(points, point); }
  /// Whether both have the same `kind` and `staticPart`, and share a point.
  [[nodiscard]] bool overlaps(const Defect& other) const {
    return kind == other.kind && staticPart == other.staticPart &&
           std::ranges::any_of(points, [&](Index point) { return other.containsPoint(point); });
  }
};

/// The smallest reported area: on a face, a patch about 2 mm across.
inline constexpr float kMinDefectArea = 5e-5F;
/// Soft surfaces in contact overlap by less than this.
inline constexpr float kContactDepth = 0.03F;
/// A point with a lower exposure is visible only through a crack.
inline constexpr float kMinExposure = 0.15F;
/// Scales the visible area on alpha-masked or blended materials, such as hair, where it may not be drawn.
inline constexpr float kTransparentAreaWeight = 0.25F;

/// A point that has crossed a triangle since the rest pose.
struct Penetration {
  Index point = 0;
  Index triangle = 0;
  float signedDistance = 0;  // from the triangle's plane; positive in front
  float visibleArea = 0;
  bool exposed = false;  // the point is visible from outside
};

/// The visible intersections, then the visible patches of flipped triangles, that are in the current pose and
/// absent at rest. They are searched from the edges and triangles incident to `points`, which must be sorted.
std::vector<Defect> findDefects(const PosedScene& posed, const RestIntersections& restIntersections,
                                std::span<const Index> points);

/// The penetrations of `defect`, with their visible areas. Empty for edge-edge intersections.
std::vector<Penetration> findPenetrations(const PosedScene& posed, const RestIntersections& restIntersections,
                                          const Defect& defect);

/// Whether the two surfaces of `defect` intersect, or one of its triangles is flipped, in the current pose.
/// Visibility is ignored.
bool hasDefect(const PosedScene& posed, const RestIntersections& restIntersections, const Defect& defect);

}  // namespace morphlint::collision
