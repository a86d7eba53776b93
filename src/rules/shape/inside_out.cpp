#include "rules/shape/profile.hpp"

// The `flipped-triangles` check that runs without --deep.

namespace morphlint {
namespace {

/// An inverted pose whose edges keep their relative lengths this well is a mirror image of the base.
constexpr float kMinMirrorIsometry = 0.5F;
/// A mirror reverses the normals of most of the area. The feature is the square root of that fraction.
constexpr float kMinMirrorFlippedArea = 0.7F;
/// If this fraction of the targets is inverted, the base is the exception.
constexpr double kMinInvertedFraction = 0.75;

bool isMirrorImage(const Classification& match) {
  const FeatureVector& features = match.region->features;
  return features.isometric > kMinMirrorIsometry && features.flippedArea > kMinMirrorFlippedArea;
}

}  // namespace

void checkInsideOut(const ClassifiedMesh& mesh, Diagnostics& diagnostics) {
  const std::vector<Classification> matches = mesh.findByFault(PositionFault::InsideOut, kFlippedTriangles);
  if (matches.empty()) return;
  const MeshProfile& profile = mesh.profile;
  const Classification& worst = matches.front();
  const double areaFraction = std::pow(worst.region->features.flippedArea, 2);
  Diagnostic& diagnostic = diagnostics.emplace_back(mesh.createDiagnostic(kFlippedTriangles, matches));
  diagnostic.notes = {fmt::format("under {}, {} of the area faces the other way",
                                  profile.formatTarget(worst.target),
                                  formatPercent(diagnostic.recordMeasure("areaShare", areaFraction)))};
  const bool isBaseMirrored =
      matches.size() > 2 && std::ranges::any_of(matches, isMirrorImage) &&
      divideOrZero(matches.size(), profile.findMovingTargets().size()) >= kMinInvertedFraction;
  if (isBaseMirrored) {
    diagnostic.message = "the base is a mirror image of its targets";
    diagnostic.content.omitsTargetNames = true;
    const bool isRestInverted = worst.region->isRestInverted;
    addNote(diagnostic, "{} inside out, and the mesh passes through itself in between",
            isRestInverted ? "the base is" : "the poses are");
    diagnostic.help = isRestInverted
                          ? "mirror the base like the targets, or make one of the poses the base"
                          : "mirror the poses like the base; or mirror the base and reverse its triangles";
    diagnostic.damage = Damage::None;  // each pose is intact, so later checks still apply
  } else if (worst.region->isRestInverted && !isMirrorImage(worst)) {
    profile.setMessage(diagnostic, "reverses", "reverse", "a surface that is inside out at rest");
    diagnostic.severity = Severity::Info;
    diagnostic.help = "if the base is ever shown, correct it";
  } else {
    profile.setMessage(diagnostic, "turns", "turn", "the surface inside out");
    diagnostic.notes.emplace_back("it goes dark, or vanishes where back faces are culled");
    diagnostic.help = isMirrorImage(worst)
                          ? "mirror the shape by swapping its sides instead of by a negative scale"
                          : "weaken or resculpt the target, so that the surface does not pass through itself";
  }
  diagnostic.help += "; " + formatSuppressionHint(kFlippedTriangles);
  profile.markMovedVertices(diagnostic);
}

}  // namespace morphlint
