#pragma once

#include "gltf/builder.hpp"

namespace morphlint::test {

/// A small asset with most features: two primitives, sparse and dense targets, a skin, clips, and VRM
/// binds.
GltfBuilder makePlainSeed();
/// A smaller one with a Draco base and a meshopt target. Its buffer ends with their streams.
GltfBuilder makeCompressedSeed();

}  // namespace morphlint::test
