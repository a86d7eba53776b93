#include "studio/requests.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "flower/plant.hpp"

namespace morphlint::flower {
namespace {

using nlohmann::json;

constexpr auto kCommonPetalCounts =
    std::to_array<Index>({3, 4, 5, 5, 5, 6, 6, 7, 8, 8, 9, 10, 12, 14, 16, 20});

json serializeShape(const WhorlShape& shape) {
  return {{"seed", shape.seed}, {"petals", shape.petals}, {"rings", shape.rings}};
}

json serializeRecipe(const Recipe& recipe) {
  json whorls = json::array();
  for (const auto& [shape, scale, rotationDegrees, cup, lift, colors] : recipe.whorls) {
    whorls.push_back({{"shape", serializeShape(shape)},
                      {"scale", scale},
                      {"turn", rotationDegrees},
                      {"cup", cup},
                      {"lift", lift},
                      {"colors", formatHexColors(colors)}});
  }
  const json core = {{"shape", kCoreShapeNames[static_cast<std::size_t>(recipe.core.shape)]},
                     {"size", recipe.core.size},
                     {"colors", formatHexColors(recipe.core.colors)}};
  return {{"resolution", recipe.resolution}, {"shade", recipe.shade}, {"whorls", whorls}, {"core", core}};
}

/// Converts to TOML, so that one parser validates every recipe. These JSON values are also valid TOML.
Recipe deserializeRecipe(const json& recipe) {
  std::string text;
  const auto addTable = [&](std::string_view heading, const json& table) {
    text += heading;
    for (const auto& entry : table.items())
      text += fmt::format("{} = {}\n", entry.key(), entry.value().dump());
  };
  addTable(
      "",
      {{"version", kRecipeVersion}, {"resolution", recipe.at("resolution")}, {"shade", recipe.at("shade")}});
  for (json whorl : recipe.at("whorls")) {
    whorl.update(json(whorl.at("shape")));
    whorl.erase("shape");
    addTable("[[whorl]]\n", whorl);
  }
  addTable("[core]\n", recipe.at("core"));
  return parseRecipe(text, "the recipe");
}

json executeStudioAction(const json& request, std::string& glb) {
  const std::string action = request.at("action");
  if (action == "candidates") {
    BoxSize size;
    if (request.contains("petals")) size.petals = request.at("petals").get<Index>();
    if (request.contains("rings")) size.rings = request.at("rings").get<Index>();
    return {{"shapes", generateCandidates(request.at("seed"), request.at("count"), size)}};
  }
  if (action == "sample") {
    glb = buildSampleGlb(deserializeShape(request.at("shape")));
    return json::object();
  }
  if (action == "open") {
    const Recipe recipe = parseRecipe(request.at("text").get<std::string>(), request.at("name"));
    enforceQuadLimit(recipe);
    return {{"recipe", serializeRecipe(recipe)}};
  }
  Recipe recipe = deserializeRecipe(request.at("recipe"));
  if (action == "write") return {{"text", formatRecipe(recipe)}};
  if (action == "nest") {
    nestWhorls(recipe, request.at("firstLayer"));
    return {{"recipe", serializeRecipe(recipe)}};
  }
  if (action == "build") {
    glb = buildFlowerGlb(buildPlantMesh(recipe));
    return {{"cutting", findIntersectingWhorls(recipe)}};
  }
  throw InputError(fmt::format("the generator has no action `{}`", action));
}

}  // namespace

json generateCandidates(std::uint64_t seed, std::size_t count, const BoxSize& size) {
  Random random(seed);
  json shapes = json::array();
  while (shapes.size() < count) {
    shapes.push_back(serializeShape({.seed = generateWhorlSeed(random),
                                     .petals = size.petals.value_or(random.pick(kCommonPetalCounts)),
                                     .rings = size.rings.value_or(random.generateInteger(3, 5))}));
  }
  return shapes;
}

WhorlShape deserializeShape(const json& shape) {
  const WhorlShape parsed{shape.at("seed"), shape.at("petals"), shape.at("rings")};
  if (!kPetalCounts.contains(parsed.petals) || !kRingCounts.contains(parsed.rings)) {
    throw InputError(fmt::format("no whorl has {} petals and {} rings", parsed.petals, parsed.rings));
  }
  return parsed;
}

StudioResponse handleStudioRequest(std::string_view request) {
  std::string glb;
  json result;
  try {
    result = executeStudioAction(json::parse(request), glb);
  } catch (const InputError& error) {
    result = {{"error", error.what()}, {"help", error.help()}};
  } catch (const std::bad_alloc&) {
    result = {{"error", "there is not enough memory"}, {"help", "lower the resolution"}};
  } catch (const std::exception& error) {
    result = {{"error", error.what()}, {"help", ""}};
  }
  return {result.dump(-1, ' ', false, json::error_handler_t::replace), std::move(glb)};
}

}  // namespace morphlint::flower
