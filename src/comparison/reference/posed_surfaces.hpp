#pragma once

#include "comparison/reference/reference_mesh.hpp"
#include "geometry/closest_point.hpp"

namespace morphlint {

/// The checked meshes that were made from one reference mesh.
using MeshParts = std::span<const ReferenceMeshComparison* const>;

/// The distance between a target's morphed surface and the reference's, minus their distance at rest. Lengths
/// are in the reference's units.
struct SurfaceDeviation {
  double maxDisplacement = 0;   // longest delta in the reference
  double distance = 0;          // two-sided maximum
  double area = 0;              // that lies beyond the tolerance
  double movedArea = 0;         // that the reference's target moves by more than the tolerance
  std::vector<Index> vertices;  // near the deviations, worst first; indexed across all parts
};

/// Compares the morphed surfaces of a reference mesh and of the checked meshes derived from it. Unlike a
/// per-vertex comparison, it detects detail that a simplifier removed.
class PosedSurfaces {
 public:
  PosedSurfaces(const SearchableMesh& reference, MeshParts parts);

  /// The size of the region that the reference's targets move.
  [[nodiscard]] double morphedSize() const { return morphedSize_; }
  /// Each part's offset in the concatenated vertex array.
  [[nodiscard]] std::span<const Index> firstVertices() const { return firstVertices_; }
  /// The index in `part` of the target paired with the reference's `target`.
  [[nodiscard]] std::optional<std::size_t> findCheckedTarget(const ReferenceMeshComparison& part,
                                                             std::size_t target) const;

  /// Thread-safe.
  [[nodiscard]] SurfaceDeviation measureDeviation(std::size_t target, double tolerance) const;

 private:
  struct Sample {
    Triangle corners;
    Vec3 barycentric;
    float area = 0;          // 0 for a vertex sample
    float restDistance = 0;  // to the other surface
  };
  struct Side {
    std::vector<Triangle> triangles;
    std::optional<ClosestPointQuery> surface;
    std::vector<Sample> samples;  // where some target moves it
  };

  [[nodiscard]] std::vector<Vec3> computeCheckedMotion(std::size_t target) const;

  void sampleSurface(Side& side, const Side& other, const std::vector<bool>& moves) const;

  const SearchableMesh& reference_;
  MeshParts parts_;
  std::vector<Index> firstVertices_;
  std::vector<Mat4> toReference_;
  Side referenceSide_, checkedSide_;
  double morphedSize_ = 0;
};

}  // namespace morphlint
