#include <doctest/doctest.h>

#include <glm/gtc/matrix_transform.hpp>
#include <random>

#include "contract/locked_head.hpp"
#include "support/pipeline.hpp"

namespace morphlint::test {
namespace {

GltfBuilder makeSceneWithNodes(const std::vector<MeshData>& meshes,
                               const nlohmann::json& node = nlohmann::json::object()) {
  GltfBuilder file;
  for (const MeshData& mesh : meshes) {
    nlohmann::json meshNode = node;
    meshNode["mesh"] = file.addMesh(mesh);
    file.addNode(meshNode);
  }
  return file;
}

MeshData makeTranslatedHead(const DVec3& offset) {
  MeshData head = getHeadToLock();
  transformMesh(head, glm::translate(Mat4(1), offset));
  return head;
}

}  // namespace

TEST_CASE("a contract reports nothing for the asset that it was locked from") {
  CHECK(checkAgainst(getHeadContract(), makeScene(getHeadToLock(), Storage::Sparse)).diagnostics.empty());
}

TEST_CASE("a contract accepts reordering, unwelding and quantisation") {
  CHECK(joinFailingRuleIds(checkEditedHead([](MeshData& head) { shuffleVertices(head, 1); })) == "");
  CHECK(joinFailingRuleIds(checkEditedHead([](MeshData& head) { std::ranges::reverse(head.primitives); })) ==
        "");
  CHECK(joinFailingRuleIds(checkEditedHead(unweld)) == "");
  CHECK(joinFailingRuleIds(checkEditedHead([](MeshData& head) { snapToGrid(head, 0.24F / 16383); })) == "");
}

TEST_CASE("a contract accepts coarse quantisation stored as floats, and still detects damage") {
  MeshData head = getHeadToLock();
  snapToGrid(head, 0.0003F);
  CHECK(joinFailingRuleIds(checkAgainst(getHeadContract(), makeScene(head))) == "");
  editDeltas(head, kJawOpen,
             [](const PrimitiveData& p, std::size_t v) { return 0.8F * p.targets[kJawOpen].positions[v]; });
  CHECK(joinFailingRuleIds(checkAgainst(getHeadContract(), makeScene(head))) == "target-changed");
}

TEST_CASE("a contract identifies a changed up axis on a cube") {
  MeshData cube{.name = "Cube"};
  for (int face = 0; face < 6; ++face) {
    MeshData side = makeSheet(8);
    const Mat4 rotation = face < 4 ? glm::rotate(Mat4(1), glm::radians(90.0 * face), DVec3(1, 0, 0))
                                   : glm::rotate(Mat4(1), glm::radians(180.0 * face + 90), DVec3(0, 1, 0));
    transformMesh(side, glm::translate(rotation, DVec3(-0.5, -0.5, 0.5)));
    cube.primitives.push_back(side.primitives[0]);
  }
  addTarget(cube, "dent", makeBump({0, 0, 0.5F}, 0.4F, {0, 0, -0.1F}));
  const std::string contract = lockScene(makeScene(cube));
  transformMesh(cube, glm::rotate(Mat4(1), glm::radians(90.0), DVec3(1, 0, 0)));
  const FileResult result = checkAgainst(contract, makeScene(cube));
  CHECK(joinFailingRuleIds(result) == "neutral-changed");
  CHECK(getDiagnostic(result, "neutral-changed").message ==
        "the whole model is rotated 90° about X, compared with the contract");
}

TEST_CASE("a contract accepts a transform moved between the mesh and its node") {
  std::mt19937 random(7);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (int round = 0; round < 5; ++round) {
    const DVec3 direction{uniform(random), uniform(random), uniform(random)};
    const Mat4 baked =
        glm::scale(glm::rotate(glm::translate(Mat4(1), 5.0 * direction), 3 * uniform(random), direction),
                   DVec3(std::pow(100, uniform(random))));
    MeshData head = getHeadToLock();
    transformMesh(head, baked);
    head.name = "";
    const Mat4 undone = glm::inverse(baked);
    const std::vector<double> matrix(&undone[0][0], &undone[0][0] + 16);
    CHECK(joinFailingRuleIds(
              checkAgainst(getHeadContract(), makeSceneWithNodes({head}, {{"matrix", matrix}}))) == "");
  }
}

TEST_CASE("a contract accepts a transformed or zero-scaled node") {
  const nlohmann::json posed = {{"rotation", {0, 0.6, 0, 0.8}}, {"translation", {1, 2, 3}}};
  CHECK(joinFailingRuleIds(checkAgainst(getHeadContract(), makeSceneWithNodes({getHeadToLock()}, posed))) ==
        "");
  CHECK(joinFailingRuleIds(checkAgainst(
            getHeadContract(), makeSceneWithNodes({getHeadToLock()}, {{"scale", {0, 0, 0}}}))) == "");
}

TEST_CASE("a contract reports a change of units or axes once") {
  const FileResult result = checkEditedHead([](MeshData& head) {
    transformMesh(head, glm::scale(glm::rotate(Mat4(1), glm::radians(90.0), DVec3(1, 0, 0)), DVec3(100)));
  });
  CHECK(joinFailingRuleIds(result) == "neutral-changed");
  CHECK(contains(getDiagnostic(result, "neutral-changed").message, "100 times as large"));
}

TEST_CASE("a contract accepts a mesh split by primitive, also under a node transform") {
  MeshData upper = getHeadToLock(), lower = getHeadToLock();
  upper.primitives.pop_back();
  lower.primitives.erase(lower.primitives.begin());
  upper.name = lower.name = "";
  CHECK(joinFailingRuleIds(checkAgainst(getHeadContract(), makeSceneWithNodes({lower, upper}))) == "");
  CHECK(joinFailingRuleIds(checkAgainst(
            getHeadContract(), makeSceneWithNodes({lower, upper}, {{"translation", {1, 0, 0}}}))) == "");
}

TEST_CASE("a contract pairs identical meshes by position, when reordered or merged") {
  MeshData left = makeTranslatedHead({0.3, 0, 0}), right = makeTranslatedHead({-0.3, 0, 0});
  left.name = right.name = "";
  for (PrimitiveData& primitive : right.primitives) {
    TargetData& nose = primitive.targets[kNoseWide];
    for (auto* rows : {&nose.positions, &nose.normals, &nose.tangents}) std::ranges::fill(*rows, Vec3(0));
  }
  const std::string contract = lockScene(makeSceneWithNodes({left, right}));
  CHECK(joinFailingRuleIds(checkAgainst(contract, makeSceneWithNodes({right, left}))) == "");
  MeshData merged = left;
  merged.primitives.append_range(right.primitives);
  CHECK(joinFailingRuleIds(checkAgainst(contract, makeSceneWithNodes({merged}))) == "");
  CHECK(joinFailingRuleIds(checkAgainst(contract, makeSceneWithNodes({right}))) == "target-missing");
}

TEST_CASE("a contract reports a finer tessellation as info, and still detects a swap") {
  MeshData finer = makeHead(40);
  const FileResult result = checkAgainst(getHeadContract(), makeScene(finer));
  CHECK(joinFailingRuleIds(result) == "");
  CHECK(contains(joinMessageAndNotes(result, "neutral-changed"), "triangles"));
  editTargetLists(finer, [](auto& targets) { std::swap(targets[kBlinkLeft], targets[kBrowLeft]); });
  CHECK(joinFailingRuleIds(checkAgainst(getHeadContract(), makeScene(finer))) == "target-order");
}

TEST_CASE("on an edited base mesh a contract gives warnings, and errors only for large changes") {
  MeshData head = getHeadToLock();
  const Displacement swelling = makeBump({0.03F, 1.63F, 0.09F}, 0.06F, {0, 0.015F, 0});
  for (Vec3& position : head.primitives[0].positions) position += swelling(position);
  CHECK(getDiagnostic(checkAgainst(getHeadContract(), makeScene(head)), "target-changed").severity ==
        Severity::Warning);
  editDeltas(head, kJawOpen,
             [](const PrimitiveData& p, std::size_t v) { return p.targets[kJawOpen].positions[v] / 2.F; });
  CHECK(std::ranges::count(checkAgainst(getHeadContract(), makeScene(head)).diagnostics, Severity::Error,
                           &Diagnostic::severity) == 1);
}

TEST_CASE("a contract only warns of a narrow target on a simplified mesh") {
  const auto makeSpikedSheet = [](int cells) {
    MeshData sheet = makeSheet(cells);
    addTarget(sheet, "spike", makeBump({0.5F, 0.5F, 0}, 0.05F, {0, 0, 0.02F}));
    return makeScene(sheet);
  };
  CHECK(getDiagnostic(checkAgainst(lockScene(makeSpikedSheet(24)), makeSpikedSheet(8)), "target-changed")
            .severity == Severity::Warning);
}

TEST_CASE("a contract supports a mesh with zero area") {
  for (const float spread : {0.0F, 1.0F}) {
    MeshData line{.name = "Line", .targetNames = {"up"}};
    line.primitives.push_back({.positions = {Vec3(0), Vec3(spread), Vec3(2 * spread)},
                               .triangles = {{0, 1, 2}},
                               .targets = {{.positions = {Vec3(0), Vec3(0, 1, 0), Vec3(0)}}}});
    const std::string contract = lockScene(makeScene(line));
    CHECK_FALSE(hasDiagnostic(checkAgainst(contract, makeScene(line)), "target-changed"));
    line.primitives[0].targets[0].positions[1].y = 0.5F;
    CHECK(hasDiagnostic(checkAgainst(contract, makeScene(line)), "target-changed"));
  }
}

}  // namespace morphlint::test
