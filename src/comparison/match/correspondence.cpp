#include <bitset>
#include <tuple>
#include <unordered_map>

#include "base/parallel.hpp"
#include "comparison/match/vertex_match.hpp"

namespace morphlint {
namespace {

// These bound the work for many coincident vertices, and for vertices of high valence.
constexpr std::size_t kMaxCandidateVertices = 96, kMaxCorners = 16, kMaxFanTriangles = 64;
constexpr std::size_t kPointsPerTask = 4096;
/// The inlier fraction and error of an alignment in which all vertices coincide, up to rounding.
constexpr double kFullInlierFraction = 0.99, kRoundingError = 1e-4;
/// Offset of a probe into the adjacent triangles: above rounding error, and well below an edge length.
constexpr double kInwardOffsetFraction = 0.02;
/// Fraction of the mesh size. A vertex further from the surface has no correspondence.
constexpr double kMaxSurfaceDistanceFraction = 0.25;

VertexCorrespondence makeVertexCorrespondence(Index link, Index vertex, double distance) {
  const ClosestPoint closest{{vertex, vertex, vertex}, {1, 0, 0}, static_cast<float>(distance)};
  return {VertexCorrespondence::Kind::Vertex, link, closest};
}

double computeLinkedDistance(const MeshLink& link, Index vertex, Index referenceVertex) {
  return glm::distance(transformPoint(link.alignment.toReference, link.checked->mesh.positions[vertex]),
                       DVec3(link.reference->mesh.positions[referenceVertex]));
}

/// Matches corner by corner if the triangle order is preserved: either the positions coincide, or the index
/// buffers are equal and too connected for that to be chance.
std::optional<Correspondences> matchByTriangleOrder(const MeshLink& link) {
  const Mesh &checked = link.checked->mesh, &reference = link.reference->mesh;
  if (checked.triangles.size() != reference.triangles.size()) return std::nullopt;
  const bool sameIndices = checked.drawn == reference.drawn && checked.triangles == reference.triangles;
  const bool connected = 2 * link.checked->surface().drawnCount < 3 * checked.triangles.size();
  const bool mayMove = sameIndices && (connected || link.heuristic);

  Correspondences correspondences{std::vector<VertexCorrespondence>(checked.vertexCount()), {}};
  std::size_t matched = 0, moved = 0;
  const auto pair = [&](Index vertex, Index counterpart) {
    VertexCorrespondence& correspondence = correspondences.byVertex[vertex];
    if (correspondence.isReliable() && correspondence.closest.vertices[0] == counterpart) return true;
    const double distance = computeLinkedDistance(link, vertex, counterpart);
    if (correspondence.isReliable()) {
      correspondences.alternatives.push_back({vertex, counterpart, true});
    } else {
      correspondence = makeVertexCorrespondence(0, counterpart, distance);
      ++matched;
    }
    moved += distance > link.alignment.noise ? 1 : 0;
    return mayMove || moved == 0;
  };
  if (sameIndices) {
    for (Index vertex = 0; vertex < checked.vertexCount(); ++vertex) {
      if (checked.drawn[vertex] != 0 && !pair(vertex, vertex)) return std::nullopt;
    }
  } else {
    for (std::size_t triangle = 0; triangle < checked.triangles.size(); ++triangle) {
      for (int corner = 0; corner < 3; ++corner) {
        if (!pair(checked.triangles[triangle][corner], reference.triangles[triangle][corner]))
          return std::nullopt;
      }
    }
  }
  // If most vertices moved but all still coincide with reference vertices, a symmetry permuted them.
  const bool isSymmetryPermutation = link.alignment.inlierFraction > kFullInlierFraction &&
                                     link.alignment.error < kRoundingError && 2 * moved > matched;
  if (isSymmetryPermutation || matched < link.checked->surface().drawnCount) return std::nullopt;
  return correspondences;
}

template <class Items>
Items truncateSpan(Items items, std::size_t count) {
  return items.first(std::min(items.size(), count));
}

/// Optimisers drop a few degenerate triangles. If more are missing, or over one point in kPointsPerMismatch
/// does not fit, the mesh was remeshed and not deformed.
constexpr double kTriangleCountTolerance = 0.05;
constexpr std::size_t kPointsPerMismatch = 5;

/// Propagates point matches across triangles. Both meshes must have the same connectivity.
class ConnectivityMatcher {
 public:
  ConnectivityMatcher(const MeshLink& link, std::vector<Index> counterparts)
      : mesh_(link.checked->mesh),
        surface_(link.checked->surface()),
        mirrored_(glm::determinant(link.alignment.toReference) < 0),
        counterparts_(std::move(counterparts)),
        claimed_(link.reference->pointCount()) {
    for (const Index counterpart : counterparts_) {
      if (counterpart != kNoIndex) claimed_[counterpart] = true;
    }
    // Only triangles with an unmatched point can extend the match.
    const MeshTopology& referenceTopology = link.reference->surface();
    for (const Triangle& triangle : link.reference->mesh.triangles) {
      const auto [a, b, c] = getWeldedCorners(referenceTopology, triangle);
      if (claimed_[a] && claimed_[b] && claimed_[c]) continue;
      opposite_.insert({{makeEdgeKey(a, b), c}, {makeEdgeKey(b, c), a}, {makeEdgeKey(c, a), b}});
    }
  }

  /// Returns the extended counterparts, or nullopt if the connectivity differs.
  std::optional<std::vector<Index>> run() && {
    for (Index triangle = 0; triangle < mesh_.triangles.size(); ++triangle) propagateAcross(triangle);
    for (std::size_t next = 0; next < found_.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows
      for (const Index triangle : getPointTriangles(surface_, found_[next])) propagateAcross(triangle);
    }
    const auto fits = [&](Index triangle) { return isInReference(triangle); };
    const auto mismatches = filterToVector(
        found_, [&](Index point) { return !std::ranges::all_of(getPointTriangles(surface_, point), fits); });
    if (mismatches.size() * kPointsPerMismatch > found_.size()) return std::nullopt;
    for (const Index point : mismatches) counterparts_[point] = kNoIndex;
    return std::move(counterparts_);
  }

 private:
  static std::uint64_t makeEdgeKey(Index from, Index to) { return std::uint64_t{from} << 32 | to; }

  [[nodiscard]] Triangle getOrientedPoints(Index triangle) const {
    Triangle points = getWeldedCorners(surface_, mesh_.triangles[triangle]);
    if (mirrored_) std::swap(points[1], points[2]);
    return points;
  }

  void propagateAcross(Index triangle) {
    const Triangle points = getOrientedPoints(triangle);
    for (int corner = 0; corner < 3; ++corner) {
      const Index point = points[corner];
      if (counterparts_[point] != kNoIndex) continue;
      const auto third = opposite_.find(
          makeEdgeKey(counterparts_[points[(corner + 1) % 3]], counterparts_[points[(corner + 2) % 3]]));
      if (third == opposite_.end() || claimed_[third->second]) continue;
      counterparts_[point] = third->second;
      claimed_[third->second] = true;
      found_.push_back(point);
    }
  }

  [[nodiscard]] bool isInReference(Index triangle) const {
    const auto [a, b, c] = getOrientedPoints(triangle);
    const auto third = opposite_.find(makeEdgeKey(counterparts_[a], counterparts_[b]));
    return third != opposite_.end() && third->second == counterparts_[c];
  }

  const Mesh& mesh_;
  const MeshTopology& surface_;
  bool mirrored_;
  std::vector<Index> counterparts_;
  std::vector<bool> claimed_;                          // by reference point
  std::unordered_map<std::uint64_t, Index> opposite_;  // the third point, by a reference triangle's edge
  std::vector<Index> found_;
};

/// Matches vertices by position, and distinguishes coincident ones by their adjacent triangles.
class CorrespondenceSearch {
 public:
  explicit CorrespondenceSearch(std::span<const MeshLink> links)
      : links_(links), mesh_(links[0].checked->mesh), surface_(links[0].checked->surface()) {}

  Correspondences run() && {
    correspondences_.byVertex.resize(mesh_.vertexCount());
    auto points = createIndices<Index>(surface_.pointVertices.size());
    forEachPoint(points, [&](Index point, Scratch& scratch) { matchVertices(point, scratch); });

    if (links_.size() == 1 && !findUnmatchedPoints().empty()) matchMovedVertices();
    forEachPoint(findUnmatchedPoints(), [&](Index point, Scratch& /*scratch*/) {
      for (const Index vertex : surface_.pointVertices[point]) matchSurface(vertex);
    });
    return std::move(correspondences_);
  }

 private:
  using enum VertexCorrespondence::Kind;

  struct Candidate {
    Index link = 0, vertex = 0;
    std::bitset<kMaxCorners> confirmed;  // the checked vertex's triangles that this one has too
    double cost = 0;
  };
  struct Scratch {
    std::vector<Candidate> candidates;
    std::vector<AlternativeMatch> alternatives;
  };

  template <class Match>
  void forEachPoint(const std::vector<Index>& points, const Match& match) {
    std::vector<Scratch> tasks((points.size() + kPointsPerTask - 1) / kPointsPerTask);
    parallelFor(tasks.size(), [&](std::size_t task) {
      const auto chunk = truncateSpan(std::span(points).subspan(task * kPointsPerTask), kPointsPerTask);
      for (const Index point : chunk) match(point, tasks[task]);
    });
    for (const Scratch& task : tasks) correspondences_.alternatives.append_range(task.alternatives);
  }

  [[nodiscard]] const VertexCorrespondence& getCorrespondence(Index point) const {
    return correspondences_.byVertex[surface_.pointVertices[point].front()];
  }

  [[nodiscard]] std::vector<Index> findUnmatchedPoints() const {
    return filterIndices<Index>(surface_.pointVertices.size(),
                                [&](Index point) { return getCorrespondence(point).kind == None; });
  }

  /// The position of `vertex` in the reference's space, or that of its counterpart if it moved.
  [[nodiscard]] Vec3 getReferencePosition(Index vertex, const MeshLink& link) const {
    const Index counterpart =
        counterparts_.empty() ? kNoIndex : counterparts_[surface_.vertexToPoint[vertex]];
    if (counterpart != kNoIndex) return link.reference->getPoint(counterpart);
    return {transformPoint(link.alignment.toReference, mesh_.positions[vertex])};
  }

  void matchVertices(Index point, Scratch& scratch) {
    std::vector<Candidate>& candidates = scratch.candidates;
    candidates.clear();
    for (Index link = 0; link < links_.size() && candidates.size() <= kMaxCandidateVertices; ++link) {
      const SearchableMesh& reference = *links_[link].reference;
      const auto noise = static_cast<float>(links_[link].alignment.noise);
      const Vec3 position = getReferencePosition(surface_.pointVertices[point].front(), links_[link]);
      reference.points().search(position, noise, [&](Index found) {
        for (const Index vertex :
             truncateSpan(reference.surface().pointVertices[found], kMaxCandidateVertices + 1))
          candidates.push_back({link, vertex, {}, 0});
        return candidates.size() > kMaxCandidateVertices ? -1 : noise;
      });
    }
    if (candidates.empty()) return;
    const bool ambiguous = candidates.size() > kMaxCandidateVertices;
    for (const Index vertex : surface_.pointVertices[point]) {
      const Candidate& chosen =
          candidates.size() == 1 || ambiguous ? candidates[0] : selectCandidate(vertex, scratch);
      VertexCorrespondence& correspondence = correspondences_.byVertex[vertex];
      correspondence = makeVertexCorrespondence(
          chosen.link, chosen.vertex, computeLinkedDistance(links_[chosen.link], vertex, chosen.vertex));
      if (ambiguous) correspondence.kind = Uncertain;
    }
  }

  void compareTriangles(Index vertex, Candidate& candidate) const {
    const MeshLink& link = links_[candidate.link];
    const Mesh& reference = link.reference->mesh;
    const auto fan =
        truncateSpan(link.reference->surface().vertexTriangles[candidate.vertex], kMaxFanTriangles);
    const bool mirrored = glm::determinant(Mat3(link.alignment.toReference)) < 0;
    const auto corners = truncateSpan(surface_.vertexTriangles[vertex], kMaxCorners);

    candidate.confirmed.reset();
    candidate.cost = glm::distance(getReferencePosition(vertex, link), reference.positions[candidate.vertex]);
    for (std::size_t corner = 0; corner < corners.size(); ++corner) {
      auto [next, last] = getOppositeEdge(mesh_.triangles[corners[corner]], vertex);
      if (mirrored) std::swap(next, last);
      const Vec3 nextPosition = getReferencePosition(next, link);
      const Vec3 lastPosition = getReferencePosition(last, link);
      double minCost = link.reference->box.diagonal();
      for (const Index triangle : fan) {
        const auto [referenceNext, referenceLast] =
            getOppositeEdge(reference.triangles[triangle], candidate.vertex);
        const double a = glm::distance(nextPosition, reference.positions[referenceNext]),
                     b = glm::distance(lastPosition, reference.positions[referenceLast]);
        minCost = std::min(minCost, a + b);
        if (std::max(a, b) <= link.alignment.noise) candidate.confirmed.set(corner);
      }
      candidate.cost += minCost;
    }
    candidate.cost /= link.alignment.getScale();
  }

  const Candidate& selectCandidate(Index vertex, Scratch& scratch) const {
    for (Candidate& candidate : scratch.candidates) compareTriangles(vertex, candidate);
    const Candidate& best = *std::ranges::min_element(scratch.candidates, {}, [](const Candidate& candidate) {
      const std::size_t confirmed = candidate.confirmed.count();
      return std::tuple(kMaxCorners - confirmed, confirmed > 0 ? candidate.link : 0, candidate.cost,
                        candidate.vertex);
    });
    for (const Candidate& other : scratch.candidates) {
      if (&other == &best || other.link != best.link || other.confirmed.any() != best.confirmed.any())
        continue;
      scratch.alternatives.push_back({vertex, other.vertex, (other.confirmed & ~best.confirmed).any()});
    }
    return best;
  }

  /// Matches the points that moved but kept their connectivity.
  void matchMovedVertices() {
    const std::vector<Index>& pointOf = links_[0].reference->surface().vertexToPoint;
    counterparts_.assign(surface_.pointVertices.size(), kNoIndex);
    for (Index point = 0; point < counterparts_.size(); ++point) {
      const VertexCorrespondence& found = getCorrespondence(point);
      if (found.kind != None) counterparts_[point] = pointOf[found.closest.vertices[0]];
    }
    const auto checkedCount = static_cast<double>(mesh_.triangles.size());
    const auto referenceCount = static_cast<double>(links_[0].reference->mesh.triangles.size());
    if (std::abs(checkedCount - referenceCount) <= kTriangleCountTolerance * referenceCount) {
      if (auto propagated = ConnectivityMatcher(links_[0], counterparts_).run())
        counterparts_ = std::move(*propagated);
    }
    std::vector<Index> moved = findUnmatchedPoints();
    std::erase_if(moved, [&](Index point) { return counterparts_[point] == kNoIndex; });
    forEachPoint(moved, [&](Index point, Scratch& scratch) { matchVertices(point, scratch); });
  }

  /// `vertex` offset slightly into its triangles, so that on closed lips it matches its own lip.
  [[nodiscard]] DVec3 computeInsetPosition(Index vertex) const {
    const DVec3 position(mesh_.positions[vertex]);
    const auto corners = truncateSpan(surface_.vertexTriangles[vertex], kMaxCorners);
    DVec3 inward(0);
    for (const Index triangle : corners) {
      for (const Index other : mesh_.triangles[triangle]) inward += DVec3(mesh_.positions[other]) - position;
    }
    if (corners.empty()) return position;
    return position + inward * (kInwardOffsetFraction / static_cast<double>(corners.size()));
  }

  void matchSurface(Index vertex) {
    const DVec3 probe = computeInsetPosition(vertex);
    double nearest = std::numeric_limits<double>::infinity();
    for (Index index = 0; index < links_.size(); ++index) {
      const MeshLink& link = links_[index];
      const SearchableMesh& reference = *link.reference;
      const double scale = link.alignment.getScale();
      const auto radius = static_cast<float>(
          std::min(nearest * scale, kMaxSurfaceDistanceFraction * reference.box.diagonal()));
      const auto found =
          reference.findClosest(Vec3(transformPoint(link.alignment.toReference, probe)), radius);
      if (!found) continue;
      nearest = found->distance / scale;
      const ClosestPoint closest =
          reference.projectOntoTriangle(found->vertices, getReferencePosition(vertex, link));
      const bool near = closest.distance <= computeResamplingTolerance(reference);
      correspondences_.byVertex[vertex] = {near ? Surface : Uncertain, index, closest};
    }
  }

  std::span<const MeshLink> links_;
  const Mesh& mesh_;
  const MeshTopology& surface_;
  std::vector<Index> counterparts_;  // by point; set by `matchMovedVertices`
  Correspondences correspondences_;
};

}  // namespace

Correspondences findCorrespondences(std::span<const MeshLink> links) {
  std::optional<Correspondences> inOrder = matchByTriangleOrder(links[0]);
  Correspondences correspondences = inOrder ? std::move(*inOrder) : CorrespondenceSearch(links).run();
  std::vector<AlternativeMatch>& alternatives = correspondences.alternatives;
  sortUnique(alternatives);
  return correspondences;
}

}  // namespace morphlint
