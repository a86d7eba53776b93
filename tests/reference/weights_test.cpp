#include <doctest/doctest.h>

#include <array>
#include <functional>

#include "contract/locked_head.hpp"
#include "fix/fix_fixture.hpp"
#include "rules/registry.hpp"
#include "support/pipeline.hpp"

namespace morphlint::test {
namespace {

constexpr std::size_t kSplineKeyCount = 4;
using SplineOffset = std::function<std::size_t(std::size_t key, std::size_t part, std::size_t target)>;

/// A spline with one sloped key on `jawOpen`. `getOffset` gives the index of each number in the output.
GltfBuilder makeSplineHead(const SplineOffset& getOffset, float strength = 1) {
  std::vector<float> values(kSplineKeyCount * 3 * kHeadTargetCount);
  values[getOffset(1, 0, kJawOpen)] = values[getOffset(1, 2, kJawOpen)] = 0.6F;
  values[getOffset(1, 1, kJawOpen)] = 0.4F;
  values[getOffset(2, 1, kJawOpen)] = strength;
  values[getOffset(1, 1, kBlinkLeft)] = 1;
  values[getOffset(2, 1, kBlinkRight)] = 0.9F;
  values[getOffset(2, 1, kSmileLeft)] = 0.8F;
  values[getOffset(3, 1, kNoseWide)] = 0.7F;
  GltfBuilder file = makeScene(getSourceHead());
  file.addChannel("Talk", 0, "weights", std::array{0.F, 0.5F, 1.F, 1.5F}, values, "CUBICSPLINE");
  return file;
}

std::size_t getGltfOffset(std::size_t key, std::size_t part, std::size_t target) {
  return (3 * key + part) * kHeadTargetCount + target;
}

using NodesByClip = std::vector<std::pair<std::string, std::vector<std::size_t>>>;

void addJawChannel(GltfBuilder& file, const std::string& clip, std::size_t node) {
  std::vector<float> values(3 * kHeadTargetCount);
  values[kHeadTargetCount + kJawOpen] = 1;
  file.addChannel(clip, node, "weights", std::array{0.F, 0.5F, 1.F}, values);
}

/// Three instances of a head. Node `i` is the head number `order[i]`, which sets its name, position and size.
GltfBuilder makeHeadInstances(const NodesByClip& clips, const std::array<int, 3>& order = {0, 1, 2}) {
  GltfBuilder file;
  const std::size_t mesh = file.addMesh(getSourceHead());
  for (const int head : order) {
    file.addNode({{"mesh", mesh},
                  {"name", "Head" + std::to_string(head)},
                  {"translation", {head, 0, 0}},
                  {"scale", {head + 1, head + 1, head + 1}}});
  }
  for (const auto& [clip, nodes] : clips) {
    for (const std::size_t node : nodes) addJawChannel(file, clip, node);
  }
  return file;
}

/// The messages of `animation-changed` against `source` as a reference, which its contract must repeat.
std::string compareClipsBothWays(const GltfBuilder& file, const GltfBuilder& source) {
  const auto getText = [](const FileResult& result) {
    return hasDiagnostic(result, "animation-changed") ? getDiagnostic(result, "animation-changed").message
                                                      : "";
  };
  std::string text = getText(compare(file, source));
  CHECK(getText(checkAgainst(lockScene(source), file)) ==
        (text.ends_with("reference") ? replaceAfterAnchor(text, "than", "reference", "contract") : text));
  return text;
}

MeshData makeWeightedHead(const std::vector<TargetWeight>& weights) {
  MeshData head = getSourceHead();
  head.weights.assign(kHeadTargetCount, 0);
  for (const auto& [target, weight] : weights) head.weights[target] = weight;
  return head;
}

/// Adds `baked` to the base. With `keepsPoses`, each target loses it, so that its pose stays the same.
MeshData bakeDefaultWeights(const std::vector<TargetWeight>& baked, bool keepsPoses) {
  MeshData head = getSourceHead();
  for (PrimitiveData& primitive : head.primitives) {
    for (std::size_t vertex = 0; vertex < primitive.positions.size(); ++vertex) {
      Vec3 offset(0);
      for (const auto& [target, weight] : baked)
        offset += static_cast<float>(weight) * primitive.targets[target].positions[vertex];
      primitive.positions[vertex] += offset;
      for (TargetData& target : primitive.targets) target.positions[vertex] -= keepsPoses ? offset : Vec3(0);
    }
  }
  return head;
}

}  // namespace

TEST_CASE("a spline in a wrong layout is named by a reference, and suspected without one") {
  const GltfBuilder source = makeSplineHead(getGltfOffset);
  CHECK(joinFailingRuleIds(compare(source, source)) == "");
  const std::vector<std::pair<std::string, SplineOffset>> layouts{
      {"[key][target][in-tangent, value, out-tangent]",
       [](auto key, auto part, auto target) { return 3 * (key * kHeadTargetCount + target) + part; }},
      {"[key][value, in-tangent, out-tangent][target]",
       [](auto key, auto part, auto target) { return getGltfOffset(key, part == 2 ? 2 : 1 - part, target); }},
      {"[in-tangent, value, out-tangent][key][target]",
       [](auto key, auto part, auto target) {
         return (part * kSplineKeyCount + key) * kHeadTargetCount + target;
       }},
      {"[target][key][in-tangent, value, out-tangent]",
       [](auto key, auto part, auto target) { return 3 * (target * kSplineKeyCount + key) + part; }}};
  for (const auto& entry : layouts) {
    CAPTURE(entry.first);
    const GltfBuilder file = makeSplineHead(entry.second);
    CHECK(
        contains(joinMessageAndNotes(compare(file, source), "animation-changed"), "read as " + entry.first));
    CHECK(joinFailingRuleIds(compare(file, source)) == "animation-changed");
    CHECK(getDiagnostic(compare(file, file), "weight-range").isInReference);
    const FileResult alone = check(file);
    CHECK(joinFailingRuleIds(alone) == "weight-range");
    CHECK(contains(getDiagnostic(alone, "weight-range").message, "wrong order"));
    // With other numbers, no layout gives the reference's curves.
    CHECK_FALSE(contains(
        joinMessageAndNotes(compare(makeSplineHead(entry.second, 0.7F), source), "animation-changed"),
        "order"));
  }
}

TEST_CASE("linear weights that are stored target by target are named by a reference") {
  std::vector<float> transposed(3 * kHeadTargetCount);
  transposed[3 * kJawOpen + 1] = 1;
  GltfBuilder source = makeScene(getSourceHead()), file = source;
  addJawChannel(source, "Talk", 0);
  file.addChannel("Talk", 0, "weights", std::array{0.F, 0.5F, 1.F}, transposed);
  CHECK(getDiagnostic(compare(file, source), "animation-changed").message ==
        "`Talk` stores its weights in the wrong order");
}

TEST_CASE("a clip that gains or loses instances is found by a reference and by a contract") {
  const GltfBuilder one = makeHeadInstances({{"Talk", {0}}}), all = makeHeadInstances({{"Talk", {0, 1, 2}}});
  CHECK(compareClipsBothWays(all, one) == "`Talk` drives 3 instances of `Head` instead of 1");
  CHECK(compareClipsBothWays(one, all) == "`Talk` drives 1 instance of `Head` instead of 3");
  CHECK(contains(compareClipsBothWays(makeHeadInstances({{"Talk", {1}}}), one), "drives other instances"));
  CHECK(contains(joinMessageAndNotes(compare(all, one), "animation-changed"),
                 "did not drive `Head1` and `Head2`"));
  CHECK(compareClipsBothWays(makeHeadInstances({{"Talk", {0, 1}}, {"Sing", {1}}}),
                             makeHeadInstances({{"Talk", {0}}, {"Sing", {1}}})) ==
        "`Talk` drives 2 instances of `Head` instead of 1");
  const GltfBuilder renamed = makeHeadInstances({{"Take", {0, 1, 2}}});
  CHECK(hasDiagnostic(compare(renamed, one), "animation-changed"));
  CHECK(hasDiagnostic(checkAgainst(lockScene(one), renamed), "animation-changed"));
  CHECK(hasDiagnostic(checkAgainst(lockScene(renamed), one), "animation-changed"));
}

TEST_CASE("instances may be reordered, and their clips renamed, split, merged or added") {
  const GltfBuilder source = makeHeadInstances({{"Talk", {0, 1}}}),
                    split = makeHeadInstances({{"Talk", {0}}, {"Talk.001", {1}}});
  const GltfBuilder reordered = makeHeadInstances({{"Talk", {1, 2}}}, {2, 1, 0});
  CHECK(joinFailingRuleIds(checkAgainst(lockScene(source), reordered)) == "");
  for (const GltfBuilder& file : {reordered, split, makeHeadInstances({{"Take", {0, 1}}}),
                                  makeHeadInstances({{"Talk", {0, 1}}, {"Sing", {2}}})})
    CHECK(compareClipsBothWays(file, source) == "");
  CHECK(compareClipsBothWays(makeHeadInstances({{"Take", {0, 1}}}), split) == "");
}

TEST_CASE("locking again adds, renews and removes the instances of a contract") {
  const auto lockAgain = [](const std::string& text, const GltfBuilder& file) {
    const Asset asset = load(file);
    return updateContractText(text, "head.morph.toml", listRuleIds(), AssetContext(asset));
  };
  std::string text = lockScene(makeHeadInstances({}));
  CHECK_FALSE(contains(text, "instances"));
  for (const GltfBuilder& file :
       {makeHeadInstances({{"Talk", {0}}}), makeHeadInstances({{"Talk", {1, 2}}}), makeHeadInstances({})}) {
    text = lockAgain(text, file);
    CHECK(text == lockScene(file));
  }
}

TEST_CASE("a contract does not take the default weights of several instances for a clip") {
  GltfBuilder source = makeHeadInstances({});
  source.json["nodes"][1]["weights"] = makeWeightedHead({{kJawOpen, 1}}).weights;
  CHECK(joinFailingRuleIds(checkAgainst(lockScene(source), makeScene(getSourceHead()))) == "");
}

TEST_CASE("a contract pairs coincident copies of a mesh by their weights") {
  const auto makeCopies = [](std::size_t animatedNode, const std::string& secondName) {
    GltfBuilder file = makeScene(getSourceHead());
    MeshData copy = getSourceHead();
    copy.name = secondName;
    file.addNode({{"mesh", file.addMesh(copy)}});
    addJawChannel(file, "Talk", animatedNode);
    return file;
  };
  CHECK_FALSE(hasDiagnostic(checkAgainst(lockScene(makeCopies(0, "Head")), makeCopies(1, "Head")),
                            "animation-changed"));
  CHECK(hasDiagnostic(checkAgainst(lockScene(makeCopies(0, "Mask")), makeCopies(1, "Mask")),
                      "animation-changed"));
}

TEST_CASE("a default weight that was baked into the neutral shape is neither reported nor restored") {
  const std::vector<TargetWeight> weights{{kNoseWide, 1}, {kSmileLeft, 0.5}};
  const MeshData source = makeWeightedHead(weights);
  for (const bool keepsPoses : {false, true}) {
    CAPTURE(keepsPoses);
    const MeshData baked = bakeDefaultWeights(weights, keepsPoses);
    const FileResult result = compare(baked, source);
    CHECK(hasDiagnostic(result, "neutral-changed"));
    CHECK_FALSE(hasDiagnostic(result, "default-weights"));
    const FixFixture fixture(baked);
    fixture.directory.write("source.glb", makeScene(source).toGlb());
    fixture.fix({"--reference", "source.glb", "--unsafe"});
    if (std::filesystem::exists(fixture / "out.glb"))
      CHECK(getDefaultWeights(fixture.readAsset(), 0) == std::vector<double>(kHeadTargetCount));
  }
  CHECK_FALSE(
      hasDiagnostic(checkAgainst(lockScene(makeScene(source)), makeScene(bakeDefaultWeights(weights, true))),
                    "default-weights"));
}

TEST_CASE("a contract accepts a baked weight only if the neutral shape changed") {
  const MeshData source = makeWeightedHead({{kNoseWide, 1}});
  MeshData subtracted = bakeDefaultWeights({{kNoseWide, 1}}, true);
  const std::string contract = lockScene(makeScene(source));
  CHECK_FALSE(hasDiagnostic(checkAgainst(contract, makeScene(subtracted)), "default-weights"));
  for (std::size_t index = 0; index < source.primitives.size(); ++index)
    subtracted.primitives[index].positions = source.primitives[index].positions;
  CHECK(hasDiagnostic(checkAgainst(contract, makeScene(subtracted)), "default-weights"));
}

TEST_CASE("a lost default weight is reported beside a baked one, or another change of the neutral shape") {
  const MeshData source = makeWeightedHead({{kNoseWide, 1}, {kBrowLeft, 0.3}});
  CHECK(getDiagnostic(compare(bakeDefaultWeights({{kNoseWide, 1}}, false), source), "default-weights")
            .targets == std::vector<std::size_t>{kBrowLeft});
  CHECK(getDiagnostic(compare(bakeDefaultWeights({{kCheekRight, 1}}, false), source), "default-weights")
            .targets == std::vector<std::size_t>{kNoseWide, kBrowLeft});
}

}  // namespace morphlint::test
