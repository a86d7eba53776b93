#include "conformance/diagnosis.hpp"

#include "base/parallel.hpp"
#include "conformance/bug_variants.hpp"
#include "conformance/fitting.hpp"

namespace morphlint::conformance {
namespace {

constexpr std::size_t kMaxSimultaneousBugs = 6;
/// Each bug is tried on this many large cases, and on the others only if it explains one.
constexpr std::size_t kMaxLargeProbes = 3;

/// Bugs in the order in which they apply.
using BugList = std::vector<const BugVariant*>;

/// The bugs found so far with one or two more, and the cases that they newly explain.
struct Extension {
  BugList bugs;
  std::vector<std::size_t> gainedCases;
};

struct NormalBug {
  const Cause* cause = nullptr;
  std::string_view description;  // completes "the importer …"
  NormalMorphing morphing;
};

/// Of those that explain the same number of cases, the first is the most specific.
std::vector<NormalBug> listNormalBugs() {
  constexpr std::string_view kSubtractsBase = "computes base + weight × (delta − base) for normals";
  constexpr std::string_view kAddsBase = "computes base + weight × (base + delta) for normals";
  return {{&kNormalsNotMorphed, "ignores the NORMAL deltas", {.ignoresDeltas = true}},
          {&kOmittedAttributeAsBase,
           "uses the base normals as the deltas of a target that omits NORMAL",
           {.omittedBaseFactor = 1}},
          {&kDeltasReadAsPositions, kSubtractsBase, {.baseFactor = -1}},
          {&kDeltasReadAsPositions, kSubtractsBase, {.baseFactor = -1, .omittedBaseFactor = -1}},
          {&kBaseAddedAgain, kAddsBase, {.baseFactor = 1}},
          {&kBaseAddedAgain, kAddsBase, {.baseFactor = 1, .omittedBaseFactor = 1}}};
}

bool isMinorShare(std::size_t part, std::size_t total) {
  return 5 * part < total;
}

ImporterModel buildModel(const BugList& bugs) {
  ImporterModel model;
  for (const BugVariant* bug : bugs) bug->apply(model);
  return model;
}

Simulation simulateObservation(const Observation& observation, const ImporterModel& model = {}) {
  return simulateCase(*observation.asset, *observation.entry, model);
}

/// Observation indices, the smallest case first.
std::vector<std::size_t> sortBySize(std::span<const Observation> observations) {
  std::vector<std::size_t> order = createIndices(observations.size());
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return observations[index].rowCount; });
  return order;
}

std::vector<std::size_t> listFittedLimits(std::span<const Observation> observations,
                                          const CoordinateSystem& system) {
  std::vector<std::size_t> limits;
  for (const Observation& observation : observations) {
    if (observation.hasCorrectPositions || observation.rowCount > kMaxFittedRows) continue;
    limits.push_back(countAppliedTargets(simulateObservation(observation), observation.result, system));
  }
  std::erase(limits, 0);
  return limits;
}

/// A greedy search, which adds one bug at a time, or two if none explains much alone.
class BugSearch {
 public:
  BugSearch(std::span<const Observation> observations, const CoordinateSystem& system)
      : observations_(observations),
        system_(system),
        variants_(listBugVariants(system, listFittedLimits(observations, system))),
        order_(sortBySize(observations)) {
    for (const std::size_t index : order_)
      (observations[index].hasCorrectPositions ? explained_ : unexplained_).push_back(index);
  }

  Diagnosis run() {
    const auto failureCount = static_cast<std::size_t>(
        std::ranges::count_if(unexplained_, [&](std::size_t index) { return isSmall(index); }));
    while (!unexplained_.empty() && bugs_.size() < kMaxSimultaneousBugs) {
      Extension best = selectExtension(listSingleExtensions());
      if (isMinorShare(best.gainedCases.size(), unexplained_.size())) {
        Extension pair = selectExtension(listPairExtensions());
        if (pair.gainedCases.size() > best.gainedCases.size()) best = std::move(pair);
      }
      if (best.gainedCases.empty()) break;
      acceptExtension(best, isMinorShare(best.gainedCases.size(), failureCount));
    }
    removeCoincidences();
    Diagnosis diagnosis;
    diagnosis.examples.resize(observations_.size());
    explainPositions(diagnosis);
    explainNormals(diagnosis);
    for (Explanation& explanation : diagnosis.explanations) sortUnique(explanation.observations);
    return diagnosis;
  }

 private:
  [[nodiscard]] bool isSmall(std::size_t index) const {
    return observations_[index].rowCount <= kMaxFittedRows;
  }

  /// The prediction of `model`, if it matches the result's positions.
  [[nodiscard]] std::optional<Prediction> reproduce(std::size_t index, const ImporterModel& model) const {
    const Observation& observation = observations_[index];
    const Simulation simulation = simulateObservation(observation, model);
    if (simulation.rows.size() != observation.rowCount) return std::nullopt;
    if (Prediction direct = predictPoints(simulation); observation.result.matchesPositions(direct, system_))
      return direct;
    for (const Fit fit : model.fits) {
      auto fitted = fitPrediction(fit, simulation, observation.result, system_);
      if (fitted && observation.result.matchesPositions(*fitted, system_)) return fitted;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool hasDifferentPositions(std::size_t index, const BugList& a, const BugList& b) const {
    const Prediction first = predictPoints(simulateObservation(observations_[index], buildModel(a)));
    const Prediction second = predictPoints(simulateObservation(observations_[index], buildModel(b)));
    const double tolerance = computeTolerance(first, system_);
    return !std::ranges::equal(first, second, [&](const PredictedPoint& left, const PredictedPoint& right) {
      return glm::distance(left.position, right.position) <= tolerance;
    });
  }

  [[nodiscard]] BugList appendBugs(const BugList& added) const {
    BugList bugs = bugs_;
    bugs.append_range(added);
    return bugs;
  }

  [[nodiscard]] BugList removeBug(const BugVariant* bug) const {
    return filterToVector(bugs_, [&](const BugVariant* other) { return other != bug; });
  }

  [[nodiscard]] std::vector<BugList> listSingleExtensions() const {
    std::vector<BugList> candidates;
    for (const BugVariant& variant : variants_) {
      if (std::ranges::contains(bugs_, &variant)) continue;
      candidates.push_back(appendBugs({&variant}));
      // Only edits of the weights depend on their order.
      if (buildModel(bugs_).weightEdits.empty() || buildModel({&variant}).weightEdits.empty()) continue;
      candidates.emplace_back(1, &variant).append_range(bugs_);
    }
    return candidates;
  }

  /// The pairs of bugs that together reproduce the smallest unexplained case.
  [[nodiscard]] std::vector<BugList> listPairExtensions() const {
    const std::size_t probe = unexplained_.front();
    if (!isSmall(probe)) return {};
    BugList relevant;
    for (const BugVariant& variant : variants_) {
      if (!buildModel({&variant}).fits.empty() || hasDifferentPositions(probe, bugs_, appendBugs({&variant})))
        relevant.push_back(&variant);
    }
    std::vector<BugList> candidates;
    for (const BugVariant* first : relevant) {
      for (const BugVariant* second : relevant) {
        if (first->cause == second->cause) continue;
        BugList bugs = appendBugs({first, second});
        if (reproduce(probe, buildModel(bugs))) candidates.push_back(std::move(bugs));
      }
    }
    return candidates;
  }

  /// All small unexplained cases, and a sample of the large ones.
  [[nodiscard]] std::vector<std::size_t> listProbes() const {
    std::vector<std::size_t> probes, large;
    for (const std::size_t index : unexplained_) (isSmall(index) ? probes : large).push_back(index);
    const std::size_t count = std::min(large.size(), kMaxLargeProbes);
    for (std::size_t sample = 1; sample <= count; ++sample)
      probes.push_back(large[sample * large.size() / count - 1]);
    return probes;
  }

  /// The unexplained cases that `bugs` reproduce. Empty if they fail to reproduce an explained case.
  [[nodiscard]] std::vector<std::size_t> findGainedCases(const BugList& bugs,
                                                         std::span<const std::size_t> probes) const {
    const ImporterModel model = buildModel(bugs);
    const auto isReproduced = [&](std::size_t index) { return reproduce(index, model).has_value(); };
    // Small cases reject most bugs, so they come before any large one.
    for (const bool small : {true, false}) {
      const auto isConsistent = [&](std::size_t index) {
        return isSmall(index) != small || isReproduced(index);
      };
      if (!std::ranges::all_of(explained_, isConsistent)) return {};
      if (small && std::ranges::none_of(probes, isReproduced)) return {};
    }
    return filterToVector(unexplained_, isReproduced);
  }

  /// The first of the `candidates` that explain the most cases.
  [[nodiscard]] Extension selectExtension(const std::vector<BugList>& candidates) const {
    const std::vector<std::size_t> probes = listProbes();
    std::vector<Extension> extensions(candidates.size());
    parallelFor(candidates.size(), [&](std::size_t index) {
      extensions[index] = {candidates[index], findGainedCases(candidates[index], probes)};
    });
    const auto countGained = [](const Extension& extension) { return extension.gainedCases.size(); };
    return extensions.empty() ? Extension() : std::ranges::max(extensions, {}, countGained);
  }

  void acceptExtension(const Extension& extension, bool isMinor) {
    for (const BugVariant* bug : extension.bugs) {
      if (isMinor && !std::ranges::contains(bugs_, bug)) minorBugs_.push_back(bug);
    }
    bugs_ = extension.bugs;
    explained_.append_range(extension.gainedCases);
    std::erase_if(unexplained_,
                  [&](std::size_t index) { return std::ranges::contains(extension.gainedCases, index); });
  }

  /// An unknown bug may resemble a known one in a few cases. So while failures remain unexplained, a bug that
  /// explains only a few is kept only if it has no fitted parameter, and every case that it changes confirms
  /// it.
  void removeCoincidences() {
    if (std::ranges::none_of(unexplained_, [&](std::size_t index) { return isSmall(index); })) return;
    for (const BugVariant* bug : std::views::reverse(minorBugs_)) {
      const BugList others = removeBug(bug);
      const auto isUnconfirmed = [&](std::size_t index) {
        return isSmall(index) && hasDifferentPositions(index, bugs_, others) &&
               !reproduce(index, buildModel(bugs_));
      };
      if (!buildModel({bug}).fits.empty() || std::ranges::any_of(order_, isUnconfirmed)) bugs_ = others;
    }
  }

  static void addExplanation(const Cause& cause, std::string_view description, std::size_t index,
                             Diagnosis& diagnosis) {
    std::vector<Explanation>& explanations = diagnosis.explanations;
    auto found = std::ranges::find(explanations, &cause, &Explanation::cause);
    if (found == explanations.end())
      found = explanations.insert(found, {&cause, std::string(description), {}});
    found->observations.push_back(index);
  }

  [[nodiscard]] Mismatch findLargestDeviation(std::size_t index, const Prediction& prediction) const {
    const Simulation correct = simulateObservation(observations_[index]);
    Mismatch largest;
    for (const PredictedPoint& point : prediction) {
      const DVec3 expected = correct.rows[point.row].computePosition();
      const double error = glm::distance(expected, point.position);
      if (point.isRequired && error > largest.error) largest = {point.row, expected, point.position, error};
    }
    largest.actual = observations_[index].result.findNearest(largest.actual, system_);
    return largest;
  }

  /// Attributes each failed case to the bugs without which it is not reproduced, or else to those that
  /// reproduce it alone.
  void explainPositions(Diagnosis& diagnosis) const {
    const ImporterModel model = buildModel(bugs_);
    std::vector<BugList> responsible(observations_.size());
    parallelFor(observations_.size(), [&](std::size_t index) {
      if (observations_[index].hasCorrectPositions || !std::ranges::contains(explained_, index)) return;
      const std::optional<Prediction> prediction = reproduce(index, model);
      if (!prediction) return;
      diagnosis.examples[index] = findLargestDeviation(index, *prediction);
      responsible[index] = filterToVector(
          bugs_, [&](const BugVariant* bug) { return !reproduce(index, buildModel(removeBug(bug))); });
      if (!responsible[index].empty()) return;
      responsible[index] = filterToVector(
          bugs_, [&](const BugVariant* bug) { return reproduce(index, buildModel({bug})).has_value(); });
    });
    for (const BugVariant* bug : bugs_) {
      for (std::size_t index = 0; index < observations_.size(); ++index) {
        if (std::ranges::contains(responsible[index], bug))
          addExplanation(*bug->cause, bug->description, index, diagnosis);
      }
    }
  }

  /// Whether `morphing` reproduces the normals of a case, and whether correct morphing does.
  struct NormalMatch {
    bool isTested = false, matchesBug = false, matchesCorrect = false;
  };

  /// A bug in the positions may or may not apply to the normals, so both are tried.
  [[nodiscard]] NormalMatch matchNormals(std::size_t index, const NormalMorphing& morphing) const {
    const Observation& observation = observations_[index];
    if (!observation.result.hasNormals()) return {};
    const ImporterModel model = buildModel(bugs_);
    const std::optional<Prediction> prediction = reproduce(index, model);
    if (!prediction) return {};
    std::vector<Simulation> simulations = {simulateObservation(observation)};
    if (!bugs_.empty()) simulations.push_back(simulateObservation(observation, model));
    const auto matches = [&](const NormalMorphing& tried) {
      return std::ranges::any_of(simulations, [&](const Simulation& simulation) {
        return !observation.result.findNormalMismatch(*prediction, simulation, tried, system_);
      });
    };
    return {true, matches(morphing), observation.hasCorrectNormals || matches(NormalMorphing())};
  }

  /// Returns the cases whose normals only `morphing` reproduces, unless the other cases outweigh them.
  [[nodiscard]] std::vector<std::size_t> findNormalBugCases(const NormalMorphing& morphing) const {
    std::vector<std::size_t> gained;
    std::size_t unmatchedCount = 0;
    for (const bool small : {true, false}) {
      const auto group = filterToVector(order_, [&](std::size_t index) { return isSmall(index) == small; });
      std::vector<NormalMatch> matches(group.size());
      parallelFor(group.size(),
                  [&](std::size_t item) { matches[item] = matchNormals(group[item], morphing); });
      for (const auto& [index, match] : std::views::zip(group, matches)) {
        if (match.matchesCorrect && !match.matchesBug) return {};
        if (match.matchesBug && !match.matchesCorrect) gained.push_back(index);
        if (match.isTested && !match.matchesBug) ++unmatchedCount;
      }
      if (unmatchedCount > gained.size()) return {};
    }
    return gained;
  }

  void explainNormals(Diagnosis& diagnosis) const {
    if (std::ranges::all_of(observations_, &Observation::hasCorrectNormals)) return;
    const std::vector<NormalBug> candidates = listNormalBugs();
    const auto gained =
        mapToVector(candidates, [&](const NormalBug& bug) { return findNormalBugCases(bug.morphing); });
    const auto best = std::ranges::max_element(gained, {}, std::ranges::size);
    const NormalBug& bug = candidates[static_cast<std::size_t>(best - gained.begin())];
    for (const std::size_t index : *best) addExplanation(*bug.cause, bug.description, index, diagnosis);
  }

  std::span<const Observation> observations_;
  CoordinateSystem system_;
  std::vector<BugVariant> variants_;
  std::vector<std::size_t> order_, explained_, unexplained_;
  BugList bugs_, minorBugs_;
};

}  // namespace

CoordinateSystem inferCoordinateSystem(std::span<const Observation> observations) {
  // Large cases vote only if there are no small ones: the default kit is asymmetric, and decides quickly.
  constexpr std::size_t kMaxLargeVoters = 8, kMaxSystems = 8;
  std::vector<std::pair<const ResultMatcher*, Prediction>> voters;
  for (const std::size_t index : sortBySize(observations)) {
    const Observation& observation = observations[index];
    if (observation.rowCount > kMaxFittedRows && voters.size() >= kMaxLargeVoters) break;
    voters.emplace_back(&observation.result, predictPoints(simulateObservation(observation)));
  }
  std::vector<CoordinateSystem> systems(1);
  for (const auto& [result, prediction] : voters) {
    const auto matches = [&](const CoordinateSystem& system) {
      return result->matchesPositions(prediction, system);
    };
    if (systems.size() == kMaxSystems || std::ranges::any_of(systems, matches)) continue;
    if (const auto fitted = result->fitCoordinateSystem(prediction)) systems.push_back(*fitted);
  }
  return *std::ranges::max_element(systems, {}, [&](const CoordinateSystem& system) {
    return std::ranges::count_if(
        voters, [&](const auto& voter) { return voter.first->matchesPositions(voter.second, system); });
  });
}

Diagnosis diagnoseFailures(std::span<const Observation> observations, const CoordinateSystem& system) {
  return BugSearch(observations, system).run();
}

}  // namespace morphlint::conformance
