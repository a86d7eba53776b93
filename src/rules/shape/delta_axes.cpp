#include <set>

#include "geometry/transforms.hpp"
#include "rules/shape/shading.hpp"

// The `delta-space` check that uses the stored normals to detect deltas in other axes than the base.

namespace morphlint {
namespace {

constexpr std::size_t kMaxFitParts = 6, kSamplesPerPart = 64, kRefinedStarts = 2;
/// The maximum fraction of the error that may remain. No transform reduces exporter noise this much.
constexpr double kMaxFitResidual = 1.0 / 3;
/// The remaining relative error must also be plausible for a valid export.
constexpr double kMaxValidError = 0.5;
/// Errors within this factor plus this offset are tied, since smoothing methods differ that much.
constexpr double kErrorRatioTolerance = 1.25, kRelativeErrorNoise = 0.02;
/// The length error of 10-bit normals.
constexpr double kLengthNoise = 0.002;
/// Two transforms are equivalent if their results differ by less than this fraction of the delta energy.
constexpr double kSameDeltas = 0.02;
/// The local search starts at half the angular spacing of the axis maps, and ends at rounding precision.
constexpr double kFirstStepDegrees = 32;
constexpr int kStepHalvings = 9;
/// After this many halvings, the remaining steps remove less than half of any significant error.
constexpr int kCoarseHalvings = 3;
/// The step is halved once an iteration leaves more than this fraction of the error.
constexpr double kMaxStepErrorRatio = 0.99;

/// A rotation or reflection of the deltas after which the normal deltas match the morphed surface.
struct OrthogonalFit {
  Mat3 correction{1};
  bool positions = false, normals = false;  // the attributes to transform
  std::vector<TargetBlock> parts;
  std::vector<std::size_t> targets;     // of `parts`, largest improvement first
  std::size_t improvedTargetCount = 0;  // targets whose normal error it clearly reduces
  bool appliesToAll = false;            // no target fits better without it
  bool isAmbiguous = false;             // transforming the other attribute would fit equally well

  /// One target may fit by chance, and two opposite targets may have swapped normals.
  [[nodiscard]] bool isConclusive() const { return improvedTargetCount > 1 && appliesToAll && !isAmbiguous; }
  /// Whether it converts between two of the usual axis conventions, which all have X across the character.
  [[nodiscard]] bool isConventional() const {
    return std::abs(correction[0][0]) == 1 && positions != normals;
  }
};

double computeTrace(const Mat3& matrix) {
  return matrix[0][0] + matrix[1][1] + matrix[2][2];
}

/// One normal, with sums over its triangles that give the posed normal under any transform of the deltas.
struct NormalSample {
  DVec3 normal, delta;  // as stored
  DVec3 rest{0};        // the sum of edge × edge
  Mat3 mixed{0};        // of edge × change, as a matrix whose skew part is that product
  DVec3 changes{0};     // of change × change
  Mat3 strain{0};       // of the outer products of change and edge
  double edges = 0;     // of the squared edges

  [[nodiscard]] DVec3 computePosedNormal(const Mat3& transform, double handedness) const {
    const Mat3 product = transform * mixed;
    const DVec3 skew(product[1][2] - product[2][1], product[2][0] - product[0][2],
                     product[0][1] - product[1][0]);
    return rest + skew + handedness * (transform * changes);
  }
};

NormalSample createNormalSample(const MorphedSurface& morph, Index vertex, const Vec3& delta) {
  const Mesh& mesh = morph.mesh;
  NormalSample sample{mesh.normals[vertex], delta};
  for (const Index copy : morph.topology.pointVertices[morph.topology.vertexToPoint[vertex]]) {
    if (!hasSimilarShading(mesh.normals[copy], mesh.normals[vertex])) continue;
    for (const Index triangle : morph.topology.vertexTriangles[copy]) {
      const auto [a, b, c] = mesh.triangles[triangle];
      const DVec3 first = mesh.positions[b] - mesh.positions[a],
                  second = mesh.positions[c] - mesh.positions[a];
      const DVec3 firstChange = morph.getDelta(b) - morph.getDelta(a),
                  secondChange = morph.getDelta(c) - morph.getDelta(a);
      sample.rest += glm::cross(first, second);
      sample.mixed += glm::outerProduct(secondChange, first) - glm::outerProduct(firstChange, second);
      sample.strain += glm::outerProduct(firstChange, first) + glm::outerProduct(secondChange, second);
      sample.edges += getSquaredLength(first) + getSquaredLength(second);
      sample.changes += glm::cross(firstChange, secondChange);
    }
  }
  return sample;
}

struct AxisCandidate {
  Mat3 correction{1};
  bool positions = false, normals = false;
  bool isAxisMap = true;
  double relativeError = 0;
  double lengthError = 0;  // of the squared lengths of the morphed normals, on average
};

/// The 48 signed permutation matrices, simplest first: those that keep the X axis, then by descending trace
/// and determinant.
std::vector<Mat3> listSortedAxisMaps() {
  std::vector<Mat3> transforms = getAxisMaps();
  sortDescending(transforms, [](const Mat3& transform) {
    return std::tuple(std::abs(transform[0][0]), computeTrace(transform), glm::determinant(transform));
  });
  return transforms;
}

/// Evaluates candidate transforms on a few hundred sampled normals, in microseconds each.
class OrthogonalSearch {
 public:
  void addPart(const MorphedSurface& morph, const Deltas& normals, const VertexBlock& block) {
    std::vector<Index> rotatedVertices;
    for (const auto& entry : measureNormalErrors(morph, normals, NormalWeightingSearch::AreaOnly)) {
      const bool isRotated = std::max(entry.stored, entry.expected) > kNoticeableChord;
      if (isRotated && entry.vertex - block.first < block.count) rotatedVertices.push_back(entry.vertex);
    }
    const std::size_t count = std::min(rotatedVertices.size(), kSamplesPerPart);
    for (std::size_t i = 0; i < count; ++i) {
      const Index vertex = rotatedVertices[i * rotatedVertices.size() / count];
      const auto& sample = samples_.emplace_back(createNormalSample(morph, vertex, normals.at(vertex)));
      rotationEnergy_ += std::min<double>(getSquaredLength(sample.delta), kMaxChord);
      strain_ += sample.strain;
      edges_ += sample.edges;
      const DVec3 delta = morph.getDelta(vertex);
      deltaCovariance_ += glm::outerProduct(delta, delta);
    }
  }

  /// The simplest of the transforms that tie for the lowest error.
  [[nodiscard]] std::optional<OrthogonalFit> findBest() const {
    const double maxError = std::min(kMaxValidError, kMaxFitResidual * evaluate({}).relativeError);
    std::vector<AxisCandidate> trials = evaluateCandidates(maxError);
    // A transform that does not change the position deltas cannot be their correction.
    std::erase_if(trials, [&](const AxisCandidate& trial) {
      return trial.positions &&
             (hasSameEffect(trial.correction, Mat3(1)) || isEdgeReversing(trial.correction));
    });
    const double minError = std::ranges::min(trials, {}, &AxisCandidate::relativeError).relativeError;
    if (!(minError < maxError)) return std::nullopt;
    const double maxTiedError = kErrorRatioTolerance * minError + kRelativeErrorNoise;
    std::erase_if(trials, [&](const AxisCandidate& trial) { return trial.relativeError > maxTiedError; });
    // Only the normals' length distinguishes rotated normal deltas from inversely rotated position deltas.
    const double minLengthError = std::ranges::min(trials, {}, &AxisCandidate::lengthError).lengthError;
    const double maxTiedLengthError = 2 * minLengthError + kLengthNoise;
    std::erase_if(trials, [&](const AxisCandidate& trial) { return trial.lengthError > maxTiedLengthError; });
    const AxisCandidate& simplest = trials.front();
    OrthogonalFit fit{simplest.correction, simplest.positions, simplest.normals};
    fit.isAmbiguous = std::ranges::any_of(trials, [&](const AxisCandidate& rival) {
      return rival.isAxisMap == simplest.isAxisMap && rival.positions != simplest.positions;
    });
    return fit;
  }

 private:
  [[nodiscard]] AxisCandidate evaluate(AxisCandidate trial) const {
    const Mat3 positionMatrix = trial.positions ? trial.correction : Mat3(1),
               normalMatrix = trial.normals ? trial.correction : Mat3(1);
    const double handedness = glm::determinant(positionMatrix);
    double error = 0, lengthErrorSum = 0;
    for (const NormalSample& sample : samples_) {
      const Vec3 from(normalizeOrZero(sample.rest)),
          to(normalizeOrZero(sample.computePosedNormal(positionMatrix, handedness)));
      const Vec3 normal(sample.normal), stored(sample.normal + normalMatrix * sample.delta);
      const float recomputedError =
          getSquaredLength(to * std::copysign(1.0F, glm::dot(from, normal)) - stored);
      error += std::min(
          {getSquaredLength(rotateByShortestArc(normal, from, to) - stored), recomputedError, kMaxChord});
      lengthErrorSum += std::abs(getSquaredLength(stored) - 1);
    }
    trial.relativeError = rotationEnergy_ > 0 ? error / rotationEnergy_ : 1;
    trial.lengthError = divideOrZero(lengthErrorSum, static_cast<double>(samples_.size()));
    return trial;
  }

  [[nodiscard]] AxisCandidate refine(AxisCandidate trial, double maxError) const {
    trial.isAxisMap = false;
    for (int halvings = 0; halvings < kStepHalvings;) {
      const double before = trial.relativeError,
                   step = glm::radians(std::ldexp(kFirstStepDegrees, -halvings));
      for (int direction = 0; direction < 6; ++direction) {
        AxisCandidate next = trial;
        const Quat rotation = glm::angleAxis(direction < 3 ? step : -step, Mat3(1)[direction % 3]);
        next.correction = glm::mat3_cast(rotation) * trial.correction;
        if (next = evaluate(next); next.relativeError < trial.relativeError) trial = next;
      }
      if (!(trial.relativeError < kMaxStepErrorRatio * before)) ++halvings;
      if (halvings == kCoarseHalvings && trial.relativeError > 2 * maxError + kRelativeErrorNoise) break;
    }
    return trial;
  }

  /// Returns the axis maps first, then the refined unconstrained transforms.
  [[nodiscard]] std::vector<AxisCandidate> evaluateCandidates(double maxError) const {
    std::vector<AxisCandidate> trials, unconstrained;
    for (const auto& [positions, normals] :
         {std::pair(true, false), std::pair(false, true), std::pair(true, true)}) {
      std::vector<AxisCandidate> starts;
      for (const Mat3& transform : listSortedAxisMaps())
        starts.push_back(evaluate({transform, positions, normals}));
      trials.append_range(starts);
      std::ranges::stable_sort(starts, {}, &AxisCandidate::relativeError);
      for (std::size_t i = 0; i < kRefinedStarts; ++i) unconstrained.push_back(refine(starts[i], maxError));
    }
    std::ranges::stable_sort(unconstrained, {}, &AxisCandidate::relativeError);
    trials.append_range(unconstrained);
    return trials;
  }

  [[nodiscard]] bool hasSameEffect(const Mat3& a, const Mat3& b) const {
    return computeTrace((a - b) * deltaCovariance_ * glm::transpose(a - b)) <=
           kSameDeltas * computeTrace(deltaCovariance_);
  }

  /// A point reflection preserves normals, so deltas that contain the base twice also fit when negated. The
  /// correct shape is the one whose edges keep their direction on average.
  [[nodiscard]] bool isEdgeReversing(const Mat3& transform) const {
    return hasSameEffect(transform, Mat3(-1)) && edges_ + computeTrace(transform * strain_) < 0;
  }

  std::vector<NormalSample> samples_;
  double rotationEnergy_ = 0, edges_ = 0;
  Mat3 strain_{0};
  Mat3 deltaCovariance_{0};  // the sum of the outer products of the samples' position deltas
};

/// The parts with the largest error, among those without a more specific cause.
std::vector<TargetBlock> selectWorstParts(std::span<const VectorAnalysis* const> normals) {
  std::vector<std::pair<TargetBlock, const AngularErrorStats*>> suspicious;
  double worst = 0;
  std::size_t errorCount = 0;
  for (std::size_t target = 0; target < normals.size(); ++target) {
    if (normals[target] == nullptr) continue;
    for (const BlockClassification& part : normals[target]->parts) {
      using enum VectorCause;
      const bool isUnexplained =
          part.cause == Consistent || part.cause == Replaced || part.cause == Unrelated;
      if (!isUnexplained || !part.stats.isSuspicious()) continue;
      suspicious.push_back({{target, part.block}, &part.stats});
      errorCount += part.stats.errorCount;
    }
  }
  if (errorCount < kMinFaultVertices) return {};
  std::ranges::stable_sort(suspicious, std::greater(), [](const auto& entry) { return entry.second->error; });
  suspicious.resize(std::min(suspicious.size(), kMaxFitParts));
  std::vector<TargetBlock> candidateParts;
  for (const auto& [part, stats] : suspicious) {
    worst = std::max(worst, std::min(stats->relativeError(), 1.0));
    if (2 * stats->relativeError() > worst) candidateParts.push_back(part);
  }
  return candidateParts;
}

std::vector<AngularErrorStats> measureFitError(MorphedSurface& morph, std::size_t target,
                                               const OrthogonalFit& fit) {
  const auto correctDeltas = [&](std::string_view attribute, bool isEnabled) {
    Deltas deltas = *morph.mesh.readDeltas(target, attribute);
    for (Vec3& delta : deltas.values) delta = isEnabled ? Vec3(fit.correction * DVec3(delta)) : delta;
    return deltas;
  };
  morph.apply(correctDeltas(kPosition, fit.positions));
  return summarizeErrorsByBlock(morph, measureNormalErrors(morph, correctDeltas(kNormal, fit.normals),
                                                           NormalWeightingSearch::AreaAndAngle));
}

/// Evaluates `fit` on all vertices, and fills in its parts and targets. Tools transform whole meshes or
/// primitives, so inconclusive parts are included unless the transform makes another part there worse.
bool verifyOrthogonalFit(MorphedSurface& morph, std::span<const VectorAnalysis* const> normals,
                         OrthogonalFit& fit) {
  std::set<TargetBlock> better;
  std::set<std::size_t> betterBlocks, worseBlocks;
  std::map<std::size_t, double> gains;  // by target
  std::size_t fixedCount = 0;
  for (std::size_t target = 0; target < normals.size(); ++target) {
    if (normals[target] == nullptr || normals[target]->stored == 0) continue;
    const std::vector<AngularErrorStats> corrected = measureFitError(morph, target, fit);
    for (const BlockClassification& part : normals[target]->parts) {
      const AngularErrorStats &before = part.stats, &after = corrected[part.block];
      const auto isClearlyBetter = [](const AngularErrorStats& good, const AngularErrorStats& bad) {
        return bad.errorCount > 0 && good.relativeError() < kMaxValidError &&
               good.error < kMaxFitResidual * bad.error;
      };
      if (isClearlyBetter(before, after) && before.rotatedCount > 0) worseBlocks.insert(part.block);
      if (!isClearlyBetter(after, before)) continue;
      better.insert({target, part.block});
      betterBlocks.insert(part.block);
      gains[target] += before.error - after.error;
      fixedCount += before.errorCount - std::min(after.errorCount, before.errorCount);
    }
  }
  fit.appliesToAll = worseBlocks.empty();
  fit.improvedTargetCount = gains.size();
  const std::string_view attribute = fit.positions ? kPosition : kNormal;
  for (std::size_t target = 0; target < normals.size(); ++target) {
    if (normals[target] == nullptr || morph.mesh.readDeltas(target, attribute)->size() == 0) continue;
    for (std::size_t block = 0; block < morph.mesh.blocks.size(); ++block) {
      if (fit.appliesToAll || better.contains({target, block}) ||
          (betterBlocks.contains(block) && !worseBlocks.contains(block)))
        fit.parts.push_back({target, block});
    }
    if (!fit.parts.empty() && fit.parts.back().target == target) fit.targets.push_back(target);
  }
  std::ranges::stable_sort(fit.targets, std::greater(), [&](std::size_t target) { return gains[target]; });
  return fixedCount >= kMinFaultVertices && !fit.targets.empty();
}

void describePositionAxes(const MeshProfile& profile, const OrthogonalFit& fit, Diagnostic& diagnostic) {
  const bool isUpAxisSwap = fit.correction[0][0] != 0 && std::abs(fit.correction[1][2]) == 1;
  profile.setMessage(diagnostic, "has", "have",
                     isUpAxisSwap ? "deltas for another up axis" : "deltas in other axes");
  diagnostic.notes = {
      fmt::format("the stored normals of {} fit the shape only once {} are {}",
                  fit.improvedTargetCount == 1
                      ? profile.formatTarget(fit.targets.front())
                      : formatCount(diagnostic.recordMeasure("count", fit.improvedTargetCount), "target"),
                  fit.normals ? "all deltas" : "the position deltas",
                  formatOrthogonalTransform(fit.correction)),
      "vertices move in the wrong direction"};
  if (!fit.isConclusive()) {
    diagnostic.severity = Severity::Warning;
    diagnostic.notes.push_back("wrong normal deltas could look the same; " +
                               formatSuppressionHint(kDeltaSpace));
  }
  diagnostic.help = fmt::format(
      "apply rotation and mirroring in the source{} instead of baking them into the exported file",
      formatBlenderHint(profile.context.asset, "Object > Apply"));
  diagnostic.repairParameters = DeltaRotation{fit.correction, fit.parts, fit.normals};
}

void describeNormalAxes(const MeshProfile& profile, const OrthogonalFit& fit, Diagnostic& diagnostic) {
  profile.setMessage(diagnostic, "has", "have", "normal deltas in other axes");
  diagnostic.notes = {"they keep their length and follow the surface only once they are " +
                          formatOrthogonalTransform(fit.correction),
                      "shadows and highlights will not match the shape"};
  diagnostic.help = "export again from the source, with no tool in between that edits targets";
  diagnostic.repairParameters = FaultyVectors{
      .parts = fit.parts, .correction = FaultyVectors::Correction::Rotate, .rotation = fit.correction};
  diagnostic.region.kind = RegionKind::NormalErrors;
  downgradeByMaterial(profile, kNormal, diagnostic);
}

/// A base term is confirmed if a feature for exact zeros or for improved normals exceeds this value.
constexpr double kMinBaseTermFeature = 0.5;

bool hasConfirmedBaseTerm(const Classification& match) {
  const FeatureVector& features = match.region->features;
  if (features.neighbourGain > 0) return true;
  return match.fault == PositionFault::Absolute && features.reflected < kMinBaseTermFeature &&
         std::max({features.unmovedWithoutBase, features.exactCoordinates, features.normalFitGain}) >
             kMinBaseTermFeature;
}

/// Excludes targets with a confirmed base term, unit factor or tear, since some rotation fits most such
/// deltas, and a single inverted target, since a change of axes would affect all targets.
std::vector<const VectorAnalysis*> collectAxisFitInputs(const ClassifiedMesh& mesh) {
  std::vector<const VectorAnalysis*> fitInputs = collectUndiagnosedVectors(mesh.profile, kNormal);
  const bool hasSingleInverted =
      std::ranges::count(mesh.classifications, PositionFault::InsideOut, &Classification::fault) == 1;
  for (const Classification& match : mesh.classifications) {
    const bool isExplained =
        match.isConfident && (match.fault == PositionFault::Units || match.fault == PositionFault::SeamTear);
    if (hasConfirmedBaseTerm(match) || isExplained ||
        (hasSingleInverted && match.fault == PositionFault::InsideOut))
      fitInputs[match.target] = nullptr;
  }
  return fitInputs;
}

/// Returns nullopt if no transform fits.
std::optional<OrthogonalFit> fitOrthogonalCorrection(const ClassifiedMesh& classified) {
  const Mesh& mesh = classified.profile.mesh;
  const std::vector<const VectorAnalysis*> normals = collectAxisFitInputs(classified);
  const std::vector<TargetBlock> candidateParts = selectWorstParts(normals);
  if (candidateParts.empty()) return std::nullopt;
  MorphedSurface morph(mesh, classified.profile.topology);
  OrthogonalSearch search;
  for (const TargetBlock& part : candidateParts) {
    morph.apply(*mesh.readDeltas(part.target));
    search.addPart(morph, *mesh.readDeltas(part.target, kNormal), mesh.blocks[part.block]);
  }
  std::optional<OrthogonalFit> fit = search.findBest();
  if (!fit || !verifyOrthogonalFit(morph, normals, *fit)) return std::nullopt;
  // Among so many transforms, some fit a single target by chance.
  return !fit->positions || fit->isConclusive() || fit->isConventional() ? fit : std::nullopt;
}

}  // namespace

void checkDeltaAxes(const ClassifiedMesh& mesh, Diagnostics& diagnostics) {
  MeshProfile& profile = mesh.profile;
  const std::optional<OrthogonalFit> fit = fitOrthogonalCorrection(mesh);
  if (!fit) return;
  const Rule& rule = fit->positions ? kDeltaSpace : kWrongNormalDeltas;
  if (profile.excludeAllowedTargets(rule, fit->targets).empty()) return;
  Diagnostic diagnostic = createPartsDiagnostic(profile, rule, fit->targets, fit->parts);
  profile.markMovedVertices(diagnostic);
  (fit->positions ? describePositionAxes : describeNormalAxes)(profile, *fit, diagnostic);
  recordRotation(fit->correction, diagnostic);
  diagnostic.message += " than the base" + formatPrimitiveSuffix(diagnostic);
  profile.markDiagnosed(fit->targets, diagnostic.severity);
  diagnostics.push_back(std::move(diagnostic));
}

}  // namespace morphlint
