#include "testdata/samples.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "support/head.hpp"

namespace morphlint::test {
namespace {

using Json = nlohmann::json;

void addBaseNormals(TargetData& target, const PrimitiveData& base) {
  std::ranges::transform(target.normals, base.normals, target.normals.begin(), std::plus());
}

/// A stride that shares no factor with the count visits every row once.
void scatterRows(TargetData& target, const PrimitiveData& /*base*/) {
  constexpr std::size_t kPrime = 7919;
  const TargetData old = target;
  for (std::size_t row = 0; row < old.positions.size(); ++row) {
    const std::size_t from = (row * kPrime + 1) % old.positions.size();
    target.positions[row] = old.positions[from];
    target.normals[row] = old.normals[from];
    target.tangents[row] = old.tangents[from];
  }
}

void moveFirstCopiesOnly(TargetData& target, const PrimitiveData& base) {
  std::set<std::array<float, 3>> seen;
  for (std::size_t vertex = 0; vertex < base.positions.size(); ++vertex) {
    const Vec3& at = base.positions[vertex];
    if (!seen.insert({at.x, at.y, at.z}).second) target.positions[vertex] = Vec3(0);
  }
}

template <std::vector<Vec3> TargetData::* Attribute>
void drop(MeshData& head) {
  editTargets(head, [](TargetData& target, auto&) { (target.*Attribute).clear(); });
}

template <std::vector<Vec3> TargetData::* Attribute>
void negate(MeshData& head) {
  editTarget(head, kJawOpen, [](TargetData& target, auto&) {
    std::ranges::transform(target.*Attribute, (target.*Attribute).begin(), std::negate());
  });
}

/// Simulates an exporter that reads the rest normals while `jawOpen` is active.
void bakeJawIntoRestNormals(MeshData& head) {
  for (PrimitiveData& primitive : head.primitives) {
    const std::vector<Vec3> shift = primitive.targets[kJawOpen].normals;
    std::ranges::transform(primitive.normals, shift, primitive.normals.begin(), std::plus());
    for (TargetData& target : primitive.targets)
      std::ranges::transform(target.normals, shift, target.normals.begin(), std::minus());
  }
}

void mapPositions(MeshData& head, Vec3 (*map)(const Vec3&)) {
  editTargets(head, [&](TargetData& target, auto&) {
    std::ranges::transform(target.positions, target.positions.begin(), map);
  });
}

Json& getSamplePrimitive(GltfBuilder& file, std::size_t index) {
  return file.json["meshes"][0]["primitives"][index];
}

Json& getJawAccessor(GltfBuilder& file) {
  return file
      .json["accessors"][getSamplePrimitive(file, 1)["targets"][kJawOpen]["POSITION"].get<std::size_t>()];
}

void writeNan(GltfBuilder& file) {
  const Json& accessor = getJawAccessor(file);
  const std::size_t view =
      accessor.contains("sparse") ? accessor["sparse"]["values"]["bufferView"] : accessor["bufferView"];
  const float nan = NAN;
  std::memcpy(&file.bin[file.json["bufferViews"][view]["byteOffset"].get<std::size_t>()], &nan, sizeof nan);
}

void bindMissingTarget(GltfBuilder& file) {
  file.json["extensionsUsed"].push_back("VRMC_vrm");
  file.json["extensions"]["VRMC_vrm"]["expressions"]["preset"]["happy"]["morphTargetBinds"] = {
      {{"node", 0}, {"index", kHeadTargetCount}, {"weight", 1}}};
}

}  // namespace

void addBasePositions(MeshData& mesh, std::size_t target, float factor) {
  editTarget(mesh, target, [&](TargetData& deltas, const PrimitiveData& base) {
    for (std::size_t vertex = 0; vertex < base.positions.size(); ++vertex)
      deltas.positions[vertex] += factor * base.positions[vertex];
  });
}

void swapTargets(MeshData& mesh, std::size_t a, std::size_t b) {
  for (PrimitiveData& primitive : mesh.primitives) std::swap(primitive.targets[a], primitive.targets[b]);
}

const std::vector<ShapeFault>& getShapeFaults() {
  static const std::vector<ShapeFault> kFaults{
      {"absolute-positions", [](MeshData& head) { addBasePositions(head, kJawOpen, 1); }},
      {"absolute-normals", [](MeshData& head) { editTarget(head, kJawOpen, addBaseNormals); }},
      {"vertex-remap", [](MeshData& head) { editTarget(head, kJawOpen, scatterRows); }},
      {"seam-tear", [](MeshData& head) { editTarget(head, kJawOpen, moveFirstCopiesOnly); }},
      {"target-order", [](MeshData& head) { swapTargets(head, kBlinkLeft, kBlinkRight); }},
      {"delta-space",
       [](MeshData& head) { mapPositions(head, [](const Vec3& delta) { return 100.0F * delta; }); }},
      {"stray-delta",
       [](MeshData& head) {
         mapPositions(head, [](const Vec3& delta) { return delta + Vec3(0, 0.05F, 0); });
       }},
      {"empty-target",
       [](MeshData& head) { addTarget(head, "tongueOut", [](const Vec3&) { return Vec3(0); }); }},
      {"duplicate-target",
       [](MeshData& head) {
         editTarget(head, kNoseWide,
                    [](TargetData& target, const PrimitiveData& base) { target = base.targets[kJawOpen]; });
       }},
      {"missing-normal-deltas", drop<&TargetData::normals>},
      {"missing-tangent-deltas", drop<&TargetData::tangents>},
      {"wrong-rest-normals", bakeJawIntoRestNormals},
      {"wrong-normal-deltas", negate<&TargetData::normals>},
      {"wrong-tangent-deltas", negate<&TargetData::tangents>}};
  return kFaults;
}

const std::vector<FileFault>& getFileFaults() {
  static const std::vector<FileFault> kFaults{
      {"invalid-accessor", [](GltfBuilder& file) { getJawAccessor(file)["type"] = "VEC2"; }},
      {"target-count", [](GltfBuilder& file) { getSamplePrimitive(file, 1)["targets"].erase(kNoseWide); }},
      {"vertex-count",
       [](GltfBuilder& file) {
         getJawAccessor(file)["count"] = getJawAccessor(file)["count"].get<int>() + 12;
       }},
      {"weight-count", [](GltfBuilder& file) { file.json["meshes"][0]["weights"] = {0, 0, 0}; }},
      {"non-finite", writeNan},
      {"orphan-delta", [](GltfBuilder& file) { getSamplePrimitive(file, 1)["attributes"].erase("TANGENT"); }},
      {"stale-bounds", [](GltfBuilder& file) { getJawAccessor(file)["min"][1] = -0.01; }},
      {"target-names",
       [](GltfBuilder& file) { file.json["meshes"][0]["extras"]["targetNames"].erase(kNoseWide); }},
      {"dangling-bind", bindMissingTarget},
      {"mixed-attributes",
       [](GltfBuilder& file) { getSamplePrimitive(file, 1)["targets"][kBrowLeft].erase("NORMAL"); }}};
  return kFaults;
}

GltfBuilder makeNormalMappedScene(MeshData mesh, Storage deltaStorage) {
  constexpr const char* kFlatNormalPng =
      "data:image/"
      "png;base64,"
      "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVQI12NoaPgPAAODAgDRhuTWAAAAAElFTkSuQmCC";
  for (PrimitiveData& primitive : mesh.primitives) primitive.material = 0;
  GltfBuilder file;
  file.json["images"] = {{{"uri", kFlatNormalPng}}};
  file.json["textures"] = {{{"source", 0}}};
  file.json["materials"] = {{{"name", "Skin"}, {"normalTexture", {{"index", 0}}}}};
  file.addNode({{"mesh", file.addMesh(mesh, deltaStorage)}});
  return file;
}

}  // namespace morphlint::test
