#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "check/check.hpp"
#include "gltf/builder.hpp"

namespace morphlint::test {

/// A new temporary directory, which the destructor deletes.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Writes a file, creating its parent directories, and returns its path.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

/// A file with one node that holds the mesh.
GltfBuilder makeScene(const MeshData& mesh, Storage deltaStorage = Storage::Dense);

Asset load(const GltfBuilder& file, bool full = true);
FileResult check(const GltfBuilder& file, const CheckOptions& options = {});
FileResult check(const MeshData& mesh, const CheckOptions& options = {});

/// The rule ids of the errors and warnings, in order and separated by spaces: "" for a valid asset.
std::string joinFailingRuleIds(const FileResult& result);
/// The first diagnostic of `rule`, at any severity. Throws if there is none.
Diagnostic getDiagnostic(const FileResult& result, std::string_view rule);
bool hasDiagnostic(const FileResult& result, std::string_view rule);
bool contains(std::string_view text, std::string_view part);

struct CliRun {
  int status = 0;
  std::string out, err;
};

/// Runs the built program in `directory`.
CliRun runCli(const std::vector<std::string>& arguments, const std::filesystem::path& directory = ".",
              std::string_view input = {});

/// The root of the checkout.
std::filesystem::path getSourceDirectory();
/// The built program.
std::filesystem::path getProgramPath();

}  // namespace morphlint::test
