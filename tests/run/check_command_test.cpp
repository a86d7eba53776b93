#include <doctest/doctest.h>

#include <array>

#include "base/system.hpp"
#include "run/assets.hpp"

namespace morphlint::test {
namespace {

struct AssetLibraryFixture {
  TempDir dir;

  AssetLibraryFixture() {
    dir.write("cast/sound.glb", makeValidGlb());
    dir.write("cast/warned.glb", makeWarningGlb());
    dir.write("old/faulty.glb", makeErrorGlb());
  }

  [[nodiscard]] CliRun run(const std::vector<std::string>& arguments, std::string_view input = {}) const {
    return runCli(arguments, dir.path(), input);
  }
};

TEST_CASE_FIXTURE(AssetLibraryFixture,
                  "the exit status follows the threshold, and nothing masks an unreadable file") {
  CHECK(run({"cast"}).status == 0);
  CHECK(run({"cast", "--fail-on", "warning"}).status == 1);
  CHECK(run({"."}).status == 1);
  CHECK(run({".", "--exit-zero"}).status == 0);
  const CliRun missing = run({"gone.glb", ".", "--exit-zero", "--ignore", "all", "--format", "json"});
  CHECK(missing.status == 2);
  CHECK(nlohmann::json::parse(missing.out)["files"].size() == 4);
}

TEST_CASE_FIXTURE(AssetLibraryFixture, "rules are chosen by id or prefix, and paths may follow the flags") {
  CHECK(run({"--ignore", "seam-tear,weight", "old"}).status == 0);
  CHECK(run({"--select", "target-", "old"}).status == 0);
  CHECK(run({"--select", "target-", "--extend-select", "weight-count", "old"}).status == 1);
}

TEST_CASE_FIXTURE(AssetLibraryFixture, "the concise format has one line per diagnostic") {
  const std::string out = run({".", "--format", "concise"}).out;
  CHECK(std::count(out.begin(), out.end(), '\n') == 2);
  CHECK(out.starts_with("cast/warned.glb: warning[target-names]: "));
  CHECK(contains(out, "\nold/faulty.glb: error[weight-count]: "));
}

TEST_CASE_FIXTURE(AssetLibraryFixture, "a configuration is found from any directory, unless --isolated") {
  dir.write("morphlint.toml", "version = 1\n[[override]]\npaths = ['cast/*']\nfail-on = 'warning'\n");
  CHECK(runCli({"warned.glb"}, dir.path() / "cast").status == 1);
  CHECK(run({"cast", "--isolated"}).status == 0);
  dir.write("lenient.toml", "version = 1\nexclude = ['old']\n");
  const CliRun lenient = run({".", "--config", "lenient.toml"});
  CHECK(lenient.status == 0);
  CHECK(contains(lenient.err, "excludes 1 file"));
}

TEST_CASE_FIXTURE(AssetLibraryFixture, "with a baseline, only new diagnostics fail the run") {
  dir.write("morphlint.toml", "version = 1\nbaseline = 'known.json'\n");
  CHECK(run({".", "--update-baseline", "--shard", "1/2"}).status == 0);
  CHECK(run({".", "--update-baseline", "--shard", "2/2"}).status == 0);
  CHECK(run({".", "--fail-on", "warning"}).status == 0);
  CHECK(runCli({"faulty.glb"}, dir.path() / "old").status == 0);
  dir.write("cast/sound.glb", makeErrorGlb());
  const CliRun broken = run({".", "--format", "concise"});
  CHECK(broken.status == 1);
  CHECK(broken.out.starts_with("cast/sound.glb: error"));
  CHECK_FALSE(contains(broken.out, "old/"));
}

TEST_CASE_FIXTURE(AssetLibraryFixture, "--files-from reads a commit's file list from stdin") {
  dir.write("README.md", "");
  CHECK(run({"--files-from", "-"}, "README.md\r\ncast/sound.glb\r\n").status == 0);
  CHECK(run({"--files-from", "-"}, "README.md\nold/faulty.glb\n").status == 1);
  CHECK(run({"--files-from", "-", "--exclude", "old"}, "old/faulty.glb").status == 0);
  CHECK(run({"--files-from", "-"}, "olde\n").status == 2);
  const CliRun none = run({"--files-from", "-", "--format", "json"}, "");
  CHECK(none.status == 0);
  CHECK(nlohmann::json::parse(none.out)["files"].empty());
}

TEST_CASE_FIXTURE(AssetLibraryFixture,
                  "results go to a file and text to stdout, and no asset is overwritten") {
  const CliRun written = run({"old", "--format", "junit", "-o", "results.xml"});
  CHECK(contains(written.out, "error[weight-count]"));
  CHECK(contains(readWholeFile(dir.path() / "results.xml"), "<failure type=\"weight-count\""));
  CHECK(run({"old", "-o", "nowhere/results.txt"}).status == 2);
  CHECK(run({"-o", "cast/sound.glb", "cast/warned.glb"}).status == 2);
  CHECK(readWholeFile(dir.path() / "cast/sound.glb") == makeValidGlb());
}

TEST_CASE_FIXTURE(AssetLibraryFixture, "the name of the output chooses the format, unless one is given") {
  const auto written = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"old", "-o"});
    CHECK(run(arguments).status == 1);
    return readWholeFile(dir.path() / arguments[2]);
  };
  CHECK(nlohmann::json::parse(written({"a.json"}))["version"] == 1);
  CHECK(nlohmann::json::parse(written({"a.sarif"}))["version"] == "2.1.0");
  CHECK(nlohmann::json::parse(written({"b.json", "--format", "sarif"}))["version"] == "2.1.0");
  CHECK(contains(written({"a.xml"}), "<testsuites"));
  CHECK(written({"a.MD"}).starts_with("## Morph targets: 1 of 1 file failed"));
  CHECK(contains(written({"a.Csv"}), "\r\n\"old/faulty.glb\",failed,,"));
  CHECK(contains(written({"a.dat", "--format", "junit"}), "<testsuites"));
  CHECK(run({"old", "-o", "/dev/null"}).status == 1);
  CHECK(run({"old", "--format", "concise", "-o", "/dev/stdout"}).out.starts_with("old/faulty.glb: error"));
  CHECK(written({"a.log"}).starts_with("error[weight-count]"));
  CHECK(run({"old", "--format", "concise", "-o", "-"}).out.starts_with("old/faulty.glb: error"));
  CHECK_FALSE(std::filesystem::exists(dir.path() / "-"));
}

TEST_CASE_FIXTURE(AssetLibraryFixture, "invalid flags are reported before any file is checked") {
  const auto cases = std::to_array<std::pair<std::vector<std::string>, const char*>>({
      {{"check"}, "no file or directory"},
      {{".", "--ignore", "seem-tear"}, "did you mean `seam-tear`?"},
      {{".", "--shard", "0/4"}, "count from 1"},
      {{".", "--shard", "4"}, "count from 1"},
      {{".", "--limit", "bytes=1"}, "file-bytes"},
      {{".", "--limit", "targets=-1"}, "no whole number"},
      {{".", "--jobs", "0"}, "from 1"},
      {{".", "--update-baseline"}, "--baseline FILE"},
      {{".", "--baseline", "gone.json"}, "--update-baseline"},
      {{".", "--config", "gone.toml"}, "gone.toml"},
      {{"--files-from", "cast"}, "cannot read"},
      {{"--files-from", "cast/sound.glb"}, "not a list of files"},
      {{".", "-o", "page.HTML"}, "`morphlint report`"},
      {{".", "-o", "results.jsno"}, "add `--format`"},
      {{".", "-o", "a.md", "--summary", "a.md"}, "cannot also be"},
      {{".", "--summary", "cast/sound.glb"}, "not the name of a summary"},
  });
  for (const auto& [arguments, expected] : cases) {
    const CliRun result = run(arguments);
    CHECK(result.status == 2);
    CHECK(result.out.empty());
    CHECK_MESSAGE(contains(result.err, expected), result.err);
  }
}

}  // namespace
}  // namespace morphlint::test
