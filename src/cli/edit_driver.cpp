#include "cli/edit_driver.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>
#include <utility>

#include "app/report/edit_json.hpp"
#include "base/parallel.hpp"
#include "gltf/load.hpp"
#include "gltf/try_invoke.hpp"

namespace morphlint {
namespace {

namespace fs = std::filesystem;

/// Bounds the results that wait to be printed.
constexpr std::size_t kJobsPerThreadAndBatch = 4;

/// Prints one line for each file, so that memory use does not grow with the file count.
class JsonEditPrinter final : public EditPrinter {
 public:
  JsonEditPrinter(const std::string& commandName, std::size_t skippedModelCount)
      : header_(fmt::format(R"({{"version":1,"command":"{}","files":[)", commandName)),
        skippedModelCount_(skippedModelCount) {}

  void printFile(const EditResult& result) override {
    printStatus((header_.empty() ? "," : std::exchange(header_, {})) + "\n" + formatJson(toJson(result)));
  }

  void printSummary(const EditSummary& summary) override {
    OrderedJson json = toJson(summary);
    json["passedOver"] = skippedModelCount_;
    printStatus(header_ + "\n],\"summary\":" + formatJson(json) + "}\n");
  }

 private:
  std::string header_;  // empty once it is printed
  std::size_t skippedModelCount_;
};

/// Keeps one job for a file and the links to it, since they would race in place.
std::vector<EditJob> selectDistinctInputs(std::vector<EditJob> jobs) {
  std::map<fs::path, std::size_t> indexByFile;
  for (const EditJob& job : jobs) {
    const auto entry = indexByFile.emplace(getRealPath(job.input), job.inputIndex).first;
    std::error_code error;
    if (!fs::is_symlink(job.input, error)) entry->second = job.inputIndex;
  }
  const auto selected = indexByFile | std::views::values | std::ranges::to<std::set<std::size_t>>();
  std::erase_if(jobs, [&](const EditJob& job) { return !selected.contains(job.inputIndex); });
  return jobs;
}

EditResult runEditJob(const EditJob& job, const EditFunction& editFile, bool dryRun) {
  auto outcome = tryInvoke([&] { return editFile(job); });
  EditResult result = outcome ? *std::move(outcome) : EditResult{.error = outcome.error()};
  result.path = job.input;
  result.destination = job.destination;
  result.dryRun = dryRun;
  return result;
}

}  // namespace

void addEditFormatFlag(CLI::App& command, EditArguments& arguments) {
  arguments.commandName = command.get_name();
  command.add_option("--format", arguments.format, "The format of the results (default: text)")
      ->check(CLI::IsMember({"text", "json"}))
      ->take_last();
}

bool canHaveSeveralInputs(const RunOptions& options) {
  return options.paths.size() != 1 || options.listedPaths || isDirectoryPath(options.paths.front());
}

bool isDirectoryOutput(const EditArguments& arguments) {
  const fs::path& output = arguments.output.path;
  const bool isPiped = isStandardOutput(output);
  if (output.empty()) return false;
  if (!isPiped && (isDirectoryPath(output) || !output.has_filename())) return true;
  if (!canHaveSeveralInputs(arguments.run)) return false;
  if (isPiped || hasAssetExtension(output) || getLowerCaseExtension(output) == ".toml" ||
      pathExists(output)) {
    throw InputError(fmt::format("`{}` is one file, but there may be several inputs", output.string()),
                     "give `-o` a directory");
  }
  return true;
}

bool hasTargetName(const Asset& asset, const std::string& name) {
  return std::ranges::any_of(asset.meshes,
                             [&](const Mesh& mesh) { return std::ranges::contains(mesh.targetNames, name); });
}

void requireTargetsInAnyInput(std::span<const Input> inputs, const LoadOptions& load,
                              std::vector<std::string> keys, const TargetPredicate& hasTarget) {
  std::set<std::string> names;
  std::size_t unreadableCount = 0;
  for (const Input& input : inputs) {
    if (keys.empty()) return;
    const auto asset = tryInvoke([&] { return loadAsset(input.path, load); });
    if (!asset) {
      ++unreadableCount;
      continue;
    }
    std::erase_if(keys, [&](const std::string& key) { return hasTarget(*asset, key); });
    for (const Mesh& mesh : asset->meshes) names.insert_range(mesh.targetNames);
  }
  // If no input is readable, their errors say more.
  if (keys.empty() || unreadableCount == inputs.size()) return;
  if (unreadableCount > 0) {
    printNote(fmt::format("{} not searched for `{}`; `morphlint check` says why",
                          formatCount(unreadableCount, "unreadable file was", "unreadable files were"),
                          keys.front()));
  }
  requireTargetName(keys.front(), names);
}

std::vector<EditJob> planAssetJobs(Run& run, const EditArguments& arguments) {
  const fs::path& output = arguments.output.path;
  const bool toDirectory = isDirectoryOutput(arguments);
  std::vector<EditJob> jobs;
  jobs.reserve(run.inputs().size());
  for (const Input& input : run.inputs()) {
    const fs::path destination = arguments.output.inPlace ? input.path
                                 : toDirectory            ? output / input.relative
                                                          : output;
    jobs.push_back({jobs.size(), input.path, destination});
    if (output.empty()) continue;
    if (isSameFile(destination, input.path)) {
      throw InputError(fmt::format("the output `{}` is its own input", destination.string()),
                       "choose another output; only `fix --in-place` replaces the originals");
    }
    // The guard rejects an .fbx output, which would abort the run. Such an input fails only its own job.
    if (toDirectory && hasFbxExtension(input.path)) continue;
    run.guard().reserveOutput(destination, formatOutputRole(input.path));
  }
  if (output.empty()) return selectDistinctInputs(std::move(jobs));
  return jobs;
}

ExitStatus runEditJobs(const EditArguments& arguments, std::span<const EditJob> jobs,
                       const EditFunction& editFile, EditPrinter& textPrinter,
                       std::span<const Input> skippedModels) {
  const bool isJson = arguments.format == "json";
  if (isJson && isStandardOutput(arguments.output.path)) {
    throw InputError("`--format json` and `-o -` cannot both use standard output",
                     "give `-o` a file, or leave out `--format json`");
  }
  JsonEditPrinter jsonPrinter(arguments.commandName, skippedModels.size());
  EditPrinter& printer = isJson ? jsonPrinter : textPrinter;
  ProgressBar progress;
  EditSummary summary;
  ExitStatus status = kPassed;
  const std::size_t batchSize = kJobsPerThreadAndBatch * getThreadCount();
  for (std::size_t first = 0; first < jobs.size(); first += batchSize) {
    if (first > 0) progress.update(first, jobs.size(), "files");
    std::vector<EditResult> results(std::min(batchSize, jobs.size() - first));
    parallelFor(results.size(), [&](std::size_t offset) {
      results[offset] = runEditJob(jobs[first + offset], editFile, arguments.output.dryRun);
    });
    progress.clear();
    for (const EditResult& result : results) {
      printer.printFile(result);
      summary.add(result);
      status = std::max(status, result.error ? kCouldNotCheck : result.failed ? kFailed : kPassed);
    }
  }
  printer.printSummary(summary);
  printNote(formatSkippedModels(skippedModels));
  return status;
}

}  // namespace morphlint
