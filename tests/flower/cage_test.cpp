
#include <doctest/doctest.h>

#include <algorithm>
#include <numbers>

#include "flower/whorl.hpp"

namespace morphlint::flower {
namespace {

constexpr double kTau = 2 * std::numbers::pi;

Cage makeCageFromSeed(std::uint32_t seed) {
  return generateWhorlControls({.seed = seed, .petals = 3 + seed % 30, .rings = 2 + seed % 7}).cage;
}

double computeAzimuth(const DVec3& point) {
  return std::atan2(-point.z, point.x);
}

bool isSameAngle(double a, double b) {
  return std::abs(std::remainder(a - b, kTau)) < 1e-12;
}

TEST_CASE("flower: a box of three petals and three rings has the weights worked out by hand") {
  //   rim    0  1  0  1  0  1      points  0 to 5
  //   wall   2  3  2  3  2  3              6 to 11
  //   floor  4  5  4  5  4  5             12 to 17
  const OpenBox box(3, 3);
  const std::vector<std::vector<Index>> groups{{0, 2, 4},  {1, 3, 5},    {6, 8, 10},
                                               {7, 9, 11}, {12, 14, 16}, {13, 15, 17}};
  CHECK(groupPointsByWeight(box) == groups);
  Random random(1);
  CHECK(makeCage(box, generateLevels(3, random)).weights ==
        std::vector<Index>{0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3, 4, 5, 4, 5, 4, 5});
}

TEST_CASE("flower: weights follow the links") {
  // A link from a tip straight to the floor brings that point a step nearer to the rim.
  OpenBox box(3, 3);
  box.edges.push_back({0, 15});
  CHECK(groupPointsByWeight(box)[2] == std::vector<Index>{6, 15, 8, 10});
}

TEST_CASE("flower: a cage is a disc, and linked points have different weights") {
  for (std::uint32_t seed = 0; seed < 30; ++seed) {
    const Cage cage = makeCageFromSeed(seed);
    const std::size_t faces = (cage.box.rings - 1) * cage.box.ringSize() + 1;
    CHECK(cage.points.size() + faces - cage.box.edges.size() == 1);
    CHECK(std::ranges::none_of(cage.box.edges,
                               [&](auto link) { return cage.weights[link[0]] == cage.weights[link[1]]; }));
  }
}

TEST_CASE("flower: distances decrease with the weight, and heights stay below them") {
  for (std::uint32_t seed = 0; seed < 2000; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const std::vector<Level> levels = generateLevels(2 + seed % 7, random);
    REQUIRE(levels[0].distance > levels[1].distance);
    for (std::size_t weight = 0; weight < levels.size(); ++weight) {
      REQUIRE(std::abs(levels[weight].height) < levels[weight].distance);
      if (weight >= 2) REQUIRE(levels[weight - 2].distance > levels[weight].distance);
    }
  }
}

TEST_CASE("flower: each point lies at the distance, height and angle of its weight") {
  for (std::uint32_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    const Cage cage = makeCageFromSeed(seed);
    const auto groups = groupPointsByWeight(cage.box);
    const double alpha = kTau / cage.box.petals;
    for (Index weight = 0; weight < groups.size(); ++weight) {
      REQUIRE(groups[weight].size() == cage.box.petals);
      for (Index i = 0; i < cage.box.petals; ++i) {
        const DVec3 point = cage.points[groups[weight][i]];
        REQUIRE(std::abs(glm::length(point) - cage.levels[weight].distance) < 1e-12);
        REQUIRE(point.y == cage.levels[weight].height);
        REQUIRE(isSameAngle(computeAzimuth(point), i * alpha + (weight % 2 == 1 ? alpha / 2 : 0)));
      }
    }
  }
}

TEST_CASE("flower: a cage does not twist") {
  for (std::uint32_t seed = 0; seed < 30; ++seed) {
    const Cage cage = makeCageFromSeed(seed);
    for (const auto& [a, b] : cage.box.edges) {
      const bool inOneRing = cage.weights[a] / 2 == cage.weights[b] / 2;
      const double step = inOneRing ? kTau / cage.box.ringSize() : 0;
      REQUIRE(isSameAngle(computeAzimuth(cage.points[a]) + step, computeAzimuth(cage.points[b])));
    }
  }
}

}  // namespace
}  // namespace morphlint::flower
