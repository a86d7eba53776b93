#include <doctest/doctest.h>

#include <array>

#include "base/system.hpp"
#include "support/harness.hpp"

namespace morphlint::test {
namespace {

CliRun runFlower(const TempDir& directory, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "flower");
  return runCli(arguments, directory.path());
}

TEST_CASE("flower: a seed and its printed recipe give the same file") {
  const TempDir directory;
  directory.write("r.toml", runFlower(directory, {"--seed", "9", "--resolution", "1", "--print-recipe"}).out);
  REQUIRE(runFlower(directory, {"--seed", "9", "--resolution", "1", "-o", "a.glb"}).status == 0);
  REQUIRE(runFlower(directory, {"--recipe", "r.toml", "-o", "b.glb"}).status == 0);
  CHECK((readWholeFile(directory.path() / "a.glb") == readWholeFile(directory.path() / "b.glb")));
}

TEST_CASE("flower: a seed with leading zeros is decimal") {
  const TempDir directory;
  CHECK(runFlower(directory, {"--seed", "010", "--print-recipe"}).out ==
        runFlower(directory, {"--seed", "10", "--print-recipe"}).out);
}

TEST_CASE("flower: --contract describes the valid flower, even with --fault") {
  const TempDir directory;
  const auto write = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"--seed", "2", "--resolution", "1", "--contract"});
    return runFlower(directory, arguments).status;
  };
  REQUIRE(write({"-o", "sound.glb"}) == 0);
  REQUIRE(write({"-o", "faulty.glb", "--fault", "vertex-remap"}) == 0);
  const std::string contract = readWholeFile(directory.path() / "sound.morph.toml");
  CHECK(contains(contract, "[[exclusive]]"));
  CHECK(contract == readWholeFile(directory.path() / "faulty.morph.toml"));
  CHECK(joinFailingRuleIds(checkFile({directory.path() / "sound.glb"}).result).empty());
  CHECK(std::distance(std::filesystem::directory_iterator(directory.path()), {}) == 4);
}

TEST_CASE("flower: --cage writes each link as a line") {
  const TempDir directory;
  REQUIRE(runFlower(directory, {"--cage", "--petals", "4", "--rings", "3", "-o", "cage.glb"}).status == 0);
  const Asset asset = loadAsset(directory.path() / "cage.glb", {.full = true});
  constexpr std::size_t kLinks = 3 * 8 + 2 * 8;
  CHECK(asset.meshes.front().vertexCount() == 2 * kLinks);
  CHECK(asset.meshes.front().triangles.empty());
}

TEST_CASE("flower: nothing is replaced without --force") {
  const TempDir directory;
  const auto path = directory.write("mine.glb", "my work");
  CHECK(runFlower(directory, {"--cage", "-o", "mine.glb"}).status == 2);
  CHECK(readWholeFile(path) == "my work");
  CHECK(runFlower(directory, {"--cage", "-o", "mine.glb", "--force"}).status == 0);
  CHECK(readWholeFile(path).starts_with("glTF"));
  CHECK_MESSAGE(runFlower(directory, {"--cage", "-o", "mine.glb"}).status == 0, "the same bytes again");
}

TEST_CASE("flower: bad arguments are named, and nothing is written") {
  const auto cases = std::to_array<std::pair<std::vector<std::string>, std::string>>({
      {{}, "-o flower.glb"},
      {{"-o", "f.glb", "--fault", "nonsense"}, "vertex-remap"},
      {{"-o", "f.glb", "--recipe", "absent.toml"}, "absent.toml"},
      {{"-o", "f.glb", "--recipe", "r.toml", "--seed", "1"}, "excludes"},
      {{"-o", "f.glb", "--nest"}, "--recipe"},
      {{"-o", "f.glb", "--petals", "33"}, "32"},
      {{"-o", "f.glb", "--seed", "-1"}, "--seed"},
      {{"-o", "f.gltf"}, ".glb"},
      {{"-o", "f.obj"}, ".glb"},
      {{"-o", "f.glb", "--candidates", "4"}, ".html"},
      {{"-o", "f.html", "--candidates", "201"}, "200"},
  });
  const TempDir directory;
  for (const auto& [arguments, expected] : cases) {
    const CliRun run = runFlower(directory, arguments);
    CAPTURE(run.err);
    CHECK(run.status == 2);
    CHECK(contains(run.err, expected));
  }
  CHECK(std::filesystem::is_empty(directory.path()));
}

}  // namespace
}  // namespace morphlint::test
