#include "rules/comparison/differences.hpp"
#include "rules/tool_advice.hpp"

namespace morphlint {

constexpr Rule kTargetMissing{
    .id = "target-missing",
    .severity = Severity::Error,
    .prerequisite = Prerequisite::Expectation,
    .summary = "A target of the reference or contract is missing",
    .impact =
        "The shape can no longer be shown, and the targets after it move to other indices. Blender leaves "
        "out muted shape keys, and all of a mesh's keys when it applies a modifier on export.",
    .detection = "No target of the matching mesh has the name or the shape that the target had.",
    .limitations =
        "A mesh that was split may drop a target from the parts that it does not move. A target that moved "
        "nothing in the reference is a warning, or info while another mesh keeps its name. A missing "
        "mesh that an FBX reference hides is a warning, since converters skip it.",
    .remedy =
        "Unmute the key, or export without Apply Modifiers. If the removal is intended, update the reference "
        "or the contract.",
};

namespace {

/// Whether some checked mesh still has the target, or one of its name.
bool isInOtherMesh(const Comparison& comparison, const ExpectedTarget& missing) {
  const auto isSameTarget = [&](const ExpectedTarget& other) {
    const TargetSource &source = missing.sources.front(), &otherSource = other.sources.front();
    const bool isSameSource = source.mesh == otherSource.mesh && source.target == otherSource.target;
    return other.index && (missing.name.empty() ? isSameSource : other.name == missing.name);
  };
  return std::ranges::any_of(comparison.meshes, [&](const auto& mesh) {
    return mesh && std::ranges::any_of(mesh->expected, isSameTarget);
  });
}

/// Whether a checked mesh with targets came from the same reference mesh, and so reports `missing` itself.
bool hasMorphingSibling(const Comparison& comparison, const ExpectedTarget& missing) {
  return std::ranges::any_of(comparison.meshes, [&](const auto& mesh) {
    return mesh && mesh->mesh.hasTargets() &&
           std::ranges::any_of(mesh->expected, [&](const ExpectedTarget& other) {
             return other.sources.front().mesh == missing.sources.front().mesh;
           });
  });
}

/// Returns the unpaired targets that no `allow` exempts, by descending maximum displacement.
std::vector<std::size_t> findMissingTargets(std::span<const ExpectedTarget> expected) {
  auto missing = filterIndices(expected.size(), [&](std::size_t target) {
    return !expected[target].index && !isRuleAllowed(expected[target].allowedRules, kTargetMissing);
  });
  sortDescending(missing, [&](std::size_t target) { return expected[target].peak; });
  return missing;
}

void describeMissingTargets(const Comparison& comparison, std::span<const ExpectedTarget> expected,
                            std::span<const std::size_t> missing, Diagnostic& diagnostic) {
  for (const std::size_t target : missing) diagnostic.targetNames.push_back(expected[target].name);
  diagnostic.measures["missing"] = diagnostic.targetNames;
  if (std::ranges::any_of(missing, [&](std::size_t target) { return expected[target].moves; })) return;
  addNote(diagnostic, "the target moves no vertices in {}, but code may still look it up",
          formatSource(comparison.source));
  if (!comparison.checked.morphedMeshes().empty()) diagnostic.severity = Severity::Warning;
}

/// Whether the reference is an FBX file that hides every instance of its mesh `meshIndex`. False if no mesh
/// matched, since the conversion then lost everything.
bool isHiddenInFbx(const Comparison& comparison, std::size_t meshIndex) {
  for (const auto& mesh : comparison.meshes) {
    const ReferenceMeshComparison* matched = toReferenceComparison(mesh.get());
    if (matched == nullptr || !matched->hasFbxSource) continue;
    return std::ranges::none_of(matched->referenceAsset().nodes,
                                [&](const Node& node) { return node.mesh == meshIndex && node.visible; });
  }
  return false;
}

}  // namespace

void reportMissingTargets(const Comparison& comparison, const MeshComparison& mesh,
                          Diagnostics& diagnostics) {
  std::vector<std::size_t> missing = findMissingTargets(mesh.expected);
  std::erase_if(missing, [&](std::size_t target) {
    const ExpectedTarget& expected = mesh.expected[target];
    return !expected.moves && (isInOtherMesh(comparison, expected) ||
                               (!mesh.mesh.hasTargets() && hasMorphingSibling(comparison, expected)));
  });
  if (missing.empty()) return;

  Diagnostic& diagnostic = diagnostics.emplace_back(mesh.context.createDiagnostic(kTargetMissing));
  const bool allMissing = !mesh.mesh.hasTargets() && missing.size() > 1;
  diagnostic.message = fmt::format("{} {} {}", formatMeshLabel(mesh.mesh),
                                   allMissing ? "has lost all its targets:" : "no longer has",
                                   formatExpectedLabels(mesh.expected, missing));
  const Asset& asset = mesh.context.asset;
  diagnostic.help =
      allMissing
          ? "export again with the morph targets" +
                formatBlenderHint(asset, "turn Shape Keys on and Apply Modifiers off")
          : fmt::format(
                "check whether the target was deleted or left out of the export{}; if that is intended, {}",
                formatBlenderHint(asset, "muted shape keys are left out"), formatAcceptHint(mesh.source));
  if (const double peak = mesh.expected[missing.front()].peak; peak > mesh.visibilityThreshold()) {
    addNote(diagnostic, "in {}, {} moves it by up to {}", formatSource(mesh.source),
            formatExpectedLabel(mesh.expected, missing.front()),
            mesh.context.formatLength(peak, diagnostic, "expectedMove"));
  }
  describeMissingTargets(comparison, mesh.expected, missing, diagnostic);
  diagnostic.content.namesMesh = true;
  if (mesh.source == Source::Reference) {
    for (const std::size_t target : missing) {
      const TargetSource& source = mesh.expected[target].sources.front();
      diagnostic.region.missingTargets.push_back({source.mesh, source.target});
    }
  }
  addShiftedIndicesNote(mesh, diagnostic);
}

void reportMissingMeshes(const Comparison& comparison, Diagnostics& diagnostics) {
  for (const auto& [index, name, targets] : comparison.missingMeshes) {
    const std::vector<std::size_t> missing = findMissingTargets(targets);
    if (missing.empty()) continue;
    Diagnostic diagnostic{.rule = kTargetMissing.id, .severity = kTargetMissing.severity, .meshName = name};
    diagnostic.message = fmt::format("{}'s {} is missing, along with {}", formatSource(comparison.source),
                                     formatMeshLabel(name, index), formatExpectedLabels(targets, missing));
    addNote(diagnostic, "no mesh of this file has its shape, its name or its list of targets");
    diagnostic.help =
        fmt::format("check whether the object was hidden or left out of the export; if that is intended, {}",
                    formatAcceptHint(comparison.source));
    if (isHiddenInFbx(comparison, index)) {
      diagnostic.severity = Severity::Warning;
      addNote(diagnostic, "it is hidden in the FBX, and some converters omit hidden objects");
      diagnostic.help = "if the object is needed, make it visible and export again";
    }
    describeMissingTargets(comparison, targets, missing, diagnostic);
    if (comparison.source == Source::Reference) {
      for (const std::size_t target : missing) diagnostic.region.missingTargets.push_back({index, target});
    }
    diagnostics.push_back(std::move(diagnostic));
  }
}

}  // namespace morphlint
