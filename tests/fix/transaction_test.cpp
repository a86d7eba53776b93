#include "edit/transaction/transaction.hpp"

#include <doctest/doctest.h>

#include "fix/fix_fixture.hpp"
#include "gltf/patch/targets.hpp"

namespace morphlint::test {
namespace {

/// Returns the error of the commit, or nothing if it wrote the output.
std::string commitEdit(const GltfBuilder& file,
                       const std::function<void(EditTransaction&, const Mesh&)>& edit) {
  const FixFixture fixture(file);
  WriteGuard guard;
  AssetWriter writer(guard);
  EditTransaction transaction({.input = {fixture / "in.glb", "in.glb"}}, {fixture / "out.glb"}, writer);
  edit(transaction, transaction.input().asset().meshes[0]);
  try {
    transaction.commit();
  } catch (const InputError& error) {
    CHECK_FALSE(std::filesystem::exists(fixture / "out.glb"));
    return error.what();
  }
  CHECK(std::filesystem::exists(fixture / "out.glb"));
  return {};
}

GltfBuilder createTwoTargetScene() {
  MeshData sheet = makeSheet(8);
  addTarget(sheet, "lean", [](const Vec3& position) { return Vec3(0, 0, 0.01 * position.x); });
  addTarget(sheet, "tip", [](const Vec3& position) { return Vec3(0, 0, 0.01 * position.y); });
  return makeScene(sheet);
}

void halveFirstTarget(EditTransaction& transaction, const Mesh& mesh) {
  std::vector<Vec3> deltas = mesh.readDeltas(0)->toDense(mesh.vertexCount());
  for (Vec3& delta : deltas) delta /= 2;
  storeDeltas(transaction.patch(), mesh, 0, kPosition, deltas);
}

void allowFirstTarget(EditTransaction& transaction) {
  transaction.plan().meshes[0].markAllowed({.positions = true}, std::array{0UZ});
}

}  // namespace

TEST_CASE("a transaction writes only the differences that its plan declares") {
  const GltfBuilder file = createTwoTargetScene();
  CHECK(contains(commitEdit(file, halveFirstTarget), "the POSITION deltas of `lean`"));
  CHECK(commitEdit(file, [](EditTransaction& transaction, const Mesh& mesh) {
          halveFirstTarget(transaction, mesh);
          allowFirstTarget(transaction);
        }).empty());
  CHECK(contains(
      commitEdit(file, [](EditTransaction& transaction,
                          const Mesh&) { transaction.patch().json["nodes"][0]["weights"] = {0.5, 0}; }),
      "the default weights of node 0"));
}

TEST_CASE("a transaction refuses an output with a new error") {
  const auto storePositions = [](EditTransaction& transaction, const Mesh& mesh) {
    storeDeltas(transaction.patch(), mesh, 0, kPosition, mesh.positions);
    allowFirstTarget(transaction);
  };
  CHECK(contains(commitEdit(makeScene(getValidHead()), storePositions), "a new `absolute-positions` error"));
}

TEST_CASE("a transaction renumbers targets only if it knows every extension") {
  const auto swapTargets = [](EditTransaction& transaction, const Mesh& mesh) {
    const std::vector<TargetOrigin> origins{{1, 1}, {0, 0}};
    reorderTargets(transaction.patch(), mesh, origins);
    transaction.plan().meshes[0].recordReorder(origins);
  };
  GltfBuilder file = createTwoTargetScene();
  CHECK(commitEdit(file, swapTargets).empty());
  file.json["extensionsUsed"] = Json::array({"ACME_behaviour"});
  CHECK(contains(commitEdit(file, swapTargets), "ACME_behaviour"));
}

}  // namespace morphlint::test
