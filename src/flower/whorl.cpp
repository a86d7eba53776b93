#include "flower/whorl.hpp"

#include <opensubdiv/far/primvarRefiner.h>
#include <opensubdiv/far/topologyDescriptor.h>

#include <memory>
#include <queue>

namespace morphlint::flower {
namespace {

namespace Far = OpenSubdiv::Far;
namespace Sdc = OpenSubdiv::Sdc;

/// A petal's control points in one ring, from its first notch up to the next: the cage's own, and two more
/// on each link between them.
std::array<DVec3, kPatchesAcross> computeControlPoints(const Cage& cage, const PetalOutline& outline,
                                                       Index ring, Index petal) {
  const OpenBox& box = cage.box;
  const DVec3 tip = cage.points[box.getPointIndex(ring, 2 * petal)];
  const DVec3 notch = cage.points[box.getPointIndex(ring, 2 * petal + box.ringSize() - 1)];
  // Limits the scoop to that of a whorl of 9 petals: broader petals would intersect the next whorl.
  const double depth = std::min(1.0, box.petals / 9.0);
  const auto computeEdgePoint = [&](double outward, double sideways) {
    const double radius = glm::mix(computeAxisDistance(notch), computeAxisDistance(tip), outward);
    const double angleOffset = sideways / box.ringSize();
    const double lift = depth * radius * sine(angleOffset) *
                        (outline.pitch + (sideways > 0 ? outline.scoop : -outline.scoop));
    return makeCylindricalPoint(radius, static_cast<double>(petal) / box.petals + angleOffset,
                                glm::mix(notch.y, tip.y, outward) + lift * outward);
  };
  const double flank = glm::mix(outline.width, 1.0, 0.6);
  return {notch,
          computeEdgePoint(0.25, -flank),
          computeEdgePoint(outline.bluntness, -outline.width),
          tip,
          computeEdgePoint(outline.bluntness, outline.width),
          computeEdgePoint(0.25, flank)};
}

/// The wall's control points, and a floor of quads around their centre.
QuadMesh buildControlNet(const Cage& cage, const PetalOutline& outline) {
  const Index petals = cage.box.petals, rings = cage.box.rings, pointsPerRing = petals * kPatchesAcross;
  QuadMesh net;
  for (Index ring = 0; ring < rings; ++ring) {
    for (Index petal = 0; petal < petals; ++petal)
      net.points.append_range(computeControlPoints(cage, outline, ring, petal));
  }
  const Index centre = rings * pointsPerRing;
  net.points.emplace_back(0, cage.levels.back().height / 2, 0);

  for (Index petal = 0; petal < petals; ++petal) {
    const auto first = static_cast<Index>(net.vertices.size());
    const auto getVertexIndex = [&](Index ring, Index column) {
      return first + ring * (kPatchesAcross + 1) + column;
    };
    for (Index ring = 0; ring < rings; ++ring) {
      for (Index column = 0; column <= kPatchesAcross; ++column) {
        const glm::dvec2 uv(static_cast<double>(column) / kPatchesAcross, ring / (rings - 0.5));
        net.vertices.push_back(
            {ring * pointsPerRing + (petal * kPatchesAcross + column) % pointsPerRing, uv});
        if (ring == 0 || column == 0) continue;
        net.quads.push_back({getVertexIndex(ring - 1, column - 1), getVertexIndex(ring - 1, column),
                             getVertexIndex(ring, column), getVertexIndex(ring, column - 1)});
      }
    }
    net.vertices.push_back({centre, {0.5, 1}});
    for (Index column = 0; column < kPatchesAcross; column += 2) {
      const Index edge = getVertexIndex(rings - 1, column);
      net.quads.push_back({edge, edge + 1, edge + 2, getVertexIndex(rings, 0)});
    }
  }
  return net;
}

std::unique_ptr<Far::TopologyRefiner> createRefiner(const QuadMesh& net, int levels) {
  std::vector<Far::Index> points, vertices;
  for (const Quad& quad : net.quads) {
    for (const Index vertex : quad) {
      points.push_back(static_cast<Far::Index>(net.vertices[vertex].point));
      vertices.push_back(static_cast<Far::Index>(vertex));
    }
  }
  const std::vector<int> faceSizes(net.quads.size(), 4);
  Far::TopologyDescriptor::FVarChannel uvs;
  uvs.numValues = static_cast<int>(net.vertices.size());
  uvs.valueIndices = vertices.data();
  Far::TopologyDescriptor topology;
  topology.numVertices = static_cast<int>(net.points.size());
  topology.numFaces = static_cast<int>(net.quads.size());
  topology.numVertsPerFace = faceSizes.data();
  topology.vertIndicesPerFace = points.data();
  topology.numFVarChannels = 1;
  topology.fvarChannels = &uvs;

  Sdc::Options rules;
  rules.SetVtxBoundaryInterpolation(Sdc::Options::VTX_BOUNDARY_EDGE_ONLY);
  rules.SetFVarLinearInterpolation(Sdc::Options::FVAR_LINEAR_ALL);
  using Factory = Far::TopologyRefinerFactory<Far::TopologyDescriptor>;
  std::unique_ptr<Far::TopologyRefiner> refiner(Factory::Create(topology, {Sdc::SCHEME_CATMARK, rules}));
  Far::TopologyRefiner::UniformOptions uniform(levels);
  uniform.fullTopologyInLastLevel = true;  // required for limit positions
  refiner->RefineUniform(uniform);
  return refiner;
}

/// Adapts a value to OpenSubdiv's primvar interface.
template <typename Value>
struct Primvar {
  Value value{0};

  void Clear() { value = Value(0); }
  void AddWithWeight(const Primvar& other, double weight) { value += weight * other.value; }
};

/// The vertical offset between consecutive whorls.
constexpr double kLayerGap = 0.018;

/// 1 on a petal's midrib, easing to 0 at its notches.
double computeMidribWeight(const QuadMesh::Vertex& vertex) {
  return (1 - cosine(vertex.uv.x)) / 2;
}

/// The surface with its centre at the origin and its farthest point at a distance of 1.
QuadMesh buildUnitSurface(const WhorlControls& controls, int resolution) {
  QuadMesh quadMesh = subdivideCage(controls.cage, controls.outline, resolution);
  const DVec3 centre = findSurfaceCentre(quadMesh);
  const double radius =
      computeMaximum(quadMesh.points, [&](const DVec3& point) { return glm::distance(point, centre); });
  for (DVec3& point : quadMesh.points) point = (point - centre) / radius;
  return quadMesh;
}

/// Projects a unit surface onto an ovoid, up to the fraction `coverage` of its profile. Ovoids of different
/// scales never intersect.
std::vector<DVec3> wrapAroundBud(const QuadMesh& quadMesh, double coverage) {
  constexpr glm::dvec2 kFoot{0.46, 0}, kShoulder{0.5, 0.52}, kTop{0.025, 0.84};  // a Bézier curve from (0, 0)
  std::vector<DVec3> closed(quadMesh.points.size());
  for (const QuadMesh::Vertex& vertex : quadMesh.vertices) {
    const DVec3& point = quadMesh.points[vertex.point];
    const double t = coverage * glm::length(point), s = 1 - t;
    const glm::dvec2 side = 3 * s * s * t * kFoot + 3 * s * t * t * kShoulder + t * t * t * kTop;
    const double radius = side.x * (1 + 0.07 * t * computeMidribWeight(vertex));
    const DVec3 outward = makeRotation(kUp, 0.05 * t * t) * normalizeOrZero(DVec3(point.x, 0, point.z));
    closed[vertex.point] = outward * radius + kUp * side.y;
  }
  return closed;
}

/// `shade` scales the baked occlusion near the centre, for viewers without shadows.
void assignVertexColors(QuadMesh& quadMesh, const Gradient& colors, double shade) {
  for (QuadMesh::Vertex& vertex : quadMesh.vertices) {
    const double radius = glm::length(quadMesh.points[vertex.point]);
    const double streak = cosine(6 * vertex.uv.x) * 0.6 + cosine(2 * vertex.uv.x) * 0.4;
    const double gradientPosition =
        glm::mix(radius, 1 - vertex.uv.y, 0.25 * radius) - 0.07 * streak * sine(radius / 2);
    const double depth = shade * (1 - glm::smoothstep(0.4, 1.0, radius));
    const double rim = 1 - glm::smoothstep(0.0, 0.1, vertex.uv.y);
    const Color color =
        applyOcclusion(sampleGradient(colors, (gradientPosition - 0.1) / 0.88), depth * (1 - 0.6 * rim));
    vertex.color = glm::mix(color, glm::sqrt(color), 0.3 * rim * radius);
  }
}

/// The cosine of `count` times the point's angle around the axis.
double computeAngularWave(const DVec3& point, Index count) {
  const DVec3 direction = normalizeOrZero(DVec3(point.x, 0, point.z));
  double wave = 1, previous = direction.x;
  for (Index i = 0; i < count; ++i) previous = std::exchange(wave, 2 * direction.x * wave - previous);
  return wave;
}

/// Adds a different tilt to each petal and a ripple to the rims, so that the whorl is not exactly symmetric.
void addPetalVariation(QuadMesh& quadMesh, const WhorlShape& shape, std::size_t layer) {
  Random random(shape.seed + (std::uint64_t{layer + 1} << 32));
  const Quat phase = makeRotation(kUp, random.generateReal(0, 1));
  for (DVec3& point : quadMesh.points) {
    const DVec3 rotated = phase * point;
    const double radialFactor = getSquaredLength(point);
    const double tilt =
        0.015 * computeAngularWave(rotated, 2) + 0.02 * computeAngularWave(rotated, shape.petals / 2 + 1);
    const double ripple = 0.07 / shape.petals * computeAngularWave(rotated, 3 * shape.petals + 1);
    point.y += radialFactor * (tilt + radialFactor * ripple);
  }
}

}  // namespace

OpenBox::OpenBox(Index petalCount, Index ringCount) : petals(petalCount), rings(ringCount) {
  for (Index ring = 0; ring < rings; ++ring) {
    for (Index column = 0; column < ringSize(); ++column) {
      edges.push_back({getPointIndex(ring, column), getPointIndex(ring, column + 1)});
      if (ring + 1 < rings) edges.push_back({getPointIndex(ring, column), getPointIndex(ring + 1, column)});
    }
  }
}

std::vector<std::vector<Index>> groupPointsByWeight(const OpenBox& box) {
  std::vector<std::vector<Index>> neighbours(box.pointCount());
  for (const auto& [a, b] : box.edges) {
    neighbours[a].push_back(b);
    neighbours[b].push_back(a);
  }

  std::vector<std::vector<Index>> groups;
  std::vector<Index> weights(box.pointCount(), kNoIndex);
  std::queue<Index> queue;
  const auto assignWeight = [&](Index point, Index weight) {
    weights[point] = weight;
    if (groups.size() <= weight) groups.resize(weight + 1);
    groups[weight].push_back(point);
    queue.push(point);
  };
  // The rim is queued in order and the search keeps that order, so the cage does not twist.
  for (Index column = 0; column < box.ringSize(); ++column)
    assignWeight(box.getPointIndex(0, column), column % 2);
  for (; !queue.empty(); queue.pop()) {
    const Index point = queue.front();
    for (const Index neighbour : neighbours[point]) {
      if (weights[neighbour] == kNoIndex) assignWeight(neighbour, weights[point] + 2);
    }
  }
  return groups;
}

std::vector<Level> generateLevels(Index rings, Random& random) {
  // Independent random levels give a noisy surface, so they are offsets from one curved profile.
  const double tip = random.generateReal(0.95, 1.05);
  const double notch = tip * random.generateReal(0.12, 0.6);
  const double rise = random.generateReal(12, 30);   // degrees above the horizon, half way out
  const double curl = random.generateReal(-26, 22);  // additional degrees from the centre to the tips
  const double pleat = random.generateReal(-3, 6);   // additional degrees for the notches

  std::vector<Level> levels;
  for (Index weight = 0; weight < 2 * rings; ++weight) {
    const Index ring = weight / 2;
    const bool isNotch = weight % 2 == 1;
    // A ring's jitter is under half the ring spacing, which keeps the distances monotonic.
    const double step = ring == 0 ? 0 : ring + random.generateReal(-0.15, 0.15);
    const double distance = (isNotch ? notch : tip) * (1 - step / (rings - 0.5));
    const double degrees =
        rise + curl * (distance - 0.5) + (isNotch ? pleat : 0) + random.generateReal(-2, 2);
    levels.push_back({distance, distance * sine(degrees / 360)});
  }
  return levels;
}

Cage makeCage(const OpenBox& box, const std::vector<Level>& levels) {
  Cage cage{box, levels, std::vector<Index>(box.pointCount()), std::vector<DVec3>(box.pointCount())};
  const auto groups = groupPointsByWeight(box);
  for (Index weight = 0; weight < groups.size(); ++weight) {
    const auto [distance, height] = levels[weight];
    const double radius = std::sqrt(distance * distance - height * height);
    const double alpha = 1.0 / static_cast<double>(groups[weight].size());
    for (Index i = 0; i < groups[weight].size(); ++i) {
      const Index point = groups[weight][i];
      cage.weights[point] = weight;
      cage.points[point] =
          makeCylindricalPoint(radius, i * alpha + (weight % 2 == 1 ? alpha / 2 : 0), height);
    }
  }
  return cage;
}

QuadMesh subdivideCage(const Cage& cage, const PetalOutline& outline, int resolution) {
  const QuadMesh net = buildControlNet(cage, outline);
  const auto refiner = createRefiner(net, resolution);
  const Far::PrimvarRefinerReal<double> primvarRefiner(*refiner);
  std::vector<Primvar<DVec3>> points(net.points.size());
  std::vector<Primvar<glm::dvec2>> uvs(net.vertices.size());
  for (std::size_t point = 0; point < points.size(); ++point) points[point].value = net.points[point];
  for (std::size_t vertex = 0; vertex < uvs.size(); ++vertex) uvs[vertex].value = net.vertices[vertex].uv;
  for (int level = 1; level <= resolution; ++level) {
    decltype(points) finerPoints(refiner->GetLevel(level).GetNumVertices());
    decltype(uvs) finerUvs(refiner->GetLevel(level).GetNumFVarValues());
    primvarRefiner.Interpolate(level, points, finerPoints);
    primvarRefiner.InterpolateFaceVarying(level, uvs, finerUvs);
    points = std::move(finerPoints);
    uvs = std::move(finerUvs);
  }
  decltype(points) limits(points.size());
  primvarRefiner.Limit(points, limits);

  QuadMesh quadMesh;
  for (const auto& limit : limits) quadMesh.points.push_back(limit.value);
  quadMesh.vertices.resize(uvs.size());
  const Far::TopologyLevel& finest = refiner->GetLevel(resolution);
  for (int face = 0; face < finest.GetNumFaces(); ++face) {
    Quad& quad = quadMesh.quads.emplace_back();
    for (int corner = 0; corner < 4; ++corner) {
      const Index vertex = quad[corner] = finest.GetFaceFVarValues(face)[corner];
      quadMesh.vertices[vertex] = {static_cast<Index>(finest.GetFaceVertices(face)[corner]),
                                   uvs[vertex].value};
    }
  }
  return quadMesh;
}

std::uint64_t countQuads(Index petals, Index rings, int resolution) {
  const std::uint64_t patches = petals * ((rings - 1) * kPatchesAcross + kPatchesAcross / 2);
  return patches << (2 * resolution);
}

DVec3 findSurfaceCentre(const QuadMesh& surface) {
  const auto byV = [](const QuadMesh::Vertex& a, const QuadMesh::Vertex& b) { return a.uv.y < b.uv.y; };
  return surface.points[std::ranges::max_element(surface.vertices, byV)->point];
}

WhorlControls generateWhorlControls(const WhorlShape& shape) {
  Random random(shape.seed);
  const PetalOutline outline{.width = random.generateReal(0.65, 0.97),
                             .bluntness = random.generateReal(0.42, 1.1),
                             .scoop = random.generateReal(0.1, 0.35),
                             .pitch = random.generateReal(0.02, 0.12)};
  return {makeCage(OpenBox(shape.petals, shape.rings), generateLevels(shape.rings, random)), outline};
}

QuadMesh sampleWhorl(const WhorlShape& shape, int resolution) {
  QuadMesh quadMesh = buildUnitSurface(generateWhorlControls(shape), resolution);
  assignVertexColors(quadMesh, WhorlRecipe().colors, 0.3);
  return quadMesh;
}

Whorl makeWhorl(const Recipe& recipe, std::size_t layer) {
  const auto& [shape, scale, degrees, cup, lift, colors] = recipe.whorls[layer];
  Whorl whorl{
      .open = buildUnitSurface(generateWhorlControls(shape), recipe.resolution), .cup = cup, .lift = lift};
  whorl.closed = wrapAroundBud(whorl.open, 1);
  whorl.baseHeight = kLayerGap * static_cast<double>(layer + 1);
  assignVertexColors(whorl.open, colors, recipe.shade * (layer + 1 < recipe.whorls.size() ? 0.85 : 0.3));
  addPetalVariation(whorl.open, shape, layer);
  const Quat rotation = makeRotation(kUp, degrees / 360);
  for (DVec3& point : whorl.open.points) point = rotation * point * scale;
  for (DVec3& point : whorl.closed) point = rotation * point * scale;
  return whorl;
}

Whorl makeCalyx(double scale) {
  constexpr int kResolution = 2;
  const std::vector<Level> levels{{1, -0.2}, {0.42, 0}, {0.6, 0}, {0.26, 0.01}, {0.2, 0.01}, {0.1, 0}};
  const WhorlControls controls{makeCage(OpenBox(5, 3), levels), {.width = 0.6, .bluntness = 0.45}};
  Whorl calyx{.open = buildUnitSurface(controls, kResolution)};
  calyx.closed = wrapAroundBud(calyx.open, 0.58);

  assignVertexColors(calyx.open, {0x5E8F3A, 0x4C8238, 0x86AC4E}, 0.1);
  for (DVec3& point : calyx.open.points) point *= 0.36 * scale;
  for (DVec3& point : calyx.closed) point *= DVec3(1.1, 1, 1.1) * scale;
  return calyx;
}

QuadMesh poseWhorl(const Whorl& whorl, const Pose& pose, double flowerRadius) {
  // A negative `cup` extrapolates beyond the open shape, so that a flat whorl still blooms.
  const double cup = whorl.cup * (1 - 0.28 * pose.bloom + 0.1 * pose.wilt) - 0.1 * pose.bloom;
  QuadMesh quadMesh = whorl.open;
  for (std::size_t i = 0; i < quadMesh.points.size(); ++i) {
    quadMesh.points[i].y += whorl.lift * computeAxisDistance(quadMesh.points[i]);
    DVec3 point = glm::mix(quadMesh.points[i], whorl.closed[i], glm::mix(cup, 1.0, pose.bud));
    const double radialFactor = computeAxisDistance(point) / flowerRadius;
    point.y -= (0.16 * pose.bloom + 0.2 * pose.wilt) * radialFactor * radialFactor * flowerRadius;
    // A wilted head hangs with its +Z downwards.
    point.z += 0.4 * pose.wilt * radialFactor * radialFactor * flowerRadius;
    const double radialScale = 1 - 0.26 * pose.bud - 0.3 * pose.wilt * radialFactor * radialFactor;
    quadMesh.points[i] =
        point * DVec3(radialScale, 1 - 0.06 * pose.bud, radialScale) + kUp * whorl.baseHeight;
  }
  return quadMesh;
}

}  // namespace morphlint::flower
