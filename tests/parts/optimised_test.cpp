#include "fix/fix_fixture.hpp"
#include "parts/character.hpp"

namespace morphlint::test::deep {
namespace {

/// A flat sheet, which any grid gives exactly at rest, with a broad target and a narrow one.
MeshData makeTwoDomeSheet(int cells) {
  MeshData sheet = makeLayer("Sheet", 0, cells);
  addTarget(sheet, "broad", makeDome(0.05F, {0.5F, 0.5F}, 0.5F));
  addTarget(sheet, "narrow", makeDome(0.02F, {0.3125F, 0.3125F}, 0.11F));
  return sheet;
}

GltfBuilder makeColorDeltaSheet(float green, bool asUnsigned = false) {
  MeshData sheet = makeLayer("Sheet", 0, 2);
  addTarget(sheet, "blush", makeDome(0.05F));
  sheet.primitives[0].colors.assign(9, Vec4(0.5F, 0.5F, 0.5F, 1));
  GltfBuilder file = makeScene(sheet);
  std::vector<float> deltas;
  std::string bytes;
  for (int vertex = 0; vertex < 9; ++vertex) {
    deltas.insert(deltas.end(), {0.2F, green, 0});
    bytes += std::string{51, 0, 0, 0};
  }
  std::size_t accessor = file.addFloats(deltas, 3);
  if (asUnsigned) {
    const std::size_t view = file.addView(bytes);
    file.json["bufferViews"][view]["byteStride"] = 4;
    file.json["accessors"].push_back({{"bufferView", view},
                                      {"componentType", 5121},
                                      {"normalized", true},
                                      {"count", 9},
                                      {"type", "VEC3"}});
    accessor = file.json["accessors"].size() - 1;
  }
  file.json["meshes"][0]["primitives"][0]["targets"][0]["COLOR_0"] = accessor;
  return file;
}

}  // namespace

TEST_CASE("a simplified mesh fails where a target's posed surface is lost") {
  CHECK(joinFailingRuleIds(compare(makeTwoDomeSheet(16), makeTwoDomeSheet(32))) == "");
  const Diagnostic diagnostic =
      getDiagnostic(compare(makeTwoDomeSheet(8), makeTwoDomeSheet(32)), "target-changed");
  CHECK(diagnostic.targetNames == Names{"narrow"});
  CHECK(diagnostic.fixable == Fixable::No);
  // The top of the bump lies in the middle of a cell, whose corners rise by this much.
  const double corners = makeDome(0.02F, {0.3125F, 0.3125F}, 0.11F)({0.25F, 0.25F, 0}).z;
  CHECK(getNumberMeasure(diagnostic, "distance") == doctest::Approx(0.02 - corners).epsilon(1e-4));
}

TEST_CASE("the tolerance limits the distance between posed surfaces") {
  const FixFixture fixture(makeTwoDomeSheet(8));
  fixture.directory.write("good.glb", makeScene(makeTwoDomeSheet(32)).toGlb());
  const auto getStatus = [&](const char* tolerance) {
    return fixture.run({"in.glb", "--reference", "good.glb", "--tolerance", tolerance}).status;
  };
  CHECK(getStatus("2cm") == 0);
  CHECK(getStatus("10mm") == 1);
  CHECK(getStatus("10") == 2);
  fixture.directory.write("morphlint.toml", "version = 1\ntolerance = '0.02 m'");
  CHECK(fixture.run({"in.glb", "--reference", "good.glb"}).status == 0);

  MeshData edited = makeTwoDomeSheet(32);
  editDeltas(edited, 0, [](const PrimitiveData& sheet, std::size_t vertex) {
    return 0.9F * sheet.targets[0].positions[vertex];
  });
  fixture.directory.write("in.glb", makeScene(edited).toGlb());
  CHECK(getStatus("6mm") == 0);
  CHECK(getStatus("4mm") == 1);
}

TEST_CASE("a swapped or erased target is reported at any tolerance") {
  MeshData swapped = getSourceHead(), erased = getSourceHead();
  swapTargetData(swapped, kBlinkLeft, kBlinkRight);
  editDeltas(erased, kBlinkLeft, [](const PrimitiveData&, std::size_t) { return Vec3(0); });
  const TempDir directory;
  const CheckOptions lenient{
      .reference = {directory.write("good.glb", makeScene(getSourceHead()).toGlb()), 0.05}};
  CHECK(joinFailingRuleIds(check(swapped, lenient)) == "target-order");
  CHECK(hasDiagnostic(check(erased, lenient), "target-changed"));
}

TEST_CASE("a contract on a simplified mesh reports no order or remap or space fault") {
  const FixFixture fixture(makeHead(48));
  REQUIRE(fixture.run({"lock", "in.glb"}).status == 0);
  for (const int rings : {10, 13, 16}) {
    fixture.directory.write("in.glb", makeScene(makeHead(rings)).toGlb());
    const FileResult result = fixture.checkAsset("in.glb");
    for (const char* rule : {"target-order", "vertex-remap", "delta-space"})
      CHECK_FALSE(hasDiagnostic(result, rule));
  }
}

TEST_CASE("colour deltas are compared by value") {
  CHECK(joinFailingRuleIds(compare(makeColorDeltaSheet(-0.1F), makeColorDeltaSheet(-0.1F))) == "");
  CHECK(joinFailingRuleIds(compare(makeColorDeltaSheet(0, true), makeColorDeltaSheet(0))) == "");
  CHECK(contains(
      joinMessageAndNotes(compare(makeColorDeltaSheet(-0.3F), makeColorDeltaSheet(-0.1F)), "target-changed"),
      "different COLOR_0 deltas"));
  CHECK(contains(joinMessageAndNotes(compare(makeColorDeltaSheet(0, true), makeColorDeltaSheet(-0.1F)),
                                     "target-changed"),
                 "negative"));
  CHECK(hasDiagnostic(check(makeColorDeltaSheet(0, true)), "unsigned-deltas"));
  CHECK_FALSE(hasDiagnostic(check(makeColorDeltaSheet(0)), "unsigned-deltas"));
}

TEST_CASE("duplicates are measured as pairs") {
  MeshData sheet = makeTwoDomeSheet(16);
  addTarget(sheet, "wide", makeDome(0.05F, {0.5F, 0.5F}, 0.5F));
  CHECK(getDiagnostic(check(sheet), "duplicate-target").measures.at("pairs") ==
        Measure(std::vector<NamePair>{{"broad", "wide"}}));
}

}  // namespace morphlint::test::deep
