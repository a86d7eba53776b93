#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "edit/transaction/transaction.hpp"

namespace morphlint {

/// A diagnostic with the context needed to determine the safety of its repair.
struct RepairCase {
  const Diagnostic& diagnostic;  // must have a `mesh`
  AssetAnalysis& analysis;
  bool includeInfo = false;
  AvailableSources sources = analysis.sources();
  const MeshContext& context = *analysis.context().meshes[*diagnostic.mesh];
  const Mesh& mesh = context.mesh;

  // As in `AssetAnalysis`, but null if `sources` lacks the reference or the contract.
  [[nodiscard]] const ReferenceMeshComparison* findReferenceMesh() const {
    return sources.reference ? analysis.findReferenceMesh(mesh.index) : nullptr;
  }
  [[nodiscard]] const MeshComparison* findContractMesh() const {
    return sources.contract ? analysis.findContractMesh(mesh.index) : nullptr;
  }
};

/// User-facing description of a change: "subtracted the base from `jawOpen`". Empty if nothing changed.
using ChangeText = std::string;

/// Formats "`verb` `a`, `b` and 3 more`suffix`". Empty if `targets` is empty.
ChangeText describeChange(const Mesh& mesh, std::string_view verb, std::span<const std::size_t> targets,
                          std::string_view suffix = {});

/// The arguments of one repair on one mesh.
struct RepairJob {
  Patch& patch;
  const MeshContext& context;
  const Mesh& mesh;
  AssetAnalysis& analysis;
  const Diagnostics& allDiagnostics;  // of the file, including suppressed ones
  MeshEdit& edit;
  TargetChanges changes;
  std::vector<const Diagnostic*> diagnostics;
  std::vector<std::size_t> targets;  // of `diagnostics`, except suppressed ones; ascending
  /// False if `diagnostics` are suppressed for `target`, or this repair failed on it before.
  std::function<bool(std::size_t target)> canChange;

  [[nodiscard]] bool isSelected(std::size_t target) const {
    return std::ranges::binary_search(targets, target);
  }
  /// The `repairParameters` of the first diagnostic.
  template <typename Parameters>
  [[nodiscard]] const Parameters& getParameters() const {
    return std::get<Parameters>(diagnostics.front()->repairParameters);
  }
  /// As `describeChange`, and also declares `changes` for the `changed` targets in the edit plan.
  [[nodiscard]] ChangeText reportChange(std::string_view verb, std::span<const std::size_t> changed,
                                        std::string_view suffix = {}) const {
    edit.markAllowed(changes, changed);
    return describeChange(mesh, verb, changed, suffix);
  }
};

/// Whether a repair applies to diagnostics of severity info.
enum class InfoPolicy {
  Never,      // the fault is uncertain
  OnRequest,  // the fault is certain but invisible, and its repair enlarges the file
  Always,     // the fault is certain, and its repair does not enlarge the file
};

/// Where a repair takes its values from.
enum class RepairSource {
  File,  // inferred from the file, so a warning is too little proof to replace positions, names or weights
  Expected,       // a reference, a contract or a required name set
  ExpectedOrder,  // likewise, and the repair renumbers targets
};

/// One row of the repair registry.
struct RepairMethod {
  std::vector<const Rule*> rules;  // whose diagnostics it repairs
  Fixable (*safety)(const RepairCase&);
  ChangeText (*apply)(const RepairJob&);
  TargetChanges changes;
  RepairSource source = RepairSource::File;
  InfoPolicy infoPolicy = InfoPolicy::Never;

  [[nodiscard]] bool handles(const Diagnostic& diagnostic) const {
    return std::ranges::contains(rules, diagnostic.rule, &Rule::id);
  }
  [[nodiscard]] Fixable getSafety(const RepairCase& fault) const;
};

/// All repairs, root causes first. A mesh gets the first that applies, and is then checked again.
const std::vector<RepairMethod>& getRepairRegistry();

/// The highest safety that any registered repair offers for `fault`.
Fixable getBestRepairSafety(const RepairCase& fault);

/// Explains why no repair applies to `diagnostic`, and which option would enable one.
std::string describeUnfixableReason(const Diagnostic& diagnostic, AssetAnalysis& analysis);

inline Fixable toSafeOrUnfixable(bool condition) {
  return condition ? Fixable::Safe : Fixable::No;
}

inline constexpr std::array kSpatialAttributes{kPosition, kNormal, kTangent};

/// One row for each vertex of `mesh`.
inline std::vector<Vec3> readDenseDeltas(const Mesh& mesh, std::size_t target,
                                         std::string_view attribute = kPosition) {
  return mesh.readDeltas(target, attribute)->toDense(mesh.vertexCount());
}

/// The diagnostic's attribute if it is POSITION, NORMAL or TANGENT; otherwise empty.
std::string_view getSpatialAttribute(const Diagnostic& diagnostic);

// The repairs and their safety functions, which `getRepairRegistry` pairs.

// structure.cpp
Fixable getAttributeCaseSafety(const RepairCase& fault);
ChangeText fixAttributeCases(const RepairJob& job);
Fixable getFormatRepairSafety(const RepairCase& fault);
ChangeText rewriteInValidFormat(const RepairJob& job);
Fixable getNonFiniteRepairSafety(const RepairCase& fault);
ChangeText clearNonFiniteDeltas(const RepairJob& job);
Fixable getWeightCountSafety(const RepairCase& fault);
ChangeText fixWeightCount(const RepairJob& job);
Fixable getConfirmedNamesSafety(const RepairCase& fault);
Fixable getNameRepairSafety(const RepairCase& fault);
ChangeText fixTargetNames(const RepairJob& job);
Fixable getMixedAttributesSafety(const RepairCase& fault);
ChangeText fillMixedAttributes(const RepairJob& job);
Fixable getDeclaredBoundsSafety(const RepairCase& fault);
ChangeText fixDeclaredBounds(const RepairJob& job);
ChangeText normalizeNameSpelling(const RepairJob& job);
ChangeText restoreBinds(const RepairJob& job);
ChangeText normalizeBindWeights(const RepairJob& job);

// positions.cpp
Fixable getBaseInDeltasSafety(const RepairCase& fault);
ChangeText subtractBase(const RepairJob& job);
Fixable getBakedOffsetSafety(const RepairCase& fault);
ChangeText subtractOffset(const RepairJob& job);
ChangeText divideByUnitFactor(const RepairJob& job);
Fixable getPermutationSafety(const RepairCase& fault);
ChangeText undoPermutation(const RepairJob& job);
Fixable getRowShiftSafety(const RepairCase& fault);
ChangeText undoRowShift(const RepairJob& job);
ChangeText closeSeams(const RepairJob& job);
ChangeText undoDeltaRotation(const RepairJob& job);

// shading.cpp
Fixable getVectorRepairSafety(const RepairCase& fault);
ChangeText subtractBaseNormals(const RepairJob& job);
ChangeText recomputeNormals(const RepairJob& job);
ChangeText recomputeTangents(const RepairJob& job);

// restore.cpp
/// Whether each reported vertex was welded from several reference vertices, which deltas cannot separate.
bool isAtWeldedVertices(const RepairCase& fault);
Fixable getDataRestoreSafety(const RepairCase& fault);
Fixable getShapeRestoreSafety(const RepairCase& fault);
Fixable getMissingTargetsSafety(const RepairCase& fault);
Fixable getOrderRestoreSafety(const RepairCase& fault);
Fixable getNameRestoreSafety(const RepairCase& fault);
Fixable getDefaultWeightsSafety(const RepairCase& fault);
Fixable getScaleRestoreSafety(const RepairCase& fault);
ChangeText restoreOrder(const RepairJob& job);
ChangeText restoreNames(const RepairJob& job);
ChangeText restoreMissingTargets(const RepairJob& job);
ChangeText restoreShapes(const RepairJob& job);
ChangeText restoreDeltaScale(const RepairJob& job);
ChangeText restoreDefaultWeights(const RepairJob& job);

/// Divides the position deltas of `target` by `factor`. Returns true if they changed.
bool divideDeltas(const RepairJob& job, std::size_t target, double factor);
/// Whether every primitive has all of the mesh's targets or none, so that target indices are reliable.
bool hasUniformTargetCount(const Mesh& mesh);

// Transforms that repair nothing, and so run only when a flag requests them.

ChangeText storeTargetsSparsely(Patch& patch, const Mesh& mesh);
/// The ids of the name sets required by `options.contract`, directly or through its contract file.
std::set<std::string> collectRequiredNameSets(const CheckOptions& options);
/// The targets that a reference, a contract or one of these name sets expects.
std::set<std::size_t> collectExpectedTargetIndices(const MeshContext& context, AssetAnalysis& analysis,
                                                   const std::set<std::string>& nameSets);
/// Removes the all-zero targets, except those of `collectExpectedTargetIndices`. Returns their indices.
std::vector<std::size_t> dropEmptyTargets(EditTransaction& transaction, const MeshContext& context,
                                          const std::set<std::string>& nameSets);
ChangeText writeBounds(Patch& patch, const MeshResult& mesh);

/// Each pair is an old name and its new one. Throws an InputError if two targets would then share a name.
ChangeText renameTargets(Patch& patch, const Mesh& mesh, std::span<const NamePair> renames);
/// Copies the target names to the mesh's `extras.targetNames`, where engines read them.
ChangeText moveNamesToMesh(Patch& patch, const Mesh& mesh);

}  // namespace morphlint
