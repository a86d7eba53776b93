#include "rules/comparison/differences.hpp"

// Coincident vertices whose deltas differ from the reference's: torn seams, and welds.

namespace morphlint {
namespace {

/// Fractions of the differing vertices. The remainder allows for seams that a later tool split or welded.
constexpr double kMinTornFraction = 0.8, kMinWeldedFraction = 0.9;
/// Limits the cost at a pole, where many vertices coincide.
constexpr std::size_t kMaxComparedCopies = 32;
/// Quantisation also merges close neighbours, whose deltas differ slightly. A weld is reported if the gap
/// exceeds both this multiple of the tolerance and this fraction of the target's maximum displacement.
constexpr double kWeldToleranceFactor = 4, kWeldPeakFraction = 0.1;

bool hasMinFraction(std::size_t count, double minFraction, const TargetDifference& difference) {
  return static_cast<double>(count) / static_cast<double>(difference.vertices.size()) >= minFraction;
}

/// Whether most differing vertices have a zero delta while another copy of their point does not.
bool isTornAtSeams(const ReferenceMeshComparison& mesh, const ShapeChange& change) {
  const MeshTopology& surface = mesh.context.topology();
  const Deltas actual = mesh.getActualRows(change.index);
  std::map<Index, std::size_t> staticCopies;
  for (const Index vertex : change.difference.vertices) {
    if (actual.at(vertex) == Vec3(0)) ++staticCopies[surface.vertexToPoint[vertex]];
  }
  std::size_t torn = 0;
  for (const auto& [point, staticCount] : staticCopies)
    torn += staticCount < surface.pointVertices[point].size() ? staticCount : 0;
  return hasMinFraction(torn, kMinTornFraction, change.difference);
}

/// Whether most differing vertices have the expected delta of a coincident vertex.
bool isWeldedAtSeams(const ReferenceMeshComparison& mesh, const ShapeChange& change) {
  const MeshTopology& surface = mesh.context.topology();
  const Deltas actual = mesh.getActualRows(change.index), expected = mesh.getExpectedRows(change.target);
  const auto welded = std::ranges::count_if(change.difference.vertices, [&](Index vertex) {
    const auto copies = surface.pointVertices[surface.vertexToPoint[vertex]];
    return std::ranges::any_of(copies.first(std::min(copies.size(), kMaxComparedCopies)), [&](Index copy) {
      return glm::distance(actual.at(vertex), expected.at(copy)) <= change.difference.tolerance;
    });
  });
  return hasMinFraction(welded, kMinWeldedFraction, change.difference);
}

void describeWeld(const ReferenceMeshComparison& mesh, std::size_t vertexCount, double gap,
                  Diagnostic& diagnostic) {
  diagnostic.message = formatTargetsWithVerb(mesh.mesh, diagnostic.targets, "no longer separates",
                                             "no longer separate", diagnostic) +
                       " vertices that were welded";
  addNote(diagnostic, "in the reference, {} separates {} from {} coincident copies by up to {}",
          formatTargetLabel(mesh.mesh, diagnostic.targets.front()),
          formatVertexCount(diagnostic.recordVertexCount(vertexCount)), vertexCount == 1 ? "its" : "their",
          mesh.context.formatLength(gap, diagnostic));
  addNote(diagnostic,
          "vertices that coincide at rest, as on closed lips, were welded without regard to their deltas");
  diagnostic.help = "turn welding off, or leave a small gap between the two sides in the neutral shape";
}

/// The welded vertices that one target separates in the reference.
struct WeldSeparation {
  double gap = 0;
  std::size_t target = 0;  // checked
  std::vector<Index> vertices;
  bool isVisible = false;
};

WeldSeparation measureSeparation(const ReferenceMeshComparison& mesh, std::span<const AlternativeMatch> welds,
                                 std::size_t index, std::size_t target) {
  const ExpectedTarget& expected = mesh.expected[target];
  const double minGap = std::max(kWeldToleranceFactor * mesh.computeTolerance(index, target, expected.peak),
                                 kWeldPeakFraction * expected.peak);
  WeldSeparation separation{.target = index, .isVisible = mesh.userTolerance().has_value()};
  for (const TargetSource& source : expected.sources) {
    const SearchableMesh& reference = *mesh.match.links()[source.link].reference;
    const auto deltas = reference.mesh.readDeltas(source.target);
    std::map<Index, Vec3> errorByVertex;  // what the weld would do to the reference
    for (const AlternativeMatch& weld : welds) {
      const VertexCorrespondence& match = mesh.match.correspondences()[weld.vertex];
      if (match.link != source.link) continue;
      const Vec3 error = deltas->at(match.closest.vertices[0]) - deltas->at(weld.referenceVertex);
      const double gap = glm::length(mesh.match.toChecked(source.link) * DVec3(error));
      if (gap <= minGap) continue;
      errorByVertex[weld.referenceVertex] = error;
      separation.gap = std::max(separation.gap, gap);
      if (separation.vertices.empty() || separation.vertices.back() != weld.vertex)
        separation.vertices.push_back(weld.vertex);
    }
    if (errorByVertex.empty() || separation.isVisible) continue;
    Deltas errors;
    for (const auto& [vertex, error] : errorByVertex) append(errors, vertex, error);
    separation.isVisible = !isInvisibleError(reference.mesh, reference.surface(), *deltas, errors);
  }
  return separation;
}

}  // namespace

void reportSeamChanges(const ReferenceMeshComparison& mesh, ShapeChanges& changes, Diagnostics& diagnostics) {
  const auto welded = changes.extractIf([&](const auto& change) { return isWeldedAtSeams(mesh, change); });
  if (!welded.empty()) {
    const TargetDifference& worst = welded.front().difference;
    Diagnostic& diagnostic =
        diagnostics.emplace_back(createChangeDiagnostic(mesh, kVertexRemap, welded, "", ""));
    describeWeld(mesh, worst.vertices.size(), worst.maxDistance, diagnostic);
    gradeChanges(mesh, welded, diagnostic);
  }
  const auto torn = changes.extractIf([&](const ShapeChange& change) { return isTornAtSeams(mesh, change); });
  if (torn.empty()) return;
  Diagnostic diagnostic = createChangeDiagnostic(mesh, kSeamTear, torn, "does not move", "do not move");
  diagnostic.severity = Severity::Error;
  diagnostic.message += " all copies of seam vertices";
  diagnostic.notes = {formatDeviation(mesh, torn.front()),
                      "the reference moves these copies, so the surface now opens there"};
  diagnostic.help = "when a vertex is split for a seam or a hard edge, give every copy its deltas";
  gradeChanges(mesh, torn, diagnostic);
  diagnostics.push_back(std::move(diagnostic));
}

void reportWelds(const ReferenceMeshComparison& mesh, Diagnostics& diagnostics) {
  const auto welds = filterToVector(mesh.match.alternatives(), &AlternativeMatch::welded);
  if (welds.empty()) return;
  std::vector<WeldSeparation> separations;
  for (std::size_t target = 0; target < mesh.expected.size(); ++target) {
    const auto index = mesh.expected[target].index;
    if (!index) continue;
    if (WeldSeparation separation = measureSeparation(mesh, welds, *index, target); separation.gap > 0)
      separations.push_back(std::move(separation));
  }
  if (separations.empty()) return;
  sortDescending(separations,
                 [](const WeldSeparation& entry) { return std::pair(entry.isVisible, entry.gap); });
  const WeldSeparation& worst = separations.front();
  Diagnostic& diagnostic = diagnostics.emplace_back(
      mesh.context.createDiagnostic(kVertexRemap, mapToVector(separations, &WeldSeparation::target)));
  diagnostic.vertices = truncateVertexList(worst.vertices);
  diagnostic.region.kind = RegionKind::MovedVertices;
  describeWeld(mesh, worst.vertices.size(), worst.gap, diagnostic);
  if (!worst.isVisible) markInvisible(diagnostic);
}

}  // namespace morphlint
