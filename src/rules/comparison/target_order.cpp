#include "rules/comparison/differences.hpp"

namespace morphlint {
namespace {

/// Enough to list any permutation of a face rig completely.
constexpr std::size_t kMaxListedRuns = 64;

struct IndexMapping {
  std::size_t from, to;  // expected and checked index of one target
};

/// "0–5 → 1–6, 6 → 0". Also records both lists of indices as measures of `diagnostic`.
std::string formatPermutation(std::span<const IndexMapping> mappings, Diagnostic& diagnostic) {
  diagnostic.measures["expectedIndices"] =
      mapToVector(mappings, [](const IndexMapping& mapping) { return static_cast<double>(mapping.from); });
  diagnostic.measures["indices"] =
      mapToVector(mappings, [](const IndexMapping& mapping) { return static_cast<double>(mapping.to); });
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < mappings.size(); first = ++last) {
    while (last + 1 < mappings.size() && mappings[last + 1].from == mappings[last].from + 1 &&
           mappings[last + 1].to == mappings[last].to + 1) {
      ++last;
    }
    const IndexMapping &start = mappings[first], &end = mappings[last];
    runs.push_back(first == last ? fmt::format("{} → {}", start.from, start.to)
                                 : fmt::format("{}–{} → {}–{}", start.from, end.from, start.to, end.to));
  }
  return formatList(runs, kMaxListedRuns);
}

/// Returns the checked target indices, with empty targets last.
std::vector<std::size_t> listCheckedIndices(const MeshComparison& mesh, std::vector<IndexMapping> mappings) {
  std::ranges::stable_partition(mappings, [&](const auto& entry) { return mesh.expected[entry.from].moves; });
  return mapToVector(mappings, &IndexMapping::to);
}

Diagnostic createMisnamedDiagnostic(const MeshComparison& mesh, const std::vector<IndexMapping>& mappings) {
  Diagnostic diagnostic = mesh.context.createDiagnostic(kTargetOrder, listCheckedIndices(mesh, mappings));
  std::vector<std::string> descriptions;
  std::vector<NamePair> pairs;
  for (const auto& [from, to] : mappings) {
    if (!mesh.expected[from].moves) continue;
    pairs.push_back({mesh.mesh.targetNames[to], mesh.expected[from].name});
    descriptions.push_back(fmt::format("{} holds the shape of {}", formatTargetLabel(mesh.mesh, to),
                                       formatExpectedLabel(mesh.expected, from)));
  }
  diagnostic.measures["pairs"] = pairs;
  if (mappings.size() == 1) {
    diagnostic.message = descriptions.front();
  } else if (mappings.size() == 2 &&
             mesh.mesh.targetNames[mappings[0].to] == mesh.expected[mappings[1].from].name &&
             mesh.mesh.targetNames[mappings[1].to] == mesh.expected[mappings[0].from].name) {
    diagnostic.message = formatTargetLabels(mesh.mesh, diagnostic.targets) + " hold each other's shapes";
  } else {
    diagnostic.message = formatTargetsWithVerb(mesh.mesh, diagnostic.targets, "",
                                               "hold the shapes of other targets", diagnostic);
    diagnostic.notes.push_back(formatList(descriptions));
  }
  const auto displaced = filterToVector(mappings, [](const auto& entry) { return entry.from != entry.to; });
  diagnostic.notes.push_back(displaced.empty() ? "the shapes kept their indices, so the names were reordered"
                                               : "the indices changed as follows: " +
                                                     formatPermutation(displaced, diagnostic));
  diagnostic.help = "restore each shape's name in the source, and keep names and targets in the same order";
  return diagnostic;
}

/// Whether indices changed in a way that `target-missing` or `target-added` does not explain.
bool hasOrderChanged(const MeshComparison& mesh, const std::vector<IndexMapping>& allMappings,
                     const Diagnostics& diagnostics) {
  if (mesh.merged) return false;
  if (!std::ranges::is_sorted(allMappings, {}, &IndexMapping::to)) return true;
  const auto isAllowedMissing = [](const ExpectedTarget& expected) {
    return !expected.index && isRuleAllowed(expected.allowedRules, kTargetMissing);
  };
  return mesh.added.empty() && std::ranges::none_of(mesh.expected, isAllowedMissing) &&
         !std::ranges::contains(diagnostics, kTargetMissing.id, &Diagnostic::rule);
}

Diagnostic createReorderedDiagnostic(const MeshComparison& mesh, const std::vector<IndexMapping>& mappings,
                                     std::span<const std::string> staleDrivers) {
  Diagnostic diagnostic = mesh.context.createDiagnostic(kTargetOrder, listCheckedIndices(mesh, mappings));
  const auto getDistance = [](const IndexMapping& mapping) {
    return std::max(mapping.from, mapping.to) - std::min(mapping.from, mapping.to);
  };
  const IndexMapping furthest = std::ranges::max(mappings, {}, getDistance);
  diagnostic.message =
      fmt::format("{} moved from index {} to {}", formatExpectedLabel(mesh.expected, furthest.from),
                  diagnostic.recordMeasure("expectedIndex", furthest.from),
                  diagnostic.recordMeasure("index", furthest.to));
  if (mappings.size() > 1) {
    diagnostic.message =
        fmt::format("the targets of {} were reordered: {}", formatMeshLabel(mesh.mesh), diagnostic.message);
    diagnostic.content.namesMesh = true;
    addNote(diagnostic, "the indices changed as follows: {}", formatPermutation(mappings, diagnostic));
  }
  if (mesh.mesh.targetCount() < mesh.expected.size()) {
    addNote(diagnostic, "this mesh keeps {} of {}'s {}",
            diagnostic.recordMeasure("count", mesh.mesh.targetCount()), formatSource(mesh.source),
            formatCount(diagnostic.recordMeasure("expected", mesh.expected.size()), "target"));
  }
  const bool named = std::ranges::none_of(mappings, [&](const IndexMapping& mapping) {
    return !isNamed(mesh.mesh.targetNames[mapping.to], mapping.to) ||
           !isNamed(mesh.expected[mapping.from].name, mapping.from);
  });
  if (!staleDrivers.empty()) {
    diagnostic.notes.push_back(formatList(staleDrivers) +
                               " did not move with them, and now drive other shapes");
  } else if (!named) {
    addNote(diagnostic, "without names in both files, an index is the only way to address a target");
  } else {
    diagnostic.severity = Severity::Warning;
    addNote(diagnostic,
            "names, weights and animations moved with them, so only code that uses indices breaks");
  }
  diagnostic.help =
      fmt::format("restore the order in the source, or update what uses the indices and then {}",
                  formatSource(mesh.source));
  return diagnostic;
}

}  // namespace

void reportTargetOrder(const MeshComparison& mesh, std::span<const std::string> staleDrivers,
                       Diagnostics& diagnostics) {
  std::vector<IndexMapping> allMappings;
  for (std::size_t target = 0; target < mesh.expected.size(); ++target) {
    if (const auto index = mesh.expected[target].index) allMappings.push_back({target, *index});
  }
  std::vector<IndexMapping> mappings = allMappings;
  std::erase_if(mappings, [&](const IndexMapping& mapping) { return !mesh.expected[mapping.from].misnamed; });
  if (std::ranges::any_of(mappings, [&](const auto& mapping) { return mesh.expected[mapping.from].moves; })) {
    diagnostics.push_back(createMisnamedDiagnostic(mesh, mappings));
    return;
  }
  mappings = allMappings;
  std::erase_if(mappings, [](const IndexMapping& mapping) { return mapping.from == mapping.to; });
  if (!mappings.empty() && hasOrderChanged(mesh, allMappings, diagnostics))
    diagnostics.push_back(createReorderedDiagnostic(mesh, mappings, staleDrivers));
}

}  // namespace morphlint
