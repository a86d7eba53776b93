#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/mesh.hpp"

namespace morphlint {

// Formatting of numbers and names for messages, and parsing and matching of text that users write.

/// "12,345"
std::string formatInteger(std::uint64_t number);
/// "1 vertex", "1,200 vertices". The plural defaults to the singular with an s.
std::string formatCount(std::uint64_t number, std::string_view singular, std::string_view plural = {});
/// "0.42 mm", "12 mm", "3.5 m"
std::string formatMetres(double metres);
/// Parses all of `view` as a finite number. Emscripten's library has no floating-point `from_chars`.
std::optional<double> parseDecimal(std::string_view view);
/// Parses all of `text` as an unsigned decimal integer.
std::optional<std::size_t> parseIndex(std::string_view text);
/// Parses a length such as "0.5mm" to metres, or throws an InputError.
double parseLength(std::string_view text);
/// "0.4%", "35%"
std::string formatPercent(double fraction);
/// "0.35", "-1"
std::string formatWeight(double weight);
/// "12 kB", "3.4 MB"
std::string formatBytes(std::uint64_t bytes);
/// "a, b and c", or "a, b, c and 49 more" beyond `maxItems`.
std::string formatList(std::span<const std::string> items, std::size_t maxItems = 3);

/// "`jawOpen`", or "target 6" where it has no name.
std::string formatTargetLabel(const Mesh& mesh, std::size_t target);
std::string formatTargetLabels(const Mesh& mesh, std::span<const std::size_t> targets,
                               std::size_t maxItems = 3);
/// "`Head`", or "mesh 2" where it has no name.
std::string formatMeshLabel(std::string_view name, std::size_t index);
inline std::string formatMeshLabel(const Mesh& mesh) {
  return formatMeshLabel(mesh.name, mesh.index);
}

/// Escapes control characters and invalid UTF-8, so that `text` prints safely on one line.
std::string escapeForTerminal(std::string_view text);
/// Case-insensitive edit distance. A transposition of adjacent letters counts as one edit.
std::size_t computeEditDistance(std::string_view a, std::string_view b);
/// The candidate with the smallest edit distance to `word`; empty if none is close.
std::string findClosestWord(std::string_view word, std::span<const std::string> candidates);
/// Whether `text` matches a shell pattern of `*`, `?` and `[…]`.
bool matchesWildcard(const std::string& pattern, const std::string& text);

}  // namespace morphlint
