#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "comparison/comparison.hpp"
#include "comparison/contract/fingerprint.hpp"
#include "comparison/fbx_names.hpp"

namespace morphlint {

inline constexpr std::int64_t kContractVersion = 1;
/// A contract treats weights closer than this as equal.
inline constexpr double kPlayedRangeTolerance = 0.1;

/// One row of a mesh's `targets`. Absent fields are not checked.
struct LockedTarget {
  std::string name;
  std::optional<double> weight;
  std::optional<WeightRange> range;
  std::optional<WeightRange> played;  // the range that clips animate
  std::vector<std::string> allowedRules;
  std::optional<TargetFingerprint> shape;
  std::vector<std::string> aliases;  // the other names that converters give a target of an FBX file
};

/// A node that instantiates a mesh.
struct LockedInstance {
  std::string name;
  std::vector<std::string> clips;  // the names of those that change its weights
};

struct LockedMesh {
  std::string name;  // unique in the contract
  std::optional<TopologyFingerprint> topology;
  std::optional<BaseMeshFingerprint> baseMesh;
  std::vector<std::string> allowedRules;  // for all its targets
  Budget budget;
  std::vector<LockedTarget> targets;
  std::vector<LockedInstance> instances;  // empty unless there are several, and a clip animates one
  bool hasFbxSource = false;

  [[nodiscard]] std::vector<std::string> targetNames() const {
    return mapToVector(targets, &LockedTarget::name);
  }
  /// The names as `checked` spells them, which differs only between an FBX file and its conversion.
  [[nodiscard]] std::vector<std::string> listNamesAsIn(const Mesh& checked) const {
    return adoptCheckedSpellings(
        targetNames(), hasFbxSource ? mapToVector(targets, &LockedTarget::aliases) : TargetAliases(),
        checked);
  }
};

/// A target's name or index, with its source location in the contract.
struct TargetReference {
  std::string nameOrIndex;
  std::string location;  // "head.morph.toml:12"
  double weight = 1;     // in a pose
};

/// An exclusive group, a corrective or a pose. It applies to each mesh that has its targets.
struct Relation {
  enum class Kind { Exclusive, Corrective, Pose };
  Kind kind = Kind::Exclusive;
  std::string name;
  std::string mesh;                      // only this one, unless empty
  std::vector<TargetReference> targets;  // a corrective comes first, and then its drivers
  Corrective::Activation activation = Corrective::Activation::Product;
  std::string location;
};

/// A parsed contract file, not yet resolved against an asset.
struct Contract {
  std::vector<std::string> nameSets;
  Budget budget;
  std::vector<LockedMesh> meshes;
  std::vector<Relation> relations;
};

struct BudgetKey {
  std::string_view name;
  std::optional<std::uint64_t> Budget::* value;
};

inline constexpr auto kBudgetKeys = std::to_array<BudgetKey>({{"targets", &Budget::targets},
                                                              {"active-targets", &Budget::activeTargets},
                                                              {"vertices", &Budget::vertices},
                                                              {"stored-bytes", &Budget::storedBytes},
                                                              {"gpu-bytes", &Budget::gpuBytes}});

/// Throws an InputError with the file, line and a suggestion. `allow` may name any of `ruleIds`.
Contract parseContract(std::string_view text, const std::string& fileName,
                       const std::vector<std::string>& ruleIds);

/// The patches that form a locked mesh in an asset: several if it was split, none if it is missing. The first
/// has the most targets.
using MeshPatches = std::vector<MeshPatch>;

/// Finds each locked mesh in `asset`, by geometry first, then by name and position.
std::vector<MeshPatches> pairMeshes(const Contract& contract, const Asset& asset);

/// How many more triangles the mesh had when it was locked. They may be in a mesh without targets, which
/// `pairMeshes` finds only in an asset that was loaded in full.
std::uint64_t countMissingTriangles(const LockedMesh& locked, std::span<const MeshPatch> patches);

/// The base fingerprint in each frame that could be the locked one, likeliest first: local axes, which posing
/// and quantization preserve; world space, which baking and splitting preserve; or permuted axes.
std::vector<BaseMeshFingerprint> computeBaseCandidates(const BaseMeshFingerprint& locked,
                                                       std::span<const MeshPatch> patches);

/// The base fingerprints with Y and Z exchanged as the up axis, if the mesh is symmetric enough to match.
std::vector<BaseMeshFingerprint> computeUpAxisVariants(const BaseMeshFingerprint& locked,
                                                       std::span<const MeshPatch> patches);

/// Each mesh's name in a contract. Unique, and empty for a mesh without targets.
std::vector<std::string> makeContractMeshNames(const Asset& asset);

/// Resolves the contract's declarations to indices in `asset`. `paired` is from `pairMeshes`. Throws an
/// InputError if a group, corrective or pose names a target that neither has.
ResolvedContract resolveContract(const Contract& contract, const Asset& asset,
                                 std::span<const MeshPatches> paired);

/// `paired` is from `pairMeshes`. The contract must outlive the result.
Comparison compareWithContract(const AssetContext& checked, const Contract& contract,
                               std::span<const MeshPatches> paired);

/// The nodes of `mesh`, in order. `clips` are those of `asset`.
std::vector<LockedInstance> listInstances(const Asset& asset, std::span<const Clip> clips, std::size_t mesh);

/// Sets `locked.instances`. If no clip has a track on `mesh`, removes the `played` ranges instead.
void lockInstances(LockedMesh& locked, const Asset& asset, std::span<const Clip> clips, std::size_t mesh);

/// The clips that animate other instances than when they were `locked`, in any order of the instances. Empty
/// if the number of instances changed.
std::vector<InstanceMismatch> compareInstances(std::span<const LockedInstance> locked,
                                               std::span<const LockedInstance> found);

/// By target name: ranges that override those from clips and from an existing contract.
using RangeOverrides = std::map<std::string, WeightRange>;

/// The TOML tables of groups, correctives and poses, scoped to `meshName` unless it is empty.
std::string formatRelations(const Mesh& mesh, const ResolvedMeshContract& resolvedContract,
                            const std::string& meshName);

/// The text of a new contract for a known-good asset, with the ranges, groups, correctives, poses and budgets
/// that `context` declares.
std::string formatContract(const AssetContext& context, const RangeOverrides& ranges = {});

/// Returns `oldText` with updated targets, defaults and fingerprints, preserving the user's edits. A mesh or
/// an edited row that the asset no longer has is commented out.
std::string updateContractText(std::string_view oldText, const std::string& fileName,
                               const std::vector<std::string>& ruleIds, const AssetContext& context,
                               const RangeOverrides& ranges = {});

/// The names that a face tracker, a lip-sync library or an avatar format drives.
struct NameSet {
  struct Member {
    std::string name;
    std::vector<std::string> aliases;

    /// The `getSpellingKey` of its name, and of each alias.
    [[nodiscard]] std::vector<std::string> keys() const;
  };
  std::string id;
  std::string title;
  std::vector<Member> members;
};

std::vector<std::string> listNameSetIds();
/// The ids, and each with the suffix ":exact", which rejects alternative spellings of a name.
std::vector<std::string> listNameSetChoices();
inline constexpr std::string_view kExactSpelling = ":exact";
/// `id` must be one of the choices.
const NameSet& getNameSet(std::string_view id);

}  // namespace morphlint
