#include "edit/transaction/transaction.hpp"

#include <fmt/format.h>

#include <utility>

namespace morphlint {
namespace {

namespace fs = std::filesystem;

CheckedFile checkOrThrow(const Input& input, const CheckOptions& options,
                         const std::shared_ptr<const Asset>& reference = nullptr,
                         std::string_view messagePrefix = {}) {
  CheckedFile checked = checkFile(input, options, reference);
  if (checked.result.checked) return checked;
  const Diagnostic& cause = checked.result.diagnostics.front();
  throw InputError(fmt::format("{}{}", messagePrefix, cause.message), cause.help, cause.pointer);
}

}  // namespace

bool isNewDiagnostic(const Diagnostic& diagnostic, const Diagnostics& known) {
  return std::ranges::none_of(known, [&](const Diagnostic& old) {
    return old.rule == diagnostic.rule && old.mesh == diagnostic.mesh && old.severity >= diagnostic.severity;
  });
}

EditTransaction::EditTransaction(EditInput input, EditOutput output, AssetWriter& writer)
    : settings_(std::move(input)), destination_(std::move(output)), writer_(writer) {
  const fs::path& path = settings_.input.path;
  CheckOptions& check = settings_.check;
  if (isFbxFile(path, *check.loadOptions.files)) {
    throw InputError(
        fmt::format("`{}` is an FBX file, which morphlint reads but does not edit", path.string()),
        "edit its conversion to glTF instead; `fix` takes the FBX as `--reference`");
  }
  // Resolved now, because the temporary copies have no contract in their directory.
  check.contract.path = findContractFile(path, check.contract);
  check.contract.discover = false;
  std::erase_if(check.companions, [&](const fs::path& companion) { return isSameFile(companion, path); });

  for (const fs::path& name : {destination_.path, getRealPath(destination_.path)}) {
    if (getLowerCaseExtension(name) != ".toml") continue;
    throw InputError(
        fmt::format("`{}` is the name of a contract or configuration, not of an asset", name.string()),
        "end the output's name in .glb, .gltf or .vrm");
  }
  if (!destination_.path.empty() && !destination_.inPlace)
    reserveOutput(destination_.path, formatOutputRole(path));
  stamps_.addAsset(path, check.loadOptions);
  if (!check.contract.path.empty()) stamps_.add(check.contract.path);
  input_ = checkOrThrow(settings_.input, check);
  discardChanges();
}

void EditTransaction::reserveOutput(const fs::path& file, std::string_view role) {
  writer_.guard().reserveOutput(file, role);
  if (destination_.overwrite == Overwrite::Yes || destination_.dryRun || isStandardOutput(file)) return;
  requireAbsent(file);
}

void EditTransaction::reserveContractPath() {
  if (destination_.path.empty()) return;
  if (isStandardOutput(destination_.path))
    throw InputError("the output needs a contract, which standard output cannot carry", "give `-o` a file");
  reserveOutput(getDefaultContractPath(destination_.path), "the output's contract");
}

void EditTransaction::addSource(const fs::path& asset) {
  writer_.guard().addAsset(asset, "the source", loadOptions());
  writer_.guard().addInput(findContractFile(asset, {}), "the source's contract");
  stamps_.addAsset(asset, loadOptions());
  if (!destination_.path.empty()) reserveOutput(destination_.path, formatOutputRole(settings_.input.path));
}

std::optional<std::string> EditTransaction::findStructureObstacle() const {
  const std::set<std::string> unknown = OpaqueReferences(patch_->original().json()).unknownExtensions;
  return unknown.empty() ? std::nullopt : std::optional(describeUnknownExtension(*unknown.begin()));
}

void EditTransaction::discardChanges() {
  output_ = {};
  scratch_.reset();
  contract_.clear();
  patch_.emplace(settings_.input.path, loadOptions());
  plan_.emplace(input_.asset());
}

CheckedFile& EditTransaction::checkOutput(const OutputCheck& options) {
  auto scratch = writeScratchCopy(*patch_);
  CheckOptions check = settings_.check;
  check.collision.deep |= options.deep;
  check.companions.append_range(options.companions);
  std::optional<StagedFile> contract;
  contract_ = options.createContract ? options.createContract(scratch->stagedPath()) : "";
  if (!contract_.empty()) {
    contract.emplace(scratch->stagedPath().parent_path() / "morphlint-scratch.morph.toml").write(contract_);
    check.contract.path = contract->stagedPath();
  }
  output_ = checkOrThrow({scratch->stagedPath(), settings_.input.relative}, check,
                         input_.analysis->getReference(), "the result cannot be checked: ");
  scratch_ = std::move(scratch);
  checkedJson_ = patch_->json;
  return output_;
}

Diagnostics EditTransaction::findNewDiagnostics(Severity minimum) {
  Diagnostics diagnostics = output().result.diagnostics;
  std::erase_if(diagnostics, [&](const Diagnostic& diagnostic) {
    return !isNewDiagnostic(diagnostic, input_.result.diagnostics);
  });
  settings_.filter(diagnostics);
  std::erase_if(diagnostics, [&](const Diagnostic& diagnostic) { return diagnostic.severity < minimum; });
  return diagnostics;
}

void EditTransaction::verify() {
  if (!scratch_ || checkedJson_ != patch_->json) checkOutput();
  const bool renumbers = std::ranges::any_of(
      input_.asset().meshes, [&](const Mesh& mesh) { return plan_->meshes[mesh.index].isRenumbering(mesh); });
  if (const auto obstacle = renumbers ? findStructureObstacle() : std::nullopt)
    throw InputError(fmt::format("nothing was written, since {}", *obstacle));

  LoadOptions load = loadOptions();
  const bool isLoadedInFull =
      std::exchange(load.full, true) || std::ranges::all_of(input_.asset().meshes, &Mesh::hasTargets);
  const auto change = isLoadedInFull
                          ? findUnplannedChange(input_.asset(), output_.asset(), *patch_, *plan_)
                          : findUnplannedChange(loadAsset(settings_.input.path, load),
                                                loadAsset(scratch_->stagedPath(), load), *patch_, *plan_);
  if (change) {
    throw InputError(fmt::format("the edit would also change {}, so nothing was written", *change),
                     "please report this, with the file");
  }
  if (const Diagnostics errors = findNewDiagnostics(Severity::Error); !errors.empty()) {
    throw InputError(fmt::format("the output would have a new `{}` error, so nothing was written: {}",
                                 errors.front().rule, errors.front().message),
                     errors.front().help);
  }
}

std::optional<InputError> EditTransaction::findConflictWith(const fs::path& contract) const {
  // `verify` covers the input's own contract.
  if (contract.empty() || isSameFile(contract, settings_.check.contract.path)) return std::nullopt;
  return findContractConflict(scratch_ ? scratch_->stagedPath() : settings_.input.path, contract,
                              loadOptions());
}

fs::path EditTransaction::findObsoleteContract() {
  if (destination_.inPlace || isStandardOutput(destination_.path)) return {};
  // A configured contract may serve other files too, so it is never removed.
  if (const auto error = findConflictWith(settings_.findConfiguredContract(destination_.path)))
    throw InputError(*error);
  fs::path contract = contract_.empty() ? findContractFile(destination_.path, {}) : fs::path();
  const auto error = findConflictWith(contract);
  if (!error) return {};
  if (!destination_.ownsContract || destination_.overwrite == Overwrite::No) throw InputError(*error);
  reserveContractPath();
  return contract;
}

std::vector<fs::path> EditTransaction::commit() {
  const bool changed = patch_->changed();
  if (changed) verify();
  if (destination_.dryRun || (!changed && destination_.inPlace)) return {};
  const fs::path obsoleteContract = findObsoleteContract();

  // Staged first, so that a full disk leaves no asset without its contract.
  std::optional<StagedFile> contract;
  if (!contract_.empty()) {
    reserveContractPath();
    std::error_code ignoredError;
    fs::create_directories(destination_.path.parent_path(), ignoredError);
    contract.emplace(getDefaultContractPath(destination_.path)).write(contract_);
    contract->sync();
  }
  std::vector<fs::path> written{destination_.path};
  written.append_range(writer_.save(*patch_, destination_.path, destination_.overwrite, stamps_));
  if (!obsoleteContract.empty()) fs::remove(obsoleteContract);
  if (contract) {
    contract->commit(destination_.overwrite);
    written.push_back(getDefaultContractPath(destination_.path));
  }
  return written;
}

std::optional<InputError> findContractConflict(const fs::path& asset, const fs::path& contract,
                                               const LoadOptions& load) {
  const auto checkAgainst = [&](const fs::path& path) {
    return checkFile({asset, asset.filename()},
                     {.loadOptions = load, .contract = {.path = path, .discover = false}})
        .result.diagnostics;
  };
  const Diagnostics withoutContract = checkAgainst({});
  for (const Diagnostic& diagnostic : checkAgainst(contract)) {
    if (diagnostic.severity == Severity::Info || !isNewDiagnostic(diagnostic, withoutContract)) continue;
    return InputError(
        fmt::format("the output would not meet its contract `{}`: {}", contract.string(), diagnostic.message),
        "remove that contract if it is out of date, or choose another output");
  }
  return std::nullopt;
}

}  // namespace morphlint
