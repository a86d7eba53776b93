#include "app/run/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "app/paths.hpp"
#include "base/ranges.hpp"
#include "check/inherited.hpp"
#include "gltf/load.hpp"
#include "gltf/try_invoke.hpp"
#include "rules/registry.hpp"

namespace morphlint {
namespace {

namespace fs = std::filesystem;

/// The contract that a later `check` of `output` gets from the configuration, if that file exists.
fs::path findConfiguredContract(const fs::path& output, const RunOptions& options) {
  const Input input{output, output.filename()};
  const auto config = ConfigLookup(options).findConfig(input);
  if (isExcludedByConfig(input, config.get())) return {};
  const fs::path contract = FileSettings(input, config.get(), options).checkOptions().contract.path;
  return pathExists(contract) ? contract : fs::path();
}

/// Empty for an unreadable file, which the edit reports.
RenamedMeshes listUnnamedMeshes(const fs::path& path, const LoadOptions& load) {
  const auto asset = tryInvoke([&] { return loadAsset(path, load); });
  if (!asset) return {};
  const auto isUnnamed = [&](std::size_t mesh) { return asset->meshes[mesh].name.empty(); };
  return {std::from_range, filterIndices(asset->meshes.size(), isUnnamed)};
}

bool requiresContract(const Rule& rule, const CheckOptions& options) {
  return rule.prerequisite == Prerequisite::Budget ||
         (rule.prerequisite == Prerequisite::Expectation && options.reference.path.empty());
}

/// Also true for an unreadable contract, since the check reports that.
bool hasContractDataFor(std::string_view rule, const fs::path& asset, const CheckOptions& options) {
  const auto stage =
      tryInvoke([&] { return ContractStage(asset, options.contract, *options.loadOptions.files); });
  if (!stage) return true;
  const Contract& contract = stage->contract();
  if (rule != kBudget.id) {
    const bool usesNameSet = rule == kTargetMissing.id || rule == kTargetRenamed.id;
    return !contract.meshes.empty() || (usesNameSet && !stage->nameSets().empty());
  }
  const auto hasLimit = [](const Budget& budget) {
    return std::ranges::any_of(kBudgetKeys,
                               [&](const BudgetKey& key) { return (budget.*key.value).has_value(); });
  };
  return hasLimit(contract.budget) || std::ranges::any_of(contract.meshes, hasLimit, &LockedMesh::budget);
}

}  // namespace

std::shared_ptr<const Config> ConfigLookup::findNearest(const fs::path& path) {
  const fs::path directory = makeAbsoluteNormal(path).parent_path();
  if (const auto known = byDirectory_.find(directory); known != byDirectory_.end()) return known->second;
  std::shared_ptr<const Config> config;
  if (const fs::path file = directory / kConfigFileName; pathExists(file)) {
    const fs::path relative = file.lexically_relative(fs::current_path());
    config = readConfig(relative.native().size() < file.native().size() ? relative : file);
  } else if (directory.has_relative_path()) {
    config = findNearest(directory);
  }
  return byDirectory_[directory] = config;
}

/// Ancestors of the searched directory are ignored: `--exclude tmp` must not exclude all of /tmp/export.
bool ConfigLookup::isExcludedByFlag(const Input& input) const {
  const std::vector<std::string>& patterns = options_.exclude;
  if (patterns.empty()) return false;
  if (matchesPath(patterns, input.relative)) return true;
  const fs::path relativePath = computeRelativePath(".", input.path);
  if (!isOutsideDirectory(relativePath) && matchesPath(patterns, relativePath)) return true;
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    const bool hasDirectoryPart = pattern.find('/') < pattern.size() - 1;
    return hasDirectoryPart && matchesPath({&pattern, 1}, input.path.lexically_normal());
  });
}

bool isExcludedByConfig(const Input& input, const Config* config) {
  return config != nullptr &&
         matchesPath(config->exclude, computeRelativePath(config->file.parent_path(), input.path));
}

FileSettings::FileSettings(Input input, const Config* config, const RunOptions& options)
    : input_(std::move(input)),
      runOptions_(options),
      check_(options.check),
      contractRelative_(input_.relative) {
  if (config != nullptr) {
    const fs::path relative = computeRelativePath(config->file.parent_path(), input_.path);
    for (const ConfigLayer& layer : config->layers) {
      const auto pathBelowPattern = layer.paths.empty() ? relative : getPathBelowMatch(layer.paths, relative);
      if (pathBelowPattern) applyLayer(layer, *pathBelowPattern);
    }
  }
  failOn_ = options.failOn.value_or(failOn_);
  minSeverity_ = options.minSeverity.value_or(minSeverity_);
  check_.lowersInheritedWarnings = false;  // `apply` does
  ContractOptions& contract = check_.contract;
  if (contract.path.empty() ||
      check_.loadOptions.files->getFileType(contract.path) != fs::file_type::directory)
    return;
  contractDirectory_ = contract.path;
  contract.path = findPairedContract(contractDirectory_, contractRelative_);
  contract.isPaired = true;
}

void FileSettings::applyLayer(const ConfigLayer& layer, const fs::path& pathBelowPattern) {
  layers_.push_back(&layer);
  const CheckOptions& commandLine = runOptions_.check;
  // The pairing must not depend on whether the file was named or found in a directory.
  const fs::path relative =
      isOutsideDirectory(pathBelowPattern) ? pathBelowPattern.filename() : pathBelowPattern;
  failOn_ = layer.failOn.value_or(failOn_);
  minSeverity_ = layer.minSeverity.value_or(minSeverity_);
  if (layer.deep && !commandLine.collision.deep) check_.collision.deep = *layer.deep;
  if (layer.engine && !commandLine.deformation.engine) check_.deformation.engine = findEngine(*layer.engine);
  if (layer.contract && commandLine.contract.path.empty() && commandLine.contract.discover) {
    check_.contract.path = *layer.contract;
    contractRelative_ = relative;
  }
  if (layer.companions && commandLine.companions.empty()) check_.companions = *layer.companions;
  if (layer.tolerance && !commandLine.reference.tolerance) check_.reference.tolerance = layer.tolerance;
  if (layer.reference && commandLine.reference.path.empty()) {
    // Assets inside the reference directory have no reference.
    const bool isCompared =
        !layer.reference->empty() && isOutsideDirectory(computeRelativePath(*layer.reference, input_.path));
    check_.reference.path = isCompared ? *layer.reference : fs::path();
    input_.relative = relative;
  }
}

std::optional<Severity> FileSettings::resolveSeverity(const Diagnostic& diagnostic, const std::string* target,
                                                      const RenamedMeshes& renamedMeshes) const {
  bool reported = true;
  Severity severity = diagnostic.severity;
  const std::vector<std::string> meshKeys = listMeshKeys(diagnostic, renamedMeshes);
  for (const ConfigLayer* layer : layers_) {
    const auto isMatched = [&](const std::string& mesh) {
      return !mesh.empty() && matchesName(layer->meshes, mesh);
    };
    if (!layer->meshes.empty() && std::ranges::none_of(meshKeys, isMatched)) continue;
    if (!layer->targets.empty() && (target == nullptr || !matchesName(layer->targets, *target))) continue;
    reported = layer->rules.isReported(diagnostic.rule, reported);
    const auto entry = layer->severities.find(diagnostic.rule);
    if (entry != layer->severities.end()) severity = entry->second;
  }
  return runOptions_.rules.isReported(diagnostic.rule, reported) ? std::optional(severity) : std::nullopt;
}

void FileSettings::apply(Diagnostics& diagnostics, const RenamedMeshes& renamedMeshes) const {
  Diagnostics reported;
  for (Diagnostic& diagnostic : diagnostics) {
    const std::vector<std::string> targets = getTargetKeys(diagnostic);
    std::optional<Severity> maxSeverity =
        targets.empty() ? resolveSeverity(diagnostic, nullptr, renamedMeshes) : std::nullopt;
    for (const std::string& target : targets)
      maxSeverity = std::max(maxSeverity, resolveSeverity(diagnostic, &target, renamedMeshes));
    if (!maxSeverity) continue;
    // `fix` skips diagnostics that the configuration downgrades to info.
    if (*maxSeverity == Severity::Info && diagnostic.severity > Severity::Info)
      diagnostic.fixable = Fixable::No;
    diagnostic.severity = *maxSeverity;
    lowerInheritedWarning(diagnostic);  // `fix` still repairs it
    reported.push_back(std::move(diagnostic));
  }
  // The overrides may have changed the order of the severities.
  sortDescending(reported, &Diagnostic::severity);
  diagnostics = std::move(reported);
}

std::expected<fs::path, InputError> FileSettings::findReference() const {
  if (check_.reference.path.empty()) return {};
  return tryInvoke([&] { return findReferenceFile(input_.relative, check_.reference); });
}

EditInput FileSettings::createEditInput(const Baseline* baseline) const {
  const bool hasMeshKeys = baseline != nullptr || std::ranges::any_of(layers_, [](const ConfigLayer* layer) {
                             return !layer->meshes.empty();
                           });
  const RenamedMeshes renamedMeshes = hasMeshKeys && !check_.reference.path.empty()
                                          ? listUnnamedMeshes(input_.path, check_.loadOptions)
                                          : RenamedMeshes();
  return {input_, check_, failOn_,
          [settings = *this, baseline, renamedMeshes](Diagnostics& diagnostics) {
            settings.apply(diagnostics, renamedMeshes);
            if (baseline != nullptr)
              baseline->removeAccepted(settings.input().path, diagnostics, renamedMeshes);
          },
          // `--contract` and `--no-contract` concern the input only.
          [options = RunOptions{.config = runOptions_.config, .isolated = runOptions_.isolated}](
              const fs::path& output) { return findConfiguredContract(output, options); }};
}

bool FileSettings::isRuleChecked(std::string_view id) const {
  const Rule* rule = findRule(id);
  if (!resolveSeverity({.rule = id}, nullptr)) return false;
  if (rule == nullptr) return true;
  if (requiresContract(*rule, check_)) return !findContractFile(input_.path, check_.contract).empty();
  return rule->prerequisite == Prerequisite::PartlyDeep ? check_.collision.deep
                                                        : findMissingOption(id).empty();
}

std::string_view FileSettings::findMissingOption(std::string_view id) const {
  const Rule& rule = *findRule(id);
  if (rule.prerequisite == Prerequisite::Deep && !check_.collision.deep) return "`--deep`";
  if (rule.prerequisite == Prerequisite::Engine && check_.deformation.engine == nullptr) return "`--engine`";
  if (!requiresContract(rule, check_) || hasContractDataFor(id, input_.path, check_)) return "";
  if (rule.prerequisite == Prerequisite::Budget) return "a contract with a budget";
  return "`--reference`, or a contract that lists meshes";
}

bool FileSettings::canReportAnyRule() const {
  RuleSet selected;
  for (const ConfigLayer* layer : layers_) {
    if (layer->rules.select && layer->meshes.empty() && layer->targets.empty())
      selected = *layer->rules.select;
    if (!selected.empty()) selected.insert_range(layer->rules.extendSelect);
  }
  return selected.empty() || !runOptions_.rules.selectors.empty() ||
         std::ranges::any_of(selected,
                             [&](const std::string& rule) { return findMissingOption(rule).empty(); });
}

void validateUsage(const RunOptions& options, std::size_t inputCount,
                   const std::function<FileSettings(std::size_t)>& getSettings) {
  if (inputCount == 0) return;
  const auto isTrueForAnyInput = [&](const auto& predicate) {
    return std::ranges::any_of(std::views::iota(0UZ, inputCount), predicate, getSettings);
  };

  if (options.check.reference.tolerance && !isTrueForAnyInput([](const FileSettings& settings) {
        return !settings.checkOptions().reference.path.empty();
      }))
    throw InputError("`--tolerance` has no effect without a reference", "add `--reference PATH`");

  const auto isReferenceDirectory = [&](const fs::path& path) {
    std::error_code error;
    return is_directory(path, error) && equivalent(path, options.check.reference.path, error);
  };
  if (!options.paths.empty() && !options.listedPaths &&
      std::ranges::all_of(options.paths, isReferenceDirectory))
    throw InputError("`--reference` names the directory that is checked",
                     "name the directory of the known-good files");

  const auto& companions = options.check.companions;
  if (companions.size() == 1 && inputCount == 1 && isSameFile(companions[0], getSettings(0).input().path))
    throw InputError("`--with` names the file that is checked", "name another part of the character");

  for (const std::string& selector : options.rules.selectors) {
    RuleSet rules = expandRuleSelector(selector);
    std::erase_if(rules, [&](const std::string& rule) { return !options.rules.isReported(rule); });
    if (rules.empty()) throw InputError(fmt::format("`{}` is both selected and ignored", selector));
    const auto canRunAnyRule = [&](const FileSettings& settings) {
      return std::ranges::any_of(
          rules, [&](const std::string& rule) { return settings.findMissingOption(rule).empty(); });
    };
    if (!isTrueForAnyInput(canRunAnyRule)) {
      throw InputError(fmt::format("the selected rule `{}` cannot run", *rules.begin()),
                       fmt::format("add {}", getSettings(0).findMissingOption(*rules.begin())));
    }
  }

  // One configuration serves runs with different flags, so it may select some rules that this run skips.
  if (!isTrueForAnyInput(&FileSettings::canReportAnyRule)) {
    throw InputError("none of the rules that the configuration selects can run",
                     "add the option that they need, such as `--deep`, `--reference` or `--engine`");
  }
}

}  // namespace morphlint
