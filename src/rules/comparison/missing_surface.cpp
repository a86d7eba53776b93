#include "base/parallel.hpp"
#include "comparison/reference/posed_surfaces.hpp"
#include "geometry/pose/deform.hpp"
#include "rules/comparison/differences.hpp"

namespace morphlint {
namespace {

/// The default tolerance is the larger of these fractions of the target's maximum displacement and of the
/// morphed region's size. The latter is about 1 mm on a face.
constexpr double kDeviationFractionOfPeak = 0.25, kMinToleranceFractionOfRegion = 0.004;
/// The maximum deviation must also reach twice that fraction of the region.
constexpr double kMinDeviationFractionOfRegion = 2 * kMinToleranceFractionOfRegion;
/// Minimum fraction of a target's moved area that must deviate, without and with `--tolerance`.
constexpr double kMinDeviatingArea = 0.05, kMinDeviatingAreaWithTolerance = 0.01;

const MeshLink& findLinkTo(const SearchableMesh& reference, const ReferenceMeshComparison& part) {
  return *std::ranges::find(part.match.links(), &reference, &MeshLink::reference);
}

struct PosedTarget {
  std::size_t index = 0;  // in the largest part
  double tolerance = 0;
  SurfaceDeviation deviation;

  [[nodiscard]] double areaFraction() const {
    return deviation.area > 0 ? deviation.area / std::max(deviation.area, deviation.movedArea) : 0;
  }
};

/// Records the values of all targets, so that a script can apply its own limit.
void measurePosedTargets(const Mesh& mesh, std::span<const PosedTarget> targets, double metresPerUnit,
                         Diagnostic& diagnostic) {
  std::vector<std::string> names;
  std::vector<double> distances, factors, areaFractions;
  for (const PosedTarget& entry : targets) {
    names.push_back(getTargetKey(mesh, entry.index));
    distances.push_back(entry.deviation.distance * metresPerUnit);
    factors.push_back(entry.deviation.distance / entry.deviation.maxDisplacement);
    areaFractions.push_back(entry.areaFraction());
  }
  diagnostic.recordMeasure("distance", distances.front());
  diagnostic.recordMeasure("factor", factors.front());
  diagnostic.recordMeasure("areaShare", areaFractions.front());
  diagnostic.measures.insert(
      {{"names", names}, {"distances", distances}, {"factors", factors}, {"areaShares", areaFractions}});
}

std::string formatPosedDeviation(const Mesh& mesh, const PosedTarget& target, double metresPerUnit) {
  return fmt::format(
      "under {}, the surface lies up to {} from the reference's pose, which is {} of that target's maximum "
      "displacement",
      formatTargetLabel(mesh, target.index), formatMetres(target.deviation.distance * metresPerUnit),
      formatPercent(target.deviation.distance / target.deviation.maxDisplacement));
}

Diagnostic createDeviationDiagnostic(const ReferenceMeshComparison& part, Index firstVertex,
                                     std::span<const PosedTarget> deviating, double metresPerUnit) {
  const std::vector<std::size_t> targets = mapToVector(deviating, &PosedTarget::index);
  const PosedTarget& worst = deviating.front();
  Diagnostic diagnostic =
      createTargetsDiagnostic(part.context, kTargetChanged, targets, "deviates", "deviate");
  measurePosedTargets(part.mesh, deviating, metresPerUnit, diagnostic);
  diagnostic.message += " from the reference after remeshing";
  if (targets.size() > kMaxNamedTargets)
    addNote(diagnostic, "the worst are {}", formatTargetLabels(part.mesh, targets, kMaxListedChanges));
  diagnostic.notes.push_back(formatPosedDeviation(part.mesh, worst, metresPerUnit));
  addNote(diagnostic, "{} of the area that it moves deviates by more than {}",
          formatPercent(worst.areaFraction()),
          formatMetres(diagnostic.recordMeasure("tolerance", worst.tolerance * metresPerUnit)));
  diagnostic.help =
      "keep the vertices that these targets move, since a simplifier evaluates only the neutral shape; for a "
      "level of detail, set the allowed distance with `--tolerance`";
  for (const Index vertex : worst.deviation.vertices) {
    if (vertex >= firstVertex && vertex - firstVertex < part.mesh.vertexCount() &&
        diagnostic.vertices.size() < kMaxMarkedVertices)
      diagnostic.vertices.push_back(vertex - firstVertex);
  }
  diagnostic.repairParameters = TooFewVertices{};
  if (part.uncertain) addNote(diagnostic, "the mesh at rest is far from the reference too");
  return diagnostic;
}

/// Reports targets whose posed surface deviates from the reference's, on remeshed parts. The measures of all
/// targets are added to the `neutral-changed` diagnostic of `largest`, if it has one.
void reportPosedSurfaces(const SearchableMesh& reference, MeshParts parts,
                         const ReferenceMeshComparison& largest, Diagnostics& diagnostics) {
  const PosedSurfaces surfaces(reference, parts);
  const MeshLink& link = findLinkTo(reference, largest);
  const double scale = link.alignment.getScale(), metresPerUnit = largest.context.metresPerUnit / scale;
  const std::optional<double> userTolerance = largest.userTolerance();

  std::vector<PosedTarget> targets(reference.mesh.targetCount());
  parallelFor(targets.size(), [&](std::size_t target) {
    const auto index = surfaces.findCheckedTarget(largest, target);
    const auto isExplainedBy = [&](const Diagnostic& diagnostic) {
      return diagnostic.mesh == largest.mesh.index && diagnostic.severity == Severity::Error &&
             std::ranges::contains(diagnostic.targets, *index) &&
             (diagnostic.rule == kTargetChanged.id || diagnostic.damage >= Damage::Attributes);
    };
    if (!index || !isIntact(largest.mesh, *index, kPosition) ||
        std::ranges::any_of(diagnostics, isExplainedBy))
      return;
    const double tolerance =
        userTolerance
            ? *userTolerance * scale
            : std::max(kDeviationFractionOfPeak * computeMaxDeltaLength(*reference.mesh.readDeltas(target)),
                       kMinToleranceFractionOfRegion * surfaces.morphedSize());
    const double threshold = userTolerance ? tolerance : std::max(tolerance, 2 * link.alignment.noise);
    targets[target] = {*index, tolerance, surfaces.measureDeviation(target, threshold)};
  });
  std::erase_if(targets, [](const PosedTarget& target) { return target.deviation.maxDisplacement == 0; });
  if (targets.empty()) return;
  sortDescending(targets, [](const auto& entry) { return entry.deviation.distance; });
  const auto neutral = std::ranges::find_if(diagnostics, [&](const Diagnostic& entry) {
    return entry.rule == kNeutralChanged.id && entry.mesh == largest.mesh.index;
  });
  if (neutral != diagnostics.end()) {
    measurePosedTargets(largest.mesh, targets, metresPerUnit, *neutral);
    addNote(*neutral, "at worst, {}", formatPosedDeviation(largest.mesh, targets.front(), metresPerUnit));
  }
  std::erase_if(targets, [&](const PosedTarget& target) {
    if (userTolerance) return target.areaFraction() < kMinDeviatingAreaWithTolerance;
    return target.areaFraction() < kMinDeviatingArea ||
           target.deviation.distance < kMinDeviationFractionOfRegion * surfaces.morphedSize();
  });
  if (targets.empty()) return;
  const Index firstVertex = surfaces.firstVertices()[std::ranges::find(parts, &largest) - parts.begin()];
  diagnostics.push_back(createDeviationDiagnostic(largest, firstVertex, targets, metresPerUnit));
}

constexpr std::size_t kLostPointSamples = 400;
/// Simplification can move a corner by more than the search radius of vertex matching.
constexpr double kSearchRadiusMargin = 1.5;
/// A target is orphaned if the remaining vertices keep less than this fraction of its maximum displacement.
constexpr double kMinRetainedPeakFraction = 0.25;

/// By point of a reference mesh: whether a checked vertex was made from it.
std::vector<bool> findCoveredPoints(const SearchableMesh& reference, MeshParts parts) {
  std::vector<bool> covered(reference.pointCount());
  const std::vector<Index>& pointOf = reference.surface().vertexToPoint;
  for (const ReferenceMeshComparison* part : parts) {
    const VertexMatch& match = part->match;
    const auto isOnReference = [&](const VertexCorrespondence& correspondence) {
      return correspondence.kind != VertexCorrespondence::Kind::None &&
             match.links()[correspondence.link].reference == &reference;
    };
    for (const VertexCorrespondence& correspondence : match.correspondences()) {
      if (!isOnReference(correspondence)) continue;
      for (const Index vertex : correspondence.closest.vertices) covered[pointOf[vertex]] = true;
    }
    for (const AlternativeMatch& other : match.alternatives()) {
      if (isOnReference(match.correspondences()[other.vertex]))
        covered[pointOf[other.referenceVertex]] = true;
    }
  }
  return covered;
}

/// Estimates how many of the reference's `points` have no checked surface nearby.
std::size_t countLostPoints(const SearchableMesh& reference, const std::vector<Index>& points,
                            MeshParts parts) {
  const std::size_t samples = std::min(points.size(), kLostPointSamples);
  std::size_t lost = 0;
  for (std::size_t n = 0; n < samples; ++n) {
    const Vec3& position =
        reference.getPoint(points[samples == points.size() ? n : getLowDiscrepancyIndex(n, points.size())]);
    lost += static_cast<std::size_t>(std::ranges::none_of(parts, [&](const ReferenceMeshComparison* part) {
      const MeshLink& link = findLinkTo(reference, *part);
      const Mat4 toChecked = glm::inverse(link.alignment.toReference);
      const double radius =
          kSearchRadiusMargin * std::max(computeResamplingTolerance(reference) * computeMeanScale(toChecked),
                                         computeResamplingTolerance(*link.checked));
      const Vec3 checkedPosition(transformPoint(toChecked, position));
      return link.checked->findClosest(checkedPosition, static_cast<float>(radius)).has_value();
    }));
  }
  return lost * points.size() / samples;
}

/// Returns the reference targets whose largest deltas are all on points that are not `covered`.
std::vector<std::size_t> findOrphanedTargets(const SearchableMesh& reference,
                                             const std::vector<bool>& covered) {
  std::vector<std::size_t> orphans;
  for (std::size_t target = 0; target < reference.mesh.targetCount(); ++target) {
    const auto deltas = reference.mesh.readDeltas(target);
    double peak = 0, retainedPeak = 0;
    for (std::size_t row = 0; row < deltas->size(); ++row) {
      const Index point = reference.surface().vertexToPoint[deltas->vertices[row]];
      if (point == kNoIndex) continue;
      const double length = glm::length(deltas->values[row]);
      peak = std::max(peak, length);
      if (covered[point]) retainedPeak = std::max(retainedPeak, length);
    }
    if (peak > kNoticeableFraction * reference.box.diagonal() &&
        retainedPeak < kMinRetainedPeakFraction * peak)
      orphans.push_back(target);
  }
  return orphans;
}

void reportOrphans(const SearchableMesh& reference, const std::vector<std::size_t>& orphans,
                   const ReferenceMeshComparison& part, Diagnostics& diagnostics) {
  std::vector<std::size_t> targets;
  for (const ExpectedTarget& expected : part.expected) {
    const auto isOrphaned = [&](const TargetSource& source) {
      return source.mesh == reference.mesh.index && std::ranges::binary_search(orphans, source.target);
    };
    const auto isReportedBy = [&](const Diagnostic& entry) {
      return (entry.rule == kTargetChanged.id || expected.changed) && entry.severity == Severity::Error &&
             entry.mesh == part.mesh.index && std::ranges::contains(entry.targets, expected.index);
    };
    if (expected.index && std::ranges::any_of(expected.sources, isOrphaned) &&
        std::ranges::none_of(diagnostics, isReportedBy))
      targets.push_back(*expected.index);
  }
  if (targets.empty()) return;
  Diagnostic diagnostic =
      createTargetsDiagnostic(part.context, kTargetChanged, targets, "has lost the vertices that it moved",
                              "have lost the vertices that they moved");
  addNote(diagnostic,
          "the vertices with the longest deltas in the reference have no counterpart in this file");
  diagnostic.help = "simplify less, lock those vertices, or restore the part that was deleted";
  diagnostic.repairParameters = TooFewVertices{};
  diagnostics.push_back(std::move(diagnostic));
}

void reportCoverage(const SearchableMesh& reference, MeshParts parts, const ReferenceMeshComparison& largest,
                    const std::vector<bool>& covered, Diagnostics& diagnostics) {
  auto dropped = filterIndices<Index>(covered.size(), [&](Index point) { return !covered[point]; });
  if (dropped.empty()) return;

  Diagnostic diagnostic = largest.context.createDiagnostic(kNeutralChanged);
  const auto formatVertexFraction = [&](std::size_t points) {
    return formatPercent(diagnostic.recordMeasure(
        "vertexShare", static_cast<double>(points) / static_cast<double>(covered.size())));
  };
  if (const std::size_t lost = countLostPoints(reference, dropped, parts); lost > 0) {
    diagnostic.content.namesMesh = formatMeshLabel(reference.mesh) == formatMeshLabel(largest.mesh);
    diagnostic.message =
        fmt::format("part of the reference's {} is missing", formatMeshLabel(reference.mesh));
    addNote(diagnostic, "about {} of its vertices have no surface near them in this file",
            formatVertexFraction(lost));
    diagnostic.help =
        "check whether a part was deleted or removed by simplification; if that is intended, update the "
        "reference";
  } else {
    diagnostic.severity = Severity::Info;
    diagnostic.content.namesMesh = true;
    diagnostic.message =
        fmt::format("{} was simplified: {} of the reference's vertices were removed",
                    formatMeshLabel(largest.context.mesh), formatVertexFraction(dropped.size()));
    diagnostic.help = "to limit the deviation of the posed surfaces, add `--tolerance`";
  }
  const bool isReported = std::ranges::any_of(diagnostics, [&](const Diagnostic& entry) {
    return entry.rule == diagnostic.rule && entry.mesh == diagnostic.mesh &&
           entry.severity >= diagnostic.severity;
  });
  if (!isReported) diagnostics.push_back(std::move(diagnostic));
}

}  // namespace

void reportMissingSurface(const Comparison& comparison, Diagnostics& diagnostics) {
  // By reference mesh: the checked ones that were made from it.
  std::map<std::size_t, std::pair<const SearchableMesh*, std::vector<const ReferenceMeshComparison*>>> groups;
  for (const auto& entry : comparison.meshes) {
    const ReferenceMeshComparison* mesh = toReferenceComparison(entry.get());
    if (mesh == nullptr) continue;
    for (const MeshLink& link : mesh->match.links()) {
      groups[link.reference->mesh.index].first = link.reference;
      groups[link.reference->mesh.index].second.push_back(mesh);
    }
  }
  for (const auto& [reference, parts] : groups | std::views::values) {
    if (!reference->mesh.hasTargets()) continue;
    const auto& largest =
        *std::ranges::max(parts, {}, [](const auto* part) { return part->mesh.vertexCount(); });
    const bool isCertain = std::ranges::none_of(parts, &ReferenceMeshComparison::uncertain),
               retriangulated = std::ranges::any_of(parts, &ReferenceMeshComparison::retriangulated);
    const std::vector<bool> covered = findCoveredPoints(*reference, parts);
    if (isCertain) reportCoverage(*reference, parts, largest, covered, diagnostics);
    if (retriangulated) reportPosedSurfaces(*reference, parts, largest, diagnostics);
    if (isCertain && !(retriangulated && largest.userTolerance()) && std::ranges::contains(covered, false))
      reportOrphans(*reference, findOrphanedTargets(*reference, covered), largest, diagnostics);
  }
}

}  // namespace morphlint
