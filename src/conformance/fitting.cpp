#include "conformance/fitting.hpp"

namespace morphlint::conformance {
namespace {

/// With fewer active targets, a missing one is no evidence of a limit.
constexpr std::size_t kMinLimitedTargets = 5;
/// An offset in the target index drops the weights at one end.
constexpr std::size_t kMaxDroppedWeights = 2;

/// The least-squares weights of one block, by coordinate descent.
std::vector<double> solveWeights(const Simulation& simulation, const Simulation::Instance& instance,
                                 const VertexBlock& block, const ResultMatcher& result,
                                 const CoordinateSystem& system) {
  constexpr int kMaxSweeps = 200;
  constexpr double kMinStep = 1e-6;
  const auto rows = std::span(simulation.rows).subspan(instance.firstRow + block.first, block.count);
  std::vector<DVec3> residuals = mapToVector(
      rows, [&](const Simulation::Row& row) { return result.findNearest(row.anchor, system) - row.anchor; });
  // By target: each row that it moves, with the delta in world space.
  std::vector<std::vector<std::pair<Index, DVec3>>> columns(instance.weights.size());
  for (std::size_t target = 0; target < columns.size(); ++target) {
    const auto deltas = instance.mesh->readDeltas(target);
    for (const auto& [vertex, delta] : std::views::zip(deltas->vertices, deltas->values)) {
      if (vertex < block.first || vertex >= block.first + block.count) continue;
      columns[target].emplace_back(vertex - block.first,
                                   rows[vertex - block.first].deltaMatrix * DVec3(delta));
    }
  }

  std::vector<double> weights(columns.size());
  double maxStep = 1;
  for (int sweep = 0; sweep < kMaxSweeps && maxStep > kMinStep; ++sweep) {
    maxStep = 0;
    for (std::size_t target = 0; target < columns.size(); ++target) {
      double projection = 0, energy = 0;
      for (const auto& [row, delta] : columns[target]) {
        projection += glm::dot(delta, residuals[row]);
        energy += getSquaredLength(delta);
      }
      if (energy == 0) continue;
      const double step = projection / energy;
      for (const auto& [row, delta] : columns[target]) residuals[row] -= delta * step;
      weights[target] += step;
      maxStep = std::max(maxStep, std::abs(step));
    }
  }
  return weights;
}

/// Replaces each of `fitted` with 0 or a value that `fit` allows, whichever is nearest.
void snapWeights(Fit fit, std::span<const double> given, std::span<double> fitted) {
  for (std::size_t target = 0; target < fitted.size(); ++target) {
    double nearest = 0;
    for (const double weight : fit == Fit::TargetOrder ? given : given.subspan(target, 1)) {
      if (std::abs(weight - fitted[target]) < std::abs(nearest - fitted[target])) nearest = weight;
    }
    fitted[target] = nearest;
  }
}

std::size_t countActiveWeights(std::span<const double> weights) {
  return weights.size() - static_cast<std::size_t>(std::ranges::count(weights, 0.0));
}

std::optional<Prediction> fitWeights(Fit fit, Simulation simulation, const ResultMatcher& result,
                                     const CoordinateSystem& system) {
  bool hasEvidence = false;
  for (const Simulation::Instance& instance : simulation.instances) {
    const std::size_t activeCount = countActiveWeights(instance.weights);
    if (fit == Fit::TargetSubset && activeCount < kMinLimitedTargets) continue;
    for (const VertexBlock& block : instance.mesh->blocks) {
      std::vector<double> weights = solveWeights(simulation, instance, block, result, system);
      snapWeights(fit, instance.weights, weights);
      const std::size_t appliedCount = countActiveWeights(weights);
      if (fit == Fit::TargetOrder) {
        if (appliedCount + kMaxDroppedWeights < activeCount) return std::nullopt;
        for (const auto& [applied, given] : std::views::zip(weights, instance.weights))
          hasEvidence = hasEvidence || (applied != 0 && applied != given);
      } else {
        hasEvidence = hasEvidence || (appliedCount > 0 && appliedCount < activeCount);
      }
      const std::vector<DVec3> displacements = computeDisplacements(*instance.mesh, weights);
      for (Index vertex = block.first; vertex < block.first + block.count; ++vertex)
        simulation.rows[instance.firstRow + vertex].displacement = displacements[vertex];
    }
  }
  return hasEvidence ? std::optional(predictPoints(simulation)) : std::nullopt;
}

/// Gives each result the displacement of some vertex, or none. Several results may belong to one vertex, as
/// when deltas are indexed by corner.
std::optional<Prediction> fitVertexRemap(const Simulation& simulation, const ResultMatcher& result,
                                         const CoordinateSystem& system) {
  const std::vector<Simulation::Row>& rows = simulation.rows;
  const double tolerance = result.computeMatchTolerance(predictPoints(simulation), system);
  const PointTree anchors(mapToVector(rows, [](const Simulation::Row& row) { return Vec3(row.anchor); }));
  std::vector<bool> isCovered(rows.size());
  bool hasEvidence = false;
  Prediction prediction;
  prediction.reserve(result.positions().size());
  for (const Vec3& position : result.positions()) {
    const DVec3 actual = system.convertToGltf(position);
    const Index nearest = anchors.findNearest(Vec3(actual)).point;
    if (nearest == kNoIndex) return std::nullopt;
    const Simulation::Row& owner = rows[nearest];
    DVec3 best = owner.anchor;
    bool isOwnDisplacement = false;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const DVec3 candidate = owner.anchor + owner.deltaMatrix * rows[row].displacement;
      if (getSquaredLength(candidate - actual) < getSquaredLength(best - actual)) best = candidate;
      if (rows[row].anchor != owner.anchor) continue;
      isCovered[row] = true;
      isOwnDisplacement = isOwnDisplacement || glm::distance(candidate, actual) <= tolerance;
    }
    if (glm::distance(best, actual) > tolerance) return std::nullopt;
    hasEvidence = hasEvidence || (!isOwnDisplacement && glm::distance(owner.anchor, actual) > tolerance);
    prediction.push_back({best, nearest});
  }
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].isDrawn && !isCovered[row]) return std::nullopt;
  }
  return hasEvidence ? std::optional(std::move(prediction)) : std::nullopt;
}

}  // namespace

std::optional<Prediction> fitPrediction(Fit fit, const Simulation& simulation, const ResultMatcher& result,
                                        const CoordinateSystem& system) {
  if (simulation.rows.size() > kMaxFittedRows) return std::nullopt;
  return fit == Fit::VertexRemap ? fitVertexRemap(simulation, result, system)
                                 : fitWeights(fit, simulation, result, system);
}

std::size_t countAppliedTargets(const Simulation& simulation, const ResultMatcher& result,
                                const CoordinateSystem& system) {
  const Simulation::Instance& instance = simulation.instances.front();
  if (instance.mesh->blocks.empty()) return 0;
  std::vector<double> weights = solveWeights(simulation, instance, instance.mesh->blocks[0], result, system);
  snapWeights(Fit::TargetSubset, instance.weights, weights);
  return countActiveWeights(weights);
}

}  // namespace morphlint::conformance
