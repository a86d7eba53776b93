#include <doctest/doctest.h>

#include <random>

#include "app/html_report/page.hpp"
#include "app/html_report/scene_data.hpp"
#include "deformation/rigs.hpp"
#include "edit/fix/fix.hpp"
#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {
namespace {

SceneRank makeSceneRank(Severity severity, std::size_t input) {
  return {FileResult{.diagnostics = {Diagnostic{.severity = severity}}}, input};
}

std::vector<std::size_t> listStoredFiles(const SceneStore& store) {
  std::vector<std::size_t> files;
  for (const auto& [rank, scene] : store.retained()) files.push_back(rank.file);
  return files;
}

std::optional<nlohmann::json> packTestScene(const GltfBuilder& file, std::uint64_t byteBudget = 10'000'000) {
  const TempDir directory;
  const Input input{directory.write("a.glb", file.toGlb()), "a.glb"};
  const auto packed = packScene(input, checkAndMarkFixable(input), {}, byteBudget);
  if (!packed) return std::nullopt;
  return std::make_optional(packed->scene);
}

std::vector<float> computeLinearTimes(const std::string& interpolation, const std::vector<float>& values) {
  MeshData sheet = makeSheet(2);
  addTarget(sheet, "lift", makeBump({0.5, 0.5, 0}, 0.4F, {0, 0, 0.1}));
  GltfBuilder file = makeScene(sheet);
  file.addChannel("clip", 0, "weights", std::vector<float>{1, 3}, values, interpolation);
  const Asset asset = load(file);
  return computeLinearSampleTimes(Clip(asset, 0).weightTracks().at(0));
}

}  // namespace

TEST_CASE("page: the most severe files keep their models, in any arrival order") {
  std::vector<std::pair<SceneRank, std::size_t>> offers = {
      {makeSceneRank(Severity::Info, 0), 1},     {SceneRank({}, 1), 1},
      {makeSceneRank(Severity::Warning, 2), 30}, {makeSceneRank(Severity::Error, 3), 101},
      {makeSceneRank(Severity::Warning, 4), 30}, {makeSceneRank(Severity::Error, 5), 50}};
  std::mt19937 random(7);
  for (int round = 0; round < 50; ++round) {
    std::shuffle(offers.begin(), offers.end(), random);
    SceneStore store(100);
    for (const auto& [rank, size] : offers) store.insert(rank, std::string(size, 'x'));
    CHECK(listStoredFiles(store) == std::vector<std::size_t>{5, 2});
    CHECK_FALSE(store.canAccept(makeSceneRank(Severity::Warning, 6)));
    CHECK(store.canAccept(makeSceneRank(Severity::Error, 6)));
  }
}

TEST_CASE("page: a scene holds each copy of a mesh with its own weights, and the mesh once") {
  MeshData head = makeHead(8);
  head.weights.assign(kHeadTargetCount, 0.25);
  GltfBuilder file = makeScene(head);
  file.addNode({{"mesh", file.addMesh(makeSheet(2))}});
  file.addNode(
      {{"mesh", 0}, {"translation", {2, 0, 0}}, {"weights", std::vector<double>(kHeadTargetCount, 0.5)}});

  const nlohmann::json model = packTestScene(file).value()["file"];
  CHECK(model["meshes"].size() == 2);
  REQUIRE(model["parts"].size() == 3);
  CHECK(model["parts"][0]["weights"][0] == 0.25);
  CHECK(model["parts"][1]["weights"][0] == 0.5);
  CHECK(model["parts"][1]["matrix"][12] == 2);
  CHECK(model["parts"][2]["weights"].empty());
}

TEST_CASE("page: a skinned mesh and its targets are transformed by its joints") {
  MeshData sheet = makeSheet(2);
  addTarget(sheet, "lift", [](const Vec3& point) { return Vec3(0, 0, point.x * point.x); });
  PrimitiveData& primitive = sheet.primitives[0];
  for (const Vec3& point : primitive.positions) {
    primitive.joints.emplace_back(point.x < 1 ? 0 : 2, 0, 0, 0);
    primitive.jointWeights.emplace_back(1, 0, 0, 0);
  }
  GltfBuilder file = makeScene(sheet);
  const std::size_t first = file.addNode({{"name", "still"}}), second = file.addNode({{"name", "still"}});
  const std::size_t stretched = file.addNode({{"translation", {2, 0, 0}}, {"scale", {1, 1, 5}}});
  addSkin(file, 0, {first, second, stretched}, std::vector(3, glm::mat4(1)));

  const nlohmann::json bounds = packTestScene(file).value()["file"]["meshes"][0]["bounds"];
  CHECK(bounds["neutral"]["max"] == nlohmann::json{3, 1, 0});
  CHECK(bounds["range"]["max"] == nlohmann::json{3, 1, 5});
}

TEST_CASE("page: instances over the limit are omitted, and counted") {
  GltfBuilder file = makeScene(makeHead(8));
  for (int copy = 0; copy < 1'004; ++copy) file.addNode({{"mesh", 0}});
  CHECK(packTestScene(file).value()["file"]["partsLeftOut"] == 5);
}

TEST_CASE("page: a model over the byte budget is omitted") {
  CHECK_FALSE(packTestScene(makeScene(makeHead(8)), 1'000).has_value());
}

TEST_CASE("page: supported textures within the budget are embedded, and omissions have a reason") {
  MeshData head = makeHead(8);
  for (PrimitiveData& primitive : head.primitives) primitive.material = 0;
  const auto getOmissions = [&](const std::string& bytes, const char* uri = nullptr) {
    GltfBuilder file = makeScene(head);
    file.json["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]["index"] = 0;
    file.json["textures"][0]["source"] = 0;
    file.json["images"][0] =
        uri != nullptr ? nlohmann::json{{"uri", uri}} : nlohmann::json{{"bufferView", file.addView(bytes)}};
    const nlohmann::json model = packTestScene(file, 100'000).value()["file"];
    CHECK(model["images"].empty() == model["meshes"][0]["primitives"][0]["texture"].is_null());
    CHECK(model["images"].empty() == (model["meshes"][0]["uvs"]["count"] == 0));
    CHECK(model["images"].size() + model["textureOmissions"].size() == 1);
    return model["textureOmissions"].dump();
  };
  CHECK(getOmissions("\x89PNG") == "[]");
  CHECK(getOmissions("\x89PNG" + std::string(100'000, ' ')) == R"(["room"])");
  CHECK(getOmissions("\xabKTX 20\xbb") == R"(["ktx2"])");
  CHECK(getOmissions("a private note") == R"(["format"])");
  CHECK(getOmissions("", "missing.png") == R"(["unreadable"])");
}

TEST_CASE("page: the most severe files keep their images, deduplicated, in any arrival order") {
  const std::string shared(40, 's');
  std::vector<std::pair<SceneRank, EncodedImages>> offers = {
      {makeSceneRank(Severity::Info, 0), {{"shared", shared}, {"late", std::string(30, 'l')}}},
      {makeSceneRank(Severity::Warning, 1), {{"own", std::string(50, 'o')}, {"huge", std::string(101, 'h')}}},
      {makeSceneRank(Severity::Error, 2), {{"shared", shared}}},
      {makeSceneRank(Severity::Info, 3), {{"last", std::string(90, 'l')}}}};
  std::mt19937 random(7);
  for (int round = 0; round < 20; ++round) {
    std::shuffle(offers.begin(), offers.end(), random);
    const auto takeNames = [&](std::uint64_t byteBudget) {
      ImageStore store(100);
      for (const auto& [rank, pictures] : offers) store.insert(rank, pictures);
      std::string names;
      for (const auto& [name, data] : store.take({"shared", "late", "own", "huge", "last"}, byteBudget))
        names += name + " ";
      return names;
    };
    CHECK(takeNames(1'000) == "late own shared ");
    CHECK(takeNames(100) == "own shared ");
    CHECK(takeNames(80) == "late shared ");
  }
}

TEST_CASE("page: clips are resampled as piecewise linear curves") {
  CHECK(computeLinearTimes("LINEAR", {0, 1}) == std::vector<float>{1, 3});
  CHECK(computeLinearTimes("STEP", {0, 1}) == std::vector<float>{1, std::nextafter(3.0F, 0.0F), 3});
  CHECK(computeLinearTimes("CUBICSPLINE", {0, 0, 0, 0, 1, 0}) ==
        std::vector<float>{1, 1.25, 1.5, 1.75, 2, 2.25, 2.5, 2.75, 3});
}

TEST_CASE("report: overwrites an earlier report, and other files only with --force") {
  const TempDir directory;
  const std::string asset = makeScene(makeHead(8)).toGlb();
  directory.write("a.glb", asset);
  directory.write("notes.html", "mine");

  CHECK(runCli({"report", "a.glb", "-o", "page.html"}, directory.path()).status == 0);
  const std::string first = readWholeFile(directory.path() / "page.html");
  CHECK(runCli({"report", "a.glb", "-o", "page.html"}, directory.path()).status == 0);
  CHECK(readWholeFile(directory.path() / "page.html") == first);

  const CliRun refused = runCli({"report", "a.glb", "-o", "notes.html"}, directory.path());
  CHECK(refused.status == 2);
  CHECK(contains(refused.err, "--force"));
  CHECK(runCli({"report", "a.glb", "-o", "a.glb", "--force"}, directory.path()).status == 2);
  CHECK(readWholeFile(directory.path() / "a.glb") == asset);
  CHECK(runCli({"report", "a.glb", "-o", "notes.html", "--force"}, directory.path()).status == 0);
  CHECK(isReportPage(directory.path() / "notes.html"));
  CHECK(runCli({"report", "a.glb", "-o", "absent/page.html"}, directory.path()).status == 2);
}

TEST_CASE("report: exits with the status of check, under the same options") {
  const TempDir directory;
  MeshData head = makeHead(8);
  head.weights = {0, 0};
  directory.write("faulty.glb", makeScene(head).toGlb());
  directory.write("broken.glb", "not a model");
  const auto report = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"report", "-o", "page.html"});
    const int status = runCli(arguments, directory.path()).status;
    return std::pair(status,
                     contains(readWholeFile(directory.path() / "page.html"), R"("rule":"weight-count")"));
  };
  CHECK(report({"faulty.glb"}) == std::pair(1, true));
  CHECK(report({"faulty.glb", "--ignore", "weight-count"}) == std::pair(0, false));
  CHECK(report({"broken.glb", "faulty.glb"}) == std::pair(2, true));
  directory.write("morphlint.toml", "version = 1\nignore = [\"weight-count\"]\n");
  CHECK(report({"faulty.glb"}) == std::pair(0, false));
}

}  // namespace morphlint::test
