#include "geometry/collision/search.hpp"

#include <fmt/format.h>

#include <random>
#include <set>

#include "base/math.hpp"
#include "collision/scenes.hpp"
#include "rules/collision/context.hpp"

namespace morphlint::test::deep {
namespace {

using namespace collision;

/// Three layers on different grids, with targets that raise, lower and shear them at random positions.
std::vector<MeshData> makeRandomLayers(unsigned seed) {
  std::mt19937 random(seed);
  const auto sampleUniform = [&](float low, float high) {
    return low + (high - low) * static_cast<float>(random() % 1000) / 1000;
  };
  std::vector<MeshData> meshes{makeLayer("Top", 0, 9), makeLayer("Middle", -0.1F, 8),
                               makeLayer("Bottom", -0.2F, 7)};
  for (std::size_t target = 0; target < 7; ++target) {
    const Vec2 centre{sampleUniform(0, 1), sampleUniform(0, 1)};
    const Vec3 offset{sampleUniform(-0.15F, 0.15F), sampleUniform(-0.15F, 0.15F),
                      sampleUniform(0.04F, 0.13F) * (target % 3 == 0 ? -1.0F : 1.0F)};
    const Displacement falloff = makeDome(1, centre, sampleUniform(0.2F, 0.5F));
    addSharedTarget(meshes, target % 3, fmt::format("t{}", target),
                    [&](const Vec3& position) { return offset * falloff(position).z; });
  }
  return meshes;
}

struct SearchFixture {
  explicit SearchFixture(const std::vector<MeshData>& meshes)
      : asset(load(makeMultiMeshScene(meshes))),
        resolvedContract(makeDefaultMeshContract(meshes[0])),
        scene(buildCollisionScene(asset, buildWorldMeshes(asset),
                                  findMorphGroups(asset, [](const MeshTarget&) { return true; }).at(0))
                  .value()),
        poseSpace(asset, scene, std::vector<const ResolvedMeshContract*>(meshes.size(), &resolvedContract)) {}

  const Asset asset;
  const ResolvedMeshContract resolvedContract;
  const CollisionScene scene;
  const PoseSpace poseSpace;
};

std::set<std::string> summarizeCollisions(const std::vector<Collision>& collisions) {
  std::set<std::string> lines;
  for (const Collision& collision : collisions) {
    std::string line = collision.defect.kind == DefectKind::Flip ? "flip" : "intersection";
    for (const ChannelWeight& setting : collision.combination)
      line += fmt::format(" {}={}", setting.channel, setting.weight);
    lines.insert(line + fmt::format(" at {}", collision.defect.worstPoint));
  }
  return lines;
}

using CrossingKey = std::array<Index, 3>;

/// Every edge against every triangle, with no tree. A positive `margin` keeps only the clear crossings, and a
/// negative one adds the borderline ones.
std::set<CrossingKey> findCrossingsByBruteForce(const PosedScene& posed, double margin) {
  const CollisionScene& scene = posed.scene;
  const std::vector<DVec3> at(posed.positions().begin(), posed.positions().end());
  std::set<CrossingKey> found;
  for (Index from = 0; from < at.size(); ++from) {
    for (const Index to : scene.neighbours[from]) {
      for (Index triangle = 0; from < to && triangle < scene.triangles.size(); ++triangle) {
        const auto [a, b, c] = scene.triangles[triangle];
        if (scene.isIncident(triangle, from) || scene.isIncident(triangle, to)) continue;
        const Mat3 system(at[from] - at[to], at[b] - at[a], at[c] - at[a]);
        if (std::abs(glm::determinant(system)) < 1e-4 * margin) continue;
        const DVec3 hit = glm::inverse(system) * (at[from] - at[a]);  // along the edge, then across
        if (std::min({hit.x, 1 - hit.x, hit.y, hit.z, 1 - hit.y - hit.z}) > margin)
          found.insert({from, to, triangle});
      }
    }
  }
  return found;
}

}  // namespace

TEST_CASE("the pruned search matches the exhaustive search") {
  std::size_t pairs = 0;
  std::size_t prunedPoseCount = 0;
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    const SearchFixture fixture(makeRandomLayers(seed));
    CollisionSearch pruned(fixture.scene, fixture.poseSpace);
    CollisionSearch exhaustive(fixture.scene, fixture.poseSpace, Pruning::Off);
    const std::vector<Collision> expected = exhaustive.run();
    CHECK(summarizeCollisions(pruned.run()) == summarizeCollisions(expected));
    pairs +=
        std::ranges::count_if(expected, [](const Collision& entry) { return entry.combination.size() == 2; });
    prunedPoseCount += exhaustive.poseCount() - pruned.poseCount();
  }
  CHECK(pairs > 10);
  CHECK(prunedPoseCount > 10);
}

TEST_CASE("pairs that cannot close a gap are pruned, even if they move the same region") {
  std::vector<MeshData> meshes{makeLayer("Lip", 0, 40), makeLayer("Teeth", -0.5F, 40)};
  for (const char* name : {"a", "b", "c"}) addSharedTarget(meshes, 0, name, makeDome(-0.03F));
  const SearchFixture fixture(meshes);
  CHECK(CollisionSearch(fixture.scene, fixture.poseSpace).poseCount() == 3 * 4);
}

TEST_CASE("a dense mesh intersects another when each of two targets closes part of the gap") {
  for (const float fraction : {0.2F, 0.5F, 0.8F}) {
    CAPTURE(fraction);
    std::vector<MeshData> meshes{makeLayer("Lip", 0, 40), makeLayer("Teeth", -0.1F, 37)};
    addSharedTarget(meshes, 0, "press", makeDome(-0.12F * fraction));
    addSharedTarget(meshes, 1, "jut", makeDome(0.12F * (1 - fraction)));
    const SearchFixture fixture(meshes);
    const std::vector<Collision> found = CollisionSearch(fixture.scene, fixture.poseSpace).run();
    REQUIRE(found.size() == 1);
    CHECK(found[0].combination.size() == 2);
    CHECK(summarizeCollisions(found) ==
          summarizeCollisions(CollisionSearch(fixture.scene, fixture.poseSpace, Pruning::Off).run()));
  }
}

TEST_CASE("a colliding pair is found behind a dense part with many smaller gaps") {
  const auto makeSmallLayer = [](const char* name, float height, int cells, float left) {
    MeshData mesh = makeLayer(name, height, cells);
    for (Vec3& at : mesh.primitives[0].positions) at = {left + at.x / 10, 0.45F + at.y / 10, at.z};
    return mesh;
  };
  std::vector<MeshData> meshes{makeSmallLayer("Tooth", 0, 10, 0.45F), makeLayer("Lip", 0.3F, 1),
                               makeSmallLayer("Gums", 0.1F, 19, 0.57F)};
  for (Vec3& at : meshes[0].primitives[0].positions)
    at.z = -3 * std::max(std::abs(at.x - 0.5F), std::abs(at.y - 0.5F));
  addSharedTarget(meshes, 0, "jut", makeTranslation({0, 0, 0.27F}));
  addSharedTarget(meshes, 1, "press", makeTranslation({0, 0, -0.1F}));
  const SearchFixture fixture(meshes);
  const std::vector<Collision> found = CollisionSearch(fixture.scene, fixture.poseSpace).run();
  REQUIRE(found.size() == 1);
  CHECK(found[0].combination.size() == 2);
}

TEST_CASE("at the pair limit the search tries the likeliest pairs, and reports the untested count") {
  std::vector<MeshData> meshes{makeLayer("Lip", 0, 40), makeLayer("Teeth", -0.1F, 37)};
  for (const char* name : {"a", "b"}) addSharedTarget(meshes, 0, name, makeDome(-0.052F));
  for (const char* name : {"c", "d"}) addSharedTarget(meshes, 0, name, makeDome(-0.09F));
  const SearchFixture fixture(meshes);
  const AssetContext context(fixture.asset);
  const auto searchWithLimit = [&](std::size_t maxPairs) {
    CollisionSearch limited(fixture.scene, fixture.poseSpace, Pruning::On, maxPairs);
    Diagnostics diagnostics;
    checkIntersections({{context, fixture.scene, fixture.poseSpace, limited}, limited.run()}, diagnostics);
    return diagnostics;
  };
  CHECK_FALSE(contains(searchWithLimit(6).back().message, "stopped"));
  const Diagnostics diagnostics = searchWithLimit(1);
  REQUIRE(diagnostics.size() == 2);
  CHECK(diagnostics[0].message.starts_with("`c` with `d`"));
  CHECK(diagnostics[1].severity == Severity::Warning);
  CHECK(diagnostics[1].message == "the search stopped at its limit of 1 pair, and left 5 untested");
  CHECK(hasNote(diagnostics[1], "from `a` with `c` on"));
  CHECK(diagnostics[1].help.starts_with("raise the limit with `--limit pairs=6`"));
}

TEST_CASE("a search is refused where too many triangles share a vertex") {
  CheckOptions options{.collision = {.deep = true}};
  options.loadOptions.limits.fan = 6;
  CHECK(check(makeMultiMeshScene(makeLipAndTeeth()), options).checked);
  options.loadOptions.limits.fan = 5;
  const FileResult refused = check(makeMultiMeshScene(makeLipAndTeeth()), options);
  CHECK_FALSE(refused.checked);
  CHECK(contains(refused.diagnostics.at(0).help, "--limit fan="));
}

TEST_CASE("the tracer matches a brute-force edge-triangle test") {
  for (unsigned seed = 0; seed < 2; ++seed) {
    const SearchFixture fixture(makeRandomLayers(seed));
    PosedScene posed(fixture.scene);
    posed.pose(std::vector<double>(fixture.scene.channels.size(), 1.5));
    auto allPoints = createIndices<Index>(fixture.scene.rest.size());
    std::set<CrossingKey> traced;
    for (const Crossing& entry : findCrossings(posed, allPoints))
      traced.insert({entry.from, entry.to, entry.hit.triangle});

    const std::set<CrossingKey> clear = findCrossingsByBruteForce(posed, 2e-3);
    CHECK(clear.size() > 20);
    CHECK(std::ranges::includes(traced, clear));
    CHECK(std::ranges::includes(findCrossingsByBruteForce(posed, -2e-3), traced));
  }
}

}  // namespace morphlint::test::deep
