#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.hpp"
#include "base/system.hpp"

// The container format: a tree of named records, which binary and ASCII files encode differently.

namespace morphlint::fbx {

inline constexpr std::string_view kBinaryMagic = "Kaydara FBX Binary";

struct Value {
  enum class Kind : std::uint8_t { Integer, Real, Text, RawArray, DeflatedArray, TextArray };
  Kind kind = Kind::Integer;
  char elementType = 0;            // of a binary array
  std::uint32_t elementCount = 0;  // likewise
  std::int64_t integer = 0;
  double real = 0;         // also set for an integer
  std::string_view bytes;  // of a text, or of an array that is not yet decoded
};

struct Record {
  std::string_view name;
  std::vector<Value> values;
  std::vector<Record> children;

  /// The first child of that name, or a record with no name and no content.
  [[nodiscard]] const Record& getChild(std::string_view childName) const;
  /// Empty unless the value exists and is a finite number.
  [[nodiscard]] std::optional<double> findNumber(std::size_t index = 0) const;
  [[nodiscard]] std::optional<std::int64_t> findInteger(std::size_t index = 0) const;
  [[nodiscard]] std::string_view getText(std::size_t index = 0) const;
};

/// Counts the memory and the work that one file demands, against the `decoded-bytes` limit. Thread-safe.
class DecodeBudget {
 public:
  explicit DecodeBudget(const Limits& limits) : limits_(limits) {}

  [[nodiscard]] const Limits& limits() const { return limits_; }
  /// Call it before allocating `count` items of `itemBytes` each.
  void consume(std::uint64_t count, std::uint64_t itemBytes) const {
    enforceLimit(limits_, kDecodedBytes, usedBytes_ += count * itemBytes);
  }
  void enforceDepth(std::uint64_t depth) const {
    enforceLimit(limits_, {kJsonDepth.name, "levels of FBX nesting", kJsonDepth.value}, depth);
  }

 private:
  Limits limits_;
  mutable std::atomic<std::uint64_t> usedBytes_ = 0;
};

/// A parsed file. Arrays are decoded on demand. Thread-safe.
class Document {
 public:
  Document(const ByteSource& file, const Limits& limits);

  [[nodiscard]] const Record& root() const { return root_; }
  [[nodiscard]] const DecodeBudget& budget() const { return budget_; }
  [[nodiscard]] bool isAscii() const { return !bytes_.starts_with(kBinaryMagic); }
  /// 7400 for FBX 7.4.
  [[nodiscard]] std::int64_t version() const { return version_; }

  /// The numbers of `record`, of any element type. They may be non-finite.
  [[nodiscard]] std::vector<double> readArray(const Record& record) const;

 private:
  DecodeBudget budget_;
  std::string bytes_;
  std::int64_t version_ = 0;
  Record root_;
};

/// `number` as an index below `count`, if it is one.
inline std::optional<std::size_t> toIndex(double number, std::size_t count) {
  if (!(number >= 0 && number < static_cast<double>(count))) return std::nullopt;
  return static_cast<std::size_t>(number);
}

InputError makeTruncatedError();
/// "the FBX file is damaged: " and `cause`.
InputError makeDamagedError(std::string_view cause);

// The two encodings. `file` is the whole file, and must outlive the records.

std::int64_t readBinaryVersion(std::string_view file);
Record parseBinary(std::string_view file, const DecodeBudget& budget);
std::vector<double> decodeBinaryArray(std::string_view file, const Value& array, const DecodeBudget& budget);

/// Removes a leading byte-order mark, white space and comments.
std::string_view skipAsciiPreamble(std::string_view file);
Record parseAscii(std::string_view file, const DecodeBudget& budget);
std::vector<double> decodeAsciiArray(const Value& array, const DecodeBudget& budget);

}  // namespace morphlint::fbx
