#include "rules/shape/profile.hpp"

namespace morphlint {

constexpr Rule kAbsolutePositions{
    .id = "absolute-positions",
    .severity = Severity::Error,
    .damage = Damage::Positions,
    .attribute = kPosition,
    .region = RegionKind::MovedVertices,
    .summary = "The base positions are in the deltas: added once, added again, or subtracted twice",
    .impact =
        "The mesh grows, collapses or moves away as the weight rises. A script or converter wrote absolute "
        "positions where glTF expects their difference from the base.",
    .detection =
        "Subtracting 1, 2 or −1 times the base from the deltas, in the mesh or in one primitive, leaves many "
        "vertices exactly in place, or a pose whose edges keep their lengths, that stays near the base and "
        "that the stored normals fit, or a frame that resembles those beside it. A constant may remain where "
        "a quantiser recentred the base. The base "
        "may also be in some rows only, as when a sparse accessor is laid over it: then the deltas jump by "
        "the "
        "base across edges.",
    .limitations =
        "Targets that scale the mesh, flatten it or collapse a part, and inflated shapes whose normals fit "
        "them. An empty absolute target looks exactly like one that doubles the mesh, so it is reported only "
        "beside others, or far from the origin.",
    .remedy =
        "Write shape minus base; in three.js, set `morphTargetsRelative` to match the data. "
        "`morphlint fix` subtracts the base."};

namespace {

/// A pose further from its base than this fraction of the mesh's size may contain an undetectable offset.
constexpr double kMaxNearBaseFraction = 0.25;
/// Near the origin, a few ordinary deltas are closer to the base than to zero by chance.
constexpr std::size_t kMinOrdinaryRowRatio = 10;
/// Subtracting the base must shorten a row's delta, and the jumps around such rows, by this factor.
constexpr double kMinBaseRowGain = 4;
constexpr std::size_t kMinJumpEdges = 8;
/// An unclassified target is searched for such jumps if it overstretches this fraction of its edges.
constexpr float kMinOverstretchedFraction = 0.05F;

/// Assumes one base term for all `matches`. A translated part looks like an offset, so a target that needs no
/// offset takes precedence.
BaseInDeltas computeSharedBaseTerm(std::span<const Classification> matches, std::size_t targetCount) {
  const Classification* offsetSource = nullptr;
  for (const Classification& match : matches) {
    const FeatureVector& features = match.region->features;
    const bool hasStationaryVertices = features.unmovedWithoutBase > 0 && features.zeroResidual == 0;
    if (hasStationaryVertices && (!offsetSource || features.needsOffset == 0)) offsetSource = &match;
  }
  const bool isNearBase = std::ranges::any_of(matches, [](const Classification& match) {
    return match.region->residualTranslation < kMaxNearBaseFraction;
  });
  const BaseInDeltas::Term term{matches.front().region->baseCorrection.baseFactor,
                                offsetSource ? offsetSource->region->baseCorrection.offset : DVec3(0)};
  // A target classified only by co-occurrence may scale or hide the mesh by design, unless all targets store
  // positions: then it is an empty one.
  const bool identifiesTargets =
      (matches.size() == targetCount && term.baseFactor > 0) ||
      std::ranges::all_of(matches, [](const auto& match) { return match.ownMargin > 0; });
  // An offset that came with the base looks like a part that every target translates.
  return {std::vector(matches.size(), term),
          identifiesTargets && (offsetSource != nullptr || isNearBase) && term.offset == DVec3(0)};
}

/// Counts of the drawn vertices of a classified target, by how their deltas relate to its base term.
struct BaseTermRows {
  std::size_t total = 0;
  std::size_t equal = 0;    // the delta is the term
  std::size_t similar = 0;  // the delta is nearer to the term than to zero

  /// Skips the blocks in which almost no delta resembles the term.
  BaseTermRows(const MeshProfile& profile, const Classification& match) {
    const Mesh& mesh = profile.mesh;
    const std::vector<Vec3> deltas = mesh.readDeltas(match.target)->toDense(mesh.vertexCount());
    const DeltaCorrection& term = match.region->baseCorrection;
    for (const VertexBlock& block : mesh.blocks) {
      std::size_t drawnCount = 0, equalCount = 0, similarCount = 0;
      for (Index vertex = block.first; vertex < block.first + block.count; ++vertex) {
        if (mesh.drawn[vertex] == 0) continue;
        const DVec3 delta = deltas[vertex];
        const double residual =
            glm::distance(delta, term.baseFactor * DVec3(mesh.positions[vertex]) + term.offset);
        const bool isEqual = residual <= computeDeltaTolerance(profile.topology);
        ++drawnCount;
        equalCount += isEqual ? 1 : 0;
        similarCount += !isEqual && residual < glm::length(delta) ? 1 : 0;
      }
      if (kMinOrdinaryRowRatio * (equalCount + similarCount) < drawnCount) continue;
      total += drawnCount;
      equal += equalCount;
      similar += similarCount;
    }
  }

  /// Whether the rows that differ from the term are ordinary deltas.
  [[nodiscard]] bool isPartial() const {
    return equal > 0 && kMinOrdinaryRowRatio * similar < total - equal - similar;
  }
};

/// Whether each of `matches` has the base term only in the rows that equal it, and one of them has other rows
/// beside those.
bool isBaseInSomeRows(const MeshProfile& profile, std::span<const Classification> matches) {
  bool hasPartialTarget = false;
  for (const Classification& match : matches) {
    const BaseTermRows rows(profile, match);
    if (rows.equal < rows.total && !rows.isPartial()) return false;
    hasPartialTarget |= rows.isPartial();
  }
  return hasPartialTarget;
}

/// The drawn vertices whose deltas in `target` contain the base while those of their neighbours do not. Empty
/// unless subtracting the base from them makes the deltas continuous.
std::vector<Index> findRowsWithBase(const Mesh& mesh, std::size_t target) {
  const std::vector<Vec3> deltas = mesh.readDeltas(target)->toDense(mesh.vertexCount());
  const auto hasBase = [&](Index vertex) {
    const DVec3 delta = deltas[vertex], base = mesh.positions[vertex];
    return mesh.drawn[vertex] != 0 && kMinBaseRowGain * glm::distance(delta, base) < glm::length(delta);
  };
  std::size_t edgeCount = 0;
  double storedJumpSum = 0, correctedJumpSum = 0;
  for (const Triangle& corners : mesh.triangles) {
    for (std::size_t corner = 0; corner < 3; ++corner) {
      const Index from = corners[corner], to = corners[(corner + 1) % 3];
      if (!hasBase(from) || hasBase(to)) continue;
      const DVec3 jump = DVec3(deltas[from]) - DVec3(deltas[to]);
      ++edgeCount;
      storedJumpSum += glm::length(jump);
      correctedJumpSum += glm::distance(jump, DVec3(mesh.positions[from]));
    }
  }
  if (edgeCount < kMinJumpEdges || storedJumpSum <= kMinBaseRowGain * correctedJumpSum) return {};
  return filterIndices<Index>(mesh.vertexCount(), hasBase);
}

/// The targets for which `findRowsWithBase` is not empty. Decodes only suspect targets until it finds one.
std::vector<std::size_t> findTargetsWithBaseRows(const ClassifiedMesh& mesh) {
  const MeshProfile& profile = mesh.profile;
  const auto candidates = profile.excludeAllowedTargets(kAbsolutePositions, profile.findMovingTargets(true));
  const auto hasBaseRows = [&](std::size_t target) {
    return !findRowsWithBase(profile.mesh, target).empty();
  };
  const auto isSuspect = [&](std::size_t target) {
    const std::vector<RegionFeatures>& regions = profile.targets[target].regions;
    return std::ranges::contains(mesh.classifications, target, &Classification::target) ||
           (!regions.empty() && regions.front().features.overstretched > kMinOverstretchedFraction);
  };
  if (std::ranges::none_of(candidates,
                           [&](std::size_t target) { return isSuspect(target) && hasBaseRows(target); }))
    return {};
  return filterToVector(candidates, hasBaseRows);
}

/// Requires that `findRowsWithBase` is not empty for the first of `targets`. No repair is offered, since near
/// the origin a row with the base cannot be distinguished from one without.
Diagnostic createBaseRowsDiagnostic(const MeshProfile& profile, const std::vector<std::size_t>& targets) {
  Diagnostic diagnostic = profile.context.createDiagnostic(kAbsolutePositions, targets);
  const std::size_t first = targets.front();
  profile.setMessage(diagnostic, "stores", "store", "positions instead of deltas for some vertices");
  addNote(diagnostic, "{} of the {} deltas of {} continue those around them once the base is subtracted",
          formatInteger(diagnostic.recordMeasure("rows", findRowsWithBase(profile.mesh, first).size())),
          formatInteger(diagnostic.recordMeasure("count", profile.topology.drawnCount)),
          profile.formatTarget(first));
  addNote(diagnostic, "at weight 1, vertices move by up to {}, on a mesh {} across",
          profile.context.formatLength(profile.targets[first].motion.peak, diagnostic),
          profile.context.formatLength(profile.topology.size, diagnostic, "size"));
  diagnostic.recordMeasure("baseTimes", 1);
  diagnostic.help = "make the script or converter write shape minus base, for every vertex";
  return diagnostic;
}

void addBaseTermNote(const MeshProfile& profile, const Classification& match, Diagnostic& diagnostic) {
  const RegionFeatures& region = *match.region;
  const double factor = region.baseCorrection.baseFactor;
  const std::string label = profile.formatTarget(match.target);
  const std::string_view base = factor == 1 ? "the base" : factor == 2 ? "twice the base" : "minus the base";
  const std::string correction =
      factor < 0 ? "the base is added back" : fmt::format("{} is subtracted", base);
  if (region.features.neighbourGain > 0) {
    addNote(diagnostic, "{} is {:.0f} times closer to the targets beside it once {}", label,
            diagnostic.recordMeasure("factor", std::exp(region.features.neighbourGain)), correction);
  } else if (isApplicable(FaultHypothesis::ExactBase, region.features) || region.features.zeroResidual > 0) {
    const BaseTermRows rows(profile, match);
    addNote(diagnostic, "{} of the {} deltas of {} are exactly {}{}",
            formatInteger(diagnostic.recordMeasure("rows", rows.equal)),
            formatInteger(diagnostic.recordMeasure("count", rows.total)), label, base,
            region.features.needsOffset == 0 ? "" : ", plus a constant");
  } else if (region.features.stretchGain > region.features.normalErrorGain) {
    addNote(
        diagnostic, "in {}, edges change their length by {}, and by {} once {}", label,
        formatPercent(diagnostic.recordMeasure("stretch", std::expm1(region.stored.stretch))),
        formatPercent(diagnostic.recordMeasure("correctedStretch", std::expm1(region.withoutBase.stretch))),
        correction);
  } else {
    addNote(diagnostic, "the stored normals of {} fit its shape better once {}", label, correction);
  }
}

Diagnostic createAbsolutePositionsDiagnostic(const ClassifiedMesh& mesh,
                                             std::span<const Classification> matches, double baseFactor) {
  const MeshProfile& profile = mesh.profile;
  Diagnostic diagnostic = mesh.createDiagnostic(kAbsolutePositions, matches);
  const std::size_t worst = matches.front().target;
  BaseInDeltas repair = computeSharedBaseTerm(matches, profile.targets.size());
  repair.onlyEqualRows = baseFactor > 0 && isBaseInSomeRows(profile, matches);
  const bool isSparse = repair.onlyEqualRows && isSparseOverView(profile.mesh, worst);
  const bool isShapeLost = matches.size() == profile.targets.size() && matches.size() > 1 &&
                           std::ranges::all_of(matches, [](const Classification& match) {
                             return match.region->features.zeroResidual > 0;
                           });
  // Where the base may have overwritten the deltas, zeros in its place would hide their loss.
  if (isShapeLost || (repair.onlyEqualRows && !isSparse)) repair.exact = false;
  if (baseFactor == 1) {
    profile.setMessage(diagnostic, "stores", "store",
                       isSparse               ? "positions in the rows that a sparse accessor leaves out"
                       : repair.onlyEqualRows ? "positions instead of deltas for some vertices"
                                              : "positions instead of deltas");
  } else {
    profile.setMessage(diagnostic, "has", "have",
                       baseFactor == 2 ? "the base added where it should have been subtracted"
                                       : "the base subtracted twice");
  }
  diagnostic.message += formatPrimitiveSuffix(diagnostic);
  addBaseTermNote(profile, matches.front(), diagnostic);
  addNote(diagnostic, "at weight 1, vertices move by up to {}, on a mesh {} across",
          profile.context.formatLength(profile.targets[worst].motion.peak, diagnostic),
          profile.context.formatLength(profile.topology.size, diagnostic, "size"));
  diagnostic.recordMeasure("baseTimes", baseFactor);
  if (isShapeLost)
    addNote(diagnostic, "without the base no target moves a vertex, so the shapes are not in the file");
  if (diagnostic.severity != Severity::Error)
    diagnostic.notes.push_back("a target that scales the mesh about its origin looks the same; " +
                               formatSuppressionHint(kAbsolutePositions));
  diagnostic.help =
      isSparse
          ? "make the exporter omit the `bufferView` of a sparse accessor, so that the other rows are zero"
          : "make the script or converter write shape minus base, once";
  if (isWrittenBy(profile.context.asset, "three")) diagnostic.help += " (three.js: `morphTargetsRelative`)";
  diagnostic.repairParameters = std::move(repair);
  return diagnostic;
}

}  // namespace

void checkAbsolutePositions(const ClassifiedMesh& mesh, Diagnostics& diagnostics) {
  std::map<double, std::vector<Classification>> byFactor;
  for (const Classification& match : mesh.findByFault(PositionFault::Absolute, kAbsolutePositions))
    byFactor[match.region->baseCorrection.baseFactor].push_back(match);
  // The classifier may give a target with the base in some rows any fault, or none.
  if (std::vector<std::size_t> targets = findTargetsWithBaseRows(mesh); !targets.empty()) {
    const std::vector<Classification>& matches = byFactor[1];
    appendMissingTargets(targets, mapToVector(matches, &Classification::target));
    if (targets.size() > matches.size() || !isBaseInSomeRows(mesh.profile, matches)) {
      diagnostics.push_back(createBaseRowsDiagnostic(mesh.profile, targets));
      byFactor.erase(1);
      for (auto& [baseFactor, others] : byFactor)
        std::erase_if(others,
                      [&](const auto& match) { return std::ranges::contains(targets, match.target); });
    }
  }
  for (const auto& [baseFactor, matches] : byFactor) {
    if (!matches.empty()) diagnostics.push_back(createAbsolutePositionsDiagnostic(mesh, matches, baseFactor));
  }
}

}  // namespace morphlint
