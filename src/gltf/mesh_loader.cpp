#include <cctype>
#include <cstring>

#include "base/ranges.hpp"
#include "base/simd.hpp"
#include "gltf/accessor.hpp"
#include "gltf/document.hpp"

namespace morphlint {
namespace {

enum PrimitiveMode : std::uint64_t { kTriangles = 4, kTriangleStrip, kTriangleFan };
constexpr std::size_t kMaxInfluenceSets = 8;

std::string formatAccessorType(std::size_t width) {
  return width == 1 ? "SCALAR" : width <= 4 ? fmt::format("VEC{}", width) : "a matrix";
}

/// An application's attribute starts with `_`, and an extension's is `EXTENSION:NAME`.
bool isCustomAttribute(std::string_view name) {
  return name.starts_with('_') || name.contains(':');
}

bool isSpatialAttribute(std::string_view name) {
  return name == kPosition || name == kNormal || name == kTangent;
}

std::string describeComponentProblem(std::string_view attribute, bool quantized, const AccessorInfo& info) {
  if (info.component == Component::Float) return {};
  if (info.component == Component::UInt) return "holds 32-bit integers, not floats";
  if (!isSpatialAttribute(attribute) && info.normalized) return {};
  if (isUnsigned(info.component)) return "holds unsigned integers, which cannot be negative";
  if (!info.normalized && attribute != kPosition && !attribute.starts_with("TEXCOORD_")) {
    return "holds integers that are not marked `normalized`";
  }
  return quantized ? "" : "holds integers, but the file does not declare KHR_mesh_quantization";
}

/// The attribute that `name` misspells, such as POSITION for `position`; empty if there is none.
std::string findIntendedAttribute(std::string_view name) {
  if (isCustomAttribute(name)) return {};
  std::string upper(name);
  for (char& letter : upper) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  static const auto kMorphable =
      std::to_array<std::string>({"POSITION", "NORMAL", "TANGENT", "TEXCOORD_0", "COLOR_0"});
  const bool hasSetIndex = upper.starts_with("TEXCOORD_") || upper.starts_with("COLOR_");
  const std::string intended = hasSetIndex ? upper : findClosestWord(upper, kMorphable);
  return intended == name ? "" : intended;
}

/// Sets `info.problem` if the specification forbids the accessor's format for deltas of `attribute`.
/// `quantized` is whether the file declares KHR_mesh_quantization.
void validateTargetFormat(std::string_view attribute, bool quantized, AccessorInfo& info) {
  if (!info.readable) return;
  if (isCustomAttribute(attribute) && info.width <= 4) return;  // in any format
  const bool colour = attribute.starts_with("COLOR_"), uv = attribute.starts_with("TEXCOORD_");
  if (!colour && !uv && !isSpatialAttribute(attribute)) {
    const std::string intended = findIntendedAttribute(attribute);
    info.problem = intended.empty()
                       ? "is for an attribute that targets cannot change"
                       : fmt::format("is for `{}`, which must be spelt `{}`", attribute, intended);
    info.readable = false;
    return;
  }
  const std::size_t width = uv ? 2 : colour && info.width == 4 ? 4 : 3;
  if (info.width != width) {
    info.problem = fmt::format("is {}, not {}", formatAccessorType(info.width), formatAccessorType(width));
    // A tangent delta that carries the base's fourth component is still the delta.
    info.readable = attribute == kTangent && info.width == 4;
    return;
  }
  info.problem = describeComponentProblem(attribute, quantized, info);
}

void appendTriangles(std::uint64_t mode, const std::vector<Index>& corners,
                     std::vector<Triangle>& triangles) {
  if (mode < kTriangles || mode > kTriangleFan) return;
  if (triangles.empty()) reserveAndPrefault(triangles, corners.size() / 3);
  for (std::size_t i = 0; i + 2 < corners.size(); i += mode == kTriangles ? 3 : 1) {
    Triangle triangle{corners[i], corners[i + 1], corners[i + 2]};
    if (mode == kTriangleStrip && i % 2 == 1) std::swap(triangle[1], triangle[2]);
    if (mode == kTriangleFan) triangle = {corners[i + 1], corners[i + 2], corners[0]};
    triangles.push_back(triangle);
  }
}

/// Serializes the members that must be equal for two primitives to share a block.
std::string computeBlockKey(const Json& primitive) {
  std::string key;
  for (const Json* part : {findJsonValue(primitive, {"attributes"}), findJsonValue(primitive, {"targets"}),
                           findDracoCompression(primitive)}) {
    key += part != nullptr ? part->dump() : "-";
  }
  return key;
}

bool hasDeltaRows(const VertexBlock& block) {
  return std::ranges::any_of(block.targets, [](const AccessorMap& target) {
    return std::ranges::any_of(target, [](const auto& entry) { return entry.second.count > 0; });
  });
}

/// `extras` is application-defined, so another structure is ignored and not reported.
std::optional<Box> readMorphBounds(const Json& mesh) {
  const Json* bounds = findJsonValue(mesh, {"extras", "morphBounds"});
  if (bounds == nullptr || !bounds->is_object() || bounds->value("version", Json()) != 1) return std::nullopt;
  const auto isCorner = [&](const char* key) {
    return findNonNull(*bounds, key) != nullptr && isNumbersOrAbsent(*bounds, key, 3);
  };
  if (!isCorner("min") || !isCorner("max")) return std::nullopt;
  const std::vector<double> min = getNumbers(*bounds, "min"), max = getNumbers(*bounds, "max");
  return Box{{min[0], min[1], min[2]}, {max[0], max[1], max[2]}};
}

/// Empty if the base accessor is also named: the exporter then labels buffers, not targets.
std::vector<std::string> getAccessorNames(const VertexBlock& block) {
  const auto getPositionName = [](const AccessorMap& accessors) {
    const auto position = accessors.find(kPosition);
    return position == accessors.end() ? std::string() : position->second.name;
  };
  if (!getPositionName(block.attributes).empty()) return {};
  const std::vector<std::string> names = mapToVector(block.targets, getPositionName);
  const bool allEqual = names.size() > 1 && std::equal(names.begin() + 1, names.end(), names.begin());
  return allEqual ? std::vector<std::string>() : names;
}

class MeshLoader {
 public:
  MeshLoader(const Document& document, std::size_t index, Asset& asset)
      : document_(document), asset_(asset), mesh_{.index = index} {}

  Mesh load() {
    mesh_.name = getString(source_, "name");
    if (isNumbersOrAbsent(source_, "weights")) {
      mesh_.weights = getNumbers(source_, "weights");
    } else {
      asset_.faults.push_back({DataKind::DefaultWeights, mesh_.index, pointer_ + "/weights",
                               "the mesh's `weights` are not a list of numbers"});
    }
    mesh_.writtenBounds = readMorphBounds(source_);
    countTargetsAndInfluences();
    std::map<std::string, std::size_t> blocksByKey;
    for (std::size_t index = 0; index < primitives_.size(); ++index) {
      primitivePointer_ = getPrimitivePointer(index);
      const Json& primitive = primitives_[index];
      const std::string key =
          primitives_.size() > 1 && shouldLoadVertices() ? computeBlockKey(primitive) : "";
      const auto [entry, isNew] = blocksByKey.emplace(key, mesh_.blocks.size());
      if (isNew) addBlock(primitive);
      mesh_.blocks[entry->second].primitives.push_back(index);
      addPrimitive(primitive, entry->second);
    }
    if (!mesh_.normals.empty()) mesh_.normals.resize(mesh_.vertexCount());
    if (!mesh_.tangents.empty()) mesh_.tangents.resize(mesh_.vertexCount());
    if (!mesh_.colors.empty()) mesh_.colors.resize(mesh_.vertexCount(), Vec3(1));
    loadTargetNames();
    return std::move(mesh_);
  }

 private:
  [[nodiscard]] bool shouldLoadVertices() const { return targetCount_ > 0 || document_.options().full; }
  [[nodiscard]] std::string getPrimitivePointer(std::size_t index) const {
    return fmt::format("{}/primitives/{}", pointer_, index);
  }

  void countTargetsAndInfluences() {
    for (std::size_t index = 0; index < primitives_.size(); ++index) {
      const Json& primitive = primitives_[index];
      targetCount_ =
          std::max(targetCount_, getArray(primitive, "targets", getPrimitivePointer(index)).size());
      for (std::size_t set = mesh_.influencesPerVertex / 4; set < kMaxInfluenceSets; ++set) {
        if (findJsonValue(primitive, {"attributes", fmt::format("JOINTS_{}", set)}) == nullptr) break;
        mesh_.influencesPerVertex += 4;
      }
    }
    if (!shouldLoadVertices()) mesh_.influencesPerVertex = 0;
    enforceLimit(limits_, kTargets, targetCount_, pointer_);
    // Rules allocate a record per target and primitive, even if the primitive lacks the target.
    document_.countDecodedBytes(targetCount_ * primitives_.size() * sizeof(ValueScan), pointer_);
  }

  void addNameList(const Json& owner, const std::string& ownerPointer) {
    const Json* list = findJsonValue(owner, {"extras", "targetNames"});
    if (list == nullptr || list->is_null()) return;
    const std::string pointer = ownerPointer + "/extras/targetNames";
    const auto isName = [](const Json& name) { return name.is_string() || name.is_null(); };
    if (!list->is_array() || !std::ranges::all_of(*list, isName))
      asset_.faults.push_back(
          {DataKind::TargetNames, mesh_.index, pointer, "`targetNames` is not a list of names"});
    if (!list->is_array()) return;
    NameList& added = mesh_.nameLists.emplace_back(NameList{pointer});
    for (const Json& name : *list) added.names.push_back(name.is_string() ? name.get<std::string>() : "");
  }

  /// Requires the blocks. Takes the names from the mesh's extras, else a primitive's, else the accessors.
  void loadTargetNames() {
    addNameList(source_, pointer_);
    for (std::size_t index = 0; index < primitives_.size(); ++index)
      addNameList(primitives_[index], getPrimitivePointer(index));

    if (mesh_.blocks.empty()) return;
    const auto countTargets = [](const VertexBlock& block) { return block.targets.size(); };
    const VertexBlock& maxTargetBlock = *std::ranges::max_element(mesh_.blocks, {}, countTargets);
    const std::size_t count = maxTargetBlock.targets.size();
    const std::vector<NameList>& lists = mesh_.nameLists;
    const auto matching = std::ranges::find(lists, count, [](const auto& list) { return list.names.size(); });
    mesh_.targetNames = matching != lists.end() ? matching->names
                        : !lists.empty()        ? lists.front().names
                                                : getAccessorNames(maxTargetBlock);
    mesh_.targetNames.resize(count);
  }

  /// `member` is a JSON pointer relative to the primitive. Ignores faults in meshes without targets.
  void recordFault(const std::string& member, std::string message, bool nonFinite = false,
                   std::string attribute = {}) {
    if (targetCount_ > 0)
      asset_.faults.push_back({DataKind::Geometry, mesh_.index, primitivePointer_ + member,
                               std::move(message), nonFinite, std::move(attribute)});
  }

  AccessorMap describeAccessors(const Json* accessors, const std::string& ownerPointer) const {
    if (accessors == nullptr || !accessors->is_object())
      throw FormatError("a list of attributes is missing or malformed", ownerPointer);
    AccessorMap result;
    for (auto item = accessors->begin(); item != accessors->end(); ++item) {
      result[item.key()] =
          AccessorReader(document_, requireUnsigned(*accessors, item.key().c_str(), ownerPointer)).info();
    }
    return result;
  }

  void addBlock(const Json& primitive) {
    VertexBlock& block = mesh_.blocks.emplace_back();
    block.first = static_cast<Index>(mesh_.vertexCount());
    block.omitsTargets = findNonNull(primitive, "targets") == nullptr;
    dracoByBlock_.emplace_back();
    if (!shouldLoadVertices()) return;

    block.attributes = describeAccessors(findJsonValue(primitive, {"attributes"}), primitivePointer_);
    const Json& targets = getArray(primitive, "targets");
    for (std::size_t target = 0; target < targets.size(); ++target) {
      block.targets.push_back(
          describeAccessors(&targets[target], fmt::format("{}/targets/{}", primitivePointer_, target)));
      for (auto& [attribute, info] : block.targets.back()) validateTargetFormat(attribute, quantized_, info);
    }

    recordMisspeltAttributes(block);
    const auto position = block.attributes.find(kPosition);
    if (position == block.attributes.end()) return;
    std::size_t count = position->second.readable ? position->second.count : 0;
    enforceVertexLimits(count);
    if (const Json* compression = findDracoCompression(primitive)) {
      dracoByBlock_.back() = decodeDraco(document_, *compression, primitivePointer_);
      enforceVertexLimits(count = dracoByBlock_.back()->vertexCount);
      for (auto& [attribute, info] : block.attributes) info.compressed = true;
    }
    block.count = static_cast<Index>(count);
    if (!appendAttribute(kPosition, mesh_.positions)) block.count = 0;
    mesh_.drawn.resize(mesh_.vertexCount());
    if (count == 0 && position->second.readable && hasDeltaRows(block))
      recordFault("/attributes/POSITION", "the base has no vertices, but its targets have");
    if (block.count == 0) return;
    appendAttribute(kNormal, mesh_.normals);
    appendAttribute(kTangent, mesh_.tangents);
    appendInfluences(block);
    if (document_.options().colors) appendColors(block);
  }

  void recordMisspeltAttributes(const VertexBlock& block) {
    for (const auto& [name, info] : block.attributes) {
      const std::string corrected = findIntendedAttribute(name);
      if (block.attributes.contains(corrected) || !isSpatialAttribute(corrected)) continue;
      recordFault("/attributes/" + name,
                  fmt::format("the base attribute `{}` must be spelt `{}`", name, corrected), false, name);
    }
  }

  void enforceVertexLimits(std::uint64_t addedVertices) const {
    const std::uint64_t vertices = mesh_.vertexCount() + addedVertices;
    enforceLimit(limits_, kVertices, vertices, pointer_);
    if (vertices >= kNoIndex) throw FormatError("a mesh has more vertices than glTF can index", pointer_);
    enforceLimit(limits_, kVertexTargets, vertices * targetCount_, pointer_);
  }

  /// Reads an attribute of the last block. Empty if it is absent or invalid.
  std::vector<float> readAttribute(std::string_view name, std::size_t width) {
    const VertexBlock& block = mesh_.blocks.back();
    const auto found = block.attributes.find(name);
    if (found == block.attributes.end()) return {};
    const AccessorInfo& info = found->second;
    const std::string member = fmt::format("/attributes/{}", name);
    try {
      if (!info.readable) throw FormatError(info.problem);
      if (info.width != width) throw FormatError(fmt::format("is not VEC{}", width));
      std::vector<float> values = readDecoded(name, info);
      if (values.size() != block.count * width) {
        throw FormatError(fmt::format("has {} for {}", formatCount(values.size() / width, "row"),
                                      formatCount(block.count, "vertex", "vertices")));
      }
      const auto isNonFinite = [](float value) { return !std::isfinite(value); };
      if (const auto invalid = std::ranges::find_if(values, isNonFinite); invalid != values.end()) {
        const std::size_t row = static_cast<std::size_t>(invalid - values.begin()) / width;
        recordFault(member, fmt::format("the base {} of vertex {} is not a finite number", name, row), true);
        std::replace_if(invalid, values.end(), isNonFinite, 0.0F);
      }
      return values;
    } catch (const FormatError& error) {
      recordFault(member, fmt::format("the base {} accessor {}", name, error.what()));
      return {};
    }
  }

  std::vector<float> readDecoded(std::string_view name, const AccessorInfo& info) {
    std::optional<DracoPrimitive>& draco = dracoByBlock_.back();
    if (!draco || !draco->attributes.contains(name))
      return AccessorReader(document_, info.index).readFloats();
    std::vector<float> values = std::move(draco->attributes.find(name)->second);
    dequantizeValues<float>(values, getNormalizationDivisor(info));
    return values;
  }

  template <typename Vector>
  bool appendAttribute(std::string_view name, std::vector<Vector>& output) {
    const std::vector<float> values = readAttribute(name, Vector::length());
    if (values.empty()) return false;
    const VertexBlock& block = mesh_.blocks.back();
    if (output.empty()) reserveAndPrefault(output, block.count);
    output.resize(block.first + block.count);
    std::memcpy(&output[block.first].x, values.data(), values.size() * sizeof(float));
    return true;
  }

  void appendColors(const VertexBlock& block) {
    const auto found = block.attributes.find("COLOR_0");
    if (found == block.attributes.end()) return;
    const std::size_t width = found->second.width == 4 ? 4 : 3;
    const std::vector<float> values = readAttribute(found->first, width);
    mesh_.colors.resize(block.first, Vec3(1));
    for (std::size_t i = 0; i < values.size(); i += width) {
      mesh_.colors.emplace_back(values[i], values[i + 1], values[i + 2]);
    }
  }

  void appendInfluences(const VertexBlock& block) {
    const std::size_t perVertex = mesh_.influencesPerVertex;
    document_.countDecodedBytes(block.count * perVertex * sizeof(Influence), primitivePointer_);
    mesh_.influences.resize(mesh_.vertexCount() * perVertex);
    for (std::size_t set = 0; set < perVertex / 4; ++set) {
      const std::vector<float> joints = readAttribute(fmt::format("JOINTS_{}", set), 4);
      const std::vector<float> weights = readAttribute(fmt::format("WEIGHTS_{}", set), 4);
      if (!joints.empty() && !block.attributes.contains(fmt::format("WEIGHTS_{}", set)))
        recordFault("/attributes", fmt::format("the base has JOINTS_{0} but no WEIGHTS_{0}", set));
      for (std::size_t i = 0; i < std::min(joints.size(), weights.size()); ++i) {
        mesh_.influences[(block.first + i / 4) * perVertex + set * 4 + i % 4] = {
            static_cast<Index>(std::clamp(joints[i], 0.0F, 65535.0F)), weights[i]};
      }
    }
  }

  /// Reads a primitive's index buffer, converted to mesh vertex indices.
  std::vector<Index> readCorners(const Json& primitive, std::size_t blockIndex) {
    const VertexBlock& block = mesh_.blocks[blockIndex];
    std::vector<Index> corners;
    try {
      if (const auto& draco = dracoByBlock_[blockIndex]) {
        document_.countDecodedBytes(draco->indices.size() * sizeof(Index), primitivePointer_);
        corners = draco->indices;
      } else if (const auto indices = findUnsigned(primitive, "indices", primitivePointer_)) {
        corners = AccessorReader(document_, *indices).readIntegers();
      } else {
        document_.countDecodedBytes(block.count * sizeof(Index), primitivePointer_);
        corners = createIndices<Index>(block.count);
      }
      for (Index& corner : corners) {
        if (corner >= block.count) {
          throw FormatError(
              fmt::format("references vertex {} of {}", formatInteger(corner), formatInteger(block.count)));
        }
        corner += block.first;
      }
    } catch (const FormatError& error) {
      recordFault("/indices", fmt::format("the index accessor {}", error.what()));
      corners.clear();
    }
    return corners;
  }

  void addPrimitive(const Json& primitive, std::size_t block) {
    Primitive added{.block = block,
                    .material = findValidIndex(primitive, "material", asset_.materials.size()),
                    .firstTriangle = mesh_.triangles.size()};
    if (mesh_.blocks[block].count > 0) {
      const std::vector<Index> corners = readCorners(primitive, block);
      for (const Index vertex : corners) mesh_.drawn[vertex] = 1;
      const std::uint64_t mode = findUnsigned(primitive, "mode", primitivePointer_).value_or(kTriangles);
      if (mode > kTriangleFan) recordFault("/mode", fmt::format("there is no primitive mode {}", mode));
      // Draco always decodes to a triangle list, whatever the mode.
      appendTriangles(dracoByBlock_[block] ? kTriangles : mode, corners, mesh_.triangles);
    }
    added.triangleCount = mesh_.triangles.size() - added.firstTriangle;
    mesh_.primitives.push_back(added);
  }

  const Document& document_;
  Asset& asset_;
  Mesh mesh_;
  const Limits& limits_ = document_.options().limits;
  const bool quantized_ = usesExtension(document_.json(), "KHR_mesh_quantization");
  const Json& source_ = requireElement(document_.json(), "meshes", mesh_.index);
  const std::string pointer_ = fmt::format("/meshes/{}", mesh_.index);
  const Json& primitives_ = getObjectArray(source_, "primitives", pointer_);
  std::size_t targetCount_ = 0;
  std::string primitivePointer_;  // the primitive being read
  std::vector<std::optional<DracoPrimitive>> dracoByBlock_;
};

}  // namespace

void loadMeshes(const std::shared_ptr<OpenFile>& file, Asset& asset) {
  const Document& document = file->document;
  const std::size_t count = getObjectArray(document.json(), "meshes").size();
  std::uint64_t vertexTargets = 0;
  for (std::size_t index = 0; index < count; ++index) {
    Mesh& mesh = asset.meshes.emplace_back(MeshLoader(document, index, asset).load());
    enforceLimit(document.options().limits, kVertexTargets,
                 vertexTargets += mesh.vertexCount() * mesh.targetCount());
    mesh.deltaSource = makeDeltaSource(file, mesh.blocks);
  }
}

}  // namespace morphlint
