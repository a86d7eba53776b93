#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "app/html_report/scene_data.hpp"
#include "base/results.hpp"
#include "base/system.hpp"
#include "check/check.hpp"

namespace morphlint {

/// A file's priority under the page's size limit: errors first, then warnings, each in input order.
struct SceneRank {
  SceneRank(const FileResult& result, std::size_t input) : file(input) {
    for (const Diagnostic& diagnostic : result.diagnostics)
      severityRank =
          std::min(severityRank, static_cast<int>(Severity::Error) - static_cast<int>(diagnostic.severity));
  }
  bool operator<(const SceneRank& other) const {
    return std::tie(severityRank, file) < std::tie(other.severityRank, other.file);
  }

  int severityRank = 3;
  std::size_t file;
};

/// Retains the strings of lowest `Rank` that fit in `maxBytes`. Thread-safe; the contents do not depend on
/// insertion order.
template <typename Rank>
class RankedStore {
 public:
  explicit RankedStore(std::uint64_t maxBytes) : maxBytes_(maxBytes) {}

  /// False if a string of `rank` would be discarded, so that the caller can skip producing it.
  [[nodiscard]] bool canAccept(const Rank& rank) const {
    const std::scoped_lock lock(mutex_);
    return !firstDropped_ || rank < *firstDropped_;
  }

  void insert(const Rank& rank, std::string data) {
    const std::scoped_lock lock(mutex_);
    // A string larger than the limit must not evict those of lower priority.
    if (data.size() > maxBytes_ || (firstDropped_ && *firstDropped_ < rank)) return;
    bytes_ += data.size();
    retained_.emplace(rank, std::move(data));
    while (bytes_ > maxBytes_) {
      const auto last = retained_.extract(std::prev(retained_.end()));
      bytes_ -= last.mapped().size();
      firstDropped_ = last.key();
    }
  }

  void erase(const Rank& rank) {
    const std::scoped_lock lock(mutex_);
    if (const auto entry = retained_.extract(rank)) bytes_ -= entry.mapped().size();
  }

  /// Valid only after the last insertion.
  [[nodiscard]] auto& retained(this auto& self) { return self.retained_; }

 private:
  mutable std::mutex mutex_;
  std::uint64_t maxBytes_;
  std::uint64_t bytes_ = 0;
  std::map<Rank, std::string> retained_;
  std::optional<Rank> firstDropped_;
};

using SceneStore = RankedStore<SceneRank>;

/// A RankedStore of deduplicated images, each with the best rank of the scenes that use it.
class ImageStore {
 public:
  /// Retains twice `maxBytes`, so that smaller images can replace a large one that does not fit.
  explicit ImageStore(std::uint64_t maxBytes) : maxBytes_(maxBytes), store_(2 * maxBytes) {}

  void insert(const SceneRank& rank, EncodedImages images) {
    const std::scoped_lock lock(mutex_);
    for (auto& [name, data] : images) {
      const auto [best, isNew] = bestRanks_.try_emplace(name, rank);
      if (!isNew && !(rank < best->second)) continue;
      store_.erase({std::exchange(best->second, rank), name});
      if (data.size() <= maxBytes_) store_.insert({rank, name}, std::move(data));
    }
  }

  /// Moves out the `requested` images that fit in `availableBytes`, by rank. Call once, after all insertions.
  EncodedImages take(const std::set<std::string>& requested, std::uint64_t availableBytes) {
    EncodedImages selected;
    for (auto& [key, data] : store_.retained()) {
      if (!requested.contains(key.second) || data.size() > availableBytes) continue;
      availableBytes -= data.size();
      selected.emplace(key.second, std::move(data));
    }
    return selected;
  }

 private:
  std::mutex mutex_;
  std::uint64_t maxBytes_;
  RankedStore<std::pair<SceneRank, std::string>> store_;
  std::map<std::string, SceneRank> bestRanks_;
};

/// Whether a file is a page that `ReportPage` wrote.
bool isReportPage(const std::filesystem::path& path);

/// Writes the self-contained HTML report: the viewer, all diagnostics, and the models and then the textures
/// that fit in `maxSceneBytes`.
class ReportPage {
 public:
  ReportPage(std::filesystem::path destination, std::size_t fileCount, std::uint64_t maxSceneBytes);

  /// Adds a file's model if it fits. Thread-safe, and independent of call order.
  void addScene(std::size_t index, const Input& input, const CheckedFile& file, const CheckOptions& options);
  /// Adds a file's diagnostics. Call it for each file, in index order.
  void addResult(const FileResult& result);
  /// Writes the scenes and images, and moves the page to its destination atomically.
  void finish(Overwrite overwrite);

  /// The number of files that have no 3D view because of the size limit.
  [[nodiscard]] std::size_t omittedSceneCount() const { return fileCount_ - scenes_.retained().size(); }
  /// Whether the finished page omits a texture because of the size limit.
  [[nodiscard]] bool hasOmittedImages() const { return hasOmittedImages_; }

 private:
  StagedFile output_;
  std::uint64_t maxSceneBytes_;
  SceneStore scenes_;
  ImageStore images_;
  std::vector<std::set<std::string>> imagesByFile_;
  bool hasOmittedImages_ = false;
  std::size_t fileCount_ = 0;
  std::set<std::string_view> rules_;
};

}  // namespace morphlint
