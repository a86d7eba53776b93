#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/context.hpp"
#include "app/report/style.hpp"
#include "base/limits.hpp"
#include "base/results.hpp"
#include "rules/cost/engine.hpp"

namespace morphlint {

/// Seconds for one core of this machine to morph a mesh's positions with all targets active.
struct UpdateTime {
  double dense = 0;   // reading a delta for every vertex
  double sparse = 0;  // reading only those that are not zero, by index
};

struct TargetInspection {
  std::string region;  // in words; empty if it moves nothing
  Box movedBox;        // rest bounds of the moved vertices, in mesh space
  std::size_t movedVertices = 0;
  double maxDisplacement = 0;  // in the mesh's units
  bool changesAnything = false;
  double defaultWeight = 0;
  std::optional<WeightRange> animated;  // over all clips
  std::vector<std::string> attributes;
  std::string storage;  // "dense", "sparse", "mixed" or "none"
  std::uint64_t storedBytes = 0, sparseBytes = 0;
};

struct MeshInspection {
  MeshResult result;
  std::size_t primitives = 0, triangles = 0;
  bool skinned = false, quantised = false, compressed = false, isFbx = false;
  std::vector<TargetInspection> targets;
  std::uint64_t sparseBytes = 0;  // if only the rows that are not zero were stored
  UpdateTime update;
  std::vector<CullingVolume> culling;  // by primitive, if an engine is chosen
};

struct ClipInspection {
  std::string name;
  double seconds = 0;
};

/// Everything that `inspect` reports about a file.
struct Inspection {
  std::string path, generator;
  const Engine* engine = nullptr;
  std::size_t totalMeshCount = 0;
  std::vector<MeshInspection> meshes;  // those with targets
  std::vector<ClipInspection> clips;
  std::vector<NodeBounds> nodes;
};

/// The asset must be loaded in full. `engine` may be null.
Inspection inspect(const AssetContext& context, const Engine* engine, const Limits& limits);

std::string formatInspectionText(const Inspection& inspection, const TextStyle& style);
std::string formatInspectionJson(const Inspection& inspection);

}  // namespace morphlint
