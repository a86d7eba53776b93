#include "conformance/init.hpp"

#include <fmt/format.h>

#include <set>
#include <tuple>

#include "base/name_parser.hpp"
#include "base/text_format.hpp"
#include "conformance/kit.hpp"
#include "conformance/simulation.hpp"
#include "gltf/patch/save.hpp"
#include "gltf/try_invoke.hpp"

namespace morphlint::conformance {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxTargetCases = 256, kMaxClipCases = 16;

/// A portable name for the directory and the case ids of `asset`, which it adds to `usedNames`.
std::string createAssetName(const fs::path& asset, std::set<std::string>& usedNames) {
  const std::string original = asset.stem().string();
  std::string stem = toLowerCase(original);
  const auto isPortable = [](char character) {
    return std::string_view("abcdefghijklmnopqrstuvwxyz0123456789-_").contains(character);
  };
  if (!std::ranges::all_of(stem, isPortable)) {
    std::ranges::replace_if(stem, std::not_fn(isPortable), '_');
    stem += "-" + computeChecksum(original);  // keeps non-ASCII names distinct
  }
  std::string name = stem;
  for (std::size_t number = 2; !usedNames.insert(name).second; ++number)
    name = fmt::format("{}-{}", stem, number);
  return name;
}

/// At most `maxCount` evenly spaced indices below `count`.
std::vector<std::size_t> sampleIndices(std::size_t count, std::size_t maxCount) {
  const std::size_t sampleCount = std::min(count, maxCount);
  return mapToVector(createIndices(sampleCount),
                     [&](std::size_t index) { return index * count / sampleCount; });
}

std::vector<Case> createUserCases(const CaseAsset& source, const std::string& name, const std::string& path) {
  const Asset& asset = *source.getAsset();
  const std::size_t targetCount = computeMaximum(source.drawnNodes(), [&](std::size_t node) {
    return asset.meshes[asset.nodes[node].mesh.value()].targetCount();
  });
  if (targetCount == 0) throw InputError("its scene has no morph targets");

  std::vector<Case> cases;
  // No id of the default kit has a dot.
  const auto addCase = [&](std::string_view suffix, std::string rule) -> Case& {
    return cases.emplace_back(
        Case{.id = fmt::format("{}.{}", name, suffix), .asset = path, .rule = std::move(rule)});
  };
  addCase("neutral", "with all weights at 0, the mesh is its base").weights.emplace(targetCount);
  addCase("defaults", "a node has its own weights, else its mesh's, else zeros");
  for (const std::size_t target : sampleIndices(targetCount, kMaxTargetCases)) {
    addCase(fmt::format("target-{}", target),
            fmt::format("weight {0} scales the deltas of target {0}", target))
        .weights.emplace(targetCount)[target] = 1;
  }
  addCase("all-targets", "every target with a weight applies").weights =
      mapToVector(createIndices(targetCount),
                  [](std::size_t target) { return static_cast<double>(10 + target * 7 % 41) / 100; });
  for (const std::size_t animation : sampleIndices(asset.animations.size(), kMaxClipCases)) {
    // An irregular fraction avoids key times, where rounding decides the value of a STEP channel.
    constexpr double kTimeFraction = 0.381966;
    Case& entry = addCase(fmt::format("clip-{}", animation), "a clip animates weights, joints and nodes");
    entry.animation = animation;
    entry.time = kTimeFraction * Clip(asset, animation).duration();
  }
  return cases;
}

KitAsset prepareUserAsset(const fs::path& file, const std::string& name, const LoadOptions& options) {
  const CaseAsset source(file, options);
  const fs::path destination = fs::path("assets") / name;
  KitAsset prepared{.path = (destination / file.filename()).generic_string()};
  prepared.cases = createUserCases(source, name, prepared.path);
  prepared.files[prepared.path] = readWholeFile(file, options.limits.fileBytes);
  for (const fs::path& external : listExternalFiles(file, options)) {
    const fs::path relative = fs::absolute(external).lexically_normal().lexically_relative(
        fs::absolute(file).lexically_normal().parent_path());
    const bool isInside = !relative.empty() && *relative.begin() != ".." &&
                          (options.allowOutsideFiles || isInsideDirectory(external, file.parent_path()));
    if (!isInside && options.allowOutsideFiles) {
      throw InputError(
          fmt::format("`{}` is outside the asset's directory, so it cannot be copied", external.string()),
          "export the asset as .glb");
    }
    // The asset has loaded, so a file that is skipped here is an image.
    if (isInside && options.files->getFileType(external) == fs::file_type::regular)
      prepared.files[(destination / relative).generic_string()] =
          readWholeFile(external, options.limits.fileBytes);
  }
  return prepared;
}

bool isPathOccupied(const fs::path& path) {
  std::error_code ignoredError;
  return fs::exists(fs::symlink_status(path, ignoredError));
}

bool hasContents(const fs::path& path, std::string_view bytes) {
  std::error_code ignoredError;
  return fs::file_size(path, ignoredError) == bytes.size() && readWholeFile(path, bytes.size()) == bytes;
}

bool isSamePose(const Case& a, const Case& b) {
  return std::tie(a.asset, a.weights, a.animation, a.time) ==
         std::tie(b.asset, b.weights, b.animation, b.time);
}

void createDirectories(const fs::path& directory) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (error)
    throw InputError(
        fmt::format("cannot create the directory `{}`: {}", directory.string(), error.message()));
}

/// Collects the changes to a kit's directory, so that a conflict is found before anything is written.
class KitUpdate {
 public:
  KitUpdate(fs::path directory, Overwrite overwrite, const Limits& limits)
      : directory_(std::move(directory)), overwrite_(overwrite) {
    if (!isPathOccupied(directory_ / kCasesFileName)) return;
    try {
      list_ = readCaseList(directory_ / kCasesFileName, limits);
    } catch (const InputError& error) {
      requireOverwrite(error.what(), "replace the file");
    }
  }

  void add(const KitAsset& asset) {
    for (const auto& [path, bytes] : asset.files) {
      const std::string checksum = computeChecksum(bytes);
      const bool hadSameChecksum = std::exchange(list_.checksums[path], checksum) == checksum;
      isListChanged_ = isListChanged_ || !hadSameChecksum;
      if (hasContents(directory_ / path, bytes)) continue;
      const bool isReplaced = isPathOccupied(directory_ / path);
      if (isReplaced)
        requireOverwrite(fmt::format("`{}` exists with other contents", (directory_ / path).string()),
                         "replace it");
      if (isReplaced || !hadSameChecksum) changedAssets_.insert(asset.path);
      files_[directory_ / path] = bytes;
    }
    for (const Case& entry : asset.cases) addCase(entry);
  }

  void commit(WriteGuard& guard, InitSummary& summary) {
    const std::vector<fs::path> staleResults = listStaleResults();
    if (isListChanged_) files_[directory_ / kCasesFileName] = formatCaseList(list_);
    for (const auto& [path, bytes] : files_) guard.reserveOutput(path, "a file of the kit");
    createDirectories(directory_ / kResultsDirectoryName);
    // Results are removed first, so that none outlives its case if a write fails.
    for (const fs::path& result : staleResults) fs::remove(result);
    for (const auto& [path, bytes] : files_) {
      createDirectories(path.parent_path());
      writeWholeFile(path, bytes, path == directory_ / kCasesFileName ? Overwrite::Yes : overwrite_);
    }
    summary.caseCount = list_.cases.size();
    summary.writtenFileCount = files_.size();
    summary.removedResultCount = staleResults.size();
  }

 private:
  void requireOverwrite(const std::string& conflict, std::string_view action) const {
    if (overwrite_ == Overwrite::No)
      throw InputError(conflict, fmt::format("choose another directory, or add `--force` to {}", action));
  }

  void addCase(const Case& entry) {
    const auto existing = std::ranges::find_if(
        list_.cases, [&](const Case& other) { return toLowerCase(other.id) == entry.id; });
    if (existing == list_.cases.end()) {
      list_.cases.push_back(entry);
    } else if (isSamePose(*existing, entry)) {
      return;
    } else {
      requireOverwrite(fmt::format("`{}` has a different case with the id `{}`",
                                   (directory_ / kCasesFileName).string(), entry.id),
                       "replace that case");
      *existing = entry;
    }
    changedIds_.insert(entry.id);
    isListChanged_ = true;
  }

  [[nodiscard]] std::vector<fs::path> listStaleResults() const {
    std::vector<fs::path> results;
    for (const Case& entry : list_.cases) {
      if (changedIds_.contains(entry.id) || changedAssets_.contains(entry.asset))
        results.append_range(listResultFiles(directory_, entry.id));
    }
    if (!results.empty()) {
      requireOverwrite(fmt::format("`{}` is the result of a different kit", results.front().string()),
                       "remove such results");
    }
    return results;
  }

  fs::path directory_;
  Overwrite overwrite_;
  CaseList list_;
  bool isListChanged_ = false;
  std::map<fs::path, std::string> files_;
  std::set<std::string> changedAssets_, changedIds_;
};

}  // namespace

InitSummary initializeKit(const fs::path& directory, std::span<const fs::path> assets,
                          const LoadOptions& options, Overwrite overwrite) {
  if (isPathOccupied(directory) && options.files->getFileType(directory) != fs::file_type::directory) {
    throw InputError(fmt::format("`{}` is not a directory", directory.string()),
                     "name the kit's directory first: `morphlint conformance init DIRECTORY [ASSET…]`");
  }
  KitUpdate update(directory, overwrite, options.limits);
  for (const KitAsset& asset : buildDefaultKit()) update.add(asset);

  InitSummary summary;
  WriteGuard guard;
  std::set<std::string> usedNames;
  for (const fs::path& file : assets) {
    guard.addAsset(file, kInputRole, options);
    const auto prepared =
        tryInvoke([&] { return prepareUserAsset(file, createAssetName(file, usedNames), options); });
    if (prepared) {
      update.add(*prepared);
    } else {
      const InputError& error = prepared.error();
      summary.errors.emplace_back(fmt::format("cannot add `{}`: {}", file.string(), error.what()),
                                  error.help(), error.pointer());
    }
  }
  update.commit(guard, summary);
  return summary;
}

}  // namespace morphlint::conformance
