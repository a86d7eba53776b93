#include <atomic>
#include <map>
#include <ranges>

#include "base/ranges.hpp"
#include "cli/commands.hpp"
#include "cli/edit_driver.hpp"
#include "comparison/contract/contract.hpp"
#include "gltf/patch/save.hpp"

namespace morphlint {
namespace {

constexpr const char* kExportHelp = "export with shape keys on and Apply Modifiers off";

// The causes of the steps, from which the text is made.
constexpr const char* kNewContractCause = "new-contract";
constexpr const char* kRenewedContractCause = "renewed-contract";
constexpr const char* kCurrentContractCause = "current-contract";
constexpr const char* kAcceptedCause = "accepted";

struct LockArguments : EditArguments {
  std::vector<std::string> ranges;
};

RangeOverrides parseRanges(std::span<const std::string> assignments) {
  RangeOverrides ranges;
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.rfind('=');
    const std::string name = assignment.substr(0, equals), bounds = assignment.substr(equals + 1);
    const std::size_t colon = bounds.find(':');
    const auto min = parseDecimal(bounds.substr(0, colon)), max = parseDecimal(bounds.substr(colon + 1));
    if (equals == std::string::npos || colon == std::string::npos || !min || !max || *min > *max) {
      throw InputError(fmt::format("`--range {}` is not a range", assignment),
                       "write it like `--range jawSideways=-1:1`");
    }
    ranges[name] = {*min, *max};
  }
  return ranges;
}

/// Checks `input`, against `contract` unless it is empty. Throws an InputError if it is unreadable.
CheckedFile checkForLock(const Input& input, const LoadOptions& load, const std::filesystem::path& contract) {
  CheckedFile checked =
      checkFile(input, {.loadOptions = load, .contract = {.path = contract, .discover = false}});
  if (!checked.result.checked) {
    const Diagnostic& cause = checked.result.diagnostics.front();
    throw InputError(fmt::format("cannot lock {}: {}", input.path.string(), cause.message), cause.help);
  }
  return checked;
}

/// One step for each mesh with targets, and one for each of `ranges` if the contract changes.
std::vector<EditStep> describeLockedMeshes(const AssetContext& context, const RangeOverrides& ranges,
                                           bool isUpdate, bool changed) {
  std::vector<EditStep> steps;
  const char* cause = !changed ? kCurrentContractCause : isUpdate ? kRenewedContractCause : kNewContractCause;
  for (const MeshContext* meshContext : context.morphedMeshes()) {
    const Mesh& mesh = meshContext->mesh;
    const std::string targets = formatCount(mesh.targetCount(), "target");
    std::string text =
        changed ? "recorded " + targets : fmt::format("the contract has its {} already", targets);
    steps.push_back(createMeshStep(cause, std::move(text), mesh, createIndices(mesh.targetCount())));
    steps.back().isSkipped = !changed;
  }
  if (!changed) return steps;
  for (const auto& [name, range] : ranges) {
    steps.push_back({.cause = "--range",
                     .text = fmt::format("set the range of `{}` to [{}, {}]", name, range.min, range.max),
                     .targetNames = {name},
                     .measures = {{"range", std::vector{range.min, range.max}}}});
  }
  return steps;
}

/// Appends a step for each error and warning that no longer occurs with the new contract.
void appendAcceptedSteps(const FileResult& before, const FileResult& after, std::vector<EditStep>& steps) {
  for (const Diagnostic& diagnostic : before.diagnostics) {
    if (diagnostic.severity == Severity::Info ||
        std::ranges::contains(after.diagnostics, diagnostic.message, &Diagnostic::message))
      continue;
    steps.push_back({.cause = kAcceptedCause,
                     .text = diagnostic.message,
                     .mesh = diagnostic.mesh,
                     .meshName = diagnostic.meshName,
                     .targetNames = getTargetKeys(diagnostic),
                     .cleared = {diagnostic}});
  }
}

std::string formatLockedFile(const EditResult& result) {
  std::size_t targetCount = 0, meshCount = 0;
  std::string accepted;
  for (const EditStep& step : result.steps) {
    if (step.cause == kAcceptedCause) {
      accepted += fmt::format("  accepted: {}\n", escapeForTerminal(step.text));
    } else if (step.mesh) {
      ++meshCount;
      targetCount += step.targetNames.size();
    }
  }
  const char* verb = !result.changed                                   ? "kept"
                     : result.steps.front().cause == kNewContractCause ? "wrote"
                                                                       : "updated";
  return fmt::format("{} {}: {} in {}\n{}", verb, escapeForTerminal(result.destination.string()),
                     formatCount(targetCount, "target"), formatCount(meshCount, "mesh", "meshes"), accepted);
}

/// Writes or updates the contract of each input.
class LockRun final : public EditPrinter {
 public:
  explicit LockRun(const LockArguments& arguments)
      : arguments_(arguments),
        ranges_(parseRanges(arguments.ranges)),
        inputs_(findInputs(arguments.run.paths, &skippedModels_, arguments.run.includeFbx)) {
    ConfigLookup lookup(arguments.run);
    const auto isExcluded = [&](const Input& input) { return lookup.isExcluded(input); };
    std::erase_if(skippedModels_, isExcluded);
    if (const std::size_t excludedCount = std::erase_if(inputs_, isExcluded); inputs_.empty()) {
      throw InputError(fmt::format("the configuration excludes {}, and none is left to lock",
                                   formatCount(excludedCount, "file")),
                       "add `--isolated` to ignore the configuration");
    }
    if (!arguments.output.path.empty() && !toDirectory_)
      rejectMisleadingName(arguments.output.path, "a contract", "head.morph.toml");
    guard_.addInput(arguments.run.config, "the configuration");
    configs_.reserve(inputs_.size());
    for (const Input& input : inputs_) {
      configs_.push_back(lookup.findConfig(input));
      guard_.addAsset(input.path, kInputRole, load_);
    }
  }

  ExitStatus run() {
    requireTargetsInAnyInput(inputs_, load_, {std::from_range, std::views::keys(ranges_)});
    const std::vector<EditJob> jobs = planJobs();
    const ExitStatus status = runEditJobs(
        arguments_, jobs, [this](const EditJob& job) { return lockFile(job); }, *this, skippedModels_);
    if (status == kPassed && !hasLockedAny_)
      throw InputError("none of the assets has morph targets to lock", kExportHelp);
    return status;
  }

  void printFile(const EditResult& result) override {
    if (result.error) return printError(*result.error);
    if (!result.steps.front().mesh) return printNote(result.steps.front().text);
    isStandardOutput(result.destination) ? print(pipedText_) : printStatus(formatLockedFile(result));
    const auto errorCount =
        std::ranges::count(result.unfixed, Severity::Error,
                           [](const UnfixedDiagnostic& unfixed) { return unfixed.diagnostic.severity; });
    if (errorCount == 0) return;
    printNote(fmt::format("{} has {}, and was locked as it is; `morphlint check` lists them",
                          result.path.string(), formatCount(errorCount, "error")),
              "warning");
  }

 private:
  [[nodiscard]] FileSettings getSettings(std::size_t index) const {
    return {inputs_[index], configs_[index].get(), arguments_.run};
  }

  /// The contract that `check` will read, unless `-o` names another file or a directory.
  [[nodiscard]] std::filesystem::path getOutputPath(std::size_t index) const {
    const std::filesystem::path& output = arguments_.output.path;
    if (!output.empty() && !toDirectory_) return output;
    const std::filesystem::path asset = toDirectory_ ? output / inputs_[index].relative : inputs_[index].path;
    const std::filesystem::path found = findContractFile(
        asset, toDirectory_ ? ContractOptions() : getSettings(index).checkOptions().contract);
    return found.empty() ? getDefaultContractPath(asset) : found;
  }

  /// Reserves the contracts in input order, so that of two assets with one contract the first gets it.
  std::vector<EditJob> planJobs() {
    std::vector<EditJob> jobs;
    jobs.reserve(inputs_.size());
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      EditJob& job = jobs.emplace_back(EditJob{index, inputs_[index].path});
      try {
        job.destination = getOutputPath(index);
        guard_.reserveOutput(job.destination, fmt::format("the contract of `{}`", job.input.string()));
      } catch (const InputError& error) {
        reservationErrors_.emplace(index, error);
      }
    }
    return jobs;
  }

  EditResult lockFile(const EditJob& job) {
    if (reservationErrors_.contains(job.inputIndex)) return {.error = reservationErrors_.at(job.inputIndex)};
    const Input& input = inputs_[job.inputIndex];
    const std::filesystem::path& output = job.destination;
    const bool isPiped = isStandardOutput(output), isForced = arguments_.output.overwrite == Overwrite::Yes;
    InputStamps stamps;
    stamps.add(output);
    std::error_code ignoredError;
    const bool isUpdate = !isForced && !isPiped && exists(symlink_status(output, ignoredError));
    CheckedFile checked = checkForLock(input, load_, isUpdate ? output : "");
    const AssetContext& context = checked.context();
    if (context.morphedMeshes().empty()) {
      const std::string reason = fmt::format("{} has no morph targets to lock", input.path.string());
      // Static assets are normal in a directory, but one with a contract has lost its targets.
      if (!canHaveSeveralInputs(arguments_.run) || isUpdate) throw InputError(reason, kExportHelp);
      return {.steps = {{.cause = "no-targets", .text = reason, .isSkipped = true}}};
    }

    // With several inputs, a range applies only to the assets that have its target.
    RangeOverrides ranges = ranges_;
    std::erase_if(ranges, [&](const auto& entry) { return !hasTargetName(context.asset, entry.first); });
    const std::string oldText = isUpdate ? readWholeFile(output) : "";
    const std::string text =
        isUpdate ? updateContractText(oldText, output.string(), listRuleIds(), context, ranges)
                 : formatContract(context, ranges);
    hasLockedAny_ = true;
    EditResult result{.changed = text != oldText};
    result.steps = describeLockedMeshes(context, ranges, isUpdate, result.changed);
    if (isPiped) {
      pipedText_ = text;
    } else if (result.changed) {
      result.size = {getFileStamp(output).size, text.size()};
      create_directories(output.parent_path(), ignoredError);
      writeUnlessChanged(output, text, isUpdate || isForced ? Overwrite::Yes : Overwrite::No, stamps);
      result.written = {output};
      CheckedFile after = checkForLock(input, load_, output);
      if (isUpdate) appendAcceptedSteps(checked.result, after.result, result.steps);
      checked = std::move(after);
    }
    result.unfixed = listUnfixedDiagnostics(checked, getSettings(job.inputIndex).createEditInput());
    return result;
  }

  const LockArguments& arguments_;
  const LoadOptions& load_ = arguments_.run.check.loadOptions;
  const bool toDirectory_ = isDirectoryOutput(arguments_);
  const RangeOverrides ranges_;
  std::vector<Input> skippedModels_, inputs_;
  std::vector<std::shared_ptr<const Config>> configs_;  // one for each input, or null
  WriteGuard guard_;
  std::map<std::size_t, InputError> reservationErrors_;  // by input index
  std::string pipedText_;                                // the contract for `-o -`, which has one input
  std::atomic<bool> hasLockedAny_ = false;
};

}  // namespace

void addLockCommand(CLI::App& app, ExitStatus& status) {
  const auto arguments = std::make_shared<LockArguments>();
  CLI::App& command = *app.add_subcommand("lock", "Write a contract from a known-good asset, or renew one");
  addOption(command, "paths", "PATH", arguments->run.paths,
            ".glb, .gltf, .vrm and .fbx files, and directories of them")
      ->required();
  addOption(command, "-o,--output", "PATH", arguments->output.path,
            "The contract, or a directory for several (default: NAME.morph.toml beside the asset)");
  command.add_flag("--include-fbx", arguments->run.includeFbx, "Also lock the FBX files of directories");
  addListOption(command, "--range", "NAME=MIN:MAX", arguments->ranges,
                "Set the weights that a target may take");
  addValueFlag(command, "--force", arguments->output.overwrite, Overwrite::Yes,
               "Start again, without the edits of an existing contract");
  addEditFormatFlag(command, *arguments);
  addConfigFlags(command, arguments->run);
  addLoadFlags(command, arguments->run.check.loadOptions);
  command.callback([arguments, &status] { status = LockRun(*arguments).run(); });
}

}  // namespace morphlint
