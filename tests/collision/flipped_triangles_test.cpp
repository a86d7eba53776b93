#include <glm/gtc/matrix_transform.hpp>

#include "collision/scenes.hpp"

namespace morphlint::test::deep {
namespace {

/// Slides the middle vertex of a layer of four cells towards its neighbour, which is 0.25 away.
Displacement translateMiddleVertex(float distance) {
  return [=](const Vec3& position) { return Vec3(Vec2(position) == Vec2(0.5) ? distance : 0, 0, 0); };
}

}  // namespace

TEST_CASE("a vertex that passes its neighbour flips triangles from that weight on") {
  MeshData sheet = makeLayer("Cheek", 0, 4);
  addTarget(sheet, "smile", translateMiddleVertex(0.4F));
  const FileResult result = runCollisionRules({sheet});
  REQUIRE(joinFailingRuleIds(result) == "flipped-triangles");
  CHECK(contains(result.diagnostics[0].message, "`smile` turns 2 triangles of `Cheek` inside out"));
  CHECK(isApproximately(parseOnsetWeight(result.diagnostics[0]), 0.625));
  CHECK(std::ranges::count(result.diagnostics[0].vertices, 12) == 1);
}

TEST_CASE("a small flipped area is info") {
  MeshData sheet = makeLayer("Cheek", 0, 4);
  addTarget(sheet, "smile", translateMiddleVertex(0.253F));
  addTarget(sheet, "lift", makeTranslation({0, 0, 0.1}));
  CHECK(getDiagnostic(runCollisionRules({sheet}), "flipped-triangles").severity == Severity::Info);
}

TEST_CASE("a corrective resolves a flip caused by two targets") {
  MeshData sheet = makeLayer("Cheek", 0, 4);
  addTarget(sheet, "smile", translateMiddleVertex(0.2F));
  addTarget(sheet, "stretch", translateMiddleVertex(0.2F));
  addTarget(sheet, "fix", translateMiddleVertex(-0.2F));
  CHECK(getDiagnostic(runCollisionRules({sheet}), "flipped-triangles").targetNames ==
        Names{"smile", "stretch"});
  ResolvedMeshContract resolvedContract = makeDefaultMeshContract(sheet);
  resolvedContract.correctives.push_back({.target = 2, .drivers = {0, 1}});
  CHECK(joinFailingRuleIds(runCollisionRules({sheet}, {.meshes = {resolvedContract}})).empty());
}

TEST_CASE("rotating, shrinking and collapsing are not flips") {
  MeshData sheet = makeLayer("Lid", 0, 4);
  SUBCASE("rotated by more than 90 degrees") {
    const Mat4 roll = glm::rotate(Mat4(1), glm::radians(130.0), DVec3(1, 0, 0));
    addTarget(sheet, "roll",
              [&](const Vec3& position) { return Vec3(transformPoint(roll, position)) - position; });
  }
  SUBCASE("squeezed") {
    addTarget(sheet, "squeeze", translateMiddleVertex(0.24F));
  }
  SUBCASE("collapsed to a point") {
    addTarget(sheet, "hide", [](const Vec3& position) { return Vec3(0.3F) - position; });
  }
  CHECK(joinFailingRuleIds(runCollisionRules({sheet})).empty());
}

}  // namespace morphlint::test::deep
