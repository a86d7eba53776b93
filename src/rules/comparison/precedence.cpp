#include "base/parallel.hpp"
#include "rules/comparison/differences.hpp"

namespace morphlint {
namespace {

/// What a conclusive comparison proves about one checked mesh.
struct MeshConfirmation {
  std::size_t targetCount = 0;
  /// By attribute and checked target: whether the deltas look like the reference's. Empty for a contract,
  /// which approves nothing but by its `allow`, since a fingerprint misses small damage.
  std::map<std::string_view, std::vector<bool>> unchanged;
};

/// The result of comparing a file with one reference or contract.
struct ComparisonResult {
  Diagnostics meshViolations;   // from the comparison of single meshes, sorted by mesh
  Diagnostics sceneViolations;  // missing and added meshes, missing surface, and placement
  std::vector<std::optional<MeshConfirmation>> confirmations;  // by checked mesh; none without a sure match
};

/// Limits the severity of `diagnostic` to `maximum`, notes `reason`, and discards its repair parameters.
void lowerSeverity(Diagnostic& diagnostic, Severity maximum, std::string reason) {
  diagnostic.severity = std::min(diagnostic.severity, maximum);
  diagnostic.notes.push_back(std::move(reason));
  diagnostic.repairParameters = {};
}

/// Runs the comparisons that need the reference's vertices, and records which deltas are unchanged.
void compareVertices(const ReferenceMeshComparison& mesh, const RestChange& rest,
                     std::span<const std::size_t> invisiblyChanged, MeshConfirmation& confirmation,
                     Diagnostics& diagnostics) {
  auto& unchanged = confirmation.unchanged;
  std::vector<bool>& hasExpectedShape = unchanged[kPosition];
  hasExpectedShape.resize(mesh.mesh.targetCount());
  for (const ExpectedTarget& expected : mesh.expected) {
    if (expected.index && !expected.changed) hasExpectedShape[*expected.index] = true;
  }
  for (const std::size_t target : invisiblyChanged) hasExpectedShape[target] = true;
  reportWelds(mesh, diagnostics);
  reportExceededTolerance(mesh, diagnostics);
  if (!reportRestNormals(mesh, rest, diagnostics))
    unchanged[kNormal] = reportShading(mesh, kNormal, hasExpectedShape, diagnostics);
  unchanged[kTangent] = reportShading(mesh, kTangent, hasExpectedShape, diagnostics);
  reportColorUvDeltas(mesh, diagnostics);
  reportExpressions(mesh, diagnostics);
  if (mesh.hasFbxSource) describeInBetweens(mesh, diagnostics);
}

/// Appends the violations of `mesh`. Returns nothing if the match is too uncertain to confirm anything.
std::optional<MeshConfirmation> compareMesh(const Comparison& comparison, const MeshComparison& mesh,
                                            const Diagnostics& fileViolations, Diagnostics& diagnostics) {
  // If the primitives have different target counts, there is no single target list to compare.
  if (std::ranges::none_of(fileViolations, [](const Diagnostic& entry) {
        return entry.rule == kTargetCount.id && entry.severity == Severity::Error;
      })) {
    reportMissingTargets(comparison, mesh, diagnostics);
    reportAddedTargets(mesh, diagnostics);
    reportRenamedTargets(mesh, diagnostics);
    reportTargetOrder(mesh, reportWeights(mesh, diagnostics), diagnostics);
  }
  ShapeChanges changes(mesh);
  const auto firstShapeViolation = std::ssize(diagnostics);
  reportCauses(changes, fileViolations, diagnostics);
  reportChangedTargets(changes, diagnostics);
  std::vector<std::size_t> invisiblyChanged;
  for (const Diagnostic& diagnostic : diagnostics | std::views::drop(firstShapeViolation)) {
    if (diagnostic.severity == Severity::Info) invisiblyChanged.append_range(diagnostic.targets);
  }
  reportNeutralChange(mesh, changes.rest, diagnostics);
  MeshConfirmation confirmation{.targetCount = mesh.mesh.targetCount()};
  if (const ReferenceMeshComparison* reference = toReferenceComparison(&mesh))
    compareVertices(*reference, changes.rest, invisiblyChanged, confirmation, diagnostics);
  if (!mesh.uncertain) return confirmation;
  for (Diagnostic& diagnostic : diagnostics) {
    if (!getRule(diagnostic).attribute.empty())
      lowerSeverity(
          diagnostic, Severity::Warning,
          fmt::format("the mesh matches {} poorly, so this is uncertain", formatSource(mesh.source)));
  }
  return std::nullopt;
}

ComparisonResult collectViolations(const Comparison& comparison, const Diagnostics& fileViolations) {
  const std::size_t meshCount = comparison.meshes.size();
  std::vector<Diagnostics> fileViolationsByMesh(meshCount), violationsByMesh(meshCount);
  for (const Diagnostic& diagnostic : fileViolations) {
    if (diagnostic.mesh) fileViolationsByMesh[*diagnostic.mesh].push_back(diagnostic);
  }
  ComparisonResult result;
  result.confirmations.resize(meshCount);
  parallelFor(meshCount, [&](std::size_t index) {
    if (const auto& mesh = comparison.meshes[index])
      result.confirmations[index] =
          compareMesh(comparison, *mesh, fileViolationsByMesh[index], violationsByMesh[index]);
  });
  Diagnostics& violations = result.meshViolations;
  for (Diagnostics& entry : violationsByMesh) violations.append_range(entry | std::views::as_rvalue);
  // These checks read and annotate the violations of the meshes, so they append to the same list.
  const auto meshViolationCount = std::ssize(violations);
  for (const auto report : {reportMissingMeshes, reportAddedMeshes, reportMissingSurface, reportPlacement})
    report(comparison, violations);
  result.sceneViolations.append_range(violations | std::views::drop(meshViolationCount) |
                                      std::views::as_rvalue);
  violations.erase(violations.begin() + meshViolationCount, violations.end());
  return result;
}

/// Whether `cause` explains what `diagnostic` reports about their common targets.
bool isCauseOf(const Diagnostic& cause, const Diagnostic& diagnostic) {
  const std::string_view attribute = getRule(diagnostic).attribute;
  if (attribute.empty() || cause.mesh != diagnostic.mesh) return false;
  // Wrong positions also invalidate normals and tangents, but reordered targets keep theirs.
  if (cause.rule == kTargetOrder.id && !cause.primitive) return diagnostic.rule == cause.rule;
  return getRule(cause).attribute == attribute || getRule(cause).attribute == kPosition;
}

const MeshConfirmation* findConfirmation(const ComparisonResult& result, const Diagnostic& diagnostic) {
  if (!diagnostic.mesh) return nullptr;
  const std::optional<MeshConfirmation>& confirmation = result.confirmations[*diagnostic.mesh];
  return confirmation ? &*confirmation : nullptr;
}

/// A violation without targets concerns all of them.
std::vector<std::size_t> getAffectedTargets(const Diagnostic& diagnostic, const MeshConfirmation& mesh) {
  return diagnostic.targets.empty() ? createIndices(mesh.targetCount) : diagnostic.targets;
}

bool isUnchanged(const MeshConfirmation& mesh, std::string_view attribute, std::size_t target) {
  const auto unchanged = mesh.unchanged.find(attribute);
  return unchanged != mesh.unchanged.end() && unchanged->second[target];
}

bool hasCommonTarget(std::span<const std::size_t> targets, const Diagnostic& other) {
  return std::ranges::find_first_of(targets, other.targets) != targets.end();
}

/// Whether violations of the comparison, of at least its severity, explain `diagnostic`.
bool isExplainedByComparison(const Diagnostic& diagnostic, const ComparisonResult& result) {
  const MeshConfirmation* mesh = findConfirmation(result, diagnostic);
  if (mesh == nullptr) return false;
  const std::vector<std::size_t> targets = getAffectedTargets(diagnostic, *mesh);
  const std::string_view attribute = getRule(diagnostic).attribute;
  std::set<std::size_t> explained;
  for (const Diagnostic& cause :
       std::ranges::equal_range(result.meshViolations, diagnostic.mesh, {}, &Diagnostic::mesh)) {
    if (cause.severity < diagnostic.severity || !isCauseOf(cause, diagnostic) ||
        !hasCommonTarget(targets, cause))
      continue;
    if (getRule(cause).attribute == attribute) return true;
    explained.insert(cause.targets.begin(), cause.targets.end());
  }
  // Wrong positions in one target do not explain the vectors of another.
  return !explained.empty() && std::ranges::all_of(targets, [&](std::size_t target) {
    return explained.contains(target) || isUnchanged(*mesh, attribute, target);
  });
}

/// Whether `diagnostic` infers wrong axes from the normal deltas, although the reference has the same
/// position deltas and does not confirm the normal deltas.
bool isCausedByNormals(const Diagnostic& diagnostic, const ComparisonResult& result) {
  const MeshConfirmation* mesh = findConfirmation(result, diagnostic);
  if (mesh == nullptr || !std::holds_alternative<DeltaRotation>(diagnostic.repairParameters)) return false;
  const std::vector<std::size_t> targets = getAffectedTargets(diagnostic, *mesh);
  return std::ranges::all_of(targets, std::bind_front(isUnchanged, std::cref(*mesh), kPosition)) &&
         !std::ranges::all_of(targets, std::bind_front(isUnchanged, std::cref(*mesh), kNormal));
}

Diagnostic createNormalsDiagnostic(const MeshContext& context, const std::vector<std::size_t>& targets) {
  Diagnostic diagnostic = createTargetsDiagnostic(context, kWrongNormalDeltas, targets, "has", "have");
  diagnostic.message += " normal deltas that do not fit the morphed surface";
  addNote(diagnostic, "the position deltas are the reference's");
  diagnostic.help = "export the NORMAL deltas again from the source";
  return diagnostic;
}

/// Whether a possibly intended violation concerns only deltas that the reference has too.
bool isApprovedByReference(const Diagnostic& diagnostic, const ComparisonResult& result) {
  const MeshConfirmation* mesh = findConfirmation(result, diagnostic);
  if (mesh == nullptr || diagnostic.rule == kAbsoluteNormals.id ||
      diagnostic.rule == kMissingNormalDeltas.id || diagnostic.rule == kMissingTangentDeltas.id)
    return false;
  return mesh->unchanged.contains(getRule(diagnostic).attribute) &&
         std::ranges::all_of(getAffectedTargets(diagnostic, *mesh),
                             std::bind_front(isUnchanged, std::cref(*mesh), getRule(diagnostic).attribute));
}

/// Whether `earlier` covers each target of `diagnostic`, with at least its severity.
bool isAlreadyReported(const Diagnostic& diagnostic, const Diagnostics& earlier) {
  const auto isCovered = [&](const std::string* name) {
    return std::ranges::any_of(earlier, [&](const Diagnostic& other) {
      return other.mesh == diagnostic.mesh && other.severity >= diagnostic.severity &&
             (other.rule == diagnostic.rule || isCauseOf(other, diagnostic)) &&
             (name == nullptr || std::ranges::contains(other.targetNames, *name));
    });
  };
  return isCovered(nullptr) && std::ranges::all_of(diagnostic.targetNames,
                                                   [&](const std::string& name) { return isCovered(&name); });
}

/// Resolves the violations of one comparison against the others:
/// 1. `wrong-rest-normals` from the file alone replaces the comparison's, since it names the pose.
/// 2. A file-only violation that blames positions which the reference confirms is attributed to the normals.
/// 3. A file-only violation is lowered to info if the reference has the same deltas.
/// 4. A file-only violation is removed if a conclusive comparison explains it with at least its severity. If
///    it is more severe, it stays, and replaces the comparison's violation of the same rule.
/// 5. The comparison's violations are appended to `accepted`, unless an earlier source reported them.
void resolvePrecedence(const AssetContext& context, ComparisonResult result, Diagnostics& fileViolations,
                       Diagnostics& accepted) {
  Diagnostics& violations = result.meshViolations;
  std::erase_if(violations, [&](const Diagnostic& entry) {
    return entry.rule == kWrongRestNormals.id && std::ranges::any_of(fileViolations, [&](const auto& other) {
             return other.rule == entry.rule && other.mesh == entry.mesh && other.severity != Severity::Info;
           });
  });
  for (Diagnostic& diagnostic : fileViolations) {
    if (diagnostic.mesh && diagnostic.severity != Severity::Info && !diagnostic.targets.empty() &&
        isCausedByNormals(diagnostic, result))
      diagnostic = createNormalsDiagnostic(*context.meshes[*diagnostic.mesh], diagnostic.targets);
    if (diagnostic.severity != Severity::Info && isApprovedByReference(diagnostic, result)) {
      lowerSeverity(diagnostic, Severity::Info,
                    "the reference has the same deltas, so this is treated as intended");
      diagnostic.isInReference = true;
    }
  }
  std::erase_if(fileViolations, [&](const auto& entry) { return isExplainedByComparison(entry, result); });
  std::erase_if(violations, [&](const Diagnostic& entry) {
    return !getRule(entry).attribute.empty() && !entry.targets.empty() &&
           std::ranges::any_of(fileViolations, [&](const Diagnostic& other) {
             return other.rule == entry.rule && other.mesh == entry.mesh && other.severity > entry.severity &&
                    std::ranges::all_of(entry.targets, [&](std::size_t target) {
                      return std::ranges::contains(other.targets, target);
                    });
           });
  });
  violations.append_range(result.sceneViolations | std::views::as_rvalue);
  std::erase_if(violations, [&](const Diagnostic& entry) { return isAlreadyReported(entry, accepted); });
  accepted.append_range(violations | std::views::as_rvalue);
}

}  // namespace

void checkAgainstExpected(const ComparisonInputs& expected, Diagnostics& diagnostics) {
  Diagnostics accepted;
  for (const Comparison* comparison : expected.runComparisons())
    resolvePrecedence(comparison->checked, collectViolations(*comparison, diagnostics), diagnostics,
                      accepted);
  diagnostics.append_range(accepted | std::views::as_rvalue);
  for (const std::string& id : expected.nameSets) reportNameSet(*expected.context, id, diagnostics);
}

}  // namespace morphlint
