#include <doctest/doctest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "base/system.hpp"
#include "gltf/fields.hpp"
#include "run/assets.hpp"

namespace morphlint::test {
namespace {

/// Runs a command with `--format json`, and parses all of its standard output.
Json runEditAsJson(const TempDir& directory, std::vector<std::string> arguments, int expectedStatus = 0) {
  arguments.insert(arguments.end(), {"--format", "json"});
  const CliRun run = runCli(arguments, directory.path());
  INFO(run.out, run.err);
  CHECK(run.status == expectedStatus);
  return Json::parse(run.out);
}

/// An asset with targets, an unreadable one, and a static one in a subdirectory.
void writeMixedAssets(const TempDir& directory) {
  directory.write("cast/a.glb", makeValidGlb());
  directory.write("cast/broken.glb", "no asset");
  directory.write("cast/set/prop.glb", makeScene(makeSheet(2)).toGlb());
}

}  // namespace

TEST_CASE("fix prints each file's changes, remaining diagnostics and failure as JSON") {
  const TempDir directory;
  directory.write("in/a\x1b\xff.glb", makeErrorGlb());
  directory.write("in/b.glb", "no asset");
  directory.write("in/c.glb", makeWarningGlb());
  const Json report = runEditAsJson(directory, {"fix", "in", "-o", "out"}, 2);
  const Json &fixed = report["files"][0], &failed = report["files"][1], &copied = report["files"][2];
  CHECK(fixed["output"] == "out/a\x1b\uFFFD.glb");
  CHECK(fixed["status"] == "written");
  CHECK(fixed["changes"][0]["cleared"][0]["rule"] == "weight-count");
  CHECK(fixed["fileBytes"]["after"] == file_size(directory.path() / "out/a\x1b\xff.glb"));
  CHECK(failed["status"] == "failed");
  CHECK(failed.contains("failure"));
  CHECK(copied["status"] == "unchanged");
  CHECK(copied["remaining"][0]["rule"] == "target-names");
  CHECK(report["summary"]["warnings"] == 1);

  const Json planned = runEditAsJson(directory, {"fix", "in/c.glb", "--dry-run", "--unsafe"})["files"][0];
  CHECK(planned["status"] == "dry-run");
  CHECK(planned["output"].is_null());
  CHECK(planned["changed"] == true);
  CHECK(runEditAsJson(directory, {"fix", "in", "--dry-run", "--exclude", "*.glb"})["files"].empty());
}

TEST_CASE("JSON results do not share standard output with an asset or a contract") {
  const TempDir directory;
  directory.write("a.glb", makeValidGlb());
  for (const char* command : {"fix", "slim", "correct", "lock"}) {
    const CliRun run = runCli({command, "a.glb", "-o", "-", "--format", "json"}, directory.path());
    CHECK(run.status == 2);
    CHECK(run.out.empty());
    CHECK(contains(run.err, "cannot both use standard output"));
    CHECK(runEditAsJson(directory,
                        {command, "absent.glb", "-o", command == std::string("lock") ? "b.toml" : "b.glb"},
                        2)["summary"]["failed"] == 1);
  }
}

TEST_CASE("slim mirrors a directory, and removes a target from the files that have it") {
  const TempDir directory;
  writeMixedAssets(directory);
  CHECK(contains(runCli({"slim", "cast", "-o", "out", "--drop", "snik"}, directory.path()).err, "`sink`?"));
  CHECK(runCli({"slim", "cast", "-o", "cast", "--force"}, directory.path()).status == 2);
  CHECK_FALSE(exists(directory.path() / "out"));

  const Json report = runEditAsJson(directory, {"slim", "cast", "-o", "out", "--drop", "sink"}, 2);
  CHECK(report["files"][0]["changes"][0]["targetNames"] == Json::array({"sink"}));
  CHECK(report["files"][2]["status"] == "unchanged");
  CHECK(readWholeFile(directory.path() / "out/set/prop.glb") ==
        readWholeFile(directory.path() / "cast/set/prop.glb"));
  CHECK(report["summary"]["gpuBytes"]["after"] < report["summary"]["gpuBytes"]["before"]);

  CHECK(runEditAsJson(directory, {"slim", "cast", "-o", "out"}, 2)["summary"]["failed"] == 3);
  const CliRun forced =
      runCli({"slim", "cast", "-o", "out", "--force", "--exclude", "broken.glb"}, directory.path());
  CHECK(forced.status == 0);
  CHECK(contains(forced.out, "Slimmed 1 of 2 files; copied 1 file with nothing to reduce.\nfiles "));
}

TEST_CASE("the totals of slim count a shared buffer and image once") {
  const TempDir directory;
  GltfBuilder file = makeScene(makeBumpedSheet());
  file.json["buffers"][0]["uri"] = "shared.bin";
  file.json["images"] = {{{"uri", "skin.png"}}};
  const std::string text = file.json.dump(), image(50'000, 'x');
  directory.write("in/a.gltf", text);
  directory.write("in/b.gltf", text);
  directory.write("in/shared.bin", file.bin);
  directory.write("in/skin.png", image);
  const Json bytes = runEditAsJson(directory, {"slim", "in", "-o", "out"})["summary"]["fileBytes"];
  CHECK(bytes["before"] == 2 * text.size() + file.bin.size() + image.size());
  std::uintmax_t outputBytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(directory.path() / "out"))
    outputBytes += entry.file_size();
  CHECK(bytes["after"] == outputBytes);
  CHECK(runCli({"check", "out", "--reference", "in"}, directory.path()).status == 0);
}

TEST_CASE("lock mirrors a directory, and rejects an unknown target before it writes") {
  const TempDir directory;
  writeMixedAssets(directory);
  const CliRun refused = runCli({"lock", "cast", "--range", "rsie=-1:1"}, directory.path());
  CHECK(refused.status == 2);
  CHECK(contains(refused.err, "did you mean `rise`?"));
  CHECK_FALSE(exists(directory.path() / "cast/a.morph.toml"));

  directory.write("cast/set/z.vrm", makeErrorGlb());
  const std::vector<std::string> command{"lock", "cast", "-o", "contracts", "--range", "rise=-1:1"};
  const Json files = runEditAsJson(directory, command, 2)["files"];
  CHECK(files[0]["changes"][0]["targetNames"] == Json::array({"rise", "sink"}));
  CHECK(files[2]["skipped"][0]["cause"] == "no-targets");
  CHECK(files[3]["remaining"][0]["rule"] == "weight-count");
  CHECK(contains(readWholeFile(directory.path() / "contracts/set/z.morph.toml"), "range = [-1, 1]"));
  CHECK(runEditAsJson(directory, command, 2)["summary"]["written"] == 0);
  CHECK(contains(runCli({"lock", "cast", "-o", "all.toml"}, directory.path()).err, "is one file"));
}

}  // namespace morphlint::test
