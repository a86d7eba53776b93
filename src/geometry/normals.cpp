#include "geometry/normals.hpp"

namespace morphlint {
namespace {

/// `Vector` sets the precision of the sums.
template <typename Vector, NormalWeighting kWeighting>
std::vector<Vec3> computeVertexNormals(std::span<const Vec3> positions, std::span<const Triangle> triangles,
                                       std::span<const Index> group) {
  const auto getSlot = [&](Index vertex) { return group.empty() ? vertex : group[vertex]; };
  std::size_t slotCount = positions.size();
  for (const Index slot : group)
    slotCount = std::max<std::size_t>(slotCount, slot == kNoIndex ? 0 : slot + 1);

  std::vector<Vector> sums(slotCount);
  for (const Triangle& triangle : triangles) {
    const std::array<Vector, 3> corners{positions[triangle[0]], positions[triangle[1]],
                                        positions[triangle[2]]};
    const Vector face = glm::cross(corners[1] - corners[0], corners[2] - corners[0]);
    for (std::size_t i = 0; i < 3; ++i) {
      const Vector first = corners[(i + 1) % 3] - corners[i], second = corners[(i + 2) % 3] - corners[i];
      if (const Index slot = getSlot(triangle[i]); slot != kNoIndex)
        sums[slot] += weightFaceNormal(face, first, second, kWeighting);
    }
  }

  std::vector<Vec3> normals(positions.size());
  for (Index vertex = 0; vertex < positions.size(); ++vertex) {
    if (const Index slot = getSlot(vertex); slot != kNoIndex) normals[vertex] = normalizeOrZero(sums[slot]);
  }
  return normals;
}

/// Stored normals within a quarter of a degree of each other were one normal before rounding.
constexpr float kSameNormalCosine = 0.99999F;
/// A shorter delta rotates a unit vector by less than 0.01°.
constexpr double kMinGeneratedDelta = 1e-4;

DVec3 computeDisplacedEdge(const Mesh& mesh, Index from, Index to, const std::vector<Vec3>& displacements) {
  const DVec3 rest = DVec3(mesh.positions[to]) - DVec3(mesh.positions[from]);
  return displacements.empty() ? rest : rest + (DVec3(displacements[to]) - DVec3(displacements[from]));
}

bool isSameNormal(const Vec3& a, const Vec3& b) {
  return glm::dot(normalizeOrZero(a), normalizeOrZero(b)) > kSameNormalCosine;
}

/// By vertex: whether its normal is smoothed over its own triangles only. Coplanar copies of a point have
/// equal normals whether or not their edge is hard, so they follow the majority of the mesh's other copies.
std::vector<bool> findHardEdgeVertices(const Mesh& mesh, const MeshTopology& topology) {
  std::vector<bool> isHard(mesh.vertexCount());
  if (mesh.normals.empty()) return isHard;
  const std::vector<Vec3> ownNormals = computeAngleWeightedNormals(mesh.positions, mesh.triangles);
  std::size_t hardCount = 0, smoothCount = 0;
  for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
    if (topology.vertexToPoint[vertex] == kNoIndex) continue;
    isHard[vertex] = isSameNormal(ownNormals[vertex], mesh.normals[vertex]);
    const Index firstCopy = topology.pointVertices[topology.vertexToPoint[vertex]].front();
    if (isSameNormal(ownNormals[vertex], ownNormals[firstCopy])) continue;
    ++(isSameNormal(mesh.normals[vertex], mesh.normals[firstCopy]) ? smoothCount : hardCount);
  }
  return hardCount > smoothCount ? isHard : std::vector<bool>(mesh.vertexCount());
}

}  // namespace

std::vector<Vec3> computeAngleWeightedNormals(std::span<const Vec3> positions,
                                              std::span<const Triangle> triangles,
                                              std::span<const Index> group) {
  return computeVertexNormals<DVec3, NormalWeighting::Angle>(positions, triangles, group);
}

std::vector<Vec3> computeAreaWeightedNormals(std::span<const Vec3> positions,
                                             std::span<const Triangle> triangles,
                                             std::span<const Index> group) {
  return computeVertexNormals<Vec3, NormalWeighting::Area>(positions, triangles, group);
}

NormalDeltaGenerator::NormalDeltaGenerator(const Mesh& mesh, const MeshTopology& topology)
    : mesh_(mesh), topology_(topology), vertexToPatch_(mesh.vertexCount(), kNoIndex) {
  const std::vector<bool> isHard = findHardEdgeVertices(mesh, topology);
  const auto isSmoothedTogether = [&](Index a, Index b) {
    return mesh.normals.empty() ||
           (isSameNormal(mesh.normals[a], mesh.normals[b]) && !(isHard[a] && isHard[b]));
  };
  // Limits the pairwise comparison at one point, which is quadratic on a collapsed mesh.
  constexpr std::size_t kMaxJoinedPatches = 64;
  for (std::size_t point = 0; point < topology.pointVertices.size(); ++point) {
    const auto copies = topology.pointVertices[point];
    for (std::size_t first = 0, patchCount = 0; first < copies.size(); ++first) {
      if (vertexToPatch_[copies[first]] != kNoIndex) continue;
      const Index seed = copies[first];
      const std::size_t count = patchCount++ < kMaxJoinedPatches ? copies.size() - first : 1;
      for (const Index copy : copies.subspan(first, count)) {
        if (copy != seed && (vertexToPatch_[copy] != kNoIndex || !isSmoothedTogether(copy, seed))) continue;
        vertexToPatch_[copy] = static_cast<Index>(patches_.size());
        patches_.items.push_back(copy);
      }
      patches_.starts.push_back(static_cast<Index>(patches_.items.size()));
    }
  }
  selectWeighting();
}

/// Exporters weight triangles by angle or by area. Selects the weighting that fits the stored normals.
void NormalDeltaGenerator::selectWeighting() {
  const auto measureError = [&](NormalWeighting weighting) {
    weighting_ = weighting;
    restNormals_.clear();
    double error = 0;
    for (Index patch = 0; patch < patches_.size(); ++patch) {
      const DVec3 normal = restNormals_.emplace_back(computePatchNormal(patch, {}));
      if (mesh_.normals.empty()) continue;
      error += glm::length(glm::cross(normal, DVec3(mesh_.normals[patches_[patch].front()])));
    }
    return error;
  };
  const double areaError = measureError(NormalWeighting::Area);
  std::vector<DVec3> areaNormals = std::move(restNormals_);
  if (2 * areaError < measureError(NormalWeighting::Angle)) {
    weighting_ = NormalWeighting::Area;
    restNormals_ = std::move(areaNormals);
  }
}

/// Skips triangles thinner than the position precision, whose normals are noise.
DVec3 NormalDeltaGenerator::computePatchNormal(Index patch, const std::vector<Vec3>& displacements) const {
  DVec3 sum(0);
  forEachCorner(patch, [&](Index vertex, Index next, Index previous) {
    const DVec3 a = computeDisplacedEdge(mesh_, vertex, next, displacements),
                b = computeDisplacedEdge(mesh_, vertex, previous, displacements);
    const DVec3 face = glm::cross(a, b);
    if (glm::length(face) > topology_.step * std::sqrt(std::max(getSquaredLength(a), getSquaredLength(b))))
      sum += weightFaceNormal(face, a, b, weighting_);
  });
  return normalizeOrZero(sum);
}

/// The swing of the patch's normal, followed by the twist about it that best fits the incident edges.
Quat NormalDeltaGenerator::computePatchRotation(Index patch, const std::vector<Vec3>& displacements) const {
  const DVec3 from = restNormals_[patch], to = computePatchNormal(patch, displacements);
  if (from == DVec3(0) || to == DVec3(0)) return {1, 0, 0, 0};
  const Quat swing(from, to);
  const auto getPlanarDirection = [&](const DVec3& edge) {
    return normalizeOrZero(edge - glm::dot(edge, to) * to);
  };
  double sine = 0, cosine = 0;
  forEachCorner(patch, [&](Index vertex, Index next, Index previous) {
    for (const Index end : {next, previous}) {
      const DVec3 before = getPlanarDirection(swing * computeDisplacedEdge(mesh_, vertex, end, {}));
      const DVec3 after = getPlanarDirection(computeDisplacedEdge(mesh_, vertex, end, displacements));
      sine += glm::dot(glm::cross(before, after), to);
      cosine += glm::dot(before, after);
    }
  });
  return glm::angleAxis(std::atan2(sine, cosine), to) * swing;
}

std::vector<bool> NormalDeltaGenerator::findAffectedPatches(const Deltas& positions) const {
  std::vector<bool> affected(patches_.size());
  for (const Index vertex : positions.vertices) {
    for (const Index triangle : topology_.vertexTriangles[vertex]) {
      for (const Index corner : mesh_.triangles[triangle]) affected[vertexToPatch_[corner]] = true;
    }
  }
  return affected;
}

Deltas NormalDeltaGenerator::computeNormalChanges(const Deltas& positions) const {
  const std::vector<bool> affected = findAffectedPatches(positions);
  const std::vector<Vec3> displacements = positions.toDense(mesh_.vertexCount());
  Deltas changes;
  for (Index vertex = 0; vertex < mesh_.vertexCount(); ++vertex) {
    const Index patch = vertexToPatch_[vertex];
    if (patch == kNoIndex || !affected[patch] || restNormals_[patch] == DVec3(0)) continue;
    const DVec3 posed = computePatchNormal(patch, displacements);
    if (posed == DVec3(0)) continue;
    changes.vertices.push_back(vertex);
    changes.values.emplace_back(posed - restNormals_[patch]);
  }
  return changes;
}

std::vector<Vec3> NormalDeltaGenerator::generateDeltas(const Deltas& positions,
                                                       std::string_view attribute) const {
  const std::vector<bool> affected = findAffectedPatches(positions);
  const std::vector<Vec3> displacements = positions.toDense(mesh_.vertexCount());
  std::vector<Vec3> deltas(mesh_.vertexCount());
  for (Index patch = 0; patch < patches_.size(); ++patch) {
    if (!affected[patch]) continue;
    const Quat rotation = computePatchRotation(patch, displacements);
    for (const Index vertex : patches_[patch]) {
      const DVec3 stored(attribute == kNormal ? mesh_.normals[vertex] : Vec3(mesh_.tangents[vertex]));
      const DVec3 delta = rotation * stored - stored;
      if (glm::length(delta) > kMinGeneratedDelta) deltas[vertex] = Vec3(delta);
    }
  }
  return deltas;
}

}  // namespace morphlint
