#include "gltf/patch/patch.hpp"

#include <doctest/doctest.h>

#include <random>

#include "fix/fix_fixture.hpp"
#include "gltf/patch/patch_writer.hpp"
#include "gltf/patch/save.hpp"
#include "gltf/patch/targets.hpp"

namespace morphlint::test {
namespace {

/// A sheet with three targets, `a`, `b` and `c`, that move every vertex by 1, 2 and 3 along Z.
MeshData makeLiftedSheet() {
  MeshData sheet = makeSheet(8);
  PrimitiveData& primitive = sheet.primitives[0];
  for (const float lift : {1.0F, 2.0F, 3.0F}) {
    primitive.targets.push_back({std::vector(primitive.positions.size(), Vec3(0, 0, lift))});
  }
  sheet.targetNames = {"a", "b", "c"};
  return sheet;
}

void patchInto(const FixFixture& fixture, const std::function<void(Patch&, const Mesh&)>& edit) {
  Patch patch(fixture / "in.glb", {});
  edit(patch, fixture.readAsset("in.glb").meshes[0]);
  WriteGuard guard;
  AssetWriter(guard).save(patch, fixture / "out.glb", Overwrite::Yes);
}

void liftFirstTarget(Patch& patch, const Mesh& mesh) {
  storeDeltas(patch, mesh, 0, kPosition, std::vector(mesh.vertexCount(), Vec3(0, 0, 7)));
}

std::vector<float> getLifts(const Mesh& mesh) {
  std::vector<float> lifts(mesh.targetCount());
  for (std::size_t target = 0; target < lifts.size(); ++target)
    lifts[target] = mesh.readDeltas(target)->at(5).z;
  return lifts;
}

std::string readViewBytes(const Document& document, std::size_t view) {
  std::string bytes(document.getViewInfo(view).length, '\0');
  document.readView(view, 0, bytes);
  return bytes;
}

Json makeRandomJson(std::mt19937& random, int depth) {
  const std::vector<Json> leaves{nullptr, true, 1, -2.5, "a\"]}\\", "", Json::array(), Json::object()};
  if (depth == 0 || random() % 4 == 0) return leaves[random() % leaves.size()];
  const bool isObject = random() % 2 == 0;
  Json value;
  for (std::size_t remaining = 1 + random() % 3; remaining > 0; --remaining) {
    (isObject ? value[std::string(1, "xy,\""[random() % 4])] : value.emplace_back()) =
        makeRandomJson(random, depth - 1);
  }
  return value;
}

}  // namespace

TEST_CASE("spliced JSON keeps the bytes of all that did not change") {
  const std::string text =
      "\xEF\xBB\xBF{\r\n  \"z\" : [1.0, 1e2, 123456789012345678901234567890],\r\n"
      "  \"\\u0061\": {\"gone\": null, \"n\": 1, \"n\": 2}\r\n}\r\n";
  const Json before = Json::parse(text);
  Json after = before;
  CHECK(spliceJson(text, before, after) == text);
  after["z"][1] = 5;
  after["a"].erase("gone");
  after["new"] = true;
  CHECK(spliceJson(text, before, after) ==
        "\xEF\xBB\xBF{\r\n  \"z\" : [1.0, 5, 123456789012345678901234567890],\r\n"
        "  \"\\u0061\": { \"n\": 1, \"n\": 2},\r\n  \"new\":true\r\n}\r\n");
}

TEST_CASE("spliced JSON parses as the edited value, whatever the edit") {
  std::mt19937 random(5);
  for (int trial = 0; trial < 300; ++trial) {
    const Json before{{"x", makeRandomJson(random, 4)}}, after{{"x", makeRandomJson(random, 4)}};
    REQUIRE(Json::parse(spliceJson(before.dump(trial % 3 - 1), before, after)) == after);
  }
}

TEST_CASE("replaced deltas reuse their buffer view, and leave no unused bytes") {
  GltfBuilder file = makeScene(makeLiftedSheet());
  file.json["images"] = {{{"bufferView", file.addView("not a PNG")}, {"mimeType", "image/png"}}};
  const std::size_t accessor = file.json["meshes"][0]["primitives"][0]["targets"][0]["POSITION"];
  file.json["accessors"][accessor]["extras"] = {{"kept", Json::array()}};
  const FixFixture fixture(file);
  patchInto(fixture, liftFirstTarget);

  const Document before(fixture / "in.glb", {}), after(fixture / "out.glb", {});
  CHECK(getLifts(fixture.readAsset().meshes[0]) == std::vector<float>{7, 2, 3});
  CHECK(after.json()["meshes"] == before.json()["meshes"]);
  CHECK(after.json()["accessors"][accessor]["extras"] == before.json()["accessors"][accessor]["extras"]);
  CHECK(after.json()["accessors"][accessor]["max"] == Json{0, 0, 7});
  CHECK(after.container().bin->length <= before.container().bin->length + 8);
  REQUIRE(after.json()["bufferViews"].size() == before.json()["bufferViews"].size());
  for (std::size_t view = 0; view < before.json()["bufferViews"].size(); ++view) {
    CHECK((readViewBytes(after, view) == readViewBytes(before, view)) !=
          (view == before.json()["accessors"][accessor]["bufferView"]));
  }
}

TEST_CASE("a shared accessor keeps its values for its other users") {
  GltfBuilder file = makeScene(makeLiftedSheet());
  file.json["meshes"].push_back(Json(file.json["meshes"][0]));
  const FixFixture fixture(file);
  patchInto(fixture, liftFirstTarget);
  CHECK(getLifts(fixture.readAsset().meshes[0]) == std::vector<float>{7, 2, 3});
  CHECK(getLifts(fixture.readAsset().meshes[1]) == std::vector<float>{1, 2, 3});
}

TEST_CASE("replaced data is cut out of a view that it shares, interleaved or not") {
  for (const bool interleaved : {false, true}) {
    MeshData sheet = makeSheet(8);
    const std::size_t count = sheet.primitives[0].positions.size();
    GltfBuilder file = makeScene(sheet);
    std::vector<Vec3> rows(2 * count);
    for (std::size_t row = 0; row < rows.size(); ++row)
      rows[row] = Vec3(0, 0, 1 + (interleaved ? row % 2 : row / count));
    const std::size_t view =
        file.addView({reinterpret_cast<const char*>(rows.data()), rows.size() * sizeof(Vec3)});
    file.json["bufferViews"][view]["byteStride"] = interleaved ? 24 : 12;
    for (const std::size_t offset : {std::size_t{0}, interleaved ? 12 : 12 * count}) {
      file.json["meshes"][0]["primitives"][0]["targets"].push_back(
          {{"POSITION", file.json["accessors"].size()}});
      file.json["accessors"].push_back({{"bufferView", view},
                                        {"byteOffset", offset},
                                        {"componentType", 5126},
                                        {"count", count},
                                        {"type", "VEC3"}});
    }
    const FixFixture fixture(file);
    patchInto(fixture, liftFirstTarget);
    CHECK(getLifts(fixture.readAsset().meshes[0]) == std::vector<float>{7, 2});
    CHECK(fixture.readJson()["buffers"][0]["byteLength"] == file.bin.size());
  }
}

TEST_CASE("data that an unknown extension may reference keeps its index and bytes") {
  GltfBuilder file = makeScene(makeLiftedSheet());
  const std::size_t view = file.addView("payload!");
  const std::size_t referenced = file.json["meshes"][0]["primitives"][0]["targets"][1]["POSITION"];
  file.json["extensions"]["ACME_thing"] = {{"blob", view}, {"heightAccessor", referenced}};
  const FixFixture fixture(file);
  patchInto(fixture, [](Patch& patch, const Mesh& mesh) { reorderTargets(patch, mesh, {{2, 2}}); });

  const Document after(fixture / "out.glb", {});
  CHECK(after.json()["extensions"] == file.json["extensions"]);
  CHECK(readViewBytes(after, view) == "payload!");
  CHECK(AccessorReader(after, referenced).readFloats()[2] == 2);
  CHECK(getLifts(fixture.readAsset().meshes[0]) == std::vector<float>{3});
  CHECK(after.json()["accessors"] == file.json["accessors"]);
}

TEST_CASE("further GLB chunks are kept") {
  std::string glb = makeScene(makeLiftedSheet()).toGlb();
  const std::string chunk("\x04\0\0\0XTRAdata", 12);
  glb += chunk;
  const auto length = static_cast<std::uint32_t>(glb.size());
  glb.replace(8, 4, reinterpret_cast<const char*>(&length), 4);
  const FixFixture fixture(makeLiftedSheet());
  fixture.directory.write("in.glb", glb);
  patchInto(fixture, liftFirstTarget);
  CHECK(fixture.readBytes("out.glb").ends_with(chunk));
  CHECK(getLifts(fixture.readAsset().meshes[0]) == std::vector<float>{7, 2, 3});
}

TEST_CASE("a compressed, quantised target keeps its encoding if the new values fit") {
  GltfBuilder file = makeScene(makeLiftedSheet());
  file.json["extensionsUsed"] = {"KHR_mesh_quantization", "EXT_meshopt_compression"};
  file.json["buffers"].push_back({{"byteLength", 4}});
  const FixFixture fixture(file);
  const auto storeLike = [&](float lift) {
    patchInto(fixture, [&](Patch& patch, const Mesh& mesh) {
      // `model` supplies only the storage format, so it needs no data.
      Json& target = patch.json["meshes"][0]["primitives"][0]["targets"][0];
      Json model = patch.json["accessors"][target["POSITION"].get<std::size_t>()];
      model.update({{"componentType", 5122}, {"bufferView", patch.json["bufferViews"].size()}});
      patch.json["bufferViews"].push_back(
          {{"buffer", 1},
           {"byteLength", 4},
           {"extensions", {{"EXT_meshopt_compression", {{"buffer", 0}, {"byteLength", 4}}}}}});
      target["POSITION"] = patch.json["accessors"].size();
      patch.json["accessors"].push_back(model);
      storeDeltas(patch, mesh, 0, kPosition, std::vector(mesh.vertexCount(), Vec3(0, 0, lift)));
    });
    const Mesh mesh = fixture.readAsset().meshes[0];
    CHECK(getLifts(mesh) == std::vector<float>{lift, 2, 3});
    const AccessorInfo info = mesh.blocks[0].targets[0].at("POSITION");
    CHECK(info.compressed);
    return info.component;
  };
  CHECK(storeLike(-300) == Component::Short);
  CHECK(storeLike(0.5F) == Component::Float);
  CHECK(storeLike(40000) == Component::Float);
}

TEST_CASE("reordering and dropping targets renumbers all references to them") {
  MeshData sheet = makeLiftedSheet();
  sheet.weights = {0.1, 0.2, 0.3};
  GltfBuilder file = makeScene(sheet);
  file.json["nodes"][0]["weights"] = {0.4, 0.5, 0.6};
  const std::size_t other = file.addNode({{"mesh", file.addMesh(sheet)}});
  file.addChannel("clip", 0, "weights", std::vector{0.0F}, std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8, 9},
                  "CUBICSPLINE");
  Json& channels = file.json["animations"][0]["channels"];
  channels.push_back({{"sampler", 0}, {"target", {{"node", other}, {"path", "weights"}}}});
  for (const char* pointer : {"/nodes/0/weights/2", "/meshes/0/weights/1"}) {
    file.addChannel(pointer, 0, "weights", std::vector{0.0F}, std::vector{1.0F});
    file.json["animations"].back()["channels"][0]["target"] = {
        {"path", "pointer"}, {"extensions", {{"KHR_animation_pointer", {{"pointer", pointer}}}}}};
  }
  file.json["extensions"] = R"({
    "VRM": {"blendShapeMaster": {"blendShapeGroups": [{"binds": [
      {"mesh": 0, "index": 0}, {"mesh": 0, "index": 1}, {"mesh": 1, "index": 1}]}]}},
    "VRMC_vrm": {"expressions": {"preset": {"aa": {"morphTargetBinds": [{"node": 0, "index": 2}]}},
                                 "custom": {"x": {"morphTargetBinds": [{"node": 0, "index": 1}]}}}}})"_json;
  const FixFixture fixture(file);
  patchInto(fixture, [](Patch& patch, const Mesh& mesh) { reorderTargets(patch, mesh, {{2, 2}, {0, 0}}); });

  const Asset asset = fixture.readAsset();
  CHECK(getLifts(asset.meshes[0]) == std::vector<float>{3, 1});
  CHECK(asset.meshes[0].targetNames == std::vector<std::string>{"c", "a"});
  CHECK(asset.meshes[0].weights == std::vector{0.3, 0.1});
  CHECK(asset.nodes[0].weights == std::vector{0.6, 0.4});
  REQUIRE(asset.animations.size() == 3);
  CHECK(asset.animations[0].channels[0].values == std::vector<float>{3, 1, 6, 4, 9, 7});
  CHECK(asset.animations[0].channels[1].values == std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8, 9});
  CHECK(std::ranges::count(asset.animations, 0UZ,
                           [](const Animation& clip) { return clip.channels.at(0).element; }) == 1);
  CHECK(fixture.readJson()["extensions"] == R"({
    "VRM": {"blendShapeMaster": {"blendShapeGroups": [{"binds": [
      {"mesh": 0, "index": 1}, {"mesh": 1, "index": 1}]}]}},
    "VRMC_vrm": {"expressions": {"preset": {"aa": {"morphTargetBinds": [{"node": 0, "index": 0}]}},
                                 "custom": {"x": {}}}}})"_json);
}

TEST_CASE("setWeightKeys replaces only the pointer channels of that node's weights") {
  const FixFixture fixture(makeLiftedSheet());
  const auto isReplaced = [&](const std::string& pointer) {
    Patch patch(fixture / "in.glb", {});
    const std::size_t animation = appendAnimation(patch, "clip");
    Json& channels = patch.json["animations"][animation]["channels"];
    channels[0]["target"]["extensions"]["KHR_animation_pointer"]["pointer"] = pointer;
    setWeightKeys(patch, animation, 1, {.times = {0}, .values = {1, 2, 3}});
    return channels.size() == 1;
  };
  CHECK(isReplaced("/nodes/1/weights"));
  CHECK(isReplaced("/nodes/1/weights/2"));
  CHECK_FALSE(isReplaced("/nodes/10/weights"));
  CHECK_FALSE(isReplaced("/nodes/1/weightsExtra"));
  CHECK_FALSE(isReplaced("/nodes/1/scale"));
}

TEST_CASE("dropping the last target leaves no empty list, and keeps the clip with a constant channel") {
  MeshData sheet = makeLiftedSheet();
  sheet.weights = {0, 0, 0};
  GltfBuilder file = makeScene(sheet);
  file.addChannel("clip", 0, "weights", std::vector{0.0F}, std::vector<float>{1, 2, 3});
  const FixFixture fixture(file);
  patchInto(fixture, [](Patch& patch, const Mesh& mesh) { reorderTargets(patch, mesh, {}); });
  const Json json = fixture.readJson();
  CHECK(json["animations"][0]["channels"][0]["target"]["path"] != "weights");
  CHECK_FALSE(json["meshes"][0].contains("weights"));
  CHECK_FALSE(json["meshes"][0]["primitives"][0].contains("targets"));
  CHECK(json["accessors"].size() == makeScene(makeSheet(8)).json["accessors"].size() + 2);
}

}  // namespace morphlint::test
