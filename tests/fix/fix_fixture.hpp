#pragma once

#include <algorithm>

#include "edit/fix/fix.hpp"
#include "gltf/accessor.hpp"
#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {

/// A temporary directory with `in.glb`, in which to run `fix`.
class FixFixture {
 public:
  explicit FixFixture(const GltfBuilder& file) { directory.write("in.glb", file.toGlb()); }
  explicit FixFixture(const MeshData& mesh) : FixFixture(makeScene(mesh)) {}

  TempDir directory;

  [[nodiscard]] std::filesystem::path operator/(const std::string& name) const {
    return directory.path() / name;
  }
  [[nodiscard]] std::string readBytes(const std::string& name) const { return readWholeFile(*this / name); }
  [[nodiscard]] CliRun run(const std::vector<std::string>& arguments) const {
    return runCli(arguments, directory.path());
  }

  /// Repairs `in.glb` into `out.glb`.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  CliRun fix(std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {"fix", "in.glb", "-o", "out.glb", "--force"});
    return run(flags);
  }

  [[nodiscard]] Asset readAsset(const std::string& name = "out.glb") const {
    return loadAsset(*this / name, {.full = true});
  }
  [[nodiscard]] Json readJson(const std::string& name = "out.glb") const {
    return Document(*this / name, {}).json();
  }
  [[nodiscard]] FileResult checkAsset(const std::string& name = "out.glb") const {
    return checkAndMarkFixable({*this / name, name}).result;
  }
};

/// The largest distance between the deltas of two meshes with the same vertices, over all targets.
inline double computeMaxDeltaDistance(const Mesh& a, const Mesh& b, std::string_view attribute = kPosition) {
  if (a.targetCount() != b.targetCount()) return INFINITY;
  double maxDistance = 0;
  for (std::size_t target = 0; target < a.targetCount(); ++target) {
    const auto deltasA = a.readDeltas(target, attribute)->toDense(a.vertexCount());
    const auto deltasB = b.readDeltas(target, attribute)->toDense(b.vertexCount());
    for (std::size_t vertex = 0; vertex < deltasA.size(); ++vertex) {
      maxDistance = std::max<double>(maxDistance, glm::distance(deltasA[vertex], deltasB[vertex]));
    }
  }
  return maxDistance;
}

/// The largest distance between the deltas in `out.glb` and those of `expected`.
inline double computeOutputError(const FixFixture& fixture, const MeshData& expected,
                                 std::string_view attribute = kPosition) {
  return computeMaxDeltaDistance(fixture.readAsset().meshes[0], load(makeScene(expected)).meshes[0],
                                 attribute);
}

template <typename Edit>
MeshData makeEditedHead(Edit edit) {
  MeshData head = getValidHead();
  for (PrimitiveData& primitive : head.primitives) edit(primitive);
  return head;
}

inline MeshData makeAbsoluteHead(float factor = 1) {
  return makeEditedHead([&](PrimitiveData& primitive) {
    for (std::size_t vertex = 0; vertex < primitive.positions.size(); ++vertex) {
      primitive.targets[kJawOpen].positions[vertex] += factor * primitive.positions[vertex];
    }
  });
}

}  // namespace morphlint::test
