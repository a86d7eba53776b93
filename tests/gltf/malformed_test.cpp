#include <doctest/doctest.h>

#include <array>

#include "gltf/fields.hpp"
#include "run/assets.hpp"
#include "support/head.hpp"

namespace morphlint::test {
namespace {

/// The sheet with a weight clip, a clip that moves it, and a material.
GltfBuilder makeAnimatedSheet(const std::vector<float>& times = {0, 1, 2}) {
  GltfBuilder file = makeScene(makeBumpedSheet());
  file.addChannel("talk", 0, "weights", times, std::vector<float>{0, 0, 1, 0, 0, 0.5F});
  file.addChannel("walk", 0, "translation", std::vector<float>{0, 1}, std::vector<float>{0, 0, 0, 1, 0, 0});
  file.json["materials"] = {Json::object()};
  return file;
}

GltfBuilder replaceJsonValue(GltfBuilder file, const std::string& pointer, const std::string& value) {
  file.json[Json::json_pointer(pointer)] = Json::parse(value);
  return file;
}

std::string checkWithValue(const std::string& pointer, const std::string& value) {
  return joinFailingRuleIds(check(replaceJsonValue(makeAnimatedSheet(), pointer, value)));
}

std::string formatPointerTarget(const std::string& pointer) {
  return Json{{"path", "pointer"}, {"extensions", {{"KHR_animation_pointer", {{"pointer", pointer}}}}}}
      .dump();
}

/// A file that requires an extension, and uses it in the object at `owner` if that is given.
GltfBuilder makeSceneRequiring(const std::string& name, std::optional<std::string> owner) {
  GltfBuilder file = makeAnimatedSheet();
  file.json["extensionsUsed"] = file.json["extensionsRequired"] = Json::array({name});
  return owner ? replaceJsonValue(file, *owner + "/extensions/" + name, "{}") : file;
}

constexpr const char* kWeightTarget = "/animations/0/channels/0/target";

}  // namespace

TEST_CASE("malformed values are errors, and are never silently dropped") {
  REQUIRE(joinFailingRuleIds(check(makeAnimatedSheet())) == "");
  const auto faults = std::to_array<std::pair<std::string, std::string>>({
      {"/meshes/0/weights", "0.5"},
      {"/meshes/0/weights", R"(["0.5", 0])"},
      {"/meshes/0/weights", "[null, 0]"},
      {"/nodes/0/weights", "1"},
      {"/nodes/0/weights", R"([0, "1"])"},
      {"/nodes/0/scale", "2"},
      {"/nodes/0/rotation", "[0, 0, 0]"},
      {"/nodes/0/matrix", "[1, 0, 0, 1]"},
      {"/meshes/0/primitives/0/mode", "9"},
      {"/accessors/0/normalized", R"("true")"},
      {"/animations/0/channels/0", "null"},
      {kWeightTarget, "3"},
      {kWeightTarget, R"({"path": "weights"})"},
      {kWeightTarget, R"({"path": "weights", "node": 7})"},
      {kWeightTarget, R"({"path": "weights", "node": -1})"},
      {kWeightTarget, R"({"path": "weights", "node": "0"})"},
      {kWeightTarget, R"({"path": "Weights", "node": 0})"},
      {kWeightTarget, R"({"path": "pointer"})"},
      {kWeightTarget, formatPointerTarget("")},
      {kWeightTarget, formatPointerTarget("nodes/0/weights")},
      {kWeightTarget, formatPointerTarget("/node/0/weights")},
      {kWeightTarget, formatPointerTarget("/nodes/7/weights")},
      {kWeightTarget, formatPointerTarget("/meshes/7/weights")},
      {kWeightTarget, formatPointerTarget("/nodes/0/weight")},
      {kWeightTarget, formatPointerTarget("/nodes/0/weights/rise")},
      {"/animations/0/channels/1", R"({"sampler": 0, "target": {"path": "weights", "node": 0}})"},
      {"/animations/0/channels/0/sampler", "4"},
      {"/animations/0/samplers/0/interpolation", R"("step")"},
      {"/animations/0/samplers/0/interpolation", "1"},
      {"/animations/0/samplers/0/input", "99"},
      {"/animations/1/channels/0/target/node", "7"},
      {"/extensions/VRMC_vrm/expressions", "[]"},
      {"/extensions/VRMC_vrm/expressions/preset", "[]"},
      {"/extensions/VRMC_vrm/expressions/preset/aa", "1"},
      {"/extensions/VRMC_vrm/expressions/preset/aa",
       R"({"morphTargetBinds": [{"node": 0, "index": 0, "weight": "1"}]})"},
      {"/extensions/VRM/blendShapeMaster", "[]"},
  });
  for (const auto& fault : faults) {
    INFO(fault.first, " = ", fault.second);
    CHECK(checkWithValue(fault.first, fault.second) == "invalid-accessor");
  }

  const auto unreadable =
      std::to_array<std::pair<std::string, std::string>>({{"/nodes/1", "null"},
                                                          {"/nodes/0/mesh", R"("0")"},
                                                          {"/nodes/0/mesh", "-1"},
                                                          {"/nodes/0/mesh", "4294967296"},
                                                          {"/nodes/0/children", R"(["1"])"},
                                                          {"/meshes/0/primitives/1", "null"},
                                                          {"/animations/2", "1"},
                                                          {"/extensionsRequired", "[1]"},
                                                          {"/asset/minVersion", R"("2.1")"}});
  for (const auto& fault : unreadable) {
    INFO(fault.first, " = ", fault.second);
    const FileResult result = check(replaceJsonValue(makeAnimatedSheet(), fault.first, fault.second));
    CHECK(joinFailingRuleIds(result) == "unreadable");
    CHECK(!contains(getDiagnostic(result, "unreadable").message, "json.exception"));
  }
  CHECK(checkWithValue("/meshes/0/extras/targetNames", R"("rise,sink")") == "target-names");
  CHECK(checkWithValue("/meshes/0/extras/targetNames", "[1, 2]") == "target-names");
}

TEST_CASE("minVersion is compared with 2.0 numerically") {
  for (const char* version : {"1.0", "2", "2.0", "2.0.0"}) {
    CAPTURE(version);
    CHECK(checkWithValue("/asset/minVersion", Json(version).dump()) == "");
  }
  for (const char* version : {"2.1", "2.01", "2.10", "3", "10.0", "99999999999.0", "next"}) {
    CAPTURE(version);
    CHECK(checkWithValue("/asset/minVersion", Json(version).dump()) == "unreadable");
  }
}

TEST_CASE("absent values, and values that affect no mesh, are not errors") {
  CHECK(checkWithValue("/meshes/0/weights", "null") == "");
  CHECK(checkWithValue("/animations/1/channels/0/target", R"({"path": "translation"})") == "");
  CHECK(checkWithValue(kWeightTarget, formatPointerTarget("/nodes/0/weights")) == "");
  CHECK(checkWithValue(kWeightTarget, formatPointerTarget("/materials/0/alphaCutoff")) == "");
  CHECK(checkWithValue(kWeightTarget,
                       formatPointerTarget("/nodes/0/extensions/KHR_node_visibility/visible")) == "");
  CHECK(checkWithValue(kWeightTarget, R"({"path": "glow", "extensions": {"ACME_glow": {}}})") == "");
  CHECK(checkWithValue("/animations/0/samplers/0/interpolation", "0") == "");
  CHECK(checkWithValue("/materials/0", "7") == "");
  CHECK(joinFailingRuleIds(check(replaceJsonValue(makeScene(makeSheet(2)), "/nodes/0/scale", "2"))) == "");
}

TEST_CASE("key times may repeat, but not decrease") {
  CHECK(joinFailingRuleIds(check(makeAnimatedSheet({0, 1, 1}))) == "");
  CHECK(getDiagnostic(check(makeAnimatedSheet({0, 2, 1})), "invalid-accessor").message ==
        "a weight channel of animation `talk` has key times out of order: 1 s follows 2 s");
}

TEST_CASE("a malformed list of weights does not hide damaged targets") {
  MeshData sheet = makeBumpedSheet();
  PrimitiveData& primitive = sheet.primitives[0];
  for (std::size_t vertex = 0; vertex < primitive.positions.size(); ++vertex)
    primitive.targets[0].positions[vertex] += primitive.positions[vertex];
  CHECK(hasDiagnostic(check(replaceJsonValue(makeScene(sheet), "/meshes/0/weights", "1")),
                      "absolute-positions"));
}

TEST_CASE("a skin that cannot be read is an error") {
  GltfBuilder file = makeAnimatedSheet();
  file.json["nodes"][0]["skin"] = 0;
  file.json["skins"] = {{{"joints", {file.addNode(Json::object())}}}};
  REQUIRE(joinFailingRuleIds(check(file)) == "");
  for (const Json& matrices : {Json("0"), Json(0), Json(file.addFloats(std::vector<float>(16, 1), 4))}) {
    file.json["skins"][0]["inverseBindMatrices"] = matrices;
    CHECK(joinFailingRuleIds(check(file)) == "invalid-accessor");
  }
}

TEST_CASE("a misspelt attribute gets its correct name as a suggestion") {
  const auto checkMisspelled = [](const char* owner) {
    GltfBuilder file = makeAnimatedSheet();
    Json& attributes = file.json[Json::json_pointer(owner)];
    attributes["position"] = attributes["POSITION"];
    attributes.erase("POSITION");
    return getDiagnostic(check(file), "invalid-accessor");
  };
  CHECK(contains(checkMisspelled("/meshes/0/primitives/0/targets/0").notes.front(),
                 "must be spelt `POSITION`"));
  CHECK(checkMisspelled("/meshes/0/primitives/0/attributes").message ==
        "the base attribute `position` must be spelt `POSITION`");
}

TEST_CASE("deltas under a misspelt name are not replaced by zeros") {
  GltfBuilder file = makeScene(getValidHead());
  Json& target = file.json["meshes"][0]["primitives"][0]["targets"][0];
  target["position"] = target["POSITION"];
  target.erase("POSITION");
  CHECK(getDiagnostic(check(file), "mixed-attributes").fixable == Fixable::No);
}

TEST_CASE("an unknown required extension is classified by where it is used") {
  for (const char* owner : {"/meshes/0/primitives/0", "/meshes/0", "/accessors/0", "/bufferViews/0",
                            "/nodes/0", "/animations/0/samplers/0", ""}) {
    INFO(std::string(owner));
    CHECK(joinFailingRuleIds(check(makeSceneRequiring("ACME_packed", owner))) == "unreadable");
  }
  CHECK(joinFailingRuleIds(check(makeSceneRequiring("ACME_packed", std::nullopt))) == "unreadable");
  CHECK(joinFailingRuleIds(check(makeSceneRequiring("ACME_texture_deltas", "/meshes/0/primitives/0"))) ==
        "unreadable");

  CHECK(joinFailingRuleIds(check(makeSceneRequiring("ACME_shiny", "/materials/0"))) == "");
  CHECK(joinFailingRuleIds(check(makeSceneRequiring("ACME_texture_format", std::nullopt))) == "");
  CHECK(joinFailingRuleIds(check(makeSceneRequiring("KHR_lights_punctual", "/nodes/0"))) == "");
  CHECK(joinFailingRuleIds(check(makeSceneRequiring("KHR_materials_variants", "/meshes/0/primitives/0"))) ==
        "");
  CHECK(joinFailingRuleIds(check(replaceJsonValue(makeSceneRequiring("ACME_packed", "/accessors/0"),
                                                  "/extensionsRequired", "[]"))) == "");

  const TempDir directory;
  directory.write("a.glb", makeSceneRequiring("ACME_packed", "/accessors/0").toGlb());
  CHECK(runCli({"fix", "a.glb", "--drop-empty", "-o", "b.glb"}, directory.path()).status == 2);
  CHECK(!exists(directory.path() / "b.glb"));
}

}  // namespace morphlint::test
