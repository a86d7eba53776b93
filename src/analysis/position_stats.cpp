#include "analysis/position_stats.hpp"

#include <tuple>
#include <utility>

#include "base/ranges.hpp"

namespace morphlint {
namespace {

using Double4 = double __attribute__((vector_size(32)));

DVec3 toDVec3(const Double4& lanes) {
  return {lanes[0], lanes[1], lanes[2]};
}

constexpr std::size_t kMaxReportedGaps = 300;
/// A gap below this fraction of the target's longest delta is not noticeable.
constexpr double kMinGapFraction = 0.05;

/// Whether `other` is much closer than the delta of `vertex` to the mean delta of its neighbours.
bool isCloserToNeighbours(const MorphedSurface& morph, Index vertex, const Vec3& other) {
  Vec3 sum(0);
  float neighbours = 0;
  for (const Index triangle : morph.topology.vertexTriangles[vertex]) {
    for (const Index corner : morph.mesh.triangles[triangle]) {
      // Neighbours on the seam may be damaged too, so they are excluded.
      if (morph.topology.pointVertices[morph.topology.vertexToPoint[corner]].size() > 1) continue;
      sum += morph.getDelta(corner);
      ++neighbours;
    }
  }
  // Unmoved neighbours would always favour the copy with the shorter delta.
  return sum != Vec3(0) && 2 * getSquaredLength(sum / neighbours - other) <
                               getSquaredLength(sum / neighbours - morph.getDelta(vertex));
}

bool isMovedInIsolation(const MorphedSurface& morph, Index vertex) {
  const auto isUnmoved = [&](Index corner) { return corner == vertex || morph.getDelta(corner) == Vec3(0); };
  return std::ranges::all_of(morph.topology.vertexTriangles[vertex], [&](Index triangle) {
    return std::ranges::all_of(morph.mesh.triangles[triangle], isUnmoved);
  });
}

bool isSmoothBorder(const Mesh& mesh, Index a, Index b) {
  if (mesh.findBlockIndex(a) == mesh.findBlockIndex(b)) return false;
  return mesh.normals.empty() ||
         glm::dot(normalizeOrZero(mesh.normals[a]), normalizeOrZero(mesh.normals[b])) > 0.95F;
}

/// Whether `copies` separate along an edge that exactly two triangles share. Closed parts that touch have no
/// such edge, or four triangles at it. `edges` is a scratch buffer.
bool opensSeamEdge(const MorphedSurface& morph, std::span<const Index> copies, float minGap,
                   std::vector<std::pair<Index, Index>>& edges) {
  edges.clear();  // the point at the far end, and the copy at this end
  for (const Index copy : copies) {
    for (const Index triangle : morph.topology.vertexTriangles[copy]) {
      for (const Index other : getOppositeEdge(morph.mesh.triangles[triangle], copy))
        edges.emplace_back(morph.topology.vertexToPoint[other], copy);
    }
  }
  std::ranges::sort(edges);
  for (std::size_t first = 0, end = 0; first < edges.size(); first = end) {
    while (end < edges.size() && edges[end].first == edges[first].first) ++end;
    if (end - first == 2 &&
        glm::distance(morph.getDelta(edges[first].second), morph.getDelta(edges[end - 1].second)) >= minGap)
      return true;
  }
  return false;
}

/// Whether `multiple` is 2 to 8 times `delta`, as when a delta is added once for each copy of its vertex.
bool isIntegerMultiple(const Vec3& multiple, const Vec3& delta) {
  const float factor = std::round(glm::length(multiple) / glm::length(delta));
  return factor <= 8 && glm::distance(multiple, factor * delta) < 0.01F * glm::length(delta);
}

/// Accumulates the `SeamStats` of the points whose copies separate.
class SplitPointCounter {
 public:
  SplitPointCounter(const MorphedSurface& morph, float minGap) : morph_(morph), minGap_(minGap) {}

  /// `moved` is the most displaced of `copies`, and `farthest` ends up farthest from it.
  void add(std::span<const Index> copies, Index moved, Index farthest, SeamStats& seams) {
    const Vec3 largestDelta = morph_.getDelta(moved), otherDelta = morph_.getDelta(farthest);
    ++seams.splitCount;
    seams.splitVertexCount += copies.size();
    seams.isolatedCount += isMovedInIsolation(morph_, moved) ? 1 : 0;
    // A flat mouth opens by one edge leaving an unmoved surface, so the moving copy is not a mismatch there.
    const bool isUnmoved = otherDelta == Vec3(0);
    if (isCloserToNeighbours(morph_, farthest, largestDelta) ||
        (!isUnmoved && isCloserToNeighbours(morph_, moved, otherDelta)))
      ++seams.mismatchedCount;
    for (std::size_t end = 0; isUnmoved && end < 2; ++end) {
      if (morph_.getDelta(end == 0 ? copies.front() : copies.back()) != largestDelta) continue;
      seams.singleCopyCount = std::max(seams.singleCopyCount, ++single_[end]);
      if (copies.size() > 2)
        seams.singleCopyOfManyCount = std::max(seams.singleCopyOfManyCount, ++singleOfMany_[end]);
    }
    seams.borderCount += isSmoothBorder(morph_.mesh, moved, farthest) ? 1 : 0;
    seams.scaledCount += !isUnmoved && isIntegerMultiple(largestDelta, otherDelta) ? 1 : 0;
    if (!opensSeamEdge(morph_, copies, minGap_, edges_)) {
      ++seams.offSeamCount;
    } else if (isUnmoved && isInEmptyBlock(morph_, farthest)) {
      ++seams.emptyBlockCount;
    }
  }

 private:
  static bool isInEmptyBlock(const MorphedSurface& morph, Index vertex) {
    const VertexBlock& block = morph.mesh.blocks[morph.mesh.findBlockIndex(vertex)];
    return getVerticesInBlock(morph.movedVertices(), block).empty();
  }

  const MorphedSurface& morph_;
  float minGap_;
  std::array<std::size_t, 2> single_{}, singleOfMany_{};  // for the first copy and the last
  std::vector<std::pair<Index, Index>> edges_;
};

constexpr std::size_t kMaxOutlierPoints = 8;
/// An outlier's delta exceeds the others, and its edges their rest length, by this factor.
constexpr float kMinOutlierRatio = 2;
/// A target that moves fewer other vertices for each outlier is a spike by design, such as a fang.
constexpr std::size_t kMinVerticesPerOutlier = 5;
/// The energy of the differences along edges, relative to that of the deltas. Shuffled rows give 1 or more.
constexpr double kMaxInlierRoughness = 0.7;

/// Whether the target stretches every edge at the point of `vertex`, and moves no neighbour along.
bool isSpike(const MorphedSurface& morph, Index vertex) {
  const MeshTopology& topology = morph.topology;
  const MorphedSurface::Vertex& tip = morph.at(vertex);
  float edgeLengthSum = 0, edgeCount = 0;
  for (const Index triangle : topology.vertexTriangles[vertex]) {
    for (const Index other : getOppositeEdge(morph.mesh.triangles[triangle], vertex)) {
      edgeLengthSum += std::sqrt(getSquaredLength(morph.at(other).position - tip.position));
      ++edgeCount;
      if (4 * getSquaredLength(morph.at(other).delta - tip.delta) < getSquaredLength(tip.delta)) return false;
    }
  }
  return std::sqrt(getSquaredLength(tip.delta)) * edgeCount > kMinOutlierRatio * edgeLengthSum;
}

/// The spikes whose deltas are `kMinOutlierRatio` times as long as all others.
std::vector<Index> findLongestSpikes(const MorphedSurface& morph, const Motion& motion) {
  if (!isSpike(morph, motion.peakVertex)) return {};
  std::vector<Index> byLength(morph.movedVertices().begin(), morph.movedVertices().end());
  const auto getLength = [&](Index vertex) { return glm::length(morph.getDelta(vertex)); };
  sortDescending(byLength, getLength);
  std::vector<Index> spikes, points;
  for (std::size_t index = 0; index + 1 < byLength.size() && isSpike(morph, byLength[index]); ++index) {
    if (const Index point = morph.topology.vertexToPoint[byLength[index]];
        !std::ranges::contains(points, point)) {
      points.push_back(point);
      spikes.push_back(byLength[index]);
    }
    if (points.size() > kMaxOutlierPoints) break;
    if (getLength(byLength[index]) > kMinOutlierRatio * getLength(byLength[index + 1]) &&
        !isSpike(morph, byLength[index + 1]))
      return spikes;
  }
  return {};
}

constexpr std::size_t kMaxSharedVertices = 300, kMaxComparedTargets = 24;
/// Fewer vertices may agree by chance, where coordinates are round.
constexpr std::size_t kMinSharedVertices = 4;
/// Quantised deltas of fewer steps have so few values that targets share them by chance.
constexpr double kMinSharedDeltaSteps = 30;

/// Coarse quantisation makes small deltas equal by chance, so they must also differ by at most 2%.
bool isSameDelta(const Vec3& a, const Vec3& b, const MeshTopology& topology) {
  const float tolerance = computeDeltaTolerance(topology);
  return getSquaredLength(a - b) <= std::min(tolerance * tolerance, 4e-4F * getSquaredLength(a));
}

bool isWholeMeshMotion(const Motion& motion, const MeshTopology& topology) {
  return divideOrZero(motion.movedCount, topology.drawnCount) > 0.98;
}

/// The non-empty targets without duplicates, by ascending moved-vertex count.
std::vector<std::size_t> listDistinctTargets(std::span<const Motion> motions, const MeshTopology& topology) {
  std::vector<std::size_t> targets = createIndices(motions.size());
  std::erase_if(targets, [&](std::size_t target) { return motions[target].movedCount == 0; });
  const auto getKey = [&](std::size_t target) {
    return std::tuple(motions[target].movedCount, motions[target].energy, motions[target].centre.x);
  };
  std::ranges::sort(targets, {}, getKey);
  targets.erase(std::ranges::unique(targets, {}, getKey).begin(), targets.end());
  // If most targets are local, whole-mesh targets are dropped: their own deltas hide the shared one.
  const auto firstWholeMesh = std::ranges::find_if(
      targets, [&](std::size_t target) { return isWholeMeshMotion(motions[target], topology); });
  if (2 * (firstWholeMesh - targets.begin()) > std::ssize(targets))
    targets.erase(firstWholeMesh, targets.end());
  return targets;
}

/// A vertex, and the delta that each target gives it.
struct VertexDeltas {
  Index vertex = 0;
  std::vector<Vec3> deltas;
};

/// Samples the vertices that every target moves. Few may have only the shared delta, so half of the samples
/// are vertices where the first two targets agree.
std::vector<VertexDeltas> sampleVerticesMovedByAll(const Mesh& mesh, const MeshTopology& topology,
                                                   std::span<const std::size_t> targets) {
  const auto minSquaredLength = static_cast<float>(
      std::pow(std::max(2 * computeMinVisibleGap(topology), kMinSharedDeltaSteps * topology.step), 2));
  const auto first = mesh.readDeltas(targets[0]), second = mesh.readDeltas(targets[1]);
  std::vector<Index> matching, others;
  for (std::size_t row = 0; row < first->size(); ++row) {
    const Index vertex = first->vertices[row];
    if (getSquaredLength(first->values[row]) < minSquaredLength || mesh.drawn[vertex] == 0) continue;
    (isSameDelta(first->values[row], second->at(vertex), topology) ? matching : others).push_back(vertex);
  }
  std::vector<VertexDeltas> sample;
  for (const std::vector<Index>* pool : {&matching, &others}) {
    for (std::size_t i = 0; i < pool->size(); i += 2 * pool->size() / kMaxSharedVertices + 1)
      sample.push_back({(*pool)[i]});
  }
  const std::size_t count = std::min(targets.size(), kMaxComparedTargets);
  for (std::size_t i = 0; i < count && !sample.empty(); ++i) {
    const std::vector<Index> vertices = mapToVector(sample, &VertexDeltas::vertex);
    const std::vector<Vec3> deltas =
        mesh.deltaSource->samplePositions(targets[i * targets.size() / count], vertices);
    for (std::size_t row = 0; row < sample.size(); ++row) sample[row].deltas.push_back(deltas[row]);
    std::erase_if(sample, [&](const VertexDeltas& entry) {
      return glm::length(entry.deltas.back()) <= computeDeltaTolerance(topology);
    });
  }
  return sample;
}

/// The most frequent of `deltas`, and its count.
std::pair<Vec3, std::size_t> findModalDelta(std::span<const Vec3> deltas, const MeshTopology& topology) {
  std::pair<Vec3, std::size_t> best;
  for (std::size_t i = 0; i + best.second < deltas.size(); ++i) {
    const auto matchCount = std::ranges::count_if(
        deltas, [&](const Vec3& other) { return isSameDelta(deltas[i], other, topology); });
    if (std::cmp_greater(matchCount, best.second)) best = {deltas[i], matchCount};
  }
  return best;
}

}  // namespace

MORPHLINT_VECTORIZED Motion measureMotion(const MorphedSurface& morph) {
  Motion motion{.movedCount = morph.movedVertices().size()};
  if (motion.movedCount == 0) return motion;
  const DVec3 origin = morph.topology.centroid;
  const Double4 centroid{origin.x, origin.y, origin.z};
  Double4 sum{}, centre{}, direction{}, spreads{};
  double peak = 0, energy = 0;
  for (const Index vertex : morph.movedVertices()) {
    const Double4 delta = __builtin_convertvector(morph.at(vertex).delta, Double4);
    const Double4 position = __builtin_convertvector(morph.at(vertex).position, Double4) - centroid;
    const Double4 squares = delta * delta;
    const double weight = squares[0] + squares[1] + squares[2], length = std::sqrt(weight);
    if (length > peak) [[unlikely]]
      std::tie(peak, motion.peakVertex) = std::tie(length, vertex);
    energy += weight;
    sum += delta;
    centre += weight * position;
    direction += length * delta;
    spreads += weight * position * position;
  }
  motion.peak = peak;
  motion.energy = energy;
  const double spread = spreads[0] + spreads[1] + spreads[2];
  motion.mean = toDVec3(sum) / static_cast<double>(morph.topology.drawnCount);
  motion.centre = toDVec3(centre) / energy;
  motion.direction = toDVec3(direction) / energy;
  motion.radius = std::sqrt(std::max(0.0, spread / motion.energy - getSquaredLength(motion.centre)));
  motion.centre += morph.topology.centroid;
  return motion;
}

std::vector<Index> findMostDisplacedVertices(const Mesh& mesh, const Deltas& deltas, std::size_t maxCount) {
  TopKVertices ranking;
  for (std::size_t row = 0; row < deltas.size(); ++row) {
    if (mesh.drawn[deltas.vertices[row]] != 0)
      ranking.add(deltas.vertices[row], getSquaredLength(deltas.values[row]));
  }
  return ranking.selectTop(maxCount);
}

SeamStats measureSeams(const MorphedSurface& morph, const Motion& motion,
                       std::span<const Index> movedVertices) {
  const MeshTopology& topology = morph.topology;
  SeamStats seams;
  if (topology.pointVertices.size() == topology.drawnCount) return seams;
  TopKVertices gaps;
  const auto minGap =
      static_cast<float>(std::max(computeMinVisibleGap(topology), kMinGapFraction * motion.peak));
  SplitPointCounter counter(morph, minGap);
  for (const Index movedVertex : movedVertices) {
    const std::span<const Index> copies = topology.pointVertices[topology.vertexToPoint[movedVertex]];
    if (copies.size() < 2) continue;
    // Each point is visited once, from the first of its most displaced copies.
    const Vec3 largestDelta = morph.getDelta(movedVertex);
    const auto hasLargerDelta = [&](Index copy) {
      return std::pair(getSquaredLength(morph.getDelta(copy)), movedVertex) >
             std::pair(getSquaredLength(largestDelta), copy);
    };
    if (getSquaredLength(largestDelta) < minGap * minGap || std::ranges::any_of(copies, hasLargerDelta))
      continue;
    ++seams.movedCount;
    const Index farthestCopy = *std::ranges::max_element(
        copies, {}, [&](Index copy) { return getSquaredLength(morph.getDelta(copy) - largestDelta); });
    const float gap = glm::distance(largestDelta, morph.getDelta(farthestCopy));
    if (gap < minGap) continue;

    counter.add(copies, movedVertex, farthestCopy, seams);
    seams.maxGap = std::max<double>(seams.maxGap, gap);
    gaps.add(farthestCopy, gap);
  }
  seams.vertices = gaps.selectTop(kMaxReportedGaps);
  return seams;
}

Outliers findOutliers(const MorphedSurface& morph, const Motion& motion) {
  if (motion.movedCount <= kMinVerticesPerOutlier) return {};
  Outliers outliers{findLongestSpikes(morph, motion)};
  if (outliers.vertices.empty()) return {};
  const auto points =
      mapToVector(outliers.vertices, [&](Index vertex) { return morph.topology.vertexToPoint[vertex]; });
  const auto isOutlier = [&](Index vertex) {
    return std::ranges::contains(points, morph.topology.vertexToPoint[vertex]);
  };
  std::size_t otherCount = 0;
  double differenceEnergy = 0, energy = 0;  // over the edges of the other vertices
  for (const Index vertex : morph.movedVertices()) {
    if (isOutlier(vertex)) continue;
    const DVec3 delta = morph.getDelta(vertex);
    ++otherCount;
    outliers.otherPeak = std::max(outliers.otherPeak, glm::length(delta));
    for (const Index triangle : morph.topology.vertexTriangles[vertex]) {
      for (const Index other : getOppositeEdge(morph.mesh.triangles[triangle], vertex)) {
        if (isOutlier(other)) continue;
        differenceEnergy += getSquaredLength(delta - DVec3(morph.getDelta(other)));
        energy += getSquaredLength(delta);
      }
    }
  }
  // If the other deltas are rough too, the outliers are only the longest of a scrambled target.
  const bool isScrambled = differenceEnergy > kMaxInlierRoughness * energy &&
                           outliers.otherPeak > morph.topology.medianEdgeLength / 2;
  return isScrambled || otherCount < kMinVerticesPerOutlier * points.size() ? Outliers() : outliers;
}

SharedDelta findSharedDelta(const Mesh& mesh, const MeshTopology& topology, std::span<const Motion> motions) {
  const std::vector<std::size_t> targets = listDistinctTargets(motions, topology);
  SharedDelta result{.distinctTargetCount = std::min(targets.size(), kMaxComparedTargets)};
  if (targets.size() < 2) return result;
  result.hasEmptyTargets = std::ranges::contains(motions, std::size_t{0}, &Motion::movedCount);

  const std::vector<VertexDeltas> sample = sampleVerticesMovedByAll(mesh, topology, targets);
  const auto votes =
      mapToVector(sample, [&](const VertexDeltas& entry) { return findModalDelta(entry.deltas, topology); });
  auto counts = votes | std::views::values | std::ranges::to<std::vector>();
  std::ranges::sort(counts, std::greater());
  result.sharingTargetCount = counts.size() < kMinSharedVertices ? 0 : counts[kMinSharedVertices - 1];
  TopKVertices shared;
  std::vector<Vec3> sharedDeltas;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    if (votes[i].second < std::max<std::size_t>(result.sharingTargetCount, 2)) continue;
    shared.add(sample[i].vertex, getSquaredLength(sharedDeltas.emplace_back(votes[i].first)));
  }
  result.vertices = shared.selectTop(kMaxSharedVertices);

  if (!isWholeMeshMotion(motions[targets.front()], topology)) return result;
  const auto [delta, matchCount] = findModalDelta(sharedDeltas, topology);
  if (2 * matchCount > sharedDeltas.size()) result.offset = delta;
  const auto count = static_cast<double>(targets.size());
  for (const std::size_t target : targets) result.mean += motions[target].mean / count;
  for (const std::size_t target : targets)
    result.meanDeviation += getSquaredLength(motions[target].mean - result.mean) / count;
  result.meanDeviation = std::sqrt(result.meanDeviation);
  return result;
}

}  // namespace morphlint
