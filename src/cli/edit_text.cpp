#include "cli/edit_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/ranges.hpp"
#include "base/text_format.hpp"

namespace morphlint {
namespace {

constexpr std::size_t kTextColumn = 9;
constexpr std::uint64_t kPercentThresholdDivisor = 100;  // a change below 1% is shown in bytes

std::string formatEntry(const TextStyle& style, const std::string& label, const std::string& text,
                        std::string_view cause = {}) {
  const std::string line = cause.empty() ? text : fmt::format("{} [{}]", text, cause);
  return fmt::format("  {}  {}\n", label, style.wrap(escapeForTerminal(line), kTextColumn, kTextColumn));
}

std::string formatRemark(const TextStyle& style, const std::string& text) {
  return std::string(kTextColumn, ' ') +
         style.formatDim(style.wrap(escapeForTerminal(text), kTextColumn, kTextColumn)) + '\n';
}

}  // namespace

std::string formatSizeChange(const SizeChange& size) {
  if (size.before == size.after) return fmt::format("{}, as before", formatBytes(size.after));
  const std::uint64_t difference = std::max(size.before, size.after) - std::min(size.before, size.after);
  return fmt::format("{} before, {} after ({}{})", formatBytes(size.before), formatBytes(size.after),
                     size.after > size.before ? "+" : "-",
                     difference * kPercentThresholdDivisor < size.before
                         ? formatBytes(difference)
                         : formatPercent(static_cast<double>(difference) / static_cast<double>(size.before)));
}

std::string formatMeshStep(const EditStep& step) {
  return step.mesh ? fmt::format("{}: {}", formatMeshLabel(step.meshName, *step.mesh), step.text) : step.text;
}

std::string formatEditedFile(const EditResult& result, const TextStyle& style, const char* changeLabel) {
  std::string text;
  if (result.error) {
    text += formatEntry(style, style.formatSeverity(Severity::Error, "error"), result.error->what());
    if (!result.error->help().empty()) text += formatRemark(style, result.error->help());
  }
  for (const EditStep& step : result.steps) {
    if (step.isSkipped) continue;
    text += formatEntry(style, style.formatSuccess(result.dryRun ? "ready" : changeLabel),
                        formatMeshStep(step), step.cause);
  }
  for (const auto& [diagnostic, reason] : result.unfixed) {
    if (reason.empty()) continue;
    const std::string mesh =
        diagnostic.mesh ? formatMeshLabel(diagnostic.meshName, *diagnostic.mesh) + ": " : "";
    text += formatEntry(style, style.formatSeverity(diagnostic.severity, "left "), mesh + diagnostic.message,
                        diagnostic.rule);
    text += formatRemark(style, reason);
  }
  for (const EditStep& step : result.steps) {
    if (step.isSkipped) text += formatEntry(style, "skip ", formatMeshStep(step));
  }
  if (text.empty() && !result.changed) return {};

  if (result.size) text += formatEntry(style, "size ", formatSizeChange(*result.size));
  const auto written =
      mapToVector(result.written, [](const std::filesystem::path& path) { return path.string(); });
  if (!written.empty()) text += formatEntry(style, "wrote", formatList(written));
  return style.formatBold(escapeForTerminal(result.path.string())) + '\n' + text + '\n';
}

}  // namespace morphlint
