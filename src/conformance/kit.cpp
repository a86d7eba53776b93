#include "conformance/kit.hpp"

#include <fmt/format.h>

#include <glm/gtc/type_ptr.hpp>

#include "geometry/normals.hpp"
#include "gltf/builder.hpp"
#include "gltf/document.hpp"

// Weights lie in [0, 1] and sum to 1, except in the cases on weights themselves. So an importer that clamps
// or normalises weights fails only those.

namespace morphlint::conformance {
namespace {

using WeightList = std::vector<double>;

constexpr std::size_t kGridTargetCount = 4;
/// Vertices 1 and 2 of a grid share a position, so that welding renumbers the vertices after them.
constexpr Index kSeamCopy = 2;

/// Rounding makes the kit's bytes independent of the platform's sine.
float sampleSine(double amplitude, double angle) {
  constexpr double kResolution = 4096;
  return static_cast<float>(std::round(amplitude * std::sin(angle) * kResolution) / kResolution) + 0.0F;
}

Index getGridPoint(Index vertex) {
  return vertex < kSeamCopy ? vertex : vertex - 1;
}

std::vector<Vec3> computeGridNormals(const PrimitiveData& grid, std::span<const Vec3> positions) {
  return computeAreaWeightedNormals(positions, grid.triangles,
                                    mapToVector(createIndices<Index>(positions.size()), getGridPoint));
}

/// A jittered grid with a spacing of 1 m, without targets.
PrimitiveData createGrid(Index columnCount, Index rowCount, const Vec3& origin) {
  PrimitiveData grid;
  grid.positions = mapToVector(createIndices<Index>(columnCount * rowCount + 1), [&](Index vertex) {
    const Index point = getGridPoint(vertex);
    const double phase = static_cast<double>(point * point) + origin.y;
    return origin + Vec3(point % columnCount, point / columnCount, 0) +
           Vec3(sampleSine(0.1, 1.3 * phase), sampleSine(0.1, 2.9 * phase + 1),
                sampleSine(0.08, 0.7 * phase));
  });
  const auto getVertex = [](Index point) { return point < kSeamCopy ? point : point + 1; };
  for (Index point = 0; point < columnCount * (rowCount - 1); ++point) {
    if (point % columnCount == columnCount - 1) continue;
    const Index corner = point == 1 ? kSeamCopy : getVertex(point);
    const Index above = getVertex(point + columnCount), diagonal = getVertex(point + columnCount + 1);
    grid.triangles.push_back({corner, getVertex(point + 1), diagonal});
    grid.triangles.push_back({corner, diagonal, above});
  }
  grid.normals = computeGridNormals(grid, grid.positions);
  return grid;
}

/// A smooth displacement field that differs for each `seed`, with the normal deltas that follow from it.
TargetData createWaveTarget(const PrimitiveData& grid, std::size_t seed) {
  TargetData target;
  std::vector<Vec3> morphed;
  morphed.reserve(grid.positions.size());
  for (const Vec3& position : grid.positions) {
    Vec3& delta = target.positions.emplace_back();
    for (int axis = 0; axis < 3; ++axis) {
      const double direction = 0.8 * static_cast<double>(seed) + 2.1 * axis + 0.4;
      const double distance = position.x * std::cos(direction) + position.y * std::sin(direction);
      delta[axis] = sampleSine(axis == 2 ? 0.2 : 0.11, 0.9 * distance + 3.1 * direction);
    }
    morphed.push_back(position + delta);
  }
  target.normals = computeGridNormals(grid, morphed);
  for (std::size_t vertex = 0; vertex < morphed.size(); ++vertex)
    target.normals[vertex] -= grid.normals[vertex];
  return target;
}

MeshData createGridMesh(std::size_t primitiveCount = 1) {
  // The names are in neither ascending nor descending order.
  MeshData mesh{.name = "Grid", .targetNames = {"wave", "bend", "twist", "lift"}};
  for (std::size_t primitive = 0; primitive < primitiveCount; ++primitive) {
    const Vec3 origin(-0.75F, 0.25F - 3.25F * static_cast<float>(primitive), 0.5F);
    PrimitiveData& grid = mesh.primitives.emplace_back(createGrid(4, 3, origin));
    for (std::size_t target = 0; target < kGridTargetCount; ++target)
      grid.targets.push_back(createWaveTarget(grid, target));
  }
  return mesh;
}

GltfBuilder buildScene(const MeshData& mesh, Json node = Json::object()) {
  GltfBuilder file;
  node["mesh"] = file.addMesh(mesh);
  file.addNode(std::move(node));
  return file;
}

KitAsset createKitAsset(const std::string& name, const GltfBuilder& file, std::vector<Case> cases) {
  const std::string path = name + ".glb";
  for (Case& entry : cases) entry.asset = path;
  return {path, {{path, file.toGlb()}}, std::move(cases)};
}

Case createCase(std::string id, std::optional<WeightList> weights, std::string rule) {
  return {.id = std::move(id), .weights = std::move(weights), .rule = std::move(rule)};
}

Case createClipCase(Case entry, std::size_t animation, double time) {
  entry.animation = animation;
  entry.time = time;
  return entry;
}

/// An asset with one case, which has the same name.
KitAsset createSingleCaseAsset(const GltfBuilder& file, const Case& entry) {
  return createKitAsset(entry.id, file, {entry});
}

WeightList getMixedWeights() {
  return {0.5625, 0.0625, 0.25, 0.125};
}

WeightList selectTarget(std::size_t target, std::size_t targetCount = kGridTargetCount) {
  WeightList weights(targetCount);
  weights[target] = 1;
  return weights;
}

KitAsset buildWeightedSumAsset() {
  PrimitiveData triangle{.positions = {{1, 0, 0}, {0, 2, 0}, {-1.5F, -0.5F, 0}},
                         .normals = {{0, 0, 1}, {0, 0, 1}, {0, 0, 1}},
                         .triangles = {{0, 1, 2}}};
  triangle.targets = {{.positions = {{0, 0.2F, 0}, {0.05F, 0.1F, 0}, {0, 0.15F, 0}}},
                      {.positions = {{0, 0, 0.4F}, {0, 0, 0.3F}, {0.1F, 0, 0.35F}}}};
  return createSingleCaseAsset(
      buildScene({.name = "Triangle", .primitives = {triangle}, .targetNames = {"up", "forward"}}),
      createCase("weighted-sum", WeightList{0.5, 0.25},
                 "position = base + Σ weight × delta: (1, 0, 0) + 0.5 × (0, 0.2, 0) + 0.25 × (0, 0, 0.4) = "
                 "(1, 0.1, 0.1)"));
}

KitAsset buildWeightsAsset() {
  std::vector<Case> cases = {
      createCase("neutral", WeightList(kGridTargetCount), "with all weights at 0, the mesh is its base"),
      createCase("no-weights", {}, "without `node.weights` and `mesh.weights`, all weights are 0")};
  for (std::size_t target = 0; target < kGridTargetCount; ++target) {
    cases.push_back(createCase(fmt::format("target-{}", target), selectTarget(target),
                               fmt::format("weight {0} scales the deltas of target {0}", target)));
  }
  cases.push_back(createCase("sum-below-one", WeightList{0, 0.375, 0, 0}, "weights may sum to less than 1"));
  cases.push_back(
      createCase("sum-above-one", WeightList{0.75, 0.5, 0.25, 0.375}, "weights may sum to more than 1"));
  cases.push_back(createCase("weight-above-one", WeightList{1.5, 0, 0.375, 0}, "a weight may exceed 1"));
  cases.push_back(createCase("negative-weight", WeightList{0, -0.5, 0, 0.875}, "a weight may be negative"));
  return createKitAsset("weights", buildScene(createGridMesh()), std::move(cases));
}

void addDefaultWeightAssets(std::vector<KitAsset>& kit) {
  const MeshData plain = createGridMesh();
  MeshData weighted = plain;
  weighted.weights = {0.1875, 0.6875, 0, 0.125};
  const Json node = {{"weights", {0.28125, 0, 0.625, 0.09375}}};
  kit.push_back(createKitAsset(
      "mesh-weights", buildScene(weighted),
      {createCase("mesh-weights", {}, "`mesh.weights` applies to a node without weights"),
       createCase("mesh-weights-replaced", getMixedWeights(), "weights that are set replace the defaults")}));
  kit.push_back(createSingleCaseAsset(buildScene(plain, node),
                                      createCase("node-weights", {}, "`node.weights` applies to its mesh")));
  kit.push_back(
      createSingleCaseAsset(buildScene(weighted, node),
                            createCase("node-over-mesh", {}, "`node.weights` overrides `mesh.weights`")));

  GltfBuilder instances = buildScene(plain, node);
  instances.addNode({{"mesh", 0}, {"weights", getMixedWeights()}, {"translation", {0.25, -3.5, 0}}});
  kit.push_back(createSingleCaseAsset(
      instances, createCase("instances", {}, "each node of a mesh has its own weights")));
}

Json& getTargetAccessor(GltfBuilder& file, std::size_t target, const char* attribute) {
  const std::size_t accessor = file.json["meshes"][0]["primitives"][0]["targets"][target][attribute];
  return file.json["accessors"][accessor];
}

/// Stores the `rows` of `values` as the sparse data of `accessor`. Its view gets other values in those rows,
/// or is removed unless `keepsView`.
void storeSparseRows(GltfBuilder& file, Json& accessor, std::vector<Vec3> values,
                     const std::vector<std::uint16_t>& rows, bool keepsView) {
  const auto sparseValues = mapToVector(rows, [&](std::uint16_t row) { return values[row]; });
  accessor["sparse"] = {
      {"count", rows.size()},
      {"indices",
       {{"bufferView", file.addView(toByteView<std::uint16_t>(rows))}, {"componentType", Component::UShort}}},
      {"values", {{"bufferView", file.addView(toByteView<Vec3>(sparseValues))}}}};
  accessor.erase("bufferView");
  if (!keepsView) return;
  for (const std::uint16_t row : rows) values[row] *= -0.5F;
  accessor["bufferView"] = file.addView(toByteView<Vec3>(values), kArrayBuffer);
}

KitAsset buildSparseAsset() {
  const std::vector<std::uint16_t> rows = {4, 7, 8, 11, 12};
  MeshData mesh = createGridMesh();
  std::vector<TargetData>& targets = mesh.primitives[0].targets;
  for (std::size_t row = 0; row < targets[1].positions.size(); ++row) {
    if (!std::ranges::contains(rows, row)) targets[1].positions[row] = targets[1].normals[row] = Vec3(0);
  }
  GltfBuilder file = buildScene(mesh);
  for (const std::size_t target : {1UZ, 2UZ}) {
    const TargetData& data = targets[target];
    storeSparseRows(file, getTargetAccessor(file, target, "POSITION"), data.positions, rows, target == 2);
    storeSparseRows(file, getTargetAccessor(file, target, "NORMAL"), data.normals, rows, target == 2);
  }
  return createKitAsset(
      "sparse", file,
      {createCase("sparse-over-zeros", selectTarget(1), "without a buffer view, sparse values replace zeros"),
       createCase("sparse-over-view", selectTarget(2), "sparse values replace rows of the buffer view")});
}

KitAsset buildInterleavedAsset() {
  const MeshData mesh = createGridMesh();
  GltfBuilder file = buildScene(mesh);
  for (std::size_t target = 0; target < kGridTargetCount; ++target) {
    const TargetData& data = mesh.primitives[0].targets[target];
    std::vector<Vec3> rows;
    for (const auto& [position, normal] : std::views::zip(data.positions, data.normals))
      rows.insert(rows.end(), {position, normal});
    const std::size_t view = file.addView(toByteView<Vec3>(rows), kArrayBuffer);
    file.json["bufferViews"][view]["byteStride"] = 2 * sizeof(Vec3);
    getTargetAccessor(file, target, "POSITION")["bufferView"] = view;
    getTargetAccessor(file, target, "NORMAL").update({{"bufferView", view}, {"byteOffset", sizeof(Vec3)}});
  }
  return createSingleCaseAsset(
      file, createCase("interleaved", getMixedWeights(), "`byteStride` and `byteOffset` apply to deltas"));
}

KitAsset buildOmittedAttributeAsset() {
  MeshData mesh = createGridMesh();
  mesh.primitives[0].targets[1].positions.clear();
  mesh.primitives[0].targets[3].normals.clear();
  return createKitAsset("omitted-attributes", buildScene(mesh),
                        {createCase("omitted-position", WeightList{0.75, 0.25, 0, 0},
                                    "a target without POSITION has zero position deltas"),
                         createCase("omitted-normal", WeightList{0, 0, 0.625, 0.375},
                                    "a target without NORMAL has zero normal deltas")});
}

KitAsset buildSeamAsset() {
  MeshData mesh = createGridMesh();
  mesh.primitives[0].targets[0].positions[kSeamCopy] += Vec3(0.0625F, 0, 0.03125F);
  return createSingleCaseAsset(
      buildScene(mesh),
      createCase("coincident-vertices", selectTarget(0), "vertices at one position keep their own deltas"));
}

/// Each target moves one point along one axis, so the result gives every effective weight.
KitAsset buildManyTargetsAsset() {
  constexpr Index kColumnCount = 9, kRowCount = 5, kTargetCount = 3 * kColumnCount * kRowCount;
  MeshData mesh{.name = "Grid", .primitives = {createGrid(kColumnCount, kRowCount, {-3.75F, -1.5F, 0.5F})}};
  PrimitiveData& grid = mesh.primitives[0];
  WeightList weights(kTargetCount);
  for (Index target = 0; target < kTargetCount; ++target) {
    // The factors are coprime to `kTargetCount`, so no two lengths or weights are equal.
    Vec3 delta(0);
    delta[static_cast<int>(target % 3)] = static_cast<float>(128 + target * 37 % kTargetCount) / 1024;
    weights[target] = (40 + target * 53 % kTargetCount) / 200.0;
    const auto getDelta = [&](Index vertex) { return getGridPoint(vertex) == target / 3 ? delta : Vec3(0); };
    grid.targets.push_back({.positions = mapToVector(createIndices<Index>(grid.positions.size()), getDelta)});
    mesh.targetNames.push_back(fmt::format("target{}", target));
  }
  weights[1] = 0;  // distinguishes a limit on targets from one on active targets
  return createKitAsset("many-targets", buildScene(mesh),
                        {createCase("many-targets", weights, "every target with a weight applies"),
                         createCase("last-target", selectTarget(kTargetCount - 1, kTargetCount),
                                    "the number of targets is not limited")});
}

Json createRotatedNode() {
  return {
      {"translation", {0.5, -0.25, 1}}, {"rotation", {0.1, 0.5, -0.5, 0.7}}, {"scale", {1.25, 0.75, 1.5}}};
}

void addTransformAssets(std::vector<KitAsset>& kit) {
  kit.push_back(createSingleCaseAsset(
      buildScene(createGridMesh(), createRotatedNode()),
      createCase("node-transform", getMixedWeights(), "morphing precedes the node's rotation and scale")));

  GltfBuilder file;
  const std::size_t parent =
      file.addNode({{"matrix", {0, 0.75, 0, 0, 0, 0, 0.75, 0, 0.75, 0, 0, 0, -1, 0.5, 0.25, 1}}});
  file.addNode({{"mesh", file.addMesh(createGridMesh())}, {"rotation", {0, 0.6, 0, 0.8}}}, parent);
  kit.push_back(createSingleCaseAsset(
      file, createCase("parent-transform", getMixedWeights(), "morphing precedes the parent's matrix")));
}

/// Two joints. Clip 0 rotates the second, and is sampled at its midpoint, where slerp and nlerp agree.
GltfBuilder buildSkinnedScene(Json node) {
  MeshData mesh = createGridMesh();
  PrimitiveData& grid = mesh.primitives[0];
  for (const Vec3& position : grid.positions) {
    const float weight = std::clamp(std::round(2 * position.x + 1) / 4, 0.0F, 1.0F);
    grid.joints.emplace_back(0, weight > 0 ? 1 : 0, 0, 0);
    grid.jointWeights.emplace_back(1 - weight, weight, 0, 0);
  }
  node["skin"] = 0;
  GltfBuilder file = buildScene(mesh, std::move(node));
  const std::size_t root = file.addNode({{"name", "Root"}, {"translation", {-0.5, 1, 0.5}}});
  const std::size_t tip = file.addNode({{"name", "Tip"}, {"translation", {1, 0.25, 0}}}, root);
  std::array<glm::mat4, 2> inverseBinds = {glm::mat4(1), glm::mat4(1)};
  inverseBinds[0][3] = {0.5F, -1, -0.5F, 1};
  inverseBinds[1][3] = {-0.5F, -1.25F, -0.5F, 1};
  const std::size_t accessor = file.addFloats({glm::value_ptr(inverseBinds[0]), 32}, 16);
  file.json["skins"][0] = {{"joints", {root, tip}}, {"inverseBindMatrices", accessor}};
  file.addChannel("Rotate", tip, "rotation", std::array{0.0F, 0.5F},
                  std::array{0.0F, 0.0F, 0.0F, 1.0F, 0.48F, 0.64F, 0.0F, 0.6F});
  return file;
}

void addSkinAssets(std::vector<KitAsset>& kit) {
  const WeightList zeros(kGridTargetCount);
  const auto rotateJoint = [](Case entry) { return createClipCase(std::move(entry), 0, 0.25); };
  kit.push_back(createKitAsset(
      "skin", buildSkinnedScene(Json::object()),
      {createCase("skin-rest", getMixedWeights(), "in the bind pose, a skin changes nothing"),
       rotateJoint(createCase("skin-neutral", zeros, "a vertex follows the weighted sum of its joints")),
       rotateJoint(createCase("skin-rotated", getMixedWeights(), "morphing precedes skinning"))}));
  // Engines cancel the node's transform with its inverse, which for normals is exact only at a uniform scale.
  Json node = createRotatedNode();
  node["scale"] = {1.5, 1.5, 1.5};
  kit.push_back(createSingleCaseAsset(
      buildSkinnedScene(std::move(node)),
      rotateJoint(createCase("skinned-node", zeros, "the transform of a skinned mesh's node is ignored"))));
}

KitAsset buildClipsAsset() {
  constexpr double kTime = 1.125;
  // The sampled interval is not 1 s long, so that unscaled tangents show.
  constexpr std::array kTimes = {0.0F, 0.5F, 2.5F};
  constexpr std::array kKeys = {Vec4(1, 0, 0, 0), Vec4(0.125F, 0.625F, 0.1875F, 0.0625F),
                                Vec4(0.25F, 0.0625F, 0.125F, 0.5625F)};
  constexpr Vec4 kInTangent(0.25F, -0.125F, -0.375F, 0.25F), kOutTangent(0.5F, -0.625F, 0.375F, -0.25F);
  std::vector<Vec4> spline;
  for (const Vec4& key : kKeys) spline.insert(spline.end(), {kInTangent, key, kOutTangent});

  GltfBuilder file = buildScene(createGridMesh());
  std::vector<Case> cases;
  const auto addClip = [&](const char* id, const char* interpolation, std::span<const Vec4> values,
                           const char* rule) {
    file.addChannel(id, 0, "weights", kTimes, {glm::value_ptr(values[0]), 4 * values.size()}, interpolation);
    cases.push_back(createClipCase(createCase(id, {}, rule), cases.size(), kTime));
  };
  addClip("clip-linear", "LINEAR", kKeys, "a LINEAR channel interpolates the weights of two keys");
  addClip("clip-step", "STEP", kKeys, "a STEP channel holds the weights of the previous key");
  addClip("clip-spline", "CUBICSPLINE", spline,
          "a CUBICSPLINE channel is a Hermite spline, with tangents scaled by the key interval");
  return createKitAsset("clips", file, std::move(cases));
}

}  // namespace

std::vector<KitAsset> buildDefaultKit() {
  std::vector<KitAsset> kit = {buildWeightedSumAsset(), buildWeightsAsset()};
  addDefaultWeightAssets(kit);
  kit.insert(kit.end(), {buildSparseAsset(), buildInterleavedAsset(), buildOmittedAttributeAsset(),
                         buildSeamAsset(), buildManyTargetsAsset()});
  kit.push_back(createSingleCaseAsset(
      buildScene(createGridMesh(2)),
      createCase("primitives", getMixedWeights(), "the weights of a mesh apply to each of its primitives")));
  addTransformAssets(kit);
  addSkinAssets(kit);
  kit.push_back(buildClipsAsset());
  return kit;
}

}  // namespace morphlint::conformance
