#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/asset.hpp"
#include "geometry/mesh_topology.hpp"

namespace morphlint::collision {

/// Union-find over indices. The representative of a set is its lowest member.
class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count) : parents_(createIndices<Index>(count)) {}

  Index find(Index item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void join(Index a, Index b) {
    a = find(a);
    b = find(b);
    parents_[std::max(a, b)] = std::min(a, b);
  }

 private:
  std::vector<Index> parents_;
};

struct MeshTarget {
  std::size_t mesh = 0, target = 0;
};
using TargetFilter = std::function<bool(const MeshTarget&)>;

/// Meshes that are driven by the same weights, such as a head with its teeth and tongue.
struct MorphGroup {
  std::vector<std::size_t> meshes;
  std::vector<std::vector<MeshTarget>> channels;  // each lists the targets that share one weight
  /// Correctives are excluded from the size of the morphed region. Otherwise adding one would change the
  /// tolerances, and with them unrelated diagnostics.
  TargetFilter isCorrective = [](const MeshTarget&) { return false; };
};

/// Groups meshes that share a target name or a VRM expression, or have the same number of unnamed targets. A
/// channel is omitted unless all its targets satisfy `isUsable`.
std::vector<MorphGroup> findMorphGroups(const Asset& asset, const TargetFilter& isUsable);

struct MaterialFlags {
  bool doubleSided = false;
  bool opaque = true;
};

/// One instance of a mesh in world space at rest, with skinning applied. Coincident vertices with equal
/// deltas in all targets are welded into one *point*.
struct WorldMesh {
  std::vector<DVec3> points;
  std::vector<Index> pointToVertex;  // by point: its first copy
  std::vector<Index> weldedPoints;   // by point: the first point with the same rest position
  std::vector<glm::mat3> linear;     // by point, if the mesh has targets: transforms deltas to world space
  std::vector<Index> vertexToPoint;  // by vertex; kNoIndex for one that is not drawn

  std::vector<Triangle> triangles;           // of points; the winding is corrected for mirroring
  std::vector<MaterialFlags> materialFlags;  // by triangle

  Box box;
  double step = 0;  // position precision, in world units
  std::optional<std::size_t> node;
  bool inScene = false;
};

/// `world` has the matrix of each node. The asset must be loaded in full.
WorldMesh buildWorldMesh(const Asset& asset, const Mesh& mesh, std::optional<std::size_t> node,
                         std::span<const Mat4> world);
/// By mesh, each at its first visible instance.
std::vector<WorldMesh> buildWorldMeshes(const Asset& asset);

/// The range of a scene's points that belongs to one mesh.
struct Part {
  std::size_t mesh = 0;
  Index firstPoint = 0, endPoint = 0;
  bool isStatic = false;  // not in the morph group, so it never moves
};

/// One weight that drives targets in one or more meshes, with their merged sparse deltas.
struct MorphChannel {
  std::vector<MeshTarget> targets;  // the one that moves the most points first
  std::vector<Index> points;
  std::vector<Vec3> deltas;
};

/// Adds the deltas of `channel` × `weight` to the positions or displacements in `byPoint`.
inline void addMotion(const MorphChannel& channel, double weight, std::span<Vec3> byPoint) {
  const auto scale = static_cast<float>(weight);
  for (std::size_t row = 0; scale != 0 && row < channel.points.size(); ++row)
    byPoint[channel.points[row]] += scale * channel.deltas[row];
}

/// A morph group and the meshes near it, merged into one triangle set for collision tests. The unit of length
/// is the size of the morphed region, so all tolerances are fractions of that size.
struct CollisionScene {
  DVec3 origin{0};  // in the world
  double unit = 1;  // in world units
  double groupSize = 1;
  float tolerance = 0;  // a smaller overlap is rounding error, or invisible

  std::vector<Part> parts;  // the group's parts come first, as do their points and triangles
  std::vector<MorphChannel> channels;
  std::vector<MorphChannel> staticPartTargets;

  // By point.
  std::vector<Vec3> rest;
  std::vector<Index> pointToPart, pointToVertex;
  std::vector<Index> weldedPoints;  // equal for points of one mesh that coincide at rest
  std::vector<Index> pointToShell;  // equal for points of one connected component
  std::vector<float> shellAreas;
  IndexTable pointTriangles, neighbours;

  std::vector<Triangle> triangles;
  std::vector<MaterialFlags> materialFlags;
  std::size_t groupTriangleCount = 0;

  /// Unindexed triangles of larger meshes nearby, used only for occlusion.
  std::vector<Vec3> occluders;

  [[nodiscard]] const Part& getPart(Index point) const { return parts[pointToPart[point]]; }
  /// Whether a corner of `triangle` coincides with `point` at rest.
  [[nodiscard]] bool isIncident(Index triangle, Index point) const {
    const Triangle& corners = triangles[triangle];
    const Index weldedPoint = weldedPoints[point];
    return weldedPoints[corners[0]] == weldedPoint || weldedPoints[corners[1]] == weldedPoint ||
           weldedPoints[corners[2]] == weldedPoint;
  }
};

/// Returns nullopt if `group` is empty or has no displacement, or if its quantisation is too coarse.
std::optional<CollisionScene> buildCollisionScene(const Asset& asset, std::span<const WorldMesh> worldMeshes,
                                                  const MorphGroup& group);

/// By point: the displacement that `channel` causes at `weight`.
std::vector<Vec3> computeDisplacements(const CollisionScene& scene, const MorphChannel& channel,
                                       double weight = 1);

/// By group: the rest area of the triangles whose first corner is in it. `groups` is indexed by point.
std::vector<float> sumAreas(const CollisionScene& scene, std::span<const Index> groups,
                            std::size_t groupCount);

}  // namespace morphlint::collision
