#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "analysis/morphed_surface.hpp"

namespace morphlint {

// Stored normals may be custom or stylised, so their rotation is checked, not their direction. Angles are
// stored as squared chords of the unit sphere, which can be summed like energies.

inline constexpr double kVisibleDegrees = 12;
inline constexpr float kVisibleChord = 0.0437F;
/// 5°, which is visible only in comparison with the correct shading.
inline constexpr float kNoticeableChord = 0.00761F;
/// 45°. Terms of sums are clamped to it, so that a few vertices in a crease do not dominate.
inline constexpr float kMaxChord = 0.586F;
/// Errors at fewer vertices come from a crease or a sliver triangle, not from the exporter.
inline constexpr std::size_t kMinFaultVertices = 6;

/// Whether two copies of a point were smoothed together: their normals are within 6°.
inline bool hasSimilarShading(const Vec3& a, const Vec3& b) {
  return getSquaredLength(a - b) <= 0.01F;
}

/// The expected and stored rotation of one vertex's normal or tangent under a target, as squared chords.
struct VertexAngularError {
  Index vertex = 0;
  float expected = 0;                  // rotation of the surface
  float stored = 0;                    // rotation by the stored delta
  float error = 0;                     // between the expected and the stored result
  float area = 0;                      // fraction of the surface area: the smaller of rest and morphed
  float restError = 0, poseError = 0;  // rest normal against the geometric one, at rest and morphed

  static constexpr float kMinChord = 3e-4F;  // one degree
  [[nodiscard]] bool hasRotation() const { return std::max(expected, stored) > kMinChord; }
};

/// The triangle weightings to test, since exporters differ. `AreaOnly` is faster, but may report errors that
/// angle weighting explains.
enum class NormalWeightingSearch { AreaOnly, AreaAndAngle };

/// The sorted points to evaluate instead of all that the target affects; `VertexAngularError::area` is then
/// zero. Vertices with a delta on an unmoved surface are always evaluated too.
using SamplePoints = std::span<const Index>;

/// The error at each vertex where the normal or the surface rotates. Skips folds and collapsed triangles.
std::vector<VertexAngularError> measureNormalErrors(const MorphedSurface& morph, const Deltas& normals,
                                                    NormalWeightingSearch weightings,
                                                    const std::optional<SamplePoints>& subset = {});
std::vector<VertexAngularError> measureTangentErrors(const MorphedSurface& morph, const Deltas& normals,
                                                     const Deltas& tangents,
                                                     const std::optional<SamplePoints>& subset = {});

struct AngularErrorStats {
  std::size_t vertexCount = 0;
  double expected = 0, stored = 0, error = 0;  // sums of clamped squared chords
  std::size_t rotatedCount = 0;                // vertices where the surface rotates visibly
  std::size_t errorCount = 0;                  // vertices with a visible error
  std::size_t strayCount = 0;                  // of those, where the surface does not move
  std::size_t replacedCount = 0;  // vertices that rotate visibly onto the surface normal, where nothing moves

  /// Sums over the vertices in `rotatedCount`.
  struct RotatedSums {
    double expected = 0, restError = 0, poseError = 0;
  } rotatedSums;

  /// The error relative to the total rotation: near 0 for correct deltas, and 1 or more for unrelated ones.
  [[nodiscard]] double relativeError() const { return divideOrZero(error, std::max(expected, stored)); }
  /// Whether the error is large enough to justify the slower checks.
  [[nodiscard]] bool isSuspicious() const { return errorCount > 0 && relativeError() > 0.15; }
  void add(const VertexAngularError& entry);
  AngularErrorStats& operator+=(const AngularErrorStats& other);
};

/// Leaves `strayCount` and `replacedCount` at zero.
AngularErrorStats summarizeErrors(const std::vector<VertexAngularError>& errors);
std::vector<AngularErrorStats> summarizeErrorsByBlock(const MorphedSurface& morph,
                                                      const std::vector<VertexAngularError>& errors);

/// The visible magnitude of per-vertex angles. The HTML report computes the same statistic.
struct AngularErrorPercentile {
  double degrees = 0;       // area-weighted 90th percentile over vertices above 5°; ignores up to 4 outliers
  double areaFraction = 0;  // of the whole mesh, above `kVisibleDegrees`
};

AngularErrorPercentile computeErrorPercentile(const std::vector<VertexAngularError>& errors,
                                              float VertexAngularError::* chord);
/// Up to `maxCount` vertices with an error above 5°, largest first.
std::vector<Index> findWorstErrorVertices(const std::vector<VertexAngularError>& errors,
                                          std::size_t maxCount);

}  // namespace morphlint
