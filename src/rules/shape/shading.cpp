#include "rules/shape/shading.hpp"

#include "analysis/visibility.hpp"

namespace morphlint {

constexpr Rule kWrongNormalDeltas{
    .id = "wrong-normal-deltas",
    .severity = Severity::Warning,
    .attribute = kNormal,
    .region = RegionKind::NormalErrors,
    .summary = "Normal deltas deviate from the morphed surface",
    .impact =
        "Shadows and highlights appear where nothing moves, or slide the wrong way. The deltas belong to "
        "another target or to an earlier sculpt, are the position deltas again, or ignore custom normals.",
    .detection =
        "The rotation of each stored normal against that of the surface, in each primitive, whether the "
        "exporter smoothed across seams or not and weighted by area or by angle. Several causes predict the "
        "deltas: they follow the surface, are absent, negated, in other axes, the position deltas, another "
        "target's, normalised, plain normals in place of custom ones, or unrelated. Each is scored by its "
        "residual angular error plus a penalty for rare faults, and the lowest score wins. It must show at "
        "six vertices.",
    .limitations =
        "Custom and toon normals, since only their rotation counts; folds, collapsed parts, and triangles "
        "near the quantisation step. Deltas that merely do not fit pass in a corrective that the contract "
        "declares, since they are made for its pose. It is info on unlit materials, but not on MToon.",
    .remedy =
        "Export again from the source. `morphlint fix` repairs the deltas only where the fault is certainly "
        "in them: otherwise they may be the only evidence of wrong positions."};

constexpr Rule kWrongTangentDeltas{
    .id = "wrong-tangent-deltas",
    .severity = Severity::Warning,
    .attribute = kTangent,
    .region = RegionKind::TangentErrors,
    .summary = "Tangent deltas deviate from the morphed surface",
    .impact = "The normal map is lit from the wrong direction as the weight rises.",
    .detection =
        "How far morphed tangents tilt out of the surface, with the same comparison of causes as for "
        "normals, and whether the base tangents are in the deltas.",
    .limitations =
        "A rotation about the normal, on which exporters disagree. It is info without a normal map.",
    .remedy =
        "Export again from the source. `morphlint fix` repairs the deltas only where the fault is certainly "
        "in them."};

namespace {

/// Whether `targets` move a primitive whose material (or the default one) satisfies `predicate`.
bool hasMovedMaterial(const MeshProfile& profile, const std::vector<std::size_t>& targets,
                      const auto& predicate) {
  const Mesh& mesh = profile.mesh;
  const auto& materials = profile.context.asset.materials;
  std::vector<Primitive> matching = mesh.primitives;
  std::erase_if(matching, [&](const Primitive& primitive) {
    return !std::invoke(predicate, primitive.material ? materials[*primitive.material] : Material());
  });
  if (matching.empty() || matching.size() == mesh.primitives.size()) return !matching.empty();

  std::vector<bool> usesMaterial(mesh.vertexCount());
  for (const Primitive& primitive : matching) {
    for (const Triangle& triangle :
         std::span(mesh.triangles).subspan(primitive.firstTriangle, primitive.triangleCount)) {
      for (const Index vertex : triangle) usesMaterial[vertex] = true;
    }
  }
  return std::ranges::any_of(targets, [&](std::size_t target) {
    return std::ranges::any_of(mesh.readDeltas(target)->vertices,
                               [&](Index vertex) { return usesMaterial[vertex]; });
  });
}

/// The note for a cause, and its repair if the fault is certainly in the vectors and not in the positions.
std::pair<std::string, RepairParameters> describeVectorCause(const MeshProfile& profile,
                                                             const VectorFault& fault) {
  using enum FaultyVectors::Correction;
  const FaultyVectors refit{fault.parts};
  switch (fault.cause) {
    case VectorCause::ContainsBase:
      return {"they store absolute tangents instead of deltas",
              FaultyVectors{fault.parts, SubtractBase, Mat3(1), fault.baseFactor}};
    case VectorCause::Negated:
      return {"they have the wrong sign", FaultyVectors{fault.parts, Rotate, Mat3(-1)}};
    case VectorCause::Normalised:
      return {"each has unit length, as if a tool had normalised them", refit};
    case VectorCause::Positions:
      return {"they are a copy of the position deltas", refit};
    case VectorCause::Copied:
      return {"they are a copy of those of " + profile.formatTarget(fault.sourceTarget), refit};
    case VectorCause::Replaced:
      return {
          "they replace custom or weighted normals by plain ones, and each further target adds that again",
          refit};
    default:
      return {"the fault may be in them or in the positions", {}};
  }
}

/// Applies `target` to `morph`, and returns the errors that `cause` accounts for.
std::vector<VertexAngularError> measureFaultErrors(MorphedSurface& morph, std::size_t target,
                                                   std::string_view attribute, VectorCause cause) {
  morph.apply(*morph.mesh.readDeltas(target));
  std::vector<VertexAngularError> errors = measureAngularErrors(morph, target, attribute);
  for (VertexAngularError& entry : errors) {
    if (cause == VectorCause::Replaced)
      entry.error = morph.isAffected(morph.topology.vertexToPoint[entry.vertex]) ? 0 : entry.stored;
  }
  return errors;
}

Diagnostic createWrongVectorsDiagnostic(const MeshProfile& profile, std::string_view attribute,
                                        const VectorFault& fault) {
  const bool normals = attribute == kNormal, replaced = fault.cause == VectorCause::Replaced;
  const std::string_view noun = normals ? "normal" : "tangent";
  const std::size_t worst = fault.targets.front();
  MorphedSurface morph(profile.mesh, profile.topology);
  const std::vector<VertexAngularError> errors = measureFaultErrors(morph, worst, attribute, fault.cause);

  Diagnostic diagnostic = createPartsDiagnostic(profile, normals ? kWrongNormalDeltas : kWrongTangentDeltas,
                                                fault.targets, fault.parts);
  profile.setMessage(diagnostic, "rotates", "rotate",
                     fmt::format("the {}s{} {}", noun, formatPrimitiveSuffix(diagnostic),
                                 replaced ? "where nothing moves" : "differently from the surface"));
  if (const double degrees = computeErrorPercentile(errors, &VertexAngularError::error).degrees; degrees > 0)
    diagnostic.message += fmt::format(", by {:.0f}°", diagnostic.recordMeasure("degrees", degrees));
  auto [causeNote, repair] = describeVectorCause(profile, fault);
  if (fault.cause != VectorCause::ContainsBase)
    causeNote = fmt::format("in {}, {} deviate by over {:.0f}°; {}", profile.formatTarget(worst),
                            formatCount(diagnostic.recordVertexCount(fault.affectedCount), noun),
                            diagnostic.recordMeasure("limit", kVisibleDegrees), causeNote);
  diagnostic.notes = {causeNote, "shadows and highlights will not match the shape"};
  diagnostic.help =
      replaced ? "clear the custom normals in the source, or export without normal deltas and add them "
                 "with `morphlint fix`"
               : "export again from the source, with no tool in between that edits targets";
  diagnostic.content.suggestsFix = replaced;
  // An exporter replaces the normals in every target. If under half are affected, it is a local effect.
  if (replaced && 2 * fault.targets.size() < profile.findMovingTargets().size())
    diagnostic.severity = Severity::Info;
  diagnostic.repairParameters = std::move(repair);
  diagnostic.vertices = findWorstErrorVertices(errors, kShapeMarkedVertexCount);
  downgradeByMaterial(profile, attribute, diagnostic);
  std::vector<std::size_t> targets = fault.targets;
  targets.resize(std::min(targets.size(), kMaxRenderedShadingTargets));
  const auto measureVisibility = [&](std::size_t target) {
    return measureAngleVisibility(profile.context, target, morph,
                                  measureFaultErrors(morph, target, attribute, fault.cause),
                                  &VertexAngularError::error);
  };
  if (diagnostic.severity != Severity::Info && !selectVisibleTarget(targets, measureVisibility))
    downgradeInvisible(diagnostic);
  return diagnostic;
}

/// Merges `faults` for one diagnostic per mesh. The cause with the most targets provides the text and repair.
VectorFault mergeVectorFaults(std::vector<VectorFault> faults) {
  std::ranges::stable_sort(faults, std::greater(), [](const VectorFault& fault) {
    return std::pair(fault.cause != VectorCause::Replaced, fault.targets.size());
  });
  VectorFault merged = faults.front();
  for (const VectorFault& fault : faults) {
    if (fault.cause != VectorCause::Replaced) appendMissingTargets(merged.targets, fault.targets);
  }
  return merged;
}

void checkVectors(MeshProfile& profile, std::string_view attribute, Diagnostics& diagnostics) {
  using enum VectorCause;
  const bool normals = attribute == kNormal;
  const std::optional<Diagnostic> restDiagnostic = normals ? findWrongRestNormals(profile) : std::nullopt;
  if (restDiagnostic) diagnostics.push_back(*restDiagnostic);
  const ResolvedMeshContract& contract = profile.context.resolvedContract;
  const std::vector<const VectorAnalysis*> vectors = mapToVector(
      profile.targets,
      [&](const TargetProfile& target) { return target.hasError ? nullptr : &target.getVectors(attribute); });
  // A tool that damages the positions of several targets seldom spares the others.
  const bool hasDamagedPositions = std::ranges::count_if(profile.targets, &TargetProfile::hasError) > 1;
  std::vector<VectorFault> wrongFaults;
  for (VectorFault& fault : groupFaultsByCause(profile.mesh, attribute, vectors)) {
    const bool absolute = normals && (fault.cause == ContainsBase || fault.cause == ZeroLength);
    const Rule& rule = absolute                ? kAbsoluteNormals
                       : fault.cause == Absent ? (normals ? kMissingNormalDeltas : kMissingTangentDeltas)
                                               : (normals ? kWrongNormalDeltas : kWrongTangentDeltas);
    // Wrong rest normals cause zero deltas in their own pose and compensating deltas in the other targets.
    const auto isExcluded = [&](std::size_t target) {
      const bool isSecondary = restDiagnostic && (fault.cause == Replaced || fault.cause == Unrelated ||
                                                  std::ranges::contains(restDiagnostic->targets, target));
      // A corrective's vectors match the pose that it corrects, which may be far from the base.
      const bool isCorrective = fault.cause == Unrelated &&
                                std::ranges::contains(contract.correctives, target, &Corrective::target);
      const bool isConsequence = profile.targets[target].diagnosed
                                     ? !isPositionIndependent(fault.cause)
                                     : fault.cause == Unrelated && hasDamagedPositions;
      return isSecondary || isCorrective || isConsequence || contract.isAllowed(target, rule.id);
    };
    std::erase_if(fault.targets, isExcluded);
    std::erase_if(fault.parts, [&](const TargetBlock& part) { return isExcluded(part.target); });
    if (fault.targets.empty()) continue;
    if (absolute) {
      diagnostics.push_back(createAbsoluteNormalsDiagnostic(profile, fault));
    } else if (fault.cause == Absent) {
      reportMissingVectors(profile, attribute, fault, !restDiagnostic, diagnostics);
    } else if (fault.cause != ZeroLength) {
      wrongFaults.push_back(std::move(fault));
    }
  }
  if (!wrongFaults.empty())
    diagnostics.push_back(
        createWrongVectorsDiagnostic(profile, attribute, mergeVectorFaults(std::move(wrongFaults))));
}

}  // namespace

std::vector<const VectorAnalysis*> collectUndiagnosedVectors(const MeshProfile& profile,
                                                             std::string_view attribute) {
  return mapToVector(profile.targets, [&](const TargetProfile& target) {
    return target.diagnosed ? nullptr : &target.getVectors(attribute);
  });
}

Diagnostic createPartsDiagnostic(const MeshProfile& profile, const Rule& rule,
                                 const std::vector<std::size_t>& targets,
                                 std::span<const TargetBlock> parts) {
  const std::size_t block = parts.front().block;
  const auto isInOtherBlock = [&](const auto& part) { return part.block != block; };
  // A position rule (`kDeltaSpace`) finds its parts from the normals.
  const std::string_view attribute = rule.attribute == kTangent ? kTangent : kNormal;
  // The primitive is named only if the targets also affect others, where they have no fault.
  const bool isBlockSpecific =
      std::ranges::none_of(parts, isInOtherBlock) && std::ranges::any_of(targets, [&](std::size_t target) {
        return std::ranges::any_of(profile.targets[target].getVectors(attribute).parts, isInOtherBlock);
      });
  const std::vector<std::size_t>& primitives = profile.mesh.blocks[block].primitives;
  return profile.context.createDiagnostic(
      rule, targets,
      isBlockSpecific && primitives.size() == 1 ? std::optional(primitives.front()) : std::nullopt);
}

void downgradeByMaterial(const MeshProfile& profile, std::string_view attribute, Diagnostic& diagnostic) {
  // A toon shader reads the normals, but its artists often fix them or shape them by hand.
  const auto isLit = [&](const Material& material) {
    return !material.unlit || (material.toon && diagnostic.rule == kWrongNormalDeltas.id);
  };
  const bool lit = hasMovedMaterial(profile, diagnostic.targets, isLit);
  const bool mapped =
      attribute == kNormal || hasMovedMaterial(profile, diagnostic.targets, &Material::normalMapped);
  if (lit && mapped) return;
  diagnostic.severity = Severity::Info;
  diagnostic.notes.emplace_back(lit ? "no normal map uses the tangents, so this does not show"
                                    : "the material is unlit or toon-shaded, so this seldom shows");
}

void checkShading(MeshProfile& profile, Diagnostics& diagnostics) {
  checkVectors(profile, kNormal, diagnostics);
  checkVectors(profile, kTangent, diagnostics);
}

}  // namespace morphlint
