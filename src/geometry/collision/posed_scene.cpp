#include "geometry/collision/posed_scene.hpp"

#include <numbers>
#include <tuple>

#include "geometry/normals.hpp"

namespace morphlint::collision {
namespace {

constexpr std::size_t kExposureRayCount = 40;
/// Grazing rays contribute little, and are blocked by small bumps.
constexpr float kMinRayCosine = 0.25F;

std::vector<Triangle> makeTriangleList(std::size_t cornerCount) {
  std::vector<Triangle> triangles;
  for (Index first = 0; first < cornerCount; first += 3) triangles.push_back({first, first + 1, first + 2});
  return triangles;
}

/// A coarse occupancy grid over a posed scene, with one bit per cell and one word per row along x.
class OccupancyGrid {
 public:
  explicit OccupancyGrid(const PosedScene& posed) : rows_(kResolution * kResolution) {
    const auto cellsPerUnit = static_cast<float>(kResolution / posed.scene.groupSize);
    cells_.reserve(posed.positions().size());
    for (const Vec3& position : posed.positions())
      cells_.emplace_back(glm::clamp(position * cellsPerUnit + kResolution / 2.0F, 0.0F, kResolution - 1.0F));
  }

  /// Marks the cells of the bounding box of `triangle`.
  void insert(const Triangle& triangle) {
    const auto [low, high, mask] = getCellRange(triangle);
    for (int z = low.z; z <= high.z; ++z) {
      for (int y = low.y; y <= high.y; ++y) rows_[z * kResolution + y] |= mask;
    }
  }

  [[nodiscard]] bool intersects(const Triangle& triangle) const {
    const auto [low, high, mask] = getCellRange(triangle);
    for (int z = low.z; z <= high.z; ++z) {
      for (int y = low.y; y <= high.y; ++y) {
        if ((rows_[z * kResolution + y] & mask) != 0) return true;
      }
    }
    return false;
  }

 private:
  static constexpr int kResolution = 64;

  /// The lowest and the highest cell of `triangle`, and a mask of the bits from low.x to high.x.
  [[nodiscard]] std::tuple<glm::ivec3, glm::ivec3, std::uint64_t> getCellRange(
      const Triangle& triangle) const {
    const auto [a, b, c] = triangle;
    const glm::ivec3 low(glm::min(cells_[a], glm::min(cells_[b], cells_[c])));
    const glm::ivec3 high(glm::max(cells_[a], glm::max(cells_[b], cells_[c])));
    return {low, high, (~0ULL << low.x) & (~0ULL >> (63 - high.x))};
  }

  std::vector<glm::u8vec3> cells_;  // by point
  std::vector<std::uint64_t> rows_;
};

}  // namespace

std::vector<Vec3> generateSphereDirections(std::size_t count) {
  std::vector<Vec3> directions;
  for (std::size_t index = 0; index < count; ++index) {
    const double height = 1 - (2 * static_cast<double>(index) + 1) / static_cast<double>(count);
    const double radius = std::sqrt(1 - height * height);
    const double angle = 2 * std::numbers::pi * std::numbers::phi * static_cast<double>(index);
    directions.emplace_back(radius * std::cos(angle), height, radius * std::sin(angle));
  }
  return directions;
}

PosedScene::PosedScene(const CollisionScene& source)
    : scene(source),
      positions_(scene.rest),
      morphedTree_(positions_, std::span(scene.triangles).first(scene.groupTriangleCount)),
      staticTree_(positions_, std::span(scene.triangles).subspan(scene.groupTriangleCount),
                  static_cast<Index>(scene.groupTriangleCount)),
      occluderTree_(scene.occluders, makeTriangleList(scene.occluders.size())),
      patches_(positions_.size()) {
  std::ignore = staticTree_.assignPatchIds(patches_, morphedTree_.assignPatchIds(patches_, 0));
}

void PosedScene::trace(const Vec3& from, const Vec3& to, const HitTest& accept) const {
  if (!morphedTree_.intersectSegment(from, to, accept))
    std::ignore = staticTree_.intersectSegment(from, to, accept);
}

void PosedScene::pose(std::span<const double> weights) {
  for (const Index point : moved_) positions_[point] = scene.rest[point];
  const std::ptrdiff_t restoredCount = std::ssize(moved_);
  for (std::size_t index = 0; index < weights.size(); ++index) {
    if (weights[index] == 0) continue;
    addMotion(scene.channels[index], weights[index], positions_);
    moved_.append_range(scene.channels[index].points);
  }
  morphedTree_.refit(positions_, moved_);
  moved_.erase(moved_.begin(), moved_.begin() + restoredCount);
}

Vec3 PosedScene::interpolateDisplacement(const Hit& hit) const {
  const Triangle& corners = scene.triangles[hit.triangle];
  return interpolateBarycentric(positions(), corners, hit.barycentric) -
         interpolateBarycentric(scene.rest, corners, hit.barycentric);
}

Vec3 PosedScene::computeAreaVector(Index point) const {
  const auto getPosition = [&](Index corner) { return positions_[corner]; };
  return sumFaceNormals(scene.triangles, scene.pointTriangles[point], getPosition) / 6.0F;
}

float PosedScene::measureExposure(const Vec3& origin, const Vec3& normal, float minExposure,
                                  const HitTest& isOccluder) const {
  const Vec3 start = origin + normal * (scene.tolerance / 10);
  const auto rayLength = static_cast<float>(scene.groupSize);
  static const std::vector<Vec3> kDirections = generateSphereDirections(kExposureRayCount);
  std::array<std::pair<float, const Vec3*>, kExposureRayCount> rays;
  std::size_t count = 0;
  float total = 0;
  for (const Vec3& direction : kDirections) {
    const float cosine = glm::dot(direction, normal);
    if (!(cosine >= kMinRayCosine)) continue;
    rays[count++] = {cosine, &direction};
    total += cosine;
  }
  float unoccluded = 0, occluded = 0;
  for (const auto& [cosine, direction] : std::span(rays).first(count)) {
    (isOccluded(start, start + *direction * rayLength, isOccluder) ? occluded : unoccluded) += cosine;
    if (total - occluded < minExposure * total) return 0;
  }
  return total > 0 ? unoccluded / total : 0;
}

float PosedScene::measurePointExposure(Index point, float minExposure) const {
  const Vec3 normal = normalizeOrZero(computeAreaVector(point));
  const float front = measureExposure(positions_[point], normal, minExposure);
  if (!scene.materialFlags[scene.pointTriangles[point].front()].doubleSided) return front;
  return std::max(front, measureExposure(positions_[point], -normal, std::max(minExposure, front)));
}

std::vector<Index> findPointsNearMotion(const PosedScene& posed, std::span<const double> weights) {
  const CollisionScene& scene = posed.scene;
  std::vector<std::uint8_t> moved(scene.rest.size()), selected(scene.rest.size());
  for (std::size_t index = 0; index < weights.size(); ++index) {
    const MorphChannel& channel = scene.channels[index];
    for (std::size_t row = 0; weights[index] != 0 && row < channel.points.size(); ++row) {
      if (glm::length(channel.deltas[row]) >= scene.tolerance) moved[channel.points[row]] = 1;
    }
  }
  OccupancyGrid grid(posed);
  for (const auto& [a, b, c] : scene.triangles) {
    if ((moved[a] | moved[b] | moved[c]) != 0) grid.insert({a, b, c});
  }
  for (const auto& [a, b, c] : scene.triangles) {
    if (grid.intersects({a, b, c})) selected[a] = selected[b] = selected[c] = 1;
  }
  return filterIndices<Index>(selected.size(), [&](Index point) { return selected[point] != 0; });
}

}  // namespace morphlint::collision
