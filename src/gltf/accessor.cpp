#include "gltf/accessor.hpp"

#include <draco/compression/decode.h>

#include <cstring>

#include "base/simd.hpp"

namespace morphlint {
namespace {

constexpr std::size_t kValuesPerRun = 24'576;  // 96 kB of floats, which fits the L2 cache
constexpr std::size_t kMaxByteStride = 252;

std::size_t parseAccessorWidth(std::string_view type) {
  constexpr auto kWidths = std::to_array<std::pair<std::string_view, std::size_t>>(
      {{"SCALAR", 1}, {"VEC2", 2}, {"VEC3", 3}, {"VEC4", 4}, {"MAT2", 4}, {"MAT3", 9}, {"MAT4", 16}});
  for (const auto& [name, width] : kWidths) {
    if (name == type) return width;
  }
  throw FormatError("its `type` is unknown");
}

Component readComponentType(const Json& owner) {
  const std::uint64_t code = requireUnsigned(owner, "componentType");
  if (code < 5120 || code > 5126 || code == 5124) throw FormatError("its `componentType` is unknown");
  return static_cast<Component>(code);
}

template <typename Stored, typename T>
void convertRows(const char* bytes, std::size_t stride, std::size_t width, std::span<T> output) {
  for (T* row = output.data(); row != output.data() + output.size(); row += width, bytes += stride) {
    for (std::size_t column = 0; column < width; ++column) {
      Stored value;
      std::memcpy(&value, bytes + column * sizeof value, sizeof value);
      row[column] = static_cast<T>(value);  // NOLINT(bugprone-signed-char-misuse): these bytes are numbers
    }
  }
}

InputError makeDracoError(std::string_view reason, const std::string& pointer) {
  return InputError(fmt::format("Draco-compressed data is damaged: {}", reason),
                    "copy, download or export the file again", pointer);
}

std::vector<float> readDracoAttribute(draco::PointAttribute& source, std::size_t vertices,
                                      const std::string& pointer) {
  const std::size_t width = source.num_components();
  if (width == 0 || width > 4) throw makeDracoError("an attribute has a wrong width", pointer);
  source.set_normalized(false);  // the glTF accessor determines normalization
  std::vector<float> values(vertices * width);
  for (Index vertex = 0; vertex < vertices; ++vertex) {
    const draco::AttributeValueIndex row = source.mapped_index(draco::PointIndex(vertex));
    if (row.value() >= source.size()) throw makeDracoError("an attribute has too few values", pointer);
    source.ConvertValue(row, static_cast<std::int8_t>(width), &values[vertex * width]);
  }
  return values;
}

}  // namespace

Json createAccessorJson(Component component, std::size_t count, const std::string& type, bool normalized) {
  Json accessor{{"componentType", component}, {"count", count}, {"type", type}};
  if (normalized) accessor["normalized"] = true;
  return accessor;
}

AccessorReader::AccessorReader(const Document& document, std::size_t index) : document_(document) {
  info_.index = index;
  try {
    parseAccessor(requireElement(document.json(), "accessors", index));
  } catch (const FormatError& error) {
    info_.problem = fmt::format("cannot be read: {}", error.what());
    info_.readable = false;
  }
}

void AccessorReader::parseAccessor(const Json& accessor) {
  info_.name = getString(accessor, "name");
  info_.count = requireUnsigned(accessor, "count");
  info_.width = parseAccessorWidth(getString(accessor, "type"));
  info_.component = readComponentType(accessor);
  if (const Json* flag = findNonNull(accessor, "normalized"); flag != nullptr && !flag->is_boolean())
    throw FormatError("its `normalized` is neither true nor false");
  info_.normalized = getBool(accessor, "normalized");
  info_.min = getNumbers(accessor, "min");
  info_.max = getNumbers(accessor, "max");
  info_.storage = Storage::Zeros;

  if (findUnsigned(accessor, "bufferView")) {
    dense_ = locateRegion(accessor, info_.component, info_.width, info_.count);
    info_.storage = Storage::Dense;
  }
  const Json* sparse = findJsonValue(accessor, {"sparse"});
  if (sparse == nullptr) return;
  const Json* indices = findJsonValue(*sparse, {"indices"});
  const Json* values = findJsonValue(*sparse, {"values"});
  if (indices == nullptr || values == nullptr) throw FormatError("its sparse indices or values are missing");
  sparseCount_ = requireUnsigned(*sparse, "count");
  if (sparseCount_ == 0 || sparseCount_ > info_.count) {
    throw FormatError(fmt::format("it has {} for {}",
                                  formatCount(sparseCount_, "sparse entry", "sparse entries"),
                                  formatCount(info_.count, "row")));
  }
  const Component indexType = readComponentType(*indices);
  if (!isUnsigned(indexType)) throw FormatError("its sparse indices are not unsigned integers");
  sparseIndices_ = locateRegion(*indices, indexType, 1, sparseCount_);
  sparseValues_ = locateRegion(*values, info_.component, info_.width, sparseCount_);
  if (!dense_) info_.storage = Storage::Sparse;
}

AccessorReader::Region AccessorReader::locateRegion(const Json& owner, Component component, std::size_t width,
                                                    std::size_t count) {
  Region region{requireUnsigned(owner, "bufferView"), findUnsigned(owner, "byteOffset").value_or(0), 0, width,
                component};
  const ViewInfo view = document_.getViewInfo(region.view);
  const std::size_t rowBytes = width * getComponentSize(component);
  region.stride = view.stride > 0 ? view.stride : rowBytes;
  if (region.stride < rowBytes || region.stride > kMaxByteStride) {
    throw FormatError(
        fmt::format("its rows of {} bytes have the invalid stride {}", rowBytes, region.stride));
  }
  if (count > 0 && region.offset + (count - 1) * region.stride + rowBytes > view.length) {
    throw FormatError(
        fmt::format("its {} run past the end of buffer view {}", formatCount(count, "row"), region.view));
  }
  info_.compressed = info_.compressed || view.compressed;
  info_.storedBytes += count * std::min<std::size_t>(region.stride, alignToFour(rowBytes));
  return region;
}

template <typename T>
void AccessorReader::readRows(const Region& region, std::size_t first, std::span<T> output) const {
  const std::size_t rowBytes = region.width * getComponentSize(region.component);
  const Component native = std::is_same_v<T, float> ? Component::Float : Component::UInt;
  if (region.component == native && region.stride == rowBytes) {
    document_.readView(region.view, region.offset + first * region.stride,
                       {reinterpret_cast<char*>(output.data()), output.size_bytes()});
    return;
  }
  // Indexed by `componentType`, from 5120. glTF does not permit 5124.
  constexpr auto kConverters = std::to_array<decltype(&convertRows<float, T>)>(
      {convertRows<std::int8_t, T>, convertRows<std::uint8_t, T>, convertRows<std::int16_t, T>,
       convertRows<std::uint16_t, T>, nullptr, convertRows<std::uint32_t, T>, convertRows<float, T>});
  const auto convert = kConverters[static_cast<int>(region.component) - static_cast<int>(Component::Byte)];
  std::string bytes;
  while (!output.empty()) {
    const std::size_t rows = std::min(output.size(), kValuesPerRun) / region.width;
    bytes.resize((rows - 1) * region.stride + rowBytes);
    document_.readView(region.view, region.offset + first * region.stride, bytes);
    convert(bytes.data(), region.stride, region.width, output.first(rows * region.width));
    first += rows;
    output = output.subspan(rows * region.width);
  }
}

std::vector<Index> AccessorReader::readSparseIndices() const {
  std::vector<Index> rows(sparseCount_);
  if (rows.empty()) return rows;
  readRows<Index>(sparseIndices_, 0, rows);
  const std::string pointer = getPointer() + "/sparse";
  if (const auto pair = std::ranges::adjacent_find(rows, std::greater_equal()); pair != rows.end()) {
    throw FormatError(fmt::format("has sparse indices out of order: {} follows {}", pair[1], pair[0]),
                      pointer);
  }
  if (rows.back() >= info_.count) {
    throw FormatError(
        fmt::format("has the sparse index {}, but only {}", rows.back(), formatCount(info_.count, "row")),
        pointer);
  }
  return rows;
}

template <typename T>
std::vector<T> AccessorReader::readAll() const {
  if (!info_.readable) throw FormatError(info_.problem, getPointer());
  const std::size_t width = info_.width;
  document_.countDecodedBytes(info_.count * width * sizeof(T), getPointer());
  std::vector<T> allValues;
  reserveAndPrefault(allValues, info_.count * width);
  allValues.resize(info_.count * width);
  if (dense_) readRows<T>(*dense_, 0, allValues);
  const std::vector<Index> rows = readSparseIndices();
  std::vector<T> values(rows.size() * width);
  if (!rows.empty()) readRows<T>(sparseValues_, 0, values);
  for (std::size_t entry = 0; entry < rows.size(); ++entry) {
    std::copy_n(&values[entry * width], width, &allValues[rows[entry] * width]);
  }
  return allValues;
}

std::vector<float> AccessorReader::readFloats() const {
  std::vector<float> values = readAll<float>();
  dequantizeValues<float>(values, getNormalizationDivisor(info_));
  return values;
}

std::vector<Index> AccessorReader::readIntegers() const {
  if (info_.readable && !isUnsigned(info_.component))
    throw FormatError("does not hold unsigned integers", getPointer());
  if (info_.readable && info_.width != 1) throw FormatError("is not SCALAR", getPointer());
  return readAll<Index>();
}

std::optional<Vec3> AccessorReader::readRow(Index row) const {
  if (sparseCount_ > 0 || info_.width != 3) return std::nullopt;
  std::array<float, 3> values{};
  if (dense_ && row < info_.count) readRows<float>(*dense_, row, values);
  if (!isAllFinite(values)) return Vec3(0);
  dequantizeValues<float>(values, getNormalizationDivisor(info_));
  return Vec3(values[0], values[1], values[2]);
}

void AccessorReader::forEachRun(const std::function<void(const Run&)>& visit) const {
  if (!info_.readable) throw FormatError(info_.problem, getPointer());
  const std::size_t width = info_.width, runRows = kValuesPerRun / width;
  const std::vector<Index> rows = readSparseIndices();
  std::vector<float> replacements(rows.size() * width);
  if (!rows.empty()) readRows<float>(sparseValues_, 0, replacements);
  if (!dense_) {
    if (!rows.empty()) visit({0, rows, replacements});
    return;
  }

  std::vector<float> buffer(std::min(runRows, info_.count) * width);
  std::size_t entry = 0;
  for (std::size_t first = 0; first < info_.count; first += runRows) {
    const std::size_t count = std::min(runRows, info_.count - first);
    const std::span<float> values(buffer.data(), count * width);
    readRows(*dense_, first, values);
    for (; entry < rows.size() && rows[entry] < first + count; ++entry) {
      std::copy_n(&replacements[entry * width], width, &values[(rows[entry] - first) * width]);
    }
    visit({static_cast<Index>(first), {}, values});
  }
}

const Json* findDracoCompression(const Json& primitive) {
  return findJsonValue(primitive, {"extensions", "KHR_draco_mesh_compression"});
}

DracoPrimitive decodeDraco(const Document& document, const Json& compression, const std::string& pointer) {
  const std::size_t view = requireUnsigned(compression, "bufferView", pointer);
  const std::size_t length = document.getViewInfo(view).length;
  document.countDecodedBytes(length, pointer);
  std::string encoded(length, '\0');
  document.readView(view, 0, encoded);

  draco::DecoderBuffer buffer;
  buffer.Init(encoded.data(), encoded.size());
  draco::Mesh mesh;
  const draco::Status status = draco::Decoder().DecodeBufferToGeometry(&buffer, &mesh);
  if (!status.ok()) throw makeDracoError(status.error_msg(), pointer);
  enforceLimit(document.options().limits, kVertices, mesh.num_points(), pointer);

  DracoPrimitive primitive{.vertexCount = mesh.num_points()};
  const Json* ids = findJsonValue(compression, {"attributes"});
  if (ids == nullptr || !ids->is_object()) throw makeDracoError("its list of attributes is missing", pointer);
  for (const auto& item : ids->items()) {
    const int found =
        mesh.GetAttributeIdByUniqueId(static_cast<Index>(requireUnsigned(*ids, item.key().c_str(), pointer)));
    if (found < 0) throw makeDracoError(fmt::format("it lacks {}", item.key()), pointer);
    document.countDecodedBytes(primitive.vertexCount * sizeof(Vec4), pointer);
    primitive.attributes[item.key()] =
        readDracoAttribute(*mesh.attribute(found), primitive.vertexCount, pointer);
  }
  primitive.indices.reserve(std::size_t{mesh.num_faces()} * 3);
  for (Index face = 0; face < mesh.num_faces(); ++face) {
    for (const draco::PointIndex& corner : mesh.face(draco::FaceIndex(face)))
      primitive.indices.push_back(corner.value());
  }
  return primitive;
}

}  // namespace morphlint
