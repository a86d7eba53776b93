#include <map>

#include "geometry/collision/morph_path.hpp"
#include "rules/collision/context.hpp"

namespace morphlint {

constexpr Rule kFlippedTriangles{
    .id = "flipped-triangles",
    .severity = Severity::Warning,
    .damage = Damage::Shape,
    .attribute = kPosition,
    .prerequisite = Prerequisite::PartlyDeep,
    .summary = "A target, or a combination of targets, turns triangles inside out",
    .impact =
        "Vertices move past their neighbours, and the surface folds over itself. The fold shows as a dark "
        "crease or a flicker, or as a hole where back faces are culled.",
    .detection =
        "One target reverses much of the surface, and the sign of its enclosed volume. With --deep, also "
        "small folds: in the poses that self-intersection tests, a triangle collapses at an intermediate "
        "weight and then faces backwards. Findings are ranked by the visible flipped area. A surface "
        "that keeps its edge lengths has rotated, and needs in-betweens if it has under 75% of its area half "
        "way. An in-between is measured from the shape that its clip plays before it.",
    .limitations =
        "Triangles that rotate without collapsing, such as a lid that rolls over the eye. Parts that are "
        "hidden by shrinking them to nothing, slivers, and occluded folds. A small fold is only info, "
        "as is a shrinking rotation that no clip plays.",
    .remedy =
        "Spread the motion over more of the surface. For a combination, add a corrective target and declare "
        "it in the contract, or declare the targets exclusive. For a rotation, add in-betweens or use a "
        "joint.",
};

namespace collision {
namespace {

/// A rigid rotation by 83° about an axis in the surface has this fraction of its area half way.
constexpr float kMinMidpointAreaFraction = 0.75F;

struct ShrinkingPath {
  ChannelWeight extreme;
  Shrinkage shrinkage;
};

/// The pose half way along the path of `extreme`.
Combination computeMidpointPose(const PoseSpace& poseSpace, const ChannelWeight& extreme) {
  std::map<std::size_t, double> weights;
  for (const Combination& pose : {poseSpace.getStartPose(extreme.channel), poseSpace.getEndPose(extreme)}) {
    for (const ChannelWeight& entry : pose) weights[entry.channel] += entry.weight / 2;
  }
  return mapToVector(weights, [](const auto& entry) { return ChannelWeight{entry.first, entry.second}; });
}

Diagnostic createShrinkageDiagnostic(const CollisionContext& context, std::span<const ShrinkingPath> paths) {
  const auto& [extreme, shrinkage] = paths.front();
  const Playback& playback = context.poseSpace.getPlayback(extreme.channel);
  const Mesh& mesh = context.getMeshAt(shrinkage.points.front());
  Diagnostic diagnostic = context.createDiagnostic(
      kFlippedTriangles, mesh, computeMidpointPose(context.poseSpace, extreme), shrinkage.points);
  const std::string label = context.formatLabel(extreme.channel);
  diagnostic.message = fmt::format(
      "{} needs in-betweens: half way from {}, the rotating surface of {} shrinks to {} of its area", label,
      playback.predecessor ? context.formatLabel(*playback.predecessor) : "rest", formatMeshLabel(mesh),
      formatPercent(diagnostic.recordMeasure("factor", shrinkage.areaFraction)));
  addNote(diagnostic, "both ends have similar edge lengths, but each vertex moves along a straight line");
  if (playback.interpolatingClip.empty()) {
    diagnostic.severity = Severity::Info;
    addNote(diagnostic, "no clip plays that weight");
  } else {
    addNote(diagnostic, "it occurs in {}", playback.interpolatingClip);
  }
  const auto formatPath = [&](const ShrinkingPath& path) {
    return context.formatLabel(path.extreme.channel);
  };
  if (paths.size() > 1)
    addNote(diagnostic, "likewise {}", formatList(mapToVector(paths.subspan(1), formatPath)));
  diagnostic.help = fmt::format(
      "export in-between shapes as targets that the clip crossfades, or rotate the surface with joints; if "
      "it is intended, give {} `allow = [\"{}\"]` in the contract",
      label, kFlippedTriangles.id);
  return diagnostic;
}

void reportShrinkingPaths(const CollisionContext& context, Diagnostics& diagnostics) {
  std::map<std::pair<Index, bool>, std::vector<ShrinkingPath>> groups;  // by part, and whether it is played
  for (const ChannelWeight& extreme : context.poseSpace.listExtremes()) {
    const Playback& playback = context.poseSpace.getPlayback(extreme.channel);
    const bool isStepped = playback.isPlayed && playback.interpolatingClip.empty();
    if (isStepped || context.isAllowed({extreme}, kFlippedTriangles)) continue;
    auto shrinkage =
        MorphPath(context.scene, context.poseSpace, extreme).findShrinkage(kMinMidpointAreaFraction);
    if (!shrinkage) continue;
    const Index part = context.scene.pointToPart[shrinkage->points.front()];
    groups[{part, playback.isPlayed}].push_back({extreme, std::move(*shrinkage)});
  }
  for (auto& [key, paths] : groups) {
    sortDescending(paths, [](const ShrinkingPath& path) { return -path.shrinkage.areaFraction; });
    diagnostics.push_back(createShrinkageDiagnostic(context, paths));
  }
}

}  // namespace
}  // namespace collision

void checkFlips(const PoseSearchResult& poses, Diagnostics& diagnostics) {
  using namespace collision;
  const CollisionContext& context = poses.context;
  const auto formatEffect = [&](const Defect& defect) {
    return fmt::format(
        "turns {} of {} inside out, in a fold {} deep", formatCount(defect.flippedCount, "triangle"),
        formatMeshLabel(context.getMeshAt(defect.worstPoint)), context.formatDistance(defect.depth));
  };
  reportRanked(context, kFlippedTriangles, DefectKind::Flip, poses.collisions, formatEffect, diagnostics);
  reportShrinkingPaths(context, diagnostics);
}

}  // namespace morphlint
