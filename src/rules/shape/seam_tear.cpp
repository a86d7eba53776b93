#include "rules/shape/profile.hpp"

#include "analysis/visibility.hpp"

namespace morphlint {

constexpr Rule kSeamTear{
    .id = "seam-tear",
    .severity = Severity::Warning,
    .damage = Damage::Shape,
    .attribute = kPosition,
    .region = RegionKind::SeparatedSeams,
    .summary = "Copies of one vertex separate, and the surface cracks",
    .impact =
        "glTF splits a vertex wherever UVs, normals or materials change. If only some of the copies move, "
        "a crack opens along the seam. A converter moved the first copy only, or the mesh was sculpted while "
        "split.",
    .detection =
        "The gap between vertices that coincide at rest, and whether a copy also moves differently from its "
        "own neighbours. A primitive with only zeros beside one that moves is a tear too.",
    .limitations =
        "Lips, lids and separate parts that touch at rest and move apart smoothly are info, and so is a tear "
        "that does not show in a render. Gaps under 0.05% "
        "of the mesh's size do not count.",
    .remedy =
        "Merge the vertices in the source (Blender: Mesh > Merge > By Distance) and export again. `morphlint "
        "fix --unsafe` closes the seam."};

namespace {

/// A smooth separation of fewer welded vertices is not reported.
constexpr std::size_t kMinSeparatedPoints = 3;

/// The pixels that change if all copies of each point take the longest of their deltas.
double measureTearVisibility(const MeshProfile& profile, std::size_t target) {
  const Mesh& mesh = profile.mesh;
  RenderSurface torn = createRenderSurface(mesh, *mesh.readDeltas(target));
  torn.normals.clear();  // flat shading shows the distortion that a texture would
  RenderSurface closed = torn;
  for (Index point = 0; point < profile.topology.pointVertices.size(); ++point) {
    const std::span<const Index> copies = profile.topology.pointVertices[point];
    const Index farthest = std::ranges::max(copies, {}, [&](Index copy) {
      return getSquaredLength(torn.positions[copy] - mesh.positions[copy]);
    });
    for (const Index copy : copies) {
      if (glm::distance(torn.positions[copy], torn.positions[farthest]) >
          computeMinVisibleGap(profile.topology))
        closed.positions[copy] = torn.positions[farthest];
    }
  }
  return measurePoseVisibility(mesh, profile.topology, torn, closed);
}

void sortByGap(const MeshProfile& profile, std::vector<std::size_t>& targets) {
  profile.sortByScore(targets, [](const TargetProfile& target) { return target.seams.maxGap; });
}

/// `targets` are sorted by `sortByGap`. `singular` and `plural` are the forms of the message's verb, and
/// `object` follows it.
Diagnostic createSeamTearDiagnostic(const MeshProfile& profile, const std::vector<std::size_t>& targets,
                                    std::string_view singular, std::string_view plural,
                                    std::string_view object) {
  const SeamStats& widest = profile.targets[targets.front()].seams;
  Diagnostic diagnostic = profile.context.createDiagnostic(kSeamTear, targets);
  diagnostic.vertices = widest.vertices;
  profile.setMessage(diagnostic, singular, plural, object);
  diagnostic.message += ", by up to " + profile.context.formatLength(widest.maxGap, diagnostic);
  diagnostic.notes = {fmt::format(
      "{} separates {} that coincide at rest, widest at vertex {}", profile.formatTarget(targets.front()),
      formatCount(diagnostic.recordVertexCount(widest.splitVertexCount), "vertex", "vertices"),
      widest.vertices.front())};
  return diagnostic;
}

/// Whether `target` opens seams along a primitive in which all its deltas are zero. The classifier is not
/// consulted, since such a border opens as smoothly as lips do.
bool leavesPrimitiveBehind(const TargetProfile& target) {
  return target.seams.emptyBlockCount >= kMinSeparatedPoints &&
         target.seams.borderCount >= kMinSeparatedPoints;
}

void describeEmptyPrimitive(const MeshProfile& profile, Diagnostic& diagnostic) {
  const Mesh& mesh = profile.mesh;
  const auto deltas = mesh.readDeltas(diagnostic.targets.front());
  const auto empty = std::ranges::find_if(diagnostic.vertices, [&](Index vertex) {
    return getVerticesInBlock(deltas->vertices, mesh.blocks[mesh.findBlockIndex(vertex)]).empty();
  });
  // The widest gaps may all be at other seams.
  addNote(diagnostic, "it does not move {} at all, although that continues the same surface",
          empty == diagnostic.vertices.end()
              ? "one primitive"
              : fmt::format("primitive {}", mesh.blocks[mesh.findBlockIndex(*empty)].primitives.front()));
  diagnostic.help =
      "export again with a tool that writes the deltas of every primitive, or give the mesh one material";
}

/// `targets` are sorted by `sortByGap`.
Diagnostic createTornDiagnostic(const MeshProfile& profile, const std::vector<std::size_t>& targets) {
  const auto countTargets = [&](const auto& predicate) {
    return std::ranges::count_if(targets,
                                 [&](std::size_t target) { return predicate(profile.targets[target]); });
  };
  const bool hasEmptyPrimitive = leavesPrimitiveBehind(profile.targets[targets.front()]) &&
                                 2 * countTargets(leavesPrimitiveBehind) > std::ssize(targets);
  Diagnostic diagnostic =
      createSeamTearDiagnostic(profile, targets, "tears", "tear",
                               hasEmptyPrimitive ? "the surface open along the border of a primitive"
                                                 : "the surface open along seams");
  if (hasEmptyPrimitive) {
    describeEmptyPrimitive(profile, diagnostic);
  } else {
    diagnostic.notes.emplace_back(
        "glTF splits vertices where UVs, normals or materials change, and the copies must move alike");
    diagnostic.help = fmt::format("merge the vertices in the source{} and export again",
                                  formatBlenderHint(profile.context.asset, "Mesh > Merge > By Distance"));
  }
  diagnostic.help += "; " + formatSuppressionHint(kSeamTear);
  return diagnostic;
}

}  // namespace

void checkSeams(const ClassifiedMesh& mesh, Diagnostics& diagnostics) {
  const MeshProfile& profile = mesh.profile;
  std::vector<std::size_t> torn =
      mapToVector(mesh.findByFault(PositionFault::SeamTear, kSeamTear), &Classification::target);
  appendMissingTargets(torn, profile.filterTargets(kSeamTear, leavesPrimitiveBehind));
  sortByGap(profile, torn);
  std::vector<std::size_t> visible = torn;
  const std::vector<std::size_t> invisible = extractInvisibleTargets(visible, [&](std::size_t target) {
    return measureTearVisibility(profile, target) >= kMinVisiblePixelFraction;
  });
  if (!visible.empty()) diagnostics.push_back(createTornDiagnostic(profile, visible));
  if (!invisible.empty())
    downgradeInvisible(diagnostics.emplace_back(createTornDiagnostic(profile, invisible)));

  std::vector<std::size_t> smoothTargets = profile.filterTargets(
      kSeamTear, [](const TargetProfile& target) { return target.seams.splitCount >= kMinSeparatedPoints; });
  for (const std::size_t target : torn) std::erase(smoothTargets, target);
  if (smoothTargets.empty()) return;
  sortByGap(profile, smoothTargets);
  Diagnostic diagnostic = createSeamTearDiagnostic(profile, smoothTargets, "separates", "separate",
                                                   "surfaces that touch at rest");
  diagnostic.severity = Severity::Info;
  diagnostic.notes.emplace_back("each side moves smoothly, as lips and eyelids do");
  diagnostic.help = "inspect the gap; " + formatSuppressionHint(kSeamTear);
  diagnostics.push_back(std::move(diagnostic));
}

}  // namespace morphlint
