#include "geometry/collision/search.hpp"

#include <bitset>
#include <queue>

#include "base/parallel.hpp"
#include "geometry/collision/intended_contact.hpp"
#include "geometry/collision/morph_path.hpp"
#include "geometry/transforms.hpp"

namespace morphlint::collision {
namespace {

/// A set of indices into the list of extremes. Indices wrap around, so membership can be a false positive.
using ExtremeMask = std::bitset<256>;

/// After this many closed gaps at one point, only triangles that add a partner are tested.
constexpr int kMaxMeasuredGaps = 12;
/// After this many triangles, as on a collapsing mesh, all extremes become partners of the point.
constexpr int kMaxVisitedTriangles = 2000;

/// Only longer edges can form an edge-edge intersection that is deep enough to report.
constexpr float kLongEdge = 2 * kContactDepth;

std::size_t getExtremeBit(std::size_t extreme) {
  return extreme % ExtremeMask().size();
}

/// Whether some direction in the triangle's plane is reversed, which is necessary for a flip.
bool hasReversedDirection(std::span<const Vec3> rest, std::span<const Vec3> motion, const Triangle& corners) {
  const auto [a, b, c] = corners;
  const DVec3 first(rest[b] - rest[a]), second(rest[c] - rest[a]);
  const DVec3 firstAfter = first + DVec3(motion[b] - motion[a]),
              secondAfter = second + DVec3(motion[c] - motion[a]);
  const double firstDot = glm::dot(first, firstAfter), secondDot = glm::dot(second, secondAfter);
  const double mixed = (glm::dot(first, secondAfter) + glm::dot(second, firstAfter)) / 2;
  return firstDot <= 0 || firstDot * secondDot <= mixed * mixed;
}

/// The data shared by the queries of all extremes.
struct BroadPhaseInputs {
  const CollisionScene& scene;
  const RestIntersections& restIntersections;
  TriangleTree tree;
  std::vector<ExtremeMask> movedBy;  // by point
};

/// Finds the point-triangle gaps that the displacements of one extreme close.
class GapFinder {
 public:
  GapFinder(const BroadPhaseInputs& inputs, std::span<const Vec3> motion)
      : inputs_(inputs), motions_(inputs.tree), motion_(motion), partners_(motion.size()) {
    motions_.refit(motion);
  }

  /// Returns the partners of each point; empty where no gap closes.
  [[gnu::flatten]] std::vector<ExtremeMask> run() && {
    const auto hasOnlyLongEdges = [&](const Triangle& corners) {
      return isLongEdge(corners[0], corners[1]) && isLongEdge(corners[1], corners[2]) &&
             isLongEdge(corners[2], corners[0]);
    };
    for (const Triangle& corners : scene_.triangles) {
      if (hasRelativeMotion(corners[0], corners) && hasReversedDirection(scene_.rest, motion_, corners))
        addPartners(corners[0], corners);
    }
    for (Index point = 0; point < motion_.size(); ++point) {
      addGaps(point, point, [&](const Triangle& corners) {
        return hasRelativeMotion(point, corners) && canCloseGap(point, corners);
      });
      for (const Index neighbour : scene_.neighbours[point]) {
        if (neighbour > point && isLongEdge(point, neighbour)) addGaps(point, neighbour, hasOnlyLongEdges);
      }
    }
    return std::move(partners_);
  }

 private:
  [[nodiscard]] bool hasRelativeMotion(Index point, const Triangle& corners) const {
    return std::ranges::any_of(corners, [&](Index corner) {
      return getSquaredLength(motion_[point] - motion_[corner]) > scene_.tolerance * scene_.tolerance;
    });
  }

  [[nodiscard]] bool isLongEdge(Index from, Index to) const {
    const Vec3 edge = scene_.rest[to] - scene_.rest[from];
    return std::max(getSquaredLength(edge), getSquaredLength(edge + motion_[to] - motion_[from])) >
           kLongEdge * kLongEdge;
  }

  [[nodiscard]] bool canCloseGap(Index point, const Triangle& corners) const {
    const std::span<const Vec3> rest = scene_.rest;
    const auto isSeparatingAxis = [&](const Vec3& axis, float weight) {
      return std::ranges::all_of(corners, [&](Index corner) {
        return glm::dot(axis, rest[point] - rest[corner] + weight * (motion_[point] - motion_[corner])) > 0;
      });
    };
    // The direction from the centroid is cheaper than the closest point, and usually separates too.
    const Vec3 fromCentroid = rest[point] - interpolateBarycentric(rest, corners, Vec3(1.0F / 3));
    if (isSeparatingAxis(fromCentroid, 0) && isSeparatingAxis(fromCentroid, 1)) return false;
    const Vec3 closest = findClosestBarycentric(rest, corners, rest[point]);
    return !isSeparatingAxis(rest[point] - interpolateBarycentric(rest, corners, closest), 1);
  }

  [[nodiscard]] ExtremeMask getMovedByMask(const Triangle& corners) const {
    return inputs_.movedBy[corners[0]] | inputs_.movedBy[corners[1]] | inputs_.movedBy[corners[2]];
  }

  void addPartners(Index point, const Triangle& corners) {
    const ExtremeMask partners = inputs_.movedBy[point] | getMovedByMask(corners);
    for (const Index index : {point, corners[0], corners[1], corners[2]}) partners_[index] |= partners;
  }

  /// Marks the triangles that the edge from `from` to `to` may pass and that satisfy `canClose`.
  template <typename GapTest>
  void addGaps(Index from, Index to, GapTest canClose) {
    const Vec3 &start = scene_.rest[from], &end = scene_.rest[to];
    const MovingBox query{{glm::min(start, end), glm::max(start, end)},
                          {glm::min(motion_[from], motion_[to]), glm::max(motion_[from], motion_[to])}};
    int closedCount = 0, visitedCount = 0;
    const auto accept = [&](Index triangle) {
      if (++visitedCount == kMaxVisitedTriangles) {
        partners_[from] = partners_[to].set();
        return true;
      }
      const Triangle& corners = scene_.triangles[triangle];
      if (closedCount >= kMaxMeasuredGaps && (getMovedByMask(corners) & ~partners_[from]).none())
        return false;
      if (scene_.isIncident(triangle, from) || scene_.isIncident(triangle, to)) return false;
      if (inputs_.restIntersections.contains(from, triangle) || !canClose(corners)) return false;
      addPartners(from, corners);
      if (to != from) addPartners(to, corners);
      ++closedCount;
      return false;
    };
    inputs_.tree.visitSweptCandidates(query, motions_, scene_.tolerance, std::cref(accept));
  }

  const BroadPhaseInputs& inputs_;
  const CollisionScene& scene_ = inputs_.scene;
  TriangleTree motions_;
  std::span<const Vec3> motion_;
  std::vector<ExtremeMask> partners_;
};

/// By point: `scale` × the displacement under `extreme` and its correctives.
std::vector<Vec3> computeExtremeMotion(const CollisionScene& scene, const PoseSpace& poseSpace,
                                       const ChannelWeight& extreme, double scale) {
  const std::vector<double> weights = poseSpace.computeWeights({extreme});
  std::vector<Vec3> motion(scene.rest.size());
  for (std::size_t channel = 0; channel < weights.size(); ++channel)
    addMotion(scene.channels[channel], scale * weights[channel], motion);
  return motion;
}

/// Linear morphing follows the chord of an arc, so a lid can enter the eyeball halfway through a blink.
constexpr auto kIntermediateFractions = std::to_array<double>({0.5, 0.75, 0.25});
/// A pair is reported separately if its visible area is this many times that of its channels alone.
constexpr float kMinPairAreaRatio = 3;
/// Defects in authored poses rank above those in poses that are only possible.
constexpr float kAuthoredPosePriority = 3;
constexpr int kOnsetSteps = 16;
constexpr int kOnsetRefinements = 6;

/// Whether `whole` has each channel of `part`, with a weight of the same sign.
bool containsChannels(const Combination& whole, const Combination& part) {
  return std::ranges::all_of(part, [&](const ChannelWeight& required) {
    return std::ranges::any_of(whole, [&](const ChannelWeight& entry) {
      return entry.channel == required.channel && entry.weight * required.weight > 0;
    });
  });
}

bool isCauseOf(const Collision& known, const Combination& combination, const Defect& defect) {
  return containsChannels(combination, known.combination) && known.defect.overlaps(defect);
}

/// Adds a collision, or merges it into an earlier one with the same channels, kind and static part.
Collision& recordCollision(std::vector<Collision>& collisions, Collision added) {
  const auto same = std::ranges::find_if(std::views::reverse(collisions), [&](const Collision& known) {
    return known.defect.kind == added.defect.kind && known.defect.staticPart == added.defect.staticPart &&
           known.combination.size() == added.combination.size() &&
           containsChannels(known.combination, added.combination);
  });
  if (same == collisions.rend()) return collisions.emplace_back(std::move(added));
  const auto getWeight = &ChannelWeight::weight;
  Defect& whole = same->defect;
  if (!std::ranges::equal(added.combination, same->combination, {}, getWeight, getWeight)) {
    // The merged collision keeps the measurements of one pose, and the points of all.
    if (added.defect.visibleArea > kMinPairAreaRatio * whole.visibleArea) {
      std::swap(whole, added.defect);
      same->combination = added.combination;
    }
  } else {
    if (added.defect.visibleArea > whole.visibleArea) std::swap(whole, added.defect);
    whole.visibleArea += added.defect.visibleArea;
    whole.flippedCount += added.defect.flippedCount;
    whole.penetratingPoints.append_range(added.defect.penetratingPoints);
  }
  whole.points.append_range(added.defect.points);
  sortUnique(whole.points);
  return *same;
}

bool isNewToPair(std::span<const Collision> singles, const Combination& pair, const Defect& defect) {
  float singleArea = 0;
  for (const Collision& single : singles)
    singleArea += isCauseOf(single, pair, defect) ? single.defect.visibleArea : 0;
  return defect.visibleArea > kMinPairAreaRatio * singleArea;
}

std::vector<ChannelWeight> collectMovingExtremes(const CollisionScene& scene, const PoseSpace& poseSpace) {
  // An additive in-between is no shape by itself. The authored poses cover it.
  return filterToVector(poseSpace.listExtremes(), [&](const ChannelWeight& entry) {
    return !scene.channels[entry.channel].points.empty() && !poseSpace.getPlayback(entry.channel).isAdditive;
  });
}

/// Two indices of extremes, ordered by descending `candidateCount`.
struct RankedPair {
  std::size_t candidateCount, second, first;

  bool operator<(const RankedPair& other) const {
    return std::tie(other.candidateCount, second, first) <
           std::tie(candidateCount, other.second, other.first);
  }
};

}  // namespace

/// Finds the points at which each extreme weight can cause a defect, alone or paired with one other.
///
/// Displacements add linearly. If two channels together close the gap between a point and a triangle, one of
/// them closes at least half, and all of it at twice its weight. One such query per extreme prunes most
/// pairs.
class BroadPhase {
 public:
  BroadPhase(const CollisionScene& scene, const PoseSpace& poseSpace, std::span<const ChannelWeight> extremes,
             const RestIntersections& restIntersections)
      : candidateSets_(extremes.size()) {
    BroadPhaseInputs inputs{
        scene, restIntersections, {scene.rest, scene.triangles}, std::vector<ExtremeMask>(scene.rest.size())};

    for (std::size_t extreme = 0; extreme < extremes.size(); ++extreme) {
      const std::vector<Vec3> motion = computeExtremeMotion(scene, poseSpace, extremes[extreme], 1);
      Box& sweptBox = candidateSets_[extreme].sweptBox;
      for (Index point = 0; point < motion.size(); ++point) {
        if (getSquaredLength(motion[point]) < scene.tolerance * scene.tolerance) continue;
        inputs.movedBy[point].set(getExtremeBit(extreme));
        sweptBox.add(DVec3(scene.rest[point] + motion[point]));
        for (const Index neighbour : scene.neighbours[point]) sweptBox.add(DVec3(scene.rest[neighbour]));
      }
    }

    parallelFor(extremes.size(), [&](std::size_t extreme) {
      const std::vector<Vec3> doubled = computeExtremeMotion(scene, poseSpace, extremes[extreme], 2);
      const std::vector<ExtremeMask> partners = GapFinder(inputs, doubled).run();
      CandidateSet& candidateSet = candidateSets_[extreme];
      for (Index point = 0; point < partners.size(); ++point) {
        if (partners[point].none()) continue;
        candidateSet.points.push_back(point);
        candidateSet.partners.push_back(partners[point]);
        for (std::size_t bit = 0; bit < std::min(candidateSet.counts.size(), extremes.size()); ++bit)
          candidateSet.counts[bit] += partners[point][bit] ? 1 : 0;
      }
    });
  }

  // `first` and `second` index the constructor's `extremes`.
  /// The sorted candidate points of a pair. Pass `first` == `second` for a single extreme.
  [[nodiscard]] std::vector<Index> getCandidatePoints(std::size_t first, std::size_t second) const {
    const auto collectSharedPoints = [&](const CandidateSet& candidateSet, std::size_t partner) {
      std::vector<Index> points;
      for (std::size_t row = 0; row < candidateSet.points.size(); ++row) {
        if (candidateSet.partners[row][getExtremeBit(partner)]) points.push_back(candidateSet.points[row]);
      }
      return points;
    };
    std::vector<Index> points;
    std::ranges::set_union(collectSharedPoints(candidateSets_[first], second),
                           collectSharedPoints(candidateSets_[second], first), std::back_inserter(points));
    return points;
  }

  /// Estimates the number of candidate points of a pair. Zero only if there are none.
  [[nodiscard]] std::size_t estimateCandidateCount(std::size_t first, std::size_t second) const {
    const CandidateSet &firstSet = candidateSets_[first], &secondSet = candidateSets_[second];
    if (!hasOverlap(firstSet.sweptBox, secondSet.sweptBox)) return 0;
    return firstSet.counts[getExtremeBit(second)] + secondSet.counts[getExtremeBit(first)];
  }

 private:
  struct CandidateSet {
    std::vector<Index> points;
    std::vector<ExtremeMask> partners;  // by row: the extremes that move either side of the gap
    std::array<Index, ExtremeMask().size()> counts{};  // of the rows that have each bit
    Box sweptBox;                                      // of the moved triangles, at rest and posed
  };

  std::vector<CandidateSet> candidateSets_;
};

CollisionSearch::CollisionSearch(const CollisionScene& scene, const PoseSpace& poseSpace, Pruning pruning,
                                 std::size_t maxPairs)
    : scene_(scene),
      poseSpace_(poseSpace),
      pruning_(pruning),
      restIntersections_(*acquirePosedScene()),
      extremes_(collectMovingExtremes(scene, poseSpace)),
      broadPhase_(std::make_shared<BroadPhase>(scene, poseSpace, extremes_, restIntersections_)) {
  for (std::size_t index = 0; index < extremes_.size(); ++index) {
    const ChannelWeight& entry = extremes_[index];
    testPoses_.push_back({{entry}, nullptr, false, index, index});
    if (poseSpace.getPlayback(entry.channel).predecessor) continue;
    for (const double fraction : kIntermediateFractions)
      testPoses_.push_back({{{entry.channel, entry.weight * fraction}}, nullptr, true, index, index});
  }
  planPairs(maxPairs);
  for (const AuthoredPose& pose : poseSpace.authoredPoses()) testPoses_.push_back({pose.combination, &pose});
}

void CollisionSearch::planPairs(std::size_t maxPairs) {
  std::priority_queue<RankedPair> kept;  // with the lowest rank on top
  std::optional<RankedPair> bestSkipped;
  for (std::size_t second = 0; second < extremes_.size(); ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      if (poseSpace_.isExclusivePair(extremes_[first].channel, extremes_[second].channel) ||
          poseSpace_.isSingleSequence({extremes_[first], extremes_[second]}))
        continue;
      const bool isRequired =
          pruning_ == Pruning::Off || poseSpace_.findCorrective({extremes_[first], extremes_[second]});
      const std::size_t candidateCount =
          isRequired ? SIZE_MAX : broadPhase_->estimateCandidateCount(first, second);
      if (candidateCount == 0) continue;
      kept.push({candidateCount, second, first});
      if (kept.size() <= maxPairs) continue;
      bestSkipped = std::min(bestSkipped.value_or(kept.top()), kept.top());
      kept.pop();
      ++skippedPairs_.count;
    }
  }
  skippedPairs_.limit = maxPairs;
  if (bestSkipped)
    skippedPairs_.topCandidate = {extremes_[bestSkipped->first], extremes_[bestSkipped->second]};

  // File order, so that consecutive poses move mostly the same points.
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (; !kept.empty(); kept.pop()) pairs.emplace_back(kept.top().second, kept.top().first);
  std::ranges::sort(pairs);
  for (const auto& [second, first] : pairs)
    testPoses_.push_back({{extremes_[first], extremes_[second]}, nullptr, false, first, second});
}

std::vector<Collision> CollisionSearch::run(const std::function<void()>& onPose) {
  std::vector<std::vector<Defect>> found(testPoses_.size());
  parallelFor(testPoses_.size(), [&](std::size_t testPose) {
    found[testPose] = testForDefects(testPoses_[testPose]);
    if (onPose) onPose();
  });

  std::vector<Collision> collisions;
  std::size_t singleCount = 0;
  for (auto&& [testPose, defects] : std::views::zip(testPoses_, found)) {
    for (Defect& defect : defects) {
      if (testPose.authoredPose) {
        recordAuthoredDefect(*testPose.authoredPose, std::move(defect), collisions);
      } else if (testPose.combination.size() == 1) {
        recordCollision(collisions, {testPose.combination, std::move(defect), testPose.isIntermediate});
        singleCount = collisions.size();
      } else if (isNewToPair(std::span(collisions).first(singleCount), testPose.combination, defect)) {
        recordCollision(collisions, {testPose.combination, std::move(defect)});
      }
    }
  }
  std::erase_if(collisions, [&](const Collision& collision) { return isRotation(collision); });
  classifyIntents(collisions);
  sortDescending(collisions, [](const Collision& collision) {
    return collision.defect.visibleArea * (collision.authoredPoses.empty() ? 1 : kAuthoredPosePriority);
  });
  return collisions;
}

bool CollisionSearch::isRotation(const Collision& collision) const {
  if (collision.defect.kind != DefectKind::Flip || !poseSpace_.isSingleSequence(collision.combination))
    return false;
  return std::ranges::none_of(collision.combination, [&](const ChannelWeight& entry) {
    // An intermediate weight is judged by the end of its path.
    const ChannelWeight extreme{entry.channel,
                                std::copysign(std::max(1.0, std::abs(entry.weight)), entry.weight)};
    return MorphPath(scene_, poseSpace_, extreme).foldsSurface(collision.defect.points);
  });
}

void CollisionSearch::classifyIntents(std::span<Collision> collisions) {
  const Lease posed = acquirePosedScene();
  posed->pose({});
  for (Collision& collision : collisions) {
    if (isRestingOverlay(*posed, collision.defect)) collision.intent = ContactIntent::RestingOverlay;
  }
  for (Collision& collision : collisions) {
    if (collision.combination.size() != 1) continue;
    const auto [channel, weight] = collision.combination.front();
    posed->pose(poseSpace_.computeWeights(poseSpace_.getEndPose({channel, std::copysign(1.0, weight)})));
    if (hidesShell(*posed, collision.defect, collision.isTransient))
      collision.intent = ContactIntent::HiddenShell;
  }
}

double CollisionSearch::findOnset(const Collision& collision) {
  const Lease posed = acquirePosedScene();
  const auto occursAt = [&](double fraction) {
    posed->pose(poseSpace_.computeWeights(collision.combination, fraction));
    return hasDefect(*posed, restIntersections_, collision.defect);
  };
  double step = 1.0 / kOnsetSteps;
  double clearFraction = 0;
  while (clearFraction + step < 1 && !occursAt(clearFraction + step)) clearFraction += step;
  for (int refinement = 0; refinement < kOnsetRefinements; ++refinement) {
    step /= 2;
    if (!occursAt(clearFraction + step)) clearFraction += step;
  }
  return clearFraction + step / 2;
}

CollisionSearch::Lease CollisionSearch::acquirePosedScene() {
  const std::scoped_lock lock(mutex_);
  if (scenePool_.empty()) scenePool_.push_back(std::make_unique<PosedScene>(scene_));
  Lease lease(scenePool_.back().release(), [this](PosedScene* posed) {
    const std::scoped_lock releaseLock(mutex_);
    scenePool_.emplace_back(posed);
  });
  scenePool_.pop_back();
  return lease;
}

std::vector<Defect> CollisionSearch::testForDefects(const TestPose& testPose) {
  const std::vector<double> weights = poseSpace_.computeWeights(testPose.combination);
  const bool isCorrected =
      std::ssize(weights) - std::ranges::count(weights, 0.0) > std::ssize(testPose.combination);
  std::optional<std::vector<Index>> candidates;  // nullopt if the broad phase does not cover `testPose`
  if (pruning_ == Pruning::Off) {
    candidates = createIndices<Index>(scene_.rest.size());
  } else if (!testPose.authoredPose && !isCorrected) {
    candidates = broadPhase_->getCandidatePoints(testPose.first, testPose.second);
  }
  if (candidates && candidates->empty()) return {};
  const Lease posed = acquirePosedScene();
  posed->pose(weights);
  return findDefects(*posed, restIntersections_,
                     candidates ? *candidates : findPointsNearMotion(*posed, weights));
}

std::optional<Defect> CollisionSearch::findMatchingDefect(const Combination& combination,
                                                          const Defect& original) {
  if (combination.empty()) return std::nullopt;
  const Lease posed = acquirePosedScene();
  posed->pose(poseSpace_.computeWeights(combination));
  for (Defect& defect : findDefects(*posed, restIntersections_, original.points)) {
    if (defect.overlaps(original)) return std::move(defect);
  }
  return std::nullopt;
}

Collision CollisionSearch::minimizePose(Collision collision) {
  const Defect original = collision.defect;
  Combination weakestFirst = collision.combination;
  std::ranges::stable_sort(weakestFirst, {}, [](const auto& entry) { return std::abs(entry.weight); });
  for (const ChannelWeight& candidate : weakestFirst) {
    Combination reduced = collision.combination;
    const auto isRemoved = [&](const ChannelWeight& entry) {
      return poseSpace_.isSingleSequence({entry, candidate});
    };
    if (std::erase_if(reduced, isRemoved) == 0) continue;
    if (auto defect = findMatchingDefect(reduced, original)) collision = {reduced, std::move(*defect)};
  }
  return collision;
}

void CollisionSearch::recordAuthoredDefect(const AuthoredPose& pose, Defect defect,
                                           std::vector<Collision>& collisions) {
  // A known cause must also reproduce the defect at this pose's weights, which may be much lower.
  const auto known = std::ranges::find_if(collisions, [&](const Collision& other) {
    if (!isCauseOf(other, pose.combination, defect)) return false;
    Combination subset = pose.combination;
    std::erase_if(subset, [&](const ChannelWeight& entry) {
      return std::ranges::none_of(other.combination, [&](const ChannelWeight& cause) {
        return poseSpace_.isSingleSequence({entry, cause});
      });
    });
    return findMatchingDefect(subset, defect).has_value();
  });
  Collision& cause = known != collisions.end()
                         ? *known
                         : recordCollision(collisions, minimizePose({pose.combination, std::move(defect)}));
  if (cause.authoredPoses.empty() || cause.authoredPoses.back()->source != pose.source)
    cause.authoredPoses.push_back(&pose);
}

}  // namespace morphlint::collision
