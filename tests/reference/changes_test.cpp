#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "support/pipeline.hpp"

using namespace morphlint;
using namespace morphlint::test;

namespace {

/// Shuffles `head`, and requires that `rule` is its only error or warning against the reference.
Diagnostic requireSingleChange(MeshData head, std::string_view rule) {
  shuffleMesh(head);
  const FileResult result = compare(head, getSourceHead());
  CHECK(joinFailingRuleIds(result) == rule);
  return getDiagnostic(result, rule);
}

void mapEveryDelta(MeshData& head, const std::function<Vec3(const Vec3&)>& map) {
  for (std::size_t target = 0; target < kHeadTargetCount; ++target) {
    editDeltas(head, target,
               [&](const PrimitiveData& p, std::size_t v) { return map(p.targets[target].positions[v]); });
  }
}

void mixInto(MeshData& head, std::size_t target, float ownWeight, std::size_t other, float weight) {
  editDeltas(head, target, [&](const PrimitiveData& p, std::size_t v) {
    return ownWeight * p.targets[target].positions[v] + weight * p.targets[other].positions[v];
  });
}

}  // namespace

TEST_CASE("a changed target reports the type of change") {
  MeshData head = getSourceHead();
  std::string message;
  SUBCASE("stronger") {
    mixInto(head, kJawOpen, 1.25F, kJawOpen, 0);
    message = "`jawOpen` is at 1.25 times the strength";
  }
  SUBCASE("reversed") {
    mixInto(head, kJawOpen, -1, kJawOpen, 0);
    message = "`jawOpen` moves the opposite way";
  }
  SUBCASE("erased") {
    mixInto(head, kJawOpen, 0, kJawOpen, 0);
    message = "`jawOpen` no longer moves anything";
  }
  SUBCASE("mixed") {
    mixInto(head, kBrowLeft, 1, kNoseWide, 0.35F);
    mixInto(head, kBrowLeft, 1, kJawOpen, 1);
    message = "`browOuterUpLeft` also contains all of `jawOpen` and 35% of `noseWide`";
  }
  SUBCASE("overwritten") {
    mixInto(head, kBlinkLeft, 0, kBlinkRight, 1);
    message = "`eyeBlinkLeft` now holds all of `eyeBlinkRight`";
  }
  SUBCASE("a sum of cancelling terms, which is no cause") {
    mixInto(head, kJawOpen, -1.5F, kNoseWide, 1.4F);
    message = "`jawOpen` ";
    CHECK_FALSE(contains(requireSingleChange(head, "target-changed").message, "now holds"));
  }
  SUBCASE("masked") {
    editDeltas(head, kJawOpen, [](const PrimitiveData& p, std::size_t v) {
      return p.positions[v].x > 0.001F ? Vec3(0) : p.targets[kJawOpen].positions[v];
    });
    message = "`jawOpen` no longer moves ";
  }
  SUBCASE("sculpted") {
    editDeltas(head, kJawOpen, [](const PrimitiveData& p, std::size_t v) {
      return p.targets[kJawOpen].positions[v] +
             makeBump({0.02F, 1.52F, 0.07F}, 0.06F, {0.004F, 0, 0})(p.positions[v]);
    });
    message = "`jawOpen` has a different shape than in the reference";
  }
  const Diagnostic diagnostic = requireSingleChange(head, "target-changed");
  CHECK(diagnostic.message.substr(0, message.size()) == message);
  CHECK_FALSE(diagnostic.vertices.empty());
}

TEST_CASE("a change of one percent is within tolerance") {
  MeshData head = getSourceHead();
  mixInto(head, kJawOpen, 1.01F, kJawOpen, 0);
  CHECK(joinFailingRuleIds(compare(head, getSourceHead())) == "");
}

TEST_CASE("base positions in the deltas are reported with their factor") {
  for (const float times : {1.F, 2.F, -1.F}) {
    MeshData head = getSourceHead();
    editDeltas(head, kJawOpen, [&](const PrimitiveData& p, std::size_t v) {
      return p.targets[kJawOpen].positions[v] + times * p.positions[v];
    });
    const Diagnostic diagnostic = requireSingleChange(head, "absolute-positions");
    CHECK(diagnostic.soleTarget() == kJawOpen);
    CHECK(std::get<BaseInDeltas>(diagnostic.repairParameters).terms[0].baseFactor == times);
  }
}

TEST_CASE("deltas in another space are one diagnostic, with the factor or rotation") {
  MeshData head = getSourceHead();
  std::string transform;
  SUBCASE("metres for centimetres") {
    mapEveryDelta(head, [](const Vec3& delta) { return delta * 0.01F; });
    transform = "0.01 times as large";
  }
  SUBCASE("Z up") {
    mapEveryDelta(head, [](const Vec3& delta) { return Vec3(delta.x, -delta.z, delta.y); });
    transform = "rotated 90° about X";
  }
  SUBCASE("left-handed") {
    mapEveryDelta(head, [](const Vec3& delta) { return delta * Vec3(-1, 1, 1); });
    transform = "mirrored along X";
  }
  SUBCASE("an unapplied rotation") {
    mapEveryDelta(
        head, [](const Vec3& delta) { return glm::angleAxis(glm::radians(-30.F), Vec3(0, 1, 0)) * delta; });
    transform = "rotated -30° about Y";
  }
  CHECK(requireSingleChange(head, "delta-space").message.ends_with("deltas that are " + transform));
}

TEST_CASE("a translation in every delta is a stray offset") {
  MeshData head = getSourceHead();
  mapEveryDelta(head, [](const Vec3& delta) { return delta + Vec3(0, 0.02F, 0); });
  CHECK(requireSingleChange(head, "stray-delta").message ==
        "all 10 targets of `Head` also shift the whole mesh by 20 mm");
}

TEST_CASE("right deltas on wrong vertices are a remap") {
  MeshData head = getSourceHead();
  std::mt19937 random(5);
  for (PrimitiveData& primitive : head.primitives) {
    std::vector<Vec3>& deltas = primitive.targets[kSmileLeft].positions;
    std::vector<Vec3> points = primitive.positions;
    for (std::size_t v = 0; v < points.size(); ++v) points[v] += deltas[v];
    std::ranges::shuffle(points, random);
    for (std::size_t v = 0; v < points.size(); ++v) deltas[v] = points[v] - primitive.positions[v];
    std::vector<Vec3>& jaw = primitive.targets[kJawOpen].positions;
    std::ranges::rotate(jaw, jaw.begin() + 3);
  }
  CHECK(requireSingleChange(head, "vertex-remap").targets == std::vector<std::size_t>{kSmileLeft, kJawOpen});
}

TEST_CASE("seam duplicates without deltas are a tear") {
  MeshData head = getSourceHead();
  editDeltas(head, kNoseWide, [](const PrimitiveData& p, std::size_t v) {
    return p.uvs[v].x == 1 ? Vec3(0) : p.targets[kNoseWide].positions[v];
  });
  CHECK(requireSingleChange(head, "seam-tear").soleTarget() == kNoseWide);
}

TEST_CASE("targets exchanged in one primitive are found there") {
  MeshData head = getSourceHead();
  std::swap(head.primitives[1].targets[kJawOpen], head.primitives[1].targets[kSmileLeft]);
  const Diagnostic diagnostic = requireSingleChange(head, "target-order");
  CHECK(diagnostic.primitive == 1);
  CHECK(std::get<BlockPermutation>(diagnostic.repairParameters).source[kJawOpen] == kSmileLeft);
}

TEST_CASE("normal and tangent deltas are compared with the reference's") {
  MeshData head = getSourceHead();
  const auto forEachJawVertex =
      [&](const std::function<void(PrimitiveData&, TargetData&, std::size_t)>& edit) {
        for (PrimitiveData& p : head.primitives) {
          for (std::size_t v = 0; v < p.positions.size(); ++v) edit(p, p.targets[kJawOpen], v);
        }
      };
  std::string rule;
  SUBCASE("lost") {
    forEachJawVertex([](PrimitiveData&, TargetData& jaw, std::size_t v) { jaw.normals[v] = Vec3(0); });
    rule = "missing-normal-deltas";
  }
  SUBCASE("absolute") {
    forEachJawVertex(
        [](PrimitiveData& p, TargetData& jaw, std::size_t v) { jaw.normals[v] += p.normals[v]; });
    rule = "absolute-normals";
  }
  SUBCASE("another target's") {
    forEachJawVertex([](PrimitiveData& p, TargetData& jaw, std::size_t v) {
      jaw.normals[v] = p.targets[kBrowLeft].normals[v];
    });
    rule = "wrong-normal-deltas";
  }
  CHECK(requireSingleChange(head, rule).soleTarget() == kJawOpen);
}

TEST_CASE("lost tangent deltas are info without a normal map") {
  MeshData head = getSourceHead();
  for (PrimitiveData& primitive : head.primitives) {
    for (TargetData& target : primitive.targets) target.tangents.clear();
  }
  const Diagnostic diagnostic = getDiagnostic(compare(head, getSourceHead()), "missing-tangent-deltas");
  CHECK(diagnostic.severity == Severity::Info);
  CHECK(contains(diagnostic.message, "that the reference has"));
}

TEST_CASE("a change of the base mesh is one diagnostic") {
  MeshData head = getSourceHead();
  const Displacement crown = makeBump({0, 1.72F, 0}, 0.06F, {0.003F, 0.02F, 0});
  const auto moveBase = [&](const DeltaEdit& shift) {
    for (PrimitiveData& primitive : head.primitives) {
      for (std::size_t v = 0; v < primitive.positions.size(); ++v)
        primitive.positions[v] += shift(primitive, v);
    }
  };
  std::string message = "`Head` has a different neutral shape than in the reference";
  SUBCASE("that the targets follow") {
    moveBase([&](const PrimitiveData& p, std::size_t v) { return crown(p.positions[v]); });
  }
  SUBCASE("by a weight that was baked in") {
    moveBase([](const PrimitiveData& p, std::size_t v) { return 0.35F * p.targets[kNoseWide].positions[v]; });
    message = "`Head` has 35% of `noseWide` baked into its neutral shape";
  }
  SUBCASE("by a removed part") {
    std::erase_if(head.primitives[0].triangles,
                  [&](const Triangle& t) { return head.primitives[0].positions[t[0]].z < -0.04F; });
    message = "part of the reference's `Head` is missing";
  }
  CHECK(requireSingleChange(head, "neutral-changed").message == message);
}

TEST_CASE("a single-file diagnostic is info if the reference has it too") {
  MeshData head = getSourceHead();
  editDeltas(head, kJawOpen, [](const PrimitiveData& p, std::size_t v) {
    return p.targets[kJawOpen].positions[v] + p.positions[v];
  });
  CHECK(getDiagnostic(check(head), "absolute-positions").severity == Severity::Error);
  CHECK(getDiagnostic(compare(head, head), "absolute-positions").severity == Severity::Info);
}

TEST_CASE("a broken accessor is not also a changed target") {
  MeshData head = getSourceHead();
  head.primitives[1].targets[kJawOpen].positions.resize(5);
  CHECK(joinFailingRuleIds(compare(head, getSourceHead())) == "vertex-count");
}

TEST_CASE("normals at rest are compared with the reference's, except where the surface moved") {
  MeshData head = getSourceHead();
  const Displacement cheek = makeBump({0.05F, 1.58F, 0.07F}, 0.06F, {0.03F, 0, 0.03F});
  for (PrimitiveData& primitive : head.primitives) {
    for (Vec3& position : primitive.positions) position += cheek(position);
  }
  setSmoothNormals(head);
  CHECK_FALSE(hasDiagnostic(compare(head, getSourceHead()), "wrong-rest-normals"));
  for (std::size_t p = 0; p < head.primitives.size(); ++p)
    head.primitives[p].positions = getSourceHead().primitives[p].positions;
  shuffleMesh(head);
  CHECK(getDiagnostic(compare(head, getSourceHead()), "wrong-rest-normals").severity == Severity::Warning);
}
