#include "app/config/baseline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <utility>

#include "app/config/config.hpp"
#include "app/paths.hpp"
#include "base/error.hpp"
#include "base/ranges.hpp"
#include "base/system.hpp"
#include "base/text_format.hpp"
#include "check/check.hpp"
#include "rules/registry.hpp"

namespace morphlint {
namespace {

namespace fs = std::filesystem;

using EntryPool = std::multiset<BaselineEntry>;

constexpr int kBaselineVersion = 1;
constexpr std::uint64_t kMaxBaselineBytes = 256'000'000;

InputError makeBaselineError(const std::string& name, std::string_view reason) {
  return InputError(fmt::format("`{}` is not a valid baseline: {}", name, reason),
                    "correct it and save it as UTF-8, or restore it from version control");
}

/// An unknown key is a typo that changes what is accepted, or a comment that an update would lose.
void requireKnownKeys(const nlohmann::json& object, std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : object.get_ref<const nlohmann::json::object_t&>()) {
    if (!std::ranges::contains(known, key)) throw InputError(fmt::format("the key `{}` is unknown", key));
  }
}

void readRow(const nlohmann::json& row, BaselineEntries& entries) {
  const auto path = std::filesystem::path(row.at("path").get<std::string>()).lexically_normal();
  requireKnownKeys(row, {"path", "rule", "severity", "mesh", "targets"});
  const auto level = row.at("severity").get<std::string>();
  const auto severity = parseSeverityName(level);
  if (!severity) throw InputError(fmt::format("`{}` is not a severity", level));
  for (const std::string& target : row.value("targets", std::vector<std::string>{""})) {
    entries[path.generic_string()].push_back(
        {row.at("rule").get<std::string>(), row.value("mesh", ""), *severity, target});
  }
}

/// Runs `step`, and rethrows its error with the file `name` and `location`.
template <typename Step>
void runBaselineStep(const std::string& name, const std::string& location, Step step) {
  try {
    step();
  } catch (const nlohmann::json::exception& error) {
    const std::string text = error.what();  // starts with an error code
    throw makeBaselineError(name, location + text.substr(text.find(' ') + 1));
  } catch (const InputError& error) {
    throw makeBaselineError(name, location + error.what());
  }
}

/// Sorted, with one line for each rule and mesh of a file, so that diffs and merges stay small.
std::string formatBaseline(const BaselineEntries& entries) {
  std::vector<nlohmann::ordered_json> rows;
  for (auto [path, sorted] : entries) {
    std::ranges::sort(sorted);
    const BaselineEntry* last = nullptr;
    for (const BaselineEntry& entry : sorted) {
      const bool isSameRow = last != nullptr && !last->target.empty() && last->rule == entry.rule &&
                             last->mesh == entry.mesh && last->severity == entry.severity;
      if (!isSameRow)
        rows.push_back({{"path", path}, {"rule", entry.rule}, {"severity", getSeverityName(entry.severity)}});
      if (!entry.mesh.empty()) rows.back()["mesh"] = entry.mesh;
      if (!entry.target.empty()) rows.back()["targets"].push_back(entry.target);
      last = &entry;
    }
  }
  std::string lines;
  for (const nlohmann::ordered_json& row : rows) lines += (lines.empty() ? "\n    " : ",\n    ") + row.dump();
  return fmt::format("{{\n  \"version\": {},\n  \"accepted\": [{}\n  ]\n}}\n", kBaselineVersion, lines);
}

/// The entries that accept `diagnostic`. They hold names but no measurements, so they survive a re-export.
std::vector<BaselineEntry> makeBaselineEntries(const Diagnostic& diagnostic) {
  const BaselineEntry meshEntry{std::string(diagnostic.rule), escapeForTerminal(getMeshKey(diagnostic)),
                                diagnostic.severity, ""};
  std::vector<BaselineEntry> entries;
  for (const std::string& target : getTargetKeys(diagnostic))
    entries.emplace_back(meshEntry).target = escapeForTerminal(target);
  if (entries.empty()) entries.push_back(meshEntry);
  return entries;
}

/// Moves the match of `requested` with the lowest severity of at least `minSeverity` from `pool` to `taken`.
/// Its mesh may have any of `meshKeys`.
bool takeEntry(EntryPool& pool, BaselineEntry requested, std::span<const std::string> meshKeys,
               Severity minSeverity, EntryPool& taken) {
  for (const Severity severity : {Severity::Info, Severity::Warning, Severity::Error}) {
    requested.severity = severity;
    if (severity < minSeverity) continue;
    for (const std::string& mesh : meshKeys) {
      requested.mesh = escapeForTerminal(mesh);
      if (auto entry = pool.extract(requested)) {
        taken.insert(std::move(entry));
        return true;
      }
    }
  }
  return false;
}

/// Takes all of the entries that `diagnostic` needs, or none.
bool takeAllEntries(EntryPool& pool, const Diagnostic& diagnostic, const RenamedMeshes& renamedMeshes,
                    EntryPool& used) {
  EntryPool taken;
  const std::vector<std::string> meshKeys = listMeshKeys(diagnostic, renamedMeshes);
  const bool all = std::ranges::all_of(makeBaselineEntries(diagnostic), [&](const BaselineEntry& entry) {
    return takeEntry(pool, entry, meshKeys, entry.severity, taken);
  });
  (all ? used : pool).merge(taken);
  return all;
}

/// Takes whichever entries match `diagnostic`, at any severity.
void takeMatchingEntries(EntryPool& pool, const Diagnostic& diagnostic, const RenamedMeshes& renamedMeshes,
                         EntryPool& used) {
  const std::vector<std::string> meshKeys = listMeshKeys(diagnostic, renamedMeshes);
  for (const BaselineEntry& entry : makeBaselineEntries(diagnostic))
    takeEntry(pool, entry, meshKeys, Severity::Info, used);
}

/// Against a contract, version 0.1 wrote lost and new targets as one entry for their mesh, a lost mesh as one
/// for the file, and a change of units as one for a mesh.
bool takeCoarserEntry(EntryPool& pool, const Diagnostic& diagnostic, const RenamedMeshes& renamedMeshes,
                      EntryPool& used) {
  const bool listsTargets = diagnostic.rule == kTargetMissing.id || diagnostic.rule == kTargetAdded.id;
  if (listsTargets ? diagnostic.targetNames.empty()
                   : diagnostic.rule != kNeutralChanged.id || diagnostic.mesh)
    return false;
  const auto meshKeys = diagnostic.mesh
                            ? mapToVector(listMeshKeys(diagnostic, renamedMeshes), escapeForTerminal)
                            : std::vector<std::string>(1);
  const auto entry = std::ranges::find_if(pool, [&](const BaselineEntry& candidate) {
    return candidate.rule == diagnostic.rule && candidate.target.empty() &&
           candidate.severity >= diagnostic.severity &&
           (std::ranges::contains(meshKeys, candidate.mesh) || !listsTargets);
  });
  if (entry == pool.end()) return false;
  used.insert(pool.extract(entry));
  return true;
}

/// Returns the diagnostics that `pool` does not accept. Matched entries move to `used`.
Diagnostics filterNewDiagnostics(Diagnostics diagnostics, const RenamedMeshes& renamedMeshes, EntryPool& pool,
                                 EntryPool& used) {
  std::vector<bool> accepted(diagnostics.size());
  for (const Severity severity : {Severity::Error, Severity::Warning, Severity::Info}) {
    for (std::size_t i = 0; i < diagnostics.size(); ++i) {
      if (diagnostics[i].severity == severity)
        accepted[i] = takeAllEntries(pool, diagnostics[i], renamedMeshes, used);
    }
  }
  Diagnostics remaining;
  for (std::size_t i = 0; i < diagnostics.size(); ++i) {
    if (accepted[i] || takeCoarserEntry(pool, diagnostics[i], renamedMeshes, used)) continue;
    // A diagnostic with more targets or a higher severity is new, but its old entries are not stale.
    takeMatchingEntries(pool, diagnostics[i], renamedMeshes, used);
    remaining.push_back(std::move(diagnostics[i]));
  }
  return remaining;
}

std::string formatStaleEntries(const BaselineEntries& stale) {
  std::vector<std::string> items;
  for (const auto& [path, entries] : stale) {
    RuleSet rules;
    for (const BaselineEntry& entry : entries) {
      if (rules.insert(entry.rule).second) items.push_back(fmt::format("{} in `{}`", entry.rule, path));
    }
  }
  return formatList(items);
}

}  // namespace

BaselineEntries parseBaseline(std::string_view text, const std::string& name) {
  if (text.contains("\n<<<<<<<")) throw makeBaselineError(name, "it holds a merge conflict");
  nlohmann::json root;
  runBaselineStep(name, "", [&] { root = nlohmann::json::parse(text); });
  if (!root.contains("version") || !root["version"].is_number() || root["version"] < kBaselineVersion)
    throw makeBaselineError(name, "`version` must be a whole number from 1");
  if (root["version"] != kBaselineVersion) {
    throw InputError(fmt::format("`{}` is a baseline of version {}, and this morphlint reads version {}",
                                 name, root["version"].dump(), kBaselineVersion),
                     "update morphlint");
  }
  runBaselineStep(name, "", [&] { requireKnownKeys(root, {"version", "accepted"}); });
  if (!root["accepted"].is_array()) throw makeBaselineError(name, "`accepted` must be a list");

  BaselineEntries entries;
  std::size_t number = 0;
  for (const nlohmann::json& row : root["accepted"])
    runBaselineStep(name, fmt::format("in row {} of `accepted`, ", ++number), [&] { readRow(row, entries); });
  return entries;
}

Baseline::Baseline(fs::path path, BaselineMode mode) : path_(std::move(path)), mode_(mode) {
  if (isStandardOutput(path_)) throw InputError("a baseline is read and written again, so it cannot be `-`");
  if (mode_ == BaselineMode::Update &&
      (!getContractStem(path_.filename()).empty() || path_.filename() == kConfigFileName)) {
    throw InputError(
        fmt::format("`{}` is the name of a contract or configuration, not of a baseline", path_.string()),
        "give `--baseline` a name such as `morphlint-baseline.json`");
  }
  inputStamps_.add(path_);
  std::error_code error;
  if (fs::exists(path_, error) || error) {
    const std::string text = readWholeFile(path_, kMaxBaselineBytes);
    if (!text.empty()) entries_ = parseBaseline(text, path_.string());
  } else if (mode_ != BaselineMode::Update) {
    throw InputError(fmt::format("the baseline `{}` does not exist", path_.string()),
                     "add `--update-baseline` once, to create it from the current findings");
  }
}

std::string Baseline::getKey(const fs::path& asset) const {
  return escapeForTerminal(computeRelativePath(path_.parent_path(), asset).generic_string());
}

void Baseline::removeAccepted(const fs::path& asset, Diagnostics& diagnostics,
                              const RenamedMeshes& renamedMeshes) const {
  const auto entries = entries_.find(getKey(asset));
  if (entries == entries_.end()) return;
  EntryPool pool(entries->second.begin(), entries->second.end()), used;
  diagnostics = filterNewDiagnostics(std::move(diagnostics), renamedMeshes, pool, used);
}

void Baseline::filter(const fs::path& asset, Diagnostics& diagnostics, Severity minSeverity,
                      const std::function<bool(std::string_view)>& wasChecked,
                      const RenamedMeshes& renamedMeshes) {
  const std::string key = getKey(asset);
  const std::scoped_lock lock(mutex_);
  // A file that is reported as missing can be accepted as such.
  if (std::ranges::contains(diagnostics, kTargetMissing.id, &Diagnostic::rule))
    keysWithMissingTargets_.insert(key);
  std::vector<BaselineEntry>& entries = entries_[key];
  EntryPool pool(entries.begin(), entries.end());
  std::erase_if(pool, [](const BaselineEntry& entry) { return entry.rule == kUnreadable.id; });
  EntryPool kept;
  const std::size_t found = diagnostics.size();

  if (mode_ == BaselineMode::Update) {
    const auto isAccepted = [&](const Diagnostic& diagnostic) {
      return diagnostic.severity >= minSeverity && diagnostic.rule != kUnreadable.id;
    };
    EntryPool replaced;
    filterNewDiagnostics(diagnostics, renamedMeshes, pool, replaced);
    for (const Diagnostic& diagnostic : diagnostics) {
      if (isAccepted(diagnostic))
        std::ranges::move(makeBaselineEntries(diagnostic), std::inserter(kept, kept.end()));
    }
    // A warning that the reference has too still needs its entries in a run without that reference.
    for (const Diagnostic& diagnostic : diagnostics) {
      if (diagnostic.isInReference && !isAccepted(diagnostic))
        takeMatchingEntries(replaced, diagnostic, renamedMeshes, kept);
    }
    std::erase_if(diagnostics, isAccepted);
  } else {
    diagnostics = filterNewDiagnostics(std::move(diagnostics), renamedMeshes, pool, kept);
  }
  accepted_ += found - diagnostics.size();

  entries.assign(kept.begin(), kept.end());
  for (const BaselineEntry& entry : pool) (wasChecked(entry.rule) ? stale_[key] : entries).push_back(entry);
}

void Baseline::dropMissingAssets() {
  for (auto& [key, entries] : entries_) {
    std::error_code error;
    const bool isEscaped = key.contains('\\');  // so it cannot be looked up
    if (entries.empty() || isEscaped || keysWithMissingTargets_.contains(key) ||
        fs::exists(path_.parent_path() / key, error) || error)
      continue;
    stale_[key] = std::exchange(entries, {});
  }
}

std::vector<std::string> Baseline::finish() {
  dropMissingAssets();
  const std::string name = path_.string();
  const std::string accepted = formatCount(accepted_, "finding");
  if (mode_ == BaselineMode::Update || (mode_ == BaselineMode::Prune && !stale_.empty()))
    writeUnlessChanged(path_, formatBaseline(entries_), Overwrite::Yes, inputStamps_);
  if (mode_ == BaselineMode::Update)
    return {fmt::format("wrote `{}`, which accepts {} of this run", name, accepted)};

  std::vector<std::string> messages;
  if (accepted_ > 0) messages.push_back(fmt::format("`{}` accepts {}, not shown", name, accepted));
  if (stale_.empty()) return messages;
  const std::string summary =
      mode_ == BaselineMode::Prune
          ? fmt::format("pruned from `{}`", name)
          : fmt::format("`{}` accepts findings that are gone, which `--prune-baseline` removes", name);
  messages.push_back(summary + ": " + formatStaleEntries(stale_));
  return messages;
}

}  // namespace morphlint
