#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>

#include "base/mesh.hpp"

namespace morphlint {

/// Builds a new glTF file. Members that have no method are set directly in `json`.
class GltfBuilder {
 public:
  nlohmann::json json = {{"asset", {{"version", "2.0"}, {"generator", "morphlint"}}}};
  std::string bin;

  /// Each method that returns an index returns that of the added object.
  std::size_t addView(std::string_view bytes, int target = 0);
  /// Adds a float accessor with `width` components and exact min and max. `target` is the buffer view's.
  std::size_t addFloats(std::span<const float> values, std::size_t width, Storage storage = Storage::Dense,
                        int target = 0);
  std::size_t addMesh(const MeshData& mesh, Storage deltaStorage = Storage::Dense);
  /// Adds the node, as a root of the scene unless it has a parent.
  std::size_t addNode(nlohmann::json node, std::optional<std::size_t> parent = std::nullopt);
  /// Adds a channel to the animation named `animation`, creating it if necessary.
  void addChannel(const std::string& animation, std::size_t node, const std::string& path,
                  std::span<const float> times, std::span<const float> values,
                  const std::string& interpolation = "LINEAR");

  [[nodiscard]] std::string toGlb() const;

 private:
  nlohmann::json addPrimitive(const PrimitiveData& primitive, Storage deltaStorage);
};

}  // namespace morphlint
