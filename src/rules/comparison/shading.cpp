#include <mutex>

#include "analysis/visibility.hpp"
#include "base/parallel.hpp"
#include "geometry/normals.hpp"
#include "rules/comparison/differences.hpp"
#include "rules/tool_advice.hpp"

namespace morphlint {
namespace {

/// Differences in normal weighting between exporters stay below this on a smooth surface, as does 5-bit
/// quantisation.
constexpr double kRestNormalToleranceDegrees = 10;
/// Normals differ more at slivers and poles, so fewer vertices than this are ignored.
constexpr std::size_t kMinDeviatingRestNormals = 8;

/// Marks the points whose rest position changed and their neighbours, where normals are expected to differ.
std::vector<bool> markMovedNeighborhood(const MeshContext& context, const RestChange& rest) {
  std::vector<bool> marked(context.mesh.vertexCount());
  const MeshTopology& surface = context.topology();
  for (const Index vertex : rest.vertices) {
    for (const Index triangle : surface.vertexTriangles[vertex]) {
      for (const Index corner : context.mesh.triangles[triangle])
        marked[surface.vertexToPoint[corner]] = true;
    }
  }
  return marked;
}

/// Ways of weighting the triangles around a vertex give normals within this angle of each other.
constexpr double kRecomputedRestNormalDegrees = 45;

/// Whether the rest normal of `vertex` fits its own triangles, or those of all its copies.
bool isDerivedFromSurface(const MeshContext& context, Index vertex) {
  const Mesh& mesh = context.mesh;
  const MeshTopology& surface = context.topology();
  const auto computeNormal = [&](Index copy) {
    return sumFaceNormals(mesh.triangles, surface.vertexTriangles[copy],
                          [&](Index corner) { return mesh.positions[corner]; });
  };
  constexpr std::size_t kMaxCopies = 32;
  Vec3 smooth(0);
  for (const Index copy : surface.pointVertices[surface.vertexToPoint[vertex]] | std::views::take(kMaxCopies))
    smooth += computeNormal(copy);
  return std::min(computeAngleDegrees(mesh.normals[vertex], computeNormal(vertex)),
                  computeAngleDegrees(mesh.normals[vertex], smooth)) < kRecomputedRestNormalDegrees;
}

/// cos(3°), which exceeds the rounding error of 8-bit vectors.
constexpr float kCosineOfRounding = 0.99863F;
constexpr double kVisibleAngleDegrees = 10;
constexpr float kCosineOfVisibleAngle = 0.98481F;
/// Fewer vertices are probably slivers, whose vectors depend on the smoothing method.
constexpr std::size_t kMinDeviatingVertices = 3;

/// A vector within this angle of one derived from the morphed surface counts as recomputed.
constexpr double kRecomputedToleranceDegrees = kVisibleAngleDegrees / 2;
/// Below these fractions of the rest area and rest length, a direction is unreliable.
constexpr float kCollapsedArea = 0.05F, kCollapsedVector = 0.2F;
/// Bound on the squared 8-bit rounding error of a clamped delta.
constexpr float kClampTolerance = 0.01F;
/// Fractions of the expected squared rotation: the maximum that lost deltas retain, and the minimum error
/// that distinguishes wrong deltas from a different smoothing method.
constexpr double kLostRotationFraction = 0.1, kWrongRotationFraction = 0.08;
/// Maximum fraction of the error energy that remains after subtracting the base vector.
constexpr double kAbsoluteResidualFraction = 0.01;

enum class ShadingStatus { Unknown, Same, Lost, Absolute, Wrong, Clamped };

struct ShadingResult {
  ShadingStatus status = ShadingStatus::Unknown;
  std::size_t target = 0;  // checked
  double degrees = 0;
  std::vector<Index> vertices;  // worst first
  bool isVisible = true;
};

/// Sums of the face normals around a vertex, weighted by twice the area, at rest and posed.
struct AreaNormals {
  Vec3 before{0}, after{0};

  [[nodiscard]] bool isCollapsed() const { return glm::length(after) < kCollapsedArea * glm::length(before); }
};

/// Compares the NORMAL or TANGENT deltas of targets whose positions are the reference's.
class ShadingComparator {
 public:
  ShadingComparator(const ReferenceMeshComparison& mesh, std::string_view attribute)
      : mesh_(mesh), attribute_(attribute) {}

  [[nodiscard]] ShadingResult compare(std::size_t index, std::size_t target) const {
    const auto actual = mesh_.mesh.readDeltas(index, attribute_);
    const Deltas expected = mesh_.transferDeltas(target, attribute_);
    if (actual->vertices == expected.vertices && actual->values == expected.values)
      return {ShadingStatus::Same};
    if (!mesh_.isReadable(index, target, attribute_)) return {};

    ErrorStats stats;
    forEachMovedVertex(*actual, expected, [&](Index vertex, const Vec3& delta, const Vec3& expectedDelta) {
      if (mesh_.isCompared(vertex)) accumulateVertex(vertex, delta, expectedDelta, stats);
    });
    ShadingResult result = classifyStats(index, *actual, stats);
    if (result.vertices.empty()) {
      std::erase_if(stats.clampErrors,
                    [](const auto& error) { return error.degrees < kVisibleAngleDegrees; });
      eraseCollapsed(index, stats.clampErrors);
      if (stats.clampErrors.empty()) return result;
      result = createResult(ShadingStatus::Clamped, std::move(stats.clampErrors));
    }
    if (result.status != ShadingStatus::Absolute)
      result.isVisible = isVisible(index, *actual, expected, result.vertices);
    return result;
  }

 private:
  struct VertexError {
    double degrees;
    Index vertex;
  };
  struct ErrorStats {
    double actualRotation = 0, expectedRotation = 0;     // sums of squared chords
    double errorEnergy = 0, errorEnergyWithoutBase = 0;  // squared delta error, and with the base subtracted
    bool hasVisibleRotation = false;
    std::vector<VertexError> errors;
    std::vector<VertexError> clampErrors;  // where the delta is the expected one, clamped to ±1
  };

  [[nodiscard]] ShadingResult classifyStats(std::size_t index, const Deltas& actual,
                                            ErrorStats& stats) const {
    if (stats.errors.empty()) return {ShadingStatus::Same};
    if (stats.actualRotation < kLostRotationFraction * stats.expectedRotation && !stats.hasVisibleRotation) {
      eraseCollapsed(index, stats.errors);
      return stats.errors.empty() ? ShadingResult() : createResult(ShadingStatus::Lost, stats.errors);
    }
    if (stats.errorEnergyWithoutBase < kAbsoluteResidualFraction * stats.errorEnergy)
      return createResult(ShadingStatus::Absolute, stats.errors);
    if (mesh_.resampled || stats.expectedRotation == 0) return {};
    return classifyErrors(index, actual, stats);
  }

  /// Whether the pose renders differently once `vertices` have the `expected` vectors.
  [[nodiscard]] bool isVisible(std::size_t index, const Deltas& actual, const Deltas& expected,
                               std::span<const Index> vertices) const {
    const Mesh& mesh = mesh_.mesh;
    RenderSurface stored = createRenderSurface(mesh, *mesh.readDeltas(index));
    stored.normals = actual.toDense(mesh.vertexCount());
    for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex)
      stored.normals[vertex] += getMeshRestVector(mesh, vertex, attribute_);
    RenderSurface corrected = stored;
    for (const Index vertex : vertices)
      corrected.normals[vertex] = getMeshRestVector(mesh, vertex, attribute_) + expected.at(vertex);
    return measurePoseVisibility(mesh, mesh_.context.topology(), stored, corrected) >=
           kMinVisiblePixelFraction;
  }

  void accumulateVertex(Index vertex, const Vec3& actualDelta, const Vec3& expectedDelta,
                        ErrorStats& stats) const {
    const Vec3 rest = getMeshRestVector(mesh_.mesh, vertex, attribute_),
               expectedVector = rest + expectedDelta;
    // A vector that is zero at rest, or collapses in the reference's pose, has no direction to compare.
    if (rest == Vec3(0) || getSquaredLength(expectedVector) < getSquaredLength(kCollapsedVector * rest))
      return;
    const Vec3 restDirection = normalizeOrZero(rest), actualDirection = normalizeOrZero(rest + actualDelta),
               expectedDirection = normalizeOrZero(expectedVector);
    stats.actualRotation += getSquaredLength(actualDirection - restDirection);
    stats.expectedRotation += getSquaredLength(expectedDirection - restDirection);
    if (glm::dot(actualDirection, restDirection) < kCosineOfVisibleAngle) stats.hasVisibleRotation = true;
    stats.errorEnergy += getSquaredLength(actualDelta - expectedDelta);
    stats.errorEnergyWithoutBase += getSquaredLength(actualDelta - expectedDelta - rest);
    if (glm::dot(actualDirection, expectedDirection) > kCosineOfRounding) return;
    // Normalised integers end at ±1, and a vector that turns by over 60° can need a longer delta.
    const Vec3 clamped = glm::clamp(expectedDelta, -1.F, 1.F);
    const bool isClamped =
        clamped != expectedDelta && getSquaredLength(actualDelta - clamped) < kClampTolerance;
    (isClamped ? stats.clampErrors : stats.errors)
        .push_back({computeAngleDegrees(actualDirection, expectedDirection), vertex});
  }

  static ShadingResult createResult(ShadingStatus status, std::vector<VertexError> errors) {
    sortDescending(errors, &VertexError::degrees);
    return {status, 0, errors.front().degrees, mapToVector(errors, &VertexError::vertex)};
  }

  [[nodiscard]] AreaNormals computeAreaNormals(Index vertex, const std::vector<Vec3>& positionDeltas) const {
    const Mesh& mesh = mesh_.mesh;
    const std::span<const Index> adjacentTriangles = mesh_.context.topology().vertexTriangles[vertex];
    const auto getRest = [&](Index corner) { return mesh.positions[corner]; };
    const auto getPosed = [&](Index corner) { return mesh.positions[corner] + positionDeltas[corner]; };
    return {sumFaceNormals(mesh.triangles, adjacentTriangles, getRest),
            sumFaceNormals(mesh.triangles, adjacentTriangles, getPosed)};
  }

  void eraseCollapsed(std::size_t index, std::vector<VertexError>& errors) const {
    if (errors.empty()) return;
    const auto positionDeltas = mesh_.mesh.readDeltas(index)->toDense(mesh_.mesh.vertexCount());
    std::erase_if(errors, [&](const VertexError& error) {
      return computeAreaNormals(error.vertex, positionDeltas).isCollapsed();
    });
  }

  /// Whether a difference is acceptable: the vertex has no exact match, its rest vector changed, its
  /// triangles collapse, or the vector was recomputed from them.
  [[nodiscard]] bool canDiffer(Index vertex, const Vec3& delta,
                               const std::vector<Vec3>& positionDeltas) const {
    const Vec3 rest = getMeshRestVector(mesh_.mesh, vertex, attribute_);
    if (mesh_.match.correspondences()[vertex].kind != VertexCorrespondence::Kind::Vertex ||
        computeAngleDegrees(rest, mesh_.match.interpolateRestVector(vertex, attribute_)) >
            kVisibleAngleDegrees) {
      return true;
    }
    const AreaNormals normals = computeAreaNormals(vertex, positionDeltas);
    if (normals.isCollapsed()) return true;
    const Vec3 recomputed =
        rotateByShortestArc(rest, normalizeOrZero(normals.before), normalizeOrZero(normals.after));
    return computeAngleDegrees(rest + delta, recomputed) < kRecomputedToleranceDegrees;
  }

  [[nodiscard]] ShadingResult classifyErrors(std::size_t index, const Deltas& actual,
                                             ErrorStats& stats) const {
    std::erase_if(stats.errors, [](const auto& error) { return error.degrees < kVisibleAngleDegrees; });
    if (stats.errors.empty()) return {ShadingStatus::Same};
    const auto positionDeltas = mesh_.mesh.readDeltas(index)->toDense(mesh_.mesh.vertexCount());
    std::erase_if(stats.errors, [&](const VertexError& error) {
      return canDiffer(error.vertex, actual.at(error.vertex), positionDeltas);
    });
    if (!isSignificant(stats)) return {};
    // In folds and on coarse meshes, methods of deriving normals differ by far more than a few degrees.
    std::call_once(generatorFlag_, [&] { generator_.emplace(mesh_.mesh, mesh_.context.topology()); });
    const auto recomputed = generator_->generateDeltas(*mesh_.mesh.readDeltas(index), attribute_);
    std::erase_if(stats.errors, [&](const VertexError& error) {
      const Vec3 rest = getMeshRestVector(mesh_.mesh, error.vertex, attribute_);
      return computeAngleDegrees(rest + actual.at(error.vertex), rest + recomputed[error.vertex]) <
             kRecomputedToleranceDegrees;
    });
    return isSignificant(stats) ? createResult(ShadingStatus::Wrong, stats.errors) : ShadingResult();
  }

  static bool isSignificant(const ErrorStats& stats) {
    double errorSum = 0;
    for (const VertexError& error : stats.errors) errorSum += 2 - 2 * std::cos(glm::radians(error.degrees));
    return stats.errors.size() >= kMinDeviatingVertices &&
           errorSum >= kWrongRotationFraction * stats.expectedRotation;
  }

  const ReferenceMeshComparison& mesh_;
  std::string_view attribute_;
  mutable std::once_flag generatorFlag_;
  mutable std::optional<NormalDeltaGenerator> generator_;
};

/// Whether any of the mesh's materials shows these vectors.
bool usesShadingAttribute(const MeshContext& context, std::string_view attribute) {
  return std::ranges::any_of(context.mesh.primitives, [&](const Primitive& primitive) {
    const Material material = primitive.material ? context.asset.materials[*primitive.material] : Material();
    return !material.unlit && (attribute == kNormal || material.normalMapped);
  });
}

void addShadingDiagnostic(const MeshContext& context, std::string_view attribute, ShadingStatus status,
                          std::vector<ShadingResult> results, Diagnostics& diagnostics) {
  std::erase_if(results, [&](const ShadingResult& result) { return result.status != status; });
  if (results.empty()) return;
  sortDescending(results,
                 [](const ShadingResult& result) { return std::pair(result.isVisible, result.degrees); });
  const std::vector<std::size_t> targets = mapToVector(results, &ShadingResult::target);

  const bool normals = attribute == kNormal;
  const bool lost = status == ShadingStatus::Lost, absolute = status == ShadingStatus::Absolute;
  const std::string_view vectors = normals ? "normals" : "tangents";
  const Rule& lostRule = normals ? kMissingNormalDeltas : kMissingTangentDeltas;
  const Rule& wrongRule = !normals ? kWrongTangentDeltas : absolute ? kAbsoluteNormals : kWrongNormalDeltas;
  Diagnostic diagnostic = context.createDiagnostic(lost ? lostRule : wrongRule, targets);
  const auto formatSubject = [&](std::string_view singular, std::string_view plural) {
    return formatTargetsWithVerb(context.mesh, targets, singular, plural, diagnostic);
  };
  const ShadingResult& worst = results.front();
  diagnostic.vertices = truncateVertexList(worst.vertices);
  addNote(diagnostic, "under {}, the {} of {} are up to {:.0f}° from the reference's",
          formatTargetLabel(context.mesh, worst.target), vectors,
          formatVertexCount(diagnostic.recordVertexCount(worst.vertices.size())),
          diagnostic.recordMeasure("degrees", worst.degrees));
  if (lost) {
    diagnostic.message =
        fmt::format("{} lost the {} deltas that the reference has", formatSubject("has", "have"), attribute);
    diagnostic.help =
        fmt::format("export the {} of the targets{}, and keep them through later tools", vectors,
                    formatBlenderHint(context.asset, normals ? "Shape Key Normals" : "Shape Key Tangents"));
  } else if (status == ShadingStatus::Clamped) {
    diagnostic.message =
        fmt::format("{} {} deltas that are clamped to ±1", formatSubject("has", "have"), attribute);
    addNote(diagnostic,
            "the reference's deltas exceed that range, which is all that normalised integers can store");
    diagnostic.help = fmt::format("store the {} deltas as floats", attribute);
  } else if (absolute) {
    diagnostic.message =
        fmt::format("{} absolute {} instead of deltas", formatSubject("holds", "hold"), vectors);
    diagnostic.help = fmt::format("subtract the base's {} from the posed ones", vectors);
  } else {
    diagnostic.message =
        fmt::format("{} the {} differently from the reference", formatSubject("rotates", "rotate"), vectors);
    diagnostic.help = fmt::format("export the {} deltas again from the source", attribute);
  }
  if (!worst.isVisible) markInvisible(diagnostic);
  if ((lost || status == ShadingStatus::Clamped) && !usesShadingAttribute(context, attribute))
    diagnostic.severity = Severity::Info;
  diagnostics.push_back(std::move(diagnostic));
}

}  // namespace

bool reportRestNormals(const ReferenceMeshComparison& mesh, const RestChange& rest,
                       Diagnostics& diagnostics) {
  // Remeshing changes the normals.
  if (mesh.mesh.normals.empty() || mesh.resampled || mesh.uncertain || rest.reposed) return false;
  const std::vector<bool> excluded = markMovedNeighborhood(mesh.context, rest);
  std::vector<std::pair<double, Index>> errors;
  for (Index vertex = 0; vertex < mesh.mesh.vertexCount(); ++vertex) {
    if (mesh.match.correspondences()[vertex].kind != VertexCorrespondence::Kind::Vertex ||
        excluded[mesh.context.topology().vertexToPoint[vertex]])
      continue;
    const double degrees =
        computeAngleDegrees(mesh.mesh.normals[vertex], mesh.match.interpolateRestVector(vertex, kNormal));
    // An ambiguous or welded vertex has no unique reference normal.
    if (degrees <= kRestNormalToleranceDegrees || !mesh.match.getAlternatives(vertex).empty()) continue;
    // Converters of FBX recompute normals.
    if (!mesh.hasFbxSource || !isDerivedFromSurface(mesh.context, vertex))
      errors.emplace_back(degrees, vertex);
  }
  if (errors.size() < kMinDeviatingRestNormals) return false;
  std::ranges::sort(errors, std::greater());

  Diagnostic& diagnostic = diagnostics.emplace_back(mesh.context.createDiagnostic(kWrongRestNormals));
  diagnostic.content.namesMesh = true;
  diagnostic.message =
      fmt::format("{} has different rest normals than in the reference", formatMeshLabel(mesh.mesh));
  addNote(diagnostic,
          "the normals of {} are up to {:.0f}° from the reference's, where the surface is the same",
          formatVertexCount(diagnostic.recordVertexCount(errors.size())),
          diagnostic.recordMeasure("degrees", errors.front().first));
  addNote(diagnostic, "every pose starts from them, so the deltas of the normals were not compared");
  diagnostic.help =
      "export with all weights at 0 and the normals kept; if new normals are intended, update the reference";
  diagnostic.vertices = truncateVertexList(mapToVector(errors, &std::pair<double, Index>::second));
  return true;
}

std::vector<bool> reportShading(const ReferenceMeshComparison& mesh, std::string_view attribute,
                                const std::vector<bool>& hasExpectedShape, Diagnostics& diagnostics) {
  std::vector<bool> unchanged(mesh.mesh.targetCount());
  if (attribute == kNormal ? mesh.mesh.normals.empty() : mesh.mesh.tangents.empty()) return unchanged;

  const std::vector<ExpectedTarget>& targets = mesh.expected;
  const ShadingComparator shading(mesh, attribute);
  std::vector<ShadingResult> results(targets.size());
  parallelFor(targets.size(), [&](std::size_t target) {
    const auto index = targets[target].index;
    if (!index || !hasExpectedShape[*index] || !mesh.hasReferenceAttribute(target, attribute)) return;
    results[target] = shading.compare(*index, target);
    results[target].target = *index;
  });
  for (const ShadingResult& result : results) {
    if (result.status == ShadingStatus::Same || !result.isVisible) unchanged[result.target] = true;
  }
  for (const ShadingStatus status :
       {ShadingStatus::Absolute, ShadingStatus::Lost, ShadingStatus::Wrong, ShadingStatus::Clamped})
    addShadingDiagnostic(mesh.context, attribute, status, results, diagnostics);
  return unchanged;
}

}  // namespace morphlint
