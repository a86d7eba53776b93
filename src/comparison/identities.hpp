#pragma once

#include "comparison/changes.hpp"
#include "comparison/reference/reference_mesh.hpp"

// Exact relations between a changed target and the reference's. Each is verified row by row: its correction
// must leave no residual, which a least-squares fit does not guarantee.

namespace morphlint {

/// Verifies actual = expected + `term`. True for a contract, whose fit cannot be verified further.
bool verifyBaseTerm(const MeshComparison& mesh, const ShapeChange& change, const BaseInDeltas::Term& term);
/// Verifies actual = `matrix` × expected. Likewise true for a contract.
bool verifyTransform(const MeshComparison& mesh, const ShapeChange& change, const Mat3& matrix);

/// The rows that differ contain the base position.
struct BaseRows {
  double baseFactor = 1;
  bool equalsBase = false;      // those rows hold nothing else
  bool hasCorrectRows = false;  // other rows do not contain it
};

std::optional<BaseRows> findBaseRows(const ReferenceMeshComparison& mesh, const ShapeChange& change);

/// The components of the expected deltas that exceed `limit` were clamped to it, or wrapped around.
struct RangeOverflow {
  enum class Kind { Clamped, Wrapped };
  Kind kind = Kind::Clamped;
  double limit = 0;
  bool isTypeLimit = false;  // `limit` is that of the accessor's integer type
};

/// `mesh` is the comparison of `changes`.
std::optional<RangeOverflow> findRangeOverflow(const ReferenceMeshComparison& mesh,
                                               const ShapeChanges& changes, const ShapeChange& change);
/// The number of position deltas of `target` with a component at a nonzero limit of its integer type.
std::size_t countSaturatedRows(const Mesh& mesh, std::size_t target);

/// The blocks in which the target is all zeros and differs. Empty if it also differs in another block.
std::vector<std::size_t> findZeroedBlocks(const Mesh& mesh, const ShapeChange& change);

/// The scaled mirror or change of axes that maps the expected pose onto the actual pose, up to a translation.
std::optional<Mat3> findPoseTransform(const ReferenceMeshComparison& mesh, const ShapeChange& change);

}  // namespace morphlint
