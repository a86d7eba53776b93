// libFuzzer entry points. MORPHLINT_FUZZ names the target; scripts/fuzz runs them.

#include <fmt/format.h>
#include <fuzzer/FuzzedDataProvider.h>

#include <array>
#include <cstdlib>
#include <fstream>

#include "app/report/emitter.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "check/check.hpp"
#include "comparison/contract/contract.hpp"
#include "edit/fix/fix.hpp"
#include "flower/recipe.hpp"
#include "fuzz/seeds.hpp"
#include "support/fbx_sample.hpp"

namespace morphlint::test {
namespace {

using Json = nlohmann::json;

std::filesystem::path writeInput(const char* name, std::string_view bytes) {
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

/// Low limits keep runs short, and exercise the limit errors. The slow stages run for one length of input in
/// eight.
CheckOptions makeFuzzOptions(std::string_view input) {
  CheckOptions options;
  options.loadOptions.limits.decodedBytes = 2'000'000;
  options.loadOptions.limits.vertices = 2'000;
  options.collision.deep = input.size() % 8 == 0;
  options.deformation = {.engine = findEngine("three"), .worldBounds = options.collision.deep};
  return options;
}

void checkAndPrint(const std::filesystem::path& path, const CheckOptions& options) {
  const FileResult result = checkAndMarkFixable({path, path}, options).result;
  if (!result.checked && result.diagnostics.at(0).message.starts_with("internal error")) {
    fmt::print(stderr, "{}\n", result.diagnostics[0].message);
    std::abort();
  }
  makeEmitter("json", {}, 0)->emitFile(result);
  makeTextEmitter({.verbose = true})->emitFile(result);
}

Json consumeJsonValue(FuzzedDataProvider& input, const Json& old) {
  switch (input.ConsumeIntegralInRange(0, 7)) {
    case 0:
      return input.ConsumeIntegral<std::int64_t>();
    case 1:
      return input.ConsumeFloatingPoint<double>();
    case 2:
      return input.PickValueInArray({"SCALAR", "VEC2", "VEC3", "VEC4", "MAT4", "STEP", "LINEAR", "weights",
                                     "scale", "INDICES", "TRIANGLES", "OCTAHEDRAL", "QUATERNION",
                                     "EXPONENTIAL", "COLOR", ""});
    case 3:
      return 5119 + input.ConsumeIntegralInRange(0, 8);
    case 4:
      return std::array<Json, 4>{nullptr, true, Json::array(),
                                 Json::object()}[input.ConsumeIntegralInRange(0, 3)];
    case 5:
      return old.is_number() ? old.get<double>() + input.ConsumeIntegral<std::int8_t>() : 0;
    default:
      return input.ConsumeIntegral<std::uint8_t>();
  }
}

/// Random bytes seldom stay valid JSON, so the input is read as edits to a seed's values and to the end of
/// its buffer.
void fuzzEdits(GltfBuilder file, std::size_t editableBytes, std::string_view bytes) {
  FuzzedDataProvider input(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  while (input.remaining_bytes() > 0) {
    if (input.ConsumeBool()) {
      const auto back =
          input.ConsumeIntegralInRange<std::size_t>(1, std::min(editableBytes, file.bin.size()));
      file.bin[file.bin.size() - back] = input.ConsumeIntegral<char>();
      continue;
    }
    Json* value = &file.json;
    do {
      value = &*std::next(value->begin(),
                          input.ConsumeIntegral<std::uint8_t>() % static_cast<std::ptrdiff_t>(value->size()));
    } while (value->is_structured() && !value->empty() && input.ConsumeIntegral<std::uint8_t>() < 240);
    *value = consumeJsonValue(input, *value);
  }
  checkAndPrint(writeInput("input.glb", file.toGlb()), makeFuzzOptions(bytes));
}

void fuzzContainer(std::string_view bytes) {
  checkAndPrint(writeInput("input.glb", bytes), makeFuzzOptions(bytes));
}

void fuzzFbx(std::string_view bytes) {
  checkAndPrint(writeInput("input.fbx", bytes), makeFuzzOptions(bytes));
}

void fuzzAccessors(std::string_view bytes) {
  static const GltfBuilder kSeed = makePlainSeed();
  fuzzEdits(kSeed, kSeed.bin.size(), bytes);
}

void fuzzCompressed(std::string_view bytes) {
  static const GltfBuilder kSeed = makeCompressedSeed();
  constexpr std::size_t kStreamBytes = 320;
  fuzzEdits(kSeed, kStreamBytes, bytes);
}

void fuzzContract(std::string_view text) {
  static const Asset kAsset = loadAsset(writeInput("seed.glb", makePlainSeed().toGlb()));
  CheckOptions options;
  options.contract.path = writeInput("input.toml", text);
  checkAndPrint("seed.glb", options);
  updateContractText(text, "input.toml", listRuleIds(), AssetContext(kAsset));
}

void fuzzRecipe(std::string_view text) {
  flower::formatRecipe(flower::parseRecipe(text, "input.toml"));
}

struct FuzzTarget {
  std::string_view name;
  void (*run)(std::string_view);
  std::string (*seed)();
};

constexpr auto kFuzzTargets = std::to_array<FuzzTarget>(
    {{"container", fuzzContainer, [] { return makePlainSeed().toGlb(); }},
     {"fbx-ascii", fuzzFbx, [] { return makeFbxText(); }},
     {"fbx-binary", fuzzFbx, [] { return encodeBinaryFbx(makeFbxText(), 7400, false); }},
     {"accessors", fuzzAccessors, [] { return std::string(); }},
     {"compressed", fuzzCompressed, [] { return std::string(); }},
     {"contract", fuzzContract,
      [] {
        return formatContract(
            AssetContext(loadAsset(writeInput("seed.glb", makePlainSeed().toGlb()), {.full = true})));
      }},
     {"recipe", fuzzRecipe, [] { return flower::formatRecipe(flower::composeRecipe(1)); }}});

const FuzzTarget& getFuzzTarget() {
  const char* name = std::getenv("MORPHLINT_FUZZ");
  const FuzzTarget* target = std::ranges::find(kFuzzTargets, name != nullptr ? name : "", &FuzzTarget::name);
  if (target == std::end(kFuzzTargets)) throw std::runtime_error("MORPHLINT_FUZZ names no target");
  return *target;
}

}  // namespace
}  // namespace morphlint::test

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  morphlint::setThreadCount(1);
  morphlint::test::writeInput("corpus/seed", morphlint::test::getFuzzTarget().seed());
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    morphlint::test::getFuzzTarget().run({reinterpret_cast<const char*>(data), size});
  } catch (const morphlint::InputError&) {
    return 0;  // a clear error is a correct result
  }
  return 0;
}
