#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/math.hpp"
#include "conformance/causes.hpp"
#include "gltf/load.hpp"

namespace morphlint::conformance {

enum class CaseStatus {
  Passed,
  WrongPositions,
  WrongNormals,
  MissingResult,
  InvalidResult,  // malformed or stale
  Unchecked       // the case or its asset is unusable
};

/// A vertex that differs, in glTF's units and axes.
struct ExampleVertex {
  std::size_t node = 0, primitive = 0, vertex = 0;
  DVec3 expected{0}, actual{0};
};

struct CaseOutcome {
  std::string id, rule;
  CaseStatus status = CaseStatus::Passed;
  std::optional<double> maxError;  // the Hausdorff distance in metres, if there is a result
  std::string message, help;       // empty if it passed
  std::optional<ExampleVertex> example;
};

struct CauseOutcome {
  const Cause* cause = nullptr;
  std::string message;
  std::vector<std::size_t> cases;  // ascending indices
};

/// The units and axes of the results.
struct Convention {
  double scale = 1;               // result units in a metre
  std::string unit;               // empty if `scale` has no name
  std::vector<std::string> axes;  // the result's x, y and z as glTF axes, such as "-z"
  std::string upAxis;
  bool isLeftHanded = false;
  bool isGltf = true;
};

struct KitReport {
  std::vector<CaseOutcome> cases;
  std::vector<CauseOutcome> causes;
  Convention convention;
  bool hasNormals = false;  // in any result
};

/// Compares the results in `directory` with its cases. Throws an InputError if cases.json is unusable.
KitReport checkKit(const std::filesystem::path& directory, const LoadOptions& options);

}  // namespace morphlint::conformance
