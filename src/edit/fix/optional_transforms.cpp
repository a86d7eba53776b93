#include "edit/fix/repair.hpp"

#include <fmt/format.h>

#include "base/name_parser.hpp"
#include "base/text_format.hpp"
#include "comparison/contract/contract.hpp"

namespace morphlint {
namespace {

/// Exactly zero in every attribute, colours and UVs included. What cannot be read, or has an extension, may
/// hold anything.
bool isAllZeros(const Patch& patch, const Mesh& mesh, std::size_t target) {
  for (std::size_t block = 0; block < mesh.blocks.size(); ++block) {
    for (const auto& [attribute, info] : mesh.blocks[block].getTarget(target)) {
      const ValueScan scan = mesh.readDeltas(target, attribute)->scans[block];
      const bool isValid = info.readable && scan.problem.empty() && scan.nonFinite == 0;
      if (!isValid || scan.min != Vec4(0) || scan.max != Vec4(0)) return false;
      if (patch.original().json()["accessors"][info.index].contains("extensions")) return false;
    }
  }
  return true;
}

/// The targets that have a required name in any spelling, or that a VRM expression of such a name drives.
std::set<std::size_t> findRequiredTargets(const MeshContext& context, const std::set<std::string>& nameSets) {
  std::set<std::string> keys;
  for (const std::string& id : nameSets) {
    for (const NameSet::Member& member : getNameSet(id).members) keys.insert_range(member.keys());
  }
  std::set<std::size_t> targets;
  for (std::size_t target = 0; target < context.mesh.targetCount(); ++target) {
    if (keys.contains(getSpellingKey(context.mesh.targetNames[target]))) targets.insert(target);
  }
  for (const Expression& expression : context.asset.expressions) {
    if (!keys.contains(getSpellingKey(expression.name))) continue;
    for (const ExpressionBind& bind : expression.binds) {
      if (bind.mesh == context.mesh.index) targets.insert(static_cast<std::size_t>(bind.target));
    }
  }
  return targets;
}

std::string formatJsonPoint(const DVec3& point) {
  return fmt::format("[{},{},{}]", point.x, point.y, point.z);
}

}  // namespace

ChangeText storeTargetsSparsely(Patch& patch, const Mesh& mesh) {
  const auto stored = filterIndices(mesh.targetCount(),
                                    [&](std::size_t target) { return storeSparsely(patch, mesh, target); });
  return describeChange(mesh, "stored", stored, " sparsely");
}

std::set<std::string> collectRequiredNameSets(const CheckOptions& options) {
  const std::filesystem::path& contract = options.contract.path;
  std::set<std::string> ids(std::from_range, options.contract.nameSets);
  if (contract.empty()) return ids;
  const std::string text = readText(*options.loadOptions.files, contract);
  ids.insert_range(parseContract(text, contract.string(), listRuleIds()).nameSets);
  return ids;
}

std::set<std::size_t> collectExpectedTargetIndices(const MeshContext& context, AssetAnalysis& analysis,
                                                   const std::set<std::string>& nameSets) {
  const Mesh& mesh = context.mesh;
  std::set<std::size_t> expected = findRequiredTargets(context, nameSets);
  const MeshComparison* reference = analysis.findReferenceMesh(mesh.index);
  for (const MeshComparison* comparison : {reference, analysis.findContractMesh(mesh.index)}) {
    if (comparison == nullptr) continue;
    for (const ExpectedTarget& target : comparison->expected) {
      for (const auto index : {target.index, mesh.findTarget(target.name)}) {
        if (index) expected.insert(*index);
      }
    }
  }
  for (const ExclusiveGroup& group : context.resolvedContract.exclusive) expected.insert_range(group.targets);
  for (const Corrective& corrective : context.resolvedContract.correctives) {
    expected.insert(corrective.target);
    expected.insert(corrective.drivers.begin(), corrective.drivers.end());
  }
  for (const NamedPose& pose : context.resolvedContract.poses) {
    for (const TargetWeight& weight : pose.weights) expected.insert(weight.target);
  }
  return expected;
}

std::vector<std::size_t> dropEmptyTargets(EditTransaction& transaction, const MeshContext& context,
                                          const std::set<std::string>& nameSets) {
  AssetAnalysis& analysis = *transaction.output().analysis;
  const Mesh& mesh = context.mesh;
  if (!hasUniformTargetCount(mesh)) return {};
  // Without a match, the reference's targets are unknown.
  if (analysis.sources().reference && analysis.findReferenceMesh(mesh.index) == nullptr) return {};
  const std::set<std::size_t> expected = collectExpectedTargetIndices(context, analysis, nameSets);
  std::vector<TargetOrigin> kept;
  std::vector<std::size_t> dropped;
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    if (!expected.contains(target) && isAllZeros(transaction.patch(), mesh, target)) {
      dropped.push_back(target);
    } else {
      kept.push_back({target, target});
    }
  }
  if (dropped.empty()) return {};
  reorderTargets(transaction.patch(), mesh, kept);
  transaction.plan().meshes[mesh.index].recordReorder(kept);
  return dropped;
}

ChangeText writeBounds(Patch& patch, const MeshResult& mesh) {
  const MeshBounds& bounds = mesh.bounds;
  if (bounds.range.empty()) return {};
  const std::string text = fmt::format(R"({{"version":1,"min":{},"max":{},"center":{},"radius":{}}})",
                                       formatJsonPoint(bounds.range.min), formatJsonPoint(bounds.range.max),
                                       formatJsonPoint(bounds.sphere.centre), bounds.sphere.radius);
  return setMeshExtra(patch, mesh.index, "morphBounds", Json::parse(text))
             ? "wrote the bounds to `extras.morphBounds`"
             : "";
}

ChangeText renameTargets(Patch& patch, const Mesh& mesh, std::span<const NamePair> renames) {
  std::vector<std::string> names = mesh.targetNames, changes;
  std::vector<std::size_t> renamed;
  for (std::size_t target = 0; target < names.size(); ++target) {
    const auto rename = std::ranges::find(renames, names[target], [](const auto& pair) { return pair[0]; });
    if (rename == renames.end()) continue;
    names[target] = (*rename)[1];
    renamed.push_back(target);
    changes.push_back(fmt::format("`{}` to `{}`", (*rename)[0], (*rename)[1]));
  }
  for (const std::size_t target : renamed) {
    if (std::ranges::count(names, names[target]) == 1) continue;
    throw InputError(
        fmt::format("{} would have two targets named `{}`", formatMeshLabel(mesh), names[target]),
        "rename the other one too");
  }
  return !renamed.empty() && setTargetNames(patch, mesh.index, names) ? "renamed " + formatList(changes) : "";
}

ChangeText moveNamesToMesh(Patch& patch, const Mesh& mesh) {
  const bool moved = !std::ranges::all_of(mesh.targetNames, &std::string::empty) &&
                     setMeshExtra(patch, mesh.index, "targetNames", mesh.targetNames);
  return moved ? "listed the names in `extras.targetNames`" : "";
}

}  // namespace morphlint
