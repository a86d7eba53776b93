#include <queue>
#include <set>

#include "base/parallel.hpp"
#include "edit/target_synthesis/laplacian_deformer.hpp"
#include "edit/transfer/surface_binding.hpp"
#include "geometry/normals.hpp"

namespace morphlint::synthesis {
namespace {

/// Smoothing length as a fraction of maxBindDistance. Closest points are discontinuous, so copied motion is
/// smoothed too.
constexpr double kSmoothingLengthFraction = 0.1;
/// Least-squares weights of a supported point at an angle to the host, of a point of a detached shell, and of
/// a distant point. The last only keeps the system non-singular.
constexpr double kAngledPointWeight = 0.01, kDetachedPointWeight = 1e-4, kFarPointWeight = 1e-8;
/// A triangle covers a host point if the cosine between its normal and the offset to the point exceeds this.
constexpr float kMinCoverCosine = 0.95F;
/// Fractions of the rest gap: where the gap is below the first, the part is pushed out to the second.
constexpr float kMinGapFraction = 0.25F, kRestoredGapFraction = 0.5F;
/// A host point is occluded, as gums are by a lip, if other host surface is within this fraction of its gap
/// from the covering point.
constexpr float kOcclusionGapFraction = 0.8F;
/// Below this cosine between the host's normal and the direction to the part, the host is folding away and
/// not penetrating.
constexpr float kMinHostFacingCosine = 0.5F;
constexpr int kPenetrationIterations = 3;
/// Falloff length of a push, as a fraction of maxBindDistance.
constexpr double kPushFalloffFraction = 0.5;
/// Points that move less than this fraction of a target's largest displacement are outside its region.
constexpr float kRegionThreshold = 0.1F;
/// The fade starts at this fraction of the region's diagonal, and ends at the full diagonal.
constexpr float kFadeStart = 0.5F;
/// Fraction of maxBindDistance. Points closer to the host have about equal weights in the fit.
constexpr double kSupportDistanceBias = 0.25;
/// Fraction of a body's size. Regularizes the rotation, which a single contact point leaves undetermined.
constexpr double kMinGyrationRadius = 0.05;
/// Largest residual of the rigid fit, as a fraction of the squared displacement of the supports.
constexpr double kMaxResidualFraction = 0.25;
constexpr int kRotationIterations = 4;
/// In scene tolerances. Smaller displacements are zeroed, which keeps the targets sparse.
constexpr float kMinTransferredDisplacement = 0.02F;

/// Replaces the `displacements` of `body` by the best-fitting rigid motion, weighted by proximity to the
/// host.
void fitRigidMotion(const SurfaceBinding& binding, const RigidBody& body, std::span<Vec3> displacements) {
  const float limit = computeMaximum(body, [&](Index point) { return glm::length(displacements[point]); });
  std::vector<double> weights;
  DVec3 centre(0), translation(0);
  double total = 0;
  Box box;
  for (const Index point : body) {
    const float distanceFraction = binding.closestPoints[point].distance / binding.maxBindDistance;
    weights.push_back(binding.areas[point] / std::pow(kSupportDistanceBias + distanceFraction, 4));
    centre += weights.back() * DVec3(binding.scene.rest[point]);
    translation += weights.back() * DVec3(displacements[point]);
    total += weights.back();
    box.add(DVec3(binding.scene.rest[point]));
  }
  if (!(total > 0)) return;
  centre /= total;
  translation /= total;

  // Gauss-Newton iterations: each step is the inverse inertia tensor times the torque.
  Quat rotation(1, 0, 0, 0);
  for (int step = 0; step < kRotationIterations; ++step) {
    Mat3 inertia(total * std::pow(kMinGyrationRadius * box.diagonal(), 2));
    DVec3 torque = -(inertia * (2.0 * DVec3(rotation.x, rotation.y, rotation.z)));
    for (std::size_t index = 0; index < body.size(); ++index) {
      const DVec3 offset = DVec3(binding.scene.rest[body[index]]) - centre, arm = rotation * offset;
      inertia += weights[index] * (Mat3(getSquaredLength(arm)) - glm::outerProduct(arm, arm));
      torque +=
          weights[index] * glm::cross(arm, offset + DVec3(displacements[body[index]]) - translation - arm);
    }
    const DVec3 rotationStep = glm::inverse(inertia) * torque;
    rotation = glm::angleAxis(glm::length(rotationStep), normalizeOrZero(rotationStep)) * rotation;
  }

  // A rotation may swing the far end further than any support moves. Scaling the motion down keeps it rigid.
  for (int step = 0; step < kRotationIterations; ++step) {
    float maxLength = 0;
    for (const Index point : body) {
      const DVec3 offset = DVec3(binding.scene.rest[point]) - centre;
      displacements[point] = Vec3(translation + rotation * offset - offset);
      maxLength = std::max(maxLength, glm::length(displacements[point]));
    }
    if (maxLength <= limit) return;
    const double fraction = limit / maxLength;
    translation *= fraction;
    rotation = glm::angleAxis(fraction * glm::angle(rotation), glm::axis(rotation));
  }
}

/// Fits a rigid motion of `body` to the host's `motion`, which is indexed by point of the scene. The result
/// is zero if the supports do not move rigidly, as when a brow slides behind glasses.
void transferRigidMotion(const SurfaceBinding& binding, const RigidBody& body, std::span<const Vec3> motion,
                         std::span<Vec3> displacements) {
  for (const Index point : body) displacements[point] = binding.sampleHost(point, motion);
  fitRigidMotion(binding, body, displacements);
  double residual = 0, total = 0;
  for (const Index point : body) {
    if (binding.closestPoints[point].distance >= binding.maxBindDistance) continue;
    const Vec3 support = binding.sampleHost(point, motion);
    residual += binding.areas[point] * getSquaredLength(displacements[point] - support);
    total += binding.areas[point] * getSquaredLength(support);
  }
  if (residual < kMaxResidualFraction * total) return;
  for (const Index point : body) displacements[point] = Vec3(0);
}

float measureMovedRegion(std::span<const Vec3> rest, std::span<const Vec3> motion) {
  const float maxLength = computeMaxLength(motion);
  Box box;
  for (std::size_t point = 0; point < motion.size(); ++point) {
    if (glm::length(motion[point]) >= kRegionThreshold * maxLength) box.add(DVec3(rest[point]));
  }
  return static_cast<float>(box.diagonal());
}

/// Bounds the displacement of each point of a part: by the host's at supported points, and elsewhere by that
/// of the connected supported points, fading to zero with distance along the part. `binding` must outlive it.
class MotionEnvelope {
 public:
  explicit MotionEnvelope(const SurfaceBinding& binding) : binding_(binding), edges_(binding.pointCount) {
    for (Index point = 0; point < binding.pointCount; ++point) {
      if (!binding.isSupported(point)) continue;
      for (const Index corner : binding.closestPoints[point].vertices) addSupport(point, corner);
    }
    for (const Triangle& corners : binding.triangles) {
      for (const Index from : corners) {
        for (const Index to : corners) addEdge(from, to);
      }
    }
  }

  /// Lets `point` move as far as the host's `hostPoint` does.
  void addSupport(Index point, Index hostPoint) { supports_.emplace_back(point, hostPoint); }

  /// Lets the bound spread from one point of the part to another.
  void addEdge(Index from, Index to) {
    const std::vector<Index>& welded = binding_.scene.weldedPoints;
    if (from != to && !binding_.isSupported(to) && !std::ranges::contains(edges_[welded[from]], welded[to]))
      edges_[welded[from]].push_back(welded[to]);
  }

  /// Shortens the `displacements` that exceed the bound. `motion` is the host's, by point of the scene.
  void clamp(std::span<const Vec3> motion, std::span<Vec3> displacements) const {
    const collision::CollisionScene& scene = binding_.scene;
    std::vector<float> limits(binding_.pointCount);
    for (const auto& [point, hostPoint] : supports_) {
      float& limit = limits[scene.weldedPoints[point]];
      limit = std::max(limit, glm::length(motion[hostPoint]));
    }

    struct Front {
      float limit, sourceLimit, distance;
      Index point;
      bool operator<(const Front& other) const {
        return std::pair(limit, -distance) < std::pair(other.limit, -other.distance);
      }
    };
    std::priority_queue<Front> queue;
    for (Index point = 0; point < binding_.pointCount; ++point) {
      if (limits[point] > 0 && !edges_[point].empty()) queue.push({limits[point], limits[point], 0, point});
    }
    const float range = std::max(measureMovedRegion(scene.rest, motion), binding_.maxBindDistance);
    std::vector<bool> visited(binding_.pointCount);
    while (!queue.empty()) {
      const Front front = queue.top();
      queue.pop();
      if (visited[front.point]) continue;
      visited[front.point] = true;
      limits[front.point] = front.limit;
      for (const Index next : edges_[front.point]) {
        const float distance = front.distance + glm::distance(scene.rest[front.point], scene.rest[next]);
        const float limit = front.sourceLimit * (1 - glm::smoothstep(kFadeStart * range, range, distance));
        if (limit > 0 && !visited[next]) queue.push({limit, front.sourceLimit, distance, next});
      }
    }

    for (Index point = 0; point < binding_.pointCount; ++point) {
      const float length = glm::length(displacements[point]), limit = limits[scene.weldedPoints[point]];
      if (length > limit) displacements[point] *= limit / length;
    }
  }

 private:
  const SurfaceBinding& binding_;
  std::vector<std::pair<Index, Index>> supports_;
  std::vector<std::vector<Index>> edges_;  // by welded point; they lead only to unsupported points
};

/// Transfers a host's deltas to a soft part: copies them where the part is aligned with the host, and
/// interpolates smoothly elsewhere. `binding` must outlive it.
class SoftDeltaTransfer {
 public:
  explicit SoftDeltaTransfer(const SurfaceBinding& binding) : binding_(binding) { findCoveredHostPoints(); }

  /// Returns a displacement per point of the part. `motion` is the host's, by point of the scene.
  [[nodiscard]] std::vector<Vec3> transferMotion(std::span<const Vec3> motion) const {
    const std::vector<Vec3>& rest = scene_.rest;
    std::vector<Vec3> posed = rest;
    for (std::size_t point = 0; point < posed.size(); ++point) posed[point] += motion[point];
    const std::vector<Vec3> normals =
        computeAreaWeightedNormals(posed, scene_.triangles, scene_.weldedPoints);

    std::vector<DVec3> rightHandSide;
    for (Index point = 0; point < pointCount_; ++point) {
      Vec3 displacement = binding_.sampleHost(point, motion);
      if (binding_.isSupported(point)) {
        // The offset rotates with the host's normal, which preserves the gap.
        const Vec3 restNormal = normalizeOrZero(binding_.sampleHost(point, binding_.normals));
        const float height = glm::dot(rest[point] - binding_.sampleHost(point, rest), restNormal);
        displacement += height * (normalizeOrZero(binding_.sampleHost(point, normals)) - restNormal);
      }
      rightHandSide.push_back(rowWeights_[point] * DVec3(displacement));
    }
    const std::vector<DVec3> solution = system_.solve(rightHandSide);
    std::vector<Vec3> displacements(pointCount_);
    for (Index point = 0; point < pointCount_; ++point)
      displacements[point] = Vec3(solution[deformer_.toNode(point)]);
    resolvePenetrations(std::move(posed), normals, displacements);
    envelope_.clamp(motion, displacements);
    return displacements;
  }

 private:
  /// A host point, and the triangle of the part that covers it.
  struct CoveredPoint {
    Index point = 0;
    Triangle corners{};
    float height = 0;  // signed distance from the part's triangle; usually negative
  };

  std::vector<Row> buildRows() {
    std::vector<Row> rows;
    for (Index point = 0; point < pointCount_; ++point) {
      const double weight = binding_.isAlignedWithHost(point) ? 1
                            : binding_.isSupported(point)     ? kAngledPointWeight
                                                              : kFarPointWeight;
      rowWeights_.push_back(std::sqrt(weight * deformer_.getArea(point)));
      rows.push_back({{point, rowWeights_.back()}});
    }
    const double length = kSmoothingLengthFraction * binding_.maxBindDistance;
    for (Index point = 0; point < pointCount_; ++point) {
      Row& laplacian = rows.emplace_back(deformer_.getLaplacianRow(point));
      for (Term& term : laplacian) term.factor *= length * length / std::sqrt(deformer_.getArea(point));
    }
    attachDetachedShells(rows);
    return rows;
  }

  /// Constrains each shell without a supported point, such as a pocket, to the nearest supported shell.
  void attachDetachedShells(std::vector<Row>& rows) {
    std::set<Index> supportedShells;
    for (Index point = 0; point < pointCount_; ++point) {
      if (binding_.isSupported(point)) supportedShells.insert(scene_.pointToShell[point]);
    }
    std::vector<Triangle> supportTriangles;
    for (Triangle corners : binding_.triangles) {
      for (Index& corner : corners) corner = deformer_.toNode(corner);
      if (supportedShells.contains(scene_.pointToShell[corners[0]])) supportTriangles.push_back(corners);
    }
    const ClosestPointQuery surface(scene_.rest, supportTriangles);
    for (Index point = 0; point < pointCount_; ++point) {
      if (supportedShells.contains(scene_.pointToShell[point])) continue;
      const auto closest = surface.findClosest(scene_.rest[point], binding_.size);
      if (!closest) continue;
      for (const Index corner : closest->vertices) envelope_.addEdge(corner, point);
      Row& constraint =
          rows.emplace_back(makeRelativePositionRow(point, closest->vertices, closest->barycentric));
      for (Term& term : constraint) term.factor *= std::sqrt(kDetachedPointWeight * deformer_.getArea(point));
    }
  }

  void findCoveredHostPoints() {
    const std::vector<Vec3>& rest = scene_.rest;
    const ClosestPointQuery part(rest, binding_.triangles);
    for (Index point = pointCount_; point < rest.size(); ++point) {
      const auto closest = part.findClosest(rest[point], binding_.maxBindDistance);
      if (!closest || closest->distance < scene_.tolerance) continue;
      const Triangle& corners = closest->vertices;
      const auto isTooFar = [&](Index corner) { return closest->distance >= binding_.maxGaps[corner]; };
      if (std::ranges::any_of(corners, isTooFar)) continue;
      const float height = collision::computePlaneDistance(rest, corners, rest[point]);
      const Vec3 position = closest->interpolate(rest);
      if (std::abs(height) > kMinCoverCosine * closest->distance &&
          glm::dot(position - rest[point], binding_.normals[point]) >
              kMinHostFacingCosine * closest->distance &&
          !binding_.host.findClosest(position, kOcclusionGapFraction * closest->distance)) {
        coveredPoints_.push_back({point, corners, height});
        for (const Index corner : corners) envelope_.addSupport(corner, point);
      }
    }
  }

  /// Pushes the part out where host points would penetrate its triangles.
  void resolvePenetrations(std::vector<Vec3> posed, std::span<const Vec3> normals,
                           std::vector<Vec3>& displacements) const {
    const std::vector<Vec3> zeroGuess(pointCount_);
    for (int iteration = 0; iteration < kPenetrationIterations; ++iteration) {
      for (Index point = 0; point < pointCount_; ++point)
        posed[point] = scene_.rest[point] + displacements[point];
      std::vector<Contact> contacts;
      for (const auto& [hostPoint, corners, height] : coveredPoints_) {
        const float gapFraction = collision::computePlaneDistance(posed, corners, posed[hostPoint]) / height;
        const Vec3 barycentric = collision::findClosestBarycentric(posed, corners, posed[hostPoint]);
        const float distance =
            glm::distance(posed[hostPoint], collision::interpolateBarycentric(posed, corners, barycentric));
        // Skip a point that has slid out from under its triangle.
        if (!(gapFraction < kMinGapFraction) ||
            kMinCoverCosine * distance > std::abs(height) * std::max(kMinGapFraction, -gapFraction))
          continue;
        const Vec3 outward = normalizeOrZero(collision::computeFaceNormal(posed, corners) * -height);
        if (glm::dot(outward, normals[hostPoint]) < kMinHostFacingCosine) continue;
        contacts.push_back(
            {{{corners[0], barycentric.x}, {corners[1], barycentric.y}, {corners[2], barycentric.z}},
             DVec3(outward),
             (kRestoredGapFraction - gapFraction) * std::abs(height)});
      }
      if (contacts.empty()) return;
      const std::vector<Vec3> correction =
          deformer_.solveContacts(contacts, kPushFalloffFraction * binding_.maxBindDistance, zeroGuess);
      for (Index point = 0; point < pointCount_; ++point) displacements[point] += correction[point];
    }
  }

  const SurfaceBinding& binding_;
  const Index pointCount_ = binding_.pointCount;
  const collision::CollisionScene& scene_ = binding_.scene;
  LaplacianDeformer deformer_{std::span(scene_.rest).first(pointCount_),
                              binding_.triangles,
                              {scene_.weldedPoints.begin(), scene_.weldedPoints.begin() + pointCount_}};
  MotionEnvelope envelope_{binding_};
  std::vector<double> rowWeights_;  // by point
  LeastSquares system_{pointCount_, buildRows()};
  std::vector<CoveredPoint> coveredPoints_;
};

}  // namespace

std::vector<std::vector<Vec3>> computePartDisplacements(const SurfaceBinding& binding,
                                                        const std::vector<RigidBody>& bodies, bool rigid) {
  const collision::CollisionScene& scene = binding.scene;
  const float minKept = kMinTransferredDisplacement * scene.tolerance;
  const float minVisible = binding.minVisibleDisplacement;
  const auto isVisible = [&](const Vec3& delta) { return glm::length(delta) >= minVisible; };
  const auto isNegligible = [&](const Vec3& delta) { return glm::length(delta) < minKept; };
  std::optional<SoftDeltaTransfer> soft;
  if (!rigid) soft.emplace(binding);
  std::vector<std::vector<Vec3>> displacements(scene.channels.size());
  parallelFor(displacements.size(), [&](std::size_t channel) {
    std::vector<Vec3>& deltas = displacements[channel];
    const std::vector<Vec3> motion = computeDisplacements(scene, scene.channels[channel]);
    deltas = soft ? soft->transferMotion(motion) : std::vector<Vec3>(binding.pointCount);
    for (const RigidBody& body : bodies)
      soft ? fitRigidMotion(binding, body, deltas) : transferRigidMotion(binding, body, motion, deltas);
    if (std::ranges::none_of(deltas, isVisible)) std::ranges::fill(deltas, Vec3(0));
    std::ranges::replace_if(deltas, isNegligible, Vec3(0));
  });
  return displacements;
}

}  // namespace morphlint::synthesis
