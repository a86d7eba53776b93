#include <set>

#include "comparison/contract/contract.hpp"
#include "edit/correct/corrective.hpp"
#include "edit/target_synthesis/new_targets.hpp"

namespace morphlint::synthesis {
namespace {

/// Which of NORMAL and TANGENT the targets of `mesh` store. A corrective must not morph any other.
std::vector<std::string_view> listVectorAttributes(const Mesh& mesh) {
  std::set<std::string_view> attributes;
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    if (!mesh.normals.empty() && mesh.hasDeltas(target, kNormal)) attributes.insert(kNormal);
    if (!mesh.tangents.empty() && mesh.hasDeltas(target, kTangent)) attributes.insert(kTangent);
  }
  return {attributes.begin(), attributes.end()};
}

/// The correctives that one mesh gets.
struct MeshCorrectives {
  Patch& patch;
  const Asset& asset;
  const Mesh& mesh;
  std::vector<NewTarget> targets;
  std::vector<Corrective> rules;

  [[nodiscard]] Weights appendWeights(Weights weights) const {
    for (const Corrective& rule : rules) weights.push_back(rule.computeWeight(weights));
    return weights;
  }

  void addCorrective(const NamedCorrective& corrective, const MeshSpace& space) {
    const CollisionContext& context = corrective.solverContext->collisionContext;
    const CorrectiveSolution& solution = corrective.solution;
    const auto part = std::ranges::find(context.scene.parts, mesh.index, &collision::Part::mesh);
    if (part == context.scene.parts.end() ||
        !corrective.solverContext->hasAllDrivers(*part, solution.fullWeights))
      return;

    const std::vector<Vec3> displacements = computeDisplacements(context.scene, solution.shape);
    NewTarget target{corrective.name, space.toLocalDeltas(std::span(displacements).subspan(part->firstPoint),
                                                          context.scene.unit)};
    // Meshes with unnamed targets form a morph group only while their target counts are equal.
    if (target.positions.size() == 0 && !std::ranges::contains(mesh.targetNames, "")) return;
    Corrective rule{mesh.targetCount() + rules.size(), {}, solution.rule.activation};
    for (const ChannelWeight& driver : solution.fullWeights) {
      rule.drivers.push_back(context.findTargetIn(mesh, driver.channel).value_or(0));
      target.pose.push_back({rule.drivers.back(), driver.weight});
    }
    target.weight = mesh.weights.empty() ? 0 : rule.computeWeight(mesh.weights);
    targets.push_back(std::move(target));
    rules.push_back(std::move(rule));
  }

  void writeNodeWeights() const {
    for (const std::size_t node : listMeshNodes(asset, mesh.index)) {
      if (asset.nodes[node].weights.empty()) continue;
      const Weights weights = appendWeights(asset.nodes[node].weights);
      for (const Corrective& rule : rules)
        patch.json["nodes"][node]["weights"][rule.target] = weights[rule.target];
    }
  }

  void bakeCurves() const {
    for (const Clip& clip : createClips(asset)) {
      for (const auto& [node, track] : clip.weightTracks()) {
        if (asset.nodes[node].mesh != mesh.index) continue;
        const WeightKeys keys =
            bakeWeights({&track, 1}, [&](const Weights& input) { return appendWeights(input); });
        const std::size_t weightCount = mesh.targetCount() + rules.size();
        // A clip that activates no corrective keeps its channels, which are already padded with zeros.
        bool isActive =
            std::ranges::any_of(targets, [](const NewTarget& target) { return target.weight != 0; });
        for (std::size_t value = 0; value < keys.values.size(); ++value)
          isActive = isActive || (value % weightCount >= mesh.targetCount() && keys.values[value] != 0);
        if (isActive || !asset.nodes[node].weights.empty()) setWeightKeys(patch, clip.index(), node, keys);
      }
    }
  }

  void addBinds() const {
    for (const auto node : listBindNodes(asset, mesh.index)) {
      for (const Expression& expression : asset.expressions) {
        const Weights weights =
            appendWeights(getInstanceBindWeights(patch.original().json(), expression, mesh, node));
        for (const Corrective& rule : rules) {
          if (weights[rule.target] > 0)
            appendBind(patch, expression, mesh.index, node, {rule.target, weights[rule.target]});
        }
      }
    }
  }
};

}  // namespace

std::string installCorrectives(EditTransaction& transaction, std::span<const NamedCorrective> correctives) {
  const AssetContext& assetContext = transaction.input().context();
  const Asset& asset = assetContext.asset;
  const std::vector<collision::WorldMesh> worldMeshes = collision::buildWorldMeshes(asset);
  std::string rules;
  std::set<std::string> declared;
  for (const MeshContext* meshContext : assetContext.morphedMeshes()) {
    const Mesh& mesh = meshContext->mesh;
    const MeshSpace space(asset, worldMeshes[mesh.index]);
    MeshCorrectives meshCorrectives{transaction.patch(), asset, mesh};
    for (const NamedCorrective& corrective : correctives) meshCorrectives.addCorrective(corrective, space);
    if (meshCorrectives.targets.empty()) continue;
    appendTargets(transaction, *meshContext, meshCorrectives.targets, listVectorAttributes(mesh));
    meshCorrectives.writeNodeWeights();
    meshCorrectives.bakeCurves();
    meshCorrectives.addBinds();

    Mesh namedMesh{.targetNames = mesh.targetNames};
    for (const NewTarget& target : meshCorrectives.targets) namedMesh.targetNames.push_back(target.name);
    // One rule serves every mesh that has its targets.
    std::erase_if(meshCorrectives.rules, [&](const Corrective& rule) {
      return !declared.insert(namedMesh.targetNames[rule.target]).second;
    });
    rules += formatRelations(namedMesh, {.correctives = meshCorrectives.rules}, "");
  }
  return rules;
}

}  // namespace morphlint::synthesis
