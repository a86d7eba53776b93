#include "rules/shape/profile.hpp"

namespace morphlint {

constexpr Rule kTargetOrder{
    .id = "target-order",
    .severity = Severity::Error,
    .damage = Damage::Shape,
    .attribute = kPosition,
    .summary = "Data is under the wrong index or name, in the mesh or in one primitive",
    .impact =
        "A weight drives a shape that does not match its name: the wrong eye blinks, or one material moves "
        "without the other. A tool sorted or dropped targets and left names and weights as they were.",
    .detection =
        "Two primitives separate along their border and close again under a permutation. Left and right "
        "targets lie on the opposite sides to the other pairs, or their mirror images are under other names. "
        "An eye target and a mouth target are swapped. Two lists of names disagree. Against a reference or "
        "contract, each shape is found where it now is.",
    .limitations =
        "A rig that is mirrored throughout, asymmetric sculpts, and names of directions such as `jawLeft`. "
        "Without left and right names or a border, order shows only against a reference or contract.",
    .remedy =
        "Rename or reorder the shape keys in the source. `morphlint fix` undoes a swap between "
        "primitives, and restores any order from a reference or contract."};

namespace {

constexpr std::size_t kBorderSamples = 256, kMaxComparedTargets = 512;

using Permutation = std::vector<std::size_t>;

/// Position deltas by target and border vertex, in one block and in the adjacent blocks.
struct BorderDeltas {
  std::vector<Index> vertices;
  std::vector<std::vector<Vec3>> blockDeltas, neighbourDeltas;

  /// The squared gap if the block used target `source` where its neighbours use `target`.
  [[nodiscard]] double computeSquaredGap(std::size_t source, std::size_t target) const {
    return std::transform_reduce(blockDeltas[source].begin(), blockDeltas[source].end(),
                                 neighbourDeltas[target].begin(), 0.0, std::plus(),
                                 [](const Vec3& a, const Vec3& b) { return getSquaredLength(a - b); });
  }
};

/// The vertices of one block that lie on a border, each with a copy from another block.
using Border = std::vector<std::pair<Index, Index>>;

/// By block.
std::vector<Border> findBorders(const MeshProfile& profile) {
  const Mesh& mesh = profile.mesh;
  std::vector<Border> borders(mesh.blocks.size());
  for (std::size_t point = 0; point < profile.topology.pointVertices.size(); ++point) {
    const std::span<const Index> copies = profile.topology.pointVertices[point];
    if (copies.size() < 2 || mesh.findBlockIndex(copies.front()) == mesh.findBlockIndex(copies.back()))
      continue;
    std::size_t previous = mesh.blocks.size();
    for (const Index copy : copies) {
      const std::size_t block = mesh.findBlockIndex(copy);
      if (std::exchange(previous, block) != block)
        borders[block].emplace_back(copy, copy == copies.front() ? copies.back() : copies.front());
    }
  }
  return borders;
}

BorderDeltas sampleBorderDeltas(const Mesh& mesh, const Border& border) {
  BorderDeltas samples;
  const std::size_t stride = border.size() / kBorderSamples + 1;
  for (std::size_t i = 0; i < border.size(); i += stride) samples.vertices.push_back(border[i].first);
  std::vector<Index> bothSides = samples.vertices;
  for (std::size_t i = 0; i < border.size(); i += stride) bothSides.push_back(border[i].second);
  for (std::size_t target = 0; target < mesh.targetCount(); ++target) {
    const std::vector<Vec3> deltas = mesh.deltaSource->samplePositions(target, bothSides);
    const auto middle = deltas.begin() + std::ssize(samples.vertices);
    samples.blockDeltas.emplace_back(deltas.begin(), middle);
    samples.neighbourDeltas.emplace_back(middle, deltas.end());
  }
  return samples;
}

struct BorderPermutation {
  std::size_t block = 0;
  Permutation source;
  double closedGap = 0;  // sum of the squared gaps that it closes
  bool unique = true;
  std::vector<Index> vertices;
};

std::optional<Permutation> findClosingCyclicShift(const BorderDeltas& samples, double openGap) {
  const std::size_t count = samples.blockDeltas.size();
  for (std::size_t shift = 1; shift < count; ++shift) {
    Permutation source(count);
    double gap = 0;
    for (std::size_t target = 0; target < count && gap < 0.01 * openGap; ++target)
      gap += samples.computeSquaredGap(source[target] = (target + shift) % count, target);
    if (gap < 0.01 * openGap) return source;
  }
  return std::nullopt;
}

/// Assigns each of `tornTargets` a source that closes its gap, and keeps only complete cycles: lips that open
/// have no such match.
void findClosingCycles(const BorderDeltas& samples, const std::vector<std::size_t>& tornTargets,
                       BorderPermutation& candidate) {
  Permutation assignment = candidate.source;
  std::vector<bool> assigned(assignment.size());
  for (const std::size_t target : tornTargets) {
    std::vector<std::size_t> matches = tornTargets;
    const double initialGap = samples.computeSquaredGap(target, target);
    std::erase_if(matches, [&](std::size_t source) {
      return samples.computeSquaredGap(source, target) > 0.01 * initialGap;
    });
    candidate.unique = candidate.unique && matches.size() <= 1;
    std::erase_if(matches, [&](std::size_t source) { return assigned[source]; });
    if (!matches.empty()) assigned[assignment[target] = matches.front()] = true;
  }
  for (const std::size_t start : tornTargets) {
    std::size_t current = assignment[start];
    while (current != start && assignment[current] != current) current = assignment[current];
    if (current == start) candidate.source[start] = assignment[start];
  }
}

BorderPermutation findBorderPermutation(const MeshProfile& profile, std::size_t block,
                                        const BorderDeltas& samples) {
  BorderPermutation candidate{
      .block = block, .source = createIndices(profile.targets.size()), .vertices = samples.vertices};
  std::vector<std::size_t> tornTargets;
  const double minSquaredGap = std::pow(computeMinVisibleGap(profile.topology), 2);
  double openGap = 0;
  for (const std::size_t target : candidate.source) {
    const double gap = samples.computeSquaredGap(target, target);
    if (profile.targets[target].diagnosed || gap < minSquaredGap) continue;
    tornTargets.push_back(target);
    openGap += gap;
  }
  if (tornTargets.size() < 2) return candidate;
  if (auto shift = tornTargets.size() > 2 ? findClosingCyclicShift(samples, openGap) : std::nullopt) {
    candidate.source = std::move(*shift);
  } else {
    findClosingCycles(samples, tornTargets, candidate);
  }
  for (const std::size_t target : tornTargets)
    candidate.closedGap += candidate.source[target] != target ? samples.computeSquaredGap(target, target) : 0;
  return candidate;
}

std::vector<std::size_t> listPermutedTargets(const Permutation& source) {
  std::vector<std::size_t> permuted = createIndices(source.size());
  std::erase_if(permuted, [&](std::size_t target) { return source[target] == target; });
  return permuted;
}

/// The permutation from `names` to `expected`, if they are the same distinct names in a different order.
std::optional<Permutation> findNamePermutation(const std::vector<std::string>& names,
                                               const std::vector<std::string>& expected) {
  if (names == expected || names.size() != expected.size()) return std::nullopt;
  TargetsByName unmatched = indexTargetNames(names);
  Permutation source;
  for (const std::string& name : expected) {
    const auto entry = unmatched.extract(name);
    if (name.empty() || !entry) return std::nullopt;
    source.push_back(entry.mapped().front());
  }
  return source;
}

/// The target names in the block's POSITION accessors, then those in its primitive's extras.
std::vector<std::vector<std::string>> collectBlockNameLists(const Mesh& mesh, const VertexBlock& block) {
  std::vector<std::vector<std::string>> lists(1);
  for (const AccessorMap& target : block.targets) {
    const auto position = target.find(kPosition);
    lists.front().push_back(position == target.end() ? "" : position->second.name);
  }
  const std::string pointer =
      fmt::format("/meshes/{}/primitives/{}/extras/targetNames", mesh.index, block.primitives.front());
  const auto nameList = std::ranges::find(mesh.nameLists, pointer, &NameList::pointer);
  if (nameList != mesh.nameLists.end()) lists.push_back(nameList->names);
  return lists;
}

}  // namespace

void checkBorderOrder(MeshProfile& profile, Diagnostics& diagnostics) {
  const Mesh& mesh = profile.mesh;
  const std::vector<std::size_t> splittingTargets =
      profile.filterTargets([](const TargetProfile& target) { return target.seams.splitCount > 0; });
  if (mesh.blocks.size() < 2 || splittingTargets.empty() || mesh.targetCount() > kMaxComparedTargets) return;

  std::vector<BorderPermutation> candidates;
  const auto borders = findBorders(profile);
  for (std::size_t block = 0; block < borders.size(); ++block) {
    if (borders[block].size() < 3) continue;
    BorderPermutation candidate =
        findBorderPermutation(profile, block, sampleBorderDeltas(mesh, borders[block]));
    if (candidate.closedGap > 0) candidates.push_back(std::move(candidate));
  }
  if (candidates.empty()) return;
  // Permuting either of two primitives closes their border; the smaller one is more likely wrong.
  std::ranges::stable_sort(candidates, std::greater(), &BorderPermutation::closedGap);
  const bool isAmbiguous = candidates.size() > 1 && candidates[1].closedGap > 0.9 * candidates[0].closedGap;
  const auto countVertices = [&](std::size_t rank) { return mesh.blocks[candidates[rank].block].count; };
  const BorderPermutation& best = candidates[isAmbiguous && countVertices(1) <= countVertices(0) ? 1 : 0];

  std::vector<std::size_t> targets = listPermutedTargets(best.source);
  profile.sortByScore(targets, [](const TargetProfile& target) { return target.seams.maxGap; });
  const auto getPrimitive = [&](const BorderPermutation& candidate) {
    return mesh.blocks[candidate.block].primitives.front();
  };
  profile.markDiagnosed(targets);
  Diagnostic& diagnostic = diagnostics.emplace_back(profile.context.createDiagnostic(
      kTargetOrder, targets, isAmbiguous ? std::nullopt : std::optional(getPrimitive(best))));
  profile.setMessage(diagnostic, "is", targets.size() == 2 ? "are swapped" : "are in another order");
  diagnostic.message += isAmbiguous ? fmt::format(" between primitives {} and {}",
                                                  getPrimitive(candidates[0]), getPrimitive(candidates[1]))
                                    : formatPrimitiveSuffix(diagnostic);
  diagnostic.notes = {fmt::format(
      "the border between primitives opens by up to {}, and closes if primitive {} uses {} for {}",
      profile.context.formatLength(profile.targets[targets.front()].seams.maxGap, diagnostic),
      getPrimitive(best), profile.formatTarget(best.source[targets.front()]),
      profile.formatTarget(targets.front()))};
  diagnostic.help =
      "give every part the same targets in the same order before they are joined, and export again";
  diagnostic.vertices = best.vertices;
  diagnostic.region.kind = RegionKind::MovedVertices;
  if (best.unique) diagnostic.repairParameters = BlockPermutation{best.block, best.source};
}

void checkDeclaredOrder(MeshProfile& profile, Diagnostics& diagnostics) {
  const Mesh& mesh = profile.mesh;
  std::map<Permutation, std::vector<std::size_t>> blocksByOrder;
  for (std::size_t block = 0; block < mesh.blocks.size(); ++block) {
    for (const std::vector<std::string>& names : collectBlockNameLists(mesh, mesh.blocks[block])) {
      if (const auto source = findNamePermutation(names, mesh.targetNames)) {
        blocksByOrder[*source].push_back(block);
        break;
      }
    }
  }
  for (const auto& [source, blocks] : blocksByOrder) {
    const std::vector<std::size_t> targets = listPermutedTargets(source);
    if (std::ranges::any_of(targets, [&](std::size_t target) { return profile.targets[target].diagnosed; }))
      continue;
    const bool isWholeMesh = blocks.size() == mesh.blocks.size();
    const std::size_t primitive = mesh.blocks[blocks.front()].primitives.front();
    profile.markDiagnosed(targets);
    Diagnostic& diagnostic = diagnostics.emplace_back(profile.context.createDiagnostic(
        kTargetOrder, targets, isWholeMesh ? std::nullopt : std::optional(primitive)));
    profile.setMessage(diagnostic, "holds", "hold", "data that is labelled with another name");
    diagnostic.message += formatPrimitiveSuffix(diagnostic);
    diagnostic.notes = {fmt::format(
        "the data labelled {} is at index {}, and the mesh's list of names puts it at {}",
        profile.formatTarget(targets.front()), diagnostic.recordMeasure("index", source[targets.front()]),
        diagnostic.recordMeasure("expectedIndex", targets.front()))};
    diagnostic.help = "export again without the tool that reordered the targets or their names";
    if (isWholeMesh) diagnostic.repairParameters = MeshPermutation{source};
    if (!isWholeMesh && blocks.size() == 1)
      diagnostic.repairParameters = BlockPermutation{blocks.front(), source};
  }
}

}  // namespace morphlint
