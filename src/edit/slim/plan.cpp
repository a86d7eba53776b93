#include "edit/slim/plan.hpp"

#include <map>
#include <ranges>
#include <tuple>

#include "base/error.hpp"
#include "base/text_format.hpp"
#include "comparison/delta_fields.hpp"
#include "geometry/pose/deform.hpp"
#include "gltf/accessor.hpp"
#include "rules/cost/engine.hpp"

namespace morphlint::slim {
namespace {

/// Deviation from unit length that needs no renormalisation; the Khronos validator accepts it too.
constexpr float kRenormalizeTolerance = 1e-4F;

std::vector<Index> findNonSpatialVertices(const Mesh& mesh, std::size_t target, const Document& document) {
  std::vector<Index> nonSpatialVertices;
  for (const VertexBlock& block : mesh.blocks) {
    if (block.count == 0) continue;
    for (const auto& [attribute, info] : block.getTarget(target)) {
      if (std::ranges::contains(kShapeAttributes, attribute)) continue;
      const std::vector<float> values = AccessorReader(document, info.index).readFloats();
      for (std::size_t i = 0; i < std::min(values.size(), block.count * info.width); ++i) {
        if (values[i] != 0) nonSpatialVertices.push_back(block.first + static_cast<Index>(i / info.width));
      }
    }
  }
  return nonSpatialVertices;
}

std::vector<Vec4> readBaseRows(const Mesh& mesh, std::string_view attribute) {
  if (attribute == kTangent) return mesh.tangents;
  std::vector<Vec4> rows;
  for (const Vec3& row : attribute == kPosition ? mesh.positions : mesh.normals) rows.emplace_back(row, 0);
  return rows;
}

/// glTF requires unit base vectors. The deltas get the same scale, so every pose keeps its direction.
void normalizeBakedVectors(MeshPlan& plan, std::size_t slot) {
  const std::vector<Vec4> before = readBaseRows(plan.mesh, kShapeAttributes[slot]);
  std::vector<float> scales(before.size(), 1);
  for (std::size_t vertex = 0; vertex < before.size(); ++vertex) {
    Vec4& row = plan.baked[slot][vertex];
    if (glm::length(Vec3(row)) < kRenormalizeTolerance) row = before[vertex];
    const float length = glm::length(Vec3(row));
    if (length > 0 && std::abs(length - 1) > kRenormalizeTolerance) scales[vertex] = 1 / length;
    row = Vec4(Vec3(row) * scales[vertex], row.w);
  }
  for (PlannedTarget& target : plan.targets) {
    Deltas& deltas = target.deltas[slot];
    for (std::size_t row = 0; row < deltas.size(); ++row) deltas.values[row] *= scales[deltas.vertices[row]];
  }
}

void bakeAttribute(MeshPlan& plan, std::size_t slot, std::span<const TargetWeight> weights) {
  std::vector<Vec4>& base = plan.baked[slot];
  for (const auto& [target, weight] : weights) {
    const auto deltas = plan.mesh.readDeltas(target, kShapeAttributes[slot]);
    if (weight == 0 || deltas->size() == 0) continue;
    if (base.empty()) base = readBaseRows(plan.mesh, kShapeAttributes[slot]);
    for (std::size_t row = 0; row < deltas->size(); ++row) {
      Vec4& baked = base.at(deltas->vertices[row]);
      baked += Vec4(weight * DVec3(deltas->values[row]), 0);
      if (!std::isfinite(glm::length(baked)))
        throw InputError("`--bake` puts vertices beyond what a file can hold", "use smaller weights");
    }
  }
  if (!base.empty() && kShapeAttributes[slot] != kPosition) normalizeBakedVectors(plan, slot);
}

/// An extra draw call or node costs time in every frame, so a split must save at least the size of a small
/// texture and this fraction of the primitive's deltas.
constexpr std::uint64_t kMinSavedBytes = 64'000;
constexpr double kMinSavedFraction = 0.1;

class Splitter {
 public:
  Splitter(const MeshPlan& plan, const Patch& patch) : plan_(plan), patch_(patch) {}

  MeshSplit run() {
    const std::size_t count = mesh_.primitives.size();
    if (!std::ranges::contains(isMoved_, true)) return {std::vector<PrimitiveSplit>(count)};
    std::vector<PrimitiveSplit> splits(count);
    for (std::size_t index = 0; index < count; ++index) splits[index] = planPrimitiveSplit(index);
    const bool keepsTargets = std::ranges::any_of(splits, [](const PrimitiveSplit& split) {
      return split.kind == PrimitiveSplit::Kind::Unchanged || !split.morphedTriangles.empty();
    });
    if (savedBytes_ < kMinSavedBytes || !keepsTargets) return {std::vector<PrimitiveSplit>(count), obstacle_};
    const std::string obstacle = findStaticMeshObstacle(patch_, plan_.context.asset, mesh_.index);
    if (!obstacle.empty()) return {std::vector<PrimitiveSplit>(count), obstacle};
    return {std::move(splits), obstacle_};
  }

 private:
  /// Assumes dense floats; no known engine uses much less.
  [[nodiscard]] std::uint64_t computeDeltaBytes(const VertexBlock& block, std::size_t vertices) const {
    return vertices * plan_.targets.size() * listMorphedAttributes(block).size() * sizeof(Vec3);
  }

  static std::size_t countUnreferencedVertices(const VertexBlock& block,
                                               std::span<const Triangle> triangles) {
    std::vector<bool> used(block.count);
    for (const Index corner : std::views::join(triangles)) used[corner - block.first] = true;
    return std::ranges::count(used, false);
  }

  /// Engines draw the triangles of one primitive in order, but sort primitives by their distance.
  [[nodiscard]] bool isBlended(std::size_t primitive) const {
    const auto usesBlending = [&](const Json& owner) {
      const auto material = findJsonIndex(owner, {"material"});
      return material && *material < plan_.context.asset.materials.size() &&
             getString(patch_.json["materials"][*material], "alphaMode") == "BLEND";
    };
    const Json& json = patch_.json["meshes"][mesh_.index]["primitives"][primitive];
    return usesBlending(json) ||
           std::ranges::any_of(getJsonElements(json, {"extensions", "KHR_materials_variants", "mappings"}),
                               usesBlending);
  }

  PrimitiveSplit planPrimitiveSplit(std::size_t index) {
    const Primitive& primitive = mesh_.primitives[index];
    const VertexBlock& block = mesh_.blocks[primitive.block];
    if (block.count == 0) return {};
    const auto first = isMoved_.begin() + block.first;
    if (std::count(first, first + block.count, true) == 0) {
      savedBytes_ += computeDeltaBytes(block, block.count);
      return {PrimitiveSplit::Kind::FullyStatic};
    }
    const auto triangles =
        std::span(mesh_.triangles).subspan(primitive.firstTriangle, primitive.triangleCount);
    if (triangles.empty()) return {};

    PrimitiveSplit split{PrimitiveSplit::Kind::Rebuilt};
    const auto isMoved = [&](Index vertex) { return isMoved_[vertex]; };
    for (const Triangle& corners : triangles)
      (std::ranges::any_of(corners, isMoved) ? split.morphedTriangles : split.staticTriangles)
          .push_back(corners);
    // Primitives that share vertices each store deltas for all of them, so compaction alone saves memory.
    const std::size_t unused = countUnreferencedVertices(block, triangles);
    const std::size_t staticVertexCount = countUnreferencedVertices(block, split.morphedTriangles) - unused;
    const bool justifiesDrawCall = computeDeltaBytes(block, staticVertexCount) >= kMinSavedBytes &&
                                   static_cast<double>(staticVertexCount) >=
                                       kMinSavedFraction * static_cast<double>(block.count - unused);
    if (!split.morphedTriangles.empty() && (!justifiesDrawCall || isBlended(index))) {
      if (justifiesDrawCall) obstacle_ = "its material blends, so the order of its triangles matters";
      split = {PrimitiveSplit::Kind::Rebuilt, {triangles.begin(), triangles.end()}};
    }
    const std::size_t saved = countUnreferencedVertices(block, split.morphedTriangles);
    if (static_cast<double>(saved) < kMinSavedFraction * block.count) return {};
    if (std::string obstacle = findPrimitiveSplitObstacle(patch_, mesh_, index); !obstacle.empty()) {
      obstacle_ = std::move(obstacle);
      return {};
    }
    savedBytes_ += computeDeltaBytes(block, saved);
    return split;
  }

  const MeshPlan& plan_;
  const Mesh& mesh_ = plan_.mesh;
  const Patch& patch_;
  const std::vector<bool> isMoved_ = plan_.computeMovedVertexMask();
  std::uint64_t savedBytes_ = 0;
  std::string obstacle_;
};

/// Fraction of the mesh's size: 0.1 pixel when the mesh fills the screen.
constexpr double kDefaultToleranceFraction = 1e-4;
/// By default only rounding noise is trimmed: a delta within a few 16-bit steps of its target's longest one,
/// or within a few float steps of the mesh's coordinates. It must also be negligible beside the edges at its
/// vertex.
constexpr double kAmplitudeFraction = 1e-4, kCoordinateFraction = 4 * std::numeric_limits<float>::epsilon(),
                 kEdgeFraction = 1e-3;
/// Of a unit vector: 0.6°, which is about a step of 8-bit normals.
constexpr double kDirectionTolerance = 0.01;

/// By vertex: the mean length of its edges. Infinite for a vertex without triangles.
std::vector<double> computeMeanEdgeLengths(const Mesh& mesh) {
  std::vector<double> sums(mesh.vertexCount()), counts(mesh.vertexCount());
  for (const Triangle& corners : mesh.triangles) {
    for (std::size_t side = 0; side < 3; ++side) {
      const Index from = corners[side], to = corners[(side + 1) % 3];
      for (const Index vertex : {from, to}) {
        sums[vertex] += glm::distance(mesh.positions[from], mesh.positions[to]);
        ++counts[vertex];
      }
    }
  }
  for (std::size_t vertex = 0; vertex < sums.size(); ++vertex)
    sums[vertex] = counts[vertex] > 0 ? sums[vertex] / counts[vertex] : INFINITY;
  return sums;
}

/// Bounds the sum of the errors at one vertex, in the attribute's units.
struct ErrorBudget {
  double limit = 0;
  std::vector<double> edgeLengths;  // by vertex; if given, only deltas that are rounding noise are trimmed
  double coordinateNoise = 0;
  double noiseScale = 1;  // the scale at rest, divided by the largest animated one
};

double computeMaxAbsWeight(const MeshContext& context, std::span<const WeightUse> uses, std::size_t target) {
  const WeightRange& range = context.resolvedContract.targets[target].range;
  double maxWeight = std::max({1.0, -range.min, range.max});
  for (const WeightUse& use : uses) {
    const Extremes used = use.track.computeExtremes(target);
    maxWeight = std::max({maxWeight, -used.min, used.max});
  }
  return maxWeight;
}

/// Trims one attribute. All copies of a welded point are trimmed together, so that no seam opens.
struct Trimmer {
  MeshPlan& plan;
  const std::size_t slot;
  const ErrorBudget budget;
  const MeshTopology& topology = plan.context.topology();
  const std::size_t pointCount = topology.pointVertices.size() + plan.mesh.vertexCount();

  TrimResult run(std::span<const WeightUse> uses, const std::vector<bool>& pinned) {
    std::vector<Candidate> candidates;
    for (Index target = 0; target < plan.targets.size(); ++target)
      addCandidates(target, uses, pinned, candidates);
    std::ranges::sort(candidates, {}, [](const Candidate& candidate) {
      return std::tuple(candidate.targetMaxError, candidate.error, candidate.target);
    });

    TrimResult trimmed;
    std::vector<double> errorSums(pointCount);
    std::vector<std::vector<Index>> zeroed(plan.targets.size());
    for (const auto& [targetMaxError, error, target, point] : candidates) {
      if (errorSums[point] + error > budget.limit) continue;
      trimmed.maxError = std::max(trimmed.maxError, errorSums[point] += error);
      zeroed[target].push_back(point);
    }
    for (std::size_t target = 0; target < zeroed.size(); ++target)
      trimmed.deltaCount += clearDeltas(plan.targets[target].deltas[slot], zeroed[target]);
    return trimmed;
  }

  struct Candidate {
    double targetMaxError;  // capped at the budget; sorts fully removable targets first
    double error;
    Index target, point;
  };

  /// The welded point of `vertex`. An unreferenced vertex gets an index of its own.
  [[nodiscard]] Index getPointIndex(Index vertex) const {
    const Index point = topology.vertexToPoint[vertex];
    return point != kNoIndex ? point : static_cast<Index>(topology.pointVertices.size()) + vertex;
  }

  void addCandidates(Index target, std::span<const WeightUse> uses, const std::vector<bool>& pinned,
                     std::vector<Candidate>& candidates) const {
    const Deltas& deltas = plan.targets[target].deltas[slot];
    const double weight = computeMaxAbsWeight(plan.context, uses, plan.targets[target].index);
    const double noise = std::max(kAmplitudeFraction * computeMaxDeltaLength(deltas), budget.coordinateNoise);
    std::vector<double> errors(pointCount), limits(pointCount, budget.limit);
    for (std::size_t row = 0; row < deltas.size(); ++row) {
      const Index vertex = deltas.vertices[row], point = getPointIndex(vertex);
      const double error = weight * glm::length(DVec3(deltas.values[row]));
      errors[point] = pinned[vertex] ? INFINITY : std::max(errors[point], error);
      if (budget.edgeLengths.empty() || plan.mesh.drawn[vertex] == 0) continue;
      limits[point] = std::min(
          limits[point], budget.noiseScale * std::min(noise, kEdgeFraction * budget.edgeLengths[vertex]));
    }
    const double targetMaxError = std::min(budget.limit, errors.empty() ? 0 : std::ranges::max(errors));
    for (Index point = 0; point < errors.size(); ++point) {
      if (errors[point] > 0 && errors[point] <= limits[point])
        candidates.push_back({targetMaxError, errors[point], target, point});
    }
  }

  std::size_t clearDeltas(Deltas& deltas, std::span<const Index> points) const {
    std::vector<bool> isCleared(pointCount);
    for (const Index point : points) isCleared[point] = true;
    Deltas kept = filterRows(deltas, [&](Index vertex) { return !isCleared[getPointIndex(vertex)]; });
    const std::size_t zeroed = deltas.size() - kept.size();
    deltas = std::move(kept);
    return zeroed;
  }
};

}  // namespace

MeshPlan::MeshPlan(const MeshContext& input, const Document& document) : context(input), mesh(input.mesh) {
  for (std::size_t index = 0; index < mesh.targetCount(); ++index) {
    PlannedTarget& target = targets.emplace_back(index);
    target.nonSpatialVertices = findNonSpatialVertices(mesh, index, document);
    for (std::size_t slot = 0; slot < kShapeAttributes.size(); ++slot)
      target.deltas[slot] = *mesh.readDeltas(index, kShapeAttributes[slot]);
  }
}

std::vector<bool> MeshPlan::computeMovedVertexMask() const {
  std::vector<bool> isMoved(mesh.vertexCount());
  for (const PlannedTarget& target : targets) {
    for (const Index vertex : target.nonSpatialVertices) isMoved[vertex] = true;
    for (const Deltas& deltas : target.deltas) {
      for (const Index vertex : deltas.vertices) isMoved[vertex] = true;
    }
  }
  return isMoved;
}

std::vector<std::string_view> MeshPlan::findZeroAttributes() const {
  std::vector<std::string_view> zeroAttributes;
  for (const PlannedTarget& target : targets) {
    // A target may not be left without any attribute.
    const auto hasPositionDeltas = [&](const VertexBlock& block) {
      return block.count == 0 || block.omitsTargets || block.getTarget(target.index).contains(kPosition);
    };
    if (!std::ranges::all_of(mesh.blocks, hasPositionDeltas)) return {};
  }
  for (std::size_t slot = 1; slot < kShapeAttributes.size(); ++slot) {
    bool stored = false, needed = false;
    for (const PlannedTarget& target : targets) {
      stored = stored || mesh.hasDeltas(target.index, kShapeAttributes[slot]);
      needed = needed || target.deltas[slot].size() > 0;
    }
    if (stored && !needed) zeroAttributes.push_back(kShapeAttributes[slot]);
  }
  return zeroAttributes;
}

void bakeTargets(MeshPlan& plan, std::span<const TargetWeight> weights) {
  for (const auto& [target, weight] : weights) {
    if (weight != 0 && !plan.targets.at(target).nonSpatialVertices.empty()) {
      throw InputError(
          formatTargetLabel(plan.mesh, target) + " changes colours or UVs, which cannot be baked",
          "apply the shape key where the asset was made");
    }
  }
  for (std::size_t slot = 0; slot < kShapeAttributes.size(); ++slot) bakeAttribute(plan, slot, weights);
}

MeshSplit planSplit(const MeshPlan& plan, const Patch& patch) {
  return Splitter(plan, patch).run();
}

std::vector<std::vector<bool>> findInterMeshSeams(const AssetContext& context) {
  std::vector<std::vector<bool>> seams(context.meshes.size());
  std::map<std::tuple<float, float, float>, std::vector<std::pair<std::size_t, Index>>> byPosition;
  const std::vector<const MeshContext*> morphed = context.morphedMeshes();
  for (const MeshContext* meshContext : morphed) {
    const Mesh& mesh = meshContext->mesh;
    seams[mesh.index].resize(mesh.vertexCount());
    if (morphed.size() == 1) break;
    std::vector<bool> isMoved(mesh.vertexCount());
    for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
      const auto deltas = mesh.readDeltas(target);
      for (const Index vertex : deltas->vertices) isMoved[vertex] = true;
    }
    for (Index vertex = 0; vertex < isMoved.size(); ++vertex) {
      const Vec3 position = transformPoint(meshContext->toWorld, mesh.positions[vertex]);
      if (isMoved[vertex] && isAllFinite({&position.x, 3}))
        byPosition[{position.x, position.y, position.z}].emplace_back(mesh.index, vertex);
    }
  }
  for (const auto& [position, movedVertices] : byPosition) {
    for (const auto& [mesh, vertex] : movedVertices)
      seams[mesh][vertex] = movedVertices.front().first != movedVertices.back().first;
  }
  return seams;
}

TrimResult trimDeltas(MeshPlan& plan, std::optional<double> tolerance, std::span<const WeightUse> uses,
                      const std::vector<bool>& pinned) {
  if (tolerance == 0.0) return {};
  const MeshScale scale = computeMaxScale(plan.context.asset, plan.mesh.index);
  ErrorBudget budget;
  if (tolerance) {
    budget.limit = *tolerance / scale.animated;
  } else {
    for (const Vec3& position : plan.mesh.positions)
      budget.coordinateNoise =
          std::max(budget.coordinateNoise, kCoordinateFraction * glm::length(DVec3(position)));
    budget.noiseScale = scale.rest / scale.animated;
    budget.limit = budget.noiseScale * kDefaultToleranceFraction * plan.context.topology().size;
    budget.edgeLengths = computeMeanEdgeLengths(plan.mesh);
  }
  TrimResult trimmed = Trimmer{plan, 0, std::move(budget)}.run(uses, pinned);
  trimmed.positionError = trimmed.maxError;
  trimmed.maxError *= scale.animated;
  trimmed.directionError = kDirectionTolerance;
  for (std::size_t slot = 1; slot < kShapeAttributes.size(); ++slot)
    trimmed.deltaCount += Trimmer{plan, slot, {kDirectionTolerance}}.run(uses, pinned).deltaCount;
  return trimmed;
}

}  // namespace morphlint::slim
