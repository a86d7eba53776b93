#pragma once

#include "gltf/builder.hpp"

namespace morphlint::test {

// Each returns the buffer view of the compressed data.

/// Makes a float VEC3 accessor read these rows through KHR_meshopt_compression.
std::size_t compressWithMeshopt(GltfBuilder& file, nlohmann::json& accessor, const std::vector<Vec3>& rows);
/// Makes a primitive take its positions and triangles from Draco, in the same order.
std::size_t compressWithDraco(GltfBuilder& file, nlohmann::json& primitive, const PrimitiveData& draft);

}  // namespace morphlint::test
