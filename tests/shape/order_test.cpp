#include <doctest/doctest.h>

#include <algorithm>
#include <array>

#include "base/name_parser.hpp"
#include "rules/shape/name_semantics.hpp"
#include "shape/shapes.hpp"

namespace morphlint::test {

TEST_CASE("a swap in one primitive is named, and is no tear") {
  MeshData head = getValidHead();
  std::swap(head.primitives[1].targets[kSmileLeft], head.primitives[1].targets[kJawOpen]);
  const FileResult result = check(head);
  REQUIRE(joinFailingRuleIds(result) == "target-order");
  const auto& permutation = std::get<BlockPermutation>(result.diagnostics[0].repairParameters);
  CHECK(permutation.block == 1);
  CHECK(permutation.source == std::vector<std::size_t>{0, 1, 2, 3, 4, 5, kJawOpen, 7, kSmileLeft, 9});
}

TEST_CASE("one swapped mirror pair is found from the other pairs, and a mirrored rig is valid") {
  MeshData head = getValidHead();
  swapTargets(head, kBrowLeft, kBrowRight);
  CHECK(getDiagnostic(check(head), "target-order").targets ==
        std::vector<std::size_t>{kBrowLeft, kBrowRight});
  for (const std::size_t left : {kBlinkLeft, kCheekLeft, kSmileLeft}) swapTargets(head, left, left + 1);
  CHECK(joinFailingRuleIds(check(head)).empty());
}

TEST_CASE("left and right in direction names do not imply a side of the mesh") {
  MeshData head = getValidHead();
  swapTargets(head, kSmileLeft, kSmileRight);
  head.targetNames[kSmileLeft] = "mouthLeft";
  head.targetNames[kSmileRight] = "mouthRight";
  CHECK(joinFailingRuleIds(check(head)).empty());
}

TEST_CASE("target data shifted against the names is an error") {
  MeshData head = getValidHead();
  for (PrimitiveData& primitive : head.primitives)
    std::ranges::rotate(primitive.targets, primitive.targets.begin() + 1);
  const FileResult result = check(head);
  REQUIRE(joinFailingRuleIds(result) == "target-order");
  CHECK(result.diagnostics[0].severity == Severity::Error);
  CHECK(result.diagnostics[0].message == "the shapes are 1 index before their names");
}

TEST_CASE("an asymmetric mirror pair is valid") {
  MeshData head = stripShading(getValidHead());
  editTarget(head, kSmileLeft, [](TargetData& target, auto&) {
    for (Vec3& delta : target.positions) delta = Vec3(0, -delta.y, 0.3F * delta.z);
  });
  CHECK(joinFailingRuleIds(check(head)).empty());
}

TEST_CASE("swapped eye and mouth targets are found without mirror pairs") {
  MeshData head = getValidHead();
  head.targetNames = {"Blink", "Wink", "BrowUp", "BrowRaise", "Puff", "Squint", "E", "I", "A", "U"};
  CHECK(joinFailingRuleIds(check(head)).empty());
  swapTargets(head, kBrowLeft, kJawOpen);
  CHECK(getDiagnostic(check(head), "target-order").message == "`BrowUp` moves the mouth, and `A` the eyes");
}

TEST_CASE("accessor names that contradict the list of names are an error") {
  MeshData head = getValidHead();
  GltfBuilder file = makeScene(head);
  const auto nameAccessors = [&] {
    for (const auto& primitive : file.json["meshes"][0]["primitives"]) {
      for (std::size_t target = 0; target < kHeadTargetCount; ++target) {
        file.json["accessors"][primitive["targets"][target]["POSITION"].get<std::size_t>()]["name"] =
            head.targetNames[target];
      }
    }
  };
  nameAccessors();
  CHECK(joinFailingRuleIds(check(file)).empty());
  std::swap(head.targetNames[kJawOpen], head.targetNames[kNoseWide]);
  nameAccessors();
  CHECK(getDiagnostic(check(file), "target-order").targets == std::vector<std::size_t>{kJawOpen, kNoseWide});
}

TEST_CASE("mirror pairs are found in the usual spellings") {
  const auto kMirrorNames =
      std::to_array<std::pair<const char*, const char*>>({{"eyeBlinkLeft", "eyeBlinkRight"},
                                                          {"blink_l", "blink_r"},
                                                          {"smile.L.001", "smile.R.001"},
                                                          {"L_brow", "R_brow"},
                                                          {"LeyeClose", "ReyeClose"},
                                                          {"眉左", "眉右"},
                                                          {"ウィンク", "ウィンク右"}});
  for (const auto& pair : kMirrorNames) {
    CAPTURE(pair.first);
    const std::vector<MirrorPair> mirrorPairs = findMirrorPairs({pair.second, "other", pair.first});
    REQUIRE(mirrorPairs.size() == 1);
    CHECK(mirrorPairs[0].left == 2);
    CHECK_FALSE(mirrorPairs[0].namesDirection);
  }
  CHECK(findMirrorPairs({"L", "R", "fall", "farl", "lip", "rip"}).empty());
  CHECK(findMirrorPairs({"jawLeft", "jawRight"}).at(0).namesDirection);
}

TEST_CASE("a mirror pair has every side swapped, and the body part's side decides which is left") {
  for (const auto& names :
       {std::vector<std::string>{"Eye_L_Look_R", "Eye_R_Look_R", "Eye_L_Look_L", "Eye_R_Look_L"},
        {"lookRightEyeL", "lookRightEyeR", "lookLeftEyeL", "lookLeftEyeR"},
        {"Leye_Look_R", "Reye_Look_R", "Leye_Look_L", "Reye_Look_L"}}) {
    CAPTURE(names[0]);
    const std::vector<MirrorPair> mirrorPairs = findMirrorPairs(names);
    REQUIRE(mirrorPairs.size() == 2);
    CHECK((mirrorPairs[0].left == 0 && mirrorPairs[0].right == 3 && mirrorPairs[1].left == 2 &&
           mirrorPairs[1].right == 1));
  }
  CHECK(findMirrorPairs({"Eye_L_Look_L", "Eye_L_Look_R", "viseme_LL", "viseme_RR"}).empty());
}

TEST_CASE("names are matched by whole words") {
  CHECK(morphlint::tokenizeName("face.LEyeLookUp_12b") ==
        std::vector<std::string>{"l", "eye", "look", "up", "12", "b"});
  CHECK(containsAnyToken("bigSmile", {"big"}));
  CHECK_FALSE(containsAnyToken("growl", {"grow"}));
  CHECK(classifyFacePart("hairClip") == FacePart::Unknown);
  CHECK(classifyFacePart("eyelids") == FacePart::Eyes);
}

}  // namespace morphlint::test
