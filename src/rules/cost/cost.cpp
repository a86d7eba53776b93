#include "rules/cost/engine.hpp"

#include <algorithm>
#include <ranges>

namespace morphlint {
namespace {

/// Some exporters write a smaller rounding error instead of zero.
constexpr double kMinActiveWeight = 1e-5;

std::uint64_t getRowBytes(const AccessorInfo& accessor) {
  return accessor.width * getComponentSize(accessor.component);
}

std::uint64_t computeDenseBytes(const AccessorInfo& accessor) {
  // Vertex attributes start each row on a multiple of four bytes.
  return accessor.count * ((getRowBytes(accessor) + 3) / 4 * 4);
}

std::uint64_t computeBytesPerVertex(const VertexBlock& block, const Engine* engine) {
  const std::set<std::string_view> stored = listMorphedAttributes(block);
  if (!engine) return stored.size() * MorphLayout{}.slotBytes;
  std::size_t storedSlots = 0, slotsUpToLast = 0;
  for (std::size_t slot = 0; slot < engine->attributes.size(); ++slot) {
    if (!stored.contains(engine->attributes[slot])) continue;
    ++storedSlots;
    slotsUpToLast = slot + 1;
  }
  using Slots = MorphLayout::Slots;
  const Slots slots = engine->layout.slots;
  if (slots == Slots::PositionsAndEach && !stored.contains(kPosition)) ++storedSlots;
  return engine->layout.slotBytes * (slots == Slots::Fixed      ? 1
                                     : slots == Slots::UpToLast ? slotsUpToLast
                                                                : storedSlots);
}

std::uint64_t computeGpuBytes(const Mesh& mesh, std::size_t movedVertices, const Engine* engine) {
  std::uint64_t bytes = 0;
  for (const VertexBlock& block : mesh.blocks) {
    // Engines build each primitive on its own, even where the file shares their accessors.
    const std::size_t copies = engine ? block.primitives.size() : 1;
    bytes += computeBytesPerVertex(block, engine) * block.count * block.targets.size() * copies;
  }
  if (!engine || !engine->layout.movedVerticesOnly || bytes == 0) return bytes;
  return std::llround(static_cast<double>(bytes) * static_cast<double>(movedVertices) /
                      static_cast<double>(mesh.vertexCount()));
}

/// Samples between keys, where the targets of both keys are active.
std::size_t countMaxActiveTargets(const WeightUse& use) {
  // Off centre, since a spline that is antisymmetric crosses zero in the middle.
  constexpr double kSampleFraction = 0.4;
  const std::vector<double> times = use.keyTimes();
  const auto isActive = [](double weight) { return std::abs(weight) > kMinActiveWeight; };
  std::ptrdiff_t maxCount = 0;
  for (std::size_t key = 0; key < times.size(); ++key) {
    const double time =
        key + 1 < times.size() ? glm::mix(times[key], times[key + 1], kSampleFraction) : times[key];
    maxCount = std::max(maxCount, std::ranges::count_if(use.track.at(time), isActive));
  }
  return maxCount;
}

std::size_t countMaxActiveInExpressions(const Asset& asset, const Mesh& mesh) {
  std::size_t maxCount = 0;
  for (const Expression& expression : asset.expressions) {
    std::set<std::int64_t> bound;
    for (const ExpressionBind& bind : expression.binds) {
      const bool exists = bind.target >= 0 && static_cast<std::size_t>(bind.target) < mesh.targetCount();
      if (bind.mesh == mesh.index && exists && bind.weight != 0) bound.insert(bind.target);
    }
    maxCount = std::max(maxCount, bound.size());
  }
  return maxCount;
}

}  // namespace

std::set<std::string_view> listMorphedAttributes(const VertexBlock& block) {
  std::set<std::string_view> attributes;
  for (const auto& [attribute, accessor] : block.targets | std::views::join) attributes.insert(attribute);
  return attributes;
}

std::uint64_t computeSparseBytes(const AccessorInfo& accessor, std::size_t rows) {
  const std::uint64_t indexBytes = accessor.count <= 0x100 ? 1 : accessor.count <= 0x10000 ? 2 : 4;
  return rows * (indexBytes + getRowBytes(accessor));
}

MeshCost measureCost(const Asset& asset, const Mesh& mesh, std::span<const WeightUse> uses,
                     std::size_t movedVertices, const Engine* engine) {
  MeshCost cost;
  std::set<std::size_t> seenAccessors;
  for (const VertexBlock& block : mesh.blocks) {
    for (const auto& [attribute, accessor] : block.targets | std::views::join) {
      if (!seenAccessors.insert(accessor.index).second) continue;
      cost.storedBytes += accessor.storedBytes;
      cost.denseBytes += computeDenseBytes(accessor);
    }
  }
  cost.gpuBytes = computeGpuBytes(mesh, movedVertices, engine);
  cost.activeTargets = countMaxActiveInExpressions(asset, mesh);
  const std::uint64_t bytesPerTarget = cost.gpuBytes / std::max<std::size_t>(1, mesh.targetCount());
  for (const WeightUse& use : uses) {
    const std::size_t active = countMaxActiveTargets(use);
    cost.activeTargets = std::max(cost.activeTargets, active);
    if (!use.animation) continue;
    if (cost.clips.empty() || cost.clips.back().animation != *use.animation)
      cost.clips.push_back({*use.animation, asset.animations[*use.animation].name});
    ClipCost& clip = cost.clips.back();
    clip.activeTargets = std::max(clip.activeTargets, active);
    clip.bytesPerFrame = clip.activeTargets * bytesPerTarget;
  }
  cost.bytesPerFrame = cost.activeTargets * bytesPerTarget;
  return cost;
}

}  // namespace morphlint
