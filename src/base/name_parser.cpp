#include "base/name_parser.hpp"

#include <algorithm>

namespace morphlint {
namespace {

bool isAsciiUpperCase(char c) {
  return c >= 'A' && c <= 'Z';
}

bool isNonAscii(char c) {
  return static_cast<unsigned char>(c) >= 0x80;
}

bool isWordSeparator(char c) {
  return std::string_view("_.- ").contains(c);
}

}  // namespace

std::string toLowerCase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = isAsciiUpperCase(c) ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string normalizeName(std::string_view name) {
  std::string normalized = toLowerCase(name);
  std::erase_if(normalized, [](char c) { return !isAsciiLetter(c) && !isAsciiDigit(c) && !isNonAscii(c); });
  return normalized;
}

std::string_view stripNamespace(std::string_view name) {
  std::size_t letterCount = 0;
  for (std::size_t start = name.size(); start > 0; --start) {
    const char c = name[start - 1];
    if ((c == '.' || c == ':' || c == '|') && letterCount > 1) return name.substr(start);
    letterCount += isAsciiLetter(c) || isNonAscii(c) ? 1 : 0;
  }
  return name;
}

std::string normalizeLocalName(std::string_view name) {
  return normalizeName(stripNamespace(name));
}

bool isWordBreak(std::string_view name, std::size_t index) {
  if (index == 0 || index >= name.size()) return true;
  const char before = name[index - 1], next = name[index];
  if (isAsciiDigit(before)) return !isAsciiDigit(next);
  if (isNonAscii(before)) return !isNonAscii(next);
  if (!isAsciiLetter(before) || !isAsciiLetter(next)) return true;
  const bool startsWord =
      index + 1 < name.size() && isAsciiLetter(name[index + 1]) && !isAsciiUpperCase(name[index + 1]);
  return isAsciiUpperCase(next) && (!isAsciiUpperCase(before) || startsWord);
}

std::vector<std::string> tokenizeName(std::string_view name) {
  name = stripNamespace(name);
  std::vector<std::string> words;
  for (std::size_t start = 0, end = 1; start < name.size(); ++end) {
    if (!isWordBreak(name, end)) continue;
    if (std::string word = normalizeName(name.substr(start, end - start)); !word.empty())
      words.push_back(std::move(word));
    start = end;
  }
  return words;
}

bool containsAnyToken(std::string_view name, std::initializer_list<std::string_view> words) {
  const std::vector<std::string> tokens = tokenizeName(name);
  return std::ranges::find_first_of(tokens, words) != tokens.end();
}

std::string getSpellingKey(std::string_view name) {
  std::string key = toLowerCase(name);
  for (const std::string side : {"left", "right"}) {
    if (key.size() > 2 && key.back() == side.front() && isWordSeparator(key[key.size() - 2])) {
      key.replace(key.size() - 2, 2, side);
    } else if (key.ends_with("." + side)) {
      key.erase(key.size() - side.size() - 1, 1);
    }
  }
  // Maya and FBX prefix the deformer's name, and VRChat `vrc.`. `stripNamespace` would keep the prefix of a
  // one-letter viseme.
  key.erase(0, key.find_last_of(".:") + 1);
  for (const std::string_view prefix : {"viseme_", "v_"}) {
    if (key.starts_with(prefix)) key.erase(0, prefix.size());
  }
  // Other punctuation is significant: `nose+` and `nose-` are two targets.
  std::erase_if(key, isWordSeparator);
  return key;
}

}  // namespace morphlint
