#include "analysis/context.hpp"

#include <fmt/format.h>

#include "geometry/transforms.hpp"

namespace morphlint {
namespace {

ResolvedMeshContract padContractTargets(ResolvedMeshContract resolvedContract, const Mesh& mesh) {
  resolvedContract.targets.resize(mesh.targetCount());
  return resolvedContract;
}

std::string formatMeshPointer(const Mesh& mesh, std::optional<std::size_t> target,
                              std::optional<std::size_t> primitive) {
  const auto hasTarget = [&](std::size_t index) {
    return target && *target < mesh.blocks[mesh.primitives[index].block].targets.size();
  };
  for (std::size_t index = 0; !primitive && index < mesh.primitives.size(); ++index) {
    if (hasTarget(index)) primitive = index;
  }
  std::string pointer = fmt::format("/meshes/{}", mesh.index);
  if (primitive) pointer += fmt::format("/primitives/{}", *primitive);
  if (primitive && target && hasTarget(*primitive)) pointer += fmt::format("/targets/{}", *target);
  return pointer;
}

}  // namespace

MeshContext::MeshContext(const Asset& owner, const Mesh& sourceMesh, const Mat4& transform,
                         ResolvedMeshContract declared)
    : asset(owner),
      mesh(sourceMesh),
      toWorld(transform),
      metresPerUnit(computeMeanScale(transform)),
      resolvedContract(padContractTargets(std::move(declared), sourceMesh)) {}

const MeshTopology& MeshContext::topology() const {
  std::call_once(topologyOnce_, [this] { topology_ = std::make_unique<MeshTopology>(mesh); });
  return *topology_;
}

Diagnostic MeshContext::createDiagnostic(const Rule& rule, std::vector<std::size_t> targets,
                                         std::optional<std::size_t> primitive) const {
  Diagnostic diagnostic = rule.createDiagnostic();
  diagnostic.mesh = mesh.index;
  diagnostic.primitive = primitive;
  diagnostic.meshName = mesh.name;
  diagnostic.targets = std::move(targets);
  for (const std::size_t target : diagnostic.targets)
    diagnostic.targetNames.push_back(target < mesh.targetCount() ? mesh.targetNames[target] : "");
  diagnostic.pointer = formatMeshPointer(mesh, diagnostic.soleTarget(), primitive);
  return diagnostic;
}

AssetContext::AssetContext(const Asset& loaded, const ResolvedContract& resolvedContract)
    : asset(loaded), budget(resolvedContract.budget) {
  const std::vector<Mat4> transforms = computeMeshTransforms(asset);
  for (const Mesh& mesh : asset.meshes) {
    meshes.push_back(std::make_unique<MeshContext>(asset, mesh, transforms[mesh.index],
                                                   mesh.index < resolvedContract.meshes.size()
                                                       ? resolvedContract.meshes[mesh.index]
                                                       : ResolvedMeshContract()));
  }
}

std::vector<const MeshContext*> AssetContext::morphedMeshes() const {
  std::vector<const MeshContext*> result;
  for (const auto& context : meshes) {
    if (context->mesh.hasTargets()) result.push_back(context.get());
  }
  return result;
}

}  // namespace morphlint
