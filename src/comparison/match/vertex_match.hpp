#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "comparison/comparison.hpp"
#include "comparison/match/alignment.hpp"

namespace morphlint {

/// The point on the reference that corresponds to a checked vertex.
struct VertexCorrespondence {
  enum class Kind : std::uint8_t {
    None,      // it is not drawn, or nothing is near it
    Vertex,    // `closest.vertices[0]`, even if it has moved since
    Surface,   // between vertices
    Uncertain  // far from the surface, or too many coincident candidates
  };
  Kind kind = Kind::None;
  Index link = 0;
  ClosestPoint closest;  // its distance is in the reference's units

  [[nodiscard]] bool isReliable() const { return kind == Kind::Vertex || kind == Kind::Surface; }
};

/// Another reference vertex, on the same link, that a checked vertex may correspond to.
struct AlternativeMatch {
  Index vertex = 0;
  Index referenceVertex = 0;
  bool welded = false;  // the vertex has triangles of both this and its primary match

  auto operator<=>(const AlternativeMatch&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Correspondences {
  std::vector<VertexCorrespondence> byVertex;
  std::vector<AlternativeMatch> alternatives;  // ascending
};

/// Matches the vertices of the checked mesh common to all `links`, using only rest geometry.
Correspondences findCorrespondences(std::span<const MeshLink> links);

/// The correspondence of one checked mesh's vertices to the reference, and delta transfer through it.
class VertexMatch {
 public:
  /// Links that account for no vertex are dropped.
  explicit VertexMatch(std::vector<MeshLink> links);

  /// Resolves ambiguous correspondences, as between stacked layers, by the agreement of the targets' deltas.
  /// `likelyIndices` maps each expected target to its probable checked target.
  void resolveTies(std::span<const ExpectedTarget> expected,
                   std::span<const std::optional<std::size_t>> likelyIndices);

  [[nodiscard]] const std::vector<MeshLink>& links() const { return links_; }
  [[nodiscard]] const std::vector<VertexCorrespondence>& correspondences() const {
    return correspondences_.byVertex;
  }
  [[nodiscard]] const std::vector<AlternativeMatch>& alternatives() const {
    return correspondences_.alternatives;
  }
  [[nodiscard]] std::span<const AlternativeMatch> getAlternatives(Index vertex) const {
    return std::ranges::equal_range(alternatives(), vertex, {}, &AlternativeMatch::vertex);
  }
  [[nodiscard]] std::size_t count(VertexCorrespondence::Kind kind) const {
    return counts_[static_cast<std::size_t>(kind)];
  }
  /// Transforms a link's vectors to the checked mesh's space.
  [[nodiscard]] const Mat3& toChecked(std::size_t link) const { return toChecked_[link]; }

  // The rest is in the checked mesh's units and axes.

  /// The largest distance between corresponding vertices that rounding explains.
  [[nodiscard]] double noise() const;
  /// The size of the largest mesh involved, so that splitting a mesh keeps its tolerances.
  [[nodiscard]] double size() const;
  /// The rest position of `vertex` minus that of its correspondence.
  [[nodiscard]] DVec3 computeDisplacement(Index vertex) const;
  /// The reference's NORMAL or TANGENT at rest; zero if it has none.
  [[nodiscard]] Vec3 interpolateRestVector(Index vertex, std::string_view attribute) const;
  [[nodiscard]] Deltas transferDeltas(std::span<const TargetSource> sources,
                                      std::string_view attribute) const;

 private:
  void removeUnusedLinks();
  void buildTransferTable();
  [[nodiscard]] float estimateVectorScale(std::size_t link, std::string_view attribute) const;
  [[nodiscard]] Vec3 transformToChecked(std::size_t link, const Vec3& vector,
                                        std::string_view attribute) const;

  std::vector<MeshLink> links_;
  Correspondences correspondences_;
  std::array<std::size_t, 4> counts_{};  // of drawn vertices
  std::vector<Mat3> toChecked_;
  /// Maps `linkOffsets_[link]` + a reference vertex to the checked vertices that interpolate its deltas.
  IndexTable transferTable_;
  std::vector<float> transferWeights_;  // parallel to `transferTable_.items`
  std::vector<Index> linkOffsets_;
};

/// A mesh's NORMAL or TANGENT at rest; zero if it has none.
Vec3 getMeshRestVector(const Mesh& mesh, Index vertex, std::string_view attribute);

}  // namespace morphlint
