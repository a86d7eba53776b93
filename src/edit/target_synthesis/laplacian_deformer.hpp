#pragma once

#include "edit/target_synthesis/least_squares.hpp"

namespace morphlint::synthesis {

/// Inequality constraint: dot(direction, weighted sum of the points' displacements) >= minDisplacement.
struct Contact {
  Row points;
  DVec3 direction{0};
  double minDisplacement = 0;
};

/// The row for `point` minus the position at `barycentric` on the triangle `corners`.
Row makeRelativePositionRow(Index point, const Triangle& corners, const Vec3& barycentric);

/// Cotangent-Laplacian deformation of a triangle mesh under contacts, penalizing displacement and bending.
/// Welded points form one *node*, identified by the index of one of them.
class LaplacianDeformer {
 public:
  LaplacianDeformer(std::span<const Vec3> points, std::span<const Triangle> triangles,
                    std::vector<Index> toNode);

  [[nodiscard]] Index toNode(Index point) const { return pointToNode_[point]; }
  [[nodiscard]] double getArea(Index node) const { return areas_[node]; }
  /// The cotangent Laplacian at `node`, over nodes. Its first term is the diagonal.
  [[nodiscard]] const Row& getLaplacianRow(Index node) const { return laplacianRows_[node]; }

  /// Raises the stiffness of `point` (1 by default) to at least `stiffness`. Infinity pins it.
  void setMinStiffness(Index point, double stiffness) {
    stiffness_[toNode(point)] = std::max(stiffness_[toNode(point)], stiffness);
  }
  /// Adds a soft constraint that `point` follows the position at `barycentric` on the triangle `corners`.
  void attach(Index point, const Triangle& corners, const Vec3& barycentric);

  /// Returns the smallest displacement per point that satisfies `contacts` and decays over about
  /// `falloffLength`. Conflicting contacts are averaged. `guess` holds the initial displacements.
  [[nodiscard]] std::vector<Vec3> solveContacts(std::span<const Contact> contacts, double falloffLength,
                                                std::span<const Vec3> guess) const;

 private:
  /// Returns the unknown of each node, kNoIndex if pinned or beyond geodesic `radius`, and their count.
  [[nodiscard]] std::pair<std::vector<Index>, Index> assignUnknowns(std::span<const Contact> contacts,
                                                                    double radius) const;
  [[nodiscard]] Row remapToUnknowns(const Row& row, std::span<const Index> nodeToUnknown, double scale) const;
  [[nodiscard]] std::vector<Row> buildEnergyRows(std::span<const Index> nodeToUnknown,
                                                 double falloffLength) const;

  std::vector<Vec3> points_;
  std::vector<Index> pointToNode_;
  std::vector<double> areas_, stiffness_;
  std::vector<Row> laplacianRows_, attachments_;
  std::vector<std::vector<Index>> attachedNodes_;  // by node
};

}  // namespace morphlint::synthesis
