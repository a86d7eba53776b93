#include "rules/comparison/differences.hpp"

namespace morphlint {

constexpr Rule kTargetRenamed{
    .id = "target-renamed",
    .severity = Severity::Warning,
    .prerequisite = Prerequisite::Expectation,
    .summary = "A target kept its shape and changed or lost its name",
    .impact =
        "Face tracking, lip sync and code that look the target up by name stop finding it. Some converters "
        "drop all names.",
    .detection = "The shape of a target whose name is missing is found under a new name, or under none.",
    .limitations =
        "Names given to targets that had none. A shape under another target's name is `target-order`.",
    .remedy =
        "Restore the name, or rename it in everything that drives the asset and update the reference or the "
        "contract.",
};

void reportRenamedTargets(const MeshComparison& mesh, Diagnostics& diagnostics) {
  std::vector<std::size_t> expectedIndices, indices;
  std::vector<std::string> changes;
  std::vector<NamePair> pairs;
  for (std::size_t target = 0; target < mesh.expected.size(); ++target) {
    const ExpectedTarget& expected = mesh.expected[target];
    if (!expected.index || !isNamed(expected.name, target) || expected.misnamed) continue;
    const std::string& name = mesh.mesh.targetNames[*expected.index];
    if (name == expected.name || isRuleAllowed(expected.allowedRules, kTargetRenamed)) continue;
    expectedIndices.push_back(target);
    pairs.push_back({name, expected.name});
    indices.push_back(*expected.index);
    changes.push_back(
        fmt::format("`{}` is now {}", expected.name, formatTargetLabel(mesh.mesh, *expected.index)));
  }
  if (indices.empty()) return;

  Diagnostic& diagnostic = diagnostics.emplace_back(mesh.context.createDiagnostic(kTargetRenamed, indices));
  diagnostic.measures["pairs"] = pairs;
  if (std::ranges::all_of(indices, [&](std::size_t index) { return mesh.mesh.targetNames[index].empty(); })) {
    diagnostic.message = fmt::format("{} has lost the {} {}", formatMeshLabel(mesh.mesh),
                                     indices.size() == 1 ? "name" : "names",
                                     formatExpectedLabels(mesh.expected, expectedIndices));
    diagnostic.content.namesMesh = true;
    diagnostic.help = "export with a tool or option that writes `extras.targetNames`";
  } else {
    diagnostic.message = changes.size() == 1
                             ? changes.front()
                             : formatTargetsWithVerb(mesh.mesh, indices, "", "were renamed", diagnostic);
    if (changes.size() > 1) diagnostic.notes.push_back(formatList(changes, kMaxListedChanges));
    diagnostic.help =
        fmt::format("restore the old name, or rename it in everything that drives the asset and {}",
                    formatAcceptHint(mesh.source));
  }
  addNote(diagnostic, "code that looks up a target by its old name will not find it");
}

}  // namespace morphlint
