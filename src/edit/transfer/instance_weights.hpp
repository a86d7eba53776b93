#pragma once

#include <map>
#include <optional>
#include <span>

#include "base/asset.hpp"
#include "geometry/collision/collision_scene.hpp"
#include "geometry/pose/clip.hpp"
#include "gltf/patch/patch.hpp"

namespace morphlint::synthesis {

using collision::MeshTarget;

/// Links instances of a part to instances of its hosts. The new deltas are correct only for an instance whose
/// transform relative to the host equals the primary instance's, so no other is linked.
class InstancePairs {
 public:
  /// `scene` must be loaded in full, and outlive the object.
  InstancePairs(const Asset& scene, std::size_t part, std::span<const std::size_t> hosts);

  /// The first instance of the part that is near a host. The new targets are computed for it.
  [[nodiscard]] std::optional<std::size_t> getPrimaryNode() const { return primaryNode_; }
  [[nodiscard]] bool isLinked(std::optional<std::size_t> partNode, std::size_t host) const {
    return hostNodes_.contains({partNode, host});
  }
  /// None if the instance is not linked, or `host` has no node.
  [[nodiscard]] std::optional<std::size_t> findHostNode(std::optional<std::size_t> partNode,
                                                        std::size_t host) const {
    return isLinked(partNode, host) ? hostNodes_.at({partNode, host}) : std::nullopt;
  }
  /// The default weight of `sourceTarget` for the instance at `partNode`; 0 if that is not linked.
  [[nodiscard]] double getDefaultWeight(const MeshTarget& sourceTarget,
                                        std::optional<std::size_t> partNode) const;

 private:
  const Asset& scene_;
  std::optional<std::size_t> primaryNode_;
  std::map<std::pair<std::optional<std::size_t>, std::size_t>, std::optional<std::size_t>> hostNodes_;
};

/// The weights that a transfer copies, shared by all its parts.
struct WeightSource {
  const Asset& scene;  // the edited file, followed by the source if that is another file
  Json json;           // of the file that contains the source
  std::vector<Clip> clips = createClips(scene);
  std::map<std::size_t, std::size_t> animationMap;  // source animation index to index in the edited file
};

/// Copies default weights, animation curves and VRM binds from `sourceTargets` to the new targets of `part`,
/// a mesh of `file`, which must have one for each.
void propagateWeights(Patch& patch, const Asset& file, WeightSource& source, const Mesh& part,
                      const InstancePairs& pairs, std::span<const MeshTarget> sourceTargets);

}  // namespace morphlint::synthesis
