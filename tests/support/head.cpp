#include "support/head.hpp"

#include <algorithm>
#include <map>
#include <numbers>
#include <random>

#include "base/math.hpp"
#include "geometry/normals.hpp"

namespace morphlint::test {
namespace {

constexpr Vec3 kHeadCentre(0, 1.6F, 0), kHeadRadii(0.085F, 0.12F, 0.1F);

/// The point on the front of the ellipsoid at offset (`x`, `y`) from its centre.
Vec3 projectOntoFace(float x, float y) {
  const Vec2 unit = Vec2(x, y) / Vec2(kHeadRadii);
  return kHeadCentre + Vec3(x, y, kHeadRadii.z * std::sqrt(1 - glm::dot(unit, unit)));
}

void addGridTriangles(PrimitiveData& primitive, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      const Index a = row * (columns + 1) + column, b = a + 1, c = a + columns + 1, d = c + 1;
      for (const Triangle& triangle : {Triangle{a, b, d}, Triangle{a, d, c}}) {
        const auto at = [&](std::size_t corner) { return primitive.positions[triangle[corner]]; };
        if (at(0) != at(1) && at(1) != at(2) && at(0) != at(2)) primitive.triangles.push_back(triangle);
      }
    }
  }
}

/// The rings from `first` to `last`, counted from the chin.
PrimitiveData makeHeadBand(int rings, int first, int last) {
  constexpr float kPi = std::numbers::pi_v<float>;
  const int segments = 2 * rings;
  PrimitiveData band;
  for (int ring = first; ring <= last; ++ring) {
    const float v = static_cast<float>(ring) / static_cast<float>(rings);
    const float radius = ring == 0 || ring == rings ? 0 : std::sin(kPi * v);
    for (int segment = 0; segment <= segments; ++segment) {
      const float angle = 2 * kPi * static_cast<float>(segment % segments) / static_cast<float>(segments);
      const Vec3 unit(radius * std::sin(angle), -std::cos(kPi * v), radius * std::cos(angle));
      band.positions.push_back(kHeadCentre + kHeadRadii * unit);
      band.uvs.emplace_back(static_cast<float>(segment) / static_cast<float>(segments), v);
      band.tangents.emplace_back(glm::normalize(kHeadRadii * Vec3(std::cos(angle), 0, -std::sin(angle))), 1);
    }
  }
  addGridTriangles(band, last - first, segments);
  return band;
}

/// Normals by primitive and vertex, after applying `displacement`.
std::vector<std::vector<Vec3>> computeSmoothNormals(const MeshData& mesh, const Displacement& displacement) {
  std::vector<Vec3> positions;
  std::vector<Triangle> triangles;
  std::vector<Index> groups;
  std::map<std::array<float, 3>, Index> points;
  for (const PrimitiveData& primitive : mesh.primitives) {
    const auto first = static_cast<Index>(positions.size());
    for (const auto& [a, b, c] : primitive.triangles) triangles.push_back({first + a, first + b, first + c});
    for (const Vec3& position : primitive.positions) {
      positions.push_back(position + displacement(position));
      groups.push_back(
          points.emplace(std::array{position.x, position.y, position.z}, points.size()).first->second);
    }
  }
  const std::vector<Vec3> all = computeAngleWeightedNormals(positions, triangles, groups);
  std::vector<std::vector<Vec3>> normals;
  auto next = all.begin();
  for (const PrimitiveData& primitive : mesh.primitives) {
    normals.emplace_back(next, next + std::ssize(primitive.positions));
    next += std::ssize(primitive.positions);
  }
  return normals;
}

Vec3 getZeroDelta(const Vec3& /*position*/) {
  return Vec3(0);
}

template <typename Row>
void reorderRows(std::vector<Row>& rows, const std::vector<Index>& newIndex) {
  const std::vector<Row> old = rows;
  for (std::size_t row = 0; row < old.size(); ++row) rows[newIndex[row]] = old[row];
}

}  // namespace

Displacement makeBump(const Vec3& centre, float radius, const Vec3& offset) {
  return [=](const Vec3& position) {
    const float ease = std::max(0.0F, 1 - getSquaredLength(position - centre) / (radius * radius));
    return offset * (ease * ease);
  };
}

void setSmoothNormals(MeshData& mesh) {
  std::vector<std::vector<Vec3>> normals = computeSmoothNormals(mesh, getZeroDelta);
  for (std::size_t index = 0; index < normals.size(); ++index)
    mesh.primitives[index].normals = std::move(normals[index]);
}

void addTarget(MeshData& mesh, const std::string& name, const Displacement& displacement) {
  const auto rest = computeSmoothNormals(mesh, getZeroDelta),
             moved = computeSmoothNormals(mesh, displacement);
  mesh.targetNames.push_back(name);
  for (std::size_t index = 0; index < mesh.primitives.size(); ++index) {
    PrimitiveData& primitive = mesh.primitives[index];
    TargetData& target = primitive.targets.emplace_back();
    for (std::size_t vertex = 0; vertex < primitive.positions.size(); ++vertex) {
      const Vec3 from = rest[index][vertex], to = moved[index][vertex];
      const auto computeDelta = [&](const Vec3& vector) {
        return from == to || to == Vec3(0) ? Vec3(0) : rotateByShortestArc(vector, from, to) - vector;
      };
      target.positions.push_back(displacement(primitive.positions[vertex]));
      if (!primitive.normals.empty()) target.normals.push_back(computeDelta(primitive.normals[vertex]));
      if (!primitive.tangents.empty())
        target.tangents.push_back(computeDelta(Vec3(primitive.tangents[vertex])));
    }
  }
}

MeshData makeHead(int rings) {
  const int borderRing = rings * 11 / 32;
  MeshData head{.name = "Head",
                .primitives = {makeHeadBand(rings, borderRing, rings), makeHeadBand(rings, 0, borderRing)}};
  setSmoothNormals(head);
  for (PrimitiveData& primitive : head.primitives) {
    for (std::size_t vertex = 0; vertex < primitive.positions.size(); ++vertex) {
      const Vec3 normal = primitive.normals[vertex], along(primitive.tangents[vertex]);
      primitive.tangents[vertex] = Vec4(glm::normalize(along - glm::dot(along, normal) * normal), 1);
    }
  }

  const auto addPair = [&](const std::string& stem, const Vec2& position, float radius, const Vec3& offset) {
    addTarget(head, stem + "Left", makeBump(projectOntoFace(position.x, position.y), radius, offset));
    addTarget(head, stem + "Right",
              makeBump(projectOntoFace(-position.x, position.y), radius, offset * Vec3(-1, 1, 1)));
  };
  addPair("eyeBlink", {0.034F, 0.022F}, 0.028F, {0, -0.006F, 0.009F});
  addPair("browOuterUp", {0.042F, 0.055F}, 0.032F, {0.002F, 0.009F, 0.008F});
  addPair("cheekSquint", {0.052F, -0.012F}, 0.034F, {0.008F, 0.005F, 0.009F});
  addPair("mouthSmile", {0.03F, -0.048F}, 0.034F, {0.008F, 0.007F, 0.008F});
  addTarget(head, "jawOpen", makeBump(projectOntoFace(0, -0.085F), 0.065F, {0, -0.03F, 0.004F}));
  addTarget(head, "noseWide", makeBump(projectOntoFace(0, -0.008F), 0.028F, {0, 0, 0.011F}));
  return head;
}

const MeshData& getValidHead() {
  static const MeshData kHead = makeHead();
  return kHead;
}

MeshData makeSheet(int cells) {
  PrimitiveData sheet;
  for (int row = 0; row <= cells; ++row) {
    for (int column = 0; column <= cells; ++column) {
      sheet.positions.emplace_back(Vec2(column, row) / static_cast<float>(cells), 0);
      sheet.normals.emplace_back(0, 0, 1);
    }
  }
  addGridTriangles(sheet, cells, cells);
  return {.name = "Sheet", .primitives = {sheet}};
}

void shuffleVertices(MeshData& mesh, unsigned seed) {
  std::mt19937 random(seed);
  for (PrimitiveData& primitive : mesh.primitives) {
    auto newIndex = createIndices<Index>(primitive.positions.size());
    std::ranges::shuffle(newIndex, random);
    const auto reorder = [&](auto&... rows) { (reorderRows(rows, newIndex), ...); };
    reorder(primitive.positions, primitive.normals, primitive.tangents, primitive.colors, primitive.uvs,
            primitive.joints, primitive.jointWeights);
    for (TargetData& target : primitive.targets) reorder(target.positions, target.normals, target.tangents);
    for (Triangle& triangle : primitive.triangles) {
      for (Index& corner : triangle) corner = newIndex[corner];
    }
  }
}

void transformMesh(MeshData& mesh, const Mat4& matrix) {
  const Mat3 linear(matrix), rotation = linear / glm::length(linear[0]);
  const auto apply = [](std::vector<Vec3>& rows, const Mat3& by) {
    for (Vec3& row : rows) row = by * DVec3(row);
  };
  for (PrimitiveData& primitive : mesh.primitives) {
    for (Vec3& position : primitive.positions) position = transformPoint(matrix, position);
    for (Vec4& tangent : primitive.tangents) tangent = Vec4(rotation * DVec3(tangent), tangent.w);
    apply(primitive.normals, rotation);
    for (TargetData& target : primitive.targets) {
      apply(target.positions, linear);
      apply(target.normals, rotation);
      apply(target.tangents, rotation);
    }
  }
}

}  // namespace morphlint::test
