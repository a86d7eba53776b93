#pragma once

#include <string>

#include "flower/recipe.hpp"

namespace morphlint::flower {

inline constexpr std::size_t kMaxCandidates = 200;

/// Whether the build embedded the WebAssembly generator. Without it, the studio only writes recipes.
bool hasStudioPreview();

/// Renders the studio as one HTML file, with `count` candidate whorls generated from `seed`.
std::string renderStudioPage(std::uint64_t seed, std::size_t count, const BoxSize& size = {});

}  // namespace morphlint::flower
