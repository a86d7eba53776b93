#include "app/run/file_details.hpp"

#include "check/pose_error.hpp"
#include "edit/transaction/edit_result.hpp"
#include "gltf/try_invoke.hpp"

namespace morphlint {
namespace {

namespace fs = std::filesystem;

/// The bytes of `asset` with its buffers and images. Unset if it is not a file.
std::optional<std::uint64_t> findAssetBytes(const fs::path& asset, const LoadOptions& load) {
  std::error_code error;
  if (!fs::is_regular_file(asset, error)) return std::nullopt;
  return computeSizeOnDisk(asset, load);
}

}  // namespace

void measureConversion(const FileSettings& settings, CheckedFile& file, FileDetails& details) {
  const LoadOptions& load = settings.checkOptions().loadOptions;
  const auto findBytes = [&](const fs::path& asset) {
    return tryInvoke([&] { return findAssetBytes(asset, load); }).value_or(std::nullopt);
  };
  details.bytes = findBytes(settings.input().path);
  details.referenceBytes = findBytes(settings.findReference().value_or(""));
  if (const Comparison* comparison = file.analysis ? file.analysis->getReferenceComparison() : nullptr)
    details.maxError = tryInvoke([&] { return measureMaxPoseError(*comparison); }).value_or(std::nullopt);
}

}  // namespace morphlint
