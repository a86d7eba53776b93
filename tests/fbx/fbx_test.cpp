#include <doctest/doctest.h>
#include <fmt/format.h>

#include <random>

#include "geometry/pose/deform.hpp"
#include "support/fbx_sample.hpp"
#include "support/harness.hpp"

namespace morphlint::test {
namespace {

using FbxNames = std::vector<std::string>;

Asset loadFbxBytes(std::string_view bytes, const Limits& limits = {}) {
  MemoryFileStore files;
  files.add("a.fbx", bytes);
  return loadAsset("a.fbx", {.limits = limits, .full = true, .files = &files});
}

std::string getFbxError(std::string_view bytes, const Limits& limits = {}) {
  try {
    loadFbxBytes(bytes, limits);
    return {};
  } catch (const InputError& error) {
    return error.what();
  }
}

std::string replaceFbxText(std::string_view from, std::string_view to, std::string text = makeFbxText()) {
  return text.replace(text.find(from), from.size(), to);
}

/// Whether vertex 1, which the file stores at (10, 0, 0), is at `centimetres` in the scene.
bool isFbxVertexAt(const Asset& asset, const DVec3& centimetres, const std::optional<Pose>& pose = {}) {
  const std::size_t node = listMeshNodes(asset, 0).front();
  return glm::distance(poseMesh(asset, node, pose.value_or(computeRestPose(asset))).positions[1] * 100.0,
                       centimetres) < 1e-3;
}

/// The sample as a converter would write it: in metres, with Z up and with another diagonal in the quad.
MeshData convertFbxSample(const FbxNames& names) {
  const Mesh source = loadFbxBytes(makeFbxText()).meshes[0];
  const auto convert = [](const Vec3& v) { return Vec3(v.x, -v.z, v.y) / 100.F; };
  PrimitiveData primitive{.positions = mapToVector(source.positions, convert), .triangles = source.triangles};
  primitive.triangles[0] = {0, 1, 3};
  primitive.triangles[1] = {1, 2, 3};
  for (std::size_t target = 0; target < source.targetCount(); ++target)
    primitive.targets.push_back(
        {mapToVector(source.readDeltas(target)->toDense(source.vertexCount()), convert)});
  return {"Face", {primitive}, names, source.weights};
}

struct FbxFixture {
  TempDir directory;
  /// The sample without its clip.
  std::filesystem::path source = directory.write("source/a.fbx", replaceFbxText(R"(C: "OO",51,50)", ""));
  MeshData converted = convertFbxSample({"smile", "blink_50", "blink"});

  [[nodiscard]] FileResult compare() const { return check(converted, {.reference = {source}}); }
  [[nodiscard]] CliRun run(const FbxNames& arguments) const { return runCli(arguments, directory.path()); }
};

TEST_CASE("FBX: every encoding gives the same asset") {
  const std::string text = makeFbxText();
  for (const std::string& bytes :
       {text, "\xEF\xBB\xBF" + replaceFbxText("\n", "\r\n"), text.substr(text.find('\n')),
        encodeBinaryFbx(text, 7400, false), encodeBinaryFbx(text, 7500, true)}) {
    const Asset asset = loadFbxBytes(bytes);
    const Mesh& mesh = asset.meshes.at(0);
    CHECK(mesh.targetNames == FbxNames{"smile", "blink_50", "blink"});
    CHECK(mesh.weights == std::vector{0.0, 0.5, 0.5});
    CHECK(mesh.normals == std::vector(7, Vec3(0, 0, 1)));
    CHECK(asset.materials.at(mesh.primitives.at(1).material.value_or(0)).name == "Lips");
    CHECK(mesh.triangles.size() == 5);
    for (const auto& [a, b, c] : mesh.triangles)
      CHECK(glm::cross(mesh.positions[b] - mesh.positions[a], mesh.positions[c] - mesh.positions[a]).z > 0);
    CHECK(mesh.readDeltas(0)->vertices == std::vector<Index>{0, 4, 6});
    CHECK(mesh.readDeltas(0)->at(6) == Vec3(0, 0, 2));
    CHECK(Clip(asset, 0).weightTracks().at(1).at(0.25)[1] == doctest::Approx(0.5));
  }
}

TEST_CASE("FBX: transforms, skins, units and axes") {
  const auto loadWithProperties = [](std::string_view properties, std::string text = makeFbxText()) {
    return loadFbxBytes(replaceFbxText("Properties70: { }", fmt::format("Properties70: {{ {} }}", properties),
                                       std::move(text)));
  };
  CHECK(
      isFbxVertexAt(loadWithProperties(R"(P: "Lcl Rotation","","","",0,0,90 P: "RotationPivot","","","",5,0,0
      P: "GeometricScaling","","","",-1,1,1)"),
                    {5, -15, 0}));
  CHECK(isFbxVertexAt(loadWithProperties(R"(P: "RotationActive","","","",1 P: "RotationOrder","","","",5
      P: "Lcl Rotation","","","",90,0,90 P: "PreRotation","","","",0,90,0)"),
                      {10, 0, 0}));
  CHECK(isFbxVertexAt(
      loadFbxBytes(replaceFbxText(R"("",1 } })", R"("",100 P: "CoordAxis","","","",2 P: "FrontAxis","","","",0
      P: "FrontAxisSign","","","",-1 } })")),
      {0, 0, -1000}));

  const std::string bone =
      R"(Model: 60, "Model::Bone", "LimbNode" { Properties70: { P: "Lcl Scaling","","","",2,2,2 } })";
  const std::string child =
      replaceFbxText(R"("OO",20,0)", R"("OO",20,60)", makeFbxText(bone, R"(C: "OO",60,0)"));
  CHECK(isFbxVertexAt(loadWithProperties("", child), {20, 0, 0}));
  CHECK(isFbxVertexAt(loadWithProperties(R"(P: "InheritType","","","",2)", child), {10, 0, 0}));
  CHECK(isFbxVertexAt(
      loadFbxBytes(makeFbxText(bone + R"(Deformer: 61, "", "Skin" { } Deformer: 62, "", "Cluster" {
      Indexes: 1 Weights: 0.5 Transform: 1,0,0,0, 0,1,0,0, 0,0,1,0, 0,3,0,1 })",
                               R"(C: "OO",60,0 C: "OO",61,10 C: "OO",62,61 C: "OO",60,62)")),
      {20, 6, 0}));

  const Asset moving =
      loadFbxBytes(makeFbxText(R"(AnimationCurveNode: 70, "", "" { })",
                               R"(C: "OO",70,51 C: "OP",70,20,"Lcl Translation" C: "OP",53,70,"d|Y")"));
  CHECK(isFbxVertexAt(moving, {10, 50, 0}, Clip(moving, 0).samplePose(0.5)));
}

TEST_CASE("FBX: key types, layers and legacy properties drive the in-betweens") {
  const auto sampleInBetween = [](const std::string& text) {
    const Asset asset = loadFbxBytes(text);
    return Clip(asset, 0).weightTracks().at(1).at(0.3)[1];
  };
  CHECK(sampleInBetween(replaceFbxText("a: 4 }", "a: 2 }")) == 0);
  CHECK(sampleInBetween(replaceFbxText("a: 4 }", "a: 1032 }")) == doctest::Approx(2 * 0.216));
  CHECK(sampleInBetween(replaceFbxText(R"(52,32,"DeformPercent")", R"(52,10,"blink")")) ==
        doctest::Approx(0.6));
  CHECK(sampleInBetween(
            makeFbxText(R"(AnimationLayer: 54, "", "" { Properties70: { P: "Weight","","","",50 } })",
                        R"(C: "OO",54,50 C: "OO",52,54)")) == doctest::Approx(0.9));
}

TEST_CASE("FBX: shared shapes, empty channels, several deformers and instances") {
  const Asset asset = loadFbxBytes(makeFbxText(
      R"(Deformer: 33, "Deformer::other", "BlendShape" { } Deformer: 34, "SubDeformer::none", "BlendShapeChannel" { }
         Deformer: 35, "SubDeformer::other.smile", "BlendShapeChannel" { } Model: 23, "Model::&quot;B&quot;", "Mesh" { })",
      R"(C: "OO",33,10 C: "OO",33,10 C: "OO",34,33 C: "OO",35,33 C: "OO",41,35 C: "OO",23,0 C: "OO",10,23)"));
  CHECK(asset.meshes.at(0).targetNames == FbxNames{"morph.smile", "blink_50", "blink", "other.smile"});
  CHECK(asset.nodes[listMeshNodes(asset, 0).at(1)].name == "\"B\"");
}

TEST_CASE("FBX: old, truncated, corrupt and oversized files get a clear error") {
  const std::string text = makeFbxText(), binary = encodeBinaryFbx(text, 7400, true);
  CHECK(contains(getFbxError(encodeBinaryFbx(text, 6100, false)), "FBX 6.1"));
  CHECK(contains(getFbxError(replaceFbxText("7.4.0", "6.1.0")), "FBX 6.1"));
  CHECK(contains(getFbxError(replaceFbxText("0,1,2,-4", "0,1,8,-4")), "polygon 0 of `Face`"));
  CHECK(contains(getFbxError(binary, {.jsonDepth = 3}), "nesting"));
  CHECK(contains(getFbxError(text, {.targets = 2}), "limit"));
  std::string bomb = binary;
  bomb.replace(bomb.find("Verticesd") + 9, 4, "\xff\xff\xff\x7f");
  CHECK(contains(getFbxError(bomb), "wrong length"));

  std::mt19937 random(1);
  for (const std::string& whole : {text, binary}) {
    for (int trial = 0; trial < 60; ++trial) {
      CHECK(contains(getFbxError(whole.substr(0, 20 + random() % (whole.size() - 40))), "truncated"));
      std::string corrupt = whole;
      corrupt[random() % corrupt.size()] = static_cast<char>(random());
      CHECK_NOTHROW(getFbxError(corrupt));
    }
  }
}

TEST_CASE_FIXTURE(FbxFixture, "FBX: a file by itself has no findings that concern glTF") {
  CHECK(checkFile({source, "a.fbx"}).result.diagnostics.empty());
  const FileResult result =
      checkFile({directory.write("b.fbx", replaceFbxText("7,5,0,7", "7,5,8,7")), "b.fbx"}).result;
  CHECK(getDiagnostic(result, "invalid-accessor").notes == FbxNames{"the shape references vertex 8 of 8"});
  CHECK(result.diagnostics.front().pointer.empty());
  const auto emptyShape =
      directory.write("c.fbx", replaceFbxText("1,0,1, 0,0,3, 0,0,0.3, -1,0,1", "0,0,0, 0,0,0, 0,0,0, 0,0,0"));
  CHECK(contains(getDiagnostic(checkFile({emptyShape, "c.fbx"}).result, "empty-target").help,
                 "`slim` edits only glTF"));
}

TEST_CASE_FIXTURE(FbxFixture,
                  "FBX: converters' names, units, axes and diagonals pass a reference and a contract") {
  REQUIRE(run({"lock", "source/a.fbx"}).status == 0);
  const CheckOptions locked{.contract = {directory.path() / "source/a.morph.toml"}};
  for (const FbxNames& names :
       {FbxNames{"morph.smile", "morph.blink", "morph.blink.001"}, FbxNames{"Grin", "half", "blink.blink"}}) {
    converted.targetNames = names;
    CHECK(joinFailingRuleIds(compare()).empty());
    CHECK(joinFailingRuleIds(check(converted, locked)).empty());
  }
  converted.targetNames[0] = "frown";
  CHECK(joinFailingRuleIds(compare()) == "target-renamed");
  CHECK(joinFailingRuleIds(check(converted, locked)) == "target-renamed");
}

TEST_CASE_FIXTURE(FbxFixture, "FBX: what a conversion lost is named, and `fix` restores it") {
  std::vector<TargetData>& targets = converted.primitives[0].targets;
  SUBCASE("an in-between") {
    targets.erase(targets.begin() + 1);
    converted.targetNames = {"smile", "blink"};
    converted.weights = {0, 0.5};
    CHECK(getDiagnostic(compare(), "target-missing").message == "`Face` has lost the in-between `blink_50`");
  }
  SUBCASE("the cross-fade") {
    converted.weights = {0, 0.75, 0.75};
    CHECK(contains(getDiagnostic(compare(), "default-weights").help, "cross-fade"));
  }
  SUBCASE("small deltas") {
    targets[0].positions[0] = Vec3(0);
    CHECK(getDiagnostic(compare(), "target-changed").message == "`smile` has lost its small deltas");
  }
  SUBCASE("the name of an in-between") {
    converted.targetNames = {"morph.smile", "morph.blink", "morph.blink"};
    CHECK(joinFailingRuleIds(compare()) == "target-names");
  }
  SUBCASE("names") {
    converted.targetNames.clear();
    CHECK(joinFailingRuleIds(compare()) == "target-renamed");
  }
  directory.write("a.glb", makeScene(converted).toGlb());
  CHECK(run({"fix", "a.glb", "--reference", "source/a.fbx", "-o", "b.glb"}).status == 0);
  CHECK(run({"check", "b.glb", "--reference", "source/a.fbx", "--fail-on", "warning"}).status == 0);
}

TEST_CASE_FIXTURE(FbxFixture, "FBX: a missing mesh is only a warning if the source hides it") {
  const std::string hidden =
      replaceFbxText(R"(C: "OO",51,50)", "",
                     makeFbxText(
                         R"(Model: 23, "Model::Props", "Null" { Properties70: { P: "Visibility","","","",0 } }
         Model: 24, "Model::Hat", "Mesh" { } Geometry: 11, "", "Mesh" { Vertices: 0,50,0, 9,50,0, 0,50,9
           PolygonVertexIndex: 0,1,-3 Shape: "tilt" { Indexes: 0 Vertices: 0,1,0 } })",
                         R"(C: "OO",23,0 C: "OO",24,23 C: "OO",11,24)"));
  directory.write("source/a.fbx", hidden);
  CHECK(getDiagnostic(compare(), "target-missing").severity == Severity::Warning);
  directory.write("source/a.fbx", replaceFbxText("Visibility", "Other", hidden));
  CHECK(getDiagnostic(compare(), "target-missing").severity == Severity::Error);
}

TEST_CASE_FIXTURE(FbxFixture, "FBX: directories pair and search it, and nothing writes it") {
  directory.write("out/a.glb", makeScene(converted).toGlb());
  CHECK(run({"check", "out", "--reference", "source"}).status == 0);
  directory.write("source/b.FBX", makeFbxText());
  CHECK(contains(run({"check", "out", "--reference", "source"}).out, "b.glb"));
  CHECK(contains(run({"check", "source"}).out, "--include-fbx"));
  CHECK(run({"check", "source", "--include-fbx"}).status == 0);
  CHECK(run({"report", "source/a.fbx", "-o", "a.html"}).status == 0);

  CHECK(contains(run({"slim", "source/a.fbx", "-o", "c.glb"}).err, "does not edit"));
  CHECK(contains(run({"fix", "out/a.glb", "-o", "source/b.FBX", "--force"}).err, "never writes"));
  CHECK(readWholeFile(directory.path() / "source/b.FBX") == makeFbxText());
}

TEST_CASE_FIXTURE(FbxFixture, "FBX: a directory of sources gates a conversion, directly or by contracts") {
  directory.write("out/a.glb", makeScene(converted).toGlb());
  const std::string row =
      fmt::format("a.glb\",passed,{},", readWholeFile(directory.path() / "source/a.fbx").size());
  CHECK(contains(run({"check", "out", "--reference", "source", "--format", "csv"}).out, row));
  CHECK(run({"lock", "source", "--include-fbx", "-o", "contracts"}).status == 0);
  CHECK(run({"check", "out", "--contract", "contracts"}).status == 0);
}

TEST_CASE_FIXTURE(FbxFixture, "FBX: an edit of several files fails only for the FBX file") {
  directory.write("source/c.glb", makeScene(converted).toGlb());
  const auto result = run({"slim", "source", "--include-fbx", "-o", "slimmed", "--format", "json"});
  CHECK(result.status == 2);
  CHECK(contains(result.out, "does not edit"));
  CHECK(std::filesystem::exists(directory.path() / "slimmed/c.glb"));
}

}  // namespace
}  // namespace morphlint::test
