#include <fmt/format.h>
#include <fmt/ranges.h>

#include <atomic>
#include <deque>
#include <map>
#include <ranges>
#include <set>

#include "base/parallel.hpp"
#include "base/ranges.hpp"
#include "base/text_format.hpp"
#include "edit/correct/corrective.hpp"
#include "edit/target_synthesis/new_targets.hpp"

namespace morphlint {
namespace synthesis {
namespace {

/// Correcting one pose of a clip may expose another. Each iteration costs a full deep search.
constexpr int kMaxDeepSearches = 6;

constexpr const char* kNotCleared = "no smooth correction clears it";
constexpr const char* kExclusiveHelp =
    "if they are never used together, list them under `[[exclusive]]`; otherwise sculpt this one by hand";

/// A corrective may move a vertex this many times the depth that it clears, plus a clearance in scene units.
/// One that needs more changes the expression, and does not just remove an overlap.
constexpr float kMaxDepthRatio = 2, kMaxClearance = 0.01F;

/// Whether `defect` existed before the correctives. The search reports one cause per location, so clearing it
/// may expose another.
bool isPreexistingDefect(const SolverContext& solverContext, const Combination& combination,
                         const Defect& defect) {
  if (defect.points.back() >= solverContext.collisionContext.scene.rest.size()) return false;
  PosedScene posed(solverContext.collisionContext.scene);
  posed.pose(solverContext.collisionContext.poseSpace.computeWeights(combination));
  return solverContext.hasDefect(posed, defect);
}

const Rule& getDefectRule(const Defect& defect) {
  return defect.kind == DefectKind::Flip ? kFlippedTriangles : kSelfIntersection;
}

/// Whether `entry` is within the morph group, and the contract does not allow it.
bool isDisallowedCollision(const CollisionContext& context, const Collision& entry) {
  return !entry.defect.staticPart && !context.isAllowed(entry.combination, getDefectRule(entry.defect));
}

/// Whether `check --deep` warns of `entry`, or would once the more severe ones were fixed.
bool isWarningCollision(const CollisionContext& context, const Collision& entry) {
  return isDisallowedCollision(context, entry) && !findDowngradeReason(context, entry);
}

bool isInfoCollision(const CollisionContext& context, const Collision& entry) {
  return entry.combination.size() > 1 && isDisallowedCollision(context, entry) &&
         !isWarningCollision(context, entry);
}

/// The collisions, errors and warnings that `check --deep` finds in one file, which must outlive it.
class DeepCheckResult {
 public:
  /// The file must have been checked without `--deep`.
  DeepCheckResult(const CheckedFile& file, const Limits& limits, const PoseProgress& progress)
      : search_(file.context(), file.result.diagnostics, limits, progress),
        otherDiagnostics_(file.result.diagnostics) {
    for (const PoseSearchResult& searchResult : groupResults()) {
      checkAttachments(searchResult, otherDiagnostics_);
      checkPartMotion(searchResult, otherDiagnostics_);
    }
    std::erase_if(otherDiagnostics_, [](const Diagnostic& entry) {
      return entry.severity == Severity::Info || entry.rule == kBudget.id || entry.rule == kTargetAdded.id;
    });
  }

  /// One per morph group. Adding correctives does not change their order.
  [[nodiscard]] const std::vector<PoseSearchResult>& groupResults() const { return search_.results(); }

  /// The diagnostics that `check --deep` adds for the file.
  [[nodiscard]] Diagnostics listDeepDiagnostics() const {
    Diagnostics diagnostics;
    for (const PoseSearchResult& searchResult : groupResults()) {
      const std::size_t first = diagnostics.size();
      for (const auto check :
           {checkIntersections, checkFlips, checkLipGap, checkAttachments, checkPartMotion})
        check(searchResult, diagnostics);
      for (Diagnostic& diagnostic : std::span(diagnostics).subspan(first)) {
        if (!diagnostic.mesh) continue;
        const Mesh& mesh = searchResult.context.assetContext.asset.meshes[*diagnostic.mesh];
        diagnostic.points =
            mapToVector(diagnostic.vertices, [&](Index vertex) { return mesh.positions.at(vertex); });
      }
    }
    return diagnostics;
  }

  /// Describes a defect that `corrective` leaves or causes in this file; empty if there is none. `before` is
  /// the result for the file without correctives.
  [[nodiscard]] std::string findRegression(const NamedCorrective& corrective,
                                           const DeepCheckResult& before) const {
    const CollisionContext& original = corrective.solverContext->collisionContext;
    const Combination& drivers = corrective.solution.fullWeights;
    const PoseSearchResult& searchResult = groupResults().at(corrective.request.morphGroup);
    for (const Collision& entry : searchResult.collisions) {
      if (!isWarningCollision(searchResult.context, entry)) continue;
      const Combination combination = remapCombination(entry.combination, searchResult.context, original);
      if (!std::ranges::includes(combination, drivers, {}, &ChannelWeight::channel, &ChannelWeight::channel))
        continue;
      if (combination.size() == drivers.size()) return kNotCleared;
      if (!isPreexistingDefect(*corrective.solverContext, combination, entry.defect))
        return fmt::format("its corrective would cause `{}` under {}", getDefectRule(entry.defect).id,
                           original.formatLabel(combination));
    }
    for (const Diagnostic& diagnostic : otherDiagnostics_) {
      const bool isPreexisting = std::ranges::any_of(before.otherDiagnostics_, [&](const Diagnostic& old) {
        return old.rule == diagnostic.rule && old.mesh == diagnostic.mesh &&
               old.otherMesh == diagnostic.otherMesh;
      });
      if (isPreexisting || !diagnostic.mesh) continue;
      const auto hasDriverTarget = [&](const ChannelWeight& driver) {
        const Mesh& mesh = original.assetContext.asset.meshes[*diagnostic.mesh];
        const auto target = original.findTargetIn(mesh, driver.channel);
        return target && std::ranges::contains(diagnostic.targets, *target);
      };
      if (std::ranges::all_of(drivers, hasDriverTarget) ||
          std::ranges::contains(diagnostic.targetNames, corrective.name))
        return fmt::format("its corrective would cause `{}`: {}", diagnostic.rule, diagnostic.message);
    }
    return {};
  }

 private:
  DeepSearch search_;
  Diagnostics otherDiagnostics_;  // errors and warnings other than collisions in a morph group
};

void addPoses(const CorrectiveRequest& from, CorrectiveRequest& to) {
  to.poses.append_range(from.poses);
  to.clipPoses.append_range(from.clipPoses);
}

/// No other corrective is active in a pose of two targets, so such requests can be solved in parallel.
bool isIndependentRequest(const CorrectiveRequest& request) {
  return request.clipPoses.empty() &&
         std::ranges::all_of(request.poses, [](const auto& pose) { return pose.combination.size() == 2; });
}

/// The correctives of one file, one per set of drivers, and the reasons why some poses have none. The
/// constructor's arguments must outlive it.
class CorrectiveSet {
 public:
  /// The poses that `options` names are corrected even if their targets seem mutually exclusive.
  CorrectiveSet(const DeepCheckResult& before, const EditInput& settings, const CorrectOptions& options)
      : before_(before), settings_(settings), options_(options) {}

  /// Solves each request not attempted yet, replacing any corrective of the same drivers. Returns true if the
  /// set changed.
  bool solveRequests(std::vector<CorrectiveRequest> requests) {
    std::vector<CorrectiveRequest> pending;
    for (CorrectiveRequest& request : requests) {
      const std::string label = getContext(request).formatLabel(request.poses.front().combination);
      if (!attemptedPoses_.emplace(request.morphGroup, label).second || !isCorrectable(request)) continue;
      const auto isSame = [&](const CorrectiveRequest& other) { return other.hasSameDrivers(request); };
      if (const auto duplicate = std::ranges::find_if(pending, isSame); duplicate != pending.end()) {
        addPoses(request, *duplicate);
        continue;
      }
      for (const NamedCorrective& entry : correctives_) {
        if (entry.request.hasSameDrivers(request)) addPoses(entry.request, request);
      }
      pending.push_back(std::move(request));
    }
    std::ranges::stable_sort(pending, {}, [](const CorrectiveRequest& request) {
      return std::pair(!isIndependentRequest(request), request.drivers.size());
    });

    std::atomic<std::size_t> solvedCount = 0;
    const auto solveRequest = [&](std::size_t index) {
      CorrectiveSolution solution = solveWithOthers(pending[index]);
      if (progress_) progress_(++solvedCount, pending.size());
      return solution;
    };
    std::vector<CorrectiveSolution> solved(std::ranges::count_if(pending, isIndependentRequest));
    parallelFor(solved.size(), [&](std::size_t index) { solved[index] = solveRequest(index); });
    bool changed = false;
    for (std::size_t index = 0; index < pending.size(); ++index)
      changed |= acceptSolution(pending[index],
                                index < solved.size() ? std::move(solved[index]) : solveRequest(index));
    return changed;
  }

  /// Calls `solveRequests` for the reported collisions of `deepCheck`.
  bool solveCollisions(const DeepCheckResult& deepCheck, bool includeInfo) {
    std::vector<CorrectiveRequest> requests;
    for (std::size_t group = 0; group < deepCheck.groupResults().size(); ++group) {
      const CollisionContext& context = deepCheck.groupResults()[group].context;
      for (const Collision& entry : deepCheck.groupResults()[group].collisions) {
        const bool isCandidate =
            isWarningCollision(context, entry) || (includeInfo && isInfoCollision(context, entry));
        if (isCandidate && isReported(context, entry, includeInfo))
          requests.push_back(
              createCorrectiveRequest(group, entry, context, before_.groupResults().at(group).context));
      }
    }
    return solveRequests(std::move(requests));
  }

  /// Removes each corrective that leaves or causes a diagnostic in `after`. Returns true if any was removed.
  bool removeRegressions(const DeepCheckResult& after) {
    return std::erase_if(correctives_, [&](const NamedCorrective& entry) {
             const std::string regression = after.findRegression(entry, before_);
             if (!regression.empty()) recordFailure(entry.request, "not-cleared", regression);
             return !regression.empty();
           }) > 0;
  }

  [[nodiscard]] const std::vector<NamedCorrective>& correctives() const { return correctives_; }

  /// Lists the correctives, and what remains unresolved in `output`.
  [[nodiscard]] EditResult describeResult(const DeepCheckResult& output) const {
    EditResult result{.steps = mapToVector(correctives_, describeCorrective)};
    if (!hasExplicitPoses_) {
      describeRemainingCollisions(output, result.steps);
      return result;
    }
    result.steps.append_range(failures_ | std::views::values);
    result.failed = !failures_.empty();
    result.steps.append_range(defectFreePoses_);
    return result;
  }

 private:
  /// Whether the settings report `entry`: as a warning, or as info if `includeInfo` is set.
  [[nodiscard]] bool isReported(const CollisionContext& context, const Collision& entry,
                                bool includeInfo) const {
    Diagnostics diagnostics{context.createDiagnostic(
        getDefectRule(entry.defect), context.getMeshAt(entry.defect.worstPoint), entry.combination, {})};
    diagnostics.front().severity = Severity::Warning;
    settings_.filter(diagnostics);
    return !diagnostics.empty() && (includeInfo || diagnostics.front().severity > Severity::Info);
  }

  /// Lists the collisions that remain in `output`, each with the reason.
  void describeRemainingCollisions(const DeepCheckResult& output, std::vector<EditStep>& steps) const {
    std::set<std::string> labels;
    std::size_t infoCount = 0;
    for (const auto& [context, collisions, fits] : output.groupResults()) {
      for (const Collision& entry : collisions) {
        const std::string label = context.formatLabel(entry.combination);
        const auto failure = failures_.find(label);
        const bool hasFailure = failure != failures_.end();
        if (!isWarningCollision(context, entry) && !hasFailure) {
          infoCount += isInfoCollision(context, entry) ? 1 : 0;
        } else if (isReported(context, entry, options_.includeInfo) && labels.insert(label).second) {
          steps.push_back(hasFailure ? failure->second
                                     : describeSkippedPose("new-collision", context, entry.combination,
                                                           "it appeared after others were cleared",
                                                           {"run this again on the output"}));
        }
      }
    }
    if (infoCount == 0 || options_.includeInfo) return;
    steps.push_back(
        {.cause = "info-collisions",
         .text = formatCount(infoCount, "combination") + " at info, which `--include-info` corrects too",
         .isSkipped = true,
         .measures = {{"count", static_cast<double>(infoCount)}}});
  }

  [[nodiscard]] const CollisionContext& getContext(const CorrectiveRequest& request) const {
    return solverContexts_[request.morphGroup].collisionContext;
  }

  void recordFailure(const CorrectiveRequest& request, const char* cause, std::string_view reason,
                     const char* help = kExclusiveHelp) {
    const CollisionContext& context = getContext(request);
    for (const Collision& pose : request.poses) {
      failures_[context.formatLabel(pose.combination)] =
          describeSkippedPose(cause, context, pose.combination, reason, {help});
    }
  }

  /// Records the reason if it returns false.
  bool isCorrectable(const CorrectiveRequest& request) {
    const SolverContext& solver = solverContexts_[request.morphGroup];
    const CollisionContext& context = solver.collisionContext;
    const auto hasDrivers = [&](const auto& part) { return solver.hasAllDrivers(part, request.drivers); };
    const auto isExclusiveWithFirst = [&](const ChannelWeight& driver) {
      return context.poseSpace.isExclusivePair(request.drivers.front().channel, driver.channel);
    };
    if (request.drivers.size() < 2) {
      recordFailure(request, "single-target", "a single target causes this, which no corrective can change",
                    "resculpt it, or narrow its `range`; `morphlint check --deep` says where");
    } else if (const auto existing = context.poseSpace.findCorrective(request.drivers)) {
      recordFailure(request, "existing-corrective",
                    fmt::format("it has the corrective {} already", context.formatLabel(*existing)),
                    "resculpt that, or remove it with its rule and run this again");
    } else if (!hasExplicitPoses_ && std::ranges::all_of(request.drivers, isExclusiveWithFirst)) {
      recordFailure(request, "exclusive-targets", "these targets are mutually exclusive",
                    "resculpt them, or add an in-between target");
    } else if (const auto exclusionReason = hasExplicitPoses_ || !request.clipPoses.empty()
                                                ? std::nullopt
                                                : findExclusionReason(context, request.drivers)) {
      recordFailure(request, "exclusive-targets", *exclusionReason,
                    "if a program does combine them, ask for the corrective with `--pose`");
    } else if (std::ranges::none_of(context.scene.parts, hasDrivers)) {
      recordFailure(request, "no-common-mesh",
                    "no one mesh has all these targets, so no rule could drive a corrective",
                    "give the mesh that should deform a target of each name; it may be empty");
    } else {
      return true;
    }
    return false;
  }

  [[nodiscard]] std::string makeUniqueName(const CorrectiveRequest& request) const {
    const CollisionContext& context = getContext(request);
    const std::vector<Mesh>& meshes = context.assetContext.asset.meshes;
    std::vector<std::string> driverNames;
    for (const ChannelWeight& driver : request.drivers) {
      const std::string& targetName = context.getTargetName(driver.channel);
      const std::size_t target = context.scene.channels[driver.channel].targets.front().target;
      driverNames.push_back(targetName.empty() ? std::to_string(target) : targetName);
    }
    std::string name = fmt::format("{}", fmt::join(driverNames, "_"));
    while (std::ranges::any_of(meshes, [&](const Mesh& mesh) { return mesh.findTarget(name).has_value(); }) ||
           std::ranges::contains(correctives_, name, &NamedCorrective::name))
      name += "_corrective";
    return name;
  }

  [[nodiscard]] CorrectiveSolution solveWithOthers(const CorrectiveRequest& request) const {
    std::vector<const CorrectiveSolution*> others;
    for (const NamedCorrective& entry : correctives_) {
      if (entry.request.morphGroup == request.morphGroup && !entry.request.hasSameDrivers(request))
        others.push_back(&entry.solution);
    }
    return solveCorrective(solverContexts_[request.morphGroup], request, others);
  }

  bool acceptSolution(const CorrectiveRequest& request, CorrectiveSolution solution) {
    const CollisionContext& context = getContext(request);
    if (solution.outcome == CorrectiveOutcome::Failed) recordFailure(request, "not-cleared", kNotCleared);
    if (solution.outcome == CorrectiveOutcome::NotNeeded && hasExplicitPoses_) {
      defectFreePoses_.push_back(
          describeSkippedPose("no-defect", context, request.drivers,
                              "it needs no corrective, as the combination causes no defect of its own"));
    }
    if (solution.outcome != CorrectiveOutcome::Cleared) return false;
    if (solution.maxDisplacement > kMaxDepthRatio * solution.depth + kMaxClearance) {
      recordFailure(request, "not-cleared",
                    fmt::format("its corrective would move {} to clear {}",
                                context.formatDistance(solution.maxDisplacement),
                                context.formatDistance(solution.depth)));
      return false;
    }
    std::erase_if(correctives_, [&](const auto& entry) { return entry.request.hasSameDrivers(request); });
    correctives_.push_back(
        {request, &solverContexts_[request.morphGroup], makeUniqueName(request), std::move(solution)});
    return true;
  }

  const DeepCheckResult& before_;
  const EditInput& settings_;
  const CorrectOptions& options_;
  const bool hasExplicitPoses_ = !options_.poses.empty();
  const PoseProgress& progress_ = settings_.check.collision.progress;
  /// By morph group.
  std::deque<SolverContext> solverContexts_{before_.groupResults().begin(), before_.groupResults().end()};
  std::vector<NamedCorrective> correctives_;
  std::set<std::pair<std::size_t, std::string>> attemptedPoses_;  // morph groups and pose labels
  std::map<std::string, EditStep> failures_;  // why a pose has no corrective, by pose label
  std::vector<EditStep> defectFreePoses_;     // the explicit poses that need none
};

}  // namespace
}  // namespace synthesis

EditResult correctFile(const SynthesisRequest& request, const CorrectOptions& options, AssetWriter& writer) {
  using namespace synthesis;
  SynthesisTransaction transaction(request, writer);
  transaction.reserveContractPath();
  const PoseProgress& progress = transaction.settings().check.collision.progress;
  const Limits& limits = transaction.loadOptions().limits;
  const DeepCheckResult before(transaction.input(), limits, progress);
  const bool hasExplicitPoses = !options.poses.empty();
  std::vector<CorrectiveRequest> requests;
  for (const std::string& pose : options.poses)
    requests.append_range(parseCorrectiveRequests(before.groupResults(), transaction.input().asset(), pose));
  CorrectiveSet correctiveSet(before, transaction.settings(), options);
  correctiveSet.solveRequests(std::move(requests));
  if (!hasExplicitPoses) correctiveSet.solveCollisions(before, options.includeInfo);

  // Correctives interact in clips, so the deep search is repeated on the output until none causes a defect.
  for (int search = 1;; ++search, transaction.discardChanges()) {
    const std::string rules = installCorrectives(transaction, correctiveSet.correctives());
    const CheckedFile& output = transaction.checkPendingOutput(rules, false);
    std::optional<DeepCheckResult> after;
    if (!rules.empty()) {
      after.emplace(output, limits, progress);
      if (!hasExplicitPoses && search < kMaxDeepSearches && correctiveSet.solveCollisions(*after, false))
        continue;
      if (correctiveSet.removeRegressions(*after)) continue;
    }
    const DeepCheckResult& lastCheck = after ? *after : before;
    EditResult result = correctiveSet.describeResult(lastCheck);
    transaction.finish(result, lastCheck.listDeepDiagnostics());
    return result;
  }
}

}  // namespace morphlint
