#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <string_view>

#include "edit/transaction/edit_result.hpp"

namespace morphlint::slim {

/// The size of `bytes` after gzip at its default level, to within a few header bytes.
std::uint64_t computeGzipSize(std::string_view bytes);

/// Zero for a missing file.
FileCost measureFileCost(const std::filesystem::path& path);

/// Measures each file of a run once, since many assets may share one large texture. Thread-safe.
class FileCostCache {
 public:
  /// The costs of `asset` and of its buffers and images, by real path. They must not change during the run.
  std::map<std::filesystem::path, FileCost> measureAsset(const std::filesystem::path& asset,
                                                         const LoadOptions& load);

 private:
  std::mutex mutex_;
  std::map<std::filesystem::path, FileCost> costs_;
};

}  // namespace morphlint::slim
