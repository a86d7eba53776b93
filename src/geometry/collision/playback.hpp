#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "geometry/collision/collision_scene.hpp"

namespace morphlint::collision {

/// The weights of a clip at its keys and at the midpoints between them.
struct SampledClip {
  std::string label;
  std::vector<std::vector<double>> poses;  // by time, then by channel
};

/// How the clips drive one channel.
struct Playback {
  std::string interpolatingClip;  // the label of the first that plays intermediate weights; else empty
  bool isPlayed = false;          // some clip raises it to half weight or more
  /// Set for an in-between: the channel from whose shape the clips reach this one, instead of from rest.
  std::optional<std::size_t> predecessor;
  bool isAdditive = false;   // `predecessor` stays at weight 1, and is not faded out
  std::size_t sequence = 0;  // equal for the channels that `predecessor` links
};

/// By channel.
std::vector<Playback> findPlaybacks(const CollisionScene& scene, std::span<const SampledClip> clips);

}  // namespace morphlint::collision
