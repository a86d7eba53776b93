#include <ranges>

#include "base/ranges.hpp"
#include "cli/commands.hpp"
#include "cli/edit_driver.hpp"
#include "cli/edit_text.hpp"
#include "edit/fix/fix.hpp"

namespace morphlint {
namespace {

struct FixArguments : EditArguments {
  FixOptions fix;
  std::string color = "auto";
};

class FixPrinter final : public EditPrinter {
 public:
  explicit FixPrinter(const FixArguments& arguments)
      : style_(resolveTextStyle(arguments.color)), output_(arguments.output) {}

  void printFile(const EditResult& result) override {
    printStatus(formatEditedFile(result, style_, "fixed"), output_.path);
  }

  void printSummary(const EditSummary& summary) override {
    std::string text = style_.formatBold(formatTotals(summary)) + '\n';
    if (const auto size = summary.computeSize(); size && summary.changedCount > 1)
      text += fmt::format("Size of those {} files: {}.\n", formatInteger(summary.changedCount),
                          formatSizeChange(*size));
    if (summary.skippedInfoCount > 0) {
      text += fmt::format(
          "Left {} no visible effect; `--include-info` writes those deltas too, which makes files larger.\n",
          formatCount(summary.skippedInfoCount, "finding that has", "findings that have"));
    }
    printStatus(text, output_.path);
  }

 private:
  [[nodiscard]] std::string formatTotals(const EditSummary& summary) const {
    const std::size_t failedCount = summary.getFileCount(EditStatus::Failed);
    std::size_t unfixedCount = 0;
    for (const auto& [severity, count] : summary.unfixedCountsBySeverity) unfixedCount += count;
    const std::string fileClause = summary.fileCount > 1 ? fmt::format(" in {} of {}", summary.changedCount,
                                                                       formatCount(summary.fileCount, "file"))
                                                         : "";
    std::string text = summary.changeCount > 0
                           ? fmt::format("{} {}{}", output_.dryRun ? "Would make" : "Made",
                                         formatCount(summary.changeCount, "change"), fileClause)
                       : unfixedCount + failedCount > 0 ? "Repaired nothing"
                                                        : "Nothing to repair";
    if (summary.copiedCount > 0)
      text += fmt::format("; copied {} with no repair", formatCount(summary.copiedCount, "file"));
    if (unfixedCount > 0) text += fmt::format("; {} left", formatCount(unfixedCount, "finding"));
    if (failedCount > 0) text += fmt::format("; {} failed", formatCount(failedCount, "file"));
    return text + (output_.dryRun ? ". Nothing was written." : ".");
  }

  TextStyle style_;
  EditOutput output_;
};

void addRename(std::vector<NamePair>& renames, const std::string& pair) {
  const std::size_t equals = pair.find('=');
  if (equals == 0 || equals >= pair.size() - 1)
    throw InputError(fmt::format("`--rename {}` gives no two names", pair),
                     "write it like `--rename jaw_open=jawOpen`");
  const std::string oldName = pair.substr(0, equals), newName = pair.substr(equals + 1);
  if (oldName == newName) throw InputError(fmt::format("`--rename {}` changes nothing", pair));
  if (std::ranges::contains(renames | std::views::keys, oldName))
    throw InputError(fmt::format("`--rename` names `{}` twice", oldName), "give each target one new name");
  renames.push_back({oldName, newName});
}

/// A file that only the reference directory has cannot be repaired, so its diagnostic remains.
EditResult describeMissingFile(const EditInput& file) {
  Diagnostics diagnostics = reportMissingCounterpart(file.input, file.check).diagnostics;
  file.filter(diagnostics);
  EditResult result;
  result.unfixed.reserve(diagnostics.size());
  for (const Diagnostic& diagnostic : diagnostics) {
    result.unfixed.push_back({diagnostic, diagnostic.help});
    result.failed |= diagnostic.severity >= file.failOn;
  }
  return result;
}

ExitStatus runFix(FixArguments& arguments) {
  const EditOutput& output = arguments.output;
  if (output.path.empty() && !output.inPlace && !output.dryRun) {
    throw InputError("no output is named",
                     "add `-o OUT`, `--in-place`, or `--dry-run` to only see the repairs");
  }
  arguments.fix.dryRun = output.dryRun;
  arguments.fix.overwrite = output.inPlace ? Overwrite::Yes : output.overwrite;
  // Repairs take data from the reference, and `--drop-empty` keeps the required targets.
  rejectUnusedFlags(arguments.run, {.reference = true, .nameSets = arguments.fix.dropEmpty});
  Run run(arguments.run);
  requireTargetsInAnyInput(run.inputs(), arguments.run.check.loadOptions,
                           mapToVector(arguments.fix.renames, [](const NamePair& pair) { return pair[0]; }));
  const std::vector<EditJob> jobs = planAssetJobs(run, arguments);
  AssetWriter writer(run.guard());
  const auto editFile = [&](const EditJob& job) {
    const EditInput file = run.createEditInput(job.inputIndex);
    if (run.isMissing(job.inputIndex)) return describeMissingFile(file);
    return fixFile(file, job.destination.empty() ? job.input : job.destination, arguments.fix, writer);
  };
  FixPrinter printer(arguments);
  return runEditJobs(arguments, jobs, editFile, printer, run.skippedModels());
}

void addOptionalRepairFlags(CLI::App& command, FixOptions& fix) {
  const HelpGroup group(command, "On request");
  command.add_flag("--include-info", fix.includeInfo,
                   "Also write missing normal and tangent deltas with no visible effect");
  command.add_flag("--sparse", fix.sparse, "Store targets sparsely where that is smaller");
  command.add_flag("--drop-empty", fix.dropEmpty, "Remove targets that are all zeros");
  command.add_flag("--write-bounds", fix.writeBounds, "Write each mesh's morphed bounds to its extras");
  command.add_flag("--move-names", fix.moveNames,
                   "List target names in each mesh's extras, where engines look");
  addRepeatableOption(command, "--rename", "OLD=NEW",
                      "Rename targets in every mesh; separate pairs by commas",
                      [&fix](const std::string& pair) { addRename(fix.renames, pair); })
      ->delimiter(',');
}

}  // namespace

void addFixCommand(CLI::App& app, ExitStatus& status) {
  const auto arguments = std::make_shared<FixArguments>();
  FixOptions& fix = arguments->fix;
  CLI::App& command = *app.add_subcommand("fix", "Repair unambiguous faults, and change nothing else");
  CLI::Option* output = addOption(command, "-o,--output", "PATH", arguments->output.path,
                                  "The repaired file, or a directory for several");
  command.add_flag("--in-place", arguments->output.inPlace, "Replace the originals")->excludes(output);
  addValueFlag(command, "--force", arguments->output.overwrite, Overwrite::Yes, "Replace outputs that exist");
  command.add_flag("--dry-run", arguments->output.dryRun, "Say what would change, and write nothing");
  command.add_flag("--unsafe", fix.unsafe, "Also make the heuristic repairs, which may be wrong");
  addEditFormatFlag(command, *arguments);

  addOptionalRepairFlags(command, fix);
  addRunFlags(command, arguments->run);
  addBaselineFlag(command, arguments->run);
  addColorFlag(command, arguments->color);
  command.callback([arguments, &status] { status = runFix(*arguments); });
}

}  // namespace morphlint
