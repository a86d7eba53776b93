#include "comparison/changes.hpp"

#include "base/parallel.hpp"
#include "geometry/statistics.hpp"

namespace morphlint {
namespace {

/// Max residual energy of a fit, as a fraction: 10% of the length, or more after resampling.
constexpr double kFitResidualFraction = 0.01, kResampledFitResidualFraction = 0.08;
/// Cap on the noise energy, as a fraction. Lower for a fingerprint, whose few rows can fit by chance.
constexpr double kMaxNoiseEnergyFraction = 0.5, kMaxContractNoiseEnergyFraction = 1.0 / 16;
/// The base is much larger than a target, so its fit has a tighter tolerance and must explain most of the
/// energy.
constexpr double kBaseFitToleranceFactor = 0.2, kMaxBaseResidualFraction = 0.5;
/// A baked pose also rotates the deltas, so a delta shared by targets gets a larger residual than other fits.
constexpr double kSharedResidualFraction = 0.1;
/// Rotation preserves a target's energy; skinning changes it by up to this fraction.
constexpr double kRotatedEnergyTolerance = 0.2;
/// Tolerance of log(peak) against a contract: a fraction of log(scale), plus a constant under rotation or
/// non-uniform scale, which affect the longest delta differently from the mean.
constexpr double kPeakTolerancePerLogScale = 0.25, kRotatedPeakTolerance = 0.3;
/// Against a contract, a mix is accepted only if the target's own weight is within this of 0 or 1.
constexpr double kOwnWeightTolerance = 0.02;
/// Greater weights cancel each other, and fit any shape of a region with few degrees of freedom. The second
/// limit is for three terms or more.
constexpr double kMaxMixWeight = 2.05, kMaxManyTermWeight = 1.05;

/// Between metres, decimetres, centimetres, millimetres and inches.
constexpr std::array kUnitFactors{10.0, 100.0, 1000.0, 2.54, 25.4, 39.37};
constexpr double kUnitFactorTolerance = 0.01;
/// A scale outside this range destroys or hides the shape, so it is not an artist's edit.
constexpr double kMaxAuthoredScale = 8, kMinAuthoredScale = 1.0 / 30;
/// Below this determinant of the normalized covariance, deltas are coplanar and a 3×3 fit is ambiguous.
constexpr double kMinCovarianceDeterminant = 1e-4;

bool isLikelyUnitConversion(double factor) {
  return factor > kMaxAuthoredScale || (factor > 0 && factor < kMinAuthoredScale) ||
         std::ranges::any_of(kUnitFactors, [&](double unit) {
           return std::abs(factor / unit - 1) < kUnitFactorTolerance ||
                  std::abs(factor * unit - 1) < kUnitFactorTolerance;
         });
}

/// The least-squares scale of `orthogonal`. A positive `lengthRatio` replaces its magnitude.
double fitScaleFactor(const Mat3& orthogonal, const RowSums& sums, double lengthRatio) {
  const double fitted = computeInnerProduct(orthogonal, sums.actualByExpected) / sums.expectedEnergy();
  return lengthRatio > 0 ? std::copysign(lengthRatio, fitted) : fitted;
}

bool isYZSwap(const Mat3& axes) {
  return axes[0][0] == 1 && axes[1][1] == 0;
}

}  // namespace

ShapeChanges::ShapeChanges(const MeshComparison& compared)
    : comparison(compared), rest(compared.restChange()) {
  for (std::size_t target = 0; target < comparison.expected.size(); ++target) {
    const auto index = comparison.expected[target].index;
    if (index && comparison.expected[target].changed && comparison.isReadable(*index, target, kPosition))
      unexplained.push_back({*index, target});
  }
  if (unexplained.empty()) return;

  const std::vector<RestRow> base = comparison.restRows();
  for (const auto& [unit, position] : base) {
    unitEnergy_ += unit * unit;
    baseMean_ += unit * position;
  }
  baseMean_ /= unitEnergy_;
  for (const auto& [unit, position] : base) baseEnergy_ += getSquaredLength(position - unit * baseMean_);

  parallelFor(unexplained.size(), [&](std::size_t i) {
    ShapeChange& change = unexplained[i];
    RowSums& sums = change.sums;
    const TargetRows actual = comparison.getActualRows(change.index),
                     expectedDeltas = comparison.getExpectedRows(change.target);
    change.difference = comparison.compareRows(change.index, actual, change.target, expectedDeltas);
    change.peak = actual.peak;
    forEachMovedVertex(actual, expectedDeltas, [&](Index row, const DVec3& a, const DVec3& e) {
      sums.actualByExpected += glm::outerProduct(a, e);
      sums.expectedByExpected += glm::outerProduct(e, e);
      sums.actualEnergy += getSquaredLength(a);
      sums.errorEnergy += getSquaredLength(a - e);
      sums.errorSum += base[row].unit * (a - e);
      sums.errorDotBase += glm::dot(a - e, base[row].position - base[row].unit * baseMean_);
    });
    if (rest.reposed && std::abs(sums.actualEnergy / sums.expectedEnergy() - 1) < kRotatedEnergyTolerance)
      change.difference.uncertainty = UncertaintyReason::Reposed;
  });
  std::erase_if(unexplained, [](const ShapeChange& change) { return !change.difference.exceedsTolerance(); });
  sortDescending(unexplained, [](const ShapeChange& change) { return change.difference.maxDistance; });
}

double ShapeChanges::computeResidualTolerance(const ShapeChange& change, double energy) const {
  const double noiseFraction =
      comparison.source == Source::Contract ? kMaxContractNoiseEnergyFraction : kMaxNoiseEnergyFraction;
  return (comparison.resampled ? kResampledFitResidualFraction : kFitResidualFraction) * energy +
         std::min(change.difference.noiseEnergy, noiseFraction * energy);
}

/// The energy of a − e about its mean, after subtracting `baseFactor` × the base.
double ShapeChanges::computeResidualEnergy(const RowSums& sums, double baseFactor) const {
  return sums.errorEnergy - getSquaredLength(sums.errorSum) / unitEnergy_ -
         2 * baseFactor * sums.errorDotBase + baseFactor * baseFactor * baseEnergy_;
}

std::optional<BaseInDeltas::Term> ShapeChanges::fitBaseTerm(const ShapeChange& change) const {
  const double baseFactor = std::round(change.sums.errorDotBase / baseEnergy_),
               residualEnergy = computeResidualEnergy(change.sums, baseFactor);
  if ((std::abs(baseFactor) != 1 && std::abs(baseFactor) != 2) ||
      residualEnergy > kBaseFitToleranceFactor * computeResidualTolerance(change, baseEnergy_) ||
      residualEnergy >= kMaxBaseResidualFraction * change.sums.actualEnergy) {
    return std::nullopt;
  }
  const DVec3 offset = change.sums.errorSum / unitEnergy_ - baseFactor * baseMean_;
  return BaseInDeltas::Term{baseFactor,
                            glm::length(offset) > comparison.visibilityThreshold() ? offset : DVec3(0)};
}

std::optional<DVec3> ShapeChanges::fitOffset(const ShapeChange& change) const {
  const bool fits =
      computeResidualEnergy(change.sums, 0) <= computeResidualTolerance(change, change.sums.errorEnergy);
  return fits ? std::optional(change.sums.errorSum / unitEnergy_) : std::nullopt;
}

bool ShapeChanges::matchesExtraDeltas(const ShapeChange& change, const Deltas& extra) const {
  return computeEnergy(addScaled(computeError(change), -1, extra)) <=
         kSharedResidualFraction * change.sums.errorEnergy;
}

bool ShapeChanges::matchesTransform(const ShapeChange& change, const Mat3& matrix) const {
  const RowSums& sums = change.sums;
  const double residualEnergy = sums.actualEnergy - 2 * computeInnerProduct(matrix, sums.actualByExpected) +
                                computeInnerProduct(matrix * sums.expectedByExpected, matrix);
  if (!(residualEnergy <= computeResidualTolerance(change, std::min(sums.errorEnergy, sums.actualEnergy))))
    return false;
  if (comparison.source == Source::Reference) return true;
  // Moments also shrink if only some deltas are zeroed, but the peak does not.
  const double scale = computeMeanScale(matrix), peak = scale * comparison.expected[change.target].peak;
  const double peakTolerance = matrix == Mat3(matrix[0][0]) && matrix[0][0] > 0 ? 0 : kRotatedPeakTolerance;
  return std::abs(std::log(change.peak / peak)) <= kPeakTolerancePerLogScale * std::abs(std::log(scale)) +
                                                       peakTolerance + change.difference.tolerance / peak;
}

std::optional<double> ShapeChanges::fitScale(const ShapeChange& change) const {
  const double factor = fitScaleFactor(Mat3(1), change.sums, change.difference.lengthRatio.value_or(0));
  return matchesTransform(change, Mat3(factor)) ? std::optional(factor) : std::nullopt;
}

/// Simplest first, because parallel deltas fit many matrices.
std::vector<DeltaTransformFit> ShapeChanges::generateTransformCandidates() const {
  RowSums total;  // normalized, so targets have equal weight
  std::vector<double> lengthRatios;
  for (const ShapeChange& change : unexplained) {
    const double energy = change.sums.expectedEnergy();
    if (energy == 0) continue;
    total.actualByExpected += change.sums.actualByExpected / energy;
    total.expectedByExpected += change.sums.expectedByExpected / energy;
    if (const auto ratio = change.difference.lengthRatio) lengthRatios.push_back(*ratio);
  }
  const double lengthRatio = computeQuantile(lengthRatios, 0.5);

  std::vector<DeltaTransformFit> candidates;
  for (const Mat3& matrix : comparison.bakedTransforms()) candidates.push_back({matrix, true, true});
  // Also fit the worst target alone, since the others may have different causes.
  const double worstRatio = unexplained[0].difference.lengthRatio.value_or(0);
  for (const double factor : {fitScaleFactor(Mat3(1), total, lengthRatio),
                              fitScaleFactor(Mat3(1), unexplained[0].sums, worstRatio)})
    candidates.push_back({Mat3(factor), isLikelyUnitConversion(factor)});
  std::vector<Mat3> axisChanges = getAxisMaps();
  std::ranges::stable_partition(axisChanges, isYZSwap);
  for (const Mat3& axes : axisChanges) {
    const double factor = fitScaleFactor(axes, total, lengthRatio);
    if (std::abs(factor - 1) < kUnitFactorTolerance || isLikelyUnitConversion(factor))
      candidates.push_back({axes * factor, isYZSwap(axes) && glm::determinant(axes) > 0});
  }
  if (glm::determinant(total.expectedByExpected / total.expectedEnergy()) > kMinCovarianceDeterminant) {
    const Mat3 rotation = fitRotation(total.actualByExpected);
    candidates.push_back({rotation * fitScaleFactor(rotation, total, lengthRatio)});
    candidates.push_back({total.actualByExpected * glm::inverse(total.expectedByExpected)});
  }
  return candidates;
}

std::optional<DeltaTransformFit> ShapeChanges::findCommonTransform() const {
  if (unexplained.empty() || rest.reposed) return std::nullopt;
  const auto movingCount = std::ranges::count(comparison.expected, true, &ExpectedTarget::moves);
  std::optional<DeltaTransformFit> best;
  std::ptrdiff_t bestCount = 0;
  for (const DeltaTransformFit& candidate : generateTransformCandidates()) {
    const auto count = std::ranges::count_if(
        unexplained, [&](const ShapeChange& change) { return matchesTransform(change, candidate.matrix); });
    const bool widespread = count > 1 && 2 * count > movingCount;
    const bool plausible = candidate.isToolArtifact && (!comparison.coarser || movingCount == 1);
    if (count <= bestCount || !(plausible || widespread)) continue;
    best = candidate;
    bestCount = count;
  }
  return best;
}

std::vector<TargetWeight> ShapeChanges::fitTargetMix(const ShapeChange& change) const {
  if (change.difference.uncertainty == UncertaintyReason::Remeshed)
    return {};  // remeshing itself blends similar targets
  const double energy = std::min(change.sums.errorEnergy, change.sums.actualEnergy);
  std::vector<TargetWeight> terms = comparison.fitExpectedMix(
      comparison.getActualRows(change.index), change.target, computeResidualTolerance(change, energy));
  const auto isImplausible = [&](const TargetWeight& term) {
    return std::abs(term.weight) > (terms.size() > 2 ? kMaxManyTermWeight : kMaxMixWeight) ||
           (term.target == change.target && term.weight < -kOwnWeightTolerance);
  };
  if (std::ranges::any_of(terms, isImplausible)) return {};
  if (terms.empty() || terms.front().target != change.target) return terms;
  const double ownWeight = terms.front().weight;
  const bool isZeroOrOne = std::min(std::abs(ownWeight), std::abs(ownWeight - 1)) < kOwnWeightTolerance;
  if (terms.size() == 1 || (comparison.source == Source::Contract && !isZeroOrOne)) terms.clear();
  return terms;
}

bool ShapeChanges::isCopy(const ShapeChange& change) const {
  const double maxResidualEnergy = computeResidualTolerance(change, change.sums.actualEnergy);
  return comparison.fitExpectedMix(comparison.getActualRows(change.index), std::nullopt, maxResidualEnergy)
             .size() == 1;
}

}  // namespace morphlint
