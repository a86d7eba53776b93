#include <algorithm>

#include "rules/collision/context.hpp"

// Attributes intersections to a part that follows its host too weakly.

namespace morphlint {
namespace {

bool intersectsHost(const PoseSearchResult& poses, Index part, const collision::Defect& defect) {
  const Index crossing = poses.context.scene.pointToPart[defect.worstPoint];
  const Index crossed = poses.context.scene.pointToPart[defect.crossedPoint];
  return part < poses.fits.size() && (crossing == part || crossed == part) &&
         std::ranges::contains(poses.fits[part].hosts, crossing == part ? crossed : crossing);
}

/// The missing motion must account for this fraction of an intersection's depth.
constexpr float kMinExplainedDepthFraction = 0.8F;

/// Whether `part` would move far enough at `defect` to clear it, if `weak` had a factor of 1.
bool explainsDepth(const collision::CollisionScene& scene, Index part, const collision::WeakMotion& weak,
                   const collision::Defect& defect) {
  const collision::MorphChannel& channel = scene.channels[weak.channel];
  for (std::size_t row = 0; row < channel.points.size(); ++row) {
    const Index point = channel.points[row];
    if (scene.pointToPart[point] == part &&
        glm::length(channel.deltas[row]) * (1 / weak.factor - 1) >=
            kMinExplainedDepthFraction * defect.depth &&
        defect.containsPoint(point))
      return true;
  }
  return false;
}

}  // namespace

const collision::Collision* PoseSearchResult::findWeakMotionCollision(Index part, std::size_t channel) const {
  const collision::Combination pose{{channel}};
  const auto weak = std::ranges::find(fits[part].weakMotions, channel, &collision::WeakMotion::channel);
  if (weak == fits[part].weakMotions.end() || context.isAllowed(pose, kPartMismatch) ||
      context.isAllowed(pose, kAttachment) || context.isAllowed(pose, kSelfIntersection))
    return nullptr;
  const auto found = std::ranges::find_if(collisions, [&](const collision::Collision& entry) {
    return entry.combination.size() == 1 && entry.combination.front().channel == channel &&
           intersectsHost(*this, part, entry.defect) && !findDowngradeReason(context, entry) &&
           explainsDepth(context.scene, part, *weak, entry.defect);
  });
  return found == collisions.end() ? nullptr : &*found;
}

bool PoseSearchResult::isCausedByWeakMotion(const collision::Collision& collision) const {
  const auto isWeakPart = [&](Index point) {
    const Index part = context.scene.pointToPart[point];
    return intersectsHost(*this, part, collision.defect) &&
           std::ranges::any_of(collision.combination, [&](const collision::ChannelWeight& entry) {
             return findWeakMotionCollision(part, entry.channel) != nullptr;
           });
  };
  return isWeakPart(collision.defect.worstPoint) || isWeakPart(collision.defect.crossedPoint);
}

}  // namespace morphlint
