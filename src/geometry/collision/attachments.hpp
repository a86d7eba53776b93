#pragma once

#include <span>
#include <vector>

#include "geometry/closest_point.hpp"
#include "geometry/collision/pose_space.hpp"

namespace morphlint::collision {

/// A point of an attached part, and the closest point on its host surface.
struct AttachmentPoint {
  Index point = 0;
  ClosestPoint hostPoint;
  float area = 0;  // the length of the area vector at `point`
};

/// A channel moves the host surface, and the attached part does not follow.
struct AttachmentDrift {
  ChannelWeight channelWeight;
  float distance = 0;         // maximum, in scene units
  float fraction = 0;         // of the contact area
  std::vector<Index> points;  // of the host, largest drift first
};

/// A channel gives an attached part the motion of its host, scaled down.
struct WeakMotion {
  std::size_t channel = 0;
  float factor = 0;
};

/// The contact between one part and the morph group's surface.
struct Attachment {
  /// Over 35% of the contact area is occluded or closer to a static part, as for eyeballs and teeth. The host
  /// is expected to slide over such a part.
  bool inside = false;
  std::vector<AttachmentDrift> drifts;  // in descending order of distance × fraction; empty if `inside`
  std::vector<AttachmentPoint> attachmentPoints;  // empty if `inside`
  float area = 0;                                 // the surface area of the whole part, not of the contact
  std::vector<WeakMotion> weakMotions;            // those below about half are omitted from `drifts`
  std::vector<Index> hosts;                       // the parts that `attachmentPoints` lie on, ascending
};

/// By part.
std::vector<Attachment> findAttachments(const CollisionScene& scene, const PoseSpace& poseSpace);

/// The displacement that one channel causes in the host surface under or around a part.
struct HostDisplacement {
  std::vector<Vec3> motion;  // by probe; zero where the host does not move
  float distance = 0;        // typical length where it moves most, in scene units
  /// For an attached part, the fraction of the contact area that moves. For an enclosed part, the fraction of
  /// ray directions in which the host has the dominant displacement.
  float fraction = 0;
  /// As `fraction`, but only for probes whose nearest surface opposite to the motion moves too. This
  /// separates lower teeth from upper teeth, whose rays also hit the moving chin.
  float supportedFraction = 0;
};

/// The motion of the host surface at one part, for each channel.
struct HostMotion {
  bool enclosed = false;
  Index host = 0;             // the part that supports or encloses most of it
  float size = 0;             // of the part
  std::vector<Index> probes;  // points of the part, ascending; empty unless attached or enclosed
  std::vector<HostDisplacement> displacements;  // by channel

  /// The fraction of `displacement` that the part follows, given its own `motion` by probe.
  [[nodiscard]] float measureFollowRatio(const HostDisplacement& displacement,
                                         std::span<const Vec3> motion) const;
};

/// By part.
std::vector<HostMotion> measureHostMotion(const CollisionScene& scene,
                                          std::span<const Attachment> attachments);

}  // namespace morphlint::collision
