#include <fmt/format.h>

#include "base/text_format.hpp"
#include "edit/fix/fix.hpp"
#include "edit/fix/repair.hpp"
#include "rules/registry.hpp"

namespace morphlint {
namespace {

constexpr TargetChanges kPositions{.positions = true}, kVectors{.otherAttributes = true},
    kShapes{.positions = true, .otherAttributes = true}, kNames{.name = true}, kWeights{.weights = true},
    kNamesAndWeights{.name = true, .weights = true}, kDeclarations{};

std::optional<std::string> findUnknownExtension(const Asset& asset) {
  const auto unknown = std::ranges::find_if_not(asset.extensionsUsed, isKnownExtension);
  return unknown == asset.extensionsUsed.end() ? std::nullopt : std::optional(*unknown);
}

/// The safety function of a repair that needs only its `Parameters`.
template <typename Parameters, Fixable Safety = Fixable::Safe>
Fixable getSafetyWith(const RepairCase& fault) {
  return std::holds_alternative<Parameters>(fault.diagnostic.repairParameters) ? Safety : Fixable::No;
}

/// Whether the contract's fingerprint matches the current shape of every target of the diagnostic.
bool isLocked(const RepairCase& fault) {
  const MeshComparison* locked = fault.findContractMesh();
  if (locked == nullptr || fault.diagnostic.targets.empty()) return false;
  return std::ranges::all_of(fault.diagnostic.targets, [&](std::size_t target) {
    const auto index = locked->findExpectedTarget(target);
    return index && locked->expected[*index].hasShape && !locked->expected[*index].changed &&
           !locked->expected[*index].misnamed && isIntact(fault.mesh, target, kPosition);
  });
}

/// Mentions `--reference` or `--contract` in the help of each diagnostic whose repair needs that flag.
void appendFixFlagsToHelp(CheckedFile& file, const CheckOptions& options) {
  const bool hasReference = !options.reference.path.empty();
  if (!hasReference && options.contract.path.empty()) return;
  const bool hasImplicitContract = options.contract.path.empty() && file.analysis->sources().contract;
  for (Diagnostic& diagnostic : file.result.diagnostics) {
    if (diagnostic.fixable != Fixable::Safe) continue;
    const RepairCase withoutFlags{diagnostic, *file.analysis, false, {.contract = hasImplicitContract}};
    if (getBestRepairSafety(withoutFlags) == Fixable::Safe) continue;
    diagnostic.content.suggestsFix = true;
    diagnostic.help += diagnostic.help.empty() ? "run" : "; or run";
    diagnostic.help += hasReference ? " `morphlint fix` with the same `--reference`"
                                    : " `morphlint fix` with the same `--contract`";
  }
}

}  // namespace

Fixable RepairMethod::getSafety(const RepairCase& fault) const {
  const bool acceptsInfo =
      infoPolicy == InfoPolicy::Always || (infoPolicy == InfoPolicy::OnRequest && fault.includeInfo);
  if (!handles(fault.diagnostic) || (fault.diagnostic.severity == Severity::Info && !acceptsInfo))
    return Fixable::No;
  if (source == RepairSource::ExpectedOrder && findUnknownExtension(fault.context.asset)) return Fixable::No;
  const Fixable fixable = safety(fault);
  if (fixable == Fixable::No || source != RepairSource::File) return fixable;
  if (changes.positions && isLocked(fault)) return Fixable::No;
  const bool replacesAuthoredData = changes.positions || changes.name || changes.weights;
  return replacesAuthoredData && fault.diagnostic.severity != Severity::Error ? Fixable::Unsafe : fixable;
}

const std::vector<RepairMethod>& getRepairRegistry() {
  using enum RepairSource;
  using enum InfoPolicy;
  static const std::vector kDataRules{&kInvalidAccessor, &kTargetCount, &kVertexCount, &kNonFinite};
  static const std::vector kShapeRules{&kDeltaSpace,  &kAbsolutePositions, &kStrayDelta,
                                       &kVertexRemap, &kSeamTear,          &kTargetChanged};
  // Targets also change their index when the empty ones before them are dropped.
  static const std::vector kMissingRules{&kTargetOrder, &kTargetMissing};
  const auto moveNames = [](const RepairJob& job) { return moveNamesToMesh(job.patch, job.mesh); };
  static const std::vector<RepairMethod> kRepairs{
      {{&kInvalidAccessor, &kOrphanDelta}, getAttributeCaseSafety, fixAttributeCases, kDeclarations},
      {{&kInvalidAccessor}, getFormatRepairSafety, rewriteInValidFormat, kDeclarations},
      {kDataRules, getDataRestoreSafety, restoreShapes, kShapes, Expected},
      {{&kNonFinite}, getNonFiniteRepairSafety, clearNonFiniteDeltas, kShapes},
      {{&kAbsolutePositions}, getBaseInDeltasSafety, subtractBase, kPositions},
      {{&kStrayDelta}, getBakedOffsetSafety, subtractOffset, kPositions},
      {{&kVertexRemap}, getRowShiftSafety, undoRowShift, kShapes},
      {{&kTargetOrder}, getOrderRestoreSafety, restoreOrder, kNames, ExpectedOrder},
      {{&kTargetOrder}, getPermutationSafety, undoPermutation, kShapes},
      {{&kTargetRenamed}, getNameRestoreSafety, restoreNames, kNames, Expected},
      {kMissingRules, getMissingTargetsSafety, restoreMissingTargets, kNamesAndWeights, ExpectedOrder},
      {kShapeRules, getShapeRestoreSafety, restoreShapes, kShapes, Expected},
      // The rotation is only the best fit: a mirror or a target that looks unaffected can leave damage.
      {{&kDeltaSpace}, getSafetyWith<DeltaRotation, Fixable::Unsafe>, undoDeltaRotation, kShapes},
      {{&kDeltaSpace, &kTargetChanged}, getScaleRestoreSafety, restoreDeltaScale, kPositions, Expected},
      {{&kDeltaSpace}, getSafetyWith<UnitFactor, Fixable::Unsafe>, divideByUnitFactor, kPositions},
      // Unsafe, because parts that only touch at rest look the same as a tear.
      {{&kSeamTear}, [](const RepairCase&) { return Fixable::Unsafe; }, closeSeams, kPositions},
      {{&kAbsoluteNormals}, getVectorRepairSafety, subtractBaseNormals, kVectors},
      {{&kWrongNormalDeltas}, getVectorRepairSafety, recomputeNormals, kVectors},
      {{&kMissingNormalDeltas}, getVectorRepairSafety, recomputeNormals, kVectors, File, OnRequest},
      {{&kWrongTangentDeltas}, getVectorRepairSafety, recomputeTangents, kVectors},
      {{&kMissingTangentDeltas}, getVectorRepairSafety, recomputeTangents, kVectors, File, OnRequest},
      {{&kWeightCount}, getWeightCountSafety, fixWeightCount, kWeights},
      {{&kDefaultWeights}, getDefaultWeightsSafety, restoreDefaultWeights, kWeights, Expected},
      {{&kAnimationChanged}, getSafetyWith<ExpectedBinds>, restoreBinds, kWeights, Expected},
      {{&kWeightRange}, getSafetyWith<ExpectedBinds>, normalizeBindWeights, kWeights},
      {{&kTargetNames}, getConfirmedNamesSafety, fixTargetNames, kNames, Expected},
      {{&kTargetNames}, getNameRepairSafety, fixTargetNames, kNames},
      {{&kTargetRenamed}, getSafetyWith<NewNames>, normalizeNameSpelling, kNames, Expected},
      {{&kEngineLimit}, getSafetyWith<NewNames>, moveNames, kDeclarations},
      {{&kMixedAttributes}, getMixedAttributesSafety, fillMixedAttributes, kDeclarations, File, Always},
      {{&kStaleBounds}, getDeclaredBoundsSafety, fixDeclaredBounds, kDeclarations, File, Always},
  };
  return kRepairs;
}

Fixable getBestRepairSafety(const RepairCase& fault) {
  Fixable safest = Fixable::No;
  for (const RepairMethod& repair : getRepairRegistry()) {
    const Fixable fixable = repair.getSafety(fault);
    if (fixable == Fixable::Safe) return fixable;
    if (fixable != Fixable::No) safest = fixable;
  }
  return safest;
}

std::string describeUnfixableReason(const Diagnostic& diagnostic, AssetAnalysis& analysis) {
  const AvailableSources sources = analysis.sources();
  const auto isHandledBy = [&](decltype(RepairMethod::safety) safety) {
    return std::ranges::find(getRepairRegistry(), safety, &RepairMethod::safety)->handles(diagnostic);
  };
  if (std::holds_alternative<TooFewVertices>(diagnostic.repairParameters))
    return "the mesh no longer has the vertices that these shapes need";
  if (diagnostic.rule == kTargetMissing.id && !diagnostic.mesh && diagnostic.meshName.empty())
    return "missing targets cannot be generated";
  if (diagnostic.targets.empty() && isHandledBy(getDataRestoreSafety) && diagnostic.rule != kTargetCount.id)
    return "the right values are not in the file";
  if (isHandledBy(getShapeRestoreSafety) && diagnostic.mesh && isAtWeldedVertices({diagnostic, analysis}))
    return "the vertices that should separate were welded, and deltas cannot split them";
  const bool copiesFromReference = isHandledBy(getShapeRestoreSafety) || isHandledBy(getDataRestoreSafety);
  if (copiesFromReference && sources.reference && diagnostic.mesh &&
      !analysis.findReferenceMesh(*diagnostic.mesh))
    return "the reference has no mesh close enough to this one to copy from";
  if (const auto extension = findUnknownExtension(analysis.asset());
      extension && (sources.reference || sources.contract) && isHandledBy(getMissingTargetsSafety))
    return "its repair renumbers targets, and " + describeUnknownExtension(*extension);
  if (diagnostic.mesh && getRule(diagnostic).attribute == kPosition && diagnostic.damage != Damage::None &&
      isLocked({diagnostic, analysis}))
    return "the contract locks these shapes";
  if (diagnostic.rule == kTargetAdded.id || diagnostic.rule == kNeutralChanged.id)
    return "this may be new work, so it is never undone";
  if (diagnostic.rule == kTargetOrder.id) {
    if (!sources.reference && !sources.contract)
      return "the file does not say which order is right; `--reference` or a contract would";
  } else if (!sources.reference && (copiesFromReference || isHandledBy(getMissingTargetsSafety))) {
    return "the file no longer holds the right deltas; `--reference` can supply them from a good export";
  } else if (isHandledBy(getMissingTargetsSafety)) {
    return "the file has no intact mesh to restore the targets to";
  } else if (isHandledBy(getDataRestoreSafety)) {
    return "the right values are not in the file";
  }
  if (!sources.reference &&
      (diagnostic.rule == kWrongNormalDeltas.id || diagnostic.rule == kWrongTangentDeltas.id))
    return "the fault may be in the positions instead; `--reference` can confirm them";
  if (isHandledBy(getDefaultWeightsSafety) && diagnostic.mesh &&
      hasUniformTargetCount(analysis.asset().meshes[*diagnostic.mesh]))
    return "the instances differ, and cannot be paired with those of the reference or contract";
  if (diagnostic.rule == kAnimationChanged.id) return "animations are not copied from the reference";
  return "no automatic fix: the original data is not in the file";
}

ChangeText describeChange(const Mesh& mesh, std::string_view verb, std::span<const std::size_t> targets,
                          std::string_view suffix) {
  return targets.empty() ? ChangeText()
                         : fmt::format("{} {}{}", verb, formatTargetLabels(mesh, targets), suffix);
}

bool hasUniformTargetCount(const Mesh& mesh) {
  return std::ranges::all_of(mesh.blocks, [&](const VertexBlock& block) {
    return block.omitsTargets || block.targets.size() == mesh.targetCount();
  });
}

void markFixable(CheckedFile& file, bool includeInfo) {
  if (file.asset().format == AssetFormat::Fbx) return;
  for (Diagnostic& diagnostic : file.result.diagnostics) {
    if (diagnostic.mesh) diagnostic.fixable = getBestRepairSafety({diagnostic, *file.analysis, includeInfo});
  }
}

CheckedFile checkAndMarkFixable(const Input& input, const CheckOptions& options) {
  CheckedFile file = checkFile(input, options);
  if (!file.result.checked || file.result.diagnostics.empty()) return file;
  try {
    markFixable(file);
    appendFixFlagsToHelp(file, options);
  } catch (const std::exception&) {
    // The diagnostics remain valid, and `fix` would throw the same exception.
    for (Diagnostic& diagnostic : file.result.diagnostics) diagnostic.fixable = Fixable::No;
  }
  return file;
}

}  // namespace morphlint
