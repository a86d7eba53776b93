#include "geometry/collision/morph_path.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/ranges.hpp"
#include "geometry/collision/triangle_tree.hpp"

namespace morphlint::collision {
namespace {

/// A rotating edge keeps this fraction of its length, which allows for the thickness of a bent sheet.
constexpr float kMinRotatedLengthRatio = 0.75F;
/// A region rotates if this fraction of its area keeps its edge lengths.
constexpr float kMinRotatedAreaFraction = 0.9F;
/// An edge that changes by less than this fraction of its length only translates.
constexpr float kMinEdgeChange = 0.1F;
/// In scene units: a square of a tenth of the morphed region.
constexpr float kMinRotatedArea = 0.01F;
/// Volume relative to area^1.5, below which a shell counts as a sheet. A sphere has 0.094.
constexpr double kMinSolidVolume = 0.02;

std::vector<Vec3> computePosedPoints(const CollisionScene& scene, std::span<const double> weights) {
  std::vector<Vec3> positions = scene.rest;
  for (std::size_t channel = 0; channel < weights.size(); ++channel)
    addMotion(scene.channels[channel], weights[channel], positions);
  return positions;
}

float computeTriangleArea(std::span<const Vec3> positions, const Triangle& corners) {
  return glm::length(computeFaceNormal(positions, corners)) / 2;
}

Vec3 getTriangleEdge(std::span<const Vec3> positions, const Triangle& corners, std::size_t edge) {
  return positions[corners[(edge + 1) % 3]] - positions[corners[edge]];
}

/// The signed volume about the centroid, relative to area^1.5.
double computeRelativeVolume(std::span<const Vec3> positions, std::span<const Triangle> triangles) {
  DVec3 weightedCentre(0), normalSum(0);
  double volume = 0, area = 0;
  for (const Triangle& corners : triangles) {
    const DVec3 normal = DVec3(computeFaceNormal(positions, corners)) / 2.0;
    const DVec3 centre(interpolateBarycentric(positions, corners, Vec3(1.0F / 3)));
    volume += glm::dot(centre, normal);
    area += glm::length(normal);
    weightedCentre += centre * glm::length(normal);
    normalSum += normal;
  }
  return area > 0 ? (volume - glm::dot(weightedCentre / area, normalSum)) / (3 * std::pow(area, 1.5)) : 0;
}

}  // namespace

MorphPath::MorphPath(const CollisionScene& scene, const PoseSpace& poseSpace, const ChannelWeight& extreme)
    : scene_(scene),
      start_(computePosedPoints(scene, poseSpace.computeWeights(poseSpace.getStartPose(extreme.channel)))),
      end_(computePosedPoints(scene, poseSpace.computeWeights(poseSpace.getEndPose(extreme)))) {}

std::optional<Shrinkage> MorphPath::findShrinkage(float maxAreaFraction) const {
  struct ShellAreas {
    float changed = 0, rotated = 0, midpoint = 0;
    std::vector<std::pair<float, Index>> shrunken;
  };
  std::vector<Vec3> midpoints(start_.size());
  for (std::size_t point = 0; point < start_.size(); ++point)
    midpoints[point] = (start_[point] + end_[point]) / 2.0F;

  std::map<Index, ShellAreas> shells;
  for (const Triangle& corners : std::span(scene_.triangles).first(scene_.groupTriangleCount)) {
    if (!hasChangedEdge(corners)) continue;
    const auto [area, largerArea] =
        std::ranges::minmax({computeTriangleArea(start_, corners), computeTriangleArea(end_, corners)});
    ShellAreas& shell = shells[scene_.pointToShell[corners[0]]];
    const bool isRotated = keepsEdgeLengths(corners);
    shell.changed += isRotated ? area : largerArea;
    if (!isRotated) continue;
    const float midpointArea = std::min(area, computeTriangleArea(midpoints, corners));
    shell.rotated += area;
    shell.midpoint += midpointArea;
    if (midpointArea < maxAreaFraction * area) shell.shrunken.emplace_back(midpointArea / area, corners[0]);
  }

  std::optional<Shrinkage> worst;
  for (auto& [index, shell] : shells) {
    if (shell.rotated < std::max(kMinRotatedArea, kMinRotatedAreaFraction * shell.changed)) continue;
    const float areaFraction = shell.midpoint / shell.rotated;
    if (areaFraction >= (worst ? worst->areaFraction : maxAreaFraction) || shell.shrunken.empty() ||
        invertsShell(index))
      continue;
    std::ranges::sort(shell.shrunken);
    worst = {areaFraction, mapToVector(shell.shrunken, [](const auto& entry) { return entry.second; })};
  }
  return worst;
}

bool MorphPath::foldsSurface(std::span<const Index> points) const {
  std::vector<Index> triangles, shells;
  for (const Index point : points) triangles.append_range(scene_.pointTriangles[point]);
  sortUnique(triangles);
  float totalArea = 0, rotatedArea = 0;
  for (const Index triangle : triangles) {
    const Triangle& corners = scene_.triangles[triangle];
    const float area = computeTriangleArea(start_, corners);
    totalArea += area;
    rotatedArea += keepsEdgeLengths(corners) ? area : 0;
    // A flip at an intermediate weight need not last, so the midpoint counts too.
    const auto getMidpointEdge = [&](std::size_t edge) {
      return getTriangleEdge(start_, corners, edge) + getTriangleEdge(end_, corners, edge);
    };
    const Vec3 normal = computeFaceNormal(start_, corners);
    if (glm::dot(normal, computeFaceNormal(end_, corners)) < 0 ||
        glm::dot(normal, glm::cross(getMidpointEdge(0), getMidpointEdge(1))) < 0)
      shells.push_back(scene_.pointToShell[corners[0]]);
  }
  if (shells.empty()) return false;
  sortUnique(shells);
  return rotatedArea < kMinRotatedAreaFraction * totalArea ||
         std::ranges::any_of(shells, [&](Index shell) { return invertsShell(shell); });
}

bool MorphPath::keepsEdgeLengths(const Triangle& corners) const {
  for (std::size_t edge = 0; edge < 3; ++edge) {
    const auto [shorter, longer] = std::ranges::minmax({glm::length(getTriangleEdge(start_, corners, edge)),
                                                        glm::length(getTriangleEdge(end_, corners, edge))});
    if (shorter + scene_.tolerance / 2 < kMinRotatedLengthRatio * longer) return false;
  }
  return true;
}

bool MorphPath::hasChangedEdge(const Triangle& corners) const {
  for (std::size_t edge = 0; edge < 3; ++edge) {
    const Vec3 before = getTriangleEdge(start_, corners, edge);
    if (getSquaredLength(getTriangleEdge(end_, corners, edge) - before) >
        kMinEdgeChange * kMinEdgeChange * getSquaredLength(before))
      return true;
  }
  return false;
}

bool MorphPath::invertsShell(Index shell) const {
  const std::vector<Triangle> triangles = filterToVector(
      scene_.triangles, [&](const Triangle& corners) { return scene_.pointToShell[corners[0]] == shell; });
  const auto [low, high] =
      std::ranges::minmax({computeRelativeVolume(start_, triangles), computeRelativeVolume(end_, triangles)});
  return low < -kMinSolidVolume && high > kMinSolidVolume;
}

}  // namespace morphlint::collision
