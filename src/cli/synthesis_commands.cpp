#include "cli/commands.hpp"
#include "cli/edit_driver.hpp"
#include "cli/single_file.hpp"
#include "edit/target_synthesis/synthesis.hpp"

namespace morphlint {
namespace {

std::string formatSynthesisLine(std::string_view verb, const std::string& text,
                                std::span<const std::string> notes) {
  std::string line = fmt::format("{} {}\n", verb, escapeForTerminal(text));
  for (const std::string& note : notes) line += fmt::format("  note: {}\n", escapeForTerminal(note));
  return line;
}

/// The warnings on the parts that got targets, and then all errors.
std::string formatRemainingDiagnostics(const EditResult& result) {
  std::string warnings, errors;
  for (const UnfixedDiagnostic& unfixed : result.unfixed) {
    const Diagnostic& diagnostic = unfixed.diagnostic;
    const auto changesItsMesh = [&](const EditStep& step) {
      return !step.isSkipped && step.mesh &&
             (step.mesh == diagnostic.mesh || step.mesh == diagnostic.otherMesh);
    };
    const std::string text =
        fmt::format("{}[{}]: {}", getSeverityName(diagnostic.severity), diagnostic.rule, diagnostic.message);
    if (diagnostic.severity == Severity::Error)
      errors += formatSynthesisLine("left", text, {&diagnostic.help, 1});
    if (diagnostic.severity == Severity::Warning && std::ranges::any_of(result.steps, changesItsMesh))
      warnings += formatSynthesisLine("left", text, {});
  }
  return warnings + errors;
}

class SynthesisPrinter final : public EditPrinter {
 public:
  void printFile(const EditResult& result) override {
    if (result.error) return printError(*result.error);
    std::string added, skipped;
    for (const EditStep& step : result.steps) {
      const char* verb = step.isSkipped ? "left" : result.dryRun ? "would add" : "added";
      (step.isSkipped ? skipped : added) += formatSynthesisLine(verb, step.text, step.notes);
    }
    std::string text = added + skipped + formatRemainingDiagnostics(result);
    if (added.empty()) text += "there is nothing to add\n";
    for (const std::filesystem::path& file : result.written)
      text += fmt::format("wrote {}\n", escapeForTerminal(file.string()));
    printStatus(text, result.destination);
  }
};

struct SynthesisArguments : EditArguments {
  std::filesystem::path path;
};

using SynthesisFunction = std::function<EditResult(const SynthesisRequest&, AssetWriter&)>;

ExitStatus runSynthesis(const SynthesisArguments& arguments, const SynthesisFunction& synthesize) {
  requireEditOutput(arguments.output);
  SingleFile file(arguments.path, arguments.run);
  AssetWriter writer = file.createWriter();
  const auto editFile = [&](const EditJob&) {
    ProgressBar progress;
    SynthesisRequest request{file.settings().createEditInput(), arguments.output};
    request.input.check.collision.progress = [&](std::size_t done, std::size_t total) {
      progress.update(done, total, "poses");
    };
    return synthesize(request, writer);
  };
  const EditJob job{0, arguments.path, arguments.output.path};
  SynthesisPrinter printer;
  return runEditJobs(arguments, {&job, 1}, editFile, printer);
}

/// Adds the flags common to `correct` and `transfer`, and a callback that runs `synthesize`.
void addSynthesisFlags(CLI::App& command, ExitStatus& status, SynthesisFunction synthesize) {
  const auto arguments = std::make_shared<SynthesisArguments>();
  addFileArgument(command, arguments->path, /*acceptsFbx=*/false);
  addOption(command, "-o,--output", "FILE", arguments->output.path, "The new file");
  addValueFlag(command, "--force", arguments->output.overwrite, Overwrite::Yes,
               "Replace the output and its contract if they exist");
  command.add_flag("--dry-run", arguments->output.dryRun, "Say what would be added, and write nothing");
  addEditFormatFlag(command, *arguments);
  addContractFlags(command, arguments->run.check.contract);
  addConfigFlags(command, arguments->run);
  addLoadFlags(command, arguments->run.check.loadOptions);
  command.callback([arguments, synthesize = std::move(synthesize), &status] {
    status = runSynthesis(*arguments, synthesize);
  });
}

}  // namespace

void addCorrectCommand(CLI::App& app, ExitStatus& status) {
  const auto options = std::make_shared<CorrectOptions>();
  CLI::App& command =
      *app.add_subcommand("correct", "Add corrective targets for combinations that intersect");
  CLI::Option* poses = addListOption(
      command, "--pose", "A=1,B=1", options->poses,
      "Correct only this combination, and not all that `check --deep` warns of; may be repeated");
  command
      .add_flag("--include-info", options->includeInfo, "Also correct the combinations that are only info")
      ->excludes(poses);
  addSynthesisFlags(command, status, [options](const SynthesisRequest& request, AssetWriter& writer) {
    return correctFile(request, *options, writer);
  });
}

void addTransferCommand(CLI::App& app, ExitStatus& status) {
  const auto options = std::make_shared<TransferOptions>();
  CLI::App& command =
      *app.add_subcommand("transfer", "Give a part the targets of the surface that it rests on");
  addOption(command, "--from", "SOURCE", options->source, "The surface: a mesh of FILE, or another file")
      ->required();
  addListOption(command, "--mesh", "NAME", options->meshes, "The part, by name or index; may be repeated");
  CLI::Option* rigid = addValueFlag(command, "--rigid", options->mode, TransferMode::Rigid,
                                    "Move the part as a whole, like glasses");
  addValueFlag(command, "--soft", options->mode, TransferMode::Soft, "Bend all of the part, like cloth")
      ->excludes(rigid);
  command.add_flag("--keep-empty", options->keepEmpty, "Also add the targets that do not move the part");
  command.add_flag("--assume-neutral", options->assumeNeutral,
                   "The part was modelled on the source without its default weights");
  addSynthesisFlags(command, status, [options](const SynthesisRequest& request, AssetWriter& writer) {
    return transferTargets(request, *options, writer);
  });
}

}  // namespace morphlint
