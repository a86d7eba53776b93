#include "support/harness.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "base/system.hpp"
#include "edit/fix/fix.hpp"
#include "support/message_numbers.hpp"

namespace morphlint::test {
namespace {

std::string quoteForShell(std::string_view word) {
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

}  // namespace

TempDir::TempDir() {
  std::string name = std::filesystem::temp_directory_path() / "morphlint-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create a temporary directory");
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TempDir::write(const std::filesystem::path& name, std::string_view bytes) const {
  std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

GltfBuilder makeScene(const MeshData& mesh, Storage deltaStorage) {
  GltfBuilder file;
  file.addNode({{"mesh", file.addMesh(mesh, deltaStorage)}});
  return file;
}

// The asset keeps its file open, so the directory can be deleted.
Asset load(const GltfBuilder& file, bool full) {
  return loadAsset(TempDir().write("asset.glb", file.toGlb()), {.full = full});
}

FileResult check(const GltfBuilder& file, const CheckOptions& options) {
  FileResult result =
      checkAndMarkFixable({TempDir().write("asset.glb", file.toGlb()), "asset.glb"}, options).result;
  std::ranges::for_each(result.diagnostics, requireMeasuredNumbers);
  return result;
}

FileResult check(const MeshData& mesh, const CheckOptions& options) {
  return check(makeScene(mesh), options);
}

std::string joinFailingRuleIds(const FileResult& result) {
  std::vector<std::string_view> rules;
  for (const Diagnostic& diagnostic : result.diagnostics) {
    if (diagnostic.severity != Severity::Info) rules.push_back(diagnostic.rule);
  }
  return fmt::to_string(fmt::join(rules, " "));
}

Diagnostic getDiagnostic(const FileResult& result, std::string_view rule) {
  const auto found = std::ranges::find(result.diagnostics, rule, &Diagnostic::rule);
  if (found == result.diagnostics.end())
    throw std::runtime_error(fmt::format("no {} among: {}", rule, joinFailingRuleIds(result)));
  return *found;
}

bool hasDiagnostic(const FileResult& result, std::string_view rule) {
  return std::ranges::contains(result.diagnostics, rule, &Diagnostic::rule);
}

bool contains(std::string_view text, std::string_view part) {
  return text.contains(part);
}

CliRun runCli(const std::vector<std::string>& arguments, const std::filesystem::path& directory,
              std::string_view input) {
  const TempDir streams;
  std::string command = fmt::format("cd {} && exec {}", quoteForShell(directory.string()),
                                    quoteForShell(getProgramPath().string()));
  for (const std::string& argument : arguments) command += " " + quoteForShell(argument);
  const std::filesystem::path out = streams.path() / "out", err = streams.path() / "err";
  command += fmt::format(" <{} >{} 2>{}", quoteForShell(streams.write("in", input).string()),
                         quoteForShell(out.string()), quoteForShell(err.string()));
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), readWholeFile(out),
          readWholeFile(err)};
}

}  // namespace morphlint::test
