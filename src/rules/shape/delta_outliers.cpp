#include "analysis/visibility.hpp"
#include "rules/shape/profile.hpp"

namespace morphlint {

constexpr Rule kDeltaOutliers{
    .id = "delta-outliers",
    .severity = Severity::Warning,
    .damage = Damage::Shape,
    .attribute = kPosition,
    .summary = "A few vertices of a target move far from all the others",
    .impact = "Spikes grow from the surface as the weight rises.",
    .detection =
        "Up to 8 points whose deltas are over twice as long as all the others of the target and as their own "
        "edges, while none of their neighbours follows.",
    .limitations =
        "A target that moves little but its spikes, such as a fang. Spikes that are shorter than the rest of "
        "the motion show only against a reference. It is info if they do not show in a render.",
    .remedy = "Move those vertices back in the source. `morphlint fix --reference` restores them."};

namespace {

/// The pixels that change if the outliers of `target` do not move.
double measureOutlierVisibility(const MeshProfile& profile, std::size_t target) {
  const Mesh& mesh = profile.mesh;
  const MeshTopology& topology = profile.topology;
  const RenderSurface stored = createRenderSurface(mesh, *mesh.readDeltas(target));
  RenderSurface corrected = stored;
  for (const Index vertex : profile.targets[target].outliers.vertices) {
    for (const Index copy : topology.pointVertices[topology.vertexToPoint[vertex]])
      corrected.positions[copy] = mesh.positions[copy];
  }
  return measurePoseVisibility(mesh, topology, stored, corrected);
}

}  // namespace

void checkOutliers(MeshProfile& profile, Diagnostics& diagnostics) {
  std::vector<std::size_t> targets = profile.filterTargets(
      kDeltaOutliers, [](const TargetProfile& target) { return !target.outliers.vertices.empty(); });
  if (targets.empty()) return;
  profile.sortByScore(targets, [](const TargetProfile& target) { return target.motion.peak; });
  const bool isVisible = selectVisibleTarget(
      targets, [&](std::size_t target) { return measureOutlierVisibility(profile, target); });
  const TargetProfile& worst = profile.targets[targets.front()];
  Diagnostic& diagnostic =
      diagnostics.emplace_back(profile.context.createDiagnostic(kDeltaOutliers, targets));
  diagnostic.vertices = worst.outliers.vertices;
  profile.setMessage(diagnostic, "pulls", "pull", "a few vertices out into spikes");
  addNote(
      diagnostic, "in {}, {} by up to {}, starting with vertex {}, and the others by at most {}",
      profile.formatTarget(targets.front()),
      formatCount(diagnostic.recordVertexCount(diagnostic.vertices.size()), "outlier moves", "outliers move"),
      profile.context.formatLength(worst.motion.peak, diagnostic), diagnostic.vertices.front(),
      profile.context.formatLength(worst.outliers.otherPeak, diagnostic, "move"));
  diagnostic.help = "move those vertices back in the source; " + formatSuppressionHint(kDeltaOutliers);
  if (!isVisible) downgradeInvisible(diagnostic);
}

}  // namespace morphlint
