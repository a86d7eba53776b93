#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/diagnostic.hpp"

namespace morphlint {

inline constexpr std::string_view kConfigFileName = "morphlint.toml";

std::optional<Severity> parseSeverityName(std::string_view name);

/// Throws an InputError, with the closest id, if there is no such rule.
const Rule& requireRuleById(std::string_view id);

using RuleSet = std::set<std::string, std::less<>>;

/// The rule ids that `selector` matches: an exact id, a prefix, or `all`.
/// Throws an InputError if there are none.
RuleSet expandRuleSelector(std::string_view selector);

/// The indices of the meshes that have no name in a file, and so go by the names of its reference.
using RenamedMeshes = std::set<std::size_t>;

/// The keys by which a configuration or a baseline may identify the mesh of `diagnostic`: `getMeshKey`, and
/// for one of `renamedMeshes` also "#2", which is its key without a reference.
std::vector<std::string> listMeshKeys(const Diagnostic& diagnostic, const RenamedMeshes& renamedMeshes);

/// The rule selection of the flags, or of one configuration table.
struct RuleSelection {
  std::optional<RuleSet> select;
  RuleSet extendSelect, ignore;
  std::vector<std::string> selectors;  // `select` and `extendSelect` as typed; only for flags

  /// Whether `rule` is reported after this selection is applied on top of `wasReported`.
  [[nodiscard]] bool isReported(std::string_view rule, bool wasReported = true) const;
};

/// The top level of a morphlint.toml, or one `[[override]]`. It changes only what it sets.
struct ConfigLayer {
  std::vector<std::string> paths, meshes, targets;  // patterns for what it applies to; empty: everything

  RuleSelection rules;
  std::map<std::string, Severity, std::less<>> severities;
  std::optional<Severity> failOn, minSeverity;
  std::optional<bool> deep;
  std::optional<std::string> engine;
  std::optional<std::filesystem::path> reference, contract;  // an empty path unsets an earlier one
  std::optional<std::vector<std::filesystem::path>> companions;
  std::optional<double> tolerance;
};

/// A parsed morphlint.toml. Its paths are already relative to the working directory.
struct Config {
  std::filesystem::path file;
  std::vector<std::string> exclude;
  std::filesystem::path baseline;
  std::vector<ConfigLayer> layers;  // later ones win
};

/// Throws an InputError with the line of the first error.
Config parseConfig(std::string_view text, const std::filesystem::path& file);
std::shared_ptr<const Config> readConfig(const std::filesystem::path& file);

}  // namespace morphlint
