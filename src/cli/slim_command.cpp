#include "base/ranges.hpp"
#include "cli/commands.hpp"
#include "cli/edit_driver.hpp"
#include "cli/edit_text.hpp"
#include "cli/single_file.hpp"
#include "edit/slim/slim.hpp"

namespace morphlint {
namespace {

struct SlimArguments : EditArguments {
  SlimOptions slim;
  std::vector<std::string> baked, dropped;
  std::string color = "auto";
};

SlimOptions::Removal parseBakeAssignment(const std::string& assignment) {
  const std::size_t equals = assignment.rfind('=');
  const auto weight =
      equals == std::string::npos ? std::nullopt : parseDecimal(assignment.substr(equals + 1));
  if (!weight) {
    throw InputError(fmt::format("`--bake {}` gives no target and weight", assignment),
                     "write it like `--bake tall=0.4`");
  }
  return {assignment.substr(0, equals), *weight};
}

std::string formatCostChange(std::string_view label, const SizeChange& size) {
  std::string line = fmt::format("{:<16}{} -> {}", label, formatBytes(size.before), formatBytes(size.after));
  if (size.before > 0 && size.after != size.before) {
    const double change = static_cast<double>(size.after) / static_cast<double>(size.before) - 1;
    line += fmt::format(" ({} {})", formatPercent(std::abs(change)), change < 0 ? "less" : "more");
  }
  return line + "\n";
}

std::string formatCostTable(const CostChange& cost, std::string_view sizeLabel) {
  return formatCostChange(sizeLabel, cost.computeTotal(&FileCost::bytes)) +
         formatCostChange("gzipped", cost.computeTotal(&FileCost::gzippedBytes)) +
         formatCostChange("deltas on GPU", cost.gpuBytes) +
         fmt::format("{:<16}{} added\n", "draw calls", cost.addedDrawCalls);
}

/// `subject` names the files that `cost` covers.
void printRecompressionNote(const CostChange& cost, std::string_view subject) {
  const SizeChange gzipped = cost.computeTotal(&FileCost::gzippedBytes);
  if (!cost.recompressed || gzipped.after <= gzipped.before) return;
  printNote(fmt::format("{} was compressed already; for the smallest download, run gltfpack after `slim`",
                        subject));
}

class SlimFilePrinter final : public EditPrinter {
 public:
  void printFile(const EditResult& result) override {
    if (result.error) return printError(*result.error);
    std::string text;
    for (const EditStep& step : result.steps) text += escapeForTerminal(formatMeshStep(step)) + "\n";
    if (!result.changed) text += "there is nothing to reduce\n";
    text += formatCostTable(*result.cost, result.cost->measuredAsGlb ? "as one GLB" : "file");
    if (result.dryRun) {
      text += "nothing was written\n";
    } else if (!isStandardOutput(result.destination)) {
      text += "wrote " + escapeForTerminal(result.destination.string()) + "\n";
    }
    printStatus(text, result.destination);
    printRecompressionNote(*result.cost, "the file");
  }
};

class SlimBatchPrinter final : public EditPrinter {
 public:
  explicit SlimBatchPrinter(const SlimArguments& arguments)
      : style_(resolveTextStyle(arguments.color)), output_(arguments.output) {}

  void printFile(const EditResult& result) override {
    printStatus(formatEditedFile(result, style_, "done "), output_.path);
    if (result.cost) printRecompressionNote(*result.cost, fmt::format("`{}`", result.path.string()));
  }

  void printSummary(const EditSummary& summary) override {
    std::string text =
        fmt::format("{} {} of {}", output_.dryRun ? "Would slim" : "Slimmed",
                    formatInteger(summary.changedCount), formatCount(summary.fileCount, "file"));
    if (summary.copiedCount > 0)
      text += fmt::format("; copied {} with nothing to reduce", formatCount(summary.copiedCount, "file"));
    if (const std::size_t failedCount = summary.getFileCount(EditStatus::Failed); failedCount > 0)
      text += fmt::format("; {} failed", formatCount(failedCount, "file"));
    text = style_.formatBold(text + (output_.dryRun ? ". Nothing was written." : ".")) + '\n';
    if (summary.cost)
      text += formatCostTable(*summary.cost, summary.cost->measuredAsGlb ? "as GLB files" : "files");
    printStatus(text, output_.path);
  }

 private:
  TextStyle style_;
  EditOutput output_;
};

ExitStatus slimSingleFile(const SlimArguments& arguments) {
  requireEditOutput(arguments.output);
  const EditJob job{0, arguments.run.paths.front(), arguments.output.path};
  SingleFile file(job.input, arguments.run);
  AssetWriter writer = file.createWriter();
  slim::FileCostCache costCache;
  const auto editFile = [&](const EditJob&) {
    return slimFile(file.settings().createEditInput(), arguments.output, arguments.slim, writer, costCache);
  };
  SlimFilePrinter printer;
  return runEditJobs(arguments, {&job, 1}, editFile, printer);
}

ExitStatus slimManyFiles(const SlimArguments& arguments) {
  Run run(arguments.run);
  if (!isDirectoryOutput(arguments)) requireEditOutput(arguments.output);
  SlimOptions options = arguments.slim;
  options.skipsAbsentTargets = true;
  requireTargetsInAnyInput(run.inputs(), arguments.run.check.loadOptions,
                           mapToVector(options.removals, &SlimOptions::Removal::target), hasTargetKey);
  const std::vector<EditJob> jobs = planAssetJobs(run, arguments);
  AssetWriter writer(run.guard());
  slim::FileCostCache costCache;
  const auto editFile = [&](const EditJob& job) {
    EditOutput output = arguments.output;
    output.path = job.destination;
    return slimFile(run.createEditInput(job.inputIndex), output, options, writer, costCache);
  };
  SlimBatchPrinter printer(arguments);
  return runEditJobs(arguments, jobs, editFile, printer, run.skippedModels());
}

ExitStatus runSlim(SlimArguments& arguments) {
  for (const std::string& assignment : arguments.baked)
    arguments.slim.removals.push_back(parseBakeAssignment(assignment));
  for (const std::string& target : arguments.dropped) arguments.slim.removals.push_back({target, 0});
  const RunOptions& run = arguments.run;
  if (run.paths.empty() && !run.listedPaths)
    throw InputError("no file or directory is named", "try `morphlint slim head.glb -o slim.glb`");
  const bool selectsFiles = run.onlyAssets || !run.exclude.empty() || run.shard.count > 1;
  return selectsFiles || canHaveSeveralInputs(run) || isDirectoryOutput(arguments)
             ? slimManyFiles(arguments)
             : slimSingleFile(arguments);
}

}  // namespace

void addSlimCommand(CLI::App& app, ExitStatus& status) {
  const auto arguments = std::make_shared<SlimArguments>();
  SlimOptions& options = arguments->slim;
  CLI::App& command = *app.add_subcommand("slim", "Reduce the download size and rendering cost of targets");
  addOption(command, "-o,--output", "PATH", arguments->output.path,
            "The slimmed file, or a directory for several");
  addCallbackOption(command, "--tolerance", "LENGTH",
                    "How far any pose may move, such as 0.1mm (default: too little to see in a close-up)",
                    [&options](const std::string& text) { options.tolerance = parseLength(text); });
  addListOption(command, "--bake", "TARGET=WEIGHT", arguments->baked,
                "Bake targets into the mesh at these weights")
      ->delimiter(',');
  addListOption(command, "--drop", "TARGET", arguments->dropped, "Remove these targets")->delimiter(',');
  addValueFlag(command, "--no-split", options.split, false, "Add no mesh, node or draw call");
  addValueFlag(command, "--force", arguments->output.overwrite, Overwrite::Yes, "Replace outputs that exist");
  command.add_flag("--dry-run", arguments->output.dryRun, "Say what would change, and write nothing");
  addEditFormatFlag(command, *arguments);
  addColorFlag(command, arguments->color);
  addFileFlags(command, arguments->run);
  addConfigFlags(command, arguments->run);
  addContractFlags(command, arguments->run.check.contract);
  addEngineFlag(command, arguments->run.check.deformation.engine);
  addLoadFlags(command, arguments->run.check.loadOptions);
  command.callback([arguments, &status] { status = runSlim(*arguments); });
}

}  // namespace morphlint
