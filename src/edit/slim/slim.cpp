#include "edit/slim/slim.hpp"

#include <fmt/format.h>

#include <ranges>
#include <utility>

#include "base/error.hpp"
#include "base/text_format.hpp"
#include "comparison/contract/contract.hpp"
#include "edit/eval/eval.hpp"
#include "edit/fix/repair.hpp"
#include "edit/slim/plan.hpp"
#include "geometry/bounds.hpp"
#include "gltf/try_invoke.hpp"
#include "rules/cost/engine.hpp"

namespace morphlint {
namespace slim {
namespace {

/// How much may be done to one mesh, besides the removals that the user asked for.
struct MeshRestriction {
  enum class Level { None, KeepVertices, KeepTargets, KeepDeltas };  // each includes those before it
  Level level = Level::None;
  std::string_view rule;  // that the output would break without the restriction
};

/// Smaller lengths would print as zero.
constexpr double kMinPrintedMetres = 1e-6;

/// The targets that a clip sets to a weight other than zero or addresses singly, or that an expression binds.
std::set<std::size_t> findDrivenTargets(const Asset& asset, const Mesh& mesh,
                                        std::span<const WeightUse> uses) {
  std::set<std::size_t> targets;
  for (const WeightUse& use : uses) {
    for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
      const Curve* curve = use.track.findCurve(target);
      if (curve == nullptr) continue;
      const Extremes extremes = use.track.computeExtremes(target);
      if (curve->channel().element || extremes.min != 0 || extremes.max != 0) targets.insert(target);
    }
  }
  for (const Expression& expression : asset.expressions) {
    for (const ExpressionBind& bind : expression.binds) {
      if (bind.mesh == mesh.index) targets.insert(static_cast<std::size_t>(bind.target));
    }
  }
  return targets;
}

/// Applies all steps to the transaction's patch, and describes them in `result`.
class Slimmer {
 public:
  Slimmer(EditTransaction& transaction, const SlimOptions& options, EditResult& result)
      : transaction_(transaction),
        options_(options),
        result_(result),
        cost_(result.cost.emplace()),
        removals_(context_.meshes.size()) {
    for (const SlimOptions::Removal& removal : options.removals) addRemoval(removal);
  }

  /// `restrictions` is indexed by mesh.
  void run(std::span<const MeshRestriction> restrictions) {
    const std::vector<const MeshContext*> morphed = context_.morphedMeshes();
    if (const auto obstacle = transaction_.findStructureObstacle()) {
      if (!options_.removals.empty()) throw InputError("no target can be removed, since " + *obstacle);
      for (const MeshContext* meshContext : morphed)
        reportSkip(meshContext->mesh, "unknown-extension", "left alone, since " + *obstacle);
      return;
    }
    // If no target moves, the deltas were probably lost, and the names are the only evidence of them.
    const bool hasAnyMotion = std::ranges::any_of(morphed, [&](const MeshContext* meshContext) {
      MeshPlan plan(*meshContext, patch_.original());
      trimPlan(plan);
      return !std::ranges::all_of(plan.targets, &PlannedTarget::isEmpty);
    });
    for (const MeshContext* meshContext : morphed) {
      const Mesh& mesh = meshContext->mesh;
      if (!hasAnyMotion && removals_[mesh.index].empty()) {
        reportSkip(mesh, "no-motion",
                   "left alone, since no target in the file moves more than the tolerance");
      } else if (hasExtendedDeltas(mesh)) {
        const std::string reason = "its deltas have an extension that may contain more data";
        if (!removals_[mesh.index].empty())
          throw InputError(fmt::format("{} cannot lose targets: {}", formatMeshLabel(mesh), reason));
        reportSkip(mesh, "unknown-extension", "left alone, since " + reason);
      } else {
        optimizeMesh(*meshContext, restrictions[mesh.index]);
      }
    }
  }

 private:
  void addRemoval(const SlimOptions::Removal& removal) {
    if (options_.skipsAbsentTargets && !hasTargetKey(context_.asset, removal.target)) {
      if (context_.morphedMeshes().empty()) return;
      result_.steps.push_back({.cause = "absent-target",
                               .text = fmt::format("no mesh has a target `{}` to remove", removal.target),
                               .isSkipped = true,
                               .targetNames = {removal.target}});
      return;
    }
    for (const auto& [mesh, target] : findTargetsByKey(context_.asset, removal.target)) {
      if (std::ranges::contains(removals_[mesh], target, &TargetWeight::target))
        throw InputError(fmt::format("`{}` is named twice", removal.target), "bake or drop it once");
      if (collectExpectedTargetIndices(*context_.meshes[mesh], analysis_, nameSets_).contains(target)) {
        throw InputError(fmt::format("`{}` is required by the contract or a name set", removal.target),
                         "take it out of what is required, or leave out the contract with `--no-contract`");
      }
      removals_[mesh].push_back({target, removal.weight});
    }
  }

  [[nodiscard]] bool hasExtendedDeltas(const Mesh& mesh) const {
    for (const VertexBlock& block : mesh.blocks) {
      for (const auto& [attribute, info] : std::views::join(block.targets)) {
        if (patch_.original().json()["accessors"][info.index].contains("extensions")) return true;
      }
    }
    return false;
  }

  void reportChange(const Mesh& mesh, std::string cause, std::string text, Measures measures = {},
                    std::span<const std::size_t> targets = {}) {
    result_.steps.push_back(createMeshStep(std::move(cause), std::move(text), mesh, targets));
    result_.steps.back().measures = std::move(measures);
  }

  void reportSkip(const Mesh& mesh, std::string cause, std::string text, Measures measures = {},
                  std::span<const std::size_t> targets = {}) {
    reportChange(mesh, std::move(cause), std::move(text), std::move(measures), targets);
    result_.steps.back().isSkipped = true;
  }

  TrimResult trimPlan(MeshPlan& plan) const {
    return trimDeltas(plan, options_.tolerance, uses_[plan.mesh.index], seams_[plan.mesh.index]);
  }

  void optimizeMesh(const MeshContext& meshContext, const MeshRestriction& restriction) {
    using enum MeshRestriction::Level;
    const Mesh& mesh = meshContext.mesh;
    if (restriction.level != None) {
      reportSkip(mesh, "new-warning",
                 fmt::format("skipped the steps that would cause `{}`", restriction.rule),
                 {{"rules", std::vector{std::string(restriction.rule)}}});
    }
    if (restriction.level == KeepDeltas && removals_[mesh.index].empty()) return;
    MeshPlan plan(meshContext, patch_.original());
    removeRequestedTargets(plan);
    const TrimResult trimmed = restriction.level < KeepDeltas ? trimPlan(plan) : TrimResult();
    MeshEdit& edit = transaction_.plan().meshes[mesh.index];
    edit.removed = removals_[mesh.index];
    edit.positionTolerance = trimmed.positionError;
    edit.directionTolerance = trimmed.directionError;
    if (trimmed.deltaCount > 0) {
      reportChange(mesh, "small-deltas",
                   fmt::format("zeroed {}, which moves no pose by more than {}",
                               formatCount(trimmed.deltaCount, "small delta"),
                               formatMetres(std::max(trimmed.maxError, kMinPrintedMetres))),
                   {{"count", static_cast<double>(trimmed.deltaCount)}, {"distance", trimmed.maxError}});
    }
    if (restriction.level < KeepTargets) removeEmptyTargets(plan);
    for (const std::string_view attribute : plan.findZeroAttributes()) {
      reportChange(mesh, "zero-attribute",
                   fmt::format("dropped the {} deltas, which are all zeros", attribute),
                   {{"attributes", std::vector{std::string(attribute)}}});
    }
    const MeshSplit split = options_.split && restriction.level < KeepVertices
                                ? planSplit(plan, patch_)
                                : MeshSplit{std::vector<PrimitiveSplit>(mesh.primitives.size())};
    describeSplit(mesh, split);
    if (const std::size_t sparse = storePlan(patch_, edit, plan, split.primitiveSplits); sparse > 0) {
      reportChange(mesh, "sparse-storage", fmt::format("stored {} sparsely", formatCount(sparse, "target")),
                   {{"count", static_cast<double>(sparse)}});
    }
  }

  void removeRequestedTargets(MeshPlan& plan) {
    const std::vector<TargetWeight>& removals = removals_[plan.mesh.index];
    bakeTargets(plan, removals);
    for (const TargetWeight& removal : removals) {
      const std::string label = formatTargetLabel(plan.mesh, removal.target);
      const bool isDropped = removal.weight == 0;
      reportChange(plan.mesh, isDropped ? "--drop" : "--bake",
                   isDropped ? "dropped " + label : fmt::format("baked {} at {}", label, removal.weight),
                   {{"weight", removal.weight}}, {&removal.target, 1});
      std::erase_if(plan.targets, [&](const auto& target) { return target.index == removal.target; });
    }
  }

  void removeEmptyTargets(MeshPlan& plan) {
    // A program may drive any name of a known set, whether or not the user required that set.
    std::set<std::size_t> used =
        collectExpectedTargetIndices(plan.context, analysis_, {std::from_range, listNameSetIds()});
    const std::vector<WeightUse>& uses = uses_[plan.mesh.index];
    used.merge(findDrivenTargets(context_.asset, plan.mesh, uses));
    // A weights channel needs a mesh that has targets.
    const bool keepsAll =
        std::ranges::all_of(plan.targets, &PlannedTarget::isEmpty) &&
        std::ranges::any_of(uses, [](const WeightUse& use) { return use.animation.has_value(); });
    std::vector<std::size_t> dropped, kept;
    for (const PlannedTarget& target : plan.targets) {
      if (target.isEmpty())
        (keepsAll || used.contains(target.index) ? kept : dropped).push_back(target.index);
    }
    std::erase_if(plan.targets,
                  [&](const auto& target) { return std::ranges::binary_search(dropped, target.index); });
    const Mesh& mesh = plan.mesh;
    if (!dropped.empty())
      reportChange(mesh, "empty-targets", describeChange(mesh, "dropped", dropped, " as empty"), {}, dropped);
    if (!kept.empty()) {
      reportSkip(mesh, "empty-targets",
                 describeChange(mesh, "kept", kept, " as used or required, though empty"), {}, kept);
    }
  }

  void describeSplit(const Mesh& mesh, const MeshSplit& split) {
    std::size_t staticTriangleCount = 0, staticPrimitiveCount = 0, compactedCount = 0, splitCount = 0;
    for (std::size_t index = 0; index < split.primitiveSplits.size(); ++index) {
      const auto& [kind, morphedTriangles, staticTriangles] = split.primitiveSplits[index];
      const bool isFullyStatic = kind == PrimitiveSplit::Kind::FullyStatic;
      staticTriangleCount += isFullyStatic ? mesh.primitives[index].triangleCount : staticTriangles.size();
      staticPrimitiveCount += isFullyStatic || !staticTriangles.empty() ? 1 : 0;
      if (!morphedTriangles.empty()) ++(staticTriangles.empty() ? compactedCount : splitCount);
    }
    const std::size_t addedDrawCalls =
        splitCount * std::ranges::count(context_.asset.nodes, mesh.index, &Node::mesh);
    cost_.addedDrawCalls += addedDrawCalls;
    if (staticPrimitiveCount > 0) {
      reportChange(
          mesh, "static-triangles",
          fmt::format("split off {} of {} into a static mesh of {}", formatInteger(staticTriangleCount),
                      formatCount(mesh.triangles.size(), "triangle"),
                      formatCount(staticPrimitiveCount, "primitive")),
          {{"triangles", static_cast<double>(staticTriangleCount)},
           {"total", static_cast<double>(mesh.triangles.size())},
           {"count", static_cast<double>(staticPrimitiveCount)},
           {"drawCalls", static_cast<double>(addedDrawCalls)}});
    }
    if (compactedCount > 0) {
      reportChange(mesh, "undrawn-vertices",
                   "removed the undrawn vertices from " + formatCount(compactedCount, "primitive"),
                   {{"count", static_cast<double>(compactedCount)}});
    }
    if (!split.obstacle.empty())
      reportSkip(mesh, "static-triangles", "did not split off all static triangles, since " + split.obstacle);
  }

  EditTransaction& transaction_;
  const SlimOptions& options_;
  EditResult& result_;
  CostChange& cost_;
  const AssetContext& context_ = transaction_.input().context();
  Patch& patch_ = transaction_.patch();
  AssetAnalysis& analysis_ = *transaction_.input().analysis;
  const std::set<std::string> nameSets_ = collectRequiredNameSets(transaction_.settings().check);
  const std::vector<std::vector<WeightUse>> uses_ = collectWeightUses(context_.asset);
  const std::vector<std::vector<bool>> seams_ = findInterMeshSeams(context_);
  std::vector<std::vector<TargetWeight>> removals_;  // by mesh
};

std::uint64_t computeAssetGpuBytes(const AssetContext& context, const Engine* engine) {
  std::uint64_t bytes = 0;
  for (const MeshContext* meshContext : context.morphedMeshes()) {
    const Mesh& mesh = meshContext->mesh;
    const bool countsMoved = engine != nullptr && engine->layout.movedVerticesOnly;
    const std::size_t movedCount =
        countsMoved ? computeBounds(mesh, meshContext->resolvedContract).movedVertices : 0;
    bytes += measureCost(context.asset, mesh, {}, movedCount, engine).gpuBytes;
  }
  return bytes;
}

/// Sets the sizes in `cost` for a run that wrote no file to measure.
void measureWithoutOutput(const Patch& patch, const LoadOptions& load, CostChange& cost) {
  const std::filesystem::path& path = patch.path();
  cost.measuredAsGlb = !patch.original().container().binary || !listExternalFiles(path, load).empty();
  const FileCost before =
      measureFileCost(cost.measuredAsGlb ? writeScratchCopy(Patch(path, load))->stagedPath() : path);
  cost.filesBefore[getRealPath(path)] = before;
  cost.filesAfter[getRealPath(path)] =
      patch.changed() ? measureFileCost(writeScratchCopy(patch)->stagedPath()) : before;
}

/// Bounds that were written for the old mesh may not hold the new one.
void updateMorphBounds(Patch& patch, const AssetContext& slimmed) {
  for (const auto& meshContext : slimmed.meshes) {
    const Mesh& mesh = meshContext->mesh;
    if (!mesh.writtenBounds) continue;
    if (mesh.hasTargets()) {
      writeBounds(patch, {.index = mesh.index, .bounds = computeBounds(mesh, meshContext->resolvedContract)});
    } else {
      patch.json["meshes"][mesh.index]["extras"].erase("morphBounds");
    }
  }
}

/// Tightens the restriction of each mesh that has a new diagnostic. Returns false if none could be tightened.
bool restrictMeshes(const Diagnostics& diagnostics, const EditPlan& plan,
                    std::span<MeshRestriction> restrictions) {
  using Level = MeshRestriction::Level;
  bool changed = false;
  for (std::size_t mesh = 0; mesh < restrictions.size(); ++mesh) {
    const auto diagnostic = std::ranges::find_if(diagnostics, [&](const Diagnostic& candidate) {
      return !candidate.mesh || candidate.mesh == mesh || candidate.otherMesh == mesh ||
             candidate.mesh == plan.meshes[mesh].staticMesh;
    });
    if (diagnostic == diagnostics.end() || restrictions[mesh].level == Level::KeepDeltas) continue;
    restrictions[mesh] = {static_cast<Level>(std::to_underlying(restrictions[mesh].level) + 1),
                          diagnostic->rule};
    changed = true;
  }
  return changed;
}

/// Repeats the edit with fewer steps until the output has no new warning.
EditResult optimizeWithoutRegressions(EditTransaction& transaction, const SlimOptions& options) {
  const std::vector<Mesh>& meshes = transaction.input().asset().meshes;
  std::vector<MeshRestriction> restrictions(meshes.size());
  for (;; transaction.discardChanges()) {
    EditResult result;
    Slimmer(transaction, options, result).run(restrictions);
    if (!transaction.patch().changed()) return result;
    if (std::ranges::any_of(meshes, [](const Mesh& mesh) { return mesh.writtenBounds.has_value(); }))
      updateMorphBounds(transaction.patch(), transaction.checkOutput().context());
    transaction.checkOutput();
    if (!restrictMeshes(transaction.findNewDiagnostics(Severity::Warning), transaction.plan(), restrictions))
      return result;
  }
}

}  // namespace
}  // namespace slim

bool hasTargetKey(const Asset& asset, const std::string& key) {
  return tryInvoke([&] { return findTargetsByKey(asset, key); }).has_value();
}

EditResult slimFile(EditInput input, const EditOutput& output, const SlimOptions& options,
                    AssetWriter& writer, slim::FileCostCache& costCache) {
  using namespace slim;
  const std::filesystem::path path = input.input.path;
  const Engine* engine = input.check.deformation.engine;
  input.check = {.loadOptions = input.check.loadOptions,
                 .contract = input.check.contract,
                 .deformation = {.engine = engine}};
  input.check.loadOptions.full = true;
  const LoadOptions load = input.check.loadOptions;
  EditTransaction transaction(std::move(input), output, writer);
  if (const auto damage = findStructuralDamage(transaction.input().context())) {
    throw InputError("the file is damaged: " + damage->message,
                     "see `morphlint check`, and repair it first with `morphlint fix`", damage->pointer);
  }

  EditResult result = optimizeWithoutRegressions(transaction, options);
  CostChange& cost = *result.cost;
  const Patch& patch = transaction.patch();
  result.changed = patch.changed();
  cost.recompressed =
      result.changed && std::ranges::any_of(getJsonElements(patch.json, {"bufferViews"}),
                                            [](const Json& view) { return !getMeshoptKey(view).empty(); });
  cost.gpuBytes = {computeAssetGpuBytes(transaction.input().context(), engine),
                   computeAssetGpuBytes(transaction.output().context(), engine)};
  result.written = transaction.commit();
  result.unfixed = listUnfixedDiagnostics(transaction.output(), transaction.settings());

  if (output.dryRun || isStandardOutput(output.path)) {
    measureWithoutOutput(patch, load, cost);
  } else {
    cost.filesBefore = costCache.measureAsset(path, load);
    cost.filesAfter = costCache.measureAsset(output.path, load);
  }
  result.size = cost.computeTotal(&FileCost::bytes);
  return result;
}

}  // namespace morphlint
