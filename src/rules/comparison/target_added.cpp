#include "rules/comparison/differences.hpp"

namespace morphlint {

constexpr Rule kTargetAdded{
    .id = "target-added",
    .severity = Severity::Warning,
    .prerequisite = Prerequisite::Expectation,
    .summary = "A target is not in the reference or contract",
    .impact =
        "Each target costs memory, and one that is not last moves the others to new indices. "
        "Work-in-progress keys often reach an export this way.",
    .detection = "No target of the matching mesh had its name or its shape.",
    .limitations = "A target that only changed its name is `target-renamed`. One that moves nothing is info.",
    .remedy = "Delete or mute the key. If it should ship, update the reference or the contract.",
};

namespace {

Diagnostic createAddedDiagnostic(Source source, const MeshContext& context,
                                 const std::vector<std::size_t>& targets) {
  Diagnostic diagnostic = createTargetsDiagnostic(context, kTargetAdded, targets, "is", "are");
  diagnostic.message += fmt::format(" not in {}", formatSource(source));
  diagnostic.help = fmt::format("remove what should not ship, or else {}", formatAcceptHint(source));
  return diagnostic;
}

}  // namespace

void reportAddedTargets(const MeshComparison& mesh, Diagnostics& diagnostics) {
  if (mesh.added.empty()) return;
  Diagnostic diagnostic = createAddedDiagnostic(mesh.source, mesh.context, mesh.added);
  addShiftedIndicesNote(mesh, diagnostic);
  const auto isEmpty = [&](std::size_t target) { return mesh.mesh.readDeltas(target)->size() == 0; };
  if (diagnostic.notes.empty() && std::ranges::all_of(mesh.added, isEmpty))
    diagnostic.severity = Severity::Info;
  diagnostics.push_back(std::move(diagnostic));
}

void reportAddedMeshes(const Comparison& comparison, Diagnostics& diagnostics) {
  for (const std::size_t index : comparison.addedMeshes) {
    const MeshContext& context = *comparison.checked.meshes[index];
    diagnostics.push_back(
        createAddedDiagnostic(comparison.source, context, createIndices(context.mesh.targetCount())));
    addNote(diagnostics.back(), "no mesh of {} matches {}", formatSource(comparison.source),
            formatMeshLabel(context.mesh));
  }
}

}  // namespace morphlint
