#include "conformance/simulation.hpp"

#include <fmt/format.h>

#include "base/text_format.hpp"
#include "geometry/pose/deform.hpp"
#include "gltf/patch/patch_writer.hpp"
#include "gltf/try_invoke.hpp"

namespace morphlint::conformance {
namespace {

std::vector<std::size_t> listDrawnNodes(const Asset& asset, const Json& root) {
  const auto scenes = getJsonElements(root, {"scenes"});
  std::vector<bool> isInScene(asset.nodes.size(), scenes.empty());
  if (!scenes.empty()) {
    const Json& scene = scenes[findValidIndex(root, "scene", scenes.size()).value_or(0)];
    for (const Json& node : getJsonElements(scene, {"nodes"})) {
      if (node.is_number_integer() && node.get<std::uint64_t>() < asset.nodes.size())
        isInScene[node.get<std::size_t>()] = true;
    }
  }
  for (const std::size_t node : asset.topologicalOrder) {
    if (const auto parent = asset.nodes[node].parent; parent && isInScene[*parent]) isInScene[node] = true;
  }
  return filterIndices(asset.nodes.size(), [&](std::size_t node) {
    return isInScene[node] && asset.nodes[node].visible && asset.nodes[node].mesh;
  });
}

/// The evaluator skips invalid data, and an importer may treat it in any other way.
void requireDefinedPoses(const Asset& asset) {
  constexpr const char* kHelp = "run `morphlint check` on the asset, and repair it first";
  if (asset.format != AssetFormat::Gltf) throw InputError("it is not a glTF file");
  if (std::ranges::contains(asset.extensionsUsed, "EXT_mesh_gpu_instancing"))
    throw InputError("it uses `EXT_mesh_gpu_instancing`, whose instances morphlint does not pose");
  for (const DataFault& fault : asset.faults) {
    if (fault.kind != DataKind::TargetNames && fault.kind != DataKind::Expression)
      throw InputError(fault.message, kHelp, fault.pointer);
  }
  for (const Mesh& mesh : asset.meshes) {
    for (const VertexBlock& block : mesh.blocks) {
      for (const auto& [attribute, accessor] : std::views::join(block.targets)) {
        if (accessor.readable && accessor.count == block.count) continue;
        throw InputError(fmt::format("{} has invalid {} deltas", formatMeshLabel(mesh), attribute), kHelp,
                         fmt::format("/accessors/{}", accessor.index));
      }
    }
  }
}

/// Adds the multiples of `base` that `model` takes for deltas to `values`.
void addBaseMultiples(const Mesh& mesh, std::span<const double> weights, std::string_view attribute,
                      const ImporterModel& model, std::span<DVec3> values) {
  if (model.baseFactor == 0 && model.omittedBaseFactor == 0) return;
  const std::vector<Vec3>& base = attribute == kNormal ? mesh.normals : mesh.positions;
  for (const VertexBlock& block : mesh.blocks) {
    const auto hasAttribute = [&](const AccessorMap& target) { return target.contains(attribute); };
    if (std::ranges::none_of(block.targets, hasAttribute)) continue;
    double factor = 0;
    for (const auto& [weight, target] : std::views::zip(weights, block.targets))
      factor += weight * (hasAttribute(target) ? model.baseFactor : model.omittedBaseFactor);
    for (Index vertex = block.first; vertex < block.first + block.count; ++vertex)
      values[vertex] += DVec3(base[vertex]) * factor;
  }
}

std::vector<DVec3> computeModelDisplacements(const Mesh& mesh, std::span<const double> weights,
                                             const ImporterModel& model) {
  std::vector<DVec3> displacements = computeDisplacements(mesh, weights);
  if (model.mapVertices) {
    displacements = mapToVector(model.mapVertices(mesh), [&](Index source) {
      return source < displacements.size() ? displacements[source] : DVec3(0);
    });
  }
  if (model.deltaConversion != Mat3(1)) {
    for (DVec3& displacement : displacements) displacement = model.deltaConversion * displacement;
  }
  return displacements;
}

void appendRows(const Simulation::Instance& instance, const Pose& pose, const ImporterModel& model,
                Simulation& simulation) {
  const Mesh& mesh = *instance.mesh;
  const Node& node = simulation.asset->nodes[instance.node];
  const bool isSkinnedNode = node.skin && !mesh.influences.empty();
  const Rig rig(*simulation.asset, instance.node);
  std::vector<Mat4> palette = rig.computePalette(pose.world);
  if (isSkinnedNode && model.transformsSkinnedNodes) {
    for (Mat4& matrix : palette) matrix = pose.world[instance.node] * matrix;
  }
  const DeltaSpace space = isSkinnedNode ? model.skinnedSpace : model.rigidSpace;
  Mat3 outerMatrix(1);
  if (space == DeltaSpace::Node) outerMatrix = Mat3(pose.world[instance.node]);
  if (space == DeltaSpace::Parent && node.parent) outerMatrix = Mat3(pose.world[*node.parent]);

  const std::vector<DVec3> displacements = computeModelDisplacements(mesh, instance.weights, model);
  std::vector<DVec3> base(mesh.positions.begin(), mesh.positions.end());
  addBaseMultiples(mesh, instance.weights, kPosition, model, base);
  for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
    const Mat4 matrix = isSkinnedNode ? rig.computeSkinMatrix(vertex, palette) : palette.front();
    simulation.rows.push_back({.anchor = transformPoint(matrix, base[vertex]),
                               .displacement = displacements[vertex],
                               .deltaMatrix = space == DeltaSpace::Mesh ? Mat3(matrix) : outerMatrix,
                               .skinMatrix = Mat3(matrix),
                               .isDrawn = mesh.drawn[vertex] != 0});
  }
}

}  // namespace

CaseAsset::CaseAsset(const std::filesystem::path& path, const LoadOptions& options) : options_(options) {
  options_.full = true;
  original_ = std::make_shared<Asset>(loadAsset(path, options_));
  requireDefinedPoses(*original_);
  drawnNodes_ = listDrawnNodes(*original_, Document(path, options_).json());
  std::uint64_t vertexCount = 0;
  for (const std::size_t node : drawnNodes_)
    vertexCount += original_->meshes[original_->nodes[node].mesh.value()].vertexCount();
  if (vertexCount == 0) throw InputError("its scene has no vertices");
  enforceLimit(options_.limits, kVertices, vertexCount);
}

std::shared_ptr<const Asset> CaseAsset::getAsset(const std::vector<FileEdit>& edits) const {
  if (edits.empty()) return original_;
  const std::scoped_lock lock(mutex_);
  for (const auto& file : editedFiles_) {
    if (file->edits == edits) return file->asset;
  }
  EditedFile& file = *editedFiles_.emplace_back(std::make_unique<EditedFile>());
  file.edits = edits;
  // If the edited file is unreadable, the edits explain nothing, and the original is used.
  const auto edited = tryInvoke([&]() -> std::shared_ptr<const Asset> {
    Patch patch(original_->path, options_);
    for (const FileEdit edit : edits) edit(patch);
    if (!patch.changed()) return original_;
    PatchWriter(std::move(patch), PatchWriter::Buffers::Joined).writeGlb([&](std::string_view bytes) {
      file.bytes += bytes;
    });
    file.files.add(original_->path, file.bytes);
    LoadOptions options = options_;
    options.files = &file.files;
    return std::make_shared<Asset>(loadAsset(original_->path, options));
  });
  file.asset = edited.value_or(original_);
  return file.asset;
}

const Simulation::Instance& Simulation::findInstance(Index row) const {
  return *std::prev(std::ranges::upper_bound(instances, row, {}, &Instance::firstRow));
}

Simulation simulateCase(const CaseAsset& source, const Case& entry, const ImporterModel& model) {
  Simulation simulation{.asset = source.getAsset(model.fileEdits)};
  if (!model.assetEdits.empty()) {
    auto edited = std::make_shared<Asset>(*simulation.asset);
    for (const AssetEdit edit : model.assetEdits) edit(*edited);
    simulation.asset = std::move(edited);
  }
  const Asset& asset = *simulation.asset;
  const Pose pose = entry.animation ? Clip(asset, *entry.animation).samplePose(entry.time.value_or(0))
                                    : computeRestPose(asset);
  Index rowCount = 0;
  simulation.instances.reserve(source.drawnNodes().size());
  for (const std::size_t node : source.drawnNodes()) {
    const Mesh& mesh = asset.meshes[asset.nodes[node].mesh.value()];
    std::vector<double> weights = entry.weights.value_or(pose.weights[node]);
    weights.resize(mesh.targetCount());
    if (mesh.hasTargets()) {
      for (const WeightEdit& edit : model.weightEdits) edit(mesh, weights);
    }
    simulation.instances.push_back({node, &mesh, rowCount, std::move(weights)});
    rowCount += static_cast<Index>(mesh.vertexCount());
  }
  simulation.rows.reserve(rowCount);
  for (const Simulation::Instance& instance : simulation.instances)
    appendRows(instance, pose, model, simulation);
  return simulation;
}

std::vector<DVec3> computeDisplacements(const Mesh& mesh, std::span<const double> weights) {
  std::vector<DVec3> displacements = computeMorphedAttribute(mesh, weights);
  for (std::size_t vertex = 0; vertex < displacements.size(); ++vertex)
    displacements[vertex] -= DVec3(mesh.positions[vertex]);
  return displacements;
}

std::vector<DVec3> computeLocalNormals(const Simulation& simulation, const NormalMorphing& morphing) {
  std::vector<DVec3> normals(simulation.rows.size(), DVec3(0));
  for (const Simulation::Instance& instance : simulation.instances) {
    const Mesh& mesh = *instance.mesh;
    if (mesh.normals.empty()) continue;
    const auto weights = std::span(instance.weights).first(morphing.ignoresDeltas ? 0 : mesh.targetCount());
    std::vector<DVec3> morphed = computeMorphedAttribute(mesh, weights, kNormal);
    addBaseMultiples(mesh, weights, kNormal,
                     {.baseFactor = morphing.baseFactor, .omittedBaseFactor = morphing.omittedBaseFactor},
                     morphed);
    for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
      if (mesh.normals[vertex] != Vec3(0)) normals[instance.firstRow + vertex] = morphed[vertex];
    }
  }
  return normals;
}

}  // namespace morphlint::conformance
