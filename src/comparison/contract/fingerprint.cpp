#include "comparison/contract/fingerprint.hpp"

#include <fmt/format.h>
#include <modp_b64.h>

#include <bit>
#include <charconv>
#include <cstring>
#include <numeric>

#include "comparison/match/alignment.hpp"
#include "geometry/roughness.hpp"
#include "geometry/transforms.hpp"

namespace morphlint {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kEmptyTargetText = "empty";

/// A positive number by its logarithm, to 0.07%. Code 0 is zero.
struct LogMagnitude {
  static constexpr double kPerDoubling = 512, kOne = 32768;
  std::uint16_t code = 0;

  static LogMagnitude quantize(double value) {
    if (!(value > 0)) return {};
    return {static_cast<std::uint16_t>(
        std::clamp(std::round(std::log2(value) * kPerDoubling) + kOne, 1., 65535.))};
  }
  [[nodiscard]] double value() const { return code == 0 ? 0 : std::exp2((code - kOne) / kPerDoubling); }
};

template <class Integer>
constexpr double kFullScale = std::numeric_limits<Integer>::max();

template <class Integer>
Integer toFixedPoint(double fraction) {
  return static_cast<Integer>(std::round(std::clamp(fraction, -1.0, 1.0) * kFullScale<Integer>));
}

struct StoredBaseMesh {
  std::array<std::array<float, 3>, 4> frame;
  std::array<float, 3> min, max;
  float area;
  LogMagnitude edge, step;
  std::array<std::int16_t, kWaves.size()> moments;  // over the area
};

struct StoredTarget {
  LogMagnitude mean, peak, movedFraction, roughness;
  std::array<std::array<std::int8_t, 3>, kWaves.size()> moments;  // over the mean, which none can exceed
};

static_assert(sizeof(StoredBaseMesh) == 104 && sizeof(StoredTarget) == 44);

template <class Stored>
std::string toBase64(const Stored& stored) {
  return modp::b64_encode(reinterpret_cast<const char*>(&stored), sizeof stored);
}

template <class Stored>
std::optional<Stored> decodeBase64Struct(std::string_view text) {
  if (text.size() != modp_b64_encode_strlen(sizeof(Stored))) return std::nullopt;
  const std::string bytes = modp::b64_decode(std::string(text));
  if (bytes.size() != sizeof(Stored)) return std::nullopt;
  Stored stored{};
  std::memcpy(&stored, bytes.data(), sizeof stored);
  return stored;
}

/// Relative tolerance of a target's moments and peak. The 8-bit moments account for 0.6%.
constexpr double kTargetFingerprintTolerance = 0.02;
/// Caps on the extra tolerance for remeshing and for a changed base. More would accept a similar shape.
constexpr double kMaxResamplingTolerance = 0.3, kMaxRestTolerance = 0.2;
/// Quantization perturbs the surface like a blur of this many steps.
constexpr double kStepsOfBlur = 4;

// Fractions of the mesh's diagonal.
/// 14-bit quantization, which is undetectable after conversion back to floats.
constexpr double kMinAssumedStepFraction = 1.0 / 25'000;
/// Half a pixel where the mesh fills a screen.
constexpr double kVisibleDeltaFraction = 1.0 / 2'000;
/// Differences of the base box and moments between lossless exporters.
constexpr double kBaseBoxTolerance = 0.002, kBaseMomentTolerance = 0.0005;
/// Fraction of the edge length: the distance between a chord and the curved surface.
constexpr double kSagittaPerEdge = 0.1;

/// The squared gain of each wave under a Gaussian blur, summing to 1.
AreaMoments computeWaveWeights(double blur) {
  AreaMoments weights{};
  for (std::size_t k = 0; k < kWaves.size(); ++k)
    weights[k] = std::exp(-getSquaredLength(kWaves[k].vector()) * blur * blur);
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= sum;
  return weights;
}

/// Deltas below this fraction of the peak are the tail of a falloff, or rounding error.
constexpr double kMinMovedPeakFraction = 0.01;

float evaluateWave(const Wave& wave, const Vec3& position) {
  return std::cos(glm::dot(wave.vector(), position) + wave.phase);
}

bool isWellConditioned(const Mat4& placement) {
  const Mat3 linear(placement);
  const double longest = std::max({glm::length(linear[0]), glm::length(linear[1]), glm::length(linear[2])});
  return std::abs(glm::determinant(linear)) > 1e-9 * std::pow(longest, 3) && longest > 1e-12 &&
         longest < 1e12;
}

bool isDegenerate(const Triangle& points) {
  return points[0] == points[1] || points[1] == points[2] || points[2] == points[0];
}

}  // namespace

std::string encode(const TopologyFingerprint& fingerprint) {
  return fmt::format("{}-{:08x}", fingerprint.triangles, fingerprint.hash);
}

std::optional<TopologyFingerprint> decodeTopology(std::string_view text) {
  const std::size_t dash = text.find('-');
  if (dash == std::string_view::npos) return std::nullopt;
  TopologyFingerprint fingerprint;
  std::from_chars(&text.front(), &text[dash], fingerprint.triangles);
  std::from_chars(text.data() + dash + 1, text.data() + text.size(), fingerprint.hash, 16);
  return encode(fingerprint) == text ? std::optional(fingerprint) : std::nullopt;
}

std::string encode(const BaseMeshFingerprint& fingerprint) {
  StoredBaseMesh stored{.area = static_cast<float>(fingerprint.area),
                        .edge = LogMagnitude::quantize(fingerprint.edge),
                        .step = LogMagnitude::quantize(fingerprint.step)};
  for (int axis = 0; axis < 3; ++axis) {
    for (int column = 0; column < 4; ++column)
      stored.frame[column][axis] = static_cast<float>(fingerprint.frame[column][axis]);
    stored.min[axis] = static_cast<float>(fingerprint.box.min[axis]);
    stored.max[axis] = static_cast<float>(fingerprint.box.max[axis]);
  }
  for (std::size_t k = 0; k < kWaves.size(); ++k)
    stored.moments[k] = toFixedPoint<std::int16_t>(fingerprint.moments[k] / fingerprint.area);
  return toBase64(stored);
}

std::optional<BaseMeshFingerprint> decodeBaseMeshFingerprint(std::string_view text) {
  const auto stored = decodeBase64Struct<StoredBaseMesh>(text);
  if (!stored) return std::nullopt;
  BaseMeshFingerprint fingerprint{
      .area = stored->area, .edge = stored->edge.value(), .step = stored->step.value()};
  double sum = fingerprint.area;
  for (int axis = 0; axis < 3; ++axis) {
    for (int column = 0; column < 4; ++column)
      sum += fingerprint.frame[column][axis] = stored->frame[column][axis];
    sum += fingerprint.box.min[axis] = stored->min[axis];
    sum += fingerprint.box.max[axis] = stored->max[axis];
  }
  for (std::size_t k = 0; k < kWaves.size(); ++k)
    fingerprint.moments[k] = stored->moments[k] / kFullScale<std::int16_t> * fingerprint.area;
  const bool usable = std::isfinite(sum) && fingerprint.area > 0 && glm::determinant(fingerprint.frame) != 0;
  return usable ? std::optional(fingerprint) : std::nullopt;
}

std::string encode(const TargetFingerprint& fingerprint) {
  if (fingerprint.peak == 0) return std::string(kEmptyTargetText);
  StoredTarget stored{LogMagnitude::quantize(fingerprint.mean), LogMagnitude::quantize(fingerprint.peak),
                      LogMagnitude::quantize(fingerprint.movedFraction),
                      LogMagnitude::quantize(fingerprint.roughness)};
  for (std::size_t k = 0; k < kWaves.size() && fingerprint.mean > 0; ++k) {
    for (int axis = 0; axis < 3; ++axis)
      stored.moments[k][axis] = toFixedPoint<std::int8_t>(fingerprint.moments[k][axis] / fingerprint.mean);
  }
  return toBase64(stored);
}

std::optional<TargetFingerprint> decodeTargetFingerprint(std::string_view text) {
  if (text == kEmptyTargetText) return TargetFingerprint{};
  const auto stored = decodeBase64Struct<StoredTarget>(text);
  if (!stored) return std::nullopt;
  TargetFingerprint fingerprint{stored->mean.value(), stored->peak.value(), stored->movedFraction.value(),
                                stored->roughness.value()};
  for (std::size_t k = 0; k < kWaves.size(); ++k) {
    const auto& [x, y, z] = stored->moments[k];
    fingerprint.moments[k] = DVec3(x, y, z) * (fingerprint.mean / kFullScale<std::int8_t>);
  }
  return fingerprint;
}

double computeBaseMeshDistance(const BaseMeshFingerprint& locked, const AreaMoments& found, double blur) {
  const AreaMoments weights = computeWaveWeights(blur);
  double sum = 0;
  for (std::size_t k = 0; k < kWaves.size(); ++k)
    sum += weights[k] * std::pow(locked.moments[k] - found[k], 2);
  return std::sqrt(sum) / locked.area;
}

FingerprintTolerance::FingerprintTolerance(const BaseMeshFingerprint& locked,
                                           const BaseMeshFingerprint& found, double remeshing) {
  const double size = locked.box.diagonal();
  const double edge = remeshing * std::max(locked.edge, found.edge);
  resampling_ = edge / std::sqrt(locked.area);
  step = std::max(locked.step + found.step, kMinAssumedStepFraction * size);
  visibilityThreshold_ = kVisibleDeltaFraction * size;

  const double blur = edge + kStepsOfBlur * step;
  const double baseDistance = computeBaseMeshDistance(locked, found.moments, blur);
  const double boxDifference = computeBoxDistance(locked.box, found.box);
  sameBaseMesh = baseDistance <= kBaseMomentTolerance + 2 * step + edge * edge / 2 &&
                 boxDifference <= kBaseBoxTolerance * size + 2 * step + kSagittaPerEdge * edge;

  gains = computeWaveWeights(blur + (sameBaseMesh ? 0 : boxDifference));
  for (double& gain : gains) gain = std::sqrt(2 * gain);  // a wave's square averages a half
  const double restTolerance = std::min(2 * baseDistance, kMaxRestTolerance);
  momentTolerance_ = kTargetFingerprintTolerance + kStepsOfBlur * step + restTolerance;
  peakTolerance_ = kTargetFingerprintTolerance + std::max(remeshing * kMaxResamplingTolerance, restTolerance);
}

double FingerprintTolerance::computeMomentTolerance(const TargetFingerprint& shape) const {
  // The resampling error grows as the target spans fewer triangles.
  const double resampled = shape.movedFraction > 0 ? std::min(resampling_ / std::sqrt(shape.movedFraction),
                                                              kMaxResamplingTolerance)
                                                   : 0;
  // Rounding mostly averages out, but in a rigid move every vertex rounds the same way.
  return (momentTolerance_ + resampled) * shape.mean + kMaxRoundingSteps * step * shape.movedFraction +
         std::numeric_limits<float>::min();
}

double FingerprintTolerance::computeMismatch(const TargetFingerprint& locked,
                                             const TargetFingerprint& found) const {
  if (isNegligible(locked) && found.peak <= 2 * visibilityThreshold_ + step) return 0;
  // A target that quantization erased is always a mismatch.
  if (found.peak == 0) return std::numeric_limits<double>::infinity();
  double energy = 0;
  for (std::size_t k = 0; k < kWaves.size(); ++k)
    energy += getSquaredLength(gains[k] * (locked.moments[k] - found.moments[k]));
  const double gap = std::max(std::sqrt(energy), std::abs(locked.mean - found.mean) / 2);
  return std::max(gap / computeMomentTolerance(locked),
                  std::abs(locked.peak - found.peak) / (peakTolerance_ * locked.peak + step));
}

bool FingerprintTolerance::isUndersampled(const TargetFingerprint& shape) const {
  return resampling_ > kMaxResamplingTolerance * std::sqrt(shape.movedFraction);
}

MeshPatch::MeshPatch(const Mesh& sourceMesh, const Mat4& placement)
    : mesh(&sourceMesh),
      toWorld(isWellConditioned(placement) ? placement : Mat4(1)),
      included(sourceMesh.drawn),
      trianglesAround(buildVertexTriangleTable(sourceMesh.triangles, sourceMesh.vertexCount())) {}

PatchSamples::PatchSamples(const MeshPatch& patch, const Mat4& frame) : areas(patch.mesh->vertexCount()) {
  const Mat4 toFrame = frame * patch.toWorld;
  positions.reserve(areas.size());
  for (const Vec3& position : patch.mesh->positions)
    positions.emplace_back(transformPoint(toFrame, position));
  for (const Triangle& triangle : patch.mesh->triangles) {
    if (!patch.contains(triangle)) continue;
    const auto [a, b, c] = triangle;
    const double area =
        glm::length(glm::cross(DVec3(positions[b] - positions[a]), DVec3(positions[c] - positions[a]))) / 2;
    for (const Index corner : triangle) areas[corner] += static_cast<float>(area / 3);
    edgeSum += area * std::sqrt(2 * area);
  }
  if (edgeSum > 0) return;
  for (std::size_t vertex = 0; vertex < areas.size(); ++vertex)
    areas[vertex] = patch.included[vertex] != 0 ? 1 / static_cast<float>(areas.size()) : 0;
}

Mat4 computeCentredFrame(std::span<const MeshPatch> patches, const Mat3& linear) {
  // Measured from a vertex, so that a mesh far from its origin keeps its precision.
  Mat4 frame(linear);
  const MeshPatch& first = patches.front();
  const DVec3 origin = first.mesh->positions.empty() ? DVec3(0) : DVec3(first.mesh->positions.front());
  frame[3] = DVec4(-(linear * transformPoint(first.toWorld, origin)), 1);

  double area = 0, squares = 0;
  DVec3 sum(0);
  for (const MeshPatch& patch : patches) {
    const PatchSamples samples(patch, frame);
    for (std::size_t vertex = 0; vertex < samples.areas.size(); ++vertex) {
      const DVec3 position(samples.positions[vertex]);
      const double weight = samples.areas[vertex];
      area += weight;
      sum += weight * position;
      squares += weight * getSquaredLength(position);
    }
  }
  const DVec3 centre = sum / area;
  const double radius = std::sqrt(squares / area - getSquaredLength(centre));
  if (!std::isnormal(radius)) return frame;
  frame[3] -= DVec4(centre, 0);
  return Mat4(Mat3(1 / radius)) * frame;
}

Mat4 computeLocalFrame(std::span<const MeshPatch> patches) {
  return computeCentredFrame(patches, glm::inverse(Mat3(patches.front().toWorld)));
}

void addMoments(AreaMoments& moments, const Vec3& position, double area) {
  for (std::size_t k = 0; k < kWaves.size(); ++k) moments[k] += area * evaluateWave(kWaves[k], position);
}

BaseMeshFingerprint measureBaseMesh(std::span<const MeshPatch> patches, const Mat4& frame) {
  BaseMeshFingerprint fingerprint{.frame = frame};
  for (const MeshPatch& patch : patches) {
    const PatchSamples samples(patch, frame);
    fingerprint.edge += samples.edgeSum;
    for (std::size_t vertex = 0; vertex < samples.areas.size(); ++vertex) {
      if (patch.included[vertex] == 0) continue;
      fingerprint.box.add(DVec3(samples.positions[vertex]));
      addMoments(fingerprint.moments, samples.positions[vertex], samples.areas[vertex]);
    }
  }
  // The first wave is 1 everywhere.
  if (!std::isnormal(static_cast<float>(fingerprint.moments[0])))
    return {.frame = frame, .box = {DVec3(0), DVec3(0)}};
  fingerprint.area = fingerprint.moments[0];
  fingerprint.edge /= fingerprint.area;
  return fingerprint;
}

DeltaMoments measurePositions(std::span<const MeshPatch> patches, const Mat4& frame) {
  DeltaMoments moments{};
  for (const MeshPatch& patch : patches) {
    const PatchSamples samples(patch, frame);
    for (std::size_t vertex = 0; vertex < samples.areas.size(); ++vertex) {
      const Vec3& position = samples.positions[vertex];
      for (std::size_t k = 0; k < kWaves.size(); ++k)
        moments[k] += DVec3(position * samples.areas[vertex] * evaluateWave(kWaves[k], position));
    }
  }
  return moments;
}

double computeStepInFrame(const Mat4& frame, const MeshPatch& patch, const MeshTopology& surface) {
  return std::max(surface.step, detectLatticeStep(*patch.mesh, surface)) *
         computeMeanScale(frame * patch.toWorld);
}

void addTopology(TopologyFingerprint& fingerprint, const MeshPatch& patch, const MeshTopology& surface) {
  std::vector<Triangle> welded;
  std::vector<std::uint32_t> valence(surface.pointVertices.size());
  for (const Triangle& triangle : patch.mesh->triangles) {
    const Triangle points = getWeldedCorners(surface, triangle);
    if (!patch.contains(triangle) || isDegenerate(points)) continue;
    welded.push_back(points);
    for (const Index point : points) ++valence[point];
  }
  fingerprint.triangles += welded.size();
  for (const auto& [a, b, c] : welded) {
    // The product is independent of the corner order; the offset and shift mix its bits.
    constexpr std::uint32_t kOffset = 0x9E3779B9;
    const std::uint32_t product =
        (2 * valence[a] + kOffset) * (2 * valence[b] + kOffset) * (2 * valence[c] + kOffset);
    fingerprint.hash += product ^ (product >> 15);
  }
}

FingerprintCalculator::FingerprintCalculator(std::span<const MeshPatch> patches, const Mat4& frame,
                                             double area)
    : patches_(patches) {
  for (const MeshPatch& patch : patches) {
    const PatchSamples samples(patch, frame);
    auto& waves = weighted_.emplace_back(WeightedPatch{Mat3(frame * patch.toWorld)}).waves;
    waves.resize(samples.areas.size());
    for (std::size_t vertex = 0; vertex < waves.size(); ++vertex) {
      const auto areaFraction = static_cast<float>(samples.areas[vertex] / area);
      if (!std::isnormal(areaFraction)) continue;
      for (std::size_t k = 0; k < kWaves.size(); ++k)
        waves[vertex][k] = areaFraction * evaluateWave(kWaves[k], samples.positions[vertex]);
    }
  }
}

TargetFingerprint FingerprintCalculator::measure(const PatchTargets& target) const {
  TargetFingerprint fingerprint;
  std::vector<std::pair<double, float>> lengthsAndAreas;
  for (std::size_t patch = 0; patch < patches_.size(); ++patch) {
    const std::optional<std::size_t>& index = target[patch];
    if (!index) continue;
    const auto deltas = patches_[patch].mesh->readDeltas(*index);
    for (std::size_t row = 0; row < deltas->size(); ++row) {
      const Index vertex = deltas->vertices[row];
      if (patches_[patch].included[vertex] == 0) continue;
      const auto& waves = weighted_[patch].waves[vertex];
      const DVec3 delta = weighted_[patch].toFrame * DVec3(deltas->values[row]);
      for (std::size_t k = 0; k < kWaves.size(); ++k) fingerprint.moments[k] += delta * double{waves[k]};
      const double length = lengthsAndAreas.emplace_back(glm::length(delta), waves[0]).first;
      fingerprint.mean += length * waves[0];
      fingerprint.peak = std::max(fingerprint.peak, length);
    }
  }
  for (const auto& [length, areaFraction] : lengthsAndAreas)
    fingerprint.movedFraction += length > kMinMovedPeakFraction * fingerprint.peak ? areaFraction : 0;
  return fingerprint;
}

double measureRoughness(std::span<const MeshPatch> patches, const PatchTargets& target) {
  Roughness<double> sum;
  for (std::size_t patch = 0; patch < patches.size(); ++patch) {
    const Mesh& mesh = *patches[patch].mesh;
    if (const auto index = target[patch])
      sum = sum + measureMeshRoughness(mesh, patches[patch].trianglesAround, *mesh.readDeltas(*index),
                                       patches[patch].included);
  }
  return sum.getRatio();
}

}  // namespace morphlint
