#include "app/report/style.hpp"

#include <fmt/color.h>
#include <utf8proc.h>

#include <algorithm>

namespace morphlint {
namespace {

std::string applyStyle(bool color, fmt::text_style style, std::string_view text) {
  return color ? fmt::format(style, "{}", text) : std::string(text);
}

/// GitHub skips every kind of space, such as the ideographic one.
bool isBlank(std::string_view text) {
  while (!text.empty()) {
    utf8proc_int32_t codePoint = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                     std::ssize(text), &codePoint);
    if (length <= 0 || utf8proc_category(codePoint) != UTF8PROC_CATEGORY_ZS) return false;
    text.remove_prefix(length);
  }
  return true;
}

}  // namespace

std::string TextStyle::formatBold(std::string_view text) const {
  return applyStyle(color, fmt::emphasis::bold, text);
}

std::string TextStyle::formatDim(std::string_view text) const {
  return applyStyle(color, fmt::emphasis::faint, text);
}

std::string TextStyle::formatSuccess(std::string_view text) const {
  return applyStyle(color, fmt::fg(fmt::terminal_color::green), text);
}

std::string TextStyle::formatSeverity(Severity severity, std::string_view text) const {
  const fmt::terminal_color foreground = severity == Severity::Error     ? fmt::terminal_color::red
                                         : severity == Severity::Warning ? fmt::terminal_color::yellow
                                                                         : fmt::terminal_color::cyan;
  return applyStyle(color, fmt::fg(foreground) | fmt::emphasis::bold, text);
}

std::string TextStyle::wrap(std::string_view text, std::size_t start, std::size_t indent) const {
  if (columns == 0) return std::string(text);
  std::string result;
  std::size_t column = start;
  for (std::size_t offset = 0; offset < text.size();) {
    const std::string_view word = text.substr(offset, text.find(' ', offset) - offset);
    const std::size_t width = computeDisplayWidth(word);
    if (offset > 0 && column + 1 + width > columns) {
      result += '\n' + std::string(indent, ' ');
      column = indent;
    } else if (offset > 0) {
      result += ' ';
      ++column;
    }
    result += word;
    column += width;
    offset += word.size() + 1;
  }
  return result;
}

std::string escapeBracketCommands(std::string text) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  for (std::size_t start = text.find("##"); start != std::string::npos; start = text.find("##", start + 1)) {
    const std::size_t bracket = text.find_first_not_of(kLetters, start + 2);
    if (bracket != std::string::npos && text[bracket] == '[') text.replace(bracket, 1, "\\u005b");
  }
  return text;
}

std::string escapeWorkflowCommands(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    const std::size_t colons = line.find("::");
    const std::size_t start = safe.size();
    safe += line;
    if (colons != std::string_view::npos && isBlank(line.substr(0, colons)))
      safe.insert(start + colons, "\\");
    text.remove_prefix(line.size());
  }
  return escapeBracketCommands(std::move(safe));
}

std::size_t computeDisplayWidth(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    utf8proc_int32_t codePoint = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                     std::ssize(text), &codePoint);
    width += length > 0 ? utf8proc_charwidth(codePoint) : 1;
    text.remove_prefix(std::max<utf8proc_ssize_t>(length, 1));
  }
  return width;
}

}  // namespace morphlint
