#include "geometry/collision/collision_scene.hpp"

#include <tuple>

#include "geometry/collision/triangle_tree.hpp"
#include "geometry/pose/deform.hpp"
#include "geometry/statistics.hpp"
#include "geometry/transforms.hpp"

namespace morphlint::collision {
namespace {

/// By mesh: true if it has instances and all are invisible. Such a mesh collides with no other.
std::vector<bool> findHiddenMeshes(const Asset& asset) {
  std::vector<bool> hidden(asset.meshes.size());
  for (const bool visible : {false, true}) {
    for (const Node& node : asset.nodes) {
      if (node.mesh && node.visible == visible) hidden[*node.mesh] = !visible;
    }
  }
  return hidden;
}

std::vector<std::vector<MeshTarget>> collectMorphChannels(const Asset& asset,
                                                          const std::vector<bool>& hidden) {
  // Target name, occurrence of that name in the mesh, target count if unnamed, and mesh index if hidden.
  using Key = std::tuple<std::string_view, std::size_t, std::size_t, std::optional<std::size_t>>;
  std::map<Key, std::size_t> keyToChannel;
  std::vector<std::vector<MeshTarget>> channels;
  for (const Mesh& mesh : asset.meshes) {
    if (mesh.triangles.empty()) continue;
    std::map<std::string_view, std::size_t> uses;
    for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
      const std::string_view name = mesh.targetNames[target];
      const Key key{name, uses[name]++, name.empty() ? mesh.targetCount() : 0,
                    hidden[mesh.index] ? std::optional(mesh.index) : std::nullopt};
      const auto [entry, added] = keyToChannel.try_emplace(key, channels.size());
      if (added) channels.emplace_back();
      channels[entry->second].push_back({mesh.index, target});
    }
  }
  return channels;
}

/// By vertex: a hash of its deltas in all targets.
std::vector<double> computeMotionSignatures(const Mesh& mesh) {
  std::vector<double> signatures(mesh.vertexCount());
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    const auto phase = static_cast<double>(target + 1);
    const DVec3 direction(std::sin(phase), std::sin(phase * 1.7), std::sin(phase * 2.9));
    const auto deltas = mesh.readDeltas(target);
    for (std::size_t row = 0; row < deltas->size(); ++row)
      signatures[deltas->vertices[row]] += glm::dot(direction, DVec3(deltas->values[row]));
  }
  return signatures;
}

void weldByMotion(const Mesh& mesh, const MeshTopology& topology, WorldMesh& worldMesh) {
  const std::vector<double> signatures = computeMotionSignatures(mesh);
  worldMesh.vertexToPoint.assign(mesh.vertexCount(), kNoIndex);
  for (std::size_t group = 0; group < topology.pointVertices.size(); ++group) {
    const auto first = static_cast<Index>(worldMesh.pointToVertex.size());
    std::map<double, Index> points;
    for (const Index vertex : topology.pointVertices[group]) {
      const auto [entry, added] = points.try_emplace(signatures[vertex], worldMesh.pointToVertex.size());
      worldMesh.vertexToPoint[vertex] = entry->second;
      if (!added) continue;
      worldMesh.pointToVertex.push_back(vertex);
      worldMesh.weldedPoints.push_back(first);
    }
  }
}

void addTriangles(const Asset& asset, const Mesh& mesh, bool mirrored, WorldMesh& worldMesh) {
  for (const Primitive& primitive : mesh.primitives) {
    const Material material = primitive.material ? asset.materials[*primitive.material] : Material();
    for (std::size_t offset = 0; offset < primitive.triangleCount; ++offset) {
      Triangle corners = mesh.triangles[primitive.firstTriangle + offset];
      for (Index& corner : corners) corner = worldMesh.vertexToPoint[corner];
      if (corners[0] == corners[1] || corners[1] == corners[2] || corners[2] == corners[0]) continue;
      if (mirrored) std::swap(corners[1], corners[2]);
      worldMesh.triangles.push_back(corners);
      worldMesh.materialFlags.push_back({material.doubleSided, material.opaque});
    }
  }
}

constexpr double kMinOverlapDepth = 1e-3;
/// Shorter deltas are the tail of a falloff. Dropping them saves time in every pose.
constexpr double kMinSceneDisplacement = kMinOverlapDepth / 50;
/// A mesh this many times the size of the morph group is only an occluder, not an attachment.
constexpr double kOccluderSizeRatio = 2;
/// In scene units. Longer deltas are reported by other rules, and would overflow the triangle tree's floats.
constexpr double kMaxSceneDisplacement = 1e4;

/// Calls `visit(point, delta)` for each point that `entry` moves, with the delta in world space.
template <typename Visit>
void forEachDelta(const Asset& asset, const WorldMesh& worldMesh, const MeshTarget& entry, Visit visit) {
  const auto deltas = asset.meshes[entry.mesh].readDeltas(entry.target);
  for (std::size_t row = 0; row < deltas->size(); ++row) {
    const Index point = worldMesh.vertexToPoint[deltas->vertices[row]];
    if (point == kNoIndex || worldMesh.pointToVertex[point] != deltas->vertices[row]) continue;
    visit(point, DVec3(worldMesh.linear[point] * deltas->values[row]));
  }
}

/// The size of the morphed region, such as the face of a full-body mesh. Zero if nothing moves.
double measureMorphedRegion(const Asset& asset, std::span<const WorldMesh> worldMeshes,
                            const MorphGroup& group, double groupSize) {
  const double minLength = 1e-4 * groupSize;
  Box totalBox;
  std::vector<double> sizes;
  for (const auto& channel : group.channels) {
    if (std::ranges::any_of(channel, group.isCorrective)) continue;
    Box region;
    for (const MeshTarget& entry : channel) {
      const WorldMesh& mesh = worldMeshes[entry.mesh];
      forEachDelta(asset, mesh, entry, [&](Index point, const DVec3& delta) {
        if (getSquaredLength(delta) > minLength * minLength) region.add(mesh.points[point]);
      });
    }
    if (region.empty()) continue;
    totalBox.add(region);
    sizes.push_back(region.diagonal());
  }
  if (sizes.empty()) return 0;
  return std::max(std::min(totalBox.diagonal(), 3 * computeQuantile(sizes, 0.5)), groupSize / 10);
}

void addPart(CollisionScene& scene, std::size_t mesh, const WorldMesh& worldMesh, bool isStatic) {
  const auto first = static_cast<Index>(scene.rest.size());
  for (std::size_t point = 0; point < worldMesh.points.size(); ++point) {
    scene.rest.emplace_back((worldMesh.points[point] - scene.origin) / scene.unit);
    scene.pointToPart.push_back(static_cast<Index>(scene.parts.size()));
    scene.pointToVertex.push_back(worldMesh.pointToVertex[point]);
    scene.weldedPoints.push_back(first + worldMesh.weldedPoints[point]);
  }
  for (const auto& [a, b, c] : worldMesh.triangles)
    scene.triangles.push_back({first + a, first + b, first + c});
  scene.materialFlags.append_range(worldMesh.materialFlags);
  scene.parts.push_back({mesh, first, static_cast<Index>(scene.rest.size()), isStatic});
}

void addChannel(const CollisionScene& scene, const Asset& asset, std::span<const WorldMesh> worldMeshes,
                std::span<const MeshTarget> targets, std::vector<MorphChannel>& channels) {
  MorphChannel channel;
  std::size_t maxMovedCount = 0;
  bool isInRange = true;
  for (const MeshTarget& entry : targets) {
    const Part& part = *std::ranges::find(scene.parts, entry.mesh, &Part::mesh);
    const std::size_t before = channel.points.size();
    forEachDelta(asset, worldMeshes[entry.mesh], entry, [&](Index point, const DVec3& delta) {
      isInRange = isInRange && glm::length(delta) < kMaxSceneDisplacement * scene.unit;
      if (glm::length(delta) < kMinSceneDisplacement * scene.unit) return;
      channel.points.push_back(part.firstPoint + point);
      channel.deltas.emplace_back(delta / scene.unit);
    });
    const std::size_t moved = channel.points.size() - before;
    channel.targets.insert(moved > maxMovedCount ? channel.targets.begin() : channel.targets.end(), entry);
    maxMovedCount = std::max(maxMovedCount, moved);
  }
  if (isInRange) channels.push_back(std::move(channel));
}

/// The padded world box of the morph group over all poses with one channel at weight 1.
Box computeSearchBox(const CollisionScene& scene) {
  Box searchBox;
  for (const Vec3& point : scene.rest) searchBox.add(DVec3(point));
  for (const MorphChannel& channel : scene.channels) {
    for (std::size_t row = 0; row < channel.points.size(); ++row)
      searchBox.add(DVec3(scene.rest[channel.points[row]] + channel.deltas[row]));
  }
  const auto [low, high] = expandBox(searchBox, scene.groupSize / 2);
  return {scene.origin + low * scene.unit, scene.origin + high * scene.unit};
}

void addOccluders(CollisionScene& scene, const WorldMesh& worldMesh, const Box& searchBox) {
  for (const Triangle& corners : worldMesh.triangles) {
    Box box;
    for (const Index point : corners) box.add(worldMesh.points[point]);
    if (!hasOverlap(box, searchBox)) continue;
    for (const Index point : corners)
      scene.occluders.emplace_back((worldMesh.points[point] - scene.origin) / scene.unit);
  }
}

void addStaticParts(CollisionScene& scene, const Asset& asset, std::span<const WorldMesh> worldMeshes,
                    const MorphGroup& group) {
  if (!worldMeshes[group.meshes.front()].inScene) return;
  const Box searchBox = computeSearchBox(scene);
  for (std::size_t mesh = 0; mesh < worldMeshes.size(); ++mesh) {
    const WorldMesh& other = worldMeshes[mesh];
    if (!other.inScene || !hasOverlap(other.box, searchBox)) continue;
    if (std::ranges::binary_search(group.meshes, mesh)) continue;
    if (other.box.diagonal() > kOccluderSizeRatio * scene.groupSize * scene.unit) {
      addOccluders(scene, other, searchBox);
      continue;
    }
    addPart(scene, mesh, other, true);
    for (std::size_t target = 0; target < asset.meshes[mesh].targetCount(); ++target)
      addChannel(scene, asset, worldMeshes, std::array{MeshTarget{mesh, target}}, scene.staticPartTargets);
  }
}

void buildSceneAdjacency(CollisionScene& scene) {
  scene.pointTriangles = buildVertexTriangleTable(scene.triangles, scene.rest.size());
  DisjointSets shells(scene.rest.size());
  std::vector<Index> ring;
  for (Index point = 0; point < scene.rest.size(); ++point) {
    ring.clear();
    for (const Index triangle : scene.pointTriangles[point])
      std::ranges::remove_copy(scene.triangles[triangle], std::back_inserter(ring), point);
    std::ranges::sort(ring);
    std::ranges::unique_copy(ring, std::back_inserter(scene.neighbours.items));
    scene.neighbours.starts.push_back(static_cast<Index>(scene.neighbours.items.size()));
    for (const Index neighbour : ring) shells.join(point, neighbour);
    shells.join(point, scene.weldedPoints[point]);
  }
  for (Index point = 0; point < scene.rest.size(); ++point) scene.pointToShell.push_back(shells.find(point));

  const std::vector<float> areas = sumAreas(scene, scene.pointToShell, scene.rest.size());
  for (const Index shell : scene.pointToShell) scene.shellAreas.push_back(areas[shell]);
}

}  // namespace

std::vector<MorphGroup> findMorphGroups(const Asset& asset, const TargetFilter& isUsable) {
  const std::vector<bool> hidden = findHiddenMeshes(asset);
  std::vector<std::vector<MeshTarget>> channels = collectMorphChannels(asset, hidden);
  DisjointSets groups(asset.meshes.size());
  const auto findGroup = [&](std::size_t mesh) { return groups.find(static_cast<Index>(mesh)); };
  for (const auto& channel : channels) {
    for (const MeshTarget& entry : channel) groups.join(findGroup(channel[0].mesh), findGroup(entry.mesh));
  }
  for (const Expression& expression : asset.expressions) {
    std::optional<std::size_t> first;
    for (const ExpressionBind& bind : expression.binds) {
      if (!bind.mesh || *bind.mesh >= asset.meshes.size() || hidden[*bind.mesh]) continue;
      first = first.value_or(*bind.mesh);
      groups.join(findGroup(*first), findGroup(*bind.mesh));
    }
  }

  std::map<Index, MorphGroup> byGroup;
  for (const Mesh& mesh : asset.meshes) {
    if (mesh.hasTargets() && !mesh.triangles.empty())
      byGroup[findGroup(mesh.index)].meshes.push_back(mesh.index);
  }
  for (auto& channel : channels) {
    if (!std::ranges::all_of(channel, isUsable)) continue;
    byGroup[findGroup(channel.front().mesh)].channels.push_back(std::move(channel));
  }

  std::erase_if(byGroup, [](const auto& entry) { return entry.second.channels.empty(); });
  return byGroup | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
}

WorldMesh buildWorldMesh(const Asset& asset, const Mesh& mesh, std::optional<std::size_t> node,
                         std::span<const Mat4> world) {
  WorldMesh worldMesh;
  if (mesh.triangles.empty()) return worldMesh;
  const MeshTopology topology(mesh);
  weldByMotion(mesh, topology, worldMesh);

  const std::optional<Rig> rig = node ? std::optional(Rig(asset, *node)) : std::nullopt;
  const std::vector<Mat4> palette = rig ? rig->computePalette(world) : std::vector<Mat4>();
  Mat4 matrix(1);
  for (const Index vertex : worldMesh.pointToVertex) {
    if (rig) matrix = rig->computeSkinMatrix(vertex, palette);
    worldMesh.points.push_back(transformPoint(matrix, mesh.positions[vertex]));
    if (!std::isfinite(getSquaredLength(worldMesh.points.back()))) return {};
    worldMesh.box.add(worldMesh.points.back());
    if (mesh.hasTargets()) worldMesh.linear.emplace_back(matrix);
  }
  addTriangles(asset, mesh, glm::determinant(Mat3(matrix)) < 0, worldMesh);
  worldMesh.step = topology.step * computeMeanScale(matrix);
  worldMesh.node = node;
  worldMesh.inScene = node && asset.nodes[*node].visible;
  return worldMesh;
}

std::vector<WorldMesh> buildWorldMeshes(const Asset& asset) {
  std::vector<std::optional<std::size_t>> firstNode(asset.meshes.size());
  for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
    const auto mesh = asset.nodes[node].mesh;
    if (!mesh) continue;
    std::optional<std::size_t>& first = firstNode[*mesh];
    if (!first || (asset.nodes[node].visible && !asset.nodes[*first].visible)) first = node;
  }
  const std::vector<Mat4> world = computeRestWorldMatrices(asset);
  return mapToVector(asset.meshes, [&](const Mesh& mesh) {
    return buildWorldMesh(asset, mesh, firstNode[mesh.index], world);
  });
}

std::optional<CollisionScene> buildCollisionScene(const Asset& asset, std::span<const WorldMesh> worldMeshes,
                                                  const MorphGroup& group) {
  Box box;
  double step = 0;
  for (const std::size_t mesh : group.meshes) {
    if (worldMeshes[mesh].points.empty()) return std::nullopt;
    box.add(worldMeshes[mesh].box);
    step = std::max(step, worldMeshes[mesh].step);
  }
  CollisionScene scene;
  scene.origin = box.centre();
  scene.unit = measureMorphedRegion(asset, worldMeshes, group, box.diagonal());
  if (scene.unit <= 0) return std::nullopt;
  const double rounding = 2 * step / scene.unit;
  if (!(rounding < kMaxSceneDisplacement)) return std::nullopt;
  scene.groupSize = box.diagonal() / scene.unit;
  scene.tolerance = static_cast<float>(std::max(kMinOverlapDepth, rounding));

  for (const std::size_t mesh : group.meshes) addPart(scene, mesh, worldMeshes[mesh], false);
  scene.groupTriangleCount = scene.triangles.size();
  if (scene.triangles.empty()) return std::nullopt;
  for (const auto& targets : group.channels) addChannel(scene, asset, worldMeshes, targets, scene.channels);
  addStaticParts(scene, asset, worldMeshes, group);
  buildSceneAdjacency(scene);
  return scene;
}

std::vector<Vec3> computeDisplacements(const CollisionScene& scene, const MorphChannel& channel,
                                       double weight) {
  std::vector<Vec3> motion(scene.rest.size());
  addMotion(channel, weight, motion);
  return motion;
}

std::vector<float> sumAreas(const CollisionScene& scene, std::span<const Index> groups,
                            std::size_t groupCount) {
  std::vector<float> areas(groupCount);
  for (const Triangle& corners : scene.triangles)
    areas[groups[corners[0]]] += glm::length(computeFaceNormal(scene.rest, corners)) / 2;
  return areas;
}

}  // namespace morphlint::collision
