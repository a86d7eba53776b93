#include "rules/collision/context.hpp"

namespace morphlint {

constexpr Rule kSelfIntersection{
    .id = "self-intersection",
    .severity = Severity::Warning,
    .prerequisite = Prerequisite::Deep,
    .summary = "A target, or a combination of targets, pushes one surface through another (needs --deep)",
    .impact =
        "Teeth come through a lip, or an eyeball through its lid. Deltas add up, so two targets that each "
        "stop short of a surface can pass it together.",
    .detection =
        "Meshes that share target names are posed together, with correctives applied: each target, each pair "
        "whose regions overlap, and the poses of clips, VRM expressions and the contract. Where edges newly "
        "cross triangles, the vertices that passed through are tracked, and rays measure their visible area. "
        "Findings are ranked by that area.",
    .limitations =
        "Intersections that the neutral mesh has already, occluded ones, and soft contact such as closed "
        "lips. Pairs in an exclusive group or a flipbook are not tested, nor are two visemes or opposite "
        "directions. Pairs are tested at the ends of their ranges, and three or more targets only where "
        "something plays them. A tiny intersection or a small crease is only info. Unless the file plays it, "
        "so is a pair that penetrates less than about 2 mm on a face or has nearly the same deltas, and "
        "ARKit's `mouthClose` or `tongueOut` without `jawOpen`. So are a brow that sinks slightly "
        "into the skin that it lies on, and a piece that the target hides. A garment that follows too weakly "
        "is a part-mismatch instead.",
    .remedy =
        "Resculpt a target that does it alone. For a combination, add a corrective target and declare it in "
        "the contract, or declare the targets exclusive.",
};

namespace collision {
namespace {

std::string formatIntersectionEffect(const CollisionContext& context, const Defect& defect) {
  const Mesh& crossing = context.getMeshAt(defect.worstPoint);
  const Mesh& crossed = context.getMeshAt(defect.crossedPoint);
  const std::string penetration =
      context.formatDistance(defect.depth) + (defect.protrudes ? " through" : " into");
  if (&crossing != &crossed)
    return fmt::format("pushes {} {} {}", formatMeshLabel(crossing), penetration, formatMeshLabel(crossed));
  return context.scene.pointToShell[defect.worstPoint] == context.scene.pointToShell[defect.crossedPoint]
             ? fmt::format("pushes {} {} itself", formatMeshLabel(crossing), penetration)
             : fmt::format("pushes one piece of {} {} another", formatMeshLabel(crossing), penetration);
}

Diagnostic createPairLimitDiagnostic(const CollisionContext& context, const SkippedPairs& untested) {
  Diagnostic diagnostic =
      context.assetContext.meshes[context.scene.parts.front().mesh]->createDiagnostic(kSelfIntersection);
  diagnostic.message = fmt::format("the search stopped at its limit of {}, and left {} untested",
                                   formatCount(diagnostic.recordMeasure("limit", untested.limit), "pair"),
                                   formatInteger(diagnostic.recordMeasure("count", untested.count)));
  addNote(diagnostic,
          "the likeliest pairs came first; the rest, from {} with {} on, may intersect or flip unreported",
          context.formatLabel(untested.topCandidate[0].channel),
          context.formatLabel(untested.topCandidate[1].channel));
  addNote(diagnostic, "every target was tested alone, and so were the poses that the file plays");
  diagnostic.help = fmt::format(
      "raise the limit with `--limit {}={}`, or list targets that are never used together under "
      "`[[exclusive]]` in the contract",
      kPairs.name, untested.limit + untested.count);
  return diagnostic;
}

}  // namespace
}  // namespace collision

void checkIntersections(const PoseSearchResult& poses, Diagnostics& diagnostics) {
  using namespace collision;
  const CollisionContext& context = poses.context;
  const std::vector<Collision> collisions = filterToVector(
      poses.collisions, [&](const Collision& collision) { return !poses.isCausedByWeakMotion(collision); });
  reportRanked(
      context, kSelfIntersection, DefectKind::Intersection, collisions,
      [&](const Defect& defect) { return formatIntersectionEffect(context, defect); }, diagnostics);
  if (context.search.skippedPairs().count > 0)
    diagnostics.push_back(createPairLimitDiagnostic(context, context.search.skippedPairs()));
}

}  // namespace morphlint
