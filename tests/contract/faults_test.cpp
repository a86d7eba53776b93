#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "base/math.hpp"
#include "comparison/changes.hpp"
#include "contract/locked_head.hpp"

namespace morphlint::test {
namespace {

using TargetIndices = std::vector<std::size_t>;

void multiplyDeltas(MeshData& mesh, const TargetIndices& chosen, const glm::mat3& matrix) {
  editTargetLists(mesh, [&](auto& targets) {
    for (const std::size_t target : chosen) {
      for (Vec3& delta : targets[target].positions) delta = matrix * delta;
    }
  });
}

void mixIn(MeshData& mesh, std::size_t target, std::size_t other, float fraction) {
  editTargetLists(mesh, [&](auto& targets) {
    std::vector<Vec3>& deltas = targets[target].positions;
    for (std::size_t row = 0; row < deltas.size(); ++row)
      deltas[row] += fraction * targets[other].positions[row];
  });
}

TargetIndices listHeadTargets() {
  return createIndices(kHeadTargetCount);
}

/// Requires that this is the only error or warning.
Diagnostic requireSingleFailure(const FileResult& result, std::string_view rule, Severity severity) {
  CHECK(joinFailingRuleIds(result) == rule);
  Diagnostic diagnostic = getDiagnostic(result, rule);
  CHECK(diagnostic.severity == severity);
  return diagnostic;
}

}  // namespace

TEST_CASE("a contract finds any two targets that swapped shapes") {
  for (std::size_t other = 1; other < kHeadTargetCount; ++other) {
    const FileResult result = checkEditedHead([&](MeshData& head) {
      editTargetLists(head, [&](auto& targets) { std::swap(targets[0], targets[other]); });
    });
    CHECK(requireSingleFailure(result, "target-order", Severity::Error).targets == TargetIndices{other, 0});
  }
}

TEST_CASE("a contract reports reordered targets as a warning, or as an error without names") {
  MeshData head = getHeadToLock();
  editTargetLists(head, [](auto& targets) { std::swap(targets[kJawOpen], targets[kNoseWide]); });
  std::swap(head.targetNames[kJawOpen], head.targetNames[kNoseWide]);
  const Diagnostic diagnostic = requireSingleFailure(checkAgainst(getHeadContract(), makeScene(head)),
                                                     "target-order", Severity::Warning);
  CHECK(contains(diagnostic.message, "`jawOpen` moved from index 8 to 9"));

  MeshData unnamed = getHeadToLock();
  unnamed.targetNames = head.targetNames = {};
  requireSingleFailure(checkAgainst(lockScene(makeScene(unnamed)), makeScene(head)), "target-order",
                       Severity::Error);
}

TEST_CASE("a contract finds removed, added and renamed targets") {
  const FileResult removed = checkEditedHead([](MeshData& head) { dropLockedTarget(head, kBlinkRight); });
  CHECK(
      contains(requireSingleFailure(removed, "target-missing", Severity::Error).message, "`eyeBlinkRight`"));

  const FileResult added = checkEditedHead(
      [](MeshData& head) { addTarget(head, "wip", makeBump({0, 1.72F, 0}, 0.05F, {0, 0.01F, 0})); });
  CHECK(requireSingleFailure(added, "target-added", Severity::Warning).targets ==
        TargetIndices{kHeadTargetCount});

  const FileResult renamed = checkEditedHead([](MeshData& head) { head.targetNames[kJawOpen] = "Key 9"; });
  CHECK(requireSingleFailure(renamed, "target-renamed", Severity::Warning).message ==
        "`jawOpen` is now `Key 9`");

  const FileResult nameless = checkEditedHead([](MeshData& head) { head.targetNames.clear(); });
  CHECK(requireSingleFailure(nameless, "target-renamed", Severity::Warning)
            .message.starts_with("`Head` has lost the names"));
}

TEST_CASE("a contract fails a file that lost all targets") {
  const FileResult result = checkEditedHead([](MeshData& head) {
    editTargetLists(head, [](auto& targets) { targets.clear(); });
    head.targetNames.clear();
  });
  CHECK(requireSingleFailure(result, "target-missing", Severity::Error).mesh == 0);
}

TEST_CASE("a contract describes how a target changed") {
  const auto getMessageAfter = [](const std::function<void(MeshData&)>& edit) {
    return requireSingleFailure(checkEditedHead(edit), "target-changed", Severity::Error).message;
  };
  CHECK(getMessageAfter([](MeshData& head) { multiplyDeltas(head, {kJawOpen}, glm::mat3(0.5F)); }) ==
        "`jawOpen` is at half strength");
  CHECK(getMessageAfter([](MeshData& head) { multiplyDeltas(head, {kNoseWide}, glm::mat3(0)); }) ==
        "`noseWide` no longer moves anything");
  CHECK(getMessageAfter([](MeshData& head) { mixIn(head, kBrowLeft, kNoseWide, 0.35F); }) ==
        "`browOuterUpLeft` also contains 35% of `noseWide`");
  CHECK(getMessageAfter([](MeshData& head) {
          editTargetLists(head, [](auto& targets) { targets[kNoseWide] = targets[kJawOpen]; });
        }) == "`noseWide` now holds all of `jawOpen`");
}

TEST_CASE("a contract finds deltas in other units or axes, once") {
  const FileResult small =
      checkEditedHead([](MeshData& head) { multiplyDeltas(head, listHeadTargets(), glm::mat3(0.01F)); });
  CHECK(std::get<UnitFactor>(requireSingleFailure(small, "delta-space", Severity::Error).repairParameters)
            .factor == doctest::Approx(0.01));

  for (const float degrees : {90.0F, 30.0F}) {
    const FileResult rotated = checkEditedHead([&](MeshData& head) {
      multiplyDeltas(head, listHeadTargets(),
                     glm::mat3_cast(glm::angleAxis(glm::radians(degrees), Vec3(1, 0, 0))));
    });
    CHECK(contains(requireSingleFailure(rotated, "delta-space", Severity::Error).message,
                   fmt::format("rotated {}° about X", degrees)));
  }
}

TEST_CASE("a contract finds deltas on other vertices") {
  for (const int rows : {2, 700}) {
    const FileResult result = checkEditedHead([&](MeshData& head) {
      std::vector<Vec3>& deltas = head.primitives[0].targets[kBrowLeft].positions;
      std::ranges::rotate(deltas, deltas.begin() + rows);
      if (rows > 2) std::ranges::shuffle(deltas, std::mt19937(3));
    });
    REQUIRE_FALSE(result.diagnostics.empty());
    CHECK(result.diagnostics.front().severity == Severity::Error);
    CHECK(result.diagnostics.front().targets == TargetIndices{kBrowLeft});
    if (rows > 2) CHECK(joinFailingRuleIds(result) == "vertex-remap");
  }
}

TEST_CASE("a contract finds other default weights, on the mesh or its node") {
  std::vector<double> weights(kHeadTargetCount);
  weights[kJawOpen] = 0.3;
  GltfBuilder file = makeScene(getHeadToLock());
  file.json["nodes"][0]["weights"] = weights;
  CHECK(requireSingleFailure(checkAgainst(getHeadContract(), file), "default-weights", Severity::Warning)
            .message == "`jawOpen` starts at 0.3 instead of 0");
  MeshData onMesh = getHeadToLock();
  onMesh.weights = weights;
  CHECK(joinFailingRuleIds(checkAgainst(lockScene(file), makeScene(onMesh))) == "");
}

TEST_CASE("a contract finds a clamped or dropped weight curve, and accepts a wider one") {
  const auto makeAnimatedHead = [](float from, float to) {
    std::vector<float> weights(2 * kHeadTargetCount);
    weights[kJawOpen] = from;
    weights[kHeadTargetCount + kJawOpen] = to;
    GltfBuilder file = makeScene(getHeadToLock());
    file.addChannel("talk", 0, "weights", std::vector<float>{0, 1}, weights);
    return file;
  };
  const std::string contract = lockScene(makeAnimatedHead(-1, 0.5F));
  CHECK(joinFailingRuleIds(checkAgainst(contract, makeAnimatedHead(-0.95F, 1))) == "");
  CHECK(joinFailingRuleIds(checkAgainst(lockScene(makeAnimatedHead(0, 1)), makeAnimatedHead(0, 0.6F))) == "");
  CHECK(joinFailingRuleIds(checkAgainst(lockScene(makeAnimatedHead(0, 1)), makeAnimatedHead(0, 0.5F))) ==
        "animation-changed");
  CHECK(joinFailingRuleIds(checkAgainst(lockScene(makeAnimatedHead(0, 1.2F)), makeAnimatedHead(0, 1))) ==
        "animation-changed");
  CHECK(requireSingleFailure(checkAgainst(contract, makeAnimatedHead(0, 0.5F)), "animation-changed",
                             Severity::Warning)
            .message == "the animation now keeps `jawOpen` between 0 and 1");
  CHECK(requireSingleFailure(checkAgainst(contract, makeScene(getHeadToLock())), "animation-changed",
                             Severity::Warning)
            .message == "the animation no longer drives the targets of `Head`");
}

TEST_CASE("a contract does not duplicate reference diagnostics, or report a seam that was open") {
  MeshData head = getHeadToLock();
  std::ranges::fill(head.primitives[0].targets[kJawOpen].positions, Vec3(0));
  const std::string openSeamContract = lockScene(makeScene(head));
  multiplyDeltas(head, {kJawOpen}, glm::mat3(0.5F));
  CHECK(contains(getDiagnostic(checkAgainst(openSeamContract, makeScene(head)), "target-changed").message,
                 "half strength"));

  const TempDir directory;
  head = getHeadToLock();
  dropLockedTarget(head, kNoseWide);
  CHECK(joinFailingRuleIds(
            check(head, {.reference = {directory.write("good.glb", makeScene(getHeadToLock()).toGlb())},
                         .contract = {directory.write("c.toml", getHeadContract())}})) == "target-missing");
}

TEST_CASE("a contract finds an edited base mesh, and does not report its targets") {
  const FileResult result = checkEditedHead([](MeshData& head) {
    const Displacement crown = makeBump({0, 1.72F, -0.02F}, 0.05F, {0, 0.01F, 0});
    for (Vec3& position : head.primitives[0].positions) position += crown(position);
  });
  requireSingleFailure(result, "neutral-changed", Severity::Warning);
}

TEST_CASE("a contract pairs its targets by fingerprint") {
  MeshData head = getHeadToLock();
  editTargetLists(head, [](auto& targets) { std::swap(targets[kBlinkLeft], targets[kNoseWide]); });
  multiplyDeltas(head, {kJawOpen}, glm::mat3(100));
  const TempDir directory;
  const Asset asset = load(makeScene(head));
  ContractStage stage("", {.path = directory.write("c.toml", getHeadContract())});
  const AssetContext context(asset, stage.resolve(asset));
  const Comparison comparison = stage.compare(context);
  const ShapeChanges changes(*comparison.meshes.at(0));
  CHECK(changes.comparison.expected[kBlinkLeft].index == kNoseWide);
  CHECK(changes.comparison.expected[kJawOpen].index == kJawOpen);
  CHECK(changes.fitScale(changes.unexplained.at(0)).value_or(0) == doctest::Approx(100));
}

}  // namespace morphlint::test
