#pragma once

#include "geometry/collision/defect.hpp"

// Recognises collisions that rigs contain by design.

namespace morphlint::collision {

/// Whether `defect` is shallow, and is between two shells of one mesh of which the smaller lies on the
/// outside of that mesh, as a brow does. `rest` must be in the rest pose.
bool isRestingOverlay(const PosedScene& rest, const Defect& defect);

/// Whether the current pose scales a shell of `defect` to nothing, as for a pupil. If `isTransient`, moving
/// that shell out of sight counts too.
bool hidesShell(const PosedScene& posed, const Defect& defect, bool isTransient);

}  // namespace morphlint::collision
