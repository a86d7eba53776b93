#include "cli/single_file.hpp"

namespace morphlint {

SingleFile::SingleFile(const std::filesystem::path& path, const RunOptions& options)
    : config_(ConfigLookup(options).findConfig({path, path.filename()})),
      settings_({path, path.filename()}, config_.get(), options) {
  if (isDirectoryPath(path))
    throw InputError(fmt::format("`{}` is a directory", path.string()), "this command takes one file");
}

AssetWriter SingleFile::createWriter() {
  const CheckOptions& check = settings_.checkOptions();
  guard_.addAsset(settings_.input().path, kInputRole, check.loadOptions);
  guard_.addInput(findContractFile(settings_.input().path, check.contract), "the input's contract");
  if (config_) guard_.addInput(config_->file, "the configuration");
  return AssetWriter(guard_);
}

void addFileArgument(CLI::App& command, std::filesystem::path& path, bool acceptsFbx) {
  addOption(command, "file", "FILE", path,
            acceptsFbx ? "A .glb, .gltf, .vrm or .fbx file" : "A .glb, .gltf or .vrm file")
      ->required();
}

void requireEditOutput(const EditOutput& output) {
  if (output.path.empty()) {
    if (!output.dryRun)
      throw InputError("no output is named", "add `-o OUT`, or `--dry-run` to only see the plan");
  } else if (!isStandardOutput(output.path) && !hasAssetExtension(output.path)) {
    throw InputError(fmt::format("`{}` is not the name of a glTF file", output.path.string()),
                     "end it in .glb, .gltf or .vrm");
  }
}

void printDamageNote(const AssetContext& context) {
  const auto damage = findStructuralDamage(context);
  if (!damage) return;
  printNote(fmt::format("the file is damaged, so engines may differ from this: {}; see `morphlint check`",
                        damage->message));
}

}  // namespace morphlint
