#include "edit/eval/eval.hpp"

#include <fmt/format.h>

#define GLM_ENABLE_EXPERIMENTAL
#include <glm/gtx/matrix_decompose.hpp>

#include "edit/transaction/transaction.hpp"
#include "geometry/pose/deform.hpp"
#include "gltf/accessor.hpp"

namespace morphlint {
namespace {

/// The shear of a world matrix that is negligible when it is stored as translation, rotation and scale.
constexpr double kMaxSkew = 1e-3;

template <typename Vector>
std::size_t addAttribute(Patch& patch, std::span<const Vector> rows) {
  using Stored = glm::vec<Vector::length(), float>;
  const std::vector<Stored> stored(rows.begin(), rows.end());
  Stored minRow = stored.front(), maxRow = stored.front();
  for (const Stored& row : stored) {
    if (glm::any(glm::isinf(row)) || glm::any(glm::isnan(row)))
      throw InputError("the pose puts vertices beyond what a file can hold", "use smaller weights");
    minRow = glm::min(minRow, row);
    maxRow = glm::max(maxRow, row);
  }
  std::string bytes(reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(Stored));
  Json accessor = createAccessorJson(Component::Float, stored.size(), fmt::format("VEC{}", Stored::length()));
  accessor["min"] = std::vector(&minRow.x, &minRow.x + Stored::length());
  accessor["max"] = std::vector(&maxRow.x, &maxRow.x + Stored::length());
  return patch.addAccessor(std::move(accessor), std::move(bytes), {.stride = sizeof(Stored)});
}

/// glTF requires unit normals and tangents, even where the pose collapses the surface.
void replaceZeroDirections(PosedMesh& posed) {
  std::ranges::replace(posed.normals, DVec3(0), DVec3(0, 0, 1));
  for (DVec4& tangent : posed.tangents) {
    if (DVec3(tangent) == DVec3(0)) tangent.x = 1;
  }
}

/// A mirrored mesh keeps a negative scale in its node, which makes engines reverse the winding order.
void undoMirror(PosedMesh& posed) {
  for (DVec3& position : posed.positions) position.x *= -1;
  for (DVec3& normal : posed.normals) normal.x *= -1;
  for (DVec4& tangent : posed.tangents) tangent *= DVec4(-1, 1, 1, -1);
}

Json bakeSpatialAttributes(Patch& patch, const VertexBlock& block, const PosedMesh& posed) {
  Json attributes = Json::object();
  const auto bake = [&](std::string_view name, const auto& rows) {
    if (block.count == 0 || rows.empty() || !block.attributes.contains(name)) return;
    attributes[name] = addAttribute(patch, std::span(rows).subspan(block.first, block.count));
  };
  bake(kPosition, posed.positions);
  bake(kNormal, posed.normals);
  bake(kTangent, posed.tangents);
  return attributes;
}

/// Flat and dequantised.
std::vector<float> readBaseValues(const Document& document, const Json& primitive,
                                  const std::string& attribute, const AccessorReader& reader) {
  const Json* compression = findDracoCompression(primitive);
  if (compression == nullptr || !findJsonIndex(*compression, {"attributes", attribute}))
    return reader.readFloats();
  std::vector<float> values = decodeDraco(document, *compression, "").attributes.at(attribute);
  for (float& value : values) value /= getNormalizationDivisor(reader.info());
  return values;
}

/// Adds `weight` times the flat `values`, which have `width` columns, to `rows`.
void addWeightedRows(std::span<const float> values, std::size_t width, double weight, std::span<Vec4> rows) {
  if (width > 4 || values.size() != rows.size() * width)
    throw InputError("a morphed attribute has a type or count that cannot be baked", "see `morphlint check`");
  for (std::size_t index = 0; index < values.size(); ++index)
    rows[index / width][static_cast<int>(index % width)] += static_cast<float>(weight * values[index]);
}

/// Morphs the attributes that no transform affects: colours, texture coordinates and custom ones.
Json bakeNonSpatialAttributes(Patch& patch, const Json& primitive, const VertexBlock& block,
                              std::span<const double> weights) {
  std::map<std::string, std::vector<Vec4>> deltaSums;
  for (std::size_t target = 0; target < weights.size() && block.count > 0; ++target) {
    for (const auto& [name, info] : block.getTarget(target)) {
      const bool isSpatial = name == kPosition || name == kNormal || name == kTangent;
      if (weights[target] == 0 || isSpatial || !findJsonIndex(primitive, {"attributes", name})) continue;
      addWeightedRows(AccessorReader(patch.original(), info.index).readFloats(), info.width, weights[target],
                      deltaSums.try_emplace(name, block.count, Vec4(0)).first->second);
    }
  }
  Json attributes = Json::object();
  for (auto& [name, rows] : deltaSums) {
    const AccessorReader base(patch.original(), findJsonIndex(primitive, {"attributes", name}).value());
    addWeightedRows(readBaseValues(patch.original(), primitive, name, base), base.info().width, 1, rows);
    if (name == "COLOR_0") {
      for (Vec4& row : rows) row = glm::clamp(row, 0.0F, 1.0F);
    }
    attributes[name] = addFloatRows(patch, base.info().index, rows);
  }
  return attributes;
}

void replaceAttributes(Json& primitive, const Json& baked, bool keepsSkin) {
  primitive.erase("targets");
  const auto dropReplaced = [&](Json* attributes) {
    if (!attributes || !attributes->is_object()) return;
    std::erase_if(attributes->get_ref<Json::object_t&>(), [&](const auto& entry) {
      return baked.contains(entry.first) ||
             (!keepsSkin && (entry.first.starts_with("JOINTS_") || entry.first.starts_with("WEIGHTS_")));
    });
  };
  // Draco goes on supplying the triangles and the other attributes, in the order that was posed.
  dropReplaced(findJsonValue(primitive, {"extensions", "KHR_draco_mesh_compression", "attributes"}));
  dropReplaced(findJsonValue(primitive, {"attributes"}));
  primitive["attributes"].update(baked);
}

/// Each instance after the first has a pose of its own, so it gets a mesh of its own. `inputMeshes`
/// are as they were before any instance was baked.
void bakeInstance(Patch& patch, const Asset& asset, const Pose& pose, const Json& inputMeshes,
                  std::size_t node, PosedMesh posed, bool keepsSkin) {
  const Mesh& mesh = asset.meshes[*asset.nodes[node].mesh];
  replaceZeroDirections(posed);
  Json json = inputMeshes.at(mesh.index);
  json.erase("weights");
  eraseTargetNames(json);
  if (Json* extras = findJsonValue(json, {"extras"}); extras && extras->is_object())
    extras->erase("morphBounds");
  for (const VertexBlock& block : mesh.blocks) {
    Json attributes = bakeSpatialAttributes(patch, block, posed);
    attributes.update(bakeNonSpatialAttributes(patch, json["primitives"][block.primitives.front()], block,
                                               pose.weights[node]));
    for (const std::size_t primitive : block.primitives)
      replaceAttributes(json["primitives"][primitive], attributes, keepsSkin);
  }
  const bool isFirst = !std::ranges::contains(std::span(asset.nodes).first(node), mesh.index, &Node::mesh);
  const std::size_t index = isFirst ? mesh.index : patch.json["meshes"].size();
  patch.json["meshes"][index] = std::move(json);
  patch.json["nodes"][node]["mesh"] = index;
  patch.json["nodes"][node].erase("weights");
}

/// In the mesh's own space.
PosedMesh applyMorphWeights(const Mesh& mesh, std::span<const double> weights) {
  PosedMesh posed{.positions = computeMorphedAttribute(mesh, weights)};
  if (!mesh.normals.empty()) {
    for (const DVec3& normal : computeMorphedAttribute(mesh, weights, kNormal))
      posed.normals.push_back(normalizeOrZero(normal));
  }
  if (!mesh.tangents.empty()) {
    for (const DVec3& tangent : computeMorphedAttribute(mesh, weights, kTangent))
      posed.tangents.emplace_back(normalizeOrZero(tangent), mesh.tangents[posed.tangents.size()].w);
  }
  return posed;
}

void writeAnimatedTransforms(Json& file, const Asset& asset, const Pose& pose) {
  if (!pose.animation) return;
  const Clip clip(asset, *pose.animation);
  for (std::size_t index = 0; index < asset.nodes.size(); ++index) {
    const auto& [translation, rotation, scale] = clip.getNodeMotion(index);
    Json& node = file["nodes"][index];
    if (translation || rotation || scale) node.erase("matrix");
    const auto toArray = [](const DVec3& vector) { return Json{vector.x, vector.y, vector.z}; };
    if (translation) node["translation"] = toArray(translation->sampleVector(pose.time));
    if (scale) node["scale"] = toArray(scale->sampleVector(pose.time));
    if (!rotation) continue;
    const Quat value = rotation->sampleRotation(pose.time);
    node["rotation"] = {value.x, value.y, value.z, value.w};
  }
}

/// The value of a sampler at `time`: a number or an array. Null if the sampler is malformed.
Json sampleProperty(const Document& document, const Json& sampler, double time) {
  const auto input = findJsonIndex(sampler, {"input"}), output = findJsonIndex(sampler, {"output"});
  if (!input || !output) return {};
  Channel channel;
  try {
    channel.times = AccessorReader(document, *input).readFloats();
    channel.values = AccessorReader(document, *output).readFloats();
  } catch (const FormatError&) {
    return {};
  }
  const std::string interpolation = getString(sampler, "interpolation");
  const bool isCubic = interpolation == "CUBICSPLINE";
  if (isCubic) channel.interpolation = Interpolation::CubicSpline;
  if (interpolation == "STEP") channel.interpolation = Interpolation::Step;
  const std::size_t rowCount = channel.times.size() * (isCubic ? 3 : 1);
  const auto curve = rowCount == 0 ? std::nullopt : Curve::create(channel, channel.values.size() / rowCount);
  if (!curve) return {};
  Json components = Json::array();
  for (std::size_t component = 0; component < curve->width(); ++component)
    components.push_back(curve->evaluate(curve->locate(time), component));
  return components.size() == 1 ? components.front() : components;
}

/// Returns false if `pointer` names no property of `file` that can take `value`.
bool setProperty(Json& file, const std::string& pointer, Json value) {
  try {
    const Json::json_pointer property(pointer);
    if (value.is_null() || property.empty() || !file.at(property.parent_pointer()).is_structured())
      return false;
    // A property that has its default value may be absent from an object.
    const bool isAbsent = file.at(property.parent_pointer()).is_object() && !file.contains(property);
    const Json current = isAbsent ? Json() : file.at(property);
    if (current.is_boolean() || pointer.ends_with("/KHR_node_visibility/visible")) {
      value = value != 0;
    } else if (!isAbsent && (value.is_array() ? !current.is_array() : !current.is_number())) {
      return false;
    }
    file[property] = std::move(value);
    return true;
  } catch (const Json::exception&) {
    return false;
  }
}

/// Samples the KHR_animation_pointer channels that `Pose` does not cover, such as those of cameras and
/// materials.
void writeAnimatedProperties(Patch& patch, const Asset& asset, const Pose& pose,
                             std::vector<std::string>& notes) {
  if (!pose.animation) return;
  const Json& animation = patch.original().json().at("animations").at(*pose.animation);
  const auto channels = getJsonElements(animation, {"channels"}),
             samplers = getJsonElements(animation, {"samplers"});
  for (std::size_t index = 0; index < channels.size(); ++index) {
    const Json* target = findJsonValue(channels[index], {"target", "extensions", "KHR_animation_pointer"});
    if (target == nullptr ||
        std::ranges::contains(asset.animations[*pose.animation].channels, index, &Channel::index))
      continue;
    const std::string pointer = getString(*target, "pointer");
    const std::size_t sampler = findJsonIndex(channels[index], {"sampler"}).value_or(samplers.size());
    if (sampler >= samplers.size() ||
        !setProperty(patch.json, pointer, sampleProperty(patch.original(), samplers[sampler], pose.time)))
      notes.push_back(fmt::format("left out the malformed channel of `{}`", pointer));
  }
}

/// The `translation`, `rotation` and `scale` of a matrix, or nothing if it is singular or has more shear than
/// `maxSkew`.
std::optional<Json> decomposeTransform(const Mat4& matrix, double maxSkew = INFINITY) {
  DVec3 scale, translation, skew;
  DVec4 perspective;
  Quat rotation;
  if (!glm::decompose(matrix, scale, rotation, translation, skew, perspective) || glm::length(skew) > maxSkew)
    return std::nullopt;
  return Json{{"translation", {translation.x, translation.y, translation.z}},
              {"rotation", {rotation.x, rotation.y, rotation.z, rotation.w}},
              {"scale", {scale.x, scale.y, scale.z}}};
}

void flattenScenes(Json& file, const Asset& asset) {
  for (Json& scene : getJsonElements(file, {"scenes"})) {
    std::vector<std::size_t> pending;
    for (const Json& root : getJsonElements(scene, {"nodes"})) {
      if (const auto node = findJsonIndex(root, {}); node && *node < asset.nodes.size())
        pending.push_back(*node);
    }
    std::set<std::size_t> nodes;
    while (!pending.empty()) {
      const std::size_t node = pending.back();
      pending.pop_back();
      if (nodes.insert(node).second) pending.append_range(asset.nodes[node].children);
    }
    if (!nodes.empty()) scene["nodes"] = nodes;
  }
}

void dropAnimations(Json& file) {
  file.erase("animations");
  for (const char* key : {"extensionsUsed", "extensionsRequired"}) {
    Json* list = findJsonValue(file, {key});
    if (!list || !list->is_array()) continue;
    std::erase(list->get_ref<Json::array_t&>(), Json("KHR_animation_pointer"));
    if (list->empty()) file.erase(key);
  }
}

/// Whether each node without a mesh can store its world transform. The shear of a joint is in the baked
/// vertices.
bool canFlattenTransforms(const Asset& asset, const Pose& pose) {
  std::set<std::size_t> joints;
  for (const Skin& skin : asset.skins) joints.insert_range(skin.joints);
  for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
    if (!asset.nodes[node].mesh &&
        !decomposeTransform(pose.world[node], joints.contains(node) ? INFINITY : kMaxSkew))
      return false;
  }
  return true;
}

/// Cameras, lights, GPU instances, visibility, levels of detail, VRM bones and the thickness of volumes all
/// depend on node transforms or parents.
bool needsHierarchy(const Json& file, const Asset& asset, const Pose& pose) {
  const auto hasVolume = [](const Json& material) {
    return findJsonValue(material, {"extensions", "KHR_materials_volume"}) != nullptr;
  };
  const auto isExtended = [](const Json& node) {
    return node.contains("camera") || node.contains("extensions");
  };
  return asset.vrm != VrmVersion::None || !canFlattenTransforms(asset, pose) ||
         std::ranges::any_of(getJsonElements(file, {"materials"}), hasVolume) ||
         std::ranges::any_of(getJsonElements(file, {"nodes"}), isExtended);
}

void bakeInWorldSpace(Patch& patch, const Asset& asset, const Pose& pose) {
  const Json inputMeshes = patch.json.value("meshes", Json());
  for (std::size_t index = 0; index < asset.nodes.size(); ++index) {
    Json& node = patch.json["nodes"][index];
    for (const char* key : {"children", "skin", "weights", "matrix", "translation", "rotation", "scale"})
      node.erase(key);
    if (!asset.nodes[index].mesh) {
      node.update(decomposeTransform(pose.world[index]).value());
      continue;
    }
    PosedMesh posed = poseMesh(asset, index, pose);
    if (posed.mirrored) {
      undoMirror(posed);
      node["scale"] = {-1, 1, 1};
    }
    bakeInstance(patch, asset, pose, inputMeshes, index, std::move(posed), false);
  }
  flattenScenes(patch.json, asset);
  patch.json.erase("skins");
}

void bakeInMeshSpace(Patch& patch, const Asset& asset, const Pose& pose) {
  const Json inputMeshes = patch.json.value("meshes", Json());
  writeAnimatedTransforms(patch.json, asset, pose);
  for (const Expression& expression : asset.expressions) {
    for (const Mesh& mesh : asset.meshes) {
      if (std::ranges::contains(expression.binds, mesh.index, &ExpressionBind::mesh))
        setBinds(patch, asset, expression, mesh.index, {});
    }
  }
  for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
    const auto mesh = asset.nodes[node].mesh;
    if (!mesh || !asset.meshes[*mesh].hasTargets()) continue;
    PosedMesh posed = applyMorphWeights(asset.meshes[*mesh], pose.weights[node]);
    bakeInstance(patch, asset, pose, inputMeshes, node, std::move(posed), true);
  }
}

}  // namespace

void bakePose(EditTransaction& transaction, const Pose& pose, std::vector<std::string>& notes) {
  const Asset& asset = transaction.input().asset();
  Patch& patch = transaction.patch();
  EditPlan& plan = transaction.plan();
  plan.bakedPose = pose;
  writeAnimatedProperties(patch, asset, pose, notes);
  if (const auto obstacle = transaction.findStructureObstacle()) {
    notes.push_back("the pose is stored as node weights and transforms, not baked, since " + *obstacle);
    writeAnimatedTransforms(patch.json, asset, pose);
    for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
      if (!pose.weights[node].empty()) patch.json["nodes"][node]["weights"] = pose.weights[node];
    }
    return;
  }
  plan.flattensHierarchy = !needsHierarchy(patch.json, asset, pose);
  (plan.flattensHierarchy ? bakeInWorldSpace : bakeInMeshSpace)(patch, asset, pose);
  dropAnimations(patch.json);
}

}  // namespace morphlint
