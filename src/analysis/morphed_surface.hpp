#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/simd.hpp"
#include "geometry/mesh_topology.hpp"
#include "geometry/normals.hpp"
#include "geometry/statistics.hpp"

namespace morphlint {

/// The area-weighted sum of triangle normals, with the sum of their squared lengths in the last lane. Lengths
/// are in units of the median edge, so that the squares fit a float.
struct FanSum {
  Float4 lanes{};

  /// Returns the term of the triangle whose edges `first` and `second` start at the vertex.
  static FanSum createFromEdges(Float4 first, Float4 second,
                                NormalWeighting weighting = NormalWeighting::Area) {
    const Float4 normal = weightFaceNormal(cross(first, second), first, second, weighting);
    return {__builtin_shufflevector(normal, sumLanes(normal * normal), 0, 1, 2, 7)};
  }
  [[nodiscard]] Float4 normal() const { return __builtin_shufflevector(lanes, Float4{}, 0, 1, 2, 7); }
  [[nodiscard]] float squares() const { return lanes[3]; }
};

/// The normal sums of the triangles around a vertex, at rest and morphed.
struct Fan {
  FanSum before, after;

  void add(const Fan& other) {
    before.lanes += other.before.lanes;
    after.lanes += other.after.lanes;
  }
  /// At rest or morphed, whichever is less.
  [[nodiscard]] float area() const {
    return std::sqrt(std::min(getSquaredLength(before.normal()), getSquaredLength(after.normal())));
  }
  /// False in a fold or collapse, where the triangle normals cancel and their sum is noise.
  [[nodiscard]] bool hasDirection() const {
    return getSquaredLength(before.normal()) > 0.7F * before.squares() &&
           getSquaredLength(after.normal()) > 0.7F * after.squares() &&
           after.squares() > 4e-4F * before.squares();
  }
};

/// A mesh with one target at weight 1. Switching targets costs O(moved vertices), so a thread reuses one
/// instance. Not thread-safe even when const: the triangles are morphed lazily.
class MorphedSurface {
 public:
  struct alignas(32) Vertex {
    Float4 position{}, delta{};
  };

  /// The triangles that have a moved vertex, and their points. Both lists are sorted.
  struct AffectedElements {
    std::vector<Index> triangles, points;
    std::size_t flippedCount = 0;  // triangles whose normal is reversed
    float areaFractionScale = 0;   // converts a fan normal's length to a fraction of the mesh's area
  };

  MorphedSurface(const Mesh& restMesh, const MeshTopology& restTopology);

  const Mesh& mesh;
  const MeshTopology& topology;

  void apply(const Deltas& deltas);

  [[nodiscard]] const Vertex& at(Index vertex) const { return vertices_[vertex]; }
  [[nodiscard]] Vec3 getDelta(Index vertex) const { return toVec3(vertices_[vertex].delta); }
  /// Whether the delta of `vertex` exceeds the noise floor.
  [[nodiscard]] bool isMoved(Index vertex) const {
    return getSquaredLength(vertices_[vertex].delta) > squaredNoise_;
  }
  /// The drawn vertices for which `isMoved` is true, ascending.
  [[nodiscard]] std::span<const Index> movedVertices() const { return movedVertices_; }

  const AffectedElements& affectedElements() const;  // NOLINT(modernize-use-nodiscard): also fills the cache
  [[nodiscard]] bool hasAffectedElements() const { return hasAffected_; }
  [[nodiscard]] Fan getFan(Index vertex) const {
    return hasAffected_ ? fans_[vertex].fan() : sumFan(vertex).fan();
  }
  /// As `getFan`, but empty if the triangles span so few quantisation steps that their normals are noise.
  [[nodiscard]] Fan getReliableFan(Index vertex) const {
    const Fan fan = getFan(vertex);
    return std::min(fan.before.squares(), fan.after.squares()) > minFanSquares_ ? fan : Fan();
  }
  /// Whether a triangle incident to `point` has a moved vertex.
  [[nodiscard]] bool isAffected(Index point) const {
    return hasAffected_ ? pointMarks_[point] != 0 : hasMovedNeighbour(point);
  }

 private:
  struct alignas(32) FanChange {
    FanSum rest, change;
    [[nodiscard]] Fan fan() const { return {rest, {rest.lanes + change.lanes}}; }
  };

  [[nodiscard]] bool hasMovedVertex(const Triangle& corners) const {
    return isMoved(corners[0]) || isMoved(corners[1]) || isMoved(corners[2]);
  }
  [[nodiscard]] FanChange sumFan(Index vertex) const;
  [[nodiscard]] bool hasMovedNeighbour(Index point) const;
  /// Allocates `fans_` and fills in their rest sums. Also sets `affected_.areaFractionScale`.
  void sumRestFans() const;
  void morphTriangles() const;

  const float inverseEdgeLength_, squaredNoise_, minFanSquares_;
  std::vector<Vertex> vertices_;
  std::vector<Index> written_, movedVertices_;

  mutable bool hasAffected_ = false;
  mutable AffectedElements affected_;
  mutable std::vector<FanChange> fans_;  // by vertex; empty until `affectedElements` is called
  mutable std::vector<Index> corners_;
  mutable std::vector<std::uint8_t> triangleMarks_, cornerMarks_, pointMarks_;
};

/// The length below which a delta is treated as rounding error.
inline double computeNoiseFloor(const MeshTopology& topology) {
  return std::max(2e-5 * topology.size, 0.5 * topology.step);
}

/// The distance below which two deltas are equal up to rounding.
inline float computeDeltaTolerance(const MeshTopology& topology) {
  return static_cast<float>(std::max(1e-5 * topology.size, 4 * topology.step));
}

/// From 0, if the quantisation step is under 1% of an edge, to 1.5.
inline float computeQuantizationCoarseness(const MeshTopology& topology) {
  return static_cast<float>(
      std::clamp(std::log10(divideOrZero(topology.step, topology.medianEdgeLength)) + 2, 0.0, 1.5));
}

/// The smallest seam gap that counts as visible, in mesh units.
inline double computeMinVisibleGap(const MeshTopology& topology) {
  return std::max(5e-4 * topology.size, 4 * topology.step);
}

}  // namespace morphlint
