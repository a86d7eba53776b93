#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "conformance/check.hpp"
#include "conformance/init.hpp"

namespace morphlint {
namespace {

using conformance::CaseOutcome;
using conformance::CaseStatus;
using conformance::KitReport;

struct ConformanceOptions {
  std::filesystem::path directory;
  std::vector<std::string> assets;
  LoadOptions load;
  Overwrite overwrite = Overwrite::No;
  std::string format = "text", color = "auto";
};

std::size_t countCases(const KitReport& report, CaseStatus status) {
  return static_cast<std::size_t>(std::ranges::count(report.cases, status, &CaseOutcome::status));
}

std::vector<std::string> listCaseIds(const KitReport& report, std::span<const std::size_t> cases) {
  return mapToVector(cases, [&](std::size_t index) { return report.cases[index].id; });
}

nlohmann::ordered_json convertCaseToJson(const CaseOutcome& outcome) {
  nlohmann::ordered_json json = {
      {"id", outcome.id}, {"passed", outcome.status == CaseStatus::Passed}, {"maxError", nullptr}};
  if (outcome.maxError) json["maxError"] = *outcome.maxError;
  if (!outcome.message.empty()) json["message"] = outcome.message;
  if (const auto& example = outcome.example) {
    json["example"] = {{"attribute", outcome.status == CaseStatus::WrongNormals ? kNormal : kPosition},
                       {"node", example->node},
                       {"primitive", example->primitive},
                       {"vertex", example->vertex},
                       {"expected", {example->expected.x, example->expected.y, example->expected.z}},
                       {"actual", {example->actual.x, example->actual.y, example->actual.z}}};
  }
  return json;
}

std::string formatKitReportJson(const KitReport& report) {
  const auto convertCause = [&](const conformance::CauseOutcome& outcome) -> nlohmann::ordered_json {
    return {{"id", outcome.cause->id},
            {"message", outcome.message},
            {"cases", listCaseIds(report, outcome.cases)},
            {"rule", outcome.cause->rule},
            {"help", outcome.cause->help}};
  };
  nlohmann::ordered_json json = {{"version", 1}};
  json["cases"] = mapToVector(report.cases, convertCaseToJson);
  json["causes"] = mapToVector(report.causes, convertCause);
  json["convention"] = {{"scale", report.convention.scale},
                        {"axes", report.convention.axes},
                        {"up", report.convention.upAxis},
                        {"handedness", report.convention.isLeftHanded ? "left" : "right"}};
  return escapeForTerminal(json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace)) +
         '\n';
}

class KitTextWriter {
 public:
  KitTextWriter(const KitReport& report, const TextStyle& style) : report_(report), style_(style) {}

  std::string write() {
    std::vector<bool> isExplained(report_.cases.size());
    for (const conformance::CauseOutcome& outcome : report_.causes) {
      writeCause(outcome);
      for (const std::size_t index : outcome.cases) isExplained[index] = true;
    }
    writeOtherFailures(filterIndices(report_.cases.size(), [&](std::size_t index) {
      return !isExplained[index] && report_.cases[index].status != CaseStatus::Passed;
    }));
    writeSummary();
    return text_;
  }

 private:
  static constexpr std::size_t kMaxListedCases = 8, kMaxDetailedFailures = 6;

  void writeHeadline(const std::string& label, std::string_view message) {
    text_ += fmt::format("{}: {}\n", style_.formatSeverity(Severity::Error, label),
                         style_.formatBold(style_.wrap(escapeForTerminal(message), label.size() + 2, 4)));
  }

  void writeDetail(std::string_view label, std::string_view detail) {
    if (detail.empty()) return;
    text_ += fmt::format("  {}: {}\n", style_.formatDim(label),
                         style_.wrap(escapeForTerminal(detail), label.size() + 4, 4));
  }

  void writeCaseList(std::span<const std::size_t> cases) {
    writeDetail(cases.size() == 1 ? "case" : "cases",
                formatList(listCaseIds(report_, cases), kMaxListedCases));
  }

  void writeExample(const CaseOutcome& outcome, std::string_view actualLabel) {
    if (!outcome.example) return;
    const auto formatVector = [](const DVec3& vector) {
      const DVec3 rounded = glm::round(vector * 1e5) / 1e5 + 0.0;
      return fmt::format("({:.6g}, {:.6g}, {:.6g})", rounded.x, rounded.y, rounded.z);
    };
    writeDetail("example",
                fmt::format("in {}, the {} of node {}, primitive {}, vertex {}", outcome.id,
                            outcome.status == CaseStatus::WrongNormals ? "normal" : "position",
                            outcome.example->node, outcome.example->primitive, outcome.example->vertex));
    text_ += fmt::format("    expected {}\n    {:8} {}\n", formatVector(outcome.example->expected),
                         actualLabel, formatVector(outcome.example->actual));
  }

  void writeCause(const conformance::CauseOutcome& outcome) {
    // A cause in the normals is shown by a case whose positions are correct, if there is one.
    const auto hasWrongNormals = [&](std::size_t index) {
      return report_.cases[index].status == CaseStatus::WrongNormals;
    };
    auto shown = outcome.cases.begin();
    if (outcome.cause == &conformance::kNormalsNotMorphed)
      shown = std::ranges::find_if(outcome.cases, hasWrongNormals);
    writeHeadline(fmt::format("error[{}]", outcome.cause->id), outcome.message);
    writeCaseList(outcome.cases);
    writeDetail("rule", outcome.cause->rule);
    if (shown != outcome.cases.end()) writeExample(report_.cases[*shown], "actual");
    writeDetail("help", outcome.cause->help);
    text_ += '\n';
  }

  /// Cases with equal messages and no example are reported together.
  void writeOtherFailures(std::vector<std::size_t> cases) {
    for (std::size_t count = 0; !cases.empty() && count < kMaxDetailedFailures; ++count) {
      const std::size_t first = cases.front();
      const CaseOutcome& outcome = report_.cases[first];
      const auto isInGroup = [&](std::size_t index) {
        return outcome.example ? index == first : report_.cases[index].message == outcome.message;
      };
      writeHeadline("error", outcome.message);
      writeCaseList(filterToVector(cases, isInGroup));
      if (outcome.example) {
        writeDetail("rule", outcome.rule);
        writeExample(outcome, outcome.status == CaseStatus::WrongNormals ? "actual" : "nearest");
        writeDetail("note", "no known bug reproduces this result");
      }
      writeDetail("help", outcome.help);
      text_ += '\n';
      std::erase_if(cases, isInGroup);
    }
    if (cases.empty()) return;
    writeHeadline("error", formatCount(cases.size(), "more case") + " failed");
    writeCaseList(cases);
    writeDetail("help", "`--format json` has the message of each case");
    text_ += '\n';
  }

  void writeSummary() {
    const auto writeNote = [&](const std::string& note) {
      text_ += "note: " + style_.wrap(note, 6, 4) + '\n';
    };
    if (const conformance::Convention& convention = report_.convention; !convention.isGltf) {
      writeNote(
          fmt::format("the results are {}-handed, with {} up, in {}: {:.6g} × ({}) of glTF. That is no "
                      "failure; figures here "
                      "are in glTF's units and axes",
                      convention.isLeftHanded ? "left" : "right", convention.upAxis,
                      convention.unit.empty() ? "another unit" : convention.unit, convention.scale,
                      fmt::join(convention.axes, ", ")));
    }
    const std::size_t passedCount = countCases(report_, CaseStatus::Passed);
    if (passedCount > 0 && !report_.hasNormals)
      writeNote("the results have no normals, so only positions were checked");
    const std::string summary =
        fmt::format("{} of {} passed", formatInteger(passedCount), formatCount(report_.cases.size(), "case"));
    text_ +=
        (passedCount == report_.cases.size() ? style_.formatSuccess(summary) : style_.formatBold(summary)) +
        '\n';
  }

  const KitReport& report_;
  TextStyle style_;
  std::string text_;
};

ExitStatus runConformanceInit(const ConformanceOptions& options) {
  const conformance::InitSummary summary = conformance::initializeKit(
      options.directory, expandWildcards(options.assets), options.load, options.overwrite);
  for (const InputError& error : summary.errors) printError(error);
  if (summary.removedResultCount > 0)
    printNote(
        fmt::format("removed {} of cases that changed", formatCount(summary.removedResultCount, "result")));
  printStatus(fmt::format(
      "{}: {} in {}\nnext: pose each case with your importer, write {}, and run `morphlint conformance check "
      "{}`\n",
      summary.writtenFileCount > 0 ? "wrote " + formatCount(summary.writtenFileCount, "file") : "up to date",
      formatCount(summary.caseCount, "case"), escapeForTerminal((options.directory / "cases.json").string()),
      escapeForTerminal((options.directory / "results" / "ID.json").string()),
      escapeForTerminal(options.directory.string())));
  return summary.errors.empty() ? kPassed : kCouldNotCheck;
}

ExitStatus runConformanceCheck(const ConformanceOptions& options) {
  const KitReport report = conformance::checkKit(options.directory, options.load);
  print(options.format == "json" ? formatKitReportJson(report)
                                 : KitTextWriter(report, resolveTextStyle(options.color)).write());
  if (countCases(report, CaseStatus::Unchecked) > 0) return kCouldNotCheck;
  return countCases(report, CaseStatus::Passed) == report.cases.size() ? kPassed : kFailed;
}

}  // namespace

void addConformanceCommand(CLI::App& app, ExitStatus& status) {
  const auto options = std::make_shared<ConformanceOptions>();
  CLI::App& command = *app.add_subcommand("conformance", "Test how an importer applies morph targets");
  command.require_subcommand(1);
  const auto requireName = [](const std::string& name) { return name.empty() ? "the name is empty" : ""; };

  CLI::App& init = *command.add_subcommand("init", "Write the assets and cases for an importer to pose");
  addOption(init, "directory", "PATH", options->directory, "The kit's directory")
      ->required()
      ->check(requireName);
  addOption(init, "assets", "FILE", options->assets,
            "Your own assets, to copy into the kit and add cases for");
  addValueFlag(init, "--force", options->overwrite, Overwrite::Yes,
               "Replace files and cases that differ, and remove their results");
  addLoadFlags(init, options->load);
  init.callback([options, &status] { status = runConformanceInit(*options); });

  CLI::App& check = *command.add_subcommand("check", "Compare an importer's results, and name its bugs");
  addOption(check, "directory", "PATH", options->directory, "The kit's directory")
      ->required()
      ->check(requireName);
  check.add_option("--format", options->format, "The output format")->check(CLI::IsMember({"text", "json"}));
  addColorFlag(check, options->color);
  addLoadFlags(check, options->load);
  check.callback([options, &status] { status = runConformanceCheck(*options); });
}

}  // namespace morphlint
