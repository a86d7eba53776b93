#pragma once

#include <string>

#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {

// Small files with one known result each, for tests of whole runs.

inline MeshData makeBumpedSheet() {
  MeshData sheet = makeSheet(32);
  sheet.name = "Sheet";
  addTarget(sheet, "rise", makeBump({0.3F, 0.3F, 0}, 0.3F, {0, 0, 0.03F}));
  addTarget(sheet, "sink", makeBump({0.7F, 0.7F, 0}, 0.3F, {0, 0, -0.03F}));
  return sheet;
}

inline std::string makeValidGlb() {
  return makeScene(makeBumpedSheet()).toGlb();
}

/// Has a `target-names` warning.
inline std::string makeWarningGlb() {
  MeshData sheet = makeBumpedSheet();
  sheet.targetNames = {"rise", "rise"};
  return makeScene(sheet).toGlb();
}

/// Has a `weight-count` error.
inline std::string makeErrorGlb() {
  GltfBuilder file = makeScene(makeBumpedSheet());
  file.json["meshes"][0]["weights"] = std::vector{0};
  return file.toGlb();
}

}  // namespace morphlint::test
