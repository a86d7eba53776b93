#include "comparison/reference/reference_mesh.hpp"

#include "base/parallel.hpp"
#include "comparison/fbx_names.hpp"
#include "geometry/pose/deform.hpp"

namespace morphlint {
namespace {

/// Fraction of the mesh size: a displacement that only posing or remodelling causes.
constexpr double kLargeDisplacementFraction = 0.01;
/// Fraction of a target's longest delta. A smaller error looks like a slightly different weight.
constexpr double kPeakToleranceFraction = 0.02;
/// Caps the quantization noise, as a fraction of the mesh size. A coarser grid is itself damage.
constexpr double kMaxDeltaNoiseFraction = 0.01;
/// The same for a conversion of FBX in floats, where a larger offset of the rest positions is an edit.
constexpr double kMaxConversionNoiseFraction = 2e-4;
/// Safety factors on the estimated noise, for deltas and for rest positions.
constexpr double kDeltaNoiseMargin = 1.2, kRestNoiseMargin = 1.5;
/// A resampled vertex can match the wrong one of two close layers, so this fraction may differ.
constexpr double kResampledMismatchFraction = 0.03;
/// Interpolated per exactly matched vertex. Above this ratio the mesh counts as resampled.
constexpr double kResampledVertexRatio = 0.1;
/// Uncertain per reliable correspondence. Above this ratio the comparison is uncertain.
constexpr double kMaxUncertainVertexRatio = 1.0 / 3;
/// Optimisers zero the deltas below one threshold per character. It is bounded by these fractions of the
/// largest morphed mesh (half a pixel at full screen) and of the mesh itself.
constexpr double kTrimmedFractionOfCharacter = 5e-4, kTrimmedFractionOfPart = 3e-3;
/// Bounds the work at the pole of a fan.
constexpr int kMaxAdjacentTriangles = 100;

/// The step of the integers in which a target's POSITION deltas are stored; 0 for floats.
double getDeltaQuantizationStep(const Mesh& mesh, std::size_t target) {
  double step = 0;
  for (const VertexBlock& block : mesh.blocks) {
    const auto accessor = block.getTarget(target).find(kPosition);
    if (accessor != block.getTarget(target).end() && accessor->second.component != Component::Float)
      step = std::max(step, 1.0 / getNormalizationDivisor(accessor->second));
  }
  return step;
}

/// The bounds of `deltas` over the triangles adjacent to `closest`.
Box computeNeighborDeltaBounds(const SearchableMesh& reference, const ClosestPoint& closest,
                               const Deltas& deltas) {
  const MeshTopology& surface = reference.surface();
  Box range;
  for (const Index corner : closest.vertices) {
    range.add(DVec3(deltas.at(corner)));
    const Index point = surface.vertexToPoint[corner];
    for (const Index triangle : getPointTriangles(surface, point) | std::views::take(kMaxAdjacentTriangles)) {
      for (const Index vertex : reference.mesh.triangles[triangle]) range.add(DVec3(deltas.at(vertex)));
    }
  }
  return range;
}

/// Whether the checked triangle `corners` has no counterpart in the reference.
bool isNewTriangle(const VertexMatch& match, const Triangle& corners) {
  const Index link = match.correspondences()[corners[0]].link;
  const SearchableMesh& reference = *match.links()[link].reference;
  const MeshTopology& surface = reference.surface();
  Triangle points{};
  for (std::size_t corner = 0; corner < 3; ++corner) {
    const VertexCorrespondence& found = match.correspondences()[corners[corner]];
    if (found.kind != VertexCorrespondence::Kind::Vertex || found.link != link) return true;
    points[corner] = surface.vertexToPoint[found.closest.vertices[0]];
  }
  int seen = 0;
  return std::ranges::none_of(getPointTriangles(surface, points[0]), [&](Index triangle) {
    const Triangle other = getWeldedCorners(surface, reference.mesh.triangles[triangle]);
    return ++seen > kMaxAdjacentTriangles ||
           (std::ranges::contains(other, points[1]) && std::ranges::contains(other, points[2]));
  });
}

std::size_t countReferenceTriangles(const VertexMatch& match) {
  std::size_t count = 0;
  for (const MeshLink& link : match.links()) count += link.reference->mesh.triangles.size();
  return count;
}

/// The longest delta that may be zeroed without a diagnostic, in the mesh's units.
double computeTrimThreshold(const ReferenceMeshComparison& mesh, const ComparedFile& reference) {
  if (const auto given = mesh.userTolerance())
    return std::min(*given, kLargeDisplacementFraction * mesh.size);
  double character = 0;
  for (const SearchableMesh& part : reference.meshes) {
    if (part.mesh.hasTargets())
      character = std::max(character, part.box.diagonal() * computeMeanScale(part.toWorld));
  }
  return std::min(kTrimmedFractionOfCharacter * character / mesh.context.metresPerUnit,
                  kTrimmedFractionOfPart * mesh.size);
}

TargetRows attachPeak(Deltas rows) {
  const double peak = computeMaxDeltaLength(rows);
  return {std::move(rows), peak};
}

}  // namespace

ReferenceMeshComparison::ReferenceMeshComparison(const MeshContext& checked, std::vector<MeshLink> links,
                                                 std::shared_ptr<const ComparedFiles> files)
    : MeshComparison(Source::Reference, checked), match(std::move(links)), files_(std::move(files)) {
  const auto count = [&](VertexCorrespondence::Kind kind) { return static_cast<double>(match.count(kind)); };
  const double maxUncertainCount = kMaxUncertainVertexRatio * (count(Vertex) + count(Surface));
  uncertain = count(None) + count(Uncertain) > maxUncertainCount ||
              (match.links().front().heuristic && count(Surface) > maxUncertainCount);
  resampled = count(Surface) > kResampledVertexRatio * count(Vertex);
  size = match.size();
  hasFbxSource = files_->asset->format == AssetFormat::Fbx;
  retriangulated = countReferenceTriangles(match) != mesh.triangles.size() &&
                   std::ranges::any_of(mesh.triangles, std::bind_front(isNewTriangle, std::cref(match)));

  mergeExpectedTargets(mapToVector(match.links(), [&](const MeshLink& link) {
    const Mesh& reference = link.reference->mesh;
    ExpectedMesh linked = files_->reference.createExpectedMesh(reference);
    const auto names = adoptCheckedSpellings(reference.targetNames, listTargetAliases(reference), mesh);
    for (std::size_t target = 0; target < names.size(); ++target) linked.targets[target].name = names[target];
    return linked;
  }));
  match.resolveTies(expected, findNames(expectedNames(), mesh.targetNames, true));
  pairTargets(*this);
  const double trimThreshold = computeTrimThreshold(*this, files_->reference);
  for (ExpectedTarget& target : expected) {
    if (!target.index && target.peak <= trimThreshold) target.moves = false;
  }
}

TargetRows ReferenceMeshComparison::getActualRows(std::size_t index) const {
  return attachPeak(filterRows(*mesh.readDeltas(index), [&](Index vertex) { return isCompared(vertex); }));
}

TargetRows ReferenceMeshComparison::getExpectedRows(std::size_t target) const {
  if (match.count(Uncertain) == 0) return attachPeak(transferDeltas(target));
  return attachPeak(filterRows(transferDeltas(target), [&](Index vertex) { return isCompared(vertex); }));
}

std::vector<RestRow> ReferenceMeshComparison::restRows() const {
  std::vector<RestRow> rows(mesh.vertexCount());
  for (Index vertex = 0; vertex < rows.size(); ++vertex) {
    if (isCompared(vertex)) rows[vertex] = {1, mesh.positions[vertex]};
  }
  return rows;
}

bool ReferenceMeshComparison::hasReferenceAttribute(std::size_t target, std::string_view attribute) const {
  return std::ranges::any_of(expected[target].sources, [&](const TargetSource& from) {
    return getSourceMesh(from).hasDeltas(from.target, attribute);
  });
}

bool ReferenceMeshComparison::isReadable(std::size_t index, std::size_t target,
                                         std::string_view attribute) const {
  const auto isSourceIntact = [&](const TargetSource& from) {
    return isIntact(getSourceMesh(from), from.target, attribute);
  };
  return std::ranges::all_of(expected[target].sources, isSourceIntact) && isIntact(mesh, index, attribute);
}

double ReferenceMeshComparison::estimateNoise(std::size_t index, std::size_t target) const {
  double referenceStep = 0;
  for (const TargetSource& from : expected[target].sources)
    referenceStep = std::max(referenceStep, getDeltaQuantizationStep(getSourceMesh(from), from.target) *
                                                computeMeanScale(match.toChecked(from.link)));
  const bool isFloatConversion = hasFbxSource && !hasQuantizedPositions(mesh);
  return std::max(
      isFloatConversion ? std::min(match.noise(), kMaxConversionNoiseFraction * size) : match.noise(),
      std::min(kMaxRoundingSteps * (getDeltaQuantizationStep(mesh, index) + referenceStep),
               kMaxDeltaNoiseFraction * size));
}

double ReferenceMeshComparison::computeTolerance(std::size_t index, std::size_t target, double peak) const {
  // Capped at half of `peak`, or a swapped target would pass.
  const auto given = userTolerance();
  return std::max(kDeltaNoiseMargin * estimateNoise(index, target),
                  given ? std::min(*given, std::max(peak / 2, visibilityThreshold()))
                        : std::max(visibilityThreshold(), kPeakToleranceFraction * peak));
}

/// Whether `delta` matches an alternative correspondence of `vertex`, or is within the resampling range.
bool ReferenceMeshComparison::matchesNeighborDelta(Index vertex, const Vec3& delta, const Deltas& original,
                                                   double maxError) const {
  const VertexCorrespondence& correspondence = match.correspondences()[vertex];
  const MeshLink& link = match.links()[correspondence.link];
  const DVec3 referenceDelta = Mat3(link.alignment.toReference) * DVec3(delta);
  const auto isWithinTolerance = [&](const DVec3& allowed) {
    return glm::length(match.toChecked(correspondence.link) * (referenceDelta - allowed)) <= maxError;
  };
  for (const AlternativeMatch& alternative : match.getAlternatives(vertex)) {
    if (isWithinTolerance(original.at(alternative.referenceVertex))) return true;
  }
  if (!resampled && correspondence.kind == Vertex) return false;
  const Box range = computeNeighborDeltaBounds(*link.reference, correspondence.closest, original);
  return isWithinTolerance(glm::clamp(referenceDelta, range.min, range.max));
}

TargetDifference ReferenceMeshComparison::compareRows(std::size_t index, const Deltas& actual,
                                                      std::size_t target,
                                                      const Deltas& expectedDeltas) const {
  const double peak = computeMaxDeltaLength(expectedDeltas),
               rowNoise = std::pow(estimateNoise(index, target), 2) / 2;
  TargetDifference difference{.tolerance = computeTolerance(index, target, peak)};
  const double trimLimit = computeTrimThreshold(*this, files_->reference);
  // A coarse grid can round a small target to zero, with an error that is still within the noise.
  const bool erased = actual.size() == 0 && peak > (userTolerance() ? trimLimit : kNoticeableFraction * size);
  const double maxError = erased ? visibilityThreshold() : difference.tolerance;
  const double trimThreshold = erased ? 0 : trimLimit;
  std::vector<std::shared_ptr<const Deltas>> originals(linkCount);
  for (const TargetSource& from : expected[target].sources)
    originals[from.link] = getSourceMesh(from).readDeltas(from.target);

  std::vector<std::pair<double, Index>> mismatches;
  double errorEnergy = 0;
  bool certain = false;
  forEachMovedVertex(actual, expectedDeltas, [&](Index vertex, const Vec3& delta, const Vec3& expectedDelta) {
    difference.noiseEnergy += rowNoise;
    const double squaredError = getSquaredLength(DVec3(delta) - DVec3(expectedDelta));
    const bool trimmed = delta == Vec3(0) && squaredError <= trimThreshold * trimThreshold;
    if (squaredError <= maxError * maxError || trimmed) return;
    const VertexCorrespondence& correspondence = match.correspondences()[vertex];
    const auto& original = originals[correspondence.link];
    if (!erased && original && matchesNeighborDelta(vertex, delta, *original, maxError)) return;
    mismatches.emplace_back(squaredError, vertex);
    errorEnergy += squaredError;
    certain = certain || (!resampled && !retriangulated && correspondence.kind == Vertex);
  });
  if (mismatches.empty()) return difference;
  const bool few = errorEnergy < kResampledMismatchFraction * computeEnergy(expectedDeltas) ||
                   static_cast<double>(mismatches.size()) <
                       kResampledMismatchFraction * static_cast<double>(expectedDeltas.size());
  if (few && !certain) return difference;

  std::ranges::sort(mismatches, std::greater());
  difference.mismatch = std::numeric_limits<double>::infinity();
  difference.maxDistance = std::sqrt(mismatches.front().first);
  difference.vertices = mapToVector(mismatches, &std::pair<double, Index>::second);
  return difference;
}

std::vector<Mat3> ReferenceMeshComparison::bakedTransforms() const {
  return mapToVector(match.links(), [](const MeshLink& link) { return Mat3(link.alignment.toReference); });
}

RestChange ReferenceMeshComparison::restChange() const {
  const bool sameTriangleCount = countReferenceTriangles(match) == mesh.triangles.size();
  std::vector<double> units(linkCount);
  for (std::size_t link = 0; link < linkCount; ++link) units[link] = computeMeanScale(match.toChecked(link));
  const double minDistance = std::max(kRestNoiseMargin * match.noise(), visibilityThreshold()),
               farDistance = std::max(kLargeDisplacementFraction * size, 2 * match.noise());
  RestChange change{.remeshed = resampled,
                    .unmatchedCount = match.count(Uncertain) + match.count(None),
                    .interpolatedCount = match.count(Surface)};
  std::vector<std::pair<double, Index>> moved;
  std::size_t movedFar = 0;
  for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
    const VertexCorrespondence& correspondence = match.correspondences()[vertex];
    if (correspondence.kind == None) continue;
    const double distance = correspondence.closest.distance * units[correspondence.link];
    movedFar += correspondence.isReliable() && distance > farDistance ? 1 : 0;
    if (correspondence.kind == Surface && !sameTriangleCount) {
      change.maxSurfaceDistance = std::max(change.maxSurfaceDistance, distance);
    } else if (distance > minDistance) {
      moved.emplace_back(distance, vertex);
    } else if (correspondence.kind == Uncertain) {
      ++change.ambiguousCount;
    }
  }
  change.moved = !moved.empty() || match.count(None) > 0;
  change.reposed = 2 * movedFar > match.count(Vertex) + change.interpolatedCount;
  std::ranges::sort(moved, std::greater());
  for (const auto& [distance, vertex] : moved) change.vertices.push_back(vertex);
  if (!moved.empty()) change.maxDisplacement = moved.front().first;
  for (Index vertex = 0; vertex < mesh.vertexCount() && change.moved; ++vertex) {
    if (isCompared(vertex)) append(change.displacements, vertex, match.computeDisplacement(vertex));
  }
  return change;
}

std::optional<Relocation> ReferenceMeshComparison::relocation() const {
  const MeshLink& link = match.links().front();
  const Mat4 matrix = glm::inverse(link.worldChange());
  // A mesh with several instances has no single placement.
  if (uncertain || !std::isnormal(glm::determinant(matrix)) || files_->checked.nodes[mesh.index].size() > 1 ||
      files_->reference.nodes[link.reference->mesh.index].size() > 1) {
    return std::nullopt;
  }
  return Relocation{matrix, link.reference->worldBox, kLargeDisplacementFraction};
}

ComparedFile::ComparedFile(const AssetContext& context)
    : asset(context.asset),
      nodes(asset.meshes.size()),
      weights(getInitialWeights(asset)),
      world(computeRestWorldMatrices(asset)),
      clips(createClips(asset)),
      clipsByNode(asset.nodes.size()) {
  for (const auto& meshContext : context.meshes) {
    const MeshContext* mesh = meshContext.get();
    if (std::ranges::all_of(mesh->mesh.drawn, std::logical_not())) continue;
    meshes.emplace_back(mesh->mesh, mesh->toWorld,
                        [mesh]() -> const MeshTopology& { return mesh->topology(); });
  }
  for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
    if (const auto mesh = asset.nodes[node].mesh) nodes[*mesh].push_back(node);
  }
  for (std::size_t clip = 0; clip < clips.size(); ++clip) {
    for (const auto& [node, track] : clips[clip].weightTracks()) clipsByNode[node].push_back(clip);
  }
}

ExpectedMesh ComparedFile::createExpectedMesh(const Mesh& mesh) const {
  ExpectedMesh expected{mesh.index, mesh.name};
  for (std::size_t target = 0; target < mesh.targetCount(); ++target)
    expected.targets.push_back({mesh.targetNames[target], weights[mesh.index][target]});
  return expected;
}

Comparison compareWithReference(const AssetContext& checked, std::shared_ptr<const Asset> reference,
                                std::optional<double> tolerance) {
  const auto files = std::make_shared<const ComparedFiles>(checked, std::move(reference), tolerance);
  std::vector<std::vector<MeshLink>> links(checked.meshes.size());
  std::vector<bool> found(files->asset->meshes.size());
  for (const MeshLink& link : linkMeshes(files->checked.meshes, files->reference.meshes)) {
    const Mesh &checkedMesh = link.checked->mesh, &referenceMesh = link.reference->mesh;
    links[checkedMesh.index].push_back(link);
    // Optimisers deduplicate equal meshes into instances of one.
    if (files->checked.nodes[checkedMesh.index].size() > 1 &&
        checkedMesh.targetCount() == referenceMesh.targetCount())
      found[referenceMesh.index] = true;
  }
  Comparison comparison{Source::Reference, checked};
  comparison.meshes.resize(links.size());
  parallelFor(links.size(), [&](std::size_t mesh) {
    if (!links[mesh].empty())
      comparison.meshes[mesh] =
          std::make_unique<ReferenceMeshComparison>(*checked.meshes[mesh], links[mesh], files);
  });

  for (const SearchableMesh& shape : files->checked.meshes) {
    if (const auto* mesh = toReferenceComparison(comparison.meshes[shape.mesh.index].get())) {
      for (const MeshLink& link : mesh->match.links()) found[link.reference->mesh.index] = true;
    } else if (shape.mesh.hasTargets()) {
      comparison.addedMeshes.push_back(shape.mesh.index);
    }
  }
  for (const SearchableMesh& shape : files->reference.meshes) {
    const Mesh& mesh = shape.mesh;
    if (!mesh.hasTargets() || found[mesh.index]) continue;
    auto& targets = comparison.missingMeshes.emplace_back(files->reference.createExpectedMesh(mesh)).targets;
    for (std::size_t target = 0; target < targets.size(); ++target)
      targets[target].moves = mesh.readDeltas(target)->size() > 0;
  }
  return comparison;
}

}  // namespace morphlint
