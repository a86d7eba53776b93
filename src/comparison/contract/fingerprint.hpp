#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "geometry/mesh_topology.hpp"

// A fingerprint holds integrals over the surface, against a fixed set of plane waves. Integrals do not depend
// on the order or the copies of vertices, they average out quantisation, and they are linear, so that half a
// target has half its moments. Lengths are in a *frame* that centres the mesh and gives it a radius of 1.

namespace morphlint {

/// cos(dot(frequency, x) + phase). Stored contracts depend on the table, so it never changes.
struct Wave {
  std::array<float, 3> frequency;
  float phase;

  [[nodiscard]] Vec3 vector() const { return {frequency[0], frequency[1], frequency[2]}; }
};

// No direction lies in a likely plane of symmetry, so mirrored targets get different moments.
inline constexpr std::array<Wave, 12> kWaves = {{
    {{0.0F, 0.0F, 0.0F}, 0.0F},
    {{1.3F, 0.5F, -0.4F}, 1.1F},
    {{-0.6F, 1.8F, 0.7F}, 2.0F},
    {{0.8F, -0.9F, 2.3F}, 0.9F},
    {{2.6F, 1.9F, 1.1F}, 4.2F},
    {{-2.2F, 3.1F, -2.3F}, 5.5F},
    {{4.3F, -1.6F, -3.5F}, 2.6F},
    {{1.9F, 5.2F, 5.0F}, 0.4F},
    {{7.6F, -5.4F, 2.8F}, 3.7F},
    {{-4.1F, -10.9F, 4.7F}, 1.6F},
    {{8.3F, 5.9F, -12.7F}, 4.9F},
    {{15.1F, 11.8F, 8.6F}, 2.2F},
}};

using AreaMoments = std::array<double, kWaves.size()>;
using DeltaMoments = std::array<DVec3, kWaves.size()>;

/// A hash of the connectivity, independent of triangle order and of vertex splits.
struct TopologyFingerprint {
  std::uint64_t triangles = 0;
  std::uint32_t hash = 0;

  bool operator==(const TopologyFingerprint&) const = default;
};

/// The fingerprint of a mesh at rest.
struct BaseMeshFingerprint {
  Mat4 frame{1};  // from world space
  Box box;
  double area = 1;
  double edge = 0;  // area-weighted mean edge length
  double step = 0;  // of quantisation
  AreaMoments moments{};
};

/// The fingerprint of one target's position deltas.
struct TargetFingerprint {
  double mean = 0;           // length of the deltas, over the whole surface
  double peak = 0;           // the longest
  double movedFraction = 0;  // of the surface
  double roughness = 0;      // across edges: 0 for a translation, about 1 for shuffled rows
  DeltaMoments moments{};
};

std::string encode(const TopologyFingerprint& fingerprint);
std::string encode(const BaseMeshFingerprint& fingerprint);
std::string encode(const TargetFingerprint& fingerprint);

// Each returns nullopt for text that `encode` cannot produce.
std::optional<TopologyFingerprint> decodeTopology(std::string_view text);
std::optional<BaseMeshFingerprint> decodeBaseMeshFingerprint(std::string_view text);
std::optional<TargetFingerprint> decodeTargetFingerprint(std::string_view text);

/// The distance between two base meshes' moments, relative to the area, after a Gaussian blur of `blur`.
double computeBaseMeshDistance(const BaseMeshFingerprint& locked, const AreaMoments& found, double blur);

/// Tolerances for comparing target fingerprints, derived from the base mesh's quantization and remeshing.
class FingerprintTolerance {
 public:
  FingerprintTolerance() = default;
  /// `remeshing` runs from 0 (the locked triangles) to 1 (all triangles are new).
  FingerprintTolerance(const BaseMeshFingerprint& locked, const BaseMeshFingerprint& found, double remeshing);

  bool sameBaseMesh = true;
  double step = 0;  // sum of both files' quantization steps
  /// Per-wave weights, scaled so that a localized target's weighted moments have a norm near its `mean`.
  AreaMoments gains{};

  /// Whether the longest delta is too small to see.
  [[nodiscard]] bool isNegligible(const TargetFingerprint& shape) const {
    return shape.peak <= visibilityThreshold_;
  }
  /// The largest distance from the moments of `shape` that is ignored.
  [[nodiscard]] double computeMomentTolerance(const TargetFingerprint& shape) const;
  /// The distance between two fingerprints relative to the tolerance: up to 1 is the same shape.
  [[nodiscard]] double computeMismatch(const TargetFingerprint& locked, const TargetFingerprint& found) const;
  /// Whether `shape` spans too few of the new triangles for a reliable comparison.
  [[nodiscard]] bool isUndersampled(const TargetFingerprint& shape) const;

 private:
  double resampling_ = 0;  // new edge length / sqrt(area)
  double momentTolerance_ = 0, peakTolerance_ = 0, visibilityThreshold_ = 0;
};

/// The part of one mesh of a file that belongs to a locked mesh: all of it, unless meshes were merged.
struct MeshPatch {
  /// Includes all drawn vertices. A singular `placement`, which some files use to hide parts, is ignored.
  MeshPatch(const Mesh& sourceMesh, const Mat4& placement);

  const Mesh* mesh;
  Mat4 toWorld;
  std::vector<std::uint8_t> included;  // by vertex
  IndexTable trianglesAround;          // likewise

  [[nodiscard]] bool contains(const Triangle& triangle) const { return included[triangle[0]] != 0; }
};

/// A patch's vertex positions in `frame`, and their vertex areas.
struct PatchSamples {
  PatchSamples(const MeshPatch& patch, const Mat4& frame);

  std::vector<Vec3> positions;
  std::vector<float> areas;  // zero outside the patch; all equal for points and lines
  double edgeSum = 0;        // each triangle's edge length times its area
};

/// The frame that applies `linear` to world space, and then centres the patches and gives them a radius of 1.
Mat4 computeCentredFrame(std::span<const MeshPatch> patches, const Mat3& linear);
/// The centred frame along the local axes of the first patch's mesh.
Mat4 computeLocalFrame(std::span<const MeshPatch> patches);

void addMoments(AreaMoments& moments, const Vec3& position, double area);
/// Leaves `step` at zero.
BaseMeshFingerprint measureBaseMesh(std::span<const MeshPatch> patches, const Mat4& frame);
/// The moments of the positions themselves, which a target holds if the base was added to it.
DeltaMoments measurePositions(std::span<const MeshPatch> patches, const Mat4& frame);
/// The quantization step of the patch's positions, in the units of `frame`.
double computeStepInFrame(const Mat4& frame, const MeshPatch& patch, const MeshTopology& surface);
/// Additive over patches, so that a split mesh keeps its triangle count.
void addTopology(TopologyFingerprint& fingerprint, const MeshPatch& patch, const MeshTopology& surface);

/// One target, by its index in each patch's mesh.
using PatchTargets = std::vector<std::optional<std::size_t>>;

/// Computes target fingerprints. Thread-safe. `patches` must outlive it.
class FingerprintCalculator {
 public:
  /// Moments are divided by `area`, that of the locked mesh.
  FingerprintCalculator(std::span<const MeshPatch> patches, const Mat4& frame, double area);

  /// Visits only the vertices that move, and so leaves `roughness` at zero.
  [[nodiscard]] TargetFingerprint measure(const PatchTargets& target) const;

 private:
  struct WeightedPatch {
    Mat3 toFrame;
    std::vector<std::array<float, kWaves.size()>> waves;  // by vertex, times its area fraction
  };
  std::span<const MeshPatch> patches_;
  std::vector<WeightedPatch> weighted_;
};

double measureRoughness(std::span<const MeshPatch> patches, const PatchTargets& target);

}  // namespace morphlint
