#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text_format.hpp"
#include "comparison/contract/contract.hpp"

namespace morphlint {
namespace {

/// Maps the names and indices that a contract may use to the targets of one checked or locked mesh.
struct MeshSymbolTable {
  std::vector<std::string> meshNames;
  std::map<std::string, std::size_t> targets;

  MeshSymbolTable(const std::string& meshName, std::span<const std::string> targetNames)
      : meshNames{meshName} {
    for (std::size_t target = 0; target < targetNames.size(); ++target) {
      if (!targetNames[target].empty()) targets.emplace(targetNames[target], target);
    }
    for (std::size_t target = 0; target < targetNames.size(); ++target)
      targets.emplace(std::to_string(target), target);
  }

  [[nodiscard]] bool isInScopeOf(const Relation& relation) const {
    return relation.mesh.empty() || std::ranges::contains(meshNames, relation.mesh);
  }
  [[nodiscard]] std::vector<TargetWeight> resolveTargets(const Relation& relation) const {
    std::vector<TargetWeight> found;
    for (const TargetReference& reference : relation.targets) {
      const auto entry = targets.find(reference.nameOrIndex);
      if (entry != targets.end()) found.push_back({entry->second, reference.weight});
    }
    return found;
  }
};

[[noreturn]] void reject(std::string_view location, std::string_view message, std::string help) {
  throw InputError(fmt::format("{}: {}", location, message), std::move(help));
}

void validateTargetReferences(const Relation& relation, std::span<const MeshSymbolTable> symbolTables) {
  std::vector<std::string> meshes, knownNames;
  bool covered = false;
  for (const MeshSymbolTable& symbols : symbolTables) {
    meshes.push_back(symbols.meshNames.front());
    if (!symbols.isInScopeOf(relation)) continue;
    for (const auto& [name, target] : symbols.targets) knownNames.push_back(name);
    covered = covered || symbols.resolveTargets(relation).size() == relation.targets.size();
  }
  if (covered) return;
  const auto formatSuggestion = [](const std::string& name, const std::vector<std::string>& choices) {
    const std::string closest = findClosestWord(name, choices);
    return closest.empty() ? "`morphlint inspect` lists the asset's meshes and targets"
                           : fmt::format("did you mean `{}`?", closest);
  };
  if (!relation.mesh.empty() && knownNames.empty()) {
    reject(relation.location, fmt::format("there is no mesh `{}` with targets", relation.mesh),
           formatSuggestion(relation.mesh, meshes));
  }
  for (const auto& [name, location, weight] : relation.targets) {
    if (std::ranges::contains(knownNames, name)) continue;
    // Indices are excluded from suggestions: any short name is within a few edits of one.
    std::erase_if(knownNames, [](const std::string& candidate) {
      return candidate.find_first_not_of("0123456789") == std::string::npos;
    });
    reject(location, fmt::format("there is no target `{}`", name), formatSuggestion(name, knownNames));
  }
  if (relation.kind == Relation::Kind::Corrective) {
    reject(relation.location, "no single mesh has this corrective and all its drivers",
           "give the corrective's mesh a target for each driver; it may be empty");
  }
}

void applyRows(const LockedMesh& locked, const Mesh& mesh, ResolvedMeshContract& resolved,
               MeshSymbolTable& symbols) {
  // A target renamed at the same index keeps its declarations.
  const auto indices = findNames(locked.listNamesAsIn(mesh), mesh.targetNames, true);
  symbols.meshNames.push_back(locked.name);
  resolved.budget = locked.budget;
  for (ResolvedTargetContract& target : resolved.targets)
    target.allowedRules.append_range(locked.allowedRules);
  for (std::size_t row = 0; row < indices.size(); ++row) {
    const std::optional<std::size_t> index = indices[row];
    if (!index) continue;
    const LockedTarget& declared = locked.targets[row];
    ResolvedTargetContract& target = resolved.targets[*index];
    target.range = declared.range.value_or(target.range);
    target.rangeDeclared = target.rangeDeclared || declared.range.has_value();
    target.allowedRules.append_range(declared.allowedRules);
    if (!declared.name.empty()) symbols.targets.emplace(declared.name, *index);
  }
}

void addGroup(const Relation& relation, const Mesh& mesh, std::vector<std::size_t> targets,
              ResolvedMeshContract& resolved) {
  sortUnique(targets);
  if (targets.size() < 2) return;
  for (const ExclusiveGroup& other : resolved.exclusive) {
    const auto shared = std::ranges::find_first_of(targets, other.targets);
    if (shared == targets.end()) continue;
    reject(relation.location, fmt::format("{} is in two exclusive groups", formatTargetLabel(mesh, *shared)),
           "join the groups, or take it out of one");
  }
  resolved.exclusive.push_back(
      {relation.name.empty() ? relation.location : relation.name, std::move(targets)});
}

void addCorrective(const Relation& relation, const Mesh& mesh, std::span<const std::size_t> targets,
                   ResolvedMeshContract& resolved) {
  if (targets.size() < relation.targets.size()) return;
  if (std::ranges::contains(resolved.correctives, targets.front(), &Corrective::target)) {
    const std::string label = formatTargetLabel(mesh, targets.front());
    reject(relation.location, label + " has two corrective rules", "remove one");
  }
  resolved.correctives.push_back(
      {targets.front(), {targets.begin() + 1, targets.end()}, relation.activation});
}

void addRelation(const Relation& relation, const Mesh& mesh, const MeshSymbolTable& symbols,
                 ResolvedMeshContract& resolved) {
  const std::vector<TargetWeight> weights = symbols.resolveTargets(relation);
  if (weights.empty() || !symbols.isInScopeOf(relation)) return;
  const auto targets = mapToVector(weights, &TargetWeight::target);
  switch (relation.kind) {
    case Relation::Kind::Exclusive:
      return addGroup(relation, mesh, targets, resolved);
    case Relation::Kind::Corrective:
      return addCorrective(relation, mesh, targets, resolved);
    case Relation::Kind::Pose:
      return resolved.poses.push_back({relation.name.empty() ? relation.location : relation.name, weights});
  }
}

}  // namespace

ResolvedContract resolveContract(const Contract& contract, const Asset& asset,
                                 std::span<const MeshPatches> paired) {
  ResolvedContract resolved{.budget = contract.budget};
  const std::vector<std::string> names = makeContractMeshNames(asset);
  std::vector<MeshSymbolTable> symbolTables;  // by mesh of the file, and then by locked mesh
  for (const Mesh& mesh : asset.meshes) {
    resolved.meshes.emplace_back().targets.resize(mesh.targetCount());
    symbolTables.emplace_back(names[mesh.index], mesh.targetNames);
  }
  for (std::size_t index = 0; index < paired.size(); ++index) {
    const LockedMesh& locked = contract.meshes[index];
    for (const MeshPatch& patch : paired[index])
      applyRows(locked, *patch.mesh, resolved.meshes[patch.mesh->index], symbolTables[patch.mesh->index]);
    symbolTables.emplace_back(locked.name, locked.targetNames());
  }
  for (const Relation& relation : contract.relations) {
    validateTargetReferences(relation, symbolTables);
    for (const Mesh& mesh : asset.meshes)
      addRelation(relation, mesh, symbolTables[mesh.index], resolved.meshes[mesh.index]);
  }
  return resolved;
}

}  // namespace morphlint
