#include "geometry/pose/deform.hpp"
#include "rules/cost/engine.hpp"
#include "rules/diagnostic_helpers.hpp"

namespace morphlint {

constexpr Rule kEngineLimit{
    .id = "engine-limit",
    .severity = Severity::Error,
    .prerequisite = Prerequisite::Engine,
    .summary = "The engine chosen with `--engine` cannot play these targets",
    .impact =
        "The file is valid glTF, but that engine fails to load it, drops targets, or shows them wrongly.",
    .detection =
        "The number of targets, their attributes, the file's extensions, and where its weights and names are "
        "stored, against what the engine does with them. It is an error where the engine throws, fails to "
        "load, shows damage or lacks an extension, and a warning where it only leaves something out.",
    .limitations =
        "Without `--engine`, and for a file without targets. Tangent deltas that an engine ignores. "
        "Extensions that need only the engine's own decoder. Godot's renderer and Unity may have limits that "
        "are not known here.",
    .remedy = "Export the file in the form that the finding names, or play it in an engine that reads it.",
};

namespace {

/// A mesh's use of a feature that an engine mishandles.
struct FeatureUse {
  std::set<std::size_t> targets;  // empty if it has none
  std::string description;        // completes "Godot cannot play …"
  std::string remedy;
  std::string pointer;  // if it lies outside the mesh
};

std::string formatTargetSet(const Mesh& mesh, const std::set<std::size_t>& targets) {
  return formatTargetLabels(mesh, std::vector(targets.begin(), targets.end()));
}

/// Returns the targets for which `matches(block, target)` holds in a block that `includesBlock` accepts.
template <typename BlockPredicate, typename Predicate>
std::set<std::size_t> findTargetsInBlocks(const Mesh& mesh, BlockPredicate includesBlock, Predicate matches) {
  std::set<std::size_t> targets;
  for (const VertexBlock& block : mesh.blocks | std::views::filter(includesBlock)) {
    for (std::size_t target = 0; target < block.targets.size(); ++target) {
      if (matches(block, target)) targets.insert(target);
    }
  }
  return targets;
}

/// Finds the targets that store an attribute that `engine` does not morph or, with `findsAbsent`, those that
/// lack one that it morphs and that another target of their primitive stores.
FeatureUse findAttributeViolations(const Mesh& mesh, const Engine& engine, bool findsAbsent) {
  std::set<std::size_t> targets;
  std::set<std::string> attributes;
  for (const VertexBlock& block : mesh.blocks) {
    for (const std::string_view attribute : listMorphedAttributes(block)) {
      const bool isMorphed = std::ranges::contains(engine.attributes, attribute);
      for (std::size_t target = 0; target < block.targets.size(); ++target) {
        const bool isStored = block.targets[target].contains(attribute);
        if (findsAbsent ? isStored || !isMorphed : !isStored || isMorphed || attribute == kTangent) continue;
        targets.insert(target);
        attributes.emplace(attribute);
      }
    }
  }
  const std::string names = formatList(std::vector(attributes.begin(), attributes.end()));
  const std::string labels = formatTargetSet(mesh, targets);
  if (findsAbsent) {
    return {targets, fmt::format("{} without the {} deltas that other targets have", labels, names),
            "store the absent attributes as zeros, which takes no space in the file"};
  }
  return {targets, fmt::format("the {} deltas of {}", names, labels),
          "export the targets without these attributes, and animate the effect in the material"};
}

FeatureUse findPrimitiveWithoutTargets(const Mesh& mesh) {
  const auto block = std::ranges::find(mesh.blocks, true, &VertexBlock::omitsTargets);
  if (block == mesh.blocks.end()) return {};
  return {
      std::views::iota(0UZ, mesh.targetCount()) | std::ranges::to<std::set>(),
      fmt::format("{}, whose primitive {} has no targets", formatMeshLabel(mesh), block->primitives.front()),
      "export with empty targets kept, or move that primitive to a mesh of its own"};
}

/// Finds the targets without POSITION deltas that `feature` concerns.
FeatureUse findTargetsWithoutPositions(const Asset& asset, const Mesh& mesh, const Engine& engine,
                                       GltfFeature feature) {
  const auto includesBlock = [&](const VertexBlock& block) {
    const std::set<std::string_view> stored = listMorphedAttributes(block);
    const bool isPlayed = std::ranges::find_first_of(stored, engine.attributes) != stored.end();
    if (feature == GltfFeature::NoPlayedAttribute) return !isPlayed;
    if (feature == GltfFeature::NoPositions) return isPlayed && !stored.contains(kPosition);
    return feature != GltfFeature::PositionsAbsentInSkin || isSkinned(asset, mesh.index);
  };
  const auto targets = findTargetsInBlocks(mesh, includesBlock, [&](const auto& block, std::size_t target) {
    if (feature != GltfFeature::UnplayedTarget) return !block.targets[target].contains(kPosition);
    const auto isStored = [&](std::string_view name) { return block.targets[target].contains(name); };
    return target + 1 < block.targets.size() && std::ranges::none_of(engine.attributes, isStored);
  });
  return {targets,
          fmt::format("{} without POSITION{} deltas{}", formatTargetSet(mesh, targets),
                      feature == GltfFeature::UnplayedTarget ? ", NORMAL or TANGENT" : "",
                      feature == GltfFeature::PositionsAbsentInSkin ? " on a skinned mesh" : ""),
          "give each target POSITION deltas; zeros take no space in the file"};
}

/// With `differingOnly`, finds only the targets that store other vectors than the first.
FeatureUse findDracoTargets(const Asset& asset, const Mesh& mesh, bool differingOnly) {
  const auto isCompressed = [&](const VertexBlock& block) {
    const auto positions = block.attributes.find(kPosition);
    return positions != block.attributes.end() && positions->second.compressed &&
           std::ranges::contains(asset.extensionsUsed, "KHR_draco_mesh_compression");
  };
  const auto targets = findTargetsInBlocks(mesh, isCompressed, [&](const auto& block, std::size_t target) {
    const auto isDifferent = [&](std::string_view attribute) {
      return block.targets[target].contains(attribute) != block.targets[0].contains(attribute);
    };
    return !differingOnly || isDifferent(kNormal) || isDifferent(kTangent);
  });
  return {targets,
          fmt::format("{}{} on a mesh that Draco compresses", formatTargetSet(mesh, targets),
                      differingOnly ? " with other attributes than the first target," : ""),
          differingOnly ? "store the absent attributes as zeros, which `morphlint fix` does"
                        : "export the file without Draco; meshopt compresses targets too"};
}

FeatureUse findNodeWeights(const Asset& asset, const Mesh& mesh) {
  std::set<std::size_t> targets;
  std::string pointer;
  for (const std::size_t index : listMeshNodes(asset, mesh.index)) {
    const Node& node = asset.nodes[index];
    if (node.weights.size() != mesh.targetCount()) continue;
    for (std::size_t target = 0; target < node.weights.size(); ++target) {
      if (node.weights[target] != (target < mesh.weights.size() ? mesh.weights[target] : 0))
        targets.insert(target);
    }
    if (pointer.empty() && !targets.empty()) pointer = fmt::format("/nodes/{}/weights", index);
  }
  return {targets, "the weights that a node gives " + formatTargetSet(mesh, targets),
          "set these weights after loading", pointer};
}

bool matchesPointerFeature(GltfFeature feature, const Channel& channel, const Mesh& mesh) {
  if (feature == GltfFeature::PointerToPartOrMesh) return channel.mesh || channel.element;
  if (feature != GltfFeature::PointerToNamedWeight) return true;
  return channel.element && *channel.element < mesh.targetCount() &&
         !mesh.targetNames[*channel.element].empty();
}

FeatureUse findPointerWeights(const Asset& asset, const Mesh& mesh, GltfFeature feature) {
  std::set<std::size_t> targets;
  std::string pointer;
  for (std::size_t animation = 0; animation < asset.animations.size(); ++animation) {
    for (const Channel& channel : asset.animations[animation].channels) {
      if (!channel.usesPointer || channel.path != ChannelPath::Weights) continue;
      if ((channel.node ? asset.nodes[*channel.node].mesh : channel.mesh) != mesh.index) continue;
      if (!matchesPointerFeature(feature, channel, mesh)) continue;
      for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
        if (channel.element.value_or(target) == target) targets.insert(target);
      }
      if (pointer.empty()) pointer = fmt::format("/animations/{}/channels/{}", animation, channel.index);
    }
  }
  return {targets,
          "the channels that drive " + formatTargetSet(mesh, targets) + " through `KHR_animation_pointer`",
          "export the clips with ordinary `weights` channels, by turning that extension off", pointer};
}

FeatureUse findFeature(GltfFeature feature, const Asset& asset, const Mesh& mesh, const Engine& engine) {
  switch (feature) {
    case GltfFeature::NoPlayedAttribute:
    case GltfFeature::NoPositions:
    case GltfFeature::PositionsAbsent:
    case GltfFeature::PositionsAbsentInSkin:
    case GltfFeature::UnplayedTarget:
      return findTargetsWithoutPositions(asset, mesh, engine, feature);
    case GltfFeature::DifferingAttributes:
    case GltfFeature::OtherAttributes:
      return findAttributeViolations(mesh, engine, feature == GltfFeature::DifferingAttributes);
    case GltfFeature::PrimitiveWithoutTargets:
      return findPrimitiveWithoutTargets(mesh);
    case GltfFeature::DracoDifferingAttributes:
    case GltfFeature::DracoBase:
      return findDracoTargets(asset, mesh, feature == GltfFeature::DracoDifferingAttributes);
    case GltfFeature::NodeWeights:
      return findNodeWeights(asset, mesh);
    case GltfFeature::PointerWeights:
    case GltfFeature::PointerToPartOrMesh:
    case GltfFeature::PointerToNamedWeight:
      return findPointerWeights(asset, mesh, feature);
  }
  return {};
}

Diagnostic& addEngineDiagnostic(const MeshContext& context, const Engine& engine,
                                const EngineBehavior& behavior, const std::set<std::size_t>& targets,
                                Diagnostics& diagnostics) {
  Diagnostic& diagnostic =
      diagnostics.emplace_back(context.createDiagnostic(kEngineLimit, {targets.begin(), targets.end()}));
  diagnostic.severity = behavior.fatal ? Severity::Error : Severity::Warning;
  addNote(diagnostic, "{} {}{}", engine.name, behavior.outcome, behavior.verified ? "" : " (unverified)");
  return diagnostic;
}

void checkTargetLimit(const MeshContext& context, const Engine& engine, Diagnostics& diagnostics) {
  const std::size_t count = context.mesh.targetCount();
  const auto exceeded = std::ranges::find_if(
      std::views::reverse(engine.limits), [&](const TargetLimit& limit) { return count > limit.maxTargets; });
  if (exceeded == engine.limits.rend()) return;
  Diagnostic& diagnostic = addEngineDiagnostic(context, engine, exceeded->whenExceeded, {}, diagnostics);
  diagnostic.content.namesMesh = true;
  diagnostic.message = fmt::format("{} has {}, over {}'s limit of {}", formatMeshLabel(context.mesh),
                                   formatCount(diagnostic.recordMeasure("count", count), "target"),
                                   engine.name, diagnostic.recordMeasure("limit", exceeded->maxTargets));
  diagnostic.help = fmt::format(
      "remove {} that you do not use with `morphlint slim --drop NAME` or `--bake NAME=WEIGHT`, or split the "
      "mesh so that each part keeps only the targets that move it",
      formatCount(count - exceeded->maxTargets, "target"));
}

void checkQuirks(const MeshContext& context, const Engine& engine, Diagnostics& diagnostics) {
  std::set<std::size_t> broken;  // targets with a fatal quirk, which masks later ones
  for (const EngineQuirk& quirk : engine.quirks) {
    const FeatureUse use = findFeature(quirk.feature, context.asset, context.mesh, engine);
    if (std::ranges::includes(broken, use.targets)) continue;
    if (quirk.behavior.fatal) broken.insert(use.targets.begin(), use.targets.end());
    Diagnostic& diagnostic = addEngineDiagnostic(context, engine, quirk.behavior, use.targets, diagnostics);
    diagnostic.message = fmt::format("{} cannot play {}", engine.name, use.description);
    diagnostic.help = use.remedy;
    diagnostic.content.namesMesh = quirk.feature == GltfFeature::PrimitiveWithoutTargets;
    diagnostic.content.omitsTargetNames = diagnostic.content.namesMesh;
    if (!use.pointer.empty()) diagnostic.pointer = use.pointer;
  }
}

/// A VRM's targets are driven by index, through its expressions.
void checkNameLocation(const EngineCheckInput& input, Diagnostics& diagnostics) {
  const MeshContext& context = input.context;
  const Mesh& mesh = context.mesh;
  const std::string expectedPointer = fmt::format("/meshes/{}/extras/targetNames", mesh.index);
  if (context.asset.vrm != VrmVersion::None ||
      std::ranges::contains(mesh.nameLists, expectedPointer, &NameList::pointer))
    return;
  const EngineBehavior behavior{"looks only at the mesh's own list, and numbers the targets without one"};
  Diagnostic& diagnostic = addEngineDiagnostic(context, input.engine, behavior, {}, diagnostics);
  diagnostic.content.namesMesh = true;
  if (std::ranges::all_of(mesh.targetNames, &std::string::empty)) {
    diagnostic.severity = Severity::Info;
    diagnostic.message = fmt::format("the targets of {} have no names, so code in {} must use their indices",
                                     formatMeshLabel(mesh), input.engine.name);
    diagnostic.help = "export with a tool or option that writes `extras.targetNames`";
  } else {
    if (input.namesRequired) diagnostic.severity = Severity::Error;
    diagnostic.message =
        fmt::format("{} does not find the target names of {}, which are stored on its {}", input.engine.name,
                    formatMeshLabel(mesh), mesh.nameLists.empty() ? "accessors" : "primitives");
    diagnostic.help = "list the names in the mesh's `extras.targetNames`; `morphlint fix --move-names` does";
    diagnostic.content.suggestsFix = true;
    diagnostic.repairParameters = NewNames{};
  }
}

void checkExtensions(const Asset& asset, const Engine& engine, Diagnostics& diagnostics) {
  for (const MissingExtension& missing : engine.missingExtensions) {
    const bool required = std::ranges::contains(asset.extensionsRequired, missing.name);
    const bool used = std::ranges::contains(asset.extensionsUsed, missing.name);
    if (!required && !(used && missing.evenIfOptional)) continue;
    diagnostics.push_back(
        {.rule = kEngineLimit.id,
         .severity = Severity::Error,
         .message = fmt::format("{} lacks `{}`, which the file {}", engine.name, missing.name,
                                required ? "requires" : "uses"),
         .notes = {fmt::format("{} {}", engine.name, missing.outcome)},
         .help = "export or optimise the file without that extension, or give the engine a plug-in for it",
         .pointer = required ? "/extensionsRequired" : "/extensionsUsed"});
  }
}

}  // namespace

void checkEngineLimits(const EngineCheckInput& input, Diagnostics& diagnostics) {
  const MeshContext& context = input.context;
  const Asset& asset = context.asset;
  const bool isFirstMesh = &*std::ranges::find_if(asset.meshes, &Mesh::hasTargets) == &context.mesh;
  if (isFirstMesh) checkExtensions(asset, input.engine, diagnostics);
  checkTargetLimit(context, input.engine, diagnostics);
  checkQuirks(context, input.engine, diagnostics);
  checkNameLocation(input, diagnostics);
}

}  // namespace morphlint
