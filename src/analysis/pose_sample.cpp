#include "analysis/pose_sample.hpp"

#include <utility>

#include "analysis/row_shift.hpp"
#include "geometry/roughness.hpp"

namespace morphlint {
namespace {

/// Enough to estimate a fraction within a few percent.
constexpr std::size_t kSampledCorners = 128;
/// A vertex with more triangles is a pole, whose single row would count once per neighbour.
constexpr std::size_t kMaxFanTriangles = 16;

Float4 computeEdgeLengths(Float4 first, Float4 second) {
  return Float4{std::sqrt(getSquaredLength(first)), std::sqrt(getSquaredLength(second)),
                std::sqrt(getSquaredLength(second - first)), 0};
}

Float4 computeUnitFaceNormal(Float4 first, Float4 second) {
  return normalizeOrZero(cross(normalizeOrZero(first), normalizeOrZero(second)));
}

}  // namespace

PoseSample::PoseSample(const MorphedSurface& morph, const Region& region, const Deltas& normals)
    : morph_(morph), block_(region.block) {
  const Mesh& mesh = morph.mesh;
  // Subsampling the moved vertices first bounds the work on a large mesh.
  std::vector<std::pair<double, Index>> cumulativeLengths;
  const std::size_t movedCount = region.movedVertices.size(),
                    poolSize = std::min(movedCount, 16 * kSampledCorners);
  Float4 sum{};
  double total = 0;
  for (std::size_t i = 0; i < poolSize; ++i) {
    const Index vertex = region.movedVertices[computeSampleIndex(i, poolSize, movedCount)];
    if (morph.topology.vertexTriangles[vertex].empty()) continue;
    sum += morph.at(vertex).delta;
    cumulativeLengths.emplace_back(total += std::sqrt(getSquaredLength(morph.at(vertex).delta)), vertex);
  }
  // A translation of the whole mesh would mask any roughness, so it is subtracted.
  if (10 * movedCount > 9 * region.drawnCount) meanDelta_ = sum / static_cast<float>(poolSize);

  corners_.resize(std::min(kSampledCorners, 4 * cumulativeLengths.size()));
  auto picked = cumulativeLengths.begin();
  for (std::size_t i = 0; i < corners_.size(); ++i) {
    const double threshold =
        total * (static_cast<double>(i) + computeGoldenFraction(i)) / static_cast<double>(corners_.size());
    const auto previous = picked;
    while (picked->first < threshold && picked + 1 != cumulativeLengths.end()) ++picked;
    distinctVertexCount_ += i == 0 || picked != previous ? 1 : 0;
    const std::span<const Index> around = morph.topology.vertexTriangles[picked->second];
    Triangle& vertices = corners_[i].vertices = mesh.triangles[around[i % around.size()]];
    std::ranges::rotate(vertices, std::ranges::find(vertices, picked->second));
    if (mesh.normals.empty() || normals.size() == 0) continue;
    Vec3 before(0), after(0);
    for (const Index vertex : vertices) {
      const Vec3 posed = mesh.normals[vertex] + normals.at(vertex);
      before += mesh.normals[vertex];
      after += posed;
      if (std::abs(getSquaredLength(posed) - getSquaredLength(mesh.normals[vertex])) > 0.2F)
        nonUnitNormalFraction_ += 1 / (3 * static_cast<double>(corners_.size()));
    }
    corners_[i].normalChange = normalizeOrZero(after) - normalizeOrZero(before);
  }
}

PoseMeasures PoseSample::measure(const DeltaCorrection& correction) const {
  const MeshTopology& topology = morph_.topology;
  const float tolerance = computeDeltaTolerance(topology), size = static_cast<float>(topology.size);
  // The length of a shorter edge is dominated by rounding error.
  const float minEdgeLength = std::max(static_cast<float>(0.05 * topology.medianEdgeLength), tolerance);
  const Float4 offset = toFloat4(correction.offset), centroid = toFloat4(topology.centroid);
  const auto correctDelta = [&](const MorphedSurface::Vertex& vertex) {
    return vertex.delta / static_cast<float>(correction.unitFactor) -
           static_cast<float>(correction.baseFactor) * vertex.position - offset;
  };
  PoseMeasures sums;
  Float4 restSum{}, posedSum{};
  double restSquares = 0, posedSquares = 0;
  for (const Corner& corner : corners_) {
    const auto &a = morph_.at(corner.vertices[0]), &b = morph_.at(corner.vertices[1]),
               &c = morph_.at(corner.vertices[2]);
    const Float4 delta = correctDelta(a);
    const Float4 first = b.position - a.position, second = c.position - a.position;
    const Float4 firstPosed = first + (correctDelta(b) - delta),
                 secondPosed = second + (correctDelta(c) - delta);
    sums.logDisplacement += std::log(std::sqrt(getSquaredLength(delta)) / size + 0.01F);
    sums.unmoved += getSquaredLength(delta) <= tolerance * tolerance ? 1 : 0;

    const Float4 before = computeEdgeLengths(first, second),
                 after = computeEdgeLengths(firstPosed, secondPosed);
    for (int edge = 0; edge < 2; ++edge) {
      const float change =
          std::clamp(std::log((after[edge] + minEdgeLength) / (before[edge] + minEdgeLength)), -2.0F, 6.0F);
      sums.stretch += std::abs(change) / 2;
      sums.overstretched += change > 1.1F ? 0.5 : 0;
    }
    sums.reversed += dot(first, firstPosed) < 0 && dot(second, secondPosed) < 0 ? 1 : 0;
    sums.undistorted += getSquaredLength(normalizeOrZero(after) - normalizeOrZero(before)) < 1e-4F ? 1 : 0;

    const Float4 faceNormal = computeUnitFaceNormal(first, second),
                 faceNormalPosed = computeUnitFaceNormal(firstPosed, secondPosed);
    const bool collapses = getSquaredLength(cross(firstPosed / size, secondPosed / size)) <=
                           1e-4F * getSquaredLength(cross(first / size, second / size));
    sums.collapsed += collapses ? 1 : 0;
    if (!collapses) {
      sums.flipped += dot(faceNormal, faceNormalPosed) < 0 ? 1 : 0;
      const Float4 faceChange = faceNormalPosed - faceNormal, stored = toFloat4(corner.normalChange);
      sums.unrotated += getSquaredLength(faceChange) < 1e-5F ? 1 : 0;
      const float weight = 1 / (getSquaredLength(faceChange) + getSquaredLength(stored) + 0.002F);
      sums.faceRotation += weight * getSquaredLength(faceChange);
      sums.normalRotation += weight * getSquaredLength(stored);
      sums.normalsAgreement += 2 * weight * dot(faceChange, stored);
    }
    const Float4 position = (a.position - centroid) / size, positionPosed = position + delta / size;
    restSum += position;
    posedSum += positionPosed;
    restSquares += getSquaredLength(position);
    posedSquares += getSquaredLength(positionPosed);
  }
  const auto count = static_cast<double>(corners_.size());
  for (double* sum : {&sums.logDisplacement, &sums.unmoved, &sums.stretch, &sums.overstretched, &sums.flipped,
                      &sums.reversed, &sums.collapsed, &sums.undistorted, &sums.unrotated, &sums.faceRotation,
                      &sums.normalRotation, &sums.normalsAgreement})
    *sum /= count;
  const auto computeVariance = [&](double squares, Float4 sum) {
    return std::max(0.0, squares - getSquaredLength(sum) / count) / count + 1e-4;
  };
  sums.logExpansion =
      std::log(computeVariance(posedSquares, posedSum) / computeVariance(restSquares, restSum)) / 2;
  return sums;
}

double PoseSample::measureRoughness(int shift, std::size_t stride) const {
  const MeshTopology& topology = morph_.topology;
  const float tolerance = computeDeltaTolerance(topology);
  double sum = 0, pairs = 0;
  // A small sample is evaluated in full.
  if (distinctVertexCount_ < kSampledCorners / 4) stride = 1;
  for (std::size_t i = 0; i < corners_.size(); i += stride) {
    const Index row = corners_[i].vertices[0];
    const VertexBlock& block = morph_.mesh.blocks[block_ ? *block_ : morph_.mesh.findBlockIndex(row)];
    const Index owner = shiftInBlock(block, row, shift);
    const std::span<const Index> around = topology.vertexTriangles[owner];
    if (around.empty() || around.size() > kMaxFanTriangles) continue;
    const Float4 delta = morph_.at(row).delta - meanDelta_;
    const auto compare = [&](Index other) {
      if (other == owner || other - block.first >= block.count ||
          topology.vertexTriangles[other].size() > kMaxFanTriangles)
        return;
      const Float4 otherDelta = morph_.at(shiftInBlock(block, other, -shift)).delta - meanDelta_;
      sum += measureEdgeRoughness(delta, otherDelta).getRatio(tolerance * tolerance);
      ++pairs;
    };
    for (const Index other : morph_.mesh.triangles[around[i % around.size()]]) compare(other);
    const std::span<const Index> copies = topology.pointVertices[topology.vertexToPoint[owner]];
    compare(copies.front() == owner ? copies.back() : copies.front());
  }
  return divideOrZero(sum, pairs);
}

NeighbourhoodMeasures PoseSample::measureNeighbourhoods() const {
  NeighbourhoodMeasures result;
  const auto count = static_cast<double>(corners_.size());
  for (const Corner& corner : corners_) {
    const MorphedSurface::Vertex& vertex = morph_.at(corner.vertices[0]);
    for (const Index other : {corner.vertices[1], corner.vertices[2]})
      result.unmovedNeighbours +=
          getSquaredLength(morph_.at(other).delta) < 1e-3F * getSquaredLength(vertex.delta) ? 0.5 / count : 0;
    const Fan around = morph_.getFan(corner.vertices[0]);
    result.alongNormals +=
        std::pow(dot(normalizeOrZero(vertex.delta), normalizeOrZero(around.before.normal())), 2) / count;
    const auto triangles = static_cast<double>(morph_.topology.vertexTriangles[corner.vertices[0]].size());
    const auto computeFlatness = [&](const FanSum& fan) {
      return std::clamp(divideOrZero(getSquaredLength(fan.normal()), triangles * fan.squares()), 0.0, 1.0);
    };
    result.creasing += (computeFlatness(around.before) - computeFlatness(around.after)) / count;
  }
  return result;
}

DVec3 PoseSample::findExactOffset(double baseFactor) const {
  std::vector<Float4> residuals;
  Index previousPoint = kNoIndex;
  for (const Corner& corner : corners_) {
    const Index point = morph_.topology.vertexToPoint[corner.vertices[0]];
    if (std::exchange(previousPoint, point) == point) continue;
    const MorphedSurface::Vertex& vertex = morph_.at(corner.vertices[0]);
    residuals.push_back(vertex.delta - static_cast<float>(baseFactor) * vertex.position);
  }
  const float tolerance = computeDeltaTolerance(morph_.topology);
  DVec3 best(0);
  // Fewer may agree by chance, where coordinates are round.
  std::size_t maxMatchCount = std::max<std::size_t>(3, residuals.size() / 8);
  const auto isZero = [&](Float4 value) { return getSquaredLength(value) <= tolerance * tolerance; };
  if (std::ranges::count_if(residuals, isZero) >= 3) return best;
  for (std::size_t i = 0; i < residuals.size(); i += 4) {
    DVec3 sum(0);
    std::size_t matchCount = 0;
    for (const Float4 other : residuals) {
      if (!isZero(other - residuals[i])) continue;
      sum += toVec3(other);
      ++matchCount;
    }
    if (matchCount <= maxMatchCount) continue;
    maxMatchCount = matchCount;
    best = sum / static_cast<double>(matchCount);
  }
  return best;
}

double PoseSample::measureExactCoordinates(double baseFactor) const {
  const float tolerance = computeDeltaTolerance(morph_.topology);
  double exact = 0, testedCount = 0;
  for (const Corner& corner : corners_) {
    const MorphedSurface::Vertex& vertex = morph_.at(corner.vertices[0]);
    for (int axis = 0; axis < 3; ++axis) {
      const double base = baseFactor * vertex.position[axis];
      if (std::abs(base) < 4 * tolerance) continue;
      ++testedCount;
      exact += std::abs(vertex.delta[axis] - base) <= tolerance ? 1
               : std::abs(vertex.delta[axis]) <= tolerance      ? -2
                                                                : 0;
    }
  }
  return divideOrZero(exact, testedCount);
}

DVec3 PoseSample::computeMeanResidual(double baseFactor) const {
  DVec3 sum(0);
  for (const Corner& corner : corners_) {
    const MorphedSurface::Vertex& vertex = morph_.at(corner.vertices[0]);
    sum += DVec3(toVec3(vertex.delta)) - baseFactor * DVec3(toVec3(vertex.position));
  }
  return sum / static_cast<double>(corners_.size());
}

double PoseSample::measureAffineResidual() const {
  const DVec3 meanDelta = computeMeanResidual(0), meanPosition = meanDelta - computeMeanResidual(1);
  const auto getCentred = [&](const Corner& corner) {
    const MorphedSurface::Vertex& vertex = morph_.at(corner.vertices[0]);
    return std::pair((DVec3(toVec3(vertex.position)) - meanPosition) / morph_.topology.size,
                     (DVec3(toVec3(vertex.delta)) - meanDelta) / morph_.topology.size);
  };
  Mat3 covariance(1e-9), products(0);  // a flat mesh has no extent along its normal
  for (const Corner& corner : corners_) {
    const auto [position, delta] = getCentred(corner);
    covariance += glm::outerProduct(position, position);
    products += glm::outerProduct(delta, position);
  }
  const Mat3 map = products * glm::inverse(covariance);
  double residual = 0, whole = 0;
  for (const Corner& corner : corners_) {
    const auto [position, delta] = getCentred(corner);
    residual += getSquaredLength(delta - map * position);
    whole += getSquaredLength(delta);
  }
  return std::sqrt(divideOrZero(residual, whole + 1e-8));
}

}  // namespace morphlint
