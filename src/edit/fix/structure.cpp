#include <fmt/format.h>

#include <ranges>

#include "base/text_format.hpp"
#include "comparison/fbx_names.hpp"
#include "edit/fix/repair.hpp"

namespace morphlint {
namespace {

/// Whether every block's values can be read, a row for each vertex, so that storing them again loses nothing.
bool isFullyReadable(const Mesh& mesh, std::size_t target, std::string_view attribute) {
  const auto deltas = mesh.readDeltas(target, attribute);
  for (std::size_t index = 0; index < mesh.blocks.size(); ++index) {
    const VertexBlock& block = mesh.blocks[index];
    if (block.omitsTargets) continue;
    if (target >= block.targets.size()) return false;
    const AccessorInfo* info = findTargetAccessor(block, target, attribute);
    if (info && (!info->readable || info->count != block.count || !deltas->scans[index].problem.empty()))
      return false;
  }
  return mesh.hasDeltas(target, attribute);
}

bool hasNonFiniteDeltas(const Mesh& mesh, std::size_t target, std::string_view attribute) {
  return std::ranges::any_of(mesh.readDeltas(target, attribute)->scans,
                             [](const ValueScan& scan) { return scan.nonFinite > 0; });
}

/// Such as tangent deltas with four components, which gltfpack writes.
bool isInWrongFormat(const Mesh& mesh, std::size_t target, std::string_view attribute) {
  const auto hasProblem = [&](const VertexBlock& block) {
    const AccessorInfo* info = findTargetAccessor(block, target, attribute);
    return info && !info->problem.empty();
  };
  return isFullyReadable(mesh, target, attribute) && !hasNonFiniteDeltas(mesh, target, attribute) &&
         std::ranges::any_of(mesh.blocks, hasProblem);
}

using AttributeTest = bool (*)(const Mesh& mesh, std::size_t target, std::string_view attribute);

/// Stores the selected attributes as decoded, which zeroes non-finite rows.
std::vector<std::size_t> rewriteDeltas(const RepairJob& job, AttributeTest isSelected) {
  std::vector<std::size_t> stored;
  for (const std::size_t target : job.targets) {
    bool changed = false;
    for (const std::string_view attribute : kSpatialAttributes) {
      if (!isSelected(job.mesh, target, attribute)) continue;
      const std::vector<Vec3> deltas = readDenseDeltas(job.mesh, target, attribute);
      changed |= storeDeltas(job.patch, job.mesh, target, attribute, deltas);
    }
    if (changed) stored.push_back(target);
  }
  return stored;
}

/// Whether `test` passes for the diagnostic's attribute in each of its targets.
bool testAllTargets(const RepairCase& fault, AttributeTest test) {
  const std::string_view attribute = getSpatialAttribute(fault.diagnostic);
  return !attribute.empty() && !fault.diagnostic.targets.empty() &&
         std::ranges::all_of(fault.diagnostic.targets,
                             [&](std::size_t target) { return test(fault.mesh, target, attribute); });
}

/// Whether each weight curve of `mesh` has an integral number of weights per keyframe, to truncate or pad.
bool hasCompleteKeyframes(const Asset& asset, const Mesh& mesh) {
  for (const Animation& animation : asset.animations) {
    for (const Channel& channel : animation.channels) {
      const auto driven = channel.node ? asset.nodes[*channel.node].mesh : channel.mesh;
      if (channel.path != ChannelPath::Weights || driven != mesh.index) continue;
      const std::size_t rows =
          channel.times.size() * (channel.interpolation == Interpolation::CubicSpline ? 3 : 1);
      const bool isComplete = channel.element
                                  ? *channel.element < mesh.targetCount() && channel.values.size() == rows
                                  : !mesh.hasTargets() || channel.values.size() % rows == 0;
      if (!isComplete) return false;
    }
  }
  return true;
}

/// The declared bounds are then the only evidence of a lost shape.
bool isZeroWithNonZeroBounds(const Mesh& mesh, std::size_t target) {
  const auto isZero = [](double bound) { return bound == 0; };
  const auto hasNonZeroBounds = [&](const VertexBlock& block) {
    const AccessorInfo* info = findTargetAccessor(block, target, kPosition);
    return info && !(std::ranges::all_of(info->min, isZero) && std::ranges::all_of(info->max, isZero));
  };
  return mesh.readDeltas(target)->size() == 0 && std::ranges::any_of(mesh.blocks, hasNonZeroBounds);
}

/// Whether the reference confirms that the mesh has all its targets, in their order.
bool isCompleteInReference(const RepairCase& fault) {
  const ReferenceMeshComparison* comparison = fault.findReferenceMesh();
  const auto indices = createIndices(fault.mesh.targetCount());
  return comparison != nullptr &&
         std::ranges::equal(comparison->expected, indices, std::equal_to(), &ExpectedTarget::index);
}

bool isAnimationDiagnostic(const Diagnostic& diagnostic) {
  return std::holds_alternative<AnimatedWeights>(diagnostic.repairParameters);
}

/// Blender's own list of shape keys starts with the basis, which is no target.
std::vector<std::string> fitNamesToTargets(const Mesh& mesh) {
  const auto fits = [&](const NameList& list) { return list.names.size() == mesh.targetCount(); };
  if (!mesh.nameLists.empty() && std::ranges::none_of(mesh.nameLists, fits)) {
    const std::vector<std::string>& declaredNames = mesh.nameLists.front().names;
    if (declaredNames.size() == mesh.targetCount() + 1 && declaredNames.front() == "Basis")
      return {declaredNames.begin() + 1, declaredNames.end()};
  }
  std::vector<std::string> names = mesh.targetNames;
  for (std::size_t target = 0; target < names.size(); ++target) {
    if (names[target].empty()) names[target] = std::to_string(target);
  }
  return names;
}

void makeNamesUnique(std::vector<std::string>& names, std::span<const std::size_t> targets) {
  std::set<std::string> taken(names.begin(), names.end()), seen;
  for (const std::size_t target : targets) {
    if (seen.insert(names[target]).second) continue;
    const std::string stem = names[target];
    for (int number = 1; !taken.insert(names[target]).second; ++number)
      names[target] = fmt::format("{}.{:03}", stem, number);
  }
}

/// Gives the in-betweens among `targets` their names in an FBX reference, after any prefix that the converter
/// added. Returns whether `names` changed.
bool assignInBetweenNames(std::vector<std::string>& names, std::span<const std::size_t> targets,
                          const ReferenceMeshComparison* comparison) {
  if (comparison == nullptr) return false;
  bool changed = false;
  for (const ExpectedTarget& expected : comparison->expected) {
    if (!expected.index || expected.misnamed || !std::ranges::contains(targets, *expected.index)) continue;
    const TargetSource& source = expected.sources.front();
    const Mesh& reference = comparison->getSourceMesh(source);
    const std::string& channelName = reference.targetNames[findFinalShape(reference, source.target)];
    std::string name = reference.targetNames[source.target];
    if (name == channelName) continue;
    std::string& current = names[*expected.index];
    if (current.ends_with(channelName)) name.insert(0, current, 0, current.size() - channelName.size());
    if (std::ranges::contains(names, name)) continue;
    current = std::move(name);
    changed = true;
  }
  return changed;
}

ChangeText writeExpectedBinds(const RepairJob& job, std::string_view verb, std::string_view suffix) {
  const Asset& asset = job.context.asset;
  std::vector<std::string> labels;
  for (const Diagnostic* diagnostic : job.diagnostics) {
    for (const auto& [index, binds] : std::get<ExpectedBinds>(diagnostic->repairParameters).byExpression) {
      if (setBinds(job.patch, asset, asset.expressions[index], job.mesh.index, binds))
        labels.push_back(fmt::format("`{}`", asset.expressions[index].name));
    }
  }
  return labels.empty() ? "" : fmt::format("{} {}{}", verb, formatList(labels), suffix);
}

}  // namespace

std::string_view getSpatialAttribute(const Diagnostic& diagnostic) {
  const std::string_view attribute = diagnostic.attribute;
  return std::ranges::contains(kSpatialAttributes, attribute) ? attribute : std::string_view();
}

Fixable getAttributeCaseSafety(const RepairCase& fault) {
  const std::string expected = normalizeAttributeCase(fault.diagnostic.attribute);
  const auto hasWrongCase = [&](const AccessorMap& accessors) {
    return !accessors.contains(expected) &&
           std::ranges::contains(accessors | std::views::keys, expected, normalizeAttributeCase);
  };
  return toSafeOrUnfixable(std::ranges::any_of(fault.mesh.blocks, [&](const VertexBlock& block) {
    return hasWrongCase(block.attributes) || std::ranges::any_of(block.targets, hasWrongCase);
  }));
}

ChangeText fixAttributeCases(const RepairJob& job) {
  std::vector<std::string> renames;
  for (const std::string& name : normalizeAttributeNames(job.patch, job.mesh.index))
    renames.push_back(fmt::format("`{}` to `{}`", name, normalizeAttributeCase(name)));
  if (renames.empty()) return {};
  job.edit.renamesAttributes = true;
  return "renamed the attribute " + formatList(renames);
}

Fixable getFormatRepairSafety(const RepairCase& fault) {
  return toSafeOrUnfixable(testAllTargets(fault, isInWrongFormat));
}

ChangeText rewriteInValidFormat(const RepairJob& job) {
  return job.reportChange("stored the deltas of", rewriteDeltas(job, isInWrongFormat), " in a valid format");
}

Fixable getNonFiniteRepairSafety(const RepairCase& fault) {
  return testAllTargets(fault, isFullyReadable) ? Fixable::Unsafe : Fixable::No;
}

ChangeText clearNonFiniteDeltas(const RepairJob& job) {
  const auto isSelected = [](const Mesh& mesh, std::size_t target, std::string_view attribute) {
    return isFullyReadable(mesh, target, attribute) && hasNonFiniteDeltas(mesh, target, attribute);
  };
  return job.reportChange("zeroed the deltas that are not finite in", rewriteDeltas(job, isSelected));
}

Fixable getWeightCountSafety(const RepairCase& fault) {
  const Mesh& mesh = fault.mesh;
  if (!hasUniformTargetCount(mesh)) return Fixable::No;
  if (isAnimationDiagnostic(fault.diagnostic) && !hasCompleteKeyframes(fault.context.asset, mesh))
    return Fixable::No;
  // It is unknown which curve lost its target, and orphaned weights are the only evidence of lost targets.
  if (isAnimationDiagnostic(fault.diagnostic) || !mesh.hasTargets()) return Fixable::Unsafe;
  // A list that is too long may be the only trace of a lost target.
  const bool truncatesList = mesh.weights.size() > mesh.targetCount() ||
                             std::ranges::any_of(fault.context.asset.nodes, [&](const Node& node) {
                               return node.mesh == mesh.index && node.weights.size() > mesh.targetCount();
                             });
  return !truncatesList || isCompleteInReference(fault) ? Fixable::Safe : Fixable::Unsafe;
}

ChangeText fixWeightCount(const RepairJob& job) {
  bool changed = false;
  for (const Diagnostic* diagnostic : job.diagnostics)
    changed |= fitWeightCounts(job.patch, job.mesh, isAnimationDiagnostic(*diagnostic));
  if (!changed) return {};
  if (!job.mesh.hasTargets()) return "removed the weights that had no targets";
  return "fitted the weights to " + formatCount(job.mesh.targetCount(), "target");
}

Fixable getNameRepairSafety(const RepairCase& fault) {
  // A malformed `targetNames` may still contain the names, so it is not overwritten.
  const auto isMalformed = [&](const DataFault& dataFault) {
    return dataFault.mesh == fault.mesh.index && dataFault.kind == DataKind::TargetNames;
  };
  return std::ranges::any_of(fault.context.asset.faults, isMalformed) ? Fixable::No : Fixable::Unsafe;
}

Fixable getConfirmedNamesSafety(const RepairCase& fault) {
  if (getNameRepairSafety(fault) == Fixable::No) return Fixable::No;
  std::vector<std::string> names = fitNamesToTargets(fault.mesh);
  if (assignInBetweenNames(names, fault.diagnostic.targets, fault.findReferenceMesh())) {
    // The reference does not confirm the numbers that any other repeated name would get.
    std::vector<std::string> numbered = names;
    makeNamesUnique(numbered, fault.diagnostic.targets);
    return toSafeOrUnfixable(numbered == names);
  }
  if (!fault.diagnostic.targets.empty() || !isCompleteInReference(fault)) return Fixable::No;
  const MeshComparison& comparison = *fault.findReferenceMesh();
  return toSafeOrUnfixable(std::ranges::equal(comparison.expected, names, {}, &ExpectedTarget::name));
}

ChangeText fixTargetNames(const RepairJob& job) {
  std::vector<std::string> names = fitNamesToTargets(job.mesh);
  const bool hasInBetweens =
      assignInBetweenNames(names, job.targets, job.analysis.findReferenceMesh(job.mesh.index));
  makeNamesUnique(names, job.targets);
  if (!setTargetNames(job.patch, job.mesh.index, names)) return {};
  if (hasInBetweens) return "gave each in-between its own name";
  return job.targets.empty() ? fmt::format("fitted the names to {}", formatCount(names.size(), "target"))
                             : "numbered the names that repeat";
}

Fixable getMixedAttributesSafety(const RepairCase& fault) {
  // The zero accessor copies its format from another target's accessor.
  for (const VertexBlock& block : fault.mesh.blocks) {
    std::map<std::string_view, bool> hasPrototype;
    for (const AccessorMap& target : block.targets) {
      for (const auto& [attribute, info] : target) {
        // Deltas under a name that the base lacks may be the very ones that seem absent.
        if (!block.attributes.contains(attribute)) return Fixable::No;
        hasPrototype[attribute] |= block.count > 0 && info.count == block.count;
      }
    }
    if (std::ranges::contains(hasPrototype | std::views::values, false)) return Fixable::No;
  }
  return Fixable::Safe;
}

ChangeText fillMixedAttributes(const RepairJob& job) {
  if (!fillAttributeSets(job.patch, job.mesh)) return {};
  return job.reportChange("gave", job.targets, " zeros for the attributes that other targets have");
}

Fixable getDeclaredBoundsSafety(const RepairCase& fault) {
  const Mesh& mesh = fault.mesh;
  const Diagnostic& diagnostic = fault.diagnostic;
  if (diagnostic.targets.empty() && diagnostic.primitive) {
    // Draco holds the values of such a base, and is not decoded for a repair.
    const VertexBlock& block = mesh.blocks[mesh.primitives[*diagnostic.primitive].block];
    return toSafeOrUnfixable(block.attributes.find(kPosition)->second.storage != Storage::Zeros);
  }
  const auto isLost = [&](std::size_t target) { return isZeroWithNonZeroBounds(mesh, target); };
  if (diagnostic.severity == Severity::Info) return Fixable::Safe;
  return std::ranges::any_of(diagnostic.targets, isLost) ? Fixable::Unsafe : Fixable::Safe;
}

ChangeText fixDeclaredBounds(const RepairJob& job) {
  return updateDeclaredBounds(job.patch, job.mesh) ? "wrote the exact min and max" : "";
}

ChangeText normalizeNameSpelling(const RepairJob& job) {
  const Diagnostic& diagnostic = *job.diagnostics.front();
  std::vector<NamePair> renames;
  for (std::size_t i = 0; i < diagnostic.targets.size(); ++i) {
    if (job.isSelected(diagnostic.targets[i]))
      renames.push_back({diagnostic.targetNames[i], job.getParameters<NewNames>().names[i]});
  }
  return renameTargets(job.patch, job.mesh, renames);
}

ChangeText restoreBinds(const RepairJob& job) {
  return writeExpectedBinds(job, "bound", " as in the reference");
}

ChangeText normalizeBindWeights(const RepairJob& job) {
  return writeExpectedBinds(job, "put the weights of", " on the scale of their VRM version");
}

}  // namespace morphlint
