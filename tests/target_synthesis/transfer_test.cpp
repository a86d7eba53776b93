#include "target_synthesis/edit_helpers.hpp"

namespace morphlint::test::mending {
namespace {

using namespace deep;

/// A skin with a belly in its middle, and a mole in a corner.
MeshData makeTorso() {
  MeshData body = makeSheet(24);
  body.name = "Body";
  addTarget(body, "belly", makeDome(0.15F));
  addTarget(body, "mole", makeDome(0.03F, {0.02, 0.02}, 0.08F));
  return body;
}

/// Over the middle of the torso.
MeshData makeShirt(float height, int cells = 14) {
  MeshData shirt = makeSheet(cells);
  shirt.name = "Shirt";
  for (Vec3& position : shirt.primitives[0].positions) position = Vec3(0.2F + 0.6F * Vec2(position), height);
  return shirt;
}

CliRun transferFromBody(const FixFixture& fixture, std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(), {"--from", "Body"});
  return runEditCommand(fixture, "transfer", flags);
}

TEST_CASE("transfer: a soft part follows at its distance, with normals, and gets only what moves it") {
  const FixFixture fixture(makeMultiMeshScene({makeTorso(), makeShirt(0.02F)}));
  REQUIRE(runDeepCheck(fixture, "in.glb") == "attachment");
  CHECK(contains(getDiagnostic(runCollisionRules({makeTorso(), makeShirt(0.02F)}), "attachment").help,
                 "`morphlint transfer`"));
  REQUIRE(transferFromBody(fixture).status == 0);
  CHECK(runDeepCheck(fixture) == "");

  const Asset after = fixture.readAsset();
  const Mesh& shirt = after.meshes[1];
  CHECK(shirt.targetNames == Names{"belly"});
  CHECK(computeLargestNorm(getNamedDeltas(shirt, "belly", kNormal)) > 0.3);
  CHECK(computeMaxDeltaDistance(after.meshes[0], fixture.readAsset("in.glb").meshes[0]) == 0);
  for (const DVec3& position : computeMorphedAttribute(shirt, std::vector{1.0})) {
    const double height = position.z - makeDome(0.15F)(Vec3(position)).z;
    CHECK((height > 0.017 && height < 0.026));
  }
  REQUIRE(transferFromBody(fixture, {"--force", "--keep-empty"}).status == 0);
  CHECK(fixture.readAsset().meshes[1].targetNames == Names{"belly", "mole"});
}

TEST_CASE("transfer: a source that names both a mesh and a file is refused, and JSON has the new targets") {
  const FixFixture fixture(makeMultiMeshScene({makeTorso(), makeShirt(0.02F)}));
  fixture.directory.write("Body", makeScene(makeTorso()).toGlb());
  const CliRun refused = transferFromBody(fixture);
  CHECK(refused.status == 2);
  CHECK(contains(refused.err, "`--from ./Body` for the file; for the mesh, write `--from 0`"));
  for (const char* source : {"./Body", "0"}) {
    const CliRun run = runEditCommand(fixture, "transfer",
                                      {"--from", source, "--mesh", "Shirt", "--dry-run", "--format", "json"});
    const Json change = Json::parse(run.out)["files"][0]["changes"][0];
    CHECK(change["targetNames"] == Json::array({"belly"}));
    CHECK(change["measures"]["distances"][0].get<double>() == doctest::Approx(0.15).epsilon(0.01));
  }
}

TEST_CASE("transfer: a coarse part is offset where the surface would penetrate between its vertices") {
  MeshData body = makeTorso();
  addTarget(body, "lump", makeDome(0.06F, {0.425, 0.425}, 0.1F));
  const FixFixture fixture(makeMultiMeshScene({body, makeShirt(0.02F, 4)}));
  REQUIRE(transferFromBody(fixture).status == 0);
  CHECK(computeLargestNorm(getNamedDeltas(fixture.readAsset().meshes[1], "lump")) > 0.04);
  CHECK(runDeepCheck(fixture) == "");
}

TEST_CASE("transfer: free vertices follow the attached ones, and not the nearest surface") {
  MeshData flap = makeShirt(0.01F);
  for (Vec3& position : flap.primitives[0].positions) position.z += std::max(0.0F, position.x - 0.35F);
  setSmoothNormals(flap);
  MeshData body = makeTorso();
  addTarget(body, "far", makeDome(0.05F, {0.75, 0.5}, 0.15F));
  const FixFixture fixture(makeMultiMeshScene({body, flap}));
  REQUIRE(transferFromBody(fixture, {"--keep-empty"}).status == 0);
  CHECK(computeLargestNorm(getNamedDeltas(fixture.readAsset().meshes[1], "far")) < 0.005);
}

TEST_CASE("transfer: a solid part moves rigidly") {
  const MeshData badge = makeBlock("Badge", {0.25, 0.45, 0.005}, {0.35, 0.55, 0.15});
  const FixFixture fixture(makeMultiMeshScene({makeTorso(), badge}));
  CHECK(contains(transferFromBody(fixture).out, "as a rigid part"));
  const Asset after = fixture.readAsset();
  const std::vector<DVec3> rest = computeMorphedAttribute(after.meshes[1], std::vector{0.0});
  const std::vector<DVec3> posed = computeMorphedAttribute(after.meshes[1], std::vector{1.0});
  for (std::size_t corner = 1; corner < rest.size(); ++corner)
    CHECK(glm::distance(posed[corner], posed[0]) == doctest::Approx(glm::distance(rest[corner], rest[0])));
  CHECK(posed[0].z > rest[0].z + 0.03);
  CHECK(posed[1].z > posed[0].z + 0.03);
}

TEST_CASE("transfer: a solid skinned to several joints is soft") {
  MeshData boot = makeBlock("Boot", {0.25, 0.45, 0.005}, {0.35, 0.55, 0.15});
  for (int corner = 0; corner < 8; ++corner) {
    boot.primitives[0].joints.emplace_back(corner / 4, 0, 0, 0);
    boot.primitives[0].jointWeights.emplace_back(1, 0, 0, 0);
  }
  GltfBuilder file = makeMultiMeshScene({makeTorso(), boot});
  file.json["skins"][0]["joints"] = {file.addNode(Json::object()), file.addNode(Json::object())};
  file.json["nodes"][1]["skin"] = 0;
  CHECK(contains(transferFromBody(FixFixture(file)).out, "as a soft part"));
}

TEST_CASE("transfer: existing targets stay, and clips, defaults and expressions reach the new ones") {
  MeshData body = makeTorso(), shirt = makeShirt(0.02F);
  body.weights = {0.25, 0};
  addTarget(shirt, "mole", makeDome(0.01F));
  GltfBuilder file = makeMultiMeshScene({body, shirt});
  file.addChannel("Breathe", 0, "weights", std::vector<float>{0, 1, 2}, std::vector<float>{0, 0, 1, 0, 0, 0});
  file.addChannel("Breathe", 1, "weights", std::vector<float>{0, 0.5}, std::vector<float>{0, 0.4F}, "STEP");
  addHappyExpression(file, {0.7});
  const FixFixture fixture(file);
  CHECK(contains(transferFromBody(fixture, {"--mesh", "Shirt"}).out, "it keeps its own `mole`"));

  const Asset after = fixture.readAsset();
  REQUIRE(after.meshes[1].targetNames == Names{"mole", "belly"});
  CHECK(getNamedDeltas(after.meshes[1], "mole") ==
        getNamedDeltas(fixture.readAsset("in.glb").meshes[1], "mole"));
  CHECK(after.meshes[1].weights == std::vector{0.0, 0.25});
  for (const double time : {0.0, 0.49, 0.5, 1.0, 1.7}) {
    const Pose pose = Clip(after, 0).samplePose(time);
    CHECK(pose.weights[1][0] == doctest::Approx(time < 0.5 ? 0 : 0.4));
    CHECK(pose.weights[1][1] == doctest::Approx(pose.weights[0][0]));
  }
  const ExpressionBind& bind = after.expressions[0].binds.at(1);
  CHECK((bind.mesh == 1 && bind.target == 1 && bind.weight == 0.7));
}

TEST_CASE("transfer: from another file, into the part's own space, with that file's clips") {
  MeshData shirt = makeShirt(0.02F);
  transformMesh(shirt, Mat4(Mat3(100)));
  GltfBuilder part, body = makeMultiMeshScene({makeTorso()});
  part.addNode({{"mesh", part.addMesh(shirt)}, {"scale", {0.01, 0.01, 0.01}}});
  body.addChannel("Breathe", 0, "weights", std::vector<float>{0, 1}, std::vector<float>{0, 0, 1, 0});
  const FixFixture fixture(part);
  fixture.directory.write("body.glb", body.toGlb());
  REQUIRE(runEditCommand(fixture, "transfer", {"--from", "body.glb"}).status == 0);
  CHECK(fixture.run({"check", "out.glb", "--with", "body.glb", "--deep", "--fail-on", "warning"}).status ==
        0);

  const Asset after = fixture.readAsset();
  CHECK(computeLargestNorm(getNamedDeltas(after.meshes[0], "belly")) == doctest::Approx(15).epsilon(0.03));
  CHECK(after.animations.at(0).name == "Breathe");
  CHECK(Clip(after, 0).samplePose(0.5).weights[0][0] == doctest::Approx(0.5));
  CHECK(fixture.run({"transfer", "in.glb", "--from", "body.glb", "-o", "body.glb", "--force"}).status == 2);
  CHECK(fixture.readBytes("body.glb") == body.toGlb());
}

TEST_CASE("transfer: rejects a distant or enclosed part, and unknown names") {
  const FixFixture fixture(makeMultiMeshScene({makeTorso(), makeShirt(0.5F)}));
  const CliRun refused = transferFromBody(fixture);
  CHECK(refused.status == 2);
  CHECK(contains(refused.err, "`Shirt` rests on nothing: it is 500 mm from `Body`"));
  CHECK(contains(transferFromBody(fixture, {"--mesh", "Shrit"}).err, "did you mean `Shirt`"));
  CHECK(contains(runEditCommand(fixture, "transfer", {"--from", "Shirt"}).err,
                 "has no surface with morph targets"));
  CHECK(
      contains(runEditCommand(fixture, "transfer", {"--from", "none.glb"}).err, "neither a mesh nor a file"));
  CHECK_FALSE(exists(fixture / "out.glb"));

  MeshData box = makeBlock("Body", Vec3(0), Vec3(1));
  addTarget(box, "lift", makeTranslation({0, 0.1, 0}));
  const FixFixture enclosed(makeMultiMeshScene({box, makeBlock("Tooth", Vec3(0.02F), Vec3(0.2F))}));
  CHECK(contains(transferFromBody(enclosed).err, "lies inside"));
  CHECK(transferFromBody(enclosed, {"--rigid"}).status == 0);
}

}  // namespace
}  // namespace morphlint::test::mending
