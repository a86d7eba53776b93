#include <set>

#include "base/text_format.hpp"
#include "gltf/accessor.hpp"
#include "gltf/document.hpp"

namespace morphlint {
namespace {

std::optional<ChannelPath> parseChannelPath(std::string_view name) {
  if (name == "weights") return ChannelPath::Weights;
  if (name == "translation") return ChannelPath::Translation;
  if (name == "rotation") return ChannelPath::Rotation;
  return name == "scale" ? std::optional(ChannelPath::Scale) : std::nullopt;
}

/// Removes and returns the first reference token of a JSON pointer.
std::string_view consumePointerToken(std::string_view& pointer) {
  if (!pointer.starts_with('/')) return {};
  const std::string_view token = pointer.substr(1, pointer.find('/', 1) - 1);
  pointer.remove_prefix(token.size() + 1);
  return token;
}

// Each FormatError message in this file is appended to "a channel of animation `blink`".

std::optional<Channel> parsePointerChannel(const std::string& pointer) {
  std::string_view rest = pointer;
  const std::string_view collection = consumePointerToken(rest);
  const std::optional<std::size_t> owner = parseIndex(consumePointerToken(rest));
  const std::string_view property = consumePointerToken(rest);
  const bool isNodeOrMesh = collection == "nodes" || collection == "meshes";
  const bool isUnrelated = isNodeOrMesh
                               ? property == "extensions" || property == "extras" || property == "primitives"
                               : !collection.empty() && property != "weights";
  if (isUnrelated) return std::nullopt;

  const std::optional<ChannelPath> path = parseChannelPath(property);
  const bool hasElement = !rest.empty();
  const std::optional<std::size_t> element = parseIndex(consumePointerToken(rest));
  const bool isWellFormed = path == ChannelPath::Weights ? rest.empty() && hasElement == element.has_value()
                                                         : collection == "nodes" && !hasElement;
  if (!isNodeOrMesh || !owner || !path || !isWellFormed)
    throw FormatError(fmt::format("has the pointer `{}`, which is not an animatable property", pointer));
  Channel channel{.path = *path, .element = element, .usesPointer = true};
  (collection == "nodes" ? channel.node : channel.mesh) = owner;
  return channel;
}

/// Parses a channel's `target`. Returns nullopt if it cannot deform a mesh.
std::optional<Channel> readChannelTarget(const Json& source) {
  const Json* target = findJsonValue(source, {"target"});
  if (target == nullptr || !target->is_object()) throw FormatError("has no target");
  if (const Json* extension = findJsonValue(*target, {"extensions", "KHR_animation_pointer"}))
    return parsePointerChannel(getString(*extension, "pointer"));

  const std::string name = getString(*target, "path");
  const std::optional<ChannelPath> path = parseChannelPath(name);
  const Json* node = findNonNull(*target, "node");
  const Json* extensions = findNonNull(*target, "extensions");
  // An extension may define other paths and other target objects.
  if (extensions != nullptr && !extensions->empty() && (!path || node == nullptr)) return std::nullopt;
  if (!path)
    throw FormatError(
        fmt::format("has the path `{}`, not `weights`, `translation`, `rotation` or `scale`", name));
  // glTF ignores a channel without a node. For weights that is reported, since the animation never plays.
  if (node == nullptr && path != ChannelPath::Weights) return std::nullopt;
  if (node == nullptr || !node->is_number_integer() || *node < 0)
    throw FormatError("has no valid target node");
  return Channel{.path = *path, .node = node->get<std::size_t>()};
}

/// The mesh that a channel moves or morphs, if any.
std::optional<std::size_t> findChannelMesh(const Channel& channel, const Asset& asset) {
  const std::size_t index = channel.node ? *channel.node : *channel.mesh;
  if (index >= (channel.node ? asset.nodes.size() : asset.meshes.size()))
    throw FormatError(
        fmt::format("targets {} {}, which does not exist", channel.node ? "node" : "mesh", index));
  return channel.node ? asset.nodes[index].mesh : channel.mesh;
}

const Json& getChannelSampler(const Json& animation, const Json& source) {
  const auto samplers = getJsonElements(animation, {"samplers"});
  if (const auto index = findValidIndex(source, "sampler", samplers.size())) return samplers[*index];
  throw FormatError("has no valid sampler");
}

Interpolation readInterpolation(const Json& sampler) {
  const Json* declared = findNonNull(sampler, "interpolation");
  const std::string name = getString(sampler, "interpolation");
  // Some exporters write 0 for the default, and engines play that as linear.
  if (declared == nullptr || *declared == 0 || name == "LINEAR") return Interpolation::Linear;
  if (name == "STEP") return Interpolation::Step;
  if (name == "CUBICSPLINE") return Interpolation::CubicSpline;
  throw FormatError(fmt::format("has the interpolation `{}`, not `LINEAR`, `STEP` or `CUBICSPLINE`",
                                declared->is_string()      ? name
                                : declared->is_primitive() ? declared->dump()
                                                           : declared->type_name()));
}

std::vector<float> readKeys(const Document& document, const Json& sampler, const char* key,
                            AccessorInfo& info) {
  try {
    const AccessorReader reader(document, requireUnsigned(sampler, key));
    info = reader.info();
    return reader.readFloats();
  } catch (const FormatError& error) {
    throw FormatError(fmt::format("has a faulty `{}`: {}", key, error.what()));
  }
}

void readCurve(const Document& document, const Json& sampler, Channel& channel) {
  AccessorInfo input;
  channel.times = readKeys(document, sampler, "input", input);
  channel.values = readKeys(document, sampler, "output", channel.output);
  if (channel.times.empty()) throw FormatError("has no keys");
  if (input.width != 1 || input.component != Component::Float)
    throw FormatError("has key times that are not SCALAR floats");
  // Equal key times are also invalid, but exporters write discontinuities that way and engines play them.
  if (const auto pair = std::ranges::adjacent_find(channel.times, std::greater());
      pair != channel.times.end())
    throw FormatError(fmt::format("has key times out of order: {:g} s follows {:g} s", pair[1], pair[0]));

  const AccessorInfo& output = channel.output;
  if (channel.path == ChannelPath::Weights) {
    if (output.width != 1) throw FormatError("has weights that are not SCALAR");
    if (output.component != Component::Float && !output.normalized && !channel.usesPointer)
      throw FormatError("has weights that are integers, and not marked `normalized`");
    return;  // a rule checks the value count
  }
  const std::size_t rows =
      channel.times.size() * (channel.interpolation == Interpolation::CubicSpline ? 3 : 1);
  if (channel.values.size() != rows * (channel.path == ChannelPath::Rotation ? 4 : 3))
    throw FormatError("has a value count that does not match its key count");
}

/// Omits invalid channels and records them in `Asset::faults`; without `hasTargets`, only weight channels
/// are recorded.
Animation loadAnimation(const Document& document, std::size_t animationIndex, bool hasTargets, Asset& asset) {
  using OptionalIndex = std::optional<std::size_t>;
  const Json& source = document.json()["animations"][animationIndex];
  const std::string pointer = fmt::format("/animations/{}", animationIndex);
  const Json& channels = getArray(source, "channels", pointer);
  Animation animation{getString(source, "name")};
  const std::string label =
      animation.name.empty() ? std::to_string(animationIndex) : "`" + animation.name + "`";
  std::set<std::tuple<OptionalIndex, OptionalIndex, OptionalIndex>> animatedWeights;  // node, mesh, element
  for (std::size_t index = 0; index < channels.size(); ++index) {
    DataFault fault{.kind = DataKind::Animation};
    bool isWeightChannel = false;
    try {
      std::optional<Channel> channel = readChannelTarget(channels[index]);
      isWeightChannel = channel && channel->path == ChannelPath::Weights;
      animation.hasNonWeightChannels |= !isWeightChannel;
      if (!channel) continue;
      channel->index = index;
      fault.mesh = findChannelMesh(*channel, asset);
      const Json& sampler = getChannelSampler(source, channels[index]);
      channel->interpolation = readInterpolation(sampler);
      if (!isWeightChannel && !hasTargets && !document.options().full) continue;
      readCurve(document, sampler, *channel);
      fault.nonFinite = !isAllFinite(channel->times) || !isAllFinite(channel->values);
      if (fault.nonFinite) throw FormatError("holds a value that is not a finite number");
      if (isWeightChannel && !animatedWeights.emplace(channel->node, channel->mesh, channel->element).second)
        throw FormatError("drives the same weights as an earlier one");
      animation.channels.push_back(std::move(*channel));
    } catch (const FormatError& error) {
      if (!isWeightChannel && !hasTargets) continue;
      fault.pointer = fmt::format("{}/channels/{}", pointer, index);
      fault.message = fmt::format("a {}channel of animation {} {}", isWeightChannel ? "weight " : "", label,
                                  error.what());
      asset.faults.push_back(std::move(fault));
    }
  }
  return animation;
}

}  // namespace

void loadAnimations(const Document& document, Asset& asset) {
  const std::size_t count = getObjectArray(document.json(), "animations").size();
  const bool hasTargets = std::ranges::any_of(asset.meshes, &Mesh::hasTargets);
  for (std::size_t index = 0; index < count; ++index)
    asset.animations.push_back(loadAnimation(document, index, hasTargets, asset));
}

}  // namespace morphlint
