#include <deque>

#include "flower/plant.hpp"
#include "flower/whorl.hpp"
#include "geometry/collision/triangle_tree.hpp"

namespace morphlint::flower {
namespace {

/// One target at one weight.
struct TestPose {
  Target target;
  double weight;
};

constexpr std::array<TestPose, 4> kTestPoses{{{kBloom, 0}, {kBloom, 1}, {kBud, 0.35}, {kBud, 0.7}}};

/// The position of each vertex, interpolated linearly as by a renderer.
std::vector<Vec3> computeMorphedPositions(const TestPose& testPose, const Whorl& whorl, const QuadMesh& rest,
                                          double flowerRadius) {
  const QuadMesh posed =
      testPose.weight > 0 ? poseWhorl(whorl, kTargetPoses[testPose.target].pose, flowerRadius) : rest;
  return mapToVector(rest.vertices, [&](const QuadMesh::Vertex& vertex) {
    return Vec3(glm::mix(rest.points[vertex.point], posed.points[vertex.point], testPose.weight));
  });
}

bool hasIntersectingEdge(std::span<const Vec3> positions, std::span<const Triangle> triangles,
                         const collision::TriangleTree& other) {
  return std::ranges::any_of(triangles, [&](const Triangle& corners) {
    const Vec3 &a = positions[corners[0]], &b = positions[corners[1]], &c = positions[corners[2]];
    return other.intersectSegment(a, b, {}) || other.intersectSegment(b, c, {}) ||
           other.intersectSegment(c, a, {});
  });
}

/// The whorls already positioned, which the next must not intersect.
class OuterWhorls {
 public:
  explicit OuterWhorls(double flowerRadius) : flowerRadius_(flowerRadius) {}

  void add(const Whorl& whorl) {
    const QuadMesh rest = poseWhorl(whorl, {}, flowerRadius_);
    const std::vector<Triangle> triangles = triangulate(rest);
    for (std::size_t poseIndex = 0; poseIndex < kTestPoses.size(); ++poseIndex) {
      const std::vector<Vec3> positions =
          computeMorphedPositions(kTestPoses[poseIndex], whorl, rest, flowerRadius_);
      // The nearest first, since it is the most likely to be intersected.
      surfaces_[poseIndex].push_front({positions, triangles, {positions, triangles}});
    }
  }

  [[nodiscard]] bool intersects(const Whorl& whorl) const {
    if (surfaces_.front().empty()) return false;
    const QuadMesh rest = poseWhorl(whorl, {}, flowerRadius_);
    const std::vector<Triangle> triangles = triangulate(rest);
    std::array<std::vector<Vec3>, kTestPoses.size()> positions;
    for (std::size_t poseIndex = 0; poseIndex < kTestPoses.size(); ++poseIndex) {
      positions[poseIndex] = computeMorphedPositions(kTestPoses[poseIndex], whorl, rest, flowerRadius_);
      for (const PosedSurface& outer : surfaces_[poseIndex]) {
        if (hasIntersectingEdge(positions[poseIndex], triangles, outer.tree)) return true;
      }
    }
    // The reverse test is last: it needs a new tree, and finds only tips that penetrate a single triangle.
    for (std::size_t poseIndex = 0; poseIndex < kTestPoses.size(); ++poseIndex) {
      const collision::TriangleTree tree(positions[poseIndex], triangles);
      for (const PosedSurface& outer : surfaces_[poseIndex]) {
        if (hasIntersectingEdge(outer.positions, outer.triangles, tree)) return true;
      }
    }
    return false;
  }

 private:
  struct PosedSurface {
    std::vector<Vec3> positions;
    std::vector<Triangle> triangles;
    collision::TriangleTree tree;
  };

  double flowerRadius_;
  std::array<std::deque<PosedSurface>, kTestPoses.size()> surfaces_;
};

// The step sizes have about equal visual effect.
constexpr double kShrinkStep = 0.05, kCupStep = 0.04, kLiftStep = 0.06;
constexpr int kMaxNestingSteps = 16;

/// Tries every distribution of 0, 1, 2, … steps over scale, lift and cup, until nothing intersects.
WhorlRecipe findNestedWhorl(Recipe recipe, std::size_t layer, const OuterWhorls& outer) {
  WhorlRecipe original = recipe.whorls[layer];
  WhorlRecipe& candidate = recipe.whorls[layer];
  const auto addRounded = [](double value, double increment) {
    return increment == 0 ? value : roundToTwoDecimals(value + increment);
  };
  const auto computeScale = [&](int shrinks) {
    return addRounded(original.scale, -shrinks * kShrinkStep * original.scale);
  };

  std::vector<Whorl> byShrinks;  // cached, since only a new scale needs a new surface
  for (int steps = 0; steps <= kMaxNestingSteps; ++steps) {
    candidate = original;
    candidate.scale = computeScale(steps);
    if (kScales.contains(candidate.scale)) byShrinks.push_back(makeWhorl(recipe, layer));
    for (int shrinks = 0; shrinks < std::ssize(byShrinks); ++shrinks) {
      for (int lifts = 0; shrinks + lifts <= steps; ++lifts) {
        candidate.scale = computeScale(shrinks);
        candidate.lift = addRounded(original.lift, lifts * kLiftStep);
        candidate.cup = addRounded(original.cup, (steps - shrinks - lifts) * kCupStep);
        if (!kLifts.contains(candidate.lift) || !kCups.contains(candidate.cup)) continue;
        Whorl& whorl = byShrinks[shrinks];
        whorl.cup = candidate.cup;
        whorl.lift = candidate.lift;
        if (!outer.intersects(whorl)) return candidate;
      }
    }
  }
  return original;
}

}  // namespace

std::vector<std::size_t> findIntersectingWhorls(const Recipe& recipe) {
  enforceQuadLimit(recipe);
  OuterWhorls outer(recipe.maxScale());
  std::vector<std::size_t> layers;
  for (std::size_t layer = 0; layer < recipe.whorls.size(); ++layer) {
    const Whorl whorl = makeWhorl(recipe, layer);
    if (outer.intersects(whorl)) layers.push_back(layer);
    if (layer + 1 < recipe.whorls.size()) outer.add(whorl);
  }
  return layers;
}

void nestWhorls(Recipe& recipe, std::size_t firstLayer) {
  enforceQuadLimit(recipe);
  const double flowerRadius = recipe.maxScale();
  OuterWhorls outer(flowerRadius);
  for (std::size_t layer = 1; layer < recipe.whorls.size(); ++layer) {
    outer.add(makeWhorl(recipe, layer - 1));
    if (layer >= firstLayer) recipe.whorls[layer] = findNestedWhorl(recipe, layer, outer);
  }
  // The largest scale determines the droop of all whorls, so reducing it moves the others.
  if (recipe.maxScale() < flowerRadius) nestWhorls(recipe, firstLayer);
}

}  // namespace morphlint::flower
