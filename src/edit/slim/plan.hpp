#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/context.hpp"
#include "edit/transaction/edit_plan.hpp"
#include "geometry/pose/clip.hpp"
#include "gltf/patch/patch.hpp"

namespace morphlint::slim {

/// The attributes whose deltas may be trimmed and baked. A `slot` is an index into these.
inline constexpr std::array kShapeAttributes{kPosition, kNormal, kTangent};

struct PlannedTarget {
  std::size_t index = 0;  // in the input
  std::array<Deltas, kShapeAttributes.size()> deltas;
  std::vector<Index> nonSpatialVertices;  // with a colour, UV or custom delta

  [[nodiscard]] bool isEmpty() const {
    return nonSpatialVertices.empty() &&
           std::ranges::all_of(deltas, [](const Deltas& rows) { return rows.size() == 0; });
  }
};

/// The planned base and targets of one mesh, indexed by input vertex.
struct MeshPlan {
  /// Starts as the unchanged mesh: all targets of `input`, which must outlive the plan, with their deltas
  /// decoded. `document` is the input file, from which colour, UV and custom deltas are read.
  MeshPlan(const MeshContext& input, const Document& document);

  const MeshContext& context;
  const Mesh& mesh;
  std::vector<PlannedTarget> targets;                            // the kept targets, in order
  std::array<std::vector<Vec4>, kShapeAttributes.size()> baked;  // the new base; empty if unchanged

  /// By vertex: whether any target has a non-zero delta in any attribute.
  [[nodiscard]] std::vector<bool> computeMovedVertexMask() const;
  /// The stored attributes whose deltas are all zero. Engines allocate as much for them as for positions.
  [[nodiscard]] std::vector<std::string_view> findZeroAttributes() const;
};

/// Adds these targets to the base, and leaves them in the plan.
void bakeTargets(MeshPlan& plan, std::span<const TargetWeight> weights);

/// By mesh and vertex: whether it moves and has the world position of a moved vertex of another mesh.
std::vector<std::vector<bool>> findInterMeshSeams(const AssetContext& context);

struct TrimResult {
  std::size_t deltaCount = 0;
  double maxError = 0;                           // in metres, over all poses
  double positionError = 0, directionError = 0;  // the same in mesh units, and for unit vectors
};

/// Zeroes the smallest deltas of each welded point while the error of every pose stays within `tolerance`
/// metres. Skips `pinned` vertices.
TrimResult trimDeltas(MeshPlan& plan, std::optional<double> tolerance, std::span<const WeightUse> uses,
                      const std::vector<bool>& pinned);

/// How one primitive is divided between the morphed mesh and the static mesh.
struct PrimitiveSplit {
  enum class Kind { Unchanged, FullyStatic, Rebuilt };
  Kind kind = Kind::Unchanged;
  std::vector<Triangle> morphedTriangles, staticTriangles;  // for `Rebuilt`; either may be empty
};

struct MeshSplit {
  std::vector<PrimitiveSplit> primitiveSplits;  // by primitive
  std::string obstacle;                         // why a large static region was not split off
};

MeshSplit planSplit(const MeshPlan& plan, const Patch& patch);

/// Writes the plan into the patch and declares it in `edit`. Returns the count of dense targets made sparse.
std::size_t storePlan(Patch& patch, MeshEdit& edit, const MeshPlan& plan,
                      std::span<const PrimitiveSplit> primitiveSplits);

}  // namespace morphlint::slim
