#include "analysis/vector_causes.hpp"

#include "analysis/classifier.hpp"

namespace morphlint {
namespace {

/// An exact cause must score below this, since two unrelated fields have a relative error of 1 or more.
constexpr double kUnrelatedScore = 0.65;
/// The margin by which a fault must beat `Consistent`.
constexpr double kFaultPenalty = 0.15;
/// Exact equality is unlikely by chance, so a copy needs a smaller margin.
constexpr double kCopyPenalty = 0.05;
/// The score of a cause that vector lengths prove. It is below every score based on the surface.
constexpr double kProvenScore = -1;
/// A copy or a zero is exact up to rounding, so its residual is multiplied by this.
constexpr double kExactCauseWeight = 20;
/// Only a tangent's tilt is checked, which is about two thirds of its difference from a random tangent.
constexpr double kTangentTiltFraction = 0.67;
/// On the squared length; well above 8-bit quantisation error.
constexpr float kUnitLengthTolerance = 0.1F;
/// The square of the area fraction, 0.1, below which a surface has no reliable normal.
constexpr float kCollapsedSquares = 0.01F;
/// Corrected vectors with this mean cosine to the base confirm that the deltas contained it.
constexpr double kMinBaseCosine = 0.5;
/// Zero-length normals are reported above this fraction of the rows.
constexpr double kMinZeroLengthFraction = 0.25;
/// This many errors on unmoved vertices rule out `Consistent`, however well the others fit.
constexpr std::size_t kMinStrayVertices = 2 * kMinFaultVertices;
constexpr std::array<double, 3> kVectorBaseFactors{1, 2, -1};

constexpr std::size_t kErrorSampleCount = 320;
/// A sampled point costs more than one in a full pass, and the full pass may still be needed.
constexpr std::size_t kMinVerticesToSample = 6 * kErrorSampleCount;
constexpr std::size_t kMinSamplesPerBlock = 48;
/// Half of the threshold of `AngularErrorStats::isSuspicious`.
constexpr double kMaxSampledError = 0.075;
/// If the total rotation energy exceeds the estimate by this factor, the sample has missed a region.
constexpr double kMaxEnergyRatio = 1.5;
/// A region of fewer vertices is not visible, so the sample may miss it.
constexpr std::size_t kVerticesPerTiltSample = kMinFaultVertices / 2;

float computeUnitLengthError(const Vec3& vector) {
  return std::abs(getSquaredLength(vector) - 1);
}

/// The rows of some deltas that lie in one block.
struct BlockRows {
  std::span<const Index> vertices;
  std::span<const Vec3> values;

  BlockRows(const Deltas& deltas, const VertexBlock& block)
      : vertices(getVerticesInBlock(deltas.vertices, block)),
        values(deltas.values.data() + (vertices.data() - deltas.vertices.data()), vertices.size()) {}
};

/// Length statistics of the morphed vectors. Correct deltas keep unit length for any positions, so length
/// shows whether the vectors or the positions are at fault.
struct LengthStats {
  std::size_t rows = 0, collapsed = 0;
  std::array<std::size_t, kVectorBaseFactors.size()> restoredCounts{};  // unit length after subtraction
  std::array<double, kVectorBaseFactors.size()> cosineSums{};           // of those rows, with the base
  double energy = 0, error = 0, negatedError = 0;

  /// `bases` are the normals or the tangents of the mesh.
  LengthStats(const MorphedSurface& morph, const auto& bases, const BlockRows& deltas) {
    std::size_t rowCount = 0;
    double energySum = 0, errorSum = 0, negatedErrorSum = 0;
    for (std::size_t row = 0; row < deltas.vertices.size(); ++row) {
      prefetch(&bases[getPrefetchElement(deltas.vertices, row)]);
      const Index vertex = deltas.vertices[row];
      Vec3 base(bases[vertex].x, bases[vertex].y, bases[vertex].z), delta = deltas.values[row];
      if (morph.mesh.drawn[vertex] == 0 || base == Vec3(0)) continue;
      // Some exporters scale all vectors with the node.
      if (computeUnitLengthError(base) > kUnitLengthTolerance) [[unlikely]]
        std::tie(base, delta) = std::pair(glm::normalize(base), delta / glm::length(base));
      ++rowCount;
      energySum += getSquaredLength(delta);
      errorSum += computeUnitLengthError(base + delta);
      negatedErrorSum += computeUnitLengthError(base - delta);
      if (computeUnitLengthError(base + delta) > kUnitLengthTolerance) [[unlikely]]
        addNonUnitRow(morph, vertex, base, base + delta);
    }
    std::tie(rows, energy, error, negatedError) = std::tie(rowCount, energySum, errorSum, negatedErrorSum);
  }

 private:
  static bool isCollapsed(const Fan& fan) {
    return getSquaredLength(fan.after.normal()) <= kCollapsedSquares * fan.before.squares();
  }

  void addNonUnitRow(const MorphedSurface& morph, Index vertex, const Vec3& base, const Vec3& posed) {
    if (getSquaredLength(posed) < kUnitLengthTolerance && isCollapsed(morph.getFan(vertex))) {
      ++collapsed;
      return;
    }
    for (std::size_t i = 0; i < kVectorBaseFactors.size(); ++i) {
      const Vec3 corrected = posed - static_cast<float>(kVectorBaseFactors[i]) * base;
      if (computeUnitLengthError(corrected) > kUnitLengthTolerance) continue;
      ++restoredCounts[i];
      cosineSums[i] += glm::dot(corrected, base);
    }
  }
};

bool updateBestCause(BlockClassification& part, VectorCause cause, double score, std::size_t affectedCount) {
  if (score >= part.score) return false;
  part.cause = cause;
  part.score = score;
  part.affectedCount = affectedCount;
  return true;
}

double computeAttributeError(const AngularErrorStats& stats, std::string_view attribute) {
  return stats.relativeError() / (attribute == kNormal ? 1 : kTangentTiltFraction);
}

/// Scores the causes for each block of one target.
class VectorCauseClassifier {
 public:
  VectorCauseClassifier(const MorphedSurface& morph, std::size_t target, std::string_view attribute)
      : morph_(morph),
        target_(target),
        attribute_(attribute),
        deltas_(morph.mesh.readDeltas(target, attribute)) {}

  VectorAnalysis classify() && {
    const auto measureSample = [&](SamplePoints points) { return measureDeltas(*deltas_, AreaOnly, points); };
    if (auto estimate = estimateAngularError(morph_, *deltas_, measureSample)) {
      byBlock_ = std::move(*estimate);
    } else {
      measureErrors();
    }
    VectorAnalysis analysis;
    std::vector<bool> absent(byBlock_.size());
    for (std::size_t block = 0; block < byBlock_.size(); ++block) {
      const BlockRows rows(*deltas_, morph_.mesh.blocks[block]);
      if (byBlock_[block].vertexCount == 0 && rows.vertices.empty()) continue;
      analysis += byBlock_[block];
      absent[block] = analysis.parts.emplace_back(classifyBlock(block, rows)).cause == VectorCause::Absent;
    }
    if (!std::ranges::contains(absent, true)) return analysis;
    if (absent.size() > 1)
      std::erase_if(errors_, [&](const VertexAngularError& entry) {
        return !absent[morph_.mesh.findBlockIndex(entry.vertex)];
      });
    analysis.missingRotation = computeErrorPercentile(errors_, &VertexAngularError::expected);
    return analysis;
  }

  std::vector<VertexAngularError> takeErrors() && {
    measureErrors();
    return std::move(errors_);
  }

 private:
  using enum NormalWeightingSearch;

  [[nodiscard]] std::vector<VertexAngularError> measureDeltas(
      const Deltas& deltas, NormalWeightingSearch weightings,
      const std::optional<SamplePoints>& subset = {}) const {
    if (attribute_ == kNormal) return measureNormalErrors(morph_, deltas, weightings, subset);
    return measureTangentErrors(morph_, *morph_.mesh.readDeltas(target_, kNormal), deltas, subset);
  }

  void measureErrors() {
    errors_ = measureDeltas(*deltas_, AreaOnly);
    byBlock_ = summarizeErrorsByBlock(morph_, errors_);
    if (attribute_ != kNormal || deltas_->size() == 0 ||
        std::ranges::none_of(byBlock_, &AngularErrorStats::isSuspicious))
      return;
    errors_ = measureDeltas(*deltas_, AreaAndAngle);
    byBlock_ = summarizeErrorsByBlock(morph_, errors_);
  }

  BlockClassification classifyBlock(std::size_t block, const BlockRows& rows) {
    using enum VectorCause;
    const AngularErrorStats& stats = byBlock_[block];
    const LengthStats lengths = attribute_ == kNormal ? LengthStats(morph_, morph_.mesh.normals, rows)
                                                      : LengthStats(morph_, morph_.mesh.tangents, rows);
    BlockClassification part{.block = block, .stats = stats, .score = 1, .energy = lengths.energy};
    const auto isMajority = [&](std::size_t count) { return 2 * count > lengths.rows - lengths.collapsed; };
    const double relativeError = computeAttributeError(stats, attribute_);
    updateBestCause(part, Unrelated, kUnrelatedScore, stats.errorCount);
    if (lengths.rows == 0 && stats.stored == 0) updateBestCause(part, Absent, 0, 0);
    if (stats.errorCount >= kMinFaultVertices &&
        (stats.isSuspicious() || stats.strayCount >= kMinFaultVertices))
      part.features = extractVectorFeatures(stats, lengths);
    const bool isFaulty = part.features && computeVectorMargin(*part.features) > 0;
    if (stats.strayCount < kMinStrayVertices) {
      const bool replaces = attribute_ == kNormal && stats.replacedCount >= kMinFaultVertices;
      updateBestCause(part, replaces ? Replaced : Consistent, relativeError, stats.replacedCount);
    }
    if (divideOrZero(lengths.collapsed, lengths.rows) > kMinZeroLengthFraction && stats.errorCount == 0)
      updateBestCause(part, ZeroLength, kProvenScore / 2, lengths.collapsed);
    for (std::size_t i = 0; i < kVectorBaseFactors.size(); ++i) {
      if (!isMajority(lengths.restoredCounts[i])) continue;
      // Negated and normalised deltas also give unit length, but in other directions. If the direction
      // matches, the surface is not tested, since its positions may be absolute too. A negated half turn
      // matches twice the base, so that is always tested.
      const double factor = kVectorBaseFactors[i];
      const double cosine =
          divideOrZero(lengths.cosineSums[i], static_cast<double>(lengths.restoredCounts[i]));
      const double score = factor < 2 && cosine > kMinBaseCosine
                               ? kProvenScore
                               : kFaultPenalty + measureCorrectedError(block, 1, factor);
      if (updateBestCause(part, ContainsBase, score, lengths.restoredCounts[i])) part.baseFactor = factor;
    }
    if (part.cause != ContainsBase && isMajority(lengths.restoredCounts[0]))
      updateBestCause(part, Normalised, kProvenScore, stats.errorCount);
    if (part.score > kCopyPenalty && lengths.energy > 0)
      updateBestCause(part, Positions,
                      kCopyPenalty + kExactCauseWeight * measurePositionDifference(rows, lengths.energy),
                      std::max(stats.errorCount, stats.rotatedCount));
    if (stats.expected > 0)
      updateBestCause(part, Absent, kFaultPenalty + kExactCauseWeight * stats.stored / stats.expected, 0);
    // Negated positions would fit too, but would preserve unit length.
    if (part.score > kFaultPenalty && 2 * lengths.negatedError < lengths.error)
      updateBestCause(part, Negated, kFaultPenalty + measureCorrectedError(block, -1, 0), stats.errorCount);
    if (part.cause != ContainsBase) part.baseFactor = 0;
    if (part.cause == Consistent || part.cause == Unrelated) {
      part.cause = isFaulty ? Unrelated : Consistent;
      part.affectedCount = stats.errorCount;
    }
    return part;
  }

  [[nodiscard]] VectorFeatures extractVectorFeatures(const AngularErrorStats& stats,
                                                     const LengthStats& lengths) const {
    const auto limitFeature = [](double value, double maximum) {
      return static_cast<float>(std::clamp(value, 0.0, maximum));
    };
    return {.isTangent = attribute_ == kTangent ? 1.0F : 0,
            .relativeError = limitFeature(computeAttributeError(stats, attribute_), 1.2),
            .errorFraction = limitFeature(divideOrZero(stats.errorCount, stats.rotatedCount + 2), 1),
            .manyErrors = limitFeature(std::log10(stats.errorCount) / 3, 1),
            .strayErrors = limitFeature(std::log1p(stats.strayCount) / 3, 1),
            .nonUnitLength = limitFeature(divideOrZero(lengths.error, lengths.energy), 1),
            .customNormals =
                limitFeature(divideOrZero(stats.rotatedSums.restError, stats.rotatedSums.expected), 1),
            .rotationRatio =
                limitFeature(std::abs(std::log((stats.stored + 0.1) / (stats.expected + 0.1))) / 2, 1),
            .coarseQuantization = computeQuantizationCoarseness(morph_.topology)};
  }

  /// The squared difference of `rows` from the position deltas, as a fraction of `energy`. Exits early once
  /// the cause cannot win.
  [[nodiscard]] double measurePositionDifference(const BlockRows& rows, double energy) const {
    double error = 0;
    for (std::size_t row = 0; row < rows.vertices.size() && kExactCauseWeight * error < energy; ++row) {
      if (morph_.mesh.drawn[rows.vertices[row]] != 0)
        error += getSquaredLength(rows.values[row] - morph_.getDelta(rows.vertices[row]));
    }
    return divideOrZero(error, energy);
  }

  /// The relative error of `sign` × delta − `factor` × base in `block`.
  double measureCorrectedError(std::size_t block, float sign, double factor) {
    std::vector<AngularErrorStats>& stats = correctedStats_[{sign, factor}];
    if (stats.empty()) {
      Deltas corrected = *deltas_;
      for (std::size_t row = 0; row < corrected.size(); ++row) {
        const Vec3 base = getBaseVector(morph_.mesh, attribute_, corrected.vertices[row]);
        corrected.values[row] = subtractBaseVector(base, sign * corrected.values[row], factor);
      }
      stats = summarizeErrorsByBlock(morph_, measureDeltas(corrected, AreaAndAngle));
    }
    return computeAttributeError(stats[block], attribute_);
  }

  const MorphedSurface& morph_;
  std::size_t target_;
  std::string_view attribute_;
  std::shared_ptr<const Deltas> deltas_;
  std::vector<VertexAngularError> errors_;
  std::vector<AngularErrorStats> byBlock_;
  std::map<std::pair<float, double>, std::vector<AngularErrorStats>> correctedStats_;
};

/// A copy is scored by how well the same rows fit the target that they came from.
void detectCopiedDeltas(const Mesh& mesh, std::string_view attribute,
                        std::span<const VectorAnalysis* const> targets, std::size_t target,
                        BlockClassification& part) {
  if (part.score <= kCopyPenalty || part.energy == 0) return;
  for (std::size_t other = 0; other < targets.size(); ++other) {
    if (other == target || targets[other] == nullptr) continue;
    const auto otherPart = std::ranges::find(targets[other]->parts, part.block, &BlockClassification::block);
    if (otherPart == targets[other]->parts.end() || otherPart->energy != part.energy) continue;
    const double score = kCopyPenalty + computeAttributeError(otherPart->stats, attribute);
    if (score >= part.score || otherPart->stats.vertexCount == 0) continue;
    const auto deltas = mesh.readDeltas(target, attribute), copied = mesh.readDeltas(other, attribute);
    const BlockRows a(*deltas, mesh.blocks[part.block]), b(*copied, mesh.blocks[part.block]);
    if (!std::ranges::equal(a.vertices, b.vertices) || !std::ranges::equal(a.values, b.values)) continue;
    updateBestCause(part, VectorCause::Copied, score, part.stats.errorCount);
    part.sourceTarget = other;
  }
}

/// The faulty parts of `target`, after comparison with the other targets.
std::vector<BlockClassification> collectFaultyParts(const Mesh& mesh, std::string_view attribute,
                                                    std::span<const VectorAnalysis* const> targets,
                                                    std::size_t target) {
  using enum VectorCause;
  std::vector<BlockClassification> parts = targets[target]->parts;
  for (BlockClassification& part : parts) detectCopiedDeltas(mesh, attribute, targets, target, part);
  std::erase_if(parts, [](const BlockClassification& part) { return part.cause == Consistent; });
  // Deltas from another target are also absent from the primitives that only this target moves.
  for (const VectorCause cause : {Unrelated, Copied}) {
    const auto hasCause = [&](const BlockClassification& part) {
      return part.cause == cause && part.affectedCount > 0;
    };
    if (std::ranges::none_of(parts, hasCause)) continue;
    for (BlockClassification& part : parts) part.cause = part.cause == Absent ? cause : part.cause;
  }
  return parts;
}

AngularErrorStats scaleErrorStats(AngularErrorStats stats, double factor) {
  for (std::size_t* count : {&stats.vertexCount, &stats.rotatedCount, &stats.errorCount})
    *count = static_cast<std::size_t>(static_cast<double>(*count) * factor);
  for (double* sum : {&stats.expected, &stats.stored, &stats.error, &stats.rotatedSums.expected,
                      &stats.rotatedSums.restError, &stats.rotatedSums.poseError})
    *sum *= factor;
  return stats;
}

/// The surface's tilt along one edge of `vertex`, as a squared chord. Much cheaper than summing its fan.
float estimateTilt(const MorphedSurface& morph, Index vertex) {
  const std::span<const Index> triangles = morph.topology.vertexTriangles[vertex];
  if (triangles.empty()) return 0;
  const Triangle& corners = morph.mesh.triangles[triangles.front()];
  const auto &current = morph.at(vertex), &other = morph.at(corners[corners[0] == vertex ? 1 : 0]);
  const float normalOffset = dot(other.delta - current.delta, toFloat4(morph.mesh.normals[vertex]));
  return std::min(kMaxChord,
                  normalOffset * normalOffset / getSquaredLength(other.position - current.position));
}

/// The mean tilt over `sampleCount` of the moved vertices.
double estimateMeanTilt(const MorphedSurface& morph, std::size_t sampleCount) {
  const std::span<const Index> movedVertices = morph.movedVertices();
  double sum = 0;
  for (std::size_t sample = 0; sample < sampleCount; ++sample)
    sum += estimateTilt(morph, movedVertices[computeSampleIndex(sample, sampleCount, movedVertices.size())]);
  return sum / static_cast<double>(sampleCount);
}

}  // namespace

VectorAnalysis classifyVectorDeltas(const MorphedSurface& morph, std::size_t target,
                                    std::string_view attribute) {
  if (attribute == kNormal ? morph.mesh.normals.empty() : morph.mesh.tangents.empty()) return {};
  return VectorCauseClassifier(morph, target, attribute).classify();
}

std::vector<VertexAngularError> measureAngularErrors(const MorphedSurface& morph, std::size_t target,
                                                     std::string_view attribute) {
  return VectorCauseClassifier(morph, target, attribute).takeErrors();
}

std::vector<VectorFault> groupFaultsByCause(const Mesh& mesh, std::string_view attribute,
                                            std::span<const VectorAnalysis* const> targets) {
  struct FaultGroup {
    std::vector<TargetBlock> parts;
    std::map<std::size_t, std::size_t> affectedCount, sourceTargets;  // by target
    std::size_t total = 0;
  };
  std::map<std::pair<VectorCause, double>, FaultGroup> groups;
  for (std::size_t target = 0; target < targets.size(); ++target) {
    if (targets[target] == nullptr) continue;
    for (const BlockClassification& part : collectFaultyParts(mesh, attribute, targets, target)) {
      FaultGroup& group = groups[{part.cause, part.baseFactor}];
      group.parts.push_back({target, part.block});
      group.affectedCount[target] += part.affectedCount;
      if (part.affectedCount > 0) group.sourceTargets[target] = part.sourceTarget;
      group.total += part.affectedCount;
    }
  }
  std::vector<VectorFault> faults;
  for (auto& [key, group] : groups) {
    const auto [cause, baseFactor] = key;
    if (cause != VectorCause::Absent && group.total < kMinFaultVertices) continue;
    auto worst = group.affectedCount | std::views::keys | std::ranges::to<std::vector<std::size_t>>();
    std::ranges::stable_sort(worst, std::greater(),
                             [&](std::size_t target) { return group.affectedCount[target]; });
    faults.push_back({cause, baseFactor, std::move(group.parts), worst, group.sourceTargets[worst.front()],
                      group.affectedCount[worst.front()]});
  }
  return faults;
}

Vec3 subtractBaseVector(const Vec3& base, const Vec3& delta, double factor) {
  const Vec3 corrected = delta - static_cast<float>(factor) * base;
  const auto getLengthError = [&](const Vec3& change) {
    return std::abs(getSquaredLength(base + change) - getSquaredLength(base));
  };
  return getLengthError(corrected) <= getLengthError(delta) + kUnitLengthTolerance ? corrected : delta;
}

std::optional<std::vector<AngularErrorStats>> estimateAngularError(
    const MorphedSurface& morph, const Deltas& vectors,
    const std::function<std::vector<VertexAngularError>(const SamplePoints&)>& measureErrors) {
  const std::span<const Index> movedVertices = morph.movedVertices();
  if (morph.hasAffectedElements() || movedVertices.size() < kMinVerticesToSample || vectors.size() == 0 ||
      morph.mesh.normals.empty())
    return std::nullopt;
  std::vector<Index> points;
  for (std::size_t sample = 0; sample < kErrorSampleCount; ++sample) {
    const Index vertex = movedVertices[computeSampleIndex(sample, kErrorSampleCount, movedVertices.size())],
                point = morph.topology.vertexToPoint[vertex];
    // Only the first copy counts, so that seam points are not oversampled.
    if (morph.topology.pointVertices[point].front() == vertex && (points.empty() || points.back() != point))
      points.push_back(point);
  }
  std::vector<VertexAngularError> sampled, unaffected;
  for (const VertexAngularError& entry : measureErrors(SamplePoints(points)))
    (morph.isAffected(morph.topology.vertexToPoint[entry.vertex]) ? sampled : unaffected).push_back(entry);

  const std::vector<AngularErrorStats> sampledStats = summarizeErrorsByBlock(morph, sampled);
  std::vector<AngularErrorStats> blockStats = summarizeErrorsByBlock(morph, unaffected);
  double stored = 0;
  for (std::size_t block = 0; block < blockStats.size(); ++block) {
    const VertexBlock& rows = morph.mesh.blocks[block];
    if (getVerticesInBlock(movedVertices, rows).empty() && getVerticesInBlock(vectors.vertices, rows).empty())
      continue;
    if (sampledStats[block].vertexCount < kMinSamplesPerBlock) return std::nullopt;
    blockStats[block] +=
        scaleErrorStats(sampledStats[block], static_cast<double>(movedVertices.size()) / kErrorSampleCount);
    if (blockStats[block].relativeError() > kMaxSampledError) return std::nullopt;
    stored += blockStats[block].stored;
  }
  if (computeEnergy(vectors) > kMaxEnergyRatio * stored ||
      estimateMeanTilt(morph, movedVertices.size() / kVerticesPerTiltSample) >
          kMaxEnergyRatio * estimateMeanTilt(morph, kErrorSampleCount))
    return std::nullopt;
  return blockStats;
}

}  // namespace morphlint
