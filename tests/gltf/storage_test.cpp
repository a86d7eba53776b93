#include <doctest/doctest.h>

#include "support/compress.hpp"
#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {
namespace {

using Json = nlohmann::json;

template <typename T>
std::string_view viewAsBytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// Four vertices, of which one target lifts the last by 1.
GltfBuilder makeLiftedSquare() {
  MeshData square = makeSheet(1);
  square.primitives[0].normals.clear();
  addTarget(square, "lift", [](const Vec3& at) { return Vec3(0, 0, at.x * at.y); });
  return makeScene(square);
}

Json& getOnlyPrimitive(GltfBuilder& file) {
  return file.json["meshes"][0]["primitives"][0];
}

Json& getLiftAccessor(GltfBuilder& file) {
  return file.json["accessors"][getOnlyPrimitive(file)["targets"][0]["POSITION"].get<std::size_t>()];
}

std::vector<Vec3> loadLiftDeltas(const GltfBuilder& file) {
  return load(file).meshes.at(0).readDeltas(0)->toDense(4);
}

const std::vector<Vec3> kLift{Vec3(0), Vec3(0), Vec3(0), Vec3(0, 0, 1)};

}  // namespace

TEST_CASE("quantised deltas with padded rows are read") {
  GltfBuilder file = makeLiftedSquare();
  const std::size_t view =
      file.addView(viewAsBytes<std::int16_t>({0, 0, 0, 9, 0, 0, 0, 9, -32768, 0, 0, 9, 0, 0, 32767, 9}));
  file.json["bufferViews"][view]["byteStride"] = 8;
  getLiftAccessor(file).update({{"bufferView", view},
                                {"componentType", 5122},
                                {"normalized", true},
                                {"min", {-32768, 0, 0}},
                                {"max", {0, 0, 32767}}});
  CHECK(loadLiftDeltas(file) == std::vector<Vec3>{Vec3(0), Vec3(0), Vec3(-1, 0, 0), Vec3(0, 0, 1)});
  CHECK(joinFailingRuleIds(check(file)) == "invalid-accessor");
  file.json["extensionsUsed"] = {"KHR_mesh_quantization"};
  CHECK(joinFailingRuleIds(check(file)).empty());
}

TEST_CASE("sparse rows replace dense ones, or zeros") {
  GltfBuilder file = makeLiftedSquare();
  const std::size_t indices = file.addView(viewAsBytes<std::uint8_t>({1})),
                    values = file.addView(viewAsBytes<float>({2, 0, 0}));
  getLiftAccessor(file)["sparse"] = {{"count", 1},
                                     {"indices", {{"bufferView", indices}, {"componentType", 5121}}},
                                     {"values", {{"bufferView", values}}}};
  CHECK(loadLiftDeltas(file) == std::vector<Vec3>{Vec3(0), Vec3(2, 0, 0), Vec3(0), Vec3(0, 0, 1)});
  getLiftAccessor(file).erase("bufferView");
  CHECK(loadLiftDeltas(file) == std::vector<Vec3>{Vec3(0), Vec3(2, 0, 0), Vec3(0), Vec3(0)});
  getLiftAccessor(file).erase("sparse");
  CHECK(loadLiftDeltas(file) == std::vector<Vec3>(4));
}

TEST_CASE("a long accessor is read whole across runs, with negative zeros left out") {
  MeshData line{.primitives = {{.positions = std::vector<Vec3>(20'000)}}, .targetNames = {"few"}};
  std::vector<Vec3> deltas(20'000, Vec3(-0.0F));
  const std::vector<Index> moved{0, 15, 16, 8191, 8192, 19'999};
  for (const Index vertex : moved) deltas[vertex].y = 1;
  line.primitives[0].targets = {{deltas}};
  CHECK(load(makeScene(line)).meshes[0].readDeltas(0)->vertices == moved);
}

TEST_CASE("strips, fans and points without indices become the right triangles") {
  GltfBuilder file = makeLiftedSquare();
  getOnlyPrimitive(file).erase("indices");
  const auto loadTriangles = [&](int mode) {
    getOnlyPrimitive(file)["mode"] = mode;
    return load(file).meshes[0].triangles;
  };
  CHECK(loadTriangles(4) == std::vector<Triangle>{{0, 1, 2}});
  CHECK(loadTriangles(5) == std::vector<Triangle>{{0, 1, 2}, {1, 3, 2}});
  CHECK(loadTriangles(6) == std::vector<Triangle>{{1, 2, 0}, {2, 3, 0}});
  CHECK(loadTriangles(0).empty());
  CHECK(check(file).meshes.at(0).bounds.range.max.z == 1);
}

TEST_CASE("primitives that share their accessors share their vertices") {
  GltfBuilder file = makeLiftedSquare();
  file.json["meshes"][0]["primitives"].push_back(Json(getOnlyPrimitive(file)));
  const Mesh mesh = load(file).meshes[0];
  CHECK(mesh.vertexCount() == 4);
  CHECK(mesh.triangles.size() == 4);
  CHECK(mesh.blocks.at(0).primitives == std::vector<std::size_t>{0, 1});
}

TEST_CASE("target names come from the mesh, else the primitive, else the accessor") {
  GltfBuilder file = makeLiftedSquare();
  getOnlyPrimitive(file)["extras"]["targetNames"] = {"primitive"};
  getLiftAccessor(file)["name"] = "accessor";
  CHECK(load(file).meshes[0].targetNames[0] == "lift");
  file.json["meshes"][0].erase("extras");
  CHECK(load(file).meshes[0].targetNames[0] == "primitive");
  getOnlyPrimitive(file).erase("extras");
  CHECK(load(file).meshes[0].targetNames[0] == "accessor");
}

TEST_CASE("meshopt views are decoded, and damaged ones refused") {
  GltfBuilder file = makeLiftedSquare();
  const std::size_t view = compressWithMeshopt(file, getLiftAccessor(file), kLift);
  CHECK(loadLiftDeltas(file) == kLift);

  Json& stored = file.json["bufferViews"][view]["extensions"]["KHR_meshopt_compression"];
  stored["byteLength"] = stored["byteLength"].get<int>() - 1;
  CHECK(contains(getDiagnostic(check(file), "unreadable").message, "meshopt"));
  stored["filter"] = "QUATERNION";
  CHECK(joinFailingRuleIds(check(file)) == "invalid-accessor");
}

TEST_CASE("a Draco base is decoded, and a damaged one refused") {
  const PrimitiveData square = makeSheet(1).primitives[0];
  GltfBuilder file = makeLiftedSquare();
  const std::size_t view = compressWithDraco(file, getOnlyPrimitive(file), square);
  const Mesh mesh = load(file).meshes[0];
  CHECK(mesh.positions == square.positions);
  CHECK(mesh.triangles == square.triangles);
  CHECK(check(file).diagnostics.empty());

  file.json["bufferViews"][view]["byteLength"] = file.json["bufferViews"][view]["byteLength"].get<int>() / 2;
  CHECK(contains(getDiagnostic(check(file), "unreadable").message, "Draco"));
}

}  // namespace morphlint::test
