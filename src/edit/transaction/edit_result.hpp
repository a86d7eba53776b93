#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "edit/transaction/transaction.hpp"

// What a command that writes files did to one input. Its text and its JSON are both made from this.

namespace morphlint {

/// One change, or one step that was skipped. docs/edit-results.md lists the causes and their measures.
struct EditStep {
  std::string cause;  // a stable id: the repaired rules, the flag that requested it, or the step's name
  std::string text;   // for a skipped step, includes the reason
  std::vector<std::string> notes;
  bool isSkipped = false;
  std::optional<std::size_t> mesh;  // index in the input
  std::string meshName;
  std::vector<std::string> targetNames;  // as `getTargetKey` gives them
  Measures measures;
  Diagnostics cleared;  // the diagnostics that the change repairs or accepts
};

EditStep createMeshStep(std::string cause, std::string text, const Mesh& mesh,
                        std::span<const std::size_t> targets = {});

/// A diagnostic that the output still has.
struct UnfixedDiagnostic {
  Diagnostic diagnostic;
  std::string reason;  // why `fix` did not clear it; empty for the other commands
};

/// In bytes.
struct SizeChange {
  std::uint64_t before = 0, after = 0;

  SizeChange& operator+=(const SizeChange& other) {
    before += other.before;
    after += other.after;
    return *this;
  }
};

struct FileCost {
  std::uint64_t bytes = 0, gzippedBytes = 0;
};

/// What one or more assets cost to download and to draw, before and after `slim`.
struct CostChange {
  /// By real path, so that a buffer or image that assets share counts once.
  std::map<std::filesystem::path, FileCost> filesBefore, filesAfter;
  SizeChange gpuBytes;
  std::size_t addedDrawCalls = 0;
  bool measuredAsGlb = false;  // no files were written to measure, so the sizes are of one GLB
  bool recompressed = false;   // with meshopt, but without the filters and order that gltfpack chooses

  [[nodiscard]] SizeChange computeTotal(std::uint64_t FileCost::* field) const;
  CostChange& operator+=(const CostChange& other);
};

enum class EditStatus { Written, Unchanged, Failed, DryRun };

struct EditResult {
  std::filesystem::path path, destination;
  std::vector<EditStep> steps;
  std::vector<UnfixedDiagnostic> unfixed;
  std::size_t skippedInfoCount = 0;            // diagnostics that `fix --include-info` would repair
  std::optional<SizeChange> size;              // with buffers and images; unset if it was not measured
  std::optional<CostChange> cost;              // set by `slim` only
  std::vector<std::filesystem::path> written;  // the destination, then the buffers and contract with new data
  bool changed = false;                        // false if the output is a copy, or none was needed
  bool dryRun = false;
  bool failed = false;              // what remains gives exit status 1
  std::optional<InputError> error;  // why nothing was written

  [[nodiscard]] EditStatus getStatus() const;
  [[nodiscard]] std::size_t countChanges() const;
};

/// The totals over the files of one run.
struct EditSummary {
  std::size_t fileCount = 0, changedCount = 0, copiedCount = 0, changeCount = 0, skippedInfoCount = 0;
  std::map<EditStatus, std::size_t> countsByStatus;
  std::map<Severity, std::size_t> unfixedCountsBySeverity;
  std::optional<CostChange> cost;

  void add(const EditResult& result);
  [[nodiscard]] std::size_t getFileCount(EditStatus status) const;
  [[nodiscard]] std::size_t getUnfixedCount(Severity severity) const;
  /// Over the measured files. Unset if a changed file was not measured.
  [[nodiscard]] std::optional<SizeChange> computeSize() const;

 private:
  std::optional<SizeChange> size_ = SizeChange();
};

/// The real paths of `asset` and of its buffers and images.
std::set<std::filesystem::path> listAssetFiles(const std::filesystem::path& asset, const LoadOptions& load);
/// The total size of those files.
std::uint64_t computeSizeOnDisk(const std::filesystem::path& asset, const LoadOptions& load);

/// Commits `transaction`, whose output is `output`, and sets `changed`, `written` and `size` of `result`.
void commitAndMeasure(EditTransaction& transaction, const EditOutput& output, EditResult& result);

/// The diagnostics of `file` that `settings` report as warnings, as errors or at `failOn`, with `fixable`
/// set.
std::vector<UnfixedDiagnostic> listUnfixedDiagnostics(CheckedFile& file, const EditInput& settings);

}  // namespace morphlint
