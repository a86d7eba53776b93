#include "analysis/row_shift.hpp"

#include "analysis/angular_error.hpp"
#include "geometry/roughness.hpp"

namespace morphlint {
namespace {

constexpr std::ptrdiff_t kMaxRowShift = 64;
constexpr std::size_t kMaxShiftTargets = 6, kMaxShiftRows = 1000, kMaxShiftNeighbours = 6;
/// The best shift must cost less than this fraction of every other shift, and of no shift.
constexpr double kMaxShiftCostRatio = 0.7;
/// If only part of a block is shifted, the correction damages the rest. It may add this fraction of the cost
/// that it removes.
constexpr double kMaxAddedCostFraction = 0.1;
/// Seam rows are few, but they are the strongest evidence.
constexpr double kSeamGapWeight = 10;
/// Fewer rows may equal a copy by chance.
constexpr double kMinJoinedRows = 6;
/// With more tied shifts than this, the result is ambiguous.
constexpr std::size_t kMaxTiedShifts = 8;

struct ShiftCost {
  double before = 0, after = 0, added = 0;
  std::size_t joined = 0;  // moved rows that land on a seam where all copies have equal deltas
};

/// Measures the roughness of one target's deltas under candidate row shifts.
struct ShiftEvaluator {
  const Mesh& mesh;
  const MeshTopology& topology;
  std::shared_ptr<const Deltas> deltas;
  std::vector<Vec3> dense = deltas->toDense(mesh.vertexCount());
  double weight = divideOrZero(1.0, computeEnergy(*deltas));  // weights all targets equally

  void addTo(ShiftCost& sum, const VertexBlock& block, std::ptrdiff_t shift) const {
    const std::span<const Index> rows = getVerticesInBlock(deltas->vertices, block);
    for (std::size_t i = 0; i < rows.size(); i += rows.size() / kMaxShiftRows + 1) {
      const double before = computeCost(block, rows[i], 0).first;
      const auto [after, joined] = computeCost(block, rows[i], shift);
      sum.joined += joined ? 1 : 0;
      sum.before += weight * before;
      sum.after += weight * after;
      sum.added += weight * std::max(0.0, after - before);
    }
  }

 private:
  [[nodiscard]] std::pair<double, bool> computeCost(const VertexBlock& block, Index row,
                                                    std::ptrdiff_t shift) const {
    const Index owner = shiftInBlock(block, row, shift);
    // The destination vertex is not drawn, so the delta would be lost.
    if (mesh.drawn[owner] == 0) return {mesh.drawn[row] == 0 ? 0 : getSquaredLength(dense[row]), false};
    const auto limitCount = [](std::span<const Index> list) {
      return list.first(std::min(list.size(), kMaxShiftNeighbours));
    };
    const auto isInBlock = [&](Index vertex) { return vertex - block.first < block.count; };
    const auto measureDifference = [&](Index other) -> double {
      if (!isInBlock(other)) return 0;
      return measureEdgeRoughness(dense[row], dense[shiftInBlock(block, other, -shift)]).difference;
    };
    const std::span<const Index> around = limitCount(topology.vertexTriangles[owner]);
    double differences = 0;
    for (const Index triangle : around) {
      for (const Index corner : mesh.triangles[triangle]) differences += measureDifference(corner);
    }
    // Neighbours may differ, but copies of one point may not: any gap counts as the whole delta.
    const auto hasGap = [&](Index copy) { return measureDifference(copy) > std::pow(topology.step, 2); };
    const std::span<const Index> copies = limitCount(topology.pointVertices[topology.vertexToPoint[owner]]);
    const bool isSplit = std::ranges::any_of(copies, hasGap);
    return {divideOrZero(differences, 2.0 * static_cast<double>(around.size())) +
                (isSplit ? kSeamGapWeight * getSquaredLength(dense[row]) : 0),
            !isSplit && std::ranges::count_if(copies, isInBlock) > 1};
  }
};

/// The relative error of the normals on the shifted shape: the lower of shifted and unshifted normal deltas.
double measureShiftedNormalError(const ShiftedRows& shift, MorphedSurface& morph,
                                 std::span<const std::size_t> targets) {
  const auto makeShiftedDeltas = [&](std::size_t target, std::string_view attribute) {
    return Deltas{createIndices<Index>(morph.mesh.vertexCount()),
                  shiftDeltas(shift, morph.mesh, target, attribute)};
  };
  const auto measureError = [&](const Deltas& normals) {
    const auto errors = measureNormalErrors(morph, normals, NormalWeightingSearch::AreaAndAngle);
    return summarizeErrors(errors).relativeError();
  };
  double shiftedError = 0, unshiftedError = 0;
  for (const std::size_t target : targets) {
    morph.apply(makeShiftedDeltas(target, kPosition));
    shiftedError += measureError(makeShiftedDeltas(target, kNormal));
    unshiftedError += measureError(*morph.mesh.readDeltas(target, kNormal));
  }
  return std::min(shiftedError, unshiftedError);
}

struct ShiftCandidate {
  ShiftedRows shift;
  ShiftCost improvedCost;
  double cost = 0;
};

void pruneShiftCandidates(std::vector<ShiftCandidate>& candidates) {
  const double minCost = std::ranges::min(candidates, {}, &ShiftCandidate::cost).cost;
  std::erase_if(candidates, [&](const auto& other) { return kMaxShiftCostRatio * other.cost > minCost; });
}

}  // namespace

std::vector<Vec3> shiftDeltas(const ShiftedRows& shift, const Mesh& mesh, std::size_t target,
                              std::string_view attribute) {
  const std::vector<Vec3> stored = mesh.readDeltas(target, attribute)->toDense(mesh.vertexCount());
  std::vector<Vec3> moved = stored;
  for (const std::size_t index : shift.blocks) {
    const VertexBlock& block = mesh.blocks[index];
    for (Index row = block.first; row < block.first + block.count; ++row)
      moved[shiftInBlock(block, row, shift.rows)] = stored[row];
  }
  return moved;
}

Index shiftInBlock(const VertexBlock& block, Index vertex, std::ptrdiff_t rows) {
  const std::int64_t count = block.count, index = std::int64_t{vertex} - block.first + rows;
  return block.first +
         static_cast<Index>(index >= 0 && index < count ? index : (index % count + count) % count);
}

std::optional<RowShiftFit> findRowShift(const Mesh& mesh, const MeshTopology& topology,
                                        std::span<const std::size_t> targets) {
  targets = targets.first(std::min(targets.size(), kMaxShiftTargets));
  std::vector<ShiftEvaluator> evaluators;
  for (const std::size_t target : targets) evaluators.push_back({mesh, topology, mesh.readDeltas(target)});
  std::vector<ShiftCandidate> candidates;
  for (std::ptrdiff_t rows = -kMaxRowShift; rows <= kMaxRowShift; ++rows) {
    auto& [shift, improvedCost, cost] = candidates.emplace_back(ShiftCandidate{{rows}});
    for (std::size_t block = 0; block < mesh.blocks.size(); ++block) {
      ShiftCost blockCost;
      for (const ShiftEvaluator& evaluator : evaluators) evaluator.addTo(blockCost, mesh.blocks[block], rows);
      cost += std::min(blockCost.before, blockCost.after);
      if (blockCost.after >= blockCost.before) continue;
      shift.blocks.push_back(block);
      improvedCost = {improvedCost.before + blockCost.before, improvedCost.after + blockCost.after,
                      improvedCost.added + blockCost.added, improvedCost.joined + blockCost.joined};
    }
  }
  // A shift that moves a target off all seams also opens none, but only the correct shift closes them.
  const auto countJoined = [](const auto& other) { return static_cast<double>(other.improvedCost.joined); };
  const double maxJoined = countJoined(std::ranges::max(candidates, {}, countJoined));
  const bool joinsSeams = maxJoined >= kMinJoinedRows;
  std::erase_if(candidates, [&](const ShiftCandidate& candidate) {
    return joinsSeams && countJoined(candidate) < kMaxShiftCostRatio * maxJoined;
  });
  pruneShiftCandidates(candidates);
  // On a regular grid, shifts that differ by a grid row are equally smooth. The normals break the tie.
  if (candidates.size() > 1 && candidates.size() <= kMaxTiedShifts && !mesh.normals.empty()) {
    MorphedSurface morph(mesh, topology);
    for (ShiftCandidate& candidate : candidates)
      candidate.cost = measureShiftedNormalError(candidate.shift, morph, targets);
    pruneShiftCandidates(candidates);
  }
  const ShiftCost& improvedCost = candidates.front().improvedCost;
  if (candidates.size() > 1 || improvedCost.after >= kMaxShiftCostRatio * improvedCost.before ||
      improvedCost.added >= kMaxAddedCostFraction * (improvedCost.before - improvedCost.after))
    return std::nullopt;
  return RowShiftFit{candidates.front().shift, joinsSeams};
}

double measureShiftedRoughness(const ShiftedRows& shift, const Mesh& mesh, const MeshTopology& topology,
                               std::span<const std::size_t> targets, std::string_view attribute) {
  ShiftCost sum;
  for (const std::size_t target : targets) {
    const ShiftEvaluator evaluator{mesh, topology, mesh.readDeltas(target, attribute)};
    for (const std::size_t block : shift.blocks) evaluator.addTo(sum, mesh.blocks[block], shift.rows);
  }
  return sum.before > 0 ? sum.after / sum.before : sum.after > 0 ? INFINITY : 1;
}

}  // namespace morphlint
