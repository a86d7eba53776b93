#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostic.hpp"

namespace morphlint {

// A contract's declarations, resolved to the indices of the file being checked.

/// A closed interval of one target's weight: either permitted by a contract, or measured from default
/// weights and clips.
struct WeightRange {
  double min = 0;
  double max = 1;
};

struct ResolvedTargetContract {
  WeightRange range;  // the permitted weights
  bool rangeDeclared = false;
  std::vector<std::string> allowedRules;  // ids of the rules that are suppressed for this target
};

/// Targets whose weights sum to at most 1, which permits a crossfade between them.
struct ExclusiveGroup {
  std::string name;
  std::vector<std::size_t> targets;  // no target is in two groups
};

/// A target whose weight is the product or the minimum of the weights of `drivers`.
struct Corrective {
  enum class Activation { Product, Minimum };
  std::size_t target = 0;
  std::vector<std::size_t> drivers;
  Activation activation = Activation::Product;

  [[nodiscard]] double computeWeight(const std::vector<double>& weights) const {
    double weight = 1;
    for (const std::size_t driver : drivers) {
      weight =
          activation == Activation::Product ? weight * weights[driver] : std::min(weight, weights[driver]);
    }
    return weight;
  }
};

struct NamedPose {
  std::string name;
  std::vector<TargetWeight> weights;
};

struct Budget {
  std::optional<std::uint64_t> targets, activeTargets, vertices, storedBytes, gpuBytes;
};

struct ResolvedMeshContract {
  std::vector<ResolvedTargetContract> targets;  // one for each target
  std::vector<ExclusiveGroup> exclusive;
  std::vector<Corrective> correctives;
  std::vector<NamedPose> poses;
  Budget budget;

  [[nodiscard]] bool isAllowed(std::size_t target, std::string_view rule) const {
    return std::ranges::contains(targets[target].allowedRules, rule);
  }
};

struct ResolvedContract {
  std::vector<ResolvedMeshContract> meshes;  // by mesh index; missing entries get the defaults
  Budget budget;                             // for the whole file
};

}  // namespace morphlint
