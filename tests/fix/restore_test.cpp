#include <doctest/doctest.h>

#include <random>

#include "fix/fix_fixture.hpp"

namespace morphlint::test {
namespace {

/// The mesh with a clip of one key, in which each target has a distinct weight, derived from its name.
GltfBuilder makeNameWeightedClip(const MeshData& mesh) {
  GltfBuilder file = makeScene(mesh);
  std::vector<float> weights;
  for (const std::string& name : mesh.targetNames) {
    const auto& known = getValidHead().targetNames;
    weights.push_back(static_cast<float>(std::ranges::find(known, name) - known.begin()) / 16);
  }
  file.addChannel("talk", 0, "weights", std::vector{0.0F}, weights);
  return file;
}

/// Repairs against `good`, with its vertices in another order, and expects `good` back.
void requireRestored(const FixFixture& fixture, const MeshData& good = getValidHead()) {
  MeshData reference = good;
  shuffleVertices(reference, 3);
  fixture.directory.write("good.glb", makeNameWeightedClip(reference).toGlb());
  const CliRun run = fixture.fix({"--reference", "good.glb"});
  INFO(run.out, run.err);
  REQUIRE(run.status == 0);
  CHECK(fixture.readAsset().meshes[0].targetNames == good.targetNames);
  for (const std::string_view attribute : {kPosition, kNormal, kTangent}) {
    CHECK(computeOutputError(fixture, good, attribute) < 1e-5);
  }
  CHECK(fixture.run({"fix", "out.glb", "-o", "again.glb", "--reference", "good.glb"}).status == 0);
  CHECK(fixture.readBytes("again.glb") == fixture.readBytes("out.glb"));
}

template <typename Change>
MeshData transformHeadDeltas(Change change) {
  return makeEditedHead([&](PrimitiveData& primitive) {
    for (TargetData& target : primitive.targets)
      std::ranges::transform(target.positions, target.positions.begin(), change);
  });
}

MeshData makeHeadWithSwappedData() {
  return makeEditedHead([](PrimitiveData& p) { std::swap(p.targets[kJawOpen], p.targets[kNoseWide]); });
}

std::vector<float> getFirstCurve(const Asset& asset) {
  return asset.animations.at(0).channels.at(0).values;
}

}  // namespace

TEST_CASE("swapped target data is restored, and the curves stay with their names") {
  const FixFixture fixture(makeNameWeightedClip(makeHeadWithSwappedData()));
  requireRestored(fixture);
  CHECK(getFirstCurve(fixture.readAsset()) == getFirstCurve(load(makeNameWeightedClip(getValidHead()))));
}

TEST_CASE("a reordered target is restored with its curve") {
  MeshData head = makeHeadWithSwappedData();
  std::swap(head.targetNames[kJawOpen], head.targetNames[kNoseWide]);
  const FixFixture fixture(makeNameWeightedClip(head));
  requireRestored(fixture);
  CHECK(getFirstCurve(fixture.readAsset()) == getFirstCurve(load(makeNameWeightedClip(getValidHead()))));
}

TEST_CASE("curves stay where they are when only names moved, or names and shapes without them") {
  for (MeshData head : {getValidHead(), makeHeadWithSwappedData()}) {
    GltfBuilder file = makeNameWeightedClip(head);
    std::swap(head.targetNames[kJawOpen], head.targetNames[kNoseWide]);
    file.json["meshes"][0]["extras"]["targetNames"] = head.targetNames;
    const FixFixture fixture(file);
    requireRestored(fixture);
    CHECK(getFirstCurve(fixture.readAsset()) == getFirstCurve(load(makeNameWeightedClip(getValidHead()))));
  }
}

TEST_CASE("a missing target is restored at its index, and later curves shift") {
  MeshData head = makeEditedHead([](PrimitiveData& p) { p.targets.erase(p.targets.begin() + kBrowLeft); });
  head.targetNames.erase(head.targetNames.begin() + kBrowLeft);
  const FixFixture fixture(makeNameWeightedClip(head));
  requireRestored(fixture);
  std::vector<float> curve = getFirstCurve(load(makeNameWeightedClip(getValidHead())));
  curve[kBrowLeft] = 0;
  CHECK(getFirstCurve(fixture.readAsset()) == curve);
}

TEST_CASE("a missing empty target is restored if its removal shifted the others") {
  MeshData good = makeEditedHead([](PrimitiveData& primitive) {
    const std::vector<Vec3> zeros(primitive.positions.size());
    primitive.targets.insert(primitive.targets.begin(), {zeros, zeros, zeros});
  });
  good.targetNames.insert(good.targetNames.begin(), "sil");
  requireRestored(FixFixture(getValidHead()), good);
}

TEST_CASE("all targets of a mesh are restored under its existing curves") {
  GltfBuilder file = makeNameWeightedClip(getValidHead());
  file.json["meshes"][0].erase("extras");
  for (Json& primitive : file.json["meshes"][0]["primitives"]) primitive.erase("targets");
  const FixFixture fixture(file);
  requireRestored(fixture);
  CHECK(getFirstCurve(fixture.readAsset()) == getFirstCurve(load(makeNameWeightedClip(getValidHead()))));
}

TEST_CASE("damaged deltas are transferred from the reference") {
  requireRestored(FixFixture(transformHeadDeltas([](const Vec3& delta) { return delta / 100.0F; })));
  requireRestored(
      FixFixture(transformHeadDeltas([](const Vec3& delta) { return Vec3(delta.x, -delta.z, delta.y); })));

  const FixFixture remapped(makeEditedHead([](PrimitiveData& primitive) {
    auto& deltas = primitive.targets[kJawOpen].positions;
    std::shuffle(deltas.begin(), deltas.end(), std::mt19937(1));
  }));
  const CliRun alone = remapped.fix({"--unsafe"});
  CHECK(alone.status == 1);
  CHECK(contains(alone.out, "`--reference`"));
  requireRestored(remapped);
}

TEST_CASE("names and default weights are restored") {
  MeshData good = getValidHead(), head = getValidHead();
  good.weights.assign(kHeadTargetCount, 0);
  good.weights[kNoseWide] = 0.35;
  head.targetNames.clear();
  const FixFixture fixture(head);
  requireRestored(fixture, good);
  CHECK(fixture.readAsset().meshes[0].weights == good.weights);
}

TEST_CASE("an added target is kept, and so is an empty one that the reference has") {
  MeshData good = getValidHead();
  good.targetNames.emplace_back("sil");
  for (PrimitiveData& primitive : good.primitives) {
    const std::vector<Vec3> zeros(primitive.positions.size());
    primitive.targets.push_back({zeros, zeros, zeros});
  }
  MeshData head = good;
  addTarget(head, "horn", makeBump({0, 1.72, 0}, 0.05F, {0, 0.02, 0}));
  const FixFixture fixture(head);
  fixture.directory.write("good.glb", makeScene(good).toGlb());
  CHECK(contains(fixture.fix({"--reference", "good.glb", "--unsafe", "--drop-empty"}).out, "new work"));
  CHECK(fixture.readBytes("out.glb") == fixture.readBytes("in.glb"));
}

TEST_CASE("the contract beside a file restores order and units") {
  for (const MeshData& head :
       {makeHeadWithSwappedData(), transformHeadDeltas([](const Vec3& delta) { return delta / 100.0F; })}) {
    const FixFixture fixture(head);
    fixture.directory.write("good.glb", makeScene(getValidHead()).toGlb());
    REQUIRE(fixture.run({"lock", "good.glb", "-o", "in.morph.toml"}).status == 0);
    const CliRun run = fixture.fix();
    INFO(run.out, run.err);
    CHECK(run.status == 0);
    CHECK(computeOutputError(fixture, getValidHead()) < 1e-6);
  }
}

TEST_CASE(
    "a contract restores a misspelt name, also of a target that moves nothing, and names that were lost") {
  const MeshData good = makeEditedHead([](PrimitiveData& primitive) {
    TargetData& nose = primitive.targets[kNoseWide];
    for (auto* rows : {&nose.positions, &nose.normals, &nose.tangents}) std::ranges::fill(*rows, Vec3(0));
  });
  std::vector<MeshData> heads(3, good);
  heads[0].targetNames[kJawOpen] = "jawOpne";
  heads[1].targetNames[kNoseWide] = "noseWdie";
  heads[2].targetNames.clear();
  for (const MeshData& head : heads) {
    const FixFixture fixture(head);
    fixture.directory.write("good.glb", makeScene(good).toGlb());
    REQUIRE(fixture.run({"lock", "good.glb"}).status == 0);
    CHECK(contains(fixture.fix({"--contract", "good.morph.toml"}).out, "restored the name"));
    CHECK(fixture.readAsset().meshes[0].targetNames == good.targetNames);
  }
}

}  // namespace morphlint::test
