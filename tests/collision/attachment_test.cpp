#include "collision/scenes.hpp"

namespace morphlint::test::deep {
namespace {

enum AttachmentMesh : std::size_t { kSkin, kBadge };

/// A badge 0.01 above a skin, whose target `swell` raises the skin beneath it by `height`.
std::vector<MeshData> makeBadgeOnSkin(float height) {
  std::vector<MeshData> meshes{makeLayer("Skin", 0),
                               makeBlock("Badge", {0.45, 0.45, 0.01}, {0.55, 0.55, 0.02})};
  addTarget(meshes[kSkin], "swell", makeDome(height));
  return meshes;
}

}  // namespace

TEST_CASE("an attached object without the target is reported") {
  const FileResult result = runCollisionRules(makeBadgeOnSkin(-0.1F));
  REQUIRE(joinFailingRuleIds(result) == "attachment");
  const Diagnostic& diagnostic = result.diagnostics[0];
  CHECK(contains(diagnostic.message, "leaves `Badge` behind"));
  CHECK(hasNote(diagnostic, "`Badge` lacks `swell`"));
  CHECK(diagnostic.mesh == kSkin);
  CHECK(diagnostic.targetNames == Names{"swell"});
  CHECK_FALSE(diagnostic.vertices.empty());
}

TEST_CASE("a body that expands through its clothes is reported as a penetration") {
  std::vector<MeshData> meshes{makeLayer("Body", 0), makeLayer("Shirt", 0.02F)};
  addTarget(meshes[0], "heavy", makeDome(0.1F));
  const FileResult result = runCollisionRules(meshes);
  REQUIRE(joinFailingRuleIds(result) == "attachment");
  CHECK(result.diagnostics[0].message == "`heavy` pushes `Body` 80 mm through `Shirt`");
  CHECK(isApproximately(parseOnsetWeight(result.diagnostics[0]), 0.2));
}

TEST_CASE("an object that emerges from inside is info") {
  std::vector<MeshData> meshes = makeBadgeOnSkin(-0.1F);
  meshes[kBadge] = makeBlock("Eyeball", {0.45, 0.45, -0.2}, {0.55, 0.55, -0.02});
  CHECK(getDiagnostic(runCollisionRules(meshes), "attachment").severity == Severity::Info);
}

TEST_CASE("an attachment diagnostic lists only the targets that move the nearby surface") {
  const MeshData head = makeHead(24);
  const PrimitiveData& face = head.primitives[0];
  const std::vector<Vec3>& deltas = face.targets[kCheekLeft].positions;
  const auto peak =
      std::ranges::max_element(deltas, {}, [](const Vec3& delta) { return getSquaredLength(delta); }) -
      deltas.begin();
  const Vec3 centre = face.positions[peak] + face.normals[peak] * 0.004F;
  const Diagnostic diagnostic = getDiagnostic(
      runCollisionRules({head, makeBlock("Patch", centre - 0.002F, centre + 0.002F)}), "attachment");
  CHECK(diagnostic.severity == Severity::Warning);
  CHECK(std::ranges::count(diagnostic.targets, kCheekLeft) == 1);
  CHECK(!std::ranges::contains(diagnostic.targets, kCheekRight));
}

TEST_CASE("an attached object with an empty target is reported") {
  std::vector<MeshData> meshes = makeBadgeOnSkin(-0.1F);
  addTarget(meshes[kBadge], "swell", makeTranslation(Vec3(0)));
  CHECK(hasNote(getDiagnostic(runCollisionRules(meshes), "attachment"),
                "`Badge` has `swell`, but it is empty"));
}

TEST_CASE("attachment uses the position after the parent transform or skinning") {
  std::vector<MeshData> meshes = makeBadgeOnSkin(-0.1F);
  PrimitiveData& badge = meshes[kBadge].primitives[0];
  for (Vec3& position : badge.positions) position.y -= 5;
  REQUIRE(joinFailingRuleIds(runCollisionRules(meshes)).empty());

  GltfBuilder file;
  file.addNode({{"mesh", file.addMesh(meshes[kSkin])}});
  const std::size_t bone = file.addNode({{"translation", {0, 5, 0}}});
  SUBCASE("parented") {
    file.addNode({{"mesh", file.addMesh(meshes[kBadge])}}, bone);
  }
  SUBCASE("skinned") {
    badge.joints.resize(badge.positions.size());
    badge.jointWeights.resize(badge.positions.size(), Vec4(1, 0, 0, 0));
    file.json["skins"].push_back({{"joints", {bone}}});
    file.addNode({{"mesh", file.addMesh(meshes[kBadge])}, {"skin", 0}});
  }
  CHECK(joinFailingRuleIds(runCollisionRules(file)) == "attachment");
}

TEST_CASE("objects that follow the surface or are not attached are not reported") {
  std::vector<MeshData> meshes = makeBadgeOnSkin(-0.1F);
  ResolvedContract resolvedContract;
  SUBCASE("it has the target") {
    addTarget(meshes[kBadge], "swell", makeDome(-0.1F));
  }
  SUBCASE("it has the target under another name") {
    addTarget(meshes[kBadge], "Badge.swell", makeDome(-0.1F));
  }
  SUBCASE("the surface moves elsewhere") {
    meshes[kBadge] = makeBlock("Badge", {0, 0, 0.01}, {0.1, 0.1, 0.02});
  }
  SUBCASE("it does not rest on the surface") {
    meshes[kBadge] = makeBlock("Halo", {0.4, 0.4, 0.2}, {0.6, 0.6, 0.3});
  }
  SUBCASE("it lies under the surface") {
    meshes = makeBadgeOnSkin(0.1F);
    meshes[kBadge] = makeBlock("Eyeball", {0.45, 0.45, -0.03}, {0.55, 0.55, -0.01});
  }
  SUBCASE("it rests on a nearer static surface") {
    meshes[kBadge] = makeBlock("Highlight", {0.45, 0.45, 0.015}, {0.55, 0.55, 0.02});
    meshes.push_back(makeBlock("Eyeball", {0, 0, -0.3}, {1, 1, 0.012}));
  }
  SUBCASE("it is scenery") {
    meshes[kBadge] = makeBlock("Floor", {-5, -5, -1}, {5, 5, -0.01});
  }
  SUBCASE("the contract allows it") {
    resolvedContract.meshes = {makeDefaultMeshContract(meshes[kSkin])};
    resolvedContract.meshes[0].targets[0].allowedRules = {"attachment"};
  }
  CHECK(joinFailingRuleIds(runCollisionRules(meshes, resolvedContract)).empty());
}

}  // namespace morphlint::test::deep
