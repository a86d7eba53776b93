#include "gltf/patch/targets.hpp"

namespace morphlint {
namespace {

constexpr const char* kInstancing = "EXT_mesh_gpu_instancing";
constexpr const char* kMetadata = "KHR_xmp_json_ld";

std::string describeUnsupportedExtension(const Json& owner, std::string_view ownerLabel,
                                         std::initializer_list<std::string_view> supported) {
  const Json* extensions = findJsonValue(owner, {"extensions"});
  if (!extensions || !extensions->is_object()) return {};
  for (const auto& extension : extensions->items()) {
    if (!std::ranges::contains(supported, extension.key()))
      return fmt::format("{} has `{}`", ownerLabel, extension.key());
  }
  return {};
}

bool hasSharedVertices(const Json& mesh) {
  const auto primitives = getJsonElements(mesh, {"primitives"});
  const auto getPositions = [](const Json& primitive) {
    return findJsonIndex(primitive, {"attributes", "POSITION"});
  };
  return std::ranges::adjacent_find(primitives, {}, getPositions) != primitives.end();
}

void eraseExtra(Json& owner, const char* key) {
  Json* extras = findJsonValue(owner, {"extras"});
  if (extras && extras->is_object() && extras->erase(key) > 0 && extras->empty()) owner.erase("extras");
}

void setStaticName(const Json& original, Json& staticCopy) {
  if (const std::string name = getString(original, "name"); !name.empty())
    staticCopy["name"] = name + "_still";
}

void copyAnnotations(Json& file, const char* extension, const char* key, std::size_t from, std::size_t to) {
  Json* annotations = findJsonValue(file, {"extensions", extension, "firstPerson", "meshAnnotations"});
  if (!annotations || !annotations->is_array()) return;
  for (Json annotation : Json(*annotations)) {
    if (findJsonIndex(annotation, {key}) != from) continue;
    annotation[key] = to;
    annotations->push_back(std::move(annotation));
  }
}

/// A child inherits the node's transform. A skinned mesh gets a sibling instead: only joints move it, and
/// glTF recommends keeping it near the root.
void addStaticNode(Json& file, const Node& node, std::size_t index, std::size_t mesh) {
  const Json original = file["nodes"][index];
  Json staticCopy{{"mesh", mesh}};
  setStaticName(original, staticCopy);
  if (const Json* instances = findJsonValue(original, {"extensions", kInstancing}))
    staticCopy["extensions"][kInstancing] = *instances;
  if (node.skin)
    staticCopy.update(selectJsonMembers(original, {"skin", "matrix", "translation", "rotation", "scale"}));
  const std::size_t added = appendJsonElement(file["nodes"], std::move(staticCopy));
  if (const auto parent = node.skin ? node.parent : index) {
    file["nodes"][*parent]["children"].push_back(added);
  } else {
    for (Json& scene : getJsonElements(file, {"scenes"})) {
      if (std::ranges::contains(getJsonElements(scene, {"nodes"}), Json(index)))
        scene["nodes"].push_back(added);
    }
  }
  copyAnnotations(file, "VRMC_vrm", "node", index, added);
}

}  // namespace

std::string findStaticMeshObstacle(const Patch& patch, const Asset& asset, std::size_t mesh) {
  if (!std::ranges::contains(asset.nodes, mesh, &Node::mesh)) return "no node instances it";
  // UniVRM picks one way of reading for the whole file, and the one for divided vertices loses shared ones.
  if (asset.vrm == VrmVersion::Zero &&
      std::ranges::any_of(getJsonElements(patch.original().json(), {"meshes"}), hasSharedVertices))
    return "VRM 0.x needs all meshes to share vertices between their primitives, or none";
  std::string obstacle = describeUnsupportedExtension(patch.json["meshes"][mesh], "it", {kMetadata});
  for (std::size_t node = 0; node < asset.nodes.size() && obstacle.empty(); ++node) {
    if (asset.nodes[node].mesh != mesh) continue;
    obstacle =
        describeUnsupportedExtension(patch.json["nodes"][node], "its node",
                                     {kInstancing, kMetadata, "KHR_lights_punctual", "VRMC_node_constraint"});
  }
  return obstacle;
}

std::string findPrimitiveSplitObstacle(const Patch& patch, const Mesh& mesh, std::size_t primitive) {
  const Json& primitiveJson = patch.json["meshes"][mesh.index]["primitives"][primitive];
  const VertexBlock& block = mesh.blocks[mesh.primitives[primitive].block];
  // This includes Draco, because there is no encoder for the remaining triangles.
  std::string obstacle =
      describeUnsupportedExtension(primitiveJson, "a primitive", {"KHR_materials_variants"});
  for (const auto& [attribute, info] : block.attributes) {
    if (!obstacle.empty()) break;
    const bool isCopyable =
        info.readable && info.count == block.count && info.width <= 4 && info.component != Component::UInt;
    obstacle = isCopyable
                   ? describeUnsupportedExtension(patch.json["accessors"][info.index], "an accessor", {})
                   : fmt::format("its `{}` is no valid vertex attribute", attribute);
  }
  return obstacle;
}

void addStaticMesh(Patch& patch, const Asset& asset, std::size_t mesh, Json primitives) {
  Json& meshes = patch.json["meshes"];
  Json staticCopy{{"primitives", std::move(primitives)}};
  for (Json& primitive : staticCopy["primitives"]) primitive.erase("targets");
  setStaticName(meshes[mesh], staticCopy);
  if (const Json* extras = findJsonValue(meshes[mesh], {"extras"})) staticCopy["extras"] = *extras;
  eraseTargetNames(staticCopy);
  eraseExtra(staticCopy, "morphBounds");
  const std::size_t added = appendJsonElement(meshes, std::move(staticCopy));

  copyAnnotations(patch.json, "VRM", "mesh", mesh, added);
  for (const std::size_t node : listMeshNodes(asset, mesh))
    addStaticNode(patch.json, asset.nodes[node], node, added);
}

void eraseTargetNames(Json& mesh) {
  eraseExtra(mesh, "targetNames");
  for (Json& primitive : getJsonElements(mesh, {"primitives"})) eraseExtra(primitive, "targetNames");
}

}  // namespace morphlint
