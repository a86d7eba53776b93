#pragma once

#include <string_view>

#include "base/limits.hpp"

namespace morphlint {

/// Deep nesting overflows the stack of recursive traversals. The parser has no depth limit, and would first
/// allocate about 80 bytes per bracket.
void enforceJsonDepth(std::string_view text, const Limits& limits);

}  // namespace morphlint
