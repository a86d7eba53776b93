#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "fbx/document.hpp"

namespace morphlint::fbx {
namespace {

constexpr std::size_t kByteOrderOffset = 22, kVersionOffset = 23, kBinaryHeaderBytes = 27;
/// From this version on, a record's header has 64-bit numbers.
constexpr std::int64_t kWideHeaderVersion = 7500;
/// The highest compression ratio of the deflate format.
constexpr std::uint64_t kMaxDeflateRatio = 1032;

bool isBigEndian(std::string_view file) {
  return file[kByteOrderOffset] != 0;
}

template <typename Number>
Number loadNumber(const char* data, bool isReversed) {
  std::array<char, sizeof(Number)> bytes{};
  std::memcpy(bytes.data(), data, bytes.size());
  if (isReversed) std::ranges::reverse(bytes);
  return std::bit_cast<Number>(bytes);
}

/// Zero if `type` is not the code of an array.
std::size_t getElementBytes(char type) {
  if (type == 'd' || type == 'l') return 8;
  if (type == 'f' || type == 'i') return 4;
  return type == 'b' || type == 'c' ? 1 : 0;
}

template <typename Number>
std::vector<double> convertElements(std::string_view bytes, bool isReversed) {
  std::vector<double> numbers(bytes.size() / sizeof(Number));
  for (std::size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = static_cast<double>(loadNumber<Number>(bytes.data() + i * sizeof(Number), isReversed));
  return numbers;
}

std::string inflateArray(std::string_view compressed, std::uint64_t size) {
  auto length = static_cast<uLongf>(size);
  std::string bytes(length, '\0');
  if (uncompress(reinterpret_cast<Bytef*>(bytes.data()), &length,
                 reinterpret_cast<const Bytef*>(compressed.data()),
                 static_cast<uLong>(compressed.size())) != Z_OK ||
      length != size)
    throw makeDamagedError("a compressed array cannot be decoded");
  return bytes;
}

class BinaryParser {
 public:
  BinaryParser(std::string_view file, const DecodeBudget& budget)
      : file_(file), budget_(budget), hasWideHeaders_(readBinaryVersion(file) >= kWideHeaderVersion) {}

  Record parseRoot() {
    Record root;
    parseChildren(root, file_.size(), 1);
    return root;
  }

 private:
  [[nodiscard]] InputError makeRangeError(std::uint64_t end) const {
    if (end == file_.size()) return makeTruncatedError();
    return makeDamagedError(fmt::format("the data at byte {} exceeds its record", formatInteger(offset_)));
  }

  std::string_view readBytes(std::uint64_t length, std::size_t end) {
    if (length > end - offset_) throw makeRangeError(end);
    const std::string_view bytes = file_.substr(offset_, static_cast<std::size_t>(length));
    offset_ += bytes.size();
    return bytes;
  }

  template <typename Number>
  Number readNumber(std::size_t end) {
    return loadNumber<Number>(&readBytes(sizeof(Number), end).front(), isBigEndian(file_));
  }

  std::uint64_t readHeaderNumber(std::size_t end) {
    return hasWideHeaders_ ? readNumber<std::uint64_t>(end) : readNumber<std::uint32_t>(end);
  }

  Value parseArray(char type, std::size_t end) {
    const auto count = readNumber<std::uint32_t>(end), encoding = readNumber<std::uint32_t>(end);
    const std::string_view bytes = readBytes(readNumber<std::uint32_t>(end), end);
    const std::uint64_t size = std::uint64_t{count} * getElementBytes(type);
    if (encoding > 1 || size > bytes.size() * (encoding == 0 ? 1 : kMaxDeflateRatio))
      throw makeDamagedError(
          fmt::format("the array before byte {} has a wrong length or encoding", formatInteger(offset_)));
    return {.kind = encoding == 0 ? Value::Kind::RawArray : Value::Kind::DeflatedArray,
            .elementType = type,
            .elementCount = count,
            .bytes = bytes};
  }

  Value parseValue(std::size_t end) {
    const auto makeInteger = [](std::int64_t number) {
      return Value{.integer = number, .real = static_cast<double>(number)};
    };
    const char type = readNumber<char>(end);
    if (type == 'B' || type == 'C' || type == 'Z') return makeInteger(readNumber<std::uint8_t>(end));
    if (type == 'Y') return makeInteger(readNumber<std::int16_t>(end));
    if (type == 'I') return makeInteger(readNumber<std::int32_t>(end));
    if (type == 'L') return makeInteger(readNumber<std::int64_t>(end));
    if (type == 'F') return {.kind = Value::Kind::Real, .real = readNumber<float>(end)};
    if (type == 'D') return {.kind = Value::Kind::Real, .real = readNumber<double>(end)};
    if (type == 'S' || type == 'R')
      return {.kind = Value::Kind::Text, .bytes = readBytes(readNumber<std::uint32_t>(end), end)};
    if (getElementBytes(type) > 0) return parseArray(type, end);
    throw makeDamagedError(fmt::format("byte {} is not the type of a value", formatInteger(offset_ - 1)));
  }

  /// Reads records up to `end`, or up to the record of zeros that terminates a list.
  void parseChildren(Record& parent, std::size_t end, std::uint64_t depth) {
    while (offset_ < end) {
      const std::uint64_t declaredEnd = readHeaderNumber(end), valueCount = readHeaderNumber(end),
                          valueBytes = readHeaderNumber(end);
      const std::string_view name = readBytes(readNumber<std::uint8_t>(end), end);
      if (declaredEnd == 0) return;
      if (declaredEnd > end) throw makeRangeError(end);
      if (declaredEnd < offset_ || std::max(valueCount, valueBytes) > declaredEnd - offset_)
        throw makeDamagedError(fmt::format("the record at byte {} has a wrong size", formatInteger(offset_)));
      budget_.enforceDepth(depth);
      budget_.consume(1, sizeof(Record) + valueCount * sizeof(Value));

      const auto recordEnd = static_cast<std::size_t>(declaredEnd);
      const auto valuesEnd = static_cast<std::size_t>(offset_ + valueBytes);
      Record& record = parent.children.emplace_back(name);
      record.values.resize(static_cast<std::size_t>(valueCount));
      for (Value& value : record.values) value = parseValue(recordEnd);
      offset_ = std::max(offset_, valuesEnd);
      parseChildren(record, recordEnd, depth + 1);
      offset_ = recordEnd;
    }
  }

  std::string_view file_;
  const DecodeBudget& budget_;
  bool hasWideHeaders_;
  std::size_t offset_ = kBinaryHeaderBytes;
};

}  // namespace

std::int64_t readBinaryVersion(std::string_view file) {
  if (file.size() < kBinaryHeaderBytes) throw makeTruncatedError();
  return loadNumber<std::uint32_t>(file.data() + kVersionOffset, isBigEndian(file));
}

Record parseBinary(std::string_view file, const DecodeBudget& budget) {
  return BinaryParser(file, budget).parseRoot();
}

std::vector<double> decodeBinaryArray(std::string_view file, const Value& array, const DecodeBudget& budget) {
  if (array.elementCount == 0) return {};
  budget.consume(array.elementCount, sizeof(double));
  const std::uint64_t size = std::uint64_t{array.elementCount} * getElementBytes(array.elementType);
  const bool isDeflated = array.kind == Value::Kind::DeflatedArray;
  const std::string inflated = isDeflated ? inflateArray(array.bytes, size) : "";
  const std::string_view bytes =
      isDeflated ? std::string_view(inflated) : array.bytes.substr(0, static_cast<std::size_t>(size));
  const bool isReversed = isBigEndian(file);
  if (array.elementType == 'd') return convertElements<double>(bytes, isReversed);
  if (array.elementType == 'f') return convertElements<float>(bytes, isReversed);
  if (array.elementType == 'l') return convertElements<std::int64_t>(bytes, isReversed);
  if (array.elementType == 'i') return convertElements<std::int32_t>(bytes, isReversed);
  return convertElements<std::uint8_t>(bytes, isReversed);
}

}  // namespace morphlint::fbx
