#include <fmt/format.h>

#include <set>

#include "base/error.hpp"
#include "base/ranges.hpp"
#include "base/text_format.hpp"
#include "edit/target_synthesis/new_targets.hpp"
#include "edit/transfer/instance_weights.hpp"
#include "edit/transfer/surface_binding.hpp"
#include "geometry/transforms.hpp"

namespace morphlint {
namespace synthesis {
namespace {

/// Matches `selector` against mesh names, then the names of mesh nodes, then mesh indices.
std::optional<std::size_t> findMesh(const Asset& asset, const std::string& selector) {
  if (selector.empty()) return std::nullopt;
  if (std::ranges::count(asset.meshes, selector, &Mesh::name) > 1)
    throw InputError(fmt::format("several meshes are named `{}`", selector), "give the index of one");
  for (const Mesh& mesh : asset.meshes) {
    if (mesh.name == selector) return mesh.index;
  }
  for (const Node& node : asset.nodes) {
    if (node.name == selector && node.mesh) return node.mesh;
  }
  for (const Mesh& mesh : asset.meshes) {
    if (std::to_string(mesh.index) == selector) return mesh.index;
  }
  return std::nullopt;
}

/// Throws the InputError for an unknown `selector`, with the closest mesh name as help.
[[noreturn]] void rejectMeshName(const Asset& asset, const std::string& selector, const std::string& prefix) {
  constexpr std::size_t kMaxListedMeshes = 12;
  const auto labels = mapToVector(asset.meshes, [](const Mesh& mesh) { return formatMeshLabel(mesh); });
  const std::string closest = findClosestWord(selector, mapToVector(asset.meshes, &Mesh::name));
  throw InputError(fmt::format("{} `{}`", prefix, selector),
                   !closest.empty() ? fmt::format("did you mean `{}`?", closest)
                   : labels.empty() ? "the file has no meshes"
                                    : "the file has " + formatList(labels, kMaxListedMeshes));
}

/// The meshes that `selectors` name. If it is empty: all meshes if the source is another file, otherwise
/// those without targets.
std::set<std::size_t> selectPartMeshes(const Asset& file, const std::vector<std::string>& selectors,
                                       std::optional<std::size_t> sourceMesh) {
  std::set<std::size_t> parts;
  for (const std::string& selector : selectors) {
    const auto mesh = findMesh(file, selector);
    if (!mesh) rejectMeshName(file, selector, "there is no mesh");
    if (mesh == sourceMesh)
      throw InputError(fmt::format("`{}` is both the part and the source", selector), "name another mesh");
    parts.insert(*mesh);
  }
  for (const Mesh& mesh : file.meshes) {
    if (selectors.empty() && !(sourceMesh && mesh.hasTargets())) parts.insert(mesh.index);
  }
  if (parts.empty()) throw InputError("the file has no mesh without targets", "name the part with `--mesh`");
  return parts;
}

bool isRegularFile(const std::filesystem::path& path) {
  std::error_code ignoredError;
  return std::filesystem::is_regular_file(path, ignoredError);
}

/// The mesh of `file` that `source` names, if any. Throws an InputError if `source` also names another file.
std::optional<std::size_t> findSourceMesh(const Asset& file, const std::string& source) {
  const auto mesh = findMesh(file, source);
  if (!mesh || !isRegularFile(source) || isSameFile(source, file.path)) return mesh;
  const std::string index = std::to_string(*mesh);
  const std::string alternative = source == index ? file.meshes[*mesh].name : index;
  throw InputError(fmt::format("`--from {}` names both a file and mesh {} of the input", source, index),
                   fmt::format("write `--from ./{}` for the file; for the mesh, {}", source,
                               alternative.empty() ? std::string("rename the file")
                                                   : fmt::format("write `--from {}`", alternative)));
}

class TargetTransfer {
 public:
  TargetTransfer(const SynthesisRequest& request, const TransferOptions& options, AssetWriter& writer)
      : options_(options), transaction_(request, writer) {
    for (const Mesh& mesh : scene_.meshes) {
      const bool isSource = sourceMesh_ ? mesh.index == *sourceMesh_ : mesh.index >= file_.meshes.size();
      if (isSource && mesh.hasTargets() && !worldMeshes_[mesh.index].triangles.empty())
        hosts_.push_back(mesh.index);
    }
    if (hosts_.empty())
      throw InputError(
          fmt::format("`{}` has no surface with morph targets", options.source),
          "`--from` names the surface that morphs, and FILE or `--mesh` the part that rests on it");
  }

  EditResult run() {
    const std::set<std::size_t> parts = selectPartMeshes(file_, options_.meshes, sourceMesh_);
    std::size_t rejectedCount = 0;
    for (const std::size_t part : parts) {
      try {
        transferTo(file_.meshes[part]);
      } catch (const InputError& error) {
        if (!options_.meshes.empty() || ++rejectedCount == parts.size()) throw;
        EditStep& step =
            result_.steps.emplace_back(createMeshStep("unsuitable-part", error.what(), file_.meshes[part]));
        step.notes = {error.help()};
        step.isSkipped = true;
      }
    }
    transaction_.checkPendingOutput("", result_.countChanges() > 0);
    transaction_.finish(result_);
    return result_;
  }

 private:
  Asset loadJoinedScene() {
    const std::filesystem::path source = options_.source;
    if (!isRegularFile(source)) rejectMeshName(file_, options_.source, "there is neither a mesh nor a file");
    if (isSameFile(source, file_.path))
      throw InputError("the source is the file itself", "give `--from` the name of the mesh that morphs");
    transaction_.setSourceFile(source);
    return mergeCompanionAssets(file_, {&source, 1}, transaction_.loadOptions());
  }

  [[nodiscard]] const std::string& getTargetName(const MeshTarget& target) const {
    return scene_.meshes[target.mesh].targetNames[target.target];
  }

  /// Builds the scene of `part` and the hosts, with one channel per target name of the hosts.
  [[nodiscard]] collision::CollisionScene buildPartScene(const Mesh& part) const {
    collision::MorphGroup morphGroup{.meshes = {part.index}};
    std::map<std::pair<std::string, std::size_t>, std::size_t> keyToChannel;
    for (const std::size_t host : hosts_) {
      morphGroup.meshes.push_back(host);
      for (std::size_t target = 0; target < scene_.meshes[host].targetCount(); ++target) {
        const std::string& name = getTargetName({host, target});
        const auto entry =
            keyToChannel.try_emplace({name, name.empty() ? target : 0}, morphGroup.channels.size());
        if (entry.second) morphGroup.channels.emplace_back();
        std::vector<MeshTarget>& channel = morphGroup.channels[entry.first->second];
        if (channel.empty() || channel.back().mesh != host) channel.push_back({host, target});
      }
    }
    if (worldMeshes_[part.index].triangles.empty())
      throw InputError(formatMeshLabel(part) + " has no triangles", "only a surface can rest on another");
    auto partScene = collision::buildCollisionScene(scene_, worldMeshes_, morphGroup);
    if (!partScene)
      throw InputError(fmt::format("the targets of `{}` move nothing", options_.source),
                       "`morphlint inspect` lists them");
    return std::move(*partScene);
  }

  void requireHostContact(const Mesh& part, const SurfaceBinding& binding) const {
    const double unit = binding.scene.unit;
    const float gap = std::ranges::min(binding.closestPoints, {}, &ClosestPoint::distance).distance;
    if (gap >= binding.maxBindDistance) {
      throw InputError(fmt::format("{} rests on nothing: it is {} from `{}`, and would have to be within {}",
                                   formatMeshLabel(part), formatMetres(gap * unit), options_.source,
                                   formatMetres(binding.maxBindDistance * unit)),
                       "place both as they are worn, in the same units and the same rest pose");
    }
    if (options_.mode == TransferMode::Auto && binding.isEnclosed()) {
      throw InputError(
          fmt::format("{} lies inside `{}`, and does not rest on it", formatMeshLabel(part), options_.source),
          "skin slides over teeth and eyes; to transfer the targets anyway, add `--rigid` or `--soft`");
    }
  }

  /// Transforms `part` by its primary instance, and each host by the instance linked to that.
  void selectInstances(const Mesh& part, const InstancePairs& pairs) {
    const std::vector<Mat4> world = computeRestWorldMatrices(scene_);
    const auto selectInstance = [&](std::size_t mesh, std::optional<std::size_t> node) {
      if (worldMeshes_[mesh].node != node)
        worldMeshes_[mesh] = collision::buildWorldMesh(scene_, scene_.meshes[mesh], node, world);
      worldMeshes_[mesh].inScene = false;  // so that the collision scene gets no static parts
    };
    selectInstance(part.index, pairs.getPrimaryNode());
    for (const std::size_t host : hosts_)
      selectInstance(host, pairs.findHostNode(pairs.getPrimaryNode(), host));
  }

  /// Returns a note that lists the instances of `part` not linked to all of `sourceTargets`, if any.
  [[nodiscard]] std::optional<std::string> checkInstances(const Mesh& part, const InstancePairs& pairs,
                                                          std::span<const MeshTarget> sourceTargets) const {
    std::vector<std::string> labels;
    for (const std::size_t node : listMeshNodes(file_, part.index)) {
      const auto isLinked = [&](const MeshTarget& target) { return pairs.isLinked(node, target.mesh); };
      if (std::ranges::all_of(sourceTargets, isLinked)) continue;
      const std::string& name = file_.nodes[node].name;
      labels.push_back(name.empty() ? fmt::format("node {}", node) : fmt::format("`{}`", name));
    }
    if (labels.empty()) return std::nullopt;
    const std::string instances =
        fmt::format("{} with a different transform relative to `{}`: {}",
                    formatCount(labels.size(), "instance"), options_.source, formatList(labels));
    if (file_.vrm == VrmVersion::Zero) {
      throw InputError(fmt::format("{} has {}", formatMeshLabel(part), instances),
                       "a VRM 0.x expression moves every instance; give each a mesh of its own");
    }
    return "skipped " + instances;
  }

  /// The default weights of the new targets move the part. That is correct only if it was modelled on the
  /// neutral shape, so it throws otherwise. Returns the distance in metres, or 0 if it is not visible.
  [[nodiscard]] double checkDefaultPose(const Mesh& part, const InstancePairs& pairs,
                                        const SurfaceBinding& binding, std::span<const std::size_t> channels,
                                        std::span<const std::vector<Vec3>> displacements) const {
    std::set<std::optional<std::size_t>> nodes{pairs.getPrimaryNode()};
    for (const std::size_t node : listMeshNodes(file_, part.index)) nodes.insert(node);
    float maxDistance = 0;
    for (const auto node : nodes) {
      std::vector<Vec3> hostMotion(binding.scene.rest.size()), partMotion(binding.pointCount);
      for (const std::size_t index : channels) {
        const collision::MorphChannel& channel = binding.scene.channels[index];
        const double weight = pairs.getDefaultWeight(channel.targets.front(), node);
        addMotion(channel, weight, hostMotion);
        for (Index point = 0; weight != 0 && point < binding.pointCount; ++point)
          partMotion[point] += static_cast<float>(weight) * displacements[index][point];
      }
      std::vector<Index> movedPoints;
      for (Index point = 0; point < binding.pointCount; ++point) {
        const float distance = glm::length(partMotion[point]);
        if (distance < binding.minVisibleDisplacement) continue;
        movedPoints.push_back(point);
        maxDistance = std::max(maxDistance, distance);
      }
      if (movedPoints.empty() || options_.assumeNeutral ||
          binding.matchesNeutralShape(movedPoints, hostMotion))
        continue;
      throw InputError(
          fmt::format(
              "{} may already fit the default pose of `{}`, whose default weights would move it by {}",
              formatMeshLabel(part), options_.source, formatMetres(maxDistance * binding.scene.unit)),
          "bake those weights into the source with `morphlint slim --bake`; or, if the part was modelled on "
          "the neutral shape, add `--assume-neutral`");
    }
    return maxDistance * binding.scene.unit;
  }

  void transferTo(const Mesh& part) {
    const InstancePairs pairs(scene_, part.index, hosts_);
    selectInstances(part, pairs);
    const collision::CollisionScene partScene = buildPartScene(part);
    const auto isUnnamed = [&](const auto& channel) { return getTargetName(channel.targets[0]).empty(); };
    const bool hasUnnamedTargets = std::ranges::any_of(partScene.channels, isUnnamed);
    if (hasUnnamedTargets && part.hasTargets()) {
      throw InputError(fmt::format("{} has targets, and `{}` has some without names to match them by",
                                   formatMeshLabel(part), options_.source),
                       "name the targets of both");
    }
    const SurfaceBinding binding(partScene);
    requireHostContact(part, binding);
    const bool rigid = options_.mode == TransferMode::Rigid ||
                       (options_.mode == TransferMode::Auto && isLikelyRigid(binding, part));
    std::vector<RigidBody> bodies;
    if (options_.mode != TransferMode::Soft)
      bodies = rigid ? findRigidBodies(binding) : findSmallRigidShells(binding);
    const std::vector<std::vector<Vec3>> displacements = computePartDisplacements(binding, bodies, rigid);

    const MeshSpace space(scene_, worldMeshes_[part.index]);
    std::vector<NewTarget> targets;
    std::vector<MeshTarget> sourceTargets;
    std::vector<std::size_t> addedChannels;
    std::vector<std::string> labels, existingLabels, emptyLabels, existingNames, emptyNames;
    std::vector<double> distances;
    EditStep step = createMeshStep(rigid ? "rigid-part" : "soft-part", "", part);
    for (std::size_t channel = 0; channel < displacements.size(); ++channel) {
      const MeshTarget& sourceTarget = partScene.channels[channel].targets.front();
      const std::string label = formatTargetLabel(scene_.meshes[sourceTarget.mesh], sourceTarget.target);
      const std::string name = getTargetKey(scene_.meshes[sourceTarget.mesh], sourceTarget.target);
      Deltas deltas = space.toLocalDeltas(displacements[channel], partScene.unit);
      if (part.findTarget(getTargetName(sourceTarget))) {
        existingLabels.push_back(label);
        existingNames.push_back(name);
      } else if (deltas.size() == 0 && !options_.keepEmpty && !hasUnnamedTargets) {
        emptyLabels.push_back(label);
        emptyNames.push_back(name);
      } else {
        const double weight = pairs.getDefaultWeight(sourceTarget, pairs.getPrimaryNode());
        targets.push_back({getTargetName(sourceTarget), std::move(deltas), {}, weight});
        sourceTargets.push_back(sourceTarget);
        addedChannels.push_back(channel);
        labels.push_back(label);
        step.targetNames.push_back(name);
        distances.push_back(partScene.unit * computeMaximum(displacements[channel], [](const Vec3& offset) {
                              return glm::length(offset);
                            }));
      }
    }

    std::vector<std::string>& notes = step.notes;
    if (!rigid && !bodies.empty())
      notes.push_back(formatCount(bodies.size(), "small piece moves", "small pieces each move") +
                      " as a whole");
    if (!existingLabels.empty()) notes.push_back("it keeps its own " + formatList(existingLabels));
    if (!emptyLabels.empty())
      notes.push_back(
          fmt::format("it is not moved by {}; `--keep-empty` adds those too", formatList(emptyLabels)));
    if (const auto note = checkInstances(part, pairs, sourceTargets)) notes.push_back(*note);
    const double restDistance = checkDefaultPose(part, pairs, binding, addedChannels, displacements);
    if (restDistance > 0) {
      notes.push_back(
          fmt::format("it is modelled on the neutral shape of `{}`, whose default weights now move it by {}",
                      options_.source, formatMetres(restDistance)));
    }
    step.measures = {{"distances", distances},
                     {"restDistance", restDistance},
                     {"rigidPieces", static_cast<double>(bodies.size())},
                     {"existingTargets", existingNames},
                     {"emptyTargets", emptyNames}};
    if (targets.empty()) {
      step.cause = "no-new-targets";
      step.text = formatMeshLabel(part) + " as it is";
      step.isSkipped = true;
      result_.steps.push_back(std::move(step));
      return;
    }
    step.text = fmt::format("{} to {}, as a {} part: {}", formatCount(targets.size(), "target"),
                            formatMeshLabel(part), rigid ? "rigid" : "soft", formatList(labels));

    std::vector<std::string_view> attributes;
    if (!part.normals.empty()) attributes.push_back(kNormal);
    if (!part.tangents.empty()) attributes.push_back(kTangent);
    appendTargets(transaction_, *transaction_.input().context().meshes[part.index], targets, attributes);
    propagateWeights(transaction_.patch(), file_, weightSource_, part, pairs, sourceTargets);
    result_.steps.push_back(std::move(step));
  }

  const TransferOptions& options_;
  SynthesisTransaction transaction_;
  const Asset& file_ = transaction_.input().asset();
  const std::optional<std::size_t> sourceMesh_ = findSourceMesh(file_, options_.source);
  const Asset scene_ = sourceMesh_ ? file_ : loadJoinedScene();
  std::vector<collision::WorldMesh> worldMeshes_ = collision::buildWorldMeshes(scene_);
  WeightSource weightSource_{scene_, sourceMesh_ ? transaction_.patch().json
                                     : isFbxFile(options_.source)
                                         ? Json::object()
                                         : Document(options_.source, transaction_.loadOptions()).json()};
  std::vector<std::size_t> hosts_;
  EditResult result_;
};

}  // namespace
}  // namespace synthesis

EditResult transferTargets(const SynthesisRequest& request, const TransferOptions& options,
                           AssetWriter& writer) {
  return synthesis::TargetTransfer(request, options, writer).run();
}

}  // namespace morphlint
