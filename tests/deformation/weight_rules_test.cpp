#include <doctest/doctest.h>

#include "deformation/rigs.hpp"
#include "geometry/pose/flipbook.hpp"

namespace morphlint::test {
namespace {

/// Each target displaces a separate region.
MeshData makeDisjointTargets(const std::vector<std::string>& names) {
  MeshData mesh = makeSheet(10);
  for (const std::string& name : names) {
    addTarget(mesh, name,
              makeBump({0.2F * static_cast<float>(mesh.targetNames.size()), 0.5, 0}, 0.09F, {0, 0, 0.1}));
  }
  return mesh;
}

MeshData makeFourTargetFace() {
  return makeDisjointTargets({"jaw", "blink", "smile", "brow"});
}

/// Every target is a pose of the whole sheet.
MeshData makeWaveFrames(int frames) {
  MeshData mesh = makeSheet(10);
  for (int frame = 0; frame < frames; ++frame) {
    addTarget(mesh, "frame" + std::to_string(frame), [&](const Vec3& p) {
      return Vec3(0, 0, 0.1F * std::sin(6 * p.x + static_cast<float>(frame)));
    });
  }
  return mesh;
}

std::vector<Floats> normalizeKeys(std::vector<Floats> keys, float threshold = 0) {
  for (Floats& key : keys) {
    const float sum = std::accumulate(key.begin(), key.end(), 0.F);
    for (float& weight : key) weight /= sum > threshold ? sum : 1;
  }
  return keys;
}

const std::vector<Floats> kSpeechKeys{
    {0, 0, 0, 0}, {0.8, 1, 0.5, 0}, {0.2, 0, 0.3, 0}, {1, 0.4, 0.9, 0.6}, {0, 0, 1, 0}};
const std::vector<Floats> kFlipbookKeys{
    {1, 0, 0, 0}, {0.6, 0.4, 0, 0}, {0, 0.8, 0.2, 0}, {0, 0, 0.9, 0.1}, {0, 0, 0, 1}};

}  // namespace

TEST_CASE("weight-range names the worst weight and where it is") {
  const Diagnostic diagnostic = getDiagnostic(
      runDeformationRules(makeAnimatedScene(makeFourTargetFace(), {{0, 1.3}, {0, 0, -0.8}})), "weight-range");
  CHECK(diagnostic.severity == Severity::Warning);
  CHECK(diagnostic.targets == std::vector<std::size_t>{2, 1});
  CHECK(contains(diagnostic.message, "`smile` reaches -0.8 in clip `Talk` at 1.00 s"));
  CHECK(contains(diagnostic.notes[0], "80 mm"));
  CHECK(diagnostic.pointer == "/animations/0/channels/0");
}

TEST_CASE("weight-range checks mesh and node defaults, and recognises percentages") {
  GltfBuilder file = makeScene(makeFourTargetFace());
  file.json["meshes"][0]["weights"] = {0, 2, 0, 0};
  CHECK(getDiagnostic(runDeformationRules(file), "weight-range").pointer == "/meshes/0/weights");
  file.json["nodes"][0]["weights"] = {100, 0, 0, 0};
  const Diagnostic diagnostic = getDiagnostic(runDeformationRules(file), "weight-range");
  CHECK(diagnostic.pointer == "/nodes/0/weights");
  CHECK(contains(diagnostic.notes[1], "percentage"));
}

TEST_CASE("weight-range finds a spline's overshoot between keys in range") {
  const FileResult result = runDeformationRules(
      makeAnimatedScene(makeDisjointTargets({"jaw"}), {{0, 1, 2}, {-2, 1, 0}}, "CUBICSPLINE"));
  CHECK(contains(getDiagnostic(result, "weight-range").message, "reaches 1.5 in clip `Talk` at 0.50 s"));
  CHECK(contains(getDiagnostic(result, "weight-range").notes[1], "overshoots"));
}

TEST_CASE("weight-range is graded by the excess and by the contract") {
  CHECK(runDeformationRules(makeAnimatedScene(makeFourTargetFace(), {{1.004, -0.004}})).diagnostics.empty());
  CHECK(getDiagnostic(runDeformationRules(makeAnimatedScene(makeFourTargetFace(), {{1.1}})), "weight-range")
            .severity == Severity::Info);
  ResolvedContract resolvedContract = makeDefaultContract(4);
  resolvedContract.meshes[0].targets[0] = {{-1, 0.5}, true};
  CHECK(runDeformationRules(makeAnimatedScene(makeFourTargetFace(), {{-1}}), resolvedContract)
            .diagnostics.empty());
  CHECK(getDiagnostic(runDeformationRules(makeAnimatedScene(makeFourTargetFace(), {{0.6}}), resolvedContract),
                      "weight-range")
            .severity == Severity::Error);
}

TEST_CASE("meshes with the same curve share one diagnostic") {
  GltfBuilder file = makeAnimatedScene(makeFourTargetFace(), {{2}});
  MeshData teeth = makeFourTargetFace();
  teeth.name = "Teeth";
  file.addChannel("Talk", file.addNode({{"mesh", file.addMesh(teeth)}}), "weights", Floats{0},
                  Floats{2, 0, 0, 0});
  const FileResult result = runDeformationRules(file);
  REQUIRE(joinFailingRuleIds(result) == "weight-range");
  CHECK(contains(result.diagnostics[0].notes.back(), "`Teeth`"));
}

TEST_CASE("normalized-weights finds expressions that were scaled to sum to 1") {
  CHECK(joinFailingRuleIds(runDeformationRules(
            makeAnimatedScene(makeFourTargetFace(), normalizeKeys(kSpeechKeys)))) == "normalized-weights");
  CHECK(joinFailingRuleIds(runDeformationRules(
            makeAnimatedScene(makeFourTargetFace(), normalizeKeys(kSpeechKeys, 1)))) == "normalized-weights");
  CHECK(joinFailingRuleIds(runDeformationRules(
            makeAnimatedScene(makeFourTargetFace(), normalizeKeys({{1}, {1, 1}, {0, 0, 1}, {0, 0.8, 1}})))) ==
        "normalized-weights");
  CHECK(joinFailingRuleIds(runDeformationRules(makeAnimatedScene(
            makeFourTargetFace(), normalizeKeys({{1}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}, {1, 1, 1}})))) ==
        "normalized-weights");
  MeshData mesh = makeFourTargetFace();
  mesh.weights = {0.2, 0.3, 0.5, 0};
  CHECK(joinFailingRuleIds(runDeformationRules(makeScene(mesh))) == "normalized-weights");
}

TEST_CASE("normalized-weights accepts independent weights, flipbooks and crossfades") {
  CHECK(runDeformationRules(makeAnimatedScene(makeFourTargetFace(), kSpeechKeys)).diagnostics.empty());
  CHECK(runDeformationRules(makeAnimatedScene(makeFourTargetFace(), kFlipbookKeys)).diagnostics.empty());
  CHECK(runDeformationRules(makeAnimatedScene(makeFourTargetFace(), {{0.7, 0.3}, {0.5, 0.5}, {0.9, 0.1}}))
            .diagnostics.empty());
  CHECK(runDeformationRules(makeAnimatedScene(makeFourTargetFace(), {{0.2, 0.3, 0.5}, {1, 1}}))
            .diagnostics.empty());
  const std::vector<Floats> smoothed{
      {0.2, 0.6, 0.2}, {0, 0.2, 0.6, 0.2}, {0, 0, 0.2, 0.6, 0.2}, {0, 0, 0, 0.2, 0.6, 0.2}};
  CHECK(runDeformationRules(makeAnimatedScene(makeWaveFrames(6), smoothed)).diagnostics.empty());
  const std::vector<Floats> eased{
      {1}, {0.6, 0.4}, {0.1, 0.8, 0.1}, {0, 0.1, 0.8, 0.1}, {0, 0, 0.4, 0.6}, {0, 0, 0, 1}};
  CHECK(runDeformationRules(makeAnimatedScene(makeFourTargetFace(), eased)).diagnostics.empty());
  CHECK(joinFailingRuleIds(
            runDeformationRules(makeAnimatedScene(makeWaveFrames(4), normalizeKeys(kSpeechKeys))))
            .empty());
  ResolvedContract resolvedContract = makeDefaultContract(4);
  resolvedContract.meshes[0].exclusive = {{"visemes", {0, 1, 2, 3}}};
  CHECK(runDeformationRules(makeAnimatedScene(makeFourTargetFace(), normalizeKeys(kSpeechKeys)),
                            resolvedContract)
            .diagnostics.empty());
}

TEST_CASE("exclusive-weights limits the sum of a group's weights to 1") {
  ResolvedContract resolvedContract = makeDefaultContract(4);
  resolvedContract.meshes[0].exclusive = {{"visemes", {0, 1, 2}}};
  CHECK(runDeformationRules(makeAnimatedScene(makeFourTargetFace(), {{1, 0, 0, 1}, {0.5, 0.5}, {0, 0, 1}}),
                            resolvedContract)
            .diagnostics.empty());
  const Diagnostic diagnostic = getDiagnostic(
      runDeformationRules(makeAnimatedScene(makeFourTargetFace(), {{1}, {0.5, 0, 0.9}}), resolvedContract),
      "exclusive-weights");
  CHECK(diagnostic.severity == Severity::Error);
  CHECK(diagnostic.targets == std::vector<std::size_t>{2, 0});
  CHECK(contains(diagnostic.notes[0], "sum to 1.4"));
}

TEST_CASE("exclusive-weights distinguishes opposite directions from mirror pairs") {
  MeshData mesh = makeDisjointTargets({"blinkLeft", "blinkRight"});
  addTarget(mesh, "jawLeft", makeBump({0.5, 0.2, 0}, 0.3F, {0.05, 0, 0}));
  addTarget(mesh, "jawRight", makeBump({0.5, 0.2, 0}, 0.3F, {-0.05, 0, 0}));
  CHECK(runDeformationRules(makeAnimatedScene(mesh, {{1, 1, 1, 0}, {1, 1, 0, 1}})).diagnostics.empty());
  CHECK(joinFailingRuleIds(runDeformationRules(makeAnimatedScene(mesh, {{0, 0, 1, 0.9}}))) ==
        "exclusive-weights");
}

TEST_CASE("exclusive-weights finds default weights that all start at 1, on the mesh or the node") {
  MeshData mesh = makeDisjointTargets({"blink", "smile"});
  addTarget(mesh, "jawLeft", makeBump({0.5, 0.2, 0}, 0.3F, {0.05, 0, 0}));
  addTarget(mesh, "jawRight", makeBump({0.5, 0.2, 0}, 0.3F, {-0.05, 0, 0}));
  GltfBuilder onNode = makeScene(mesh);
  mesh.weights.assign(4, 1);
  onNode.json["nodes"][0]["weights"] = mesh.weights;
  GltfBuilder onMesh = makeScene(mesh);
  for (const GltfBuilder& file : {onMesh, onNode}) {
    const FileResult result = runDeformationRules(file);
    REQUIRE(joinFailingRuleIds(result) == "exclusive-weights");
    CHECK(contains(result.diagnostics[0].message, "every target starts at 1"));
    CHECK_FALSE(contains(result.diagnostics[0].help, "Blender"));
  }
  onNode.json["asset"]["generator"] = "Khronos glTF Blender I/O v5.0.21";
  CHECK(contains(runDeformationRules(onNode).diagnostics[0].help, "Blender"));

  ResolvedContract resolvedContract = makeDefaultContract(4);
  resolvedContract.meshes[0].targets[0].allowedRules = {"exclusive-weights"};
  CHECK(runDeformationRules(onMesh, resolvedContract).diagnostics.empty());
  onMesh.json["nodes"][0]["weights"] = {0, 0, 0, 0};
  CHECK(runDeformationRules(onMesh).diagnostics.empty());
}

TEST_CASE("exclusive-weights accepts chosen default weights") {
  const auto checkDefaults = [](const std::vector<double>& weights) {
    MeshData mesh = makeWaveFrames(static_cast<int>(weights.size()));
    mesh.weights = weights;
    return joinFailingRuleIds(runDeformationRules(makeScene(mesh)));
  };
  CHECK(checkDefaults({1, 1}) == "");
  CHECK(checkDefaults({1, 1, 1, 0}) == "");
  CHECK(checkDefaults({1, 1, 0.4, 1, 0, 1, 0.7, 1, 1}) == "");
  CHECK(checkDefaults({0, 1, 1, 1, 1, 1, 1, 1}) == "exclusive-weights");
}

TEST_CASE("a weight whose correction changes almost no pixel is info, unless a contract forbids it") {
  MeshData mesh = makeDisjointTargets({"jaw"});
  addTarget(mesh, "browUp", makeBump({0.5, 0.5, 0}, 0.3F, {0, 0, 0.0005}));
  addTarget(mesh, "browDown", makeBump({0.5, 0.5, 0}, 0.3F, {0, 0, -0.0005}));
  addTarget(mesh, "jaw_browUp", makeBump({0.5, 0.5, 0}, 0.2F, {0, 0, 0.0005}));
  const GltfBuilder file = makeAnimatedScene(mesh, {{0, 1.5}, {1, 1, 1}});
  const FileResult result = runDeformationRules(file);
  for (const char* rule : {"weight-range", "exclusive-weights", "corrective-weight"})
    CHECK(getDiagnostic(result, rule).severity == Severity::Info);
  ResolvedContract resolvedContract = makeDefaultContract(4);
  resolvedContract.meshes[0].targets[1].rangeDeclared = true;
  CHECK(getDiagnostic(runDeformationRules(file, resolvedContract), "weight-range").severity ==
        Severity::Error);

  // A short displacement that turns the normals is visible.
  MeshData creased = makeSheet(60);
  addTarget(creased, "crease", makeBump({0.5, 0.5, 0}, 0.04F, {0, 0, 0.02}));
  CHECK(joinFailingRuleIds(runDeformationRules(makeAnimatedScene(creased, {{-1}}))) == "weight-range");
  CHECK(joinFailingRuleIds(runDeformationRules(makeAnimatedScene(creased, {{1.2}}))) == "");
}

TEST_CASE("a spline with linear or broken handles is not taken for a wrong layout") {
  const MeshData mesh = makeDisjointTargets({"jaw"});
  CHECK(runDeformationRules(makeAnimatedScene(mesh, {{0, 0, 1}, {1, 1, -1}, {-1, 0, 0}}, "CUBICSPLINE"))
            .diagnostics.empty());
  CHECK(runDeformationRules(makeAnimatedScene(mesh, {{0, 0.2, 1}, {-1, 0.2, 1}, {-1, 0.2, 0}}, "CUBICSPLINE"))
            .diagnostics.empty());
}

TEST_CASE("flat-animation is info for a clip too short to be a performance") {
  for (const float duration : {0.04F, 2.F}) {
    GltfBuilder file = makeScene(makeFourTargetFace());
    file.addChannel("Take 001", 0, "weights", Floats{1, 1 + duration}, Floats(8));
    CHECK(getDiagnostic(runDeformationRules(file), "flat-animation").severity ==
          (duration < 1 ? Severity::Info : Severity::Warning));
  }
}

TEST_CASE("corrective-weight checks a corrective against its declared activation") {
  ResolvedContract resolvedContract = makeDefaultContract(4);
  resolvedContract.meshes[0].correctives = {{3, {0, 2}}};
  CHECK(runDeformationRules(makeAnimatedScene(makeFourTargetFace(), {{0, 0, 0.5, 0}, {0.8, 0, 0.5, 0.4}}),
                            resolvedContract)
            .diagnostics.empty());
  const Diagnostic diagnostic = getDiagnostic(
      runDeformationRules(makeAnimatedScene(makeFourTargetFace(), {{0.8, 0, 0.5, 0.5}}), resolvedContract),
      "corrective-weight");
  CHECK(diagnostic.severity == Severity::Error);
  CHECK(contains(diagnostic.message, "require 0.4"));
  const GltfBuilder coarse = makeAnimatedScene(makeFourTargetFace(), {{0, 0, 0, 0}, {1, 0, 1, 1}});
  CHECK(getDiagnostic(runDeformationRules(coarse, resolvedContract), "corrective-weight").severity ==
        Severity::Info);
  resolvedContract.meshes[0].correctives[0].activation = Corrective::Activation::Minimum;
  CHECK(runDeformationRules(coarse, resolvedContract).diagnostics.empty());
}

TEST_CASE("corrective-weight recognises a corrective by its name") {
  const MeshData mesh = makeDisjointTargets({"jaw", "smile_L", "jaw_smile_L_corrective", "jaw_wide"});
  CHECK(joinFailingRuleIds(runDeformationRules(makeAnimatedScene(mesh, {{1, 1, 0, 0}}))) ==
        "corrective-weight");
  CHECK(joinFailingRuleIds(runDeformationRules(makeAnimatedScene(mesh, {{1, 0, 1, 0}}))) ==
        "corrective-weight");
  CHECK(runDeformationRules(makeAnimatedScene(makeDisjointTargets({"blink", "smile", "blink_smile"}),
                                              {{1}, {0, 1}, {0, 0, 1}}))
            .diagnostics.empty());
  CHECK(runDeformationRules(makeAnimatedScene(mesh, {{1, 0, 0, 0}, {0.5, 0.5, 0.5, 1}, {0.5, 0.5, 0.25, 1}}))
            .diagnostics.empty());
}

TEST_CASE("a flipbook is detected unless its weights return to zero or its frames are combined") {
  const auto findGroups = [](const GltfBuilder& file) { return findFlipbooks(load(file), 0); };
  GltfBuilder book = makeAnimatedScene(makeWaveFrames(5), kFlipbookKeys);
  REQUIRE(findGroups(book).size() == 1);
  CHECK(findGroups(book)[0].targets == std::vector<std::size_t>{0, 1, 2, 3});
  CHECK(findGroups(book)[0].name == "Talk");
  CHECK(findGroups(makeAnimatedScene(makeFourTargetFace(), {{1}, {0, 1}, {0, 0, 1}}, "STEP")).size() == 1);
  CHECK(findGroups(makeAnimatedScene(makeFourTargetFace(), {{1}, {0}, {0, 1}, {0}, {0, 0, 1}})).empty());
  CHECK(findGroups(makeAnimatedScene(makeFourTargetFace(), kSpeechKeys)).empty());
  book.addChannel("Both", 0, "weights", Floats{0}, Floats{1, 1, 0, 0, 0});
  CHECK(findGroups(book).empty());
}

}  // namespace morphlint::test
