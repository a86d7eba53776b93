#include "geometry/collision/intended_contact.hpp"

#include <algorithm>
#include <utility>

#include "base/ranges.hpp"

namespace morphlint::collision {
namespace {

/// A shell that keeps less than this fraction of its area has been scaled to nothing.
constexpr float kMaxHiddenAreaFraction = 0.05F;
constexpr std::size_t kShellSampleCount = 32;

/// The two points of `defect`, with that of the smaller shell first.
std::pair<Index, Index> sortByShellArea(const CollisionScene& scene, const Defect& defect) {
  return scene.shellAreas[defect.worstPoint] <= scene.shellAreas[defect.crossedPoint]
             ? std::pair(defect.worstPoint, defect.crossedPoint)
             : std::pair(defect.crossedPoint, defect.worstPoint);
}

/// About `kShellSampleCount` of `points`, at equal strides.
std::vector<Index> samplePoints(std::span<const Index> points) {
  return mapToVector(
      filterIndices(points.size(),
                    [&](std::size_t index) { return index % (points.size() / kShellSampleCount + 1) == 0; }),
      [&](std::size_t index) { return points[index]; });
}

}  // namespace

bool isRestingOverlay(const PosedScene& rest, const Defect& defect) {
  const CollisionScene& scene = rest.scene;
  const auto [overlayPoint, hostPoint] = sortByShellArea(scene, defect);
  const Index overlay = scene.pointToShell[overlayPoint], host = scene.pointToShell[hostPoint];
  if (overlay == host || scene.pointToPart[overlayPoint] != scene.pointToPart[hostPoint] ||
      defect.depth > kContactDepth)
    return false;
  const std::vector<Index> samples = samplePoints(
      filterToVector(defect.points, [&](Index point) { return scene.pointToShell[point] == overlay; }));
  const auto isInSameMesh = [&](const Hit& hit) {
    return scene.pointToPart[scene.triangles[hit.triangle][0]] == scene.pointToPart[overlayPoint];
  };
  // Teeth and eyeballs are as close to the skin, but it is in front of them and not behind.
  const auto hasSupport = [&](Index point, const Vec3& normal) {
    bool isHit = false;
    rest.trace(scene.rest[point], scene.rest[point] - normal * kContactDepth, [&](const Hit& hit) {
      const Index corner = scene.triangles[hit.triangle][0];
      isHit = isHit || (isInSameMesh(hit) && scene.pointToShell[corner] != overlay &&
                        scene.shellAreas[corner] >= scene.shellAreas[hostPoint]);
      return isHit;
    });
    return isHit;
  };
  const auto liesOnSurface = [&](Index point) {
    const Vec3 normal = normalizeOrZero(rest.computeAreaVector(point));
    return hasSupport(point, normal) &&
           rest.measureExposure(scene.rest[point], normal, kMinExposure, isInSameMesh) > 0;
  };
  return 3 * std::ranges::count_if(samples, liesOnSurface) > std::ssize(samples);
}

bool hidesShell(const PosedScene& posed, const Defect& defect, bool isTransient) {
  const CollisionScene& scene = posed.scene;
  const auto isHidden = [&](Index shellPoint, Index otherPoint) {
    const std::vector<Index> points = filterIndices<Index>(scene.rest.size(), [&](Index point) {
      return scene.pointToShell[point] == scene.pointToShell[shellPoint];
    });
    float area = 0;
    for (const Index point : points) area += glm::length(posed.computeAreaVector(point));
    if (area < kMaxHiddenAreaFraction * scene.shellAreas[shellPoint]) return true;
    // An eyeball that a lid covers is out of sight too, but has not moved.
    return isTransient &&
           glm::length(posed.getDisplacement(shellPoint)) > glm::length(posed.getDisplacement(otherPoint)) &&
           std::ranges::none_of(samplePoints(points), [&](Index point) {
             return posed.measurePointExposure(point, kMinExposure) > 0;
           });
  };
  return isHidden(defect.worstPoint, defect.crossedPoint) ||
         (scene.pointToShell[defect.worstPoint] != scene.pointToShell[defect.crossedPoint] &&
          isHidden(defect.crossedPoint, defect.worstPoint));
}

}  // namespace morphlint::collision
