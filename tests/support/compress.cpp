#include "support/compress.hpp"

#include <draco/compression/encode.h>
#include <meshoptimizer.h>

namespace morphlint::test {

std::size_t compressWithMeshopt(GltfBuilder& file, nlohmann::json& accessor, const std::vector<Vec3>& rows) {
  std::vector<unsigned char> encoded(meshopt_encodeVertexBufferBound(rows.size(), sizeof(Vec3)));
  encoded.resize(
      meshopt_encodeVertexBuffer(encoded.data(), encoded.size(), rows.data(), rows.size(), sizeof(Vec3)));
  const std::size_t view = file.addView({reinterpret_cast<const char*>(encoded.data()), encoded.size()});
  nlohmann::json compression = file.json["bufferViews"][view];
  compression.update(
      {{"byteStride", sizeof(Vec3)}, {"count", rows.size()}, {"mode", "ATTRIBUTES"}, {"filter", "NONE"}});
  const std::size_t length = rows.size() * sizeof(Vec3);
  file.json["buffers"][1] = {{"byteLength", length}};
  file.json["bufferViews"][view] = {
      {"buffer", 1}, {"byteLength", length}, {"extensions", {{"KHR_meshopt_compression", compression}}}};
  accessor["bufferView"] = view;
  return view;
}

std::size_t compressWithDraco(GltfBuilder& file, nlohmann::json& primitive, const PrimitiveData& draft) {
  const auto count = static_cast<Index>(draft.positions.size());
  draco::Mesh mesh;
  mesh.set_num_points(count);
  draco::GeometryAttribute layout;
  layout.Init(draco::GeometryAttribute::POSITION, nullptr, 3, draco::DT_FLOAT32, false, sizeof(Vec3), 0);
  draco::PointAttribute& positions = *mesh.attribute(mesh.AddAttribute(layout, true, count));
  for (Index vertex = 0; vertex < count; ++vertex)
    positions.SetAttributeValue(draco::AttributeValueIndex(vertex), &draft.positions[vertex]);
  for (const auto& [a, b, c] : draft.triangles)
    mesh.AddFace({draco::PointIndex(a), draco::PointIndex(b), draco::PointIndex(c)});
  draco::Encoder encoder;
  encoder.SetEncodingMethod(draco::MESH_SEQUENTIAL_ENCODING);
  draco::EncoderBuffer encoded;
  if (!encoder.EncodeMeshToBuffer(mesh, &encoded).ok())
    throw std::runtime_error("Draco cannot encode the mesh");

  const std::size_t view = file.addView({encoded.data(), encoded.size()});
  primitive["extensions"]["KHR_draco_mesh_compression"] = {
      {"bufferView", view}, {"attributes", {{"POSITION", positions.unique_id()}}}};
  for (const std::size_t accessor : {primitive["indices"], primitive["attributes"]["POSITION"]})
    file.json["accessors"][accessor].erase("bufferView");
  return view;
}

}  // namespace morphlint::test
