#include <doctest/doctest.h>

#include "analysis/vector_causes.hpp"
#include "shape/shapes.hpp"

namespace morphlint::test {
namespace {

/// Its one target moves some 7,000 vertices, and not the sheet's corners.
MeshData makeLargeDome(float height) {
  MeshData sheet = makeSheet(100);
  addTarget(sheet, "dome", makeBump({0.5F, 0.5F, 0}, 0.48F, {0, 0, height}));
  return sheet;
}

struct SampledNormalFixture {
  explicit SampledNormalFixture(const MeshData& draft)
      : asset(load(makeScene(draft))), topology(asset.meshes[0]), morph(asset.meshes[0], topology) {
    morph.apply(*asset.meshes[0].readDeltas(0));
  }

  [[nodiscard]] std::optional<std::vector<AngularErrorStats>> estimateError() const {
    return estimateAngularError(morph, *normals, [&](const SamplePoints& samplePoints) {
      return measureNormalErrors(morph, *normals, NormalWeightingSearch::AreaOnly, samplePoints);
    });
  }

  const Asset asset;
  const MeshTopology topology;
  MorphedSurface morph;
  const std::shared_ptr<const Deltas> normals = asset.meshes[0].readDeltas(0, kNormal);
};

}  // namespace

TEST_CASE("sampling a large valid target approximates the full error, without a full morph") {
  const SampledNormalFixture dome(makeLargeDome(0.2F));
  const AngularErrorStats estimated = dome.estimateError().value().at(0);
  CHECK_FALSE(dome.morph.hasAffectedElements());
  const AngularErrorStats full =
      summarizeErrors(measureNormalErrors(dome.morph, *dome.normals, NormalWeightingSearch::AreaOnly));
  CHECK(estimated.expected == doctest::Approx(full.expected).epsilon(0.1));
  CHECK(static_cast<double>(estimated.rotatedCount) == doctest::Approx(full.rotatedCount).epsilon(0.1));
}

TEST_CASE("sampling rejects a large target whose normals are wrong in one small region") {
  for (const Vec3& centre : {Vec3(0.5F, 0.3F, 0), Vec3(0.31F, 0.62F, 0), Vec3(0.03F, 0.03F, 0)}) {
    MeshData sheet = makeLargeDome(0.01F);
    CHECK(SampledNormalFixture(sheet).estimateError().has_value());
    PrimitiveData& all = sheet.primitives[0];
    for (std::size_t vertex = 0; vertex < all.positions.size(); ++vertex) {
      if (glm::distance(all.positions[vertex], centre) < 0.028F)
        all.targets[0].normals[vertex] = {0.8F, 0, -0.4F};
    }
    CHECK_FALSE(SampledNormalFixture(sheet).estimateError().has_value());
    CHECK(hasDiagnostic(check(sheet), "wrong-normal-deltas"));
  }
}

TEST_CASE("sampling rejects a large target whose normals omit one small, sharp bump") {
  for (const Vec3& centre : {Vec3(0.5F, 0.3F, 0), Vec3(0.31F, 0.62F, 0), Vec3(0.7F, 0.44F, 0)}) {
    MeshData sheet = makeLargeDome(0.01F);
    PrimitiveData& all = sheet.primitives[0];
    const Displacement sharp = makeBump(centre, 0.028F, {0, 0, 0.02F});
    for (std::size_t vertex = 0; vertex < all.positions.size(); ++vertex)
      all.targets[0].positions[vertex] += sharp(all.positions[vertex]);
    CHECK_FALSE(SampledNormalFixture(sheet).estimateError().has_value());
  }
}

TEST_CASE("lazy and precomputed affected elements give the same fans and moved neighbours") {
  const SampledNormalFixture lazy(getValidHead()), eager(getValidHead());
  eager.morph.affectedElements();
  std::size_t differing = 0, touched = 0;
  for (Index vertex = 0; vertex < lazy.morph.mesh.vertexCount(); ++vertex) {
    const Index point = lazy.topology.vertexToPoint[vertex];
    if (point == kNoIndex) continue;
    const bool same = getSquaredLength(lazy.morph.getFan(vertex).after.lanes -
                                       eager.morph.getFan(vertex).after.lanes) == 0 &&
                      lazy.morph.isAffected(point) == eager.morph.isAffected(point);
    differing += same ? 0 : 1;
    touched += lazy.morph.isAffected(point) ? 1 : 0;
  }
  CHECK(differing == 0);
  CHECK(touched > 10);
}

}  // namespace morphlint::test
