#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "app/paths.hpp"
#include "app/report/style.hpp"
#include "app/run/run.hpp"
#include "base/error.hpp"
#include "base/system.hpp"
#include "base/text_format.hpp"

namespace morphlint {

/// Thrown on EPIPE: standard output is a pipe that its reader has closed.
class BrokenPipeError : public std::exception {};

/// Writes results to standard output, with GitHub workflow commands escaped. Throws if the write fails.
void print(std::string_view text);
/// Like `print`, but without escaping; for `--format github`.
void printWorkflowCommands(std::string_view text);
/// Writes a status message of a command whose result is a file, and so ignores a closed stream. Uses
/// standard error if `output` is standard output.
void printStatus(std::string_view text, const std::filesystem::path& output = {});
/// Writes one line to standard error. Writes nothing if `text` is empty.
void printNote(std::string_view text, std::string_view label = "note");
/// Writes an error and its help text to standard error.
void printError(const InputError& error);

/// `colorMode` is "auto", "always" or "never".
TextStyle resolveTextStyle(const std::string& colorMode);

/// A bar on standard error, shown only on a terminal and only after 300 ms.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { clear(); }

  /// Thread-safe.
  void update(std::size_t done, std::size_t total, std::string_view unit);
  /// Call before printing, so that results are not appended to the bar's line.
  void clear();

 private:
  std::mutex mutex_;
  bool enabled_;
  bool visible_ = false;
  std::chrono::steady_clock::time_point nextDraw_;
};

enum ExitStatus : int { kPassed = 0, kFailed = 1, kCouldNotCheck = 2 };

// Each adds a subcommand whose callback sets `status`. An InputError that it throws is printed, and
// the exit status is 2.
void addCheckCommand(CLI::App& app, ExitStatus& status);
void addInspectCommand(CLI::App& app, ExitStatus& status);
void addEvalCommand(CLI::App& app, ExitStatus& status);
void addLockCommand(CLI::App& app, ExitStatus& status);
void addFixCommand(CLI::App& app, ExitStatus& status);
void addCorrectCommand(CLI::App& app, ExitStatus& status);
void addTransferCommand(CLI::App& app, ExitStatus& status);
void addSlimCommand(CLI::App& app, ExitStatus& status);
void addConformanceCommand(CLI::App& app, ExitStatus& status);
void addReportCommand(CLI::App& app, ExitStatus& status);
void addFlowerCommand(CLI::App& app, ExitStatus& status);
/// `rules`, `explain`, and the hidden commands that print the man page and shell completions.
void addDocumentationCommands(CLI::App& app, ExitStatus& status);

/// Throws an InputError if a non-asset `output` is named like a file that morphlint reads. With `-o *.glb`,
/// the first match is not an input, so the WriteGuard does not protect it.
void rejectMisleadingName(const std::filesystem::path& output, std::string_view description,
                          std::string_view example);

/// Throws an InputError, with the closest of `names`, unless `name` is among them.
void requireTargetName(const std::string& name, const std::set<std::string>& names);

/// Assigns the options that are added during its lifetime to the section `name` of the help.
class HelpGroup {
 public:
  HelpGroup(CLI::App& command, const std::string& name)
      : defaults_(*command.option_defaults()), previousName_(defaults_.get_group()) {
    defaults_.group(name);
  }
  ~HelpGroup() { defaults_.group(previousName_); }

 private:
  CLI::OptionDefaults& defaults_;
  std::string previousName_;
};

/// `add_option` with the `typeName` that the help shows for the value, such as "FILE".
template <typename Value>
CLI::Option* addOption(CLI::App& command, const char* name, const char* typeName, Value& value,
                       const std::string& description) {
  return command.add_option(name, value, description)->type_name(typeName);
}

/// A flag that assigns `value` to `variable`.
template <typename Value>
CLI::Option* addValueFlag(CLI::App& command, const char* name, Value& variable, Value value,
                          const std::string& description) {
  return command.add_flag_callback(name, [&variable, value] { variable = value; }, description);
}

/// An option that passes its value to `handleValue`.
inline CLI::Option* addCallbackOption(CLI::App& command, const char* name, const char* typeName,
                                      const std::string& description,
                                      const std::function<void(const std::string&)>& handleValue) {
  return command.add_option_function<std::string>(name, handleValue, description)->type_name(typeName);
}

/// An option that may be repeated. It takes one argument each time, so that later paths stay positional.
inline CLI::Option* addListOption(CLI::App& command, const char* name, const char* typeName,
                                  std::vector<std::string>& values, const std::string& description) {
  return addOption(command, name, typeName, values, description)->allow_extra_args(false);
}

/// Like `addListOption`, but passes each value to `handleValue`.
inline CLI::Option* addRepeatableOption(CLI::App& command, const char* name, const char* typeName,
                                        const std::string& description,
                                        const std::function<void(const std::string&)>& handleValue) {
  const auto handleValues = [handleValue](const auto& values) { std::ranges::for_each(values, handleValue); };
  CLI::Option* option =
      command.add_option_function<std::vector<std::string>>(name, handleValues, description);
  return option->type_name(typeName)->allow_extra_args(false);
}

// Flags that several commands share. The options must outlive the parse.
void addLoadFlags(CLI::App& command, LoadOptions& options);
void addContractFlags(CLI::App& command, ContractOptions& options);
void addEngineFlag(CLI::App& command, const Engine*& engine);
/// Adds `--color`, which stores "auto", "always" or "never".
void addColorFlag(CLI::App& command, std::string& colorMode);

/// Adds the arguments of multi-file commands: the paths, and the flags that select files, rules, stages
/// and configuration.
void addRunFlags(CLI::App& command, RunOptions& options);
/// The paths, and the flags that select files.
void addFileFlags(CLI::App& command, RunOptions& options);
/// `--config` and `--isolated`.
void addConfigFlags(CLI::App& command, RunOptions& options);
void addBaselineFlag(CLI::App& command, RunOptions& options);

/// Which options a command uses itself, apart from passing them to the rules.
struct OptionUses {
  bool engine = false, reference = false, nameSets = false, worldBounds = false;
};

/// Throws an InputError for a flag that affects neither the command nor a rule that `--select` and `--ignore`
/// enable.
void rejectUnusedFlags(const RunOptions& options, const OptionUses& uses);

}  // namespace morphlint
