#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "flower/recipe.hpp"

namespace morphlint::flower {

/// The first `count` whorl shapes of `seed`. The result for a smaller `count` is a prefix.
nlohmann::json generateCandidates(std::uint64_t seed, std::size_t count, const BoxSize& size);
WhorlShape deserializeShape(const nlohmann::json& shape);

struct StudioResponse {
  std::string json;
  std::string glb;
};

/// Executes one JSON request of the studio page; web/flower/generator.js lists them. On failure the response
/// has `error` and `help`.
StudioResponse handleStudioRequest(std::string_view request);

}  // namespace morphlint::flower
