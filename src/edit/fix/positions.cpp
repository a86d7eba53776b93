#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <ranges>

#include "analysis/row_shift.hpp"
#include "base/text_format.hpp"
#include "edit/fix/repair.hpp"
#include "rules/diagnostic_helpers.hpp"

namespace morphlint {
namespace {

/// The quantisation step of the POSITION accessor; 0 for floats.
double getQuantizationStep(const AccessorMap& accessors) {
  const auto found = accessors.find(kPosition);
  if (found == accessors.end() || found->second.component == Component::Float) return 0;
  if (!found->second.normalized) return 1;
  // Quantisers seldom use all 16 bits: 14 is the usual choice for positions.
  return 1.0 / (getComponentSize(found->second.component) == 1 ? 127 : 8191);
}

/// Relative error within which a delta matches a term, and the number of matches that excludes coincidence.
constexpr double kMatchTolerance = 1e-4;
constexpr std::size_t kMinMatchCount = 3;

using Term = BaseInDeltas::Term;
/// Whether `term` should be subtracted from one block's `deltas`. A null test accepts every block.
using BlockTest = bool (*)(std::span<const Vec3> base, std::span<const Vec3> deltas, const Term& term);

DVec3 computeTermResidual(const Term& term, const Vec3& base, const Vec3& delta) {
  return DVec3(delta) - (term.baseFactor * DVec3(base) + term.offset);
}

/// Sums of a block's residual lengths: absolute (`total`), and relative to the mean residual (`centered`).
struct DisplacementSums {
  double total = 0, centered = 0;

  DisplacementSums(std::span<const Vec3> base, std::span<const Vec3> deltas, const Term& term) {
    DVec3 mean(0);
    for (std::size_t row = 0; row < base.size(); ++row)
      mean += computeTermResidual(term, base[row], deltas[row]);
    mean /= static_cast<double>(base.size());
    for (std::size_t row = 0; row < base.size(); ++row) {
      const DVec3 residual = computeTermResidual(term, base[row], deltas[row]);
      total += glm::length(residual);
      centered += glm::length(residual - mean);
    }
  }
};

bool isPossiblyAbsolute(std::span<const Vec3> base, std::span<const Vec3> deltas, const Term& term) {
  const DisplacementSums stored(base, deltas, {0}), residual(base, deltas, term);
  return residual.total < stored.total || residual.centered < stored.centered;
}

/// Requires both sums to halve, because an inflated or stretched part legitimately reduces one of them.
bool isClearlyAbsolute(std::span<const Vec3> base, std::span<const Vec3> deltas, const Term& term) {
  const DisplacementSums stored(base, deltas, {0}), residual(base, deltas, term);
  return 2 * residual.total < stored.total && 2 * residual.centered < stored.centered;
}

/// Subtracts `baseFactor` × base + `offset` from a target. Residuals within rounding error become exactly 0.
/// With `onlyEqualRows`, the other rows stay as they are.
bool subtractTerm(const RepairJob& job, std::size_t target, const Term& term, BlockTest test,
                  bool onlyEqualRows = false) {
  const Mesh& mesh = job.mesh;
  const std::vector<Vec3>& base = mesh.positions;
  std::vector<Vec3> deltas = readDenseDeltas(mesh, target, kPosition);
  for (const VertexBlock& block : mesh.blocks) {
    if (block.count == 0 || !block.getTarget(target).contains(kPosition)) continue;
    if (test && !test({&base[block.first], block.count}, {&deltas[block.first], block.count}, term)) continue;
    const double step = (std::abs(term.baseFactor) * getQuantizationStep(block.attributes) +
                         getQuantizationStep(block.targets[target]));
    for (Index vertex = block.first; vertex < block.first + block.count; ++vertex) {
      const DVec3 added = term.baseFactor * DVec3(base[vertex]) + term.offset;
      const DVec3 residual = DVec3(deltas[vertex]) - added;
      const DVec3 rounding = step + 2.0 * std::numeric_limits<float>::epsilon() * glm::abs(added);
      const bool isEqual = glm::all(glm::lessThanEqual(glm::abs(residual), rounding));
      if (isEqual || !onlyEqualRows) deltas[vertex] = isEqual ? Vec3(0) : Vec3(residual);
    }
  }
  return storeDeltas(job.patch, mesh, target, kPosition, deltas);
}

/// Whether `term` may be in a target that `diagnostic` does not list. Repairing the listed targets would then
/// remove the only evidence of it.
bool canAffectOtherTargets(const Mesh& mesh, const Diagnostic& diagnostic, const Term& term) {
  bool hasEmptyTarget = false, hasUnaffectedTarget = false;
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    if (std::ranges::contains(diagnostic.targets, target)) continue;
    const auto deltas = mesh.readDeltas(target);
    (deltas->size() == 0 ? hasEmptyTarget : hasUnaffectedTarget) = true;
    if (deltas->size() == 0) continue;
    std::size_t matchCount = 0;
    for (std::size_t row = 0; row < deltas->size(); ++row) {
      const DVec3 remainder =
          computeTermResidual(term, mesh.positions[deltas->vertices[row]], deltas->values[row]);
      matchCount += glm::length(remainder) <= kMatchTolerance * glm::length(deltas->values[row]) ? 1 : 0;
    }
    if (matchCount >= kMinMatchCount ||
        isPossiblyAbsolute(mesh.positions, deltas->toDense(mesh.vertexCount()), term))
      return true;
  }
  // A script that damaged every other target would have put the term into an empty one too.
  return hasEmptyTarget && !hasUnaffectedTarget && diagnostic.targets.size() > 1;
}

/// Whether each block contains `term` in all its vertices or in none, consistently across the listed targets.
bool isBlockSelectionConsistent(const Mesh& mesh, const Diagnostic& diagnostic, const Term& term) {
  std::vector<std::set<bool>> resultsByBlock(mesh.blocks.size());
  for (const std::size_t target : diagnostic.targets) {
    const std::vector<Vec3> deltas = readDenseDeltas(mesh, target);
    for (std::size_t index = 0; index < mesh.blocks.size(); ++index) {
      const VertexBlock& block = mesh.blocks[index];
      if (block.count == 0) continue;
      const auto base = std::span(mesh.positions).subspan(block.first, block.count);
      const auto rows = std::span(deltas).subspan(block.first, block.count);
      const bool isSubtracted = mesh.blocks.size() == 1 || isPossiblyAbsolute(base, rows, term);
      resultsByBlock[index].insert(
          {isSubtracted, mesh.blocks.size() == 1 || isClearlyAbsolute(base, rows, term)});
      std::size_t zeroCount = 0;
      for (std::size_t row = 0; row < rows.size(); ++row)
        zeroCount += rows[row] == Vec3(0) && base[row] != Vec3(0) ? 1 : 0;
      if (resultsByBlock[index].size() > 1 || (isSubtracted && zeroCount >= kMinMatchCount)) return false;
    }
  }
  return true;
}

std::vector<std::size_t> listReorderedIndices(const std::vector<std::size_t>& source) {
  return filterIndices(source.size(), [&](std::size_t target) { return source[target] != target; });
}

/// UV and colour deltas are not shifted, so they would no longer match the positions.
bool hasOnlyShiftableAttributes(const Mesh& mesh, std::size_t target) {
  const auto isShiftable = [](const auto& entry) {
    return std::ranges::contains(kSpatialAttributes, entry.first);
  };
  return std::ranges::all_of(mesh.blocks, [&](const VertexBlock& block) {
    return std::ranges::all_of(block.getTarget(target), isShiftable);
  });
}

/// Ambiguous points allowed per clear tear: at a target's boundary, an unmoved copy matches its neighbours.
constexpr double kMaxAmbiguousFraction = 0.1;

/// The welded points whose vertex copies separate under one target, with the delta that closes each.
class SplitSeams {
 public:
  SplitSeams(const MeshContext& context, std::size_t target)
      : mesh_(context.mesh), topology_(context.topology()), deltas_(readDenseDeltas(mesh_, target)) {
    for (Index point = 0; point < isSplit_.size(); ++point) {
      const auto copies = topology_.pointVertices[point];
      isSplit_[point] =
          std::ranges::any_of(copies, [&](Index copy) { return !hasEqualDeltas(copy, copies.front()); });
    }
    for (Index point = 0; point < isSplit_.size(); ++point) {
      if (isSplit_[point]) splits_.push_back(classifyPoint(point));
    }
  }

  /// Whether most split points have an unmoved copy whose neighbours move. Many copies that match their
  /// neighbours suggest an intended opening, such as lips, or a primitive that lost all its deltas.
  [[nodiscard]] bool isTearPattern() const {
    const auto countUnmoved = [&](bool matchesNeighbors) {
      return std::ranges::count_if(splits_, [&](const SplitPoint& split) {
        return split.hasUnmovedCopy && split.matchesNeighbors == matchesNeighbors;
      });
    };
    return 2 * countUnmoved(false) > std::ssize(splits_) &&
           static_cast<double>(countUnmoved(true)) <=
               kMaxAmbiguousFraction * static_cast<double>(countUnmoved(false));
  }

  /// Among tears, a seam that opens as a whole, such as the lips, stays open.
  [[nodiscard]] std::vector<Vec3> computeClosedDeltas() const {
    const bool keepsOpenings = isTearPattern();
    std::vector<Vec3> result = deltas_;
    for (const SplitPoint& split : splits_) {
      if (keepsOpenings && split.matchesNeighbors && !split.hasUnmovedCopy) continue;
      for (const Index copy : topology_.pointVertices[split.point]) result[copy] = split.delta;
    }
    return result;
  }

 private:
  struct SplitPoint {
    Index point = 0;
    Vec3 delta{0};                  // assigned to all copies
    bool hasUnmovedCopy = false;    // the copies that move agree, and the others do not move at all
    bool matchesNeighbors = false;  // each copy's delta is near the mean of its neighbours
  };

  [[nodiscard]] bool hasEqualDeltas(Index a, Index b) const {
    return glm::length(deltas_[a] - deltas_[b]) <= 2 * topology_.step;
  }

  /// The mean delta of the neighbours of `vertices`, excluding split points.
  [[nodiscard]] std::optional<Vec3> computeNeighborMean(std::span<const Index> vertices) const {
    Vec3 sum(0);
    float count = 0;
    for (const Index vertex : vertices) {
      for (const Index triangle : topology_.vertexTriangles[vertex]) {
        for (const Index corner : mesh_.triangles[triangle]) {
          if (isSplit_[topology_.vertexToPoint[corner]]) continue;
          sum += deltas_[corner];
          ++count;
        }
      }
    }
    return count > 0 ? std::optional(sum / count) : std::nullopt;
  }

  [[nodiscard]] SplitPoint classifyPoint(Index point) const {
    const auto copies = topology_.pointVertices[point];
    const Index farthest =
        std::ranges::max(copies, {}, [&](Index copy) { return getSquaredLength(deltas_[copy]); });
    SplitPoint split{point, deltas_[farthest]};
    split.hasUnmovedCopy = std::ranges::all_of(
        copies, [&](Index copy) { return deltas_[copy] == Vec3(0) || hasEqualDeltas(copy, farthest); });

    const float gap =
        computeMaximum(copies, [&](Index copy) { return glm::length(deltas_[copy] - deltas_[farthest]); });
    split.matchesNeighbors = std::ranges::all_of(copies, [&](const Index& copy) {
      const auto neighborMean = computeNeighborMean({&copy, 1});
      return neighborMean && glm::length(*neighborMean - deltas_[copy]) < gap / 2;
    });

    if (const auto neighborMean = computeNeighborMean(copies); neighborMean && !split.hasUnmovedCopy) {
      split.delta = deltas_[std::ranges::min(
          copies, {}, [&](Index copy) { return getSquaredLength(deltas_[copy] - *neighborMean); })];
    }
    return split;
  }

  const Mesh& mesh_;
  const MeshTopology& topology_;
  std::vector<Vec3> deltas_;
  std::vector<bool> isSplit_ = std::vector<bool>(topology_.pointVertices.size());  // by point
  std::vector<SplitPoint> splits_;
};

std::vector<Vec3> rotateTargetDeltas(const Mesh& mesh, std::size_t target, std::string_view attribute,
                                     const DeltaRotation& rotation) {
  std::vector<Vec3> deltas = readDenseDeltas(mesh, target, attribute);
  for (std::size_t index = 0; index < mesh.blocks.size(); ++index) {
    if (!rotation.parts.empty() && !std::ranges::binary_search(rotation.parts, TargetBlock{target, index}))
      continue;
    for (Vec3& delta : std::span(deltas).subspan(mesh.blocks[index].first, mesh.blocks[index].count))
      delta = Vec3(rotation.correction * DVec3(delta));
  }
  return deltas;
}

/// Sums the deviation of each morphed tangent's squared length from 1. Correct deltas give about 0.
double sumTangentLengthErrors(const Mesh& mesh, const std::vector<Vec3>& deltas) {
  double errorSum = 0;
  for (Index vertex = 0; vertex < mesh.tangents.size(); ++vertex)
    errorSum += std::abs(getSquaredLength(Vec3(mesh.tangents[vertex]) + deltas[vertex]) - 1);
  return errorSum;
}

}  // namespace

Fixable getBaseInDeltasSafety(const RepairCase& fault) {
  const auto* parameters = std::get_if<BaseInDeltas>(&fault.diagnostic.repairParameters);
  if (!parameters) return Fixable::No;
  if (!parameters->exact) return Fixable::Unsafe;
  // A reference or contract would still report anything that the repair misses.
  if (fault.findReferenceMesh() || fault.findContractMesh()) return Fixable::Safe;
  const Term& term = parameters->terms.front();
  const bool isComplete =
      (parameters->onlyEqualRows || isBlockSelectionConsistent(fault.mesh, fault.diagnostic, term)) &&
      !canAffectOtherTargets(fault.mesh, fault.diagnostic, term);
  return isComplete ? Fixable::Safe : Fixable::Unsafe;
}

ChangeText subtractBase(const RepairJob& job) {
  std::vector<std::size_t> repaired;
  for (const Diagnostic* diagnostic : job.diagnostics) {
    const auto& [terms, exact, onlyEqualRows] = std::get<BaseInDeltas>(diagnostic->repairParameters);
    // A script may have damaged only some of a mesh's primitives, and the others must stay as they are.
    const BlockTest test = job.mesh.blocks.size() == 1 || onlyEqualRows ? nullptr
                           : diagnostic->primitive                      ? isClearlyAbsolute
                                                                        : isPossiblyAbsolute;
    for (const auto& [target, term] : std::views::zip(diagnostic->targets, terms)) {
      if (job.isSelected(target) && subtractTerm(job, target, term, test, onlyEqualRows))
        repaired.push_back(target);
    }
  }
  return job.reportChange("subtracted the base positions from", repaired);
}

Fixable getBakedOffsetSafety(const RepairCase& fault) {
  const auto* parameters = std::get_if<BakedOffset>(&fault.diagnostic.repairParameters);
  return !parameters ? Fixable::No : parameters->exact ? Fixable::Safe : Fixable::Unsafe;
}

ChangeText subtractOffset(const RepairJob& job) {
  const DVec3 offset = job.getParameters<BakedOffset>().offset;
  const auto repaired = filterToVector(
      job.targets, [&](std::size_t target) { return subtractTerm(job, target, {0, offset}, nullptr); });
  const std::string length = job.context.formatLength(glm::length(offset));
  return job.reportChange(fmt::format("subtracted an offset of {} from", length), repaired);
}

bool divideDeltas(const RepairJob& job, std::size_t target, double factor) {
  std::vector<Vec3> deltas = readDenseDeltas(job.mesh, target);
  for (Vec3& delta : deltas) delta = Vec3(DVec3(delta) / factor);
  return job.mesh.hasDeltas(target, kPosition) && storeDeltas(job.patch, job.mesh, target, kPosition, deltas);
}

ChangeText divideByUnitFactor(const RepairJob& job) {
  const double factor = job.getParameters<UnitFactor>().factor;
  const auto repaired = filterToVector(job.diagnostics.front()->targets, [&](std::size_t target) {
    return job.isSelected(target) && divideDeltas(job, target, factor);
  });
  return job.reportChange("divided", repaired, fmt::format(" by {:.4g}", factor));
}

Fixable getPermutationSafety(const RepairCase& fault) {
  if (!hasUniformTargetCount(fault.mesh)) return Fixable::No;
  const RepairParameters& parameters = fault.diagnostic.repairParameters;
  if (std::holds_alternative<MeshPermutation>(parameters)) return Fixable::Unsafe;
  if (!std::holds_alternative<BlockPermutation>(parameters)) return Fixable::No;
  // With only two conflicting primitives, either may be wrong, and `primitive` is unset.
  return fault.diagnostic.primitive ? Fixable::Safe : Fixable::Unsafe;
}

ChangeText undoPermutation(const RepairJob& job) {
  const Mesh& mesh = job.mesh;
  const RepairParameters& parameters = job.diagnostics.front()->repairParameters;
  if (const auto* permutation = std::get_if<BlockPermutation>(&parameters)) {
    const std::vector<std::size_t>& primitives = mesh.blocks[permutation->block].primitives;
    if (!moveTargetData(job.patch, mesh.index, primitives, permutation->source)) return {};
    const std::vector<std::size_t> moved = listReorderedIndices(permutation->source);
    // Names that are stored only on accessors move with the data.
    if (mesh.nameLists.empty()) job.edit.markAllowed({.name = true}, moved);
    return job.reportChange("put", moved,
                            fmt::format(" back in order in primitive {}", fmt::join(primitives, ", ")));
  }
  const std::vector<std::size_t>& source = std::get<MeshPermutation>(parameters).source;
  if (!moveTargetData(job.patch, mesh.index, createIndices(mesh.primitives.size()), source)) return {};
  // Names that are stored only on accessors moved with the data, so restore their order.
  if (mesh.nameLists.empty()) setTargetNames(job.patch, mesh.index, mesh.targetNames);
  return job.reportChange("moved the shapes of", listReorderedIndices(source),
                          " under the names that fit them");
}

Fixable getRowShiftSafety(const RepairCase& fault) {
  const auto isShiftable = [&](std::size_t target) { return hasOnlyShiftableAttributes(fault.mesh, target); };
  if (!std::holds_alternative<ShiftedRows>(fault.diagnostic.repairParameters) ||
      !hasUniformTargetCount(fault.mesh) || !std::ranges::all_of(fault.diagnostic.targets, isShiftable))
    return Fixable::No;
  // The shift is only the smoothest one, and may have pushed rows off the end. A reference has the exact
  // deltas.
  return fault.sources.reference ? Fixable::No : Fixable::Unsafe;
}

ChangeText undoRowShift(const RepairJob& job) {
  const Mesh& mesh = job.mesh;
  const auto& shift = job.getParameters<ShiftedRows>();
  for (const std::string_view attribute : kSpatialAttributes) {
    // Skip vectors that the shift would roughen: they were never shifted, or were recomputed afterwards.
    if (attribute != kPosition &&
        measureShiftedRoughness(shift, mesh, job.context.topology(), job.targets, attribute) >= 1)
      continue;
    for (const std::size_t target : job.targets) {
      if (mesh.hasDeltas(target, attribute))
        storeDeltas(job.patch, mesh, target, attribute, shiftDeltas(shift, mesh, target, attribute));
    }
  }
  return job.reportChange(
      "moved the deltas of", job.targets,
      fmt::format(" {} {}", formatCount(std::abs(shift.rows), "row"), shift.rows > 0 ? "later" : "earlier"));
}

ChangeText closeSeams(const RepairJob& job) {
  std::vector<std::size_t> repaired;
  for (std::size_t target = 0; target < job.mesh.targetCount(); ++target) {
    // The same cause also tears small targets, below the rule's threshold.
    const bool isSelected = job.isSelected(target);
    if (!isSelected && (!job.canChange(target) ||
                        findDamage(job.allDiagnostics, job.mesh.index, target) >= Damage::Attributes))
      continue;
    const SplitSeams splits(job.context, target);
    if (!isSelected && !splits.isTearPattern()) continue;
    if (storeDeltas(job.patch, job.mesh, target, kPosition, splits.computeClosedDeltas()))
      repaired.push_back(target);
  }
  return job.reportChange("closed the seams of", repaired);
}

ChangeText undoDeltaRotation(const RepairJob& job) {
  const Mesh& mesh = job.mesh;
  const auto& rotation = job.getParameters<DeltaRotation>();
  std::vector<std::size_t> repaired;
  for (const std::size_t target : job.targets) {
    if (!std::ranges::contains(job.diagnostics.front()->targets, target)) continue;
    bool changed = false;
    for (const std::string_view attribute : kSpatialAttributes) {
      if (!mesh.hasDeltas(target, attribute) || (attribute == kNormal && !rotation.includesNormals)) continue;
      const std::vector<Vec3> deltas = rotateTargetDeltas(mesh, target, attribute, rotation);
      if (attribute == kTangent && sumTangentLengthErrors(mesh, deltas) >=
                                       sumTangentLengthErrors(mesh, readDenseDeltas(mesh, target, kTangent)))
        continue;
      changed |= storeDeltas(job.patch, mesh, target, attribute, deltas);
    }
    if (changed) repaired.push_back(target);
  }
  return job.reportChange("transformed the deltas of", repaired,
                          " into the axes of the base: " + formatOrthogonalTransform(rotation.correction));
}

}  // namespace morphlint
