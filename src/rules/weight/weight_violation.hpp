#pragma once

#include <optional>
#include <span>

#include "rules/diagnostic_helpers.hpp"

namespace morphlint {

// Helpers of the weight rules.

/// A smaller difference between weights is rounding: a byte stores them in steps of 1/127 at worst.
inline constexpr double kWeightRuleTolerance = 0.01;

/// The largest violation so far, with the track and the time in seconds at which it occurs.
struct MaxViolation {
  double amount = 0;
  const WeightUse* use = nullptr;
  double time = 0;

  void update(double candidate, const WeightUse& candidateUse, double candidateTime) {
    if (candidate > amount) *this = {candidate, &candidateUse, candidateTime};
  }
  [[nodiscard]] std::vector<double> sampleWeights() const { return use->track.at(time); }
  [[nodiscard]] TrackPose getPose() const { return {use->node, use->animation, time}; }
  [[nodiscard]] std::string formatLocation() const { return use->formatLocation(time); }
};

/// For each of `items`, the maximum of `measure(item, weights)` over all `uses`, at `listTimes(use)`.
template <typename Items, typename ListTimes, typename MeasureViolation>
std::vector<MaxViolation> findMaxViolations(const Items& items, std::span<const WeightUse> uses,
                                            ListTimes listTimes, MeasureViolation measure) {
  std::vector<MaxViolation> worst(items.size());
  if (items.empty()) return worst;
  for (const WeightUse& use : uses) {
    for (const double time : std::invoke(listTimes, use)) {
      const std::vector<double> weights = use.track.at(time);
      for (std::size_t index = 0; index < items.size(); ++index)
        worst[index].update(measure(items[index], weights), use, time);
    }
  }
  return worst;
}

/// Creates a diagnostic with the pose at `violation` and the JSON pointer of the first target's weight.
Diagnostic createWeightDiagnostic(const MeshContext& context, const Rule& rule,
                                  std::vector<std::size_t> targets, const MaxViolation& violation);

/// "`jawOpen` at 0.8 and `smile` at 1". Records the measures `names` and `weights` in `diagnostic`.
std::string formatTargetWeights(const Mesh& mesh, std::span<const std::size_t> targets,
                                std::span<const double> weights, Diagnostic& diagnostic);

struct PoseDifference {
  double distance = 0;  // the largest of any vertex, in mesh units
  bool isVisible = false;
};

/// The number of poses after which a violation counts as invisible.
inline constexpr std::size_t kMaxRenderedPoseCount = 3;

/// Compares the mesh at the `stored` weights with the mesh at the `corrected` ones. It may render both.
PoseDifference compareWeightedPoses(const MeshContext& context, std::span<const double> stored,
                                    std::span<const double> corrected);

/// Unless `isVisible`, lowers `diagnostic` to info and notes the reason.
void lowerIfInvisible(Diagnostic& diagnostic, bool isVisible);

/// Whether `use` is a list of default weights with every target, or nearly every one, at 1.
bool startsAtFullWeight(const WeightUse& use);
/// Reports the first such list as `exclusive-weights`.
void reportInitialWeights(const MeshWeights& input, Diagnostics& diagnostics);

/// A `weight-range` diagnostic, if the splines of `use` are plausible only in another order than glTF's.
std::optional<Diagnostic> findWrongSplineLayout(const MeshContext& context, const WeightUse& use);

/// Normalised correlations of two targets' deltas. Both are zero if either target is empty.
struct DeltaSimilarity {
  double overlap = 0;    // 1: the same vertices in the same proportions; 0: none in common
  double direction = 0;  // cosine: 1 for the same motion, -1 for the opposite
};

DeltaSimilarity computeDeltaSimilarity(const Deltas& a, const Deltas& b);

}  // namespace morphlint
