#include "target_synthesis/edit_helpers.hpp"

namespace morphlint::test::mending {
namespace {

using namespace deep;

/// A lip with normals, over teeth that never move, which two targets press it through.
std::vector<MeshData> makePressedLip(float depth = 0.08F) {
  std::vector<MeshData> meshes{makeSheet(16), makeLayer("Teeth", -0.1F)};
  meshes[0].name = "Lip";
  addSharedTarget(meshes, kLip, "press", makeDome(-depth));
  addSharedTarget(meshes, kLip, "suck", makeDome(-depth, {0.5, 0.5}, 0.22F));
  return meshes;
}

double computeMinZ(const Mesh& mesh, const std::vector<double>& weights) {
  return std::ranges::min(computeMorphedAttribute(mesh, weights), {},
                          [](const DVec3& position) { return position.z; })
      .z;
}

TEST_CASE("correct: clears a pair, and leaves each single target as it was") {
  const FixFixture fixture(makeMultiMeshScene(makeLipAndTeeth()));
  REQUIRE(runDeepCheck(fixture, "in.glb") == "self-intersection");
  CHECK(contains(getDiagnostic(runCollisionRules(makeLipAndTeeth()), "self-intersection").help,
                 "`morphlint correct`"));
  CHECK(runEditCommand(fixture, "correct").status == 0);
  CHECK(runDeepCheck(fixture) == "");
  CHECK(contains(fixture.readBytes("out.morph.toml"),
                 "target = \"press_jut\"\ndrivers = [\"press\", \"jut\"]"));

  const Asset before = fixture.readAsset("in.glb"), after = fixture.readAsset();
  for (const MouthMesh mesh : {kLip, kTeeth}) {
    CHECK(after.meshes[mesh].positions == before.meshes[mesh].positions);
    for (const char* name : {"press", "jut"})
      CHECK(getNamedDeltas(after.meshes[mesh], name) == getNamedDeltas(before.meshes[mesh], name));
  }
  CHECK(fixture.run({"correct", "out.glb", "-o", "again.glb"}).status == 0);
  CHECK(fixture.readBytes("again.glb") == fixture.readBytes("out.glb"));
}

TEST_CASE("correct: JSON has each corrective's figures, and the collisions that remain") {
  std::vector<MeshData> meshes = makeLipAndTeeth();
  const auto getFileEntry = [&]() -> Json {
    const FixFixture fixture(makeMultiMeshScene(meshes));
    return Json::parse(runEditCommand(fixture, "correct", {"--format", "json"}).out)["files"][0];
  };
  const Json corrected = getFileEntry();
  CHECK(corrected["changes"][0]["measures"]["names"] == Json::array({"press", "jut"}));
  CHECK(isApproximately(corrected["changes"][0]["measures"]["depth"].get<double>(), 0.06));
  CHECK(corrected["written"] == Json::array({"out.glb", "out.morph.toml"}));
  CHECK(corrected["remaining"].empty());

  meshes = {makeLayer("Lip", 0), makeLayer("Teeth", -0.1F)};
  addSharedTarget(meshes, kLip, "deep", makeDome(-0.2F));
  const Json unchanged = getFileEntry();
  CHECK(unchanged["skipped"][0]["cause"] == "single-target");
  CHECK(unchanged["remaining"][0]["rule"] == "self-intersection");
}

TEST_CASE("correct: the soft surface moves, by little more than needed, and its normals follow") {
  const FixFixture fixture(makeMultiMeshScene(makePressedLip()));
  REQUIRE(runEditCommand(fixture, "correct").status == 0);
  const Asset after = fixture.readAsset();
  const Mesh& lip = after.meshes[kLip];
  const double depth = -0.1 - computeMinZ(lip, {1, 1, 0});
  CHECK(computeMinZ(lip, {1, 1, 1}) > -0.103);
  CHECK(computeLargestNorm(getNamedDeltas(lip, "press_suck")) < 1.4 * depth);
  for (std::size_t target = 2; target < after.meshes[kTeeth].targetCount(); ++target)
    CHECK(computeMaxDeltaLength(*after.meshes[kTeeth].readDeltas(target)) < 0.1 * depth);

  // The dent is shallower now, and the normals on its side must reflect that.
  const std::size_t onTeeth = 8 * 17 + 7;
  const auto computeSlope = [&](double weight) {
    return computeAngleDegrees(computeMorphedAttribute(lip, std::vector{1.0, 1.0, weight}, kNormal)[onTeeth],
                               {0, 0, 1});
  };
  CHECK(computeSlope(1) < 0.75 * computeSlope(0));
}

TEST_CASE("correct: intermediate weights are clear too, and single-target collisions are skipped") {
  std::vector<MeshData> meshes = makePressedLip();
  addSharedTarget(meshes, kLip, "deep", makeDome(-0.3F, {0.5, 0.5}, 0.45F));
  const FixFixture fixture(makeMultiMeshScene(makePressedLip()));
  REQUIRE(runEditCommand(fixture, "correct").status == 0);
  CHECK(contains(fixture.readBytes("out.morph.toml"), "activation = \"product\""));
  for (const double weight : {0.5, 0.7, 0.9})
    CHECK(computeMinZ(fixture.readAsset().meshes[kLip], {weight, weight, weight * weight}) > -0.103);

  const FixFixture alone(makeMultiMeshScene(meshes));
  CHECK(contains(runEditCommand(alone, "correct").out, "left `deep`: a single target causes this"));
}

TEST_CASE("correct: clips, defaults and expressions drive the corrective by its activation") {
  for (const std::string interpolation : {"LINEAR", "STEP", "CUBICSPLINE"}) {
    CAPTURE(interpolation);
    GltfBuilder file = makeMultiMeshScene(makePressedLip());
    const std::vector<float> plain{0, 0, 1, 1, 0.5, 0},
        cubic{0, 0, 0, 0, 1, 0.5, 0, 0, 1, 1, 0, 0, 0, 0, 0.5, 0, 0, 0};
    for (const std::size_t node : {kLip, kTeeth}) {
      file.addChannel("Chew", node, "weights", std::vector<float>{0, 1, 2},
                      interpolation == "CUBICSPLINE" ? cubic : plain, interpolation);
      file.json["nodes"][node]["weights"] = {0.5, 0.4};
    }
    addHappyExpression(file, {1, 0.5});
    const FixFixture fixture(file);
    REQUIRE(runEditCommand(fixture, "correct").status == 0);
    CHECK_FALSE(hasDiagnostic(fixture.checkAsset(), "corrective-weight"));

    const Asset before = fixture.readAsset("in.glb"), after = fixture.readAsset();
    const Clip old(before, 0), played(after, 0);
    for (int step = 0; step <= 40; ++step) {
      const std::vector<double> original = old.samplePose(step / 20.0).weights[kLip];
      const std::vector<double> actual = played.samplePose(step / 20.0).weights[kLip];
      CHECK(std::abs(actual[0] - original[0]) + std::abs(actual[1] - original[1]) < 1e-5);
      REQUIRE(std::abs(actual.at(2) - original[0] * original[1]) < 0.02);
    }
    CHECK(after.nodes[kLip].weights.at(2) == doctest::Approx(0.2));
    CHECK(after.expressions[0].binds.at(2).target == 2);
    CHECK(after.expressions[0].binds.at(2).weight == doctest::Approx(0.5));
  }
}

TEST_CASE("correct: --pose chooses the combination, of any size") {
  std::vector<MeshData> meshes = makePressedLip(0.045F);
  addSharedTarget(meshes, kLip, "pout", makeDome(-0.045F, {0.5, 0.55}));
  const FixFixture fixture(makeMultiMeshScene(meshes));
  CHECK(contains(runEditCommand(fixture, "correct", {"--dry-run"}).out, "there is nothing to add"));
  CHECK(contains(runEditCommand(fixture, "correct", {"--pose", "press=1,suck=1", "--dry-run"}).out,
                 "needs no corrective"));
  CHECK(contains(runEditCommand(fixture, "correct", {"--pose", "press=1"}).err,
                 "does not combine two targets"));
  CHECK(
      contains(runEditCommand(fixture, "correct", {"--pose", "press=1,sukc=1"}).err, "did you mean `suck`"));

  REQUIRE(runEditCommand(fixture, "correct", {"--pose", "press=1,suck=1,pout=1"}).status == 0);
  CHECK(contains(fixture.readBytes("out.morph.toml"), "activation = \"minimum\""));
  const Asset after = fixture.readAsset();
  CHECK(computeMinZ(after.meshes[kLip], {1, 1, 1, 0}) < -0.12);
  CHECK(computeMinZ(after.meshes[kLip], {1, 1, 1, 1}) > -0.103);
}

TEST_CASE("correct: supports unnamed targets, and a rotated and scaled node") {
  GltfBuilder file = makeMultiMeshScene(makeLipAndTeeth());
  for (Json& mesh : file.json["meshes"]) mesh.erase("extras");
  for (Json& node : file.json["nodes"])
    node.update({{"rotation", {0.6, 0, 0, 0.8}}, {"scale", {0.01, 0.01, 0.01}}});
  const FixFixture fixture(file);
  REQUIRE(runDeepCheck(fixture, "in.glb") == "self-intersection");
  REQUIRE(runEditCommand(fixture, "correct").status == 0);
  CHECK(runDeepCheck(fixture) == "");
}

TEST_CASE("correct: --include-info also clears info diagnostics") {
  std::vector<MeshData> meshes = makePressedLip();
  addSharedTarget(meshes, kLip, "pressToo", makeDome(-0.08F));
  const FixFixture fixture(makeMultiMeshScene(meshes));
  const std::string usual = runEditCommand(fixture, "correct", {"--dry-run"}).out;
  CHECK_FALSE(contains(usual, "`press_pressToo`"));
  CHECK(contains(usual, "left 1 combination at info"));
  CHECK(contains(runEditCommand(fixture, "correct", {"--include-info"}).out, "added `press_pressToo`"));
}

TEST_CASE("correct: a locked contract is carried over, with its comments and the new target") {
  const FixFixture fixture(makeMultiMeshScene(makePressedLip()));
  REQUIRE(fixture.run({"lock", "in.glb"}).status == 0);
  const std::string locked = fixture.readBytes("in.morph.toml") + "# ours\n";
  fixture.directory.write("in.morph.toml", locked);
  REQUIRE(runEditCommand(fixture, "correct").status == 0);
  CHECK(fixture.readBytes("in.morph.toml") == locked);
  CHECK(contains(fixture.readBytes("out.morph.toml"), "# ours\n"));
  CHECK(contains(fixture.readBytes("out.morph.toml"), "{ name = \"press_suck\""));
  CHECK(runDeepCheck(fixture) == "");
}

TEST_CASE("correct: overwrites only with --force, and rejects a damaged file") {
  const FixFixture fixture(makeMultiMeshScene(makeLipAndTeeth()));
  CHECK(contains(runEditCommand(fixture, "correct", {"--dry-run"}).out, "would add `press_jut`"));
  CHECK_FALSE(exists(fixture / "out.morph.toml"));
  fixture.directory.write("out.morph.toml", "# mine");
  CHECK(runEditCommand(fixture, "correct").status == 2);
  CHECK(fixture.readBytes("out.morph.toml") == "# mine");
  CHECK_FALSE(exists(fixture / "out.glb"));
  CHECK(runEditCommand(fixture, "correct", {"--force"}).status == 0);
  CHECK(fixture.run({"correct", "in.glb", "-o", "in.glb", "--force"}).status == 2);
  CHECK(fixture.run({"correct", "in.glb", "-o", "-"}).status == 2);

  std::vector<MeshData> meshes = makeLipAndTeeth();
  meshes[kLip].primitives[0].targets[0].positions[5].x = NAN;
  const CliRun refused = runEditCommand(FixFixture(makeMultiMeshScene(meshes)), "correct");
  CHECK(refused.status == 2);
  CHECK(contains(refused.err, "is damaged"));
}

}  // namespace
}  // namespace morphlint::test::mending
