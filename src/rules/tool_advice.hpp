#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "base/asset.hpp"
#include "base/name_parser.hpp"

// Advice that applies to one exporter only. `Asset::generator` selects text, and never a rule or a severity.

namespace morphlint {

/// `tool` is in lower case.
inline bool isWrittenBy(const Asset& asset, std::string_view tool) {
  return toLowerCase(asset.generator).contains(tool);
}

/// " (Blender: Object > Apply)" if Blender wrote `asset`, and otherwise an empty string.
inline std::string formatBlenderHint(const Asset& asset, std::string_view steps) {
  return isWrittenBy(asset, "blender") ? fmt::format(" (Blender: {})", steps) : "";
}

}  // namespace morphlint
