#include "rules/diagnostic_helpers.hpp"
#include "rules/tool_advice.hpp"

namespace morphlint {

constexpr Rule kTargetCount{
    .id = "target-count",
    .severity = Severity::Error,
    .damage = Damage::Positions,
    .summary = "The primitives of a mesh have different numbers of targets",
    .impact =
        "One list of weights drives all primitives, so a weight moves different shapes in different "
        "materials, or the file does not load. The exporter dropped targets where they were empty.",
    .detection = "The length of each primitive's list of targets.",
    .limitations =
        "Separate meshes may have different targets. A primitive with no `targets` at all is legal, and only "
        "info; `--engine filament` makes it an error.",
    .remedy = "Export again with empty targets kept, or split the mesh by material first."};

constexpr Rule kWeightCount{
    .id = "weight-count",
    .severity = Severity::Error,
    .damage = Damage::Declarations,
    .summary = "Default or animated weights do not match the number of targets",
    .impact =
        "Weights drive the wrong targets, or none. Targets were lost or added after the weights were "
        "written; Blender's Apply Modifiers drops every shape key and keeps their animation.",
    .detection =
        "The weights of each mesh and node, and each weight animation's values against keys × targets.",
    .limitations = "Weights may be absent, which means zero.",
    .remedy = "Export again with all targets. `morphlint fix` pads default weights."};

namespace {

/// A list of weights whose length differs from its mesh's target count.
struct WeightCountMismatch {
  std::string pointer, description;
  double count = 0;
};

using CountMismatchesByMesh = std::map<std::optional<std::size_t>, std::vector<WeightCountMismatch>>;

std::size_t countMeshTargets(const Asset& asset, std::optional<std::size_t> mesh) {
  return mesh ? asset.meshes[*mesh].targetCount() : 0;
}

void findDefaultCountMismatches(const Asset& asset, CountMismatchesByMesh& byMesh) {
  const auto checkCount = [&](const std::vector<double>& weights, std::optional<std::size_t> mesh,
                              std::string pointer) {
    if (weights.empty() || weights.size() == countMeshTargets(asset, mesh)) return;
    byMesh[mesh].push_back({std::move(pointer),
                            fmt::format("there {} {}", weights.size() == 1 ? "is" : "are",
                                        formatCount(weights.size(), "default weight")),
                            static_cast<double>(weights.size())});
  };
  for (const Mesh& mesh : asset.meshes)
    checkCount(mesh.weights, mesh.index, fmt::format("/meshes/{}/weights", mesh.index));
  for (std::size_t node = 0; node < asset.nodes.size(); ++node)
    checkCount(asset.nodes[node].weights, asset.nodes[node].mesh, fmt::format("/nodes/{}/weights", node));
}

void findAnimatedCountMismatches(const Asset& asset, CountMismatchesByMesh& byMesh) {
  for (std::size_t index = 0; index < asset.animations.size(); ++index) {
    const Animation& animation = asset.animations[index];
    const std::string clip = animation.name.empty() ? fmt::format("animation {}", index)
                                                    : fmt::format("animation `{}`", animation.name);
    for (const Channel& channel : animation.channels) {
      if (channel.path != ChannelPath::Weights) continue;
      const std::optional<std::size_t> mesh = channel.node ? asset.nodes[*channel.node].mesh : channel.mesh;
      const std::size_t targetCount = countMeshTargets(asset, mesh);
      const std::size_t keyCount =
          channel.times.size() * (channel.interpolation == Interpolation::CubicSpline ? 3 : 1);
      const double count = channel.element
                               ? static_cast<double>(*channel.element)
                               : static_cast<double>(channel.values.size()) / static_cast<double>(keyCount);
      const bool isOutOfRange = channel.element && *channel.element >= targetCount;
      const std::size_t expectedValueCount = keyCount * (channel.element ? 1 : targetCount);
      if (!isOutOfRange && targetCount > 0 && channel.values.size() == expectedValueCount) continue;
      byMesh[mesh].push_back({fmt::format("/animations/{}/channels/{}", index, channel.index),
                              isOutOfRange ? fmt::format("{} drives weight {}", clip, *channel.element)
                                           : fmt::format("{} has {:.4g} weights in each key", clip, count),
                              count});
    }
  }
}

}  // namespace

void checkTargetCount(const MeshContext& context, Diagnostics& diagnostics) {
  const Mesh& mesh = context.mesh;
  std::optional<std::size_t> firstIncomplete;
  bool isLegal = true;
  std::vector<double> measuredCounts;
  measuredCounts.reserve(mesh.primitives.size());
  std::size_t minCount = mesh.targetCount();
  for (std::size_t index = 0; index < mesh.primitives.size(); ++index) {
    const VertexBlock& block = mesh.blocks[mesh.primitives[index].block];
    const std::size_t count = block.targets.size();
    isLegal = isLegal && (block.omitsTargets || count == mesh.targetCount());
    measuredCounts.push_back(static_cast<double>(count));
    if (count < mesh.targetCount() && !firstIncomplete) firstIncomplete = index;
    minCount = std::min(minCount, count);
  }
  if (!firstIncomplete) return;
  Diagnostic diagnostic = context.createDiagnostic(kTargetCount, {}, firstIncomplete);
  diagnostic.content.namesMesh = true;
  diagnostic.message = fmt::format("the primitives of {} have between {} and {} targets",
                                   formatMeshLabel(mesh), diagnostic.recordMeasure("count", minCount),
                                   diagnostic.recordMeasure("expected", mesh.targetCount()));
  diagnostic.measures["counts"] = measuredCounts;
  const auto counts = mapToVector(measuredCounts, [](double count) { return fmt::to_string(count); });
  diagnostic.notes = {fmt::format("they have {}", formatList(counts, 12)),
                      "one list of weights drives them all, so a weight moves different shapes in different "
                      "materials, or the file does not load"};
  if (isLegal) {
    diagnostic.severity = Severity::Info;
    diagnostic.notes.back() =
        "a primitive without targets is legal, but Filament and the Khronos validator reject it";
  }
  diagnostic.help = "export again with empty targets kept, or split the mesh by material first";
  diagnostics.push_back(std::move(diagnostic));
}

void checkWeightCounts(const AssetContext& context, Diagnostics& diagnostics) {
  for (const auto find : {findDefaultCountMismatches, findAnimatedCountMismatches}) {
    CountMismatchesByMesh byMesh;
    find(context.asset, byMesh);
    for (const auto& [mesh, mismatches] : byMesh) {
      Diagnostic& diagnostic = diagnostics.emplace_back(context.createDiagnostic(kWeightCount, mesh));
      const std::size_t targetCount = countMeshTargets(context.asset, mesh);
      diagnostic.pointer = mismatches.front().pointer;
      diagnostic.content.namesMesh = mesh.has_value();
      if (find == findAnimatedCountMismatches) diagnostic.repairParameters = AnimatedWeights{};
      diagnostic.recordMeasure("count", mismatches.front().count);
      diagnostic.recordMeasure("expected", targetCount);
      diagnostic.message = fmt::format("{}, but {} has {}", mismatches.front().description,
                                       mesh ? formatMeshLabel(context.asset.meshes[*mesh]) : "the node",
                                       targetCount == 0 ? "no targets" : formatCount(targetCount, "target"));
      if (mismatches.size() > 1)
        addNote(diagnostic, "{} like it, the next at {}",
                formatCount(diagnostic.recordMeasure("others", mismatches.size() - 1), "more list"),
                mismatches[1].pointer);
      diagnostic.notes.emplace_back(
          targetCount == 0 ? "the weights have nothing to drive"
                           : "the weights may drive the wrong targets, or the file may not load");
      diagnostic.help =
          targetCount == 0
              ? "export again with the morph targets" +
                    formatBlenderHint(
                        context.asset,
                        "turn off Apply Modifiers, which drops the shape keys of a mesh that has modifiers")
              : "export the mesh and its weights together again";
    }
  }
}

}  // namespace morphlint
