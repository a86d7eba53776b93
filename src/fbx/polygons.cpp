#include <map>
#include <numeric>

#include "fbx/load_steps.hpp"

namespace morphlint::fbx {
namespace {

/// Point-in-triangle tests per corner, after which the rest of a polygon becomes a fan. It keeps the time
/// linear, and suffices for a concave polygon of several hundred corners.
constexpr std::size_t kMaxEarTestsPerCorner = 2000;

/// One use of a control point by a polygon.
struct Corner {
  Index index = 0, polygon = 0, point = 0;
};

/// A `LayerElement`: an attribute that is stored by corner, control point or polygon, directly or by index.
class Layer {
 public:
  Layer(const Document& document, const Record& element, const std::string& valuesName, std::size_t width)
      : width_(width), values_(document.readArray(element.getChild(valuesName))) {
    const std::string_view mapping = element.getChild("MappingInformationType").getText();
    if (mapping == "ByPolygonVertex") {
      key_ = &Corner::index;
    } else if (mapping == "ByPolygon") {
      key_ = &Corner::polygon;
    } else if (mapping == "ByVertice" || mapping == "ByVertex" || mapping == "ByControlPoint") {
      key_ = &Corner::point;
    } else if (mapping != "AllSame") {
      values_.clear();
    }
    if (!element.getChild("ReferenceInformationType").getText().starts_with("Index")) return;
    // Writers differ between `NormalsIndex` and `NormalIndex`, and between `ColorIndex` and `ColorsIndex`.
    indices_ = document.readArray(element.getChild(valuesName + "Index"));
    if (indices_.empty())
      indices_ = document.readArray(element.getChild(valuesName.substr(0, valuesName.size() - 1) + "Index"));
  }

  [[nodiscard]] bool empty() const { return values_.empty(); }

  /// Up to three components. Returns `fallback` for a missing or non-finite value.
  [[nodiscard]] Vec3 getValue(const Corner& corner, float fallback = 0) const {
    const std::size_t key = key_ != nullptr ? corner.*key_ : 0;
    const double stored = indices_.empty()        ? static_cast<double>(key)
                          : key < indices_.size() ? indices_[key]
                                                  : -1;
    const std::optional<std::size_t> row = toIndex(stored, values_.size() / width_);
    if (!row) return Vec3(fallback);
    std::array<float, 3> value{};
    for (std::size_t i = 0; i < std::min(width_, value.size()); ++i)
      value[i] = static_cast<float>(values_[*row * width_ + i]);
    return isAllFinite(value) ? Vec3(value[0], value[1], value[2]) : Vec3(fallback);
  }

 private:
  std::size_t width_;
  std::vector<double> values_, indices_;
  Index Corner::* key_ = nullptr;  // null if all corners have one value
};

/// Triangulates a polygon by ear clipping. A convex one gives a fan around its first corner.
void triangulatePolygon(std::span<const Corner> polygon, std::span<const Vec3> points,
                        std::vector<Triangle>& triangles) {
  const auto getOffset = [&](std::size_t from, std::size_t to) {
    return DVec3(points[polygon[to].point]) - DVec3(points[polygon[from].point]);
  };
  DVec3 normal(0);
  for (std::size_t i = 2; i < polygon.size(); ++i) normal += glm::cross(getOffset(0, i - 1), getOffset(0, i));
  const auto turnsLeft = [&](std::size_t a, std::size_t b, std::size_t c) {
    return glm::dot(glm::cross(getOffset(a, b), getOffset(a, c)), normal) > 0;
  };
  const auto isAtLeft = [&](std::size_t a, std::size_t b, std::size_t c) { return !turnsLeft(b, a, c); };

  std::vector<std::size_t> next = createIndices(polygon.size());
  std::ranges::rotate(next, next.begin() + 1);
  std::size_t testCount = 0;
  const auto isEar = [&](std::size_t a, std::size_t b, std::size_t c) {
    if (!turnsLeft(a, b, c)) return false;
    for (std::size_t other = next[c]; other != a; other = next[other], ++testCount) {
      const auto isDistinct = [&](std::size_t corner) { return getOffset(corner, other) != DVec3(0); };
      if (isAtLeft(a, b, other) && isAtLeft(b, c, other) && isAtLeft(c, a, other) && isDistinct(a) &&
          isDistinct(b) && isDistinct(c))
        return false;
    }
    return true;
  };

  std::size_t first = 0, rejectedCount = 0;
  for (std::size_t remaining = polygon.size(); remaining >= 3; ++testCount) {
    const std::size_t middle = next[first], last = next[middle];
    // A degenerate or self-intersecting polygon may have no ear.
    const bool isForced =
        remaining == 3 || rejectedCount >= remaining || testCount > kMaxEarTestsPerCorner * polygon.size();
    if (isForced || isEar(first, middle, last)) {
      triangles.push_back({polygon[first].index, polygon[middle].index, polygon[last].index});
      next[first] = last;
      --remaining;
      rejectedCount = 0;
    } else {
      first = middle;
      ++rejectedCount;
    }
  }
}

/// Replaces non-finite positions by zero, and records a fault for them.
std::vector<Vec3> readControlPoints(const Document& document, const Record& geometry, const Mesh& mesh,
                                    std::vector<DataFault>& faults) {
  const std::vector<double> numbers = document.readArray(geometry.getChild("Vertices"));
  enforceLimit(document.budget().limits(), kVertices, numbers.size() / 3);
  std::vector<Vec3> points(numbers.size() / 3);
  bool isFinite = true;
  for (std::size_t point = 0; point < points.size(); ++point) {
    const Vec3 position(numbers[3 * point], numbers[3 * point + 1], numbers[3 * point + 2]);
    if (isAllFinite(std::array{position.x, position.y, position.z})) {
      points[point] = position;
    } else {
      isFinite = false;
    }
  }
  if (!isFinite && mesh.hasTargets())
    faults.push_back(
        {.mesh = mesh.index, .message = "the base positions hold NaN or infinity", .nonFinite = true});
  return points;
}

/// Returns the corners of the polygons that have at least three. `Corner::index` counts the others too.
std::vector<Corner> readCorners(const Document& document, const Record& geometry, std::size_t pointCount,
                                const Mesh& mesh) {
  const std::vector<double> stored = document.readArray(geometry.getChild("PolygonVertexIndex"));
  constexpr std::size_t kBytesPerCorner = 64;  // of all the tables that `loadPolygons` builds
  document.budget().consume(stored.size(), kBytesPerCorner);
  std::vector<Corner> corners;
  corners.reserve(stored.size());
  Index polygon = 0;
  std::size_t polygonStart = 0;
  for (Index index = 0; index < stored.size(); ++index) {
    // The last index of a polygon is stored as its complement.
    const bool isLast = stored[index] < 0;
    const std::optional<std::size_t> point = toIndex(isLast ? -stored[index] - 1 : stored[index], pointCount);
    if (!point)
      throw makeDamagedError(fmt::format("polygon {} of {} references a vertex that does not exist", polygon,
                                         formatMeshLabel(mesh)));
    corners.push_back({index, polygon, static_cast<Index>(*point)});
    if (!isLast && index + 1 < stored.size()) continue;
    if (corners.size() - polygonStart < 3) corners.resize(polygonStart);
    polygonStart = corners.size();
    ++polygon;
  }
  return corners;
}

/// Creates the vertices of `mesh`, and returns the vertex of each `Corner::index`.
std::vector<Index> splitVertices(const Document& document, const Record& geometry,
                                 std::span<const Corner> corners, std::span<const Vec3> points,
                                 bool readsColors, VertexStarts& starts, Mesh& mesh) {
  const Layer normals(document, geometry.getChild("LayerElementNormal"), "Normals", 3),
      uvs(document, geometry.getChild("LayerElementUV"), "UV", 2),
      colors(document, readsColors ? geometry.getChild("LayerElementColor") : Record(), "Colors", 4);
  using VertexKey = std::pair<Index, std::array<float, 5>>;
  std::vector<std::pair<VertexKey, const Corner*>> sorted = mapToVector(corners, [&](const Corner& corner) {
    const Vec3 normal = normals.getValue(corner), uv = uvs.getValue(corner);
    return std::pair(VertexKey(corner.point, {normal.x, normal.y, normal.z, uv.x, uv.y}), &corner);
  });
  std::ranges::sort(sorted);

  std::vector<Index> vertexByCorner(corners.empty() ? 0 : corners.back().index + 1);
  starts.assign(points.size() + 1, 0);
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    const Corner& corner = *sorted[i].second;
    if (i == 0 || sorted[i].first != sorted[i - 1].first) {
      ++starts[corner.point + 1];
      mesh.positions.push_back(points[corner.point]);
      if (!normals.empty()) mesh.normals.emplace_back(normalizeOrZero(DVec3(normals.getValue(corner))));
      if (!colors.empty()) mesh.colors.push_back(colors.getValue(corner, 1));
    }
    vertexByCorner[corner.index] = static_cast<Index>(mesh.vertexCount() - 1);
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return vertexByCorner;
}

}  // namespace

VertexStarts loadPolygons(const Scene& scene, const Object& geometry, std::span<const std::size_t> materials,
                          const ReadOptions& options, Mesh& mesh, std::vector<DataFault>& faults) {
  const Document& document = scene.document();
  const Record& record = *geometry.record;
  const std::vector<Vec3> points = readControlPoints(document, record, mesh, faults);
  const std::vector<Corner> corners = readCorners(document, record, points.size(), mesh);
  VertexStarts starts;
  const std::vector<Index> vertexByCorner =
      splitVertices(document, record, corners, points, options.colors, starts, mesh);
  enforceLimit(options.limits, kVertices, mesh.vertexCount());
  mesh.drawn.assign(mesh.vertexCount(), 1);

  const Layer slots(document, record.getChild("LayerElementMaterial"), "Materials", 1);
  std::map<std::size_t, std::vector<Triangle>> trianglesBySlot;
  for (std::span<const Corner> rest = corners; !rest.empty();) {
    const auto isInPolygon = [&](const Corner& corner) { return corner.polygon == rest.front().polygon; };
    const std::span<const Corner> polygon(rest.begin(), std::ranges::find_if_not(rest, isInPolygon));
    const std::size_t slot = toIndex(slots.getValue(polygon.front()).x, materials.size()).value_or(0);
    triangulatePolygon(polygon, points, trianglesBySlot[slot]);
    rest = rest.subspan(polygon.size());
  }
  for (const auto& [slot, triangles] : trianglesBySlot) {
    mesh.primitives.push_back({.material = materials.empty() ? std::nullopt : std::optional(materials[slot]),
                               .firstTriangle = mesh.triangles.size(),
                               .triangleCount = triangles.size()});
    for (const auto& [a, b, c] : triangles)
      mesh.triangles.push_back({vertexByCorner[a], vertexByCorner[b], vertexByCorner[c]});
  }
  return starts;
}

}  // namespace morphlint::fbx
