#include "fix/fix_fixture.hpp"
#include "parts/character.hpp"

namespace morphlint::test::deep {
namespace {

FileResult checkTeeth(const MeshData& teeth, bool deep = false) {
  return check(makeMultiMeshScene({getSourceHead(), teeth}), {.collision = {.deep = deep}});
}

/// A skin with two bumps, and a sheet that lies on it and follows them by the fractions `left` and `right`.
std::vector<MeshData> makeSkinAndCloth(float left, float right) {
  std::vector<MeshData> meshes{makeLayer("Skin", 0, 20), makeLayer("Cloth", 0.02F, 20)};
  for (const auto& [name, x, fraction] :
       {std::tuple("bulgeLeft", 0.25F, left), {"bulgeRight", 0.75F, right}}) {
    addTarget(meshes[0], name, makeDome(-0.03F, {x, 0.5F}, 0.24F));
    addTarget(meshes[1], name, makeDome(-0.03F * fraction, {x, 0.5F}, 0.24F));
  }
  return meshes;
}

}  // namespace

TEST_CASE("a misspelt target name on a part gets the correct name as a suggestion") {
  for (const char* name :
       {"jawOpne", "JawOpen", "jaw_open", "jawOpen.001", "jawOpen ", "jawOpn", "jawwOpen", "jawOpen1"}) {
    CAPTURE(name);
    const Diagnostic diagnostic = getDiagnostic(checkTeeth(makeFollowingTeeth(1, name)), "part-mismatch");
    CHECK(diagnostic.meshName == "Teeth");
    CHECK(diagnostic.measures.at("pairs") == Measure(std::vector<NamePair>{{name, "jawOpen"}}));
  }
}

TEST_CASE("names that only look alike are no mismatch") {
  const auto checkNames = [](const char* onHead, const char* onTeeth, const Vec3& offset = Vec3(0)) {
    MeshData head = getSourceHead(), teeth = makeFollowingTeeth(1, onTeeth);
    head.targetNames[kJawOpen] = onHead;
    transformMesh(teeth, glm::translate(Mat4(1), DVec3(offset)));
    return hasDiagnostic(check(makeMultiMeshScene({head, teeth})), "part-mismatch");
  };
  CHECK_FALSE(checkNames("jawOpen", "jawOpen"));
  CHECK_FALSE(checkNames("chew_L", "chew_R"));
  CHECK_FALSE(checkNames("Lchewing", "Rchewing"));
  CHECK_FALSE(checkNames("mouth_a", "mouth_o"));
  CHECK_FALSE(checkNames("mouth", "mouthA"));
  CHECK(checkNames("chinUpLeft", "chinpLeft"));
  CHECK_FALSE(checkNames("Key.001", "Key.002"));
  CHECK_FALSE(checkNames("shape1", "shape2"));
  CHECK_FALSE(checkNames("headShapes.jawOpen", "teethShapes.jawOpen"));
  CHECK_FALSE(checkNames("jawOpen", "jawOpne", Vec3(3, 0, 0)));
}

TEST_CASE("a clip or an expression must drive a name on every part that it moves") {
  GltfBuilder file = makeMultiMeshScene({getSourceHead(), makeFollowingTeeth(1)});
  addWeightClip(file, "Talk", 0, kHeadTargetCount, kJawOpen);
  CHECK(getDiagnostic(check(file), "part-mismatch").message ==
        "clip `Talk` drives `jawOpen` on `Head`, but not on `Teeth`");
  GltfBuilder stuck = file;
  addWeightClip(stuck, "Talk", 1, 1, 0, 0.5F, 0.5F);
  CHECK(joinFailingRuleIds(check(stuck)) == "part-mismatch");
  GltfBuilder apart = file;
  addWeightClip(apart, "TeethAction", 1, 1, 0);
  CHECK(getDiagnostic(check(apart), "part-mismatch").severity == Severity::Info);
  addWeightClip(file, "Talk", 1, 1, 0);
  CHECK_FALSE(hasDiagnostic(check(file), "part-mismatch"));

  GltfBuilder emptyCopy = makeMultiMeshScene({getSourceHead(), makeFollowingTeeth(0)});
  addWeightClip(emptyCopy, "Talk", 0, kHeadTargetCount, kJawOpen);
  CHECK_FALSE(hasDiagnostic(check(emptyCopy), "part-mismatch"));

  addVrmOneExpression(file, "aa", {{0, kJawOpen}});
  CHECK(getDiagnostic(check(file), "part-mismatch").message.starts_with("expression `aa` drives"));
  addVrmOneExpression(file, "aa", {{1, 0}});
  CHECK_FALSE(hasDiagnostic(check(file), "part-mismatch"));
}

TEST_CASE("teeth must follow the surrounding jaw, and not the lips") {
  CHECK_FALSE(hasDiagnostic(checkTeeth(makeFollowingTeeth(1), true), "part-mismatch"));
  CHECK_FALSE(hasDiagnostic(checkTeeth(makeFollowingTeeth(1, "lowerTeethDown"), true), "part-mismatch"));
  for (const MeshData& teeth : {makeFollowingTeeth(0), makeFollowingTeeth(0.3F), makeFollowingTeeth(-1),
                                removeAllTargets(makeFollowingTeeth(1))}) {
    const Diagnostic diagnostic = getDiagnostic(checkTeeth(teeth, true), "part-mismatch");
    CHECK(diagnostic.meshName == "Teeth");
    CHECK(diagnostic.targetNames == Names{"jawOpen"});
    CHECK_FALSE(hasDiagnostic(checkTeeth(teeth), "part-mismatch"));
  }
}

TEST_CASE("teeth that a clip moves by their node need no target") {
  GltfBuilder file = makeMultiMeshScene({getSourceHead(), removeAllTargets(makeFollowingTeeth(1))});
  file.addChannel("Talk", 1, "translation", std::array{0.F, 1.F},
                  std::array{0.F, 0.F, 0.F, 0.F, -0.02F, 0.F});
  CHECK_FALSE(hasDiagnostic(check(file, {.collision = {.deep = true}}), "part-mismatch"));
}

TEST_CASE("an attached part that follows weakly, or has swapped names, is reported") {
  CHECK(joinFailingRuleIds(runCollisionRules(makeSkinAndCloth(1, 1))) == "");
  const Diagnostic weak = getDiagnostic(runCollisionRules(makeSkinAndCloth(1, 0.55F)), "part-mismatch");
  CHECK(weak.targetNames == Names{"bulgeRight"});
  CHECK(isApproximately(getNumberMeasure(weak, "factor"), 0.55));

  std::vector<MeshData> swapped = makeSkinAndCloth(1, 1);
  swapTargetData(swapped[1], 0, 1);
  CHECK(contains(getDiagnostic(runCollisionRules(swapped), "part-mismatch").message, "swapped"));
}

TEST_CASE("a garment that follows weakly is one part-mismatch, in place of its intersections") {
  const auto makeBodyAndShirt = [](float factor) {
    std::vector<MeshData> meshes{makeLayer("Body", 0, 20), makeLayer("Shirt", 0.02F, 20)};
    for (const auto& [name, x] : {std::pair("belly", 0.25F), {"chest", 0.75F}}) {
      addTarget(meshes[0], name, makeDome(0.15F, {x, 0.5F}, 0.3F));
      addTarget(meshes[1], name, makeDome(0.15F * factor, {x, 0.5F}, 0.3F));
    }
    return meshes;
  };
  for (const float factor : {0.3F, 0.5F, 0.7F}) {
    CAPTURE(factor);
    const FileResult result = runCollisionRules(makeBodyAndShirt(factor));
    REQUIRE(joinFailingRuleIds(result) == "part-mismatch");
    const Diagnostic diagnostic = getDiagnostic(result, "part-mismatch");
    CHECK(diagnostic.meshName == "Shirt");
    CHECK(diagnostic.targets.size() == 2);
    CHECK(isApproximately(getNumberMeasure(diagnostic, "factor"), factor));
    CHECK(getNumberMeasure(diagnostic, "depth") > 0);
  }
  CHECK(joinFailingRuleIds(runCollisionRules(makeBodyAndShirt(0.89F))) == "");

  const TempDir directory;
  const std::vector<MeshData> meshes = makeBodyAndShirt(0.5F);
  directory.write("body.glb", makeScene(meshes[0]).toGlb());
  directory.write("shirt.glb", makeScene(meshes[1]).toGlb());
  for (const auto& [checked, other] : {std::pair("shirt.glb", "body.glb"), {"body.glb", "shirt.glb"}}) {
    const std::string output = runCli({checked, "--with", other, "--deep"}, directory.path()).out;
    CHECK(contains(output, "`Shirt` goes only 50% of the way"));
    CHECK_FALSE(contains(output, "self-intersection"));
  }
}

TEST_CASE("a part that moves the wrong way is not described as static") {
  CHECK(contains(getDiagnostic(checkTeeth(makeFollowingTeeth(-1), true), "part-mismatch").message,
                 "moves in the opposite direction"));
}

TEST_CASE("--with adds files to the scene, and diagnostics refer to the checked file") {
  const TempDir directory;
  directory.write("head.glb", makeScene(getSourceHead()).toGlb());
  directory.write("worn/good.glb", makeScene(makeFollowingTeeth(1)).toGlb());
  directory.write("worn/bare.glb", makeScene(removeAllTargets(makeFollowingTeeth(1))).toGlb());
  directory.write("worn/typo.glb", makeScene(makeFollowingTeeth(1, "jawOpne")).toGlb());
  const auto listMismatchedFiles = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"--format", "json", "--select", "part-mismatch"});
    const auto report = nlohmann::json::parse(runCli(arguments, directory.path()).out);
    Names found;
    for (const auto& file : report["files"]) {
      for (const auto& diagnostic : file["diagnostics"]) {
        CHECK(diagnostic["mesh"] == 0);
        found.push_back(file["path"]);
      }
    }
    return found;
  };
  CHECK(listMismatchedFiles({"worn", "--deep"}).empty());
  CHECK(listMismatchedFiles({"worn", "--with", "head.glb"}) == Names{"worn/typo.glb"});
  CHECK(listMismatchedFiles({"head.glb", "--with", "worn/typo.glb"}) == Names{"head.glb"});
  directory.write("morphlint.toml", "version = 1\nwith = ['head.glb']\ndeep = true");
  CHECK(listMismatchedFiles({"."}) == Names{"worn/bare.glb", "worn/typo.glb"});

  CHECK(runCli({"fix", "worn/typo.glb", "-o", "head.glb", "--force"}, directory.path()).status == 2);
  GltfBuilder miscounted = makeScene(getSourceHead());
  const std::size_t deltas = miscounted.json["meshes"][0]["primitives"][0]["targets"][0]["POSITION"];
  miscounted.json["accessors"][deltas]["count"] = 3;
  directory.write("head.glb", miscounted.toGlb());
  CHECK(runCli({"worn/good.glb"}, directory.path()).status == 2);
  directory.write("head.glb", "broken");
  const CliRun run = runCli({"worn/good.glb"}, directory.path());
  CHECK(run.status == 2);
  CHECK(contains(run.out, "the other part `head.glb` cannot be used"));
}

}  // namespace morphlint::test::deep
