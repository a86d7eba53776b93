#include "base/name_parser.hpp"
#include "geometry/pose/deform.hpp"
#include "rules/shape/name_semantics.hpp"
#include "rules/tool_advice.hpp"
#include "rules/weight/weight_violation.hpp"

namespace morphlint {

constexpr Rule kCorrectiveWeight{
    .id = "corrective-weight",
    .severity = Severity::Warning,
    .summary = "A corrective's weight does not follow the targets that it corrects",
    .impact =
        "The combination shows uncorrected, or the correction shows on its own. glTF has no drivers, so a "
        "corrective that a driver moves in the modelling tool stays still unless it is baked into the clip.",
    .detection =
        "The corrective's weight against the product or minimum of its drivers, in defaults and at every "
        "key: an error where a contract states the rule. Without one, a warning for a target that is "
        "named after two or more others, such as `jawOpen_smile`, and fits neither rule.",
    .limitations =
        "Differences up to 0.05, or 0.25 for a corrective known only by its name, which may also play "
        "without any of its drivers. A rule that holds at the keys and drifts between them is only info, and "
        "so is an undeclared corrective that changes almost no pixel. "
        "Correctives that code sets at run time look like missing ones: allow this rule for them in the "
        "contract.",
    .remedy = "Bake the driver into the clip. In Blender, export with Always Sample Animations.",
};

namespace {

constexpr double kDeclaredCorrectiveTolerance = 0.05;
constexpr double kInferredCorrectiveTolerance = 0.25;
constexpr std::string_view kNameSeparators = "_+ ";
constexpr std::array<std::string_view, 4> kCorrectiveWords{"corrective", "Corrective", "corr", "combo"};
/// `parseDriverNames` is quadratic in the name's length.
constexpr std::size_t kMaxCorrectiveNameLength = 200;

/// Splits `name` into other targets' names, longest match first. Empty unless they cover all of it.
std::vector<std::size_t> parseDriverNames(std::string_view name, std::size_t self,
                                          const TargetsByName& targets) {
  std::vector<std::size_t> drivers;
  while (!name.empty()) {
    std::size_t end = name.size();
    for (;; end = name.find_last_of(kNameSeparators, end - 1)) {
      if (end == 0 || end == std::string_view::npos) return {};
      const auto found = targets.find(name.substr(0, end));
      if (found != targets.end() && found->second.front() != self) {
        drivers.push_back(found->second.front());
        break;
      }
      if (std::ranges::contains(kCorrectiveWords, name.substr(0, end))) break;
    }
    name.remove_prefix(std::min(end + 1, name.size()));
  }
  return drivers;
}

std::vector<Corrective> inferCorrectivesByName(const MeshContext& context) {
  const std::vector<std::string>& names = context.mesh.targetNames;
  TargetsByName targets = indexTargetNames(names);
  // Some exporters use indices as names, and `1_2` is then not a combination.
  std::erase_if(targets, [](const auto& entry) { return std::ranges::all_of(entry.first, isAsciiDigit); });
  std::vector<Corrective> found;
  for (std::size_t target = 0; target < names.size(); ++target) {
    if (names[target].size() > kMaxCorrectiveNameLength) continue;
    if (std::ranges::contains(context.resolvedContract.correctives, target, &Corrective::target)) continue;
    std::vector<std::size_t> drivers = parseDriverNames(names[target], target, targets);
    if (drivers.size() >= 2 && drivers[0] != drivers[1]) found.push_back({target, std::move(drivers)});
  }
  return found;
}

/// Unless `declared`, the activation is unknown, so any weight from the product to the minimum is accepted.
/// If no driver is active, a target such as `Blink_Smile` is probably an independent expression.
double computeCorrectiveError(const Corrective& corrective, bool declared,
                              const std::vector<double>& weights) {
  const double weight = weights[corrective.target], expected = corrective.computeWeight(weights);
  if (declared) return std::abs(weight - expected);
  if (std::ranges::all_of(corrective.drivers,
                          [&](std::size_t driver) { return weights[driver] < kWeightRuleTolerance; }))
    return 0;
  const double minWeight =
      Corrective{0, corrective.drivers, Corrective::Activation::Minimum}.computeWeight(weights);
  return std::abs(weight -
                  std::clamp(weight, std::min({expected, minWeight}), std::max({expected, minWeight, 0.0})));
}

std::vector<double> listTimesBetweenKeys(const WeightUse& use) {
  const std::vector<double> keys = use.keyTimes();
  std::vector<double> times;
  times.reserve(keys.size());
  for (std::size_t key = 1; key < keys.size(); ++key) times.push_back((keys[key - 1] + keys[key]) / 2);
  return times;
}

Diagnostic createCorrectiveWeightDiagnostic(const MeshContext& context, const Corrective& corrective,
                                            const MaxViolation& violation) {
  const Mesh& mesh = context.mesh;
  const std::vector<double> weights = violation.sampleWeights();
  Diagnostic diagnostic = createWeightDiagnostic(context, kCorrectiveWeight, {corrective.target}, violation);
  diagnostic.message =
      fmt::format("corrective {} is at {:.2g} {}, where its drivers require {:.2g}",
                  formatTargetLabel(mesh, corrective.target),
                  diagnostic.recordMeasure("weight", weights[corrective.target]), violation.formatLocation(),
                  diagnostic.recordMeasure("expected", corrective.computeWeight(weights)));
  addNote(diagnostic, "that is the {} of {}",
          corrective.activation == Corrective::Activation::Product ? "product" : "minimum",
          formatTargetWeights(mesh, corrective.drivers, weights, diagnostic));
  if (const double distance = violation.amount * computeMaxDeltaLength(*mesh.readDeltas(corrective.target));
      distance > 0) {
    addNote(diagnostic, "the surface is up to {} from the corrected shape",
            context.formatLength(distance, diagnostic));
  }
  diagnostic.help = fmt::format(
      "glTF has no drivers, so key the corrective or bake its driver{}; if code sets it at run time, allow "
      "`corrective-weight` for it in the contract",
      formatBlenderHint(context.asset, "Always Sample Animations"));
  return diagnostic;
}

void checkCorrectives(const MeshContext& context, std::span<const Corrective> correctives, bool declared,
                      std::span<const WeightUse> uses, Diagnostics& diagnostics) {
  const auto computeError = [&](const Corrective& corrective, const std::vector<double>& weights) {
    return computeCorrectiveError(corrective, declared, weights);
  };
  const auto keyErrors = findMaxViolations(correctives, uses, &WeightUse::keyTimes, computeError);
  // An inferred corrective is checked only at the keys.
  const auto midpointErrors =
      declared ? findMaxViolations(correctives, uses, listTimesBetweenKeys, computeError) : keyErrors;
  const double tolerance = declared ? kDeclaredCorrectiveTolerance : kInferredCorrectiveTolerance;
  for (const auto& [corrective, atKeys, betweenKeys] :
       std::views::zip(correctives, keyErrors, midpointErrors)) {
    if (std::max(atKeys.amount, betweenKeys.amount) <= tolerance) continue;
    if (context.resolvedContract.isAllowed(corrective.target, kCorrectiveWeight.id)) continue;
    Diagnostic& diagnostic = diagnostics.emplace_back(createCorrectiveWeightDiagnostic(
        context, corrective, atKeys.amount > tolerance ? atKeys : betweenKeys));
    if (atKeys.amount <= tolerance) {
      diagnostic.severity = Severity::Info;
      diagnostic.help = "the rule holds at the keys and drifts between them; sample the clip more densely";
    } else if (declared) {
      diagnostic.severity = Severity::Error;
    } else {
      addNote(diagnostic,
              "it is inferred to be a corrective from its name only; declare it in a contract to confirm");
      const std::vector<double> stored = atKeys.sampleWeights();
      std::vector<double> corrected = stored;
      corrected[corrective.target] = corrective.computeWeight(stored);
      lowerIfInvisible(diagnostic, compareWeightedPoses(context, stored, corrected).isVisible);
    }
  }
}

}  // namespace

void checkCorrectiveWeights(const MeshWeights& input, Diagnostics& diagnostics) {
  const auto& [context, uses] = input;
  checkCorrectives(context, context.resolvedContract.correctives, true, uses, diagnostics);
  checkCorrectives(context, inferCorrectivesByName(context), false, uses, diagnostics);
}

}  // namespace morphlint
