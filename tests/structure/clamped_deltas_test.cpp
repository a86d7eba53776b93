#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "shape/shapes.hpp"

namespace morphlint::test {
namespace {

enum class DeltaEncoding { ClampedFloat, ClampedShort, WrappedShort };

/// A sheet of 2 × 2 with one target. Its tangents point along X.
MeshData makeOverflowSheet(const Displacement& displacement, int cells = 24) {
  MeshData sheet = makeSheet(cells);
  PrimitiveData& primitive = sheet.primitives[0];
  for (Vec3& position : primitive.positions) position *= 2;
  primitive.tangents.assign(primitive.positions.size(), {1, 0, 0, 1});
  addTarget(sheet, "bend", displacement);
  return sheet;
}

/// Bends the sheet along an arc, until its far edge has rotated by `radians`.
Displacement makeSheetCurl(float radians) {
  return [radius = 2 / radians](const Vec3& at) {
    return Vec3(radius * std::sin(at.x / radius) - at.x, 0, radius * (1 - std::cos(at.x / radius)));
  };
}

/// Stores one attribute of the first target as a quantiser would that assumes the range ±1.
GltfBuilder encodeFirstTarget(MeshData mesh, const std::string& attribute, DeltaEncoding encoding) {
  TargetData& target = mesh.primitives[0].targets[0];
  std::vector<Vec3>& deltas = attribute == kPosition ? target.positions
                              : attribute == kNormal ? target.normals
                                                     : target.tangents;
  if (encoding != DeltaEncoding::WrappedShort) {
    for (Vec3& delta : deltas) delta = glm::clamp(delta, -1.0F, 1.0F);
  }
  GltfBuilder file = makeNormalMappedScene(mesh);
  if (encoding == DeltaEncoding::ClampedFloat) return file;

  std::string bytes;
  std::vector<int> min(3, INT16_MAX), max(3, INT16_MIN);
  for (const Vec3& delta : deltas) {
    for (int axis = 0; axis < 3; ++axis) {
      const auto value = static_cast<std::int16_t>(std::lround(delta[axis] * INT16_MAX));
      min[axis] = std::min<int>(min[axis], value);
      max[axis] = std::max<int>(max[axis], value);
      bytes += {static_cast<char>(value), static_cast<char>(value >> 8)};
    }
    bytes.append(2, '\0');
  }
  const std::size_t view = file.addView(bytes);
  file.json["bufferViews"][view]["byteStride"] = 8;
  const std::size_t accessor = file.json["meshes"][0]["primitives"][0]["targets"][0][attribute];
  file.json["accessors"][accessor] = {{"bufferView", view}, {"componentType", 5122},
                                      {"normalized", true}, {"count", deltas.size()},
                                      {"type", "VEC3"},     {"min", min},
                                      {"max", max}};
  file.json["extensionsUsed"].push_back("KHR_mesh_quantization");
  file.json["extensionsRequired"].push_back("KHR_mesh_quantization");
  return file;
}

}  // namespace

TEST_CASE("deltas beyond the range of their type are reported for each attribute") {
  const MeshData curled = makeOverflowSheet(makeSheetCurl(2.6F));
  CHECK(joinFailingRuleIds(check(makeNormalMappedScene(curled))).empty());
  for (const auto encoding :
       {DeltaEncoding::ClampedFloat, DeltaEncoding::ClampedShort, DeltaEncoding::WrappedShort}) {
    CAPTURE(encoding);
    const std::string_view verb = encoding == DeltaEncoding::WrappedShort ? "wrap" : "clamped";
    const FileResult result = check(encodeFirstTarget(curled, "POSITION", encoding));
    CHECK(joinFailingRuleIds(result) == "clamped-deltas");
    CHECK(contains(getDiagnostic(result, "clamped-deltas").message, verb));
    for (const auto& [attribute, rule] :
         {std::pair("NORMAL", "wrong-normal-deltas"), std::pair("TANGENT", "wrong-tangent-deltas")}) {
      const Diagnostics diagnostics = check(encodeFirstTarget(curled, attribute, encoding)).diagnostics;
      CHECK(std::ranges::any_of(diagnostics, [&](const Diagnostic& diagnostic) {
        return diagnostic.rule == rule && diagnostic.severity == Severity::Warning &&
               contains(diagnostic.message, verb) &&
               std::holds_alternative<FaultyVectors>(diagnostic.repairParameters);
      }));
    }
  }
}

TEST_CASE("a clamped dome is an error if its normals contradict it, and a warning without normals") {
  const MeshData dome = makeOverflowSheet(makeBump({1, 1, 0}, 1, {0, 0, 1.6F}), 48);
  const auto getSeverity = [](const MeshData& mesh) {
    return getDiagnostic(check(encodeFirstTarget(mesh, "POSITION", DeltaEncoding::ClampedShort)),
                         "clamped-deltas")
        .severity;
  };
  CHECK(getSeverity(dome) == Severity::Error);
  CHECK(getSeverity(stripShading(dome)) == Severity::Warning);
}

TEST_CASE("sound shapes that reach the limit are not clamped or wrapped") {
  const auto isReported = [](const MeshData& mesh) {
    return hasDiagnostic(check(encodeFirstTarget(mesh, "POSITION", DeltaEncoding::ClampedShort)),
                         "clamped-deltas");
  };
  const std::vector<Displacement> displacements{
      makeBump({1, 1, 0}, 1, {0, 0, 1}),
      [](const Vec3&) { return Vec3(0, 0, 1); },
      [](const Vec3& at) { return Vec3(0, 0, at.x - 1); },
      [](const Vec3& at) { return Vec3(0, 0, at.x > 1.01F ? 1 : -1); },
      [](const Vec3& at) { return Vec3(0, 0, std::min(at.x, 1.0F)); },
      [](const Vec3& at) { return Vec3(0, 0, glm::smoothstep(0.3F, 0.7F, at.x)); },
      [](const Vec3& at) { return Vec3(0, 0, glm::smoothstep(0.1F, 1.3F, at.x)); }};
  for (std::size_t index = 0; index < displacements.size(); ++index) {
    CAPTURE(index);
    CHECK_FALSE(isReported(stripShading(makeOverflowSheet(displacements[index]))));
  }
  // Only the normals show that this plateau was sculpted.
  CHECK_FALSE(
      isReported(makeOverflowSheet([](const Vec3& at) { return Vec3(0, 0, std::min(0.9F * at.x, 1.0F)); })));
}

}  // namespace morphlint::test
