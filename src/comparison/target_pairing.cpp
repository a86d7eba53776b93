#include <map>
#include <set>

#include "base/name_parser.hpp"
#include "base/parallel.hpp"
#include "comparison/comparison.hpp"

namespace morphlint {
namespace {

/// Similarity of unnamed target lists. An unequal count is weak evidence, and does not exclude a match.
constexpr double kEqualCountSimilarity = 0.5, kUnequalCountSimilarity = 0.1;

bool hasNamedTarget(std::span<const std::string> names) {
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (isNamed(names[index], index)) return true;
  }
  return false;
}

/// Sketch similarities: the minimum for a full comparison, and for an edited version of the same target. A
/// target scaled to 40% is just below the latter.
constexpr double kMinCandidateSimilarity = 0.5, kMinRelatedSimilarity = 0.7;
constexpr std::size_t kMaxFullComparisons = 4;
/// The cosine above which two targets move the same region in the same direction.
constexpr double kSameDirectionCosine = 0.5;
/// Equal shapes have nearly equal keys, so only this many on each side of a key are searched first.
constexpr std::size_t kKeySearchRadius = 32;
/// After remeshing, a fingerprint can also match a similar shape. So a name match above kCloseMismatch is
/// replaced by a target that fits better by this factor and margin.
constexpr double kCloseMismatch = 0.5, kBetterMatchFactor = 3, kBetterMatchMargin = 0.1;

/// Pairs targets in passes of decreasing confidence, each on the targets that are still unpaired.
class TargetPairer {
 public:
  explicit TargetPairer(MeshComparison& comparison)
      : comparison_(comparison),
        expected_(comparison.expected),
        names_(comparison.mesh.targetNames),
        nameMatches_(findNames(comparison.expectedNames(), names_, true)),
        mismatches_(expected_.size(), std::numeric_limits<double>::infinity()),
        unpairedIndices_(std::from_range, createIndices(names_.size())) {}

  void run() && {
    pairCloseNameMatches();
    if (!listUnpairedTargets().empty() && !unpairedIndices_.empty()) {
      computeUnpairedSketches();
      if (comparison_.coarser) pairRelatedNameMatches();
      pairLooseNameMatches();
      pairEqualShapes();
      pairChangedNameMatches();
      pairRespelledNames();
      pairRelatedShapes();
      pairByOrder();
    }
    markMisnamed();
    comparison_.added.assign(unpairedIndices_.begin(), unpairedIndices_.end());
  }

 private:
  struct Summary {
    CountSketch sketch;
    bool moves = false;
  };

  [[nodiscard]] std::vector<std::size_t> listUnpairedTargets() const {
    return filterIndices(expected_.size(), [&](std::size_t target) { return !expected_[target].index; });
  }

  [[nodiscard]] bool isEitherUnnamed(std::size_t target, std::size_t index) const {
    return !isNamed(expected_[target].name, target) || !isNamed(names_[index], index);
  }
  [[nodiscard]] bool hasCompatibleName(std::size_t index, std::size_t target) const {
    return names_[index] == expected_[target].name || isEitherUnnamed(target, index);
  }

  void pair(std::size_t target, std::size_t index, bool changed) {
    expected_[target].index = index;
    expected_[target].changed = changed;
    unpairedIndices_.erase(index);
    if (!byKey_.empty()) byKey_.erase({actual_[index].sketch.key(), index});
  }

  void pairCloseNameMatches() {
    parallelFor(expected_.size(), [&](std::size_t target) {
      ExpectedTarget& expected = expected_[target];
      const TargetRows rows = comparison_.getExpectedRows(target);
      expected.peak = rows.peak;
      expected.moves = !expected.hasShape || rows.peak > comparison_.visibilityThreshold();
      const auto index = nameMatches_[target];
      if (!index || (!expected.hasShape && !hasCompatibleName(*index, target))) return;
      mismatches_[target] =
          comparison_.compareRows(*index, comparison_.getActualRows(*index), target, rows).mismatch;
      if (mismatches_[target] < kCloseMismatch || !comparison_.isReadable(*index, target, kPosition))
        expected.index = index;
    });
    for (std::size_t target = 0; target < expected_.size(); ++target) {
      if (const auto index = expected_[target].index) pair(target, *index, mismatches_[target] > 1);
    }
  }

  void computeUnpairedSketches() {
    actual_.resize(names_.size());
    sketches_.resize(expected_.size());
    const std::vector<std::size_t> remaining(unpairedIndices_.begin(), unpairedIndices_.end()),
        unpaired = listUnpairedTargets();
    parallelFor(remaining.size(), [&](std::size_t i) {
      const TargetRows rows = comparison_.getActualRows(remaining[i]);
      actual_[remaining[i]] = {CountSketch(rows), rows.peak > comparison_.visibilityThreshold()};
    });
    parallelFor(unpaired.size(), [&](std::size_t i) {
      sketches_[unpaired[i]] = CountSketch(comparison_.getExpectedRows(unpaired[i]));
    });
    for (const std::size_t index : remaining) byKey_.emplace(actual_[index].sketch.key(), index);
  }

  /// Unpaired targets within `searchRadius` of the key of `target`, by descending similarity.
  [[nodiscard]] std::vector<std::size_t> findSimilarTargets(std::size_t target, double minSimilarity,
                                                            std::size_t searchRadius) const {
    if (sketches_[target].energy() == 0) return {};
    auto first = byKey_.lower_bound({sketches_[target].key(), 0}), last = first;
    for (std::size_t n = 0; n < searchRadius && first != byKey_.begin(); ++n) --first;
    for (std::size_t n = 0; n < searchRadius && last != byKey_.end(); ++n) ++last;
    std::vector<std::pair<double, std::size_t>> ranked;
    for (; first != last; ++first) {
      const double similarity = sketches_[target].computeSimilarity(actual_[first->second].sketch);
      if (similarity >= minSimilarity) ranked.emplace_back(-similarity, first->second);
    }
    std::ranges::sort(ranked);
    return ranked | std::views::take(kMaxFullComparisons) | std::views::values |
           std::ranges::to<std::vector>();
  }

  [[nodiscard]] std::optional<std::size_t> findShape(std::size_t target, double mismatch,
                                                     std::size_t searchRadius) const {
    for (const std::size_t index : findSimilarTargets(target, kMinCandidateSimilarity, searchRadius)) {
      if (comparison_.compare(index, target).mismatch <= mismatch) return index;
    }
    return std::nullopt;
  }

  /// Simplification blurs similar shapes, so a name match is rejected only if its shape is unrelated.
  void pairRelatedNameMatches() {
    for (const std::size_t target : listUnpairedTargets()) {
      const auto index = nameMatches_[target];
      if (!index || !hasCompatibleName(*index, target)) continue;
      const CountSketch &expected = sketches_[target], &actual = actual_[*index].sketch;
      if (expected.dot(actual) > kSameDirectionCosine * std::sqrt(expected.energy() * actual.energy()) ||
          !findShape(target, kCloseMismatch, names_.size()))
        pair(target, *index, mismatches_[target] > 1);
    }
  }

  void pairLooseNameMatches() {
    for (const std::size_t target : listUnpairedTargets()) {
      const auto index = nameMatches_[target];
      const double maxMismatch = mismatches_[target] / kBetterMatchFactor - kBetterMatchMargin;
      if (index && mismatches_[target] <= 1 && !findShape(target, maxMismatch, kKeySearchRadius))
        pair(target, *index, false);
    }
  }

  void pairEqualShapes() {
    for (const std::size_t searchRadius : {kKeySearchRadius, names_.size()}) {
      for (const std::size_t target : listUnpairedTargets()) {
        if (const auto index = findShape(target, 1, searchRadius)) pair(target, *index, false);
      }
      if (names_.size() <= searchRadius) break;
    }
  }

  void pairChangedNameMatches() {
    for (const std::size_t target : listUnpairedTargets()) {
      const auto index = nameMatches_[target];
      if (index && unpairedIndices_.contains(*index) && hasCompatibleName(*index, target))
        pair(target, *index, mismatches_[target] > 1);
    }
  }

  /// A name that differs only in its namespace, case or punctuation outweighs a similar shape.
  void pairRespelledNames() {
    std::multimap<std::string, std::size_t> bySpelling;
    for (const std::size_t index : unpairedIndices_)
      bySpelling.emplace(normalizeLocalName(names_[index]), index);
    for (const std::size_t target : listUnpairedTargets()) {
      const ExpectedTarget& expected = expected_[target];
      if (!expected.hasShape || !isNamed(expected.name, target)) continue;
      for (const std::string& spelling : {normalizeName(expected.name), normalizeLocalName(expected.name)}) {
        if (spelling.empty() || bySpelling.count(spelling) != 1) continue;
        const std::size_t index = bySpelling.extract(spelling).mapped();
        pair(target, index, comparison_.compare(index, target).mismatch > 1);
        break;
      }
    }
  }

  void pairRelatedShapes() {
    for (const std::size_t target : listUnpairedTargets()) {
      const auto related = findSimilarTargets(target, kMinRelatedSimilarity, names_.size());
      if (!related.empty()) pair(target, related.front(), true);
    }
  }

  /// Pairs empty targets, and unnamed ones, by their order after the previous paired target.
  void pairByOrder() {
    std::size_t next = 0;
    for (std::size_t target = 0; target < expected_.size(); ++target) {
      const bool moves = expected_[target].moves;
      if (!expected_[target].index && unpairedIndices_.contains(next) && moves == actual_[next].moves &&
          (!moves || isEitherUnnamed(target, next))) {
        pair(target, next, moves);
      }
      if (const auto index = expected_[target].index) next = *index + 1;
    }
    // An empty target whose name now labels another shape was swapped with an empty checked target.
    for (const std::size_t target : listUnpairedTargets()) {
      if (expected_[target].moves || !nameMatches_[target]) continue;
      const auto empty =
          std::ranges::find_if(unpairedIndices_, [&](std::size_t index) { return !actual_[index].moves; });
      if (empty != unpairedIndices_.end()) pair(target, *empty, false);
    }
  }

  void markMisnamed() {
    std::set<std::string_view> known;
    for (std::size_t target = 0; target < expected_.size(); ++target) {
      if (isNamed(expected_[target].name, target)) known.insert(expected_[target].name);
    }
    for (ExpectedTarget& expected : expected_) {
      const auto index = expected.index;
      expected.misnamed = index && names_[*index] != expected.name && known.contains(names_[*index]);
    }
  }

  MeshComparison& comparison_;
  std::vector<ExpectedTarget>& expected_;
  const std::vector<std::string>& names_;
  // By expected target: the checked target of the same name, its mismatch, and the expected sketch.
  const std::vector<std::optional<std::size_t>> nameMatches_;
  std::vector<double> mismatches_;
  std::vector<CountSketch> sketches_;
  std::vector<Summary> actual_;                     // by checked target
  std::set<std::size_t> unpairedIndices_;           // checked targets
  std::set<std::pair<double, std::size_t>> byKey_;  // the same, by their sketches' keys
};

}  // namespace

bool isNamed(std::string_view name, std::size_t index) {
  return !name.empty() && name != std::to_string(index);
}

std::vector<std::optional<std::size_t>> findNames(std::span<const std::string> expected,
                                                  std::span<const std::string> names, bool allowRenamed) {
  std::multimap<std::string_view, std::size_t> unclaimed;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (isNamed(names[index], index)) unclaimed.emplace(names[index], index);
  }
  std::vector<std::optional<std::size_t>> found(expected.size());
  std::vector<bool> claimed(names.size());
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const auto first = unclaimed.lower_bound(expected[index]);
    if (first == unclaimed.end() || first->first != expected[index]) continue;
    found[index] = first->second;
    claimed[first->second] = true;
    unclaimed.erase(first);
  }
  for (std::size_t index = 0; index < expected.size() && expected.size() == names.size(); ++index) {
    const bool bothNamed = isNamed(expected[index], index) && isNamed(names[index], index);
    if (!found[index] && !claimed[index] && (allowRenamed || !bothNamed)) found[index] = index;
  }
  return found;
}

double computeNameSimilarity(std::span<const std::string> expected, std::span<const std::string> names) {
  if (!hasNamedTarget(expected) || !hasNamedTarget(names))
    return expected.size() == names.size() ? kEqualCountSimilarity : kUnequalCountSimilarity;
  const auto shared =
      std::ranges::count_if(findNames(expected, names), [](const auto& at) { return at.has_value(); });
  return static_cast<double>(shared) / static_cast<double>(std::max(expected.size(), names.size()));
}

void pairTargets(MeshComparison& comparison) {
  TargetPairer(comparison).run();
}

}  // namespace morphlint
