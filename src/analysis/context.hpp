#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/asset.hpp"
#include "base/diagnostic.hpp"
#include "base/resolved_contract.hpp"
#include "base/text_format.hpp"
#include "geometry/mesh_topology.hpp"

namespace morphlint {

/// The input of rules for one mesh: its data, world transform, contract settings and lazily built topology.
class MeshContext {
 public:
  MeshContext(const Asset& owner, const Mesh& sourceMesh, const Mat4& transform,
              ResolvedMeshContract declared);

  const Asset& asset;
  const Mesh& mesh;
  const Mat4 toWorld;
  const double metresPerUnit;
  const ResolvedMeshContract resolvedContract;

  /// Derived on first use.
  [[nodiscard]] const MeshTopology& topology() const;
  /// Formats `meshUnits` as a world-space length, such as "12 mm".
  [[nodiscard]] std::string formatLength(double meshUnits) const {
    return formatMetres(meshUnits * metresPerUnit);
  }
  /// The same, and records the value in metres as the measure `name` of `diagnostic`.
  std::string formatLength(double meshUnits, Diagnostic& diagnostic,
                           const std::string& name = "distance") const {
    return formatMetres(diagnostic.recordMeasure(name, meshUnits * metresPerUnit));
  }
  /// Creates a diagnostic with the id and default severity of `rule`, and the location and JSON pointer set.
  [[nodiscard]] Diagnostic createDiagnostic(const Rule& rule, std::vector<std::size_t> targets = {},
                                            std::optional<std::size_t> primitive = std::nullopt) const;

 private:
  mutable std::once_flag topologyOnce_;
  mutable std::unique_ptr<MeshTopology> topology_;
};

/// The input of rules for one asset: its data, budget and mesh contexts. The asset must outlive it.
struct AssetContext {
  explicit AssetContext(const Asset& loaded, const ResolvedContract& resolvedContract = {});

  const Asset& asset;
  Budget budget;
  std::vector<std::unique_ptr<MeshContext>> meshes;  // by mesh index

  /// The meshes that have targets.
  [[nodiscard]] std::vector<const MeshContext*> morphedMeshes() const;
  /// Starts a diagnostic of `rule` on `mesh`, or on the whole asset if `mesh` is empty.
  [[nodiscard]] Diagnostic createDiagnostic(const Rule& rule, std::optional<std::size_t> mesh) const {
    return mesh ? meshes[*mesh]->createDiagnostic(rule) : rule.createDiagnostic();
  }
};

}  // namespace morphlint
