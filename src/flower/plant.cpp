#include "flower/plant.hpp"

#include "base/error.hpp"
#include "base/text_format.hpp"
#include "flower/whorl.hpp"

namespace morphlint::flower {
namespace {

/// A rigid transform on the stem. Its local Y axis is the stem's tangent.
struct Frame {
  DVec3 origin{0};
  Quat rotation{1, 0, 0, 0};

  [[nodiscard]] DVec3 toWorld(const DVec3& local) const { return origin + rotation * local; }
};

/// Evenly spaced frames from the ground to the flower's head.
using Spine = std::vector<Frame>;

// The stem's last ring, which the core shares.
inline constexpr Index kStemSides = 16;
inline constexpr double kNeckRadius = 0.07;

constexpr Index kStemSegments = 32;
constexpr double kStemLength = 2.5;
constexpr DVec3 kAxisX{1, 0, 0}, kAxisZ{0, 0, 1};

struct Leaf {
  Index joint;     // on the spine
  double azimuth;  // in revolutions around the stem
  double length;
  double roll;  // in revolutions at the tip, towards the viewer
};
constexpr auto kLeaves = std::to_array<Leaf>({{4, 0.02, 1.4, 0.06}, {9, 0.53, 1.25, -0.06}});

/// Evaluates a leaf: a circular arc that starts steeply at the stem, folded along its midrib.
SurfaceSample sampleLeaf(const Leaf& leaf, const Pose& pose, double u, double v) {
  const double start = 0.19 + 0.02 * pose.bud - 0.06 * pose.wilt;
  const double arch = 0.19 - 0.07 * pose.bud + 0.17 * pose.wilt;
  const double slope = start - arch * v, radius = 1 / (glm::two_pi<double>() * arch);
  const DVec3 midrib = radius * DVec3(sine(start) - sine(slope), cosine(slope) - cosine(start), 0);
  const DVec3 face(-sine(slope), cosine(slope), 0);

  const double side = 2 * u - 1;
  const double blade = glm::smoothstep(0.05, 0.4, v) * (1 - v * v) * (1 - 0.3 * v);
  const double halfWidth = 0.008 + (0.27 - 0.08 * pose.wilt) * blade;
  const double fold = 0.45 * (std::sqrt(side * side + 0.02) - 0.35 * side * side - 0.14);
  const double ripple = 0.07 * side * side * sine(3 * v + side / 4);
  const DVec3 point = midrib + halfWidth * (face * (fold + ripple) - kAxisZ * side);

  const double vein = (1 - glm::smoothstep(0.0, 0.2, std::abs(side))) * (1 - 0.6 * v);
  const double ribs = 0.5 + 0.5 * cosine(6 * v - 1.5 * std::abs(side));
  const Color green = sampleGradient({0x3B7534, 0x3F7F38, 0x5C9440}, v) * (0.95 + 0.09 * ribs);
  return {makeRotation(kUp, leaf.azimuth) * makeRotation(kAxisX, leaf.roll * v) * point * leaf.length,
          glm::mix(green, unpackColor(0x9CC068), 0.8 * vein)};
}

/// The stem is a slight S curve. It bends most just below the head, which tilts towards the viewer.
Spine computeSpine(const Pose& pose) {
  const double nod = 0.125 - 0.085 * pose.bud + 0.008 * pose.bloom + 0.19 * pose.wilt;
  Spine spine(1);
  for (Index joint = 1; joint <= kStemSegments; ++joint) {
    const double t = static_cast<double>(joint) / kStemSegments;
    const double forward = nod * t * t * t * t + 0.04 * pose.wilt * t - 0.018 * sine(t / 2);
    const double sideways = 0.014 * sine(t) - 0.05 * pose.sway * t;
    const Quat rotation = makeRotation(kUp, 0.13 * pose.wilt * t) * makeRotation(kAxisZ, sideways) *
                          makeRotation(kAxisX, forward);
    spine.push_back({spine.back().origin + rotation * kUp * (kStemLength / kStemSegments), rotation});
  }
  return spine;
}

QuadMesh makeStem(const Spine& spine) {
  QuadMesh stem;
  addGrid(stem, {.columns = kStemSides, .rows = kStemSegments, .tube = true}, [&](double u, double v) {
    const double radius = glm::mix(0.042 - 0.01 * v, kNeckRadius, glm::smoothstep(0.92, 1.0, v));
    const Frame& frame = spine[static_cast<Index>(v * kStemSegments)];
    return SurfaceSample{frame.toWorld(makeCylindricalPoint(radius, u, 0)),
                         sampleGradient({0x42702F, 0x57893A, 0x6E9C44}, v)};
  });
  return stem;
}

QuadMesh makeLeaves(const Spine& spine, const Pose& pose) {
  QuadMesh leaves;
  for (const Leaf& leaf : kLeaves) {
    addGrid(leaves, {.columns = 10, .rows = 30}, [&](double u, double v) {
      const SurfaceSample sample = sampleLeaf(leaf, pose, 1 - u, v);
      return SurfaceSample{spine[leaf.joint].toWorld(sample.point), sample.color};
    });
  }
  return leaves;
}

constexpr double kGoldenAngle = 0.3819660112501051;

struct HalfSpheroid {
  double baseHeight, radius, height;

  /// `outward` runs from 0 at the top to 1 at the edge.
  [[nodiscard]] DVec3 computePoint(double outward, double revolutions) const {
    return makeCylindricalPoint(radius * sine(outward / 4), revolutions,
                                baseHeight + height * cosine(outward / 4));
  }
};

/// The maximum height of `whorl` within `radius` of its centre.
double computeBowlHeight(const QuadMesh& whorl, double radius) {
  const DVec3 centre = findSurfaceCentre(whorl);
  double baseHeight = centre.y;
  for (const DVec3& point : whorl.points) {
    if (glm::distance(point, centre) < radius) baseHeight = std::max(baseHeight, point.y);
  }
  return baseHeight;
}

void addHalfSpheroid(QuadMesh& quadMesh, const HalfSpheroid& spheroid, const Gradient& colors) {
  constexpr Index kRows = 8;
  const Grid grid{.columns = kStemSides, .rows = kRows, .tube = true, .poleAtEnd = true};
  addGrid(quadMesh, grid, [&](double u, double v) {
    // The first two rows are a neck, hidden among the whorls.
    const double outward = std::min(1.0, (1 - v) * kRows / (kRows - 2));
    const Color color = applyOcclusion(sampleGradient(colors, outward), 0.6);
    if (v == 0) return SurfaceSample{makeCylindricalPoint(kNeckRadius, u, 0), color};
    if (v * kRows < 2)
      return SurfaceSample{makeCylindricalPoint(spheroid.radius / 3, u, spheroid.baseHeight * 0.8), color};
    return SurfaceSample{spheroid.computePoint(outward, u), color};
  });
}

/// The shortest-arc rotation from +Y to `direction`, which must not be −Y.
Quat computeRotationFromUp(const DVec3& direction) {
  return glm::normalize(Quat(1 + direction.y, glm::cross(kUp, direction)));
}

void addEllipsoid(QuadMesh& quadMesh, const Frame& frame, double radius, double length, const Color& color) {
  const Grid grid{.columns = 5, .rows = 4, .tube = true, .poleAtStart = true, .poleAtEnd = true};
  addGrid(quadMesh, grid, [&](double u, double v) {
    return SurfaceSample{
        frame.toWorld(makeCylindricalPoint(radius * sine(v / 2), u, -length * cosine(v / 2))),
        applyOcclusion(color, 0.6 * (1 - v))};
  });
}

/// Adds florets in a golden-angle spiral, smallest at the centre.
void addFlorets(QuadMesh& quadMesh, const HalfSpheroid& spheroid, const Gradient& colors) {
  constexpr int kFlorets = 120;
  for (int floret = 0; floret < kFlorets; ++floret) {
    const double fraction = (floret + 0.5) / kFlorets;
    const double outward = 0.62 * std::sqrt(fraction) + 0.38 * fraction * fraction;
    const DVec3 point = spheroid.computePoint(outward, floret * kGoldenAngle);
    const DVec3 direction = glm::normalize(point - kUp * (spheroid.baseHeight - 0.8 * spheroid.radius));
    const double radius = spheroid.radius * (0.08 + 0.035 * fraction);
    addEllipsoid(quadMesh, {point, computeRotationFromUp(direction)}, radius, 1.3 * radius,
                 sampleGradient(colors, std::sqrt(fraction)));
  }
}

/// Adds a ring of curved filaments, each with an anther.
void addStamens(QuadMesh& quadMesh, const HalfSpheroid& spheroid, double size, const Gradient& colors) {
  constexpr int kStamens = 55;
  Random random(kStamens);
  for (int stamen = 0; stamen < kStamens; ++stamen) {
    const double fraction = (stamen + 0.5) / kStamens, revolutions = stamen * kGoldenAngle;
    const double length = size * random.generateReal(0.85, 1.1);
    const DVec3 root = spheroid.computePoint(0.7 + 0.3 * fraction, revolutions);
    const DVec3 lean = makeCylindricalPoint(length * (0.12 + 0.62 * fraction), revolutions, 0);
    const DVec3 rise = kUp * length * (1 - 0.3 * fraction);
    const auto computeFrame = [&](double v) {
      return Frame{root + lean * v * (1.4 - 0.4 * v) + rise * v * (0.7 + 0.3 * v),
                   computeRotationFromUp(glm::normalize(lean * (1.4 - 0.8 * v) + rise * (0.7 + 0.6 * v)))};
    };
    addGrid(quadMesh, {.columns = 3, .rows = 3, .tube = true}, [&](double u, double v) {
      return SurfaceSample{computeFrame(v).toWorld(makeCylindricalPoint(0.022 * size, u, 0)),
                           sampleGradient(colors, 0.8 * v)};
    });
    addEllipsoid(quadMesh, computeFrame(1), 0.06 * size, 0.12 * size, sampleGradient(colors, 1));
  }
}

/// Builds the flower's centre. It starts at the stem's last ring, at the origin, and rests on the posed
/// innermost whorl.
QuadMesh makeCore(const CoreRecipe& recipe, const QuadMesh& innermost, const Pose& pose) {
  const double size = recipe.size * (1 - 0.62 * pose.bud + 0.08 * pose.bloom - 0.1 * pose.wilt);
  const bool stamens = recipe.shape == CoreShape::Stamens;
  const double radius = stamens ? 0.45 * size : size;
  const HalfSpheroid spheroid{computeBowlHeight(innermost, radius), radius,
                              radius * (recipe.shape == CoreShape::Disc ? 0.32 : 0.8)};
  QuadMesh core;
  addHalfSpheroid(core, spheroid, stamens ? Gradient{recipe.colors.front()} : recipe.colors);
  stamens ? addStamens(core, spheroid, size, recipe.colors) : addFlorets(core, spheroid, recipe.colors);
  return core;
}

struct Part {
  QuadMesh quadMesh;
  MaterialIndex material;
};

std::vector<Part> buildParts(const Pose& pose, const std::vector<Whorl>& whorls, const Whorl& calyx,
                             const Recipe& recipe) {
  auto parts = mapToVector(whorls, [&](const Whorl& whorl) {
    return Part{poseWhorl(whorl, pose, recipe.maxScale()), kPetalMaterial};
  });
  parts.push_back({makeCore(recipe.core, parts.back().quadMesh, pose), kCoreMaterial});
  parts.push_back({poseWhorl(calyx, pose, recipe.maxScale()), kGreenMaterial});

  const Spine spine = computeSpine(pose);
  for (Part& part : parts) {
    for (DVec3& point : part.quadMesh.points) point = spine.back().toWorld(point);
  }
  parts.push_back({makeStem(spine), kGreenMaterial});
  parts.push_back({makeLeaves(spine, pose), kGreenMaterial});
  for (Part& part : parts) {
    for (DVec3& point : part.quadMesh.points) point *= kMetresPerUnit;
  }
  return parts;
}

}  // namespace

void enforceQuadLimit(const Recipe& recipe) {
  std::uint64_t quads = 0;
  for (const WhorlRecipe& whorl : recipe.whorls)
    quads += countQuads(whorl.shape.petals, whorl.shape.rings, recipe.resolution);
  if (quads <= kMaxQuads) return;
  throw InputError(
      fmt::format("the petals would have {} quads, and the limit is {}", formatInteger(quads),
                  formatInteger(kMaxQuads)),
      "lower the resolution, where each step saves three quarters, or use fewer whorls, petals or rings");
}

MeshData buildPlantMesh(const Recipe& recipe) {
  enforceQuadLimit(recipe);
  std::vector<Whorl> whorls;
  while (whorls.size() < recipe.whorls.size()) whorls.push_back(makeWhorl(recipe, whorls.size()));
  const Whorl calyx = makeCalyx(recipe.maxScale());

  MeshData mesh{.name = "Flower", .weights = std::vector<double>(kTargetCount)};
  for (const Part& part : buildParts({}, whorls, calyx, recipe)) {
    mesh.primitives.push_back(toPrimitiveData(part.quadMesh));
    mesh.primitives.back().material = part.material;
  }
  for (const auto& [name, pose] : kTargetPoses) {
    mesh.targetNames.emplace_back(name);
    const std::vector<Part> parts = buildParts(pose, whorls, calyx, recipe);
    for (std::size_t i = 0; i < parts.size(); ++i)
      mesh.primitives[i].targets.push_back(computeTargetData(mesh.primitives[i], parts[i].quadMesh));
  }
  return mesh;
}

}  // namespace morphlint::flower
