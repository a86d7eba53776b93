#include "gltf/builder.hpp"

#include "gltf/accessor.hpp"

namespace morphlint {
namespace {

template <typename Vector>
std::span<const float> flattenRows(const std::vector<Vector>& rows) {
  return {reinterpret_cast<const float*>(rows.data()), rows.size() * Vector::length()};
}

std::string padToFourBytes(std::string bytes, char filler) {
  bytes.resize(alignToFour(bytes.size()), filler);
  return bytes;
}

}  // namespace

std::size_t GltfBuilder::addView(std::string_view bytes, int target) {
  Json view = {{"buffer", 0}, {"byteOffset", bin.size()}, {"byteLength", bytes.size()}};
  if (target != 0) view["target"] = target;
  bin += padToFourBytes(std::string(bytes), '\0');
  json["buffers"][0]["byteLength"] = bin.size();
  return appendJsonElement(json["bufferViews"], std::move(view));
}

std::size_t GltfBuilder::addFloats(std::span<const float> values, std::size_t width, Storage storage,
                                   int target) {
  const std::size_t count = values.size() / width;
  const std::string type = width == 1 ? "SCALAR" : width == 16 ? "MAT4" : "VEC" + std::to_string(width);
  Json accessor = createAccessorJson(Component::Float, count, type);

  std::vector<float> min(width, INFINITY), max(width, -INFINITY), sparseValues;
  std::vector<Index> sparseRows;
  for (Index row = 0; row < count; ++row) {
    const std::span<const float> value = values.subspan(row * width, width);
    for (std::size_t column = 0; column < width; ++column) {
      min[column] = std::min(min[column], value[column]);
      max[column] = std::max(max[column], value[column]);
    }
    if (storage == Storage::Sparse && std::ranges::any_of(value, [](float v) { return v != 0; })) {
      sparseRows.push_back(row);
      sparseValues.append_range(value);
    }
  }
  accessor["min"] = min;
  accessor["max"] = max;

  if (storage == Storage::Dense) accessor["bufferView"] = addView(toByteView(values), target);
  if (!sparseRows.empty()) {
    Json& sparse = accessor["sparse"] = {{"count", sparseRows.size()}};
    sparse["indices"] = {{"bufferView", addView(toByteView<Index>(sparseRows))},
                         {"componentType", Component::UInt}};
    sparse["values"] = {{"bufferView", addView(toByteView<float>(sparseValues))}};
  }
  return appendJsonElement(json["accessors"], std::move(accessor));
}

Json GltfBuilder::addPrimitive(const PrimitiveData& primitive, Storage deltaStorage) {
  const auto addAttribute = [&](Json& accessors, const char* name, const auto& rows,
                                Storage storage = Storage::Dense) {
    if (!rows.empty())
      accessors[name] = addFloats(flattenRows(rows), rows.front().length(), storage, kArrayBuffer);
  };
  const auto addIntegers = [&](std::string_view bytes, int target, Component component, std::size_t count,
                               const char* type) {
    Json accessor = createAccessorJson(component, count, type);
    accessor["bufferView"] = addView(bytes, target);
    return appendJsonElement(json["accessors"], std::move(accessor));
  };

  Json result;
  Json& attributes = result["attributes"] = Json::object();
  addAttribute(attributes, "POSITION", primitive.positions);
  addAttribute(attributes, "NORMAL", primitive.normals);
  addAttribute(attributes, "TANGENT", primitive.tangents);
  addAttribute(attributes, "TEXCOORD_0", primitive.uvs);
  addAttribute(attributes, "COLOR_0", primitive.colors);
  addAttribute(attributes, "WEIGHTS_0", primitive.jointWeights);
  if (const auto& joints = primitive.joints; !joints.empty()) {
    attributes["JOINTS_0"] =
        addIntegers(toByteView<glm::u16vec4>(joints), kArrayBuffer, Component::UShort, joints.size(), "VEC4");
  }
  if (const auto& triangles = primitive.triangles; !triangles.empty()) {
    result["indices"] = addIntegers(toByteView<Triangle>(triangles), kElementArrayBuffer, Component::UInt,
                                    3 * triangles.size(), "SCALAR");
  }
  if (primitive.material) result["material"] = *primitive.material;
  for (const TargetData& target : primitive.targets) {
    Json& accessors = result["targets"].emplace_back(Json::object());
    addAttribute(accessors, "POSITION", target.positions, deltaStorage);
    addAttribute(accessors, "NORMAL", target.normals, deltaStorage);
    addAttribute(accessors, "TANGENT", target.tangents, deltaStorage);
  }
  return result;
}

std::size_t GltfBuilder::addMesh(const MeshData& mesh, Storage deltaStorage) {
  Json result;
  if (!mesh.name.empty()) result["name"] = mesh.name;
  for (const PrimitiveData& primitive : mesh.primitives)
    result["primitives"].push_back(addPrimitive(primitive, deltaStorage));
  if (!mesh.targetNames.empty()) result["extras"]["targetNames"] = mesh.targetNames;
  if (!mesh.weights.empty()) result["weights"] = mesh.weights;
  return appendJsonElement(json["meshes"], std::move(result));
}

std::size_t GltfBuilder::addNode(Json node, std::optional<std::size_t> parent) {
  const std::size_t index =
      appendJsonElement(json["nodes"], node.is_null() ? Json::object() : std::move(node));
  json["scene"] = 0;
  (parent ? json["nodes"][*parent]["children"] : json["scenes"][0]["nodes"]).push_back(index);
  return index;
}

void GltfBuilder::addChannel(const std::string& animation, std::size_t node, const std::string& path,
                             std::span<const float> times, std::span<const float> values,
                             const std::string& interpolation) {
  const std::size_t input = addFloats(times, 1);
  const std::size_t output = addFloats(values, path == "weights" ? 1 : path == "rotation" ? 4 : 3);
  Json& animations = json["animations"];
  const auto found = std::ranges::find_if(
      animations, [&](const Json& candidate) { return getString(candidate, "name") == animation; });
  Json& clip = found != animations.end() ? *found : animations.emplace_back(Json{{"name", animation}});
  clip["samplers"].push_back({{"input", input}, {"output", output}, {"interpolation", interpolation}});
  clip["channels"].push_back(
      {{"sampler", clip["samplers"].size() - 1}, {"target", {{"node", node}, {"path", path}}}});
}

std::string GltfBuilder::toGlb() const {
  const std::string text = padToFourBytes(json.dump(-1, ' ', false, Json::error_handler_t::replace), ' ');
  std::string chunks = encodeUint32s({text.size(), kJsonChunk}) + text;
  if (!bin.empty()) chunks += encodeUint32s({bin.size(), kBinChunk}) + bin;
  return encodeUint32s({kGlbMagic, 2, kGlbHeaderBytes + chunks.size()}) + chunks;
}

}  // namespace morphlint
