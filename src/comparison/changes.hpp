#pragma once

#include <utility>

#include "comparison/comparison.hpp"
#include "geometry/transforms.hpp"

namespace morphlint {

/// Sums over the rows of the actual deltas a, the expected deltas e, and the mean-centred base b. They give
/// the least-squares fits of a without another pass.
struct RowSums {
  Mat3 actualByExpected{0};    // a·eᵀ
  Mat3 expectedByExpected{0};  // e·eᵀ
  double actualEnergy = 0;     // |a|²
  double errorEnergy = 0;      // |a − e|²
  DVec3 errorSum{0};           // a − e
  double errorDotBase = 0;     // (a − e)·b

  [[nodiscard]] double expectedEnergy() const { return computeInnerProduct(Mat3(1), expectedByExpected); }
};

/// A target whose POSITION deltas are not the expected ones.
struct ShapeChange {
  std::size_t index = 0, target = 0;
  TargetDifference difference;
  RowSums sums;
  double peak = 0;  // longest actual delta
};

/// Deltas that are `matrix` times the expected ones.
struct DeltaTransformFit {
  Mat3 matrix;
  bool isToolArtifact = false;  // implausible as a manual edit of one target
  bool baked = false;           // equals the transform baked into the base mesh
};

/// The changed targets of one mesh, and the least-squares fits that may explain them. Each rule extracts the
/// changes that it explains from `unexplained`.
class ShapeChanges {
 public:
  explicit ShapeChanges(const MeshComparison& compared);

  const MeshComparison& comparison;
  const RestChange rest;
  std::vector<ShapeChange> unexplained;  // worst first

  template <class Predicate>
  std::vector<ShapeChange> extractIf(const Predicate& predicate) {
    std::vector<ShapeChange> extracted, remaining;
    for (ShapeChange& change : unexplained)
      (predicate(std::as_const(change)) ? extracted : remaining).push_back(std::move(change));
    unexplained = std::move(remaining);
    return extracted;
  }

  /// Fits actual = expected + `baseFactor` × base + `offset`, where base is the rest position and
  /// `baseFactor` is ±1 or ±2. An `offset` below the visibility threshold is returned as zero.
  [[nodiscard]] std::optional<BaseInDeltas::Term> fitBaseTerm(const ShapeChange& change) const;
  /// actual = expected + offset
  [[nodiscard]] std::optional<DVec3> fitOffset(const ShapeChange& change) const;
  /// actual − expected
  [[nodiscard]] Deltas computeError(const ShapeChange& change) const {
    return addScaled(comparison.getActualRows(change.index), -1, comparison.getExpectedRows(change.target));
  }
  /// actual = expected + extra
  [[nodiscard]] bool matchesExtraDeltas(const ShapeChange& change, const Deltas& extra) const;
  /// Fits actual = factor × expected and returns the factor. `change.difference.lengthRatio`, if set,
  /// replaces its least-squares magnitude.
  [[nodiscard]] std::optional<double> fitScale(const ShapeChange& change) const;
  /// actual = matrix × expected
  [[nodiscard]] bool matchesTransform(const ShapeChange& change, const Mat3& matrix) const;
  /// The simplest matrix that fits the most unexplained changes, if a tool is its likely cause.
  [[nodiscard]] std::optional<DeltaTransformFit> findCommonTransform() const;
  /// actual = a weighted sum of expected targets, including at least one other than `change.target`
  [[nodiscard]] std::vector<TargetWeight> fitTargetMix(const ShapeChange& change) const;
  /// actual = a multiple of one other expected target
  [[nodiscard]] bool isCopy(const ShapeChange& change) const;

 private:
  /// The largest residual energy at which a fit still explains `energy`.
  [[nodiscard]] double computeResidualTolerance(const ShapeChange& change, double energy) const;
  [[nodiscard]] double computeResidualEnergy(const RowSums& sums, double baseFactor) const;
  [[nodiscard]] std::vector<DeltaTransformFit> generateTransformCandidates() const;

  double unitEnergy_ = 0;  // of the rows of an offset of 1: for a reference, the count of compared vertices
  DVec3 baseMean_{0};
  double baseEnergy_ = 0;  // about the mean
};

}  // namespace morphlint
