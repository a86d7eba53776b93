// A corrective is solved iteratively: find defects as `check --deep` does, add a contact for each point
// involved, and solve for the smallest smooth displacement that satisfies all contacts so far.

#include <map>
#include <ranges>

#include "edit/correct/corrective.hpp"
#include "geometry/statistics.hpp"

namespace morphlint::synthesis {
namespace {

/// A combination causes a defect if its visible area exceeds this multiple of that under single drivers.
constexpr float kMinAreaGrowth = 1.5F;
/// Fractions of the requested weights that are also corrected, where possible.
constexpr auto kIntermediateFractions = std::to_array<double>({0.75, 0.5});
/// Product activation is too small to correct a defect whose onset is below this weight.
constexpr double kProductOnset = 0.5;
/// A candidate fails if more than this fraction of the initial visible area remains, even without a warning.
constexpr float kMaxRemainingAreaFraction = 0.25F;
constexpr int kMaxSolverIterations = 8;
/// Falloff length in defect depths or edge lengths, whichever is longer. A shorter one makes a spike.
constexpr double kFalloffFactor = 1.5;
/// In scene units: 3 mm on a face.
constexpr double kMinFalloffLength = 0.01;
/// Multiplies the falloff length in the last attempt, which deforms more but clears more cases.
constexpr double kWideFalloffFactor = 2.5;
/// In scene tolerances. Smaller displacements are zeroed, which keeps the target sparse.
constexpr float kMinCorrectiveDisplacement = 0.05F;
/// Gap to leave, in scene tolerances, so that curvature and rounding do not close it again.
constexpr float kClearance = 2;
/// Fraction of its rest height to which a flipped triangle is restored.
constexpr float kRestoredHeightFraction = 0.2F;
/// A contact within one triangle works against the full stiffness of the surface, so it is weighted up.
constexpr double kFlipWeight = 3;

/// The direction in which a penetrating point is pushed out of a surface.
enum class SeparationMode {
  Shortest,       // along the surface normal
  ReverseMotion,  // against its relative motion: longer, but never into a fold
};

Contact makePenetrationContact(const PosedScene& posed, Index point, Index triangle, SeparationMode mode) {
  const std::span<const Vec3> positions = posed.positions();
  const Triangle& corners = posed.scene.triangles[triangle];
  const Vec3 barycentric = collision::findClosestBarycentric(positions, corners, positions[point]);
  const float height = collision::computePlaneDistance(positions, corners, positions[point]);
  Vec3 direction =
      normalizeOrZero(collision::computeFaceNormal(positions, corners)) * (height > 0 ? -1.0F : 1.0F);
  float distance = std::abs(height);
  const Vec3 reverseMotion =
      posed.interpolateDisplacement({.triangle = triangle, .barycentric = barycentric}) -
      posed.getDisplacement(point);
  if (const float normalComponent = glm::dot(reverseMotion, direction);
      mode == SeparationMode::ReverseMotion && normalComponent > 0) {
    distance = glm::length(reverseMotion) * std::min(1.0F, distance / normalComponent);
    direction = normalizeOrZero(reverseMotion);
  }
  return {makeRelativePositionRow(point, corners, barycentric), DVec3(direction),
          distance + kClearance * posed.scene.tolerance};
}

/// Linear constraints on the displacements from the pose of `posed` that remove `defect` if its surfaces are
/// planar.
std::vector<Contact> buildPenetrationContacts(const PosedScene& posed,
                                              const collision::RestIntersections& restIntersections,
                                              const Defect& defect, SeparationMode mode) {
  std::vector<Contact> contacts;
  for (const collision::Penetration& penetration : findPenetrations(posed, restIntersections, defect))
    contacts.push_back(makePenetrationContact(posed, penetration.point, penetration.triangle, mode));
  if (!contacts.empty()) return contacts;
  // Only edges intersect: push back the endpoint that changed sides of the triangle.
  for (const collision::Crossing& crossing : findCrossings(posed, defect.points)) {
    if (restIntersections.contains(crossing)) continue;
    const Triangle& corners = posed.scene.triangles[crossing.hit.triangle];
    for (const Index end : {crossing.from, crossing.to}) {
      const auto getHeight = [&](std::span<const Vec3> positions) {
        return collision::computePlaneDistance(positions, corners, positions[end]);
      };
      if (getHeight(posed.scene.rest) * getHeight(posed.positions()) < 0)
        contacts.push_back(makePenetrationContact(posed, end, crossing.hit.triangle, mode));
    }
  }
  return contacts;
}

/// The contact that moves the corner opposite a flipped triangle's longest edge back across that edge.
Contact makeUnflipContact(const PosedScene& posed, Triangle corners) {
  const std::span<const Vec3> positions = posed.positions();
  const auto getOppositeEdge = [&](std::size_t corner) {
    return positions[corners[(corner + 2) % 3]] - positions[corners[(corner + 1) % 3]];
  };
  const std::array lengths{getSquaredLength(getOppositeEdge(0)), getSquaredLength(getOppositeEdge(1)),
                           getSquaredLength(getOppositeEdge(2))};
  std::ranges::rotate(corners, corners.begin() + (std::ranges::max_element(lengths) - lengths.begin()));
  const Vec3 edge = getOppositeEdge(0), offset = positions[corners[0]] - positions[corners[1]];
  const Vec3 normal = collision::computeFaceNormal(posed.scene.rest, corners);
  const Vec3 inward = normalizeOrZero(glm::cross(normal, edge));
  const double edgeParameter = glm::dot(offset, edge) / getSquaredLength(edge);
  const float restEdgeLength = glm::distance(posed.scene.rest[corners[1]], posed.scene.rest[corners[2]]);
  const float height =
      kRestoredHeightFraction * glm::length(normal) / std::max(restEdgeLength, glm::length(edge));
  return {{{corners[0], kFlipWeight},
           {corners[1], kFlipWeight * (edgeParameter - 1)},
           {corners[2], -kFlipWeight * edgeParameter}},
          DVec3(inward),
          kFlipWeight * (height - glm::dot(offset, inward))};
}

std::vector<Contact> buildFlipContacts(const PosedScene& posed, const Defect& defect) {
  std::vector<Contact> contacts;
  const collision::CollisionScene& scene = posed.scene;
  for (const Index point : defect.points) {
    for (const Index triangle : scene.pointTriangles[point]) {
      const Triangle& corners = scene.triangles[triangle];
      if (corners[0] != point || !defect.containsPoint(corners[1]) || !defect.containsPoint(corners[2]))
        continue;
      if (glm::dot(collision::computeFaceNormal(scene.rest, corners),
                   collision::computeFaceNormal(posed.positions(), corners)) < 0)
        contacts.push_back(makeUnflipContact(posed, corners));
    }
  }
  return contacts;
}

/// One pose in which the corrective is evaluated.
struct TestPose {
  Collision pose;
  bool isRequired = true;           // the corrected pose must have no warning
  double weight = 1;                // of the corrective
  std::vector<Index> defectPoints;  // points of the pose's defects before correction
};

struct Fault {
  Defect defect;
  std::vector<Contact> contacts;
  float singleDriverArea = 0;  // visible area of the overlapping defects under single drivers
};

/// The corrective's displacements after one iteration, with their score.
struct Iterate {
  std::vector<Vec3> displacements;
  bool failed = true;
  float visibleArea = INFINITY;
  float maxDisplacement = 0;
};

/// A copy of `scene` with a single channel over all points, so that any displacements can be applied.
collision::CollisionScene createDeformableScene(collision::CollisionScene scene) {
  scene.channels = {collision::MorphChannel{.points = createIndices<Index>(scene.rest.size())}};
  return scene;
}

Combination scaleCombination(Combination combination, double fraction) {
  for (ChannelWeight& entry : combination) entry.weight *= fraction;
  return combination;
}

class CorrectiveSolver {
 public:
  CorrectiveSolver(const SolverContext& solverContext, std::span<const CorrectiveSolution* const> others)
      : solverContext_(solverContext), others_(others) {}

  CorrectiveSolution run(const CorrectiveRequest& request) {
    for (const ChannelWeight& entry : request.drivers) {
      const WeightRange range = getWeightRange(entry.channel);
      result_.rule.drivers.push_back(entry.channel);
      result_.fullWeights.push_back({entry.channel, entry.weight > 0 ? std::max(range.max, entry.weight)
                                                                     : std::min(range.min, entry.weight)});
    }
    if (!planTestPoses(request)) return result_;

    const LaplacianDeformer deformer =
        solverContext_.createDeformer(result_.fullWeights, computePoseMotion(result_.fullWeights));
    const double falloffLength =
        std::max(kMinFalloffLength, kFalloffFactor * std::max(result_.depth, computeMedianEdgeLength()));
    Iterate best = solveIteratively(deformer, SeparationMode::Shortest, falloffLength);
    if (Iterate other = solveIteratively(deformer, SeparationMode::ReverseMotion, falloffLength);
        std::pair(other.failed, other.maxDisplacement) < std::pair(best.failed, best.maxDisplacement))
      best = std::move(other);
    if (best.failed)
      best = solveIteratively(deformer, SeparationMode::ReverseMotion, kWideFalloffFactor * falloffLength);
    result_.maxDisplacement = best.maxDisplacement;
    result_.outcome = best.failed ? CorrectiveOutcome::Failed : CorrectiveOutcome::Cleared;
    if (!best.failed) storeSolution(best.displacements, deformer);
    return result_;
  }

 private:
  [[nodiscard]] WeightRange getWeightRange(std::size_t channel) const {
    const collision::MeshTarget& firstTarget = context_.scene.channels[channel].targets.front();
    return context_.assetContext.meshes[firstTarget.mesh]->resolvedContract.targets[firstTarget.target].range;
  }

  [[nodiscard]] std::vector<Vec3> computePoseMotion(const Combination& combination) const {
    const std::vector<double> weights = context_.poseSpace.computeWeights(combination);
    std::vector<Vec3> motion = zeroDisplacements_;
    for (std::size_t channel = 0; channel < weights.size(); ++channel)
      addMotion(context_.scene.channels[channel], weights[channel], motion);
    for (const CorrectiveSolution* other : others_)
      addMotion(other->shape, other->rule.computeWeight(weights), motion);
    return motion;
  }

  void applyMotion(std::vector<Vec3> motion) {
    scene_.channels[0].deltas = std::move(motion);
    posed_.pose(std::array{1.0});
  }

  /// The points near those that `displacements` moves, in the current pose.
  std::vector<Index> findNearbyPoints(std::vector<Vec3> displacements) {
    scene_.channels[0].deltas = std::move(displacements);
    return collision::findPointsNearMotion(posed_, std::array{1.0});
  }

  [[nodiscard]] std::vector<Defect> findDefectsAt(std::span<const Index> points) const {
    return collision::findDefects(posed_, solverContext_.restIntersections, points);
  }

  /// The defects of the current pose that no single driver causes. Changes the pose of `posed_`.
  std::vector<Fault> findCombinationFaults(std::span<const Index> candidatePoints,
                                           const Combination& combination, SeparationMode mode) {
    std::vector<Fault> faults;
    std::vector<Index> points;
    for (const Defect& defect : findDefectsAt(candidatePoints)) {
      faults.push_back(
          {defect, defect.kind == DefectKind::Flip
                       ? buildFlipContacts(posed_, defect)
                       : buildPenetrationContacts(posed_, solverContext_.restIntersections, defect, mode)});
      points.append_range(defect.points);
    }
    sortUnique(points);
    for (const ChannelWeight& entry : combination) {
      if (faults.empty() || !std::ranges::contains(result_.rule.drivers, entry.channel)) continue;
      applyMotion(computePoseMotion({entry}));
      for (const Defect& defect : findDefectsAt(points)) {
        for (Fault& fault : faults)
          fault.singleDriverArea += defect.overlaps(fault.defect) ? defect.visibleArea : 0;
      }
    }
    std::erase_if(faults, [](const Fault& fault) {
      return !(fault.defect.visibleArea > kMinAreaGrowth * fault.singleDriverArea);
    });
    return faults;
  }

  /// Returns true if the pose is new and has a defect.
  bool addTestPose(Collision requestedPose, bool isRequired) {
    const auto isSamePose = [&](const TestPose& testPose) {
      return std::ranges::equal(
          testPose.pose.combination, requestedPose.combination,
          [](const auto& a, const auto& b) { return a.channel == b.channel && a.weight == b.weight; });
    };
    if (std::ranges::any_of(testPoses_, isSamePose)) return false;
    TestPose& testPose = testPoses_.emplace_back(std::move(requestedPose), isRequired);
    const std::vector<Vec3> motion = computePoseMotion(testPose.pose.combination);
    applyMotion(motion);
    const std::vector<Index> candidatePoints =
        isRequired ? findNearbyPoints(motion) : testPoses_.front().defectPoints;
    for (const Fault& fault :
         findCombinationFaults(candidatePoints, testPose.pose.combination, SeparationMode::Shortest)) {
      const Defect& defect = fault.defect;
      testPose.defectPoints.append_range(defect.points);
      result_.depth = std::max(result_.depth, defect.depth);
      initialArea_ += isRequired ? defect.visibleArea : 0;
      if (isRequired) hasEarlyOnset_ = hasEarlyOnset_ || hasEarlyOnset(testPose.pose.combination, defect);
    }
    sortUnique(testPose.defectPoints);
    return !testPose.defectPoints.empty();
  }

  bool hasEarlyOnset(const Combination& combination, const Defect& defect) {
    const double maxWeight =
        computeMaximum(combination, [](const auto& entry) { return std::abs(entry.weight); });
    applyMotion(computePoseMotion(scaleCombination(combination, std::min(1.0, kProductOnset / maxWeight))));
    return solverContext_.hasDefect(posed_, defect);
  }

  /// Adds the test poses and selects the activation. Returns false if no requested pose has a defect.
  bool planTestPoses(const CorrectiveRequest& request) {
    bool needed = false;
    for (const Collision& entry : request.poses) needed |= addTestPose(entry, true);
    if (!needed) return false;
    // Users can exceed the requested weights, so the ends of the ranges are tested too.
    addTestPose({.combination = result_.fullWeights}, true);
    for (const double fraction : kIntermediateFractions)
      addTestPose({.combination = scaleCombination(request.drivers, fraction)}, false);
    for (const Combination& clipPose : request.clipPoses) addTestPose({.combination = clipPose}, false);

    // The minimum of a negative weight and zero would activate the corrective under a single target.
    const bool signedDrivers = std::ranges::any_of(result_.fullWeights, [&](const ChannelWeight& entry) {
      return entry.weight < 0 || getWeightRange(entry.channel).min < 0;
    });
    if (!signedDrivers && (hasEarlyOnset_ || result_.fullWeights.size() > 2))
      result_.rule.activation = Corrective::Activation::Minimum;
    for (TestPose& testPose : testPoses_)
      testPose.weight =
          result_.rule.computeWeight(context_.poseSpace.computeWeights(testPose.pose.combination));
    return true;
  }

  /// Whether `check` would warn of `faults`, whose visible areas it sums by defect kind.
  [[nodiscard]] bool hasWarning(std::span<const Fault> faults, Collision merged) const {
    for (const DefectKind kind : {DefectKind::Intersection, DefectKind::Flip}) {
      float visibleArea = 0;
      merged.defect = {};
      for (const Fault& fault : faults) {
        if (fault.defect.kind != kind || fault.defect.staticPart) continue;
        visibleArea += fault.defect.visibleArea;
        if (fault.defect.visibleArea > merged.defect.visibleArea) merged.defect = fault.defect;
      }
      merged.defect.visibleArea = visibleArea;
      if (visibleArea > 0 && !findDowngradeReason(context_, merged)) return true;
    }
    return false;
  }

  /// Keyed by test pose and leading points, so that a newer contact replaces an older one.
  using ContactMap = std::map<std::tuple<std::size_t, Index, Index>, Contact>;

  /// Scores `displacements` in all test poses, and adds contacts for the remaining defects.
  Iterate evaluateCandidate(std::vector<Vec3> displacements, SeparationMode mode, ContactMap& contacts) {
    Iterate candidate{std::move(displacements), false, 0};
    float requiredArea = 0;
    for (std::size_t index = 0; index < testPoses_.size(); ++index) {
      const TestPose& testPose = testPoses_[index];
      std::vector<Vec3> motion = computePoseMotion(testPose.pose.combination);
      for (std::size_t point = 0; point < motion.size(); ++point)
        motion[point] += static_cast<float>(testPose.weight) * candidate.displacements[point];
      applyMotion(std::move(motion));
      std::vector<Index> candidatePoints = findNearbyPoints(candidate.displacements);
      candidatePoints.append_range(testPose.defectPoints);
      sortUnique(candidatePoints);

      std::vector<Fault> faults = findCombinationFaults(candidatePoints, testPose.pose.combination, mode);
      candidate.failed = candidate.failed || (testPose.isRequired && hasWarning(faults, testPose.pose));
      for (Fault& fault : faults) {
        candidate.visibleArea += fault.defect.visibleArea;
        requiredArea += testPose.isRequired ? fault.defect.visibleArea : 0;
        const bool isFlip = fault.defect.kind == DefectKind::Flip;
        for (Contact& contact : fault.contacts) {
          contact.direction *= testPose.weight < 0 ? -1 : 1;
          contact.minDisplacement /= std::abs(testPose.weight);
          for (const Term& term : contact.points)
            contact.minDisplacement +=
                term.factor * glm::dot(contact.direction, DVec3(candidate.displacements[term.unknown]));
          const std::tuple key(index, contact.points[0].unknown,
                               isFlip ? contact.points[1].unknown : kNoIndex);
          if (std::isfinite(contact.minDisplacement)) contacts[key] = std::move(contact);
        }
      }
    }
    candidate.failed = candidate.failed || requiredArea > kMaxRemainingAreaFraction * initialArea_;
    return candidate;
  }

  /// Over the edges at defect points.
  [[nodiscard]] float computeMedianEdgeLength() const {
    std::vector<float> lengths{0};
    for (const TestPose& testPose : testPoses_) {
      for (const Index point : testPose.defectPoints) {
        for (const Index neighbour : scene_.neighbours[point])
          lengths.push_back(glm::distance(scene_.rest[point], scene_.rest[neighbour]));
      }
    }
    return computeQuantile(std::move(lengths), 0.5);
  }

  Iterate solveIteratively(const LaplacianDeformer& deformer, SeparationMode mode, double falloffLength) {
    const float threshold = kMinCorrectiveDisplacement * scene_.tolerance;
    const auto isNegligible = [&](const Vec3& delta) { return !(glm::length(delta) > threshold); };
    Iterate best;
    ContactMap contacts;
    Iterate candidate = evaluateCandidate(zeroDisplacements_, mode, contacts);
    for (int iteration = 0; iteration < kMaxSolverIterations && candidate.visibleArea > 0; ++iteration) {
      auto contactList = contacts | std::views::values | std::ranges::to<std::vector<Contact>>();
      std::vector<Vec3> displacements =
          deformer.solveContacts(contactList, falloffLength, candidate.displacements);
      std::ranges::replace_if(displacements, isNegligible, Vec3(0));
      candidate = evaluateCandidate(std::move(displacements), mode, contacts);
      if (std::pair(candidate.failed, candidate.visibleArea) < std::pair(best.failed, best.visibleArea)) {
        best = candidate;
      } else if (!best.failed) {
        break;
      }
    }
    for (const Vec3& displacement : best.displacements)
      best.maxDisplacement = std::max(best.maxDisplacement, glm::length(displacement));
    return best;
  }

  void storeSolution(std::span<const Vec3> displacements, const LaplacianDeformer& deformer) {
    for (Index point = 0; point < displacements.size(); ++point) {
      if (displacements[point] == Vec3(0)) continue;
      result_.shape.points.push_back(point);
      result_.shape.deltas.push_back(displacements[point]);
    }
    const double weight = result_.rule.computeWeight(context_.poseSpace.computeWeights(result_.fullWeights));
    for (const ChannelWeight& driver : result_.fullWeights) {
      const collision::MorphChannel& channel = context_.scene.channels[driver.channel];
      double opposingProduct = 0, energy = 0;
      for (std::size_t row = 0; row < channel.points.size(); ++row) {
        const double area = deformer.getArea(deformer.toNode(channel.points[row]));
        opposingProduct -= area * glm::dot(displacements[channel.points[row]], channel.deltas[row]);
        energy += area * getSquaredLength(channel.deltas[row]);
      }
      double& fraction = result_.cancelledFraction;
      if (energy > 0) fraction = std::max(fraction, weight * opposingProduct / (driver.weight * energy));
    }
  }

  const SolverContext& solverContext_;
  const CollisionContext& context_ = solverContext_.collisionContext;
  std::span<const CorrectiveSolution* const> others_;
  collision::CollisionScene scene_ = createDeformableScene(context_.scene);
  PosedScene posed_{scene_};
  const std::vector<Vec3> zeroDisplacements_ = std::vector<Vec3>(scene_.rest.size());
  std::vector<TestPose> testPoses_;
  float initialArea_ = 0;
  bool hasEarlyOnset_ = false;
  CorrectiveSolution result_;
};

/// A shell is soft if a target changes an edge length by this fraction. Teeth and eyeballs stay below it.
constexpr float kMinSoftStrain = 0.1F;
/// It is also soft if a target moves it but leaves this fraction of its points fixed, unlike a rotation.
constexpr float kMinStaticFraction = 0.2F;
/// Relative to a soft shell: a lip deforms against teeth, and two rigid shells can still be separated.
constexpr double kRigidStiffness = 100;
/// Cell size of the weld grid, as a fraction of the scene's tolerance.
constexpr float kWeldCellFraction = 0.1F;

std::vector<bool> findSoftShells(const collision::CollisionScene& scene) {
  std::vector<bool> soft(scene.rest.size());
  std::vector<float> shellSizes(scene.rest.size());
  for (const Index shell : scene.pointToShell) ++shellSizes[shell];
  for (const collision::MorphChannel& channel : scene.channels) {
    const std::vector<Vec3> motion = computeDisplacements(scene, channel);
    for (const Index point : channel.points) {
      if (soft[scene.pointToShell[point]]) continue;
      soft[scene.pointToShell[point]] = std::ranges::any_of(scene.neighbours[point], [&](Index neighbour) {
        const Vec3 edge = scene.rest[neighbour] - scene.rest[point];
        const float stretch = glm::length(edge + motion[neighbour] - motion[point]) - glm::length(edge);
        return std::abs(stretch) > kMinSoftStrain * glm::length(edge) + scene.tolerance;
      });
    }
    std::map<Index, float> movedCounts;
    for (const Index point : channel.points) ++movedCounts[scene.pointToShell[point]];
    for (const Index point : channel.points) {
      const Index shell = scene.pointToShell[point];
      if (glm::length(motion[point]) > scene.tolerance &&
          movedCounts[shell] < (1 - kMinStaticFraction) * shellSizes[shell])
        soft[shell] = true;
    }
  }
  return soft;
}

}  // namespace

CorrectiveSolution solveCorrective(const SolverContext& solverContext, const CorrectiveRequest& request,
                                   std::span<const CorrectiveSolution* const> others) {
  return CorrectiveSolver(solverContext, others).run(request);
}

SolverContext::SolverContext(const PoseSearchResult& searchResult)
    : collisionContext(searchResult.context),
      restIntersections(PosedScene(collisionContext.scene)),
      attachments_(searchResult.fits),
      softShells_(findSoftShells(collisionContext.scene)) {}

bool SolverContext::hasAllDrivers(const collision::Part& part, const Combination& drivers) const {
  const Mesh& mesh = collisionContext.assetContext.asset.meshes[part.mesh];
  return std::ranges::all_of(drivers, [&](const ChannelWeight& driver) {
    return collisionContext.findTargetIn(mesh, driver.channel).has_value();
  });
}

LaplacianDeformer SolverContext::createDeformer(const Combination& drivers,
                                                std::span<const Vec3> motion) const {
  const collision::CollisionScene& scene = collisionContext.scene;
  const float cellSize = kWeldCellFraction * scene.tolerance;
  std::map<std::array<float, 6>, Index> nodes;
  std::vector<Index> pointToNode;
  for (Index point = 0; point < scene.rest.size(); ++point) {
    const Vec3 cell = glm::round(scene.rest[point] / cellSize), delta = glm::round(motion[point] / cellSize);
    const std::array key{cell.x, cell.y, cell.z, delta.x, delta.y, delta.z};
    pointToNode.push_back(nodes.try_emplace(key, point).first->second);
  }

  LaplacianDeformer deformer(scene.rest, scene.triangles, std::move(pointToNode));
  const auto isSoft = [&](Index point) -> bool { return softShells_[scene.pointToShell[point]]; };
  for (std::size_t index = 0; index < scene.parts.size(); ++index) {
    const collision::Part& part = scene.parts[index];
    const bool pinned = !hasAllDrivers(part, drivers);
    for (Index point = part.firstPoint; point < part.endPoint; ++point)
      deformer.setMinStiffness(point, pinned ? INFINITY : isSoft(point) ? 1 : kRigidStiffness);
    for (const collision::AttachmentPoint& entry : attachments_[index].attachmentPoints) {
      if (!pinned && isSoft(entry.point))
        deformer.attach(entry.point, entry.hostPoint.vertices, entry.hostPoint.barycentric);
    }
  }
  return deformer;
}

}  // namespace morphlint::synthesis
