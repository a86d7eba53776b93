#include "edit/transaction/edit_result.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/ranges.hpp"
#include "edit/fix/fix.hpp"

namespace morphlint {

EditStep createMeshStep(std::string cause, std::string text, const Mesh& mesh,
                        std::span<const std::size_t> targets) {
  return {
      .cause = std::move(cause),
      .text = std::move(text),
      .mesh = mesh.index,
      .meshName = mesh.name,
      .targetNames = mapToVector(targets, [&](std::size_t target) { return getTargetKey(mesh, target); })};
}

SizeChange CostChange::computeTotal(std::uint64_t FileCost::* field) const {
  SizeChange total;
  for (const auto& [file, cost] : filesBefore) total.before += cost.*field;
  for (const auto& [file, cost] : filesAfter) total.after += cost.*field;
  return total;
}

CostChange& CostChange::operator+=(const CostChange& other) {
  filesBefore.insert_range(other.filesBefore);
  filesAfter.insert_range(other.filesAfter);
  gpuBytes += other.gpuBytes;
  addedDrawCalls += other.addedDrawCalls;
  measuredAsGlb |= other.measuredAsGlb;
  recompressed |= other.recompressed;
  return *this;
}

EditStatus EditResult::getStatus() const {
  if (error) return EditStatus::Failed;
  if (dryRun) return EditStatus::DryRun;
  return changed ? EditStatus::Written : EditStatus::Unchanged;
}

std::size_t EditResult::countChanges() const {
  return static_cast<std::size_t>(std::ranges::count(steps, false, &EditStep::isSkipped));
}

void EditSummary::add(const EditResult& result) {
  ++fileCount;
  ++countsByStatus[result.getStatus()];
  changedCount += result.changed ? 1 : 0;
  copiedCount += !result.changed && !result.written.empty() ? 1 : 0;
  changeCount += result.countChanges();
  skippedInfoCount += result.skippedInfoCount;
  for (const UnfixedDiagnostic& unfixed : result.unfixed)
    ++unfixedCountsBySeverity[unfixed.diagnostic.severity];
  if (result.cost) (cost ? *cost : cost.emplace()) += *result.cost;
  if (size_ && result.size) {
    *size_ += *result.size;
  } else if (result.changed) {
    size_.reset();
  }
}

std::size_t EditSummary::getFileCount(EditStatus status) const {
  return countsByStatus.contains(status) ? countsByStatus.at(status) : 0;
}

std::size_t EditSummary::getUnfixedCount(Severity severity) const {
  return unfixedCountsBySeverity.contains(severity) ? unfixedCountsBySeverity.at(severity) : 0;
}

std::optional<SizeChange> EditSummary::computeSize() const {
  return cost ? cost->computeTotal(&FileCost::bytes) : size_;
}

std::set<std::filesystem::path> listAssetFiles(const std::filesystem::path& asset, const LoadOptions& load) {
  std::set<std::filesystem::path> files{getRealPath(asset)};
  for (const std::filesystem::path& part : listExternalFiles(asset, load)) files.insert(getRealPath(part));
  return files;
}

std::uint64_t computeSizeOnDisk(const std::filesystem::path& asset, const LoadOptions& load) {
  std::uint64_t bytes = 0;
  for (const std::filesystem::path& file : listAssetFiles(asset, load)) bytes += getFileStamp(file).size;
  return bytes;
}

void commitAndMeasure(EditTransaction& transaction, const EditOutput& output, EditResult& result) {
  const std::filesystem::path& input = transaction.settings().input.path;
  result.changed = transaction.patch().changed();
  const std::uint64_t before = result.changed ? computeSizeOnDisk(input, transaction.loadOptions()) : 0;
  result.written = transaction.commit();
  if (!result.changed) return;
  if (!output.dryRun && !isStandardOutput(output.path)) {
    result.size = {before, computeSizeOnDisk(output.path, transaction.loadOptions())};
  } else if (transaction.patch().original().container().binary && before == getFileStamp(input).size) {
    result.size = {before, transaction.scratchSize()};
  }
}

std::vector<UnfixedDiagnostic> listUnfixedDiagnostics(CheckedFile& file, const EditInput& settings) {
  try {
    markFixable(file);
  } catch (const std::exception&) {
    // `fix` would throw the same exception.
    for (Diagnostic& diagnostic : file.result.diagnostics) diagnostic.fixable = Fixable::No;
  }
  Diagnostics diagnostics = file.result.diagnostics;
  settings.filter(diagnostics);
  std::erase_if(diagnostics, [&](const Diagnostic& diagnostic) {
    return diagnostic.severity < std::min(settings.failOn, Severity::Warning);
  });
  return mapToVector(diagnostics, [](const Diagnostic& diagnostic) { return UnfixedDiagnostic{diagnostic}; });
}

}  // namespace morphlint
