#pragma once

#include <span>
#include <vector>

#include "geometry/pose/clip.hpp"

namespace morphlint {

// Morphing comes first, then skinning or the node's transform.

/// The joints and skin weights of a node's mesh. Without a skin, the node itself is the only joint.
class Rig {
 public:
  /// The node must have a mesh.
  Rig(const Asset& asset, std::size_t node);

  struct Joint {
    std::size_t node = 0;
    Mat4 inverseBind{1};
  };
  [[nodiscard]] const std::vector<Joint>& joints() const { return joints_; }
  /// Positive weights, renormalised to sum to 1 as engines do. `Influence::joint` indexes `joints()`.
  [[nodiscard]] std::span<const Influence> getInfluences(Index vertex) const;

  /// By joint: the mesh-to-world matrix, given the `world` matrix of each node.
  [[nodiscard]] std::vector<Mat4> computePalette(std::span<const Mat4> world) const;
  /// The weighted sum of `palette` for `vertex`. Its 3×3 part transforms deltas to world space.
  [[nodiscard]] Mat4 computeSkinMatrix(Index vertex, std::span<const Mat4> palette) const;
  /// The world position of `vertex`, given its morphed `position`.
  [[nodiscard]] DVec3 transformPosition(Index vertex, const DVec3& position,
                                        std::span<const Mat4> palette) const;

 private:
  std::vector<Joint> joints_;
  std::vector<Index> starts_;  // CSR offsets by vertex; empty without a skin
  std::vector<Influence> influences_;
};

/// Whether some node gives the mesh a skin.
bool isSkinned(const Asset& asset, std::size_t mesh);

void addDeltas(const Deltas& deltas, double weight, std::span<DVec3> values);
double computeMaxDeltaLength(const Deltas& deltas);

/// Base + Σ weight × delta in the mesh's own space, for POSITION, NORMAL or TANGENT.
std::vector<DVec3> computeMorphedAttribute(const Mesh& mesh, std::span<const double> weights,
                                           std::string_view attribute = kPosition);

/// In world space, numbered as the mesh's vertices. Normals and tangents have unit length.
struct PosedMesh {
  std::vector<DVec3> positions, normals;
  std::vector<DVec4> tangents;
  bool mirrored = false;  // the transform reverses the triangle winding
};

PosedMesh poseMesh(const Asset& asset, std::size_t node, const Pose& pose);

/// Upper bounds on the world length of one mesh unit, over all instances and joints.
struct MeshScale {
  double rest = 1;
  double animated = 1;  // over all clips too; always positive
};

MeshScale computeMaxScale(const Asset& asset, std::size_t mesh);

}  // namespace morphlint
