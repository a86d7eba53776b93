#include "edit/target_synthesis/new_targets.hpp"

#include <fmt/format.h>

#include <set>

#include "base/error.hpp"
#include "comparison/contract/contract.hpp"
#include "geometry/normals.hpp"
#include "geometry/pose/deform.hpp"
#include "geometry/transforms.hpp"

namespace morphlint::synthesis {
namespace {

namespace fs = std::filesystem;

void requireUndamaged(const FileResult& result) {
  if (!result.checked) {
    const Diagnostic& cause = result.diagnostics.front();
    throw InputError(fmt::format("cannot check {}: {}", result.path, cause.message), cause.help);
  }
  const auto damage = std::ranges::find_if(result.diagnostics, &Diagnostic::provesDamage);
  if (damage == result.diagnostics.end()) return;
  throw InputError(fmt::format("{} is damaged: {}", result.path, damage->message),
                   "repair it first; `morphlint check` says how, and `morphlint fix` may do it");
}

/// The output is meant to differ from a reference, and the command runs its own deep searches.
EditInput adaptInput(EditInput input) {
  input.check.loadOptions.full = true;
  input.check.reference = {};
  input.check.companions.clear();
  input.check.collision.deep = false;
  return input;
}

EditOutput adaptOutput(EditOutput output) {
  output.ownsContract = true;
  return output;
}

/// Returns the input's contract followed by `extraToml`, or empty text if there is neither. If the contract
/// locks meshes and the input satisfies it, its fingerprints are updated from the asset at `outputPath`.
std::string createContractText(EditTransaction& transaction, const fs::path& outputPath,
                               const std::string& extraToml) {
  const fs::path& contract = transaction.settings().check.contract.path;
  if (contract.empty())
    return extraToml.empty() ? "" : fmt::format("version = {}\n{}", kContractVersion, extraToml);
  const std::string oldText = readWholeFile(contract);
  std::string text = oldText + (oldText.ends_with('\n') ? "" : "\n") + extraToml;
  // Locking again records the new targets, but would also accept whatever else differs from the contract.
  const Diagnostics& diagnostics = transaction.input().result.diagnostics;
  const bool differs = std::ranges::any_of(diagnostics, [](const Diagnostic& diagnostic) {
    return diagnostic.severity > Severity::Info &&
           getRule(diagnostic).prerequisite == Prerequisite::Expectation;
  });
  if (differs || parseContract(oldText, contract.string(), listRuleIds()).meshes.empty()) return text;
  const Asset outputAsset = loadAsset(outputPath, transaction.loadOptions());
  return updateContractText(text, contract.string(), listRuleIds(), AssetContext(outputAsset));
}

Deltas toSparseDeltas(std::span<const DVec3> dense) {
  Deltas deltas;
  for (Index vertex = 0; vertex < dense.size(); ++vertex) {
    if (dense[vertex] == DVec3(0)) continue;
    deltas.vertices.push_back(vertex);
    deltas.values.emplace_back(dense[vertex]);
  }
  return deltas;
}

/// The deltas of `attribute` in `target.pose` with the target, minus those without it.
std::vector<Vec3> computeIncrementalVectorDeltas(const Mesh& mesh, const NormalDeltaGenerator& generator,
                                                 const NewTarget& target, std::string_view attribute) {
  std::vector<DVec3> displacements(mesh.vertexCount());
  for (const TargetWeight& entry : target.pose)
    addDeltas(*mesh.readDeltas(entry.target), entry.weight, displacements);
  const std::vector<Vec3> poseDeltas = generator.generateDeltas(toSparseDeltas(displacements), attribute);
  addDeltas(target.positions, 1, displacements);
  std::vector<Vec3> deltas = generator.generateDeltas(toSparseDeltas(displacements), attribute);
  for (std::size_t vertex = 0; vertex < deltas.size(); ++vertex) deltas[vertex] -= poseDeltas[vertex];
  return deltas;
}

/// A fifth of the tolerance of `corrective-weight`.
constexpr double kMaxBakeError = 0.01;
constexpr int kMaxBakeSubdivisions = 6;
/// A larger difference between the two sides of a key is a discontinuity, not rounding.
constexpr double kMinDiscontinuity = 1e-5;
/// Finite-difference step for the rule's derivative, as a fraction of the control polygon's edge.
constexpr double kSlopeStep = 1e-6;

Weights interpolateWeights(Weights from, const Weights& to, double fraction) {
  for (std::size_t index = 0; index < from.size(); ++index)
    from[index] += fraction * (to[index] - from[index]);
  return from;
}

class WeightBaker {
 public:
  WeightBaker(std::span<const WeightTrack> tracks, const WeightRule& rule) : tracks_(tracks), rule_(rule) {
    for (const WeightTrack& track : tracks) {
      for (const Curve& curve : track.curves())
        interpolation_ = std::max(interpolation_, curve.channel().interpolation);
      for (const double time : track.keyTimes()) times_.insert(static_cast<float>(time));
    }
    if (interpolation_ == Interpolation::Step) return;
    const std::vector<float> sourceTimes(times_.begin(), times_.end());
    for (std::size_t key = 1; key < sourceTimes.size(); ++key) {
      float end = sourceTimes[key];
      if (computeMaxDifference(computeControlPoints(sourceTimes[key - 1], end)[3], at(end)) >
          kMinDiscontinuity)
        times_.insert(end = std::nextafter(end, sourceTimes[key - 1]));
      subdivideSegment(sourceTimes[key - 1], end, kMaxBakeSubdivisions);
    }
  }

  [[nodiscard]] WeightKeys computeKeys() const {
    WeightKeys keys{interpolation_, {times_.begin(), times_.end()}, {}};
    const bool cubic = interpolation_ == Interpolation::CubicSpline;
    for (std::size_t key = 0; key < keys.times.size(); ++key) {
      const float time = keys.times[key];
      const std::size_t previous = key == 0 ? 0 : key - 1, next = std::min(key + 1, keys.times.size() - 1);
      if (cubic) keys.values.append_range(computeSlopes(keys.times[previous], time, 2));
      keys.values.append_range(at(time));
      if (cubic) keys.values.append_range(computeSlopes(time, keys.times[next], 0));
    }
    return keys;
  }

 private:
  using ControlPoints = std::array<Weights, 4>;

  [[nodiscard]] Weights at(double time) const {
    Weights joined;
    for (const WeightTrack& track : tracks_) joined.append_range(track.at(time));
    return rule_(joined);
  }

  /// The Bézier curve that has the values and slopes of the rule's weights at both ends.
  [[nodiscard]] ControlPoints computeControlPoints(double from, double to) const {
    ControlPoints sourceControls;
    for (const WeightTrack& track : tracks_) {
      for (std::size_t target = 0; target < track.size(); ++target) {
        const std::array<double, 4> trackControls = track.computeControlPoints(from, to, target);
        for (std::size_t control = 0; control < trackControls.size(); ++control)
          sourceControls[control].push_back(trackControls[control]);
      }
    }
    const auto computeHandle = [&](const Weights& end, const Weights& inner) {
      return interpolateWeights(rule_(end), rule_(interpolateWeights(end, inner, kSlopeStep)),
                                1 / kSlopeStep);
    };
    return {rule_(sourceControls[0]), computeHandle(sourceControls[0], sourceControls[1]),
            computeHandle(sourceControls[3], sourceControls[2]), rule_(sourceControls[3])};
  }

  /// The slopes along the control polygon's edge that starts at index `first`.
  [[nodiscard]] Weights computeSlopes(double from, double to, std::size_t first) const {
    Weights slopes(at(from).size());
    if (from == to) return slopes;
    const ControlPoints curve = computeControlPoints(from, to);
    for (std::size_t index = 0; index < slopes.size(); ++index)
      slopes[index] = 3 * (curve[first + 1][index] - curve[first][index]) / (to - from);
    return slopes;
  }

  [[nodiscard]] Weights evaluateSegment(ControlPoints curve, double fraction) const {
    if (interpolation_ == Interpolation::Linear) return interpolateWeights(curve[0], curve[3], fraction);
    for (std::size_t degree = 3; degree > 0; --degree) {
      for (std::size_t index = 0; index < degree; ++index)
        curve[index] = interpolateWeights(curve[index], curve[index + 1], fraction);
    }
    return curve[0];
  }

  void subdivideSegment(float from, float to, int remainingDepth) {
    const float middle = (from + to) / 2;
    if (remainingDepth == 0 || !(from < middle && middle < to)) return;
    const ControlPoints curve = computeControlPoints(from, to);
    const auto hasExcessError = [&](double fraction) {
      return computeMaxDifference(evaluateSegment(curve, fraction),
                                  at(glm::mix<double>(from, to, fraction))) > kMaxBakeError;
    };
    if (std::ranges::none_of(std::array{0.25, 0.5, 0.75}, hasExcessError)) return;
    times_.insert(middle);
    subdivideSegment(from, middle, remainingDepth - 1);
    subdivideSegment(middle, to, remainingDepth - 1);
  }

  std::span<const WeightTrack> tracks_;
  const WeightRule& rule_;
  Interpolation interpolation_ = Interpolation::Step;  // the lowest order that represents all curves
  std::set<float> times_;
};

}  // namespace

SynthesisTransaction::SynthesisTransaction(const SynthesisRequest& request, AssetWriter& writer)
    : EditTransaction(adaptInput(request.input), adaptOutput(request.output), writer),
      requestedOutput_(request.output) {
  if (!settings().check.contract.path.empty()) reserveContractPath();
  requireUndamaged(input().result);
}

void SynthesisTransaction::setSourceFile(const fs::path& source) {
  source_ = source;
  addSource(source);
  // The output's contract must not be that of the source either.
  if (!settings().check.contract.path.empty()) reserveContractPath();
  requireUndamaged(checkFile({source, source.filename()}, {.loadOptions = loadOptions()}).result);
}

const CheckedFile& SynthesisTransaction::checkPendingOutput(const std::string& extraToml, bool deep) {
  OutputCheck check{.deep = deep};
  check.createContract = [&](const fs::path& path) { return createContractText(*this, path, extraToml); };
  if (!source_.empty()) check.companions = {source_};
  return checkOutput(check);
}

void SynthesisTransaction::finish(EditResult& result, const Diagnostics& deepDiagnostics) {
  commitAndMeasure(*this, requestedOutput_, result);
  output().result.diagnostics.append_range(deepDiagnostics);
  result.unfixed = listUnfixedDiagnostics(output(), settings());
  result.failed |= std::ranges::any_of(result.unfixed, [](const UnfixedDiagnostic& unfixed) {
    return unfixed.diagnostic.severity == Severity::Error;
  });
}

MeshSpace::MeshSpace(const Asset& asset, const collision::WorldMesh& worldMesh)
    : worldMesh_(worldMesh), fromWorld_(worldMesh.points.size(), Mat3(1)) {
  if (!worldMesh.node) return;
  const Rig rig(asset, *worldMesh.node);
  const std::vector<Mat4> palette = rig.computePalette(computeRestWorldMatrices(asset));
  for (std::size_t point = 0; point < fromWorld_.size(); ++point) {
    const Mat3 toWorld(rig.computeSkinMatrix(worldMesh.pointToVertex[point], palette));
    fromWorld_[point] = std::isnormal(glm::determinant(toWorld)) ? glm::inverse(toWorld) : Mat3(0);
  }
}

Deltas MeshSpace::toLocalDeltas(std::span<const Vec3> displacements, double unit) const {
  std::vector<DVec3> dense(worldMesh_.vertexToPoint.size());
  for (std::size_t vertex = 0; vertex < dense.size(); ++vertex) {
    const Index point = worldMesh_.vertexToPoint[vertex];
    if (point != kNoIndex) dense[vertex] = fromWorld_[point] * DVec3(displacements[point]) * unit;
  }
  return toSparseDeltas(dense);
}

void appendTargets(EditTransaction& transaction, const MeshContext& context,
                   std::span<const NewTarget> targets, std::span<const std::string_view> attributes) {
  Patch& patch = transaction.patch();
  const Mesh& mesh = context.mesh;
  const NormalDeltaGenerator generator(mesh, context.topology());
  std::vector<std::string> names = mesh.targetNames;
  std::vector<TargetOrigin> origins = createIdentityOrigins(mesh);
  for (const NewTarget& target : targets) {
    const std::size_t index = names.size();
    appendDeltas(patch, mesh, index, kPosition, target.positions.toDense(mesh.vertexCount()));
    for (const std::string_view attribute : attributes)
      appendDeltas(patch, mesh, index, attribute,
                   computeIncrementalVectorDeltas(mesh, generator, target, attribute));
    names.push_back(target.name);
    origins.push_back({index, std::nullopt, target.weight});
  }
  reorderTargets(patch, mesh, origins, names);
  transaction.plan().meshes[mesh.index].recordReorder(origins);
  fillAttributeSets(patch, mesh);
}

WeightKeys bakeWeights(std::span<const WeightTrack> tracks, const WeightRule& rule) {
  return WeightBaker(tracks, rule).computeKeys();
}

}  // namespace morphlint::synthesis
