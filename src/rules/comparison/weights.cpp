#include <map>
#include <set>

#include "geometry/pose/deform.hpp"
#include "rules/comparison/differences.hpp"
#include "rules/tool_advice.hpp"

namespace morphlint {

constexpr Rule kDefaultWeights{
    .id = "default-weights",
    .severity = Severity::Warning,
    .prerequisite = Prerequisite::Expectation,
    .summary = "Targets have different default weights than in the reference or contract",
    .impact =
        "The model loads with another expression. Exporters store the current slider values, and some "
        "converters drop the weights.",
    .detection =
        "The weight that each target has with nothing animated: its node's, else its mesh's, else 0.",
    .limitations =
        "Weights that moved between mesh and node, or along with their targets, and differences under 0.01. "
        "A weight that was baked into the neutral shape is only `neutral-changed`, since restoring it would "
        "apply the target twice; a contract shows that only where the deltas lost the baked shape too.",
    .remedy = "Set the sliders back before exporting, and export the rest pose instead of the current frame.",
};

constexpr Rule kAnimationChanged{
    .id = "animation-changed",
    .severity = Severity::Warning,
    .prerequisite = Prerequisite::Expectation,
    .summary = "A clip or a VRM expression drives targets differently than in the reference or contract",
    .impact =
        "The performance changes or stops. gltfpack clamps animated weights to the range from 0 to 1, and "
        "some converters drop weight channels.",
    .detection =
        "Each weight curve is compared with the one that drove the same shape, at the keys of both. The "
        "finding says where a curve drives another target, became constant or was clamped, where reordering "
        "its values and tangents gives the reference's curves, and where a clip gained or lost instances of "
        "a mesh. VRM binds are "
        "compared by the shapes that they drive, and driving another shape is an error.",
    .limitations =
        "Renamed, split and new animations, another start time, differences under 0.05, and resampling at "
        "24 Hz or more.",
    .remedy =
        "Export the animation again with shape key animation on. Keep weights from 0 to 1 if the file "
        "goes through gltfpack, with a second target for the opposite direction. `morphlint fix --reference` "
        "restores VRM binds.",
};

namespace {

enum class WeightPairing { ByShape, ByIndex };

/// A contract has the weights of one instance, which may have any node index now.
bool hasInstanceWithLockedWeights(const MeshComparison& mesh, WeightPairing pairing) {
  const Asset& asset = mesh.context.asset;
  for (const std::size_t node : listMeshNodes(asset, mesh.mesh.index)) {
    const std::vector<double> weights = getDefaultWeights(asset, node);
    WeightMismatches mismatches;
    for (const ExpectedTarget& target : mesh.expected) {
      if (!target.index || !target.weight) continue;
      const std::size_t index = pairing == WeightPairing::ByShape ? *target.index : target.sources[0].target;
      if (index < weights.size()) mismatches.compareDefault(index, *target.weight, weights[index]);
    }
    if (mismatches.defaults.empty()) return true;
  }
  return false;
}

WeightMismatches findWeightMismatches(const MeshComparison& mesh, WeightPairing pairing) {
  std::vector<std::vector<WeightPair>> pairs(mesh.linkCount);
  for (const ExpectedTarget& expected : mesh.expected) {
    if (!expected.index || !expected.moves || expected.misnamed) continue;
    for (const TargetSource& source : expected.sources) {
      const std::size_t index = pairing == WeightPairing::ByShape ? *expected.index : source.target;
      if (index < mesh.mesh.targetCount()) pairs[source.link].push_back({source.target, index});
    }
  }
  WeightMismatches mismatches;
  for (std::size_t link = 0; link < pairs.size(); ++link) {
    if (!pairs[link].empty()) mesh.compareWeights(link, pairs[link], mismatches);
  }
  if (mesh.source == Source::Contract && mesh.linkCount == 1 && hasInstanceWithLockedWeights(mesh, pairing))
    mismatches.defaults.clear();
  return mismatches;
}

/// Relative to the energy of the neutral shape's change: the squared error up to which two targets lost the
/// same shape, and up to which the default pose is exact. The former is larger, since a fingerprint is
/// integrated over the changed base.
constexpr double kSharedLossTolerance = 0.3, kExactPoseTolerance = 0.1;

/// The change of the neutral shape, in the rows of `mesh`; empty if it is unchanged or unknown. A contract
/// has no rows for the base. But if the base moved and the poses stayed, then `changedTarget` and the other
/// targets all lost that change.
Deltas findNeutralDisplacement(const MeshComparison& mesh, std::size_t changedTarget) {
  if (mesh.source == Source::Reference) return mesh.restChange().displacements;
  if (!mesh.restChange().moved) return {};
  const auto computeLoss = [&](std::size_t target) {
    const ExpectedTarget& expected = mesh.expected[target];
    return expected.index && expected.changed
               ? addScaled(mesh.getExpectedRows(target), -1, mesh.getActualRows(*expected.index))
               : Deltas();
  };
  const Deltas loss = computeLoss(changedTarget);
  const double tolerance = kSharedLossTolerance * computeEnergy(loss);
  const bool isShared = std::ranges::any_of(createIndices(mesh.expected.size()), [&](std::size_t other) {
    return other != changedTarget && computeEnergy(addScaled(loss, -1, computeLoss(other))) < tolerance;
  });
  return isShared ? loss : Deltas();
}

/// Removes the `mismatches` of one instance that the neutral shape's `displacement` compensates.
void removeBakedWeightsOfInstance(const MeshComparison& mesh, const Deltas& displacement,
                                  std::vector<WeightMismatch>& mismatches) {
  const auto getRows = [&](const WeightMismatch& mismatch) {
    return mesh.getExpectedRows(mesh.findExpectedTarget(mismatch.target).value());
  };
  Deltas poseError = displacement;
  for (const WeightMismatch& mismatch : mismatches)
    poseError = addScaled(poseError, mismatch.actual - mismatch.expected, getRows(mismatch));
  const double errorEnergy = computeEnergy(poseError), displacementEnergy = computeEnergy(displacement);
  // Overlapping targets hide each other's share of the displacement, so the whole pose is tested first.
  const bool isPoseExact = errorEnergy < kExactPoseTolerance * displacementEnergy &&
                           computeMaxDeltaLength(poseError) <= mesh.visibilityThreshold();
  std::erase_if(mismatches, [&](const WeightMismatch& mismatch) {
    if (isPoseExact) return true;
    const TargetRows rows = getRows(mismatch);
    const double missing = mismatch.expected - mismatch.actual;
    const bool isInDisplacement = computeEnergy(addScaled(displacement, -missing, rows)) < displacementEnergy;
    return isInDisplacement && computeEnergy(addScaled(poseError, missing, rows)) > errorEnergy;
  });
}

/// Removes the weights that were baked into the neutral shape, and that restoring would apply twice.
void removeBakedWeights(const MeshComparison& mesh, std::vector<WeightMismatch>& mismatches) {
  if (mismatches.empty()) return;
  const auto changedTarget = mesh.findExpectedTarget(mismatches.front().target);
  const Deltas displacement = changedTarget ? findNeutralDisplacement(mesh, *changedTarget) : Deltas();
  if (displacement.size() == 0) return;
  std::map<std::optional<std::size_t>, std::vector<WeightMismatch>> byNode;
  for (WeightMismatch& mismatch : std::exchange(mismatches, {}))
    byNode[mismatch.node].push_back(std::move(mismatch));
  for (auto& [node, nodeMismatches] : byNode) {
    removeBakedWeightsOfInstance(mesh, displacement, nodeMismatches);
    mismatches.append_range(nodeMismatches);
  }
}

/// Names the node of `mismatch`, if the mesh has several.
void addInstanceNote(const MeshComparison& mesh, const WeightMismatch& mismatch, Diagnostic& diagnostic) {
  const Asset& asset = mesh.context.asset;
  if (mismatch.node && listMeshNodes(asset, mesh.mesh.index).size() > 1)
    addNote(diagnostic, "the difference is largest on the instance {}",
            formatInstanceLabel(asset, *mismatch.node));
}

/// Returns the distinct targets of `mismatches`, in order.
std::vector<std::size_t> listMismatchedTargets(std::span<const WeightMismatch> mismatches) {
  std::vector<std::size_t> targets;
  for (const WeightMismatch& mismatch : mismatches) appendUnique(targets, mismatch.target);
  return targets;
}

void reportDefaults(const MeshComparison& mesh, std::vector<WeightMismatch> mismatches,
                    Diagnostics& diagnostics) {
  removeBakedWeights(mesh, mismatches);
  if (mismatches.empty()) return;
  sortDescending(mismatches, &WeightMismatch::size);
  Diagnostic diagnostic = mesh.context.createDiagnostic(kDefaultWeights, listMismatchedTargets(mismatches));
  diagnostic.poseSources.assign(diagnostic.targets.size(), DefaultWeightsPose{});
  std::vector<std::string> changes;
  std::vector<double> expectedWeights;
  for (const std::size_t target : diagnostic.targets) {
    const WeightMismatch& mismatch = *std::ranges::find(mismatches, target, &WeightMismatch::target);
    changes.push_back(fmt::format("{} starts at {} instead of {}", formatTargetLabel(mesh.mesh, target),
                                  formatWeight(mismatch.actual), formatWeight(mismatch.expected)));
    diagnostic.pose.push_back({target, mismatch.actual});
    expectedWeights.push_back(mismatch.expected);
  }
  diagnostic.message = changes.front();
  diagnostic.recordMeasure("weight", mismatches.front().actual);
  diagnostic.recordMeasure("expected", mismatches.front().expected);
  if (changes.size() > 1) {
    diagnostic.message = formatTargetsWithVerb(mesh.mesh, diagnostic.targets, "",
                                               "have different default weights than in ", diagnostic);
    diagnostic.message += formatSource(mesh.source);
    diagnostic.notes.push_back(formatList(changes, kMaxListedChanges));
    diagnostic.measures["names"] = diagnostic.targetNames;
    diagnostic.measures["weights"] = mapToVector(diagnostic.pose, &TargetWeight::weight);
    diagnostic.measures["expectedWeights"] = expectedWeights;
  }
  addInstanceNote(mesh, mismatches.front(), diagnostic);
  if (mesh.source == Source::Contract && mesh.restChange().moved)
    addNote(diagnostic,
            "the neutral shape changed too; if the difference was baked into it, the weights are right");
  diagnostic.help =
      std::ranges::all_of(mismatches, [](const WeightMismatch& mismatch) { return mismatch.actual == 0; })
          ? "set the weights again, and export through tools that keep the mesh's `weights`"
          : "set the weights back, and export the rest pose" +
                formatBlenderHint(mesh.context.asset, "turn off Use Current Frame");
  diagnostics.push_back(std::move(diagnostic));
}

/// Gives each target of `diagnostic` the pose of its first entry in `mismatches`.
void attachClipPoses(const MeshComparison& mesh, std::span<const WeightMismatch> mismatches,
                     Diagnostic& diagnostic) {
  diagnostic.content.namesDriver = mesh.source == Source::Reference;
  for (const std::size_t target : diagnostic.targets) {
    const WeightMismatch& mismatch = *std::ranges::find(mismatches, target, &WeightMismatch::target);
    ComparedPose pose{.weights = {{mesh.mesh.index, target, mismatch.actual}}};
    if (mesh.source == Source::Contract) {
      // A contract stores weight ranges and no times, so only the worst mismatch has a pose.
      if (!mismatch.undriven) diagnostic.poseSources.emplace_back(std::move(pose));
      return;
    }
    pose.referenceClip = mismatch.clip;
    pose.time = mismatch.time.value_or(0);
    for (const TargetSource& source : mesh.expected[mesh.findExpectedTarget(target).value()].sources)
      pose.referenceWeights.push_back({source.mesh, source.target, mismatch.expected});
    diagnostic.poseSources.emplace_back(std::move(pose));
  }
}

bool hasUnsignedWeightChannel(const MeshContext& context) {
  return std::ranges::any_of(context.asset.animations, [&](const Animation& animation) {
    return std::ranges::any_of(animation.channels, [&](const Channel& channel) {
      const auto mesh = channel.node ? context.asset.nodes[*channel.node].mesh : channel.mesh;
      return channel.path == ChannelPath::Weights && mesh == context.mesh.index &&
             isUnsigned(channel.output.component);
    });
  });
}

void describeWrongLayout(const std::string& clipLabel, const KeyLayout& layout, Diagnostic& diagnostic) {
  diagnostic.content.omitsTargetNames = true;
  diagnostic.measures["layout"] = std::vector{layout.formatAxes()};
  diagnostic.message = fmt::format("{} stores {} in the wrong order", clipLabel,
                                   layout.isSpline ? "the values and tangents of its spline" : "its weights");
  addNote(diagnostic, "read as {}, they give the reference's curves; glTF's order is {}", layout.formatAxes(),
          KeyLayout{.isSpline = layout.isSpline}.formatAxes());
  diagnostic.help = layout.isSpline
                        ? "correct the order in the exporter, or export the clip with linear interpolation"
                        : "correct the order in the exporter";
}

Diagnostic createCurveDiagnostic(const MeshComparison& mesh, std::span<const WeightMismatch> mismatches) {
  const WeightMismatch& worst = mismatches.front();
  Diagnostic diagnostic = mesh.context.createDiagnostic(kAnimationChanged, listMismatchedTargets(mismatches));
  attachClipPoses(mesh, mismatches, diagnostic);
  const Asset& asset = mesh.context.asset;
  const std::string targets = formatTargetLabels(mesh.mesh, diagnostic.targets);
  const std::string label = formatTargetLabel(mesh.mesh, worst.target);
  addNote(diagnostic, "at {}, {} is at {} instead of {}",
          worst.time ? formatSignificant(*worst.time) + " s" : "its extreme", label,
          formatWeight(worst.actual), formatWeight(worst.expected));
  diagnostic.pose = {{worst.target, worst.expected}};
  diagnostic.recordMeasure("weight", worst.actual);
  diagnostic.recordMeasure("expected", worst.expected);
  if (worst.time) diagnostic.recordMeasure("time", *worst.time);
  const auto moved =
      std::ranges::find_if_not(mismatches, &std::string::empty, &WeightMismatch::matchingCurveLabel);
  const bool flat = std::ranges::all_of(mismatches, &WeightMismatch::flat);
  if (worst.layout) {
    describeWrongLayout(worst.clipLabel, *worst.layout, diagnostic);
  } else if (moved != mismatches.end()) {
    diagnostic.message = fmt::format("in {}, the curve of {} now drives {}", worst.clipLabel,
                                     moved->matchingCurveLabel, formatTargetLabel(mesh.mesh, moved->target));
    addNote(diagnostic,
            "a clip addresses targets by index, so a change of the target list redirects its curves");
    diagnostic.help =
        "export the mesh and the clip together, with no target disabled, added or moved in between";
  } else if (flat && std::ranges::all_of(mismatches, &WeightMismatch::expectedFlat) && worst.actual != 0) {
    diagnostic.message =
        fmt::format("{} holds {} at {} throughout", worst.clipLabel, label, formatWeight(worst.actual));
    if (diagnostic.targets.size() > 1)
      addNote(diagnostic, "likewise {}",
              formatTargetLabels(mesh.mesh, std::span(diagnostic.targets).subspan(1)));
    diagnostic.help =
        "reset the weight, and export again" +
        formatBlenderHint(asset, "a shape key without keyframes is written at its current value");
  } else if (flat && std::ranges::none_of(mismatches, &WeightMismatch::expectedFlat) &&
             !(worst.clamped && worst.expected < 0)) {
    diagnostic.message = fmt::format("{} no longer animates {}", worst.clipLabel, targets);
    diagnostic.help = "restore the keys or, if drivers set the weights, bake them on export" +
                      formatBlenderHint(asset, "Always Sample Animations");
  } else if (std::ranges::all_of(mismatches, &WeightMismatch::clamped)) {
    diagnostic.message = fmt::format("{} now keeps {} between 0 and 1", worst.clipLabel, targets);
    if (hasUnsignedWeightChannel(mesh.context))
      addNote(diagnostic, "its weights are stored as unsigned integers, which cannot leave that range");
    diagnostic.help =
        "keep the weights as floats, or add a target for the opposite direction or the larger displacement";
  } else {
    diagnostic.message = fmt::format("{} drives {} differently than in {}", worst.clipLabel, targets,
                                     formatSource(mesh.source));
    diagnostic.help = fmt::format(
        "check whether the keys were edited, or the clip resampled or retimed; if the change is intended, {}",
        formatAcceptHint(mesh.source));
  }
  addInstanceNote(mesh, worst, diagnostic);
  return diagnostic;
}

void reportClips(const MeshComparison& mesh, std::span<const WeightMismatch> mismatches,
                 Diagnostics& diagnostics) {
  std::map<std::size_t, std::vector<WeightMismatch>> altered, lost;  // by clip
  for (const WeightMismatch& mismatch : mismatches)
    (mismatch.undriven ? lost : altered)[mismatch.clip].push_back(mismatch);
  for (auto& [clip, clipMismatches] : altered) {
    sortDescending(clipMismatches, &WeightMismatch::size);
    diagnostics.push_back(createCurveDiagnostic(mesh, clipMismatches));
  }
  if (lost.empty()) return;

  std::vector<std::string> clips;
  std::vector<WeightMismatch> undriven;
  for (const auto& [clip, clipMismatches] : lost) {
    clips.push_back(clipMismatches.front().clipLabel);
    undriven.append_range(clipMismatches);
  }
  Diagnostic diagnostic = mesh.context.createDiagnostic(kAnimationChanged, listMismatchedTargets(undriven));
  attachClipPoses(mesh, undriven, diagnostic);
  diagnostic.content.namesMesh = diagnostic.content.omitsTargetNames = true;
  diagnostic.message = fmt::format("{} no longer {} the targets of {}", formatList(clips),
                                   clips.size() == 1 ? "drives" : "drive", formatMeshLabel(mesh.mesh));
  addNote(diagnostic, "{} animates {}", formatSource(mesh.source),
          formatTargetLabels(mesh.mesh, diagnostic.targets));
  diagnostic.help = "export the animation of the weights, through tools that keep weight channels" +
                    formatBlenderHint(mesh.context.asset, "Shape Key Animations");
  diagnostics.push_back(std::move(diagnostic));
}

void reportInstances(const MeshComparison& mesh, std::span<const InstanceMismatch> mismatches,
                     Diagnostics& diagnostics) {
  if (isRuleAllowed(mesh.allowedRules, kAnimationChanged)) return;
  std::set<std::string_view> reportedClips;  // a merged mesh has a mismatch for each link
  for (const auto& [clipLabel, count, expectedCount, gained, lost] : mismatches) {
    if (!reportedClips.insert(clipLabel).second) continue;
    Diagnostic& diagnostic = diagnostics.emplace_back(mesh.context.createDiagnostic(kAnimationChanged));
    diagnostic.content.namesMesh = diagnostic.content.namesDriver = true;
    diagnostic.recordMeasure("count", count);
    diagnostic.recordMeasure("expected", expectedCount);
    diagnostic.message =
        count == expectedCount
            ? fmt::format("{} drives other instances of {} than in {}", clipLabel, formatMeshLabel(mesh.mesh),
                          formatSource(mesh.source))
            : fmt::format("{} drives {} of {} instead of {}", clipLabel, formatCount(count, "instance"),
                          formatMeshLabel(mesh.mesh), expectedCount);
    if (!gained.empty()) addNote(diagnostic, "it did not drive {}", formatList(gained));
    if (!lost.empty()) addNote(diagnostic, "it no longer drives {}", formatList(lost));
    diagnostic.help =
        fmt::format("give each instance its own weight channel{}; if the change is intended, {}",
                    formatBlenderHint(mesh.context.asset,
                                      "linked duplicates share their shape keys, so make them single-user"),
                    formatAcceptHint(mesh.source));
  }
}

}  // namespace

std::vector<std::string> reportWeights(const MeshComparison& mesh, Diagnostics& diagnostics) {
  std::vector<std::size_t> indices;
  for (const ExpectedTarget& expected : mesh.expected) {
    if (expected.index) indices.push_back(*expected.index);
  }
  WeightMismatches mismatches = findWeightMismatches(mesh, WeightPairing::ByShape);
  std::vector<std::string> staleDrivers;
  if (!std::ranges::is_sorted(indices) && mesh.linkCount == 1) {
    const WeightMismatches byIndex = findWeightMismatches(mesh, WeightPairing::ByIndex);
    if (byIndex.defaults.empty() && !std::exchange(mismatches.defaults, {}).empty())
      staleDrivers.emplace_back("the default weights");
    if (byIndex.clips.empty() && !std::exchange(mismatches.clips, {}).empty())
      staleDrivers.emplace_back("the animations");
  }
  const ReferenceMeshComparison* reference = toReferenceComparison(&mesh);
  if (reference != nullptr && reference->hasStaleExpressionBinds())
    staleDrivers.emplace_back("the VRM expressions");
  reportDefaults(mesh, std::move(mismatches.defaults), diagnostics);
  reportClips(mesh, mismatches.clips, diagnostics);
  reportInstances(mesh, mismatches.instances, diagnostics);
  return staleDrivers;
}

}  // namespace morphlint
