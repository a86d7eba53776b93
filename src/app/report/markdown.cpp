#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "app/report/emitter.hpp"
#include "base/ranges.hpp"
#include "base/text_format.hpp"
#include "rules/registry.hpp"

namespace morphlint {
namespace {

// These keep a summary of any number of files far below the 65,536 characters of a GitHub comment.
constexpr std::size_t kMaxFileRows = 10, kMaxCauseRows = 8, kMaxRunNotes = 5;
constexpr std::size_t kMaxPathBytes = 120, kMaxSentenceBytes = 300;

/// A smaller error, in metres, is the rounding of floats.
constexpr double kMinShownError = 1e-6;

/// Escapes control characters, and replaces the middle of `text` by an ellipsis beyond `maxBytes`.
std::string abbreviateText(std::string_view text, std::size_t maxBytes) {
  std::string escaped = escapeForTerminal(text);
  if (escaped.size() <= maxBytes) return escaped;
  const auto findCharacterStart = [&](std::size_t offset) {
    while ((static_cast<unsigned char>(escaped[offset]) & 0xC0) == 0x80) --offset;
    return offset;
  };
  return escaped.substr(0, findCharacterStart(maxBytes / 2)) + "…" +
         escaped.substr(findCharacterStart(escaped.size() - maxBytes / 2));
}

/// A code span is the only construct in which hosts interpret no markup, mention, emoji or address.
std::string formatCodeSpan(std::string_view text) {
  std::string fence = "`";
  while (text.contains(fence)) fence += '`';
  const bool needsPadding = fence.size() > 1 || text.starts_with(' ');
  return fmt::format("{0}{1}{2}{1}{0}", fence, needsPadding ? " " : "", text);
}

/// Whether the backticks of `text` pair up, and nothing outside them has a meaning in Markdown or on a host.
bool isInertMarkdown(std::string_view text) {
  bool isInCode = false;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    const std::string_view rest = text.substr(offset);
    isInCode = isInCode != rest.starts_with('`');
    const bool joinsWords = (rest.starts_with(':') || rest.starts_with('.')) && rest.size() > 1 &&
                            !std::string_view(" 0123456789").contains(rest[1]);
    if (rest.starts_with("``") ||
        (!isInCode && (joinsWords || std::string_view("\\*_~[]<>&@#!$").contains(rest.front()))))
      return false;
  }
  return !isInCode;
}

/// Formats a message, whose names are in backticks. If a name could end its span, all of it becomes one span.
std::string formatMarkdownSentence(std::string_view text, bool hasBacktickInName = false) {
  const std::string line = abbreviateText(text, kMaxSentenceBytes);
  return !hasBacktickInName && isInertMarkdown(line) ? line : formatCodeSpan(line);
}

std::string formatMarkdownPath(std::string_view path) {
  return formatCodeSpan(abbreviateText(path, kMaxPathBytes));
}

std::string formatMarkdownRow(std::span<const std::string> cells) {
  std::string row = "|";
  for (const std::string& cell : cells) {
    row += ' ';
    // A pipe ends the cell even in a code span.
    for (const char character : cell)
      row += character == '|' ? std::string("\\|") : std::string(1, character);
    row += " |";
  }
  return row + '\n';
}

std::string formatMarkdownHeader(std::span<const std::string> titles) {
  return '\n' + formatMarkdownRow(titles) + formatMarkdownRow(std::vector<std::string>(titles.size(), "---"));
}

std::string formatPoseError(double metres) {
  return formatMetres(metres < kMinShownError ? 0 : metres);
}

/// "12 MB → 3.1 MB", or the one size that is known.
std::string formatSizeStep(std::optional<std::uint64_t> before, std::optional<std::uint64_t> after) {
  if (!after) return "";
  return (before ? formatBytes(*before) + " → " : "") + formatBytes(*after);
}

/// The first diagnostic that needs attention, which is the most severe, and the number of the others.
std::string formatMainDiagnostic(const FileResult& result, const FileDetails& details) {
  const auto isShown = [&](const Diagnostic& diagnostic) {
    return needsAttention(diagnostic, result) && details.isListed(diagnostic);
  };
  const auto first = std::ranges::find_if(result.diagnostics, isShown);
  if (first == result.diagnostics.end()) return "";
  const auto hasBacktick = [](const std::string& name) { return name.contains('`'); };
  const auto otherCount = std::ranges::count_if(result.diagnostics, isShown) - 1;
  return fmt::format("{}: {}{}", getSeverityName(first->severity),
                     formatMarkdownSentence(formatHeadline(*first),
                                            hasBacktick(first->meshName) ||
                                                std::ranges::any_of(first->targetNames, hasBacktick)),
                     otherCount > 0 ? fmt::format("; and {} more", otherCount) : "");
}

/// A summary of bounded length. It keeps only totals and the worst files, and prints them at the end.
class MarkdownEmitter final : public Emitter {
 public:
  explicit MarkdownEmitter(std::string skippedClause) : skippedClause_(std::move(skippedClause)) {}

  std::string end(const Summary& summary) override {
    return formatVerdict(summary) + formatTotals(summary) + formatWorstFiles(summary) + formatCauses();
  }

  std::string emitNotes(std::span<const std::string> runNotes) override {
    std::vector<std::string> notes(runNotes.begin(), runNotes.end());
    if (!skippedClause_.empty()) notes.insert(notes.begin(), skippedClause_);
    std::string text;
    for (const std::string& note : notes | std::views::take(kMaxRunNotes))
      text += fmt::format("\nNote: {}.\n", formatMarkdownSentence(note));
    if (notes.size() > kMaxRunNotes)
      text += fmt::format("\nThe log has {}.\n", formatCount(notes.size() - kMaxRunNotes, "more note"));
    return text;
  }

 private:
  struct FileRow {
    std::tuple<Verdict, std::size_t, std::size_t, double> rank;  // then errors, warnings and the pose error
    std::string path, size, error, diagnostic;
  };

  std::string formatFile(const FileResult& result, const FileDetails& details) override {
    const Verdict verdict = getVerdict(result);
    failedCount_ += verdict == Verdict::Failed ? 1 : 0;
    std::set<std::pair<Severity, std::string_view>> causes;
    for (const Diagnostic& diagnostic : result.diagnostics) {
      inheritedCount_ += diagnostic.isInReference ? 1 : 0;
      if (needsAttention(diagnostic, result) && details.isListed(diagnostic))
        causes.emplace(diagnostic.severity, diagnostic.rule);
    }
    for (const auto& cause : causes) ++fileCountByCause_[cause];
    addToTotals(result, details);

    Summary counts;
    counts.add(result);
    warnedCount_ += counts.warnings > 0 ? 1 : 0;
    rows_.push_back({{verdict, counts.errors, counts.warnings, details.maxError.value_or(-1)},
                     formatMarkdownPath(result.path),
                     formatSizeStep(details.referenceBytes, details.bytes),
                     details.maxError ? formatPoseError(*details.maxError) : "",
                     formatMainDiagnostic(result, details)});
    sortDescending(rows_, &FileRow::rank);
    if (rows_.size() > kMaxFileRows) rows_.pop_back();
    return {};
  }

  void addToTotals(const FileResult& result, const FileDetails& details) {
    if (details.referenceBytes && details.bytes) {
      ++pairedCount_;
      referenceBytes_ += *details.referenceBytes;
      bytes_ += *details.bytes;
    }
    measuredCount_ += details.maxError ? 1 : 0;
    if (details.maxError <= maxError_) return;
    maxError_ = details.maxError;
    maxErrorPath_ = result.path;
  }

  [[nodiscard]] std::string formatVerdict(const Summary& summary) const {
    if (summary.files == 0) return "## Morph targets: there is no file to check\n";
    const std::string files = formatCount(summary.files, "file");
    std::vector<std::string> clauses;
    if (failedCount_ > 0)
      clauses.push_back(fmt::format("{} of {} failed", formatInteger(failedCount_), files));
    if (summary.unchecked > 0) {
      clauses.push_back(fmt::format("{}{} could not be checked", formatInteger(summary.unchecked),
                                    clauses.empty() ? " of " + files : ""));
    }
    if (!clauses.empty()) return fmt::format("## Morph targets: {}\n", formatList(clauses));
    return fmt::format(
        "## Morph targets: {} passed{}\n", files,
        warnedCount_ > 0 ? fmt::format(", {} with warnings", formatInteger(warnedCount_)) : "");
  }

  [[nodiscard]] std::string formatTotals(const Summary& summary) const {
    const auto formatScope = [&](std::size_t count) {
      return count < summary.files
                 ? fmt::format(" ({} of {} files)", formatInteger(count), formatInteger(summary.files))
                 : "";
    };
    std::string text =
        fmt::format("\n- **Findings:** {}, {} and {}", formatCount(summary.errors, "error"),
                    formatCount(summary.warnings, "warning"), formatCount(summary.infos, "info"));
    if (inheritedCount_ > 0)
      text += fmt::format("; the reference has {} of them too", formatInteger(inheritedCount_));
    text += '\n';
    if (referenceBytes_ > 0) {
      const double change = static_cast<double>(bytes_) / static_cast<double>(referenceBytes_) - 1;
      text += fmt::format("- **Size{}:** {}, {}\n", formatScope(pairedCount_),
                          formatSizeStep(referenceBytes_, bytes_),
                          bytes_ == referenceBytes_
                              ? "unchanged"
                              : formatPercent(std::abs(change)) + (change < 0 ? " smaller" : " larger"));
    }
    if (maxError_) {
      text += fmt::format("- **Worst error against the reference{}:** {}{}\n", formatScope(measuredCount_),
                          formatPoseError(*maxError_),
                          *maxError_ < kMinShownError ? "" : ", in " + formatMarkdownPath(maxErrorPath_));
    }
    return text;
  }

  /// Lists the files that need attention, or else those with the largest errors.
  [[nodiscard]] std::string formatWorstFiles(const Summary& summary) const {
    const auto rows = filterToVector(rows_, [&](const FileRow& row) {
      return !row.diagnostic.empty() || (fileCountByCause_.empty() && !row.error.empty());
    });
    if (rows.empty()) return "";
    const auto formatRow = [&](const std::string& path, const std::string& verdict, const std::string& size,
                               const std::string& error, const std::string& diagnostic) {
      std::vector cells{path, verdict, size};
      if (maxError_) cells.push_back(error);
      if (!fileCountByCause_.empty()) cells.push_back(diagnostic);
      return cells;
    };
    std::string text =
        formatMarkdownHeader(formatRow("File", "Result", "Size", "Worst error", "Main finding"));
    std::size_t failingRowCount = 0;
    for (const FileRow& row : rows) {
      const Verdict verdict = std::get<Verdict>(row.rank);
      failingRowCount += verdict == Verdict::Passed ? 0 : 1;
      const std::string name(getVerdictName(verdict));
      text += formatMarkdownRow(formatRow(row.path, verdict == Verdict::Passed ? name : "**" + name + "**",
                                          row.size, row.error, row.diagnostic));
    }
    if (rows.size() == summary.files) return text;
    const std::size_t otherFailingCount = failedCount_ + summary.unchecked - failingRowCount;
    return text + fmt::format("\nNot listed: {}{}. `--format csv` has a row for each file.\n",
                              formatCount(summary.files - rows.size(), "more file"),
                              otherFailingCount > 0 ? fmt::format(", of which {} did not pass",
                                                                  formatInteger(otherFailingCount))
                                                    : " that passed");
  }

  [[nodiscard]] std::string formatCauses() const {
    if (fileCountByCause_.empty()) return "";
    std::vector<std::pair<std::pair<Severity, std::string_view>, std::size_t>> causes(
        fileCountByCause_.begin(), fileCountByCause_.end());
    sortDescending(causes, [](const auto& entry) { return std::pair(entry.first.first, entry.second); });
    std::string text = formatMarkdownHeader(std::vector<std::string>{"Cause", "Rule", "Severity", "Files"});
    for (const auto& [cause, fileCount] : causes | std::views::take(kMaxCauseRows)) {
      text += formatMarkdownRow(
          std::vector{formatMarkdownSentence(findRule(cause.second)->summary), formatCodeSpan(cause.second),
                      std::string(getSeverityName(cause.first)), formatInteger(fileCount)});
    }
    if (causes.size() > kMaxCauseRows)
      text += fmt::format("\nNot listed: {}.\n", formatCount(causes.size() - kMaxCauseRows, "more cause"));
    return text;
  }

  const std::string skippedClause_;
  std::vector<FileRow> rows_;  // worst first
  std::map<std::pair<Severity, std::string_view>, std::size_t> fileCountByCause_;
  std::size_t failedCount_ = 0, warnedCount_ = 0, inheritedCount_ = 0, pairedCount_ = 0, measuredCount_ = 0;
  std::uint64_t referenceBytes_ = 0, bytes_ = 0;  // of the files that have both sizes
  std::optional<double> maxError_;
  std::string maxErrorPath_;
};

}  // namespace

std::unique_ptr<Emitter> makeMarkdownEmitter(const TextOptions& options) {
  return std::make_unique<MarkdownEmitter>(options.skippedClause);
}

}  // namespace morphlint
