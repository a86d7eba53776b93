#include "fbx/scene.hpp"

#include <set>
#include <tuple>
#include <utility>

namespace morphlint::fbx {
namespace {

/// A property's name, type, label and flags precede its values.
constexpr std::size_t kFirstPropertyValue = 4;

std::string unescapeAsciiText(std::string_view text) {
  constexpr auto kEntities =
      std::to_array<std::pair<std::string_view, char>>({{"&quot;", '"'}, {"&cr;", '\r'}, {"&lf;", '\n'}});
  std::string result;
  while (!text.empty()) {
    std::pair token(text.substr(0, 1), text.front());
    for (const auto& entity : kEntities) {
      if (text.starts_with(entity.first)) token = entity;
    }
    result += token.second;
    text.remove_prefix(token.first.size());
  }
  return result;
}

}  // namespace

Properties::Properties(const Record& owner, const Properties* defaults) : defaults_(defaults) {
  for (const Record& property : owner.getChild("Properties70").children)
    records_[property.getText()] = &property;
}

std::optional<double> Properties::findNumber(std::string_view name, std::size_t component) const {
  if (const auto found = records_.find(name); found != records_.end())
    return found->second->findNumber(kFirstPropertyValue + component);
  return defaults_ != nullptr ? defaults_->findNumber(name, component) : std::nullopt;
}

DVec3 Properties::getVector(std::string_view name, double fallback) const {
  return {findNumber(name, 0).value_or(fallback), findNumber(name, 1).value_or(fallback),
          findNumber(name, 2).value_or(fallback)};
}

std::string_view Properties::getText(std::string_view name) const {
  const auto found = records_.find(name);
  return found == records_.end() ? "" : found->second->getText(kFirstPropertyValue);
}

Scene::Scene(const ByteSource& file, const Limits& limits) : document_(file, limits) {
  const Record& top = document_.root();
  for (const Record& definition : top.getChild("Definitions").children)
    templates_.try_emplace(definition.getText(), definition.getChild("PropertyTemplate"));

  const std::vector<Record>& records = top.getChild("Objects").children;
  budget().consume(records.size(), sizeof(Object));
  objects_.reserve(records.size());
  const Record& rootId = top.getChild("Documents").getChild("Document").getChild("RootNode");
  std::map<std::int64_t, Object*> objectsById{{0, &root_}, {rootId.findInteger().value_or(0), &root_}};
  for (const Record& record : records) {
    const std::optional<std::int64_t> id = record.findInteger();
    if (!id || objectsById.contains(*id)) continue;
    const auto defaults = templates_.find(record.name);
    objects_.push_back({&record, record.name, record.getText(2), decodeName(record.getText(1)),
                        Properties(record, defaults == templates_.end() ? nullptr : &defaults->second)});
    objectsById.emplace(*id, &objects_.back());
  }
  connectObjects(objectsById);
}

void Scene::connectObjects(const std::map<std::int64_t, Object*>& objectsById) const {
  const auto findObject = [&](std::optional<std::int64_t> id) {
    const auto found = id ? objectsById.find(*id) : objectsById.end();
    return found == objectsById.end() ? nullptr : found->second;
  };
  std::set<std::tuple<const Object*, const Object*, std::string_view>> seen;
  for (const Record& connection : document_.root().getChild("Connections").children) {
    const std::string_view kind = connection.getText();
    Object *source = findObject(connection.findInteger(1)),
           *destination = findObject(connection.findInteger(2));
    if ((kind != "OO" && kind != "OP") || source == nullptr || destination == nullptr) continue;
    const std::string_view property = kind == "OP" ? connection.getText(3) : "";
    // ZBrush repeats connections. Those of a material are distinct slots.
    if (!seen.emplace(source, destination, property).second && source->type != "Material") continue;
    destination->sources.push_back({source, property});
    source->destinations.push_back({destination, property});
  }
}

std::vector<const Object*> Scene::listObjects(std::string_view type) const {
  std::vector<const Object*> found;
  for (const Object& object : objects_) {
    if (object.type == type) found.push_back(&object);
  }
  return found;
}

std::vector<const Object*> Scene::listSources(const Object& object, std::string_view type,
                                              std::string_view subtype) const {
  // Shared objects can make a traversal much larger than the file.
  budget().consume(object.sources.size(), sizeof(Connection));
  std::vector<const Object*> found;
  for (const auto& [source, property] : object.sources) {
    if (property.empty() && source->type == type && (subtype.empty() || source->subtype == subtype))
      found.push_back(source);
  }
  return found;
}

std::string Scene::decodeName(std::string_view stored) const {
  // A binary file stores `Name\0\1Class`, and an ASCII file `Class::Name`.
  if (const std::size_t end = stored.find(std::string_view("\0\1", 2)); end != std::string_view::npos)
    return escapeForTerminal(stored.substr(0, end));
  if (const std::size_t start = stored.find("::"); start != std::string_view::npos)
    stored.remove_prefix(start + 2);
  return escapeForTerminal(document_.isAscii() ? unescapeAsciiText(stored) : std::string(stored));
}

}  // namespace morphlint::fbx
