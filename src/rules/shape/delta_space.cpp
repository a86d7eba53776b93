#include "rules/shape/profile.hpp"

namespace morphlint {

constexpr Rule kDeltaSpace{
    .id = "delta-space",
    .severity = Severity::Error,
    .damage = Damage::Positions,
    .attribute = kPosition,
    .region = RegionKind::MovedVertices,
    .summary = "Deltas are in other units or axes than the base",
    .impact =
        "The mesh explodes, barely moves, or moves the wrong way. A change of units or up axis, or a "
        "baked transform, reached the base and not the targets.",
    .detection =
        "Deltas are far larger than the mesh and stretch its edges many times over, or the stored normals "
        "fit only once the deltas are scaled by a unit factor, rotated or mirrored. Against a reference or "
        "contract, the factor or rotation is fitted.",
    .limitations =
        "Rigid motions of any distance, plain scaling, and large shapes whose normals follow them. Deltas "
        "that are too small or rotated show only through normal deltas, a reference or a contract.",
    .remedy =
        "Apply scale and rotation in the source before export. `morphlint fix --unsafe` undoes a rotation "
        "that the normals show, and `--reference` any such change."};

namespace {

/// The normals must fit this well after rescaling to determine the unit factor.
constexpr double kMinRescaledFit = 0.6;
/// Valid deltas rarely exceed a third of the mesh's size, which in centimetres is about 35 times that size.
constexpr double kMaxCentimetrePeakRatio = 35;
/// No sculpted shape flips more than this fraction of its triangles.
constexpr double kMinFoldedFraction = 0.1;

/// The unit factor that most improves the fit of the normals, summed over `matches`.
std::optional<double> estimateUnitFactor(std::span<const Classification> matches) {
  std::map<double, double> votes;
  for (const Classification& match : matches) {
    const FeatureVector& features = match.region->features;
    if (features.fitRescaled > kMinRescaledFit) votes[match.region->unitFactor] += features.gainRescaled;
  }
  if (votes.empty()) return std::nullopt;
  return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
}

}  // namespace

void checkDeltaUnits(const ClassifiedMesh& mesh, Diagnostics& diagnostics) {
  const MeshProfile& profile = mesh.profile;
  std::vector<Classification> matches = mesh.findByFault(PositionFault::Units, kDeltaSpace);
  if (matches.empty()) return;
  const std::optional<double> fittedFactor = estimateUnitFactor(matches);
  // Units apply to a whole mesh, so a majority also implicates the inconclusive targets, such as rigid
  // motions.
  const std::vector<std::size_t> movingTargets =
      profile.filterTargets(kDeltaSpace, &TargetProfile::hasMovedVertices);
  if (2 * matches.size() >= movingTargets.size() && matches.size() > 1) {
    for (const std::size_t target : movingTargets) {
      if (!std::ranges::contains(matches, target, &Classification::target))
        matches.emplace_back(matches.front()).target = target;
    }
  }
  const auto getPeak = [&](const auto& match) { return profile.targets[match.target].motion.peak; };
  std::ranges::stable_sort(matches, std::greater(), getPeak);
  const bool inMillimetres =
      getPeak(matches[matches.size() / 2]) > kMaxCentimetrePeakRatio * profile.topology.size;
  const double factor = fittedFactor.value_or(inMillimetres ? 1000 : 100);

  Diagnostic& diagnostic = diagnostics.emplace_back(mesh.createDiagnostic(kDeltaSpace, matches));
  // A shape that grows from a small base is as large, but flips no triangles.
  const auto isFolded = [](const auto& match) { return match.region->stored.flipped > kMinFoldedFraction; };
  if (!fittedFactor && std::ranges::none_of(matches, isFolded)) diagnostic.severity = Severity::Warning;
  profile.setMessage(diagnostic, "has", "have",
                     fittedFactor ? fmt::format("deltas {:.4g} times too {}", std::max(factor, 1 / factor),
                                                factor > 1 ? "large" : "small")
                                  : "deltas far too large for the mesh");
  diagnostic.notes = {fmt::format("{} moves vertices by up to {}, on a mesh {} across",
                                  profile.formatTarget(matches.front().target),
                                  profile.context.formatLength(getPeak(matches.front()), diagnostic),
                                  profile.context.formatLength(profile.topology.size, diagnostic, "size")),
                      fittedFactor ? "the stored normals fit the shape only at that scale"
                                   : fmt::format("that is the size of deltas in {} on a base in metres",
                                                 inMillimetres ? "millimetres" : "centimetres")};
  if (diagnostic.severity != Severity::Error) {
    addNote(diagnostic, "{} looks the same; {}",
            factor > 1 ? "a shape that grows from a small base" : "shading that is stronger than its shape",
            formatSuppressionHint(kDeltaSpace));
  }
  diagnostic.help =
      fmt::format("apply scale and rotation in the source{} instead of baking them into the exported file",
                  formatBlenderHint(profile.context.asset, "Object > Apply"));
  diagnostic.repairParameters = UnitFactor{diagnostic.recordMeasure("factor", factor)};
  profile.markMovedVertices(diagnostic);
}

}  // namespace morphlint
