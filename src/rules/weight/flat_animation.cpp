#include <map>

#include "base/name_parser.hpp"
#include "rules/tool_advice.hpp"
#include "rules/weight/weight_violation.hpp"

namespace morphlint {

constexpr Rule kFlatAnimation{
    .id = "flat-animation",
    .severity = Severity::Warning,
    .summary = "A clip has weight channels, and none of its weights ever changes",
    .impact =
        "The face stays still while the clip plays. Shape keys that drivers or constraints move have no keys "
        "of their own, so an exporter that does not bake them writes the same weights at every frame.",
    .detection = "The minimum and maximum of every weight in the clip, on all its meshes.",
    .limitations =
        "A clip of one key, and one that holds a pose other than the default one with two. It is only info "
        "where the clip moves something else, holds such a pose over more keys, is named as a rest pose, "
        "lasts under 0.2 s, or "
        "is as long as a clip that animates another mesh.",
    .remedy =
        "Bake the drivers on export (Blender: Always Sample Animations, with the action on the armature "
        "that the drivers read), or remove the channels.",
};

namespace {

/// In seconds. A shorter clip cannot have held a performance: it is a placeholder, such as an empty FBX take.
constexpr double kMinPerformanceDuration = 0.2;

/// The severity for a clip with constant weights. Empty if a weight changes or the clip is a static pose.
std::optional<Severity> classifyFlatClip(const Asset& asset, const Clip& clip) {
  bool posed = false;
  std::size_t keyCount = 0;
  double duration = 0;
  for (const auto& [node, track] : clip.weightTracks()) {
    const std::vector<double> defaults = getDefaultWeights(asset, node);
    for (std::size_t target = 0; target < track.size(); ++target) {
      const Extremes extremes = track.computeExtremes(target);
      if (extremes.max - extremes.min > kWeightRuleTolerance) return std::nullopt;
      posed = posed || std::abs(extremes.max - defaults[target]) > kWeightRuleTolerance;
    }
    const std::vector<double> times = track.keyTimes();
    keyCount = std::max(keyCount, times.size());
    duration = std::max(duration, times.back() - times.front());
  }
  if (std::cmp_less(keyCount, (posed ? 3 : 2)) || !clip.malformed().empty()) return std::nullopt;
  const bool harmless =
      posed || duration < kMinPerformanceDuration || asset.animations[clip.index()].hasNonWeightChannels ||
      containsAnyToken(clip.name(), {"neutral", "rest", "reset", "default", "basis", "pose", "tpose"});
  return harmless ? Severity::Info : Severity::Warning;
}

}  // namespace

void checkFlatAnimations(const AssetContext& context, Diagnostics& diagnostics) {
  const Asset& asset = context.asset;
  const std::vector<Clip> clips = createClips(asset);
  std::vector<std::optional<Severity>> severities(clips.size());
  for (const Clip& clip : clips) severities[clip.index()] = classifyFlatClip(asset, clip);
  std::map<std::pair<std::size_t, Severity>, std::vector<const Clip*>> flatClips;  // by first mesh
  for (const Clip& clip : clips) {
    const std::optional<Severity> severity = severities[clip.index()];
    if (!severity) continue;
    // Exporters split one take into a clip for each object, and only some of those objects move.
    const bool isSplitTake =
        *severity == Severity::Warning && std::ranges::any_of(clips, [&](const Clip& other) {
          return !severities[other.index()] && other.duration() == clip.duration() &&
                 other.weightTracks().size() == 1 &&
                 !clip.weightTracks().contains(other.weightTracks().begin()->first);
        });
    const std::size_t mesh = asset.nodes[clip.weightTracks().begin()->first].mesh.value();
    flatClips[{mesh, isSplitTake ? Severity::Info : *severity}].push_back(&clip);
  }
  for (const auto& [key, found] : flatClips) {
    const auto formatLabel = [](const Clip* clip) { return formatClipLabel(clip->name(), clip->index()); };
    Diagnostic diagnostic = context.meshes[key.first]->createDiagnostic(kFlatAnimation);
    diagnostic.severity = key.second;
    diagnostic.pointer = fmt::format("/animations/{}", found.front()->index());
    diagnostic.measures["clips"] = mapToVector(found, &Clip::name);
    diagnostic.message =
        fmt::format("no weight ever changes in {}", formatList(mapToVector(found, formatLabel)));
    diagnostic.notes = {
        key.second == Severity::Info
            ? "that may be intentional, as where only bones move, a pose is held or the clip is a placeholder"
            : "nothing else moves there either, so playing it does nothing"};
    diagnostic.help = "if drivers set the weights, bake them on export" +
                      formatBlenderHint(asset, "Always Sample Animations");
    diagnostics.push_back(std::move(diagnostic));
  }
}

}  // namespace morphlint
