#include "comparison/contract/contract.hpp"
#include "fix/fix_fixture.hpp"
#include "parts/character.hpp"

namespace morphlint::test::deep {
namespace {

/// Every member of the set as a bump of its own.
MeshData makeNameSetFace(const std::string& set, const std::string& name = "Face",
                         const std::string& prefix = "") {
  MeshData face = makeLayer(name, 0, name == "Face" ? 6 : 4);
  for (const NameSet::Member& member : getNameSet(set).members)
    addTarget(face, prefix + member.name,
              makeDome(0.02F + 0.001F * static_cast<float>(face.targetNames.size())));
  return face;
}

void zeroTarget(MeshData& mesh, const std::string& name) {
  editDeltas(mesh, std::ranges::find(mesh.targetNames, name) - mesh.targetNames.begin(),
             [](const PrimitiveData&, std::size_t) { return Vec3(0); });
}

FileResult checkWithNameSet(const std::string& set, const std::vector<MeshData>& meshes) {
  return check(makeMultiMeshScene(meshes), {.contract = {.nameSets = {set}}});
}

}  // namespace

TEST_CASE("a required target must move something, unless it is empty by convention") {
  MeshData face = makeNameSetFace("arkit");
  CHECK_FALSE(hasDiagnostic(checkWithNameSet("arkit", {face}), "target-missing"));
  zeroTarget(face, "eyeBlinkLeft");
  const Diagnostic diagnostic = getDiagnostic(checkWithNameSet("arkit", {face}), "target-missing");
  CHECK(diagnostic.severity == Severity::Error);
  CHECK(getNamesMeasure(diagnostic, "missing") == Names{"eyeBlinkLeft"});

  MeshData mouth = makeNameSetFace("oculus", "Face", "viseme_");
  zeroTarget(mouth, "viseme_sil");
  CHECK_FALSE(hasDiagnostic(checkWithNameSet("oculus", {mouth}), "target-missing"));
}

TEST_CASE("a required target must move the mesh that has its related targets") {
  MeshData face = makeNameSetFace("arkit"), other = makeNameSetFace("arkit", "Lashes");
  for (const std::string& name : face.targetNames) {
    if (name.starts_with("mouth")) zeroTarget(other, name);
  }
  for (const char* name : {"tongueOut", "eyeLookUpLeft", "browInnerUp", "browDownLeft", "browDownRight",
                           "browOuterUpLeft", "browOuterUpRight"})
    zeroTarget(face, name);
  CHECK_FALSE(hasDiagnostic(checkWithNameSet("arkit", {face, other}), "target-missing"));
  zeroTarget(face, "eyeBlinkRight");
  CHECK(getNamesMeasure(getDiagnostic(checkWithNameSet("arkit", {face, other}), "target-missing"),
                        "missing") == Names{"eyeBlinkRight"});
}

TEST_CASE("the measures list every missing name") {
  CHECK(
      getNamesMeasure(getDiagnostic(checkWithNameSet("arkit", {makeNameSetFace("oculus")}), "target-missing"),
                      "missing")
          .size() == 52);
}

TEST_CASE("an exact set fails other spellings, and fix renames them in every mesh") {
  const FixFixture fixture(makeMultiMeshScene(
      {makeNameSetFace("mediapipe", "Face", "shapes."), makeNameSetFace("mediapipe", "Lashes", "shapes.")}));
  CHECK(fixture.run({"in.glb", "--require", "mediapipe"}).status == 0);
  CHECK(fixture.run({"in.glb", "--require", "mediapipe:exact"}).status == 1);
  CHECK(fixture.fix({"--require", "mediapipe:exact"}).status == 0);
  for (const Mesh& mesh : fixture.readAsset().meshes)
    CHECK(mesh.targetNames == makeNameSetFace("mediapipe").targetNames);
}

TEST_CASE("fix renames by a map, and never gives two targets one name") {
  const FixFixture fixture(makeMultiMeshScene({getSourceHead(), makeFollowingTeeth(1, "jawOpne")}));
  CHECK(fixture.fix({"--rename", "jawOpne=jawOpen,noseWide=nose", "--fail-on", "warning"}).status == 0);
  CHECK(fixture.readAsset().meshes[1].targetNames == Names{"jawOpen"});
  CHECK(fixture.readAsset().meshes[0].targetNames[kNoseWide] == "nose");
  CHECK(fixture.fix({"--rename", "noseWide=jawOpen"}).status == 2);
  CHECK(fixture.fix({"--rename", "noseWide"}).status == 2);
}

TEST_CASE("a contract does not revert requested renames") {
  const FixFixture fixture(makeNameSetFace("oculus", "Face", "viseme_"));
  REQUIRE(fixture.run({"lock", "in.glb"}).status == 0);
  fixture.fix({"--rename", "viseme_PP=lips"});
  CHECK(fixture.readAsset().meshes[0].targetNames[1] == "lips");
  fixture.fix({"--require", "oculus:exact"});
  CHECK(fixture.readAsset().meshes[0].targetNames == makeNameSetFace("oculus").targetNames);
}

TEST_CASE("required names must be where the engine reads them, and fix moves them there") {
  GltfBuilder file = makeScene(makeNameSetFace("oculus"));
  nlohmann::json& mesh = file.json["meshes"][0];
  mesh["primitives"][0]["extras"] = mesh["extras"];
  mesh.erase("extras");
  const FixFixture fixture(file);
  CHECK(fixture.run({"in.glb", "--require", "oculus"}).status == 0);
  CHECK(fixture.run({"in.glb", "--require", "oculus", "--engine", "three"}).status == 1);
  for (const Names& flags : {Names{"--engine", "three"}, Names{"--move-names"}}) {
    fixture.fix(flags);
    CHECK(fixture.readJson()["meshes"][0]["extras"]["targetNames"].size() == 15);
  }
  mesh["primitives"][0].erase("extras");
  CHECK(contains(getDiagnostic(check(file, {.deformation = {findEngine("three")}}), "engine-limit").message,
                 "no names"));
}

}  // namespace morphlint::test::deep
