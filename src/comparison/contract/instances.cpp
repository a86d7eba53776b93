#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "comparison/contract/contract.hpp"
#include "geometry/pose/clip.hpp"

// Which instances of a mesh each clip animates, as a contract records and compares it.

namespace morphlint {
namespace {

bool hasChangingWeight(const WeightTrack& track) {
  return std::ranges::any_of(createIndices(track.size()), [&](std::size_t target) {
    const Extremes extremes = track.computeExtremes(target);
    return extremes.max - extremes.min > kPlayedRangeTolerance;
  });
}

std::set<std::string> collectClipNames(std::span<const LockedInstance> instances) {
  std::set<std::string> names;
  for (const LockedInstance& instance : instances) names.insert(instance.clips.begin(), instance.clips.end());
  return names;
}

std::set<std::string> collectInstanceNames(std::span<const LockedInstance> instances) {
  return instances | std::views::transform(&LockedInstance::name) | std::ranges::to<std::set>();
}

/// The names of the `instances` that one of `clips` animates.
std::vector<std::string> listAnimatedInstances(std::span<const LockedInstance> instances,
                                               const std::set<std::string>& clips) {
  std::vector<std::string> names;
  for (const LockedInstance& instance : instances) {
    if (std::ranges::any_of(instance.clips, [&](const std::string& clip) { return clips.contains(clip); }))
      names.push_back(instance.name);
  }
  return names;
}

template <typename Names>
Names subtractNames(Names names, const Names& removed) {
  std::erase_if(names, [&](const std::string& name) { return std::ranges::contains(removed, name); });
  return names;
}

std::set<std::string> addName(std::set<std::string> names, const std::string& name) {
  names.insert(name);
  return names;
}

}  // namespace

std::vector<LockedInstance> listInstances(const Asset& asset, std::span<const Clip> clips, std::size_t mesh) {
  return mapToVector(listMeshNodes(asset, mesh), [&](std::size_t node) {
    LockedInstance instance{asset.nodes[node].name};
    for (const Clip& clip : clips) {
      const auto track = clip.weightTracks().find(node);
      if (track != clip.weightTracks().end() && hasChangingWeight(track->second))
        instance.clips.push_back(clip.name());
    }
    sortUnique(instance.clips);
    return instance;
  });
}

void lockInstances(LockedMesh& locked, const Asset& asset, std::span<const Clip> clips, std::size_t mesh) {
  const bool hasTrack = std::ranges::any_of(listMeshNodes(asset, mesh), [&](std::size_t node) {
    return std::ranges::any_of(clips, [&](const Clip& clip) { return clip.weightTracks().contains(node); });
  });
  if (!hasTrack) {
    // These ranges only span the default weights of several instances.
    for (LockedTarget& target : locked.targets) target.played.reset();
    return;
  }
  locked.instances = listInstances(asset, clips, mesh);
  if (locked.instances.size() < 2) locked.instances.clear();
}

std::vector<InstanceMismatch> compareInstances(std::span<const LockedInstance> locked,
                                               std::span<const LockedInstance> found) {
  if (locked.size() != found.size()) return {};
  const std::set<std::string> lockedClips = collectClipNames(locked), foundClips = collectClipNames(found),
                              newClips = subtractNames(foundClips, lockedClips),
                              removedClips = subtractNames(lockedClips, foundClips),
                              nodeNames = collectInstanceNames(locked);
  const bool isPairedByName = nodeNames.size() == locked.size() && nodeNames == collectInstanceNames(found);
  std::vector<InstanceMismatch> mismatches;
  for (const std::string& clip : foundClips) {
    // Clips may have been renamed, merged or split: a removed one may be part of `clip`, and a new one may
    // have been part of it.
    const auto actual = listAnimatedInstances(found, {clip}),
               allowed = listAnimatedInstances(locked, addName(removedClips, clip)),
               required = listAnimatedInstances(locked, {clip}),
               covered = listAnimatedInstances(found, addName(newClips, clip));
    if (allowed.empty()) continue;
    InstanceMismatch mismatch{clip.empty() ? "the animation" : fmt::format("`{}`", clip), actual.size(),
                              required.empty() ? allowed.size() : required.size()};
    if (isPairedByName) {
      const auto formatLabel = [](const std::string& name) { return fmt::format("`{}`", name); };
      mismatch.gained = mapToVector(subtractNames(actual, allowed), formatLabel);
      mismatch.lost = mapToVector(subtractNames(required, covered), formatLabel);
    }
    if (actual.size() > allowed.size() || covered.size() < required.size() || !mismatch.gained.empty() ||
        !mismatch.lost.empty())
      mismatches.push_back(std::move(mismatch));
  }
  // The instances of a removed clip may be in any clip now, so only their total shows a loss.
  const std::size_t count = listAnimatedInstances(found, foundClips).size(),
                    expectedCount = listAnimatedInstances(locked, lockedClips).size();
  if (mismatches.empty() && count > 0 && count < expectedCount)
    mismatches.push_back({"the animation", count, expectedCount});
  return mismatches;
}

}  // namespace morphlint
