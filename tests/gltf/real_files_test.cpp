#include <doctest/doctest.h>
#include <fmt/format.h>
#include <modp_b64.h>
#include <sys/stat.h>

#include <array>
#include <regex>

#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {
namespace {

namespace fs = std::filesystem;

/// A small asset with one known diagnostic, which every serialization of it must keep.
struct SavedAssetFixture {
  SavedAssetFixture() {
    MeshData sheet = makeSheet(2);
    addTarget(sheet, "lift", [](const Vec3&) { return Vec3(0, 0, 1); });
    sheet.weights = {0, 0};
    file = makeScene(sheet);
  }

  std::string serializeGltf(const std::string& uri) {
    file.json["buffers"][0]["uri"] = uri;
    return file.json.dump(1);
  }
  [[nodiscard]] FileResult checkSaved(const fs::path& name, std::string_view bytes,
                                      const CheckOptions& options = {}) const {
    return checkFile({directory.write(name, bytes), name}, options).result;
  }
  [[nodiscard]] std::string getLoadError(std::string_view bytes, const CheckOptions& options = {}) const {
    const FileResult result = checkSaved("asset/model.glb", bytes, options);
    CHECK_FALSE(result.checked);
    const Diagnostic diagnostic = getDiagnostic(result, "unreadable");
    return diagnostic.message + "; " + diagnostic.help;
  }

  TempDir directory;
  GltfBuilder file;
};

constexpr std::string_view kExpectedRule = "weight-count";
constexpr std::string_view kLfsText = "version https://git-lfs.example/spec/v1\noid sha256:0\nsize 1\n";

}  // namespace

TEST_CASE_FIXTURE(SavedAssetFixture, "buffer URIs are found as tools really write them") {
  const auto kForms = std::to_array<std::pair<const char*, const char*>>({{"a b+c.bin", "a%20b+c.bin"},
                                                                          {"a b.bin", "a b.bin"},
                                                                          {"顔.bin", "%E9%A1%94.bin"},
                                                                          {"é.bin", "é.bin"},
                                                                          {"data/x.bin", "data\\x.bin"},
                                                                          {"50%.bin", "50%.bin"},
                                                                          {"y.bin", "./data/../y.bin"}});
  for (const auto& form : kForms) {
    CAPTURE(form.second);
    directory.write(form.first, file.bin + "longer than declared");
    CHECK(joinFailingRuleIds(checkSaved("MODEL.GLTF", serializeGltf(form.second))) == kExpectedRule);
  }
  CHECK(joinFailingRuleIds(checkSaved(
            "embedded.gltf", serializeGltf("data:application/octet-stream;base64," +
                                           modp::b64_encode(std::string(file.bin))))) == kExpectedRule);
}

TEST_CASE_FIXTURE(SavedAssetFixture,
                  "a byte-order mark, CRLF, whole floats and lost textures change nothing") {
  directory.write("model.bin", file.bin);
  file.json["images"] = {{{"uri", "gone.png"}}, {{"bufferView", 999}}};
  file.json["materials"] = {{{"normalTexture", "nonsense"}}, 7};
  const std::string floats =
      std::regex_replace(serializeGltf("model.bin"), std::regex(R"((: \d+)([,\n]))"), "$1.0$2");
  REQUIRE(contains(floats, "\"count\": 9.0"));
  CHECK(joinFailingRuleIds(checkSaved(
            "model.gltf", "\xef\xbb\xbf" + std::regex_replace(floats, std::regex("\n"), "\r\n"))) ==
        kExpectedRule);
}

TEST_CASE_FIXTURE(SavedAssetFixture, "the format of a non-glTF file is identified") {
  std::string versionOne = file.toGlb();
  versionOne[4] = 1;
  const auto kCases =
      std::to_array<std::pair<std::string, const char*>>({{"", "empty"},
                                                          {std::string(kLfsText), "git lfs pull"},
                                                          {"Kaydara FBX Binary  ", "FBX"},
                                                          {"\x28\xb5\x2f\xfd", ".blend"},
                                                          {"\x1f\x8b\x08", ".blend"},
                                                          {versionOne, "glTF 1.0"},
                                                          {R"({"asset": {"version": "1.0"}})", "glTF 1.0"},
                                                          {"<!DOCTYPE html>", "web page"},
                                                          {"\xff\xfe{", "UTF-16"},
                                                          {R"({"name": "package"})", "does not say"},
                                                          {"{\n\"asset\": nope}", "line 2"},
                                                          {R"({"asset": {"vers)", "truncated"},
                                                          {"v 0 0 0", "not glTF"}});
  for (const auto& testCase : kCases)
    CHECK_MESSAGE(contains(getLoadError(testCase.first), testCase.second), getLoadError(testCase.first));
}

TEST_CASE_FIXTURE(SavedAssetFixture, "a GLB truncated at any length is reported as truncated") {
  const std::string whole = file.toGlb();
  for (std::size_t length = 4; length < whole.size(); length += length < 40 ? 1 : 37)
    CHECK(contains(getLoadError(whole.substr(0, length)), "truncated"));
}

TEST_CASE_FIXTURE(SavedAssetFixture, "an unusable buffer reports the cause") {
  CHECK(contains(getLoadError(serializeGltf("gone.bin")), "gone.bin` is missing"));
  directory.write("asset/short.bin", file.bin.substr(4));
  CHECK(contains(getLoadError(serializeGltf("short.bin")), "truncated"));
  directory.write("asset/lfs.bin", kLfsText);
  CHECK(contains(getLoadError(serializeGltf("lfs.bin")), "Git LFS"));
  REQUIRE(mkfifo((directory.path() / "asset/pipe.bin").c_str(), 0600) == 0);
  CHECK(contains(getLoadError(serializeGltf("pipe.bin")), "not a regular file"));
  fs::create_symlink("loop.bin", directory.path() / "asset/loop.bin");
  CHECK(contains(getLoadError(serializeGltf("loop.bin")), "symbolic links"));
  CHECK(contains(getLoadError(serializeGltf("https://assets.invalid/model.bin")), "nothing is ever fetched"));
  CHECK(contains(getLoadError(serializeGltf("C:\\Users\\me\\model.bin")), "Windows drive"));
}

TEST_CASE_FIXTURE(SavedAssetFixture, "a buffer outside the asset's directory needs --allow-outside-files") {
  const fs::path outside = directory.write("outside.bin", file.bin);
  fs::create_directory(directory.path() / "asset");
  fs::create_symlink(outside, directory.path() / "asset/link.bin");
  for (const std::string uri : {"../outside.bin", "%2e%2e\\outside.bin", "link.bin", outside.c_str()}) {
    CAPTURE(uri);
    CHECK(contains(getLoadError(serializeGltf(uri)), "--allow-outside-files"));
    CHECK(joinFailingRuleIds(checkSaved("asset/model.gltf", serializeGltf(uri),
                                        {.loadOptions = {.allowOutsideFiles = true}})) == kExpectedRule);
  }
}

TEST_CASE_FIXTURE(SavedAssetFixture, "a file that shrinks while it is read is an error") {
  const fs::path path = directory.write("model.glb", file.toGlb());
  const Asset asset = loadAsset(path);
  fs::resize_file(path, 100);
  CHECK_THROWS_WITH(std::ignore = asset.meshes[0].readDeltas(0), doctest::Contains("shrank"));
}

TEST_CASE_FIXTURE(SavedAssetFixture, "input over a limit is rejected, with the flag that raises it") {
  SUBCASE("billions of elements without data") {
    nlohmann::json& positions = file.json["accessors"][0];
    positions.erase("bufferView");
    positions["count"] = 4'000'000'000;
    CHECK(contains(getLoadError(file.toGlb()), "--limit vertices="));
  }
  SUBCASE("deep nesting") {
    CHECK(
        contains(getLoadError(R"({"extras":)" + std::string(100'000, '[') + std::string(100'000, ']') + "}"),
                 "--limit json-depth="));
  }
  SUBCASE("deep nesting before it is parsed, brackets in names aside") {
    CHECK(contains(getLoadError(R"({"extras":)" + std::string(1000, '[')), "--limit json-depth="));
    CHECK(contains(getLoadError(R"({"C:\\":)" + std::string(1000, '[')), "--limit json-depth="));
    file.json["meshes"][0]["name"] = "\\\"" + std::string(1000, '[');
    CHECK(joinFailingRuleIds(check(file)) == kExpectedRule);
  }
  SUBCASE("a deep tree, until the limit is raised") {
    for (std::size_t node = 0; node < 2001; ++node) file.addNode({}, node);
    CHECK(contains(getLoadError(file.toGlb()), "--limit node-depth="));
    CHECK(joinFailingRuleIds(check(file, {.loadOptions = {.limits = {.nodeDepth = 3000}}})) == kExpectedRule);
  }
  SUBCASE("the other limits") {
    for (const Limit& limit : {kFileBytes, kJsonBytes, kDecodedBytes, kTargets, kVertexTargets}) {
      CheckOptions options;
      options.loadOptions.limits.*limit.value = 0;
      CHECK(contains(getLoadError(file.toGlb(), options), fmt::format("--limit {}=", limit.name)));
    }
  }
}

TEST_CASE_FIXTURE(SavedAssetFixture, "node cycles and invalid children are reported") {
  file.addNode({}, 0);
  file.json["nodes"][1]["children"] = {0};
  CHECK(contains(getLoadError(file.toGlb()), "cycle"));
  file.json["nodes"][1]["children"] = {5};
  CHECK(contains(getLoadError(file.toGlb()), "node 5"));
}

TEST_CASE_FIXTURE(SavedAssetFixture, "a skin without joints is named as the cause") {
  file.json["skins"] = nlohmann::json::array({nlohmann::json::object()});
  CHECK(contains(getLoadError(file.toGlb()), "`joints`"));
}

TEST_CASE_FIXTURE(SavedAssetFixture, "stale-bounds notes that the deltas are all zeros") {
  const nlohmann::json& deltas = file.json["meshes"][0]["primitives"][0]["targets"][0]["POSITION"];
  const nlohmann::json& view =
      file.json["bufferViews"][file.json["accessors"][deltas.get<int>()]["bufferView"].get<int>()];
  std::fill_n(file.bin.begin() + view.value("byteOffset", 0), view["byteLength"].get<int>(), '\0');
  CHECK(contains(getDiagnostic(check(file), "stale-bounds").notes.at(0), "all zeros"));
}

}  // namespace morphlint::test
