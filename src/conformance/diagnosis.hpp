#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conformance/causes.hpp"
#include "conformance/matching.hpp"

namespace morphlint::conformance {

/// A case with a readable result.
struct Observation {
  const Case* entry = nullptr;
  const CaseAsset* asset = nullptr;
  ResultMatcher result;
  std::size_t rowCount = 0;
  bool hasCorrectPositions = false, hasCorrectNormals = false;
};

/// A cause whose simulation reproduces some failed cases.
struct Explanation {
  const Cause* cause = nullptr;
  std::string description;
  std::vector<std::size_t> observations;  // ascending
};

struct Diagnosis {
  std::vector<Explanation> explanations;
  /// By observation: the vertex that the causes move furthest, if they reproduce wrong positions.
  std::vector<std::optional<Mismatch>> examples;
};

/// The coordinate system in which most results are correct; glTF's own in a tie.
CoordinateSystem inferCoordinateSystem(std::span<const Observation> observations);

/// Searches for the bugs whose simulation reproduces the most failed cases, and changes no case that passed.
Diagnosis diagnoseFailures(std::span<const Observation> observations, const CoordinateSystem& system);

}  // namespace morphlint::conformance
