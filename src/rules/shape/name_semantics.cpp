#include "rules/shape/name_semantics.hpp"

#include "base/name_parser.hpp"

namespace morphlint {
namespace {

/// Also matches inside words, so use it only for heuristics that lower a severity.
bool containsAnySubstring(std::string_view name, std::initializer_list<std::string_view> substrings) {
  const std::string normalized = normalizeLocalName(name);
  return std::ranges::any_of(substrings, [&](std::string_view part) { return normalized.contains(part); });
}

/// `eyelids` matches the prefix "eye"; `elbow` does not match "bow".
bool hasWordWithPrefix(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(tokenizeName(name), [&](const std::string& word) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return word.starts_with(prefix); });
  });
}

/// A substring of a name that may denote left or right.
struct SideToken {
  std::size_t offset = 0;
  std::string_view text, opposite;
  bool isLeft = false;
  bool isWholeWord = false;  // unlike the `L` of `LeyeClose` or of `Lip`
};

std::vector<SideToken> findSideTokens(std::string_view name) {
  constexpr auto kSides = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"Left", "Right"}, {"left", "right"}, {"LEFT", "RIGHT"}, {"左", "右"}, {"L", "R"}, {"l", "r"}});
  const auto isLetterAt = [&](std::size_t offset) {
    return offset < name.size() && isAsciiLetter(name[offset]);
  };
  std::vector<SideToken> tokens;
  for (std::size_t offset = 0; offset < name.size() && name.size() > 1; ++offset) {
    for (const auto& [left, right] : kSides) {
      const bool isLeft = name.substr(offset).starts_with(left);
      if (!isLeft && !name.substr(offset).starts_with(right)) continue;
      const std::string_view text = isLeft ? left : right;
      const bool isWholeWord =
          left == "左" || (isWordBreak(name, offset) && isWordBreak(name, offset + text.size()));
      // A capital may be attached to a word, but `RR` is a viseme.
      const bool isAttached =
          left == "L" && (isLetterAt(offset - 1) ? isLetterAt(offset - 2) && !isLetterAt(offset + 1)
                                                 : isLetterAt(offset + 2));
      if (isWholeWord || isAttached || text.size() > 1)
        tokens.push_back({offset, text, isLeft ? right : left, isLeft, isWholeWord});
      offset += text.size() - 1;
      break;
    }
  }
  return tokens;
}

std::string swapSideTokens(std::string name, const std::vector<SideToken>& tokens) {
  for (const SideToken& token : std::views::reverse(tokens))
    name.replace(token.offset, token.text.size(), token.opposite);
  return name;
}

/// The largest set of tokens that includes all whole words and, when swapped, gives a name in `indices`.
std::vector<SideToken> selectSideTokens(const std::string& name, const TargetsByName& indices) {
  constexpr std::size_t kMaxSideTokens = 6;
  const std::vector<SideToken> tokens = findSideTokens(name);
  std::vector<SideToken> best;
  for (unsigned mask = 1; tokens.size() <= kMaxSideTokens && mask < 1U << tokens.size(); ++mask) {
    std::vector<SideToken> sides;
    bool hasAllWholeWords = true;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      if ((mask >> i & 1) != 0) sides.push_back(tokens[i]);
      hasAllWholeWords = hasAllWholeWords && ((mask >> i & 1) != 0 || !tokens[i].isWholeWord);
    }
    if (hasAllWholeWords && sides.size() > best.size() && indices.contains(swapSideTokens(name, sides)))
      best = sides;
  }
  return best;
}

bool isDirectionalStem(const std::string& stem) {
  constexpr auto kDirectionalStems = std::to_array<std::string_view>(
      {"jaw", "mouth", "lips", "look", "gaze", "tongue", "head", "neck", "nose", "chin", "sway", "turn",
       "lean", "tilt", "bend", "move", "shift", "side", "sideways"});
  return stem.empty() || std::ranges::any_of(kDirectionalStems,
                                             [&](std::string_view suffix) { return stem.ends_with(suffix); });
}

/// The token that denotes a location, not a direction: the `L` of `Eye_L_Look_R`. Null if none or several do.
const SideToken* findLocationToken(std::string name, const std::vector<SideToken>& sides) {
  if (sides.size() == 1)
    return isDirectionalStem(extractLetters(name.erase(sides[0].offset, sides[0].text.size())))
               ? nullptr
               : sides.data();
  const auto isLocation = [&](const SideToken& side) {
    const std::string before = extractLetters(name.substr(0, side.offset));
    return before.empty() || !isDirectionalStem(before);
  };
  return std::ranges::count_if(sides, isLocation) == 1 ? &*std::ranges::find_if(sides, isLocation) : nullptr;
}

bool isViseme(std::string_view name) {
  constexpr auto kVowels = std::to_array<std::string_view>(
      {"a", "i", "u", "e", "o", "aa", "ih", "ou", "ee", "oh", "ah", "あ", "い", "う", "え", "お"});
  return std::ranges::contains(kVowels, normalizeLocalName(name)) ||
         containsAnySubstring(name, {"viseme", "vrcv"}) || name.starts_with("vrc.v_");
}

}  // namespace

std::string extractLetters(std::string_view name) {
  std::string letters = normalizeLocalName(name);
  std::erase_if(letters, isAsciiDigit);
  return letters;
}

TargetsByName indexTargetNames(const std::vector<std::string>& names) {
  TargetsByName targets;
  for (std::size_t target = 0; target < names.size(); ++target) targets[names[target]].push_back(target);
  return targets;
}

std::vector<MirrorPair> findMirrorPairs(const std::vector<std::string>& names) {
  const TargetsByName indices = indexTargetNames(names);
  std::vector<MirrorPair> pairs;
  std::vector<bool> paired(names.size());
  const auto addPair = [&](MirrorPair pair) {
    if (paired[pair.left] || paired[pair.right]) return;
    paired[pair.left] = paired[pair.right] = true;
    pairs.push_back(pair);
  };
  for (std::size_t left = 0; left < names.size(); ++left) {
    const std::vector<SideToken> sides = selectSideTokens(names[left], indices);
    const SideToken* location = findLocationToken(names[left], sides);
    if (!sides.empty() && (location != nullptr ? location : sides.data())->isLeft)
      addPair({left, indices.at(swapSideTokens(names[left], sides)).front(), location == nullptr});
  }
  // In MMD, a name without a side is the left one.
  constexpr std::string_view kRight = "右";
  for (std::size_t right = 0; right < names.size(); ++right) {
    const std::size_t offset = names[right].find(kRight);
    if (offset == std::string::npos) continue;
    const std::string normalized = std::string(names[right]).erase(offset, kRight.size());
    if (indices.contains(normalized))
      addPair({indices.at(normalized).front(), right, isDirectionalStem(extractLetters(normalized))});
  }
  std::ranges::sort(pairs, {}, &MirrorPair::left);
  return pairs;
}

std::vector<std::vector<std::size_t>> findOppositesByName(
    const Mesh& mesh, std::initializer_list<std::pair<std::string_view, std::string_view>> words) {
  std::map<std::string, std::size_t> byName;
  for (std::size_t target = 0; target < mesh.targetCount(); ++target)
    byName.emplace(toLowerCase(mesh.targetNames[target]), target);
  std::vector<std::vector<std::size_t>> pairs;
  for (const auto& [name, target] : byName) {
    for (const auto& [word, opposite] : words) {
      const std::size_t offset = name.rfind(word);
      if (offset == std::string::npos) continue;
      const auto other = byName.find(std::string(name).replace(offset, word.size(), opposite));
      if (other != byName.end()) pairs.push_back({target, other->second});
    }
  }
  return pairs;
}

FacePart classifyFacePart(std::string_view name) {
  const bool eyes = hasWordWithPrefix(name, {"eye", "blink", "brow", "wink"}) ||
                    containsAnySubstring(name, {"まばたき", "ウィンク"});
  const bool mouth = hasWordWithPrefix(name, {"mouth", "jaw", "lip", "mth"}) || isViseme(name);
  return eyes == mouth ? FacePart::Unknown : eyes ? FacePart::Eyes : FacePart::Mouth;
}

bool isNeutralTargetName(std::string_view name) {
  return containsAnyToken(
             name, {"neutral", "natural", "basis", "default", "sil", "none", "dummy", "placeholder"}) ||
         normalizeLocalName(name) == "rest";
}

bool isAccessoryName(std::string_view name) {
  // A dot would make all that precedes it a namespace.
  std::string words(name);
  std::ranges::replace(words, '.', ' ');
  return !hasWordWithPrefix(words, {"face", "head", "body"}) &&
         hasWordWithPrefix(words, {"hair", "cloth", "outfit", "garment", "shirt",   "hood",    "jacket",
                                   "coat", "dress", "skirt",  "pants",   "shoe",    "boot",    "glove",
                                   "hat",  "cap",   "helmet", "armor",   "glasses", "accessor"});
}

bool isLikelyAlias(std::string_view a, std::string_view b) {
  if (a.empty() || b.empty() || !findMirrorPairs({std::string(a), std::string(b)}).empty()) return false;
  const std::string first = extractLetters(a), second = extractLetters(b);
  if (first == second)
    return first != "key";  // Blender numbers new keys, which says nothing of their purpose
  if (first.contains(second) || second.contains(first)) return true;

  const auto matchBoth = [&](std::initializer_list<std::string_view> words) {
    return containsAnySubstring(a, words) && containsAnySubstring(b, words);
  };
  const bool hasCommonPrefix = std::ranges::mismatch(first, second).in1 - first.begin() >= 3;
  const auto getNamespace = [](std::string_view name) {
    return name.substr(0, name.size() - stripNamespace(name).size());
  };
  const bool isOtherScheme =
      getNamespace(a) != getNamespace(b) || (!hasCommonPrefix && classifyFacePart(a) != FacePart::Unknown &&
                                             classifyFacePart(a) == classifyFacePart(b));
  // In the mouth chart of Rhubarb Lip Sync, A is the closed mouth and X the idle one.
  const bool isClosedMouthPair = first + second == "ax" || first + second == "xa";
  return isOtherScheme || isClosedMouthPair || (isNeutralTargetName(a) && isNeutralTargetName(b)) ||
         matchBoth({"blink", "close", "wink"}) || matchBoth({"smile", "joy", "happy", "fun"}) ||
         matchBoth({"sad", "sorrow"}) || (isViseme(a) && isViseme(b));
}

}  // namespace morphlint
