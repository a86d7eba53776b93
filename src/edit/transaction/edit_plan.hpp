#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "geometry/pose/clip.hpp"
#include "gltf/patch/targets.hpp"

// The differences that an edit declares between its input and its output. Any other aborts the write.

namespace morphlint {

/// The data of one target that an edit may rewrite.
struct TargetChanges {
  bool positions = false;
  bool otherAttributes = false;  // the deltas of normals, tangents, UVs and colours
  bool name = false;
  bool weights = false;  // in defaults, clips and VRM expressions
};

/// One target of the output. Both sources are targets of the input, and a new target has neither.
struct TargetEdit {
  std::optional<std::size_t> shapeSource;
  std::optional<std::size_t> weightSource;  // also supplies the name
  TargetChanges allowed;
};

/// Where one primitive of the output comes from.
struct PrimitiveSource {
  std::size_t primitive = 0;
  std::vector<Index> rows;  // of the input's vertex accessors, by output row; empty if it keeps them all
};

struct MeshEdit {
  /// Declares no change.
  explicit MeshEdit(const Mesh& mesh);

  /// Records a call of `reorderTargets`.
  void recordReorder(std::span<const TargetOrigin> origins);
  /// Declares `changes` for the targets at `indices` of the current output.
  void markAllowed(const TargetChanges& changes, std::span<const std::size_t> indices);
  /// Whether a target of the input is dropped or gets another index, or the mesh is split.
  [[nodiscard]] bool isRenumbering(const Mesh& input) const;

  std::vector<TargetEdit> targets;
  /// Targets of the input that the user had removed, each with the weight at which it is added to the base.
  std::vector<TargetWeight> removed;
  /// Bounds on the sum, over all targets, of the change of one vertex's delta: in mesh units for positions,
  /// and as a fraction of a unit vector for normals and tangents.
  double positionTolerance = 0, directionTolerance = 0;
  /// The input's attributes could not be read under their old names, so its vertices are not compared.
  bool renamesAttributes = false;

  std::vector<PrimitiveSource> primitives;
  std::optional<std::size_t> staticMesh;  // a new mesh without targets, which takes some of the triangles
  std::vector<PrimitiveSource> staticPrimitives;
};

struct EditPlan {
  explicit EditPlan(const Asset& input) : meshes(input.meshes.begin(), input.meshes.end()) {}

  std::vector<MeshEdit> meshes;  // by mesh of the input
  /// If set, `meshes` is unused: the output at rest must equal the input in this pose.
  std::optional<Pose> bakedPose;
  bool flattensHierarchy = false;  // with `bakedPose`: world-space vertices, no mesh node transforms
};

/// Names the first difference that `plan` does not declare, such as "the positions of `smile` in `Head`".
/// Both assets must be loaded in full, and `patch` must turn `input` into `output`.
std::optional<std::string> findUnplannedChange(const Asset& input, const Asset& output, const Patch& patch,
                                               const EditPlan& plan);

}  // namespace morphlint
