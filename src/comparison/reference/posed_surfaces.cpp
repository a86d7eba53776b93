#include "comparison/reference/posed_surfaces.hpp"

#include "base/parallel.hpp"
#include "geometry/pose/deform.hpp"

namespace morphlint {
namespace {

using collision::interpolateBarycentric;

/// A long triangle gets up to this many samples along a side, since its middle may span an opening.
constexpr int kMaxSamplesPerSide = 4;
/// Fraction of the mesh size. A sample this far from the other surface at rest is on added or removed
/// geometry, and is skipped.
constexpr float kRemovedDistanceFraction = 0.05F;

ClosestPoint projectOntoLongestEdge(std::span<const Vec3> points, const Triangle& corners,
                                    const Vec3& point) {
  const auto getEdge = [&](int corner) {
    return points[corners[(corner + 1) % 3]] - points[corners[corner]];
  };
  const int first =
      std::ranges::max({0, 1, 2}, {}, [&](int corner) { return getSquaredLength(getEdge(corner)); });
  const Vec3 edge = getEdge(first), toPoint = point - points[corners[first]];
  const float squaredLength = getSquaredLength(edge),
              fraction =
                  squaredLength > 0 ? std::clamp(glm::dot(toPoint, edge) / squaredLength, 0.F, 1.F) : 0;
  ClosestPoint closest{corners, Vec3(0), glm::distance(toPoint, fraction * edge)};
  closest.barycentric[first] = 1 - fraction;
  closest.barycentric[(first + 1) % 3] = fraction;
  return closest;
}

/// Like `surface.findClosest`, but a triangle that a pose collapses still counts, as its longest edge.
std::optional<ClosestPoint> findClosestPosedPoint(const ClosestPointQuery& surface,
                                                  std::span<const Triangle> triangles, const Vec3& point,
                                                  float radius) {
  const std::span<const Vec3> points = surface.points();
  return findClosestPoint(surface.tree(), point, radius, [&](Index triangle, float /*radius*/) {
    const auto projected = projectOntoTriangle(points, triangles[triangle], point);
    return projected && std::isfinite(projected->distance)
               ? *projected
               : projectOntoLongestEdge(points, triangles[triangle], point);
  });
}

}  // namespace

PosedSurfaces::PosedSurfaces(const SearchableMesh& reference, MeshParts parts)
    : reference_(reference), parts_(parts) {
  std::vector<Vec3> points;
  for (const ReferenceMeshComparison* part : parts) {
    const std::vector<MeshLink>& links = part->match.links();
    const auto link = std::ranges::find(links, &reference, &MeshLink::reference);
    const Index first = firstVertices_.emplace_back(points.size());
    const Mat4& toReference = toReference_.emplace_back(link->alignment.toReference);
    for (const Vec3& position : part->mesh.positions)
      points.emplace_back(transformPoint(toReference, position));
    for (const Triangle& corners : part->mesh.triangles) {
      if (links.size() == 1 || part->match.correspondences()[corners[0]].link == link - links.begin())
        checkedSide_.triangles.push_back({first + corners[0], first + corners[1], first + corners[2]});
    }
  }
  referenceSide_.triangles = reference.mesh.triangles;
  referenceSide_.surface.emplace(reference.mesh.positions, referenceSide_.triangles);
  checkedSide_.surface.emplace(std::move(points), checkedSide_.triangles);

  std::vector<bool> referenceMoves(reference.mesh.vertexCount()),
      checkedMoves(checkedSide_.surface->points().size());
  Box morphed;
  for (std::size_t target = 0; target < reference.mesh.targetCount(); ++target) {
    const auto deltas = reference.mesh.readDeltas(target);
    for (const Index vertex : deltas->vertices) {
      referenceMoves[vertex] = true;
      morphed.add(DVec3(reference.mesh.positions[vertex]));
    }
    const std::vector<Vec3> motion = computeCheckedMotion(target);
    for (std::size_t vertex = 0; vertex < motion.size(); ++vertex)
      checkedMoves[vertex] = checkedMoves[vertex] || motion[vertex] != Vec3(0);
  }
  morphedSize_ = morphed.diagonal();
  runInParallel([&] { sampleSurface(referenceSide_, checkedSide_, referenceMoves); },
                [&] { sampleSurface(checkedSide_, referenceSide_, checkedMoves); });
}

std::optional<std::size_t> PosedSurfaces::findCheckedTarget(const ReferenceMeshComparison& part,
                                                            std::size_t target) const {
  for (const ExpectedTarget& expected : part.expected) {
    for (const TargetSource& from : expected.sources) {
      if (from.mesh == reference_.mesh.index && from.target == target) return expected.index;
    }
  }
  return std::nullopt;
}

SurfaceDeviation PosedSurfaces::measureDeviation(std::size_t target, double tolerance) const {
  const std::array motions{reference_.mesh.readDeltas(target)->toDense(reference_.mesh.vertexCount()),
                           computeCheckedMotion(target)};
  SurfaceDeviation deviation{.maxDisplacement = computeMaxLength(motions[0])};
  if (deviation.maxDisplacement == 0) return deviation;
  const float maxRelativeMotion =
      static_cast<float>(deviation.maxDisplacement) + computeMaxLength(motions[1]);
  std::array posed{*referenceSide_.surface, *checkedSide_.surface};
  for (const std::size_t side : {0, 1}) {
    std::vector<Vec3> points(motions[side].size());
    std::ranges::transform(posed[side].points(), motions[side], points.begin(), std::plus());
    posed[side].setPoints(std::move(points));
  }

  std::vector<std::pair<float, Index>> deviatingVertices;
  for (const std::size_t side : {0, 1}) {
    const std::vector<Triangle>& otherTriangles = (side == 0 ? checkedSide_ : referenceSide_).triangles;
    double area = 0;
    for (const auto& [corners, barycentric, sampleArea, restDistance] :
         (side == 0 ? referenceSide_ : checkedSide_).samples) {
      const Vec3 moved = interpolateBarycentric(motions[side], corners, barycentric);
      if (moved == Vec3(0)) continue;
      if (side == 0 && glm::length(moved) > tolerance) deviation.movedArea += sampleArea;
      const Vec3 position = interpolateBarycentric(posed[side].points(), corners, barycentric);
      const auto near = findClosestPosedPoint(posed[1 - side], otherTriangles, position,
                                              restDistance + 2 * maxRelativeMotion);
      if (!near) continue;
      const float excess = near->distance - restDistance;
      deviation.distance = std::max<double>(deviation.distance, excess);
      if (excess <= tolerance) continue;
      area += sampleArea;
      for (const Index vertex : side == 0 ? near->vertices : corners)
        deviatingVertices.emplace_back(excess, vertex);
    }
    deviation.area = std::max(deviation.area, area);
  }
  std::ranges::sort(deviatingVertices, std::greater());
  std::vector<bool> listed(motions[1].size());
  for (const auto& [excess, vertex] : deviatingVertices) {
    if (!listed[vertex]) deviation.vertices.push_back(vertex);
    listed[vertex] = true;
  }
  return deviation;
}

std::vector<Vec3> PosedSurfaces::computeCheckedMotion(std::size_t target) const {
  std::vector<Vec3> motion(checkedSide_.surface->points().size());
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    const auto index = findCheckedTarget(*parts_[part], target);
    if (!index) continue;
    const auto deltas = parts_[part]->mesh.readDeltas(*index);
    const Mat3 linear(toReference_[part]);
    for (std::size_t row = 0; row < deltas->size(); ++row)
      motion[firstVertices_[part] + deltas->vertices[row]] = linear * DVec3(deltas->values[row]);
  }
  return motion;
}

void PosedSurfaces::sampleSurface(Side& side, const Side& other, const std::vector<bool>& moves) const {
  const std::span<const Vec3> points = side.surface->points();
  const float maxRestDistance = kRemovedDistanceFraction * static_cast<float>(reference_.box.diagonal());
  const auto add = [&](const Triangle& corners, const Vec3& barycentric, float area) {
    if (const auto near =
            other.surface->findClosest(interpolateBarycentric(points, corners, barycentric), maxRestDistance))
      side.samples.push_back({corners, barycentric, area, near->distance});
  };
  std::vector<bool> sampled(points.size());
  for (const Triangle& corners : side.triangles) {
    if (!moves[corners[0]] && !moves[corners[1]] && !moves[corners[2]]) continue;
    for (const Index corner : corners) {
      if (!sampled[corner]) add({corner, corner, corner}, Vec3(1, 0, 0), 0);
      sampled[corner] = true;
    }
    const float area = glm::length(collision::computeFaceNormal(points, corners)) / 2;
    const double edgeRatio = std::sqrt(2 * area) / reference_.surface().medianEdgeLength;
    const int steps = edgeRatio > 1 ? static_cast<int>(std::fmin(edgeRatio + 0.5, kMaxSamplesPerSide)) : 1;
    // The centroids of the triangle's regular subdivision, upright and inverted.
    for (int row = 0; row < steps; ++row) {
      for (int half = 0; half < 2 * (steps - row) - 1; ++half) {
        const int column = half / 2;
        const Vec2 at = (Vec2(row, column) + (half % 2 == 0 ? 1.F : 2.F) / 3) / static_cast<float>(steps);
        add(corners, Vec3(at, 1 - at.x - at.y), area / static_cast<float>(steps * steps));
      }
    }
  }
}

}  // namespace morphlint
