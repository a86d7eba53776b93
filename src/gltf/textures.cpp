#include "gltf/textures.hpp"

#include "gltf/accessor.hpp"
#include "gltf/load.hpp"

namespace morphlint {
namespace {

double getNumberOr(const Json& owner, const char* key, double fallback) {
  const Json* number = findJsonValue(owner, {key});
  return number != nullptr && number->is_number() ? number->get<double>() : fallback;
}

std::optional<ColorTexture> readColorTexture(const Json& root, const Json& material) {
  const Json* textureInfo = findJsonValue(material, {"pbrMetallicRoughness", "baseColorTexture"});
  if (textureInfo == nullptr) return std::nullopt;
  const Json& texture = requireElement(root, "textures", requireUnsigned(*textureInfo, "index"));
  const Json* webp = findJsonValue(texture, {"extensions", "EXT_texture_webp"});
  const Json* ktx2 = findJsonValue(texture, {"extensions", "KHR_texture_basisu"});
  const Json& fallbackSource = ktx2 != nullptr && !findUnsigned(texture, "source") ? *ktx2 : texture;
  ColorTexture result{.image = requireUnsigned(webp != nullptr ? *webp : fallbackSource, "source"),
                      .uvSet = findUnsigned(*textureInfo, "texCoord").value_or(0)};
  if (const Json* transform = findJsonValue(*textureInfo, {"extensions", "KHR_texture_transform"})) {
    result.uvSet = findUnsigned(*transform, "texCoord").value_or(result.uvSet);
    result.offset = getNumbers(*transform, "offset");
    result.scale = getNumbers(*transform, "scale");
    result.rotation = getNumberOr(*transform, "rotation", 0);
  }
  if (const auto index = findUnsigned(texture, "sampler")) {
    const Json& sampler = requireElement(root, "samplers", *index);
    result.wrap = {findUnsigned(sampler, "wrapS").value_or(0), findUnsigned(sampler, "wrapT").value_or(0)};
  }
  if (getString(material, "alphaMode") == "MASK")
    result.alphaCutoff = getNumberOr(material, "alphaCutoff", 0.5);
  return result;
}

/// Returns nullopt if the image exceeds `maxBytes`.
std::optional<std::string> readImage(const Document& document, std::size_t index, std::uint64_t maxBytes) {
  const Json& image = requireElement(document.json(), "images", index);
  std::string bytes;
  if (const auto view = findUnsigned(image, "bufferView")) {
    if (document.getViewInfo(*view).length > maxBytes) return std::nullopt;
    bytes.resize(document.getViewInfo(*view).length);
    document.readView(*view, 0, bytes);
  } else if (const std::string uri = getString(image, "uri"); isDataUri(uri)) {
    bytes = decodeDataUri(uri, {});
    if (bytes.size() > maxBytes) return std::nullopt;
  } else {
    const LoadOptions& options = document.options();
    const auto file = options.files->open(resolveUri(uri, document.path(), options.allowOutsideFiles, {}));
    if (file->size() > maxBytes) return std::nullopt;
    bytes = file->readRange(0, file->size());
  }
  return bytes;
}

/// A URI can name any file in the asset's directory, and only images may be embedded in a report.
bool isWebImage(std::string_view bytes) {
  return bytes.starts_with("\x89PNG") || bytes.starts_with("\xff\xd8\xff") ||
         (bytes.starts_with("RIFF") && bytes.find("WEBP") == 8);
}

}  // namespace

Textures::Textures(const Asset& asset, const LoadOptions& options, std::uint64_t maxBytes) {
  if (asset.format == AssetFormat::Fbx) return;
  const Document& document = document_.emplace(asset.path, options);
  const Json& root = document.json();
  for (std::size_t material = 0; material < asset.materials.size(); ++material) {
    try {
      const auto texture = readColorTexture(root, requireElement(root, "materials", material));
      if (!texture) continue;
      if (!images_.contains(texture->image)) {
        auto bytes = readImage(document, texture->image, maxBytes);
        if (!bytes || !isWebImage(*bytes)) {
          omissions_.insert(!bytes                             ? TextureOmission::TooLarge
                            : bytes->starts_with("\xabKTX 20") ? TextureOmission::Ktx2
                                                               : TextureOmission::OtherFormat);
          continue;
        }
        maxBytes -= bytes->size();
        images_[texture->image] = std::move(*bytes);
      }
      byMaterial_[material] = *texture;
    } catch (const InputError&) {
      omissions_.insert(TextureOmission::Unreadable);
    }
  }
}

const ColorTexture* Textures::findTexture(const Primitive& primitive) const {
  const auto found = primitive.material ? byMaterial_.find(*primitive.material) : byMaterial_.end();
  return found == byMaterial_.end() ? nullptr : &found->second;
}

std::vector<Vec2> Textures::readUvs(const Mesh& mesh) const {
  std::vector<Vec2> uvs;
  for (const VertexBlock& block : mesh.blocks) {
    const std::vector<float> values = readBlockUvs(mesh, block);
    if (values.empty() || values.size() != 2 * std::size_t{block.count}) continue;
    uvs.resize(mesh.vertexCount());
    for (std::size_t row = 0; row < block.count; ++row) {
      uvs[block.first + row] = {values[2 * row], values[2 * row + 1]};
    }
  }
  return uvs;
}

std::vector<float> Textures::readBlockUvs(const Mesh& mesh, const VertexBlock& block) const {
  const auto textured = std::ranges::find_if(
      block.primitives, [&](std::size_t index) { return findTexture(mesh.primitives[index]); });
  if (!document_ || textured == block.primitives.end()) return {};
  const Document& document = *document_;
  const auto found =
      block.attributes.find(fmt::format("TEXCOORD_{}", findTexture(mesh.primitives[*textured])->uvSet));
  if (found == block.attributes.end()) return {};
  const auto& [name, info] = *found;
  try {
    const Json& primitive =
        requireElement(requireElement(document.json(), "meshes", mesh.index), "primitives", *textured);
    const Json* compression = findDracoCompression(primitive);
    if (compression == nullptr) return AccessorReader(document, info.index).readFloats();
    std::vector<float> values = std::move(decodeDraco(document, *compression, {}).attributes[name]);
    dequantizeValues<float>(values, getNormalizationDivisor(info));
    return values;
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace morphlint
