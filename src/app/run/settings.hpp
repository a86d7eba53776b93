#pragma once

#include <algorithm>
#include <expected>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "app/config/baseline.hpp"
#include "app/config/config.hpp"
#include "base/error.hpp"
#include "check/check.hpp"
#include "edit/transaction/transaction.hpp"

namespace morphlint {

/// One of `count` equal parts of the inputs, numbered from 1.
struct Shard {
  std::size_t number = 1, count = 1;
};

/// The command-line options of a run. Unset options come from each file's morphlint.toml.
struct RunOptions {
  std::vector<std::filesystem::path> paths;
  std::optional<std::vector<std::filesystem::path>> listedPaths;  // further paths, from `--files-from`
  std::filesystem::path listFile;                                 // the argument of `--files-from`
  bool onlyAssets = false;                                        // also skip non-asset files in `paths`
  bool includeFbx = false;                                        // in directories and lists
  std::vector<std::string> exclude;
  Shard shard;
  bool reportsMissingFiles = false;  // files that exist only in the reference directory

  std::filesystem::path config;  // if empty, the nearest above each file
  bool isolated = false;         // no configuration at all

  CheckOptions check;
  RuleSelection rules;
  std::optional<Severity> failOn, minSeverity;

  std::filesystem::path baseline;
  BaselineMode baselineMode = BaselineMode::Apply;
};

/// Whether `input` matches an `exclude` pattern of `config`, which may be null.
bool isExcludedByConfig(const Input& input, const Config* config);

/// Finds each input's configuration as `--config` and `--isolated` direct. The options must outlive it.
class ConfigLookup {
 public:
  explicit ConfigLookup(const RunOptions& options)
      : options_(options), explicitConfig_(options.config.empty() ? nullptr : readConfig(options.config)) {}

  /// Null if there is none.
  std::shared_ptr<const Config> findConfig(const Input& input) {
    return explicitConfig_ || options_.isolated ? explicitConfig_ : findNearest(input.path);
  }
  [[nodiscard]] bool isExcludedByFlag(const Input& input) const;
  bool isExcluded(const Input& input) {
    return isExcludedByFlag(input) || isExcludedByConfig(input, findConfig(input).get());
  }

 private:
  /// The nearest morphlint.toml above `path`. Each one is read once.
  std::shared_ptr<const Config> findNearest(const std::filesystem::path& path);

  const RunOptions& options_;
  std::shared_ptr<const Config> explicitConfig_;
  std::map<std::filesystem::path, std::shared_ptr<const Config>> byDirectory_;
};

/// The effective settings of one file: its configuration layers in order, overridden by the flags.
class FileSettings {
 public:
  /// `config` may be null. Both it and the options must outlive the settings.
  FileSettings(Input input, const Config* config, const RunOptions& options);

  [[nodiscard]] const Input& input() const { return input_; }
  [[nodiscard]] const CheckOptions& checkOptions() const { return check_; }
  [[nodiscard]] Severity failOn() const { return failOn_; }
  /// The lowest severity that is listed. It never exceeds `failOn`, so the cause of a failure is shown.
  [[nodiscard]] Severity minSeverity() const { return std::min(minSeverity_, failOn_); }
  /// The directory of contracts, or an empty path.
  [[nodiscard]] const std::filesystem::path& contractDirectory() const { return contractDirectory_; }
  /// The file, with the relative path by which it is paired in `contractDirectory`.
  [[nodiscard]] Input getContractInput() const { return {input_.path, contractRelative_}; }

  /// The reference file; empty if no reference is set. The check reports the same error if it is missing.
  [[nodiscard]] std::expected<std::filesystem::path, InputError> findReference() const;
  /// The result's `filter` calls `apply` on a copy of these settings, and then applies `baseline`, which
  /// may be null and must outlive it.
  [[nodiscard]] EditInput createEditInput(const Baseline* baseline = nullptr) const;

  /// Removes the diagnostics of disabled rules, and applies severity overrides to the others. Then lowers
  /// the warnings that the reference has too.
  void apply(Diagnostics& diagnostics, const RenamedMeshes& renamedMeshes = {}) const;
  /// Whether rule `id` runs in full and is reported for this file, so that no diagnostic means no fault.
  [[nodiscard]] bool isRuleChecked(std::string_view id) const;
  /// The unset option that rule `id` requires, such as "`--deep`". Empty if the rule runs.
  [[nodiscard]] std::string_view findMissingOption(std::string_view id) const;
  /// False if rules are selected, and none of them runs.
  [[nodiscard]] bool canReportAnyRule() const;

 private:
  void applyLayer(const ConfigLayer& layer, const std::filesystem::path& pathBelowPattern);
  /// The configured severity of `diagnostic` for `target`, which may be null; nullopt if it is not reported.
  [[nodiscard]] std::optional<Severity> resolveSeverity(const Diagnostic& diagnostic,
                                                        const std::string* target,
                                                        const RenamedMeshes& renamedMeshes = {}) const;

  Input input_;
  const RunOptions& runOptions_;
  CheckOptions check_;
  Severity failOn_ = Severity::Error, minSeverity_ = Severity::Info;
  std::filesystem::path contractDirectory_, contractRelative_;
  std::vector<const ConfigLayer*> layers_;
};

/// Throws an InputError for a flag or a selected rule that takes effect for none of the inputs, since the run
/// would pass without the check that was asked for.
void validateUsage(const RunOptions& options, std::size_t inputCount,
                   const std::function<FileSettings(std::size_t index)>& getSettings);

}  // namespace morphlint
