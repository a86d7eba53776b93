#include <doctest/doctest.h>
#include <fmt/format.h>

#include "shape/shapes.hpp"

namespace morphlint::test {
namespace {

Vec3 makeZeroDelta(const Vec3& /*at*/) {
  return Vec3(0);
}

/// A small part with all of the head's target names, which each of `targets` lowers by 20 mm.
MeshData makeTeethWithHeadTargets(const std::vector<std::size_t>& targets) {
  MeshData teeth = makeSheet(3);
  for (std::size_t target = 0; target < kHeadTargetCount; ++target) {
    const float drop = std::ranges::contains(targets, target) ? -0.02F : 0;
    addTarget(teeth, getValidHead().targetNames[target], [&](const Vec3&) { return Vec3(0, drop, 0); });
  }
  return teeth;
}

/// Adds a clip that takes the weights of `targets` on `node` from 0 to `peak`.
void addWeightRamp(GltfBuilder& file, std::size_t node, std::size_t targetCount,
                   const std::vector<std::size_t>& targets, float peak) {
  std::vector<float> values(2 * targetCount);
  for (const std::size_t target : targets) values[targetCount + target] = peak;
  file.addChannel("talk", node, "weights", std::vector{0.0F, 1.0F}, values);
}

/// The head with `copyCount` copies of its targets, in the order a b a b or, if `isInterleaved`, a a b b.
MeshData makeHeadWithRepeatedTargets(std::size_t copyCount, bool isInterleaved) {
  MeshData head = getValidHead();
  const auto repeatItems = [&](auto& items) {
    items = mapToVector(createIndices(copyCount * kHeadTargetCount), [&](std::size_t index) {
      return items[isInterleaved ? index / copyCount : index % kHeadTargetCount];
    });
  };
  repeatItems(head.targetNames);
  for (PrimitiveData& primitive : head.primitives) repeatItems(primitive.targets);
  return head;
}

}  // namespace

TEST_CASE("teeth with all of a face's targets have no empty or duplicate targets") {
  GltfBuilder file = makeScene(getValidHead());
  file.addNode({{"mesh", file.addMesh(makeTeethWithHeadTargets({kJawOpen, kSmileLeft}))}});
  CHECK(check(file).diagnostics.empty());
}

TEST_CASE("an empty target is info, unless its name says neutral or it changes something else") {
  CHECK(getDiagnostic(check(makeHeadWithTarget("tongueOut", makeZeroDelta)), "empty-target").soleTarget() ==
        kHeadTargetCount);
  CHECK(check(makeHeadWithTarget("viseme_sil", makeZeroDelta)).diagnostics.empty());

  GltfBuilder file = makeScene(makeHeadWithTarget("scroll", makeZeroDelta));
  const std::vector<float> slide(2 * getValidHead().primitives[0].positions.size(), 0.25F);
  file.json["meshes"][0]["primitives"][0]["targets"][kHeadTargetCount]["TEXCOORD_0"] =
      file.addFloats(slide, 2);
  CHECK_FALSE(hasDiagnostic(check(file), "empty-target"));
}

TEST_CASE("a mesh with only empty targets is a warning, unless another mesh has non-empty ones") {
  const MeshData teeth = makeTeethWithHeadTargets({});
  CHECK(joinFailingRuleIds(check(teeth)) == "empty-target");
  GltfBuilder file = makeScene(getValidHead());
  file.addNode({{"mesh", file.addMesh(teeth)}});
  CHECK(joinFailingRuleIds(check(file)).empty());
}

TEST_CASE("a file of empty targets is info if nothing suggests that they had shapes") {
  MeshData part = makeTeethWithHeadTargets({});
  GltfBuilder file = makeScene(part);
  SUBCASE("clothing with a face's list") {
    file.json["meshes"][0]["name"] = "Hoodie.001";
    CHECK(joinFailingRuleIds(check(file)).empty());
    part.name = "Head";
    file.addNode({{"mesh", file.addMesh(part)}});
    CHECK_FALSE(joinFailingRuleIds(check(file)).empty());
  }
  SUBCASE("a VRM without binds") {
    auto& expression = file.json["extensions"]["VRMC_vrm"]["expressions"]["preset"]["aa"] =
        nlohmann::json::object();
    CHECK(joinFailingRuleIds(check(file)).empty());
    expression["morphTargetBinds"][0] = {{"node", 0}, {"index", kJawOpen}, {"weight", 1}};
    CHECK(joinFailingRuleIds(check(file)) == "empty-target");
  }
  SUBCASE("a placeholder") {
    MeshData sheet = makeSheet(3);
    addTarget(sheet, "V_None", makeZeroDelta);
    CHECK(check(sheet).diagnostics.empty());
  }
}

TEST_CASE("an empty target that a clip drives is a warning, unless its curve moves something") {
  constexpr std::size_t kTongueOut = kHeadTargetCount;
  GltfBuilder file = makeScene(makeHeadWithTarget("tongueOut", makeZeroDelta));
  SUBCASE("capture noise") {
    addWeightRamp(file, 0, kTongueOut + 1, {kTongueOut}, 0.04F);
    CHECK(getDiagnostic(check(file), "empty-target").severity == Severity::Info);
  }
  SUBCASE("a corrective that its pose does not need") {
    auto& names = file.json["meshes"][0]["extras"]["targetNames"];
    names[kTongueOut] = names[kJawOpen].get<std::string>() + "_" + names[kNoseWide].get<std::string>();
    addWeightRamp(file, 0, kTongueOut + 1, {kTongueOut}, 1);
    CHECK(getDiagnostic(check(file), "empty-target").severity == Severity::Info);
  }
  SUBCASE("a full weight") {
    addWeightRamp(file, 0, kTongueOut + 1, {kTongueOut}, 1);
    CHECK(getDiagnostic(check(file), "empty-target").severity == Severity::Warning);
    MeshData tongue = makeSheet(3);
    addTarget(tongue, "extend", [](const Vec3& at) { return Vec3(0.1F * at.x, 0, 0); });
    addWeightRamp(file, file.addNode({{"mesh", file.addMesh(tongue)}}), 1, {0}, 1);
    CHECK(getDiagnostic(check(file), "empty-target").severity == Severity::Info);
  }
}

TEST_CASE("the empty rest frame of a flipbook is info") {
  MeshData flag = makeSheet(8);
  for (const float height : {0.0F, 0.05F, 0.1F})
    addTarget(flag, fmt::format("frame{}", flag.targetNames.size()),
              makeBump({0.5F, 0.5F, 0}, 0.5F, {0, 0, height}));
  GltfBuilder file = makeScene(flag);
  file.addChannel("wave", 0, "weights", std::vector<float>{0, 1, 2},
                  std::vector<float>{1, 0, 0, 0, 1, 0, 0, 0, 1});
  CHECK(getDiagnostic(check(file), "empty-target").severity == Severity::Info);
}

TEST_CASE("a repeated list of targets is one warning, with any names") {
  for (const bool isInterleaved : {false, true}) {
    MeshData head = makeHeadWithRepeatedTargets(isInterleaved ? 2 : 3, isInterleaved);
    for (const bool hasNames : {true, false}) {
      if (!hasNames) std::ranges::fill(head.targetNames, "");
      const FileResult result = check(head);
      REQUIRE(result.diagnostics.size() == 1);
      CHECK(joinFailingRuleIds(result) == "duplicate-target");
      CHECK(
          contains(result.diagnostics[0].message, isInterleaved ? "10 targets twice" : "10 targets 3 times"));
    }
  }
}

TEST_CASE("two equal neutral shapes are info, and only Blender's files get its advice") {
  MeshData head = getValidHead();
  editTarget(head, kBlinkRight,
             [](TargetData& target, const PrimitiveData& base) { target = base.targets[kBlinkLeft]; });
  GltfBuilder file = makeScene(head);
  CHECK_FALSE(contains(getDiagnostic(check(file), "duplicate-target").help, "Blender"));
  file.json["asset"]["generator"] = "Khronos glTF Blender I/O v4.1";
  CHECK(contains(getDiagnostic(check(file), "duplicate-target").help, "Blender"));
  head.targetNames[kBlinkLeft] = "Fcl_ALL_Neutral";
  head.targetNames[kBlinkRight] = "Fcl_MTH_Neutral";
  CHECK(getDiagnostic(check(head), "duplicate-target").severity == Severity::Info);
}

TEST_CASE("an identical mirror pair is a warning, and an alias is info") {
  MeshData head = getValidHead();
  editTarget(head, kBlinkRight,
             [](TargetData& target, const PrimitiveData& base) { target = base.targets[kBlinkLeft]; });
  CHECK(joinFailingRuleIds(check(head)) == "duplicate-target");
  head.targetNames[kBlinkRight] = "wink";
  CHECK(getDiagnostic(check(head), "duplicate-target").severity == Severity::Info);
}

TEST_CASE("a baked translation is measured exactly") {
  MeshData head = getValidHead();
  editTargets(head, [](TargetData& target, auto&) {
    for (Vec3& delta : target.positions) delta.z += 0.125F;
  });
  const auto baked = std::get<BakedOffset>(getDiagnostic(check(head), "stray-delta").repairParameters);
  CHECK(baked.exact);
  CHECK(baked.offset == DVec3(0, 0, 0.125));
}

TEST_CASE("a baked translation is found when only the root vertices are otherwise static") {
  MeshData blade = stripShading(makeSheet(40));
  for (const Vec3& lean : {Vec3(0.3F, 0, 0), Vec3(-0.3F, 0, 0), Vec3(0, 0, 0.4F), Vec3(0, -0.2F, -0.2F)}) {
    addTarget(blade, "", [&](const Vec3& at) { return Vec3(0.1F, 0, 0) + at.y * lean; });
  }
  CHECK(joinFailingRuleIds(check(blade)) == "stray-delta");
}

TEST_CASE("a basis edit appears in every target, but a delta that only most share is valid") {
  const Displacement edit = makeBump(kHeadMidpoint + Vec3(0, 0.1F, -0.05F), 0.04F, {0, -0.01F, 0});
  MeshData head = stripShading(getValidHead());
  const auto addEdit = [&](TargetData& target, const PrimitiveData& base) {
    for (std::size_t vertex = 0; vertex < base.positions.size(); ++vertex)
      target.positions[vertex] += edit(base.positions[vertex]);
  };
  for (std::size_t target = 0; target < kNoseWide; ++target) editTarget(head, target, addEdit);
  CHECK(joinFailingRuleIds(check(head)).empty());
  editTarget(head, kNoseWide, addEdit);
  CHECK(contains(getDiagnostic(check(head), "stray-delta").message, "one region"));
}

TEST_CASE("a flipbook that translates the mesh is valid") {
  MeshData flag = makeSheet(12);
  for (int frame = 1; frame <= 12; ++frame) {
    const auto time = static_cast<float>(frame);
    addTarget(flag, fmt::format("frame{}", frame),
              [&](const Vec3& at) { return Vec3(0.3F * time, 0, 0.1F * std::sin(6 * at.x + time)); });
  }
  CHECK(check(flag).diagnostics.empty());
}

}  // namespace morphlint::test
