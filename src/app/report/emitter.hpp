#pragma once

#include <algorithm>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "app/report/style.hpp"
#include "base/results.hpp"

namespace morphlint {

/// What the output formats need about a file besides its result.
struct FileDetails {
  Severity minSeverity = Severity::Info;
  // Measured only for the formats that print them.
  std::optional<std::uint64_t> referenceBytes, bytes;  // with external buffers and images
  std::optional<double> maxError;                      // against the reference, in metres

  /// Whether the formats that list diagnostics include `diagnostic`. Totals and JSON always do.
  [[nodiscard]] bool isListed(const Diagnostic& diagnostic) const {
    return diagnostic.severity >= minSeverity;
  }
  [[nodiscard]] std::size_t countUnlisted(const FileResult& result) const {
    return std::ranges::count_if(result.diagnostics,
                                 [&](const Diagnostic& entry) { return !isListed(entry); });
  }
};

/// One output format. It formats one file at a time, so memory use does not grow with the file count.
class Emitter {
 public:
  virtual ~Emitter() = default;
  virtual std::string begin() { return {}; }
  std::string emitFile(const FileResult& result, const FileDetails& details = {}) {
    return formatFile(result, details);
  }
  virtual std::string end(const Summary& /*summary*/) { return {}; }
  /// Follows `end`, with the notes of the run, which also go to standard error.
  virtual std::string emitNotes(std::span<const std::string> /*runNotes*/) { return {}; }

 private:
  virtual std::string formatFile(const FileResult& result, const FileDetails& details) = 0;
};

struct TextOptions {
  TextStyle style;
  bool verbose = false;       // also infos, bounds, and files with nothing to report
  std::string skippedClause;  // summary clause on skipped files that are not glTF
};

std::unique_ptr<Emitter> makeTextEmitter(const TextOptions& options);
std::unique_ptr<Emitter> makeMarkdownEmitter(const TextOptions& options);
std::unique_ptr<Emitter> makeCsvEmitter();
/// `format` is a value of `--format`. `skippedCount` is the number of models that are not glTF.
std::unique_ptr<Emitter> makeEmitter(std::string_view format, const TextOptions& options,
                                     std::size_t skippedCount);

/// In ascending order of urgency.
enum class Verdict { Passed, Unchecked, Failed };

Verdict getVerdict(const FileResult& result);
std::string_view getVerdictName(Verdict verdict);

/// Whether `diagnostic` is a warning or an error, or an info that fails its file.
inline bool needsAttention(const Diagnostic& diagnostic, const FileResult& result) {
  return diagnostic.severity >= std::min(result.failOn, Severity::Warning);
}

/// "3 findings below the minimum severity are not listed"
std::string formatUnlistedCount(std::size_t count);

/// The message, followed by the mesh's label unless it contains that. Escaped for the terminal.
std::string formatHeadline(const Diagnostic& diagnostic);
/// The notes and the help, each preceded by a line break. Escaped for the terminal.
std::string formatDetails(const Diagnostic& diagnostic);

/// Indices of diagnostics, by descending severity and then target count, so that the main mesh is first.
using DiagnosticGroup = std::vector<std::size_t>;

/// Groups diagnostics of different meshes that have the same rule and help text, and so a common cause, such
/// as an export without normals.
std::vector<DiagnosticGroup> groupByCause(const Diagnostics& diagnostics);

/// "180 × 240 × 200 mm"
std::string formatBoxSize(const DVec3& metres);

/// Uses the union of the frames' boxes, since a flipbook never has two frames at full weight.
std::string formatFlipbookSize(const MeshResult& mesh);

// Serialization in the schema of `check --format json`, for every output that embeds results.

using OrderedJson = nlohmann::ordered_json;

OrderedJson toJson(const Box& box);
OrderedJson toJson(const Sphere& sphere);
OrderedJson toJson(const Diagnostic& diagnostic);
OrderedJson toJson(const MeshResult& mesh);
OrderedJson toJson(const NodeBounds& node);
OrderedJson toJson(const FileResult& result);

/// Formats `value` on one line. Invalid UTF-8, which a file name may contain, becomes U+FFFD.
std::string formatJson(const OrderedJson& value);

}  // namespace morphlint
