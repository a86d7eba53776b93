#include "edit/fix/fix.hpp"

#include <fmt/format.h>

#include <tuple>

#include "base/ranges.hpp"
#include "base/text_format.hpp"
#include "edit/fix/repair.hpp"
#include "geometry/closest_point.hpp"
#include "geometry/pose/deform.hpp"
#include "gltf/try_invoke.hpp"

namespace morphlint {
namespace {

/// Whether `remaining` reports the same fault as `repaired` on any of its targets.
bool isSameFault(const Diagnostic& repaired, const Diagnostic& remaining) {
  if (remaining.rule != repaired.rule || remaining.mesh != repaired.mesh ||
      remaining.severity < std::min(repaired.severity, Severity::Warning))
    return false;
  if (repaired.targets.empty()) {
    return remaining.targets.empty() && remaining.pointer == repaired.pointer &&
           remaining.targetNames == repaired.targetNames && remaining.measures == repaired.measures;
  }
  return getSpatialAttribute(remaining) == getSpatialAttribute(repaired) &&
         std::ranges::find_first_of(remaining.targets, repaired.targets) != remaining.targets.end();
}

/// A cause that was inferred for several targets is refuted by any one of them.
bool isPerTargetRepair(const RepairMethod& method) {
  return method.changes.otherAttributes &&
         (!method.changes.positions || method.source == RepairSource::Expected);
}

/// One repair that was made on one mesh.
struct AppliedRepair {
  const RepairMethod* method = nullptr;
  std::size_t mesh = 0;
  Diagnostics diagnostics;                 // to clear, each with only the selected targets
  std::set<std::string_view> brokenRules;  // newly violated by the mesh after the repair
};

/// The repairs that failed in earlier attempts at a file, and so are left out of the next.
class RejectedRepairs {
 public:
  /// Rejects each of `applied` whose diagnostic is in `remaining`, or whose side effect persists. Returns
  /// true if any was rejected.
  bool rejectFailures(std::span<const AppliedRepair> applied, const Diagnostics& remaining) {
    // The later repairs of a mesh were made on the result of the first failure, so they get another attempt.
    std::set<std::size_t> failedMeshes;
    for (std::size_t index = 0; index < applied.size(); ++index) {
      if (failedMeshes.contains(applied[index].mesh)) continue;
      if (rejectIfHarmful(applied, index) || rejectIfIneffective(applied[index], remaining))
        failedMeshes.insert(applied[index].mesh);
    }
    return !failedMeshes.empty();
  }

  /// Without `target`, whether the repair is rejected for the whole mesh.
  [[nodiscard]] bool contains(const RepairMethod& method, std::size_t mesh,
                              std::optional<std::size_t> target = std::nullopt) const {
    return rejected_.contains({&method, mesh, std::nullopt}) || rejected_.contains({&method, mesh, target});
  }

  /// The reason why the repair of `diagnostic` was rejected, if it was.
  [[nodiscard]] std::optional<std::string> findReason(const Diagnostic& diagnostic) const {
    const auto reason = diagnostic.mesh ? reasons_.find({*diagnostic.mesh, diagnostic.rule}) : reasons_.end();
    return reason == reasons_.end() ? std::nullopt : std::optional(reason->second);
  }

 private:
  bool rejectIfHarmful(std::span<const AppliedRepair> applied, std::size_t index) {
    const AppliedRepair& repair = applied[index];
    const AppliedRepair* previous = nullptr;
    for (const AppliedRepair& earlier : applied.first(index)) {
      if (earlier.mesh == repair.mesh) previous = &earlier;
    }
    const auto persistent = std::ranges::find_if(repair.brokenRules, [&](std::string_view rule) {
      if (previous != nullptr && previous->brokenRules.contains(rule)) return false;
      return std::ranges::all_of(applied.subspan(index), [&](const AppliedRepair& later) {
        return later.mesh != repair.mesh || later.brokenRules.contains(rule);
      });
    });
    if (persistent == repair.brokenRules.end()) return false;
    const std::string reason = *persistent == kDefaultWeights.id
                                   ? "its repair would change a default pose that is right"
                                   : fmt::format("its repair would cause `{}`", *persistent);
    for (const Diagnostic& diagnostic : repair.diagnostics) reasons_[{repair.mesh, diagnostic.rule}] = reason;
    return rejected_.emplace(repair.method, repair.mesh, std::nullopt).second;
  }

  bool rejectIfIneffective(const AppliedRepair& repair, const Diagnostics& remaining) {
    bool added = false;
    for (const Diagnostic& repaired : repair.diagnostics) {
      for (const Diagnostic& diagnostic : remaining) {
        if (!isSameFault(repaired, diagnostic)) continue;
        reasons_[{repair.mesh, diagnostic.rule}] = "its repair does not clear it, so it was not applied";
        if (repaired.targets.empty() || !isPerTargetRepair(*repair.method)) {
          added |= rejected_.emplace(repair.method, repair.mesh, std::nullopt).second;
          continue;
        }
        for (const std::size_t target : diagnostic.targets) {
          if (std::ranges::contains(repaired.targets, target))
            added |= rejected_.emplace(repair.method, repair.mesh, target).second;
        }
      }
    }
    return added;
  }

  std::set<std::tuple<const RepairMethod*, std::size_t, std::optional<std::size_t>>> rejected_;
  std::map<std::pair<std::size_t, std::string_view>, std::string> reasons_;  // by mesh and rule
};

bool hasDefaultWeights(const Asset& asset, std::size_t node) {
  return std::ranges::any_of(getDefaultWeights(asset, node), [](double weight) { return weight != 0; });
}

std::vector<Vec3> collectDefaultPositions(const Asset& asset) {
  const Pose pose = computeRestPose(asset);
  std::vector<Vec3> positions;
  for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
    if (asset.nodes[node].mesh) positions.append_range(poseMesh(asset, node, pose).positions);
  }
  return positions;
}

/// Finds what repairs made worse, by comparing each checked state of a file with the one that they started
/// from.
class SideEffectDetector {
 public:
  /// `input` must outlive the detector. `initialDiagnostics` are those before the first repair.
  SideEffectDetector(AssetAnalysis& input, Diagnostics initialDiagnostics)
      : input_(input.asset()),
        initialDiagnostics_(std::move(initialDiagnostics)),
        reference_(input.getReference().get()) {}

  /// Returns the ids of the rules that `mesh` newly breaks in `current`. Warnings count where they come from
  /// a reference or a contract, and `inferred` means that a repair took its values from the file alone.
  std::set<std::string_view> findBrokenRules(const CheckedFile& current, std::size_t mesh, bool inferred) {
    std::set<std::string_view> rules;
    for (const Diagnostic& diagnostic : current.result.diagnostics) {
      const bool contradictsExpected = inferred && diagnostic.severity == Severity::Warning &&
                                       getRule(diagnostic).prerequisite == Prerequisite::Expectation;
      if (diagnostic.mesh.value_or(mesh) == mesh &&
          (diagnostic.severity == Severity::Error || contradictsExpected) &&
          isNewDiagnostic(diagnostic, initialDiagnostics_))
        rules.insert(diagnostic.rule);
    }
    if (isDefaultPoseBroken(current.asset(), mesh)) rules.insert(kDefaultWeights.id);
    return rules;
  }

 private:
  bool matchesReferencePose(const Asset& asset, std::size_t node) {
    if (!referenceVertices_) referenceVertices_.emplace(collectDefaultPositions(*reference_));
    const std::vector<DVec3> positions = poseMesh(asset, node, computeRestPose(asset)).positions;
    Box box;
    for (const DVec3& position : positions) box.add(position);
    const auto tolerance = static_cast<float>(kNoticeableFraction * box.diagonal());
    return std::ranges::all_of(positions, [&](const DVec3& position) {
      return referenceVertices_->findNearest(Vec3(position), tolerance).point != kNoIndex;
    });
  }

  /// A base that has a target baked in is right at weight 0, though the reference's weight is not 0.
  bool isDefaultPoseBroken(const Asset& current, std::size_t mesh) {
    if (reference_ == nullptr) return false;
    return std::ranges::any_of(listMeshNodes(input_, mesh), [&](std::size_t node) {
      return (hasDefaultWeights(input_, node) || hasDefaultWeights(current, node)) &&
             matchesReferencePose(input_, node) && !matchesReferencePose(current, node);
    });
  }

  const Asset& input_;
  const Diagnostics initialDiagnostics_;
  const Asset* reference_;                      // null without one
  std::optional<PointTree> referenceVertices_;  // in world space, at the default weights
};

/// Bounds the repair loop: one repair can expose another fault, but real chains are far shorter.
constexpr int kMaxRepairRounds = 40;

/// Each round applies one repair per mesh and checks the patched bytes. If a repair does not clear its
/// diagnostic, or causes another, all changes are discarded and the run restarts without that repair.
class Fixer {
 public:
  Fixer(EditTransaction& transaction, const FixOptions& options, FixResult& result)
      : transaction_(transaction), file_(transaction.settings()), options_(options), result_(result) {}

  void run() {
    applyRepairs();
    while (rejected_.rejectFailures(applied_, listUnrequestedDiagnostics())) {
      transaction_.discardChanges();
      result_.steps.clear();
      applied_.clear();
      attempts_.clear();
      requestedNames_.clear();
      applyRepairs();
    }
    if (applyOptionalTransforms()) checkPatch();
    collectUnfixed();
  }

 private:
  /// A repair, and the mesh, rule, pointer and targets that it was tried on.
  using Attempt =
      std::tuple<const RepairMethod*, std::size_t, std::string_view, std::string, std::vector<std::size_t>>;

  [[nodiscard]] CheckedFile& current() const { return transaction_.output(); }
  [[nodiscard]] AssetAnalysis& analysis() const { return *current().analysis; }
  [[nodiscard]] const Diagnostics& diagnostics() const { return current().result.diagnostics; }

  void checkPatch() { markFixable(transaction_.checkOutput(), options_.includeInfo); }

  void applyRepairs() {
    markFixable(transaction_.input(), options_.includeInfo);
    if (applyRenames()) checkPatch();
    SideEffectDetector detector(*transaction_.input().analysis, diagnostics());
    std::set<std::size_t> inferredMeshes;
    for (int round = 0; round < kMaxRepairRounds; ++round) {
      const std::size_t first = applied_.size();
      repairEachMesh();
      if (applied_.size() == first) return;
      checkPatch();
      for (AppliedRepair& repair : std::span(applied_).subspan(first)) {
        const TargetChanges& changes = repair.method->changes;
        if (repair.method->source == RepairSource::File && (changes.positions || changes.name))
          inferredMeshes.insert(repair.mesh);
        repair.brokenRules =
            detector.findBrokenRules(current(), repair.mesh, inferredMeshes.contains(repair.mesh));
      }
    }
  }

  /// False if `diagnostic` is unfixable, or suppressed by a flag, the configuration or the baseline.
  [[nodiscard]] bool shouldRepair(Diagnostic diagnostic) const {
    Diagnostics filtered{std::move(diagnostic)};
    file_.filter(filtered);
    return !filtered.empty() && filtered.front().fixable != Fixable::No;
  }

  /// Whether `diagnostic` only reports that a requested name differs from the reference or contract.
  [[nodiscard]] bool reportsRequestedRename(const Diagnostic& diagnostic) const {
    return diagnostic.rule == kTargetRenamed.id &&
           !std::holds_alternative<NewNames>(diagnostic.repairParameters) &&
           std::ranges::any_of(diagnostic.targetNames,
                               [&](const std::string& name) { return requestedNames_.contains(name); });
  }

  [[nodiscard]] Diagnostics listUnrequestedDiagnostics() const {
    Diagnostics result = diagnostics();
    std::erase_if(result, [&](const Diagnostic& diagnostic) { return reportsRequestedRename(diagnostic); });
    return result;
  }

  [[nodiscard]] bool canChangeTarget(const RepairMethod& repair, const MeshContext& context,
                                     const Diagnostic& diagnostic, std::size_t target) const {
    const Mesh& mesh = context.mesh;
    if (target >= mesh.targetCount() || context.resolvedContract.isAllowed(target, diagnostic.rule) ||
        rejected_.contains(repair, mesh.index, target))
      return false;
    if (requestedNames_.contains(mesh.targetNames[target]) && reportsRequestedRename(diagnostic))
      return false;
    return shouldRepair({.rule = diagnostic.rule,
                         .severity = diagnostic.severity,
                         .mesh = diagnostic.mesh,
                         .meshName = diagnostic.meshName,
                         .targets = {target},
                         .targetNames = {mesh.targetNames[target]},
                         .fixable = diagnostic.fixable});
  }

  /// The targets of `diagnostic` to repair. Unset if `repair` does not accept it, or was already tried on it.
  std::optional<std::vector<std::size_t>> selectTargets(const RepairMethod& repair,
                                                        const Diagnostic& diagnostic) {
    const RepairCase fault{diagnostic, analysis(), options_.includeInfo};
    const Fixable safety = repair.getSafety(fault);
    const bool allowsUnsafe = options_.unsafe && diagnostic.fixable == Fixable::Unsafe;
    if (safety != Fixable::Safe && (safety != Fixable::Unsafe || !allowsUnsafe)) return {};
    auto targets = filterToVector(diagnostic.targets, [&](std::size_t target) {
      return canChangeTarget(repair, fault.context, diagnostic, target);
    });
    std::ranges::sort(targets);
    if (targets.empty() && (!diagnostic.targets.empty() || reportsRequestedRename(diagnostic))) return {};
    if (!attempts_.emplace(&repair, fault.mesh.index, diagnostic.rule, diagnostic.pointer, targets).second)
      return {};
    return targets;
  }

  bool tryRepair(const RepairMethod& repair, const MeshContext& context,
                 std::span<const Diagnostic* const> pending) {
    const Mesh& mesh = context.mesh;
    if (rejected_.contains(repair, mesh.index)) return false;
    MeshEdit& edit = transaction_.plan().meshes[mesh.index];
    RepairJob job{transaction_.patch(), context, mesh, analysis(), diagnostics(), edit, repair.changes};
    AppliedRepair applied{&repair, mesh.index};
    std::set<std::string_view> rules;
    std::set<std::size_t> allTargets;
    for (const Diagnostic* diagnostic : pending) {
      const auto targets = selectTargets(repair, *diagnostic);
      if (!targets) continue;
      job.diagnostics.push_back(diagnostic);
      applied.diagnostics.emplace_back(*diagnostic).targets = *targets;
      allTargets.insert_range(*targets);
      rules.insert(diagnostic->rule);
    }
    if (job.diagnostics.empty()) return false;
    for (const Diagnostic* diagnostic : job.diagnostics) {
      if (const auto* newNames = std::get_if<NewNames>(&diagnostic->repairParameters))
        requestedNames_.insert_range(newNames->names);
    }
    job.targets.assign_range(allTargets);
    job.canChange = [&](std::size_t target) {
      return allTargets.contains(target) ||
             canChangeTarget(repair, context, *job.diagnostics.front(), target);
    };
    if (!recordChange(fmt::format("{}", fmt::join(rules, ", ")), mesh, repair.apply(job), job.targets))
      return false;
    result_.steps.back().cleared =
        mapToVector(job.diagnostics, [](const Diagnostic* entry) { return *entry; });
    // Lists of names and weights are rewritten whole.
    edit.markAllowed({.name = repair.changes.name, .weights = repair.changes.weights},
                     createIndices(edit.targets.size()));
    applied_.push_back(std::move(applied));
    return true;
  }

  void repairEachMesh() {
    std::map<std::size_t, std::vector<const Diagnostic*>> byMesh;
    for (const Diagnostic& diagnostic : diagnostics()) {
      if (diagnostic.fixable != Fixable::No && shouldRepair(diagnostic))
        byMesh[*diagnostic.mesh].push_back(&diagnostic);
    }
    for (const auto& [mesh, pending] : byMesh) {
      for (const RepairMethod& repair : getRepairRegistry()) {
        if (tryRepair(repair, *current().context().meshes[mesh], pending)) break;
      }
    }
  }

  /// Runs before the repairs, because rules depend on target names.
  bool applyRenames() {
    for (const NamePair& pair : options_.renames) requestedNames_.insert(pair[1]);
    bool changed = false;
    for (const Mesh& mesh : current().asset().meshes) {
      if (!recordChange("--rename", mesh, renameTargets(transaction_.patch(), mesh, options_.renames)))
        continue;
      result_.steps.back().measures["pairs"] = filterToVector(
          options_.renames, [&](const NamePair& pair) { return mesh.findTarget(pair[0]).has_value(); });
      transaction_.plan().meshes[mesh.index].markAllowed({.name = true}, createIndices(mesh.targetCount()));
      changed = true;
    }
    return changed;
  }

  bool applyOptionalTransforms() {
    const auto obstacle =
        options_.dropEmpty || options_.sparse ? transaction_.findStructureObstacle() : std::nullopt;
    if (obstacle && options_.sparse) recordSkippedFlag("--sparse", *obstacle);
    if (obstacle && options_.dropEmpty) recordSkippedFlag("--drop-empty", *obstacle);
    const auto nameSets = options_.dropEmpty ? collectRequiredNameSets(file_.check) : std::set<std::string>();
    Patch& patch = transaction_.patch();
    bool changed = false;
    for (const MeshResult& summary : current().result.meshes) {
      const MeshContext& context = *current().context().meshes[summary.index];
      const Mesh& mesh = context.mesh;
      if (options_.sparse && !obstacle)
        changed |= recordChange("--sparse", mesh, storeTargetsSparsely(patch, mesh));
      if (options_.moveNames) changed |= recordChange("--move-names", mesh, moveNamesToMesh(patch, mesh));
      if (options_.writeBounds) changed |= recordChange("--write-bounds", mesh, writeBounds(patch, summary));
      // Last, because it changes the target indices that the other transforms use.
      if (!options_.dropEmpty || obstacle) continue;
      const std::vector<std::size_t> dropped = dropEmptyTargets(transaction_, context, nameSets);
      changed |= recordChange("--drop-empty", mesh, describeChange(mesh, "dropped", dropped), dropped);
    }
    return changed;
  }

  bool recordChange(std::string cause, const Mesh& mesh, ChangeText text,
                    std::span<const std::size_t> targets = {}) {
    if (text.empty()) return false;
    result_.steps.push_back(createMeshStep(std::move(cause), std::move(text), mesh, targets));
    return true;
  }

  void recordSkippedFlag(const std::string& flag, const std::string& reason) {
    result_.steps.push_back({flag, fmt::format("`{}` was skipped, since {}", flag, reason), {}, true});
  }

  [[nodiscard]] bool needsIncludeInfo(const Diagnostic& diagnostic) {
    return diagnostic.severity == Severity::Info && diagnostic.fixable == Fixable::No && diagnostic.mesh &&
           getBestRepairSafety({diagnostic, analysis(), true}) != Fixable::No;
  }

  std::string describeUnfixedReason(const Diagnostic& diagnostic) {
    if (reportsRequestedRename(diagnostic))
      return "the new name was asked for, so update the reference or the contract";
    if (needsIncludeInfo(diagnostic))
      return "it is not visible, and its repair enlarges the file; `--include-info` applies it";
    if (diagnostic.fixable == Fixable::No) return describeUnfixableReason(diagnostic, analysis());
    if (diagnostic.fixable == Fixable::Unsafe && !options_.unsafe)
      return "its repair is heuristic; `--unsafe` applies it";
    return rejected_.findReason(diagnostic).value_or("its repair changes nothing here");
  }

  void collectUnfixed() {
    for (const Diagnostic& diagnostic : diagnostics()) {
      Diagnostics regraded{diagnostic};
      file_.filter(regraded);
      if (regraded.empty()) continue;
      const Severity severity = regraded.front().severity;
      result_.failed |= severity >= file_.failOn;
      if (severity >= std::min(file_.failOn, Severity::Warning)) {
        result_.unfixed.push_back({regraded.front(), describeUnfixedReason(diagnostic)});
      } else if (needsIncludeInfo(diagnostic)) {
        ++result_.skippedInfoCount;
      }
    }
  }

  EditTransaction& transaction_;
  const EditInput& file_;
  const FixOptions& options_;
  FixResult& result_;
  RejectedRepairs rejected_;
  std::vector<AppliedRepair> applied_;
  std::set<Attempt> attempts_;
  std::set<std::string> requestedNames_;
};

FixResult repairAndCommit(const EditInput& file, const std::filesystem::path& destination,
                          const FixOptions& options, AssetWriter& writer) {
  FixResult result{file.input.path, destination};
  const EditOutput output{destination, options.overwrite, options.dryRun,
                          isSameFile(result.path, destination)};
  EditTransaction transaction(file, output, writer);
  Fixer(transaction, options, result).run();
  commitAndMeasure(transaction, output, result);
  if (!result.changed) std::erase_if(result.steps, [](const EditStep& step) { return !step.isSkipped; });
  return result;
}

}  // namespace

FixResult fixFile(const EditInput& file, const std::filesystem::path& destination, const FixOptions& options,
                  AssetWriter& writer) {
  auto result = tryInvoke([&] { return repairAndCommit(file, destination, options, writer); });
  if (result) return *std::move(result);
  return {.path = file.input.path, .destination = destination, .error = std::move(result).error()};
}

}  // namespace morphlint
