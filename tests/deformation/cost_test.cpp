#include <doctest/doctest.h>

#include "app/inspect/inspection.hpp"
#include "deformation/rigs.hpp"

namespace morphlint::test {
namespace {

Inspection inspectScene(const GltfBuilder& file, std::string_view engine = {}) {
  const Asset asset = load(file);
  return inspect(AssetContext(asset), findEngine(engine), {});
}

}  // namespace

TEST_CASE("cost counts the targets that are active between keys, and the bytes that they read") {
  const MeshCost cost =
      runDeformationRules(makeAnimatedScene(makeInwardTargets(4), {{1}, {0, 1, 1}, {0}})).meshes[0].cost;
  CHECK(cost.clips.at(0).activeTargets == 3);
  CHECK(cost.storedBytes == 4 * 3 * 12);
  CHECK(cost.bytesPerFrame == 3 * 3 * 12);
  CHECK(runDeformationRules(makeAnimatedScene(makeInwardTargets(4), {{1}, {0, 1, 1}, {0}}, "STEP"))
            .meshes[0]
            .cost.activeTargets == 2);
}

TEST_CASE("each engine has its own memory layout, which sparse storage does not change") {
  MeshData mesh = makeInwardTargets(1);
  mesh.primitives[0].normals.assign(3, {0, 0, 1});
  mesh.primitives[0].targets[0].normals.assign(3, Vec3(0));
  const std::map<std::string, std::uint64_t> bytes{{"", 72},         {"three", 96},     {"babylon", 96},
                                                   {"filament", 72}, {"godot", 60},     {"unity", 72},
                                                   {"bevy", 144},    {"playcanvas", 16}};
  for (const auto& [engine, expected] : bytes) {
    CHECK(runDeformationRules(makeScene(mesh, Storage::Sparse), {}, engine).meshes[0].cost.gpuBytes ==
          expected);
  }
  CHECK(bytes.size() == listEngineIds().size() + 1);
}

TEST_CASE("budget passes at each limit and fails just above it") {
  const GltfBuilder file = makeAnimatedScene(makeInwardTargets(4), {{1, 1}});
  const std::vector<std::pair<std::optional<std::uint64_t> Budget::*, std::uint64_t>> caps{
      {&Budget::targets, 4},
      {&Budget::activeTargets, 2},
      {&Budget::vertices, 3},
      {&Budget::storedBytes, 144},
      {&Budget::gpuBytes, 144}};
  for (const auto& [cap, amount] : caps) {
    for (const bool wholeFile : {true, false}) {
      ResolvedContract resolvedContract = makeDefaultContract(4);
      Budget& budget = wholeFile ? resolvedContract.budget : resolvedContract.meshes[0].budget;
      budget.*cap = amount;
      CHECK(joinFailingRuleIds(runDeformationRules(file, resolvedContract)).empty());
      budget.*cap = amount - 1;
      CHECK(joinFailingRuleIds(runDeformationRules(file, resolvedContract)) == "budget");
    }
  }
}

TEST_CASE("a file's budget sums bytes over meshes, but not targets") {
  GltfBuilder file = makeScene(makeInwardTargets(4));
  file.addMesh(makeInwardTargets(4));
  CHECK(joinFailingRuleIds(runDeformationRules(file, {.budget = {.targets = 4}})).empty());
  CHECK(!getDiagnostic(runDeformationRules(file, {.budget = {.gpuBytes = 200}}), "budget").mesh);
}

TEST_CASE("inspect reports each target's region, from the model's point of view") {
  GltfBuilder file = makeScene(makeHead(16));
  const auto getRegion = [&](std::size_t target) {
    return inspectScene(file).meshes[0].targets[target].region;
  };
  CHECK(getRegion(kBrowLeft) == "upper left front");
  CHECK(getRegion(kJawOpen) == "lower front");
  file.json["nodes"][0]["rotation"] = {0, std::sin(0.35), 0, std::cos(0.35)};
  CHECK(getRegion(kBrowRight) == "upper right front");
  CHECK(getRegion(kJawOpen) == "lower front");
  file.json["nodes"][0]["rotation"] = {0, 1, 0, 0};
  file.json["extensions"]["VRM"] = nlohmann::json::object();
  CHECK(getRegion(kBrowLeft) == "upper left front");
}

TEST_CASE("inspect measures storage and time, and groups empty targets") {
  MeshData mesh = makeTriangle({{0, 0, 0.012}, {}, {}, {}, {}});
  mesh.targetNames[0] = "jaw\x1b[2J";
  const Inspection inspection = inspectScene(makeAnimatedScene(mesh, {{0}, {0.5}}), "three");
  CHECK(inspection.meshes[0].sparseBytes == 13);
  CHECK(inspection.meshes[0].update.dense > 0);
  const std::string text = formatInspectionText(inspection, {});
  for (const char* part :
       {"jaw\\u001b[2J", "33%", "12 mm", "0 to 0.5", "4 targets do nothing", "download size only", "Talk"}) {
    CHECK_MESSAGE(contains(text, part), text);
  }
}

TEST_CASE("inspect prints the common prefix of target names once") {
  MeshData mesh = makeInwardTargets(2);
  mesh.targetNames = {"blendShape1.smile", "blendShape1.frown"};
  const std::string text = formatInspectionText(inspectScene(makeScene(mesh)), {});
  CHECK(contains(text, "1  frown"));
  CHECK(contains(text, "starts with `blendShape1.`"));
}

TEST_CASE("costs and world bounds reach the JSON of inspect and check") {
  const TempDir directory;
  directory.write("a.glb", makeAnimatedScene(makeTriangle({{2, 0, 0}}), {{0}, {1}}).toGlb());
  const auto json = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"a.glb", "--format", "json", "--engine", "bevy"});
    return nlohmann::json::parse(runCli(arguments, directory.path()).out);
  };
  const auto inspection = json({"inspect"}), file = json({"check", "--world-bounds"})["files"][0];
  CHECK(inspection["meshes"][0]["targetDetails"][0]["furthest"] == 2);
  CHECK(inspection["engine"]["expandsSparse"] == true);
  CHECK(file["meshes"][0]["cost"]["gpuBytes"] == 144);
  CHECK(file["nodes"][0]["clips"][0]["bounds"]["max"][0].get<double>() == doctest::Approx(3));
  CHECK(file["nodes"] == inspection["nodes"]);
  CHECK(!json({"check"})["files"][0].contains("nodes"));
}

}  // namespace morphlint::test
