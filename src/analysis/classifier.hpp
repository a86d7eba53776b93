#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/features.hpp"

// A linear classifier of faults in deltas. Each hypothesis has a margin: its log-odds against "the target is
// valid", given the features. An exact identity wins, and otherwise the largest positive margin.

namespace morphlint {

enum class PositionFault { Absolute, Remap, SeamTear, Units, Stray, InsideOut };

/// The classifier's classes. One `PositionFault` may have several, each with its own weights.
enum class FaultHypothesis {
  ExactBase,     // after subtracting the base, many deltas are exactly zero
  OnlyBase,      // after subtracting the base, all deltas are zero
  BaseInPose,    // subtracting the base makes a whole-mesh pose more plausible
  ShuffledRows,  // the deltas of neighbours are uncorrelated
  ShiftedRows,   // they are smooth after a shift by a few rows
  TornSeams,
  Oversized,    // the deltas are far larger than the mesh
  Rescaled,     // the stored normals fit once the deltas are in other units
  SharedDelta,  // all targets have equal deltas at some vertices
  Inversion,
};
inline constexpr std::size_t kHypothesisCount = 10;

struct HypothesisWeights {
  float prior = 0;
  float confidentMargin = 0;  // above the margin of every valid asset in cross-validation
  FeatureVector weights;
};

struct ClassifierWeights {
  std::array<HypothesisWeights, kHypothesisCount> hypotheses;
  /// The log-odds weight of other targets having the same fault, since exporters damage all targets equally.
  float cooccurrence = 0;
  float vectorPrior = 0;
  VectorFeatures vectors;
};

extern const ClassifierWeights kClassifierWeights;  // in weights.cpp

/// The log-odds that normal or tangent deltas with these `features` are unrelated to the surface.
double computeVectorMargin(const VectorFeatures& features);

/// Whether `features` meet the preconditions of `hypothesis`.
bool isApplicable(FaultHypothesis hypothesis, const FeatureVector& features);

struct Classification {
  std::size_t target = 0;
  PositionFault fault = PositionFault::Absolute;
  FaultHypothesis hypothesis = FaultHypothesis::ExactBase;
  const RegionFeatures* region = nullptr;  // the whole mesh, unless only one block has the fault
  double margin = 0;
  double ownMargin = 0;      // without the evidence of other targets
  bool isConfident = false;  // the margin justifies an error and a repair
};

struct TargetFeatures {
  std::size_t mesh = 0, target = 0;
  std::string_view name;
  std::span<const RegionFeatures> regions;
};

/// By mesh: the faulty targets, largest margin first. The results point into the regions of `targets`.
std::vector<std::vector<Classification>> classifyPositionFaults(std::span<const TargetFeatures> targets,
                                                                std::size_t meshCount);

}  // namespace morphlint
