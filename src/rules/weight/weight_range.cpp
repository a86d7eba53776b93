#include <optional>
#include <set>

#include "geometry/pose/deform.hpp"
#include "rules/weight/weight_violation.hpp"

namespace morphlint {

constexpr Rule kWeightRange{
    .id = "weight-range",
    .severity = Severity::Warning,
    .summary =
        "A default, animated or bound weight leaves its target's range, or is stored as a spline's tangent",
    .impact =
        "The shape goes further than it was sculpted, and the mesh can leave its bounds. Tools that store "
        "weights as unsigned bytes, gltfpack among them, clamp it to 0 to 1. Usual causes are spline handles "
        "that overshoot, a widened slider, and weights exported as percentages.",
    .detection =
        "The minimum and maximum weight of each target, in mesh and node defaults and through every clip, "
        "with the exact extrema of splines. The range is 0 to 1 unless a contract states another; leaving a "
        "stated range is an error. The binds of VRM expressions go to 100 in VRM 0.x and to 1 in VRM 1.0. A "
        "spline is reported if two of its tangents neither continue the curve nor follow its keys, and none "
        "does once its numbers are read in another order.",
    .limitations =
        "Up to 0.01 outside is rounding. Without a contract, up to 0.15 outside is only info, since "
        "animators overshoot on purpose, and so is a further excess that changes almost no pixel, and a VRM "
        "1.0 bind under 5. Weights that code sets at run time are not in the file.",
    .remedy =
        "Bring the key back into range or flatten its handles. If the weight is intentional, declare the "
        "range in a contract, which `morphlint lock` does, and the bounds will cover it.",
};

namespace {

constexpr double kMaxIntentionalOvershoot = 0.15;
/// Weights from this value to 100 are probably percentages.
constexpr double kMinLikelyPercentage = 10;

struct WeightRangeViolation {
  std::size_t target = 0;
  MaxViolation worst;
};

WeightRangeViolation findWeightRangeViolation(std::size_t target, const WeightRange& range,
                                              std::span<const WeightUse> uses,
                                              const std::set<const WeightUse*>& skipped) {
  WeightRangeViolation found{target};
  for (const WeightUse& use : uses) {
    if ((use.animation && use.track.findCurve(target) == nullptr) || skipped.contains(&use)) continue;
    const Extremes extremes = use.track.computeExtremes(target);
    found.worst.update(extremes.max - range.max, use, extremes.maxTime);
    found.worst.update(range.min - extremes.min, use, extremes.minTime);
  }
  return found;
}

std::string describeWeightRangeCause(const WeightRangeViolation& violation, const WeightRange& range,
                                     double weight) {
  const Extremes keys = violation.worst.use->track.computeKeyExtremes(violation.target);
  if (keys.min >= range.min - kWeightRuleTolerance && keys.max <= range.max + kWeightRuleTolerance)
    return "its keys are in range: the spline overshoots between them";
  if (weight >= kMinLikelyPercentage && weight <= 100 + kWeightRuleTolerance)
    return "this looks like a percentage, as in FBX and Unity; in glTF a target is fully applied at 1";
  if (weight < 0 || weight > 1)
    return "tools that store weights as unsigned bytes, such as gltfpack, will clamp it";
  return {};
}

/// Whether the excess beyond `kMaxIntentionalOvershoot` changes the image, at the times when `violations`
/// move the surface furthest.
bool isExcessVisible(const MeshContext& context, std::span<const WeightRangeViolation> violations) {
  std::vector<std::pair<double, const MaxViolation*>> byDistance;
  for (const auto& [target, worst] : violations) {
    if (worst.amount > kMaxIntentionalOvershoot)
      byDistance.emplace_back(worst.amount * computeMaxDeltaLength(*context.mesh.readDeltas(target)), &worst);
  }
  sortDescending(byDistance, [](const auto& entry) { return entry.first; });
  std::set<std::pair<const WeightUse*, double>> rendered;
  for (const auto& [distance, worst] : byDistance) {
    if (rendered.size() == kMaxRenderedPoseCount) break;
    if (!rendered.emplace(worst->use, worst->time).second) continue;
    const std::vector<double> stored = worst->sampleWeights();
    std::vector<double> clamped = stored;
    for (const WeightRangeViolation& violation : violations) {
      const WeightRange& range = context.resolvedContract.targets[violation.target].range;
      clamped[violation.target] = std::clamp(stored[violation.target], range.min - kMaxIntentionalOvershoot,
                                             range.max + kMaxIntentionalOvershoot);
    }
    if (compareWeightedPoses(context, stored, clamped).isVisible) return true;
  }
  return false;
}

Diagnostic createWeightRangeDiagnostic(const MeshContext& context,
                                       std::vector<WeightRangeViolation> violations, bool declared) {
  const Mesh& mesh = context.mesh;
  sortDescending(violations, [](const auto& entry) { return entry.worst.amount; });
  const std::vector<std::size_t> targets = mapToVector(violations, &WeightRangeViolation::target);
  const auto& [target, worst] = violations.front();
  const WeightRange range = context.resolvedContract.targets[target].range;
  const double weight = worst.sampleWeights()[target];
  const double distance = worst.amount * computeMaxDeltaLength(*mesh.readDeltas(target));

  Diagnostic diagnostic = createWeightDiagnostic(context, kWeightRange, targets, worst);
  for (const WeightRangeViolation& other : std::span(violations).subspan(1))
    diagnostic.poseSources.emplace_back(other.worst.getPose());
  diagnostic.message =
      fmt::format("{} reaches {:.3g} {}, outside {} of {:g} to {:g}", formatTargetLabel(mesh, target),
                  diagnostic.recordMeasure("weight", weight), worst.formatLocation(),
                  declared ? "the contract's range" : "the usual range", range.min, range.max);
  diagnostic.measures["range"] = std::vector{range.min, range.max};
  if (distance > 0) {
    addNote(diagnostic, "that takes the surface {} past the end of the range",
            context.formatLength(distance, diagnostic));
  }
  if (std::string cause = describeWeightRangeCause(violations.front(), range, weight); !cause.empty())
    diagnostic.notes.push_back(std::move(cause));
  if (targets.size() > 1)
    addNote(diagnostic, "also out of range: {}", formatTargetLabels(mesh, std::span(targets).subspan(1)));
  diagnostic.help = declared
                        ? "bring the weight back into range, or widen the target's `range` in the contract"
                        : "bring the weight back into range; if this is intentional, `morphlint lock` "
                          "records the wider range, and the bounds then cover it";
  if (declared) {
    diagnostic.severity = Severity::Error;
  } else if (worst.amount <= kMaxIntentionalOvershoot) {
    diagnostic.severity = Severity::Info;
  } else if (!isExcessVisible(context, violations)) {
    diagnostic.severity = Severity::Info;
    addNote(diagnostic, "the excess beyond an ordinary overshoot of {:g} changes almost no pixel",
            diagnostic.recordMeasure("tolerance", kMaxIntentionalOvershoot));
  }
  return diagnostic;
}

// The weights of VRM expressions go to 100 in VRM 0.x and to 1 in VRM 1.0.
constexpr double kPercent = 100;
/// Weights of at least this value are treated as percentages, not as exaggeration.
constexpr double kMinBindPercentage = 5;

/// The factor that corrects all bind weights if the file uses the other VRM version's scale; else 1.
double inferBindScale(const Asset& asset) {
  double maxWeight = 0;
  int percentageVotes = 0;  // percentages minus other positive weights
  for (const Expression& expression : asset.expressions) {
    for (const ExpressionBind& bind : expression.binds) {
      maxWeight = std::max(maxWeight, bind.weight);
      if (bind.weight > 0) percentageVotes += bind.weight >= kMinBindPercentage ? 1 : -1;
    }
  }
  if (asset.vrm == VrmVersion::Zero) return maxWeight > 0 && maxWeight <= 1 / kPercent ? kPercent : 1;
  return percentageVotes > 0 && maxWeight <= kPercent ? 1 / kPercent : 1;
}

/// The corrected `weight`, if it uses the other VRM version's scale.
std::optional<double> convertBindWeight(const Asset& asset, double fileScale, double weight) {
  if (fileScale != 1 && weight > 0) return weight * fileScale;
  const bool isPercentage =
      asset.vrm == VrmVersion::One && weight >= kMinBindPercentage && weight <= kPercent;
  return isPercentage ? std::optional(weight / kPercent) : std::nullopt;
}

void checkMeshBinds(const MeshContext& context, double fileScale, Diagnostics& diagnostics) {
  const Asset& asset = context.asset;
  const Mesh& mesh = context.mesh;
  const ExpressionBind* first = nullptr;
  std::vector<std::size_t> targets;
  std::vector<std::string> labels;
  ExpectedBinds repair;
  bool allRescalable = true, isDefiniteError = false;
  for (std::size_t index = 0; index < asset.expressions.size(); ++index) {
    std::vector<TargetWeight> corrected;
    bool faulty = false;
    for (const ExpressionBind& bind : asset.expressions[index].binds) {
      if (bind.mesh != mesh.index || bind.target < 0 || bind.target >= std::ssize(mesh.targetNames)) continue;
      const auto target = static_cast<std::size_t>(bind.target);
      const auto rescaled = convertBindWeight(asset, fileScale, bind.weight);
      corrected.push_back({target, rescaled.value_or(bind.weight)});
      if (!rescaled && bind.weight > -kWeightRuleTolerance && bind.weight < 1 + kWeightRuleTolerance)
        continue;
      faulty = true;
      allRescalable = allRescalable && rescaled;
      isDefiniteError = isDefiniteError || rescaled || std::abs(bind.weight) >= kMinBindPercentage;
      if (first == nullptr) first = &bind;
      appendUnique(targets, target);
    }
    if (!faulty) continue;
    labels.push_back(fmt::format("`{}`", asset.expressions[index].name));
    repair.byExpression.emplace_back(index, std::move(corrected));
  }
  if (first == nullptr) return;

  const bool isVrm0 = asset.vrm == VrmVersion::Zero;
  const double fullWeight = isVrm0 ? kPercent : 1;
  Diagnostic& diagnostic = diagnostics.emplace_back(context.createDiagnostic(kWeightRange, targets));
  diagnostic.pointer = first->pointer;
  diagnostic.poseSources = {ExpressionPose{repair.byExpression.front().first}};
  diagnostic.content.namesDriver = true;
  diagnostic.measures["range"] = std::vector{0.0, fullWeight};
  diagnostic.message = fmt::format("expression {} sets {} to {:g}, where VRM {} weights range from 0 to {:g}",
                                   labels.front(), formatTargetLabel(mesh, targets.front()),
                                   diagnostic.recordMeasure("weight", first->weight * fullWeight),
                                   isVrm0 ? "0.x" : "1.0", fullWeight);
  diagnostic.notes = {!allRescalable ? "some runtimes clamp such a weight, and others overdrive the shape"
                      : isVrm0 ? "that is the scale of VRM 1.0, so the face barely moves"
                               : "that is the scale of VRM 0.x, so the shape is clamped or flies apart"};
  if (labels.size() > 1) addNote(diagnostic, "likewise {}", formatList(std::span(labels).subspan(1)));
  diagnostic.help = "correct the weight in the VRM exporter, or in the script that converted the file";
  // Only the schema of VRM 0.x forbids it, and authors of VRM 1.0 exaggerate on purpose.
  if (!isVrm0 && !isDefiniteError) diagnostic.severity = Severity::Info;
  if (allRescalable) diagnostic.repairParameters = std::move(repair);
}

/// Removes the suspected spline layouts of the meshes for which `animation-changed` has verified a wrong one.
void removeVerifiedLayouts(Diagnostics& diagnostics) {
  const auto hasLayout = [](const Diagnostic& diagnostic, const Rule& rule) {
    return diagnostic.rule == rule.id && diagnostic.measures.contains("layout");
  };
  std::set<std::optional<std::size_t>> verifiedMeshes;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (hasLayout(diagnostic, kAnimationChanged)) verifiedMeshes.insert(diagnostic.mesh);
  }
  std::erase_if(diagnostics, [&](const Diagnostic& diagnostic) {
    return hasLayout(diagnostic, kWeightRange) && verifiedMeshes.contains(diagnostic.mesh);
  });
}

}  // namespace

void checkWeightRange(const MeshWeights& input, Diagnostics& diagnostics) {
  const auto& [context, uses] = input;
  std::set<const WeightUse*> misordered;
  for (const WeightUse& use : uses) {
    std::optional<Diagnostic> diagnostic = findWrongSplineLayout(context, use);
    if (!diagnostic) continue;
    // The layout explains the overshoot, so only a declared range is still checked.
    if (diagnostic->severity != Severity::Info) misordered.insert(&use);
    const auto isSameClip = [&](const Diagnostic& other) {
      return other.mesh == diagnostic->mesh && other.message == diagnostic->message;
    };
    if (std::ranges::none_of(diagnostics, isSameClip)) diagnostics.push_back(std::move(*diagnostic));
  }
  for (const bool declared : {true, false}) {
    const auto skipped = declared ? std::set<const WeightUse*>() : misordered;
    std::vector<WeightRangeViolation> violations;
    for (std::size_t target = 0; target < context.mesh.targetCount(); ++target) {
      const ResolvedTargetContract& contract = context.resolvedContract.targets[target];
      if (contract.rangeDeclared != declared || context.resolvedContract.isAllowed(target, kWeightRange.id))
        continue;
      const WeightRangeViolation violation = findWeightRangeViolation(target, contract.range, uses, skipped);
      if (violation.worst.amount > kWeightRuleTolerance) violations.push_back(violation);
    }
    if (!violations.empty())
      diagnostics.push_back(createWeightRangeDiagnostic(context, std::move(violations), declared));
  }
}

void checkBindWeights(const AssetContext& context, Diagnostics& diagnostics) {
  // `checkWeightRange` cannot do this, since it does not receive the comparison's diagnostics.
  removeVerifiedLayouts(diagnostics);
  if (context.asset.expressions.empty()) return;
  const double fileScale = inferBindScale(context.asset);
  for (const MeshContext* mesh : context.morphedMeshes()) checkMeshBinds(*mesh, fileScale, diagnostics);
}

}  // namespace morphlint
