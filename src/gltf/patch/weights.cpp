#include "gltf/patch/targets.hpp"

namespace morphlint {
namespace {

/// Removes the elements of an array for which `keep`, which may edit them, is false.
template <typename Predicate>
void filterJsonElements(Json* array, Predicate keep) {
  if (!array || !array->is_array()) return;
  Json kept = Json::array();
  for (Json& element : *array) {
    if (keep(element)) kept.push_back(std::move(element));
  }
  *array = std::move(kept);
}

std::set<std::size_t> collectUsedSamplers(const Json& animation) {
  std::set<std::size_t> samplers;
  for (const Json& channel : getJsonElements(animation, {"channels"})) {
    if (const auto sampler = findJsonIndex(channel, {"sampler"})) samplers.insert(*sampler);
  }
  return samplers;
}

/// Removes the samplers that were among `usedBefore` and have lost their channels.
void dropUnusedSamplers(Json& animation, const std::set<std::size_t>& usedBefore) {
  const std::set<std::size_t> used = collectUsedSamplers(animation);
  std::vector<std::size_t> dropped;
  std::ranges::set_difference(usedBefore, used, std::back_inserter(dropped));
  std::size_t index = 0;
  filterJsonElements(findJsonValue(animation, {"samplers"}),
                     [&](Json&) { return !std::ranges::binary_search(dropped, index++); });
  for (Json& channel : getJsonElements(animation, {"channels"})) {
    if (const auto sampler = findJsonIndex(channel, {"sampler"}))
      channel["sampler"] = *sampler - (std::ranges::lower_bound(dropped, *sampler) - dropped.begin());
  }
}

Json* findAnimationPointer(Json& channel) {
  return findJsonValue(channel, {"target", "extensions", "KHR_animation_pointer", "pointer"});
}

/// The node of a channel whose path is `weights`.
std::optional<std::size_t> findWeightsNode(const Json& channel) {
  const Json* path = findJsonValue(channel, {"target", "path"});
  return path && *path == "weights" ? findJsonIndex(channel, {"target", "node"}) : std::nullopt;
}

/// Rewrites whatever addresses one mesh's targets by index.
class TargetRenumberer {
 public:
  TargetRenumberer(Patch& patch, const Mesh& mesh, std::vector<TargetOrigin> origins)
      : patch_(patch), mesh_(mesh), origins_(std::move(origins)) {
    const auto nodes = getJsonElements(patch.json, {"nodes"});
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      if (findJsonIndex(nodes[node], {"mesh"}) != mesh.index) continue;
      nodes_.insert(node);
      pointers_.insert(fmt::format("/nodes/{}/weights", node));
    }
    pointers_.insert(fmt::format("/meshes/{}/weights", mesh.index));
  }

  [[nodiscard]] bool changed() const { return changed_; }

  void renumberDefaultWeights() {
    Json& definition = patch_.json.at("meshes").at(mesh_.index);
    if (std::ranges::any_of(origins_, [](const TargetOrigin& origin) { return origin.weight != 0; }))
      definition.emplace("weights", Json::array());
    renumberWeightList(definition);
    for (const std::size_t node : nodes_) renumberWeightList(patch_.json["nodes"][node]);
  }

  void renumberAnimations() {
    for (Json& animation : getJsonElements(patch_.json, {"animations"})) renumberAnimation(animation);
  }

  void renumberVrmBinds() {
    for (Json& group :
         getJsonElements(patch_.json, {"extensions", "VRM", "blendShapeMaster", "blendShapeGroups"})) {
      filterJsonElements(findJsonValue(group, {"binds"}), [&](Json& bind) {
        return findJsonIndex(bind, {"mesh"}) != mesh_.index || renumberBind(bind);
      });
    }
    for (const char* category : {"preset", "custom"}) {
      Json* expressions = findJsonValue(patch_.json, {"extensions", "VRMC_vrm", "expressions", category});
      if (!expressions) continue;
      for (Json& expression : *expressions) {
        if (getJsonElements(expression, {"morphTargetBinds"}).empty()) continue;
        filterJsonElements(&expression["morphTargetBinds"], [&](Json& bind) {
          return !isInstance(findJsonIndex(bind, {"node"})) || renumberBind(bind);
        });
        // Unlike VRM 0.x, the schema allows no empty list.
        if (expression["morphTargetBinds"].empty()) expression.erase("morphTargetBinds");
      }
    }
  }

 private:
  [[nodiscard]] bool isInstance(std::optional<std::size_t> node) const {
    return node && nodes_.contains(*node);
  }

  /// Whether a weight list already has the new length, because it was not truncated when targets were lost.
  [[nodiscard]] bool hasNewLength(std::size_t length) const {
    return length == origins_.size() && length > mesh_.targetCount();
  }

  [[nodiscard]] std::optional<std::size_t> findNewIndex(std::size_t old) const {
    if (old >= mesh_.targetCount()) return old;
    const auto origin = std::ranges::find(origins_, old, &TargetOrigin::weightSource);
    return origin == origins_.end() ? std::nullopt : std::optional<std::size_t>(origin - origins_.begin());
  }

  void renumberWeightList(Json& owner) {
    const Json* old = findJsonValue(owner, {"weights"});
    if (!old || !old->is_array() || hasNewLength(old->size())) return;
    Json moved = Json::array();
    for (const TargetOrigin& origin : origins_) {
      const bool hasSource = origin.weightSource && *origin.weightSource < old->size();
      moved.push_back(hasSource ? (*old)[*origin.weightSource] : Json(origin.weight));
    }
    changed_ |= moved != *old;
    owner["weights"] = std::move(moved);
    if (origins_.empty()) owner.erase("weights");
  }

  /// This and `renumberElementPointer` return false if the referenced target was dropped.
  bool renumberBind(Json& bind) {
    const auto old = findJsonIndex(bind, {"index"});
    const auto index = old ? findNewIndex(*old) : std::nullopt;
    changed_ |= index != old;
    if (index) bind["index"] = *index;
    return index || !old;
  }

  bool renumberElementPointer(Json& pointer) {
    const std::string text = pointer;
    const std::string list = text.substr(0, text.rfind('/'));
    if (!pointers_.contains(list)) return true;
    const auto old = findJsonIndex(Json::parse(text.substr(list.size() + 1), nullptr, false), {});
    const auto index = old ? findNewIndex(*old) : std::nullopt;
    changed_ |= index != old;
    if (index) pointer = fmt::format("{}/{}", list, *index);
    return index || !old;
  }

  /// glTF forbids a clip without channels, and removing one would renumber the rest. So the clip gets a
  /// constant channel of the same duration on an empty node.
  void addPlaceholderChannel(Json& animation, const std::set<std::size_t>& oldSamplers) {
    Json &samplers = animation.at("samplers"), &nodes = patch_.json["nodes"];
    const auto getDuration = [&](std::size_t sampler) {
      const std::vector<float> times = patch_.readCurve(samplers.at(sampler).at("input"));
      return times.empty() ? 0 : times.back();
    };
    const std::size_t input = samplers[std::ranges::max(oldSamplers, {}, getDuration)]["input"];
    const std::size_t keyCount = patch_.readCurve(input).size();
    animation["channels"].push_back(
        {{"sampler", samplers.size()}, {"target", {{"node", nodes.size()}, {"path", "translation"}}}});
    const std::size_t output = patch_.addAccessor(createAccessorJson(Component::Float, keyCount, "VEC3"),
                                                  std::string(keyCount * sizeof(Vec3), '\0'));
    samplers.push_back({{"input", input}, {"output", output}});
    if (!nodes_.empty()) nodes[*nodes_.begin()]["children"].push_back(nodes.size());
    nodes.push_back({{"name", fmt::format("clip_placeholder_{}", nodes.size())}});
  }

  void renumberAnimation(Json& animation) {
    const std::set<std::size_t> usedBefore = collectUsedSamplers(animation);
    // A sampler may drive other meshes too, so the renumbered curves get samplers of their own.
    std::map<std::size_t, std::size_t> replacements;
    filterJsonElements(findJsonValue(animation, {"channels"}), [&](Json& channel) {
      Json* pointer = findAnimationPointer(channel);
      if (pointer && !pointer->is_string()) return true;
      if (pointer && !pointers_.contains(*pointer)) return renumberElementPointer(*pointer);
      if (!pointer && !isInstance(findWeightsNode(channel))) return true;
      changed_ |= origins_.empty();
      if (origins_.empty()) return false;
      const std::size_t sampler = channel.at("sampler");
      if (!replacements.contains(sampler))
        replacements[sampler] = renumberSampler(animation.at("samplers"), sampler);
      channel["sampler"] = replacements[sampler];
      return true;
    });
    if (!usedBefore.empty() && animation["channels"].empty()) addPlaceholderChannel(animation, usedBefore);
    dropUnusedSamplers(animation, usedBefore);
  }

  std::size_t renumberSampler(Json& samplers, std::size_t index) {
    Json sampler = samplers.at(index);
    const std::vector<float> old = patch_.readCurve(sampler.at("output"));
    const bool cubic = getString(sampler, "interpolation") == "CUBICSPLINE";
    const std::size_t rows = patch_.readCurve(sampler.at("input")).size() * (cubic ? 3 : 1);
    if (rows == 0 || old.size() % rows != 0 || hasNewLength(old.size() / rows)) return index;

    const std::size_t width = old.size() / rows;
    std::vector<float> moved;
    for (std::size_t row = 0; row < rows; ++row) {
      const bool isTangent = cubic && row % 3 != 1;
      for (const TargetOrigin& origin : origins_) {
        const bool hasSource = origin.weightSource && *origin.weightSource < width;
        moved.push_back(hasSource   ? old[row * width + *origin.weightSource]
                        : isTangent ? 0
                                    : static_cast<float>(origin.weight));
      }
    }
    if (moved == old) return index;
    changed_ = true;
    patch_.replaceAccessor(sampler["output"], patch_.addCurve(std::move(moved), sampler["output"]));
    return appendJsonElement(samplers, std::move(sampler));
  }

  Patch& patch_;
  const Mesh& mesh_;
  std::vector<TargetOrigin> origins_;
  std::set<std::size_t> nodes_;
  std::set<std::string> pointers_;  // to the lists of weights
  bool changed_ = false;
};

const char* getInterpolationName(Interpolation interpolation) {
  if (interpolation == Interpolation::CubicSpline) return "CUBICSPLINE";
  return interpolation == Interpolation::Step ? "STEP" : "LINEAR";
}

}  // namespace

void reorderTargets(Patch& patch, const Mesh& mesh, const std::vector<TargetOrigin>& origins,
                    std::vector<std::string> names) {
  const std::vector source(std::from_range, origins | std::views::transform(&TargetOrigin::dataSource));
  moveTargetData(patch, mesh.index, createIndices(mesh.primitives.size()), source);

  for (std::size_t target = names.size(); target < origins.size(); ++target)
    names.push_back(origins[target].weightSource ? mesh.targetNames[*origins[target].weightSource] : "");
  if (!mesh.nameLists.empty() || !std::ranges::all_of(names, &std::string::empty))
    setTargetNames(patch, mesh.index, names);

  TargetRenumberer renumberer(patch, mesh, origins);
  renumberer.renumberDefaultWeights();
  renumberer.renumberAnimations();
  renumberer.renumberVrmBinds();
}

std::vector<TargetOrigin> createIdentityOrigins(const Mesh& mesh) {
  std::vector<TargetOrigin> origins(mesh.targetCount());
  for (std::size_t target = 0; target < origins.size(); ++target) origins[target] = {target, target};
  return origins;
}

bool fitWeightCounts(Patch& patch, const Mesh& mesh, bool inAnimations) {
  TargetRenumberer renumberer(patch, mesh, createIdentityOrigins(mesh));
  inAnimations ? renumberer.renumberAnimations() : renumberer.renumberDefaultWeights();
  return renumberer.changed();
}

void setWeightKeys(Patch& patch, std::size_t animation, std::size_t node, const WeightKeys& keys) {
  const auto addScalars = [&](std::span<const float> values) {
    std::string bytes(toByteView(values));
    return patch.addAccessor(createAccessorJson(Component::Float, values.size(), "SCALAR"), std::move(bytes));
  };
  const std::size_t input = addScalars(keys.times), output = addScalars(keys.values);
  patch.json["accessors"][input]["min"] = Json::array({keys.times.front()});
  patch.json["accessors"][input]["max"] = Json::array({keys.times.back()});

  Json& animationJson = patch.json.at("animations").at(animation);
  const std::set<std::size_t> usedBefore = collectUsedSamplers(animationJson);
  const std::string prefix = fmt::format("/nodes/{}/weights/", node);
  filterJsonElements(findJsonValue(animationJson, {"channels"}), [&](Json& channel) {
    const Json* pointer = findAnimationPointer(channel);
    if (!pointer) return findWeightsNode(channel) != node;
    return !pointer->is_string() || !(pointer->get<std::string>() + '/').starts_with(prefix);
  });
  dropUnusedSamplers(animationJson, usedBefore);
  animationJson["channels"].push_back(
      {{"sampler", animationJson["samplers"].size()}, {"target", {{"node", node}, {"path", "weights"}}}});
  animationJson["samplers"].push_back(
      {{"input", input}, {"interpolation", getInterpolationName(keys.interpolation)}, {"output", output}});
}

std::size_t appendAnimation(Patch& patch, const std::string& name) {
  Json animation{{"channels", Json::array()}, {"samplers", Json::array()}};
  if (!name.empty()) animation["name"] = name;
  return appendJsonElement(patch.json["animations"], std::move(animation));
}

bool setBinds(Patch& patch, const Asset& asset, const Expression& expression, std::size_t mesh,
              std::span<const TargetWeight> binds) {
  const bool isVrm0 = asset.vrm == VrmVersion::Zero;
  const char *listKey = isVrm0 ? "binds" : "morphTargetBinds", *ownerKey = isVrm0 ? "mesh" : "node";
  Json& expressionJson = patch.json.at(Json::json_pointer(expression.pointer));
  Json prototype;
  std::vector<Json> list, oldBinds;
  for (const Json& bind : getJsonElements(expressionJson, {listKey})) {
    const auto owner = findJsonIndex(bind, {ownerKey});
    const bool isOnMesh =
        isVrm0 ? owner == mesh : owner && *owner < asset.nodes.size() && asset.nodes[*owner].mesh == mesh;
    (isOnMesh ? oldBinds : list).push_back(bind);
  }
  if (!oldBinds.empty()) {
    prototype = oldBinds.front();
  } else {
    const auto node = std::ranges::find(asset.nodes, mesh, &Node::mesh);
    if (!isVrm0 && node == asset.nodes.end()) return false;
    prototype[ownerKey] = isVrm0 ? mesh : static_cast<std::size_t>(node - asset.nodes.begin());
  }
  for (const auto& [target, weight] : binds) {
    // An existing bind of the target keeps its node.
    const auto old =
        std::ranges::find(oldBinds, target, [](const Json& bind) { return findJsonIndex(bind, {"index"}); });
    list.push_back(old != oldBinds.end() ? *old : prototype);
    if (old != oldBinds.end()) oldBinds.erase(old);
    list.back()["index"] = target;
    list.back()["weight"] = isVrm0 ? 100 * weight : weight;
  }
  if (Json(list) == expressionJson.value(listKey, Json::array())) return false;
  expressionJson[listKey] = list;
  // Unlike VRM 0.x, the schema allows no empty list.
  if (list.empty() && !isVrm0) expressionJson.erase(listKey);
  return true;
}

std::vector<std::optional<std::size_t>> listBindNodes(const Asset& asset, std::size_t mesh) {
  if (asset.vrm == VrmVersion::Zero) return {std::nullopt};
  return mapToVector(listMeshNodes(asset, mesh), [](std::size_t node) { return std::optional(node); });
}

std::vector<double> getInstanceBindWeights(const Json& root, const Expression& expression, const Mesh& mesh,
                                           std::optional<std::size_t> node) {
  const bool isVrm0 = expression.pointer.starts_with("/extensions/VRM/");
  std::vector<double> weights(mesh.targetCount());
  for (const ExpressionBind& bind : expression.binds) {
    if (bind.mesh != mesh.index || bind.target < 0 || bind.target >= std::ssize(weights)) continue;
    if (isVrm0 || findJsonIndex(root.at(Json::json_pointer(bind.pointer)), {"node"}) == node)
      weights[static_cast<std::size_t>(bind.target)] = bind.weight;
  }
  return weights;
}

void appendBind(Patch& patch, const Expression& expression, std::size_t mesh, std::optional<std::size_t> node,
                const TargetWeight& bind) {
  Json& list = patch.json.at(Json::json_pointer(expression.pointer))[node ? "morphTargetBinds" : "binds"];
  list.push_back({{node ? "node" : "mesh", node.value_or(mesh)},
                  {"index", bind.target},
                  {"weight", node ? bind.weight : 100 * bind.weight}});
}

}  // namespace morphlint
