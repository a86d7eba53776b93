#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "app/run/settings.hpp"

namespace morphlint {

/// Callbacks of `Run::check`. Each may be empty.
struct RunListener {
  /// Called on the thread that checked the file, in any order, while its asset is still loaded.
  /// Configuration and baseline have been applied to the result.
  std::function<void(std::size_t index, CheckedFile& file)> checked;
  /// Called in the order of the inputs, and never at the same time as itself or `progress`.
  std::function<void(std::size_t index, const FileResult& result)> result;
  std::function<void(std::size_t done, std::size_t total, std::string_view unit)> progress;
};

struct RunOutcome {
  Summary summary;
  bool failed = false;             // a diagnostic reached its file's `fail-on`
  std::vector<std::string> notes;  // for standard error: what was excluded, accepted or stale
};

/// A check of many files, each under its own configuration and baseline.
class Run {
 public:
  /// Finds the files and reads their configuration, or throws an InputError before anything is checked.
  explicit Run(RunOptions options);

  [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }
  /// The models in the searched directories that are not glTF.
  [[nodiscard]] const std::vector<Input>& skippedModels() const { return skippedModels_; }
  [[nodiscard]] FileSettings getSettings(std::size_t index) const {
    return {inputs_[index], configs_[index].get(), options_};
  }
  /// Whether the input exists only in a reference or contract directory.
  [[nodiscard]] bool isMissing(std::size_t index) const {
    return missingFiles_.contains(inputs_[index].path);
  }
  /// The result's `filter` applies the configuration and the baseline, and refers to the run.
  [[nodiscard]] EditInput createEditInput(std::size_t index) const;
  /// The configuration and the baseline that apply to an input. Either may be empty.
  [[nodiscard]] std::filesystem::path getConfigFile(std::size_t index) const {
    return configs_[index] ? configs_[index]->file : std::filesystem::path();
  }
  [[nodiscard]] std::filesystem::path getBaselineFile(std::size_t index) const {
    return options_.baseline.empty() && configs_[index] ? configs_[index]->baseline : options_.baseline;
  }
  /// Protects every file that the run reads, and reserves the baselines that it writes.
  WriteGuard& guard();
  /// Removes the inputs for which `shouldKeep` returns false.
  void filterInputs(const std::function<bool(std::size_t index)>& shouldKeep);

  /// Checks the files in parallel, holding only a bounded number of results at a time. Call it once.
  RunOutcome check(const RunListener& listener);

 private:
  void selectInputs();
  void openBaselines();
  CheckedFile checkInput(std::size_t index, const PoseProgress& progress);

  RunOptions options_;
  std::vector<Input> inputs_, skippedModels_;
  std::vector<std::shared_ptr<const Config>> configs_;   // one for each input, or null
  std::map<std::filesystem::path, Baseline> baselines_;  // by absolute path
  std::set<std::filesystem::path> missingFiles_;         // inputs that `isMissing`
  std::vector<std::string> notes_;
  std::unique_ptr<WriteGuard> guard_;  // created on first use
};

/// Creates the `target-missing` error for an input that exists only in a reference or contract directory.
FileResult reportMissingCounterpart(const Input& input, const CheckOptions& options);

/// Finds the files to check again in `--watch` mode. It polls sizes and modification times, because network
/// file systems and container mounts send no change events.
class Watcher {
 public:
  explicit Watcher(RunOptions options) : options_(std::move(options)) {}

  /// The first call returns all files. Later calls return those whose asset, buffer, contract, reference,
  /// configuration or baseline changed and then stayed unchanged for one poll, since an exporter may take
  /// seconds to write. Throws an InputError while a configuration or baseline is invalid.
  std::optional<Run> poll();

 private:
  using Stamps = std::map<std::filesystem::path, std::string>;

  RunOptions options_;
  std::optional<Stamps> polledStamps_;  // at the last poll
  Stamps checkedStamps_;                // when `poll` last returned each file
};

}  // namespace morphlint
