#pragma once

#include <deque>

#include "base/limits.hpp"
#include "rules/collision/context.hpp"
#include "rules/cost/engine.hpp"

namespace morphlint {

/// Called from any thread with the number of poses searched so far.
using PoseProgress = std::function<void(std::size_t done, std::size_t total)>;

/// The search of a file's poses for intersections and flipped triangles.
class DeepSearch {
 public:
  /// Runs the search. Skips targets with invalid positions or flipped triangles in `diagnostics`.
  DeepSearch(const AssetContext& context, const Diagnostics& diagnostics, const Limits& limits,
             const PoseProgress& progress);

  /// One per morph group.
  [[nodiscard]] const std::vector<PoseSearchResult>& results() const { return results_; }

 private:
  /// Its members refer to each other, so it never moves.
  struct MorphGroupSearch {
    MorphGroupSearch(const Asset& asset, collision::CollisionScene sourceScene,
                     std::span<const ResolvedMeshContract* const> meshContracts, const Limits& limits)
        : scene(std::move(sourceScene)),
          poseSpace(asset, scene, meshContracts),
          search(scene, poseSpace, collision::Pruning::On, limits.pairs) {}

    const collision::CollisionScene scene;
    const collision::PoseSpace poseSpace;
    collision::CollisionSearch search;
  };

  std::deque<MorphGroupSearch> searches_;
  std::vector<PoseSearchResult> results_;
};

struct DeformationOptions {
  const Engine* engine = nullptr;
  bool worldBounds = false;
};

struct CollisionOptions {
  bool deep = false;
  PoseProgress progress;
};

/// Inputs of the rules other than the asset. A check whose input is absent is skipped.
struct RuleOptions {
  ComparisonInputs expected;
  const Engine* engine = nullptr;
  CollisionOptions collision;
  Limits limits;
  Stage firstStage = Stage::Structure, lastStage = Stage::Cost;
  /// The asset merged with its `--with` files; null if there are none.
  const AssetContext* characterContext = nullptr;
};

/// Runs the stages over one asset. Returns the diagnostics in order of creation, and the bounds and costs
/// of its meshes.
FileResult runRules(const AssetContext& context, const RuleOptions& options);

/// Returns the first error of the structure stage that invalidates at least `minimum`.
std::optional<Diagnostic> findStructuralDamage(const AssetContext& context,
                                               Damage minimum = Damage::Declarations);

}  // namespace morphlint
