#include "app/report/edit_json.hpp"

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/ranges.hpp"
#include "base/text_format.hpp"

namespace morphlint {
namespace {

std::string_view getStatusName(EditStatus status) {
  switch (status) {
    case EditStatus::Written:
      return "written";
    case EditStatus::Unchanged:
      return "unchanged";
    case EditStatus::DryRun:
      return "dry-run";
    case EditStatus::Failed:
      break;
  }
  return "failed";
}

/// Null if `text` is empty.
OrderedJson serializeText(const std::string& text) {
  return text.empty() ? OrderedJson() : OrderedJson(text);
}

OrderedJson serializeStep(const EditStep& step) {
  OrderedJson json;
  json["cause"] = step.cause;
  json["mesh"] = serializeText(step.mesh ? formatMeshLabel(step.meshName, *step.mesh) : "");
  json["text"] = step.text;
  json["notes"] = step.notes;
  json["meshIndex"] = step.mesh ? OrderedJson(*step.mesh) : OrderedJson();
  json["meshName"] = serializeText(step.meshName);
  json["targetNames"] = step.targetNames;
  json["measures"] = toJson(Diagnostic{.measures = step.measures})["measures"];
  if (!step.isSkipped)
    json["cleared"] =
        mapToVector(step.cleared, [](const Diagnostic& diagnostic) { return toJson(diagnostic); });
  return json;
}

OrderedJson serializeSizeChange(const std::optional<SizeChange>& size) {
  return size ? OrderedJson{{"before", size->before}, {"after", size->after}} : OrderedJson();
}

void addSizeFields(const std::optional<SizeChange>& size, const std::optional<CostChange>& cost,
                   OrderedJson& json) {
  json["fileBytes"] = serializeSizeChange(size);
  if (!cost) return;
  json["gzippedBytes"] = serializeSizeChange(cost->computeTotal(&FileCost::gzippedBytes));
  json["gpuBytes"] = serializeSizeChange(cost->gpuBytes);
  json["addedDrawCalls"] = cost->addedDrawCalls;
  json["measuredAsGlb"] = cost->measuredAsGlb;
}

}  // namespace

OrderedJson serializeEditOutcome(const EditResult& result) {
  OrderedJson json;
  json["passed"] = !result.failed && !result.error;
  for (const char* list : {"changes", "skipped", "remaining"}) json[list] = OrderedJson::array();
  for (const EditStep& step : result.steps)
    json[step.isSkipped ? "skipped" : "changes"].push_back(serializeStep(step));
  for (const auto& [diagnostic, reason] : result.unfixed)
    json["remaining"].emplace_back(toJson(diagnostic))["reason"] = serializeText(reason);
  return json;
}

OrderedJson toJson(const EditResult& result) {
  OrderedJson json;
  json["path"] = result.path.string();
  json["output"] = serializeText(result.destination.string());
  json["status"] = getStatusName(result.getStatus());
  json["changed"] = result.changed;
  json.update(serializeEditOutcome(result));
  json["written"] =
      mapToVector(result.written, [](const std::filesystem::path& path) { return path.string(); });
  addSizeFields(result.size, result.cost, json);
  if (const auto& error = result.error)
    json["failure"] = {{"error", error->what()}, {"help", error->help()}, {"pointer", error->pointer()}};
  return json;
}

OrderedJson toJson(const EditSummary& summary) {
  OrderedJson json{{"files", summary.fileCount},
                   {"written", summary.getFileCount(EditStatus::Written)},
                   {"unchanged", summary.getFileCount(EditStatus::Unchanged)},
                   {"failed", summary.getFileCount(EditStatus::Failed)},
                   {"dryRun", summary.getFileCount(EditStatus::DryRun)},
                   {"changed", summary.changedCount},
                   {"changes", summary.changeCount},
                   {"errors", summary.getUnfixedCount(Severity::Error)},
                   {"warnings", summary.getUnfixedCount(Severity::Warning)}};
  addSizeFields(summary.computeSize(), summary.cost, json);
  return json;
}

}  // namespace morphlint
