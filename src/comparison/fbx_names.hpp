#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/mesh.hpp"

// Converters name an FBX target after its channel or its shape, with or without a prefix. These functions
// translate between such names, so that the rest of a comparison can compare them as strings.

namespace morphlint {

/// By target: its names other than its own, without those that only add a prefix to it.
using TargetAliases = std::vector<std::vector<std::string>>;

/// The target that completes the channel of `target`: itself, unless it is an in-between of an FBX mesh.
std::size_t findFinalShape(const Mesh& mesh, std::size_t target);

/// Empty unless `mesh` is from an FBX file.
TargetAliases listTargetAliases(const Mesh& mesh);

/// Returns the `expected` names as the `checked` mesh spells them. `aliases` is parallel to `expected` if
/// those are from an FBX file, and else empty. If neither side is FBX, nothing changes.
std::vector<std::string> adoptCheckedSpellings(std::vector<std::string> expected,
                                               const TargetAliases& aliases, const Mesh& checked);

}  // namespace morphlint
