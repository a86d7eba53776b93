#include "analysis/vector_causes.hpp"
#include "base/parallel.hpp"
#include "edit/fix/repair.hpp"
#include "geometry/normals.hpp"

// Stored normal deltas are independent evidence about the positions, so they are replaced only where they are
// known to be the faulty attribute.

namespace morphlint {
namespace {

/// The float rounding error that remains after subtracting a unit vector from a delta.
constexpr float kRoundingResidual = 5e-7F;
/// Exporters round unit vectors to four decimals before they subtract them, so a smaller delta is a zero.
constexpr float kExportNoise = 2e-4F;

/// Whether a diagnostic reports the target's positions or the base normals, from which deltas are computed.
bool hasSuspectInputs(const RepairJob& job, std::size_t target) {
  return std::ranges::any_of(job.allDiagnostics, [&](const Diagnostic& diagnostic) {
    // A shape that only has the wrong name is still valid.
    const bool hasShapeDamage = diagnostic.getDamage() >= Damage::Shape &&
                                (diagnostic.rule != kTargetOrder.id || diagnostic.primitive);
    return diagnostic.mesh == job.mesh.index &&
           (diagnostic.rule == kWrongRestNormals.id ||
            (hasShapeDamage && std::ranges::contains(diagnostic.targets, target)));
  });
}

bool hasOnlyZeroDeltas(const Mesh& mesh, const TargetBlock& targetBlock, std::string_view attribute) {
  const auto deltas = mesh.readDeltas(targetBlock.target, attribute);
  for (std::size_t row = 0; row < deltas->size(); ++row) {
    if (glm::length(deltas->values[row]) > kExportNoise &&
        mesh.findBlockIndex(deltas->vertices[row]) == targetBlock.block)
      return false;
  }
  return true;
}

/// Computes corrected normal or tangent deltas for one mesh.
class VectorDeltaRepairer {
 public:
  VectorDeltaRepairer(const RepairJob& job, std::string_view attribute) : job_(job), attribute_(attribute) {
    for (const Diagnostic* diagnostic : job.diagnostics) {
      const auto* fault = std::get_if<FaultyVectors>(&diagnostic->repairParameters);
      if (fault == nullptr) continue;
      for (const TargetBlock& targetBlock : fault->parts) faults_[targetBlock] = fault;
    }
  }

  [[nodiscard]] std::vector<Vec3> computeRepairedDeltas(std::size_t target) const {
    std::vector<Vec3> deltas = readDenseDeltas(mesh_, target, attribute_);
    if (hasSuspectInputs(job_, target) || !job_.canChange(target)) return deltas;
    const auto expected = comparison_ ? comparison_->findExpectedTarget(target) : std::nullopt;
    const bool isConfirmed = expected && !comparison_->expected[*expected].changed;
    // The reference's vectors take precedence: they may be custom normals.
    if (isConfirmed && comparison_->hasReferenceAttribute(*expected, attribute_)) {
      const Deltas transferred = comparison_->transferDeltas(*expected, attribute_);
      if (transferred.size() > 0) return transferred.toDense(mesh_.vertexCount());
    }
    const std::vector<Vec3> recomputed = generator_.generateDeltas(*mesh_.readDeltas(target), attribute_);
    for (std::size_t index = 0; index < mesh_.blocks.size(); ++index) {
      const VertexBlock& block = mesh_.blocks[index];
      const auto rows = std::span(deltas).subspan(block.first, block.count);
      const auto fault = faults_.find({target, index});
      const bool hasFault = fault != faults_.end() && job_.isSelected(target);
      if (hasFault && fault->second->correction != FaultyVectors::Correction::Refit) {
        applyCorrection(*fault->second, block.first, rows);
      } else if (hasFault || isConfirmed || !mesh_.hasDeltas(target, attribute_)) {
        std::copy_n(recomputed.begin() + block.first, block.count, rows.begin());
      }
    }
    return deltas;
  }

 private:
  void applyCorrection(const FaultyVectors& fault, Index vertex, std::span<Vec3> rows) const {
    for (Vec3& delta : rows) {
      delta = fault.correction == FaultyVectors::Correction::Rotate
                  ? Vec3(fault.rotation * DVec3(delta))
                  : subtractBaseVector(getBaseVector(mesh_, attribute_, vertex++), delta, fault.baseFactor);
      if (glm::length(delta) < kRoundingResidual) delta = Vec3(0);
    }
  }

  const RepairJob& job_;
  const Mesh& mesh_ = job_.mesh;
  std::string_view attribute_;
  NormalDeltaGenerator generator_{mesh_, job_.context.topology()};
  const ReferenceMeshComparison* comparison_ = job_.analysis.findReferenceMesh(mesh_.index);
  std::map<TargetBlock, const FaultyVectors*> faults_;
};

std::vector<std::size_t> repairVectorDeltas(const RepairJob& job, std::string_view attribute) {
  const Mesh& mesh = job.mesh;
  if (attribute == kNormal ? mesh.normals.empty() : mesh.tangents.empty()) return {};
  const VectorDeltaRepairer repairer(job, attribute);
  std::vector<std::size_t> targets, repaired;
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    // Targets that lack the attribute get it too, so that all end up with the same set.
    if (job.isSelected(target) || !mesh.hasDeltas(target, attribute)) targets.push_back(target);
  }
  for (std::size_t first = 0; first < targets.size(); first += getThreadCount()) {
    std::vector<std::vector<Vec3>> batch(std::min(getThreadCount(), targets.size() - first));
    parallelFor(batch.size(),
                [&](std::size_t i) { batch[i] = repairer.computeRepairedDeltas(targets[first + i]); });
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (storeDeltas(job.patch, mesh, targets[first + i], attribute, batch[i]))
        repaired.push_back(targets[first + i]);
    }
  }
  return repaired;
}

}  // namespace

Fixable getVectorRepairSafety(const RepairCase& fault) {
  if (!hasUniformTargetCount(fault.mesh)) return Fixable::No;
  const ReferenceMeshComparison* comparison = fault.findReferenceMesh();
  const auto* vectors = std::get_if<FaultyVectors>(&fault.diagnostic.repairParameters);
  // If the faulty attribute is unknown, only a reference can confirm the positions.
  if (vectors == nullptr) return toSafeOrUnfixable(comparison != nullptr);
  if (vectors->parts.empty()) return Fixable::No;
  const auto isLossless = [&](const TargetBlock& part) {
    const auto expected = comparison ? comparison->findExpectedTarget(part.target) : std::nullopt;
    const bool isConfirmed = expected && !comparison->expected[*expected].changed;
    return isConfirmed || hasOnlyZeroDeltas(fault.mesh, part, getRule(fault.diagnostic).attribute);
  };
  const bool isExact = vectors->correction == FaultyVectors::Correction::SubtractBase &&
                       fault.diagnostic.severity == Severity::Error;
  return isExact || std::ranges::all_of(vectors->parts, isLossless) ? Fixable::Safe : Fixable::Unsafe;
}

ChangeText recomputeNormals(const RepairJob& job) {
  return job.reportChange("wrote normal deltas for", repairVectorDeltas(job, kNormal));
}

ChangeText recomputeTangents(const RepairJob& job) {
  return job.reportChange("wrote tangent deltas for", repairVectorDeltas(job, kTangent));
}

ChangeText subtractBaseNormals(const RepairJob& job) {
  return job.reportChange("subtracted the base normals from", repairVectorDeltas(job, kNormal));
}

}  // namespace morphlint
