#include <ranges>
#include <set>

#include "base/ranges.hpp"
#include "edit/slim/plan.hpp"

namespace morphlint::slim {
namespace {

/// The rows of a block that one new primitive has.
struct RowSubset {
  const VertexBlock& block;
  std::vector<Index> rows;  // ascending
  bool isComplete = false;

  template <typename Row>
  [[nodiscard]] std::vector<Row> gatherRows(const std::vector<Row>& meshRows) const {
    return mapToVector(rows, [&](Index row) { return meshRows[block.first + row]; });
  }

  [[nodiscard]] std::vector<Vec3> gatherRows(const Deltas& deltas) const {
    std::vector<Vec3> gathered(rows.size());
    auto next = std::ranges::lower_bound(deltas.vertices, block.first) - deltas.vertices.begin();
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Index vertex = block.first + rows[i];
      while (next < std::ssize(deltas.vertices) && deltas.vertices[next] < vertex) ++next;
      if (next < std::ssize(deltas.vertices) && deltas.vertices[next] == vertex)
        gathered[i] = deltas.values[next];
    }
    return gathered;
  }
};

std::size_t getAttributeSlot(std::string_view attribute) {
  return std::ranges::find(kShapeAttributes, attribute) - kShapeAttributes.begin();
}

struct PlanWriter {
  Patch& patch;
  MeshEdit& edit;
  const MeshPlan& plan;
  const Mesh& mesh = plan.mesh;
  const std::vector<std::string_view> zeroAttributes = plan.findZeroAttributes();
  std::map<std::pair<const VertexBlock*, bool>, Json> rewrittenByBlock;
  std::set<std::size_t> sparsifiedTargets;

  std::size_t run(std::span<const PrimitiveSplit> primitiveSplits) {
    Json& primitives = patch.json["meshes"][mesh.index]["primitives"];
    Json staticPrimitives = Json::array();
    std::vector<std::size_t> removedPrimitives;
    for (std::size_t index = 0; index < primitiveSplits.size(); ++index) {
      const auto& [kind, morphedTriangles, staticTriangles] = primitiveSplits[index];
      const VertexBlock& block = mesh.blocks[mesh.primitives[index].block];
      Json& primitive = primitives[index];
      if (kind == PrimitiveSplit::Kind::FullyStatic) {
        staticPrimitives.push_back(rewritePrimitive(primitive, block, false));
        edit.staticPrimitives.push_back({index});
      } else if (!staticTriangles.empty()) {
        staticPrimitives.push_back(primitive);
        edit.staticPrimitives.push_back(
            {index, rebuildPrimitive(staticPrimitives.back(), block, staticTriangles, false)});
      }
      if (!morphedTriangles.empty()) {
        edit.primitives[index].rows = rebuildPrimitive(primitive, block, morphedTriangles, true);
      } else if (kind != PrimitiveSplit::Kind::Unchanged) {
        removedPrimitives.push_back(index);
      } else if (block.count > 0) {
        primitive = rewritePrimitive(primitive, block, true);
      }
    }
    dropRemovedTargets();
    for (const std::size_t index : std::views::reverse(removedPrimitives)) {
      primitives.erase(index);
      edit.primitives.erase(edit.primitives.begin() + static_cast<std::ptrdiff_t>(index));
    }
    if (!staticPrimitives.empty()) {
      edit.staticMesh = patch.json["meshes"].size();
      addStaticMesh(patch, plan.context.asset, mesh.index, std::move(staticPrimitives));
    }
    return sparsifiedTargets.size();
  }

  void dropRemovedTargets() {
    if (plan.targets.size() == mesh.targetCount()) return;
    const auto getOrigin = [](const auto& target) { return TargetOrigin{target.index, target.index}; };
    const std::vector<TargetOrigin> kept = mapToVector(plan.targets, getOrigin);
    reorderTargets(patch, mesh, kept);
    edit.recordReorder(kept);
    if (kept.empty()) eraseTargetNames(patch.json["meshes"][mesh.index]);
  }

  /// Primitives that shared their accessors go on sharing them.
  Json rewritePrimitive(Json primitive, const VertexBlock& block, bool hasTargets) {
    const auto [first, isNew] = rewrittenByBlock.try_emplace({&block, hasTargets}, primitive);
    if (isNew) storeVertices(first->second, {block, createIndices<Index>(block.count), true}, hasTargets);
    primitive["attributes"] = first->second.at("attributes");
    if (!block.omitsTargets) primitive["targets"] = first->second.at("targets");
    // Draco goes on supplying the other attributes.
    if (Json* draco = findJsonValue(primitive, {"extensions", "KHR_draco_mesh_compression", "attributes"})) {
      for (const std::string_view attribute : kShapeAttributes) {
        if (isBaked(attribute)) draco->erase(std::string(attribute));
      }
    }
    return primitive;
  }

  /// Restricts `primitive` to `triangles`. Returns the rows of `block` that it keeps.
  std::vector<Index> rebuildPrimitive(Json& primitive, const VertexBlock& block,
                                      std::span<const Triangle> triangles, bool hasTargets) {
    std::vector<Index> corners;
    for (const Index corner : std::views::join(triangles)) corners.push_back(corner - block.first);
    const std::set<Index> usedRows(corners.begin(), corners.end());
    std::vector<Index> rows(usedRows.begin(), usedRows.end());
    for (Index& corner : corners)
      corner = static_cast<Index>(std::ranges::lower_bound(rows, corner) - rows.begin());

    const std::size_t prototype = block.attributes.find(kPosition)->second.index;
    patch.replaceAccessor(primitive["indices"], addIndices(patch, prototype, corners));
    primitive.erase("mode");  // strips and fans are lists by now
    storeVertices(primitive, {block, rows}, hasTargets);
    return rows;
  }

  [[nodiscard]] bool isBaked(std::string_view attribute) const {
    return getAttributeSlot(attribute) < kShapeAttributes.size() &&
           !plan.baked[getAttributeSlot(attribute)].empty();
  }

  void storeVertices(Json& primitive, const RowSubset& subset, bool hasTargets) {
    for (const auto& [attribute, info] : subset.block.attributes) {
      Json& reference = primitive["attributes"][attribute];
      if (isBaked(attribute)) {
        const std::vector<Vec4> rows = subset.gatherRows(plan.baked[getAttributeSlot(attribute)]);
        patch.replaceAccessor(reference, addFloatRows(patch, info.index, rows));
      } else if (!subset.isComplete) {
        patch.replaceAccessor(reference, addSelectedRows(patch, info.index, subset.rows));
      }
    }
    if (!hasTargets || subset.block.omitsTargets) return;
    for (const PlannedTarget& target : plan.targets)
      storeTarget(primitive["targets"][target.index], target, subset);
  }

  void storeTarget(Json& accessors, const PlannedTarget& target, const RowSubset& subset) {
    for (const auto& [attribute, info] : subset.block.targets[target.index]) {
      std::optional<std::size_t> added;
      if (std::ranges::contains(zeroAttributes, attribute)) {
        accessors.erase(attribute);
      } else if (getAttributeSlot(attribute) < kShapeAttributes.size()) {
        added = addShapeDeltas(target, attribute, info, subset);
      } else if (!subset.isComplete) {
        added = addSelectedRows(patch, info.index, subset.rows);
      }
      if (added) patch.replaceAccessor(accessors[attribute], *added);
    }
  }

  /// Returns the new accessor, or nothing if `old` needs no replacement.
  std::optional<std::size_t> addShapeDeltas(const PlannedTarget& target, std::string_view attribute,
                                            const AccessorInfo& old, const RowSubset& subset) {
    const std::vector<Vec3> rows = subset.gatherRows(target.deltas[getAttributeSlot(attribute)]);
    const bool isSame =
        subset.isComplete && rows == subset.gatherRows(*mesh.readDeltas(target.index, attribute));
    // Runs of zeros are smaller compressed than in sparse storage.
    if (!old.compressed && !(isSame && old.storage != Storage::Dense)) {
      if (const auto sparse = patch.addSparseDeltas(rows, attribute, old.index)) {
        if (old.storage == Storage::Dense) sparsifiedTargets.insert(target.index);
        return sparse;
      }
    }
    if (isSame) return std::nullopt;
    return patch.addDeltas(rows, attribute, old.index);
  }
};

}  // namespace

std::size_t storePlan(Patch& patch, MeshEdit& edit, const MeshPlan& plan,
                      std::span<const PrimitiveSplit> primitiveSplits) {
  return PlanWriter{patch, edit, plan}.run(primitiveSplits);
}

}  // namespace morphlint::slim
