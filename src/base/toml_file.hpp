#pragma once

#include <toml++/toml.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Validating readers for user-edited TOML. Each error is an InputError that starts with "FILE:LINE: ".
// `label` names the value in the message: "`range`".

namespace morphlint {

toml::table parseToml(std::string_view text, const std::string& fileName);

/// "head.morph.toml:12"
std::string formatTomlLocation(const toml::source_region& region);
[[noreturn]] void failAt(const toml::source_region& region, std::string_view message, std::string help = {});

/// "did you mean `range`?" if `word` is close to a choice, else the list of `choices`.
std::string formatChoiceSuggestion(std::string_view word, std::span<const std::string> choices);

/// Requires a `version` from 1 to `latest`. `fileType` is for messages: "contract".
void checkTomlVersion(const toml::table& root, std::string_view fileType, std::int64_t latest);

/// Requires `node` to be a table whose keys are all in `keys`.
const toml::table& requireTomlTable(const toml::node& node, std::string_view label,
                                    const std::vector<std::string>& keys);
const toml::node& requireTomlKey(const toml::table& table, std::string_view key);
/// The elements of the array `key`; empty if it is absent.
std::vector<const toml::node*> readTomlArray(const toml::table& table, std::string_view key);

std::string readTomlString(const toml::node& node, std::string_view label);
/// Requires one of `choices`. `label` includes an article: "a rule".
std::string readTomlChoice(const toml::node& node, std::string_view label,
                           const std::vector<std::string>& choices);
/// Requires a finite number, integer or floating-point.
double readTomlNumber(const toml::node& node, std::string_view label);
std::uint64_t readTomlCount(const toml::node& node, std::string_view label);

}  // namespace morphlint
