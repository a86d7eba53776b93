#include <doctest/doctest.h>

#include "fix/fix_fixture.hpp"
#include "testdata/samples.hpp"

// Stored normals may be the only evidence of damaged positions, so no repair may recompute them from those.

namespace morphlint::test {
namespace {

using Attribute = std::vector<Vec3> TargetData::*;
constexpr Attribute kPositions = &TargetData::positions, kNormals = &TargetData::normals,
                    kTangents = &TargetData::tangents;
const Mat3 kRotation90AboutX(1, 0, 0, 0, 0, 1, 0, -1, 0);

MeshData multiplyHeadDeltas(const Mat3& matrix, std::initializer_list<Attribute> attributes) {
  MeshData head = getValidHead();
  editTargets(head, [&](TargetData& target, auto&) {
    for (const Attribute attribute : attributes) {
      for (Vec3& delta : target.*attribute) delta = Vec3(matrix * DVec3(delta));
    }
  });
  return head;
}

bool isRestored(const FixFixture& fixture) {
  return computeOutputError(fixture, getValidHead()) < 1e-6 &&
         computeOutputError(fixture, getValidHead(), kNormal) < glm::radians(1.0);
}

}  // namespace

TEST_CASE("an axis rotation is undone only in the affected attributes") {
  for (const Mat3& rotation : {kRotation90AboutX, Mat3(-1)}) {
    for (const MeshData& head :
         {multiplyHeadDeltas(rotation, {kPositions}), multiplyHeadDeltas(rotation, {kNormals}),
          multiplyHeadDeltas(rotation, {kPositions, kNormals, kTangents})}) {
      const FixFixture fixture(head);
      REQUIRE(fixture.fix({"--unsafe"}).status == 0);
      for (const std::string_view attribute : {kPosition, kNormal, kTangent})
        CHECK(computeOutputError(fixture, getValidHead(), attribute) < 1e-6);
    }
  }
}

TEST_CASE("if the positions are damaged, fix restores them or leaves a diagnostic") {
  std::vector<MeshData> heads{multiplyHeadDeltas(Mat3(4), {kPositions}),
                              multiplyHeadDeltas(Mat3(0.2), {kPositions}),
                              multiplyHeadDeltas(kRotation90AboutX * 2.5, {kPositions})};
  for (const std::size_t other : {kNoseWide, kSmileLeft}) {
    heads.push_back(makeEditedHead([&](PrimitiveData& primitive) {
      std::swap(primitive.targets[kJawOpen].positions, primitive.targets[other].positions);
    }));
  }
  for (std::size_t index = 0; index < heads.size(); ++index) {
    CAPTURE(index);
    const FixFixture fixture(heads[index]);
    if (joinFailingRuleIds(fixture.checkAsset("in.glb")).empty()) continue;
    fixture.fix();
    CHECK((isRestored(fixture) || !joinFailingRuleIds(fixture.checkAsset()).empty()));
    CHECK(computeOutputError(fixture, getValidHead(), kNormal) < 1e-6);
  }
}

TEST_CASE("unexplained normal deltas are replaced only if a reference confirms the positions") {
  const FixFixture fixture(makeEditedHead([](PrimitiveData& primitive) {
    std::swap(primitive.targets[kJawOpen].normals, primitive.targets[kNoseWide].normals);
  }));
  CHECK(getDiagnostic(fixture.checkAsset("in.glb"), "wrong-normal-deltas").fixable == Fixable::No);
  CHECK(contains(fixture.fix({"--unsafe"}).out, "`--reference`"));
  CHECK(fixture.readBytes("out.glb") == fixture.readBytes("in.glb"));
  fixture.directory.write("good.glb", makeScene(getValidHead()).toGlb());
  fixture.fix({"--reference", "good.glb"});
  CHECK(isRestored(fixture));
}

TEST_CASE("no deltas are derived from rest normals that belong to a pose") {
  MeshData head = getValidHead();
  std::ranges::find(getShapeFaults(), "wrong-rest-normals", &ShapeFault::rule)->inject(head);
  const FixFixture fixture(head);
  fixture.fix({"--unsafe"});
  CHECK(fixture.readBytes("out.glb") == fixture.readBytes("in.glb"));
  CHECK(joinFailingRuleIds(fixture.checkAsset()) == "wrong-rest-normals");
}

}  // namespace morphlint::test
