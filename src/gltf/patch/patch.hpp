#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "gltf/accessor.hpp"

namespace morphlint {

/// How the bytes of a new buffer view are used.
struct ViewLayout {
  std::size_t stride = 0;  // for vertex attributes; 0 for tightly packed data
  bool compressible = false;
  bool isIndexData = false;
};

/// A glTF file with pending edits. New data is only appended, so the original accessors keep their indices
/// and values even if shared. Unused data is pruned on writing.
class Patch {
 public:
  Patch(const std::filesystem::path& path, const LoadOptions& options)
      : original_(std::make_shared<const Document>(path, options)) {
    json = original_->json();
  }

  Json json;

  [[nodiscard]] const std::filesystem::path& path() const { return original_->path(); }
  [[nodiscard]] const Document& original() const { return *original_; }
  [[nodiscard]] bool changed() const { return json != original_->json(); }

  /// Adds a view to the buffer of `siblingView`, compressed if that view is and `layout` allows it. Equal
  /// views are stored once.
  std::size_t addView(std::string bytes, const ViewLayout& layout, std::optional<std::size_t> siblingView);
  /// Adds `accessor` over a new view of `bytes`, as by `addView`, and returns the accessor's index.
  std::size_t addAccessor(Json accessor, std::string bytes, const ViewLayout& layout = {},
                          std::optional<std::size_t> siblingView = std::nullopt);
  /// Null for a view of the original.
  [[nodiscard]] std::shared_ptr<const std::string> findAddedBytes(std::size_t view) const;

  /// Adds a delta accessor in the number format of `prototype` if that is lossless. It is sparse if
  /// `prototype` is sparse and sparse storage is smaller.
  std::size_t addDeltas(std::span<const Vec3> deltas, std::string_view attribute, std::size_t prototype);
  /// Adds a sparse delta accessor, or nothing if dense storage is no larger.
  std::optional<std::size_t> addSparseDeltas(std::span<const Vec3> deltas, std::string_view attribute,
                                             std::size_t prototype);
  /// Adds zeros of the same type and count as the accessor `prototype`.
  std::size_t addZeros(std::size_t prototype);
  /// Adds the output of an animation sampler, in the number format of `prototype` if that is lossless.
  std::size_t addCurve(std::vector<float> values, std::size_t prototype);
  [[nodiscard]] std::vector<float> readCurve(std::size_t accessor) const;

  /// Points a reference at a new accessor, which takes over the name, extras and extensions of the old one.
  void replaceAccessor(Json& reference, std::size_t accessor);

  /// Whether `buffer` is a meshopt fallback buffer, which has no stored bytes.
  [[nodiscard]] bool isPlaceholder(std::size_t buffer) const;

 private:
  /// The index of the first buffer that is no placeholder. Appends an empty buffer if there is none.
  std::size_t ensureStoredBuffer();

  std::shared_ptr<const Document> original_;
  std::map<std::size_t, std::shared_ptr<const std::string>> addedViews_;
  std::unordered_multimap<std::size_t, std::size_t> viewsByHash_;
  std::map<std::size_t, std::vector<float>> addedCurves_;
};

/// The non-negative integer at the path `keys`, if there is one.
std::optional<std::size_t> findJsonIndex(const Json& owner, std::initializer_list<std::string_view> keys);

/// The key in a view's `extensions` that locates its compressed bytes; empty for a plain view.
std::string_view getMeshoptKey(const Json& view);

/// The bytes in one row of an accessor of this type. Zero for the matrices whose columns may be padded.
std::size_t getAccessorRowBytes(const Json& owner, const std::string& type);

// Each adds an accessor in the buffer of the original accessor `prototype`, and returns its index.

/// Copies `rows` of `prototype`, with their number format and values unchanged.
std::size_t addSelectedRows(Patch& patch, std::size_t prototype, std::span<const Index> rows);
/// Stores `rows` as floats, with the component count of `prototype`.
std::size_t addFloatRows(Patch& patch, std::size_t prototype, std::span<const Vec4> rows);
/// Stores `corners` as a 16-bit or 32-bit index accessor.
std::size_t addIndices(Patch& patch, std::size_t prototype, std::span<const Index> corners);

/// Whether edits keep the extension right when they split, drop or renumber parts of a file.
bool isKnownExtension(std::string_view name);

/// Explains why the unknown extension `name` prevents such an edit.
std::string describeUnknownExtension(std::string_view name);

/// The JSON values that index accessors, or buffer views, in core glTF and the known extensions.
std::vector<Json*> collectAccessorReferences(Json& file);
std::vector<Json*> collectViewReferences(Json& file);

/// The indices that extras and unknown extensions may reference.
struct OpaqueReferences {
  explicit OpaqueReferences(const Json& file);

  /// These may address anything by its index, so nothing of the original may be dropped or renumbered.
  std::set<std::string> unknownExtensions;
  /// Found in extras under keys that contain "accessor" or "bufferView", so kept unchanged at their index.
  std::set<std::size_t> accessors, views;
};

}  // namespace morphlint
