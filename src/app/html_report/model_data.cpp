#include <fmt/format.h>
#include <meshoptimizer.h>
#include <modp_b64.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <glm/gtc/type_ptr.hpp>

#include "app/html_report/scene_data.hpp"
#include "app/report/emitter.hpp"
#include "base/ranges.hpp"
#include "base/text_format.hpp"
#include "geometry/bounds.hpp"
#include "geometry/pose/deform.hpp"
#include "geometry/transforms.hpp"

namespace morphlint {
namespace {

using nlohmann::json;

constexpr int kSplineSubdivisions = 8;

std::vector<float> subdivideKeyTimes(const std::vector<double>& keys, std::span<const Curve> curves) {
  const bool hasSteps = std::ranges::any_of(curves, &Curve::hasDiscontinuity);
  const bool hasSplines = std::ranges::any_of(
      curves, [](const Curve& curve) { return curve.channel().interpolation == Interpolation::CubicSpline; });
  std::vector<float> times;
  for (const double key : keys) {
    const auto to = static_cast<float>(key);
    if (!times.empty()) {
      const float from = times.back();
      for (int subdivision = 1; hasSplines && subdivision < kSplineSubdivisions; ++subdivision)
        times.push_back(std::lerp(from, to, static_cast<float>(subdivision) / kSplineSubdivisions));
      if (hasSteps) times.push_back(std::nextafter(to, from));
    }
    times.push_back(to);
  }
  return times;
}

json packCurve(const Curve& curve, std::size_t node, const char* path, ArrayPacker& packer) {
  std::vector<double> keys(curve.times().begin(), curve.times().end());
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  std::vector<float> times = subdivideKeyTimes(keys, {&curve, 1}), values;
  const bool isRotation = curve.channel().path == ChannelPath::Rotation;
  for (const float time : times) {
    const Quat rotation = isRotation ? curve.sampleRotation(time) : Quat(1, 0, 0, 0);
    const DVec4 value = isRotation ? DVec4(rotation.x, rotation.y, rotation.z, rotation.w)
                                   : DVec4(curve.sampleVector(time), 0);
    for (int axis = 0; axis < (isRotation ? 4 : 3); ++axis) values.push_back(static_cast<float>(value[axis]));
  }
  json packed = {{"node", node}, {"path", path}};
  packed["times"] = packer.packFloats(times, 1, Precision::Exact);
  packed["values"] = packer.packFloats(values, curve.width(), Precision::Fine);
  return packed;
}

json packTrack(const WeightTrack& track, std::size_t part, ArrayPacker& packer) {
  const std::vector<float> times = computeLinearSampleTimes(track);
  // Target-major order compresses better, since a weight changes little between samples.
  std::vector<float> weights(times.size() * track.size());
  for (std::size_t key = 0; key < times.size(); ++key) {
    const std::vector<double> row = track.at(times[key]);
    for (std::size_t target = 0; target < row.size(); ++target)
      weights[target * times.size() + key] = static_cast<float>(row[target]);
  }
  json packed = {{"part", part}};
  packed["times"] = packer.packFloats(times, 1, Precision::Exact);
  packed["weights"] = packer.packFloats(weights, 1, Precision::Fine);
  return packed;
}

/// Serializes the clips that animate a node's transform, or the weights of a node in `partOfNode`.
json packClips(const Asset& asset, const std::map<std::size_t, std::size_t>& partOfNode,
               ArrayPacker& packer) {
  json clips = json::array();
  for (const Clip& clip : createClips(asset)) {
    json tracks = json::array();
    for (const auto& [node, track] : clip.weightTracks()) {
      if (partOfNode.contains(node)) tracks.push_back(packTrack(track, partOfNode.at(node), packer));
    }
    json curves = json::array();
    for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
      const NodeMotion& motion = clip.getNodeMotion(node);
      if (motion.translation) curves.push_back(packCurve(*motion.translation, node, "translation", packer));
      if (motion.rotation) curves.push_back(packCurve(*motion.rotation, node, "rotation", packer));
      if (motion.scale) curves.push_back(packCurve(*motion.scale, node, "scale", packer));
    }
    if (tracks.empty() && curves.empty()) continue;
    clips.push_back({{"index", clip.index()},
                     {"name", escapeForTerminal(clip.name().empty() ? clip.label() : clip.name())},
                     {"duration", clip.duration()},
                     {"tracks", std::move(tracks)},
                     {"moves", std::move(curves)}});
  }
  return clips;
}

json describeBounds(const MeshContext& context) {
  if (!context.mesh.hasTargets()) return nullptr;
  const MeshBounds bounds = computeBounds(context.mesh, context.resolvedContract);
  return {{"neutral", json(toJson(bounds.neutral))}, {"range", json(toJson(bounds.range))}};
}

json describeTexture(const ColorTexture* texture) {
  if (texture == nullptr) return nullptr;
  return {{"image", texture->image},
          {"offset", texture->offset},
          {"scale", texture->scale},
          {"rotation", texture->rotation},
          {"wrap", texture->wrap},
          {"alphaCutoff", texture->alphaCutoff ? json(*texture->alphaCutoff) : json()}};
}

json describePrimitives(const MeshContext& context, const Textures& textures) {
  json primitives = json::array();
  for (const Primitive& primitive : context.mesh.primitives) {
    const Material material = primitive.material ? context.asset.materials[*primitive.material] : Material();
    const Vec4& color = material.baseColor;
    primitives.push_back({{"first", primitive.firstTriangle},
                          {"count", primitive.triangleCount},
                          {"color", {color.r, color.g, color.b, color.a}},
                          {"opaque", material.opaque},
                          {"unlit", material.unlit},
                          {"doubleSided", material.doubleSided},
                          {"texture", describeTexture(textures.findTexture(primitive))}});
  }
  return primitives;
}

/// Maps each vertex to its first coincident copy. Empty unless the viewer can recompute the mesh's normals.
std::vector<Index> computeWeldRemap(const MeshContext& context) {
  if (!context.mesh.hasTargets() || context.mesh.normals.empty()) return {};
  const MeshTopology& surface = context.topology();
  std::vector<Index> first(context.mesh.vertexCount());
  for (Index vertex = 0; vertex < first.size(); ++vertex) {
    const Index point = surface.vertexToPoint[vertex];
    first[vertex] = point == kNoIndex ? vertex : surface.pointVertices[point].front();
  }
  return first;
}

json packDeltas(const Deltas& deltas, Precision precision, ArrayPacker& packer) {
  json packed = {{"vertices", packer.packIndices(deltas.vertices)}};
  packed["values"] = packer.packVectors(deltas.values, precision);
  return packed;
}

json packTargets(const MeshContext& context, ArrayPacker& packer) {
  const Mesh& mesh = context.mesh;
  json targets = json::array();
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    const WeightRange& range = context.resolvedContract.targets[target].range;
    json packed = {
        {"name", escapeForTerminal(mesh.targetNames[target])}, {"min", range.min}, {"max", range.max}};
    packed["positions"] = packDeltas(*mesh.readDeltas(target), Precision::Fine, packer);
    packed["normals"] = packDeltas(*mesh.readDeltas(target, kNormal), Precision::Coarse, packer);
    targets.push_back(std::move(packed));
  }
  return targets;
}

/// A mesh with its targets, their ranges and its bounds: the viewer's `PackedMesh`.
json packMesh(const MeshContext& context, const Textures& textures, ArrayPacker& packer) {
  const Mesh& mesh = context.mesh;
  json packed = {{"index", mesh.index}, {"name", escapeForTerminal(mesh.name)}};
  packed["positions"] = packer.packVectors(mesh.positions, Precision::Exact);
  packed["normals"] = packer.packVectors(mesh.normals, Precision::Coarse);
  packed["colors"] = packer.packVectors(mesh.colors, Precision::Coarse);
  packed["uvs"] = packer.packVectors(textures.readUvs(mesh), Precision::Fine);
  packed["triangles"] = packer.packTriangles(mesh.triangles, mesh.vertexCount());
  packed["targets"] = packTargets(context, packer);
  packed["welds"] = packer.packIndices(computeWeldRemap(context));
  packed["primitives"] = describePrimitives(context, textures);
  packed["bounds"] = describeBounds(context);
  return packed;
}

/// Every node at rest, each after its parent: the viewer's `PackedNode`s.
json describeNodes(const Asset& asset) {
  json nodes = json::array();
  for (const std::size_t index : asset.topologicalOrder) {
    const Node& node = asset.nodes[index];
    json described = {{"index", index},
                      {"translation", std::span(glm::value_ptr(node.translation), 3)},
                      {"rotation", {node.rotation.x, node.rotation.y, node.rotation.z, node.rotation.w}},
                      {"scale", std::span(glm::value_ptr(node.scale), 3)}};
    if (node.parent) described["parent"] = *node.parent;
    if (node.matrix) described["matrix"] = std::span(glm::value_ptr(*node.matrix), 16);
    nodes.push_back(std::move(described));
  }
  return nodes;
}

/// The skin that `node` gives its mesh, as the viewer's `PackedSkin`; null if it gives none.
json packSkin(const Asset& asset, std::size_t node, ArrayPacker& packer) {
  const Mesh& mesh = asset.meshes[asset.nodes[node].mesh.value()];
  if (!asset.nodes[node].skin || mesh.influences.empty()) return nullptr;
  const Rig rig(asset, node);
  std::vector<Index> ends, joints;
  std::vector<float> weights, inverseBinds;
  for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
    for (const Influence& influence : rig.getInfluences(vertex)) {
      joints.push_back(influence.joint);
      weights.push_back(influence.weight);
    }
    ends.push_back(static_cast<Index>(joints.size()));
  }
  json skin = {{"nodes", json::array()}};
  for (const Rig::Joint& joint : rig.joints()) {
    skin["nodes"].push_back(joint.node);
    for (const double entry : std::span(glm::value_ptr(joint.inverseBind), 16))
      inverseBinds.push_back(static_cast<float>(entry));
  }
  skin["inverseBinds"] = packer.packFloats(inverseBinds, 16, Precision::Exact);
  skin["ends"] = packer.packIndices(ends);
  skin["joints"] = packer.packIndices(joints);
  skin["weights"] = packer.packFloats(weights, 1, Precision::Coarse);
  return skin;
}

// Limits for smooth rendering. The first instance of a mesh with targets is always included.
constexpr std::size_t kMaxShownParts = 1'000;
constexpr std::size_t kMaxShownVertices = 2'000'000;

/// One instance of a mesh in the scene.
struct ScenePart {
  std::size_t mesh = 0;
  std::optional<std::size_t> node;
  Mat4 matrix{1};
  std::vector<double> weights;
};

/// A part for each node with a mesh, and one for each mesh with targets that no node holds.
std::vector<ScenePart> listParts(const AssetContext& context) {
  const Asset& asset = context.asset;
  const Pose rest = computeRestPose(asset);
  std::vector<ScenePart> parts;
  std::vector<bool> hasNode(asset.meshes.size());
  for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
    const auto mesh = asset.nodes[node].mesh;
    if (!mesh) continue;
    hasNode[*mesh] = true;
    const Mat4& matrix = asset.nodes[node].skin ? context.meshes[*mesh]->toWorld : rest.world[node];
    parts.push_back({*mesh, node, matrix, rest.weights[node]});
  }
  for (const Mesh& mesh : asset.meshes) {
    if (hasNode[mesh.index] || !mesh.hasTargets()) continue;
    parts.push_back({mesh.index, std::nullopt, Mat4(1), mesh.weights});
    parts.back().weights.resize(mesh.targetCount());
  }
  std::erase_if(parts, [&](const ScenePart& part) { return asset.meshes[part.mesh].positions.empty(); });
  std::ranges::stable_sort(parts, {}, [](const ScenePart& part) { return part.weights.empty(); });
  return parts;
}

/// VRM expressions, then the contract's poses. The viewer skips binds with an invalid target index.
json describePoses(const AssetContext& context) {
  json poses = json::array();
  std::map<std::string, std::size_t> indexByName;
  const auto add = [&](const std::string& name, std::size_t mesh, auto target, double weight) {
    const auto [entry, isNew] = indexByName.try_emplace(name, poses.size());
    if (isNew) poses.push_back({{"name", escapeForTerminal(name)}});
    poses[entry->second]["weights"].push_back({{"mesh", mesh}, {"target", target}, {"weight", weight}});
  };
  for (const Expression& expression : context.asset.expressions) {
    for (const ExpressionBind& bind : expression.binds) {
      if (bind.mesh) add(expression.name, *bind.mesh, bind.target, bind.weight);
    }
  }
  for (const MeshContext* morphed : context.morphedMeshes()) {
    for (const NamedPose& pose : morphed->resolvedContract.poses) {
      for (const auto& [target, weight] : pose.weights) add(pose.name, morphed->mesh.index, target, weight);
    }
  }
  return poses;
}

json describeOmissions(const Textures& textures) {
  constexpr std::array kNames{"ktx2", "format", "unreadable", "room"};  // as TextureOmission lists them
  const auto getName = [&](TextureOmission omission) {
    return kNames.at(static_cast<std::size_t>(omission));
  };
  return mapToVector(textures.omissions(), getName);
}

}  // namespace

json ArrayPacker::packFloats(std::span<const float> values, std::size_t width, Precision precision) {
  const std::uint32_t step = 1U << static_cast<unsigned>(precision);
  std::vector<std::uint32_t> rounded(values.size());
  std::ranges::transform(values, rounded.begin(), [step](float value) {
    return (std::bit_cast<std::uint32_t>(value) + step / 2) & ~(step - 1);
  });
  const std::size_t count = values.size() / width;
  const std::size_t stride = width * sizeof(float);
  if (count == 0) return createRecord(0, width, {});
  std::vector<unsigned char> encoded(meshopt_encodeVertexBufferBound(count, stride));
  encoded.resize(meshopt_encodeVertexBuffer(encoded.data(), encoded.size(), rounded.data(), count, stride));
  return createRecord(count, width, encoded);
}

json ArrayPacker::packIndices(std::span<const Index> values) {
  std::vector<unsigned char> encoded(meshopt_encodeIndexSequenceBound(values.size(), kNoIndex));
  encoded.resize(meshopt_encodeIndexSequence(encoded.data(), encoded.size(), values.data(), values.size()));
  return createRecord(values.size(), 1, encoded);
}

json ArrayPacker::packTriangles(std::span<const Triangle> values, std::size_t vertexCount) {
  const std::size_t count = values.size() * 3;
  const auto* corners = reinterpret_cast<const Index*>(values.data());
  std::vector<unsigned char> encoded(meshopt_encodeIndexBufferBound(count, vertexCount));
  encoded.resize(meshopt_encodeIndexBuffer(encoded.data(), encoded.size(), corners, count));
  return createRecord(count, 1, encoded);
}

std::string ArrayPacker::addImage(std::string_view bytes) {
  std::string name = fmt::format("{:x}-{:08x}", bytes.size(),
                                 adler32_z(1, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
  if (!images_.contains(name)) images_[name] = modp::b64_encode(bytes.data(), bytes.size());
  return name;
}

json ArrayPacker::createRecord(std::size_t count, std::size_t width, std::span<const unsigned char> encoded) {
  std::string data =
      count == 0 ? "" : modp::b64_encode(reinterpret_cast<const char*>(encoded.data()), encoded.size());
  if (data.size() > remainingBytes_) throw SizeLimitExceeded();
  remainingBytes_ -= data.size();
  return {{"count", count}, {"width", width}, {"data", std::move(data)}};
}

json packModel(const AssetContext& context, const Textures& textures, ArrayPacker& packer) {
  const std::vector<ScenePart> allParts = listParts(context);
  json meshes = json::array();
  json parts = json::array();
  std::map<std::size_t, std::size_t> indexOfMesh, partOfNode;
  std::size_t vertexCount = 0;
  // Nodes and skins are needed only if a clip animates node transforms.
  const bool animatesNodes = std::ranges::any_of(context.asset.animations, &Animation::hasNonWeightChannels);
  for (const ScenePart& part : allParts) {
    const MeshContext& mesh = *context.meshes[part.mesh];
    const bool isFirstInstance = !indexOfMesh.contains(part.mesh);
    const bool fits =
        parts.size() < kMaxShownParts && vertexCount + mesh.mesh.vertexCount() <= kMaxShownVertices;
    if (!fits && !(isFirstInstance && mesh.mesh.hasTargets())) continue;
    if (isFirstInstance) {
      indexOfMesh[part.mesh] = meshes.size();
      meshes.push_back(packMesh(mesh, textures, packer));
      meshes.back()["skin"] =
          animatesNodes && part.node ? packSkin(context.asset, *part.node, packer) : json();
    }
    if (part.node) partOfNode[*part.node] = parts.size();
    vertexCount += mesh.mesh.vertexCount();
    parts.push_back({{"mesh", indexOfMesh[part.mesh]},
                     {"node", part.node ? json(*part.node) : json()},
                     {"matrix", std::span(glm::value_ptr(part.matrix), 16)},
                     {"weights", part.weights}});
  }
  json model = {{"front", context.asset.vrm == VrmVersion::Zero ? -1 : 1},
                {"partsLeftOut", allParts.size() - parts.size()}};
  model["meshes"] = std::move(meshes);
  model["parts"] = std::move(parts);
  model["clips"] = packClips(context.asset, partOfNode, packer);
  model["nodes"] = animatesNodes ? describeNodes(context.asset) : json::array();
  model["textureOmissions"] = describeOmissions(textures);
  model["poses"] = describePoses(context);
  model["images"] = json::object();
  for (const auto& [index, bytes] : textures.images())
    model["images"][std::to_string(index)] = packer.addImage(bytes);
  return model;
}

std::vector<float> computeLinearSampleTimes(const WeightTrack& track) {
  return subdivideKeyTimes(track.keyTimes(), track.curves());
}

}  // namespace morphlint
