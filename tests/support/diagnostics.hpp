#pragma once

#include <string>
#include <vector>

#include "base/diagnostic.hpp"

namespace morphlint::test {

/// A diagnostic on the mesh `Head`, for tests of filtering and output.
inline Diagnostic makeHeadDiagnostic(std::string_view rule, std::vector<std::string> targets = {},
                                     Severity severity = Severity::Warning) {
  return {
      .rule = rule, .severity = severity, .mesh = 0, .meshName = "Head", .targetNames = std::move(targets)};
}

/// "warning seam-tear Head: jawOpen; …"
inline std::string joinDiagnosticKeys(const Diagnostics& diagnostics) {
  std::string keys;
  for (const Diagnostic& diagnostic : diagnostics) {
    keys += (keys.empty() ? "" : "; ") + std::string(getSeverityName(diagnostic.severity)) + " " +
            getDiagnosticKey(diagnostic);
  }
  return keys;
}

}  // namespace morphlint::test
