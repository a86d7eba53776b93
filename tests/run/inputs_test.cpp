#include "check/check.hpp"

#include <doctest/doctest.h>
#include <sys/stat.h>

#include "app/paths.hpp"
#include "app/run/run.hpp"
#include "base/error.hpp"
#include "support/harness.hpp"

namespace morphlint::test {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

std::string joinRelativeNames(const std::vector<Input>& inputs) {
  std::string names;
  for (const Input& input : inputs) names += (names.empty() ? "" : " ") + input.relative.generic_string();
  return names;
}

TEST_CASE("a directory search is sorted, accepts upper case, and skips other files") {
  const TempDir dir;
  for (const char* name :
       {"b.GLB", "a.vrm", "sub/c.gltf", "._a.vrm", "notes.txt", "d.glb/e.glb", ".git/f.glb"}) {
    dir.write(name, "");
  }
  REQUIRE(mkfifo((dir.path() / "pipe.glb").c_str(), 0600) == 0);
  CHECK(joinRelativeNames(findInputs(Paths{dir.path()})) == "a.vrm b.GLB d.glb/e.glb sub/c.gltf");
}

TEST_CASE("symlinks are followed, cycles terminate, and files are deduplicated") {
  const TempDir dir;
  dir.write("cast/a.glb", "");
  dir.write("shared/b.glb", "");
  fs::create_directory_symlink(".", dir.path() / "cast/loop");
  fs::create_directory_symlink("../shared", dir.path() / "cast/more");
  fs::create_symlink("self.glb", dir.path() / "cast/self.glb");
  const Paths paths = {dir.path() / "cast", dir.path() / "shared", dir.path() / "cast/../cast/a.glb"};
  CHECK(joinRelativeNames(findInputs(paths)) == "a.glb more/b.glb self.glb");
}

TEST_CASE("an empty directory and a missing file are inputs, so that they are reported") {
  const TempDir dir;
  fs::create_directories(dir.path() / "empty/deeper");
  CHECK(joinRelativeNames(findInputs(Paths{dir.path() / "empty", dir.path() / "gone.glb"})) ==
        "empty gone.glb");
}

TEST_CASE("a list of files may have any line ending, or NULs") {
  using namespace std::literals;
  CHECK(parsePathList("\xEF\xBB\xBF"
                      "a b.glb\r\n\r\nc.glb") == Paths{"a b.glb", "c.glb"});
  CHECK(parsePathList("a\nb.glb\0\"c\"\0"sv) == Paths{"a\nb.glb", "\"c\""});
  CHECK_THROWS_AS(parsePathList("glTF\2\0\0\0"sv), InputError);
  CHECK_THROWS_AS(parsePathList("\"\\351\\241\\224.glb\"\n"), InputError);
  CHECK_THROWS_AS(parsePathList("\xFF\xFE"
                                "a\0"sv),
                  InputError);
}

TEST_CASE("a contract or buffer path resolves to the asset of the same name") {
  const TempDir dir;
  const Paths assets = {dir.write("a.v2.GLB", ""), dir.write("b.gltf", ""), dir.write("data/c.bin", "")};
  CHECK(resolveSidecarPaths(Paths{dir.write("a.v2.morph.toml", ""), dir.write("b.bin", ""), assets[2]}) ==
        assets);
}

TEST_CASE("a buffer of another name resolves to each .gltf in its directory") {
  const TempDir dir;
  const Paths assets = {dir.write("a.gltf", ""), dir.write("b.gltf", "")};
  dir.write("c.glb", "");
  CHECK(resolveSidecarPaths(Paths{dir.write("geometry.bin", "")}) == assets);
}

TEST_CASE("shards divide the files that are left after exclusion evenly") {
  const TempDir dir;
  for (const char* name : {"a.glb", "b.glb", "c.glb", "d.vrm", "e.glb", "f.glb", "wip/g.glb"})
    dir.write(name, "");
  dir.write("morphlint.toml", "version = 1\nexclude = ['/wip']\n");
  const auto getShard = [&](std::size_t number, std::size_t count) {
    return joinRelativeNames(
        Run({.paths = {dir.path()}, .exclude = {"*.vrm"}, .shard = {number, count}}).inputs());
  };
  CHECK(getShard(1, 2) == "a.glb c.glb f.glb");
  CHECK(getShard(2, 2) == "b.glb e.glb");
  CHECK(getShard(9, 9).empty());
}

TEST_CASE("a bare pattern does not match the ancestors of the searched directory") {
  const TempDir dir;
  dir.write("wip/export/a.glb", "");
  const fs::path directory = dir.path() / "wip/export";
  CHECK(Run({.paths = {directory}, .exclude = {"wip"}}).inputs().size() == 1);
  CHECK(Run({.paths = {directory}, .exclude = {(directory / "a.glb").string()}}).inputs().empty());
}

}  // namespace
}  // namespace morphlint::test
