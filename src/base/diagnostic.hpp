#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/mesh.hpp"
#include "base/repair.hpp"

namespace morphlint {

enum class Severity { Info, Warning, Error };

constexpr std::string_view getSeverityName(Severity severity) {
  return severity == Severity::Error ? "error" : severity == Severity::Warning ? "warning" : "info";
}

/// What a violation invalidates, in ascending order. Later checks skip the targets that are damaged, since
/// whatever they measured there would be a consequence.
enum class Damage {
  None,
  Declarations,  // counts or attributes that disagree, over data that is intact
  Attributes,    // deltas other than POSITION cannot be read
  Shape,         // the positions are implausible, but still form a pose
  Positions,     // no pose can be computed from the positions
};

struct MeshTargetWeight {
  std::size_t mesh = 0, target = 0;
  double weight = 1;
};

/// The file and its reference, each at its own default weights.
struct DefaultWeightsPose {};

/// The weights that a `WeightUse` with this `node` and `animation` sets at `time`.
struct TrackPose {
  std::optional<std::size_t> node, animation;
  double time = 0;
};

struct ExpressionPose {
  std::size_t expression = 0;  // index into `Asset::expressions`
};

/// The target at weight 0, and the targets of the same name in the other meshes at weight 1.
struct OtherMeshesPose {};

/// The weights that a comparison measured in the file and in the reference.
struct ComparedPose {
  std::vector<MeshTargetWeight> weights, referenceWeights;
  std::optional<std::size_t> referenceClip;
  double time = 0;  // in `referenceClip`
};

/// The origin of the weights at which a violation is visible.
using PoseSource = std::variant<DefaultWeightsPose, TrackPose, ExpressionPose, OtherMeshesPose, ComparedPose>;

/// Selects how the report computes the vertices that a violation covers in each of its targets.
enum class RegionKind {
  Listed,            // `Diagnostic::vertices`, for every target
  FirstTargetOnly,   // `Diagnostic::vertices` for the first target, and none for the others
  MovedVertices,     // all that the target moves, within `Diagnostic::primitive` if that is set
  SeparatedSeams,    // the coincident vertices that the target separates
  NormalErrors,      // the vertices whose morphed normal deviates
  TangentErrors,     // the vertices whose morphed tangent deviates
  RestDisplacement,  // the vertices whose base position deviates from the reference
};

/// A mesh index and a target index in the reference file.
struct ReferenceTarget {
  std::size_t mesh = 0, target = 0;
};

/// Describes the complete region of a violation. Only the report evaluates it, so `check` does not pay for
/// it.
struct ViolationRegion {
  RegionKind kind = RegionKind::Listed;
  /// The size of the first target's region, if the rule counted it. A counted region other than
  /// `SeparatedSeams` is evaluated against the reference, where that has the target.
  std::optional<std::size_t> vertexCount;
  std::vector<ReferenceTarget> missingTargets;  // drawn on the reference, since the file lacks them
};

using NamePair = std::array<std::string, 2>;

/// A value in metres, degrees, seconds or bytes, a count, a fraction or a factor; or a list.
using Measure = std::variant<double, std::vector<double>, std::vector<std::string>, std::vector<NamePair>>;
/// The keys are part of the JSON output, so none is renamed or removed. docs/ci.md lists them.
using Measures = std::map<std::string, Measure>;

/// What the text of a diagnostic contains, so that no output format has to search it.
struct TextContent {
  bool namesMesh = false;         // `message` contains the label of `mesh`
  bool namesDriver = false;       // `message` contains the name of a clip, a node or an expression
  bool omitsTargetNames = false;  // `message` does not list `targets`
  bool suggestsFix = false;       // `help` recommends `morphlint fix`; read only if the violation is fixable
};

/// One reported cause. Its text contains names unescaped; each output format escapes them.
struct Diagnostic {
  std::string_view rule;
  Severity severity = Severity::Warning;
  std::string message;             // a headline: lower case, no full stop, names in backticks
  std::vector<std::string> notes;  // evidence, consequence and likely cause
  std::string help;                // the remedy

  std::optional<std::size_t> mesh, primitive;
  std::string meshName;
  std::vector<std::size_t> targets;  // the affected targets, worst first
  std::vector<std::string> targetNames;
  std::string pointer;

  std::vector<Index> vertices;     // affected vertices, as mesh indices, worst first
  std::vector<Vec3> points;        // their rest positions, added once all rules have run
  std::vector<TargetWeight> pose;  // weights that reproduce it; if empty, the first target at 1
  RepairParameters repairParameters;
  Fixable fixable = Fixable::No;
  Measures measures;
  std::optional<std::size_t> otherMesh;  // for a fault between two meshes
  Damage damage = Damage::None;
  std::string attribute;  // of the accessor at `pointer`, as the file spells it; else empty
  ViolationRegion region;
  std::vector<PoseSource> poseSources;  // parallel to `targets`; those past its end use `pose`
  TextContent content;
  bool isInReference = false;  // the reference has it too, so the conversion did not cause it

  /// Info states an observation, so it implies no damage.
  [[nodiscard]] Damage getDamage() const { return severity == Severity::Info ? Damage::None : damage; }
  [[nodiscard]] bool provesDamage() const { return severity == Severity::Error && damage != Damage::None; }

  /// Stores `value` in `measures` and returns it, for use in the message.
  template <typename Number>
  Number recordMeasure(const std::string& name, Number value) {
    measures[name] = static_cast<double>(value);
    return value;
  }

  /// Records `count` as the measure `vertices` and as the size of the region, and returns it.
  std::size_t recordVertexCount(std::size_t count) {
    region.vertexCount = count;
    return recordMeasure("vertices", count);
  }

  /// The target, if there is exactly one.
  [[nodiscard]] std::optional<std::size_t> soleTarget() const {
    return targets.size() == 1 ? std::optional(targets.front()) : std::nullopt;
  }
};

using Diagnostics = std::vector<Diagnostic>;

/// The worst damage that `diagnostics` attribute to one target.
inline Damage findDamage(const Diagnostics& diagnostics, std::size_t mesh, std::size_t target) {
  Damage worst = Damage::None;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.mesh == mesh && std::ranges::contains(diagnostic.targets, target))
      worst = std::max(worst, diagnostic.getDamage());
  }
  return worst;
}

/// The maximum size of `Diagnostic::vertices`.
inline constexpr std::size_t kMaxMarkedVertices = 2000;

// Keys that identify a diagnostic across re-exports: names, or the index ("#2") of an unnamed object.

/// Empty for a diagnostic about the whole file.
std::string getMeshKey(const Diagnostic& diagnostic);
std::vector<std::string> getTargetKeys(const Diagnostic& diagnostic);
/// "seam-tear Head: jawOpen and smile". The targets are sorted, since their ranking may change.
std::string getDiagnosticKey(const Diagnostic& diagnostic);

/// The target's name, or "#6" if it has none.
std::string getTargetKey(const Mesh& mesh, std::size_t target);

/// The option or input without which a rule reports nothing.
enum class Prerequisite {
  None,
  PartlyDeep,   // `--deep`, for some of its violations only
  Deep,         // `--deep`
  Expectation,  // a reference or a contract
  Engine,       // `--engine`
  Budget,       // a contract with a budget
};

/// A rule's constant metadata, defined beside its check. `rules`, `explain` and docs/rules.md print the
/// texts.
struct Rule {
  std::string_view id;
  Severity severity;  // the default; a check may override it
  Damage damage = Damage::None;
  std::string_view attribute;  // the delta attribute that it evaluates as a shape; else empty
  Prerequisite prerequisite = Prerequisite::None;
  RegionKind region = RegionKind::Listed;  // the default; a check may override it

  std::string_view summary;      // one line, without a full stop
  std::string_view impact;       // the visible effect, and its usual cause
  std::string_view detection;    // what is measured
  std::string_view limitations;  // similar valid assets that it accepts, and faults that it misses
  std::string_view remedy;

  /// Returns a diagnostic about the whole file, with the rule's id, default severity, damage and region.
  [[nodiscard]] Diagnostic createDiagnostic() const {
    return {.rule = id, .severity = severity, .damage = damage, .region = {.kind = region}};
  }
};

}  // namespace morphlint
