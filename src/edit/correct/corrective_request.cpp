#include <fmt/format.h>

#include <sstream>

#include "base/error.hpp"
#include "base/name_parser.hpp"
#include "comparison/contract/contract.hpp"
#include "edit/correct/corrective.hpp"
#include "edit/eval/eval.hpp"
#include "geometry/pose/clip.hpp"

namespace morphlint::synthesis {
namespace {

/// Relative to a pose's second largest weight. A weaker driver would give the corrective so low a weight in
/// that pose that its deltas would have to be huge.
constexpr double kMinDriverWeightRatio = 0.75;

/// Marks a pose as authored, which lowers the threshold for a warning.
const collision::AuthoredPose kAuthoredPoseMarker;

Combination selectDominantDrivers(Combination combination) {
  if (combination.size() <= 2) return combination;
  auto magnitudes = mapToVector(combination, [](const auto& entry) { return std::abs(entry.weight); });
  std::ranges::sort(magnitudes, std::greater());
  std::erase_if(combination, [&](const ChannelWeight& entry) {
    return std::abs(entry.weight) < kMinDriverWeightRatio * magnitudes[1];
  });
  return combination;
}

/// Returns weights by mesh. Those that `text` omits are zero.
std::vector<std::vector<double>> parseMeshWeights(Asset asset, const std::string& text) {
  asset.nodes.assign(asset.meshes.size(), {});
  asset.topologicalOrder.clear();
  for (Mesh& mesh : asset.meshes) {
    mesh.weights.clear();
    asset.nodes[mesh.index].mesh = mesh.index;
    asset.topologicalOrder.push_back(mesh.index);
  }
  PoseRequest request;
  std::istringstream list(text);
  for (std::string assignment; std::getline(list, assignment, ',');) request.weights.push_back(assignment);
  std::vector<std::string> notes;
  return resolvePose(asset, request, notes).weights;
}

/// The presets of VRM 0.x and 1.0.
constexpr auto kEmotionNames = std::to_array<std::string_view>(
    {"joy", "happy", "angry", "sorrow", "sad", "fun", "relaxed", "surprised"});

bool isEmotionName(std::string_view name) {
  return std::ranges::contains(kEmotionNames, getSpellingKey(name));
}

bool isVisemeName(std::string_view name) {
  const std::string key = getSpellingKey(name);
  const auto matches = [&](const auto& member) { return std::ranges::contains(member.keys(), key); };
  const auto matchesVowel = [&](const auto& member) { return member.name.size() == 1 && matches(member); };
  return containsAnyToken(name, {"viseme"}) || std::ranges::any_of(getNameSet("oculus").members, matches) ||
         std::ranges::any_of(getNameSet("vrm0").members, matchesVowel);
}

}  // namespace

Combination remapCombination(const Combination& combination, const CollisionContext& from,
                             const CollisionContext& to) {
  Combination remapped;
  for (const ChannelWeight& entry : combination) {
    const collision::MeshTarget& firstTarget = from.scene.channels[entry.channel].targets.front();
    for (std::size_t channel = 0; channel < to.scene.channels.size(); ++channel) {
      if (to.findTargetIn(to.assetContext.asset.meshes[firstTarget.mesh], channel) == firstTarget.target)
        remapped.push_back({channel, entry.weight});
    }
  }
  return remapped;
}

CorrectiveRequest createCorrectiveRequest(std::size_t morphGroup, const Collision& source,
                                          const CollisionContext& from, const CollisionContext& to) {
  Collision pose{.combination = remapCombination(source.combination, from, to)};
  if (!source.authoredPoses.empty()) pose.authoredPoses = {&kAuthoredPoseMarker};
  CorrectiveRequest request{morphGroup, selectDominantDrivers(pose.combination), {pose}};
  for (const collision::AuthoredPose* clipPose : source.authoredPoses)
    request.clipPoses.push_back(remapCombination(clipPose->combination, from, to));
  return request;
}

std::vector<CorrectiveRequest> parseCorrectiveRequests(std::span<const PoseSearchResult> groupResults,
                                                       const Asset& asset, const std::string& pose) {
  const std::vector<std::vector<double>> weights = parseMeshWeights(asset, pose);
  std::vector<CorrectiveRequest> requests;
  for (std::size_t morphGroup = 0; morphGroup < groupResults.size(); ++morphGroup) {
    const std::vector<collision::MorphChannel>& channels = groupResults[morphGroup].context.scene.channels;
    Combination combination;
    for (std::size_t channel = 0; channel < channels.size(); ++channel) {
      const collision::MeshTarget& firstTarget = channels[channel].targets.front();
      if (const double weight = weights[firstTarget.mesh][firstTarget.target]; weight != 0)
        combination.push_back({channel, weight});
    }
    const Collision authored{.combination = combination, .authoredPoses = {&kAuthoredPoseMarker}};
    if (combination.size() > 1) requests.push_back({morphGroup, combination, {authored}});
  }
  if (requests.empty()) {
    throw InputError(fmt::format("`--pose {}` does not combine two targets that move together", pose),
                     "a corrective leaves each single target as it is; write it like `--pose a=1,b=1`");
  }
  return requests;
}

std::optional<std::string_view> findExclusionReason(const CollisionContext& context,
                                                    const Combination& drivers) {
  const Asset& asset = context.assetContext.asset;
  const auto isDrivenBy = [&](const Expression& expression, const ChannelWeight& driver) {
    return std::ranges::any_of(context.scene.channels[driver.channel].targets, [&](const auto& entry) {
      return getBindWeights(expression, asset.meshes[entry.mesh])[entry.target] != 0;
    });
  };
  for (const Expression& expression : asset.expressions) {
    if (std::ranges::all_of(drivers, [&](const auto& driver) { return isDrivenBy(expression, driver); }))
      return std::nullopt;
  }
  std::size_t visemeCount = 0, emotionCount = 0;
  for (const ChannelWeight& driver : drivers) {
    // A VRM runtime sets weights through expressions, so their names say what a target is for.
    std::vector<std::string_view> names;
    for (const Expression& expression : asset.expressions) {
      if (isDrivenBy(expression, driver)) names.push_back(expression.name);
    }
    if (names.empty() && !asset.expressions.empty()) return "no VRM expression uses one of these targets";
    if (names.empty()) names.push_back(context.getTargetName(driver.channel));
    visemeCount += std::ranges::all_of(names, isVisemeName) ? 1 : 0;
    emotionCount += !asset.expressions.empty() && std::ranges::all_of(names, isEmotionName) ? 1 : 0;
  }
  if (visemeCount > 1) return "two visemes are never fully on together";
  if (emotionCount > 1) return "two VRM emotions are never fully on together";
  return std::nullopt;
}

}  // namespace morphlint::synthesis
