#include "fix/fix_fixture.hpp"
#include "parts/character.hpp"

namespace morphlint::test::deep {
namespace {

GltfBuilder makeTalkingHead(std::size_t target, float middle = 1, float ends = 0,
                            const std::string& clip = "Talk") {
  GltfBuilder file = makeScene(getSourceHead());
  addWeightClip(file, clip, 0, kHeadTargetCount, target, middle, ends);
  return file;
}

}  // namespace

TEST_CASE("a clip whose weights never change is flat") {
  CHECK_FALSE(hasDiagnostic(check(makeTalkingHead(kJawOpen)), "flat-animation"));
  GltfBuilder flat = makeTalkingHead(kJawOpen, 0);
  CHECK(joinFailingRuleIds(check(flat)) == "flat-animation");
  flat.addChannel("Talk", 0, "translation", std::array{0.F, 1.F}, std::array{0.F, 0.F, 0.F, 0.F, 1.F, 0.F});
  for (const GltfBuilder& harmless :
       {flat, makeTalkingHead(kJawOpen, 1, 1), makeTalkingHead(kJawOpen, 0, 0, "Face_Neutral")})
    CHECK(getDiagnostic(check(harmless), "flat-animation").severity == Severity::Info);
}

TEST_CASE("a changed clip reports its cause") {
  const auto getMessage = [](const GltfBuilder& current, const GltfBuilder& before) {
    return getDiagnostic(compare(current, before), "animation-changed").message;
  };
  CHECK(getMessage(makeTalkingHead(kNoseWide), makeTalkingHead(kJawOpen)) ==
        "in `Talk`, the curve of `jawOpen` now drives `noseWide`");
  CHECK(getMessage(makeTalkingHead(kJawOpen, 0), makeTalkingHead(kJawOpen)) ==
        "`Talk` no longer animates `jawOpen`");
  CHECK(getMessage(makeTalkingHead(kJawOpen, 0.6F, 0.6F), makeTalkingHead(kJawOpen, 0)) ==
        "`Talk` holds `jawOpen` at 0.6 throughout");
}

TEST_CASE("VRM binds are compared by the shapes that they drive, and restored") {
  GltfBuilder good = makeScene(getSourceHead());
  addVrmZeroExpression(good, "blink_r", {0, kBlinkRight, 100});
  MeshData shorter = getSourceHead();
  removeTarget(shorter, kBlinkLeft);
  GltfBuilder renumbered = makeScene(shorter), stale = renumbered, weaker = makeScene(getSourceHead()),
              converted = weaker;
  addVrmZeroExpression(renumbered, "blink_r", {0, 0, 100});
  addVrmZeroExpression(stale, "blink_r", {0, kBlinkRight, 100});
  addVrmZeroExpression(weaker, "blink_r", {0, kBlinkRight, 40});
  addVrmOneExpression(converted, "blinkRight", {{0, kBlinkRight}});

  CHECK_FALSE(hasDiagnostic(compare(renumbered, good), "animation-changed"));
  CHECK_FALSE(hasDiagnostic(compare(converted, good), "animation-changed"));
  CHECK(getDiagnostic(compare(stale, good), "animation-changed").message ==
        "the VRM expression `blink_r` drives `browOuterUpLeft` instead of `eyeBlinkRight`");
  CHECK(isApproximately(getNumberMeasure(getDiagnostic(compare(weaker, good), "animation-changed"), "weight"),
                        0.4));
  CHECK(getNamesMeasure(getDiagnostic(compare(makeScene(getSourceHead()), good), "animation-changed"),
                        "missing") == Names{"blink_r"});
  for (const GltfBuilder& damaged : {stale, weaker}) {
    const FixFixture fixture(damaged);
    fixture.directory.write("good.glb", good.toGlb());
    CHECK(fixture.fix({"--reference", "good.glb", "--fail-on", "warning"}).status == 0);
    const ExpressionBind bind = fixture.readAsset().expressions.at(0).binds.at(0);
    CHECK(bind.target == kBlinkRight);
    CHECK(bind.weight == 1);
  }
}

TEST_CASE("bind weights are checked against the range of their VRM version") {
  GltfBuilder vrm1 = makeScene(getSourceHead()), vrm0 = vrm1, overdriven = vrm1, valid = vrm1;
  addVrmOneExpression(vrm1, "aa", {{0, kJawOpen, 80}});
  addVrmOneExpression(vrm1, "ih", {{0, kJawOpen, 100}});
  addVrmOneExpression(vrm1, "ou", {{0, kJawOpen, 1}});
  addVrmZeroExpression(vrm0, "a", {0, kJawOpen, 0.8});
  addVrmZeroExpression(overdriven, "a", {0, kJawOpen, 150});
  addVrmZeroExpression(valid, "a", {0, kJawOpen, 80});
  addVrmZeroExpression(valid, "i", {0, kJawOpen, 1});
  CHECK(joinFailingRuleIds(check(valid)) == "");
  CHECK(getDiagnostic(check(overdriven), "weight-range").fixable == Fixable::No);
  for (const GltfBuilder& damaged : {vrm1, vrm0}) {
    CHECK(joinFailingRuleIds(check(damaged)) == "weight-range");
    const FixFixture fixture(damaged);
    CHECK(fixture.fix({"--fail-on", "warning", "--unsafe"}).status == 0);
    CHECK(isApproximately(fixture.readAsset().expressions.at(0).binds.at(0).weight, 0.8));
    CHECK(fixture.readAsset().expressions.back().binds.at(0).weight < 0.9);
  }
}

}  // namespace morphlint::test::deep
