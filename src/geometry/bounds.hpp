#pragma once

#include <functional>
#include <vector>

#include "base/asset.hpp"
#include "base/limits.hpp"
#include "base/mesh.hpp"
#include "base/resolved_contract.hpp"
#include "base/results.hpp"

namespace morphlint {

// Each weight varies within its target's range. An exclusive group has one active target, or interpolates
// between two such poses. Correctives are treated as independent weights.

/// Called once for each target, on any thread, with its decoded position deltas.
using TargetVisitor = std::function<void(std::size_t target, const Deltas& positions)>;

/// The exact bounds of `mesh` over all allowed weights. `visit` receives the deltas, to avoid decoding twice.
MeshBounds computeBounds(const Mesh& mesh, const ResolvedMeshContract& contract,
                         const TargetVisitor& visit = {});

/// By vertex: the exact bounding box of its position over all allowed weights.
std::vector<Box> computeVertexBounds(const Mesh& mesh, const ResolvedMeshContract& contract);

/// The nonzero allowed weights that move `vertex` furthest along `direction`, largest contribution first.
std::vector<TargetWeight> findExtremePose(const Mesh& mesh, const ResolvedMeshContract& contract,
                                          Index vertex, const DVec3& direction);

/// For each node with a mesh: its world box at rest and over each clip that animates it. `asset` must be
/// fully loaded. A clip's box is conservative between keys too, with a margin of about 1% at most. Throws
/// InputError if the `vertex-keys` limit is exceeded.
std::vector<NodeBounds> computeWorldBounds(const Asset& asset, const Limits& limits);

}  // namespace morphlint
