#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "check/check.hpp"
#include "edit/transaction/edit_plan.hpp"
#include "gltf/patch/save.hpp"

namespace morphlint {

/// A file to edit, with the settings for checking it.
struct EditInput {
  Input input;
  CheckOptions check;
  Severity failOn = Severity::Error;
  /// Removes the diagnostics that flags, configuration or baseline suppress, and applies severity overrides.
  std::function<void(Diagnostics&)> filter = [](Diagnostics&) {};
  /// Returns the contract that the configuration gives to an output path, or an empty path.
  std::function<std::filesystem::path(const std::filesystem::path&)> findConfiguredContract =
      [](const std::filesystem::path&) { return std::filesystem::path(); };
};

struct EditOutput {
  std::filesystem::path path;  // a dry run needs none
  Overwrite overwrite = Overwrite::No;
  bool dryRun = false;
  bool inPlace = false;       // `path` is the input
  bool ownsContract = false;  // `overwrite` also applies to the contract beside `path`
};

/// How a check of the output differs from that of the input.
struct OutputCheck {
  bool deep = false;
  std::vector<std::filesystem::path> companions;
  /// Returns the output's own contract, given a temporary copy of the output. Empty text means none.
  std::function<std::string(const std::filesystem::path&)> createContract;
};

/// The one way in which a command writes an edited asset. The command changes `patch()`, and declares each
/// difference in `plan()`. `commit` writes nothing, and throws an InputError, if the output
/// - renumbers anything although the file has an unknown extension,
/// - differs from the input in a way that the plan does not declare,
/// - has an error that the input did not, or
/// - fails the contract beside its path, or the one that the configuration gives to that path.
class EditTransaction {
 public:
  /// Checks the input. `writer` must outlive the transaction.
  EditTransaction(EditInput input, EditOutput output, AssetWriter& writer);

  /// `check.contract.path` is resolved, if the input has a contract.
  [[nodiscard]] const EditInput& settings() const { return settings_; }
  [[nodiscard]] const LoadOptions& loadOptions() const { return settings_.check.loadOptions; }
  [[nodiscard]] CheckedFile& input() { return input_; }
  /// The result of the last `checkOutput`; before that, the input.
  [[nodiscard]] CheckedFile& output() { return scratch_ ? output_ : input_; }
  [[nodiscard]] Patch& patch() { return *patch_; }
  [[nodiscard]] EditPlan& plan() { return *plan_; }

  /// Describes the unknown extension that forbids splitting, dropping and renumbering, if there is one.
  [[nodiscard]] std::optional<std::string> findStructureObstacle() const;
  /// Protects another asset that the edit reads, as the input is protected.
  void addSource(const std::filesystem::path& asset);
  /// Reserves the path of the output's contract, so that a run that could not write it stops early.
  void reserveContractPath();

  /// Discards all changes.
  void discardChanges();
  /// Checks a temporary copy of the output as it stands. This invalidates the previous result.
  CheckedFile& checkOutput(const OutputCheck& options = {});
  /// The size of that copy, which is one GLB.
  [[nodiscard]] std::uint64_t scratchSize() const {
    return scratch_ ? getFileStamp(scratch_->stagedPath()).size : 0;
  }
  /// The unsuppressed diagnostics of `output()`, of severity `minimum` or above, that pass `isNewDiagnostic`.
  [[nodiscard]] Diagnostics findNewDiagnostics(Severity minimum);
  /// Returns the files written, the asset first. A dry run verifies, and writes none.
  std::vector<std::filesystem::path> commit();

 private:
  void reserveOutput(const std::filesystem::path& file, std::string_view role);
  void verify();
  [[nodiscard]] std::optional<InputError> findConflictWith(const std::filesystem::path& contract) const;
  /// Throws if the output fails a contract of its path, unless that contract may be removed: then returns it.
  [[nodiscard]] std::filesystem::path findObsoleteContract();

  EditInput settings_;
  const EditOutput destination_;
  AssetWriter& writer_;
  InputStamps stamps_;
  CheckedFile input_;
  std::optional<Patch> patch_;
  std::optional<EditPlan> plan_;

  // The last check of the output.
  std::unique_ptr<StagedFile> scratch_;
  Json checkedJson_;
  CheckedFile output_;
  std::string contract_;
};

/// Whether `diagnostic` is more severe than every one of `known` with the same rule and mesh.
bool isNewDiagnostic(const Diagnostic& diagnostic, const Diagnostics& known);

/// `contract` applies to the path that `asset` is about to be written to. Returns the error that stops the
/// write if it would give the asset a new error or warning.
std::optional<InputError> findContractConflict(const std::filesystem::path& asset,
                                               const std::filesystem::path& contract,
                                               const LoadOptions& load);

}  // namespace morphlint
