#include <tuple>

#include "base/ranges.hpp"
#include "comparison/match/alignment.hpp"

namespace morphlint {
namespace {

/// How far simplification or a small edit may move the sides of a box, as a fraction of its diagonal.
constexpr double kLinkBoxTolerance = 0.03;
/// Inlier fractions required for a link.
constexpr double kHighInlierFraction = 0.9, kMediumInlierFraction = 0.6, kLowInlierFraction = 0.25;
/// Candidates per mesh in the passes that search many transforms.
constexpr std::size_t kMaxLinkCandidates = 6;
/// Box tolerances for rounding, and for heavy simplification.
constexpr double kUnmovedBoxTolerance = 1e-3, kSimplifiedBoxTolerance = 0.15;
/// Every box has this many symmetries. More mean that two of its sides are equal.
constexpr std::size_t kBoxSymmetries = 8;
/// Target agreements: below the first, rotations are tried; above the second, one is accepted. A later change
/// of axes must beat a simpler one by the margin.
constexpr double kPoorAgreement = 0.5, kFullAgreement = 0.99, kModelChangeMargin = 0.1;

bool containsWithinTolerance(const Box& outer, const Box& inner) {
  return containsBox(expandBox(outer, kLinkBoxTolerance * outer.diagonal()), inner);
}

bool overlapsWithinTolerance(const Box& a, const Box& b) {
  return hasOverlap(expandBox(a, kLinkBoxTolerance * std::min(a.diagonal(), b.diagonal())), b);
}

bool hasSameMeshName(const Mesh& a, const Mesh& b) {
  return !a.name.empty() && a.name == b.name;
}

/// A sort key from metadata and bounds only. Greater is likelier.
auto getLinkLikelihood(const MeshPair& pair) {
  const Mesh &checked = pair.checked->mesh, &reference = pair.reference->mesh;
  return std::tuple(checked.hasTargets() == reference.hasTargets(),
                    isSameBox(pair.checked->worldBox, pair.reference->worldBox, kLinkBoxTolerance),
                    hasSameMeshName(checked, reference), checked.targetNames == reference.targetNames,
                    checked.targetCount() == reference.targetCount(),
                    checked.triangles.size() == reference.triangles.size(),
                    -std::abs(static_cast<double>(checked.index) - static_cast<double>(reference.index)),
                    checked.triangles.size());
}

/// Indexes the centres of the meshes' world-space bounding boxes.
PointTree buildCentreTree(const std::deque<SearchableMesh>& shapes) {
  return PointTree(mapToVector(shapes, [](const SearchableMesh& shape) {
    // A node can put its mesh past the range of floats, which the tree cannot split.
    const Vec3 centre(shape.worldBox.centre());
    return std::isfinite(getSquaredLength(centre)) ? centre : Vec3(0);
  }));
}

/// The only morphed mesh whose world box equals `box`. Null if there are none or several.
const SearchableMesh* findUniqueMesh(const std::deque<SearchableMesh>& shapes, const PointTree& centres,
                                     const Box& box) {
  std::vector<const SearchableMesh*> found;
  const auto radius = static_cast<float>(2 * kLinkBoxTolerance * box.diagonal());
  centres.search(Vec3(box.centre()), radius, [&](Index index) {
    const SearchableMesh& shape = shapes[index];
    if (shape.mesh.hasTargets() && isSameBox(shape.worldBox, box, kLinkBoxTolerance)) found.push_back(&shape);
    return found.size() > 1 ? -1 : radius;
  });
  return found.size() == 1 ? found.front() : nullptr;
}

/// Links meshes in passes of decreasing confidence and increasing cost, each on those still unlinked.
class MeshLinker {
 public:
  MeshLinker(const std::deque<SearchableMesh>& checked, const std::deque<SearchableMesh>& reference)
      : checked_(checked), reference_(reference) {}

  std::vector<MeshLink> run() && {
    linkUnmoved();
    linkUniqueByPosition();
    linkOneToOne(hasSameBoxes, [&](const MeshPair& pair) { linkAtSamePosition(pair); });
    linkOneToOne(hasSamePointCount, [&](const MeshPair& pair) { linkIfCongruent(pair); });
    linkParts(Mat4(1), MatchPrimitive::Vertices);
    linkOneToOne(acceptAnyPair, [&](const MeshPair& pair) { linkByShape(pair, MatchPrimitive::Vertices); });
    const std::optional<Mat4> modelChange = findModelChange();
    if (modelChange) linkParts(*modelChange, MatchPrimitive::Vertices);
    linkParts(Mat4(1), MatchPrimitive::Surface);
    if (modelChange) linkParts(*modelChange, MatchPrimitive::Surface);
    linkOneToOne(acceptAnyPair, [&](const MeshPair& pair) { linkByShape(pair, MatchPrimitive::Surface); });
    linkOneToOne(acceptAnyPair, [&](const MeshPair& pair) { linkByHeuristic(pair); });
    return std::move(links_);
  }

 private:
  static bool acceptAnyPair(const MeshPair& /*pair*/) { return true; }
  static bool hasSamePointCount(const MeshPair& pair) {
    return pair.checked->pointCount() == pair.reference->pointCount();
  }
  static bool hasSameBoxes(const MeshPair& pair) {
    return isSameBox(pair.checked->worldBox, pair.reference->worldBox, kLinkBoxTolerance) ||
           isSameBox(pair.checked->box, pair.reference->box, kLinkBoxTolerance);
  }

  [[nodiscard]] bool isLinked(const SearchableMesh& shape) const { return partners_.contains(&shape); }
  [[nodiscard]] bool needsLink(const SearchableMesh& shape) const {
    return shape.mesh.hasTargets() && !isLinked(shape);
  }

  /// Whether `shape` has more points than its linked meshes together.
  [[nodiscard]] bool hasUnmatchedPoints(const SearchableMesh& shape) const {
    if (!isLinked(shape)) return true;
    std::size_t points = 0;
    for (const SearchableMesh* partner : partners_.at(&shape)) points += partner->pointCount();
    return shape.pointCount() > points;
  }

  void addLink(const MeshPair& pair, const Alignment& alignment, bool heuristic = false) {
    links_.push_back({pair, alignment, heuristic});
    partners_[pair.checked].push_back(pair.reference);
    partners_[pair.reference].push_back(pair.checked);
  }

  /// The world-space transform of the largest mesh linked so far.
  [[nodiscard]] std::optional<Mat4> findKnownChange() const {
    if (links_.empty()) return std::nullopt;
    return std::ranges::max(links_, {}, [](const MeshLink& link) { return link.checked->pointCount(); })
        .worldChange();
  }

  /// Fast path for the usual case, which avoids comparing all pairs.
  void linkUnmoved() {
    for (std::size_t index = 0; index < std::min(checked_.size(), reference_.size()); ++index) {
      const SearchableMesh &checked = checked_[index], &reference = reference_[index];
      if (checked.mesh.hasTargets() && checked.mesh.name == reference.mesh.name &&
          checked.mesh.targetNames == reference.mesh.targetNames &&
          isSameBox(checked.worldBox, reference.worldBox, kUnmovedBoxTolerance)) {
        linkAtSamePosition({&checked, &reference});
      }
    }
  }

  /// Fast path for meshes that were only reordered or renamed.
  void linkUniqueByPosition() {
    const PointTree checkedTree = buildCentreTree(checked_), referenceTree = buildCentreTree(reference_);
    for (const SearchableMesh& checked : checked_) {
      if (!needsLink(checked)) continue;
      const SearchableMesh* reference = findUniqueMesh(reference_, referenceTree, checked.worldBox);
      if (reference != nullptr && !isLinked(*reference) &&
          findUniqueMesh(checked_, checkedTree, reference->worldBox) == &checked)
        linkAtSamePosition({&checked, reference});
    }
  }

  /// For each morphed mesh that satisfies `predicate`, visits its pairs with the other asset's meshes.
  template <class Visit>
  void forEachMorphedMesh(bool (MeshLinker::*predicate)(const SearchableMesh&) const,
                          const Visit& visit) const {
    for (const auto* side : {&checked_, &reference_}) {
      for (const SearchableMesh& morphed : *side) {
        if (!morphed.mesh.hasTargets() || !(this->*predicate)(morphed)) continue;
        std::vector<MeshPair> pairs;
        for (const SearchableMesh& other : side == &checked_ ? reference_ : checked_)
          pairs.push_back(side == &checked_ ? MeshPair{&morphed, &other} : MeshPair{&other, &morphed});
        visit(std::move(pairs));
      }
    }
  }

  template <class Link>
  void linkOneToOne(bool (*isPlausible)(const MeshPair&), const Link& link) {
    const auto isEitherLinked = [&](const MeshPair& pair) {
      return isLinked(*pair.checked) || isLinked(*pair.reference);
    };
    std::vector<MeshPair> candidatePairs;
    forEachMorphedMesh(&MeshLinker::needsLink, [&](std::vector<MeshPair> pairs) {
      std::erase_if(pairs, [&](const MeshPair& pair) { return !isPlausible(pair) || isEitherLinked(pair); });
      const auto last = pairs.begin() + std::min<std::ptrdiff_t>(kMaxLinkCandidates, std::ssize(pairs));
      std::ranges::partial_sort(pairs, last, std::greater(), getLinkLikelihood);
      candidatePairs.insert(candidatePairs.end(), pairs.begin(), last);
    });
    sortDescending(candidatePairs, getLinkLikelihood);
    for (const MeshPair& pair : candidatePairs) {
      if (!isEitherLinked(pair)) link(pair);
    }
  }

  void linkAtSamePosition(const MeshPair& pair) {
    Alignment alignment = pair.selectBest(std::array{pair.computeTransformViaWorld(), Mat4(1)});
    if (alignment.inlierFraction < kHighInlierFraction) return;
    // A cube or sphere is invariant under a change of axes, which only its targets reveal.
    const auto rotations = fitBoxTransforms(pair.checked->box, pair.reference->box, kUnmovedBoxTolerance);
    if (rotations.size() > kBoxSymmetries && pair.measureTargetAgreement(alignment) < kPoorAgreement) {
      const Alignment rotated = pair.selectBest(rotations);
      if (rotated.inlierFraction >= kHighInlierFraction &&
          pair.measureTargetAgreement(rotated) > kFullAgreement)
        alignment = rotated;
    }
    addLink(pair, alignment);
  }

  [[nodiscard]] std::vector<Mat4> listShapeFits(const MeshPair& pair) const {
    std::vector<Mat4> fits = pair.fitByShape();
    // For a symmetric mesh, prefer the transform of the meshes already linked.
    if (const auto change = findKnownChange())
      fits.insert(fits.begin(), pair.computeTransformViaWorld(*change));
    return fits;
  }

  /// A change of axes leaves the vertices on its axis in place, so a coarse mesh would pass for a part of
  /// itself.
  void linkIfCongruent(const MeshPair& pair) {
    constexpr double kMaxCongruentError = 1e-5;
    if (const Alignment alignment = pair.selectBest(listShapeFits(pair));
        alignment.error < kMaxCongruentError)
      addLink(pair, alignment);
  }

  void linkByShape(const MeshPair& pair, MatchPrimitive primitive) {
    const std::vector<Mat4> fits = listShapeFits(pair);
    const double minFraction =
        primitive == MatchPrimitive::Vertices ? kMediumInlierFraction : kHighInlierFraction;
    for (const SampledMesh sampled : {SampledMesh::Checked, SampledMesh::Reference}) {
      const Alignment alignment = pair.selectBest(fits, sampled, primitive);
      if (alignment.inlierFraction >= minFraction) return addLink(pair, alignment);
    }
  }

  void linkByHeuristic(const MeshPair& pair) {
    const Mesh &checked = pair.checked->mesh, &reference = pair.reference->mesh;
    const std::optional<Mat4> byIndex = pair.fitByIndex();
    const bool sameTargets = checked.hasTargets() && checked.targetNames == reference.targetNames;
    if (!hasSameMeshName(checked, reference) && !sameTargets &&
        !(byIndex && checked.targetCount() == reference.targetCount())) {
      return;
    }
    std::vector<Mat4> candidates{pair.computeTransformViaWorld(), Mat4(1)};
    if (byIndex) candidates.push_back(*byIndex);
    addLink(pair, pair.selectBest(candidates, SampledMesh::Checked, MatchPrimitive::Surface), true);
  }

  /// The inlier fraction required to link `pair` as part and whole; above 1 if it must not be linked.
  [[nodiscard]] double getMinInlierFraction(const MeshPair& pair, MatchPrimitive primitive) const {
    const SearchableMesh &checked = *pair.checked, &reference = *pair.reference;
    if (isLinked(checked) && std::ranges::contains(partners_.at(&checked), &reference)) return 2;
    const bool eitherNeedsLink = needsLink(checked) || needsLink(reference);
    // A mesh without targets that covers all of one already found is a collider or a level of detail.
    if (!eitherNeedsLink && checked.mesh.hasTargets() != reference.mesh.hasTargets() && hasSameBoxes(pair))
      return 2;
    const bool hasUnmatched = hasUnmatchedPoints(checked) && hasUnmatchedPoints(reference);
    if (primitive == MatchPrimitive::Vertices)
      return hasUnmatched ? kLowInlierFraction : eitherNeedsLink ? kHighInlierFraction : 2;
    return !eitherNeedsLink || !hasUnmatched          ? 2
           : isLinked(checked) || isLinked(reference) ? kHighInlierFraction
                                                      : kMediumInlierFraction;
  }

  [[nodiscard]] static Alignment alignPart(const MeshPair& pair, const Mat4& modelChange,
                                           MatchPrimitive primitive) {
    const bool bothMorph = pair.checked->mesh.hasTargets() && pair.reference->mesh.hasTargets();
    Alignment best;
    for (const SampledMesh sampled : {SampledMesh::Checked, SampledMesh::Reference}) {
      std::vector<Mat4> candidates{pair.computeTransformViaWorld(modelChange), Mat4(1)};
      std::erase_if(candidates, [&](const Mat4& candidate) {
        const Box checkedBox = transformBox(candidate, pair.checked->box),
                  &referenceBox = pair.reference->box;
        if (bothMorph && primitive == MatchPrimitive::Vertices)
          return !overlapsWithinTolerance(checkedBox, referenceBox);
        if (isSameBox(checkedBox, referenceBox, kSimplifiedBoxTolerance)) return false;
        return sampled == SampledMesh::Checked ? !containsWithinTolerance(referenceBox, checkedBox)
                                               : !containsWithinTolerance(checkedBox, referenceBox);
      });
      const Alignment alignment = pair.selectBest(candidates, sampled, primitive);
      if (alignment.inlierFraction > best.inlierFraction) best = alignment;
      if (best.inlierFraction >= kHighInlierFraction) break;
    }
    return best;
  }

  void linkParts(const Mat4& modelChange, MatchPrimitive primitive) {
    std::vector<MeshLink> found;
    forEachMorphedMesh(&MeshLinker::hasUnmatchedPoints, [&](const std::vector<MeshPair>& pairs) {
      for (const MeshPair& pair : pairs) {
        const Box transformedBox = transformBox(modelChange, pair.checked->worldBox);
        if (!overlapsWithinTolerance(transformedBox, pair.reference->worldBox) &&
            !overlapsWithinTolerance(pair.checked->box, pair.reference->box))
          continue;
        const double minFraction = getMinInlierFraction(pair, primitive);
        if (minFraction > 1) continue;
        const Alignment alignment = alignPart(pair, modelChange, primitive);
        if (alignment.inlierFraction >= minFraction) found.push_back({pair, alignment});
      }
    });
    // Each link consumes unmatched points, so the best fits go first.
    std::ranges::stable_sort(found, {}, [](const MeshLink& link) {
      return std::pair(link.checked->mesh.hasTargets() != link.reference->mesh.hasTargets(),
                       link.alignment.error);
    });
    for (const MeshLink& link : found) {
      if (link.alignment.inlierFraction >= getMinInlierFraction(link, primitive))
        addLink(link, link.alignment);
    }
  }

  /// A change of units or axes of the whole model, for split and merged meshes that are still without a link.
  [[nodiscard]] std::optional<Mat4> findModelChange() const {
    Box checkedBox, referenceBox;
    std::vector<const SearchableMesh*> unlinked;
    for (const SearchableMesh& shape : checked_) {
      if (!needsLink(shape)) continue;
      checkedBox.add(shape.worldBox);
      unlinked.push_back(&shape);
    }
    for (const SearchableMesh& shape : reference_) {
      if (needsLink(shape)) referenceBox.add(shape.worldBox);
    }
    if (checkedBox.empty() && referenceBox.empty()) return std::nullopt;
    std::optional<Mat4> known = findKnownChange();
    if (checkedBox.empty() || referenceBox.empty()) return known;

    std::vector<Mat4> changes = fitBoxTransforms(checkedBox, referenceBox, kLinkBoxTolerance);
    if (known) changes.insert(changes.begin(), *known);
    const SearchableMesh* largest = *std::ranges::max_element(unlinked, {}, &SearchableMesh::pointCount);
    std::optional<Mat4> best;
    double threshold = 0;
    for (const Mat4& change : changes) {
      for (const SearchableMesh& shape : reference_) {
        if (!needsLink(shape)) continue;
        const Alignment alignment = alignPart({largest, &shape}, change, MatchPrimitive::Vertices);
        if (alignment.inlierFraction < kLowInlierFraction) continue;
        const double score =
            alignment.inlierFraction + MeshPair{largest, &shape}.measureTargetAgreement(alignment);
        if (score <= threshold) continue;
        best = change;
        threshold = score + kModelChangeMargin;
      }
    }
    return best ? best : known;
  }

  const std::deque<SearchableMesh>& checked_;
  const std::deque<SearchableMesh>& reference_;
  std::vector<MeshLink> links_;
  std::map<const SearchableMesh*, std::vector<const SearchableMesh*>> partners_;
};

}  // namespace

std::vector<MeshLink> linkMeshes(const std::deque<SearchableMesh>& checked,
                                 const std::deque<SearchableMesh>& reference) {
  return MeshLinker(checked, reference).run();
}

}  // namespace morphlint
