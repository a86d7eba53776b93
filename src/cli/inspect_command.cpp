#include "app/inspect/inspection.hpp"
#include "cli/commands.hpp"
#include "cli/single_file.hpp"

namespace morphlint {
namespace {

struct InspectArguments {
  std::filesystem::path path;
  std::string format = "text", color = "auto";
  RunOptions run{.check = {.loadOptions = {.full = true}}};
};

void runInspect(const InspectArguments& arguments) {
  const SingleFile file(arguments.path, arguments.run);
  const CheckOptions& options = file.settings().checkOptions();
  ContractStage contract(arguments.path, options.contract);
  const Asset asset = loadAsset(arguments.path, options.loadOptions);
  const AssetContext context(asset, contract.resolve(asset));
  const Inspection inspection = inspect(context, options.deformation.engine, options.loadOptions.limits);
  print(arguments.format == "json" ? formatInspectionJson(inspection)
                                   : formatInspectionText(inspection, resolveTextStyle(arguments.color)));
  printDamageNote(context);
}

}  // namespace

void addInspectCommand(CLI::App& app, ExitStatus& /*status*/) {
  const auto arguments = std::make_shared<InspectArguments>();
  CLI::App& command =
      *app.add_subcommand("inspect", "List meshes and targets with region, size, storage and cost");
  addFileArgument(command, arguments->path, /*acceptsFbx=*/true);
  command.add_option("--format", arguments->format, "The output's format (default: text)")
      ->check(CLI::IsMember({"text", "json"}));
  addEngineFlag(command, arguments->run.check.deformation.engine);
  addOption(command, "--contract", "FILE", arguments->run.check.contract.path,
            "Take weight ranges and groups from this contract");
  addColorFlag(command, arguments->color);
  addConfigFlags(command, arguments->run);
  addLoadFlags(command, arguments->run.check.loadOptions);
  command.callback([arguments] { runInspect(*arguments); });
}

}  // namespace morphlint
