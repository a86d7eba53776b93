#include "app/html_report/page.hpp"

#include <fmt/format.h>

#include "app/report/emitter.hpp"
#include "base/text_format.hpp"
#include "rules/registry.hpp"

namespace morphlint {

extern const std::string_view kViewerHtml;

namespace {

using nlohmann::json;

void escapeJsonStrings(json& value) {
  if (value.is_string()) value = escapeForTerminal(value.get_ref<const std::string&>());
  if (value.is_structured()) std::ranges::for_each(value, escapeJsonStrings);
}

/// Serializes a file and its diagnostics as the viewer's `FileRecord`, with control characters escaped.
json describeFile(const FileResult& result) {
  std::set<std::string_view> names;  // the meshes of a face share their targets, and a slider for each
  std::size_t unnamedCount = 0, vertexCount = 0;
  for (const MeshResult& mesh : result.meshes) {
    names.insert(mesh.targets.begin(), mesh.targets.end());
    unnamedCount += std::ranges::count(mesh.targets, "");
    vertexCount += mesh.vertices;
  }
  names.erase("");
  json diagnostics = json::array();
  for (const Diagnostic& diagnostic : result.diagnostics) {
    // As in the JSON report, but without the vertices, which are stored with the scene.
    json& described = diagnostics.emplace_back(toJson(diagnostic));
    described.erase("vertices");
    described.erase("points");
    described["key"] = getDiagnosticKey(diagnostic);
    described["suggestsFix"] = diagnostic.content.suggestsFix;
  }
  escapeJsonStrings(diagnostics);
  return {{"path", escapeForTerminal(result.path)},
          {"targets", names.size() + unnamedCount},
          {"vertices", vertexCount},
          {"causes", groupByCause(result.diagnostics)},
          {"findings", std::move(diagnostics)}};
}

/// Serializes the documentation of the rules in `ids`, keyed by id.
json describeRules(const std::set<std::string_view>& ids) {
  json rules = json::object();
  for (const Rule* rule : getRules()) {
    if (!ids.contains(rule->id)) continue;
    rules[std::string(rule->id)] = {
        {"summary", rule->summary}, {"harm", rule->impact}, {"silent", rule->limitations}};
  }
  return rules;
}

constexpr std::string_view kPageSignature = "<!doctype html>\n<!-- morphlint report -->\n";

// The Content-Security-Policy blocks every network request.
constexpr std::string_view kPageHead = R"(<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline' 'wasm-unsafe-eval'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>morphlint</title>
)";

constexpr std::string_view kPageBody = R"(<body>
<p id="loading" class="notice">Opening the report. If this stays, download the file and open it in a current browser.</p>
<script type="application/json" id="report">{"files":[
)";

/// Escapes `<`, so that the JSON cannot close its script element.
std::string serializeForScript(const json& value) {
  std::string safe;
  for (const char character : value.dump()) {
    if (character == '<') {
      safe += "\\u003c";
    } else {
      safe += character;
    }
  }
  return safe;
}

}  // namespace

bool isReportPage(const std::filesystem::path& path) {
  const InputFile file(path);
  return file.readRange(0, std::min<std::uint64_t>(file.size(), kPageSignature.size())) == kPageSignature;
}

ReportPage::ReportPage(std::filesystem::path destination, std::size_t fileCount, std::uint64_t maxSceneBytes)
    : output_(std::move(destination)),
      maxSceneBytes_(maxSceneBytes),
      scenes_(maxSceneBytes),
      images_(maxSceneBytes),
      imagesByFile_(fileCount) {
  for (const std::string_view part : {kPageSignature, kPageHead, kViewerHtml, kPageBody}) output_.write(part);
}

void ReportPage::addScene(std::size_t index, const Input& input, const CheckedFile& file,
                          const CheckOptions& options) {
  const SceneRank rank(file.result, index);
  if (!scenes_.canAccept(rank)) return;
  auto packed = packScene(input, file, options, maxSceneBytes_);
  if (!packed) return;
  for (const auto& [name, data] : packed->images) imagesByFile_.at(index).insert(name);
  scenes_.insert(rank, serializeForScript(packed->scene));
  images_.insert(rank, std::move(packed->images));
}

void ReportPage::addResult(const FileResult& result) {
  if (fileCount_++ > 0) output_.write(",\n");
  output_.write(serializeForScript(describeFile(result)));
  for (const Diagnostic& diagnostic : result.diagnostics) rules_.insert(diagnostic.rule);
}

void ReportPage::finish(Overwrite overwrite) {
  output_.write(fmt::format("\n],\"version\":\"{}\",\"rules\":{}}}</script>\n", MORPHLINT_VERSION,
                            serializeForScript(describeRules(rules_))));
  const auto writeBlock = [&](std::string_view type, std::string_view id, std::string_view text) {
    output_.write(fmt::format(R"(<script type="{}" id="{}">)", type, id));
    output_.write(text);
    output_.write("</script>\n");
  };
  std::set<std::string> requested;
  std::uint64_t remainingBytes = maxSceneBytes_;
  for (const auto& [rank, scene] : scenes_.retained()) {
    writeBlock("application/json", fmt::format("scene-{}", rank.file), scene);
    requested.merge(imagesByFile_[rank.file]);
    remainingBytes -= scene.size();
  }
  const EncodedImages images = images_.take(requested, remainingBytes);
  for (const auto& [name, data] : images) writeBlock("text/plain", "picture-" + name, data);
  hasOmittedImages_ = images.size() < requested.size();
  output_.commit(overwrite);
}

}  // namespace morphlint
