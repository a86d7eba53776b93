#pragma once

#include <functional>

#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {

// What exporters and optimisers do to a mesh, and the comparison of the result.

FileResult compare(const GltfBuilder& checked, const GltfBuilder& reference);
FileResult compare(const MeshData& checked, const MeshData& reference);
/// The message and notes of the first diagnostic of `rule`.
std::string joinMessageAndNotes(const FileResult& result, std::string_view rule);

/// A small `makeHead`, built once.
const MeshData& getSourceHead();
/// A sheet with a slit across its middle, whose lips coincide at rest. Target 0 opens it.
MeshData makeMouth();

using DeltaEdit = std::function<Vec3(const PrimitiveData&, std::size_t vertex)>;
void editDeltas(MeshData& mesh, std::size_t target, const DeltaEdit& edit);
/// Swaps the deltas of targets `a` and `b`, but not their names.
void swapTargetData(MeshData& mesh, std::size_t a, std::size_t b);
void removeTarget(MeshData& mesh, std::size_t target);

/// Shuffles the vertices and the triangles, so that only geometry can match them.
void shuffleMesh(MeshData& mesh, unsigned seed = 1);
void unweld(MeshData& mesh);
/// Keeps the first of the vertices at each position, whatever their deltas.
void weld(MeshData& mesh);
/// Splits each triangle in four.
void subdivide(MeshData& mesh);
/// Rounds positions and their deltas to multiples of `step`.
void snapToGrid(MeshData& mesh, float step);
/// A file with each primitive as an unnamed mesh of its own.
GltfBuilder makeSplitScene(const MeshData& mesh);

}  // namespace morphlint::test
