#include <map>
#include <set>
#include <utility>

#include "base/text_format.hpp"
#include "comparison/reference/reference_mesh.hpp"

namespace morphlint {
namespace {

/// Optimisers drop keys within this of the interpolated value, which is not visible in motion.
constexpr double kCurveTolerance = 0.05;
/// Resampling at 30 Hz can move a jump by this many seconds.
constexpr double kCurveTimeTolerance = 1.0 / 30;
/// In seconds. Less is the rounding of key times.
constexpr double kMinCurveDelay = 1e-3;
/// Keys this close are the frames of a baked animation, at 24 Hz or more.
constexpr double kMaxBakedFrameSeconds = 1.01 / 24;

/// A weight track, offset by `delay` to the reference's timeline.
struct TimedTrack {
  const WeightTrack& track;
  const std::vector<double>& keys;
  double delay = 0;

  [[nodiscard]] std::vector<double> at(double time) const { return track.at(time + delay); }

  /// The weights at `time`, at ±kCurveTimeTolerance, and at the keys between.
  [[nodiscard]] std::vector<std::vector<double>> sampleAround(double time) const {
    constexpr std::size_t kMaxKeys = 64;
    std::vector<std::vector<double>> poses{at(time - kCurveTimeTolerance), at(time),
                                           at(time + kCurveTimeTolerance)};
    for (auto key = std::ranges::lower_bound(keys, time + delay - kCurveTimeTolerance);
         key != keys.end() && *key <= time + delay + kCurveTimeTolerance && poses.size() < kMaxKeys; ++key) {
      poses.push_back(track.at(*key));
    }
    return poses;
  }
};

struct CurveInterval {
  double low, high;

  [[nodiscard]] bool contains(double weight) const {
    return weight >= low - kCurveTolerance && weight <= high + kCurveTolerance;
  }
};

CurveInterval computeCurveInterval(const std::vector<std::vector<double>>& poses, std::size_t weight) {
  CurveInterval interval{poses[0][weight], poses[0][weight]};
  for (const std::vector<double>& pose : poses)
    interval = {std::min(interval.low, pose[weight]), std::max(interval.high, pose[weight])};
  return interval;
}

double clampToUnitRange(double weight) {
  return std::clamp(weight, 0.0, 1.0);
}

/// The key times of both tracks, and their midpoints, where a spline deviates most.
std::vector<double> collectSampleTimes(const TimedTrack& reference, const TimedTrack& checked) {
  std::vector<double> times = reference.keys;
  for (const double key : checked.keys) times.push_back(key - checked.delay);
  sortUnique(times);
  for (std::size_t key = times.size(); key > 1; --key) times.push_back((times[key - 2] + times[key - 1]) / 2);
  return times;
}

using AdjacentFrames = std::vector<std::pair<std::vector<double>, std::vector<double>>>;

/// Both tracks' weights at the checked keys before and after `time`. Resampling loses extrema between frames,
/// such as the peak of a blink.
AdjacentFrames sampleAdjacentFrames(const TimedTrack& reference, const TimedTrack& checked, double time) {
  AdjacentFrames frames;
  const auto next = std::ranges::upper_bound(checked.keys, time + checked.delay);
  if (next == checked.keys.begin() || next == checked.keys.end() || *next - next[-1] > kMaxBakedFrameSeconds)
    return frames;
  for (const double key : {next[-1], *next})
    frames.emplace_back(reference.at(key - checked.delay), checked.track.at(key));
  return frames;
}

std::vector<WeightMismatch> compareTimedTracks(const TimedTrack& reference, const TimedTrack& checked,
                                               std::span<const WeightPair> pairs) {
  std::vector<WeightMismatch> mismatches(pairs.size());
  for (const double time : collectSampleTimes(reference, checked)) {
    const std::vector<double> referenceWeights = reference.at(time), checkedWeights = checked.at(time);
    std::vector<std::vector<double>> referencePoses, checkedPoses;
    AdjacentFrames frames;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      const WeightPair& pair = pairs[i];
      const double expected = referenceWeights[pair.expected], actual = checkedWeights[pair.checked];
      if (std::abs(expected - actual) <= kCurveTolerance) continue;
      if (referencePoses.empty()) {
        frames = sampleAdjacentFrames(reference, checked, time);
        referencePoses = reference.sampleAround(time);
        checkedPoses = checked.sampleAround(time);
      }
      const CurveInterval expectedInterval = computeCurveInterval(referencePoses, pair.expected),
                          actualInterval = computeCurveInterval(checkedPoses, pair.checked);
      if (expectedInterval.contains(actual) && actualInterval.contains(expected)) continue;
      const auto isMatch = [&](const auto& frame) {
        return std::abs(frame.first[pair.expected] - frame.second[pair.checked]) <= kCurveTolerance;
      };
      if (!frames.empty() && std::ranges::all_of(frames, isMatch)) continue;

      WeightMismatch& mismatch = mismatches[i];
      const bool clamped =
          mismatch.clamped && actualInterval.contains(clampToUnitRange(expected)) &&
          CurveInterval{clampToUnitRange(expectedInterval.low), clampToUnitRange(expectedInterval.high)}
              .contains(actual);
      if (std::abs(expected - actual) > mismatch.size()) mismatch = {pair.checked, expected, actual, time};
      mismatch.clamped = clamped;
    }
  }
  std::erase_if(mismatches, [](const WeightMismatch& mismatch) { return mismatch.size() == 0; });
  sortDescending(mismatches, &WeightMismatch::size);
  return mismatches;
}

/// The weights whose curves differ by more than resampling or another start time explains, the worst first.
std::vector<WeightMismatch> compareTracks(const WeightTrack& reference, const WeightTrack& checked,
                                          std::span<const WeightPair> pairs) {
  const std::vector<double> referenceKeys = reference.keyTimes(), checkedKeys = checked.keyTimes();
  auto mismatches = compareTimedTracks({reference, referenceKeys}, {checked, checkedKeys}, pairs);
  if (referenceKeys.empty() || checkedKeys.empty()) return mismatches;
  for (const double delay :
       {checkedKeys.front() - referenceKeys.front(), checkedKeys.back() - referenceKeys.back()}) {
    if (mismatches.empty() || std::abs(delay) < kMinCurveDelay) continue;
    auto delayed = compareTimedTracks({reference, referenceKeys}, {checked, checkedKeys, delay}, pairs);
    if (delayed.size() < mismatches.size()) mismatches = std::move(delayed);
  }
  return mismatches;
}

/// Of a mesh's size: instances this close have the same position.
constexpr double kSamePositionFraction = 0.01;
/// A curve whose range is smaller counts as constant.
constexpr double kFlatCurveTolerance = 0.05;

std::vector<double> getInstanceWeights(const Asset& asset, const Mesh& mesh,
                                       std::optional<std::size_t> node) {
  std::vector<double> weights = node ? getDefaultWeights(asset, *node) : mesh.weights;
  weights.resize(mesh.targetCount());
  return weights;
}

/// The elements of `nodes` with the lowest cost, in order.
template <typename CostFunction>
std::vector<std::size_t> findLowestCostNodes(std::span<const std::size_t> nodes, CostFunction getCost) {
  std::vector<std::size_t> best;
  int lowestCost = std::numeric_limits<int>::max();
  for (const std::size_t node : nodes) {
    const int cost = getCost(node);
    if (cost < lowestCost) best.clear();
    lowestCost = std::min(lowestCost, cost);
    if (cost == lowestCost) best.push_back(node);
  }
  return best;
}

/// What an instance of the checked mesh corresponds to in the reference.
struct InstanceCounterpart {
  std::optional<std::size_t> node;  // none if no node has the reference's mesh
  bool isAmbiguous = false;         // chosen by order, among nodes whose default weights differ
};

/// Pairs nodes that are each other's best match, by name and then by position; order breaks a tie. Returns
/// nothing for an instance that the reference lacks.
std::optional<InstanceCounterpart> findInstanceCounterpart(const ComparedFiles& files, const MeshLink& link,
                                                           std::size_t instance) {
  const auto &checkedNodes = files.checked.nodes[link.checked->mesh.index],
             &referenceNodes = files.reference.nodes[link.reference->mesh.index];
  if (referenceNodes.empty()) return InstanceCounterpart();
  if (instance >= checkedNodes.size()) return InstanceCounterpart{referenceNodes.front()};
  const DVec3 centre = link.checked->box.centre(),
              referenceCentre = transformPoint(link.alignment.toReference, centre);
  const auto getCost = [&](std::size_t checked, std::size_t reference) {
    const std::string& name = files.checked.asset.nodes[checked].name;
    const bool hasSameName = !name.empty() && name == files.reference.asset.nodes[reference].name;
    const double distance = glm::distance(transformPoint(files.checked.world[checked], centre),
                                          transformPoint(files.reference.world[reference], referenceCentre));
    return (hasSameName ? 0 : 2) +
           (distance < kSamePositionFraction * link.reference->worldBox.diagonal() ? 0 : 1);
  };
  const std::vector<std::size_t> candidates = findLowestCostNodes(
      referenceNodes, [&](std::size_t node) { return getCost(checkedNodes[instance], node); });
  const auto tied =
      findLowestCostNodes(checkedNodes, [&](std::size_t node) { return getCost(node, candidates.front()); });
  const auto position = std::ranges::find(tied, checkedNodes[instance]);
  if (position == tied.end() || tied.size() > candidates.size()) return std::nullopt;
  const std::size_t chosen = candidates[position - tied.begin()];
  const std::vector<double> weights = getDefaultWeights(files.reference.asset, chosen);
  return InstanceCounterpart{chosen, std::ranges::any_of(candidates, [&](std::size_t node) {
                               return getDefaultWeights(files.reference.asset, node) != weights;
                             })};
}

/// The tracks of a checked node that may be what a reference clip became: the one in the clip of its name,
/// else those in clips whose names are new.
std::vector<const WeightTrack*> findCandidateTracks(const ComparedFiles& files, const Clip& clip,
                                                    std::size_t node) {
  std::vector<const WeightTrack*> nameMatches, renamedTracks;
  for (const std::size_t index : files.checked.clipsByNode[node]) {
    const Clip& checkedClip = files.checked.clips[index];
    const bool hasSameName = checkedClip.name() == clip.name();
    if (!hasSameName && std::ranges::contains(files.reference.clips, checkedClip.name(), &Clip::name))
      continue;
    auto& tracks = hasSameName ? nameMatches : renamedTracks;
    tracks.insert(checkedClip.index() == clip.index() ? tracks.begin() : tracks.end(),
                  &checkedClip.weightTracks().at(node));
  }
  return nameMatches.empty() ? renamedTracks : nameMatches;
}

/// Sets `flat`, `expectedFlat` and `matchingCurveLabel` of `mismatch`.
void classifyWeightMismatch(const Mesh& reference, const WeightTrack& referenceTrack,
                            const WeightTrack& checkedTrack, std::size_t expected, WeightMismatch& mismatch) {
  const auto isFlat = [](const Extremes& used) { return used.max - used.min < kFlatCurveTolerance; };
  const Extremes now = checkedTrack.computeExtremes(mismatch.target);
  mismatch.flat = isFlat(now);
  mismatch.expectedFlat = isFlat(referenceTrack.computeExtremes(expected));
  for (std::size_t other = 0;
       other < referenceTrack.size() && !mismatch.flat && mismatch.matchingCurveLabel.empty(); ++other) {
    const Extremes before = referenceTrack.computeExtremes(other);
    const bool hasSameRange =
        std::abs(before.max - now.max) + std::abs(before.min - now.min) < kFlatCurveTolerance;
    if (other != expected && hasSameRange &&
        compareTracks(referenceTrack, checkedTrack, std::array{WeightPair{other, mismatch.target}}).empty())
      mismatch.matchingCurveLabel = formatTargetLabel(reference, other);
  }
}

/// The order in which the numbers of `checked` are stored, if reordering them gives the curves of
/// `reference`.
std::optional<KeyLayout> findStoredLayout(const WeightTrack& reference, const WeightTrack& checked,
                                          std::span<const WeightPair> pairs) {
  const auto expected =
      mapToVector(pairs, [&](const WeightPair& pair) { return reference.computeExtremes(pair.expected); });
  for (const KeyLayout& layout : listWrongLayouts(checked)) {
    const ReorderedTrack reordered(checked, layout);
    // The extremes reject most layouts, at a fraction of the cost.
    const auto hasSameRange = [&](const WeightPair& pair, const Extremes& before) {
      const Extremes now = reordered.track().computeExtremes(pair.checked);
      return std::max(std::abs(now.min - before.min), std::abs(now.max - before.max)) <= 2 * kCurveTolerance;
    };
    if (std::ranges::equal(pairs, expected, hasSameRange) &&
        compareTracks(reference, reordered.track(), pairs).empty())
      return layout;
  }
  return std::nullopt;
}

/// An instance of the checked mesh, and its counterpart in the reference.
struct InstancePair {
  std::size_t node = 0, referenceNode = 0;
  std::set<const WeightTrack*> comparedTracks;  // of `node`, with a track of `referenceNode`
};

void compareClips(const ComparedFiles& files, InstancePair& instance, std::span<const WeightPair> pairs,
                  std::vector<WeightMismatch>& mismatches) {
  for (const std::size_t index : files.reference.clipsByNode[instance.referenceNode]) {
    const Clip& clip = files.reference.clips[index];
    const WeightTrack& referenceTrack = clip.weightTracks().at(instance.referenceNode);
    const auto driven = filterToVector(
        pairs, [&](const WeightPair& pair) { return referenceTrack.findCurve(pair.expected) != nullptr; });

    const std::vector<const WeightTrack*> tracks = findCandidateTracks(files, clip, instance.node);
    // Optimisers drop a channel that only holds the defaults.
    const WeightTrack defaults(getDefaultWeights(files.checked.asset, instance.node));
    const WeightTrack* checkedTrack = tracks.empty() ? &defaults : tracks[0];
    std::vector<WeightMismatch> best = compareTracks(referenceTrack, *checkedTrack, driven);
    for (std::size_t other = 1; other < tracks.size() && !best.empty(); ++other) {
      std::vector<WeightMismatch> otherMismatches = compareTracks(referenceTrack, *tracks[other], driven);
      if (otherMismatches.size() >= best.size()) continue;
      best = std::move(otherMismatches);
      checkedTrack = tracks[other];
    }
    if (!tracks.empty()) instance.comparedTracks.insert(checkedTrack);
    if (best.empty()) continue;
    const std::optional<KeyLayout> layout = findStoredLayout(referenceTrack, *checkedTrack, driven);
    const Asset& asset = files.reference.asset;
    const Mesh& reference = asset.meshes[asset.nodes[instance.referenceNode].mesh.value()];
    for (WeightMismatch& mismatch : best) {
      const std::size_t expected = std::ranges::find(driven, mismatch.target, &WeightPair::checked)->expected;
      classifyWeightMismatch(reference, referenceTrack, *checkedTrack, expected, mismatch);
      mismatch.undriven = tracks.empty();
      mismatch.clip = index;
      mismatch.clipLabel = clip.label();
      mismatch.node = instance.node;
      mismatch.layout = layout;
      mismatches.push_back(std::move(mismatch));
    }
  }
}

/// Whether `track` takes the target on the `side` of one of `pairs` away from its default weight on `node`.
bool leavesDefaultWeights(const Asset& asset, std::size_t node, const WeightTrack& track,
                          std::span<const WeightPair> pairs, std::size_t WeightPair::* side) {
  const std::vector<double> defaults = getDefaultWeights(asset, node);
  return std::ranges::any_of(pairs, [&](const WeightPair& pair) {
    const Extremes extremes = track.computeExtremes(pair.*side);
    return std::max(extremes.max - defaults[pair.*side], defaults[pair.*side] - extremes.min) >
           kCurveTolerance;
  });
}

/// Whether the successor of the reference's `clip` animates `instance`, which `clip` does not. A clip of
/// another name, or of none, is identified by the curves of `clip` on other instances, `siblingTracks`.
bool gainsInstance(const ComparedFiles& files, const Clip& clip, const InstancePair& instance,
                   std::span<const WeightTrack* const> siblingTracks, std::span<const WeightPair> pairs) {
  // Tested first, since the searches by name are linear in the number of clips.
  if (instance.comparedTracks.size() == files.checked.clipsByNode[instance.node].size()) return false;
  const bool keepsName =
      !clip.name().empty() && std::ranges::contains(files.checked.clips, clip.name(), &Clip::name);
  const bool isInNamedClip = std::ranges::any_of(
      files.checked.clipsByNode[instance.node],
      [&](std::size_t index) { return files.checked.clips[index].name() == clip.name(); });
  if (keepsName && !isInNamedClip) return false;
  return std::ranges::any_of(findCandidateTracks(files, clip, instance.node), [&](const WeightTrack* track) {
    const auto isSameTrack = [&](const WeightTrack* sibling) {
      return compareTracks(*sibling, *track, pairs).empty();
    };
    return !instance.comparedTracks.contains(track) &&
           leavesDefaultWeights(files.checked.asset, instance.node, *track, pairs, &WeightPair::checked) &&
           (keepsName || std::ranges::any_of(siblingTracks, isSameTrack));
  });
}

/// Finds the instances that the reference's `clip` gains and loses. The lost ones replace their entries in
/// `mismatches.clips`, unless the clip animates no instance now.
void compareClipInstances(const ComparedFiles& files, const Clip& clip, std::size_t referenceMesh,
                          std::span<const InstancePair> instances, std::span<const WeightPair> pairs,
                          WeightMismatches& mismatches) {
  const Asset& reference = files.reference.asset;
  std::map<std::size_t, const WeightTrack*> animated;  // by reference node
  for (const auto& [node, track] : clip.weightTracks()) {
    if (reference.nodes[node].mesh == referenceMesh &&
        leavesDefaultWeights(reference, node, track, pairs, &WeightPair::expected))
      animated.emplace(node, &track);
  }
  if (animated.empty()) return;
  const auto siblingTracks = animated | std::views::values | std::ranges::to<std::vector>();
  const auto isLost = [&](const WeightMismatch& entry) {
    return entry.undriven && entry.clip == clip.index();
  };
  std::set<std::optional<std::size_t>> lostNodes;
  for (const WeightMismatch& entry : mismatches.clips | std::views::filter(isLost))
    lostNodes.insert(entry.node);

  InstanceMismatch mismatch{clip.label()};
  for (const InstancePair& instance : instances) {
    if (lostNodes.contains(instance.node)) {
      mismatch.lost.push_back(formatInstanceLabel(files.checked.asset, instance.node));
    } else if (animated.contains(instance.referenceNode)) {
      ++mismatch.count;
    } else if (!clip.weightTracks().contains(instance.referenceNode) &&
               gainsInstance(files, clip, instance, siblingTracks, pairs)) {
      mismatch.gained.push_back(formatInstanceLabel(files.checked.asset, instance.node));
    }
  }
  mismatch.expectedCount = mismatch.count + mismatch.lost.size();
  mismatch.count += mismatch.gained.size();
  if (mismatch.count == 0 || (mismatch.gained.empty() && mismatch.lost.empty())) return;
  std::erase_if(mismatches.clips, isLost);
  mismatches.instances.push_back(std::move(mismatch));
}

}  // namespace

void ReferenceMeshComparison::compareWeights(std::size_t link, std::span<const WeightPair> pairs,
                                             WeightMismatches& mismatches) const {
  const MeshLink& meshLink = match.links()[link];
  const std::vector<std::size_t>& nodes = files_->checked.nodes[mesh.index];
  std::vector<InstancePair> instances;
  // A mesh that no node holds still has its own weights.
  for (std::size_t instance = 0; instance < std::max<std::size_t>(nodes.size(), 1); ++instance) {
    const auto counterpart = findInstanceCounterpart(*files_, meshLink, instance);
    if (!counterpart) continue;
    const auto node = nodes.empty() ? std::nullopt : std::optional(nodes[instance]),
               referenceNode = counterpart->node;
    const auto checkedWeights = getInstanceWeights(context.asset, mesh, node);
    const auto referenceWeights = getInstanceWeights(*files_->asset, meshLink.reference->mesh, referenceNode);
    for (const WeightPair& pair : pairs)
      mismatches.compareDefault(pair.checked, referenceWeights[pair.expected], checkedWeights[pair.checked],
                                node);
    if (node && referenceNode)
      compareClips(*files_, instances.emplace_back(InstancePair{*node, *referenceNode}), pairs,
                   mismatches.clips);
  }
  const std::size_t referenceMesh = meshLink.reference->mesh.index;
  if (files_->reference.nodes[referenceMesh].size() < 2) return;
  for (const Clip& clip : files_->reference.clips)
    compareClipInstances(*files_, clip, referenceMesh, instances, pairs, mismatches);
}

double ReferenceMeshComparison::getDefaultWeight(std::size_t target, std::size_t instance) const {
  const TargetSource& origin = expected[target].sources.front();
  const auto counterpart = findInstanceCounterpart(*files_, match.links()[origin.link], instance);
  if (counterpart && !counterpart->isAmbiguous)
    return getInstanceWeights(*files_->asset, getSourceMesh(origin), counterpart->node)[origin.target];
  // The reference has no weight for this instance, so it keeps its own.
  return getDefaultWeights(context.asset,
                           files_->checked.nodes[mesh.index][instance])[expected[target].index.value()];
}

bool ReferenceMeshComparison::hasStaleExpressionBinds() const {
  const auto hasBind = [](const Expression& expression, std::size_t meshIndex, std::size_t target) {
    return std::ranges::any_of(expression.binds, [&](const ExpressionBind& bind) {
      return bind.mesh == meshIndex && std::cmp_equal(bind.target, target);
    });
  };
  for (const Expression& before : files_->asset->expressions) {
    const auto now = std::ranges::find(context.asset.expressions, before.name, &Expression::name);
    if (now == context.asset.expressions.end()) continue;
    for (const ExpectedTarget& expectedTarget : expected) {
      const TargetSource& from = expectedTarget.sources.front();
      if (expectedTarget.index && hasBind(before, from.mesh, from.target) &&
          hasBind(*now, mesh.index, from.target) && !hasBind(*now, mesh.index, *expectedTarget.index))
        return true;
    }
  }
  return false;
}

}  // namespace morphlint
