#include "fuzz/seeds.hpp"

#include "support/compress.hpp"
#include "support/head.hpp"

namespace morphlint::test {
namespace {

MeshData makeSeedSheet(int cells) {
  MeshData sheet = makeSheet(cells);
  sheet.primitives[0].tangents.assign(sheet.primitives[0].positions.size(), Vec4(1, 0, 0, 1));
  addTarget(sheet, "blinkLeft", makeBump({0.75F, 0.5F, 0}, 0.5F, {0, 0, 0.3F}));
  addTarget(sheet, "blinkRight", makeBump({0.25F, 0.5F, 0}, 0.5F, {0, 0, 0.3F}));
  addTarget(sheet, "jawOpen", makeBump({0.5F, 0, 0}, 0.6F, {0, -0.2F, 0}));
  return sheet;
}

}  // namespace

GltfBuilder makePlainSeed() {
  MeshData sheet = makeSeedSheet(4);
  sheet.weights = {0, 0.5, 0};
  sheet.primitives[0].material = 0;
  sheet.primitives[0].joints.resize(25);
  sheet.primitives[0].jointWeights.assign(25, Vec4(1, 0, 0, 0));
  sheet.primitives.push_back(sheet.primitives[0]);

  GltfBuilder file;
  file.addNode({{"mesh", file.addMesh(sheet, Storage::Sparse)}, {"skin", 0}});
  file.addNode(
      {{"mesh", file.addMesh(makeSeedSheet(1))}, {"translation", {0, 0, 0.01}}, {"weights", {0, 0, 1}}}, 0);
  const std::vector<float> times{0, 1}, identity{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};
  file.json["skins"] = {{{"joints", {1}}, {"inverseBindMatrices", file.addFloats(identity, 16)}}};
  file.json["materials"] = {{{"normalTexture", {{"index", 0}}}}};
  file.addChannel("talk", 0, "weights", times, std::vector<float>(18, 0.5F), "CUBICSPLINE");
  file.addChannel("talk", 1, "rotation", times, std::vector<float>{0, 0, 0, 1, 0, 1, 0, 0});
  file.json["extensions"]["VRM"]["blendShapeMaster"]["blendShapeGroups"][0]["binds"][0] = {
      {"mesh", 0}, {"index", 1}, {"weight", 100}};
  file.json["meshes"][0]["primitives"][0]["mode"] = 4;
  file.json["bufferViews"][0]["byteStride"] = 12;
  file.json["accessors"][0].update({{"byteOffset", 0}, {"normalized", false}});
  return file;
}

GltfBuilder makeCompressedSeed() {
  const MeshData sheet = makeSeedSheet(2);
  GltfBuilder file;
  file.addNode({{"mesh", file.addMesh(sheet)}});
  nlohmann::json& primitive = file.json["meshes"][0]["primitives"][0];
  compressWithDraco(file, primitive, sheet.primitives[0]);
  compressWithMeshopt(file, file.json["accessors"][primitive["targets"][0]["POSITION"].get<std::size_t>()],
                      sheet.primitives[0].targets[0].positions);
  return file;
}

}  // namespace morphlint::test
