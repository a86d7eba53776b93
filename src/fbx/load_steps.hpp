#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/asset.hpp"
#include "fbx/load.hpp"
#include "fbx/scene.hpp"

// The steps of `loadFbx`, and what they pass to each other.

namespace morphlint::fbx {

/// The vertices of control point `p` are those from `p`'s entry up to the next one. A control point has one
/// for each distinct normal and UV, and none if no polygon uses it.
using VertexStarts = std::vector<Index>;

/// Sets the base of `mesh` from `geometry`: one block, and one primitive for each material. `materials` maps
/// the model's slots to the asset's materials.
VertexStarts loadPolygons(const Scene& scene, const Object& geometry, std::span<const std::size_t> materials,
                          const ReadOptions& options, Mesh& mesh, std::vector<DataFault>& faults);

/// One weight of a mesh, which drives one shape or several in-betweens.
struct BlendChannel {
  /// The properties that may hold its percentage, in order of precedence.
  std::vector<std::pair<const Object*, std::string>> properties;
  double defaultWeight = 0;
  std::size_t firstTarget = 0;
  std::vector<const Record*> shapes;
  /// Ascending. Each is a weight of the channel, and the shape that it gives; `kNoIndex` is the base, at 0.
  std::vector<std::pair<double, Index>> stops;

  /// The weights of its shapes: a cross-fade between the two nearest stops, extrapolated beyond the ends.
  [[nodiscard]] std::vector<double> computeShapeWeights(double weight) const;
};

/// Finds the channels of `geometry`, and sets the target names, channels and default weights of `mesh`.
std::vector<BlendChannel> loadChannels(const Scene& scene, const Object& geometry, const Object& model,
                                       Mesh& mesh);
/// Decodes the shapes onto the vertices of `mesh`. `nextAccessor` numbers the accessors of the asset.
void loadDeltas(const Scene& scene, std::span<const BlendChannel> channels, const VertexStarts& starts,
                Mesh& mesh, std::size_t& nextAccessor);

/// Sets the influences of `mesh`, and returns its skin; that has no joints if the mesh is not skinned. The
/// last joint may be `kMeshNodeJoint`.
Skin loadSkin(const Scene& scene, const Object& geometry, const VertexStarts& starts,
              const std::map<const Object*, std::size_t>& nodesByModel, Mesh& mesh);
/// Stands for the node of the mesh, which carries the vertices that no cluster weights.
inline constexpr std::size_t kMeshNodeJoint = kNoIndex;

/// The values of a model's animatable properties, in the order of `kTransformProperties`.
using TransformValues = std::array<DVec3, 3>;
inline constexpr auto kTransformProperties =
    std::to_array<std::string_view>({"Lcl Translation", "Lcl Rotation", "Lcl Scaling"});

/// A model's transform relative to its parent, with its pivots, offsets and mode of scale inheritance.
class NodeTransform {
 public:
  /// `parent` is null for a top-level model.
  NodeTransform(const Object& model, const NodeTransform* parent);

  [[nodiscard]] const TransformValues& restValues() const { return rest_; }
  [[nodiscard]] Mat4 computeMatrix(const TransformValues& values) const;

 private:
  TransformValues rest_;
  DVec3 rotationOffset_, rotationPivot_, scalingOffset_, scalingPivot_;
  Mat3 preRotation_{1}, inversePostRotation_{1};
  std::size_t rotationOrder_ = 0;
  DVec3 removedScale_{1}, restoredScale_{1};  // of the ancestors: before and after this model's rotation
  DVec3 accumulatedScale_{1};
};

/// The transform of a model's mesh, which its children do not inherit.
Mat4 computeGeometricMatrix(const Object& model);
/// Converts the file's units and axes to glTF's.
Mat4 computeRootMatrix(const Document& document);

struct ModelNode {
  const Object* model = nullptr;
  std::size_t node = 0;
  NodeTransform transform;
};

/// Adds one animation for each stack. `channelsByMesh` is parallel to `asset.meshes`.
void loadAnimations(const Scene& scene, std::span<const ModelNode> models,
                    std::span<const std::vector<BlendChannel>> channelsByMesh, Asset& asset);

}  // namespace morphlint::fbx
