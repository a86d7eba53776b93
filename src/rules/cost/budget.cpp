#include "rules/diagnostic_helpers.hpp"

namespace morphlint {

constexpr Rule kBudget{
    .id = "budget",
    .severity = Severity::Error,
    .prerequisite = Prerequisite::Budget,
    .summary = "The targets cost more than the contract's budget allows",
    .impact =
        "Downloads, memory and frame time grow with each export, unnoticed until a low-end device slows "
        "down.",
    .detection =
        "Targets, the maximum number active at once, vertices, bytes in the file and bytes on the GPU, as "
        "`inspect` shows them. A mesh's budget caps that mesh. The file's budget caps each mesh's targets "
        "and active targets, and the other three summed over all meshes that have targets.",
    .limitations =
        "Without a budget in the contract. GPU bytes are those of dense floats unless `--engine` names a "
        "layout.",
    .remedy =
        "Remove unused targets, split off what never moves, and store targets sparsely, all of which "
        "`morphlint slim` does. Or raise the budget.",
};

namespace {

struct BudgetMetric {
  std::string_view key;  // in the contract
  std::optional<std::uint64_t> Budget::* limit;
  std::uint64_t (*measure)(const MeshResult&);
  std::string (*format)(std::uint64_t);
  bool isSummed;
  std::string_view remedy;
};

std::string formatExactBytes(std::uint64_t bytes) {
  return bytes < 1000 ? formatBytes(bytes)
                      : fmt::format("{} ({} bytes)", formatBytes(bytes), formatInteger(bytes));
}

constexpr std::array<BudgetMetric, 5> kBudgetMetrics{{
    {"targets", &Budget::targets, [](const MeshResult& mesh) -> std::uint64_t { return mesh.targets.size(); },
     [](std::uint64_t count) { return formatCount(count, "target"); }, false,
     "remove the targets that you do not use with `morphlint slim --drop NAME`"},
    {"active-targets", &Budget::activeTargets,
     [](const MeshResult& mesh) -> std::uint64_t { return mesh.cost.activeTargets; },
     [](std::uint64_t count) { return formatCount(count, "target") + " active at once"; }, false,
     "set weights that are too small to see to 0"},
    {"vertices", &Budget::vertices, [](const MeshResult& mesh) -> std::uint64_t { return mesh.vertices; },
     [](std::uint64_t count) { return formatCount(count, "morphed vertex", "morphed vertices"); }, true,
     "move what no target touches into a mesh of its own with `morphlint slim`"},
    {"stored-bytes", &Budget::storedBytes, [](const MeshResult& mesh) { return mesh.cost.storedBytes; },
     [](std::uint64_t bytes) { return formatExactBytes(bytes) + " of stored deltas"; }, true,
     "store the targets sparsely with `morphlint slim`, quantise them"},
    {"gpu-bytes", &Budget::gpuBytes, [](const MeshResult& mesh) { return mesh.cost.gpuBytes; },
     [](std::uint64_t bytes) { return formatExactBytes(bytes) + " of deltas on the GPU"; }, true,
     "remove empty targets and split off what no target touches with `morphlint slim`"},
}};

void describeOverrun(Diagnostic& diagnostic, const BudgetMetric& metric, const std::string& owner,
                     std::uint64_t amount, std::uint64_t limit) {
  diagnostic.message = fmt::format("{} has {}, over the budget of {}", owner,
                                   metric.format(diagnostic.recordMeasure("count", amount)),
                                   formatInteger(diagnostic.recordMeasure("limit", limit)));
  diagnostic.help = fmt::format("{}, or raise `{}` in the contract", metric.remedy, metric.key);
}

void checkMeshBudget(const AssetContext& asset, const MeshResult& mesh, const BudgetMetric& metric,
                     Diagnostics& diagnostics) {
  const MeshContext& context = *asset.meshes[mesh.index];
  std::optional<std::uint64_t> limit = context.resolvedContract.budget.*metric.limit;
  if (!limit && !metric.isSummed) limit = asset.budget.*metric.limit;
  if (!limit || metric.measure(mesh) <= *limit) return;

  Diagnostic& diagnostic = diagnostics.emplace_back(context.createDiagnostic(kBudget));
  diagnostic.content.namesMesh = true;
  describeOverrun(diagnostic, metric, formatMeshLabel(context.mesh), metric.measure(mesh), *limit);
  const auto clip = std::ranges::find(mesh.cost.clips, mesh.cost.activeTargets, &ClipCost::activeTargets);
  if (metric.limit == &Budget::activeTargets && clip != mesh.cost.clips.end())
    diagnostic.notes = {"that many are active in " + formatClipLabel(clip->name, clip->animation)};
}

void checkFileBudget(const AssetContext& asset, std::span<const MeshResult> meshes,
                     const BudgetMetric& metric, Diagnostics& diagnostics) {
  const std::optional<std::uint64_t> limit = asset.budget.*metric.limit;
  std::uint64_t total = 0;
  for (const MeshResult& mesh : meshes) total += metric.measure(mesh);
  if (!limit || total <= *limit) return;

  Diagnostic diagnostic{.rule = kBudget.id, .severity = kBudget.severity, .pointer = "/meshes"};
  describeOverrun(diagnostic, metric, "the file", total, *limit);
  const MeshResult& largest = *std::ranges::max_element(meshes, {}, metric.measure);
  if (meshes.size() > 1) {
    addNote(diagnostic, "the largest contributor is {}: {}", formatMeshLabel(largest.name, largest.index),
            metric.format(diagnostic.recordMeasure("largest", metric.measure(largest))));
  }
  diagnostics.push_back(std::move(diagnostic));
}

}  // namespace

void checkBudgets(const AssetCosts& input, Diagnostics& diagnostics) {
  const auto& [asset, meshes] = input;
  for (const BudgetMetric& metric : kBudgetMetrics) {
    for (const MeshResult& mesh : meshes) checkMeshBudget(asset, mesh, metric, diagnostics);
    if (metric.isSummed) checkFileBudget(asset, meshes, metric, diagnostics);
  }
}

}  // namespace morphlint
