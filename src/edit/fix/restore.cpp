#include <fmt/format.h>

#include <ranges>

#include "base/text_format.hpp"
#include "edit/fix/repair.hpp"
#include "geometry/normals.hpp"
#include "rules/comparison/differences.hpp"

// The repairs that take their data from a reference or a contract.

namespace morphlint {
namespace {

std::span<const ExpectedTarget> getAvailableExpectedTargets(const RepairCase& fault) {
  if ((!fault.sources.reference && !fault.sources.contract) || !hasUniformTargetCount(fault.mesh)) return {};
  return fault.analysis.getExpectedTargets(fault.mesh.index);
}

/// Whether the reference can supply all of the diagnostic's targets.
bool isInReference(const RepairCase& fault) {
  const MeshComparison* comparison = fault.findReferenceMesh();
  if (comparison == nullptr) return false;
  if (!hasUniformTargetCount(fault.mesh)) return comparison->expected.size() == fault.mesh.targetCount();
  return std::ranges::all_of(fault.diagnostic.targets, [&](std::size_t target) {
    return comparison->findExpectedTarget(target).has_value();
  });
}

/// Removes `target` from `pool`, and returns it if it was there, so that each index is allocated once.
std::optional<std::size_t> takeTarget(std::set<std::size_t>& pool, std::optional<std::size_t> target) {
  return target && pool.erase(*target) > 0 ? target : std::nullopt;
}

/// One target of the restored order: the current indices of its shape and of its name.
struct RestoredTarget {
  std::size_t shape = 0;
  std::optional<std::size_t> name;
  bool isExpected = true;
};

/// The `expected` targets that the mesh has, in their order, followed by its other targets.
std::vector<RestoredTarget> computeRestoredOrder(const Mesh& mesh, std::span<const ExpectedTarget> expected) {
  std::set<std::size_t> shapes(std::from_range, createIndices(mesh.targetCount())), names = shapes;
  for (const ExpectedTarget& target : expected) takeTarget(shapes, target.index);
  std::vector<RestoredTarget> order;
  for (const ExpectedTarget& target : expected) {
    const auto name = mesh.findTarget(target.name);
    // An unmatched shape is identified by its name.
    const auto shape = target.index ? target.index : takeTarget(shapes, name);
    if (shape) order.push_back({*shape, takeTarget(names, name)});
  }
  for (const std::size_t target : shapes) order.push_back({target, std::nullopt, false});

  for (RestoredTarget& entry : order) {
    if (!entry.name) entry.name = takeTarget(names, entry.shape);
  }
  for (RestoredTarget& entry : order) {
    if (!entry.name) entry.name = takeTarget(names, *names.begin());
  }
  return order;
}

/// Whether weights, curves and binds were reordered with the shapes, and so must be restored with them.
bool hasReorderedDrivers(const RepairJob& job, const std::vector<RestoredTarget>& order) {
  const auto isError = [](const Diagnostic* diagnostic) { return diagnostic->severity == Severity::Error; };
  if (std::ranges::none_of(job.diagnostics, isError)) return true;
  const bool namesReordered =
      std::ranges::all_of(order, [](const RestoredTarget& entry) { return entry.name == entry.shape; });
  const ReferenceMeshComparison* comparison = job.analysis.findReferenceMesh(job.mesh.index);
  Diagnostics otherDifferences;
  return namesReordered && comparison != nullptr && reportWeights(*comparison, otherDifferences).empty();
}

/// Copies the reference's target `expected` onto the vertices of `target`. `generator` is created on first
/// use.
bool copyTarget(const RepairJob& job, const ReferenceMeshComparison& comparison, std::size_t expected,
                std::size_t target, std::optional<NormalDeltaGenerator>& generator) {
  const Mesh& mesh = job.mesh;
  const Deltas positions = comparison.transferDeltas(expected);
  bool changed = storeDeltas(job.patch, mesh, target, kPosition, positions.toDense(mesh.vertexCount()));
  for (const std::string_view attribute : {kNormal, kTangent}) {
    const bool isKnown = comparison.hasReferenceAttribute(expected, attribute);
    const bool hasBase = attribute == kNormal ? !mesh.normals.empty() : !mesh.tangents.empty();
    const auto hasAttribute = [&](std::size_t other) { return mesh.hasDeltas(other, attribute); };
    const bool isMorphed = std::ranges::any_of(std::views::iota(0UZ, mesh.targetCount()), hasAttribute);
    if (!hasBase || !(mesh.hasTargets() ? isMorphed : isKnown)) continue;
    if (!isKnown && !generator) generator.emplace(mesh, job.context.topology());
    const auto deltas = isKnown ? comparison.transferDeltas(expected, attribute).toDense(mesh.vertexCount())
                                : generator->generateDeltas(positions, attribute);
    changed |= storeDeltas(job.patch, mesh, target, attribute, deltas);
  }
  return changed;
}

}  // namespace

bool isAtWeldedVertices(const RepairCase& fault) {
  const std::vector<Index>& reportedVertices = fault.diagnostic.vertices;
  const auto* comparison = reportedVertices.empty() ? nullptr : fault.findReferenceMesh();
  if (comparison == nullptr) return false;
  std::set<Index> weldedVertices;
  for (const AlternativeMatch& alternative : comparison->match.alternatives()) {
    if (alternative.welded) weldedVertices.insert(alternative.vertex);
  }
  return std::ranges::all_of(reportedVertices, [&](Index vertex) { return weldedVertices.contains(vertex); });
}

Fixable getDataRestoreSafety(const RepairCase& fault) {
  // Base attributes, UV deltas and colour deltas are not copied from the reference.
  if (fault.diagnostic.rule != kTargetCount.id &&
      (fault.diagnostic.targets.empty() || getSpatialAttribute(fault.diagnostic).empty()))
    return Fixable::No;
  return toSafeOrUnfixable(isInReference(fault));
}

Fixable getShapeRestoreSafety(const RepairCase& fault) {
  if (std::holds_alternative<TooFewVertices>(fault.diagnostic.repairParameters)) return Fixable::No;
  return toSafeOrUnfixable(!fault.diagnostic.targets.empty() && isInReference(fault) &&
                           !isAtWeldedVertices(fault));
}

Fixable getMissingTargetsSafety(const RepairCase& fault) {
  const auto* comparison = hasUniformTargetCount(fault.mesh) ? fault.findReferenceMesh() : nullptr;
  const auto isMissing = [](const ExpectedTarget& target) { return !target.index; };
  return toSafeOrUnfixable(comparison != nullptr && std::ranges::any_of(comparison->expected, isMissing));
}

Fixable getOrderRestoreSafety(const RepairCase& fault) {
  return toSafeOrUnfixable(!getAvailableExpectedTargets(fault).empty());
}

Fixable getNameRestoreSafety(const RepairCase& fault) {
  return toSafeOrUnfixable(
      std::ranges::any_of(getAvailableExpectedTargets(fault), [&](const ExpectedTarget& target) {
        return target.index && !target.name.empty() && !fault.mesh.findTarget(target.name);
      }));
}

Fixable getDefaultWeightsSafety(const RepairCase& fault) {
  if (getAvailableExpectedTargets(fault).empty()) return Fixable::No;
  const Asset& asset = fault.context.asset;
  const auto weightsByInstance = mapToVector(listMeshNodes(asset, fault.mesh.index), [&](std::size_t node) {
    return getDefaultWeights(asset, node);
  });
  const ReferenceMeshComparison* comparison = fault.findReferenceMesh();
  if (comparison == nullptr) {
    // A contract has the weights of one instance, and its fingerprint of the base can miss a baked target.
    const bool isUniform =
        std::ranges::adjacent_find(weightsByInstance, std::not_equal_to()) == weightsByInstance.end();
    return isUniform ? Fixable::Unsafe : Fixable::No;
  }
  for (const std::size_t target : fault.diagnostic.targets) {
    const auto expected = comparison->findExpectedTarget(target);
    for (std::size_t instance = 0; expected && instance < weightsByInstance.size(); ++instance) {
      if (comparison->getDefaultWeight(*expected, instance) != weightsByInstance[instance][target])
        return Fixable::Safe;
    }
  }
  return toSafeOrUnfixable(weightsByInstance.empty());
}

Fixable getScaleRestoreSafety(const RepairCase& fault) {
  return toSafeOrUnfixable(fault.sources.contract &&
                           std::holds_alternative<UnitFactor>(fault.diagnostic.repairParameters));
}

ChangeText restoreOrder(const RepairJob& job) {
  const Mesh& mesh = job.mesh;
  const std::vector<RestoredTarget> order =
      computeRestoredOrder(mesh, job.analysis.getExpectedTargets(mesh.index));
  // Drivers that were not reordered are still in the correct relative order.
  std::vector<std::size_t> drivers(order.size());
  std::ranges::transform(order, drivers.begin(), &RestoredTarget::shape);
  const auto expectedCount = std::ranges::count(order, true, &RestoredTarget::isExpected);
  if (!hasReorderedDrivers(job, order)) std::sort(drivers.begin(), drivers.begin() + expectedCount);

  std::vector<TargetOrigin> origins;
  std::vector<std::string> names;
  std::vector<std::size_t> moved;
  for (std::size_t target = 0; target < order.size(); ++target) {
    const RestoredTarget& entry = order[target];
    origins.push_back({entry.shape, drivers[target]});
    names.push_back(mesh.targetNames[*entry.name]);
    if (entry.shape != target || entry.name != target) moved.push_back(*entry.name);
  }
  if (moved.empty()) return {};
  reorderTargets(job.patch, mesh, origins, names);
  job.edit.recordReorder(origins);
  return job.reportChange("put", moved, " back in order");
}

ChangeText restoreNames(const RepairJob& job) {
  std::vector<std::string> names = job.mesh.targetNames, restored;
  for (const ExpectedTarget& target : job.analysis.getExpectedTargets(job.mesh.index)) {
    if (!target.index || target.name.empty() || job.mesh.findTarget(target.name)) continue;
    if (!job.targets.empty() && !job.isSelected(*target.index)) continue;
    names[*target.index] = target.name;
    restored.push_back(fmt::format("`{}`", target.name));
  }
  if (restored.empty() || !setTargetNames(job.patch, job.mesh.index, names)) return {};
  return fmt::format("restored the {} {}", restored.size() > 1 ? "names" : "name", formatList(restored));
}

ChangeText restoreMissingTargets(const RepairJob& job) {
  const Mesh& mesh = job.mesh;
  const ReferenceMeshComparison* comparison = job.analysis.findReferenceMesh(mesh.index);
  if (!comparison) return {};
  std::optional<NormalDeltaGenerator> generator;
  std::vector<TargetOrigin> origins = createIdentityOrigins(mesh);
  std::vector<std::string> names = mesh.targetNames, restored;

  // Each is inserted after the target that precedes it in the reference.
  std::ptrdiff_t insertIndex = 0;
  for (std::size_t index = 0; index < comparison->expected.size(); ++index) {
    const ExpectedTarget& expected = comparison->expected[index];
    if (expected.index) {
      insertIndex =
          std::ranges::find(origins, *expected.index, &TargetOrigin::dataSource) - origins.begin() + 1;
      continue;
    }
    copyTarget(job, *comparison, index, origins.size(), generator);
    origins.insert(origins.begin() + insertIndex,
                   {origins.size(), std::nullopt, expected.weight.value_or(0)});
    names.insert(names.begin() + insertIndex++, expected.name);
    restored.push_back(formatExpectedLabel(comparison->expected, index));
  }
  if (restored.empty()) return {};
  reorderTargets(job.patch, mesh, origins, names);
  job.edit.recordReorder(origins);
  return fmt::format("restored {} from the reference", formatList(restored));
}

ChangeText restoreShapes(const RepairJob& job) {
  const ReferenceMeshComparison* comparison = job.analysis.findReferenceMesh(job.mesh.index);
  if (!comparison) return {};
  // Where primitives lack targets, no index in them can be trusted.
  const bool restoresAll = !hasUniformTargetCount(job.mesh);
  if (restoresAll && comparison->expected.size() != job.mesh.targetCount()) return {};
  std::optional<NormalDeltaGenerator> generator;
  std::vector<std::size_t> restored;
  for (std::size_t target = 0; target < job.mesh.targetCount(); ++target) {
    if (!restoresAll && !job.isSelected(target)) continue;
    const auto expected = restoresAll ? std::optional(target) : comparison->findExpectedTarget(target);
    if (expected && copyTarget(job, *comparison, *expected, target, generator)) restored.push_back(target);
  }
  return job.reportChange("copied the deltas of", restored, " from the reference");
}

ChangeText restoreDeltaScale(const RepairJob& job) {
  std::vector<std::size_t> restored;
  const MeshComparison* locked = job.analysis.findContractMesh(job.mesh.index);
  if (locked == nullptr) return {};
  const ShapeChanges changes(*locked);
  for (const ShapeChange& change : changes.unexplained) {
    const double factor = changes.fitScale(change).value_or(0);
    if (factor > 0 && job.isSelected(change.index) && divideDeltas(job, change.index, factor))
      restored.push_back(change.index);
  }
  return job.reportChange("scaled", restored, " back to the size in the contract");
}

ChangeText restoreDefaultWeights(const RepairJob& job) {
  const ReferenceMeshComparison* comparison = job.analysis.findReferenceMesh(job.mesh.index);
  const std::span<const ExpectedTarget> expected = job.analysis.getExpectedTargets(job.mesh.index);
  const auto instanceCount = std::ranges::count(job.context.asset.nodes, job.mesh.index, &Node::mesh);
  std::vector<std::size_t> restored;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const ExpectedTarget& target = expected[index];
    if (!target.index || !target.weight || !job.isSelected(*target.index)) continue;
    std::vector weights(std::max<std::size_t>(instanceCount, 1), *target.weight);
    for (std::ptrdiff_t instance = 0; comparison != nullptr && instance < instanceCount; ++instance)
      weights[instance] = comparison->getDefaultWeight(index, instance);
    if (setDefaultWeights(job.patch, job.mesh, *target.index, weights)) restored.push_back(*target.index);
  }
  return job.reportChange("restored the default weight of", restored);
}

}  // namespace morphlint
