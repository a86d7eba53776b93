#include "rules/shape/profile.hpp"

#include <bit>
#include <utility>

#include "analysis/visibility.hpp"
#include "base/name_parser.hpp"

namespace morphlint {
namespace {

/// Shorter deltas, as a fraction of the mesh's size, are invisible.
constexpr double kMinVisibleDeltaFraction = 1e-3;
/// A sketch has between half this many rows and this many, on average.
constexpr std::size_t kSketchRowCount = 32;
/// Targets are ranked by the size of their fault, so later ones are no more visible.
constexpr std::size_t kMaxRenderedTargets = 8;

DeltaSketch createSketch(const Deltas& deltas) {
  const auto stride = static_cast<Index>(std::bit_ceil(deltas.size() / kSketchRowCount + 1));
  DeltaSketch sketch{.stride = stride};
  for (std::size_t row = 0; row < deltas.size(); ++row) {
    if ((deltas.vertices[row] & (stride - 1)) != 0) continue;
    sketch.rows.vertices.push_back(deltas.vertices[row]);
    sketch.rows.values.push_back(deltas.values[row]);
  }
  return sketch;
}

bool hasNonPositionDeltas(const Mesh& mesh, std::size_t target) {
  for (const VertexBlock& block : mesh.blocks) {
    for (const auto& [attribute, info] : block.getTarget(target)) {
      if (attribute == kPosition) continue;
      const float tolerance = attribute == kNormal || attribute == kTangent ? 0.02F : 0;
      const ValueScan scan = mesh.readDeltas(target, attribute)->scans[&block - mesh.blocks.data()];
      if (glm::length(glm::max(scan.max, -scan.min)) > tolerance * getNormalizationDivisor(info)) return true;
    }
  }
  return false;
}

TargetProfile measureTarget(MorphedSurface& morph, std::size_t target) {
  const Mesh& mesh = morph.mesh;
  const auto positions = mesh.readDeltas(target);
  morph.apply(*positions);
  TargetProfile profile{.motion = measureMotion(morph), .sketch = createSketch(*positions)};
  profile.seams = measureSeams(morph, profile.motion, morph.movedVertices());
  profile.outliers = findOutliers(morph, profile.motion);
  profile.empty = profile.motion.movedCount == 0 && !hasNonPositionDeltas(mesh, target);
  profile.normals = classifyVectorDeltas(morph, target, kNormal);
  profile.tangents = classifyVectorDeltas(morph, target, kTangent);
  profile.regions = extractFeatures(morph, profile.motion, profile.seams, *mesh.readDeltas(target, kNormal),
                                    profile.normals);
  const bool namedAsScaling =
      containsAnyToken(mesh.targetNames[target],
                       {"scale", "size", "grow", "big", "large", "double", "inflate", "shrink", "hide"});
  for (RegionFeatures& region : profile.regions) region.features.namedAsScaling = namedAsScaling ? 1 : 0;
  return profile;
}

bool hasTargetInLargerMesh(const MeshContext& context) {
  return std::ranges::any_of(context.asset.meshes, [&](const Mesh& other) {
    return other.vertexCount() > context.mesh.vertexCount() &&
           other.findTarget(context.mesh.targetNames.front());
  });
}

}  // namespace

void TargetProfiler::profileTarget(std::size_t target) {
  std::unique_ptr<MorphedSurface> morph;
  if (const std::scoped_lock lock(mutex_); !pool_.empty()) {
    morph = std::move(pool_.back());
    pool_.pop_back();
  }
  if (!morph) morph = std::make_unique<MorphedSurface>(profile_.mesh, profile_.topology);
  profile_.targets[target] = measureTarget(*morph, target);
  const std::scoped_lock lock(mutex_);
  pool_.push_back(std::move(morph));
}

void MeshProfile::finalize(const Diagnostics& earlierDiagnostics) {
  for (const Diagnostic& diagnostic : earlierDiagnostics) {
    if (diagnostic.mesh != mesh.index || diagnostic.getDamage() != Damage::Positions) continue;
    for (const std::size_t target : diagnostic.targets)
      targets[target] = {.diagnosed = true, .hasError = true};
  }
  sharedDelta = findSharedDelta(mesh, topology, mapToVector(targets, &TargetProfile::motion));
  const bool followsLargerMesh = sharedDelta.sharingTargetCount > 1 && hasTargetInLargerMesh(context);
  for (TargetProfile& target : targets) {
    if (!target.regions.empty())
      addSharedDeltaFeatures(sharedDelta, followsLargerMesh, target.regions.front().features);
  }
  addAdjacentPoseFeatures(*this);
}

void MeshProfile::recordDiagnostic(const Diagnostic& diagnostic) {
  if (diagnostic.getDamage() != Damage::None) markDiagnosed(diagnostic.targets, diagnostic.severity);
  const std::string_view attribute = getRule(diagnostic).attribute;
  for (const std::size_t target : diagnostic.targets) {
    if (attribute == kNormal) targets[target].normals = {};
    if (attribute == kTangent) targets[target].tangents = {};
  }
}

std::vector<std::size_t> MeshProfile::filterTargets(const TargetPredicate& predicate) const {
  std::vector<std::size_t> indices = createIndices(targets.size());
  std::erase_if(indices, [&](std::size_t i) { return targets[i].diagnosed || !predicate(targets[i]); });
  return indices;
}

std::vector<std::size_t> MeshProfile::findMovingTargets(bool includesWarned) const {
  const double minPeak = std::max(kMinVisibleDeltaFraction * topology.size, 4 * topology.step);
  return filterIndices(targets.size(), [&](std::size_t index) {
    const TargetProfile& target = targets[index];
    return target.motion.peak > minPeak && !(includesWarned ? target.hasError : target.diagnosed);
  });
}

void MeshProfile::sortByScore(std::vector<std::size_t>& indices,
                              const std::function<double(const TargetProfile&)>& score) const {
  std::ranges::stable_sort(indices, std::greater(),
                           [&](std::size_t target) { return score(targets[target]); });
}

std::vector<std::size_t> MeshProfile::excludeAllowedTargets(const Rule& rule,
                                                            std::vector<std::size_t> indices) const {
  std::erase_if(indices,
                [&](std::size_t target) { return context.resolvedContract.isAllowed(target, rule.id); });
  return indices;
}

void MeshProfile::setMessage(Diagnostic& diagnostic, std::string_view singular, std::string_view plural,
                             std::string_view object) const {
  const std::size_t count = diagnostic.targets.size();
  const bool isAll = count > 4 && count == targets.size();
  diagnostic.content.omitsTargetNames = isAll;
  const std::string subject =
      isAll ? fmt::format("all {} targets", count) : formatTargetLabels(mesh, diagnostic.targets);
  diagnostic.message =
      fmt::format("{} {}{}{}", subject, count == 1 ? singular : plural, object.empty() ? "" : " ", object);
}

void MeshProfile::markMovedVertices(Diagnostic& diagnostic) const {
  diagnostic.vertices =
      findMostDisplacedVertices(mesh, *mesh.readDeltas(diagnostic.targets.front()), kShapeMarkedVertexCount);
  diagnostic.region.kind = RegionKind::MovedVertices;
}

std::vector<Classification> ClassifiedMesh::findByFault(PositionFault fault, const Rule& rule) const {
  std::vector<Classification> matches = classifications;
  std::erase_if(matches, [&](const Classification& match) {
    const TargetProfile& target = profile.targets[match.target];
    const bool isError = match.isConfident && rule.severity == Severity::Error;
    // A few outliers explain the roughness.
    const bool isExplained = fault == PositionFault::Remap && !target.outliers.vertices.empty();
    return match.fault != fault || isExplained || (isError ? target.hasError : target.diagnosed) ||
           profile.context.resolvedContract.isAllowed(match.target, rule.id);
  });
  return matches;
}

Diagnostic ClassifiedMesh::createDiagnostic(const Rule& rule, std::span<const Classification> matches) const {
  const std::vector<std::size_t> targets = mapToVector(matches, &Classification::target);
  const std::optional<std::size_t>& block = matches.front().region->block;
  const auto isInBlock = [&](const Classification& match) { return match.region->block == block; };
  std::optional<std::size_t> primitive;
  if (block && std::ranges::all_of(matches, isInBlock))
    primitive = profile.mesh.blocks[*block].primitives.front();
  Diagnostic diagnostic = profile.context.createDiagnostic(rule, targets, primitive);
  if (std::ranges::none_of(matches, &Classification::isConfident)) diagnostic.severity = Severity::Warning;
  return diagnostic;
}

bool selectVisibleTarget(std::vector<std::size_t>& targets,
                         const std::function<double(std::size_t target)>& measureVisibility) {
  const auto rendered = std::span(targets).first(std::min(targets.size(), kMaxRenderedTargets));
  const auto visible = std::ranges::find_if(
      rendered, [&](std::size_t target) { return measureVisibility(target) >= kMinVisiblePixelFraction; });
  if (visible == rendered.end()) return false;
  std::rotate(rendered.begin(), visible, visible + 1);
  return true;
}

std::vector<std::size_t> extractInvisibleTargets(std::vector<std::size_t>& targets,
                                                 const std::function<bool(std::size_t target)>& isVisible) {
  const auto rendered = std::span(targets).first(std::min(targets.size(), kMaxRenderedTargets));
  std::vector<std::size_t> visible;
  for (const std::size_t target : rendered) {
    if (isVisible(target)) visible.push_back(target);
    if (2 * visible.size() > rendered.size()) return {};
  }
  std::erase_if(targets, [&](std::size_t target) { return std::ranges::contains(visible, target); });
  return std::exchange(targets, std::move(visible));
}

std::vector<ClassifiedMesh> classifyMeshes(const MeshProfiles& profiles) {
  const auto hasRegions = [](const TargetProfile& target) { return !target.regions.empty(); };
  std::vector<TargetFeatures> targets;
  for (std::size_t mesh = 0; mesh < profiles.size(); ++mesh) {
    const MeshProfile& profile = *profiles[mesh];
    for (const std::size_t target : profile.filterTargets(hasRegions))
      targets.push_back({mesh, target, profile.mesh.targetNames[target], profile.targets[target].regions});
  }
  std::vector<ClassifiedMesh> classified;
  for (std::vector<Classification>& classifications : classifyPositionFaults(targets, profiles.size()))
    classified.push_back({*profiles[classified.size()], std::move(classifications)});
  return classified;
}

}  // namespace morphlint
