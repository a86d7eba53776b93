#include <doctest/doctest.h>

#include <array>
#include <cstring>

#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {
namespace {

using Json = nlohmann::json;

/// A sheet of 25 vertices with UVs, whose two targets slide it in its plane.
struct SlidingSheetFixture {
  explicit SlidingSheetFixture(Storage storage = Storage::Dense) {
    MeshData sheet = makeSheet(4);
    sheet.primitives[0].uvs.resize(25);
    addTarget(sheet, "right", makeBump({0.5F, 0.5F, 0}, 0.4F, {0.1F, 0, 0}));
    addTarget(sheet, "up", makeBump({0.5F, 0.5F, 0}, 0.4F, {0, 0.1F, 0}));
    file = makeScene(sheet, storage);
  }

  Json& primitive() { return file.json["meshes"][0]["primitives"][0]; }
  Json& getAccessor(const Json& index) { return file.json["accessors"][index.get<std::size_t>()]; }
  Json& deltas() { return getAccessor(primitive()["targets"][1]["POSITION"]); }
  template <typename T>
  void overwrite(const Json& view, std::size_t item, T value) {
    std::memcpy(&file.bin[file.json["bufferViews"][view.get<std::size_t>()]["byteOffset"].get<std::size_t>() +
                          item * sizeof value],
                &value, sizeof value);
  }
  void addUvDeltas(std::size_t rows, std::size_t width, float value) {
    for (std::size_t target = 0; target < 2; ++target) {
      const std::size_t added = file.addFloats(std::vector<float>(rows * width, value), width);
      primitive()["targets"][target]["TEXCOORD_0"] = added;
    }
  }
  [[nodiscard]] std::string rules() const { return joinFailingRuleIds(check(file)); }

  GltfBuilder file;
};

}  // namespace

TEST_CASE("malformed target accessors are located, and the rest is still checked") {
  const auto kEdits = std::to_array<std::pair<const char*, Json>>({{"count", 2600},
                                                                   {"byteOffset", 4},
                                                                   {"byteOffset", -4},
                                                                   {"bufferView", 99},
                                                                   {"componentType", 5124},
                                                                   {"componentType", 5123},
                                                                   {"type", "SCALAR"},
                                                                   {"type", 3},
                                                                   {"count", 1e18},
                                                                   {"sparse", 1}});
  for (const auto& edit : kEdits) {
    CAPTURE(edit.first);
    SlidingSheetFixture sheet;
    sheet.deltas()[edit.first] = edit.second;
    const FileResult result = check(sheet.file);
    CHECK(getDiagnostic(result, "invalid-accessor").pointer == "/meshes/0/primitives/0/targets/1/POSITION");
    CHECK(result.meshes.at(0).bounds.neutral.max.x == 1);
  }
}

TEST_CASE("sparse indices must increase and stay in range") {
  for (const std::uint32_t last : {0U, 25U}) {
    SlidingSheetFixture sheet(Storage::Sparse);
    CHECK(sheet.rules().empty());
    const Json sparse = sheet.deltas()["sparse"];
    sheet.overwrite(sparse["indices"]["bufferView"], sparse["count"].get<std::size_t>() - 1, last);
    CHECK(sheet.rules() == "invalid-accessor");
  }
}

TEST_CASE("faults in the base of a morphed mesh are reported") {
  SlidingSheetFixture sheet;
  SUBCASE("an index past the end") {
    sheet.overwrite(sheet.getAccessor(sheet.primitive()["indices"])["bufferView"], 2, std::uint32_t{25});
    CHECK(getDiagnostic(check(sheet.file), "invalid-accessor").pointer == "/meshes/0/primitives/0/indices");
  }
  SUBCASE("an infinite position") {
    sheet.overwrite(sheet.getAccessor(sheet.primitive()["attributes"]["POSITION"])["bufferView"], 7,
                    INFINITY);
    CHECK(contains(getDiagnostic(check(sheet.file), "non-finite").message, "vertex 2"));
  }
  SUBCASE("bounds that are too small") {
    sheet.getAccessor(sheet.primitive()["attributes"]["POSITION"])["max"][0] = 0.5;
    CHECK(contains(getDiagnostic(check(sheet.file), "stale-bounds").message, "500 mm too small"));
  }
}

TEST_CASE("UV targets follow the same rules") {
  SlidingSheetFixture sheet;
  sheet.addUvDeltas(25, 2, 0.5F);
  CHECK(sheet.rules().empty());
  sheet.addUvDeltas(24, 2, 0.5F);
  CHECK(sheet.rules() == "vertex-count");
  sheet.addUvDeltas(25, 3, 0.5F);
  CHECK(sheet.rules() == "invalid-accessor");
  sheet.addUvDeltas(25, 2, NAN);
  CHECK(sheet.rules() == "non-finite");
  sheet.addUvDeltas(25, 2, 0.5F);
  sheet.primitive()["attributes"].erase("TEXCOORD_0");
  CHECK(sheet.rules() == "orphan-delta");
}

TEST_CASE("accessor bounds must be present and correct, but rounding is only info") {
  SlidingSheetFixture sheet;
  sheet.deltas()["max"][1] = 0.100002;
  CHECK(getDiagnostic(check(sheet.file), "stale-bounds").severity == Severity::Info);
  sheet.deltas()["max"][1] = 0.3;
  CHECK(contains(getDiagnostic(check(sheet.file), "stale-bounds").message, "200 mm too wide"));
  sheet.deltas().erase("bufferView");
  CHECK_FALSE(hasDiagnostic(check(sheet.file), "stale-bounds"));
  sheet.deltas().erase("max");
  CHECK(sheet.rules() == "stale-bounds");
}

TEST_CASE("the weight count must equal the target count, in nodes and animations") {
  SlidingSheetFixture sheet;
  const std::vector<float> times{0, 1};
  sheet.file.json["nodes"][0]["weights"] = {0, 1};
  sheet.file.addChannel("linear", 0, "weights", times, std::vector<float>(4));
  sheet.file.addChannel("cubic", 0, "weights", times, std::vector<float>(12), "CUBICSPLINE");
  CHECK(sheet.rules().empty());
  SUBCASE("a node") {
    sheet.file.json["nodes"][0]["weights"] = {0};
    CHECK(getDiagnostic(check(sheet.file), "weight-count").pointer == "/nodes/0/weights");
  }
  SUBCASE("a cubic channel without its tangents") {
    sheet.file.addChannel("short", 0, "weights", times, std::vector<float>(4), "CUBICSPLINE");
    CHECK(getDiagnostic(check(sheet.file), "weight-count").pointer == "/animations/2/channels/0");
  }
  SUBCASE("a mesh that lost its targets") {
    sheet.primitive().erase("targets");
    CHECK_FALSE(contains(getDiagnostic(check(sheet.file), "weight-count").help, "Apply Modifiers"));
    sheet.file.json["asset"]["generator"] = "Khronos glTF Blender I/O v4.1";
    CHECK(contains(getDiagnostic(check(sheet.file), "weight-count").help, "Apply Modifiers"));
  }
}

TEST_CASE("repeated names are a warning, and absent ones are not") {
  SlidingSheetFixture sheet;
  sheet.file.json["meshes"][0]["extras"]["targetNames"] = {"slide", "slide"};
  CHECK(sheet.rules() == "target-names");
  sheet.file.json["meshes"][0].erase("extras");
  CHECK(sheet.rules().empty());
}

TEST_CASE("in-betweens are named only for stages of one motion") {
  const auto hasInBetweenNote = [](const Vec3& secondOffset) {
    MeshData sheet = makeSheet(8);
    addTarget(sheet, "slide", makeBump({0.5F, 0.5F, 0}, 0.4F, {0.03F, 0, 0}));
    addTarget(sheet, "slide", makeBump({0.5F, 0.5F, 0}, 0.4F, secondOffset));
    return contains(getDiagnostic(check(sheet), "target-names").notes.back(), "in-betweens");
  };
  CHECK(hasInBetweenNote({0.06F, 0.02F, 0}));
  CHECK_FALSE(hasInBetweenNote({0, 0.06F, 0}));
}

TEST_CASE("a primitive's miscounted names are info beside a correct list on the mesh") {
  SlidingSheetFixture sheet;
  sheet.primitive()["extras"]["targetNames"] = {"right", "up", "left"};
  CHECK(getDiagnostic(check(sheet.file), "target-names").severity == Severity::Info);
  sheet.file.json["meshes"][0].erase("extras");
  CHECK(sheet.rules() == "target-names");
}

TEST_CASE("absent normal deltas are info under an unlit material") {
  SlidingSheetFixture sheet;
  sheet.primitive()["targets"][0].erase("NORMAL");
  CHECK(sheet.rules() == "mixed-attributes");
  sheet.file.json["materials"][0]["extensions"]["KHR_materials_unlit"] = Json::object();
  sheet.primitive()["material"] = 0;
  CHECK(getDiagnostic(check(sheet.file), "mixed-attributes").severity == Severity::Info);
}

TEST_CASE("VRM 0.x binds address meshes, and VRM 1.0 binds nodes") {
  SlidingSheetFixture sheet;
  sheet.file.json["nodes"][0].erase("mesh");
  sheet.file.addNode({{"mesh", 0}});
  Json& extensions = sheet.file.json["extensions"];
  Json& legacy = extensions["VRM"]["blendShapeMaster"]["blendShapeGroups"][0]["binds"][0] = {
      {"mesh", 0}, {"index", 1}, {"weight", 100}};
  CHECK(sheet.rules().empty());
  legacy["index"] = -1;
  CHECK(sheet.rules() == "dangling-bind");
  Json& current = extensions["VRMC_vrm"]["expressions"]["custom"]["a/b"]["morphTargetBinds"][0] = {
      {"node", 1}, {"index", 1}, {"weight", 1}};
  CHECK(sheet.rules().empty());
  current["node"] = 0;
  CHECK(
      contains(getDiagnostic(check(sheet.file), "dangling-bind").pointer, "/custom/a~1b/morphTargetBinds/0"));
}

TEST_CASE("mixed attributes are info if three.js is unaffected") {
  SlidingSheetFixture sheet;
  sheet.addUvDeltas(25, 2, 0.5F);
  sheet.primitive()["targets"][0].erase("TEXCOORD_0");
  CHECK(getDiagnostic(check(sheet.file), "mixed-attributes").severity == Severity::Info);
}

}  // namespace morphlint::test
