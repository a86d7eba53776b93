#include "rules/collision/context.hpp"

#include <fmt/ranges.h>

#include <set>

#include "base/name_parser.hpp"

namespace morphlint::collision {
namespace {

std::string formatOnsetNote(const CollisionContext& context, const Collision& collision, double onset) {
  const Combination& settings = collision.combination;
  if (context.isInBetweenPose(settings))
    return "the clips reach this pose from another in-between, and not from rest";
  const double first = settings.front().weight;
  if (settings.size() == 1) {
    return fmt::format("it starts at weight {:.2f}{}", first * onset,
                       collision.isTransient ? ", and disappears before the end of the range" : "");
  }
  if (std::ranges::all_of(settings, [&](const ChannelWeight& entry) { return entry.weight == first; }))
    return fmt::format("it starts at weight {:.2f} of each", first * onset);
  std::vector<std::string> weights;
  for (const ChannelWeight& entry : settings)
    weights.push_back(fmt::format("{:.2f} of {}", entry.weight * onset, context.formatLabel(entry.channel)));
  return "it starts at weight " + formatList(weights, weights.size());
}

std::string formatLocationNote(const CollisionContext& context, const Defect& defect,
                               Diagnostic& diagnostic) {
  const DVec3 position = context.scene.origin + DVec3(defect.position) * context.scene.unit;
  diagnostic.measures["position"] = std::vector{position.x, position.y, position.z};
  const int decimals =
      static_cast<int>(std::fmin(std::fmax(std::ceil(2 - std::log10(context.scene.unit)), 0), 15));
  return fmt::format("it is worst at vertex {1} of {2}, at ({3:.{0}f}, {4:.{0}f}, {5:.{0}f}) in the scene",
                     decimals, context.scene.pointToVertex[defect.worstPoint],
                     formatMeshLabel(context.getMeshAt(defect.worstPoint)), position.x, position.y,
                     position.z);
}

constexpr std::size_t kMaxListedCollisions = 12;
constexpr std::size_t kMaxSimilarListed = 3;
/// A weight limit below this fraction of the range makes the target useless, so none is suggested.
constexpr double kMinUsefulWeightFraction = 0.25;

struct CollisionGroup {
  const Collision* collision = nullptr;
  std::vector<const Collision*> similar;
};

/// Lists the poses of `collisions`, and records their weights as the measure `otherWeights`.
std::string formatOtherPoses(const CollisionContext& context, std::span<const Collision* const> collisions,
                             std::size_t maxItems, Diagnostic& diagnostic) {
  std::vector<double> weights;
  for (const Collision* collision : collisions)
    weights.append_range(mapToVector(collision->combination, &ChannelWeight::weight));
  diagnostic.measures["otherWeights"] = std::move(weights);
  const auto formatPose = [&](const Collision* collision) {
    return context.formatLabel(collision->combination);
  };
  return formatList(mapToVector(collisions, formatPose), maxItems);
}

/// Whether each channel of `first` excludes each of `second`, as the frames of a flipbook do.
bool isMutuallyExclusive(const CollisionContext& context, const Combination& first,
                         const Combination& second) {
  return std::ranges::all_of(first, [&](const ChannelWeight& setting) {
    return std::ranges::all_of(second, [&](const ChannelWeight& other) {
      return context.poseSpace.isExclusivePair(setting.channel, other.channel);
    });
  });
}

/// Whether `candidate` is in the same region as `representative`, and shares a target or a flipbook with it.
/// Outside a flipbook, a single-target collision is never merged, and a pose that the file plays is merged
/// only into another played pose.
bool canRepresent(const CollisionContext& context, const Collision& representative,
                  const Collision& candidate) {
  if (!representative.defect.containsPoint(candidate.defect.worstPoint)) return false;
  if (!representative.authoredPoses.empty() && representative.authoredPoses.front()->time &&
      isMutuallyExclusive(context, representative.combination, candidate.combination)) {
    return true;
  }
  const auto isShared = [&](const ChannelWeight& setting) {
    return std::ranges::contains(representative.combination, setting.channel, &ChannelWeight::channel);
  };
  return candidate.combination.size() > 1 && std::ranges::any_of(candidate.combination, isShared) &&
         (candidate.authoredPoses.empty() || !representative.authoredPoses.empty());
}

/// Warnings come first, so that info collisions neither displace nor absorb them.
std::vector<CollisionGroup> groupCollisions(const CollisionContext& context, const Rule& rule,
                                            DefectKind kind, std::span<const Collision> collisions) {
  std::vector<const Collision*> selected;
  for (const Collision& item : collisions) {
    if (item.defect.kind == kind && !item.defect.staticPart && !context.isAllowed(item.combination, rule))
      selected.push_back(&item);
  }
  std::ranges::stable_partition(selected,
                                [&](const Collision* item) { return !findDowngradeReason(context, *item); });

  std::vector<CollisionGroup> groups;
  for (const Collision* collision : selected) {
    const auto matchingGroup = std::ranges::find_if(groups, [&](const CollisionGroup& group) {
      return canRepresent(context, *group.collision, *collision);
    });
    if (matchingGroup == groups.end()) {
      groups.push_back({collision});
    } else {
      matchingGroup->similar.push_back(collision);
    }
  }
  return groups;
}

/// A product of weights grows slowly, so an `onset` below 0.5 needs the `minimum` activation.
std::string formatCorrectiveHelp(const CollisionContext& context, const Combination& settings, double onset) {
  std::vector<std::string> names;
  std::vector<std::string> drivers;
  for (const ChannelWeight& setting : settings) {
    const std::string& name = context.getTargetName(setting.channel);
    const std::size_t target = context.scene.channels[setting.channel].targets.front().target;
    names.push_back(name.empty() ? std::to_string(target) : name);
    drivers.push_back(name.empty() ? names.back() : fmt::format("{:?}", name));
  }
  return fmt::format(
      "`morphlint correct` makes a corrective target for this pose; or sculpt one and declare it in the "
      "contract as a `[[corrective]]` with `target = {:?}`, `drivers = [{}]` and `activation = \"{}\"`; if "
      "they are never used together, list them under `[[exclusive]]`",
      fmt::format("{}", fmt::join(names, "_")), fmt::join(drivers, ", "),
      onset < 0.5 ? "minimum" : "product");
}

std::string formatCollisionHelp(const CollisionContext& context, const Collision& collision, const Rule& rule,
                                double onset) {
  if (const auto corrective = context.poseSpace.findCorrective(collision.combination)) {
    return fmt::format("resculpt the corrective {}, which is applied here and does not clear it",
                       context.formatLabel(*corrective));
  }
  const Combination& settings = collision.combination;
  const std::string allowHelp = fmt::format("`allow = [\"{}\"]` in the contract", rule.id);
  if (context.isInBetweenPose(settings))
    return "resculpt the in-betweens there, or add another; if it is intended, give one of them " + allowHelp;
  if (settings.size() != 1) {
    if (!isMutuallyExclusive(context, settings, settings))
      return formatCorrectiveHelp(context, settings, onset);
    return "these targets are mutually exclusive, so resculpt them there or add an in-between target; if it "
           "is intended, give one of them " +
           allowHelp;
  }
  const auto [channel, weight] = settings.front();
  const std::string label = context.formatLabel(channel);
  std::string help = fmt::format("resculpt {} there", label);
  if (collision.isTransient) {
    help = fmt::format("add an in-between target for {}, or resculpt it to avoid the collision", label);
  } else if (onset >= kMinUsefulWeightFraction) {
    help += fmt::format(", or keep its weight {} {:.2f}", weight > 0 ? "below" : "above", weight * onset);
  }
  return help + "; if it is intended, give the target " + allowHelp;
}

Diagnostic createRemainderDiagnostic(const CollisionContext& context, const Rule& rule,
                                     std::span<const CollisionGroup> groups) {
  std::size_t count = 0;
  for (const CollisionGroup& group : groups) count += 1 + group.similar.size();
  Diagnostic result = context.assetContext.meshes[context.scene.parts.front().mesh]->createDiagnostic(rule);
  result.severity = Severity::Info;
  result.message =
      fmt::format("{} the same defect, less visibly",
                  formatCount(result.recordMeasure("count", count), "more pose has", "more poses have"));
  addNote(result, "the next are {}",
          formatOtherPoses(context, mapToVector(groups, &CollisionGroup::collision), kMaxListedCollisions,
                           result));
  result.help = "fix or allow the poses above, and these will be listed instead";
  return result;
}

/// Minimum visible area for a warning where one shell penetrates another: about 6 mm across on a face.
constexpr float kMinWarningArea = 4e-4F;
/// A fold or a self-intersection of one shell has no colour contrast, so its threshold is higher.
constexpr float kMinWarningCreaseArea = 1e-3F;
/// Minimum penetration depth for two targets at their extreme weights: about 2 mm on a face.
constexpr float kMinPairDepth = 0.0075F;
/// Two targets are equivalent if their difference has less than this fraction of their energy.
constexpr double kSameMotionEnergyFraction = 0.05;

/// ARKit's `mouthClose` shuts the lips over an open jaw, and `tongueOut` needs one to pass through. On a
/// closed jaw, every rig drives them through the lips.
bool isMissingJawOpen(const CollisionContext& context, const Combination& settings) {
  const auto isActive = [&](std::string_view name) {
    return std::ranges::any_of(settings, [&](const ChannelWeight& item) {
      return normalizeLocalName(context.getTargetName(item.channel)) == name;
    });
  };
  bool hasJaw = false;
  for (std::size_t channel = 0; channel < context.scene.channels.size(); ++channel)
    hasJaw = hasJaw || normalizeLocalName(context.getTargetName(channel)) == "jawopen";
  return hasJaw && !isActive("jawopen") && (isActive("mouthclose") || isActive("tongueout"));
}

/// Whether both channels move a colliding shell equally, as one shape named for two standards does.
bool hasEquivalentChannels(const CollisionScene& scene, const Collision& collision) {
  if (collision.combination.size() != 2) return false;
  const auto first = computeDisplacements(scene, scene.channels[collision.combination[0].channel]);
  const auto second = computeDisplacements(scene, scene.channels[collision.combination[1].channel]);
  const auto hasSameMotion = [&](Index shellPoint) {
    double differenceEnergy = 0, motionEnergy = 0;
    for (Index point = 0; point < first.size(); ++point) {
      if (scene.pointToShell[point] != scene.pointToShell[shellPoint]) continue;
      differenceEnergy += getSquaredLength(first[point] - second[point]);
      motionEnergy += std::min(getSquaredLength(first[point]), getSquaredLength(second[point]));
    }
    return differenceEnergy < kSameMotionEnergyFraction * motionEnergy;
  };
  return hasSameMotion(collision.defect.worstPoint) || hasSameMotion(collision.defect.crossedPoint);
}

}  // namespace

std::optional<std::size_t> CollisionContext::findTargetIn(const Mesh& mesh, std::size_t channel) const {
  const std::vector<MeshTarget>& targets = scene.channels[channel].targets;
  const auto found = std::ranges::find(targets, mesh.index, &MeshTarget::mesh);
  return found == targets.end() ? std::nullopt : std::optional(found->target);
}

bool CollisionContext::isAllowed(const Combination& settings, const Rule& rule) const {
  for (const ChannelWeight& setting : settings) {
    for (const MeshTarget& entry : scene.channels[setting.channel].targets) {
      if (assetContext.meshes[entry.mesh]->resolvedContract.isAllowed(entry.target, rule.id)) return true;
    }
  }
  return false;
}

Diagnostic CollisionContext::createDiagnostic(const Rule& rule, const Mesh& mesh, const Combination& settings,
                                              std::span<const Index> points) const {
  std::vector<std::size_t> targets;
  for (const ChannelWeight& setting : settings) {
    if (const auto target = findTargetIn(mesh, setting.channel)) targets.push_back(*target);
  }
  Diagnostic result = assetContext.meshes[mesh.index]->createDiagnostic(rule, std::move(targets));
  result.content.namesMesh = true;
  result.measures["weights"] = mapToVector(settings, &ChannelWeight::weight);

  const std::vector<double> weights = poseSpace.computeWeights(settings);
  for (std::size_t channel = 0; channel < weights.size(); ++channel) {
    const auto target = findTargetIn(mesh, channel);
    if (target && weights[channel] != 0) result.pose.push_back({*target, weights[channel]});
  }
  std::set<Index> seen;
  for (const Index point : points) {
    if (result.vertices.size() == kMaxMarkedVertices) break;
    if (&getMeshAt(point) == &mesh && seen.insert(point).second)
      result.vertices.push_back(scene.pointToVertex[point]);
  }
  return result;
}

Diagnostic CollisionContext::createDiagnostic(const Rule& rule, const Collision& collision,
                                              double onset) const {
  const auto getRelevance = [&](const Mesh& mesh) {
    std::pair<int, int> relevance;
    for (const ChannelWeight& setting : collision.combination) {
      relevance.first += findTargetIn(mesh, setting.channel) ? 1 : 0;
      relevance.second += scene.channels[setting.channel].targets.front().mesh == mesh.index ? 1 : 0;
    }
    return relevance;
  };
  const Defect& defect = collision.defect;
  const Mesh& crossing = getMeshAt(defect.worstPoint);
  const Mesh& crossed = getMeshAt(defect.crossedPoint);
  Diagnostic result = getRelevance(crossed) > getRelevance(crossing)
                          ? createDiagnostic(rule, crossed, collision.combination, defect.points)
                          : createDiagnostic(rule, crossing, collision.combination, defect.penetratingPoints);
  result.notes = {formatOnsetNote(*this, collision, onset), formatLocationNote(*this, defect, result)};
  result.otherMesh = result.mesh == crossing.index ? crossed.index : crossing.index;
  result.recordMeasure("distance", defect.depth * scene.unit);
  result.recordMeasure("area", defect.visibleArea * scene.unit * scene.unit);
  if (!isInBetweenPose(collision.combination)) {
    result.recordMeasure("onset", onset);
    result.measures["onsetWeights"] =
        mapToVector(collision.combination, [&](const ChannelWeight& entry) { return entry.weight * onset; });
  }
  if (defect.kind == DefectKind::Flip) result.recordMeasure("triangles", defect.flippedCount);
  const auto sources = mapToVector(collision.authoredPoses, [](const AuthoredPose* pose) {
    return pose->source + (pose->time ? fmt::format(" at {:.2f} s", *pose->time) : "");
  });
  std::vector<double> times;
  for (const AuthoredPose* pose : collision.authoredPoses) {
    if (pose->time) times.push_back(*pose->time);
  }
  if (!times.empty()) result.measures["times"] = std::move(times);
  if (!sources.empty()) result.notes.push_back("it occurs in " + formatList(sources));
  for (const Mesh* mesh : {&crossing, &crossed}) {
    if (defect.staticPart || getRelevance(*mesh).first > 0) continue;
    result.notes.push_back(formatMissingTargetNote(*mesh, collision.combination.front().channel));
  }
  return result;
}

std::string CollisionContext::formatMissingTargetNote(const Mesh& mesh, std::size_t channel) const {
  const auto target = findTargetIn(mesh, channel);
  if (!target)
    return fmt::format("{} lacks {}, which would move it with the surface", formatMeshLabel(mesh),
                       formatLabel(channel));
  return fmt::format("{} has {}, but it {}", formatMeshLabel(mesh), formatLabel(channel),
                     mesh.readDeltas(*target)->size() == 0 ? "is empty" : "does not follow the surface");
}

std::string CollisionContext::formatLabel(std::size_t channel) const {
  const MeshTarget& firstTarget = scene.channels[channel].targets.front();
  return formatTargetLabel(assetContext.asset.meshes[firstTarget.mesh], firstTarget.target);
}

std::string CollisionContext::formatLabel(const Combination& settings) const {
  const auto labels = mapToVector(settings, [&](const ChannelWeight& setting) {
    return formatLabel(setting.channel) +
           (std::abs(setting.weight - 1) < 0.005 ? "" : fmt::format(" at {:.2g}", setting.weight));
  });
  return labels.size() == 1 ? labels.front()
                            : labels.front() + " with " + formatList(std::span(labels).subspan(1), 4);
}

bool CollisionContext::isInBetweenPose(const Combination& settings) const {
  return poseSpace.isSingleSequence(settings) &&
         std::ranges::any_of(settings, [&](const ChannelWeight& entry) {
           return poseSpace.getPlayback(entry.channel).predecessor.has_value();
         });
}

void reportRanked(const CollisionContext& context, const Rule& rule, DefectKind kind,
                  std::span<const Collision> collisions,
                  const std::function<std::string(const Defect&)>& formatEffect, Diagnostics& diagnostics) {
  const std::vector<CollisionGroup> groups = groupCollisions(context, rule, kind, collisions);
  const std::size_t listedCount = std::min(groups.size(), kMaxListedCollisions);
  for (const CollisionGroup& group : std::span(groups).first(listedCount)) {
    const Collision& collision = *group.collision;
    const double onset = context.search.findOnset(collision);
    Diagnostic& diagnostic = diagnostics.emplace_back(context.createDiagnostic(rule, collision, onset));
    diagnostic.message = context.formatLabel(collision.combination) + " " + formatEffect(collision.defect);
    if (!group.similar.empty())
      addNote(diagnostic, "the same region is also affected by {}",
              formatOtherPoses(context, group.similar, kMaxSimilarListed, diagnostic));
    if (const auto reason = findDowngradeReason(context, collision)) {
      diagnostic.severity = Severity::Info;
      diagnostic.notes.emplace_back(*reason);
    }
    diagnostic.help = formatCollisionHelp(context, collision, rule, onset);
  }
  if (groups.size() > listedCount)
    diagnostics.push_back(createRemainderDiagnostic(context, rule, std::span(groups).subspan(listedCount)));
}

std::optional<std::string_view> findDowngradeReason(const CollisionContext& context,
                                                    const Collision& collision) {
  const Defect& defect = collision.defect;
  const std::vector<Index>& shells = context.scene.pointToShell;
  const bool isCrease = shells[defect.worstPoint] == shells[defect.crossedPoint];
  if (defect.visibleArea < (isCrease ? kMinWarningCreaseArea : kMinWarningArea))
    return "it is small enough to show only in a close-up";
  if (collision.intent == ContactIntent::HiddenShell) return "the target hides that piece at full weight";
  if (collision.intent == ContactIntent::RestingOverlay)
    return "it is shallow, and one piece lies on the surface at rest, as a brow does";
  if (!collision.authoredPoses.empty()) return std::nullopt;
  if (collision.combination.size() > 1 && defect.kind == DefectKind::Intersection &&
      defect.depth < kMinPairDepth)
    return "it is shallow, and the file never plays this pose";
  if (isMissingJawOpen(context, collision.combination))
    return "ARKit's `mouthClose` and `tongueOut` are designed to be used with `jawOpen`, and the file never "
           "plays this pose";
  if (hasEquivalentChannels(context.scene, collision))
    return "both targets have nearly the same deltas, so an application uses only one of them";
  return std::nullopt;
}

}  // namespace morphlint::collision
