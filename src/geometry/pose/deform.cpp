#include "geometry/pose/deform.hpp"

#include "geometry/transforms.hpp"

namespace morphlint {
namespace {

/// The inverse transpose, scaled to equal `matrix` for a rotation with uniform scale. Blending these then
/// matches engines, which blend the joint matrices.
Mat4 computeNormalMatrix(const Mat4& matrix) {
  const Mat3 m(matrix);
  const Mat3 cofactors(glm::cross(m[1], m[2]), glm::cross(m[2], m[0]), glm::cross(m[0], m[1]));
  const double scale = std::cbrt(glm::determinant(m));
  return {scale == 0 ? cofactors : cofactors / scale};
}

std::vector<DVec3> getBaseAttribute(const Mesh& mesh, std::string_view attribute) {
  if (attribute == kTangent) return {mesh.tangents.begin(), mesh.tangents.end()};
  const std::vector<Vec3>& base = attribute == kNormal ? mesh.normals : mesh.positions;
  return {base.begin(), base.end()};
}

/// Appends a vertex's usable influences, scaled to sum to 1. False if it has none.
bool appendRenormalised(std::span<const Influence> stored, std::size_t jointCount,
                        std::vector<Influence>& output) {
  const auto isUsable = [&](const Influence& influence) {
    return influence.joint < jointCount && influence.weight > 0 && std::isfinite(influence.weight);
  };
  double total = 0;
  for (const Influence& influence : stored) total += isUsable(influence) ? influence.weight : 0;
  for (const Influence& influence : stored) {
    if (isUsable(influence))
      output.push_back({influence.joint, static_cast<float>(influence.weight / total)});
  }
  return total > 0;
}

/// By node. Clips may be blended, so each node counts at its maximum over all of them.
std::vector<double> computeNodeScales(const Asset& asset, std::span<const Clip> clips) {
  std::vector<double> scales(asset.nodes.size());
  for (const std::size_t index : asset.topologicalOrder) {
    const Node& node = asset.nodes[index];
    double local = computeMaxStretch(Mat3(computeLocalMatrix(node)));
    for (const Clip& clip : clips) {
      const std::optional<Curve>& curve = clip.getNodeMotion(index).scale;
      for (std::size_t axis = 0; curve && axis < 3; ++axis) {
        const Extremes extremes = curve->computeExtremes(axis);
        local = std::max({local, -extremes.min, extremes.max});
      }
    }
    scales[index] = local * (node.parent ? scales[*node.parent] : 1);
  }
  return scales;
}

double findMaxInstanceScale(const Asset& asset, std::size_t mesh, std::span<const double> nodeScales) {
  double maxScale = 0;
  for (const std::size_t index : listMeshNodes(asset, mesh)) {
    const Node& node = asset.nodes[index];
    if (!node.skin) {
      maxScale = std::max(maxScale, nodeScales[index] * node.maxInstanceScale);
      continue;
    }
    const Skin& skin = asset.skins[*node.skin];
    for (const auto& [joint, inverseBind] : std::views::zip(skin.joints, skin.inverseBinds))
      maxScale = std::max(maxScale, nodeScales[joint] * computeMaxStretch(Mat3(inverseBind)));
  }
  return maxScale;
}

}  // namespace

Rig::Rig(const Asset& asset, std::size_t node) {
  const Node& instance = asset.nodes[node];
  const Mesh& mesh = asset.meshes[instance.mesh.value()];
  if (!instance.skin || mesh.influences.empty()) {
    joints_.push_back({node});
    return;
  }
  const Skin& skin = asset.skins[*instance.skin];
  const auto jointCount = static_cast<Index>(skin.joints.size());
  for (Index joint = 0; joint < jointCount; ++joint)
    joints_.push_back({skin.joints[joint], skin.inverseBinds[joint]});
  joints_.push_back({node});

  starts_.push_back(0);
  for (const VertexBlock& block : mesh.blocks) {
    const bool skinned = block.attributes.contains("JOINTS_0");
    for (Index vertex = block.first; vertex < block.first + block.count; ++vertex) {
      const auto stored =
          std::span(mesh.influences).subspan(vertex * mesh.influencesPerVertex, mesh.influencesPerVertex);
      // Engines bind an unweighted vertex to its first joint. A primitive without joints uses the node.
      if (!appendRenormalised(stored, jointCount, influences_))
        influences_.push_back({skinned ? std::min(stored.front().joint, jointCount) : jointCount, 1});
      starts_.push_back(static_cast<Index>(influences_.size()));
    }
  }
}

std::span<const Influence> Rig::getInfluences(Index vertex) const {
  static constexpr Influence kRigidInfluence{0, 1};
  if (starts_.empty()) return {&kRigidInfluence, 1};
  return {influences_.data() + starts_[vertex], influences_.data() + starts_[vertex + 1]};
}

std::vector<Mat4> Rig::computePalette(std::span<const Mat4> world) const {
  return mapToVector(joints_, [&](const Joint& joint) { return world[joint.node] * joint.inverseBind; });
}

Mat4 Rig::computeSkinMatrix(Index vertex, std::span<const Mat4> palette) const {
  Mat4 blend(0);
  double total = 0;
  for (const Influence& influence : getInfluences(vertex)) {
    blend += palette[influence.joint] * static_cast<double>(influence.weight);
    total += influence.weight;
  }
  // The weights are floats, whose rounding would show on a model far from the origin.
  return blend * (1 / total);
}

DVec3 Rig::transformPosition(Index vertex, const DVec3& position, std::span<const Mat4> palette) const {
  DVec4 sum(0);
  for (const auto& [joint, weight] : getInfluences(vertex))
    sum += DVec4(transformPoint(palette[joint], position), 1) * static_cast<double>(weight);
  return DVec3(sum) / sum.w;
}

bool isSkinned(const Asset& asset, std::size_t mesh) {
  return std::ranges::any_of(asset.nodes, [&](const Node& node) { return node.mesh == mesh && node.skin; });
}

void addDeltas(const Deltas& deltas, double weight, std::span<DVec3> values) {
  for (std::size_t row = 0; row < deltas.size(); ++row)
    values[deltas.vertices[row]] += DVec3(deltas.values[row]) * weight;
}

double computeMaxDeltaLength(const Deltas& deltas) {
  return std::sqrt(computeMaximum(deltas.values, [](const Vec3& v) { return getSquaredLength(DVec3(v)); }));
}

std::vector<DVec3> computeMorphedAttribute(const Mesh& mesh, std::span<const double> weights,
                                           std::string_view attribute) {
  std::vector<DVec3> values = getBaseAttribute(mesh, attribute);
  for (std::size_t target = 0; target < weights.size() && !values.empty(); ++target) {
    if (weights[target] != 0) addDeltas(*mesh.readDeltas(target, attribute), weights[target], values);
  }
  return values;
}

PosedMesh poseMesh(const Asset& asset, std::size_t node, const Pose& pose) {
  const Mesh& mesh = asset.meshes[asset.nodes[node].mesh.value()];
  const Rig rig(asset, node);
  const std::vector<Mat4> palette = rig.computePalette(pose.world);
  const std::vector<Mat4> normalPalette = mapToVector(palette, computeNormalMatrix);

  PosedMesh posed{computeMorphedAttribute(mesh, pose.weights[node]),
                  computeMorphedAttribute(mesh, pose.weights[node], kNormal)};
  const std::vector<DVec3> tangents = computeMorphedAttribute(mesh, pose.weights[node], kTangent);
  std::size_t mirroredVertices = 0;
  for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
    const Mat4 matrix = rig.computeSkinMatrix(vertex, palette);
    const bool isMirrored = glm::determinant(Mat3(matrix)) < 0;
    mirroredVertices += isMirrored ? 1 : 0;
    posed.positions[vertex] = transformPoint(matrix, posed.positions[vertex]);
    if (!posed.normals.empty()) {
      posed.normals[vertex] =
          normalizeOrZero(Mat3(rig.computeSkinMatrix(vertex, normalPalette)) * posed.normals[vertex]);
    }
    if (!tangents.empty()) {
      const double handedness = mesh.tangents[vertex].w;
      posed.tangents.emplace_back(normalizeOrZero(Mat3(matrix) * tangents[vertex]),
                                  isMirrored ? -handedness : handedness);
    }
  }
  posed.mirrored = 2 * mirroredVertices > mesh.vertexCount();
  return posed;
}

MeshScale computeMaxScale(const Asset& asset, std::size_t mesh) {
  const MeshScale scale{findMaxInstanceScale(asset, mesh, computeNodeScales(asset, {})),
                        findMaxInstanceScale(asset, mesh, computeNodeScales(asset, createClips(asset)))};
  // A mesh that the file never shows may be instantiated by a program.
  return scale.animated > 0 ? scale : MeshScale();
}

}  // namespace morphlint
