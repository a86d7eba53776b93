#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/context.hpp"
#include "base/ranges.hpp"
#include "comparison/delta_fields.hpp"
#include "geometry/pose/key_layout.hpp"

// Comparison of an asset with a reference or a contract. Each source matches its meshes and measures the
// difference per target. Target pairing, cause analysis and messages are shared by both.

namespace morphlint {

enum class Source { Reference, Contract };

struct TargetSource {
  std::size_t link = 0;              // index among the checked mesh's links
  std::size_t mesh = 0, target = 0;  // in the reference or the contract
};

/// A target that a checked mesh should have.
struct ExpectedTarget {
  std::string name;
  std::optional<double> weight;  // the default
  bool hasShape = true;          // false in a contract that was written by hand
  bool moves = true;             // false: no visible delta on the region that this mesh covers
  std::vector<std::string> allowedRules;
  std::vector<TargetSource> sources;  // several only where the mesh was merged from several
  double peak = 0;                    // longest delta on this mesh

  std::optional<std::size_t> index;  // of the paired checked target; none if it is missing
  bool changed = false;              // that target's POSITION deltas are not the expected ones
  bool misnamed = false;             // that target has the name of another expected one
};

/// A mesh of the reference or the contract.
struct ExpectedMesh {
  std::size_t index = 0;
  std::string name;
  std::vector<ExpectedTarget> targets;
};

/// A target's deltas in the source's representation: one row per vertex for a reference, or per fingerprint
/// moment for a contract. Both are linear in the deltas, so the same fits recover a scale, rotation or mix.
struct TargetRows : Deltas {
  double peak = 0;
};

/// One row of two basis fields: a constant delta of 1 (`unit`), and the rest positions (`position`).
struct RestRow {
  double unit = 0;
  DVec3 position{0};
};

/// A change of the base mesh that could make an unchanged target differ.
enum class UncertaintyReason { None, Reposed, RestChanged, Remeshed };

/// How far a target's POSITION deltas are from the expected ones.
struct TargetDifference {
  double mismatch = 0;                // error relative to the tolerance; above 1 is a change
  double tolerance = 0;               // largest per-vertex difference that is ignored
  double noiseEnergy = 0;             // expected squared error from rounding and resampling
  std::optional<double> lengthRatio;  // actual / expected mean length; only a contract measures it
  UncertaintyReason uncertainty = UncertaintyReason::None;
  std::vector<Index> vertices;  // worst first; a contract cannot mark any
  double maxDistance = 0;       // the error at `vertices[0]`

  [[nodiscard]] bool exceedsTolerance() const { return mismatch > 1; }
};

/// What was permuted among vertices: the deltas, the morphed positions, or unidentified values.
enum class Remap { None, Deltas, Points, Scattered };

/// How the base mesh differs from the expected one. Fields that the source cannot measure stay empty.
struct RestChange {
  bool moved = false;
  bool reposed = false;         // most vertices moved far, as in a baked pose, which also rotates the deltas
  bool remeshed = false;        // the triangles were resampled
  std::vector<Index> vertices;  // moved vertices, furthest first
  double maxDisplacement = 0;   // of a vertex or, for a contract, of a side of the bounding box
  Deltas displacements;         // actual − expected position; empty unless `moved`
  std::size_t unmatchedCount = 0;     // vertices without a reliable correspondence
  std::size_t ambiguousCount = 0;     // those among them with too many coincident candidates
  std::size_t interpolatedCount = 0;  // vertices that lie between the expected ones
  double maxSurfaceDistance = 0;      // of those, from the expected surface
  std::uint64_t expectedTriangleCount = 0, actualTriangleCount = 0;
};

/// The world-space transform from a mesh's expected placement to its actual one.
struct Relocation {
  Mat4 matrix{1};
  Box before;
  double relativeTolerance = 0;  // of size and angle, given the source's precision
};

/// A target index in one linked mesh, and the index of its checked counterpart.
struct WeightPair {
  std::size_t expected = 0, checked = 0;
};

/// The largest difference between one target's actual and expected weight.
struct WeightMismatch {
  std::size_t target = 0;  // checked
  double expected = 0, actual = 0;
  std::optional<double> time;  // in the reference's clip; a contract stores only ranges
  bool clamped = true;         // the two agree once the expected weight is kept between 0 and 1
  bool undriven = false;       // the clip no longer animates this mesh
  std::size_t clip = 0;
  std::string clipLabel;
  bool flat = false, expectedFlat = false;  // the actual or expected curve is constant
  std::string matchingCurveLabel;           // another target, whose expected curve this weight matches
  std::optional<std::size_t> node;          // checked; a contract has no weights by node
  /// The order of the sampler's numbers, if reordering them gives the expected curves.
  std::optional<KeyLayout> layout;

  [[nodiscard]] double size() const { return std::abs(expected - actual); }
};

/// A clip that animates other instances of a mesh than expected.
struct InstanceMismatch {
  std::string clipLabel;
  std::size_t count = 0, expectedCount = 0;  // of animated instances
  std::vector<std::string> gained, lost;     // labels of nodes; empty if the instances cannot be paired
};

struct WeightMismatches {
  std::vector<WeightMismatch> defaults, clips;
  std::vector<InstanceMismatch> instances;

  void compareDefault(std::size_t target, double expected, double actual,
                      std::optional<std::size_t> node = {});
};

/// Compares one checked mesh with the expected meshes that it derives from, its *links*. `index` denotes a
/// checked target and `target` an expected one. Lengths are in the checked mesh's units and axes.
class MeshComparison {
 public:
  virtual ~MeshComparison() = default;

  const Source source;
  const MeshContext& context;
  const Mesh& mesh;
  std::vector<ExpectedTarget> expected;  // `expected[i]` belongs at index i
  std::vector<std::size_t> added;        // checked targets with no expected counterpart
  std::vector<std::string> allowedRules;
  std::size_t linkCount = 0;
  bool merged = false;        // from several meshes with targets, which cannot all keep their indices
  bool uncertain = false;     // much of the mesh is far from the expected surface
  bool resampled = false;     // vertices were added all over, which smooths the deltas of the old ones too
  bool coarser = false;       // simplified since it was locked: fingerprints detect changes but not causes
  bool hasFbxSource = false;  // so a conversion, with its own axes, triangles and normals, lies in between
  double size = 0;            // of the largest mesh involved, so that splitting a mesh keeps its tolerances

  /// The smallest visible displacement: 0.1 pixel when the mesh fills the screen.
  [[nodiscard]] double visibilityThreshold() const { return 1e-4 * size; }
  [[nodiscard]] std::vector<std::string> expectedNames() const {
    return mapToVector(expected, &ExpectedTarget::name);
  }
  /// Returns the index in `expected` of the target that the checked target `index` holds.
  [[nodiscard]] std::optional<std::size_t> findExpectedTarget(std::size_t index) const;

  [[nodiscard]] virtual TargetRows getActualRows(std::size_t index) const = 0;
  [[nodiscard]] virtual TargetRows getExpectedRows(std::size_t target) const = 0;
  [[nodiscard]] virtual std::vector<RestRow> restRows() const = 0;
  /// Like `compare`, for rows that the caller has already computed.
  [[nodiscard]] virtual TargetDifference compareRows(std::size_t index, const Deltas& actual,
                                                     std::size_t target,
                                                     const Deltas& expectedDeltas) const = 0;
  [[nodiscard]] TargetDifference compare(std::size_t index, std::size_t target) const {
    return compareRows(index, getActualRows(index), target, getExpectedRows(target));
  }
  /// False where a broken accessor hides the deltas, which the structural rules report.
  [[nodiscard]] virtual bool isReadable(std::size_t index, std::size_t target,
                                        std::string_view attribute) const = 0;
  [[nodiscard]] virtual Remap detectRemap(std::size_t index, std::size_t target,
                                          const TargetDifference& difference) const = 0;
  /// Candidate matrices by which the deltas differ if a transform was baked into the base mesh only.
  [[nodiscard]] virtual std::vector<Mat3> bakedTransforms() const = 0;
  [[nodiscard]] virtual RestChange restChange() const = 0;
  [[nodiscard]] virtual std::optional<Relocation> relocation() const = 0;
  virtual void compareWeights(std::size_t link, std::span<const WeightPair> pairs,
                              WeightMismatches& mismatches) const = 0;

  /// Fits `rows` as a weighted sum of expected targets. Empty if the residual exceeds `maxResidualEnergy`.
  [[nodiscard]] std::vector<TargetWeight> fitExpectedMix(const Deltas& rows, std::optional<std::size_t> first,
                                                         double maxResidualEnergy) const;

 protected:
  MeshComparison(Source from, const MeshContext& checked)
      : source(from), context(checked), mesh(checked.mesh) {}
  /// Merges the targets of `links` into `expected`.
  void mergeExpectedTargets(std::span<const ExpectedMesh> links);

 private:
  mutable std::once_flag sketched_;
  mutable std::vector<CountSketch> sketches_;  // by expected target
};

/// Pairs expected with checked targets by name and shape, and lists the unpaired ones in `added`.
void pairTargets(MeshComparison& comparison);

/// Whether all blocks hold the target, and its accessors of this attribute can be read.
bool isIntact(const Mesh& mesh, std::size_t target, std::string_view attribute);

/// The comparison of an asset with a reference or contract. `checked` must outlive it.
struct Comparison {
  Source source;
  const AssetContext& checked;
  std::vector<std::unique_ptr<const MeshComparison>> meshes;  // by checked mesh; null where nothing matches
  std::vector<ExpectedMesh> missingMeshes;                    // expected meshes with targets and no match
  std::vector<std::size_t> addedMeshes;                       // checked meshes with targets and no match
};

/// By mesh and target: the weights of the mesh's first node, else its own, else zeros.
std::vector<std::vector<double>> getInitialWeights(const Asset& asset);

/// By mesh and target: the minimum and maximum weight, at rest or in any clip.
std::vector<std::vector<WeightRange>> computePlayedRanges(const Asset& asset);

/// "`Head`", or "node 2" where it has no name.
std::string formatInstanceLabel(const Asset& asset, std::size_t node);

/// False for no name, and for the target's own index, which some tools give an unnamed target.
bool isNamed(std::string_view name, std::size_t index);

/// The index in `names` of each of `expected`. Duplicates pair in order. If the counts are equal, an unnamed
/// target pairs by index, and with `allowRenamed` so does any unmatched name.
std::vector<std::optional<std::size_t>> findNames(std::span<const std::string> expected,
                                                  std::span<const std::string> names,
                                                  bool allowRenamed = false);

/// The fraction of target names that the two lists have in common, from 0 to 1.
double computeNameSimilarity(std::span<const std::string> expected, std::span<const std::string> names);

}  // namespace morphlint
