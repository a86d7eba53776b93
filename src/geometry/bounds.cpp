#include "geometry/bounds.hpp"

#include <mutex>

#include "base/parallel.hpp"
#include "base/simd.hpp"

// A coordinate is linear in each weight, so its extrema have every weight at an end of its range.

namespace morphlint {
namespace {

/// Each chunk of this many vertices has its own lock, so threads can add to different chunks concurrently.
constexpr std::size_t kBoundsChunkVertices = 8192;

/// A weight's range as offsets `down` and `up` from `rest`, the allowed value nearest to zero.
struct WeightInterval {
  double rest = 0, down = 0, up = 0;

  WeightInterval(const ResolvedMeshContract& contract, std::size_t target) {
    const WeightRange range =
        target < contract.targets.size() ? contract.targets[target].range : WeightRange{};
    rest = std::max(range.min, std::min(0.0, range.max));
    down = range.min - rest;
    up = range.max - rest;
  }

  [[nodiscard]] Box computeOffsetBox(const DVec3& delta) const {
    return {glm::min(delta * down, delta * up), glm::max(delta * down, delta * up)};
  }
};

/// One target in the summation order, in which the members of an exclusive group are consecutive.
struct SummationEntry {
  std::size_t target = 0;
  WeightInterval interval;
  bool grouped = false;
  bool endsGroup = true;
};

std::vector<SummationEntry> getSummationOrder(const Mesh& mesh, const ResolvedMeshContract& contract) {
  std::vector<SummationEntry> order;
  std::vector<bool> grouped(mesh.targetCount());
  for (const ExclusiveGroup& group : contract.exclusive) {
    for (const std::size_t target : group.targets) {
      order.push_back({target, {contract, target}, true, target == group.targets.back()});
      grouped[target] = true;
    }
  }
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    if (!grouped[target]) order.push_back({target, {contract, target}});
  }
  return order;
}

/// Accumulates the bounding box of each vertex in one chunk.
class VertexBoundsAccumulator {
 public:
  VertexBoundsAccumulator(const Mesh& mesh, std::size_t first) : first_(static_cast<Index>(first)) {
    const auto positions =
        std::span(mesh.positions).subspan(first, std::min(kBoundsChunkVertices, mesh.vertexCount() - first));
    reserveAndPrefault(vertexBounds_, positions.size());
    for (const Vec3& position : positions) vertexBounds_.push_back({position, position});
  }

  /// Queues the `deltas` of `order[index]`, and adds each queued target whose predecessors have been added.
  /// The sum therefore has the same bits for any number of threads.
  void submit(std::span<const SummationEntry> order, std::size_t index,
              std::shared_ptr<const Deltas> deltas) {
    const std::scoped_lock lock(mutex_);
    queue_.emplace(index, std::move(deltas));
    for (; const auto next = queue_.extract(addedCount_); ++addedCount_)
      add(order[addedCount_], *next.mapped());
  }

  [[nodiscard]] const std::vector<Box>& vertexBounds() const { return vertexBounds_; }

 private:
  void add(const SummationEntry entry, const Deltas& deltas) {
    const WeightInterval& interval = entry.interval;
    if (entry.grouped) groupOffsets_.resize(vertexBounds_.size());
    const auto findRow = [&](std::size_t vertex) -> std::size_t {
      return std::ranges::lower_bound(deltas.vertices, vertex) - deltas.vertices.begin();
    };
    const auto upToEnd = std::span(deltas.vertices).first(findRow(first_ + vertexBounds_.size()));
    for (std::size_t row = findRow(first_); row < upToEnd.size(); ++row) {
      prefetch(&vertexBounds_[getPrefetchElement(upToEnd, row) - first_]);
      const Index vertex = deltas.vertices[row] - first_;
      const DVec3 delta = deltas.values[row];
      if (interval.rest != 0) extend(vertex, {delta * interval.rest, delta * interval.rest});
      if (entry.grouped) {
        if (groupOffsets_[vertex].empty()) movedByGroup_.push_back(vertex);
        groupOffsets_[vertex].add(interval.computeOffsetBox(delta));
      } else {
        extend(vertex, interval.computeOffsetBox(delta));
      }
    }
    if (!entry.endsGroup) return;
    for (const Index vertex : movedByGroup_) extend(vertex, std::exchange(groupOffsets_[vertex], {}));
    movedByGroup_.clear();
  }

  void extend(Index vertex, const Box& offset) {
    vertexBounds_[vertex].min += offset.min;
    vertexBounds_[vertex].max += offset.max;
  }

  Index first_;
  std::vector<Box> vertexBounds_;
  std::vector<Box> groupOffsets_;  // by vertex: union of the offsets in the current exclusive group
  std::vector<Index> movedByGroup_;
  std::mutex mutex_;
  std::map<std::size_t, std::shared_ptr<const Deltas>> queue_;  // by index in the summation order
  std::size_t addedCount_ = 0;
};

using VertexBoundsChunks = std::vector<std::unique_ptr<VertexBoundsAccumulator>>;

VertexBoundsChunks accumulateVertexBounds(const Mesh& mesh, const ResolvedMeshContract& contract,
                                          const TargetVisitor& visit) {
  const std::vector<SummationEntry> order = getSummationOrder(mesh, contract);
  VertexBoundsChunks chunks((mesh.vertexCount() + kBoundsChunkVertices - 1) / kBoundsChunkVertices);
  parallelFor(chunks.size(), [&](std::size_t chunk) {
    chunks[chunk] = std::make_unique<VertexBoundsAccumulator>(mesh, chunk * kBoundsChunkVertices);
  });
  parallelFor(order.size(), [&](std::size_t index) {
    const auto deltas = mesh.readDeltas(order[index].target);
    // Before `visit`, which may be slow: the queues hold all later targets until this one is submitted.
    for (const auto& chunk : chunks) chunk->submit(order, index, deltas);
    visit(order[index].target, *deltas);
  });
  return chunks;
}

Box expandBoxByTarget(const Mesh& mesh, Box box, const WeightInterval& interval, const Deltas& deltas) {
  for (const double weight : {interval.rest + interval.down, interval.rest + interval.up}) {
    if (weight == 0) continue;
    for (std::size_t row = 0; row < deltas.size(); ++row) {
      prefetch(&mesh.positions[getPrefetchElement(deltas.vertices, row)]);
      box.add(DVec3(mesh.positions[deltas.vertices[row]]) + DVec3(deltas.values[row]) * weight);
    }
  }
  return box;
}

}  // namespace

MeshBounds computeBounds(const Mesh& mesh, const ResolvedMeshContract& contract, const TargetVisitor& visit) {
  MeshBounds bounds;
  for (const Vec3& position : mesh.positions) bounds.neutral.add(DVec3(position));
  bounds.targets.resize(mesh.targetCount());
  const auto chunks = accumulateVertexBounds(mesh, contract, [&](std::size_t target, const Deltas& deltas) {
    bounds.targets[target] =
        expandBoxByTarget(mesh, bounds.neutral, WeightInterval(contract, target), deltas);
    if (visit) visit(target, deltas);
  });
  for (const auto& chunk : chunks) {
    for (const Box& box : chunk->vertexBounds()) {
      bounds.range.add(box);
      bounds.movedVertices += box.min == box.max ? 0 : 1;
    }
  }
  const DVec3 centre = bounds.range.centre();
  double squaredRadius = 0;
  for (const auto& chunk : chunks) {
    for (const Box& box : chunk->vertexBounds())
      squaredRadius = std::max(squaredRadius, getSquaredLength(glm::max(box.max - centre, centre - box.min)));
  }
  bounds.sphere = {centre, std::sqrt(squaredRadius)};
  return bounds;
}

std::vector<Box> computeVertexBounds(const Mesh& mesh, const ResolvedMeshContract& contract) {
  std::vector<Box> vertexBounds;
  vertexBounds.reserve(mesh.vertexCount());
  for (const auto& chunk : accumulateVertexBounds(mesh, contract, [](std::size_t, const Deltas&) {}))
    vertexBounds.append_range(chunk->vertexBounds());
  return vertexBounds;
}

std::vector<TargetWeight> findExtremePose(const Mesh& mesh, const ResolvedMeshContract& contract,
                                          Index vertex, const DVec3& direction) {
  std::vector<TargetWeight> pose(mesh.targetCount());
  std::vector<double> projections(mesh.targetCount());
  TargetWeight best{0, 0};
  for (const auto& [target, interval, grouped, endsGroup] : getSummationOrder(mesh, contract)) {
    pose[target] = {target, interval.rest};
    projections[target] = glm::dot(DVec3(mesh.readDeltas(target)->at(vertex)), direction);
    const double step = projections[target] > 0 ? interval.up : interval.down;
    if (step * projections[target] > best.weight * projections[best.target]) best = {target, step};
    if (!endsGroup) continue;
    pose[best.target].weight += best.weight;
    best = {0, 0};
  }
  std::erase_if(pose, [](const TargetWeight& entry) { return entry.weight == 0; });
  sortDescending(pose, [&](const TargetWeight& entry) { return entry.weight * projections[entry.target]; });
  return pose;
}

}  // namespace morphlint
