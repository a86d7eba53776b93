#include "rules/shape/shading.hpp"

namespace morphlint {

constexpr Rule kAbsoluteNormals{
    .id = "absolute-normals",
    .severity = Severity::Error,
    .attribute = kNormal,
    .region = RegionKind::NormalErrors,
    .summary = "The base normals are in the normal deltas",
    .impact =
        "Normals rotate only half as far as the surface, or lose their length, and shading goes flat or "
        "black.",
    .detection =
        "In most of a primitive's rows, base plus delta is not of unit length, and is once 1, 2 or −1 times "
        "the base is subtracted.",
    .limitations = "It is info where only triangles that collapse have zero-length normals.",
    .remedy = "Write morphed normal minus base normal. `morphlint fix` subtracts the base."};

Diagnostic createAbsoluteNormalsDiagnostic(MeshProfile& profile, const VectorFault& fault) {
  const std::vector<std::size_t>& targets = fault.targets;
  Diagnostic diagnostic = createPartsDiagnostic(profile, kAbsoluteNormals, targets, fault.parts);
  if (fault.cause == VectorCause::ZeroLength) {
    diagnostic.severity = Severity::Info;
    profile.setMessage(diagnostic, "leaves", "leave", "zero-length normals at weight 1");
    diagnostic.notes = {
        "those deltas are minus the base normal, but their triangles collapse too, so it shows only if "
        "another target opens them again"};
    diagnostic.help = "if the part flickers, shrink it to a tiny size instead of to nothing";
    return diagnostic;
  }
  // Their tangents have the same cause, so they are not reported separately.
  profile.markDiagnosed(targets);
  const double baseFactor = diagnostic.recordMeasure("baseTimes", fault.baseFactor);
  if (baseFactor == 1) {
    profile.setMessage(diagnostic, "stores", "store", "normals instead of normal deltas");
  } else {
    profile.setMessage(diagnostic, "has", "have",
                       baseFactor < 0 ? "the base normal subtracted twice" : "the base normal added twice");
  }
  diagnostic.message += formatPrimitiveSuffix(diagnostic);
  diagnostic.notes = {fmt::format("in {}, {} have unit length only after subtracting the base",
                                  profile.formatTarget(targets.front()),
                                  formatCount(diagnostic.recordVertexCount(fault.affectedCount), "normal")),
                      baseFactor < 0
                          ? "at weight 1 their length is almost zero, and the surface renders black"
                          : "they rotate less than the surface, so the shading does not match the shape"};
  diagnostic.help =
      "make the exporter write morphed normal minus base normal, or export without normal deltas";
  diagnostic.repairParameters = FaultyVectors{
      .parts = fault.parts, .correction = FaultyVectors::Correction::SubtractBase, .baseFactor = baseFactor};
  return diagnostic;
}

}  // namespace morphlint
