#pragma once

#include <string>
#include <string_view>

#include "base/diagnostic.hpp"

namespace morphlint {

/// Terminal colour and line wrapping. Input must already be escaped by `escapeForTerminal`.
struct TextStyle {
  bool color = false;
  std::size_t columns = 0;  // 0: never wrap

  [[nodiscard]] std::string formatBold(std::string_view text) const;
  [[nodiscard]] std::string formatDim(std::string_view text) const;
  [[nodiscard]] std::string formatSuccess(std::string_view text) const;
  [[nodiscard]] std::string formatSeverity(Severity severity, std::string_view text) const;
  /// Breaks at spaces. The text starts at column `start`, and later lines at `indent`.
  [[nodiscard]] std::string wrap(std::string_view text, std::size_t start, std::size_t indent) const;
};

/// Inserts a backslash before a `::` that starts a line, which GitHub Actions would run as a command.
std::string escapeWorkflowCommands(std::string_view text);
/// Escapes the bracket of `##[error]`, `##vso[` and `##teamcity[`, which CI runners interpret anywhere in a
/// line. In JSON and TOML, the escape decodes to the same text.
std::string escapeBracketCommands(std::string text);

/// The width of `text` in terminal columns. A CJK character takes two.
std::size_t computeDisplayWidth(std::string_view text);

}  // namespace morphlint
