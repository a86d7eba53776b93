#include "geometry/transforms.hpp"
#include "rules/diagnostic_helpers.hpp"

namespace morphlint {
namespace {

/// Within these limits, a direction is printed as a coordinate axis and a matrix as an axis mirror.
constexpr double kMinAxisCosine = 0.999, kAxisMirrorTolerance = 0.01;

std::string formatRotationAxis(const DVec3& direction) {
  for (int axis = 0; axis < 3; ++axis) {
    if (std::abs(direction[axis]) > kMinAxisCosine) return {"XYZ"[axis]};
  }
  return fmt::format("({:.2f}, {:.2f}, {:.2f})", direction.x, direction.y, direction.z);
}

/// Empty for an angle under 0.5°.
std::string formatRotationMatrix(const Mat3& rotation) {
  Quat quaternion = glm::quat_cast(rotation);
  if (quaternion.w < 0) quaternion = -quaternion;
  const double degrees = glm::degrees(glm::angle(quaternion));
  if (degrees < 0.5) return {};
  const DVec3 axis = glm::axis(quaternion);
  const double sign = axis.x + axis.y + axis.z < 0 && degrees < 179.5 ? -1 : 1;
  return fmt::format("rotated {:.0f}° about {}", sign * degrees, formatRotationAxis(sign * axis));
}

std::string formatReflectionMatrix(const Mat3& orthogonal) {
  for (int axis = 0; axis < 3; ++axis) {
    Mat3 mirror(1);
    mirror[axis][axis] = -1;
    if (isSameMatrix(orthogonal, mirror, kAxisMirrorTolerance))
      return fmt::format("mirrored along {}", "XYZ"[axis]);
  }
  return isSameMatrix(orthogonal, Mat3(-1), kAxisMirrorTolerance) ? "reversed" : "mirrored and rotated";
}

}  // namespace

void recordRotation(const Mat3& orthogonal, Diagnostic& diagnostic) {
  if (glm::determinant(orthogonal) < 0) return;
  Quat quaternion = glm::quat_cast(orthogonal);
  if (quaternion.w < 0) quaternion = -quaternion;
  const DVec3 axis = glm::axis(quaternion);
  diagnostic.recordMeasure("degrees", glm::degrees(glm::angle(quaternion)));
  diagnostic.measures["axis"] = std::vector{axis.x, axis.y, axis.z};
}

std::string formatOrthogonalTransform(const Mat3& orthogonal) {
  return glm::determinant(orthogonal) < 0 ? formatReflectionMatrix(orthogonal)
                                          : formatRotationMatrix(orthogonal);
}

}  // namespace morphlint
