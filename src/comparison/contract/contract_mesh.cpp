#include "base/parallel.hpp"
#include "comparison/contract/contract.hpp"
#include "geometry/transforms.hpp"

namespace morphlint {
namespace {

/// Fractions of the locked peak: the encoding error, and the effect of a changed or remeshed base.
constexpr double kStoredPeakTolerance = 0.002, kPreservedPeakTolerance = 0.1;
/// A mismatch up to this may be caused by remeshing.
constexpr double kMaxRemeshingMismatch = 2;
/// Fractions of the box diagonal: the smallest reported shift, and one that implies a pose. Simplification
/// shifts the frame's centre and scale, so the latter is also the relocation tolerance.
constexpr double kMinReportedBoxShift = 0.001, kReposedBoxShift = 0.05;
/// Permuted deltas need only a small roughness increase. Permuted absolute positions also raise the peak.
/// Otherwise the field must be near random, and keep half of the peak.
constexpr RoughnessThreshold kPermutedDeltasRoughness{1.2, 0.01}, kPermutedPositionsRoughness{2, 0.05},
    kShuffledRoughness{2, 0.4};
constexpr double kPermutedPositionsPeakRatio = 4;
/// Both means are stored to 0.07%, and rounded deltas add a little.
constexpr double kRoundFactorTolerance = 0.004;

/// The round number, or the ratio of inches or feet to metric units, that a measured factor is close to.
double roundScaleFactor(double factor) {
  for (const double digits : {1.0, 2.0, 2.5, 2.54, 3.048, 4.0, 5.0, 1 / 2.54, 1 / 3.048}) {
    const double round = digits * std::pow(10, std::round(std::log10(factor / digits)));
    if (std::abs(factor / round - 1) < kRoundFactorTolerance) return round;
  }
  return factor;
}

/// Of a peak one frame wide at 24 Hz, keys at 30 Hz can miss 40%.
constexpr double kMaxResamplingLoss = 0.42;

/// Whether `actual` was clamped to [0, 1], or is narrower than `locked` by more than resampling explains.
bool isRangeReduced(const WeightRange& actual, const WeightRange& locked) {
  const bool clampedBelow = actual.min == 0 && locked.min < -kPlayedRangeTolerance,
             clampedAbove = actual.max == 1 && locked.max > 1 + kPlayedRangeTolerance;
  const double tolerance = std::max(kPlayedRangeTolerance, kMaxResamplingLoss * (locked.max - locked.min));
  return clampedBelow || clampedAbove || actual.min > locked.min + tolerance ||
         actual.max < locked.max - tolerance;
}

ExpectedMesh convertToExpectedMesh(const LockedMesh& locked, std::size_t index) {
  ExpectedMesh expected{index, locked.name};
  for (const LockedTarget& row : locked.targets) {
    std::vector<std::string> allowed = locked.allowedRules;
    allowed.append_range(row.allowedRules);
    expected.targets.push_back({row.name, row.weight, row.shape && locked.baseMesh,
                                !row.shape || row.shape->peak > 0, std::move(allowed)});
  }
  return expected;
}

/// Different connectivity at an equal triangle count means flipped diagonals or a few welds. Once the count
/// changes by about 20%, all triangles count as new.
constexpr double kMinRemeshing = 0.25, kRemeshingPerCountChange = 4;

double estimateRemeshing(const std::optional<TopologyFingerprint>& locked, const TopologyFingerprint& found) {
  if (!locked) return 1;
  const auto [fewer, more] = std::minmax(locked->triangles, found.triangles);
  const double fraction = static_cast<double>(more - fewer) / static_cast<double>(more + 1);
  return std::min(1.0, kMinRemeshing + kRemeshingPerCountChange * fraction);
}

/// A target of the file, over all the patches of one locked mesh.
struct MeasuredTarget {
  PatchTargets indices;
  TargetFingerprint shape;
};

/// The fingerprints of the patches paired with one locked mesh, in the best-fitting frame.
struct MeasuredMesh {
  const AssetContext& context;
  const LockedMesh& locked;
  const MeshPatches patches;
  TopologyFingerprint topology;
  BaseMeshFingerprint baseMesh;  // only if the locked mesh has one
  bool remeshed = false;
  FingerprintTolerance tolerance;
  std::vector<std::string> names;     // the targets of all patches, joined by name
  std::vector<MeasuredTarget> found;  // likewise

  /// `meshPatches` must not be empty.
  MeasuredMesh(const AssetContext& checked, const LockedMesh& lockedMesh, MeshPatches meshPatches)
      : context(checked),
        locked(lockedMesh),
        patches(std::move(meshPatches)),
        baseMesh(lockedMesh.baseMesh.value_or(BaseMeshFingerprint())) {
    for (std::size_t patch = 0; patch < patches.size(); ++patch) {
      const std::vector<std::string>& patchNames = patches[patch].mesh->targetNames;
      const auto known = findNames(patchNames, names);
      for (std::size_t target = 0; target < patchNames.size(); ++target) {
        const std::size_t index = known[target].value_or(found.size());
        if (index == found.size()) {
          names.push_back(patchNames[target]);
          found.push_back({PatchTargets(patches.size())});
        }
        found[index].indices[patch] = target;
      }
    }
    // The vertices of a mesh without targets are not loaded.
    if (found.empty() || !locked.baseMesh) return;

    for (const MeshPatch& patch : patches)
      addTopology(topology, patch, context.meshes[patch.mesh->index]->topology());
    // Welding is per mesh, so splitting changes the connectivity hash.
    const bool split = patches.size() > 1;
    remeshed = !locked.topology ||
               (split ? locked.topology->triangles != topology.triangles : locked.topology != topology);
    measureInBestFrame(*locked.baseMesh);
    // Other diagonals can keep the hash, which depends only on valences.
    if (remeshed || tolerance.sameBaseMesh || !locked.hasFbxSource) return;
    remeshed = true;
    measureInBestFrame(*locked.baseMesh);
    remeshed = mayHaveOtherDiagonals();
    if (!remeshed) measureInBestFrame(*locked.baseMesh);
  }

  /// Whether a converter may have split the polygons of a locked FBX file differently, which shifts the
  /// fingerprints of a coarse mesh.
  [[nodiscard]] bool mayHaveOtherDiagonals() const {
    return locked.hasFbxSource && locked.topology && locked.baseMesh &&
           locked.topology->triangles == topology.triangles &&
           computeBoxDistance(locked.baseMesh->box, baseMesh.box) <=
               kMinReportedBoxShift * locked.baseMesh->box.diagonal();
  }

 private:
  /// Returns the number of locked targets that differ from the target of the same name.
  std::size_t measureInFrame(BaseMeshFingerprint candidate, const BaseMeshFingerprint& lockedBase) {
    for (const MeshPatch& patch : patches) {
      const MeshTopology& surface = context.meshes[patch.mesh->index]->topology();
      candidate.step = std::max(candidate.step, computeStepInFrame(candidate.frame, patch, surface));
    }
    baseMesh = candidate;
    const double remeshing = remeshed ? estimateRemeshing(locked.topology, topology) : 0;
    tolerance = FingerprintTolerance(lockedBase, baseMesh, remeshing);
    const FingerprintCalculator calculator(patches, baseMesh.frame, lockedBase.area);
    parallelFor(found.size(), [&](std::size_t i) { found[i].shape = calculator.measure(found[i].indices); });

    const auto nameMatches = findNames(locked.listNamesAsIn(*patches.front().mesh), names);
    std::size_t differing = 0;
    for (std::size_t target = 0; target < nameMatches.size(); ++target) {
      const auto& shape = locked.targets[target].shape;
      const auto index = nameMatches[target];
      differing += shape && index && tolerance.computeMismatch(*shape, found[*index].shape) > 1 ? 1 : 0;
    }
    return differing;
  }

  /// A symmetric base mesh fits several frames, and only its targets distinguish them.
  void measureInBestFrame(const BaseMeshFingerprint& lockedBase) {
    const std::vector<BaseMeshFingerprint> candidates = computeBaseCandidates(lockedBase, patches);
    std::vector<std::size_t> differing;
    for (const BaseMeshFingerprint& candidate : candidates) {
      if (differing.emplace_back(measureInFrame(candidate, lockedBase)) == 0) return;
    }
    const std::vector<BaseMeshFingerprint> upAxisVariants = computeUpAxisVariants(lockedBase, patches);
    for (const BaseMeshFingerprint& candidate : upAxisVariants) {
      if (measureInFrame(candidate, lockedBase) == 0) return;
    }
    const auto best = std::ranges::min_element(differing);
    if (best + 1 != differing.end() || !upAxisVariants.empty())
      measureInFrame(candidates[best - differing.begin()], lockedBase);
  }
};

/// One patch of a locked mesh. The parts of a split mesh share their fingerprints, which cover them all.
struct LockedLink {
  std::shared_ptr<const MeasuredMesh> measured;
  std::size_t lockedIndex = 0, patch = 0;
  Mat4 toMesh{1};                                        // from the frame
  std::vector<const MeasuredTarget*> found;              // by checked target
  std::vector<std::optional<TargetFingerprint>> locked;  // by expected target; none if not locked
};

/// Compares a mesh with a contract. Its rows are the concatenated moments of its links.
class ContractMeshComparison final : public MeshComparison {
 public:
  ContractMeshComparison(const MeshContext& checked, std::vector<LockedLink> links,
                         std::vector<double> weights, std::vector<WeightRange> played)
      : MeshComparison(Source::Contract, checked),
        links_(std::move(links)),
        weights_(std::move(weights)),
        played_(std::move(played)) {
    mergeExpectedTargets(mapToVector(links_, [&](const LockedLink& link) {
      ExpectedMesh linked = convertToExpectedMesh(link.measured->locked, link.lockedIndex);
      const std::vector<std::string> names = link.measured->locked.listNamesAsIn(mesh);
      for (std::size_t target = 0; target < names.size(); ++target)
        linked.targets[target].name = names[target];
      return linked;
    }));
    for (LockedLink& link : links_) prepareLink(link);
    for (std::size_t target = 0; target < expected.size(); ++target) {
      const std::string& name = expected[target].name;
      for (const TargetSource& from : expected[target].sources) {
        LockedLink& link = links_[from.link];
        const MeasuredMesh& measured = *link.measured;
        // A part may omit a target. If the target moved it, the other parts' fingerprint differs.
        const bool isInOtherPatch = measured.patches.size() > 1 && isNamed(name, from.target) &&
                                    !mesh.findTarget(name) && std::ranges::contains(measured.names, name);
        const auto& shape = measured.locked.targets[from.target].shape;
        if (!isInOtherPatch) link.locked[target] = expected[target].hasShape ? shape : std::nullopt;
      }
    }
    pairTargets(*this);
  }

  [[nodiscard]] TargetRows getActualRows(std::size_t index) const override {
    return buildRows([&](const LockedLink& link) { return link.found[index]->shape; });
  }

  [[nodiscard]] TargetRows getExpectedRows(std::size_t target) const override {
    return buildRows([&](const auto& link) { return link.locked[target].value_or(TargetFingerprint()); });
  }

  [[nodiscard]] std::vector<RestRow> restRows() const override {
    std::vector<RestRow> rows;
    for (const LockedLink& link : links_) {
      const MeasuredMesh& measured = *link.measured;
      const DeltaMoments positions = measurePositions(measured.patches, measured.baseMesh.frame);
      const double area = measured.locked.baseMesh.value_or(measured.baseMesh).area;
      for (std::size_t k = 0; k < kWaves.size(); ++k) {
        const DVec4 row = link.toMesh * DVec4(positions[k], measured.baseMesh.moments[k]) *
                          (measured.tolerance.gains[k] / area);
        rows.push_back({row.w, DVec3(row)});
      }
    }
    return rows;
  }

  [[nodiscard]] TargetDifference compareRows(std::size_t index, const Deltas& /*actual*/, std::size_t target,
                                             const Deltas& /*expectedDeltas*/) const override {
    TargetDifference difference;
    double meanBefore = 0, meanNow = 0;
    for (const LockedLink& link : links_) {
      const std::optional<TargetFingerprint>& locked = link.locked[target];
      if (!locked) continue;
      const TargetFingerprint& found = link.found[index]->shape;
      const FingerprintTolerance& tolerance = link.measured->tolerance;
      const double unit = computeMeanScale(link.toMesh), mismatch = tolerance.computeMismatch(*locked, found);
      difference.tolerance = std::max(difference.tolerance, unit * tolerance.step);
      difference.noiseEnergy += std::pow(unit * tolerance.computeMomentTolerance(found), 2);
      meanBefore += unit * locked->mean;
      meanNow += unit * found.mean;
      if (mismatch <= difference.mismatch) continue;
      difference.mismatch = mismatch;
      difference.uncertainty = classifyUncertainty(*link.measured, *locked, found);
    }
    if (meanBefore > 0 && meanNow > 0) difference.lengthRatio = roundScaleFactor(meanNow / meanBefore);
    return difference;
  }

  [[nodiscard]] bool isReadable(std::size_t index, std::size_t /*target*/,
                                std::string_view attribute) const override {
    return isIntact(mesh, index, attribute);
  }

  /// Permuted rows increase the roughness and preserve the longest delta.
  [[nodiscard]] Remap detectRemap(std::size_t index, std::size_t target,
                                  const TargetDifference& /*difference*/) const override {
    for (const LockedLink& link : links_) {
      const MeasuredMesh& measured = *link.measured;
      const std::optional<TargetFingerprint>& locked = link.locked[target];
      if (!locked || coarser || measured.tolerance.isNegligible(*locked)) continue;
      const double peak = link.found[index]->shape.peak,
                   roughness = measureRoughness(measured.patches, link.found[index]->indices);
      const bool sameRows =
          !measured.remeshed &&
          std::abs(locked->peak - peak) <= kStoredPeakTolerance * locked->peak + measured.tolerance.step;
      const RoughnessThreshold& threshold = sameRows ? kPermutedDeltasRoughness
                                            : peak > kPermutedPositionsPeakRatio * locked->peak
                                                ? kPermutedPositionsRoughness
                                                : kShuffledRoughness;
      if (threshold.isExceeded(locked->roughness, roughness) && 2 * peak > locked->peak)
        return sameRows ? Remap::Deltas : Remap::Scattered;
    }
    return Remap::None;
  }

  // The frame has the locked mesh's local axes, so the rotation from this mesh to it is the baked one.
  [[nodiscard]] std::vector<Mat3> bakedTransforms() const override {
    const Mat3 toFrame = glm::inverse(Mat3(links_.front().toMesh));
    const Mat3 rotation = toFrame / computeMeanScale(toFrame);
    const double scale = computeMeanScale(computeWorldChange(*links_.front().measured));
    return {rotation, rotation / scale};
  }

  [[nodiscard]] RestChange restChange() const override {
    RestChange change;
    for (const LockedLink& link : links_) {
      const MeasuredMesh& measured = *link.measured;
      const std::optional<BaseMeshFingerprint>& locked = measured.locked.baseMesh;
      if (!locked || link.patch > 0) continue;
      const double shift = computeBoxDistance(locked->box, measured.baseMesh.box),
                   diagonal = locked->box.diagonal();
      change.moved = change.moved || (!measured.tolerance.sameBaseMesh && !measured.mayHaveOtherDiagonals());
      change.reposed =
          change.reposed || (!measured.tolerance.sameBaseMesh && shift > kReposedBoxShift * diagonal);
      if (shift > kMinReportedBoxShift * diagonal)
        change.maxDisplacement = std::max(change.maxDisplacement, shift * computeMeanScale(link.toMesh));
      if (!measured.remeshed || !measured.locked.topology) continue;
      if (measured.mayHaveOtherDiagonals() && measured.tolerance.sameBaseMesh) continue;
      change.remeshed = true;
      change.expectedTriangleCount += measured.locked.topology->triangles;
      change.actualTriangleCount += measured.topology.triangles;
    }
    return change;
  }

  [[nodiscard]] std::optional<Relocation> relocation() const override {
    const MeasuredMesh& measured = *links_.front().measured;
    const std::optional<BaseMeshFingerprint>& locked = measured.locked.baseMesh;
    // A mesh with several instances has no single placement.
    if (!locked || !measured.tolerance.sameBaseMesh || listMeshNodes(context.asset, mesh.index).size() > 1)
      return std::nullopt;
    return Relocation{computeWorldChange(measured), transformBox(glm::inverse(locked->frame), locked->box),
                      kReposedBoxShift};
  }

  // Clips may exceed the locked range; only a reduced range is a mismatch.
  void compareWeights(std::size_t link, std::span<const WeightPair> pairs,
                      WeightMismatches& mismatches) const override {
    const bool undriven = std::ranges::all_of(played_, [](const auto& now) { return now.min == now.max; });
    for (const auto& [target, index] : pairs) {
      const LockedTarget& row = links_[link].measured->locked.targets[target];
      if (row.weight) mismatches.compareDefault(index, *row.weight, weights_[index]);
      const WeightRange& now = played_[index];
      if (!row.played || !isRangeReduced(now, *row.played)) continue;
      const auto [low, high] = *row.played;
      const bool atLow = now.min - low > high - now.max;
      const bool clamped = !isRangeReduced(now, {std::max(low, 0.0), std::min(high, 1.0)});
      mismatches.clips.push_back({index, atLow ? low : high, atLow ? now.min : now.max, std::nullopt, clamped,
                                  undriven, 0, "the animation"});
    }
    if (const auto& instances = links_[link].measured->locked.instances; !instances.empty()) {
      mismatches.instances.append_range(
          compareInstances(instances, listInstances(context.asset, createClips(context.asset), mesh.index)));
    }
  }

 private:
  void prepareLink(LockedLink& link) {
    const MeasuredMesh& measured = *link.measured;
    link.toMesh = glm::inverse(measured.baseMesh.frame * measured.patches[link.patch].toWorld);
    link.locked.resize(expected.size(), TargetFingerprint());
    link.found.resize(mesh.targetCount());
    for (const MeasuredTarget& found : measured.found) {
      if (const auto index = found.indices[link.patch]) link.found[*index] = &found;
    }
    // Without names, the targets of different parts cannot be associated.
    uncertain =
        uncertain || (measured.names.size() > measured.locked.targets.size() && measured.patches.size() > 1 &&
                      mesh.hasTargets() && !isNamed(mesh.targetNames.front(), 0));
    size = std::max(size, measured.baseMesh.box.diagonal() * computeMeanScale(link.toMesh));
    coarser = coarser || (measured.remeshed && measured.locked.topology &&
                          measured.topology.triangles < measured.locked.topology->triangles);
    hasFbxSource = hasFbxSource || measured.locked.hasFbxSource;
    allowedRules.append_range(measured.locked.allowedRules);
  }

  template <class GetFingerprint>
  [[nodiscard]] TargetRows buildRows(const GetFingerprint& getFingerprint) const {
    TargetRows rows;
    for (const LockedLink& link : links_) {
      const TargetFingerprint fingerprint = getFingerprint(link);
      rows.peak = std::max(rows.peak, fingerprint.peak * computeMeanScale(link.toMesh));
      for (std::size_t k = 0; k < kWaves.size(); ++k)
        append(rows, static_cast<Index>(rows.size()),
               Mat3(link.toMesh) * fingerprint.moments[k] * link.measured->tolerance.gains[k]);
    }
    return rows;
  }

  /// A changed base mesh alters the moments of all targets, but preserves their peaks.
  static UncertaintyReason classifyUncertainty(const MeasuredMesh& measured, const TargetFingerprint& locked,
                                               const TargetFingerprint& found) {
    const FingerprintTolerance& tolerance = measured.tolerance;
    const bool keepsPeak = std::abs(found.peak - locked.peak) < kPreservedPeakTolerance * locked.peak;
    if (!tolerance.sameBaseMesh && keepsPeak && !measured.mayHaveOtherDiagonals())
      return UncertaintyReason::RestChanged;
    const bool slight = tolerance.computeMismatch(locked, found) < kMaxRemeshingMismatch;
    return measured.remeshed && (slight || (tolerance.isUndersampled(locked) && keepsPeak))
               ? UncertaintyReason::Remeshed
               : UncertaintyReason::None;
  }

  static Mat4 computeWorldChange(const MeasuredMesh& measured) {
    return glm::inverse(measured.baseMesh.frame) * measured.locked.baseMesh.value_or(measured.baseMesh).frame;
  }

  std::vector<LockedLink> links_;
  std::vector<double> weights_;      // by checked target: at rest
  std::vector<WeightRange> played_;  // and in clips
};

/// A mesh without targets has no geometry loaded, so it is matched by name only.
MeshPatches findStaticMeshByName(const AssetContext& checked, const LockedMesh& locked) {
  for (const auto& entry : checked.meshes) {
    if (entry->mesh.name == locked.name && !entry->mesh.hasTargets())
      return {MeshPatch(entry->mesh, entry->toWorld)};
  }
  return {};
}

}  // namespace

Comparison compareWithContract(const AssetContext& checked, const Contract& contract,
                               std::span<const MeshPatches> paired) {
  Comparison comparison{Source::Contract, checked};
  std::vector<std::vector<LockedLink>> links(checked.meshes.size());
  for (std::size_t index = 0; index < paired.size(); ++index) {
    const LockedMesh& locked = contract.meshes[index];
    MeshPatches patches = paired[index].empty() ? findStaticMeshByName(checked, locked) : paired[index];
    if (patches.empty()) {
      comparison.missingMeshes.push_back(convertToExpectedMesh(locked, index));
      continue;
    }
    const auto measured = std::make_shared<const MeasuredMesh>(checked, locked, std::move(patches));
    for (std::size_t patch = 0; patch < measured->patches.size(); ++patch) {
      // A static part contributes to the fingerprints, but needs no targets.
      const Mesh& part = *measured->patches[patch].mesh;
      if (patch == 0 || part.hasTargets()) links[part.index].push_back({measured, index, patch});
    }
  }
  // A contract without fingerprints does not constrain the meshes that it omits.
  const auto hasFingerprint = [](const LockedMesh& entry) { return entry.baseMesh.has_value(); };
  const bool complete = std::ranges::any_of(contract.meshes, hasFingerprint);
  const auto weights = getInitialWeights(checked.asset);
  const auto played = computePlayedRanges(checked.asset);
  comparison.meshes.resize(links.size());
  for (std::size_t mesh = 0; mesh < links.size(); ++mesh) {
    if (!links[mesh].empty()) {
      comparison.meshes[mesh] = std::make_unique<ContractMeshComparison>(*checked.meshes[mesh], links[mesh],
                                                                         weights[mesh], played[mesh]);
    } else if (complete && checked.meshes[mesh]->mesh.hasTargets()) {
      comparison.addedMeshes.push_back(mesh);
    }
  }
  return comparison;
}

}  // namespace morphlint
