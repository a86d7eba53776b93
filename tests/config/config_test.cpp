#include "app/config/config.hpp"

#include <doctest/doctest.h>

#include <array>

#include "app/run/settings.hpp"
#include "base/error.hpp"
#include "base/system.hpp"
#include "support/diagnostics.hpp"
#include "support/harness.hpp"

namespace morphlint::test {
namespace {

Config loadStoredConfig() {
  return parseConfig(readWholeFile(getSourceDirectory() / "testdata/morphlint-v1.toml"),
                     "game/morphlint.toml");
}

std::string filterWithConfig(const Config& config, const std::string& path, Diagnostics diagnostics,
                             const RunOptions& flags = {}) {
  FileSettings({path, "unused"}, &config, flags).apply(diagnostics);
  return joinDiagnosticKeys(diagnostics);
}

std::string getConfigError(const std::string& text) {
  try {
    parseConfig(text, "morphlint.toml");
  } catch (const InputError& error) {
    return error.what() + (" | " + error.help());
  }
  return "";
}

TEST_CASE("a stored version 1 configuration sets options by path") {
  const Config config = loadStoredConfig();
  CHECK(config.baseline == "game/known.json");
  const RunOptions flags;

  const FileSettings prop({"game/props/box.glb", "box.glb"}, &config, flags);
  CHECK(prop.failOn() == Severity::Error);
  CHECK(prop.checkOptions().deformation.engine == findEngine("three"));
  CHECK_FALSE(prop.checkOptions().collision.deep);

  const FileSettings hero({"game/heroes/elves/ann.glb", "ann.glb"}, &config, flags);
  CHECK(hero.failOn() == Severity::Warning);
  CHECK(hero.checkOptions().collision.deep);
  CHECK(hero.checkOptions().contract.path == "game/face.morph.toml");
  CHECK(hero.checkOptions().reference.path == "game/golden");
  CHECK(hero.input().relative == "elves/ann.glb");

  CHECK(FileSettings({"game/heroes/robot.vrm"}, &config, flags).checkOptions().reference.path.empty());
}

TEST_CASE("later overrides take precedence in rule selection") {
  const Config config = loadStoredConfig();
  const Diagnostics found = {makeHeadDiagnostic("missing-normal-deltas"), makeHeadDiagnostic("seam-tear")};
  CHECK(filterWithConfig(config, "game/box.glb", found) == "error seam-tear Head");
  CHECK(filterWithConfig(config, "game/heroes/ann.glb", found) ==
        "error seam-tear Head; warning missing-normal-deltas Head");
  CHECK(filterWithConfig(config, "game/heroes/robot.glb", found) == "error seam-tear Head");
}

TEST_CASE("a diagnostic is removed only if it is ignored on all its targets") {
  const Config config = loadStoredConfig();
  CHECK(filterWithConfig(config, "game/a.glb", {makeHeadDiagnostic("seam-tear", {"jawOpen", "viseme_aa"})})
            .empty());
  CHECK(filterWithConfig(config, "game/a.glb", {makeHeadDiagnostic("seam-tear", {"jawOpen", "smile"})}) ==
        "error seam-tear Head: jawOpen and smile");
  Diagnostic elsewhere = makeHeadDiagnostic("seam-tear", {"jawOpen"});
  elsewhere.meshName = "Teeth";
  CHECK(filterWithConfig(config, "game/a.glb", {elsewhere}) == "error seam-tear Teeth: jawOpen");
}

TEST_CASE("flags override the configuration") {
  const Config config = loadStoredConfig();
  RunOptions flags;
  flags.failOn = Severity::Info;
  flags.check.reference.path = "other.glb";
  flags.rules.select = expandRuleSelector("missing-normal");
  const FileSettings hero({"game/heroes/ann.glb", "ann.glb"}, &config, flags);
  CHECK(hero.failOn() == Severity::Info);
  CHECK(hero.checkOptions().reference.path == "other.glb");
  CHECK(filterWithConfig(config, "game/a.glb",
                         {makeHeadDiagnostic("missing-normal-deltas"), makeHeadDiagnostic("seam-tear")},
                         flags) == "warning missing-normal-deltas Head");
}

TEST_CASE("a rule's severity overrides that of a prefix, and an unreadable file stays an error") {
  const Config config =
      parseConfig("version = 1\n[severity]\nabsolute-normals = 'error'\nabsolute = 'warning'\nall = 'info'\n",
                  "morphlint.toml");
  CHECK(filterWithConfig(config, "a.glb",
                         {makeHeadDiagnostic("absolute-normals"), makeHeadDiagnostic("absolute-positions"),
                          makeHeadDiagnostic("seam-tear")}) ==
        "error absolute-normals Head; warning absolute-positions Head; info seam-tear Head");
  RunOptions flags;
  flags.rules.ignore = expandRuleSelector("all");
  CHECK(filterWithConfig(config, "a.glb", {{.rule = "unreadable", .severity = Severity::Error}}, flags) ==
        "error unreadable");
}

TEST_CASE("files in the reference directory have no reference") {
  const Config config = parseConfig("version = 1\nreference = 'golden/'\n", "morphlint.toml");
  const RunOptions flags;
  CHECK(FileSettings({"golden/cast/a.glb"}, &config, flags).checkOptions().reference.path.empty());
  CHECK(FileSettings({"cast/a.glb", "a.glb"}, &config, flags).input().relative == "cast/a.glb");
}

TEST_CASE("a configuration error reports its line") {
  const auto cases = std::to_array<std::pair<const char*, const char*>>({
      {"fail_on = 'warning'",
       "morphlint.toml:2: unknown key `fail_on` in the configuration | did you mean `fail-on`?"},
      {"ignore = ['seem-tear']",
       "morphlint.toml:2: there is no rule `seem-tear` | did you mean `seam-tear`?"},
      {"ignore = 'seam-tear'", "`ignore` must be a list"},
      {"deep = 'yes'", "`deep` must be `true` or `false`"},
      {"engine = 'quake'", "`quake` is not an engine"},
      {"severity = { seam-tear = 'fatal' }", "`fatal` is not a severity"},
      {"exclude = ['!keep']", "cannot be negated"},
      {R"(exclude = ["assets\robot"])", "morphlint.toml:2: a backslash in this path"},
      {R"(reference = "golden\new")", "separate directories with `/`"},
      {"[override]\npaths = ['a']", "[[override]]"},
      {"[[override]]\npaths = []", "morphlint.toml:3: `paths` is empty"},
      {"[[override]]\ntargets = ['a']\ndeep = true", "morphlint.toml:4: `deep` applies to whole files"},
      {"allow-outside-files = true", "unknown key"},
      {"ignore = [", "not valid TOML"},
  });
  for (const auto& [text, expected] : cases) {
    const std::string message = getConfigError(std::string("version = 1\n") + text);
    CHECK_MESSAGE(contains(message, expected), message);
  }
  CHECK(contains(getConfigError("version = 2\nnew-key = 1"), "has version 2"));
  CHECK(getConfigError("\xEF\xBB\xBFversion = 1\r\nignore = ['seam-tear']\r\n").empty());
}

TEST_CASE("the nearest configuration applies, unmerged") {
  const TempDir dir;
  dir.write("morphlint.toml", "version = 1\nexclude = ['a']\n");
  dir.write("cast/morphlint.toml", "version = 1\n");
  RunOptions options;
  ConfigLookup lookup(options);
  CHECK(lookup.findConfig({dir.path() / "props/old/box.glb"})->exclude.size() == 1);
  CHECK(lookup.findConfig({dir.path() / "cast/old/head.glb"})->exclude.empty());
}

}  // namespace
}  // namespace morphlint::test
