#include <set>

#include "rules/structure/target_accessors.hpp"

namespace morphlint {

constexpr Rule kUnsignedDeltas{
    .id = "unsigned-deltas",
    .severity = Severity::Info,
    .summary = "Colour or UV deltas are stored in a type that cannot be negative",
    .impact =
        "The target can brighten a colour but not darken it, or slide a texture only one way. An exporter "
        "that stores the deltas like the base has clamped the negative ones away.",
    .detection = "The component type of each target's COLOR and TEXCOORD accessors.",
    .limitations =
        "Deltas that are all zero. The file cannot show whether any were lost; with a reference, a loss is "
        "`target-changed`.",
    .remedy = "Store the deltas as floats, or as signed normalised integers."};

void checkUnsignedDeltas(const MeshAccessors& input, Diagnostics& diagnostics) {
  const Mesh& mesh = input.context.mesh;
  std::set<std::size_t> targets;
  std::set<std::string> attributes;
  for (const TargetAccessor& accessor : input.accessors) {
    const bool isColorOrUv =
        accessor.attribute.starts_with("COLOR_") || accessor.attribute.starts_with("TEXCOORD_");
    if (!isColorOrUv || !isUnsigned(accessor.info->component) || !accessor.info->problem.empty() ||
        mesh.positions.empty() || accessor.allZero)
      continue;
    targets.insert(accessor.target);
    attributes.emplace(accessor.attribute);
  }
  if (targets.empty()) return;
  Diagnostic diagnostic = input.context.createDiagnostic(kUnsignedDeltas, {targets.begin(), targets.end()});
  diagnostic.message = fmt::format("the {} deltas of {} are unsigned, so none can be negative",
                                   formatList(std::vector(attributes.begin(), attributes.end())),
                                   formatTargetLabels(mesh, diagnostic.targets));
  diagnostic.notes = {"any that were negative have been lost; `--reference` can detect that"};
  diagnostic.help = "store them as floats, or as signed normalised integers";
  diagnostics.push_back(std::move(diagnostic));
}

}  // namespace morphlint
