#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/name_parser.hpp"
#include "geometry/pose/flipbook.hpp"
#include "rules/shape/profile.hpp"
#include "rules/tool_advice.hpp"

namespace morphlint {

constexpr Rule kEmptyTarget{
    .id = "empty-target",
    .severity = Severity::Info,
    .attribute = kPosition,
    .summary = "A target does nothing in any mesh that has its name",
    .impact =
        "Its slider has no effect, and most engines spend memory on it all the same. The shape was never "
        "sculpted, or was lost to coarse quantisation or to a tool that dropped the deltas.",
    .detection =
        "All of the target's attributes, in every mesh that has a target of that name. It is a warning where "
        "a clip changes its weight by over 0.1 and no target with that name or curve does anything, and "
        "where "
        "all of a file's targets do nothing.",
    .limitations =
        "Teeth and eyes that have empty copies of a face's targets, and names such as `neutral`, `sil` and "
        "`V_None`. It stays info for the rest frame of a flipbook, a corrective that is named after other "
        "targets, a file of clothing or hair with a face's "
        "list, a placeholder of up to four vertices, and a VRM whose expressions bind none of the targets.",
    .remedy =
        "Sculpt the shape or remove the target. `morphlint slim` drops empty targets, as does `morphlint fix "
        "--drop-empty`."};

namespace {

/// A smaller change of weight is the noise of a face capture.
constexpr double kMinDrivenWeightRange = 0.1;
/// Exceeds the rounding error of 8-bit weights.
constexpr double kCurveMatchTolerance = 0.01;
constexpr std::size_t kMaxPlaceholderVertices = 4;

/// A clip that changes the weight of an empty target.
struct EmptyTargetDriver {
  std::string label;
  Extremes weights;
};

/// Whether the name of `target` joins those of others, as `dimpler_jawDrop_L` does. Such a corrective is
/// empty if its pose needs no correction.
bool isCombinationTarget(const MeshProfile& profile, std::size_t target) {
  const auto collectWords = [&](std::size_t index) {
    return tokenizeName(profile.mesh.targetNames[index]) | std::ranges::to<std::set>();
  };
  const std::set<std::string> words = collectWords(target);
  std::set<std::string> coveredWords;
  for (std::size_t other = 0; other < profile.targets.size(); ++other) {
    const std::set<std::string> otherWords = collectWords(other);
    if (otherWords.size() < words.size() && std::ranges::includes(words, otherWords))
      coveredWords.insert(otherWords.begin(), otherWords.end());
  }
  return !words.empty() && coveredWords == words;
}

/// Finds the clips in which a weight has no effect on any mesh.
class EmptyTargetDriverFinder {
 public:
  explicit EmptyTargetDriverFinder(const MeshProfiles& profiles)
      : asset_(profiles.front()->context.asset),
        clips_(createClips(asset_)),
        profilesByMesh_(asset_.meshes.size()) {
    for (const auto& profile : profiles) profilesByMesh_[profile->mesh.index] = profile.get();
  }

  [[nodiscard]] std::optional<EmptyTargetDriver> findDriver(const MeshProfile& profile,
                                                            std::size_t target) const {
    for (const Clip& clip : clips_) {
      for (const auto& [node, track] : clip.weightTracks()) {
        if (asset_.nodes[node].mesh != profile.mesh.index) continue;
        const Extremes weights = track.computeKeyExtremes(target);
        if (weights.max - weights.min <= kMinDrivenWeightRange) continue;
        if (isRestFrame(profile, track, target) || isCombinationTarget(profile, target)) return std::nullopt;
        if (!hasEffectiveTwin(clip, track, target, profile.mesh.targetNames[target]))
          return EmptyTargetDriver{formatClipLabel(clip.name(), clip.index()), weights};
      }
    }
    return std::nullopt;
  }

 private:
  /// In a sequence of poses, the one that equals the base is empty.
  [[nodiscard]] bool isRestFrame(const MeshProfile& profile, const WeightTrack& track,
                                 std::size_t target) const {
    const std::vector<std::string>& names = profile.mesh.targetNames;
    if (target > 0 && extractLetters(names[target]) != extractLetters(names[target - 1])) return false;
    if (std::ranges::all_of(profile.targets, &TargetProfile::empty)) return false;
    const auto hasUnitSum = [&](double time) {
      return std::abs(std::ranges::fold_left(track.at(time), 0.0, std::plus()) - 1) <= kCurveMatchTolerance;
    };
    return std::ranges::all_of(track.keyTimes(), hasUnitSum) ||
           std::ranges::contains(findFlipbookFrames(asset_, clips_, profile.mesh.index), target);
  }

  /// Whether `clip` drives a non-empty target by the curve of `target` in `track`, or under a spelling of
  /// `name`.
  [[nodiscard]] bool hasEffectiveTwin(const Clip& clip, const WeightTrack& track, std::size_t target,
                                      const std::string& name) const {
    const auto getWeight = [](const Curve* curve, const WeightTrack& owner, std::size_t index, double time) {
      return curve->evaluate(curve->locate(time), curve->width() == owner.size() ? index : 0);
    };
    const Curve* curve = track.findCurve(target);
    const std::string key = getSpellingKey(name);
    for (const auto& [node, otherTrack] : clip.weightTracks()) {
      const std::optional<std::size_t> mesh = asset_.nodes[node].mesh;
      const MeshProfile* other = mesh ? profilesByMesh_[*mesh] : nullptr;
      for (std::size_t index = 0; other != nullptr && index < otherTrack.size(); ++index) {
        const Curve* otherCurve = otherTrack.findCurve(index);
        if (otherCurve == nullptr || other->targets[index].empty) continue;
        const auto isEqualAt = [&](double time) {
          return std::abs(getWeight(curve, track, target, time) -
                          getWeight(otherCurve, otherTrack, index, time)) <= kCurveMatchTolerance;
        };
        if (std::ranges::all_of(curve->times(), isEqualAt) ||
            (!key.empty() && key == getSpellingKey(other->mesh.targetNames[index])))
          return true;
      }
    }
    return false;
  }

  const Asset& asset_;
  std::vector<Clip> clips_;
  std::vector<const MeshProfile*> profilesByMesh_;  // null for a mesh that was not measured
};

/// Whether every mesh is named as clothing or hair, and so none is the face that the targets are named for.
bool isAccessoryFile(const Asset& asset) {
  return std::ranges::all_of(asset.meshes, [&](const Mesh& mesh) {
    std::string names = mesh.name;
    for (const std::size_t node : listMeshNodes(asset, mesh.index)) names += " " + asset.nodes[node].name;
    return isAccessoryName(names);
  });
}

/// In a file whose targets are all empty: whether anything suggests that those of `profile` had shapes.
bool isExpectedToMorph(const MeshProfile& profile) {
  const Asset& asset = profile.context.asset;
  const Mesh& mesh = profile.mesh;
  // An application drives a VRM through its expressions.
  if (asset.vrm != VrmVersion::None) {
    return std::ranges::any_of(asset.expressions, [&](const Expression& expression) {
      return std::ranges::contains(expression.binds, std::optional(mesh.index), &ExpressionBind::mesh);
    });
  }
  const bool hasFaceNames = std::ranges::any_of(
      mesh.targetNames, [](const std::string& name) { return classifyFacePart(name) != FacePart::Unknown; });
  return mesh.vertexCount() > kMaxPlaceholderVertices && !(hasFaceNames && isAccessoryFile(asset));
}

Diagnostic createEmptyDiagnostic(const MeshProfile& profile, const std::vector<std::size_t>& targets) {
  Diagnostic diagnostic = profile.context.createDiagnostic(kEmptyTarget, targets);
  profile.setMessage(diagnostic, "does", "do", "nothing");
  diagnostic.help = "sculpt the shape, or remove the target with `morphlint slim`";
  if (hasQuantizedPositions(profile.mesh)) diagnostic.help += "; if it was sculpted, quantise with more bits";
  return diagnostic;
}

/// Reports `targets`, which are empty in every mesh. `isFileEmpty` says that all others are too.
void reportEmptyTargets(const MeshProfile& profile, const std::vector<std::size_t>& targets, bool isFileEmpty,
                        const EmptyTargetDriverFinder& finder, Diagnostics& diagnostics) {
  std::vector<std::size_t> driven, undriven;
  std::optional<EmptyTargetDriver> firstDriver;
  for (const std::size_t target : targets) {
    auto driver = finder.findDriver(profile, target);
    (driver ? driven : undriven).push_back(target);
    if (!firstDriver) firstDriver = std::move(driver);
  }
  if (isFileEmpty && (firstDriver || isExpectedToMorph(profile))) {
    Diagnostic& diagnostic = diagnostics.emplace_back(createEmptyDiagnostic(profile, targets));
    diagnostic.severity = Severity::Warning;
    addNote(diagnostic, "no target in the file does anything");
    diagnostic.help =
        "if the source has these shapes, find the step of the export or conversion that loses them" +
        formatBlenderHint(profile.context.asset, "a modifier that is applied to the shape keys");
    return;
  }
  if (firstDriver) {
    Diagnostic& diagnostic = diagnostics.emplace_back(createEmptyDiagnostic(profile, driven));
    diagnostic.severity = Severity::Warning;
    diagnostic.measures["range"] = std::vector{firstDriver->weights.min, firstDriver->weights.max};
    addNote(diagnostic, "{} drives {} from {} to {}, and no mesh responds", firstDriver->label,
            profile.formatTarget(driven.front()), formatWeight(firstDriver->weights.min),
            formatWeight(firstDriver->weights.max));
    diagnostic.help =
        "sculpt the shape, or find the step that emptied it; " + formatSuppressionHint(kEmptyTarget);
  }
  if (!undriven.empty()) diagnostics.push_back(createEmptyDiagnostic(profile, undriven));
}

}  // namespace

void checkEmptyTargets(const MeshProfiles& profiles, Diagnostics& diagnostics) {
  // All meshes count, since eyeballs often have empty copies of a face's targets, renamed or unnamed.
  std::set<std::string_view> nonEmptyNames;
  for (const auto& profile : profiles) {
    for (std::size_t target = 0; target < profile->targets.size(); ++target) {
      if (!profile->targets[target].empty) nonEmptyNames.insert(profile->mesh.targetNames[target]);
    }
  }
  std::optional<EmptyTargetDriverFinder> finder;
  for (const auto& profile : profiles) {
    // The deltas of a misspelt attribute are not read, which `invalid-accessor` reports.
    const auto isMisspelt = [&](const Diagnostic& diagnostic) {
      return diagnostic.mesh == profile->mesh.index && diagnostic.severity == Severity::Error &&
             diagnostic.attribute != kPosition && toLowerCase(diagnostic.attribute) == "position";
    };
    const auto isReported = [&](std::size_t target) {
      const std::string& name = profile->mesh.targetNames[target];
      return profile->targets[target].empty && !isNeutralTargetName(name) &&
             (name.empty() || !nonEmptyNames.contains(name));
    };
    const auto empty =
        profile->excludeAllowedTargets(kEmptyTarget, filterIndices(profile->targets.size(), isReported));
    if (empty.empty() || std::ranges::any_of(diagnostics, isMisspelt)) continue;
    if (!finder) finder.emplace(profiles);
    reportEmptyTargets(*profile, empty, nonEmptyNames.empty(), *finder, diagnostics);
  }
}

}  // namespace morphlint
