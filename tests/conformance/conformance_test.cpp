// The files and messages of `conformance`. web/test/conformance tests the causes, with an independent
// importer.
#include <doctest/doctest.h>

#include "base/system.hpp"
#include "gltf/fields.hpp"
#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {
namespace {

CliRun runConformance(const TempDir& directory, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "conformance");
  return runCli(arguments, directory.path());
}

/// Writes a kit whose only case is `weighted-sum`, with the id `a`.
void writeSingleCaseKit(const TempDir& directory) {
  REQUIRE(runConformance(directory, {"init", "."}).status == 0);
  Json list = Json::parse(readWholeFile(directory.path() / "cases.json"));
  list["cases"] = Json::parse(R"([{"id": "a", "asset": "weighted-sum.glb", "weights": [0.5, 0.25, 9]}])");
  directory.write("cases.json", list.dump());
}

CliRun checkSingleResult(const TempDir& directory, const std::string& extension, std::string_view text) {
  const std::filesystem::path file = directory.write("results/a" + extension, text);
  CliRun run = runConformance(directory, {"check", "."});
  std::filesystem::remove(file);
  return run;
}

const std::string kTwoCorrectPositions = R"({"positions": [[0.025, 2.05, 0.075], [-1.475, -0.425, 0.0875])";

TEST_CASE("conformance: JSON and OBJ results pass as tools write them") {
  const TempDir directory;
  writeSingleCaseKit(directory);
  const std::string json = kTwoCorrectPositions + R"(, [1, 0.1, 0.1], [1, 0.1, 0.1]], "normals": null})";
  CHECK(checkSingleResult(directory, ".json", "\xEF\xBB\xBF" + json).status == 0);
  const std::string rounded =
      R"({"positions": [[0.025, 2.05, 0.075], [-1.475, -0.425, 0.087], [1, 0.1, 0.1]]})";
  CHECK(checkSingleResult(directory, ".json", rounded).status == 0);
  const std::string obj =
      "\xEF\xBB\xBFv 1 .1 1e-1 1 0 0\r\n# v 9 9 9\r\nv\t0.025 2.05 0.075 # b\r\nv -1.475 -0.425 0.0875\r\n";
  CHECK(checkSingleResult(directory, ".obj", obj + "vn 0 0 2\r\nf 1//1 2//1 -1//-1").status == 0);
  CHECK(contains(checkSingleResult(directory, ".obj", obj + "vn 0 1 0\r\nf 1//1 2//1 3//1").out, "90.0°"));
}

TEST_CASE("conformance: incomplete and malformed results fail with their reason") {
  const TempDir directory;
  writeSingleCaseKit(directory);
  CHECK(contains(runConformance(directory, {"check", "."}).out, "there is no result"));
  const std::vector<std::pair<std::string, std::string>> results = {
      {kTwoCorrectPositions + "]}", "lacks 1 of 3 vertices"},
      {kTwoCorrectPositions + ", [1, 0.1, 0.1], [0, 0, 0]]}", "1 extra vertex"},
      {kTwoCorrectPositions + ", [1, 0.1, 0.102]]}", "by up to 2 mm"},
      {kTwoCorrectPositions + ", [1, 0.1, null]]}", "`positions[2]` is not"},
      {kTwoCorrectPositions + ", [1, 0.1, NaN]]}", "NaN"},
      {kTwoCorrectPositions + R"(], "normals": [[0, 0, 1]]})", "2 positions but 1 normal"},
      {kTwoCorrectPositions + ", [1, -nan, 0]]}", "NaN"},
      {R"({"name": "NaN", "positions": [)", "not valid JSON"},
      {R"({"a": )" + std::string(100'000, '[') + std::string(100'000, ']') + R"(, "b": 1})", "JSON nesting"},
      {R"({"positions": [[0.03, 2.05, 0.08], [-1.48, -0.43, 0.09], [1, 0.1, 0.1]]})", "few decimals"},
      {kTwoCorrectPositions + ", [1, 0.1, 0.10051]]}", "are wrong"},
      {kTwoCorrectPositions, "not valid JSON"},
      {R"({"positions": []})", "no vertices"},
      {"", "empty"}};
  for (const auto& [text, reason] : results) {
    const CliRun run = checkSingleResult(directory, ".json", text);
    CHECK(run.status == 1);
    CHECK_MESSAGE(contains(run.out, reason), run.out);
  }
}

TEST_CASE("conformance: unusable cases exit with 2") {
  const TempDir directory;
  CHECK(contains(runConformance(directory, {"check", "."}).err, "conformance init"));
  writeSingleCaseKit(directory);
  for (const std::string cases :
       {"", R"({"id": "../a", "asset": "skin.glb"})", R"({"id": "a", "asset": "b.glb"})",
        R"({"id": "a", "asset": "skin.glb", "animation": 1})"}) {
    directory.write("cases.json", R"({"version": 1, "cases": [)" + cases + "]}");
    CHECK_MESSAGE(runConformance(directory, {"check", "."}).status == 2, cases);
  }
}

TEST_CASE("conformance: a result from before an asset changed does not pass") {
  const TempDir directory;
  writeSingleCaseKit(directory);
  const auto result = directory.write("results/a.json", kTwoCorrectPositions + ", [1, 0.1, 0.1]]}");
  std::filesystem::last_write_time(result, std::filesystem::last_write_time(result) - std::chrono::hours(1));
  CHECK(runConformance(directory, {"check", "."}).status == 0);

  std::string edited = readWholeFile(directory.path() / "weighted-sum.glb");
  edited[edited.find("Triangle")] = 't';
  directory.write("weighted-sum.glb", edited);
  CHECK(contains(runConformance(directory, {"check", "."}).out, "changed after the result"));
  CHECK(runConformance(directory, {"init", "."}).status == 2);
  CHECK((readWholeFile(directory.path() / "weighted-sum.glb") == edited));
  CHECK(std::filesystem::exists(result));
  CHECK(runConformance(directory, {"init", ".", "--force"}).status == 0);
  CHECK_FALSE(std::filesystem::exists(result));
}

TEST_CASE("conformance: init adds an asset with its buffer, and keeps other cases and results") {
  const TempDir directory, source;
  writeSingleCaseKit(directory);
  directory.write("results/a.json", kTwoCorrectPositions + ", [1, 0.1, 0.1]]}");
  GltfBuilder file = makeScene(getValidHead());
  file.json["buffers"][0]["uri"] = "data/my%20head.bin";
  source.write("data/my head.bin", file.bin);
  const std::string asset = source.write("Head.gltf", file.json.dump()).string();
  const CliRun run = runConformance(directory, {"init", ".", "missing.glb", asset});
  CHECK(run.status == 2);
  CHECK(contains(run.err, "cannot add `missing.glb`"));
  CHECK(contains(runConformance(directory, {"init", ".", asset}).out, "up to date"));

  const Json report = Json::parse(runConformance(directory, {"check", ".", "--format", "json"}).out);
  CHECK(report["cases"][0]["passed"] == true);
  CHECK(report["cases"].back()["id"] == "head.all-targets");
  CHECK(report["cases"].back()["message"] == "there is no result");
}

}  // namespace
}  // namespace morphlint::test
