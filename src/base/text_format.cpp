#include "base/text_format.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <cctype>
#include <charconv>
#include <cstdlib>
#include <cwctype>

#include "base/error.hpp"

namespace morphlint {
namespace {

std::string formatSignificantDigits(double value) {
  if (value >= 1e6 || (value > 0 && value < 1e-3)) return fmt::format("{:.1e}", value);
  return value >= 9.95 ? fmt::format("{:.0f}", value) : fmt::format("{:.2g}", value);
}

bool needsTerminalEscape(utf8proc_int32_t codePoint) {
  const utf8proc_category_t category = utf8proc_category(codePoint);
  const bool reordersText =
      (codePoint >= 0x202A && codePoint <= 0x202E) || (codePoint >= 0x2066 && codePoint <= 0x2069);
  const bool breaksXml = codePoint == 0xFFFE || codePoint == 0xFFFF;
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP || reordersText || breaksXml;
}

/// Removes and returns the first code point of `text`. An invalid UTF-8 byte is returned negated.
std::int32_t consumeCodePoint(std::string_view& text) {
  utf8proc_int32_t character = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       static_cast<utf8proc_ssize_t>(text.size()), &character);
  if (length <= 0) character = -static_cast<unsigned char>(text.front());
  text.remove_prefix(std::max<utf8proc_ssize_t>(length, 1));
  return character;
}

std::int32_t consumeEscapedCodePoint(std::string_view& pattern) {
  if (pattern.size() > 1 && pattern.front() == '\\') pattern.remove_prefix(1);
  return consumeCodePoint(pattern);
}

/// Consumes a leading `[…]` and returns whether it matches `character`; nullopt if it is unterminated.
std::optional<bool> matchCharacterSet(std::string_view& pattern, std::int32_t character) {
  std::string_view set = pattern.substr(1);
  const bool negated = set.starts_with('!') || set.starts_with('^');
  if (negated) set.remove_prefix(1);
  bool isMember = false;
  for (bool first = true; !set.empty() && (first || set.front() != ']'); first = false) {
    if (const std::size_t end = set.find(":]", 2); set.starts_with("[:") && end != std::string_view::npos) {
      const std::wctype_t characterClass = std::wctype(std::string(set.substr(2, end - 2)).c_str());
      isMember |= character >= 0 && character < 128 && std::iswctype(character, characterClass) != 0;
      set.remove_prefix(end + 2);
      continue;
    }
    const std::int32_t low = consumeEscapedCodePoint(set);
    const bool isRange = set.size() > 1 && set[0] == '-' && set[1] != ']';
    if (isRange) set.remove_prefix(1);
    const std::int32_t high = isRange ? consumeEscapedCodePoint(set) : low;
    isMember |= low <= character && character <= high;
  }
  if (set.empty()) return std::nullopt;
  pattern = set.substr(1);
  return isMember != negated;
}

/// Consumes one pattern element other than `*` and one code point of `text`. Returns whether they match.
bool matchOneCharacter(std::string_view& pattern, std::string_view& text) {
  const std::int32_t character = consumeCodePoint(text);
  if (pattern.front() == '[') {
    if (const std::optional<bool> isMatch = matchCharacterSet(pattern, character)) return *isMatch;
  }
  const bool isWildcard = pattern.front() == '?';
  return consumeEscapedCodePoint(pattern) == character || isWildcard;
}

}  // namespace

std::string formatInteger(std::uint64_t number) {
  return fmt::to_string(fmt::group_digits(number));
}

std::string formatCount(std::uint64_t number, std::string_view singular, std::string_view plural) {
  if (number == 1) return fmt::format("1 {}", singular);
  return plural.empty() ? fmt::format("{} {}s", formatInteger(number), singular)
                        : fmt::format("{} {}", formatInteger(number), plural);
}

std::string formatMetres(double metres) {
  return metres >= 0.9995 ? formatSignificantDigits(metres) + " m"
                          : formatSignificantDigits(metres * 1000) + " mm";
}

std::optional<double> parseDecimal(std::string_view view) {
  const std::string text(view);
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  const bool isFullyParsed = !text.empty() && end == text.c_str() + text.size();
  return isFullyParsed && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::optional<std::size_t> parseIndex(std::string_view text) {
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), index);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(index) : std::nullopt;
}

double parseLength(std::string_view text) {
  constexpr auto kUnits =
      std::to_array<std::pair<std::string_view, double>>({{"mm", 1e-3}, {"cm", 1e-2}, {"m", 1}});
  for (const auto& [unit, metres] : kUnits) {
    if (!text.ends_with(unit)) continue;
    std::string_view digits = text.substr(0, text.size() - unit.size());
    if (digits.ends_with(' ')) digits.remove_suffix(1);
    if (const auto number = parseDecimal(digits); number && *number >= 0) return *number * metres;
  }
  throw InputError(fmt::format("`{}` is not a length", text), "write it like `0.5mm`, `2cm` or `0.1m`");
}

std::string formatPercent(double fraction) {
  return formatSignificantDigits(fraction * 100) + "%";
}

std::string formatWeight(double weight) {
  return fmt::format("{:g}", std::round(weight * 100) / 100 + 0.0);  // adding 0.0 converts -0 to 0
}

std::string formatBytes(std::uint64_t bytes) {
  const auto amount = static_cast<double>(bytes);
  if (amount >= 1e9) return formatSignificantDigits(amount / 1e9) + " GB";
  if (amount >= 1e6) return formatSignificantDigits(amount / 1e6) + " MB";
  return amount >= 1e3 ? formatSignificantDigits(amount / 1e3) + " kB" : fmt::format("{} B", bytes);
}

std::string formatList(std::span<const std::string> items, std::size_t maxItems) {
  if (items.size() <= 1) return items.empty() ? "" : items.front();
  // "and 1 more" would be no shorter than the item.
  if (items.size() <= maxItems + 1) {
    return fmt::format("{} and {}", fmt::join(items.first(items.size() - 1), ", "), items.back());
  }
  return fmt::format("{} and {} more", fmt::join(items.first(maxItems), ", "), items.size() - maxItems);
}

std::string formatTargetLabel(const Mesh& mesh, std::size_t target) {
  if (target >= mesh.targetCount() || mesh.targetNames[target].empty())
    return fmt::format("target {}", target);
  return fmt::format("`{}`", mesh.targetNames[target]);
}

std::string formatTargetLabels(const Mesh& mesh, std::span<const std::size_t> targets, std::size_t maxItems) {
  const auto formatLabel = [&](std::size_t target) { return formatTargetLabel(mesh, target); };
  return formatList(mapToVector(targets, formatLabel), maxItems);
}

std::string formatMeshLabel(std::string_view name, std::size_t index) {
  return name.empty() ? fmt::format("mesh {}", index) : fmt::format("`{}`", name);
}

std::string escapeForTerminal(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::string_view remaining = text;
    const std::int32_t codePoint = consumeCodePoint(text);
    if (codePoint < 0) {
      result += fmt::format("\\x{:02x}", -codePoint);
    } else if (needsTerminalEscape(codePoint)) {
      result += codePoint == '\n' ? "\\n" : fmt::format("\\u{:04x}", codePoint);
    } else {
      result += remaining.substr(0, remaining.size() - text.size());
    }
  }
  return result;
}

std::size_t computeEditDistance(std::string_view a, std::string_view b) {
  const auto isSameLetter = [&](std::size_t i, std::size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) ==
           std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector<std::size_t> row = createIndices(b.size() + 1), previousRow(row.size()),
                           secondPreviousRow(row.size());
  for (std::size_t i = 1; i <= a.size(); ++i) {
    secondPreviousRow.swap(previousRow);
    previousRow.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({previousRow[j - 1] + (isSameLetter(i, j) ? 0 : 1), previousRow[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && isSameLetter(i, j - 1) && isSameLetter(i - 1, j))
        row[j] = std::min(row[j], secondPreviousRow[j - 2] + 1);
    }
  }
  return row.back();
}

std::string findClosestWord(std::string_view word, std::span<const std::string> candidates) {
  constexpr std::size_t kMaxWordLength = 200;
  std::string closest;
  std::size_t minDistance = std::max<std::size_t>(2, word.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    if (word.size() > kMaxWordLength || candidate.size() > kMaxWordLength) continue;
    if (const std::size_t edits = computeEditDistance(word, candidate); edits < minDistance) {
      minDistance = edits;
      closest = candidate;
    }
  }
  return closest;
}

bool matchesWildcard(const std::string& pattern, const std::string& text) {
  std::string_view remainingPattern = pattern, remainingText = text;
  // On a mismatch, only the last `*` needs to backtrack.
  std::optional<std::string_view> backtrackPattern;
  std::string_view backtrackText;
  while (true) {
    if (remainingPattern.starts_with('*')) {
      remainingPattern.remove_prefix(1);
      backtrackPattern = remainingPattern;
      backtrackText = remainingText;
    } else if (remainingText.empty()) {
      return remainingPattern.empty();
    } else if (remainingPattern.empty() || !matchOneCharacter(remainingPattern, remainingText)) {
      if (!backtrackPattern) return false;
      consumeCodePoint(backtrackText);
      remainingPattern = *backtrackPattern;
      remainingText = backtrackText;
    }
  }
}

}  // namespace morphlint
