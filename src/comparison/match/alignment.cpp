#include "comparison/match/alignment.hpp"

#include <map>
#include <numeric>

#include "geometry/statistics.hpp"

namespace morphlint {
namespace {

constexpr std::size_t kSampleCount = 160;
/// Bounds a search among many slivers that meet at one point. The best result so far is then used.
constexpr Index kMaxTrianglesTested = 2000;
/// A smaller barycentric coordinate is the rounding error of a point on the opposite edge.
constexpr double kMinBarycentric = 1e-10;

Box computeDrawnVertexBox(const Mesh& mesh) {
  Box box;
  for (std::size_t vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
    if (mesh.drawn[vertex] != 0) box.add(DVec3(mesh.positions[vertex]));
  }
  return box;
}

/// A cheap test that rules out most triangles.
bool isTriangleBoxInRadius(const Mesh& mesh, const Triangle& triangle, const Vec3& position, float radius) {
  const Vec3 &a = mesh.positions[triangle[0]], &b = mesh.positions[triangle[1]],
             &c = mesh.positions[triangle[2]];
  return getSquaredLength(position - glm::clamp(position, glm::min(a, glm::min(b, c)),
                                                glm::max(a, glm::max(b, c)))) <= radius * radius;
}

constexpr std::size_t kMaxLatticeSamples = 4000, kMinLatticePlanes = 8;
/// Fractions of the mesh size. A coarser grid in floats is more likely modelled than quantized.
constexpr double kMaxQuantizedStepFraction = 1.0 / 50, kMaxFloatStepFraction = 1.0 / 1000;
/// The largest ratio between two axes' steps on one grid, and the shortest typical edge in steps.
constexpr double kMaxAxisStepRatio = 1.3, kMinEdgeLatticeSteps = 1.5;

/// The smallest gap between distinct coordinates, for each axis that has at least `minPlaneCount` of them.
std::vector<double> findMinCoordinateGaps(std::span<const Vec3> points, std::size_t minPlaneCount) {
  std::vector<double> gaps;
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<float> planes = mapToVector(points, [&](const Vec3& point) { return point[axis]; });
    sortUnique(planes);
    if (planes.size() < minPlaneCount) continue;
    float minGap = planes.back() - planes.front();
    for (std::size_t i = 1; i < planes.size(); ++i) minGap = std::min(minGap, planes[i] - planes[i - 1]);
    if (minGap > 0) gaps.push_back(minGap);
  }
  return gaps;
}

constexpr double kNoMatchDistance = std::numeric_limits<double>::infinity();
/// Fractions of the mesh size: the error of floats and text formats, and the coarsest usable grid.
constexpr double kMinNoiseFraction = 1e-5, kMaxNoiseFraction = 0.05;
/// Sample sizes that suffice to distinguish candidate alignments.
constexpr std::size_t kTargetsSampled = 8, kRowsSampled = 32, kCornersSampled = 100;
/// Bounds on half an edge length, as fractions of the mesh size, for very fine and very coarse meshes.
constexpr double kMinResamplingFraction = 0.01, kMaxResamplingFraction = 0.15;
/// Rounding leaves a median distance of about half a step, and none much over twice that median.
constexpr double kMinMedianSteps = 0.25, kMaxMedianSteps = 0.7, kLargestOverMedian = 2.2;
/// Without a detected grid, a median distance below these fractions of an edge and of the size is rounding.
constexpr double kRoundingOfEdge = 0.2, kRoundingOfSize = 0.002;
/// Candidates that differ by float arithmetic alone.
constexpr double kSameCandidateTolerance = 1e-6;
/// Fits within these of the best inlier fraction and the lowest error are tied.
constexpr double kInlierFractionTolerance = 0.05, kEqualErrorFactor = 1.5;
/// The margin in target agreement that a later candidate needs. Larger for a reflection, because swapped left
/// and right targets agree equally well.
constexpr double kAgreementMargin = 0.1, kMirrorAgreementMargin = 0.5;

bool isInvertibleTransform(const Mat4& matrix) {
  return std::isnormal(glm::determinant(matrix));
}

/// The smallest gap between distinct coordinates of a quantised mesh: an upper bound on its grid step.
double estimateMaxGridStep(const SearchableMesh& shape) {
  if (!hasQuantizedPositions(shape.mesh)) return 0;
  double minGap = shape.box.diagonal();
  for (const double gap : findMinCoordinateGaps(shape.samples(), 2)) minGap = std::min(minGap, gap);
  return minGap;
}

/// Points within this ratio of the maximum distance are tied by symmetry. A cube needs six to be tried.
constexpr double kTiedDistanceRatio = 0.9995;
constexpr std::size_t kMaxLandmarkTies = 6;
/// Floating-point error of a uniform scale.
constexpr double kLandmarkScaleTolerance = 1e-4;
/// Iterative closest point converges in a few rounds from a close start, and needs few vertices.
constexpr int kRefiningRounds = 6;
constexpr std::size_t kMaxFittedVertices = 5000;
/// Landmarks are unreliable if the point count changed by a larger fraction. Boxes are more robust.
constexpr double kLandmarkCountTolerance = 0.02, kFittedBoxTolerance = 0.05;
/// A fit is refined if its error, as a fraction of the size, is in this range. The result is kept if the
/// error falls below this ratio.
constexpr double kMinRefinedError = 1e-5, kMaxRefinedError = 0.03, kMaxRefinedErrorRatio = 0.7;

/// Up to `maxCount` points that maximize `getDistance`, including ties from symmetry.
template <class Distance>
std::vector<DVec3> findFurthestPoints(const std::vector<DVec3>& points, std::size_t maxCount,
                                      const Distance& getDistance) {
  const double threshold =
      getDistance(std::ranges::max(points, {}, getDistance)) * (maxCount > 1 ? kTiedDistanceRatio : 1);
  std::vector<DVec3> furthest;
  for (const DVec3& point : points) {
    if (furthest.size() < maxCount && getDistance(point) >= threshold) furthest.push_back(point);
  }
  return furthest;
}

/// Triples that rotate with the mesh: the centroid, the furthest point, and the furthest from their line.
std::vector<std::array<DVec3, 3>> findLandmarks(const SearchableMesh& shape, const Mat4& space,
                                                std::size_t ties) {
  std::vector<DVec3> points(shape.pointCount());
  for (Index point = 0; point < points.size(); ++point)
    points[point] = transformPoint(space, shape.getPoint(point));
  const DVec3 centre =
      std::accumulate(points.begin(), points.end(), DVec3(0)) / static_cast<double>(points.size());
  std::vector<std::array<DVec3, 3>> triples;
  for (const DVec3& tip :
       findFurthestPoints(points, ties, [&](const DVec3& p) { return glm::distance(p, centre); })) {
    const auto getLineDistance = [&](const DVec3& p) {
      return glm::length(glm::cross(p - centre, tip - centre));
    };
    for (const DVec3& side : findFurthestPoints(points, ties, getLineDistance))
      triples.push_back({centre, tip, side});
  }
  return triples;
}

bool hasUniformScaling(const Mat3& matrix) {
  return isSameMatrix(glm::transpose(matrix) * matrix, Mat3(std::pow(computeMeanScale(matrix), 2)),
                      kLandmarkScaleTolerance);
}

/// Files do not store their grid step. A median vertex distance counts as rounding if it is far below the
/// edge length, or consistent with a quantised mesh's coordinate gaps.
double estimateObservedNoise(const MeshPair& pair, double median, double scale, double size) {
  const double edge =
      std::min(pair.reference->surface().medianEdgeLength, pair.checked->surface().medianEdgeLength * scale);
  const double grid = estimateMaxGridStep(*pair.reference) + estimateMaxGridStep(*pair.checked) * scale;
  if (median > kMinMedianSteps * grid && median < kMaxMedianSteps * grid && grid < kMaxNoiseFraction * size)
    return std::max(kLargestOverMedian * median, kMaxRoundingSteps * grid);
  const double maxMedian = std::max(kRoundingOfEdge * edge, kMinMedianSteps * grid);
  return median < std::min(maxMedian, kRoundingOfSize * size) ? kLargestOverMedian * median : 0;
}

/// Distances between corresponding corners of sampled triangles. Empty if the triangle counts differ.
std::vector<double> measureCornerDistances(const MeshPair& pair, const Mat4& toReference) {
  const Mesh &checked = pair.checked->mesh, &reference = pair.reference->mesh;
  std::vector<double> distances;
  if (checked.triangles.empty() || checked.triangles.size() != reference.triangles.size()) return distances;
  for (std::size_t n = 0; n < kCornersSampled; ++n) {
    const std::size_t triangle = getLowDiscrepancyIndex(n, checked.triangles.size());
    const Vec3& corner = checked.positions[checked.triangles[triangle][n % 3]];
    const DVec3 counterpart(reference.positions[reference.triangles[triangle][n % 3]]);
    distances.push_back(glm::distance(transformPoint(toReference, corner), counterpart));
  }
  return distances;
}

Alignment measureAlignment(const MeshPair& pair, const Mat4& toReference,
                           SampledMesh sampled = SampledMesh::Checked,
                           MatchPrimitive primitive = MatchPrimitive::Vertices) {
  const double scale = computeMeanScale(toReference);
  const double size = std::min(pair.reference->box.diagonal(), pair.checked->box.diagonal() * scale);
  const double maxSize = std::max(pair.reference->box.diagonal(), pair.checked->box.diagonal() * scale);
  const double steps = pair.checked->surface().step * scale + pair.reference->surface().step;
  const double rounding = std::min(kMaxRoundingSteps * steps, kMaxNoiseFraction * maxSize);
  Alignment alignment{toReference, rounding + kMinNoiseFraction * maxSize};

  // If the triangle order matches, no search tree is needed.
  std::vector<double> distances = measureCornerDistances(pair, toReference);
  double limit = alignment.noise;
  if (distances.empty() || std::ranges::max(distances) > alignment.noise) {
    const bool forward = sampled == SampledMesh::Checked;
    const SearchableMesh& onto = forward ? *pair.reference : *pair.checked;
    const Mat4 matrix = forward ? toReference : glm::inverse(toReference);
    const double unit = forward ? 1 : scale;
    const auto radius = static_cast<float>(0.5 * onto.box.diagonal());
    distances.clear();
    for (const Vec3& sample : (forward ? pair.checked : pair.reference)->samples()) {
      const Vec3 position(transformPoint(matrix, sample));
      if (primitive == MatchPrimitive::Vertices) {
        distances.push_back(unit * onto.points().findNearest(position, radius).distance);
      } else {
        const auto closest = onto.findClosest(position, radius);
        distances.push_back(closest ? unit * closest->distance : kNoMatchDistance);
      }
    }
    if (primitive == MatchPrimitive::Vertices) {
      const double observed = estimateObservedNoise(pair, computeQuantile(distances, 0.5), scale, size);
      limit = alignment.noise = std::max(alignment.noise, observed);
    } else {
      alignment.noise = measureAlignment(pair, toReference, sampled).noise;
      limit = std::max(computeResamplingTolerance(*pair.reference),
                       computeResamplingTolerance(*pair.checked) * scale);
    }
  }
  const double sampleWeight = 1 / static_cast<double>(distances.size());
  alignment.error = 0;
  for (const double distance : distances) {
    alignment.inlierFraction += distance <= limit ? sampleWeight : 0;
    alignment.error += distance < size ? sampleWeight * distance / size : distance > 0 ? sampleWeight : 0;
  }
  return alignment;
}

/// Iterative closest points, over the nearer three quarters of the samples.
Mat4 refineTransform(const MeshPair& pair, Mat4 toReference) {
  const std::vector<Vec3> samples = pair.checked->samples();
  for (int round = 0; round < kRefiningRounds; ++round) {
    std::vector<std::pair<PointTree::Hit, Vec3>> hits;
    for (const Vec3& sample : samples) {
      const auto hit = pair.reference->points().findNearest(Vec3(transformPoint(toReference, sample)));
      if (hit.point != kNoIndex) hits.emplace_back(hit, sample);
    }
    std::ranges::stable_sort(hits, {}, [](const auto& entry) { return entry.first.distance; });
    std::vector<DVec3> from, to;
    for (const auto& [hit, sample] : std::span(hits).first(hits.size() - hits.size() / 4)) {
      from.emplace_back(sample);
      to.emplace_back(pair.reference->getPoint(hit.point));
    }
    toReference = fitSimilarity(from, to).value_or(toReference);
  }
  return toReference;
}

std::vector<Mat4> fitLandmarksInSpace(const MeshPair& pair, const Mat4& checkedSpace,
                                      const Mat4& referenceSpace) {
  std::vector<Mat4> fits;
  const auto checkedCount = static_cast<double>(pair.checked->pointCount()),
             referenceCount = static_cast<double>(pair.reference->pointCount());
  if (std::abs(checkedCount - referenceCount) > kLandmarkCountTolerance * referenceCount) return fits;
  for (const auto& from : findLandmarks(*pair.checked, checkedSpace, 1)) {
    for (const auto& to : findLandmarks(*pair.reference, referenceSpace, kMaxLandmarkTies)) {
      if (const auto fit = fitSimilarity(from, to)) fits.push_back(*fit);
    }
  }
  return fits;
}

Box computePrimitiveBox(const Mesh& mesh, const Primitive& primitive) {
  Box box;
  for (const Triangle& triangle :
       std::span(mesh.triangles).subspan(primitive.firstTriangle, primitive.triangleCount)) {
    for (const Index vertex : triangle) box.add(DVec3(mesh.positions[vertex]));
  }
  return box;
}

/// A mesh that was cropped, such as a bust, has another box and other landmarks. This fits the largest
/// primitive that kept its triangle count instead.
std::vector<Mat4> fitIntactPrimitive(const Mesh& checked, const Mesh& reference) {
  if (checked.triangles.size() == reference.triangles.size()) return {};
  std::map<std::size_t, const Primitive*> byCount;
  for (const Primitive& primitive : reference.primitives)
    byCount.emplace(primitive.triangleCount, &primitive);
  const auto intact = filterToVector(checked.primitives, [&](const Primitive& primitive) {
    return primitive.triangleCount > 0 && byCount.contains(primitive.triangleCount);
  });
  if (intact.empty()) return {};
  const Primitive largest = std::ranges::max(intact, {}, &Primitive::triangleCount);
  return fitBoxTransforms(computePrimitiveBox(checked, largest),
                          computePrimitiveBox(reference, *byCount.at(largest.triangleCount)),
                          kFittedBoxTolerance);
}

}  // namespace

SearchableMesh::SearchableMesh(const Mesh& source, const Mat4& placement,
                               std::function<const MeshTopology&()> surface)
    : mesh(source),
      toWorld(placement),
      box(computeDrawnVertexBox(source)),
      worldBox(transformBox(placement, box)),
      surface_(std::move(surface)) {}

const PointTree& SearchableMesh::points() const {
  std::call_once(pointsBuilt_, [&] {
    const IndexTable& copies = surface().pointVertices;
    std::vector<Vec3> positions(copies.size());
    for (Index index = 0; index < positions.size(); ++index)
      positions[index] = mesh.positions[copies[index].front()];
    points_.emplace(std::move(positions));
  });
  return *points_;  // NOLINT(bugprone-unchecked-optional-access): set just above
}

std::vector<Vec3> SearchableMesh::samples() const {
  const std::size_t count = pointCount();
  std::vector<Vec3> chosen(std::min(count, kSampleCount));
  for (std::size_t n = 0; n < chosen.size(); ++n)
    chosen[n] = getPoint(static_cast<Index>(count <= kSampleCount ? n : getLowDiscrepancyIndex(n, count)));
  return chosen;
}

ClosestPoint SearchableMesh::projectOntoTriangle(const Triangle& triangle, const Vec3& position) const {
  std::array<DVec3, 3> corners{};
  for (std::size_t i = 0; i < 3; ++i) corners[i] = DVec3(mesh.positions[triangle[i]]) - DVec3(position);
  DVec3 barycentric = collision::computeClosestBarycentric(corners, DVec3(0));
  barycentric *= glm::step(kMinBarycentric, barycentric);
  barycentric /= barycentric.x + barycentric.y + barycentric.z;
  if (!std::isfinite(getSquaredLength(barycentric))) barycentric = {1, 0, 0};
  const DVec3 offset = Mat3(corners[0], corners[1], corners[2]) * barycentric;
  return {triangle, Vec3(barycentric), static_cast<float>(glm::length(offset))};
}

std::optional<ClosestPoint> SearchableMesh::findClosest(const Vec3& position, float radius) const {
  if (mesh.triangles.empty()) {
    const PointTree::Hit hit = points().findNearest(position, radius);
    if (hit.point == kNoIndex) return std::nullopt;
    const Index vertex = surface().pointVertices[hit.point].front();
    return ClosestPoint{{vertex, vertex, vertex}, {1, 0, 0}, hit.distance};
  }
  std::call_once(triangleTreeBuilt_, [&] { triangleTree_.emplace(mesh.positions, mesh.triangles); });
  const auto project = [&](Index index, float maxDistance) -> std::optional<ClosestPoint> {
    if (!isTriangleBoxInRadius(mesh, mesh.triangles[index], position, maxDistance)) return std::nullopt;
    return projectOntoTriangle(mesh.triangles[index], position);
  };
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): set by call_once
  return findClosestPoint(*triangleTree_, position, radius, project, kMaxTrianglesTested);
}

double detectLatticeStep(const Mesh& mesh, const MeshTopology& surface) {
  std::vector<Vec3> samples;
  const std::size_t stride = mesh.vertexCount() / kMaxLatticeSamples + 1;
  for (std::size_t vertex = 0; vertex < mesh.vertexCount(); vertex += stride) {
    if (mesh.drawn[vertex] != 0) samples.push_back(mesh.positions[vertex]);
  }
  std::vector<double> gaps = findMinCoordinateGaps(samples, kMinLatticePlanes);
  std::ranges::sort(gaps);
  // Two axes with equal steps indicate a grid, unless its cells are the mesh's own quads.
  if (gaps.size() < 2 || gaps[1] > kMaxAxisStepRatio * gaps[0] ||
      surface.medianEdgeLength < kMinEdgeLatticeSteps * gaps[0])
    return 0;
  if (hasQuantizedPositions(mesh)) return std::min(gaps[0], kMaxQuantizedStepFraction * surface.size);
  return gaps[0] < kMaxFloatStepFraction * surface.size ? gaps[0] : 0;
}

double computeResamplingTolerance(const SearchableMesh& shape) {
  const double size = shape.box.diagonal();
  return std::clamp(0.5 * shape.surface().medianEdgeLength, kMinResamplingFraction * size,
                    kMaxResamplingFraction * size);
}

Mat4 MeshPair::computeTransformViaWorld(const Mat4& modelChange) const {
  if (modelChange == Mat4(1) && reference->toWorld == checked->toWorld) return Mat4(1);
  const Mat4 matrix = glm::inverse(reference->toWorld) * modelChange * checked->toWorld;
  return isInvertibleTransform(matrix) ? matrix : Mat4(1);  // a node may hide its mesh by a scale of zero
}

double MeshPair::measureTargetAgreement(const Alignment& alignment) const {
  const Mesh &checkedMesh = checked->mesh, &referenceMesh = reference->mesh;
  const Mat3 linear(alignment.toReference);
  std::vector<std::shared_ptr<const Deltas>> referenceDeltas;
  for (std::size_t target = 0; target < std::min(referenceMesh.targetCount(), kTargetsSampled); ++target)
    referenceDeltas.push_back(referenceMesh.readDeltas(target));
  double agreement = 0, moving = 0;
  for (std::size_t target = 0; target < std::min(checkedMesh.targetCount(), kTargetsSampled); ++target) {
    const auto deltas = checkedMesh.readDeltas(target);
    std::vector<double> residuals(referenceDeltas.size());
    double energy = 0;
    for (std::size_t n = 0; n < std::min(2 * deltas->size(), kRowsSampled); ++n) {
      const std::size_t row = getLowDiscrepancyIndex(n, deltas->size());
      const Vec3 position(
          transformPoint(alignment.toReference, checkedMesh.positions[deltas->vertices[row]]));
      const Index point = reference->points().findNearest(position).point;
      if (point == kNoIndex) continue;
      const DVec3 delta = linear * DVec3(deltas->values[row]);
      energy += getSquaredLength(delta);
      const Index vertex = reference->surface().pointVertices[point].front();
      for (std::size_t other = 0; other < referenceDeltas.size(); ++other)
        residuals[other] += getSquaredLength(delta - DVec3(referenceDeltas[other]->at(vertex)));
    }
    if (energy == 0 || referenceDeltas.empty()) continue;
    agreement += std::max(0.0, 1 - std::ranges::min(residuals) / energy);
    ++moving;
  }
  return moving > 0 ? agreement / moving : 1;
}

Alignment MeshPair::selectBest(std::span<const Mat4> candidates, SampledMesh sampled,
                               MatchPrimitive primitive) const {
  std::vector<Alignment> fits;
  for (const Mat4& candidate : candidates) {
    const Box transformedBox = transformBox(candidate, checked->box);
    const auto isDuplicate = [&](const Alignment& fit) {
      return isSameMatrix(fit.toReference, candidate, kSameCandidateTolerance) &&
             isSameBox(transformBox(fit.toReference, checked->box), transformedBox, kSameCandidateTolerance);
    };
    if (isInvertibleTransform(candidate) && std::ranges::none_of(fits, isDuplicate))
      fits.push_back(measureAlignment(*this, candidate, sampled, primitive));
  }
  if (fits.empty()) return {};

  const double maxInlierFraction = std::ranges::max(fits, {}, &Alignment::inlierFraction).inlierFraction;
  const double minInlierFraction = maxInlierFraction - kInlierFractionTolerance;
  std::erase_if(fits, [&](const Alignment& fit) { return fit.inlierFraction < minInlierFraction; });
  const double minError = std::ranges::min(fits, {}, &Alignment::error).error;
  const double maxError = kEqualErrorFactor * minError + kMinNoiseFraction;
  std::erase_if(fits, [&](const Alignment& fit) { return fit.error > maxError; });
  if (fits.size() == 1 || maxInlierFraction == 0) return fits.front();

  const Alignment* chosen = nullptr;
  double threshold = -1;
  for (const Alignment& fit : fits) {
    const bool mirrors = glm::determinant(fit.toReference) * glm::determinant(fits[0].toReference) < 0;
    if (const double agreement = measureTargetAgreement(fit);
        agreement > threshold + (mirrors ? kMirrorAgreementMargin : 0)) {
      chosen = &fit;
      threshold = agreement + kAgreementMargin;
    }
  }
  return *chosen;
}

std::optional<Mat4> MeshPair::fitByIndex(const Mat4& checkedSpace, const Mat4& referenceSpace) const {
  const std::size_t count = checked->mesh.vertexCount();
  if (count != reference->mesh.vertexCount() || checked->mesh.triangles != reference->mesh.triangles)
    return std::nullopt;
  std::vector<DVec3> from, to;
  for (std::size_t vertex = 0; vertex < count; vertex += count / kMaxFittedVertices + 1) {
    from.push_back(transformPoint(checkedSpace, checked->mesh.positions[vertex]));
    to.push_back(transformPoint(referenceSpace, reference->mesh.positions[vertex]));
  }
  return fitSimilarity(from, to);
}

std::vector<Mat4> MeshPair::fitByShape() const {
  std::vector<Mat4> fits = fitBoxTransforms(checked->box, reference->box, kFittedBoxTolerance);
  fits.append_range(fitLandmarksInSpace(*this, Mat4(1), Mat4(1)));
  fits.append_range(fitIntactPrimitive(checked->mesh, reference->mesh));
  if (const auto fit = fitByIndex()) fits.insert(fits.begin(), *fit);
  // If one file bakes in a non-uniform scale, the meshes are similar only in world space.
  if (!hasUniformScaling(checked->toWorld) || !hasUniformScaling(reference->toWorld)) {
    for (const Mat4& fit : fitLandmarksInSpace(*this, checked->toWorld, reference->toWorld))
      fits.push_back(computeTransformViaWorld(fit));
    if (const auto fit = fitByIndex(checked->toWorld, reference->toWorld))
      fits.insert(fits.begin(), computeTransformViaWorld(*fit));
  }
  for (Mat4& fit : fits) {
    // Simplification and rounding shift the bounding box, so approximate fits are refined.
    const Alignment initial = measureAlignment(*this, fit);
    if (initial.error < kMinRefinedError || initial.error > kMaxRefinedError) continue;
    const Mat4 refinedFit = refineTransform(*this, fit);
    if (measureAlignment(*this, refinedFit).error < kMaxRefinedErrorRatio * initial.error) fit = refinedFit;
  }
  return fits;
}

}  // namespace morphlint
