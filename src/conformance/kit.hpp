#pragma once

#include <map>
#include <string>
#include <vector>

#include "conformance/cases.hpp"

namespace morphlint::conformance {

/// An asset and its cases, ready to be written.
struct KitAsset {
  std::string path;                          // relative to the kit's directory
  std::map<std::string, std::string> files;  // bytes by relative path: the asset and its external files
  std::vector<Case> cases;
};

/// The default kit. Its vertices are asymmetric, and further apart than any target moves them, and all deltas
/// differ. So unordered results still show which delta and which weight each vertex got.
std::vector<KitAsset> buildDefaultKit();

}  // namespace morphlint::conformance
