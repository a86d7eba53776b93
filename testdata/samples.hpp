#pragma once

#include <string_view>
#include <vector>

#include "gltf/builder.hpp"

namespace morphlint::test {

/// A fault in the deltas of the test head, independent of how the mesh is stored.
struct ShapeFault {
  std::string_view rule;
  void (*inject)(MeshData& head);
};

/// A fault in the glTF structure of the test head.
struct FileFault {
  std::string_view rule;
  void (*inject)(GltfBuilder& file);
};

const std::vector<ShapeFault>& getShapeFaults();
const std::vector<FileFault>& getFileFaults();

/// A file with the mesh under a material that has a normal map, so that tangents matter.
GltfBuilder makeNormalMappedScene(MeshData mesh, Storage deltaStorage = Storage::Sparse);

/// Edits one target in every primitive: `edit(target, primitive)`.
template <typename Edit>
void editTarget(MeshData& mesh, std::size_t target, Edit edit) {
  for (PrimitiveData& primitive : mesh.primitives) edit(primitive.targets[target], primitive);
}

template <typename Edit>
void editTargets(MeshData& mesh, Edit edit) {
  for (std::size_t target = 0; target < mesh.targetNames.size(); ++target) editTarget(mesh, target, edit);
}

void addBasePositions(MeshData& mesh, std::size_t target, float factor);
void swapTargets(MeshData& mesh, std::size_t a, std::size_t b);

}  // namespace morphlint::test
