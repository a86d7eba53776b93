#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace morphlint {

/// Whether a mesh or target name equals one of `patterns`, or matches its `*`, `?` and `[…]`.
bool matchesName(std::span<const std::string> patterns, const std::string& name);

/// Whether `relative` or a parent directory matches one of `patterns`. As in .gitignore, a pattern with at
/// most a trailing slash matches at any depth, and `**` matches any number of directories.
bool matchesPath(std::span<const std::string> patterns, const std::filesystem::path& relative);

/// The part of `relative` below the matched directory: at least its file name.
std::optional<std::filesystem::path> getPathBelowMatch(std::span<const std::string> patterns,
                                                       const std::filesystem::path& relative);

/// The absolute path without `.` or `..`. Symbolic links are not resolved.
std::filesystem::path makeAbsoluteNormal(const std::filesystem::path& path);

/// The path of `file` relative to `directory`. Resolves symbolic links only if it would start with `..`.
std::filesystem::path computeRelativePath(const std::filesystem::path& directory,
                                          const std::filesystem::path& file);
/// Whether `relative` is empty or starts with `..`.
bool isOutsideDirectory(const std::filesystem::path& relative);

// Both are false if the status of `path` cannot be read.
bool pathExists(const std::filesystem::path& path);
bool isDirectoryPath(const std::filesystem::path& path);

/// Whether `path` is a .gltf, whose buffers may be external files.
bool isJsonAsset(const std::filesystem::path& path);

/// Splits `text` at newlines or NULs. Throws an InputError for UTF-16, binary data or quoted paths.
std::vector<std::filesystem::path> parsePathList(std::string_view text);

/// Reads a path list from `source` ("-" is standard input) and applies `selectAssetPaths`, so the list may
/// name every file of a commit.
std::vector<std::filesystem::path> readPathList(const std::filesystem::path& source);

/// Applies `resolveSidecarPaths`, then removes the existing regular files that are not assets.
std::vector<std::filesystem::path> selectAssetPaths(std::span<const std::filesystem::path> files,
                                                    bool includeFbx);

/// Replaces each sidecar file (a contract or .bin) by the assets in its directory that it may belong to.
std::vector<std::filesystem::path> resolveSidecarPaths(std::span<const std::filesystem::path> paths);

/// Expands `*`, `?` and `**` in arguments that name no file, since the shells of Windows leave that to the
/// program. An argument that matches nothing is kept, to be reported as missing.
std::vector<std::filesystem::path> expandWildcards(std::span<const std::string> arguments);

}  // namespace morphlint
