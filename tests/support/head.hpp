#pragma once

#include <functional>
#include <string>

#include "base/mesh.hpp"

namespace morphlint::test {

/// The targets of `makeHead`, in order.
enum HeadTarget : std::size_t {
  kBlinkLeft,
  kBlinkRight,
  kBrowLeft,
  kBrowRight,
  kCheekLeft,
  kCheekRight,
  kSmileLeft,
  kSmileRight,
  kJawOpen,
  kNoseWide,
  kHeadTargetCount
};

/// A valid face: an ellipsoid 0.24 m tall at a height of 1.6 m that faces +Z. Its two primitives meet just
/// below the mouth, a UV seam runs down its middle, and its normals and tangents have correct deltas.
MeshData makeHead(int rings = 32);
/// The default `makeHead`, built once, since building it takes longer than checking it.
const MeshData& getValidHead();

/// Gives a point's delta from its position at rest.
using Displacement = std::function<Vec3(const Vec3&)>;

/// A displacement of `offset` at `centre` that falls off smoothly to zero at `radius`.
Displacement makeBump(const Vec3& centre, float radius, const Vec3& offset);
/// Appends a target with correct normal and tangent deltas, if the base has those attributes.
void addTarget(MeshData& mesh, const std::string& name, const Displacement& displacement);
/// Sets smooth normals, which agree across seams and primitives.
void setSmoothNormals(MeshData& mesh);

/// A square of `cells` × `cells` in the XY plane, from 0 to 1, with normals and no targets.
MeshData makeSheet(int cells);

// Transformations that must not change an asset's diagnostics.
void shuffleVertices(MeshData& mesh, unsigned seed);
/// `matrix` may rotate, translate and scale uniformly.
void transformMesh(MeshData& mesh, const Mat4& matrix);

}  // namespace morphlint::test
