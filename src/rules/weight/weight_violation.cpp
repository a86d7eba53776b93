#include "rules/weight/weight_violation.hpp"

#include "analysis/visibility.hpp"
#include "geometry/pose/deform.hpp"

namespace morphlint {
namespace {

/// Of the mesh's diagonal. A longer displacement shows even along the surface, where only the texture moves.
constexpr double kAlwaysVisibleFraction = 0.02;

std::vector<Vec3> computeWeightedAttribute(const Mesh& mesh, std::span<const double> weights,
                                           std::string_view attribute) {
  return mapToVector(computeMorphedAttribute(mesh, weights, attribute),
                     [](const DVec3& value) { return Vec3(value); });
}

}  // namespace

Diagnostic createWeightDiagnostic(const MeshContext& context, const Rule& rule,
                                  std::vector<std::size_t> targets, const MaxViolation& violation) {
  Diagnostic diagnostic = context.createDiagnostic(rule, std::move(targets));
  diagnostic.pointer = violation.use->formatPointer(context.mesh.index, diagnostic.targets.front());
  diagnostic.poseSources = {violation.getPose()};
  const WeightUse& use = *violation.use;
  diagnostic.content.namesDriver = use.animation ? !context.asset.animations[*use.animation].name.empty()
                                                 : use.node && !context.asset.nodes[*use.node].name.empty();
  if (use.animation) diagnostic.recordMeasure("time", violation.time);
  const std::vector<double> weights = violation.sampleWeights();
  for (std::size_t target = 0; target < weights.size(); ++target) {
    if (weights[target] != 0) diagnostic.pose.push_back({target, weights[target]});
  }
  return diagnostic;
}

std::string formatTargetWeights(const Mesh& mesh, std::span<const std::size_t> targets,
                                std::span<const double> weights, Diagnostic& diagnostic) {
  diagnostic.measures["names"] =
      mapToVector(targets, [&](std::size_t target) { return mesh.targetNames[target]; });
  diagnostic.measures["weights"] = mapToVector(targets, [&](std::size_t target) { return weights[target]; });
  return formatList(mapToVector(targets, [&](std::size_t target) {
    return fmt::format("{} at {:.3g}", formatTargetLabel(mesh, target), weights[target]);
  }));
}

PoseDifference compareWeightedPoses(const MeshContext& context, std::span<const double> stored,
                                    std::span<const double> corrected) {
  const Mesh& mesh = context.mesh;
  RenderSurface actual{mesh.triangles, computeWeightedAttribute(mesh, stored, kPosition)},
      expected{mesh.triangles, computeWeightedAttribute(mesh, corrected, kPosition)};
  double distance = 0;
  for (const auto& [first, second] : std::views::zip(actual.positions, expected.positions))
    distance = std::max(distance, glm::distance(DVec3(first), DVec3(second)));
  if (distance == 0) return {};
  const bool hasInvalidGeometry = std::ranges::any_of(context.asset.faults, [&](const DataFault& fault) {
    return fault.mesh == mesh.index && fault.kind == DataKind::Geometry;
  });
  if (hasInvalidGeometry || mesh.triangles.empty() ||
      distance > kAlwaysVisibleFraction * context.topology().size)
    return {distance, true};
  actual.normals = computeWeightedAttribute(mesh, stored, kNormal);
  expected.normals = computeWeightedAttribute(mesh, corrected, kNormal);
  return {distance,
          measurePoseVisibility(mesh, context.topology(), actual, expected) >= kMinVisiblePixelFraction};
}

void lowerIfInvisible(Diagnostic& diagnostic, bool isVisible) {
  if (isVisible) return;
  diagnostic.severity = Severity::Info;
  addNote(diagnostic, "correcting it changes almost no pixel");
}

DeltaSimilarity computeDeltaSimilarity(const Deltas& a, const Deltas& b) {
  DeltaSimilarity sums;
  std::size_t other = 0;
  for (std::size_t row = 0; row < a.size(); ++row) {
    while (other < b.size() && b.vertices[other] < a.vertices[row]) ++other;
    if (other == b.size() || b.vertices[other] != a.vertices[row]) continue;
    const DVec3 first = a.values[row], second = b.values[other];
    sums.overlap += std::sqrt(getSquaredLength(first) * getSquaredLength(second));
    sums.direction += glm::dot(first, second);
  }
  const double scale = std::sqrt(computeEnergy(a) * computeEnergy(b));
  return scale > 0 ? DeltaSimilarity{sums.overlap / scale, sums.direction / scale} : DeltaSimilarity{};
}

}  // namespace morphlint
