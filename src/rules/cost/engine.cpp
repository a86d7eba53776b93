#include "rules/cost/engine.hpp"

#include "geometry/bounds.hpp"
#include "geometry/pose/deform.hpp"
#include "rules/diagnostic_helpers.hpp"

namespace morphlint {
namespace {

using Slots = MorphLayout::Slots;

constexpr std::string_view kQuantization = "KHR_mesh_quantization", kDraco = "KHR_draco_mesh_compression",
                           kMeshopt = "EXT_meshopt_compression", kNewMeshopt = "KHR_meshopt_compression",
                           kAnimationPointer = "KHR_animation_pointer",
                           kInstancing = "EXT_mesh_gpu_instancing";

constexpr TargetLimit kArrayLayers{
    256, {"keeps one target in each layer of an array texture, and WebGL2 guarantees no more layers", true}};
constexpr EngineQuirk kIgnoresOtherAttributes{GltfFeature::OtherAttributes, {"ignores them"}};
constexpr EngineQuirk kIgnoresNodeWeights{GltfFeature::NodeWeights, {"does not read a node's `weights`"}};
constexpr EngineQuirk kDropsPointers{GltfFeature::PointerWeights,
                                     {"drops such channels, so the targets are not animated"}};

// web/test/engines runs three.js, Babylon.js and PlayCanvas against their rows. The others were read from
// their sources.
const std::vector<Engine>& getAllEngines() {
  static const std::vector<Engine> kEngines{
      {.id = "three",
       .name = "three.js",
       .version = "0.188",
       .limits = {kArrayLayers},
       .attributes = {"POSITION", "NORMAL", "COLOR_0"},
       .quirks = {{GltfFeature::NoPositions, {"throws when it draws the mesh", true}},
                  {GltfFeature::DifferingAttributes,
                   {"takes the base attribute for the missing delta, which doubles it", true}},
                  kIgnoresOtherAttributes,
                  kDropsPointers},
       .missingExtensions = {{kAnimationPointer, "loads the file without the channels that use it"}},
       .layout = {Slots::UpToLast, 16},
       .culling = {CullingBox::BaseAndLargest, CullingShape::SphereAroundBox},
       .skinnedCulling = Culling{CullingBox::DefaultPose, CullingShape::IncrementalSphere},
       .boundsSetting =
           "`geometry.boundingBox` (and `boundingSphere` around it, on the mesh too if it is skinned)",
       .hasHelpers = true},
      {.id = "babylon",
       .name = "Babylon.js",
       .version = "9.40",
       .limits = {{256,
                   {"plays only eight at once where they outnumber the layers of an array texture, "
                    "and WebGL2 guarantees no more layers"}}},
       .attributes = {"POSITION", "NORMAL", "TANGENT", "TEXCOORD_0", "TEXCOORD_1", "COLOR_0"},
       .quirks = {kIgnoresOtherAttributes,
                  {GltfFeature::PointerToPartOrMesh,
                   {"follows only a pointer to all the weights of a node"}}},
       .missingExtensions = {{kNewMeshopt}},
       .layout = {Slots::PositionsAndEach, 16},
       .culling = {CullingBox::Base, CullingShape::SphereAroundBox},
       .skinnedCulling = Culling{CullingBox::DefaultPose, CullingShape::SphereAroundBox},
       .boundsSetting = "the box of `mesh.setBoundingInfo`",
       .hasHelpers = true},
      {.id = "filament",
       .name = "Filament",
       .version = "e4a0bb8",
       .limits = {{256, {"drops the rest", true}}},
       .attributes = {"POSITION", "NORMAL", "TANGENT"},
       .quirks = {{GltfFeature::PrimitiveWithoutTargets, {"fails to load the mesh", true}},
                  {GltfFeature::OtherAttributes, {"fails to load the primitive", true}},
                  {GltfFeature::PointerWeights,
                   {.outcome = kDropsPointers.behavior.outcome, .verified = false}}},
       .layout = {Slots::Fixed, 24},
       .culling = {.box = CullingBox::BaseAndExtremes, .wholeMesh = true},
       .boundsSetting = "the box of `RenderableManager::setAxisAlignedBoundingBox`"},
      {.id = "godot",
       .name = "Godot",
       .version = "4.7",
       .attributes = {"POSITION", "NORMAL", "TANGENT"},
       .quirks = {kIgnoresOtherAttributes,
                  kIgnoresNodeWeights,
                  {GltfFeature::PointerToNamedWeight,
                   {"animates `morph_N`, which misses a target that has a name"}}},
       .missingExtensions = {{kQuantization}, {kDraco}, {kMeshopt}, {kNewMeshopt}, {kInstancing}},
       .layout = {Slots::Fixed, 20},
       .culling = {.box = CullingBox::BaseAndEachTarget, .wholeMesh = true},
       .boundsSetting = "the mesh's `custom_aabb`"},
      {.id = "unity",
       .name = "Unity",
       .version = "glTFast 6.20",
       .attributes = {"POSITION", "NORMAL", "TANGENT"},
       .quirks = {{GltfFeature::PositionsAbsent,
                   {"reads them from every target, and fails without them", true}},
                  {GltfFeature::DracoDifferingAttributes, {"takes the set of attributes from target 0 only"}},
                  kIgnoresOtherAttributes,
                  {GltfFeature::NodeWeights, {"does not read a node's `weights` before glTFast v6.13"}},
                  kDropsPointers},
       .missingExtensions = {{kNewMeshopt}, {kAnimationPointer}},
       .layout = {.verified = false},
       .cullingCaveat =
           "glTFast turns Update When Offscreen on, so nothing is culled until you turn that off",
       .boundsSetting = "the renderer's `localBounds` (with X mirrored)"},
      {.id = "bevy",
       .name = "Bevy",
       .version = "0.20",
       .limits = {{64, {"fails to load the file in v0.17 and earlier"}},
                  {256, {"fails to load the file", true}}},
       .attributes = {"POSITION", "NORMAL", "TANGENT"},
       .quirks = {{GltfFeature::UnplayedTarget,
                   {"stores no rows for them, so the later targets shift", true}},
                  kIgnoresOtherAttributes,
                  kIgnoresNodeWeights},
       .missingExtensions = {{kQuantization, "cannot read positions or normals that are integers", true},
                             {kAnimationPointer, "cannot read a channel that uses it", true},
                             {kDraco},
                             {kMeshopt},
                             {kNewMeshopt},
                             {kInstancing},
                             {"KHR_texture_basisu"},
                             {"EXT_texture_webp"}},
       .layout = {Slots::Fixed, 48},
       .boundsSetting = "the entity's `Aabb` (on a skinned mesh, under the bounds policy `BindPose`)"},
      {.id = "playcanvas",
       .name = "PlayCanvas",
       .version = "2.24",
       .limits = {kArrayLayers},
       .attributes = {"POSITION", "NORMAL"},
       .quirks = {{GltfFeature::DracoBase, {"loads such a primitive without its targets", true}},
                  {GltfFeature::NoPlayedAttribute, {"throws when it loads the file", true}},
                  {GltfFeature::PositionsAbsentInSkin, {"throws when it draws the mesh", true}},
                  {GltfFeature::DifferingAttributes,
                   {"leaves their layers out of its texture, so the other targets play wrongly", true}},
                  kIgnoresOtherAttributes,
                  kIgnoresNodeWeights},
       .missingExtensions = {{kAnimationPointer, "throws when a clip that uses it is played", true}},
       .layout = {.slots = Slots::EachAttribute, .slotBytes = 8, .movedVerticesOnly = true},
       .culling = {CullingBox::BaseAndExtremes},
       .skinnedCulling = Culling{CullingBox::EveryCombination},
       .boundsSetting = "the render component's `customAabb`"},
  };
  return kEngines;
}

/// The inputs of the engines' culling formulas, for one vertex block.
struct BlockExtents {
  Box base;
  Box deltas;  // of all targets, including the zeros of unmoved vertices
  Box posed;   // each target alone at weight 1
};

std::vector<BlockExtents> computeBlockExtents(const Mesh& mesh) {
  std::vector<BlockExtents> extents(mesh.blocks.size());
  for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex)
    extents[mesh.findBlockIndex(vertex)].base.add(DVec3(mesh.positions[vertex]));
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    const auto deltas = mesh.readDeltas(target);
    std::size_t row = 0;
    for (std::size_t block = 0; block < extents.size(); ++block) {
      const std::size_t firstRow = row;
      const Index end = mesh.blocks[block].first + mesh.blocks[block].count;
      for (; row < deltas->size() && deltas->vertices[row] < end; ++row) {
        const DVec3 delta = deltas->values[row];
        extents[block].deltas.add(delta);
        extents[block].posed.add(DVec3(mesh.positions[deltas->vertices[row]]) + delta);
      }
      if (row - firstRow < mesh.blocks[block].count) extents[block].deltas.add(DVec3(0));
    }
  }
  return extents;
}

Box expandBaseBox(const BlockExtents& extents, CullingBox formula) {
  Box box = extents.base;
  const DVec3 minDelta = glm::min(extents.deltas.min, 0.0), maxDelta = glm::max(extents.deltas.max, 0.0);
  const DVec3 maxMagnitude = glm::max(maxDelta, -minDelta);
  if (formula == CullingBox::BaseAndLargest) return {box.min - maxMagnitude, box.max + maxMagnitude};
  if (formula == CullingBox::BaseAndExtremes) return {box.min + minDelta, box.max + maxDelta};
  if (formula == CullingBox::BaseAndEachTarget) box.add(extents.posed);
  return box;
}

/// Positions at the default weights of the first node that instances `mesh`.
std::vector<DVec3> computeDefaultPositions(const Asset& asset, const Mesh& mesh) {
  const auto node = std::ranges::find(asset.nodes, std::optional(mesh.index), &Node::mesh);
  return computeMorphedAttribute(mesh, node == asset.nodes.end()
                                           ? std::vector<double>(mesh.targetCount())
                                           : getDefaultWeights(asset, node - asset.nodes.begin()));
}

/// `extents` are points or boxes, by vertex.
template <typename Extent>
std::vector<Box> computeBlockBoxes(const Mesh& mesh, const std::vector<Extent>& extents) {
  std::vector<Box> boxes(mesh.blocks.size());
  for (Index vertex = 0; vertex < extents.size(); ++vertex)
    boxes[mesh.findBlockIndex(vertex)].add(extents[vertex]);
  return boxes;
}

std::vector<Box> computeCullingBoxes(const Asset& asset, const Mesh& mesh, CullingBox formula) {
  if (formula == CullingBox::DefaultPose)
    return computeBlockBoxes(mesh, computeDefaultPositions(asset, mesh));
  if (formula == CullingBox::EveryCombination) {
    const ResolvedMeshContract defaults{.targets = std::vector<ResolvedTargetContract>(mesh.targetCount())};
    return computeBlockBoxes(mesh, computeVertexBounds(mesh, defaults));
  }
  return mapToVector(computeBlockExtents(mesh),
                     [&](const auto& block) { return expandBaseBox(block, formula); });
}

Sphere computeIncrementalSphere(std::span<const DVec3> points) {
  Sphere sphere{points.empty() ? DVec3(0) : points.front()};
  for (const DVec3& point : points) {
    const double distance = glm::distance(point, sphere.centre), growth = (distance - sphere.radius) / 2;
    if (growth > 0) sphere = {glm::mix(sphere.centre, point, growth / distance), sphere.radius + growth};
  }
  return sphere;
}

}  // namespace

std::vector<std::string> listEngineIds() {
  return mapToVector(getAllEngines(), [](const Engine& engine) { return std::string(engine.id); });
}

const Engine* findEngine(std::string_view id) {
  const auto found = std::ranges::find(getAllEngines(), id, &Engine::id);
  return found == getAllEngines().end() ? nullptr : &*found;
}

std::vector<CullingVolume> computeCullingVolumes(const Asset& asset, const Mesh& mesh, const Engine& engine) {
  const Culling culling =
      isSkinned(asset, mesh.index) ? engine.skinnedCulling.value_or(engine.culling) : engine.culling;
  const std::vector<Box> boxes = computeCullingBoxes(asset, mesh, culling.box);
  Box meshBox;
  for (const Box& box : boxes) meshBox.add(box);
  std::vector<DVec3> posed;
  if (culling.shape == CullingShape::IncrementalSphere) posed = computeDefaultPositions(asset, mesh);

  std::vector<CullingVolume> volumes(boxes.size());
  for (std::size_t block = 0; block < boxes.size(); ++block) {
    auto& [box, sphere] = volumes[block];
    box = culling.wholeMesh ? meshBox : boxes[block];
    if (culling.shape == CullingShape::SphereAroundBox) sphere = Sphere{box.centre(), box.diagonal() / 2};
    if (culling.shape == CullingShape::IncrementalSphere)
      sphere = computeIncrementalSphere(
          std::span(posed).subspan(mesh.blocks[block].first, mesh.blocks[block].count));
  }
  return volumes;
}

}  // namespace morphlint
