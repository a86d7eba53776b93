#pragma once

#include <functional>

#include "base/mesh.hpp"
#include "flower/color.hpp"

namespace morphlint::flower {

using Quad = std::array<Index, 4>;

/// A quad mesh whose vertices index shared points. A point on a UV seam has one vertex for each side.
struct QuadMesh {
  struct Vertex {
    Index point = 0;
    glm::dvec2 uv{0};
    Color color{1};
  };

  std::vector<DVec3> points;
  std::vector<Vertex> vertices;
  std::vector<Quad> quads;  // vertex indices; a quad at a pole repeats one

  [[nodiscard]] const DVec3& getPosition(Index vertex) const { return points[vertices[vertex].point]; }
};

struct Grid {
  Index columns = 1, rows = 1;
  bool tube = false;  // u = 1 meets u = 0 in a seam
  bool poleAtStart = false, poleAtEnd = false;
};

struct SurfaceSample {
  DVec3 point;
  Color color;
};

/// Tessellates the parametric `surface`, with u and v from 0 to 1, and appends it.
void addGrid(QuadMesh& quadMesh, const Grid& grid,
             const std::function<SurfaceSample(double u, double v)>& surface);

/// Splits each quad along its shorter diagonal.
std::vector<Triangle> triangulate(const QuadMesh& quadMesh);
/// Triangulates, and computes normals that are smooth across seams and tangents along u.
PrimitiveData toPrimitiveData(const QuadMesh& quadMesh);
/// The deltas from `rest` to `posed`, which must have the same topology.
TargetData computeTargetData(const PrimitiveData& rest, const QuadMesh& posed);

}  // namespace morphlint::flower
