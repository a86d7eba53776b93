#include "base/toml_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/ranges.hpp"
#include "base/text_format.hpp"

namespace morphlint {

toml::table parseToml(std::string_view text, const std::string& fileName) {
  try {
    return toml::parse(text, std::string_view(fileName));
  } catch (const toml::parse_error& error) {
    failAt(error.source(), fmt::format("not valid TOML: {}", error.description()),
           "check the quotes, commas, brackets and backslashes up to that line, and that the file is saved "
           "as UTF-8");
  }
}

std::string formatTomlLocation(const toml::source_region& region) {
  return fmt::format("{}:{}", region.path ? *region.path : "", std::max(region.begin.line, 1U));
}

void failAt(const toml::source_region& region, std::string_view message, std::string help) {
  throw InputError(fmt::format("{}: {}", formatTomlLocation(region), message), std::move(help));
}

std::string formatChoiceSuggestion(std::string_view word, std::span<const std::string> choices) {
  constexpr std::size_t kMaxChoices = 12;
  if (const std::string closest = findClosestWord(word, choices); !closest.empty()) {
    return fmt::format("did you mean `{}`?", closest);
  }
  const auto quoted = mapToVector(choices, [](const std::string& choice) { return '`' + choice + '`'; });
  return quoted.empty() ? "remove it" : "the choices are " + formatList(quoted, kMaxChoices);
}

void checkTomlVersion(const toml::table& root, std::string_view fileType, std::int64_t latest) {
  const std::string remedy = fmt::format("a {} starts with the line `version = {}`", fileType, latest);
  const toml::node* node = root.get("version");
  if (node == nullptr) failAt(root.source(), "`version` is missing", remedy);
  const std::int64_t version = node->value_exact<std::int64_t>().value_or(0);
  if (version < 1) failAt(node->source(), "`version` must be a whole number from 1", remedy);
  if (version > latest) {
    failAt(node->source(),
           fmt::format("this {} has version {}, and this morphlint reads up to version {}", fileType, version,
                       latest),
           "update morphlint");
  }
}

const toml::table& requireTomlTable(const toml::node& node, std::string_view label,
                                    const std::vector<std::string>& keys) {
  const toml::table* table = node.as_table();
  if (table == nullptr) {
    failAt(node.source(), fmt::format("{} must be a table", label),
           fmt::format("write {{ {} = … }}", keys.front()));
  }
  for (const auto& [key, value] : *table) {
    if (std::ranges::contains(keys, key.str())) continue;
    failAt(key.source(), fmt::format("unknown key `{}` in {}", key.str(), label),
           formatChoiceSuggestion(key.str(), keys));
  }
  return *table;
}

const toml::node& requireTomlKey(const toml::table& table, std::string_view key) {
  if (const toml::node* node = table.get(key)) return *node;
  failAt(table.source(), fmt::format("`{}` is missing", key), fmt::format("add `{} = …`", key));
}

std::vector<const toml::node*> readTomlArray(const toml::table& table, std::string_view key) {
  const toml::node* node = table.get(key);
  if (node == nullptr) return {};
  if (!node->is_array()) {
    failAt(node->source(), fmt::format("`{}` must be a list", key),
           node->is_table() ? fmt::format("write its heading with double brackets: [[{}]]", key)
                            : fmt::format("write `{} = [ … ]`", key));
  }
  return mapToVector(*node->as_array(), [](const toml::node& item) { return &item; });
}

std::string readTomlString(const toml::node& node, std::string_view label) {
  if (node.is_string()) return node.as_string()->get();
  failAt(node.source(), fmt::format("{} must be text", label), "put it in double quotes");
}

std::string readTomlChoice(const toml::node& node, std::string_view label,
                           const std::vector<std::string>& choices) {
  std::string word = readTomlString(node, label);
  if (std::ranges::contains(choices, word)) return word;
  failAt(node.source(), fmt::format("`{}` is not {}", word, label), formatChoiceSuggestion(word, choices));
}

double readTomlNumber(const toml::node& node, std::string_view label) {
  const std::optional<double> number = node.is_number() ? node.value<double>() : std::nullopt;
  if (number && std::isfinite(*number)) return *number;
  failAt(node.source(), fmt::format("{} must be a finite number", label),
         "write it without quotes, like 0.5");
}

std::uint64_t readTomlCount(const toml::node& node, std::string_view label) {
  const std::int64_t number = node.value_exact<std::int64_t>().value_or(-1);
  if (number >= 0) return static_cast<std::uint64_t>(number);
  failAt(node.source(), fmt::format("{} must be a whole number, 0 or more", label),
         "write it without quotes or units, like 2_000_000");
}

}  // namespace morphlint
