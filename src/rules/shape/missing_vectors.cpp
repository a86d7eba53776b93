#include "rules/shape/shading.hpp"

#include "analysis/visibility.hpp"

namespace morphlint {

constexpr Rule kMissingNormalDeltas{
    .id = "missing-normal-deltas",
    .severity = Severity::Warning,
    .attribute = kNormal,
    .region = RegionKind::NormalErrors,
    .summary = "The surface rotates, but its normal deltas are missing or zero",
    .impact =
        "The shape changes and its lighting does not, so expressions look flat and closed eyelids keep the "
        "shadows of open ones. Many exporters leave normal deltas out unless asked.",
    .detection =
        "The rotation of the surface where a primitive has no normal deltas, or only zeros. The angle is the "
        "90th percentile by rotating area, so slivers and collapsing triangles do not determine it.",
    .limitations =
        "Meshes without normals, which engines shade flat. It is info on unlit materials, under 15°, where "
        "less than 0.5% of the mesh's area rotates visibly, and where a render does not show it.",
    .remedy =
        "Export with normal deltas (Blender: Shape Keys > Shape Key Normals). `morphlint fix` computes "
        "them."};

constexpr Rule kMissingTangentDeltas{
    .id = "missing-tangent-deltas",
    .severity = Severity::Warning,
    .attribute = kTangent,
    .region = RegionKind::TangentErrors,
    .summary = "The surface rotates, but its tangent deltas are missing or zero",
    .impact = "The normal map is lit from the wrong direction where the surface has rotated.",
    .detection =
        "How far the surface rotates each tangent, where a primitive has no tangent deltas or only zeros.",
    .limitations = "Meshes without tangents. It is info without a normal map, and graded as for normals.",
    .remedy =
        "Export with tangent deltas (Blender: Shape Keys > Shape Key Tangents), or without tangents. "
        "`morphlint fix` computes them."};

namespace {

/// Diffuse shading changes by up to a quarter of its range over this angle.
constexpr double kMinWarningDegrees = 15;
/// About the area of the lips relative to a head.
constexpr double kMinWarningAreaFraction = 5e-3;
/// If other targets have deltas, up to this many that lack them are reported separately.
constexpr std::size_t kMaxSeparateDiagnostics = 3;

bool isWarningLevelError(const AngularErrorPercentile& error) {
  return error.degrees >= kMinWarningDegrees && error.areaFraction >= kMinWarningAreaFraction;
}

/// Creates the diagnostics for one attribute of one mesh.
struct MissingVectorsReporter {
  const MeshProfile& profile;
  std::string_view attribute;
  bool isBaseValid = true, hasDeltasElsewhere = false;

  [[nodiscard]] const AngularErrorPercentile& getRotation(std::size_t target) const {
    return profile.targets[target].getVectors(attribute).missingRotation;
  }

  [[nodiscard]] std::string formatExportHint() const {
    const Asset& asset = profile.context.asset;
    if (isWrittenBy(asset, "fbx2gltf"))
      return fmt::format(" (FBX2glTF: `--blend-shape-{}`)", attribute == kNormal ? "normals" : "tangents");
    return formatBlenderHint(
        asset, attribute == kNormal ? "Shape Keys > Shape Key Normals" : "Shape Keys > Shape Key Tangents");
  }

  [[nodiscard]] bool isVisible(MorphedSurface& morph, std::vector<std::size_t> targets) const {
    std::erase_if(targets, [&](std::size_t target) { return !isWarningLevelError(getRotation(target)); });
    targets.resize(std::min(targets.size(), kMaxRenderedShadingTargets));
    return selectVisibleTarget(targets, [&](std::size_t target) {
      morph.apply(*profile.mesh.readDeltas(target));
      return measureAngleVisibility(profile.context, target, morph,
                                    measureAngularErrors(morph, target, attribute),
                                    &VertexAngularError::expected);
    });
  }

  [[nodiscard]] Diagnostic createDiagnostic(const std::vector<std::size_t>& targets) const {
    const bool normals = attribute == kNormal, isSingle = targets.size() == 1;
    const std::string_view noun = normals ? "normal" : "tangent";
    const std::size_t worst = targets.front();
    FaultyVectors repair;
    for (const std::size_t target : targets) {
      for (const BlockClassification& part : profile.targets[target].getVectors(attribute).parts) {
        if (part.cause == VectorCause::Absent) repair.parts.push_back({target, part.block});
      }
    }
    Diagnostic diagnostic = createPartsDiagnostic(
        profile, normals ? kMissingNormalDeltas : kMissingTangentDeltas, targets, repair.parts);
    const double degrees = diagnostic.recordMeasure("degrees", getRotation(worst).degrees);
    const std::string suffix = formatPrimitiveSuffix(diagnostic);
    diagnostic.message =
        isSingle ? fmt::format("{} rotates the surface by {:.0f}° but leaves the {}s unchanged{}",
                               profile.formatTarget(worst), degrees, noun, suffix)
                 : fmt::format("{} rotate the surface but leave the {}s unchanged{}, by {:.0f}° in {}",
                               formatCount(targets.size(), "target"), noun, suffix, degrees,
                               profile.formatTarget(worst));
    diagnostic.content.omitsTargetNames = !isSingle;
    addNote(diagnostic, "under {}, {} of the surface rotates by over {:.0f}°", profile.formatTarget(worst),
            formatPercent(diagnostic.recordMeasure("areaShare", getRotation(worst).areaFraction)),
            diagnostic.recordMeasure("limit", kVisibleDegrees));
    addNote(diagnostic, "{}, so the shape changes and its lighting does not",
            profile.mesh.hasDeltas(worst, attribute)
                ? fmt::format("the stored {} deltas are almost zero", noun)
                : fmt::format("there are no {} deltas", noun));
    diagnostic.help = hasDeltasElsewhere
                          ? "export again; the mesh has such deltas elsewhere, so a tool dropped these"
                          : fmt::format("export with {} deltas{}{}", noun, formatExportHint(),
                                        normals ? "" : ", or without tangents");
    if (!isWarningLevelError(getRotation(worst))) diagnostic.severity = Severity::Info;
    downgradeByMaterial(profile, attribute, diagnostic);
    diagnostic.repairParameters = isBaseValid ? std::move(repair) : FaultyVectors();

    MorphedSurface morph(profile.mesh, profile.topology);
    morph.apply(*profile.mesh.readDeltas(worst));
    diagnostic.vertices =
        findWorstErrorVertices(measureAngularErrors(morph, worst, attribute), kShapeMarkedVertexCount);
    if (diagnostic.severity != Severity::Info && !isVisible(morph, targets)) downgradeInvisible(diagnostic);
    return diagnostic;
  }
};

}  // namespace

void reportMissingVectors(const MeshProfile& profile, std::string_view attribute, const VectorFault& fault,
                          bool isBaseValid, Diagnostics& diagnostics) {
  MissingVectorsReporter reporter{profile, attribute, isBaseValid};
  std::vector<std::size_t> targets = fault.targets;
  std::erase_if(targets, [&](std::size_t target) { return reporter.getRotation(target).degrees == 0; });
  if (targets.empty()) return;
  std::ranges::stable_sort(targets, std::greater(), [&](std::size_t target) {
    const AngularErrorPercentile& error = reporter.getRotation(target);
    return std::pair(isWarningLevelError(error), error.degrees);
  });
  for (const TargetProfile& target : profile.targets) {
    for (const BlockClassification& part : target.getVectors(attribute).parts)
      reporter.hasDeltasElsewhere |= part.cause != VectorCause::Absent && part.stats.stored > 0;
  }
  if (reporter.hasDeltasElsewhere && targets.size() <= kMaxSeparateDiagnostics) {
    for (const std::size_t target : targets) diagnostics.push_back(reporter.createDiagnostic({target}));
  } else {
    diagnostics.push_back(reporter.createDiagnostic(targets));
  }
}

}  // namespace morphlint
