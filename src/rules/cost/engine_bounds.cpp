#include <numeric>

#include "geometry/bounds.hpp"
#include "geometry/pose/deform.hpp"
#include "geometry/pose/flipbook.hpp"
#include "rules/cost/engine.hpp"
#include "rules/diagnostic_helpers.hpp"

namespace morphlint {

constexpr Rule kEngineBounds{
    .id = "engine-bounds",
    .severity = Severity::Warning,
    .prerequisite = Prerequisite::Engine,
    .summary = "A pose leaves the box that the engine chosen with `--engine` culls by",
    .impact =
        "The mesh, or its shadow, vanishes at the edge of the screen while part of it should still show. No "
        "engine's formula covers every combination of weights, and several ignore targets altogether.",
    .detection =
        "The exact bounds of every vertex, over the allowed weights and those that the file uses, against "
        "the box that the engine computes for its primitive, before skinning. It is a warning where one or "
        "two targets, or a pose that the file plays, get 3% of the box's diagonal outside, and otherwise "
        "info. For three.js and Babylon.js that is measured from the sphere that they cull by.",
    .limitations =
        "Without `--engine`. Up to 1% of the box's diagonal outside. Combinations that a contract's "
        "exclusive groups or a flipbook in the clips rule out. Joint motion is not checked: `inspect` gives "
        "the boxes through the skin. It is info where the mesh's `extras.morphBounds` contain every pose.",
    .remedy =
        "Write the bounds with `morphlint fix --write-bounds`, and apply them after loading: the npm "
        "package's `applyMorphBounds` does so in three.js and Babylon.js. Or give the engine the box that "
        "the finding states.",
};

namespace {

// Fractions of the box's diagonal.
constexpr double kNegligibleViolationFraction = 0.01;
constexpr double kVisibleViolationFraction = 0.03;

/// A vertex outside its culling box, with the distance along the worst axis.
struct BoundsViolation {
  double distance = 0;
  Index vertex = 0;
  DVec3 direction{0};
  const CullingVolume* volume = nullptr;

  /// Whether `distance` exceeds rounding error and a pixel or two.
  [[nodiscard]] bool isSignificant() const {
    return distance > kNegligibleViolationFraction * volume->box.diagonal();
  }
};

struct ViolatingPose {
  BoundsViolation violation;
  std::vector<TargetWeight> weights;  // strongest first
  std::string location;               // "in clip `Talk` at 0.42 s", for a pose that the file plays
  double time = 0;                    // of that pose
};

/// Measures along the axis on which `vertexBounds` is furthest outside the box.
BoundsViolation measureViolation(Index vertex, const Box& vertexBounds, const CullingVolume& volume) {
  BoundsViolation violation{0, vertex, DVec3(0), &volume};
  for (int axis = 0; axis < 3; ++axis) {
    const double above = vertexBounds.max[axis] - volume.box.max[axis];
    const double below = volume.box.min[axis] - vertexBounds.min[axis];
    if (std::max(above, below) <= violation.distance) continue;
    violation.distance = std::max(above, below);
    violation.direction = DVec3(0);
    violation.direction[axis] = above > below ? 1 : -1;
  }
  return violation;
}

/// The displacement of one target along a violation's direction, at the end of its range that maximizes it.
struct TargetContribution {
  double distance = 0;
  DVec3 offset{0};
  TargetWeight setting;
  std::size_t group = 0;
};

/// Strongest first, and of different groups.
using ContributionPair = std::array<TargetContribution, 2>;

void insertContribution(ContributionPair& pair, const TargetContribution& contribution) {
  TargetContribution& slot = contribution.group == pair[0].group ? pair[0] : pair[1];
  if (contribution.distance > slot.distance) slot = contribution;
  if (pair[1].distance > pair[0].distance) std::swap(pair[0], pair[1]);
}

/// Returns one pair per violation.
std::vector<ContributionPair> findStrongestPairs(const Mesh& mesh, const ResolvedMeshContract& allowed,
                                                 std::span<const BoundsViolation> violations) {
  std::vector<std::size_t> indexByVertex(mesh.vertexCount(), violations.size());
  for (std::size_t index = 0; index < violations.size(); ++index)
    indexByVertex[violations[index].vertex] = index;
  auto groups = createIndices(allowed.targets.size());  // only mutually exclusive targets share a group
  for (const ExclusiveGroup& group : allowed.exclusive) {
    for (const std::size_t target : group.targets) groups[target] = group.targets.front();
  }
  std::vector<ContributionPair> pairs(violations.size());
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    const auto deltas = mesh.readDeltas(target);
    const WeightRange& range = allowed.targets[target].range;
    for (std::size_t row = 0; row < deltas->size(); ++row) {
      const std::size_t index = indexByVertex[deltas->vertices[row]];
      if (index == violations.size()) continue;
      const DVec3 delta = deltas->values[row];
      const double projection = glm::dot(delta, violations[index].direction);
      const double weight = projection > 0 ? range.max : range.min;
      insertContribution(pairs[index],
                         {projection * weight, delta * weight, {target, weight}, groups[target]});
    }
  }
  return pairs;
}

/// The violation of the vertex of `extreme` at `position`, if it exceeds `kVisibleViolationFraction`.
std::optional<BoundsViolation> findVisibleViolation(const DVec3& position, const BoundsViolation& extreme) {
  const auto& [box, sphere] = *extreme.volume;
  const BoundsViolation violation = measureViolation(extreme.vertex, {position, position}, *extreme.volume);
  double outside = violation.distance;
  if (sphere && outside > 0) outside = glm::distance(position, sphere->centre) - sphere->radius;
  return outside > kVisibleViolationFraction * box.diagonal() ? std::optional(violation) : std::nullopt;
}

std::optional<ViolatingPose> findWorstPair(const Mesh& mesh, const ResolvedMeshContract& allowed,
                                           std::span<const BoundsViolation> violations) {
  const std::vector<ContributionPair> pairs = findStrongestPairs(mesh, allowed, violations);
  std::optional<ViolatingPose> worst;
  for (std::size_t index = 0; index < violations.size(); ++index) {
    const auto& [first, second] = pairs[index];
    const DVec3 position = DVec3(mesh.positions[violations[index].vertex]) + first.offset + second.offset;
    const std::optional<BoundsViolation> violation = findVisibleViolation(position, violations[index]);
    if (!violation || (worst && violation->distance <= worst->violation.distance)) continue;
    worst = ViolatingPose{*violation, {first.setting}};
    if (second.distance > 0) worst->weights.push_back(second.setting);
  }
  return worst;
}

/// `deltas` are one vertex's, by target.
std::vector<TargetWeight> sortByContribution(std::span<const double> weights, std::span<const DVec3> deltas,
                                             const DVec3& direction) {
  std::vector<TargetWeight> pose;
  for (std::size_t target = 0; target < weights.size(); ++target) {
    if (weights[target] * deltas[target] != DVec3(0)) pose.push_back({target, weights[target]});
  }
  sortDescending(pose, [&](const TargetWeight& entry) {
    return entry.weight * glm::dot(deltas[entry.target], direction);
  });
  return pose;
}

/// Evaluates one vertex at every key, which is far cheaper than posing the mesh.
std::optional<ViolatingPose> findWorstPlayedPose(const Mesh& mesh, std::span<const WeightUse> uses,
                                                 const BoundsViolation& extreme) {
  std::vector<DVec3> deltas(mesh.targetCount());
  for (std::size_t target = 0; target < deltas.size(); ++target)
    deltas[target] = mesh.readDeltas(target)->at(extreme.vertex);
  std::optional<ViolatingPose> worst;
  for (const WeightUse& use : uses) {
    for (const double time : use.keyTimes()) {
      const std::vector<double> weights = use.track.at(time);
      const DVec3 position = std::inner_product(weights.begin(), weights.end(), deltas.begin(),
                                                DVec3(mesh.positions[extreme.vertex]));
      const std::optional<BoundsViolation> violation = findVisibleViolation(position, extreme);
      if (!violation || (worst && violation->distance <= worst->violation.distance)) continue;
      worst = ViolatingPose{*violation, sortByContribution(weights, deltas, violation->direction),
                            use.formatLocation(time), time};
    }
  }
  return worst;
}

/// Returns the significant violations, worst first. `vertexBounds` is per vertex. `volumes` is per block, and
/// must outlive the result.
std::vector<BoundsViolation> findBoundsViolations(const Mesh& mesh, std::span<const Box> vertexBounds,
                                                  std::span<const CullingVolume> volumes) {
  std::vector<BoundsViolation> violations;
  for (Index vertex = 0; vertex < vertexBounds.size(); ++vertex) {
    const auto violation =
        measureViolation(vertex, vertexBounds[vertex], volumes[mesh.findBlockIndex(vertex)]);
    if (mesh.drawn[vertex] != 0 && violation.isSignificant()) violations.push_back(violation);
  }
  sortDescending(violations, &BoundsViolation::distance);
  return violations;
}

/// Fraction of the required box's diagonal that quantisation may add after the bounds were written.
constexpr double kWrittenBoundsTolerance = 1e-3;

/// The contract's weight ranges, extended by the weights that the file plays.
ResolvedMeshContract computePlayableWeights(const MeshContext& context, std::span<const WeightUse> uses) {
  ResolvedMeshContract playable = context.resolvedContract;
  if (playable.exclusive.empty() && !uses.empty())
    playable.exclusive = findFlipbooks(context.asset, context.mesh.index);
  for (const WeightUse& use : uses) {
    for (std::size_t target = 0; target < use.track.size(); ++target) {
      const Extremes used = use.track.computeExtremes(target);
      WeightRange& range = playable.targets[target].range;
      range = {std::min(range.min, used.min), std::max(range.max, used.max)};
    }
  }
  return playable;
}

/// Counts the targets of `pose`, strongest first, that are needed for a significant violation.
std::size_t countRequiredTargets(const Mesh& mesh, const BoundsViolation& violation,
                                 std::span<const TargetWeight> pose) {
  DVec3 position = mesh.positions[violation.vertex];
  for (std::size_t count = 1; count < pose.size(); ++count) {
    position += DVec3(mesh.readDeltas(pose[count - 1].target)->at(violation.vertex)) * pose[count - 1].weight;
    if (measureViolation(violation.vertex, {position, position}, *violation.volume).isSignificant())
      return count;
  }
  return pose.size();
}

/// Rounded outwards, so that the printed box is still safe.
std::string formatConservativeBox(const Box& box) {
  const int decimals =
      static_cast<int>(std::fmin(std::fmax(3 - std::floor(std::log10(box.diagonal())), 0), 15));
  const double scale = std::pow(10.0, decimals);
  const auto formatCorner = [&](const DVec3& p) {
    return fmt::format("({1:.{0}f}, {2:.{0}f}, {3:.{0}f})", decimals, p.x + 0.0, p.y + 0.0, p.z + 0.0);
  };
  return fmt::format("min {}, max {}", formatCorner(glm::floor(box.min * scale) / scale),
                     formatCorner(glm::ceil(box.max * scale) / scale));
}

/// Returns a warning for a likely pose, or else an info for the most extreme pose.
Diagnostic createBoundsDiagnostic(const EngineCheckInput& input, const ResolvedMeshContract& playable,
                                  std::span<const BoundsViolation> violations) {
  const auto& [context, uses, engine, namesRequired] = input;
  const Mesh& mesh = context.mesh;
  const BoundsViolation& worst = violations.front();
  // A pose is likely if it has at most two targets, or if the file plays it.
  std::optional<ViolatingPose> likely = findWorstPair(mesh, playable, violations);
  if (!likely) likely = findWorstPlayedPose(mesh, uses, worst);
  const auto [violation, pose, location, time] =
      likely ? *likely : ViolatingPose{worst, findExtremePose(mesh, playable, worst.vertex, worst.direction)};
  const std::vector<std::size_t> targets = mapToVector(pose, &TargetWeight::target);

  Diagnostic diagnostic = context.createDiagnostic(kEngineBounds, targets);
  diagnostic.pose = pose;
  diagnostic.message =
      fmt::format("{} {} the mesh {} outside {}'s culling box", formatTargetLabels(mesh, targets),
                  targets.size() == 1 ? "takes" : "together take",
                  context.formatLength(violation.distance, diagnostic), engine.name);
  if (!location.empty()) {
    diagnostic.recordMeasure("time", time);
    diagnostic.notes.push_back("that is the pose " + location);
  }
  if (const std::size_t needed = countRequiredTargets(mesh, violation, pose); needed < targets.size()) {
    addNote(diagnostic, "{} {} enough to leave it",
            formatTargetLabels(mesh, std::span(targets).first(needed)), needed == 1 ? "alone is" : "are");
  }
  if (!likely || !engine.cullingCaveat.empty()) diagnostic.severity = Severity::Info;
  if (!likely) {
    diagnostic.notes.emplace_back(
        !worst.volume->sphere
            ? "with only one or two targets active, it stays close to the box"
            : "the engine culls by a sphere, and one or two targets stay in or close to it");
  } else if (engine.cullingCaveat.empty()) {
    addNote(diagnostic, "{} can vanish while this part of it is still on screen",
            mesh.primitives.size() > 1 ? "a primitive" : "the mesh");
  } else {
    diagnostic.notes.emplace_back(engine.cullingCaveat);
  }
  return diagnostic;
}

/// Maximum distance by which `inner` extends beyond `outer`.
double computeBoxOverhang(const Box& inner, const Box& outer) {
  const DVec3 beyond = glm::max(outer.min - inner.min, inner.max - outer.max);
  return std::max({beyond.x, beyond.y, beyond.z});
}

/// No engine reads `extras.morphBounds` by default, so valid bounds only lower the diagnostic to info.
void addBoundsHelp(const MeshContext& context, const Engine& engine, const Box& needed,
                   Diagnostic& diagnostic) {
  const std::string helperAdvice = fmt::format("call `applyMorphBounds` from `morphlint/{}`", engine.id);
  const std::optional<Box>& written = context.mesh.writtenBounds;
  const double overhang = written ? computeBoxOverhang(needed, *written) : 0;
  if (written && overhang <= kWrittenBoundsTolerance * needed.diagonal()) {
    diagnostic.severity = Severity::Info;
    addNote(diagnostic,
            "its `extras.morphBounds` contain every pose, but {} does not read them automatically",
            engine.name);
    diagnostic.help =
        "after loading, " +
        (engine.hasHelpers ? helperAdvice : fmt::format("set {} to their box", engine.boundsSetting));
    return;
  }
  if (written) {
    addNote(diagnostic,
            "its `extras.morphBounds` fall {} short: they are out of date, or the file plays weights "
            "that no contract's `range` allows",
            context.formatLength(overhang, diagnostic, "difference"));
  }
  diagnostic.help = fmt::format(
      "after loading, set {} to {}, in the mesh's own space; or store the box with `morphlint fix "
      "--write-bounds`{}",
      engine.boundsSetting, formatConservativeBox(needed), engine.hasHelpers ? ", and " + helperAdvice : "");
}

}  // namespace

void checkEngineBounds(const EngineCheckInput& input, Diagnostics& diagnostics) {
  const auto& [context, uses, engine, namesRequired] = input;
  const Mesh& mesh = context.mesh;
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    if (findDamage(diagnostics, mesh.index, target) == Damage::Positions) return;
  }
  const ResolvedMeshContract playable = computePlayableWeights(context, uses);
  const std::vector<Box> vertexBounds = computeVertexBounds(mesh, playable);
  const std::vector<CullingVolume> volumes = computeCullingVolumes(context.asset, mesh, engine);
  const std::vector<BoundsViolation> violations = findBoundsViolations(mesh, vertexBounds, volumes);
  if (violations.empty()) return;

  Diagnostic& diagnostic = diagnostics.emplace_back(createBoundsDiagnostic(input, playable, violations));
  diagnostic.vertices =
      mapToVector(violations | std::views::take(kMaxMarkedVertices), &BoundsViolation::vertex);
  Box needed;
  for (const Box& box : vertexBounds) needed.add(box);
  addBoundsHelp(context, engine, needed, diagnostic);
  if (isSkinned(context.asset, mesh.index))
    addNote(diagnostic, "joints move it further; `morphlint inspect` gives its box through each clip");
}

}  // namespace morphlint
