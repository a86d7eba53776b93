#include "geometry/transforms.hpp"

#include <numeric>

#include "geometry/statistics.hpp"

namespace morphlint {
namespace {

DVec3 computePointMean(std::span<const DVec3> points) {
  return std::accumulate(points.begin(), points.end(), DVec3(0)) / static_cast<double>(points.size());
}

Mat4 makeAffineMap(const Mat3& linear, const DVec3& from, const DVec3& to) {
  Mat4 matrix(linear);
  matrix[3] = DVec4(to - linear * from, 1);
  return matrix;
}

/// The joint transform nearest to the entry-wise median, so that a few posed joints do not affect the result.
Mat4 findMedianJointTransform(const Skin& skin, const std::vector<Mat4>& world) {
  if (skin.joints.empty()) return Mat4(1);
  std::vector<Mat4> transforms(skin.joints.size());
  for (std::size_t joint = 0; joint < skin.joints.size(); ++joint)
    transforms[joint] = world[skin.joints[joint]] * skin.inverseBinds[joint];

  std::vector<double> entries(transforms.size()), distances(transforms.size());
  for (int entry = 0; entry < 16; ++entry) {
    const auto getEntry = [&](const Mat4& matrix) {
      const double value = matrix[entry / 4][entry % 4];
      return std::isfinite(value) ? value : 0;
    };
    std::ranges::transform(transforms, entries.begin(), getEntry);
    const double median = computeQuantile(entries, 0.5);
    for (std::size_t joint = 0; joint < transforms.size(); ++joint)
      distances[joint] += std::abs(getEntry(transforms[joint]) - median);
  }
  return transforms[std::ranges::min_element(distances) - distances.begin()];
}

}  // namespace

const std::vector<Mat3>& getAxisMaps() {
  static const std::vector<Mat3> kMaps = [] {
    std::vector<Mat3> maps;
    std::array<int, 3> order{0, 1, 2};
    do {
      for (int signs = 0; signs < 8; ++signs) {
        Mat3& axisMap = maps.emplace_back(0);
        for (int axis = 0; axis < 3; ++axis) axisMap[axis][order[axis]] = (signs >> axis & 1) != 0 ? -1 : 1;
      }
    } while (std::ranges::next_permutation(order).found);
    std::ranges::stable_partition(maps, [](const Mat3& m) { return glm::determinant(m) > 0; });
    return maps;
  }();
  return kMaps;
}

double computeInnerProduct(const Mat3& a, const Mat3& b) {
  return glm::dot(a[0], b[0]) + glm::dot(a[1], b[1]) + glm::dot(a[2], b[2]);
}

bool isSameMatrix(const Mat3& a, const Mat3& b, double tolerance) {
  return computeInnerProduct(a - b, a - b) <= tolerance * tolerance * computeInnerProduct(a, a);
}

// Müller et al., "A robust method to extract the rotational part of deformations" (2016). Unlike a polar
// decomposition, it copes with flat meshes.
Mat3 fitRotation(const Mat3& covariance) {
  const auto rotations = std::span(getAxisMaps()).first(kAxisRotationCount);
  Quat rotation = glm::quat_cast(*std::ranges::max_element(
      rotations, {}, [&](const Mat3& candidate) { return computeInnerProduct(candidate, covariance); }));
  for (int step = 0; step < 500; ++step) {
    const Mat3 axes = glm::mat3_cast(rotation);
    DVec3 torque(0);
    for (int axis = 0; axis < 3; ++axis) torque += glm::cross(axes[axis], covariance[axis]);
    const double angle = glm::length(torque) / std::abs(computeInnerProduct(axes, covariance));
    if (!std::isfinite(angle) || angle < 1e-10) break;
    rotation = glm::normalize(glm::angleAxis(angle, glm::normalize(torque)) * rotation);
  }
  return glm::mat3_cast(rotation);
}

std::optional<Mat4> fitSimilarity(std::span<const DVec3> from, std::span<const DVec3> to) {
  if (from.size() < 3) return std::nullopt;
  const DVec3 fromMean = computePointMean(from), toMean = computePointMean(to);
  Mat3 covariance(0);
  double variance = 0;
  for (std::size_t i = 0; i < from.size(); ++i) {
    covariance += glm::outerProduct(to[i] - toMean, from[i] - fromMean);
    variance += getSquaredLength(from[i] - fromMean);
  }
  const Mat3 rotation = fitRotation(covariance);
  const double scale = computeInnerProduct(rotation, covariance) / variance;
  if (!std::isnormal(scale)) return std::nullopt;
  return makeAffineMap(rotation * scale, fromMean, toMean);
}

Box transformBox(const Mat4& matrix, const Box& box) {
  Box moved;
  for (int corner = 0; corner < 8 && !box.empty(); ++corner) {
    const glm::bvec3 upper(corner & 1, corner & 2, corner & 4);
    moved.add(transformPoint(matrix, glm::mix(box.min, box.max, upper)));
  }
  return moved;
}

double computeBoxDistance(const Box& a, const Box& b) {
  const DVec3 gaps = glm::max(glm::abs(a.min - b.min), glm::abs(a.max - b.max));
  return std::max({gaps.x, gaps.y, gaps.z});
}

bool isSameBox(const Box& a, const Box& b, double tolerance) {
  const DVec3 gap = glm::max(glm::abs(a.min - b.min), glm::abs(a.max - b.max));
  return getSquaredLength(gap) <=
         3 * tolerance * tolerance * std::max(getSquaredLength(a.size()), getSquaredLength(b.size()));
}

std::vector<Mat4> fitBoxTransforms(const Box& from, const Box& to, double tolerance) {
  std::vector<Mat4> fits;
  const double scale = to.diagonal() / from.diagonal();
  if (!std::isnormal(scale)) return fits;
  for (const Mat3& axisMap : getAxisMaps()) {
    if (glm::distance(glm::abs(axisMap * from.size()) * scale, to.size()) > tolerance * to.diagonal())
      continue;
    fits.push_back(makeAffineMap(axisMap * scale, from.centre(), to.centre()));
  }
  return fits;
}

Mat4 computeLocalMatrix(const Node& node) {
  if (node.matrix) return *node.matrix;
  Mat4 matrix = glm::mat4_cast(node.rotation);
  for (int axis = 0; axis < 3; ++axis) matrix[axis] *= node.scale[axis];
  matrix[3] = DVec4(node.translation, 1);
  return matrix;
}

std::vector<Mat4> computeRestWorldMatrices(const Asset& asset) {
  return computeWorldMatrices(asset, [&](std::size_t node) { return computeLocalMatrix(asset.nodes[node]); });
}

std::vector<Mat4> computeMeshTransforms(const Asset& asset) {
  const std::vector<Mat4> world = computeRestWorldMatrices(asset);
  const auto bySkin =
      mapToVector(asset.skins, [&](const Skin& skin) { return findMedianJointTransform(skin, world); });

  std::vector<Mat4> transforms(asset.meshes.size(), Mat4(1));
  for (std::size_t index = asset.nodes.size(); index-- > 0;) {
    const Node& node = asset.nodes[index];
    if (!node.mesh) continue;
    const Mat4& transform = node.skin ? bySkin[*node.skin] : world[index];
    // A zero scale hides a node until it is animated, and gives no usable size.
    if (std::isnormal(computeMeanScale(transform))) transforms[*node.mesh] = transform;
  }
  return transforms;
}

double computeMeanScale(const Mat4& matrix) {
  const Mat3 linear(matrix);
  return (glm::length(linear[0]) + glm::length(linear[1]) + glm::length(linear[2])) / 3;
}

double computeMaxStretch(const Mat3& matrix) {
  // No eigenvalue exceeds the greatest absolute sum of a column.
  const Mat3 gram = glm::transpose(matrix) * matrix;
  double maxColumnSum = 0;
  for (int column = 0; column < 3; ++column)
    maxColumnSum = std::max(maxColumnSum, glm::dot(glm::abs(gram[column]), DVec3(1)));
  return std::sqrt(maxColumnSum);
}

}  // namespace morphlint
