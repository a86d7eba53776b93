#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/clamped_values.hpp"
#include "analysis/vector_causes.hpp"
#include "analysis/visibility.hpp"
#include "base/name_parser.hpp"
#include "rules/shape/shading.hpp"
#include "rules/structure/target_accessors.hpp"

namespace morphlint {

constexpr Rule kClampedDeltas{
    .id = "clamped-deltas",
    .severity = Severity::Error,
    .damage = Damage::Positions,
    .attribute = kPosition,
    .region = RegionKind::FirstTargetOnly,
    .summary = "Position deltas were cut off at the limit of their type, or wrapped round it",
    .impact =
        "The vertices that should move furthest stop short and form a flat area, or jump to the opposite "
        "side. A quantiser chose a range that holds the base but not the deltas.",
    .detection =
        "Only in targets whose values reach the limit of their integer type, or exactly ±1 as floats. "
        "Clamped "
        "deltas form a plateau, although the slope around it continues past the limit; it is an error if the "
        "stored normals contradict the plateau too, and else a warning. Wrapped deltas jump by the type's "
        "whole range across edges, and are continuous once that is undone. Normals and tangents that lost "
        "their unit length in either way are `wrong-normal-deltas` and `wrong-tangent-deltas`.",
    .limitations =
        "A peak or a rigid part that only reaches the limit, and a plateau that the stored normals confirm. "
        "A plateau under two edges wide, or deltas that were scaled afterwards, show only against a "
        "reference. It is info where almost no pixel changes.",
    .remedy =
        "Quantise the source again with a range that includes the deltas, or store them as floats. "
        "`morphlint fix --reference` restores them."};

namespace {

/// Wrapped values lie near both limits, so they span at least this fraction of the period.
constexpr float kMinWrappedSpanFraction = 0.7F;
/// Restored vectors with a larger `relativeError` have another fault too, which the later rules identify.
constexpr double kMaxRestoredVectorError = 0.15;

/// What the scans of one attribute of one target allow, without decoding it again.
struct OverflowCandidate {
  StorageRange range{.limit = 0};
  Vec3 min{0}, max{0};
  bool isValid = true;

  void add(const TargetAccessor& accessor) {
    isValid =
        isValid && accessor.getProblem().empty() && !accessor.countMismatch && accessor.scan.nonFinite == 0;
    if (accessor.scan.min == accessor.scan.max && accessor.scan.max == Vec4(0)) return;
    if (const StorageRange stored = getStorageRange(*accessor.info); stored.limit > range.limit)
      range = stored;
    min = glm::min(min, Vec3(accessor.scan.min) / getNormalizationDivisor(*accessor.info));
    max = glm::max(max, Vec3(accessor.scan.max) / getNormalizationDivisor(*accessor.info));
  }
  [[nodiscard]] bool canBeClamped() const {
    const float largest = std::max({max.x, max.y, max.z, -min.x, -min.y, -min.z});
    // An integer type has one more negative value.
    const float maxMagnitude = std::max(range.limit * (1 + 1e-6F), range.period / 2);
    return isValid && largest > 0 && range.isAtLimit(largest) && largest <= maxMagnitude;
  }
  [[nodiscard]] bool canBeWrapped() const {
    const Vec3 span = max - min;
    return isValid && range.period > 0 &&
           std::max({span.x, span.y, span.z}) > kMinWrappedSpanFraction * range.period;
  }
};

struct OverflowedTarget {
  std::size_t target = 0;
  std::vector<Index> vertices;
  StorageRange range;
  double error = 0;  // in degrees, or in mesh units for positions
  Severity severity = Severity::Info;
};

/// Collects the overflowed targets of one mesh.
class OverflowFinder {
 public:
  explicit OverflowFinder(const MeshContext& context) : context_(context), mesh_(context.mesh) {}

  /// Returns whether the positions of `target` are damaged.
  bool checkPositions(std::size_t target, const OverflowCandidate& candidate) {
    if (context_.resolvedContract.isAllowed(target, kClampedDeltas.id)) return false;
    std::optional<RestoredDeltas> restored;
    if (candidate.canBeWrapped())
      restored = restoreWrappedPositions(mesh_, context_.topology(), target, candidate.range);
    if (!restored && candidate.canBeClamped())
      restored = restoreClampedPositions(mesh_, context_.topology(), target, candidate.range);
    if (!restored) return false;
    RenderSurface stored = createRenderSurface(mesh_, *mesh_.readDeltas(target));
    RenderSurface expected = createRenderSurface(mesh_, restored->deltas);
    stored.normals.clear();
    expected.normals.clear();
    const double distance = computeMaximum(restored->vertices, [&](Index vertex) {
      return glm::distance(stored.positions[vertex], expected.positions[vertex]);
    });
    const bool isVisible =
        measurePoseVisibility(mesh_, context_.topology(), stored, expected) >= kMinVisiblePixelFraction;
    const Severity severity = restored->isProven ? Severity::Error : Severity::Warning;
    groups[{kPosition, restored->overflow}].push_back({target, std::move(restored->vertices), candidate.range,
                                                       distance, isVisible ? severity : Severity::Info});
    return isVisible;
  }

  /// For one target, call it with the normals before the tangents.
  void checkVectors(std::size_t target, std::string_view attribute, const OverflowCandidate& candidate) {
    const bool isNormal = attribute == kNormal;
    if (mesh_.normals.empty() || (!isNormal && mesh_.tangents.empty()) ||
        !(candidate.canBeClamped() || candidate.canBeWrapped()))
      return;
    const auto stored = mesh_.readDeltas(target, attribute);
    const std::optional<RestoredDeltas> restored =
        restoreUnitVectors(mesh_, *stored, attribute, candidate.range);
    if (!restored) return;
    if (isNormal) restoredNormals_ = {target, restored->deltas};
    if (restoredNormals_.first != target) restoredNormals_ = {target, *mesh_.readDeltas(target, kNormal)};
    if (context_.resolvedContract.isAllowed(target, (isNormal ? kWrongNormalDeltas : kWrongTangentDeltas).id))
      return;

    if (!morph_) morph_.emplace(mesh_, context_.topology());
    morph_->apply(*mesh_.readDeltas(target));
    // These omit folds and collapsed triangles, whose vectors are arbitrary.
    std::vector<VertexAngularError> errors =
        isNormal ? measureNormalErrors(*morph_, restored->deltas, NormalWeightingSearch::AreaAndAngle)
                 : measureTangentErrors(*morph_, restoredNormals_.second, restored->deltas);
    if (summarizeErrors(errors).relativeError() > kMaxRestoredVectorError) return;
    std::erase_if(errors, [&](const VertexAngularError& entry) {
      return !std::ranges::binary_search(restored->vertices, entry.vertex);
    });
    for (VertexAngularError& entry : errors) {
      const Vec3 base = getBaseVector(mesh_, attribute, entry.vertex);
      entry.error = getSquaredLength(normalizeOrZero(base + stored->at(entry.vertex)) -
                                     normalizeOrZero(base + restored->deltas.at(entry.vertex)));
    }
    const double degrees = computeErrorPercentile(errors, &VertexAngularError::error).degrees;
    if (errors.size() < kMinFaultVertices || degrees == 0) return;
    const bool isVisible = measureAngleVisibility(context_, target, *morph_, errors,
                                                  &VertexAngularError::error) >= kMinVisiblePixelFraction;
    groups[{attribute, restored->overflow}].push_back({target, restored->vertices, candidate.range, degrees,
                                                       isVisible ? Severity::Warning : Severity::Info});
  }

  std::map<std::pair<std::string_view, Overflow>, std::vector<OverflowedTarget>> groups;  // by attribute

 private:
  const MeshContext& context_;
  const Mesh& mesh_;
  std::optional<MorphedSurface> morph_;
  std::pair<std::optional<std::size_t>, Deltas> restoredNormals_;  // of the latest target
};

FaultyVectors createRefitParameters(const Mesh& mesh, const std::vector<OverflowedTarget>& group) {
  FaultyVectors refit;
  for (const OverflowedTarget& entry : group) {
    for (std::size_t block = 0; block < mesh.blocks.size(); ++block) {
      if (!getVerticesInBlock(entry.vertices, mesh.blocks[block]).empty())
        refit.parts.push_back({entry.target, block});
    }
  }
  return refit;
}

/// Requires that all of `group` have one severity, and the worst is first.
Diagnostic createOverflowDiagnostic(const MeshContext& context, std::string_view attribute, Overflow overflow,
                                    const std::vector<OverflowedTarget>& group) {
  const bool isPosition = attribute == kPosition, isClamped = overflow == Overflow::Clamped;
  const Rule& vectorRule = attribute == kNormal ? kWrongNormalDeltas : kWrongTangentDeltas;
  const std::string noun = toLowerCase(attribute);
  const OverflowedTarget& worst = group.front();
  Diagnostic diagnostic = context.createDiagnostic(isPosition ? kClampedDeltas : vectorRule,
                                                   mapToVector(group, &OverflowedTarget::target));
  diagnostic.severity = worst.severity;
  diagnostic.vertices =
      worst.vertices | std::views::take(kMaxMarkedVertices) | std::ranges::to<std::vector>();
  diagnostic.message = fmt::format(
      "the {} deltas of {} {} ±{:.0f}", noun, formatTargetLabels(context.mesh, diagnostic.targets),
      isClamped ? "are clamped to" : "wrap round at", diagnostic.recordMeasure("limit", worst.range.limit));
  const std::string subject = fmt::format(
      "in {}, {}", formatTargetLabel(context.mesh, worst.target),
      formatCount(diagnostic.recordMeasure("vertices", worst.vertices.size()), "vertex", "vertices"));
  if (isPosition) {
    const std::string distance = context.formatLength(worst.error, diagnostic);
    diagnostic.notes = {
        isClamped ? fmt::format("{} stop at that limit, although the slope around them leads {} further",
                                subject, distance)
                  : fmt::format("{} are {} from where they would continue the surface", subject, distance)};
    if (isClamped && worst.severity == Severity::Error)
      addNote(diagnostic, "the stored normals belong to the shape before it was cut off");
    diagnostic.help =
        "quantise the source again with a range that includes the deltas, or store them as floats";
    if (worst.severity != Severity::Error) diagnostic.help += "; " + formatSuppressionHint(kClampedDeltas);
  } else {
    diagnostic.message += fmt::format(", which rotates the {}s by {:.0f}°", noun,
                                      diagnostic.recordMeasure("degrees", worst.error));
    addNote(diagnostic, "{} need a delta beyond that limit to keep a {} of unit length", subject, noun);
    addNote(diagnostic, "with those deltas the {}s fit the morphed surface", noun);
    diagnostic.help = fmt::format(
        "export again from the source with the {} deltas as floats, since normalised integers cannot hold "
        "them",
        noun);
    diagnostic.repairParameters = createRefitParameters(context.mesh, group);
    if (worst.severity != Severity::Info) downgradeByMaterial(MeshProfile(context), attribute, diagnostic);
  }
  if (worst.severity == Severity::Info) addNote(diagnostic, "this changes almost no pixel");
  return diagnostic;
}

}  // namespace

void checkClampedDeltas(const MeshAccessors& input, Diagnostics& diagnostics) {
  const MeshContext& context = input.context;
  const Mesh& mesh = context.mesh;
  if (std::ranges::any_of(context.asset.faults, [&](const DataFault& fault) {
        return fault.mesh == mesh.index && fault.kind == DataKind::Geometry;
      }))
    return;
  struct TargetCandidates {
    OverflowCandidate positions, normals, tangents;
  };
  std::vector<TargetCandidates> candidates(mesh.targetCount());
  for (const TargetAccessor& accessor : input.accessors) {
    if (accessor.attribute == kPosition) candidates[accessor.target].positions.add(accessor);
    if (accessor.attribute == kNormal) candidates[accessor.target].normals.add(accessor);
    if (accessor.attribute == kTangent) candidates[accessor.target].tangents.add(accessor);
  }
  OverflowFinder finder(context);
  for (std::size_t target = 0; target < candidates.size(); ++target) {
    const auto& [positions, normals, tangents] = candidates[target];
    if (!positions.isValid || finder.checkPositions(target, positions)) continue;
    finder.checkVectors(target, kNormal, normals);
    finder.checkVectors(target, kTangent, tangents);
  }
  for (auto& [key, overflowed] : finder.groups) {
    sortDescending(overflowed, &OverflowedTarget::error);
    for (const Severity severity : {Severity::Error, Severity::Warning, Severity::Info}) {
      const auto group = filterToVector(
          overflowed, [&](const OverflowedTarget& entry) { return entry.severity == severity; });
      if (!group.empty())
        diagnostics.push_back(createOverflowDiagnostic(context, key.first, key.second, group));
    }
  }
}

}  // namespace morphlint
