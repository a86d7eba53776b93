#include "comparison/match/vertex_match.hpp"

#include <bit>
#include <utility>

namespace morphlint {
namespace {

/// Each target adds up to 1 to a tie's margin. Deltas below a few times the noise add little.
constexpr double kMinTieMargin = 0.25, kTieNoiseFactor = 4;
/// Vector length is the maximum over this many samples. Rounding changes it by less than the tolerance.
constexpr std::size_t kVectorsSampled = 64;
constexpr float kVectorLengthTolerance = 0.1F;

}  // namespace

Vec3 getMeshRestVector(const Mesh& mesh, Index vertex, std::string_view attribute) {
  if (attribute == kNormal) return mesh.normals.empty() ? Vec3(0) : mesh.normals[vertex];
  return mesh.tangents.empty() ? Vec3(0) : Vec3(mesh.tangents[vertex]);
}

VertexMatch::VertexMatch(std::vector<MeshLink> links)
    : links_(std::move(links)), correspondences_(findCorrespondences(links_)) {
  const Mesh& mesh = links_.front().checked->mesh;
  removeUnusedLinks();
  for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
    if (mesh.drawn[vertex] != 0) ++counts_[static_cast<std::size_t>(correspondences()[vertex].kind)];
  }
  for (const MeshLink& link : links_) toChecked_.push_back(glm::inverse(Mat3(link.alignment.toReference)));
  buildTransferTable();
}

void VertexMatch::removeUnusedLinks() {
  if (links_.size() == 1) return;
  std::vector<Index> renumbered(links_.size(), kNoIndex);
  for (const VertexCorrespondence& correspondence : correspondences()) {
    if (correspondence.isReliable()) renumbered[correspondence.link] = 0;
  }
  if (!std::ranges::contains(renumbered, 0)) renumbered[0] = 0;
  std::vector<MeshLink> used;
  for (std::size_t link = 0; link < links_.size(); ++link) {
    if (renumbered[link] == kNoIndex) continue;
    renumbered[link] = static_cast<Index>(used.size());
    used.push_back(links_[link]);
  }
  links_ = std::move(used);
  for (VertexCorrespondence& correspondence : correspondences_.byVertex) {
    correspondence.link = renumbered[correspondence.link];
    if (correspondence.link == kNoIndex) correspondence = {};
  }
}

void VertexMatch::buildTransferTable() {
  linkOffsets_ = {0};
  for (const MeshLink& link : links_)
    linkOffsets_.push_back(linkOffsets_.back() + static_cast<Index>(link.reference->mesh.vertexCount()));
  // Each item is 3 * vertex + corner until its coordinate has been copied.
  transferTable_ = buildCsrTable(linkOffsets_.back(), [&](auto add) {
    for (Index vertex = 0; vertex < correspondences().size(); ++vertex) {
      const auto& [kind, link, closest] = correspondences()[vertex];
      for (int corner = 0; corner < 3 && kind != VertexCorrespondence::Kind::None; ++corner) {
        if (closest.barycentric[corner] > 0)
          add(linkOffsets_[link] + closest.vertices[corner], 3 * vertex + corner);
      }
    }
  });
  transferWeights_.clear();
  transferWeights_.reserve(transferTable_.items.size());
  for (Index& item : transferTable_.items) {
    transferWeights_.push_back(correspondences()[item / 3].closest.barycentric[static_cast<int>(item % 3)]);
    item /= 3;
  }
}

void VertexMatch::resolveTies(std::span<const ExpectedTarget> expected,
                              std::span<const std::optional<std::size_t>> likelyIndices) {
  struct Tie {
    AlternativeMatch* alternative;
    double margin = 0;  // over the current match
  };
  std::vector<Tie> ties;
  for (AlternativeMatch& alternative : correspondences_.alternatives) {
    if (!alternative.welded) ties.push_back({&alternative});
  }
  if (ties.empty()) return;

  const double floor = noise();
  for (std::size_t target = 0; target < expected.size(); ++target) {
    const std::optional<std::size_t> index = likelyIndices[target];
    if (!index) continue;
    const auto checkedDeltas = links_.front().checked->mesh.readDeltas(*index);
    for (const TargetSource& source : expected[target].sources) {
      const std::size_t link = source.link;
      const auto referenceDeltas = links_[link].reference->mesh.readDeltas(source.target);
      for (Tie& tie : ties) {
        const VertexCorrespondence& correspondence = correspondences()[tie.alternative->vertex];
        if (correspondence.link != link) continue;
        const Vec3 current = referenceDeltas->at(correspondence.closest.vertices[0]),
                   alternativeDelta = referenceDeltas->at(tie.alternative->referenceVertex);
        if (current == alternativeDelta) continue;
        // At most 1, so that one damaged target cannot outweigh the others.
        const auto computeError =
            [&, delta = DVec3(checkedDeltas->at(tie.alternative->vertex))](const Vec3& candidate) {
              const DVec3 transferred = toChecked_[link] * DVec3(candidate);
              return glm::distance(delta, transferred) /
                     (glm::length(delta) + glm::length(transferred) + kTieNoiseFactor * floor);
            };
        tie.margin += computeError(current) - computeError(alternativeDelta);
      }
    }
  }
  // Ascending margin, so that each vertex ends with its best alternative.
  std::erase_if(ties, [](const Tie& tie) { return !(tie.margin > kMinTieMargin); });
  if (ties.empty()) return;
  std::ranges::stable_sort(ties, {}, &Tie::margin);
  for (const Tie& tie : ties) {
    Triangle& current = correspondences_.byVertex[tie.alternative->vertex].closest.vertices;
    current.fill(std::exchange(tie.alternative->referenceVertex, current[0]));
  }
  buildTransferTable();
}

double VertexMatch::noise() const {
  return computeMaximum(
      links_, [](const MeshLink& link) { return link.alignment.noise / link.alignment.getScale(); });
}

double VertexMatch::size() const {
  double maximum = links_.front().checked->box.diagonal();
  for (const MeshLink& link : links_)
    maximum = std::max(maximum, link.reference->box.diagonal() / link.alignment.getScale());
  return maximum;
}

DVec3 VertexMatch::computeDisplacement(Index vertex) const {
  const VertexCorrespondence& correspondence = correspondences()[vertex];
  const MeshLink& link = links_[correspondence.link];
  const DVec3 now = transformPoint(link.alignment.toReference, link.checked->mesh.positions[vertex]);
  DVec3 displacement(0);
  for (int corner = 0; corner < 3; ++corner) {
    const DVec3 before(link.reference->mesh.positions[correspondence.closest.vertices[corner]]);
    displacement += (now - before) * double{correspondence.closest.barycentric[corner]};
  }
  return toChecked_[correspondence.link] * displacement;
}

Vec3 VertexMatch::transformToChecked(std::size_t link, const Vec3& vector, std::string_view attribute) const {
  const Mat3 matrix =
      attribute == kNormal ? glm::transpose(Mat3(links_[link].alignment.toReference)) : toChecked_[link];
  return normalizeOrZero(Vec3(matrix * DVec3(vector))) * glm::length(vector);
}

Vec3 VertexMatch::interpolateRestVector(Index vertex, std::string_view attribute) const {
  const auto& [kind, link, closest] = correspondences()[vertex];
  Vec3 blend(0);
  for (int corner = 0; corner < 3; ++corner) {
    blend += closest.barycentric[corner] *
             getMeshRestVector(links_[link].reference->mesh, closest.vertices[corner], attribute);
  }
  return transformToChecked(link, blend, attribute);
}

/// gltfpack stores normals of few bits at less than unit length, with deltas to match.
float VertexMatch::estimateVectorScale(std::size_t link, std::string_view attribute) const {
  float checkedLength = 0, referenceLength = 0;
  for (std::size_t n = 0; n < kVectorsSampled; ++n) {
    const auto vertex = static_cast<Index>(getLowDiscrepancyIndex(n, correspondences().size()));
    const VertexCorrespondence& correspondence = correspondences()[vertex];
    if (!correspondence.isReliable() || correspondence.link != link) continue;
    const Mesh &checked = links_[link].checked->mesh, &reference = links_[link].reference->mesh;
    const Index source = correspondence.closest.vertices[0];
    checkedLength = std::max(checkedLength, glm::length(getMeshRestVector(checked, vertex, attribute)));
    referenceLength = std::max(referenceLength, glm::length(getMeshRestVector(reference, source, attribute)));
  }
  const float ratio = checkedLength / referenceLength;
  return std::isnormal(ratio) && std::abs(ratio - 1) > kVectorLengthTolerance ? ratio : 1;
}

Deltas VertexMatch::transferDeltas(std::span<const TargetSource> sources, std::string_view attribute) const {
  std::vector<Vec3> sums;
  std::vector<std::uint64_t> touched((correspondences().size() + 63) / 64);
  std::size_t rows = 0;
  for (const auto& [link, mesh, target] : sources) {
    const Mesh& reference = links_[link].reference->mesh;
    const auto deltas = reference.readDeltas(target, attribute);
    if (deltas->size() > 0) sums.resize(correspondences().size());
    const bool sameSpace = toChecked_[link] == Mat3(1), positions = attribute == kPosition;
    const float scale = positions ? 1 : estimateVectorScale(link, attribute);
    const auto starts = std::span(transferTable_.starts).subspan(linkOffsets_[link]);
    for (std::size_t row = 0; row < deltas->size(); ++row) {
      const Index source = deltas->vertices[row];
      Vec3 delta = deltas->values[row];
      if (!sameSpace && positions) delta = Vec3(toChecked_[link] * DVec3(delta));
      if (!sameSpace && !positions) {
        const Vec3 rest = getMeshRestVector(reference, source, attribute);
        delta = transformToChecked(link, rest + delta, attribute) - transformToChecked(link, rest, attribute);
      }
      for (Index slot = starts[source]; slot < starts[source + 1]; ++slot, ++rows) {
        const Index vertex = transferTable_.items[slot];
        sums[vertex] += scale * transferWeights_[slot] * delta;
        touched[vertex / 64] |= std::uint64_t{1} << vertex % 64;
      }
    }
  }
  Deltas transferred;
  transferred.vertices.reserve(std::min(rows, sums.size()));
  transferred.values.reserve(std::min(rows, sums.size()));
  for (std::size_t word = 0; word < touched.size(); ++word) {
    for (std::uint64_t bits = touched[word]; bits != 0; bits &= bits - 1) {
      const auto vertex = static_cast<Index>(word * 64 + std::countr_zero(bits));
      if (sums[vertex] != Vec3(0)) append(transferred, vertex, sums[vertex]);
    }
  }
  return transferred;
}

}  // namespace morphlint
