#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/mesh.hpp"

namespace morphlint {

// Properties of targets that are inferred from their names.

/// The ascending indices of the targets that have each name. The keys point into the indexed names.
using TargetsByName = std::map<std::string_view, std::vector<std::size_t>>;
TargetsByName indexTargetNames(const std::vector<std::string>& names);

/// The normalized name without its digits, which the frames of a sequence share.
std::string extractLetters(std::string_view name);

/// Indices of a left and a right target, paired by name.
struct MirrorPair {
  std::size_t left = 0, right = 0;
  bool namesDirection = false;  // the side is a direction of motion (jawLeft), not a location
};

/// Pairs the names that are equal once left and right are swapped, as `Eye_L_Look_R` and `Eye_R_Look_L`.
std::vector<MirrorPair> findMirrorPairs(const std::vector<std::string>& names);

/// Pairs the targets whose names differ only by one pair of `words` (lower case), ignoring case.
std::vector<std::vector<std::size_t>> findOppositesByName(
    const Mesh& mesh, std::initializer_list<std::pair<std::string_view, std::string_view>> words);

enum class FacePart { Unknown, Eyes, Mouth };

/// Brows count as eyes, and the jaw and visemes as mouth.
FacePart classifyFacePart(std::string_view name);

/// Whether `name` denotes the rest pose or a placeholder, such as `Basis`, `viseme_sil` or `V_None`.
bool isNeutralTargetName(std::string_view name);

/// Whether the name of a mesh or node denotes clothing or hair, and no face or body.
bool isAccessoryName(std::string_view name);

/// Whether two names plausibly denote one shape: `blink` and `eyesClosed`, or two frames of a flipbook.
bool isLikelyAlias(std::string_view a, std::string_view b);

}  // namespace morphlint
