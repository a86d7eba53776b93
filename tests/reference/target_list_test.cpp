#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "comparison/reference/reference_mesh.hpp"
#include "support/pipeline.hpp"

using namespace morphlint;
using namespace morphlint::test;

namespace {

using WeightByTime = std::function<float(float)>;

float evaluateJawCurve(float time) {
  return std::sin(6 * time);
}

/// Animates one target for a second.
GltfBuilder makeSampledClip(const MeshData& head, std::size_t target,
                            const WeightByTime& curve = evaluateJawCurve, int rate = 24,
                            const std::string& name = "Talk", float start = 0) {
  GltfBuilder file = makeScene(head);
  std::vector<float> times, values;
  for (int key = 0; key <= rate; ++key) {
    const float time = static_cast<float>(key) / static_cast<float>(rate);
    times.push_back(start + time);
    for (std::size_t entry = 0; entry < head.targetNames.size(); ++entry)
      values.push_back(entry == target ? curve(time) : 0);
  }
  file.addChannel(name, 0, "weights", times, values);
  return file;
}

MeshData moveJawToFront() {
  MeshData head = getSourceHead();
  for (std::size_t target = kJawOpen; target > 0; --target) {
    swapTargetData(head, target, target - 1);
    std::swap(head.targetNames[target], head.targetNames[target - 1]);
  }
  return head;
}

}  // namespace

TEST_CASE("targets with swapped names are an error") {
  MeshData head = getSourceHead();
  SUBCASE("the data moved") {
    swapTargetData(head, kSmileLeft, kSmileRight);
  }
  SUBCASE("the names moved") {
    std::swap(head.targetNames[kSmileLeft], head.targetNames[kSmileRight]);
  }
  const FileResult result = compare(head, getSourceHead());
  CHECK(joinFailingRuleIds(result) == "target-order");
  CHECK(getDiagnostic(result, "target-order").severity == Severity::Error);
  CHECK(getDiagnostic(result, "target-order").message.ends_with("hold each other's shapes"));
}

TEST_CASE("any permutation of the shapes is recovered, with names or without") {
  for (unsigned seed = 0; seed < 4; ++seed) {
    MeshData source = getSourceHead();
    if (seed % 2 == 1) source.targetNames.clear();
    MeshData head = source;
    std::vector<std::size_t> order{0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    std::ranges::shuffle(order, std::mt19937(seed));
    for (std::size_t p = 0; p < head.primitives.size(); ++p) {
      for (std::size_t t = 0; t < order.size(); ++t)
        head.primitives[p].targets[order[t]] = source.primitives[p].targets[t];
    }
    const Asset checked = load(makeScene(head));
    const AssetContext context(checked);
    const Comparison comparison =
        compareWithReference(context, std::make_shared<Asset>(load(makeScene(source))));
    for (std::size_t t = 0; t < order.size(); ++t)
      CHECK(comparison.meshes.at(0)->expected[t].index == order[t]);
    CHECK(getDiagnostic(compare(head, source), "target-order").severity == Severity::Error);
  }
}

TEST_CASE("a reorder is a warning if the animation was remapped, and an error if not") {
  const GltfBuilder source = makeSampledClip(getSourceHead(), kJawOpen);
  const FileResult followed = compare(makeSampledClip(moveJawToFront(), 0), source);
  CHECK(getDiagnostic(followed, "target-order").severity == Severity::Warning);
  CHECK(contains(joinMessageAndNotes(followed, "target-order"), "0–7 → 1–8 and 8 → 0"));
  CHECK_FALSE(hasDiagnostic(followed, "animation-changed"));

  const FileResult stayed = compare(makeSampledClip(moveJawToFront(), kJawOpen), source);
  CHECK(getDiagnostic(stayed, "target-order").severity == Severity::Error);
  CHECK_FALSE(hasDiagnostic(stayed, "animation-changed"));
}

TEST_CASE("a missing target is reported once, with the index shift that it causes") {
  MeshData head = getSourceHead();
  removeTarget(head, kBlinkRight);
  const FileResult result = compare(head, getSourceHead());
  CHECK(joinFailingRuleIds(result) == "target-missing");
  CHECK(getDiagnostic(result, "target-missing").message == "`Head` no longer has `eyeBlinkRight`");
  CHECK(contains(joinMessageAndNotes(result, "target-missing"), "another index"));
  CHECK(joinFailingRuleIds(compare(getSourceHead(), head)) == "target-added");
}

TEST_CASE("a file that lost all targets fails") {
  MeshData bare = getSourceHead();
  while (!bare.targetNames.empty()) removeTarget(bare, 0);
  for (const MeshData& mesh : {bare, makeSheet(2)}) {
    const FileResult result = compare(mesh, getSourceHead());
    CHECK(joinFailingRuleIds(result) == "target-missing");
    CHECK(getDiagnostic(result, "target-missing").severity == Severity::Error);
  }
  CHECK(joinFailingRuleIds(compare(getSourceHead(), bare)) == "target-added");
}

TEST_CASE("a part of a split mesh may drop the targets that do not move it") {
  MeshData upper = getSourceHead(), lower = getSourceHead();
  upper.primitives.pop_back();
  lower.primitives.erase(lower.primitives.begin());
  removeTarget(lower, kBlinkLeft);
  GltfBuilder file = makeScene(upper);
  file.addNode({{"mesh", file.addMesh(lower)}});
  const FileResult result = compare(file, makeScene(getSourceHead()));
  CHECK(joinFailingRuleIds(result) == "target-order");
  CHECK(getDiagnostic(result, "target-order").severity == Severity::Warning);
}

TEST_CASE("changed and removed names are renames, and added names are not reported") {
  MeshData head = getSourceHead();
  head.targetNames[kJawOpen] = "JawDrop";
  CHECK(joinFailingRuleIds(compare(head, getSourceHead())) == "target-renamed");
  CHECK(getDiagnostic(compare(head, getSourceHead()), "target-renamed").message ==
        "`jawOpen` is now `JawDrop`");
  head.targetNames.clear();
  CHECK(joinFailingRuleIds(compare(head, getSourceHead())) == "target-renamed");
  CHECK(joinFailingRuleIds(compare(getSourceHead(), head)) == "");
}

TEST_CASE("a resculpted target is paired by its respelled name") {
  MeshData head = getSourceHead();
  head.targetNames[kJawOpen] = "blendShape1.jaw_open";
  for (PrimitiveData& primitive : head.primitives) {
    for (Vec3& delta : primitive.targets[kJawOpen].positions) delta = {delta.y, 0, 0};
  }
  removeTarget(head, kNoseWide);
  CHECK(getDiagnostic(compare(head, getSourceHead()), "target-renamed").soleTarget() == kJawOpen);
}

TEST_CASE("default weights are those in effect, wherever they are stored") {
  MeshData source = getSourceHead();
  source.weights.assign(kHeadTargetCount, 0);
  source.weights[kNoseWide] = 0.35;
  GltfBuilder file = makeScene(getSourceHead());
  CHECK(getDiagnostic(compare(file, makeScene(source)), "default-weights").message ==
        "`noseWide` starts at 0 instead of 0.35");
  file.json["nodes"][0]["weights"] = source.weights;
  CHECK(joinFailingRuleIds(compare(file, makeScene(source))) == "");
}

TEST_CASE("weight curves are compared by their sampled values") {
  const MeshData& head = getSourceHead();
  const GltfBuilder source = makeSampledClip(head, kJawOpen);
  const auto getMessage = [&](const GltfBuilder& file) {
    return getDiagnostic(compare(file, source), "animation-changed").message;
  };
  CHECK_FALSE(hasDiagnostic(
      compare(makeSampledClip(head, kJawOpen, evaluateJawCurve, 30, "Armature|Talk", 0.5F), source),
      "animation-changed"));
  CHECK(getMessage(makeSampledClip(head, kJawOpen, [](float time) {
          return std::max(evaluateJawCurve(time), 0.F);
        })) == "`Talk` now keeps `jawOpen` between 0 and 1");
  CHECK(getMessage(makeSampledClip(head, kJawOpen, [](float time) {
          return 0.7F * evaluateJawCurve(time);
        })) == "`Talk` drives `jawOpen` differently than in the reference");
  CHECK(getMessage(makeScene(head)) == "`Talk` no longer drives the targets of `Head`");
  CHECK_FALSE(
      hasDiagnostic(compare(makeScene(head), makeSampledClip(head, kJawOpen, [](float) { return 0.F; })),
                    "animation-changed"));
}

TEST_CASE("resampling may cut the peak of a blink, but not drop the blink") {
  const WeightByTime blink = [](float time) { return std::max(0.F, 1 - std::abs(24 * time - 6)); };
  const MeshData& head = getSourceHead();
  const GltfBuilder source = makeSampledClip(head, kBlinkLeft, blink, 24);
  CHECK(joinFailingRuleIds(compare(makeSampledClip(head, kBlinkLeft, blink, 30), source)) == "");
  CHECK(joinFailingRuleIds(compare(makeSampledClip(head, kBlinkLeft, blink, 10), source)) ==
        "animation-changed flat-animation");
  CHECK(joinFailingRuleIds(compare(makeSampledClip(
                                       head, kBlinkLeft, [](float) { return 0.F; }, 30),
                                   source)) == "animation-changed flat-animation");
}

TEST_CASE("names that are only indices may be dropped") {
  MeshData counted = getSourceHead(), unnamed = getSourceHead();
  for (std::size_t target = 0; target < kHeadTargetCount; ++target)
    counted.targetNames[target] = std::to_string(target);
  unnamed.targetNames.clear();
  CHECK(joinFailingRuleIds(compare(unnamed, counted)) == "");
}

TEST_CASE("missing UV deltas are reported, unless the UVs were removed too") {
  GltfBuilder sliding = makeScene(getSourceHead());
  auto& primitive = sliding.json["meshes"][0]["primitives"][0];
  primitive["targets"][kJawOpen]["TEXCOORD_0"] = primitive["attributes"]["TEXCOORD_0"];
  CHECK_FALSE(hasDiagnostic(compare(sliding, sliding), "target-changed"));
  CHECK(getDiagnostic(compare(makeScene(getSourceHead()), sliding), "target-changed").message ==
        "`jawOpen` has lost the TEXCOORD_0 deltas that the reference has");
  MeshData bare = getSourceHead();
  for (PrimitiveData& entry : bare.primitives) entry.uvs.clear();
  CHECK(joinFailingRuleIds(compare(makeScene(bare), sliding)) == "");
}

TEST_CASE("a reference directory is paired by relative path") {
  const TempDir directory;
  MeshData incomplete = getSourceHead();
  removeTarget(incomplete, kJawOpen);
  const std::string head = makeScene(getSourceHead()).toGlb();
  directory.write("export/cast/a.glb", makeScene(incomplete).toGlb());
  directory.write("good/cast/a.vrm", head);
  directory.write("good/a.glb", makeScene(incomplete).toGlb());
  const std::vector<std::string> command{"check", "export", "--reference", "good"};
  CHECK(runCli(command, directory.path()).status == 1);

  std::string cause;
  directory.write("export/b.glb", head);
  SUBCASE("a file without one") {
    cause = "it has no reference";
  }
  SUBCASE("a file with two") {
    directory.write("good/b.vrm", head);
    directory.write("good/b.GLB", head);
    cause = "could be its reference";
  }
  SUBCASE("a reference that cannot be read") {
    directory.write("good/b.glb", head.substr(0, 100));
    cause = "the reference `good/b.glb` cannot be used";
  }
  const CliRun run = runCli(command, directory.path());
  CHECK(run.status == 2);
  CHECK(contains(run.out, cause));
  CHECK(contains(run.out, "no longer has `jawOpen`"));
}
