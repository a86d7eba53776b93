#include <fmt/format.h>

#include <set>

#include "base/toml_file.hpp"
#include "comparison/contract/contract.hpp"

namespace morphlint {
namespace {

using Choices = std::vector<std::string>;

Choices parseChoices(const toml::table& table, std::string_view key, std::string_view description,
                     const Choices& choices) {
  return mapToVector(readTomlArray(table, key),
                     [&](const toml::node* item) { return readTomlChoice(*item, description, choices); });
}

std::string readOptionalString(const toml::table& table, std::string_view key) {
  const toml::node* node = table.get(key);
  return node != nullptr ? readTomlString(*node, fmt::format("`{}`", key)) : "";
}

Budget parseBudget(const toml::table& owner) {
  Budget budget;
  if (!owner.contains("budget")) return budget;
  const Choices keys = mapToVector(kBudgetKeys, [](const BudgetKey& key) { return std::string(key.name); });
  const toml::table& table = requireTomlTable(*owner.get("budget"), "`budget`", keys);
  for (const auto& [name, value] : kBudgetKeys) {
    if (const toml::node* node = table.get(name))
      budget.*value = readTomlCount(*node, fmt::format("`{}`", name));
  }
  return budget;
}

template <class Fingerprint>
std::optional<Fingerprint> parseFingerprint(const toml::table& table, std::string_view key,
                                            std::optional<Fingerprint> (*decode)(std::string_view)) {
  if (!table.contains(key)) return std::nullopt;
  std::optional<Fingerprint> fingerprint = decode(readOptionalString(table, key));
  if (!fingerprint) {
    failAt(table.get(key)->source(),
           fmt::format("`{}` is not a fingerprint that `morphlint lock` wrote", key),
           "undo the edit, or lock the known-good asset again with `--force`");
  }
  return fingerprint;
}

std::optional<WeightRange> parseRange(const toml::table& table, std::string_view key) {
  const toml::node* node = table.get(key);
  if (node == nullptr) return std::nullopt;
  const toml::array* ends = node->as_array();
  if (ends == nullptr || ends->size() != 2) {
    failAt(node->source(), fmt::format("`{}` must be a list of two numbers", key),
           fmt::format("write it like `{} = [-1, 1]`", key));
  }
  const std::string description = fmt::format("each end of `{}`", key);
  const WeightRange range{readTomlNumber((*ends)[0], description), readTomlNumber((*ends)[1], description)};
  if (range.min > range.max) {
    failAt(node->source(), fmt::format("`{}` has min > max", key),
           fmt::format("did you mean `{} = [{}, {}]`?", key, range.max, range.min));
  }
  return range;
}

LockedTarget parseTarget(const toml::node& node, const Choices& ruleIds) {
  const toml::table& table =
      requireTomlTable(node, "a target", {"name", "aliases", "default", "range", "played", "allow", "shape"});
  LockedTarget target{.name = readOptionalString(table, "name"),
                      .range = parseRange(table, "range"),
                      .played = parseRange(table, "played"),
                      .allowedRules = parseChoices(table, "allow", "a rule", ruleIds),
                      .shape = parseFingerprint(table, "shape", decodeTargetFingerprint),
                      .aliases = mapToVector(readTomlArray(table, "aliases"), [](const toml::node* alias) {
                        return readTomlString(*alias, "an alias");
                      })};
  if (const toml::node* weight = table.get("default")) target.weight = readTomlNumber(*weight, "`default`");
  return target;
}

LockedInstance parseInstance(const toml::node* node) {
  const toml::table& table = requireTomlTable(*node, "an instance", {"name", "clips"});
  return {readOptionalString(table, "name"),
          mapToVector(readTomlArray(table, "clips"),
                      [](const toml::node* clip) { return readTomlString(*clip, "a clip"); })};
}

LockedMesh parseMesh(const toml::node& node, const Choices& ruleIds) {
  const toml::table& table = requireTomlTable(
      node, "[[mesh]]", {"name", "source", "topology", "neutral", "allow", "budget", "instances", "targets"});
  LockedMesh mesh{.name = readTomlString(requireTomlKey(table, "name"), "`name`"),
                  .topology = parseFingerprint(table, "topology", decodeTopology),
                  .baseMesh = parseFingerprint(table, "neutral", decodeBaseMeshFingerprint),
                  .allowedRules = parseChoices(table, "allow", "a rule", ruleIds),
                  .budget = parseBudget(table),
                  .instances = mapToVector(readTomlArray(table, "instances"), parseInstance)};
  if (const toml::node* source = table.get("source"))
    mesh.hasFbxSource = readTomlChoice(*source, "a source", {"fbx", "gltf"}) == "fbx";
  if (readTomlArray(table, "targets").empty()) {
    failAt(table.source(), fmt::format("the mesh `{}` lists no `targets`", mesh.name),
           "list them all in order, like `targets = [{ name = \"jawOpen\" }]`, or remove the mesh");
  }
  for (const toml::node* row : readTomlArray(table, "targets")) {
    mesh.targets.push_back(parseTarget(*row, ruleIds));
    if (mesh.targets.back().shape && !mesh.baseMesh) {
      failAt(table.source(),
             fmt::format("the mesh `{}` has `shape` fingerprints but no `neutral`", mesh.name),
             "restore its `neutral` line, or remove each `shape` too");
    }
  }
  return mesh;
}

TargetReference parseTargetReference(const toml::node& node) {
  return {node.is_integer() ? std::to_string(readTomlCount(node, "a target's index"))
                            : readTomlString(node, "a target"),
          formatTomlLocation(node.source())};
}

void appendTargetReferences(Relation& relation, const toml::table& table, std::string_view key) {
  for (const toml::node* item : readTomlArray(table, key))
    relation.targets.push_back(parseTargetReference(*item));
  std::set<std::string_view> seen;
  for (const TargetReference& reference : relation.targets) {
    if (seen.insert(reference.nameOrIndex).second) continue;
    failAt(table.get(key)->source(), fmt::format("`{}` is named twice", reference.nameOrIndex),
           "name each target once");
  }
}

Relation startRelation(Relation::Kind kind, const toml::table& table) {
  return {
      .kind = kind,
      .name = readOptionalString(table, "name"),
      .mesh = readOptionalString(table, "mesh"),
      .location = formatTomlLocation(table.contains("mesh") ? table.get("mesh")->source() : table.source())};
}

Relation parseExclusive(const toml::node& node) {
  const toml::table& table = requireTomlTable(node, "[[exclusive]]", {"name", "mesh", "targets"});
  Relation group = startRelation(Relation::Kind::Exclusive, table);
  appendTargetReferences(group, table, "targets");
  if (group.targets.size() < 2) {
    failAt(table.source(), "an exclusive group needs two or more `targets`",
           R"(write them like `targets = ["aa", "oh"]`)");
  }
  return group;
}

Relation parseCorrective(const toml::node& node) {
  const toml::table& table =
      requireTomlTable(node, "[[corrective]]", {"target", "mesh", "drivers", "activation"});
  Relation corrective = startRelation(Relation::Kind::Corrective, table);
  corrective.targets.push_back(parseTargetReference(requireTomlKey(table, "target")));
  appendTargetReferences(corrective, table, "drivers");
  if (corrective.targets.size() < 2) {
    failAt(table.source(), "a corrective needs `drivers`",
           R"(write them like `drivers = ["jawOpen", "smile"]`)");
  }
  const toml::node* activation = table.get("activation");
  if (activation != nullptr &&
      readTomlChoice(*activation, "an activation", {"product", "minimum"}) == "minimum") {
    corrective.activation = Corrective::Activation::Minimum;
  }
  return corrective;
}

Relation parsePose(const toml::node& node) {
  const toml::table& table = requireTomlTable(node, "[[pose]]", {"name", "mesh", "weights"});
  Relation pose = startRelation(Relation::Kind::Pose, table);
  const toml::node& weights = requireTomlKey(table, "weights");
  if (!weights.is_table()) {
    failAt(weights.source(), "`weights` must be a table",
           "write it like `weights = { jawOpen = 1, smile = 0.5 }`");
  }
  for (const auto& [target, weight] : *weights.as_table()) {
    if (weight.is_table()) {
      failAt(target.source(), fmt::format("`{}` has no weight", target.str()),
             R"(put a name with a dot in quotes: `"blink.L" = 1`)");
    }
    pose.targets.push_back(
        {std::string(target.str()), formatTomlLocation(target.source()), readTomlNumber(weight, "a weight")});
  }
  return pose;
}

}  // namespace

Contract parseContract(std::string_view text, const std::string& fileName,
                       const std::vector<std::string>& ruleIds) {
  const toml::table root = parseToml(text, fileName);
  checkTomlVersion(root, "contract", kContractVersion);
  requireTomlTable(root, "the contract",
                   {"version", "require", "budget", "mesh", "exclusive", "corrective", "pose"});

  Contract contract{parseChoices(root, "require", "a name set", listNameSetChoices()), parseBudget(root)};
  std::set<std::string> names;
  for (const toml::node* node : readTomlArray(root, "mesh")) {
    const std::string& name = contract.meshes.emplace_back(parseMesh(*node, ruleIds)).name;
    if (!names.insert(name).second)
      failAt(node->source(), fmt::format("two meshes are named `{}`", name), "rename or remove one");
  }
  for (const toml::node* node : readTomlArray(root, "exclusive"))
    contract.relations.push_back(parseExclusive(*node));
  for (const toml::node* node : readTomlArray(root, "corrective"))
    contract.relations.push_back(parseCorrective(*node));
  for (const toml::node* node : readTomlArray(root, "pose")) contract.relations.push_back(parsePose(*node));
  return contract;
}

}  // namespace morphlint
