#include <map>
#include <numeric>

#include "base/name_parser.hpp"
#include "rules/collision/context.hpp"
#include "rules/shape/name_semantics.hpp"

// The `part-mismatch` check that needs --deep.

namespace morphlint {
namespace collision {
namespace {

/// A morph channel moves the host surface at a part, and the part does not follow.
struct MotionMismatch {
  std::size_t channel = 0;
  float distance = 0;                        // host displacement, in scene units
  float followedFraction = 0;                // the part's motion relative to `distance`
  std::optional<std::size_t> swappedWith;    // the channel that gives the part this motion
  std::optional<std::size_t> mirrorChannel;  // set if `distance` is from the opposite side
  bool isMisdirected = false;                // the part moves far enough, but not in the mirrored direction
  const Collision* collision = nullptr;      // with the host, if the part follows too weakly to avoid it
};

/// Valid teeth follow at least two thirds of the chin's motion, and valid beards nearly all of the skin's.
constexpr float kMinEnclosedFollowFraction = 0.55F, kMinAttachedFollowFraction = 0.6F;
/// An attached part must follow if this fraction of its contact area moves.
constexpr float kMinMovedContactFraction = 0.1F;
/// A jaw covers a third of the solid angle around the teeth. Lips that move sideways cover as much, but move
/// less than a fifth of the teeth's size, or a centimetre on a face.
constexpr float kMinEnclosureFraction = 0.33F, kMinHostDistanceRatio = 0.2F, kMinHostDistance = 0.03F;
/// A weak motion is visible without an intersection from this host displacement: about 4 mm on a face.
constexpr float kMinWeakHostDistance = 0.015F;
/// Moving skin that covers this fraction of the solid angle determines a part's direction, not its distance.
constexpr float kMinDirectionFraction = 0.15F;
/// Left and right motions are symmetric if their ratio exceeds this value.
constexpr float kMinSymmetryRatio = 0.6F;
/// Smallest significant motion of the opposite side, in scene units: about a millimetre on a face.
constexpr float kMinMirroredDistance = 0.004F;
/// Relative tolerance of the areas of a left and a right part.
constexpr float kMirroredAreaTolerance = 0.1F;
/// A part's direction is defined if its mean motion exceeds this fraction of its peak. The opposite part's
/// mirrored direction must then have at least this cosine with it.
constexpr float kMinMeanToPeakRatio = 0.25F, kMinMirroredCosine = 0.5F;
/// A joint drives a part if it has the largest skin weight at this fraction of the part's vertices.
constexpr double kMinJointFraction = 0.2;

/// By joint, the fraction of the part's vertices at which it has the largest weight. An unskinned part
/// belongs to the nearest node at or above its mesh that is a joint or is animated.
auto computeJointFractions(const Asset& asset, const CollisionScene& scene, const Part& part) {
  const auto instance = std::ranges::find(asset.nodes, part.mesh, &Node::mesh);
  const Mesh& mesh = asset.meshes[part.mesh];
  std::map<std::optional<std::size_t>, double> fractions;
  if (instance == asset.nodes.end()) return fractions;
  if (!instance->skin || mesh.influencesPerVertex == 0) {
    std::set<std::optional<std::size_t>> movable;
    for (const Skin& skin : asset.skins) movable.insert(skin.joints.begin(), skin.joints.end());
    for (const Animation& animation : asset.animations) {
      for (const Channel& channel : animation.channels) {
        if (channel.path != ChannelPath::Weights) movable.insert(channel.node);
      }
    }
    std::optional<std::size_t> node = instance - asset.nodes.begin();
    while (node && !movable.contains(node)) node = asset.nodes[*node].parent;
    fractions[node] = 1;
    return fractions;
  }
  const std::vector<std::size_t>& joints = asset.skins[*instance->skin].joints;
  for (Index point = part.firstPoint; point < part.endPoint; ++point) {
    const std::size_t count = mesh.influencesPerVertex;
    const auto influences = std::span(mesh.influences).subspan(scene.pointToVertex[point] * count, count);
    const Index joint = std::ranges::max(influences, {}, &Influence::weight).joint;
    if (joint < joints.size()) fractions[joints[joint]] += 1.0 / (part.endPoint - part.firstPoint);
  }
  return fractions;
}

/// Whether a joint drives `part` but not `host`, or branches from a parent that drives more of `host`.
bool hasOwnBone(const Asset& asset, const CollisionScene& scene, const Part& part, const Part& host) {
  auto hostFractions = computeJointFractions(asset, scene, host);
  for (const auto& [joint, fraction] : computeJointFractions(asset, scene, part)) {
    if (!joint || fraction < kMinJointFraction) continue;
    const std::optional<std::size_t> parent = asset.nodes[*joint].parent;
    if (hostFractions[joint] == 0 ||
        (parent && asset.nodes[*parent].children.size() > 1 && hostFractions[parent] > hostFractions[joint]))
      return true;
  }
  return false;
}

/// The motion of one part under each morph channel, sampled at its probe vertices.
class PartMotion {
 public:
  PartMotion(const PoseSearchResult& poses, const HostMotion& partSurroundings, Index index)
      : surroundings(partSurroundings),
        context_(poses.context),
        part_(context_.scene.parts[index]),
        mesh_(context_.assetContext.asset.meshes[part_.mesh]),
        fit_(poses.fits[index]),
        poses_(poses),
        index_(index) {
    if (surroundings.probes.empty()) return;
    for (const MorphChannel& channel : context_.scene.channels) motions_.push_back(sampleAtProbes(channel));
    for (std::size_t channel = 0; channel < motions_.size(); ++channel) {
      const auto& targets = context_.scene.channels[channel].targets;
      if (targets.size() == 1 && targets.front().mesh == part_.mesh)
        privateMotions_.push_back(motions_[channel]);
      if (isHostMoving(channel) && isFollowing(channel, motions_[channel])) followsAnyChannel_ = true;
    }
    for (const MorphChannel& privateChannel : context_.scene.staticPartTargets) {
      if (privateChannel.targets.front().mesh == part_.mesh)
        privateMotions_.push_back(sampleAtProbes(privateChannel));
    }
  }

  const HostMotion& surroundings;

  [[nodiscard]] float computePeak(std::size_t channel) const { return computeMaxLength(motions_[channel]); }

  [[nodiscard]] Vec3 computeMean(std::size_t channel) const {
    return std::accumulate(motions_[channel].begin(), motions_[channel].end(), Vec3(0)) /
           static_cast<float>(surroundings.probes.size());
  }

  [[nodiscard]] Vec3 computeCentre() const {
    const auto rest = context_.scene.rest.begin();
    return std::accumulate(rest + part_.firstPoint, rest + part_.endPoint, Vec3(0)) /
           static_cast<float>(part_.endPoint - part_.firstPoint);
  }

  [[nodiscard]] bool isHostMoving(std::size_t channel) const {
    return surroundings.displacements[channel].fraction >=
           (surroundings.enclosed ? kMinDirectionFraction : kMinMovedContactFraction);
  }

  /// Whether the contract allows the mismatch, `attachment` reports it, or a target of another name follows.
  [[nodiscard]] bool isExempt(std::size_t channel) const {
    const Combination setting{{channel}};
    return context_.isAllowed(setting, kPartMismatch) || context_.isAllowed(setting, kAttachment) ||
           std::ranges::any_of(fit_.drifts,
                               [&](const auto& drift) { return drift.channelWeight.channel == channel; }) ||
           std::ranges::any_of(privateMotions_,
                               [&](const auto& motion) { return isFollowing(channel, motion); });
  }

  [[nodiscard]] std::vector<MotionMismatch> findMismatches() const {
    std::vector<MotionMismatch> found;
    for (std::size_t channel = 0; channel < motions_.size(); ++channel) {
      if (const Collision* collision = poses_.findWeakMotionCollision(index_, channel)) {
        found.emplace_back(createMismatch(channel)).collision = collision;
        continue;
      }
      if (!isHostMoving(channel) || isFollowing(channel, motions_[channel]) || isExempt(channel)) continue;
      const std::optional<std::size_t> partner = findSwappedChannel(channel);
      if (partner || shouldFollow(channel)) found.push_back(createMismatch(channel, partner));
    }
    const CollisionScene& scene = context_.scene;
    if (!found.empty() && !followsAnyChannel_ && fit_.weakMotions.empty() &&
        hasOwnBone(context_.assetContext.asset, scene, part_, scene.parts[surroundings.host]))
      found.clear();
    return found;
  }

  [[nodiscard]] MotionMismatch createMismatch(std::size_t channel,
                                              std::optional<std::size_t> partner = {}) const {
    const HostDisplacement& host = surroundings.displacements[channel];
    const auto weak = std::ranges::find(fit_.weakMotions, channel, &WeakMotion::channel);
    return {channel, host.distance,
            weak == fit_.weakMotions.end() ? surroundings.measureFollowRatio(host, motions_[channel])
                                           : weak->factor,
            partner};
  }

 private:
  [[nodiscard]] std::vector<Vec3> sampleAtProbes(const MorphChannel& channel) const {
    std::vector<Vec3> motion(surroundings.probes.size());
    for (std::size_t row = 0; row < channel.points.size(); ++row) {
      const Index point = channel.points[row];
      if (point < part_.firstPoint || point >= part_.endPoint) continue;
      const auto probe = std::ranges::lower_bound(surroundings.probes, point);
      if (probe != surroundings.probes.end() && *probe == point)
        motion[probe - surroundings.probes.begin()] = channel.deltas[row];
    }
    return motion;
  }

  [[nodiscard]] bool isFollowing(std::size_t channel, std::span<const Vec3> motion) const {
    return surroundings.measureFollowRatio(surroundings.displacements[channel], motion) >=
           (surroundings.enclosed ? kMinEnclosedFollowFraction : kMinAttachedFollowFraction);
  }

  [[nodiscard]] bool shouldFollow(std::size_t channel) const {
    const HostDisplacement& host = surroundings.displacements[channel];
    if (std::ranges::contains(fit_.weakMotions, channel, &WeakMotion::channel) &&
        computeMaxLength(host.motion) >= kMinWeakHostDistance)
      return true;
    if (!surroundings.enclosed && context_.findTargetIn(mesh_, channel)) return followsAnyChannel_;
    if (!surroundings.enclosed) return !part_.isStatic && host.distance >= kMinHostDistance;
    if (host.fraction < kMinEnclosureFraction ||
        (!followsAnyChannel_ && host.supportedFraction < kMinEnclosureFraction))
      return false;
    const bool isJaw = containsAnyToken(context_.getTargetName(channel), {"jaw"});
    return (isJaw && followsAnyChannel_) ||
           host.distance >= std::max(kMinHostDistanceRatio * surroundings.size, kMinHostDistance);
  }

  /// The channel whose part motion matches the host motion of `channel`, and vice versa.
  [[nodiscard]] std::optional<std::size_t> findSwappedChannel(std::size_t channel) const {
    for (std::size_t other = 0; other < motions_.size(); ++other) {
      if (other != channel && isHostMoving(other) && !isFollowing(other, motions_[other]) &&
          isFollowing(channel, motions_[other]) && isFollowing(other, motions_[channel]))
        return other;
    }
    return std::nullopt;
  }

  const CollisionContext& context_;
  const Part& part_;
  const Mesh& mesh_;
  const Attachment& fit_;
  const PoseSearchResult& poses_;
  Index index_;
  std::vector<std::vector<Vec3>> motions_;         // by channel and probe
  std::vector<std::vector<Vec3>> privateMotions_;  // of targets whose names no other mesh has
  bool followsAnyChannel_ = false;
};

/// The left and right channel pairs, in both orders.
std::vector<std::pair<std::size_t, std::size_t>> listMirrorChannelPairs(const CollisionContext& context) {
  std::vector<std::string> names(context.scene.channels.size());
  for (std::size_t channel = 0; channel < names.size(); ++channel)
    names[channel] = context.getTargetName(channel);
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (const MirrorPair& pair : findMirrorPairs(names))
    pairs.insert(pairs.end(), {{pair.left, pair.right}, {pair.right, pair.left}});
  return pairs;
}

/// Eyelids barely follow a rotating eye, so its expected motion is derived from the other eye.
std::optional<MotionMismatch> findMirrorMismatch(const PartMotion& part, std::size_t channel,
                                                 const PartMotion& mirrored, std::size_t mirrorChannel) {
  const HostDisplacement &host = part.surroundings.displacements[channel],
                         &mirroredHost = mirrored.surroundings.displacements[mirrorChannel];
  const bool isHostSymmetric = mirroredHost.distance > 0 &&
                               host.distance > kMinSymmetryRatio * mirroredHost.distance &&
                               host.fraction > kMinSymmetryRatio * mirroredHost.fraction;
  const float expectedDistance =
      mirrored.computePeak(mirrorChannel) * std::min(1.F, host.distance / mirroredHost.distance);
  if (!isHostSymmetric || expectedDistance < kMinMirroredDistance || part.isExempt(channel))
    return std::nullopt;
  if (part.computePeak(channel) < kMinSymmetryRatio * expectedDistance)
    return MotionMismatch{channel, expectedDistance, part.computePeak(channel) / expectedDistance,
                          std::nullopt, mirrorChannel};
  if (&part == &mirrored) return std::nullopt;
  const Vec3 expectedMotion = glm::reflect(mirrored.computeMean(mirrorChannel),
                                           normalizeOrZero(mirrored.computeCentre() - part.computeCentre()));
  const bool isMisdirected = glm::length(expectedMotion) > kMinMeanToPeakRatio * expectedDistance &&
                             glm::dot(normalizeOrZero(expectedMotion),
                                      normalizeOrZero(part.computeMean(channel))) < kMinMirroredCosine;
  // If the two sides disagree, the one that follows its host less is reported.
  if (!isMisdirected || part.createMismatch(channel).followedFraction >=
                            mirrored.createMismatch(mirrorChannel).followedFraction)
    return std::nullopt;
  return MotionMismatch{channel, expectedDistance, 0, std::nullopt, mirrorChannel, true};
}

/// Returns the mismatches by part index, largest first, excluding those that `attachment` reports.
std::vector<std::vector<MotionMismatch>> findMotionMismatches(const PoseSearchResult& poses,
                                                              std::span<const HostMotion> surroundings) {
  std::vector<PartMotion> parts;
  parts.reserve(surroundings.size());
  for (Index part = 0; part < surroundings.size(); ++part)
    parts.emplace_back(poses, surroundings[part], part);
  const auto mirrorPairs = listMirrorChannelPairs(poses.context);
  std::vector<std::vector<MotionMismatch>> mismatches(parts.size());
  for (std::size_t part = 0; part < parts.size(); ++part) {
    if (surroundings[part].probes.empty()) continue;
    mismatches[part] = parts[part].findMismatches();
    for (std::size_t other = 0; other < parts.size(); ++other) {
      const float area = poses.fits[part].area;
      if (surroundings[other].probes.empty() ||
          std::abs(poses.fits[other].area - area) > kMirroredAreaTolerance * area)
        continue;
      // Upper and lower teeth also have similar areas, but the same channels move their hosts.
      for (const auto& [channel, mirrorChannel] : mirrorPairs) {
        const bool isOtherSide =
            other == part || surroundings[other].displacements[channel].fraction <
                                 kMinSymmetryRatio * surroundings[part].displacements[channel].fraction;
        if (!isOtherSide || std::ranges::contains(mismatches[part], channel, &MotionMismatch::channel))
          continue;
        if (const auto mismatch = findMirrorMismatch(parts[part], channel, parts[other], mirrorChannel))
          mismatches[part].push_back(*mismatch);
      }
    }
    sortDescending(mismatches[part], [](const MotionMismatch& mismatch) {
      return mismatch.distance * (1 - mismatch.followedFraction);
    });
  }
  return mismatches;
}

/// A part that follows less than this fraction of its host's motion is reported as static.
constexpr float kMinPartialMotionFraction = 0.1F;

std::string formatMotionMismatch(const CollisionContext& context, const Mesh& part, const Mesh& host,
                                 bool enclosed, const MotionMismatch& mismatch, Diagnostic& diagnostic) {
  const std::string channel = context.formatLabel(mismatch.channel), name = formatMeshLabel(part);
  const std::string distance =
      formatMetres(diagnostic.recordMeasure("distance", mismatch.distance * context.scene.unit));
  const std::string percentage = formatPercent(diagnostic.recordMeasure("factor", mismatch.followedFraction));
  const bool isStatic = mismatch.followedFraction < kMinPartialMotionFraction;
  const bool isOpposite = mismatch.followedFraction < -kMinPartialMotionFraction;
  const std::string partialMotion = "goes only " + percentage + " of the way";
  if (mismatch.swappedWith)
    return fmt::format("{} has the shapes of {} and {} swapped, compared with {}", name, channel,
                       context.formatLabel(*mismatch.swappedWith), formatMeshLabel(host));
  if (mismatch.mirrorChannel && mismatch.isMisdirected) {
    return fmt::format("{} moves in the wrong direction under {}, compared with the other side under {}",
                       name, channel, context.formatLabel(*mismatch.mirrorChannel));
  }
  if (mismatch.mirrorChannel) {
    return fmt::format("{} {} under {}, though {} moves the other side by {}", name,
                       isStatic ? "does not move" : partialMotion, channel,
                       context.formatLabel(*mismatch.mirrorChannel), distance);
  }
  return fmt::format("{} moves {} {} {} by {}, and {} {}", channel, formatMeshLabel(host),
                     enclosed ? "around" : "beneath", name, distance, name,
                     isOpposite ? "moves in the opposite direction"
                     : isStatic ? "does not follow"
                                : partialMotion);
}

/// Adds the notes on the intersection that `mismatches` cause, and on all but the first of them.
void addMismatchNotes(const CollisionContext& context, const Mesh& part,
                      std::span<const MotionMismatch> mismatches, Diagnostic& diagnostic) {
  const MotionMismatch& worst = mismatches.front();
  if (!worst.swappedWith && !worst.isMisdirected &&
      std::abs(worst.followedFraction) < kMinPartialMotionFraction)
    diagnostic.notes.push_back(context.formatMissingTargetNote(part, worst.channel));
  if (worst.collision != nullptr) {
    addNote(
        diagnostic, "as a result, the two surfaces intersect by {}",
        formatMetres(diagnostic.recordMeasure("depth", worst.collision->defect.depth * context.scene.unit)));
  }
  if (mismatches.size() <= (worst.swappedWith ? 2 : 1)) return;
  diagnostic.measures["names"] = mapToVector(
      mismatches, [&](const MotionMismatch& mismatch) { return context.getTargetName(mismatch.channel); });
  diagnostic.measures["factors"] = mapToVector(
      mismatches, [](const MotionMismatch& mismatch) { return double{mismatch.followedFraction}; });
  const auto labels = mapToVector(mismatches.subspan(1), [&](const MotionMismatch& mismatch) {
    const bool isPartial = !mismatch.swappedWith && mismatch.followedFraction >= kMinPartialMotionFraction;
    return context.formatLabel(mismatch.channel) +
           (isPartial ? fmt::format(" beyond {}", formatPercent(mismatch.followedFraction)) : "");
  });
  addNote(diagnostic, "nor does it follow {}", formatList(labels, 6));
}

Diagnostic createMotionMismatchDiagnostic(const CollisionContext& context, const Part& part,
                                          const HostMotion& surroundings,
                                          std::span<const MotionMismatch> mismatches) {
  const Asset& asset = context.assetContext.asset;
  const Mesh &mesh = asset.meshes[part.mesh],
             &host = asset.meshes[context.scene.parts[surroundings.host].mesh];
  std::vector<std::size_t> targets;
  std::vector<std::string> missingNames;
  for (const MotionMismatch& mismatch : mismatches) {
    if (const auto target = context.findTargetIn(mesh, mismatch.channel)) {
      targets.push_back(*target);
    } else {
      missingNames.push_back(context.getTargetName(mismatch.channel));
    }
  }
  Diagnostic diagnostic = context.assetContext.meshes[mesh.index]->createDiagnostic(kPartMismatch, targets);
  diagnostic.poseSources.assign(targets.size(), OtherMeshesPose{});
  diagnostic.content.namesMesh = true;
  diagnostic.otherMesh = host.index;
  diagnostic.targetNames.append_range(missingNames);
  if (!missingNames.empty()) diagnostic.measures["missing"] = missingNames;
  const MotionMismatch& worst = mismatches.front();
  for (std::size_t probe = 0;
       probe < surroundings.probes.size() && diagnostic.vertices.size() < kMaxMarkedVertices; ++probe) {
    if (surroundings.displacements[worst.channel].motion[probe] != Vec3(0))
      diagnostic.vertices.push_back(context.scene.pointToVertex[surroundings.probes[probe]]);
  }
  diagnostic.message = formatMotionMismatch(context, mesh, host, surroundings.enclosed, worst, diagnostic);
  addMismatchNotes(context, mesh, mismatches, diagnostic);
  diagnostic.help =
      worst.swappedWith ? "exchange the names of the two targets on that mesh"
      : !missingNames.empty() && !surroundings.enclosed
          ? "give it the targets that it lacks; `morphlint transfer` does"
          : fmt::format(
                "give {} the full motion, under the same name; if the difference is intended, give the "
                "target `allow = [\"{}\"]` in the contract",
                formatMeshLabel(mesh), kPartMismatch.id);
  return diagnostic;
}

}  // namespace
}  // namespace collision

void checkPartMotion(const PoseSearchResult& poses, Diagnostics& diagnostics) {
  const collision::CollisionScene& scene = poses.context.scene;
  const auto surroundings = collision::measureHostMotion(scene, poses.fits);
  const auto mismatches = collision::findMotionMismatches(poses, surroundings);
  for (std::size_t part = 0; part < mismatches.size(); ++part) {
    if (!mismatches[part].empty())
      diagnostics.push_back(collision::createMotionMismatchDiagnostic(poses.context, scene.parts[part],
                                                                      surroundings[part], mismatches[part]));
  }
}

}  // namespace morphlint
