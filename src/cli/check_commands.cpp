#include <fmt/chrono.h>

#include <array>
#include <thread>

#include "app/html_report/page.hpp"
#include "app/report/emitter.hpp"
#include "app/run/file_details.hpp"
#include "cli/commands.hpp"

namespace morphlint {
namespace {

constexpr std::chrono::milliseconds kWatchInterval(300);
/// Minimum ratio of sleep time to poll time, which limits the CPU use on large directories.
constexpr int kWatchSleepFactor = 10;

/// Adds `--baseline`, `--update-baseline` and `--prune-baseline`.
void addBaselineFlags(CLI::App& command, RunOptions& options) {
  const HelpGroup group(command, "Configuration");
  addBaselineFlag(command, options);
  addValueFlag(command, "--update-baseline", options.baselineMode, BaselineMode::Update,
               "Accept the current diagnostics into the baseline");
  addValueFlag(command, "--prune-baseline", options.baselineMode, BaselineMode::Prune,
               "Remove from the baseline what is no longer found")
      ->excludes("--update-baseline");
}

/// Prints a finished run's notes to standard error, and returns its exit status.
ExitStatus finishRun(const RunOutcome& outcome) {
  for (const std::string& note : outcome.notes) printNote(note);
  return outcome.summary.unchecked > 0 ? kCouldNotCheck : outcome.failed ? kFailed : kPassed;
}

struct CheckRequest {
  RunOptions run;
  std::string format;  // if empty, inferred from the extension of `output`
  std::filesystem::path output, summary;
  std::string color = "auto";
  bool verbose = false;
  bool exitZero = false;
  bool watch = false;
};

/// The format that the extension of `path` implies; empty if it implies none.
std::string_view findFormatByExtension(const std::filesystem::path& path) {
  static constexpr auto kFormats =
      std::to_array<std::pair<std::string_view, std::string_view>>({{".txt", "text"},
                                                                    {".log", "text"},
                                                                    {".json", "json"},
                                                                    {".sarif", "sarif"},
                                                                    {".xml", "junit"},
                                                                    {".md", "markdown"},
                                                                    {".markdown", "markdown"},
                                                                    {".csv", "csv"}});
  const std::string extension = getLowerCaseExtension(path);
  if (extension == ".html" || extension == ".htm") {
    throw InputError(fmt::format("`check` cannot write the page `{}`", path.string()),
                     "`morphlint report` does, with the same options");
  }
  for (const auto& [knownExtension, format] : kFormats) {
    if (knownExtension == extension) return format;
  }
  return {};
}

bool isConsoleOutput(const std::filesystem::path& path) {
  return path.empty() || isStandardOutput(path) || path == "/dev/stdout";
}

struct CheckOutput {
  std::filesystem::path path;
  std::string_view format;  // empty if neither `--format` nor the extension gives one
  std::string_view role;    // for the WriteGuard
};

/// Where the results go, and in which formats.
struct CheckOutputs {
  std::string_view format;         // of `--format` or `--output`
  bool isRedirected = false;       // `format` goes to `--output`, so standard output gets text
  std::vector<CheckOutput> files;  // without /dev/null

  [[nodiscard]] std::string_view getConsoleFormat() const { return isRedirected ? "text" : format; }
  [[nodiscard]] bool needsMeasures() const { return hasFormat("markdown") || hasFormat("csv"); }
  [[nodiscard]] bool hasFormat(std::string_view name) const {
    return format == name || std::ranges::contains(files, name, &CheckOutput::format);
  }
};

/// Throws an InputError for an output name that is misleading.
CheckOutputs resolveOutputs(const CheckRequest& request) {
  const auto isFile = [](const std::filesystem::path& path) {
    return !isConsoleOutput(path) && path != "/dev/null";
  };
  CheckOutputs outputs{request.format, !isConsoleOutput(request.output)};
  if (isFile(request.output)) {
    rejectMisleadingName(request.output, "the results", "results.xml");
    if (outputs.format.empty()) outputs.format = findFormatByExtension(request.output);
    outputs.files.push_back({request.output, outputs.format, "the results"});
  }
  if (outputs.format.empty()) outputs.format = "text";
  if (isFile(request.summary)) {
    // $GITHUB_STEP_SUMMARY has no extension.
    const std::string_view format = findFormatByExtension(request.summary);
    if (request.summary.has_extension() && format != "markdown" && format != "csv") {
      throw InputError(fmt::format("`{}` is not the name of a summary", request.summary.string()),
                       "end it in .md or .csv");
    }
    rejectMisleadingName(request.summary, "the summary", "summary.md");  // the target of a symlink
    outputs.files.push_back({request.summary, format == "csv" ? format : "markdown", "the summary"});
  } else if (!request.summary.empty() && isConsoleOutput(request.summary)) {
    throw InputError("`--summary` needs a file", "`--format markdown` prints the summary");
  }
  return outputs;
}

/// Formats each part of the results for standard output and for each output file.
class ResultWriter {
 public:
  ResultWriter(const Run& run, const CheckRequest& request, const CheckOutputs& outputs)
      : consoleFormat_(outputs.getConsoleFormat()),
        isStatus_(outputs.isRedirected || request.run.baselineMode != BaselineMode::Apply) {
    TextOptions options{resolveTextStyle(request.color), request.verbose || run.inputs().size() == 1,
                        formatSkippedModels(run.skippedModels())};
    consoleEmitter_ = makeEmitter(consoleFormat_, options, run.skippedModels().size());
    if (consoleFormat_ != "text" && consoleFormat_ != "json") printNote(options.skippedClause);
    options.style = {};
    files_.reserve(outputs.files.size());
    for (const CheckOutput& output : outputs.files) {
      files_.push_back({output.format, makeEmitter(output.format, options, run.skippedModels().size()),
                        std::make_unique<StagedFile>(output.path)});
    }
  }

  ProgressBar& progressBar() { return progressBar_; }

  void write(const std::function<std::string(Emitter&)>& formatPart) {
    for (const auto& [format, emitter, file] : files_) {
      const std::string part = formatPart(*emitter);
      file->write(format == "github" ? part : escapeWorkflowCommands(part));
    }
    const std::string text = formatPart(*consoleEmitter_);
    if (text.empty()) return;
    progressBar_.clear();
    if (consoleFormat_ == "github") return printWorkflowCommands(text);
    isStatus_ ? printStatus(text) : print(text);
  }

  void commit() {
    progressBar_.clear();
    for (const OpenOutput& output : files_) output.file->commit(Overwrite::Yes);
  }

 private:
  struct OpenOutput {
    std::string_view format;
    std::unique_ptr<Emitter> emitter;
    std::unique_ptr<StagedFile> file;
  };

  std::string_view consoleFormat_;
  bool isStatus_;  // the command's result is a file
  std::unique_ptr<Emitter> consoleEmitter_;
  std::vector<OpenOutput> files_;
  ProgressBar progressBar_;
};

ExitStatus checkAndPrint(Run& run, const CheckRequest& request, const CheckOutputs& outputs) {
  ResultWriter writer(run, request, outputs);
  std::vector<FileDetails> details(run.inputs().size());
  const auto collectDetails = [&](std::size_t index, CheckedFile& file) {
    const FileSettings settings = run.getSettings(index);
    details[index].minSeverity = settings.minSeverity();
    if (outputs.needsMeasures()) measureConversion(settings, file, details[index]);
  };
  std::size_t unlistedCount = 0;
  const auto writeResult = [&](std::size_t index, const FileResult& result) {
    unlistedCount += details[index].countUnlisted(result);
    writer.write([&](Emitter& emitter) { return emitter.emitFile(result, details[index]); });
  };

  writer.write(&Emitter::begin);
  const RunOutcome outcome =
      run.check({.checked = collectDetails,
                 .result = writeResult,
                 .progress = std::bind_front(&ProgressBar::update, &writer.progressBar())});
  writer.write([&](Emitter& emitter) { return emitter.end(outcome.summary); });
  writer.write([&](Emitter& emitter) { return emitter.emitNotes(outcome.notes); });
  writer.commit();
  if (unlistedCount > 0 && outputs.getConsoleFormat() != "json" && outputs.getConsoleFormat() != "csv")
    printNote(formatUnlistedCount(unlistedCount));
  return finishRun(outcome);
}

/// Returns the watcher's next run. An invalid configuration is reported once, and polling continues.
std::optional<Run> tryPollWatcher(Watcher& watcher, std::string& lastError) {
  try {
    std::optional<Run> run = watcher.poll();
    lastError.clear();
    return run;
  } catch (const InputError& error) {
    if (std::exchange(lastError, error.what()) != error.what()) printError(error);
    return std::nullopt;
  }
}

[[noreturn]] void watchUntilInterrupted(const CheckRequest& request, const CheckOutputs& outputs) {
  const auto printWatchStatus = [] {
    fmt::print(stderr, "[{:%H:%M:%S}] watching for changes; Ctrl-C stops\n\n",
               fmt::localtime(std::time(nullptr)));
  };
  Watcher watcher(request.run);
  if (std::optional<Run> first = watcher.poll()) checkAndPrint(*first, request, outputs);
  printWatchStatus();

  std::string lastError;
  for (std::chrono::nanoseconds sleepDuration = kWatchInterval;;) {
    std::this_thread::sleep_for(sleepDuration);
    const auto start = std::chrono::steady_clock::now();
    std::optional<Run> run = tryPollWatcher(watcher, lastError);
    sleepDuration = std::max<std::chrono::nanoseconds>(
        kWatchInterval, kWatchSleepFactor * (std::chrono::steady_clock::now() - start));
    if (!run) continue;
    checkAndPrint(*run, request, outputs);
    printWatchStatus();
  }
}

ExitStatus runCheck(const CheckRequest& request) {
  const CheckOutputs outputs = resolveOutputs(request);
  const bool isJson = outputs.hasFormat("json");
  rejectUnusedFlags(request.run,
                    {.engine = isJson, .reference = outputs.needsMeasures(), .worldBounds = isJson});
  if (request.watch) watchUntilInterrupted(request, outputs);
  Run run(request.run);
  for (const CheckOutput& file : outputs.files) {
    // The guard's error comes first, since `--format` would not make an input writable.
    run.guard().reserveOutput(file.path, file.role);
    if (!file.format.empty()) continue;
    throw InputError(fmt::format("no format follows from the name `{}`", file.path.string()),
                     "end it in .txt, .json, .sarif, .xml, .md or .csv, or add `--format`");
  }
  const ExitStatus status = checkAndPrint(run, request, outputs);
  return request.exitZero && status == kFailed ? kPassed : status;
}

struct ReportRequest {
  RunOptions run;
  std::filesystem::path output;
  std::uint64_t maxMegabytes = 64;
  bool force = false;
};

/// An existing report is overwritten without `--force`, so that rerunning the command refreshes it.
Overwrite getReportOverwriteMode(const ReportRequest& request) {
  if (isStandardOutput(request.output) || !pathExists(request.output)) return Overwrite::No;
  if (request.force || isReportPage(request.output)) return Overwrite::Yes;
  throw InputError(fmt::format("`{}` exists, and is not a morphlint report", request.output.string()),
                   "choose another name, or pass --force to replace it");
}

std::string describePage(const ReportRequest& request, const ReportPage& page, const Summary& summary) {
  std::string text = fmt::format("wrote {}: {}, {}, {}\n", escapeForTerminal(request.output.string()),
                                 formatCount(summary.files, "file"), formatCount(summary.errors, "error"),
                                 formatCount(summary.warnings, "warning"));
  const std::string reason =
      fmt::format("to keep the models under {} MB; raise that with --max-size", request.maxMegabytes);
  if (const std::size_t count = page.omittedSceneCount(); count > 0)
    text += fmt::format("{} no 3D view, {}\n", formatCount(count, "file has", "files have"), reason);
  if (page.hasOmittedImages()) text += fmt::format("some textures are left out, {}\n", reason);
  return text;
}

ExitStatus runReport(const ReportRequest& request) {
  rejectMisleadingName(request.output, "a page", "report.html");
  rejectUnusedFlags(request.run, {.engine = true, .reference = true});
  Run run(request.run);
  run.guard().reserveOutput(request.output, "the page");
  const Overwrite overwrite = getReportOverwriteMode(request);
  ReportPage page(request.output, run.inputs().size(), request.maxMegabytes * 1'000'000);
  ProgressBar progressBar;
  const auto addScene = [&](std::size_t index, CheckedFile& file) {
    const FileSettings settings = run.getSettings(index);
    page.addScene(index, settings.input(), file, settings.checkOptions());
  };
  const RunOutcome outcome = run.check({
      .checked = addScene,
      .result = [&](std::size_t, const FileResult& result) { page.addResult(result); },
      .progress = std::bind_front(&ProgressBar::update, &progressBar),
  });
  page.finish(overwrite);
  progressBar.clear();
  printStatus(describePage(request, page, outcome.summary), request.output);
  printNote(formatSkippedModels(run.skippedModels()));
  return finishRun(outcome);
}

}  // namespace

void addCheckCommand(CLI::App& app, ExitStatus& status) {
  const auto request = std::make_shared<CheckRequest>();
  CLI::App& command = *app.add_subcommand("check", "Check files and directories (the default command)");
  command
      .add_option("--format", request->format,
                  "The output format (default: text, or what the output's name implies)")
      ->check(CLI::IsMember({"text", "concise", "json", "sarif", "junit", "github", "markdown", "csv"}))
      ->take_last();
  addOption(command, "-o,--output", "FILE", request->output,
            "Write that format to this file, and text to stdout");
  addOption(command, "--summary", "FILE", request->summary,
            "Also write the Markdown summary to this file, or the CSV rows if it ends in .csv");
  addCallbackOption(
      command, "--min-severity", "TEXT",
      "List only findings of at least this severity, and those that fail (default: info)",
      [request](const std::string& name) { request->run.minSeverity = parseSeverityName(name); })
      ->check(CLI::IsMember({"error", "warning", "info"}))
      ->take_last();
  addColorFlag(command, request->color);
  command.add_flag("-v,--verbose", request->verbose,
                   "Also show advice, bounds, and files with nothing to report");
  command.add_flag("--watch", request->watch, "Keep running, and check files as they change");
  command.add_flag("--exit-zero", request->exitZero,
                   "Exit with 0 despite diagnostics; still 2 if a file was unreadable");
  addRunFlags(command, request->run);
  addBaselineFlags(command, request->run);
  for (const char* flag : {"--output", "--summary", "--shard", "--update-baseline", "--prune-baseline"})
    command.get_option("--watch")->excludes(flag);
  command.callback([request, &status] { status = runCheck(*request); });
}

void addReportCommand(CLI::App& app, ExitStatus& status) {
  const auto request = std::make_shared<ReportRequest>();
  CLI::App& command =
      *app.add_subcommand("report", "Check files, and write one page that shows the diagnostics in 3D");
  addOption(command, "-o,--output", "FILE", request->output, "The HTML page to write")->required();
  // Browsers limit strings to about 500 MB.
  addOption(command, "--max-size", "MB", request->maxMegabytes,
            "Size limit of the embedded models; the worst files come first")
      ->check(CLI::Range(0, 500))
      ->capture_default_str();
  command.add_flag("--force", request->force, "Replace the output even if it is not an earlier report");
  addRunFlags(command, request->run);
  addBaselineFlags(command, request->run);
  command.callback([request, &status] { status = runReport(*request); });
}

}  // namespace morphlint
