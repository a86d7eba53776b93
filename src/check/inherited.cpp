#include "check/inherited.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "geometry/transforms.hpp"
#include "gltf/try_invoke.hpp"
#include "rules/diagnostic_helpers.hpp"

namespace morphlint {
namespace {

/// A fault is worse if a measure grows by this factor and by its margin, which requantisation does not cause.
constexpr double kWorseFactor = 1.25;

/// A measure that states the size of a fault.
struct MagnitudeMeasure {
  const char* name;
  int lengthExponent = 0;
  double margin = 0;          // relative to the mesh's size if `lengthExponent` is not 0
  bool isPercentile = false;  // a part of a split mesh may exceed the value of the whole
};

constexpr auto kMagnitudeMeasures = std::to_array<MagnitudeMeasure>({{"distance", 1, kNoticeableFraction},
                                                                     {"gap", 1, kNoticeableFraction},
                                                                     {"depth", 1, kNoticeableFraction},
                                                                     {"area", 2, 10 * kNoticeableFraction},
                                                                     {"degrees", 0, 5, true},
                                                                     {"weight"},
                                                                     {"others"},
                                                                     {"clips"},
                                                                     {"missing"}});

/// The absolute value of a number, or the length of a list of names.
std::optional<double> findMagnitude(const Diagnostic& diagnostic, const std::string& name) {
  const auto measure = diagnostic.measures.find(name);
  if (measure == diagnostic.measures.end()) return std::nullopt;
  if (const auto* names = std::get_if<std::vector<std::string>>(&measure->second))
    return static_cast<double>(names->size());
  const auto* number = std::get_if<double>(&measure->second);
  return number != nullptr ? std::optional(std::abs(*number)) : std::nullopt;
}

std::map<std::string_view, Stage> mapRulesToStages() {
  std::map<std::string_view, Stage> stages;
  Stage stage{};
#define STAGE(name) stage = Stage::name;
#define RULE(rule) stages[(rule).id] = stage;
#define RULE_CHECK(function, Input)
#include "rules/registry.def"
  return stages;
}

Stage getRuleStage(const Diagnostic& diagnostic) {
  static const std::map<std::string_view, Stage> kStages = mapRulesToStages();
  return kStages.at(diagnostic.rule);
}

/// Whether the rule of `diagnostic` applies to `reference` by itself, and its severity matters.
bool canBeInherited(const Diagnostic& diagnostic, const Asset& reference) {
  // An FBX shape needs no normals, so computing their deltas is the converter's job.
  if (reference.format == AssetFormat::Fbx && diagnostic.rule == kMissingNormalDeltas.id) return false;
  const Prerequisite prerequisite = getRule(diagnostic).prerequisite;
  return diagnostic.severity != Severity::Info && prerequisite != Prerequisite::Expectation &&
         prerequisite != Prerequisite::Budget;
}

/// Runs on the reference only the stages that can report the rules of `candidates`.
Diagnostics checkReferenceAlone(AssetAnalysis& analysis, const CheckOptions& options,
                                std::span<Diagnostic* const> candidates) {
  RuleOptions ruleOptions{.engine = options.deformation.engine,
                          .limits = options.loadOptions.limits,
                          .firstStage = Stage::Cost,
                          .lastStage = Stage::Structure};
  for (const Diagnostic* candidate : candidates) {
    const Prerequisite prerequisite = getRule(*candidate).prerequisite;
    const bool isDeep = options.collision.deep &&
                        (prerequisite == Prerequisite::Deep || prerequisite == Prerequisite::PartlyDeep);
    const Stage stage = getRuleStage(*candidate);
    ruleOptions.collision.deep |= isDeep;
    // The rules about shapes and poses skip the targets that earlier stages found damaged.
    const bool needsEarlierStages = isDeep || stage < Stage::Weights;
    ruleOptions.firstStage = std::min(ruleOptions.firstStage, needsEarlierStages ? Stage::Structure : stage);
    ruleOptions.lastStage = std::max({ruleOptions.lastStage, stage, isDeep ? Stage::Collision : stage});
  }
  const Asset& reference = *analysis.getReference();
  const auto companions = filterToVector(options.companions, [&](const std::filesystem::path& companion) {
    return !isSameFile(companion, analysis.asset().path);
  });
  if (companions.empty() || ruleOptions.lastStage < Stage::Collision)
    return runRules(AssetContext(reference), ruleOptions).diagnostics;

  LoadOptions load = options.loadOptions;
  load.full = true;
  const Asset character = mergeCompanionAssets(reference, companions, load);
  const AssetContext characterContext(character);
  ruleOptions.characterContext = &characterContext;
  return runRules(AssetContext(reference), ruleOptions).diagnostics;
}

/// Pairs the diagnostics of a file with those of its reference, by rule, paired mesh and paired targets.
class InheritanceMatcher {
 public:
  InheritanceMatcher(const Comparison& comparison, const Asset& reference, Diagnostics referenceDiagnostics)
      : comparison_(comparison), reference_(reference), partCounts_(reference.meshes.size()) {
    for (Diagnostic& diagnostic : referenceDiagnostics)
      originalsByKey_[{diagnostic.rule, getMeshScope(diagnostic, diagnostic.mesh)}].push_back(
          std::move(diagnostic));
    for (std::size_t mesh = 0; mesh < comparison.meshes.size(); ++mesh) {
      if (comparison.meshes[mesh] == nullptr) continue;
      for (const MeshIndex& source : listSourceMeshes(mesh)) ++partCounts_[source.value_or(0)];
    }
  }

  void mark(Diagnostic& diagnostic) {
    Originals originals = findOriginals(diagnostic);
    std::vector<std::size_t> newTargets;
    if (diagnostic.targets.empty()) {
      originals = takeOriginal(diagnostic, originals);
    } else {
      newTargets = filterToVector(diagnostic.targets, [&](std::size_t target) {
        return !lacksDeltasInReference(diagnostic, target) &&
               std::ranges::none_of(originals, [&](const Diagnostic* original) {
                 return hasTarget(*original, diagnostic, target);
               });
      });
      std::erase_if(originals, [&](const Diagnostic* original) {
        return std::ranges::none_of(
            diagnostic.targets, [&](std::size_t target) { return hasTarget(*original, diagnostic, target); });
      });
    }
    if (originals.empty() || isFromComparison(diagnostic)) return;
    if (!newTargets.empty()) {
      addNote(diagnostic, "the reference has this too, but not in {}",
              formatTargetLabels(comparison_.checked.asset.meshes[diagnostic.mesh.value_or(0)], newTargets));
    } else if (isWorse(diagnostic, originals)) {
      addNote(diagnostic, "the reference has this too, but it is smaller there");
    } else {
      addNote(diagnostic, "the reference has this too, so the conversion did not cause it");
      diagnostic.isInReference = true;
    }
  }

 private:
  using MeshIndex = std::optional<std::size_t>;
  using Originals = std::vector<const Diagnostic*>;

  /// Meshes that share a weight curve get one diagnostic, on whichever is first. So the rules about weights
  /// pair targets by name too, in any mesh.
  static bool spansMeshes(const Diagnostic& diagnostic) {
    return !diagnostic.targets.empty() && getRuleStage(diagnostic) == Stage::Weights;
  }

  static MeshIndex getMeshScope(const Diagnostic& diagnostic, MeshIndex mesh) {
    return spansMeshes(diagnostic) ? std::nullopt : mesh;
  }

  [[nodiscard]] const ReferenceMeshComparison* findMeshComparison(MeshIndex mesh) const {
    return mesh ? toReferenceComparison(comparison_.meshes[*mesh].get()) : nullptr;
  }

  /// The counterparts of `mesh`, which may be unset, or be a mesh of a `--with` file.
  [[nodiscard]] std::vector<MeshIndex> listSourceMeshes(MeshIndex mesh) const {
    if (!mesh) return {mesh};
    const std::size_t meshCount = comparison_.meshes.size();
    if (*mesh >= meshCount) return {*mesh - meshCount + reference_.meshes.size()};
    const ReferenceMeshComparison* compared = findMeshComparison(mesh);
    if (compared != nullptr)
      return mapToVector(compared->match.links(),
                         [](const MeshLink& link) { return MeshIndex(link.reference->mesh.index); });
    // The comparison pairs only morphed meshes, but weights may address one that has no targets.
    const Mesh& checked = comparison_.checked.asset.meshes[*mesh];
    if (checked.hasTargets()) return {};
    std::vector<MeshIndex> namesakes;
    for (const Mesh& source : reference_.meshes) {
      if (!source.hasTargets() && source.name == checked.name) namesakes.emplace_back(source.index);
    }
    return namesakes;
  }

  /// The reference's diagnostics of the same rule and meshes, with at least the severity of `diagnostic`.
  [[nodiscard]] Originals findOriginals(const Diagnostic& diagnostic) const {
    const std::vector<MeshIndex> otherMeshes = listSourceMeshes(diagnostic.otherMesh);
    Originals originals;
    for (const MeshIndex& mesh : listSourceMeshes(getMeshScope(diagnostic, diagnostic.mesh))) {
      const auto entry = originalsByKey_.find({diagnostic.rule, mesh});
      if (entry == originalsByKey_.end()) continue;
      for (const Diagnostic& original : entry->second) {
        if (original.severity >= diagnostic.severity && original.attribute == diagnostic.attribute &&
            std::ranges::contains(otherMeshes, original.otherMesh))
          originals.push_back(&original);
      }
    }
    return originals;
  }

  /// Whether `original` concerns a counterpart of `target`, which is in the mesh of `diagnostic`.
  [[nodiscard]] bool hasTarget(const Diagnostic& original, const Diagnostic& diagnostic,
                               std::size_t target) const {
    const ReferenceMeshComparison* mesh = findMeshComparison(diagnostic.mesh);
    const auto index = mesh != nullptr ? mesh->findExpectedTarget(target) : std::nullopt;
    if (!index) return false;
    const ExpectedTarget& expected = mesh->expected[*index];
    if (!expected.name.empty() && std::ranges::contains(original.targetNames, expected.name) &&
        spansMeshes(original))
      return true;
    return std::ranges::any_of(expected.sources, [&](const TargetSource& source) {
      return original.mesh == source.mesh && std::ranges::contains(original.targets, source.target);
    });
  }

  /// Missing deltas are listed from a threshold of rotation, which rounding can move a target across.
  [[nodiscard]] bool lacksDeltasInReference(const Diagnostic& diagnostic, std::size_t target) const {
    if (diagnostic.rule != kMissingNormalDeltas.id && diagnostic.rule != kMissingTangentDeltas.id)
      return false;
    const ReferenceMeshComparison* mesh = findMeshComparison(diagnostic.mesh);
    const auto index = mesh != nullptr ? mesh->findExpectedTarget(target) : std::nullopt;
    return index && !mesh->expected[*index].changed &&
           !mesh->hasReferenceAttribute(*index, getRule(diagnostic).attribute);
  }

  /// For a diagnostic without targets: at most one of `originals`, with the same kinds of measures. Each is
  /// taken once for a mesh, so that a further fault of the same rule is new.
  Originals takeOriginal(const Diagnostic& diagnostic, const Originals& originals) {
    Originals matches = filterToVector(originals, [&](const Diagnostic* original) {
      return original->targets.empty() && !takenOriginals_.contains({original, diagnostic.mesh}) &&
             std::ranges::includes(original->measures | std::views::keys,
                                   diagnostic.measures | std::views::keys);
    });
    const auto equal = std::ranges::find_if(
        matches, [&](const Diagnostic* original) { return !isWorse(diagnostic, {original}); });
    if (equal == matches.end()) return matches;
    takenOriginals_.emplace(*equal, diagnostic.mesh);
    return {*equal};
  }

  [[nodiscard]] bool isWorse(const Diagnostic& diagnostic, const Originals& originals) const {
    const ReferenceMeshComparison* mesh = findMeshComparison(diagnostic.mesh);
    const std::vector<MeshIndex> sourceMeshes = listSourceMeshes(diagnostic.mesh);
    // A change of the whole model's scale enlarges no fault.
    const double scale = mesh != nullptr ? computeMeanScale(mesh->match.links().front().worldChange()) : 1;
    const double size = mesh != nullptr ? mesh->size * mesh->context.metresPerUnit : 0;
    const bool isSplit = mesh != nullptr && partCounts_[sourceMeshes.front().value_or(0)] > 1;
    return std::ranges::any_of(kMagnitudeMeasures, [&](const MagnitudeMeasure& measure) {
      const std::optional<double> actual = findMagnitude(diagnostic, measure.name);
      std::optional<double> before;
      for (const Diagnostic* original : originals) {
        if (measure.lengthExponent == 0 || std::ranges::contains(sourceMeshes, original->mesh))
          before = std::max(before, findMagnitude(*original, measure.name));
      }
      if (!actual || !before || (measure.isPercentile && isSplit)) return false;
      const double margin = measure.lengthExponent == 0
                                ? measure.margin
                                : std::pow(measure.margin * size, measure.lengthExponent);
      return (*actual - margin) * std::pow(scale, measure.lengthExponent) > kWorseFactor * *before;
    });
  }

  /// The comparison reports changes under the ids of the rules about shapes too. Such a change is never
  /// inherited, even in a target that was already faulty, and the file alone does not give it.
  bool isFromComparison(const Diagnostic& diagnostic) {
    const Rule& rule = getRule(diagnostic);
    if (rule.attribute.empty() || rule.prerequisite != Prerequisite::None) return false;
    if (!standaloneDiagnostics_)
      standaloneDiagnostics_ = runRules(comparison_.checked, {.lastStage = Stage::Shading}).diagnostics;
    return std::ranges::none_of(*standaloneDiagnostics_, [&](const Diagnostic& other) {
      return other.mesh == diagnostic.mesh && other.rule == diagnostic.rule &&
             other.targets == diagnostic.targets && other.measures == diagnostic.measures;
    });
  }

  const Comparison& comparison_;
  const Asset& reference_;
  std::vector<std::size_t> partCounts_;  // by reference mesh: the checked meshes that were made from it
  std::map<std::pair<std::string_view, MeshIndex>, Diagnostics> originalsByKey_;  // by rule and mesh scope
  std::set<std::pair<const Diagnostic*, MeshIndex>> takenOriginals_;
  std::optional<Diagnostics> standaloneDiagnostics_;  // of the checked file without its reference
};

}  // namespace

std::set<std::size_t> inheritMeshNames(Asset& asset, const Comparison& comparison) {
  std::set<std::size_t> renamedMeshes;
  for (Mesh& mesh : asset.meshes) {
    const ReferenceMeshComparison* compared = toReferenceComparison(comparison.meshes[mesh.index].get());
    if (compared == nullptr || !mesh.name.empty()) continue;
    // A merged mesh is named after its largest morphed source, which does not depend on their order.
    const auto source = std::ranges::max_element(compared->match.links(), {}, [](const MeshLink& link) {
      const Mesh& candidate = link.reference->mesh;
      return std::tuple(!candidate.name.empty(), candidate.hasTargets(), candidate.vertexCount(),
                        std::string_view(candidate.name));
    });
    mesh.name = source->reference->mesh.name;
    if (!mesh.name.empty()) renamedMeshes.insert(mesh.index);
  }
  return renamedMeshes;
}

void markInheritedDiagnostics(AssetAnalysis& analysis, const CheckOptions& options,
                              Diagnostics& diagnostics) {
  const Comparison* comparison = analysis.getReferenceComparison();
  if (comparison == nullptr) return;
  const Asset& reference = *analysis.getReference();
  std::vector<Diagnostic*> candidates;
  for (Diagnostic& diagnostic : diagnostics) {
    if (canBeInherited(diagnostic, reference)) candidates.push_back(&diagnostic);
  }
  if (candidates.empty()) return;
  // If the reference exceeds a limit of the rules, each diagnostic keeps its severity.
  auto originals = tryInvoke([&] { return checkReferenceAlone(analysis, options, candidates); });
  if (!originals) return;
  InheritanceMatcher matcher(*comparison, reference, *std::move(originals));
  for (Diagnostic* candidate : candidates) matcher.mark(*candidate);
}

}  // namespace morphlint
