#include <doctest/doctest.h>

#include "deformation/rigs.hpp"
#include "edit/eval/eval.hpp"
#include "geometry/pose/deform.hpp"

namespace morphlint::test {
namespace {

MeshData makeTwoTargetTriangle() {
  return makeTriangle({{0, 0.2, 0}, {0, 0, 0.4}});
}

PosedMesh evaluateScene(const GltfBuilder& file, const PoseRequest& request = {}, std::size_t node = 0) {
  const Asset asset = load(file);
  std::vector<std::string> remarks;
  return poseMesh(asset, node, resolvePose(asset, request, remarks));
}

DVec3 evaluateFirstVertex(const GltfBuilder& file, double time) {
  return evaluateScene(file, {.time = time}).positions[0];
}

void setAnimationPointer(GltfBuilder& file, const std::string& pointer) {
  file.json["animations"][0]["channels"].back()["target"] = {
      {"path", "pointer"}, {"extensions", {{"KHR_animation_pointer", {{"pointer", pointer}}}}}};
}

/// A head on one joint, which the clip `Turn` rotates by 90° about the neck's vertical axis.
GltfBuilder makeRotatingHead() {
  MeshData head = makeHead(12);
  for (PrimitiveData& part : head.primitives) {
    part.joints.assign(part.positions.size(), {0, 0, 0, 0});
    part.jointWeights.assign(part.positions.size(), {0.4, 0, 0, 0});
  }
  GltfBuilder file = makeScene(head);
  file.json["nodes"][0]["translation"] = {50, 0, 0};  // a skinned node's own transform does not count
  const std::size_t neck = file.addNode({{"translation", {0, 1.5, 0}}});
  addSkin(file, 0, {neck}, {glm::translate(glm::mat4(1), {0, -1.5, 0})});
  file.addChannel("Turn", neck, "rotation", Floats{0, 1},
                  Floats{0, 0, 0, 1, 0, std::sqrt(0.5F), 0, std::sqrt(0.5F)});
  return file;
}

template <typename Vector>
double computeMaxRowDistance(const std::vector<Vector>& a, const std::vector<Vector>& b) {
  REQUIRE(a.size() == b.size());
  double gap = 0;
  for (std::size_t row = 0; row < a.size(); ++row) gap = std::max(gap, glm::distance(a[row], b[row]));
  return gap;
}

}  // namespace

TEST_CASE("a pose is the base plus each delta times its weight") {
  const GltfBuilder file = makeScene(makeTwoTargetTriangle());
  CHECK(isApproximately(evaluateScene(file, {{"shape0=0.5", "1=0.25"}}).positions[0], {1, 0.1, 0.1}));
  CHECK(evaluateScene(file, {{"0=0", "1=0"}}).positions[0] == DVec3(1, 0, 0));
  CHECK(isApproximately(evaluateScene(file, {{"0=3", " shape1 = -1"}}).positions[0], {1, 0.6, -0.4}));
}

TEST_CASE("a weight comes from the request, else the clip, else the node, else the mesh") {
  MeshData mesh = makeTwoTargetTriangle();
  mesh.weights = {1, 1};
  GltfBuilder file = makeAnimatedScene(mesh, {{0.25, 0.25}});
  CHECK(isApproximately(evaluateScene(file).positions[0], {1, 0.2, 0.4}));
  file.json["nodes"][0]["weights"] = {0.5, 0};
  CHECK(isApproximately(evaluateScene(file).positions[0], {1, 0.1, 0}));
  CHECK(isApproximately(evaluateScene(file, {{"0=2"}, "Talk"}).positions[0], {1, 0.4, 0.1}));
}

TEST_CASE("each interpolation is sampled, and is clamped outside its keys") {
  const MeshData mesh = makeTriangle({{0, 0, 1}});
  CHECK(evaluateFirstVertex(makeAnimatedScene(mesh, {{0.25}, {1}}, "STEP"), 0.99).z == 0.25);
  CHECK(evaluateFirstVertex(makeAnimatedScene(mesh, {{0.25}, {1}}, "STEP"), 1).z == 1);
  CHECK(evaluateFirstVertex(makeAnimatedScene(mesh, {{0.25}, {1}}), 0.5).z == 0.625);
  CHECK(evaluateFirstVertex(makeAnimatedScene(mesh, {{0.25}, {1}}), -3).z == 0.25);
  CHECK(evaluateFirstVertex(makeAnimatedScene(mesh, {{0.25}, {1}}), 9).z == 1);
  // Tangents are per second, so over two seconds the middle is 1/2 + 2 × (3 + 1) / 8.
  GltfBuilder spline = makeScene(mesh);
  spline.addChannel("Talk", 0, "weights", Floats{0, 2}, Floats{9, 0, 3, -1, 1, 9}, "CUBICSPLINE");
  CHECK(evaluateFirstVertex(spline, 1).z == doctest::Approx(1.5));
}

TEST_CASE("quantised weights are sampled") {
  GltfBuilder file = makeAnimatedScene(makeTriangle({{0, 0, 1}}), {{0}, {0}});
  const std::size_t view = file.addView(std::string{0, -127});
  file.json["accessors"].back() = {
      {"bufferView", view}, {"componentType", 5120}, {"normalized", true}, {"count", 2}, {"type", "SCALAR"}};
  CHECK(evaluateFirstVertex(file, 0.5).z == doctest::Approx(-0.5));
}

TEST_CASE("animation pointers drive a node's weights, a mesh's, or one weight") {
  GltfBuilder file = makeAnimatedScene(makeTwoTargetTriangle(), {{1, 1}});
  file.addNode({{"mesh", 0}, {"weights", {0, 0}}});
  setAnimationPointer(file, "/meshes/0/weights");
  CHECK(isApproximately(evaluateFirstVertex(file, 0), {1, 0.2, 0.4}));
  CHECK(isApproximately(evaluateScene(file, {.time = 0}, 1).positions[0], {1, 0, 0}));
  file.addChannel("Talk", 0, "weights", Floats{0}, Floats{0.5});
  setAnimationPointer(file, "/nodes/0/weights/1");
  CHECK(isApproximately(evaluateFirstVertex(file, 0), {1, 0.2, 0.2}));
}

TEST_CASE("morph targets are applied before skinning") {
  const GltfBuilder file = makeRotatingHead();
  PosedMesh expected = evaluateScene(makeScene(makeHead(12)), {{std::to_string(kJawOpen) + "=1"}});
  const Mat3 rotation(glm::angleAxis(glm::radians(22.5), DVec3(0, 1, 0)));
  for (DVec3& position : expected.positions) position = rotation * position;
  for (DVec3& normal : expected.normals) normal = rotation * normal;
  for (DVec4& tangent : expected.tangents) tangent = DVec4(rotation * DVec3(tangent), tangent.w);

  const PosedMesh posed = evaluateScene(file, {{"jawOpen=1"}, "Turn", 0.25});
  CHECK(computeMaxRowDistance(posed.positions, expected.positions) < 1e-6);
  CHECK(computeMaxRowDistance(posed.normals, expected.normals) < 1e-6);
  CHECK(computeMaxRowDistance(posed.tangents, expected.tangents) < 1e-6);
  CHECK(computeMaxRowDistance(posed.positions, evaluateScene(file, {{}, "Turn", 0.25}).positions) > 0.005);
}

TEST_CASE("normals stay perpendicular under non-uniform scale, and a mirror flips the tangent sign") {
  MeshData mesh = makeTriangle({{0, 0, 0}});
  mesh.primitives[0].normals.assign(3, {0, 1, 0});
  mesh.primitives[0].tangents.assign(3, {1, 0, 0, 1});
  mesh.primitives[0].targets[0].normals.assign(3, {1, 0, 0});
  mesh.primitives[0].targets[0].tangents.assign(3, {0, -1, 0});
  GltfBuilder file = makeScene(mesh);
  file.json["nodes"][0]["scale"] = {-2, 1, 1};
  const PosedMesh posed = evaluateScene(file, {{"0=1"}});
  CHECK(isApproximately(posed.normals[0], glm::normalize(DVec3(-1, 2, 0))));
  CHECK(isApproximately(posed.tangents[0], glm::normalize(DVec3(-2, -1, 0))));
  CHECK(posed.tangents[0].w == -1);
}

TEST_CASE("a posed file shows the same vertices without targets, skins or clips") {
  GltfBuilder file = makeRotatingHead();
  file.addNode({{"mesh", 0}, {"scale", {1, -2, 1}}}, 1);
  const TempDir directory;
  const Asset asset = loadAsset(directory.write("head.glb", file.toGlb()), {.full = true});
  std::vector<std::string> remarks;
  const Pose pose = resolvePose(asset, {{"jawOpen=1"}, "Turn", 0.5}, remarks);
  const auto writePose = [&](const std::string& output, const std::string& extraFlag = "--isolated") {
    return runCli({"eval", "head.glb", "--weights", "jawOpen=1", "--animation", "Turn", "--time", "0.5", "-o",
                   output, extraFlag},
                  directory.path())
        .status;
  };
  REQUIRE(writePose("posed.glb") == 0);

  const Asset baked = loadAsset(directory.path() / "posed.glb", {.full = true});
  CHECK((baked.skins.empty() && baked.animations.empty() && !baked.meshes[0].hasTargets()));
  for (const std::size_t node : {0, 2}) {
    const PosedMesh expected = poseMesh(asset, node, pose),
                    actual = poseMesh(baked, node, computeRestPose(baked));
    CHECK(computeMaxRowDistance(actual.positions, expected.positions) < 1e-6);
    CHECK(computeMaxRowDistance(actual.normals, expected.normals) < 1e-6);
    CHECK(computeMaxRowDistance(actual.tangents, expected.tangents) < 1e-6);
    CHECK(actual.mirrored == (node == 2));
  }
  CHECK(writePose("posed.glb") == 2);
  CHECK(writePose("head.glb", "--force") == 2);
}

TEST_CASE("eval prints JSON, and names what it cannot find") {
  const TempDir directory;
  directory.write("a.glb", makeAnimatedScene(makeTwoTargetTriangle(), {{0, 0}, {1, 1}}).toGlb());
  const auto run = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"eval", "a.glb"});
    return runCli(arguments, directory.path());
  };
  const auto node =
      nlohmann::json::parse(run({"--weights", "shape0=0.5,1=0.25", "--format", "json"}).out)["nodes"][0];
  CHECK(node["primitives"][0]["positions"][0] == nlohmann::json{1, 0.1, 0.1});
  CHECK(node["weights"] == nlohmann::json{0.5, 0.25});
  CHECK(contains(run({"--weights", "shap1=1"}).err, "did you mean `shape1`"));
  CHECK(contains(run({"--animation", "Running"}).err, "the file has `Talk`"));
  CHECK(contains(run({"--animation", "talk"}).err, "did you mean `Talk`"));
  CHECK(contains(run({"-o", "pose.obj"}).err, "not the name of a glTF file"));
  CHECK_FALSE(std::filesystem::exists(directory.path() / "pose.obj"));
  CHECK(contains(run({"--time", "5"}).err, "ends at 1 s"));
  for (const char* weights : {"shape0", "shape0=nan", "2=1", "=1"})
    CHECK(run({"--weights", weights}).status == 2);
}

TEST_CASE("eval suggests a target name that has an exporter prefix") {
  MeshData mesh = makeTwoTargetTriangle();
  mesh.targetNames[1] = "blendShape1.smile";
  const TempDir directory;
  directory.write("a.glb", makeScene(mesh).toGlb());
  CHECK(contains(runCli({"eval", "a.glb", "--weights", "smile=1"}, directory.path()).err,
                 "did you mean `blendShape1.smile`"));
}

TEST_CASE("eval reports the data that it skipped in a damaged file") {
  const TempDir directory;
  directory.write("a.glb", makeAnimatedScene(makeTwoTargetTriangle(), {{1, 1, 1}}).toGlb());
  const CliRun run = runCli({"eval", "a.glb", "--animation", "0"}, directory.path());
  CHECK(contains(run.err, "1 malformed channel"));
  CHECK(contains(run.err, "damaged"));
}

}  // namespace morphlint::test
