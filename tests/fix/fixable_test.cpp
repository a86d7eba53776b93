#include <doctest/doctest.h>
#include <fmt/format.h>

#include "base/text_format.hpp"
#include "fix/fix_fixture.hpp"
#include "support/pipeline.hpp"

namespace morphlint::test {
namespace {

MeshData makeHeadWithEmptyTargets(std::initializer_list<const char*> names) {
  MeshData head = getSourceHead();
  for (const char* name : names) addTarget(head, name, [](const Vec3&) { return Vec3(0); });
  return head;
}

bool isFixOffered(const Diagnostic& diagnostic) {
  return diagnostic.fixable != Fixable::No || contains(diagnostic.help, "morphlint fix");
}

}  // namespace

TEST_CASE("`fix` clears each fixable diagnostic of the samples") {
  std::size_t offers = 0;
  for (const auto& entry : std::filesystem::directory_iterator(getSourceDirectory() / "testdata")) {
    if (entry.path().extension() != ".glb") continue;
    INFO(entry.path().filename().string());
    const Diagnostics diagnostics = checkAndMarkFixable({entry.path(), "in.glb"}).result.diagnostics;
    for (const Diagnostic& diagnostic : diagnostics) {
      if (!isFixOffered(diagnostic)) continue;
      ++offers;
      const TempDir directory;
      std::vector<std::string> command{"fix", entry.path().string(), "-o", "out.glb"};
      if (diagnostic.fixable == Fixable::Unsafe) command.emplace_back("--unsafe");
      REQUIRE(runCli(command, directory.path()).status < 2);
      CHECK(!contains(joinFailingRuleIds(checkFile({directory.path() / "out.glb", "out.glb"}).result),
                      diagnostic.rule));
    }
  }
  CHECK(offers >= 10);
}

TEST_CASE("`fix` is not offered for lips that were welded") {
  MeshData mouth = makeMouth();
  weld(mouth);
  CHECK(!isFixOffered(getDiagnostic(compare(mouth, makeMouth()), "vertex-remap")));
  const FixFixture fixture(mouth);
  fixture.directory.write("good.glb", makeScene(makeMouth()).toGlb());
  CHECK(contains(fixture.fix({"--reference", "good.glb"}).out, "deltas cannot split them"));
}

TEST_CASE("`fix` is not offered if the repair lacks its input data") {
  GltfBuilder file = makeScene(getSourceHead());
  SUBCASE("a curve without a whole number of weights in each key") {
    file.addChannel("talk", 0, "weights", std::vector<float>{0, 1}, std::vector<float>{0, 1, 0});
    CHECK(!isFixOffered(getDiagnostic(check(file), "weight-count")));
  }
  SUBCASE("colour deltas, which are neither zeroed nor transferred from a reference") {
    Json& primitive = file.json["meshes"][0]["primitives"][0];
    std::vector<float> colours(3 * getSourceHead().primitives[0].positions.size());
    const std::size_t base = file.addFloats(colours, 3);
    colours[4] = NAN;
    const std::size_t deltas = file.addFloats(colours, 3);
    primitive["attributes"]["COLOR_0"] = base;
    primitive["targets"][0]["COLOR_0"] = deltas;
    CHECK(!isFixOffered(getDiagnostic(check(file), "non-finite")));
    CHECK(!isFixOffered(getDiagnostic(compare(file, makeScene(getSourceHead())), "non-finite")));
  }
  SUBCASE("bounds that are the only evidence of lost deltas") {
    file = makeScene(makeHeadWithEmptyTargets({"lost"}));
    const std::size_t accessor = file.json["meshes"][0]["primitives"][0]["targets"].back()["POSITION"];
    file.json["accessors"][accessor]["max"] = {0, 0.02, 0};
    CHECK(getDiagnostic(check(file), "stale-bounds").fixable == Fixable::Unsafe);
  }
}

TEST_CASE("`--drop-empty` keeps the names that are required") {
  GltfBuilder file = makeScene(makeHeadWithEmptyTargets({"viseme_sil", "spare", "rest"}));
  file.json["extensions"]["VRMC_vrm"]["expressions"]["preset"]["aa"]["morphTargetBinds"] = {
      {{"node", 0}, {"index", kHeadTargetCount + 2}, {"weight", 1}}};
  const FixFixture fixture(file);
  SUBCASE("by a flag") {
    fixture.fix({"--drop-empty", "--require", "oculus"});
  }
  SUBCASE("by a contract") {
    fixture.directory.write("in.morph.toml", "version = 1\nrequire = [\"oculus\"]\n");
    fixture.fix({"--drop-empty"});
  }
  const Mesh mesh = fixture.readAsset().meshes[0];
  CHECK(mesh.findTarget("viseme_sil").has_value());
  CHECK(mesh.findTarget("rest").has_value());
  CHECK(!mesh.findTarget("spare").has_value());
}

TEST_CASE("deltas without visible effect are written only on request, and sizes are printed") {
  const FixFixture fixture(makeEditedHead([](PrimitiveData& primitive) {
    for (TargetData& target : primitive.targets) target.tangents = {};
  }));
  const Diagnostic diagnostic = getDiagnostic(fixture.checkAsset("in.glb"), "missing-tangent-deltas");
  REQUIRE(diagnostic.severity == Severity::Info);
  CHECK(!isFixOffered(diagnostic));
  CHECK(contains(fixture.fix().out, "`--include-info`"));
  CHECK(fixture.readBytes("out.glb") == fixture.readBytes("in.glb"));

  const std::string planned = fixture.fix({"--include-info", "--dry-run"}).out;
  const std::string done = fixture.fix({"--include-info"}).out;
  CHECK(fixture.readAsset().meshes[0].hasDeltas(kBlinkLeft, kTangent));
  const std::string sizes =
      fmt::format("{} before, {} after (+", formatBytes(fixture.readBytes("in.glb").size()),
                  formatBytes(fixture.readBytes("out.glb").size()));
  CHECK(contains(done, sizes));
  CHECK(contains(planned, sizes));
}

}  // namespace morphlint::test
