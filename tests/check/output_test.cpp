#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cstdlib>

#include "app/report/emitter.hpp"
#include "app/report/style.hpp"
#include "base/system.hpp"
#include "base/text_format.hpp"
#include "support/diagnostics.hpp"
#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {

TEST_CASE("the exit status distinguishes passed, failed and not checked") {
  const auto getStatus = [](const std::vector<std::string>& arguments) {
    return runCli(arguments, getSourceDirectory() / "testdata").status;
  };
  CHECK(getStatus({"sound.glb"}) == 0);
  CHECK(getStatus({"check", "seam-tear.glb"}) == 0);
  CHECK(getStatus({"--fail-on", "warning", "seam-tear.glb"}) == 1);
  CHECK(getStatus({"vertex-remap.glb"}) == 1);
  CHECK(getStatus({"vertex-remap.glb", "--ignore", "vertex-remap"}) == 0);
  CHECK(getStatus({"--no-such-flag", "sound.glb"}) == 2);
  CHECK(getStatus({}) == 2);
  CHECK(getStatus({"--version"}) == 0);
}

TEST_CASE("an unreadable file is reported, and later files are still checked") {
  const TempDir empty;
  const CliRun run =
      runCli({"--format", "json", "unreadable.glb.part", "gone.glb", empty.path(), "absolute-positions.glb"},
             getSourceDirectory() / "testdata");
  CHECK(run.status == 2);
  const auto report = nlohmann::json::parse(run.out);
  CHECK(report["summary"]["errors"] == 4);
  CHECK(contains(report["files"][2]["diagnostics"][0]["message"].get<std::string>(), "contains no .glb"));
  const auto& diagnostic = report["files"][3]["diagnostics"][0];
  CHECK(diagnostic["targetName"] == "jawOpen");
  CHECK(diagnostic["target"] == kJawOpen);
  CHECK(diagnostic["primitive"].is_null());
  CHECK(diagnostic["pointer"] == "/meshes/0/primitives/0/targets/8");
}

TEST_CASE("text output shows bounds growth, and escapes control characters in names") {
  MeshData sheet = makeSheet(1);
  sheet.name = "顔\x1b[2J\n";
  addTarget(sheet, "slide", [](const Vec3&) { return Vec3(0.5F, 0, 0); });
  const TempDir directory;
  const CliRun run = runCli({directory.write("sheet.glb", makeScene(sheet).toGlb())});
  CHECK(contains(run.out,
                 "`顔\\u001b[2J\\n` (1 target, 4 vertices): 1000 × 1000 × 0 mm at rest, 1500 × 1000 × 0 mm "
                 "over all poses (+27%)"));
  CHECK_FALSE(contains(run.out, "\x1b"));
}

TEST_CASE("output that cannot be written is a failure") {
  const std::string command = fmt::format("'{}' '{}' >/dev/full 2>/dev/null", getProgramPath().string(),
                                          (getSourceDirectory() / "testdata/sound.glb").string());
  CHECK(WEXITSTATUS(std::system(command.c_str())) == 2);
}

TEST_CASE("a misspelt command or rule gets a suggestion") {
  CHECK(contains(runCli({"inspct", "a.glb"}).err, "morphlint inspect"));
  CHECK(contains(runCli({"explain", "seam-tears"}).err, "`seam-tear`"));
}

TEST_CASE("every rule is explained in full, and docs/rules.md is current") {
  for (const Rule* rule : getRules()) {
    CAPTURE(rule->id);
    CHECK(findRule(rule->id) == rule);
    for (const std::string_view part :
         {rule->summary, rule->impact, rule->detection, rule->limitations, rule->remedy})
      CHECK_FALSE(part.empty());
  }
  CHECK(contains(runCli({"explain", "seam-tear"}).out, findRule("seam-tear")->remedy));
  const bool current =
      runCli({"rules", "--format", "markdown"}).out == readWholeFile(getSourceDirectory() / "docs/rules.md");
  CHECK_MESSAGE(current, "run: scripts/run rules --format markdown > docs/rules.md");
}

TEST_CASE("text wraps by display width") {
  CHECK(TextStyle{.columns = 12}.wrap("まばたき and more words", 0, 2) == "まばたき and\n  more words");
  CHECK(formatMetres(0.00042) == "0.42 mm");
  CHECK(formatMetres(3.46) == "3.5 m");
}

TEST_CASE("a diagnostic grouped over meshes starts with the mesh that has most affected targets") {
  Diagnostic eye = makeHeadDiagnostic("missing-normal-deltas"), face = eye;
  eye.message = "the eye";
  eye.targets = {0};
  face.message = "the face";
  face.targets = {0, 1};
  face.mesh = 1;
  const std::string text = makeTextEmitter({})->emitFile({.diagnostics = {eye, face}});
  CHECK(text.starts_with("warning[missing-normal-deltas]: the face\n"));
  CHECK(contains(text, "also: in `Head`, the eye\n"));
}

TEST_CASE("text reports one cause once for a file, and counts it for each mesh as JSON does") {
  GltfBuilder file;
  for (const float slope : {0.15F, 0.5F, 0.6F}) {
    MeshData sheet = makeSheet(4);
    sheet.name = fmt::format("Sheet{}", slope);
    addTarget(sheet, "lean", [&](const Vec3& at) { return Vec3(0, 0, slope * at.x); });
    addTarget(sheet, "tip", [&](const Vec3& at) { return Vec3(0, 0, slope * at.y); });
    for (TargetData& target : sheet.primitives[0].targets) target.normals.clear();
    file.addNode({{"mesh", file.addMesh(sheet)}});
  }
  const TempDir directory;
  const std::string text = runCli({directory.write("sheets.glb", file.toGlb())}).out;
  CHECK(text.find("missing-normal-deltas") == text.rfind("missing-normal-deltas"));
  CHECK(contains(text, "also: likewise in `Sheet0.6` and `Sheet0.15`\n"));
  CHECK(contains(text, "Checked 1 file: 2 warnings and 1 info.\n"));
  CHECK(check(file).diagnostics.size() == 3);
}

}  // namespace morphlint::test
