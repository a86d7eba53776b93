#include "gltf/load.hpp"

#include <modp_b64.h>
#include <uriparser/Uri.h>

#include "base/name_parser.hpp"
#include "fbx/load.hpp"
#include "gltf/document.hpp"

namespace morphlint {

namespace fs = std::filesystem;

namespace {

/// Most GLB files have no URI, and a text search is much faster than parsing their JSON.
bool canContainUris(const fs::path& asset, const LoadOptions& options) {
  const auto file = options.files->open(asset);
  const Container container = parseContainer(*file);
  if (!container.binary || container.json.length > options.limits.*kJsonBytes.value) return true;
  return file->readRange(container.json.offset, container.json.length).contains("\"uri\"");
}

}  // namespace

fs::path getRealPath(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path.empty() ? "." : path, error);
  const fs::path real = fs::weakly_canonical(absolute, error);
  return error ? absolute : real;
}

bool isSameFile(const fs::path& a, const fs::path& b) {
  return !a.empty() && !b.empty() && getRealPath(a) == getRealPath(b);
}

std::string getLowerCaseExtension(const fs::path& path) {
  return toLowerCase(path.extension().string());
}

bool hasAssetExtension(const fs::path& path) {
  const std::string extension = getLowerCaseExtension(path);
  return extension == ".glb" || extension == ".gltf" || extension == ".vrm";
}

bool hasFbxExtension(const fs::path& path) {
  return getLowerCaseExtension(path) == ".fbx";
}

bool isFbxFile(const fs::path& path, const FileStore& files) {
  return !hasAssetExtension(path) && files.getFileType(path) == fs::file_type::regular &&
         fbx::hasFbxHeader(*files.open(path));
}

fs::path findUriFile(const std::string& uri, const fs::path& asset) {
  if (uri.empty() || isDataUri(uri)) return {};
  try {
    return resolveUri(uri, asset, true, {});
  } catch (const InputError&) {
    return {};
  }
}

std::vector<fs::path> listExternalFiles(const fs::path& asset, const LoadOptions& options) {
  std::vector<fs::path> files;
  try {
    if (!canContainUris(asset, options)) return files;
    const Document document(asset, options);
    for (const char* list : {"buffers", "images"}) {
      for (const Json& definition : getJsonElements(document.json(), {list})) {
        fs::path file = findUriFile(getString(definition, "uri"), asset);
        if (!file.empty()) files.push_back(std::move(file));
      }
    }
  } catch (const InputError&) {
    files.clear();  // the check reports the error
  }
  return files;
}

bool isInsideDirectory(const fs::path& file, const fs::path& directory) {
  std::error_code error;
  const fs::path realDirectory =
      fs::weakly_canonical(fs::absolute(directory.empty() ? "." : directory), error);
  const fs::path realFile = fs::weakly_canonical(fs::absolute(file), error);
  // A path that cannot be resolved cannot be opened either, and opening it gives the better message.
  if (error) return true;
  const fs::path relative = realFile.lexically_relative(realDirectory);
  return !relative.empty() && *relative.begin() != "..";
}

bool isDataUri(std::string_view uri) {
  return uri.starts_with("data:");
}

std::string decodeDataUri(std::string_view uri, const std::string& pointer) {
  constexpr std::string_view kMarker = ";base64,";
  const std::size_t marker = uri.find(kMarker);
  if (marker != std::string_view::npos) {
    const std::string text(uri.substr(marker + kMarker.size()));  // the decoder requires aligned input
    std::string bytes(modp_b64_decode_len(text.size()), '\0');
    const std::size_t length = modp_b64_decode(bytes.data(), text.data(), text.size());
    if (length <= bytes.size()) {
      bytes.resize(length);
      return bytes;
    }
  }
  throw InputError("an embedded buffer is not valid base64", "export the file again", pointer);
}

std::string encodeDataUri(std::string_view bytes) {
  return "data:application/octet-stream;base64," + modp::b64_encode(bytes.data(), bytes.size());
}

std::string encodeUri(const fs::path& relative) {
  const std::string name = relative.generic_string();
  std::string uri(3 * name.size() + sizeof "file://", '\0');
  uriUnixFilenameToUriStringA(name.c_str(), uri.data());
  uri.resize(uri.find('\0'));
  return uri;
}

fs::path resolveUri(std::string_view uri, const fs::path& asset, bool allowOutside,
                    const std::string& pointer) {
  const bool onDrive = uri.find(':') == 1 && !fs::path(uri).is_absolute();
  if (onDrive || uri.contains("://")) {
    throw InputError(
        fmt::format("the buffer `{}` is {}", uri,
                    onDrive ? "a path on a Windows drive" : "a URL, and nothing is ever fetched"),
        "put the buffer beside the asset and name it by a relative path, or export as .glb", pointer);
  }
  std::string name(uri);
  name.resize(uriUnescapeInPlaceA(name.data()) - name.data());
  std::ranges::replace(name, '\\', '/');
  fs::path file = asset.parent_path() / name;
  if (name.contains('\0') || name.empty()) {
    throw InputError(fmt::format("the buffer `{}` is not a valid file name", uri), "export the file again",
                     pointer);
  }
  if (!allowOutside && !isInsideDirectory(file, asset.parent_path())) {
    throw InputError(fmt::format("the buffer `{}` is outside the asset's directory", name),
                     "if you trust the file, add `--allow-outside-files`", pointer);
  }
  return file;
}

}  // namespace morphlint
