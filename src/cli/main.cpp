#include <csignal>

#include "base/ranges.hpp"
#include "cli/commands.hpp"
#include "gltf/try_invoke.hpp"

namespace morphlint {
namespace {

/// Prepends `check` if `arguments` name no command.
void insertDefaultCommand(const CLI::App& app, std::vector<std::string>& arguments) {
  const auto commands = mapToVector(app.get_subcommands({}), &CLI::App::get_name);
  const std::string& first = arguments.front();
  if (std::ranges::contains(commands, first) || first == "-h" || first == "--help" || first == "--version")
    return;

  const bool couldBePath = first.find_first_of("./-") != std::string::npos || pathExists(first);
  if (const std::string suggestion = findClosestWord(first, commands); !couldBePath && !suggestion.empty()) {
    throw InputError("there is no command or file `" + first + "`",
                     "did you mean `morphlint " + suggestion + "`?");
  }
  arguments.insert(arguments.begin(), "check");
}

ExitStatus runCommandLine(std::vector<std::string> arguments) {
  CLI::App app("Finds what exporters and optimisers break in glTF morph targets (blend shapes).",
               "morphlint");
  app.set_version_flag("--version", "morphlint " MORPHLINT_VERSION);
  app.require_subcommand(1);
  ExitStatus status = kPassed;
  for (const auto addCommand :
       {addCheckCommand, addInspectCommand, addEvalCommand, addLockCommand, addFixCommand, addCorrectCommand,
        addTransferCommand, addSlimCommand, addConformanceCommand, addReportCommand, addFlowerCommand,
        addDocumentationCommands}) {
    addCommand(app, status);
  }
  app.footer(
      "Start with `morphlint FILE_OR_DIRECTORY`.\nExit status: 0 passed, 1 failing diagnostics, 2 could not "
      "check.");
  if (arguments.empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kCouldNotCheck;
  }

  insertDefaultCommand(app, arguments);
  const std::string command = arguments.front();
  std::ranges::reverse(arguments);  // the order that CLI11 expects
  try {
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
  } catch (const CLI::ParseError& error) {
    throw InputError(error.what(), "see `morphlint " + command + " --help`");
  }
  return status;
}

}  // namespace
}  // namespace morphlint

int main(int argc, char** argv) {
  using namespace morphlint;
  try {
    configureStandardStreams();
    configureAllocator();
    installInterruptHandler();
    return runCommandLine({argv + 1, argv + argc});
  } catch (const BrokenPipeError&) {
#ifdef SIGPIPE
    // Unwinding has removed the staged files. Shells print no message for an exit by SIGPIPE.
    std::signal(SIGPIPE, SIG_DFL);
    std::raise(SIGPIPE);
#endif
  } catch (const std::exception&) {
    printError(describeCurrentException());
  }
  return kCouldNotCheck;
}
