#include <bit>
#include <cstring>

#include "base/simd.hpp"
#include "gltf/accessor.hpp"
#include "gltf/document.hpp"

namespace morphlint {
namespace {

constexpr std::size_t kZeroTestBatch = 48;    // values tested for zero at once: whole rows at any width
constexpr std::size_t kMaxPendingRows = 256;  // rows buffered before they are appended
constexpr std::uint32_t kNonFiniteMagnitude = std::bit_cast<std::uint32_t>(INFINITY) << 1;

/// The offset of the first batch at or after `from` that contains a value other than ±0.
MORPHLINT_VECTORIZED std::size_t skipZeros(const float* values, std::size_t from, std::size_t size) {
  for (; from + kZeroTestBatch <= size; from += kZeroTestBatch) {
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < kZeroTestBatch; ++i) bits |= std::bit_cast<std::uint32_t>(values[from + i]);
    if (bits << 1 != 0) break;
  }
  return from;
}

/// The bits of the row's largest magnitude, shifted left by 1. They order like the values, with NaN last.
template <glm::length_t Width>
std::uint32_t getMaxMagnitudeBits(const float* row) {
  const auto getBits = [&](int column) {
    return column < Width ? std::bit_cast<std::uint32_t>(row[column]) << 1 : 0;
  };
  return std::max(std::max(getBits(0), getBits(1)), std::max(getBits(2), getBits(3)));
}

/// Appends the non-zero rows of one block's accessor, and computes its min and max in the same pass.
template <glm::length_t Width>
class RowCollector {
 public:
  RowCollector(const AccessorInfo& info, Index first, Index count, Deltas& output)
      : info_(info), first_(first), count_(count), divisor_(getNormalizationDivisor(info)), output_(output) {}

  void add(const AccessorReader::Run& run) {
    const std::size_t size = run.values.size();
    for (std::size_t offset = 0; (offset = skipZeros(run.values.data(), offset, size)) < size;
         offset += kZeroTestBatch) {
      addBatch(run, offset / Width, std::min(offset + kZeroTestBatch, size) / Width);
    }
  }

  ValueScan finish() {
    flushPending();
    if (nonZero_ + scan_.nonFinite < info_.count || nonZero_ == 0) expandRange(Float4{}, min_, max_);
    scan_.min = {min_[0], min_[1], min_[2], min_[3]};
    scan_.max = {max_[0], max_[1], max_[2], max_[3]};
    return scan_;
  }

 private:
  static void expandRange(Float4 value, Float4& min, Float4& max) {
    min = value < min ? value : min;
    max = value > max ? value : max;
  }

  void addBatch(const AccessorReader::Run& run, std::size_t begin, std::size_t end) {
    Float4 min = min_, max = max_;
    std::size_t pendingCount = pendingCount_, nonZero = 0;
    const Index* const rows = run.rows.empty() ? nullptr : run.rows.data();
    const Index firstRow = run.first, first = first_, count = count_;
    for (std::size_t entry = begin; entry < end; ++entry) {
      const float* stored = &run.values[entry * Width];
      const Index row = rows == nullptr ? firstRow + static_cast<Index>(entry) : rows[entry];
      const std::uint32_t largest = getMaxMagnitudeBits<Width>(stored);
      if (largest >= kNonFiniteMagnitude) [[unlikely]] {
        if (scan_.nonFinite++ == 0) scan_.firstNonFinite = row;
        continue;
      }
      expandRange(
          Float4{stored[0], Width > 1 ? stored[1] : 0, Width > 2 ? stored[2] : 0, Width > 3 ? stored[3] : 0},
          min, max);
      vertices_[pendingCount] = first + row;
      std::memcpy(&values_[pendingCount].x, stored, std::min(Width, 3) * sizeof(float));
      nonZero += largest != 0 ? 1 : 0;
      pendingCount += largest != 0 && row < count ? 1 : 0;
    }
    min_ = min;
    max_ = max;
    nonZero_ += nonZero;
    pendingCount_ = pendingCount;
    if (pendingCount_ + kZeroTestBatch > kMaxPendingRows) flushPending();
  }

  void flushPending() {
    const std::span values(values_.data(), pendingCount_);
    dequantizeValues(values, divisor_);
    output_.vertices.insert(output_.vertices.end(), vertices_.data(), vertices_.data() + pendingCount_);
    output_.values.append_range(values);
    pendingCount_ = 0;
  }

  const AccessorInfo& info_;
  const Index first_, count_;
  const float divisor_;
  Deltas& output_;
  std::array<Index, kMaxPendingRows> vertices_{};
  std::array<Vec3, kMaxPendingRows> values_{};
  std::size_t pendingCount_ = 0, nonZero_ = 0;
  Float4 min_ = Float4{} + INFINITY, max_ = Float4{} - INFINITY;
  ValueScan scan_;
};

struct BlockAccessor {
  std::size_t block, accessor;
  Index first, count;
};

template <glm::length_t Width>
ValueScan collectRows(const AccessorReader& reader, const BlockAccessor& part, Deltas& output) {
  RowCollector<Width> collector(reader.info(), part.first, part.count, output);
  try {
    reader.forEachRun([&](const AccessorReader::Run& run) { collector.add(run); });
  } catch (const FormatError& error) {
    return {.problem = error.what()};
  }
  return collector.finish();
}

class FileDeltaSource : public DeltaSource {
 public:
  FileDeltaSource(std::shared_ptr<OpenFile> file, const std::vector<VertexBlock>& blocks)
      : file_(std::move(file)) {
    for (std::size_t index = 0; index < blocks.size(); ++index) {
      const VertexBlock& block = blocks[index];
      targets_.resize(std::max(targets_.size(), block.targets.size()));
      for (std::size_t target = 0; target < block.targets.size(); ++target) {
        for (const auto& [attribute, info] : block.targets[target]) {
          if (info.readable)
            targets_[target][attribute].parts.push_back({index, info.index, block.first, block.count});
        }
      }
    }
    emptyDeltas_ = std::make_shared<Deltas>(Deltas{.scans = std::vector<ValueScan>(blocks.size())});
  }

  [[nodiscard]] std::shared_ptr<const Deltas> read(std::size_t target,
                                                   std::string_view attribute) const override {
    const DeltaAttribute* const field = findAttribute(target, attribute);
    if (field == nullptr) return emptyDeltas_;
    const std::scoped_lock lock(field->mutex);
    if (auto shared = field->decoded.lock()) return shared;

    // Nothing is evicted: rules scan the targets sequentially, so an LRU cache would never hit.
    std::shared_ptr<const Deltas> deltas = decodeAttribute(*field);
    field->decoded = deltas;
    const auto bytes = static_cast<std::int64_t>(deltas->size() * (sizeof(Index) + sizeof(Vec3)));
    const std::int64_t remainingBytes = file_->remainingCacheBytes -= bytes;
    if (remainingBytes >= 0) field->cached = deltas;
    return deltas;
  }

  [[nodiscard]] std::vector<Vec3> samplePositions(std::size_t target,
                                                  std::span<const Index> vertices) const override {
    const DeltaAttribute* const field = findAttribute(target, kPosition);
    if (field != nullptr && !field->isDecoded()) {
      if (auto values = readVertices(*field, vertices)) return *std::move(values);
    }
    return DeltaSource::samplePositions(target, vertices);
  }

 private:
  struct DeltaAttribute {
    std::vector<BlockAccessor> parts;
    mutable std::mutex mutex;
    mutable std::weak_ptr<const Deltas> decoded;   // valid while the cache or any caller holds the deltas
    mutable std::shared_ptr<const Deltas> cached;  // the cache's reference

    [[nodiscard]] bool isDecoded() const {
      const std::scoped_lock lock(mutex);
      return !decoded.expired();
    }
  };

  [[nodiscard]] const DeltaAttribute* findAttribute(std::size_t target, std::string_view attribute) const {
    if (target >= targets_.size()) return nullptr;
    const auto found = targets_[target].find(attribute);
    return found == targets_[target].end() ? nullptr : &found->second;
  }

  /// Reads only the rows of `vertices`. Empty if an accessor allows no random access, or is malformed.
  [[nodiscard]] std::optional<std::vector<Vec3>> readVertices(const DeltaAttribute& field,
                                                              std::span<const Index> vertices) const try {
    std::vector<Vec3> values(vertices.size());
    for (const BlockAccessor& part : field.parts) {
      const AccessorReader reader(file_->document, part.accessor);
      for (std::size_t index = 0; index < vertices.size(); ++index) {
        if (vertices[index] < part.first || vertices[index] >= part.first + part.count) continue;
        const std::optional<Vec3> row = reader.readRow(vertices[index] - part.first);
        if (!row) return std::nullopt;
        values[index] = *row;
      }
    }
    return values;
  } catch (const FormatError&) {
    return std::nullopt;
  }

  [[nodiscard]] std::shared_ptr<const Deltas> decodeAttribute(const DeltaAttribute& field) const {
    // Reusing one scratch buffer and copying it at its final size causes far fewer page faults.
    thread_local Deltas scratch;
    scratch = *emptyDeltas_;  // retains the capacity
    for (const BlockAccessor& part : field.parts) {
      constexpr std::array kByWidth{collectRows<1>, collectRows<2>, collectRows<3>, collectRows<4>};
      const AccessorReader reader(file_->document, part.accessor);
      scratch.scans[part.block] = kByWidth.at(reader.info().width - 1)(reader, part, scratch);
    }
    auto deltas = std::make_shared<Deltas>();
    reserveAndPrefault(deltas->vertices, scratch.size());
    reserveAndPrefault(deltas->values, scratch.size());
    *deltas = scratch;
    return deltas;
  }

  std::shared_ptr<OpenFile> file_;
  std::vector<std::map<std::string, DeltaAttribute, std::less<>>> targets_;
  std::shared_ptr<const Deltas> emptyDeltas_;
};

}  // namespace

std::shared_ptr<const DeltaSource> makeDeltaSource(std::shared_ptr<OpenFile> file,
                                                   const std::vector<VertexBlock>& blocks) {
  return std::make_shared<FileDeltaSource>(std::move(file), blocks);
}

}  // namespace morphlint
