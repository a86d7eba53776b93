#include <stb/stb_image_write.h>

#include "comparison/contract/contract.hpp"
#include "flower/plant.hpp"
#include "flower/whorl.hpp"
#include "gltf/builder.hpp"

namespace morphlint::flower {
namespace {

using nlohmann::json;

constexpr int kVertexBuffer = 34962;
constexpr int kLinesMode = 1;

constexpr int kWidth = 192, kHeight = 32, kChannels = 3;

/// The surface's slope along u: a groove at the midrib, and finer, slightly curved veins.
double computeVeinSlope(double u, double v) {
  const double lateralOffset = u - 0.5;
  const double groove = 9 * lateralOffset / (1 + 1500 * lateralOffset * lateralOffset);
  const double veins = 0.075 * sine(13 * lateralOffset + 0.12 * sine(2 * lateralOffset) * sine(v)) +
                       0.04 * sine(29 * lateralOffset);
  return (groove + veins) * (0.45 + 0.55 * sine(v / 2)) * sine(u / 2);
}

/// A PNG normal map of one petal's veins, which run along v. It is what makes the tangents visible.
std::string createVeinNormalMap() {
  std::vector<glm::u8vec3> pixels;
  for (int row = 0; row < kHeight; ++row) {
    for (int column = 0; column < kWidth; ++column) {
      const double slope = computeVeinSlope((column + 0.5) / kWidth, (row + 0.5) / kHeight);
      pixels.emplace_back(glm::normalize(DVec3(-slope, 0, 1)) * 127.0 + 128.0);
    }
  }
  std::string png;
  const auto append = [](void* output, void* bytes, int size) {
    static_cast<std::string*>(output)->append(static_cast<const char*>(bytes), size);
  };
  stbi_write_png_to_func(append, &png, kWidth, kHeight, kChannels, pixels.data(), kWidth * kChannels);
  return png;
}

json createMaterial(const char* name, double roughness) {
  return {{"name", name},
          {"doubleSided", true},
          {"pbrMetallicRoughness", {{"metallicFactor", 0}, {"roughnessFactor", roughness}}}};
}

/// A weak emissive term in the petals' mean colour approximates translucency.
json createPetalMaterial(const PrimitiveData& whorl) {
  DVec3 mean(0);
  for (const Vec4& color : whorl.colors) mean += DVec3(color) / static_cast<double>(whorl.colors.size());
  const DVec3 emissive = 0.1 * mean * mean;
  json petal = createMaterial("Petal", 0.6);
  petal["emissiveFactor"] = {emissive.x, emissive.y, emissive.z};
  petal["normalTexture"]["index"] = 0;
  return petal;
}

using Weights = std::array<double, kTargetCount>;

/// `computeWeights` takes the normalized time, from 0 to 1.
void addWeightAnimation(GltfBuilder& file, std::size_t node, const std::string& name, double seconds,
                        Weights (*computeWeights)(double)) {
  constexpr int kSteps = 48;
  std::vector<float> times, values;
  for (int step = 0; step <= kSteps; ++step) {
    const double fraction = static_cast<double>(step) / kSteps;
    times.push_back(static_cast<float>(fraction * seconds));
    for (const double weight : computeWeights(fraction)) values.push_back(static_cast<float>(weight));
  }
  file.addChannel(name, node, "weights", times, values);
}

Weights computeBloomingWeights(double fraction) {
  const double openness = 3 * glm::smoothstep(0.0, 1.0, fraction) - 2;
  Weights weights{};
  weights[kBud] = std::max(0.0, -openness / 2);
  weights[kBloom] = std::max(0.0, openness);
  return weights;
}

Weights computeBreezeWeights(double fraction) {
  Weights weights{};
  weights[kSwayLeft] = std::max(0.0, 0.6 * sine(fraction));
  weights[kSwayRight] = std::max(0.0, -0.6 * sine(fraction));
  return weights;
}

json addCageLines(GltfBuilder& file, const WhorlRecipe& whorl) {
  const Cage cage = generateWhorlControls(whorl.shape).cage;
  std::vector<float> positions, colors, weights;
  for (const auto& edge : cage.box.edges) {
    for (const Index point : edge) {
      const Vec3 position(cage.points[point]);
      const Vec4 color =
          toLinearColor(sampleGradient(whorl.colors, cage.levels[cage.weights[point]].distance));
      positions.insert(positions.end(), {position.x, position.y, position.z});
      colors.insert(colors.end(), {color.x, color.y, color.z});
      weights.push_back(static_cast<float>(cage.weights[point]));
    }
  }
  json attributes;
  attributes["POSITION"] = file.addFloats(positions, 3, Storage::Dense, kVertexBuffer);
  attributes["COLOR_0"] = file.addFloats(colors, 3, Storage::Dense, kVertexBuffer);
  attributes["_WEIGHT"] = file.addFloats(weights, 1, Storage::Dense, kVertexBuffer);
  return {{"mode", kLinesMode}, {"attributes", attributes}};
}

QuadMesh extractFirstPetal(QuadMesh whorl, Index petals) {
  whorl.quads.resize(whorl.quads.size() / petals);
  const std::vector<QuadMesh::Vertex> allVertices = std::exchange(whorl.vertices, {});
  std::vector<Index> remap(allVertices.size(), kNoIndex);
  for (Quad& quad : whorl.quads) {
    for (Index& vertex : quad) {
      if (remap[vertex] == kNoIndex) {
        remap[vertex] = static_cast<Index>(whorl.vertices.size());
        whorl.vertices.push_back(allVertices[vertex]);
      }
      vertex = remap[vertex];
    }
  }
  return whorl;
}

}  // namespace

std::string buildFlowerGlb(const MeshData& flower) {
  GltfBuilder file;
  const std::size_t veins = file.addView(createVeinNormalMap());
  file.json["images"][0] = {{"name", "Veins"}, {"mimeType", "image/png"}, {"bufferView", veins}};
  file.json["textures"][0]["source"] = 0;
  file.json["materials"][kPetalMaterial] = createPetalMaterial(flower.primitives.front());
  file.json["materials"][kGreenMaterial] = createMaterial("Green", 0.5);
  file.json["materials"][kCoreMaterial] = createMaterial("Core", 0.8);
  const std::size_t node = file.addNode({{"name", flower.name}, {"mesh", file.addMesh(flower)}});
  addWeightAnimation(file, node, "blooming", 4, computeBloomingWeights);
  addWeightAnimation(file, node, "breeze", 3, computeBreezeWeights);
  return file.toGlb();
}

std::string formatFlowerContract(const Asset& flower) {
  const ResolvedMeshContract meshContract{
      .targets = std::vector<ResolvedTargetContract>(kTargetCount),
      .exclusive = {{"stage", {kBud, kBloom, kWilt}}, {"sway", {kSwayLeft, kSwayRight}}}};
  return formatContract(AssetContext(flower, {.meshes = {meshContract}}));
}

std::string buildSampleGlb(const WhorlShape& shape) {
  constexpr int kResolution = 2;
  PrimitiveData petal = toPrimitiveData(extractFirstPetal(sampleWhorl(shape, kResolution), shape.petals));
  petal.tangents.clear();
  petal.uvs.clear();
  petal.material = 0;
  GltfBuilder file;
  file.json["materials"][0] = createMaterial("Petal", 0.6);
  const std::size_t mesh = file.addMesh({.name = "Petal", .primitives = {std::move(petal)}});
  for (Index copy = 0; copy < shape.petals; ++copy) {
    const Quat rotation = makeRotation(kUp, static_cast<double>(copy) / shape.petals);
    file.addNode({{"mesh", mesh}, {"rotation", {rotation.x, rotation.y, rotation.z, rotation.w}}});
  }
  return file.toGlb();
}

std::string buildCageGlb(const Recipe& recipe) {
  GltfBuilder file;
  for (std::size_t layer = 0; layer < recipe.whorls.size(); ++layer) {
    const WhorlRecipe& whorl = recipe.whorls[layer];
    const std::string name = fmt::format("Whorl {}", layer + 1);
    const json lines = addCageLines(file, whorl);
    file.json["meshes"].push_back({{"name", name}, {"primitives", json::array({lines})}});
    const Quat rotation = makeRotation(kUp, whorl.rotationDegrees / 360);
    const double scale = whorl.scale * kMetresPerUnit;
    file.addNode({{"name", name},
                  {"mesh", layer},
                  {"rotation", {rotation.x, rotation.y, rotation.z, rotation.w}},
                  {"scale", {scale, scale, scale}}});
  }
  return file.toGlb();
}

}  // namespace morphlint::flower
