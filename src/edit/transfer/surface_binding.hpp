#pragma once

#include <span>
#include <vector>

#include "geometry/closest_point.hpp"
#include "geometry/collision/collision_scene.hpp"

namespace morphlint::synthesis {

/// Closest-point binding of a part to the surface that carries it, its host. The first part of `scene` is the
/// bound part, and the others are the host. `scene` must outlive the binding.
struct SurfaceBinding {
  explicit SurfaceBinding(const collision::CollisionScene& source);

  const collision::CollisionScene& scene;
  const Index pointCount = scene.parts.front().endPoint;  // of the part
  const std::span<const Triangle> triangles, hostTriangles;
  const ClosestPointQuery host{scene.rest, hostTriangles};
  const std::vector<Vec3> normals;  // by point of the scene
  float size = 0, hostSize = 0;
  float maxBindDistance = 0;  // no point further from the host is supported
  float minVisibleDisplacement = 0;

  // By point of the part.
  std::vector<ClosestPoint> closestPoints;
  std::vector<float> areas;
  /// The largest distance at which a point is supported. An eyelash is near the lid along its whole length,
  /// but only its root is supported.
  std::vector<float> maxGaps;

  [[nodiscard]] bool isSupported(Index point) const { return closestPoints[point].distance < maxGaps[point]; }
  /// Whether `point` is supported and its normal is near parallel to the host's, so motion can be copied.
  [[nodiscard]] bool isAlignedWithHost(Index point) const;
  /// Interpolates `values`, indexed by point of the scene, at the host's closest point to `point`.
  [[nodiscard]] Vec3 sampleHost(Index point, std::span<const Vec3> values) const {
    return closestPoints[point].interpolate(values);
  }
  /// Whether the host surrounds the part, as a head surrounds its teeth.
  [[nodiscard]] bool isEnclosed() const;
  /// Whether `points` of the part clearly fit the host's neutral shape better than the host displaced by
  /// `motion`, which is indexed by point of the scene.
  [[nodiscard]] bool matchesNeutralShape(std::span<const Index> points, std::span<const Vec3> motion) const;
};

/// Points of a part that share one rigid transform.
using RigidBody = std::vector<Index>;

/// Guesses from its name, skin and shape whether `part` is rigid, like glasses, and not cloth or hair.
bool isLikelyRigid(const SurfaceBinding& binding, const Mesh& part);

/// For a rigid part: its shells, merged where their boxes touch.
std::vector<RigidBody> findRigidBodies(const SurfaceBinding& binding);
/// For a soft part: its small, compact shells, such as buttons.
std::vector<RigidBody> findSmallRigidShells(const SurfaceBinding& binding);

/// Transfers each channel of the host to the part. If `rigid`, only `bodies` move; otherwise they are fitted
/// to the soft result. The result is indexed by channel, then by point of the part.
std::vector<std::vector<Vec3>> computePartDisplacements(const SurfaceBinding& binding,
                                                        const std::vector<RigidBody>& bodies, bool rigid);

}  // namespace morphlint::synthesis
