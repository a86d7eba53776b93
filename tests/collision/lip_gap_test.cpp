#include "parts/character.hpp"

namespace morphlint::test::deep {
namespace {

/// A face whose lips are 0.005 apart at y = 1. `closeName` undoes `closedFraction` of their opening.
MeshData makeFaceWithLips(float closedFraction, const std::string& jawName = "jawOpen",
                          const std::string& closeName = "mouthClose") {
  MeshData face = makeLayer("Face", 0);
  PrimitiveData upper = face.primitives[0];
  for (Vec3& position : upper.positions) position.y += 1.005F;
  face.primitives.push_back(upper);
  addTarget(face, jawName, [](const Vec3& position) { return Vec3(0, position.y <= 1 ? -0.2F : 0, 0); });
  addTarget(face, closeName, [&](const Vec3& position) {
    return Vec3(0, position.y <= 1 ? 0.2F * closedFraction * position.y : 0, 0);
  });
  return face;
}

}  // namespace

TEST_CASE("mouthClose must close the lips that jawOpen separates") {
  CHECK_FALSE(hasDiagnostic(runCollisionRules({makeFaceWithLips(1)}), "lip-gap"));
  CHECK_FALSE(hasDiagnostic(runCollisionRules({makeFaceWithLips(0.85F)}), "lip-gap"));
  const Diagnostic diagnostic = getDiagnostic(runCollisionRules({makeFaceWithLips(0.5F)}), "lip-gap");
  CHECK(diagnostic.severity == Severity::Warning);
  CHECK(diagnostic.message ==
        "the lips of `Face` stay 100 mm apart with `jawOpen` and `mouthClose` both at 1");
  CHECK(isApproximately(getNumberMeasure(diagnostic, "factor"), 0.5));
  CHECK(getDiagnostic(runCollisionRules({makeFaceWithLips(0)}), "lip-gap").severity == Severity::Info);
}

TEST_CASE("lip-gap accepts the usual spellings of both names") {
  for (const auto& [jaw, close] : {std::pair("Jaw_Open", "Mouth_Close"),
                                   {"blendShape1.jawOpen", "blendShape1.mouthClose"},
                                   {"AK_25_JawOpen", "AK_27_MouthClose"}}) {
    CAPTURE(jaw);
    CHECK(hasDiagnostic(runCollisionRules({makeFaceWithLips(0.1F, jaw, close)}), "lip-gap"));
  }
  CHECK_FALSE(hasDiagnostic(runCollisionRules({makeFaceWithLips(0.1F, "jawOpen", "chinUp")}), "lip-gap"));
}

TEST_CASE("teeth may stay apart behind closed lips") {
  MeshData teeth = makeBlock("Teeth", {0.4, 0.9, -0.2}, {0.6, 0.99, -0.1});
  teeth.primitives.push_back(makeBlock("", {0.4, 1.01, -0.2}, {0.6, 1.1, -0.1}).primitives[0]);
  addTarget(teeth, "jawOpen", [](const Vec3& position) { return Vec3(0, position.y < 1 ? -0.2F : 0, 0); });
  CHECK_FALSE(hasDiagnostic(runCollisionRules({makeFaceWithLips(1), teeth}), "lip-gap"));
}

}  // namespace morphlint::test::deep
