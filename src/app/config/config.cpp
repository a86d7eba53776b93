#include "app/config/config.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/system.hpp"
#include "base/text_format.hpp"
#include "base/toml_file.hpp"
#include "rules/cost/engine.hpp"
#include "rules/registry.hpp"

namespace morphlint {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kConfigVersion = 1;
constexpr std::uint64_t kMaxConfigBytes = 4'000'000;

/// Returns `keys` followed by the keys valid both at the top level and in an override.
std::vector<std::string> appendLayerKeys(std::vector<std::string> keys) {
  keys.insert(keys.end(), {"select", "extend-select", "ignore", "severity", "fail-on", "min-severity", "deep",
                           "engine", "reference", "contract", "with", "tolerance"});
  return keys;
}

/// TOML reads the Windows path "assets\robot" with a carriage return in it, and it would match nothing.
std::string readPathText(const toml::node& node, std::string_view description) {
  std::string path = readTomlString(node, description);
  if (path.find_first_of("\b\f\n\r\t") != std::string::npos)
    failAt(node.source(), "a backslash in this path is read as an escape", "separate directories with `/`");
  return path;
}

std::vector<std::string> readNamePatterns(const toml::table& table, std::string_view key) {
  return mapToVector(readTomlArray(table, key), [&](const toml::node* item) {
    return readTomlString(*item, fmt::format("each item of `{}`", key));
  });
}

std::vector<std::string> readPathPatterns(const toml::table& table, std::string_view key) {
  std::vector<std::string> patterns;
  for (const toml::node* item : readTomlArray(table, key)) {
    patterns.push_back(readPathText(*item, fmt::format("each item of `{}`", key)));
    if (patterns.back().starts_with('!')) {
      failAt(item->source(), "a pattern cannot be negated with `!`",
             "name the other paths instead, or undo the setting in a later override");
    }
  }
  return patterns;
}

/// Returns `parse(text)`, and adds `location` to the InputError that it may throw.
template <typename Parser>
auto parseAtLocation(Parser parse, std::string_view text, const toml::source_region& location) {
  try {
    return parse(text);
  } catch (const InputError& error) {
    failAt(location, error.what(), error.help());
  }
}

RuleSet readRules(const toml::table& table, std::string_view key) {
  RuleSet rules;
  for (const toml::node* item : readTomlArray(table, key))
    rules.merge(parseAtLocation(expandRuleSelector, readTomlString(*item, "a rule"), item->source()));
  return rules;
}

Severity readSeverity(const toml::node& node) {
  return parseSeverityName(readTomlChoice(node, "a severity", {"error", "warning", "info"}))
      .value_or(Severity::Error);
}

void readSeverities(const toml::node& node, ConfigLayer& layer) {
  if (!node.is_table())
    failAt(node.source(), "`severity` must be a table", R"(write { seam-tear = "error" })");
  // Keys come sorted, so a rule's own id follows, and overrides, any prefix of it. `all` is no prefix.
  for (const bool isAllSelector : {true, false}) {
    for (const auto& [selector, value] : *node.as_table()) {
      if ((selector.str() == "all") != isAllSelector) continue;
      for (const std::string& rule : parseAtLocation(expandRuleSelector, selector.str(), selector.source())) {
        if (rule != kUnreadable.id) layer.severities[rule] = readSeverity(value);
      }
    }
  }
}

fs::path resolveConfigPath(const toml::node& node, std::string_view description, const fs::path& directory) {
  std::string path = readPathText(node, description);
  std::ranges::replace(path, '\\', '/');
  return path.empty() ? fs::path() : (directory / path).lexically_normal();
}

std::optional<fs::path> readPath(const toml::table& table, std::string_view key, const fs::path& directory) {
  const toml::node* node = table.get(key);
  return node ? std::optional(resolveConfigPath(*node, fmt::format("`{}`", key), directory)) : std::nullopt;
}

ConfigLayer readLayer(const toml::table& table, const fs::path& directory) {
  ConfigLayer layer;
  if (table.contains("select")) layer.rules.select = readRules(table, "select");
  layer.rules.extendSelect = readRules(table, "extend-select");
  layer.rules.ignore = readRules(table, "ignore");
  if (const toml::node* node = table.get("severity")) readSeverities(*node, layer);
  if (const toml::node* node = table.get("fail-on")) layer.failOn = readSeverity(*node);
  if (const toml::node* node = table.get("min-severity")) layer.minSeverity = readSeverity(*node);
  if (const toml::node* node = table.get("engine"))
    layer.engine = readTomlChoice(*node, "an engine", listEngineIds());
  if (const toml::node* node = table.get("deep")) {
    layer.deep = node->value_exact<bool>();
    if (!layer.deep) failAt(node->source(), "`deep` must be `true` or `false`", "write it without quotes");
  }
  layer.reference = readPath(table, "reference", directory);
  layer.contract = readPath(table, "contract", directory);
  if (table.contains("with")) layer.companions.emplace();
  for (const toml::node* item : readTomlArray(table, "with"))
    layer.companions->push_back(resolveConfigPath(*item, "each item of `with`", directory));
  if (const toml::node* node = table.get("tolerance"))
    layer.tolerance = parseAtLocation(parseLength, readTomlString(*node, "`tolerance`"), node->source());
  return layer;
}

ConfigLayer readOverride(const toml::node& node, const fs::path& directory) {
  const toml::table& table =
      requireTomlTable(node, "an override", appendLayerKeys({"paths", "meshes", "targets"}));
  ConfigLayer layer = readLayer(table, directory);
  layer.paths = readPathPatterns(table, "paths");
  layer.meshes = readNamePatterns(table, "meshes");
  layer.targets = readNamePatterns(table, "targets");
  for (const std::string_view key : {"paths", "meshes", "targets"}) {
    if (!table.contains(key) || !readTomlArray(table, key).empty()) continue;
    failAt(table.get(key)->source(), fmt::format("`{}` is empty", key),
           "add a pattern, or remove the line to mean all");
  }
  if (layer.meshes.empty() && layer.targets.empty()) return layer;
  for (const std::string_view key :
       {"fail-on", "min-severity", "deep", "engine", "reference", "contract", "with", "tolerance"}) {
    if (!table.contains(key)) continue;
    failAt(table.get(key)->source(),
           fmt::format("`{}` applies to whole files, not to meshes or targets", key),
           "move it to an override that has only `paths`");
  }
  return layer;
}

}  // namespace

std::optional<Severity> parseSeverityName(std::string_view name) {
  for (const Severity severity : {Severity::Info, Severity::Warning, Severity::Error}) {
    if (getSeverityName(severity) == name) return severity;
  }
  return std::nullopt;
}

const Rule& requireRuleById(std::string_view id) {
  if (const Rule* rule = findRule(id)) return *rule;
  const std::string closest = findClosestWord(id, listRuleIds());
  throw InputError(
      fmt::format("there is no rule `{}`", id),
      closest.empty() ? "`morphlint rules` lists them" : fmt::format("did you mean `{}`?", closest));
}

RuleSet expandRuleSelector(std::string_view selector) {
  RuleSet matches;
  for (const Rule* rule : getRules()) {
    if (selector == "all" || (!selector.empty() && rule->id.starts_with(selector))) matches.emplace(rule->id);
  }
  if (findRule(selector) == nullptr && !matches.empty()) return matches;
  return {std::string(requireRuleById(selector).id)};
}

std::vector<std::string> listMeshKeys(const Diagnostic& diagnostic, const RenamedMeshes& renamedMeshes) {
  std::vector keys{getMeshKey(diagnostic)};
  if (diagnostic.mesh && renamedMeshes.contains(*diagnostic.mesh))
    keys.push_back(getMeshKey({.mesh = diagnostic.mesh}));
  return keys;
}

bool RuleSelection::isReported(std::string_view rule, bool wasReported) const {
  if (rule == kUnreadable.id) return true;  // a file that was not checked must not pass
  if (ignore.contains(rule)) return false;
  return extendSelect.contains(rule) || (select ? select->contains(rule) : wasReported);
}

Config parseConfig(std::string_view text, const fs::path& file) {
  const toml::table root = parseToml(text, file.string());
  checkTomlVersion(root, "configuration", kConfigVersion);
  requireTomlTable(root, "the configuration",
                   appendLayerKeys({"version", "exclude", "baseline", "override"}));

  const fs::path directory = file.parent_path();
  Config config{.file = file,
                .exclude = readPathPatterns(root, "exclude"),
                .baseline = readPath(root, "baseline", directory).value_or(""),
                .layers = {readLayer(root, directory)}};
  for (const toml::node* item : readTomlArray(root, "override"))
    config.layers.push_back(readOverride(*item, directory));
  return config;
}

std::shared_ptr<const Config> readConfig(const fs::path& file) {
  return std::make_shared<const Config>(parseConfig(readWholeFile(file, kMaxConfigBytes), file));
}

}  // namespace morphlint
