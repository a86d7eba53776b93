#pragma once

#include "rules/shape/profile.hpp"

namespace morphlint {

// Helpers of the normal and tangent rules.

/// A shading fault that the worst few targets do not show is hidden, and rendering the others would be slow.
inline constexpr std::size_t kMaxRenderedShadingTargets = 3;

/// The measurements of `attribute` by target index; null for diagnosed targets.
std::vector<const VectorAnalysis*> collectUndiagnosedVectors(const MeshProfile& profile,
                                                             std::string_view attribute);

/// Creates a diagnostic for `targets`. It names a primitive if that holds all `parts` and the targets also
/// affect others.
Diagnostic createPartsDiagnostic(const MeshProfile& profile, const Rule& rule,
                                 const std::vector<std::size_t>& targets, std::span<const TargetBlock> parts);

/// Lowers the severity to info, with a note, if no affected material uses `attribute`.
void downgradeByMaterial(const MeshProfile& profile, std::string_view attribute, Diagnostic& diagnostic);

/// Returns a diagnostic if the base normals match a morphed pose instead of the base positions.
std::optional<Diagnostic> findWrongRestNormals(const MeshProfile& profile);
/// Requires that `fault` is base vectors in the deltas, or morphed normals of zero length.
Diagnostic createAbsoluteNormalsDiagnostic(MeshProfile& profile, const VectorFault& fault);
/// Requires that `fault` is absent deltas. The diagnostics offer a repair only if `isBaseValid`.
void reportMissingVectors(const MeshProfile& profile, std::string_view attribute, const VectorFault& fault,
                          bool isBaseValid, Diagnostics& diagnostics);

}  // namespace morphlint
