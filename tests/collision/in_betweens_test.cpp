#include <fmt/format.h>

#include <numbers>

#include "parts/character.hpp"

namespace morphlint::test::deep {
namespace {

/// Bends a layer into an arc of `turns` full circles, without stretching it.
Displacement makeCurl(float turns) {
  return [=](const Vec3& position) {
    const float curvature = 2 * std::numbers::pi_v<float> * turns, angle = curvature * position.x;
    return Vec3(std::sin(angle) / curvature, position.y, (1 - std::cos(angle)) / curvature) - position;
  };
}

enum class Blending { Crossfade, Additive };

/// A tape with `shapeCount` shapes up to 0.9 turns, and a clip that plays them in order.
GltfBuilder makeCurlingTape(std::size_t shapeCount, Blending blending = Blending::Crossfade,
                            const std::string& interpolation = "LINEAR") {
  MeshData tape = makeLayer("Tape", 0, 24);
  std::vector<float> times{0}, weights(shapeCount * (shapeCount + 1));
  const float step = 0.9F / static_cast<float>(shapeCount);
  for (std::size_t shape = 0; shape < shapeCount; ++shape) {
    const float turns = step * static_cast<float>(shape);
    const bool isRelative = blending == Blending::Additive && shape > 0;
    addTarget(tape, fmt::format("curl{}", shape), [&](const Vec3& position) {
      return makeCurl(turns + step)(position) - (isRelative ? makeCurl(turns)(position) : Vec3(0));
    });
    times.push_back(static_cast<float>(shape + 1));
    for (std::size_t active = isRelative ? 0 : shape; active <= shape; ++active)
      weights[(shape + 1) * shapeCount + active] = 1;
  }
  GltfBuilder file = makeScene(tape);
  file.addChannel("Curl", 0, "weights", times, weights, interpolation);
  return file;
}

}  // namespace

TEST_CASE("a surface that rotates far in one step needs in-betweens") {
  const FileResult result = runCollisionRules(makeCurlingTape(1));
  REQUIRE(joinFailingRuleIds(result) == "flipped-triangles");
  const Diagnostic diagnostic = getDiagnostic(result, "flipped-triangles");
  CHECK(diagnostic.message.starts_with("`curl0` needs in-betweens: half way from rest"));
  CHECK(isApproximately(getNumberMeasure(diagnostic, "factor"), 0.6));
  CHECK(diagnostic.pose.at(0).weight == 0.5);
  CHECK_FALSE(contains(diagnostic.help, "resculpt"));
}

TEST_CASE("in-betweens are measured along the path that their clip plays") {
  for (const std::size_t shapeCount : {3U, 8U}) {
    CAPTURE(shapeCount);
    for (const Blending blending : {Blending::Crossfade, Blending::Additive})
      CHECK(joinFailingRuleIds(runCollisionRules(makeCurlingTape(shapeCount, blending))) == "");
  }
  const Diagnostic coarse = getDiagnostic(runCollisionRules(makeCurlingTape(2)), "flipped-triangles");
  CHECK(getNumberMeasure(coarse, "factor") == doctest::Approx(0.7).epsilon(0.02));
  CHECK(runCollisionRules(makeCurlingTape(1, Blending::Crossfade, "STEP")).diagnostics.empty());
}

TEST_CASE("a page that turns over is no flip, and only info unless a clip plays it") {
  MeshData book = makeLayer("Book", 0, 8);
  addTarget(book, "turn", [](const Vec3& position) {
    const float distance = std::max(0.0F, position.x - 0.5F);
    return Vec3(-2 * distance, 0, 0.05F * distance);
  });
  const Diagnostics diagnostics = runCollisionRules({book}).diagnostics;
  REQUIRE(diagnostics.size() == 1);
  CHECK(diagnostics[0].severity == Severity::Info);
  CHECK(contains(diagnostics[0].message, "needs in-betweens"));
}

TEST_CASE("a mirrored solid keeps its edge lengths, but is no rotation") {
  MeshData block = makeBlock("Block", Vec3(-1), Vec3(1));
  addTarget(block, "mirror", [](const Vec3& position) { return Vec3(-2 * position.x, 0, 0); });
  CHECK(contains(getDiagnostic(runCollisionRules({block}), "flipped-triangles").message, "inside out"));
}

TEST_CASE("a fold between two in-betweens is reported") {
  MeshData sheet = makeLayer("Cheek", 0, 4);
  for (const float distance : {0.2F, 0.4F}) {
    addTarget(sheet, fmt::format("slide{}", distance),
              [&](const Vec3& position) { return Vec3(Vec2(position) == Vec2(0.5) ? distance : 0, 0, 0); });
  }
  GltfBuilder file = makeScene(sheet);
  file.addChannel("Slide", 0, "weights", std::array{0.F, 1.F, 2.F}, std::array{0.F, 0.F, 1.F, 0.F, 0.F, 1.F});
  const Diagnostic diagnostic = getDiagnostic(runCollisionRules(file), "flipped-triangles");
  CHECK(diagnostic.severity == Severity::Warning);
  CHECK(hasNote(diagnostic, "from another in-between"));
}

}  // namespace morphlint::test::deep
