#include "app/report/emitter.hpp"

#include <fmt/format.h>
#include <uriparser/Uri.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <sstream>
#include <utility>

#include "base/text_format.hpp"
#include "rules/registry.hpp"

namespace morphlint {
namespace {

// The runner decodes only these characters, in the message and in property values respectively.
constexpr std::string_view kEscapedInData = "%\r\n";
constexpr std::string_view kEscapedInProperty = "%\r\n:,";

std::string escapePercent(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char character : text) {
    const bool isSpecial = special.contains(character);
    escaped += isSpecial ? fmt::format("%{:02X}", static_cast<int>(character)) : std::string(1, character);
  }
  return escaped;
}

/// A format of one line per diagnostic, with no header or summary.
class LineEmitter final : public Emitter {
 public:
  using LineFormatter = std::function<std::string(const FileResult&, const Diagnostic&)>;

  explicit LineEmitter(LineFormatter formatLine) : formatLine_(std::move(formatLine)) {}

 private:
  std::string formatFile(const FileResult& result, const FileDetails& details) override {
    std::string lines;
    for (const Diagnostic& diagnostic : result.diagnostics) {
      if (details.isListed(diagnostic)) lines += formatLine_(result, diagnostic);
    }
    return lines;
  }

  LineFormatter formatLine_;
};

std::string formatConciseLine(const TextOptions& options, const FileResult& result,
                              const Diagnostic& diagnostic) {
  if (!options.verbose && !needsAttention(diagnostic, result)) return {};
  const std::string label = fmt::format("{}[{}]", getSeverityName(diagnostic.severity), diagnostic.rule);
  return fmt::format("{}: {}: {}\n", options.style.formatBold(escapeForTerminal(result.path)),
                     options.style.formatSeverity(diagnostic.severity, label), formatHeadline(diagnostic));
}

/// A GitHub Actions workflow command, which becomes an annotation.
std::string formatGithubCommand(const FileResult& result, const Diagnostic& diagnostic) {
  const std::string path =
      escapeForTerminal(std::filesystem::path(result.path).lexically_normal().generic_string());
  // The job's log shows the message alone, so that names the file too.
  const std::string message =
      fmt::format("{}: {}{}", path, formatHeadline(diagnostic), formatDetails(diagnostic));
  const auto level = diagnostic.severity == Severity::Info ? "notice" : getSeverityName(diagnostic.severity);
  return escapeBracketCommands(fmt::format("::{} file={},title=morphlint ({})::{}\n", level,
                                           escapePercent(path, kEscapedInProperty), diagnostic.rule,
                                           escapePercent(message, kEscapedInData)));
}

class JsonEmitter final : public Emitter {
 public:
  explicit JsonEmitter(std::size_t skippedCount) : skippedCount_(skippedCount) {}

  std::string begin() override { return R"({"version":1,"files":[)"; }
  std::string end(const Summary& summary) override {
    const OrderedJson json = {{"files", summary.files},         {"errors", summary.errors},
                              {"warnings", summary.warnings},   {"infos", summary.infos},
                              {"unchecked", summary.unchecked}, {"fixable", summary.fixable},
                              {"passedOver", skippedCount_}};
    return "\n],\"summary\":" + formatJson(json) + "}\n";
  }

 private:
  std::string formatFile(const FileResult& result, const FileDetails& /*details*/) override {
    return (std::exchange(first_, false) ? "\n" : ",\n") + formatJson(toJson(result));
  }

  std::size_t skippedCount_;
  bool first_ = true;
};

std::string_view getSarifLevel(Severity severity) {
  return severity == Severity::Info ? "note" : getSeverityName(severity);
}

/// Even in plain text, SARIF takes braces for placeholders (§3.11.5) and `[text](target)` for a link
/// (§3.11.6).
OrderedJson createSarifMessage(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (character == '{' || character == '}') escaped += character;
    if (character == '(' && escaped.ends_with(']')) escaped += '\\';
    escaped += character;
  }
  return {{"text", escaped}};
}

std::string convertPathToUri(const std::string& path) {
  const std::string normal = std::filesystem::path(path).lexically_normal().string();
  std::string uri(std::string_view("file:///").size() + 3 * normal.size() + 1, '\0');
  constexpr bool kOnWindows = std::filesystem::path::preferred_separator != '/';
  (kOnWindows ? uriWindowsFilenameToUriStringA : uriUnixFilenameToUriStringA)(normal.c_str(), uri.data());
  uri.resize(uri.find('\0'));
  return uri;
}

OrderedJson describeRule(const Rule& rule) {
  return {{"id", rule.id},
          {"shortDescription", createSarifMessage(rule.summary)},
          {"fullDescription", createSarifMessage(rule.impact)},
          {"help", createSarifMessage(rule.remedy)},
          {"defaultConfiguration", {{"level", getSarifLevel(rule.severity)}}}};
}

OrderedJson createSarifLocation(const Diagnostic& diagnostic, const std::string& uri) {
  OrderedJson location;
  location["physicalLocation"]["artifactLocation"]["uri"] = uri;
  location["physicalLocation"]["region"]["startLine"] = 1;  // GitHub asks for one, even in a binary file
  if (!diagnostic.pointer.empty()) location["logicalLocations"][0]["fullyQualifiedName"] = diagnostic.pointer;
  return location;
}

/// GitHub tracks a result only by `primaryLocationLineHash`, and otherwise hashes the file's first line. The
/// hash is FNV-1a, since it must be the same on every platform and in every release.
OrderedJson computeSarifFingerprints(const std::string& key, std::size_t occurrence) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char character : key) hash = (hash ^ static_cast<unsigned char>(character)) * 0x100000001b3;
  return {{"names/v1", fmt::format("{}:{}", key, occurrence)},
          {"primaryLocationLineHash", fmt::format("{:016x}:{}", hash, occurrence)}};
}

OrderedJson createSarifResult(const Diagnostic& diagnostic, const std::string& uri,
                              OrderedJson fingerprints) {
  OrderedJson result = {
      {"ruleId", diagnostic.rule},
      {"level", getSarifLevel(diagnostic.severity)},
      {"message", createSarifMessage(formatHeadline(diagnostic) + formatDetails(diagnostic))},
      {"locations", OrderedJson::array({createSarifLocation(diagnostic, uri)})},
      {"partialFingerprints", std::move(fingerprints)}};
  const auto rule = std::ranges::find(getRules(), diagnostic.rule, &Rule::id);
  if (rule != getRules().end()) result["ruleIndex"] = rule - getRules().begin();
  if (diagnostic.mesh)
    result["properties"] = {{"meshName", diagnostic.meshName}, {"targetNames", diagnostic.targetNames}};
  return result;
}

/// SARIF 2.1.0.
class SarifEmitter final : public Emitter {
 public:
  std::string begin() override {
    OrderedJson driver = {{"name", "morphlint"}, {"version", MORPHLINT_VERSION}};
    for (const Rule* rule : getRules()) driver["rules"].push_back(describeRule(*rule));
    return fmt::format(R"({{"$schema":"{}","version":"2.1.0","runs":[{{"tool":{{"driver":{}}},"results":[)",
                       kSchema, formatJson(driver));
  }

  std::string end(const Summary& summary) override {
    OrderedJson invocation = {{"executionSuccessful", summary.unchecked == 0}};
    if (unlistedCount_ > 0) {
      invocation["toolExecutionNotifications"][0] = {
          {"level", "note"}, {"message", createSarifMessage(formatUnlistedCount(unlistedCount_))}};
    }
    return fmt::format("\n],\"invocations\":[{}]}}]}}\n", formatJson(invocation));
  }

 private:
  std::string formatFile(const FileResult& result, const FileDetails& details) override {
    unlistedCount_ += details.countUnlisted(result);
    const std::string uri = convertPathToUri(result.path);
    std::map<std::string, std::size_t> occurrences;
    std::string text;
    for (const Diagnostic& diagnostic : result.diagnostics) {
      if (!details.isListed(diagnostic)) continue;
      const std::string key = getDiagnosticKey(diagnostic);
      text += std::exchange(separator_, ",\n");
      text +=
          formatJson(createSarifResult(diagnostic, uri, computeSarifFingerprints(key, ++occurrences[key])));
    }
    return text;
  }

  static constexpr std::string_view kSchema =
      "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

  std::string_view separator_ = "\n";
  std::size_t unlistedCount_ = 0;
};

// XML forbids most control characters even as references, so all text goes through `escapeForTerminal`.

pugi::xml_node addCase(pugi::xml_node suite, const std::string& path, const std::string& name) {
  pugi::xml_node testCase = suite.append_child("testcase");
  testCase.append_attribute("classname") = path.c_str();
  testCase.append_attribute("name") = name.c_str();
  testCase.append_attribute("time") = 0;
  return testCase;
}

void addCaseResult(pugi::xml_node testCase, const Diagnostic& diagnostic, const FileResult& result) {
  const std::string headline = formatHeadline(diagnostic);
  const std::string text = fmt::format(
      "{}[{}]: {}\n--> {}{}", getSeverityName(diagnostic.severity), diagnostic.rule, headline,
      escapeForTerminal(diagnostic.pointer.empty() ? result.path : result.path + " " + diagnostic.pointer),
      formatDetails(diagnostic));
  const bool fails = diagnostic.severity >= result.failOn;
  pugi::xml_node element = testCase.append_child(diagnostic.rule == kUnreadable.id ? "error"
                                                 : fails                           ? "failure"
                                                                                   : "system-out");
  if (fails) {
    element.append_attribute("type") = std::string(diagnostic.rule).c_str();
    element.append_attribute("message") = headline.c_str();
  }
  element.text() = text.c_str();
}

/// JUnit XML: one suite per file, and one case per diagnostic.
class JunitEmitter final : public Emitter {
 public:
  std::string begin() override {
    return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"morphlint\">\n";
  }

  std::string end(const Summary& /*summary*/) override { return "</testsuites>\n"; }

 private:
  std::string formatFile(const FileResult& result, const FileDetails& details) override {
    const std::string path = escapeForTerminal(result.path);
    pugi::xml_document document;
    pugi::xml_node suite = document.append_child("testsuite");

    std::map<std::string, std::size_t> occurrences;
    for (const Diagnostic& diagnostic : result.diagnostics) {
      if (!details.isListed(diagnostic)) continue;
      std::string name = escapeForTerminal(getDiagnosticKey(diagnostic));
      // GitLab keeps only one of the cases that share a name.
      if (const std::size_t occurrence = ++occurrences[name]; occurrence > 1)
        name += fmt::format(" ({})", occurrence);
      addCaseResult(addCase(suite, path, name), diagnostic, result);
    }
    if (occurrences.empty()) addCase(suite, path, "morph targets");

    const auto countCasesWith = [&](const char* elementName) {
      return std::count_if(suite.begin(), suite.end(),
                           [&](pugi::xml_node testCase) { return testCase.child(elementName); });
    };
    suite.append_attribute("name") = path.c_str();
    suite.append_attribute("tests") = std::distance(suite.begin(), suite.end());
    suite.append_attribute("failures") = countCasesWith("failure");
    suite.append_attribute("errors") = countCasesWith("error");
    suite.append_attribute("skipped") = 0;
    suite.append_attribute("time") = 0;
    if (const std::size_t count = details.countUnlisted(result); count > 0)
      suite.append_child("system-out").text() = formatUnlistedCount(count).c_str();
    std::ostringstream text;
    suite.print(text, "  ", pugi::format_default, pugi::encoding_utf8, 1);
    return text.str();
  }
};

}  // namespace

std::vector<DiagnosticGroup> groupByCause(const Diagnostics& diagnostics) {
  std::vector<DiagnosticGroup> groups;
  std::map<std::pair<std::string_view, std::string_view>, std::vector<std::size_t>> groupsByKey;
  std::map<std::tuple<std::string_view, std::string_view, std::optional<std::size_t>>, std::size_t>
      countByMesh;
  for (std::size_t index = 0; index < diagnostics.size(); ++index) {
    const Diagnostic& diagnostic = diagnostics[index];
    std::vector<std::size_t>& keyGroups = groupsByKey[{diagnostic.rule, diagnostic.help}];
    const std::size_t occurrence = countByMesh[{diagnostic.rule, diagnostic.help, diagnostic.mesh}]++;
    if (occurrence == keyGroups.size()) {
      keyGroups.push_back(groups.size());
      groups.emplace_back();
    }
    groups[keyGroups[occurrence]].push_back(index);
  }
  for (DiagnosticGroup& group : groups) {
    sortDescending(group, [&](std::size_t index) {
      return std::pair(diagnostics[index].severity, diagnostics[index].targets.size());
    });
  }
  return groups;
}

Verdict getVerdict(const FileResult& result) {
  if (!result.checked) return Verdict::Unchecked;
  const auto isFailing = [&](const Diagnostic& diagnostic) { return diagnostic.severity >= result.failOn; };
  return std::ranges::any_of(result.diagnostics, isFailing) ? Verdict::Failed : Verdict::Passed;
}

std::string_view getVerdictName(Verdict verdict) {
  return verdict == Verdict::Passed ? "passed" : verdict == Verdict::Failed ? "failed" : "not checked";
}

std::string formatUnlistedCount(std::size_t count) {
  return fmt::format("{} below the minimum severity {} not listed", formatCount(count, "finding"),
                     count == 1 ? "is" : "are");
}

std::string formatHeadline(const Diagnostic& diagnostic) {
  if (!diagnostic.mesh || diagnostic.content.namesMesh) return escapeForTerminal(diagnostic.message);
  return escapeForTerminal(
      fmt::format("{} (in {})", diagnostic.message, formatMeshLabel(diagnostic.meshName, *diagnostic.mesh)));
}

std::string formatDetails(const Diagnostic& diagnostic) {
  std::string lines;
  for (const std::string& note : diagnostic.notes) lines += "\nnote: " + escapeForTerminal(note);
  if (!diagnostic.help.empty()) lines += "\nhelp: " + escapeForTerminal(diagnostic.help);
  return lines;
}

std::string formatBoxSize(const DVec3& metres) {
  const bool large = std::max({metres.x, metres.y, metres.z}) >= 10;
  const DVec3 size = large ? metres : metres * 1000.0;
  const int decimals = large || std::max({size.x, size.y, size.z}) < 10 ? 1 : 0;
  return fmt::format("{:.{}f} × {:.{}f} × {:.{}f} {}", size.x, decimals, size.y, decimals, size.z, decimals,
                     large ? "m" : "mm");
}

std::string formatFlipbookSize(const MeshResult& mesh) {
  return fmt::format("a flipbook of {} over its {}, {} at rest",
                     formatBoxSize(mesh.flipbook.box.size() * mesh.metresPerUnit),
                     formatCount(mesh.flipbook.frames, "frame"),
                     formatBoxSize(mesh.bounds.neutral.size() * mesh.metresPerUnit));
}

std::unique_ptr<Emitter> makeEmitter(std::string_view format, const TextOptions& options,
                                     std::size_t skippedCount) {
  if (format == "concise") return std::make_unique<LineEmitter>(std::bind_front(formatConciseLine, options));
  if (format == "github") return std::make_unique<LineEmitter>(formatGithubCommand);
  if (format == "markdown") return makeMarkdownEmitter(options);
  if (format == "csv") return makeCsvEmitter();
  if (format == "sarif") return std::make_unique<SarifEmitter>();
  if (format == "junit") return std::make_unique<JunitEmitter>();
  return format == "json" ? std::make_unique<JsonEmitter>(skippedCount) : makeTextEmitter(options);
}

}  // namespace morphlint
