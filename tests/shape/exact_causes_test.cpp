#include <doctest/doctest.h>

#include "fix/fix_fixture.hpp"
#include "shape/shapes.hpp"

namespace morphlint::test {
namespace {

/// Zeroes the position deltas of every copy of a point but the first.
void tearSeams(PrimitiveData& primitive, std::size_t target) {
  for (std::size_t vertex = 0; vertex < primitive.positions.size(); ++vertex) {
    if (std::ranges::contains(std::span(primitive.positions).first(vertex), primitive.positions[vertex]))
      primitive.targets[target].positions[vertex] = Vec3(0);
  }
}

void addBaseNormals(PrimitiveData& primitive, std::size_t target) {
  for (std::size_t vertex = 0; vertex < primitive.normals.size(); ++vertex)
    primitive.targets[target].normals[vertex] += primitive.normals[vertex];
}

/// A head whose targets all start with `mirror` applied to the base.
MeshData makeMirroredPoses(const Vec3& mirror) {
  MeshData head = getValidHead();
  head.targetNames.clear();
  for (PrimitiveData& primitive : head.primitives) primitive.targets.clear();
  for (const float height : {-0.05F, 0.0F, 0.04F, 0.07F}) {
    const Displacement bump = makeBump(kHeadMidpoint + Vec3(0, height, 0.1F), 0.05F, {0, 0, 0.02F});
    addTarget(head, "", [&](const Vec3& at) { return (mirror - 1.0F) * (at - kHeadMidpoint) + bump(at); });
  }
  return head;
}

}  // namespace

TEST_CASE("targets that all equal the base are absolute positions, also near the origin") {
  MeshData head = stripShading(getValidHead());
  for (PrimitiveData& primitive : head.primitives) {
    for (Vec3& position : primitive.positions) position -= kHeadMidpoint;
    for (TargetData& target : primitive.targets) target.positions = primitive.positions;
  }
  const FileResult result = check(head);
  CHECK(joinFailingRuleIds(result) == "absolute-positions");
  CHECK(getDiagnostic(result, "absolute-positions").severity == Severity::Error);
}

TEST_CASE("a sparse accessor over the base is named, and `fix` keeps its listed rows") {
  GltfBuilder file = makeScene(getValidHead(), Storage::Sparse);
  for (const auto& primitive : file.json["meshes"][0]["primitives"]) {
    const std::size_t base = primitive["attributes"]["POSITION"];
    for (const auto& target : primitive["targets"]) {
      auto& accessor = file.json["accessors"][target["POSITION"].get<std::size_t>()];
      accessor["bufferView"] = file.json["accessors"][base]["bufferView"];
    }
  }
  const FixFixture fixture(file);
  const Diagnostic diagnostic = getDiagnostic(fixture.checkAsset("in.glb"), "absolute-positions");
  CHECK(contains(diagnostic.message, "sparse"));
  CHECK(std::get<double>(diagnostic.measures.at("rows")) < std::get<double>(diagnostic.measures.at("count")));
  CHECK(fixture.fix().status == 0);
  CHECK(computeOutputError(fixture, getValidHead()) == 0);
}

TEST_CASE("the base in the moved rows only is absolute positions, and no unit conversion") {
  const FileResult result = check(makeEditedHead([](PrimitiveData& primitive) {
    for (TargetData& target : primitive.targets) {
      for (std::size_t vertex = 0; vertex < primitive.positions.size(); ++vertex) {
        if (target.positions[vertex] != Vec3(0)) target.positions[vertex] += primitive.positions[vertex];
      }
    }
  }));
  REQUIRE(joinFailingRuleIds(result) == "absolute-positions");
  CHECK(contains(result.diagnostics[0].message, "for some vertices"));
}

TEST_CASE("default `fix` does not hide deltas that the base overwrote") {
  for (const std::size_t keptPercent : {0, 50}) {
    const FixFixture fixture(makeEditedHead([&](PrimitiveData& primitive) {
      const std::size_t vertexCount = primitive.positions.size();
      for (TargetData& target : primitive.targets) {
        for (std::size_t vertex = vertexCount * keptPercent / 100; vertex < vertexCount; ++vertex)
          target.positions[vertex] = primitive.positions[vertex];
      }
    }));
    CHECK(getDiagnostic(fixture.checkAsset("in.glb"), "absolute-positions").fixable != Fixable::Safe);
  }
}

TEST_CASE("frames that are only offset do not have the base subtracted") {
  MeshData flag = stripShading(makeSheet(10));
  for (Vec3& position : flag.primitives[0].positions) position.x += 30;
  for (const float phase : {0.0F, 1.0F, 2.0F, 3.0F})
    addTarget(flag, "",
              [&](const Vec3& at) { return Vec3(-30.5F, -0.5F, 0.05F * std::sin(3 * at.y + phase)); });
  CHECK_FALSE(hasDiagnostic(check(flag), "absolute-positions"));
}

TEST_CASE("the adjacent frames show which frame at the origin has the base") {
  MeshData head = stripShading(getValidHead());
  transformMesh(head, glm::translate(Mat4(1), -DVec3(kHeadMidpoint)));
  head.targetNames.clear();
  for (PrimitiveData& primitive : head.primitives) primitive.targets.clear();
  for (const float step : {0.F, 1.F, 2.F, 3.F, 4.F, 5.F}) {
    addTarget(head, "", [&](const Vec3& at) {
      return Vec3(0.6F * at.y, -0.6F * at.x, 0.3F * at.x + 0.001F * step) - 0.2F * at;
    });
  }
  CHECK(joinFailingRuleIds(check(head)).empty());
  for (const float factor : {1.0F, 2.0F, -1.0F}) {
    MeshData damaged = head;
    for (PrimitiveData& primitive : damaged.primitives) {
      for (auto [delta, base] : std::views::zip(primitive.targets[2].positions, primitive.positions))
        delta += factor * base;
    }
    const Diagnostic diagnostic = getDiagnostic(check(damaged), "absolute-positions");
    CHECK(diagnostic.soleTarget() == 2);
    CHECK(std::get<double>(diagnostic.measures.at("baseTimes")) == factor);
    CHECK(contains(diagnostic.notes.front(), "closer to the targets beside it"));
  }
}

TEST_CASE("an edited base is found where one target moves the same region") {
  MeshData head = stripShading(getValidHead());
  const Displacement edit = makeBump(kHeadMidpoint + Vec3(0, 0.12F, 0), 0.02F, {0, 0.005F, 0});
  addTarget(head, "crown", makeBump(kHeadMidpoint + Vec3(0, 0.12F, 0), 0.06F, {0.01F, 0, 0}));
  addTarget(head, "nape", makeBump(kHeadMidpoint + Vec3(0, 0, -0.09F), 0.05F, {0, 0, -0.01F}));
  CHECK_FALSE(hasDiagnostic(check(head), "stray-delta"));
  for (PrimitiveData& primitive : head.primitives) {
    for (TargetData& target : primitive.targets) {
      for (auto [delta, base] : std::views::zip(target.positions, primitive.positions)) delta += edit(base);
    }
  }
  CHECK(joinFailingRuleIds(check(head)) == "stray-delta");
}

TEST_CASE("an invisible tear is not listed beside a visible one") {
  MeshData head = stripShading(getValidHead());
  addTarget(head, "slight", makeBump(kHeadMidpoint + Vec3(0, 0, 0.09F), 0.12F, {0, 0, 0.0003F}));
  for (const std::size_t target : {kJawOpen, kHeadTargetCount}) {
    for (PrimitiveData& primitive : head.primitives) tearSeams(primitive, target);
  }
  const FileResult result = check(head);
  CHECK(joinFailingRuleIds(result) == "seam-tear");
  CHECK(getDiagnostic(result, "seam-tear").soleTarget() == kJawOpen);
  CHECK(std::ranges::count(result.diagnostics, "seam-tear", &Diagnostic::rule) == 2);
}

TEST_CASE("a primitive of zeros is named, without the advice to merge vertices") {
  MeshData head = getValidHead();
  for (TargetData& target : head.primitives[1].targets) std::ranges::fill(target.positions, Vec3(0));
  const Diagnostic diagnostic = getDiagnostic(check(stripShading(head)), "seam-tear");
  CHECK(diagnostic.severity == Severity::Warning);
  CHECK(contains(diagnostic.notes.back(), "primitive 1"));
  CHECK_FALSE(contains(diagnostic.help, "merge"));
}

TEST_CASE("three spikes are outliers, and no remap") {
  MeshData sheet = stripShading(makeSheet(20));
  addTarget(sheet, "bulge", makeBump({0.5F, 0.5F, 0}, 0.3F, {0, 0, 0.05F}));
  addTarget(sheet, "fang", [](const Vec3&) { return Vec3(0); });
  sheet.primitives[0].targets[1].positions[200].z = 0.4F;
  CHECK(joinFailingRuleIds(check(sheet)).empty());
  for (const std::size_t vertex : {50, 215, 350})
    sheet.primitives[0].targets[0].positions[vertex] = {0.1F, 0, 0.4F};
  const FileResult result = check(sheet);
  REQUIRE(joinFailingRuleIds(result) == "delta-outliers");
  CHECK(result.diagnostics[0].vertices == std::vector<Index>{50, 215, 350});
}

TEST_CASE("neither a spike nor an offset hides a remap") {
  MeshData head = makeEditedHead([](PrimitiveData& primitive) {
    std::vector<Vec3>& deltas = primitive.targets[kJawOpen].positions;
    const std::vector<Vec3> original = deltas;
    for (std::size_t vertex = 0; vertex < deltas.size(); ++vertex)
      deltas[vertex] = original[vertex * vertex * 31 % deltas.size()];
  });
  MeshData spiked = head;
  spiked.primitives[0].targets[kJawOpen].positions[100] = {0, 0, 0.1F};
  CHECK(joinFailingRuleIds(check(spiked)) == "vertex-remap");
  for (PrimitiveData& primitive : head.primitives) {
    for (TargetData& target : primitive.targets) {
      for (Vec3& delta : target.positions) delta.x += 0.1F;
    }
  }
  const FileResult result = check(head);
  CHECK(hasDiagnostic(result, "stray-delta"));
  CHECK(getDiagnostic(result, "vertex-remap").severity == Severity::Error);
}

TEST_CASE("a mirrored base is not blamed on the targets") {
  const Diagnostic diagnostic = getDiagnostic(check(makeMirroredPoses({1, -1, 1})), "flipped-triangles");
  CHECK(diagnostic.message == "the base is a mirror image of its targets");
  CHECK_FALSE(contains(diagnostic.help, "weaken"));
  CHECK(joinFailingRuleIds(check(makeMirroredPoses({1, 1, 1}))).empty());
}

TEST_CASE("a warning on a target hides no error with another cause") {
  const MeshData torn = makeEditedHead([](PrimitiveData& primitive) {
    tearSeams(primitive, kJawOpen);
    addBaseNormals(primitive, kJawOpen);
  });
  CHECK(joinFailingRuleIds(check(torn)) == "absolute-normals seam-tear");

  MeshData inverted = makeHeadWithTarget("narrow", [](const Vec3& at) { return Vec3(-1.6F * at.x, 0, 0); });
  for (PrimitiveData& primitive : inverted.primitives) addBaseNormals(primitive, kHeadTargetCount);
  CHECK(joinFailingRuleIds(check(inverted)) == "absolute-normals flipped-triangles");
}

TEST_CASE("advice names the menus and flags of the tool that wrote the file only") {
  const MeshData head = makeEditedHead([](PrimitiveData& primitive) {
    for (TargetData& target : primitive.targets) target.normals.clear();
  });
  for (const std::string generator : {"Khronos glTF Blender I/O v4.2", "FBX2glTF v0.9.7", "other"}) {
    GltfBuilder file = makeScene(head);
    file.json["asset"]["generator"] = generator;
    const std::string help = getDiagnostic(check(file), "missing-normal-deltas").help;
    for (const std::string_view tool : {"Blender", "FBX2glTF"})
      CHECK(contains(help, tool) == generator.contains(tool));
  }
}

}  // namespace morphlint::test
