#pragma once

#include <compare>
#include <cstddef>
#include <string>
#include <variant>
#include <vector>

#include "base/mesh.hpp"

namespace morphlint {

// Measurements that a rule passes to its repair. A repair that needs none gets `std::monostate`.

/// Each of the diagnostic's targets stores delta + baseFactor × base + offset.
struct BaseInDeltas {
  struct Term {
    double baseFactor = 1;
    DVec3 offset{0};
  };
  std::vector<Term> terms;     // parallel to the diagnostic's targets
  bool exact = false;          // most rows match within rounding error
  bool onlyEqualRows = false;  // only the rows that equal the base term contain it; the others are correct
};

/// Reorders the targets of `block`: new[i] = old[source[i]].
struct BlockPermutation {
  std::size_t block = 0;
  std::vector<std::size_t> source;
};

/// Reorders the targets of every block, but not the names. Inferred from the names, so it is heuristic.
struct MeshPermutation {
  std::vector<std::size_t> source;
};

/// Every target adds `offset` to every vertex.
struct BakedOffset {
  DVec3 offset{0};
  bool exact = false;  // `offset` is the delta of the unmoved vertices, not an average
};

/// The deltas are `factor` times too large. Inferred from their magnitude, so it is heuristic.
struct UnitFactor {
  double factor = 1;
};

/// One target's deltas in one block.
struct TargetBlock {
  std::size_t target = 0, block = 0;

  auto operator<=>(const TargetBlock&) const = default;
};

/// The normal or tangent deltas are wrong, and the position deltas are correct.
struct FaultyVectors {
  enum class Correction { Refit, Rotate, SubtractBase };
  std::vector<TargetBlock> parts;
  Correction correction = Correction::Refit;
  Mat3 rotation{1};
  double baseFactor = 0;
};

/// The position deltas use other axes than the base. Multiplying each by `correction` repairs them.
struct DeltaRotation {
  Mat3 correction{1};
  std::vector<TargetBlock> parts;  // empty for all blocks of the diagnostic's targets
  bool includesNormals = false;    // the normal deltas have the same rotation
};

/// In `blocks`, the delta of row i belongs in row i + `rows`, modulo the block's size.
struct ShiftedRows {
  std::ptrdiff_t rows = 0;
  std::vector<std::size_t> blocks;
};

/// The mesh lacks the vertices that the shape needs, so no deltas can restore it.
struct TooFewVertices {};

/// The miscounted weights are in animation channels, not in default weights.
struct AnimatedWeights {};

/// The correct names of the diagnostic's targets.
struct NewNames {
  std::vector<std::string> names;  // parallel to the targets
};

/// The correct binds of VRM expressions to the targets of the diagnostic's mesh.
struct ExpectedBinds {
  std::vector<std::pair<std::size_t, std::vector<TargetWeight>>> byExpression;
};

using RepairParameters = std::variant<std::monostate, BaseInDeltas, BlockPermutation, MeshPermutation,
                                      BakedOffset, UnitFactor, DeltaRotation, FaultyVectors, ShiftedRows,
                                      TooFewVertices, AnimatedWeights, NewNames, ExpectedBinds>;

enum class Fixable { No, Safe, Unsafe };

}  // namespace morphlint
