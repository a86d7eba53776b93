#include "base/mesh.hpp"

namespace morphlint {

std::size_t getComponentSize(Component component) {
  if (component == Component::Byte || component == Component::UByte) return 1;
  return component == Component::Short || component == Component::UShort ? 2 : 4;
}

float getNormalizationDivisor(const AccessorInfo& info) {
  if (!info.normalized || getComponentSize(info.component) == 4) return 1;
  const std::size_t bits = 8 * getComponentSize(info.component) - (isUnsigned(info.component) ? 0 : 1);
  return static_cast<float>((1 << bits) - 1);
}

Vec3 Deltas::at(Index vertex) const {
  const auto found = std::ranges::lower_bound(vertices, vertex);
  return found != vertices.end() && *found == vertex ? values[found - vertices.begin()] : Vec3(0);
}

double computeEnergy(const Deltas& deltas) {
  double sum = 0;
  for (const Vec3& value : deltas.values) sum += getSquaredLength(DVec3(value));
  return sum;
}

std::vector<Vec3> Deltas::toDense(std::size_t vertexCount) const {
  std::vector<Vec3> result(vertexCount);
  for (std::size_t row = 0; row < size(); ++row) result[vertices[row]] = values[row];
  return result;
}

std::vector<Vec3> DeltaSource::samplePositions(std::size_t target, std::span<const Index> vertices) const {
  const auto deltas = read(target, kPosition);
  return mapToVector(vertices, [&](Index vertex) { return deltas->at(vertex); });
}

bool Mesh::hasDeltas(std::size_t target, std::string_view attribute) const {
  return std::ranges::any_of(
      blocks, [&](const VertexBlock& block) { return block.getTarget(target).contains(attribute); });
}

const AccessorMap& VertexBlock::getTarget(std::size_t target) const {
  static const AccessorMap kNoAccessors;
  return target < targets.size() ? targets[target] : kNoAccessors;
}

std::size_t Mesh::findBlockIndex(Index vertex) const {
  const auto after = std::ranges::upper_bound(blocks, vertex, {}, &VertexBlock::first);
  return after - blocks.begin() - 1;
}

std::optional<std::size_t> Mesh::findTarget(std::string_view targetName) const {
  const auto found = std::ranges::find(targetNames, targetName);
  if (targetName.empty() || found == targetNames.end()) return std::nullopt;
  return found - targetNames.begin();
}

bool hasQuantizedPositions(const Mesh& mesh) {
  return std::ranges::any_of(mesh.blocks, [](const VertexBlock& block) {
    const auto position = block.attributes.find(kPosition);
    return position != block.attributes.end() &&
           (position->second.component != Component::Float || position->second.compressed);
  });
}

}  // namespace morphlint
