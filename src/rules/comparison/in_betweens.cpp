#include "comparison/fbx_names.hpp"
#include "rules/comparison/differences.hpp"

namespace morphlint {
namespace {

/// An in-between of the reference, with the final shape of its channel. Both index
/// `MeshComparison::expected`.
struct InBetween {
  std::size_t target = 0, finalShape = 0;
  double fullWeight = 0;
};

std::vector<InBetween> listInBetweens(const ReferenceMeshComparison& mesh) {
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> expectedBySource;
  for (std::size_t target = 0; target < mesh.expected.size(); ++target) {
    for (const TargetSource& source : mesh.expected[target].sources)
      expectedBySource[{source.link, source.target}] = target;
  }
  std::vector<InBetween> inBetweens;
  for (std::size_t target = 0; target < mesh.expected.size(); ++target) {
    const TargetSource& source = mesh.expected[target].sources.front();
    const Mesh& reference = mesh.getSourceMesh(source);
    if (const std::size_t finalShape = findFinalShape(reference, source.target); finalShape != source.target)
      inBetweens.push_back({target, expectedBySource.at({source.link, finalShape}),
                            reference.channels[source.target].fullWeight});
  }
  return inBetweens;
}

void addInBetweenNote(const ReferenceMeshComparison& mesh, const InBetween& inBetween,
                      Diagnostic& diagnostic) {
  const TargetSource& source = mesh.expected[inBetween.finalShape].sources.front();
  addNote(diagnostic, "in the FBX, the channel {} passes through an in-between shape at weight {}",
          formatTargetLabel(mesh.getSourceMesh(source), source.target),
          formatWeight(diagnostic.recordMeasure("fullWeight", inBetween.fullWeight)));
}

void describeLostInBetweens(const ReferenceMeshComparison& mesh, std::vector<InBetween> lost,
                            Diagnostic& diagnostic) {
  std::erase_if(lost, [&](const InBetween& entry) {
    const ExpectedTarget& expected = mesh.expected[entry.target];
    return expected.index || !mesh.expected[entry.finalShape].index ||
           !std::ranges::contains(diagnostic.targetNames, expected.name);
  });
  if (lost.empty()) return;
  addInBetweenNote(mesh, lost.front(), diagnostic);
  if (lost.size() < diagnostic.targetNames.size()) return;
  diagnostic.message = fmt::format(
      "{} has lost the {} {}", formatMeshLabel(mesh.mesh), lost.size() == 1 ? "in-between" : "in-betweens",
      formatExpectedLabels(mesh.expected, mapToVector(lost, &InBetween::target)));
  diagnostic.help =
      "convert with a tool that writes a target for each in-between; without one, the vertices move in a "
      "straight line";
}

}  // namespace

void describeInBetweens(const ReferenceMeshComparison& mesh, Diagnostics& diagnostics) {
  const std::vector<InBetween> inBetweens = listInBetweens(mesh);
  for (Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.rule == kTargetMissing.id) describeLostInBetweens(mesh, inBetweens, diagnostic);
    const bool concernsWeights =
        diagnostic.rule == kDefaultWeights.id || diagnostic.rule == kAnimationChanged.id;
    if (!concernsWeights && diagnostic.rule != kTargetChanged.id) continue;
    const auto isReported = [&](std::size_t target) {
      return std::ranges::contains(diagnostic.targets, mesh.expected[target].index);
    };
    const auto found = std::ranges::find_if(inBetweens, [&](const InBetween& entry) {
      return isReported(entry.target) || (concernsWeights && isReported(entry.finalShape));
    });
    if (found == inBetweens.end()) continue;
    addInBetweenNote(mesh, *found, diagnostic);
    if (concernsWeights)
      diagnostic.help =
          "keep a target for each in-between, and cross-fade them instead of giving each the channel's "
          "weight";
  }
}

}  // namespace morphlint
