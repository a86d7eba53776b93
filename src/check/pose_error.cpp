#include "check/pose_error.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "base/parallel.hpp"
#include "comparison/reference/posed_surfaces.hpp"

namespace morphlint {
namespace {

/// The checked target that an application drives in place of `expected`: the one with its name.
std::optional<std::size_t> findDrivenTarget(const Mesh& mesh, const ExpectedTarget& expected) {
  const auto named = expected.misnamed ? mesh.findTarget(expected.name) : std::nullopt;
  return named ? named : expected.index;
}

/// Whether a vertex need not have a counterpart, so that only the surfaces can be compared.
bool isRemeshed(const ReferenceMeshComparison* mesh) {
  return mesh->resampled || mesh->retriangulated;
}

/// The largest distance between a vertex and its counterpart under `target`, in the mesh's units.
double measureVertexError(const ReferenceMeshComparison& mesh, std::size_t target) {
  const VertexMatch& match = mesh.match;
  const auto index = findDrivenTarget(mesh.mesh, mesh.expected[target]);
  const Deltas actual = index ? Deltas(mesh.getActualRows(*index)) : Deltas();
  const Deltas expected = mesh.getExpectedRows(target);
  const auto getError = [&](Index vertex, const Vec3& delta, const DVec3& expectedDelta) {
    return glm::length(match.computeDisplacement(vertex) + DVec3(delta) - expectedDelta);
  };
  double maxError = 0;
  forEachMovedVertex(actual, expected, [&](Index vertex, const Vec3& delta, const Vec3& expectedDelta) {
    if (match.getAlternatives(vertex).empty())
      maxError = std::max(maxError, getError(vertex, delta, DVec3(expectedDelta)));
  });

  // A vertex may be any of the coincident ones of the reference, but must follow all that were welded to it.
  for (const TargetSource& source : mesh.expected[target].sources) {
    const auto original = mesh.getSourceMesh(source).readDeltas(source.target);
    for (std::size_t first = 0; first < match.alternatives().size();) {
      const Index vertex = match.alternatives()[first].vertex;
      const auto alternatives = match.getAlternatives(vertex);
      first += alternatives.size();
      if (!mesh.isCompared(vertex) || match.correspondences()[vertex].link != source.link) continue;
      const Vec3 delta = actual.at(vertex);
      double nearest = getError(vertex, delta, DVec3(expected.at(vertex))), welded = nearest;
      for (const AlternativeMatch& other : alternatives) {
        const double error = getError(
            vertex, delta, match.toChecked(source.link) * DVec3(original->at(other.referenceVertex)));
        nearest = std::min(nearest, error);
        if (other.welded) welded = std::max(welded, error);
      }
      const bool isWelded = std::ranges::any_of(alternatives, &AlternativeMatch::welded);
      maxError = std::max(maxError, isWelded ? welded : nearest);
    }
  }
  return maxError;
}

/// In metres. Unset if a target cannot be read.
std::optional<double> measureMeshError(const ReferenceMeshComparison& mesh) {
  std::vector<std::optional<double>> errors(mesh.expected.size());
  parallelFor(errors.size(), [&](std::size_t target) {
    const ExpectedTarget& expected = mesh.expected[target];
    if (expected.index && !mesh.isReadable(*expected.index, target, kPosition)) return;
    const bool isSameShape = expected.index && !expected.changed && !expected.misnamed;
    errors[target] = isRemeshed(&mesh) && isSameShape ? 0 : measureVertexError(mesh, target);
  });
  double maxError = 0;
  for (const std::optional<double>& error : errors) {
    if (!error) return std::nullopt;
    maxError = std::max(maxError, *error);
  }
  for (Index vertex = 0; vertex < mesh.mesh.vertexCount(); ++vertex) {
    if (mesh.match.correspondences()[vertex].kind != VertexCorrespondence::Kind::None)
      maxError = std::max(maxError, glm::length(mesh.match.computeDisplacement(vertex)));
  }
  return maxError * mesh.context.metresPerUnit;
}

/// The largest distance between the surfaces of `reference` and of the `parts` made from it, in metres. It
/// includes the detail that a simplifier removed.
double measureSurfaceError(const SearchableMesh& reference, MeshParts parts) {
  const auto links = mapToVector(parts, [&](const ReferenceMeshComparison* part) {
    return &*std::ranges::find(part->match.links(), &reference, &MeshLink::reference);
  });
  std::vector<double> distances(reference.pointCount(), std::numeric_limits<double>::infinity());
  for (const MeshLink* link : links) {
    const Mat4 toChecked = glm::inverse(link->alignment.toReference);
    const double scale = link->alignment.getScale();
    const auto radius = static_cast<float>(reference.box.diagonal() / scale);
    for (Index point = 0; point < distances.size(); ++point) {
      const Vec3 position(transformPoint(toChecked, reference.getPoint(point)));
      if (const auto closest = link->checked->findClosest(position, radius))
        distances[point] = std::min(distances[point], closest->distance * scale);
    }
  }
  std::erase(distances, std::numeric_limits<double>::infinity());

  const PosedSurfaces surfaces(reference, parts);
  std::vector<double> posedDistances(reference.mesh.targetCount());
  parallelFor(posedDistances.size(), [&](std::size_t target) {
    posedDistances[target] = surfaces.measureDeviation(target, reference.box.diagonal()).distance;
  });
  distances.append_range(posedDistances);
  return std::ranges::max(distances) * parts.front()->context.metresPerUnit /
         links.front()->alignment.getScale();
}

}  // namespace

std::optional<double> measureMaxPoseError(const Comparison& comparison) {
  if (!comparison.missingMeshes.empty()) return std::nullopt;
  std::optional<double> maxError;
  std::map<const SearchableMesh*, std::vector<const ReferenceMeshComparison*>> partsByReference;
  for (const auto& entry : comparison.meshes) {
    const ReferenceMeshComparison* mesh = toReferenceComparison(entry.get());
    if (mesh == nullptr) continue;
    const std::optional<double> error = mesh->uncertain ? std::nullopt : measureMeshError(*mesh);
    if (!error) return std::nullopt;
    maxError = std::max(maxError, error);
    for (const MeshLink& link : mesh->match.links()) partsByReference[link.reference].push_back(mesh);
  }
  for (const auto& [reference, parts] : partsByReference) {
    if (reference->mesh.hasTargets() && std::ranges::any_of(parts, isRemeshed))
      maxError = std::max(maxError.value_or(0), measureSurfaceError(*reference, parts));
  }
  return maxError;
}

}  // namespace morphlint
