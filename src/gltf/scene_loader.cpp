#include <fstream>  // tinygltf needs it even with TINYGLTF_NO_FS
#include <glm/gtc/type_ptr.hpp>
#include <set>

#include "gltf/accessor.hpp"
#include "gltf/document.hpp"

// tinygltf's shared library accepts only text. Its functions that read a parsed JSON value are static, so its
// implementation is compiled here. The empty macro makes its namespace anonymous: the unused functions are
// discarded, and none collides with the shared library or with the older copy that Debian's Draco exports.
#define tinygltf
#define TINYGLTF_IMPLEMENTATION
#define TINYGLTF_NO_FS
#define TINYGLTF_NO_INCLUDE_JSON
#define TINYGLTF_NO_STB_IMAGE
#define TINYGLTF_NO_STB_IMAGE_WRITE
#include <tiny_gltf.h>
#include <climits>

namespace morphlint {
namespace {

constexpr std::uint64_t kMaxTinygltfIndex = INT_MAX;  // tinygltf stores indices as int

bool isIndex(const Json& value) {
  return value.is_number_integer() && value.get<std::uint64_t>() <= kMaxTinygltfIndex;
}

std::size_t requireValidIndex(int index, std::size_t count, std::string_view typeName,
                              std::string_view owners, std::size_t owner) {
  if (index >= 0 && std::cmp_less(index, count)) return index;
  throw FormatError(fmt::format("{} {} is referred to but does not exist", typeName, index),
                    fmt::format("/{}/{}", owners, owner));
}

/// tinygltf treats a member of the wrong type as absent, so the types are checked first.
void requireIndices(const Json& node, const std::string& pointer) {
  for (const char* key : {"mesh", "skin"}) {
    if (findUnsigned(node, key, pointer) > kMaxTinygltfIndex)
      throw FormatError(fmt::format("`{}` is out of range", key), pointer);
  }
  if (!std::ranges::all_of(getArray(node, "children", pointer), isIndex))
    throw FormatError("a node's `children` are not all nodes", pointer);
}

/// Malformed transforms are recorded only if `hasTargets`.
void recordMalformedNumbers(const Json& source, std::size_t index, bool hasTargets, Asset& asset) {
  Node& node = asset.nodes[index];
  if (!isNumbersOrAbsent(source, "weights")) {
    node.weights.clear();
    asset.faults.push_back({DataKind::DefaultWeights, node.mesh, fmt::format("/nodes/{}/weights", index),
                            "a node's `weights` are not a list of numbers"});
  }
  constexpr auto kTransformMembers = std::to_array<std::pair<const char*, std::size_t>>(
      {{"matrix", 16}, {"translation", 3}, {"rotation", 4}, {"scale", 3}});
  for (const auto& [key, count] : kTransformMembers) {
    if (!hasTargets || isNumbersOrAbsent(source, key, count)) continue;
    asset.faults.push_back({DataKind::Transform, node.mesh, fmt::format("/nodes/{}/{}", index, key),
                            fmt::format("a node's `{}` is not a list of {} numbers", key, count)});
  }
}

Node convertNode(const Json& root, std::size_t index, std::size_t meshCount) {
  const Json& nodes = root["nodes"];
  // Only these members are passed, so that tinygltf converts no extras or extensions.
  const Json members = selectJsonMembers(nodes[index], {"name", "mesh", "skin", "children", "matrix",
                                                        "translation", "rotation", "scale", "weights"});
  tinygltf::Node source;
  tinygltf::ParseNode(&source, nullptr, members, false);
  Node node{.name = source.name, .weights = source.weights};
  if (source.mesh != -1) node.mesh = requireValidIndex(source.mesh, meshCount, "mesh", "nodes", index);
  if (source.skin != -1)
    node.skin = requireValidIndex(source.skin, getArray(root, "skins").size(), "skin", "nodes", index);
  for (const int child : source.children) {
    node.children.push_back(requireValidIndex(child, nodes.size(), "node", "nodes", index));
  }
  if (source.matrix.size() == 16) node.matrix = glm::make_mat4(source.matrix.data());
  if (source.translation.size() == 3) node.translation = glm::make_vec3(source.translation.data());
  if (source.scale.size() == 3) node.scale = glm::make_vec3(source.scale.data());
  if (const auto& q = source.rotation; q.size() == 4) node.rotation = Quat(q[3], q[0], q[1], q[2]);
  return node;
}

double readMaxInstanceScale(const Document& document, const Json& node) {
  const Json* attributes = findJsonValue(node, {"extensions", "EXT_mesh_gpu_instancing", "attributes"});
  if (attributes == nullptr || !attributes->contains("SCALE")) return 1;
  try {
    const auto scales = AccessorReader(document, requireUnsigned(*attributes, "SCALE")).readFloats();
    return computeMaximum(scales, [](float scale) { return std::abs(scale); });
  } catch (const FormatError&) {
    return std::numeric_limits<float>::max();  // unknown scale: assume the worst case
  }
}

/// A lower level of MSFT_lod is in no scene. It replaces the highest level, so it inherits that node's
/// parent.
void attachLevelsOfDetail(const Json& sources, std::vector<Node>& nodes) {
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const Json& id : getJsonElements(sources[index], {"extensions", "MSFT_lod", "ids"})) {
      if (!isIndex(id) || id >= nodes.size() || id == index) continue;
      Node& level = nodes[id.get<std::size_t>()];
      level.visible = false;
      if (level.parent || !nodes[index].parent) continue;
      level.parent = nodes[index].parent;
      nodes[*level.parent].children.push_back(id);
    }
  }
}

void assignParents(std::vector<Node>& nodes) {
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const std::size_t child : nodes[index].children) {
      if (nodes[child].parent)
        throw FormatError(fmt::format("node {} has two parents", child),
                          fmt::format("/nodes/{}/children", index));
      nodes[child].parent = index;
    }
  }
}

/// Also hides the children of hidden nodes.
void orderNodes(const Limits& limits, Asset& asset) {
  std::vector<Node>& nodes = asset.nodes;
  std::vector<std::size_t> depth(nodes.size());
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (nodes[index].parent) continue;
    asset.topologicalOrder.push_back(index);
    depth[index] = 1;
  }
  for (std::size_t next = 0; next < asset.topologicalOrder.size(); ++next) {
    const std::size_t parent = asset.topologicalOrder[next];
    for (const std::size_t child : nodes[parent].children) {
      enforceLimit(limits, kNodeDepth, depth[child] = depth[parent] + 1, "/nodes");
      asset.topologicalOrder.push_back(child);
      if (!nodes[parent].visible) nodes[child].visible = false;
    }
  }
  if (const auto unreached = std::ranges::find(depth, 0); unreached != depth.end()) {
    throw FormatError("the nodes form a cycle: one is its own ancestor",
                      fmt::format("/nodes/{}", unreached - depth.begin()));
  }
}

void requireJoints(const Json& skins) {
  for (std::size_t index = 0; index < skins.size(); ++index) {
    const Json* joints = findJsonValue(skins[index], {"joints"});
    if (joints == nullptr || !joints->is_array() || !std::ranges::all_of(*joints, isIndex)) {
      throw FormatError("a skin's `joints` are missing, or are not all nodes",
                        fmt::format("/skins/{}", index));
    }
  }
}

void readInverseBinds(const Document& document, std::size_t accessor, Skin& skin) {
  const AccessorReader reader(document, accessor);
  const std::vector<float> values = reader.readFloats();
  if (reader.info().width != 16) throw FormatError("is not MAT4");
  if (reader.info().count < skin.joints.size())
    throw FormatError("has fewer matrices than the skin has joints");
  bool isFinite = true;
  for (std::size_t joint = 0; joint < skin.joints.size(); ++joint) {
    if (const auto matrix = std::span(values).subspan(16 * joint, 16); isAllFinite(matrix)) {
      skin.inverseBinds[joint] = Mat4(glm::make_mat4(matrix.data()));
    } else {
      isFinite = false;
    }
  }
  if (!isFinite) throw FormatError("holds a value that is not a finite number");
}

Skin convertSkin(const Document& document, std::size_t index, Asset& asset) {
  const Json& source = document.json()["skins"][index];
  Skin skin;
  for (const int joint : source["joints"])
    skin.joints.push_back(requireValidIndex(joint, asset.nodes.size(), "node", "skins", index));
  skin.inverseBinds.assign(skin.joints.size(), Mat4(1));
  try {
    if (const auto accessor = findUnsigned(source, "inverseBindMatrices"))
      readInverseBinds(document, *accessor, skin);
  } catch (const FormatError& error) {
    const auto skinnedNode = std::ranges::find_if(asset.nodes, [&](const Node& node) {
      return node.skin == index && node.mesh && asset.meshes[*node.mesh].hasTargets();
    });
    if (skinnedNode != asset.nodes.end()) {
      asset.faults.push_back({DataKind::Skin, skinnedNode->mesh,
                              fmt::format("/skins/{}/inverseBindMatrices", index),
                              fmt::format("the accessor of inverse bind matrices {}", error.what())});
    }
  }
  return skin;
}

void recordMissingJoints(Asset& asset) {
  std::set<std::pair<std::size_t, std::size_t>> seen;
  for (const Node& node : asset.nodes) {
    if (!node.mesh || !node.skin || !asset.meshes[*node.mesh].hasTargets() ||
        !seen.emplace(*node.mesh, *node.skin).second)
      continue;
    const std::size_t joints = asset.skins[*node.skin].joints.size();
    const std::vector<Influence>& influences = asset.meshes[*node.mesh].influences;
    const auto invalid = std::ranges::find_if(influences, [&](const Influence& influence) {
      return influence.weight != 0 && influence.joint >= joints;
    });
    if (invalid == influences.end()) continue;
    asset.faults.push_back(
        {DataKind::Skin, node.mesh, fmt::format("/skins/{}/joints", *node.skin),
         fmt::format("a vertex references joint {}, but the skin has {}", invalid->joint, joints)});
  }
}

}  // namespace

void loadMaterials(const Document& document, Asset& asset) {
  const Json& root = document.json();
  for (const Json& material : getJsonElements(root, {"materials"})) {
    const Json members = selectJsonMembers(
        material, {"name", "pbrMetallicRoughness", "normalTexture", "doubleSided", "alphaMode"});
    tinygltf::Material source;
    tinygltf::ParseMaterial(&source, nullptr, members, false);
    const std::vector<double>& colour = source.pbrMetallicRoughness.baseColorFactor;
    asset.materials.push_back(
        {.name = source.name,
         .baseColor = colour.size() == 4 ? Vec4(glm::make_vec4(colour.data())) : Vec4(1),
         .unlit = findJsonValue(material, {"extensions", "KHR_materials_unlit"}) != nullptr,
         .toon = findJsonValue(material, {"extensions", "VRMC_materials_mtoon"}) != nullptr,
         .normalMapped = source.normalTexture.index >= 0,
         .doubleSided = source.doubleSided,
         .opaque = source.alphaMode == "OPAQUE"});
  }
  // VRM 0.x keeps its own list of shaders, which overrides the glTF materials.
  const auto properties = getJsonElements(root, {"extensions", "VRM", "materialProperties"});
  for (auto [material, vrm] : std::views::zip(asset.materials, properties)) {
    material.unlit |= getString(vrm, "shader").starts_with("VRM/Unlit");
    material.toon |= getString(vrm, "shader") == "VRM/MToon";
  }
}

void loadNodes(const Document& document, Asset& asset) {
  const Json& root = document.json();
  const Json& nodes = getObjectArray(root, "nodes");
  for (std::size_t index = 0; index < nodes.size(); ++index)
    requireIndices(nodes[index], fmt::format("/nodes/{}", index));
  const Json& skins = getObjectArray(root, "skins");
  requireJoints(skins);
  const bool hasTargets = std::ranges::any_of(asset.meshes, &Mesh::hasTargets);
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    Node& node = asset.nodes.emplace_back(convertNode(root, index, asset.meshes.size()));
    const Json* visible = findJsonValue(nodes[index], {"extensions", "KHR_node_visibility", "visible"});
    node.visible = visible == nullptr || *visible != false;
    if (node.mesh && asset.meshes[*node.mesh].hasTargets())
      node.maxInstanceScale = readMaxInstanceScale(document, nodes[index]);
    recordMalformedNumbers(nodes[index], index, hasTargets, asset);
  }
  assignParents(asset.nodes);
  attachLevelsOfDetail(nodes, asset.nodes);
  orderNodes(document.options().limits, asset);
  for (std::size_t index = 0; index < skins.size(); ++index)
    asset.skins.push_back(convertSkin(document, index, asset));
  recordMissingJoints(asset);
}

}  // namespace morphlint

#undef tinygltf
