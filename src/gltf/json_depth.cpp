#include "gltf/json_depth.hpp"

#include <cstdint>

namespace morphlint {
namespace {

/// The end of the string that opens at `offset`. Uses `find`, since data URIs are most of a file.
std::size_t findClosingQuote(std::string_view text, std::size_t offset) {
  while ((offset = text.find('"', offset + 1)) != std::string_view::npos) {
    const std::size_t backslashes = offset - 1 - text.find_last_not_of('\\', offset - 1);
    if (backslashes % 2 == 0) return offset;
  }
  return text.size();
}

}  // namespace

void enforceJsonDepth(std::string_view text, const Limits& limits) {
  std::uint64_t depth = 0;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    const char character = text[offset];
    if (character == '"') {
      offset = findClosingQuote(text, offset);
    } else if (character == '[' || character == '{') {
      enforceLimit(limits, kJsonDepth, ++depth);
    } else if ((character == ']' || character == '}') && depth > 0) {
      --depth;
    }
  }
}

}  // namespace morphlint
