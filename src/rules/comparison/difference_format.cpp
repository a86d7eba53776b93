#include "rules/comparison/differences.hpp"

namespace morphlint {
namespace {

/// Within these tolerances of a uniform scale, and of 1, the printed numbers would be equal.
constexpr double kUniformMatrixTolerance = 0.01, kDisplayedFactorTolerance = 0.005;

}  // namespace

std::string formatExpectedLabel(std::span<const ExpectedTarget> expected, std::size_t target) {
  const std::string& name = expected[target].name;
  return name.empty() ? fmt::format("target {}", target) : fmt::format("`{}`", name);
}

std::string formatExpectedLabels(std::span<const ExpectedTarget> expected,
                                 std::span<const std::size_t> targets) {
  const auto formatLabel = [&](std::size_t target) { return formatExpectedLabel(expected, target); };
  return formatList(mapToVector(targets, formatLabel));
}

std::string formatTargetsWithVerb(const Mesh& mesh, std::span<const std::size_t> targets,
                                  std::string_view singular, std::string_view plural,
                                  Diagnostic& diagnostic) {
  if (targets.size() <= kMaxNamedTargets)
    return fmt::format("{} {}", formatTargetLabels(mesh, targets), targets.size() == 1 ? singular : plural);
  diagnostic.content.namesMesh = true;
  diagnostic.content.omitsTargetNames = true;
  return fmt::format("{}{} of {} {}", targets.size() == mesh.targetCount() ? "all " : "",
                     formatCount(targets.size(), "target"), formatMeshLabel(mesh), plural);
}

std::string formatSignificant(double number) {
  if (std::abs(number) >= 999.5) return fmt::format("{:.0f}", number);
  return fmt::format("{:.3g}", std::abs(number) < 1e-9 ? 0 : number);
}

std::string formatBaseTerm(double baseFactor) {
  return fmt::format("{} {}the base position", baseFactor > 0 ? "plus" : "minus",
                     std::abs(baseFactor) == 2 ? "twice " : "");
}

std::string formatWeightedLabel(double weight, std::string_view label) {
  if (std::abs(weight - 1) < kDisplayedFactorTolerance) return fmt::format("all of {}", label);
  return fmt::format("{:.0f}% of {}", 100 * weight, label);
}

void measureMix(const MeshComparison& mesh, std::span<const TargetWeight> mix, Diagnostic& diagnostic) {
  if (mix.empty()) return;
  diagnostic.measures["names"] =
      mapToVector(mix, [&](const TargetWeight& term) { return mesh.expected[term.target].name; });
  diagnostic.measures["weights"] = mapToVector(mix, &TargetWeight::weight);
}

std::string formatTransform(const Mat3& matrix, Diagnostic& diagnostic) {
  const double scale = diagnostic.recordMeasure("factor", computeMeanScale(matrix));
  const bool mirrors = glm::determinant(matrix) < 0;
  const Mat3 rotation = fitRotation(mirrors ? -matrix : matrix), orthogonal = mirrors ? -rotation : rotation;
  recordRotation(orthogonal, diagnostic);
  const std::vector factors{glm::length(matrix[0]), glm::length(matrix[1]), glm::length(matrix[2])};
  diagnostic.measures["factors"] = factors;
  std::vector<std::string> parts;
  if (!isSameMatrix(matrix, orthogonal * scale, kUniformMatrixTolerance)) {
    parts.push_back("scaled by " + formatList(mapToVector(factors, formatSignificant)));
  } else if (std::abs(scale - 1) > kDisplayedFactorTolerance) {
    parts.push_back(formatSignificant(scale) + " times as large");
  }
  if (const std::string text = formatOrthogonalTransform(orthogonal); !text.empty()) parts.push_back(text);
  return formatList(parts);
}

std::string formatDeviation(const MeshComparison& mesh, const ShapeChange& change) {
  const std::string label = formatTargetLabel(mesh.mesh, change.index);
  if (const std::size_t count = change.difference.vertices.size(); count > 0) {
    return fmt::format("under {}, {} up to {} from the reference's pose", label,
                       formatCount(count, "vertex is", "vertices are"),
                       mesh.context.formatLength(change.difference.maxDistance));
  }
  const std::string actualPeak = mesh.context.formatLength(change.peak),
                    expectedPeak = mesh.context.formatLength(mesh.expected[change.target].peak);
  return fmt::format(
      "the maximum displacement of {} is {}", label,
      actualPeak == expectedPeak ? "still " + actualPeak : actualPeak + ", and was " + expectedPeak);
}

void addShiftedIndicesNote(const MeshComparison& mesh, Diagnostic& diagnostic) {
  const auto shifted = filterIndices(mesh.expected.size(), [&](std::size_t target) {
    return mesh.expected[target].index.value_or(target) != target;
  });
  if (shifted.empty()) return;
  addNote(diagnostic, "{} now {} another index", formatExpectedLabels(mesh.expected, shifted),
          shifted.size() == 1 ? "has" : "have");
}

Diagnostic createTargetsDiagnostic(const MeshContext& context, const Rule& rule,
                                   const std::vector<std::size_t>& targets, std::string_view singular,
                                   std::string_view plural, std::optional<std::size_t> primitive) {
  Diagnostic diagnostic = context.createDiagnostic(rule, targets, primitive);
  diagnostic.message = formatTargetsWithVerb(context.mesh, targets, singular, plural, diagnostic);
  return diagnostic;
}

Diagnostic createChangeDiagnostic(const MeshComparison& mesh, const Rule& rule,
                                  std::span<const ShapeChange> changes, std::string_view singular,
                                  std::string_view plural, std::optional<std::size_t> primitive) {
  const std::vector<std::size_t> targets = mapToVector(changes, &ShapeChange::index);
  Diagnostic diagnostic = createTargetsDiagnostic(mesh.context, rule, targets, singular, plural, primitive);
  diagnostic.vertices = truncateVertexList(changes.front().difference.vertices);
  const ShapeChange& worst = changes.front();
  const double metres = mesh.context.metresPerUnit;
  diagnostic.recordMeasure("move", worst.peak * metres);
  diagnostic.recordMeasure("expectedMove", mesh.expected[worst.target].peak * metres);
  if (!worst.difference.vertices.empty()) {
    diagnostic.recordMeasure("distance", worst.difference.maxDistance * metres);
    diagnostic.recordVertexCount(worst.difference.vertices.size());
  }
  return diagnostic;
}

}  // namespace morphlint
