#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gltf/document.hpp"

namespace morphlint {

/// A material's base colour texture, with its UV transform and sampler.
struct ColorTexture {
  std::size_t image = 0;
  std::size_t uvSet = 0;
  std::vector<double> offset, scale;  // of KHR_texture_transform; empty if absent
  double rotation = 0;
  std::array<std::uint64_t, 2> wrap{};  // OpenGL enums for S and T; 0 if absent
  std::optional<double> alphaCutoff;    // for a MASK material
};

enum class TextureOmission { Ktx2, OtherFormat, Unreadable, TooLarge };

/// An asset's base colour textures, for display. No rule needs them, so one that is missing, invalid or not
/// PNG, JPEG or WebP is omitted.
class Textures {
 public:
  /// Reopens the asset's file. Omits images that would raise the total size above `maxBytes`.
  Textures(const Asset& asset, const LoadOptions& options, std::uint64_t maxBytes);

  /// The encoded images, by their index in the file.
  [[nodiscard]] const std::map<std::size_t, std::string>& images() const { return images_; }
  /// The reasons for which images were omitted.
  [[nodiscard]] const std::set<TextureOmission>& omissions() const { return omissions_; }
  /// Null if the primitive's material has no loaded texture.
  [[nodiscard]] const ColorTexture* findTexture(const Primitive& primitive) const;
  /// Reads the texture coordinates of each vertex; empty if `mesh` has no texture.
  [[nodiscard]] std::vector<Vec2> readUvs(const Mesh& mesh) const;

 private:
  [[nodiscard]] std::vector<float> readBlockUvs(const Mesh& mesh, const VertexBlock& block) const;

  std::optional<Document> document_;  // none for an FBX file, whose textures are not read
  std::map<std::size_t, ColorTexture> byMaterial_;
  std::map<std::size_t, std::string> images_;
  std::set<TextureOmission> omissions_;
};

}  // namespace morphlint
