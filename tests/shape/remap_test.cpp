#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <numbers>
#include <random>

#include "shape/shapes.hpp"

namespace morphlint::test {
namespace {

/// Depends only on the position, so that the duplicates of a seam vertex agree.
float computeNoise(const Vec3& at) {
  return glm::fract(std::sin(glm::dot(at, Vec3(1271, 3117, 747))) * 437.5F) - 0.5F;
}

/// A flat sheet cut along y = 0.5 for the middle half of its width, as a drawn mouth is.
MeshData makeSlitSheet(float upperLift, float lowerDrop) {
  MeshData mesh = stripShading(makeSheet(16));
  PrimitiveData& sheet = mesh.primitives[0];
  std::vector<Vec3> deltas(sheet.positions.size());
  for (Index column = 5; column < 12; ++column) {
    const Index upper = 8 * 17 + column, lower = static_cast<Index>(sheet.positions.size());
    sheet.positions.push_back(sheet.positions[upper]);
    deltas[upper].y = upperLift;
    deltas.emplace_back(0, -lowerDrop, 0);
    for (Triangle& triangle : sheet.triangles) {
      if (std::ranges::min(triangle) < 8 * 17) std::ranges::replace(triangle, upper, lower);
    }
  }
  sheet.targets = {{deltas}};
  mesh.targetNames = {"open"};
  return mesh;
}

MeshData makeFlatShaded(const MeshData& mesh) {
  MeshData flat{.primitives = {{}}, .targetNames = mesh.targetNames};
  PrimitiveData& all = flat.primitives[0];
  all.targets.resize(mesh.targetNames.size());
  for (const PrimitiveData& primitive : mesh.primitives) {
    for (const Triangle& triangle : primitive.triangles) {
      const auto first = static_cast<Index>(all.positions.size());
      all.triangles.push_back({first, first + 1, first + 2});
      for (const Index vertex : triangle) {
        all.positions.push_back(primitive.positions[vertex]);
        for (std::size_t target = 0; target < all.targets.size(); ++target)
          all.targets[target].positions.push_back(primitive.targets[target].positions[vertex]);
      }
    }
  }
  return flat;
}

/// A cylinder or, with one ring, a disc. Each cap is a fan around a vertex on the Z axis.
MeshData makeCappedCylinder(Index segments, Index rings) {
  PrimitiveData solid;
  for (Index ring = 0; ring < rings; ++ring) {
    const auto pole = static_cast<Index>(solid.positions.size());
    solid.positions.emplace_back(0, 0, ring);
    for (Index step = 0; step < segments; ++step) {
      const double angle = 2 * std::numbers::pi * step / segments;
      solid.positions.emplace_back(std::cos(angle), std::sin(angle), ring);
      const Index current = 1 + step, next = 1 + (step + 1) % segments;
      if (ring == 0) {
        solid.triangles.push_back({0, next, current});
        continue;
      }
      solid.triangles.insert(solid.triangles.end(), {{pole, pole + current, pole + next},
                                                     {current, next, pole + next},
                                                     {current, pole + next, pole + current}});
    }
  }
  return {.name = "Drum", .primitives = {solid}};
}

}  // namespace

TEST_CASE("a base that was reordered without its targets is one remap") {
  MeshData head = getValidHead();
  shuffleVertices(head, 7);
  for (std::size_t index = 0; index < head.primitives.size(); ++index)
    head.primitives[index].targets = getValidHead().primitives[index].targets;
  for (const MeshData& mesh : {head, stripShading(head)}) {
    const FileResult result = check(mesh);
    REQUIRE(joinFailingRuleIds(result) == "vertex-remap");
    CHECK(result.diagnostics[0].targets.size() == kHeadTargetCount);
    CHECK(result.diagnostics[0].severity == Severity::Error);
  }
}

TEST_CASE("rows shifted by a few indices are found, with the offset") {
  MeshData head = stripShading(getValidHead());
  shuffleVertices(head, 3);
  editTargets(head, [](TargetData& target, auto&) {
    std::ranges::rotate(target.positions, target.positions.begin() + 3);
  });
  CHECK(contains(getDiagnostic(check(head), "vertex-remap").notes[1], "3 rows later"));
}

TEST_CASE("permuted target positions are a remap, even if no seam opens") {
  MeshData sheet = makeSheet(12);
  std::vector<Vec3> points = sheet.primitives[0].positions;
  std::ranges::shuffle(points, std::mt19937(5));
  addTarget(sheet, "joined", [&](const Vec3& at) {
    return points[std::lround(at.y * 12) * 13 + std::lround(at.x * 12)] - at;
  });
  CHECK(contains(getDiagnostic(check(sheet), "vertex-remap").notes[1], "right points in another order"));
}

TEST_CASE("intentionally rough targets are not a remap") {
  const Displacement noise = [](const Vec3& at) { return (at - kHeadMidpoint) * (0.08F * computeNoise(at)); };
  CHECK(joinFailingRuleIds(check(makeHeadWithTarget("noise", noise))).empty());
  CHECK(joinFailingRuleIds(check(stripShading(makeHeadWithTarget("noise", noise)))).empty());

  const Vec3 tooth = getValidHead().primitives[1].positions[400];
  CHECK(joinFailingRuleIds(
            check(stripShading(makeHeadWithTarget(
                "fang", [&](const Vec3& at) { return at == tooth ? Vec3(0, -0.02F, 0) : Vec3(0); }))))
            .empty());
}

TEST_CASE("smooth bumps on coarse grids are valid, at any position") {
  std::mt19937 random(2);
  std::uniform_real_distribution<float> uniform(0, 1);
  for (int trial = 0; trial < 60; ++trial) {
    MeshData sheet = makeSheet(7 + trial % 6);
    for (int target = 0; target <= trial % 3; ++target) {
      const Vec3 centre{uniform(random), uniform(random), 0},
          offset{uniform(random) - 0.5F, uniform(random) - 0.5F, uniform(random) - 0.5F};
      addTarget(sheet, "", makeBump(centre, 0.15F + 0.3F * uniform(random), 0.1F * offset));
    }
    CAPTURE(trial);
    CHECK(joinFailingRuleIds(check(sheet)).empty());
    CHECK(joinFailingRuleIds(check(stripShading(sheet))).empty());
  }
}

TEST_CASE("a fan whose pole moves away from its rim is valid") {
  for (const Index segments : {24U, 32U, 64U, 500U}) {
    for (const Index rings : {1U, 2U}) {
      for (const float lift : {0.0F, 0.5F}) {
        for (const float power : {1.0F, 2.0F}) {
          CAPTURE(segments);
          CAPTURE(rings);
          CAPTURE(lift);
          CAPTURE(power);
          MeshData drum = makeCappedCylinder(segments, rings);
          addTarget(drum, "warp", [&](const Vec3& at) {
            return Vec3(0, 0, Vec2(at) == Vec2(0) ? lift : 0.2F * std::pow(at.x, power));
          });
          CHECK(joinFailingRuleIds(check(drum)).empty());
        }
      }
    }
  }
}

TEST_CASE("flat shading is valid, also when its triangles separate") {
  MeshData flat = makeFlatShaded(makeHead(16));
  CHECK(joinFailingRuleIds(check(flat)).empty());
  PrimitiveData& all = flat.primitives[0];
  for (const Triangle& triangle : all.triangles) {
    const Vec3 middle = all.positions[triangle[0]] + all.positions[triangle[1]] + all.positions[triangle[2]] -
                        3.0F * kHeadMidpoint;
    for (const Index vertex : triangle) all.targets[kNoseWide].positions[vertex] = middle;
  }
  CHECK(joinFailingRuleIds(check(flat)).empty());
}

TEST_CASE("a slit mouth that opens is info, whichever lip moves") {
  for (const auto& [lift, drop] : {std::pair(0.03F, 0.03F), std::pair(0.0F, 0.04F), std::pair(0.04F, 0.0F)}) {
    CHECK(getDiagnostic(check(makeSlitSheet(lift, drop)), "seam-tear").severity == Severity::Info);
  }
}

TEST_CASE("a static primitive tears its border, measured at the node's scale") {
  MeshData head = stripShading(getValidHead());
  addTarget(head, "nod", [](const Vec3&) { return Vec3(0, 0, 0.013F); });
  std::ranges::fill(head.primitives[0].targets.back().positions, Vec3(0));
  GltfBuilder file = makeScene(head);
  const Diagnostic diagnostic = getDiagnostic(check(file), "seam-tear");
  CHECK(diagnostic.severity == Severity::Warning);
  CHECK(contains(diagnostic.message, "13 mm"));
  file.json["nodes"][0]["scale"] = {100, 100, 100};
  CHECK(contains(getDiagnostic(check(file), "seam-tear").message, "1.3 m"));
}

TEST_CASE("touching blocks that scale or rotate are not a remap, unless their deltas are shuffled") {
  constexpr auto kFaces = std::to_array<Triangle>({{0, 2, 1},
                                                   {1, 2, 3},
                                                   {4, 5, 6},
                                                   {5, 7, 6},
                                                   {0, 1, 4},
                                                   {1, 5, 4},
                                                   {2, 6, 3},
                                                   {3, 6, 7},
                                                   {0, 4, 2},
                                                   {2, 4, 6},
                                                   {1, 3, 5},
                                                   {3, 7, 5}});
  PrimitiveData bars{.targets = {{}}};
  std::vector<Vec3>& deltas = bars.targets[0].positions;
  for (Index bar = 0; bar < 25; ++bar) {
    for (Index corner = 0; corner < 8; ++corner) {
      const glm::uvec3 side(corner % 2, corner / 2 % 2, corner / 4);
      bars.positions.emplace_back(glm::uvec3(bar % 5, bar / 5, 0) + side);
      deltas.emplace_back(0, 0, side.z * (bar * 7 % 11) * 0.4);
    }
    for (const auto& [a, b, c] : kFaces) bars.triangles.push_back({8 * bar + a, 8 * bar + b, 8 * bar + c});
  }
  CHECK(joinFailingRuleIds(check(MeshData{.primitives = {bars}})).empty());
  for (std::size_t vertex = 0; vertex < deltas.size(); ++vertex) {
    const Vec3 arm = bars.positions[vertex] - bars.positions[vertex - vertex % 8] - 0.5F;
    deltas[vertex] = 0.4F * Vec3(arm.y, -arm.x, arm.z) - arm;  // each rotates and shrinks
  }
  CHECK_FALSE(hasDiagnostic(check(MeshData{.primitives = {bars}}), "vertex-remap"));
  std::ranges::shuffle(deltas, std::mt19937(1));
  CHECK(joinFailingRuleIds(check(MeshData{.primitives = {bars}})) == "vertex-remap");
}

}  // namespace morphlint::test
