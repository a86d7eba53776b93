#include <ranges>

#include "cli/commands.hpp"
#include "cli/single_file.hpp"
#include "edit/eval/eval.hpp"

namespace morphlint {
namespace {

struct EvalArguments {
  std::filesystem::path path;
  EditOutput output;
  RunOptions run;
  PoseRequest request;
  std::string format;
};

/// Throws an InputError for an assignment that later ones override in every mesh.
void rejectOverriddenWeights(const Asset& asset, std::span<const std::string> assignments) {
  std::set<std::pair<std::size_t, std::size_t>> assignedTargets;
  for (const std::string& assignment : assignments | std::views::reverse) {
    const std::size_t previousCount = assignedTargets.size();
    assignedTargets.insert_range(findTargetsByKey(asset, assignment.substr(0, assignment.rfind('='))));
    if (assignedTargets.size() == previousCount) {
      throw InputError(
          fmt::format("`--weights {}` has no effect, since its target is named twice", assignment),
          "give each target one weight");
    }
  }
}

/// Writes the posed asset if `transaction` is not null.
void evaluatePose(const Asset& asset, const EvalArguments& arguments, EditTransaction* transaction) {
  std::vector<std::string> notes;
  const Pose pose = resolvePose(asset, arguments.request, notes);
  rejectOverriddenWeights(asset, arguments.request.weights);
  if (transaction != nullptr) {
    bakePose(*transaction, pose, notes);
    transaction->commit();
  }
  if (transaction == nullptr || arguments.format == "json") {
    writePosedJson(asset, pose, print);
  } else if (!isStandardOutput(arguments.output.path)) {
    printStatus(fmt::format("wrote {}\n", escapeForTerminal(arguments.output.path.string())));
  }
  for (const std::string& note : notes) printNote(note);
  printDamageNote(AssetContext(asset));
}

void runEval(const EvalArguments& arguments) {
  SingleFile file(arguments.path, arguments.run);
  const LoadOptions& load = file.settings().checkOptions().loadOptions;
  // Standard output receives either the vertices, if `--format` is given, or the posed file.
  if (arguments.output.path.empty() || (isStandardOutput(arguments.output.path) && !arguments.format.empty()))
    return evaluatePose(loadAsset(arguments.path, load), arguments, nullptr);

  requireEditOutput(arguments.output);
  AssetWriter writer = file.createWriter();
  // A posed copy has no targets, so the input's contract and reference do not apply to it.
  EditInput input = file.settings().createEditInput();
  input.check = {.loadOptions = load, .contract = {.discover = false}};
  EditTransaction transaction(input, arguments.output, writer);
  evaluatePose(transaction.input().asset(), arguments, &transaction);
}

}  // namespace

void addEvalCommand(CLI::App& app, ExitStatus& /*status*/) {
  const auto arguments = std::make_shared<EvalArguments>();
  arguments->run.check.loadOptions.full = true;
  CLI::App& command =
      *app.add_subcommand("eval", "Pose an asset, and print its vertices or write a static copy");
  addFileArgument(command, arguments->path, /*acceptsFbx=*/true);
  addListOption(command, "--weights", "TARGET=WEIGHT", arguments->request.weights,
                "Weights by target name or index: jawOpen=0.5,2=1")
      ->delimiter(',');
  addOption(command, "--animation", "NAME", arguments->request.animation,
            "The clip to sample, by name or index");
  addOption(command, "--time", "SECONDS", arguments->request.time, "When to sample it (default: 0)");
  addOption(command, "-o,--output", "FILE", arguments->output.path,
            "Write the pose as a .glb or .gltf, in place of printing it");
  addValueFlag(command, "--force", arguments->output.overwrite, Overwrite::Yes,
               "Replace the output if it exists");
  command.add_option("--format", arguments->format, "Print the vertices, which is the default without -o")
      ->check(CLI::IsMember({"json"}));
  addConfigFlags(command, arguments->run);
  addLoadFlags(command, arguments->run.check.loadOptions);
  command.callback([arguments] { runEval(*arguments); });
}

}  // namespace morphlint
