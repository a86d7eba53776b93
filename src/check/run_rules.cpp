#include "check/run_rules.hpp"

#include <map>
#include <mutex>

#include "base/parallel.hpp"
#include "geometry/bounds.hpp"
#include "geometry/pose/flipbook.hpp"
#include "rules/cost/engine.hpp"
#include "rules/diagnostic_helpers.hpp"
#include "rules/shape/profile.hpp"
#include "rules/structure/target_accessors.hpp"

namespace morphlint {
namespace {

/// Merges identical diagnostics of several meshes: teeth, tongue and lashes usually share the face's curves.
void appendDeduplicated(Diagnostics found, Diagnostics& diagnostics) {
  std::map<std::tuple<std::string_view, Severity, std::string>, std::size_t> firstIndexByKey;
  std::map<std::size_t, std::vector<std::string>> otherMeshes;
  for (Diagnostic& diagnostic : found) {
    const auto [first, isNew] = firstIndexByKey.try_emplace(
        {diagnostic.rule, diagnostic.severity, diagnostic.message}, diagnostics.size());
    // Unnamed targets with the same index in different meshes are unrelated.
    const bool hasTargetNames = !diagnostic.targetNames.empty() && !diagnostic.targetNames.front().empty();
    if (isNew || !hasTargetNames) {
      diagnostics.push_back(std::move(diagnostic));
    } else {
      otherMeshes[first->second].push_back(formatMeshLabel(diagnostic.meshName, diagnostic.mesh.value_or(0)));
    }
  }
  for (const auto& [index, labels] : otherMeshes)
    diagnostics[index].notes.push_back("the same holds for " + formatList(labels));
}

/// Appends the diagnostics of a merged asset that involve a mesh of the input file. One between a companion
/// and the input is reassigned to the input's mesh.
void appendInputDiagnostics(const AssetContext& input, Diagnostics merged, Diagnostics& diagnostics) {
  const auto isInputMesh = [&](std::optional<std::size_t> mesh) {
    return mesh && *mesh < input.meshes.size();
  };
  for (Diagnostic& diagnostic : merged) {
    if (!isInputMesh(diagnostic.mesh)) {
      if (!isInputMesh(diagnostic.otherMesh)) continue;
      diagnostic.mesh = diagnostic.otherMesh;
      diagnostic.meshName = input.asset.meshes[*diagnostic.mesh].name;
      diagnostic.pointer = fmt::format("/meshes/{}", *diagnostic.mesh);
      diagnostic.primitive.reset();
      diagnostic.targets.clear();
      diagnostic.vertices.clear();
      diagnostic.pose.clear();
    }
    diagnostics.push_back(std::move(diagnostic));
  }
}

bool hasValidBase(const MeshContext& context) {
  return std::ranges::none_of(context.asset.faults, [&](const DataFault& fault) {
    return fault.mesh == context.mesh.index && fault.kind == DataKind::Geometry;
  });
}

/// Derives each input of the checks once, and calls the checks with it.
class RuleRunner {
 public:
  RuleRunner(const AssetContext& context, const RuleOptions& options)
      : context_(context), options_(options) {}

  FileResult run() {
    summarizeMeshes();
    Stage stage{};
#define STAGE(name) stage = Stage::name;
#define RULE(rule)
#define RULE_CHECK(function, Input) runCheck(stage, function);
#include "rules/registry.def"
    return {.diagnostics = std::move(diagnostics_), .meshes = std::move(meshResults_)};
  }

 private:
  template <typename Input>
  using Check = void (*)(Input, Diagnostics&);

  [[nodiscard]] bool isEnabled(Stage stage) const {
    return options_.firstStage <= stage && stage <= options_.lastStage;
  }

  template <typename Input>
  void runCheck(Stage stage, Check<Input> check) {
    if (!isEnabled(stage)) return;
    const std::size_t first = diagnostics_.size();
    call(check);
    if (stage == Stage::Positions) markDiagnosedTargets(first);
  }

  void summarizeMeshes() {
    const std::vector<const MeshContext*> meshes = context_.morphedMeshes();
    const auto clips = isEnabled(Stage::Cost) ? createClips(context_.asset) : std::vector<Clip>();
    accessors_ = mapToVector(meshes, [](const MeshContext* mesh) { return MeshAccessors{*mesh}; });
    profiles_.resize(meshes.size());
    if (isEnabled(Stage::Cost)) meshResults_.resize(meshes.size());
    parallelFor(meshes.size(), [&](std::size_t index) { summarizeMesh(*meshes[index], index, clips); });
    std::erase(profiles_, nullptr);  // null if no enabled stage reads it, or the base is invalid
  }

  /// Decodes each target once, and stores what the enabled stages need at `index` of the per-mesh members.
  void summarizeMesh(const MeshContext& context, std::size_t index, const std::vector<Clip>& clips) {
    const Mesh& mesh = context.mesh;
    std::optional<TargetProfiler> profiler;
    if (options_.firstStage <= Stage::Shading && options_.lastStage >= Stage::Positions &&
        hasValidBase(context)) {
      profiles_[index] = std::make_unique<MeshProfile>(context);
      profiler.emplace(*profiles_[index]);
    }
    std::vector<std::vector<TargetAccessor>> accessorsByTarget(mesh.targetCount());
    const auto summarizeTarget = [&](std::size_t target) {
      DecodedTarget decoded = decodeTarget(mesh, target);
      if (profiler && std::ranges::none_of(decoded.accessors, &TargetAccessor::hasInvalidPositions))
        profiler->profileTarget(target);
      accessorsByTarget[target] = std::move(decoded.accessors);
    };
    if (isEnabled(Stage::Cost)) {
      meshResults_[index] = measureMesh(context, clips, summarizeTarget);
    } else {
      parallelFor(mesh.targetCount(), summarizeTarget);
    }
    for (const auto& accessors : accessorsByTarget) accessors_[index].accessors.append_range(accessors);
  }

  /// Computes bounds and costs, and calls `visit` with each target while its positions are decoded.
  [[nodiscard]] MeshResult measureMesh(const MeshContext& context, const std::vector<Clip>& clips,
                                       const std::function<void(std::size_t)>& visit) const {
    const Mesh& mesh = context.mesh;
    const std::vector<std::size_t> frames = findFlipbookFrames(context.asset, clips, mesh.index);
    std::map<std::size_t, Box> frameBoxes;
    for (const std::size_t frame : frames) frameBoxes.try_emplace(frame);
    MeshResult result{.index = mesh.index,
                      .name = mesh.name,
                      .targets = mesh.targetNames,
                      .vertices = mesh.vertexCount(),
                      .metresPerUnit = context.metresPerUnit,
                      .flipbook = {frames.size()}};
    result.bounds =
        computeBounds(mesh, context.resolvedContract, [&](std::size_t target, const Deltas& positions) {
          if (frameBoxes.contains(target)) frameBoxes.at(target) = computeFrameBox(mesh, positions);
          visit(target);
        });
    for (const std::size_t frame : frames) result.flipbook.box.add(frameBoxes.at(frame));
    result.cost = measureCost(context.asset, mesh, getWeightUses(context), result.bounds.movedVertices,
                              options_.engine);
    return result;
  }

  void call(Check<const AssetContext&> check) { check(context_, diagnostics_); }

  void call(Check<const MeshContext&> check) {
    for (const auto& mesh : context_.meshes) check(*mesh, diagnostics_);
  }

  void call(Check<const MeshAccessors&> check) {
    for (const MeshAccessors& mesh : accessors_) check(mesh, diagnostics_);
  }

  void call(Check<MeshProfile&> check) {
    for (const auto& profile : getFinalProfiles()) check(*profile, diagnostics_);
  }

  void call(Check<const MeshProfiles&> check) { check(getFinalProfiles(), diagnostics_); }

  void call(Check<const ClassifiedMesh&> check) {
    if (!classifiedMeshes_) classifiedMeshes_ = classifyMeshes(getFinalProfiles());
    for (const ClassifiedMesh& mesh : *classifiedMeshes_) check(mesh, diagnostics_);
  }

  void call(Check<const ComparisonInputs&> check) {
    if (options_.expected.runComparisons) check(options_.expected, diagnostics_);
  }

  void call(Check<const MeshWeights&> check) {
    Diagnostics found;
    for (const MeshContext* mesh : context_.morphedMeshes()) {
      if (!getWeightUses(*mesh).empty()) check({*mesh, getWeightUses(*mesh)}, found);
    }
    appendDeduplicated(std::move(found), diagnostics_);
  }

  void call(Check<const CharacterMeshes&> check) {
    Diagnostics found;
    check({getCharacterContext()}, found);
    appendInputDiagnostics(context_, std::move(found), diagnostics_);
  }

  void call(Check<const PoseSearchResult&> check) {
    if (!options_.collision.deep) return;
    if (!deepSearch_)
      deepSearch_.emplace(getCharacterContext(), diagnostics_, options_.limits, options_.collision.progress);
    Diagnostics found;
    for (const PoseSearchResult& result : deepSearch_->results()) check(result, found);
    appendInputDiagnostics(context_, std::move(found), diagnostics_);
  }

  void call(Check<const EngineCheckInput&> check) {
    if (!options_.engine) return;
    for (const MeshContext* mesh : context_.morphedMeshes())
      check({*mesh, getWeightUses(*mesh), *options_.engine, !options_.expected.nameSets.empty()},
            diagnostics_);
  }

  void call(Check<const AssetCosts&> check) { check({context_, meshResults_}, diagnostics_); }

  [[nodiscard]] const AssetContext& getCharacterContext() const {
    return options_.characterContext ? *options_.characterContext : context_;
  }

  const MeshProfiles& getFinalProfiles() {
    if (!std::exchange(areProfilesFinal_, true))
      parallelFor(profiles_.size(), [&](std::size_t index) { profiles_[index]->finalize(diagnostics_); });
    return profiles_;
  }

  void markDiagnosedTargets(std::size_t firstDiagnostic) {
    for (const Diagnostic& diagnostic : std::span(diagnostics_).subspan(firstDiagnostic)) {
      const auto profile = std::ranges::lower_bound(getFinalProfiles(), diagnostic.mesh.value(), {},
                                                    [](const auto& entry) { return entry->mesh.index; });
      (*profile)->recordDiagnostic(diagnostic);
    }
  }

  [[nodiscard]] std::span<const WeightUse> getWeightUses(const MeshContext& mesh) const {
    return weightUses_[mesh.mesh.index];
  }

  const AssetContext& context_;
  const RuleOptions& options_;
  const std::vector<std::vector<WeightUse>> weightUses_ = collectWeightUses(context_.asset);
  Diagnostics diagnostics_;
  std::vector<MeshAccessors> accessors_;
  MeshProfiles profiles_;
  bool areProfilesFinal_ = false;
  std::optional<std::vector<ClassifiedMesh>> classifiedMeshes_;
  std::optional<DeepSearch> deepSearch_;
  std::vector<MeshResult> meshResults_;
};

/// The maximum number of triangles at one welded vertex. All of them overlap, so search time is quadratic.
std::size_t computeMaxFanSize(const collision::CollisionScene& scene) {
  std::vector<std::size_t> fanSizes(scene.rest.size());
  for (Index point = 0; point < scene.rest.size(); ++point)
    fanSizes[scene.weldedPoints[point]] += scene.pointTriangles[point].size();
  return std::ranges::max(fanSizes);
}

}  // namespace

FileResult runRules(const AssetContext& context, const RuleOptions& options) {
  return RuleRunner(context, options).run();
}

std::optional<Diagnostic> findStructuralDamage(const AssetContext& context, Damage minimum) {
  for (const Diagnostic& diagnostic : runRules(context, {.lastStage = Stage::Structure}).diagnostics) {
    if (diagnostic.provesDamage() && diagnostic.damage >= minimum) return diagnostic;
  }
  return std::nullopt;
}

DeepSearch::DeepSearch(const AssetContext& context, const Diagnostics& diagnostics, const Limits& limits,
                       const PoseProgress& progress) {
  const auto isSearchable = [&](const collision::MeshTarget& entry) {
    const auto isFlipDiagnostic = [&](const Diagnostic& diagnostic) {
      return diagnostic.rule == kFlippedTriangles.id && diagnostic.mesh == entry.mesh &&
             std::ranges::contains(diagnostic.targets, entry.target);
    };
    return findDamage(diagnostics, entry.mesh, entry.target) != Damage::Positions &&
           std::ranges::none_of(diagnostics, isFlipDiagnostic);
  };
  std::vector<collision::MorphGroup> morphGroups = collision::findMorphGroups(context.asset, isSearchable);
  if (morphGroups.empty()) return;

  const auto contracts =
      mapToVector(context.meshes, [](const auto& mesh) { return &mesh->resolvedContract; });
  const std::vector<collision::WorldMesh> worldMeshes = collision::buildWorldMeshes(context.asset);
  for (collision::MorphGroup& group : morphGroups) {
    group.isCorrective = [&](const collision::MeshTarget& entry) {
      return std::ranges::contains(contracts[entry.mesh]->correctives, entry.target, &Corrective::target);
    };
    if (auto scene = collision::buildCollisionScene(context.asset, worldMeshes, group)) {
      enforceLimit(limits, kFan, computeMaxFanSize(*scene));
      searches_.emplace_back(context.asset, std::move(*scene), contracts, limits);
    }
  }

  std::size_t total = 0, done = 0;
  for (const MorphGroupSearch& group : searches_) total += group.search.poseCount();
  std::mutex progressMutex;
  const auto countPose = [&] {
    const std::scoped_lock lock(progressMutex);
    if (progress) progress(++done, total);
  };
  for (auto& [scene, poseSpace, search] : searches_)
    results_.push_back(
        {{context, scene, poseSpace, search}, search.run(countPose), findAttachments(scene, poseSpace)});
}

}  // namespace morphlint
