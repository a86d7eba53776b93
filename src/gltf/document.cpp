#include "gltf/document.hpp"

#include <meshoptimizer.h>

#include <charconv>
#include <set>

#include "fbx/load.hpp"
#include "gltf/json_depth.hpp"
#include "gltf/load.hpp"

namespace morphlint {
namespace {

using namespace std::literals;

constexpr const char* kCopyAgain = "copy, download or export it again";
constexpr const char* kExportAsVersionTwo = "export it as glTF 2.0";
constexpr const char* kExportAsGltf = "export it as glTF 2.0 or FBX; renaming a file does not convert it";
/// Blender compresses .blend files with gzip or Zstandard.
constexpr const char* kDecompressOrExport = "unpack it; or, if it is a .blend, export it as glTF 2.0";

struct ForeignFormat {
  std::string_view signature, description, remedy;
};

constexpr auto kForeignFormats = std::to_array<ForeignFormat>({
    {"version https://git-lfs", "a Git LFS pointer, not the asset itself", "run `git lfs pull`"},
    {"BLENDER", "a Blender file, not glTF", kExportAsGltf},
    {"PXR-USDC", "a USD file, not glTF", kExportAsGltf},
    {"PK\x03\x04", "a zip archive, not glTF", "unpack it"},
    {"\x1f\x8b", "compressed with gzip", kDecompressOrExport},
    {"\x28\xb5\x2f\xfd", "compressed with Zstandard", kDecompressOrExport},
    {"\x00\x05\x16\x07"sv, "macOS metadata, not glTF", "check the file whose name lacks the `._`"},
    {"\xff\xfe", "UTF-16 text, and glTF must be UTF-8", "save it as UTF-8"},
    {"\xfe\xff", "UTF-16 text, and glTF must be UTF-8", "save it as UTF-8"},
    {"<", "a web page or XML, not glTF", "if it was downloaded, the server sent a page in its place"},
    {"\0\0\0\0"sv, "blank where its header should be", "copy or download it again"},
});

template <std::size_t Count>
std::array<std::uint32_t, Count> readUint32s(const ByteSource& file, std::uint64_t offset) {
  std::array<std::uint32_t, Count> words{};
  file.read(offset, {reinterpret_cast<char*>(words.data()), sizeof words});
  return words;
}

InputError makeTruncatedGlbError(std::uint64_t size, std::uint64_t expectedSize) {
  return InputError(fmt::format("the file is truncated: it has {} of {} bytes", formatInteger(size),
                                formatInteger(expectedSize)),
                    kCopyAgain);
}

Container locateChunks(const ByteSource& file) {
  constexpr std::uint64_t kJsonStart = kGlbHeaderBytes + kChunkHeaderBytes;
  if (file.size() < kJsonStart) throw makeTruncatedGlbError(file.size(), kJsonStart);
  const auto [magic, version, length, jsonLength, jsonType] = readUint32s<5>(file, 0);
  if (version != 2) {
    throw InputError(version == 1   ? "the file is glTF 1.0, and only 2.0 has morph targets"
                     : version == 3 ? "the file is GLB version 3, the container of the glTF 2.1 draft"
                                    : fmt::format("the GLB header has the unknown version {}", version),
                     kExportAsVersionTwo);
  }
  if (length > file.size()) throw makeTruncatedGlbError(file.size(), length);
  if (jsonType != kJsonChunk || kJsonStart + jsonLength > file.size()) {
    throw InputError("the GLB's JSON chunk is damaged", kCopyAgain);
  }

  Container container{.binary = true, .json = {kJsonStart, jsonLength}};
  std::uint64_t next = kJsonStart + jsonLength;
  if (next + kChunkHeaderBytes <= file.size()) {
    const auto [binLength, binType] = readUint32s<2>(file, next);
    if (binType == kBinChunk) {
      container.bin = ByteRange{next + kChunkHeaderBytes, binLength};
      next += kChunkHeaderBytes + binLength;
      if (next > file.size()) throw makeTruncatedGlbError(file.size(), next);
    }
  }
  container.extraChunks = {next, length > next ? length - next : 0};
  return container;
}

/// Recursively converts numbers such as `1.0` to integers.
void convertIntegralFloats(Json& value) {
  if (value.is_number_float()) {
    const double number = value.get<double>();
    if (number == std::floor(number) && std::abs(number) < 0x1p53) value = static_cast<std::int64_t>(number);
  } else if (value.is_structured()) {
    for (Json& child : value) convertIntegralFloats(child);
  }
}

Json parseJson(const std::string& text, const Limits& limits) {
  enforceJsonDepth(text, limits);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    std::string_view reason = error.what();
    reason = reason.substr(reason.find("] ") + 2);
    reason = reason.substr(0, std::min<std::size_t>(reason.find("; last read"), 200));
    if (reason.contains("unexpected end of input") || reason.ends_with("missing closing quote")) {
      throw InputError("the file is truncated: its JSON is incomplete", kCopyAgain);
    }
    throw InputError(fmt::format("the JSON is malformed: {}", reason), "export the file again");
  }
}

/// Whether `version`, written MAJOR.MINOR, is above 2.0. A part that is not a number counts as the largest.
bool isAboveVersionTwo(std::string_view version) {
  const auto parsePart = [](std::string_view part) {
    auto number = std::numeric_limits<std::uint32_t>::max();
    std::from_chars(part.data(), part.data() + part.size(), number);
    return number;
  };
  const std::size_t dot = version.find('.');
  const std::uint32_t minorVersion = dot == std::string_view::npos ? 0 : parsePart(version.substr(dot + 1));
  return parsePart(version) > 2 || (parsePart(version) == 2 && minorVersion > 0);
}

void requireVersionTwo(const Json& root) {
  const Json* version = findJsonValue(root, {"asset", "version"});
  const std::string text = version == nullptr     ? ""
                           : version->is_string() ? version->get<std::string>()
                                                  : version->dump();
  const std::string minVersion = text.starts_with("2") ? getString(root["asset"], "minVersion") : "";
  if (!minVersion.empty() && isAboveVersionTwo(minVersion)) {
    throw InputError(fmt::format("the file needs a reader of glTF {}", minVersion), kExportAsVersionTwo,
                     "/asset/minVersion");
  }
  if (text == "2" || text.starts_with("2.")) return;
  const Json* meshes = findJsonValue(root, {"meshes"});
  if (text.starts_with("1") || (meshes != nullptr && meshes->is_object())) {
    throw InputError("the file is glTF 1.0, and only 2.0 has morph targets", kExportAsVersionTwo);
  }
  throw InputError("the file is JSON, but does not say that it is glTF 2.0", kExportAsVersionTwo,
                   "/asset/version");
}

std::string_view getBufferUri(const Json& buffer) {
  const Json* uri = findJsonValue(buffer, {"uri"});
  return uri != nullptr && uri->is_string() ? uri->get_ref<const std::string&>() : std::string_view();
}

/// Throws an InputError if the file is missing or is a Git LFS pointer.
std::unique_ptr<const ByteSource> openBufferFile(const FileStore& files, const std::filesystem::path& path,
                                                 const std::string& pointer) {
  if (files.getFileType(path) == std::filesystem::file_type::not_found) {
    throw InputError(
        fmt::format("the buffer `{}` is missing", path.string()),
        "a .gltf needs its .bin beside it, under the same name and letter case; or export as .glb", pointer);
  }
  auto file = files.open(path);
  constexpr std::string_view kLfsPointer = "version https://git-lfs";
  if (file->size() >= kLfsPointer.size() && file->readRange(0, kLfsPointer.size()) == kLfsPointer) {
    throw InputError(fmt::format("the buffer `{}` is a Git LFS pointer, not the data itself", path.string()),
                     "run `git lfs pull`", pointer);
  }
  return file;
}

struct MeshoptStream {
  std::string mode, filter;
  std::uint64_t count = 0, stride = 0;

  [[nodiscard]] std::uint64_t getDecodedSize() const { return count * stride; }
};

/// Checks the preconditions that meshoptimizer asserts.
bool isDecodable(const MeshoptStream& stream) {
  const auto& [mode, filter, count, stride] = stream;
  if (mode == "TRIANGLES" || mode == "INDICES") {
    return (stride == 2 || stride == 4) && filter.empty() && (mode == "INDICES" || count % 3 == 0);
  }
  if (mode != "ATTRIBUTES" || stride == 0 || stride > 256 || stride % 4 != 0) return false;
  if (filter == "OCTAHEDRAL" || filter == "COLOR") return stride == 4 || stride == 8;
  return filter == "QUATERNION" ? stride == 8 : filter.empty() || filter == "EXPONENTIAL";
}

/// Throws a FormatError if the codec does not support the parameters.
MeshoptStream parseMeshoptStream(const Json& compression, const std::string& pointer) {
  MeshoptStream stream{getString(compression, "mode"), getString(compression, "filter"),
                       requireUnsigned(compression, "count", pointer),
                       requireUnsigned(compression, "byteStride", pointer)};
  if (stream.filter == "NONE") stream.filter.clear();
  if (!isDecodable(stream))
    throw FormatError("the meshopt mode, filter and stride are incompatible", pointer);
  return stream;
}

/// A buffer view's EXT_ or KHR_meshopt_compression object, or null.
const Json* findMeshoptCompression(const Json& view) {
  const Json* compression = findJsonValue(view, {"extensions", "EXT_meshopt_compression"});
  return compression != nullptr ? compression
                                : findJsonValue(view, {"extensions", "KHR_meshopt_compression"});
}

std::string decodeMeshopt(const MeshoptStream& stream, std::string_view encoded, const std::string& pointer) {
  std::string bytes(stream.getDecodedSize(), '\0');
  auto* decode = &meshopt_decodeVertexBuffer;
  if (stream.mode == "TRIANGLES") decode = meshopt_decodeIndexBuffer;
  if (stream.mode == "INDICES") decode = meshopt_decodeIndexSequence;
  if (decode(bytes.data(), stream.count, stream.stride,
             reinterpret_cast<const unsigned char*>(encoded.data()), encoded.size()) != 0) {
    throw InputError("meshopt-compressed data is damaged", "copy, download or export the file again",
                     pointer);
  }
  if (stream.filter == "OCTAHEDRAL") meshopt_decodeFilterOct(bytes.data(), stream.count, stream.stride);
  if (stream.filter == "QUATERNION") meshopt_decodeFilterQuat(bytes.data(), stream.count, stream.stride);
  if (stream.filter == "EXPONENTIAL") meshopt_decodeFilterExp(bytes.data(), stream.count, stream.stride);
  if (stream.filter == "COLOR") meshopt_decodeFilterColor(bytes.data(), stream.count, stream.stride);
  return bytes;
}

}  // namespace

Container parseContainer(const ByteSource& file) {
  if (file.size() == 0) throw InputError("the file is empty", kCopyAgain);
  const std::string start = file.readRange(0, std::min<std::uint64_t>(file.size(), 32));
  if (start.starts_with("glTF")) return locateChunks(file);
  if (fbx::hasFbxHeader(file))
    throw InputError("the file is FBX, not glTF",
                     "end its name in .fbx; renaming a file does not convert it");
  for (const auto& [signature, description, remedy] : kForeignFormats) {
    if (start.starts_with(signature))
      throw InputError(fmt::format("the file is {}", description), std::string(remedy));
  }
  if (!"{ \t\r\n\xef"sv.contains(start.front())) {
    throw InputError("the file is not glTF or FBX: it starts with neither their headers nor JSON",
                     kExportAsGltf);
  }
  return {.json = {0, file.size()}};
}

Document::Document(const std::filesystem::path& path, const LoadOptions& options)
    : path_(path), options_(options), file_(options.files->open(path)) {
  enforceLimit(options_.limits, kFileBytes, file_->size());
  container_ = parseContainer(*file_);
  enforceLimit(options_.limits, kJsonBytes, container_.json.length);
  json_ = parseJson(readJsonText(), options_.limits);
  convertIntegralFloats(json_);
  requireVersionTwo(json_);
  buffers_ = std::vector<Buffer>(getArray(json_, "buffers").size());
  decodedViews_ = std::vector<DecodedView>(getArray(json_, "bufferViews").size());
}

std::uint64_t Document::getDeclaredLength(std::size_t buffer) const {
  return requireUnsigned(requireElement(json_, "buffers", buffer), "byteLength");
}

const Document::Buffer& Document::open(std::size_t buffer) const {
  const std::string_view uri = getBufferUri(requireElement(json_, "buffers", buffer));
  Buffer& state = buffers_[buffer];
  const std::scoped_lock lock(state.mutex);
  if (state.opened) return state;

  const std::string pointer = fmt::format("/buffers/{}", buffer);
  if (isDataUri(uri)) {
    state.bytes = decodeDataUri(uri, pointer);
    state.length = state.bytes.size();
  } else if (!uri.empty()) {
    const auto path = resolveUri(uri, path_, options_.allowOutsideFiles, pointer + "/uri");
    state.ownFile = openBufferFile(*options_.files, path, pointer);
    state.file = state.ownFile.get();
    state.length = state.file->size();
    enforceLimit(options_.limits, kFileBytes, state.length, pointer);
  } else if (buffer == 0 && container_.bin) {
    state.file = file_.get();
    state.offset = container_.bin->offset;
    state.length = container_.bin->length;
  } else {
    throw InputError(fmt::format("buffer {} has no data: no `uri`, and no binary chunk", buffer),
                     "export the file again", pointer);
  }
  if (state.length < getDeclaredLength(buffer)) {
    throw InputError(fmt::format("{} is truncated: it has {} of {} bytes",
                                 state.ownFile ? fmt::format("the buffer `{}`", uri) : "a buffer",
                                 formatInteger(state.length), formatInteger(getDeclaredLength(buffer))),
                     kCopyAgain, pointer);
  }
  state.opened = true;
  return state;
}

void Document::readBuffer(std::size_t buffer, std::uint64_t offset, std::span<char> output) const {
  const Buffer& source = open(buffer);
  if (offset + output.size() > source.length) {
    throw FormatError("data lies past the end of its buffer", fmt::format("/buffers/{}", buffer));
  }
  if (source.file != nullptr) {
    source.file->read(source.offset + offset, output);
  } else {
    source.bytes.copy(output.data(), output.size(), offset);
  }
}

void Document::requireBuffers() const {
  const Json& views = getArray(json_, "bufferViews");
  std::set<std::optional<std::size_t>> imageViews;
  if (const Json* images = findJsonValue(json_, {"images"})) {
    for (const Json& image : *images) imageViews.insert(findValidIndex(image, "bufferView", views.size()));
  }
  for (std::size_t index = 0; index < views.size(); ++index) {
    const Json* compression = findMeshoptCompression(views[index]);
    const auto buffer =
        findValidIndex(compression != nullptr ? *compression : views[index], "buffer", buffers_.size());
    if (buffer && !imageViews.contains(index)) open(*buffer);
  }
}

void Document::requireRange(const Json& range, const std::string& pointer) const {
  const std::uint64_t end =
      findUnsigned(range, "byteOffset", pointer).value_or(0) + requireUnsigned(range, "byteLength", pointer);
  if (end > getDeclaredLength(requireUnsigned(range, "buffer", pointer))) {
    throw FormatError(fmt::format("`{}` runs past the end of its buffer", pointer), pointer);
  }
}

ViewInfo Document::getViewInfo(std::size_t index) const {
  const Json& view = requireElement(json_, "bufferViews", index);
  const std::string pointer = fmt::format("/bufferViews/{}", index);
  const Json* compression = findMeshoptCompression(view);
  requireRange(compression != nullptr ? *compression : view, pointer);
  const ViewInfo info{requireUnsigned(view, "byteLength", pointer),
                      findUnsigned(view, "byteStride", pointer).value_or(0), compression != nullptr};
  if (info.compressed && parseMeshoptStream(*compression, pointer).getDecodedSize() < info.length) {
    throw FormatError(fmt::format("`{}` is longer than its compressed data", pointer), pointer);
  }
  return info;
}

const std::string& Document::getDecodedView(std::size_t view, const Json& compression) const {
  DecodedView& state = decodedViews_[view];
  const std::scoped_lock lock(state.mutex);
  if (!state.bytes) {
    const std::string pointer = fmt::format("/bufferViews/{}", view);
    requireRange(compression, pointer);
    const MeshoptStream stream = parseMeshoptStream(compression, pointer);
    countDecodedBytes(stream.getDecodedSize(), pointer);
    std::string encoded(requireUnsigned(compression, "byteLength"), '\0');
    readBuffer(requireUnsigned(compression, "buffer"), findUnsigned(compression, "byteOffset").value_or(0),
               encoded);
    state.bytes = decodeMeshopt(stream, encoded, pointer);
  }
  return *state.bytes;
}

void Document::readView(std::size_t index, std::uint64_t offset, std::span<char> output) const {
  const Json& view = requireElement(json_, "bufferViews", index);
  const Json* compression = findMeshoptCompression(view);
  const std::string* bytes = compression != nullptr ? &getDecodedView(index, *compression) : nullptr;
  if (offset + output.size() > (bytes != nullptr ? bytes->size() : requireUnsigned(view, "byteLength"))) {
    throw FormatError("data lies past the end of its buffer view", fmt::format("/bufferViews/{}", index));
  }
  if (bytes != nullptr) {
    bytes->copy(output.data(), output.size(), offset);
  } else {
    readBuffer(requireUnsigned(view, "buffer"), findUnsigned(view, "byteOffset").value_or(0) + offset,
               output);
  }
}

void Document::countDecodedBytes(std::uint64_t bytes, std::string_view pointer) const {
  enforceLimit(options_.limits, kDecodedBytes, bytes, pointer);
  enforceLimit(options_.limits, kDecodedBytes, decodedBytes_ += bytes, pointer);
}

}  // namespace morphlint
