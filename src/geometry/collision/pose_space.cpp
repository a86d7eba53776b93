#include "geometry/collision/pose_space.hpp"

#include <set>
#include <utility>

#include "base/name_parser.hpp"
#include "geometry/pose/flipbook.hpp"

namespace morphlint::collision {
namespace {

constexpr double kMinActiveWeight = 0.01;
/// Larger weights are reported by other rules, and would overflow the triangle tree's floats.
constexpr double kMaxChannelWeight = 100;
constexpr std::size_t kMaxPosesPerClip = 200;
/// Poses whose weights all differ by less than this are treated as duplicates.
constexpr double kMinPoseDistance = 0.05;

/// The poses that differ most from the neutral one and from each other, by farthest-point sampling.
std::vector<std::size_t> selectDistinctPoses(const std::vector<std::vector<double>>& poses) {
  if (poses.empty()) return {};
  std::vector<double> distances(poses.size(), std::numeric_limits<double>::infinity());
  std::vector<double> last(poses.front().size());
  std::vector<std::size_t> chosen;
  while (chosen.size() < kMaxPosesPerClip) {
    for (std::size_t pose = 0; pose < poses.size(); ++pose)
      distances[pose] = std::min(distances[pose], computeMaxDifference(poses[pose], last));
    const auto farthest = std::ranges::max_element(distances);
    if (*farthest < kMinPoseDistance) break;
    chosen.push_back(farthest - distances.begin());
    last = poses[chosen.back()];
  }
  return chosen;
}

/// Infers exclusive groups from target names: opposite directions, and visemes.
std::vector<ExclusiveGroup> inferExclusiveGroups(const Mesh& mesh) {
  constexpr auto kOpposites =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"lookup", "lookdown"},
                                                                    {"lookin", "lookout"},
                                                                    {"lookleft", "lookright"},
                                                                    {"jawleft", "jawright"},
                                                                    {"mouthleft", "mouthright"}});
  std::map<std::string, std::vector<std::size_t>> byStem;
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    std::string stem = normalizeName(mesh.targetNames[target]);
    if (stem.starts_with("viseme")) byStem["viseme"].push_back(target);
    for (const auto& [canonical, opposite] : kOpposites) {
      if (const std::size_t offset = stem.find(opposite); offset != std::string::npos)
        stem.replace(offset, opposite.size(), canonical);
      if (stem.contains(canonical)) byStem[stem].push_back(target);
    }
  }
  return mapToVector(byStem, [](const auto& entry) { return ExclusiveGroup{entry.first, entry.second}; });
}

}  // namespace

PoseSpace::PoseSpace(const Asset& asset, const CollisionScene& scene,
                     std::span<const ResolvedMeshContract* const> contracts)
    : ranges_(scene.channels.size()), channelGroups_(scene.channels.size()) {
  for (std::size_t channel = 0; channel < scene.channels.size(); ++channel) {
    const std::vector<MeshTarget>& targets = scene.channels[channel].targets;
    for (const MeshTarget& entry : targets) channels_[{entry.mesh, entry.target}] = channel;
    ranges_[channel] = contracts[targets.front().mesh]->targets[targets.front().target].range;
  }
  for (const Part& part : scene.parts) {
    if (part.isStatic) continue;
    addContract(part.mesh, *contracts[part.mesh]);
    addExclusive(part.mesh, findFlipbooks(asset, part.mesh));
    addExclusive(part.mesh, inferExclusiveGroups(asset.meshes[part.mesh]));
  }
  addContractPoses(scene, contracts);
  addExpressions(asset);
  playbacks_ = findPlaybacks(scene, addClips(asset));
}

Combination PoseSpace::getStartPose(std::size_t channel) const {
  const std::optional<std::size_t> predecessor = playbacks_[channel].predecessor;
  return predecessor ? getEndPose({*predecessor}) : Combination();
}

Combination PoseSpace::getEndPose(const ChannelWeight& extreme) const {
  Combination pose{extreme};
  while (playbacks_[pose.back().channel].isAdditive)
    pose.push_back({playbacks_[pose.back().channel].predecessor.value_or(0)});
  std::ranges::sort(pose, {}, &ChannelWeight::channel);
  return pose;
}

bool PoseSpace::isSingleSequence(const Combination& combination) const {
  return std::ranges::all_of(combination, [&](const ChannelWeight& entry) {
    return playbacks_[entry.channel].sequence == playbacks_[combination.front().channel].sequence;
  });
}

std::vector<ChannelWeight> PoseSpace::listExtremes() const {
  std::vector<ChannelWeight> result;
  for (std::size_t channel = 0; channel < ranges_.size(); ++channel) {
    if (correctives_.contains(channel)) continue;
    if (ranges_[channel].max > kMinActiveWeight) result.push_back({channel, ranges_[channel].max});
    if (ranges_[channel].min < -kMinActiveWeight) result.push_back({channel, ranges_[channel].min});
  }
  return result;
}

bool PoseSpace::isExclusivePair(std::size_t a, std::size_t b) const {
  return a == b ||
         std::ranges::find_first_of(channelGroups_[a], channelGroups_[b]) != channelGroups_[a].end();
}

std::optional<std::size_t> PoseSpace::findCorrective(const Combination& combination) const {
  for (const auto& [channel, corrective] : correctives_) {
    const std::vector<std::size_t>& drivers = corrective.drivers;
    const auto isDriver = [&](const auto& entry) { return std::ranges::contains(drivers, entry.channel); };
    if (drivers.size() == combination.size() && std::ranges::all_of(combination, isDriver)) return channel;
  }
  return std::nullopt;
}

std::vector<double> PoseSpace::computeWeights(const Combination& combination, double fraction) const {
  const auto clampWeight = [](double value) {
    return std::clamp(value, -kMaxChannelWeight, kMaxChannelWeight);
  };
  std::vector<double> weights(ranges_.size());
  for (const ChannelWeight& entry : combination)
    weights[entry.channel] = clampWeight(entry.weight * fraction);
  // A corrective may drive another in any order, so iterate to a fixed point.
  bool changed = true;
  for (std::size_t pass = 0; changed && pass < correctives_.size(); ++pass) {
    changed = false;
    for (const auto& [channel, corrective] : correctives_) {
      const double weight = clampWeight(corrective.computeWeight(weights));
      changed = std::exchange(weights[channel], weight) != weight || changed;
    }
  }
  return weights;
}

void PoseSpace::addContract(std::size_t mesh, const ResolvedMeshContract& contract) {
  addExclusive(mesh, contract.exclusive);
  for (const Corrective& declared : contract.correctives) {
    const auto channel = findChannel(mesh, declared.target);
    if (!channel) continue;
    Corrective corrective{*channel, {}, declared.activation};
    for (const std::size_t target : declared.drivers) {
      if (const auto driver = findChannel(mesh, target)) corrective.drivers.push_back(*driver);
    }
    if (corrective.drivers.size() == declared.drivers.size()) correctives_.try_emplace(*channel, corrective);
  }
}

void PoseSpace::addExclusive(std::size_t mesh, std::span<const ExclusiveGroup> groups) {
  for (const ExclusiveGroup& group : groups) {
    for (const std::size_t target : group.targets) {
      if (const auto channel = findChannel(mesh, target)) channelGroups_[*channel].push_back(groupCount_);
    }
    ++groupCount_;
  }
}

void PoseSpace::addContractPoses(const CollisionScene& scene,
                                 std::span<const ResolvedMeshContract* const> contracts) {
  std::map<std::string, std::vector<double>> byName;
  for (const Part& part : scene.parts) {
    for (const NamedPose& pose : contracts[part.mesh]->poses) {
      std::vector<double>& weights = byName.try_emplace(pose.name, ranges_.size()).first->second;
      for (const TargetWeight& entry : pose.weights)
        mergeWeight(weights, {part.mesh, entry.target}, entry.weight);
    }
  }
  for (const auto& [name, weights] : byName)
    addAuthoredPose("the contract's pose `" + name + "`", std::nullopt, weights);
}

void PoseSpace::addExpressions(const Asset& asset) {
  for (const Expression& expression : asset.expressions) {
    std::vector<double> weights(ranges_.size());
    for (const ExpressionBind& bind : expression.binds) {
      if (bind.mesh && bind.target >= 0)
        mergeWeight(weights, {*bind.mesh, static_cast<std::size_t>(bind.target)}, bind.weight);
    }
    addAuthoredPose("expression `" + expression.name + "`", std::nullopt, weights);
  }
}

std::vector<SampledClip> PoseSpace::addClips(const Asset& asset) {
  std::vector<SampledClip> sampledClips;
  for (const Clip& clip : createClips(asset)) {
    std::map<std::size_t, const WeightTrack*> tracks;  // by mesh, for its first node
    std::set<double> keys;
    for (const auto& [node, track] : clip.weightTracks()) {
      const std::optional<std::size_t> mesh = asset.nodes[node].mesh;
      if (!mesh || channels_.lower_bound({*mesh, 0}) == channels_.lower_bound({*mesh + 1, 0})) continue;
      if (!tracks.try_emplace(*mesh, &track).second) continue;
      keys.insert_range(track.keyTimes());
    }

    // The key times and their midpoints, where crossfades overlap and splines overshoot.
    std::vector<double> times;
    for (const double key : keys) {
      if (!times.empty()) times.push_back((times.back() + key) / 2);
      times.push_back(key);
    }
    std::vector<std::vector<double>> poses;
    for (const double time : times) {
      std::vector<double>& weights = poses.emplace_back(ranges_.size());
      for (const auto& [mesh, track] : tracks) {
        const std::vector<double> trackWeights = track->at(time);
        for (std::size_t target = 0; target < trackWeights.size(); ++target)
          mergeWeight(weights, {mesh, target}, trackWeights[target]);
      }
    }
    const std::string source = formatClipLabel(clip.name(), clip.index());
    for (const std::size_t pose : selectDistinctPoses(poses))
      addAuthoredPose(source, times[pose], poses[pose]);
    sampledClips.push_back({source, std::move(poses)});
  }
  return sampledClips;
}

void PoseSpace::mergeWeight(std::vector<double>& weights, const MeshTarget& target, double weight) const {
  if (std::abs(weight) < kMinActiveWeight) return;
  const auto channel = findChannel(target.mesh, target.target);
  if (channel && std::abs(weight) > std::abs(weights[*channel])) weights[*channel] = weight;
}

void PoseSpace::addAuthoredPose(std::string source, std::optional<double> time,
                                std::span<const double> weights) {
  AuthoredPose pose{std::move(source), time, {}};
  for (std::size_t channel = 0; channel < weights.size(); ++channel) {
    if (weights[channel] != 0 && !correctives_.contains(channel))
      pose.combination.push_back({channel, weights[channel]});
  }
  if (!pose.combination.empty()) authoredPoses_.push_back(std::move(pose));
}

}  // namespace morphlint::collision
