#pragma once

#include "base/asset.hpp"
#include "base/limits.hpp"
#include "base/system.hpp"

namespace morphlint::fbx {

struct ReadOptions {
  Limits limits;
  bool full = false;    // also read the meshes without blend shapes, and the clips of a file without any
  bool colors = false;  // also read vertex colours
};

/// Whether `file` starts like a binary or ASCII FBX file of any version.
bool hasFbxHeader(const ByteSource& file);

/// Reads an FBX 7 file, or throws an InputError. Meshes keep the file's units and axes; node 0 is the root,
/// and converts them to metres with Y up. Targets have only POSITION deltas.
Asset loadFbx(const ByteSource& file, const ReadOptions& options);

}  // namespace morphlint::fbx
