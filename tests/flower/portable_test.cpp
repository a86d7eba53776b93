#include "flower/deterministic_math.hpp"

#include <doctest/doctest.h>

#include <numbers>

#include "flower/color.hpp"

namespace morphlint::flower {
namespace {

TEST_CASE("flower: the random numbers are SplitMix64's") {
  Random random(0);
  CHECK(random.next() == 0xE220A8397B1DCDAF);
  CHECK(random.next() == 0x6E789E6AA1B965F4);
}

TEST_CASE("flower: sine and cosine agree with the standard library") {
  for (int step = -1000; step <= 1000; ++step) {
    const double revolutions = step / 360.0;
    REQUIRE(std::abs(sine(revolutions) - std::sin(2 * std::numbers::pi * revolutions)) < 1e-14);
    REQUIRE(std::abs(cosine(revolutions) - std::cos(2 * std::numbers::pi * revolutions)) < 1e-14);
  }
}

TEST_CASE("flower: colours are stored linear") {
  for (std::uint32_t red = 0; red < 256; ++red) {
    const double encoded = red / 255.0;
    const double linear = encoded <= 0.04045 ? encoded / 12.92 : std::pow((encoded + 0.055) / 1.055, 2.4);
    REQUIRE(std::abs(toLinearColor(unpackColor(red << 16)).x - linear) < 1e-7);
  }
}

}  // namespace
}  // namespace morphlint::flower
