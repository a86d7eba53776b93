#include "support/message_numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <sstream>

namespace morphlint::test {
namespace {

std::vector<std::string> splitUnquotedWords(const std::string& message) {
  std::string text;
  bool inName = false;
  for (const char letter : message) {
    inName = inName != (letter == '`');
    if (!inName && letter != ',' && letter != '(') text += letter;
  }
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::vector<double> collectMeasuredValues(const Diagnostic& diagnostic) {
  std::vector<double> numbers{0, 1, static_cast<double>(diagnostic.targets.size())};
  for (const auto& [name, measure] : diagnostic.measures) {
    if (const auto* value = std::get_if<double>(&measure)) numbers.push_back(*value);
    if (const auto* values = std::get_if<std::vector<double>>(&measure)) numbers.append_range(*values);
  }
  return numbers;
}

/// Whether `printed` equals `number` in any unit that messages use, after their rounding.
bool matchesRoundedValue(double printed, double number) {
  const double size = std::abs(number);
  return std::ranges::any_of(
      std::array{size, 1 / size, 100 * size, 1000 * size, size / 1e3, size / 1e6}, [&](double value) {
        return std::abs(value - printed) <= 0.06 * printed + 0.005 || std::round(value) == printed;
      });
}

void requireMeasuredNumbers(const Diagnostic& diagnostic, const std::string& text) {
  const std::vector<std::string> words = splitUnquotedWords(text);
  const std::vector<double> numbers = collectMeasuredValues(diagnostic);
  constexpr auto kIndexPrefixes = std::to_array<std::string_view>(
      {"target", "mesh", "primitive", "primitives", "node", "animation", "vertex", "VRM"});
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    const bool isLabel = index > 0 && std::ranges::contains(kIndexPrefixes, words[index - 1]);
    const bool endsList = index > 0 && words[index - 1] == "and";
    if (isLabel || endsList || std::isdigit(static_cast<unsigned char>(word[word[0] == '-' ? 1 : 0])) == 0)
      continue;
    const double printed = std::abs(std::strtod(word.c_str(), nullptr));
    if (std::isfinite(printed) &&
        std::ranges::none_of(numbers, [&](double number) { return matchesRoundedValue(printed, number); }))
      throw std::runtime_error(fmt::format("no measure gives {} in: {}", word, text));
  }
}

}  // namespace

void requireMeasuredNumbers(const Diagnostic& diagnostic) {
  // These quote the file's own values.
  if (diagnostic.rule == "unreadable" || diagnostic.rule == "invalid-accessor") return;
  requireMeasuredNumbers(diagnostic, diagnostic.message);
  for (const std::string& note : diagnostic.notes) requireMeasuredNumbers(diagnostic, note);
}

}  // namespace morphlint::test
