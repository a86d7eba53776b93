#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/mesh.hpp"

namespace morphlint {

struct Node {
  std::string name;
  std::optional<std::size_t> parent, mesh, skin;
  std::vector<std::size_t> children;
  std::optional<Mat4> matrix;  // replaces translation, rotation and scale
  DVec3 translation{0};
  Quat rotation{1, 0, 0, 0};
  DVec3 scale{1};
  std::vector<double> weights;
  /// False below a node that KHR_node_visibility hides, and in the lower levels of MSFT_lod.
  bool visible = true;
  double maxInstanceScale = 1;  // of EXT_mesh_gpu_instancing, which applies before the node's transform
};

struct Skin {
  std::vector<std::size_t> joints;
  std::vector<Mat4> inverseBinds;  // one for each joint
};

struct Material {
  std::string name;
  Vec4 baseColor{1};
  bool unlit = false;
  bool toon = false;  // VRM's MToon, which declares itself unlit for other viewers
  bool normalMapped = false;
  bool doubleSided = false;
  bool opaque = true;
};

enum class ChannelPath { Translation, Rotation, Scale, Weights };
enum class Interpolation { Step, Linear, CubicSpline };

/// An animation channel with its sampler. KHR_animation_pointer channels on nodes and meshes appear here too.
struct Channel {
  std::size_t index = 0;  // in the animation's channels
  ChannelPath path = ChannelPath::Weights;
  std::optional<std::size_t> node;
  std::optional<std::size_t> mesh;     // set instead of `node` if a pointer targets a mesh's weights
  std::optional<std::size_t> element;  // set if a pointer targets a single weight
  bool usesPointer = false;
  Interpolation interpolation = Interpolation::Linear;
  AccessorInfo output;
  std::vector<float> times;
  std::vector<float> values;  // dequantised, flat, count not validated; cubic keys are in, value, out
};

struct Animation {
  std::string name;
  std::vector<Channel> channels;
  bool hasNonWeightChannels = false;
};

/// A VRM expression's weight for one target. Not validated, so `target` may be out of range.
struct ExpressionBind {
  std::string pointer;
  std::optional<std::size_t> mesh;  // for VRM 1.0, the mesh of the node that it names
  std::int64_t target = 0;
  double weight = 1;  // from 0 to 1 in both versions
};

struct Expression {
  std::string name;  // the preset name if there is one, else the custom name
  bool preset = false;
  std::vector<ExpressionBind> binds;
  std::string pointer;
};

enum class AssetFormat { Gltf, Fbx };
enum class VrmVersion { None, Zero, One };

/// The data that a DataFault concerns. `Geometry` is a primitive's attributes, indices or mode.
enum class DataKind { Geometry, TargetNames, DefaultWeights, Transform, Skin, Animation, Expression };

/// Base data that violates the specification. Data that depends on it is omitted from the asset.
struct DataFault {
  DataKind kind = DataKind::Geometry;
  std::optional<std::size_t> mesh;
  std::string pointer;
  std::string message;
  bool nonFinite = false;
  std::string attribute;  // the name in the file, if it is misspelt
};

/// A loaded file. Node, skin, mesh and material indices are in range, and the nodes form a forest.
struct Asset {
  std::filesystem::path path;
  AssetFormat format = AssetFormat::Gltf;
  std::string generator;
  std::vector<Mesh> meshes;  // in file order
  std::vector<Node> nodes;
  std::vector<std::size_t> topologicalOrder;  // every node, each after its parent
  std::vector<Skin> skins;
  std::vector<Material> materials;
  std::vector<Animation> animations;
  VrmVersion vrm = VrmVersion::None;
  std::vector<Expression> expressions;
  std::vector<DataFault> faults;
  std::vector<std::string> extensionsUsed, extensionsRequired;
};

/// Returns the indices of the nodes that instantiate `mesh`, in ascending order.
inline std::vector<std::size_t> listMeshNodes(const Asset& asset, std::size_t mesh) {
  return filterIndices(asset.nodes.size(), [&](std::size_t node) { return asset.nodes[node].mesh == mesh; });
}

}  // namespace morphlint
