#include "edit/transfer/surface_binding.hpp"

#include <map>
#include <ranges>

#include "base/name_parser.hpp"
#include "geometry/collision/posed_scene.hpp"
#include "geometry/normals.hpp"
#include "geometry/transforms.hpp"

namespace morphlint::synthesis {
namespace {

// The first two are the limits of Abdrashitov et al., "Robust Skin Weights Transfer via Weight Inpainting",
// 2023: a twentieth of the part's size, and 35 degrees.
constexpr float kBindDistanceFraction = 0.05F, kMinAlignmentCosine = 0.82F;
/// Fraction of the morphed region's size, as for `attachment`: the lower bound for small parts.
constexpr float kMinBindDistance = 0.035F;
/// A part is enclosed if this fraction of its rays hit the host. Below 1, since an eye socket is open.
constexpr float kMinEnclosedFraction = 0.7F;
/// Sine of the angle between an edge and the host: 15 degrees.
constexpr float kSteepSine = 0.26F;
constexpr Index kEnclosureProbes = 32;
/// The cost of a gap's width, relative to that of its standard deviation and of penetration.
constexpr double kGapWidthCost = 0.25;
/// The fit error on the neutral shape must be below this fraction of that on the displaced host.
constexpr double kMaxFitErrorRatio = 0.9;
/// A target is visible if it moves the part by this fraction of its size, or this many times the tolerance.
constexpr float kVisibleSizeFraction = 0.005F, kVisibleTolerances = 2;

std::size_t countFirstPartTriangles(const collision::CollisionScene& scene) {
  return static_cast<std::size_t>(std::ranges::count_if(
      scene.triangles, [&](const Triangle& corners) { return scene.pointToPart[corners[0]] == 0; }));
}

float computePointsDiagonal(std::span<const Vec3> points) {
  Box box;
  for (const Vec3& point : points) box.add(DVec3(point));
  return static_cast<float>(box.diagonal());
}

std::vector<float> computeMaxGaps(const SurfaceBinding& binding) {
  const collision::CollisionScene& scene = binding.scene;
  struct Shell {
    Box box;
    float minGap = INFINITY, area = 0, supportedArea = 0;
  };
  std::map<Index, Shell> shells;
  const auto getGap = [&](Index point) { return binding.closestPoints[point].distance; };
  for (Index point = 0; point < binding.pointCount; ++point) {
    Shell& shell = shells[scene.pointToShell[point]];
    shell.box.add(DVec3(scene.rest[point]));
    shell.minGap = std::min(shell.minGap, getGap(point));
  }
  std::vector<float> maxGaps;
  for (Index point = 0; point < binding.pointCount; ++point) {
    Shell& shell = shells[scene.pointToShell[point]];
    const float band =
        std::max(kBindDistanceFraction * static_cast<float>(shell.box.diagonal()), scene.tolerance);
    maxGaps.push_back(std::min(binding.maxBindDistance, shell.minGap + band));
    shell.area += binding.areas[point];
    shell.supportedArea += getGap(point) < maxGaps.back() ? binding.areas[point] : 0;
  }

  // A shell that is mostly unsupported keeps only its root: the points with no steep edge towards the host.
  for (const Triangle& corners : binding.triangles) {
    const Shell& shell = shells[scene.pointToShell[corners[0]]];
    if (2 * shell.supportedArea >= shell.area) continue;
    for (const Index point : corners) {
      for (const Index other : corners) {
        if (getGap(point) - getGap(other) > kSteepSine * glm::distance(scene.rest[point], scene.rest[other]))
          maxGaps[scene.weldedPoints[point]] = 0;
      }
    }
  }
  for (Index point = 0; point < binding.pointCount; ++point)
    maxGaps[point] = maxGaps[scene.weldedPoints[point]];
  return maxGaps;
}

/// Low if `points` of the part keep an even, narrow gap in front of the host at `positions`.
double measureFitError(const SurfaceBinding& binding, std::span<const Index> points,
                       const std::vector<Vec3>& positions) {
  const collision::CollisionScene& scene = binding.scene;
  const ClosestPointQuery host(positions, binding.hostTriangles);
  const auto normals = computeAreaWeightedNormals(positions, scene.triangles, scene.weldedPoints);
  double area = 0, gapSum = 0, squareSum = 0, costSum = 0;
  for (const Index point : points) {
    const auto nearest = host.findClosest(positions[point], static_cast<float>(2 * scene.groupSize));
    if (!nearest) return INFINITY;
    const Vec3 offset = positions[point] - nearest->interpolate(positions);
    const double gap = std::copysign(nearest->distance, glm::dot(offset, nearest->interpolate(normals)));
    area += binding.areas[point];
    gapSum += binding.areas[point] * gap;
    squareSum += binding.areas[point] * gap * gap;
    costSum += binding.areas[point] * (kGapWidthCost * std::abs(gap) + std::max(-gap, 0.0));
  }
  return std::sqrt(std::max(squareSum / area - std::pow(gapSum / area, 2), 0.0)) + costSum / area;
}

// Squared boundary length over area is 0 for a closed shell, 7 for a shirt, 12.6 for a disc and 16 or more
// for a hair card.
constexpr double kMaxSolidBoundaryRatio = 4, kMaxSmallShellBoundaryRatio = 14;
/// Fraction of the host's size: 5 cm on a body, and 1 cm on a head.
constexpr double kMaxSmallShellSize = 0.03;
/// Shells whose boxes are within this fraction of the part's size form one rigid body.
constexpr double kMaxShellMergeGap = 0.02;
/// A part counts as undeformed by its skin if one joint has this fraction of the skin weights.
constexpr double kMinDominantJointFraction = 0.9;

struct PartShell {
  RigidBody points;
  Box box;
  double area = 0, boundaryLength = 0;

  [[nodiscard]] bool isCompact(double limit) const { return boundaryLength * boundaryLength < limit * area; }
};

std::vector<PartShell> collectPartShells(const SurfaceBinding& binding) {
  const collision::CollisionScene& scene = binding.scene;
  std::map<Index, PartShell> byShell;
  for (Index point = 0; point < binding.pointCount; ++point) {
    PartShell& component = byShell[scene.pointToShell[point]];
    component.points.push_back(point);
    component.box.add(DVec3(scene.rest[point]));
    component.area += binding.areas[point];
  }
  const std::vector<Index>& welded = scene.weldedPoints;
  std::map<std::pair<Index, Index>, int> edgeUseCounts;
  for (const Triangle& corners : binding.triangles) {
    for (std::size_t side = 0; side < 3; ++side)
      ++edgeUseCounts[std::minmax(welded[corners[side]], welded[corners[(side + 1) % 3]])];
  }
  for (const auto& [edge, count] : edgeUseCounts) {
    if (count == 1)
      byShell[scene.pointToShell[edge.first]].boundaryLength +=
          glm::distance(scene.rest[edge.first], scene.rest[edge.second]);
  }
  return byShell | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
}

bool isDeformedBySkin(const Mesh& part) {
  std::map<Index, double> jointWeights;
  double totalWeight = 0, maxJointWeight = 0;
  for (const Influence& influence : part.influences) {
    totalWeight += influence.weight;
    maxJointWeight = std::max(maxJointWeight, jointWeights[influence.joint] += influence.weight);
  }
  return maxJointWeight < kMinDominantJointFraction * totalWeight;
}

}  // namespace

SurfaceBinding::SurfaceBinding(const collision::CollisionScene& source)
    : scene(source),
      triangles(std::span(scene.triangles).first(countFirstPartTriangles(scene))),
      hostTriangles(std::span(scene.triangles).subspan(triangles.size())),
      normals(computeAreaWeightedNormals(scene.rest, scene.triangles, scene.weldedPoints)),
      size(computePointsDiagonal(std::span(scene.rest).first(pointCount))),
      hostSize(computePointsDiagonal(std::span(scene.rest).subspan(pointCount))),
      maxBindDistance(std::max(kBindDistanceFraction * std::min(size, hostSize), kMinBindDistance)),
      minVisibleDisplacement(std::min(kVisibleSizeFraction * size, kVisibleTolerances * scene.tolerance)),
      areas(pointCount) {
  const auto searchRadius = static_cast<float>(2 * scene.groupSize);
  for (Index point = 0; point < pointCount; ++point) {
    closestPoints.push_back(
        host.findClosest(scene.rest[point], searchRadius).value_or(ClosestPoint{.distance = searchRadius}));
  }
  for (const Triangle& corners : triangles) {
    for (const Index point : corners)
      areas[point] += glm::length(collision::computeFaceNormal(scene.rest, corners)) / 6;
  }
  maxGaps = computeMaxGaps(*this);
}

bool SurfaceBinding::isAlignedWithHost(Index point) const {
  // The absolute value accepts a lining, whose normals face the host.
  return isSupported(point) &&
         std::abs(glm::dot(normals[point], normalizeOrZero(sampleHost(point, normals)))) >
             kMinAlignmentCosine;
}

bool SurfaceBinding::isEnclosed() const {
  const std::vector<Vec3> directions = collision::generateSphereDirections(kEnclosureProbes);
  float hitCount = 0, rayCount = 0;
  for (Index point = 0; point < pointCount; point += pointCount / kEnclosureProbes + 1) {
    for (const Vec3& direction : directions) {
      const Vec3& from = scene.rest[point];
      hitCount += host.tree().intersectSegment(from, from + direction * hostSize, {}) ? 1.0F : 0.0F;
      ++rayCount;
    }
  }
  return hitCount > kMinEnclosedFraction * rayCount;
}

bool SurfaceBinding::matchesNeutralShape(std::span<const Index> points, std::span<const Vec3> motion) const {
  std::vector<Vec3> displaced = scene.rest;
  for (std::size_t point = pointCount; point < displaced.size(); ++point) displaced[point] += motion[point];
  return measureFitError(*this, points, scene.rest) <
         kMaxFitErrorRatio * measureFitError(*this, points, displaced);
}

bool isLikelyRigid(const SurfaceBinding& binding, const Mesh& part) {
  if (isDeformedBySkin(part)) return false;
  if (containsAnyToken(part.name,
                       {"glass", "glasses", "sunglasses", "eyeglass", "eyeglasses", "spectacles", "goggles"}))
    return true;
  double totalArea = 0, solidArea = 0, alignedArea = 0;
  for (const PartShell& component : collectPartShells(binding)) {
    totalArea += component.area;
    solidArea += component.isCompact(kMaxSolidBoundaryRatio) ? component.area : 0;
    for (const Index point : component.points)
      alignedArea += binding.isAlignedWithHost(point) ? binding.areas[point] : 0;
  }
  return 2 * solidArea > totalArea && 3 * alignedArea < totalArea;
}

std::vector<RigidBody> findRigidBodies(const SurfaceBinding& binding) {
  const std::vector<PartShell> components = collectPartShells(binding);
  const double gap = kMaxShellMergeGap * binding.size;
  collision::DisjointSets groups(components.size());
  for (Index first = 0; first < components.size(); ++first) {
    const Box expandedBox = expandBox(components[first].box, gap);
    for (Index second = 0; second < first; ++second) {
      if (hasOverlap(expandedBox, components[second].box)) groups.join(first, second);
    }
  }
  std::vector<RigidBody> bodies(components.size());
  for (Index component = 0; component < components.size(); ++component)
    bodies[groups.find(component)].append_range(components[component].points);
  std::erase(bodies, RigidBody());
  return bodies;
}

std::vector<RigidBody> findSmallRigidShells(const SurfaceBinding& binding) {
  std::vector<RigidBody> bodies;
  for (PartShell& component : collectPartShells(binding)) {
    if (component.box.diagonal() < kMaxSmallShellSize * binding.hostSize &&
        component.isCompact(kMaxSmallShellBoundaryRatio))
      bodies.push_back(std::move(component.points));
  }
  return bodies;
}

}  // namespace morphlint::synthesis
