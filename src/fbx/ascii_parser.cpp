#include <algorithm>
#include <charconv>
#include <limits>

#include "fbx/document.hpp"

namespace morphlint::fbx {
namespace {

/// Some writers pad the file with NUL.
constexpr bool isSeparator(char character) {
  return static_cast<unsigned char>(character) <= ' ' || character == ',';
}

constexpr bool isWordCharacter(char character) {
  return !isSeparator(character) && character != ':' && character != ';' && character != '"' &&
         character != '{' && character != '}';
}

/// Removes leading white space, commas and comments.
void skipSeparators(std::string_view& text) {
  while (!text.empty() && (isSeparator(text.front()) || text.front() == ';'))
    text.remove_prefix(text.front() == ';' ? std::min(text.find_first_of("\r\n"), text.size()) : 1);
}

std::string_view consumeWord(std::string_view& text) {
  const std::string_view word(text.begin(), std::ranges::find_if_not(text, isWordCharacter));
  text.remove_prefix(word.size());
  return word;
}

/// A word that is not a number is text, such as the flag `T`.
Value parseWord(std::string_view word) {
  const std::string_view digits = word.substr(word.starts_with('+') ? 1 : 0);
  std::int64_t integer = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), integer);
  if (error == std::errc() && end == digits.data() + digits.size())
    return {.integer = integer, .real = static_cast<double>(integer)};
  if (const auto real = parseDecimal(word)) return {.kind = Value::Kind::Real, .real = *real};
  // Microsoft's C library prints such numbers as `-1.#IND` and `-nan(ind)`.
  if (word.contains('#') || word.contains("nan") || word.contains("inf"))
    return {.kind = Value::Kind::Real, .real = std::numeric_limits<double>::quiet_NaN()};
  return {.kind = Value::Kind::Text, .bytes = word};
}

class AsciiParser {
 public:
  AsciiParser(std::string_view file, const DecodeBudget& budget)
      : file_(file), rest_(skipAsciiPreamble(file)), budget_(budget) {}

  Record parseRoot() {
    Record root;
    parseChildren(root, 1);
    if (!rest_.empty()) throw makeSyntaxError();
    return root;
  }

 private:
  [[nodiscard]] InputError makeSyntaxError() const {
    if (rest_.empty()) return makeTruncatedError();
    const auto line = 1 + std::ranges::count(file_.substr(0, file_.size() - rest_.size()), '\n');
    return makeDamagedError(fmt::format("line {} has a syntax error", line));
  }

  bool tryConsume(char character) {
    skipSeparators(rest_);
    if (!rest_.starts_with(character)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view consumeUntil(char terminator) {
    const std::size_t length = rest_.find(terminator);
    if (length == std::string_view::npos) throw makeTruncatedError();
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  /// Returns nullopt at a brace, at the next record's name, and at the end of the file.
  std::optional<Value> parseValue() {
    if (tryConsume('"')) return Value{.kind = Value::Kind::Text, .bytes = consumeUntil('"')};
    if (tryConsume('*')) {
      consumeWord(rest_);  // the count, which the elements make redundant
      if (!tryConsume('{')) throw makeSyntaxError();
      if (tryConsume('a') && !tryConsume(':')) throw makeSyntaxError();
      return Value{.kind = Value::Kind::TextArray, .bytes = consumeUntil('}')};
    }
    std::string_view after = rest_;
    const std::string_view word = consumeWord(after);
    skipSeparators(after);
    if (word.empty() || after.starts_with(':')) return std::nullopt;
    rest_ = after;
    return parseWord(word);
  }

  /// Reads records up to a closing brace or the end of the file.
  void parseChildren(Record& parent, std::uint64_t depth) {
    for (skipSeparators(rest_); !rest_.empty() && !rest_.starts_with('}'); skipSeparators(rest_)) {
      budget_.enforceDepth(depth);
      budget_.consume(1, sizeof(Record));
      Record& record = parent.children.emplace_back(consumeWord(rest_));
      if (record.name.empty() || !tryConsume(':')) throw makeSyntaxError();
      while (const std::optional<Value> value = parseValue()) {
        budget_.consume(1, sizeof(Value));
        record.values.push_back(*value);
      }
      if (!tryConsume('{')) continue;
      parseChildren(record, depth + 1);
      if (!tryConsume('}')) throw makeSyntaxError();
    }
  }

  std::string_view file_, rest_;
  const DecodeBudget& budget_;
};

}  // namespace

std::string_view skipAsciiPreamble(std::string_view file) {
  if (file.starts_with("\xEF\xBB\xBF")) file.remove_prefix(3);
  skipSeparators(file);
  return file;
}

Record parseAscii(std::string_view file, const DecodeBudget& budget) {
  return AsciiParser(file, budget).parseRoot();
}

std::vector<double> decodeAsciiArray(const Value& array, const DecodeBudget& budget) {
  // The text's length counts too, since many objects may share one array.
  budget.consume(1, array.bytes.size() +
                        sizeof(double) * static_cast<std::uint64_t>(std::ranges::count(array.bytes, ',')));
  std::vector<double> numbers;
  std::string_view rest = array.bytes;
  for (skipSeparators(rest); !rest.empty(); skipSeparators(rest)) {
    const Value element = parseWord(consumeWord(rest));
    if (element.kind == Value::Kind::Text)
      throw makeDamagedError("an array has an element that is not a number");
    numbers.push_back(element.real);
  }
  return numbers;
}

}  // namespace morphlint::fbx
