#include <set>

#include "geometry/pose/flipbook.hpp"
#include "rules/shape/profile.hpp"
#include "rules/tool_advice.hpp"

namespace morphlint {

constexpr Rule kDuplicateTarget{
    .id = "duplicate-target",
    .severity = Severity::Warning,
    .attribute = kPosition,
    .summary = "Two targets have the same deltas",
    .impact =
        "One of the two shapes is missing. Blender's exporter ignores a key's vertex group, so left and "
        "right halves cut from one shape both come out whole.",
    .detection =
        "Equal deltas in every mesh that has either name. A list of targets that is stored several times is "
        "one finding.",
    .limitations =
        "It is info where the names suggest an alias, two neutral shapes or two frames of a flipbook.",
    .remedy = "Bake each masked key into a key of its own (Blender: New Shape from Mix), or remove one."};

namespace {

using TargetPairs = std::vector<std::pair<std::size_t, std::size_t>>;

/// Compares the vertices whose index is a multiple of `stride`, which is a power of two.
bool matchDeltas(const Deltas& a, const Deltas& b, double tolerance, Index stride = 1) {
  const auto isWithinTolerance = [&](const Deltas& from, const Deltas& to) {
    for (std::size_t row = 0; row < from.size(); ++row) {
      const Index vertex = from.vertices[row];
      if ((vertex & (stride - 1)) == 0 && glm::distance(from.values[row], to.at(vertex)) > tolerance)
        return false;
    }
    return true;
  };
  return isWithinTolerance(a, b) && isWithinTolerance(b, a);
}

bool isDuplicatePair(const MeshProfile& profile, std::size_t a, std::size_t b) {
  const Motion &first = profile.targets[a].motion, &second = profile.targets[b].motion;
  const double tolerance = std::max(1e-3 * first.peak, computeNoiseFloor(profile.topology));
  if (std::abs(first.peak - second.peak) > tolerance ||
      glm::distance(first.centre, second.centre) > 1e-2 * profile.topology.size)
    return false;
  const auto &sketchA = profile.targets[a].sketch, &sketchB = profile.targets[b].sketch;
  if (sketchA && sketchB &&
      !matchDeltas(sketchA->rows, sketchB->rows, tolerance, std::max(sketchA->stride, sketchB->stride)))
    return false;
  std::set<std::string_view> otherAttributes;
  for (const VertexBlock& block : profile.mesh.blocks) {
    for (const std::size_t target : {a, b}) {
      for (const auto& [attribute, info] : block.getTarget(target)) otherAttributes.insert(attribute);
    }
  }
  for (const std::string_view name : {kPosition, kNormal, kTangent}) otherAttributes.erase(name);
  const Mesh& mesh = profile.mesh;
  return matchDeltas(*mesh.readDeltas(a), *mesh.readDeltas(b), tolerance) &&
         std::ranges::all_of(otherAttributes, [&](std::string_view name) {
           return matchDeltas(*mesh.readDeltas(a, name), *mesh.readDeltas(b, name), 1e-4);
         });
}

/// Whether `a` and `b` are also duplicates in every other mesh, and no earlier mesh reports them.
bool isFirstDuplicateInAllMeshes(const MeshProfile& profile, std::size_t a, std::size_t b,
                                 const MeshProfiles& profiles) {
  const std::vector<std::string>& names = profile.mesh.targetNames;
  if (names[a].empty() || names[b].empty()) return true;
  for (const auto& other : profiles) {
    const TargetsByName& byName = other->targetsByName;
    for (const auto& [own, partner] : {std::pair(a, b), std::pair(b, a)}) {
      const auto named = byName.find(names[own]), counterparts = byName.find(names[partner]);
      if (other.get() == &profile || named == byName.end()) continue;
      for (const std::size_t target : named->second) {
        if (other->targets[target].empty) continue;
        if (counterparts == byName.end() || other->mesh.index < profile.mesh.index ||
            !isDuplicatePair(*other, target, counterparts->second.front()))
          return false;
      }
    }
  }
  return true;
}

/// A list of targets that a mesh stores several times.
struct RepeatedList {
  std::size_t length = 0, copyCount = 0;
  TargetPairs pairs;  // each target of the later copies, after its original
};

/// Whether `pairs` are equal, under names that differ at most by a suffix or a number.
bool isRepeatedList(const MeshProfile& profile, const RepeatedList& list) {
  const std::vector<std::string>& names = profile.mesh.targetNames;
  const auto isSimilar = [&](const auto& pair) {
    const double peak = profile.targets[pair.first].motion.peak;
    return std::abs(peak - profile.targets[pair.second].motion.peak) <=
               std::max(1e-3 * peak, computeNoiseFloor(profile.topology)) &&
           (names[pair.second].empty() ||
            extractLetters(names[pair.second]).starts_with(extractLetters(names[pair.first])));
  };
  if (!std::ranges::all_of(list.pairs, isSimilar)) return false;
  const auto moving = filterToVector(
      list.pairs, [&](const auto& pair) { return profile.targets[pair.first].hasMovedVertices(); });
  const auto isEqual = [&](const auto& pair) { return isDuplicatePair(profile, pair.first, pair.second); };
  if (moving.empty() || !std::ranges::all_of(moving, isEqual)) return false;
  if (std::ranges::all_of(list.pairs, [&](const auto& pair) {
        return !names[pair.first].empty() && names[pair.first] == names[pair.second];
      }))
    return true;
  // Without equal names, one shape is no list, and a flipbook may play a cycle twice or hold each pose.
  const Asset& asset = profile.context.asset;
  return std::ranges::any_of(
             moving,
             [&](const auto& pair) { return !isDuplicatePair(profile, moving.front().first, pair.first); }) &&
         !std::ranges::contains(findFlipbookFrames(asset, createClips(asset), profile.mesh.index),
                                moving.back().second);
}

/// Finds the orders a b a b, which other targets may follow, and a a b b. Prefers the most copies.
RepeatedList findRepeatedList(const MeshProfile& profile) {
  const std::size_t count = profile.targets.size();
  const auto hasEqualEnergy = [&](std::size_t a, std::size_t b) {
    const double energy = profile.targets[a].motion.energy;
    return std::abs(energy - profile.targets[b].motion.energy) <= 2e-3 * energy;
  };
  for (std::size_t length = 1; 2 * length <= count; ++length) {
    for (const bool isInterleaved : {false, true}) {
      const std::size_t maxCopies = count / length;
      RepeatedList list{.length = length};
      const auto getOriginal = [&](std::size_t target) {
        return isInterleaved ? target - target % maxCopies : target % length;
      };
      std::size_t end = 0;
      while (end < maxCopies * length && hasEqualEnergy(getOriginal(end), end)) ++end;
      list.copyCount = end / length;
      const std::size_t coveredCount = list.copyCount * length;
      if (list.copyCount < 2 || (isInterleaved ? coveredCount < count : count - coveredCount >= length))
        continue;
      for (std::size_t target = 0; target < coveredCount; ++target) {
        if (getOriginal(target) != target) list.pairs.emplace_back(getOriginal(target), target);
      }
      if (isRepeatedList(profile, list)) return list;
    }
  }
  return {};
}

/// Pairs of duplicate targets, the lower index first. Skips the `copies` of a repeated list.
TargetPairs findDuplicatePairs(const MeshProfile& profile, const MeshProfiles& profiles,
                               const std::vector<std::size_t>& copies) {
  std::vector<std::size_t> targets =
      profile.excludeAllowedTargets(kDuplicateTarget, profile.findMovingTargets());
  std::erase_if(targets, [&](std::size_t target) { return std::ranges::binary_search(copies, target); });
  profile.sortByScore(targets, [](const TargetProfile& target) { return target.motion.energy; });
  TargetPairs duplicates;
  std::vector<bool> isDuplicate(profile.targets.size());
  for (auto first = targets.begin(); first != targets.end(); ++first) {
    const double minEnergy = 0.998 * profile.targets[*first].motion.energy;
    for (auto second = first + 1; !isDuplicate[*first] && second != targets.end(); ++second) {
      if (!(profile.targets[*second].motion.energy > minEnergy)) break;
      if (isDuplicate[*second] || !isDuplicatePair(profile, *first, *second) ||
          !isFirstDuplicateInAllMeshes(profile, *first, *second, profiles))
        continue;
      isDuplicate[*second] = true;
      duplicates.emplace_back(std::minmax(*first, *second));
    }
  }
  std::ranges::sort(duplicates);
  return duplicates;
}

Diagnostic createDuplicateDiagnostic(const MeshProfile& profile, const TargetPairs& duplicates,
                                     bool isAlias) {
  std::vector<std::size_t> targets;
  std::vector<std::string> otherPairs;
  std::vector<NamePair> pairs;
  for (const auto& [first, second] : duplicates) {
    pairs.push_back({getTargetKey(profile.mesh, first), getTargetKey(profile.mesh, second)});
    if (!targets.empty())
      otherPairs.push_back(fmt::format("{} = {}", profile.formatTarget(first), profile.formatTarget(second)));
    appendMissingTargets(targets, {first, second});
  }
  Diagnostic diagnostic = profile.context.createDiagnostic(kDuplicateTarget, targets);
  diagnostic.message = fmt::format("{} and {} are the same shape", profile.formatTarget(targets[0]),
                                   profile.formatTarget(targets[1]));
  diagnostic.measures["pairs"] = pairs;
  if (!otherPairs.empty()) diagnostic.notes.push_back("likewise " + formatList(otherPairs));
  if (isAlias) {
    diagnostic.severity = Severity::Info;
    diagnostic.notes.emplace_back("the names suggest that this is intentional");
    diagnostic.help = "to save memory, remove one and drive the other instead";
  } else {
    const std::vector<std::string>& names = profile.mesh.targetNames;
    const bool areHalves = !findMirrorPairs({names[targets[0]], names[targets[1]]}).empty();
    diagnostic.help = "give each target its own shape, or remove one";
    if (areHalves) addNote(diagnostic, "the names denote opposite sides");
    if (areHalves && isWrittenBy(profile.context.asset, "blender"))
      diagnostic.help =
          "if a vertex group masks each shape key, bake it with New Shape from Mix, since Blender's exporter "
          "ignores the group";
    diagnostic.help += "; " + formatSuppressionHint(kDuplicateTarget);
  }
  profile.markMovedVertices(diagnostic);
  return diagnostic;
}

Diagnostic createRepeatedListDiagnostic(const MeshProfile& profile, const RepeatedList& list,
                                        const std::vector<std::size_t>& copies) {
  const Mesh& mesh = profile.mesh;
  Diagnostic diagnostic = profile.context.createDiagnostic(kDuplicateTarget, copies);
  diagnostic.content = {.namesMesh = true, .omitsTargetNames = true};
  diagnostic.message = fmt::format("{} stores its list of {} {}", formatMeshLabel(mesh),
                                   formatCount(diagnostic.recordMeasure("expected", list.length), "target"),
                                   diagnostic.recordMeasure("count", list.copyCount) == 2
                                       ? "twice"
                                       : fmt::format("{} times", list.copyCount));
  diagnostic.measures["pairs"] = mapToVector(list.pairs, [&](const auto& pair) {
    return NamePair{getTargetKey(mesh, pair.first), getTargetKey(mesh, pair.second)};
  });
  const auto [original, copy] = list.pairs.front();
  addNote(diagnostic, "target {} has the deltas of target {}, and so on", copy, original);
  if (list.copyCount == mesh.primitives.size()) addNote(diagnostic, "there is one copy for each primitive");
  addNote(diagnostic, "each copy costs memory, and setting a weight in all of them multiplies the motion");
  diagnostic.help = "export again, and find the step that repeats the list";
  profile.markMovedVertices(diagnostic);
  return diagnostic;
}

}  // namespace

void checkDuplicateTargets(const MeshProfiles& profiles, Diagnostics& diagnostics) {
  for (const auto& profile : profiles) {
    if (profile->hasSharedOffset || std::ranges::none_of(profile->targets, &TargetProfile::hasMovedVertices))
      continue;
    const std::vector<std::string>& names = profile->mesh.targetNames;
    const RepeatedList list = findRepeatedList(*profile);
    const auto copies = profile->excludeAllowedTargets(
        kDuplicateTarget, mapToVector(list.pairs, [](const auto& pair) { return pair.second; }));
    if (!copies.empty()) diagnostics.push_back(createRepeatedListDiagnostic(*profile, list, copies));
    std::map<bool, TargetPairs> byAlias;
    for (const auto& [first, second] : findDuplicatePairs(*profile, profiles, copies))
      byAlias[isLikelyAlias(names[first], names[second])].emplace_back(first, second);
    for (const auto& [isAlias, duplicates] : byAlias)
      diagnostics.push_back(createDuplicateDiagnostic(*profile, duplicates, isAlias));
  }
}

}  // namespace morphlint
