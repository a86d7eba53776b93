#include "edit/transfer/instance_weights.hpp"

#include <ranges>

#include "edit/target_synthesis/new_targets.hpp"
#include "geometry/pose/deform.hpp"

namespace morphlint::synthesis {
namespace {

/// Gaps that differ by less than this fraction of the mesh's size count as equal.
constexpr double kMaxExtraGap = 0.05;
/// Relative transforms are equal if no vertex differs by more than this fraction of the part's size.
constexpr double kMaxTransformError = 0.005;

struct Instance {
  std::optional<std::size_t> node;
  Box box;
  Mat4 matrix{1};  // to the world; under a skin, that of the first vertex
};

/// Visible ones first. A mesh without nodes counts as one instance at the origin.
std::vector<Instance> listInstances(const Asset& scene, std::size_t mesh, const Pose& rest) {
  std::vector<Instance> instances;
  for (const std::size_t node : listMeshNodes(scene, mesh)) {
    Instance& instance = instances.emplace_back(node);
    for (const DVec3& position : poseMesh(scene, node, rest).positions) instance.box.add(position);
    if (instance.box.empty()) continue;
    const Rig rig(scene, node);
    instance.matrix = rig.computeSkinMatrix(0, rig.computePalette(rest.world));
  }
  std::ranges::stable_partition(
      instances, [&](const Instance& candidate) { return scene.nodes[*candidate.node].visible; });
  if (instances.empty()) {
    Box& box = instances.emplace_back().box;
    for (const Vec3& position : scene.meshes[mesh].positions) box.add(DVec3(position));
  }
  return instances;
}

/// The gap between the boxes, and for those that overlap, the distance between their centres.
std::pair<double, double> measureSeparation(const Box& a, const Box& b) {
  return {glm::length(glm::max(glm::max(a.min - b.max, b.min - a.max), DVec3(0))),
          glm::distance(a.centre(), b.centre())};
}

/// Holds the arguments of `propagateWeights`.
struct WeightPropagator {
  Patch& patch;
  const Asset& file;
  WeightSource& source;
  const Mesh& part;
  const InstancePairs& pairs;
  std::span<const MeshTarget> sourceTargets;

  /// Maps a clip of the source file to the animation of the same name in `file`, creating it if necessary.
  [[nodiscard]] std::size_t findOrCreateAnimation(const Clip& clip) const {
    if (clip.index() < file.animations.size()) return clip.index();
    if (source.animationMap.contains(clip.index())) return source.animationMap[clip.index()];
    for (std::size_t animation = 0; animation < file.animations.size(); ++animation) {
      if (file.animations[animation].name == clip.name() &&
          !std::ranges::contains(std::views::values(source.animationMap), animation))
        return source.animationMap[clip.index()] = animation;
    }
    return source.animationMap[clip.index()] = appendAnimation(patch, clip.name());
  }

  /// The part's mesh has the defaults of the primary instance, so only an instance that differs needs its
  /// own. Returns whether the defaults of `node` differ.
  [[nodiscard]] bool propagateDefaults(std::size_t node) const {
    Weights weights = getDefaultWeights(file, node);
    bool differs = false;
    for (const MeshTarget& sourceTarget : sourceTargets) {
      weights.push_back(pairs.getDefaultWeight(sourceTarget, node));
      differs |= weights.back() != pairs.getDefaultWeight(sourceTarget, pairs.getPrimaryNode());
    }
    if (differs) patch.json["nodes"][node]["weights"] = weights;
    return differs;
  }

  void propagateClip(const Clip& clip, std::size_t node, bool hasOwnDefaults) const {
    std::vector<WeightTrack> tracks;
    std::map<std::size_t, std::size_t> meshOffsets;         // by mesh: offset in the concatenated weights
    std::vector<std::optional<std::size_t>> weightIndices;  // by source target; none if not animated
    std::size_t sourceWeightCount = 0;
    for (const MeshTarget& sourceTarget : sourceTargets) {
      const auto hostNode = pairs.findHostNode(node, sourceTarget.mesh);
      const auto track = hostNode ? clip.weightTracks().find(*hostNode) : clip.weightTracks().end();
      weightIndices.emplace_back();
      if (track == clip.weightTracks().end() || (track->second.findCurve(sourceTarget.target) == nullptr))
        continue;
      if (meshOffsets.try_emplace(sourceTarget.mesh, sourceWeightCount).second)
        sourceWeightCount += tracks.emplace_back(track->second).size();
      weightIndices.back() = meshOffsets[sourceTarget.mesh] + sourceTarget.target;
    }
    // An existing track of the node was padded with the defaults of the primary instance.
    if (tracks.empty() && !(hasOwnDefaults && clip.weightTracks().contains(node))) return;

    const std::size_t animation = findOrCreateAnimation(clip);
    const bool hasTrack =
        animation < file.animations.size() && source.clips[animation].weightTracks().contains(node);
    tracks.push_back(hasTrack ? source.clips[animation].weightTracks().at(node)
                              : WeightTrack(getDefaultWeights(source.scene, node)));
    const WeightRule rule = [&](const Weights& inputWeights) {
      Weights weights(inputWeights.begin() + static_cast<std::ptrdiff_t>(sourceWeightCount),
                      inputWeights.end());
      for (std::size_t index = 0; index < sourceTargets.size(); ++index) {
        const std::optional<std::size_t> weightIndex = weightIndices[index];
        weights.push_back(weightIndex ? inputWeights[*weightIndex]
                                      : pairs.getDefaultWeight(sourceTargets[index], node));
      }
      return weights;
    };
    setWeightKeys(patch, animation, node, bakeWeights(tracks, rule));
  }

  [[nodiscard]] double getBindWeight(const std::string& expression, const MeshTarget& sourceTarget,
                                     std::optional<std::size_t> hostNode) const {
    // The scene numbers the nodes of another file after those of `file`.
    if (hostNode && *hostNode >= file.nodes.size()) *hostNode -= file.nodes.size();
    for (const Expression& candidate : source.scene.expressions) {
      if (candidate.name != expression) continue;
      const double weight = getInstanceBindWeights(
          source.json, candidate, source.scene.meshes[sourceTarget.mesh], hostNode)[sourceTarget.target];
      if (weight != 0) return weight;
    }
    return 0;
  }

  void propagateBinds() const {
    for (const auto node : listBindNodes(file, part.index)) {
      const auto partNode = node ? node : pairs.getPrimaryNode();
      for (std::size_t index = 0; index < sourceTargets.size(); ++index) {
        const MeshTarget& sourceTarget = sourceTargets[index];
        if (!pairs.isLinked(partNode, sourceTarget.mesh)) continue;
        for (const Expression& expression : file.expressions) {
          const double weight =
              getBindWeight(expression.name, sourceTarget, pairs.findHostNode(partNode, sourceTarget.mesh));
          if (weight != 0)
            appendBind(patch, expression, part.index, node, {part.targetCount() + index, weight});
        }
      }
    }
  }
};

}  // namespace

InstancePairs::InstancePairs(const Asset& scene, std::size_t part, std::span<const std::size_t> hosts)
    : scene_(scene) {
  const Pose rest = computeRestPose(scene);
  const auto hostInstances =
      mapToVector(hosts, [&](std::size_t host) { return listInstances(scene, host, rest); });
  const auto findNearest = [&](const Instance& instance, std::size_t host) -> const Instance& {
    return *std::ranges::min_element(hostInstances[host], {}, [&](const Instance& candidate) {
      return measureSeparation(instance.box, candidate.box);
    });
  };

  const std::vector<Instance> instances = listInstances(scene, part, rest);
  const auto measureMinGap = [&](const Instance& instance) {
    double minGap = INFINITY;
    for (std::size_t host = 0; host < hosts.size(); ++host)
      minGap = std::min(minGap, measureSeparation(instance.box, findNearest(instance, host).box).first);
    return minGap;
  };
  const Instance& nearestToHost = *std::ranges::min_element(instances, {}, measureMinGap);
  const double maxGap = measureMinGap(nearestToHost) + kMaxExtraGap * nearestToHost.box.diagonal();
  const Instance& primary = *std::ranges::find_if(instances, [&](const Instance& candidate) {
    return &candidate == &nearestToHost || measureMinGap(candidate) <= maxGap;
  });
  primaryNode_ = primary.node;
  const double maxError = kMaxTransformError * primary.box.diagonal();
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    const Instance& primaryHost = findNearest(primary, host);
    hostNodes_[{primary.node, hosts[host]}] = primaryHost.node;
    for (const Instance& instance : instances) {
      const auto match = std::ranges::find_if(hostInstances[host], [&](const Instance& candidate) {
        const Mat4 matrix = primaryHost.matrix * glm::inverse(candidate.matrix) * instance.matrix;
        return std::ranges::all_of(scene.meshes[part].positions, [&](const Vec3& position) {
          return glm::distance(transformPoint(matrix, position), transformPoint(primary.matrix, position)) <=
                 maxError;
        });
      });
      if (match != hostInstances[host].end())
        hostNodes_.try_emplace({instance.node, hosts[host]}, match->node);
    }
  }
}

double InstancePairs::getDefaultWeight(const MeshTarget& sourceTarget,
                                       std::optional<std::size_t> partNode) const {
  if (!isLinked(partNode, sourceTarget.mesh)) return 0;
  const auto hostNode = findHostNode(partNode, sourceTarget.mesh);
  const Weights weights =
      hostNode ? getDefaultWeights(scene_, *hostNode) : scene_.meshes[sourceTarget.mesh].weights;
  return sourceTarget.target < weights.size() ? weights[sourceTarget.target] : 0;
}

void propagateWeights(Patch& patch, const Asset& file, WeightSource& source, const Mesh& part,
                      const InstancePairs& pairs, std::span<const MeshTarget> sourceTargets) {
  const WeightPropagator propagator{patch, file, source, part, pairs, sourceTargets};
  for (const std::size_t node : listMeshNodes(file, part.index)) {
    const bool hasOwnDefaults = propagator.propagateDefaults(node);
    for (const Clip& clip : source.clips) propagator.propagateClip(clip, node, hasOwnDefaults);
  }
  propagator.propagateBinds();
}

}  // namespace morphlint::synthesis
