#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "app/report/emitter.hpp"
#include "base/ranges.hpp"
#include "base/text_format.hpp"

namespace morphlint {
namespace {

constexpr std::size_t kMaxSummaryFileNames = 6, kMaxRelatedShown = 3, kMaxMeshesNamed = 8;

std::string formatBoundsGrowth(const MeshResult& mesh) {
  if (mesh.flipbook.frames > 0) return formatFlipbookSize(mesh);
  const MeshBounds& bounds = mesh.bounds;
  const std::string rest = formatBoxSize(bounds.neutral.size() * mesh.metresPerUnit) + " at rest";
  // The maximum distance by which `box` extends beyond the neutral box, or 0.
  const auto getOverhang = [&](const Box& box) {
    const DVec3 excess = glm::max(box.max - bounds.neutral.max, bounds.neutral.min - box.min);
    return std::max({excess.x, excess.y, excess.z, 0.0});
  };
  if (bounds.targets.empty() || getOverhang(bounds.range) <= 1e-4 * bounds.neutral.diagonal())
    return rest + ", and no pose leaves that box";
  const std::size_t furthest =
      std::ranges::max_element(bounds.targets, {}, getOverhang) - bounds.targets.begin();
  const std::string& name = mesh.targets[furthest];
  const std::string growth =
      bounds.neutral.diagonal() > 0
          ? fmt::format(" (+{})", formatPercent(bounds.range.diagonal() / bounds.neutral.diagonal() - 1))
          : "";
  return fmt::format("{}, {} over all poses{}; {} extends it most, by {}", rest,
                     formatBoxSize(bounds.range.size() * mesh.metresPerUnit), growth,
                     name.empty() ? fmt::format("target {}", furthest) : fmt::format("`{}`", name),
                     formatMetres(getOverhang(bounds.targets[furthest]) * mesh.metresPerUnit));
}

/// Includes the parent directory of a .gltf, which often has a generic name such as scene.gltf.
std::string formatShortPath(const std::filesystem::path& path) {
  return escapeForTerminal(
      (path.extension() == ".gltf" ? path.parent_path().filename() / path.filename() : path.filename())
          .string());
}

/// Whether the message identifies a single target, or contains any name from the file.
bool hasSpecificMessage(const Diagnostic& diagnostic) {
  const TextContent& content = diagnostic.content;
  return diagnostic.targets.size() == 1 || content.namesDriver ||
         (content.namesMesh && !diagnostic.meshName.empty()) ||
         (!content.omitsTargetNames && !std::ranges::all_of(diagnostic.targetNames, &std::string::empty));
}

/// Whether `diagnostic` adds nothing to `primary` except its mesh.
bool isRepetition(const Diagnostic& diagnostic, const Diagnostic& primary) {
  return diagnostic.mesh && diagnostic.severity != Severity::Error &&
         (diagnostic.severity < primary.severity ||
          (!diagnostic.targets.empty() && !hasSpecificMessage(diagnostic)));
}

class TextEmitter : public Emitter {
 public:
  explicit TextEmitter(const TextOptions& options)
      : style_(options.style), verbose_(options.verbose), skippedClause_(options.skippedClause) {}

  std::string end(const Summary& summary) override {
    std::string text = summary.files > 1 ? formatRuleSummary() : "";
    std::vector<std::string> counts;
    for (const auto& [severity, count] :
         {std::pair(Severity::Error, summary.errors), std::pair(Severity::Warning, summary.warnings),
          std::pair(Severity::Info, summary.infos)}) {
      if (count > 0)
        counts.push_back(style_.formatSeverity(severity, formatCount(count, getSeverityName(severity))));
    }
    text += fmt::format("Checked {}: {}", formatCount(summary.files, "file"),
                        counts.empty() ? style_.formatSuccess("nothing to report") : formatList(counts));
    if (hiddenInfos_ > 0) text += " (shown with --verbose)";
    if (inheritedCount_ > 0)
      text += fmt::format(". The reference has {} of these too", formatInteger(inheritedCount_));
    if (summary.files > 1 && summary.errors + summary.warnings > 0 && cleanFiles_ > 0)
      text += fmt::format(". {} no error or warning", formatCount(cleanFiles_, "file has", "files have"));
    if (summary.unchecked > 0)
      text += fmt::format(". {} could not be checked", formatCount(summary.unchecked, "file"));
    if (!skippedClause_.empty()) text += "; " + skippedClause_;
    text += ".\n";
    if (summary.fixable > 0)
      text += fmt::format("`morphlint fix` can repair {} of these.\n", formatInteger(summary.fixable));
    return text;
  }

 private:
  std::string formatFile(const FileResult& result, const FileDetails& details) override {
    std::string text;
    const Diagnostics& diagnostics = result.diagnostics;
    for (const DiagnosticGroup& indices : groupByCause(diagnostics)) {
      const Diagnostic& primary = diagnostics[indices.front()];
      recordRule(result.path, primary);
      if (!details.isListed(primary)) continue;
      if (verbose_ || needsAttention(primary, result)) {
        const auto getDiagnostic = [&](std::size_t index) { return diagnostics[index]; };
        text += formatDiagnosticGroup(result.path, mapToVector(indices, getDiagnostic));
      } else {
        ++hiddenInfos_;
      }
    }
    inheritedCount_ += std::ranges::count(diagnostics, true, &Diagnostic::isInReference);
    const auto isInfo = [](const Diagnostic& diagnostic) { return diagnostic.severity == Severity::Info; };
    cleanFiles_ += std::ranges::all_of(diagnostics, isInfo) ? 1 : 0;
    return verbose_ && result.checked ? text + formatFileBounds(result) : text;
  }

  using RuleKey = std::pair<Severity, std::string>;
  struct RuleStats {
    std::size_t fileCount = 0;
    std::vector<std::string> firstNames;
    std::string lastPath;
  };

  [[nodiscard]] std::string formatLabelledLine(std::string_view label, std::string_view text) const {
    const std::size_t indent = label.size() + 4;
    return fmt::format("  {} {}\n", style_.formatBold(fmt::format("{}:", label)),
                       style_.wrap(escapeForTerminal(text), indent, indent));
  }

  [[nodiscard]] std::string formatDiagnosticGroup(const std::string& path, Diagnostics group) const {
    const auto repeats = std::stable_partition(group.begin() + 1, group.end(), [&](const Diagnostic& entry) {
      return !isRepetition(entry, group.front());
    });
    std::vector<std::string> otherMeshes;
    for (auto entry = repeats; entry != group.end(); ++entry)
      otherMeshes.push_back(formatMeshLabel(entry->meshName, entry->mesh.value_or(0)));
    group.erase(repeats, group.end());
    const Diagnostic& diagnostic = group.front();
    const std::string title = fmt::format("{}[{}]", getSeverityName(diagnostic.severity), diagnostic.rule);
    std::string text = fmt::format(
        "{}: {}\n  {} {}", style_.formatSeverity(diagnostic.severity, title),
        style_.formatBold(style_.wrap(escapeForTerminal(diagnostic.message), title.size() + 2, 4)),
        style_.formatDim("-->"), escapeForTerminal(path));
    if (!diagnostic.meshName.empty())
      text += escapeForTerminal(fmt::format(", mesh `{}`", diagnostic.meshName));
    if (!diagnostic.pointer.empty()) text += " " + style_.formatDim(escapeForTerminal(diagnostic.pointer));
    text += '\n';
    for (const std::string& note : diagnostic.notes) text += formatLabelledLine("note", note);

    const std::size_t shown =
        verbose_ || group.size() <= kMaxRelatedShown + 2 ? group.size() : kMaxRelatedShown + 1;
    for (const Diagnostic& other : std::span(group).subspan(1, shown - 1)) {
      const std::string location =
          other.mesh ? "in " + formatMeshLabel(other.meshName, *other.mesh) + ", " : "";
      text += formatLabelledLine("also", location + other.message);
    }
    if (shown < group.size())
      text += formatLabelledLine(
          "also", fmt::format("{} more like these, shown with --verbose", group.size() - shown));
    if (!otherMeshes.empty())
      text += formatLabelledLine("also", "likewise in " + formatList(otherMeshes, kMaxMeshesNamed));
    if (!diagnostic.help.empty()) text += formatLabelledLine("help", diagnostic.help);
    if (diagnostic.fixable != Fixable::No && !diagnostic.content.suggestsFix) {
      text += formatLabelledLine("help", diagnostic.fixable == Fixable::Safe
                                             ? "or repair this file with `morphlint fix`"
                                             : "or try `morphlint fix --unsafe`, and look at the result");
    }
    return text + '\n';
  }

  [[nodiscard]] std::string formatFileBounds(const FileResult& result) const {
    std::string text = style_.formatBold(escapeForTerminal(result.path)) +
                       (result.meshes.empty() ? " has no morph targets\n" : "\n");
    for (const MeshResult& mesh : result.meshes) {
      const std::string line =
          fmt::format("{} ({}, {}): {}", formatMeshLabel(mesh.name, mesh.index),
                      formatCount(mesh.targets.size(), "target"),
                      formatCount(mesh.vertices, "vertex", "vertices"), formatBoundsGrowth(mesh));
      text += fmt::format("  {}\n", style_.wrap(escapeForTerminal(line), 2, 4));
    }
    return text + '\n';
  }

  void recordRule(const std::string& path, const Diagnostic& diagnostic) {
    RuleStats& stats = ruleStats_[{diagnostic.severity, std::string(diagnostic.rule)}];
    if (stats.lastPath == path) return;
    stats.lastPath = path;
    if (stats.fileCount++ < kMaxSummaryFileNames) stats.firstNames.push_back(formatShortPath(path));
  }

  /// Sorts by severity, then by ascending file count, so that frequent infos do not hide rare faults.
  [[nodiscard]] std::string formatRuleSummary() const {
    std::vector<std::pair<RuleKey, RuleStats>> rows(ruleStats_.begin(), ruleStats_.end());
    std::ranges::stable_sort(rows, {}, [](const auto& row) {
      return std::pair(-static_cast<int>(row.first.first), row.second.fileCount);
    });
    std::size_t width = 0;
    for (const auto& [key, stats] : rows) width = std::max(width, key.second.size());
    std::string text;
    for (const auto& [key, stats] : rows) {
      std::string names = fmt::to_string(fmt::join(stats.firstNames, ", "));
      if (stats.fileCount > kMaxSummaryFileNames)
        names += fmt::format(" and {} more", formatInteger(stats.fileCount - kMaxSummaryFileNames));
      text += fmt::format("{} {:{}}  {}\n",
                          style_.formatSeverity(key.first, fmt::format("{:7}", getSeverityName(key.first))),
                          key.second, width, style_.wrap(names, width + 10, width + 10));
    }
    return rows.empty() ? text : text + '\n';
  }

  const TextStyle style_;
  const bool verbose_;
  const std::string skippedClause_;
  std::size_t hiddenInfos_ = 0, cleanFiles_ = 0, inheritedCount_ = 0;
  std::map<RuleKey, RuleStats> ruleStats_;
};

}  // namespace

std::unique_ptr<Emitter> makeTextEmitter(const TextOptions& options) {
  return std::make_unique<TextEmitter>(options);
}

}  // namespace morphlint
