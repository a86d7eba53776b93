#include "flower/plant.hpp"

#include <doctest/doctest.h>

#include <array>

#include "flower/quad_mesh.hpp"
#include "flower/recipe.hpp"
#include "flower/whorl.hpp"
#include "support/harness.hpp"

namespace morphlint::flower {
namespace {

MeshData makeCoarseFlower(std::uint32_t seed) {
  Recipe recipe = composeRecipe(seed);
  recipe.resolution = 1;
  return buildPlantMesh(recipe);
}

FileResult checkFlower(const MeshData& mesh) {
  const test::TempDir directory;
  return checkFile({directory.write("flower.glb", buildFlowerGlb(mesh))}).result;
}

Box computeOuterWhorlBox(const MeshData& mesh, std::optional<Target> target) {
  const PrimitiveData& whorl = mesh.primitives.front();
  Box box;
  for (std::size_t vertex = 0; vertex < whorl.positions.size(); ++vertex) {
    box.add(whorl.positions[vertex] + (target ? whorl.targets[*target].positions[vertex] : Vec3(0)));
  }
  return box;
}

TEST_CASE("flower: normals, tangents and their deltas are those of the surface") {
  // A square in the XY plane, with v running down as in an image, and then the same rolled into a tube.
  QuadMesh flat, rolled;
  addGrid(flat, {.columns = 16}, [](double u, double v) { return SurfaceSample{{-u, -v, 0}, {}}; });
  addGrid(rolled, {.columns = 16},
          [](double u, double v) { return SurfaceSample{makeCylindricalPoint(1, u, v), {}}; });
  const PrimitiveData rest = toPrimitiveData(flat);
  const TargetData target = computeTargetData(rest, rolled);
  for (Index vertex = 1; vertex < 16; ++vertex) {
    const double u = vertex / 16.0;
    CHECK(rest.normals[vertex] == Vec3(0, 0, 1));
    CHECK(rest.tangents[vertex] == Vec4(-1, 0, 0, -1));
    CHECK(computeAngleDegrees(rest.normals[vertex] + target.normals[vertex], makeCylindricalPoint(1, u, 0)) <
          1e-4);
    CHECK(computeAngleDegrees(Vec3(rest.tangents[vertex]) + target.tangents[vertex],
                              makeCylindricalPoint(1, u + 0.25, 0)) < 1e-4);
  }
}

TEST_CASE("flower: each target does what its name says") {
  for (std::uint32_t seed = 1; seed <= 6; ++seed) {
    CAPTURE(seed);
    const MeshData mesh = makeCoarseFlower(seed);
    REQUIRE(mesh.targetNames == std::vector<std::string>{"bud", "bloom", "wilt", "swayLeft", "swayRight"});
    const Box rest = computeOuterWhorlBox(mesh, std::nullopt);
    CHECK(computeOuterWhorlBox(mesh, kBud).size().x < 0.5 * rest.size().x);
    CHECK(computeOuterWhorlBox(mesh, kBloom).size().x > 1.05 * rest.size().x);
    CHECK(computeOuterWhorlBox(mesh, kWilt).centre().y < 0.8 * rest.centre().y);
    CHECK(computeOuterWhorlBox(mesh, kSwayLeft).centre().x > rest.centre().x + 0.01);
    CHECK(computeOuterWhorlBox(mesh, kSwayRight).centre().x < rest.centre().x - 0.01);
  }
}

TEST_CASE("flower: the blooming animation runs from bud to bloom") {
  const test::TempDir directory;
  const Asset asset = loadAsset(directory.write("flower.glb", buildFlowerGlb(makeCoarseFlower(2))));
  REQUIRE(asset.animations.front().name == "blooming");
  const std::vector<float>& values = asset.animations.front().channels.front().values;
  CHECK(std::vector(values.begin(), values.begin() + kTargetCount) == std::vector<float>{1, 0, 0, 0, 0});
  CHECK(std::vector(values.end() - kTargetCount, values.end()) == std::vector<float>{0, 1, 0, 0, 0});
}

TEST_CASE("flower: with no shade, the middle of a whorl has the colour that the recipe names") {
  const auto computeMinGreen = [](const std::string& shade) {
    const std::string text = "version = 1\nresolution = 1\n" + shade + "[[whorl]]\ncolors = [\"#ff8000\"]";
    const MeshData mesh = buildPlantMesh(parseRecipe(formatRecipe(parseRecipe(text, "r.toml")), "r.toml"));
    return std::ranges::min(mesh.primitives.front().colors, {}, [](const Vec4& color) { return color.y; }).y;
  };
  const double named = toLinearColor(unpackColor(0xFF8000)).y;
  CHECK(computeMinGreen("shade = 0\n") == doctest::Approx(named));
  CHECK(computeMinGreen("") < 0.8 * named);
}

TEST_CASE("flower: recipes at the limits of their ranges give valid meshes") {
  const auto recipes = std::to_array<std::string>({
      "resolution = 1\n[[whorl]]\npetals = 3\nrings = 2",
      "resolution = 1\n[[whorl]]\npetals = 32\nrings = 8\nscale = 2\n[core]\nsize = 0.02",
      "[[whorl]]\nscale = 0.1\ncup = 0.9\n[core]\nshape = \"stamens\"\nsize = 0.6",
      "[[whorl]]\n[[whorl]]",
  });
  for (const std::string& text : recipes) {
    CAPTURE(text);
    CHECK(test::joinFailingRuleIds(checkFlower(buildPlantMesh(parseRecipe("version = 1\n" + text, "r.toml"))))
              .empty());
  }
}

TEST_CASE("flower: each injected fault is reported by its own rule, and no other") {
  const MeshData valid = makeCoarseFlower(2);
  CHECK(test::joinFailingRuleIds(checkFlower(valid)).empty());
  for (const Fault& fault : getAllFaults()) {
    MeshData mesh = valid;
    fault.inject(mesh);
    CHECK(test::joinFailingRuleIds(checkFlower(mesh)) == std::string(fault.rule));
  }
}

}  // namespace
}  // namespace morphlint::flower
