#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <ranges>

#include "app/inspect/inspection.hpp"
#include "app/report/emitter.hpp"
#include "base/text_format.hpp"

namespace morphlint {
namespace {

/// Teeth and eyes often have all of a face's targets. More empty targets than this collapse into a footnote.
constexpr std::ptrdiff_t kMaxEmptyTargetRows = 3;
/// Sparse storage is suggested if it saves this fraction of the bytes.
constexpr double kMinSparseSavingFraction = 0.3;

struct TableColumn {
  enum class Align { Left, Right };
  std::string heading;
  Align align = Align::Left;
};
constexpr TableColumn::Align kRight = TableColumn::Align::Right;
using TableRow = std::vector<std::string>;

/// Each row has one cell, of any text, for each column. Omits columns whose cells are all empty.
std::string formatTable(const std::vector<TableColumn>& columns, std::vector<TableRow> rows,
                        const TextStyle& style) {
  // A longer cell shifts only its own row, so that the other rows stay narrow.
  constexpr std::size_t kMaxColumnWidth = 64;
  if (rows.empty()) return {};
  std::vector<std::size_t> widths(columns.size());
  TableRow headings(columns.size());
  for (std::size_t column = 0; column < columns.size(); ++column) {
    headings[column] = columns[column].heading;
    for (TableRow& row : rows) {
      row[column] = escapeForTerminal(row[column]);
      widths[column] = std::max(widths[column], computeDisplayWidth(row[column]));
    }
    if (widths[column] > 0)
      widths[column] = std::clamp(widths[column], computeDisplayWidth(headings[column]), kMaxColumnWidth);
  }
  const auto formatRow = [&](const TableRow& cells) {
    std::string text;
    for (const auto& [column, width, cell] : std::views::zip(columns, widths, cells)) {
      if (width == 0) continue;
      const std::string gap(width - std::min(width, computeDisplayWidth(cell)), ' ');
      text += "  " + (column.align == kRight ? gap + cell : cell + gap);
    }
    return text.erase(text.find_last_not_of(' ') + 1);
  };
  std::string text = style.formatDim(formatRow(headings)) + '\n';
  for (const TableRow& row : rows) text += formatRow(row) + '\n';
  return text;
}

std::string formatCountRatio(std::size_t part, std::size_t whole) {
  return formatPercent(static_cast<double>(part) / static_cast<double>(std::max<std::size_t>(whole, 1)));
}

std::string formatUpdateDuration(double seconds) {
  if (seconds >= 1e-2) return fmt::format("{:.0f} ms", seconds * 1e3);
  if (seconds >= 1e-4) return fmt::format("{:.2g} ms", seconds * 1e3);
  return seconds >= 1e-6 ? fmt::format("{:.0f} µs", seconds * 1e6) : "under 1 µs";
}

std::string formatAttributeLetters(std::vector<std::string> attributes) {
  for (std::string& name : attributes) name = name.starts_with("TEXCOORD") ? "UV" : name.substr(0, 1);
  return fmt::to_string(fmt::join(attributes, " "));
}

std::string formatAnimatedRange(const std::optional<WeightRange>& range) {
  if (!range) return {};
  const std::string minText = formatWeight(range->min), maxText = formatWeight(range->max);
  return minText != maxText ? minText + " to " + maxText : minText == "0" ? "" : minText;
}

/// Maya and FBX prefix each target name with the deformer's name and a full stop.
std::string_view findDeformerPrefix(const std::vector<std::string>& names) {
  constexpr std::size_t kMinPrefixLength = 8;
  const std::string_view prefix = std::string_view(names.front()).substr(0, names.front().find('.') + 1);
  const bool shared =
      std::ranges::all_of(names, [&](const std::string& name) { return name.starts_with(prefix); });
  return shared && names.size() > 1 && prefix.size() >= kMinPrefixLength ? prefix : "";
}

std::string formatFootnote(const std::string& note, const TextStyle& style) {
  return "  " + style.wrap(escapeForTerminal(note), 2, 4) + '\n';
}

std::string formatFileHeading(const Inspection& inspection, const TextStyle& style) {
  const std::string allMeshes = formatCount(inspection.totalMeshCount, "mesh", "meshes");
  std::string summary =
      inspection.meshes.empty()
          ? "no morph targets in its " + allMeshes
          : fmt::format("morph targets in {} of {}", formatInteger(inspection.meshes.size()), allMeshes);
  if (!inspection.clips.empty()) summary += ", " + formatCount(inspection.clips.size(), "clip");
  std::string text = fmt::format("{}: {}\n", style.formatBold(escapeForTerminal(inspection.path)), summary);
  if (inspection.generator.empty()) return text;
  return text + style.formatDim("written by " + escapeForTerminal(inspection.generator)) + '\n';
}

std::string formatMeshHeading(const MeshInspection& mesh, const TextStyle& style) {
  const MeshResult& result = mesh.result;
  std::vector<std::string> summary{formatCount(result.targets.size(), "target"),
                                   formatCount(result.vertices, "vertex", "vertices"),
                                   formatCount(mesh.triangles, "triangle")};
  if (mesh.primitives > 1) summary.push_back(formatCount(mesh.primitives, "primitive"));
  if (mesh.skinned) summary.emplace_back("skinned");
  const std::string title = result.name.empty()
                                ? fmt::format("Mesh {}", result.index)
                                : fmt::format("{} (mesh {})", escapeForTerminal(result.name), result.index);
  return fmt::format("{}: {}\n", style.formatBold(title), fmt::join(summary, ", "));
}

std::string formatTargetTable(const MeshInspection& mesh, const TextStyle& style) {
  const std::vector<TableColumn> columns = {
      {"#", kRight},       {"target"},   {"region"}, {"moves", kRight}, {"up to", kRight},
      {"default", kRight}, {"in clips"}, {"deltas"}, {"storage"},       {"size", kRight}};
  std::vector<TableRow> rows;
  const bool collapseEmpty =
      std::ranges::count(mesh.targets, false, &TargetInspection::changesAnything) > kMaxEmptyTargetRows;
  const std::string_view prefix = findDeformerPrefix(mesh.result.targets);
  std::vector<std::string> emptyTargets;
  std::uint64_t emptyTargetBytes = 0;
  for (std::size_t index = 0; index < mesh.targets.size(); ++index) {
    const TargetInspection& target = mesh.targets[index];
    const std::string name = mesh.result.targets[index].substr(prefix.size());
    if (collapseEmpty && !target.changesAnything) {
      emptyTargets.push_back(name.empty() ? fmt::to_string(index) : name);
      emptyTargetBytes += target.storedBytes;
      continue;
    }
    const bool moves = target.movedVertices > 0;
    rows.push_back({fmt::to_string(index), name, moves ? target.region : "moves nothing",
                    moves ? formatCountRatio(target.movedVertices, mesh.result.vertices) : "",
                    moves ? formatMetres(target.maxDisplacement * mesh.result.metresPerUnit) : "",
                    target.defaultWeight == 0 ? "" : formatWeight(target.defaultWeight),
                    formatAnimatedRange(target.animated), formatAttributeLetters(target.attributes),
                    target.storage, formatBytes(target.storedBytes)});
  }
  std::string text = formatTable(columns, std::move(rows), style);
  if (!prefix.empty()) text += formatFootnote(fmt::format("every name starts with `{}`", prefix), style);
  if (emptyTargets.empty()) return text;
  const std::string note =
      fmt::format("{} do nothing here and take {}: {}", formatCount(emptyTargets.size(), "target"),
                  formatBytes(emptyTargetBytes), formatList(emptyTargets));
  return text + formatFootnote(note, style);
}

std::string formatSizeLine(const MeshResult& mesh) {
  const std::string rest = formatBoxSize(mesh.bounds.neutral.size() * mesh.metresPerUnit);
  const std::string range = formatBoxSize(mesh.bounds.range.size() * mesh.metresPerUnit);
  const std::string sizes = mesh.flipbook.frames > 0 ? formatFlipbookSize(mesh)
                            : rest == range ? rest + " in every pose"
                                            : fmt::format("{} at rest, {} over all poses", rest, range);
  return fmt::format("{}; {} of the vertices can move", sizes,
                     formatCountRatio(mesh.bounds.movedVertices, mesh.vertices));
}

std::string formatFileLine(const MeshInspection& mesh) {
  const MeshCost& cost = mesh.result.cost;
  if (mesh.isFbx) {
    return fmt::format("{} of deltas before compression; as glTF, {} all dense and {} all sparse",
                       formatBytes(cost.storedBytes), formatBytes(cost.denseBytes),
                       formatBytes(mesh.sparseBytes));
  }
  std::string text =
      fmt::format("{} of {}deltas{}, against {} all dense and {} all sparse", formatBytes(cost.storedBytes),
                  mesh.quantised ? "quantised " : "", mesh.compressed ? " before compression" : "",
                  formatBytes(cost.denseBytes), formatBytes(mesh.sparseBytes));
  const bool isWasteful = static_cast<double>(mesh.sparseBytes) <
                          (1 - kMinSparseSavingFraction) * static_cast<double>(cost.storedBytes);
  if (isWasteful && !mesh.compressed) {
    text += fmt::format("; sparse storage would save {}",
                        formatCountRatio(cost.storedBytes - mesh.sparseBytes, cost.storedBytes));
  }
  return text;
}

std::string formatGpuLine(const MeshCost& cost, const Engine* engine) {
  const std::string bytes = formatBytes(cost.gpuBytes);
  if (!engine) return bytes + " as dense floats; --engine gives one engine's figure";
  if (!engine->layout.verified)
    return fmt::format("{} as dense floats; {}'s own layout is unverified", bytes, engine->name);
  return fmt::format("{} in {}, which {}", bytes, engine->name,
                     engine->layout.movedVerticesOnly
                         ? "keeps every target for each vertex that any of them moves"
                         : "expands sparse targets, so they save download size only");
}

std::string formatFrameLine(const MeshResult& mesh) {
  const MeshCost& cost = mesh.cost;
  if (cost.activeTargets == 0) {
    return fmt::format("no target is active in the file; each active target reads {}",
                       formatBytes(cost.gpuBytes / mesh.targets.size()));
  }
  return fmt::format("up to {} on at once, reading {}", formatCount(cost.activeTargets, "target"),
                     formatBytes(cost.bytesPerFrame));
}

std::string formatCostLines(const Inspection& inspection, const MeshInspection& mesh,
                            const TextStyle& style) {
  const auto formatLine = [&](std::string_view label, const std::string& text) {
    constexpr std::size_t kIndent = 9;
    return fmt::format("  {}{}\n", style.formatBold(fmt::format("{:{}}", label, kIndent - 2)),
                       style.wrap(escapeForTerminal(text), kIndent, kIndent));
  };
  const std::string cpuLine =
      fmt::format("{} dense, {} sparse, to update positions with every target on (measured here)",
                  formatUpdateDuration(mesh.update.dense), formatUpdateDuration(mesh.update.sparse));
  return formatLine("Size", formatSizeLine(mesh.result)) + formatLine("File", formatFileLine(mesh)) +
         formatLine("GPU", formatGpuLine(mesh.result.cost, inspection.engine)) +
         formatLine("Frame", formatFrameLine(mesh.result)) + formatLine("CPU", cpuLine);
}

std::string formatClipTable(const Inspection& inspection, const MeshInspection& mesh,
                            const TextStyle& style) {
  std::map<std::size_t, Box> boxes;
  for (const NodeBounds& node : inspection.nodes) {
    if (node.mesh != mesh.result.index) continue;
    for (const ClipBounds& clip : node.clips) boxes[clip.animation].add(clip.box);
  }
  const std::vector<TableColumn> columns = {{"clip"},
                                            {"length", kRight},
                                            {"on at once", kRight},
                                            {"read per frame", kRight},
                                            {"world-space bounds"}};
  std::vector<TableRow> rows;
  const std::vector<ClipCost>& costs = mesh.result.cost.clips;
  for (const auto& [animation, box] : boxes) {
    const ClipInspection& clip = inspection.clips[animation];
    const auto cost = std::ranges::find(costs, animation, &ClipCost::animation);
    const bool morphs = cost != costs.end() && cost->activeTargets > 0;
    rows.push_back({clip.name.empty() ? fmt::format("animation {}", animation) : clip.name,
                    fmt::format("{:.2f} s", clip.seconds), morphs ? formatInteger(cost->activeTargets) : "",
                    morphs ? formatBytes(cost->bytesPerFrame) : "", formatBoxSize(box.size())});
  }
  return formatTable(columns, std::move(rows), style);
}

OrderedJson serializeTargetInspection(const MeshInspection& mesh, std::size_t index) {
  const TargetInspection& target = mesh.targets[index];
  OrderedJson json;
  json["index"] = index;
  json["name"] = mesh.result.targets[index];
  json["region"] = target.region.empty() ? OrderedJson() : OrderedJson(target.region);
  json["movedBox"] = target.movedBox.empty() ? OrderedJson() : toJson(target.movedBox);
  json["movedVertices"] = target.movedVertices;
  json["furthest"] = target.maxDisplacement;
  json["defaultWeight"] = target.defaultWeight;
  json["animated"] = nullptr;
  if (target.animated) json["animated"] = {{"min", target.animated->min}, {"max", target.animated->max}};
  json["attributes"] = target.attributes;
  json["storage"] = target.storage;
  json["storedBytes"] = target.storedBytes;
  json["sparseBytes"] = target.sparseBytes;
  return json;
}

OrderedJson serializeCullingVolume(const CullingVolume& volume) {
  return {{"box", volume.box.empty() ? OrderedJson() : toJson(volume.box)},
          {"sphere", volume.sphere ? toJson(*volume.sphere) : OrderedJson()}};
}

OrderedJson serializeMeshInspection(const MeshInspection& mesh) {
  OrderedJson json = toJson(mesh.result);
  json["cost"]["sparseBytes"] = mesh.sparseBytes;
  json["cost"]["updateSeconds"] = {{"dense", mesh.update.dense}, {"sparse", mesh.update.sparse}};
  json["primitives"] = mesh.primitives;
  json["triangles"] = mesh.triangles;
  json["skinned"] = mesh.skinned;
  json["quantized"] = mesh.quantised;
  json["compressed"] = mesh.compressed;
  for (const CullingVolume& volume : mesh.culling) json["culling"].push_back(serializeCullingVolume(volume));
  for (std::size_t target = 0; target < mesh.targets.size(); ++target)
    json["targetDetails"].push_back(serializeTargetInspection(mesh, target));
  return json;
}

OrderedJson serializeInspectedEngine(const Engine& engine) {
  const auto& layout = engine.layout;
  return {{"id", engine.id},
          {"version", engine.version},
          {"expandsSparse", layout.verified ? OrderedJson(!layout.movedVerticesOnly) : OrderedJson()},
          {"layoutVerified", layout.verified}};
}

}  // namespace

std::string formatInspectionText(const Inspection& inspection, const TextStyle& style) {
  std::string text = formatFileHeading(inspection, style);
  for (const MeshInspection& mesh : inspection.meshes) {
    for (const std::string& part :
         {formatMeshHeading(mesh, style), formatTargetTable(mesh, style),
          formatCostLines(inspection, mesh, style), formatClipTable(inspection, mesh, style)}) {
      if (!part.empty()) text += '\n' + part;
    }
  }
  if (inspection.meshes.empty()) return text;
  constexpr std::string_view kLegend =
      "Left and right are the model's own. Deltas: P positions, N normals, T tangents, C colours.";
  return text + '\n' + style.formatDim(style.wrap(kLegend, 0, 0)) + '\n';
}

std::string formatInspectionJson(const Inspection& inspection) {
  OrderedJson json;
  json["version"] = 1;
  json["path"] = inspection.path;
  json["generator"] = inspection.generator;
  json["engine"] = inspection.engine ? serializeInspectedEngine(*inspection.engine) : OrderedJson();
  for (const char* list : {"meshes", "clips", "nodes"}) json[list] = OrderedJson::array();
  for (const MeshInspection& mesh : inspection.meshes)
    json["meshes"].push_back(serializeMeshInspection(mesh));
  for (const ClipInspection& clip : inspection.clips)
    json["clips"].push_back({{"name", clip.name}, {"seconds", clip.seconds}});
  for (const NodeBounds& node : inspection.nodes) json["nodes"].push_back(toJson(node));
  return formatJson(json) + '\n';
}

}  // namespace morphlint
