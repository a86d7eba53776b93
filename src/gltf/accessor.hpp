#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "gltf/document.hpp"

namespace morphlint {

/// Converts stored floats or vectors in place. `divisor` is from `getNormalizationDivisor`.
template <typename Value>
void dequantizeValues(std::span<Value> values, float divisor) {
  if (divisor == 1) return;
  for (Value& value : values) value = glm::max(value / divisor, -1.0F);
}

/// An accessor without data or bounds. `type` is such as "VEC3".
Json createAccessorJson(Component component, std::size_t count, const std::string& type,
                        bool normalized = false);

/// Reads one accessor, whether dense, strided, sparse, bufferless or quantised.
class AccessorReader {
 public:
  /// Validates all ranges. A malformed accessor sets `problem` and clears `readable` in `info()`.
  AccessorReader(const Document& document, std::size_t index);

  [[nodiscard]] const AccessorInfo& info() const { return info_; }

  /// All values, flat and dequantised. Throws a FormatError if it is malformed.
  [[nodiscard]] std::vector<float> readFloats() const;
  /// All values of an accessor of unsigned integers.
  [[nodiscard]] std::vector<Index> readIntegers() const;

  /// A batch of rows as stored, so not normalised. `rows` has their indices; if empty, they start at `first`.
  struct Run {
    Index first = 0;
    std::span<const Index> rows;
    std::span<const float> values;
  };
  /// Visits the stored rows in order, in cache-sized runs. Skipped rows are zero.
  void forEachRun(const std::function<void(const Run&)>& visit) const;
  /// A dequantised row; zero if out of range or not finite. Empty if the accessor is sparse or not VEC3.
  [[nodiscard]] std::optional<Vec3> readRow(Index row) const;

 private:
  struct Region {
    std::size_t view = 0;
    std::uint64_t offset = 0;
    std::size_t stride = 0;
    std::size_t width = 1;
    Component component = Component::Float;
  };

  void parseAccessor(const Json& accessor);
  Region locateRegion(const Json& owner, Component component, std::size_t width, std::size_t count);
  template <typename T>
  void readRows(const Region& region, std::size_t first, std::span<T> output) const;
  template <typename T>
  std::vector<T> readAll() const;
  [[nodiscard]] std::vector<Index> readSparseIndices() const;
  [[nodiscard]] std::string getPointer() const { return "/accessors/" + std::to_string(info_.index); }

  const Document& document_;
  AccessorInfo info_;
  std::optional<Region> dense_;
  std::size_t sparseCount_ = 0;
  Region sparseIndices_, sparseValues_;
};

struct DracoPrimitive {
  std::size_t vertexCount = 0;
  std::map<std::string, std::vector<float>, std::less<>> attributes;  // as stored, so not normalised
  std::vector<Index> indices;
};

/// A primitive's KHR_draco_mesh_compression object, or null.
const Json* findDracoCompression(const Json& primitive);
DracoPrimitive decodeDraco(const Document& document, const Json& compression, const std::string& pointer);

}  // namespace morphlint
