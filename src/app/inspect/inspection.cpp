#include "app/inspect/inspection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <glm/gtc/matrix_transform.hpp>
#include <ranges>
#include <set>

#include "base/parallel.hpp"
#include "geometry/bounds.hpp"
#include "geometry/mesh_topology.hpp"
#include "geometry/pose/deform.hpp"
#include "geometry/pose/flipbook.hpp"
#include "rules/cost/engine.hpp"
#include "rules/shape/name_semantics.hpp"

namespace morphlint {
namespace {

/// Exceeds the CPU caches, so that the sample has the memory throughput of the whole mesh.
constexpr std::size_t kMaxSampledRows = 4'000'000;
/// A small mesh is updated repeatedly, to exceed the clock's resolution.
constexpr std::size_t kMinTimedRows = 20'000;
constexpr int kRuns = 3;
constexpr float kTimedWeight = 0.5F;

/// The minimum time over kRuns to copy the base positions, plus `scale` × the time of `addTargets`.
template <typename AddTargets>
double measureBestSeconds(const Mesh& mesh, std::size_t repeats, double scale, AddTargets addTargets) {
  using Clock = std::chrono::steady_clock;
  std::vector<Vec3> positions = mesh.positions;
  double best = HUGE_VAL;
  for (int run = 0; run < kRuns; ++run) {
    const auto start = Clock::now();
    for (std::size_t repeat = 0; repeat < repeats; ++repeat)
      std::ranges::copy(mesh.positions, positions.begin());
    const auto copied = Clock::now();
    for (std::size_t repeat = 0; repeat < repeats; ++repeat) addTargets(positions);
    const std::chrono::duration<double> copying = copied - start, adding = Clock::now() - copied;
    best = std::min(best, copying.count() + adding.count() * scale);
  }
  // Prevents dead-code elimination.
  [[maybe_unused]] const volatile float result = positions[positions.size() / 2].x;
  return best / static_cast<double>(repeats);
}

/// The best of a few runs. For a large mesh it times some of the targets and scales the result.
UpdateTime measureUpdateTime(const Mesh& mesh) {
  const std::size_t vertices = mesh.vertexCount(), targets = mesh.targetCount();
  if (vertices == 0 || targets == 0) return {};
  const std::size_t sampled = std::clamp<std::size_t>(kMaxSampledRows / vertices, 1, targets);
  std::vector<std::shared_ptr<const Deltas>> sparse;
  std::vector<std::vector<Vec3>> dense;
  for (std::size_t sample = 0; sample < sampled; ++sample) {
    sparse.push_back(mesh.readDeltas(sample * targets / sampled));
    dense.push_back(sparse.back()->toDense(vertices));
  }

  const std::size_t repeats = 1 + kMinTimedRows / (vertices * sampled);
  const double scale = static_cast<double>(targets) / static_cast<double>(sampled);
  const auto addDense = [&](std::vector<Vec3>& positions) {
    for (const std::vector<Vec3>& deltas : dense) {
      for (std::size_t vertex = 0; vertex < vertices; ++vertex)
        positions[vertex] += deltas[vertex] * kTimedWeight;
    }
  };
  const auto addSparse = [&](std::vector<Vec3>& positions) {
    for (const auto& deltas : sparse) {
      for (std::size_t row = 0; row < deltas->size(); ++row)
        positions[deltas->vertices[row]] += deltas->values[row] * kTimedWeight;
    }
  };
  return {measureBestSeconds(mesh, repeats, scale, addDense),
          measureBestSeconds(mesh, repeats, scale, addSparse)};
}

/// Per axis, the offset from the centre, as a fraction of half the box, that gets a direction label. Faces
/// are bilaterally symmetric, so the threshold on X is lowest.
const DVec3 kOffCentreThreshold{0.1, 0.2, 0.3};
constexpr std::array<std::array<std::string_view, 2>, 3> kDirectionLabels{
    {{"right", "left"}, {"lower", "upper"}, {"back", "front"}}};
/// Motion with a larger standard deviation on X is labelled "both sides".
constexpr double kBilateralDeviation = 0.3;
/// An axis thinner than this fraction of the diagonal gets no label.
constexpr double kFlatAxisFraction = 0.01;
/// The threshold on X once mirror pairs fix the mid-plane: low enough for the eyes of a full body.
constexpr double kOffMidPlaneThreshold = 0.005;

/// Mean and standard deviation of the moved vertices' positions, weighted by squared delta length.
struct MotionDistribution {
  DVec3 mean{0}, deviation{0};
};

MotionDistribution computeMotionDistribution(const Mesh& mesh, const Deltas& deltas, const Mat4& frame) {
  double total = 0;
  DVec3 sum(0), squares(0);
  for (std::size_t row = 0; row < deltas.size(); ++row) {
    const double weight = getSquaredLength(DVec3(deltas.values[row]));
    const DVec3 position = transformPoint(frame, mesh.positions[deltas.vertices[row]]);
    total += weight;
    sum += position * weight;
    squares += position * position * weight;
  }
  const DVec3 mean = sum / total;
  return {mean, glm::sqrt(glm::max(squares / total - mean * mean, 0.0))};
}

/// The model's vertical plane of symmetry.
struct MidPlane {
  double yaw = 0;  // about the vertical, in radians
  DVec3 point{0};
};

/// Estimates the plane from left/right target pairs, since a head may be rotated or off-centre in its box.
/// The sign of each pair is ignored, so that swapped names remain visible.
std::optional<MidPlane> estimateMidPlane(const Mesh& mesh, const Mat4& frame) {
  std::vector<MidPlane> planes;
  for (const auto& mirrorPair : findOppositesByName(mesh, {{"left", "right"}, {"_l", "_r"}, {".l", ".r"}})) {
    const MotionDistribution first = computeMotionDistribution(mesh, *mesh.readDeltas(mirrorPair[0]), frame);
    const MotionDistribution second = computeMotionDistribution(mesh, *mesh.readDeltas(mirrorPair[1]), frame);
    const DVec3 across = second.mean - first.mean;
    // A pair that moves the same region names directions, not sides.
    if (std::hypot(across.x, across.z) > std::hypot(first.deviation.x, first.deviation.z))
      planes.push_back({std::atan(across.z / across.x), (first.mean + second.mean) / 2.0});
  }
  std::ranges::sort(planes, {}, &MidPlane::yaw);
  return planes.empty() ? std::nullopt : std::optional(planes[planes.size() / 2]);
}

/// Describes the region that a target moves, in world orientation. Left is the model's own. `mesh` must
/// outlive it.
class RegionNamer {
 public:
  /// glTF models face +Z; those of VRM 0.x face backwards.
  RegionNamer(const Mesh& mesh, const Mat4& toWorld, bool facesBackwards)
      : mesh_(mesh), offCentre_(kOffCentreThreshold) {
    const Mat4 facing = facesBackwards ? glm::scale(Mat4(1), {-1, 1, -1}) * toWorld : toWorld;
    const std::optional<MidPlane> plane = estimateMidPlane(mesh, facing);
    const Mat4 straighten = glm::rotate(Mat4(1), plane ? plane->yaw : 0, {0, 1, 0});
    const Mat4 frame = straighten * facing;
    Box box;
    for (const Vec3& position : mesh.positions) box.add(transformPoint(frame, position));
    DVec3 centre = box.centre(), scale;
    if (plane) {
      centre.x = transformPoint(straighten, plane->point).x;
      offCentre_.x = kOffMidPlaneThreshold;
    }
    for (int axis = 0; axis < 3; ++axis)
      scale[axis] = box.size()[axis] > kFlatAxisFraction * box.diagonal() ? 2 / box.size()[axis] : 0;
    toNormalized_ = glm::translate(glm::scale(Mat4(1), scale), -centre) * straighten * facing;
  }

  /// "upper left front", "lower, both sides", "all over"; empty for no deltas.
  [[nodiscard]] std::string describeRegion(const Deltas& deltas) const {
    if (deltas.size() == 0) return {};
    const MotionDistribution distribution = computeMotionDistribution(mesh_, deltas, toNormalized_);
    const auto isOffCentre = [&](int axis) {
      return std::abs(distribution.mean[axis]) > std::max(offCentre_[axis], distribution.deviation[axis] / 2);
    };
    std::vector<std::string_view> words;
    for (const int axis : {1, 0, 2}) {
      if (isOffCentre(axis)) words.push_back(kDirectionLabels[axis][distribution.mean[axis] > 0 ? 1 : 0]);
    }
    const bool movesMajority = 2 * deltas.size() > mesh_.vertexCount();
    const bool bothSides =
        !movesMajority && !isOffCentre(0) && distribution.deviation.x > kBilateralDeviation;
    if (words.empty()) return movesMajority ? "all over" : bothSides ? "both sides" : "middle";
    return fmt::format("{}{}", fmt::join(words, " "), bothSides ? ", both sides" : "");
  }

 private:
  const Mesh& mesh_;
  DVec3 offCentre_;
  Mat4 toNormalized_;  // from -1 to 1 across the mesh: towards its left, its top and its front
};

void addStorageDetails(const Mesh& mesh, std::size_t target, TargetInspection& details) {
  std::set<std::size_t> seen;
  std::set<Storage> storages;
  std::map<std::string, std::shared_ptr<const Deltas>> byAttribute;
  for (const VertexBlock& block : mesh.blocks) {
    for (const auto& [attribute, accessor] : block.getTarget(target)) {
      auto& deltas = byAttribute[attribute];
      if (!deltas) deltas = mesh.readDeltas(target, attribute);
      details.changesAnything = details.changesAnything || deltas->size() > 0;
      if (!seen.insert(accessor.index).second) continue;
      storages.insert(accessor.storage);
      details.storedBytes += accessor.storedBytes;
      details.sparseBytes += computeSparseBytes(accessor, getVerticesInBlock(deltas->vertices, block).size());
    }
  }
  for (const auto& [attribute, deltas] : byAttribute) details.attributes.push_back(attribute);
  std::ranges::stable_partition(details.attributes,
                                [](const std::string& name) { return name == kPosition; });
  const bool dense = storages.contains(Storage::Dense), sparse = storages.contains(Storage::Sparse);
  details.storage = dense && sparse ? "mixed" : dense ? "dense" : sparse ? "sparse" : "none";
}

std::optional<WeightRange> computeAnimatedRange(std::span<const WeightUse> uses, std::size_t target) {
  std::optional<WeightRange> range;
  for (const WeightUse& use : uses) {
    if (!use.track.findCurve(target)) continue;
    const Extremes extremes = use.track.computeExtremes(target);
    const WeightRange previous = range.value_or(WeightRange{extremes.min, extremes.max});
    range = {std::min(previous.min, extremes.min), std::max(previous.max, extremes.max)};
  }
  return range;
}

TargetInspection inspectTarget(const Mesh& mesh, std::size_t target, const RegionNamer& regions,
                               std::span<const WeightUse> uses) {
  const auto deltas = mesh.readDeltas(target);
  TargetInspection details{.region = regions.describeRegion(*deltas),
                           .movedVertices = deltas->size(),
                           .maxDisplacement = computeMaxDeltaLength(*deltas)};
  for (const Index vertex : deltas->vertices) details.movedBox.add(DVec3(mesh.positions[vertex]));
  details.defaultWeight = target < mesh.weights.size() ? mesh.weights[target] : 0;
  details.animated = computeAnimatedRange(uses, target);
  addStorageDetails(mesh, target, details);
  return details;
}

MeshInspection inspectMesh(const MeshContext& context, std::span<const WeightUse> uses,
                           const Engine* engine) {
  const Mesh& mesh = context.mesh;
  MeshInspection details{
      .result = {mesh.index, mesh.name, mesh.targetNames, mesh.vertexCount(), context.metresPerUnit},
      .primitives = mesh.primitives.size(),
      .triangles = mesh.triangles.size()};
  details.result.bounds = computeBounds(mesh, context.resolvedContract);
  details.result.cost = measureCost(context.asset, mesh, uses, details.result.bounds.movedVertices, engine);
  details.skinned = isSkinned(context.asset, mesh.index);
  details.isFbx = context.asset.format == AssetFormat::Fbx;
  for (const VertexBlock& block : mesh.blocks) {
    for (const auto& [attribute, accessor] : block.targets | std::views::join) {
      details.quantised |= accessor.component != Component::Float;
      details.compressed |= accessor.compressed;
    }
  }

  const RegionNamer regions(mesh, context.toWorld, context.asset.vrm == VrmVersion::Zero);
  details.targets.resize(mesh.targetCount());
  parallelFor(mesh.targetCount(), [&](std::size_t target) {
    details.targets[target] = inspectTarget(mesh, target, regions, uses);
  });
  for (const TargetInspection& target : details.targets) details.sparseBytes += target.sparseBytes;
  if (engine) {
    const std::vector<CullingVolume> volumes = computeCullingVolumes(context.asset, mesh, *engine);
    for (const Primitive& primitive : mesh.primitives) details.culling.push_back(volumes[primitive.block]);
  }
  details.update = measureUpdateTime(mesh);
  return details;
}

}  // namespace

Inspection inspect(const AssetContext& context, const Engine* engine, const Limits& limits) {
  const Asset& asset = context.asset;
  Inspection inspection{asset.path.string(), asset.generator, engine, asset.meshes.size()};
  inspection.nodes = computeWorldBounds(asset, limits);
  const std::vector<Clip> clips = createClips(asset);
  for (const Clip& clip : clips) inspection.clips.push_back({clip.name(), clip.duration()});
  const std::vector<std::vector<WeightUse>> uses = collectWeightUses(asset);
  for (const MeshContext* mesh : context.morphedMeshes()) {
    inspection.meshes.push_back(inspectMesh(*mesh, uses[mesh->mesh.index], engine));
    inspection.meshes.back().result.flipbook = computeFlipbookBounds(asset, clips, mesh->mesh.index);
  }
  return inspection;
}

}  // namespace morphlint
