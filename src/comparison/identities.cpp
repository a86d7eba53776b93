#include "comparison/identities.hpp"

#include <algorithm>
#include <cmath>

#include "geometry/closest_point.hpp"
#include "geometry/mesh_topology.hpp"

namespace morphlint {
namespace {

/// A correction adds the rounding of its own operands, so its residual may be this many tolerances.
constexpr double kResidualTolerances = 3;
/// The residual must also be below this fraction of the uncorrected error.
constexpr double kMaxResidualErrorFraction = 0.5;
/// A fit of an unknown offset or limit succeeds on fewer rows by chance.
constexpr std::size_t kMinFittedRowCount = 8;
/// A block counts as damaged throughout at this fraction of its vertices. Rows near the origin do not differ.
constexpr double kMinDamagedBlockFraction = 0.9;

/// Limits the cost at a pole, where many vertices coincide.
constexpr std::size_t kMaxMirrorImageCount = 64;

/// The tolerance that rounding alone needs.
double getRoundingTolerance(const ReferenceMeshComparison& mesh, const ShapeChange& change) {
  return mesh.computeTolerance(change.index, change.target, 0);
}

/// Whether `corrected` equals the expected deltas. The correction multiplied rounding errors by `noiseGain`.
bool verifyCorrection(const ReferenceMeshComparison& mesh, const ShapeChange& change, const Deltas& corrected,
                      double noiseGain = 1) {
  const TargetDifference residual =
      mesh.compareRows(change.index, corrected, change.target, mesh.getExpectedRows(change.target));
  const double tolerance = std::max(residual.tolerance, noiseGain * getRoundingTolerance(mesh, change));
  return residual.maxDistance <=
         std::min(kResidualTolerances * tolerance, kMaxResidualErrorFraction * change.difference.maxDistance);
}

/// Returns `correct(vertex, delta)` for each compared vertex, including those whose delta is zero.
template <typename Correct>
Deltas correctRows(const ReferenceMeshComparison& mesh, const ShapeChange& change, const Correct& correct) {
  const std::vector<Vec3> actual = mesh.mesh.readDeltas(change.index)->toDense(mesh.mesh.vertexCount());
  Deltas corrected;
  for (Index vertex = 0; vertex < actual.size(); ++vertex) {
    if (!mesh.isCompared(vertex)) continue;
    if (const Vec3 delta(correct(vertex, DVec3(actual[vertex]))); delta != Vec3(0))
      append(corrected, vertex, delta);
  }
  return corrected;
}

/// By block: the number of vertices at which `change` differs.
std::vector<std::size_t> countDifferingRows(const Mesh& mesh, const ShapeChange& change) {
  std::vector<std::size_t> counts(mesh.blocks.size());
  for (const Index vertex : change.difference.vertices) ++counts[mesh.findBlockIndex(vertex)];
  return counts;
}

bool differsInWholeBlocks(const Mesh& mesh, const ShapeChange& change) {
  const std::vector<std::size_t> counts = countDifferingRows(mesh, change);
  for (const auto& [block, count] : std::views::zip(mesh.blocks, counts)) {
    const auto drawnCount = std::ranges::count(std::span(mesh.drawn).subspan(block.first, block.count), 1);
    if (count > 0 && static_cast<double>(count) < kMinDamagedBlockFraction * static_cast<double>(drawnCount))
      return false;
  }
  return change.difference.vertices.size() >= kMinFittedRowCount;
}

/// Fits `errors` = baseFactor × base + offset over `vertices`, with a whole `baseFactor`.
BaseInDeltas::Term fitBaseTermOver(const Mesh& mesh, std::span<const Index> vertices,
                                   std::span<const Vec3> errors) {
  DVec3 baseMean(0), errorMean(0);
  for (const Index vertex : vertices) {
    baseMean += DVec3(mesh.positions[vertex]) / static_cast<double>(vertices.size());
    errorMean += DVec3(errors[vertex]) / static_cast<double>(vertices.size());
  }
  double covariance = 0, variance = 0;
  for (const Index vertex : vertices) {
    covariance += glm::dot(DVec3(errors[vertex]), DVec3(mesh.positions[vertex]) - baseMean);
    variance += getSquaredLength(DVec3(mesh.positions[vertex]) - baseMean);
  }
  const double baseFactor = variance > 0 ? std::round(covariance / variance) : 0;
  return {baseFactor, errorMean - baseFactor * baseMean};
}

/// The values that an accessor can store, and the modulus by which a cast to its type wraps.
struct StorageRange {
  double min = 0, max = 0, modulus = 0;
  bool isInteger = false;
};

/// Floats get the range of a normalised short, since a later tool may have dequantised them.
StorageRange getStorageRange(const VertexBlock& block, std::size_t target) {
  const AccessorMap& accessors = block.getTarget(target);
  const auto found = accessors.find(kPosition);
  if (found == accessors.end() || found->second.component == Component::Float) return {-1, 1, 2};
  const AccessorInfo& accessor = found->second;
  const double step = 1.0 / getNormalizationDivisor(accessor),
               modulus = std::ldexp(step, 8 * static_cast<int>(getComponentSize(accessor.component)));
  if (isUnsigned(accessor.component)) return {0, modulus - step, modulus, true};
  return {step - modulus / 2, modulus / 2 - step, modulus, true};
}

/// Whether a cast of `value` to `range` gives `stored`.
bool isWrappedValue(const StorageRange& range, double stored, double value, double tolerance) {
  // With a smaller modulus, any difference is near a multiple of it.
  constexpr double kMinModulusTolerances = 20;
  return range.modulus > kMinModulusTolerances * tolerance && stored >= range.min - tolerance &&
         stored <= range.max + tolerance &&
         std::abs(std::remainder(value - stored, range.modulus)) <= tolerance;
}

/// Verifies that the components beyond the `ranges` of their blocks were clamped or wrapped.
std::optional<RangeOverflow> verifyOverflow(const ReferenceMeshComparison& mesh, const ShapeChange& change,
                                            std::span<const StorageRange> ranges, RangeOverflow::Kind kind) {
  const std::vector<Vec3> expected = mesh.getExpectedRows(change.target).toDense(mesh.mesh.vertexCount());
  const double tolerance = getRoundingTolerance(mesh, change);
  std::optional<RangeOverflow> overflow;
  const Deltas corrected = correctRows(mesh, change, [&](Index vertex, DVec3 delta) {
    const StorageRange& range = ranges[mesh.mesh.findBlockIndex(vertex)];
    for (int axis = 0; axis < 3; ++axis) {
      const double value = expected[vertex][axis], limit = std::clamp(value, range.min, range.max);
      const bool isInRange = value > range.min + tolerance && value < range.max - tolerance;
      if (isInRange || std::abs(delta[axis] - value) <= tolerance) continue;
      const bool wraps = kind == RangeOverflow::Kind::Wrapped;
      if (wraps ? !isWrappedValue(range, delta[axis], value, tolerance)
                : std::abs(delta[axis] - limit) > tolerance)
        continue;
      delta[axis] = value;
      overflow = {kind, std::abs(limit), range.isInteger};
    }
    return delta;
  });
  return overflow && verifyCorrection(mesh, change, corrected) ? overflow : std::nullopt;
}

/// A symmetric base matches the reference even if it was mirrored. Returns the mirror for which each vertex
/// has the expected posed position of its mirror image.
std::optional<Mat3> findMirroredBase(const ReferenceMeshComparison& mesh, const ShapeChange& change,
                                     std::span<const Vec3> actual, std::span<const Vec3> expected) {
  const std::vector<Vec3>& base = mesh.mesh.positions;
  Box actualBox, expectedBox;
  for (Index vertex = 0; vertex < base.size(); ++vertex) {
    if (!mesh.isCompared(vertex)) continue;
    actualBox.add(DVec3(base[vertex] + actual[vertex]));
    expectedBox.add(DVec3(base[vertex] + expected[vertex]));
  }
  const auto radius = static_cast<float>(kResidualTolerances * getRoundingTolerance(mesh, change));
  if (glm::distance(actualBox.size(), expectedBox.size()) > kResidualTolerances * radius) return std::nullopt;
  const DVec3 offset = actualBox.centre() - expectedBox.centre(),
              centre = mesh.context.topology().box.centre();
  const PointTree tree(base);
  for (int axis = 0; axis < 3; ++axis) {
    Mat3 mirror(1);
    mirror[axis][axis] = -1;
    const Deltas corrected = correctRows(mesh, change, [&](Index vertex, DVec3 best) {
      const DVec3 rest(base[vertex]), goal(expected[vertex]);
      std::size_t copyCount = 0;
      tree.search(Vec3(mirror * (rest - centre) + centre), radius, [&](Index image) {
        const DVec3 delta = DVec3(base[image] + actual[image]) - offset - rest;
        if (glm::distance(delta, goal) < glm::distance(best, goal)) best = delta;
        return ++copyCount < kMaxMirrorImageCount ? radius : -1;
      });
      return best;
    });
    if (verifyCorrection(mesh, change, corrected)) return mirror;
  }
  return std::nullopt;
}

}  // namespace

bool verifyBaseTerm(const MeshComparison& mesh, const ShapeChange& change, const BaseInDeltas::Term& term) {
  const ReferenceMeshComparison* reference = toReferenceComparison(&mesh);
  if (reference == nullptr) return true;
  const auto subtractTerm = [&](Index vertex, const DVec3& delta) {
    return delta - term.baseFactor * DVec3(mesh.mesh.positions[vertex]) - term.offset;
  };
  return verifyCorrection(*reference, change, correctRows(*reference, change, subtractTerm));
}

bool verifyTransform(const MeshComparison& mesh, const ShapeChange& change, const Mat3& matrix) {
  const ReferenceMeshComparison* reference = toReferenceComparison(&mesh);
  if (reference == nullptr || !std::isnormal(glm::determinant(matrix))) return true;
  const Mat3 inverse = glm::inverse(matrix);
  const auto invertDelta = [&](Index /*vertex*/, const DVec3& delta) { return inverse * delta; };
  // The residual is in the reference's scale, and the uncorrected error must be too.
  const double gain = std::max(1.0, computeMaxStretch(inverse));
  ShapeChange scaled{change.index, change.target};
  scaled.difference.maxDistance = gain * change.difference.maxDistance;
  return verifyCorrection(*reference, scaled, correctRows(*reference, change, invertDelta), gain);
}

std::optional<BaseRows> findBaseRows(const ReferenceMeshComparison& mesh, const ShapeChange& change) {
  const std::vector<Vec3>& base = mesh.mesh.positions;
  const std::vector<Index>& vertices = change.difference.vertices;
  const std::vector<Vec3> actual = mesh.getActualRows(change.index).toDense(base.size());
  std::vector<Vec3> errors = mesh.getExpectedRows(change.target).toDense(base.size());
  std::ranges::transform(actual, errors, errors.begin(), std::minus());
  const double maxResidual = kResidualTolerances * change.difference.tolerance;
  const auto containsBase = [&](std::span<const Vec3> rows, double tolerance) {
    return std::ranges::all_of(
        vertices, [&](Index vertex) { return glm::distance(rows[vertex], base[vertex]) <= tolerance; });
  };

  BaseRows rows{.equalsBase = containsBase(actual, kResidualTolerances * getRoundingTolerance(mesh, change))};
  BaseInDeltas::Term term;
  if (!rows.equalsBase && !containsBase(errors, maxResidual)) {
    // On arbitrary vertices, another factor or an offset is also a part that was scaled or collapsed.
    if (!differsInWholeBlocks(mesh.mesh, change)) return std::nullopt;
    term = fitBaseTermOver(mesh.mesh, vertices, errors);
    if (std::abs(term.baseFactor) != 1 && std::abs(term.baseFactor) != 2) return std::nullopt;
  }
  rows.baseFactor = term.baseFactor;
  std::vector<bool> differs(base.size());
  for (const Index vertex : vertices) differs[vertex] = true;
  const Deltas corrected = correctRows(mesh, change, [&](Index vertex, const DVec3& delta) {
    const DVec3 added = term.baseFactor * DVec3(base[vertex]) + term.offset;
    if (differs[vertex]) return rows.equalsBase ? DVec3(0) : delta - added;
    if (glm::length(errors[vertex]) <= change.difference.tolerance && glm::length(added) > 2 * maxResidual)
      rows.hasCorrectRows = true;
    return delta;
  });
  return verifyCorrection(mesh, change, corrected) ? std::optional(rows) : std::nullopt;
}

std::optional<RangeOverflow> findRangeOverflow(const ReferenceMeshComparison& mesh,
                                               const ShapeChanges& changes, const ShapeChange& change) {
  using enum RangeOverflow::Kind;
  if (change.peak == 0) return std::nullopt;
  std::vector<StorageRange> ranges =
      mapToVector(mesh.mesh.blocks, [&](const auto& block) { return getStorageRange(block, change.index); });
  const double expectedPeak = mesh.expected[change.target].peak;
  if (std::ranges::any_of(ranges, [&](const auto& range) { return expectedPeak > -range.min; })) {
    for (const RangeOverflow::Kind kind : {Clamped, Wrapped}) {
      if (const auto overflow = verifyOverflow(mesh, change, ranges, kind)) return overflow;
    }
  }
  // After a later change of scale, the limit is the largest component. A weaker rigid move fits that too.
  if (change.difference.vertices.size() < kMinFittedRowCount || change.peak >= expectedPeak ||
      changes.fitScale(change))
    return std::nullopt;
  const double limit = computeMaximum(mesh.getActualRows(change.index).values, [](const Vec3& delta) {
    return std::max({std::abs(delta.x), std::abs(delta.y), std::abs(delta.z)});
  });
  std::ranges::fill(ranges, StorageRange{-limit, limit});
  return verifyOverflow(mesh, change, ranges, Clamped);
}

std::size_t countSaturatedRows(const Mesh& mesh, std::size_t target) {
  constexpr double kSaturatedFraction = 1 - 1e-6;  // allows for float rounding
  const auto deltas = mesh.readDeltas(target);
  std::size_t count = 0;
  for (const auto& [vertex, delta] : std::views::zip(deltas->vertices, deltas->values)) {
    const StorageRange range = getStorageRange(mesh.blocks[mesh.findBlockIndex(vertex)], target);
    const double largest = std::max({std::abs(delta.x), std::abs(delta.y), std::abs(delta.z)});
    if (range.isInteger && largest >= kSaturatedFraction * range.max) ++count;
  }
  return count;
}

std::vector<std::size_t> findZeroedBlocks(const Mesh& mesh, const ShapeChange& change) {
  const std::vector<std::size_t> counts = countDifferingRows(mesh, change);
  auto blocks = filterIndices(counts.size(), [&](std::size_t block) { return counts[block] > 0; });
  const auto deltas = mesh.readDeltas(change.index);
  const auto isZeroed = [&](std::size_t block) {
    return getVerticesInBlock(deltas->vertices, mesh.blocks[block]).empty();
  };
  if (!std::ranges::all_of(blocks, isZeroed)) blocks.clear();
  return blocks;
}

std::optional<Mat3> findPoseTransform(const ReferenceMeshComparison& mesh, const ShapeChange& change) {
  const std::vector<Vec3>& base = mesh.mesh.positions;
  const auto vertices =
      filterIndices<Index>(base.size(), [&](Index vertex) { return mesh.isCompared(vertex); });
  if (2 * change.difference.vertices.size() < vertices.size()) return std::nullopt;
  const std::vector<Vec3> actual = mesh.getActualRows(change.index).toDense(base.size()),
                          expected = mesh.getExpectedRows(change.target).toDense(base.size());
  DVec3 actualMean(0), expectedMean(0);
  for (const Index vertex : vertices) {
    actualMean += DVec3(base[vertex] + actual[vertex]) / static_cast<double>(vertices.size());
    expectedMean += DVec3(base[vertex] + expected[vertex]) / static_cast<double>(vertices.size());
  }
  Mat3 covariance(0);
  double variance = 0;
  for (const Index vertex : vertices) {
    const DVec3 centred = DVec3(base[vertex] + expected[vertex]) - expectedMean;
    covariance += glm::outerProduct(DVec3(base[vertex] + actual[vertex]) - actualMean, centred);
    variance += getSquaredLength(centred);
  }
  const Mat3& axes = *std::ranges::max_element(
      getAxisMaps(), {}, [&](const Mat3& candidate) { return computeInnerProduct(candidate, covariance); });
  const double scale = computeInnerProduct(axes, covariance) / variance;
  if (axes == Mat3(1) || !std::isnormal(scale)) return findMirroredBase(mesh, change, actual, expected);
  const Mat3 inverse = glm::transpose(axes) / scale;
  const Deltas corrected = correctRows(mesh, change, [&](Index vertex, const DVec3& delta) {
    return inverse * (DVec3(base[vertex]) + delta - actualMean) + expectedMean - DVec3(base[vertex]);
  });
  return verifyCorrection(mesh, change, corrected) ? axes * scale
                                                   : findMirroredBase(mesh, change, actual, expected);
}

}  // namespace morphlint
