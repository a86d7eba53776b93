#include "rules/diagnostic_helpers.hpp"
#include "rules/shape/name_semantics.hpp"

namespace morphlint {

constexpr Rule kTargetNames{
    .id = "target-names",
    .severity = Severity::Warning,
    .summary = "Target names are miscounted or repeated",
    .impact =
        "Code that finds targets by name gets the wrong one or none: three.js ignores a list of the "
        "wrong length, and of two equal names keeps the last.",
    .detection = "The `targetNames` in the extras of the mesh and of each primitive, against the targets.",
    .limitations =
        "Targets need not have names. Copies of one shape under one name are `duplicate-target`. A "
        "primitive's list is info beside a correct one on the mesh, except in VRM 0.x.",
    .remedy = "Give each target its own name and export again. `morphlint fix` corrects the count."};

constexpr Rule kDanglingBind{
    .id = "dangling-bind",
    .severity = Severity::Warning,
    .summary = "A VRM expression addresses a target that does not exist",
    .impact =
        "The expression does nothing, or only part of what it should. Targets or meshes were removed "
        "after the expressions were set up.",
    .detection = "The mesh (VRM 0.x) or node (VRM 1.0) and the target index of every bind.",
    .limitations =
        "An expression may have no binds. One that addresses the wrong existing target shows only against a "
        "reference.",
    .remedy = "Bind the expression again in the VRM exporter."};

namespace {

void checkNameCount(const MeshContext& context, Diagnostics& diagnostics) {
  const Mesh& mesh = context.mesh;
  const auto list = std::ranges::find_if(mesh.nameLists, [&](const NameList& candidate) {
    return !candidate.names.empty() && candidate.names.size() != mesh.targetCount();
  });
  // If the primitives' target counts differ, the expected name count is undefined.
  const bool countsDiffer = std::ranges::any_of(
      mesh.blocks, [&](const VertexBlock& block) { return block.targets.size() != mesh.targetCount(); });
  if (list == mesh.nameLists.end() || countsDiffer) return;
  Diagnostic& diagnostic = diagnostics.emplace_back(context.createDiagnostic(kTargetNames));
  diagnostic.pointer = list->pointer;
  diagnostic.content.namesMesh = true;
  diagnostic.message =
      fmt::format("{} has {} for {}", formatMeshLabel(mesh),
                  formatCount(diagnostic.recordMeasure("count", list->names.size()), "name"),
                  formatCount(diagnostic.recordMeasure("expected", mesh.targetCount()), "target"));
  const std::string meshPointer = fmt::format("/meshes/{}/extras/targetNames", mesh.index);
  const bool hasValidMeshList = std::ranges::any_of(mesh.nameLists, [&](const NameList& other) {
    return other.pointer == meshPointer && other.names.size() == mesh.targetCount();
  });
  if (!mesh.hasTargets()) {
    addNote(diagnostic, "the file has the names without the shapes");
  } else if (list->pointer == meshPointer) {
    addNote(diagnostic, "three.js ignores such a list, so no target can be found by name");
  } else if (hasValidMeshList && context.asset.vrm != VrmVersion::Zero) {
    diagnostic.severity = Severity::Info;
    addNote(diagnostic,
            "that list is a primitive's; the mesh's own, which engines read, has the right length");
  } else {
    addNote(diagnostic, "code that reads the primitive's list may find the wrong target or none");
  }
  diagnostic.help =
      "export again; if a tool added or removed targets afterwards, it must change the names too";
}

/// Whether the targets at `indices` are copies of one shape, so that a lookup may return any of them.
bool haveEqualDeltas(const Mesh& mesh, std::span<const std::size_t> indices) {
  const auto isEqual = [&](std::size_t target) {
    return std::ranges::all_of(
        std::array<std::string_view, 3>{kPosition, "COLOR_0", "TEXCOORD_0"}, [&](std::string_view attribute) {
          const auto a = mesh.readDeltas(indices.front(), attribute), b = mesh.readDeltas(target, attribute);
          return a->vertices == b->vertices && a->values == b->values;
        });
  };
  return std::ranges::all_of(indices.subspan(1), isEqual);
}

/// Whether the targets at `indices` are adjacent, and each takes the motion of the previous one further.
bool areInBetweens(const Mesh& mesh, std::span<const std::size_t> indices) {
  constexpr double kMinCosine = 0.7, kMinEnergyRatio = 1.1;
  for (std::size_t i = 1; i < indices.size(); ++i) {
    const auto previous = mesh.readDeltas(indices[i - 1]), next = mesh.readDeltas(indices[i]);
    double product = 0;
    for (std::size_t row = 0; row < previous->size(); ++row)
      product += glm::dot(DVec3(previous->values[row]), DVec3(next->at(previous->vertices[row])));
    const double previousEnergy = computeEnergy(*previous), nextEnergy = computeEnergy(*next);
    if (indices[i] != indices[i - 1] + 1 || nextEnergy < kMinEnergyRatio * previousEnergy ||
        product <= kMinCosine * std::sqrt(previousEnergy * nextEnergy))
      return false;
  }
  return true;
}

void checkRepeatedNames(const MeshContext& context, Diagnostics& diagnostics) {
  const Mesh& mesh = context.mesh;
  std::vector<std::size_t> targets;
  std::vector<std::string> names, inBetweenNames;
  for (const auto& [name, indices] : indexTargetNames(mesh.targetNames)) {
    if (name.empty() || indices.size() < 2 || haveEqualDeltas(mesh, indices)) continue;
    if (areInBetweens(mesh, indices)) inBetweenNames.emplace_back(name);
    targets.append_range(indices);
    names.emplace_back(name);
  }
  if (targets.empty()) return;
  Diagnostic& diagnostic = diagnostics.emplace_back(context.createDiagnostic(kTargetNames, targets));
  if (!mesh.nameLists.empty()) diagnostic.pointer = mesh.nameLists.front().pointer;
  diagnostic.message = fmt::format("{} targets share the name{} {}", targets.size(),
                                   names.size() > 1 ? "s" : "", formatQuotedList(names));
  addNote(diagnostic, "only one of each can be found by name");
  if (!inBetweenNames.empty())
    addNote(diagnostic,
            "the targets named {} are stages of one motion, as the in-betweens of an FBX channel are",
            formatQuotedList(inBetweenNames));
  diagnostic.help = "give each target its own name and export again";
}

}  // namespace

void checkTargetNames(const MeshContext& context, Diagnostics& diagnostics) {
  checkNameCount(context, diagnostics);
  checkRepeatedNames(context, diagnostics);
}

void checkExpressionBinds(const AssetContext& context, Diagnostics& diagnostics) {
  struct DanglingBinds {
    const ExpressionBind* first = nullptr;
    std::vector<std::string> expressions;
  };
  std::map<std::optional<std::size_t>, DanglingBinds> byMesh;
  for (const Expression& expression : context.asset.expressions) {
    for (const ExpressionBind& bind : expression.binds) {
      if (bind.mesh && bind.target >= 0 &&
          bind.target < std::ssize(context.asset.meshes[*bind.mesh].targetNames))
        continue;
      DanglingBinds& group = byMesh.try_emplace(bind.mesh, DanglingBinds{&bind}).first->second;
      const std::string label = fmt::format("`{}`", expression.name);
      if (group.expressions.empty() || group.expressions.back() != label) group.expressions.push_back(label);
    }
  }
  for (const auto& [mesh, group] : byMesh) {
    Diagnostic& diagnostic = diagnostics.emplace_back(context.createDiagnostic(kDanglingBind, mesh));
    const bool isPlural = group.expressions.size() > 1;
    diagnostic.pointer = group.first->pointer;
    diagnostic.message = fmt::format("the VRM {} {} {} bound to a {} that does not exist",
                                     isPlural ? "expressions" : "expression", formatList(group.expressions),
                                     isPlural ? "are" : "is", mesh ? "target" : "mesh");
    if (mesh)
      addNote(diagnostic, "{} references target {}, and the mesh has {}", group.expressions.front(),
              group.first->target,
              formatCount(diagnostic.recordMeasure("count", context.asset.meshes[*mesh].targetCount()),
                          "target"));
    diagnostic.help =
        "bind the expression again in the VRM exporter, after any step that removes targets or meshes";
  }
}

}  // namespace morphlint
