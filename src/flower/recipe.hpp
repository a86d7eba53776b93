#pragma once

#include <optional>
#include <string_view>

#include "flower/color.hpp"
#include "flower/deterministic_math.hpp"

namespace morphlint::flower {

inline constexpr int kRecipeVersion = 1;

// The valid ranges of a recipe's values.
inline constexpr Interval kResolutions{1, 4};
inline constexpr Interval kShades{0, 1};
inline constexpr Interval kPetalCounts{3, 32};
inline constexpr Interval kRingCounts{2, 8};
inline constexpr Interval kScales{0.1, 2};
inline constexpr Interval kRotationAngles{-360, 360};
inline constexpr Interval kCups{0, 0.9};
inline constexpr Interval kLifts{0, 1};
inline constexpr Interval kCoreSizes{0.02, 0.6};
inline constexpr std::size_t kMaxWhorls = 12;
inline constexpr std::uint64_t kMaxQuads = 500'000;

/// The parameters that determine a whorl's cage and surface.
struct WhorlShape {
  std::uint32_t seed = 0;
  Index petals = 5;
  Index rings = 4;
};

struct WhorlRecipe {
  WhorlShape shape;
  double scale = 1;
  double rotationDegrees = 0;                     // around the flower's axis
  double cup = 0;                                 // from 0 (open) to 1 (closed)
  double lift = 0;                                // added slope: height per unit of radius
  Gradient colors{0xFFF3C4, 0xF9B4CB, 0xE8508D};  // from base to tip
};

enum class CoreShape { Dome, Disc, Stamens };
inline constexpr std::array<std::string_view, 3> kCoreShapeNames{"dome", "disc", "stamens"};

struct CoreRecipe {
  CoreShape shape = CoreShape::Dome;
  double size = 0.18;                   // its radius, where a whorl of scale 1 has a radius of about 1
  Gradient colors{0xB8A31E, 0xFFC928};  // from the middle outwards
};

/// The parameters of one flower. A whorl is one ring of petals.
struct Recipe {
  int resolution = 2;
  double shade = 1;                 // strength of the baked occlusion, from 0 to 1
  std::vector<WhorlRecipe> whorls;  // outermost first
  CoreRecipe core;

  /// The scale of the largest whorl.
  [[nodiscard]] double maxScale() const {
    return whorls.empty() ? 0 : std::ranges::max_element(whorls, {}, &WhorlRecipe::scale)->scale;
  }
};

/// Keeps the numbers in generated recipes readable.
inline double roundToTwoDecimals(double value) {
  return std::floor(value * 100 + 0.5) / 100;
}

/// Parses TOML. Throws an InputError that names `fileName` and the line.
Recipe parseRecipe(std::string_view text, const std::string& fileName);
std::string formatRecipe(const Recipe& recipe);

/// A named set of matching gradients.
struct Palette {
  std::string_view name;
  Gradient outer, inner;  // the whorls between are interpolated
  Gradient core;
};

const std::vector<Palette>& getPalettes();

/// The cage's dimensions. Unset members are chosen at random.
struct BoxSize {
  std::optional<Index> petals, rings;
};

/// At most six digits, so that a user can copy it between recipes.
inline std::uint32_t generateWhorlSeed(Random& random) {
  return random.generateInteger(1, 999'999);
}

/// Generates a recipe from a preset and a palette that `seed` selects.
Recipe composeRecipe(std::uint64_t seed, const BoxSize& size = {});

}  // namespace morphlint::flower
