#include "gltf/patch/patch.hpp"

namespace morphlint {
namespace {

/// Edits follow every reference that these hold to a mesh, target, clip or accessor.
constexpr auto kKnownStructureExtensions = std::to_array<std::string_view>(
    {"EXT_mesh_gpu_instancing", "EXT_meshopt_compression", "KHR_animation_pointer",
     "KHR_draco_mesh_compression", "KHR_lights_punctual", "KHR_mesh_quantization", "KHR_meshopt_compression",
     "KHR_node_visibility", "KHR_xmp", "KHR_xmp_json_ld", "VRM", "VRMC_node_constraint", "VRMC_springBone",
     "VRMC_springBone_extended_collider", "VRMC_vrm"});
/// Families that address only materials, textures and images, which no edit changes.
constexpr auto kAppearanceExtensionPrefixes =
    std::to_array<std::string_view>({"EXT_texture_", "KHR_materials_", "KHR_texture_", "VRMC_materials_"});

/// Appends the indices at `path` below `value`. The key `[]` matches each element, and `{}` each member.
void appendReferences(Json& value, std::string_view path, std::vector<Json*>& references) {
  if (path.empty()) {
    if (findJsonIndex(value, {})) references.push_back(&value);
    return;
  }
  const std::string_view key = path.substr(1, path.find('/', 1) - 1), rest = path.substr(1 + key.size());
  if (key != "[]" && key != "{}") {
    if (Json* member = findJsonValue(value, {key})) appendReferences(*member, rest, references);
  } else if (key == "[]" ? value.is_array() : value.is_object()) {
    for (Json& child : value) appendReferences(child, rest, references);
  }
}

/// `output` receives the integers found. The nearest enclosing key that names an accessor or view selects it.
void searchExtras(const Json& value, std::set<std::size_t>* output, OpaqueReferences& found) {
  if (const auto index = findJsonIndex(value, {}); index && output) output->insert(*index);
  if (!value.is_structured()) return;
  for (const auto& [key, member] : value.items()) {
    const bool namesView = key.contains("ufferView");
    const bool namesAccessor = key.contains("ccessor");
    searchExtras(member, namesView ? &found.views : namesAccessor ? &found.accessors : output, found);
  }
}

void searchExtensions(const Json& value, OpaqueReferences& found) {
  if (!value.is_structured()) return;
  for (const auto& [key, member] : value.items()) {
    if (key == "extras") {
      searchExtras(member, nullptr, found);
    } else if (key == "extensions" && member.is_object()) {
      for (const auto& extension : member.items()) {
        if (!isKnownExtension(extension.key())) found.unknownExtensions.insert(extension.key());
        searchExtensions(extension.value(), found);
      }
    } else {
      searchExtensions(member, found);
    }
  }
}

}  // namespace

bool isKnownExtension(std::string_view name) {
  return std::ranges::contains(kKnownStructureExtensions, name) ||
         std::ranges::any_of(kAppearanceExtensionPrefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

std::string describeUnknownExtension(std::string_view name) {
  return fmt::format("the file has `{}`, which may address meshes, targets, clips or accessors by index",
                     name);
}

std::vector<Json*> collectAccessorReferences(Json& file) {
  std::vector<Json*> references;
  for (const char* path : {"/meshes/[]/primitives/[]/indices", "/meshes/[]/primitives/[]/attributes/{}",
                           "/meshes/[]/primitives/[]/targets/[]/{}", "/skins/[]/inverseBindMatrices",
                           "/animations/[]/samplers/[]/input", "/animations/[]/samplers/[]/output",
                           "/nodes/[]/extensions/EXT_mesh_gpu_instancing/attributes/{}"})
    appendReferences(file, path, references);
  return references;
}

std::vector<Json*> collectViewReferences(Json& file) {
  std::vector<Json*> references;
  for (const char* path : {"/accessors/[]/bufferView", "/accessors/[]/sparse/indices/bufferView",
                           "/accessors/[]/sparse/values/bufferView", "/images/[]/bufferView",
                           "/meshes/[]/primitives/[]/extensions/KHR_draco_mesh_compression/bufferView"})
    appendReferences(file, path, references);
  return references;
}

OpaqueReferences::OpaqueReferences(const Json& file) {
  searchExtensions(file, *this);
  for (const Json& name : getJsonElements(file, {"extensionsUsed"})) {
    if (name.is_string() && !isKnownExtension(name.get<std::string>()))
      unknownExtensions.insert(name.get<std::string>());
  }
}

}  // namespace morphlint
