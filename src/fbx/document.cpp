#include "fbx/document.hpp"

#include <algorithm>
#include <cmath>

#include "base/name_parser.hpp"
#include "fbx/load.hpp"

namespace morphlint::fbx {
namespace {

constexpr const char* kDamageHelp = "copy, download or export it again";
constexpr std::uint64_t kHeaderSearchBytes = 4096;

/// The version that the first line of an ASCII file states, as in "; FBX 7.4.0 project file".
std::optional<std::int64_t> findCommentVersion(std::string_view file) {
  constexpr std::string_view kMarker = "; FBX ";
  const std::size_t start = file.substr(0, kMarker.size() + 3).find(kMarker);  // after a byte-order mark
  const std::string_view text = start == std::string_view::npos ? "" : file.substr(start + kMarker.size(), 3);
  if (text.size() < 3 || !isAsciiDigit(text[0]) || !isAsciiDigit(text[2])) return std::nullopt;
  return 1000 * (text[0] - '0') + 100 * (text[2] - '0');
}

std::int64_t requireVersionSeven(std::int64_t version) {
  if (version / 1000 == 7) return version;
  throw InputError(
      fmt::format("the file is FBX {}.{}, and only FBX 7 can be read", version / 1000, version % 1000 / 100),
      "export it again as FBX 7, which tools list as FBX 2011 to 2020");
}

}  // namespace

InputError makeTruncatedError() {
  return InputError("the FBX file is truncated", kDamageHelp);
}

InputError makeDamagedError(std::string_view cause) {
  return InputError(fmt::format("the FBX file is damaged: {}", cause), kDamageHelp);
}

bool hasFbxHeader(const ByteSource& file) {
  const std::string start = file.readRange(0, std::min(file.size(), kHeaderSearchBytes));
  return start.starts_with(kBinaryMagic) || findCommentVersion(start).has_value() ||
         skipAsciiPreamble(start).starts_with("FBXHeaderExtension");
}

const Record& Record::getChild(std::string_view childName) const {
  static const Record kAbsent;
  const auto found = std::ranges::find(children, childName, &Record::name);
  return found == children.end() ? kAbsent : *found;
}

std::optional<double> Record::findNumber(std::size_t index) const {
  if (index >= values.size() || values[index].kind > Value::Kind::Real || !std::isfinite(values[index].real))
    return std::nullopt;
  return values[index].real;
}

std::optional<std::int64_t> Record::findInteger(std::size_t index) const {
  if (index >= values.size() || values[index].kind != Value::Kind::Integer) return std::nullopt;
  return values[index].integer;
}

std::string_view Record::getText(std::size_t index) const {
  return index < values.size() && values[index].kind == Value::Kind::Text ? values[index].bytes : "";
}

Document::Document(const ByteSource& file, const Limits& limits) : budget_(limits) {
  enforceLimit(limits, kFileBytes, file.size());
  budget_.consume(file.size(), 1);
  bytes_ = file.readRange(0, file.size());
  if (isAscii()) {
    version_ = requireVersionSeven(findCommentVersion(bytes_).value_or(7400));
    root_ = parseAscii(bytes_, budget_);
    const Record& stated = root_.getChild("FBXHeaderExtension").getChild("FBXVersion");
    version_ = requireVersionSeven(stated.findInteger().value_or(version_));
  } else {
    version_ = requireVersionSeven(readBinaryVersion(bytes_));
    root_ = parseBinary(bytes_, budget_);
  }
  // A file that ends between two top-level records parses without an error.
  if (root_.getChild("Objects").name.empty() || root_.getChild("Connections").name.empty())
    throw makeTruncatedError();
}

std::vector<double> Document::readArray(const Record& record) const {
  if (record.values.empty()) return {};
  const Value& first = record.values.front();
  if (first.kind == Value::Kind::TextArray) return decodeAsciiArray(first, budget_);
  if (first.kind > Value::Kind::Text) return decodeBinaryArray(bytes_, first, budget_);
  // Some writers list the elements as separate values.
  budget_.consume(record.values.size(), sizeof(double));
  return mapToVector(record.values, &Value::real);
}

}  // namespace morphlint::fbx
