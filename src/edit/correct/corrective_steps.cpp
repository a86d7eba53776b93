#include <fmt/format.h>

#include <utility>

#include "base/ranges.hpp"
#include "base/text_format.hpp"
#include "edit/correct/corrective.hpp"

namespace morphlint::synthesis {
namespace {

/// A corrective that cancels a larger fraction of one driver's displacement gets a note.
constexpr double kMaxCancelledFraction = 0.5;

/// The measures `names` and `weights` of `pose`.
Measures measurePose(const CollisionContext& context, const Combination& pose) {
  const auto getName = [&](const ChannelWeight& driver) {
    const collision::MeshTarget& first = context.scene.channels[driver.channel].targets.front();
    return getTargetKey(context.assetContext.asset.meshes[first.mesh], first.target);
  };
  return {{"names", mapToVector(pose, getName)}, {"weights", mapToVector(pose, &ChannelWeight::weight)}};
}

}  // namespace

EditStep describeSkippedPose(std::string cause, const CollisionContext& context, const Combination& pose,
                             std::string_view reason, std::vector<std::string> notes) {
  return {.cause = std::move(cause),
          .text = fmt::format("{}: {}", context.formatLabel(pose), reason),
          .notes = std::move(notes),
          .isSkipped = true,
          .measures = measurePose(context, pose)};
}

EditStep describeCorrective(const NamedCorrective& corrective) {
  const CollisionContext& context = corrective.solverContext->collisionContext;
  const CorrectiveSolution& solution = corrective.solution;
  const char* activation =
      solution.rule.activation == Corrective::Activation::Product ? "product" : "minimum";
  EditStep step{.cause = fmt::format("{}-corrective", activation),
                .text = fmt::format(
                    "`{}`, at the {} of its drivers: moves up to {} to clear {}", corrective.name, activation,
                    context.formatDistance(solution.maxDisplacement), context.formatDistance(solution.depth)),
                .targetNames = {corrective.name},
                .measures = measurePose(context, solution.fullWeights)};
  step.measures["distance"] = solution.maxDisplacement * context.scene.unit;
  step.measures["depth"] = solution.depth * context.scene.unit;
  step.measures["cancelledShare"] = solution.cancelledFraction;
  if (solution.cancelledFraction > kMaxCancelledFraction) {
    step.notes.push_back(fmt::format(
        "it cancels {} of one driver's displacement, so consider listing these targets under `[[exclusive]]`",
        formatPercent(solution.cancelledFraction)));
  }
  return step;
}

}  // namespace morphlint::synthesis
