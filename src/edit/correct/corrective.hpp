#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "edit/target_synthesis/laplacian_deformer.hpp"
#include "edit/transaction/edit_result.hpp"
#include "edit/transaction/transaction.hpp"
#include "geometry/collision/defect.hpp"
#include "rules/collision/context.hpp"

namespace morphlint::synthesis {

using collision::ChannelWeight;
using collision::Collision;
using collision::CollisionContext;
using collision::Combination;
using collision::Defect;
using collision::DefectKind;
using collision::PosedScene;

/// The drivers of one corrective and the poses that it must clear, in the channels of the input file.
struct CorrectiveRequest {
  std::size_t morphGroup = 0;
  Combination drivers;
  std::vector<Collision> poses;        // all drivers are active in each
  std::vector<Combination> clipPoses;  // the full clip poses in which `poses` were found

  [[nodiscard]] bool hasSameDrivers(const CorrectiveRequest& other) const {
    return morphGroup == other.morphGroup &&
           std::ranges::equal(drivers, other.drivers, {}, &ChannelWeight::channel, &ChannelWeight::channel);
  }
};

/// Converts channel indices between two searches of a file, before and after targets were added.
Combination remapCombination(const Combination& combination, const CollisionContext& from,
                             const CollisionContext& to);

/// Creates the request that clears `source`, a collision found in `from`, in the channels of `to`.
CorrectiveRequest createCorrectiveRequest(std::size_t morphGroup, const Collision& source,
                                          const CollisionContext& from, const CollisionContext& to);

/// Parses `a=1,b=1` into one request per morph group in which it sets two or more channels. Throws InputError
/// if there is none.
std::vector<CorrectiveRequest> parseCorrectiveRequests(std::span<const PoseSearchResult> groupResults,
                                                       const Asset& asset, const std::string& pose);

/// Returns the reason why no lip-sync library or VRM runtime sets all of `drivers` at once, if the target
/// names and the file's expressions imply one.
std::optional<std::string_view> findExclusionReason(const CollisionContext& context,
                                                    const Combination& drivers);

/// The data of one morph group that solveCorrective needs. `searchResult` must outlive it.
class SolverContext {
 public:
  explicit SolverContext(const PoseSearchResult& searchResult);

  const CollisionContext& collisionContext;
  const collision::RestIntersections restIntersections;

  /// Whether `part` has a target for each of `drivers`, which a corrective rule on it requires.
  [[nodiscard]] bool hasAllDrivers(const collision::Part& part, const Combination& drivers) const;
  /// Whether `defect` is present in the current pose of `posed`, visibly or not.
  [[nodiscard]] bool hasDefect(const PosedScene& posed, const Defect& defect) const {
    return collision::hasDefect(posed, restIntersections, defect);
  }
  /// Creates the deformer for a corrective of `drivers`. `motion` is their displacement per point: coincident
  /// points are welded only if it is equal, which distinguishes a seam from lips that open.
  [[nodiscard]] LaplacianDeformer createDeformer(const Combination& drivers,
                                                 std::span<const Vec3> motion) const;

 private:
  std::span<const collision::Attachment> attachments_;
  std::vector<bool> softShells_;  // by shell: true if a target bends or stretches it
};

enum class CorrectiveOutcome { NotNeeded, Cleared, Failed };

/// The solved deltas of a corrective and the outcome, in the channels, points and units of a CollisionScene.
struct CorrectiveSolution {
  CorrectiveOutcome outcome = CorrectiveOutcome::NotNeeded;
  Corrective rule;                // `target` is not assigned yet
  Combination fullWeights;        // its drivers, at the ends of their ranges
  collision::MorphChannel shape;  // the deltas; `targets` is empty
  float depth = 0;                // largest defect depth before correction
  float maxDisplacement = 0;      // over all points
  double cancelledFraction = 0;   // largest fraction of a driver's displacement that it cancels
};

/// Solves for the smallest smooth deltas that clear the poses of `request`. `others` are the morph group's
/// other new correctives, which are applied wherever their drivers are active.
CorrectiveSolution solveCorrective(const SolverContext& solverContext, const CorrectiveRequest& request,
                                   std::span<const CorrectiveSolution* const> others);

/// A solved corrective with its request and target name.
struct NamedCorrective {
  CorrectiveRequest request;
  const SolverContext* solverContext = nullptr;
  std::string name;
  CorrectiveSolution solution;
};

EditStep describeCorrective(const NamedCorrective& corrective);
/// The skipped step for a `pose` that gets no corrective.
EditStep describeSkippedPose(std::string cause, const CollisionContext& context, const Combination& pose,
                             std::string_view reason, std::vector<std::string> notes = {});

/// Appends `correctives` as targets to the meshes that they move, with default weights, animation curves and
/// VRM binds. Returns their rules as contract text.
std::string installCorrectives(EditTransaction& transaction, std::span<const NamedCorrective> correctives);

}  // namespace morphlint::synthesis
