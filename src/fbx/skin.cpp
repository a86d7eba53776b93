#include <glm/gtc/type_ptr.hpp>

#include "fbx/load_steps.hpp"

namespace morphlint::fbx {
namespace {

/// Influences come in sets of four, as in glTF. Beyond the maximum, the weakest are dropped.
constexpr std::size_t kInfluenceSetSize = 4, kMaxInfluenceCount = 32;

using PointInfluences = std::vector<std::vector<Influence>>;

/// A cluster's `Transform` maps the mesh's model to the bone, in the bind pose.
Mat4 readInverseBind(const Document& document, const Object& cluster) {
  const std::vector<double> numbers = document.readArray(cluster.record->getChild("Transform"));
  const auto isFinite = [](double number) { return std::isfinite(number); };
  return numbers.size() == 16 && std::ranges::all_of(numbers, isFinite) ? glm::make_mat4(numbers.data())
                                                                        : Mat4(1);
}

void addClusterWeights(const Document& document, const Object& cluster, Index joint,
                       PointInfluences& byPoint) {
  const std::vector<double> indices = document.readArray(cluster.record->getChild("Indexes")),
                            weights = document.readArray(cluster.record->getChild("Weights"));
  for (std::size_t row = 0; row < std::min(indices.size(), weights.size()); ++row) {
    const std::optional<std::size_t> point = toIndex(indices[row], byPoint.size());
    const auto weight = static_cast<float>(weights[row]);
    if (point && weight > 0 && std::isfinite(weight)) byPoint[*point].push_back({joint, weight});
  }
}

}  // namespace

Skin loadSkin(const Scene& scene, const Object& geometry, const VertexStarts& starts,
              const std::map<const Object*, std::size_t>& nodesByModel, Mesh& mesh) {
  Skin skin;
  const std::vector<const Object*> deformers = scene.listSources(geometry, "Deformer", "Skin");
  if (deformers.empty()) return skin;
  PointInfluences byPoint(starts.size() - 1);
  for (const Object* cluster : scene.listSources(*deformers.front(), "Deformer", "Cluster")) {
    const std::vector<const Object*> bones = scene.listSources(*cluster, "Model");
    if (bones.empty() || !nodesByModel.contains(bones.front())) continue;
    scene.budget().consume(1, sizeof(Mat4));
    addClusterWeights(scene.document(), *cluster, static_cast<Index>(skin.joints.size()), byPoint);
    skin.joints.push_back(nodesByModel.at(bones.front()));
    skin.inverseBinds.push_back(readInverseBind(scene.document(), *cluster));
  }
  const std::size_t maxCount =
      computeMaximum(byPoint, [](const auto& influences) { return influences.size(); });
  if (maxCount == 0) return {};

  const std::size_t width = std::min(
      kMaxInfluenceCount, (maxCount + kInfluenceSetSize - 1) / kInfluenceSetSize * kInfluenceSetSize);
  scene.budget().consume(mesh.vertexCount(), width * sizeof(Influence));
  mesh.influencesPerVertex = width;
  mesh.influences.reserve(mesh.vertexCount() * width);
  bool hasUnweightedVertex = false;
  for (std::size_t point = 0; point < byPoint.size(); ++point) {
    if (starts[point] == starts[point + 1]) continue;
    std::vector<Influence> influences = std::move(byPoint[point]);
    hasUnweightedVertex |= influences.empty();
    if (influences.empty()) influences.push_back({static_cast<Index>(skin.joints.size()), 1});
    sortDescending(influences, &Influence::weight);
    influences.resize(width);
    for (Index vertex = starts[point]; vertex < starts[point + 1]; ++vertex)
      mesh.influences.append_range(influences);
  }
  if (hasUnweightedVertex) {
    skin.joints.push_back(kMeshNodeJoint);
    skin.inverseBinds.emplace_back(1);
  }
  return skin;
}

}  // namespace morphlint::fbx
