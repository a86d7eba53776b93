#include "geometry/collision/triangle_tree.hpp"

#include <bit>
#include <utility>

namespace morphlint::collision {
namespace {

constexpr float kFloatEpsilon = std::numeric_limits<float>::epsilon();
constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();
/// Makes the slab test conservative under rounding error.
constexpr float kBoxToleranceFactor = 1 + 8 * kFloatEpsilon;
/// Deeper nodes are split at the median index, which bounds the depth for any mesh.
constexpr int kMaxSahDepth = 24;
/// With four-way splits, 16 more levels exhaust 32-bit indices. Each level leaves three stack entries.
constexpr std::size_t kMaxStackSize = 3 * (kMaxSahDepth + 17) + 2;

/// Edges whose common box overlaps this many leaves are traversed individually.
constexpr std::size_t kMaxSharedLeaves = 128;

bool isInCoordinateRange(const Vec3& position) {
  return glm::all(glm::lessThan(glm::abs(position), Vec3(9e17F)));
}

// 4-wide SIMD box and triangle tests, using portable compiler vector extensions.

Float4 broadcast(float value) {
  return Float4{value, value, value, value};
}
Vectors4 broadcast(const Vec3& vector) {
  return {broadcast(vector.x), broadcast(vector.y), broadcast(vector.z)};
}

// Both return `a` in lanes where `b` is NaN.
Float4 min(Float4 a, Float4 b) {
  return b < a ? b : a;
}
Float4 max(Float4 a, Float4 b) {
  return a < b ? b : a;
}

/// Reduces each of `a` to `d` horizontally, into one lane of the result.
template <typename Fold>
Float4 reduceEach(Float4 a, Float4 b, Float4 c, Float4 d, Fold reduce) {
  const Float4 first =
      reduce(__builtin_shufflevector(a, b, 0, 4, 1, 5), __builtin_shufflevector(a, b, 2, 6, 3, 7));
  const Float4 second =
      reduce(__builtin_shufflevector(c, d, 0, 4, 1, 5), __builtin_shufflevector(c, d, 2, 6, 3, 7));
  return reduce(__builtin_shufflevector(first, second, 0, 1, 4, 5),
                __builtin_shufflevector(first, second, 2, 3, 6, 7));
}

/// Bit i is set if lane i of `flags` is true.
unsigned toBitMask(Int4 flags) {
#ifdef __SSE__
  return __builtin_ia32_movmskps(std::bit_cast<Float4>(flags));
#else
  flags &= Int4{1, 2, 4, 8};
  flags |= __builtin_shufflevector(flags, flags, 2, 3, 0, 1);
  return (flags | __builtin_shufflevector(flags, flags, 1, 0, 3, 2))[0];
#endif
}

Vectors4 addVectors(const Vectors4& a, const Vectors4& b) {
  return {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
}
Vectors4 subtractVectors(const Vectors4& a, const Vectors4& b) {
  return {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
}
Float4 computeDots(const Vectors4& a, const Vectors4& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}
Vectors4 computeCrosses(const Vectors4& a, const Vectors4& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

struct TriangleHits4 {
  unsigned mask = 0;
  Float4 fraction{}, second{}, third{};  // the last two are barycentric coordinates
};

/// Intersects a segment with four triangles by signed edge tests. It is watertight: two triangles get exactly
/// opposite values for a shared edge.
TriangleHits4 intersectTriangles(const std::array<Vectors4, 3>& corners, const Vectors4& from,
                                 const Vectors4& direction) {
  const Vectors4 a = subtractVectors(corners[0], from), b = subtractVectors(corners[1], from),
                 c = subtractVectors(corners[2], from);
  const Vectors4 edgeA = subtractVectors(b, c), edgeB = subtractVectors(c, a), edgeC = subtractVectors(a, b);
  const Float4 first = computeDots(computeCrosses(edgeA, addVectors(b, c)), direction);
  const Float4 second = computeDots(computeCrosses(edgeB, addVectors(c, a)), direction);
  const Float4 third = computeDots(computeCrosses(edgeC, addVectors(a, b)), direction);
  const Float4 total = first + second + third;
  const Float4 tolerance = max(total, -total) * kFloatEpsilon;
  const Int4 inside =
      (min(first, min(second, third)) >= -tolerance) | (max(first, max(second, third)) <= tolerance);
  if (toBitMask(inside) == 0) return {};

  const Vectors4 normal = computeCrosses(edgeB, edgeC);
  const Float4 fraction = computeDots(a, normal) / computeDots(direction, normal);
  return {toBitMask(inside & (fraction >= 0) & (fraction <= 1) & (total != 0)), fraction, second / total,
          third / total};
}

Boxes4 computeTriangleBoxes(const std::array<Vectors4, 3>& corners) {
  Boxes4 boxes;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    boxes[0][axis] = min(corners[0][axis], min(corners[1][axis], corners[2][axis]));
    boxes[1][axis] = max(corners[0][axis], max(corners[1][axis], corners[2][axis]));
  }
  return boxes;
}

/// The mask of the boxes that a moving query box can pass. With r their offset and u their relative motion,
/// the offset rotates by 90° or more where r · (r + u) ≤ 0. That product is minimised per axis.
unsigned computeSweptPassMask(const Boxes4& queryPositions, const Boxes4& queryMotions,
                              const Boxes4& positions, const Boxes4& motions, float minRelativeMotion) {
  Float4 minimum{}, difference{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const Float4 offsetLow = queryPositions[0][axis] - positions[1][axis],
                 offsetHigh = queryPositions[1][axis] - positions[0][axis];
    const Float4 low = queryMotions[0][axis] - motions[1][axis],
                 high = queryMotions[1][axis] - motions[0][axis];
    const auto computeMinimum = [&](Float4 change) {
      const Float4 offset = min(max(change * -0.5F, offsetLow), offsetHigh);
      return offset * (offset + change);
    };
    minimum += min(computeMinimum(low), computeMinimum(high));
    difference += max(low * low, high * high);
  }
  return toBitMask((minimum <= 0) & (difference > minRelativeMotion * minRelativeMotion));
}

Int4 testBoxOverlap(const Boxes4& a, const Boxes4& b) {
  return (a[0][0] <= b[1][0]) & (b[0][0] <= a[1][0]) & (a[0][1] <= b[1][1]) & (b[0][1] <= a[1][1]) &
         (a[0][2] <= b[1][2]) & (b[0][2] <= a[1][2]);
}

}  // namespace

/// Splits by the surface area heuristic over bins (Wald 2007).
struct TriangleTree::Builder {
  static constexpr int kBins = 16;

  TriangleTree& tree;
  std::span<const Triangle> triangles;
  Index firstId;

  void build(std::span<const Vec3> points) {
    std::vector<Item> items;
    items.reserve(triangles.size());
    for (Index triangle = 0; triangle < triangles.size(); ++triangle) {
      const Triangle& corners = triangles[triangle];
      if (!std::ranges::all_of(corners, isInCoordinateRange, [&](Index i) { return points[i]; })) continue;
      Item& item = items.emplace_back(Item{.triangle = triangle});
      for (const Index point : corners) item.box.add({toFloat4(points[point]), toFloat4(points[point])});
    }
    if (!items.empty()) addNode(items, 0);
  }

  struct Aabb {
    Float4 low = broadcast(kFloatInfinity), high = broadcast(-kFloatInfinity);

    void add(const Aabb& other) {
      low = min(low, other.low);
      high = max(high, other.high);
    }
    [[nodiscard]] float halfArea() const {
      const Float4 size = high - low;
      return size[0] * size[1] + size[1] * size[2] + size[2] * size[0];
    }
  };

  struct Item {
    Aabb box;
    Index triangle = 0;

    [[nodiscard]] Float4 centre() const { return (box.low + box.high) / 2; }
  };
  using Group = std::span<Item>;

  /// Partitions `group` at the cheapest plane. Returns the size of the first part, or zero if none splits it.
  static std::size_t splitByArea(Group group) {
    Aabb centres;
    for (const Item& item : group) centres.add({item.centre(), item.centre()});
    const Float4 size = centres.high - centres.low;
    const int axis = size[0] >= size[1] && size[0] >= size[2] ? 0 : (size[1] >= size[2] ? 1 : 2);
    if (size[axis] <= 0) return 0;
    const auto getBin = [&](const Item& item) {
      const float fraction = (item.centre()[axis] - centres.low[axis]) / size[axis];
      return std::min(static_cast<int>(fraction * kBins), kBins - 1);
    };

    struct Bin {
      Aabb box;
      std::size_t count = 0;

      void add(const Bin& other) {
        box.add(other.box);
        count += other.count;
      }
      [[nodiscard]] double cost() const {
        const std::size_t leaves = (count + kWidth - 1) / kWidth;
        return box.halfArea() * static_cast<double>(leaves);
      }
    };
    std::array<Bin, kBins> bins;
    for (const Item& item : group) bins[getBin(item)].add({item.box, 1});
    std::array<Bin, kBins> suffix = bins;
    for (int bin = kBins - 2; bin > 0; --bin) suffix[bin].add(suffix[bin + 1]);

    Bin prefix;
    int best = 1;
    double lowestCost = std::numeric_limits<double>::max();
    for (int bin = 1; bin < kBins; ++bin) {
      prefix.add(bins[bin - 1]);
      const double cost = prefix.cost() + suffix[bin].cost();
      if (cost >= lowestCost) continue;
      lowestCost = cost;
      best = bin;
    }
    // Stable, since the order that std::partition leaves depends on the standard library.
    const auto isBefore = [&](const Item& item) { return getBin(item) < best; };
    return std::ranges::stable_partition(group, isBefore).begin() - group.begin();
  }

  Index addLeaf(Group group) {
    Leaf& leaf = tree.leaves_.emplace_back();
    leaf.count = static_cast<Index>(group.size());
    for (std::size_t lane = 0; lane < kWidth; ++lane) {
      const Index triangle = group[std::min(lane, group.size() - 1)].triangle;
      for (std::size_t corner = 0; corner < 3; ++corner)
        leaf.points[corner][lane] = static_cast<std::int32_t>(triangles[triangle][corner]);
      leaf.ids[lane] = firstId + triangle;
    }
    return static_cast<Index>(tree.leaves_.size() - 1) | kLeafBit;
  }

  Index addNode(Group items, int depth) {
    std::array<Group, kWidth> groups{items};
    for (std::size_t next = 1; next < kWidth; ++next) {
      Group& largest = *std::ranges::max_element(groups, {}, [](Group group) { return group.size(); });
      if (largest.size() <= kWidth) break;
      std::size_t count = depth < kMaxSahDepth ? splitByArea(largest) : 0;
      if (count == 0) count = largest.size() / 2;
      groups[next] = largest.subspan(count);
      largest = largest.first(count);
    }

    const auto index = static_cast<Index>(tree.nodes_.size());
    tree.nodes_.emplace_back();
    for (std::size_t lane = 0; lane < kWidth; ++lane) {
      const Group group = groups[lane];
      Index child = kNoIndex;
      if (!group.empty()) child = group.size() <= kWidth ? addLeaf(group) : addNode(group, depth + 1);
      tree.nodes_[index].children[lane] = child;
      if (child < kLeafBit) tree.nodes_[child].parent = index;
    }
    return index;
  }
};

TriangleTree::TriangleTree(std::span<const Vec3> points, std::span<const Triangle> triangles, Index firstId) {
  Builder{*this, triangles, firstId}.build(points);
  refit(points);
}

void TriangleTree::refit(std::span<const Vec3> points) {
  for (std::size_t index = nodes_.size(); index-- > 0;) refitNode(nodes_[index], points);
}

template <typename Visit>
void TriangleTree::forEachCorner(Visit visit) const {
  for (Index index = 0; index < nodes_.size(); ++index) {
    for (const Index child : nodes_[index].children) {
      if (child < kLeafBit || child == kNoIndex) continue;
      for (const Int4& points : leaves_[child - kLeafBit].points) {
        for (std::size_t lane = 0; lane < kWidth; ++lane) visit(index, static_cast<Index>(points[lane]));
      }
    }
  }
}

Index TriangleTree::assignPatchIds(std::span<Index> byPoint, Index first) const {
  forEachCorner([&](Index node, Index point) { byPoint[point] = first + node; });
  return first + static_cast<Index>(nodes_.size());
}

void TriangleTree::refit(std::span<const Vec3> points, std::span<const Index> moved) {
  if (pointNodes_.size() == 0) {
    pointNodes_ = buildCsrTable(points.size(), [&](auto add) {
      std::vector<Index> lastNode(points.size(), kNoIndex);
      forEachCorner([&](Index node, Index point) {
        if (std::exchange(lastNode[point], node) != node) add(point, node);
      });
    });
  }
  std::vector<std::uint8_t> stale(nodes_.size());
  for (const Index point : moved) {
    for (const Index index : pointNodes_[point]) stale[index] = 1;
  }
  for (std::size_t index = nodes_.size(); index-- > 0;) {
    if (stale[index] == 0) continue;
    refitNode(nodes_[index], points);
    stale[nodes_[index].parent] = 1;
  }
}

[[gnu::flatten]] MORPHLINT_VECTORIZED void TriangleTree::refitNode(Node& node, std::span<const Vec3> points) {
  std::array<Boxes4, kWidth> childBoxes;
  for (std::size_t lane = 0; lane < kWidth; ++lane) {
    const Index child = node.children[lane];
    if (child == kNoIndex) {
      childBoxes[lane] = {broadcast(Vec3(kFloatInfinity)), broadcast(Vec3(-kFloatInfinity))};
    } else if (child < kLeafBit) {
      childBoxes[lane] = nodes_[child].bounds;
    } else {
      Leaf& leaf = leaves_[child - kLeafBit];
      for (std::size_t corner = 0; corner < 3; ++corner) {
        const Int4& indices = leaf.points[corner];
        const Vec3 &a = points[indices[0]], &b = points[indices[1]], &c = points[indices[2]],
                   &d = points[indices[3]];
        leaf.corners[corner] = {Float4{a.x, b.x, c.x, d.x}, Float4{a.y, b.y, c.y, d.y},
                                Float4{a.z, b.z, c.z, d.z}};
      }
      childBoxes[lane] = computeTriangleBoxes(leaf.corners);
    }
  }
  const auto& [a, b, c, d] = childBoxes;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    node.bounds[0][axis] = reduceEach(a[0][axis], b[0][axis], c[0][axis], d[0][axis], min);
    node.bounds[1][axis] = reduceEach(a[1][axis], b[1][axis], c[1][axis], d[1][axis], max);
  }
}

template <typename Accept>
bool TriangleTree::intersectLeaf(const Leaf& leaf, unsigned lanes, const Vectors4& start,
                                 const Vectors4& span, Accept accept) {
  const TriangleHits4 hits = intersectTriangles(leaf.corners, start, span);
  for (lanes &= hits.mask & ((1U << leaf.count) - 1); lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    const float second = hits.second[lane], third = hits.third[lane];
    if (accept(Hit{leaf.ids[lane], hits.fraction[lane], {1 - second - third, second, third}})) return true;
  }
  return false;
}

[[gnu::flatten]] MORPHLINT_VECTORIZED bool TriangleTree::intersectSegment(const Vec3& from, const Vec3& to,
                                                                          const HitTest& accept) const {
  if (nodes_.empty() || !isInCoordinateRange(from) || !isInCoordinateRange(to)) return false;
  const Vec3 direction = to - from;
  const Vectors4 start = broadcast(from), span = broadcast(direction),
                 inverseDirection = broadcast(1.0F / direction);
  std::array<std::size_t, 3> entrySide{};
  for (int axis = 0; axis < 3; ++axis) entrySide[axis] = std::signbit(direction[axis]) ? 1 : 0;

  std::array<Index, kMaxStackSize> stack;
  stack[0] = 0;
  for (std::size_t count = 1; count > 0;) {
    const Index next = stack[--count];
    if (next < kLeafBit) {
      const Node& node = nodes_[next];
      Float4 entry = broadcast(0), exit = broadcast(1);
      // A segment in the plane of a box face gives NaN, which `min` and `max` ignore.
      for (std::size_t axis = 0; axis < 3; ++axis) {
        entry = max(entry, (node.bounds[entrySide[axis]][axis] - start[axis]) * inverseDirection[axis]);
        exit = min(exit, (node.bounds[1 - entrySide[axis]][axis] - start[axis]) * inverseDirection[axis]);
      }
      for (unsigned lanes = toBitMask(entry <= exit * kBoxToleranceFactor); lanes != 0; lanes &= lanes - 1)
        stack[count++] = node.children[std::countr_zero(lanes)];
      continue;
    }
    if (intersectLeaf(leaves_[next - kLeafBit], ~0U, start, span,
                      [&](const Hit& hit) { return !accept || accept(hit); }))
      return true;
  }
  return false;
}

[[gnu::flatten]] MORPHLINT_VECTORIZED void TriangleTree::intersectEdges(std::span<const Edge> edges,
                                                                        const EdgeHitTest& accept) const {
  if (nodes_.empty()) return;
  Vec3 low(kFloatInfinity), high(-kFloatInfinity);
  for (const Edge& edge : edges) {
    low = glm::min(low, glm::min(edge.from, edge.to));
    high = glm::max(high, glm::max(edge.from, edge.to));
  }
  const Boxes4 totalBox{broadcast(low), broadcast(high)};

  struct CandidateLeaf {
    Boxes4 boxes;  // of its triangles
    const Leaf* leaf;
  };
  std::array<CandidateLeaf, kMaxSharedLeaves> candidates;
  std::size_t candidateCount = isInCoordinateRange(low) && isInCoordinateRange(high) ? 0 : kMaxSharedLeaves;
  std::array<Index, kMaxStackSize> stack;
  stack[0] = 0;
  for (std::size_t count = 1; count > 0 && candidateCount < kMaxSharedLeaves;) {
    const Index next = stack[--count];
    if (next >= kLeafBit) {
      const Leaf& leaf = leaves_[next - kLeafBit];
      candidates[candidateCount] = {computeTriangleBoxes(leaf.corners), &leaf};
      candidateCount += toBitMask(testBoxOverlap(totalBox, candidates[candidateCount].boxes)) != 0 ? 1 : 0;
      continue;
    }
    const unsigned lanes = toBitMask(testBoxOverlap(totalBox, nodes_[next].bounds));
    for (std::size_t lane = 0; lane < kWidth; ++lane) {
      stack[count] = nodes_[next].children[lane];
      count += lanes >> lane & 1;
    }
  }

  for (std::size_t index = 0; index < edges.size(); ++index) {
    const Edge& edge = edges[index];
    const auto acceptHit = [&](const Hit& hit) { return accept(index, hit); };
    if (candidateCount == kMaxSharedLeaves) {
      std::ignore = intersectSegment(edge.from, edge.to, std::cref(acceptHit));
      continue;
    }
    const Boxes4 edgeBox{broadcast(glm::min(edge.from, edge.to)), broadcast(glm::max(edge.from, edge.to))};
    std::array<std::uint8_t, kMaxSharedLeaves> overlapping;
    std::size_t count = 0;
    for (std::size_t slot = 0; slot < candidateCount; ++slot) {
      overlapping[count] = static_cast<std::uint8_t>(slot);
      count += toBitMask(testBoxOverlap(edgeBox, candidates[slot].boxes)) != 0 ? 1 : 0;
    }
    const Vectors4 start = broadcast(edge.from), span = broadcast(edge.to - edge.from);
    const auto first = static_cast<std::int32_t>(edge.ends[0]),
               second = static_cast<std::int32_t>(edge.ends[1]);
    for (const std::uint8_t slot : std::span(overlapping).first(count)) {
      const auto& [boxes, leaf] = candidates[slot];
      Int4 mask = testBoxOverlap(edgeBox, boxes);
      for (const Int4& points : leaf->points) mask &= (points != first) & (points != second);
      if (toBitMask(mask) != 0 && intersectLeaf(*leaf, toBitMask(mask), start, span, acceptHit)) break;
    }
  }
}

float TriangleTree::visitNear(const Vec3& position, float radius, const NearVisit& visit) const {
  if (nodes_.empty() || !isInCoordinateRange(position)) return radius;
  struct StackEntry {
    Index child;
    float squaredDistance;
  };
  const Vectors4 centre = broadcast(position);
  std::array<StackEntry, kMaxStackSize> stack;
  stack[0] = {0, 0};
  for (std::size_t count = 1; count > 0 && radius >= 0;) {
    const StackEntry next = stack[--count];
    if (next.squaredDistance > radius * radius * kBoxToleranceFactor) continue;
    if (next.child >= kLeafBit) {
      const Leaf& leaf = leaves_[next.child - kLeafBit];
      for (Index lane = 0; lane < leaf.count; ++lane) radius = visit(leaf.ids[lane]);
      continue;
    }
    const Node& node = nodes_[next.child];
    Vectors4 gaps;
    const auto& [low, high] = node.bounds;
    for (std::size_t axis = 0; axis < 3; ++axis)
      gaps[axis] = max(Float4{}, max(low[axis] - centre[axis], centre[axis] - high[axis]));
    const Float4 squaredDistances = computeDots(gaps, gaps);
    // The nearest goes on top, so that the radius shrinks early.
    const std::size_t first = count;
    for (std::size_t lane = 0; lane < kWidth && node.children[lane] != kNoIndex; ++lane) {
      std::size_t slot = count++;
      for (; slot > first && stack[slot - 1].squaredDistance < squaredDistances[lane]; --slot)
        stack[slot] = stack[slot - 1];
      stack[slot] = {node.children[lane], squaredDistances[lane]};
    }
  }
  return radius;
}

[[gnu::flatten]] MORPHLINT_VECTORIZED void TriangleTree::visitSweptCandidates(
    const MovingBox& query, const TriangleTree& motions, float minRelativeMotion,
    const std::function<bool(Index triangle)>& accept) const {
  if (nodes_.empty()) return;
  const Boxes4 queryPositions{broadcast(query.positions[0]), broadcast(query.positions[1])};
  const Boxes4 queryMotions{broadcast(query.motions[0]), broadcast(query.motions[1])};
  std::array<Index, kMaxStackSize> stack;
  stack[0] = 0;
  for (std::size_t count = 1; count > 0;) {
    const Index next = stack[--count];
    if (next < kLeafBit) {
      const Node& node = nodes_[next];
      unsigned lanes = computeSweptPassMask(queryPositions, queryMotions, node.bounds,
                                            motions.nodes_[next].bounds, minRelativeMotion);
      for (; lanes != 0; lanes &= lanes - 1) {
        stack[count] = node.children[std::countr_zero(lanes)];
        count += stack[count] != kNoIndex ? 1 : 0;
      }
      continue;
    }
    const Leaf& leaf = leaves_[next - kLeafBit];
    unsigned lanes = computeSweptPassMask(queryPositions, queryMotions, computeTriangleBoxes(leaf.corners),
                                          computeTriangleBoxes(motions.leaves_[next - kLeafBit].corners),
                                          minRelativeMotion);
    for (lanes &= (1U << leaf.count) - 1; lanes != 0; lanes &= lanes - 1) {
      if (accept(leaf.ids[std::countr_zero(lanes)])) return;
    }
  }
}

}  // namespace morphlint::collision
