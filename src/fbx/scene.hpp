#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/math.hpp"
#include "fbx/document.hpp"

namespace morphlint::fbx {

/// The `Properties70` of a record, over the defaults of a template.
class Properties {
 public:
  Properties() = default;
  explicit Properties(const Record& owner, const Properties* defaults = nullptr);

  [[nodiscard]] std::optional<double> findNumber(std::string_view name, std::size_t component = 0) const;
  [[nodiscard]] DVec3 getVector(std::string_view name, double fallback = 0) const;
  [[nodiscard]] std::string_view getText(std::string_view name) const;

 private:
  std::map<std::string_view, const Record*> records_;
  const Properties* defaults_ = nullptr;
};

struct Object;

struct Connection {
  const Object* object = nullptr;
  std::string_view property;  // of the destination; empty if the source is connected to the object itself
};

struct Object {
  const Record* record = nullptr;
  std::string_view type, subtype;  // such as "Deformer" and "Skin"
  std::string name;
  Properties properties;
  std::vector<Connection> sources, destinations;  // in file order
};

/// The objects of a file and their connections.
class Scene {
 public:
  Scene(const ByteSource& file, const Limits& limits);

  [[nodiscard]] const Document& document() const { return document_; }
  [[nodiscard]] const DecodeBudget& budget() const { return document_.budget(); }
  /// The parent of the top-level models.
  [[nodiscard]] const Object& root() const { return root_; }

  /// The objects of `type`, in file order.
  [[nodiscard]] std::vector<const Object*> listObjects(std::string_view type) const;
  /// The sources that are connected to `object` itself. An empty `subtype` matches any.
  [[nodiscard]] std::vector<const Object*> listSources(const Object& object, std::string_view type,
                                                       std::string_view subtype = {}) const;
  /// Removes the class from a stored name, and escapes bytes that are not printable UTF-8.
  [[nodiscard]] std::string decodeName(std::string_view stored) const;

 private:
  void connectObjects(const std::map<std::int64_t, Object*>& objectsById) const;

  Document document_;
  std::map<std::string_view, Properties> templates_;  // by object type
  Object root_;
  std::vector<Object> objects_;
};

}  // namespace morphlint::fbx
