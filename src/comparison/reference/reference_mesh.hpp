#pragma once

#include <deque>

#include "comparison/match/vertex_match.hpp"
#include "geometry/pose/clip.hpp"

namespace morphlint {

/// Fraction of the mesh size: a displacement whose loss is clearly visible.
inline constexpr double kNoticeableFraction = 1e-3;

/// Both assets must be fully loaded. `tolerance`, in metres, replaces the default visibility threshold.
Comparison compareWithReference(const AssetContext& checked, std::shared_ptr<const Asset> reference,
                                std::optional<double> tolerance = {});

/// Derived data of the checked or the reference asset, shared by all mesh comparisons.
struct ComparedFile {
  explicit ComparedFile(const AssetContext& context);

  const Asset& asset;
  std::deque<SearchableMesh> meshes;            // those that draw anything
  std::vector<std::vector<std::size_t>> nodes;  // by mesh
  std::vector<std::vector<double>> weights;     // likewise
  std::vector<Mat4> world;                      // by node
  std::vector<Clip> clips;
  std::vector<std::vector<std::size_t>> clipsByNode;

  [[nodiscard]] ExpectedMesh createExpectedMesh(const Mesh& mesh) const;
};

struct ComparedFiles {
  ComparedFiles(const AssetContext& checkedFile, std::shared_ptr<const Asset> referenceFile,
                std::optional<double> allowed)
      : asset(std::move(referenceFile)),
        context(*asset),
        checked(checkedFile),
        reference(context),
        tolerance(allowed) {}

  const std::shared_ptr<const Asset> asset;  // the reference
  const AssetContext context;
  const ComparedFile checked, reference;
  const std::optional<double> tolerance;
};

/// Compares a mesh with a reference per vertex. Only vertices with a reliable correspondence have rows.
class ReferenceMeshComparison final : public MeshComparison {
 public:
  ReferenceMeshComparison(const MeshContext& checked, std::vector<MeshLink> links,
                          std::shared_ptr<const ComparedFiles> files);

  VertexMatch match;
  bool retriangulated = false;  // by a simplifier or remesher, so isolated mismatches are ignored

  [[nodiscard]] TargetRows getActualRows(std::size_t index) const override;
  [[nodiscard]] TargetRows getExpectedRows(std::size_t target) const override;
  [[nodiscard]] std::vector<RestRow> restRows() const override;
  [[nodiscard]] TargetDifference compareRows(std::size_t index, const Deltas& actual, std::size_t target,
                                             const Deltas& expectedDeltas) const override;
  [[nodiscard]] bool isReadable(std::size_t index, std::size_t target,
                                std::string_view attribute) const override;
  [[nodiscard]] Remap detectRemap(std::size_t index, std::size_t target,
                                  const TargetDifference& difference) const override;
  [[nodiscard]] std::vector<Mat3> bakedTransforms() const override;
  [[nodiscard]] RestChange restChange() const override;
  [[nodiscard]] std::optional<Relocation> relocation() const override;
  void compareWeights(std::size_t link, std::span<const WeightPair> pairs,
                      WeightMismatches& mismatches) const override;

  [[nodiscard]] bool isCompared(Index vertex) const { return match.correspondences()[vertex].isReliable(); }
  [[nodiscard]] const Mesh& getSourceMesh(const TargetSource& from) const {
    return match.links()[from.link].reference->mesh;
  }
  /// The reference's deltas of `target`, transferred to the checked vertices. The correspondence uses only
  /// rest geometry, so the checked targets may be damaged or missing.
  [[nodiscard]] Deltas transferDeltas(std::size_t target, std::string_view attribute = kPosition) const {
    return match.transferDeltas(expected[target].sources, attribute);
  }
  [[nodiscard]] bool hasReferenceAttribute(std::size_t target, std::string_view attribute) const;
  /// The largest per-vertex error that is ignored, for a target whose longest delta is `peak`.
  [[nodiscard]] double computeTolerance(std::size_t index, std::size_t target, double peak) const;
  /// The user's tolerance, in the mesh's units.
  [[nodiscard]] std::optional<double> userTolerance() const {
    return files_->tolerance ? std::optional(*files_->tolerance / context.metresPerUnit) : std::nullopt;
  }
  [[nodiscard]] const Asset& referenceAsset() const { return *files_->asset; }
  /// The reference's default weight of an expected target, for the mesh's node number `instance`.
  [[nodiscard]] double getDefaultWeight(std::size_t target, std::size_t instance) const;
  /// Whether a VRM expression still binds the former index of a reordered target.
  [[nodiscard]] bool hasStaleExpressionBinds() const;

 private:
  using enum VertexCorrespondence::Kind;

  /// The largest difference between the two targets' deltas that quantization explains.
  [[nodiscard]] double estimateNoise(std::size_t index, std::size_t target) const;
  [[nodiscard]] bool matchesNeighborDelta(Index vertex, const Vec3& delta, const Deltas& original,
                                          double maxError) const;

  std::shared_ptr<const ComparedFiles> files_;
};

/// Downcasts `comparison`. Null for a contract, which has no vertices.
inline const ReferenceMeshComparison* toReferenceComparison(const MeshComparison* comparison) {
  return dynamic_cast<const ReferenceMeshComparison*>(comparison);
}

}  // namespace morphlint
