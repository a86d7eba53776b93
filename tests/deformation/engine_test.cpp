// web/test/engines tests three of the profiles against the engines themselves.
#include <doctest/doctest.h>

#include "deformation/rigs.hpp"
#include "rules/cost/engine.hpp"
#include "support/compress.hpp"

namespace morphlint::test {
namespace {

std::string checkInEngine(std::string_view engine, const GltfBuilder& file) {
  return joinFailingRuleIds(runDeformationRules(file, {}, engine));
}

/// The engines that get an `engine-limit` error, then those that get only a warning.
std::string listLimitedEngines(const GltfBuilder& file) {
  std::string errors, warnings;
  for (const std::string& engine : listEngineIds()) {
    Severity worst = Severity::Info;
    for (const Diagnostic& diagnostic : runDeformationRules(file, {}, engine).diagnostics) {
      if (diagnostic.rule == "engine-limit") worst = std::max(worst, diagnostic.severity);
    }
    if (worst == Severity::Error) errors += engine + " ";
    if (worst == Severity::Warning) warnings += " " + engine;
  }
  return errors + "|" + warnings;
}

GltfBuilder makeSkinnedScene(GltfBuilder file) {
  file.json["nodes"].push_back(nlohmann::json::object());
  addSkin(file, 0, {1}, {glm::mat4(1)});
  return file;
}

GltfBuilder makeSingleAttributeScene(const std::string& attribute, std::size_t width) {
  GltfBuilder file = makeScene(makeInwardTargets(1));
  const std::size_t rows = file.addFloats(Floats(3 * width, 0.5F), width);
  auto& primitive = file.json["meshes"][0]["primitives"][0];
  primitive["attributes"][attribute] = rows;
  primitive["targets"][0] = {{attribute, rows}};
  return file;
}

}  // namespace

TEST_CASE("engine-limit counts targets") {
  const GltfBuilder atLimit = makeScene(makeInwardTargets(256)), tooMany = makeScene(makeInwardTargets(257));
  CHECK(checkInEngine("filament", atLimit).empty());
  CHECK(getDiagnostic(runDeformationRules(atLimit, {}, "bevy"), "engine-limit").severity ==
        Severity::Warning);
  CHECK(getDiagnostic(runDeformationRules(tooMany, {}, "filament"), "engine-limit").severity ==
        Severity::Error);
  CHECK(listLimitedEngines(tooMany) == "three filament bevy playcanvas | babylon");
  CHECK(checkInEngine("", tooMany).empty());
}

TEST_CASE("engine-limit checks which attributes each engine morphs") {
  MeshData mesh = makeInwardTargets(2);
  mesh.primitives[0].normals.assign(3, {0, 0, 1});
  mesh.primitives[0].targets[0].normals.assign(3, Vec3(0));
  CHECK(getDiagnostic(runDeformationRules(makeScene(mesh), {}, "three"), "engine-limit").soleTarget() == 1);
  CHECK(listLimitedEngines(makeScene(mesh)) == "three playcanvas |");

  mesh = makeInwardTargets(1);
  mesh.primitives[0].uvs.resize(3);
  GltfBuilder sliding = makeScene(mesh);
  const std::size_t deltas = sliding.addFloats(Floats(6, 0.5F), 2);
  sliding.json["meshes"][0]["primitives"][0]["targets"][0]["TEXCOORD_0"] = deltas;
  CHECK(getDiagnostic(runDeformationRules(sliding, {}, "filament"), "engine-limit").severity ==
        Severity::Error);
  CHECK(getDiagnostic(runDeformationRules(sliding, {}, "godot"), "engine-limit").severity ==
        Severity::Warning);
  CHECK(checkInEngine("babylon", sliding).empty());
}

TEST_CASE("engine-limit checks which engines require position deltas") {
  CHECK(listLimitedEngines(makeSingleAttributeScene("NORMAL", 3)) == "three unity |");
  CHECK(listLimitedEngines(makeSkinnedScene(makeSingleAttributeScene("NORMAL", 3))) ==
        "three unity playcanvas |");
  CHECK(listLimitedEngines(makeSingleAttributeScene("COLOR_0", 3)) ==
        "three filament unity playcanvas | godot bevy");
  CHECK(listLimitedEngines(makeSingleAttributeScene("TEXCOORD_0", 2)) ==
        "filament unity playcanvas | three godot bevy");
  CHECK(runDeformationRules(makeSingleAttributeScene("TEXCOORD_0", 2), {}, "playcanvas").diagnostics.size() ==
        1);
}

TEST_CASE("engine-limit warns of a node's weights only where they change the pose") {
  GltfBuilder file = makeScene(makeInwardTargets(2));
  file.json["meshes"][0]["weights"] = file.json["nodes"][0]["weights"] = {0, 0.5};
  CHECK(listLimitedEngines(file) == "|");
  file.json["nodes"][0]["weights"] = {0, 0};
  CHECK(listLimitedEngines(file) == "| godot unity bevy playcanvas");
  const Diagnostic diagnostic = getDiagnostic(runDeformationRules(file, {}, "godot"), "engine-limit");
  CHECK(diagnostic.soleTarget() == 1);
  CHECK(diagnostic.pointer == "/nodes/0/weights");
}

TEST_CASE("engine-limit checks which animation pointers each engine supports") {
  const auto makePointerScene = [](const std::string& pointer) {
    GltfBuilder file = makeAnimatedScene(makeInwardTargets(1), {{0}, {1}});
    file.json["extensionsUsed"] = {"KHR_animation_pointer"};
    file.json["animations"][0]["channels"][0]["target"] = {
        {"path", "pointer"}, {"extensions", {{"KHR_animation_pointer", {{"pointer", pointer}}}}}};
    return file;
  };
  CHECK(listLimitedEngines(makeAnimatedScene(makeInwardTargets(1), {{0}, {1}})) == "|");
  CHECK(listLimitedEngines(makePointerScene("/nodes/0/weights")) == "bevy playcanvas | three filament unity");
  CHECK(listLimitedEngines(makePointerScene("/nodes/0/weights/0")) ==
        "bevy playcanvas | three babylon filament godot unity");
}

TEST_CASE("engine-limit reports an unsupported extension once, unless it is optional") {
  const auto makeSceneWithExtension = [](const std::string& extension, const std::string& list) {
    GltfBuilder file = makeScene(makeInwardTargets(1));
    file.addMesh(makeInwardTargets(1));
    file.json["extensionsUsed"] = file.json[list] = {extension};
    return file;
  };
  const GltfBuilder quantised = makeSceneWithExtension("KHR_mesh_quantization", "extensionsRequired");
  CHECK(listLimitedEngines(quantised) == "godot bevy |");
  CHECK(runDeformationRules(quantised, {}, "bevy").diagnostics.size() == 1);
  CHECK(listLimitedEngines(makeSceneWithExtension("EXT_meshopt_compression", "extensionsRequired")) ==
        "godot bevy |");
  CHECK(listLimitedEngines(makeSceneWithExtension("KHR_meshopt_compression", "extensionsRequired")) ==
        "babylon godot unity bevy |");
  CHECK(listLimitedEngines(makeSceneWithExtension("EXT_meshopt_compression", "extensionsUsed")) == "|");

  const MeshData mesh = makeInwardTargets(1);
  GltfBuilder draco = makeSceneWithExtension("KHR_draco_mesh_compression", "extensionsRequired");
  CHECK(listLimitedEngines(draco) == "godot bevy |");
  compressWithDraco(draco, draco.json["meshes"][0]["primitives"][0], mesh.primitives[0]);
  CHECK(listLimitedEngines(draco) == "godot bevy playcanvas |");
}

TEST_CASE("engine-limit warns of target names that are stored only on primitives") {
  GltfBuilder file = makeScene(makeInwardTargets(1));
  auto& mesh = file.json["meshes"][0];
  const nlohmann::json names = mesh["extras"];
  mesh.erase("extras");
  CHECK(listLimitedEngines(file) == "|");
  mesh["primitives"][0]["extras"] = names;
  CHECK(checkInEngine("three", file) == "engine-limit");
  file.json["extensions"]["VRM"] = nlohmann::json::object();
  CHECK(listLimitedEngines(file) == "|");
}

TEST_CASE("each engine has its own culling box, and some another for a skin") {
  GltfBuilder file = makeScene(makeTriangle({{2, 0, 0}, {-0.5, 0, 0}, {1, 0, 0}}));
  file.json["meshes"][0]["weights"] = {0, 0, 0.5};
  const auto getRangeX = [](const GltfBuilder& scene, std::string_view engine) {
    const Asset asset = load(scene);
    const Box box = computeCullingVolumes(asset, asset.meshes[0], *findEngine(engine)).at(0).box;
    return std::pair(box.min.x, box.max.x);
  };
  CHECK(getRangeX(file, "bevy") == std::pair(0.0, 1.0));
  CHECK(getRangeX(file, "babylon") == std::pair(0.0, 1.0));
  CHECK(getRangeX(file, "three") == std::pair(-2.0, 3.0));
  CHECK(getRangeX(file, "filament") == std::pair(-0.5, 3.0));
  CHECK(getRangeX(file, "playcanvas") == std::pair(-0.5, 3.0));
  CHECK(getRangeX(file, "godot") == std::pair(0.0, 3.0));
  CHECK(getRangeX(makeSkinnedScene(file), "three") == std::pair(0.0, 1.5));
  CHECK(getRangeX(makeSkinnedScene(file), "babylon") == std::pair(0.0, 1.5));
  CHECK(getRangeX(makeSkinnedScene(file), "playcanvas") == std::pair(0.0, 4.0));
}

TEST_CASE("engine-bounds finds the pose that exceeds the bounds, and gives the box to set") {
  const GltfBuilder single = makeScene(makeTriangle({{1, 0, 0}}));
  CHECK(checkInEngine("bevy", single) == "engine-bounds");
  CHECK(checkInEngine("three", single).empty());
  CHECK(getDiagnostic(runDeformationRules(single, {}, "unity"), "engine-bounds").severity == Severity::Info);

  const MeshData stacked = makeTriangle({{1, 0, 0}, {-0.5, 0, 0}, {2, 0, 0}});
  const Diagnostic diagnostic =
      getDiagnostic(runDeformationRules(makeScene(stacked), {}, "three"), "engine-bounds");
  CHECK(diagnostic.targets == std::vector<std::size_t>{2, 0});
  CHECK(contains(diagnostic.message, "1 m outside"));
  CHECK(contains(diagnostic.help, "min (0.000, 0.000, 0.000), max (4.000, 1.000, 0.000)"));

  ResolvedContract resolvedContract = makeDefaultContract(3);
  resolvedContract.meshes[0].exclusive = {{"either", {0, 2}}};
  CHECK(runDeformationRules(makeScene(stacked), resolvedContract, "three").diagnostics.empty());
  CHECK(checkInEngine("three", makeAnimatedScene(stacked, {{1}, {0, 1}, {0, 0, 1}})).empty());
}

TEST_CASE("engine-bounds warns only of a likely pose that gets noticeably outside") {
  const auto getSeverity = [](std::string_view engine, const GltfBuilder& file) {
    return getDiagnostic(runDeformationRules(file, {}, engine), "engine-bounds").severity;
  };
  // The box's diagonal is 1.41, so 42 mm is noticeable.
  CHECK(getSeverity("bevy", makeScene(makeTriangle({{0.03, 0, 0}}))) == Severity::Info);
  CHECK(getSeverity("bevy", makeScene(makeTriangle({{0.05, 0, 0}}))) == Severity::Warning);

  const MeshData crowd = makeTriangle(std::vector<Vec3>(5, {0.02, 0, 0}));
  CHECK(getSeverity("bevy", makeScene(crowd)) == Severity::Info);
  const Diagnostic played = getDiagnostic(
      runDeformationRules(makeAnimatedScene(crowd, {{0}, {1, 1, 1}}), {}, "bevy"), "engine-bounds");
  CHECK(played.severity == Severity::Warning);
  CHECK(contains(played.message, "60 mm outside"));
  CHECK(played.notes.at(0) == "that is the pose in clip `Talk` at 1.00 s");

  const GltfBuilder three = makeScene(makeTriangle({{0.03, 0, 0}, {0.04, 0, 0}, {0.02, 0, 0}}));
  CHECK(getDiagnostic(runDeformationRules(three, {}, "bevy"), "engine-bounds").targets ==
        std::vector<std::size_t>{1, 0});
  ResolvedContract resolvedContract = makeDefaultContract(3);
  resolvedContract.meshes[0].exclusive = {{"either", {0, 1}}};
  CHECK(getDiagnostic(runDeformationRules(three, resolvedContract, "bevy"), "engine-bounds").targets ==
        std::vector<std::size_t>{1, 2});

  const GltfBuilder withinSphere = makeScene(makeTriangle({{0, 0, 0.1}, {0, 0, 0.1}}));
  CHECK(getSeverity("three", withinSphere) == Severity::Info);
  CHECK(getSeverity("babylon", withinSphere) == Severity::Info);
  CHECK(getSeverity("playcanvas", withinSphere) == Severity::Warning);
}

}  // namespace morphlint::test
