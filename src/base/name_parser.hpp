#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace morphlint {

// Tokenizes and normalizes the names of targets, meshes and clips. Non-ASCII bytes are kept unchanged.

constexpr bool isAsciiLetter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
constexpr bool isAsciiDigit(char c) {
  return c >= '0' && c <= '9';
}
std::string toLowerCase(std::string_view text);

/// Converts `name` to lower case, and removes ASCII characters other than letters and digits.
std::string normalizeName(std::string_view name);
/// Strips a namespace such as "blendShape1.". A suffix without a word in it, as in `smile.L.001`, is part of
/// the name.
std::string_view stripNamespace(std::string_view name);
/// Applies `stripNamespace`, then `normalizeName`.
std::string normalizeLocalName(std::string_view name);

/// Whether a token ends before byte `index`: at a separator, at a digit, or at a case change as in `LEye`.
bool isWordBreak(std::string_view name, std::size_t index);
/// The normalized tokens after `stripNamespace`: `eyeLookUp_L2` has eye, look, up, l and 2.
std::vector<std::string> tokenizeName(std::string_view name);
/// Whether one of `words` is a whole token of `name`: `growl` does not contain "grow".
bool containsAnyToken(std::string_view name, std::initializer_list<std::string_view> words);

/// The key that the usual spellings of a name share: `eyeBlinkLeft`, `EyeBlink_L` and
/// `blendShape1.eyeBlink.l` all give "eyeblinkleft", and `viseme_PP` gives "pp".
std::string getSpellingKey(std::string_view name);

}  // namespace morphlint
