#include "rules/shape/profile.hpp"

namespace morphlint {
namespace {

constexpr std::size_t kMaxMirrorPairs = 500, kMaxCandidatePlanes = 8, kMaxScoredMotions = 24;
constexpr double kMaxMirrorMismatch = 0.25, kMinNonMirrorMismatch = 0.6;
constexpr std::string_view kRenameHelp =
    "inspect these targets in the source, and correct their names or order";

MeshPermutation createSwapPermutation(std::size_t count, const std::vector<std::size_t>& pairs) {
  MeshPermutation permutation{createIndices(count)};
  for (std::size_t i = 0; i + 1 < pairs.size(); i += 2)
    std::swap(permutation.source[pairs[i]], permutation.source[pairs[i + 1]]);
  return permutation;
}

/// The difference of two motions in energy and radius, which are invariant under reflection.
double measureSizeMismatch(const Motion& a, const Motion& b, double tolerance) {
  return std::abs(std::log(a.energy / b.energy)) / 2 +
         std::abs(a.radius - b.radius) / (a.radius + b.radius + tolerance);
}

/// A plane across which a mesh's targets may mirror each other.
struct MirrorPlane {
  DVec3 normal{1, 0, 0};
  DVec3 point{0};
  double size = 1;  // of the mesh

  /// Near 0 where one motion is the other's mirror image, and 1 or more where they have little in common.
  [[nodiscard]] double measureMismatch(const Motion& a, const Motion& b) const {
    const double tolerance = 0.01 * size;
    const double centreDistance = glm::distance(point + glm::reflect(a.centre - point, normal), b.centre) /
                                  (a.radius + b.radius + tolerance);
    return 2 * centreDistance + glm::distance(glm::reflect(a.direction, normal), b.direction) +
           measureSizeMismatch(a, b, tolerance);
  }
};

double measureMirrorError(const MirrorPlane& mirror, std::span<const Motion> paired,
                          std::span<const Motion> allMotions) {
  double total = 0;
  for (std::size_t i = 0; i < paired.size(); i += paired.size() / kMaxScoredMotions + 1) {
    double nearest = 1;
    for (const Motion& other : allMotions)
      nearest = std::min(nearest, mirror.measureMismatch(paired[i], other));
    total += nearest;
  }
  return total;
}

/// The plane under which most of `paired` have a mirror image in `allMotions`, regardless of names. `paired`
/// lists the presumed left and right targets consecutively.
MirrorPlane findMirrorPlane(const MeshTopology& topology, std::span<const Motion> paired,
                            std::span<const Motion> allMotions) {
  const double tolerance = 0.01 * topology.size;
  std::vector<MirrorPlane> candidates;
  const auto addBisector = [&](const Motion& a, const Motion& b) {
    if (a.centre != b.centre)
      candidates.push_back({glm::normalize(a.centre - b.centre), (a.centre + b.centre) / 2.0, topology.size});
  };
  for (std::size_t i = 0; i + 1 < paired.size(); i += 2 * (paired.size() / 2 / kMaxCandidatePlanes + 1)) {
    addBisector(paired[i], paired[i + 1]);
    // If the names are wrong, the true counterpart is the target of the most similar size.
    const auto measureMismatch = [&](const Motion& other) {
      return other.centre == paired[i].centre ? INFINITY : measureSizeMismatch(paired[i], other, tolerance);
    };
    addBisector(paired[i], *std::ranges::min_element(allMotions, {}, measureMismatch));
  }
  for (int axis = 0; axis < 3; ++axis)
    candidates.push_back({Mat3(1)[axis], topology.box.centre(), topology.size});

  const std::vector<double> scores = mapToVector(
      candidates, [&](const MirrorPlane& plane) { return measureMirrorError(plane, paired, allMotions); });
  return candidates[std::ranges::min_element(scores) - scores.begin()];
}

/// Compares the geometry of the left and right targets that are paired by name.
class MirrorPairChecker {
 public:
  MirrorPairChecker(const MeshProfile& profile, std::vector<std::size_t> movingTargets)
      : profile_(profile), movingTargets_(std::move(movingTargets)) {
    std::erase_if(pairs_, [&](const auto& pair) { return !isMoving(pair.left) || !isMoving(pair.right); });
    pairs_.resize(std::min(pairs_.size(), kMaxMirrorPairs));
    std::vector<Motion> pairedMotions, allMotions;
    for (const MirrorPair& pair : pairs_)
      pairedMotions.insert(pairedMotions.end(), {getMotion(pair.left), getMotion(pair.right)});
    for (const std::size_t target : movingTargets_) allMotions.push_back(getMotion(target));
    if (!pairs_.empty()) mirror_ = findMirrorPlane(profile.topology, pairedMotions, allMotions);
  }

  /// Reports pairs that are not mirror images, where the mirror image of one member has another name.
  [[nodiscard]] std::optional<Diagnostic> findMislabeledPairs() const {
    std::vector<MislabeledPair> mislabeled;
    for (const MirrorPair& pair : pairs_) {
      if (const std::optional<MislabeledPair> found = findMislabeledPair(pair)) mislabeled.push_back(*found);
    }
    std::ranges::stable_sort(mislabeled, {}, &MislabeledPair::mirrorError);
    const double mislabeledFraction = divideOrZero(mislabeled.size(), pairs_.size());
    const bool widespread = mislabeled.size() >= 3 && mislabeledFraction >= 0.3;
    if (!widespread)
      std::erase_if(mislabeled, [&](const MislabeledPair& entry) { return !isUnambiguous(entry); });
    if (mislabeled.empty() || (!widespread && pairs_.size() < mislabeled.size() + 2)) return std::nullopt;

    std::vector<std::size_t> targets;
    for (const MislabeledPair& entry : mislabeled)
      appendMissingTargets(targets, {entry.partner, entry.mirrorImage, entry.target});
    const std::optional<std::size_t> offset = widespread ? findIndexOffset() : std::nullopt;
    Diagnostic diagnostic =
        offset ? createOffsetDiagnostic(*offset) : profile_.context.createDiagnostic(kTargetOrder, targets);
    if (!offset)
      profile_.setMessage(diagnostic, "holds",
                          widespread ? "hold shapes that do not match their names" : "seem to be mixed up");
    const MislabeledPair& bestMatch = mislabeled.front();
    diagnostic.notes = {fmt::format(
        "{} of {} left and right pairs {} not mirror images; the mirror image of {} is named {}, not {}",
        diagnostic.recordMeasure("count", mislabeled.size()),
        diagnostic.recordMeasure("pairCount", pairs_.size()), mislabeled.size() == 1 ? "is" : "are",
        profile_.formatTarget(bestMatch.target), profile_.formatTarget(bestMatch.mirrorImage),
        profile_.formatTarget(bestMatch.partner))};
    if (!widespread || (!offset && mislabeledFraction < 0.5)) diagnostic.severity = Severity::Warning;
    diagnostic.help =
        widespread
            ? "export again without the tool that sorted, dropped or inserted targets and left their names"
            : kRenameHelp;
    return diagnostic;
  }

  /// Reports pairs whose sides are opposite to the majority's. A whole rig may be mirrored, so no absolute
  /// side is assumed.
  [[nodiscard]] std::optional<Diagnostic> findSwappedSides() const {
    std::array<std::vector<std::size_t>, 2> bySide;
    for (const MirrorPair& pair : pairs_) {
      const Motion &left = getMotion(pair.left), &right = getMotion(pair.right);
      const DVec3 separation = left.centre - right.centre;
      const double lateralDistance = glm::dot(separation, mirror_.normal);
      const double minDistance = std::max(0.4 * (left.radius + right.radius), 0.8 * glm::length(separation));
      if (pair.namesDirection || std::abs(lateralDistance) < minDistance) continue;
      bySide[lateralDistance > 0 ? 0 : 1].append_range(std::array{pair.left, pair.right});
    }
    std::ranges::stable_sort(bySide, {}, [](const auto& side) { return side.size(); });
    const auto& [swapped, majority] = bySide;
    if (swapped.empty() || majority.size() < 4) return std::nullopt;

    Diagnostic diagnostic = profile_.context.createDiagnostic(kTargetOrder, swapped);
    profile_.setMessage(diagnostic, "has", "have", "left and right swapped");
    diagnostic.notes = {
        fmt::format("{} moves the same side as {}, unlike {} that agree with each other",
                    profile_.formatTarget(swapped[0]), profile_.formatTarget(majority[1]),
                    formatCount(diagnostic.recordMeasure("pairCount", majority.size() / 2), "pair"))};
    if (majority.size() < 3 * swapped.size()) {
      diagnostic.severity = Severity::Warning;
      diagnostic.notes.emplace_back("with so few pairs, it could be the others that are swapped");
    }
    diagnostic.help = "swap the names of the two targets in the source";
    diagnostic.repairParameters = createSwapPermutation(profile_.targets.size(), swapped);
    return diagnostic;
  }

 private:
  struct MislabeledPair {
    std::size_t target, partner, mirrorImage;
    double mirrorError;  // between `target` and `mirrorImage`
  };

  [[nodiscard]] bool isMoving(std::size_t target) const {
    return std::ranges::binary_search(movingTargets_, target);
  }
  [[nodiscard]] const Motion& getMotion(std::size_t target) const { return profile_.targets[target].motion; }
  [[nodiscard]] double computeMismatch(std::size_t a, std::size_t b) const {
    return mirror_.measureMismatch(getMotion(a), getMotion(b));
  }

  [[nodiscard]] std::optional<MislabeledPair> findMislabeledPair(const MirrorPair& pair) const {
    const double pairMismatch = computeMismatch(pair.left, pair.right);
    if (pairMismatch < kMinNonMirrorMismatch) return std::nullopt;
    std::optional<MislabeledPair> best;
    for (const auto& [target, partner] :
         {std::pair(pair.left, pair.right), std::pair(pair.right, pair.left)}) {
      // A symmetric shape is its own mirror image.
      if (computeMismatch(target, target) < kMaxMirrorMismatch) continue;
      for (const std::size_t mirrorImage : movingTargets_) {
        const double found = computeMismatch(target, mirrorImage);
        if (found < (best ? best->mirrorError : std::min(kMaxMirrorMismatch, 0.3 * pairMismatch)))
          best = MislabeledPair{target, partner, mirrorImage, found};
      }
    }
    return best;
  }

  /// Whether `entry` alone justifies a diagnostic: the mirror image is exact, unpaired and no alias, and the
  /// partner is very different.
  [[nodiscard]] bool isUnambiguous(const MislabeledPair& entry) const {
    const std::vector<std::string>& names = profile_.mesh.targetNames;
    const bool imageHasPartner = std::ranges::any_of(pairs_, [&](const MirrorPair& pair) {
      return (pair.left == entry.mirrorImage || pair.right == entry.mirrorImage) &&
             computeMismatch(pair.left, pair.right) < kMinNonMirrorMismatch;
    });
    return entry.mirrorError < 0.1 && computeMismatch(entry.target, entry.partner) > 1.5 &&
           !imageHasPartner && !isLikelyAlias(names[entry.partner], names[entry.mirrorImage]);
  }

  /// The cyclic index offset from names to shapes that makes over 80% of the pairs mirror images, if any.
  [[nodiscard]] std::optional<std::size_t> findIndexOffset() const {
    const std::size_t count = profile_.targets.size();
    std::optional<std::size_t> best;
    std::size_t maxMirroredCount = pairs_.size() * 4 / 5;
    for (std::size_t step = 1; step < count; ++step) {
      const std::size_t offset = step % 2 == 1 ? count - (step + 1) / 2 : step / 2;  // the shortest first
      const std::size_t mirroredCount = std::ranges::count_if(pairs_, [&](const MirrorPair& pair) {
        const std::size_t left = (pair.left + offset) % count, right = (pair.right + offset) % count;
        return isMoving(left) && isMoving(right) && computeMismatch(left, right) < kMinNonMirrorMismatch;
      });
      if (mirroredCount > maxMirroredCount) {
        maxMirroredCount = mirroredCount;
        best = offset;
      }
    }
    return best;
  }

  [[nodiscard]] Diagnostic createOffsetDiagnostic(std::size_t offset) const {
    const std::size_t count = profile_.targets.size();
    MeshPermutation permutation{createIndices(count)};
    Diagnostic diagnostic = profile_.context.createDiagnostic(kTargetOrder, permutation.source);
    diagnostic.content.omitsTargetNames = true;
    std::ranges::rotate(permutation.source, permutation.source.begin() + static_cast<std::ptrdiff_t>(offset));
    diagnostic.message = fmt::format(
        "the shapes are {} {} their names",
        formatCount(diagnostic.recordMeasure("places", std::min(offset, count - offset)), "index", "indices"),
        2 * offset > count ? "before" : "after");
    diagnostic.repairParameters = std::move(permutation);
    return diagnostic;
  }

  const MeshProfile& profile_;
  const std::vector<std::size_t> movingTargets_;
  std::vector<MirrorPair> pairs_ = findMirrorPairs(profile_.mesh.targetNames);
  MirrorPlane mirror_;
};

DVec3 computeMidhingeCentre(const MeshProfile& profile, const std::vector<std::size_t>& targets) {
  DVec3 centre;
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<double> values =
        mapToVector(targets, [&](std::size_t target) { return profile.targets[target].motion.centre[axis]; });
    std::ranges::sort(values);
    // Left and right targets form two clusters; the mean of the quartiles lies between them.
    centre[axis] = (values[values.size() / 4] + values[values.size() - 1 - values.size() / 4]) / 2;
  }
  return centre;
}

/// Reports an eye target at the mouth together with a mouth target at the eyes. One alone may be a full-face
/// expression.
std::optional<Diagnostic> findEyeMouthSwap(const MeshProfile& profile) {
  std::vector<std::size_t> eyes, mouth;
  for (const std::size_t target : profile.findMovingTargets()) {
    const FacePart part = classifyFacePart(profile.mesh.targetNames[target]);
    if (part != FacePart::Unknown) (part == FacePart::Eyes ? eyes : mouth).push_back(target);
  }
  if (eyes.size() < 3 || mouth.size() < 3) return std::nullopt;
  const DVec3 mouthCentre = computeMidhingeCentre(profile, mouth),
              mouthToEyes = computeMidhingeCentre(profile, eyes) - mouthCentre;
  const auto computeHeight = [&](std::size_t target) {
    return divideOrZero(glm::dot(profile.targets[target].motion.centre - mouthCentre, mouthToEyes),
                        getSquaredLength(mouthToEyes));
  };
  std::ranges::stable_sort(eyes, {}, computeHeight);
  std::ranges::stable_sort(mouth, std::greater(), computeHeight);
  const bool swapped = computeHeight(eyes[0]) < 0.25 && computeHeight(mouth[0]) > 0.75;
  if (!swapped || computeHeight(eyes[1]) < 0.5 || computeHeight(mouth[1]) > 0.5) return std::nullopt;

  Diagnostic diagnostic = profile.context.createDiagnostic(kTargetOrder, {eyes[0], mouth[0]});
  diagnostic.severity = Severity::Warning;
  diagnostic.message = fmt::format("{} moves the mouth, and {} the eyes", profile.formatTarget(eyes[0]),
                                   profile.formatTarget(mouth[0]));
  diagnostic.notes = {fmt::format("the other targets put the eyes {} from the mouth",
                                  profile.context.formatLength(glm::length(mouthToEyes), diagnostic))};
  diagnostic.help = kRenameHelp;
  diagnostic.repairParameters = createSwapPermutation(profile.targets.size(), diagnostic.targets);
  return diagnostic;
}

}  // namespace

void checkOrderByNames(MeshProfile& profile, Diagnostics& diagnostics) {
  if (profile.hasSharedOffset) return;
  const std::vector<std::size_t> intactTargets = profile.findMovingTargets();
  const MirrorPairChecker checker(profile, intactTargets);
  std::optional<Diagnostic> diagnostic = checker.findMislabeledPairs();
  if (!diagnostic || diagnostic->severity != Severity::Error) {
    if (auto eyeMouthSwap = findEyeMouthSwap(profile)) diagnostic = std::move(eyeMouthSwap);
  }
  if (!diagnostic) diagnostic = checker.findSwappedSides();
  // A warning on a target must not hide a permutation that its remaining shape still proves.
  if (const auto targets = profile.findMovingTargets(true); !diagnostic && targets != intactTargets) {
    const MirrorPairChecker fullChecker(profile, targets);
    diagnostic = fullChecker.findMislabeledPairs().or_else([&] { return fullChecker.findSwappedSides(); });
    if (diagnostic && (diagnostic->severity != Severity::Error ||
                       !std::holds_alternative<MeshPermutation>(diagnostic->repairParameters)))
      return;
  }
  if (!diagnostic) return;
  profile.markMovedVertices(*diagnostic);
  diagnostics.push_back(std::move(*diagnostic));
}

}  // namespace morphlint
