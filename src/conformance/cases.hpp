#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.hpp"
#include "gltf/fields.hpp"

namespace morphlint::conformance {

inline constexpr std::string_view kCasesFileName = "cases.json", kResultsDirectoryName = "results";

/// One pose for the importer. An empty optional leaves the file's own values.
struct Case {
  std::string id;
  std::string asset;  // relative to the kit's directory
  std::optional<std::vector<double>> weights;
  std::optional<std::size_t> animation;
  std::optional<double> time;
  std::string rule;                    // of the specification, which the case tests; may be empty
  Json otherMembers = Json::object();  // added by the user, and written back unchanged
};

/// The contents of cases.json.
struct CaseList {
  std::vector<Case> cases;
  std::map<std::string, std::string> checksums;  // by relative path, of the files as `init` wrote them
  Json otherMembers = Json::object();
};

/// Throws an InputError that names `file` if it is unreadable or malformed.
CaseList readCaseList(const std::filesystem::path& file, const Limits& limits);
std::string formatCaseList(const CaseList& list);

/// The CRC-32 of `bytes` in hexadecimal.
std::string computeChecksum(std::string_view bytes);

/// Those of `results/ID.json` and `results/ID.obj` that exist, the newer first.
std::vector<std::filesystem::path> listResultFiles(const std::filesystem::path& directory,
                                                   const std::string& id);

/// Parses `text`, or throws an InputError that gives the position of the syntax error.
Json parseJsonText(std::string_view text, const Limits& limits);
/// Throws an InputError if `text` starts with a UTF-16 byte-order mark.
void rejectUtf16(std::string_view text);

}  // namespace morphlint::conformance
