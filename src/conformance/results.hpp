#pragma once

#include <filesystem>
#include <utility>
#include <vector>

#include "base/limits.hpp"
#include "base/math.hpp"

namespace morphlint::conformance {

/// The vertices that an importer wrote for one case, in its own units and axes. All values are finite.
struct ImporterResult {
  std::vector<Vec3> positions;                  // never empty
  std::vector<std::pair<Index, Vec3>> normals;  // each with the index of its position
};

/// Reads a .json or .obj result. Throws an InputError, which does not name the file, if it is malformed.
ImporterResult readImporterResult(const std::filesystem::path& file, const Limits& limits);

}  // namespace morphlint::conformance
