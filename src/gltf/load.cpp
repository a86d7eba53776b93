#include "gltf/load.hpp"

#include "fbx/load.hpp"
#include "gltf/document.hpp"

namespace morphlint {
namespace {

/// Extensions that are implemented, or known not to affect vertices, targets or weights.
constexpr auto kKnownExtensions = std::to_array<std::string_view>({"AGI_articulations",
                                                                   "CESIUM_RTC",
                                                                   "CESIUM_primitive_outline",
                                                                   "EXT_instance_features",
                                                                   "EXT_mesh_features",
                                                                   "EXT_mesh_gpu_instancing",
                                                                   "EXT_meshopt_compression",
                                                                   "EXT_structural_metadata",
                                                                   "KHR_animation_pointer",
                                                                   "KHR_audio",
                                                                   "KHR_audio_emitter",
                                                                   "KHR_draco_mesh_compression",
                                                                   "KHR_implicit_shapes",
                                                                   "KHR_interactivity",
                                                                   "KHR_materials_variants",
                                                                   "KHR_mesh_quantization",
                                                                   "KHR_meshopt_compression",
                                                                   "KHR_node_hoverability",
                                                                   "KHR_node_selectability",
                                                                   "KHR_node_visibility",
                                                                   "KHR_physics_rigid_bodies",
                                                                   "KHR_xmp",
                                                                   "KHR_xmp_json_ld",
                                                                   "MSFT_audio_emitter",
                                                                   "MSFT_lod",
                                                                   "VRM",
                                                                   "VRMC_node_constraint",
                                                                   "VRMC_springBone",
                                                                   "VRMC_springBone_extended_collider",
                                                                   "VRMC_vrm",
                                                                   "VRMC_vrm_animation"});

// Top-level arrays by which an unknown extension is classified. Other locations are inconclusive.
constexpr auto kGeometryCollections = std::to_array<std::string_view>(
    {"accessors", "animations", "bufferViews", "buffers", "meshes", "nodes", "skins"});
constexpr auto kAppearanceCollections =
    std::to_array<std::string_view>({"cameras", "images", "materials", "samplers", "textures"});

/// Extensions are named VENDOR_scope_feature.
constexpr auto kAppearanceScopes =
    std::to_array<std::string_view>({"image", "lights", "material", "materials", "texture", "textures"});

std::string_view getExtensionScope(std::string_view extension) {
  extension.remove_prefix(extension.find('_') + 1);
  return extension.substr(0, extension.find('_'));
}

/// Maps an extension name to each top-level member that uses it, with the JSON pointer of the first use.
using ExtensionUses = std::map<std::string, std::map<std::string, std::string>>;

void findExtensionUses(const Json& value, const std::string& list, const Json::json_pointer& parentPointer,
                       ExtensionUses& uses) {
  for (const auto& item : value.items()) {
    if (!item.value().is_structured() || item.key() == "extras") continue;
    const Json::json_pointer itemPointer = parentPointer / item.key();
    const std::string& owner = parentPointer.empty() ? item.key() : list;
    if (item.key() == "extensions") {
      for (const auto& extension : item.value().items()) {
        if (const auto found = uses.find(extension.key()); found != uses.end())
          found->second.emplace(owner, (itemPointer / extension.key()).to_string());
      }
    }
    findExtensionUses(item.value(), owner, itemPointer, uses);
  }
}

/// The JSON pointer that shows that the extension `name` may affect geometry; empty if it cannot.
std::string findGeometryUse(const std::string& name, const std::map<std::string, std::string>& locations) {
  bool isAppearanceOnly = std::ranges::contains(kAppearanceScopes, getExtensionScope(name));
  for (const auto& [list, pointer] : locations) {
    const bool isLightNode = list == "nodes" && getExtensionScope(name) == "lights";
    if (std::ranges::contains(kGeometryCollections, list) && !isLightNode) return pointer;
    isAppearanceOnly = isAppearanceOnly || std::ranges::contains(kAppearanceCollections, list);
  }
  // An extension with no object may redefine core data, as KHR_mesh_quantization does.
  return isAppearanceOnly ? "" : "/extensionsRequired";
}

/// Throws an InputError if the file requires an unknown extension that may hold or change geometry.
void requireReadableExtensions(const Json& root) {
  ExtensionUses unknown;
  for (const Json& name : getArray(root, "extensionsRequired")) {
    if (!name.is_string())
      throw FormatError("`extensionsRequired` has an element that is not a string", "/extensionsRequired");
    if (!std::ranges::contains(kKnownExtensions, name.get<std::string>())) unknown[name.get<std::string>()];
  }
  if (unknown.empty()) return;
  findExtensionUses(root, {}, Json::json_pointer(), unknown);
  for (const auto& [name, locations] : unknown) {
    const std::string pointer = findGeometryUse(name, locations);
    if (pointer.empty()) continue;
    throw InputError(
        fmt::format("the file requires the extension `{}`, which morphlint cannot read and which "
                    "may hold or change geometry",
                    name),
        "export without that extension, or check the file before the step that adds it", pointer);
  }
}

std::vector<std::string> readStringArray(const Json& root, const char* key) {
  std::vector<std::string> names;
  if (const Json* list = findJsonValue(root, {key})) {
    for (const Json& name : *list) {
      if (name.is_string()) names.push_back(name.get<std::string>());
    }
  }
  return names;
}

/// Returns whether `part` is an object. Records a fault if it is present with another type.
bool checkOptionalObject(const Json* part, const std::string& pointer, Asset& asset) {
  if (part == nullptr || part->is_null()) return false;
  if (!part->is_object())
    asset.faults.push_back(
        {DataKind::Expression, std::nullopt, pointer, "a part of the VRM expressions is not an object"});
  return part->is_object();
}

std::vector<ExpressionBind> readExpressionBinds(const Json& expression, const std::string& parentPointer,
                                                Asset& asset) {
  if (!checkOptionalObject(&expression, parentPointer, asset)) return {};
  const bool isVrm0 = asset.vrm == VrmVersion::Zero;
  const char* key = isVrm0 ? "binds" : "morphTargetBinds";
  std::vector<ExpressionBind> binds;
  for (const Json& source : getArray(expression, key, parentPointer)) {
    ExpressionBind bind{.pointer = fmt::format("{}/{}/{}", parentPointer, key, binds.size())};
    const Json* target = findJsonValue(source, {"index"});
    bind.target = target != nullptr && target->is_number_integer() ? target->get<std::int64_t>() : -1;
    if (isVrm0) {
      bind.mesh = findValidIndex(source, "mesh", asset.meshes.size());
    } else if (const auto node = findValidIndex(source, "node", asset.nodes.size())) {
      bind.mesh = asset.nodes[*node].mesh;
    }
    if (const Json* weight = findNonNull(source, "weight"); weight != nullptr && weight->is_number()) {
      bind.weight = weight->get<double>() / (isVrm0 ? 100 : 1);
    } else if (weight != nullptr) {
      asset.faults.push_back({DataKind::Expression, bind.mesh, bind.pointer,
                              "the weight of a VRM expression's bind is not a number"});
    }
    binds.push_back(std::move(bind));
  }
  return binds;
}

void loadVrm0(const Json& vrm, Asset& asset) {
  asset.vrm = VrmVersion::Zero;
  const Json* master = findJsonValue(vrm, {"blendShapeMaster"});
  const std::string parentPointer = "/extensions/VRM/blendShapeMaster";
  if (!checkOptionalObject(&vrm, "/extensions/VRM", asset) ||
      !checkOptionalObject(master, parentPointer, asset))
    return;
  for (const Json& group : getArray(*master, "blendShapeGroups", parentPointer)) {
    const std::string preset = getString(group, "presetName");
    const bool isPreset = !preset.empty() && preset != "unknown";
    const std::string pointer =
        fmt::format("{}/blendShapeGroups/{}", parentPointer, asset.expressions.size());
    asset.expressions.push_back({isPreset ? preset : getString(group, "name"), isPreset,
                                 readExpressionBinds(group, pointer, asset), pointer});
  }
}

void loadVrm1(const Json& vrm, Asset& asset) {
  asset.vrm = VrmVersion::One;
  const std::string parentPointer = "/extensions/VRMC_vrm/expressions";
  if (!checkOptionalObject(&vrm, "/extensions/VRMC_vrm", asset) ||
      !checkOptionalObject(findJsonValue(vrm, {"expressions"}), parentPointer, asset))
    return;
  for (const std::string category : {"preset", "custom"}) {
    const Json* expressions = findJsonValue(vrm, {"expressions", category});
    if (!checkOptionalObject(expressions, fmt::format("{}/{}", parentPointer, category), asset)) continue;
    for (const auto& item : expressions->items()) {
      const std::string pointer = (Json::json_pointer(parentPointer) / category / item.key()).to_string();
      asset.expressions.push_back(
          {item.key(), category == "preset", readExpressionBinds(item.value(), pointer, asset), pointer});
    }
  }
}

}  // namespace

Asset loadAsset(const std::filesystem::path& path, const LoadOptions& options) {
  if (isFbxFile(path, *options.files)) {
    Asset asset = fbx::loadFbx(*options.files->open(path), {options.limits, options.full, options.colors});
    asset.path = path;
    return asset;
  }
  const auto file = std::make_shared<OpenFile>(path, options);
  const Document& document = file->document;
  const Json& root = document.json();
  requireReadableExtensions(root);
  document.requireBuffers();

  Asset asset{.path = path, .generator = getString(root["asset"], "generator")};
  asset.extensionsUsed = readStringArray(root, "extensionsUsed");
  asset.extensionsRequired = readStringArray(root, "extensionsRequired");
  loadMaterials(document, asset);
  loadMeshes(file, asset);
  loadNodes(document, asset);
  loadAnimations(document, asset);
  if (const Json* vrm1 = findJsonValue(root, {"extensions", "VRMC_vrm"})) {
    loadVrm1(*vrm1, asset);
  } else if (const Json* vrm0 = findJsonValue(root, {"extensions", "VRM"})) {
    loadVrm0(*vrm0, asset);
  }
  return asset;
}

}  // namespace morphlint
