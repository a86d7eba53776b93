#include "fbx/load.hpp"

#include <map>

#include "fbx/load_steps.hpp"

namespace morphlint::fbx {
namespace {

/// The application that the header names, else the library that wrote the file.
std::string readGenerator(const Scene& scene) {
  const Record& header = scene.document().root().getChild("FBXHeaderExtension");
  const std::string_view application =
      Properties(header.getChild("SceneInfo")).getText("LastSaved|ApplicationName");
  return escapeForTerminal(application.empty() ? header.getChild("Creator").getText() : application);
}

Material convertMaterial(const Object& source) {
  const auto hasTexture = [&](std::string_view property) {
    return std::ranges::any_of(source.sources, [&](const Connection& connection) {
      return connection.property == property && connection.object->type.ends_with("Texture");
    });
  };
  // A texture replaces the colour, which may then be black.
  const DVec3 color = hasTexture("DiffuseColor") ? DVec3(1) : source.properties.getVector("DiffuseColor", 1);
  return {.name = source.name,
          .baseColor = Vec4(glm::clamp(color, 0.0, 1.0), 1),
          .normalMapped = hasTexture("NormalMap"),
          .opaque = !hasTexture("TransparentColor") && !hasTexture("TransparencyFactor") &&
                    source.properties.findNumber("Opacity").value_or(1) >= 1};
}

bool isModelVisible(const Object& model, bool isParentVisible) {
  return model.properties.findNumber("Visibility").value_or(1) != 0 &&
         (isParentVisible || model.properties.findNumber("Visibility Inheritance").value_or(1) == 0);
}

class AssetLoader {
 public:
  AssetLoader(const ByteSource& file, const ReadOptions& options)
      : scene_(file, options.limits), options_(options) {}

  Asset load() && {
    asset_.generator = readGenerator(scene_);
    addModels();
    for (const ModelNode& model : models_) {
      for (const Object* geometry : scene_.listSources(*model.model, "Geometry", "Mesh"))
        addInstance(model, *geometry);
    }
    asset_.topologicalOrder = createIndices(asset_.nodes.size());
    if (options_.full || std::ranges::any_of(asset_.meshes, &Mesh::hasTargets))
      loadAnimations(scene_, models_, channelsByMesh_, asset_);
    return std::move(asset_);
  }

 private:
  std::size_t addNode(const std::string& name, std::size_t parent, const Mat4& matrix) {
    scene_.budget().consume(1, sizeof(Node) + name.size());
    asset_.nodes[parent].children.push_back(asset_.nodes.size());
    asset_.nodes.push_back(
        {.name = name, .parent = parent, .matrix = matrix, .visible = asset_.nodes[parent].visible});
    return asset_.nodes.size() - 1;
  }

  /// Adds the models below the root, breadth first. Importers ignore the others too.
  void addModels() {
    asset_.nodes.push_back({.name = "RootNode", .matrix = computeRootMatrix(scene_.document())});
    std::vector<std::size_t> depths{1};
    // Node `parent` is the root, or `models_[parent - 1]`.
    for (std::size_t parent = 0; parent < asset_.nodes.size(); ++parent) {
      for (const Object* model :
           scene_.listSources(parent == 0 ? scene_.root() : *models_[parent - 1].model, "Model")) {
        if (!nodesByModel_.emplace(model, asset_.nodes.size()).second) continue;
        depths.push_back(depths[parent] + 1);
        enforceLimit(options_.limits, kNodeDepth, depths.back());
        const NodeTransform transform(*model, parent == 0 ? nullptr : &models_[parent - 1].transform);
        models_.push_back({model,
                           addNode(model->name, parent, transform.computeMatrix(transform.restValues())),
                           transform});
        asset_.nodes.back().visible = isModelVisible(*model, asset_.nodes[parent].visible);
      }
    }
    if (models_.empty() && !scene_.listObjects("Model").empty())
      throw makeDamagedError("none of its models is connected to the scene");
  }

  void addInstance(const ModelNode& model, const Object& geometry) {
    const auto [entry, isNew] = meshesByGeometry_.emplace(&geometry, asset_.meshes.size());
    if (isNew) addMesh(*model.model, geometry);
    const Mat4 geometric = computeGeometricMatrix(*model.model);
    const bool needsChild = geometric != Mat4(1) || asset_.nodes[model.node].mesh.has_value();
    const std::size_t node = needsChild ? addNode(model.model->name, model.node, geometric) : model.node;
    asset_.nodes[node].mesh = entry->second;

    Skin skin = skinsByMesh_[entry->second];
    if (skin.joints.empty()) return;
    scene_.budget().consume(skin.joints.size(), sizeof(Mat4));
    if (skin.joints.back() == kMeshNodeJoint) skin.joints.back() = model.node;
    for (Mat4& inverseBind : skin.inverseBinds) inverseBind *= geometric;
    asset_.nodes[node].skin = asset_.skins.size();
    asset_.skins.push_back(std::move(skin));
  }

  std::vector<std::size_t> addMaterials(const Object& model) {
    std::vector<std::size_t> indices;
    for (const Object* material : scene_.listSources(model, "Material")) {
      const auto [entry, isNew] = materialsBySource_.emplace(material, asset_.materials.size());
      if (isNew) asset_.materials.push_back(convertMaterial(*material));
      indices.push_back(entry->second);
    }
    return indices;
  }

  /// Instances share the name and the materials of the first `model`.
  void addMesh(const Object& model, const Object& geometry) {
    Mesh mesh{.index = asset_.meshes.size(), .name = model.name};
    std::vector<BlendChannel> channels = loadChannels(scene_, geometry, model, mesh);
    const std::vector<std::size_t> materials = addMaterials(model);
    VertexStarts starts;
    if (mesh.hasTargets() || options_.full)
      starts = loadPolygons(scene_, geometry, materials, options_, mesh, asset_.faults);
    if (mesh.triangles.empty()) {
      // The shapes of a mesh without polygons cannot be seen, and converters drop them.
      mesh = {.index = mesh.index, .name = model.name, .primitives = {Primitive()}};
      channels.clear();
    }
    enforceLimit(options_.limits, kVertexTargets,
                 vertexTargets_ += std::uint64_t{mesh.vertexCount()} * mesh.targetCount());
    skinsByMesh_.push_back(mesh.triangles.empty() ? Skin()
                                                  : loadSkin(scene_, geometry, starts, nodesByModel_, mesh));
    addBlock(mesh);
    // Engines' limits apply to a conversion, which can store the names where engines read them.
    if (mesh.hasTargets())
      mesh.nameLists = {{fmt::format("/meshes/{}/extras/targetNames", mesh.index), mesh.targetNames}};
    loadDeltas(scene_, channels, starts, mesh, nextAccessor_);
    channelsByMesh_.push_back(std::move(channels));
    asset_.meshes.push_back(std::move(mesh));
  }

  /// Describes the base attributes as the accessors that a conversion to glTF would have.
  void addBlock(Mesh& mesh) {
    VertexBlock& block = mesh.blocks.emplace_back();
    block.count = static_cast<Index>(mesh.vertexCount());
    block.primitives = createIndices(mesh.primitives.size());
    block.omitsTargets = !mesh.hasTargets();
    if (block.count == 0) return;
    const auto addAttribute = [&](std::string_view name, std::size_t width) -> AccessorInfo& {
      return block.attributes[std::string(name)] = {
                 .index = nextAccessor_++, .count = block.count, .width = width};
    };
    Box box;
    for (const Vec3& position : mesh.positions) box.add(DVec3(position));
    AccessorInfo& positions = addAttribute(kPosition, 3);
    positions.min = {box.min.x, box.min.y, box.min.z};
    positions.max = {box.max.x, box.max.y, box.max.z};
    if (!mesh.normals.empty()) addAttribute(kNormal, 3);
    for (std::size_t set = 0; set < mesh.influencesPerVertex / 4; ++set) {
      addAttribute(fmt::format("JOINTS_{}", set), 4);
      addAttribute(fmt::format("WEIGHTS_{}", set), 4);
    }
  }

  const Scene scene_;
  const ReadOptions& options_;
  Asset asset_{.format = AssetFormat::Fbx};
  std::vector<ModelNode> models_;
  std::map<const Object*, std::size_t> nodesByModel_, meshesByGeometry_, materialsBySource_;
  std::vector<std::vector<BlendChannel>> channelsByMesh_;
  std::vector<Skin> skinsByMesh_;
  std::size_t nextAccessor_ = 0;
  std::uint64_t vertexTargets_ = 0;
};

}  // namespace

Asset loadFbx(const ByteSource& file, const ReadOptions& options) {
  return AssetLoader(file, options).load();
}

}  // namespace morphlint::fbx
