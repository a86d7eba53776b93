#include "geometry/mesh_topology.hpp"

#include <bit>
#include <cfloat>

#include "base/parallel.hpp"

namespace morphlint {
namespace {

constexpr std::size_t kSampledTriangles = 1024;

std::uint64_t hashPosition(const Vec3& position) {
  std::uint64_t hash = 0;
  // Adding zero gives -0 and 0 the same hash.
  for (int axis = 0; axis < 3; ++axis)
    hash = (std::rotl(hash, 29) ^ std::bit_cast<std::uint32_t>(position[axis] + 0.0F)) * 0x9E3779B97F4A7C15;
  return hash >> 32;
}

void weldByPosition(const Mesh& mesh, MeshTopology& topology) {
  std::vector<Index> slots(std::bit_ceil(mesh.vertexCount() * 2 + 1), kNoIndex);
  const std::size_t mask = slots.size() - 1;
  topology.vertexToPoint.assign(mesh.vertexCount(), kNoIndex);
  Index pointCount = 0;
  for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
    prefetch(&slots[hashPosition(getPrefetchElement(mesh.positions, vertex)) & mask]);
    if (mesh.drawn[vertex] == 0) continue;
    const Vec3& position = mesh.positions[vertex];
    std::size_t slot = hashPosition(position) & mask;
    while (slots[slot] != kNoIndex && mesh.positions[slots[slot]] != position) slot = (slot + 1) & mask;
    if (slots[slot] == kNoIndex) slots[slot] = vertex;
    topology.vertexToPoint[vertex] =
        slots[slot] == vertex ? pointCount++ : topology.vertexToPoint[slots[slot]];
    topology.box.add(position);
    topology.centroid += position;
    ++topology.drawnCount;
  }
  topology.pointVertices = buildCsrTable(pointCount, [&](auto add) {
    for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
      if (topology.vertexToPoint[vertex] != kNoIndex) add(topology.vertexToPoint[vertex], vertex);
    }
  });
}

/// Estimates the quantisation step as the smallest difference between edge coordinates, since quantisers use
/// fewer bits than the component type has. Capped at `size` / 250, as a coarse mesh has too few edges.
double estimateGridStep(const std::vector<Vec3>& edges, const MeshTopology& topology) {
  std::vector<float> coordinates{0};
  for (const Vec3& edge : edges) coordinates.insert(coordinates.end(), {edge.x, edge.y, edge.z});
  std::ranges::sort(coordinates);
  double step = topology.size / 250;
  for (std::size_t i = 1; i < coordinates.size(); ++i) {
    const double gap = coordinates[i] - coordinates[i - 1];
    if (gap > 4 * topology.step) step = std::min(step, gap);
  }
  return step;
}

/// The meshopt exponent filter rounds each axis to its own power of two. This is the largest of them.
double findPowerOfTwoStep(const Mesh& mesh) {
  Vec3 grid(INFINITY);
  for (const Vec3& position : mesh.positions) {
    for (int axis = 0; axis < 3; ++axis) {
      if (!std::isnormal(position[axis])) continue;
      if (std::isinf(grid[axis])) grid[axis] = std::ldexp(1.0F, std::ilogb(position[axis]));
      while (position[axis] / grid[axis] != std::trunc(position[axis] / grid[axis])) grid[axis] /= 2;
    }
  }
  grid = glm::mix(grid, Vec3(0), glm::isinf(grid));
  return std::max({grid.x, grid.y, grid.z});
}

void measureEdges(const Mesh& mesh, MeshTopology& topology) {
  std::vector<Vec3> edges;
  const std::size_t stride = mesh.triangles.size() / kSampledTriangles + 1;
  for (std::size_t index = 0; index < mesh.triangles.size(); index += stride) {
    const Triangle& triangle = mesh.triangles[index];
    for (std::size_t i = 0; i < 3; ++i) {
      const Vec3 edge = glm::abs(mesh.positions[triangle[i]] - mesh.positions[triangle[(i + 1) % 3]]);
      if (edge != Vec3(0)) edges.push_back(edge);
    }
  }
  if (!edges.empty()) {
    const auto median = edges.begin() + std::ssize(edges) / 2;
    std::ranges::nth_element(edges, median, {}, [](const Vec3& edge) { return getSquaredLength(edge); });
    topology.medianEdgeLength = glm::length(DVec3(*median));
  }

  const DVec3 maxCoordinates =
      topology.box.empty() ? DVec3(0) : glm::max(glm::abs(topology.box.min), glm::abs(topology.box.max));
  topology.step = std::max({maxCoordinates.x, maxCoordinates.y, maxCoordinates.z}) * FLT_EPSILON;
  if (!hasQuantizedPositions(mesh)) return;
  topology.step = std::max({topology.step, estimateGridStep(edges, topology),
                            std::min(findPowerOfTwoStep(mesh), topology.size / 250)});
}

}  // namespace

MeshTopology::MeshTopology(const Mesh& mesh) {
  runInParallel([&] { weldByPosition(mesh, *this); },
                [&] { vertexTriangles = buildVertexTriangleTable(mesh.triangles, mesh.vertexCount()); });
  centroid /= static_cast<double>(std::max<std::size_t>(drawnCount, 1));
  size = box.diagonal();
  measureEdges(mesh, *this);
}

}  // namespace morphlint
