#include "rules/shape/profile.hpp"

// Near the origin, a whole pose with the base in its deltas looks like a larger pose. The adjacent frames of
// a flipbook show the difference: they resemble each other, and resemble this one once the base is
// subtracted.

namespace morphlint {
namespace {

constexpr std::size_t kAdjacentPoseCount = 4, kMinAdjacentPoseCount = 3;
/// A pose must lie this many times farther from the adjacent ones than they lie from each other, and
/// subtracting the base must bring it this many times closer.
constexpr double kMinPoseDistanceRatio = 2.5;
constexpr float kMinNormalFitGain = 0.5F;

bool isWholePose(const TargetProfile& target) {
  return !target.regions.empty() && target.regions.front().features.mostlyMoved > 0;
}

/// The mean distance between the sketched deltas of `other` and those of `pose`, less `baseFactor` × base.
double measurePoseDistance(const Mesh& mesh, const TargetProfile& pose, const TargetProfile& other,
                           double baseFactor) {
  if (!pose.sketch || !other.sketch) return 0;
  double sum = 0, rowCount = 0;
  for (const auto& [vertex, delta] : std::views::zip(pose.sketch->rows.vertices, pose.sketch->rows.values)) {
    if (vertex % other.sketch->stride != 0) continue;
    sum += glm::length(DVec3(delta - other.sketch->rows.at(vertex)) -
                       baseFactor * DVec3(mesh.positions[vertex]));
    ++rowCount;
  }
  return divideOrZero(sum, rowCount);
}

/// The smallest `measurePoseDistance` from the target `pose` to any other of `adjacent`.
double measureNearestPoseDistance(const MeshProfile& profile, std::size_t pose,
                                  std::span<const std::size_t> adjacent, double baseFactor = 0) {
  double nearest = INFINITY;
  for (const std::size_t other : adjacent) {
    if (other == pose) continue;
    nearest = std::min(nearest, measurePoseDistance(profile.mesh, profile.targets[pose],
                                                    profile.targets[other], baseFactor));
  }
  return nearest;
}

void compareWithAdjacentPoses(MeshProfile& profile, std::size_t pose, std::span<const std::size_t> adjacent) {
  RegionFeatures& region = profile.targets[pose].regions.front();
  if (region.features.unmovedWithoutBase > 0) return;  // exact rows are better evidence
  const double storedDistance = measureNearestPoseDistance(profile, pose, adjacent);
  for (const std::size_t other : adjacent) {
    if (other == pose) continue;
    // An intact frame among damaged ones is an outlier too, but is less stretched, and fits its normals.
    const bool isLessPlausible =
        region.stored.stretch > profile.targets[other].regions.front().stored.stretch ||
        region.features.normalFitGain > kMinNormalFitGain;
    if (!isLessPlausible ||
        kMinPoseDistanceRatio * measureNearestPoseDistance(profile, other, adjacent) >= storedDistance)
      return;
  }
  for (const double baseFactor : kBaseFactors) {
    const double distance = measureNearestPoseDistance(profile, pose, adjacent, baseFactor) +
                            computeDeltaTolerance(profile.topology);
    if (kMinPoseDistanceRatio * distance >= storedDistance) continue;
    region.features.neighbourGain = static_cast<float>(std::log(storedDistance / distance));
    if (region.baseCorrection.baseFactor != baseFactor) {
      region.baseCorrection = {.baseFactor = baseFactor};
      region.residualTranslation = INFINITY;  // it was measured for another factor
    }
    return;
  }
}

}  // namespace

void addAdjacentPoseFeatures(MeshProfile& profile) {
  const std::vector<std::size_t> poses = profile.filterTargets(isWholePose);
  if (poses.size() <= kMinAdjacentPoseCount) return;
  const std::size_t windowSize = std::min(poses.size(), kAdjacentPoseCount + 1);
  for (std::size_t index = 0; index < poses.size(); ++index) {
    const std::size_t first = std::min(index - std::min(index, windowSize / 2), poses.size() - windowSize);
    compareWithAdjacentPoses(profile, poses[index], std::span(poses).subspan(first, windowSize));
  }
}

}  // namespace morphlint
