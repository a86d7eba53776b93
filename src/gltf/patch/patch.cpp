#include "gltf/patch/patch.hpp"

#include <meshoptimizer.h>

namespace morphlint {
namespace {

/// About what a sparse accessor and its second view add to the JSON.
constexpr std::size_t kSparseJsonBytes = 120;
/// The last value of an index type restarts a strip, so it names no vertex.
constexpr Index kShortRestart = 0xFFFF;

/// Integers keep their lowest bytes, which glTF stores first.
template <typename Number>
void appendLowBytes(std::string& bytes, Number number, std::size_t byteCount) {
  bytes.append(reinterpret_cast<const char*>(&number), byteCount);
}

/// The component type and normalisation of an accessor.
struct NumberFormat {
  Component component = Component::Float;
  bool normalized = false;
  float unit = 1;  // what 1.0 is stored as

  [[nodiscard]] float quantize(float value) const {
    return component == Component::Float ? value : std::round(value * unit);
  }

  void append(std::string& bytes, float value) const {
    if (component == Component::Float) return appendLowBytes(bytes, value, sizeof value);
    appendLowBytes(bytes, static_cast<std::int32_t>(quantize(value)), getComponentSize(component));
  }

  void append(std::string& bytes, const Vec3& row) const {
    for (int axis = 0; axis < 3; ++axis) append(bytes, row[axis]);
  }
};

/// The format of `prototype` if it represents `values` without loss, and otherwise float.
NumberFormat selectNumberFormat(std::span<const float> values, const Json& prototype, bool allowUnsigned) {
  const auto component = static_cast<Component>(prototype.value("componentType", 0));
  const bool isSigned = component == Component::Byte || component == Component::Short;
  const bool isUnsigned = component == Component::UByte || component == Component::UShort;
  if (!isSigned && !(isUnsigned && allowUnsigned)) return {};

  const bool normalized = getBool(prototype, "normalized");
  const float maxValue = getNormalizationDivisor({.component = component, .normalized = true});
  const NumberFormat format{component, normalized, normalized ? maxValue : 1};
  constexpr float kRounding = 0.01F;  // of one step
  const bool fits = std::ranges::all_of(values, [&](float value) {
    const float quantized = format.quantize(value);
    return std::abs(quantized - value * format.unit) < kRounding && quantized <= maxValue &&
           quantized >= (isSigned ? -maxValue : 0);
  });
  return fits ? format : NumberFormat{};
}

NumberFormat selectDeltaFormat(std::span<const Vec3> deltas, std::string_view attribute, const Json& file,
                               std::size_t prototype) {
  const Json& prototypeJson = file.at("accessors").at(prototype);
  const bool allowsIntegers = usesExtension(file, "KHR_mesh_quantization") &&
                              (attribute == kPosition || getBool(prototypeJson, "normalized"));
  return allowsIntegers ? selectNumberFormat({&deltas.front().x, 3 * deltas.size()}, prototypeJson, false)
                        : NumberFormat{};
}

/// Creates an accessor with exact `min` and `max`, and no buffer view yet.
Json createDeltaAccessor(std::span<const Vec3> deltas, const NumberFormat& format) {
  Json accessor = createAccessorJson(format.component, deltas.size(), "VEC3", format.normalized);
  Box box;
  for (const Vec3& delta : deltas) box.add(DVec3(delta));
  for (int axis = 0; axis < 3; ++axis) {
    accessor["min"].push_back(format.quantize(static_cast<float>(box.min[axis])));
    accessor["max"].push_back(format.quantize(static_cast<float>(box.max[axis])));
  }
  return accessor;
}

std::vector<Index> findNonZeroRows(std::span<const Vec3> deltas) {
  auto rows = filterIndices<Index>(deltas.size(), [&](Index row) { return deltas[row] != Vec3(0); });
  // Some loaders fail on an accessor without any data.
  if (rows.empty()) rows.push_back(0);
  return rows;
}

std::optional<std::size_t> findDataView(const Json& accessor) {
  const auto dense = findJsonIndex(accessor, {"bufferView"});
  return dense ? dense : findJsonIndex(accessor, {"sparse", "values", "bufferView"});
}

std::string encodeMeshoptVertices(const std::string& bytes, std::size_t stride) {
  // Version 0 is the one that both meshopt extensions accept.
  static std::once_flag versionFlag;
  std::call_once(versionFlag, meshopt_encodeVertexVersion, 0);
  const std::size_t count = bytes.size() / stride;
  std::string encoded(meshopt_encodeVertexBufferBound(count, stride), '\0');
  encoded.resize(meshopt_encodeVertexBuffer(reinterpret_cast<unsigned char*>(encoded.data()), encoded.size(),
                                            bytes.data(), count, stride));
  return encoded;
}

/// `values` are as stored, so not normalised.
std::size_t addStoredRows(Patch& patch, const AccessorInfo& prototype, std::span<const float> values) {
  std::string bytes;
  std::vector<float> min(prototype.width, INFINITY), max(prototype.width, -INFINITY);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t column = i % prototype.width;
    NumberFormat{prototype.component}.append(bytes, values[i]);
    if (column + 1 == prototype.width) bytes.resize(alignToFour(bytes.size()));
    min[column] = std::min(min[column], values[i]);
    max[column] = std::max(max[column], values[i]);
  }
  const Json& prototypeJson = patch.json["accessors"][prototype.index];
  Json accessor = createAccessorJson(prototype.component, values.size() / prototype.width,
                                     prototypeJson.at("type"), prototype.normalized);
  if (!prototype.min.empty() && isAllFinite(min) && isAllFinite(max))
    accessor.update({{"min", min}, {"max", max}});
  const std::size_t stride = alignToFour(prototype.width * getComponentSize(prototype.component));
  return patch.addAccessor(std::move(accessor), std::move(bytes), {stride, true},
                           findJsonIndex(prototypeJson, {"bufferView"}));
}

}  // namespace

std::optional<std::size_t> findJsonIndex(const Json& owner, std::initializer_list<std::string_view> keys) {
  const Json* value = findJsonValue(owner, keys);
  if (!value || !value->is_number_integer() || value->get<std::int64_t>() < 0) return std::nullopt;
  return value->get<std::size_t>();
}

std::string_view getMeshoptKey(const Json& view) {
  for (const std::string_view key : {"EXT_meshopt_compression", "KHR_meshopt_compression"}) {
    if (findJsonValue(view, {"extensions", key}) != nullptr) return key;
  }
  return {};
}

std::size_t getAccessorRowBytes(const Json& owner, const std::string& type) {
  static const std::map<std::string, std::size_t> kWidths{
      {"SCALAR", 1}, {"VEC2", 2}, {"VEC3", 3}, {"VEC4", 4}, {"MAT4", 16}};
  const auto width = kWidths.find(type);
  const auto component = static_cast<Component>(owner.value("componentType", 0));
  return width == kWidths.end() ? 0 : width->second * getComponentSize(component);
}

bool Patch::isPlaceholder(std::size_t buffer) const {
  const auto buffers = getJsonElements(original_->json(), {"buffers"});
  if (buffer >= buffers.size() || buffers[buffer].contains("uri")) return false;
  return buffer > 0 || !original_->container().bin;
}

std::size_t Patch::ensureStoredBuffer() {
  Json& buffers = json["buffers"];
  for (std::size_t buffer = 0; buffer < buffers.size(); ++buffer) {
    if (!isPlaceholder(buffer)) return buffer;
  }
  return appendJsonElement(buffers, {{"byteLength", 0}});
}

std::size_t Patch::addView(std::string bytes, const ViewLayout& layout,
                           std::optional<std::size_t> siblingView) {
  const Json prototypeJson =
      siblingView ? json.at("bufferViews").at(*siblingView) : Json{{"buffer", ensureStoredBuffer()}};
  Json view{{"buffer", prototypeJson.at("buffer")}, {"byteLength", bytes.size()}};
  if (layout.stride != 0) view.update({{"byteStride", layout.stride}, {"target", kArrayBuffer}});
  if (layout.isIndexData) view["target"] = kElementArrayBuffer;

  if (const std::string_view key = getMeshoptKey(prototypeJson); !key.empty()) {
    const Json& compressedBuffer = prototypeJson.at("extensions").at(key).at("buffer");
    if (layout.compressible && isPlaceholder(view["buffer"])) {
      const std::size_t stride = std::max<std::size_t>(layout.stride, 4);
      bytes.resize(alignToFour(bytes.size()));
      const std::size_t count = bytes.size() / stride;
      view["byteLength"] = bytes.size();
      bytes = encodeMeshoptVertices(bytes, stride);
      view["extensions"][key] = {{"buffer", compressedBuffer},
                                 {"byteLength", bytes.size()},
                                 {"byteStride", stride},
                                 {"count", count},
                                 {"mode", "ATTRIBUTES"}};
    } else {
      view["buffer"] = compressedBuffer;
    }
  }

  Json& views = json["bufferViews"];
  const std::size_t hash = std::hash<std::string>()(bytes);
  for (auto [candidate, end] = viewsByHash_.equal_range(hash); candidate != end; ++candidate) {
    if (views[candidate->second] == view && *addedViews_[candidate->second] == bytes)
      return candidate->second;
  }
  const std::size_t index = appendJsonElement(views, std::move(view));
  addedViews_[index] = std::make_shared<const std::string>(std::move(bytes));
  viewsByHash_.emplace(hash, index);
  return index;
}

std::shared_ptr<const std::string> Patch::findAddedBytes(std::size_t view) const {
  const auto added = addedViews_.find(view);
  return added == addedViews_.end() ? nullptr : added->second;
}

std::size_t Patch::addAccessor(Json accessor, std::string bytes, const ViewLayout& layout,
                               std::optional<std::size_t> siblingView) {
  accessor["bufferView"] = addView(std::move(bytes), layout, siblingView);
  return appendJsonElement(json["accessors"], std::move(accessor));
}

std::optional<std::size_t> Patch::addSparseDeltas(std::span<const Vec3> deltas, std::string_view attribute,
                                                  std::size_t prototype) {
  const NumberFormat format = selectDeltaFormat(deltas, attribute, json, prototype);
  const std::size_t rowBytes = 3 * getComponentSize(format.component);
  const Component indexComponent = deltas.size() > 0xFFFF ? Component::UInt : Component::UShort;
  const std::vector<Index> rows = findNonZeroRows(deltas);
  const std::size_t indexBytes = getComponentSize(indexComponent);
  const std::size_t sparseBytes = rows.size() * (rowBytes + indexBytes);
  if (sparseBytes + kSparseJsonBytes >= deltas.size() * alignToFour(rowBytes)) return std::nullopt;

  std::string indices, values;
  for (const Index row : rows) {
    appendLowBytes(indices, row, indexBytes);
    format.append(values, deltas[row]);
  }
  const auto siblingView = findDataView(json["accessors"][prototype]);
  const std::size_t indexView = addView(std::move(indices), {}, siblingView);
  const std::size_t valueView = addView(std::move(values), {}, siblingView);
  Json accessor = createDeltaAccessor(deltas, format);
  accessor["sparse"] = {{"count", rows.size()},
                        {"indices", {{"bufferView", indexView}, {"componentType", indexComponent}}},
                        {"values", {{"bufferView", valueView}}}};
  return appendJsonElement(json["accessors"], std::move(accessor));
}

std::size_t Patch::addDeltas(std::span<const Vec3> deltas, std::string_view attribute,
                             std::size_t prototype) {
  const Json prototypeJson = json.at("accessors").at(prototype);
  if (prototypeJson.contains("sparse") || !prototypeJson.contains("bufferView")) {
    if (const auto sparse = addSparseDeltas(deltas, attribute, prototype)) return *sparse;
  }
  const NumberFormat format = selectDeltaFormat(deltas, attribute, json, prototype);
  const std::size_t stride = alignToFour(3 * getComponentSize(format.component));
  std::string values;
  values.reserve(deltas.size() * stride);
  for (const Vec3& delta : deltas) {
    format.append(values, delta);
    values.resize(alignToFour(values.size()));
  }
  return addAccessor(createDeltaAccessor(deltas, format), std::move(values), {stride, true},
                     findDataView(prototypeJson));
}

std::size_t Patch::addZeros(std::size_t prototype) {
  const Json prototypeJson = json.at("accessors").at(prototype);
  Json accessor = selectJsonMembers(prototypeJson, {"componentType", "count", "normalized", "type"});
  if (prototypeJson.at("type") == "VEC3") accessor["min"] = accessor["max"] = {0, 0, 0};
  const std::size_t stride = alignToFour(getAccessorRowBytes(prototypeJson, prototypeJson.at("type")));
  std::string zeros(stride * prototypeJson.at("count").get<std::size_t>(), '\0');
  return addAccessor(std::move(accessor), std::move(zeros), {stride, true}, findDataView(prototypeJson));
}

std::size_t Patch::addCurve(std::vector<float> values, std::size_t prototype) {
  const Json prototypeJson = json.at("accessors").at(prototype);
  const NumberFormat format = selectNumberFormat(values, prototypeJson, true);
  std::string bytes;
  for (const float value : values) format.append(bytes, value);
  const Json accessor = createAccessorJson(format.component, values.size(), "SCALAR", format.normalized);
  const auto index =
      addAccessor(accessor, std::move(bytes), {.compressible = true}, findDataView(prototypeJson));
  addedCurves_[index] = std::move(values);
  return index;
}

void Patch::replaceAccessor(Json& reference, std::size_t accessor) {
  Json& accessors = json["accessors"];
  if (const auto old = findJsonIndex(reference, {}); old && *old < accessors.size())
    accessors[accessor].update(selectJsonMembers(accessors[*old], {"name", "extras", "extensions"}));
  reference = accessor;
}

std::vector<float> Patch::readCurve(std::size_t accessor) const {
  const auto added = addedCurves_.find(accessor);
  return added != addedCurves_.end() ? added->second : AccessorReader(*original_, accessor).readFloats();
}

std::size_t addSelectedRows(Patch& patch, std::size_t prototype, std::span<const Index> rows) {
  const AccessorReader reader(patch.original(), prototype);
  const std::size_t width = reader.info().width;
  std::vector<float> allValues(reader.info().count * width), selected;
  reader.forEachRun([&](const AccessorReader::Run& run) {
    for (std::size_t i = 0; i < run.values.size() / width; ++i) {
      const std::size_t row = run.rows.empty() ? run.first + i : run.rows[i];
      std::copy_n(&run.values[i * width], width, &allValues[row * width]);
    }
  });
  selected.reserve(rows.size() * width);
  for (const Index row : rows) std::copy_n(&allValues.at(row * width), width, std::back_inserter(selected));
  return addStoredRows(patch, reader.info(), selected);
}

std::size_t addFloatRows(Patch& patch, std::size_t prototype, std::span<const Vec4> rows) {
  AccessorInfo format = AccessorReader(patch.original(), prototype).info();
  format.component = Component::Float;
  format.normalized = false;
  std::vector<float> values;
  for (const Vec4& row : rows) std::copy_n(&row.x, format.width, std::back_inserter(values));
  return addStoredRows(patch, format, values);
}

std::size_t addIndices(Patch& patch, std::size_t prototype, std::span<const Index> corners) {
  const Component component = std::ranges::max(corners) < kShortRestart ? Component::UShort : Component::UInt;
  std::string bytes;
  for (const Index corner : corners) appendLowBytes(bytes, corner, getComponentSize(component));
  return patch.addAccessor(createAccessorJson(component, corners.size(), "SCALAR"), std::move(bytes),
                           {.compressible = true, .isIndexData = true},
                           findJsonIndex(patch.json["accessors"][prototype], {"bufferView"}));
}

}  // namespace morphlint
