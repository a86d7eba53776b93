#include <nlohmann/json.hpp>

#include "app/report/emitter.hpp"
#include "base/ranges.hpp"
#include "base/text_format.hpp"

namespace morphlint {
namespace {

OrderedJson serializeIndex(const std::optional<std::size_t>& index) {
  return index ? OrderedJson(*index) : OrderedJson();
}

OrderedJson serializeName(const std::string& name) {
  return name.empty() ? OrderedJson() : OrderedJson(name);
}

OrderedJson serializeVector(const DVec3& vector) {
  return OrderedJson::array_t{vector.x, vector.y, vector.z};
}

template <typename Item>
OrderedJson serializeArray(const std::vector<Item>& items) {
  return mapToVector(items, [](const Item& item) { return toJson(item); });
}

OrderedJson serializeCost(const MeshResult& mesh) {
  const MeshCost& cost = mesh.cost;
  OrderedJson json;
  json["targets"] = mesh.targets.size();
  json["activeTargets"] = cost.activeTargets;
  json["movedShare"] = static_cast<double>(mesh.bounds.movedVertices) /
                       static_cast<double>(std::max<std::size_t>(mesh.vertices, 1));
  json["storedBytes"] = cost.storedBytes;
  json["denseBytes"] = cost.denseBytes;
  json["gpuBytes"] = cost.gpuBytes;
  json["bytesPerFrame"] = cost.bytesPerFrame;
  json["clips"] = mapToVector(cost.clips, [](const ClipCost& clip) {
    return OrderedJson{{"animation", clip.animation},
                       {"name", clip.name},
                       {"activeTargets", clip.activeTargets},
                       {"bytesPerFrame", clip.bytesPerFrame}};
  });
  return json;
}

}  // namespace

OrderedJson toJson(const Box& box) {
  return {{"min", serializeVector(box.empty() ? DVec3(0) : box.min)},
          {"max", serializeVector(box.empty() ? DVec3(0) : box.max)}};
}

OrderedJson toJson(const Sphere& sphere) {
  return {{"center", serializeVector(sphere.centre)}, {"radius", sphere.radius}};
}

OrderedJson toJson(const Diagnostic& diagnostic) {
  OrderedJson json;
  json["rule"] = diagnostic.rule;
  json["severity"] = getSeverityName(diagnostic.severity);
  json["inReference"] = diagnostic.isInReference;
  json["message"] = diagnostic.message;
  json["notes"] = diagnostic.notes;
  json["help"] = diagnostic.help;
  json["mesh"] = serializeIndex(diagnostic.mesh);
  json["meshName"] = serializeName(diagnostic.meshName);
  json["primitive"] = serializeIndex(diagnostic.primitive);
  json["target"] = serializeIndex(diagnostic.soleTarget());
  json["targetName"] =
      serializeName(diagnostic.targetNames.size() == 1 ? diagnostic.targetNames.front() : "");
  json["targets"] = diagnostic.targets;
  json["targetNames"] = diagnostic.targetNames;
  json["pointer"] = diagnostic.pointer;
  OrderedJson& measures = json["measures"] = OrderedJson::object();
  for (const auto& [name, measure] : diagnostic.measures)
    measures[name] = std::visit([](const auto& value) { return OrderedJson(value); }, measure);
  json["fixable"] = diagnostic.fixable == Fixable::Safe     ? "safe"
                    : diagnostic.fixable == Fixable::Unsafe ? "unsafe"
                                                            : "no";
  json["pose"] = mapToVector(diagnostic.pose, [](const TargetWeight& entry) {
    return OrderedJson{{"target", entry.target}, {"weight", entry.weight}};
  });
  json["vertices"] = diagnostic.vertices;
  json["points"] = mapToVector(diagnostic.points, serializeVector);
  return json;
}

OrderedJson toJson(const MeshResult& mesh) {
  OrderedJson json;
  json["index"] = mesh.index;
  json["name"] = mesh.name;
  json["targets"] = mesh.targets;
  json["vertices"] = mesh.vertices;
  json["metresPerUnit"] = mesh.metresPerUnit;
  OrderedJson& bounds = json["bounds"];
  bounds["neutral"] = toJson(mesh.bounds.neutral);
  bounds["range"] = toJson(mesh.bounds.range);
  bounds["sphere"] = toJson(mesh.bounds.sphere);
  bounds["targets"] = serializeArray(mesh.bounds.targets);
  json["cost"] = serializeCost(mesh);
  return json;
}

OrderedJson toJson(const NodeBounds& node) {
  OrderedJson json{
      {"node", node.node}, {"name", node.name}, {"mesh", node.mesh}, {"rest", toJson(node.rest)}};
  json["clips"] = mapToVector(node.clips, [](const ClipBounds& clip) {
    return OrderedJson{{"animation", clip.animation}, {"name", clip.name}, {"bounds", toJson(clip.box)}};
  });
  return json;
}

OrderedJson toJson(const FileResult& result) {
  OrderedJson json;
  json["path"] = result.path;
  json["checked"] = result.checked;
  json["diagnostics"] = serializeArray(result.diagnostics);
  json["meshes"] = serializeArray(result.meshes);
  if (!result.nodes.empty()) json["nodes"] = serializeArray(result.nodes);
  return json;
}

std::string formatJson(const OrderedJson& value) {
  // JSON allows raw C1 controls, which terminals interpret. `escapeForTerminal` writes valid JSON escapes.
  return escapeForTerminal(value.dump(-1, ' ', false, OrderedJson::error_handler_t::replace));
}

}  // namespace morphlint
