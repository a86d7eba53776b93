#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "base/ranges.hpp"
#include "base/text_format.hpp"
#include "rules/registry.hpp"

namespace morphlint {

template <typename... Arguments>
void addNote(Diagnostic& diagnostic, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  diagnostic.notes.push_back(fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename Item>
void appendUnique(std::vector<Item>& items, const Item& item) {
  if (!std::ranges::contains(items, item)) items.push_back(item);
}

/// Like `formatList`, with each name in backticks.
inline std::string formatQuotedList(std::span<const std::string> names, std::size_t maxItems = 3) {
  return formatList(mapToVector(names, [](const std::string& name) { return '`' + name + '`'; }), maxItems);
}

/// Whether a POSITION accessor of `target` is sparse and also has a `bufferView`, so that it stores more than
/// its rows.
inline bool isSparseOverView(const Mesh& mesh, std::size_t target) {
  return std::ranges::any_of(mesh.blocks, [&](const VertexBlock& block) {
    const auto accessor = block.getTarget(target).find(kPosition);
    if (accessor == block.getTarget(target).end()) return false;
    const AccessorInfo& info = accessor->second;
    const std::size_t paddedRowBytes = (info.width * getComponentSize(info.component) + 3) / 4 * 4;
    return info.storage == Storage::Dense && info.storedBytes > info.count * paddedRowBytes;
  });
}

/// Records the measures `degrees` and `axis`, unless `orthogonal` is a reflection.
void recordRotation(const Mat3& orthogonal, Diagnostic& diagnostic);
/// Formats a matrix as "rotated 90° about X" or "mirrored along Z". Empty for the identity.
std::string formatOrthogonalTransform(const Mat3& orthogonal);

}  // namespace morphlint
