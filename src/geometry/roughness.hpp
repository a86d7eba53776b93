#pragma once

#include <limits>
#include <span>
#include <vector>

#include "base/simd.hpp"
#include "geometry/mesh_topology.hpp"

namespace morphlint {

/// Sums over edges whose ends have the deltas a and b.
template <typename Scalar>
struct Roughness {
  Scalar difference = 0;  // of |a − b|²
  Scalar energy = 0;      // of |a|² + |b|²

  Roughness operator+(const Roughness& other) const {
    return {difference + other.difference, energy + other.energy};
  }
  /// Near 0 for a smooth field, and 1 for a shuffled one. Deltas far below `noiseEnergy` count as smooth.
  [[nodiscard]] Scalar getRatio(Scalar noiseEnergy = std::numeric_limits<Scalar>::min()) const {
    return difference / (energy + noiseEnergy);
  }
};

/// `Vector` is `Vec3`, `DVec3` or `Float4`.
template <typename Vector>
auto measureEdgeRoughness(const Vector& a, const Vector& b) {
  return Roughness<decltype(getSquaredLength(a))>{getSquaredLength(a - b),
                                                  getSquaredLength(a) + getSquaredLength(b)};
}

/// Sums over the triangles that `deltas` move and whose vertices are `included`.
inline Roughness<double> measureMeshRoughness(const Mesh& mesh, const IndexTable& vertexTriangles,
                                              const Deltas& deltas, std::span<const std::uint8_t> included) {
  std::vector<Index> rowAfter(mesh.vertexCount());  // zero for a vertex that has no row
  for (Index row = 0; row < deltas.size(); ++row) rowAfter[deltas.vertices[row]] = row + 1;
  const auto getDelta = [&](Index vertex) {
    return DVec3(rowAfter[vertex] == 0 ? Vec3(0) : deltas.values[rowAfter[vertex] - 1]);
  };
  Roughness<double> sum;
  std::vector<bool> counted(mesh.triangles.size());
  for (const Index vertex : deltas.vertices) {
    for (const Index index : vertexTriangles[vertex]) {
      if (counted[index]) continue;
      counted[index] = true;
      const Triangle& triangle = mesh.triangles[index];
      if (included[triangle[0]] == 0) continue;
      const DVec3 a = getDelta(triangle[0]), b = getDelta(triangle[1]), c = getDelta(triangle[2]);
      sum = sum + (measureEdgeRoughness(a, b) + measureEdgeRoughness(b, c) + measureEdgeRoughness(c, a));
    }
  }
  return sum;
}

}  // namespace morphlint
