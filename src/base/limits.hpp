#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "base/error.hpp"
#include "base/text_format.hpp"

namespace morphlint {

/// Resource limits for one file. `--limit NAME=VALUE` overrides each.
struct Limits {
  std::uint64_t fileBytes = 8'000'000'000;
  std::uint64_t jsonBytes = 1'000'000'000;
  std::uint64_t jsonDepth = 200;
  std::uint64_t decodedBytes = 2'000'000'000;
  std::uint64_t vertices = 20'000'000;
  std::uint64_t targets = 20'000;
  std::uint64_t vertexTargets = 1'000'000'000;
  std::uint64_t nodeDepth = 2'000;
  std::uint64_t vertexKeys = 10'000'000'000;
  std::uint64_t fan = 10'000;
  std::uint64_t pairs = 50'000;
};

/// One member of `Limits`, with its command-line name and its description in messages.
struct Limit {
  std::string_view name;
  std::string_view description;
  std::uint64_t Limits::* value;
};

inline constexpr Limit kFileBytes{"file-bytes", "bytes in one file", &Limits::fileBytes};
inline constexpr Limit kJsonBytes{"json-bytes", "bytes of JSON", &Limits::jsonBytes};
inline constexpr Limit kJsonDepth{"json-depth", "levels of JSON nesting", &Limits::jsonDepth};
inline constexpr Limit kDecodedBytes{"decoded-bytes", "bytes of decoded data", &Limits::decodedBytes};
inline constexpr Limit kVertices{"vertices", "vertices in one mesh", &Limits::vertices};
inline constexpr Limit kTargets{"targets", "targets in one mesh", &Limits::targets};
inline constexpr Limit kVertexTargets{"vertex-targets", "vertices × targets", &Limits::vertexTargets};
inline constexpr Limit kNodeDepth{"node-depth", "levels of nodes", &Limits::nodeDepth};
inline constexpr Limit kVertexKeys{"vertex-keys", "vertices × keyframes to bound", &Limits::vertexKeys};
inline constexpr Limit kFan{"fan", "triangles around one vertex to search", &Limits::fan};
inline constexpr Limit kPairs{"pairs", "pairs of targets to search", &Limits::pairs};
inline constexpr auto kAllLimits =
    std::to_array<Limit>({kFileBytes, kJsonBytes, kJsonDepth, kDecodedBytes, kVertices, kTargets,
                          kVertexTargets, kNodeDepth, kVertexKeys, kFan, kPairs});

/// Throws an InputError that names `limit` and how to raise it, if `requested` exceeds it.
inline void enforceLimit(const Limits& limits, const Limit& limit, std::uint64_t requested,
                         std::string_view pointer = {}) {
  const std::uint64_t allowed = limits.*limit.value;
  if (requested <= allowed) return;
  throw InputError(
      fmt::format("the file is past the limit of {} {}", formatInteger(allowed), limit.description),
      fmt::format("if you trust the file, raise the limit: `--limit {}={}`", limit.name,
                  std::max(requested, 2 * allowed)),
      std::string(pointer));
}

}  // namespace morphlint
