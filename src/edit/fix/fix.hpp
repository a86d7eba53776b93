#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "edit/transaction/edit_result.hpp"
#include "edit/transaction/transaction.hpp"

namespace morphlint {

struct FixOptions {
  bool unsafe = false;
  bool includeInfo = false;  // also apply info-level repairs that enlarge the file
  bool sparse = false, dropEmpty = false, writeBounds = false, moveNames = false;
  std::vector<NamePair> renames;  // old and new
  bool dryRun = false;
  Overwrite overwrite = Overwrite::No;
};

using FixResult = EditResult;

/// Repairs a file until a check finds nothing more to repair, and writes it to `destination`, which may be
/// the file itself. Bad input becomes the result's error, not an exception.
FixResult fixFile(const EditInput& file, const std::filesystem::path& destination, const FixOptions& options,
                  AssetWriter& writer);

/// Sets `fixable` on each diagnostic. `includeInfo` is as in `FixOptions`.
void markFixable(CheckedFile& file, bool includeInfo = false);

/// Checks a file, and sets `fixable` on each diagnostic for a `fix` run with the same options.
CheckedFile checkAndMarkFixable(const Input& input, const CheckOptions& options = {});

}  // namespace morphlint
