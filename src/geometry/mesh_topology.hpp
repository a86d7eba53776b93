#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <vector>

#include "base/mesh.hpp"
#include "base/simd.hpp"

namespace morphlint {

/// Lists of indices in compressed sparse row (CSR) layout.
struct IndexTable {
  std::vector<Index> starts{0};
  std::vector<Index> items;

  [[nodiscard]] std::size_t size() const { return starts.size() - 1; }
  [[nodiscard]] std::span<const Index> operator[](std::size_t key) const {
    return {items.data() + starts[key], items.data() + starts[key + 1]};
  }
};

/// Builds a table from (key, item) pairs in stable order. `forEach(add)` is called twice to enumerate them.
template <typename ForEach>
IndexTable buildCsrTable(std::size_t keyCount, ForEach forEach) {
  IndexTable table;
  table.starts.assign(keyCount + 2, 0);
  forEach([&](Index key, Index) { ++table.starts[key + 2]; });
  std::partial_sum(table.starts.begin(), table.starts.end(), table.starts.begin());
  reserveAndPrefault(table.items, table.starts.back());
  table.items.resize(table.starts.back());
  forEach([&](Index key, Index item) { table.items[table.starts[key + 1]++] = item; });
  table.starts.pop_back();
  return table;
}

inline IndexTable buildVertexTriangleTable(std::span<const Triangle> triangles, std::size_t vertexCount) {
  return buildCsrTable(vertexCount, [&](auto add) {
    for (Index triangle = 0; triangle < triangles.size(); ++triangle) {
      for (const Index corner : triangles[triangle]) add(corner, triangle);
    }
  });
}

/// Weld map, adjacency and scale of a mesh's drawn vertices at rest. A *point* is a unique position; the
/// vertices that share it at seams, hard edges and primitive borders are its *copies*.
struct MeshTopology {
  explicit MeshTopology(const Mesh& mesh);

  std::vector<Index> vertexToPoint;  // by vertex; kNoIndex for one that is not drawn
  IndexTable pointVertices;          // by point: its vertices, ascending
  IndexTable vertexTriangles;        // by vertex

  Box box;
  DVec3 centroid{0};
  std::size_t drawnCount = 0;
  double size = 0;  // the box's diagonal
  double medianEdgeLength = 0;
  double step = 0;  // position precision: the quantisation step, or float rounding
};

/// Returns the two corners that follow `vertex` in the winding order of `triangle`.
inline std::array<Index, 2> getOppositeEdge(const Triangle& triangle, Index vertex) {
  const std::size_t corner = triangle[0] == vertex ? 0 : triangle[1] == vertex ? 1 : 2;
  return {triangle[(corner + 1) % 3], triangle[(corner + 2) % 3]};
}

/// Returns the part of the ascending `vertices` that lies in `block`.
inline std::span<const Index> getVerticesInBlock(std::span<const Index> vertices, const VertexBlock& block) {
  return {std::ranges::lower_bound(vertices, block.first),
          std::ranges::lower_bound(vertices, block.first + block.count)};
}

}  // namespace morphlint
