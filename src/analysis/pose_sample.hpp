#pragma once

#include <optional>
#include <vector>

#include "analysis/morphed_surface.hpp"

namespace morphlint {

/// The vertices that are classified together: a whole mesh, or one block of it.
struct Region {
  std::optional<std::size_t> block;
  std::span<const Index> movedVertices;
  std::size_t drawnCount = 0;
};

/// Maps a stored delta to delta ÷ `unitFactor` − `baseFactor` × base − `offset`.
struct DeltaCorrection {
  double unitFactor = 1, baseFactor = 0;
  DVec3 offset{0};
};

/// Scale-invariant distortion measures of a pose. Fractions are of the sampled corners.
struct PoseMeasures {
  double logDisplacement = 0;                   // mean log(delta length / mesh size)
  double unmoved = 0;                           // fraction that does not move
  double stretch = 0;                           // mean |log(edge length ratio)|
  double logExpansion = 0;                      // log of the ratio of the corners' standard deviations
  double overstretched = 0;                     // fraction of edges that grow to over 3 times their length
  double flipped = 0;                           // fraction of triangles whose normal is reversed
  double reversed = 0;                          // fraction whose edges are reversed
  double collapsed = 0;                         // fraction that lose 99% of their area
  double undistorted = 0;                       // fraction that keep their proportions
  double unrotated = 0;                         // fraction that keep their normal
  double normalRotation = 0, faceRotation = 0;  // normalised rotation energy of stored and face normals
  double normalsAgreement = 0;                  // normalised correlation of those rotations

  /// The normalised energy of the difference between those rotations.
  [[nodiscard]] double normalsMisfit() const { return normalRotation + faceRotation - normalsAgreement; }
  /// 1 if the stored normals rotate with the triangles; 0 if they are uncorrelated or do not rotate.
  [[nodiscard]] double normalsFit() const {
    return std::max(0.0, normalsAgreement) / (normalRotation + faceRotation + 0.02);
  }
};

/// Mean measures of the one-ring neighbourhoods of the sampled vertices.
struct NeighbourhoodMeasures {
  double unmovedNeighbours = 0;  // fraction of neighbours that do not move
  double creasing = 0;           // increase in the spread of the triangle normals
  double alongNormals = 0;       // fraction of the motion along the surface normal
};

/// A sample of the triangle corners that one target moves, weighted by delta length. The morphed surface must
/// outlive it.
class PoseSample {
 public:
  PoseSample(const MorphedSurface& morph, const Region& region, const Deltas& normals);

  [[nodiscard]] PoseMeasures measure(const DeltaCorrection& correction = {}) const;
  [[nodiscard]] NeighbourhoodMeasures measureNeighbourhoods() const;
  /// The roughness with all rows shifted by `shift`: near 0 for a smooth field, and 1 for an uncorrelated
  /// one. Evaluates one corner in every `stride`.
  [[nodiscard]] double measureRoughness(int shift, std::size_t stride = 1) const;

  /// The most frequent residual, delta − `baseFactor` × base. Zero if none is frequent, or if at least three
  /// residuals are zero.
  [[nodiscard]] DVec3 findExactOffset(double baseFactor) const;
  /// The fraction of coordinates whose delta equals `baseFactor` × base, minus twice the fraction whose delta
  /// is zero.
  [[nodiscard]] double measureExactCoordinates(double baseFactor) const;
  /// The mean of delta − `baseFactor` × base.
  [[nodiscard]] DVec3 computeMeanResidual(double baseFactor) const;
  /// The relative RMS residual of the least-squares affine fit of the deltas to the positions.
  [[nodiscard]] double measureAffineResidual() const;
  /// The fraction of morphed normals that are not of unit length.
  [[nodiscard]] double nonUnitNormalFraction() const { return nonUnitNormalFraction_; }
  [[nodiscard]] std::size_t distinctVertexCount() const { return distinctVertexCount_; }

 private:
  struct Corner {
    Triangle vertices;     // the moved vertex first
    Vec3 normalChange{0};  // of the stored normals over its triangle
  };

  const MorphedSurface& morph_;
  const std::optional<std::size_t> block_;
  std::vector<Corner> corners_;
  Float4 meanDelta_{};
  double nonUnitNormalFraction_ = 0;
  std::size_t distinctVertexCount_ = 0;
};

}  // namespace morphlint
