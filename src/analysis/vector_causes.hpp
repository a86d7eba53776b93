#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/angular_error.hpp"
#include "base/repair.hpp"

namespace morphlint {

// Classifies a target's normal or tangent deltas. Each exact cause predicts the deltas, and is scored by the
// fraction of the rotation that it leaves unexplained, plus a prior penalty. The lowest score wins. If none
// fits, a fitted linear model decides between `Consistent` and `Unrelated`.

enum class VectorCause {
  Consistent,    // with the morphed surface
  Absent,        // missing or nearly zero
  ContainsBase,  // absolute vectors, or another multiple of the base
  ZeroLength,    // minus the base, where the surface collapses and has no normal
  Negated,
  Normalised,  // scaled to unit length, as if they were normals
  Positions,   // a copy of the position deltas
  Copied,      // a copy of another target's
  Replaced,    // they replace custom normals by geometric ones, even on unmoved vertices
  Unrelated,
};

/// Whether `cause` is proved by the stored vectors alone, whatever the shape of the surface.
inline bool isPositionIndependent(VectorCause cause) {
  return cause == VectorCause::ContainsBase || cause == VectorCause::Normalised ||
         cause == VectorCause::Positions;
}

/// The inputs of that model, for one block. bench/fit.py parses the field names from this file.
struct VectorFeatures {
  float isTangent = 0;
  float relativeError = 0;
  float errorFraction = 0;  // of the rotating vertices, those with a visible error
  float manyErrors = 0;
  float strayErrors = 0;    // errors where the surface does not move
  float nonUnitLength = 0;  // of the morphed vectors
  float customNormals = 0;  // the rest normals differ from the surface's, so their rotation is less certain
  float rotationRatio = 0;  // |log(stored rotation / expected rotation)|
  float coarseQuantization = 0;
};

/// The cause for one vertex block, since a tool may damage a single primitive.
struct BlockClassification {
  std::size_t block = 0;
  AngularErrorStats stats;
  VectorCause cause = VectorCause::Consistent;
  double score = 0;
  double baseFactor = 0;                   // for `ContainsBase`: 1, 2 or −1
  std::size_t sourceTarget = 0;            // for `Copied`
  std::size_t affectedCount = 0;           // vertices at which the cause is visible
  double energy = 0;                       // of the stored deltas; used to detect copies
  std::optional<VectorFeatures> features;  // empty if the error is too small to be a fault
};

/// The classification of one attribute of one target. The inherited statistics cover the whole mesh.
struct VectorAnalysis : AngularErrorStats {
  std::vector<BlockClassification> parts;  // for the blocks with any rotation
  AngularErrorPercentile missingRotation;  // the expected rotation in `Absent` parts
};

/// Estimates a large target's angular error by block from 320 sampled points. Returns nullopt unless the
/// error is clearly low and the sample is representative.
std::optional<std::vector<AngularErrorStats>> estimateAngularError(
    const MorphedSurface& morph, const Deltas& vectors,
    const std::function<std::vector<VertexAngularError>(const SamplePoints&)>& measureErrors);

/// `morph` must have `target` applied. Empty if the mesh lacks `attribute`.
VectorAnalysis classifyVectorDeltas(const MorphedSurface& morph, std::size_t target,
                                    std::string_view attribute);

/// The error at each vertex where the `attribute` vector or the surface rotates under `target`.
std::vector<VertexAngularError> measureAngularErrors(const MorphedSurface& morph, std::size_t target,
                                                     std::string_view attribute);

/// One cause, over all the targets of a mesh that have it.
struct VectorFault {
  VectorCause cause = VectorCause::Unrelated;
  double baseFactor = 0;
  std::vector<TargetBlock> parts;
  std::vector<std::size_t> targets;  // the worst first
  std::size_t sourceTarget = 0;      // for `Copied`: the source of the worst target's deltas
  std::size_t affectedCount = 0;     // vertices, in the worst target
};

/// Detects copies between `targets`, and groups their visible faults by cause. Null entries are skipped.
std::vector<VectorFault> groupFaultsByCause(const Mesh& mesh, std::string_view attribute,
                                            std::span<const VectorAnalysis* const> targets);

inline Vec3 getBaseVector(const Mesh& mesh, std::string_view attribute, Index vertex) {
  return attribute == kNormal ? mesh.normals[vertex] : Vec3(mesh.tangents[vertex]);
}

/// `delta` − `factor` × `base`, or `delta` if that would move the morphed vector away from the length of
/// `base`.
Vec3 subtractBaseVector(const Vec3& base, const Vec3& delta, double factor);

}  // namespace morphlint
