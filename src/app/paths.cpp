#include "app/paths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/name_parser.hpp"
#include "base/text_format.hpp"
#include "check/check.hpp"
#include "gltf/load.hpp"

namespace morphlint {
namespace {

namespace fs = std::filesystem;

bool matchesWord(const std::string& pattern, const std::string& word) {
  return pattern == word || matchesWildcard(pattern, word);
}

std::vector<std::string> splitPathComponents(const fs::path& path) {
  std::vector<std::string> parts;
  for (const fs::path& part : path.relative_path()) {
    if (!part.empty() && part != ".") parts.push_back(part.string());
  }
  return parts;
}

/// The smallest number of leading path components that `pattern` matches.
std::optional<std::size_t> countMatchedComponents(std::string pattern,
                                                  const std::vector<std::string>& parts) {
  std::ranges::replace(pattern, '\\', '/');
  std::vector<std::string> patternParts = splitPathComponents(pattern);
  if (pattern.empty()) return std::nullopt;
  if (pattern.find('/') >= pattern.size() - 1) patternParts.insert(patternParts.begin(), "**");

  std::vector<std::size_t> reached = {0};  // the prefix lengths that the pattern so far can match
  for (const std::string& patternPart : patternParts) {
    std::vector<std::size_t> next;
    if (patternPart == "**") {
      for (std::size_t count = reached.front(); count <= parts.size(); ++count) next.push_back(count);
    } else {
      for (const std::size_t count : reached) {
        if (count < parts.size() && matchesWord(patternPart, parts[count])) next.push_back(count + 1);
      }
    }
    if (next.empty()) return std::nullopt;
    reached = std::move(next);
  }
  return reached.front();
}

constexpr std::size_t kMaxListBytes = 64'000'000;
constexpr std::string_view kPathListHelp =
    "`--files-from` takes a text file of paths; name assets without it";

/// A stream rather than `readWholeFile`, since a list is often a pipe.
std::string readListText(std::istream& stream, const std::string& name) {
  std::string text;
  std::string block(std::size_t{1} << 16, '\0');
  while (stream && text.size() <= kMaxListBytes) {
    stream.read(block.data(), static_cast<std::streamsize>(block.size()));
    text.append(block, 0, static_cast<std::size_t>(stream.gcount()));
  }
  if (text.size() > kMaxListBytes) {
    throw InputError(fmt::format("the list of files exceeds the limit of {}", formatBytes(kMaxListBytes)),
                     "name their directories instead");
  }
  if (!stream.eof()) throw InputError(fmt::format("cannot read the list of files `{}`", name));
  return text;
}

/// NAME in lower case for NAME.morph.toml and NAME.bin, and empty for anything else.
fs::path getSidecarStem(const fs::path& path) {
  const fs::path stem = getLowerCaseExtension(path) == ".bin" ? path.stem() : getContractStem(path);
  return stem.empty() || isDirectoryPath(path) ? "" : toLowerCase(stem.string());
}

using AssetsByStem = std::map<fs::path, std::set<fs::path>>;

AssetsByStem listAssetsByStem(const fs::path& directory) {
  AssetsByStem assets;
  for (const fs::directory_entry& entry : listDirectoryEntries(directory)) {
    const fs::path name = entry.path().filename();
    if (hasAssetExtension(name)) assets[toLowerCase(name.stem().string())].insert(directory / name);
  }
  return assets;
}

/// A buffer whose stem matches no asset may belong to any .gltf in its directory.
std::set<fs::path> findSidecarOwners(const fs::path& sidecar, const fs::path& stem,
                                     const AssetsByStem& siblingAssets) {
  if (const auto match = siblingAssets.find(stem); match != siblingAssets.end()) return match->second;
  std::set<fs::path> owners;
  if (getLowerCaseExtension(sidecar) != ".bin") return owners;
  for (const auto& [name, assets] : siblingAssets)
    std::ranges::copy_if(assets, std::inserter(owners, owners.end()), isJsonAsset);
  return owners;
}

/// As on Windows, matching is case-insensitive and `[` is a literal.
bool matchesPathComponent(std::string componentPattern, std::string name) {
  for (std::string* text : {&componentPattern, &name}) {
    *text = toLowerCase(*text);
    std::ranges::replace(*text, '[', '/');
  }
  return matchesWildcard(componentPattern, name);
}

void addMatches(const fs::path& directory, const std::string& componentPattern, std::set<fs::path>& matches) {
  if (componentPattern == "**") matches.insert(directory);
  for (const fs::directory_entry& entry : listDirectoryEntries(directory)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with('.') && !componentPattern.starts_with('.')) continue;
    std::error_code statusError;
    if (componentPattern != "**") {
      if (matchesPathComponent(componentPattern, name)) matches.insert(directory / name);
    } else if (fs::is_directory(entry.symlink_status(statusError))) {
      addMatches(directory / name, componentPattern, matches);
    }
  }
}

std::set<fs::path> findWildcardMatches(const fs::path& pattern) {
  std::set<fs::path> matchedPaths = {pattern.root_path()};
  for (const fs::path& part : pattern.relative_path()) {
    const std::string componentPattern = part.string();
    const bool hasWildcard = componentPattern.find_first_of("*?") != std::string::npos;
    std::set<fs::path> next;
    for (const fs::path& directory : matchedPaths) {
      if (hasWildcard) addMatches(directory, componentPattern, next);
      if (!hasWildcard && pathExists(directory / part)) next.insert(directory / part);
    }
    matchedPaths = std::move(next);
  }
  if (matchedPaths.erase(fs::path()) > 0) matchedPaths.insert(".");
  return matchedPaths;
}

}  // namespace

bool matchesName(std::span<const std::string> patterns, const std::string& name) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matchesWord(pattern, name); });
}

bool matchesPath(std::span<const std::string> patterns, const fs::path& relative) {
  return getPathBelowMatch(patterns, relative).has_value();
}

std::optional<fs::path> getPathBelowMatch(std::span<const std::string> patterns, const fs::path& relative) {
  const std::vector<std::string> parts = splitPathComponents(relative);
  for (const std::string& pattern : patterns) {
    const auto matched = countMatchedComponents(pattern, parts);
    if (!matched) continue;
    fs::path below;
    for (std::size_t i = *matched; i < parts.size(); ++i) below /= parts[i];
    return below.empty() ? relative.filename() : below;
  }
  return std::nullopt;
}

fs::path makeAbsoluteNormal(const fs::path& path) {
  return (path.is_absolute() ? path : fs::current_path() / path).lexically_normal();
}

fs::path computeRelativePath(const fs::path& directory, const fs::path& file) {
  const fs::path from = makeAbsoluteNormal(directory);
  const fs::path to = makeAbsoluteNormal(file);
  fs::path lexical = to.lexically_relative(from);
  if (!isOutsideDirectory(lexical)) return lexical;
  // Either path may contain a symbolic link.
  std::error_code error;
  const fs::path real = fs::relative(to.parent_path(), from, error);
  return error ? lexical : (real / to.filename()).lexically_normal();
}

bool isOutsideDirectory(const fs::path& relative) {
  return relative.empty() || *relative.begin() == "..";
}

bool pathExists(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

bool isDirectoryPath(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

bool isJsonAsset(const fs::path& path) {
  return getLowerCaseExtension(path) == ".gltf";
}

std::vector<fs::path> parsePathList(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw InputError("the list of files is saved as UTF-16",
                     "save it as UTF-8; in PowerShell, `Out-File -Encoding utf8`");
  }
  // A NUL-separated list has no empty entry. Binary data would parse to paths such as `/`.
  if (text.contains(std::string_view("\0\0", 2)))
    throw InputError("the list of files is binary data", std::string(kPathListHelp));
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const std::string_view separators = !text.contains('\0') ? "\r\n" : std::string_view("\0", 1);

  std::vector<fs::path> paths;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of(separators));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (separators.size() > 1 && line.starts_with('"') && line.ends_with('"')) {
      throw InputError(fmt::format("the list of files contains a name in quotes: {}", line),
                       "list names as they are; Git quotes unusual ones unless it is given `-z`");
    }
    if (!line.empty()) paths.emplace_back(line);
  }
  return paths;
}

std::vector<fs::path> readPathList(const fs::path& source) {
  if (hasAssetExtension(source) || hasFbxExtension(source)) {
    throw InputError(fmt::format("`{}` is an asset, not a list of files", source.string()),
                     std::string(kPathListHelp));
  }
  std::ifstream file;
  if (source != "-") file.open(source, std::ios::binary);
  const std::string text = readListText(source == "-" ? std::cin : file, source.string());
  return selectAssetPaths(parsePathList(text), true);
}

std::vector<fs::path> selectAssetPaths(std::span<const fs::path> files, bool includeFbx) {
  std::vector<fs::path> paths = resolveSidecarPaths(files);
  std::erase_if(paths, [&](const fs::path& path) {
    std::error_code error;
    const bool isAsset = (hasAssetExtension(path) || (includeFbx && hasFbxExtension(path))) &&
                         !path.filename().string().starts_with("._");
    return !isAsset && fs::is_regular_file(path, error);
  });
  return paths;
}

std::vector<fs::path> resolveSidecarPaths(std::span<const fs::path> paths) {
  std::vector<fs::path> resolved;
  std::map<fs::path, AssetsByStem> assetsByDirectory;
  for (const fs::path& path : paths) {
    std::set<fs::path> owners;
    if (const fs::path stem = getSidecarStem(path); !stem.empty()) {
      const auto [directory, isNew] = assetsByDirectory.try_emplace(path.parent_path());
      if (isNew) directory->second = listAssetsByStem(directory->first);
      owners = findSidecarOwners(path, stem, directory->second);
    }
    if (owners.empty()) resolved.push_back(path);
    resolved.append_range(owners);
  }
  return resolved;
}

std::vector<fs::path> expandWildcards(std::span<const std::string> arguments) {
  std::vector<fs::path> paths;
  for (std::string argument : arguments) {
    // Windows PowerShell passes '.\my art\' with a quote for its last backslash. Its paths have no quotes.
    if (fs::path::preferred_separator != '/' && argument.ends_with('"')) argument.pop_back();
    std::set<fs::path> matches;
    if (argument.find_first_of("*?") != std::string::npos && !pathExists(argument))
      matches = findWildcardMatches(argument);
    if (matches.empty()) paths.emplace_back(argument);
    paths.append_range(matches);
  }
  return paths;
}

}  // namespace morphlint
