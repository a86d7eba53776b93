#pragma once

#include <functional>
#include <span>
#include <string>

#include "geometry/collision/attachments.hpp"
#include "geometry/collision/search.hpp"
#include "rules/diagnostic_helpers.hpp"

namespace morphlint::collision {

/// A searched collision scene, with the mapping from its channels and points to the file's targets and
/// vertices.
struct CollisionContext {
  const AssetContext& assetContext;
  const CollisionScene& scene;
  const PoseSpace& poseSpace;
  CollisionSearch& search;

  [[nodiscard]] const Mesh& getMeshAt(Index point) const {
    return assetContext.asset.meshes[scene.getPart(point).mesh];
  }
  [[nodiscard]] std::optional<std::size_t> findTargetIn(const Mesh& mesh, std::size_t channel) const;
  /// The name of the first target of `channel`. Empty if it has none.
  [[nodiscard]] const std::string& getTargetName(std::size_t channel) const {
    const MeshTarget& firstTarget = scene.channels[channel].targets.front();
    return assetContext.asset.meshes[firstTarget.mesh].targetNames[firstTarget.target];
  }
  /// Whether the contract allows `rule` for any target of `settings`.
  [[nodiscard]] bool isAllowed(const Combination& settings, const Rule& rule) const;

  /// Creates a diagnostic on `mesh`, with the pose and with those of `points` that belong to `mesh`.
  [[nodiscard]] Diagnostic createDiagnostic(const Rule& rule, const Mesh& mesh, const Combination& settings,
                                            std::span<const Index> points) const;
  /// Creates a diagnostic on the colliding mesh that has most of the pose's targets, with notes on the
  /// location, the onset weight and the clips or expressions that play the pose.
  [[nodiscard]] Diagnostic createDiagnostic(const Rule& rule, const Collision& collision, double onset) const;

  /// Formats a note on why `channel` does not move `mesh`: its target is missing, empty or different.
  [[nodiscard]] std::string formatMissingTargetNote(const Mesh& mesh, std::size_t channel) const;
  /// Formats a length in the scene's normalized `units`: "3.2 mm".
  [[nodiscard]] std::string formatDistance(double units) const { return formatMetres(units * scene.unit); }
  /// "`jawOpen`"
  [[nodiscard]] std::string formatLabel(std::size_t channel) const;
  /// "`jawOpen` with `smile` at 0.5"
  [[nodiscard]] std::string formatLabel(const Combination& settings) const;
  /// Whether `settings` lies on a sequence of in-betweens, and so is not reached from the rest pose.
  [[nodiscard]] bool isInBetweenPose(const Combination& settings) const;
};

/// Reports the collisions of `kind` within a morph group, most visible first. Similar ones become a note on
/// the first, and those beyond the listing limit become one info diagnostic. `formatEffect` returns the
/// message's predicate: "turns 14 triangles inside out".
void reportRanked(const CollisionContext& context, const Rule& rule, DefectKind kind,
                  std::span<const Collision> collisions,
                  const std::function<std::string(const Defect&)>& formatEffect, Diagnostics& diagnostics);

/// Returns the note that explains why `collision` is only info, or nothing if it is a warning.
std::optional<std::string_view> findDowngradeReason(const CollisionContext& context,
                                                    const Collision& collision);

}  // namespace morphlint::collision

namespace morphlint {

/// The collisions of one morph group, most visible first, and the attachment of each part.
struct PoseSearchResult {
  collision::CollisionContext context;
  std::vector<collision::Collision> collisions;
  std::vector<collision::Attachment> fits;  // by part

  /// The most visible warning-level intersection of `part` with its host under a channel that it follows too
  /// weakly, or null. `part-mismatch` reports it.
  [[nodiscard]] const collision::Collision* findWeakMotionCollision(Index part, std::size_t channel) const;
  /// Whether `collision` is between a part and its host, and involves a channel that has such an
  /// intersection.
  [[nodiscard]] bool isCausedByWeakMotion(const collision::Collision& collision) const;
};

}  // namespace morphlint
