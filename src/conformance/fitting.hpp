#pragma once

#include <optional>

#include "conformance/matching.hpp"

namespace morphlint::conformance {

// A fit assigns each result to the nearest unmorphed vertex. That is right for the default kit; for another
// asset the fit may be wrong, so the caller must compare its prediction with the result.

/// Fits take quadratic time, so they are tried only on cases with at most this many vertices.
inline constexpr std::size_t kMaxFittedRows = 200;

/// The prediction of `simulation` with the parameter `fit` chosen to match `result`. Nullopt unless the
/// fitted parameter shows that bug.
std::optional<Prediction> fitPrediction(Fit fit, const Simulation& simulation, const ResultMatcher& result,
                                        const CoordinateSystem& system);

/// The number of targets that `result` applies to the first primitive.
std::size_t countAppliedTargets(const Simulation& simulation, const ResultMatcher& result,
                                const CoordinateSystem& system);

}  // namespace morphlint::conformance
