
#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "flower/whorl.hpp"

namespace morphlint::flower {
namespace {

/// The quads on each edge, which is named by its points.
std::map<std::pair<Index, Index>, std::vector<Index>> groupQuadsByEdge(const QuadMesh& sheet) {
  std::map<std::pair<Index, Index>, std::vector<Index>> edges;
  for (Index quad = 0; quad < sheet.quads.size(); ++quad) {
    for (Index side = 0; side < 4; ++side) {
      const Index a = sheet.vertices[sheet.quads[quad][side]].point;
      const Index b = sheet.vertices[sheet.quads[quad][(side + 1) % 4]].point;
      edges[std::minmax(a, b)].push_back(quad);
    }
  }
  return edges;
}

DVec3 computeQuadNormal(const QuadMesh& sheet, Index index) {
  const Quad& quad = sheet.quads[index];
  return glm::cross(sheet.getPosition(quad[2]) - sheet.getPosition(quad[0]),
                    sheet.getPosition(quad[3]) - sheet.getPosition(quad[1]));
}

/// In degrees.
struct DihedralAngles {
  double max = 0, mean = 0;
};

/// Dihedral angles between neighbouring quads that belong to different patches.
DihedralAngles measurePatchAngles(const WhorlControls& draw, int resolution) {
  const QuadMesh sheet = subdivideCage(draw.cage, draw.outline, resolution);
  const auto getPatch = [&](Index quad) { return quad >> (2 * resolution); };
  std::vector<double> angles;
  for (const auto& [edge, quads] : groupQuadsByEdge(sheet)) {
    if (getPatch(quads.front()) == getPatch(quads.back())) continue;
    angles.push_back(
        computeAngleDegrees(computeQuadNormal(sheet, quads[0]), computeQuadNormal(sheet, quads[1])));
  }
  return {std::ranges::max(angles),
          std::reduce(angles.begin(), angles.end()) / static_cast<double>(angles.size())};
}

TEST_CASE("flower: the surface is smooth across patches") {
  // At a crease, the angle is independent of quad size. On a smooth surface, quads a quarter the size give a
  // quarter of the angle, or half at the centre, where more than four patches meet.
  for (const WhorlShape& shape : {WhorlShape{1, 3, 2}, WhorlShape{2, 5, 3}, WhorlShape{3, 4, 4}}) {
    CAPTURE(shape.seed);
    const WhorlControls draw = generateWhorlControls(shape);
    const DihedralAngles coarse = measurePatchAngles(draw, 2), fine = measurePatchAngles(draw, 4);
    CHECK(fine.mean < 0.3 * coarse.mean);
    CHECK(fine.max < 0.5 * coarse.max);
  }
}

TEST_CASE("flower: the surface is connected, faces up and is open only at the rim") {
  for (std::uint32_t seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    const WhorlShape shape{seed, 3 + seed, 2 + seed % 7};
    const WhorlControls draw = generateWhorlControls(shape);
    const QuadMesh sheet = subdivideCage(draw.cage, draw.outline, 1);
    REQUIRE(sheet.quads.size() == countQuads(shape.petals, shape.rings, 1));
    const auto edges = groupQuadsByEdge(sheet);
    CHECK(sheet.points.size() + sheet.quads.size() - edges.size() == 1);
    CHECK(std::ranges::count_if(edges, [](const auto& edge) { return edge.second.size() == 1; }) ==
          2 * kPatchesAcross * shape.petals);
    for (Index quad = 0; quad < sheet.quads.size(); ++quad) REQUIRE(computeQuadNormal(sheet, quad).y > 0);
  }
}

TEST_CASE("flower: a finer resolution samples the same surface") {
  const WhorlControls draw = generateWhorlControls({.seed = 4});
  const QuadMesh coarse = subdivideCage(draw.cage, draw.outline, 1),
                 fine = subdivideCage(draw.cage, draw.outline, 2);
  for (const DVec3& point : coarse.points) {
    REQUIRE(std::ranges::any_of(fine.points,
                                [&](const DVec3& other) { return getSquaredLength(other - point) < 1e-24; }));
  }
}

}  // namespace
}  // namespace morphlint::flower
