#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gltf/patch/patch.hpp"

namespace morphlint {

using ByteSink = std::function<void(std::string_view)>;

/// The bytes of one buffer, as runs of the original's buffers and of new data.
struct BufferPlan {
  struct Segment {
    std::uint64_t outputOffset = 0;
    std::shared_ptr<const std::string> added;  // if null, `buffer` and `range` give the source
    std::size_t buffer = 0;
    ByteRange range;
  };
  std::vector<Segment> segments;
  std::uint64_t length = 0;
  bool changed = false;      // gains or loses a view, so it is laid out anew; if false, it is copied whole
  bool placeholder = false;  // a meshopt fallback buffer, which has a length but no stored bytes
};

/// A patch made ready to write: pruned, renumbered, and laid out in its buffers.
class PatchWriter {
 public:
  enum class Buffers { Separate, Joined };
  /// `Joined` makes one buffer, the first, of all that hold bytes.
  PatchWriter(Patch patch, Buffers buffers);

  /// The URIs are the original's until the caller changes them. A joined or new buffer has none.
  [[nodiscard]] Json& json() { return patch_.json; }
  [[nodiscard]] const std::vector<BufferPlan>& buffers() const { return buffers_; }

  void writeBuffer(std::size_t buffer, const ByteSink& sink) const;
  [[nodiscard]] std::string serializeJson() const;
  /// The first buffer becomes the binary chunk if it has no URI.
  void writeGlb(const ByteSink& sink) const;

 private:
  void computeLayout(const std::set<std::size_t>& unusedViews, Buffers buffers);

  Patch patch_;
  std::vector<BufferPlan> buffers_;
};

/// Streams `range` of `file` to `sink` in chunks.
void copyRange(const InputFile& file, const ByteRange& range, const ByteSink& sink);

/// The text of `after`, made from `text`, which parses as `before`. What the two have in common keeps its
/// bytes: key order, spacing, escapes and the spelling of numbers.
std::string spliceJson(std::string_view text, const Json& before, const Json& after);

}  // namespace morphlint
