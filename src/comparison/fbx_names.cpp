#include "comparison/fbx_names.hpp"

#include <map>
#include <optional>

#include "base/name_parser.hpp"

namespace morphlint {
namespace {

using TargetsByAlias = std::map<std::string_view, std::vector<std::size_t>>;

/// Removes the `.001` that tells equal names apart, if there is one.
std::string_view stripCopyNumber(std::string_view name) {
  constexpr std::size_t kLength = 4;
  const bool hasNumber = name.size() > kLength && name[name.size() - kLength] == '.' &&
                         std::ranges::all_of(name.substr(name.size() - kLength + 1), isAsciiDigit);
  return hasNumber ? name.substr(0, name.size() - kLength) : name;
}

/// The longest alias that is `name` without a prefix or a copy number; empty if there is none.
std::string_view findAlias(std::string_view name, const TargetsByAlias& targets) {
  constexpr int kMaxPrefixCount = 8;
  for (std::string_view rest : {name, stripCopyNumber(name)}) {
    for (int count = 0; count <= kMaxPrefixCount && !rest.empty(); ++count) {
      if (targets.contains(rest)) return rest;
      rest.remove_prefix(std::min(rest.find_first_of(".:"), rest.size() - 1) + 1);
    }
  }
  return {};
}

/// By FBX target: the index in `converted` of the name that a converter gave it.
std::vector<std::optional<std::size_t>> matchConvertedNames(std::span<const std::string> names,
                                                            const TargetAliases& aliases,
                                                            std::span<const std::string> converted) {
  TargetsByAlias targets, convertedByAlias;
  for (std::size_t target = 0; target < names.size(); ++target) {
    targets[names[target]].push_back(target);
    for (const std::string& alias : aliases[target]) targets[alias].push_back(target);
  }
  for (std::size_t index = 0; index < converted.size(); ++index) {
    if (const std::string_view alias = findAlias(converted[index], targets); !alias.empty())
      convertedByAlias[alias].push_back(index);
  }
  std::vector<std::optional<std::size_t>> matches(names.size());
  for (const auto& group : convertedByAlias) {
    // In-betweens share their channel's name. If some were lost, the final shape is the likeliest to remain.
    auto candidates =
        filterToVector(targets[group.first], [&](std::size_t target) { return !matches[target]; });
    std::ranges::stable_partition(candidates,
                                  [&](std::size_t target) { return names[target] == group.first; });
    candidates.resize(std::min(candidates.size(), group.second.size()));
    std::ranges::sort(candidates);
    for (std::size_t i = 0; i < candidates.size(); ++i) matches[candidates[i]] = group.second[i];
  }
  return matches;
}

}  // namespace

std::size_t findFinalShape(const Mesh& mesh, std::size_t target) {
  if (mesh.channels.empty()) return target;
  const auto shapes =
      std::ranges::equal_range(mesh.channels, mesh.channels[target].index, {}, &TargetChannel::index);
  return std::ranges::max_element(shapes, {}, &TargetChannel::fullWeight) - mesh.channels.begin();
}

TargetAliases listTargetAliases(const Mesh& mesh) {
  TargetAliases aliases(mesh.channels.size());
  std::size_t finalShape = 0;
  for (std::size_t target = 0; target < aliases.size(); ++target) {
    const TargetChannel& channel = mesh.channels[target];
    if (target == 0 || channel.index != mesh.channels[target - 1].index)
      finalShape = findFinalShape(mesh, target);
    const std::string& name = mesh.targetNames[target];
    for (const std::string& alias : {mesh.targetNames[finalShape], channel.shapeName}) {
      if (!alias.empty() && alias != name && !alias.ends_with("." + name) &&
          !std::ranges::contains(aliases[target], alias))
        aliases[target].push_back(alias);
    }
  }
  return aliases;
}

std::vector<std::string> adoptCheckedSpellings(std::vector<std::string> expected,
                                               const TargetAliases& aliases, const Mesh& checked) {
  const std::vector<std::string>& names = checked.targetNames;
  if (aliases.empty()) {
    if (checked.channels.empty()) return expected;
    const auto matches = matchConvertedNames(names, listTargetAliases(checked), expected);
    for (std::size_t index = 0; index < matches.size(); ++index) {
      if (const auto match = matches[index]) expected[*match] = names[index];
    }
    return expected;
  }
  const auto matches = matchConvertedNames(expected, aliases, names);
  for (std::size_t target = 0; target < matches.size(); ++target) {
    if (const auto match = matches[target]) expected[target] = names[*match];
  }
  return expected;
}

}  // namespace morphlint
