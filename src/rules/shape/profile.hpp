#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "analysis/classifier.hpp"
#include "rules/diagnostic_helpers.hpp"
#include "rules/shape/name_semantics.hpp"
#include "rules/tool_advice.hpp"

namespace morphlint {

/// Maximum size of `Diagnostic::vertices` in the shape rules: enough to locate a fault in a small report.
inline constexpr std::size_t kShapeMarkedVertexCount = 300;

/// The non-zero position deltas of a target at the vertices whose index is a multiple of `stride`. One vertex
/// at which two sketches differ proves that their targets are no duplicates.
struct DeltaSketch {
  Index stride = 1;  // a power of two, so that the coarser of two sketches samples a subset of the finer one
  Deltas rows;
};

/// The results of one pass over a target. Rules decode its deltas again only to confirm a candidate fault.
struct TargetProfile {
  Motion motion;
  std::vector<RegionFeatures> regions;
  SeamStats seams;
  VectorAnalysis normals, tangents;
  std::optional<DeltaSketch> sketch;  // empty if the target was not measured
  Outliers outliers;
  bool empty = false;

  /// A rule has identified this target's fault. Later rules skip it, but for errors with another cause.
  bool diagnosed = false;
  bool hasError = false;  // that fault is an error, so no later one can be more severe

  [[nodiscard]] bool hasMovedVertices() const { return motion.movedCount > 0; }
  [[nodiscard]] const VectorAnalysis& getVectors(std::string_view attribute) const {
    return attribute == kNormal ? normals : tangents;
  }
};

using TargetPredicate = std::function<bool(const TargetProfile&)>;

/// The profiles of all targets of one mesh.
struct MeshProfile {
  /// Measures nothing yet: a `TargetProfiler` fills `targets`, and `finalize` completes the profile.
  explicit MeshProfile(const MeshContext& meshContext) : context(meshContext), targets(mesh.targetCount()) {}
  /// Discards the targets with damaged positions in `earlierDiagnostics`, and computes `sharedDelta`.
  void finalize(const Diagnostics& earlierDiagnostics);

  const MeshContext& context;
  const Mesh& mesh = context.mesh;
  const MeshTopology& topology = context.topology();
  const TargetsByName targetsByName = indexTargetNames(mesh.targetNames);
  std::vector<TargetProfile> targets;
  SharedDelta sharedDelta;
  /// All targets contain the same stray offset, which masks the region that each one moves.
  bool hasSharedOffset = false;

  /// Indices of the undiagnosed targets that satisfy `predicate`.
  [[nodiscard]] std::vector<std::size_t> filterTargets(const TargetPredicate& predicate) const;
  /// The same, without the targets for which the contract allows `rule`.
  [[nodiscard]] std::vector<std::size_t> filterTargets(const Rule& rule,
                                                       const TargetPredicate& predicate) const {
    return excludeAllowedTargets(rule, filterTargets(predicate));
  }
  /// Indices of the undiagnosed targets that move a vertex visibly, and with `includesWarned` also of those
  /// that have only a warning.
  [[nodiscard]] std::vector<std::size_t> findMovingTargets(bool includesWarned = false) const;
  /// Sorts target `indices` by descending `score`.
  void sortByScore(std::vector<std::size_t>& indices,
                   const std::function<double(const TargetProfile&)>& score) const;
  void markDiagnosed(const std::vector<std::size_t>& indices, Severity severity = Severity::Error) {
    for (const std::size_t target : indices) {
      targets[target].diagnosed = true;
      targets[target].hasError |= severity == Severity::Error;
    }
  }
  /// Excludes what `diagnostic` explains from later rules: its targets, or only their normals or tangents.
  void recordDiagnostic(const Diagnostic& diagnostic);
  /// Removes the targets for which the contract allows `rule`.
  [[nodiscard]] std::vector<std::size_t> excludeAllowedTargets(const Rule& rule,
                                                               std::vector<std::size_t> indices) const;
  /// Sets the message to "`jawOpen` stores `object`" or "`a`, `b` and 9 more store `object`", where the verb
  /// is `singular` or `plural`. Also sets `content.omitsTargetNames`.
  void setMessage(Diagnostic& diagnostic, std::string_view singular, std::string_view plural,
                  std::string_view object = "") const;
  [[nodiscard]] std::string formatTarget(std::size_t target) const { return formatTargetLabel(mesh, target); }
  /// Sets `diagnostic.vertices` to those with the longest deltas in its first target.
  void markMovedVertices(Diagnostic& diagnostic) const;
};

/// Measures the targets of one mesh, on any number of threads.
class TargetProfiler {
 public:
  explicit TargetProfiler(MeshProfile& profile) : profile_(profile) {}

  /// Fills the profile's `targets[target]`.
  void profileTarget(std::size_t target);

 private:
  MeshProfile& profile_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<MorphedSurface>> pool_;  // at most one surface for each thread
};

/// Sets `neighbourGain` for each whole pose that resembles the adjacent targets only without the base.
void addAdjacentPoseFeatures(MeshProfile& profile);

/// A mesh profile, with the position faults that the classifier assigned to its targets.
struct ClassifiedMesh {
  MeshProfile& profile;
  std::vector<Classification> classifications;

  /// Classifications as `fault`, most confident first. Skips targets that allow `rule`, or already have a
  /// diagnostic that is as severe.
  [[nodiscard]] std::vector<Classification> findByFault(PositionFault fault, const Rule& rule) const;
  /// Creates a diagnostic for `matches`, with a primitive if all are in the same one. The severity is warning
  /// unless one of them is confident.
  [[nodiscard]] Diagnostic createDiagnostic(const Rule& rule, std::span<const Classification> matches) const;
};

/// Classifies the undiagnosed targets of all meshes jointly.
std::vector<ClassifiedMesh> classifyMeshes(const MeshProfiles& profiles);

/// Appends those of `candidates` that `targets` does not contain yet.
inline void appendMissingTargets(std::vector<std::size_t>& targets,
                                 const std::vector<std::size_t>& candidates) {
  for (const std::size_t target : candidates) appendUnique(targets, target);
}

/// Help text on how to suppress `rule` in a contract.
inline std::string formatSuppressionHint(const Rule& rule) {
  return fmt::format("if this is intentional, add `allow = [\"{}\"]` to the target in a contract", rule.id);
}

/// Moves the first visible of `targets` to the front, and returns whether there is one. `measureVisibility`
/// renders a target, and returns the fraction of the pixels that its fault changes.
bool selectVisibleTarget(std::vector<std::size_t>& targets,
                         const std::function<double(std::size_t target)>& measureVisibility);

/// Removes the invisible `targets` and returns them, unless most are visible: then they share one fault. So
/// the harmless habits of a rig are not listed beside one damaged target.
std::vector<std::size_t> extractInvisibleTargets(std::vector<std::size_t>& targets,
                                                 const std::function<bool(std::size_t target)>& isVisible);

/// Lowers the severity to info, with a note that the fault cannot be seen.
inline void downgradeInvisible(Diagnostic& diagnostic) {
  diagnostic.severity = Severity::Info;
  diagnostic.notes.emplace_back("it is too small or too well hidden to show in a render");
}

/// " in primitive 2", or an empty string.
inline std::string formatPrimitiveSuffix(const Diagnostic& diagnostic) {
  return diagnostic.primitive ? fmt::format(" in primitive {}", *diagnostic.primitive) : "";
}

}  // namespace morphlint
