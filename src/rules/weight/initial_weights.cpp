#include <algorithm>

#include "rules/tool_advice.hpp"
#include "rules/weight/weight_violation.hpp"

// Default weights that turn on every target at once.

namespace morphlint {
namespace {

/// One or two targets at 1 are a chosen shape.
constexpr std::size_t kMinFullWeightCount = 3;
/// Where some targets are at other weights, fewer at 1 may be the choices of a body generator.
constexpr std::size_t kMinPartialFullWeightCount = 6;
constexpr double kMinFullWeightFraction = 0.8;

std::vector<std::size_t> listFullWeightTargets(const WeightUse& use) {
  const std::vector<double> weights = use.track.at(0);
  return filterIndices(weights.size(), [&](std::size_t target) {
    return std::abs(weights[target] - 1) <= kWeightRuleTolerance;
  });
}

/// Whether `use` holds the mesh's weights, and each node of the mesh has its own.
bool isOverriddenByNodes(const MeshContext& context, const WeightUse& use) {
  if (use.node) return false;
  const std::vector<std::size_t> nodes = listMeshNodes(context.asset, context.mesh.index);
  return !nodes.empty() && std::ranges::none_of(nodes, [&](std::size_t node) {
    return context.asset.nodes[node].weights.empty();
  });
}

}  // namespace

bool startsAtFullWeight(const WeightUse& use) {
  if (use.animation) return false;
  const std::size_t count = listFullWeightTargets(use).size();
  if (count == use.track.size()) return count >= kMinFullWeightCount;
  return count >= kMinPartialFullWeightCount &&
         static_cast<double>(count) >= kMinFullWeightFraction * static_cast<double>(use.track.size());
}

void reportInitialWeights(const MeshWeights& input, Diagnostics& diagnostics) {
  const MeshContext& context = input.context;
  const auto use = std::ranges::find_if(input.uses, [&](const WeightUse& candidate) {
    return startsAtFullWeight(candidate) && !isOverriddenByNodes(context, candidate);
  });
  if (use == input.uses.end()) return;
  const std::vector<std::size_t> targets = listFullWeightTargets(*use);
  if (std::ranges::any_of(targets, [&](std::size_t target) {
        return context.resolvedContract.isAllowed(target, kExclusiveWeights.id);
      }))
    return;

  const std::vector<double> stored = use->track.at(0);
  std::vector<double> corrected = stored;
  for (const std::size_t target : targets) corrected[target] = 0;
  const PoseDifference difference = compareWeightedPoses(context, stored, corrected);
  if (difference.distance == 0) return;

  Diagnostic diagnostic = createWeightDiagnostic(context, kExclusiveWeights, targets, {1, &*use, 0});
  diagnostic.content.omitsTargetNames = true;
  diagnostic.recordMeasure("weight", 1);
  diagnostic.recordMeasure("count", targets.size());
  diagnostic.message = targets.size() == stored.size()
                           ? "every target starts at 1"
                           : fmt::format("{} of the {} targets start at 1", targets.size(),
                                         diagnostic.recordMeasure("total", stored.size()));
  diagnostic.message += " in " + use->label;
  addNote(diagnostic, "{} loads with all those shapes added up, which moves its surface by up to {}",
          formatMeshLabel(context.mesh), context.formatLength(difference.distance, diagnostic));
  diagnostic.help = fmt::format(
      "set the weights to 0 before exporting{}; if this is intentional, allow `exclusive-weights` for the "
      "mesh in a contract",
      formatBlenderHint(context.asset, "new shape keys have a Value of 1 since version 5.0"));
  lowerIfInvisible(diagnostic, difference.isVisible);
  diagnostics.push_back(std::move(diagnostic));
}

}  // namespace morphlint
