#include "app/html_report/scene_data.hpp"

#include <algorithm>
#include <cmath>
#include <variant>

#include "base/error.hpp"
#include "base/text_format.hpp"
#include "comparison/reference/reference_mesh.hpp"
#include "geometry/pose/deform.hpp"
#include "geometry/statistics.hpp"
#include "geometry/transforms.hpp"
#include "rules/shape/profile.hpp"

namespace morphlint {
namespace {

using nlohmann::json;

/// Transforms each delta by the linear part of its vertex's skinning matrix.
class SkinnedDeltaSource final : public DeltaSource {
 public:
  SkinnedDeltaSource(std::shared_ptr<const DeltaSource> source, std::vector<glm::mat3> skinMatrices)
      : source_(std::move(source)), skinMatrices_(std::move(skinMatrices)) {}

  [[nodiscard]] std::shared_ptr<const Deltas> read(std::size_t target,
                                                   std::string_view attribute) const override {
    auto skinned = std::make_shared<Deltas>(*source_->read(target, attribute));
    for (std::size_t row = 0; row < skinned->size(); ++row)
      skinned->values[row] = skinMatrices_[skinned->vertices[row]] * skinned->values[row];
    return skinned;
  }

 private:
  std::shared_ptr<const DeltaSource> source_;
  std::vector<glm::mat3> skinMatrices_;
};

/// Joint matrices in mesh space. A singular one becomes the identity, so that its vertices stay visible.
std::vector<Mat4> computeRestPalette(const Rig& rig, std::span<const Mat4> world, const Mat4& placement) {
  const Mat4 toMesh = glm::inverse(placement);
  std::vector<Mat4> palette = rig.computePalette(world);
  for (Mat4& matrix : palette) {
    matrix = toMesh * matrix;
    if (!std::isnormal(glm::determinant(matrix))) matrix = Mat4(1);
  }
  return palette;
}

void applyRestSkin(Mesh& mesh, const Rig& rig, std::span<const Mat4> palette) {
  std::vector<glm::mat3> skinMatrices(mesh.vertexCount());
  for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex) {
    const Mat4 matrix = rig.computeSkinMatrix(vertex, palette);
    skinMatrices[vertex] = glm::mat3(matrix);
    mesh.positions[vertex] = Vec3(transformPoint(matrix, DVec3(mesh.positions[vertex])));
    if (!mesh.normals.empty()) mesh.normals[vertex] = skinMatrices[vertex] * mesh.normals[vertex];
  }
  mesh.deltaSource = std::make_shared<SkinnedDeltaSource>(mesh.deltaSource, std::move(skinMatrices));
}

/// Bakes the joints' rest pose into each skinned mesh and its targets, so that the viewer can measure and
/// frame it without skinning. `asset` must be fully loaded, and is afterwards valid only for rendering.
void bakeRestSkins(Asset& asset) {
  const std::vector<Mat4> world = computeRestWorldMatrices(asset);
  const std::vector<Mat4> placements = computeMeshTransforms(asset);
  std::vector<bool> seen(asset.meshes.size());
  for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
    const auto mesh = asset.nodes[node].mesh;
    if (!mesh || seen[*mesh]) continue;
    seen[*mesh] = true;  // the page holds a mesh once, so its first instance decides
    if (!asset.nodes[node].skin || asset.meshes[*mesh].influences.empty()) continue;
    const Rig rig(asset, node);
    applyRestSkin(asset.meshes[*mesh], rig, computeRestPalette(rig, world, placements[*mesh]));
  }
}

/// Serializes the reference target that each checked target is compared with, as the viewer's `Pair`s.
json describePairs(const Comparison& comparison) {
  json pairs = json::array();
  for (const auto& mesh : comparison.meshes) {
    if (!mesh) continue;
    for (const ExpectedTarget& expected : mesh->expected) {
      if (!expected.index) continue;
      // A misnamed shape would look correct beside itself, so pair it with the reference target of its name.
      const auto sameName =
          std::ranges::find(mesh->expected, mesh->mesh.targetNames[*expected.index], &ExpectedTarget::name);
      for (const TargetSource& source :
           (expected.misnamed && sameName != mesh->expected.end() ? *sameName : expected).sources) {
        pairs.push_back({{"file", {{"mesh", mesh->mesh.index}, {"target", *expected.index}}},
                         {"reference", {{"mesh", source.mesh}, {"target", source.target}}}});
      }
    }
  }
  return pairs;
}

/// cos(3°): the angle from which the rules count a vector as different from the reference's.
constexpr float kCosineOfVectorTolerance = 0.99863F;

/// Converts the `PoseSource` of one target to the JSON of the viewer's `moment` field.
struct PoseSerializer {
  const MeshContext& context;
  std::size_t target;

  static json serializeWeights(std::span<const MeshTargetWeight> weights) {
    json array = json::array();
    for (const MeshTargetWeight& entry : weights)
      array.push_back({{"mesh", entry.mesh}, {"target", entry.target}, {"weight", entry.weight}});
    return array;
  }

  json operator()(const ComparedPose& pose) const {
    json serialized = {{"weights", serializeWeights(pose.weights)},
                       {"referenceWeights", serializeWeights(pose.referenceWeights)}};
    if (pose.referenceClip) serialized.update({{"referenceClip", *pose.referenceClip}, {"time", pose.time}});
    return serialized;
  }

  json operator()(const DefaultWeightsPose& /*pose*/) const { return (*this)(ComparedPose()); }

  json operator()(const ExpressionPose& pose) const {
    json serialized = (*this)(ComparedPose());
    serialized["expression"] = escapeForTerminal(context.asset.expressions[pose.expression].name);
    return serialized;
  }

  json operator()(const TrackPose& pose) const {
    const auto usesByMesh = collectWeightUses(context.asset);
    ComparedPose sampled;
    for (const WeightUse& use : usesByMesh[context.mesh.index]) {
      if (use.node != pose.node || use.animation != pose.animation) continue;
      for (const double weight : use.track.at(pose.time))
        sampled.weights.push_back({context.mesh.index, sampled.weights.size(), weight});
    }
    json serialized = (*this)(sampled);
    if (pose.animation) serialized.update({{"clip", *pose.animation}, {"time", pose.time}});
    return serialized;
  }

  json operator()(const OtherMeshesPose& /*pose*/) const {
    ComparedPose pose;
    for (const Mesh& other : context.asset.meshes) {
      const auto match = std::ranges::find(other.targetNames, context.mesh.targetNames[target]);
      if (other.index != context.mesh.index && match != other.targetNames.end())
        pose.weights.push_back({other.index, static_cast<std::size_t>(match - other.targetNames.begin()), 1});
    }
    if (pose.weights.empty()) return nullptr;
    pose.weights.push_back({context.mesh.index, target, 0});
    return (*this)(pose);
  }
};

/// The vertices that a violation covers in one target.
struct VertexRegion {
  std::vector<Index> vertices;          // the worst first
  std::size_t total = vertices.size();  // larger, if only the worst are known
  bool totalIsKnown = true;
};

VertexRegion getListedRegion(const Diagnostic& diagnostic) {
  const std::size_t size = diagnostic.vertices.size();
  if (diagnostic.region.vertexCount && size > 0)
    return {diagnostic.vertices, std::max(size, *diagnostic.region.vertexCount)};
  return {diagnostic.vertices, size, size != kShapeMarkedVertexCount && size != kMaxMarkedVertices};
}

std::vector<Index> findMovedVertices(const MeshContext& context, const Deltas& deltas) {
  std::vector<Index> moved = findMostDisplacedVertices(context.mesh, deltas, deltas.size());
  const double noise = computeNoiseFloor(context.topology());
  std::erase_if(moved, [&](Index vertex) { return glm::length(deltas.at(vertex)) <= noise; });
  return moved;
}

std::vector<Index> findDeviatingVectors(const ReferenceMeshComparison& reference, std::size_t target,
                                        std::size_t expected, std::string_view attribute) {
  const Mesh& mesh = reference.mesh;
  TopKVertices topVertices;
  forEachMovedVertex(
      *mesh.readDeltas(target, attribute), reference.transferDeltas(expected, attribute),
      [&](Index vertex, const Vec3& actualDelta, const Vec3& expectedDelta) {
        const Vec3 rest = getMeshRestVector(mesh, vertex, attribute);
        const float cosine =
            glm::dot(normalizeOrZero(rest + actualDelta), normalizeOrZero(rest + expectedDelta));
        if (reference.isCompared(vertex) && rest != Vec3(0) && cosine <= kCosineOfVectorTolerance)
          topVertices.add(vertex, -cosine);
      });
  return topVertices.selectTop(mesh.vertexCount());
}

/// Evaluates `diagnostic.region` for `target`. Returns nothing if only the listed vertices are available.
std::optional<VertexRegion> evaluateRegion(const MeshContext& context,
                                           const ReferenceMeshComparison* reference,
                                           const Diagnostic& diagnostic, std::size_t target) {
  const Mesh& mesh = context.mesh;
  const RegionKind kind = diagnostic.region.kind;
  const auto expected = reference != nullptr && diagnostic.region.vertexCount
                            ? reference->findExpectedTarget(target)
                            : std::nullopt;
  const bool isVectorError =
      (kind == RegionKind::NormalErrors || kind == RegionKind::TangentErrors) && !mesh.normals.empty();
  const std::string_view attribute = kind == RegionKind::NormalErrors ? kNormal : kTangent;
  if (isVectorError && expected)
    return VertexRegion{findDeviatingVectors(*reference, target, *expected, attribute)};
  if (isVectorError || kind == RegionKind::SeparatedSeams) {
    MorphedSurface morph(mesh, context.topology());
    morph.apply(*mesh.readDeltas(target));
    if (isVectorError)
      return VertexRegion{
          findWorstErrorVertices(measureAngularErrors(morph, target, attribute), mesh.vertexCount())};
    const SeamStats seams = measureSeams(morph, measureMotion(morph), morph.movedVertices());
    return VertexRegion{seams.vertices, seams.splitVertexCount};
  }
  if (expected && reference->expected[*expected].changed)
    return VertexRegion{reference->compare(target, *expected).vertices};
  if (kind != RegionKind::MovedVertices) return std::nullopt;
  std::vector<Index> moved = findMovedVertices(context, *mesh.readDeltas(target));
  if (diagnostic.primitive) {
    const VertexBlock& block = mesh.blocks[mesh.primitives[*diagnostic.primitive].block];
    std::erase_if(moved, [&](Index vertex) { return vertex - block.first >= block.count; });
  }
  return VertexRegion{std::move(moved)};
}

/// `diagnostic.vertices` holds the worst vertices of the first target, which can all lie in one corner of the
/// region. Returns the complete region of any target. `reference` is null without a reference file.
VertexRegion computeRegion(const MeshContext& context, const ReferenceMeshComparison* reference,
                           const Diagnostic& diagnostic, std::optional<std::size_t> target) {
  VertexRegion listed = getListedRegion(diagnostic);
  const bool isFirst = !target || *target == diagnostic.targets.front();
  const bool isComplete = listed.totalIsKnown && listed.total > 0 && listed.total == listed.vertices.size();
  if ((isFirst && isComplete) || context.mesh.positions.empty()) return listed;
  if (!target) {
    if (reference == nullptr || diagnostic.region.kind != RegionKind::RestDisplacement) return listed;
    VertexRegion displaced{reference->restChange().vertices};
    return displaced.total == listed.total ? displaced : listed;
  }
  auto evaluated = evaluateRegion(context, reference, diagnostic, *target);
  if (evaluated && (!isFirst || evaluated->vertices.size() > listed.vertices.size())) return *evaluated;
  return isFirst || diagnostic.region.kind != RegionKind::FirstTargetOnly ? listed : VertexRegion();
}

/// The vertices that a target of the reference would move on the checked mesh. `reference` is null if the
/// whole mesh is missing.
VertexRegion computeMissingRegion(const ReferenceMeshComparison* reference, const ReferenceTarget& missing) {
  for (std::size_t index = 0; reference != nullptr && index < reference->expected.size(); ++index) {
    const TargetSource& source = reference->expected[index].sources.front();
    if (source.mesh == missing.mesh && source.target == missing.target)
      return {findMovedVertices(reference->context, reference->transferDeltas(index))};
  }
  return {};
}

json packRegion(VertexRegion region, ArrayPacker& packer) {
  // Sorted indices compress better. The worst stays first, so that it always gets a marker.
  if (!region.vertices.empty()) std::sort(region.vertices.begin() + 1, region.vertices.end());
  json packed = {{"total", region.total}, {"totalIsKnown", region.totalIsKnown}};
  packed["vertices"] = packer.packIndices(region.vertices);
  return packed;
}

/// Serializes the pose and vertex region that the viewer shows for each target of `diagnostic`, or one entry
/// if it has no targets. `comparison` is null without a reference.
json packDiagnosticViews(const AssetContext& context, const Comparison* comparison,
                         const Diagnostic& diagnostic, ArrayPacker& packer) {
  const ReferenceMeshComparison* reference =
      comparison != nullptr && diagnostic.mesh
          ? toReferenceComparison(comparison->meshes[*diagnostic.mesh].get())
          : nullptr;
  json views = json::array();
  if (comparison != nullptr && !diagnostic.region.missingTargets.empty()) {
    for (const ReferenceTarget& missing : diagnostic.region.missingTargets) {
      views.push_back({{"lost", {{"mesh", missing.mesh}, {"target", missing.target}}}});
      views.back()["region"] = packRegion(computeMissingRegion(reference, missing), packer);
    }
    return views;
  }
  if (!diagnostic.mesh) return json::array({json::object({{"region", packRegion({}, packer)}})});

  const MeshContext& mesh = *context.meshes[*diagnostic.mesh];
  for (std::size_t index = 0; index < diagnostic.targets.size(); ++index) {
    const std::size_t target = diagnostic.targets[index];
    if (target >= mesh.mesh.targetCount()) continue;
    json serialized;
    if (index < diagnostic.poseSources.size())
      serialized = std::visit(PoseSerializer{mesh, target}, diagnostic.poseSources[index]);
    views.push_back({{"target", target}, {"moment", std::move(serialized)}});
    views.back()["region"] = packRegion(computeRegion(mesh, reference, diagnostic, target), packer);
  }
  if (views.empty()) views[0]["region"] = packRegion(computeRegion(mesh, reference, diagnostic, {}), packer);
  return views;
}

PackedScene createErrorScene(std::string_view reason) {
  return {.scene = {{"problem", escapeForTerminal(reason)}}};
}

/// Reloads the assets in full. A full load for the check itself could change its diagnostics.
PackedScene reloadAndPack(const Input& input, const CheckedFile& file, const CheckOptions& options,
                          std::uint64_t maxBytes) {
  LoadOptions load = options.loadOptions;
  load.full = true;
  load.colors = true;
  ArrayPacker packer(maxBytes);
  const auto packAsset = [&](Asset loaded, const ResolvedContract& contract) {
    bakeRestSkins(loaded);
    return packModel(AssetContext(loaded, contract), Textures(loaded, load, maxBytes), packer);
  };

  const AssetContext& checked = file.context();
  Asset asset = loadAsset(input.path, load);
  if (!std::ranges::equal(asset.meshes, checked.asset.meshes, {}, &Mesh::targetCount, &Mesh::targetCount))
    throw InputError("the file changed while it was read");
  ResolvedContract resolvedContract;
  for (const auto& mesh : checked.meshes) resolvedContract.meshes.push_back(mesh->resolvedContract);
  json scene = {{"exhibits", json::array()}};
  scene["file"] = packAsset(std::move(asset), resolvedContract);
  const Comparison* comparison = file.analysis->getReferenceComparison();
  if (comparison != nullptr) {
    scene["reference"] = packAsset(loadReference(input.relative, options.reference, load), {});
    scene["pairs"] = describePairs(*comparison);
  }
  for (const Diagnostic& diagnostic : file.result.diagnostics)
    scene["exhibits"].push_back(packDiagnosticViews(checked, comparison, diagnostic, packer));
  return {.scene = std::move(scene), .images = packer.takeImages()};
}

}  // namespace

std::optional<PackedScene> packScene(const Input& input, const CheckedFile& file, const CheckOptions& options,
                                     std::uint64_t maxBytes) {
  if (!file.analysis)
    return createErrorScene(file.result.checked ? "the file is missing" : "the file could not be read");
  if (file.result.meshes.empty() && file.result.diagnostics.empty())
    return createErrorScene("no mesh has a morph target");
  try {
    return reloadAndPack(input, file, options, maxBytes);
  } catch (const ArrayPacker::SizeLimitExceeded&) {
    return std::nullopt;
  } catch (const InputError& error) {
    return createErrorScene(error.what());
  }
}

}  // namespace morphlint
