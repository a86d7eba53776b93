#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "gltf/load.hpp"

namespace morphlint::conformance {

struct InitSummary {
  std::size_t caseCount = 0;           // in cases.json
  std::size_t writtenFileCount = 0;    // 0 if the kit was up to date
  std::size_t removedResultCount = 0;  // files of cases that changed
  std::vector<InputError> errors;      // one for each of the user's assets that was not added
};

/// Writes the default kit and copies of `assets` to `directory`, and adds their cases to those in its
/// cases.json. Unless `overwrite` allows it, throws an InputError, before writing, if that would replace a
/// file or a case, or remove the result of a case that changes.
InitSummary initializeKit(const std::filesystem::path& directory,
                          std::span<const std::filesystem::path> assets, const LoadOptions& options,
                          Overwrite overwrite);

}  // namespace morphlint::conformance
