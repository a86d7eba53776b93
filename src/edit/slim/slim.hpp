#pragma once

#include <optional>
#include <string>
#include <vector>

#include "edit/slim/file_cost.hpp"
#include "edit/transaction/edit_result.hpp"
#include "edit/transaction/transaction.hpp"

namespace morphlint {

struct SlimOptions {
  /// A target, by name or index, to remove from every mesh after baking it into the base at `weight`.
  struct Removal {
    std::string target;
    double weight = 0;
  };

  std::optional<double> tolerance;  // in metres; by default, only rounding noise is trimmed
  std::vector<Removal> removals;
  bool split = true;
  bool skipsAbsentTargets = false;  // a removal whose target the file lacks is skipped, and is no error
};

/// Whether a mesh of `asset` has the target that `Removal::target` calls `key`.
bool hasTargetKey(const Asset& asset, const std::string& key);

/// Reduces the file size and GPU memory of a file's targets. Throws an InputError for bad input.
/// `input.check` supplies the contract, the required names and the engine for `gpuBytes`.
EditResult slimFile(EditInput input, const EditOutput& output, const SlimOptions& options,
                    AssetWriter& writer, slim::FileCostCache& costCache);

}  // namespace morphlint
