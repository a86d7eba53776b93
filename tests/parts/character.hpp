#pragma once

#include <doctest/doctest.h>

#include "collision/scenes.hpp"
#include "support/pipeline.hpp"

namespace morphlint::test::deep {

/// Lower teeth inside `getSourceHead`, which follow its jaw by `fraction`.
inline MeshData makeFollowingTeeth(float fraction, const std::string& name = "jawOpen") {
  MeshData teeth = makeBlock("Teeth", {-0.015F, 1.512F, 0.045F}, {0.015F, 1.522F, 0.055F});
  addTarget(teeth, name, makeTranslation(fraction * Vec3(0, -0.02F, 0.003F)));
  return teeth;
}

inline MeshData removeAllTargets(MeshData mesh) {
  while (!mesh.targetNames.empty()) removeTarget(mesh, 0);
  return mesh;
}

struct BindData {
  std::size_t owner = 0, target = 0;
  double weight = 1;
};

inline void addVrmOneExpression(GltfBuilder& file, const std::string& name,
                                const std::vector<BindData>& binds) {
  nlohmann::json& list =
      file.json["extensions"]["VRMC_vrm"]["expressions"]["preset"][name]["morphTargetBinds"];
  for (const BindData& bind : binds)
    list.push_back({{"node", bind.owner}, {"index", bind.target}, {"weight", bind.weight}});
}

inline void addVrmZeroExpression(GltfBuilder& file, const std::string& name, const BindData& bind) {
  file.json["extensions"]["VRM"]["blendShapeMaster"]["blendShapeGroups"].push_back(
      {{"presetName", name},
       {"binds", {{{"mesh", bind.owner}, {"index", bind.target}, {"weight", bind.weight}}}}});
}

/// Three keys, at which one of `count` weights is `ends`, `middle` and `ends`, and the others are 0.
inline void addWeightClip(GltfBuilder& file, const std::string& clip, std::size_t node, std::size_t count,
                          std::size_t target, float middle = 1, float ends = 0) {
  std::vector<float> values(3 * count);
  values[target] = values[2 * count + target] = ends;
  values[count + target] = middle;
  file.addChannel(clip, node, "weights", std::array{0.F, 0.5F, 1.F}, values);
}

inline double getNumberMeasure(const Diagnostic& diagnostic, const std::string& name) {
  return std::get<double>(diagnostic.measures.at(name));
}

inline Names getNamesMeasure(const Diagnostic& diagnostic, const std::string& name) {
  return std::get<Names>(diagnostic.measures.at(name));
}

}  // namespace morphlint::test::deep
