#include <algorithm>
#include <optional>
#include <vector>

#include "base/name_parser.hpp"
#include "geometry/closest_point.hpp"
#include "rules/collision/context.hpp"

namespace morphlint {

constexpr Rule kLipGap{
    .id = "lip-gap",
    .severity = Severity::Warning,
    .prerequisite = Prerequisite::Deep,
    .summary = "ARKit's `mouthClose` does not close the lips that `jawOpen` separates (needs --deep)",
    .impact =
        "Face tracking raises both weights when the jaw drops behind closed lips. If `mouthClose` was "
        "sculpted on a closed jaw, the mouth stays open while the actor chews or says m, b and p.",
    .detection =
        "The lips are the visible vertices of the skin that are adjacent at rest and that `jawOpen` "
        "separates. With both weights at 1, over 30% of that opening remains at three quarters of them.",
    .limitations =
        "Lips that are far apart at rest are not found, and teeth are not measured. An empty `mouthClose` is "
        "a placeholder, and only info.",
    .remedy =
        "Sculpt closed lips on the open jaw, and store that shape minus `jawOpen` as `mouthClose`. Alone it "
        "then pushes the lips through each other, as ARKit's does.",
};

namespace collision {
namespace {

/// Fractions of the jaw's largest displacement: the distance between the lips at rest, and their separation.
constexpr float kMaxRestLipDistance = 0.25F, kMinLipSeparation = 0.4F;
/// Valid rigs leave at most 15% of the opening.
constexpr float kMaxRemainingOpening = 0.3F;
/// In scene units: about 3 mm on a face.
constexpr float kMinLipGap = 0.012F;
/// Teeth, tongue and beard have less than this fraction of the skin's area.
constexpr float kMinSkinAreaFraction = 0.5F;
constexpr std::size_t kMaxLipSamples = 2000;

/// Two points that `jawOpen` separates.
struct LipPair {
  Index lower = 0, upper = 0;
  float remainingFraction = 0;  // of their separation, once `mouthClose` is added
  float gap = 0;                // the distance that remains, in scene units
};

/// Accepts prefixes, as in `blendShape1.jawOpen` and `AK_25_JawOpen`. An exact name takes precedence.
std::optional<std::size_t> findChannelByName(const CollisionContext& context, std::string_view name) {
  std::optional<std::size_t> found;
  for (std::size_t channel = 0; channel < context.scene.channels.size(); ++channel) {
    const std::string key = normalizeLocalName(context.getTargetName(channel));
    if (key == name) return channel;
    if (!found && key.ends_with(name)) found = channel;
  }
  return found;
}

std::vector<LipPair> findLipPairs(const CollisionScene& scene, std::span<const Vec3> opening,
                                  std::span<const Vec3> closing) {
  float skinArea = 0, jawDistance = 0;
  for (Index point = 0; point < opening.size(); ++point) {
    if (glm::length(opening[point]) > kMinLipGap) skinArea = std::max(skinArea, scene.shellAreas[point]);
  }
  if (skinArea == 0) return {};
  const std::vector<Index> skin = filterIndices<Index>(opening.size(), [&](Index point) {
    return !scene.getPart(point).isStatic && scene.shellAreas[point] >= kMinSkinAreaFraction * skinArea;
  });
  for (const Index point : skin) jawDistance = std::max(jawDistance, glm::length(opening[point]));
  const float minSeparation = kMinLipSeparation * jawDistance, radius = kMaxRestLipDistance * jawDistance;
  const std::vector<Index> jaw =
      filterToVector(skin, [&](Index point) { return glm::length(opening[point]) > minSeparation; });

  const PointTree tree(mapToVector(skin, [&](Index point) { return scene.rest[point]; }));
  std::vector<LipPair> pairs;
  for (std::size_t index = 0; index < jaw.size(); index += jaw.size() / kMaxLipSamples + 1) {
    const Index lower = jaw[index];
    std::pair best(minSeparation, kNoIndex);
    tree.search(scene.rest[lower], radius, [&](Index neighbour) {
      const Index upper = skin[neighbour];
      const Vec3 offset = scene.rest[lower] - scene.rest[upper];
      const float separation = glm::length(offset + opening[lower] - opening[upper]) - glm::length(offset);
      best = std::max(best, std::pair(separation, upper));
      return radius;
    });
    const Index upper = best.second;
    if (upper == kNoIndex) continue;
    const Vec3 opened = opening[lower] - opening[upper];
    const float fraction = 1 + glm::dot(closing[lower] - closing[upper], opened) / getSquaredLength(opened);
    pairs.push_back({lower, upper, fraction, fraction * glm::length(opened)});
  }
  return pairs;
}

/// The gums and the mouth's interior stay apart in a valid rig, so the best-closing quarter decides.
bool hasLipGap(std::span<const LipPair> pairs) {
  const auto isOpen = [](const LipPair& pair) {
    return pair.remainingFraction > kMaxRemainingOpening && pair.gap > kMinLipGap;
  };
  return 4 * std::ranges::count_if(pairs, isOpen) > 3 * std::ssize(pairs);
}

}  // namespace
}  // namespace collision

void checkLipGap(const PoseSearchResult& poses, Diagnostics& diagnostics) {
  using namespace collision;
  const CollisionContext& context = poses.context;
  const CollisionScene& scene = context.scene;
  const auto jawOpen = findChannelByName(context, "jawopen");
  const auto mouthClose = findChannelByName(context, "mouthclose");
  if (!jawOpen || !mouthClose || context.poseSpace.isExclusivePair(*jawOpen, *mouthClose)) return;
  const Combination pose{{std::min(*jawOpen, *mouthClose)}, {std::max(*jawOpen, *mouthClose)}};
  if (context.isAllowed(pose, kLipGap)) return;

  // `closing` includes the correctives of the pair.
  const std::vector<double> weights = context.poseSpace.computeWeights(pose);
  std::vector<Vec3> closing(scene.rest.size());
  for (std::size_t channel = 0; channel < weights.size(); ++channel)
    addMotion(scene.channels[channel], channel == *jawOpen ? 0 : weights[channel], closing);
  std::vector<LipPair> pairs =
      findLipPairs(scene, computeDisplacements(scene, scene.channels[*jawOpen]), closing);
  if (std::ranges::none_of(pairs, [](const LipPair& pair) { return hasLipGap({&pair, 1}); })) return;
  const PosedScene rest(scene);
  std::erase_if(pairs, [&](const LipPair& pair) {
    return rest.measurePointExposure(pair.lower, kMinExposure) == 0 &&
           rest.measurePointExposure(pair.upper, kMinExposure) == 0;
  });
  if (!hasLipGap(pairs)) return;

  sortDescending(pairs, [](const LipPair& pair) { return pair.gap; });
  const LipPair& widest = pairs.front();
  const Mesh& mesh = context.getMeshAt(widest.lower);
  Diagnostic diagnostic = context.createDiagnostic(kLipGap, mesh, pose, mapToVector(pairs, &LipPair::lower));
  const std::string jawLabel = context.formatLabel(*jawOpen), closeLabel = context.formatLabel(*mouthClose);
  diagnostic.message = fmt::format(
      "the lips of {} stay {} apart with {} and {} both at 1", formatMeshLabel(mesh),
      formatMetres(diagnostic.recordMeasure("distance", widest.gap * scene.unit)), jawLabel, closeLabel);
  addNote(diagnostic, "that is {} of the opening under {} alone, at vertex {}",
          formatPercent(diagnostic.recordMeasure("factor", widest.remainingFraction)), jawLabel,
          scene.pointToVertex[widest.lower]);
  addNote(diagnostic, "ARKit plays this pose for closed lips over an open jaw");
  if (scene.channels[*mouthClose].points.empty()) {
    diagnostic.severity = Severity::Info;
    addNote(diagnostic, "{} is empty", closeLabel);
  }
  diagnostic.help = fmt::format(
      "sculpt closed lips with {0} at 1, and store that shape minus {0} as {1}; if the rig is not for ARKit, "
      "give {1} `allow = [\"{2}\"]` in the contract",
      jawLabel, closeLabel, kLipGap.id);
  diagnostics.push_back(std::move(diagnostic));
}

}  // namespace morphlint
