#include "analysis/classifier.hpp"

#include <bit>
#include <numeric>
#include <utility>

namespace morphlint {
namespace {

/// Caps the support from other faulty targets, so that it cannot outweigh a valid target's own features.
constexpr double kMaxCooccurrence = 4;
/// Faults in a smaller fraction of a mesh's targets are isolated, and support the others proportionally less.
constexpr double kMeshWideFraction = 0.25;
/// Smaller feature values occur by chance, and cannot support a hypothesis.
constexpr double kMinFeatureValue = 0.2;
/// Corresponds to 10% of the vertices. One edge loop may match the base by chance.
constexpr double kMinUnmovedFeature = 0.32;
/// Corresponds to about seven vertices. A remap of fewer cannot be detected.
constexpr double kMaxFewMovedFeature = 0.59;
/// Subtracting the base brings the edges 7 times closer to their rest length; 12 times justifies an error.
constexpr float kMinStretchGain = 2, kConfidentStretchGain = 2.5F;

using HypothesisScores = std::array<Classification, kHypothesisCount>;
using FaultScores = std::array<double, static_cast<std::size_t>(PositionFault::InsideOut) + 1>;

PositionFault getFault(FaultHypothesis hypothesis) {
  using enum PositionFault;
  constexpr std::array<PositionFault, kHypothesisCount> kFaults{
      Absolute, Absolute, Absolute, Remap, Remap, SeamTear, Units, Units, Stray, InsideOut};
  return kFaults[std::to_underlying(hypothesis)];
}

template <typename Features>
double computeDotProduct(const Features& a, const Features& b) {
  using Values = std::array<float, sizeof a / sizeof(float)>;
  const auto first = std::bit_cast<Values>(a), second = std::bit_cast<Values>(b);
  return std::inner_product(first.begin(), first.end(), second.begin(), 0.0);
}

/// The margin of each hypothesis from `target` alone, maximised over its regions.
HypothesisScores computeMargins(const TargetFeatures& target) {
  HypothesisScores candidates;
  for (std::size_t index = 0; index < kHypothesisCount; ++index) {
    const HypothesisWeights& weights = kClassifierWeights.hypotheses[index];
    const auto hypothesis = static_cast<FaultHypothesis>(index);
    Classification& best =
        candidates[index] = {target.target, getFault(hypothesis), hypothesis, nullptr, -HUGE_VAL};
    for (const RegionFeatures& region : target.regions) {
      if (!isApplicable(best.hypothesis, region.features)) continue;
      const double margin = weights.prior + computeDotProduct(weights.weights, region.features);
      // The whole mesh is the first region, and stays selected if its margin is positive.
      const bool isMeshWide = best.margin > 0 && !best.region->block;
      if (margin > best.margin && !isMeshWide) best.region = &region;
      best.margin = std::max(best.margin, margin);
    }
  }
  return candidates;
}

/// A target's support for each fault in other targets, from 0 to 1. It is zero below a probability of 0.5, so
/// that small probabilities of many valid targets do not accumulate.
FaultScores computeFaultSupport(const HypothesisScores& candidates) {
  FaultScores odds{};
  double total = 1;
  for (const Classification& candidate : candidates) {
    const double candidateOdds = std::exp(std::min(candidate.margin, 30.0));
    odds[static_cast<std::size_t>(candidate.fault)] += candidateOdds;
    total += candidateOdds;
  }
  for (double& value : odds) value = std::pow(std::max(0.0, 2 * value / total - 1), 2);
  return odds;
}

/// Whether the deltas of the whole mesh equal the base, or twice the base.
bool equalsBase(const TargetFeatures& target) {
  const FeatureVector& features = target.regions.front().features;
  return features.zeroResidual > 0 && features.negatedBase + features.needsOffset == 0;
}

/// Returns the hypothesis that subtracting the base proves, where nearly every vertex moves.
std::optional<FaultHypothesis> findBaseIdentity(const FeatureVector& features) {
  constexpr float kMaxUnmovedRows = 0.15F;  // the square root of 2%
  constexpr float kMinExactRows = 0.5F;     // of 25%
  if (features.neighbourGain > 0) return FaultHypothesis::BaseInPose;
  if (features.unmovedFraction > kMaxUnmovedRows ||
      features.negatedBase + features.needsOffset + features.tinyMesh > 0)
    return std::nullopt;
  // A mesh is not scaled by design about an origin that lies several times its size away.
  if (features.zeroResidual > 0)
    return features.translationGain > 1 ? std::optional(FaultHypothesis::OnlyBase) : std::nullopt;
  if (features.unmovedWithoutBase > kMinExactRows) return FaultHypothesis::ExactBase;
  // A pose that shrinks to a point becomes a point reflection, whose edges have their rest length too.
  const bool restoresEdges = features.stretchGain > kMinStretchGain && features.reflected == 0;
  return restoresEdges ? std::optional(FaultHypothesis::BaseInPose) : std::nullopt;
}

/// Whether nine in ten of many targets move some vertices exactly alike, and no target leaves them in place.
bool hasSharedRegion(const FeatureVector& features) {
  constexpr float kMinSharingTargets = 2.1F;  // the logarithm of 8
  return features.sharingTargets > kMinSharingTargets && features.sharingFraction > 0.9F &&
         features.followsLargerMesh + features.hasEmptyTargets == 0;
}

/// Selects an exact identity, which no margin can outvote, and otherwise the largest margin. `baseCopyCount`
/// is the number of the mesh's targets that satisfy `equalsBase`.
Classification selectWinner(HypothesisScores& candidates, const TargetFeatures& target,
                            std::size_t baseCopyCount) {
  using enum FaultHypothesis;
  for (Classification& candidate : candidates)
    candidate.isConfident =
        candidate.margin >
        kClassifierWeights.hypotheses[std::to_underlying(candidate.hypothesis)].confidentMargin;
  const auto selectIdentity = [&](FaultHypothesis hypothesis, bool isConfident) {
    const Classification& fitted = candidates[std::to_underlying(hypothesis)];
    const double margin = std::max(fitted.margin, 1.0);
    return Classification{target.target,
                          fitted.fault,
                          hypothesis,
                          target.regions.data(),
                          margin,
                          margin,
                          isConfident || fitted.isConfident};
  };
  const FeatureVector& features = target.regions.front().features;
  if (const auto identity = findBaseIdentity(features))
    return selectIdentity(*identity,
                          *identity != BaseInPose ||
                              std::max(features.stretchGain, features.neighbourGain) > kConfidentStretchGain);
  // One target may double the mesh by design.
  if (baseCopyCount > 1 && equalsBase(target)) return selectIdentity(OnlyBase, baseCopyCount > 2);
  if (candidates[std::to_underlying(ExactBase)].isConfident) return candidates[std::to_underlying(ExactBase)];
  const Classification& best = *std::ranges::max_element(candidates, {}, &Classification::margin);
  const bool hasConstantOffset = features.uniformOffset * features.sharedByAll > features.followsLargerMesh;
  // The offset does not explain a rough field.
  const bool isRemapped = best.fault == PositionFault::Remap && best.isConfident;
  if (best.margin <= 0 && hasSharedRegion(features)) return selectIdentity(SharedDelta, false);
  return hasConstantOffset && !isRemapped ? selectIdentity(SharedDelta, false) : best;
}

}  // namespace

double computeVectorMargin(const VectorFeatures& features) {
  return kClassifierWeights.vectorPrior + computeDotProduct(kClassifierWeights.vectors, features);
}

bool isApplicable(FaultHypothesis hypothesis, const FeatureVector& features) {
  const bool mayBeRemapped = features.roughness > 0 && features.fewMoved < kMaxFewMovedFeature;
  switch (hypothesis) {
    case FaultHypothesis::ExactBase:
      return features.unmovedWithoutBase > kMinUnmovedFeature && features.zeroResidual == 0;
    case FaultHypothesis::OnlyBase:
      return features.zeroResidual > 0;
    case FaultHypothesis::BaseInPose:
      // The correction must make the surface more plausible, and not only move it.
      return features.mostlyMoved > 0 && features.zeroResidual == 0 &&
             std::max(features.stretchGain, features.normalErrorGain) > kMinFeatureValue;
    case FaultHypothesis::ShuffledRows:
      return mayBeRemapped;
    case FaultHypothesis::ShiftedRows:
      return mayBeRemapped && features.gainByBestShift > 0;
    case FaultHypothesis::TornSeams:
      return features.splitSeams > 0;
    case FaultHypothesis::Oversized:
      return features.stretch > kMinFeatureValue;
    case FaultHypothesis::Rescaled:
      return features.fitRescaled > 0;
    case FaultHypothesis::SharedDelta:
      return features.sharingTargets > 0;
    case FaultHypothesis::Inversion:
      return features.flippedArea > kMinFeatureValue;
  }
  return false;
}

std::vector<std::vector<Classification>> classifyPositionFaults(std::span<const TargetFeatures> targets,
                                                                std::size_t meshCount) {
  std::vector<FaultScores> supportByMesh(meshCount);
  std::map<std::string_view, FaultScores> supportByName;
  std::vector<std::size_t> baseCopyCounts(meshCount);
  std::vector<double> targetCounts(meshCount);
  for (const TargetFeatures& target : targets) {
    ++targetCounts[target.mesh];
    baseCopyCounts[target.mesh] += equalsBase(target) ? 1 : 0;
    const FaultScores support = computeFaultSupport(computeMargins(target));
    FaultScores& nameSupport = supportByName[target.name];
    for (std::size_t fault = 0; fault < support.size(); ++fault) {
      supportByMesh[target.mesh][fault] += support[fault];
      if (!target.name.empty()) nameSupport[fault] = std::max(nameSupport[fault], support[fault]);
    }
  }
  std::vector<std::vector<Classification>> classifications(meshCount);
  for (const TargetFeatures& target : targets) {
    HypothesisScores candidates = computeMargins(target);
    const FaultScores ownSupport = computeFaultSupport(candidates);
    for (Classification& candidate : candidates) {
      const auto fault = static_cast<std::size_t>(candidate.fault);
      // A script that writes absolute positions does so in every mesh, including unmoved ones such as teeth,
      // which give no evidence alone.
      const bool isAbsolute = candidate.fault == PositionFault::Absolute;
      const double sameNameSupport = isAbsolute ? supportByName[target.name][fault] - ownSupport[fault] : 0;
      const double meshSupport = supportByMesh[target.mesh][fault] - ownSupport[fault];
      const double coverage = std::min(1.0, meshSupport / (kMeshWideFraction * targetCounts[target.mesh]));
      const double cooccurrence = coverage * meshSupport + std::max(0.0, sameNameSupport);
      candidate.ownMargin = candidate.margin;
      candidate.margin +=
          kClassifierWeights.cooccurrence * std::log1p(std::clamp(cooccurrence, 0.0, kMaxCooccurrence));
    }
    const Classification winner = selectWinner(candidates, target, baseCopyCounts[target.mesh]);
    if (winner.margin > 0) classifications[target.mesh].push_back(winner);
  }
  for (std::vector<Classification>& mesh : classifications)
    std::ranges::stable_sort(mesh, std::greater(), &Classification::margin);
  return classifications;
}

}  // namespace morphlint
