#include "app/run/run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <ranges>
#include <span>

#include "app/paths.hpp"
#include "app/run/counterparts.hpp"
#include "base/parallel.hpp"
#include "base/system.hpp"
#include "base/text_format.hpp"
#include "edit/fix/fix.hpp"
#include "gltf/load.hpp"
#include "gltf/try_invoke.hpp"

namespace morphlint {
namespace {

namespace fs = std::filesystem;

/// Files are checked in batches, which bounds the results that are buffered behind one slow file.
constexpr std::size_t kBatchFilesPerThread = 64;

constexpr std::string_view kBaselineRole = "the baseline";

/// Accepts results from any thread, and passes them to the listener in input order.
class OrderedDelivery {
 public:
  OrderedDelivery(const RunListener& listener, std::size_t total) : listener_(listener), total_(total) {}

  void add(std::size_t index, FileResult result) {
    const std::scoped_lock lock(mutex_);
    pendingResults_.emplace(index, std::move(result));
    while (auto next = pendingResults_.extract(outcome_.summary.files)) {
      const FileResult& ready = next.mapped();
      if (listener_.result) listener_.result(next.key(), ready);
      outcome_.summary.add(ready);
      for (const Diagnostic& diagnostic : ready.diagnostics)
        outcome_.failed |= diagnostic.severity >= ready.failOn;
    }
    if (listener_.progress && total_ > 1)
      listener_.progress(outcome_.summary.files + pendingResults_.size(), total_, "files");
  }

  /// Only the next file in input order reports progress, so that the bar does not alternate between files.
  void reportPoseProgress(std::size_t index, std::size_t done, std::size_t poseCount) {
    const std::scoped_lock lock(mutex_);
    if (!listener_.progress || index != outcome_.summary.files) return;
    listener_.progress(done, poseCount,
                       total_ > 1 ? fmt::format("poses in file {} of {}", index + 1, total_) : "poses");
  }

  RunOutcome takeOutcome() { return std::move(outcome_); }

 private:
  const RunListener& listener_;
  std::size_t total_;
  std::mutex mutex_;
  std::map<std::size_t, FileResult> pendingResults_;
  RunOutcome outcome_;
};

std::string formatFileStamp(const fs::path& file) {
  const FileStamp stamp = getFileStamp(file);
  return fmt::format("{} {} {};", stamp.fileId, stamp.size, stamp.modified);
}

using HashByDirectory = std::map<fs::path, std::size_t>;

/// Stamps the buffers of a JSON asset without parsing it: NAME.bin, or else every .bin in the directory.
std::string computeBufferStamp(const fs::path& asset, HashByDirectory& cache) {
  if (!isJsonAsset(asset)) return {};
  const fs::path bufferPath = fs::path(asset).replace_extension(".bin");
  if (pathExists(bufferPath)) return formatFileStamp(bufferPath);

  const fs::path directory = asset.has_parent_path() ? asset.parent_path() : ".";
  const auto [hash, isNew] = cache.try_emplace(directory, 0);
  if (!isNew) return std::to_string(hash->second);
  for (const fs::directory_entry& entry : listDirectoryEntries(directory)) {
    if (entry.path().extension() == ".bin")
      hash->second += std::hash<std::string>()(formatFileStamp(entry.path()));
  }
  return std::to_string(hash->second);
}

std::string computeInputStamp(const Run& run, std::size_t index, HashByDirectory& bufferCache) {
  const FileSettings settings = run.getSettings(index);
  const fs::path& asset = settings.input().path;
  std::string companions;
  for (const fs::path& companion : settings.checkOptions().companions)
    companions += formatFileStamp(companion);
  const auto reference = settings.findReference();
  return formatFileStamp(asset) + computeBufferStamp(asset, bufferCache) + companions +
         formatFileStamp(findContractFile(asset, settings.checkOptions().contract)) +
         (reference ? formatFileStamp(*reference) : reference.error().what()) +
         formatFileStamp(run.getConfigFile(index)) + formatFileStamp(run.getBaselineFile(index));
}

}  // namespace

FileResult reportMissingCounterpart(const Input& input, const CheckOptions& options) {
  const bool hasContract = options.contract.isPaired && pathExists(options.contract.path);
  const std::string_view role = hasContract ? "contract" : "reference";
  const fs::path counterpart =
      hasContract ? options.contract.path : tryInvoke([&] {
                                              return findReferenceFile(input.relative, options.reference);
                                            }).value_or(options.reference.path / input.relative);
  Diagnostic missing{.rule = kTargetMissing.id, .severity = Severity::Error};
  missing.message =
      fmt::format("the file is missing, although its {} `{}` exists", role, counterpart.generic_string());
  missing.help = fmt::format("export it again; if it is obsolete, remove the {} or exclude the file", role);
  return {.path = input.path.string(), .diagnostics = {missing}};
}

Run::Run(RunOptions options) : options_(std::move(options)) {
  if (options_.paths.empty() && !options_.listedPaths) {
    throw InputError("no file or directory is named",
                     "try `morphlint head.glb`, `morphlint .` or `morphlint --help`");
  }
  selectInputs();
  validateUsage(options_, inputs_.size(), [this](std::size_t index) { return getSettings(index); });
  filterInputs([&](std::size_t index) { return index % options_.shard.count + 1 == options_.shard.number; });
  openBaselines();
  if (options_.baselineMode != BaselineMode::Apply) {
    for (const auto& [file, baseline] : baselines_) guard().reserveOutput(file, kBaselineRole, kBaselineRole);
  }
  // Not a usage error, since a script may compare each file of a directory with one of them.
  for (std::size_t index = 0; index < inputs_.size() && !options_.check.reference.path.empty(); ++index) {
    const fs::path reference = getSettings(index).findReference().value_or("");
    if (!reference.empty() && isSameFile(reference, inputs_[index].path))
      notes_.push_back(
          fmt::format("`{}` is its own reference, so no difference can be found", reference.string()));
  }
  if (inputs_.empty()) notes_.emplace_back("there is no file to check");
}

void Run::selectInputs() {
  std::vector<fs::path> paths = options_.onlyAssets ? selectAssetPaths(options_.paths, options_.includeFbx)
                                                    : resolveSidecarPaths(options_.paths);
  if (options_.listedPaths) paths.append_range(selectAssetPaths(*options_.listedPaths, options_.includeFbx));

  ConfigLookup lookup(options_);
  std::size_t excludedCount = 0;
  for (Input& input : findInputs(paths, &skippedModels_, options_.includeFbx)) {
    if (lookup.isExcludedByFlag(input)) continue;
    std::shared_ptr<const Config> config = lookup.findConfig(input);
    if (isExcludedByConfig(input, config.get())) {
      ++excludedCount;
      continue;
    }
    inputs_.push_back(std::move(input));
    configs_.push_back(std::move(config));
  }
  if (options_.reportsMissingFiles) {
    for (Input& input : findMissingCounterparts(options_, lookup, inputs_, configs_)) {
      missingFiles_.insert(input.path);
      configs_.push_back(lookup.findConfig(input));
      inputs_.push_back(std::move(input));
    }
  }
  // Only the first shard reports skipped models, so that the shards' counts sum to the total.
  std::erase_if(skippedModels_,
                [&](const Input& model) { return options_.shard.number > 1 || lookup.isExcluded(model); });
  if (excludedCount > 0)
    notes_.push_back(fmt::format("the configuration excludes {}", formatCount(excludedCount, "file")));
}

void Run::openBaselines() {
  const auto open = [&](const fs::path& file) {
    if (!file.empty()) baselines_.try_emplace(makeAbsoluteNormal(file), file, options_.baselineMode);
  };
  open(options_.baseline);
  for (std::size_t index = 0; index < inputs_.size(); ++index) open(getBaselineFile(index));
  if (baselines_.empty() && !inputs_.empty() && options_.baselineMode != BaselineMode::Apply) {
    throw InputError("no baseline file is named",
                     "add `--baseline FILE`, or set `baseline` in morphlint.toml");
  }
}

EditInput Run::createEditInput(std::size_t index) const {
  const fs::path file = getBaselineFile(index);
  return getSettings(index).createEditInput(file.empty() ? nullptr
                                                         : &baselines_.at(makeAbsoluteNormal(file)));
}

WriteGuard& Run::guard() {
  if (guard_) return *guard_;
  guard_ = std::make_unique<WriteGuard>();
  if (options_.listFile != "-") guard_->addInput(options_.listFile, "the list of files");
  guard_->addInput(options_.config, "the configuration");
  for (const auto& [file, baseline] : baselines_) guard_->addInput(file, kBaselineRole);
  std::set<fs::path> configs, references, companions;
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const FileSettings settings = getSettings(index);
    const CheckOptions& check = settings.checkOptions();
    guard_->addAsset(inputs_[index].path, kInputRole, check.loadOptions);
    guard_->addInput(findContractFile(inputs_[index].path, check.contract), "a contract");
    configs.insert(getConfigFile(index));
    companions.insert(check.companions.begin(), check.companions.end());
    if (fs::path reference = settings.findReference().value_or(""); !reference.empty())
      references.insert(std::move(reference));
  }
  for (const fs::path& config : configs) guard_->addInput(config, "the configuration");
  for (const fs::path& reference : references)
    guard_->addAsset(reference, "the reference", options_.check.loadOptions);
  for (const fs::path& companion : companions)
    guard_->addAsset(companion, kInputRole, options_.check.loadOptions);
  return *guard_;
}

void Run::filterInputs(const std::function<bool(std::size_t)>& shouldKeep) {
  std::vector<Input> inputs;
  std::vector<std::shared_ptr<const Config>> configs;
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    if (!shouldKeep(index)) continue;
    inputs.push_back(std::move(inputs_[index]));
    configs.push_back(configs_[index]);
  }
  inputs_ = std::move(inputs);
  configs_ = std::move(configs);
}

CheckedFile Run::checkInput(std::size_t index, const PoseProgress& progress) {
  const FileSettings settings = getSettings(index);
  CheckOptions options = settings.checkOptions();
  options.collision.progress = progress;
  CheckedFile file = isMissing(index) ? CheckedFile{reportMissingCounterpart(settings.input(), options)}
                                      : checkAndMarkFixable(settings.input(), options);

  FileResult& result = file.result;
  result.failOn = settings.failOn();
  const RenamedMeshes renamedMeshes = file.analysis ? file.analysis->renamedMeshes() : RenamedMeshes();
  settings.apply(result.diagnostics, renamedMeshes);
  if (const fs::path baseline = getBaselineFile(index); !baseline.empty()) {
    baselines_.at(makeAbsoluteNormal(baseline))
        .filter(
            settings.input().path, result.diagnostics, std::min(result.failOn, Severity::Warning),
            [&](std::string_view rule) { return result.checked && settings.isRuleChecked(rule); },
            renamedMeshes);
  }
  return file;
}

RunOutcome Run::check(const RunListener& listener) {
  OrderedDelivery delivery(listener, inputs_.size());
  std::atomic<bool> isCancelled = false;
  std::atomic<std::size_t> unpairedCount = 0;
  const auto checkAndEmit = [&](std::size_t index) {
    if (isCancelled) return;
    try {
      CheckedFile file =
          checkInput(index, std::bind_front(&OrderedDelivery::reportPoseProgress, &delivery, index));
      if (file.analysis && !file.analysis->sources().contract &&
          getSettings(index).checkOptions().contract.isPaired)
        ++unpairedCount;
      if (listener.checked) listener.checked(index, file);
      delivery.add(index, std::move(file.result));
    } catch (...) {
      isCancelled = true;  // for example by a closed pipe; skips the remaining files
      throw;
    }
  };
  const std::size_t batchSize = kBatchFilesPerThread * getThreadCount();
  for (std::size_t first = 0; first < inputs_.size(); first += batchSize) {
    parallelFor(std::min(batchSize, inputs_.size() - first),
                [&](std::size_t offset) { checkAndEmit(first + offset); });
  }

  RunOutcome outcome = delivery.takeOutcome();
  outcome.notes = notes_;
  if (unpairedCount > 0)
    outcome.notes.push_back(formatCount(unpairedCount, "file has", "files have") +
                            " no morph targets and no contract");
  for (auto& [path, baseline] : baselines_)
    outcome.notes.append_range(baseline.finish() | std::views::as_rvalue);
  return outcome;
}

std::optional<Run> Watcher::poll() {
  Run run(options_);
  // An export directory may be empty at first.
  run.filterInputs([&](std::size_t index) { return !isDirectoryPath(run.inputs()[index].path); });

  Stamps currentStamps;
  HashByDirectory bufferCache;
  run.filterInputs([&](std::size_t index) {
    const fs::path& path = run.inputs()[index].path;
    const std::string& stamp = currentStamps[path] = computeInputStamp(run, index, bufferCache);
    const bool needsCheck =
        !polledStamps_ || ((*polledStamps_)[path] == stamp && checkedStamps_[path] != stamp);
    if (needsCheck) checkedStamps_[path] = stamp;
    return needsCheck;
  });
  std::erase_if(checkedStamps_, [&](const auto& entry) { return !currentStamps.contains(entry.first); });
  polledStamps_ = std::move(currentStamps);
  return run.inputs().empty() ? std::nullopt : std::optional(std::move(run));
}

}  // namespace morphlint
