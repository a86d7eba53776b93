#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "conformance/causes.hpp"
#include "conformance/matching.hpp"

namespace morphlint::conformance {

/// One way in which importers implement a cause.
struct BugVariant {
  const Cause* cause = nullptr;
  std::string description;  // completes "the importer …"
  std::function<void(ImporterModel&)> apply;
};

/// The bugs that change positions. Of those that explain the same cases, the first is the most specific.
/// `fittedLimits` are target counts to try as limits, besides the powers of two.
std::vector<BugVariant> listBugVariants(const CoordinateSystem& system,
                                        std::span<const std::size_t> fittedLimits);

}  // namespace morphlint::conformance
