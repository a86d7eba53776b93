#include "conformance/cases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <set>

#include "base/name_parser.hpp"
#include "base/ranges.hpp"
#include "base/system.hpp"
#include "gltf/json_depth.hpp"

namespace morphlint::conformance {
namespace {

constexpr int kCaseListVersion = 1;

/// Removes the member `key` from `object`, and returns it. Null if it is absent.
Json extractMember(Json& object, const char* key) {
  Json value = std::move(object[key]);
  object.erase(key);
  return value;
}

/// An id names a result file, on any operating system.
bool isValidCaseId(const std::string& id) {
  const auto isForbidden = [](char character) {
    return static_cast<unsigned char>(character) < ' ' ||
           std::string_view(R"(/\:*?"<>|)").contains(character);
  };
  return !id.empty() && std::ranges::none_of(id, isForbidden);
}

Case parseCase(Json entry, const std::string& pointer) {
  const auto require = [&](bool condition, const char* message) {
    if (!condition) throw InputError(message, {}, pointer);
  };
  require(entry.is_object(), "a case is not an object");
  Case parsed{.id = getString(entry, "id"), .asset = getString(entry, "asset")};
  parsed.rule = getString(entry, "rule");
  for (const char* key : {"id", "asset", "rule"}) entry.erase(key);
  require(isValidCaseId(parsed.id), "`id` is missing, or is not a valid file name");
  require(!parsed.asset.empty(), "`asset` is missing, or is not a string");

  if (const Json weights = extractMember(entry, "weights"); !weights.is_null()) {
    require(weights.is_array() && std::ranges::all_of(weights, &Json::is_number),
            "`weights` is neither null nor an array of numbers");
    parsed.weights = weights.get<std::vector<double>>();
  }
  if (const Json animation = extractMember(entry, "animation"); !animation.is_null()) {
    require(animation.is_number_unsigned() && animation <= UINT32_MAX,
            "`animation` is neither null nor the index of a clip");
    parsed.animation = animation.get<std::size_t>();
  }
  if (const Json time = extractMember(entry, "time"); !time.is_null()) {
    require(time.is_number(), "`time` is neither null nor a number");
    parsed.time = time.get<double>();
  }
  parsed.otherMembers = std::move(entry);
  return parsed;
}

CaseList parseCaseList(Json root) {
  if (!root.is_object() || extractMember(root, "version") != kCaseListVersion)
    throw InputError("`version` is not 1", "a kit from a later release needs that release", "/version");
  const Json entries = extractMember(root, "cases");
  if (!entries.is_array()) throw InputError("`cases` is not an array", {}, "/cases");

  CaseList list;
  std::set<std::string> ids;  // in lower case, because some file systems ignore case
  list.cases.reserve(entries.size());
  for (const Json& entry : entries) {
    const std::string pointer = fmt::format("/cases/{}", list.cases.size());
    const Case& added = list.cases.emplace_back(parseCase(entry, pointer));
    if (!ids.insert(toLowerCase(added.id)).second)
      throw InputError(fmt::format("two cases have the id `{}`", added.id), {}, pointer);
  }
  const Json checksums = extractMember(root, "checksums");
  for (const auto& item : checksums.items()) {
    if (item.value().is_string()) list.checksums[item.key()] = item.value().get<std::string>();
  }
  list.otherMembers = std::move(root);
  return list;
}

std::string dumpJson(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <typename Value>
std::string dumpOptional(const std::optional<Value>& value) {
  return value ? dumpJson(*value) : "null";
}

/// Each member of `object`, preceded by `separator`.
std::string formatMembers(const Json& object, std::string_view separator) {
  std::string text;
  for (const auto& item : object.items())
    text += fmt::format("{}{}: {}", separator, dumpJson(item.key()), dumpJson(item.value()));
  return text;
}

std::string formatCase(const Case& entry) {
  return fmt::format(R"({{"id": {}, "asset": {}, "weights": {}, "animation": {}, "time": {}{}{}}})",
                     dumpJson(entry.id), dumpJson(entry.asset), dumpOptional(entry.weights),
                     dumpOptional(entry.animation), dumpOptional(entry.time),
                     entry.rule.empty() ? "" : R"(, "rule": )" + dumpJson(entry.rule),
                     formatMembers(entry.otherMembers, ", "));
}

/// Whether the parser stopped at NaN or infinity, as Python, JavaScript or printf write them.
bool isAtNonFiniteNumber(const Json::exception& error, std::string_view text) {
  const auto* syntaxError = dynamic_cast<const Json::parse_error*>(&error);
  if (syntaxError == nullptr) return false;
  // `byte` counts the invalid character, which in `nan` is the second.
  const std::size_t start = std::min(std::max(syntaxError->byte, 2UZ) - 2, text.size());
  const std::string token = toLowerCase(text.substr(start, 4));
  return token.contains("nan") || token.contains("inf");
}

}  // namespace

CaseList readCaseList(const std::filesystem::path& file, const Limits& limits) {
  const std::string text = readWholeFile(file, limits.jsonBytes);
  try {
    return parseCaseList(parseJsonText(text, limits));
  } catch (const InputError& error) {
    throw InputError(fmt::format("`{}`: {}", file.string(), error.what()), error.help(), error.pointer());
  }
}

std::string formatCaseList(const CaseList& list) {
  const auto formatChecksum = [](const auto& entry) {
    return dumpJson(entry.first) + ": " + dumpJson(entry.second);
  };
  return fmt::format(
      "{{\n  \"version\": {},\n  \"cases\": [\n    {}\n  ],\n  \"checksums\": {{\n    {}\n  }}{}\n}}\n",
      kCaseListVersion, fmt::join(mapToVector(list.cases, formatCase), ",\n    "),
      fmt::join(mapToVector(list.checksums, formatChecksum), ",\n    "),
      formatMembers(list.otherMembers, ",\n  "));
}

std::string computeChecksum(std::string_view bytes) {
  return fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::vector<std::filesystem::path> listResultFiles(const std::filesystem::path& directory,
                                                   const std::string& id) {
  std::vector<std::filesystem::path> files;
  for (const char* extension : {".json", ".obj", ".JSON", ".OBJ"}) {
    std::filesystem::path file = directory / kResultsDirectoryName / (id + extension);
    std::error_code ignoredError;
    const auto isAlias = [&](const auto& other) {
      return std::filesystem::equivalent(file, other, ignoredError);
    };
    if (std::filesystem::exists(file, ignoredError) && std::ranges::none_of(files, isAlias))
      files.push_back(std::move(file));
  }
  sortDescending(files, [](const std::filesystem::path& file) { return getFileStamp(file).modified; });
  return files;
}

Json parseJsonText(std::string_view text, const Limits& limits) {
  constexpr std::size_t kMaxReasonLength = 160;  // the parser quotes a whole token
  rejectUtf16(text);
  enforceJsonDepth(text, limits);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    const std::string_view reason = message.substr(message.find("] ") + 2, kMaxReasonLength);
    if (isAtNonFiniteNumber(error, text)) throw InputError("a value is NaN or infinite");
    throw InputError(fmt::format("not valid JSON: {}", reason));
  }
}

void rejectUtf16(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw InputError("the encoding is UTF-16, not UTF-8");
}

}  // namespace morphlint::conformance
