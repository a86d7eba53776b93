#include "analysis/angular_error.hpp"

namespace morphlint {
namespace {

constexpr std::size_t kMaxPointVertices = 32;  // more indicate collapsed geometry

/// The two edges of a triangle that leave `vertex`, at rest and morphed.
struct CornerEdges {
  Float4 first, second, firstAfter, secondAfter;
};

CornerEdges getCornerEdges(const MorphedSurface& morph, Index triangle, Index vertex) {
  const std::array<Index, 2> edge = getOppositeEdge(morph.mesh.triangles[triangle], vertex);
  const auto &current = morph.at(vertex), &next = morph.at(edge[0]), &last = morph.at(edge[1]);
  const Float4 first = next.position - current.position, second = last.position - current.position;
  return {first, second, first + (next.delta - current.delta), second + (last.delta - current.delta)};
}

Fan computeAngleWeightedFan(const MorphedSurface& morph, Index vertex) {
  const auto inverseEdgeLength = static_cast<float>(divideOrZero(1.0, morph.topology.medianEdgeLength));
  const auto computeTerm = [&](Float4 a, Float4 b) {
    return FanSum::createFromEdges(a * inverseEdgeLength, b * inverseEdgeLength, NormalWeighting::Angle);
  };
  Fan fan;
  for (const Index triangle : morph.topology.vertexTriangles[vertex]) {
    const CornerEdges corner = getCornerEdges(morph, triangle, vertex);
    fan.add({computeTerm(corner.first, corner.second), computeTerm(corner.firstAfter, corner.secondAfter)});
  }
  return fan;
}

/// Looks up rows of deltas for the copies of points that come in ascending order.
class RowCursor {
 public:
  explicit RowCursor(const Deltas& deltas) : deltas_(deltas) {}

  Float4 at(Index vertex, bool firstCopy) {
    if (!firstCopy) return toFloat4(deltas_.at(vertex));
    while (row_ < deltas_.size() && deltas_.vertices[row_] < vertex) ++row_;
    const bool isStored = row_ < deltas_.size() && deltas_.vertices[row_] == vertex;
    return isStored ? toFloat4(deltas_.values[row_]) : Float4{};
  }

 private:
  const Deltas& deltas_;
  std::size_t row_ = 0;
};

Vec3 normalizeBranchless(const Vec3& vector) {
  return vector * (1 / std::sqrt(getSquaredLength(vector) + std::numeric_limits<float>::min()));
}

/// As `rotateByShortestArc`.
Vec3 rotateBranchless(const Vec3& vector, const Vec3& from, const Vec3& to) {
  const float cosine = glm::dot(from, to);
  const Vec3 axis = glm::cross(from, to), mirrored = vector - 2 * glm::dot(vector, from) * from;
  const Vec3 rotated =
      vector * cosine + glm::cross(axis, vector) + axis * (glm::dot(axis, vector) / (1 + cosine));
  const bool opposite = cosine < -0.9999F;
  return {opposite ? mirrored.x : rotated.x, opposite ? mirrored.y : rotated.y,
          opposite ? mirrored.z : rotated.z};
}

/// Compares the rotation of normals with that of their fans, in batches for SIMD.
class NormalErrorEvaluator {
 public:
  NormalErrorEvaluator(std::size_t expectedCount, float areaFractionScale)
      : areaFractionScale_(areaFractionScale) {
    errors_.reserve(expectedCount);
  }

  /// `vertex` may be added several times in a row, with one `fan` for each way in which an exporter might
  /// have smoothed it. The smallest angular error is kept.
  void add(Index vertex, const Vec3& normal, Float4 delta, const Fan& fan) {
    if (!fan.hasDirection() || normal == Vec3(0)) return;
    vertices_[batchSize_] = vertex;
    normals_.set(batchSize_, normal);
    deltas_.set(batchSize_, delta);
    fansBefore_.set(batchSize_, fan.before.lanes);
    fansAfter_.set(batchSize_, fan.after.lanes);
    if (++batchSize_ == kBatchCapacity) evaluateBatch();
  }

  /// Returns the entries where the normal or the surface rotates.
  std::vector<VertexAngularError> finish() {
    evaluateBatch();
    std::erase_if(errors_, [](const VertexAngularError& entry) { return !entry.hasRotation(); });
    return std::move(errors_);
  }

 private:
  static constexpr std::size_t kBatchCapacity = 64;

  /// A batch of vectors, with an array for each axis.
  struct Columns {
    std::array<float, kBatchCapacity> x{}, y{}, z{};

    void set(std::size_t slot, const auto& vector) {
      x[slot] = vector[0];
      y[slot] = vector[1];
      z[slot] = vector[2];
    }
    Vec3 operator[](std::size_t slot) const { return {x[slot], y[slot], z[slot]}; }
  };

  void evaluateBatch();

  float areaFractionScale_;
  Columns normals_, deltas_, fansBefore_, fansAfter_;
  std::array<Index, kBatchCapacity> vertices_{};
  std::size_t batchSize_ = 0;
  std::vector<VertexAngularError> errors_;
};

// The compiler vectorises the loop over a batch only while nothing in it branches.
[[gnu::flatten]] MORPHLINT_VECTORIZED void NormalErrorEvaluator::evaluateBatch() {
  std::array<float, kBatchCapacity> expected, stored, error, area, restError, poseError;
  for (std::size_t i = 0; i < kBatchCapacity; ++i) {
    const Vec3 before = normalizeBranchless(normals_[i]),
               after = normalizeBranchless(normals_[i] + deltas_[i]);
    const Vec3 from = normalizeBranchless(fansBefore_[i]), to = normalizeBranchless(fansAfter_[i]);
    const Vec3 predicted = rotateBranchless(before, from, to);
    expected[i] = getSquaredLength(predicted - before);
    stored[i] = getSquaredLength(after - before);
    // An exporter may recompute the target's normals and discard custom ones, which is not an error.
    const float recomputedError = getSquaredLength(to * std::copysign(1.0F, glm::dot(from, before)) - after);
    const float rotationError = getSquaredLength(predicted - after);
    error[i] = stored[i] > 0 && recomputedError < rotationError ? recomputedError : rotationError;
    area[i] = std::sqrt(std::min(getSquaredLength(fansBefore_[i]), getSquaredLength(fansAfter_[i]))) *
              areaFractionScale_;
    restError[i] = getSquaredLength(from - before);
    poseError[i] = getSquaredLength(to - before);
  }
  for (std::size_t i = 0; i < batchSize_; ++i) {
    if (!std::isfinite(expected[i] + error[i])) continue;
    if (!errors_.empty() && errors_.back().vertex == vertices_[i]) {
      VertexAngularError& merged = errors_.back();
      merged.expected = std::min(merged.expected, expected[i]);
      merged.error = std::min(merged.error, error[i]);
      merged.restError = std::min(merged.restError, restError[i]);
      merged.poseError = std::min(merged.poseError, poseError[i]);
    } else {
      errors_.emplace_back() = {vertices_[i], expected[i],  stored[i],   error[i],
                                area[i],      restError[i], poseError[i]};
    }
  }
  batchSize_ = 0;
}

/// Calls `visit(vertex, delta)` for each vector that rotates where the surface does not move.
void forEachStrayDelta(const MorphedSurface& morph, const Deltas& deltas, const auto& visit) {
  for (std::size_t row = 0; row < deltas.size(); ++row) {
    const Index vertex = deltas.vertices[row];
    if (morph.isMoved(vertex) || getSquaredLength(deltas.values[row]) < VertexAngularError::kMinChord / 2)
      continue;
    const Index point = morph.topology.vertexToPoint[vertex];
    if (point != kNoIndex && !morph.isAffected(point)) visit(vertex, toFloat4(deltas.values[row]));
  }
}

/// Adds a vertex with both possible smoothings: over its own triangles, and over those of all copies with a
/// similar normal.
void addSmoothingVariants(NormalErrorEvaluator& evaluator, const Mesh& mesh, std::span<const Index> copies,
                          std::span<const Fan> fans, std::size_t index, Float4 delta) {
  const Vec3& normal = mesh.normals[copies[index]];
  evaluator.add(copies[index], normal, delta, fans[index]);
  Fan shared;
  std::size_t members = 0;
  for (std::size_t other = 0; other < copies.size(); ++other) {
    if (!hasSimilarShading(mesh.normals[copies[other]], normal)) continue;
    shared.add(fans[other]);
    ++members;
  }
  if (members > 1) evaluator.add(copies[index], normal, delta, shared);
}

/// Rotates `tangent` by the deformation of the triangles around `vertex`.
Float4 deformTangent(const MorphedSurface& morph, Index vertex, Float4 tangent) {
  const auto inverseEdgeLength = static_cast<float>(divideOrZero(1.0, morph.topology.medianEdgeLength));
  Float4 before{}, after{};
  for (const Index triangle : morph.topology.vertexTriangles[vertex]) {
    const CornerEdges corner = getCornerEdges(morph, triangle, vertex);
    const Float4 first = corner.first * inverseEdgeLength, second = corner.second * inverseEdgeLength,
                 normal = normalizeOrZero(cross(first, second));
    const float firstFactor = dot(cross(tangent, second), normal),
                secondFactor = dot(cross(first, tangent), normal);
    before += firstFactor * corner.first + secondFactor * corner.second;
    after += firstFactor * corner.firstAfter + secondFactor * corner.secondAfter;
  }
  return rotateByShortestArc(tangent, normalizeOrZero(before), normalizeOrZero(after));
}

}  // namespace

[[gnu::flatten]] MORPHLINT_VECTORIZED std::vector<VertexAngularError> measureNormalErrors(
    const MorphedSurface& morph, const Deltas& normals, NormalWeightingSearch weightings,
    const std::optional<SamplePoints>& subset) {
  const SamplePoints points = subset ? *subset : SamplePoints(morph.affectedElements().points);
  const float areaFractionScale = subset ? 0 : morph.affectedElements().areaFractionScale;
  const Mesh& mesh = morph.mesh;
  NormalErrorEvaluator evaluator(points.size(), areaFractionScale);
  RowCursor rows(normals);
  std::array<Fan, kMaxPointVertices> byArea, byAngle;
  const bool testsAngles = weightings == NormalWeightingSearch::AreaAndAngle;
  for (std::size_t index = 0; index < points.size(); ++index) {
    prefetch(&mesh.normals[morph.topology.pointVertices[getPrefetchElement(points, index)].front()]);
    const std::span<const Index> copies = morph.topology.pointVertices[points[index]];
    if (copies.size() == 1 && !testsAngles) {
      evaluator.add(copies[0], mesh.normals[copies[0]], rows.at(copies[0], true),
                    morph.getReliableFan(copies[0]));
      continue;
    }
    if (copies.size() > kMaxPointVertices) continue;
    for (std::size_t i = 0; i < copies.size(); ++i) {
      byArea[i] = morph.getReliableFan(copies[i]);
      if (testsAngles) byAngle[i] = computeAngleWeightedFan(morph, copies[i]);
    }
    for (std::size_t i = 0; i < copies.size(); ++i) {
      if (!byArea[i].hasDirection()) continue;
      const Float4 delta = rows.at(copies[i], i == 0);
      addSmoothingVariants(evaluator, mesh, copies, byArea, i, delta);
      if (testsAngles) addSmoothingVariants(evaluator, mesh, copies, byAngle, i, delta);
    }
  }
  forEachStrayDelta(morph, normals, [&](Index vertex, Float4 delta) {
    evaluator.add(vertex, mesh.normals[vertex], delta, morph.getReliableFan(vertex));
  });
  return evaluator.finish();
}

std::vector<VertexAngularError> measureTangentErrors(const MorphedSurface& morph, const Deltas& normals,
                                                     const Deltas& tangents,
                                                     const std::optional<SamplePoints>& subset) {
  const SamplePoints points = subset ? *subset : SamplePoints(morph.affectedElements().points);
  const float areaFractionScale = subset ? 0 : morph.affectedElements().areaFractionScale;
  const Mesh& mesh = morph.mesh;
  std::vector<VertexAngularError> errors;
  using NormalPair = std::array<Float4, 2>;  // at rest and morphed
  // Keeps the smallest error of one tangent over the accepted conventions.
  const auto addError = [&](Index vertex, Float4 delta, const Fan& fan, bool isAffected,
                            std::initializer_list<NormalPair> normalPairs) {
    const Float4 base = toFloat4(mesh.tangents[vertex]), before = normalizeOrZero(base);
    const Float4 after = normalizeOrZero(base + delta);
    const Float4 predicted = isAffected ? deformTangent(morph, vertex, before) : before;
    VertexAngularError entry{vertex, getSquaredLength(predicted - before), getSquaredLength(after - before),
                             getSquaredLength(predicted - after), fan.area() * areaFractionScale};
    // Exporters disagree on a tangent's twist about the normal, so only tilt out of the plane is an error.
    for (const auto& [normalBefore, normalAfter] : normalPairs) {
      const float tilt = std::max(0.0F, std::abs(dot(after, normalizeOrZero(normalAfter))) -
                                            std::abs(dot(before, normalizeOrZero(normalBefore))));
      if (getSquaredLength(after) > 0) entry.error = std::min(entry.error, tilt * tilt);
    }
    const bool isValid = std::isfinite(entry.expected + entry.error) && getSquaredLength(before) > 0;
    if (isValid && entry.hasRotation()) errors.push_back(entry);
  };
  RowCursor normalRows(normals), tangentRows(tangents);
  for (const Index point : points) {
    const std::span<const Index> copies = morph.topology.pointVertices[point];
    for (const Index vertex : copies) {
      const Fan fan = morph.getReliableFan(vertex);
      if (!fan.hasDirection()) continue;
      const Float4 delta = tangentRows.at(vertex, vertex == copies[0]);
      const Float4 normalDelta = normalRows.at(vertex, vertex == copies[0]);
      const NormalPair geometric{fan.before.normal(), fan.after.normal()};
      if (getSquaredLength(normalDelta) > 0 && !mesh.normals.empty()) {
        const Float4 normal = toFloat4(mesh.normals[vertex]);
        addError(vertex, delta, fan, true, {geometric, NormalPair{normal, normal + normalDelta}});
      } else {
        addError(vertex, delta, fan, true, {geometric});
      }
    }
  }
  forEachStrayDelta(morph, tangents, [&](Index vertex, Float4 delta) {
    const Fan fan = morph.getReliableFan(vertex);
    const Float4 normal = mesh.normals.empty() ? fan.before.normal() : toFloat4(mesh.normals[vertex]);
    addError(vertex, delta, fan, false, {NormalPair{normal, normal}});
  });
  return errors;
}

void AngularErrorStats::add(const VertexAngularError& entry) {
  ++vertexCount;
  expected += std::min(entry.expected, kMaxChord);
  stored += std::min(entry.stored, kMaxChord);
  error += std::min(entry.error, kMaxChord);
  errorCount += entry.error > kVisibleChord ? 1 : 0;
  if (entry.expected <= kVisibleChord) return;
  ++rotatedCount;
  rotatedSums = {rotatedSums.expected + entry.expected, rotatedSums.restError + entry.restError,
                 rotatedSums.poseError + entry.poseError};
}

AngularErrorStats& AngularErrorStats::operator+=(const AngularErrorStats& other) {
  return *this = {vertexCount + other.vertexCount,
                  expected + other.expected,
                  stored + other.stored,
                  error + other.error,
                  rotatedCount + other.rotatedCount,
                  errorCount + other.errorCount,
                  strayCount + other.strayCount,
                  replacedCount + other.replacedCount,
                  {rotatedSums.expected + other.rotatedSums.expected,
                   rotatedSums.restError + other.rotatedSums.restError,
                   rotatedSums.poseError + other.rotatedSums.poseError}};
}

AngularErrorStats summarizeErrors(const std::vector<VertexAngularError>& errors) {
  AngularErrorStats summary;
  for (const VertexAngularError& entry : errors) summary.add(entry);
  return summary;
}

std::vector<AngularErrorStats> summarizeErrorsByBlock(const MorphedSurface& morph,
                                                      const std::vector<VertexAngularError>& errors) {
  const std::vector<VertexBlock>& blocks = morph.mesh.blocks;
  std::vector<AngularErrorStats> summaries(blocks.size());
  std::size_t block = 0;
  for (const VertexAngularError& entry : errors) {
    if (entry.vertex - blocks[block].first >= blocks[block].count)
      block = morph.mesh.findBlockIndex(entry.vertex);
    AngularErrorStats& summary = summaries[block];
    summary.add(entry);
    if (entry.stored > kVisibleChord && entry.expected < VertexAngularError::kMinChord &&
        !morph.isAffected(morph.topology.vertexToPoint[entry.vertex]))
      ++(entry.error > kVisibleChord ? summary.strayCount : summary.replacedCount);
  }
  return summaries;
}

AngularErrorPercentile computeErrorPercentile(const std::vector<VertexAngularError>& errors,
                                              float VertexAngularError::* chord) {
  // A histogram with bins of about 0.2° avoids a sort.
  constexpr float kBinsPerChord = 256;
  constexpr double kTailFraction = 0.1;
  constexpr std::size_t kMaxOutliers = 4, kVerticesPerOutlier = 20;
  struct Bin {
    float area = 0;
    Index vertices = 0;
  };
  std::array<Bin, 2 * static_cast<std::size_t>(kBinsPerChord) + 1> bins{};
  AngularErrorPercentile percentile;
  double noticeableArea = 0;
  for (const VertexAngularError& entry : errors) {
    if (entry.*chord <= kNoticeableChord) continue;
    Bin& bin = bins[static_cast<std::size_t>(std::sqrt(std::min(entry.*chord, 4.0F)) * kBinsPerChord)];
    bin = {bin.area + entry.area, bin.vertices + 1};
    noticeableArea += entry.area;
    percentile.areaFraction += entry.*chord > kVisibleChord ? entry.area : 0;
  }
  const std::size_t outliers = std::min(errors.size() / kVerticesPerOutlier, kMaxOutliers);
  Bin tail;
  for (std::size_t index = bins.size(); index-- > 0 && percentile.degrees == 0;) {
    tail = {tail.area + bins[index].area, tail.vertices + bins[index].vertices};
    if (tail.vertices > outliers && tail.area >= kTailFraction * noticeableArea)
      percentile.degrees = glm::degrees(2 * std::asin(static_cast<double>(index) / (2 * kBinsPerChord)));
  }
  return percentile;
}

std::vector<Index> findWorstErrorVertices(const std::vector<VertexAngularError>& errors,
                                          std::size_t maxCount) {
  TopKVertices ranking;
  for (const VertexAngularError& entry : errors) {
    if (entry.error > kNoticeableChord) ranking.add(entry.vertex, entry.error);
  }
  return ranking.selectTop(maxCount);
}

}  // namespace morphlint
