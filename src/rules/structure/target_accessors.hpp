#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "rules/diagnostic_helpers.hpp"

namespace morphlint {

/// One accessor of one target in one block, with the result of scanning its values.
struct TargetAccessor {
  std::size_t target = 0, block = 0;
  std::string_view attribute;
  const AccessorInfo* info = nullptr;
  ValueScan scan;
  bool countMismatch = false;  // its count differs from that of the base
  bool allZero = false;        // the attribute of this target is zero in every block

  /// Why it is invalid; empty if it is valid.
  [[nodiscard]] const std::string& getProblem() const {
    return info->problem.empty() ? scan.problem : info->problem;
  }
  /// Whether the structure stage reports it with `Damage::Positions`.
  [[nodiscard]] bool hasInvalidPositions() const {
    return attribute == kPosition && (!getProblem().empty() || countMismatch || scan.nonFinite > 0);
  }
};

/// All attributes of one target. While it exists, `Mesh::readDeltas` does not decode them again.
struct DecodedTarget {
  std::map<std::string_view, std::shared_ptr<const Deltas>> deltas;  // by attribute
  std::vector<TargetAccessor> accessors;
};

DecodedTarget decodeTarget(const Mesh& mesh, std::size_t target);

/// The accessors of all targets of one mesh.
struct MeshAccessors {
  const MeshContext& context;
  std::vector<TargetAccessor> accessors;  // in the order of the targets
};

/// Accessors with one fault in common, the worst first.
using AccessorGroup = std::vector<const TargetAccessor*>;

/// Creates one diagnostic for `group`, with the JSON pointer of its first accessor.
Diagnostic createAccessorDiagnostic(const MeshContext& context, const Rule& rule, const AccessorGroup& group);

}  // namespace morphlint
