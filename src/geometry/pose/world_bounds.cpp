#include <bit>
#include <queue>
#include <utility>

#include "base/parallel.hpp"
#include "base/ranges.hpp"
#include "geometry/bounds.hpp"
#include "geometry/pose/deform.hpp"
#include "geometry/transforms.hpp"

// A clip is sampled at its keys. The curves bound a vertex's deviation from linear motion between samples.
// Spans are bisected until that bound is small, and the remaining bound becomes the margin.

namespace morphlint {
namespace {

constexpr std::size_t kClusterVertices = 64;

Box transformBoxByExtent(const Mat4& matrix, const Box& box) {
  const DVec3 centre = transformPoint(matrix, box.centre()), half = box.size() / 2.0;
  const DVec3 extent = glm::abs(DVec3(matrix[0])) * half.x + glm::abs(DVec3(matrix[1])) * half.y +
                       glm::abs(DVec3(matrix[2])) * half.z;
  return {centre - extent, centre + extent};
}

/// A skinned position is a convex combination of its per-joint positions, so testing each joint suffices.
bool containsTransformedBox(const Box& box, const Mat4& joint, const Box& bounds) {
  return containsBox(box, transformBoxByExtent(joint, bounds));
}

/// Accumulates world bounding boxes over poses of one mesh, for instances with the same skin weights. Skips
/// vertex clusters that cannot leave the box. The mesh and the rig must outlive it.
class SkinnedBoundsBuilder {
 public:
  /// `bounds` has, by vertex, the box of its unskinned positions under all weights passed to `addPose`.
  SkinnedBoundsBuilder(const Mesh& mesh, const Rig& rig, std::vector<Box> bounds)
      : mesh_(mesh),
        rig_(rig),
        vertexBounds_(std::move(bounds)),
        radii_(rig.joints().size(), -1),
        weights_(mesh.targetCount()),
        positions_(mesh.positions.begin(), mesh.positions.end()) {
    // Consecutive vertices with the same dominant joint are nearly always spatially close.
    std::vector<std::vector<Index>> byJoint(rig.joints().size());
    for (Index vertex = 0; vertex < mesh.vertexCount(); ++vertex)
      byJoint[std::ranges::max(rig.getInfluences(vertex), {}, &Influence::weight).joint].push_back(vertex);
    for (const std::span<const Index> vertices : byJoint) {
      for (std::size_t first = 0; first < vertices.size(); first += kClusterVertices)
        addCluster(vertices.subspan(first, std::min(kClusterVertices, vertices.size() - first)));
    }
  }

  /// The accumulated box of one instance.
  struct State {
    Box box;
    std::vector<Mat4> palette;          // of the previous call
    std::size_t repeatCount = 0;        // consecutive calls with that palette
    std::vector<Index> activeVertices;  // once it repeats: the vertices that can still extend `box`
  };

  /// Extends `state.box` by one pose. Consecutive calls with equal `weights` reuse the morphed positions.
  void addPose(State& state, std::span<const double> weights, std::span<const Mat4> palette) {
    bool isMorphed = false;
    const auto add = [&](std::span<const Index> vertices) {
      if (!std::exchange(isMorphed, true)) applyWeights(weights);
      for (const Index vertex : vertices)
        state.box.add(rig_.transformPosition(vertex, positions_[vertex], palette));
    };
    const auto isEnclosed = [&](const Cluster& cluster) {
      return std::ranges::all_of(cluster.jointBounds, [&](const JointBounds& entry) {
        return containsTransformedBox(state.box, palette[entry.joint], entry.bounds);
      });
    };
    if (!std::ranges::equal(palette, state.palette)) {
      state = {state.box, {palette.begin(), palette.end()}};
      for (const Cluster& cluster : clusters_) {
        if (!isEnclosed(cluster)) add(cluster.vertices);
      }
      return;
    }
    if (++state.repeatCount == 1) {
      for (const Cluster& cluster : clusters_) {
        if (!isEnclosed(cluster)) state.activeVertices.append_range(cluster.vertices);
      }
    }
    // The box converges, so the list is pruned at exponentially growing intervals.
    if (std::has_single_bit(state.repeatCount)) pruneActiveVertices(state);
    if (!state.activeVertices.empty()) add(state.activeVertices);
  }

  /// By joint: the maximum distance of the vertices that it influences; negative if there are none.
  [[nodiscard]] const std::vector<double>& radii() const { return radii_; }

 private:
  /// The bounds of a cluster's vertices that one joint influences.
  struct JointBounds {
    Index joint = 0;
    Box bounds;
  };
  struct Cluster {
    std::vector<Index> vertices;
    std::vector<JointBounds> jointBounds;
  };

  void addCluster(std::span<const Index> vertices) {
    Cluster cluster{{vertices.begin(), vertices.end()}};
    for (const Index vertex : vertices) {
      for (const Influence& influence : rig_.getInfluences(vertex)) {
        auto entry = std::ranges::find(cluster.jointBounds, influence.joint, &JointBounds::joint);
        if (entry == cluster.jointBounds.end()) entry = cluster.jointBounds.insert(entry, {influence.joint});
        entry->bounds.add(vertexBounds_[vertex]);
      }
    }
    for (const JointBounds& entry : cluster.jointBounds) {
      const Box local = transformBoxByExtent(rig_.joints()[entry.joint].inverseBind, entry.bounds);
      radii_[entry.joint] = std::max(radii_[entry.joint], glm::length(glm::max(local.max, -local.min)));
    }
    clusters_.push_back(std::move(cluster));
  }

  void pruneActiveVertices(State& state) const {
    std::erase_if(state.activeVertices, [&](Index vertex) {
      const Box& bounds = vertexBounds_[vertex];
      if (bounds.min == bounds.max) return true;
      return std::ranges::all_of(rig_.getInfluences(vertex), [&](const Influence& influence) {
        return containsTransformedBox(state.box, state.palette[influence.joint], bounds);
      });
    });
  }

  void applyWeights(std::span<const double> weights) {
    for (std::size_t target = 0; target < weights.size(); ++target) {
      const double step = weights[target] - weights_[target];
      if (step != 0) addDeltas(*mesh_.readDeltas(target), step, positions_);
      weights_[target] = weights[target];
    }
  }

  const Mesh& mesh_;
  const Rig& rig_;
  const std::vector<Box> vertexBounds_;
  std::vector<Cluster> clusters_;
  std::vector<double> radii_;
  std::vector<double> weights_;
  std::vector<DVec3> positions_;  // under `weights_`
};

constexpr double kMarginOfThinnestSide = 0.01;
/// Lower bound of the margin, for flat boxes.
constexpr double kMarginOfDiagonal = 0.0002;
/// Per key interval. At the limit the margin stays wider, which is still conservative.
constexpr std::size_t kMaxSpanSubdivisions = 1000;
/// Instances with equal playback are sampled in batches, small enough to distribute among threads.
constexpr std::size_t kMaxBatchInstances = 128;
/// Relative padding, since engines pose in single precision.
constexpr double kFloatPoseTolerance = 2e-7;

/// Upper bounds for a scalar, vector or matrix over a time span, as lengths or operator norms. They propagate
/// through sums and products, so they bound a vertex under any chain of transforms.
struct Variation {
  double size = 0;       // maximum norm
  double change = 0;     // distance between the start and end values
  double deviation = 0;  // maximum distance from their linear interpolation
};

Variation operator+(const Variation& a, const Variation& b) {
  return {a.size + b.size, a.change + b.change, a.deviation + b.deviation};
}

/// The product of two linear functions deviates from its chord by a quarter of the product of their changes.
Variation operator*(const Variation& a, const Variation& b) {
  return {a.size * b.size, a.change * b.size + a.size * b.change,
          a.deviation * b.size + a.size * b.deviation + a.change * b.change / 4};
}

struct TransformVariation {
  Variation linear{1};
  Variation translation;
};

TransformVariation operator*(const TransformVariation& parent, const TransformVariation& child) {
  return {parent.linear * child.linear, parent.translation + parent.linear * child.translation};
}

using Controls = std::array<DVec4, 4>;

/// The maximum operator norm of the difference of two rotation matrices.
constexpr double kMaxRotationDistance = 2;

Controls getControlPoints(const Curve& curve, double from, double to) {
  Controls points{};
  for (std::size_t component = 0; component < curve.width(); ++component) {
    const std::array<double, 4> values = curve.computeControlPoints(from, to, component);
    for (std::size_t k = 0; k < 4; ++k) points[k][static_cast<int>(component)] = values[k];
  }
  return points;
}

/// A Bézier cubic lies in the convex hull of its control points; the inner two weigh at most 0.75 together.
template <typename Point, typename Norm>
Variation computeCubicVariation(const std::array<Point, 4>& c, Norm norm) {
  const Point third = (c[3] - c[0]) / 3.0;
  return {std::max({norm(c[0]), norm(c[1]), norm(c[2]), norm(c[3])}), norm(c[3] - c[0]),
          0.75 * std::max(norm(c[1] - c[0] - third), norm(c[2] - c[3] + third))};
}

double computeEuclideanNorm(const DVec4& v) {
  return glm::length(v);
}

/// The operator norm of a scale.
double computeMaxNorm(const DVec4& v) {
  return std::max({std::abs(v.x), std::abs(v.y), std::abs(v.z)});
}

/// A function deviates from its chord by at most an eighth of its maximum second derivative.
Variation computeAngularVariation(double speed, double acceleration) {
  return {1, std::min(kMaxRotationDistance, speed),
          std::min(kMaxRotationDistance, (acceleration + speed * speed) / 8)};
}

/// The interpolated quaternion is normalised, so its angular speed is inversely proportional to its length.
Variation computeSplineRotationVariation(const Controls& c) {
  const DVec4 axis = glm::normalize(c[0]);
  const auto isAlongAxis = [&](const DVec4& q) { return glm::length(q - axis * glm::dot(q, axis)) < 1e-12; };
  if (std::ranges::all_of(c, isAlongAxis)) return {1};

  const DVec4 middle = glm::normalize(c[0] + c[1] + c[2] + c[3]);
  const double shortest = std::min(
      {glm::dot(c[0], middle), glm::dot(c[1], middle), glm::dot(c[2], middle), glm::dot(c[3], middle)});
  if (!(shortest > 0)) return {1, kMaxRotationDistance, kMaxRotationDistance};
  const auto norm = computeEuclideanNorm;
  const double first = 3 * std::max({norm(c[1] - c[0]), norm(c[2] - c[1]), norm(c[3] - c[2])}) / shortest;
  const double second =
      6 * std::max(norm(c[2] - 2.0 * c[1] + c[0]), norm(c[3] - 2.0 * c[2] + c[1])) / shortest;
  return computeAngularVariation(2 * first, 2 * (second + 3 * first * first));
}

Variation computeRotationVariation(const Curve& curve, double from, double to) {
  if (curve.channel().interpolation == Interpolation::CubicSpline)
    return computeSplineRotationVariation(getControlPoints(curve, from, to));
  const double cosine = glm::dot(curve.sampleRotation(from), curve.sampleRotation(std::nextafter(to, from)));
  return computeAngularVariation(2 * std::acos(std::min(1.0, std::abs(cosine))), 0);
}

/// Bounds a node's local transform on the interval from `from` to `to`, which must contain no key.
TransformVariation computeTransformVariation(const Node& node, const NodeMotion& motion, double from,
                                             double to) {
  const Mat4 rest = computeLocalMatrix(node);
  TransformVariation local{{computeMaxStretch(Mat3(rest))}, {glm::length(DVec3(rest[3]))}};
  const auto& [translation, rotation, scale] = motion;
  if (translation)
    local.translation = computeCubicVariation(getControlPoints(*translation, from, to), computeEuclideanNorm);
  if (!rotation && !scale) return local;
  Variation scaling{computeMaxNorm(DVec4(node.scale, 0))};
  if (scale) scaling = computeCubicVariation(getControlPoints(*scale, from, to), computeMaxNorm);
  local.linear = (rotation ? computeRotationVariation(*rotation, from, to) : Variation{1}) * scaling;
  return local;
}

/// The joints of one instance and their ancestors, parents first.
struct Skeleton {
  std::vector<std::size_t> nodes;
  std::vector<std::optional<std::size_t>> parents;  // indices into `nodes`
  std::vector<std::size_t> joints;                  // likewise

  Skeleton(const Asset& asset, const Rig& rig) {
    std::map<std::size_t, std::size_t> nodeToIndex;
    for (const Rig::Joint& joint : rig.joints()) {
      std::vector<std::size_t> ancestors;
      for (std::optional node = joint.node; node && !nodeToIndex.contains(*node);
           node = asset.nodes[*node].parent)
        ancestors.push_back(*node);
      for (const std::size_t node : std::views::reverse(ancestors)) {
        const auto parent = asset.nodes[node].parent;
        parents.push_back(parent ? std::optional(nodeToIndex.at(*parent)) : std::nullopt);
        nodeToIndex[node] = nodes.size();
        nodes.push_back(node);
      }
      joints.push_back(nodeToIndex.at(joint.node));
    }
  }

  /// By joint: the product of `local(node)` from the root down.
  template <typename Local>
  [[nodiscard]] auto compose(Local local) const {
    std::vector<decltype(local(0))> world;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      const auto parent = parents[index];
      world.push_back(parent ? world[*parent] * local(nodes[index]) : local(nodes[index]));
    }
    return mapToVector(joints, [&](std::size_t index) { return world[index]; });
  }
};

/// The weight track and merged key times of one clip for one instance.
struct Playback {
  WeightTrack weights;
  std::vector<double> keyTimes;  // empty if the clip does not affect the instance
  bool hasDiscontinuity = false;

  Playback(const Asset& asset, const Clip& clip, std::size_t node, const Skeleton& skeleton)
      : weights(clip.weightTracks().contains(node) ? clip.weightTracks().at(node)
                                                   : WeightTrack(getDefaultWeights(asset, node))) {
    for (const Curve& curve : weights.curves()) addKeys(curve);
    for (const std::size_t joint : skeleton.nodes) {
      const NodeMotion& motion = clip.getNodeMotion(joint);
      for (const auto& curve : {motion.translation, motion.rotation, motion.scale}) {
        if (curve) addKeys(*curve);
      }
    }
  }

  bool operator==(const Playback& other) const = default;

  void addKeys(const Curve& curve) {
    std::vector<double> merged;
    std::ranges::set_union(keyTimes, curve.times(), std::back_inserter(merged), std::less());
    merged.erase(std::ranges::unique(merged).begin(), merged.end());
    keyTimes = std::move(merged);
    hasDiscontinuity = hasDiscontinuity || curve.hasDiscontinuity();
  }
};

std::vector<Box> computeTrackVertexBounds(const Mesh& mesh, const WeightTrack& weights) {
  ResolvedMeshContract used;
  for (std::size_t target = 0; target < weights.size(); ++target) {
    const Extremes extremes = weights.computeExtremes(target);
    used.targets.push_back({{extremes.min, extremes.max}});
  }
  return computeVertexBounds(mesh, used);
}

/// One node in one clip.
struct AnimatedInstance {
  std::size_t boundsIndex = 0, clip = 0;  // index of the `NodeBounds`, and into its `clips`
  std::shared_ptr<const Skeleton> skeleton;
  SkinnedBoundsBuilder::State state;
};

/// Instances with the same mesh and skin, and equal playback in one clip.
struct InstanceBatch {
  std::size_t node = 0, animation = 0;  // the first of them
  std::vector<AnimatedInstance> instances;

  /// Not cached, since the key times of all batches would take too much memory.
  [[nodiscard]] Playback createPlayback(const Asset& asset, const Clip& clip) const {
    return {asset, clip, node, *instances.front().skeleton};
  }
};

class ClipBoundsSampler {
 public:
  ClipBoundsSampler(const Asset& asset, const Clip& clip, const InstanceBatch& batch)
      : asset_(asset),
        mesh_(asset.meshes[asset.nodes[batch.node].mesh.value()]),
        clip_(clip),
        rig_(asset, batch.node),
        playback_(batch.createPlayback(asset, clip)),
        boundsBuilder_(mesh_, rig_, computeTrackVertexBounds(mesh_, playback_.weights)),
        maxDeltaLengths_(mesh_.targetCount()) {
    for (std::size_t target = 0; target < mesh_.targetCount(); ++target) {
      if (playback_.weights.findCurve(target))
        maxDeltaLengths_[target] = computeMaxDeltaLength(*mesh_.readDeltas(target));
    }
  }

  void run(std::span<AnimatedInstance> instances) {
    const std::vector<double>& times = playback_.keyTimes;
    for (const double time : times) {
      addSample(instances, time);
      if (playback_.hasDiscontinuity) addSample(instances, std::nextafter(time, -HUGE_VAL));
    }
    for (AnimatedInstance& instance : instances) {
      double margin = 0;
      for (std::size_t key = 1; key < times.size(); ++key)
        margin = std::max(margin, refineInterval(instance, times[key - 1], times[key]));
      Box& box = instance.state.box;
      const DVec3 padding = margin + glm::max(box.max, -box.min) * kFloatPoseTolerance;
      instance.state = {{box.min - padding, box.max + padding}};
    }
  }

 private:
  struct Span {
    double deviation, from, to;
    bool operator<(const Span& other) const { return deviation < other.deviation; }
  };

  void addSample(std::span<AnimatedInstance> instances, double time) {
    const std::vector<double> weights = playback_.weights.at(time);
    for (AnimatedInstance& instance : instances) {
      std::vector<Mat4> palette =
          instance.skeleton->compose([&](std::size_t node) { return clip_.sampleLocalMatrix(node, time); });
      for (std::size_t joint = 0; joint < palette.size(); ++joint)
        palette[joint] *= rig_.joints()[joint].inverseBind;
      boundsBuilder_.addPose(instance.state, weights, palette);
    }
  }

  [[nodiscard]] Span measureSpan(const Skeleton& skeleton, double from, double to) const {
    Variation morph;
    for (std::size_t target = 0; target < maxDeltaLengths_.size(); ++target) {
      if (maxDeltaLengths_[target] == 0) continue;
      const Variation weight = computeCubicVariation(playback_.weights.computeControlPoints(from, to, target),
                                                     [](double value) { return std::abs(value); });
      morph = morph + weight * Variation{maxDeltaLengths_[target]};
    }
    const auto world = skeleton.compose([&](std::size_t node) {
      return computeTransformVariation(asset_.nodes[node], clip_.getNodeMotion(node), from, to);
    });
    double deviation = 0;
    for (std::size_t joint = 0; joint < world.size(); ++joint) {
      const double radius = boundsBuilder_.radii()[joint];
      if (radius < 0) continue;
      const double stretch = computeMaxStretch(Mat3(rig_.joints()[joint].inverseBind));
      const Variation vertex{radius, stretch * morph.change, stretch * morph.deviation};
      deviation = std::max(deviation, (world[joint].translation + world[joint].linear * vertex).deviation);
    }
    return {deviation, from, to};
  }

  static double computeMaxMargin(const Box& box) {
    const DVec3 size = box.size();
    return std::max(std::min({size.x, size.y, size.z}) * kMarginOfThinnestSide,
                    glm::length(size) * kMarginOfDiagonal);
  }

  /// Samples between two keys, and returns the margin that is still needed there.
  double refineInterval(AnimatedInstance& instance, double from, double to) {
    std::priority_queue<Span> spans;
    spans.push(measureSpan(*instance.skeleton, from, to));
    while (spans.top().deviation > computeMaxMargin(instance.state.box) &&
           spans.size() <= kMaxSpanSubdivisions) {
      const Span worst = spans.top();
      spans.pop();
      const double middle = (worst.from + worst.to) / 2;
      addSample({&instance, 1}, middle);
      spans.push(measureSpan(*instance.skeleton, worst.from, middle));
      spans.push(measureSpan(*instance.skeleton, middle, worst.to));
    }
    return spans.top().deviation;
  }

  const Asset& asset_;
  const Mesh& mesh_;
  const Clip& clip_;
  const Rig rig_;  // all instances share its influences and inverse bind matrices
  const Playback playback_;
  SkinnedBoundsBuilder boundsBuilder_;
  std::vector<double> maxDeltaLengths_;  // by target; zero if the clip does not animate it
};

}  // namespace

std::vector<NodeBounds> computeWorldBounds(const Asset& asset, const Limits& limits) {
  const std::vector<Clip> clips = createClips(asset);
  std::vector<NodeBounds> nodes;
  std::vector<InstanceBatch> batches;
  // By mesh, skin and clip.
  std::map<std::tuple<std::size_t, std::optional<std::size_t>, std::size_t>, std::size_t> latestBatches;
  std::uint64_t vertexKeys = 0;
  for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
    const auto mesh = asset.nodes[node].mesh;
    if (!mesh || asset.meshes[*mesh].positions.empty()) continue;
    nodes.push_back({node, *mesh, asset.nodes[node].name});
    const auto skeleton = std::make_shared<const Skeleton>(asset, Rig(asset, node));
    std::uint64_t keyCount = 1;  // with the rest pose
    for (const Clip& clip : clips) {
      const Playback playback(asset, clip, node, *skeleton);
      if (playback.keyTimes.empty()) continue;
      keyCount += playback.keyTimes.size();
      const auto [last, isFirst] = latestBatches.try_emplace({*mesh, asset.nodes[node].skin, clip.index()});
      std::size_t& batch = last->second;
      if (isFirst || batches[batch].instances.size() == kMaxBatchInstances ||
          batches[batch].createPlayback(asset, clip) != playback) {
        batch = batches.size();
        batches.push_back({node, clip.index()});
      }
      batches[batch].instances.push_back({nodes.size() - 1, nodes.back().clips.size(), skeleton});
      nodes.back().clips.push_back({clip.index(), clip.name()});
    }
    vertexKeys += asset.meshes[*mesh].vertexCount() * keyCount;
    enforceLimit(limits, kVertexKeys, vertexKeys, "/animations");
  }

  const Pose rest = computeRestPose(asset);
  parallelFor(nodes.size(), [&](std::size_t index) {
    NodeBounds& bounds = nodes[index];
    const Rig rig(asset, bounds.node);
    const std::vector<Mat4> palette = rig.computePalette(rest.world);
    const auto positions = computeMorphedAttribute(asset.meshes[bounds.mesh], rest.weights[bounds.node]);
    Box box;
    for (Index vertex = 0; vertex < positions.size(); ++vertex)
      box.add(rig.transformPosition(vertex, positions[vertex], palette));
    bounds.rest = box;
  });
  parallelFor(batches.size(), [&](std::size_t index) {
    InstanceBatch& batch = batches[index];
    ClipBoundsSampler(asset, clips[batch.animation], batch).run(batch.instances);
    for (const AnimatedInstance& instance : batch.instances)
      nodes[instance.boundsIndex].clips[instance.clip].box = instance.state.box;
  });
  return nodes;
}

}  // namespace morphlint
