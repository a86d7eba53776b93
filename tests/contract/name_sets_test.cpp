#include "comparison/contract/contract.hpp"

#include <doctest/doctest.h>

#include "base/name_parser.hpp"
#include "contract/locked_head.hpp"

namespace morphlint::test {
namespace {

GltfBuilder makeSheetWithNames(const std::vector<std::string>& names) {
  MeshData sheet = makeSheet(1);
  for (const std::string& name : names)
    addTarget(sheet, name, [&](const Vec3&) {
      return Vec3(0, 0, 0.01F * static_cast<float>(1 + sheet.primitives[0].targets.size()));
    });
  return makeScene(sheet);
}

std::vector<std::string> listNamesInSet(std::string_view id) {
  std::vector<std::string> names;
  for (const NameSet::Member& member : getNameSet(id).members) names.push_back(member.name);
  return names;
}

FileResult checkRequiring(const std::string& id, const GltfBuilder& file) {
  return check(file, {.contract = {.nameSets = {id}}});
}

}  // namespace

TEST_CASE("the usual spellings of a name share a key") {
  for (const char* name : {"eyeBlinkLeft", "EyeBlink_L", "eyeBlink.L", "eye_blink_left",
                           "blendShape1.eyeBlink_L", "rig:face.eyeBlink.Left"}) {
    CHECK(getSpellingKey(name) == "eyeblinkleft");
  }
  CHECK(getSpellingKey("viseme_PP") == getSpellingKey("vrc.v_pp"));
  CHECK(getSpellingKey("mouthFunnel") == "mouthfunnel");
  CHECK(getSpellingKey("") == "");
}

TEST_CASE("each name set passes a file that has its names") {
  CHECK(getNameSet("arkit").members.size() == 52);
  CHECK(getNameSet("oculus").members.size() == 15);
  for (const std::string& id : listNameSetIds()) {
    const FileResult result = checkRequiring(id, makeSheetWithNames(listNamesInSet(id)));
    CHECK(joinFailingRuleIds(result) == "");
    CHECK_FALSE(hasDiagnostic(result, "target-renamed"));
  }
}

TEST_CASE("a name set accepts other spellings, and reports them as info") {
  std::vector<std::string> names;
  for (const char* viseme :
       {"sil", "PP", "FF", "TH", "DD", "kk", "CH", "SS", "nn", "RR", "aa", "E", "I", "O", "U"}) {
    names.push_back(std::string("viseme_") + viseme);
  }
  const FileResult result = checkRequiring("oculus", makeSheetWithNames(names));
  CHECK(joinFailingRuleIds(result) == "");
  CHECK(getDiagnostic(result, "target-renamed").severity == Severity::Info);
}

TEST_CASE("a required name set reports missing names, and the likely typo") {
  std::vector<std::string> names = listNamesInSet("arkit");
  *std::ranges::find(names, "jawOpen") = "jawOpne";
  const Diagnostic diagnostic = getDiagnostic(
      checkAgainst("version = 1\nrequire = ['arkit']", makeSheetWithNames(names)), "target-missing");
  CHECK(diagnostic.severity == Severity::Error);
  CHECK(diagnostic.message == "the file lacks 1 of the 52 ARKit names: `jawOpen`");
  CHECK(diagnostic.notes == std::vector<std::string>{"possible misspelling: `jawOpne` for `jawOpen`"});
}

TEST_CASE("VRM expressions count for a name set while they drive a target") {
  GltfBuilder file = makeSheetWithNames({"shape"});
  nlohmann::json& presets = file.json["extensions"]["VRMC_vrm"]["expressions"]["preset"];
  for (const std::string& name : listNamesInSet("vrm1")) {
    presets[name]["morphTargetBinds"] = {{{"node", 0}, {"index", 0}, {"weight", 1}}};
  }
  CHECK_FALSE(hasDiagnostic(checkRequiring("vrm1", file), "target-missing"));
  presets["blink"] = nlohmann::json::object();
  CHECK(getDiagnostic(checkRequiring("vrm1", file), "target-missing").message ==
        "the expression `blink` drives no target");
}

}  // namespace morphlint::test
