#include <doctest/doctest.h>

#include "base/error.hpp"
#include "base/system.hpp"
#include "contract/locked_head.hpp"

namespace morphlint::test {
namespace {

std::string relockWithFile(std::string_view text, const GltfBuilder& file) {
  const Asset asset = load(file);
  return updateContractText(text, "c.toml", listRuleIds(), AssetContext(asset));
}

std::string addBomAndCrlf(std::string_view text) {
  std::string saved = "\xEF\xBB\xBF";
  for (const char c : text) saved += c == '\n' ? std::string("\r\n") : std::string(1, c);
  return saved;
}

std::string makeAnnotatedContract() {
  std::string text =
      replaceAfterAnchor(getHeadContract(), "\"jawOpen\"", "[0, 1]", "[-0.25, 1.0], allow = ['seam-tear']");
  text = replaceAfterAnchor(text, "\"jawOpen\"", "},\n", "},  # opens the lips: 口\n  # the nose\n");
  text = replaceAfterAnchor(text, "[[mesh]]", "targets = [", "targets = [  # in the tracker's order");
  return text + "\n[[exclusive]]  # mine\ntargets = ['eyeBlinkLeft', 'browOuterUpLeft']\n";
}

}  // namespace

TEST_CASE("locking an unchanged asset again changes no byte, also of a contract saved by Notepad") {
  for (const std::string& text :
       {getHeadContract(), makeAnnotatedContract(), addBomAndCrlf(makeAnnotatedContract())}) {
    CHECK(joinFailingRuleIds(checkAgainst(text, makeScene(getHeadToLock()))) == "");
    CHECK(relockWithFile(text, makeScene(getHeadToLock())) == text);
  }
}

TEST_CASE("edits and comments follow a target that moves and is renamed") {
  MeshData head = getHeadToLock();
  head.targetNames[kJawOpen] = "あ \"open\"\n\x1b[0m";
  std::swap(head.targetNames[kJawOpen], head.targetNames[kCheekLeft]);
  editTargetLists(head, [](auto& targets) { std::swap(targets[kJawOpen], targets[kCheekLeft]); });
  addTarget(head, "crown", makeBump({0, 1.72F, 0}, 0.05F, {0, 0.01F, 0}));

  const std::string text = relockWithFile(makeAnnotatedContract(), makeScene(head));
  const LockedMesh mesh = parseContract(text, "c.toml", listRuleIds()).meshes.at(0);
  CHECK(mesh.targets.at(kCheekLeft).name == head.targetNames[kCheekLeft]);
  CHECK(mesh.targets.at(kCheekLeft).range->min == -0.25);
  CHECK(mesh.targets.at(kHeadTargetCount).name == "crown");
  CHECK(contains(text, "# opens the lips: 口\n  { name = \"cheekSquintRight\""));
  CHECK(contains(text, "# the nose\n  { name = \"noseWide\""));
  CHECK(contains(text, "# in the tracker's order"));
  CHECK(text.ends_with("# mine\ntargets = ['eyeBlinkLeft', 'browOuterUpLeft']\n"));
  CHECK(joinFailingRuleIds(checkAgainst(text, makeScene(head))) == "");
  CHECK(relockWithFile(text, makeScene(head)) == text);
}

TEST_CASE("the edited row of a removed target or mesh is kept as a comment") {
  MeshData head = getHeadToLock();
  dropLockedTarget(head, kJawOpen);
  dropLockedTarget(head, kSmileRight);
  const std::string text = relockWithFile(makeAnnotatedContract(), makeScene(head));
  CHECK(contains(text, "# no longer in the asset: { name = \"jawOpen\""));
  CHECK(contains(text, "opens the lips"));
  CHECK_FALSE(contains(text, "mouthSmileRight"));

  MeshData sheet = makeSheet(4);
  addTarget(sheet, "wave", makeBump({0, 0, 0}, 1, {0, 0, 0.01F}));
  const std::string replaced =
      relockWithFile(getHeadContract() + "[mesh.budget]\nvertices = 9\n", makeScene(sheet));
  CHECK(contains(replaced, "# [[mesh]]\n# name = \"Head\""));
  CHECK(contains(replaced, "# [mesh.budget]\n# vertices = 9"));
  CHECK(joinFailingRuleIds(checkAgainst(replaced, makeScene(sheet))) == "");
}

TEST_CASE("relocking fails if a group names a removed target") {
  MeshData head = getHeadToLock();
  dropLockedTarget(head, kBlinkLeft);
  CHECK_THROWS_WITH_AS(relockWithFile(makeAnnotatedContract(), makeScene(head)),
                       doctest::Contains("there is no target `eyeBlinkLeft`"), InputError);
}

TEST_CASE("locking fills in a contract written by hand, and leaves a deleted fingerprint out") {
  const std::string filled =
      relockWithFile("version = 1\n[[mesh]]\nname = 'Head'\ntargets = [{name = 'jawOpen', range = [0, 2]}]",
                     makeScene(getHeadToLock()));
  const LockedTarget jaw = parseContract(filled, "c.toml", listRuleIds()).meshes.at(0).targets.at(kJawOpen);
  CHECK(jaw.range->max == 2);
  const std::string unchecked =
      replaceAfterAnchor(filled, "jawOpen", ", shape = \"" + encode(*jaw.shape) + "\"", "");
  CHECK(relockWithFile(unchecked, makeScene(getHeadToLock())) == unchecked);
}

TEST_CASE("locking widens ranges to the clips, and proposes a flipbook as a group") {
  MeshData sheet = makeSheet(4);
  for (const float x : {0.0F, 0.3F, 0.6F, 1.0F}) addTarget(sheet, "", makeBump({x, 0, 0}, 1, {0, 0, 0.01F}));
  GltfBuilder swing = makeScene(sheet), flipbook = makeScene(sheet);
  swing.addChannel("swing", 0, "weights", std::vector<float>{0, 1},
                   std::vector<float>{-0.501F, 0, 0, 0, 0, 1.3F, 0, 0});
  CHECK(contains(lockScene(swing), "range = [-0.51, 1]"));
  CHECK(contains(lockScene(swing), "range = [0, 1.3]"));
  CHECK(joinFailingRuleIds(checkAgainst(lockScene(swing), swing)) == "");

  flipbook.addChannel("run", 0, "weights", std::vector<float>{0, 1, 2, 3},
                      std::vector<float>{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1});
  CHECK(contains(lockScene(flipbook), "\n[[exclusive]]\nname = \"run\"\ntargets = [0, 1, 2, 3]\n"));
  CHECK(joinFailingRuleIds(checkAgainst(lockScene(flipbook), flipbook)) == "");
}

TEST_CASE("lock writes the contract that check discovers, and lists the changes that it accepts") {
  const TempDir directory;
  MeshData head = getHeadToLock();
  directory.write("head.glb", makeScene(head).toGlb());
  CHECK(runCli({"lock", "head.glb"}, directory.path()).out ==
        "wrote head.morph.toml: 10 targets in 1 mesh\n");
  dropLockedTarget(head, kNoseWide);
  directory.write("head.glb", makeScene(head).toGlb());
  CHECK(runCli({"check", "head.glb"}, directory.path()).status == 1);
  CHECK(runCli({"check", "--no-contract", "head.glb"}, directory.path()).status == 0);
  CHECK(runCli({"check", "--no-contract", "--require", "arkit", "head.glb"}, directory.path()).status == 1);
  CHECK(runCli({"check", "--contract", "absent.toml", "head.glb"}, directory.path()).status == 2);

  CHECK(contains(runCli({"lock", "--range", "jawOpen=-1:2", "head.glb"}, directory.path()).out,
                 "accepted: `Head` no longer has `noseWide`"));
  CHECK(contains(readWholeFile(directory.path() / "head.morph.toml"), "range = [-1, 2]"));
  CHECK(runCli({"check", "head.glb"}, directory.path()).status == 0);
}

TEST_CASE("lock overwrites nothing that is not a contract, and refuses what it cannot lock") {
  const TempDir directory;
  directory.write("head.glb", makeScene(getHeadToLock()).toGlb());
  directory.write("bare.glb", makeScene(makeSheet(1)).toGlb());
  const auto notes = directory.write("notes.toml", "my notes");
  const auto getError = [&](const std::vector<std::string>& arguments) {
    const CliRun run = runCli(arguments, directory.path());
    CHECK(run.status == 2);
    return run.err;
  };
  CHECK(contains(getError({"lock", "head.glb", "-o", "notes.toml"}), "notes.toml:1"));
  CHECK(readWholeFile(notes) == "my notes");
  CHECK(contains(getError({"lock", "head.glb", "-o", "head.glb", "--force"}), "name of an asset"));
  CHECK(contains(getError({"lock", "bare.glb"}), "no morph targets"));
  CHECK(contains(getError({"lock", "head.glb", "--range", "jawOpn=0:1"}), "did you mean `jawOpen`?"));
  CHECK(contains(getError({"lock", "head.glb", "--range", "jawOpen=1"}), "is not a range"));
  CHECK(runCli({"lock", "head.glb", "-o", "notes.toml", "--force"}, directory.path()).status == 0);
  CHECK(readWholeFile(notes) == getHeadContract());
}

}  // namespace morphlint::test
