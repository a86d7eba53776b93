#include <limits>

#include "base/parallel.hpp"
#include "comparison/identities.hpp"
#include "geometry/pose/deform.hpp"
#include "rules/comparison/differences.hpp"
#include "rules/tool_advice.hpp"

namespace morphlint {

constexpr Rule kTargetChanged{
    .id = "target-changed",
    .severity = Severity::Error,
    .attribute = kPosition,
    .prerequisite = Prerequisite::Expectation,
    .region = RegionKind::FirstTargetOnly,
    .summary = "A target has a different shape than in the reference or contract",
    .impact =
        "The pose looks different from the one that was approved. Blender's exporter ignores a key's vertex "
        "group and Relative To, New Shape From Mix includes every active key, and coarse quantisation erases "
        "small targets.",
    .detection =
        "The deltas are compared at corresponding surface points. Where a multiple of the old shape or a mix "
        "of old shapes fits, the finding names it, as it does a constant offset, a few outliers, a primitive "
        "of zeros, and deltas that were clamped or wrapped around. After remeshing, the distance between the "
        "posed surfaces is measured in both directions, less their distance at rest. Colour and UV deltas "
        "are compared too.",
    .limitations =
        "Differences within the rounding of either file, or under 2% of the target's maximum displacement. "
        "On a simplified or remeshed surface, a pose in which under 5% of the moved area deviates by a "
        "quarter of that displacement. `--tolerance` replaces these limits by a length, which applies to "
        "quantised data too. Without it, a difference from a reference that affects little of the target and "
        "changes almost no pixel is info.",
    .remedy =
        "Restore the shape in the source and export again. If the change is intended, update the reference "
        "or the contract.",
};

namespace {

/// Relative rounding of a stored position and of the alignment that it passes through.
constexpr double kRelativeFloatError = 4 * std::numeric_limits<float>::epsilon();

struct PosedError {
  std::size_t target = 0;
  double maxDistance = 0;
  std::vector<Index> vertices;  // beyond the tolerance
};

PosedError measurePosedError(const ReferenceMeshComparison& comparison, std::size_t expected,
                             double tolerance) {
  PosedError error{*comparison.expected[expected].index};
  const VertexMatch& match = comparison.match;
  const auto measure = [&](Index vertex, const Vec3& actual, const Vec3& reference) {
    // Among coincident vertices, the match may have chosen another's delta.
    if (match.correspondences()[vertex].kind != VertexCorrespondence::Kind::Vertex ||
        !match.getAlternatives(vertex).empty())
      return;
    const double distance = glm::length(match.computeDisplacement(vertex) + DVec3(actual) - DVec3(reference));
    const double rounding = kRelativeFloatError * glm::length(comparison.mesh.positions[vertex]);
    if (distance <= tolerance + rounding) return;
    error.maxDistance = std::max(error.maxDistance, distance);
    error.vertices.push_back(vertex);
  };
  forEachMovedVertex(comparison.getActualRows(error.target), comparison.getExpectedRows(expected), measure);
  return error;
}

/// Tolerances for describing a factor as ½ or −1, and a target's own weight in a mix, a looser fit, as 1.
constexpr double kRoundStrengthTolerance = 0.005, kOwnMixWeightTolerance = 0.02;

/// Outliers are at most this many points, and this fraction of the mesh's points.
constexpr std::size_t kMaxOutlierPoints = 8;
constexpr double kMaxOutlierFraction = 0.05;
/// A quantiser may scale the largest delta to the limit of its type, so fewer rows there are no evidence.
constexpr std::size_t kMinSaturatedRows = 3;

/// A change as a singular and a plural predicate of the message.
struct ChangeDescription {
  std::string singular, plural;
  std::string_view blenderAdvice;  // what to check if Blender wrote the file
  bool isFitted = false;           // the predicate holds for every row
  bool isQuantized = false;        // the deltas were rounded to zero, or reach the limit of their type
  bool isThresholded = false;      // the deltas below some length were dropped
  bool isInvisible = false;
  UncertaintyReason uncertainty = UncertaintyReason::None;

  auto operator<=>(const ChangeDescription&) const = default;  // NOLINT(modernize-use-nullptr)
};

ChangeDescription describeScaleChange(double factor) {
  if (std::abs(factor + 1) < 2 * kRoundStrengthTolerance)
    return {"moves the opposite way", "move the opposite way"};
  const std::string strength = std::abs(factor - 0.5) < kRoundStrengthTolerance ? "half strength"
                               : factor > 0 && factor < 1 ? formatPercent(factor) + " strength"
                                                          : formatSignificant(factor) + " times the strength";
  return {"is at " + strength, "are at " + strength};
}

ChangeDescription describeMixChange(const MeshComparison& mesh, const ShapeChange& change,
                                    std::span<const TargetWeight> mix) {
  std::vector<std::string> parts;
  double ownWeight = 0;
  for (const auto& [target, weight] : mix) {
    if (target == change.target) {
      ownWeight = weight;
    } else {
      parts.push_back(formatWeightedLabel(weight, formatExpectedLabel(mesh.expected, target)));
    }
  }
  if (std::abs(ownWeight - 1) < kOwnMixWeightTolerance) {
    return {"also contains " + formatList(parts), "also contain " + formatList(parts),
            "New Shape From Mix includes every active key, and the exporter ignores a key's Relative To and "
            "vertex group"};
  }
  if (ownWeight != 0) parts.insert(parts.begin(), formatWeightedLabel(ownWeight, "the old shape"));
  return {"now holds " + formatList(parts), "now hold " + formatList(parts)};
}

/// Describes a change that a scale, a mix or an offset reproduces.
std::optional<ChangeDescription> describeFittedChange(const ShapeChanges& changes,
                                                      const ShapeChange& change) {
  const MeshComparison& mesh = changes.comparison;
  if (const auto factor = changes.fitScale(change); factor && verifyTransform(mesh, change, Mat3(*factor)))
    return describeScaleChange(*factor);
  if (const auto mix = changes.fitTargetMix(change); !mix.empty())
    return describeMixChange(mesh, change, mix);
  if (const auto offset = changes.fitOffset(change); offset && verifyBaseTerm(mesh, change, {0, *offset}))
    return ChangeDescription{"also shifts the whole mesh", "also shift the whole mesh"};
  return std::nullopt;
}

/// Whether the deltas that are missing are all shorter than the remaining ones, up to the
/// difference between a threshold on lengths and one on components.
bool isLossOfSmallDeltas(const MeshComparison& mesh, const ShapeChange& change) {
  const double longestLoss = change.difference.maxDistance;
  return 2 * longestLoss < change.peak &&
         std::ranges::all_of(
             mesh.getActualRows(change.index).values,
             [&](const Vec3& delta) { return 2 * glm::length(delta) > longestLoss; });
}

/// Describes where a change lies, and names no cause.
ChangeDescription describeMeasuredChange(const MeshComparison& mesh, const ShapeChange& change) {
  const std::vector<Index>& vertices = change.difference.vertices;
  const auto isZeroAtChanges = [&](const Deltas& deltas) {
    return !vertices.empty() &&
           std::ranges::all_of(vertices, [&](Index vertex) { return deltas.at(vertex) == Vec3(0); });
  };
  const std::string count = formatVertexCount(vertices.size());
  if (isZeroAtChanges(mesh.getActualRows(change.index))) {
    if (isLossOfSmallDeltas(mesh, change))
      return {.singular = "has lost its small deltas",
              .plural = "have lost their small deltas",
              .isThresholded = true};
    return {"no longer moves " + count, "no longer move " + count};
  }
  if (hasOnlyOutliers(mesh, change))
    return {"differs from the reference at only " + count, "differ from the reference at only " + count};
  if (isZeroAtChanges(mesh.getExpectedRows(change.target))) {
    return {"also moves " + count + " that it did not move before",
            "also move " + count + " that they did not move before",
            "the exporter ignores a vertex group that limits a key"};
  }
  return {.singular = fmt::format("has a different shape than in {}", formatSource(mesh.source)),
          .plural = fmt::format("have different shapes than in {}", formatSource(mesh.source))};
}

/// With a contract, which cannot verify clamping: whether a target shrank and reaches the limit of its type.
bool isSaturated(const MeshComparison& mesh, const ShapeChange& change) {
  return mesh.source == Source::Contract && change.peak < mesh.expected[change.target].peak &&
         countSaturatedRows(mesh.mesh, change.index) >= kMinSaturatedRows;
}

ChangeDescription describeShapeChange(const ShapeChanges& changes, const ShapeChange& change) {
  const MeshComparison& mesh = changes.comparison;
  if (change.peak == 0) {
    return {.singular = "no longer moves anything",
            .plural = "no longer move anything",
            .isQuantized = mesh.expected[change.target].peak <= change.difference.tolerance};
  }
  const bool saturated = isSaturated(mesh, change);
  const auto fitted = saturated ? std::nullopt : describeFittedChange(changes, change);
  ChangeDescription description = fitted ? *fitted : describeMeasuredChange(mesh, change);
  description.isFitted = fitted.has_value();
  description.isQuantized = saturated;
  description.isInvisible = !fitted && isInvisibleChange(mesh, change);
  // Added targets or added vertices are not an effect of a changed base.
  if (description.blenderAdvice.empty()) description.uncertainty = change.difference.uncertainty;
  return description;
}

void describeQuantization(const MeshComparison& mesh, const ShapeChange& change, Diagnostic& diagnostic) {
  if (change.peak == 0) {
    addNote(diagnostic, "its deltas were smaller than the rounding error of the quantisation");
    diagnostic.help = "store positions with more bits";
    return;
  }
  addNote(diagnostic, "{} at the limit of their integer type",
          formatCount(diagnostic.recordMeasure("rows", countSaturatedRows(mesh.mesh, change.index)),
                      "delta is", "deltas are"));
  diagnostic.help =
      "if they were clamped, store them as floats, or quantise with a range that includes the targets";
}

Diagnostic createChangedDiagnostic(const ShapeChanges& changes, std::span<const ShapeChange> group,
                                   const ChangeDescription& description) {
  const MeshComparison& mesh = changes.comparison;
  Diagnostic diagnostic =
      createChangeDiagnostic(mesh, kTargetChanged, group, description.singular, description.plural);
  diagnostic.notes.push_back(formatDeviation(mesh, group.front()));
  diagnostic.help = "restore the shape in the source and export again";
  if (!description.blenderAdvice.empty())
    diagnostic.help += formatBlenderHint(mesh.context.asset, description.blenderAdvice);
  if (description.isThresholded)
    diagnostic.help = "lower the threshold below which the converter or optimiser drops deltas";
  if (description.isQuantized) describeQuantization(mesh, group.front(), diagnostic);
  diagnostic.help += fmt::format("; if the change is intended, {}", formatAcceptHint(mesh.source));
  if (description.uncertainty != UncertaintyReason::None) {
    const bool hasOtherDiagonals = mesh.hasFbxSource &&
                                   description.uncertainty == UncertaintyReason::Remeshed &&
                                   changes.rest.actualTriangleCount == changes.rest.expectedTriangleCount;
    diagnostic.severity = hasOtherDiagonals ? Severity::Info : Severity::Warning;
    addNote(diagnostic, "the {} changed too, {}which may be the only cause",
            description.uncertainty == UncertaintyReason::Remeshed ? "triangles" : "mesh at rest",
            description.uncertainty == UncertaintyReason::Reposed ? "as if a pose was baked in, " : "");
  }
  if (description.isInvisible) markInvisible(diagnostic);
  if (!description.isFitted) return diagnostic;
  if (const auto factor = changes.fitScale(group.front())) {
    if (diagnostic.recordMeasure("factor", *factor) > 0) diagnostic.repairParameters = UnitFactor{*factor};
  } else {
    measureMix(mesh, changes.fitTargetMix(group.front()), diagnostic);
  }
  return diagnostic;
}

/// In UV or colour units. 8-bit quantisation can round a smaller delta to zero.
constexpr float kMinColorUvDelta = 1.F / 255;

std::set<std::string> listColorUvAttributes(const Mesh& mesh) {
  std::set<std::string> names;
  for (const VertexBlock& block : mesh.blocks) {
    for (const auto& [name, accessor] : block.attributes) {
      if (name.starts_with("TEXCOORD_") || name.starts_with("COLOR_")) names.insert(name);
    }
  }
  return names;
}

/// Tolerance as a fraction of the largest delta, as for positions.
constexpr float kColorUvPeakFraction = 0.02F;
/// Resampling blurs the deltas, so this fraction of the vertices with nonzero deltas may differ.
constexpr double kResampledColorUvMismatchFraction = 0.1;

enum class ColorUvStatus { Same, Lost, Clamped, Changed };

struct ColorUvChange {
  ColorUvStatus status = ColorUvStatus::Same;
  float maxDifference = 0;
  std::vector<Index> vertices;
};

/// Quantisers rescale texture coordinates, and undo that in the material.
bool isRescaled(const Mesh& mesh, const std::string& attribute) {
  return attribute.starts_with("TEXCOORD_") &&
         std::ranges::any_of(mesh.blocks, [&](const VertexBlock& block) {
           const auto base = block.attributes.find(attribute);
           return base != block.attributes.end() && base->second.component != Component::Float;
         });
}

/// Interpolates the reference's delta at `correspondence`. Seam copies have different deltas, so the one
/// nearest `actualDelta` is used.
Vec3 interpolateColorUvDelta(const SearchableMesh& reference, const VertexCorrespondence& correspondence,
                             const Deltas& deltas, const Vec3& actualDelta) {
  const MeshTopology& surface = reference.surface();
  const auto getError = [&](Index copy) { return getSquaredLength(deltas.at(copy) - actualDelta); };
  Vec3 blended(0);
  for (int corner = 0; corner < 3; ++corner) {
    const auto copies = surface.pointVertices[surface.vertexToPoint[correspondence.closest.vertices[corner]]];
    blended += correspondence.closest.barycentric[corner] * deltas.at(std::ranges::min(copies, {}, getError));
  }
  return blended;
}

ColorUvChange compareColorUvDeltas(const ReferenceMeshComparison& mesh, std::size_t target, std::size_t index,
                                   const std::string& attribute) {
  const auto actualDeltas = mesh.mesh.readDeltas(index, attribute);
  ColorUvChange change;
  std::size_t nonzeroCount = 0;
  bool clamped = true;
  for (const TargetSource& source : mesh.expected[target].sources) {
    const SearchableMesh& reference = *mesh.match.links()[source.link].reference;
    const auto referenceDeltas = reference.mesh.readDeltas(source.target, attribute);
    const bool comparable = !isRescaled(mesh.mesh, attribute) && !isRescaled(reference.mesh, attribute);
    if (actualDeltas->size() == 0 ? referenceDeltas->size() == 0 : !comparable) continue;
    const float tolerance =
        std::max(2 * kMinColorUvDelta,
                 kColorUvPeakFraction * static_cast<float>(computeMaxDeltaLength(*referenceDeltas)));
    for (Index vertex = 0; vertex < mesh.mesh.vertexCount(); ++vertex) {
      const VertexCorrespondence& correspondence = mesh.match.correspondences()[vertex];
      if (!correspondence.isReliable() || correspondence.link != source.link) continue;
      const Vec3 actual = actualDeltas->at(vertex),
                 expected = interpolateColorUvDelta(reference, correspondence, *referenceDeltas, actual);
      nonzeroCount += expected != Vec3(0) || actual != Vec3(0) ? 1 : 0;
      if (glm::distance(actual, expected) <= tolerance) continue;
      change.maxDifference = std::max(change.maxDifference, glm::distance(actual, expected));
      change.vertices.push_back(vertex);
      clamped = clamped && glm::distance(actual, glm::max(expected, Vec3(0))) <= tolerance;
    }
  }
  const double allowedCount =
      mesh.resampled ? kResampledColorUvMismatchFraction * static_cast<double>(nonzeroCount) : 0;
  if (static_cast<double>(change.vertices.size()) <= allowedCount) return {};
  const bool unsignedType = std::ranges::any_of(mesh.mesh.blocks, [&](const VertexBlock& block) {
    const AccessorMap& accessors = block.getTarget(index);
    return accessors.contains(attribute) && isUnsigned(accessors.at(attribute).component);
  });
  change.status = clamped && unsignedType     ? ColorUvStatus::Clamped
                  : actualDeltas->size() == 0 ? ColorUvStatus::Lost
                                              : ColorUvStatus::Changed;
  return change;
}

Diagnostic createColorUvDiagnostic(const ReferenceMeshComparison& mesh, const std::string& attribute,
                                   const std::vector<std::size_t>& targets, const ColorUvChange& worst) {
  // No targets are set, since that would mark their positions as damaged.
  Diagnostic diagnostic = mesh.context.createDiagnostic(kTargetChanged);
  diagnostic.severity = Severity::Warning;
  diagnostic.vertices = truncateVertexList(worst.vertices);
  diagnostic.pose = {{targets.front()}};
  diagnostic.measures["names"] =
      mapToVector(targets, [&](std::size_t target) { return getTargetKey(mesh.mesh, target); });
  diagnostic.recordMeasure("count", targets.size());
  const std::string_view predicate =
      worst.status == ColorUvStatus::Lost      ? " lost the {} deltas that the reference has"
      : worst.status == ColorUvStatus::Clamped ? " lost the negative {} deltas"
                                               : " different {} deltas than in the reference";
  diagnostic.message = formatTargetsWithVerb(mesh.mesh, targets, "has", "have", diagnostic) +
                       fmt::format(fmt::runtime(predicate), attribute);
  addNote(diagnostic, "at weight 1, the {} of {} deviates by up to {:.2g}",
          attribute.starts_with("COLOR_") ? "colour" : "texture",
          formatVertexCount(diagnostic.recordVertexCount(worst.vertices.size())),
          diagnostic.recordMeasure("difference", worst.maxDifference));
  diagnostic.help =
      worst.status == ColorUvStatus::Clamped
          ? "they are stored as unsigned integers, which cannot be negative; store them as floats"
          : "pass the file only through tools that keep the deltas of texture coordinates and colours";
  return diagnostic;
}

}  // namespace

bool hasOnlyOutliers(const MeshComparison& mesh, const ShapeChange& change) {
  const MeshTopology& topology = mesh.context.topology();
  std::vector<Index> points =
      mapToVector(change.difference.vertices, [&](Index vertex) { return topology.vertexToPoint[vertex]; });
  sortUnique(points);
  return !points.empty() && points.size() <= kMaxOutlierPoints &&
         static_cast<double>(points.size()) <=
             kMaxOutlierFraction * static_cast<double>(topology.pointVertices.size());
}

void reportExceededTolerance(const ReferenceMeshComparison& comparison, Diagnostics& diagnostics) {
  const std::optional<double> tolerance = comparison.userTolerance();
  if (!tolerance || comparison.retriangulated) return;
  std::vector<PosedError> errors(comparison.expected.size());
  parallelFor(errors.size(), [&](std::size_t index) {
    const ExpectedTarget& expected = comparison.expected[index];
    if (expected.index && !expected.changed && comparison.isReadable(*expected.index, index, kPosition))
      errors[index] = measurePosedError(comparison, index, *tolerance);
  });
  std::erase_if(errors, [](const PosedError& error) { return error.vertices.empty(); });
  if (errors.empty()) return;
  sortDescending(errors, &PosedError::maxDistance);

  const MeshContext& context = comparison.context;
  const std::vector<std::size_t> targets = mapToVector(errors, &PosedError::target);
  Diagnostic diagnostic = createTargetsDiagnostic(context, kTargetChanged, targets, "deviates", "deviate");
  diagnostic.message += fmt::format(" from the reference's pose by up to {}, beyond the tolerance of {}",
                                    context.formatLength(errors.front().maxDistance, diagnostic),
                                    context.formatLength(*tolerance, diagnostic, "tolerance"));
  diagnostic.notes = {
      "the distance includes the error of the base positions, and the rounding of quantised data"};
  diagnostic.help = "store positions with more bits, or raise `--tolerance`";
  diagnostic.vertices = truncateVertexList(errors.front().vertices);
  diagnostic.repairParameters = TooFewVertices{};
  diagnostics.push_back(std::move(diagnostic));
}

void reportChangedTargets(const ShapeChanges& changes, Diagnostics& diagnostics) {
  std::vector<ChangeDescription> descriptions(changes.unexplained.size());
  parallelFor(descriptions.size(),
              [&](std::size_t i) { descriptions[i] = describeShapeChange(changes, changes.unexplained[i]); });
  std::map<ChangeDescription, std::vector<ShapeChange>> groups;
  for (std::size_t i = 0; i < descriptions.size(); ++i)
    groups[descriptions[i]].push_back(changes.unexplained[i]);
  for (const auto& [description, group] : groups) {
    // A few changed targets are separate edits; many have a common cause.
    const std::size_t step = group.size() > kMaxNamedTargets ? group.size() : 1;
    for (std::size_t first = 0; first < group.size(); first += step)
      diagnostics.push_back(
          createChangedDiagnostic(changes, std::span(group).subspan(first, step), description));
  }
}

void reportColorUvDeltas(const ReferenceMeshComparison& mesh, Diagnostics& diagnostics) {
  const std::set<std::string> checkedAttributes = listColorUvAttributes(mesh.mesh);
  std::set<std::string> allAttributes = checkedAttributes;
  for (const MeshLink& link : mesh.match.links())
    allAttributes.merge(listColorUvAttributes(link.reference->mesh));
  for (const std::string& attribute : allAttributes) {
    std::map<ColorUvStatus, std::pair<std::vector<std::size_t>, ColorUvChange>> byStatus;
    for (std::size_t target = 0; target < mesh.expected.size(); ++target) {
      const auto index = mesh.expected[target].index;
      if (!index || !mesh.isReadable(*index, target, attribute)) continue;
      // Optimisers drop attributes that no material uses. That matters only if the target moves no vertex.
      if (!checkedAttributes.contains(attribute) && mesh.expected[target].moves) continue;
      ColorUvChange change = compareColorUvDeltas(mesh, target, *index, attribute);
      if (change.status == ColorUvStatus::Same) continue;
      auto& [targets, worst] = byStatus[change.status];
      targets.insert(change.maxDifference > worst.maxDifference ? targets.begin() : targets.end(), *index);
      if (change.maxDifference > worst.maxDifference) worst = std::move(change);
    }
    for (const auto& [status, changes] : byStatus)
      diagnostics.push_back(createColorUvDiagnostic(mesh, attribute, changes.first, changes.second));
  }
}

}  // namespace morphlint
