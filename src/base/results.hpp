#pragma once

#include <string>
#include <vector>

#include "base/diagnostic.hpp"

namespace morphlint {

/// Bounds in mesh space, over every vertex of the POSITION accessors.
struct MeshBounds {
  Box neutral;
  Box range;  // exact, over the allowed weights
  Sphere sphere;
  std::vector<Box> targets;  // the whole mesh with that one target over its range
  std::size_t movedVertices = 0;
};

/// The peak cost of one mesh during one animation clip.
struct ClipCost {
  std::size_t animation = 0;
  std::string name;
  std::size_t activeTargets = 0;
  std::uint64_t bytesPerFrame = 0;
};

/// Storage and GPU cost of a mesh's targets. GPU sizes use the selected engine's layout, else dense floats.
struct MeshCost {
  std::uint64_t storedBytes = 0, denseBytes = 0, gpuBytes = 0;
  std::size_t activeTargets = 0;  // the maximum over default weights, clips and VRM expressions
  std::uint64_t bytesPerFrame = 0;
  std::vector<ClipCost> clips;  // those that drive its weights
};

struct ClipBounds {
  std::size_t animation = 0;
  std::string name;
  Box box;
};

/// World-space bounds of a node's mesh.
struct NodeBounds {
  std::size_t node = 0, mesh = 0;
  std::string name;
  Box rest;                       // with its default weights
  std::vector<ClipBounds> clips;  // those that move it
};

/// Bounds of a mesh whose clips play its targets in sequence, as frames.
struct FlipbookBounds {
  std::size_t frames = 0;  // zero for any other mesh
  Box box;                 // in mesh space
};

struct MeshResult {
  std::size_t index = 0;
  std::string name;
  std::vector<std::string> targets;
  std::size_t vertices = 0;
  double metresPerUnit = 1;
  MeshBounds bounds;
  MeshCost cost;
  FlipbookBounds flipbook;
};

/// The result of checking one file: the input of every output format.
struct FileResult {
  std::string path;
  Severity failOn = Severity::Error;  // the minimum severity that fails this file
  bool checked = true;                // false if the file, its reference or its contract is unreadable
  Diagnostics diagnostics;
  std::vector<MeshResult> meshes;  // those with targets
  std::vector<NodeBounds> nodes;   // empty unless world bounds were requested
};

/// Counts of files and diagnostics over a run.
struct Summary {
  std::size_t files = 0, unchecked = 0;
  std::size_t errors = 0, warnings = 0, infos = 0, fixable = 0;

  void add(const FileResult& file) {
    ++files;
    unchecked += file.checked ? 0 : 1;
    for (const Diagnostic& diagnostic : file.diagnostics) {
      const Severity severity = diagnostic.severity;
      ++(severity == Severity::Error ? errors : severity == Severity::Warning ? warnings : infos);
      fixable += diagnostic.fixable == Fixable::Safe ? 1 : 0;
    }
  }
};

}  // namespace morphlint
