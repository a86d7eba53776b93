#include <functional>

#include "rules/shape/name_semantics.hpp"
#include "rules/weight/weight_violation.hpp"

namespace morphlint {

constexpr Rule kExclusiveWeights{
    .id = "exclusive-weights",
    .severity = Severity::Warning,
    .summary = "Targets that exclude each other are active together, or every target starts at 1",
    .impact =
        "Two visemes or two frames of a flipbook add up to a shape that nobody sculpted, outside the bounds "
        "computed for the group. Opposite directions cancel. The usual cause is a key that was never set "
        "back to 0. A mesh whose targets all start at 1 loads as the sum of all its shapes; new shape keys "
        "have that value since Blender 5.0.",
    .detection =
        "An error where the weights of a contract's exclusive group sum to more than 1, in defaults or in a "
        "clip. Without a contract, a warning where two targets with opposite names (left and right, up and "
        "down, in and out) and opposite deltas are both at 0.6 or more, and where the default weights of a "
        "mesh or node are 1 for all of 3 or more targets, or for 80% and at least 6 of them.",
    .limitations =
        "A crossfade within a group. Left and right pairs such as two blinks, which move different vertices. "
        "Other targets that exclude each other, until a contract says so. Without a contract, it is only "
        "info where correcting the weights changes almost no pixel.",
    .remedy =
        "Key one target down as the other comes up, or take them out of the group. Set unintended default "
        "weights to 0.",
};

namespace {

constexpr double kGroupSumTolerance = 0.02;
constexpr double kMinOppositeWeight = 0.6;
constexpr double kMaxOppositeCosine = -0.7;

/// The key times, plus three samples per interval for cubic splines, which can overshoot their keys.
std::vector<double> listSampleTimes(const WeightUse& use) {
  std::vector<double> times = use.keyTimes();
  const bool hasSplines = std::ranges::any_of(use.track.curves(), [](const Curve& curve) {
    return curve.channel().interpolation == Interpolation::CubicSpline;
  });
  for (std::size_t key = 1, keyCount = times.size(); hasSplines && key < keyCount; ++key) {
    for (const double fraction : {0.25, 0.5, 0.75})
      times.push_back(glm::mix(times[key - 1], times[key], fraction));
  }
  return times;
}

/// `weight` as a fraction of the target's range limit of the same sign, clamped to 1: `weight-range` reports
/// the excess.
double computeRangeFraction(const ResolvedMeshContract& contract, std::size_t target, double weight) {
  const WeightRange& range = contract.targets[target].range;
  const double end = weight < 0 ? range.min : range.max;
  return end == 0 || contract.isAllowed(target, kExclusiveWeights.id) ? 0
                                                                      : std::clamp(weight / end, 0.0, 1.0);
}

void checkDeclaredGroups(const MeshContext& context, std::span<const WeightUse> uses,
                         Diagnostics& diagnostics) {
  const ResolvedMeshContract& contract = context.resolvedContract;
  const auto sumFractions = [&](const ExclusiveGroup& group, const std::vector<double>& weights) {
    double total = 0;
    for (const std::size_t target : group.targets)
      total += computeRangeFraction(contract, target, weights[target]);
    return total;
  };
  const auto worst = findMaxViolations(contract.exclusive, uses, listSampleTimes, sumFractions);
  for (std::size_t group = 0; group < worst.size(); ++group) {
    if (worst[group].amount <= 1 + kGroupSumTolerance) continue;
    const std::vector<double> weights = worst[group].sampleWeights();
    const auto getFraction = [&](std::size_t target) {
      return computeRangeFraction(contract, target, weights[target]);
    };
    std::vector<std::size_t> active = contract.exclusive[group].targets;
    std::erase_if(active, [&](std::size_t target) { return getFraction(target) == 0; });
    sortDescending(active, getFraction);

    Diagnostic diagnostic = createWeightDiagnostic(context, kExclusiveWeights, active, worst[group]);
    diagnostic.severity = Severity::Error;
    diagnostic.message = fmt::format("{} exclude each other, but are active together {}",
                                     formatTargetLabels(context.mesh, active), worst[group].formatLocation());
    const std::string& name = contract.exclusive[group].name;
    addNote(diagnostic, "{} sum to {:.3g}, and the limit of the contract's group{} is 1",
            formatTargetWeights(context.mesh, active, weights, diagnostic),
            diagnostic.recordMeasure("weight", worst[group].amount),
            name.empty() ? "" : fmt::format(" `{}`", name));
    diagnostic.help = "key one down as the other comes up, or take them out of the group";
    diagnostics.push_back(std::move(diagnostic));
  }
}

void checkOpposites(const MeshContext& context, std::span<const WeightUse> uses, Diagnostics& diagnostics) {
  const Mesh& mesh = context.mesh;
  const auto isDeclared = [&contract = context.resolvedContract](std::size_t target) {
    const auto hasTarget = [&](const auto& group) { return std::ranges::contains(group.targets, target); };
    return contract.isAllowed(target, kExclusiveWeights.id) ||
           std::ranges::any_of(contract.exclusive, hasTarget);
  };
  const auto pairs = findOppositesByName(mesh, {{"left", "right"}, {"up", "down"}, {"in", "out"}});
  if (pairs.empty()) return;
  const auto independentUses = filterToVector(uses, std::not_fn(startsAtFullWeight));
  const auto worst = findMaxViolations(
      pairs, independentUses, listSampleTimes,
      [](const auto& pair, const auto& weights) { return std::min(weights[pair[0]], weights[pair[1]]); });
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    const std::vector<std::size_t>& pair = pairs[index];
    if (worst[index].amount < kMinOppositeWeight) continue;
    if (std::ranges::any_of(pair, isDeclared)) continue;
    if (computeDeltaSimilarity(*mesh.readDeltas(pair[0]), *mesh.readDeltas(pair[1])).direction >
        kMaxOppositeCosine)
      continue;

    Diagnostic diagnostic = createWeightDiagnostic(context, kExclusiveWeights, pair, worst[index]);
    diagnostic.message = fmt::format("{} are opposites, but are active together {}",
                                     formatTargetLabels(mesh, pair), worst[index].formatLocation());
    const std::vector<double> stored = worst[index].sampleWeights();
    addNote(diagnostic, "{} move the same vertices in opposite directions, so each weakens the other",
            formatTargetWeights(mesh, pair, stored, diagnostic));
    std::vector<double> corrected = stored;
    corrected[stored[pair[0]] < stored[pair[1]] ? pair[0] : pair[1]] = 0;
    lowerIfInvisible(diagnostic, compareWeightedPoses(context, stored, corrected).isVisible);
    diagnostic.help =
        "key one down as the other comes up; if this is intentional, allow `exclusive-weights` for one of "
        "them in a contract";
    diagnostics.push_back(std::move(diagnostic));
  }
}

}  // namespace

void checkExclusiveWeights(const MeshWeights& input, Diagnostics& diagnostics) {
  const auto& [context, uses] = input;
  checkDeclaredGroups(context, uses, diagnostics);
  reportInitialWeights(input, diagnostics);
  checkOpposites(context, uses, diagnostics);
}

}  // namespace morphlint
