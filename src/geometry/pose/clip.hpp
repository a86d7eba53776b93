#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/asset.hpp"

namespace morphlint {

/// The minimum and maximum of a curve, and the time at which each first occurs.
struct Extremes {
  double min = 0, max = 0;
  double minTime = 0, maxTime = 0;
};

/// A channel as a function of time, clamped outside its key range. The channel must outlive it.
class Curve {
 public:
  /// Returns nullopt unless `channel` has `width` finite values per key and non-decreasing times.
  static std::optional<Curve> create(const Channel& channel, std::size_t width);

  /// Compares interpolation, times and values, not channel identity.
  bool operator==(const Curve& other) const;

  /// A time, as a `fraction` of the interval from `key` to the next key.
  struct KeyLocation {
    std::size_t key = 0;
    double fraction = 0;
  };

  [[nodiscard]] const Channel& channel() const { return *channel_; }
  [[nodiscard]] std::span<const float> times() const { return channel_->times; }
  [[nodiscard]] std::size_t width() const { return width_; }
  /// True for STEP interpolation or duplicate key times.
  [[nodiscard]] bool hasDiscontinuity() const { return hasDiscontinuity_; }

  [[nodiscard]] KeyLocation locate(double time) const;
  [[nodiscard]] double evaluate(const KeyLocation& location, std::size_t component) const;
  [[nodiscard]] DVec3 sampleVector(double time) const;
  [[nodiscard]] Quat sampleRotation(double time) const;

  /// The exact extrema, including spline overshoot between keys.
  [[nodiscard]] Extremes computeExtremes(std::size_t component) const;
  /// The same over the keys alone.
  [[nodiscard]] Extremes computeKeyExtremes(std::size_t component) const;
  /// The Bézier control values of a component between two times that have no key between them.
  [[nodiscard]] std::array<double, 4> computeControlPoints(double from, double to,
                                                           std::size_t component) const;

 private:
  Curve(const Channel& channel, std::size_t width, bool isDiscontinuous)
      : channel_(&channel), width_(width), hasDiscontinuity_(isDiscontinuous) {}
  [[nodiscard]] bool isCubic() const { return channel_->interpolation == Interpolation::CubicSpline; }
  [[nodiscard]] double getKeyValue(std::size_t key, std::size_t component) const {
    return channel_->values[(isCubic() ? 3 * key + 1 : key) * width_ + component];
  }
  [[nodiscard]] std::array<double, 4> getSegmentControlPoints(std::size_t key, std::size_t component) const;
  [[nodiscard]] Quat evaluateQuaternion(const KeyLocation& location) const {
    return {evaluate(location, 3), evaluate(location, 0), evaluate(location, 1), evaluate(location, 2)};
  }

  const Channel* channel_;
  std::size_t width_;
  bool hasDiscontinuity_;
};

/// The morph weights and world matrices of all nodes at one time.
struct Pose {
  std::vector<std::vector<double>> weights;  // by node: one for each target of its mesh
  std::vector<Mat4> world;                   // by node
  std::optional<std::size_t> animation;      // that was sampled, if any
  double time = 0;
};

/// A node's own weights, else its mesh's, else zeros: always one for each target.
std::vector<double> getDefaultWeights(const Asset& asset, std::size_t node);
Pose computeRestPose(const Asset& asset);

/// The weights of one node through one clip.
class WeightTrack {
 public:
  explicit WeightTrack(std::vector<double> defaults)
      : defaults_(std::move(defaults)), sources_(defaults_.size()) {}
  bool operator==(const WeightTrack& other) const = default;
  /// Binds `curve` to the weights from index `first` on, replacing earlier bindings.
  void bindCurve(const Curve& curve, std::size_t first);

  [[nodiscard]] std::size_t size() const { return defaults_.size(); }
  [[nodiscard]] std::span<const Curve> curves() const { return curves_; }
  /// Null for a weight that keeps its default.
  [[nodiscard]] const Curve* findCurve(std::size_t target) const {
    const auto& source = sources_[target];
    return source ? &curves_[source->curve] : nullptr;
  }
  [[nodiscard]] std::vector<double> at(double time) const;
  /// The key times of all curves, ascending and unique.
  [[nodiscard]] std::vector<double> keyTimes() const;

  // As in Curve, by target.
  [[nodiscard]] Extremes computeExtremes(std::size_t target) const;
  [[nodiscard]] Extremes computeKeyExtremes(std::size_t target) const;
  [[nodiscard]] std::array<double, 4> computeControlPoints(double from, double to, std::size_t target) const;

 private:
  struct Source {
    std::size_t curve = 0, component = 0;
    bool operator==(const Source& other) const = default;
  };
  std::vector<double> defaults_;
  std::vector<Curve> curves_;
  std::vector<std::optional<Source>> sources_;  // by target
};

struct NodeMotion {
  std::optional<Curve> translation, rotation, scale;
};

/// A samplable animation, without its malformed channels. The asset must outlive it.
class Clip {
 public:
  Clip(const Asset& asset, std::size_t animation);

  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] const std::string& name() const { return asset_->animations[index_].name; }
  /// "`Talk`", or "animation 2" where it has no name.
  [[nodiscard]] std::string label() const;
  /// The time of its last key.
  [[nodiscard]] double duration() const { return duration_; }
  /// By node, for the nodes whose weights it drives.
  [[nodiscard]] const std::map<std::size_t, WeightTrack>& weightTracks() const { return weightTracks_; }
  /// Has no curves if no channel targets the transform of `node`.
  [[nodiscard]] const NodeMotion& getNodeMotion(std::size_t node) const;
  /// The indices of the skipped channels.
  [[nodiscard]] const std::vector<std::size_t>& malformed() const { return malformed_; }

  [[nodiscard]] Mat4 sampleLocalMatrix(std::size_t node, double time) const;
  [[nodiscard]] Pose samplePose(double time) const;

 private:
  bool addMotion(const Channel& channel);
  bool addWeights(const Channel& channel);

  const Asset* asset_;
  std::size_t index_;
  double duration_ = 0;
  std::map<std::size_t, WeightTrack> weightTracks_;
  std::map<std::size_t, NodeMotion> motions_;
  std::vector<std::size_t> malformed_;
};

/// "clip `Talk`", or "animation 2" where it has no name.
std::string formatClipLabel(std::string_view name, std::size_t animation);

std::vector<Clip> createClips(const Asset& asset);

/// One source of a mesh's weights: the mesh's defaults, a node's defaults, or a clip on a node.
struct WeightUse {
  WeightTrack track;
  std::optional<std::size_t> node, animation;
  std::string label;  // "clip `Talk`", "the default weights"

  /// The times of its keys. Defaults have one, at zero.
  [[nodiscard]] std::vector<double> keyTimes() const {
    return animation ? track.keyTimes() : std::vector<double>{0};
  }
  /// "in clip `Talk` at 0.42 s", "in the default weights"
  [[nodiscard]] std::string formatLocation(double time) const;
  /// The JSON pointer of what sets this target's weight.
  [[nodiscard]] std::string formatPointer(std::size_t mesh, std::size_t target) const;
};

/// By mesh, defaults before clips. Skips weight arrays of the wrong length and all-zero defaults. The asset
/// must outlive the result.
std::vector<std::vector<WeightUse>> collectWeightUses(const Asset& asset);

/// By target: the weights that a VRM expression gives a mesh.
std::vector<double> getBindWeights(const Expression& expression, const Mesh& mesh);

}  // namespace morphlint
