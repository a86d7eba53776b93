#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/limits.hpp"
#include "geometry/collision/defect.hpp"
#include "geometry/collision/pose_space.hpp"

namespace morphlint::collision {

/// Why a collision is part of the rig's design. See intended_contact.hpp.
enum class ContactIntent { None, RestingOverlay, HiddenShell };

/// A defect, with the smallest combination that causes it.
struct Collision {
  Combination combination;
  Defect defect;
  bool isTransient = false;  // occurs at intermediate weights, but not at the end of the range
  std::vector<const AuthoredPose*> authoredPoses;  // one pose for each source
  ContactIntent intent = ContactIntent::None;
};

/// The channel pairs that were not tested because of the pair limit.
struct SkippedPairs {
  std::size_t count = 0;
  std::size_t limit = 0;
  Combination topCandidate;
};

enum class Pruning { On, Off };
class BroadPhase;

/// Tests each channel, each pair that passes the broad phase, and each authored pose for defects. The
/// constructor's arguments must outlive it.
class CollisionSearch {
 public:
  CollisionSearch(const CollisionScene& scene, const PoseSpace& poseSpace, Pruning pruning = Pruning::On,
                  std::size_t maxPairs = Limits().pairs);

  [[nodiscard]] std::size_t poseCount() const { return testPoses_.size(); }
  [[nodiscard]] const SkippedPairs& skippedPairs() const { return skippedPairs_; }

  /// Most visible first. `onPose` is called from any thread, once for each pose.
  std::vector<Collision> run(const std::function<void()>& onPose = {});
  /// The fraction of the weights of `collision` at which its defect first occurs.
  double findOnset(const Collision& collision);

 private:
  struct TestPose {
    Combination combination;
    const AuthoredPose* authoredPose = nullptr;
    bool isIntermediate = false;
    std::size_t first = 0, second = 0;  // into `extremes_`; equal for one channel, unused if authored
  };
  using Lease = std::unique_ptr<PosedScene, std::function<void(PosedScene*)>>;

  void planPairs(std::size_t maxPairs);
  /// Takes a posed scene from the pool, for exclusive use by the calling thread.
  Lease acquirePosedScene();
  std::vector<Defect> testForDefects(const TestPose& testPose);
  /// The defect that overlaps `original` under `combination`, if any.
  std::optional<Defect> findMatchingDefect(const Combination& combination, const Defect& original);
  /// Removes each channel, or sequence of in-betweens, that is not needed to reproduce the defect.
  Collision minimizePose(Collision collision);
  void recordAuthoredDefect(const AuthoredPose& pose, Defect defect, std::vector<Collision>& collisions);
  /// Whether `collision` is a flip only relative to the rest pose, and no path of its channels folds.
  [[nodiscard]] bool isRotation(const Collision& collision) const;
  void classifyIntents(std::span<Collision> collisions);

  const CollisionScene& scene_;
  const PoseSpace& poseSpace_;
  const Pruning pruning_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<PosedScene>> scenePool_;
  const RestIntersections restIntersections_;
  const std::vector<ChannelWeight> extremes_;
  const std::shared_ptr<const BroadPhase> broadPhase_;
  std::vector<TestPose> testPoses_;  // single channels, then pairs, then authored poses
  SkippedPairs skippedPairs_;
};

}  // namespace morphlint::collision
