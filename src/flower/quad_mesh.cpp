#include "flower/quad_mesh.hpp"

namespace morphlint::flower {
namespace {

/// Adds a row's points and vertices, and returns the first vertex.
Index addRow(QuadMesh& quadMesh, const Grid& grid, double v, bool pole,
             const std::function<SurfaceSample(double, double)>& surface) {
  const auto firstVertex = static_cast<Index>(quadMesh.vertices.size());
  const auto firstPoint = static_cast<Index>(quadMesh.points.size());
  for (Index column = 0; column < (pole ? grid.columns : grid.columns + 1); ++column) {
    const double u = (pole ? column + 0.5 : column) / grid.columns;
    const SurfaceSample sample = surface(u, v);
    const bool copy = pole ? column > 0 : grid.tube && column == grid.columns;
    if (!copy) quadMesh.points.push_back(sample.point);
    quadMesh.vertices.push_back({copy ? firstPoint : firstPoint + column, {u, v}, sample.color});
  }
  return firstVertex;
}

/// Returns only positions, normals and tangents. They are area-weighted, since angle weighting needs
/// `std::acos`, which differs between platforms.
PrimitiveData computeTangentFrames(const QuadMesh& quadMesh) {
  std::vector<DVec3> normalSums(quadMesh.points.size());
  std::vector<DVec4> tangentSums(quadMesh.vertices.size());
  for (const Quad& quad : quadMesh.quads) {
    const DVec3 first = quadMesh.getPosition(quad[2]) - quadMesh.getPosition(quad[0]);
    const DVec3 second = quadMesh.getPosition(quad[3]) - quadMesh.getPosition(quad[1]);
    const glm::dvec2 firstUv = quadMesh.vertices[quad[2]].uv - quadMesh.vertices[quad[0]].uv;
    const glm::dvec2 secondUv = quadMesh.vertices[quad[3]].uv - quadMesh.vertices[quad[1]].uv;
    const double winding = firstUv.x * secondUv.y > firstUv.y * secondUv.x ? 1 : -1;
    // glTF's bitangent points up the image, which is against v.
    const DVec4 tangent = winding * DVec4(first * secondUv.y - second * firstUv.y, -1);
    for (const Index vertex : quad) {
      normalSums[quadMesh.vertices[vertex].point] += glm::cross(first, second);
      tangentSums[vertex] += tangent;
    }
  }

  PrimitiveData frames;
  for (Index vertex = 0; vertex < quadMesh.vertices.size(); ++vertex) {
    const DVec3 normal = normalizeOrZero(normalSums[quadMesh.vertices[vertex].point]);
    const DVec3 tangentSum(tangentSums[vertex]);
    frames.positions.emplace_back(quadMesh.getPosition(vertex));
    frames.normals.emplace_back(normal);
    frames.tangents.emplace_back(normalizeOrZero(tangentSum - normal * glm::dot(tangentSum, normal)),
                                 tangentSums[vertex].w < 0 ? -1 : 1);
  }
  return frames;
}

}  // namespace

void addGrid(QuadMesh& quadMesh, const Grid& grid,
             const std::function<SurfaceSample(double, double)>& surface) {
  const auto isPole = [&](Index row) {
    return (row == 0 && grid.poleAtStart) || (row == grid.rows && grid.poleAtEnd);
  };
  Index below = addRow(quadMesh, grid, 0, isPole(0), surface);
  for (Index row = 1; row <= grid.rows; ++row) {
    const Index above = addRow(quadMesh, grid, static_cast<double>(row) / grid.rows, isPole(row), surface);
    const Index stepBelow = isPole(row - 1) ? 0 : 1, stepAbove = isPole(row) ? 0 : 1;
    for (Index column = 0; column < grid.columns; ++column) {
      const Index low = below + column, high = above + column;
      quadMesh.quads.push_back({low, low + stepBelow, high + stepAbove, high});
    }
    below = above;
  }
}

std::vector<Triangle> triangulate(const QuadMesh& quadMesh) {
  std::vector<Triangle> triangles;
  for (const Quad& quad : quadMesh.quads) {
    const auto getSquaredDiagonal = [&](Index corner) {
      return getSquaredLength(quadMesh.getPosition(quad[corner]) - quadMesh.getPosition(quad[corner + 2]));
    };
    const Index start = getSquaredDiagonal(0) <= getSquaredDiagonal(1) ? 0 : 1;
    for (const Index from : {start, start + 2}) {
      const Index a = quad[from], b = quad[(from + 1) % 4], c = quad[(from + 2) % 4];
      if (a != b && b != c) triangles.push_back({a, b, c});
    }
  }
  return triangles;
}

PrimitiveData toPrimitiveData(const QuadMesh& quadMesh) {
  PrimitiveData primitive = computeTangentFrames(quadMesh);
  for (const QuadMesh::Vertex& vertex : quadMesh.vertices) {
    primitive.uvs.emplace_back(vertex.uv);
    primitive.colors.push_back(toLinearColor(vertex.color));
  }
  primitive.triangles = triangulate(quadMesh);
  return primitive;
}

TargetData computeTargetData(const PrimitiveData& rest, const QuadMesh& posed) {
  const PrimitiveData frames = computeTangentFrames(posed);
  TargetData target;
  for (Index vertex = 0; vertex < posed.vertices.size(); ++vertex) {
    target.positions.push_back(frames.positions[vertex] - rest.positions[vertex]);
    target.normals.push_back(frames.normals[vertex] - rest.normals[vertex]);
    target.tangents.push_back(Vec3(frames.tangents[vertex]) - Vec3(rest.tangents[vertex]));
  }
  return target;
}

}  // namespace morphlint::flower
