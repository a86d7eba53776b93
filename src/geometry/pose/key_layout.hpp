#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <string>
#include <vector>

#include "geometry/pose/clip.hpp"

namespace morphlint {

/// An order of the numbers in a weight sampler's output. The default is glTF's.
struct KeyLayout {
  /// A spline has three parts: in-tangent, value and out-tangent. Other curves have only values.
  enum class Axis { Key, Part, Target };

  std::array<Axis, 3> axes{Axis::Key, Axis::Part, Axis::Target};  // outermost first
  std::array<std::size_t, 3> parts{0, 1, 2};                      // glTF's index of each stored part
  bool isSpline = true;

  /// "[key][in-tangent, value, out-tangent][target]"
  [[nodiscard]] std::string formatAxes() const;
};

/// The orders other than glTF's in which an exporter could have written `track`, the likeliest first.
std::vector<KeyLayout> listWrongLayouts(const WeightTrack& track);

/// A track with the curves that `stored` has if its numbers are read in `layout`.
class ReorderedTrack {
 public:
  ReorderedTrack(const WeightTrack& stored, const KeyLayout& layout);
  ReorderedTrack(const ReorderedTrack&) = delete;
  ReorderedTrack& operator=(const ReorderedTrack&) = delete;

  [[nodiscard]] const WeightTrack& track() const { return track_; }

 private:
  std::deque<Channel> channels_;  // the curves of `track_` point to these
  WeightTrack track_;
};

}  // namespace morphlint
