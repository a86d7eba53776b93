#include <fmt/format.h>
#include <toml++/toml.h>

#include <functional>
#include <set>
#include <sstream>

#include "base/parallel.hpp"
#include "base/toml_file.hpp"
#include "comparison/contract/contract.hpp"
#include "geometry/pose/flipbook.hpp"

namespace morphlint {
namespace {

constexpr std::size_t kMaxTomlColumnWidth = 44;
constexpr std::size_t kMaxTomlListWidth = 90;

// The parts of a contract's text. Tables start with a blank line and end with a newline.

/// A row's values as TOML, each empty where it is left out, and the comments around it.
struct RowText {
  std::string name, weight, range, played, allow, shape, aliases;
  std::string linesAbove, comment;
};

std::string formatTomlString(std::string_view text) {
  const toml::value<std::string> value{std::string(text)};
  std::ostringstream stream;
  stream << toml::toml_formatter(value, toml::format_flags::allow_unicode_strings);
  return stream.str();
}

std::string formatTomlNumber(double number) {
  return fmt::format("{:.6g}", number + 0.0);  // the sum turns -0 into 0
}

std::string formatTomlRange(const std::optional<WeightRange>& range) {
  return range ? fmt::format("[{}, {}]", formatTomlNumber(range->min), formatTomlNumber(range->max)) : "";
}

/// On one line if it fits, otherwise wrapped.
std::string formatTomlList(std::span<const std::string> items) {
  const std::string oneLine = fmt::format("{}", fmt::join(items, ", "));
  if (oneLine.size() <= kMaxTomlListWidth) return "[" + oneLine + "]";
  std::string text = "[";
  std::size_t width = kMaxTomlListWidth;
  for (const std::string& item : items) {
    if (width + item.size() > kMaxTomlListWidth) {
      text += "\n ";
      width = 0;
    }
    text += " " + item + ",";
    width += item.size() + 2;
  }
  return text + "\n]";
}

std::vector<std::string> formatBudgetLines(const Budget& budget) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : kBudgetKeys) {
    if (const auto& limit = budget.*value) lines.push_back(fmt::format("{} = {}", name, *limit));
  }
  return lines;
}

/// By name, unless it has none or shares it with an earlier target.
std::string formatTargetReference(const Mesh& mesh, std::size_t target) {
  const std::string& name = mesh.targetNames[target];
  return mesh.findTarget(name) == target ? formatTomlString(name) : std::to_string(target);
}

std::string formatTargetReferences(const Mesh& mesh, std::span<const std::size_t> targets) {
  return formatTomlList(mapToVector(targets, std::bind_front(formatTargetReference, std::cref(mesh))));
}

/// `mesh` is from `lockMeshes`, so each target has a weight and a shape.
std::vector<RowText> formatRowValues(const LockedMesh& mesh) {
  std::vector<RowText> rows;
  rows.reserve(mesh.targets.size());
  for (const auto& [name, weight, range, played, allowedRules, shape, aliases] : mesh.targets) {
    const auto allow = allowedRules.empty() ? "" : fmt::format("[\"{}\"]", fmt::join(allowedRules, "\", \""));
    rows.push_back({formatTomlString(name), formatTomlNumber(*weight), formatTomlRange(range),
                    formatTomlRange(played), allow, formatTomlString(encode(*shape)),
                    aliases.empty()
                        ? ""
                        : fmt::format("[{}]", fmt::join(mapToVector(aliases, formatTomlString), ", "))});
  }
  return rows;
}

/// The value of `targets`: one row per line, aligned in columns. `linesBelow` follow the last.
std::string formatTargetRows(std::span<const RowText> rows, std::string_view linesBelow = {}) {
  // An `allow` list or a very long name does not widen the other rows.
  std::size_t nameWidth = 0;
  for (const RowText& row : rows) {
    if (row.name.size() <= kMaxTomlColumnWidth) nameWidth = std::max(nameWidth, row.name.size());
  }
  std::string text = "[\n";
  for (const RowText& row : rows) {
    std::string cells;
    for (const auto& [key, value] : {std::pair{"default", &row.weight},
                                     {"range", &row.range},
                                     {"played", &row.played},
                                     {"allow", &row.allow},
                                     {"aliases", &row.aliases},
                                     {"shape", &row.shape}}) {
      if (!value->empty()) cells += fmt::format("{}{} = {}", cells.empty() ? "" : ", ", key, *value);
    }
    const std::string name = cells.empty() ? row.name : fmt::format("{:{}} ", row.name + ",", nameWidth + 1);
    text += fmt::format("{}  {{ name = {}{} }},{}\n", row.linesAbove, name, cells, row.comment);
  }
  return fmt::format("{}{}]", text, linesBelow);
}

std::string formatContractHeader(const Budget& budget) {
  std::string limits = fmt::format("{}", fmt::join(formatBudgetLines(budget), "\n"));
  if (limits.empty())
    limits = "# targets = 64\n# active-targets = 8\n# stored-bytes = 2_000_000\n# gpu-bytes = 16_000_000";
  return fmt::format(
      R"(# What `morphlint check` expects of this asset's morph targets. Edit it, and commit it beside the asset.
# `morphlint lock` renews the targets, defaults and fingerprints, and keeps your edits and comments.
version = {}

# Names that must be present: {}.
# require = ["arkit"]

# Limits: of targets in any one mesh, and of bytes in the whole file.
[budget]
{}

# Each mesh lists its targets in order. `default` is the weight at rest, `range` the weights it may take, and
# `played` how far clips take it. If a finding is intended, add its rule to the row: allow = ["seam-tear"]
)",
      kContractVersion, fmt::join(listNameSetIds(), ", "), limits);
}

/// The line or lines of the key `instances`; empty if there are none.
std::string formatInstances(std::span<const LockedInstance> instances) {
  if (instances.empty()) return "";
  std::string text = "instances = [\n";
  for (const auto& [name, clips] : instances) {
    text += fmt::format("  {{ name = {}, clips = [{}] }},\n", formatTomlString(name),
                        fmt::join(mapToVector(clips, formatTomlString), ", "));
  }
  return text + "]\n";
}

std::string formatMeshTable(const LockedMesh& mesh) {
  const std::vector<std::string> limits = formatBudgetLines(mesh.budget);
  const std::string budget =
      limits.empty() ? "" : fmt::format("budget = {{ {} }}\n", fmt::join(limits, ", "));
  return fmt::format("\n[[mesh]]\nname = {}\n{}topology = \"{}\"\nneutral = \"{}\"\n{}{}targets = {}\n",
                     formatTomlString(mesh.name), mesh.hasFbxSource ? "source = \"fbx\"\n" : "",
                     encode(*mesh.topology), encode(*mesh.baseMesh), budget, formatInstances(mesh.instances),
                     formatTargetRows(formatRowValues(mesh)));
}

constexpr std::string_view kContractFooter = R"(
# Targets of which at most one is fully on:
# [[exclusive]]
# name = "vowels"
# targets = ["aa", "ih", "oh"]

# A target whose weight is the product, or the minimum, of others:
# [[corrective]]
# target = "jawOpen_smile"
# drivers = ["jawOpen", "smile"]
# activation = "product"

# A combination that `check --deep` always tries:
# [[pose]]
# name = "laugh"
# weights = { jawOpen = 0.6, smile = 1 }
)";

/// Rounds outward to hundredths, ignoring floating-point error.
WeightRange roundRangeOutward(const WeightRange& range) {
  return {std::floor(range.min * 100 + 0.001) / 100, std::ceil(range.max * 100 - 0.001) / 100};
}

LockedTarget lockRow(const std::string& name, double weight, const WeightRange& played,
                     const ResolvedTargetContract& declared) {
  const WeightRange rounded = roundRangeOutward(played);
  const WeightRange range{std::min(rounded.min, 0.0), std::max(rounded.max, 1.0)};
  return {.name = name,
          .weight = weight,
          .range = declared.rangeDeclared ? declared.range : range,
          .played = played.max - played.min > kPlayedRangeTolerance ? std::optional(rounded) : std::nullopt,
          .allowedRules = declared.allowedRules};
}

void computeFingerprints(LockedMesh& locked, const MeshContext& context) {
  const MeshPatches whole{MeshPatch(context.mesh, context.toWorld)};
  addTopology(locked.topology.emplace(), whole.front(), context.topology());
  BaseMeshFingerprint& baseMesh = locked.baseMesh.emplace(measureBaseMesh(whole, computeLocalFrame(whole)));
  baseMesh.step = computeStepInFrame(baseMesh.frame, whole.front(), context.topology());
  const FingerprintCalculator calculator(whole, baseMesh.frame, baseMesh.area);
  parallelFor(locked.targets.size(), [&](std::size_t target) {
    locked.targets[target].shape.emplace(calculator.measure({target})).roughness =
        measureRoughness(whole, {target});
  });
}

std::string formatRelationsWithProposals(const MeshContext& context, const std::string& meshName) {
  std::string text = formatRelations(context.mesh, context.resolvedContract, meshName);
  if (!context.resolvedContract.exclusive.empty()) return text;
  const ResolvedMeshContract proposed{.exclusive = findFlipbooks(context.asset, context.mesh.index)};
  if (proposed.exclusive.empty()) return text;
  return text +
         "\n# Proposed, since a clip plays these one after another. Delete it if your code mixes them." +
         formatRelations(context.mesh, proposed, meshName);
}

/// What a contract records of each mesh with targets, by mesh index. All fingerprints are set.
std::map<std::size_t, LockedMesh> lockMeshes(const AssetContext& context, const RangeOverrides& ranges) {
  const std::vector<std::string> names = makeContractMeshNames(context.asset);
  const auto weights = getInitialWeights(context.asset);
  const auto played = computePlayedRanges(context.asset);
  const std::vector<Clip> clips = createClips(context.asset);
  std::map<std::size_t, LockedMesh> meshes;
  for (const MeshContext* morphed : context.morphedMeshes()) {
    const Mesh& mesh = morphed->mesh;
    LockedMesh& locked = meshes[mesh.index] = {.name = names[mesh.index],
                                               .budget = morphed->resolvedContract.budget,
                                               .hasFbxSource = context.asset.format == AssetFormat::Fbx};
    const TargetAliases aliases = listTargetAliases(mesh);
    for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
      const std::string& name = mesh.targetNames[target];
      locked.targets.push_back(lockRow(name, weights[mesh.index][target], played[mesh.index][target],
                                       morphed->resolvedContract.targets[target]));
      if (!aliases.empty()) locked.targets.back().aliases = aliases[target];
      if (ranges.contains(name)) locked.targets.back().range = ranges.at(name);
    }
    lockInstances(locked, context.asset, clips, mesh.index);
    computeFingerprints(locked, *morphed);
  }
  return meshes;
}

/// TOML text with pending replacements. toml++ drops comments, so edits are spliced into the text itself.
class EditedText {
 public:
  explicit EditedText(std::string_view saved)
      : hasByteOrderMark_(saved.starts_with(kByteOrderMark)), crlf_(saved.contains("\r\n")) {
    text_ = saved.substr(hasByteOrderMark_ ? kByteOrderMark.size() : 0);
    std::erase(text_, '\r');
    if (!text_.ends_with('\n')) text_ += '\n';
    for (std::size_t offset = 0; offset < text_.size();) lineStarts_.push_back(offset = findNextLine(offset));
  }

  /// Without a byte-order mark, and with plain newlines. Offsets count its bytes.
  [[nodiscard]] std::string_view original() const { return text_; }
  [[nodiscard]] std::size_t begin(const toml::node& node) const { return getOffset(node.source().begin); }
  [[nodiscard]] std::size_t end(const toml::node& node) const { return getOffset(node.source().end); }
  /// The start of the line that contains `offset`.
  [[nodiscard]] std::size_t findLineStart(std::size_t offset) const {
    return *std::prev(std::ranges::upper_bound(lineStarts_, offset));
  }
  /// The start of the line after the one that contains `offset`.
  [[nodiscard]] std::size_t findNextLine(std::size_t offset) const {
    return std::min(text_.find('\n', offset), text_.size() - 1) + 1;
  }
  [[nodiscard]] std::string_view getSubstring(std::size_t from, std::size_t to) const {
    return original().substr(from, to - from);
  }

  /// Ranges must not overlap.
  void replace(std::size_t from, std::size_t to, std::string replacement) {
    edits_.emplace(std::pair(from, to), std::move(replacement));
  }

  /// The edited text, with its original byte-order mark and line endings.
  [[nodiscard]] std::string result() const {
    std::string saved(hasByteOrderMark_ ? kByteOrderMark : "");
    const auto append = [&](std::string_view part) {
      for (const char c : part) {
        if (c == '\n' && crlf_) saved += '\r';
        saved += c;
      }
    };
    std::size_t cursor = 0;
    for (const auto& [range, replacement] : edits_) {
      append(getSubstring(cursor, range.first));
      append(replacement);
      cursor = range.second;
    }
    append(getSubstring(cursor, text_.size()));
    return saved;
  }

 private:
  static constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

  static bool isContinuationByte(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

  [[nodiscard]] std::size_t getOffset(const toml::source_position& position) const {
    // Lines and columns count from 1, and columns count characters.
    std::size_t offset = lineStarts_[std::clamp<std::size_t>(position.line, 1, lineStarts_.size()) - 1];
    for (std::size_t column = 1; column < position.column && offset < text_.size(); ++column) {
      while (isContinuationByte(text_[++offset])) {
      }
    }
    return offset;
  }

  std::string text_;
  std::vector<std::size_t> lineStarts_{0};
  std::multimap<std::pair<std::size_t, std::size_t>, std::string> edits_;  // by byte range
  bool hasByteOrderMark_, crlf_;
};

std::string formatAsTomlComment(std::string_view lines, std::string_view indent) {
  std::string text;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    text += fmt::format("{}# {}\n", indent, line);
    lines.remove_prefix(std::min(lines.size(), line.size() + 1));
  }
  return text;
}

struct OldRows {
  std::vector<RowText> rows;
  std::vector<std::string_view> sourceTexts;  // each from brace to brace
  std::string firstComment, linesBelow;
};

OldRows readRows(const EditedText& text, const toml::array& array) {
  OldRows old;
  std::size_t cursor = text.begin(array);
  // Stores the comment that ends the line at `cursor`, and returns the comments and blank lines below it.
  const auto readSeparator = [&](std::size_t until) {
    std::string& comment = old.rows.empty() ? old.firstComment : old.rows.back().comment;
    std::string lines;
    std::string_view gap = text.getSubstring(cursor, until);
    for (bool first = true; gap.contains('\n'); first = false) {
      const std::string_view line = gap.substr(0, gap.find('\n'));
      if (line.contains('#')) (first ? comment : lines) += fmt::format("  {}", line.substr(line.find('#')));
      if (!first) lines += '\n';
      gap.remove_prefix(line.size() + 1);
    }
    return lines;
  };
  for (const toml::node& row : array) {
    const auto readValue = [&](std::string_view key) {
      const toml::node* node = row.as_table()->get(key);
      return std::string(node != nullptr ? text.getSubstring(text.begin(*node), text.end(*node)) : "");
    };
    std::string above = readSeparator(text.begin(row));
    old.rows.push_back({readValue("name"), readValue("default"), readValue("range"), readValue("played"),
                        readValue("allow"), readValue("shape"), readValue("aliases"), std::move(above)});
    old.sourceTexts.push_back(text.getSubstring(text.begin(row), cursor = text.end(row)));
  }
  old.linesBelow = readSeparator(text.end(array));
  return old;
}

/// Whether the row has anything that `lock` cannot regenerate from the asset.
bool hasUserEdits(const RowText& row) {
  const bool commented = !row.comment.empty() || row.linesAbove.contains('#');
  return commented || !row.allow.empty() || !(row.range.empty() || row.range == "[0, 1]");
}

/// By row of the locked mesh `index`: the target that inherits its edits, matched by name and then by shape.
std::vector<std::optional<std::size_t>> findNewIndices(const LockedMesh& locked, std::size_t index,
                                                       const MeshComparison& comparison) {
  auto newIndices = findNames(locked.listNamesAsIn(comparison.mesh), comparison.mesh.targetNames);
  for (const ExpectedTarget& expected : comparison.expected) {
    for (const TargetSource& from : expected.sources) {
      if (from.mesh == index && !newIndices[from.target] && !expected.misnamed)
        newIndices[from.target] = expected.index;
    }
  }
  return newIndices;
}

/// If the mesh `wasLocked`, a key that is absent was deleted to turn its check off.
std::string formatUpdatedRows(OldRows old, std::span<const std::optional<std::size_t>> newIndices,
                              bool wasLocked, const LockedMesh& updated, const RangeOverrides& ranges) {
  std::vector<RowText> rows = formatRowValues(updated);
  std::string removedRows;
  for (std::size_t index = 0; index < old.rows.size(); ++index) {
    RowText& before = old.rows[index];
    const std::optional<std::size_t> newIndex = newIndices[index];
    if (!newIndex) {
      const auto note = fmt::format("no longer in the asset: {}{}", old.sourceTexts[index], before.comment);
      if (hasUserEdits(before)) removedRows += before.linesAbove + formatAsTomlComment(note, "  ");
      continue;
    }
    RowText& row = rows[*newIndex];
    before.name = row.name;
    before.played = row.played;
    if (!row.aliases.empty()) before.aliases = row.aliases;
    if (!before.weight.empty() || !wasLocked) before.weight = row.weight;
    if (!before.shape.empty() || !wasLocked) before.shape = row.shape;
    if (ranges.contains(updated.targets[*newIndex].name) || (before.range.empty() && !wasLocked))
      before.range = row.range;
    row = std::move(before);
  }
  return formatTargetRows(rows, old.linesBelow + removedRows).insert(1, old.firstComment);
}

void updateTextKey(EditedText& text, const toml::table& mesh, std::string_view key,
                   const std::string& value) {
  if (const toml::node* node = mesh.get(key))
    return text.replace(text.begin(*node), text.end(*node), formatTomlString(value));
  const std::size_t afterName = text.findNextLine(text.end(*mesh.get("name")));
  text.replace(afterName, afterName, fmt::format("{} = {}\n", key, formatTomlString(value)));
}

void updateInstances(EditedText& text, const toml::table& mesh, std::span<const LockedInstance> instances) {
  const toml::node* old = mesh.get("instances");
  const std::size_t start = text.findLineStart(text.begin(old != nullptr ? *old : *mesh.get("targets")));
  text.replace(start, old != nullptr ? text.findNextLine(text.end(*old)) : start, formatInstances(instances));
}

/// Comments out `table` and its subtables; `[mesh.budget]` may be anywhere below it.
void disableTable(EditedText& text, const toml::table& table, std::string_view heading) {
  std::size_t last = text.begin(table);
  for (const auto& [key, value] : table) {
    if (value.is_table() && !value.as_table()->is_inline() && text.original()[text.begin(value)] == '[') {
      disableTable(text, *value.as_table(), "");
    } else if (value.is_table() && !value.as_table()->is_inline()) {
      for (const auto& [dottedKey, limit] : *value.as_table()) last = std::max(last, text.end(limit));
    } else {
      last = std::max(last, text.end(value));
    }
  }
  const std::size_t from = text.begin(table), to = text.findNextLine(last);
  text.replace(from, to, std::string(heading) + formatAsTomlComment(text.getSubstring(from, to), ""));
}

void requireSupportedLayout(const toml::table& root) {
  if (root.contains("mesh") && readTomlArray(root, "mesh").empty())
    failAt(root.get("mesh")->source(), "`lock` cannot add to an empty `mesh` list", "remove this line");
  for (const toml::node* mesh : readTomlArray(root, "mesh")) {
    const auto instances = readTomlArray(*mesh->as_table(), "instances");
    if (!mesh->as_table()->is_inline() && (instances.empty() || instances.front()->as_table()->is_inline()) &&
        readTomlArray(*mesh->as_table(), "targets").front()->as_table()->is_inline())
      continue;
    failAt(mesh->source(), "`lock` cannot keep the edits of a mesh that is laid out this way",
           "write `[[mesh]]` with `targets = [{ name = … }, …]`, or start again with `--force`");
  }
}

}  // namespace

std::string formatRelations(const Mesh& mesh, const ResolvedMeshContract& resolvedContract,
                            const std::string& meshName) {
  const std::string scope = meshName.empty() ? "" : fmt::format("mesh = {}\n", formatTomlString(meshName));
  std::string text;
  for (const ExclusiveGroup& group : resolvedContract.exclusive) {
    text += fmt::format("\n[[exclusive]]\nname = {}\n{}targets = {}\n", formatTomlString(group.name), scope,
                        formatTargetReferences(mesh, group.targets));
  }
  for (const Corrective& corrective : resolvedContract.correctives) {
    text += fmt::format("\n[[corrective]]\n{}target = {}\ndrivers = {}\nactivation = \"{}\"\n", scope,
                        formatTargetReference(mesh, corrective.target),
                        formatTargetReferences(mesh, corrective.drivers),
                        corrective.activation == Corrective::Activation::Product ? "product" : "minimum");
  }
  for (const NamedPose& pose : resolvedContract.poses) {
    const auto weights = mapToVector(pose.weights, [&](const TargetWeight& term) {
      return formatTargetReference(mesh, term.target) + " = " + formatTomlNumber(term.weight);
    });
    text += fmt::format("\n[[pose]]\nname = {}\n{}weights = {{ {} }}\n", formatTomlString(pose.name), scope,
                        fmt::join(weights, ", "));
  }
  return text;
}

std::string formatContract(const AssetContext& context, const RangeOverrides& ranges) {
  const std::map<std::size_t, LockedMesh> meshes = lockMeshes(context, ranges);
  std::string text = formatContractHeader(context.budget);
  for (const auto& [index, locked] : meshes) text += formatMeshTable(locked);
  for (const auto& [index, locked] : meshes)
    text += formatRelationsWithProposals(*context.meshes[index], meshes.size() > 1 ? locked.name : "");
  return text.append(kContractFooter);
}

std::string updateContractText(std::string_view oldText, const std::string& fileName,
                               const std::vector<std::string>& ruleIds, const AssetContext& context,
                               const RangeOverrides& ranges) {
  const Contract old = parseContract(oldText, fileName, ruleIds);
  EditedText text(oldText);
  const toml::table root = parseToml(text.original(), fileName);
  requireSupportedLayout(root);

  std::map<std::size_t, LockedMesh> unwritten = lockMeshes(context, ranges);
  const std::vector<MeshPatches> paired = pairMeshes(old, context.asset);
  const Comparison comparison = compareWithContract(context, old, paired);
  const std::vector<const toml::node*> tables = readTomlArray(root, "mesh");
  std::set<std::string> names;
  for (std::size_t index = 0; index < paired.size(); ++index) {
    const toml::table& table = *tables[index]->as_table();
    if (paired[index].empty() || !unwritten.contains(paired[index].front().mesh->index)) {
      disableTable(text, table, "# No longer in the asset:\n");
      continue;
    }
    const std::size_t mesh = paired[index].front().mesh->index;
    const LockedMesh& locked = old.meshes[index];
    const LockedMesh updated = std::move(unwritten.extract(mesh).mapped());
    if (updated.hasFbxSource != locked.hasFbxSource)
      updateTextKey(text, table, "source", updated.hasFbxSource ? "fbx" : "gltf");
    updateTextKey(text, table, "topology", encode(*updated.topology));
    updateTextKey(text, table, "neutral", encode(*updated.baseMesh));
    updateInstances(text, table, updated.instances);
    const toml::array& rows = *table.get_as<toml::array>("targets");
    const auto newIndices = findNewIndices(locked, index, *comparison.meshes[mesh]);
    const bool wasLocked = locked.baseMesh.has_value();
    text.replace(text.begin(rows), text.end(rows),
                 formatUpdatedRows(readRows(text, rows), newIndices, wasLocked, updated, ranges));
    names.insert(locked.name);
  }
  for (auto& [index, updated] : unwritten) {
    while (!names.insert(updated.name).second) updated.name += fmt::format(" ({})", index);
    text.replace(text.original().size(), text.original().size(), formatMeshTable(updated));
  }

  // Rejects relations that name a removed target, with the line numbers of `oldText`.
  std::string updatedText = text.result();
  const Contract outcome{.meshes = parseContract(updatedText, fileName, ruleIds).meshes,
                         .relations = old.relations};
  resolveContract(outcome, context.asset, pairMeshes(outcome, context.asset));
  return updatedText;
}

}  // namespace morphlint
