#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/asset.hpp"
#include "base/limits.hpp"
#include "base/system.hpp"

namespace morphlint {

struct LoadOptions {
  Limits limits;
  /// Allows buffer URIs outside the asset's directory.
  bool allowOutsideFiles = false;
  /// Also loads meshes without targets, and the clips of a file without any. They get no diagnostics.
  bool full = false;
  /// Also loads vertex colours, which no rule needs.
  bool colors = false;
  const FileStore* files = &getDiskFileStore();
};

/// Reads a glTF or FBX file, or throws an InputError. The deltas of glTF are read later, on demand.
Asset loadAsset(const std::filesystem::path& path, const LoadOptions& options = {});

/// The absolute path with links resolved, as far as it exists.
std::filesystem::path getRealPath(const std::filesystem::path& path);
bool isSameFile(const std::filesystem::path& a, const std::filesystem::path& b);
std::string getLowerCaseExtension(const std::filesystem::path& path);
/// Whether `path` ends in .glb, .gltf or .vrm, in any letter case.
bool hasAssetExtension(const std::filesystem::path& path);
bool hasFbxExtension(const std::filesystem::path& path);
/// Whether `loadAsset` reads the file as FBX: it has that header, and not the name of a glTF file.
bool isFbxFile(const std::filesystem::path& path, const FileStore& files = getDiskFileStore());

/// The local file that a URI in `asset` names; empty if it names none.
std::filesystem::path findUriFile(const std::string& uri, const std::filesystem::path& asset);

/// The files of an asset's buffers and images, once per reference. Empty if the asset is unreadable.
std::vector<std::filesystem::path> listExternalFiles(const std::filesystem::path& asset,
                                                     const LoadOptions& options);

// The functions below that take `pointer` throw an InputError with that JSON pointer.

bool isDataUri(std::string_view uri);
std::string decodeDataUri(std::string_view uri, const std::string& pointer);
std::string encodeDataUri(std::string_view bytes);
std::string encodeUri(const std::filesystem::path& relative);

/// Whether `file` is in or below `directory`, after symbolic links are resolved.
bool isInsideDirectory(const std::filesystem::path& file, const std::filesystem::path& directory);

/// Resolves a buffer's URI relative to the directory of `asset`. The file need not exist.
std::filesystem::path resolveUri(std::string_view uri, const std::filesystem::path& asset, bool allowOutside,
                                 const std::string& pointer);

}  // namespace morphlint
