#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/morphed_surface.hpp"

// Statistics of position deltas: their extent, the seams that they open, and what the targets share.

namespace morphlint {

/// Statistics of one target's position deltas. Averages are weighted by the squared delta length.
struct Motion {
  std::size_t movedCount = 0;
  double peak = 0;
  Index peakVertex = 0;
  double energy = 0;   // the sum of squared deltas
  DVec3 mean{0};       // the unweighted mean over all drawn vertices
  DVec3 centre{0};     // of the moving region
  double radius = 0;   // of the moving region
  DVec3 direction{0};  // unit length if all deltas are parallel, zero if they cancel
};

Motion measureMotion(const MorphedSurface& morph);

/// Up to `maxCount` drawn vertices, longest delta first.
std::vector<Index> findMostDisplacedVertices(const Mesh& mesh, const Deltas& deltas, std::size_t maxCount);

/// Counts of one target's effects at points that several vertices share.
struct SeamStats {
  std::size_t movedCount = 0;       // such points that move by at least the gap threshold
  std::size_t splitCount = 0;       // of those, where the copies separate visibly
  std::size_t mismatchedCount = 0;  // of those, where another copy's delta fits a copy's neighbours better
  std::size_t singleCopyCount = 0;  // where only the first copy moves, or only the last: the larger count
  std::size_t singleCopyOfManyCount = 0;  // the same for points with over two copies, unlike lips
  std::size_t isolatedCount = 0;          // where the moving copy has no moving neighbour
  std::size_t splitVertexCount = 0;       // vertices at the split points
  std::size_t borderCount = 0;            // where two smoothly joined primitives separate
  std::size_t offSeamCount = 0;           // where parts only touch: no edge of two triangles opens
  std::size_t scaledCount = 0;            // where one copy moves an integer multiple of the other
  std::size_t emptyBlockCount = 0;        // where a seam opens beside a block that the target does not move
  double maxGap = 0;
  std::vector<Index> vertices;  // one at each of the widest gaps
};

/// Measures each point whose most displaced copy is in `movedVertices`.
SeamStats measureSeams(const MorphedSurface& morph, const Motion& motion,
                       std::span<const Index> movedVertices);

/// The few points that a target moves much further than all others, and away from all their neighbours.
struct Outliers {
  std::vector<Index> vertices;  // one for each point, longest delta first; empty if there are none
  double otherPeak = 0;         // the longest delta of the other vertices
};

Outliers findOutliers(const MorphedSurface& morph, const Motion& motion);

/// Position deltas that are equal across the targets of a mesh.
struct SharedDelta {
  std::size_t distinctTargetCount = 0;  // distinct targets that were compared
  std::size_t sharingTargetCount = 0;   // how many have an equal delta at 4 or more vertices
  std::vector<Index> vertices;          // those vertices, if every target moves them; longest delta first
  std::optional<DVec3> offset;          // the shared delta, if it is a translation of the whole mesh
  DVec3 mean{0};                        // of all deltas, if all targets move the whole mesh
  double meanDeviation = 0;             // RMS distance of the per-target means from `mean`
  bool hasEmptyTargets = false;
};

/// `motions` is indexed by target. Empty targets are skipped.
SharedDelta findSharedDelta(const Mesh& mesh, const MeshTopology& topology, std::span<const Motion> motions);

}  // namespace morphlint
