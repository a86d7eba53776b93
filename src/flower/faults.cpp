#include <map>

#include "flower/plant.hpp"
#include "flower/whorl.hpp"

namespace morphlint::flower {
namespace {

using Attribute = std::vector<Vec3> TargetData::*;
constexpr auto kAttributes =
    std::to_array<Attribute>({&TargetData::positions, &TargetData::normals, &TargetData::tangents});

/// Adds the `Base` attribute to the `Stored` deltas of `bloom`.
template <Attribute Stored, std::vector<Vec3> PrimitiveData::* Base>
void storeAbsoluteValues(PrimitiveData& part) {
  std::vector<Vec3>& deltas = part.targets[kBloom].*Stored;
  std::ranges::transform(deltas, part.*Base, deltas.begin(), std::plus());
}

void shuffleRows(PrimitiveData& part) {
  for (const Attribute attribute : kAttributes) Random(1).shuffle(part.targets[kBloom].*attribute);
}

/// Returns the index of a new copy of `vertex`.
Index duplicateVertex(PrimitiveData& part, Index vertex) {
  const auto appendCopy = [&](auto&... lists) {
    ((lists.empty() ? void() : lists.push_back(lists[vertex])), ...);
  };
  appendCopy(part.positions, part.normals, part.tangents, part.colors, part.uvs);
  for (TargetData& target : part.targets) appendCopy(target.positions, target.normals, target.tangents);
  return static_cast<Index>(part.positions.size() - 1);
}

/// Cuts a seam across the petals, since their own are hidden at the core. Its new copies do not move in
/// `bloom`.
void tearAcrossPetals(PrimitiveData& part) {
  const std::vector<float> heights =
      mapToVector(part.positions, [](const Vec3& position) { return position.y; });
  const float middle = (std::ranges::min(heights) + std::ranges::max(heights)) / 2;
  const auto isBelow = [&](Index vertex) { return heights[vertex] < middle; };
  std::map<Index, Index> copies;
  for (Triangle& triangle : part.triangles) {
    if (std::ranges::all_of(triangle, isBelow)) continue;
    for (Index& corner : triangle) {
      if (!isBelow(corner)) continue;
      if (!copies.contains(corner)) copies[corner] = duplicateVertex(part, corner);
      corner = copies[corner];
      part.targets[kBloom].positions[corner] = Vec3(0);
    }
  }
}

void swapTargetsOfCore(PrimitiveData& part) {
  if (part.material == kCoreMaterial) std::swap(part.targets[kBloom], part.targets[kWilt]);
}

void forEachPositionDelta(PrimitiveData& part, void (*modify)(Vec3&)) {
  for (TargetData& target : part.targets) std::ranges::for_each(target.positions, modify);
}

void storeCentimetres(PrimitiveData& part) {
  forEachPositionDelta(part, [](Vec3& delta) { delta *= 100; });
}

void bakeTranslation(PrimitiveData& part) {
  forEachPositionDelta(part, [](Vec3& delta) { delta.x += 0.03F; });
}

template <Attribute Dropped>
void dropDeltas(PrimitiveData& part) {
  for (TargetData& target : part.targets) (target.*Dropped).clear();
}

template <Attribute Negated>
void negateBudDeltas(PrimitiveData& part) {
  for (Vec3& delta : part.targets[kBud].*Negated) delta = -delta;
}

void copyBloomOverWilt(PrimitiveData& part) {
  part.targets[kWilt] = part.targets[kBloom];
}

constexpr auto kFaults = std::to_array<Fault>({
    {"absolute-positions", "`bloom` holds positions in place of deltas",
     storeAbsoluteValues<&TargetData::positions, &PrimitiveData::positions>},
    {"absolute-normals", "`bloom` holds normals in place of their deltas",
     storeAbsoluteValues<&TargetData::normals, &PrimitiveData::normals>},
    {"vertex-remap", "the rows of `bloom` are shuffled", shuffleRows},
    {"seam-tear", "`bloom` moves only one side of a seam across the outer whorl", tearAcrossPetals, 1},
    {"target-order", "`bloom` and `wilt` are swapped in the core's primitive", swapTargetsOfCore},
    {"delta-space", "the deltas are in centimetres, and the base in metres", storeCentimetres},
    {"stray-delta", "every target also moves the whole flower by 30 mm", bakeTranslation},
    {"duplicate-target", "`wilt` is a copy of `bloom`", copyBloomOverWilt},
    {"missing-normal-deltas", "no target has normal deltas", dropDeltas<&TargetData::normals>},
    {"missing-tangent-deltas", "no target has tangent deltas", dropDeltas<&TargetData::tangents>},
    {"wrong-normal-deltas", "the normal deltas of `bud` are negated", negateBudDeltas<&TargetData::normals>},
    {"wrong-tangent-deltas", "the tangent deltas of `bud` are negated",
     negateBudDeltas<&TargetData::tangents>},
});

}  // namespace

std::span<const Fault> getAllFaults() {
  return kFaults;
}

}  // namespace morphlint::flower
