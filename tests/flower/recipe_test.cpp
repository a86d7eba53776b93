#include "flower/recipe.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <array>
#include <set>

#include "base/error.hpp"
#include "base/system.hpp"
#include "flower/plant.hpp"
#include "support/harness.hpp"

namespace morphlint::flower {
namespace {

std::string readStoredRecipe() {
  return readWholeFile(test::getSourceDirectory() / "tests/flower/recipe_v1.toml");
}

std::string getRecipeError(const std::string& text) {
  try {
    buildPlantMesh(parseRecipe(text, "r.toml"));
  } catch (const InputError& error) {
    return fmt::format("{} | {}", error.what(), error.help());
  }
  return "accepted";
}

std::string repeatWhorl(const std::string& keys, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += "[[whorl]]\n" + keys;
  return text;
}

/// FNV-1a over the binary chunk, which holds all computed data.
std::uint64_t hashFlower(const Recipe& recipe) {
  const std::string glb = buildFlowerGlb(buildPlantMesh(recipe));
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : std::string_view(glb).substr(glb.find(std::string_view("BIN\0", 4)))) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  }
  return hash;
}

TEST_CASE("flower: a stored version 1 recipe still opens") {
  const Recipe recipe = parseRecipe(readStoredRecipe(), "r.toml");
  CHECK(recipe.resolution == 1);
  REQUIRE(recipe.whorls.size() == 2);
  CHECK(recipe.whorls[0].colors == Gradient{0xFFF6D6, 0xFBC4D8, 0xE9548F});
  const WhorlRecipe& inner = recipe.whorls[1];
  CHECK(inner.shape.seed == 7);
  CHECK(inner.shape.petals == 6);
  CHECK(inner.shape.rings == 4);
  CHECK(inner.scale == 0.75);
  CHECK(inner.rotationDegrees == 30);
  CHECK(inner.cup == 0.3);
  CHECK(recipe.core.shape == CoreShape::Stamens);
  CHECK(recipe.core.size == 0.2);
}

TEST_CASE("flower: a recipe and a seed give the same bytes on every platform") {
  CHECK(hashFlower(parseRecipe(readStoredRecipe(), "r.toml")) == 0xFCDA29FFB46BAD74);
  CHECK(hashFlower(composeRecipe(4)) == 0x3F7002173299DE19);
}

TEST_CASE("flower: a recipe saved by Notepad reads the same") {
  std::string text = "\xEF\xBB\xBF";
  for (const char letter : readStoredRecipe())
    text += letter == '\n' ? std::string("\r\n") : std::string(1, letter);
  CHECK(formatRecipe(parseRecipe(text, "r.toml")) == formatRecipe(parseRecipe(readStoredRecipe(), "r.toml")));
}

TEST_CASE("flower: generated recipes round-trip, and differ by seed") {
  std::set<std::string> texts;
  for (std::uint32_t seed = 0; seed < 200; ++seed) {
    const BoxSize size = seed % 4 == 0 ? BoxSize{3 + seed % 30, 2 + seed % 7} : BoxSize{};
    const std::string text = formatRecipe(composeRecipe(seed, size));
    REQUIRE(formatRecipe(parseRecipe(text, "r.toml")) == text);
    texts.insert(text);
  }
  CHECK(texts.size() == 200);
}

TEST_CASE("flower: an invalid recipe reports its line and cause") {
  const std::string start = "version = 1\n[[whorl]]\n";
  const auto cases = std::to_array<std::pair<std::string, std::string>>({
      {"", "r.toml:1: `version` is missing"},
      {"version = 2\nwhorls = 1", "has version 2, and this morphlint reads up to version 1"},
      {"version = 1", "has no `[[whorl]]`"},
      {"version = 1\n[whorl]", "double brackets"},
      {start + "petals = ", "r.toml:3: not valid TOML"},
      {start + "petal = 5", "r.toml:3: unknown key `petal` in a whorl | did you mean `petals`?"},
      {start + "petals = 2", "`petals` is 2, and must be a whole number from 3 to 32"},
      {start + "petals = 5.5", "must be a whole number"},
      {start + "rings = 4000000000", "from 2 to 8"},
      {start + "seed = -1", "from 0 to 4294967295"},
      {start + "scale = nan", "`scale` must be a finite number"},
      {start + "cup = \"half\"", "`cup` must be a finite number"},
      {start + "lift = -0.1", "from 0 to 1"},
      {start + "colors = []", "must list 1 to 8 colours"},
      {start + "colors = [\"pink\"]", "`pink` is not a colour"},
      {start + "colors = [\"#12345g\"]", "`#12345g` is not a colour"},
      {start + "[core]\nshape = \"disk\"", "did you mean `disc`?"},
      {"version = 1\n" + repeatWhorl("", 13), "r.toml:14: the recipe has 13 whorls, and the limit is 12"},
      {"version = 1\nresolution = 4\n" + repeatWhorl("petals = 32\nrings = 8\n", 2),
       "737,280 quads, and the limit is 500,000"},
  });
  for (const auto& [text, expected] : cases) {
    const std::string message = getRecipeError(text);
    CAPTURE(message);
    CHECK(test::contains(message, expected));
  }
}

}  // namespace
}  // namespace morphlint::flower
