#include "analysis/row_shift.hpp"
#include "analysis/visibility.hpp"
#include "rules/shape/profile.hpp"

namespace morphlint {

constexpr Rule kVertexRemap{
    .id = "vertex-remap",
    .severity = Severity::Error,
    .damage = Damage::Positions,
    .attribute = kPosition,
    .summary = "Deltas are on the wrong vertices",
    .impact =
        "The surface spikes, crumples or shatters as the weight rises. A tool reordered, welded or split "
        "the base's vertices and not the target's, or the shape came from a mesh with another vertex order.",
    .detection =
        "Seams split, triangles crumple and flip, stored normals do not fit, and neighbours agree no better "
        "than they would with the rows shifted. Or the deltas become smooth when shifted by a few rows, or "
        "the shape is the base's own points in another order.",
    .limitations =
        "Rough shapes whose seams hold or whose normals follow them, spikes along the normals, flat drawn "
        "eyes and mouths, and pieces that fly apart. A few moving vertices give too little evidence.",
    .remedy =
        "Redo the step with a tool that preserves morph targets, or rebuild the key from a mesh with the "
        "same vertex order. `morphlint fix --unsafe` undoes a shift of rows, and `--reference` restores any "
        "order."};

namespace {

/// Features below this value are omitted from the note.
constexpr double kMinReportedFeature = 0.2;
/// A shift that changes a target's roughness by less than this factor is inconclusive.
constexpr double kMinRoughnessRatio = 1.25;

/// The fraction of a pose's vertices that must lie on other points of the base to prove a permutation.
constexpr double kMinPermutedFraction = 0.3;

std::string formatRemapSymptoms(const MeshProfile& profile, const Classification& match,
                                Diagnostic& diagnostic) {
  const TargetProfile& target = profile.targets[match.target];
  const FeatureVector& features = match.region->features;
  std::vector<std::string> symptoms;
  if (features.roughness > kMinReportedFeature)
    symptoms.emplace_back("neighbouring vertices move in unrelated directions");
  if (features.overstretched > kMinReportedFeature)
    symptoms.push_back(
        fmt::format("about {} of the moving edges more than triple in length",
                    formatPercent(diagnostic.recordMeasure("edgeShare", features.overstretched))));
  if (target.seams.splitCount > 0) {
    symptoms.push_back(
        fmt::format("seams split at {} by up to {}",
                    formatCount(diagnostic.recordMeasure("count", target.seams.splitCount), "point"),
                    profile.context.formatLength(target.seams.maxGap, diagnostic, "gap")));
  }
  if (features.normalsMismatch > kMinReportedFeature) symptoms.emplace_back("the stored normals do not fit");
  if (symptoms.empty())
    symptoms.push_back("vertices jump by up to " +
                       profile.context.formatLength(target.motion.peak, diagnostic));
  return fmt::format("in {}, {}", profile.formatTarget(match.target), formatList(symptoms, symptoms.size()));
}

/// Whether `target` moves many vertices exactly onto the rest positions of other vertices.
bool isPointPermutation(const MeshProfile& profile, std::size_t target) {
  const Mesh& mesh = profile.mesh;
  const double cellSize = 16 * computeDeltaTolerance(profile.topology);
  const auto getCell = [&](const DVec3& position) {
    const DVec3 cell = glm::round((position - profile.topology.centroid) / cellSize);
    return std::array{cell.x, cell.y, cell.z};
  };
  auto restCells = mapToVector(mesh.positions, getCell);
  std::ranges::sort(restCells);
  const auto deltas = mesh.readDeltas(target);
  std::vector<std::array<double, 3>> reachedCells;
  for (const auto& [vertex, delta] : std::views::zip(deltas->vertices, deltas->values)) {
    const auto cell = getCell(mesh.positions[vertex] + delta);
    if (cell != getCell(mesh.positions[vertex]) && std::ranges::binary_search(restCells, cell))
      reachedCells.push_back(cell);
  }
  sortUnique(reachedCells);
  return divideOrZero(reachedCells.size(), profile.topology.pointVertices.size()) > kMinPermutedFraction;
}

/// The pixels in which the flat-shaded pose of `target` differs from the base.
double measureDisplacementVisibility(const MeshProfile& profile, std::size_t target) {
  RenderSurface rest = createRenderSurface(profile.mesh, {});
  RenderSurface posed = createRenderSurface(profile.mesh, *profile.mesh.readDeltas(target));
  rest.normals.clear();
  posed.normals.clear();
  return measurePoseVisibility(profile.mesh, profile.topology, rest, posed);
}

/// Tests `shift` on each target. Inconclusive targets are included if most of the others improve.
std::vector<Classification> findShiftedTargets(const MeshProfile& profile, const RowShiftFit& shift,
                                               const Classification& strongest) {
  const std::vector<std::size_t> movingTargets = profile.filterTargets(
      kVertexRemap, [](const TargetProfile& target) { return target.motion.energy > 0; });
  std::vector<std::size_t> improved, inconclusive;
  for (const std::size_t target : movingTargets) {
    const double roughnessRatio =
        measureShiftedRoughness(shift, profile.mesh, profile.topology, {&target, 1}, kPosition);
    if (target != strongest.target && roughnessRatio < kMinRoughnessRatio)
      (roughnessRatio < 1 / kMinRoughnessRatio ? improved : inconclusive).push_back(target);
  }
  if (2 * (improved.size() + 1) > movingTargets.size() - inconclusive.size())
    improved.append_range(inconclusive);
  std::vector<Classification> matches(improved.size() + 1, strongest);
  for (std::size_t i = 0; i < improved.size(); ++i) matches[i + 1].target = improved[i];
  matches.front().isConfident = strongest.isConfident || shift.joinsSeams;
  return matches;
}

Diagnostic createRemapDiagnostic(const ClassifiedMesh& mesh, std::span<const Classification> matches,
                                 const std::optional<RowShiftFit>& shift) {
  const MeshProfile& profile = mesh.profile;
  Diagnostic diagnostic = mesh.createDiagnostic(kVertexRemap, matches);
  diagnostic.notes = {formatRemapSymptoms(profile, matches.front(), diagnostic)};
  profile.setMessage(diagnostic, "moves", "move", "the wrong vertices");
  if (shift) {
    addNote(diagnostic, "the deltas fit when shifted {} {}, so vertices were {} the base alone",
            formatCount(std::abs(diagnostic.recordMeasure("rows", shift->rows)), "row"),
            shift->rows > 0 ? "later" : "earlier", shift->rows > 0 ? "added to" : "removed from");
    diagnostic.help = "redo the step that added or removed those vertices with a tool that preserves targets";
    diagnostic.repairParameters.emplace<ShiftedRows>(*shift);
  } else if (isPointPermutation(profile, matches.front().target)) {
    diagnostic.notes.emplace_back(
        "the shape has the right points in another order, as after a round trip through STL or OBJ");
    diagnostic.help = "rebuild the target from a mesh with the base's vertex order" +
                      formatBlenderHint(profile.context.asset, "Keep Vertex Order, on OBJ import");
  } else {
    // No correction was found, so only the effect is certain.
    profile.setMessage(diagnostic, "scrambles", "scramble", "the surface");
    diagnostic.help =
        "check the file before each step that reorders, welds or splits vertices; `--reference` with that "
        "file tells whether the deltas are on the wrong vertices";
  }
  profile.markMovedVertices(diagnostic);
  if (diagnostic.severity != Severity::Error)
    diagnostic.notes.push_back("a very rough shape looks the same; " + formatSuppressionHint(kVertexRemap));
  return diagnostic;
}

}  // namespace

void checkRemap(const ClassifiedMesh& mesh, Diagnostics& diagnostics) {
  const MeshProfile& profile = mesh.profile;
  std::vector<Classification> matches = mesh.findByFault(PositionFault::Remap, kVertexRemap);
  // On a regular grid, shifted rows stay smooth and show only at the seams.
  std::vector<Classification> candidates = matches;
  candidates.append_range(mesh.findByFault(PositionFault::SeamTear, kVertexRemap));
  if (candidates.empty()) return;
  if (const auto shift =
          findRowShift(profile.mesh, profile.topology, mapToVector(candidates, &Classification::target))) {
    matches = findShiftedTargets(profile, *shift, std::ranges::max(candidates, {}, &Classification::margin));
    diagnostics.push_back(createRemapDiagnostic(mesh, matches, shift));
    return;
  }
  if (std::ranges::count(matches, true, &Classification::isConfident) > 1) {
    // A remap of several targets explains the split seams of the others.
    diagnostics.push_back(createRemapDiagnostic(mesh, candidates, {}));
    return;
  }
  // A pupil that scales slides vertices within the surface.
  std::vector<std::size_t> visible = mapToVector(matches, &Classification::target);
  extractInvisibleTargets(visible, [&](std::size_t target) {
    return std::ranges::find(matches, target, &Classification::target)->isConfident ||
           measureDisplacementVisibility(profile, target) >= kMinVisiblePixelFraction;
  });
  const auto invisible = std::ranges::stable_partition(matches, [&](const Classification& match) {
    return match.isConfident || std::ranges::contains(visible, match.target);
  });
  if (invisible.size() < matches.size())
    diagnostics.push_back(createRemapDiagnostic(mesh, {matches.begin(), invisible.begin()}, {}));
  if (!invisible.empty())
    downgradeInvisible(diagnostics.emplace_back(createRemapDiagnostic(mesh, invisible, {})));
}

}  // namespace morphlint
