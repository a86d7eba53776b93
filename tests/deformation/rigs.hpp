#pragma once

#include <glm/gtc/matrix_transform.hpp>
#include <random>

#include "geometry/bounds.hpp"
#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {

using Floats = std::vector<float>;

/// One triangle with its first corner at (1, 0, 0), and a target for each offset, which moves that corner.
inline MeshData makeTriangle(const std::vector<Vec3>& offsets) {
  PrimitiveData primitive{.positions = {{1, 0, 0}, {0, 1, 0}, {0, 0, 0}}, .triangles = {{0, 1, 2}}};
  MeshData mesh{.name = "Triangle"};
  for (const Vec3& offset : offsets) {
    primitive.targets.push_back({{offset, Vec3(0), Vec3(0)}});
    mesh.targetNames.push_back("shape" + std::to_string(mesh.targetNames.size()));
  }
  mesh.primitives = {primitive};
  return mesh;
}

/// Targets that stay inside the triangle's box.
inline MeshData makeInwardTargets(std::size_t count) {
  return makeTriangle(std::vector<Vec3>(count, {-0.001, 0, 0}));
}

/// Plays one row of weights each second on node 0, as the clip `Talk`.
inline GltfBuilder makeAnimatedScene(const MeshData& mesh, const std::vector<Floats>& keys,
                                     const std::string& interpolation = "LINEAR") {
  Floats times, values;
  for (Floats key : keys) {
    times.push_back(static_cast<float>(times.size()));
    key.resize(std::max(key.size(), mesh.targetNames.size()));
    values.append_range(key);
  }
  GltfBuilder file = makeScene(mesh);
  file.addChannel("Talk", 0, "weights", times, values, interpolation);
  return file;
}

/// Gives a node a skin whose joints are bound by these matrices.
inline void addSkin(GltfBuilder& file, std::size_t node, const std::vector<std::size_t>& joints,
                    const std::vector<glm::mat4>& inverseBinds) {
  const std::size_t accessor = file.addFloats({&inverseBinds[0][0][0], 16 * inverseBinds.size()}, 16);
  file.json["skins"].push_back({{"joints", joints}, {"inverseBindMatrices", accessor}});
  file.json["nodes"][node]["skin"] = file.json["skins"].size() - 1;
}

/// Runs only the weight, engine and cost rules.
inline FileResult runDeformationRules(const GltfBuilder& file, const ResolvedContract& resolvedContract = {},
                                      std::string_view engine = {}) {
  const Asset asset = load(file);
  return runRules(AssetContext(asset, resolvedContract),
                  {.engine = findEngine(engine), .firstStage = Stage::Weights});
}

inline ResolvedContract makeDefaultContract(std::size_t targets) {
  return {.meshes = {{.targets = std::vector<ResolvedTargetContract>(targets)}}};
}

inline bool isApproximately(const DVec3& a, const DVec3& b, double tolerance = 1e-6) {
  return glm::distance(a, b) <= tolerance;
}

inline bool isBoxEnclosing(const Box& outer, const Box& inner, double tolerance = 0) {
  return glm::all(glm::lessThanEqual(outer.min - tolerance, inner.min)) &&
         glm::all(glm::lessThanEqual(inner.max, outer.max + tolerance));
}

class TestRandom {
 public:
  explicit TestRandom(unsigned seed) : engine_(seed) {}
  float sampleFloat(float low, float high) { return std::uniform_real_distribution(low, high)(engine_); }
  Vec3 sampleVector(float size) {
    return {sampleFloat(-size, size), sampleFloat(-size, size), sampleFloat(-size, size)};
  }
  std::size_t sampleIndex(std::size_t count) { return engine_() % count; }

 private:
  std::mt19937 engine_;
};

/// Random points, of which each target moves about half.
inline MeshData makeRandomCloud(TestRandom& random, std::size_t vertices, std::size_t targets) {
  MeshData mesh{.primitives = {{.triangles = {{0, 1, 2}}}}, .targetNames = std::vector<std::string>(targets)};
  PrimitiveData& cloud = mesh.primitives[0];
  cloud.targets.resize(targets);
  for (std::size_t vertex = 0; vertex < vertices; ++vertex) {
    cloud.positions.push_back(random.sampleVector(1));
    for (TargetData& target : cloud.targets)
      target.positions.push_back((random.sampleIndex(2) != 0) ? random.sampleVector(1) : Vec3(0));
  }
  return mesh;
}

}  // namespace morphlint::test
