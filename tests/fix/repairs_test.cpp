#include <doctest/doctest.h>

#include "fix/fix_fixture.hpp"
#include "geometry/normals.hpp"

namespace morphlint::test {
namespace {

constexpr double kFloatRounding = 1e-6;

/// Repairs a file with one fault, which `check` must mark with `safety`. A second `fix` must change nothing.
void requireRepaired(const FixFixture& fixture, std::string_view rule, Fixable safety = Fixable::Safe) {
  CHECK(getDiagnostic(fixture.checkAsset("in.glb"), rule).fixable == safety);
  if (safety == Fixable::Unsafe) {
    CHECK(contains(fixture.fix({"--select", std::string(rule)}).out, "`--unsafe`"));
    CHECK(fixture.readBytes("out.glb") == fixture.readBytes("in.glb"));
  }
  const CliRun run = safety == Fixable::Unsafe ? fixture.fix({"--unsafe"}) : fixture.fix();
  INFO(run.out, run.err);
  REQUIRE(run.status == 0);
  CHECK(contains(run.out, rule));
  CHECK(joinFailingRuleIds(fixture.checkAsset()).empty());
  CHECK(fixture.run({"fix", "out.glb", "-o", "again.glb", "--unsafe"}).status == 0);
  CHECK(fixture.readBytes("again.glb") == fixture.readBytes("out.glb"));
}

Json& getFirstTargetJson(GltfBuilder& file) {
  return file.json["meshes"][0]["primitives"][0]["targets"][0];
}

}  // namespace

TEST_CASE("a valid file is copied byte for byte") {
  const FixFixture fixture(getValidHead());
  const CliRun run = fixture.fix({"--unsafe"});
  CHECK(run.status == 0);
  CHECK(contains(run.out, "Nothing to repair"));
  CHECK(fixture.readBytes("out.glb") == fixture.readBytes("in.glb"));
}

TEST_CASE("the base is subtracted from absolute positions, and static vertices get exact zeros") {
  for (const float times : {1.0F, 2.0F, -1.0F}) {
    const FixFixture fixture(makeAbsoluteHead(times));
    requireRepaired(fixture, "absolute-positions");
    CHECK(computeOutputError(fixture, getValidHead()) < kFloatRounding);
    CHECK(fixture.readAsset().meshes[0].readDeltas(kJawOpen)->size() <=
          fixture.readAsset("in.glb").meshes[0].vertexCount() / 2);
  }
}

TEST_CASE("the base is subtracted only in the primitives that contain it") {
  for (const std::size_t damaged : {0, 1}) {
    for (const std::string_view attribute : {kPosition, kNormal}) {
      MeshData head = getValidHead();
      PrimitiveData& primitive = head.primitives[damaged];
      TargetData& target = primitive.targets[kJawOpen];
      std::vector<Vec3>& deltas = attribute == kPosition ? target.positions : target.normals;
      std::ranges::transform(deltas, attribute == kPosition ? primitive.positions : primitive.normals,
                             deltas.begin(), std::plus());
      CAPTURE(damaged);
      const FixFixture fixture(head);
      requireRepaired(fixture, attribute == kPosition ? "absolute-positions" : "absolute-normals");
      CHECK(computeOutputError(fixture, getValidHead(), attribute) < kFloatRounding);
    }
  }
}

TEST_CASE("the base is subtracted from absolute normals") {
  const FixFixture fixture(makeEditedHead([](PrimitiveData& primitive) {
    std::ranges::transform(primitive.targets[kJawOpen].normals, primitive.normals,
                           primitive.targets[kJawOpen].normals.begin(), std::plus());
  }));
  requireRepaired(fixture, "absolute-normals");
  CHECK(computeOutputError(fixture, getValidHead(), kNormal) < kFloatRounding);
}

TEST_CASE("a baked translation is subtracted") {
  const FixFixture fixture(makeEditedHead([](PrimitiveData& primitive) {
    for (TargetData& target : primitive.targets) {
      for (Vec3& delta : target.positions) delta += Vec3(0.02, -0.01, 0.03);
    }
  }));
  requireRepaired(fixture, "stray-delta", Fixable::Unsafe);
  CHECK(computeOutputError(fixture, getValidHead()) < kFloatRounding);
}

TEST_CASE("repairing a swap between primitives is unsafe alone, and safe with a reference") {
  MeshData head = getValidHead();
  std::swap(head.primitives[1].targets[kJawOpen], head.primitives[1].targets[kSmileLeft]);
  const FixFixture fixture(head);
  requireRepaired(fixture, "target-order", Fixable::Unsafe);
  fixture.directory.write("good.glb", makeScene(getValidHead()).toGlb());
  CHECK(fixture.fix({"--reference", "good.glb"}).status == 0);
  CHECK(computeOutputError(fixture, getValidHead()) == 0);
}

TEST_CASE("seam duplicates without deltas get them back") {
  const FixFixture fixture(makeEditedHead([](PrimitiveData& primitive) {
    std::set<std::array<float, 3>> seen;
    for (std::size_t vertex = 0; vertex < primitive.positions.size(); ++vertex) {
      const Vec3& at = primitive.positions[vertex];
      if (!seen.insert({at.x, at.y, at.z}).second) primitive.targets[kJawOpen].positions[vertex] = Vec3(0);
    }
  }));
  requireRepaired(fixture, "seam-tear", Fixable::Unsafe);
  CHECK(computeOutputError(fixture, getValidHead()) < kFloatRounding);
}

TEST_CASE("heuristic repairs require --unsafe") {
  SUBCASE("sides swapped under their names") {
    const FixFixture fixture(
        makeEditedHead([](PrimitiveData& p) { std::swap(p.targets[kBrowLeft], p.targets[kBrowRight]); }));
    requireRepaired(fixture, "target-order", Fixable::Unsafe);
    CHECK(computeOutputError(fixture, getValidHead()) == 0);
  }
  SUBCASE("units") {
    const FixFixture fixture(makeEditedHead([](PrimitiveData& primitive) {
      for (TargetData& target : primitive.targets) {
        for (Vec3& delta : target.positions) delta *= 100;
      }
    }));
    requireRepaired(fixture, "delta-space", Fixable::Unsafe);
    CHECK(computeOutputError(fixture, getValidHead()) < kFloatRounding);
  }
  SUBCASE("a value that is not finite") {
    MeshData head = getValidHead();
    head.primitives[0].targets[kNoseWide].positions[0].x = NAN;
    requireRepaired(FixFixture(head), "non-finite", Fixable::Unsafe);
  }
  SUBCASE("a repeated name") {
    MeshData head = getValidHead();
    head.targetNames[kJawOpen] = head.targetNames[kNoseWide] = "key";
    const FixFixture fixture(head);
    requireRepaired(fixture, "target-names", Fixable::Unsafe);
    CHECK(fixture.readAsset().meshes[0].targetNames[kNoseWide] == "key.001");
  }
  SUBCASE("curves for too few targets") {
    GltfBuilder file = makeScene(getValidHead());
    file.addChannel("clip", 0, "weights", std::vector{0.0F, 1.0F}, std::vector{0.25F, 0.5F});
    const FixFixture fixture(file);
    requireRepaired(fixture, "weight-count", Fixable::Unsafe);
    CHECK(fixture.readAsset().animations[0].channels[0].values[kHeadTargetCount] == 0.5F);
  }
}

TEST_CASE("missing and wrong normal deltas are recomputed") {
  const auto dropAll = [](PrimitiveData& primitive) {
    for (TargetData& target : primitive.targets) target.normals = target.tangents = {};
  };
  const auto copyWrongNormals = [](PrimitiveData& p) {
    p.targets[kJawOpen].normals = p.targets[kNoseWide].normals;
  };
  const FixFixture lost(makeEditedHead(dropAll)), wrong(makeEditedHead(copyWrongNormals));
  requireRepaired(lost, "missing-normal-deltas");
  requireRepaired(wrong, "wrong-normal-deltas", Fixable::Unsafe);
  for (const FixFixture* fixture : {&lost, &wrong})
    CHECK(computeOutputError(*fixture, getValidHead(), kNormal) < glm::radians(1.0));
}

TEST_CASE("custom normals and tangents follow a rigid rotation exactly") {
  MeshData sheet = makeSheet(3);
  PrimitiveData& primitive = sheet.primitives[0];
  const Vec3 normal = glm::normalize(Vec3(0.5, 0, 1)), tangent(0, 1, 0);
  primitive.normals.assign(primitive.positions.size(), normal);
  primitive.tangents.assign(primitive.positions.size(), Vec4(tangent, 1));
  const glm::quat rotation = glm::angleAxis(1.2F, glm::normalize(Vec3(1, 2, 5)));
  addTarget(sheet, "turn", [&](const Vec3& at) { return rotation * at - at; });

  const Mesh mesh = load(makeScene(sheet)).meshes[0];
  const MeshTopology topology(mesh);
  const NormalDeltaGenerator generator(mesh, topology);
  for (const auto& [attribute, stored] : {std::pair(kNormal, normal), std::pair(kTangent, tangent)}) {
    for (const Vec3& delta : generator.generateDeltas(*mesh.readDeltas(0), attribute)) {
      CHECK(glm::distance(stored + delta, rotation * stored) < 1e-5);
    }
  }
}

TEST_CASE("tangents that twist with the surface match reference tangents that only tilt") {
  MeshData sheet = makeSheet(3);
  PrimitiveData& primitive = sheet.primitives[0];
  const Vec3 normal(0, 0, 1), tangent(1, 0, 0);
  const glm::quat rotation = glm::angleAxis(1.2F, glm::normalize(Vec3(0, 1, 1)));
  addTarget(sheet, "turn", [&](const Vec3& at) { return rotation * at - at; });
  primitive.tangents.assign(primitive.positions.size(), Vec4(tangent, 1));
  primitive.targets[0].tangents.clear();
  const FixFixture fixture(sheet);
  primitive.targets[0].tangents.assign(primitive.positions.size(),
                                       rotateByShortestArc(tangent, normal, rotation * normal) - tangent);
  fixture.directory.write("good.glb", makeScene(sheet).toGlb());
  REQUIRE(contains(fixture.fix({"--include-info"}).out, "wrote tangent deltas"));
  CHECK(fixture.run({"check", "out.glb", "--reference", "good.glb", "--fail-on", "warning"}).status == 0);
}

TEST_CASE("a hard edge stays hard when one of its faces rotates") {
  PrimitiveData hinge{.positions = {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 0}, {0, 0, 1}, {1, 0, 0}},
                      .normals = {{0, 0, 1}, {0, 0, 1}, {0, 0, 1}, {0, 1, 0}, {0, 1, 0}, {0, 1, 0}},
                      .triangles = {{0, 1, 2}, {3, 4, 5}},
                      .targets = {{std::vector<Vec3>(6)}}};
  hinge.targets[0].positions[2] = {0, 0, -1};
  const Mesh mesh = load(makeScene({.primitives = {hinge}})).meshes[0];
  const MeshTopology topology(mesh);
  const std::vector<Vec3> deltas =
      NormalDeltaGenerator(mesh, topology).generateDeltas(*mesh.readDeltas(0), kNormal);
  CHECK(computeAngleDegrees(hinge.normals[0] + deltas[0], DVec3(0, 1, 1)) < 0.01);
  CHECK(deltas[3] == Vec3(0));
}

TEST_CASE("structural faults are repaired") {
  GltfBuilder file = makeScene(getValidHead());
  Json& mesh = file.json["meshes"][0];
  SUBCASE("min and max become exact, not wider") {
    Json& accessor = file.json["accessors"][getFirstTargetJson(file)["POSITION"].get<std::size_t>()];
    accessor["max"] = {5, 5, 5};
    accessor.erase("min");
    const FixFixture fixture(file);
    requireRepaired(fixture, "stale-bounds");
    CHECK(fixture.readJson() == makeScene(getValidHead()).json);
  }
  SUBCASE("a target without positions gets zeros") {
    mesh["primitives"][1]["targets"][kBrowLeft].erase("POSITION");
    const FixFixture fixture(file);
    requireRepaired(fixture, "mixed-attributes");
    CHECK(computeOutputError(fixture, getValidHead()) == 0);
  }
  SUBCASE("too few weights") {
    mesh["weights"] = {0.5};
    const FixFixture fixture(file);
    requireRepaired(fixture, "weight-count");
    CHECK(fixture.readAsset().meshes[0].weights == std::vector<double>{0.5, 0, 0, 0, 0, 0, 0, 0, 0, 0});
  }
  SUBCASE("names repeated for each primitive") {
    for (const std::string& name : getValidHead().targetNames) mesh["extras"]["targetNames"].push_back(name);
    const FixFixture fixture(file);
    requireRepaired(fixture, "target-names", Fixable::Unsafe);
    CHECK(fixture.readJson()["meshes"][0]["extras"]["targetNames"] == getValidHead().targetNames);
  }
  SUBCASE("tangent deltas with four components") {
    std::vector<float> values;
    for (const Vec3& delta : getValidHead().primitives[0].targets[0].tangents) {
      values.insert(values.end(), {delta.x, delta.y, delta.z, 0});
    }
    getFirstTargetJson(file)["TANGENT"] = file.addFloats(values, 4);
    const FixFixture fixture(file);
    requireRepaired(fixture, "invalid-accessor");
    CHECK(computeOutputError(fixture, getValidHead(), kTangent) == 0);
  }
}

TEST_CASE("normals are derived from positions only once those are repaired") {
  MeshData head = makeAbsoluteHead();
  for (PrimitiveData& primitive : head.primitives) {
    for (TargetData& target : primitive.targets) target.normals.clear();
  }
  const FixFixture fixture(head);
  requireRepaired(fixture, "absolute-positions");
  CHECK(computeOutputError(fixture, getValidHead(), kNormal) < glm::radians(1.0));
}

TEST_CASE("optional transforms are applied on request and are idempotent") {
  MeshData head = getValidHead();
  addTarget(head, "unused", [](const Vec3&) { return Vec3(0); });
  for (PrimitiveData& primitive : head.primitives) {
    const std::vector<Vec3> zeros(primitive.positions.size());
    primitive.targets.back() = {zeros, zeros, zeros};
  }
  const FixFixture fixture(head);
  REQUIRE(fixture.fix({"--sparse", "--drop-empty", "--write-bounds"}).status == 0);
  for (const std::string_view attribute : {kPosition, kNormal, kTangent}) {
    CHECK(computeOutputError(fixture, getValidHead(), attribute) == 0);
  }
  const std::string optimized = fixture.readBytes("out.glb");
  CHECK(optimized.size() < fixture.readBytes("in.glb").size() / 2);
  const Json bounds = fixture.readJson()["meshes"][0]["extras"]["morphBounds"];
  CHECK(bounds["version"] == 1);
  CHECK(bounds["min"][1] == fixture.checkAsset().meshes[0].bounds.range.min.y);

  fixture.directory.write("in.glb", optimized);
  CHECK(fixture.run({"fix", "in.glb", "--in-place", "--sparse", "--drop-empty", "--write-bounds"}).out ==
        "Nothing to repair.\n");
}

}  // namespace morphlint::test
