#pragma once

#include "comparison/changes.hpp"
#include "comparison/reference/reference_mesh.hpp"
#include "rules/diagnostic_helpers.hpp"

// The steps of `checkAgainstExpected`. Each appends to `diagnostics`. Those that take a
// `ReferenceMeshComparison` need per-vertex data, which a contract's fingerprints lack.

namespace morphlint {

void reportMissingTargets(const Comparison& comparison, const MeshComparison& mesh, Diagnostics& diagnostics);
void reportMissingMeshes(const Comparison& comparison, Diagnostics& diagnostics);
void reportAddedTargets(const MeshComparison& mesh, Diagnostics& diagnostics);
void reportAddedMeshes(const Comparison& comparison, Diagnostics& diagnostics);
void reportRenamedTargets(const MeshComparison& mesh, Diagnostics& diagnostics);
/// Reports missing, empty and misspelt names of a standard set. `id` is one of `listNameSetChoices`.
void reportNameSet(const AssetContext& context, std::string_view id, Diagnostics& diagnostics);

/// Reports `default-weights` and `animation-changed`. Drivers that only kept the old indices of reordered
/// targets are returned instead, as labels for `reportTargetOrder`.
std::vector<std::string> reportWeights(const MeshComparison& mesh, Diagnostics& diagnostics);
/// Reports targets that have a different index, or another target's name.
void reportTargetOrder(const MeshComparison& mesh, std::span<const std::string> staleDrivers,
                       Diagnostics& diagnostics);

/// Reports the changes whose cause has its own rule, and removes them from `changes`. `fileViolations` are
/// the diagnostics found without a reference or contract.
void reportCauses(ShapeChanges& changes, const Diagnostics& fileViolations, Diagnostics& diagnostics);
// The steps of `reportCauses` that need a reference. `mesh` is the comparison of `changes`.
void reportZeroedPrimitives(const ReferenceMeshComparison& mesh, ShapeChanges& changes,
                            Diagnostics& diagnostics);
void reportBaseRows(const ReferenceMeshComparison& mesh, ShapeChanges& changes, Diagnostics& diagnostics);
void reportRangeOverflow(const ReferenceMeshComparison& mesh, ShapeChanges& changes,
                         Diagnostics& diagnostics);
void reportPoseTransform(const ReferenceMeshComparison& mesh, ShapeChanges& changes,
                         Diagnostics& diagnostics);
void reportSeamChanges(const ReferenceMeshComparison& mesh, ShapeChanges& changes, Diagnostics& diagnostics);

/// Reports the remaining changes as `target-changed`.
void reportChangedTargets(const ShapeChanges& changes, Diagnostics& diagnostics);
/// Reports vertices that were welded although their deltas differed.
void reportWelds(const ReferenceMeshComparison& mesh, Diagnostics& diagnostics);
/// Applies an explicit tolerance to the posed vertices, with no allowance for quantisation.
void reportExceededTolerance(const ReferenceMeshComparison& comparison, Diagnostics& diagnostics);
/// Reports `wrong-rest-normals` and returns true if the base normals differ where the surface is unchanged.
bool reportRestNormals(const ReferenceMeshComparison& mesh, const RestChange& rest, Diagnostics& diagnostics);
/// Reports lost and changed NORMAL or TANGENT deltas of the checked targets that `hasExpectedShape` marks.
/// Returns by checked target whether they look unchanged.
std::vector<bool> reportShading(const ReferenceMeshComparison& mesh, std::string_view attribute,
                                const std::vector<bool>& hasExpectedShape, Diagnostics& diagnostics);
/// Reports VRM expressions that are missing, or bind different targets or weights.
void reportExpressions(const ReferenceMeshComparison& mesh, Diagnostics& diagnostics);
/// Reports lost and changed COLOR_n and TEXCOORD_n deltas.
void reportColorUvDeltas(const ReferenceMeshComparison& mesh, Diagnostics& diagnostics);

/// Amends the `diagnostics` of one mesh that concern the in-betweens of an FBX reference.
void describeInBetweens(const ReferenceMeshComparison& mesh, Diagnostics& diagnostics);

/// Reports a base mesh that was edited or remeshed, or whose vertices could not be matched.
void reportNeutralChange(const MeshComparison& mesh, const RestChange& rest, Diagnostics& diagnostics);
/// Reports regions of the reference's meshes and targets that have no corresponding checked vertex.
void reportMissingSurface(const Comparison& comparison, Diagnostics& diagnostics);
/// Reports meshes with a different world transform, and a change of units or axes of the whole model.
void reportPlacement(const Comparison& comparison, Diagnostics& diagnostics);

// Grading.

/// Whether adding `errors` to the deltas `expected` changes little of that target and almost no pixel.
bool isInvisibleError(const Mesh& mesh, const MeshTopology& topology, const Deltas& expected,
                      const Deltas& errors);
/// The same for `change`. False against a contract, which has no surface, and under an explicit tolerance.
bool isInvisibleChange(const MeshComparison& mesh, const ShapeChange& change);
/// Lowers `diagnostic` to info, and notes the reason.
void markInvisible(Diagnostic& diagnostic);
/// Calls `markInvisible` if all of `changes` are invisible.
void gradeChanges(const MeshComparison& mesh, std::span<const ShapeChange> changes, Diagnostic& diagnostic);

/// Whether `change` is confined to a few points of the mesh.
bool hasOnlyOutliers(const MeshComparison& mesh, const ShapeChange& change);

// Shared formatting helpers.

/// "the reference" or "the contract"
inline std::string_view formatSource(Source source) {
  return source == Source::Reference ? "the reference" : "the contract";
}
/// How to accept a change: "update the reference".
inline std::string_view formatAcceptHint(Source source) {
  return source == Source::Reference ? "update the reference" : "run `morphlint lock` again";
}
/// "`jawOpen`" or "target 6", by the expected name and index.
std::string formatExpectedLabel(std::span<const ExpectedTarget> expected, std::size_t target);
std::string formatExpectedLabels(std::span<const ExpectedTarget> expected,
                                 std::span<const std::size_t> targets);
/// "`jawOpen` has", or "13 targets of `Head` have" above `kMaxNamedTargets`. Updates `diagnostic.content`.
std::string formatTargetsWithVerb(const Mesh& mesh, std::span<const std::size_t> targets,
                                  std::string_view singular, std::string_view plural, Diagnostic& diagnostic);
/// Describes the scale and rotation of `matrix`, such as "100 times as large", and records them as measures.
std::string formatTransform(const Mat3& matrix, Diagnostic& diagnostic);
/// "plus the base position", "minus twice the base position"
std::string formatBaseTerm(double baseFactor);
/// "35% of `noseWide`", "all of `jawOpen`"
std::string formatWeightedLabel(double weight, std::string_view label);
/// Records the names and weights of a mix, if there is one.
void measureMix(const MeshComparison& mesh, std::span<const TargetWeight> mix, Diagnostic& diagnostic);
/// "1 vertex", "1,200 vertices"
inline std::string formatVertexCount(std::size_t count) {
  return formatCount(count, "vertex", "vertices");
}
/// Formats `number` with three significant digits.
std::string formatSignificant(double number);
/// Formats a note on the distance between a changed target and its expected shape.
std::string formatDeviation(const MeshComparison& mesh, const ShapeChange& change);
/// Adds a note that lists the targets whose index changed, if any.
void addShiftedIndicesNote(const MeshComparison& mesh, Diagnostic& diagnostic);

/// Creates a diagnostic whose message is the target names followed by the `singular` or `plural` predicate.
Diagnostic createTargetsDiagnostic(const MeshContext& context, const Rule& rule,
                                   const std::vector<std::size_t>& targets, std::string_view singular,
                                   std::string_view plural, std::optional<std::size_t> primitive = {});
/// The same for `changes`, with the vertices and measures of the first.
Diagnostic createChangeDiagnostic(const MeshComparison& mesh, const Rule& rule,
                                  std::span<const ShapeChange> changes, std::string_view singular,
                                  std::string_view plural, std::optional<std::size_t> primitive = {});
/// Returns the first `kMaxMarkedVertices` entries.
inline std::vector<Index> truncateVertexList(std::span<const Index> vertices) {
  return vertices | std::views::take(kMaxMarkedVertices) | std::ranges::to<std::vector>();
}
/// Whether a contract's `allow` lists the rule.
inline bool isRuleAllowed(std::span<const std::string> allowedRules, const Rule& rule) {
  return std::ranges::contains(allowedRules, rule.id);
}

/// Up to this many targets are named in a message, or get one diagnostic each.
inline constexpr std::size_t kMaxNamedTargets = 3;
/// Maximum number of changes in one note.
inline constexpr std::size_t kMaxListedChanges = 6;

}  // namespace morphlint
