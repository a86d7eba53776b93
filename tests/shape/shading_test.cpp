#include <doctest/doctest.h>

#include <glm/gtc/matrix_transform.hpp>

#include <array>

#include "geometry/normals.hpp"
#include "shape/shapes.hpp"

namespace morphlint::test {
namespace {

/// A flat sheet that one target tilts as a whole, with no normal deltas.
MeshData makeTiltedSheet(double degrees) {
  MeshData sheet = makeSheet(8);
  addTarget(sheet, "tilt",
            [&](const Vec3& at) { return Vec3(0, 0, at.x * std::tan(glm::radians(degrees))); });
  sheet.primitives[0].targets[0].normals.clear();
  return sheet;
}

/// Normals that lean upwards, as an artist might set them for a softer look.
Vec3 tiltNormalUp(const Vec3& normal) {
  return glm::normalize(normal + Vec3(0, 0.5F, 0));
}

}  // namespace

TEST_CASE("missing normal deltas are graded by the angle lost") {
  const Diagnostic obvious = getDiagnostic(check(makeTiltedSheet(30)), "missing-normal-deltas");
  CHECK(obvious.severity == Severity::Warning);
  CHECK(contains(obvious.message, "30°"));
  CHECK(getDiagnostic(check(makeTiltedSheet(8)), "missing-normal-deltas").severity == Severity::Info);
  CHECK(check(makeTiltedSheet(2)).diagnostics.empty());
  CHECK(check(stripShading(makeTiltedSheet(30))).diagnostics.empty());
}

TEST_CASE("a tiny area does not set the angle of missing normals, and alone is info") {
  MeshData sheet = makeSheet(200);
  const Displacement speck = makeBump({0.5F, 0.5F, 0}, 0.007F, {0, 0, 0.03F});
  addTarget(sheet, "speck", speck);
  addTarget(sheet, "both",
            [&](const Vec3& at) { return speck(at) + Vec3(0, 0, at.x * std::tan(glm::radians(20.0F))); });
  editTargets(sheet, [](TargetData& target, auto&) { target.normals.clear(); });
  const Diagnostic diagnostic = getDiagnostic(check(sheet), "missing-normal-deltas");
  CHECK(diagnostic.targets.front() == 1);
  CHECK(contains(diagnostic.message, "20°"));
  sheet.primitives[0].targets.pop_back();
  sheet.targetNames.pop_back();
  CHECK(getDiagnostic(check(sheet), "missing-normal-deltas").severity == Severity::Info);
}

TEST_CASE("a fault in the normals of one primitive is found, with its index") {
  using DeltaMutation = Vec3 (*)(const Vec3& delta, const Vec3& base);
  const auto kFaults = std::to_array<std::pair<const char*, DeltaMutation>>(
      {{"missing-normal-deltas", [](const Vec3&, const Vec3&) { return Vec3(0); }},
       {"wrong-normal-deltas", [](const Vec3& delta, const Vec3&) { return -delta; }},
       {"absolute-normals", [](const Vec3& delta, const Vec3& base) { return delta + base; }}});
  for (const auto& fault : kFaults) {
    MeshData head = makeHeadWithTarget(
        "ripple", [](const Vec3& at) { return Vec3(0, 0, 0.005F * std::sin(150 * at.y)); });
    PrimitiveData& chin = head.primitives[1];
    std::vector<Vec3>& deltas = chin.targets[kHeadTargetCount].normals;
    std::ranges::transform(deltas, chin.normals, deltas.begin(), fault.second);
    const FileResult result = check(head);
    REQUIRE(joinFailingRuleIds(result) == fault.first);
    CHECK(result.diagnostics[0].primitive == 1);
  }
}

TEST_CASE("each cause of wrong normal deltas is named") {
  const auto getNote = [](auto damage) {
    MeshData head = getValidHead();
    editTargets(head, damage);
    const FileResult result = check(head);
    REQUIRE(joinFailingRuleIds(result) == "wrong-normal-deltas");
    return result.diagnostics[0].message + result.diagnostics[0].notes[0];
  };
  const auto mapNormals = [](Vec3 (*map)(const Vec3&)) {
    return [map](TargetData& target, auto&) {
      std::ranges::transform(target.normals, target.normals.begin(), map);
    };
  };
  CHECK(contains(getNote([](TargetData& target, auto&) { target.normals = target.positions; }),
                 "position deltas"));
  CHECK(contains(getNote(mapNormals([](const Vec3& delta) { return -delta; })), "wrong sign"));
  CHECK(
      contains(getNote(mapNormals([](const Vec3& delta) { return normalizeOrZero(delta); })), "unit length"));
  CHECK(contains(getNote(mapNormals([](const Vec3& delta) { return Vec3(delta.x, -delta.z, delta.y); })),
                 "other axes"));
}

TEST_CASE("targets that discard custom normals have normal deltas on static vertices") {
  MeshData head = getValidHead();
  for (PrimitiveData& primitive : head.primitives) {
    for (std::size_t vertex = 0; vertex < primitive.normals.size(); ++vertex) {
      const Vec3 plain = std::exchange(primitive.normals[vertex], tiltNormalUp(primitive.normals[vertex]));
      for (TargetData& target : primitive.targets)
        target.normals[vertex] += plain - primitive.normals[vertex];
    }
  }
  const FileResult result = check(head);
  REQUIRE(joinFailingRuleIds(result) == "wrong-normal-deltas");
  CHECK(contains(result.diagnostics[0].message, "where nothing moves"));
}

TEST_CASE("rest normals from a pose are reported with its weights, and custom normals are not") {
  MeshData head = getValidHead();
  editTargets(head, [](TargetData& target, auto&) { target.normals.clear(); });
  MeshData custom = head;
  for (std::size_t index = 0; index < head.primitives.size(); ++index) {
    const std::vector<TargetData>& valid = getValidHead().primitives[index].targets;
    for (std::size_t vertex = 0; vertex < valid[0].normals.size(); ++vertex) {
      Vec3& normal = head.primitives[index].normals[vertex];
      custom.primitives[index].normals[vertex] = tiltNormalUp(normal);
      normal =
          glm::normalize(normal + valid[kJawOpen].normals[vertex] + 0.7F * valid[kBrowLeft].normals[vertex]);
    }
  }
  const Diagnostic diagnostic = getDiagnostic(check(head), "wrong-rest-normals");
  CHECK(diagnostic.targets.size() == 2);
  CHECK(contains(diagnostic.message, "`jawOpen`"));
  CHECK(contains(diagnostic.message, head.targetNames[kBrowLeft] + "` at 0.7"));
  CHECK_FALSE(hasDiagnostic(check(custom), "wrong-rest-normals"));
}

TEST_CASE("normal deltas reveal any rotation or reflection of the position deltas") {
  const auto kRotations =
      std::to_array<Mat3>({Mat3(-1), Mat3(1, 0, 0, 0, 0, 1, 0, 1, 0), Mat3(-1, 0, 0, 0, 1, 0, 0, 0, -1),
                           Mat3(glm::rotate(Mat4(1), 0.9, DVec3(1, 2, 0.5)))});
  for (const Mat3& rotation : kRotations) {
    for (const bool normalsToo : {false, true}) {
      MeshData head = getValidHead();
      editTargets(head, [&](TargetData& target, auto&) {
        for (Vec3& delta : target.positions) delta = Vec3(rotation * DVec3(delta));
        for (Vec3& delta : target.normals) delta = normalsToo ? Vec3(rotation * DVec3(delta)) : delta;
      });
      const FileResult result = check(head);
      REQUIRE(joinFailingRuleIds(result) == "delta-space");
      const auto found = std::get<DeltaRotation>(result.diagnostics[0].repairParameters);
      CHECK(found.includesNormals == normalsToo);
      const bool swapsAxes = rotation != kRotations.back();
      for (int axis = 0; axis < 3; ++axis)
        CHECK(computeAngleDegrees((found.correction * rotation)[axis], Mat3(1)[axis]) <
              (swapsAxes ? 1e-6 : 10));
    }
  }
}

TEST_CASE("missing deltas are info where the material cannot show them") {
  MeshData sheet = makeTiltedSheet(30);
  sheet.primitives[0].material = 0;
  GltfBuilder file = makeScene(sheet);
  file.json["materials"][0]["extensions"]["KHR_materials_unlit"] = nlohmann::json::object();
  CHECK(getDiagnostic(check(file), "missing-normal-deltas").severity == Severity::Info);

  MeshData head = getValidHead();
  editTargets(head, [](TargetData& target, auto&) { target.tangents.clear(); });
  CHECK(getDiagnostic(check(head), "missing-tangent-deltas").severity == Severity::Info);
  CHECK(getDiagnostic(check(makeNormalMappedScene(head)), "missing-tangent-deltas").severity ==
        Severity::Warning);
}

TEST_CASE("MToon shows wrong normal deltas, although it declares itself unlit") {
  const auto getSeverity = [](float factor, bool isToon, std::string_view rule) {
    MeshData head = getValidHead();
    for (PrimitiveData& primitive : head.primitives) {
      primitive.material = 0;
      for (Vec3& delta : primitive.targets[kJawOpen].normals) delta *= factor;
    }
    GltfBuilder file = makeScene(head);
    nlohmann::json& extensions = file.json["materials"][0]["extensions"];
    extensions["KHR_materials_unlit"] = nlohmann::json::object();
    if (isToon) extensions["VRMC_materials_mtoon"] = nlohmann::json::object();
    return getDiagnostic(check(file), rule).severity;
  };
  CHECK(getSeverity(-1, true, "wrong-normal-deltas") == Severity::Warning);
  CHECK(getSeverity(-1, false, "wrong-normal-deltas") == Severity::Info);
  CHECK(getSeverity(0, true, "missing-normal-deltas") == Severity::Info);
}

TEST_CASE("a mesh without normal deltas gets one diagnostic, as does one zeroed target") {
  MeshData head = getValidHead();
  editTarget(head, kJawOpen, [](TargetData& target, auto&) { std::ranges::fill(target.normals, Vec3(0)); });
  CHECK(getDiagnostic(check(head), "missing-normal-deltas").soleTarget() == kJawOpen);

  editTargets(head, [](TargetData& target, auto&) { target.normals.clear(); });
  const FileResult result = check(head);
  REQUIRE(joinFailingRuleIds(result) == "missing-normal-deltas");
  CHECK(result.diagnostics[0].targets.size() == kHeadTargetCount);
  CHECK(result.diagnostics[0].message.ends_with("° in `" + result.diagnostics[0].targetNames[0] + "`"));
}

TEST_CASE("copied normal deltas name their source target") {
  MeshData head = getValidHead();
  editTarget(head, kNoseWide, [](TargetData& target, const PrimitiveData& base) {
    target.normals = base.targets[kJawOpen].normals;
  });
  const Diagnostic diagnostic = getDiagnostic(check(head), "wrong-normal-deltas");
  CHECK(diagnostic.soleTarget() == kNoseWide);
  CHECK(contains(diagnostic.notes[0], "a copy of those of `jawOpen`"));
}

TEST_CASE("negated normal deltas are wrong, not absolute") {
  MeshData sheet = makeSheet(8);
  addTarget(sheet, "tilt", [](const Vec3& at) { return Vec3(0, 0, at.x); });
  for (Vec3& delta : sheet.primitives[0].targets[0].normals) delta = -delta;
  CHECK(joinFailingRuleIds(check(sheet)) == "wrong-normal-deltas");
}

TEST_CASE("custom normals that rotate with the surface are valid") {
  MeshData sheet = makeSheet(24);
  std::ranges::fill(sheet.primitives[0].normals, glm::normalize(Vec3(1, 0.5F, 1)));
  addTarget(sheet, "dent", makeBump({0.5F, 0.5F, 0}, 0.3F, {0, 0, 0.15F}));
  CHECK(check(sheet).diagnostics.empty());
}

TEST_CASE("normals that the exporter did not smooth across seams are valid") {
  MeshData head = getValidHead();
  editTargets(head, [](TargetData& target, const PrimitiveData& base) {
    std::vector<Vec3> moved = base.positions;
    std::ranges::transform(moved, target.positions, moved.begin(), std::plus());
    std::ranges::transform(computeAngleWeightedNormals(moved, base.triangles),
                           computeAngleWeightedNormals(base.positions, base.triangles),
                           target.normals.begin(), std::minus());
  });
  CHECK(joinFailingRuleIds(check(head)).empty());
}

TEST_CASE("tangents may rotate about their normals") {
  MeshData head = getValidHead();
  editTarget(head, kJawOpen, [](TargetData& target, const PrimitiveData& base) {
    for (std::size_t vertex = 0; vertex < base.positions.size(); ++vertex) {
      const Vec3 tangent(base.tangents[vertex]);
      target.tangents[vertex] =
          glm::cross(base.normals[vertex] + target.normals[vertex], tangent + target.tangents[vertex]) -
          tangent;
    }
  });
  CHECK(joinFailingRuleIds(check(makeNormalMappedScene(head))).empty());
}

}  // namespace morphlint::test
