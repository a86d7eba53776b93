#include <glm/gtc/matrix_transform.hpp>

#include "collision/scenes.hpp"

namespace morphlint::test::deep {

TEST_CASE("two targets collide in combination, at the weight that closes the gap") {
  const FileResult result = runCollisionRules(makeLipAndTeeth());
  REQUIRE(joinFailingRuleIds(result) == "self-intersection");
  const Diagnostic& diagnostic = result.diagnostics[0];
  CHECK(diagnostic.message == "`press` with `jut` pushes `Teeth` 60 mm through `Lip`");
  CHECK(diagnostic.targetNames == Names{"press", "jut"});
  CHECK(isApproximately(parseOnsetWeight(diagnostic), 0.625));
  CHECK(hasNote(diagnostic, "vertex 84 of `Teeth`, at (0.500, 0.500, -0.020)"));
  CHECK(diagnostic.vertices.at(0) == 84);
  REQUIRE(diagnostic.pose.size() == 2);
  CHECK(diagnostic.pose[1].weight == 1);
  CHECK(contains(diagnostic.help, R"(`drivers = ["press", "jut"]` and `activation = "product"`)"));
}

TEST_CASE("a declared corrective suppresses a collision, and is not tested alone") {
  std::vector<MeshData> meshes = makeLipAndTeeth();
  addSharedTarget(meshes, kTeeth, "press_jut", makeDome(-0.07F));
  const GltfBuilder file = makeMultiMeshScene(meshes);
  const TempDir directory;
  directory.write("mouth.glb", file.toGlb());
  const auto run = [&] { return runCli({"check", "--deep", "mouth.glb"}, directory.path()).out; };
  CHECK(contains(run(), "self-intersection"));
  directory.write("mouth.morph.toml", R"(version = 1
[[corrective]]
target = "press_jut"
drivers = ["press", "jut"]
activation = "product"
)");
  const std::string corrected = run();
  CHECK(contains(corrected, "1 file"));
  CHECK_FALSE(contains(corrected, "self-intersection"));
  CHECK_FALSE(hasDiagnostic(check(file), "self-intersection"));
}

TEST_CASE("a corrective is evaluated by its effect on the collision") {
  const auto corrected = [](std::size_t movedMesh, float height) {
    std::vector<MeshData> meshes = makeLipAndTeeth();
    addSharedTarget(meshes, movedMesh, "fix", makeDome(height));
    ResolvedMeshContract resolvedContract = makeDefaultMeshContract(meshes[kLip]);
    resolvedContract.correctives.push_back({.target = 2, .drivers = {0, 1}});
    return runCollisionRules(meshes, {.meshes = {resolvedContract}});
  };
  CHECK(joinFailingRuleIds(corrected(kTeeth, -0.07F)).empty());
  const Diagnostic weak = getDiagnostic(corrected(kTeeth, -0.02F), "self-intersection");
  CHECK(contains(weak.help, "resculpt the corrective `fix`"));
  CHECK(weak.pose.size() == 3);
}

TEST_CASE("the contract's groups, ranges and allowed rules select the tested poses") {
  const std::vector<MeshData> meshes = makeLipAndTeeth();
  ResolvedMeshContract resolvedContract = makeDefaultMeshContract(meshes[kLip]);
  SUBCASE("exclusive") {
    resolvedContract.exclusive.push_back({"mouth", {0, 1}});
  }
  SUBCASE("range") {
    resolvedContract.targets[0].range.max = 0.2;
  }
  SUBCASE("allow") {
    resolvedContract.targets[1].allowedRules = {"self-intersection"};
  }
  CHECK(joinFailingRuleIds(runCollisionRules(meshes, {.meshes = {resolvedContract, resolvedContract}}))
            .empty());
}

TEST_CASE("opposite directions and visemes are not tried together") {
  const auto checkWithNames = [](const Names& names) {
    std::vector<MeshData> meshes = makeLipAndTeeth();
    for (MeshData& mesh : meshes) mesh.targetNames = names;
    return joinFailingRuleIds(runCollisionRules(meshes));
  };
  CHECK(checkWithNames({"eyeLookUp_L", "eyeLookDown_L"}).empty());
  CHECK(checkWithNames({"viseme_aa", "viseme_O"}).empty());
  CHECK(checkWithNames({"eyeLookUp_L", "eyeLookDown_R"}) == "self-intersection");
}

TEST_CASE("a negative end of a range is tried") {
  std::vector<MeshData> meshes{makeLayer("Lip", 0), makeLayer("Teeth", -0.1F)};
  addSharedTarget(meshes, kLip, "puff", makeDome(0.25F));
  CHECK(joinFailingRuleIds(runCollisionRules(meshes)).empty());
  ResolvedMeshContract resolvedContract = makeDefaultMeshContract(meshes[kLip]);
  resolvedContract.targets[0].range.min = -1;
  CHECK(isApproximately(
      parseOnsetWeight(getDiagnostic(
          runCollisionRules(meshes, {.meshes = {resolvedContract, resolvedContract}}), "self-intersection")),
      -0.4));
}

TEST_CASE("a target that collides alone is reported without other targets") {
  std::vector<MeshData> meshes{makeLayer("Lip", 0), makeLayer("Teeth", -0.1F)};
  addSharedTarget(meshes, kLip, "press", makeDome(-0.02F));
  addSharedTarget(meshes, kTeeth, "jut", makeDome(0.25F));
  const FileResult result = runCollisionRules(meshes);
  REQUIRE(joinFailingRuleIds(result) == "self-intersection");
  CHECK(result.diagnostics[0].targetNames == Names{"jut"});
  CHECK(isApproximately(parseOnsetWeight(result.diagnostics[0]), 0.4));
  CHECK(contains(result.diagnostics[0].help, R"(`allow = ["self-intersection"]`)"));
}

TEST_CASE("a three-target collision is found in a stored pose, and reduced to those targets") {
  std::vector<MeshData> meshes{makeLayer("Lip", 0), makeLayer("Teeth", -0.1F)};
  for (const char* name : {"a", "b", "c"}) addSharedTarget(meshes, kTeeth, name, makeDome(0.045F));
  addSharedTarget(meshes, kLip, "corner", makeDome(0.05F, {0, 0}, 0.2F));
  GltfBuilder file = makeMultiMeshScene(meshes);
  ResolvedContract resolvedContract;
  REQUIRE(joinFailingRuleIds(runCollisionRules(file)).empty());

  std::string source;
  SUBCASE("a clip") {
    file.addChannel("Talk", kTeeth, "weights", std::array{0.0F, 2.0F},
                    std::vector<float>{0, 0, 0, 0, 1, 1, 1, 1});
    source = "clip `Talk` at 2.00 s";
  }
  SUBCASE("a VRM expression") {
    auto& binds = file.json["extensions"]["VRMC_vrm"]["expressions"]["preset"]["happy"]["morphTargetBinds"];
    for (int target = 0; target < 4; ++target)
      binds.push_back({{"node", kTeeth}, {"index", target}, {"weight", 1}});
    source = "expression `happy`";
  }
  SUBCASE("the contract") {
    resolvedContract.meshes = {makeDefaultMeshContract(meshes[kLip])};
    resolvedContract.meshes[0].poses.push_back({"grin", {{0, 1}, {1, 1}, {2, 1}, {3, 1}}});
    source = "the contract's pose `grin`";
  }
  const FileResult result = runCollisionRules(file, resolvedContract);
  REQUIRE(joinFailingRuleIds(result) == "self-intersection");
  CHECK(result.diagnostics[0].targetNames == Names{"a", "b", "c"});
  CHECK(isApproximately(parseOnsetWeight(result.diagnostics[0]), 0.1 / 0.135));
  CHECK(hasNote(result.diagnostics[0], source));
}

TEST_CASE("a collision at an intermediate weight is found when both endpoints are clear") {
  std::vector<MeshData> meshes{makeLayer("Lid", 0), makeBlock("Eye", {0.4, 0.4, -0.3}, {0.6, 0.6, -0.1})};
  addSharedTarget(meshes, 1, "pass", makeTranslation({0, 0, 0.4}));
  const Diagnostic diagnostic = getDiagnostic(runCollisionRules(meshes), "self-intersection");
  CHECK(isApproximately(parseOnsetWeight(diagnostic), 0.25));
  CHECK(hasNote(diagnostic, "disappears before the end"));
  CHECK(diagnostic.pose.at(0).weight == 0.5);
}

TEST_CASE("a piece that lies on the skin may sink slightly, but a covered one may not emerge") {
  const auto getSeverity = [](float height, float offset) {
    MeshData face = makeLayer("Face", 0);
    PrimitiveData piece = makeLayer("", height).primitives[0];
    for (Vec3& position : piece.positions) position *= Vec3(0.5F, 0.5F, 1);
    face.primitives.push_back(piece);
    addTarget(face, "frown", [&](const Vec3& position) {
      return position.z == 0 ? Vec3(0) : makeDome(offset, {0.25, 0.25}, 0.25F)(position);
    });
    return getDiagnostic(runCollisionRules({face}), "self-intersection").severity;
  };
  CHECK(getSeverity(0.002F, -0.008F) == Severity::Info);
  CHECK(getSeverity(0.002F, -0.1F) == Severity::Warning);
  CHECK(getSeverity(-0.002F, 0.008F) == Severity::Warning);
}

TEST_CASE("a piece that a target scales to nothing may cross a surface on the way") {
  const auto checkPupil = [](float scale) {
    std::vector<MeshData> meshes{makeLayer("Eye", 0), makeBlock("Pupil", {0.3, 0.3, 0.05}, {0.7, 0.7, 0.25})};
    addSharedTarget(meshes, 1, "hide", [&](const Vec3& position) {
      const Vec3 offset = position - Vec3(0.5, 0.5, 0.15);
      return Vec3(0, 0, -0.2F) + (scale - 1) * offset;
    });
    return joinFailingRuleIds(runCollisionRules(meshes));
  };
  CHECK(checkPupil(0) == "");
  CHECK(checkPupil(1) == "self-intersection");
}

TEST_CASE("edge-edge intersections are found") {
  std::vector<MeshData> meshes{makeBlock("A", {-1, -0.2, 0}, {1, 0.2, 0.4}),
                               makeBlock("B", {-0.2, -1, 0.6}, {0.2, 1, 1})};
  addSharedTarget(meshes, 1, "drop", makeTranslation({0, 0, -0.4}));
  CHECK(
      isApproximately(parseOnsetWeight(getDiagnostic(runCollisionRules(meshes), "self-intersection")), 0.5));
}

TEST_CASE("invisible intersections are not reported") {
  SUBCASE("a valid head") {
    CHECK(joinFailingRuleIds(runCollisionRules({makeHead(16)})).empty());
  }
  SUBCASE("solids in soft contact") {
    std::vector<MeshData> meshes{makeBlock("Lower", {0, 0, -0.5}, {1, 1, 0}),
                                 makeBlock("Upper", {0.1, 0.1, 0.1}, {0.9, 0.9, 0.6})};
    std::vector<MeshData> crushed = meshes;
    addSharedTarget(meshes, 1, "close", makeTranslation({0, 0, -0.11}));
    CHECK(joinFailingRuleIds(runCollisionRules(meshes)).empty());
    addSharedTarget(crushed, 1, "close", makeTranslation({0, 0, -0.3}));
    CHECK(contains(getDiagnostic(runCollisionRules(crushed), "self-intersection").message,
                   "200 mm into `Lower`"));
  }
  SUBCASE("inside a closed shell") {
    std::vector<MeshData> meshes = makeLipAndTeeth();
    meshes.push_back(makeBlock("Skull", Vec3(-0.25), {1.25, 1.25, 0.25}));
    CHECK(joinFailingRuleIds(runCollisionRules(meshes)).empty());
  }
  SUBCASE("inside a much larger mesh") {
    std::vector<MeshData> meshes = makeLipAndTeeth();
    meshes.push_back(makeBlock("Body", {-0.25, -9, -0.25}, {1.25, 1.25, 0.25}));
    CHECK(joinFailingRuleIds(runCollisionRules(meshes)).empty());
  }
  SUBCASE("a rest-pose intersection that only slides") {
    std::vector<MeshData> meshes{makeLayer("Gum", 0), makeBlock("Tooth", {0.4, 0.4, -0.3}, {0.6, 0.6, 0.1})};
    addSharedTarget(meshes, 1, "grow", makeTranslation({0.1, 0, 0.15}));
    CHECK(joinFailingRuleIds(runCollisionRules(meshes)).empty());
  }
  SUBCASE("a face and its back in one plane") {
    std::vector<MeshData> meshes{makeLayer("Front", 0), flipWinding(makeLayer("Back", 0))};
    for (MeshData& mesh : meshes) addTarget(mesh, "bulge", makeDome(0.3F));
    CHECK(joinFailingRuleIds(runCollisionRules(meshes)).empty());
  }
}

TEST_CASE("collisions are sorted by visibility") {
  std::vector<MeshData> meshes{makeLayer("Lip", 0, 24), makeLayer("Teeth", -0.1F, 24)};
  addSharedTarget(meshes, kTeeth, "small", makeDome(0.3F, {0.75, 0.75}, 0.1F));
  addSharedTarget(meshes, kTeeth, "large", makeDome(0.2F, {0.25, 0.25}, 0.3F));
  const FileResult result = runCollisionRules(meshes);
  REQUIRE(result.diagnostics.size() == 2);
  CHECK(result.diagnostics[0].targetNames == Names{"large"});
}

TEST_CASE("a tiny collision is info, and is sorted after visible ones") {
  std::vector<MeshData> meshes{makeLayer("Lip", 0), makeLayer("Teeth", -0.1F, 48)};
  addSharedTarget(meshes, kLip, "stretch", makeTranslation({0.001, 0, 0}));
  addSharedTarget(meshes, kTeeth, "plain", makeDome(0.2F, {0.25, 0.25}, 0.2F));
  addSharedTarget(meshes, kTeeth, "speck", makeDome(0.105F, {0.75, 0.75}, 0.1F));
  addSharedTarget(meshes, kLip, "lean", makeTranslation({0, 0.001, 0}));
  const Diagnostics diagnostics = runCollisionRules(meshes).diagnostics;
  REQUIRE(diagnostics.size() == 2);
  CHECK(diagnostics[0].severity == Severity::Warning);
  CHECK(diagnostics[1].targetNames == Names{"speck"});
  CHECK(diagnostics[1].severity == Severity::Info);
}

TEST_CASE("ARKit's mouthClose on a closed jaw is info, unless a clip uses that pose") {
  std::vector<MeshData> meshes{makeLayer("Lip", 0), makeLayer("Teeth", -0.1F)};
  addSharedTarget(meshes, kLip, "mouthClose", makeDome(-0.25F));
  const auto getSeverity = [](const GltfBuilder& file) {
    return getDiagnostic(runCollisionRules(file), "self-intersection").severity;
  };
  CHECK(getSeverity(makeMultiMeshScene(meshes)) == Severity::Warning);
  addSharedTarget(meshes, kLip, "jawOpen", makeDome(0.25F));
  GltfBuilder file = makeMultiMeshScene(meshes);
  CHECK(getSeverity(file) == Severity::Info);
  file.addChannel("Talk", kLip, "weights", std::array{0.0F}, std::vector<float>{1, 0});
  CHECK(getSeverity(file) == Severity::Warning);
}

TEST_CASE("flipbook frames that collide in one region share one diagnostic") {
  std::vector<MeshData> meshes{makeLayer("Lip", 0), makeLayer("Teeth", -0.1F)};
  for (const int frame : {1, 2, 3})
    addSharedTarget(meshes, kTeeth, std::to_string(frame),
                    makeDome(0.1F + 0.05F * static_cast<float>(frame)));
  GltfBuilder file = makeMultiMeshScene(meshes);
  CHECK(runCollisionRules(file).diagnostics.size() == 3);
  file.addChannel("Chew", kTeeth, "weights", std::array{0.0F, 1.0F, 2.0F},
                  std::vector<float>{1, 0, 0, 0, 1, 0, 0, 0, 1});
  const Diagnostics diagnostics = runCollisionRules(file).diagnostics;
  REQUIRE(diagnostics.size() == 1);
  CHECK(diagnostics[0].targetNames == Names{"3"});
  CHECK(hasNote(diagnostics[0], "also affected by `2`"));
}

TEST_CASE("a collision does not depend on units, position, handedness or vertex order") {
  std::vector<MeshData> meshes = makeLipAndTeeth();
  const Mat4 transform = glm::rotate(glm::translate(Mat4(1), DVec3(30, -20, 10)), 1.0, DVec3(1, 2, 3));
  for (MeshData& mesh : meshes) {
    shuffleVertices(mesh, 7);
    transformMesh(mesh, transform);
  }
  for (const double scale : {1e-4, 1e4, -1.0}) {
    GltfBuilder file = makeMultiMeshScene(meshes);
    for (auto& node : file.json["nodes"]) node["scale"] = {scale, scale, scale};
    const FileResult result = runCollisionRules(file);
    REQUIRE(joinFailingRuleIds(result) == "self-intersection");
    CHECK(contains(result.diagnostics[0].message, "through `Lip`"));
    CHECK(isApproximately(parseOnsetWeight(result.diagnostics[0]), 0.625));
  }
}

TEST_CASE("a note names the mesh of the morph group that lacks the target") {
  std::vector<MeshData> meshes = makeLipAndTeeth();
  addTarget(meshes[kLip], "suck", makeDome(-0.3F));
  const Diagnostic diagnostic = getDiagnostic(runCollisionRules(meshes), "self-intersection");
  CHECK(diagnostic.mesh == kLip);
  CHECK(hasNote(diagnostic, "`Teeth` lacks `suck`"));
}

TEST_CASE("after twelve warnings, the remaining collisions are merged into one info") {
  std::vector<MeshData> meshes{makeLayer("Lip", 0, 16), makeLayer("Teeth", -0.1F, 16)};
  for (int row = 0; row < 4; ++row) {
    for (int column = 0; column < 4; ++column) {
      const Vec2 centre = (Vec2(column, row) + 0.5F) / 4.0F;
      addSharedTarget(meshes, kTeeth, std::to_string(4 * row + column), makeDome(0.3F, centre, 0.05F));
    }
  }
  const Diagnostics diagnostics = runCollisionRules(meshes).diagnostics;
  REQUIRE(diagnostics.size() == 13);
  CHECK(diagnostics.back().severity == Severity::Info);
  CHECK(diagnostics.back().message == "4 more poses have the same defect, less visibly");
}

TEST_CASE("the search reports nothing for zero-sized meshes and extreme deltas") {
  GltfBuilder file = makeMultiMeshScene(makeLipAndTeeth());
  SUBCASE("scaled to zero") {
    for (auto& node : file.json["nodes"]) node["scale"] = {0, 0, 0};
  }
  SUBCASE("scaled beyond the range of double") {
    for (auto& node : file.json["nodes"]) node["scale"] = {1e300, 1e300, 1e300};
  }
  SUBCASE("a delta of 1e30") {
    std::vector<MeshData> meshes{makeLayer("Lip", 0), makeLayer("Teeth", -0.1F)};
    addSharedTarget(meshes, kTeeth, "fling", makeDome(1e30F));
    file = makeMultiMeshScene(meshes);
  }
  CHECK(joinFailingRuleIds(runCollisionRules(file)).empty());
}

TEST_CASE("progress counts every pose once") {
  const Asset asset = load(makeMultiMeshScene(makeLipAndTeeth()));
  std::vector<std::size_t> steps;
  std::size_t planned = 0;
  const auto count = [&](std::size_t done, std::size_t total) {
    steps.push_back(done);
    planned = total;
  };
  runRules(AssetContext(asset), {.collision = {.deep = true, .progress = count}});
  CHECK(steps == std::vector<std::size_t>{1, 2, 3, 4, 5, 6, 7, 8, 9});
  CHECK(planned == 9);
}

}  // namespace morphlint::test::deep
