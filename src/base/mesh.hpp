#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/math.hpp"

namespace morphlint {

inline constexpr std::string_view kPosition = "POSITION";
inline constexpr std::string_view kNormal = "NORMAL";
inline constexpr std::string_view kTangent = "TANGENT";

enum class Component { Byte = 5120, UByte = 5121, Short = 5122, UShort = 5123, UInt = 5125, Float = 5126 };
enum class Storage { Dense, Sparse, Zeros };

/// An accessor's declared metadata, and the result of validating it.
struct AccessorInfo {
  std::size_t index = 0;
  std::string name;
  std::size_t count = 0;
  std::size_t width = 0;
  Component component = Component::Float;
  bool normalized = false;
  bool compressed = false;
  Storage storage = Storage::Dense;
  std::size_t storedBytes = 0;   // before compression; sparse indices included
  std::vector<double> min, max;  // as declared, so not normalised
  std::string problem;           // the specification violation, if any: "is VEC4, not VEC3"
  bool readable = true;          // false: it reads as zeros
};

constexpr bool isUnsigned(Component component) {
  return component == Component::UByte || component == Component::UShort || component == Component::UInt;
}
std::size_t getComponentSize(Component component);
/// The divisor that dequantises a stored integer: 1 unless the accessor is normalised.
float getNormalizationDivisor(const AccessorInfo& info);

using AccessorMap = std::map<std::string, AccessorInfo, std::less<>>;

/// A contiguous range of a mesh's vertices. Primitives that share all their accessors share one block.
struct VertexBlock {
  Index first = 0;
  Index count = 0;
  std::vector<std::size_t> primitives;
  AccessorMap attributes;
  std::vector<AccessorMap> targets;  // in an invalid file, the size may differ between blocks
  bool omitsTargets = false;         // it has no `targets` member, which is legal beside primitives that do

  /// Empty if the block lacks that target.
  [[nodiscard]] const AccessorMap& getTarget(std::size_t target) const;
};

struct Primitive {
  std::size_t block = 0;
  std::optional<std::size_t> material;
  std::size_t firstTriangle = 0;  // strips and fans are expanded; points and lines have no triangles
  std::size_t triangleCount = 0;
};

/// Statistics gathered while decoding one block's delta accessor.
struct ValueScan {
  Vec4 min{0}, max{0};  // as stored, so not normalised
  std::size_t nonFinite = 0;
  Index firstNonFinite = 0;  // row in the accessor
  std::string problem;       // bad sparse indices
};

/// Sparse deltas of one attribute of one target. Zero, non-finite and unreadable rows are omitted.
struct Deltas {
  std::vector<Index> vertices;  // ascending
  std::vector<Vec3> values;
  std::vector<ValueScan> scans;  // one for each block

  [[nodiscard]] std::size_t size() const { return vertices.size(); }
  [[nodiscard]] Vec3 at(Index vertex) const;
  [[nodiscard]] std::vector<Vec3> toDense(std::size_t vertexCount) const;
};

/// The sum of the squared deltas.
double computeEnergy(const Deltas& deltas);

/// Decodes deltas on demand, so that a large asset is never fully in memory. Thread-safe.
class DeltaSource {
 public:
  virtual ~DeltaSource() = default;
  [[nodiscard]] virtual std::shared_ptr<const Deltas> read(std::size_t target,
                                                           std::string_view attribute) const = 0;
  /// Returns the position delta of each of `vertices`. An override may avoid decoding the whole target.
  [[nodiscard]] virtual std::vector<Vec3> samplePositions(std::size_t target,
                                                          std::span<const Index> vertices) const;
};

struct TargetWeight {
  std::size_t target = 0;
  double weight = 1;
};

struct Influence {
  Index joint = 0;  // into the skin's joints
  float weight = 0;
};

/// One `extras.targetNames` array, of a mesh or of a primitive.
struct NameList {
  std::string pointer;
  std::vector<std::string> names;
};

/// The FBX channel that drives a target. The in-betweens of one channel are consecutive targets.
struct TargetChannel {
  std::size_t index = 0;                             // among the channels of the mesh
  double fullWeight = 1;                             // the channel's weight at which the target has weight 1
  std::string deformerName, channelName, shapeName;  // as in the file; converters name targets after them
};

/// All primitives of a mesh as one set of vertices: the blocks in order, each in the file's vertex order.
struct Mesh {
  std::size_t index = 0;
  std::string name;
  std::vector<Primitive> primitives;  // as in the file; one without POSITION has an empty block
  std::vector<VertexBlock> blocks;

  std::vector<Vec3> positions;  // empty for a mesh without targets, unless the asset was loaded in full
  std::vector<Vec3> normals;    // empty if no block has them; zero in a block that lacks them
  std::vector<Vec4> tangents;   // as for `normals`
  std::vector<Vec3> colors;     // only with `LoadOptions::colors`; white in a block that lacks them
  std::vector<Triangle> triangles;
  std::vector<std::uint8_t> drawn;  // by vertex: 1 if a primitive references it

  std::size_t influencesPerVertex = 0;
  std::vector<Influence> influences;  // as stored, so not renormalised

  std::vector<std::string> targetNames;  // one for each target; empty strings where it has none
  std::vector<NameList> nameLists;       // the lists as the file has them
  std::vector<double> weights;           // the default weights; may be empty or of the wrong length
  std::vector<TargetChannel> channels;   // one for each target of an FBX mesh; else empty
  std::optional<Box> writtenBounds;      // from `extras.morphBounds`
  std::shared_ptr<const DeltaSource> deltaSource;

  [[nodiscard]] std::size_t vertexCount() const { return positions.size(); }
  [[nodiscard]] std::size_t targetCount() const { return targetNames.size(); }
  [[nodiscard]] bool hasTargets() const { return !targetNames.empty(); }

  /// Decodes the deltas unless they are cached or another caller holds them. The cache has a memory budget,
  /// so release the pointer after use.
  [[nodiscard]] std::shared_ptr<const Deltas> readDeltas(std::size_t target,
                                                         std::string_view attribute = kPosition) const {
    return deltaSource->read(target, attribute);
  }
  /// Whether any block declares this attribute for the target.
  [[nodiscard]] bool hasDeltas(std::size_t target, std::string_view attribute) const;
  /// The index of the block that contains `vertex`.
  [[nodiscard]] std::size_t findBlockIndex(Index vertex) const;
  [[nodiscard]] std::optional<std::size_t> findTarget(std::string_view targetName) const;
};

/// Whether any base POSITION accessor has integer components or is compressed.
bool hasQuantizedPositions(const Mesh& mesh);

// The input of `GltfBuilder`. Empty attributes are not written.

struct TargetData {
  std::vector<Vec3> positions, normals, tangents;
};

struct PrimitiveData {
  std::vector<Vec3> positions, normals;
  std::vector<Vec4> tangents, colors;
  std::vector<Vec2> uvs;
  std::vector<glm::u16vec4> joints;
  std::vector<Vec4> jointWeights;
  std::vector<Triangle> triangles;
  std::optional<std::size_t> material;
  std::vector<TargetData> targets;
};

struct MeshData {
  std::string name;
  std::vector<PrimitiveData> primitives;
  std::vector<std::string> targetNames;
  std::vector<double> weights;
};

}  // namespace morphlint
