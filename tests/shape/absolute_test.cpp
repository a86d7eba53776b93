#include <doctest/doctest.h>

#include <glm/gtc/matrix_transform.hpp>

#include <array>

#include "shape/shapes.hpp"

namespace morphlint::test {

TEST_CASE("the base in one target is detected at each factor, and reported once") {
  for (const float baseFactor : {1.0F, 2.0F, -1.0F}) {
    CAPTURE(baseFactor);
    MeshData head = getValidHead();
    addBasePositions(head, kSmileLeft, baseFactor);
    const FileResult result = check(head);
    REQUIRE(joinFailingRuleIds(result) == "absolute-positions");
    const Diagnostic& diagnostic = result.diagnostics[0];
    CHECK(diagnostic.soleTarget() == kSmileLeft);
    CHECK(diagnostic.severity == Severity::Error);
    CHECK(std::get<BaseInDeltas>(diagnostic.repairParameters).terms[0].baseFactor == baseFactor);
  }
}

TEST_CASE("an export of absolute targets is one diagnostic, including its empty targets") {
  MeshData head = makeHeadWithTarget("tongueOut", [](const Vec3&) { return Vec3(0); });
  for (std::size_t target = 0; target <= kHeadTargetCount; ++target) addBasePositions(head, target, 1);
  const FileResult result = check(head);
  REQUIRE(joinFailingRuleIds(result) == "absolute-positions");
  CHECK(result.diagnostics[0].targets.size() == kHeadTargetCount + 1);
}

TEST_CASE("an absolute target is found after the base was recentred") {
  MeshData head = getValidHead();
  addBasePositions(head, kJawOpen, 1);
  transformMesh(head, glm::translate(Mat4(1), -DVec3(kHeadMidpoint)));
  const DVec3 offset =
      std::get<BaseInDeltas>(getDiagnostic(check(head), "absolute-positions").repairParameters)
          .terms[0]
          .offset;
  CHECK(offset.y == doctest::Approx(1.6));
}

TEST_CASE("an absolute target is found where every vertex moves") {
  MeshData head = getValidHead();
  transformMesh(head, glm::translate(Mat4(1), -DVec3(kHeadMidpoint)));
  addTarget(head, "wobble",
            [](const Vec3& at) { return 0.01F * glm::sin(40.0F * Vec3(at.y, at.z, at.x) + 1.0F); });
  CHECK(joinFailingRuleIds(check(head)).empty());
  addBasePositions(head, kHeadTargetCount, 1);
  CHECK(joinFailingRuleIds(check(head)) == "absolute-positions");
}

TEST_CASE("the base is found in a shape that is far from it, by its normals or by its lengths") {
  MeshData page = makeSheet(8);
  addTarget(page, "curl", [](const Vec3& at) {
    return Vec3(std::sin(3 * at.x) / 3, at.y, (1 - std::cos(3 * at.x)) / 3) - at;
  });
  CHECK(joinFailingRuleIds(check(page)).empty());
  CHECK(joinFailingRuleIds(check(stripShading(page))).empty());
  for (const float baseFactor : {1.0F, 2.0F, -1.0F}) {
    CAPTURE(baseFactor);
    MeshData faulty = page;
    addBasePositions(faulty, 0, baseFactor);
    const Diagnostic byNormals = getDiagnostic(check(faulty), "absolute-positions");
    CHECK(byNormals.severity == Severity::Error);
    CHECK(std::get<BaseInDeltas>(byNormals.repairParameters).terms[0].baseFactor == baseFactor);
    const Diagnostic byLengths = getDiagnostic(check(stripShading(faulty)), "absolute-positions");
    CHECK(std::get<BaseInDeltas>(byLengths.repairParameters).terms[0].baseFactor == baseFactor);
  }

  editTarget(page, 0, [](TargetData& target, const PrimitiveData& base) {
    std::ranges::transform(target.normals, base.normals, target.normals.begin(), std::plus());
  });
  CHECK_FALSE(hasDiagnostic(check(page), "absolute-positions"));
}

TEST_CASE("a scale of about 2 is valid if its normal deltas match") {
  MeshData head = getValidHead();
  transformMesh(head, glm::translate(Mat4(1), -DVec3(kHeadMidpoint)));
  addTarget(head, "puff", [](const Vec3& at) { return at * (1 + 0.3F * std::sin(60 * at.y)); });
  CHECK(joinFailingRuleIds(check(head)).empty());
  CHECK(getDiagnostic(check(stripShading(head)), "absolute-positions").severity == Severity::Warning);
}

TEST_CASE("several absolute poses are found although their normals were computed from them") {
  MeshData sheet = makeSheet(8);
  for (const float phase : {0.3F, 1.3F, 2.3F})
    addTarget(sheet, "",
              [&](const Vec3& at) { return at + 0.05F * glm::sin(5.0F * Vec3(at.y, at.x, at.x) + phase); });
  CHECK(getDiagnostic(check(sheet), "absolute-positions").targets.size() == 3);
}

TEST_CASE("large deltas on a small base give only a delta-space warning") {
  MeshData shoot = makeSheet(4);
  for (const float height : {10.0F, 20.0F, 30.0F})
    addTarget(shoot, "", [&](const Vec3& at) { return Vec3(0, height * at.y * at.y, 0); });
  CHECK(getDiagnostic(check(shoot), "delta-space").severity == Severity::Warning);
}

TEST_CASE("an absolute target is found in one primitive alone") {
  MeshData head = getValidHead();
  PrimitiveData& chin = head.primitives[1];
  std::ranges::transform(chin.targets[kJawOpen].positions, chin.positions,
                         chin.targets[kJawOpen].positions.begin(), std::plus());
  const FileResult result = check(head);
  REQUIRE(joinFailingRuleIds(result) == "absolute-positions");
  CHECK(result.diagnostics[0].primitive == 1);
}

TEST_CASE("targets that scale, flatten, hide or translate the mesh are valid") {
  const auto kShapes = std::to_array<std::pair<const char*, Displacement>>(
      {{"twice", [](const Vec3& at) { return at - kHeadMidpoint; }},
       {"thrice", [](const Vec3& at) { return 2.0F * (at - kHeadMidpoint); }},
       {"tenfold", [](const Vec3& at) { return 9.0F * (at - kHeadMidpoint); }},
       {"tiny", [](const Vec3& at) { return -0.99F * (at - kHeadMidpoint); }},
       {"gone", [](const Vec3& at) { return -at; }},
       {"flat", [](const Vec3& at) { return Vec3(0, -at.y, 0); }},
       {"mostlyGone", [](const Vec3& at) { return at.x < 0.06F ? kHeadMidpoint - at : Vec3(0); }},
       {"crownGone", [](const Vec3& at) { return at.y > 1.65F ? -at : Vec3(0); }},
       {"away", [](const Vec3&) { return Vec3(40, 0, 0); }}});
  for (const auto& shape : kShapes) {
    CAPTURE(std::string_view(shape.first));
    CHECK(joinFailingRuleIds(check(stripShading(makeHeadWithTarget(shape.first, shape.second)))).empty());
  }
}

TEST_CASE("a single target that doubles the mesh about the origin is valid") {
  MeshData head = getValidHead();
  transformMesh(head, glm::translate(Mat4(1), -DVec3(kHeadMidpoint)));
  addTarget(head, "puff", [](const Vec3& at) { return at; });
  CHECK(joinFailingRuleIds(check(head)).empty());
}

TEST_CASE("normals that cancel the base are absolute, unless the surface collapses") {
  const auto cancel = [](TargetData& target, const PrimitiveData& base) {
    std::ranges::transform(base.normals, target.normals.begin(), std::negate());
  };
  MeshData head = makeHeadWithTarget("gone", [](const Vec3& at) { return kHeadMidpoint - at; });
  editTarget(head, kHeadTargetCount, cancel);
  CHECK(joinFailingRuleIds(check(head)).empty());
  editTarget(head, kJawOpen, cancel);
  CHECK(joinFailingRuleIds(check(head)) == "absolute-normals");
}

TEST_CASE("zero-length normals are found on half of a mesh") {
  MeshData head = getValidHead();
  PrimitiveData& upper = head.primitives[0];
  for (std::size_t vertex = 0; vertex < 1000; ++vertex)
    upper.targets[kJawOpen].normals[vertex] = -upper.normals[vertex];
  CHECK(joinFailingRuleIds(check(head)) == "absolute-normals");
}

TEST_CASE("deltas in other units are found with or without normals") {
  const auto makeScaledHead = [](float factor) {
    MeshData head = getValidHead();
    editTargets(head, [&](TargetData& target, auto&) {
      for (Vec3& delta : target.positions) delta *= factor;
    });
    return head;
  };
  for (const float factor : {100.0F, 1000.0F, 0.01F}) {
    const FileResult result = check(makeScaledHead(factor));
    REQUIRE(joinFailingRuleIds(result) == "delta-space");
    CHECK(std::get<UnitFactor>(result.diagnostics[0].repairParameters).factor == doctest::Approx(factor));
  }
  CHECK(joinFailingRuleIds(check(stripShading(makeScaledHead(100)))) == "delta-space");
  CHECK(joinFailingRuleIds(check(stripShading(makeScaledHead(3)))).empty());
}

TEST_CASE("deltas for another up axis are found by their normals") {
  MeshData head = getValidHead();
  editTargets(head, [](TargetData& target, auto&) {
    for (Vec3& delta : target.positions) delta = {delta.x, -delta.z, delta.y};
  });
  CHECK(contains(getDiagnostic(check(head), "delta-space").message, "up axis"));
}

}  // namespace morphlint::test
