#include <glm/gtc/matrix_transform.hpp>

#include "fbx/load_steps.hpp"

namespace morphlint::fbx {
namespace {

/// By `RotationOrder`: the axes in the order of application.
constexpr auto kRotationOrders =
    std::to_array<std::array<int, 3>>({{0, 1, 2}, {0, 2, 1}, {1, 2, 0}, {1, 0, 2}, {2, 0, 1}, {2, 1, 0}});

/// The values of `InheritType` other than 1, the plain product of matrices. With the first, the ancestors'
/// scale applies along the model's own axes; with the second, the parent's own scale does not apply.
constexpr double kInheritScaleByAxis = 0, kIgnoreParentScale = 2;

constexpr double kMetresPerCentimetre = 0.01;

Mat3 computeEulerMatrix(const DVec3& degrees, std::size_t order = 0) {
  Mat3 matrix(1);
  for (const int axis : kRotationOrders[order])
    matrix = Mat3(glm::rotate(Mat4(1), glm::radians(degrees[axis]), Mat3(1)[axis])) * matrix;
  return matrix;
}

Mat3 makeScaleMatrix(const DVec3& scale) {
  return {glm::scale(Mat4(1), scale)};
}

Mat4 makeAffineMatrix(const Mat3& linear, const DVec3& translation) {
  Mat4 matrix(linear);
  matrix[3] = DVec4(translation, 1);
  return matrix;
}

bool isInvertibleScale(const DVec3& scale) {
  return std::isnormal(scale.x * scale.y * scale.z);
}

}  // namespace

NodeTransform::NodeTransform(const Object& model, const NodeTransform* parent)
    : rest_{model.properties.getVector(kTransformProperties[0]),
            model.properties.getVector(kTransformProperties[1]),
            model.properties.getVector(kTransformProperties[2], 1)},
      rotationOffset_(model.properties.getVector("RotationOffset")),
      rotationPivot_(model.properties.getVector("RotationPivot")),
      scalingOffset_(model.properties.getVector("ScalingOffset")),
      scalingPivot_(model.properties.getVector("ScalingPivot")),
      accumulatedScale_(rest_[2]) {
  const Properties& properties = model.properties;
  if (properties.findNumber("RotationActive").value_or(0) != 0) {
    preRotation_ = computeEulerMatrix(properties.getVector("PreRotation"));
    inversePostRotation_ = glm::transpose(computeEulerMatrix(properties.getVector("PostRotation")));
    rotationOrder_ =
        toIndex(properties.findNumber("RotationOrder").value_or(0), kRotationOrders.size()).value_or(0);
  }
  if (parent == nullptr) return;
  DVec3 inherited = parent->accumulatedScale_;
  const double inheritType = properties.findNumber("InheritType").value_or(kInheritScaleByAxis);
  if ((inheritType == kInheritScaleByAxis || inheritType == kIgnoreParentScale) &&
      isInvertibleScale(inherited)) {
    removedScale_ = inherited;
    if (inheritType == kIgnoreParentScale) inherited /= parent->rest_[2];
    restoredScale_ = inherited;
  }
  accumulatedScale_ *= inherited;
}

Mat4 NodeTransform::computeMatrix(const TransformValues& values) const {
  const auto& [translation, degrees, scale] = values;
  const Mat3 rotation = preRotation_ * computeEulerMatrix(degrees, rotationOrder_) * inversePostRotation_;
  const DVec3 scaledOrigin = scalingOffset_ + scalingPivot_ - scale * scalingPivot_;
  return makeAffineMatrix(
      makeScaleMatrix(1.0 / removedScale_) * rotation * makeScaleMatrix(restoredScale_ * scale),
      translation + rotationOffset_ + rotationPivot_ + rotation * (scaledOrigin - rotationPivot_));
}

Mat4 computeGeometricMatrix(const Object& model) {
  const Properties& properties = model.properties;
  return makeAffineMatrix(computeEulerMatrix(properties.getVector("GeometricRotation")) *
                              makeScaleMatrix(properties.getVector("GeometricScaling", 1)),
                          properties.getVector("GeometricTranslation"));
}

Mat4 computeRootMatrix(const Document& document) {
  const Properties settings(document.root().getChild("GlobalSettings"));
  Mat3 axes(0);
  int row = 0;
  for (const std::string name : {"CoordAxis", "UpAxis", "FrontAxis"}) {
    const auto column = static_cast<int>(toIndex(settings.findNumber(name).value_or(row), 3).value_or(0));
    axes[column][row++] = settings.findNumber(name + "Sign").value_or(1) < 0 ? -1 : 1;
  }
  if (glm::determinant(axes) == 0) axes = Mat3(1);
  const double centimetres = settings.findNumber("UnitScaleFactor").value_or(1);
  return {axes * (kMetresPerCentimetre * (centimetres > 0 ? centimetres : 1))};
}

}  // namespace morphlint::fbx
