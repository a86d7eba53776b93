#include <algorithm>

#include "comparison/reference/reference_mesh.hpp"
#include "geometry/roughness.hpp"

// Tests whether a changed target is a permutation of the reference's deltas or of its posed positions.

namespace morphlint {
namespace {

constexpr std::size_t kRemapSamples = 500;
/// Fractions of the differing positions and deltas that must occur in the reference. Welding alters a few.
constexpr double kMinMatchedPointFraction = 0.95, kMinMatchedDeltaFraction = 0.9;
/// The fraction of the displaced reference values that must occur in the target. Truncation removes some.
constexpr double kMinRetainedValueFraction = 0.75;
/// In typical edge lengths. On a coarser grid, any tangential motion ends near another vertex, so a match
/// counts only if the error is larger than sculpting would cause.
constexpr double kMaxRemapStepEdges = 0.05, kMinRemapDistanceEdges = 10;
constexpr RoughnessThreshold kPermutedRoughness{2, 0.05};
/// A permutation preserves the energy, whereas added or zeroed rows change it by the whole energy of the
/// error. This fraction of the latter allows for welding and splitting, which change how often a value
/// occurs.
constexpr double kMaxEnergyChangeFraction = 0.5;

/// The fraction of `queries` within `maxError` of a point of `known`; 1 if there are no queries.
double computeMatchedFraction(const std::vector<Vec3>& queries, std::vector<Vec3> known, double maxError) {
  const PointTree tree(std::move(known));
  const std::size_t samples = std::min(queries.size(), kRemapSamples);
  double found = 0;
  for (std::size_t n = 0; n < samples; ++n) {
    const Vec3& sample = queries[samples == queries.size() ? n : getLowDiscrepancyIndex(n, queries.size())];
    found += tree.findNearest(sample, static_cast<float>(maxError)).point != kNoIndex ? 1 : 0;
  }
  return samples > 0 ? found / static_cast<double>(samples) : 1;
}

/// Whether the two hold the same values, in whatever order.
bool hasSameValueSet(const Deltas& a, const Deltas& b, double maxError) {
  for (int axis = 0; axis < 3; ++axis) {
    const auto getSortedColumn = [&](const Deltas& deltas) {
      std::vector<float> column(std::max(a.size(), b.size()));
      std::ranges::transform(deltas.values, column.begin(), [&](const Vec3& value) { return value[axis]; });
      std::ranges::sort(column);
      return column;
    };
    if (!std::ranges::equal(getSortedColumn(a), getSortedColumn(b),
                            [&](float x, float y) { return std::abs(x - y) <= maxError; }))
      return false;
  }
  return true;
}

/// The deltas of `vertices` that are longer than `minLength`.
std::vector<Vec3> gatherDeltas(const Deltas& deltas, std::span<const Index> vertices, double minLength) {
  std::vector<Vec3> values = mapToVector(vertices, [&](Index vertex) { return deltas.at(vertex); });
  std::erase_if(values, [&](const Vec3& value) { return glm::length(value) <= minLength; });
  return values;
}

}  // namespace

Remap ReferenceMeshComparison::detectRemap(std::size_t index, std::size_t target,
                                           const TargetDifference& difference) const {
  const TargetRows actual = getActualRows(index), expectedDeltas = getExpectedRows(target);
  const double maxError = 2 * estimateNoise(index, target), edge = context.topology().medianEdgeLength;
  const double errorEnergy = computeEnergy(addScaled(actual, -1, expectedDeltas));
  const auto isRougher = [&] {
    const IndexTable& around = context.topology().vertexTriangles;
    return kPermutedRoughness.isExceeded(
        measureMeshRoughness(mesh, around, expectedDeltas, mesh.drawn).getRatio(),
        measureMeshRoughness(mesh, around, actual, mesh.drawn).getRatio());
  };
  // Whether the values at the differing vertices came from `original`, and those they replaced went to
  // `result`.
  const auto isPermutation = [&](const Deltas& original, const Deltas& result) {
    return original.size() > 0 && result.size() > 0 &&
           std::abs(computeEnergy(result) - computeEnergy(original)) <=
               kMaxEnergyChangeFraction * errorEnergy &&
           computeMatchedFraction(gatherDeltas(actual, difference.vertices, maxError), original.values,
                                  maxError) > kMinMatchedDeltaFraction &&
           computeMatchedFraction(gatherDeltas(expectedDeltas, difference.vertices, maxError), result.values,
                                  maxError) > kMinRetainedValueFraction &&
           (hasSameValueSet(result, original, difference.tolerance) || isRougher());
  };
  if (isPermutation(expectedDeltas, actual)) return Remap::Deltas;
  // The permutation may include rows that are not compared, such as those that no triangle uses.
  for (const TargetSource& from : expected[target].sources) {
    Deltas original = *getSourceMesh(from).readDeltas(from.target);
    for (Vec3& delta : original.values) delta = match.toChecked(from.link) * DVec3(delta);
    if (isPermutation(original, *mesh.readDeltas(index))) return Remap::Deltas;
  }

  if (maxError >= kMaxRemapStepEdges * edge && difference.maxDistance <= kMinRemapDistanceEdges * edge)
    return Remap::None;
  const auto gatherPositions = [&](const Deltas& deltas) {
    return mapToVector(difference.vertices,
                       [&](Index vertex) { return mesh.positions[vertex] + deltas.at(vertex); });
  };
  const std::vector<Vec3> actualPositions = gatherPositions(actual),
                          expectedPositions = gatherPositions(expectedDeltas);
  const bool hasSamePoints =
      !actualPositions.empty() &&
      computeMatchedFraction(actualPositions, expectedPositions, maxError) > kMinMatchedPointFraction &&
      computeMatchedFraction(expectedPositions, actualPositions, maxError) > kMinRetainedValueFraction;
  return hasSamePoints ? Remap::Points : Remap::None;
}

}  // namespace morphlint
