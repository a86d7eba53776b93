#include "rules/collision/context.hpp"

namespace morphlint {

constexpr Rule kAttachment{
    .id = "attachment",
    .severity = Severity::Warning,
    .prerequisite = Prerequisite::Deep,
    .summary = "An object that rests on a morphed surface is left behind or pierced (needs --deep)",
    .impact =
        "Parenting and skinning carry an object with bones, never with morph targets. Lashes float where the "
        "lid was, glasses sink into a wider face, and a body comes through its clothes.",
    .detection =
        "Each vertex of an object is bound to the nearest morphed surface, if that is close. The object is "
        "left behind where a target moves a fifth of that surface and the object moves less than half as "
        "far. It is pierced where a pose makes a new intersection that can be seen.",
    .limitations =
        "Objects inside the surface, such as eyeballs and teeth, are only info when they penetrate it. So "
        "are tiny intersections, and those at intermediate weights or by a pair that the file never plays. "
        "Objects that follow by a target of another name pass, as does scenery over twice the size of the "
        "morphed meshes. It cannot detect an object that a script or a bone moves in step with the target.",
    .remedy =
        "Give the object a target of the same name that follows the surface, for instance with Blender's "
        "Surface Deform modifier saved as a shape key, and drive both with one weight.",
};

namespace collision {
namespace {

Diagnostic createPiercingDiagnostic(const CollisionContext& context, const Mesh& object,
                                    const Collision& collision) {
  const Defect& defect = collision.defect;
  const Mesh& crossing = context.getMeshAt(defect.worstPoint);
  Diagnostic diagnostic =
      context.createDiagnostic(kAttachment, collision, context.search.findOnset(collision));
  diagnostic.message = fmt::format(
      "{} pushes {} {} {} {}", context.formatLabel(collision.combination),
      formatMeshLabel(&crossing == &object ? context.getMeshAt(defect.crossedPoint) : crossing),
      context.formatDistance(defect.depth), defect.protrudes ? "through" : "into", formatMeshLabel(object));
  return diagnostic;
}

Diagnostic createDriftDiagnostic(const CollisionContext& context, const Mesh& object,
                                 const AttachmentDrift& drift) {
  const Mesh& surface = context.getMeshAt(drift.points.front());
  Diagnostic diagnostic = context.createDiagnostic(kAttachment, surface, {drift.channelWeight}, drift.points);
  diagnostic.message =
      fmt::format("{} moves {} by {} and leaves {} behind", context.formatLabel({drift.channelWeight}),
                  formatMeshLabel(surface), context.formatDistance(drift.distance), formatMeshLabel(object));
  addNote(diagnostic, "{} of the surface that it rests on moves without it, most at vertex {} of {}",
          formatPercent(diagnostic.recordMeasure("areaShare", drift.fraction)), diagnostic.vertices.front(),
          formatMeshLabel(surface));
  diagnostic.recordMeasure("distance", drift.distance * context.scene.unit);
  diagnostic.otherMesh = object.index;
  return diagnostic;
}

/// Adds the targets of all `channels` that `object` does not follow, and the help text.
void addAttachmentDetails(const CollisionContext& context, const Mesh& object, bool inside,
                          std::span<const std::size_t> channels, Diagnostic& diagnostic) {
  const Mesh& surface = context.assetContext.asset.meshes[diagnostic.mesh.value_or(0)];
  std::vector<std::string> labels;
  std::vector<std::size_t> targets;
  for (const std::size_t channel : channels) {
    if (std::ranges::contains(labels, context.formatLabel(channel))) continue;
    labels.push_back(context.formatLabel(channel));
    if (const auto target = context.findTargetIn(surface, channel)) targets.push_back(*target);
  }
  const Diagnostic allTargets =
      context.assetContext.meshes[surface.index]->createDiagnostic(kAttachment, std::move(targets));
  diagnostic.targets = allTargets.targets;
  diagnostic.targetNames = allTargets.targetNames;
  diagnostic.pointer = allTargets.pointer;
  diagnostic.notes.push_back(context.formatMissingTargetNote(object, channels.front()));
  if (labels.size() > 1)
    diagnostic.notes.push_back("nor does it follow " + formatList(std::span(labels).subspan(1), 6));
  // `transfer` keeps an object's existing targets, and skips objects inside the surface.
  const bool transferable = !inside && !context.findTargetIn(object, channels.front());
  diagnostic.help = fmt::format(
      "make {} follow the surface with {}{}; if it should not move, give {} `allow = [\"attachment\"]` in "
      "the contract",
      formatMeshLabel(object), labels.size() == 1 ? "a target of the same name" : "targets of the same names",
      transferable ? ", as `morphlint transfer` does" : "",
      labels.size() == 1 ? labels.front() : "those targets");
}

/// A piercing is a warning only if it is visible, the object is outside the surface, and the pose will occur.
bool isCertain(const CollisionContext& context, const Collision& collision, const Attachment& fit) {
  constexpr float kMinWarningDepth = 0.004F;  // about a millimetre on a face
  return !fit.inside && !findDowngradeReason(context, collision) &&
         collision.defect.depth > kMinWarningDepth && !collision.isTransient &&
         (collision.combination.size() == 1 || !collision.authoredPoses.empty());
}

void reportObject(const CollisionContext& context, Index part, std::span<const Collision> collisions,
                  Attachment fit, Diagnostics& diagnostics) {
  const Mesh& object = context.assetContext.asset.meshes[context.scene.parts[part].mesh];
  std::erase_if(fit.drifts, [&](const AttachmentDrift& drift) {
    return context.isAllowed({drift.channelWeight}, kAttachment);
  });
  const auto hasDrift = [&](const ChannelWeight& setting) {
    const auto getChannel = [](const AttachmentDrift& drift) { return drift.channelWeight.channel; };
    return std::ranges::contains(fit.drifts, setting.channel, getChannel);
  };
  std::vector<const Collision*> certain;
  std::vector<const Collision*> uncertain;
  for (const Collision& collision : collisions) {
    if (collision.defect.staticPart != part || context.isAllowed(collision.combination, kAttachment))
      continue;
    // An object with targets may avoid the collision through one of them, unless it also drifts in this pose.
    if (object.hasTargets() && std::ranges::none_of(collision.combination, hasDrift)) continue;
    (isCertain(context, collision, fit) ? certain : uncertain).push_back(&collision);
  }

  const bool isInfo = certain.empty() && fit.drifts.empty();
  const std::vector<const Collision*>& piercings = isInfo ? uncertain : certain;
  std::vector<std::size_t> channels;
  for (const Collision* collision : piercings) {
    for (const ChannelWeight& setting : collision->combination) channels.push_back(setting.channel);
  }
  for (const AttachmentDrift& drift : fit.drifts) channels.push_back(drift.channelWeight.channel);
  if (channels.empty()) return;

  Diagnostic diagnostic = piercings.empty() ? createDriftDiagnostic(context, object, fit.drifts.front())
                                            : createPiercingDiagnostic(context, object, *piercings.front());
  if (isInfo) diagnostic.severity = Severity::Info;
  addAttachmentDetails(context, object, fit.inside, channels, diagnostic);
  diagnostics.push_back(std::move(diagnostic));
}

}  // namespace
}  // namespace collision

void checkAttachments(const PoseSearchResult& poses, Diagnostics& diagnostics) {
  for (Index part = 0; part < poses.fits.size(); ++part)
    collision::reportObject(poses.context, part, poses.collisions, poses.fits[part], diagnostics);
}

}  // namespace morphlint
