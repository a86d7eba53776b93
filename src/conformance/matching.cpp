#include "conformance/matching.hpp"

#include <glm/gtc/matrix_inverse.hpp>
#include <numbers>

#include "geometry/transforms.hpp"

namespace morphlint::conformance {
namespace {

constexpr double kNormalToleranceDegrees = 1;

struct LengthUnit {
  std::string_view name;
  double scale;
};

constexpr auto kLengthUnits = std::to_array<LengthUnit>({{"metres", 1},
                                                         {"decimetres", 10},
                                                         {"centimetres", 100},
                                                         {"millimetres", 1000},
                                                         {"kilometres", 0.001},
                                                         {"inches", 1 / 0.0254},
                                                         {"feet", 1 / 0.3048},
                                                         {"yards", 1 / 0.9144}});

/// Removes the rounding error from a measured `scale`. Nullopt if it is an inaccuracy rather than a unit.
std::optional<double> resolveUnitScale(double scale) {
  constexpr double kMaxRelativeError = 1e-3, kMinUnnamedFactor = 1.25;
  if (!std::isnormal(scale)) return std::nullopt;
  for (const LengthUnit& unit : kLengthUnits) {
    for (const double exact : {unit.scale, 1 / unit.scale}) {
      if (std::abs(scale / exact - 1) < kMaxRelativeError) return exact;
    }
  }
  return std::max(scale, 1 / scale) >= kMinUnnamedFactor ? std::optional(scale) : std::nullopt;
}

double computeMaxRadius(const Prediction& prediction) {
  return std::sqrt(computeMaximum(prediction, [](const PredictedPoint& point) {
    return point.isRequired ? getSquaredLength(point.position) : 0.0;
  }));
}

PointTree buildPredictionTree(const Prediction& prediction, const CoordinateSystem& system) {
  return PointTree(mapToVector(
      prediction, [&](const PredictedPoint& point) { return system.convertFromGltf(point.position); }));
}

/// Far from the origin or in a large unit, rounding must not hide a target.
double computeMaxTolerance(const Prediction& prediction) {
  constexpr double kMaxDiagonalFraction = 1e-3;
  Box box;
  for (const PredictedPoint& point : prediction) {
    if (point.isRequired) box.add(point.position);
  }
  return kMaxDiagonalFraction * box.diagonal();
}

/// The value of the last decimal of `positions`, from 1 to 0.0001. Zero if they have more decimals.
double findDecimalStep(std::span<const Vec3> positions) {
  for (const double factor : {1.0, 1e1, 1e2, 1e3, 1e4}) {
    const auto isRounded = [&](const Vec3& position) {
      return Vec3(glm::round(DVec3(position) * factor) / factor) == position;
    };
    if (std::ranges::all_of(positions, isRounded)) return 1 / factor;
  }
  return 0;
}

DVec3 transformNormal(const Mat3& matrix, const DVec3& normal) {
  return normalizeOrZero(glm::inverseTranspose(matrix) * normal);
}

/// The angle from `actual` to `local` under the closest of the transforms that engines use: the inverse
/// transpose, the matrix itself, its rotation and its cofactors. Zero if the normal is undefined.
double computeNormalError(const Mat3& matrix, const DVec3& local, const DVec3& actual) {
  constexpr double kMinNormalLength = 1e-3;
  const double determinant = glm::determinant(matrix);
  if (glm::length(local) < kMinNormalLength || determinant == 0) return 0;
  if (actual == DVec3(0)) return 180;
  const DVec3 exact = transformNormal(matrix, local);
  const double error = computeAngleDegrees(exact, actual);
  if (error <= kNormalToleranceDegrees) return error;
  const Mat3 rotation(glm::normalize(matrix[0]), glm::normalize(matrix[1]), glm::normalize(matrix[2]));
  return std::min({error, computeAngleDegrees(matrix * local, actual),
                   computeAngleDegrees(rotation * local, actual),
                   computeAngleDegrees(exact * determinant, actual)});
}

}  // namespace

Prediction predictPoints(const Simulation& simulation) {
  return mapToVector(createIndices<Index>(simulation.rows.size()), [&](Index row) {
    return PredictedPoint{simulation.rows[row].computePosition(), row, simulation.rows[row].isDrawn};
  });
}

ResultMatcher::ResultMatcher(ImporterResult result)
    : result_(std::move(result)),
      tree_(result_.positions),
      decimalStep_(findDecimalStep(result_.positions)) {}

double ResultMatcher::computeRoundingError(const CoordinateSystem& system) const {
  return std::numbers::sqrt3 / 2 * decimalStep_ / system.scale;
}

double ResultMatcher::computeMatchTolerance(const Prediction& prediction,
                                            const CoordinateSystem& system) const {
  const double tolerance = computeTolerance(prediction, system);
  const double roundedTolerance = tolerance + computeRoundingError(system);
  return decimalStep_ > 0 && roundedTolerance <= computeMaxTolerance(prediction) ? roundedTolerance
                                                                                 : tolerance;
}

float ResultMatcher::computeSearchRadius(const Prediction& prediction, const CoordinateSystem& system) const {
  return static_cast<float>(computeMatchTolerance(prediction, system) * system.scale);
}

bool ResultMatcher::matchesPositions(const Prediction& prediction, const CoordinateSystem& system) const {
  const float radius = computeSearchRadius(prediction, system);
  const auto isInResult = [&](const PredictedPoint& point) {
    return !point.isRequired ||
           tree_.findNearest(system.convertFromGltf(point.position), radius).point != kNoIndex;
  };
  if (!std::ranges::all_of(prediction, isInResult)) return false;
  const PointTree predicted = buildPredictionTree(prediction, system);
  return std::ranges::all_of(result_.positions, [&](const Vec3& position) {
    return predicted.findNearest(position, radius).point != kNoIndex;
  });
}

PositionComparison ResultMatcher::comparePositions(const Prediction& prediction,
                                                   const CoordinateSystem& system) const {
  const double tolerance = computeMatchTolerance(prediction, system);
  PositionComparison comparison;
  const auto recordPair = [&](const PredictedPoint& point, const DVec3& actual, std::size_t& unmatchedCount) {
    const double error = glm::distance(point.position, actual);
    if (error > tolerance) ++unmatchedCount;
    if (error > comparison.worst.error) comparison.worst = {point.row, point.position, actual, error};
  };
  for (const PredictedPoint& point : prediction) {
    if (point.isRequired) recordPair(point, findNearest(point.position, system), comparison.missingCount);
  }
  const PointTree predicted = buildPredictionTree(prediction, system);
  for (const Vec3& position : result_.positions) {
    const Index nearest = predicted.findNearest(position).point;
    recordPair(prediction[nearest == kNoIndex ? 0 : nearest], system.convertToGltf(position),
               comparison.extraCount);
  }
  return comparison;
}

std::optional<Mismatch> ResultMatcher::findNormalMismatch(const Prediction& prediction,
                                                          const Simulation& simulation,
                                                          const NormalMorphing& morphing,
                                                          const CoordinateSystem& system) const {
  if (!hasNormals()) return std::nullopt;
  const std::vector<DVec3> localNormals = computeLocalNormals(simulation, morphing);
  const auto computeExpected = [&](Index row) {
    return transformNormal(simulation.rows[row].skinMatrix, localNormals[row]);
  };
  const PointTree predicted = buildPredictionTree(prediction, system);
  const float radius = computeSearchRadius(prediction, system);
  std::optional<Mismatch> worst;
  for (const auto& [position, normal] : result_.normals) {
    // The normal may be that of any vertex at this position, or their mean after welding.
    Mismatch closest{.actual = normalizeOrZero(system.convertToGltf(normal)), .error = INFINITY};
    DVec3 sum(0);
    predicted.search(result_.positions[position], radius, [&](Index point) {
      const Index row = prediction[point].row;
      const double error =
          computeNormalError(simulation.rows[row].skinMatrix, localNormals[row], closest.actual);
      if (error < closest.error) std::tie(closest.row, closest.error) = std::pair(row, error);
      if (error <= kNormalToleranceDegrees) return -1.0F;
      sum += computeExpected(row);
      return radius;
    });
    if (closest.error <= kNormalToleranceDegrees || sum == DVec3(0)) continue;
    if (computeNormalError(Mat3(1), sum, closest.actual) <= kNormalToleranceDegrees) continue;
    closest.expected = computeExpected(closest.row);
    if (!worst || closest.error > worst->error) worst = closest;
  }
  return worst;
}

DVec3 ResultMatcher::findNearest(const DVec3& position, const CoordinateSystem& system) const {
  const Index nearest = tree_.findNearest(system.convertFromGltf(position)).point;
  return system.convertToGltf(result_.positions[nearest == kNoIndex ? 0 : nearest]);
}

std::optional<CoordinateSystem> ResultMatcher::fitCoordinateSystem(const Prediction& prediction) const {
  // The largest distance from the origin depends on neither the axes nor the order and number of copies.
  const auto scale = resolveUnitScale(computeMaxLength(result_.positions) / computeMaxRadius(prediction));
  if (!scale) return std::nullopt;
  for (const Mat3& axes : getAxisMaps()) {
    if (CoordinateSystem system{axes, *scale}; matchesPositions(prediction, system)) return system;
  }
  return std::nullopt;
}

double computeTolerance(const Prediction& prediction, const CoordinateSystem& system) {
  constexpr double kSignificantDigitError = 1e-4, kDecimalError = 1e-5, kFloatError = 1e-6;
  const double radius = computeMaxRadius(prediction);
  const double printError = kSignificantDigitError * radius + kDecimalError / system.scale;
  return std::max(std::min(printError, computeMaxTolerance(prediction)), kFloatError * radius);
}

std::string_view findUnitName(double scale) {
  for (const LengthUnit& unit : kLengthUnits) {
    if (unit.scale == scale) return unit.name;
  }
  return {};
}

}  // namespace morphlint::conformance
