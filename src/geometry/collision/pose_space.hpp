#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/resolved_contract.hpp"
#include "geometry/collision/collision_scene.hpp"
#include "geometry/collision/playback.hpp"

namespace morphlint::collision {

struct ChannelWeight {
  std::size_t channel = 0;
  double weight = 1;
};

/// The nonzero channel weights, sorted by channel. Correctives are omitted, since their drivers determine
/// them.
using Combination = std::vector<ChannelWeight>;

/// A combination that a clip, an expression or the contract uses.
struct AuthoredPose {
  std::string source;  // "clip `Talk`"
  std::optional<double> time;
  Combination combination;
};

/// The weight ranges, exclusive groups, correctives and authored poses of a scene's channels.
class PoseSpace {
 public:
  /// `contracts` is indexed by mesh.
  PoseSpace(const Asset& asset, const CollisionScene& scene,
            std::span<const ResolvedMeshContract* const> contracts);

  /// The nonzero ends of each channel's range, excluding correctives.
  [[nodiscard]] std::vector<ChannelWeight> listExtremes() const;
  [[nodiscard]] bool isExclusivePair(std::size_t a, std::size_t b) const;
  /// The channel of the corrective whose drivers are exactly the channels of `combination`.
  [[nodiscard]] std::optional<std::size_t> findCorrective(const Combination& combination) const;
  [[nodiscard]] const std::vector<AuthoredPose>& authoredPoses() const { return authoredPoses_; }
  /// By channel: the weights of `combination` × `fraction`, with the correctives evaluated.
  [[nodiscard]] std::vector<double> computeWeights(const Combination& combination, double fraction = 1) const;

  [[nodiscard]] const Playback& getPlayback(std::size_t channel) const { return playbacks_[channel]; }
  /// The pose from which `channel` rises: that of the preceding in-between, or else the empty rest pose.
  [[nodiscard]] Combination getStartPose(std::size_t channel) const;
  /// `extreme`, with the in-betweens that it is added to.
  [[nodiscard]] Combination getEndPose(const ChannelWeight& extreme) const;
  /// Whether `combination` is one channel, or has only in-betweens of one sequence.
  [[nodiscard]] bool isSingleSequence(const Combination& combination) const;

 private:
  void addContract(std::size_t mesh, const ResolvedMeshContract& contract);
  void addExclusive(std::size_t mesh, std::span<const ExclusiveGroup> groups);
  std::vector<SampledClip> addClips(const Asset& asset);
  void addExpressions(const Asset& asset);
  void addContractPoses(const CollisionScene& scene, std::span<const ResolvedMeshContract* const> contracts);
  [[nodiscard]] std::optional<std::size_t> findChannel(std::size_t mesh, std::size_t target) const {
    const auto found = channels_.find({mesh, target});
    return found == channels_.end() ? std::nullopt : std::optional(found->second);
  }
  /// If meshes give one channel different weights, the largest magnitude is kept.
  void mergeWeight(std::vector<double>& weights, const MeshTarget& target, double weight) const;
  void addAuthoredPose(std::string source, std::optional<double> time, std::span<const double> weights);

  std::map<std::pair<std::size_t, std::size_t>, std::size_t> channels_;  // by mesh and target
  std::vector<WeightRange> ranges_;
  std::vector<std::vector<std::size_t>> channelGroups_;  // by channel: the exclusive groups that contain it
  std::size_t groupCount_ = 0;
  std::map<std::size_t, Corrective> correctives_;  // by channel; the drivers are channel indices too
  std::vector<AuthoredPose> authoredPoses_;
  std::vector<Playback> playbacks_;  // by channel
};

}  // namespace morphlint::collision
