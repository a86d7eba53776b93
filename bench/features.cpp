// Writes the feature vectors of each file listed on standard input for fit.py: those of the positions, with
// and without normals, to standard output, and those of the normals and tangents to the file that the
// argument names. An input line is a mesh index, or -1 for all meshes, then a space and a path.

#include <cstdio>
#include <iostream>
#include <utility>

#include "analysis/classifier.hpp"
#include "base/parallel.hpp"
#include "gltf/load.hpp"
#include "rules/shape/profile.hpp"

namespace morphlint {
namespace {

struct Row {
  float line, withoutNormals, mesh, target, primitive;
  std::array<float, kHypothesisCount> applicable;
  FeatureVector features;
};

struct VectorRow {
  float line, target, primitive;
  VectorFeatures features;
};

constexpr auto toFloat = [](auto value) { return static_cast<float>(value); };

void writeVectorRows(const MeshProfile& profile, std::size_t line, std::FILE* output) {
  for (std::size_t target = 0; target < profile.targets.size(); ++target) {
    for (const std::string_view attribute : {kNormal, kTangent}) {
      for (const BlockClassification& part : profile.targets[target].getVectors(attribute).parts) {
        if (!part.features || part.cause == VectorCause::Absent) continue;
        const VectorRow row{toFloat(line), toFloat(target),
                            toFloat(profile.mesh.blocks[part.block].primitives.front()), *part.features};
        std::fwrite(&row, sizeof row, 1, output);
      }
    }
  }
}

void writeRows(const MeshContext& context, std::size_t line, bool withoutNormals, std::FILE* vectorOutput) {
  MeshProfile profile(context);
  TargetProfiler profiler(profile);
  parallelFor(profile.targets.size(), [&](std::size_t target) { profiler.profileTarget(target); });
  profile.finalize({});
  writeVectorRows(profile, line, vectorOutput);
  for (std::size_t target = 0; target < profile.targets.size(); ++target) {
    for (const RegionFeatures& region : profile.targets[target].regions) {
      const float primitive =
          region.block ? toFloat(context.mesh.blocks[*region.block].primitives.front()) : -1;
      Row row{toFloat(line),
              toFloat(withoutNormals),
              toFloat(context.mesh.index),
              toFloat(target),
              primitive,
              {},
              region.features};
      for (std::size_t index = 0; index < kHypothesisCount; ++index)
        row.applicable[index] = toFloat(isApplicable(static_cast<FaultHypothesis>(index), region.features));
      std::fwrite(&row, sizeof row, 1, stdout);
    }
  }
}

void writeFile(const std::string& path, int requestedMesh, std::size_t line, std::FILE* vectorOutput) {
  Asset asset = loadAsset(path);
  const AssetContext context(asset);
  for (Mesh& mesh : asset.meshes) {
    if (!mesh.hasTargets() || mesh.positions.empty() ||
        (requestedMesh >= 0 && std::cmp_not_equal(mesh.index, requestedMesh)))
      continue;
    writeRows(*context.meshes[mesh.index], line, false, vectorOutput);
    if (mesh.normals.empty() || !mesh.hasDeltas(0, kNormal)) continue;
    mesh.normals.clear();
    mesh.tangents.clear();
    writeRows(*context.meshes[mesh.index], line, true, vectorOutput);
  }
}

}  // namespace
}  // namespace morphlint

int main(int argumentCount, char** arguments) {
  std::FILE* vectorOutput = argumentCount == 2 ? std::fopen(arguments[1], "wb") : nullptr;
  if (vectorOutput == nullptr) return 2;
  int mesh = 0;
  std::string path;
  for (std::size_t line = 0; std::getline(std::cin >> mesh >> std::ws, path); ++line) {
    try {
      morphlint::writeFile(path, mesh, line, vectorOutput);
    } catch (const morphlint::InputError& error) {
      std::cerr << path << ": " << error.what() << '\n';
    }
  }
  return std::fclose(vectorOutput) == 0 ? 0 : 2;
}
