#include "rules/comparison/differences.hpp"
#include "rules/tool_advice.hpp"

namespace morphlint {

constexpr Rule kNeutralChanged{
    .id = "neutral-changed",
    .severity = Severity::Warning,
    .prerequisite = Prerequisite::Expectation,
    .region = RegionKind::RestDisplacement,
    .summary = "The mesh at rest differs from the reference or contract",
    .impact =
        "Every pose starts from the neutral shape, so every pose changes. An edited basis, a weight baked in "
        "by Apply Modifiers, and other export units or axes all do this.",
    .detection =
        "The distance from each vertex to its match, once the meshes are aligned. A change of units or axes "
        "of the whole model is one finding.",
    .limitations =
        "Reordered, welded, split, merged and quantised vertices. A simplified or subdivided surface that "
        "keeps its shape is info, and so is a mesh with only a different transform in the scene.",
    .remedy =
        "Undo the edit or correct the export settings. If the change is intended, update the reference or "
        "the contract.",
};

namespace {

/// Maximum residual energy fraction when a mix is fitted to the base change. Applied modifiers add error.
constexpr double kBakedMixResidualFraction = 0.1;

/// "35% of `noseWide`", if the change of the base is a mix of the expected targets.
std::string formatBakedWeights(const MeshComparison& mesh, const Deltas& displacements,
                               Diagnostic& diagnostic) {
  const std::vector<TargetWeight> mix = mesh.fitExpectedMix(
      displacements, std::nullopt, kBakedMixResidualFraction * computeEnergy(displacements));
  measureMix(mesh, mix, diagnostic);
  return formatList(mapToVector(mix, [&](const TargetWeight& term) {
    return formatWeightedLabel(term.weight, formatExpectedLabel(mesh.expected, term.target));
  }));
}

void describeRestDisplacement(const MeshComparison& mesh, const RestChange& rest, Diagnostic& diagnostic) {
  const std::string label = formatMeshLabel(mesh.mesh),
                    distance = mesh.context.formatLength(rest.maxDisplacement, diagnostic);
  diagnostic.message =
      fmt::format("{} has a different neutral shape than in {}", label, formatSource(mesh.source));
  diagnostic.help =
      fmt::format("undo the edit to the neutral shape; if it is intended, {}", formatAcceptHint(mesh.source));
  diagnostic.vertices = truncateVertexList(rest.vertices);
  // After remeshing, `distance` is replaced by that of the worst pose.
  diagnostic.recordMeasure("restDistance", rest.maxDisplacement * mesh.context.metresPerUnit);
  if (!rest.vertices.empty()) {
    addNote(diagnostic, "{} moved, by up to {}",
            formatVertexCount(diagnostic.recordVertexCount(rest.vertices.size())), distance);
  } else if (rest.maxDisplacement > 0) {
    diagnostic.notes.push_back("a side of its bounding box moved by " + distance);
  }
  if (rest.unmatchedCount > 0) {
    addNote(diagnostic, "the deltas of {} without a reliable match were not compared",
            formatVertexCount(diagnostic.recordMeasure("unmatchedVertices", rest.unmatchedCount)));
  }
  if (mesh.uncertain && mesh.source == Source::Reference) {
    diagnostic.message =
        fmt::format("{} differs too much from the reference for a reliable comparison", label);
    diagnostic.help =
        "check that this is the right reference; if the mesh was rebuilt, inspect its targets visually";
  } else if (const std::string baked = formatBakedWeights(mesh, rest.displacements, diagnostic);
             !baked.empty()) {
    diagnostic.message = fmt::format("{} has {} baked into its neutral shape", label, baked);
    diagnostic.help = "set all weights to 0 before the base mesh is evaluated" +
                      formatBlenderHint(mesh.context.asset, "before applying modifiers or shape keys");
  }
}

/// A transform applies to the whole model if its meshes have this many times the vertices of the others.
constexpr double kMajorityVertexRatio = 4;
/// Relative tolerance within which a rotation by right angles is a change of axes, not a pose.
constexpr double kAxisMapTolerance = 0.01;

struct RelocatedMesh : Relocation {
  const MeshContext* context;
  double pointCount;

  /// Distance between the mesh's centre under `matrix` and under `other`.
  [[nodiscard]] double computeDistanceFrom(const Mat4& other) const {
    return glm::distance(transformPoint(matrix, before.centre()), transformPoint(other, before.centre()));
  }
  [[nodiscard]] bool matches(const Mat4& other) const {
    return isSameMatrix(matrix, other, relativeTolerance) &&
           computeDistanceFrom(other) <= relativeTolerance * before.diagonal() * computeMeanScale(matrix);
  }
  /// Describes `matrix` relative to `other`.
  [[nodiscard]] std::string formatRelativeTo(const Mat4& other, Source source, Diagnostic& diagnostic) const {
    const Mat3 linear(matrix * glm::inverse(other));
    if (!isSameMatrix(linear, Mat3(1), relativeTolerance))
      return fmt::format("{}, compared with {}", formatTransform(linear, diagnostic), formatSource(source));
    const double distance = diagnostic.recordMeasure("distance", computeDistanceFrom(other));
    return fmt::format("{} from its position in {}", formatMetres(distance), formatSource(source));
  }
};

Diagnostic createModelTransformDiagnostic(const RelocatedMesh& dominant, const MeshComparison& mesh) {
  const Mat3 linear(dominant.matrix);
  const double scale = computeMeanScale(linear);
  const bool otherAxes = std::ranges::any_of(std::span(getAxisMaps()).subspan(1), [&](const Mat3& axisMap) {
    return isSameMatrix(linear, axisMap * scale, kAxisMapTolerance);
  });
  Diagnostic diagnostic = kNeutralChanged.createDiagnostic();
  diagnostic.message = "the whole model is " + dominant.formatRelativeTo(Mat4(1), mesh.source, diagnostic);
  addNote(diagnostic, "the targets were compared after removing that transform");
  if (otherAxes || std::abs(scale - 1) > dominant.relativeTolerance) {
    diagnostic.help = "check the units and the up axis of the export: glTF is in metres, with Y up";
    // Converters differ in how they apply the units and axes of an FBX file.
    if (mesh.hasFbxSource) diagnostic.severity = Severity::Info;
  } else {
    diagnostic.severity = Severity::Info;
    diagnostic.help = "if that is not intended, export the rest pose with the object's original transform";
  }
  return diagnostic;
}

}  // namespace

void reportNeutralChange(const MeshComparison& mesh, const RestChange& rest, Diagnostics& diagnostics) {
  if (isRuleAllowed(mesh.allowedRules, kNeutralChanged)) return;
  if (!rest.moved && rest.ambiguousCount == 0 && !rest.remeshed) return;
  Diagnostic& diagnostic = diagnostics.emplace_back(mesh.context.createDiagnostic(kNeutralChanged));
  diagnostic.content.namesMesh = true;
  if (!rest.moved && !mesh.uncertain) diagnostic.severity = Severity::Info;
  if (rest.moved) {
    describeRestDisplacement(mesh, rest, diagnostic);
  } else if (rest.ambiguousCount > 0) {
    diagnostic.message = fmt::format("the deltas of {} of {} were not compared",
                                     formatVertexCount(diagnostic.recordVertexCount(rest.ambiguousCount)),
                                     formatMeshLabel(mesh.mesh));
    addNote(diagnostic, "they were reordered, and too many have the same rest position to be matched");
    diagnostic.help = "inspect that part visually, or compare before the vertices are reordered";
  } else if (mesh.hasFbxSource && mesh.source == Source::Contract &&
             rest.actualTriangleCount == rest.expectedTriangleCount) {
    diagnostic.message = formatMeshLabel(mesh.mesh) + " has other triangles than in the contract";
    addNote(diagnostic,
            "converters split polygons differently, and a contract cannot tell that from a small edit");
    diagnostic.help = "give the FBX file as `--reference` to compare each vertex";
  } else {
    diagnostic.message = formatMeshLabel(mesh.mesh) + (rest.actualTriangleCount < rest.expectedTriangleCount
                                                           ? " was simplified"
                                                           : " was subdivided or remeshed");
    diagnostic.notes.push_back(
        rest.interpolatedCount == 0
            ? "its surface is unchanged; small changes of its targets can no longer be detected"
            : fmt::format(
                  "{} lie between the reference's, within {} of its surface",
                  formatVertexCount(diagnostic.recordMeasure("interpolatedVertices", rest.interpolatedCount)),
                  mesh.context.formatLength(rest.maxSurfaceDistance, diagnostic, "restDistance")));
    diagnostic.help = "compare with a reference of the same topology to find changes smaller than a triangle";
  }
  if (rest.actualTriangleCount != rest.expectedTriangleCount) {
    addNote(diagnostic, "it has {}, and had {}",
            formatCount(diagnostic.recordMeasure("triangles", rest.actualTriangleCount), "triangle"),
            formatInteger(diagnostic.recordMeasure("expected", rest.expectedTriangleCount)));
  }
}

void reportPlacement(const Comparison& comparison, Diagnostics& diagnostics) {
  std::vector<RelocatedMesh> relocated;
  for (const auto& mesh : comparison.meshes) {
    if (!mesh || isRuleAllowed(mesh->allowedRules, kNeutralChanged)) continue;
    const MeshContext& context = mesh->context;
    if (const auto relocation = mesh->relocation())
      relocated.push_back(
          {*relocation, &context, static_cast<double>(context.topology().pointVertices.size())});
  }
  if (relocated.empty()) return;
  const RelocatedMesh& largest = *std::ranges::max_element(relocated, {}, &RelocatedMesh::pointCount);
  double voteBalance = 0;
  for (const RelocatedMesh& entry : relocated)
    voteBalance += entry.pointCount * (entry.matches(largest.matrix) ? 1 : -kMajorityVertexRatio);
  const bool wholeModel = voteBalance > 0 && !largest.matches(Mat4(1));
  if (wholeModel)
    diagnostics.push_back(
        createModelTransformDiagnostic(largest, *comparison.meshes[largest.context->mesh.index]));

  const Mat4 common = wholeModel ? largest.matrix : Mat4(1);
  for (const RelocatedMesh& entry : relocated) {
    if (entry.matches(common)) continue;
    Diagnostic& diagnostic = diagnostics.emplace_back(entry.context->createDiagnostic(kNeutralChanged));
    diagnostic.content.namesMesh = true;
    diagnostic.severity = Severity::Info;
    diagnostic.message = fmt::format("in the scene, {} is {}", formatMeshLabel(entry.context->mesh),
                                     entry.formatRelativeTo(common, comparison.source, diagnostic));
    addNote(diagnostic, "its targets were compared after removing that transform");
    diagnostic.help = "if that is not intended, check the transforms of its node, its parents and its joints";
  }
}

}  // namespace morphlint
