#include <map>

#include "base/parallel.hpp"
#include "fbx/load_steps.hpp"

namespace morphlint::fbx {
namespace {

constexpr double kFullPercent = 100;

/// Holds the decoded POSITION deltas. FBX stores them sparsely, so they take about as much memory as the
/// file.
class ShapeDeltaSource final : public DeltaSource {
 public:
  explicit ShapeDeltaSource(std::vector<std::shared_ptr<const Deltas>> positions)
      : positions_(std::move(positions)) {}

  [[nodiscard]] std::shared_ptr<const Deltas> read(std::size_t target,
                                                   std::string_view attribute) const override {
    return attribute == kPosition && target < positions_.size() ? positions_[target] : noDeltas_;
  }

 private:
  std::vector<std::shared_ptr<const Deltas>> positions_;
  std::shared_ptr<const Deltas> noDeltas_ = std::make_shared<Deltas>(Deltas{.scans = {ValueScan()}});
};

/// The channel's weight at which each shape is reached. Blender stores a weight for each vertex in
/// `FullWeights` instead, so a list of another length gives even steps, as does one that is unusable.
std::vector<double> readFullWeights(const Document& document, const Record& channel, std::size_t shapeCount) {
  std::vector<double> percents = document.readArray(channel.getChild("FullWeights")), distinct = percents;
  std::erase_if(distinct, [](double percent) { return !std::isnormal(static_cast<float>(percent)); });
  sortUnique(distinct);
  const bool isUsable = percents.size() == shapeCount && distinct.size() == shapeCount;
  return mapToVector(createIndices(shapeCount), [&](std::size_t shape) {
    return isUsable ? percents[shape] / kFullPercent
                    : static_cast<double>(shape + 1) / static_cast<double>(shapeCount);
  });
}

/// The name that the artist gave: Maya prefixes the deformer's name, and ZBrush names only the shape.
std::string getLocalName(const TargetChannel& names) {
  const std::string &channel = names.channelName, &shape = names.shapeName;
  if (channel.empty() || channel == shape || (!shape.empty() && channel.ends_with("." + shape))) return shape;
  const std::string prefix = names.deformerName + ".";
  return channel.size() > prefix.size() && channel.starts_with(prefix) ? channel.substr(prefix.size())
                                                                       : channel;
}

class ChannelLoader {
 public:
  ChannelLoader(const Scene& scene, const Object& geometry, const Object& model, Mesh& mesh)
      : scene_(scene), geometry_(geometry), model_(model), mesh_(mesh) {}

  std::vector<BlendChannel> load() && {
    for (const Object* deformer : scene_.listSources(geometry_, "Deformer", "BlendShape")) {
      for (const Object* channel : scene_.listSources(*deformer, "Deformer", "BlendShapeChannel"))
        addDeformerChannel(*deformer, *channel);
    }
    if (channels_.empty()) addEmbeddedShapes();
    assignTargetNames();
    return std::move(channels_);
  }

 private:
  void addDeformerChannel(const Object& deformer, const Object& source) {
    const std::vector<const Object*> shapes = scene_.listSources(source, "Geometry", "Shape");
    if (shapes.empty()) return;
    BlendChannel& channel = channels_.emplace_back();
    channel.properties = {{&source, "DeformPercent"}};
    const std::vector<double> fullWeights = readFullWeights(scene_.document(), *source.record, shapes.size());
    for (std::size_t shape = 0; shape < shapes.size(); ++shape)
      addShape(*shapes[shape]->record,
               {channels_.size() - 1, fullWeights[shape], deformer.name, source.name, shapes[shape]->name});
    finishChannel(source.record->getChild("DeformPercent").findNumber());
  }

  /// FBX 7.0 and 7.1 may store shapes inside the geometry, without deformers.
  void addEmbeddedShapes() {
    for (const Record& shape : geometry_.record->children) {
      if (shape.name != "Shape") continue;
      const std::string name = scene_.decodeName(shape.getText());
      channels_.emplace_back();
      addShape(shape, {.index = channels_.size() - 1, .channelName = name, .shapeName = name});
      finishChannel(std::nullopt);
    }
  }

  void addShape(const Record& shape, TargetChannel names) {
    enforceLimit(scene_.budget().limits(), kTargets, mesh_.channels.size() + 1);
    constexpr std::size_t kBytesPerTarget = 1000, kNameCopyCount = 4;
    scene_.budget().consume(
        1, kBytesPerTarget + kNameCopyCount * (names.deformerName.size() + names.channelName.size() +
                                               names.shapeName.size()));
    BlendChannel& channel = channels_.back();
    channel.stops.emplace_back(names.fullWeight, static_cast<Index>(channel.shapes.size()));
    channel.shapes.push_back(&shape);
    mesh_.channels.push_back(std::move(names));
  }

  /// The names of the shape with the greatest full weight. The channel's other shapes are its in-betweens.
  [[nodiscard]] const TargetChannel& getFinalShape(const BlendChannel& channel) const {
    const auto targets = std::span(mesh_.channels).subspan(channel.firstTarget, channel.shapes.size());
    return *std::ranges::max_element(targets, {}, &TargetChannel::fullWeight);
  }

  void finishChannel(std::optional<double> recordPercent) {
    BlendChannel& channel = channels_.back();
    channel.firstTarget = mesh_.channels.size() - channel.shapes.size();
    channel.stops.emplace_back(0, kNoIndex);
    std::ranges::sort(channel.stops);
    // Older files keep the percentage in a property of the mesh, which has the channel's name.
    const TargetChannel& names = getFinalShape(channel);
    for (const Object* owner : {&geometry_, &model_}) {
      for (const std::string& name : {names.channelName, getLocalName(names)})
        channel.properties.emplace_back(owner, name);
    }
    std::optional<double> percent;
    for (const auto& [owner, name] : channel.properties) {
      if (!percent) percent = owner->properties.findNumber(name);
      if (!percent) percent = recordPercent;
    }
    channel.defaultWeight = percent.value_or(0) / kFullPercent;
    mesh_.weights.append_range(channel.computeShapeWeights(channel.defaultWeight));
  }

  void assignTargetNames() {
    std::map<std::string, std::size_t> channelCounts;
    for (const BlendChannel& channel : channels_) ++channelCounts[getLocalName(getFinalShape(channel))];
    for (const BlendChannel& channel : channels_) {
      const TargetChannel& finalShape = getFinalShape(channel);
      std::string name = getLocalName(finalShape);
      // Only the prefix distinguishes equal names in two deformers.
      if (channelCounts[name] > 1 && !finalShape.channelName.empty()) name = finalShape.channelName;
      for (const TargetChannel& target :
           std::span(mesh_.channels).subspan(channel.firstTarget, channel.shapes.size()))
        mesh_.targetNames.push_back(&target == &finalShape || name.empty()
                                        ? name
                                        : fmt::format("{}_{:g}", name, target.fullWeight * kFullPercent));
    }
  }

  const Scene& scene_;
  const Object &geometry_, &model_;
  Mesh& mesh_;
  std::vector<BlendChannel> channels_;
};

/// Decodes one shape, and describes it in `info`. The rows of a repeated index add up, as in Autodesk's SDK.
Deltas decodeShape(const Document& document, const Record& shape, const VertexStarts& starts,
                   AccessorInfo& info) {
  const std::vector<double> indices = document.readArray(shape.getChild("Indexes")),
                            offsets = document.readArray(shape.getChild("Vertices"));
  const std::size_t pointCount = starts.size() - 1, rowCount = offsets.size() / 3;
  const bool isDense = indices.empty() && rowCount == pointCount;
  if (!isDense && indices.size() != rowCount)
    info.problem = fmt::format("has {} for {}", formatCount(indices.size(), "index", "indices"),
                               formatCount(rowCount, "delta"));
  std::vector<std::pair<std::size_t, std::size_t>> rowsByPoint;
  for (std::size_t row = 0; row < (isDense ? rowCount : std::min(rowCount, indices.size())); ++row) {
    if (const auto point = isDense ? row : toIndex(indices[row], pointCount)) {
      rowsByPoint.emplace_back(*point, row);
    } else if (info.problem.empty()) {
      info.problem = fmt::format("references vertex {} of {}", indices[row], formatInteger(pointCount));
    }
  }
  std::ranges::sort(rowsByPoint);

  Deltas deltas;
  ValueScan scan;
  for (auto entry = rowsByPoint.begin(); entry != rowsByPoint.end();) {
    const std::size_t point = entry->first;
    Vec3 delta(0);
    for (; entry != rowsByPoint.end() && entry->first == point; ++entry) {
      const std::size_t row = entry->second;
      delta += Vec3(offsets[3 * row], offsets[3 * row + 1], offsets[3 * row + 2]);
    }
    if (delta == Vec3(0) || starts[point] == starts[point + 1]) continue;
    if (!isAllFinite(std::array{delta.x, delta.y, delta.z})) {
      if (scan.nonFinite++ == 0) scan.firstNonFinite = starts[point];
      continue;
    }
    scan.min = glm::min(scan.min, Vec4(delta, 0));
    scan.max = glm::max(scan.max, Vec4(delta, 0));
    for (Index vertex = starts[point]; vertex < starts[point + 1]; ++vertex)
      deltas.vertices.push_back(vertex);
    deltas.values.resize(deltas.vertices.size(), delta);
  }
  document.budget().consume(deltas.size(), sizeof(Index) + sizeof(Vec3));
  info.storedBytes = indices.size() * sizeof(Index) + offsets.size() * sizeof(double);
  info.min = {scan.min.x, scan.min.y, scan.min.z};
  info.max = {scan.max.x, scan.max.y, scan.max.z};
  deltas.scans = {scan};
  return deltas;
}

}  // namespace

std::vector<double> BlendChannel::computeShapeWeights(double weight) const {
  const auto upper = std::ranges::upper_bound(stops.begin() + 1, stops.end() - 1, weight, {},
                                              &std::pair<double, Index>::first);
  const auto lower = upper - 1;
  const double fraction = (weight - lower->first) / (upper->first - lower->first);
  std::vector<double> weights(shapes.size());
  if (lower->second != kNoIndex) weights[lower->second] = 1 - fraction;
  if (upper->second != kNoIndex) weights[upper->second] = fraction;
  return weights;
}

std::vector<BlendChannel> loadChannels(const Scene& scene, const Object& geometry, const Object& model,
                                       Mesh& mesh) {
  return ChannelLoader(scene, geometry, model, mesh).load();
}

void loadDeltas(const Scene& scene, std::span<const BlendChannel> channels, const VertexStarts& starts,
                Mesh& mesh, std::size_t& nextAccessor) {
  std::vector<const Record*> shapes;
  for (const BlendChannel& channel : channels) shapes.append_range(channel.shapes);
  std::vector<AccessorMap>& targets = mesh.blocks.front().targets;
  targets.resize(shapes.size());
  std::vector<std::shared_ptr<const Deltas>> positions(shapes.size());
  parallelFor(shapes.size(), [&](std::size_t target) {
    AccessorInfo info{
        .index = nextAccessor + target, .count = mesh.vertexCount(), .width = 3, .storage = Storage::Sparse};
    positions[target] =
        std::make_shared<Deltas>(decodeShape(scene.document(), *shapes[target], starts, info));
    targets[target].emplace(kPosition, std::move(info));
  });
  nextAccessor += shapes.size();
  mesh.deltaSource = std::make_shared<ShapeDeltaSource>(std::move(positions));
}

}  // namespace morphlint::fbx
