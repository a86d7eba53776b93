#pragma once

#include "flower/quad_mesh.hpp"
#include "flower/recipe.hpp"

namespace morphlint::flower {

/// The vertex and edge graph of an open box: a wall of rings, each with two points per petal. The first ring
/// is the rim, and the last is the edge of the floor.
struct OpenBox {
  Index petals = 0, rings = 0;
  std::vector<std::array<Index, 2>> edges;

  OpenBox(Index petalCount, Index ringCount);

  [[nodiscard]] Index ringSize() const { return 2 * petals; }
  [[nodiscard]] Index pointCount() const { return rings * ringSize(); }
  [[nodiscard]] Index getPointIndex(Index ring, Index column) const {
    return ring * ringSize() + column % ringSize();
  }
};

/// The points of each weight, in neighbour order. The rim alternates 0 (tips) and 1 (notches), and from there
/// a breadth-first search gives an unweighted neighbour of a point of weight n the weight n + 2.
std::vector<std::vector<Index>> groupPointsByWeight(const OpenBox& box);

/// The position of the points of one weight, but for their angle around the axis.
struct Level {
  double distance = 0;  // r, from the centre
  double height = 0;    // z
};

/// One level for each of the `2 × rings` weights, with r0 > r2 > …, r1 > r3 > …, r0 > r1 and |z| < r.
std::vector<Level> generateLevels(Index rings, Random& random);

/// A whorl's control cage: an open box deformed into a star around the Y axis.
struct Cage {
  OpenBox box;
  std::vector<Level> levels;   // by weight
  std::vector<Index> weights;  // by point
  std::vector<DVec3> points;
};

Cage makeCage(const OpenBox& box, const std::vector<Level>& levels);

/// The shape of a petal between its tip and notch. The cage alone would subdivide to a rounded star.
struct PetalOutline {
  double width = 0.8;      // the fraction of its sector that a petal's shoulders span
  double bluntness = 0.8;  // their radial position: 0.5 is pointed, 0.9 round, more is square
  double scoop = 0;        // their height divided by their distance from the midrib
  double pitch = 0;        // like `scoop`, with opposite signs on the two sides
};

/// The patches across one petal.
inline constexpr Index kPatchesAcross = 6;

/// The number of quads that `subdivideCage` returns.
std::uint64_t countQuads(Index petals, Index rings, int resolution);

/// The Catmull-Clark limit surface over the cage: bicubic B-spline patches, each cut into 2^resolution quads
/// each way. Each petal is a UV island, with u from notch to notch and v from the rim (0) to the centre (1).
QuadMesh subdivideCage(const Cage& cage, const PetalOutline& outline, int resolution);
/// The point at which the petals of a `subdivideCage` result meet.
DVec3 findSurfaceCentre(const QuadMesh& surface);

/// Shape parameters. Each part is rebuilt per pose, so a target's normals and tangents match its surface.
struct Pose {
  double bud = 0, bloom = 0, wilt = 0;
  double sway = 0;  // towards +X, which is the flower's own left since it faces +Z
};

enum Target : std::size_t { kBud, kBloom, kWilt, kSwayLeft, kSwayRight, kTargetCount };

struct TargetPose {
  std::string_view name;
  Pose pose;
};

inline constexpr std::array<TargetPose, kTargetCount> kTargetPoses{{
    {"bud", {.bud = 1}},
    {"bloom", {.bloom = 1}},
    {"wilt", {.wilt = 1}},
    {"swayLeft", {.sway = 1}},
    {"swayRight", {.sway = -1}},
}};

/// The control cage and petal outline generated from a whorl's seed.
struct WhorlControls {
  Cage cage;
  PetalOutline outline;
};

WhorlControls generateWhorlControls(const WhorlShape& shape);

/// A whorl's surface, with its centre at the origin.
struct Whorl {
  QuadMesh open;
  std::vector<DVec3> closed;  // the same points, wrapped around a bud
  double cup = 0;             // the blend from `open` to `closed` in the rest pose
  double baseHeight = 0;      // above the end of the stem
  double lift = 0;            // the slope added to `open`: height per unit of radius
};

/// Builds a preview surface at scale 1, with identical petals.
QuadMesh sampleWhorl(const WhorlShape& shape, int resolution);
/// Builds whorl `layer` of `recipe`; 0 is the outermost.
Whorl makeWhorl(const Recipe& recipe, std::size_t layer);
/// Builds the green sepals that enclose a whorl of size `scale`.
Whorl makeCalyx(double scale);

/// All whorls droop by one function of `flowerRadius`, so that none passes through the next.
QuadMesh poseWhorl(const Whorl& whorl, const Pose& pose, double flowerRadius);

}  // namespace morphlint::flower
