#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "edit/transaction/edit_result.hpp"

// Runs `fix`, `slim`, `transfer`, `correct` and `lock` over their inputs, and prints the results.

namespace morphlint {

/// The arguments that these commands share.
struct EditArguments {
  RunOptions run;
  EditOutput output;  // `path` may be a directory
  std::string commandName, format = "text";
};

/// Adds `--format`, and records the command's name for its JSON.
void addEditFormatFlag(CLI::App& command, EditArguments& arguments);

/// Whether `options` name a directory, a list, or a number of paths other than one.
bool canHaveSeveralInputs(const RunOptions& options);
/// Whether `-o` is given and means a directory. Throws an InputError if it is a file for several inputs.
bool isDirectoryOutput(const EditArguments& arguments);

using TargetPredicate = std::function<bool(const Asset& asset, const std::string& key)>;

bool hasTargetName(const Asset& asset, const std::string& name);
/// Throws an InputError unless each of `keys` is a target of a readable input, or no input is readable. Call
/// it before anything is written.
void requireTargetsInAnyInput(std::span<const Input> inputs, const LoadOptions& load,
                              std::vector<std::string> keys,
                              const TargetPredicate& hasTarget = hasTargetName);

struct EditJob {
  std::size_t inputIndex = 0;
  std::filesystem::path input, destination;  // `destination` is empty for a dry run without `-o`
};

/// One job for each input of `run`, mirrored below a directory output. Reserves all destinations, so that a
/// conflict stops the run before anything is written.
std::vector<EditJob> planAssetJobs(Run& run, const EditArguments& arguments);

/// Prints one output format. Files arrive in the order of the jobs, on the calling thread.
class EditPrinter {
 public:
  virtual ~EditPrinter() = default;
  virtual void printFile(const EditResult& result) = 0;
  virtual void printSummary(const EditSummary& /*summary*/) {}
};

using EditFunction = std::function<EditResult(const EditJob&)>;

/// Calls `editFile` for each job in parallel; an exception fails only that job. Prints the results as JSON or
/// through `textPrinter`, as `arguments.format` directs.
ExitStatus runEditJobs(const EditArguments& arguments, std::span<const EditJob> jobs,
                       const EditFunction& editFile, EditPrinter& textPrinter,
                       std::span<const Input> skippedModels = {});

}  // namespace morphlint
