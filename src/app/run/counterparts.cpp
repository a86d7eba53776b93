#include "app/run/counterparts.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "app/paths.hpp"
#include "base/ranges.hpp"
#include "gltf/load.hpp"
#include "gltf/try_invoke.hpp"

namespace morphlint {
namespace {

namespace fs = std::filesystem;

/// One for each extension that a pattern in `paths` may require.
constexpr auto kProbeNames = std::to_array({"probe.glb", "probe.gltf", "probe.vrm"});

bool isInside(const fs::path& path, const fs::path& directory) {
  return !isOutsideDirectory(computeRelativePath(directory, path));
}

bool isInsideAny(const fs::path& path, std::span<const fs::path> directories) {
  return std::ranges::any_of(directories,
                             [&](const fs::path& directory) { return isInside(path, directory); });
}

/// The directory that corresponds to the reference or contract directory.
fs::path findRoot(const Input& input) {
  fs::path root = input.path;
  for (auto count = std::ranges::distance(input.relative); count > 0; --count) root = root.parent_path();
  return root.empty() ? "." : root;
}

/// Empty if `directory` has no file for `relative`, or several.
fs::path findMatchingAsset(const fs::path& relative, const fs::path& directory) {
  if (!isDirectoryPath(directory)) return {};
  return tryInvoke([&] { return findReferenceFile(relative, {.path = directory}); })
      .value_or(fs::path())
      .lexically_normal();
}

/// Whether `root` has a file that is compared with `reference`, and not with one of another extension.
bool hasCounterpart(const fs::path& root, const Input& reference) {
  const fs::path name = findMatchingAsset(reference.relative, root).filename();
  return hasAssetExtension(name) &&
         (name == reference.path.filename() || !pathExists(reference.path.parent_path() / name));
}

/// The files and directories at any depth below `directory`, without `.git`.
std::set<fs::path> listDescendants(const fs::path& directory) {
  std::set<fs::path> paths;
  std::error_code error;
  fs::recursive_directory_iterator entry(directory, fs::directory_options::skip_permission_denied, error);
  for (; !error && entry != end(entry); entry.increment(error)) {
    if (entry->path().filename() == ".git") {
      entry.disable_recursion_pending();
    } else {
      paths.insert(entry->path());
    }
  }
  return paths;
}

/// The directories for which `config` may set a reference or a contract even if they contain no asset: those
/// in `searchedDirectories`, and those that an override names literally, which need not exist.
std::set<fs::path> listOutputDirectories(const Config& config,
                                         std::span<const fs::path> searchedDirectories) {
  const auto hasExpectedFiles = [](const ConfigLayer& layer) {
    return (layer.reference && !layer.reference->empty()) ||
           (layer.contract && isDirectoryPath(*layer.contract));
  };
  if (std::ranges::none_of(config.layers, hasExpectedFiles)) return {};
  std::set<fs::path> directories(searchedDirectories.begin(), searchedDirectories.end());
  for (const fs::path& directory : searchedDirectories)
    directories.insert_range(filterToVector(listDescendants(directory), isDirectoryPath));
  for (const ConfigLayer& layer : config.layers | std::views::filter(hasExpectedFiles)) {
    for (const std::string& pattern : layer.paths) {
      if (pattern.find_first_of("*?[") == std::string::npos && !hasAssetExtension(pattern))
        directories.insert(
            computeRelativePath(".", config.file.parent_path() / fs::path(pattern).relative_path()));
    }
  }
  return directories;
}

struct DirectoryPairing {
  std::map<fs::path, std::set<fs::path>> rootsByReference, rootsByContractDirectory;
  std::set<fs::path> pairedReferences, pairedContracts;  // the files that an input is compared with
};

DirectoryPairing pairDirectories(const RunOptions& options, ConfigLookup& lookup,
                                 std::span<const fs::path> directories, std::span<const Input> inputs,
                                 std::span<const std::shared_ptr<const Config>> configs) {
  DirectoryPairing pairing;
  // Returns the settings of a file, and records the root that they pair with a reference or with contracts.
  const auto addRoot = [&](const Input& input, const Config* config) {
    FileSettings settings(input, config, options);
    const fs::path& reference = settings.checkOptions().reference.path;
    if (!reference.empty() && isInsideAny(input.path, directories))
      pairing.rootsByReference[reference].insert(findRoot(settings.input()));
    if (!settings.contractDirectory().empty() && isInsideAny(input.path, directories))
      pairing.rootsByContractDirectory[settings.contractDirectory()].insert(
          findRoot(settings.getContractInput()));
    return settings;
  };
  for (const auto& [input, config] : std::views::zip(inputs, configs)) {
    if (config == nullptr && options.check.reference.path.empty() && options.check.contract.path.empty())
      continue;
    const FileSettings settings = addRoot(input, config.get());
    pairing.pairedContracts.insert(settings.checkOptions().contract.path.lexically_normal());
    pairing.pairedReferences.insert(
        findMatchingAsset(settings.input().relative, settings.checkOptions().reference.path));
  }

  // An empty directory has no input, so the settings are resolved for a hypothetical file in it.
  std::set<std::shared_ptr<const Config>> distinctConfigs(configs.begin(), configs.end());
  for (const fs::path& directory : directories)
    distinctConfigs.insert(lookup.findConfig({directory / kProbeNames.front()}));
  for (const auto& config : distinctConfigs) {
    if (config == nullptr || !options.check.reference.path.empty()) continue;
    for (const fs::path& directory : listOutputDirectories(*config, directories)) {
      for (const char* name : kProbeNames)
        addRoot({(directory / name).lexically_normal(), name}, config.get());
    }
  }
  return pairing;
}

/// Also true for an unreadable file.
bool canHaveMorphTargets(const fs::path& path, const LoadOptions& load) {
  return tryInvoke([&] { return std::ranges::any_of(loadAsset(path, load).meshes, &Mesh::hasTargets); })
      .value_or(true);
}

/// One for each asset with morph targets in a reference directory that has no counterpart.
std::vector<Input> findUnusedReferences(const RunOptions& options, ConfigLookup& lookup,
                                        std::span<const fs::path> directories,
                                        const DirectoryPairing& pairing) {
  std::vector<Input> missing;
  for (const auto& [directory, roots] : pairing.rootsByReference) {
    if (!isDirectoryPath(directory)) continue;
    for (const Input& reference : findReferenceInputs(directory, pairing.pairedReferences)) {
      // Outputs inside the reference directory are not references.
      const auto isAccountedFor = [&](const fs::path& root) {
        return hasCounterpart(root, reference) ||
               (isInside(root, directory) && isInside(reference.path, root));
      };
      if (pairing.pairedReferences.contains(reference.path.lexically_normal()) ||
          std::ranges::any_of(roots, isAccountedFor))
        continue;
      for (const fs::path& root : roots) {
        const Input expected{(root / reference.relative).lexically_normal(), reference.relative};
        const FileSettings settings(expected, lookup.findConfig(expected).get(), options);
        if (!isInsideAny(expected.path, directories) || lookup.isExcluded(expected) ||
            settings.checkOptions().reference.path != directory)
          continue;
        if (canHaveMorphTargets(reference.path, options.check.loadOptions)) missing.push_back(expected);
        break;
      }
    }
  }
  return missing;
}

/// One for each contract in a contract directory that has no asset.
std::vector<Input> findUnusedContracts(const RunOptions& options, ConfigLookup& lookup,
                                       std::span<const fs::path> directories,
                                       const DirectoryPairing& pairing) {
  std::vector<Input> missing;
  for (const auto& [directory, roots] : pairing.rootsByContractDirectory) {
    for (const fs::path& contract : listDescendants(directory)) {
      const fs::path stem = getContractStem(contract.filename());
      if (stem.empty() || stem.string().starts_with("._") ||
          pairing.pairedContracts.contains(contract.lexically_normal()))
        continue;
      const fs::path relative = contract.lexically_relative(directory).replace_filename(stem).concat(".glb");
      const auto hasAsset = [&](const fs::path& root) {
        return hasAssetExtension(findMatchingAsset(relative, root));
      };
      if (std::ranges::any_of(roots, hasAsset)) continue;
      for (const fs::path& root : roots) {
        const Input expected{(root / relative).lexically_normal(), relative};
        if (!isInsideAny(expected.path, directories) || lookup.isExcluded(expected) ||
            FileSettings(expected, lookup.findConfig(expected).get(), options).contractDirectory() !=
                directory)
          continue;
        missing.push_back(expected);
        break;
      }
    }
  }
  return missing;
}

}  // namespace

std::vector<Input> findMissingCounterparts(const RunOptions& options, ConfigLookup& lookup,
                                           std::span<const Input> inputs,
                                           std::span<const std::shared_ptr<const Config>> configs) {
  const auto directories = filterToVector(options.paths, isDirectoryPath);
  if (directories.empty()) return {};
  const DirectoryPairing pairing = pairDirectories(options, lookup, directories, inputs, configs);
  std::vector<Input> missing = findUnusedReferences(options, lookup, directories, pairing);
  const auto getStemPath = [](const Input& input) { return fs::path(input.path).replace_extension(); };
  const std::set<fs::path> reported(std::from_range, mapToVector(missing, getStemPath));
  for (Input& input : findUnusedContracts(options, lookup, directories, pairing)) {
    if (!reported.contains(getStemPath(input))) missing.push_back(std::move(input));
  }
  return missing;
}

}  // namespace morphlint
