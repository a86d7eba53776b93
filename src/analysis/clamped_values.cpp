#include "analysis/clamped_values.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/angular_error.hpp"
#include "analysis/features.hpp"

namespace morphlint {
namespace {

/// Exceeds the rounding error in the sum of two 8-bit vectors.
constexpr float kRestoredLengthTolerance = 0.03F;
/// Fewer points at the limit are the peak of a sound shape.
constexpr std::size_t kMinOverflowPoints = 4;
/// Of the angle between two edges that count as one straight path.
constexpr float kMinPathCosine = 0.8F;

bool hasUnitLength(const Vec3& vector) {
  return std::abs(glm::length(vector) - 1) <= kRestoredLengthTolerance;
}

/// Extends the components at the limit until `base + delta` has unit length. Exact for one such component.
std::optional<Vec3> unclampVectorDelta(const Vec3& base, const Vec3& delta, const StorageRange& range) {
  Vec3 direction(0);
  for (int axis = 0; axis < 3; ++axis) {
    if (range.isAtLimit(delta[axis])) direction[axis] = glm::sign(delta[axis]);
  }
  const Vec3 morphed = base + delta;
  // Clamping moves a component of the morphed vector towards zero.
  if (direction == Vec3(0) || getSquaredLength(morphed) > 1) return std::nullopt;
  direction = glm::normalize(direction);
  const float along = glm::dot(morphed, direction);
  return delta + direction * (std::sqrt(along * along + 1 - getSquaredLength(morphed)) - along);
}

std::optional<Vec3> unwrapVectorDelta(const Vec3& base, const Vec3& delta, const StorageRange& range) {
  if (range.period == 0) return std::nullopt;
  // A component of a unit vector is within ±1, so one beyond that has wrapped.
  const Vec3 morphed = base + delta;
  Vec3 unwrapped = delta;
  for (int axis = 0; axis < 3; ++axis) {
    if (std::abs(morphed[axis]) > 1) unwrapped[axis] -= range.period * glm::sign(morphed[axis]);
  }
  return hasUnitLength(base + unwrapped) ? std::optional(unwrapped) : std::nullopt;
}

/// The position deltas of one target on the welded mesh. Each point takes the delta of its first copy.
class PointDeltaField {
 public:
  PointDeltaField(const Mesh& mesh, const MeshTopology& topology, std::size_t target)
      : mesh_(mesh), topology_(topology), deltas_(mesh.readDeltas(target)->toDense(mesh.vertexCount())) {}

  [[nodiscard]] Index getPointCount() const { return static_cast<Index>(topology_.pointVertices.size()); }
  [[nodiscard]] const Vec3& getPosition(Index point) const { return mesh_.positions[getFirstCopy(point)]; }
  [[nodiscard]] const Vec3& getDelta(Index point) const { return deltas_[getFirstCopy(point)]; }
  [[nodiscard]] Index getFirstCopy(Index point) const { return topology_.pointVertices[point].front(); }

  [[nodiscard]] std::vector<Index> listNeighbours(Index point) const {
    std::vector<Index> neighbours;
    for (const Index vertex : topology_.pointVertices[point]) {
      for (const Index triangle : topology_.vertexTriangles[vertex]) {
        for (const Index corner : mesh_.triangles[triangle]) {
          if (topology_.vertexToPoint[corner] != point) neighbours.push_back(topology_.vertexToPoint[corner]);
        }
      }
    }
    sortUnique(neighbours);
    return neighbours;
  }

  /// The neighbour of `to` that continues the edge from `from` in a straight line, or `kNoIndex`.
  [[nodiscard]] Index findContinuation(Index from, Index to) const {
    if (to == kNoIndex) return kNoIndex;
    const Vec3 direction = normalizeOrZero(getPosition(to) - getPosition(from));
    Index best = kNoIndex;
    float bestCosine = kMinPathCosine;
    for (const Index next : listNeighbours(to)) {
      const float cosine = glm::dot(direction, normalizeOrZero(getPosition(next) - getPosition(to)));
      if (cosine <= bestCosine) continue;
      bestCosine = cosine;
      best = next;
    }
    return best;
  }

  /// Adds `corrections`, which is indexed by point, and lists the copies of `points`.
  [[nodiscard]] RestoredDeltas applyCorrections(Overflow overflow, std::span<const Vec3> corrections,
                                                std::span<const Index> points) const {
    RestoredDeltas restored{.overflow = overflow};
    for (Index vertex = 0; vertex < deltas_.size(); ++vertex) {
      const Index point = topology_.vertexToPoint[vertex];
      const Vec3 delta = deltas_[vertex] + (point == kNoIndex ? Vec3(0) : corrections[point]);
      if (delta == Vec3(0)) continue;
      restored.deltas.vertices.push_back(vertex);
      restored.deltas.values.push_back(delta);
    }
    for (const Index point : points) restored.vertices.append_range(topology_.pointVertices[point]);
    sortUnique(restored.vertices);
    return restored;
  }

 private:
  const Mesh& mesh_;
  const MeshTopology& topology_;
  std::vector<Vec3> deltas_;
};

/// The points at which one component of the deltas is at one of the limits.
struct Plateau {
  int axis = 0;
  float sign = 1;
  std::vector<Index> points;  // ascending

  [[nodiscard]] bool contains(Index point) const { return std::ranges::binary_search(points, point); }
};

/// A straight path of three points below a plateau, and two on it.
using PlateauPath = std::array<Index, 5>;

std::vector<PlateauPath> findPlateauPaths(const PointDeltaField& field, const Plateau& plateau) {
  std::vector<PlateauPath> paths;
  for (const Index rim : plateau.points) {
    for (const Index adjacent : field.listNeighbours(rim)) {
      if (plateau.contains(adjacent)) continue;
      const Index inner = field.findContinuation(adjacent, rim),
                  middle = field.findContinuation(rim, adjacent);
      const Index outer = field.findContinuation(adjacent, middle);
      if (outer != kNoIndex && plateau.contains(inner) && !plateau.contains(middle) &&
          !plateau.contains(outer))
        paths.push_back({outer, middle, adjacent, rim, inner});
    }
  }
  return paths;
}

/// Whether the deltas along `path` are a multiple of the base, which `absolute-positions` reports.
bool followsBasePositions(const PointDeltaField& field, const PlateauPath& path) {
  const Vec3 edge = field.getPosition(path[2]) - field.getPosition(path[0]);
  const Vec3 change = field.getDelta(path[2]) - field.getDelta(path[0]);
  return std::ranges::any_of(kBaseFactors, [&](double factor) {
    return glm::distance(change, static_cast<float>(factor) * edge) < 0.02F * glm::length(edge);
  });
}

/// Counts of the paths on to one plateau.
struct PlateauSlopes {
  std::size_t pathCount = 0;
  std::size_t risingCount = 0;    // the parabola through the first three points passes well beyond the limit
  std::size_t abruptCount = 0;    // of those, too finely sampled for a falloff, with the kink inside an edge
  std::size_t deformedCount = 0;  // of those, where the other components vary on the plateau
};

/// Also writes the extrapolated excess over `limit` to `corrections`.
PlateauSlopes measurePlateauSlopes(const PointDeltaField& field, const Plateau& plateau, float limit,
                                   std::span<Vec3> corrections) {
  PlateauSlopes slopes;
  for (const PlateauPath& path : findPlateauPaths(field, plateau)) {
    ++slopes.pathCount;
    std::array<float, 5> distances{}, values{};
    for (std::size_t i = 0; i < path.size(); ++i) {
      values[i] = plateau.sign * field.getDelta(path[i])[plateau.axis];
      if (i > 0)
        distances[i] =
            distances[i - 1] + glm::distance(field.getPosition(path[i - 1]), field.getPosition(path[i]));
    }
    const float step = values[2] - values[1], slope = step / (distances[2] - distances[1]);
    const float curvature = std::min(0.0F, (slope - (values[1] - values[0]) / distances[1]) / distances[2]);
    const auto extrapolateExcess = [&](std::size_t i) {
      return values[2] - limit +
             (distances[i] - distances[2]) * (slope + curvature * (distances[i] - distances[1]));
    };
    const bool isRising =
        step > 0 && values[1] > values[0] && extrapolateExcess(4) > std::max(0.75F * step, 0.02F * limit);
    if (!isRising || followsBasePositions(field, path)) continue;
    ++slopes.risingCount;
    slopes.abruptCount += values[0] > 0.6F * limit && extrapolateExcess(3) > 0.05F * step ? 1 : 0;
    slopes.deformedCount +=
        glm::distance(field.getDelta(path[3]), field.getDelta(path[4])) > 0.1F * step ? 1 : 0;
    for (std::size_t i = 3; i < path.size(); ++i)
      corrections[path[i]][plateau.axis] = plateau.sign * std::max(0.0F, extrapolateExcess(i));
  }
  return slopes;
}

enum class NormalEvidence { None, ConfirmsPlateau, ContradictsPlateau };

/// Stored normals were computed before quantisation, so they show whether the source had the plateau.
NormalEvidence compareNormalsWithPlateau(const Mesh& mesh, const MeshTopology& topology, std::size_t target,
                                         const Plateau& plateau) {
  const auto normals = mesh.readDeltas(target, kNormal);
  if (mesh.normals.empty() || normals->size() == 0) return NormalEvidence::None;
  MorphedSurface morph(mesh, topology);
  morph.apply(*mesh.readDeltas(target));
  AngularErrorStats inside, outside;
  for (const VertexAngularError& entry :
       measureNormalErrors(morph, *normals, NormalWeightingSearch::AreaAndAngle))
    (plateau.contains(topology.vertexToPoint[entry.vertex]) ? inside : outside).add(entry);
  if (inside.errorCount >= kMinOverflowPoints && 2 * inside.errorCount > inside.vertexCount)
    return outside.relativeError() < 0.3 ? NormalEvidence::ContradictsPlateau : NormalEvidence::None;
  // Clamping a motion along the surface rotates no normal.
  const auto facingCount = std::ranges::count_if(plateau.points, [&](Index point) {
    return std::abs(mesh.normals[topology.pointVertices[point].front()][plateau.axis]) > 0.7F;
  });
  return 2 * facingCount > std::ssize(plateau.points) && inside.relativeError() < 0.05
             ? NormalEvidence::ConfirmsPlateau
             : NormalEvidence::None;
}

/// By point, the multiples of `period` that make the deltas continuous, from the shortest delta of each
/// connected part on. Empty if two paths disagree, as they do around lips that part by the whole range.
std::optional<std::vector<Vec3>> computeUnwrapOffsets(const PointDeltaField& field, float period) {
  std::vector<Index> seeds = createIndices<Index>(field.getPointCount());
  std::ranges::stable_sort(seeds, {}, [&](Index point) { return getSquaredLength(field.getDelta(point)); });
  std::vector<Vec3> offsets(seeds.size());
  std::vector<bool> isVisited(seeds.size());
  for (const Index seed : seeds) {
    if (isVisited[seed]) continue;
    isVisited[seed] = true;
    for (std::vector<Index> stack{seed}; !stack.empty();) {
      const Index point = stack.back();
      stack.pop_back();
      for (const Index next : field.listNeighbours(point)) {
        const Vec3 offset =
            offsets[point] + period * glm::round((field.getDelta(point) - field.getDelta(next)) / period);
        if (!isVisited[next]) {
          isVisited[next] = true;
          offsets[next] = offset;
          stack.push_back(next);
        } else if (glm::distance(offsets[next], offset) > period / 2) {
          return std::nullopt;
        }
      }
    }
  }
  return offsets;
}

/// Whether most edges across which `offsets` changes continue the slope of the edge before them. Between two
/// rigid parts that move apart, there is no slope to continue.
bool hasContinuousSlopes(const PointDeltaField& field, std::span<const Vec3> offsets,
                         std::span<const Index> shiftedPoints) {
  const auto getUnwrapped = [&](Index point) { return field.getDelta(point) + offsets[point]; };
  std::size_t edgeCount = 0, continuousCount = 0;
  for (const Index point : shiftedPoints) {
    for (const Index adjacent : field.listNeighbours(point)) {
      const Vec3 jump = offsets[point] - offsets[adjacent];
      const Index outer = jump == Vec3(0) ? kNoIndex : field.findContinuation(point, adjacent);
      if (outer == kNoIndex) continue;
      const auto computeSlope = [&](Index from, Index to) {
        return glm::dot(jump, getUnwrapped(to) - getUnwrapped(from)) /
               glm::distance(field.getPosition(to), field.getPosition(from));
      };
      const float before = computeSlope(outer, adjacent), across = computeSlope(adjacent, point);
      ++edgeCount;
      continuousCount += before > 0 && across > before / 3 && across < 3 * before ? 1 : 0;
    }
  }
  return continuousCount >= kMinOverflowPoints && 2 * continuousCount > edgeCount;
}

}  // namespace

StorageRange getStorageRange(const AccessorInfo& info) {
  if (info.component != Component::Byte && info.component != Component::Short) return {};
  const float valueCount = info.component == Component::Byte ? 256 : 65536,
              divisor = getNormalizationDivisor(info);
  return {.limit = (valueCount / 2 - 1) / divisor, .period = valueCount / divisor};
}

std::optional<RestoredDeltas> restoreUnitVectors(const Mesh& mesh, const Deltas& deltas,
                                                 std::string_view attribute, const StorageRange& range) {
  RestoredDeltas restored{.deltas = deltas};
  std::size_t wrappedCount = 0, unexplainedCount = 0;
  for (std::size_t row = 0; row < deltas.size(); ++row) {
    const Index vertex = deltas.vertices[row];
    const Vec3 base = getBaseVector(mesh, attribute, vertex);
    const Vec3& delta = deltas.values[row];
    if (!hasUnitLength(base) || hasUnitLength(base + delta)) continue;
    const std::optional<Vec3> unclamped = unclampVectorDelta(base, delta, range);
    if (const auto value = unclamped ? unclamped : unwrapVectorDelta(base, delta, range)) {
      restored.deltas.values[row] = *value;
      restored.vertices.push_back(vertex);
      wrappedCount += unclamped ? 0 : 1;
    } else {
      ++unexplainedCount;
    }
  }
  if (restored.vertices.size() < kMinFaultVertices || 10 * unexplainedCount > restored.vertices.size())
    return std::nullopt;
  if (2 * wrappedCount > restored.vertices.size()) restored.overflow = Overflow::Wrapped;
  return restored;
}

std::optional<RestoredDeltas> restoreClampedPositions(const Mesh& mesh, const MeshTopology& topology,
                                                      std::size_t target, const StorageRange& range) {
  const PointDeltaField field(mesh, topology, target);
  std::vector<Vec3> corrections(field.getPointCount());
  std::vector<Index> points;
  bool isProven = false;
  for (int side = 0; side < 6; ++side) {
    Plateau plateau{.axis = side / 2, .sign = side % 2 == 0 ? 1.0F : -1.0F};
    plateau.points = filterIndices<Index>(field.getPointCount(), [&](Index point) {
      return range.isAtLimit(std::max(0.0F, plateau.sign * field.getDelta(point)[plateau.axis]));
    });
    if (plateau.points.size() < kMinOverflowPoints) continue;
    const PlateauSlopes slopes = measurePlateauSlopes(field, plateau, range.limit, corrections);
    if (slopes.risingCount < kMinOverflowPoints || 2 * slopes.risingCount <= slopes.pathCount) continue;
    const NormalEvidence evidence = compareNormalsWithPlateau(mesh, topology, target, plateau);
    const bool isContradicted = evidence == NormalEvidence::ContradictsPlateau;
    const bool isUnlikeFalloff = 2 * std::max(slopes.abruptCount, slopes.deformedCount) > slopes.risingCount;
    if (!isContradicted && (evidence == NormalEvidence::ConfirmsPlateau || !isUnlikeFalloff)) continue;
    isProven = isProven || isContradicted;
    points.append_range(plateau.points);
  }
  if (points.empty()) return std::nullopt;
  RestoredDeltas restored = field.applyCorrections(Overflow::Clamped, corrections, points);
  restored.isProven = isProven;
  return restored;
}

std::optional<RestoredDeltas> restoreWrappedPositions(const Mesh& mesh, const MeshTopology& topology,
                                                      std::size_t target, const StorageRange& range) {
  const PointDeltaField field(mesh, topology, target);
  const std::vector<Vec3> offsets = computeUnwrapOffsets(field, range.period).value_or(std::vector<Vec3>());
  const auto points =
      filterIndices<Index>(offsets.size(), [&](Index point) { return offsets[point] != Vec3(0); });
  // A point that is stored as unmoved did not move by exactly one period.
  const auto unmovedCount =
      std::ranges::count(points, Vec3(0), [&](Index point) { return field.getDelta(point); });
  if (20 * unmovedCount > std::ssize(points) || !hasContinuousSlopes(field, offsets, points))
    return std::nullopt;
  return field.applyCorrections(Overflow::Wrapped, offsets, points);
}

}  // namespace morphlint
