#include <doctest/doctest.h>

#include <random>

#include "edit/slim/slim.hpp"
#include "fix/fix_fixture.hpp"
#include "geometry/pose/clip.hpp"
#include "geometry/pose/deform.hpp"
#include "support/compress.hpp"
#include "support/pipeline.hpp"

namespace morphlint::test {
namespace {

using WeightsByName = std::map<std::string, double>;

CliRun runSlim(const FixFixture& fixture, std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(), {"slim", "in.glb", "-o", "out.glb", "--force"});
  return fixture.run(flags);
}

/// A square metre with a small face in one corner.
const MeshData& getBodyWithFace() {
  static const MeshData body = [] {
    MeshData sheet = makeSheet(40);
    sheet.name = "Body";
    addTarget(sheet, "smile", makeBump({0.15, 0.1, 0}, 0.1F, {0, 0, 0.02}));
    addTarget(sheet, "unused", [](const Vec3&) { return Vec3(0); });
    addTarget(sheet, "frown", makeBump({0.1, 0.15, 0}, 0.1F, {0, 0.01, -0.02}));
    addTarget(sheet, "pout", makeBump({0.1, 0.1, 0}, 0.08F, {0, 0, 0.03}));
    return sheet;
  }();
  return body;
}

/// The posed corners and normals of every triangle in the scene, in an order that no split changes.
std::vector<DVec3> computePosedCorners(const Asset& asset, WeightsByName weights, bool normals = false) {
  Pose pose = computeRestPose(asset);
  std::multimap<std::array<double, 3>, DVec3> corners;
  for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
    if (!asset.nodes[node].mesh) continue;
    const Mesh& mesh = asset.meshes[*asset.nodes[node].mesh];
    const PosedMesh rest = poseMesh(asset, node, pose);
    for (std::size_t target = 0; target < mesh.targetCount(); ++target)
      pose.weights[node][target] = weights[mesh.targetNames[target]];
    const PosedMesh posed = poseMesh(asset, node, pose);
    for (const Triangle& triangle : mesh.triangles) {
      for (const Index corner : triangle) {
        const DVec3& at = rest.positions[corner];
        corners.emplace(std::array{at.x, at.y, at.z}, (normals ? posed.normals : posed.positions)[corner]);
      }
    }
  }
  std::vector<DVec3> ordered;
  ordered.reserve(corners.size());
  for (const auto& [rest, posed] : corners) ordered.push_back(posed);
  return ordered;
}

double computeMaxCornerDistance(const std::vector<DVec3>& a, const std::vector<DVec3>& b) {
  double maxDistance = a.size() == b.size() ? 0 : INFINITY;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i)
    maxDistance = std::max(maxDistance, glm::distance(a[i], b[i]));
  return maxDistance;
}

/// The largest distance between `out.glb` and `in.glb` with every target at `weight`.
double computeSlimError(const FixFixture& fixture, double weight = 1, bool normals = false) {
  const Asset before = fixture.readAsset("in.glb");
  WeightsByName weights;
  for (const Mesh& mesh : before.meshes) {
    for (const std::string& name : mesh.targetNames) weights[name] = weight;
  }
  return computeMaxCornerDistance(computePosedCorners(before, weights, normals),
                                  computePosedCorners(fixture.readAsset(), weights, normals));
}

int checkAgainstInput(const FixFixture& fixture) {
  return fixture.run({"check", "out.glb", "--reference", "in.glb"}).status;
}

/// The mesh with one more target, which translates every vertex by `metres` along Z.
MeshData addUniformTarget(MeshData mesh, const std::string& name, float metres) {
  addTarget(mesh, name, [&](const Vec3&) { return Vec3(0, 0, metres); });
  return mesh;
}

}  // namespace

TEST_CASE("slim splits off static geometry, and preserves every pose") {
  const FixFixture fixture(getBodyWithFace());
  const CliRun run = runSlim(fixture, {"--tolerance", "0mm"});
  REQUIRE(run.status == 0);
  CHECK(contains(run.out, "dropped `unused` as empty"));
  CHECK(contains(run.out, "draw calls      1 added"));
  const Asset slimmed = fixture.readAsset();
  REQUIRE(slimmed.meshes.size() == 2);
  CHECK(slimmed.meshes[0].targetNames == std::vector<std::string>{"smile", "frown", "pout"});
  CHECK(slimmed.meshes[1].name == "Body_still");
  CHECK_FALSE(slimmed.meshes[1].hasTargets());
  CHECK(slimmed.nodes[1].parent == 0);
  CHECK(computeSlimError(fixture) == 0);
  CHECK(computeSlimError(fixture, 1, true) == 0);
  CHECK(5 * fixture.checkAsset().meshes[0].cost.gpuBytes <
        fixture.checkAsset("in.glb").meshes[0].cost.gpuBytes);
  CHECK(2 * fixture.readBytes("out.glb").size() < fixture.readBytes("in.glb").size());
  CHECK(joinFailingRuleIds(fixture.checkAsset()).empty());
  CHECK(
      joinFailingRuleIds(
          checkFile({fixture / "out.glb", "out.glb"}, {.reference = {.path = fixture / "in.glb"}}).result) ==
      "target-missing");
  CHECK(checkAgainstInput(fixture) == 0);

  CHECK(contains(fixture.run({"slim", "out.glb", "-o", "again.glb", "--tolerance", "0mm"}).out,
                 "nothing to reduce"));
  CHECK(fixture.readBytes("again.glb") == fixture.readBytes("out.glb"));
}

TEST_CASE("slim does not split if the gain is small or the result would be visible") {
  const auto countOutputMeshes = [](const GltfBuilder& file, std::string_view expectedText,
                                    const std::vector<std::string>& flags = {}) {
    const FixFixture fixture(file);
    CHECK(contains(runSlim(fixture, flags).out, expectedText));
    CHECK(computeSlimError(fixture) < 2e-4);
    return fixture.readAsset().meshes.size();
  };
  CHECK(countOutputMeshes(makeScene(addUniformTarget(getBodyWithFace(), "tall", 0.1F)), "0 added") == 1);
  CHECK(countOutputMeshes(makeScene(getBodyWithFace()), "sparsely", {"--no-split"}) == 1);

  GltfBuilder file = makeScene(getBodyWithFace());
  SUBCASE("blended") {
    file.json["materials"] = Json::parse(R"([{"alphaMode": "BLEND"}])");
    file.json["meshes"][0]["primitives"][0]["material"] = 0;
    CHECK(countOutputMeshes(file, "its material blends") == 1);
  }
  SUBCASE("an unknown extension") {
    file.json["nodes"][0]["extensions"]["MSFT_lod"] = Json::object();
    CHECK(countOutputMeshes(file, "`MSFT_lod`") == 1);
  }
  SUBCASE("Draco") {
    compressWithDraco(file, file.json["meshes"][0]["primitives"][0], getBodyWithFace().primitives[0]);
    CHECK(countOutputMeshes(file, "KHR_draco_mesh_compression") == 1);
  }
}

TEST_CASE("the tolerance applies to the sum of all targets, in world space at the animated weights") {
  MeshData drifting = getBodyWithFace();
  for (const char* name : {"drift1", "drift2", "drift3"}) drifting = addUniformTarget(drifting, name, 4e-5F);
  GltfBuilder file = makeScene(drifting);
  double weight = 1;
  std::size_t expectedCount = 4;
  SUBCASE("as it is") {}
  SUBCASE("twice the size") {
    file.json["nodes"][0]["scale"] = {1, 1, 2};
    expectedCount = 5;
  }
  SUBCASE("played at twice the weight") {
    file.addChannel("Talk", 0, "weights", std::vector<float>{0}, std::vector<float>(7, 2));
    weight = 2;
    expectedCount = 7;  // a target that a clip plays stays, even when it is trimmed to nothing
  }
  const FixFixture fixture(file);
  REQUIRE(runSlim(fixture, {"--tolerance", "0.1mm"}).status == 0);
  CHECK(fixture.readAsset().meshes[0].targetCount() == expectedCount);
  CHECK(computeSlimError(fixture, weight) > 5e-5);
  CHECK(computeSlimError(fixture, weight) <= 1e-4);
}

TEST_CASE("a trimmed face matches its source, unless visible deltas were removed") {
  MeshData head = getSourceHead();
  addTarget(head, "twitch", makeBump({0, 1.6, 0.1}, 0.08F, {0, 0, 0.001}));
  const FixFixture fixture(addUniformTarget(head, "noise", 5e-5F));
  REQUIRE(runSlim(fixture, {"--tolerance", "0.1mm"}).status == 0);
  CHECK(checkAgainstInput(fixture) == 0);
  CHECK(fixture.run({"check", "out.glb", "--reference", "in.glb", "--tolerance", "0.01mm"}).status == 1);
  REQUIRE(runSlim(fixture, {"--tolerance", "0.7mm"}).status == 0);
  CHECK(checkAgainstInput(fixture) == 1);
}

TEST_CASE("slim opens no crack at a seam, within a mesh or between two") {
  // Only one side has spent its tolerance on another target, so alone it would keep the drift.
  const MeshData plain = addUniformTarget(getBodyWithFace(), "drift", 8e-5F);
  MeshData spent = addUniformTarget(plain, "slighter", 5e-5F), other = addUniformTarget(plain, "slighter", 0);
  for (Vec3& position : other.primitives[0].positions) position.x = -position.x;
  GltfBuilder file = makeScene(spent);
  SUBCASE("two meshes") {
    file.addNode({{"mesh", file.addMesh(other)}});
  }
  SUBCASE("two primitives") {
    spent.primitives.push_back(other.primitives[0]);
    file = makeScene(spent);
  }
  const FixFixture fixture(file);
  REQUIRE(runSlim(fixture, {"--tolerance", "0.1mm"}).status == 0);
  const Asset slimmed = fixture.readAsset();
  const auto rest = computePosedCorners(slimmed, {}), posed = computePosedCorners(slimmed, {{"drift", 1}});
  std::set<double> onSeam, elsewhere;
  for (std::size_t i = 0; i < rest.size(); ++i) (rest[i].x == 0 ? onSeam : elsewhere).insert(posed[i].z);
  CHECK(onSeam.size() == 1);
  CHECK(elsewhere.size() == 2);
}

TEST_CASE("skins, instances, clips, binds and first-person settings follow a split") {
  MeshData body = getBodyWithFace();
  PrimitiveData& surface = body.primitives[0];
  for (const Vec3& position : surface.positions) {
    surface.joints.emplace_back(0, 1, 0, 0);
    surface.jointWeights.emplace_back(position.y, 1 - position.y, 0, 0);
  }
  surface.material = 0;
  GltfBuilder file = makeScene(body);
  file.json["materials"] = Json::parse(R"([{"name": "Skin"}])");
  const std::size_t hips = file.addNode({{"name", "Hips"}});
  file.json["skins"][0]["joints"] = {hips, file.addNode({{"translation", {0, 0, 0.5}}}, hips)};
  file.json["nodes"][0]["skin"] = 0;
  const std::size_t copy = file.addNode({{"mesh", 0}, {"translation", {5, 0, 0}}});
  const Json instances = {{"attributes", {{"SCALE", file.addFloats(std::vector<float>(6, 1), 3)}}}};
  file.json["nodes"][copy]["extensions"]["EXT_mesh_gpu_instancing"] = instances;
  file.addChannel("Talk", 0, "weights", std::vector<float>{0}, std::vector<float>{0.25, 0, 0.5, 0.75});

  std::string annotations;
  Json annotated;
  SUBCASE("VRM 0.x") {
    file.json["extensions"]["VRM"] = Json::parse(R"({
      "blendShapeMaster": {"blendShapeGroups": [{"name": "Sad", "binds": [{"mesh": 0, "index": 2, "weight": 100}]}]},
      "firstPerson": {"meshAnnotations": [{"mesh": 0, "firstPersonFlag": "Auto"}]}})");
    annotations = "/extensions/VRM/firstPerson/meshAnnotations/1";
    annotated = {{"mesh", 1}, {"firstPersonFlag", "Auto"}};
  }
  SUBCASE("VRM 1.0") {
    file.json["extensions"]["VRMC_vrm"] = Json::parse(R"({
      "expressions": {"preset": {"sad": {"morphTargetBinds": [{"node": 0, "index": 2, "weight": 1}]}}},
      "firstPerson": {"meshAnnotations": [{"node": 0, "type": "auto"}]}})");
    annotations = "/extensions/VRMC_vrm/firstPerson/meshAnnotations/1";
    annotated = {{"node", 4}, {"type", "auto"}};
  }
  const FixFixture fixture(file);
  CHECK(contains(runSlim(fixture).out, "2 added"));
  CHECK(computeSlimError(fixture) < 2e-4);
  const Asset slimmed = fixture.readAsset();
  const Json json = fixture.readJson();
  CHECK(slimmed.meshes.at(1).primitives[0].material == 0);
  CHECK(slimmed.nodes.at(4).skin == 0);
  CHECK(json["scenes"][0]["nodes"].back() == 4);
  CHECK(slimmed.nodes.at(5).parent == copy);
  CHECK(json["nodes"][5]["extensions"] == json["nodes"][copy]["extensions"]);
  CHECK(slimmed.animations[0].channels[0].values == std::vector<float>{0.25, 0.5, 0.75});
  CHECK(slimmed.expressions[0].binds[0].target == 1);
  CHECK(json.at(Json::json_pointer(annotations)) == annotated);
}

TEST_CASE("primitives that share their vertices keep only their own") {
  GltfBuilder file = makeScene(getBodyWithFace());
  std::vector<Triangle> triangles = getBodyWithFace().primitives[0].triangles;
  const auto half = std::ssize(triangles) / 2;
  Json& primitives = file.json["meshes"][0]["primitives"];
  primitives.push_back(Json(primitives[0]));
  for (const std::size_t part : {0, 1}) {
    const std::string_view bytes(reinterpret_cast<const char*>(&triangles[part * half]),
                                 half * sizeof(Triangle));
    const Json indices = {{"bufferView", file.addView(bytes)},
                          {"componentType", 5125},
                          {"count", 3 * half},
                          {"type", "SCALAR"}};
    primitives[part]["indices"] = file.json["accessors"].size();
    file.json["accessors"].push_back(indices);
  }
  const FixFixture fixture(file);
  CHECK(contains(runSlim(fixture, {"--tolerance", "0mm"}).out, "removed the undrawn vertices"));
  const Asset slimmed = fixture.readAsset();
  CHECK(slimmed.meshes[0].primitives.size() == 1);
  CHECK(slimmed.meshes.at(1).primitives.size() == 1);
  for (const Mesh& mesh : slimmed.meshes) CHECK(!std::ranges::contains(mesh.drawn, 0));
  CHECK(computeSlimError(fixture) == 0);
}

TEST_CASE("a target that changes only UVs is not empty, and is not baked") {
  GltfBuilder file = makeScene(getBodyWithFace());
  const std::size_t count = getBodyWithFace().primitives[0].positions.size();
  std::vector<float> uvs(2 * count);
  Json& primitive = file.json["meshes"][0]["primitives"][0];
  primitive["attributes"]["TEXCOORD_0"] = file.addFloats(uvs, 2);
  uvs.back() = 1e-6F;
  primitive["targets"][1]["TEXCOORD_0"] = file.addFloats(uvs, 2, Storage::Sparse);
  const FixFixture fixture(file);
  CHECK(contains(runSlim(fixture).out, "1 added"));
  const Asset slimmed = fixture.readAsset();
  const auto painted = slimmed.meshes[0].readDeltas(1, "TEXCOORD_0");
  REQUIRE(painted->size() == 1);
  CHECK(slimmed.meshes[0].positions[painted->vertices[0]] ==
        getBodyWithFace().primitives[0].positions.back());
  CHECK(contains(runSlim(fixture, {"--bake", "unused=1"}).err, "cannot be baked"));
}

TEST_CASE("--bake freezes a target and --drop removes one, in every pose of the others") {
  const FixFixture fixture(getSourceHead());
  REQUIRE(fixture.run({"fix", "in.glb", "--in-place", "--write-bounds"}).status == 0);
  const std::vector<std::string>& names = getSourceHead().targetNames;
  REQUIRE(runSlim(fixture,
                  {"--bake", names[kJawOpen] + "=1.5", "--drop", "0", "--no-split", "--tolerance", "0mm"})
              .status == 0);
  const Asset before = fixture.readAsset("in.glb"), after = fixture.readAsset();
  REQUIRE(after.meshes[0].targetCount() == kHeadTargetCount - 2);
  Pose live = computeRestPose(before), frozen = computeRestPose(after);
  live.weights[0][kJawOpen] = 1.5;
  live.weights[0][kSmileLeft] = frozen.weights[0][kSmileLeft - 1] = 1;
  const PosedMesh expected = poseMesh(before, 0, live), actual = poseMesh(after, 0, frozen);
  CHECK(computeMaxCornerDistance(expected.positions, actual.positions) < 1e-6);
  CHECK(computeMaxCornerDistance(expected.normals, actual.normals) < 1e-4);
  const auto isUnit = [](const Vec3& normal) { return std::abs(glm::length(normal) - 1) < 2e-4; };
  CHECK(std::ranges::all_of(after.meshes[0].normals, isUnit));
  CHECK(after.meshes[0].writtenBounds.value().min == fixture.checkAsset().meshes[0].bounds.range.min);
  CHECK(after.meshes[0].writtenBounds.value().min != before.meshes[0].writtenBounds.value().min);
}

TEST_CASE("a mesh that loses all its targets loses its weights and names, but not its clip") {
  MeshData sheet = addUniformTarget(makeSheet(2), "tall", 0.1F);
  sheet.weights = {0.5};
  GltfBuilder file = makeScene(sheet);
  file.addChannel("Grow", 0, "weights", std::vector<float>{0, 1}, std::vector<float>{0, 1});
  const FixFixture fixture(file);
  REQUIRE(runSlim(fixture, {"--bake", "tall=0.5"}).status == 0);
  const Json json = fixture.readJson();
  CHECK(json["animations"][0]["name"] == "Grow");
  CHECK_FALSE(json["meshes"][0].contains("weights"));
  CHECK_FALSE(json["meshes"][0].contains("extras"));
  CHECK(fixture.readAsset().meshes[0].positions[0].z == doctest::Approx(0.05));
}

TEST_CASE("a file in which nothing moves keeps its targets") {
  const FixFixture fixture(addUniformTarget(makeSheet(2), "lost", 1e-7F));
  CHECK(contains(runSlim(fixture).out, "left alone"));
  CHECK(fixture.readBytes("out.glb") == fixture.readBytes("in.glb"));
}

TEST_CASE("slim keeps what a contract or a name set requires") {
  MeshData body = getBodyWithFace();
  body.targetNames[1] = "viseme_sil";
  const FixFixture fixture(body);
  std::vector<std::string> flags;
  SUBCASE("a name set") {
    flags = {"--require", "oculus"};
  }
  SUBCASE("a locked contract") {
    REQUIRE(fixture.run({"lock", "in.glb"}).status == 0);
  }
  SUBCASE("a corrective") {
    fixture.directory.write(
        "in.morph.toml", "version = 1\n[[corrective]]\ntarget = 'viseme_sil'\ndrivers = ['smile', 'pout']\n");
  }
  CHECK(contains(runSlim(fixture, flags).out, "kept `viseme_sil` as used or required"));
  CHECK(fixture.readAsset().meshes[0].targetNames == body.targetNames);
  if (flags.empty()) CHECK(fixture.run({"check", "out.glb", "--contract", "in.morph.toml"}).status == 0);
  flags.insert(flags.end(), {"--drop", "viseme_sil"});
  CHECK(contains(runSlim(fixture, flags).err, "is required"));
}

TEST_CASE("a contract still checks the targets of a mesh that was split") {
  const FixFixture fixture(getBodyWithFace());
  REQUIRE(fixture.run({"lock", "in.glb", "-o", "out.morph.toml"}).status == 0);
  CHECK(contains(runSlim(fixture, {"--contract", "out.morph.toml"}).out, "1 added"));
  CHECK(joinFailingRuleIds(fixture.checkAsset()).empty());

  MeshData weakened = getBodyWithFace();
  for (Vec3& delta : weakened.primitives[0].targets[0].positions) delta *= 0.7F;
  fixture.directory.write("in.glb", makeScene(weakened).toGlb());
  CHECK(contains(runSlim(fixture, {"--contract", "out.morph.toml"}).out, "1 added"));
  CHECK(getDiagnostic(fixture.checkAsset(), "target-changed").targets == std::vector<std::size_t>{0});
}

TEST_CASE("slim writes only the requested output, and rejects invalid input") {
  const FixFixture fixture(addUniformTarget(makeSheet(2), "tall", 0.1F));
  fixture.directory.write("taken.glb", "mine");
  fixture.directory.write("text.glb", "no asset");
  GltfBuilder damaged = makeScene(addUniformTarget(makeSheet(2), "tall", 0.1F));
  damaged.json["meshes"][0]["weights"] = {0, 0};
  fixture.directory.write("damaged.glb", damaged.toGlb());
  const std::string input = fixture.readBytes("in.glb");
  const std::vector<std::pair<std::vector<std::string>, std::string>> refusals{
      {{"slim", "in.glb"}, "no output"},
      {{"slim", "in.glb", "-o", "taken.glb"}, "exists"},
      {{"slim", "in.glb", "-o", "in.glb", "--force"}, "cannot also be"},
      {{"slim", "in.glb", "-o", "out.txt"}, "not the name of a glTF file"},
      {{"slim", ".", "-o", "out.glb"}, "give `-o` a directory"},
      {{"slim", "text.glb", "-o", "out.glb"}, "error"},
      {{"slim", "damaged.glb", "-o", "out.glb"}, "the file is damaged"},
      {{"slim", "in.glb", "-o", "out.glb", "--drop", "tal"}, "did you mean `tall`"},
      {{"slim", "in.glb", "-o", "out.glb", "--bake", "tall"}, "no target and weight"},
      {{"slim", "in.glb", "-o", "out.glb", "--bake", "tall=1e300"}, "beyond what a file can hold"},
      {{"slim", "in.glb", "-o", "out.glb", "--bake", "tall=1", "--drop", "0"}, "named twice"},
      {{"slim", "in.glb", "-o", "out.glb", "--tolerance", "1"}, "not a length"}};
  for (const auto& refusal : refusals) {
    const CliRun run = fixture.run(refusal.first);
    INFO(refusal.second, ": ", run.err);
    CHECK(run.status == 2);
    CHECK(contains(run.err, refusal.second));
  }
  CHECK(contains(runSlim(fixture, {"--dry-run", "--drop", "tall"}).out, "dropped `tall`"));
  CHECK_FALSE(exists(fixture / "out.glb"));
  CHECK(fixture.readBytes("taken.glb") == "mine");
  CHECK(
      fixture.run({"slim", "in.glb", "-o", "-", "--tolerance", "0mm", "--no-split"}).out.starts_with("glTF"));
  CHECK(fixture.readBytes("in.glb") == input);
}

TEST_CASE("the estimated gzip size follows the entropy of the input") {
  std::mt19937 random(1);
  std::string noise(20'000, '\0'), nibbles = noise;
  for (char& byte : noise) byte = static_cast<char>(random());
  for (char& byte : nibbles) byte = static_cast<char>(random() % 16);
  CHECK(slim::computeGzipSize("") < 30);
  CHECK(slim::computeGzipSize(std::string(100'000, '\0')) < 200);
  CHECK(slim::computeGzipSize(noise) == doctest::Approx(20'000).epsilon(0.01));
  CHECK(slim::computeGzipSize(noise + noise) == doctest::Approx(20'300).epsilon(0.02));
  // Deflate codes chance matches in more than the four bits per byte that literals would take.
  CHECK(slim::computeGzipSize(nibbles) == doctest::Approx(11'500).epsilon(0.04));
}

TEST_CASE("engine-bounds accepts written bounds while they are correct") {
  const FixFixture fixture(addUniformTarget(makeSheet(2), "leap", 3));
  const auto getBoundsDiagnostic = [&](const std::string& name, std::string_view engine) {
    const CheckOptions options{.deformation = {.engine = findEngine(engine)}};
    return getDiagnostic(checkFile({fixture / name, name}, options).result, "engine-bounds");
  };
  CHECK(getBoundsDiagnostic("in.glb", "babylon").severity == Severity::Warning);
  CHECK(contains(getBoundsDiagnostic("in.glb", "babylon").help, "morphlint fix --write-bounds"));
  fixture.fix({"--write-bounds", "--select", "stale-bounds"});
  CHECK(getBoundsDiagnostic("out.glb", "babylon").severity == Severity::Info);
  CHECK(contains(getBoundsDiagnostic("out.glb", "babylon").help,
                 "`applyMorphBounds` from `morphlint/babylon`"));
  CHECK(getBoundsDiagnostic("out.glb", "bevy").help ==
        "after loading, set the entity's `Aabb` (on a skinned mesh, under the bounds policy `BindPose`) to "
        "their box");

  fixture.directory.write(
      "out.morph.toml",
      "version = 1\n[[mesh]]\nname = 'Sheet'\ntargets = [{ name = 'leap', range = [0, 2] }]\n");
  const Diagnostic stale = getBoundsDiagnostic("out.glb", "babylon");
  CHECK(stale.severity == Severity::Warning);
  CHECK(std::get<double>(stale.measures.at("difference")) == doctest::Approx(3));
}

}  // namespace morphlint::test
