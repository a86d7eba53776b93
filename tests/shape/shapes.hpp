#pragma once

#include "support/harness.hpp"
#include "support/head.hpp"
#include "testdata/samples.hpp"

namespace morphlint::test {

inline constexpr Vec3 kHeadMidpoint(0, 1.6F, 0);

inline MeshData makeHeadWithTarget(const std::string& name, const Displacement& displacement) {
  MeshData head = getValidHead();
  addTarget(head, name, displacement);
  return head;
}

/// Removes normals, tangents and their deltas.
inline MeshData stripShading(MeshData mesh) {
  for (PrimitiveData& primitive : mesh.primitives) {
    primitive.normals.clear();
    primitive.tangents.clear();
    for (TargetData& target : primitive.targets) target = {target.positions};
  }
  return mesh;
}

}  // namespace morphlint::test
