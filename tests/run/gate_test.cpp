#include <doctest/doctest.h>
#include <fmt/format.h>

#include "base/system.hpp"
#include "check/pose_error.hpp"
#include "run/assets.hpp"
#include "support/pipeline.hpp"

namespace morphlint::test {
namespace {

/// Has a `missing-normal-deltas` warning for each of its first `flatCount` targets.
MeshData makeFlatShadedSheet(std::size_t flatCount, const std::string& name = "Sheet") {
  MeshData sheet = makeSheet(24);
  sheet.name = name;
  addTarget(sheet, "rise", makeBump({0.3F, 0.3F, 0}, 0.3F, {0, 0, 0.2F}));
  addTarget(sheet, "sink", makeBump({0.7F, 0.7F, 0}, 0.3F, {0, 0, -0.2F}));
  for (std::size_t target = 0; target < flatCount; ++target)
    std::ranges::fill(sheet.primitives[0].targets[target].normals, Vec3(0));
  return sheet;
}

MeshData makeOverdrivenSheet(std::vector<double> weights) {
  MeshData sheet = makeFlatShadedSheet(0);
  sheet.weights = std::move(weights);
  return sheet;
}

TEST_CASE("a warning that the reference has too is info, unless it spread or grew") {
  MeshData converted = makeFlatShadedSheet(1, "");
  shuffleMesh(converted);
  const Diagnostic inherited =
      getDiagnostic(compare(converted, makeFlatShadedSheet(1)), "missing-normal-deltas");
  CHECK(inherited.severity == Severity::Info);
  CHECK(inherited.isInReference);
  CHECK(inherited.meshName == "Sheet");
  CHECK(contains(joinFailingRuleIds(compare(converted, makeFlatShadedSheet(0))), "missing-normal-deltas"));
  CHECK(contains(joinFailingRuleIds(compare(makeFlatShadedSheet(2), converted)), "missing-normal-deltas"));

  const MeshData source = makeOverdrivenSheet({3, 0});
  CHECK(joinFailingRuleIds(compare(source, source)).empty());
  for (const auto& [weights, note] : {std::pair(std::vector{3.0, 3.0}, "but not in `sink`"),
                                      std::pair(std::vector{9.0, 0.0}, "it is smaller there")}) {
    const FileResult result = compare(makeOverdrivenSheet(weights), source);
    CHECK(contains(joinFailingRuleIds(result), "weight-range"));
    CHECK(contains(joinMessageAndNotes(result, "weight-range"), note));
  }
}

TEST_CASE("an error that the reference has too stays an error") {
  const MeshData source = makeOverdrivenSheet({0});
  const Diagnostic error = getDiagnostic(compare(source, source), "weight-count");
  CHECK(error.severity == Severity::Error);
  CHECK(error.isInReference);
  CHECK_FALSE(getDiagnostic(compare(source, makeFlatShadedSheet(0)), "weight-count").isInReference);
}

TEST_CASE("the pose error is measured below the tolerance, and for a missing target") {
  const auto measureError = [](const MeshData& mesh) {
    const Asset asset = load(makeScene(mesh));
    const AssetContext context(asset);
    const auto reference = std::make_shared<Asset>(load(makeScene(makeFlatShadedSheet(0))));
    return measureMaxPoseError(compareWithReference(context, reference)).value_or(-1);
  };
  MeshData sheet = makeFlatShadedSheet(0);
  CHECK(measureError(sheet) == doctest::Approx(0));
  MeshData subdivided = sheet;
  subdivide(subdivided);
  CHECK(measureError(subdivided) == doctest::Approx(0));
  sheet.primitives[0].targets[1].positions[100].x += 0.0005F;
  CHECK(measureError(sheet) * 1000 == doctest::Approx(0.5).epsilon(0.001));
  removeTarget(sheet, 1);
  CHECK(measureError(sheet) == doctest::Approx(0.2).epsilon(0.01));
}

/// source/cast/a.glb has a warning, and output/cast/a.glb is the same without its mesh name.
struct GateFixture {
  TempDir dir;

  GateFixture() {
    dir.write("source/cast/a.glb", makeScene(makeFlatShadedSheet(2)).toGlb());
    dir.write("output/cast/a.glb", makeScene(makeFlatShadedSheet(2, "")).toGlb());
  }

  [[nodiscard]] CliRun run(std::vector<std::string> arguments, const std::string& command = "check") const {
    arguments.insert(arguments.begin(), {command, "output", "--reference", "source"});
    return runCli(arguments, dir.path());
  }
};

TEST_CASE_FIXTURE(GateFixture,
                  "a baseline with index keys stays valid, and is updated to the reference's names") {
  dir.write("known.json", readWholeFile(getSourceDirectory() / "tests/run/unnamed_mesh.baseline.json"));
  const CliRun inherited = run({"--baseline", "known.json", "--update-baseline"});
  CHECK(inherited.status == 0);
  CHECK(runCli({"output", "--baseline", "known.json", "--fail-on", "warning"}, dir.path()).status == 0);
  CHECK_FALSE(contains(run({"--baseline", "known.json"}).err, "gone"));

  dir.write("source/cast/a.glb", makeScene(makeFlatShadedSheet(0)).toGlb());
  CHECK(run({"--fail-on", "warning"}).status == 1);
  CHECK(run({"--fail-on", "warning", "--baseline", "known.json"}).status == 0);
  CHECK(run({"--in-place", "--baseline", "known.json"}, "fix").status == 0);
  CHECK(run({"--baseline", "known.json", "--update-baseline"}).status == 0);
  CHECK(contains(readWholeFile(dir.path() / "known.json"), R"("mesh":"Sheet")"));
}

TEST_CASE_FIXTURE(GateFixture,
                  "an override matches the reference's name or the index of an unnamed mesh only") {
  const auto getStatus = [&](std::string_view mesh) {
    dir.write(
        "morphlint.toml",
        fmt::format("version = 1\n[[override]]\nmeshes = ['{}']\nseverity = {{ missing-normal = 'error' }}",
                    mesh));
    return run({}).status;
  };
  CHECK(getStatus("Sheet") == 1);
  CHECK(getStatus("#0") == 1);
  dir.write("output/cast/a.glb", readWholeFile(dir.path() / "source/cast/a.glb"));
  CHECK(getStatus("#0") == 0);
}

TEST_CASE_FIXTURE(GateFixture, "fix repairs a warning that the reference has too") {
  CHECK(run({"--in-place"}, "fix").status == 0);
  CHECK(runCli({"output", "--fail-on", "warning"}, dir.path()).status == 0);
}

TEST_CASE_FIXTURE(GateFixture, "a contract directory pairs by relative name, and reports what has no pair") {
  const auto checkContracts = [&] { return runCli({"output", "--contract", "contracts"}, dir.path()); };
  std::filesystem::create_directories(dir.path() / "contracts/cast");
  CHECK(contains(checkContracts().out, "it has no contract: `contracts/cast/a.morph.toml`"));
  CHECK(checkContracts().status == 2);
  CHECK(runCli({"lock", "source/cast/a.glb", "-o", "contracts/cast/a.morph.toml"}, dir.path()).status == 0);
  dir.write("output/static.glb", makeScene(makeSheet(2)).toGlb());
  CHECK(checkContracts().status == 0);
  CHECK(contains(checkContracts().err, "1 file has no morph targets and no contract"));
  dir.write("output/cast/a.glb", makeValidGlb());
  CHECK(checkContracts().status == 1);
  std::filesystem::remove(dir.path() / "output/cast/a.glb");
  CHECK(contains(checkContracts().out, "the file is missing, although its contract"));
}

TEST_CASE_FIXTURE(GateFixture, "the minimum severity leaves out findings that do not fail, and says so") {
  CHECK(contains(run({"--format", "github"}).out, "::notice"));
  for (const char* format : {"github", "sarif", "junit"}) {
    const CliRun result = run({"--format", format, "--min-severity", "warning"});
    CHECK_FALSE(contains(result.out, "normals unchanged"));
    CHECK(contains(result.err, "below the minimum severity"));
  }
  dir.write("morphlint.toml", "version = 1\nmin-severity = 'error'");
  CHECK(run({"--format", "github"}).out.empty());
  CHECK(contains(run({"--format", "json"}).out, R"("inReference":true)"));
  const CliRun failed = run({"--format", "github", "--fail-on", "info"});
  CHECK(failed.status == 1);
  CHECK(contains(failed.out, "::notice"));
}

TEST_CASE_FIXTURE(GateFixture, "the summary lists the worst files, and counts the others") {
  for (int index = 0; index < 12; ++index) dir.write(fmt::format("output/{}.glb", index), "");
  CHECK(run({"--format", "github", "--summary", "summary"}).status == 2);
  const std::string summary = readWholeFile(dir.path() / "summary");
  CHECK(summary.starts_with("## Morph targets: 12 of 13 files could not be checked\n"));
  CHECK(contains(summary, "Not listed: 3 more files, of which 2 did not pass"));
}

TEST_CASE_FIXTURE(GateFixture, "the summary does not overwrite a file with another extension") {
  dir.write("head.blend", "source");
  CHECK(run({"--summary", "head.blend"}).status == 2);
  CHECK(readWholeFile(dir.path() / "head.blend") == "source");
}

}  // namespace
}  // namespace morphlint::test
