#include <fmt/format.h>

#include <set>
#include <utility>

#include "comparison/contract/contract.hpp"
#include "geometry/transforms.hpp"

namespace morphlint {
namespace {

/// Base mesh distances: for the same mesh, possibly quantised, and for a remeshed or edited one.
constexpr double kCloseBaseDistance = 0.003, kLooseBaseDistance = 0.1;
/// In mesh radii. Beyond this, a mesh of the same name may be its mirrored counterpart.
constexpr double kSamePositionRadii = 0.1;
/// Name, shape and target list each score up to 1. A pair needs at least this total.
constexpr double kMinPairingScore = 0.5;
/// Floating-point error between frames, and rounding error between boxes as a fraction of the diagonal.
constexpr double kFrameTolerance = 1e-5, kRotatedBoxTolerance = 0.01;
/// Frames within about this factor of the best distance are tied, and the targets decide.
constexpr double kEqualFitFactor = 1.5;
/// Detail finer than this is left out while meshes are paired, since they may have been simplified.
constexpr double kPairingBlur = 0.15;
/// A base mesh distance that allows for simplification, but not for a missing component.
constexpr double kMaxRegroupedDistance = 0.03;
/// Removing a component must reduce the distance to this fraction. Smaller gains occur by chance.
constexpr double kOutlierDistanceRatio = 0.7;
constexpr double kComponentBoxMargin = 0.02;  // of the locked box's diagonal

double computePairingDistance(const BaseMeshFingerprint& locked, const AreaMoments& found) {
  return computeBaseMeshDistance(locked, found, kPairingBlur);
}

/// The distance of a mesh from its locked position, in mesh radii.
double computeFrameOffset(const BaseMeshFingerprint& locked, const BaseMeshFingerprint& found) {
  return glm::length(transformPoint(locked.frame, DVec3(glm::inverse(found.frame)[3])));
}

/// Returns the pairing distance of `patches` in their likeliest frame.
double measurePatchDistance(const BaseMeshFingerprint& locked, std::span<const MeshPatch> patches) {
  return computePairingDistance(locked, computeBaseCandidates(locked, patches).front().moments);
}

struct PatchComponent {
  std::size_t patch = 0;
  std::vector<Index> vertices;
  bool taken = false;
};

/// Appends the connected components of `mesh`, joined across seams.
void appendPatchComponents(std::vector<PatchComponent>& components, const Mesh& mesh, std::size_t patch) {
  const MeshTopology surface(mesh);
  std::vector<std::uint8_t> visited(surface.pointVertices.size());
  for (Index start = 0; start < visited.size(); ++start) {
    if (visited[start] != 0) continue;
    std::vector<Index> vertices;
    const auto visitPoint = [&](Index point) {
      if (std::exchange(visited[point], 1) == 0) vertices.append_range(surface.pointVertices[point]);
    };
    visitPoint(start);
    for (std::size_t done = 0; done < vertices.size();) {
      for (const Index triangle : surface.vertexTriangles[vertices[done++]]) {
        for (const Index corner : mesh.triangles[triangle]) visitPoint(surface.vertexToPoint[corner]);
      }
    }
    components.push_back({patch, std::move(vertices)});
  }
}

struct MeasuredComponent {
  PatchComponent* component;
  AreaMoments moments{};
};

std::vector<MeasuredComponent> findComponentsInBox(const LockedMesh& locked,
                                                   const BaseMeshFingerprint& baseMesh,
                                                   std::span<const MeshPatch> available,
                                                   std::span<PatchComponent> components) {
  const Box box = expandBox(baseMesh.box, kComponentBoxMargin * baseMesh.box.diagonal());
  std::vector<std::optional<PatchSamples>> samples(available.size());
  std::vector<MeasuredComponent> within;
  for (PatchComponent& component : components) {
    const MeshPatch& patch = available[component.patch];
    const Mat4 toFrame = baseMesh.frame * patch.toWorld;
    const auto isInside = [&](Index vertex) {
      const DVec3 position = transformPoint(toFrame, patch.mesh->positions[vertex]);
      return glm::clamp(position, box.min, box.max) == position;
    };
    if (component.taken || !std::ranges::all_of(component.vertices, isInside)) continue;
    std::optional<PatchSamples>& sampled = samples[component.patch];
    if (!sampled && computeNameSimilarity(locked.listNamesAsIn(*patch.mesh), patch.mesh->targetNames) == 0)
      continue;
    if (!sampled) sampled.emplace(patch, baseMesh.frame);
    AreaMoments& moments = within.emplace_back(MeasuredComponent{&component}).moments;
    for (const Index vertex : component.vertices)
      addMoments(moments, sampled->positions[vertex], sampled->areas[vertex]);
  }
  return within;
}

/// Removes components that lie in the box but worsen the fit. Returns the distance of the remainder.
double removeOutlierComponents(std::vector<MeasuredComponent>& components,
                               const BaseMeshFingerprint& baseMesh) {
  AreaMoments sum{};
  for (const MeasuredComponent& component : components)
    std::ranges::transform(sum, component.moments, sum.begin(), std::plus());
  sortDescending(components, [](const auto& entry) { return entry.moments[0]; });
  std::erase_if(components, [&](const MeasuredComponent& component) {
    AreaMoments without{};
    std::ranges::transform(sum, component.moments, without.begin(), std::minus());
    const bool isOutlier = computePairingDistance(baseMesh, without) <
                           kOutlierDistanceRatio * computePairingDistance(baseMesh, sum);
    if (isOutlier) sum = without;
    return isOutlier;
  });
  return computePairingDistance(baseMesh, sum);
}

MeshPatches assignComponents(std::span<const MeasuredComponent> components,
                             std::span<const MeshPatch> available) {
  std::map<std::size_t, MeshPatch> byPatch;
  for (const auto& [component, moments] : components) {
    const auto [entry, isNew] = byPatch.try_emplace(component->patch, available[component->patch]);
    std::vector<std::uint8_t>& included = entry->second.included;
    if (isNew) std::ranges::fill(included, 0);
    for (const Index vertex : component->vertices) included[vertex] = 1;
    component->taken = true;
  }
  return byPatch | std::views::values | std::views::as_rvalue | std::ranges::to<MeshPatches>();
}

double computeLockedWorldSize(const LockedMesh& locked) {
  return locked.baseMesh ? locked.baseMesh->box.diagonal() / computeMeanScale(locked.baseMesh->frame) : 0;
}

class MeshPairer {
 public:
  MeshPairer(const Contract& contract, const Asset& asset)
      : locked_(contract.meshes), paired_(locked_.size()) {
    const std::vector<Mat4> placements = computeMeshTransforms(asset);
    const std::vector<std::string> names = makeContractMeshNames(asset);
    for (const Mesh& mesh : asset.meshes) {
      if (!mesh.hasTargets() && !mesh.triangles.empty())
        staticPatches_.emplace_back(mesh, placements[mesh.index]);
      if (!mesh.hasTargets()) continue;
      const MeshPatches whole{MeshPatch(mesh, placements[mesh.index])};
      candidates_.emplace(mesh.index, Candidate{whole.front(), names[mesh.index],
                                                measureBaseMesh(whole, computeLocalFrame(whole))});
    }
  }

  std::vector<MeshPatches> pairAll() && {
    pairUnchanged();
    pairBest(kCloseBaseDistance);
    if (listUnpaired().size() != candidates_.size()) pairRegrouped();
    pairBest(std::nullopt);
    joinSplitParts();
    joinStaticParts();
    for (MeshPatches& patches : paired_) {
      sortDescending(patches, [](const MeshPatch& patch) { return patch.mesh->targetCount(); });
    }
    return std::move(paired_);
  }

 private:
  struct Candidate {
    MeshPatch whole;
    std::string name;
    BaseMeshFingerprint baseMesh;
  };

  [[nodiscard]] std::vector<std::size_t> listUnpaired() const {
    return filterIndices(locked_.size(), [&](std::size_t index) { return paired_[index].empty(); });
  }

  void pair(std::size_t locked, std::size_t mesh) {
    paired_[locked].push_back(std::move(candidates_.extract(mesh).mapped().whole));
  }

  /// Fast path for the usual case, which avoids comparing all pairs of meshes.
  void pairUnchanged() {
    std::map<std::string, std::size_t> byName;
    for (const auto& [mesh, candidate] : candidates_) byName.emplace(candidate.name, mesh);
    for (const std::size_t index : listUnpaired()) {
      const auto named = byName.find(locked_[index].name);
      if (named == byName.end()) continue;
      const BaseMeshFingerprint& found = candidates_.at(named->second).baseMesh;
      const std::optional<BaseMeshFingerprint>& baseMesh = locked_[index].baseMesh;
      if (!baseMesh || (computePairingDistance(*baseMesh, found.moments) < kCloseBaseDistance &&
                        computeFrameOffset(*baseMesh, found) < kSamePositionRadii)) {
        pair(index, named->second);
      }
    }
  }

  /// Zero for meshes that are not the same one.
  static double computePairingScore(const LockedMesh& locked, const Candidate& found,
                                    std::optional<double> maxDistance) {
    const std::optional<BaseMeshFingerprint>& baseMesh = locked.baseMesh;
    const double distance = baseMesh ? computePairingDistance(*baseMesh, found.baseMesh.moments) : 1;
    if (maxDistance && !(distance < *maxDistance)) return 0;
    const double byName = locked.name == found.whole.mesh->name ? 1 : 0;
    const double byShape = distance < kLooseBaseDistance ? 1 - distance / kLooseBaseDistance : 0;
    const double byPosition = baseMesh ? 1 / (1 + computeFrameOffset(*baseMesh, found.baseMesh)) : 0;
    const double total =
        byName + byShape +
        computeNameSimilarity(locked.listNamesAsIn(*found.whole.mesh), found.whole.mesh->targetNames);
    return total >= kMinPairingScore ? total + (byPosition > 0 ? byPosition : 0) : 0;
  }

  void pairBest(std::optional<double> maxDistance) {
    struct Option {
      double score;
      std::size_t locked, mesh;
    };
    std::vector<Option> options;
    for (const std::size_t index : listUnpaired()) {
      for (const auto& [mesh, candidate] : candidates_) {
        const double score = computePairingScore(locked_[index], candidate, maxDistance);
        if (score > 0) options.push_back({score, index, mesh});
      }
    }
    sortDescending(options, &Option::score);
    for (const Option& option : options) {
      if (paired_[option.locked].empty() && candidates_.contains(option.mesh))
        pair(option.locked, option.mesh);
    }
  }

  /// Finds locked meshes that were split or merged, by collecting the connected components inside each locked
  /// bounding box.
  void pairRegrouped() {
    std::vector<std::size_t> indices = listUnpaired();
    if (indices.empty()) return;
    MeshPatches available;
    std::vector<PatchComponent> components;
    for (const auto& [mesh, candidate] : candidates_) {
      appendPatchComponents(components, *candidate.whole.mesh, available.size());
      available.push_back(candidate.whole);
    }
    // Smallest first, since teeth lie inside the head's box.
    std::ranges::stable_sort(indices, {},
                             [&](std::size_t index) { return computeLockedWorldSize(locked_[index]); });
    for (const std::size_t index : indices) {
      const std::optional<BaseMeshFingerprint>& baseMesh = locked_[index].baseMesh;
      if (!baseMesh) continue;
      auto within = findComponentsInBox(locked_[index], *baseMesh, available, components);
      if (removeOutlierComponents(within, *baseMesh) < kMaxRegroupedDistance && !within.empty())
        paired_[index] = assignComponents(within, available);
      for (const MeshPatch& patch : paired_[index]) candidates_.erase(patch.mesh->index);
    }
  }

  /// `pairRegrouped` misses a mesh that was both split and moved, but its parts have equal target names.
  void joinSplitParts() {
    for (std::size_t index = 0; index < locked_.size(); ++index) {
      const std::optional<BaseMeshFingerprint>& baseMesh = locked_[index].baseMesh;
      if (paired_[index].size() != 1 || !baseMesh || candidates_.empty()) continue;
      MeshPatches joined = paired_[index];
      for (const auto& [mesh, candidate] : candidates_) {
        if (candidate.whole.mesh->targetNames == joined.front().mesh->targetNames)
          joined.push_back(candidate.whole);
      }
      if (joined.size() == 1) continue;
      const double maxDistance =
          std::min(kLooseBaseDistance, measurePatchDistance(*baseMesh, paired_[index]) / 2);
      if (!(measurePatchDistance(*baseMesh, joined) < maxDistance)) continue;
      for (const MeshPatch& patch : joined) candidates_.erase(patch.mesh->index);
      paired_[index] = std::move(joined);
    }
  }

  /// Vertices that no target moves may have been split into a mesh without targets.
  void joinStaticParts() {
    for (std::size_t index = 0; index < locked_.size(); ++index) {
      const std::optional<BaseMeshFingerprint>& baseMesh = locked_[index].baseMesh;
      const std::uint64_t missingCount = countMissingTriangles(locked_[index], paired_[index]);
      if (!baseMesh || missingCount == 0) continue;
      for (const MeshPatch& part : staticPatches_) {
        // A larger part would increase the triangle count's error.
        if (part.mesh->triangles.size() > 2 * missingCount) continue;
        MeshPatches joined = paired_[index];
        joined.push_back(part);
        const double distance = measurePatchDistance(*baseMesh, joined);
        if (distance < kCloseBaseDistance && distance < measurePatchDistance(*baseMesh, paired_[index]) / 2) {
          paired_[index] = std::move(joined);
          break;
        }
      }
    }
  }

  const std::vector<LockedMesh>& locked_;
  std::vector<MeshPatches> paired_;
  std::map<std::size_t, Candidate> candidates_;  // by mesh index
  MeshPatches staticPatches_;
};

long countRightAngles(const Mat4& change) {
  const double trace = computeInnerProduct(Mat3(1), Mat3(change)) / computeMeanScale(change);
  return std::lround(std::acos(std::clamp((trace - 1) / 2, -1.0, 1.0)) / glm::half_pi<double>());
}

bool isSameFrame(const Mat4& a, const Mat4& b) {
  const Mat4 between = a * glm::inverse(b);
  for (int column = 0; column < 4; ++column) {
    if (glm::distance(between[column], Mat4(1)[column]) > kFrameTolerance) return false;
  }
  return true;
}

/// Whether the meshes paired with `first` and `second` are copies that neither name nor position identifies.
bool areInterchangeable(const Asset& asset, const LockedMesh& first, const MeshPatches& firstPatches,
                        const LockedMesh& second, const MeshPatches& secondPatches) {
  if (firstPatches.size() != 1 || secondPatches.size() != 1 || !first.baseMesh || !second.baseMesh)
    return false;
  const Mesh &firstMesh = *firstPatches.front().mesh, &secondMesh = *secondPatches.front().mesh;
  if (firstMesh.name != secondMesh.name && (firstMesh.name == first.name || secondMesh.name == second.name))
    return false;
  const auto getShapeKey = [](const LockedTarget& target) {
    return target.shape ? encode(*target.shape) : "";
  };
  return computePairingDistance(*first.baseMesh, second.baseMesh->moments) < kCloseBaseDistance &&
         (computeFrameOffset(*first.baseMesh, *second.baseMesh) < kSamePositionRadii ||
          listMeshNodes(asset, firstMesh.index).size() + listMeshNodes(asset, secondMesh.index).size() > 2) &&
         firstMesh.targetNames == secondMesh.targetNames && first.targetNames() == second.targetNames() &&
         std::ranges::equal(first.targets, second.targets, {}, getShapeKey, getShapeKey);
}

/// The sum of the differences between the weights that `locked` states and the ranges that are `played`.
double computeWeightDistance(const LockedMesh& locked, std::span<const WeightRange> played) {
  double distance = 0;
  for (const auto& [row, range] : std::views::zip(locked.targets, played)) {
    const double weight = row.weight.value_or(0);
    const WeightRange expected = row.played.value_or(WeightRange{weight, weight});
    distance += std::abs(expected.min - range.min) + std::abs(expected.max - range.max);
  }
  return distance;
}

/// Exchanges interchangeable meshes where their weights then fit better, so that their order has no effect.
void pairCopiesByWeights(const Contract& contract, const Asset& asset, std::vector<MeshPatches>& paired) {
  if (paired.size() < 2) return;
  const auto played = computePlayedRanges(asset);
  const auto getDistance = [&](std::size_t locked, std::size_t entry) {
    return paired[entry].empty()
               ? 0
               : computeWeightDistance(contract.meshes[locked], played[paired[entry].front().mesh->index]);
  };
  for (std::size_t first = 0; first < paired.size(); ++first) {
    for (std::size_t second = first + 1; second < paired.size(); ++second) {
      if (contract.meshes[first].topology != contract.meshes[second].topology) continue;
      if (getDistance(first, second) + getDistance(second, first) + kPlayedRangeTolerance <
              getDistance(first, first) + getDistance(second, second) &&
          areInterchangeable(asset, contract.meshes[first], paired[first], contract.meshes[second],
                             paired[second]))
        std::swap(paired[first], paired[second]);
    }
  }
}

}  // namespace

std::vector<MeshPatches> pairMeshes(const Contract& contract, const Asset& asset) {
  if (contract.meshes.empty()) return {};
  std::vector<MeshPatches> paired = MeshPairer(contract, asset).pairAll();
  pairCopiesByWeights(contract, asset, paired);
  return paired;
}

std::uint64_t countMissingTriangles(const LockedMesh& locked, std::span<const MeshPatch> patches) {
  if (!locked.topology || patches.empty()) return 0;
  std::uint64_t found = 0;
  for (const MeshPatch& patch : patches) found += patch.mesh->triangles.size();
  return locked.topology->triangles - std::min(found, locked.topology->triangles);
}

std::vector<BaseMeshFingerprint> computeBaseCandidates(const BaseMeshFingerprint& locked,
                                                       std::span<const MeshPatch> patches) {
  std::vector<BaseMeshFingerprint> candidates;
  const auto computeDistance = [&](const BaseMeshFingerprint& found) {
    const double distance = computePairingDistance(locked, found.moments);
    return std::isfinite(distance) ? distance : std::numeric_limits<double>::max();
  };
  const auto addCandidate = [&](const Mat4& frame) {
    if (std::ranges::any_of(candidates, [&](const auto& other) { return isSameFrame(frame, other.frame); }))
      return;
    candidates.push_back(measureBaseMesh(patches, frame));
    std::ranges::stable_sort(candidates, {}, computeDistance);
  };
  addCandidate(computeLocalFrame(patches));
  const BaseMeshFingerprint local = candidates.front();
  addCandidate(locked.frame);
  if (computeDistance(candidates.front()) > kCloseBaseDistance)
    addCandidate(computeCentredFrame(patches, Mat3(locked.frame)));
  const std::size_t rotationCount =
      computeDistance(candidates.front()) < kCloseBaseDistance ? 0 : kAxisRotationCount;
  for (const Mat3& rotation : std::span(getAxisMaps()).first(rotationCount)) {
    const Box rotatedBox = transformBox(Mat4(rotation), local.box);
    if (computeBoxDistance(rotatedBox, locked.box) < kRotatedBoxTolerance * locked.box.diagonal())
      addCandidate(Mat4(rotation) * local.frame);
  }
  const double maxDistance = kEqualFitFactor * computeDistance(candidates.front()) + kCloseBaseDistance / 3;
  std::erase_if(candidates, [&](const auto& found) { return computeDistance(found) > maxDistance; });
  // For a symmetric mesh, prefer the smallest rotation.
  std::ranges::stable_sort(candidates, {}, [&](const BaseMeshFingerprint& found) {
    return countRightAngles(glm::inverse(found.frame) * locked.frame);
  });
  return candidates;
}

std::vector<BaseMeshFingerprint> computeUpAxisVariants(const BaseMeshFingerprint& locked,
                                                       std::span<const MeshPatch> patches) {
  std::vector<BaseMeshFingerprint> candidates;
  const Mat4 local = computeLocalFrame(patches);
  for (const double sign : {1.0, -1.0}) {
    const Mat3 quarterAboutX(DVec3(1, 0, 0), DVec3(0, 0, sign), DVec3(0, -sign, 0));
    const BaseMeshFingerprint variant = measureBaseMesh(patches, Mat4(quarterAboutX) * local);
    if (computePairingDistance(locked, variant.moments) < kCloseBaseDistance) candidates.push_back(variant);
  }
  return candidates;
}

std::vector<std::string> makeContractMeshNames(const Asset& asset) {
  std::vector<std::string> names(asset.meshes.size());
  for (const Node& node : asset.nodes) {
    if (node.mesh && names[*node.mesh].empty()) names[*node.mesh] = node.name;
  }
  std::set<std::string> taken;
  for (const Mesh& mesh : asset.meshes) {
    std::string& name = names[mesh.index];
    if (!mesh.name.empty()) name = mesh.name;
    if (name.empty()) name = fmt::format("mesh {}", mesh.index);
    if (!mesh.hasTargets()) name.clear();
    while (mesh.hasTargets() && !taken.insert(name).second) name += fmt::format(" ({})", mesh.index);
  }
  return names;
}

}  // namespace morphlint
