#include <array>
#include <chrono>
#include <map>
#include <mutex>
#include <unordered_set>

#include "base/name_parser.hpp"
#include "base/ranges.hpp"
#include "check/check.hpp"
#include "gltf/load.hpp"
#include "rules/diagnostic_helpers.hpp"

namespace morphlint {
namespace {

namespace fs = std::filesystem;

/// Other formats that can contain morph targets. They are counted, since a user may assume them checked.
constexpr auto kUnsupportedModelExtensions =
    std::to_array<std::string_view>({".abc", ".blend", ".c4d", ".dae", ".fbx", ".ma", ".max", ".mb", ".pmd",
                                     ".pmx", ".usd", ".usda", ".usdc", ".usdz", ".vroid"});

bool isUnsupportedModel(const fs::path& path) {
  return std::ranges::contains(kUnsupportedModelExtensions, getLowerCaseExtension(path));
}

/// Follows symlinks, and visits each canonical directory once, so that symlink cycles terminate.
class InputSearch {
 public:
  std::vector<Input> inputs, skippedModels;

  explicit InputSearch(bool includeFbx) : includeFbx_(includeFbx) {}

  void add(const fs::path& path) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      addInput(path, path.filename(), canonicalizeDirectory(path.parent_path()) / path.filename());
    } else if (!searchDirectory(path, {})) {
      addInput(path, path.filename(), canonicalizeDirectory(path));
    }
  }

  /// Whether a path or a search has already made `file` an input.
  [[nodiscard]] bool hasInput(const fs::path& file) const {
    return seenFiles_.contains((canonicalizeDirectory(file.parent_path()) / file.filename()).string());
  }

 private:
  static fs::path canonicalizeDirectory(const fs::path& directory) {
    std::error_code error;
    fs::path canonicalPath = fs::canonical(directory.empty() ? "." : directory, error);
    return error ? directory : canonicalPath;
  }

  void addInput(const fs::path& path, const fs::path& relative, const fs::path& canonicalPath) {
    if (seenFiles_.insert(canonicalPath.string()).second) inputs.push_back({path, relative});
  }

  /// Returns true if `directory` or one of its subdirectories has an input.
  bool searchDirectory(const fs::path& directory, const fs::path& relative) {
    const fs::path canonicalPath = canonicalizeDirectory(directory);
    const auto [visit, isNew] = hasAssetsByDirectory_.try_emplace(canonicalPath, false);
    if (!isNew) return visit->second;

    std::vector<std::pair<std::string, bool>> entries;  // name, and whether it is a directory
    std::error_code error;
    for (fs::directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error)) {
      std::error_code statusError;
      const bool isDirectory = entry->is_directory(statusError);
      const std::string name = entry->path().filename().string();
      // A dangling symlink is kept, to be reported as a missing asset. FIFOs and devices are skipped.
      const bool isAsset = (hasAssetExtension(name) || (includeFbx_ && hasFbxExtension(name))) &&
                           !entry->is_other(statusError);
      if (name.starts_with("._")) continue;
      if (isDirectory ? name != ".git" : isAsset) entries.emplace_back(name, isDirectory);
      if (!isDirectory && isUnsupportedModel(name))
        skippedModels.push_back({directory / name, relative / name});
    }
    if (error) {
      addInput(directory, relative, canonicalPath);
      return visit->second = true;
    }

    std::ranges::sort(entries);
    for (const auto& [name, isDirectory] : entries) {
      const fs::path path = directory == "." ? fs::path(name) : directory / name;
      if (!isDirectory) addInput(path, relative / name, canonicalPath / name);
      if (!isDirectory || searchDirectory(path, relative / name)) visit->second = true;
    }
    return visit->second;
  }

  bool includeFbx_;
  std::unordered_set<std::string> seenFiles_;
  std::map<fs::path, bool> hasAssetsByDirectory_;
};

/// Listing a large directory once per asset would take quadratic time, so listings are cached. They expire,
/// so that `--watch` sees new contracts.
constexpr std::size_t kMinEntriesToCacheListing = 64;
constexpr std::chrono::seconds kListingCacheLifetime(1);

struct ContractListing {
  std::chrono::steady_clock::time_point creationTime;
  std::size_t entryCount = 0;
  std::map<std::string, std::set<fs::path>> contracts;  // by their stem in lower case
  std::set<fs::path> assetStems;
};

ContractListing listContracts(const fs::path& directory) {
  ContractListing listing;
  for (const fs::directory_entry& entry : listDirectoryEntries(directory)) {
    ++listing.entryCount;
    const fs::path name = entry.path().filename();
    if (hasAssetExtension(name) || hasFbxExtension(name)) listing.assetStems.insert(name.stem());
    if (const fs::path stem = getContractStem(name); !stem.empty())
      listing.contracts[toLowerCase(stem.string())].insert(name);
  }
  listing.creationTime = std::chrono::steady_clock::now();
  return listing;
}

/// Finds a contract in the directory of `asset` whose stem matches case-insensitively, as on Windows and
/// macOS. Empty if there is none, or if its stem matches another asset exactly.
fs::path findContractIgnoringCase(const fs::path& asset) {
  static std::mutex mutex;
  static std::map<fs::path, ContractListing> listingCache;
  const fs::path directory = asset.parent_path();
  const std::scoped_lock lock(mutex);
  ContractListing& listing = listingCache[directory];
  const bool isExpired = std::chrono::steady_clock::now() - listing.creationTime >= kListingCacheLifetime;
  if (isExpired || listing.entryCount <= kMinEntriesToCacheListing) listing = listContracts(directory);

  const auto candidates = listing.contracts.find(toLowerCase(asset.stem().string()));
  if (candidates == listing.contracts.end()) return {};
  for (const fs::path& name : candidates->second) {
    const fs::path stem = getContractStem(name);
    if (stem == asset.stem() || !listing.assetStems.contains(stem)) return directory / name;
  }
  return {};
}

}  // namespace

std::vector<fs::directory_entry> listDirectoryEntries(const fs::path& directory) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  fs::directory_iterator entry(directory.empty() ? "." : directory, error);
  for (; !error && entry != end(entry); entry.increment(error)) entries.push_back(*entry);
  return entries;
}

std::vector<Input> findInputs(std::span<const fs::path> paths, std::vector<Input>* skippedModels,
                              bool includeFbx) {
  InputSearch search(includeFbx);
  for (const fs::path& path : paths) search.add(path);
  if (skippedModels != nullptr)
    *skippedModels = filterToVector(search.skippedModels,
                                    [&](const Input& model) { return !search.hasInput(model.path); });
  return std::move(search.inputs);
}

std::vector<Input> findReferenceInputs(const fs::path& directory,
                                       const std::set<fs::path>& pairedReferences) {
  std::vector<Input> inputs = findInputs({&directory, 1}, nullptr, true);
  std::set<fs::path> gltfStems;
  bool hasPairedFbx = false;
  for (const Input& input : inputs) {
    if (hasAssetExtension(input.path)) gltfStems.insert(fs::path(input.relative).replace_extension());
    hasPairedFbx |= hasFbxExtension(input.path) && pairedReferences.contains(input.path.lexically_normal());
  }
  const bool requiresFbx = hasPairedFbx || gltfStems.empty();
  std::erase_if(inputs, [&](const Input& input) {
    return hasFbxExtension(input.path) &&
           (!requiresFbx || gltfStems.contains(fs::path(input.relative).replace_extension()));
  });
  for (Input& input : inputs) {
    if (hasFbxExtension(input.path)) input.relative.replace_extension(".glb");
  }
  return inputs;
}

std::string formatSkippedModels(std::span<const Input> models) {
  if (models.empty()) return {};
  std::map<std::string, std::size_t> counts;
  for (const Input& model : models) ++counts[getLowerCaseExtension(model.path)];
  const auto labels =
      mapToVector(counts, [](const auto& entry) { return formatInteger(entry.second) + " " + entry.first; });
  return fmt::format("skipped {} not glTF ({})",
                     formatCount(models.size(), "model that is", "models that are"),
                     formatList(labels, labels.size()));
}

fs::path getContractStem(const fs::path& file) {
  if (getLowerCaseExtension(file) != ".toml" || getLowerCaseExtension(file.stem()) != ".morph") return {};
  return file.stem().stem();
}

fs::path getDefaultContractPath(const fs::path& asset) {
  return fs::path(asset).replace_extension(".morph.toml");
}

fs::path findPairedContract(const fs::path& directory, const fs::path& relative) {
  const fs::path found = findContractFile(directory / relative, {});
  return found.empty() ? getDefaultContractPath(directory / relative) : found;
}

fs::path findContractFile(const fs::path& asset, const ContractOptions& options) {
  std::error_code statusError;
  if (!options.path.empty() && fs::is_directory(options.path, statusError))
    return findPairedContract(options.path, asset.filename());
  if (!options.path.empty() || !options.discover) return options.path;
  // A dangling symlink counts as a contract, so that it is reported instead of ignored.
  const fs::path path = getDefaultContractPath(asset);
  return exists(symlink_status(path, statusError)) ? path : findContractIgnoringCase(asset);
}

fs::path findReferenceFile(const fs::path& relative, const ReferenceOptions& options) {
  std::error_code error;
  if (!fs::is_directory(options.path, error)) return options.path;
  fs::path expectedPath = options.path / relative;
  if (fs::exists(expectedPath, error)) return expectedPath;

  std::vector<fs::path> candidates, fbxCandidates;
  for (const fs::directory_entry& entry : listDirectoryEntries(expectedPath.parent_path())) {
    if (entry.path().stem() != expectedPath.stem()) continue;
    if (hasAssetExtension(entry.path())) candidates.push_back(entry.path());
    if (hasFbxExtension(entry.path())) fbxCandidates.push_back(entry.path());
  }
  if (candidates.empty()) candidates = std::move(fbxCandidates);
  std::ranges::sort(candidates);
  if (candidates.size() > 1) {
    throw InputError(fmt::format("both `{}` and `{}` could be its reference", candidates[0].string(),
                                 candidates[1].string()),
                     "keep one of them, or name the file itself with `--reference`");
  }
  if (candidates.empty()) {
    throw InputError(fmt::format("it has no reference: `{}` does not exist", expectedPath.string()),
                     "put a known-good copy there, or check this file without `--reference`");
  }
  return candidates.front();
}

}  // namespace morphlint
