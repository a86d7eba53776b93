#pragma once

#include <optional>
#include <vector>

#include "base/mesh.hpp"
#include "geometry/mesh_topology.hpp"

// Finds deltas that overflowed the range in which they are stored. A quantiser may scale the largest delta to
// the limit, so a value at the limit proves nothing by itself.

namespace morphlint {

/// The range of an accessor's values, after dequantisation.
struct StorageRange {
  float limit = 1;   // the largest magnitude
  float period = 0;  // what an integer overflow adds or subtracts; 0 for floats

  [[nodiscard]] bool isAtLimit(float value) const { return std::abs(value) >= limit * (1 - 1e-6F); }
};

/// For floats it is ±1, which a quantiser assumed if the file was dequantised afterwards.
StorageRange getStorageRange(const AccessorInfo& info);

enum class Overflow { Clamped, Wrapped };

/// One attribute of one target, with an estimate of the values before they overflowed.
struct RestoredDeltas {
  Overflow overflow = Overflow::Clamped;
  Deltas deltas;
  std::vector<Index> vertices;  // those that overflowed, ascending
  bool isProven = true;         // false if a sculpt could have the same values
};

/// For normals or tangents whose morphed length is 1, except in the rows where undoing an overflow makes
/// it 1.
std::optional<RestoredDeltas> restoreUnitVectors(const Mesh& mesh, const Deltas& deltas,
                                                 std::string_view attribute, const StorageRange& range);

/// For position deltas that form a plateau at the limit, which the slope around it contradicts. Only the
/// plateau's outer two rings are extrapolated.
std::optional<RestoredDeltas> restoreClampedPositions(const Mesh& mesh, const MeshTopology& topology,
                                                      std::size_t target, const StorageRange& range);

/// For position deltas that jump by `range.period` across edges, and are continuous once that is undone.
std::optional<RestoredDeltas> restoreWrappedPositions(const Mesh& mesh, const MeshTopology& topology,
                                                      std::size_t target, const StorageRange& range);

}  // namespace morphlint
