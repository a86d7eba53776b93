#include "rules/weight/weight_violation.hpp"

namespace morphlint {

constexpr Rule kNormalizedWeights{
    .id = "normalized-weights",
    .severity = Severity::Warning,
    .summary = "Independent weights were scaled to sum to 1",
    .impact =
        "Every expression weakens whenever another joins it: the eyes stop closing while the character "
        "speaks. It happens when code written for skin weights or for blending whole poses is applied to "
        "morph weights, which are independent.",
    .detection =
        "A clip or a list of defaults whose weights never sum to more than 1, and sum to exactly 1 "
        "where three or more targets mix, although those targets move different parts of the mesh.",
    .limitations =
        "Flipbooks and crossfades, which transfer a total weight of 1 from pose to pose, and targets that a "
        "contract puts in one exclusive group. A mix of targets that all move the same vertices is only "
        "info. A normalised clip of just two targets is indistinguishable from a crossfade.",
    .remedy =
        "Export the clip again without the step that normalises. The original weights cannot be recovered "
        "from the file.",
};

namespace {

/// Rounding error of one weight that is written with three decimals.
constexpr double kDecimalRounding = 0.0005;
/// In a crossfade, every target exceeds this weight at some time.
constexpr double kMinDominantWeight = 0.55;
/// A sum that only peaks near 1 reaches it at fewer keys, and at a smaller fraction of the blended keys.
constexpr std::size_t kMinUnitSumKeyCount = 10;
constexpr double kMinUnitSumKeyFraction = 0.25;
constexpr double kMinDependentOverlap = 0.5;

struct BlendKey {
  double time = 0;
  std::vector<std::size_t> active;  // strongest first
  bool isTransition = false;        // one weight is falling and another is rising
};

/// Running statistics of one target's weight over a clip.
struct WeightEnvelope {
  double peak = 0, last = 0;
  bool fading = false;
  bool oscillates = false;  // it rises again before it has faded out

  void add(double weight) {
    oscillates = oscillates || (fading && weight > last + kDecimalRounding);
    fading = weight > kWeightRuleTolerance && (fading || weight < last - kDecimalRounding);
    peak = std::max(peak, weight);
    last = weight;
  }
  [[nodiscard]] bool isDominant() const { return peak > kMinDominantWeight; }
};

/// The keys of one `WeightUse` at which several targets are active.
struct BlendKeyStats {
  std::size_t count = 0;
  std::vector<BlendKey> unitSumKeys;  // they sum to 1, and are no crossfade
  std::set<std::size_t> involvedTargets;
};

double getTrackRoundingError(const WeightTrack& track) {
  const bool inBytes = std::ranges::any_of(track.curves(), [](const Curve& curve) {
    return curve.channel().output.component == Component::UByte ||
           curve.channel().output.component == Component::Byte;
  });
  return inBytes ? 0.5 / 127 : kDecimalRounding;
}

std::vector<std::size_t> listActiveTargets(const std::vector<double>& weights) {
  auto active = filterIndices(weights.size(),
                              [&](std::size_t target) { return weights[target] > kWeightRuleTolerance; });
  sortDescending(active, [&](std::size_t target) { return weights[target]; });
  return active;
}

bool isUnitSumAllowed(const ResolvedMeshContract& contract, const std::vector<std::size_t>& active) {
  const auto isAllowed = [&](std::size_t target) {
    return contract.isAllowed(target, kNormalizedWeights.id);
  };
  return std::ranges::all_of(active, isAllowed) ||
         std::ranges::any_of(contract.exclusive, [&](const ExclusiveGroup& group) {
           return std::ranges::all_of(
               active, [&](std::size_t target) { return std::ranges::contains(group.targets, target); });
         });
}

bool isWeightTransition(std::span<const double> before, std::span<const double> current,
                        std::span<const double> after) {
  bool hasFalling = false, hasRising = false;
  for (std::size_t target = 0; target < current.size(); ++target) {
    hasFalling = hasFalling || (before[target] > current[target] && current[target] > after[target]);
    hasRising = hasRising || (before[target] < current[target] && current[target] < after[target]);
  }
  return hasFalling && hasRising;
}

/// True for two dominant targets or, in a smoothed clip, for a subset of the dominant targets whose weights
/// do not oscillate.
bool isCrossfade(const BlendKey& blend, std::span<const WeightEnvelope> envelopes) {
  if (!std::ranges::all_of(blend.active, [&](std::size_t target) { return envelopes[target].isDominant(); }))
    return false;
  const auto isOscillating = [&](std::size_t target) { return envelopes[target].oscillates; };
  if (blend.active.size() == 2) return true;
  return blend.isTransition && std::ranges::none_of(blend.active, isOscillating) &&
         std::ssize(blend.active) < std::ranges::count_if(envelopes, &WeightEnvelope::isDominant);
}

/// Returns empty statistics if the weights sum to more than 1 at any key.
BlendKeyStats collectBlendKeys(const ResolvedMeshContract& contract, const WeightUse& use) {
  std::vector<WeightEnvelope> envelopes(use.track.size());
  const std::vector<double> times = use.keyTimes();
  const double rounding = getTrackRoundingError(use.track);
  BlendKeyStats stats;
  for (std::size_t key = 0; key < times.size(); ++key) {
    const std::vector<double> weights = use.track.at(times[key]);
    const double sum = std::ranges::fold_left(weights, 0.0, std::plus());
    const double absoluteSum = std::ranges::fold_left(
        weights, 0.0, [](double total, double weight) { return total + std::abs(weight); });
    const double tolerance =
        rounding * static_cast<double>(weights.size() - std::ranges::count(weights, 0.0));
    if (sum > 1 + tolerance) return {};
    for (std::size_t target = 0; target < weights.size(); ++target) envelopes[target].add(weights[target]);
    std::vector<std::size_t> active = listActiveTargets(weights);
    if (active.size() < 2 || isUnitSumAllowed(contract, active)) continue;
    ++stats.count;
    if (sum < 1 - tolerance && std::abs(absoluteSum - 1) > tolerance) continue;
    const bool isTransition =
        key > 0 && key + 1 < times.size() &&
        isWeightTransition(use.track.at(times[key - 1]), weights, use.track.at(times[key + 1]));
    stats.unitSumKeys.push_back({times[key], std::move(active), isTransition});
  }
  std::erase_if(stats.unitSumKeys, [&](const BlendKey& blend) { return isCrossfade(blend, envelopes); });
  for (const BlendKey& blend : stats.unitSumKeys)
    stats.involvedTargets.insert(blend.active.begin(), blend.active.end());
  return stats;
}

bool hasEnoughUnitSumKeys(const BlendKeyStats& stats) {
  const std::size_t keyCount = stats.unitSumKeys.size();
  return stats.involvedTargets.size() >= 3 &&
         (keyCount >= kMinUnitSumKeyCount ||
          static_cast<double>(keyCount) >= kMinUnitSumKeyFraction * static_cast<double>(stats.count));
}

/// Two `active` targets that move different regions, so their weights should be independent; else empty.
std::vector<std::size_t> findIndependentPair(const Mesh& mesh, std::vector<std::size_t> active) {
  std::erase_if(active, [&](std::size_t target) { return mesh.readDeltas(target)->size() == 0; });
  for (const std::size_t other : active) {
    if (computeDeltaSimilarity(*mesh.readDeltas(active[0]), *mesh.readDeltas(other)).overlap <
        kMinDependentOverlap)
      return {active[0], other};
  }
  return {};
}

std::optional<Diagnostic> createNormalizedWeightsDiagnostic(const MeshContext& context, const WeightUse& use,
                                                            const BlendKeyStats& stats) {
  const Mesh& mesh = context.mesh;
  const BlendKey& largest = *std::ranges::max_element(
      stats.unitSumKeys, {}, [](const BlendKey& blend) { return blend.active.size(); });
  const std::vector<std::size_t> pair = findIndependentPair(mesh, largest.active);
  // Blending a few of many poses of one region indicates a smoothed flipbook or visemes.
  if (pair.empty() && (!use.animation || 2 * largest.active.size() <= stats.involvedTargets.size()))
    return std::nullopt;

  const MaxViolation violation{1, &use, largest.time};
  Diagnostic diagnostic = createWeightDiagnostic(context, kNormalizedWeights, largest.active, violation);
  diagnostic.content.omitsTargetNames = true;
  diagnostic.message =
      fmt::format("{} {} scaled to sum to 1", use.animation ? "the weights of " + use.label : use.label,
                  pair.empty() ? "may have been" : "look");
  addNote(diagnostic, "{}: {}", violation.formatLocation(),
          formatTargetWeights(mesh, largest.active, violation.sampleWeights(), diagnostic));
  if (use.animation) {
    addNote(diagnostic, "the sum is 1 at {} of the {} that mix targets, and never more",
            formatInteger(diagnostic.recordMeasure("count", stats.unitSumKeys.size())),
            formatCount(diagnostic.recordMeasure("total", stats.count), "key"));
  }
  diagnostic.notes.push_back(pair.empty()
                                 ? "the targets move the same vertices, so this may be a blend of whole poses"
                                 : formatTargetLabels(mesh, pair) +
                                       " move different parts of the mesh, yet each weakens the other");
  diagnostic.help =
      "export the weights again without normalising them; if the targets should sum to 1, declare them as an "
      "exclusive group in a contract";
  if (pair.empty()) diagnostic.severity = Severity::Info;
  return diagnostic;
}

}  // namespace

void checkNormalizedWeights(const MeshWeights& input, Diagnostics& diagnostics) {
  const auto& [context, uses] = input;
  std::optional<Diagnostic> reported;
  std::vector<std::string> labels;
  for (const WeightUse& use : uses) {
    const BlendKeyStats stats = collectBlendKeys(context.resolvedContract, use);
    if (!hasEnoughUnitSumKeys(stats)) continue;
    std::optional<Diagnostic> diagnostic = createNormalizedWeightsDiagnostic(context, use, stats);
    if (!diagnostic) continue;
    if (!reported || diagnostic->severity > reported->severity) {
      reported = std::move(diagnostic);
      labels = {use.label};
    } else if (diagnostic->severity == reported->severity) {
      appendUnique(labels, use.label);
    }
  }
  if (!reported) return;
  if (labels.size() > 1) reported->notes.push_back("likewise in " + formatList(std::span(labels).subspan(1)));
  diagnostics.push_back(std::move(*reported));
}

}  // namespace morphlint
