#include <doctest/doctest.h>

#include <algorithm>
#include <glm/gtc/matrix_transform.hpp>
#include <numbers>

#include "fix/fix_fixture.hpp"
#include "shape/shapes.hpp"

namespace morphlint::test {
namespace {

/// A flat eye of 32 rim vertices, cut into a zigzag, that closes into an arch.
MeshData makeFlatEye() {
  constexpr Index kRim = 32;
  PrimitiveData eye;
  for (Index step = 0; step < kRim; ++step) {
    const double angle = 2 * std::numbers::pi * step / kRim;
    eye.positions.emplace_back(std::cos(angle), std::sin(angle), 0);
    const auto getCorner = [](Index at) { return at % 2 == 1 ? (at + 1) / 2 : (kRim - at / 2) % kRim; };
    if (step + 2 >= kRim) continue;
    eye.triangles.push_back({getCorner(step), getCorner(step + 1), getCorner(step + 2)});
    std::ranges::sort(eye.triangles.back());
  }
  MeshData mesh{.name = "Eye", .primitives = {eye}};
  for (const float height : {0.5F, 0.6F, -0.3F})
    addTarget(mesh, "",
              [&](const Vec3& at) { return Vec3(0, height * (1 - at.x * at.x) - 0.85F * at.y, 0); });
  return mesh;
}

/// Frames that ripple, all ten units from the base. With `played`, a clip plays them in sequence.
GltfBuilder makeDistantFrames(bool played) {
  constexpr std::size_t kFrames = 6;
  MeshData flag = makeSheet(10);
  std::vector<float> times, weights(kFrames * kFrames);
  for (std::size_t frame = 0; frame < kFrames; ++frame) {
    const float time = times.emplace_back(static_cast<float>(frame));
    weights[frame * kFrames + frame] = 1;
    addTarget(flag, "", [&](const Vec3& at) { return Vec3(10, 0, 0.1F * at.x * std::sin(4 * at.x + time)); });
  }
  GltfBuilder file = makeScene(flag);
  if (played) file.addChannel("wave", 0, "weights", times, weights);
  return file;
}

MeshData makeRowShiftedHead(std::ptrdiff_t rows, bool normalsToo) {
  MeshData head = getValidHead();
  editTargets(head, [&](TargetData& target, auto&) {
    for (std::vector<Vec3>* deltas : {&target.positions, &target.normals, &target.tangents}) {
      if (normalsToo || deltas == &target.positions)
        std::ranges::rotate(*deltas, rows > 0 ? deltas->begin() + rows : deltas->end() + rows);
    }
  });
  return head;
}

}  // namespace

TEST_CASE("no name suppresses an absolute target") {
  for (const char* name : {"bigSmile", "growl", "scale", "hide_big"}) {
    CAPTURE(name);
    MeshData head = stripShading(getValidHead());
    transformMesh(head, glm::translate(Mat4(1), -DVec3(kHeadMidpoint)));
    addTarget(head, name,
              [](const Vec3& at) { return 0.004F * glm::sin(30.0F * Vec3(at.y, at.z, at.x) + 1.0F); });
    addBasePositions(head, kHeadTargetCount, 1);
    CHECK(getDiagnostic(check(head), "absolute-positions").severity == Severity::Error);
  }
}

TEST_CASE("a scaling word in the name lowers the absolute score, as a whole word only") {
  const auto isScalingReported = [](const char* name, float ripple) {
    MeshData head = stripShading(getValidHead());
    transformMesh(head, glm::translate(Mat4(1), -DVec3(kHeadMidpoint)));
    addTarget(head, name, [&](const Vec3& at) { return at * (0.8F + ripple * std::sin(60 * at.y)); });
    return hasDiagnostic(check(head), "absolute-positions");
  };
  std::size_t suppressedCount = 0;
  for (int step = 1; step <= 32; ++step) {
    const float ripple = 0.025F * static_cast<float>(step);
    const bool suspect = isScalingReported("puff", ripple), suspectByName = isScalingReported("grow", ripple);
    CHECK(isScalingReported("growl", ripple) == suspect);
    CHECK(suspectByName <= suspect);
    suppressedCount += suspect && !suspectByName ? 1 : 0;
  }
  CHECK(suppressedCount > 0);
}

TEST_CASE("an empty absolute target is found if another mesh has an absolute target of its name") {
  MeshData head = getValidHead(), teeth = makeSheet(4);
  addBasePositions(head, kJawOpen, 1);
  transformMesh(teeth, glm::translate(Mat4(1), DVec3(-0.4, -0.4, 0)));
  addTarget(teeth, head.targetNames[kJawOpen], [](const Vec3& at) { return at; });
  CHECK(joinFailingRuleIds(check(teeth)).empty());
  GltfBuilder file = makeScene(head);
  file.addNode({{"mesh", file.addMesh(teeth)}});
  CHECK(joinFailingRuleIds(check(file)) == "absolute-positions absolute-positions");
}

TEST_CASE("flat eyes that close into arches are valid") {
  CHECK(joinFailingRuleIds(check(makeFlatEye())).empty());
}

TEST_CASE("a large translation of a part, or a long protrusion, is valid") {
  MeshData head = makeHeadWithTarget("lie", makeBump({0, 1.6F, 0.1F}, 0.03F, {0, 0, 0.2F}));
  CHECK(joinFailingRuleIds(check(head)).empty());
  CHECK(joinFailingRuleIds(check(stripShading(head))).empty());
  MeshData hat = stripShading(makeSheet(6));
  hat.primitives.push_back(hat.primitives[0]);
  for (Vec3& position : hat.primitives[1].positions) position.z = 1;
  addTarget(hat, "off", [](const Vec3& at) { return Vec3(0, -500 * at.z, 0); });
  CHECK(joinFailingRuleIds(check(hat)).empty());
}

TEST_CASE("a target that inverts the mesh is reported once, also after `fix`") {
  const MeshData head = makeHeadWithTarget("narrow", [](const Vec3& at) { return Vec3(-1.6F * at.x, 0, 0); });
  for (const MeshData& mesh : {head, stripShading(head)}) {
    const FileResult result = check(mesh);
    REQUIRE(joinFailingRuleIds(result) == "flipped-triangles");
    CHECK(result.diagnostics[0].soleTarget() == kHeadTargetCount);
  }
  const FixFixture fixture(head);
  fixture.fix({"--unsafe"});
  CHECK(joinFailingRuleIds(fixture.checkAsset()) == "flipped-triangles");
  const Diagnostics deep = check(head, {.collision = {.deep = true}}).diagnostics;
  CHECK(std::ranges::count_if(
            deep, [](const Diagnostic& entry) { return contains(entry.message, "`narrow`"); }) == 1);
}

TEST_CASE("a rotation of about 180 degrees is not an inversion") {
  const Displacement rotation = [](const Vec3& at) {
    return Vec3(-1.98F * at.x + 0.2F * at.z, 0, -0.2F * at.x - 1.98F * at.z);
  };
  CHECK(joinFailingRuleIds(check(stripShading(makeHeadWithTarget("behind", rotation)))).empty());
}

TEST_CASE("frames that are all offset from the base are info, with no repair") {
  const FileResult played = check(makeDistantFrames(true));
  CHECK(joinFailingRuleIds(played).empty());
  const Diagnostic diagnostic = getDiagnostic(played, "stray-delta");
  CHECK(diagnostic.message == "all frames lie about 10 m from the base");
  CHECK(diagnostic.fixable == Fixable::No);
  // Without a clip, the pole that all of them move alike shows an offset.
  CHECK(joinFailingRuleIds(check(makeDistantFrames(false))) == "stray-delta");
}

TEST_CASE("`fix` moves shifted rows back, with the normals only if they were shifted too") {
  for (const std::ptrdiff_t rows : {-5, 1, 3}) {
    for (const bool normalsToo : {false, true}) {
      CAPTURE(rows);
      CAPTURE(normalsToo);
      const FixFixture fixture(makeRowShiftedHead(rows, normalsToo));
      REQUIRE(joinFailingRuleIds(fixture.checkAsset("in.glb")) == "vertex-remap");
      CHECK(fixture.fix({"--unsafe"}).status == 0);
      for (const std::string_view attribute : {kPosition, kNormal, kTangent})
        CHECK(computeOutputError(fixture, getValidHead(), attribute) == 0);
    }
  }
}

TEST_CASE("partly shifted rows are still reported after `fix`") {
  MeshData head = getValidHead();
  editTargets(head, [](TargetData& target, auto&) {
    const auto from = target.positions.begin() + std::ssize(target.positions) / 4;
    std::rotate(from, from + 4, target.positions.end());
  });
  const FixFixture fixture(head);
  fixture.fix({"--unsafe"});
  CHECK(hasDiagnostic(fixture.checkAsset(), "vertex-remap"));
}

}  // namespace morphlint::test
