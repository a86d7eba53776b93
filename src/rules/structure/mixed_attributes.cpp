#include <set>

#include "rules/cost/engine.hpp"
#include "rules/diagnostic_helpers.hpp"

namespace morphlint {

constexpr Rule kMixedAttributes{
    .id = "mixed-attributes",
    .severity = Severity::Warning,
    .summary = "The targets of a primitive have different sets of attributes",
    .impact =
        "This is legal, but three.js takes the base attribute for the absent deltas, so a target without "
        "positions doubles the mesh. UniVRM's sparse mode writes such files.",
    .detection = "The attributes that each target of a primitive lists.",
    .limitations =
        "Different primitives may have different sets. It is info for attributes that three.js does not "
        "morph, and for normals alone under unlit materials.",
    .remedy = "`morphlint fix` adds the absent attributes as zeros, which take no space."};

namespace {

bool hasLitMaterial(const MeshContext& context, const VertexBlock& block) {
  return std::ranges::any_of(block.primitives, [&](std::size_t primitive) {
    const std::optional<std::size_t> material = context.mesh.primitives[primitive].material;
    return !material || !context.asset.materials[*material].unlit;
  });
}

}  // namespace

void checkAttributeSets(const MeshContext& context, Diagnostics& diagnostics) {
  std::set<std::size_t> targets;
  std::set<std::string> absent;
  bool areAbsentNormalsLit = false;
  for (const VertexBlock& block : context.mesh.blocks) {
    for (const std::string_view attribute : listMorphedAttributes(block)) {
      if (!block.attributes.contains(attribute)) continue;
      for (std::size_t target = 0; target < block.targets.size(); ++target) {
        if (block.targets[target].contains(attribute)) continue;
        targets.insert(target);
        absent.emplace(attribute);
        areAbsentNormalsLit = areAbsentNormalsLit || (attribute == kNormal && hasLitMaterial(context, block));
      }
    }
  }
  if (targets.empty()) return;

  Diagnostic diagnostic = context.createDiagnostic(kMixedAttributes, {targets.begin(), targets.end()});
  diagnostic.message = fmt::format("{} {} {} deltas, which other targets have",
                                   formatTargetLabels(context.mesh, diagnostic.targets),
                                   targets.size() > 1 ? "lack" : "lacks", fmt::join(absent, " or "));
  if (absent.contains("POSITION") || absent.contains("COLOR_0")) {
    diagnostic.notes = {"this is legal, but three.js adds the base attribute in place of the absent deltas"};
  } else if (absent.contains("NORMAL")) {
    addNote(diagnostic,
            "this is legal, but three.js adds the base normal in place of the absent deltas, which weakens "
            "the normal deltas of other active targets");
    if (!areAbsentNormalsLit) {
      diagnostic.severity = Severity::Info;
      addNote(diagnostic, "the material is unlit, so this shows only under a toon or replacement shader");
    }
  } else {
    diagnostic.severity = Severity::Info;
    diagnostic.notes = {
        "this is legal, and three.js, which mishandles such sets, does not morph these attributes"};
  }
  diagnostic.help = "export with the same attributes for every target";
  diagnostics.push_back(std::move(diagnostic));
}

}  // namespace morphlint
