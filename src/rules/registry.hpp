#pragma once

#include <functional>
#include <set>

#include "analysis/context.hpp"
#include "base/error.hpp"
#include "base/results.hpp"
#include "geometry/pose/clip.hpp"

namespace morphlint {

// The inputs that a check may take, besides `AssetContext` and `MeshContext`. Each is derived on first use,
// and a check whose input concerns one mesh is called for each mesh.
struct MeshAccessors;     // structure/target_accessors.hpp
struct MeshProfile;       // shape/profile.hpp
struct ClassifiedMesh;    // shape/profile.hpp
struct PoseSearchResult;  // collision/context.hpp
/// One for each mesh that can be measured.
using MeshProfiles = std::vector<std::unique_ptr<MeshProfile>>;

struct Comparison;  // comparison/comparison.hpp
struct Engine;      // cost/engine.hpp

struct ComparisonInputs {
  /// Compares the file with its reference, then with its contract. An absent one is skipped.
  std::function<std::vector<const Comparison*>()> runComparisons;
  const AssetContext* context = nullptr;
  std::set<std::string> nameSets;
};

/// A mesh, with the defaults and clips that set its weights.
struct MeshWeights {
  const MeshContext& context;
  std::span<const WeightUse> uses;
};

/// The file's meshes, followed by those of the other files of the same character.
struct CharacterMeshes {
  const AssetContext& context;
};

struct EngineCheckInput {
  const MeshContext& context;
  std::span<const WeightUse> uses;
  const Engine& engine;
  bool namesRequired = false;
};

struct AssetCosts {
  const AssetContext& context;
  std::span<const MeshResult> meshes;
};

/// Groups of checks, in execution order.
enum class Stage { Structure, Positions, Redundancy, Shading, Comparison, Weights, Collision, Parts, Cost };

#define STAGE(name)
#define RULE(rule) extern const Rule rule;
#define RULE_CHECK(function, Input) void function(Input, Diagnostics&);
#include "rules/registry.def"

using RuleList = std::span<const Rule* const>;

RuleList getRules();
std::vector<std::string> listRuleIds();
/// Returns null if no rule has this `id`.
const Rule* findRule(std::string_view id);
inline const Rule& getRule(const Diagnostic& diagnostic) {
  return *findRule(diagnostic.rule);
}

Diagnostic createUnreadableDiagnostic(const InputError& error);

}  // namespace morphlint
