#include <doctest/doctest.h>

#include "base/error.hpp"
#include "base/system.hpp"
#include "comparison/contract/contract.hpp"
#include "contract/locked_head.hpp"

namespace morphlint::test {
namespace {

ResolvedContract resolveHeadContract(std::string_view text) {
  static const Asset kAsset = load(makeScene(getHeadToLock()));
  const Contract contract = parseContract(text, "c.toml", listRuleIds());
  return resolveContract(contract, kAsset, pairMeshes(contract, kAsset));
}

/// "message | help"
std::string getContractError(const std::string& text) {
  try {
    resolveHeadContract(text);
  } catch (const InputError& error) {
    return error.what() + (" | " + error.help());
  }
  return "";
}

std::string readStoredContract() {
  return readWholeFile(getSourceDirectory() / "tests/contract/version1.morph.toml");
}

}  // namespace

TEST_CASE("a stored version 1 contract matches its asset, and keeps its declarations") {
  CHECK(joinFailingRuleIds(checkAgainst(readStoredContract(), makeScene(getHeadToLock()))) == "");
  const ResolvedContract resolvedContract = resolveHeadContract(readStoredContract());
  const ResolvedMeshContract& head = resolvedContract.meshes.at(0);
  CHECK(resolvedContract.budget.storedBytes == 2'000'000);
  CHECK(head.budget.vertices == 5000);
  CHECK(head.targets[kJawOpen].range.min == -0.5);
  CHECK(head.isAllowed(kJawOpen, "seam-tear"));
  CHECK_FALSE(head.isAllowed(kNoseWide, "seam-tear"));
  CHECK(head.exclusive.at(0).targets == std::vector<std::size_t>{kBlinkLeft, kBrowLeft});
  CHECK(head.correctives.at(0).target == kCheekLeft);
  CHECK(head.correctives.at(0).drivers == std::vector<std::size_t>{kSmileLeft, kJawOpen});
  CHECK(head.correctives.at(0).activation == Corrective::Activation::Minimum);
  CHECK(head.poses.at(0).weights.size() == 2);
}

TEST_CASE("the keys of version 1 that the stored contract does not use keep their meaning") {
  const Contract contract = parseContract(R"(version = 1
require = ["arkit", "mediapipe", "oculus", "vrm0", "vrm1"]
budget = { targets = 1, active-targets = 2, gpu-bytes = 3 }
[[mesh]]
name = "Head"
neutral = "8v4cQQAAAAAAAAAAAAAAAPL+HEEAAAAAAAAAAAAAAADy/hxBfpkHsIQxe8HmwSSysINVv1C3lr+EMXu/sINVP0+3lj+EMXs/lY9GQcp5J1r/f6kqu+ziEO4C2+2DEXsNiv/F/8z/Y/w="
allow = ["neutral-changed"]
targets = [{ played = [-1, 0.5], shape = "empty" }]
)",
                                          "c.toml", listRuleIds());
  CHECK(contract.nameSets.size() == 5);
  CHECK(contract.budget.targets == 1);
  CHECK(contract.budget.activeTargets == 2);
  CHECK(contract.budget.gpuBytes == 3);
  CHECK(contract.meshes.at(0).allowedRules == std::vector<std::string>{"neutral-changed"});
  const LockedTarget& row = contract.meshes.at(0).targets.at(0);
  CHECK(row.played.value_or(WeightRange{}).min == -1);
  CHECK(row.shape.value_or(TargetFingerprint{.peak = 1}).peak == 0);
}

TEST_CASE("declarations round-trip through contract text") {
  const Asset asset = load(makeScene(getHeadToLock()));
  const std::string once = formatContract(AssetContext(asset, resolveHeadContract(readStoredContract())));
  CHECK(formatContract(AssetContext(asset, resolveHeadContract(once))) == once);
  for (const char* part :
       {"stored-bytes = 2000000", "vertices = 5000", "[-0.5, 1]", "\"minimum\"", "jawOpen\" = 0.6"}) {
    CHECK(contains(once, part));
  }
}

TEST_CASE("a contract error has a file, line and suggestion") {
  const auto getError = [](const std::string& lines) { return getContractError("version = 1\n" + lines); };
  const auto getRowError = [&](const std::string& cells) {
    return getError("[[mesh]]\nname = 'Head'\ntargets = [\n{" + cells + "}]");
  };
  CHECK(getRowError("rnage = [0, 1]") == "c.toml:5: unknown key `rnage` in a target | did you mean `range`?");
  CHECK(getRowError("range = [1, -1]") ==
        "c.toml:5: `range` has min > max | did you mean `range = [-1, 1]`?");
  CHECK(getRowError("allow = ['seam-tare']") ==
        "c.toml:5: `seam-tare` is not a rule | did you mean `seam-tear`?");
  CHECK(getRowError("default = nan").starts_with("c.toml:5: `default` must be a finite number"));
  CHECK(getRowError("shape = 'AAAA'").starts_with("c.toml:5: `shape` is not a fingerprint"));
  CHECK(getError("require = ['arkid']") == "c.toml:2: `arkid` is not a name set | did you mean `arkit`?");
  CHECK(getError("[budget]\ngpu-bytes = '2 MB'").starts_with("c.toml:3: `gpu-bytes` must be a whole number"));
  CHECK(getError("[exclusive]\ntargets = [0, 1]").ends_with("[[exclusive]]"));
  CHECK(getError("[[exclusive]]\ntargets = ['noseWide',\n'jawOpn']") ==
        "c.toml:4: there is no target `jawOpn` | did you mean `jawOpen`?");
  CHECK(getError("[[exclusive]]\ntargets = ['aa', 'ih']").ends_with("lists the asset's meshes and targets"));
  CHECK(getError("[[exclusive]]\nmesh = 'Haed'\ntargets = [0, 1]").ends_with("did you mean `Head`?"));
  CHECK(getError("[[exclusive]]\ntargets = [0, 1]\n[[exclusive]]\ntargets = [1, 2]")
            .starts_with("c.toml:4: `eyeBlinkRight` is in two exclusive groups"));
  CHECK(getError("[[corrective]]\ntarget = 'jawOpen'\ndrivers = ['jawOpen']")
            .starts_with("c.toml:4: `jawOpen` is named twice"));
  CHECK(getError("\nrequire = [\"arkit]").starts_with("c.toml:3: not valid TOML"));
  CHECK(getContractError("").starts_with("c.toml:1: `version` is missing"));
  CHECK(getContractError("version = 2\nnovel = 1").ends_with("reads up to version 1 | update morphlint"));
}

TEST_CASE("a contract truncated at any length is parsed or rejected, without a crash") {
  const std::string text = readStoredContract();
  std::size_t refused = 0;
  for (std::size_t length = 0; length < text.size(); length += 13)
    refused += getContractError(text.substr(0, length)).empty() ? 0 : 1;
  CHECK(refused > 100);
}

TEST_CASE("a group that names a missing target causes only target-missing") {
  MeshData head = getHeadToLock();
  dropLockedTarget(head, kSmileLeft);
  CHECK(joinFailingRuleIds(checkAgainst(readStoredContract(), makeScene(head))) == "target-missing");
}

TEST_CASE("declared ranges determine the bounds, and an allowed rule is suppressed") {
  const std::string wide = replaceAfterAnchor(getHeadContract(), "\"jawOpen\"", "[0, 1]", "[0, 3]");
  CHECK(checkAgainst(wide, makeScene(getHeadToLock())).meshes.at(0).bounds.range.min.y <
        check(getHeadToLock()).meshes.at(0).bounds.range.min.y - 0.03);

  MeshData head = getHeadToLock();
  head.targetNames[kJawOpen] = "mouthOpen";
  dropLockedTarget(head, kNoseWide);
  std::string allowing =
      replaceAfterAnchor(getHeadContract(), "\"jawOpen\"", "default", "allow = ['target-renamed'], default");
  allowing = replaceAfterAnchor(allowing, "\"noseWide\"", "default", "allow = ['target-missing'], default");
  CHECK(joinFailingRuleIds(checkAgainst(getHeadContract(), makeScene(head))) ==
        "target-missing target-renamed");
  CHECK(joinFailingRuleIds(checkAgainst(allowing, makeScene(head))) == "");
}

TEST_CASE("a contract written by hand checks only what it states") {
  MeshData sheet = makeSheet(4);
  addTarget(sheet, "a", makeBump({0, 0, 0}, 1, {0, 0, 0.01F}));
  addTarget(sheet, "b", makeBump({1, 1, 0}, 1, {0, 0, 0.01F}));
  const auto checkRows = [&](const std::string& rows) {
    return joinFailingRuleIds(
        checkAgainst("version = 1\n[[mesh]]\nname = 'Sheet'\ntargets = [" + rows + "]", makeScene(sheet)));
  };
  CHECK(checkRows("{name = 'a'}, {name = 'b'}") == "");
  CHECK(checkRows("{name = 'b'}, {name = 'a'}") == "target-order");
  CHECK(checkRows("{name = 'a'}, {name = 'b'}, {name = 'c'}") == "target-missing");
}

}  // namespace morphlint::test
