#pragma once

#include <optional>
#include <span>

#include "base/repair.hpp"
#include "geometry/mesh_topology.hpp"

namespace morphlint {

struct RowShiftFit : ShiftedRows {
  bool joinsSeams = false;  // it closes seams exactly, which does not happen by chance
};

/// The row shift that repairs `targets`, if it is unique and repairs the whole of each block that it lists.
std::optional<RowShiftFit> findRowShift(const Mesh& mesh, const MeshTopology& topology,
                                        std::span<const std::size_t> targets);

/// The roughness of the deltas of `targets` after `shift`, divided by that before. Below 1 is an improvement.
double measureShiftedRoughness(const ShiftedRows& shift, const Mesh& mesh, const MeshTopology& topology,
                               std::span<const std::size_t> targets, std::string_view attribute);

/// By vertex: the deltas of `target` after `shift`.
std::vector<Vec3> shiftDeltas(const ShiftedRows& shift, const Mesh& mesh, std::size_t target,
                              std::string_view attribute);

/// `vertex` + `rows`, wrapped around within `block`.
Index shiftInBlock(const VertexBlock& block, Index vertex, std::ptrdiff_t rows);

}  // namespace morphlint
