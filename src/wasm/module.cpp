// The WebAssembly exports of the npm package. Its index.js describes the requests and responses.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/html_report/page.hpp"
#include "app/report/edit_json.hpp"
#include "app/report/emitter.hpp"
#include "app/run/run.hpp"
#include "app/run/settings.hpp"
#include "base/parallel.hpp"
#include "base/ranges.hpp"
#include "check/check.hpp"
#include "comparison/contract/contract.hpp"
#include "edit/fix/fix.hpp"
#include "rules/cost/engine.hpp"

/// In integrations/npm/progress.js.
extern "C" void showProgress(std::size_t done, std::size_t total, const char* unit);

namespace morphlint {
namespace {

namespace fs = std::filesystem;

// Options common to all requests. The npm package's index.d.ts describes the fields.

RuleSet parseRuleSelectors(const OrderedJson& selectors) {
  RuleSet rules;
  for (const OrderedJson& selector : selectors) rules.merge(expandRuleSelector(selector.get<std::string>()));
  return rules;
}

RunOptions parseRunOptions(const OrderedJson& request) {
  RunOptions options;
  CheckOptions& check = options.check;
  check.loadOptions.allowOutsideFiles = true;  // only the supplied files are accessible
  check.reference.path = request.value("reference", "");
  check.contract.path = request.value("contract", "");
  check.collision.deep = request.value("deep", false);
  for (const OrderedJson& name : request.value("with", OrderedJson::array()))
    check.companions.emplace_back(name.get<std::string>());
  if (request.contains("tolerance")) check.reference.tolerance = request["tolerance"].get<double>();
  for (const OrderedJson& id : request.value("require", OrderedJson::array())) {
    const std::string& set = check.contract.nameSets.emplace_back(id.get<std::string>());
    if (!std::ranges::contains(listNameSetChoices(), set))
      throw InputError(fmt::format("there is no name set `{}`", set));
  }
  if (const std::string engine = request.value("engine", ""); !engine.empty()) {
    check.deformation.engine = findEngine(engine);
    if (check.deformation.engine == nullptr) throw InputError(fmt::format("there is no engine `{}`", engine));
  }
  options.failOn = parseSeverityName(request.value("failOn", "error"));
  if (!options.failOn) throw InputError("`failOn` takes `error`, `warning` or `info`");
  if (request.contains("select")) options.rules.select = parseRuleSelectors(request["select"]);
  options.rules.selectors = request.value("select", std::vector<std::string>());
  if (request.contains("ignore")) options.rules.ignore = parseRuleSelectors(request["ignore"]);
  return options;
}

FixOptions parseFixOptions(const OrderedJson& request) {
  FixOptions fix;
  fix.unsafe = request.value("unsafe", false);
  fix.includeInfo = request.value("includeInfo", false);
  fix.sparse = request.value("sparse", false);
  fix.dropEmpty = request.value("dropEmpty", false);
  fix.writeBounds = request.value("writeBounds", false);
  fix.overwrite = Overwrite::Yes;
  return fix;
}

OrderedJson describeError(const std::string& message, const std::string& help = {}) {
  return {{"error", message}, {"help", help}};
}

// The requests of morphlint.html, which mounts the dropped files in Emscripten's file system. So `paths`,
// contracts and settings are resolved as on the command line. web/drop/types.js has the response types.

/// Above the command line's default, since this report is viewed locally and not transferred.
constexpr std::uint64_t kMaxDropPageSceneBytes = 200'000'000;

RunOptions parseDirectoryOptions(const OrderedJson& request) {
  RunOptions options = parseRunOptions(request);
  for (const OrderedJson& path : request.at("paths")) options.paths.emplace_back(path.get<std::string>());
  return options;
}

/// Writes the page of `morphlint report` into the request's directory `output`.
OrderedJson reportDirectory(const OrderedJson& request) {
  Run run(parseDirectoryOptions(request));
  const fs::path output = request.at("output").get<std::string>();
  ReportPage page(output / "report.html", run.inputs().size(), kMaxDropPageSceneBytes);
  const auto isFixable = [](const Diagnostic& diagnostic) { return diagnostic.fixable != Fixable::No; };
  OrderedJson repairable = OrderedJson::array();
  RunOutcome outcome = run.check({
      .checked =
          [&](std::size_t index, CheckedFile& file) {
            const FileSettings settings = run.getSettings(index);
            page.addScene(index, settings.input(), file, settings.checkOptions());
          },
      .result =
          [&](std::size_t index, const FileResult& result) {
            page.addResult(result);
            if (std::ranges::any_of(result.diagnostics, isFixable))
              repairable.push_back(run.inputs()[index].path.string());
          },
      .progress = [](std::size_t done, std::size_t total,
                     std::string_view unit) { showProgress(done, total, std::string(unit).c_str()); },
  });
  page.finish(Overwrite::Yes);
  if (!run.skippedModels().empty()) outcome.notes.push_back(formatSkippedModels(run.skippedModels()));
  return {{"repairable", repairable}, {"notes", outcome.notes}};
}

/// Repairs the files of the request's list `only`, into the directory `output`.
OrderedJson repairDirectory(const OrderedJson& request) {
  Run run(parseDirectoryOptions(request));
  const auto only = request.at("only").get<std::set<std::string>>();
  run.filterInputs([&](std::size_t index) { return only.contains(run.inputs()[index].path.string()); });
  const fs::path output = request.at("output").get<std::string>();
  AssetWriter writer(run.guard());
  OrderedJson files = OrderedJson::array();
  for (std::size_t index = 0; index < run.inputs().size(); ++index) {
    if (run.inputs().size() > 1) showProgress(index, run.inputs().size(), "files");
    const EditInput file = run.createEditInput(index);
    files.push_back(toJson(fixFile(file, output / file.input.path, parseFixOptions(request), writer)));
  }
  return {{"files", files}};
}

OrderedJson listEngines() {
  OrderedJson engines = OrderedJson::array();
  for (const std::string& id : listEngineIds())
    engines.push_back({{"id", id}, {"name", findEngine(id)->name}});
  return {{"engines", engines}};
}

// The requests of the npm package, which passes files as bytes.

/// Contents by file name: the inputs before a call, and the outputs after it.
using FileBuffers = std::map<std::string, std::string>;

FileBuffers fileBuffers;

OrderedJson checkBuffers(const Input& input, RunOptions options, const FileBuffers& inputFiles) {
  MemoryFileStore files;
  for (const auto& [name, bytes] : inputFiles) files.add(name, bytes);
  options.check.loadOptions.files = &files;
  const FileSettings settings(input, nullptr, options);
  FileResult result = checkAndMarkFixable(input, settings.checkOptions()).result;
  settings.apply(result.diagnostics);
  result.failOn = settings.failOn();
  const auto isFailing = [&](const Diagnostic& diagnostic) { return diagnostic.severity >= result.failOn; };
  OrderedJson response = toJson(result);
  response["passed"] = result.checked && std::ranges::none_of(result.diagnostics, isFailing);
  return response;
}

/// Copies the inputs into Emscripten's in-memory file system, since repairs need files, and removes them.
class Workspace {
 public:
  explicit Workspace(FileBuffers files) {
    fs::create_directories(kDirectory);
    fs::current_path(kDirectory);
    while (!files.empty()) {
      const auto file = files.extract(files.begin());
      const fs::path& path = paths_.emplace_back(file.key());
      if (path.has_parent_path()) fs::create_directories(path.parent_path());
      writeWholeFile(path, file.mapped(), Overwrite::Yes);
    }
  }
  ~Workspace() {
    std::error_code ignoredError;
    for (const fs::path& path : paths_) fs::remove(path, ignoredError);
  }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  std::string readOutput(const fs::path& path) { return readWholeFile(paths_.emplace_back(path), SIZE_MAX); }

 private:
  static constexpr const char* kDirectory = "/input";
  std::vector<fs::path> paths_;
};

OrderedJson fixBuffers(const Input& input, const RunOptions& options, const OrderedJson& request,
                       FileBuffers inputFiles) {
  Workspace workspace(std::move(inputFiles));
  const EditInput file = FileSettings(input, nullptr, options).createEditInput();
  WriteGuard guard;
  guard.addAsset(input.path, kInputRole, file.check.loadOptions);
  AssetWriter writer(guard);
  const FixResult result = fixFile(file, input.path, parseFixOptions(request), writer);
  if (result.error) throw InputError(*result.error);

  OrderedJson response = serializeEditOutcome(result);
  // The npm API lists the skipped steps as text.
  response["skipped"] = mapToVector(filterToVector(result.steps, &EditStep::isSkipped), &EditStep::text);
  response["written"] = OrderedJson::array();
  for (const fs::path& path : result.written) {
    const std::string name = path.lexically_normal().generic_string();
    fileBuffers[name] = workspace.readOutput(path);
    response["written"].push_back(name);
  }
  return response;
}

OrderedJson handleRequest(const char* text) {
  FileBuffers inputFiles = std::exchange(fileBuffers, {});
  try {
    setThreadCount(1);
    const OrderedJson request = OrderedJson::parse(text);
    const std::string job = request.at("job");
    if (job == "reportDirectory") return reportDirectory(request);
    if (job == "repairDirectory") return repairDirectory(request);
    if (job == "listEngines") return listEngines();
    const fs::path name = request.value("name", "");
    const Input input{name, name};
    RunOptions options = parseRunOptions(request);
    options.check.contract.discover = false;
    validateUsage(options, 1, [&](std::size_t) { return FileSettings(input, nullptr, options); });
    if (job == "fix") return fixBuffers(input, options, request, std::move(inputFiles));
    return checkBuffers(input, options, inputFiles);
  } catch (const InputError& error) {
    return describeError(error.what(), error.help());
  } catch (const std::bad_alloc&) {
    return describeError("there is not enough memory");
  } catch (const std::exception& error) {
    return describeError(error.what());
  }
}

}  // namespace

extern "C" {

/// Allocates `size` bytes for an input file of the next call. Returns null if memory is exhausted.
char* addFile(const char* name, std::size_t size) {
  try {
    return (fileBuffers[name] = std::string(size, '\0')).data();
  } catch (const std::exception&) {
    return nullptr;
  }
}

/// Takes and returns JSON. The response is valid until the next call.
const char* runRequest(const char* request) {
  static std::string response;
  response = formatJson(handleRequest(request));
  return response.c_str();
}

const char* getFileData(const char* name) {
  return fileBuffers[name].data();
}

std::size_t getFileSize(const char* name) {
  return fileBuffers[name].size();
}

void releaseFiles() {
  fileBuffers.clear();
}

}  // extern "C"

}  // namespace morphlint
