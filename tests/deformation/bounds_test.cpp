#include "geometry/bounds.hpp"

#include <doctest/doctest.h>

#include "base/parallel.hpp"
#include "deformation/rigs.hpp"
#include "geometry/pose/deform.hpp"

namespace morphlint::test {
namespace {

constexpr std::size_t kCloudTargets = 7;

/// Targets 1, 3 and 4 exclude each other; 0 and 3 also go negative, and 6 is never 0.
ResolvedMeshContract makeMixedContract() {
  ResolvedMeshContract resolvedContract = makeDefaultContract(kCloudTargets).meshes[0];
  resolvedContract.targets[0].range = {-1, 2};
  resolvedContract.targets[3].range = {-0.5, 1};
  resolvedContract.targets[6].range = {0.25, 0.75};
  resolvedContract.exclusive = {{"group", {4, 1, 3}}};
  return resolvedContract;
}

std::vector<double> sampleAllowedWeights(TestRandom& random, const ResolvedMeshContract& resolvedContract) {
  std::vector<double> weights;
  weights.reserve(resolvedContract.targets.size());
  for (const ResolvedTargetContract& target : resolvedContract.targets) {
    weights.push_back(glm::mix<double>(target.range.min, target.range.max,
                                       std::clamp(random.sampleFloat(-1, 2), 0.F, 1.F)));
  }
  const std::vector<std::size_t>& group = resolvedContract.exclusive[0].targets;
  const std::size_t first = random.sampleIndex(3);
  const double fade = std::max(0.F, random.sampleFloat(-1, 1));
  weights[group[first]] *= 1 - fade;
  weights[group[(first + 1) % 3]] *= fade;
  weights[group[(first + 2) % 3]] = 0;
  return weights;
}

Floats makeRandomKeys(TestRandom& random, std::size_t keys, const std::string& path, bool cubic) {
  Floats values;
  for (std::size_t row = 0; row < (cubic ? 3 * keys : keys); ++row) {
    Vec4 value(random.sampleVector(1), random.sampleFloat(-1, 1));
    const bool tangent = cubic && row % 3 != 1;
    if (path == "rotation" && !tangent) value = glm::normalize(value);
    if (path == "scale" && !tangent) value = value * 0.5F + 1.F;
    values.insert(values.end(), &value.x, &value.x + (path == "rotation" ? 4 : 3));
  }
  return values;
}

/// Node 0 is skinned to a chain of three joints, and node 4 is a child of the last. All of them are animated.
GltfBuilder makeRandomRig(TestRandom& random) {
  MeshData mesh = makeRandomCloud(random, 12, 3);
  for (std::size_t vertex = 0; vertex < 12; ++vertex) {
    mesh.primitives[0].joints.emplace_back(0, 1, 2, 0);
    mesh.primitives[0].jointWeights.emplace_back(glm::max(random.sampleVector(1), 0.F), 0);
  }
  GltfBuilder file = makeScene(mesh);
  for (std::size_t joint = 1; joint <= 3; ++joint) {
    file.addNode({{"translation", {0, 1, 0}}}, joint == 1 ? std::nullopt : std::optional(joint - 1));
  }
  file.addNode({{"mesh", 0}, {"scale", {2, -1, 0.5}}}, 3);
  addSkin(file, 0, {1, 2, 3},
          {glm::mat4(1), glm::translate(glm::mat4(1), random.sampleVector(2)),
           glm::scale(glm::mat4(1), Vec3(2))});

  const std::vector<std::pair<std::size_t, std::string>> channels{
      {0, "weights"}, {4, "weights"}, {1, "translation"}, {1, "rotation"}, {2, "scale"}, {3, "rotation"}};
  for (const auto& [node, path] : channels) {
    const std::string interpolation = std::array{"STEP", "LINEAR", "CUBICSPLINE"}[random.sampleIndex(3)];
    const Floats times{random.sampleFloat(0, 0.3F), random.sampleFloat(0.6F, 1.4F),
                       random.sampleFloat(1.7F, 2)};
    file.addChannel("Move", node, path, times,
                    makeRandomKeys(random, 3, path, interpolation == "CUBICSPLINE"), interpolation);
  }
  return file;
}

/// Dense sampling, which also looks at either side of each key.
Box sampleClipBox(const Asset& asset, std::size_t node, int samples) {
  std::vector<double> times;
  for (int sample = 0; sample <= samples; ++sample) times.push_back(2.0 * sample / samples);
  for (const Channel& channel : asset.animations[0].channels) {
    for (const double key : channel.times) times.insert(times.end(), {key - 1e-9, key});
  }
  const Clip clip(asset, 0);
  Box box;
  for (const double time : times) {
    for (const DVec3& position : poseMesh(asset, node, clip.samplePose(time)).positions) box.add(position);
  }
  return box;
}

Box computeRotationBox(const Floats& rotations, const std::string& interpolation) {
  GltfBuilder file = makeScene(makeTriangle({}));
  file.addChannel("Spin", 0, "rotation", Floats{0, 1}, rotations, interpolation);
  return computeWorldBounds(load(file), {}).at(0).clips.at(0).box;
}

}  // namespace

TEST_CASE("stacked targets add up in the range box, and exclusive ones do not") {
  const Asset asset = load(makeScene(makeTriangle({{1, 0, 0}, {2, 0, -1}})));
  ResolvedMeshContract resolvedContract = makeDefaultContract(2).meshes[0];
  const MeshBounds bounds = computeBounds(asset.meshes[0], resolvedContract);
  CHECK(bounds.neutral.max == DVec3(1, 1, 0));
  CHECK(bounds.range.max == DVec3(4, 1, 0));
  CHECK(bounds.range.min == DVec3(0, 0, -1));
  CHECK(bounds.targets[0].max == DVec3(2, 1, 0));
  CHECK(bounds.movedVertices == 1);
  resolvedContract.exclusive = {{"either", {0, 1}}};
  CHECK(computeBounds(asset.meshes[0], resolvedContract).range.max == DVec3(3, 1, 0));
}

TEST_CASE("no allowed pose leaves the range box or the sphere") {
  for (unsigned seed = 0; seed < 10; ++seed) {
    CAPTURE(seed);
    TestRandom random(seed);
    const Asset asset = load(makeScene(makeRandomCloud(random, 20, kCloudTargets),
                                       ((seed % 2) != 0) ? Storage::Sparse : Storage::Dense));
    const MeshBounds bounds = computeBounds(asset.meshes[0], makeMixedContract());
    Box seen;
    double furthest = 0;
    for (int pose = 0; pose < 200; ++pose) {
      for (const DVec3& position :
           computeMorphedAttribute(asset.meshes[0], sampleAllowedWeights(random, makeMixedContract()))) {
        seen.add(position);
        furthest = std::max(furthest, glm::distance(position, bounds.sphere.centre));
      }
    }
    CHECK(isBoxEnclosing(bounds.range, seen, 1e-12));
    CHECK(furthest <= bounds.sphere.radius + 1e-12);
    CHECK(bounds.sphere.radius <= bounds.range.diagonal() / 2 + 1e-12);
  }
}

TEST_CASE("a vertex reaches each face of the range box, under weights that are allowed") {
  for (unsigned seed = 0; seed < 10; ++seed) {
    CAPTURE(seed);
    TestRandom random(seed);
    const Asset asset = load(makeScene(makeRandomCloud(random, 8, kCloudTargets)));
    const Mesh& mesh = asset.meshes[0];
    const ResolvedMeshContract resolvedContract = makeMixedContract();
    Box reached;
    bool allowed = true;
    for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
      for (int face = 0; face < 6; ++face) {
        std::vector<double> weights(kCloudTargets);
        for (const TargetWeight& entry :
             findExtremePose(mesh, resolvedContract, vertex, Mat3(face < 3 ? 1 : -1)[face % 3])) {
          weights[entry.target] = entry.weight;
          const WeightRange& range = resolvedContract.targets[entry.target].range;
          allowed = allowed && entry.weight >= range.min && entry.weight <= range.max;
        }
        allowed = allowed && static_cast<int>(weights[1] != 0) + static_cast<int>(weights[3] != 0) +
                                     static_cast<int>(weights[4] != 0) <=
                                 1;
        reached.add(computeMorphedAttribute(mesh, weights)[vertex]);
      }
    }
    const Box range = computeBounds(mesh, resolvedContract).range;
    CHECK(allowed);
    CHECK(isApproximately(reached.min, range.min, 1e-12));
    CHECK(isApproximately(reached.max, range.max, 1e-12));
  }
}

TEST_CASE("the bounds of each vertex of a large mesh equal the sum of its deltas") {
  TestRandom random(2);
  const MeshData cloud = makeRandomCloud(random, 17'000, 2);
  const PrimitiveData& source = cloud.primitives[0];
  const std::vector<Box> reach =
      computeVertexBounds(load(makeScene(cloud)).meshes[0], makeDefaultContract(2).meshes[0]);
  REQUIRE(reach.size() == source.positions.size());
  std::size_t wrong = 0;
  for (std::size_t vertex = 0; vertex < reach.size(); ++vertex) {
    DVec3 furthest = source.positions[vertex];
    for (const TargetData& target : source.targets) furthest += glm::max(target.positions[vertex], 0.F);
    wrong += isApproximately(reach[vertex].max, furthest, 1e-12) ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("bounds are bit-identical for any thread count") {
  TestRandom random(1);
  const Asset asset = load(makeScene(makeRandomCloud(random, 200, kCloudTargets)));
  const std::size_t before = getThreadCount();
  setThreadCount(1);
  const MeshBounds serial = computeBounds(asset.meshes[0], makeMixedContract());
  setThreadCount(4);
  const MeshBounds parallel = computeBounds(asset.meshes[0], makeMixedContract());
  setThreadCount(before);
  CHECK(serial.range.min == parallel.range.min);
  CHECK(serial.range.max == parallel.range.max);
  CHECK(serial.sphere.radius == parallel.sphere.radius);
}

TEST_CASE("a clip's world box holds every sampled pose, and is within 5% of them on each axis") {
  for (unsigned seed = 0; seed < 25; ++seed) {
    CAPTURE(seed);
    TestRandom random(seed);
    const Asset asset = load(makeRandomRig(random));
    const std::vector<NodeBounds> nodes = computeWorldBounds(asset, {});
    REQUIRE(nodes.size() == 2);
    for (const NodeBounds& node : nodes) {
      const Box reported = node.clips.at(0).box, sampled = sampleClipBox(asset, node.node, 1000);
      CHECK(isBoxEnclosing(reported, sampled));
      CHECK(glm::all(glm::lessThanEqual(reported.size(), sampled.size() * 1.05)));
    }
  }
}

TEST_CASE("each instance gets its own box, whether or not it shares its weight curve") {
  TestRandom random(1);
  GltfBuilder file = makeScene(makeRandomCloud(random, 200, 3));
  const Floats times{0, 1, 2};
  Floats weights;
  for (std::size_t node = 0; node < 9; ++node) {
    const Vec4 rotation = glm::normalize(Vec4(random.sampleVector(1), 1));
    if (node > 0)
      file.addNode({{"mesh", 0},
                    {"translation", {node, 0, 0}},
                    {"rotation", {rotation.x, rotation.y, rotation.z, rotation.w}}});
    if (node % 4 == 0) weights = makeRandomKeys(random, 3, "weights", false);
    file.addChannel("Move", node, "weights", times, weights);
  }
  const Asset asset = load(file);
  for (const NodeBounds& node : computeWorldBounds(asset, {})) {
    const Box reported = node.clips.at(0).box, sampled = sampleClipBox(asset, node.node, 4);
    CHECK(isBoxEnclosing(reported, sampled));
    CHECK(isBoxEnclosing(sampled, reported, 1e-4));
  }
}

TEST_CASE("a rotation is bounded between its keys, and a planar one stays planar") {
  const float half = std::sqrt(0.5F);
  const Box box = computeRotationBox({0, 0, -0.5F, std::sqrt(0.75F), 0, 0, half, half}, "LINEAR");
  CHECK(box.max.x >= 1);
  CHECK(box.max.x < 1.01);
  CHECK(box.size().z < 0.002);
}

TEST_CASE("a spline between a quaternion and its negation does not rotate") {
  const Box box = computeRotationBox(
      {0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -1, 0, 0, 0, 0}, "CUBICSPLINE");
  CHECK(isApproximately(box.min, {0, 0, 0}));
  CHECK(isApproximately(box.max, {1, 1, 0}));
}

TEST_CASE("a node lists only the clips that move it, and its rest box has its default weights") {
  GltfBuilder file = makeAnimatedScene(makeTriangle({{2, 0, 0}}), {{0}, {1}});
  file.addNode({{"mesh", 0}, {"weights", {0.5}}, {"translation", {10, 0, 0}}});
  const std::vector<NodeBounds> nodes = computeWorldBounds(load(file), {});
  CHECK(isApproximately(nodes[0].clips.at(0).box.max, {3, 1, 0}));
  CHECK(nodes[1].clips.empty());
  CHECK(nodes[1].rest.max == DVec3(12, 1, 0));
  CHECK_THROWS_WITH(computeWorldBounds(load(file), {.vertexKeys = 5}), doctest::Contains("keyframes"));
}

TEST_CASE("text gives a flipbook the box of its frames, and `range` still sums them") {
  const MeshData book = makeTriangle({{1, 0, 0}, {2, 0, 0}, {3, 0, 0}});
  const GltfBuilder file = makeAnimatedScene(book, {{1}, {0, 1}, {0, 0, 1}});
  CHECK(check(file).meshes.at(0).bounds.range.max.x == 7);
  const TempDir directory;
  for (const char* command : {"check", "inspect"}) {
    CHECK(contains(runCli({command, directory.write(std::string(command) + ".glb", file.toGlb())}).out,
                   "a flipbook of 4000 × 1000 × 0 mm over its 3 frames"));
  }
  CHECK(check(makeAnimatedScene(book, {{1, 1}, {0, 1}, {0, 0, 1}})).meshes.at(0).flipbook.frames == 0);
}

}  // namespace morphlint::test
