#include "gltf/patch/save.hpp"

#include "gltf/patch/patch_writer.hpp"

namespace morphlint {
namespace {

namespace fs = std::filesystem;

using ContentWriter = std::function<void(const ByteSink&)>;

std::string formatExternalFileRole(std::string_view assetRole) {
  return fmt::format("a buffer or image of {}", assetRole);
}

bool isExistingPath(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

void copyFile(const fs::path& path, const ByteSink& sink) {
  const InputFile file(path);
  copyRange(file, {0, file.size()}, sink);
}

bool hasFileContents(const fs::path& path, const ContentWriter& contents) {
  if (getDiskFileStore().getFileType(path) != fs::file_type::regular) return false;
  const InputFile file(path);
  std::uint64_t offset = 0;
  bool isEqual = true;
  contents([&](std::string_view bytes) {
    isEqual =
        isEqual && offset + bytes.size() <= file.size() && file.readRange(offset, bytes.size()) == bytes;
    offset += bytes.size();
  });
  return isEqual && offset == file.size();
}

bool shouldWriteGlb(const Patch& patch, const fs::path& destination) {
  const std::string extension = getLowerCaseExtension(destination);
  if (destination.extension() != patch.path().extension()) {
    if (extension == ".gltf") return false;
    if (extension == ".glb" || extension == ".vrm") return true;
  }
  return patch.original().container().binary;
}

/// The writing of one asset.
class SaveJob {
 public:
  SaveJob(WriteGuard& guard, const Patch& patch, fs::path destination, Overwrite overwrite)
      : guard_(guard),
        patch_(patch),
        destination_(std::move(destination)),
        overwrite_(overwrite),
        inPlace_(isSameFile(destination_, patch.path())),
        binary_(shouldWriteGlb(patch, destination_)),
        converts_(binary_ != patch.original().container().binary),
        writer_(patch, converts_ && binary_ ? PatchWriter::Buffers::Joined : PatchWriter::Buffers::Separate) {
  }

  std::vector<fs::path> run(const InputStamps& inputStamps) {
    if (isReferencedByOriginal(destination_)) {
      throw InputError(fmt::format("`{}` is a part of the original", destination_.string()),
                       "choose another output");
    }
    if (inPlace_) {
      guard_.reserveOutput(destination_, "repaired in place", kInputRole);
    } else {
      guard_.reserveOutput(destination_, formatOutputRole(patch_.path()));
    }
    for (std::size_t buffer = 0; buffer < writer_.buffers().size(); ++buffer) storeBuffer(buffer);
    for (Json& image : getJsonElements(writer_.json(), {"images"})) copyOrLinkFile(image);
    stageFile(destination_, overwrite_, [&](const ByteSink& sink) {
      if (!converts_ && !patch_.changed() && writer_.json() == patch_.json)
        return copyFile(patch_.path(), sink);
      binary_ ? writer_.writeGlb(sink) : sink(writer_.serializeJson());
    });
    inputStamps.requireUnchanged();
    for (const auto& [file, overwrite] : stagedFiles_) file->commit(overwrite);
    return written_;
  }

 private:
  void stageFile(const fs::path& path, Overwrite overwrite, const ContentWriter& contents) {
    if (overwrite == Overwrite::No) requireAbsent(path);
    std::error_code ignoredError;
    fs::create_directories(path.parent_path(), ignoredError);
    StagedFile& file = *stagedFiles_.emplace_back(std::make_unique<StagedFile>(path), overwrite).first;
    contents([&](std::string_view bytes) { file.write(bytes); });
    file.sync();
  }

  /// Stores a buffer or image at `preferred`, or else under that name with a number, and returns the path. A
  /// file with other bytes is never replaced, even with `--force`: any asset, in any directory, may read it.
  fs::path writeExternalFile(const fs::path& preferred, const ContentWriter& contents) {
    for (std::size_t number = 0;; ++number) {
      fs::path path = preferred;
      if (number > 0)
        path.replace_filename(preferred.stem().concat(fmt::format("-{}", number)) += preferred.extension());
      if (isSameFile(path, destination_) || stagedPaths_.contains(getRealPath(path))) continue;
      if (hasFileContents(path, contents)) return path;
      if (isExistingPath(path)) continue;
      guard_.reserveOutput(path, formatExternalFileRole("an output"));
      stageFile(path, Overwrite::No, contents);
      stagedPaths_.insert(getRealPath(path));
      return path;
    }
  }

  /// Makes the `uri` of a buffer or image name `file`, unless it does already.
  void setUri(Json& definition, const fs::path& file) const {
    if (isSameFile(findUriFile(getString(definition, "uri"), destination_), file)) return;
    definition["uri"] =
        encodeUri(getRealPath(file).lexically_proximate(getRealPath(destination_.parent_path())));
  }

  void storeBuffer(std::size_t buffer) {
    const BufferPlan& plan = writer_.buffers()[buffer];
    Json& definition = writer_.json()["buffers"][buffer];
    const std::string uri = getString(definition, "uri");
    if (plan.placeholder || (binary_ && buffer == 0 && uri.empty())) return;
    if (!uri.empty() && !plan.changed) return copyOrLinkFile(definition);
    if (isDataUri(uri) || (uri.empty() && !converts_)) {
      std::string bytes;
      writer_.writeBuffer(buffer, [&](std::string_view part) { bytes += part; });
      definition["uri"] = encodeDataUri(bytes);
    } else {
      storeBufferFile(buffer, definition);
    }
  }

  void storeBufferFile(std::size_t buffer, Json& definition) {
    if (getRealPath(destination_).parent_path() != getRealPath(destination_.parent_path())) {
      throw InputError(
          fmt::format("`{}` is a link into another directory, where its new buffers would be missing",
                      destination_.string()),
          fmt::format("name the file that it leads to, `{}`", getRealPath(destination_).string()));
    }
    const bool keepsName = !inPlace_ && destination_.filename() == patch_.path().filename();
    const fs::path preferred = (keepsName ? resolveFromDestination(definition) : std::nullopt)
                                   .value_or(destination_.parent_path() / destination_.stem().concat(".bin"));
    const auto writeBuffer = [&](const ByteSink& sink) { writer_.writeBuffer(buffer, sink); };
    setUri(definition, written_.emplace_back(writeExternalFile(preferred, writeBuffer)));
  }

  [[nodiscard]] bool isReferencedByOriginal(const fs::path& path) const {
    const auto isReference = [&](const Json& definition) {
      const std::string uri = getString(definition, "uri");
      return isSameFile(findUriFile(uri, patch_.path()), path) || findUriFile(uri, destination_) == path;
    };
    const Json& file = patch_.original().json();
    return std::ranges::any_of(getJsonElements(file, {"buffers"}), isReference) ||
           std::ranges::any_of(getJsonElements(file, {"images"}), isReference);
  }

  /// The path that the same URI resolves to from the destination, if it is inside the destination's
  /// directory.
  [[nodiscard]] std::optional<fs::path> resolveFromDestination(const Json& definition) const {
    const fs::path path = findUriFile(getString(definition, "uri"), destination_);
    return !path.empty() && isInsideDirectory(path, destination_.parent_path()) ? std::optional(path)
                                                                                : std::nullopt;
  }

  /// Makes an unchanged file reachable from the destination: by a copy if it is inside the asset's directory,
  /// and otherwise by a URI to the original.
  void copyOrLinkFile(Json& definition) {
    const std::string uri = getString(definition, "uri");
    const fs::path source = findUriFile(uri, patch_.path());
    std::error_code error;
    if (!fs::is_regular_file(source, error) || isSameFile(source, findUriFile(uri, destination_))) return;
    const auto copy = resolveFromDestination(definition);
    const auto [entry, isNew] = pathsBySource_.try_emplace(getRealPath(source), source);
    if (isNew && copy && isInsideDirectory(source, patch_.path().parent_path()))
      entry->second = writeExternalFile(*copy, [&](const ByteSink& sink) { copyFile(source, sink); });
    setUri(definition, entry->second);
  }

  WriteGuard& guard_;
  const Patch& patch_;
  const fs::path destination_;
  const Overwrite overwrite_;
  const bool inPlace_, binary_, converts_;
  PatchWriter writer_;
  /// All are written in full before the first of them is renamed.
  std::vector<std::pair<std::unique_ptr<StagedFile>, Overwrite>> stagedFiles_;
  std::set<fs::path> stagedPaths_;              // staged, so not yet on disk
  std::map<fs::path, fs::path> pathsBySource_;  // where the output finds each unchanged file
  std::vector<fs::path> written_;
};

void writeToStandardOutput(const Patch& patch) {
  for (const Json& image : getJsonElements(patch.json, {"images"})) {
    if (findUriFile(getString(image, "uri"), patch.path()).empty()) continue;
    throw InputError("the asset keeps images in other files, which standard output cannot carry",
                     "give `-o` a file");
  }
  StagedFile output("-");
  const ByteSink sink = [&](std::string_view bytes) { output.write(bytes); };
  const bool isOneGlb = patch.original().container().binary &&
                        listExternalFiles(patch.path(), patch.original().options()).empty();
  if (isOneGlb && !patch.changed()) return copyFile(patch.path(), sink);
  PatchWriter(patch, isOneGlb ? PatchWriter::Buffers::Separate : PatchWriter::Buffers::Joined).writeGlb(sink);
}

}  // namespace

std::string formatOutputRole(const fs::path& input) {
  return fmt::format("the output for `{}`", input.string());
}

void WriteGuard::registerInput(const fs::path& file, std::string_view role) {
  const auto [entry, isNew] = inputs_.try_emplace(getRealPath(file));
  entry->second.emplace(role);
  if (isNew) inputsByFileId_.emplace(getFileStamp(file).fileId, entry->first);
}

void WriteGuard::addInput(const fs::path& file, std::string_view role) {
  const std::scoped_lock lock(mutex_);
  if (!file.empty()) registerInput(file, role);
}

void WriteGuard::addAsset(const fs::path& asset, std::string_view role, const LoadOptions& options) {
  const std::scoped_lock lock(mutex_);
  registerInput(asset, role);
  assets_.push_back({asset, std::string(role), options});
}

std::set<std::string> WriteGuard::findRoles(const fs::path& file) const {
  std::set<std::string> roles;
  if (const auto named = inputs_.find(getRealPath(file)); named != inputs_.end()) roles = named->second;
  // Hard links, and other spellings where the file system ignores letter case.
  std::error_code ignoredError;
  if (!fs::exists(file, ignoredError)) return roles;
  for (auto [other, end] = inputsByFileId_.equal_range(getFileStamp(file).fileId); other != end; ++other) {
    if (fs::equivalent(file, other->second, ignoredError)) roles.insert_range(inputs_.at(other->second));
  }
  return roles;
}

void WriteGuard::reserveOutput(const fs::path& file, std::string_view role,
                               std::string_view replaceableRole) {
  if (isStandardOutput(file)) return;
  if (hasFbxExtension(file) || hasFbxExtension(getRealPath(file)) || isFbxFile(file)) {
    throw InputError(fmt::format("`{}` names an FBX file, which morphlint never writes", file.string()),
                     "choose another name for the output");
  }
  const std::scoped_lock lock(mutex_);
  // Opening every asset takes time, and only a file that exists can be lost.
  std::error_code ignoredError;
  for (const bool exists = fs::exists(file, ignoredError); exists && assetsOpened_ < assets_.size();) {
    const InputAsset& asset = assets_[assetsOpened_++];
    for (const fs::path& part : listExternalFiles(asset.path, asset.options))
      registerInput(part, formatExternalFileRole(asset.role));
  }

  std::set<std::string> others = findRoles(file);
  others.erase(std::string(replaceableRole));
  const fs::path real = getRealPath(file);
  if (const auto output = outputs_.find(real); output != outputs_.end() && output->second != role)
    others.insert(output->second);
  if (!others.empty()) {
    throw InputError(fmt::format("`{}` is {}, and cannot also be {}", file.string(), *others.begin(), role),
                     "give each file a name of its own; this one was left as it is");
  }
  outputs_.emplace(real, role);
}

void InputStamps::addAsset(const fs::path& asset, const LoadOptions& options) {
  add(asset);
  for (const fs::path& part : listExternalFiles(asset, options)) add(part);
}

void InputStamps::requireUnchanged() const {
  for (const auto& [file, stamp] : stamps_) {
    if (getFileStamp(file) == stamp) continue;
    throw InputError(fmt::format("`{}` changed after it was read, so nothing was written", file.string()),
                     "run the command again once whatever writes that file has finished");
  }
}

void writeUnlessChanged(const fs::path& file, std::string_view bytes, Overwrite overwrite,
                        const InputStamps& inputStamps) {
  StagedFile staged(file);
  staged.write(bytes);
  staged.sync();
  inputStamps.requireUnchanged();
  staged.commit(overwrite);
}

void requireAbsent(const fs::path& output) {
  if (!isExistingPath(output)) return;
  throw InputError(fmt::format("`{}` exists already", output.string()),
                   "choose another output, or add `--force` to replace it");
}

std::vector<fs::path> AssetWriter::save(const Patch& patch, const fs::path& destination, Overwrite overwrite,
                                        const InputStamps& inputStamps) {
  // Serialised, because assets may share external files.
  const std::scoped_lock lock(mutex_);
  inputStamps.requireUnchanged();
  if (!isStandardOutput(destination)) return SaveJob(guard_, patch, destination, overwrite).run(inputStamps);
  writeToStandardOutput(patch);
  return {};
}

std::unique_ptr<StagedFile> writeScratchCopy(const Patch& patch) {
  std::error_code error;
  const fs::path directory = fs::temp_directory_path(error);
  if (error) throw InputError("the temporary directory does not exist", "set `TMPDIR` to one that does");
  auto file = std::make_unique<StagedFile>(directory / "morphlint-scratch.glb");
  fs::permissions(file->stagedPath(), fs::perms::owner_read | fs::perms::owner_write);
  PatchWriter(patch, PatchWriter::Buffers::Joined).writeGlb([&](std::string_view bytes) {
    try {
      file->write(bytes);
    } catch (const InputError& writeError) {
      throw InputError(writeError.what(), "set `TMPDIR` to a directory with space for twice the asset");
    }
  });
  return file;
}

}  // namespace morphlint
