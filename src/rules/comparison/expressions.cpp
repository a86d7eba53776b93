#include <map>

#include "base/name_parser.hpp"
#include "comparison/contract/contract.hpp"
#include "rules/comparison/differences.hpp"

// The part of `animation-changed` that compares the binds of VRM expressions.

namespace morphlint {
namespace {

/// Editors display weights with two decimals.
constexpr double kBindWeightTolerance = 0.01;

using BoundWeights = std::map<std::size_t, double>;  // by checked target

/// VRM 1.0 renamed the presets, so a file that was converted has `happy` for `joy`.
std::string convertExpressionName(const Asset& asset, const Asset& reference, const Expression& expression) {
  if (asset.vrm == reference.vrm || !expression.preset) return expression.name;
  for (const NameSet::Member& member : getNameSet(asset.vrm == VrmVersion::One ? "vrm1" : "vrm0").members) {
    if (std::ranges::contains(member.aliases, expression.name)) return member.name;
  }
  return expression.name;
}

BoundWeights getActualBinds(const Expression& expression, const Mesh& mesh) {
  BoundWeights weights;
  for (const ExpressionBind& bind : expression.binds) {
    if (bind.mesh == mesh.index && bind.target >= 0) weights[bind.target] += bind.weight;
  }
  return weights;
}

/// The weights that the reference's `expression` binds, by the checked target that has each shape.
BoundWeights getExpectedBinds(const Expression& expression, const ReferenceMeshComparison& mesh) {
  BoundWeights weights;
  for (const ExpectedTarget& expected : mesh.expected) {
    for (const TargetSource& source : expected.sources) {
      double weight = 0;
      for (const ExpressionBind& bind : expression.binds)
        weight += bind.mesh == source.mesh && std::cmp_equal(bind.target, source.target) ? bind.weight : 0;
      if (expected.index && weight != 0) weights[*expected.index] = weight;
    }
  }
  return weights;
}

struct BindChange {
  std::size_t expression = 0;
  BoundWeights expected, actual;
  std::vector<std::size_t> gained, lost, reweighted;  // targets that move this mesh
};

void classifyBindChange(const ReferenceMeshComparison& mesh, BindChange& change) {
  BoundWeights all = change.expected;
  all.insert(change.actual.begin(), change.actual.end());
  for (const auto& [target, weight] : all) {
    const double expectedWeight = change.expected.contains(target) ? change.expected[target] : 0,
                 actualWeight = change.actual.contains(target) ? change.actual[target] : 0;
    if (std::abs(expectedWeight - actualWeight) < kBindWeightTolerance || target >= mesh.mesh.targetCount() ||
        mesh.mesh.readDeltas(target)->size() == 0)
      continue;
    auto& list = expectedWeight == 0 ? change.gained : actualWeight == 0 ? change.lost : change.reweighted;
    list.push_back(target);
  }
}

std::string formatBindChange(const Mesh& mesh, double weightScale, const std::string& name,
                             const BindChange& change, Diagnostic& diagnostic) {
  const std::string lost = formatTargetLabels(mesh, change.lost);
  if (!change.gained.empty()) {
    const bool isAddition = change.actual.size() > change.expected.size() && !change.expected.empty();
    return fmt::format("`{}` {}drives {}{}", name, isAddition ? "also " : "",
                       formatTargetLabels(mesh, change.gained),
                       change.lost.empty() ? ", unlike in the reference" : " instead of " + lost);
  }
  if (!change.lost.empty()) return fmt::format("`{}` no longer drives {}", name, lost);
  const std::size_t target = change.reweighted.front();
  return fmt::format(
      "`{}` sets {} to {} instead of {}", name, formatTargetLabel(mesh, target),
      formatWeight(weightScale * diagnostic.recordMeasure("weight", change.actual.at(target))),
      formatWeight(weightScale * diagnostic.recordMeasure("expected", change.expected.at(target))));
}

/// Records the figures of the note that lists `changes`.
void recordReweightedBinds(const Mesh& mesh, std::span<const BindChange> changes, Diagnostic& diagnostic) {
  std::vector<std::string> names;
  std::vector<double> weights, expectedWeights;
  for (const BindChange& change : changes) {
    if (change.reweighted.empty()) continue;
    const std::size_t target = change.reweighted.front();
    names.push_back(getTargetKey(mesh, target));
    weights.push_back(change.actual.at(target));
    expectedWeights.push_back(change.expected.at(target));
  }
  if (!names.empty())
    diagnostic.measures.insert(
        {{"names", names}, {"weights", weights}, {"expectedWeights", expectedWeights}});
}

Diagnostic createBindsDiagnostic(const ReferenceMeshComparison& mesh, std::vector<BindChange> changes) {
  std::ranges::stable_partition(changes, [](const BindChange& change) { return !change.gained.empty(); });
  std::vector<std::size_t> targets;
  for (const BindChange& change : changes) {
    for (const auto* list : {&change.gained, &change.lost, &change.reweighted}) {
      for (const std::size_t target : *list) appendUnique(targets, target);
    }
  }
  const std::vector<Expression>& expressions = mesh.context.asset.expressions;
  Diagnostic diagnostic = mesh.context.createDiagnostic(kAnimationChanged, targets), discarded;
  std::vector<std::string> texts, names;
  ExpectedBinds repair;
  for (const BindChange& change : changes) {
    texts.push_back(formatBindChange(mesh.mesh, mesh.context.asset.vrm == VrmVersion::Zero ? 100 : 1,
                                     names.emplace_back(expressions[change.expression].name), change,
                                     texts.empty() ? diagnostic : discarded));
    auto& expectedBinds =
        repair.byExpression.emplace_back(change.expression, std::vector<TargetWeight>()).second;
    for (const auto& [target, weight] : change.expected) expectedBinds.push_back({target, weight});
  }
  if (texts.size() > 1) recordReweightedBinds(mesh.mesh, changes, diagnostic);
  diagnostic.pointer = expressions[changes.front().expression].pointer;
  diagnostic.poseSources = {ExpressionPose{changes.front().expression}};
  diagnostic.content.namesDriver = true;
  diagnostic.measures["expressions"] = names;
  diagnostic.message = "the VRM expression " + texts.front();
  if (texts.size() > 1)
    addNote(diagnostic, "also, {}", formatList(std::span(texts).subspan(1), kMaxListedChanges));
  if (std::ranges::any_of(
          changes, [](const auto& change) { return !change.gained.empty() && !change.lost.empty(); })) {
    diagnostic.severity = Severity::Error;
    addNote(diagnostic,
            "a bind addresses its target by index, so removing or reordering targets redirects it");
  }
  diagnostic.help = "bind the expressions again in the VRM exporter";
  diagnostic.repairParameters = std::move(repair);
  return diagnostic;
}

}  // namespace

void reportExpressions(const ReferenceMeshComparison& mesh, Diagnostics& diagnostics) {
  // `target-order` has reported these binds, and its repair updates them.
  if (mesh.hasStaleExpressionBinds() &&
      std::ranges::contains(diagnostics, kTargetOrder.id, &Diagnostic::rule))
    return;
  const Asset& asset = mesh.context.asset;
  const std::vector<Expression>& expressions = asset.expressions;
  std::vector<BindChange> changes;
  std::vector<std::string> missing;
  std::map<std::string, std::size_t> occurrences;
  for (const Expression& expected : mesh.referenceAsset().expressions) {
    // Names can repeat, and then pair in order.
    const std::string name = getSpellingKey(convertExpressionName(asset, mesh.referenceAsset(), expected));
    std::size_t skipCount = occurrences[name]++;
    const auto actual = std::ranges::find_if(expressions, [&](const Expression& candidate) {
      return getSpellingKey(candidate.name) == name && skipCount-- == 0;
    });
    BindChange change{static_cast<std::size_t>(actual - expressions.begin()),
                      getExpectedBinds(expected, mesh)};
    if (actual != expressions.end()) change.actual = getActualBinds(*actual, mesh.mesh);
    classifyBindChange(mesh, change);
    if (change.gained.empty() && change.lost.empty() && change.reweighted.empty()) continue;
    if (actual != expressions.end()) {
      changes.push_back(std::move(change));
    } else {
      missing.push_back(expected.name);
    }
  }
  if (!changes.empty()) diagnostics.push_back(createBindsDiagnostic(mesh, std::move(changes)));
  if (missing.empty()) return;
  Diagnostic& diagnostic = diagnostics.emplace_back(mesh.context.createDiagnostic(kAnimationChanged));
  diagnostic.measures["missing"] = missing;
  diagnostic.message =
      fmt::format("the VRM {} {} {} missing", missing.size() == 1 ? "expression" : "expressions",
                  formatQuotedList(missing), missing.size() == 1 ? "is" : "are");
  diagnostic.help =
      asset.vrm == VrmVersion::None
          ? "pass the file only through tools that keep the VRM extension, which gltfpack does not"
          : "set it up again in the VRM exporter; if the change is intended, update the reference";
}

}  // namespace morphlint
