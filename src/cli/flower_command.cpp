#include "cli/commands.hpp"
#include "edit/transaction/transaction.hpp"
#include "flower/plant.hpp"
#include "gltf/load.hpp"
#include "gltf/patch/save.hpp"
#include "studio/page.hpp"

namespace morphlint {
namespace {

struct FlowerOptions {
  std::uint32_t seed = 1;
  flower::BoxSize size;
  std::optional<int> resolution;
  std::optional<std::filesystem::path> recipe;
  std::string fault;
  std::filesystem::path output;
  std::size_t candidates = 0;
  bool nest = false, cage = false, contract = false, printRecipe = false, force = false;
};

flower::Recipe resolveRecipe(const FlowerOptions& options) {
  constexpr std::uint64_t kMaxRecipeBytes = 1'000'000;
  flower::Recipe recipe =
      options.recipe
          ? flower::parseRecipe(readWholeFile(*options.recipe, kMaxRecipeBytes), options.recipe->string())
          : flower::composeRecipe(options.seed, options.size);
  recipe.resolution = options.resolution.value_or(recipe.resolution);
  if (options.nest) flower::nestWhorls(recipe);
  return recipe;
}

bool hasSameContents(const std::filesystem::path& path, const std::string& bytes) {
  std::error_code statusError;
  return std::filesystem::file_size(path, statusError) == bytes.size() &&
         readWholeFile(path, bytes.size()) == bytes;
}

/// Overwriting a file with identical bytes needs no `--force`.
void saveFlowerOutput(const std::filesystem::path& path, const std::string& bytes, bool force,
                      std::string_view description) {
  writeWholeFile(path, bytes, force || hasSameContents(path, bytes) ? Overwrite::Yes : Overwrite::No);
  printStatus(fmt::format("wrote {} ({}): {}\n", escapeForTerminal(path.string()), formatBytes(bytes.size()),
                          description),
              path);
}

/// Contracts are computed from files, so the mesh is written to a staged file that is never committed.
std::string generateFlowerContract(const MeshData& mesh, const std::filesystem::path& output) {
  StagedFile temporaryFile(output);
  temporaryFile.write(flower::buildFlowerGlb(mesh));
  return flower::formatFlowerContract(loadAsset(temporaryFile.stagedPath()));
}

/// `mesh` is the flower before fault injection, since an injected fault should violate the contract.
void rejectStaleContract(const MeshData& mesh, const std::filesystem::path& output) {
  const std::filesystem::path contract = isStandardOutput(output) ? "" : findContractFile(output, {});
  if (contract.empty()) return;
  StagedFile temporaryFile(output);
  temporaryFile.write(flower::buildFlowerGlb(mesh));
  if (const auto conflict = findContractConflict(temporaryFile.stagedPath(), contract, {}))
    throw InputError(*conflict);
}

void writeFlower(const FlowerOptions& options) {
  const flower::Recipe recipe = resolveRecipe(options);
  MeshData mesh = flower::buildPlantMesh(recipe);
  const std::string contract = options.contract ? generateFlowerContract(mesh, options.output) : "";
  if (!options.contract) rejectStaleContract(mesh, options.output);
  std::string description =
      fmt::format("a flower with {} and the targets {}", formatCount(recipe.whorls.size(), "whorl"),
                  formatList(mesh.targetNames, mesh.targetNames.size()));
  for (const flower::Fault& fault : flower::getAllFaults()) {
    if (fault.rule != options.fault) continue;
    fault.inject(mesh);
    description = fmt::format("a flower in which {}", fault.description);
  }
  saveFlowerOutput(options.output, flower::buildFlowerGlb(mesh), options.force, description);
  if (options.contract) {
    saveFlowerOutput(getDefaultContractPath(options.output), contract, options.force,
                     "the fault-free flower's contract");
  }
}

void requireOutput(const FlowerOptions& options) {
  const std::filesystem::path exampleName = options.candidates > 0 ? "whorls.html" : "flower.glb";
  if (isStandardOutput(options.output) && options.contract)
    throw InputError("standard output cannot carry both a flower and its contract", "give `-o` a file");
  // Other programs detect the format by extension, so any other is rejected.
  if (!isStandardOutput(options.output) && getLowerCaseExtension(options.output) != exampleName.extension()) {
    throw InputError(fmt::format("`flower` needs a {} file to write", exampleName.extension().string()),
                     fmt::format("name one, as in `-o {}`", exampleName.string()));
  }
}

void runFlower(const FlowerOptions& options) {
  if (options.printRecipe) return print(flower::formatRecipe(resolveRecipe(options)));
  requireOutput(options);
  WriteGuard guard;
  guard.addInput(options.recipe.value_or(""), "the recipe");
  guard.reserveOutput(options.output, "the flower");
  if (options.contract) guard.reserveOutput(getDefaultContractPath(options.output), "the flower's contract");
  if (options.candidates > 0) {
    const std::string page = flower::renderStudioPage(options.seed, options.candidates, options.size);
    saveFlowerOutput(options.output, page, options.force,
                     "open it in a browser to pick from " + formatCount(options.candidates, "whorl"));
    if (!flower::hasStudioPreview())
      printNote("this build has no live preview, so the page only writes recipes; a release has one");
  } else if (options.cage) {
    saveFlowerOutput(options.output, flower::buildCageGlb(resolveRecipe(options)), options.force,
                     "the control cage, as lines");
  } else {
    writeFlower(options);
  }
}

/// CLI11 would parse zero-padded numbers such as 010 as octal.
std::string stripLeadingZeros(std::string number) {
  while (number.size() > 1 && number.front() == '0') number.erase(0, 1);
  return number;
}

CLI::Range makeIntegerValidator(const flower::Interval& interval) {
  return {static_cast<int>(interval.low), static_cast<int>(interval.high)};
}

}  // namespace

void addFlowerCommand(CLI::App& app, ExitStatus& /*status*/) {
  const auto options = std::make_shared<FlowerOptions>();
  CLI::App& command = *app.add_subcommand("flower", "Generate a flower that blooms by morph targets");
  std::vector<std::string> faults;
  for (const flower::Fault& fault : flower::getAllFaults()) faults.emplace_back(fault.rule);

  auto* output =
      addOption(command, "-o,--output", "FILE", options->output, "The .glb, or the page of --candidates");
  auto* seed =
      addOption(command, "--seed", "N", options->seed, "Which flower or candidates to draw (default: 1)")
          ->transform(stripLeadingZeros);
  auto* petals = command.add_option("--petals", options->size.petals, "Petals in each whorl")
                     ->check(makeIntegerValidator(flower::kPetalCounts));
  auto* rings = command.add_option("--rings", options->size.rings, "Rings in each whorl's control cage")
                    ->check(makeIntegerValidator(flower::kRingCounts));
  auto* recipe =
      addOption(command, "--recipe", "FILE", options->recipe, "Build the flower from a TOML recipe")
          ->excludes(seed, petals, rings);
  command.add_flag("--nest", options->nest, "Move the recipe's whorls until none intersects another")
      ->needs(recipe);
  auto* resolution = command.add_option("--resolution", options->resolution,
                                        "Each step gives the petals four times the quads");
  resolution->check(makeIntegerValidator(flower::kResolutions));
  auto* fault = addOption(command, "--fault", "RULE", options->fault, "Inject one fault that this rule finds")
                    ->check(CLI::IsMember(faults));
  auto* contract = command.add_flag("--contract", options->contract,
                                    "Also write the fault-free flower's contract, as NAME.morph.toml");
  auto* cage = command.add_flag("--cage", options->cage, "Write the control cage in place of the flower")
                   ->excludes(fault, contract);
  auto* candidates = command
                         .add_option("--candidates", options->candidates,
                                     "Write the studio, with this many whorls to pick from")
                         ->check(CLI::Range(std::size_t{1}, flower::kMaxCandidates))
                         ->excludes(recipe, resolution, fault, contract, cage);
  command.add_flag("--print-recipe", options->printRecipe, "Print the flower's recipe, and write nothing")
      ->excludes(output, fault, contract, cage, candidates);
  command.add_flag("--force", options->force, "Replace files that exist");
  command.callback([options] { runFlower(*options); });
}

}  // namespace morphlint
