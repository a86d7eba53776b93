#pragma once

#include <vector>

#include "base/resolved_contract.hpp"
#include "base/results.hpp"
#include "geometry/pose/clip.hpp"

namespace morphlint {

/// Finds groups of targets that a clip crossfades in sequence, and whose total weight never exceeds 1 in any
/// clip or default. The groups are disjoint and named after their clip.
std::vector<ExclusiveGroup> findFlipbooks(const Asset& asset, std::size_t mesh);

/// Whether such groups contain most of the mesh's targets, which are then complete poses.
bool isFlipbook(const Asset& asset, std::size_t mesh);

/// Returns the targets of those groups; empty unless `isFlipbook`.
std::vector<std::size_t> findFlipbookFrames(const Asset& asset, const std::vector<Clip>& clips,
                                            std::size_t mesh);

/// Whether some clip has a key at which all weights of `mesh` are zero.
bool hasZeroWeightKey(const Asset& asset, std::size_t mesh);

/// Returns the exact box of `mesh` with the position `deltas` at weight 1.
Box computeFrameBox(const Mesh& mesh, const Deltas& deltas);

/// The exact box of a flipbook's frames, each at full weight. No frames for any other mesh.
FlipbookBounds computeFlipbookBounds(const Asset& asset, const std::vector<Clip>& clips, std::size_t mesh);

}  // namespace morphlint
