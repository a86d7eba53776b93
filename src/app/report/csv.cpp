#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "app/report/emitter.hpp"
#include "base/ranges.hpp"
#include "base/text_format.hpp"

namespace morphlint {
namespace {

/// A spreadsheet evaluates a cell that starts with one of these, even in quotes. East Asian versions of
/// Excel accept the full-width forms too.
constexpr auto kFormulaPrefixes =
    std::to_array<std::string_view>({"=", "+", "-", "@", "＝", "＋", "－", "＠"});

/// Quotes `text` as RFC 4180 does. Tabs and line breaks become escapes, so that each row is one line.
std::string formatCsvText(std::string_view text) {
  const std::string escaped = escapeForTerminal(text);
  const std::string_view trimmed =
      std::string_view(escaped).substr(std::min(escaped.find_first_not_of(' '), escaped.size()));
  const bool isFormula = std::ranges::any_of(
      kFormulaPrefixes, [&](std::string_view prefix) { return trimmed.starts_with(prefix); });
  std::string cell = isFormula ? "\"'" : "\"";
  for (const char character : escaped) cell.append(character == '"' ? 2 : 1, character);
  return cell + '"';
}

std::string formatCsvBytes(const std::optional<std::uint64_t>& bytes) {
  return bytes ? fmt::to_string(*bytes) : "";
}

/// One row per file. Only the first column holds users' text, since a spreadsheet that expects semicolons
/// respects only the quotes at the start of a line.
class CsvEmitter final : public Emitter {
 public:
  /// Without the byte-order mark, Excel reads the file in a legacy code page.
  std::string begin() override {
    return "\xEF\xBB\xBF"
           "file,result,size_before_bytes,size_after_bytes,worst_error_mm,errors,warnings,infos,rules\r\n";
  }

 private:
  std::string formatFile(const FileResult& result, const FileDetails& details) override {
    Summary counts;
    counts.add(result);
    std::vector<std::string_view> rules;
    for (const Diagnostic& diagnostic : result.diagnostics) {
      if (needsAttention(diagnostic, result) && !std::ranges::contains(rules, diagnostic.rule))
        rules.push_back(diagnostic.rule);
    }
    return fmt::format("{},{},{},{},{},{},{},{},{}\r\n", formatCsvText(result.path),
                       getVerdictName(getVerdict(result)), formatCsvBytes(details.referenceBytes),
                       formatCsvBytes(details.bytes),
                       details.maxError ? fmt::format("{:.4f}", *details.maxError * 1000) : "", counts.errors,
                       counts.warnings, counts.infos, fmt::join(rules, " "));
  }
};

}  // namespace

std::unique_ptr<Emitter> makeCsvEmitter() {
  return std::make_unique<CsvEmitter>();
}

}  // namespace morphlint
