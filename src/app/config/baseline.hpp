#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "app/config/config.hpp"
#include "base/diagnostic.hpp"
#include "gltf/patch/save.hpp"

namespace morphlint {

enum class BaselineMode {
  Apply,   // does not modify the file
  Update,  // accepts every diagnostic of the files checked
  Prune,   // drops stale entries, and accepts nothing new
};

/// One accepted occurrence of a rule. A diagnostic needs one entry per target, so it stays accepted when some
/// targets are repaired, and is new when another is affected.
struct BaselineEntry {
  std::string rule;
  std::string mesh;  // empty: the whole file
  Severity severity = Severity::Warning;
  std::string target;  // empty: the whole mesh

  // NOLINTNEXTLINE(modernize-use-nullptr): it misreads the generated code
  auto operator<=>(const BaselineEntry&) const = default;
};

/// By asset path, relative to the baseline's directory.
using BaselineEntries = std::map<std::string, std::vector<BaselineEntry>>;

/// Throws an InputError that cites `name`, unless `text` is a baseline of a known version.
BaselineEntries parseBaseline(std::string_view text, const std::string& name);

/// A file of accepted diagnostics, and its state during one run.
class Baseline {
 public:
  /// Only `Update` may start without the file.
  Baseline(std::filesystem::path path, BaselineMode mode);

  /// Removes an asset's accepted diagnostics. `Update` first accepts those of at least `minSeverity`. Entries
  /// of rules for which `wasChecked` is false are kept. Thread-safe.
  void filter(const std::filesystem::path& asset, Diagnostics& diagnostics, Severity minSeverity,
              const std::function<bool(std::string_view rule)>& wasChecked,
              const RenamedMeshes& renamedMeshes = {});

  /// Like `filter`, but records nothing. Must not run concurrently with `filter`.
  void removeAccepted(const std::filesystem::path& asset, Diagnostics& diagnostics,
                      const RenamedMeshes& renamedMeshes = {}) const;

  /// Saves the file if the mode requires it. Returns messages about accepted and stale entries.
  std::vector<std::string> finish();

 private:
  [[nodiscard]] std::string getKey(const std::filesystem::path& asset) const;
  void dropMissingAssets();

  std::filesystem::path path_;
  BaselineMode mode_;
  InputStamps inputStamps_;
  std::mutex mutex_;
  BaselineEntries entries_, stale_;
  std::set<std::string> keysWithMissingTargets_;
  std::size_t accepted_ = 0;
};

}  // namespace morphlint
