#pragma once

#include <optional>

#include "comparison/comparison.hpp"

namespace morphlint {

/// The largest distance, in metres, between a morphed mesh and its reference, at rest or with any one target
/// at weight 1. A missing target counts as one that moves nothing. The placement in the scene is ignored.
/// Unset if there is no morphed mesh, or if one is missing, unreadable or matched poorly.
std::optional<double> measureMaxPoseError(const Comparison& comparison);

}  // namespace morphlint
