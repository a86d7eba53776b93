#include "geometry/pose/flipbook.hpp"

#include <utility>

namespace morphlint {
namespace {

constexpr std::size_t kMinFlipbookFrames = 3;
/// Resampling at another frame rate lowers a frame's peak weight by at most half.
constexpr double kMinFramePeak = 0.5;
constexpr double kFrameWeightTolerance = 0.02;

double sumAbsoluteWeights(const std::vector<double>& weights, const std::vector<std::size_t>& targets) {
  double total = 0;
  for (const std::size_t target : targets) total += std::abs(weights[target]);
  return total;
}

std::vector<std::size_t> findFrameCandidates(const WeightTrack& track) {
  std::vector<std::size_t> frames;
  for (std::size_t target = 0; target < track.size(); ++target) {
    const Extremes extremes = track.computeKeyExtremes(target);
    if (extremes.max >= kMinFramePeak && std::abs(extremes.min) <= kFrameWeightTolerance)
      frames.push_back(target);
  }
  return frames;
}

/// Whether the weights of `frames` sum to 1 from the first active frame to the last. Expressions that are
/// only played in sequence pass through the neutral pose instead.
bool isCrossfadeSequence(const WeightTrack& track, const std::vector<std::size_t>& frames) {
  bool full = false;
  std::vector<bool> played(frames.size());
  for (const double time : track.keyTimes()) {
    const std::vector<double> weights = track.at(time);
    const bool wasFull =
        std::exchange(full, std::abs(sumAbsoluteWeights(weights, frames) - 1) <= kFrameWeightTolerance);
    const auto isActive = [&](std::size_t frame) { return weights[frame] > kFrameWeightTolerance; };
    if (std::ranges::count_if(frames, isActive) > 2) return false;
    if (!full) continue;
    if (!wasFull) std::ranges::fill(played, false);
    for (std::size_t frame = 0; frame < frames.size(); ++frame)
      played[frame] = played[frame] || isActive(frames[frame]);
    if (!std::ranges::contains(played, false)) return true;
  }
  return false;
}

bool isExclusiveInAsset(const Asset& asset, const std::vector<Clip>& clips, std::size_t mesh,
                        const std::vector<std::size_t>& frames) {
  const auto exceedsOne = [&](const std::vector<double>& weights) {
    return sumAbsoluteWeights(weights, frames) > 1 + kFrameWeightTolerance;
  };
  for (const std::size_t node : listMeshNodes(asset, mesh)) {
    if (exceedsOne(getDefaultWeights(asset, node))) return false;
    for (const Clip& clip : clips) {
      if (!clip.weightTracks().contains(node)) continue;
      const WeightTrack& track = clip.weightTracks().at(node);
      if (std::ranges::any_of(track.keyTimes(), exceedsOne, [&](double time) { return track.at(time); }))
        return false;
    }
  }
  return true;
}

std::vector<ExclusiveGroup> findFlipbooksInClips(const Asset& asset, const std::vector<Clip>& clips,
                                                 std::size_t mesh) {
  std::vector<ExclusiveGroup> groups;
  std::vector<bool> assigned(asset.meshes[mesh].targetCount());
  for (const Clip& clip : clips) {
    for (const auto& [node, track] : clip.weightTracks()) {
      if (asset.nodes[node].mesh != mesh) continue;
      const std::vector<std::size_t> frames = findFrameCandidates(track);
      if (frames.size() < kMinFlipbookFrames) continue;
      if (std::ranges::any_of(frames, [&](std::size_t frame) { return assigned[frame]; })) continue;
      if (!isCrossfadeSequence(track, frames) || !isExclusiveInAsset(asset, clips, mesh, frames)) continue;
      for (const std::size_t frame : frames) assigned[frame] = true;
      groups.push_back({clip.name().empty() ? clip.label() : clip.name(), frames});
    }
  }
  return groups;
}

}  // namespace

std::vector<std::size_t> findFlipbookFrames(const Asset& asset, const std::vector<Clip>& clips,
                                            std::size_t mesh) {
  std::vector<std::size_t> frames;
  for (const ExclusiveGroup& group : findFlipbooksInClips(asset, clips, mesh))
    frames.append_range(group.targets);
  if (2 * frames.size() <= asset.meshes[mesh].targetCount()) frames.clear();
  return frames;
}

std::vector<ExclusiveGroup> findFlipbooks(const Asset& asset, std::size_t mesh) {
  return findFlipbooksInClips(asset, createClips(asset), mesh);
}

bool isFlipbook(const Asset& asset, std::size_t mesh) {
  return !findFlipbookFrames(asset, createClips(asset), mesh).empty();
}

bool hasZeroWeightKey(const Asset& asset, std::size_t mesh) {
  const auto isZero = [](double weight) { return std::abs(weight) <= kFrameWeightTolerance; };
  const auto uses = collectWeightUses(asset);
  for (const WeightUse& use : uses[mesh]) {
    for (const double time : use.track.keyTimes()) {
      if (std::ranges::all_of(use.track.at(time), isZero)) return true;
    }
  }
  return false;
}

Box computeFrameBox(const Mesh& mesh, const Deltas& deltas) {
  Box box;
  for (std::size_t vertex = 0, row = 0; vertex < mesh.vertexCount(); ++vertex) {
    const bool hasDelta = row < deltas.size() && deltas.vertices[row] == vertex;
    box.add(DVec3(mesh.positions[vertex]) + (hasDelta ? DVec3(deltas.values[row++]) : DVec3(0)));
  }
  return box;
}

FlipbookBounds computeFlipbookBounds(const Asset& asset, const std::vector<Clip>& clips, std::size_t mesh) {
  const std::vector<std::size_t> frames = findFlipbookFrames(asset, clips, mesh);
  FlipbookBounds bounds{frames.size()};
  for (const std::size_t frame : frames)
    bounds.box.add(computeFrameBox(asset.meshes[mesh], *asset.meshes[mesh].readDeltas(frame)));
  return bounds;
}

}  // namespace morphlint
