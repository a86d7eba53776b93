#pragma once

#include <set>

#include "base/asset.hpp"
#include "base/results.hpp"
#include "geometry/pose/clip.hpp"

namespace morphlint {

/// How an engine holds one target in GPU memory.
struct MorphLayout {
  enum class Slots {
    Fixed,             // one size, whatever the target stores
    EachAttribute,     // a slot for each attribute that it stores
    PositionsAndEach,  // likewise, and one for positions in any case
    UpToLast,          // a slot for each attribute up to the last that it stores
  };
  Slots slots = Slots::EachAttribute;
  std::size_t slotBytes = 12;  // for each vertex
  bool movedVerticesOnly = false;
  bool verified = true;
};

/// The formula by which an engine computes the bounding box of a morphed primitive.
enum class CullingBox {
  Base,               // targets are ignored
  BaseAndLargest,     // widened both ways by the largest delta of each axis
  BaseAndExtremes,    // widened by the least and the greatest delta of each axis
  BaseAndEachTarget,  // joined with each target alone at weight 1
  EveryCombination,   // of weights from 0 to 1
  DefaultPose,        // around the vertices at the default weights
};

/// The volume that an engine tests against the view frustum.
enum class CullingShape {
  Box,
  SphereAroundBox,
  IncrementalSphere,  // grown to include each vertex of the default pose in order
};

struct Culling {
  CullingBox box = CullingBox::Base;
  CullingShape shape = CullingShape::Box;
  bool wholeMesh = false;  // one box for all primitives
};

/// The consequence of an engine limitation. `outcome` completes a sentence that starts with the engine's
/// name.
struct EngineBehavior {
  std::string_view outcome;
  bool fatal = false;  // throws, fails to load or renders incorrectly, rather than ignoring data
  bool verified = true;
};

struct TargetLimit {
  std::size_t maxTargets = 0;
  EngineBehavior whenExceeded;
};

/// Valid glTF that some engine mishandles. Attributes are evaluated per primitive.
enum class GltfFeature {
  NoPlayedAttribute,  // no target stores an attribute that the engine morphs
  NoPositions,        // some target does, but none stores positions
  PositionsAbsent,    // from any target
  PositionsAbsentInSkin,
  DifferingAttributes,  // among those that the engine morphs
  OtherAttributes,      // a target stores one that the engine does not morph
  PrimitiveWithoutTargets,
  UnplayedTarget,  // one target stores nothing that the engine morphs, and others follow it
  DracoBase,
  DracoDifferingAttributes,  // on a Draco base, a target stores other vectors than target 0
  NodeWeights,               // that differ from the mesh's
  PointerWeights,            // animated through KHR_animation_pointer
  PointerToPartOrMesh,       // likewise, but for a pointer to all weights of a node
  PointerToNamedWeight,      // likewise, for one weight whose target has a name
};

struct EngineQuirk {
  GltfFeature feature = GltfFeature::OtherAttributes;
  EngineBehavior behavior;
};

struct MissingExtension {
  std::string_view name;
  std::string_view outcome = "refuses the file";
  bool evenIfOptional = false;  // otherwise a file that does not require it plays
};

/// The morph target capabilities, memory layout and culling of one engine.
struct Engine {
  std::string_view id, name;
  std::string_view version;                  // that was tested, or whose source was read
  std::vector<TargetLimit> limits;           // ascending; empty where none is known
  std::vector<std::string_view> attributes;  // those that it morphs
  std::vector<EngineQuirk> quirks;           // worst first
  std::vector<MissingExtension> missingExtensions;
  MorphLayout layout;
  Culling culling;
  std::optional<Culling> skinnedCulling;  // where it differs
  std::string_view cullingCaveat;         // why it does not cull by default, if it does not
  std::string_view boundsSetting;         // the API that accepts a custom bounding box
  bool hasHelpers = false;                // in the npm package, under `morphlint/ID`
};

/// The ids of all engines.
std::vector<std::string> listEngineIds();
/// Returns null for an unknown `id`.
const Engine* findEngine(std::string_view id);

/// A bounding volume in mesh space. If `sphere` is set, the engine tests only that.
struct CullingVolume {
  Box box;
  std::optional<Sphere> sphere;
};

/// Returns the volume that `engine` uses for frustum culling of each vertex block, in the bind pose.
std::vector<CullingVolume> computeCullingVolumes(const Asset& asset, const Mesh& mesh, const Engine& engine);

/// Computes file size, GPU size and active target counts without reading deltas. `engine` may be null.
MeshCost measureCost(const Asset& asset, const Mesh& mesh, std::span<const WeightUse> uses,
                     std::size_t movedVertices, const Engine* engine);

/// The attributes that any target of a block stores.
std::set<std::string_view> listMorphedAttributes(const VertexBlock& block);

/// An accessor's size with only `rows` rows stored sparsely.
std::uint64_t computeSparseBytes(const AccessorInfo& accessor, std::size_t rows);

}  // namespace morphlint
