#include "studio/page.hpp"

#include <fmt/format.h>

#include "flower/plant.hpp"
#include "gltf/load.hpp"
#include "studio/requests.hpp"

namespace morphlint {
extern const std::string_view kStudioHtml, kFlowerGenerator;
}

namespace morphlint::flower {
namespace {

using nlohmann::json;

json serializeStudioSettings() {
  const auto serializeInterval = [](const Interval& interval) {
    return json{{"min", interval.low}, {"max", interval.high}};
  };
  json settings = {{"version", kRecipeVersion},
                   {"maxWhorls", kMaxWhorls},
                   {"coreShapes", kCoreShapeNames},
                   {"ranges",
                    {{"scale", serializeInterval(kScales)},
                     {"turn", serializeInterval(kRotationAngles)},
                     {"cup", serializeInterval(kCups)},
                     {"lift", serializeInterval(kLifts)},
                     {"shade", serializeInterval(kShades)},
                     {"size", serializeInterval(kCoreSizes)},
                     {"resolution", serializeInterval(kResolutions)}}}};
  for (const Palette& palette : getPalettes()) {
    settings["palettes"].push_back({{"name", palette.name},
                                    {"outer", formatHexColors(palette.outer)},
                                    {"inner", formatHexColors(palette.inner)},
                                    {"core", formatHexColors(palette.core)}});
  }
  return settings;
}

}  // namespace

bool hasStudioPreview() {
  return !kFlowerGenerator.empty();
}

std::string renderStudioPage(std::uint64_t seed, std::size_t count, const BoxSize& size) {
  json settings = serializeStudioSettings();
  settings["draw"]["seed"] = seed;
  if (size.petals) settings["draw"]["petals"] = *size.petals;
  if (size.rings) settings["draw"]["rings"] = *size.rings;
  for (const json& shape : generateCandidates(seed, count, size)) {
    settings["candidates"].push_back(
        {{"shape", shape}, {"sample", encodeDataUri(buildSampleGlb(deserializeShape(shape)))}});
  }
  return fmt::format(
      "{}<script type=\"application/json\" id=\"settings\">{}</script>\n"
      "<script type=\"text/plain\" id=\"generator\">{}</script>\n",
      kStudioHtml, settings.dump(), kFlowerGenerator);
}

}  // namespace morphlint::flower
