#pragma once

#include "collision/scenes.hpp"
#include "fix/fix_fixture.hpp"
#include "geometry/pose/deform.hpp"

namespace morphlint::test::mending {

/// Runs a command on `in.glb`, into `out.glb`.
inline CliRun runEditCommand(const FixFixture& fixture, const std::string& command,
                             std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(), {command, "in.glb", "-o", "out.glb"});
  return fixture.run(flags);
}

inline std::string runDeepCheck(const FixFixture& fixture, const std::string& name = "out.glb") {
  return joinFailingRuleIds(checkFile({fixture / name, name}, {.collision = {.deep = true}}).result);
}

inline std::vector<Vec3> getNamedDeltas(const Mesh& mesh, const std::string& name,
                                        std::string_view attribute = kPosition) {
  const auto target = mesh.findTarget(name);
  REQUIRE(target);
  return mesh.readDeltas(target.value_or(0), attribute)->toDense(mesh.vertexCount());
}

inline float computeLargestNorm(std::span<const Vec3> deltas) {
  float longest = 0;
  for (const Vec3& delta : deltas) longest = std::max(longest, glm::length(delta));
  return longest;
}

/// Makes the file a VRM 1.0 whose expression `happy` has these weights on the targets of node 0.
inline void addHappyExpression(GltfBuilder& file, const std::vector<double>& weights) {
  file.json["extensionsUsed"] = {"VRMC_vrm"};
  Json& binds = file.json["extensions"]["VRMC_vrm"]["expressions"]["preset"]["happy"]["morphTargetBinds"];
  for (std::size_t target = 0; target < weights.size(); ++target)
    binds.push_back({{"node", 0}, {"index", target}, {"weight", weights[target]}});
}

}  // namespace morphlint::test::mending
