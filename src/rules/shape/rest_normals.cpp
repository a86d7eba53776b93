#include "rules/shape/shading.hpp"

namespace morphlint {

constexpr Rule kWrongRestNormals{
    .id = "wrong-rest-normals",
    .severity = Severity::Warning,
    .attribute = kNormal,
    .summary = "The normals at rest are those of a pose, or differ from the reference's",
    .impact =
        "The neutral mesh is lit as if a target were active. Where every target contains the correction, two "
        "targets at once apply it twice. The exporter read the normals while a shape key was active.",
    .detection =
        "Weights are fitted to how the rest normals differ from the surface at rest. That pose must leave "
        "under 40% of the difference where it rotates the surface, or 65% if its target alone has no normal "
        "deltas.",
    .limitations =
        "Custom and toon normals, which fit no pose, and a pose that is not among the targets. It is info "
        "on unlit materials.",
    .remedy = "Set every shape key to 0, select the basis, and export again."};

namespace {

/// A target is a candidate if its rotation explains this fraction of the error of the rest normals.
constexpr double kMinExplainedFraction = 0.2;
/// The effect of a smaller weight cannot be distinguished from differences between smoothing methods.
constexpr double kMinPoseWeight = 0.2;
constexpr std::size_t kMaxPoseCandidates = 32, kWeightRounds = 30;
/// The fraction of the rest error that may remain. Custom normals that only resemble the pose leave more.
constexpr double kMaxPoseResidual = 0.4;
/// The same, if the pose's main target has no normal deltas while other targets do.
constexpr double kMaxCorroboratedResidual = 0.65;
/// A normal is explained if less than this fraction of its squared error remains: under half of the angle.
constexpr float kMaxExplainedResidual = 0.2F;
/// Custom normals may match a pose by chance at a few vertices.
constexpr std::size_t kMinExplainedVertices = 8;

/// A pose whose surface the rest normals fit far better than the surface at rest.
struct PoseInNormals {
  std::vector<TargetWeight> weights;       // largest contribution first
  std::vector<VertexAngularError> errors;  // in `error`: stored against geometric rest normal
};

/// The targets whose rotation correlates with the error of the rest normals, most likely first.
std::vector<TargetWeight> selectPoseCandidates(std::span<const VectorAnalysis* const> normals) {
  std::vector<TargetWeight> candidates;  // `weight` holds the explained error
  for (std::size_t target = 0; target < normals.size(); ++target) {
    if (normals[target] == nullptr || normals[target]->rotatedCount < kMinExplainedVertices / 2) continue;
    // The law of cosines, on the stored normal and the geometric normals at rest and morphed.
    const AngularErrorStats::RotatedSums& sums = normals[target]->rotatedSums;
    const double projection = (sums.restError + sums.expected - sums.poseError) / 2,
                 weight = divideOrZero(projection, sums.expected);
    if (weight > kMinPoseWeight && weight * projection > kMinExplainedFraction * sums.restError)
      candidates.push_back({target, std::min(weight, 1.0) * projection});
  }
  // Flipbook frames are similar, and the one without normal deltas is the most likely.
  std::ranges::stable_sort(candidates, std::greater(), [&](const TargetWeight& candidate) {
    return std::pair(normals[candidate.target]->stored == 0, candidate.weight);
  });
  candidates.resize(std::min(candidates.size(), kMaxPoseCandidates));
  return candidates;
}

/// Fits `weights` in [0, 1] to `residuals` by coordinate descent, and subtracts the weighted `changes`.
void fitWeights(std::vector<TargetWeight>& weights, const std::vector<Deltas>& changes,
                std::vector<Vec3>& residuals) {
  for (TargetWeight& entry : weights) entry.weight = 0;
  for (std::size_t step = 0; step < kWeightRounds * weights.size(); ++step) {
    double& weight = weights[step % weights.size()].weight;
    const Deltas& change = changes[step % weights.size()];
    double projection = 0;
    for (std::size_t row = 0; row < change.size(); ++row)
      projection += glm::dot(residuals[change.vertices[row]], change.values[row]);
    double next = std::min(weight + divideOrZero(projection, computeEnergy(change)), 1.0);
    if (next < kMinPoseWeight) next = 0;
    for (std::size_t row = 0; row < change.size(); ++row)
      residuals[change.vertices[row]] -= static_cast<float>(next - weight) * change.values[row];
    weight = next;
  }
}

std::optional<PoseInNormals> findPoseInNormals(const MeshProfile& profile) {
  const Mesh& mesh = profile.mesh;
  const std::vector<const VectorAnalysis*> normals = collectUndiagnosedVectors(profile, kNormal);
  PoseInNormals pose{selectPoseCandidates(normals)};
  if (pose.weights.empty()) return std::nullopt;

  const NormalDeltaGenerator generator(mesh, profile.topology);
  const std::vector<Deltas> changes = mapToVector(pose.weights, [&](const TargetWeight& candidate) {
    return generator.computeNormalChanges(*mesh.readDeltas(candidate.target));
  });
  std::vector<Vec3> residuals(mesh.vertexCount());
  for (Index vertex = 0; vertex < residuals.size(); ++vertex)
    residuals[vertex] = normalizeOrZero(mesh.normals[vertex]) - generator.getRestNormal(vertex);
  fitWeights(pose.weights, changes, residuals);
  std::erase_if(pose.weights, [](const TargetWeight& entry) { return entry.weight == 0; });

  double restError = 0, poseError = 0;
  std::size_t explainedCount = 0;
  for (Index vertex = 0; vertex < residuals.size(); ++vertex) {
    const Vec3 stored = normalizeOrZero(mesh.normals[vertex]), rest = generator.getRestNormal(vertex),
               posed = normalizeOrZero(stored - residuals[vertex]);
    if (stored == Vec3(0) || getSquaredLength(posed - rest) < kNoticeableChord) continue;
    const float before = getSquaredLength(stored - rest), after = getSquaredLength(stored - posed);
    restError += std::min(before, kMaxChord);
    poseError += std::min(after, kMaxChord);
    explainedCount += before > kVisibleChord && after < kMaxExplainedResidual * before ? 1 : 0;
    pose.errors.push_back({.vertex = vertex, .error = before, .area = 1});
  }
  if (explainedCount < kMinExplainedVertices) return std::nullopt;
  const auto hasRotation = [](const VectorAnalysis* target) {
    return target != nullptr && target->stored > 0;
  };
  const bool isCorroborated =
      !hasRotation(normals[pose.weights.front().target]) && std::ranges::any_of(normals, hasRotation);
  if (poseError > (isCorroborated ? kMaxCorroboratedResidual : kMaxPoseResidual) * restError)
    return std::nullopt;
  return pose;
}

}  // namespace

std::optional<Diagnostic> findWrongRestNormals(const MeshProfile& profile) {
  const std::optional<PoseInNormals> pose = findPoseInNormals(profile);
  if (!pose) return std::nullopt;
  const std::vector<std::size_t> targets = mapToVector(pose->weights, &TargetWeight::target);
  std::vector<std::string> labels;
  for (const auto& [target, weight] : pose->weights) {
    // A fitted weight is good to about a tenth.
    labels.push_back(profile.formatTarget(target) + (weight > 0.9 ? "" : fmt::format(" at {:.1f}", weight)));
  }
  if (profile.excludeAllowedTargets(kWrongRestNormals, targets).empty()) return std::nullopt;
  Diagnostic diagnostic = profile.context.createDiagnostic(kWrongRestNormals, targets);
  diagnostic.message = "the normals at rest are those of " + formatList(labels);
  const double degrees = computeErrorPercentile(pose->errors, &VertexAngularError::error).degrees;
  diagnostic.notes = {fmt::format("they deviate from the surface at rest by {:.0f}°, and fit it in that pose",
                                  diagnostic.recordMeasure("degrees", degrees)),
                      "the neutral mesh is lit as if that shape were active"};
  diagnostic.measures["weights"] = mapToVector(pose->weights, &TargetWeight::weight);
  diagnostic.help = fmt::format("set every weight to 0{} and export again",
                                formatBlenderHint(profile.context.asset, "also select the basis"));
  diagnostic.vertices = findWorstErrorVertices(pose->errors, kShapeMarkedVertexCount);
  downgradeByMaterial(profile, kNormal, diagnostic);
  return diagnostic;
}

}  // namespace morphlint
