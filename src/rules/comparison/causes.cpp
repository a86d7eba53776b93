#include "comparison/identities.hpp"
#include "rules/comparison/differences.hpp"
#include "rules/tool_advice.hpp"

namespace morphlint {
namespace {

/// A change, and the change whose expected deltas it holds in one block.
using ChangeSource = std::pair<const ShapeChange*, const ShapeChange*>;

/// Returns the source of each change in `block`. Empty unless that permutation explains all of them.
std::vector<ChangeSource> findBlockPermutation(const ShapeChanges& changes, const VertexBlock& block) {
  const MeshComparison& mesh = changes.comparison;
  struct BlockChange {
    const ShapeChange* change;
    CountSketch actual, expected;
    bool assigned = false;
  };
  const auto isInBlock = [&](Index vertex) { return vertex - block.first < block.count; };
  const auto getActual = [&](std::size_t index) { return filterRows(mesh.getActualRows(index), isInBlock); };
  const auto getExpected = [&](std::size_t target) {
    return filterRows(mesh.getExpectedRows(target), isInBlock);
  };
  std::vector<BlockChange> candidates;
  for (const ShapeChange& change : changes.unexplained) {
    if (std::ranges::none_of(change.difference.vertices, isInBlock)) continue;
    candidates.push_back(
        {&change, CountSketch(getActual(change.index)), CountSketch(getExpected(change.target))});
  }
  std::vector<ChangeSource> sources;
  for (const BlockChange& holder : candidates) {
    BlockChange& owner = *std::ranges::min_element(candidates, {}, [&](const BlockChange& other) {
      return std::pair(other.assigned, other.expected.energy() - 2 * other.expected.dot(holder.actual));
    });
    const std::size_t index = holder.change->index, target = owner.change->target;
    if (mesh.compareRows(index, getActual(index), target, getExpected(target)).exceedsTolerance()) return {};
    owner.assigned = true;
    sources.emplace_back(holder.change, owner.change);
  }
  return sources;
}

Diagnostic createPermutationDiagnostic(const ShapeChanges& changes, std::size_t block,
                                       std::span<const ChangeSource> sources) {
  const Mesh& mesh = changes.comparison.mesh;
  BlockPermutation permutation{block, createIndices(mesh.targetCount())};
  std::vector<ShapeChange> permuted;
  std::vector<std::string> descriptions;
  for (const auto& [holder, owner] : sources) {
    permutation.source[owner->index] = holder->index;
    permuted.push_back(*holder);
    descriptions.push_back(fmt::format("{} holds the shape of {}", formatTargetLabel(mesh, holder->index),
                                       formatTargetLabel(mesh, owner->index)));
  }
  const std::size_t primitive = mesh.blocks[block].primitives.front();
  Diagnostic diagnostic =
      createChangeDiagnostic(changes.comparison, kTargetOrder, permuted, "", "are reordered", primitive);
  diagnostic.message += fmt::format(" in primitive {} only", primitive);
  diagnostic.notes = {"in that primitive, " + formatList(descriptions),
                      formatDeviation(changes.comparison, permuted.front())};
  diagnostic.help = "write the targets of every primitive in the same order";
  diagnostic.repairParameters = std::move(permutation);
  return diagnostic;
}

void reportPrimitiveOrder(const ReferenceMeshComparison& mesh, ShapeChanges& changes,
                          Diagnostics& diagnostics) {
  const std::vector<VertexBlock>& blocks = mesh.mesh.blocks;
  if (blocks.size() < 2 || changes.unexplained.size() < 2) return;
  std::vector<bool> explained(blocks.size());
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    const auto sources = findBlockPermutation(changes, blocks[block]);
    explained[block] = !sources.empty();
    if (explained[block]) diagnostics.push_back(createPermutationDiagnostic(changes, block, sources));
  }
  changes.extractIf([&](const ShapeChange& change) {
    return std::ranges::all_of(change.difference.vertices,
                               [&](Index vertex) { return explained[mesh.mesh.findBlockIndex(vertex)]; });
  });
}

/// Relative tolerances: between equal offsets, and between a matrix and a uniform scale.
constexpr double kSameOffsetFraction = 0.02, kUnitFactorMatrixTolerance = 1e-3;

void reportAbsoluteDeltas(ShapeChanges& changes, Diagnostics& diagnostics) {
  const MeshComparison& mesh = changes.comparison;
  BaseInDeltas repair{{}, !mesh.resampled};
  const auto matched = changes.extractIf([&](const ShapeChange& change) {
    const auto term = changes.fitBaseTerm(change);
    if (!term || !verifyBaseTerm(mesh, change, *term)) return false;
    repair.terms.push_back(*term);
    return true;
  });
  if (matched.empty()) return;
  const double baseFactor = repair.terms.front().baseFactor;
  Diagnostic diagnostic = createChangeDiagnostic(mesh, kAbsolutePositions, matched, "holds", "hold");
  diagnostic.recordMeasure("baseTimes", baseFactor);
  diagnostic.message += baseFactor == 1 ? " positions instead of deltas" : " the base as well as deltas";
  diagnostic.notes = {
      fmt::format("each delta is {}'s {}", formatSource(mesh.source), formatBaseTerm(baseFactor)),
      formatDeviation(mesh, matched.front())};
  diagnostic.help = "write each target as its pose minus the base, subtracted exactly once";
  diagnostic.repairParameters = std::move(repair);
  diagnostics.push_back(std::move(diagnostic));
}

void reportCommonTransform(ShapeChanges& changes, Diagnostics& diagnostics) {
  const std::optional<DeltaTransformFit> space = changes.findCommonTransform();
  if (!space) return;
  const MeshComparison& mesh = changes.comparison;
  const Mat3& matrix = space->matrix;
  const auto matched = changes.extractIf([&](const ShapeChange& change) {
    return changes.matchesTransform(change, matrix) && verifyTransform(mesh, change, matrix);
  });
  if (matched.empty()) return;
  Diagnostic diagnostic = createChangeDiagnostic(mesh, kDeltaSpace, matched, "has", "have");
  diagnostic.message += " deltas that are " + formatTransform(matrix, diagnostic);
  diagnostic.notes = {formatDeviation(mesh, matched.front()),
                      space->baked
                          ? "a transform was baked into the base, but not into the deltas"
                          : fmt::format("the base is as in {}, so the deltas are in other units or axes",
                                        formatSource(mesh.source))};
  diagnostic.help =
      "apply each scale and rotation to the deltas as well as the base, or leave it on the node";
  const double factor = computeMeanScale(matrix);
  if (isSameMatrix(matrix, Mat3(factor), kUnitFactorMatrixTolerance))
    diagnostic.repairParameters = UnitFactor{factor};
  diagnostics.push_back(std::move(diagnostic));
}

void reportBakedOffset(ShapeChanges& changes, Diagnostics& diagnostics) {
  const MeshComparison& mesh = changes.comparison;
  std::map<std::size_t, DVec3> offsets;  // by checked target
  for (const ShapeChange& change : changes.unexplained) {
    if (const auto fitted = changes.fitOffset(change); fitted && verifyBaseTerm(mesh, change, {0, *fitted}))
      offsets[change.index] = *fitted;
  }
  if (offsets.empty()) return;
  const auto isSameOffset = [](const DVec3& a, const DVec3& b) {
    return glm::distance(a, b) <= kSameOffsetFraction * glm::length(a);
  };
  const auto countTargets = [&](const DVec3& candidate) {
    return std::ranges::count_if(offsets | std::views::values, std::bind_front(isSameOffset, candidate));
  };
  const DVec3 offset = std::ranges::max(offsets | std::views::values, {}, countTargets);
  // An offset in a single target is an edit, not a baked translation.
  if (countTargets(offset) == 1 &&
      (mesh.mesh.targetCount() > 1 || changes.fitScale(changes.unexplained.front())))
    return;
  const auto matched = changes.extractIf([&](const ShapeChange& change) {
    return offsets.contains(change.index) && isSameOffset(offset, offsets.at(change.index));
  });
  Diagnostic diagnostic = createChangeDiagnostic(mesh, kStrayDelta, matched, "also shifts", "also shift");
  diagnostic.severity = Severity::Error;
  diagnostic.message += " the whole mesh by " + mesh.context.formatLength(glm::length(offset), diagnostic);
  const DVec3 metres = offset * mesh.context.metresPerUnit;
  diagnostic.measures["offset"] = std::vector{metres.x, metres.y, metres.z};
  addNote(diagnostic, "each delta is {}'s plus ({}, {}, {}) m", formatSource(mesh.source),
          formatSignificant(metres.x), formatSignificant(metres.y), formatSignificant(metres.z));
  diagnostic.help = "when baking a transform, apply its translation to the base only";
  diagnostic.repairParameters = BakedOffset{offset, !mesh.resampled && mesh.source == Source::Reference};
  diagnostics.push_back(std::move(diagnostic));
}

void reportBakedPose(const MeshComparison& mesh, std::span<const ShapeChange> matched,
                     std::string_view singular, std::string_view plural, Diagnostics& diagnostics) {
  if (matched.empty()) return;
  Diagnostic diagnostic = createChangeDiagnostic(mesh, kStrayDelta, matched, singular, plural);
  diagnostic.severity = Severity::Error;
  diagnostic.notes = {formatDeviation(mesh, matched.front())};
  diagnostic.help =
      "if the base was posed or edited, make the same change in every target, or undo it in the base" +
      formatBlenderHint(mesh.context.asset, "in every shape key, or in the basis");
  diagnostics.push_back(std::move(diagnostic));
}

/// Reports targets that still reach the expected poses although the base has changed.
void reportUndoneBaseEdit(ShapeChanges& changes, Diagnostics& diagnostics) {
  if (changes.rest.displacements.size() == 0) return;
  const Deltas inverseEdit = addScaled({}, -1, changes.rest.displacements);
  const auto undoesEdit = [&](const ShapeChange& change) {
    return changes.matchesExtraDeltas(change, inverseEdit);
  };
  // A target that was baked into the base is now empty. It shares the cause, but is no evidence for it.
  if (std::ranges::none_of(changes.unexplained,
                           [&](const auto& change) { return change.peak > 0 && undoesEdit(change); }))
    return;
  const auto matched = changes.extractIf(undoesEdit);
  reportBakedPose(changes.comparison, matched, "also undoes a change of the neutral shape",
                  "also undo a change of the neutral shape", diagnostics);
}

/// The same when the base change is unknown: most targets have gained the same extra deltas.
void reportSharedDisplacement(ShapeChanges& changes, Diagnostics& diagnostics) {
  const MeshComparison& mesh = changes.comparison;
  const auto paired = std::ssize(mesh.mesh.targetNames) - std::ssize(mesh.added);
  if (changes.unexplained.size() < 2 || 2 * std::ssize(changes.unexplained) <= paired) return;
  const ShapeChange& typical = changes.unexplained[changes.unexplained.size() / 2];
  const Deltas extra = changes.computeError(typical);
  const auto hasExtraDeltas = [&](const ShapeChange& change) {
    return change.difference.uncertainty == UncertaintyReason::None && !changes.fitScale(change) &&
           changes.matchesExtraDeltas(change, extra);
  };
  const auto count = std::ranges::count_if(changes.unexplained, hasExtraDeltas);
  // Poses with the same wrong vertex order also share extra deltas, as do keys made from one mix.
  if (count < 2 || 2 * count <= paired || hasOnlyOutliers(mesh, typical) ||
      mesh.detectRemap(typical.index, typical.target, typical.difference) != Remap::None ||
      (count < paired && !changes.fitTargetMix(typical).empty())) {
    return;
  }
  reportBakedPose(mesh, changes.extractIf(hasExtraDeltas), "", "have gained the same stray displacement",
                  diagnostics);
}

/// Whether a scale or a mix fits `change`. Such a fit takes precedence over the heuristics.
bool isFitted(const ShapeChanges& changes, const ShapeChange& change) {
  return changes.fitScale(change) || !changes.fitTargetMix(change).empty();
}

void reportRemappedDeltas(ShapeChanges& changes, Diagnostics& diagnostics) {
  const MeshComparison& mesh = changes.comparison;
  Remap kind = Remap::None;
  const auto matched = changes.extractIf([&](const ShapeChange& change) {
    if (changes.fitScale(change)) return false;
    const Remap remap = mesh.detectRemap(change.index, change.target, change.difference);
    // A copy of the mirrored target also has the same values on other vertices.
    if (remap == Remap::None ||
        (mesh.source == Source::Contract ? isFitted(changes, change) : changes.isCopy(change)))
      return false;
    if (kind == Remap::None) kind = remap;
    return true;
  });
  if (matched.empty()) return;
  Diagnostic diagnostic = createChangeDiagnostic(mesh, kVertexRemap, matched, "moves", "move");
  diagnostic.message += " the wrong vertices";
  const std::string_view note = kind == Remap::Points ? "the pose has {}'s points, in another vertex order"
                                : kind == Remap::Deltas
                                    ? "the deltas are {}'s, on other vertices"
                                    : "adjacent vertices that move together in {} now have unrelated deltas";
  diagnostic.notes = {fmt::format(fmt::runtime(note), formatSource(mesh.source)),
                      formatDeviation(mesh, matched.front())};
  diagnostic.help = kind == Remap::Points
                        ? "import the shape through a format that preserves the vertex order"
                        : "whatever reorders, splits or merges the vertices must do the same to the targets";
  diagnostics.push_back(std::move(diagnostic));
}

/// Whether a file-only diagnostic identifies damaged positions. Reordered targets are already paired by
/// shape, so `target-order` counts only within a primitive.
bool isPositionDamage(const ResolvedMeshContract& contract, const Diagnostic& diagnostic) {
  const auto isAllowed = [&](std::size_t target) { return contract.isAllowed(target, diagnostic.rule); };
  return getRule(diagnostic).attribute == kPosition && diagnostic.getDamage() != Damage::None &&
         !std::ranges::all_of(diagnostic.targets, isAllowed) &&
         (diagnostic.rule != kTargetOrder.id ||
          std::holds_alternative<BlockPermutation>(diagnostic.repairParameters));
}

/// Attributes unexplained changes to a file-only diagnostic, and raises it to an error. A contract's
/// fingerprint has no per-vertex data, so any changed target confirms it.
void confirmFileViolations(ShapeChanges& changes, const Diagnostics& fileViolations,
                           Diagnostics& diagnostics) {
  const MeshComparison& mesh = changes.comparison;
  std::set<std::size_t> confirmed;
  for (Diagnostic diagnostic : fileViolations) {
    if (!isPositionDamage(mesh.context.resolvedContract, diagnostic)) continue;
    const bool isError = diagnostic.severity == Severity::Error;
    // A warning may predate the contract, so it must not hide a change that a fit explains.
    const auto confirmingCount = std::ranges::count_if(changes.unexplained, [&](const ShapeChange& change) {
      return std::ranges::contains(diagnostic.targets, change.index) &&
             (isError || !isFitted(changes, change));
    });
    if (confirmingCount == 0 || (mesh.coarser && !isError)) continue;
    if (!isError) addNote(diagnostic, "the contract confirms that the shape differs from the locked one");
    diagnostic.severity = Severity::Error;
    confirmed.insert(diagnostic.targets.begin(), diagnostic.targets.end());
    diagnostics.push_back(std::move(diagnostic));
  }
  changes.extractIf([&](const ShapeChange& change) { return confirmed.contains(change.index); });
}

}  // namespace

void reportCauses(ShapeChanges& changes, const Diagnostics& fileViolations, Diagnostics& diagnostics) {
  if (changes.unexplained.empty()) return;
  const ReferenceMeshComparison* reference = toReferenceComparison(&changes.comparison);
  if (reference != nullptr) {
    reportPrimitiveOrder(*reference, changes, diagnostics);
    reportZeroedPrimitives(*reference, changes, diagnostics);
    reportBaseRows(*reference, changes, diagnostics);
    reportRangeOverflow(*reference, changes, diagnostics);
    reportUndoneBaseEdit(changes, diagnostics);
  }
  // An empty target fits many causes, and is evidence for none.
  auto erased = changes.extractIf([](const ShapeChange& change) { return change.peak == 0; });
  if (reference == nullptr) {
    // File-only checks have more data than a fingerprint, so they go first. The exception is a common
    // transform, which they can mistake for any other fault.
    reportCommonTransform(changes, diagnostics);
    confirmFileViolations(changes, fileViolations, diagnostics);
    reportUndoneBaseEdit(changes, diagnostics);
  }
  reportAbsoluteDeltas(changes, diagnostics);
  reportCommonTransform(changes, diagnostics);
  reportBakedOffset(changes, diagnostics);
  if (reference != nullptr) {
    reportPoseTransform(*reference, changes, diagnostics);
    reportSeamChanges(*reference, changes, diagnostics);
  }
  reportSharedDisplacement(changes, diagnostics);
  reportRemappedDeltas(changes, diagnostics);
  changes.unexplained.append_range(erased | std::views::as_rvalue);
}

}  // namespace morphlint
