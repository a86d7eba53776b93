#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "analysis/context.hpp"
#include "base/math.hpp"
#include "check/check.hpp"
#include "comparison/comparison.hpp"
#include "geometry/pose/clip.hpp"
#include "gltf/textures.hpp"

namespace morphlint {

/// The number of low mantissa bits that are rounded to zero, so that floats compress better.
enum class Precision : unsigned { Exact = 0, Fine = 8, Coarse = 16 };

/// Base64 image files, keyed by size and checksum.
using EncodedImages = std::map<std::string, std::string>;

/// Encodes arrays for the HTML report as `{count, width, data}`, with meshoptimizer's codecs and base64.
class ArrayPacker {
 public:
  /// Thrown when the encoded arrays exceed `maxBytes`, so that packing a huge asset stops early.
  struct SizeLimitExceeded : std::exception {};

  explicit ArrayPacker(std::uint64_t maxBytes) : remainingBytes_(maxBytes) {}

  nlohmann::json packFloats(std::span<const float> values, std::size_t width, Precision precision);
  template <glm::length_t Width>
  nlohmann::json packVectors(const std::vector<glm::vec<Width, float>>& values, Precision precision) {
    return packFloats({reinterpret_cast<const float*>(values.data()), values.size() * Width}, Width,
                      precision);
  }
  nlohmann::json packIndices(std::span<const Index> values);
  /// The codec may rotate a triangle's corners; winding and triangle order are preserved.
  nlohmann::json packTriangles(std::span<const Triangle> values, std::size_t vertexCount);
  /// Stores an image, which does not count against `maxBytes`, and returns its key.
  std::string addImage(std::string_view bytes);
  EncodedImages takeImages() { return std::move(images_); }

 private:
  nlohmann::json createRecord(std::size_t count, std::size_t width, std::span<const unsigned char> encoded);

  std::uint64_t remainingBytes_;
  EncodedImages images_;
};

struct PackedScene {
  nlohmann::json scene;
  EncodedImages images;  // the images that `scene` references
};

/// Serializes a checked file as the viewer's `Scene`: its model, the reference's model and a view of each
/// diagnostic, or else an error message. Returns nothing if it exceeds `maxBytes`.
std::optional<PackedScene> packScene(const Input& input, const CheckedFile& file, const CheckOptions& options,
                                     std::uint64_t maxBytes);

/// Serializes a fully loaded asset as the viewer's `PackedModel`: meshes, instances with their rest
/// transforms, joints, clips and named poses.
nlohmann::json packModel(const AssetContext& context, const Textures& textures, ArrayPacker& packer);

/// Sample times at which linear interpolation approximates `track`: its keys, the instant before each step,
/// and subdivisions of each spline segment.
std::vector<float> computeLinearSampleTimes(const WeightTrack& track);

}  // namespace morphlint
