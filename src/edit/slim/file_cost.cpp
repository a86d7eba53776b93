#include "edit/slim/file_cost.hpp"

#include <zlib.h>

#include <algorithm>
#include <new>
#include <numeric>
#include <string>
#include <vector>

#include "base/parallel.hpp"
#include "base/system.hpp"

namespace morphlint::slim {
namespace {

/// Far larger than gzip's 32 KiB window, so compressing by chunk barely changes the total.
constexpr std::uint64_t kGzipChunkBytes = 1 << 20;

}  // namespace

std::uint64_t computeGzipSize(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::vector<Bytef> packed(size);
  if (compress(packed.data(), &size, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != Z_OK)
    throw std::bad_alloc();
  return size;
}

FileCost measureFileCost(const std::filesystem::path& path) {
  if (getFileStamp(path).size == 0) return {};  // an image may be missing
  const InputFile file(path);
  std::vector<std::uint64_t> sizes((file.size() + kGzipChunkBytes - 1) / kGzipChunkBytes);
  parallelFor(sizes.size(), [&](std::size_t chunk) {
    std::string bytes(std::min(kGzipChunkBytes, file.size() - chunk * kGzipChunkBytes), '\0');
    file.read(chunk * kGzipChunkBytes, bytes);
    sizes[chunk] = computeGzipSize(bytes);
  });
  return {file.size(), std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{0})};
}

std::map<std::filesystem::path, FileCost> FileCostCache::measureAsset(const std::filesystem::path& asset,
                                                                      const LoadOptions& load) {
  std::map<std::filesystem::path, FileCost> assetCosts;
  for (const std::filesystem::path& file : listAssetFiles(asset, load)) {
    std::unique_lock lock(mutex_);
    if (!costs_.contains(file)) {
      lock.unlock();
      const FileCost cost = measureFileCost(file);
      lock.lock();
      costs_.emplace(file, cost);
    }
    assetCosts.emplace(file, costs_.at(file));
  }
  return assetCosts;
}

}  // namespace morphlint::slim
