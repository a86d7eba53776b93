#pragma once

#include <filesystem>
#include <memory>

#include "cli/commands.hpp"

namespace morphlint {

/// The input of a single-file command, with its configuration. `exclude` does not apply to it.
class SingleFile {
 public:
  /// The options must outlive it.
  SingleFile(const std::filesystem::path& path, const RunOptions& options);

  [[nodiscard]] const FileSettings& settings() const { return settings_; }

  /// A writer that overwrites none of the file, its buffers and images, its contract or its configuration.
  [[nodiscard]] AssetWriter createWriter();

 private:
  std::shared_ptr<const Config> config_;
  FileSettings settings_;
  WriteGuard guard_;
};

void addFileArgument(CLI::App& command, std::filesystem::path& path, bool acceptsFbx);

/// Throws an InputError unless the output is named like a glTF file, or a dry run has none.
void requireEditOutput(const EditOutput& output);

/// Prints a note if the asset has structural damage. For commands that do not run the rules.
void printDamageNote(const AssetContext& context);

}  // namespace morphlint
