#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/system.hpp"
#include "gltf/load.hpp"
#include "gltf/patch/patch.hpp"

namespace morphlint {

// A role is the user-facing description of a file's purpose in a run, such as "the reference".
inline constexpr std::string_view kInputRole = "an input";
std::string formatOutputRole(const std::filesystem::path& input);

/// Tracks the files that one run reads and writes, through any name or link, and prevents an output from
/// overwriting another of them, even with `--force`. Thread-safe.
class WriteGuard {
 public:
  /// An empty path is ignored.
  void addInput(const std::filesystem::path& file, std::string_view role);
  /// Also covers the buffers and images that the asset names.
  void addAsset(const std::filesystem::path& asset, std::string_view role, const LoadOptions& options);

  /// Reserves `file` for an output, or throws an InputError. It may be an input only in `replaceableRole`, as
  /// a baseline is when it is updated.
  void reserveOutput(const std::filesystem::path& file, std::string_view role,
                     std::string_view replaceableRole = {});

 private:
  struct InputAsset {
    std::filesystem::path path;
    std::string role;
    LoadOptions options;
  };

  void registerInput(const std::filesystem::path& file, std::string_view role);
  [[nodiscard]] std::set<std::string> findRoles(const std::filesystem::path& file) const;

  mutable std::mutex mutex_;
  std::vector<InputAsset> assets_;
  std::size_t assetsOpened_ = 0;
  std::map<std::filesystem::path, std::set<std::string>> inputs_;  // by real path, as are the outputs
  std::multimap<std::uint64_t, std::filesystem::path> inputsByFileId_;
  std::map<std::filesystem::path, std::string> outputs_;
};

/// Stamps of input files, taken before reading, so that an output never overwrites newer changes.
class InputStamps {
 public:
  void add(const std::filesystem::path& file) { stamps_.emplace_back(file, getFileStamp(file)); }
  void addAsset(const std::filesystem::path& asset, const LoadOptions& options);
  /// Throws an InputError if a file was modified, created or deleted since it was added.
  void requireUnchanged() const;

 private:
  std::vector<std::pair<std::filesystem::path, FileStamp>> stamps_;
};

/// Writes `file` atomically. Throws an InputError if a file in `inputStamps` has changed.
void writeUnlessChanged(const std::filesystem::path& file, std::string_view bytes, Overwrite overwrite,
                        const InputStamps& inputStamps);

/// Throws an InputError that suggests `--force` if `output` exists, even as a dangling link.
void requireAbsent(const std::filesystem::path& output);

/// Writes patched assets with their external buffers and images. All files of an asset are staged before any
/// is renamed, and the asset stays loadable throughout. Thread-safe.
class AssetWriter {
 public:
  /// The guard must know the run's inputs by now, and outlive the writer.
  explicit AssetWriter(WriteGuard& guard) : guard_(guard) {}

  [[nodiscard]] WriteGuard& guard() const { return guard_; }

  /// The destination's extension chooses between GLB and text; standard output gets GLB. Nothing is written
  /// if a file that the patch was made from has changed. Returns the other files that got new data.
  std::vector<std::filesystem::path> save(const Patch& patch, const std::filesystem::path& destination,
                                          Overwrite overwrite, const InputStamps& inputStamps = {});

 private:
  std::mutex mutex_;
  WriteGuard& guard_;
};

/// Writes the patched asset as one GLB in the temporary directory. Destroying the result deletes the file.
std::unique_ptr<StagedFile> writeScratchCopy(const Patch& patch);

}  // namespace morphlint
