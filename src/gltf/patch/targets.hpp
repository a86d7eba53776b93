#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/asset.hpp"
#include "base/diagnostic.hpp"
#include "gltf/patch/patch.hpp"

namespace morphlint {

/// Null if `target` has no `attribute` in `block`.
inline const AccessorInfo* findTargetAccessor(const VertexBlock& block, std::size_t target,
                                              std::string_view attribute) {
  const auto found = block.getTarget(target).find(attribute);
  return found == block.getTarget(target).end() ? nullptr : &found->second;
}

// Edits to the targets of a mesh, which must have been loaded from the patch before these edits. A bool
// result is true if the edit changed anything.

/// Stores one attribute of a target, given for every vertex of the mesh, in each block whose base has it.
/// A block that holds these values already keeps its accessor. A target past the last is appended.
bool storeDeltas(Patch& patch, const Mesh& mesh, std::size_t target, std::string_view attribute,
                 std::span<const Vec3> deltas);
/// Stores one attribute of an appended target, sparsely where that is smaller. `deltas` has a row per vertex.
/// Call `reorderTargets` afterwards to extend names, weights and clips.
void appendDeltas(Patch& patch, const Mesh& mesh, std::size_t target, std::string_view attribute,
                  std::span<const Vec3> deltas);
/// Stores dense position, normal and tangent deltas sparsely, where that is smaller.
bool storeSparsely(Patch& patch, const Mesh& mesh, std::size_t target);
/// Adds zero deltas to each target for the attributes that only other targets have.
bool fillAttributeSets(Patch& patch, const Mesh& mesh);
/// Makes `min` and `max` exact, for base positions and for targets.
bool updateDeclaredBounds(Patch& patch, const Mesh& mesh);

/// Writes the names to every list that the mesh has, or to a new one.
bool setTargetNames(Patch& patch, std::size_t mesh, const std::vector<std::string>& names);
/// Sets the default weight of one target. `weights` has one value for each of the mesh's nodes, in order, or
/// one for the mesh alone.
bool setDefaultWeights(Patch& patch, const Mesh& mesh, std::size_t target, std::span<const double> weights);
/// Returns `name` in upper case if that is a glTF attribute semantic, and else unchanged.
std::string normalizeAttributeCase(std::string_view name);
/// Applies `normalizeAttributeCase` to base and targets, unless the new name exists. Returns the old names.
std::set<std::string> normalizeAttributeNames(Patch& patch, std::size_t mesh);
/// Sets a member of the mesh's `extras`.
bool setMeshExtra(Patch& patch, std::size_t mesh, const std::string& key, Json value);

/// Moves the data of these primitives' targets and nothing else: new[i] = old[source[i]].
bool moveTargetData(Patch& patch, std::size_t mesh, std::span<const std::size_t> primitives,
                    std::span<const std::size_t> source);

/// Where one target of a rearranged mesh comes from.
struct TargetOrigin {
  std::size_t dataSource = 0;
  /// The old target whose weights, curves and binds it inherits. Unset for a new target.
  std::optional<std::size_t> weightSource;
  double weight = 0;  // the default of a new target
};

/// The origins that keep every target of `mesh` at its index.
std::vector<TargetOrigin> createIdentityOrigins(const Mesh& mesh);

/// Reorders, drops and inserts targets, and renumbers every reference: names, mesh and node weights,
/// animation outputs and pointers, and VRM binds. Names absent from `names` follow `weightSource`. Clips keep
/// their indices.
void reorderTargets(Patch& patch, const Mesh& mesh, const std::vector<TargetOrigin>& origins,
                    std::vector<std::string> names = {});

/// Truncates or zero-pads the default weights, or those in animations, to the target count.
bool fitWeightCounts(Patch& patch, const Mesh& mesh, bool inAnimations);

/// All the weights of a node through one clip, laid out as a sampler holds them.
struct WeightKeys {
  Interpolation interpolation = Interpolation::Linear;
  std::vector<float> times, values;
};

/// Makes these keys the only ones that drive a node's weights in an animation.
void setWeightKeys(Patch& patch, std::size_t animation, std::size_t node, const WeightKeys& keys);

/// Returns the new animation's index. It needs a channel before the patch is written.
std::size_t appendAnimation(Patch& patch, const std::string& name);

/// Replaces the binds of `expression` on `mesh`, and returns true if they changed. The weights in `binds` are
/// in [0, 1] for both VRM versions.
bool setBinds(Patch& patch, const Asset& asset, const Expression& expression, std::size_t mesh,
              std::span<const TargetWeight> binds);

// A VRM 1.0 bind applies to one node. A VRM 0.x bind applies to every instance of a mesh, and has no `node`.

/// The instances of `mesh` that a bind can address: its nodes, or in VRM 0.x one `std::nullopt`.
std::vector<std::optional<std::size_t>> listBindNodes(const Asset& asset, std::size_t mesh);

/// By target: the weights that `expression` gives to the instance of `mesh` at `node`. `root` is the JSON
/// that the expression was loaded from, and `node` an index into that.
std::vector<double> getInstanceBindWeights(const Json& root, const Expression& expression, const Mesh& mesh,
                                           std::optional<std::size_t> node);

/// Adds one bind, and leaves the others as they are. `node` is from `listBindNodes`.
void appendBind(Patch& patch, const Expression& expression, std::size_t mesh, std::optional<std::size_t> node,
                const TargetWeight& bind);

// Some engines need the same number of targets in all primitives of a mesh, so those that need none go to
// another mesh.

/// Why a static mesh cannot be instanced at every node of `mesh`; empty if it can.
std::string findStaticMeshObstacle(const Patch& patch, const Asset& asset, std::size_t mesh);
/// Why `primitive` cannot be rebuilt from a subset of its triangles; empty if it can.
std::string findPrimitiveSplitObstacle(const Patch& patch, const Mesh& mesh, std::size_t primitive);

/// Adds a mesh of these primitives, less their targets, with a node for each of the first mesh's. It gets the
/// same skin, instances and VRM first-person setting.
void addStaticMesh(Patch& patch, const Asset& asset, std::size_t mesh, Json primitives);
/// Removes the lists of target names from a mesh and its primitives.
void eraseTargetNames(Json& mesh);

}  // namespace morphlint
