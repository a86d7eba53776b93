#pragma once

#include <memory>
#include <span>
#include <vector>

#include "app/run/settings.hpp"

namespace morphlint {

/// The files that the directories in `options.paths` lack: one for each asset with morph targets in a
/// reference directory, and each contract in a contract directory, that has no counterpart. `inputs` are the
/// files that were found, and `configs` their configurations.
std::vector<Input> findMissingCounterparts(const RunOptions& options, ConfigLookup& lookup,
                                           std::span<const Input> inputs,
                                           std::span<const std::shared_ptr<const Config>> configs);

}  // namespace morphlint
