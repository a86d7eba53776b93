#include <doctest/doctest.h>

#include <map>
#include <mutex>

#include "base/math.hpp"
#include "check/run_rules.hpp"
#include "gltf/document.hpp"
#include "shape/shapes.hpp"

namespace morphlint::test {
namespace {

/// Counts the reads of `source` that return another object than the previous read did.
class DecodeCounter final : public DeltaSource {
 public:
  struct Record {
    std::weak_ptr<const Deltas> previous;
    std::size_t decodeCount = 0;
  };

  explicit DecodeCounter(std::shared_ptr<const DeltaSource> source) : source_(std::move(source)) {}

  [[nodiscard]] std::shared_ptr<const Deltas> read(std::size_t target,
                                                   std::string_view attribute) const override {
    auto deltas = source_->read(target, attribute);
    const std::scoped_lock lock(mutex_);
    Record& record = records[{target, std::string(attribute)}];
    if (record.previous.lock() != deltas) ++record.decodeCount;
    record.previous = deltas;
    return deltas;
  }

  [[nodiscard]] std::vector<Vec3> samplePositions(std::size_t target,
                                                  std::span<const Index> vertices) const override {
    return source_->samplePositions(target, vertices);
  }

  mutable std::map<std::pair<std::size_t, std::string>, Record> records;  // by target and attribute

 private:
  std::shared_ptr<const DeltaSource> source_;
  mutable std::mutex mutex_;
};

/// Opens `file` with a delta cache of zero bytes. Each decode then lowers `remainingCacheBytes`.
std::shared_ptr<OpenFile> openWithoutCache(const GltfBuilder& file) {
  auto opened = std::make_shared<OpenFile>(TempDir().write("asset.glb", file.toGlb()), LoadOptions());
  opened->remainingCacheBytes = 0;
  return opened;
}

}  // namespace

TEST_CASE("the default check decodes each target of a valid mesh once, without a cache") {
  // Opposite targets have the same energy, peak and centre, so only their sketches distinguish them.
  MeshData head = getValidHead();
  for (const float offset : {0.003F, -0.003F})
    addTarget(head, offset > 0 ? "dent" : "bulge",
              makeBump(kHeadMidpoint - Vec3(0, 0, 0.1F), 0.07F, {0, 0, offset}));
  const GltfBuilder file = makeScene(head);
  Asset asset = load(file);
  Mesh& mesh = asset.meshes[0];
  const auto counter = std::make_shared<DecodeCounter>(makeDeltaSource(openWithoutCache(file), mesh.blocks));
  mesh.deltaSource = counter;

  std::size_t expectedRepeatCount = 0;
  SUBCASE("all stages") {
    CHECK(runRules(AssetContext(asset), {}).diagnostics.empty());
    expectedRepeatCount = 2;  // the search for a shared delta picks its vertices from two targets
  }
  SUBCASE("the structure stage alone") {
    CHECK_FALSE(findStructuralDamage(AssetContext(asset)).has_value());
  }

  std::size_t positionDecodeCount = 0;
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    CAPTURE(target);
    positionDecodeCount += counter->records.at({target, "POSITION"}).decodeCount;
    CHECK(counter->records.at({target, "NORMAL"}).decodeCount == 1);
    CHECK(counter->records.at({target, "TANGENT"}).decodeCount == 1);
  }
  CHECK(positionDecodeCount == mesh.targetCount() + expectedRepeatCount);
}

TEST_CASE("sampled position deltas equal the decoded ones, and dense storage needs no decode for them") {
  for (const Storage storage : {Storage::Dense, Storage::Sparse}) {
    const GltfBuilder file = makeScene(getValidHead(), storage);
    const Asset asset = load(file);
    const Mesh& mesh = asset.meshes[0];
    const auto opened = openWithoutCache(file);
    const std::vector<Vec3> sampled =
        makeDeltaSource(opened, mesh.blocks)
            ->samplePositions(kJawOpen, createIndices<Index>(mesh.vertexCount()));
    CHECK((sampled == mesh.readDeltas(kJawOpen)->toDense(mesh.vertexCount())));
    CHECK((opened->remainingCacheBytes.load() == 0) == (storage == Storage::Dense));
  }
}

}  // namespace morphlint::test
