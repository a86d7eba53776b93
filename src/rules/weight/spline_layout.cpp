#include <algorithm>

#include "geometry/pose/key_layout.hpp"
#include "rules/weight/weight_violation.hpp"

// Splines whose values are stored where glTF has the tangents, found without a reference.

namespace morphlint {
namespace {

/// A single one may be a handle that an animator broke.
constexpr std::size_t kMinImplausibleTangentCount = 2;

/// Whether `tangent` is flat, continues the key's `opposite` tangent, or has the sign of the `change` of
/// value over its segment.
bool isPlausibleTangent(float tangent, float opposite, float change) {
  return std::abs(tangent) <= kWeightRuleTolerance || std::abs(tangent - opposite) <= kWeightRuleTolerance ||
         tangent * change > 0;
}

std::size_t countImplausibleTangents(const WeightTrack& track) {
  std::size_t count = 0;
  for (const Curve& curve : track.curves()) {
    if (curve.channel().interpolation != Interpolation::CubicSpline) continue;
    const std::vector<float>& values = curve.channel().values;
    const std::size_t width = curve.width(), stride = 3 * width;
    for (std::size_t entry = 0; entry < values.size() / 3; ++entry) {
      const std::size_t offset = entry / width * stride + width + entry % width;
      const float in = values[offset - width], value = values[offset], out = values[offset + width];
      const bool isFirstKey = offset < stride, isLastKey = offset + stride >= values.size();
      const float previous = isFirstKey ? value : values[offset - stride],
                  next = isLastKey ? value : values[offset + stride];
      // No segment uses the outer tangent of an end key, so it supports no inner one.
      if (!isPlausibleTangent(in, isLastKey ? 0 : out, value - previous)) ++count;
      if (!isPlausibleTangent(out, isFirstKey ? 0 : in, next - value)) ++count;
    }
  }
  return count;
}

bool hasKeysInRange(const ResolvedMeshContract& contract, const WeightTrack& track) {
  return std::ranges::all_of(createIndices(track.size()), [&](std::size_t target) {
    const Extremes keys = track.computeKeyExtremes(target);
    const WeightRange& range = contract.targets[target].range;
    return keys.min >= range.min - kWeightRuleTolerance && keys.max <= range.max + kWeightRuleTolerance;
  });
}

std::optional<Diagnostic> createLayoutDiagnostic(const MeshContext& context, const WeightUse& use,
                                                 const KeyLayout& layout, const WeightTrack& corrected) {
  std::vector<MaxViolation> errors(corrected.size());
  for (const double time : use.keyTimes()) {
    const std::vector<double> actual = use.track.at(time), expected = corrected.at(time);
    for (std::size_t target = 0; target < errors.size(); ++target)
      errors[target].update(std::abs(actual[target] - expected[target]), use, time);
  }
  auto targets = filterIndices(
      errors.size(), [&](std::size_t target) { return errors[target].amount > kWeightRuleTolerance; });
  if (targets.empty()) return std::nullopt;
  sortDescending(targets, [&](std::size_t target) { return errors[target].amount; });
  const MaxViolation& worst = errors[targets.front()];
  const std::vector<double> actual = worst.sampleWeights(), expected = corrected.at(worst.time);

  Diagnostic diagnostic = createWeightDiagnostic(context, kWeightRange, targets, worst);
  diagnostic.content.omitsTargetNames = true;
  diagnostic.measures["layout"] = std::vector{layout.formatAxes()};
  diagnostic.message =
      fmt::format("the spline of {} appears to store its values and tangents in the wrong order", use.label);
  addNote(diagnostic, "read in glTF's order, {}, {} tangents neither continue the curve nor follow its keys",
          KeyLayout().formatAxes(), diagnostic.recordMeasure("count", countImplausibleTangents(use.track)));
  addNote(diagnostic, "read as {}, every tangent does, and every key is in range", layout.formatAxes());
  addNote(diagnostic, "{}, {} is at {} instead of {}", worst.formatLocation(),
          formatTargetLabel(context.mesh, targets.front()),
          formatWeight(diagnostic.recordMeasure("weight", actual[targets.front()])),
          formatWeight(diagnostic.recordMeasure("expected", expected[targets.front()])));
  diagnostic.help = "correct the order in the exporter, or export the clip with linear interpolation";
  lowerIfInvisible(
      diagnostic,
      std::ranges::any_of(targets | std::views::take(kMaxRenderedPoseCount), [&](std::size_t target) {
        const double time = errors[target].time;
        return compareWeightedPoses(context, use.track.at(time), corrected.at(time)).isVisible;
      }));
  return diagnostic;
}

}  // namespace

std::optional<Diagnostic> findWrongSplineLayout(const MeshContext& context, const WeightUse& use) {
  if (countImplausibleTangents(use.track) < kMinImplausibleTangentCount) return std::nullopt;
  for (const KeyLayout& layout : listWrongLayouts(use.track)) {
    const ReorderedTrack reordered(use.track, layout);
    if (countImplausibleTangents(reordered.track()) == 0 &&
        hasKeysInRange(context.resolvedContract, reordered.track()))
      return createLayoutDiagnostic(context, use, layout, reordered.track());
  }
  return std::nullopt;
}

}  // namespace morphlint
