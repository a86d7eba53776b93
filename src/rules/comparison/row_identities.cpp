#include "comparison/identities.hpp"
#include "geometry/mesh_topology.hpp"
#include "rules/comparison/differences.hpp"
#include "rules/tool_advice.hpp"

// The causes that only a row-by-row comparison with a reference can prove.

namespace morphlint {
namespace {

/// Returns `find(change)` for each unexplained change where that has a value, by checked target.
template <typename Find>
auto findIdentities(const ShapeChanges& changes, const Find& find) {
  std::map<std::size_t, typename std::invoke_result_t<Find, const ShapeChange&>::value_type> identities;
  for (const ShapeChange& change : changes.unexplained) {
    if (const auto identity = find(change)) identities.emplace(change.index, *identity);
  }
  return identities;
}

/// By block: whether every target is all zeros there, although some target moves another block.
std::vector<bool> markStaticBlocks(const Mesh& mesh) {
  std::vector<bool> isStatic(mesh.blocks.size(), true);
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    const auto deltas = mesh.readDeltas(target);
    for (std::size_t block = 0; block < isStatic.size(); ++block)
      isStatic[block] = isStatic[block] && getVerticesInBlock(deltas->vertices, mesh.blocks[block]).empty();
  }
  if (!std::ranges::contains(isStatic, false)) isStatic.flip();
  return isStatic;
}

}  // namespace

void reportZeroedPrimitives(const ReferenceMeshComparison& mesh, ShapeChanges& changes,
                            Diagnostics& diagnostics) {
  if (mesh.mesh.blocks.size() < 2) return;
  const auto blocksByTarget = findIdentities(changes, [&](const ShapeChange& change) {
    std::vector<std::size_t> blocks = findZeroedBlocks(mesh.mesh, change);
    return blocks.empty() ? std::nullopt : std::optional(std::move(blocks));
  });
  if (blocksByTarget.empty()) return;
  // A target that is zero everywhere is no evidence about one primitive, but it may share the cause.
  std::vector<bool> isZeroed = markStaticBlocks(mesh.mesh);
  for (const ShapeChange& change : changes.unexplained) {
    if (change.peak == 0 || !blocksByTarget.contains(change.index)) continue;
    for (const std::size_t block : blocksByTarget.at(change.index)) isZeroed[block] = true;
  }
  std::vector<std::size_t> primitives;
  const auto matched = changes.extractIf([&](const ShapeChange& change) {
    const auto found = blocksByTarget.find(change.index);
    if (found == blocksByTarget.end() ||
        !std::ranges::all_of(found->second, [&](std::size_t block) -> bool { return isZeroed[block]; }))
      return false;
    for (const std::size_t block : found->second) primitives.append_range(mesh.mesh.blocks[block].primitives);
    return true;
  });
  if (matched.empty()) return;
  sortUnique(primitives);
  const auto solePrimitive = primitives.size() == 1 ? std::optional(primitives.front()) : std::nullopt;
  Diagnostic diagnostic = createChangeDiagnostic(mesh, kTargetChanged, matched, "has", "have", solePrimitive);
  diagnostic.message += fmt::format(
      " only zero deltas in {} {}", solePrimitive ? "primitive" : "primitives",
      formatList(mapToVector(primitives, [](std::size_t index) { return std::to_string(index); })));
  diagnostic.measures["primitives"] =
      mapToVector(primitives, [](std::size_t index) { return static_cast<double>(index); });
  diagnostic.notes = {formatDeviation(mesh, matched.front()),
                      "in the other primitives, the deltas are the reference's"};
  diagnostic.help = "write the deltas of every primitive of the mesh";
  diagnostics.push_back(std::move(diagnostic));
}

void reportBaseRows(const ReferenceMeshComparison& mesh, ShapeChanges& changes, Diagnostics& diagnostics) {
  const auto identities =
      findIdentities(changes, [&](const ShapeChange& change) { return findBaseRows(mesh, change); });
  // In an empty target, every row has the fault.
  const bool includesEmptyTargets =
      std::ranges::any_of(identities | std::views::values,
                          [](const BaseRows& rows) { return rows.equalsBase && rows.hasCorrectRows; });
  auto matched = changes.extractIf([&](const ShapeChange& change) {
    const auto found = identities.find(change.index);
    return found != identities.end() &&
           (found->second.hasCorrectRows || (includesEmptyTargets && found->second.equalsBase));
  });
  if (matched.empty()) return;
  const auto getRows = [&](const ShapeChange& change) -> const BaseRows& {
    return identities.at(change.index);
  };
  std::ranges::stable_partition(matched, &BaseRows::hasCorrectRows, getRows);
  const bool equalsBase = std::ranges::all_of(matched, &BaseRows::equalsBase, getRows);
  const ShapeChange& worst = matched.front();
  Diagnostic diagnostic = createChangeDiagnostic(mesh, kAbsolutePositions, matched, "holds", "hold");
  diagnostic.message += " the base position in some rows";
  const double baseFactor = diagnostic.recordMeasure("baseTimes", getRows(worst).baseFactor);
  diagnostic.notes = {formatDeviation(mesh, worst),
                      equalsBase
                          ? "their deltas equal the base position; the other rows are the reference's"
                          : fmt::format("their deltas are the reference's {}; the other rows are unchanged",
                                        formatBaseTerm(baseFactor))};
  diagnostic.help = "write each row as its pose minus the base, subtracted exactly once";
  if (equalsBase) {
    diagnostic.repairParameters = BaseInDeltas{std::vector<BaseInDeltas::Term>(matched.size()), true, true};
    diagnostic.help = "write zeros for the vertices that a target does not move";
    if (isSparseOverView(mesh.mesh, worst.index)) {
      addNote(diagnostic, "the accessor is sparse: rows that it omits come from its `bufferView`");
      diagnostic.help += "; a sparse target needs no `bufferView`, and must not use the base's";
    }
  }
  diagnostics.push_back(std::move(diagnostic));
}

void reportRangeOverflow(const ReferenceMeshComparison& mesh, ShapeChanges& changes,
                         Diagnostics& diagnostics) {
  using enum RangeOverflow::Kind;
  const auto overflows = findIdentities(
      changes, [&](const ShapeChange& change) { return findRangeOverflow(mesh, changes, change); });
  for (const RangeOverflow::Kind kind : {Clamped, Wrapped}) {
    const auto matched = changes.extractIf([&](const ShapeChange& change) {
      return overflows.contains(change.index) && overflows.at(change.index).kind == kind;
    });
    if (matched.empty()) continue;
    const RangeOverflow& worst = overflows.at(matched.front().index);
    Diagnostic diagnostic = createChangeDiagnostic(mesh, kTargetChanged, matched, "has", "have");
    diagnostic.message += kind == Clamped ? " clamped deltas" : " deltas that overflowed and wrapped around";
    diagnostic.notes.push_back(formatDeviation(mesh, matched.front()));
    addNote(diagnostic, "only components that exceed {} in the reference differ{}",
            mesh.context.formatLength(worst.limit, diagnostic, "limit"),
            worst.isTypeLimit ? ", and that is the limit of the accessor's integer type" : "");
    diagnostic.help = "store the deltas as floats, or quantise with a range that includes the targets";
    gradeChanges(mesh, matched, diagnostic);
    diagnostics.push_back(std::move(diagnostic));
  }
}

void reportPoseTransform(const ReferenceMeshComparison& mesh, ShapeChanges& changes,
                         Diagnostics& diagnostics) {
  constexpr double kSameTransformTolerance = 0.01;
  auto transforms =
      findIdentities(changes, [&](const ShapeChange& change) { return findPoseTransform(mesh, change); });
  while (!transforms.empty()) {
    const Mat3 matrix = transforms.begin()->second;
    const auto matched = changes.extractIf([&](const ShapeChange& change) {
      const auto found = transforms.find(change.index);
      if (found == transforms.end() || !isSameMatrix(matrix, found->second, kSameTransformTolerance))
        return false;
      transforms.erase(found);
      return true;
    });
    Diagnostic diagnostic =
        createChangeDiagnostic(mesh, kDeltaSpace, matched, "has a pose that is", "have poses that are");
    diagnostic.message += " " + formatTransform(matrix, diagnostic) + " relative to the base";
    diagnostic.notes = {formatDeviation(mesh, matched.front()),
                        "without that transform, the posed surface is the reference's"};
    diagnostic.help = "transform the base and every target alike, before the deltas are computed" +
                      formatBlenderHint(mesh.context.asset, "Object > Apply");
    diagnostics.push_back(std::move(diagnostic));
  }
}

}  // namespace morphlint
