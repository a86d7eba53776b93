#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <initializer_list>

#include "check/run_rules.hpp"
#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test::deep {

/// A unit square that faces +Z at a height. It has no normals, as only positions matter here.
inline MeshData makeLayer(const std::string& name, float height, int cells = 12) {
  MeshData mesh = makeSheet(cells);
  mesh.name = name;
  mesh.primitives[0].normals.clear();
  mesh.primitives[0].tangents.clear();
  for (Vec3& position : mesh.primitives[0].positions) position.z = height;
  return mesh;
}

inline MeshData flipWinding(MeshData mesh) {
  for (Triangle& corners : mesh.primitives[0].triangles) std::swap(corners[1], corners[2]);
  return mesh;
}

/// A closed box with outward faces.
inline MeshData makeBlock(const std::string& name, const Vec3& low, const Vec3& high) {
  PrimitiveData box;
  for (int corner = 0; corner < 8; ++corner) {
    box.positions.emplace_back(((corner & 1) != 0) ? high.x : low.x, ((corner & 2) != 0) ? high.y : low.y,
                               ((corner & 4) != 0) ? high.z : low.z);
  }
  box.triangles = {{0, 2, 3}, {0, 3, 1}, {4, 5, 7}, {4, 7, 6}, {0, 1, 5}, {0, 5, 4},
                   {2, 6, 7}, {2, 7, 3}, {0, 4, 6}, {0, 6, 2}, {1, 3, 7}, {1, 7, 5}};
  return {.name = name, .primitives = {box}};
}

/// Raises a layer by `height` at `centre`, falling off to zero at `radius`.
inline Displacement makeDome(float height, const Vec2& centre = {0.5, 0.5}, float radius = 0.4F) {
  return [=](const Vec3& position) {
    const float fraction = std::min(1.0F, glm::distance(Vec2(position), centre) / radius);
    return Vec3(0, 0, height * (1 - fraction * fraction) * (1 - fraction * fraction));
  };
}

inline Displacement makeTranslation(const Vec3& offset) {
  return [=](const Vec3&) { return offset; };
}

/// Gives every mesh the target, as exporters do, and leaves it empty in all but `movedMesh`.
inline void addSharedTarget(std::vector<MeshData>& meshes, std::size_t movedMesh, const std::string& name,
                            const Displacement& displacement) {
  for (std::size_t mesh = 0; mesh < meshes.size(); ++mesh) {
    addTarget(meshes[mesh], name, mesh == movedMesh ? displacement : makeTranslation(Vec3(0)));
  }
}

inline GltfBuilder makeMultiMeshScene(const std::vector<MeshData>& meshes) {
  GltfBuilder file;
  for (const MeshData& mesh : meshes) file.addNode({{"mesh", file.addMesh(mesh)}});
  return file;
}

enum MouthMesh : std::size_t { kLip, kTeeth };

/// Teeth 0.1 behind a lip. `press` and `jut` each close 0.08 of that, so together they collide at 0.625.
inline std::vector<MeshData> makeLipAndTeeth() {
  std::vector<MeshData> meshes{makeLayer("Lip", 0), makeLayer("Teeth", -0.1F)};
  addSharedTarget(meshes, kLip, "press", makeDome(-0.08F));
  addSharedTarget(meshes, kTeeth, "jut", makeDome(0.08F));
  return meshes;
}

/// A resolved mesh contract with no declarations.
inline ResolvedMeshContract makeDefaultMeshContract(const MeshData& mesh) {
  return {.targets = std::vector<ResolvedTargetContract>(mesh.targetNames.size())};
}

/// Runs only the collision stage, as with `--deep`.
inline FileResult runCollisionRules(const GltfBuilder& file, const ResolvedContract& resolvedContract = {}) {
  const Asset asset = load(file);
  return runRules(
      AssetContext(asset, resolvedContract),
      {.collision = {.deep = true}, .firstStage = Stage::Collision, .lastStage = Stage::Collision});
}

inline FileResult runCollisionRules(const std::vector<MeshData>& meshes,
                                    const ResolvedContract& resolvedContract = {}) {
  return runCollisionRules(makeMultiMeshScene(meshes), resolvedContract);
}

inline bool hasNote(const Diagnostic& diagnostic, std::string_view text) {
  return std::ranges::any_of(diagnostic.notes, [&](const std::string& note) { return contains(note, text); });
}

/// The onset weight in the diagnostic's first note.
inline double parseOnsetWeight(const Diagnostic& diagnostic) {
  const std::string_view prefix = "it starts at weight ";
  REQUIRE(diagnostic.notes.at(0).starts_with(prefix));
  return std::stod(diagnostic.notes[0].substr(prefix.size()));
}

inline bool isApproximately(double value, double expected) {
  return std::abs(value - expected) < 0.011;
}

using Names = std::vector<std::string>;

}  // namespace morphlint::test::deep
