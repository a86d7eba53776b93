// Written by `bench/run fit`.

#include "analysis/classifier.hpp"

namespace morphlint {

// clang-format off
const ClassifierWeights kClassifierWeights{{{
  // ExactBase
  {0.7F, 4.5F, {.singleBlock = -3.8F, .unmovedFraction = -0.5F, .namedAsScaling = -2.0F,
    .unmovedWithoutBase = 3.6F, .normalsMatchStored = -0.8F, .stretchGain = 0.5F, .translationGain = 3.0F,
    .negatedBase = -5.0F, .needsOffset = -1.4F}},
  // OnlyBase
  {-0.5F, 4.5F, {.namedAsScaling = -2.0F, .translationGain = 4.0F, .negatedBase = -1.7F,
    .needsOffset = -3.1F}},
  // BaseInPose
  {-3.6F, 8.5F, {.singleBlock = -3.4F, .unmovedFraction = -1.5F, .namedAsScaling = -2.0F, .collapsed = -3.6F,
    .affine = -2.7F, .normalsMatchStored = -2.6F, .exactCoordinates = 9.5F, .stretchGain = 2.4F,
    .displacementGain = 0.5F, .translationGain = 4.3F, .normalErrorGain = 1.8F, .reflected = -3.3F,
    .needsOffset = -0.1F}},
  // ShuffledRows
  {-10.9F, 4.5F, {.singleBlock = -1.7F, .coarseQuantization = -4.7F, .manyMoved = 6.5F, .fewMoved = -6.1F,
    .overstretched = 3.7F, .flipped = 1.7F, .creased = 7.2F, .expansion = -2.1F, .piecewiseRigid = -5.4F,
    .affine = -1.3F, .anyArtifact = 2.1F, .isolatedMotion = 5.2F, .alongNormals = -1.3F,
    .gainByMeanShift = 2.3F, .splitSeams = 8.5F, .intactSeams = -7.1F, .mismatchedCopies = 1.7F,
    .singleCopy = -1.3F, .cleanOpening = -3.9F, .offSeams = -5.2F, .scaledCopies = -2.1F,
    .normalsMatch = -2.9F, .normalsMismatch = 1.4F}},
  // ShiftedRows
  {-9.8F, 4.5F, {.singleBlock = -1.2F, .manyMoved = 9.4F, .fewMoved = -5.1F, .creased = 2.6F,
    .piecewiseRigid = -3.6F, .anyArtifact = 2.1F, .isolatedMotion = 0.6F, .gainByBestShift = 4.6F,
    .intactSeams = -1.2F, .normalsMatch = -2.7F}},
  // TornSeams
  {-3.6F, 4.5F, {.singleBlock = -3.4F, .coarseQuantization = -5.1F, .creased = 4.8F, .splitSeams = 1.0F,
    .mismatchedCopies = 4.2F, .singleCopy = 8.3F, .singleCopyOfMany = 6.0F, .manyCopies = 2.7F,
    .cleanOpening = -4.9F, .offSeams = -5.3F, .scaledCopies = 10.2F, .normalsMatch = -1.0F}},
  // Oversized
  {-8.4F, 4.5F, {.singleBlock = -3.7F, .tinyMesh = -0.5F, .unmovedFraction = 1.0F, .logPeakDelta = 5.4F,
    .logPeakToRegion = 2.2F, .namedAsScaling = -2.0F, .stretch = 1.3F, .overstretched = 3.2F, .flipped = 2.4F,
    .collapsed = -6.0F, .expansion = 0.3F, .excessTranslation = 1.6F, .undistorted = -2.7F, .affine = -1.2F,
    .inverted = -0.9F, .normalsMatch = -2.2F, .normalsMismatch = 2.4F}},
  // Rescaled
  {-7.5F, 4.5F, {.singleBlock = -1.8F, .coarseQuantization = -0.4F, .nonUnitNormals = -6.1F,
    .fitAsStored = -5.6F, .fitRescaled = 11.5F, .gainRescaled = 1.8F}},
  // SharedDelta
  {-15.4F, 11.7F, {.stretch = -4.3F, .sharingFraction = 7.8F, .sharedByAll = 6.7F, .sharedVertices = 5.1F,
    .uniformOffset = 9.5F, .hasEmptyTargets = -2.1F}},
  // Inversion
  {-12.3F, 11.0F, {.fewMoved = -1.0F, .expansion = -1.4F, .flippedArea = 8.7F, .isometric = 2.1F,
    .inverted = 2.3F, .volumeReversal = 8.8F}},
  }},
  // Co-occurrence, then normals and tangents
  3.5F, -5.5F, {.isTangent = -1.2F, .relativeError = 3.4F, .errorFraction = 1.9F, .manyErrors = 3.0F,
    .strayErrors = 0.9F, .nonUnitLength = 2.4F, .customNormals = -3.3F, .coarseQuantization = -7.7F}
};
// clang-format on

}  // namespace morphlint
