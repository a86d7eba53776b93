#include "flower/recipe.hpp"

#include <charconv>

#include "base/toml_file.hpp"
#include "flower/whorl.hpp"

namespace morphlint::flower {
namespace {

constexpr Interval kSeeds{0, std::numeric_limits<std::uint32_t>::max()};
constexpr std::size_t kMaxColors = 8;

/// Leaves `output` unchanged if `key` is absent, as does `readColors`.
template <typename Number>
void readNumber(const toml::table& table, std::string_view key, const Interval& allowed, Number& output) {
  const toml::node* node = table.get(key);
  if (node == nullptr) return;
  constexpr bool kIsInteger = std::is_integral_v<Number>;
  const double value = readTomlNumber(*node, fmt::format("`{}`", key));
  if (!allowed.contains(value) || (kIsInteger && value != std::floor(value))) {
    failAt(node->source(), fmt::format("`{}` is {}, and must be a {}number from {} to {}", key, value,
                                       kIsInteger ? "whole " : "", allowed.low, allowed.high));
  }
  output = static_cast<Number>(value);
}

std::uint32_t readColor(const toml::node& node) {
  const std::string text = readTomlString(node, "a colour");
  const char* end = text.data() + text.size();
  std::uint32_t rgb = 0;
  if (text.size() != 7 || text[0] != '#' || std::from_chars(text.data() + 1, end, rgb, 16).ptr != end) {
    failAt(node.source(), fmt::format("`{}` is not a colour", text),
           "write `#` and six hex digits, like \"#ff8800\"");
  }
  return rgb;
}

void readColors(const toml::table& table, Gradient& output) {
  if (!table.contains("colors")) return;
  const auto colors = readTomlArray(table, "colors");
  if (colors.empty() || colors.size() > kMaxColors)
    failAt(table.get("colors")->source(), fmt::format("`colors` must list 1 to {} colours", kMaxColors));
  output = mapToVector(colors, [](const toml::node* color) { return readColor(*color); });
}

WhorlRecipe readWhorl(const toml::node& node) {
  const toml::table& table = requireTomlTable(
      node, "a whorl", {"seed", "petals", "rings", "scale", "turn", "cup", "lift", "colors"});
  WhorlRecipe whorl;
  readNumber(table, "seed", kSeeds, whorl.shape.seed);
  readNumber(table, "petals", kPetalCounts, whorl.shape.petals);
  readNumber(table, "rings", kRingCounts, whorl.shape.rings);
  readNumber(table, "scale", kScales, whorl.scale);
  readNumber(table, "turn", kRotationAngles, whorl.rotationDegrees);
  readNumber(table, "cup", kCups, whorl.cup);
  readNumber(table, "lift", kLifts, whorl.lift);
  readColors(table, whorl.colors);
  return whorl;
}

std::vector<WhorlRecipe> readWhorls(const toml::table& root) {
  const auto nodes = readTomlArray(root, "whorl");
  if (nodes.empty()) {
    failAt(root.source(), "the recipe has no `[[whorl]]`",
           "`morphlint flower --print-recipe` prints a recipe to start from");
  }
  if (nodes.size() > kMaxWhorls) {
    failAt(nodes[kMaxWhorls]->source(),
           fmt::format("the recipe has {} whorls, and the limit is {}", nodes.size(), kMaxWhorls));
  }
  return mapToVector(nodes, [](const toml::node* node) { return readWhorl(*node); });
}

CoreRecipe readCore(const toml::node& node) {
  const toml::table& table = requireTomlTable(node, "the core", {"shape", "size", "colors"});
  CoreRecipe core;
  if (const toml::node* shape = table.get("shape")) {
    const std::vector<std::string> names(kCoreShapeNames.begin(), kCoreShapeNames.end());
    const auto chosen = std::ranges::find(names, readTomlChoice(*shape, "a shape of core", names));
    core.shape = static_cast<CoreShape>(chosen - names.begin());
  }
  readNumber(table, "size", kCoreSizes, core.size);
  readColors(table, core.colors);
  return core;
}

std::string formatColorsLine(const Gradient& colors) {
  return fmt::format("colors = [\"{}\"]\n", fmt::join(formatHexColors(colors), "\", \""));
}

/// Parameter ranges that imitate one garden flower.
struct FlowerPreset {
  Interval petals, whorls;
  Interval bluntness, width, notch;  // accepted ranges; `notch` is r1 / r0
  double innerScale;
  Interval cup;         // of the outermost and the innermost whorl
  double rotationStep;  // from one whorl to the next, in petals
  CoreShape core;
  double coreSize;
};

using enum CoreShape;

// clang-format off
constexpr auto kFlowerPresets = std::to_array<FlowerPreset>({
    // petals  whorls  bluntness     width         notch        inner cup           turn  core     size
    // Water lily
    {{7, 8},   {4, 4}, {0.48, 0.6},  {0.88, 1},    {0.1, 0.25}, 0.72, {0.02, 0.48}, 0.5,  Stamens, 0.21},
    // Camellia
    {{5, 5},   {6, 6}, {0.84, 0.96}, {0.88, 1},    {0.2, 0.4},  0.44, {0.02, 0.68}, 0.38, Stamens, 0.12},
    // Daisy
    {{13, 17}, {2, 3}, {0.72, 0.92}, {0.72, 0.9},  {0.1, 0.25}, 0.94, {0, 0.12},    0.5,  Disc,    0.25},
    // Dahlia
    {{9, 11},  {6, 6}, {0.5, 0.68},  {0.88, 1},    {0.2, 0.4},  0.38, {0, 0.52},    0.5,  Dome,    0.11},
    // Anemone
    {{5, 6},   {2, 2}, {0.82, 0.96}, {0.88, 1},    {0.1, 0.25}, 0.96, {0.04, 0.24}, 0.5,  Stamens, 0.28},
    // Peony
    {{6, 7},   {4, 4}, {0.85, 1},    {0.8, 0.92},  {0.1, 0.3},  0.7,  {0.04, 0.5},  0.42, Stamens, 0.22},
    // Clematis
    {{5, 6},   {2, 2}, {0.42, 0.52}, {0.7, 0.85},  {0.1, 0.2},  0.98, {0, 0.17},    0.5,  Stamens, 0.3},
    // Aster
    {{18, 22}, {3, 4}, {0.55, 0.75}, {0.65, 0.85}, {0.1, 0.2},  0.72, {0, 0.26},    0.45, Dome,    0.2},
});
// clang-format on

int sampleInteger(const Interval& interval, Random& random) {
  return random.generateInteger(static_cast<int>(interval.low), static_cast<int>(interval.high));
}

/// Rejection-samples seeds until the shape is within the ranges of `preset`.
WhorlShape pickShape(const FlowerPreset& preset, const BoxSize& size, Random& random) {
  WhorlShape shape{.petals = size.petals.value_or(sampleInteger(preset.petals, random))};
  shape.rings = size.rings.value_or(3);
  while (true) {
    shape.seed = generateWhorlSeed(random);
    const auto [cage, outline] = generateWhorlControls(shape);
    const double notch = cage.levels[1].distance / cage.levels[0].distance;
    if (preset.bluntness.contains(outline.bluntness) && preset.width.contains(outline.width) &&
        preset.notch.contains(notch))
      return shape;
  }
}

Gradient interpolatePalette(const Palette& palette, double layerFraction) {
  Gradient colors;
  for (std::size_t stop = 0; stop < palette.outer.size(); ++stop) {
    const Color color =
        glm::mix(unpackColor(palette.outer[stop]), unpackColor(palette.inner[stop]), layerFraction);
    const glm::uvec3 bytes(color * 255.0 + 0.5);
    colors.push_back(bytes.x << 16 | bytes.y << 8 | bytes.z);
  }
  return colors;
}

}  // namespace

Recipe parseRecipe(std::string_view text, const std::string& fileName) {
  const toml::table root = parseToml(text, fileName);
  checkTomlVersion(root, "recipe", kRecipeVersion);
  requireTomlTable(root, "the recipe", {"version", "resolution", "shade", "whorl", "core"});
  Recipe recipe;
  readNumber(root, "resolution", kResolutions, recipe.resolution);
  readNumber(root, "shade", kShades, recipe.shade);
  recipe.whorls = readWhorls(root);
  if (const toml::node* core = root.get("core")) recipe.core = readCore(*core);
  return recipe;
}

std::string formatRecipe(const Recipe& recipe) {
  std::string text = fmt::format("version = {}\nresolution = {}\n", kRecipeVersion, recipe.resolution);
  // `shade` and `lift` are omitted at their defaults, since earlier versions reject them.
  if (recipe.shade < 1) text += fmt::format("shade = {}\n", recipe.shade);
  for (const WhorlRecipe& whorl : recipe.whorls) {
    text += fmt::format("\n[[whorl]]\nseed = {}\npetals = {}\nrings = {}\nscale = {}\nturn = {}\ncup = {}\n",
                        whorl.shape.seed, whorl.shape.petals, whorl.shape.rings, whorl.scale,
                        whorl.rotationDegrees, whorl.cup);
    if (whorl.lift > 0) text += fmt::format("lift = {}\n", whorl.lift);
    text += formatColorsLine(whorl.colors);
  }
  return text + fmt::format("\n[core]\nshape = \"{}\"\nsize = {}\n{}",
                            kCoreShapeNames[static_cast<std::size_t>(recipe.core.shape)], recipe.core.size,
                            formatColorsLine(recipe.core.colors));
}

const std::vector<Palette>& getPalettes() {
  static const std::vector<Palette> allPalettes{
      {"lotus", {0xFFF6D6, 0xFBC4D8, 0xE9548F}, {0xFFE9A0, 0xFFE4E6, 0xF78FB5}, {0xD9C23A, 0xFFC21F}},
      {"sunset", {0xA8123E, 0xF0503C, 0xFFB347}, {0xC21E3C, 0xFF7A3A, 0xFFD866}, {0x5A2412, 0xF2A21B}},
      {"snow", {0xDDE8A6, 0xFFFDF6, 0xFFFFFF}, {0xF6E27A, 0xFFF8E0, 0xFFFFFF}, {0xB9B326, 0xFFBE18}},
      {"violet", {0x3A1580, 0x8657DB, 0xD8C4FF}, {0x4A1A96, 0xA57DEB, 0xF1E6FF}, {0xE8D878, 0xFFD338}},
      {"crimson", {0x5E0618, 0xC4122F, 0xF0424E}, {0x74081C, 0xDC1F35, 0xFF6A5C}, {0xD99A1C, 0xFFD447}},
      {"sky", {0x2B3FB0, 0x6C9AF2, 0xC9DFFF}, {0x3A55C8, 0x9CC2FA, 0xF2F7FF}, {0x1F2358, 0xFFD75A}},
      {"peach", {0xF2734F, 0xFFB08C, 0xFFE6D2}, {0xF58A3C, 0xFFA070, 0xFFCBA6}, {0xC98A1E, 0xFFD65A}},
      {"gold", {0xD9590B, 0xFFB812, 0xFFDF4F}, {0xB8360A, 0xFF9A10, 0xFFD030}, {0x3A1D0E, 0x8A4A14}},
      {"magenta", {0x6E0A48, 0xD62C8A, 0xFFB8DC}, {0x82094C, 0xC21A74, 0xF77DBB}, {0xC7961C, 0xFFDB4D}},
      {"blush", {0xD63A72, 0xFFB8CE, 0xFFE9EE}, {0xC92460, 0xFF9DBB, 0xFFDCE6}, {0xBFC455, 0xFFD04A}},
      {"ember", {0xFFE9A8, 0xFFF3D9, 0xE8384F}, {0xFFCB3D, 0xFFE7A3, 0xF2544B}, {0xA6A22A, 0xFFB61E}},
      {"lilac", {0xFFF7DC, 0xE6C9F5, 0xA763D6}, {0xFFF0A8, 0xF8EBFB, 0xCB98EA}, {0x4A2266, 0xFFCF40}},
  };
  return allPalettes;
}

Recipe composeRecipe(std::uint64_t seed, const BoxSize& size) {
  Random random(seed);
  const FlowerPreset& preset = random.pick(kFlowerPresets);
  const Palette& palette = random.pick(getPalettes());
  // All whorls have the same shape, so that each nests in the previous one without intersecting it.
  const WhorlShape shape = pickShape(preset, size, random);
  const int layers = sampleInteger(preset.whorls, random);

  // Broad petals need more subdivision to look round.
  Recipe recipe{.resolution = shape.petals <= 8 ? 3 : 2};
  for (int layer = 0; layer < layers; ++layer) {
    const double layerFraction = static_cast<double>(layer) / (layers - 1);
    const double degrees =
        (layer * preset.rotationStep + random.generateReal(-0.04, 0.04)) * 360 / shape.petals;
    recipe.whorls.push_back(
        {.shape = shape,
         .scale = roundToTwoDecimals(glm::mix(1.0, preset.innerScale, layerFraction)),
         .rotationDegrees = std::floor(degrees + 0.5),
         .cup = roundToTwoDecimals(glm::mix(preset.cup.low, preset.cup.high, layerFraction)),
         .colors = interpolatePalette(palette, layerFraction)});
  }
  recipe.core = {preset.core, roundToTwoDecimals(preset.coreSize * random.generateReal(0.9, 1.1)),
                 palette.core};
  return recipe;
}

}  // namespace morphlint::flower
