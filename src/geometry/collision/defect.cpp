#include "geometry/collision/defect.hpp"

#include <utility>

namespace morphlint::collision {
namespace {

/// Bounds the work on a collapsed mesh, or where one vertex belongs to every triangle.
constexpr int kMaxHitsPerEdge = 64;
/// Edges are shortened by this fraction at each end, where they would hit every incident triangle.
constexpr float kEdgeMargin = 1e-3F;

// An intersection is measured by the points that penetrate the other surface. Exposed points (teeth through a
// lip) are visible; submerged points (lips pressed together) barely are.

/// The weight of a submerged area relative to an exposed one.
constexpr float kSubmergedAreaWeight = 0.05F;
/// A point behind a surface with at least this exposure has crossed a thin sheet, not entered a solid.
constexpr float kMinBackSideExposure = 0.6F;
/// The area weight of a small shell that protrudes from a large one, whose appearance usually differs.
constexpr float kSmallShellContrast = 4;
constexpr std::size_t kContourSamples = 16;

struct IntersectionPatch {
  std::vector<Crossing> crossings;
  std::vector<Penetration> penetrations;
};

/// The static part that contains `point` or `triangle`, if any.
std::optional<Index> findStaticPart(const CollisionScene& scene, Index point, Index triangle) {
  const Index part = scene.pointToPart[std::max(point, scene.triangles[triangle][0])];
  return scene.parts[part].isStatic ? std::optional(part) : std::nullopt;
}

/// The displacement of the crossing edge at the intersection point.
Vec3 getEdgeMotion(const PosedScene& posed, const Crossing& crossing) {
  return glm::mix(posed.getDisplacement(crossing.from), posed.getDisplacement(crossing.to),
                  crossing.hit.fraction);
}

/// Traces the path of `point` backwards, relative to a surface displaced by `surfaceMotion`, and returns the
/// last triangle of that surface that it crossed.
std::optional<Hit> findLastCrossedTriangle(const PosedScene& posed, Index point, const Vec3& surfaceMotion,
                                           std::optional<Index> staticPart) {
  const CollisionScene& scene = posed.scene;
  const Vec3 pointMotion = posed.getDisplacement(point);
  if (glm::distance(pointMotion, surfaceMotion) < scene.tolerance / 2) return std::nullopt;
  const Vec3& position = posed.positions()[point];
  std::optional<Hit> last;
  posed.trace(position, scene.rest[point] + surfaceMotion, [&](const Hit& hit) {
    if (last && std::tie(last->fraction, last->triangle) < std::tie(hit.fraction, hit.triangle)) return false;
    if (findStaticPart(scene, point, hit.triangle) != staticPart) return false;
    const Vec3 hitMotion = posed.interpolateDisplacement(hit);
    if (scene.isIncident(hit.triangle, point) ||
        getSquaredLength(hitMotion - pointMotion) < getSquaredLength(hitMotion - surfaceMotion))
      return false;
    const Triangle& corners = scene.triangles[hit.triangle];
    const float before = computePlaneDistance(scene.rest, corners, scene.rest[point]);
    if (before * computePlaneDistance(posed.positions(), corners, position) < 0) last = hit;
    return false;
  });
  return last;
}

/// By static part: the crossings of the edges incident to `points` that are absent at rest.
auto findNewCrossings(const PosedScene& posed, const RestIntersections& restIntersections,
                      std::span<const Index> points) {
  std::map<std::optional<Index>, std::vector<Crossing>> byStaticPart;
  for (const Crossing& crossing : findCrossings(posed, points)) {
    if (restIntersections.contains(crossing)) continue;
    byStaticPart[findStaticPart(posed.scene, crossing.from, crossing.hit.triangle)].push_back(crossing);
  }
  return byStaticPart;
}

/// Flood-fills the penetrating points from `crossings`, and groups both into connected patches.
std::map<Index, IntersectionPatch> growPatches(const PosedScene& posed,
                                               const RestIntersections& restIntersections,
                                               std::span<const Crossing> crossings,
                                               std::optional<Index> staticPart) {
  struct Step {
    Index point, from;
    Vec3 surfaceMotion;
  };
  const CollisionScene& scene = posed.scene;
  DisjointSets groups(scene.rest.size());
  std::vector<Step> steps;
  for (const Crossing& crossing : crossings) {
    for (const Index end : {crossing.from, crossing.to})
      steps.push_back({end, end, posed.interpolateDisplacement(crossing.hit)});
    groups.join(crossing.from, crossing.to);
    for (const Index corner : scene.triangles[crossing.hit.triangle]) {
      steps.push_back({corner, corner, getEdgeMotion(posed, crossing)});
      groups.join(crossing.from, corner);
    }
  }

  std::vector<std::uint8_t> visited(scene.rest.size());
  std::vector<Penetration> penetrations;
  for (std::size_t next = 0; next < steps.size(); ++next) {
    const Step step = steps[next];
    if (std::exchange(visited[step.point], 1) != 0) continue;
    const std::optional<Hit> hit = findLastCrossedTriangle(posed, step.point, step.surfaceMotion, staticPart);
    if (!hit || restIntersections.contains(step.point, hit->triangle)) continue;
    const Triangle& corners = scene.triangles[hit->triangle];
    penetrations.push_back({step.point, hit->triangle,
                            computePlaneDistance(posed.positions(), corners, posed.positions()[step.point])});
    groups.join(step.point, step.from);
    groups.join(step.point, corners[0]);
    const Vec3 surfaceMotion = posed.interpolateDisplacement(*hit);
    for (const Index neighbour : scene.neighbours[step.point]) {
      if (visited[neighbour] == 0) steps.push_back({neighbour, step.point, surfaceMotion});
    }
  }

  std::map<Index, IntersectionPatch> patches;
  for (const Crossing& entry : crossings) patches[groups.find(entry.from)].crossings.push_back(entry);
  for (const Penetration& entry : penetrations)
    patches[groups.find(entry.point)].penetrations.push_back(entry);
  return patches;
}

/// The maximum exposure over samples of the intersection contour.
float measureContourExposure(const PosedScene& posed, std::span<const Crossing> crossings) {
  float best = 0;
  for (std::size_t index = 0; index < crossings.size(); index += crossings.size() / kContourSamples + 1) {
    for (const Index end : {crossings[index].from, crossings[index].to})
      best = std::max(best, posed.measurePointExposure(end, std::max(best, kMinExposure)));
  }
  return best;
}

/// The visual weight of an exposed penetration. Within one shell it looks like a crease, so the weight grows
/// with depth up to `kContactDepth`.
float computeContrast(const CollisionScene& scene, const Penetration& penetration) {
  const Index crossed = scene.triangles[penetration.triangle][0];
  if (scene.pointToShell[penetration.point] == scene.pointToShell[crossed])
    return std::min(1.0F, std::abs(penetration.signedDistance) / kContactDepth);
  return 2 * scene.shellAreas[penetration.point] < scene.shellAreas[crossed] ? kSmallShellContrast : 1;
}

/// Sets `visibleArea` and `exposed` for each penetration of `patch`.
void computeVisibleAreas(const PosedScene& posed, IntersectionPatch& patch) {
  const CollisionScene& scene = posed.scene;
  std::optional<float> contourExposure;

  for (Penetration& penetration : patch.penetrations) {
    if (std::abs(penetration.signedDistance) < scene.tolerance) continue;
    const bool opaque = scene.materialFlags[penetration.triangle].opaque &&
                        scene.materialFlags[scene.pointTriangles[penetration.point].front()].opaque;
    const float area =
        glm::length(posed.computeAreaVector(penetration.point)) * (opaque ? 1 : kTransparentAreaWeight);
    const float exposure = posed.measurePointExposure(
        penetration.point, penetration.signedDistance > 0 ? kMinExposure : kMinBackSideExposure);
    if (exposure > 0) {
      penetration.visibleArea = area * exposure * computeContrast(scene, penetration);
      penetration.exposed = true;
    } else if (std::abs(penetration.signedDistance) > kContactDepth) {
      if (!contourExposure) contourExposure = measureContourExposure(posed, patch.crossings);
      penetration.visibleArea = area * *contourExposure * kSubmergedAreaWeight;
    }
  }
}

void measurePenetrations(const PosedScene& posed, IntersectionPatch& patch, Defect& defect) {
  computeVisibleAreas(posed, patch);
  sortDescending(patch.penetrations, [](const Penetration& entry) {
    return std::tuple(entry.exposed, entry.visibleArea > 0, std::abs(entry.signedDistance));
  });
  for (const Penetration& penetration : patch.penetrations) {
    defect.visibleArea += penetration.visibleArea;
    if (penetration.visibleArea > 0) defect.penetratingPoints.push_back(penetration.point);
  }
  const Penetration& deepest = patch.penetrations.front();
  defect.depth = std::abs(deepest.signedDistance);
  defect.protrudes = deepest.exposed;
  defect.worstPoint = deepest.point;
  defect.crossedPoint = posed.scene.triangles[deepest.triangle][0];
}

/// Coarse surfaces can intersect edge to edge without any penetrating point.
void measureEdgeCrossings(const PosedScene& posed, const IntersectionPatch& patch, Defect& defect) {
  const std::span<const Vec3> positions = posed.positions();
  for (const Crossing& crossing : patch.crossings) {
    const Triangle& corners = posed.scene.triangles[crossing.hit.triangle];
    float depth = std::min(
        {std::abs(computePlaneDistance(positions, corners, positions[crossing.from])),
         std::abs(computePlaneDistance(positions, corners, positions[crossing.to])),
         glm::distance(getEdgeMotion(posed, crossing), posed.interpolateDisplacement(crossing.hit))});
    const float doubleArea = glm::length(computeFaceNormal(positions, corners));
    for (int corner = 0; corner < 3; ++corner) {
      const float side =
          glm::distance(positions[corners[(corner + 1) % 3]], positions[corners[(corner + 2) % 3]]);
      depth = std::min(depth, crossing.hit.barycentric[corner] * doubleArea / side);
    }
    if (depth <= defect.depth) continue;
    defect.depth = depth;
    defect.worstPoint = crossing.from;
    defect.crossedPoint = corners[0];
    defect.penetratingPoints = {crossing.from, crossing.to};
  }
  if (defect.depth > kContactDepth)
    defect.visibleArea = defect.depth * defect.depth * measureContourExposure(posed, patch.crossings);
}

std::vector<Index> collectPatchPoints(const CollisionScene& scene, const IntersectionPatch& patch) {
  std::vector<Index> points;
  for (const auto& [from, to, hit] : patch.crossings) {
    const auto [a, b, c] = scene.triangles[hit.triangle];
    points.insert(points.end(), {from, to, a, b, c});
  }
  for (const Penetration& penetration : patch.penetrations) {
    const auto [a, b, c] = scene.triangles[penetration.triangle];
    points.insert(points.end(), {penetration.point, a, b, c});
  }
  sortUnique(points);
  return points;
}

/// A triangle that keeps a larger fraction of its area while its normal reverses has rotated, not flipped.
constexpr float kMaxCollapsedAreaFraction = 0.15F;
constexpr int kReversalSteps = 10;

/// Whether the triangle's normal is reversed, and its area collapses between the rest pose and this pose.
bool isFlipped(const PosedScene& posed, const Triangle& corners) {
  const std::span<const Vec3> rest = posed.scene.rest;
  const std::span<const Vec3> positions = posed.positions();
  const Vec3 before = computeFaceNormal(rest, corners);
  if (glm::dot(before, computeFaceNormal(positions, corners)) >= 0) return false;

  const auto computeNormal = [&](float fraction) {
    const auto getPosition = [&](Index point) { return glm::mix(rest[point], positions[point], fraction); };
    const Vec3 origin = getPosition(corners[0]);
    return glm::cross(getPosition(corners[1]) - origin, getPosition(corners[2]) - origin);
  };
  float low = 0;
  float high = 1;
  for (int step = 0; step < kReversalSteps; ++step) {
    const float middle = (low + high) / 2;
    (glm::dot(computeNormal(middle), before) > 0 ? low : high) = middle;
  }
  return glm::length(computeNormal(low)) < kMaxCollapsedAreaFraction * glm::length(before);
}

std::vector<Index> findFlippedTriangles(const PosedScene& posed, std::span<const Index> points) {
  std::vector<std::uint8_t> visited(posed.scene.triangles.size());
  std::vector<Index> flipped;
  for (const Index point : points) {
    for (const Index triangle : posed.scene.pointTriangles[point]) {
      if (std::exchange(visited[triangle], 1) != 0) continue;
      if (isFlipped(posed, posed.scene.triangles[triangle])) flipped.push_back(triangle);
    }
  }
  return flipped;
}

void addFlippedTriangle(const PosedScene& posed, Index triangle, Defect& defect) {
  const CollisionScene& scene = posed.scene;
  const Triangle& corners = scene.triangles[triangle];
  const std::span<const Vec3> positions = posed.positions();
  ++defect.flippedCount;
  defect.points.append_range(corners);

  const float area = glm::length(computeFaceNormal(positions, corners)) / 2;
  const Vec3 &a = positions[corners[0]], &b = positions[corners[1]], &c = positions[corners[2]];
  const float width = 2 * area / std::max({glm::distance(a, b), glm::distance(b, c), glm::distance(c, a)});
  if (width < scene.tolerance) return;

  // A fold lies between two surface layers, so its exposure is measured from slightly above.
  const Vec3 normal = normalizeOrZero(computeFaceNormal(scene.rest, corners));
  const Vec3 centre = interpolateBarycentric(positions, corners, Vec3(1.0F / 3));
  const float exposure = posed.measureExposure(centre + normal * (width / 4), normal, kMinExposure);
  if (exposure == 0) return;
  defect.visibleArea += area * exposure * (scene.materialFlags[triangle].opaque ? 1 : kTransparentAreaWeight);
  defect.penetratingPoints.append_range(corners);
  if (width <= defect.depth) return;
  defect.depth = width;
  defect.worstPoint = defect.crossedPoint = corners[0];
  defect.position = a;
}

void appendFlips(const PosedScene& posed, std::span<const Index> points, std::vector<Defect>& defects) {
  const CollisionScene& scene = posed.scene;
  const std::vector<Index> flipped = findFlippedTriangles(posed, points);
  if (flipped.empty()) return;
  DisjointSets groups(scene.rest.size());
  for (const Index triangle : flipped) {
    for (const Index corner : scene.triangles[triangle]) groups.join(corner, scene.triangles[triangle][0]);
  }
  std::map<Index, Defect> patches;
  for (const Index triangle : flipped)
    addFlippedTriangle(posed, triangle, patches[groups.find(scene.triangles[triangle][0])]);

  for (auto& [group, defect] : patches) {
    if (defect.visibleArea < kMinDefectArea) continue;
    defect.kind = DefectKind::Flip;
    sortUnique(defect.points);
    defects.push_back(std::move(defect));
  }
}

}  // namespace

std::vector<Crossing> findCrossings(const PosedScene& posed, std::span<const Index> points) {
  const CollisionScene& scene = posed.scene;
  const std::span<const Vec3> positions = posed.positions();
  std::vector<Crossing> crossings;
  std::vector<Edge> edges;
  std::vector<int> hitCounts;
  const EdgeHitTest record = [&](std::size_t edge, const Hit& hit) {
    const auto [from, to] = edges[edge].ends;
    if (!scene.isIncident(hit.triangle, from) && !scene.isIncident(hit.triangle, to)) {
      // An edge that lies in the triangle's plane, as in a decal or a doubled face, does not pass through.
      const Vec3 normal = normalizeOrZero(computeFaceNormal(positions, scene.triangles[hit.triangle]));
      const float normalExtent = glm::dot(normal, positions[to] - positions[from]);
      if (std::abs(normalExtent) > scene.tolerance / 20) crossings.push_back({from, to, hit});
    }
    return ++hitCounts[edge] >= kMaxHitsPerEdge;
  };

  std::vector<std::uint64_t> byPatch;  // with the point in the low half
  byPatch.reserve(points.size());
  for (const Index point : points) byPatch.push_back(std::uint64_t{posed.getPatch(point)} << 32 | point);
  std::ranges::sort(byPatch);
  std::vector<std::uint8_t> traced(positions.size());
  for (std::size_t index = 0; index < byPatch.size(); ++index) {
    const auto point = static_cast<Index>(byPatch[index]);
    traced[point] = 1;
    for (const Index neighbour : scene.neighbours[point]) {
      if (traced[neighbour] != 0) continue;
      const auto [from, to] = std::minmax(point, neighbour);
      const Vec3 margin = (positions[to] - positions[from]) * kEdgeMargin;
      if (margin != Vec3(0)) edges.push_back({positions[from] + margin, positions[to] - margin, {from, to}});
    }
    if (index + 1 < byPatch.size() && byPatch[index + 1] >> 32 == byPatch[index] >> 32) continue;
    hitCounts.assign(edges.size(), 0);
    posed.traceEdges(edges, record);
    edges.clear();
  }
  std::ranges::sort(crossings, {}, [](const Crossing& c) { return std::tie(c.from, c.to, c.hit.triangle); });
  return crossings;
}

RestIntersections::RestIntersections(const PosedScene& posed)
    : scene_(posed.scene), shells_(scene_.rest.size()) {
  const auto mark = [&](Index point, Index otherPoint) {
    const Index shell = scene_.pointToShell[otherPoint];
    if (!std::ranges::contains(shells_[point], shell)) shells_[point].push_back(shell);
  };
  for (const Crossing& crossing : findCrossings(posed, createIndices<Index>(scene_.rest.size()))) {
    const Triangle& corners = scene_.triangles[crossing.hit.triangle];
    mark(crossing.from, corners[0]);
    mark(crossing.to, corners[0]);
    for (const Index corner : corners) mark(corner, crossing.from);
  }
}

bool RestIntersections::contains(Index point, Index triangle) const {
  const Triangle& corners = scene_.triangles[triangle];
  const auto intersectsShellOf = [&](Index from, Index other) {
    return std::ranges::contains(shells_[from], scene_.pointToShell[other]);
  };
  return intersectsShellOf(point, corners[0]) ||
         std::ranges::any_of(corners, [&](Index corner) { return intersectsShellOf(corner, point); });
}

std::vector<Defect> findDefects(const PosedScene& posed, const RestIntersections& restIntersections,
                                std::span<const Index> points) {
  std::vector<Defect> defects;
  for (const auto& [staticPart, crossings] : findNewCrossings(posed, restIntersections, points)) {
    for (auto& [group, patch] : growPatches(posed, restIntersections, crossings, staticPart)) {
      Defect defect{.staticPart = staticPart};
      if (patch.penetrations.empty()) {
        measureEdgeCrossings(posed, patch, defect);
      } else {
        measurePenetrations(posed, patch, defect);
      }
      if (defect.visibleArea < kMinDefectArea) continue;
      defect.position = posed.positions()[defect.worstPoint];
      defect.points = collectPatchPoints(posed.scene, patch);
      defects.push_back(std::move(defect));
    }
  }
  appendFlips(posed, points, defects);
  return defects;
}

std::vector<Penetration> findPenetrations(const PosedScene& posed, const RestIntersections& restIntersections,
                                          const Defect& defect) {
  const auto crossings = findNewCrossings(posed, restIntersections, defect.points)[defect.staticPart];
  std::vector<Penetration> penetrations;
  for (auto& [group, patch] : growPatches(posed, restIntersections, crossings, defect.staticPart)) {
    computeVisibleAreas(posed, patch);
    for (const Penetration& penetration : patch.penetrations) {
      if (defect.containsPoint(penetration.point)) penetrations.push_back(penetration);
    }
  }
  return penetrations;
}

bool hasDefect(const PosedScene& posed, const RestIntersections& restIntersections, const Defect& defect) {
  if (defect.kind == DefectKind::Flip) return !findFlippedTriangles(posed, defect.points).empty();
  const CollisionScene& scene = posed.scene;
  std::vector<Index> penetrating = defect.penetratingPoints;
  sortUnique(penetrating);
  const auto isPenetrating = [&](Index point) { return std::ranges::binary_search(penetrating, point); };
  const auto isInDefect = [&](Index point) { return defect.containsPoint(point); };
  const std::pair shells =
      std::minmax(scene.pointToShell[defect.worstPoint], scene.pointToShell[defect.crossedPoint]);

  // Only the defect's two shells count: lips may intersect long before the teeth penetrate them.
  return std::ranges::any_of(findCrossings(posed, defect.points), [&](const Crossing& crossing) {
    const Triangle& corners = scene.triangles[crossing.hit.triangle];
    return shells == std::minmax(scene.pointToShell[crossing.from], scene.pointToShell[corners[0]]) &&
           (isPenetrating(crossing.from) || isPenetrating(crossing.to) ||
            std::ranges::any_of(corners, isPenetrating)) &&
           std::ranges::any_of(corners, isInDefect) && !restIntersections.contains(crossing);
  });
}

}  // namespace morphlint::collision
