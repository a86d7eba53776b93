#include "analysis/visibility.hpp"

#include <doctest/doctest.h>

#include "shape/shapes.hpp"

namespace morphlint::test {
namespace {

const std::vector<Triangle> kTwoSquares{{0, 1, 2}, {0, 2, 3}, {4, 5, 6}, {4, 6, 7}};

/// A square of side 1 at the origin, and a square of side `side` in the plane z = `depth`.
RenderSurface makeTwoSquares(float side, float depth) {
  RenderSurface surface{kTwoSquares};
  for (const Vec3& scale : {Vec3(0.5F, 0.5F, 0), Vec3(side / 2, side / 2, depth)}) {
    for (const Vec3& corner : {Vec3(-1, -1, 1), Vec3(1, -1, 1), Vec3(1, 1, 1), Vec3(-1, 1, 1)})
      surface.positions.push_back(corner * scale);
  }
  return surface;
}

const Viewport kSquaresViewport{.width = 2, .region = {DVec3(-1), DVec3(1)}};

/// A head with a second, smaller head inside it or beside it, whose `jawOpen` has negated normal deltas.
MeshData makeHeadWithFaultyCopy(const Vec3& offset) {
  MeshData head = getValidHead();
  for (PrimitiveData copy : getValidHead().primitives) {
    for (Vec3& position : copy.positions)
      position = kHeadMidpoint + offset + 0.5F * (position - kHeadMidpoint);
    for (TargetData& target : copy.targets) {
      for (Vec3& delta : target.positions) delta *= 0.5F;
    }
    for (Vec3& delta : copy.targets[kJawOpen].normals) delta = -delta;
    head.primitives.push_back(std::move(copy));
  }
  return head;
}

}  // namespace

TEST_CASE("the error coverage is the projected area of the triangles with an error") {
  const std::vector<float> errors{0, 0, 0, 0, 1, 1, 1, 1};
  CHECK(measureErrorCoverage(makeTwoSquares(0.5F, 0.1F), errors, 0.5F, kSquaresViewport, 1) ==
        doctest::Approx(1.0 / 16).epsilon(0.002));
  CHECK(measureErrorCoverage(makeTwoSquares(0.5F, 0.1F), errors, 2, kSquaresViewport, 1) == 0);
}

TEST_CASE("images differ by coverage, depth and normal") {
  const RenderSurface surface = makeTwoSquares(0.5F, 0.01F);
  CHECK(measureImageDifference(surface, surface, kSquaresViewport, 1) == 0);
  CHECK(measureImageDifference(surface, makeTwoSquares(0.6F, 0.01F), kSquaresViewport, 1) == 0);
  CHECK(measureImageDifference(surface, makeTwoSquares(2, 0.01F), kSquaresViewport, 1) ==
        doctest::Approx(0.75).epsilon(0.01));
  CHECK(measureImageDifference(surface, makeTwoSquares(0.5F, 0.3F), kSquaresViewport, 1) > 0.06);
  RenderSurface tilted = surface;
  tilted.normals.assign(surface.positions.size(), Vec3(0, 1, 1));
  CHECK(measureImageDifference(surface, tilted, kSquaresViewport, 1) == doctest::Approx(0.25).epsilon(0.01));
}

TEST_CASE("a viewport that cannot be rendered counts as different") {
  const RenderSurface surface = makeTwoSquares(0.5F, 0.1F);
  for (const double width : {0.0, 1e-300, double{INFINITY}})
    CHECK(measureImageDifference(surface, surface, {.width = width, .region = kSquaresViewport.region}, 1) ==
          1);
}

TEST_CASE("wrong normal deltas are a warning only where they can be seen") {
  CHECK(getDiagnostic(check(makeHeadWithFaultyCopy({0.16F, 0, 0})), "wrong-normal-deltas").severity ==
        Severity::Warning);
  CHECK(getDiagnostic(check(makeHeadWithFaultyCopy({0, 0, 0})), "wrong-normal-deltas").severity ==
        Severity::Info);
}

TEST_CASE("another mesh hides wrong normal deltas only if it is opaque") {
  MeshData inner = makeHeadWithFaultyCopy({0, 0, 0});
  inner.primitives.erase(inner.primitives.begin(), inner.primitives.begin() + 2);
  MeshData outer = makeHead(24);
  for (PrimitiveData& primitive : outer.primitives) primitive.material = 0;
  GltfBuilder file = makeScene(inner);
  file.addNode({{"mesh", file.addMesh(outer)}});
  file.json["materials"][0]["alphaMode"] = "OPAQUE";
  CHECK(getDiagnostic(check(file), "wrong-normal-deltas").severity == Severity::Info);
  file.json["materials"][0]["alphaMode"] = "BLEND";
  CHECK(getDiagnostic(check(file), "wrong-normal-deltas").severity == Severity::Warning);
}

}  // namespace morphlint::test
