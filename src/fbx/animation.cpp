#include <map>

#include "fbx/key_curve.hpp"
#include "fbx/load_steps.hpp"

// FBX curves drive Euler angles and channel percentages, through layers. They are resampled into the linear
// channels of `Asset`.

namespace morphlint::fbx {
namespace {

/// Between two keys, curves are sampled at this rate, but at most this many times.
constexpr double kSamplesPerSecond = 30, kMaxSamplesPerSegment = 32;

/// One layer's curve node on a property.
struct LayerSource {
  const Object* curveNode = nullptr;
  double weight = 1;
  bool isAdditive = false;
};

/// One number of an animated property, over all layers.
struct ScalarTrack {
  struct Term {
    LayerSource source;
    KeyCurve curve;
    double constant = 0;  // if there is no curve
  };
  double rest = 0;
  bool isScale = false;  // additive layers multiply it
  std::vector<Term> terms;

  [[nodiscard]] double evaluate(double time) const {
    double value = rest;
    for (const auto& [source, curve, constant] : terms) {
      const double term = curve.empty() ? constant : curve.evaluate(time);
      if (!source.isAdditive) {
        value = std::lerp(value, term, source.weight);
      } else {
        value = isScale ? value * std::lerp(1.0, term, source.weight) : value + term * source.weight;
      }
    }
    return value;
  }
};

struct Decomposition {
  DVec3 translation, scale;
  Quat rotation;
};

/// Drops any shear. `fallback` is the rotation of a matrix with a scale of zero.
Decomposition decomposeMatrix(const Mat4& matrix, const Quat& fallback) {
  Mat3 axes(matrix);
  DVec3 scale(glm::length(axes[0]), glm::length(axes[1]), glm::length(axes[2]));
  if (glm::determinant(axes) < 0) scale.x = -scale.x;
  if (!std::isnormal(scale.x * scale.y * scale.z)) return {DVec3(matrix[3]), scale, fallback};
  for (int axis = 0; axis < 3; ++axis) axes[axis] /= scale[axis];
  return {DVec3(matrix[3]), scale, glm::normalize(glm::quat_cast(axes))};
}

/// Converts one `AnimationStack`.
class StackLoader {
 public:
  StackLoader(const Scene& scene, const Object& stack, double ticksPerSecond, Asset& asset)
      : scene_(scene),
        asset_(asset),
        animation_(asset.animations.emplace_back(stack.name)),
        ticksPerSecond_(ticksPerSecond),
        start_(stack.properties.findNumber("LocalStart").value_or(0) / ticksPerSecond),
        stop_(stack.properties.findNumber("LocalStop").value_or(0) / ticksPerSecond) {
    if (stop_ <= start_) stop_ = std::numeric_limits<double>::infinity();
    bool isBaseLayer = true;
    for (const Object* layer : scene.listSources(stack, "AnimationLayer")) {
      if (layer->properties.findNumber("Mute").value_or(0) == 0) addLayer(*layer, isBaseLayer);
      isBaseLayer = false;
    }
  }

  void addWeights(const BlendChannel& channel, std::span<const std::size_t> nodes) {
    for (const auto& [owner, property] : channel.properties) {
      const ScalarTrack track = createTrack(*owner, property, "", 100 * channel.defaultWeight);
      const std::vector<double> times = listSampleTimes({&track, 1});
      if (times.empty()) continue;
      const auto samples = sampleChannel(channel, track, times);
      scene_.budget().consume(samples.size() * (nodes.size() + 1), 2 * channel.shapes.size() * sizeof(float));
      std::vector<Channel> curves(channel.shapes.size());
      for (const auto& [time, weight] : samples) {
        const std::vector<double> weights = channel.computeShapeWeights(weight);
        for (std::size_t shape = 0; shape < curves.size(); ++shape)
          appendKey(curves[shape], time, {weights[shape]});
      }
      for (std::size_t shape = 0; shape < curves.size(); ++shape) {
        curves[shape].element = channel.firstTarget + shape;
        for (const std::size_t node : nodes) addChannel(curves[shape], node);
      }
      return;
    }
  }

  void addMotion(const ModelNode& model) {
    std::vector<ScalarTrack> tracks(9);
    for (std::size_t i = 0; i < tracks.size(); ++i) {
      tracks[i] =
          createTrack(*model.model, kTransformProperties[i / 3], std::array{"d|X", "d|Y", "d|Z"}[i % 3],
                      model.transform.restValues()[i / 3][static_cast<int>(i % 3)]);
      tracks[i].isScale = i / 3 == 2;
    }
    const std::vector<double> times = listSampleTimes(tracks);
    if (times.empty()) return;

    // Only a node without a matrix can be animated.
    Node& node = asset_.nodes[model.node];
    Decomposition pose =
        decomposeMatrix(model.transform.computeMatrix(model.transform.restValues()), node.rotation);
    node.matrix.reset();
    node.translation = pose.translation;
    node.rotation = pose.rotation;
    node.scale = pose.scale;
    Channel translation{.path = ChannelPath::Translation}, rotation{.path = ChannelPath::Rotation},
        scale{.path = ChannelPath::Scale};
    for (const double time : times) {
      TransformValues values;
      for (std::size_t i = 0; i < tracks.size(); ++i)
        values[i / 3][static_cast<int>(i % 3)] = tracks[i].evaluate(time);
      const Quat previous = pose.rotation;
      pose = decomposeMatrix(model.transform.computeMatrix(values), previous);
      if (glm::dot(pose.rotation, previous) < 0) pose.rotation = -pose.rotation;
      appendKey(translation, time, {pose.translation.x, pose.translation.y, pose.translation.z});
      appendKey(rotation, time, {pose.rotation.x, pose.rotation.y, pose.rotation.z, pose.rotation.w});
      appendKey(scale, time, {pose.scale.x, pose.scale.y, pose.scale.z});
    }
    for (const Channel* channel : {&translation, &rotation, &scale}) addChannel(*channel, model.node);
    animation_.hasNonWeightChannels = true;
  }

 private:
  void addLayer(const Object& layer, bool isBaseLayer) {
    const double weight = isBaseLayer ? 1 : layer.properties.findNumber("Weight").value_or(100) / 100;
    const bool isAdditive = !isBaseLayer && layer.properties.findNumber("BlendMode").value_or(0) == 0;
    for (const Object* curveNode : scene_.listSources(layer, "AnimationCurveNode")) {
      scene_.budget().consume(curveNode->destinations.size(), sizeof(LayerSource));
      for (const auto& [owner, property] : curveNode->destinations) {
        if (!property.empty()) sources_[{owner, property}].push_back({curveNode, weight, isAdditive});
      }
    }
  }

  /// An empty `component` selects the only curve of a scalar property.
  [[nodiscard]] ScalarTrack createTrack(const Object& owner, std::string_view property,
                                        std::string_view component, double rest) const {
    ScalarTrack track{rest};
    scene_.budget().consume(1, sizeof(ScalarTrack));
    const auto found = sources_.find({&owner, property});
    if (found == sources_.end()) return track;
    for (const LayerSource& source : found->second) {
      const std::vector<Connection>& connections = source.curveNode->sources;
      scene_.budget().consume(connections.size() + 1, sizeof(ScalarTrack::Term));
      const auto curve = std::ranges::find_if(connections, [&](const Connection& connection) {
        return connection.object->type == "AnimationCurve" &&
               (component.empty() || connection.property == component);
      });
      KeyCurve keys = curve == connections.end()
                          ? KeyCurve()
                          : KeyCurve(scene_.document(), *curve->object->record, ticksPerSecond_);
      const std::optional<double> constant = source.curveNode->properties.findNumber(
          component.empty() ? fmt::format("d|{}", property) : std::string(component));
      if (constant || !keys.empty()) track.terms.push_back({source, std::move(keys), constant.value_or(0)});
    }
    return track;
  }

  /// The key times within the stack's range, and times between them. Empty if no track has a key.
  [[nodiscard]] std::vector<double> listSampleTimes(std::span<const ScalarTrack> tracks) const {
    std::vector<double> breaks, times;
    std::size_t termCount = 0;
    for (const ScalarTrack& track : tracks) {
      for (const ScalarTrack::Term& term : track.terms) term.curve.appendBreakTimes(breaks);
      termCount += track.terms.size();
    }
    for (double& time : breaks) time = std::clamp(time, start_, stop_);
    sortUnique(breaks);
    for (std::size_t i = 0; i < breaks.size(); ++i) {
      const double duration = i + 1 < breaks.size() ? breaks[i + 1] - breaks[i] : 0;
      const auto count = static_cast<std::size_t>(
          std::clamp(std::round(duration * kSamplesPerSecond), 1.0, kMaxSamplesPerSegment));
      scene_.budget().consume(count, termCount * sizeof(double));
      for (std::size_t sample = 0; sample < count; ++sample)
        times.push_back(breaks[i] + duration * static_cast<double>(sample) / static_cast<double>(count));
    }
    return times;
  }

  /// Returns pairs of time and weight: at `times`, and wherever the weight passes an in-between.
  [[nodiscard]] std::vector<std::pair<double, double>> sampleChannel(const BlendChannel& channel,
                                                                     const ScalarTrack& track,
                                                                     std::span<const double> times) const {
    std::vector<std::pair<double, double>> samples;
    const auto innerStops = std::span(channel.stops).subspan(1, channel.stops.size() - 2);
    scene_.budget().consume(times.size(), innerStops.size() * sizeof(samples[0]));
    for (const double time : times) {
      const double weight = track.evaluate(time) / 100;
      const auto [previousTime, previousWeight] = samples.empty() ? std::pair(time, weight) : samples.back();
      const auto firstCrossing = std::ssize(samples);
      for (const auto& [stop, shape] : innerStops) {
        if ((stop - previousWeight) * (stop - weight) < 0)
          samples.emplace_back(
              std::lerp(previousTime, time, (stop - previousWeight) / (weight - previousWeight)), stop);
      }
      std::sort(samples.begin() + firstCrossing, samples.end());
      samples.emplace_back(time, weight);
    }
    return samples;
  }

  /// Extends a run of equal keys instead of adding to it.
  void appendKey(Channel& channel, double time, std::initializer_list<double> value) const {
    for (const double component : value) channel.values.push_back(static_cast<float>(component));
    channel.times.push_back(static_cast<float>(time - start_));
    const std::size_t width = value.size();
    if (channel.times.size() < 3) return;
    const auto lastKeys = std::span(channel.values).last(3 * width);
    if (!std::ranges::equal(lastKeys.first(2 * width), lastKeys.last(2 * width))) return;
    channel.values.resize(channel.values.size() - width);
    channel.times.erase(channel.times.end() - 2);
  }

  void addChannel(Channel channel, std::size_t node) {
    scene_.budget().consume(1, sizeof(Channel));
    if (!isAllFinite(channel.values) || !isAllFinite(channel.times)) {
      asset_.faults.push_back(
          {.kind = DataKind::Animation,
           .mesh = asset_.nodes[node].mesh,
           .message = fmt::format("a curve of animation `{}` holds NaN or infinity", animation_.name),
           .nonFinite = true});
      return;
    }
    channel.index = animation_.channels.size();
    channel.node = node;
    animation_.channels.push_back(std::move(channel));
  }

  const Scene& scene_;
  Asset& asset_;
  Animation& animation_;
  double ticksPerSecond_;
  double start_, stop_;                                                                     // in seconds
  std::map<std::pair<const Object*, std::string_view>, std::vector<LayerSource>> sources_;  // by property
};

}  // namespace

void loadAnimations(const Scene& scene, std::span<const ModelNode> models,
                    std::span<const std::vector<BlendChannel>> channelsByMesh, Asset& asset) {
  std::vector<std::vector<std::size_t>> nodesByMesh(asset.meshes.size());
  for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
    if (const auto mesh = asset.nodes[node].mesh) nodesByMesh[*mesh].push_back(node);
  }
  const double ticksPerSecond = getTicksPerSecond(scene.document());
  for (const Object* stack : scene.listObjects("AnimationStack")) {
    StackLoader loader(scene, *stack, ticksPerSecond, asset);
    for (std::size_t mesh = 0; mesh < channelsByMesh.size(); ++mesh) {
      for (const BlendChannel& channel : channelsByMesh[mesh]) loader.addWeights(channel, nodesByMesh[mesh]);
    }
    for (const ModelNode& model : models) loader.addMotion(model);
    if (asset.animations.back().channels.empty()) asset.animations.pop_back();
  }
}

}  // namespace morphlint::fbx
