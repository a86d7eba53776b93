#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/asset.hpp"

namespace morphlint {

/// The 48 signed permutation matrices: the identity first, and the 24 rotations before the reflections.
const std::vector<Mat3>& getAxisMaps();
inline constexpr std::size_t kAxisRotationCount = 24;

/// The least-squares rotation from vectors a to vectors b, where `covariance` is the sum of b·aᵀ.
Mat3 fitRotation(const Mat3& covariance);

/// The least-squares similarity transform from `from` to `to`, or nullopt for degenerate input.
std::optional<Mat4> fitSimilarity(std::span<const DVec3> from, std::span<const DVec3> to);

/// All combinations of an axis map, uniform scale and translation that map `from` onto `to`, within
/// `tolerance` × the diagonal of `to`.
std::vector<Mat4> fitBoxTransforms(const Box& from, const Box& to, double tolerance);

/// The axis-aligned bounding box of the transformed `box`.
Box transformBox(const Mat4& matrix, const Box& box);

inline Box expandBox(const Box& box, double margin) {
  return {box.min - margin, box.max + margin};
}
inline bool hasOverlap(const Box& a, const Box& b) {
  return glm::all(glm::lessThanEqual(a.min, b.max)) && glm::all(glm::lessThanEqual(b.min, a.max));
}
inline bool containsBox(const Box& outer, const Box& inner) {
  return glm::all(glm::lessThanEqual(outer.min, inner.min)) &&
         glm::all(glm::lessThanEqual(inner.max, outer.max));
}

/// The largest distance between corresponding faces of two boxes.
double computeBoxDistance(const Box& a, const Box& b);
/// Whether corresponding faces differ by at most `tolerance` × the larger diagonal, as a root mean square.
bool isSameBox(const Box& a, const Box& b, double tolerance);

/// Rounding to a grid moves a point by up to √3/2 of a step.
inline constexpr double kMaxRoundingSteps = 0.9;

/// The Frobenius inner product.
double computeInnerProduct(const Mat3& a, const Mat3& b);
/// Whether |a − b| ≤ `tolerance` × |a| in the Frobenius norm.
bool isSameMatrix(const Mat3& a, const Mat3& b, double tolerance);

Mat4 computeLocalMatrix(const Node& node);

/// By node: the product of `getLocalMatrix(node)` from the root down.
template <typename GetLocalMatrix>
std::vector<Mat4> computeWorldMatrices(const Asset& asset, const GetLocalMatrix& getLocalMatrix) {
  std::vector<Mat4> world(asset.nodes.size());
  for (const std::size_t node : asset.topologicalOrder) {
    const auto parent = asset.nodes[node].parent;
    world[node] = parent ? world[*parent] * getLocalMatrix(node) : getLocalMatrix(node);
  }
  return world;
}

/// By node, with nothing animated.
std::vector<Mat4> computeRestWorldMatrices(const Asset& asset);

/// By mesh: the rest world matrix of its first instance, or the identity if it has none. A skinned mesh uses
/// the median joint transform.
std::vector<Mat4> computeMeshTransforms(const Asset& asset);

/// How much a transform scales lengths, averaged over the axes.
double computeMeanScale(const Mat4& matrix);
/// Gershgorin's upper bound on the factor by which `matrix` scales a length. Exact without shear.
double computeMaxStretch(const Mat3& matrix);

}  // namespace morphlint
