#pragma once

#include <cmath>
#include <numbers>
#include <span>
#include <string_view>
#include <vector>

#include "base/simd.hpp"
#include "geometry/mesh_topology.hpp"

namespace morphlint {

/// How much a triangle contributes to the normal of one of its vertices.
enum class NormalWeighting { Area, Angle };

/// Returns the angle with this positive `sine` and `cosine`, which may share any positive factor.
inline double computeCornerAngle(double sine, double cosine) {
  return std::atan2(sine, cosine);
}
/// The same to 0.001 radians. It is faster than the library's, and equal on every platform.
inline float computeCornerAngle(float sine, float cosine) {
  constexpr float kQuarterPi = std::numbers::pi_v<float> / 4;
  const float tangent = (sine - std::abs(cosine)) / (sine + std::abs(cosine)), square = tangent * tangent;
  const float acute = kQuarterPi + tangent * (0.995354F + square * (0.079331F * square - 0.288679F));
  return cosine < 0 ? 4 * kQuarterPi - acute : acute;
}

/// Returns a triangle's term in the normal of the vertex at which its edges `first` and `second` start.
/// `face` is their cross product. `Vector` is `Vec3`, `DVec3` or `Float4`.
template <typename Vector>
Vector weightFaceNormal(const Vector& face, const Vector& first, const Vector& second,
                        NormalWeighting weighting) {
  if (weighting == NormalWeighting::Area) return face;
  const auto doubleArea = std::sqrt(getSquaredLength(face));
  return doubleArea > 0 ? face * (computeCornerAngle(doubleArea, dot(first, second)) / doubleArea) : Vector{};
}

/// Returns the area-weighted normal of `triangles[i]` for all i in `indices`, not normalised. Each triangle
/// adds twice its area.
template <typename GetPosition>
Vec3 sumFaceNormals(std::span<const Triangle> triangles, std::span<const Index> indices,
                    const GetPosition& getPosition) {
  Vec3 sum(0);
  for (const Index index : indices) {
    const auto [a, b, c] = triangles[index];
    sum += glm::cross(getPosition(b) - getPosition(a), getPosition(c) - getPosition(a));
  }
  return sum;
}

/// Angle-weighted unit normals by vertex. Vertices with the same `group` id share one normal, unless `group`
/// is empty. A vertex without triangles gets zero.
std::vector<Vec3> computeAngleWeightedNormals(std::span<const Vec3> positions,
                                              std::span<const Triangle> triangles,
                                              std::span<const Index> group = {});
/// The same, with each face weighted by its area.
std::vector<Vec3> computeAreaWeightedNormals(std::span<const Vec3> positions,
                                             std::span<const Triangle> triangles,
                                             std::span<const Index> group = {});

/// `vector` after the shortest rotation that takes the unit vector `from` to the unit vector `to`.
inline Float4 rotateByShortestArc(Float4 vector, Float4 from, Float4 to) {
  const float cosine = dot(from, to);
  if (cosine < -0.9999F) return vector - 2 * dot(vector, from) * from;
  const Float4 axis = cross(from, to);
  return vector * cosine + cross(axis, vector) + axis * (dot(axis, vector) / (1 + cosine));
}
inline Vec3 rotateByShortestArc(const Vec3& vector, const Vec3& from, const Vec3& to) {
  return toVec3(rotateByShortestArc(toFloat4(vector), toFloat4(from), toFloat4(to)));
}

/// Generates normal and tangent deltas by applying the surface's local rotation to the stored vectors. The
/// vectors are never recomputed, so hard edges and custom normals are preserved.
class NormalDeltaGenerator {
 public:
  NormalDeltaGenerator(const Mesh& mesh, const MeshTopology& topology);

  /// By vertex: the NORMAL or TANGENT deltas that match the position deltas `positions`.
  [[nodiscard]] std::vector<Vec3> generateDeltas(const Deltas& positions, std::string_view attribute) const;
  /// The geometric unit normal at rest, or zero if it is undefined.
  [[nodiscard]] Vec3 getRestNormal(Index vertex) const {
    return vertexToPatch_[vertex] == kNoIndex ? Vec3(0) : Vec3(restNormals_[vertexToPatch_[vertex]]);
  }
  /// The change of the geometric normals under the position deltas `positions`.
  [[nodiscard]] Deltas computeNormalChanges(const Deltas& positions) const;

 private:
  /// By patch.
  [[nodiscard]] std::vector<bool> findAffectedPatches(const Deltas& positions) const;
  void selectWeighting();
  [[nodiscard]] DVec3 computePatchNormal(Index patch, const std::vector<Vec3>& displacements) const;
  [[nodiscard]] Quat computePatchRotation(Index patch, const std::vector<Vec3>& displacements) const;
  /// Calls `visit(vertex, next, previous)` for each corner that the patch has in a triangle.
  template <typename Visitor>
  void forEachCorner(Index patch, Visitor visit) const {
    for (const Index vertex : patches_[patch]) {
      for (const Index index : topology_.vertexTriangles[vertex]) {
        const auto [next, previous] = getOppositeEdge(mesh_.triangles[index], vertex);
        visit(vertex, next, previous);
      }
    }
  }

  const Mesh& mesh_;
  const MeshTopology& topology_;
  // A patch is the copies of a point that share a normal: joined at a UV seam, separate at a hard edge.
  std::vector<Index> vertexToPatch_;
  IndexTable patches_;
  std::vector<DVec3> restNormals_;
  NormalWeighting weighting_ = NormalWeighting::Angle;
};

}  // namespace morphlint
