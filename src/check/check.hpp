#pragma once

#include "check/run_rules.hpp"
#include "comparison/contract/contract.hpp"
#include "comparison/reference/reference_mesh.hpp"
#include "gltf/load.hpp"

namespace morphlint {

struct ContractOptions {
  std::filesystem::path path;         // a file or a directory; if empty, NAME.morph.toml beside the asset
  bool discover = true;               // if false, only `path` is used
  std::vector<std::string> nameSets;  // required in addition to the contract's
  bool isPaired = false;  // `path` is from `findPairedContract`, so an asset without targets may lack it
};

/// NAME for NAME.morph.toml in any letter case, and empty for any other file.
std::filesystem::path getContractStem(const std::filesystem::path& file);
/// NAME.morph.toml for NAME.glb.
std::filesystem::path getDefaultContractPath(const std::filesystem::path& asset);
/// The contract in `directory` for the asset at `relative` below another directory. It need not exist.
std::filesystem::path findPairedContract(const std::filesystem::path& directory,
                                         const std::filesystem::path& relative);
/// Returns `options.path`, else the contract beside `asset` if it exists, else an empty path.
std::filesystem::path findContractFile(const std::filesystem::path& asset, const ContractOptions& options);

/// Loads, resolves and compares the contract of one asset, if any. An invalid contract is an InputError.
class ContractStage {
 public:
  ContractStage(const std::filesystem::path& asset, const ContractOptions& options,
                const FileStore& files = getDiskFileStore());

  [[nodiscard]] bool hasContract() const { return hasContract_; }
  /// Empty if there is none.
  [[nodiscard]] const Contract& contract() const { return contract_; }
  /// The required name sets of both the options and the contract.
  [[nodiscard]] const std::set<std::string>& nameSets() const { return nameSets_; }
  /// Resolves the contract's declarations to the mesh and target indices of `asset`.
  [[nodiscard]] ResolvedContract resolve(const Asset& asset);
  /// Whether a mesh of the last resolved asset has fewer triangles than the contract records.
  [[nodiscard]] bool hasMissingTriangles() const;
  /// Compares the last resolved asset with the contract. The stage must outlive the result.
  [[nodiscard]] Comparison compare(const AssetContext& context) const {
    return compareWithContract(context, contract_, meshPairing_);
  }

 private:
  Contract contract_;
  bool hasContract_ = false;
  std::filesystem::path missingPath_;  // of a paired contract that does not exist
  std::set<std::string> nameSets_;
  std::vector<MeshPatches> meshPairing_;
};

struct ReferenceOptions {
  std::filesystem::path path;       // a file, or a directory matched by relative path
  std::optional<double> tolerance;  // maximum deviation of a posed surface, in metres
};

/// Returns `options.path` if it is a file, else the asset at `relative` below it, with any glTF extension
/// or else with .fbx. Throws an InputError if there is no match, or several.
std::filesystem::path findReferenceFile(const std::filesystem::path& relative,
                                        const ReferenceOptions& options);

/// Loads all data of the reference for `relative`. Its InputErrors name the reference as the cause.
Asset loadReference(const std::filesystem::path& relative, const ReferenceOptions& options, LoadOptions load);

/// Options for checking one file.
struct CheckOptions {
  LoadOptions loadOptions;
  ReferenceOptions reference;
  ContractOptions contract;
  DeformationOptions deformation;
  CollisionOptions collision;
  std::vector<std::filesystem::path> companions;  // `--with`: other files of the same character
  /// Rules whose diagnostics are dropped. They still run, so that they suppress follow-on diagnostics.
  std::set<std::string, std::less<>> ignored;
  /// False if the caller calls `lowerInheritedWarning` itself, after its severity overrides.
  bool lowersInheritedWarnings = true;
};

/// A file to check.
struct Input {
  std::filesystem::path path;
  std::filesystem::path relative;  // to the searched directory; the file name for an explicit argument
};

/// Which sources of expected data exist besides the file.
struct AvailableSources {
  bool reference = false;
  bool contract = false;
};

/// Owns one asset and what is derived from it. `check`, `fix` and `report` share it, so that the reference is
/// loaded once and each comparison is computed once, on first use. It is not thread-safe, and never moves.
class AssetAnalysis {
 public:
  /// Loads the asset and its contract, or throws an InputError. A non-null `reference` replaces loading it.
  AssetAnalysis(const Input& input, const CheckOptions& options,
                std::shared_ptr<const Asset> reference = nullptr);
  AssetAnalysis(const AssetAnalysis&) = delete;
  AssetAnalysis& operator=(const AssetAnalysis&) = delete;

  [[nodiscard]] const Asset& asset() const { return asset_; }
  [[nodiscard]] const AssetContext& context() const { return context_; }
  [[nodiscard]] AvailableSources sources() const {
    return {!referenceOptions_.path.empty(), contract_.hasContract()};
  }

  /// The meshes that have no name in the file, and got the reference's from `runChecks`.
  [[nodiscard]] const std::set<std::size_t>& renamedMeshes() const { return renamedMeshes_; }

  /// Runs every stage that `options` enable. The diagnostics are in order of creation.
  FileResult runChecks(const CheckOptions& options);

  /// Null without a reference.
  const std::shared_ptr<const Asset>& getReference();
  /// Null without a reference or a contract, respectively.
  const Comparison* getReferenceComparison();
  const Comparison* getContractComparison();

  /// Null without a reference, or if it matches the mesh too poorly to copy from.
  const ReferenceMeshComparison* findReferenceMesh(std::size_t mesh);
  /// Null unless a contract covers the mesh.
  const MeshComparison* findContractMesh(std::size_t mesh);
  /// The mesh's targets in the order of the reference, or else of the contract, with their current indices.
  std::span<const ExpectedTarget> getExpectedTargets(std::size_t mesh);

 private:
  Asset loadInput(const std::filesystem::path& path);

  std::filesystem::path relativePath_;
  ReferenceOptions referenceOptions_;
  LoadOptions loadOptions_;
  ContractStage contract_;
  ResolvedContract resolvedContract_;
  std::set<std::size_t> renamedMeshes_;
  Asset asset_;
  const AssetContext context_;
  std::shared_ptr<const Asset> reference_;
  std::optional<Comparison> referenceComparison_, contractComparison_;
};

/// A result together with the analysis that it was derived from.
struct CheckedFile {
  FileResult result;
  std::unique_ptr<AssetAnalysis> analysis;  // null for an unreadable file

  [[nodiscard]] const Asset& asset() const { return analysis->asset(); }
  [[nodiscard]] const AssetContext& context() const { return analysis->context(); }
};

/// Loads a file and runs the rules. Bad input becomes an `unreadable` diagnostic, not an exception. A
/// non-null `reference` is the one that `options` name, already loaded.
CheckedFile checkFile(const Input& input, const CheckOptions& options = {},
                      const std::shared_ptr<const Asset>& reference = nullptr);

/// The entries of `directory` up to the first error, unsorted. An empty path is the working directory.
std::vector<std::filesystem::directory_entry> listDirectoryEntries(const std::filesystem::path& directory);

/// Expands directories in `paths` recursively to their assets, sorted, and removes duplicates.
/// A directory without assets, or an unreadable one, is returned itself, so that `checkFile` reports it.
/// Models in other formats are stored in `skippedModels`, as are FBX files unless `includeFbx` is set.
std::vector<Input> findInputs(std::span<const std::filesystem::path> paths,
                              std::vector<Input>* skippedModels = nullptr, bool includeFbx = false);

/// The files of a reference directory that should each have an output; `relative` names that output. FBX
/// files count only if the directory serves as their source: it has no glTF file, or one is in
/// `pairedReferences`.
std::vector<Input> findReferenceInputs(const std::filesystem::path& directory,
                                       const std::set<std::filesystem::path>& pairedReferences);

/// "skipped 3 models that are not glTF (2 .fbx and 1 .blend)"; empty if there are none.
std::string formatSkippedModels(std::span<const Input> models);

/// Companions (`--with`) are files that hold other parts of the checked character, in the same scene.
/// Returns `asset` with the meshes, nodes and animations of `companions` appended. Skips a companion that
/// is the asset itself, and throws an InputError for an unreadable one.
Asset mergeCompanionAssets(Asset asset, std::span<const std::filesystem::path> companions,
                           const LoadOptions& load);

}  // namespace morphlint
