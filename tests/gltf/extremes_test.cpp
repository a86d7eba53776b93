#include <doctest/doctest.h>

#include "collision/scenes.hpp"
#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {
namespace {

CheckOptions enableAllStages() {
  CheckOptions options;
  options.deformation = {.engine = findEngine("three"), .worldBounds = true};
  options.collision.deep = true;
  return options;
}

}  // namespace

TEST_CASE("the largest and smallest finite numbers pass through every stage") {
  for (const float delta : {3e38F, 1e-38F}) {
    for (const double scale : {1e300, 1.0, 1e-300, 0.0}) {
      CAPTURE(delta);
      CAPTURE(scale);
      MeshData sheet = makeSheet(3);
      sheet.primitives[0].normals.clear();
      for (const float x : {0.0F, 1.0F}) addTarget(sheet, "", makeBump({x, 0, 0}, 2, Vec3(delta)));
      GltfBuilder file = makeScene(sheet);
      file.json["nodes"][0]["scale"] = {scale, scale, scale};
      const FileResult result = check(file, enableAllStages());
      CHECK_MESSAGE(result.checked, result.diagnostics.at(0).message);
    }
  }
}

TEST_CASE("touching objects pass through every stage at any scale, delta and position") {
  for (const float extreme : {1e-30F, 1e-12F, 1e12F, 1e18F, 1e19F, 1e31F, 1e38F}) {
    for (const std::string_view changed : {"scale", "translation", "positions", "deltas"}) {
      CAPTURE(extreme);
      CAPTURE(changed);
      std::vector<MeshData> meshes{deep::makeLayer("Skin", 0, 3), deep::makeLayer("Shirt", 0.01F, 3)};
      addTarget(meshes[0], "heavy", deep::makeDome(changed == "deltas" ? extreme : 0.1F));
      if (changed == "positions") {
        for (MeshData& mesh : meshes) mesh.primitives[0].positions[0].x = -extreme;
      }
      GltfBuilder file = deep::makeMultiMeshScene(meshes);
      if (changed == "scale" || changed == "translation") {
        for (auto& node : file.json["nodes"]) node[changed] = {extreme, extreme, extreme};
      }
      const FileResult result = check(file, enableAllStages());
      CHECK_MESSAGE(result.checked, result.diagnostics.at(0).message);
    }
  }
}

TEST_CASE("a flat mesh that is scaled enormously across its plane passes through every stage") {
  std::vector<MeshData> meshes{deep::makeLayer("Skin", 0, 3), deep::makeLayer("Badge", 0.005F, 3)};
  addTarget(meshes[0], "slide", deep::makeTranslation({0.1F, 0, 0}));
  GltfBuilder file = deep::makeMultiMeshScene(meshes);
  file.json["nodes"][0]["scale"] = {1, 1, 1e31};
  const FileResult result = check(file, enableAllStages());
  CHECK_MESSAGE(result.checked, result.diagnostics.at(0).message);
}

}  // namespace morphlint::test
