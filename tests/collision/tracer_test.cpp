#include <doctest/doctest.h>

#include <limits>
#include <random>
#include <set>

#include "geometry/collision/posed_scene.hpp"
#include "geometry/collision/triangle_tree.hpp"

namespace morphlint::collision {

TEST_CASE("a segment with an endpoint outside the tracer's range hits nothing") {
  CollisionScene scene;
  scene.rest = {{-1, -1, 0}, {1, -1, 0}, {0, 1, 0}};
  scene.triangles = {{0, 1, 2}};
  scene.groupTriangleCount = 1;
  const PosedScene posed(scene);
  const Vec3 below(0, 0, -1);
  CHECK(posed.isOccluded(below, {0, 0, 1}, {}));

  using Floats = std::numeric_limits<float>;
  for (const float height : {2e18F, Floats::max(), Floats::infinity(), Floats::quiet_NaN()}) {
    CAPTURE(height);
    const Vec3 above(0, 0, height);
    CHECK_FALSE(posed.isOccluded(below, above, {}));
    CHECK_FALSE(posed.isOccluded(above, below, {}));
    int visits = 0;
    CHECK(posed.visitNear(above, 1, [&](Index) { return static_cast<float>(++visits); }) == 1);
    CHECK(visits == 0);
  }
}

TEST_CASE("the triangle tree matches brute force, also after a refit") {
  std::mt19937 random(1);
  const auto samplePoint = [&] {
    std::uniform_real_distribution<float> unit(-1, 1);
    return Vec3{unit(random), unit(random), unit(random)};
  };
  std::vector<Vec3> points;
  std::vector<Triangle> triangles;
  for (Index first = 0; first < 900; first += 3) {
    const Vec3 centre = samplePoint();
    for (int corner = 0; corner < 3; ++corner) points.push_back(centre + 0.3F * samplePoint());
    triangles.push_back({first, first + 1, first + 2});
  }
  TriangleTree tree(points, triangles);

  std::size_t hits = 0;
  for (int round = 0; round < 100; ++round) {
    const Vec3 from = samplePoint(), to = samplePoint();
    std::multiset<Index> intersected, expected;
    CHECK_FALSE(tree.intersectSegment(from, to, [&](const Hit& hit) {
      CHECK(glm::distance(interpolateBarycentric(points, triangles[hit.triangle], hit.barycentric),
                          glm::mix(from, to, hit.fraction)) < 1e-3);
      intersected.insert(hit.triangle);
      return false;
    }));
    const auto computeDistance = [&](Index triangle, const Vec3& point) {
      const Triangle& corners = triangles[triangle];
      return glm::distance(
          point, interpolateBarycentric(points, corners, findClosestBarycentric(points, corners, point)));
    };
    float nearest = 9;
    for (Index triangle = 0; triangle < triangles.size(); ++triangle) {
      nearest = std::min(nearest, computeDistance(triangle, from));
      const float start = computePlaneDistance(points, triangles[triangle], from);
      const float end = computePlaneDistance(points, triangles[triangle], to);
      if (start * end < 0 && computeDistance(triangle, glm::mix(from, to, start / (start - end))) < 1e-5)
        expected.insert(triangle);
    }
    CHECK(intersected == expected);
    hits += intersected.size();
    float radius = 9;
    CHECK(tree.visitNear(from, radius, [&](Index at) {
      return radius = std::min(radius, computeDistance(at, from));
    }) == nearest);

    std::multiset<Index> intersectedAsEdge;
    tree.intersectEdges(std::array{Edge{from, to, {900, 901}}}, [&](std::size_t, const Hit& hit) {
      intersectedAsEdge.insert(hit.triangle);
      return false;
    });
    CHECK(intersectedAsEdge == expected);

    std::vector<Index> moved;
    for (Index point = round % 7; point < points.size(); point += 1 + round % 20) moved.push_back(point);
    for (const Index point : moved) points[point] += 0.05F * samplePoint();
    tree.refit(points, moved);
  }
  CHECK(hits > 100);
}

TEST_CASE("segments hit shared edges and every coincident triangle") {
  const std::vector<Vec3> points{{0, 0, 0}, {1, 0, 0}, {1, 1, 0}, {0, 1, 0}};
  std::vector<Triangle> triangles(500, {0, 1, 2});
  triangles.push_back({0, 2, 3});
  const TriangleTree tree(points, triangles);
  for (int step = 0; step <= 100; ++step) {
    const Vec3 onEdge = Vec3(1, 1, 0) * (static_cast<float>(step) / 100);
    CHECK(tree.intersectSegment(onEdge - Vec3(0, 0, 1), onEdge + Vec3(0, 0, 1), {}));
  }
  int hits = 0;
  CHECK_FALSE(tree.intersectSegment({0.7, 0.2, -1}, {0.7, 0.2, 1}, [&](const Hit&) { return ++hits < 0; }));
  CHECK(hits == 500);
}

}  // namespace morphlint::collision
