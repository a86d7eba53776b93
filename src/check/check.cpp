#include "check/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "check/inherited.hpp"
#include "geometry/bounds.hpp"
#include "gltf/load.hpp"
#include "gltf/try_invoke.hpp"
#include "rules/registry.hpp"

namespace morphlint {
namespace {

namespace fs = std::filesystem;

LoadOptions getLoadOptions(const CheckOptions& options) {
  LoadOptions loadOptions = options.loadOptions;
  loadOptions.full |=
      !options.reference.path.empty() || options.deformation.worldBounds || options.collision.deep;
  return loadOptions;
}

/// `findInputs` returns a directory only if it has no assets or cannot be listed; this reports which.
void rejectDirectory(const FileStore& files, const fs::path& path) {
  if (files.getFileType(path) != fs::file_type::directory) return;
  std::error_code error;
  const fs::directory_iterator listing(path, error);
  if (error) throw InputError("the directory cannot be listed: " + error.message());
  throw InputError("the directory contains no .glb, .gltf or .vrm files",
                   findInputs({&path, 1}, nullptr, true).front().path == path
                       ? "check the path, and that the export has run"
                       : "to check its FBX files, name them, or add `--include-fbx`");
}

bool isAllowedByContract(const AssetContext& context, const Diagnostic& diagnostic) {
  if (!diagnostic.mesh || diagnostic.targets.empty()) return false;
  const ResolvedMeshContract& meshContract = context.meshes[*diagnostic.mesh]->resolvedContract;
  return std::ranges::all_of(diagnostic.targets, [&](std::size_t target) {
    return target < meshContract.targets.size() && meshContract.isAllowed(target, diagnostic.rule);
  });
}

/// Removes what applies only to glTF: JSON pointers, and the need for normal deltas. Importers of FBX compute
/// the normals of shapes.
void removeGltfDetails(Diagnostics& diagnostics) {
  std::erase_if(diagnostics,
                [](const Diagnostic& diagnostic) { return diagnostic.rule == kMissingNormalDeltas.id; });
  for (Diagnostic& diagnostic : diagnostics) diagnostic.pointer.clear();
}

/// Qualifies each help that recommends an editing command, since those refuse an FBX file.
void appendConversionHints(Diagnostics& diagnostics) {
  for (Diagnostic& diagnostic : diagnostics) {
    for (const std::string_view command : {"fix", "slim", "transfer", "correct"}) {
      if (diagnostic.help.contains(fmt::format("`morphlint {}", command)))
        diagnostic.help += fmt::format("; `{}` edits only glTF, so run it on the converted file", command);
    }
  }
}

void sortDiagnostics(Diagnostics& diagnostics) {
  const RuleList rules = getRules();
  std::ranges::stable_sort(diagnostics, {}, [&](const Diagnostic& diagnostic) {
    return std::tuple(-static_cast<int>(diagnostic.severity),
                      std::ranges::find(rules, diagnostic.rule, &Rule::id), diagnostic.mesh);
  });
}

/// Fills `points`, so that tools with a different vertex order can find the vertices by position.
void addVertexPositions(const Asset& asset, Diagnostics& diagnostics) {
  for (Diagnostic& diagnostic : diagnostics) {
    if (!diagnostic.mesh) continue;
    const std::vector<Vec3>& positions = asset.meshes[*diagnostic.mesh].positions;
    std::erase_if(diagnostic.vertices, [&](Index vertex) { return vertex >= positions.size(); });
    for (const Index vertex : diagnostic.vertices) diagnostic.points.push_back(positions[vertex]);
  }
}

CheckedFile analyzeFile(const Input& input, const CheckOptions& options,
                        const std::shared_ptr<const Asset>& reference) {
  rejectDirectory(*options.loadOptions.files, input.path);
  auto analysis = std::make_unique<AssetAnalysis>(input, options, reference);
  FileResult result = analysis->runChecks(options);
  result.path = input.path.string();
  std::erase_if(result.diagnostics, [&](const Diagnostic& diagnostic) {
    return options.ignored.contains(diagnostic.rule) || isAllowedByContract(analysis->context(), diagnostic);
  });
  markInheritedDiagnostics(*analysis, options, result.diagnostics);
  if (options.lowersInheritedWarnings) std::ranges::for_each(result.diagnostics, lowerInheritedWarning);
  sortDiagnostics(result.diagnostics);
  addVertexPositions(analysis->asset(), result.diagnostics);
  return {std::move(result), std::move(analysis)};
}

void offsetIndices(std::optional<std::size_t>& index, std::size_t offset) {
  if (index) *index += offset;
}

void offsetIndices(std::vector<std::size_t>& indices, std::size_t offset) {
  for (std::size_t& index : indices) index += offset;
}

void appendAsset(Asset& asset, Asset other) {
  const std::size_t meshOffset = asset.meshes.size(), nodeOffset = asset.nodes.size();
  for (Mesh& mesh : other.meshes) {
    if (mesh.name.empty()) mesh.name = other.path.filename().string();
    mesh.index += meshOffset;
    for (Primitive& primitive : mesh.primitives) offsetIndices(primitive.material, asset.materials.size());
  }
  for (Node& node : other.nodes) {
    offsetIndices(node.parent, nodeOffset);
    offsetIndices(node.children, nodeOffset);
    offsetIndices(node.mesh, meshOffset);
    offsetIndices(node.skin, asset.skins.size());
  }
  offsetIndices(other.topologicalOrder, nodeOffset);
  for (Skin& skin : other.skins) offsetIndices(skin.joints, nodeOffset);
  for (Animation& animation : other.animations) {
    for (Channel& channel : animation.channels) {
      offsetIndices(channel.node, nodeOffset);
      offsetIndices(channel.mesh, meshOffset);
    }
  }
  for (Expression& expression : other.expressions) {
    for (ExpressionBind& bind : expression.binds) offsetIndices(bind.mesh, meshOffset);
  }
  asset.meshes.append_range(other.meshes | std::views::as_rvalue);
  asset.nodes.append_range(other.nodes | std::views::as_rvalue);
  asset.topologicalOrder.append_range(other.topologicalOrder);
  asset.skins.append_range(other.skins | std::views::as_rvalue);
  asset.materials.append_range(other.materials | std::views::as_rvalue);
  asset.animations.append_range(other.animations | std::views::as_rvalue);
  asset.expressions.append_range(other.expressions | std::views::as_rvalue);
}

}  // namespace

Asset loadReference(const fs::path& relative, const ReferenceOptions& options, LoadOptions load) {
  const bool isDirectory = load.files->getFileType(options.path) == fs::file_type::directory;
  const fs::path path = isDirectory ? findReferenceFile(relative, options) : options.path;
  load.full = true;
  try {
    Asset asset = loadAsset(path, load);
    // A mesh that failed to load would cause its targets to be reported as added.
    for (const DataFault& fault : asset.faults) {
      if (fault.mesh && asset.meshes[*fault.mesh].hasTargets() && asset.meshes[*fault.mesh].positions.empty())
        throw InputError(fault.message, "run `morphlint check` on the reference itself");
    }
    return asset;
  } catch (const InputError& error) {
    throw InputError(fmt::format("the reference `{}` cannot be used: {}", path.string(), error.what()),
                     error.help());
  }
}

ContractStage::ContractStage(const fs::path& asset, const ContractOptions& options, const FileStore& files)
    : nameSets_(options.nameSets.begin(), options.nameSets.end()) {
  const fs::path path = findContractFile(asset, options);
  if (options.isPaired && files.getFileType(path) == fs::file_type::not_found) missingPath_ = path;
  hasContract_ = !path.empty() && missingPath_.empty();
  if (hasContract_) contract_ = parseContract(readText(files, path), path.string(), listRuleIds());
  nameSets_.insert(contract_.nameSets.begin(), contract_.nameSets.end());
}

ResolvedContract ContractStage::resolve(const Asset& asset) {
  if (!missingPath_.empty() && std::ranges::any_of(asset.meshes, &Mesh::hasTargets)) {
    throw InputError(fmt::format("it has no contract: `{}` does not exist", missingPath_.string()),
                     "write it from a known-good file with `morphlint lock`, or exclude this file");
  }
  if (!hasContract_) return {};
  meshPairing_ = pairMeshes(contract_, asset);
  return resolveContract(contract_, asset, meshPairing_);
}

bool ContractStage::hasMissingTriangles() const {
  return std::ranges::any_of(std::views::iota(std::size_t{0}, meshPairing_.size()), [&](std::size_t mesh) {
    return countMissingTriangles(contract_.meshes[mesh], meshPairing_[mesh]) > 0;
  });
}

AssetAnalysis::AssetAnalysis(const Input& input, const CheckOptions& options,
                             std::shared_ptr<const Asset> reference)
    : relativePath_(input.relative),
      referenceOptions_(options.reference),
      loadOptions_(getLoadOptions(options)),
      contract_(input.path, options.contract, *options.loadOptions.files),
      asset_(loadInput(input.path)),
      context_(asset_, resolvedContract_),
      reference_(std::move(reference)) {}

Asset AssetAnalysis::loadInput(const fs::path& path) {
  Asset loaded = loadAsset(path, loadOptions_);
  resolvedContract_ = contract_.resolve(loaded);
  if (loadOptions_.full || !contract_.hasMissingTriangles() ||
      std::ranges::all_of(loaded.meshes, &Mesh::hasTargets))
    return loaded;
  // Triangles may have moved to a mesh without targets, whose vertices only a full load reads.
  loadOptions_.full = true;
  return loadInput(path);
}

FileResult AssetAnalysis::runChecks(const CheckOptions& options) {
  if (sources().reference && std::ranges::contains(asset_.meshes, "", &Mesh::name))
    renamedMeshes_.merge(inheritMeshNames(asset_, *getReferenceComparison()));
  const auto getComparisons = [this] {
    std::vector<const Comparison*> comparisons{getReferenceComparison(), getContractComparison()};
    std::erase(comparisons, nullptr);
    return comparisons;
  };
  const ComparisonInputs expected{getComparisons, &context_, contract_.nameSets()};
  RuleOptions ruleOptions{expected, options.deformation.engine, options.collision, loadOptions_.limits};
  std::optional<Asset> combinedAsset;
  std::optional<AssetContext> characterContext;
  if (!options.companions.empty())
    ruleOptions.characterContext = &characterContext.emplace(
        combinedAsset.emplace(mergeCompanionAssets(asset_, options.companions, loadOptions_)),
        resolvedContract_);
  FileResult result = runRules(context_, ruleOptions);
  if (asset_.format == AssetFormat::Fbx) {
    removeGltfDetails(result.diagnostics);
    appendConversionHints(result.diagnostics);
  }
  if (options.deformation.worldBounds) result.nodes = computeWorldBounds(asset_, loadOptions_.limits);
  return result;
}

const std::shared_ptr<const Asset>& AssetAnalysis::getReference() {
  if (!reference_ && sources().reference)
    reference_ = std::make_shared<Asset>(loadReference(relativePath_, referenceOptions_, loadOptions_));
  return reference_;
}

const Comparison* AssetAnalysis::getReferenceComparison() {
  if (!sources().reference) return nullptr;
  if (!referenceComparison_)
    referenceComparison_.emplace(compareWithReference(context_, getReference(), referenceOptions_.tolerance));
  return &*referenceComparison_;
}

const Comparison* AssetAnalysis::getContractComparison() {
  if (!sources().contract) return nullptr;
  if (!contractComparison_) contractComparison_.emplace(contract_.compare(context_));
  return &*contractComparison_;
}

const ReferenceMeshComparison* AssetAnalysis::findReferenceMesh(std::size_t mesh) {
  const Comparison* comparison = getReferenceComparison();
  const auto* match = comparison ? toReferenceComparison(comparison->meshes[mesh].get()) : nullptr;
  return match != nullptr && !match->uncertain ? match : nullptr;
}

const MeshComparison* AssetAnalysis::findContractMesh(std::size_t mesh) {
  const Comparison* comparison = getContractComparison();
  return comparison != nullptr ? comparison->meshes[mesh].get() : nullptr;
}

std::span<const ExpectedTarget> AssetAnalysis::getExpectedTargets(std::size_t mesh) {
  const MeshComparison* comparison = findReferenceMesh(mesh);
  if (comparison == nullptr) comparison = findContractMesh(mesh);
  return comparison != nullptr ? comparison->expected : std::span<const ExpectedTarget>();
}

CheckedFile checkFile(const Input& input, const CheckOptions& options,
                      const std::shared_ptr<const Asset>& reference) {
  auto checked = tryInvoke([&] { return analyzeFile(input, options, reference); });
  if (checked) return *std::move(checked);
  const Diagnostic diagnostic = createUnreadableDiagnostic(checked.error());
  return {{.path = input.path.string(), .checked = false, .diagnostics = {diagnostic}}};
}

Asset mergeCompanionAssets(Asset asset, std::span<const fs::path> companions, const LoadOptions& load) {
  for (const fs::path& path : companions) {
    if (isSameFile(path, asset.path)) continue;
    try {
      Asset companion = loadAsset(path, load);
      // Unreadable attributes load as zeros, which would pass every collision check.
      if (const auto damage = findStructuralDamage(AssetContext(companion), Damage::Attributes))
        throw InputError(damage->message, "run `morphlint check` on that file itself");
      appendAsset(asset, std::move(companion));
    } catch (const InputError& error) {
      throw InputError(fmt::format("the other part `{}` cannot be used: {}", path.string(), error.what()),
                       error.help());
    }
  }
  return asset;
}

}  // namespace morphlint
