#include "fbx/key_curve.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace morphlint::fbx {
namespace {

// The bits of `KeyAttrFlags`.
constexpr std::uint32_t kConstantKey = 0x2, kCubicKey = 0x8, kUserTangent = 0x400, kBrokenTangent = 0x800,
                        kClampedTangent = 0x4000, kWeightedStart = 0x1000000, kWeightedEnd = 0x2000000;
/// On a constant key: the segment has the next key's value.
constexpr std::uint32_t kConstantNext = 0x100;
/// Two tangent weights are packed into 16 bits each, in these units.
constexpr double kTangentWeightUnits = 9999;
/// In seconds.
constexpr double kStepDuration = 1e-5;
constexpr int kBisectionCount = 24;

std::uint32_t toBits(double number) {
  return std::abs(number) < 0x1p32 ? static_cast<std::uint32_t>(static_cast<std::int64_t>(number)) : 0;
}

double evaluateBezier(double a, double b, double c, double d, double t) {
  const double s = 1 - t;
  return s * s * (s * a + 3 * t * b) + t * t * (3 * s * c + t * d);
}

}  // namespace

double getTicksPerSecond(const Document& document) {
  constexpr double kClassicTicks = 46'186'158'000, kNewTicks = 141'120'000;
  constexpr std::int64_t kClassicDefinition = 127, kFirstHeaderWithDefinition = 1004;
  const Record& header = document.root().getChild("FBXHeaderExtension");
  const auto definition = header.getChild("OtherFlags").getChild("TCDefinition").findInteger();
  const bool isNew = header.getChild("FBXHeaderVersion").findInteger() >= kFirstHeaderWithDefinition &&
                     definition.value_or(kClassicDefinition) != kClassicDefinition;
  return isNew ? kNewTicks : kClassicTicks;
}

KeyCurve::KeyCurve(const Document& document, const Record& curve, double ticksPerSecond) {
  const std::vector<double> ticks = document.readArray(curve.getChild("KeyTime")),
                            values = document.readArray(curve.getChild("KeyValueFloat"));
  if (ticks.size() != values.size() ||
      !std::ranges::all_of(ticks, [](double tick) { return std::isfinite(tick); }))
    throw makeDamagedError("the key times of an animation curve do not match its values");
  document.budget().consume(ticks.size(), sizeof(Key));
  keys_.resize(ticks.size());
  for (std::size_t i = 0; i < keys_.size(); ++i) keys_[i] = {ticks[i] / ticksPerSecond, values[i]};
  readAttributes(document, curve);
  if (!std::ranges::is_sorted(keys_, {}, &Key::time)) std::ranges::stable_sort(keys_, {}, &Key::time);
  for (std::size_t i = 0; i + 1 < keys_.size(); ++i) {
    // The stored slopes of automatic tangents are zeros or other parameters.
    const auto isAutomatic = [](const Key& key) {
      return (key.flags & kCubicKey) != 0 && (key.flags & (kUserTangent | kBrokenTangent)) == 0;
    };
    if (isAutomatic(keys_[i])) keys_[i].startSlope = computeAutomaticSlope(i);
    if (isAutomatic(keys_[i + 1])) keys_[i].endSlope = computeAutomaticSlope(i + 1);
  }
}

// Attributes are run-length encoded. A key without any is linear.
void KeyCurve::readAttributes(const Document& document, const Record& curve) {
  const std::vector<double> flags = document.readArray(curve.getChild("KeyAttrFlags")),
                            runLengths = document.readArray(curve.getChild("KeyAttrRefCount")),
                            data = document.readArray(curve.getChild("KeyAttrDataFloat"));
  const auto readFloat = [&](std::size_t index) {
    const double stored = index < data.size() ? data[index] : 0;
    // ASCII files print the bits of these floats as integers, from FBX 7.2 on.
    const bool isBits = document.isAscii() && document.version() >= 7200 && stored == std::trunc(stored);
    const float number = isBits ? std::bit_cast<float>(toBits(stored)) : static_cast<float>(stored);
    return std::isfinite(number) ? number : 0;
  };
  std::size_t index = 0;
  for (std::size_t run = 0; run < std::min(flags.size(), runLengths.size()); ++run) {
    const auto weights = std::bit_cast<std::uint32_t>(readFloat(4 * run + 2));
    for (std::uint32_t count = toBits(runLengths[run]); count > 0 && index < keys_.size(); --count) {
      Key& key = keys_[index++];
      key.flags = toBits(flags[run]);
      key.startSlope = readFloat(4 * run);
      key.endSlope = readFloat(4 * run + 1);
      if ((key.flags & kWeightedStart) != 0) key.startWeight = (weights & 0xFFFF) / kTangentWeightUnits;
      if ((key.flags & kWeightedEnd) != 0) key.endWeight = (weights >> 16) / kTangentWeightUnits;
    }
  }
}

double KeyCurve::computeAutomaticSlope(std::size_t index) const {
  const auto computeSlope = [](const Key& from, const Key& to) {
    return to.time > from.time ? (to.value - from.value) / (to.time - from.time) : 0;
  };
  const Key &key = keys_[index], &previous = keys_[index > 0 ? index - 1 : 0],
            &next = keys_[std::min(index + 1, keys_.size() - 1)];
  const double slope = computeSlope(previous, next);
  if ((key.flags & kClampedTangent) == 0) return slope;
  // A clamped tangent is flat at an extremum or an end, and never overshoots a neighbour.
  const double before = computeSlope(previous, key), after = computeSlope(key, next);
  if (before * after <= 0) return 0;
  return std::copysign(std::min({std::abs(slope), 3 * std::abs(before), 3 * std::abs(after)}), slope);
}

double KeyCurve::evaluate(double time) const {
  const auto next = std::ranges::upper_bound(keys_, time, {}, &Key::time);
  if (next == keys_.begin()) return next->value;
  const Key& key = *(next - 1);
  if (next == keys_.end() || time == key.time) return key.value;
  if ((key.flags & kConstantKey) != 0) return (key.flags & kConstantNext) != 0 ? next->value : key.value;
  const double duration = next->time - key.time, fraction = (time - key.time) / duration;
  if ((key.flags & kCubicKey) == 0) return std::lerp(key.value, next->value, fraction);

  double parameter = fraction;
  if ((key.flags & (kWeightedStart | kWeightedEnd)) != 0) {
    parameter = 0;
    for (int bit = 1; bit <= kBisectionCount; ++bit) {
      const double trial = parameter + std::ldexp(1.0, -bit);
      if (evaluateBezier(0, key.startWeight, 1 - key.endWeight, 1, trial) <= fraction) parameter = trial;
    }
  }
  return evaluateBezier(key.value, key.value + key.startSlope * key.startWeight * duration,
                        next->value - key.endSlope * key.endWeight * duration, next->value, parameter);
}

void KeyCurve::appendBreakTimes(std::vector<double>& times) const {
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    const Key& key = keys_[i];
    times.push_back(key.time);
    if ((key.flags & kConstantKey) == 0 || i + 1 == keys_.size() || keys_[i + 1].value == key.value) continue;
    times.push_back((key.flags & kConstantNext) != 0 ? key.time + kStepDuration
                                                     : keys_[i + 1].time - kStepDuration);
  }
}

}  // namespace morphlint::fbx
