#include "analysis/features.hpp"

// The constants here only set each feature's range. The feature weights are fitted, in weights.cpp.

namespace morphlint {
namespace {

constexpr auto kUnitFactors = std::to_array<double>({10, 1 / 0.0254, 100, 1000, 0.1, 0.0254, 0.01, 0.001});
/// Differences below this roughness are noise.
constexpr double kSmoothRoughness = 0.02;
/// No row shift is tested up to this roughness, which over 99% of the remapped targets exceed.
constexpr double kMaxUntestedRoughness = 0.08;
/// No unit conversion is tested below this relative error of the normals.
constexpr double kMinRescaleError = 0.3;
/// Normals that rotate less are no evidence about the positions.
constexpr double kMinNormalRotation = 0.02;
/// The sign of a smaller `computeRelativeVolume` is arbitrary, as for a sheet.
constexpr double kMinEnclosedVolume = 0.05;

float clampFeature(double value, double minimum, double maximum) {
  return static_cast<float>(std::clamp(value, minimum, maximum));
}

float computeClampedSqrt(double fraction) {
  return static_cast<float>(std::sqrt(std::max(fraction, 0.0)));
}

/// log(`before` / `after`), where values far below `epsilon` count as equal.
double computeLogGain(double before, double after, double epsilon) {
  return std::log((before + epsilon) / (after + epsilon));
}

/// `part` / (`whole` + 2), so that a count of one or two stays well below 1.
float computeSmoothedFraction(std::size_t part, std::size_t whole) {
  return static_cast<float>(divideOrZero(part, whole + 2));
}

void addSeamFeatures(const SeamStats& seams, std::size_t movedCount, FeatureVector& features) {
  features.splitSeams = computeClampedSqrt(computeSmoothedFraction(seams.splitCount, seams.movedCount));
  features.intactSeams = seams.splitCount > 0 ? 0 : clampFeature(std::log1p(seams.movedCount) / 3, 0, 1);
  features.mismatchedCopies = computeSmoothedFraction(seams.mismatchedCount, seams.splitCount);
  // Among shuffled rows, the first copy or the last is the one that moves about half of the time.
  features.singleCopy =
      clampFeature(2 * computeSmoothedFraction(seams.singleCopyCount, seams.splitCount) - 1, 0, 1);
  features.singleCopyOfMany =
      features.singleCopy * computeSmoothedFraction(seams.singleCopyOfManyCount, seams.splitCount);
  features.offSeams = static_cast<float>(divideOrZero(seams.offSeamCount, seams.splitCount));
  features.scaledCopies = computeSmoothedFraction(seams.scaledCount, seams.splitCount);
  features.splitBorders = computeSmoothedFraction(seams.borderCount, seams.splitCount);
  features.manyCopies =
      computeSmoothedFraction(seams.splitVertexCount - 2 * seams.splitCount, seams.splitVertexCount);
  const float twoEdges = clampFeature(1 - 4 * features.manyCopies, 0, 1) *
                         (1 - computeSmoothedFraction(seams.isolatedCount, seams.splitCount));
  features.cleanOpening = features.splitSeams * twoEdges *
                          clampFeature(1 - 4 * features.mismatchedCopies, 0, 1) * (1 - features.splitBorders);
  features.openingOnly = clampFeature(divideOrZero(2 * seams.splitCount, movedCount), 0, 1) * twoEdges;
}

void addPoseFeatures(const PoseSample& sample, const PoseMeasures& pose, double distance,
                     FeatureVector& features) {
  features.stretch = clampFeature(pose.stretch, 0, 2);
  features.overstretched = static_cast<float>(pose.overstretched);
  features.flipped = computeClampedSqrt(pose.flipped);
  features.collapsed = static_cast<float>(pose.collapsed);
  features.expansion = clampFeature(pose.logExpansion, 0, 2);
  // Growth about the centre is plausible for a whole mesh, and not for a part that stays attached.
  if (pose.logExpansion > 1)
    features.excessTranslation =
        clampFeature(std::log(distance + 0.01) - pose.logExpansion, -2 * (1 - features.unmovedFraction), 1);
  features.isometric = clampFeature(1 - 3 * std::abs(pose.stretch - std::abs(pose.logExpansion)), 0, 1);
  features.undistorted = static_cast<float>(pose.undistorted);
  features.piecewiseRigid = static_cast<float>(std::pow(std::max(pose.undistorted, pose.unrotated), 4));
  features.affine = clampFeature(-std::log10(sample.measureAffineResidual() + 1e-4) - 1, 0, 2) / 2;

  const NeighbourhoodMeasures neighbours = sample.measureNeighbourhoods();
  features.isolatedMotion = static_cast<float>(neighbours.unmovedNeighbours);
  features.alongNormals = static_cast<float>(neighbours.alongNormals);
  features.creased = computeClampedSqrt(std::min(neighbours.creasing, 0.5));
  const double artifacts = pose.flipped + std::max(neighbours.creasing, 0.0) +
                           std::pow(features.splitSeams, 2) + neighbours.unmovedNeighbours / 3 +
                           pose.overstretched;
  features.anyArtifact = static_cast<float>(1 - std::exp(-8 * artifacts));
}

void addRowOrderFeatures(const PoseSample& sample, FeatureVector& features) {
  constexpr int kMaxShift = 8;
  constexpr std::size_t kCoarseStride = 7;
  constexpr double kMinCoarseRatio = 1.5;
  const double stored = sample.measureRoughness(0);
  if (stored <= kMaxUntestedRoughness && features.splitSeams == 0) return;
  // Most shifts are clearly worse and only enter the mean, so a coarse estimate suffices.
  const auto measureRoughness = [&](int rows) {
    const double estimate = sample.measureRoughness(rows, kCoarseStride);
    return estimate > kMinCoarseRatio * stored ? estimate : sample.measureRoughness(rows);
  };
  double best = INFINITY, mean = 0;
  for (int rows = 1; rows <= kMaxShift; ++rows) {
    for (const double after : {measureRoughness(rows), measureRoughness(-rows)}) {
      best = std::min(best, after);
      mean += after / (2 * kMaxShift);
    }
  }
  features.roughness = clampFeature(stored, kSmoothRoughness, 1);
  features.gainByBestShift = clampFeature(computeLogGain(stored, best, kSmoothRoughness), -2, 2);
  features.gainByMeanShift = clampFeature(computeLogGain(stored, mean, kSmoothRoughness), -3, 1);
}

void addNormalFeatures(const PoseSample& sample, const AngularErrorStats& normals, RegionFeatures& region) {
  FeatureVector& features = region.features;
  const double rotation = std::min(normals.stored, normals.expected),
               confidence = rotation / (rotation + 0.1);
  features.normalsMatch = clampFeature(confidence * -std::log(normals.relativeError() + 0.02) / 4, 0, 1);
  features.normalsMismatch = clampFeature(confidence * (normals.relativeError() - 0.4) / 0.6, 0, 1);
  features.nonUnitNormals = static_cast<float>(sample.nonUnitNormalFraction());
  features.fitAsStored = static_cast<float>(region.stored.normalsFit());
  if (region.stored.normalRotation < kMinNormalRotation || normals.relativeError() < kMinRescaleError) return;
  for (const double factor : kUnitFactors) {
    const PoseMeasures rescaled = sample.measure({.unitFactor = factor});
    if (rescaled.normalsFit() <= features.fitRescaled) continue;
    features.fitRescaled = static_cast<float>(rescaled.normalsFit());
    features.gainRescaled = clampFeature(rescaled.normalsAgreement - region.stored.normalsAgreement, 0, 1);
    region.unitFactor = factor;
  }
}

void addBaseFeatures(const PoseSample& sample, double size, RegionFeatures& region) {
  FeatureVector& features = region.features;
  // Absolute positions often come with absolute normals that match them, so non-unit normals weigh less.
  const double normalWeight = clampFeature(1 - 3 * sample.nonUnitNormalFraction(), 0, 1);
  double minCost = INFINITY;
  for (const double baseFactor : kBaseFactors) {
    const DeltaCorrection correction{.baseFactor = baseFactor, .offset = sample.findExactOffset(baseFactor)};
    const PoseMeasures pose = sample.measure(correction);
    const double normalCost = pose.normalRotation > kMinNormalRotation
                                  ? std::log(pose.normalsMisfit() + kMinNormalRotation) / 2
                                  : 0;
    const double cost = pose.stretch + 0.15 * pose.logDisplacement - pose.unmoved + normalWeight * normalCost;
    if (cost >= minCost) continue;
    minCost = cost;
    region.baseCorrection = correction;
    region.withoutBase = pose;
  }
  const PoseMeasures &stored = region.stored, &corrected = region.withoutBase;
  const double factor = region.baseCorrection.baseFactor;
  region.residualTranslation = glm::length(sample.computeMeanResidual(factor)) / size;
  features.mostlyMoved = 1;
  features.zeroResidual = corrected.unmoved == 1 ? 1 : 0;
  // Where coordinates are round, one or two vertices may match the base by chance.
  if (corrected.unmoved * static_cast<double>(sample.distinctVertexCount()) > 2.5)
    features.unmovedWithoutBase = computeClampedSqrt(corrected.unmoved);
  features.normalsMatchStored = static_cast<float>(normalWeight * features.normalsMatch);
  features.exactCoordinates = clampFeature(sample.measureExactCoordinates(factor), -0.5, 0.5) * 2;
  features.stretchGain = clampFeature(computeLogGain(stored.stretch, corrected.stretch, 0.02), -3, 3);
  features.displacementGain = clampFeature(stored.logDisplacement - corrected.logDisplacement, -2, 3);
  // A uniform scaling about a point of the mesh also translates the centroid, by up to the mesh size.
  const double distance = glm::length(sample.computeMeanResidual(0)) / size;
  features.translationGain =
      features.zeroResidual > 0
          ? clampFeature(std::log(distance), 0, 3)
          : clampFeature(computeLogGain(distance, region.residualTranslation, 0.1), -1, 3);
  features.normalFitGain = static_cast<float>(normalWeight * (corrected.normalsFit() - stored.normalsFit()));
  if (stored.normalRotation > kMinNormalRotation)
    features.normalErrorGain = clampFeature(
        normalWeight * computeLogGain(stored.normalsMisfit(), corrected.normalsMisfit(), kMinNormalRotation),
        -2, 2);
  features.sizeGain = clampFeature(std::abs(stored.logExpansion) - std::abs(corrected.logExpansion), -1, 1);
  features.reflected = static_cast<float>(corrected.reversed);
  features.negatedBase = factor < 0 ? 1 : 0;
  // Any collapse or flattening onto the origin is undone by adding the base, so that gain is discounted.
  features.translationGain *= 1 - features.negatedBase * features.affine;
  features.needsOffset = region.baseCorrection.offset == DVec3(0) ? 0 : 1;
}

struct MorphedFace {
  DVec3 centroid, area;
};

MorphedFace computeMorphedFace(const MorphedSurface& morph, Index triangle, double weight) {
  const auto getCorner = [&](std::size_t index) {
    const Index vertex = morph.mesh.triangles[triangle][index];
    return DVec3(morph.mesh.positions[vertex]) + weight * DVec3(morph.getDelta(vertex));
  };
  const DVec3 a = getCorner(0), b = getCorner(1), c = getCorner(2);
  return {(a + b + c) / 3.0, glm::cross(b - a, c - a)};
}

/// Returns the signed volume that the moving triangles enclose at `weight`, as a fraction of the volume if
/// each faced away from their centroid.
double computeRelativeVolume(const MorphedSurface& morph, double weight) {
  DVec3 centroid(0);
  double area = 0, volume = 0, maxVolume = 0;
  for (const Index triangle : morph.affectedElements().triangles) {
    const MorphedFace face = computeMorphedFace(morph, triangle, weight);
    centroid += glm::length(face.area) * face.centroid;
    area += glm::length(face.area);
  }
  centroid *= divideOrZero(1.0, area);
  for (const Index triangle : morph.affectedElements().triangles) {
    const MorphedFace face = computeMorphedFace(morph, triangle, weight);
    volume += glm::dot(face.area, face.centroid - centroid);
    maxVolume += glm::length(face.area) * glm::distance(face.centroid, centroid);
  }
  return divideOrZero(volume, maxVolume);
}

/// Flipped triangles alone do not show an inversion, since a rigid rotation flips them too. Only an inversion
/// changes the sign of the enclosed volume.
void addInversionFeatures(const MorphedSurface& morph, RegionFeatures& region) {
  FeatureVector& features = region.features;
  double flipped = 0, whole = 0;
  for (Index triangle = 0; triangle < morph.mesh.triangles.size(); ++triangle) {
    const DVec3 before = computeMorphedFace(morph, triangle, 0).area;
    whole += glm::length(before);
    flipped += glm::dot(before, computeMorphedFace(morph, triangle, 1).area) < 0 ? glm::length(before) : 0;
  }
  const double atRest = computeRelativeVolume(morph, 0), inPose = computeRelativeVolume(morph, 1);
  region.isRestInverted = atRest < 0;
  features.flippedArea = computeClampedSqrt(divideOrZero(flipped, whole));
  features.inverted = clampFeature(3 * std::min(atRest < 0 ? inPose : -inPose, std::abs(atRest)), -1, 1);
  if (std::abs(atRest) > kMinEnclosedVolume) features.volumeReversal = clampFeature(-inPose / atRest, -1, 1);
}

}  // namespace

std::vector<RegionFeatures> extractFeatures(const MorphedSurface& morph, const Motion& motion,
                                            const SeamStats& seams, const Deltas& normalDeltas,
                                            const VectorAnalysis& normals) {
  const MeshTopology& topology = morph.topology;
  std::vector<RegionFeatures> regions;
  const auto addRegion = [&](const Region& region) {
    const PoseSample sample(morph, region, normalDeltas);
    if (sample.distinctVertexCount() == 0 || topology.size == 0) return;
    RegionFeatures& result =
        regions.emplace_back(RegionFeatures{.block = region.block, .stored = sample.measure()});
    FeatureVector& features = result.features;
    const std::size_t movedCount = region.movedVertices.size();
    features.singleBlock = region.block ? 1 : 0;
    features.tinyMesh = topology.pointVertices.size() < 8 ? 1 : 0;
    features.coarseQuantization = computeQuantizationCoarseness(topology);
    features.manyMoved = clampFeature(std::log10(movedCount), 0, 3.5) / 4;
    features.fewMoved = clampFeature(1 - std::log10(sample.distinctVertexCount()) / 2, 0, 1);
    features.unmovedFraction = computeClampedSqrt(1 - divideOrZero(movedCount, region.drawnCount));
    features.logPeakDelta = clampFeature(std::log(motion.peak / topology.size), -1.5, 1);
    features.logPeakToRegion =
        clampFeature(std::log(motion.peak / (motion.radius + topology.medianEdgeLength)), 0, 3) / 2;
    addSeamFeatures(region.block ? measureSeams(morph, motion, region.movedVertices) : seams, movedCount,
                    features);
    addPoseFeatures(sample, result.stored, glm::length(sample.computeMeanResidual(0)) / topology.size,
                    features);
    addRowOrderFeatures(sample, features);
    const auto part =
        std::ranges::find(normals.parts, region.block.value_or(kNoIndex), &BlockClassification::block);
    addNormalFeatures(sample, part == normals.parts.end() ? normals : part->stats, result);
    // Normals with a fault of their own are no evidence against the positions.
    if (std::ranges::any_of(normals.parts, isPositionIndependent, &BlockClassification::cause))
      features.normalsMismatch = 0;
    // Deltas that contain the base move most vertices, and reach at least 2% of the mesh size.
    if (2 * movedCount > region.drawnCount && motion.peak > 0.02 * topology.size)
      addBaseFeatures(sample, topology.size, result);
    const bool mayInvert =
        !region.block && (morph.hasAffectedElements() || result.stored.flipped + result.stored.collapsed > 0);
    if (mayInvert && 20 * morph.affectedElements().flippedCount > morph.mesh.triangles.size())
      addInversionFeatures(morph, result);
  };
  addRegion({std::nullopt, morph.movedVertices(), topology.drawnCount});
  if (regions.empty() || morph.mesh.blocks.size() < 2) return regions;
  for (std::size_t block = 0; block < morph.mesh.blocks.size(); ++block) {
    const VertexBlock& rows = morph.mesh.blocks[block];
    const std::span<const Index> moved = getVerticesInBlock(morph.movedVertices(), rows);
    const auto drawn = std::span(morph.mesh.drawn).subspan(rows.first, rows.count);
    if (!moved.empty()) addRegion({block, moved, static_cast<std::size_t>(std::ranges::count(drawn, 1))});
  }
  return regions;
}

void addSharedDeltaFeatures(const SharedDelta& sharedDelta, bool followsLargerMesh, FeatureVector& features) {
  const std::size_t sharingCount = sharedDelta.sharingTargetCount,
                    totalCount = sharedDelta.distinctTargetCount;
  if (sharingCount < 2) return;
  features.sharingTargets = clampFeature(std::log(sharingCount), 0, 2.2);
  features.sharingFraction = static_cast<float>(divideOrZero(sharingCount - 1, totalCount - 1));
  features.sharedByAll = sharingCount == totalCount && totalCount > 2 ? 1 : 0;
  features.sharedVertices = static_cast<float>(std::log1p(sharedDelta.vertices.size()) / 5);
  features.uniformOffset = sharedDelta.offset ? 1 : 0;
  features.followsLargerMesh = followsLargerMesh ? 1 : 0;
  features.hasEmptyTargets = sharedDelta.hasEmptyTargets ? 1 : 0;
}

}  // namespace morphlint
