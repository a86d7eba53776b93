#include "geometry/pose/key_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <string_view>

namespace morphlint {
namespace {

bool isSplineCurve(const Curve& curve) {
  return curve.channel().interpolation == Interpolation::CubicSpline;
}

/// The values of `curve`, which are stored in `layout`, in glTF's order.
std::vector<float> reorderKeyValues(const Curve& curve, const KeyLayout& layout) {
  const std::array<std::size_t, 3> sizes{curve.times().size(), layout.isSpline ? 3UZ : 1UZ, curve.width()};
  const std::vector<float>& stored = curve.channel().values;
  std::vector<float> values(stored.size());
  for (std::size_t offset = 0; offset < stored.size(); ++offset) {
    std::array<std::size_t, 3> indices{};  // by axis
    std::size_t remainder = offset;
    for (const KeyLayout::Axis axis : layout.axes | std::views::reverse) {
      const auto dimension = static_cast<std::size_t>(axis);
      indices[dimension] = remainder % sizes[dimension];
      remainder /= sizes[dimension];
    }
    const auto [key, part, target] = indices;
    values[(key * sizes[1] + layout.parts[part]) * sizes[2] + target] = stored[offset];
  }
  return values;
}

}  // namespace

std::string KeyLayout::formatAxes() const {
  constexpr std::array<std::string_view, 3> kPartNames{"in-tangent", "value", "out-tangent"};
  std::string text;
  for (const Axis axis : axes) {
    if (axis != Axis::Part) {
      text += axis == Axis::Key ? "[key]" : "[target]";
    } else if (isSpline) {
      text += fmt::format("[{}, {}, {}]", kPartNames[parts[0]], kPartNames[parts[1]], kPartNames[parts[2]]);
    }
  }
  return text;
}

std::vector<KeyLayout> listWrongLayouts(const WeightTrack& track) {
  using enum KeyLayout::Axis;
  if (std::ranges::none_of(track.curves(), isSplineCurve))
    return {{.axes = {Target, Part, Key}, .isSpline = false}};
  std::vector<KeyLayout> layouts;
  KeyLayout layout;
  while (std::ranges::next_permutation(layout.axes).found ||
         std::ranges::next_permutation(layout.parts).found)
    layouts.push_back(layout);
  return layouts;
}

ReorderedTrack::ReorderedTrack(const WeightTrack& stored, const KeyLayout& layout) : track_(stored.at(0)) {
  for (const Curve& curve : stored.curves()) {
    Channel& channel = channels_.emplace_back(curve.channel());
    if (isSplineCurve(curve) == layout.isSpline) channel.values = reorderKeyValues(curve, layout);
    if (const auto reordered = Curve::create(channel, curve.width()))
      track_.bindCurve(*reordered, channel.element.value_or(0));
  }
}

}  // namespace morphlint
