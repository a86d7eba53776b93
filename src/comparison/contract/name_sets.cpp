#include "comparison/contract/contract.hpp"

#include <algorithm>
#include <array>

#include "base/name_parser.hpp"
#include "base/ranges.hpp"

namespace morphlint {
namespace {

std::vector<NameSet::Member> createArkitMembers(bool withTongue) {
  std::vector<NameSet::Member> members;
  for (const std::string stem :
       {"eyeBlink",     "eyeLookDown", "eyeLookIn",    "eyeLookOut",  "eyeLookUp",
        "eyeSquint",    "eyeWide",     "jaw",          "mouth",       "mouthSmile",
        "mouthFrown",   "mouthDimple", "mouthStretch", "mouthPress",  "mouthLowerDown",
        "mouthUpperUp", "browDown",    "browOuterUp",  "cheekSquint", "noseSneer"}) {
    members.push_back({stem + "Left"});
    members.push_back({stem + "Right"});
  }
  for (const char* name :
       {"jawForward", "jawOpen", "mouthClose", "mouthFunnel", "mouthPucker", "mouthRollLower",
        "mouthRollUpper", "mouthShrugLower", "mouthShrugUpper", "browInnerUp", "cheekPuff"}) {
    members.push_back({name});
  }
  if (withTongue) members.push_back({"tongueOut"});
  return members;
}

std::vector<NameSet::Member> createVisemeMembers() {
  return {{"sil"}, {"PP"}, {"FF"}, {"TH"},        {"DD"},        {"kk"},        {"CH"},       {"SS"},
          {"nn"},  {"RR"}, {"aa"}, {"E", {"ee"}}, {"ih", {"I"}}, {"oh", {"O"}}, {"ou", {"U"}}};
}

// `neutral` is left out, since it needs no target, and so are the four of gaze, which bones usually do.
std::vector<NameSet::Member> createVrmMembers(bool isVrm1) {
  // The VRM 0.x name, the VRM 1.0 name, and VRoid's target name.
  constexpr auto kPresets = std::to_array<std::array<const char*, 3>>({
      {"a", "aa", "Fcl_MTH_A"},
      {"i", "ih", "Fcl_MTH_I"},
      {"u", "ou", "Fcl_MTH_U"},
      {"e", "ee", "Fcl_MTH_E"},
      {"o", "oh", "Fcl_MTH_O"},
      {"blink", "blink", "Fcl_EYE_Close"},
      {"blink_l", "blinkLeft", "Fcl_EYE_Close_L"},
      {"blink_r", "blinkRight", "Fcl_EYE_Close_R"},
      {"joy", "happy", "Fcl_ALL_Joy"},
      {"angry", "angry", "Fcl_ALL_Angry"},
      {"sorrow", "sad", "Fcl_ALL_Sorrow"},
      {"fun", "relaxed", "Fcl_ALL_Fun"},
  });
  std::vector<NameSet::Member> members;
  members.reserve(kPresets.size() + 1);
  for (const auto& [vrm0Name, vrm1Name, vroid] : kPresets)
    members.push_back({isVrm1 ? vrm1Name : vrm0Name, {isVrm1 ? vrm0Name : vrm1Name, vroid}});
  if (isVrm1) members.push_back({"surprised", {"Fcl_ALL_Surprised"}});
  return members;
}

const std::vector<NameSet>& getAllNameSets() {
  static const std::vector<NameSet> kSets = {
      {"arkit", "ARKit", createArkitMembers(true)},
      {"mediapipe", "MediaPipe", createArkitMembers(false)},
      {"oculus", "Oculus viseme", createVisemeMembers()},
      {"vrm0", "VRM 0.x", createVrmMembers(false)},
      {"vrm1", "VRM 1.0", createVrmMembers(true)},
  };
  return kSets;
}

}  // namespace

std::vector<std::string> listNameSetIds() {
  return mapToVector(getAllNameSets(), &NameSet::id);
}

std::vector<std::string> listNameSetChoices() {
  std::vector<std::string> choices = listNameSetIds();
  for (const NameSet& set : getAllNameSets()) choices.push_back(set.id + std::string(kExactSpelling));
  return choices;
}

const NameSet& getNameSet(std::string_view id) {
  return *std::ranges::find(getAllNameSets(), id.substr(0, id.find(':')), &NameSet::id);
}

std::vector<std::string> NameSet::Member::keys() const {
  std::vector<std::string> all{getSpellingKey(name)};
  for (const std::string& alias : aliases) all.push_back(getSpellingKey(alias));
  return all;
}

}  // namespace morphlint
