#include "geometry/collision/playback.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>

#include "base/ranges.hpp"

namespace morphlint::collision {
namespace {

constexpr double kPlaybackTolerance = 0.02;
/// Half way between two keys, the weights of a Catmull-Rom crossfade sum to 1.125.
constexpr double kCrossfadeSumTolerance = 0.15;
constexpr double kMinPlayedWeight = 0.5;
/// Consecutive in-betweens have similar deltas. Unrelated expressions that a clip crossfades do not.
constexpr double kMinCrossfadeCosine = 0.5;
/// Additive in-betweens share at least this fraction of the points that either moves.
constexpr double kMinSharedPointFraction = 0.7;

bool isZeroWeight(double weight) {
  return std::abs(weight) <= kPlaybackTolerance;
}

bool isFullWeight(double weight) {
  return isZeroWeight(weight - 1);
}

bool isPartialWeight(double weight) {
  return weight > kPlaybackTolerance && weight < 1 - kPlaybackTolerance;
}

struct ChannelSimilarity {
  double cosine = 0, sharedPointFraction = 0;
};

ChannelSimilarity compareChannels(const CollisionScene& scene, std::size_t first, std::size_t second) {
  const std::vector<Vec3> firstMotion = computeDisplacements(scene, scene.channels[first]);
  const std::vector<Vec3> secondMotion = computeDisplacements(scene, scene.channels[second]);
  double product = 0, firstEnergy = 0, secondEnergy = 0, sharedCount = 0, movedCount = 0;
  for (std::size_t point = 0; point < firstMotion.size(); ++point) {
    const Vec3 &a = firstMotion[point], &b = secondMotion[point];
    product += glm::dot(a, b);
    firstEnergy += getSquaredLength(a);
    secondEnergy += getSquaredLength(b);
    sharedCount += a != Vec3(0) && b != Vec3(0) ? 1 : 0;
    movedCount += a != Vec3(0) || b != Vec3(0) ? 1 : 0;
  }
  if (sharedCount == 0) return {};
  return {product / std::sqrt(firstEnergy * secondEnergy), sharedCount / movedCount};
}

/// The channels whose weights complement that of `channel` in `pose`, or that a step from `previous`
/// replaces.
std::vector<std::size_t> findCrossfadePartners(std::span<const double> previous, std::span<const double> pose,
                                               std::size_t channel) {
  return filterIndices(pose.size(), [&](std::size_t other) {
    if (other == channel) return false;
    if (isFullWeight(pose[channel])) return isFullWeight(previous[other]) && isZeroWeight(pose[other]);
    const bool isOpposed = (pose[other] - previous[other]) * (pose[channel] - previous[channel]) < 0;
    return isOpposed && pose[other] > 0 && std::abs(pose[other] + pose[channel] - 1) < kCrossfadeSumTolerance;
  });
}

/// The first similar channel that is crossfaded with `channel`, unless some clip raises it from rest.
std::optional<std::size_t> findCrossfadePredecessor(const CollisionScene& scene,
                                                    std::span<const SampledClip> clips, std::size_t channel) {
  std::map<std::size_t, double> cosines;
  const auto isSimilar = [&](std::size_t other) {
    if (!cosines.contains(other)) cosines[other] = compareChannels(scene, channel, other).cosine;
    return cosines[other] >= kMinCrossfadeCosine;
  };
  std::optional<std::size_t> predecessor;
  for (const SampledClip& clip : clips) {
    for (std::size_t sample = 1; sample < clip.poses.size(); ++sample) {
      const double weight = clip.poses[sample][channel], previousWeight = clip.poses[sample - 1][channel];
      if (!isPartialWeight(weight) && !(isFullWeight(weight) && isZeroWeight(previousWeight))) continue;
      const auto partners = findCrossfadePartners(clip.poses[sample - 1], clip.poses[sample], channel);
      const auto partner = std::ranges::find_if(partners, isSimilar);
      // The last shape of a sequence may fade back to rest.
      if (partner == partners.end() && weight > previousWeight) return std::nullopt;
      if (partner != partners.end() && !predecessor) predecessor = *partner;
    }
  }
  return predecessor;
}

/// Of the animated channels that are at weight 1 whenever `channel` is active, the last one to get there.
std::optional<std::size_t> findAdditivePredecessor(const CollisionScene& scene,
                                                   std::span<const SampledClip> clips, std::size_t channel) {
  std::vector<std::size_t> candidates = createIndices(scene.channels.size());
  for (const SampledClip& clip : clips) {
    for (const std::vector<double>& pose : clip.poses) {
      if (!isZeroWeight(pose[channel]))
        std::erase_if(candidates, [&](std::size_t other) { return !isFullWeight(pose[other]); });
    }
  }
  std::optional<std::size_t> predecessor;
  std::size_t minLeadCount = SIZE_MAX;
  for (const std::size_t other : candidates) {
    std::size_t leadCount = 0;  // of samples at which only `other` is active, so that no cycle forms
    bool isAnimated = false;
    for (const SampledClip& clip : clips) {
      for (const std::vector<double>& pose : clip.poses) {
        leadCount += isFullWeight(pose[other]) && isZeroWeight(pose[channel]) ? 1 : 0;
        isAnimated = isAnimated || isZeroWeight(pose[other]);
      }
    }
    if (!isAnimated || leadCount == 0 || leadCount >= minLeadCount ||
        compareChannels(scene, channel, other).sharedPointFraction < kMinSharedPointFraction)
      continue;
    minLeadCount = leadCount;
    predecessor = other;
  }
  return predecessor;
}

}  // namespace

std::vector<Playback> findPlaybacks(const CollisionScene& scene, std::span<const SampledClip> clips) {
  std::vector<Playback> playbacks(scene.channels.size());
  DisjointSets sequences(playbacks.size());
  for (Index channel = 0; channel < playbacks.size(); ++channel) {
    Playback& playback = playbacks[channel];
    const auto getWeight = [&](const std::vector<double>& pose) { return pose[channel]; };
    for (const SampledClip& clip : clips) {
      if (computeMaximum(clip.poses, getWeight) < kMinPlayedWeight) continue;
      playback.isPlayed = true;
      if (playback.interpolatingClip.empty() && std::ranges::any_of(clip.poses, isPartialWeight, getWeight))
        playback.interpolatingClip = clip.label;
    }
    if (!playback.isPlayed) continue;
    playback.predecessor = findCrossfadePredecessor(scene, clips, channel);
    if (!playback.predecessor) {
      playback.predecessor = findAdditivePredecessor(scene, clips, channel);
      playback.isAdditive = playback.predecessor.has_value();
    }
    if (playback.predecessor) sequences.join(channel, static_cast<Index>(*playback.predecessor));
  }
  for (Index channel = 0; channel < playbacks.size(); ++channel)
    playbacks[channel].sequence = sequences.find(channel);
  return playbacks;
}

}  // namespace morphlint::collision
