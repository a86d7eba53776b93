#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gltf/fields.hpp"
#include "gltf/load.hpp"

namespace morphlint {

inline constexpr std::uint32_t kGlbMagic = 0x46546C67;
inline constexpr std::uint32_t kJsonChunk = 0x4E4F534A;
inline constexpr std::uint32_t kBinChunk = 0x004E4942;
inline constexpr std::uint64_t kGlbHeaderBytes = 12, kChunkHeaderBytes = 8;

/// The values of a buffer view's `target`.
inline constexpr int kArrayBuffer = 34962, kElementArrayBuffer = 34963;

constexpr std::uint64_t alignToFour(std::uint64_t bytes) {
  return (bytes + 3) / 4 * 4;
}

template <typename T>
std::string_view toByteView(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// Encodes the low 32 bits of each number, for a GLB header.
inline std::string encodeUint32s(std::initializer_list<std::uint64_t> numbers) {
  const std::vector<std::uint32_t> words(numbers.begin(), numbers.end());
  return std::string(toByteView<std::uint32_t>(words));
}

struct ByteRange {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

/// The byte ranges of a file's JSON and binary chunks.
struct Container {
  bool binary = false;
  ByteRange json;
  std::optional<ByteRange> bin;
  ByteRange extraChunks;  // whole chunks of other types, headers included
};

/// Detects GLB or JSON by content. For another format, throws an InputError that names it.
Container parseContainer(const ByteSource& file);

/// A buffer view's size and stride, validated against its buffer. For a meshopt view, after decoding.
struct ViewInfo {
  std::size_t length = 0;
  std::size_t stride = 0;  // 0 if `byteStride` is absent
  bool compressed = false;
};

/// A glTF file's JSON and buffers. Buffers are opened on first read. Thread-safe.
class Document {
 public:
  Document(const std::filesystem::path& path, const LoadOptions& options);

  /// Integral numbers such as `1.0` are converted to integers.
  [[nodiscard]] const Json& json() const { return json_; }
  /// Reads the unmodified JSON text from the file again.
  [[nodiscard]] std::string readJsonText() const {
    return file_->readRange(container_.json.offset, container_.json.length);
  }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const Container& container() const { return container_; }
  [[nodiscard]] const LoadOptions& options() const { return options_; }

  void readBuffer(std::size_t buffer, std::uint64_t offset, std::span<char> output) const;

  /// Throws if a buffer is missing or truncated, unless only images use it.
  void requireBuffers() const;

  /// Throws a FormatError if the view is malformed or exceeds its buffer.
  [[nodiscard]] ViewInfo getViewInfo(std::size_t index) const;
  /// Reads a byte range of a view, after meshopt decoding if it is compressed.
  void readView(std::size_t index, std::uint64_t offset, std::span<char> output) const;

  /// Adds `bytes` to the decoded total, and throws if that exceeds the `decoded-bytes` limit.
  void countDecodedBytes(std::uint64_t bytes, std::string_view pointer) const;

 private:
  struct Buffer {
    std::mutex mutex;
    bool opened = false;
    std::unique_ptr<const ByteSource> ownFile;
    const ByteSource* file = nullptr;  // null if the data is in `bytes`
    std::uint64_t offset = 0, length = 0;
    std::string bytes;
  };

  struct DecodedView {
    std::mutex mutex;
    std::optional<std::string> bytes;
  };

  const Buffer& open(std::size_t buffer) const;
  [[nodiscard]] std::uint64_t getDeclaredLength(std::size_t buffer) const;
  void requireRange(const Json& range, const std::string& pointer) const;
  const std::string& getDecodedView(std::size_t view, const Json& compression) const;

  std::filesystem::path path_;
  LoadOptions options_;
  std::unique_ptr<const ByteSource> file_;
  Container container_;
  Json json_;
  mutable std::vector<Buffer> buffers_;
  mutable std::vector<DecodedView> decodedViews_;
  mutable std::atomic<std::uint64_t> decodedBytes_ = 0;
};

/// State shared by the meshes of one file: its document and the remaining budget of the delta cache.
struct OpenFile {
  OpenFile(const std::filesystem::path& path, const LoadOptions& options) : document(path, options) {}

  const Document document;
  std::atomic<std::int64_t> remainingCacheBytes = 160'000'000;
};

/// Creates a source that decodes the target accessors of `blocks` on demand, and caches them.
std::shared_ptr<const DeltaSource> makeDeltaSource(std::shared_ptr<OpenFile> file,
                                                   const std::vector<VertexBlock>& blocks);

// The steps of `loadAsset`, in order. Each reads what the earlier ones added to `asset`. tinygltf converts
// only nodes and materials: it would copy buffers, decode images, and silently drop the invalid mesh data
// that the rules must report.

/// A malformed member of a material gets its default value and is not reported.
void loadMaterials(const Document& document, Asset& asset);
void loadMeshes(const std::shared_ptr<OpenFile>& file, Asset& asset);
/// Also loads the skins.
void loadNodes(const Document& document, Asset& asset);
void loadAnimations(const Document& document, Asset& asset);

}  // namespace morphlint
