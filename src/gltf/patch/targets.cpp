#include "gltf/patch/targets.hpp"

#include <cctype>

namespace morphlint {
namespace {

Json& getPrimitiveJson(Patch& patch, std::size_t mesh, std::size_t primitive) {
  return patch.json.at("meshes").at(mesh).at("primitives").at(primitive);
}

/// A block's primitives share all their accessors, so the first is representative.
Json& getFirstPrimitiveJson(Patch& patch, const Mesh& mesh, const VertexBlock& block) {
  return getPrimitiveJson(patch, mesh.index, block.primitives.front());
}

void assignAccessor(Patch& patch, const Mesh& mesh, const VertexBlock& block, std::size_t target,
                    std::string_view attribute, std::size_t accessor) {
  for (const std::size_t primitive : block.primitives) {
    Json& targets = getPrimitiveJson(patch, mesh.index, primitive)["targets"];
    while (targets.size() < std::max(target + 1, mesh.targetCount())) targets.push_back(Json::object());
    patch.replaceAccessor(targets[target][attribute], accessor);
  }
}

/// The accessor whose storage format new deltas should copy.
std::size_t findPrototypeAccessor(Patch& patch, const Mesh& mesh, const VertexBlock& block,
                                  std::size_t target, std::string_view attribute) {
  const Json& primitive = getFirstPrimitiveJson(patch, mesh, block);
  const auto targets = getJsonElements(primitive, {"targets"});
  for (const std::string_view name : {attribute, kPosition}) {
    const auto accessor =
        targets.empty() ? std::nullopt : findJsonIndex(targets[std::min(target, targets.size() - 1)], {name});
    if (accessor && *accessor < getJsonElements(patch.json, {"accessors"}).size()) return *accessor;
  }
  return primitive.at("attributes").at(attribute);
}

bool isValidDeltaAccessor(const AccessorInfo* info, const VertexBlock& block, const ValueScan& scan) {
  return info != nullptr && info->problem.empty() && info->count == block.count && scan.problem.empty() &&
         scan.nonFinite == 0;
}

bool assignIfDifferent(Json& destination, Json value) {
  if (destination == value) return false;
  destination = std::move(value);
  return true;
}

/// Accessors that the patch added are exact already.
bool updateAccessorBounds(Patch& patch, std::size_t index, bool required) {
  if (index >= getJsonElements(patch.original().json(), {"accessors"}).size()) return false;
  const AccessorReader reader(patch.original(), index);
  const AccessorInfo& info = reader.info();
  const bool hasDeclaredBounds = !info.min.empty() || !info.max.empty();
  const bool hasCompleteBounds = info.min.size() == info.width && info.max.size() == info.width;
  // Without data of its own an accessor may state any bounds: Draco holds its values.
  if (!info.readable || (!hasDeclaredBounds && !required) ||
      (info.storage == Storage::Zeros && hasCompleteBounds))
    return false;

  std::vector<float> min(info.width, INFINITY), max(info.width, -INFINITY);
  std::size_t rows = 0;
  const auto expandBounds = [&](std::span<const float> values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      min[i % info.width] = std::min(min[i % info.width], values[i]);
      max[i % info.width] = std::max(max[i % info.width], values[i]);
    }
    rows += values.size() / info.width;
  };
  try {
    reader.forEachRun([&](const AccessorReader::Run& run) { expandBounds(run.values); });
  } catch (const FormatError&) {
    return false;
  }
  if (rows < info.count) expandBounds(std::vector<float>(info.width));

  const auto updateBound = [&](const char* key, const std::vector<float>& exact) {
    if (!isAllFinite(exact)) return false;
    Json& accessor = patch.json["accessors"][index];
    const auto toFloat = [](double value) { return static_cast<float>(value); };
    if (std::ranges::equal(getNumbers(accessor, key), exact, {}, toFloat)) return false;
    accessor[key] = exact;
    return true;
  };
  const bool changed = updateBound("min", min);
  return updateBound("max", max) || changed;
}

}  // namespace

bool storeDeltas(Patch& patch, const Mesh& mesh, std::size_t target, std::string_view attribute,
                 std::span<const Vec3> deltas) {
  const auto before = mesh.readDeltas(target, attribute);
  const std::vector<Vec3> old = before->toDense(mesh.vertexCount());
  bool changed = false;
  for (std::size_t index = 0; index < mesh.blocks.size(); ++index) {
    const VertexBlock& block = mesh.blocks[index];
    if (block.count == 0 || !block.attributes.contains(attribute)) continue;
    const auto rows = deltas.subspan(block.first, block.count);
    // A primitive without targets stays so, unless it must move or the mesh gains a target.
    const bool staysStatic = block.omitsTargets && target < mesh.targetCount() &&
                             std::ranges::all_of(rows, [](const Vec3& row) { return row == Vec3(0); });
    if (staysStatic) continue;
    const bool isValid =
        isValidDeltaAccessor(findTargetAccessor(block, target, attribute), block, before->scans[index]);
    if (isValid && std::equal(rows.begin(), rows.end(), old.begin() + block.first)) continue;
    const std::size_t prototype = findPrototypeAccessor(patch, mesh, block, target, attribute);
    assignAccessor(patch, mesh, block, target, attribute, patch.addDeltas(rows, attribute, prototype));
    changed = true;
  }
  return changed;
}

void appendDeltas(Patch& patch, const Mesh& mesh, std::size_t target, std::string_view attribute,
                  std::span<const Vec3> deltas) {
  for (const VertexBlock& block : mesh.blocks) {
    if (block.count == 0 || !block.attributes.contains(attribute)) continue;
    const std::size_t base = getFirstPrimitiveJson(patch, mesh, block).at("attributes").at(attribute);
    const auto rows = deltas.subspan(block.first, block.count);
    const auto sparse = patch.addSparseDeltas(rows, attribute, base);
    assignAccessor(patch, mesh, block, target, attribute,
                   sparse ? *sparse : patch.addDeltas(rows, attribute, base));
  }
}

bool storeSparsely(Patch& patch, const Mesh& mesh, std::size_t target) {
  bool changed = false;
  for (const std::string_view attribute : {kPosition, kNormal, kTangent}) {
    if (!mesh.hasDeltas(target, attribute)) continue;
    const auto deltas = mesh.readDeltas(target, attribute);
    const std::vector<Vec3> dense = deltas->toDense(mesh.vertexCount());
    for (std::size_t index = 0; index < mesh.blocks.size(); ++index) {
      const VertexBlock& block = mesh.blocks[index];
      const AccessorInfo* info = findTargetAccessor(block, target, attribute);
      if (!isValidDeltaAccessor(info, block, deltas->scans[index])) continue;
      // Runs of zeros are smaller compressed than in sparse storage.
      if (info->storage != Storage::Dense || info->compressed) continue;
      const std::size_t prototype = findPrototypeAccessor(patch, mesh, block, target, attribute);
      const auto added = patch.addSparseDeltas({&dense[block.first], block.count}, attribute, prototype);
      if (!added) continue;
      assignAccessor(patch, mesh, block, target, attribute, *added);
      changed = true;
    }
  }
  return changed;
}

bool fillAttributeSets(Patch& patch, const Mesh& mesh) {
  bool changed = false;
  for (const VertexBlock& block : mesh.blocks) {
    const Json targets = getFirstPrimitiveJson(patch, mesh, block).value("targets", Json::array());
    for (const auto& [attribute, base] : block.attributes) {
      const auto isPrototype = [&, name = attribute](const Json& target) {
        const auto accessor = findJsonIndex(target, {name});
        return accessor && *accessor < patch.json["accessors"].size() &&
               findJsonIndex(patch.json["accessors"][*accessor], {"count"}) == block.count;
      };
      const auto prototype = std::ranges::find_if(targets, isPrototype);
      if (prototype == targets.end() || block.count == 0) continue;
      for (std::size_t target = 0; target < targets.size(); ++target) {
        if (targets[target].contains(attribute)) continue;
        assignAccessor(patch, mesh, block, target, attribute, patch.addZeros(prototype->at(attribute)));
        changed = true;
      }
    }
  }
  return changed;
}

bool updateDeclaredBounds(Patch& patch, const Mesh& mesh) {
  bool changed = false;
  for (const VertexBlock& block : mesh.blocks) {
    const Json& primitive = getFirstPrimitiveJson(patch, mesh, block);
    const auto base = block.attributes.find(kPosition);
    if (base != block.attributes.end() && base->second.storage != Storage::Zeros)
      changed |= updateAccessorBounds(patch, primitive.at("attributes").at(kPosition), true);
    for (const Json& target : getJsonElements(primitive, {"targets"})) {
      for (const auto& item : target.items())
        changed |= updateAccessorBounds(patch, item.value(), item.key() == kPosition);
    }
  }
  return changed;
}

bool setTargetNames(Patch& patch, std::size_t mesh, const std::vector<std::string>& names) {
  Json& meshJson = patch.json.at("meshes").at(mesh);
  std::vector<Json*> lists{findJsonValue(meshJson, {"extras", "targetNames"})};
  for (Json& primitive : getJsonElements(meshJson, {"primitives"}))
    lists.push_back(findJsonValue(primitive, {"extras", "targetNames"}));
  std::erase(lists, nullptr);
  bool changed = lists.empty() && setMeshExtra(patch, mesh, "targetNames", names);
  for (Json* list : lists) changed |= assignIfDifferent(*list, names);
  if (!changed || findJsonValue(patch.json, {"extensions", "VRM"}) == nullptr) return changed;
  // VRM 0.x lists the names on each primitive.
  for (Json& primitive : getJsonElements(meshJson, {"primitives"})) {
    if (Json& extras = primitive["extras"]; extras.is_null() || extras.is_object())
      extras["targetNames"] = names;
  }
  return true;
}

bool setDefaultWeights(Patch& patch, const Mesh& mesh, std::size_t target, std::span<const double> weights) {
  Json& meshJson = patch.json.at("meshes").at(mesh.index);
  const auto setWeight = [&](Json& owner, double weight) {
    std::vector<double> list = getNumbers(owner.contains("weights") ? owner : meshJson, "weights");
    list.resize(std::max(list.size(), mesh.targetCount()));
    if (list[target] == weight) return false;
    list[target] = weight;
    owner["weights"] = list;
    return true;
  };
  const bool isUniform = std::ranges::min(weights) == std::ranges::max(weights);
  bool changed = isUniform && setWeight(meshJson, weights.front());
  std::size_t instance = 0;
  for (Json& node : getJsonElements(patch.json, {"nodes"})) {
    if (findJsonIndex(node, {"mesh"}) == mesh.index && instance < weights.size())
      changed |= setWeight(node, weights[instance++]);
  }
  return changed;
}

std::string normalizeAttributeCase(std::string_view name) {
  std::string upper(name);
  for (char& letter : upper) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  const auto hasPrefix = [&](std::string_view prefix) { return upper.starts_with(prefix); };
  const bool isSemantic =
      upper == kPosition || upper == kNormal || upper == kTangent ||
      std::ranges::any_of(std::array{"TEXCOORD_", "COLOR_", "JOINTS_", "WEIGHTS_"}, hasPrefix);
  return isSemantic ? upper : std::string(name);
}

std::set<std::string> normalizeAttributeNames(Patch& patch, std::size_t mesh) {
  std::set<std::string> renamed;
  const auto normalizeKeys = [&](Json* attributes) {
    if (attributes == nullptr || !attributes->is_object()) return;
    const Json old = *attributes;
    for (const auto& item : old.items()) {
      if (attributes->emplace(normalizeAttributeCase(item.key()), item.value()).second)
        attributes->erase(*renamed.insert(item.key()).first);
    }
  };
  for (Json& primitive : getJsonElements(patch.json.at("meshes").at(mesh), {"primitives"})) {
    normalizeKeys(findJsonValue(primitive, {"attributes"}));
    normalizeKeys(findJsonValue(primitive, {"extensions", "KHR_draco_mesh_compression", "attributes"}));
    for (Json& target : getJsonElements(primitive, {"targets"})) normalizeKeys(&target);
  }
  return renamed;
}

bool setMeshExtra(Patch& patch, std::size_t mesh, const std::string& key, Json value) {
  Json& extras = patch.json.at("meshes").at(mesh)["extras"];
  // `extras` may be any JSON value, and only an object can take a member.
  return (extras.is_null() || extras.is_object()) && assignIfDifferent(extras[key], std::move(value));
}

bool moveTargetData(Patch& patch, std::size_t mesh, std::span<const std::size_t> primitives,
                    std::span<const std::size_t> source) {
  bool changed = false;
  for (const std::size_t index : primitives) {
    Json& primitive = getPrimitiveJson(patch, mesh, index);
    if (!primitive.contains("targets")) continue;
    Json moved = Json::array();
    for (const std::size_t target : source) moved.push_back(primitive["targets"].at(target));
    changed |= assignIfDifferent(primitive["targets"], std::move(moved));
    if (source.empty()) primitive.erase("targets");
  }
  return changed;
}

}  // namespace morphlint
