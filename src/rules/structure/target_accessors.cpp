#include "rules/structure/target_accessors.hpp"

#include "rules/tool_advice.hpp"

namespace morphlint {

constexpr Rule kInvalidAccessor{
    .id = "invalid-accessor",
    .severity = Severity::Error,
    .damage = Damage::Positions,
    .summary = "Data of the wrong type, out of range, or with bad sparse indices",
    .impact =
        "Engines refuse the file or read wrong values. This is a fault of the exporter or of an optimiser, "
        "never of the sculpt.",
    .detection =
        "The type, range and sparse indices of every target's accessors, UV and colour included, and "
        "of the base attributes, indices and weight animations of meshes with targets. Also whatever else "
        "cannot be read: default weights, node transforms, skins, VRM expressions, and the targets, samplers "
        "and key times of animation channels.",
    .limitations =
        "Quantised deltas are valid where the file declares KHR_mesh_quantization. Meshes without "
        "targets are not examined.",
    .remedy =
        "Export again, leaving out the last tool that touched the file, and report the fault to its makers."};

constexpr Rule kVertexCount{
    .id = "vertex-count",
    .severity = Severity::Error,
    .damage = Damage::Positions,
    .summary = "A target and its base have different numbers of vertices",
    .impact =
        "Deltas land on the wrong vertices, or the file does not load. A tool welded, split or "
        "simplified the base and left the targets as they were.",
    .detection = "Each target accessor's count against that of the base, after Draco decoding.",
    .limitations = "A sparse accessor may store any number of rows; only its full count matters.",
    .remedy = "Export again without that step, or with a tool that preserves morph targets."};

constexpr Rule kNonFinite{
    .id = "non-finite",
    .severity = Severity::Error,
    .damage = Damage::Positions,
    .summary = "NaN or infinity in a target, its base or its weights",
    .impact =
        "Triangles vanish or turn black, even at weight 0, since zero times NaN is NaN. Normals and "
        "tangents of triangles without area are the usual source.",
    .detection = "Every stored value of targets, base attributes and weight animations.",
    .limitations = "Large but finite values are left to `delta-space`.",
    .remedy =
        "Remove the triangles without area (Blender: Mesh > Clean Up > Degenerate Dissolve) and export "
        "again."};

constexpr Rule kOrphanDelta{
    .id = "orphan-delta",
    .severity = Severity::Error,
    .damage = Damage::Declarations,
    .summary = "Deltas of an attribute that the base lacks",
    .impact =
        "There is nothing to add them to, and some engines refuse the file. Normals or tangents were "
        "left out of the base but not of the targets.",
    .detection = "Each target's attributes against those of its primitive.",
    .limitations = "A target may lack attributes that the base has.",
    .remedy = "Export the attribute for both base and targets, or for neither."};

namespace {

/// In the order of reporting, and parallel to `kAccessorFaultRules`.
enum class AccessorFault { Invalid, Miscounted, NonFinite, Orphan };
constexpr std::array kAccessorFaultRules{&kInvalidAccessor, &kVertexCount, &kNonFinite, &kOrphanDelta};

Diagnostic describeAccessorFault(const MeshContext& context, AccessorFault fault,
                                 const AccessorGroup& group) {
  const Mesh& mesh = context.mesh;
  const TargetAccessor& first = *group.front();
  const Rule& rule = *kAccessorFaultRules[static_cast<std::size_t>(fault)];
  Diagnostic diagnostic = createAccessorDiagnostic(context, rule, group);
  diagnostic.message =
      fmt::format("the {} deltas of {} ", first.attribute, formatTargetLabels(mesh, diagnostic.targets));
  if (fault == AccessorFault::Invalid && context.asset.format == AssetFormat::Fbx) {
    diagnostic.message += "do not fit the mesh";
    diagnostic.notes = {fmt::format("the shape {}", first.getProblem())};
    diagnostic.help = "rebuild the shape on the mesh's current vertices, and export again";
  } else if (fault == AccessorFault::Invalid) {
    diagnostic.message += "are stored wrongly";
    diagnostic.notes = {fmt::format("accessor {} {}", first.info->index, first.getProblem()),
                        "engines refuse such a file, or read wrong values"};
    diagnostic.help =
        "export again without the last tool that touched the file, or with other settings for it";
  } else if (fault == AccessorFault::Miscounted) {
    diagnostic.message +=
        fmt::format("are for {}, but the base has {}",
                    formatCount(diagnostic.recordMeasure("count", first.info->count), "vertex", "vertices"),
                    formatInteger(diagnostic.recordMeasure("expected", mesh.blocks[first.block].count)));
    diagnostic.notes = {"the deltas land on the wrong vertices, or the file does not load"};
    diagnostic.help = "export again without any step that welds, splits or simplifies the base alone";
    if (isWrittenBy(context.asset, "assimp")) diagnostic.help += ", such as assimp's joining of vertices";
  } else if (fault == AccessorFault::NonFinite) {
    std::size_t rowCount = 0;
    for (const TargetAccessor* accessor : group) {
      rowCount += accessor->scan.nonFinite;
      const VertexBlock& block = mesh.blocks[accessor->block];
      if (accessor->scan.firstNonFinite < block.count && diagnostic.vertices.size() < kMaxMarkedVertices)
        diagnostic.vertices.push_back(block.first + accessor->scan.firstNonFinite);
    }
    diagnostic.message += "hold NaN or infinity";
    const std::string rows = formatCount(diagnostic.recordVertexCount(rowCount), "row");
    diagnostic.notes = {fmt::format("{} in all, first at vertex {}", rows, first.scan.firstNonFinite),
                        "triangles there vanish or turn black, even at weight 0"};
    diagnostic.help = first.attribute == kNormal || first.attribute == kTangent
                          ? "look for triangles without area there" +
                                formatBlenderHint(context.asset, "Mesh > Clean Up > Degenerate Dissolve") +
                                ", and export again"
                          : "check those vertices in the source, and export again";
  } else {
    diagnostic.message += "have no base to be added to";
    diagnostic.help =
        fmt::format("export {} for both the base and the targets, or for neither", first.attribute);
  }
  return diagnostic;
}

const Rule& getDataFaultRule(const DataFault& fault) {
  // Names are a convention, not a part of the specification.
  if (fault.kind == DataKind::TargetNames) return kTargetNames;
  return fault.nonFinite ? kNonFinite : kInvalidAccessor;
}

}  // namespace

DecodedTarget decodeTarget(const Mesh& mesh, std::size_t target) {
  DecodedTarget decoded;
  for (std::size_t block = 0; block < mesh.blocks.size(); ++block) {
    const Index baseCount = mesh.blocks[block].count;
    for (const auto& [attribute, info] : mesh.blocks[block].getTarget(target)) {
      auto& deltas = decoded.deltas[attribute];
      if (!deltas) deltas = mesh.readDeltas(target, attribute);
      const bool countMismatch = baseCount > 0 && info.count != baseCount, allZero = deltas->size() == 0;
      decoded.accessors.push_back(
          {target, block, attribute, &info, deltas->scans[block], countMismatch, allZero});
    }
  }
  return decoded;
}

Diagnostic createAccessorDiagnostic(const MeshContext& context, const Rule& rule,
                                    const AccessorGroup& group) {
  const TargetAccessor& first = *group.front();
  std::vector<std::size_t> targets;
  std::vector<bool> seen(context.mesh.targetCount());
  for (const TargetAccessor* accessor : group) {
    if (!seen[accessor->target]) targets.push_back(accessor->target);
    seen[accessor->target] = true;
  }
  const std::vector<std::size_t>& primitives = context.mesh.blocks[first.block].primitives;
  const auto isInFirstBlock = [&](const TargetAccessor* accessor) { return accessor->block == first.block; };
  const bool isSinglePrimitive = primitives.size() == 1 && std::ranges::all_of(group, isInFirstBlock);
  Diagnostic diagnostic = context.createDiagnostic(
      rule, targets, isSinglePrimitive ? std::optional(primitives.front()) : std::nullopt);
  diagnostic.pointer = fmt::format("/meshes/{}/primitives/{}/targets/{}/{}", context.mesh.index,
                                   primitives.front(), first.target, first.attribute);
  diagnostic.attribute = first.attribute;
  if (diagnostic.damage == Damage::Positions && first.attribute != kPosition)
    diagnostic.damage = Damage::Attributes;
  return diagnostic;
}

void checkBaseData(const AssetContext& context, Diagnostics& diagnostics) {
  std::map<std::pair<std::optional<std::size_t>, std::string_view>, std::vector<const DataFault*>> groups;
  for (const DataFault& fault : context.asset.faults)
    groups[{fault.mesh, getDataFaultRule(fault).id}].push_back(&fault);
  for (const auto& [key, faults] : groups) {
    const DataFault& first = *faults.front();
    Diagnostic diagnostic = context.createDiagnostic(getDataFaultRule(first), first.mesh);
    diagnostic.message = first.message;
    diagnostic.pointer = first.pointer;
    diagnostic.attribute = first.attribute;
    if (faults.size() > 1)
      diagnostic.notes = {fmt::format(
          "{} like it{}{}", formatCount(diagnostic.recordMeasure("others", faults.size() - 1), "more fault"),
          faults[1]->pointer.empty() ? "" : ", the next at ", faults[1]->pointer)};
    diagnostic.help = "export again without the last tool that touched the file";
    diagnostics.push_back(std::move(diagnostic));
  }
}

void checkTargetAccessors(const MeshAccessors& input, Diagnostics& diagnostics) {
  const MeshContext& context = input.context;
  std::map<std::pair<AccessorFault, std::string_view>, AccessorGroup> groups;
  for (const TargetAccessor& accessor : input.accessors) {
    const VertexBlock& block = context.mesh.blocks[accessor.block];
    const std::string_view attribute = accessor.attribute;
    if (!accessor.getProblem().empty()) {
      groups[{AccessorFault::Invalid, attribute}].push_back(&accessor);
    } else if (!block.attributes.contains(attribute)) {
      groups[{AccessorFault::Orphan, attribute}].push_back(&accessor);
    } else if (accessor.countMismatch) {
      // All attributes have the same cause, so they form one group with POSITION first.
      AccessorGroup& group = groups[{AccessorFault::Miscounted, ""}];
      const bool insertFirst =
          attribute == kPosition && !group.empty() && group.front()->attribute != kPosition;
      group.insert(insertFirst ? group.begin() : group.end(), &accessor);
    }
    if (accessor.scan.nonFinite > 0) groups[{AccessorFault::NonFinite, attribute}].push_back(&accessor);
  }
  for (const auto& [key, group] : groups)
    diagnostics.push_back(describeAccessorFault(context, key.first, group));
}

}  // namespace morphlint
