#include <charconv>

#include "base/parallel.hpp"
#include "cli/commands.hpp"
#include "comparison/contract/contract.hpp"
#include "gltf/load.hpp"
#include "rules/registry.hpp"

namespace morphlint {
namespace {

using ArgumentValues = std::vector<std::string>;

constexpr std::size_t kMaxJobs = 1024;

std::optional<std::uint64_t> parseUnsignedArgument(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::string formatLimitNames() {
  ArgumentValues names;
  for (const Limit& limit : kAllLimits) names.emplace_back(limit.name);
  return formatList(names, names.size());
}

void setLimit(Limits& limits, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  const std::string_view name = assignment.substr(0, equals);
  const std::span knownLimits{kAllLimits};
  const auto limit = std::ranges::find(knownLimits, name, &Limit::name);
  if (limit == knownLimits.end())
    throw InputError(fmt::format("there is no limit `{}`", name), "the limits are " + formatLimitNames());
  const auto value = parseUnsignedArgument(assignment.substr(equals + 1));
  if (!value) {
    throw InputError(fmt::format("`--limit {}` gives no whole number", assignment),
                     fmt::format("write it like `--limit {}={}`", name, Limits().*limit->value));
  }
  limits.*limit->value = *value;
}

void addRuleFlags(CLI::App& command, RuleSelection& selection) {
  const auto addSelectorOption = [&](const char* name, const char* description,
                                     const std::function<RuleSet&()>& getRuleSet) {
    const auto handleValue = [getRuleSet, &selection](const std::string& selector) {
      getRuleSet().merge(expandRuleSelector(selector));
      if (&getRuleSet() != &selection.ignore) selection.selectors.push_back(selector);
    };
    addRepeatableOption(command, name, "RULE", description, handleValue)->delimiter(',')->group("Rules");
  };
  addSelectorOption("--select", "Report only these rules: ids or prefixes, separated by commas",
                    [&selection]() -> RuleSet& {
                      return selection.select ? *selection.select : selection.select.emplace();
                    });
  addSelectorOption("--extend-select", "Also report these rules",
                    [&selection]() -> RuleSet& { return selection.extendSelect; });
  addSelectorOption("--ignore", "Do not report these rules",
                    [&selection]() -> RuleSet& { return selection.ignore; });
}

void addStageFlags(CLI::App& command, CheckOptions& options) {
  ReferenceOptions& reference = options.reference;
  addCallbackOption(
      command, "--reference", "PATH",
      "Compare with this known-good file, or with the file of the same relative name in this directory",
      [&reference](const std::string& path) { reference.path = path; })
      ->check(CLI::ExistingPath.description(""));
  addCallbackOption(command, "--tolerance", "LENGTH",
                    "How far a posed surface may lie from the reference's, such as 0.5mm",
                    [&reference](const std::string& text) { reference.tolerance = parseLength(text); });
  addContractFlags(command, options.contract);
  addEngineFlag(command, options.deformation.engine);
  command.add_flag("--world-bounds", options.deformation.worldBounds,
                   "Add each node's box through each clip to the JSON output");
  addRepeatableOption(command, "--with", "FILE",
                      "Add this file to the scene, as another part of the character",
                      [&options](const std::string& path) { options.companions.emplace_back(path); })
      ->check(CLI::ExistingFile.description(""));
  command.add_flag("--deep", options.collision.deep,
                   "Also search targets and combinations for intersections");
}

Shard parseShard(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto number = parseUnsignedArgument(text.substr(0, slash));
  const auto count =
      slash == std::string_view::npos ? std::nullopt : parseUnsignedArgument(text.substr(slash + 1));
  if (!number || !count || *number < 1 || *number > *count || *count > UINT32_MAX) {
    throw InputError(fmt::format("`--shard {}` names no part", text),
                     "parts count from 1: `--shard 1/4` to `--shard 4/4`");
  }
  return {static_cast<std::size_t>(*number), static_cast<std::size_t>(*count)};
}

}  // namespace

void addFileFlags(CLI::App& command, RunOptions& options) {
  const auto setPaths = [&options](const ArgumentValues& values) { options.paths = expandWildcards(values); };
  const char* description = ".glb, .gltf, .vrm and .fbx files, and directories of them";
  command.add_option_function<ArgumentValues>("paths", setPaths, description)->type_name("PATH");
  const HelpGroup group(command, "Files");
  const auto readList = [&options](const std::string& list) {
    options.listedPaths = readPathList(list);
    options.listFile = list;
  };
  addCallbackOption(command, "--files-from", "FILE",
                    "Also check the paths listed in this file; - is standard input", readList);
  command.add_flag("--only-assets", options.onlyAssets,
                   "Skip named files that are not assets and belong to none");
  command.add_flag("--include-fbx", options.includeFbx, "Also take the FBX files of directories and lists");
  addListOption(command, "--exclude", "PATTERN", options.exclude,
                "Skip files and directories that match, such as 'wip' or '*_lod?.glb'");
  addCallbackOption(command, "--shard", "I/N", "Check only part I of N equal parts of the files",
                    [&options](const std::string& text) { options.shard = parseShard(text); });
}

namespace {

bool usesDeepSearch(const Rule& rule) {
  return rule.prerequisite == Prerequisite::Deep || rule.prerequisite == Prerequisite::PartlyDeep;
}

/// A reference also confirms or replaces shape diagnostics, and the pose search skips damaged targets.
bool usesReference(const Rule& rule) {
  return rule.prerequisite == Prerequisite::Expectation || !rule.attribute.empty() || usesDeepSearch(rule) ||
         &rule == &kEngineBounds;
}

}  // namespace

void addConfigFlags(CLI::App& command, RunOptions& options) {
  const HelpGroup group(command, "Configuration");
  CLI::Option* config =
      addOption(command, "--config", "FILE", options.config, "Use this file, not the nearest morphlint.toml");
  command.add_flag("--isolated", options.isolated, "Use no morphlint.toml")->excludes(config);
}

void addLoadFlags(CLI::App& command, LoadOptions& options) {
  const HelpGroup group(command, "Resources");
  addRepeatableOption(command, "--limit", "NAME=VALUE",
                      "Change a limit on the resources of one file: " + formatLimitNames(),
                      [&options](const std::string& assignment) { setLimit(options.limits, assignment); });
  command.add_flag("--allow-outside-files", options.allowOutsideFiles,
                   "Read buffers outside the asset's directory");
  const auto setJobs = [](const std::string& text) {
    const auto jobs = parseUnsignedArgument(text);
    if (!jobs || *jobs == 0 || *jobs > kMaxJobs)
      throw InputError(fmt::format("`--jobs` takes a number from 1 to {}, not `{}`", kMaxJobs, text));
    setThreadCount(*jobs);
  };
  addCallbackOption(command, "-j,--jobs", "N", "Threads to use (default: one for each core)", setJobs);
}

void addRunFlags(CLI::App& command, RunOptions& options) {
  options.reportsMissingFiles = true;
  addStageFlags(command, options.check);
  const auto setFailOn = [&options](const std::string& name) { options.failOn = parseSeverityName(name); };
  addCallbackOption(command, "--fail-on", "TEXT", "The minimum severity that fails (default: error)",
                    setFailOn)
      ->check(CLI::IsMember({"error", "warning", "info"}));
  addRuleFlags(command, options.rules);
  addFileFlags(command, options);
  addConfigFlags(command, options);
  addLoadFlags(command, options.check.loadOptions);
}

void addBaselineFlag(CLI::App& command, RunOptions& options) {
  addOption(command, "--baseline", "FILE", options.baseline,
            "Suppress the diagnostics that this file accepts")
      ->group("Configuration");
}

void addContractFlags(CLI::App& command, ContractOptions& options) {
  CLI::Option* contract = addOption(command, "--contract", "PATH", options.path,
                                    "Check this contract, or the one of the same relative name in this "
                                    "directory (default: NAME.morph.toml beside the asset)");
  addValueFlag(command, "--no-contract", options.discover, false, "Ignore a contract beside the asset")
      ->excludes(contract);
  addListOption(command, "--require", "SET", options.nameSets,
                "Require these sets of targets, separated by commas; SET:exact also their spelling")
      ->check(CLI::IsMember(listNameSetChoices()))
      ->delimiter(',');
}

void addEngineFlag(CLI::App& command, const Engine*& engine) {
  addCallbackOption(command, "--engine", "NAME", "Apply one engine's limits, memory layout and culling box",
                    [&engine](const std::string& name) { engine = findEngine(name); })
      ->check(CLI::IsMember(listEngineIds()));
}

void addColorFlag(CLI::App& command, std::string& colorMode) {
  command
      .add_option("--color", colorMode, "When to use colour (default: on a terminal, unless NO_COLOR is set)")
      ->check(CLI::IsMember({"auto", "always", "never"}));
}

void rejectMisleadingName(const std::filesystem::path& output, std::string_view description,
                          std::string_view example) {
  for (const std::filesystem::path& name : {output, getRealPath(output)}) {
    const std::string extension = getLowerCaseExtension(name);
    const char* fileType = hasAssetExtension(name)              ? "an asset"
                           : extension == ".bin"                ? "a buffer"
                           : name.filename() == kConfigFileName ? "the configuration"
                           : extension == ".toml" && !example.ends_with(".toml")
                               ? "a contract or configuration"
                               : nullptr;
    if (fileType == nullptr) continue;
    throw InputError(fmt::format("`{}` is the name of {}, not of {}", name.string(), fileType, description),
                     fmt::format("give `--output` a name such as `{}`", example));
  }
}

void requireTargetName(const std::string& name, const std::set<std::string>& names) {
  if (names.contains(name)) return;
  const std::string closest = findClosestWord(name, std::vector(names.begin(), names.end()));
  throw InputError(
      fmt::format("there is no target `{}`", name),
      closest.empty() ? "`morphlint inspect` lists the targets" : fmt::format("did you mean `{}`?", closest));
}

void rejectUnusedFlags(const RunOptions& options, const OptionUses& uses) {
  if (options.check.deformation.worldBounds && !uses.worldBounds)
    throw InputError("`--world-bounds` has no effect here",
                     "only `morphlint check --format json` prints them");
  const auto requireRule = [&](std::string_view flag, bool isGiven,
                               const std::function<bool(const Rule&)>& isAffected) {
    const auto isReported = [&](const Rule* rule) {
      return options.rules.isReported(rule->id) && isAffected(*rule);
    };
    if (!isGiven || std::ranges::any_of(getRules(), isReported)) return;
    throw InputError(
        fmt::format("`{}` has no effect on the rules that `--select` and `--ignore` leave", flag),
        "remove the flag, or select a rule that uses it");
  };
  const CheckOptions& check = options.check;
  requireRule("--deep", check.collision.deep, usesDeepSearch);
  requireRule("--engine", check.deformation.engine != nullptr && !uses.engine, [](const Rule& rule) {
    return rule.prerequisite == Prerequisite::Engine || rule.prerequisite == Prerequisite::Budget;
  });
  requireRule("--tolerance", check.reference.tolerance && !uses.reference, usesReference);
  requireRule("--reference", !check.reference.path.empty() && !uses.reference, usesReference);
  requireRule("--require", !check.contract.nameSets.empty() && !uses.nameSets, [](const Rule& rule) {
    // A configuration may supply the engine, so `engine-limit` counts without `--engine` too.
    return &rule == &kTargetMissing || &rule == &kTargetRenamed || &rule == &kEngineLimit;
  });
}

}  // namespace morphlint
