#pragma once

#include <array>
#include <optional>
#include <vector>

#include "analysis/pose_sample.hpp"
#include "analysis/position_stats.hpp"
#include "analysis/vector_causes.hpp"

namespace morphlint {

/// The multiples of the base that deltas may contain: added once, added where it should have been subtracted,
/// or subtracted twice.
inline constexpr auto kBaseFactors = std::to_array<double>({1, 2, -1});

/// The classifier's inputs for one target in one region: scale-invariant, of about unit size, and clamped so
/// that none dominates. bench/fit.py parses the field names from this file.
struct FeatureVector {
  // The region, and how much of it moves.
  float singleBlock = 0;         // the region is one of several blocks, each of which risks a false positive
  float tinyMesh = 0;            // fewer than 8 points
  float coarseQuantization = 0;  // the quantisation step is a large fraction of an edge
  float manyMoved = 0;
  float fewMoved = 0;  // few vertices account for most of the motion
  float unmovedFraction = 0;
  float logPeakDelta = 0;     // log(longest delta / mesh size)
  float logPeakToRegion = 0;  // log(longest delta / radius of the moving region)
  float namedAsScaling = 0;

  // The pose as it is stored.
  float stretch = 0;
  float overstretched = 0;
  float flipped = 0;
  float creased = 0;
  float collapsed = 0;
  float expansion = 0;
  float excessTranslation = 0;  // the translation exceeds the expansion
  float undistorted = 0;        // triangles keep their proportions
  float piecewiseRigid = 0;     // all keep their proportions or normals, like rigid tiles or shards
  float affine = 0;             // the deltas are an affine function of position
  float anyArtifact = 0;        // any flip, crease, gap or spike
  float flippedArea = 0;
  float isometric = 0;       // edges keep their relative lengths, as in a mirror image
  float inverted = 0;        // 1 if the enclosed volume changes sign, down to −1 if not
  float volumeReversal = 0;  // the same relative to the volume at rest, which a thin shell keeps small

  // The order of the rows.
  float roughness = 0;
  float isolatedMotion = 0;
  float alongNormals = 0;
  float gainByBestShift = 0;  // log of the roughness reduction by the best row shift
  float gainByMeanShift = 0;  // the same for the mean shift; very negative for valid rows

  // Points that several vertices share. See `SeamStats`.
  float splitSeams = 0;
  float intactSeams = 0;
  float mismatchedCopies = 0;
  float singleCopy = 0;
  float singleCopyOfMany = 0;
  float splitBorders = 0;
  float manyCopies = 0;    // over two copies separate at a point, unlike lips
  float cleanOpening = 0;  // two edges separate, each with its own side of the surface
  float offSeams = 0;      // parts that only touch separate
  float scaledCopies = 0;
  float openingOnly = 0;  // little but those edges moves

  // Agreement of the stored normals with the morphed surface.
  float normalsMatch = 0;
  float normalsMismatch = 0;
  float nonUnitNormals = 0;
  float fitAsStored = 0;  // how well they fit the triangles, from 0 to 1
  float fitRescaled = 0;  // the same after the best change of units
  float gainRescaled = 0;

  // Improvements after subtracting the base positions from the deltas.
  float mostlyMoved = 0;   // necessary for the deltas to contain the base
  float zeroResidual = 0;  // an empty absolute target, or a uniform scaling
  float unmovedWithoutBase = 0;
  float normalsMatchStored = 0;  // the normals fit the stored pose, and do not contain the base
  float exactCoordinates = 0;    // coordinates that equal the base, as on unmoved axes
  float stretchGain = 0;
  float displacementGain = 0;
  float translationGain = 0;
  float normalFitGain = 0;
  float normalErrorGain = 0;  // log of the reduction in the normals' misfit
  float sizeGain = 0;         // the pose is closer to the size of the base
  float reflected = 0;        // the corrected pose is a point reflection, as negated deltas give
  float negatedBase = 0;      // the deltas contain −base, as when a target hides a part
  float needsOffset = 0;
  float neighbourGain = 0;  // log of the reduction in the distance to the adjacent targets

  // Deltas shared with the other targets.
  float sharingTargets = 0;
  float sharingFraction = 0;
  float sharedByAll = 0;
  float sharedVertices = 0;
  float uniformOffset = 0;
  float followsLargerMesh = 0;  // teeth and lashes have equal deltas in many targets
  float hasEmptyTargets = 0;    // they would have the shared delta too
};

struct RegionFeatures {
  std::optional<std::size_t> block;
  FeatureVector features;
  PoseMeasures stored, withoutBase;
  DeltaCorrection baseCorrection;  // the base subtraction that gives the most plausible pose
  double residualTranslation = 0;  // mean translation after it, relative to the mesh size
  bool isRestInverted = false;     // the moving triangles enclose a negative volume at rest
  double unitFactor = 1;           // the unit conversion under which the normals fit best
};

/// The features of the whole mesh, then of each moved block if there are several. Empty if nothing moves.
std::vector<RegionFeatures> extractFeatures(const MorphedSurface& morph, const Motion& motion,
                                            const SeamStats& seams, const Deltas& normalDeltas,
                                            const VectorAnalysis& normals);

void addSharedDeltaFeatures(const SharedDelta& sharedDelta, bool followsLargerMesh, FeatureVector& features);

}  // namespace morphlint
