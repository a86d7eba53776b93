#include "comparison/comparison.hpp"

#include "geometry/pose/clip.hpp"

namespace morphlint {
namespace {

/// Sliders show two decimals.
constexpr double kDefaultWeightTolerance = 0.01;
/// A smaller weight is printed as 0%.
constexpr double kMinMixWeight = 0.005;
/// Fewer for a contract: a fingerprint has so few rows that three facial targets could fit almost any other.
constexpr std::size_t kMaxMixTerms = 8, kMaxContractMixTerms = 2;
/// Many terms overfit, so above kFewMixTerms the residual energy is multiplied by kManyTermsPenalty.
constexpr std::size_t kFewMixTerms = 3;
constexpr double kManyTermsPenalty = 20;

/// A new term must explain kMinMixGain of the residual energy, which an unrelated target does not do by
/// chance, and kNegligibleGain of the initial energy, to exceed rounding.
constexpr double kMinMixGain = 0.15, kNegligibleGain = 1e-4;
/// A target whose orthogonal component has a smaller energy fraction is a mix of those already chosen.
constexpr double kMinIndependentEnergy = 1e-6;

/// A target orthogonalized against those already chosen, and the weights of the targets that form it.
struct MixDirection {
  CountSketch sketch;
  std::array<double, kMaxMixTerms> weights{};
};

MixDirection computeOrthogonalDirection(const CountSketch& target, std::span<const MixDirection> chosen) {
  MixDirection direction{target};
  direction.weights[chosen.size()] = 1;
  for (const MixDirection& other : chosen) {
    const double coefficient = target.dot(other.sketch) / other.sketch.energy();
    direction.sketch.add(-coefficient, other.sketch);
    for (std::size_t term = 0; term < kMaxMixTerms; ++term)
      direction.weights[term] -= coefficient * other.weights[term];
  }
  return direction;
}

/// Greedily fits `sketch` as a weighted sum of up to `maxTerms` of `targets`, starting with `first`.
/// Orthogonal least squares: each iteration adds the target that reduces the residual most.
std::vector<TargetWeight> fitMix(CountSketch sketch, std::span<const CountSketch> targets,
                                 std::optional<std::size_t> first, std::size_t maxTerms) {
  std::vector<TargetWeight> terms;
  std::vector<MixDirection> chosen;
  const auto addTerm = [&](std::size_t target) {
    const MixDirection direction = computeOrthogonalDirection(targets[target], chosen);
    const double coefficient = sketch.dot(direction.sketch) / direction.sketch.energy();
    sketch.add(-coefficient, direction.sketch);
    terms.push_back({target, 0});
    for (std::size_t term = 0; term < terms.size(); ++term)
      terms[term].weight += coefficient * direction.weights[term];
    chosen.push_back(direction);
  };
  if (first && targets[*first].energy() > 0) addTerm(*first);

  const double negligible = kNegligibleGain * sketch.energy();
  while (terms.size() < maxTerms) {
    std::optional<std::size_t> best;
    double bestGain = std::max(negligible, kMinMixGain * sketch.energy());
    for (std::size_t target = 0; target < targets.size(); ++target) {
      const CountSketch orthogonal = computeOrthogonalDirection(targets[target], chosen).sketch;
      if (orthogonal.energy() <= kMinIndependentEnergy * targets[target].energy()) continue;
      const double gain = std::pow(sketch.dot(orthogonal), 2) / orthogonal.energy();
      if (gain <= bestGain) continue;
      best = target;
      bestGain = gain;
    }
    if (!best) break;
    addTerm(*best);
  }
  return terms;
}

}  // namespace

void WeightMismatches::compareDefault(std::size_t target, double expected, double actual,
                                      std::optional<std::size_t> node) {
  if (std::abs(expected - actual) >= kDefaultWeightTolerance)
    defaults.push_back({.target = target, .expected = expected, .actual = actual, .node = node});
}

std::optional<std::size_t> MeshComparison::findExpectedTarget(std::size_t index) const {
  const auto found = std::ranges::find(expected, index, &ExpectedTarget::index);
  if (found == expected.end()) return std::nullopt;
  return found - expected.begin();
}

// Merging meshes either concatenates their targets, or unifies them by name (by index if unnamed).
void MeshComparison::mergeExpectedTargets(std::span<const ExpectedMesh> links) {
  linkCount = links.size();
  merged = std::ranges::count_if(links, [](const ExpectedMesh& link) { return !link.targets.empty(); }) > 1;
  auto order = createIndices(links.size());
  std::ranges::sort(order, {}, [&](std::size_t link) { return links[link].index; });
  std::size_t total = 0;
  for (const ExpectedMesh& link : links) total += link.targets.size();
  const bool concatenated = total == mesh.targetCount();

  std::map<std::pair<std::string, std::size_t>, std::size_t> slots;
  for (const std::size_t link : order) {
    std::map<std::string, std::size_t> seen;
    for (std::size_t target = 0; target < links[link].targets.size(); ++target) {
      const ExpectedTarget& linkedTarget = links[link].targets[target];
      const std::pair key(linkedTarget.name, seen[linkedTarget.name]++);
      const std::size_t slot =
          concatenated ? expected.size() : slots.try_emplace(key, expected.size()).first->second;
      if (slot == expected.size()) expected.push_back(linkedTarget);
      expected[slot].sources.push_back({link, links[link].index, target});
    }
  }
}

std::vector<TargetWeight> MeshComparison::fitExpectedMix(const Deltas& rows, std::optional<std::size_t> first,
                                                         double maxResidualEnergy) const {
  std::call_once(sketched_, [&] {
    for (std::size_t target = 0; target < expected.size(); ++target)
      sketches_.emplace_back(getExpectedRows(target));
  });
  std::vector<TargetWeight> terms = fitMix(CountSketch(rows), sketches_, first,
                                           source == Source::Contract ? kMaxContractMixTerms : kMaxMixTerms);
  std::erase_if(terms, [](const TargetWeight& term) { return std::abs(term.weight) < kMinMixWeight; });
  Deltas residual = rows;
  for (const auto& [target, weight] : terms) residual = addScaled(residual, -weight, getExpectedRows(target));
  if (computeEnergy(residual) * (terms.size() > kFewMixTerms ? kManyTermsPenalty : 1) > maxResidualEnergy)
    terms.clear();
  return terms;
}

bool isIntact(const Mesh& mesh, std::size_t target, std::string_view attribute) {
  for (const VertexBlock& block : mesh.blocks) {
    if (block.count == 0 || block.omitsTargets) continue;
    if (block.targets.size() != mesh.targetCount()) return false;
    const auto accessor = block.targets[target].find(attribute);
    if (accessor == block.targets[target].end()) continue;
    if (!accessor->second.readable || accessor->second.count != block.count) return false;
  }
  const auto deltas = mesh.readDeltas(target, attribute);
  return std::ranges::all_of(
      deltas->scans, [](const ValueScan& scan) { return scan.nonFinite == 0 && scan.problem.empty(); });
}

std::string formatInstanceLabel(const Asset& asset, std::size_t node) {
  const std::string& name = asset.nodes[node].name;
  return name.empty() ? "node " + std::to_string(node) : '`' + name + '`';
}

std::vector<std::vector<double>> getInitialWeights(const Asset& asset) {
  std::vector<std::vector<double>> weights;
  for (const Mesh& mesh : asset.meshes) weights.emplace_back(mesh.weights).resize(mesh.targetCount());
  for (std::size_t node = asset.nodes.size(); node-- > 0;) {
    if (const auto mesh = asset.nodes[node].mesh) weights[*mesh] = getDefaultWeights(asset, node);
  }
  return weights;
}

std::vector<std::vector<WeightRange>> computePlayedRanges(const Asset& asset) {
  std::vector<std::vector<WeightRange>> ranges;
  for (const std::vector<double>& weights : getInitialWeights(asset))
    ranges.push_back(mapToVector(weights, [](double weight) { return WeightRange{weight, weight}; }));
  const std::vector<Clip> clips = createClips(asset);
  for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
    const std::optional<std::size_t>& mesh = asset.nodes[node].mesh;
    if (!mesh) continue;
    const std::vector<double> defaults = getDefaultWeights(asset, node);
    const auto extendRange = [&](std::size_t target, double weight) {
      WeightRange& range = ranges[*mesh][target];
      if (std::isfinite(weight)) range = {std::min(range.min, weight), std::max(range.max, weight)};
    };
    for (std::size_t target = 0; target < defaults.size(); ++target) extendRange(target, defaults[target]);
    for (const Clip& clip : clips) {
      const auto track = clip.weightTracks().find(node);
      if (track == clip.weightTracks().end()) continue;
      for (std::size_t target = 0; target < defaults.size(); ++target) {
        const Extremes extremes = track->second.computeExtremes(target);
        extendRange(target, extremes.min);
        extendRange(target, extremes.max);
      }
    }
  }
  return ranges;
}

}  // namespace morphlint
