#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "geometry/pose/clip.hpp"

namespace morphlint {

class EditTransaction;

/// A pose as given on the command line.
struct PoseRequest {
  std::vector<std::string> weights;      // each NAME=WEIGHT or INDEX=WEIGHT, for every mesh that has it
  std::optional<std::string> animation;  // a name or an index
  std::optional<double> time;
};

/// The (mesh, target) pairs whose target has the name or index `key`. Throws an InputError if there are none.
std::vector<std::pair<std::size_t, std::size_t>> findTargetsByKey(const Asset& asset, std::string_view key);

/// Weights absent from `request` come from the animation, else the node, else the mesh. Throws an InputError
/// for an unknown target or animation, and appends to `notes` what it skipped.
Pose resolvePose(const Asset& asset, const PoseRequest& request, std::vector<std::string>& notes);

/// Streams every node's posed mesh, in world space, to `sink` as JSON.
void writePosedJson(const Asset& asset, const Pose& pose, const std::function<void(std::string_view)>& sink);

/// Edits the transaction's patch so that the asset at rest is the input in `pose`, without targets or
/// animations. The input must be loaded in full. Appends to `notes` what it could not bake.
void bakePose(EditTransaction& transaction, const Pose& pose, std::vector<std::string>& notes);

}  // namespace morphlint
