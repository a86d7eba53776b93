#include "flower/plant.hpp"

#include <doctest/doctest.h>

#include "base/error.hpp"
#include "flower/whorl.hpp"

// web/test/flower/nesting.test.js checks nested flowers with an independent intersection test.
namespace morphlint::flower {
namespace {

using Layers = std::vector<std::size_t>;

/// A flat whorl inside a cupped one, and a small closed one inside both.
Recipe makeIntersectingRecipe() {
  return {.resolution = 1,
          .whorls = {{.shape = {1, 5, 3}, .cup = 0.4},
                     {.shape = {2, 8, 4}, .scale = 0.85},
                     {.shape = {3, 4, 3}, .scale = 0.2, .cup = 0.9, .lift = 0.1}}};
}

TEST_CASE("flower: nesting moves only intersecting whorls, and is idempotent") {
  const Recipe given = makeIntersectingRecipe();
  REQUIRE(findIntersectingWhorls(given) == Layers{1});
  Recipe nested = given;
  nestWhorls(nested);
  CHECK(findIntersectingWhorls(nested).empty());

  Recipe expected = given;
  expected.whorls[1] = nested.whorls[1];
  CHECK(formatRecipe(nested) == formatRecipe(expected));
  Recipe again = parseRecipe(formatRecipe(nested), "r.toml");
  nestWhorls(again);
  CHECK(formatRecipe(again) == formatRecipe(nested));
}

TEST_CASE("flower: nesting leaves the whorls before the first layer") {
  Recipe recipe = makeIntersectingRecipe();
  nestWhorls(recipe, 2);
  CHECK(formatRecipe(recipe) == formatRecipe(makeIntersectingRecipe()));
}

TEST_CASE("flower: nesting refuses a flower that is too large to build") {
  Recipe recipe{.resolution = 4, .whorls = std::vector<WhorlRecipe>(2, {.shape = {1, 32, 8}})};
  CHECK_THROWS_AS(nestWhorls(recipe), InputError);
}

TEST_CASE("flower: a lift steepens one whorl, and leaves its bud as it was") {
  Recipe recipe = makeIntersectingRecipe();
  const MeshData before = buildPlantMesh(recipe);
  recipe.whorls[1].lift = 0.5;
  const MeshData after = buildPlantMesh(parseRecipe(formatRecipe(recipe), "r.toml"));
  CHECK((after.primitives[0].positions == before.primitives[0].positions));

  const PrimitiveData &flat = before.primitives[1], &steep = after.primitives[1];
  float rise = 0, budShift = 0;
  for (std::size_t vertex = 0; vertex < flat.positions.size(); ++vertex) {
    const Vec3 shift = steep.positions[vertex] - flat.positions[vertex];
    const Vec3 closing = steep.targets[kBud].positions[vertex] - flat.targets[kBud].positions[vertex];
    rise = std::max(rise, glm::length(shift));
    budShift = std::max(budShift, glm::length(shift + closing));
  }
  // The tips are a little under `scale` from the axis.
  const double maxRise = 0.5 * 0.85 * kMetresPerUnit;
  CHECK(Interval{0.7 * maxRise, maxRise}.contains(rise));
  CHECK(budShift < 1e-6);
}

}  // namespace
}  // namespace morphlint::flower
