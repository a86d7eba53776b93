#include "geometry/pose/clip.hpp"

#include <fmt/format.h>

#include <tuple>

#include "geometry/transforms.hpp"

namespace morphlint {
namespace {

using Bezier = std::array<double, 4>;

/// De Casteljau's algorithm with one parameter per level. Equal parameters give a point on the curve;
/// combinations of two values give the control points of the segment between them.
double evaluateBlossom(const Bezier& c, double u, double v, double w) {
  const auto interpolate = [](double a, double b, double t) { return a + (b - a) * t; };
  const double first = interpolate(c[0], c[1], u), second = interpolate(c[1], c[2], u),
               third = interpolate(c[2], c[3], u);
  return interpolate(interpolate(first, second, v), interpolate(second, third, v), w);
}

/// The roots of the derivative. One that does not exist is infinite or NaN.
std::array<double, 2> findStationaryPoints(const Bezier& c) {
  const double square = c[3] - 3 * c[2] + 3 * c[1] - c[0];
  const double linear = 2 * (c[2] - 2 * c[1] + c[0]);
  const double constant = c[1] - c[0];
  const double q = -(linear + std::copysign(std::sqrt(linear * linear - 4 * square * constant), linear)) / 2;
  return {q / square, constant / q};
}

void updateExtremes(Extremes& extremes, double value, double time) {
  if (value < extremes.min) {
    extremes.min = value;
    extremes.minTime = time;
  } else if (value > extremes.max) {
    extremes.max = value;
    extremes.maxTime = time;
  }
}

std::vector<std::vector<double>> collectDefaultWeights(const Asset& asset) {
  return mapToVector(createIndices(asset.nodes.size()),
                     [&](std::size_t node) { return getDefaultWeights(asset, node); });
}

/// A channel that targets a mesh's weights applies to its nodes that have no `weights`.
std::vector<std::size_t> findAnimatedNodes(const Asset& asset, const Channel& channel) {
  if (channel.node) return {*channel.node};
  return filterIndices(asset.nodes.size(), [&](std::size_t node) {
    return asset.nodes[node].mesh == channel.mesh && asset.nodes[node].weights.empty();
  });
}

bool hasNonZeroWeights(const std::vector<double>& weights, const Mesh& mesh) {
  return weights.size() == mesh.targetCount() &&
         std::ranges::any_of(weights, [](double weight) { return weight != 0; });
}

}  // namespace

std::optional<Curve> Curve::create(const Channel& channel, std::size_t width) {
  const std::size_t perKey = channel.interpolation == Interpolation::CubicSpline ? 3 * width : width;
  const bool usable = !channel.values.empty() && channel.values.size() == channel.times.size() * perKey &&
                      isAllFinite(channel.times) && std::ranges::is_sorted(channel.times) &&
                      isAllFinite(channel.values);
  if (!usable) return std::nullopt;
  const bool hasDuplicateTime = std::ranges::adjacent_find(channel.times) != channel.times.end();
  return Curve(channel, width, channel.interpolation == Interpolation::Step || hasDuplicateTime);
}

bool Curve::operator==(const Curve& other) const {
  const auto tieKeys = [](const Channel& channel) {
    return std::tie(channel.interpolation, channel.times, channel.values);
  };
  return channel_ == other.channel_ || tieKeys(*channel_) == tieKeys(*other.channel_);
}

Curve::KeyLocation Curve::locate(double time) const {
  const auto next = std::upper_bound(times().begin(), times().end(), time);
  if (next == times().begin()) return {};
  const auto key = static_cast<std::size_t>(next - times().begin()) - 1;
  if (next == times().end() || channel_->interpolation == Interpolation::Step) return {key, 0};
  const double start = times()[key];
  return {key, (time - start) / (*next - start)};
}

Bezier Curve::getSegmentControlPoints(std::size_t key, std::size_t component) const {
  const double from = getKeyValue(key, component), to = getKeyValue(key + 1, component);
  if (!isCubic()) return {from, from + (to - from) / 3, to - (to - from) / 3, to};
  const double third = (static_cast<double>(times()[key + 1]) - times()[key]) / 3;
  const double out = channel_->values[(3 * key + 2) * width_ + component];
  const double in = channel_->values[(3 * key + 3) * width_ + component];
  return {from, from + out * third, to - in * third, to};
}

double Curve::evaluate(const KeyLocation& location, std::size_t component) const {
  const double from = getKeyValue(location.key, component), u = location.fraction;
  if (u == 0) return from;
  if (isCubic()) return evaluateBlossom(getSegmentControlPoints(location.key, component), u, u, u);
  return from + (getKeyValue(location.key + 1, component) - from) * u;
}

DVec3 Curve::sampleVector(double time) const {
  const KeyLocation location = locate(time);
  return {evaluate(location, 0), evaluate(location, 1), evaluate(location, 2)};
}

Quat Curve::sampleRotation(double time) const {
  const KeyLocation location = locate(time);
  const Quat from = glm::normalize(evaluateQuaternion({location.key, 0}));
  if (location.fraction == 0) return from;
  if (!isCubic())
    return glm::slerp(from, glm::normalize(evaluateQuaternion({location.key + 1, 0})), location.fraction);
  // A spline between quaternions of opposite sign passes through zero, which cannot be normalised.
  const Quat blend = evaluateQuaternion(location);
  return glm::length(blend) > 1e-9 ? glm::normalize(blend) : from;
}

Extremes Curve::computeKeyExtremes(std::size_t component) const {
  Extremes result{getKeyValue(0, component), getKeyValue(0, component), times()[0], times()[0]};
  for (std::size_t key = 1; key < times().size(); ++key)
    updateExtremes(result, getKeyValue(key, component), times()[key]);
  return result;
}

Extremes Curve::computeExtremes(std::size_t component) const {
  Extremes result = computeKeyExtremes(component);
  for (std::size_t key = 0; isCubic() && key + 1 < times().size(); ++key) {
    const Bezier segment = getSegmentControlPoints(key, component);
    for (const double u : findStationaryPoints(segment)) {
      const auto time = glm::mix<double>(times()[key], times()[key + 1], u);
      if (u > 0 && u < 1) updateExtremes(result, evaluateBlossom(segment, u, u, u), time);
    }
  }
  return result;
}

Bezier Curve::computeControlPoints(double from, double to, std::size_t component) const {
  const KeyLocation start = locate(from);
  if (from < times().front() || from >= times().back() || channel_->interpolation == Interpolation::Step) {
    const double constant = getKeyValue(start.key, component);
    return {constant, constant, constant, constant};
  }
  const Bezier segment = getSegmentControlPoints(start.key, component);
  const double keyTime = times()[start.key];
  const double u = start.fraction, v = (to - keyTime) / (times()[start.key + 1] - keyTime);
  return {evaluateBlossom(segment, u, u, u), evaluateBlossom(segment, u, u, v),
          evaluateBlossom(segment, u, v, v), evaluateBlossom(segment, v, v, v)};
}

std::vector<double> getDefaultWeights(const Asset& asset, std::size_t node) {
  const Node& instance = asset.nodes[node];
  if (!instance.mesh) return {};
  const Mesh& mesh = asset.meshes[*instance.mesh];
  std::vector<double> weights = instance.weights.empty() ? mesh.weights : instance.weights;
  weights.resize(mesh.targetCount());
  return weights;
}

Pose computeRestPose(const Asset& asset) {
  return {collectDefaultWeights(asset), computeRestWorldMatrices(asset)};
}

void WeightTrack::bindCurve(const Curve& curve, std::size_t first) {
  for (std::size_t component = 0; component < curve.width(); ++component)
    sources_[first + component] = Source{curves_.size(), component};
  curves_.push_back(curve);
}

std::vector<double> WeightTrack::at(double time) const {
  std::vector<double> weights = defaults_;
  std::optional<std::size_t> locatedCurve;
  Curve::KeyLocation location;
  for (std::size_t target = 0; target < weights.size(); ++target) {
    const auto& source = sources_[target];
    if (!source) continue;
    if (locatedCurve != source->curve) location = curves_[source->curve].locate(time);
    locatedCurve = source->curve;
    weights[target] = curves_[source->curve].evaluate(location, source->component);
  }
  return weights;
}

std::vector<double> WeightTrack::keyTimes() const {
  std::vector<double> times;
  for (const Curve& curve : curves_) times.append_range(curve.times());
  if (curves_.size() > 1) std::ranges::sort(times);
  times.erase(std::ranges::unique(times).begin(), times.end());
  return times;
}

Extremes WeightTrack::computeExtremes(std::size_t target) const {
  const auto& source = sources_[target];
  return source ? curves_[source->curve].computeExtremes(source->component) : computeKeyExtremes(target);
}

Extremes WeightTrack::computeKeyExtremes(std::size_t target) const {
  const auto& source = sources_[target];
  return source ? curves_[source->curve].computeKeyExtremes(source->component)
                : Extremes{defaults_[target], defaults_[target]};
}

std::array<double, 4> WeightTrack::computeControlPoints(double from, double to, std::size_t target) const {
  if (const auto& source = sources_[target])
    return curves_[source->curve].computeControlPoints(from, to, source->component);
  const double constant = defaults_[target];
  return {constant, constant, constant, constant};
}

Clip::Clip(const Asset& asset, std::size_t animation) : asset_(&asset), index_(animation) {
  std::vector<const Channel*> channels;
  for (const Channel& channel : asset.animations[animation].channels) channels.push_back(&channel);
  // The more specific channel takes precedence: node over mesh, and single weight over weight array.
  std::ranges::stable_sort(channels, {}, [](const Channel* channel) {
    return std::pair(channel->node.has_value(), channel->element.has_value());
  });
  for (const Channel* channel : channels) {
    if (channel->path == ChannelPath::Weights ? addWeights(*channel) : addMotion(*channel)) {
      duration_ = std::max<double>(duration_, channel->times.back());
    } else {
      malformed_.push_back(channel->index);
    }
  }
}

bool Clip::addMotion(const Channel& channel) {
  const auto curve = Curve::create(channel, channel.path == ChannelPath::Rotation ? 4 : 3);
  if (!curve || !channel.node || asset_->nodes[*channel.node].matrix) return false;
  NodeMotion& motion = motions_[*channel.node];
  (channel.path == ChannelPath::Translation ? motion.translation
   : channel.path == ChannelPath::Rotation  ? motion.rotation
                                            : motion.scale) = curve;
  return true;
}

bool Clip::addWeights(const Channel& channel) {
  const auto mesh = channel.node ? asset_->nodes[*channel.node].mesh : channel.mesh;
  const std::size_t targetCount = mesh ? asset_->meshes[*mesh].targetCount() : 0;
  const auto curve = Curve::create(channel, channel.element ? 1 : targetCount);
  if (!curve || channel.element.value_or(0) >= targetCount) return false;
  for (const std::size_t node : findAnimatedNodes(*asset_, channel)) {
    WeightTrack& track = weightTracks_.try_emplace(node, getDefaultWeights(*asset_, node)).first->second;
    track.bindCurve(*curve, channel.element.value_or(0));
  }
  return true;
}

std::string Clip::label() const {
  return name().empty() ? fmt::format("animation {}", index_) : fmt::format("`{}`", name());
}

const NodeMotion& Clip::getNodeMotion(std::size_t node) const {
  static const NodeMotion kNoMotion;
  const auto found = motions_.find(node);
  return found == motions_.end() ? kNoMotion : found->second;
}

Mat4 Clip::sampleLocalMatrix(std::size_t node, double time) const {
  const Node& rest = asset_->nodes[node];
  if (rest.matrix) return *rest.matrix;
  const NodeMotion& motion = getNodeMotion(node);
  Node sampled;
  sampled.translation = motion.translation ? motion.translation->sampleVector(time) : rest.translation;
  sampled.rotation = motion.rotation ? motion.rotation->sampleRotation(time) : rest.rotation;
  sampled.scale = motion.scale ? motion.scale->sampleVector(time) : rest.scale;
  return computeLocalMatrix(sampled);
}

Pose Clip::samplePose(double time) const {
  const auto getLocalMatrix = [&](std::size_t node) { return sampleLocalMatrix(node, time); };
  Pose pose{collectDefaultWeights(*asset_), computeWorldMatrices(*asset_, getLocalMatrix), index_, time};
  for (const auto& [node, track] : weightTracks_) pose.weights[node] = track.at(time);
  return pose;
}

std::string formatClipLabel(std::string_view name, std::size_t animation) {
  return name.empty() ? fmt::format("animation {}", animation) : fmt::format("clip `{}`", name);
}

std::vector<Clip> createClips(const Asset& asset) {
  return mapToVector(createIndices(asset.animations.size()),
                     [&](std::size_t animation) { return Clip(asset, animation); });
}

std::string WeightUse::formatLocation(double time) const {
  return animation ? fmt::format("in {} at {:.2f} s", label, time) : "in " + label;
}

std::string WeightUse::formatPointer(std::size_t mesh, std::size_t target) const {
  if (!animation)
    return node ? fmt::format("/nodes/{}/weights", *node) : fmt::format("/meshes/{}/weights", mesh);
  const Curve* curve = track.findCurve(target);
  return fmt::format("/animations/{}/channels/{}", *animation,
                     (curve ? *curve : track.curves()[0]).channel().index);
}

std::vector<std::vector<WeightUse>> collectWeightUses(const Asset& asset) {
  std::vector<std::vector<WeightUse>> uses(asset.meshes.size());
  for (const Mesh& mesh : asset.meshes) {
    if (!hasNonZeroWeights(mesh.weights, mesh)) continue;
    uses[mesh.index].push_back({WeightTrack(mesh.weights), {}, {}, "the default weights"});
  }
  for (std::size_t index = 0; index < asset.nodes.size(); ++index) {
    const Node& node = asset.nodes[index];
    if (!node.mesh || !hasNonZeroWeights(node.weights, asset.meshes[*node.mesh])) continue;
    const std::string name = node.name.empty() ? fmt::to_string(index) : fmt::format("`{}`", node.name);
    uses[*node.mesh].push_back({WeightTrack(node.weights), index, {}, "the weights of node " + name});
  }
  for (const Clip& clip : createClips(asset)) {
    const std::string label = formatClipLabel(clip.name(), clip.index());
    for (const auto& [node, track] : clip.weightTracks())
      uses[asset.nodes[node].mesh.value()].push_back({track, node, clip.index(), label});
  }
  return uses;
}

std::vector<double> getBindWeights(const Expression& expression, const Mesh& mesh) {
  std::vector<double> weights(mesh.targetCount());
  for (const ExpressionBind& bind : expression.binds) {
    if (bind.mesh == mesh.index && bind.target >= 0 && bind.target < std::ssize(weights))
      weights[static_cast<std::size_t>(bind.target)] = bind.weight;
  }
  return weights;
}

}  // namespace morphlint
