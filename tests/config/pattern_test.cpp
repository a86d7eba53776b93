#include "app/paths.hpp"

#include <doctest/doctest.h>

#include "support/harness.hpp"

namespace morphlint::test {
namespace {

bool matchesOnePattern(const std::string& pattern, const std::string& path) {
  return matchesPath({&pattern, 1}, path);
}

TEST_CASE("a pattern without a slash matches a file or directory at any depth") {
  CHECK(matchesOnePattern("wip", "cast/wip/head.glb"));
  CHECK(matchesOnePattern("wip/", "cast/wip/head.glb"));
  CHECK(matchesOnePattern("*_lod?.glb", "cast/head_lod1.glb"));
  CHECK_FALSE(matchesOnePattern("wip", "cast/wiper.glb"));
  CHECK_FALSE(matchesOnePattern("", "head.glb"));
}

TEST_CASE("a pattern with a slash is relative to the configuration directory") {
  CHECK(matchesOnePattern("cast/*.glb", "cast/head.glb"));
  CHECK(matchesOnePattern("/cast", "cast/old/head.glb"));
  CHECK(matchesOnePattern("./cast", "cast/head.glb"));
  CHECK(matchesOnePattern("cast\\old", "cast/old/head.glb"));
  CHECK_FALSE(matchesOnePattern("cast/*.glb", "cast/old/head.glb"));
  CHECK_FALSE(matchesOnePattern("/cast", "game/cast/head.glb"));
}

TEST_CASE("a double asterisk matches any number of directories") {
  CHECK(matchesOnePattern("cast/**/*.vrm", "cast/a.vrm"));
  CHECK(matchesOnePattern("cast/**/*.vrm", "cast/x/y/a.vrm"));
  CHECK(matchesOnePattern("**/old/**", "a/old/b/c.glb"));
  CHECK_FALSE(matchesOnePattern("cast/**/*.vrm", "props/a.vrm"));
}

TEST_CASE("a name with brackets matches itself") {
  CHECK(matchesOnePattern("head [old].glb", "head [old].glb"));
  const std::vector<std::string> patterns = {"blink[L]", "あ*"};
  CHECK(matchesName(patterns, "blink[L]"));
  CHECK(matchesName(patterns, "あい"));
  CHECK_FALSE(matchesName(patterns, "blink"));
}

TEST_CASE("a relative path is the same through a symlink") {
  const TempDir dir;
  dir.write("real/cast/head.glb", "");
  std::filesystem::create_directory_symlink("real", dir.path() / "link");
  CHECK(computeRelativePath(dir.path() / "real", dir.path() / "link/cast/head.glb") == "cast/head.glb");
  CHECK(computeRelativePath(dir.path() / "link", dir.path() / "real/cast/../cast/head.glb") ==
        "cast/head.glb");
  CHECK(computeRelativePath(dir.path() / "real/cast", dir.path() / "real/other.glb") == "../other.glb");
}

}  // namespace
}  // namespace morphlint::test
