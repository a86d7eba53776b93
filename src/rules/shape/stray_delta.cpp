#include "geometry/pose/flipbook.hpp"
#include "rules/shape/profile.hpp"

namespace morphlint {

constexpr Rule kStrayDelta{
    .id = "stray-delta",
    .severity = Severity::Warning,
    .damage = Damage::Shape,
    .attribute = kPosition,
    .region = RegionKind::MovedVertices,
    .summary = "Every target contains the same offset",
    .impact =
        "Each target also moves the mesh, or one part of it, and two targets move it twice as far. The basis "
        "was edited after the keys were made, or a translation was baked into the deltas.",
    .detection =
        "Vertices that nearly all targets move in exactly the same way, and that none leaves in place.",
    .limitations =
        "Meshes with fewer than three targets, and small parts such as teeth that follow a larger mesh. "
        "Whole poses that all lie away from the base are info, and so are the frames of a flipbook that "
        "never shows it.",
    .remedy =
        "Edit the basis in Edit Mode, which carries the change to the keys. `morphlint fix --unsafe` removes "
        "a baked translation."};

namespace {

/// Poses are reported if their mean offset exceeds both this multiple of their spread and this fraction of
/// the mesh's size.
constexpr double kMinOffsetToSpreadRatio = 3, kMinOffsetFraction = 0.1;

void describeBakedOffset(const MeshProfile& profile, Diagnostic& diagnostic) {
  const DVec3& offset = *profile.sharedDelta.offset;
  diagnostic.message = "every target also moves the whole mesh by " +
                       profile.context.formatLength(glm::length(offset), diagnostic);
  diagnostic.notes = {"two targets together move it twice as far",
                      "without that offset, the targets leave part of the mesh exactly in place"};
  if (isWrittenBy(profile.context.asset, "gltf-transform"))
    diagnostic.notes.emplace_back("glTF-Transform's `transformMesh` adds a translation to the deltas too");
  diagnostic.help = "move the object in the source, or leave the translation on the node";
  diagnostic.repairParameters = BakedOffset{offset, true};
}

void describeEditedBasis(const MeshProfile& profile, Diagnostic& diagnostic) {
  const Index vertex = profile.sharedDelta.vertices.front();
  diagnostic.vertices = profile.sharedDelta.vertices;
  diagnostic.region.kind = RegionKind::Listed;
  const float maxDistance = glm::length(profile.mesh.readDeltas(diagnostic.targets.front())->at(vertex));
  diagnostic.message = fmt::format("every target also moves one region in the same way, by up to {}",
                                   profile.context.formatLength(maxDistance, diagnostic));
  diagnostic.notes = {
      fmt::format("it is around vertex {}, and two targets together move it twice as far", vertex),
      "targets that were all made from one pose look the same; " + formatSuppressionHint(kStrayDelta)};
  diagnostic.help =
      "if that region of the base was edited after the targets were made, apply the edit to them too" +
      formatBlenderHint(profile.context.asset, "Vertex > Propagate to Shapes");
}

/// Subtracting the offset would move the animation, so no repair is offered.
void describeDistantPoses(const MeshProfile& profile, bool flipbook, Diagnostic& diagnostic) {
  diagnostic.severity = Severity::Info;
  diagnostic.message =
      fmt::format("all {} lie about {} from the base", flipbook ? "frames" : "poses",
                  profile.context.formatLength(glm::length(profile.sharedDelta.mean), diagnostic));
  diagnostic.notes = {
      flipbook ? "the clips always show a frame, so the base is only seen before one starts"
               : "this is typical of a baked simulation, or of a translation that was added to the deltas"};
  diagnostic.help = "if the mesh jumps as the weights rise, make one of the poses the base";
}

/// The deltas of a mesh, with `offset` subtracted from every position delta.
class OffsetFreeDeltaSource final : public DeltaSource {
 public:
  OffsetFreeDeltaSource(const MeshProfile& profile, const Vec3& offset)
      : profile_(profile), offset_(offset) {}

  [[nodiscard]] std::shared_ptr<const Deltas> read(std::size_t target,
                                                   std::string_view attribute) const override {
    auto stored = profile_.mesh.readDeltas(target, attribute);
    if (attribute != kPosition) return stored;
    auto corrected = std::make_shared<Deltas>();
    for (const auto& [vertex, delta] : std::views::zip(stored->vertices, stored->values)) {
      if (glm::distance(delta, offset_) <= computeDeltaTolerance(profile_.topology)) continue;
      corrected->vertices.push_back(vertex);
      corrected->values.push_back(delta - offset_);
    }
    return corrected;
  }

 private:
  const MeshProfile& profile_;
  Vec3 offset_;
};

/// An offset dominates the features of `targets`, so this checks them again without it. Returns the errors.
Diagnostics findErrorsWithoutOffset(const MeshProfile& profile, const std::vector<std::size_t>& targets,
                                    const Vec3& offset) {
  Mesh mesh = profile.mesh;
  mesh.deltaSource = std::make_shared<OffsetFreeDeltaSource>(profile, offset);
  const MeshContext context(profile.context.asset, mesh, profile.context.toWorld,
                            profile.context.resolvedContract);
  MeshProfiles profiles;
  MeshProfile& corrected = *profiles.emplace_back(std::make_unique<MeshProfile>(context));
  TargetProfiler profiler(corrected);
  for (const std::size_t target : targets) profiler.profileTarget(target);
  corrected.finalize({});
  const std::vector<ClassifiedMesh> classified = classifyMeshes(profiles);
  Diagnostics found;
  for (const auto check : {checkAbsolutePositions, checkRemap}) {
    check(classified.front(), found);
    for (const Diagnostic& diagnostic : found) corrected.recordDiagnostic(diagnostic);
  }
  checkOrderByNames(corrected, found);
  std::erase_if(found, [](const Diagnostic& diagnostic) { return diagnostic.severity != Severity::Error; });
  // These repairs would apply to the stored deltas, which still have the offset.
  for (Diagnostic& diagnostic : found) diagnostic.repairParameters = {};
  return found;
}

}  // namespace

void checkStrayDeltas(const ClassifiedMesh& mesh, Diagnostics& diagnostics) {
  MeshProfile& profile = mesh.profile;
  const SharedDelta& sharedDelta = profile.sharedDelta;
  const std::vector<Classification> matches = mesh.findByFault(PositionFault::Stray, kStrayDelta);
  const bool distant =
      sharedDelta.distinctTargetCount > 2 &&
      glm::length(sharedDelta.mean) > std::max(kMinOffsetToSpreadRatio * sharedDelta.meanDeviation,
                                               kMinOffsetFraction * profile.topology.size);
  if (matches.empty() && !distant) return;
  const Asset& asset = profile.context.asset;
  const bool flipbook = isFlipbook(asset, profile.mesh.index) && !hasZeroWeightKey(asset, profile.mesh.index);
  const auto appendDiagnostic = [&](const std::vector<std::size_t>& targets) -> Diagnostic& {
    Diagnostic& diagnostic = diagnostics.emplace_back(profile.context.createDiagnostic(kStrayDelta, targets));
    diagnostic.content.omitsTargetNames = true;
    return diagnostic;
  };
  if (matches.empty() || flipbook) {
    const std::vector<std::size_t> poses = profile.filterTargets(&TargetProfile::hasMovedVertices);
    if (distant && poses.size() >= sharedDelta.distinctTargetCount)
      describeDistantPoses(profile, flipbook, appendDiagnostic(poses));
    return;
  }
  // The delta is shared, so it is reported for all targets, whatever their classification.
  Diagnostic& diagnostic =
      appendDiagnostic(profile.filterTargets(kStrayDelta, &TargetProfile::hasMovedVertices));
  (sharedDelta.offset ? describeBakedOffset : describeEditedBasis)(profile, diagnostic);
  profile.hasSharedOffset = true;
  if (sharedDelta.offset)
    diagnostics.append_range(findErrorsWithoutOffset(profile, diagnostic.targets, *sharedDelta.offset));
}

}  // namespace morphlint
