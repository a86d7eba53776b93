#include <map>

#include "base/name_parser.hpp"
#include "comparison/comparison.hpp"
#include "comparison/contract/contract.hpp"
#include "geometry/pose/deform.hpp"
#include "geometry/transforms.hpp"
#include "rules/diagnostic_helpers.hpp"
#include "rules/shape/name_semantics.hpp"
#include "rules/tool_advice.hpp"

namespace morphlint {

constexpr Rule kPartMismatch{
    .id = "part-mismatch",
    .severity = Severity::Warning,
    .prerequisite = Prerequisite::PartlyDeep,
    .summary = "Meshes of one character disagree on a target: its name, its strength, or what drives it",
    .impact =
        "The jaw opens and the teeth stay, or the lid closes under its lashes. A program drives each mesh "
        "by itself, so every part needs the target under the same name, and its own channel or bind.",
    .detection =
        "Names that differ by a typo or by their spelling, on meshes that move in the same region. Clips and "
        "VRM expressions that drive a name on one of those meshes only. With --deep, how far each part "
        "follows the surface beneath it or, if it lies inside, the skin all around it; and whether it "
        "follows left and right alike. A garment that follows too weakly is reported with that factor, in "
        "place of the intersections that result.",
    .limitations =
        "Empty copies on meshes that a target does not reach. Names that differ in a side, a number or "
        "a deformer's prefix. Lips and lids that slide over teeth and eyes. A part that has a bone of its "
        "own, or follows by a target of another name. A part that another clip drives is only info.",
    .remedy =
        "Give the parts one name for one shape, and key them together. `morphlint fix --rename` renames "
        "a target, and `morphlint transfer` gives a part the targets that it lacks.",
};

namespace {

/// Deltas under this fraction of the longest are ignored, since a falloff can extend far.
constexpr double kMinCoreDeltaFraction = 0.1;
/// Fractions of the larger box's diagonal: the distance from lips to teeth, and the smallest visible motion.
constexpr double kRegionMarginFraction = 0.25, kMinRegionPeakFraction = 0.005;

/// One target of one mesh.
struct PartTarget {
  const MeshContext* part = nullptr;
  std::size_t target = 0;

  [[nodiscard]] const std::string& name() const { return part->mesh.targetNames[target]; }
  [[nodiscard]] std::pair<std::size_t, std::size_t> key() const { return {part->mesh.index, target}; }
};

/// The world-space bounding box of the vertices that a target moves, and its longest delta in metres.
struct MovedRegion {
  explicit MovedRegion(const PartTarget& entry) {
    const Mesh& mesh = entry.part->mesh;
    const auto deltas = mesh.readDeltas(entry.target);
    const double maxDelta = computeMaxDeltaLength(*deltas);
    for (std::size_t row = 0; row < deltas->size(); ++row) {
      if (glm::length(deltas->values[row]) > kMinCoreDeltaFraction * maxDelta)
        box.add(transformPoint(entry.part->toWorld, mesh.positions[deltas->vertices[row]]));
    }
    peak = maxDelta * entry.part->metresPerUnit;
  }

  Box box;  // empty if nothing moves
  double peak = 0;

  /// Whether the regions are adjacent and this one's motion is large enough to be visible beside `other`.
  [[nodiscard]] bool isCoupledTo(const MovedRegion& other) const {
    const double size = std::max(box.diagonal(), other.box.diagonal());
    return peak > kMinRegionPeakFraction * size &&
           hasOverlap(expandBox(box, kRegionMarginFraction * size), other.box);
  }
};

/// Shorter names are one edit apart by chance, and longer ones are generated.
constexpr std::size_t kMinTypoNameLength = 5, kMaxTypoNameLength = 64;
/// Meshes that share more than this fraction of their names are assumed to use one list.
constexpr double kMinSharedNameFraction = 0.5;

using PartsByName = std::map<std::string_view, std::vector<PartTarget>>;

/// Tools append a number to a duplicate name: `jawOpen.001`, `jawOpen1`.
std::string_view stripNumericSuffix(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return stem == name ? name : stem.substr(0, stem.find_last_not_of("._ ") + 1);
}

/// The words that distinguish similar targets: sides, vowels and numbers.
std::vector<std::string> listDistinguishingWords(std::string_view name, std::size_t maxLength) {
  return filterToVector(tokenizeName(name), [&](const std::string& word) {
    return word.size() <= maxLength || !isAsciiLetter(word[0]);
  });
}

bool isMisspellingOf(std::string_view a, std::string_view b) {
  if (stripNumericSuffix(a) == b || stripNumericSuffix(b) == a) return true;
  if (stripNamespace(a) == stripNamespace(b)) return false;
  if (getSpellingKey(stripNamespace(a)) == getSpellingKey(stripNamespace(b)) && stripNumericSuffix(a) == a)
    return true;
  const std::string first = normalizeLocalName(a), second = normalizeLocalName(b);
  if (std::max(first.size(), second.size()) < kMinTypoNameLength || computeEditDistance(first, second) != 1)
    return false;
  // A side may be attached to a word, as in `LeyeClose`.
  const auto [firstDiff, secondDiff] = std::ranges::mismatch(first, second);
  const bool differsBySide =
      first.size() == second.size() &&
      first.substr(firstDiff - first.begin() + 1) == second.substr(secondDiff - second.begin() + 1) &&
      std::minmax(*firstDiff, *secondDiff) == std::minmax('l', 'r');
  // A deletion can split a two-letter word, as in `eyeLookpLeft`.
  const std::size_t maxLength = first.size() == second.size() ? 2 : 1;
  return !differsBySide && listDistinguishingWords(a, maxLength) == listDistinguishingWords(b, maxLength);
}

/// Names within one edit are equal after at most one deletion each, so indexing by deletions avoids testing
/// all pairs.
std::set<std::pair<std::string_view, std::string_view>> findSimilarNamePairs(const PartsByName& parts) {
  std::map<std::string, std::set<std::string_view>> byDeletionKey;
  for (const auto& [name, targets] : parts) {
    const std::string key = normalizeLocalName(name);
    for (const std::string_view variant : {name, stripNumericSuffix(name)})
      byDeletionKey[normalizeLocalName(variant)].insert(name);
    if (stripNumericSuffix(name) == name) byDeletionKey[getSpellingKey(stripNamespace(name))].insert(name);
    for (std::size_t index = 0; index < key.size() && key.size() <= kMaxTypoNameLength; ++index) {
      if (isAsciiLetter(key[index])) byDeletionKey[std::string(key).erase(index, 1)].insert(name);
    }
  }
  // Larger groups are a series, such as `Key.001` to `Key.200`.
  constexpr std::size_t kMaxSimilarNames = 8;
  std::set<std::pair<std::string_view, std::string_view>> pairs;
  for (const auto& names : byDeletionKey | std::views::values) {
    for (auto first = names.begin(); first != names.end() && names.size() <= kMaxSimilarNames; ++first) {
      for (auto second = std::next(first); second != names.end(); ++second) pairs.emplace(*first, *second);
    }
  }
  std::erase_if(pairs, [](const auto& pair) { return !isMisspellingOf(pair.first, pair.second); });
  return pairs;
}

bool isStandardName(std::string_view name) {
  return std::ranges::any_of(listNameSetIds(), [&](const std::string& id) {
    return std::ranges::contains(getNameSet(id).members, name, &NameSet::Member::name);
  });
}

/// Sort key for the canonical spelling: membership of a standard set, then mesh count, then vertex count.
auto computeNamePriority(const std::vector<PartTarget>& targets) {
  std::size_t vertexCount = 0;
  for (const PartTarget& entry : targets) vertexCount += entry.part->mesh.vertexCount();
  return std::tuple(isStandardName(targets.front().name()), targets.size(), vertexCount);
}

struct MisnamedTarget {
  PartTarget misspelled, canonical;
};

void findMisnamedTargets(const std::vector<PartTarget>& misspelled, const std::vector<PartTarget>& canonical,
                         std::map<std::size_t, std::vector<MisnamedTarget>>& byMesh) {
  // A mesh that has both names uses them for different shapes.
  if (std::ranges::find_first_of(misspelled, canonical, {}, &PartTarget::part, &PartTarget::part) !=
      misspelled.end())
    return;
  for (const PartTarget& entry : misspelled) {
    const MovedRegion region(entry);
    const auto partner = std::ranges::find_if(canonical, [&](const PartTarget& other) {
      const MovedRegion otherRegion(other);
      if (otherRegion.peak > 0) return region.isCoupledTo(otherRegion);
      return region.peak > 0 && computeNameSimilarity(entry.part->mesh.targetNames,
                                                      other.part->mesh.targetNames) > kMinSharedNameFraction;
    });
    if (partner != canonical.end()) byMesh[entry.part->mesh.index].push_back({entry, *partner});
  }
}

Diagnostic createMisnamedPartDiagnostic(std::span<const MisnamedTarget> misnamed) {
  const auto& [misspelled, canonical] = misnamed.front();
  std::vector<std::size_t> targets;
  std::vector<std::string> otherLabels;
  std::vector<NamePair> pairs;
  for (const MisnamedTarget& entry : misnamed) {
    if (!targets.empty())
      otherLabels.push_back(fmt::format("`{}` for `{}`", entry.misspelled.name(), entry.canonical.name()));
    targets.push_back(entry.misspelled.target);
    pairs.push_back({entry.misspelled.name(), entry.canonical.name()});
  }
  Diagnostic diagnostic = misspelled.part->createDiagnostic(kPartMismatch, targets);
  diagnostic.poseSources.assign(targets.size(), OtherMeshesPose{});
  diagnostic.content.namesMesh = true;
  diagnostic.otherMesh = canonical.part->mesh.index;
  diagnostic.measures["pairs"] = pairs;
  diagnostic.message =
      fmt::format("{} has `{}` where {} has `{}`", formatMeshLabel(misspelled.part->mesh), misspelled.name(),
                  formatMeshLabel(canonical.part->mesh), canonical.name());
  if (!otherLabels.empty()) addNote(diagnostic, "it also has {}", formatList(otherLabels));
  addNote(diagnostic, "a program that drives one name moves only one of the meshes");
  diagnostic.help = "give both targets one name, in the source or with `morphlint fix --rename OLD=NEW`";
  return diagnostic;
}

/// Limits on a weight's deviation from its default, for driven and for idle targets.
constexpr double kMinDrivenWeight = 0.1, kMaxIdlePartWeight = 0.01;

/// A clip or a VRM expression.
struct WeightDriver {
  std::string label;
  bool isClip = false;
  std::map<std::pair<std::size_t, std::size_t>, double> amplitudes;  // by mesh and target, from default
  std::set<std::pair<std::size_t, std::size_t>> animatedTargets;

  [[nodiscard]] double getAmplitude(const PartTarget& entry) const {
    const auto found = amplitudes.find(entry.key());
    return found == amplitudes.end() ? 0 : found->second;
  }
  [[nodiscard]] bool isAnimated(const PartTarget& entry) const {
    return animatedTargets.contains(entry.key());
  }
  /// Whether this drives `driven` while `idle`, which it does not animate, is omitted or constant.
  [[nodiscard]] bool isOmitted(const PartTarget& idle, const PartTarget& driven) const {
    return getAmplitude(driven) > kMinDrivenWeight && (getAmplitude(idle) == 0 || isAnimated(driven));
  }
};

std::vector<WeightDriver> collectWeightDrivers(const Asset& asset) {
  std::vector<WeightDriver> drivers;
  for (const Clip& clip : createClips(asset)) {
    WeightDriver& driver =
        drivers.emplace_back(WeightDriver{formatClipLabel(clip.name(), clip.index()), true});
    for (const auto& [node, track] : clip.weightTracks()) {
      const std::vector<double> defaults = getDefaultWeights(asset, node);
      for (std::size_t target = 0; target < track.size(); ++target) {
        const Extremes extremes = track.computeKeyExtremes(target);
        const double deviation = std::max(extremes.max - defaults[target], defaults[target] - extremes.min);
        if (deviation <= kMaxIdlePartWeight) continue;
        double& amplitude = driver.amplitudes[{asset.nodes[node].mesh.value(), target}];
        amplitude = std::max(amplitude, deviation);
        if (extremes.max - extremes.min > kMaxIdlePartWeight)
          driver.animatedTargets.emplace(asset.nodes[node].mesh.value(), target);
      }
    }
  }
  for (const Expression& expression : asset.expressions) {
    WeightDriver& driver =
        drivers.emplace_back(WeightDriver{fmt::format("expression `{}`", expression.name)});
    for (const ExpressionBind& bind : expression.binds) {
      if (bind.mesh && bind.weight != 0) driver.amplitudes[{*bind.mesh, bind.target}] = std::abs(bind.weight);
    }
  }
  return drivers;
}

/// Tools number the keys of every object alike, so `Key 2` in two meshes need not be the same shape.
bool isAutoNumberedName(std::string_view name) {
  return std::ranges::all_of(tokenizeName(name), [](const std::string& word) {
    return word.find_first_not_of("0123456789") == std::string::npos ||
           containsAnyToken(word, {"key", "shape", "morph", "target", "blend"});
  });
}

struct UndrivenTarget {
  const WeightDriver* driver = nullptr;
  PartTarget idle, driven;
  double distance = 0;
};

/// Blender writes a clip for each object unless their actions share a track, and those are played together.
bool hasSeparateClip(std::span<const WeightDriver> drivers, const UndrivenTarget& undriven) {
  return undriven.driver->isClip && std::ranges::any_of(drivers, [&](const WeightDriver& other) {
           return other.isClip && other.getAmplitude(undriven.idle) > kMinDrivenWeight &&
                  other.getAmplitude(undriven.driven) == 0;
         });
}

void findUndrivenTargets(std::span<const WeightDriver> drivers, const std::vector<PartTarget>& targets,
                         std::map<std::size_t, std::vector<UndrivenTarget>>& byMesh) {
  std::vector<MovedRegion> regions;
  for (const WeightDriver& driver : drivers) {
    if (std::ranges::none_of(targets, [&](const auto& entry) { return driver.getAmplitude(entry) > 0; }))
      continue;
    for (std::size_t idle = 0; idle < targets.size(); ++idle) {
      // An animated target cannot be undriven.
      if (driver.isAnimated(targets[idle])) continue;
      for (std::size_t driven = 0; driven < targets.size(); ++driven) {
        if (!driver.isOmitted(targets[idle], targets[driven])) continue;
        if (regions.empty()) regions = std::vector<MovedRegion>(targets.begin(), targets.end());
        if (!regions[idle].isCoupledTo(regions[driven])) continue;
        const double distance = driver.getAmplitude(targets[driven]) * regions[idle].peak;
        byMesh[targets[idle].part->mesh.index].push_back({&driver, targets[idle], targets[driven], distance});
        break;
      }
    }
  }
}

Diagnostic createUndrivenTargetDiagnostic(std::span<const WeightDriver> drivers,
                                          std::vector<UndrivenTarget> entries) {
  sortDescending(entries, [&](const UndrivenTarget& undriven) {
    return std::pair(!hasSeparateClip(drivers, undriven), undriven.distance);
  });
  const UndrivenTarget& worst = entries.front();
  std::vector<std::size_t> targets;
  std::vector<std::string> otherLabels;
  for (const UndrivenTarget& undriven : entries) {
    appendUnique(targets, undriven.idle.target);
    if (undriven.driver != worst.driver) appendUnique(otherLabels, undriven.driver->label);
  }
  const Mesh& mesh = worst.idle.part->mesh;
  const Asset& asset = worst.idle.part->asset;
  Diagnostic diagnostic = worst.idle.part->createDiagnostic(kPartMismatch, targets);
  diagnostic.poseSources.assign(targets.size(), OtherMeshesPose{});
  diagnostic.content.namesMesh = true;
  diagnostic.message =
      fmt::format("{} drives `{}` on {}, but not on {}", worst.driver->label, worst.idle.name(),
                  formatMeshLabel(worst.driven.part->mesh), formatMeshLabel(mesh));
  addNote(diagnostic, "{} has that target too, which would move it by up to {}", formatMeshLabel(mesh),
          formatMetres(diagnostic.recordMeasure("distance", worst.distance)));
  if (targets.size() > 1)
    addNote(diagnostic, "also not driven: {}", formatTargetLabels(mesh, std::span(targets).subspan(1)));
  if (!otherLabels.empty()) addNote(diagnostic, "likewise in {}", formatList(otherLabels));
  diagnostic.help =
      worst.driver->isClip
          ? "animate the target on every mesh that has it" +
                formatBlenderHint(asset,
                                  "key each shape key, or link them by drivers and bake those on export")
          : "add a bind for that mesh to the expression";
  if (hasSeparateClip(drivers, worst)) {
    diagnostic.severity = Severity::Info;
    diagnostic.help = "another clip drives that mesh, so play both together, or export them as one" +
                      formatBlenderHint(asset, "NLA tracks of one name");
  }
  return diagnostic;
}

}  // namespace

void checkPartNames(const CharacterMeshes& character, Diagnostics& diagnostics) {
  const std::vector<const MeshContext*> meshes = character.context.morphedMeshes();
  if (meshes.size() < 2) return;
  PartsByName parts;
  for (const MeshContext* mesh : meshes) {
    for (std::size_t target = 0; target < mesh->mesh.targetCount(); ++target) {
      const std::string& name = mesh->mesh.targetNames[target];
      if (isNamed(name, target)) parts[name].push_back({mesh, target});
    }
  }
  std::erase_if(parts, [&](const auto& entry) { return entry.second.size() == meshes.size(); });
  std::map<std::size_t, std::vector<MisnamedTarget>> byMesh;
  for (auto [misspelled, canonical] : findSimilarNamePairs(parts)) {
    if (computeNamePriority(parts[misspelled]) > computeNamePriority(parts[canonical]))
      std::swap(misspelled, canonical);
    findMisnamedTargets(parts[misspelled], parts[canonical], byMesh);
  }
  for (const auto& [mesh, misnamed] : byMesh) diagnostics.push_back(createMisnamedPartDiagnostic(misnamed));
}

void checkPartDrivers(const AssetContext& context, Diagnostics& diagnostics) {
  std::set<std::optional<std::size_t>> checkedMeshes;
  for (const Node& node : context.asset.nodes) checkedMeshes.insert(node.mesh);
  // Invalid channels and binds have their own diagnostics.
  for (const Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.rule == kWeightCount.id || diagnostic.rule == kDanglingBind.id)
      checkedMeshes.erase(diagnostic.mesh);
  }
  for (const DataFault& fault : context.asset.faults) checkedMeshes.erase(fault.mesh);
  const std::vector<const MeshContext*> meshes = context.morphedMeshes();
  PartsByName byName;
  for (const MeshContext* mesh : meshes) {
    if (meshes.size() < 2 || !checkedMeshes.contains(mesh->mesh.index)) continue;
    for (const auto& [name, targets] : indexTargetNames(mesh->mesh.targetNames)) {
      if (!isAutoNumberedName(name)) byName[name].push_back({mesh, targets.front()});
    }
  }
  std::erase_if(byName, [](const auto& entry) { return entry.second.size() < 2; });
  if (byName.empty()) return;
  const std::vector<WeightDriver> drivers = collectWeightDrivers(context.asset);
  std::map<std::size_t, std::vector<UndrivenTarget>> byMesh;
  for (const auto& [name, targets] : byName) findUndrivenTargets(drivers, targets, byMesh);
  for (auto& [mesh, undriven] : byMesh)
    diagnostics.push_back(createUndrivenTargetDiagnostic(drivers, std::move(undriven)));
}

}  // namespace morphlint
