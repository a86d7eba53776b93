#pragma once

#include <set>

#include "check/check.hpp"

// What a converted file inherits from its reference: the names of its meshes, and its faults.

namespace morphlint {

/// Gives each unnamed mesh of `asset` the name of the reference mesh that it was made from, and returns the
/// indices of those meshes. `comparison` is that of `asset` with its reference.
std::set<std::size_t> inheritMeshNames(Asset& asset, const Comparison& comparison);

/// Sets `isInReference`, with a note, on each warning and error that the reference has too, in the same
/// targets and about as large. It checks the reference only if `diagnostics` has a candidate.
void markInheritedDiagnostics(AssetAnalysis& analysis, const CheckOptions& options, Diagnostics& diagnostics);

/// Lowers `diagnostic` to info if it is a warning that the reference has too.
inline void lowerInheritedWarning(Diagnostic& diagnostic) {
  if (diagnostic.isInReference && diagnostic.severity == Severity::Warning)
    diagnostic.severity = Severity::Info;
}

}  // namespace morphlint
