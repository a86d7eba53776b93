#include <doctest/doctest.h>
#include <fmt/format.h>

#include <glm/gtc/matrix_transform.hpp>
#include <random>

#include "base/math.hpp"
#include "base/system.hpp"
#include "comparison/contract/contract.hpp"
#include "comparison/reference/reference_mesh.hpp"
#include "contract/locked_head.hpp"
#include "support/pipeline.hpp"

// A reference and a contract must give the same diagnostics for each fault that a fingerprint can detect.

namespace morphlint::test {
namespace {

using MeshMutation = std::function<void(MeshData&)>;

/// The errors and warnings, each with its rule and targets, in an order that does not depend on the source.
std::string summarizeFailures(const FileResult& result) {
  std::set<std::string> lines;
  for (const Diagnostic& diagnostic : result.diagnostics) {
    const std::set<std::string> names(diagnostic.targetNames.begin(), diagnostic.targetNames.end());
    if (diagnostic.severity != Severity::Info)
      lines.insert(fmt::format("{} {} {}", getSeverityName(diagnostic.severity), diagnostic.rule,
                               fmt::join(names, ",")));
  }
  return fmt::format("{}", fmt::join(lines, "; "));
}

void requireAgreement(std::string_view rules, const GltfBuilder& file) {
  const TempDir directory;
  const auto reference = directory.write("good.glb", makeScene(getHeadToLock()).toGlb());
  const auto contract = directory.write("good.morph.toml", getHeadContract());
  const FileResult byReference = check(file, {.reference = {reference}});
  CHECK(joinFailingRuleIds(byReference) == rules);
  CHECK(summarizeFailures(check(file, {.contract = {contract}})) == summarizeFailures(byReference));
  // With both, each cause is still reported once.
  CHECK(joinFailingRuleIds(check(file, {.reference = {reference}, .contract = {contract}})) == rules);
}

/// Without normals and tangents, which no fingerprint holds.
MeshData makeDamagedHead(const MeshMutation& damage) {
  MeshData head = getHeadToLock();
  damage(head);
  for (PrimitiveData& primitive : head.primitives) {
    primitive.normals = {};
    primitive.tangents = {};
    for (TargetData& target : primitive.targets) target.normals = target.tangents = {};
  }
  shuffleMesh(head);
  return head;
}

void requireAgreement(std::string_view rules, const MeshMutation& damage) {
  requireAgreement(rules, makeScene(makeDamagedHead(damage)));
}

/// Maps one target's deltas, or with `kHeadTargetCount` all, as `map(delta, restPosition)`.
MeshMutation makeMapDamage(std::size_t target, const std::function<Vec3(const Vec3&, const Vec3&)>& map) {
  return [=](MeshData& head) {
    for (std::size_t index = 0; index < kHeadTargetCount; ++index) {
      if (index != target && target != kHeadTargetCount) continue;
      editDeltas(head, index, [&](const PrimitiveData& p, std::size_t v) {
        return map(p.targets[index].positions[v], p.positions[v]);
      });
    }
  };
}

MeshMutation makeScaleDamage(std::size_t target, float factor) {
  return makeMapDamage(target, [=](const Vec3& delta, const Vec3&) { return factor * delta; });
}

MeshMutation makeMixDamage(std::size_t target, float ownWeight, std::size_t other, float fraction) {
  return [=](MeshData& head) {
    editDeltas(head, target, [&](const PrimitiveData& p, std::size_t v) {
      return ownWeight * p.targets[target].positions[v] + fraction * p.targets[other].positions[v];
    });
  };
}

}  // namespace

TEST_CASE("both sources agree on scaled deltas") {
  for (const float factor : {2.54F, 0.1F, 12.F, 0.02F, 100.F, 0.01F, 0.5F, 0.7F, 0.9F, 1.3F, 4.F, -1.F}) {
    CAPTURE(factor);
    const bool units = factor == 2.54F || factor == 0.1F || factor > 8 || (factor > 0 && factor < 0.03F);
    requireAgreement(units ? "delta-space" : "target-changed", makeScaleDamage(kJawOpen, factor));
    requireAgreement("delta-space", makeScaleDamage(kHeadTargetCount, factor));
  }
  requireAgreement("target-changed", makeScaleDamage(kNoseWide, 0));
  requireAgreement("", makeScaleDamage(kJawOpen, 1.01F));
}

TEST_CASE("both sources agree on rotated deltas") {
  const auto convertToZUp = [](const Vec3& delta, const Vec3&) { return Vec3(delta.x, -delta.z, delta.y); };
  const auto mirrorX = [](const Vec3& delta, const Vec3&) { return delta * Vec3(-1, 1, 1); };
  requireAgreement("delta-space", makeMapDamage(kHeadTargetCount, convertToZUp));
  requireAgreement("delta-space", makeMapDamage(kSmileLeft, convertToZUp));
  requireAgreement("delta-space", makeMapDamage(kHeadTargetCount, mirrorX));
  requireAgreement("target-changed", makeMapDamage(kSmileLeft, mirrorX));
  requireAgreement("delta-space", makeMapDamage(kHeadTargetCount, [](const Vec3& delta, const Vec3&) {
                     return glm::angleAxis(0.5F, Vec3(0, 1, 0)) * delta;
                   }));
}

TEST_CASE("both sources agree on offsets added to deltas") {
  for (const float baseFactor : {1.F, 2.F, -1.F}) {
    CAPTURE(baseFactor);
    const auto addScaledBase = [=](const Vec3& delta, const Vec3& base) { return delta + baseFactor * base; };
    requireAgreement("absolute-positions", makeMapDamage(kJawOpen, addScaledBase));
    requireAgreement("absolute-positions", makeMapDamage(kHeadTargetCount, addScaledBase));
  }
  requireAgreement("stray-delta", makeMapDamage(kHeadTargetCount, [](const Vec3& delta, const Vec3&) {
                     return delta + Vec3(0, 0.02F, 0);
                   }));
  requireAgreement("target-changed", makeMixDamage(kBrowLeft, 1, kNoseWide, 0.35F));
  requireAgreement("target-changed", makeMixDamage(kBlinkLeft, 0, kBlinkRight, 1));
  requireAgreement("target-changed", makeMapDamage(kJawOpen, [](const Vec3& delta, const Vec3& base) {
                     return delta + makeBump({0.02F, 1.52F, 0.07F}, 0.06F, {0.006F, 0, 0})(base);
                   }));
}

TEST_CASE("both sources report a pose baked into only the base as stray deltas") {
  const Displacement pose = makeBump({0, 1.7F, -0.05F}, 0.09F, {0.02F, 0.03F, 0});
  const MeshMutation subtractPose = makeMapDamage(
      kHeadTargetCount, [&](const Vec3& delta, const Vec3& base) { return delta - pose(base); });
  SUBCASE("the sources have the current base") {
    requireAgreement("stray-delta", subtractPose);
  }
  SUBCASE("a target added later is valid") {
    requireAgreement("stray-delta", [&](MeshData& head) {
      subtractPose(head);
      for (std::size_t p = 0; p < head.primitives.size(); ++p)
        head.primitives[p].targets[kNoseWide] = getHeadToLock().primitives[p].targets[kNoseWide];
    });
  }
  SUBCASE("the sources have the base from before the pose") {
    requireAgreement("stray-delta neutral-changed", [&](MeshData& head) {
      subtractPose(head);
      for (PrimitiveData& primitive : head.primitives) {
        for (Vec3& position : primitive.positions) position += pose(position);
      }
    });
  }
}

TEST_CASE("both sources agree on permuted deltas") {
  requireAgreement("vertex-remap", [](MeshData& head) {
    std::ranges::shuffle(head.primitives[0].targets[kBrowLeft].positions, std::mt19937(3));
  });
  requireAgreement("target-order", [](MeshData& head) { swapTargetData(head, kSmileLeft, kSmileRight); });
  requireAgreement("target-order", [](MeshData& head) {
    std::swap(head.primitives[1].targets[kJawOpen], head.primitives[1].targets[kSmileLeft]);
  });
  requireAgreement("target-order", [](MeshData& head) {
    swapTargetData(head, kJawOpen, kNoseWide);
    std::swap(head.targetNames[kJawOpen], head.targetNames[kNoseWide]);
  });
}

TEST_CASE("both sources agree on the list of targets") {
  const MeshMutation rename = [](MeshData& head) { head.targetNames[kJawOpen] = "Key 9"; };
  const MeshMutation add = [](MeshData& head) {
    addTarget(head, "wip", makeBump({0, 1.72F, 0}, 0.05F, {0, 0.01F, 0}));
  };
  requireAgreement("target-renamed", rename);
  requireAgreement("target-renamed", [](MeshData& head) { head.targetNames.clear(); });
  requireAgreement("target-changed target-renamed", [&](MeshData& head) {
    rename(head);
    makeScaleDamage(kJawOpen, 0.7F)(head);
  });
  requireAgreement("target-added", add);
  requireAgreement("target-missing", [](MeshData& head) { removeTarget(head, kBlinkRight); });
  requireAgreement("target-missing target-added", [&](MeshData& head) {
    removeTarget(head, kNoseWide);
    add(head);
  });
  requireAgreement("target-missing", [](MeshData& head) {
    while (!head.targetNames.empty()) removeTarget(head, 0);
  });
  requireAgreement("target-missing", makeScene(makeSheet(2)));
}

TEST_CASE("both sources agree on the mesh at rest, and on its weights") {
  requireAgreement("neutral-changed", [](MeshData& head) {
    for (Vec3& position : head.primitives[0].positions)
      position += makeBump({0, 1.72F, -0.02F}, 0.05F, {0, 0.01F, 0})(position);
  });
  requireAgreement("neutral-changed", [](MeshData& head) {
    transformMesh(head, glm::scale(glm::rotate(Mat4(1), glm::radians(90.0), DVec3(1, 0, 0)), DVec3(100)));
  });
  requireAgreement("default-weights", [](MeshData& head) {
    head.weights.assign(kHeadTargetCount, 0);
    head.weights[kJawOpen] = 0.3;
  });
  requireAgreement("", makeSplitScene(makeDamagedHead([](MeshData&) {})));
}

TEST_CASE("both sources recover a shuffle of hundreds of unnamed targets") {
  constexpr std::size_t kCount = 400;
  MeshData source = makeSheet(12);
  source.primitives[0].normals = {};
  std::mt19937 random(1);
  std::uniform_real_distribution<float> uniform(0, 1);
  for (std::size_t target = 0; target < kCount; ++target)
    addTarget(source, "",
              makeBump({uniform(random), uniform(random), 0}, 0.3F,
                       Vec3{uniform(random), uniform(random), uniform(random)} / 10.F));
  auto order = createIndices(kCount);
  std::ranges::shuffle(order, random);
  MeshData shuffled = source;
  for (std::size_t target = 0; target < kCount; ++target)
    shuffled.primitives[0].targets[order[target]] = source.primitives[0].targets[target];

  const Asset asset = load(makeScene(shuffled));
  const AssetContext context(asset);
  const Contract contract = parseContract(lockScene(makeScene(source)), "", {});
  for (const Comparison& comparison :
       {compareWithReference(context, std::make_shared<Asset>(load(makeScene(source)))),
        compareWithContract(context, contract, pairMeshes(contract, asset))}) {
    std::vector<std::size_t> found;
    for (const ExpectedTarget& expected : comparison.meshes.at(0)->expected)
      found.push_back(expected.index.value_or(kCount));
    CHECK(found == order);
  }
}

TEST_CASE("a version 1 baseline accepts the more specific contract diagnostics") {
  const TempDir directory;
  directory.write("head.morph.toml", getHeadContract());
  MeshData head = getHeadToLock();
  removeTarget(head, kNoseWide);
  transformMesh(head, glm::scale(Mat4(1), DVec3(100)));
  directory.write("head.glb", makeScene(head).toGlb());
  directory.write("baseline.json",
                  readWholeFile(getSourceDirectory() / "tests/contract/version1.baseline.json"));
  const std::vector<std::string> command{"check",         "head.glb",  "--baseline",
                                         "baseline.json", "--fail-on", "warning"};
  CHECK(runCli(command, directory.path()).status == 0);
  head.targetNames[kJawOpen] = "jaw";
  directory.write("head.glb", makeScene(head).toGlb());
  CHECK(runCli(command, directory.path()).status == 1);
}

}  // namespace morphlint::test
