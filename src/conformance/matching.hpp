#pragma once

#include <optional>
#include <span>
#include <vector>

#include "conformance/results.hpp"
#include "conformance/simulation.hpp"
#include "geometry/closest_point.hpp"

namespace morphlint::conformance {

/// An importer's units and axes: a result is `scale` × `axes` × the glTF position.
struct CoordinateSystem {
  Mat3 axes{1};  // a signed permutation
  double scale = 1;

  [[nodiscard]] Vec3 convertFromGltf(const DVec3& position) const { return {axes * position * scale}; }
  [[nodiscard]] DVec3 convertToGltf(const Vec3& position) const { return DVec3(position) * axes / scale; }
};

/// A point that a simulated importer outputs.
struct PredictedPoint {
  DVec3 position{0};
  Index row = 0;  // of the simulation
  bool isRequired = true;
};
using Prediction = std::vector<PredictedPoint>;

/// One point for each row. A vertex that no primitive draws is optional.
Prediction predictPoints(const Simulation& simulation);

/// One vertex that differs, in glTF's units and axes.
struct Mismatch {
  Index row = 0;
  DVec3 expected{0}, actual{0};
  double error = 0;  // metres, or degrees for a normal
};

struct PositionComparison {
  std::size_t missingCount = 0;  // predicted points with no result within the tolerance
  std::size_t extraCount = 0;    // the reverse
  Mismatch worst;                // its error is the Hausdorff distance
};

/// Compares one result with predictions, as unordered sets of points.
class ResultMatcher {
 public:
  explicit ResultMatcher(ImporterResult result);

  [[nodiscard]] const std::vector<Vec3>& positions() const { return result_.positions; }
  [[nodiscard]] bool hasNormals() const { return !result_.normals.empty(); }

  /// Whether `comparePositions` would find no missing or extra point. It stops at the first one.
  [[nodiscard]] bool matchesPositions(const Prediction& prediction, const CoordinateSystem& system) const;
  [[nodiscard]] PositionComparison comparePositions(const Prediction& prediction,
                                                    const CoordinateSystem& system) const;
  /// The result's worst normal, if any is outside the tolerance. The positions must match `prediction`.
  [[nodiscard]] std::optional<Mismatch> findNormalMismatch(const Prediction& prediction,
                                                           const Simulation& simulation,
                                                           const NormalMorphing& morphing,
                                                           const CoordinateSystem& system) const;
  /// The result's nearest position. Both are in glTF's units and axes.
  [[nodiscard]] DVec3 findNearest(const DVec3& position, const CoordinateSystem& system) const;
  /// A coordinate system in which the result matches `prediction`.
  [[nodiscard]] std::optional<CoordinateSystem> fitCoordinateSystem(const Prediction& prediction) const;
  /// The distance in metres within which the result matches `prediction`. It includes the rounding error of
  /// the result's decimals, unless that could hide a target.
  [[nodiscard]] double computeMatchTolerance(const Prediction& prediction,
                                             const CoordinateSystem& system) const;
  /// The largest distance in metres by which rounding to the result's decimals moves a point.
  [[nodiscard]] double computeRoundingError(const CoordinateSystem& system) const;

 private:
  [[nodiscard]] float computeSearchRadius(const Prediction& prediction, const CoordinateSystem& system) const;

  ImporterResult result_;
  PointTree tree_;
  double decimalStep_;  // a power of ten of which all coordinates are multiples, or 0
};

/// The distance in metres within which two predictions are equal. It allows for printing with 5 digits.
double computeTolerance(const Prediction& prediction, const CoordinateSystem& system);

/// The name of the unit of which a metre has `scale`; empty if there is none.
std::string_view findUnitName(double scale);

}  // namespace morphlint::conformance
