#include "conformance/check.hpp"

#include <fmt/format.h>

#include <expected>
#include <map>
#include <memory>

#include "base/parallel.hpp"
#include "base/text_format.hpp"
#include "conformance/diagnosis.hpp"
#include "gltf/try_invoke.hpp"

namespace morphlint::conformance {
namespace {

struct LoadedAsset {
  std::unique_ptr<const CaseAsset> asset;
  /// The modification time, if its contents changed after `init`. The time alone changes in any copy.
  std::optional<std::int64_t> editTime;
};

using LoadedAssets = std::map<std::string, std::expected<LoadedAsset, InputError>>;

LoadedAsset loadCaseAsset(const std::filesystem::path& directory, const std::string& relativePath,
                          const CaseList& list, const LoadOptions& options) {
  const std::filesystem::path path = directory / relativePath;
  if (!options.allowOutsideFiles && !isInsideDirectory(path, directory))
    throw InputError("it is outside the kit's directory",
                     "if you trust the kit, add `--allow-outside-files`");
  LoadedAsset loaded{std::make_unique<CaseAsset>(path, options), std::nullopt};
  std::vector<std::filesystem::path> files = listExternalFiles(path, options);
  files.push_back(path);
  for (const std::filesystem::path& file : files) {
    const auto checksum =
        list.checksums.find(getRealPath(file).lexically_relative(getRealPath(directory)).generic_string());
    if (checksum == list.checksums.end() ||
        options.files->getFileType(file) != std::filesystem::file_type::regular)
      continue;
    if (checksum->second != computeChecksum(readWholeFile(file, options.limits.fileBytes)))
      loaded.editTime = std::max(loaded.editTime, std::optional(getFileStamp(file).modified));
  }
  return loaded;
}

/// Returns the number of vertices in the case. Throws an InputError if it has no defined pose.
std::size_t validateCase(const CaseAsset& asset, const Case& entry) {
  constexpr double kMaxExpectedCoordinate = 1e15;
  const std::size_t clipCount = asset.getAsset()->animations.size();
  if (entry.animation && *entry.animation >= clipCount) {
    throw InputError(fmt::format("`animation` is {}, but the asset has {}", *entry.animation,
                                 formatCount(clipCount, "clip")));
  }
  const Simulation simulation = simulateCase(asset, entry);
  for (const Simulation::Row& row : simulation.rows) {
    if (!(glm::length(row.computePosition()) < kMaxExpectedCoordinate))
      throw InputError("an expected position is not finite, or is too large to compare");
  }
  return simulation.rows.size();
}

/// Returns nullopt, and records the reason in `outcome`, unless the case has a result to compare.
std::optional<Observation> readObservation(const std::filesystem::path& directory, const Case& entry,
                                           const LoadedAssets& assets, const LoadOptions& options,
                                           CaseOutcome& outcome) {
  const auto reject = [&](CaseStatus status, std::string message, std::string help) {
    outcome.status = status;
    outcome.message = std::move(message);
    outcome.help = std::move(help);
    return std::nullopt;
  };
  const auto& loaded = assets.at(entry.asset);
  const auto rowCount = loaded.and_then([&](const LoadedAsset& source) {
    return tryInvoke([&] { return validateCase(*source.asset, entry); });
  });
  if (!rowCount) {
    return reject(CaseStatus::Unchecked,
                  fmt::format("cannot pose `{}`: {}", entry.asset, rowCount.error().what()),
                  rowCount.error().help());
  }
  const std::vector<std::filesystem::path> files = listResultFiles(directory, entry.id);
  if (files.empty()) {
    return reject(CaseStatus::MissingResult, "there is no result",
                  fmt::format("run the importer, and write `{}` or `ID.obj` for each case",
                              (directory / kResultsDirectoryName / "ID.json").string()));
  }
  if (loaded->editTime && getFileStamp(files.front()).modified < *loaded->editTime) {
    return reject(CaseStatus::InvalidResult,
                  fmt::format("`{}` changed after the result was written", entry.asset),
                  "run the importer again");
  }
  auto result = tryInvoke([&] { return readImporterResult(files.front(), options.limits); });
  if (!result) {
    return reject(CaseStatus::InvalidResult,
                  fmt::format("cannot read `{}`: {}", files.front().string(), result.error().what()),
                  R"(write {"positions": [[x, y, z], …]} or OBJ `v` lines, with all drawn vertices)");
  }
  return Observation{&entry, loaded->asset.get(), ResultMatcher(*std::move(result)), *rowCount};
}

ExampleVertex locateMismatch(const Simulation& simulation, const Mismatch& mismatch) {
  const Simulation::Instance& instance = simulation.findInstance(mismatch.row);
  const Index vertex = mismatch.row - instance.firstRow;
  const VertexBlock& block = instance.mesh->blocks[instance.mesh->findBlockIndex(vertex)];
  return {instance.node, block.primitives.front(), vertex - block.first, mismatch.expected, mismatch.actual};
}

std::string describeComparison(const PositionComparison& comparison, const Prediction& expected) {
  if (comparison.missingCount == 0) {
    return fmt::format("the result has {}, up to {} from the nearest expected one",
                       formatCount(comparison.extraCount, "extra vertex", "extra vertices"),
                       formatMetres(comparison.worst.error));
  }
  const auto drawnCount =
      static_cast<std::uint64_t>(std::ranges::count_if(expected, &PredictedPoint::isRequired));
  const std::string share = fmt::format("{} of {}", formatInteger(comparison.missingCount),
                                        formatCount(drawnCount, "vertex", "vertices"));
  if (comparison.extraCount == 0) return "the result lacks " + share;
  return fmt::format("the positions of {} are wrong, by up to {}", share,
                     formatMetres(comparison.worst.error));
}

void compareObservation(Observation& observation, const CoordinateSystem& system, CaseOutcome& outcome) {
  const Simulation simulation = simulateCase(*observation.asset, *observation.entry);
  const Prediction expected = predictPoints(simulation);
  const PositionComparison comparison = observation.result.comparePositions(expected, system);
  outcome.maxError = comparison.worst.error;
  observation.hasCorrectPositions = comparison.missingCount == 0 && comparison.extraCount == 0;
  if (!observation.hasCorrectPositions) {
    outcome.status = CaseStatus::WrongPositions;
    outcome.message = describeComparison(comparison, expected);
    outcome.example = locateMismatch(simulation, comparison.worst);
    if (comparison.missingCount > 0 && comparison.extraCount > 0 &&
        comparison.worst.error <= observation.result.computeRoundingError(system))
      outcome.help = "the coordinates have few decimals; if they are rounded, write at least 5 digits";
    return;
  }
  const auto mismatch = observation.result.findNormalMismatch(expected, simulation, {}, system);
  observation.hasCorrectNormals = !mismatch;
  if (!mismatch) return;
  outcome.status = CaseStatus::WrongNormals;
  outcome.message =
      mismatch->actual == DVec3(0)
          ? "the positions are correct, but a normal is zero"
          : fmt::format("the positions are correct, but normals deviate by up to {:.1f}°", mismatch->error);
  outcome.example = locateMismatch(simulation, *mismatch);
}

Convention describeConvention(const CoordinateSystem& system) {
  constexpr std::string_view kAxisNames = "xyz";
  Convention convention{.scale = system.scale,
                        .unit = std::string(findUnitName(system.scale)),
                        .isLeftHanded = glm::determinant(system.axes) < 0,
                        .isGltf = system.scale == 1 && system.axes == Mat3(1)};
  for (int resultAxis = 0; resultAxis < 3; ++resultAxis) {
    for (int gltfAxis = 0; gltfAxis < 3; ++gltfAxis) {
      const double factor = system.axes[gltfAxis][resultAxis];
      if (factor == 0) continue;
      const std::string sign = factor < 0 ? "-" : "";
      convention.axes.push_back(sign + kAxisNames[gltfAxis]);
      if (gltfAxis == 1) convention.upAxis = sign + kAxisNames[resultAxis];
    }
  }
  return convention;
}

CaseList readKitCases(const std::filesystem::path& directory, const Limits& limits) {
  const std::filesystem::path file = directory / kCasesFileName;
  const std::string help =
      fmt::format("write a kit with `morphlint conformance init {}`", directory.string());
  if (getDiskFileStore().getFileType(file) == std::filesystem::file_type::not_found)
    throw InputError(fmt::format("`{}` does not exist", file.string()), help);
  CaseList list = readCaseList(file, limits);
  if (list.cases.empty()) throw InputError(fmt::format("`{}` has no cases", file.string()), help);
  return list;
}

}  // namespace

KitReport checkKit(const std::filesystem::path& directory, const LoadOptions& options) {
  const CaseList list = readKitCases(directory, options.limits);
  KitReport report;
  LoadedAssets assets;
  report.cases.reserve(list.cases.size());
  for (const Case& entry : list.cases) {
    report.cases.push_back({.id = entry.id, .rule = entry.rule});
    if (!assets.contains(entry.asset))
      assets.emplace(entry.asset,
                     tryInvoke([&] { return loadCaseAsset(directory, entry.asset, list, options); }));
  }

  std::vector<std::optional<Observation>> byCase(list.cases.size());
  parallelFor(byCase.size(), [&](std::size_t index) {
    byCase[index] = readObservation(directory, list.cases[index], assets, options, report.cases[index]);
  });
  const auto caseIndices =
      filterIndices(byCase.size(), [&](std::size_t index) { return byCase[index].has_value(); });
  std::vector<Observation> observations;
  observations.reserve(caseIndices.size());
  for (const std::size_t index : caseIndices) observations.push_back(*std::move(byCase[index]));
  report.hasNormals = std::ranges::any_of(observations, &ResultMatcher::hasNormals, &Observation::result);

  const CoordinateSystem system = inferCoordinateSystem(observations);
  report.convention = describeConvention(system);
  parallelFor(observations.size(), [&](std::size_t index) {
    compareObservation(observations[index], system, report.cases[caseIndices[index]]);
  });

  const Diagnosis diagnosis = diagnoseFailures(observations, system);
  parallelFor(observations.size(), [&](std::size_t index) {
    const Observation& observation = observations[index];
    if (const std::optional<Mismatch>& example = diagnosis.examples[index]) {
      report.cases[caseIndices[index]].example =
          locateMismatch(simulateCase(*observation.asset, *observation.entry), *example);
    }
  });
  report.causes = mapToVector(diagnosis.explanations, [&](const Explanation& explanation) {
    return CauseOutcome{
        explanation.cause, "the importer " + explanation.description,
        mapToVector(explanation.observations, [&](std::size_t index) { return caseIndices[index]; })};
  });
  return report;
}

}  // namespace morphlint::conformance
