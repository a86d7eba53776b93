#include "geometry/collision/attachments.hpp"

#include "base/parallel.hpp"
#include "geometry/collision/posed_scene.hpp"
#include "geometry/statistics.hpp"

namespace morphlint::collision {
namespace {

/// In scene units: about 1 cm on a face.
constexpr float kMaxAttachmentGap = 0.035F;
constexpr float kMinDriftDistance = 0.015F;
constexpr float kMinDriftFraction = 0.2F;
/// The fraction of the contact area that must be exposed for a part to count as attached outside.
constexpr float kMinExposedFraction = 0.65F;
constexpr float kMinAttachmentExposure = 0.3F;
constexpr Index kMaxAttachmentPoints = 3000;
/// A weak motion has at least this cosine with the host's, and a factor in this range.
constexpr float kMinWeakMotionCosine = 0.9F, kMinWeakFactor = 0.1F, kMaxWeakFactor = 0.9F;
/// A weak motion below this factor explains a drift.
constexpr float kMaxDriftingFactor = 0.55F;

Index getTrianglePart(const CollisionScene& scene, Index triangle) {
  return scene.pointToPart[scene.triangles[triangle][0]];
}

/// The closest point within `distance` of `position`, on the parts set in `partMask`.
std::optional<ClosestPoint> findClosestOnParts(const PosedScene& posed, const Vec3& position, float distance,
                                               const std::vector<bool>& partMask) {
  const CollisionScene& scene = posed.scene;
  const auto project = [&](Index triangle, float /*radius*/) {
    if (!partMask[getTrianglePart(scene, triangle)]) return std::optional<ClosestPoint>();
    return projectOntoTriangle(scene.rest, scene.triangles[triangle], position);
  };
  return findClosestPoint(posed, position, distance, project);
}

/// Finds the points at which `part` contacts a morphed surface, but no drifts. `areas` is indexed by part.
Attachment findContact(const PosedScene& posed, std::span<const float> areas, Index part) {
  const CollisionScene& scene = posed.scene;
  const Part& object = scene.parts[part];
  // By part. A static host is like the eyeball under a highlight, which the lid only passes over.
  std::vector<bool> morphedHosts(areas.size()), staticHosts(areas.size());
  for (Index other = 0; other < areas.size(); ++other) {
    // A host needs over a third of the part's area: lashes cannot host a head, but a body can host a coat.
    morphedHosts[other] = !scene.parts[other].isStatic && other != part && 3 * areas[other] > areas[part];
    staticHosts[other] = scene.parts[other].isStatic && areas[other] > areas[part];
  }
  const HitTest isOccluder = [&](const Hit& hit) { return getTrianglePart(scene, hit.triangle) != part; };
  const float gap = std::max(kMaxAttachmentGap, static_cast<float>(scene.groupSize) / 100);

  Attachment attachment{.area = areas[part]};
  float contactArea = 0;
  float exposedArea = 0;
  const Index stride = (object.endPoint - object.firstPoint) / kMaxAttachmentPoints + 1;
  for (Index point = object.firstPoint; point < object.endPoint; point += stride) {
    const Vec3& position = scene.rest[point];
    const std::optional<ClosestPoint> hostPoint = findClosestOnParts(posed, position, gap, morphedHosts);
    if (!hostPoint) continue;

    const float area = glm::length(posed.computeAreaVector(point));
    const Vec3 normal = normalizeOrZero(computeFaceNormal(scene.rest, hostPoint->vertices));
    contactArea += area;
    if (findClosestOnParts(posed, position, hostPoint->distance, staticHosts)) continue;
    const Vec3 origin = position + normal * scene.tolerance;
    if (posed.measureExposure(origin, normal, kMinAttachmentExposure, isOccluder) == 0) continue;
    exposedArea += area;
    attachment.attachmentPoints.push_back({point, *hostPoint, area});
    attachment.hosts.push_back(scene.pointToPart[hostPoint->vertices[0]]);
  }
  sortUnique(attachment.hosts);
  if (exposedArea < kMinExposedFraction * contactArea) return {.inside = true, .area = areas[part]};
  return attachment;
}

/// Measures the contact area where the host moves visibly and the part follows by less than half.
AttachmentDrift measureDrift(const CollisionScene& scene, std::span<const AttachmentPoint> contacts,
                             std::span<const Vec3> surfaceMotion, std::span<const Vec3> objectMotion) {
  std::vector<std::pair<float, Index>> drifted;
  float contactArea = 0;
  AttachmentDrift drift;
  for (const AttachmentPoint& contact : contacts) {
    const Vec3 moved = contact.hostPoint.interpolate(surfaceMotion);
    const float distance = glm::distance(moved, objectMotion[contact.point]);
    contactArea += contact.area;
    if (distance < std::max(kMinDriftDistance, 2 * scene.tolerance)) continue;
    if (2 * glm::dot(moved, objectMotion[contact.point]) >= getSquaredLength(moved)) continue;
    drift.fraction += contact.area;
    drifted.emplace_back(distance, contact.hostPoint.vertices[0]);
  }
  drift.fraction /= contactArea;
  std::ranges::sort(std::views::reverse(drifted));
  for (const auto& [distance, point] : drifted) drift.points.push_back(point);
  drift.distance = drifted.empty() ? 0 : drifted.front().first;
  return drift;
}

std::vector<AttachmentDrift> findDrifts(const CollisionScene& scene, const PoseSpace& poseSpace,
                                        const Part& object, std::span<const AttachmentPoint> contacts) {
  if (contacts.empty()) return {};
  std::vector<AttachmentDrift> drifts;
  for (const ChannelWeight& extreme : poseSpace.listExtremes()) {
    const auto motion = computeDisplacements(scene, scene.channels[extreme.channel], extreme.weight);
    AttachmentDrift drift = measureDrift(scene, contacts, motion, motion);
    drift.channelWeight = extreme;
    if (drift.points.empty() || drift.fraction < kMinDriftFraction) continue;
    // A channel that moves only `object` may follow the host under a different target name.
    const auto isCompensating = [&](const MorphChannel& own) {
      if (own.targets.size() != 1 || own.targets.front().mesh != object.mesh) return false;
      const std::vector<Vec3> ownMotion = computeDisplacements(scene, own, extreme.weight);
      return 2 * measureDrift(scene, contacts, motion, ownMotion).fraction < drift.fraction;
    };
    if (std::ranges::none_of(object.isStatic ? scene.staticPartTargets : scene.channels, isCompensating))
      drifts.push_back(std::move(drift));
  }
  sortDescending(drifts, [](const auto& drift) { return drift.distance * drift.fraction; });
  return drifts;
}

std::vector<WeakMotion> findWeakMotions(const CollisionScene& scene, const Part& object,
                                        std::span<const AttachmentPoint> contacts) {
  if (object.isStatic || contacts.empty()) return {};
  std::vector<WeakMotion> weakMotions;
  for (std::size_t channel = 0; channel < scene.channels.size(); ++channel) {
    const std::vector<Vec3> motion = computeDisplacements(scene, scene.channels[channel]);
    float product = 0, hostEnergy = 0, objectEnergy = 0;
    for (const AttachmentPoint& contact : contacts) {
      const Vec3 moved = contact.hostPoint.interpolate(motion);
      product += glm::dot(moved, motion[contact.point]);
      hostEnergy += getSquaredLength(moved);
      objectEnergy += getSquaredLength(motion[contact.point]);
    }
    if (product <= kMinWeakMotionCosine * std::sqrt(hostEnergy * objectEnergy) || hostEnergy == 0) continue;
    const float factor = product / hostEnergy;
    if (factor > kMinWeakFactor && factor < kMaxWeakFactor) weakMotions.push_back({channel, factor});
  }
  return weakMotions;
}

constexpr Index kEnclosedProbeCount = 24;
constexpr std::size_t kRaysPerProbe = 64;
/// The fraction of probe rays that must hit the host. It is below 1 because an eye socket is open.
constexpr float kMinEnclosedFraction = 0.7F;
/// Displacement thresholds: in scene units for an attached part (about 1 mm on a face), and as a fraction of
/// its size for an enclosed part.
constexpr float kMinAttachedDisplacement = 0.004F, kMinEnclosedDisplacement = 0.02F;
/// Two displacements are in one cluster if they differ by less than this fraction of the first.
constexpr float kMaxClusterDifference = 0.6F;
/// A ray opposes a displacement if the cosine of their angle is below this.
constexpr float kMaxOpposingCosine = -0.3F;
/// Upper and lower teeth are often one part, of which only half should move. An enclosed part is therefore
/// measured by upper quantiles over its probes.
constexpr double kDisplacementQuantile = 0.7, kFollowingQuantile = 0.8;

struct ProbeHits {
  /// The last hit of each ray, since the mouth's interior follows the lips and not the jaw.
  std::vector<Hit> outermost;
  std::vector<std::pair<Vec3, Hit>> innermost;  // the first hit of each ray, nearest first
};

ProbeHits castProbeRays(const PosedScene& posed, const Vec3& position, const std::vector<bool>& hosts) {
  static const std::vector<Vec3> kDirections = generateSphereDirections(kRaysPerProbe);
  ProbeHits probeHits;
  for (const Vec3& direction : kDirections) {
    std::optional<Hit> first, last;
    posed.trace(position, position + direction, [&](const Hit& hit) {
      if (!hosts[getTrianglePart(posed.scene, hit.triangle)]) return false;
      if (!last || hit.fraction > last->fraction) last = hit;
      if (!first || hit.fraction < first->fraction) first = hit;
      return false;
    });
    if (!last) continue;
    probeHits.outermost.push_back(*last);
    probeHits.innermost.emplace_back(direction, *first);
  }
  std::ranges::stable_sort(probeHits.innermost, {}, [](const auto& entry) { return entry.second.fraction; });
  return probeHits;
}

/// The mean and size of the dominant cluster of `motions`, scored by size × √length.
std::pair<Vec3, std::size_t> findDominantMotion(std::span<const Vec3> motions) {
  std::pair<Vec3, std::size_t> best(Vec3(0), 0);
  float bestScore = 0;
  for (const Vec3& seed : motions) {
    const float limit = kMaxClusterDifference * kMaxClusterDifference * getSquaredLength(seed);
    Vec3 sum(0);
    std::size_t count = 0;
    for (const Vec3& other : motions) {
      if (getSquaredLength(other - seed) >= limit) continue;
      sum += other;
      ++count;
    }
    const float score = static_cast<float>(count) * std::sqrt(glm::length(seed));
    if (score <= bestScore) continue;
    bestScore = score;
    best = {sum / static_cast<float>(count), count};
  }
  return best;
}

HostDisplacement measureEnclosingDisplacement(const CollisionScene& scene,
                                              std::span<const ProbeHits> probeHits,
                                              std::span<const Vec3> motion, float size) {
  HostDisplacement displacement;
  std::vector<float> fractions, supportedFractions;
  std::vector<Vec3> motions;
  const auto getMotion = [&](const Hit& hit) {
    return interpolateBarycentric(motion, scene.triangles[hit.triangle], hit.barycentric);
  };
  for (const auto& [hits, innermost] : probeHits) {
    motions.clear();
    for (const Hit& hit : hits) {
      const Vec3 moved = getMotion(hit);
      if (glm::length(moved) > std::max(kMinEnclosedDisplacement * size, scene.tolerance))
        motions.push_back(moved);
    }
    const auto [common, count] = findDominantMotion(motions);
    displacement.motion.push_back(common);
    fractions.push_back(static_cast<float>(count) / kRaysPerProbe);
    const Vec3 direction = normalizeOrZero(common);
    const auto behind = std::ranges::find_if(
        innermost, [&](const auto& entry) { return glm::dot(entry.first, direction) < kMaxOpposingCosine; });
    const Vec3 supportMotion = behind == innermost.end() ? Vec3(0) : getMotion(behind->second);
    supportedFractions.push_back(
        2 * glm::dot(supportMotion, common) > getSquaredLength(common) ? fractions.back() : 0);
  }
  displacement.fraction = computeQuantile(fractions, kDisplacementQuantile);
  displacement.supportedFraction = computeQuantile(supportedFractions, kDisplacementQuantile);
  std::vector<float> distances;
  for (std::size_t probe = 0; probe < fractions.size(); ++probe) {
    if (fractions[probe] >= displacement.fraction)
      distances.push_back(glm::length(displacement.motion[probe]));
  }
  displacement.distance = computeQuantile(distances, 0.5);
  return displacement;
}

HostDisplacement measureAttachedDisplacement(const CollisionScene& scene,
                                             std::span<const AttachmentPoint> contacts,
                                             std::span<const Vec3> motion) {
  HostDisplacement displacement;
  float contactArea = 0;
  std::vector<float> distances;
  for (const AttachmentPoint& contact : contacts) {
    const Vec3 moved = contact.hostPoint.interpolate(motion);
    const bool isMoved = glm::length(moved) > std::max(kMinAttachedDisplacement, 2 * scene.tolerance);
    displacement.motion.push_back(isMoved ? moved : Vec3(0));
    contactArea += contact.area;
    if (!isMoved) continue;
    displacement.fraction += contact.area;
    distances.push_back(glm::length(moved));
  }
  displacement.fraction = contactArea > 0 ? displacement.fraction / contactArea : 0;
  displacement.distance = computeQuantile(distances, kDisplacementQuantile);
  return displacement;
}

/// Sets the probes and host of `part` in `hostMotion`. Returns each probe's ray hits for an enclosed part.
std::vector<ProbeHits> selectProbes(const PosedScene& posed, std::span<const Attachment> attachments,
                                    Index part, HostMotion& hostMotion) {
  const CollisionScene& scene = posed.scene;
  const Part& object = scene.parts[part];
  Box box;
  for (Index point = object.firstPoint; point < object.endPoint; ++point) box.add(DVec3(scene.rest[point]));
  hostMotion.size = static_cast<float>(box.diagonal());

  std::vector<std::size_t> votes(attachments.size());
  std::vector<ProbeHits> probeHits;
  for (const AttachmentPoint& contact : attachments[part].attachmentPoints) {
    hostMotion.probes.push_back(contact.point);
    ++votes[scene.pointToPart[contact.hostPoint.vertices[0]]];
  }
  if (hostMotion.probes.empty()) {
    std::vector<bool> hosts(attachments.size());
    for (Index other = 0; other < attachments.size(); ++other)
      hosts[other] = !scene.parts[other].isStatic && attachments[other].area > attachments[part].area;
    const Index points = object.endPoint - object.firstPoint, count = std::min(points, kEnclosedProbeCount);
    std::size_t hitCount = 0;
    for (Index probe = 0; probe < count; ++probe) {
      const Index point = object.firstPoint + static_cast<Index>(std::uint64_t{probe} * points / count);
      hostMotion.probes.push_back(point);
      hitCount += probeHits.emplace_back(castProbeRays(posed, scene.rest[point], hosts)).outermost.size();
      for (const Hit& hit : probeHits.back().outermost) ++votes[getTrianglePart(scene, hit.triangle)];
    }
    hostMotion.enclosed =
        static_cast<float>(hitCount) > kMinEnclosedFraction * static_cast<float>(count * kRaysPerProbe);
    if (!hostMotion.enclosed) hostMotion.probes.clear();
  }
  hostMotion.host = static_cast<Index>(std::ranges::max_element(votes) - votes.begin());
  return probeHits;
}

}  // namespace

std::vector<Attachment> findAttachments(const CollisionScene& scene, const PoseSpace& poseSpace) {
  std::vector<Attachment> attachments(scene.parts.size());
  if (attachments.size() < 2) return attachments;
  const PosedScene posed(scene);
  const std::vector<float> areas = sumAreas(scene, scene.pointToPart, scene.parts.size());
  for (Index part = 0; part < scene.parts.size(); ++part) {
    Attachment& attachment = attachments[part];
    attachment = findContact(posed, areas, part);
    attachment.drifts = findDrifts(scene, poseSpace, scene.parts[part], attachment.attachmentPoints);
    attachment.weakMotions = findWeakMotions(scene, scene.parts[part], attachment.attachmentPoints);
    std::erase_if(attachment.drifts, [&](const AttachmentDrift& drift) {
      return std::ranges::any_of(attachment.weakMotions, [&](const WeakMotion& weak) {
        return weak.channel == drift.channelWeight.channel && weak.factor < kMaxDriftingFactor;
      });
    });
  }
  return attachments;
}

float HostMotion::measureFollowRatio(const HostDisplacement& displacement,
                                     std::span<const Vec3> motion) const {
  std::vector<float> fractions;
  float dotSum = 0, squaredSum = 0;
  for (std::size_t probe = 0; probe < probes.size(); ++probe) {
    const Vec3& hostDelta = displacement.motion[probe];
    if (hostDelta == Vec3(0)) continue;
    dotSum += glm::dot(hostDelta, motion[probe]);
    squaredSum += getSquaredLength(hostDelta);
    fractions.push_back(glm::dot(hostDelta, motion[probe]) / getSquaredLength(hostDelta));
  }
  return enclosed ? computeQuantile(fractions, kFollowingQuantile) : squaredSum > 0 ? dotSum / squaredSum : 0;
}

std::vector<HostMotion> measureHostMotion(const CollisionScene& scene,
                                          std::span<const Attachment> attachments) {
  std::vector<HostMotion> hostMotions(attachments.size());
  if (attachments.size() < 2) return hostMotions;
  const PosedScene posed(scene);
  std::vector<std::vector<ProbeHits>> partProbeHits(attachments.size());
  parallelFor(attachments.size(), [&](std::size_t part) {
    partProbeHits[part] = selectProbes(posed, attachments, static_cast<Index>(part), hostMotions[part]);
    hostMotions[part].displacements.resize(scene.channels.size());
  });
  parallelFor(scene.channels.size(), [&](std::size_t channel) {
    const std::vector<Vec3> motion = computeDisplacements(scene, scene.channels[channel]);
    for (std::size_t part = 0; part < hostMotions.size(); ++part) {
      HostMotion& hostMotion = hostMotions[part];
      if (hostMotion.probes.empty()) continue;
      hostMotion.displacements[channel] =
          hostMotion.enclosed
              ? measureEnclosingDisplacement(scene, partProbeHits[part], motion, hostMotion.size)
              : measureAttachedDisplacement(scene, attachments[part].attachmentPoints, motion);
    }
  });
  return hostMotions;
}

}  // namespace morphlint::collision
