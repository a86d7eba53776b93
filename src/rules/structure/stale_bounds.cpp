#include "rules/structure/target_accessors.hpp"

namespace morphlint {

constexpr Rule kStaleBounds{
    .id = "stale-bounds",
    .severity = Severity::Error,
    .summary = "An accessor's min and max are wrong or absent",
    .impact =
        "Engines build their culling boxes from these numbers, so a morphed mesh can vanish at the edge "
        "of the screen. A tool changed the data and not its bounds, or never wrote them.",
    .detection =
        "The stated min and max of every target's accessors and of the base positions, against the data.",
    .limitations =
        "An accessor with no data at all may state any bounds. A difference that is only rounding, or "
        "that concerns another attribute than POSITION, is info.",
    .remedy = "`morphlint fix` writes the exact bounds."};

namespace {

/// Errors under these fractions of the mesh's size are rounding: in the JSON, or by a lossy codec.
constexpr double kJsonRoundingFraction = 1e-4, kCodecRoundingFraction = 5e-3;

/// The error of an accessor's min and max, after dequantisation.
struct DeclaredBoundsError {
  double tooSmall = 0, tooLarge = 0;

  [[nodiscard]] double size() const { return std::max(tooSmall, tooLarge); }
};

bool hasDeclaredBounds(const AccessorInfo& info) {
  const auto isValidBound = [&](const std::vector<double>& bound) {
    return bound.size() == info.width &&
           std::ranges::all_of(bound, [](double value) { return std::isfinite(static_cast<float>(value)); });
  };
  return isValidBound(info.min) && isValidBound(info.max);
}

DeclaredBoundsError computeDeclaredBoundsError(const AccessorInfo& info, const Vec4& min, const Vec4& max) {
  DeclaredBoundsError error;
  for (int axis = 0; std::cmp_less(axis, info.width); ++axis) {
    for (const float excess :
         {static_cast<float>(info.min[axis]) - min[axis], max[axis] - static_cast<float>(info.max[axis])}) {
      error.tooSmall = std::max<double>(error.tooSmall, excess / getNormalizationDivisor(info));
      error.tooLarge = std::max<double>(error.tooLarge, -excess / getNormalizationDivisor(info));
    }
  }
  return error;
}

bool isBoundsRoundingError(const MeshContext& context, const AccessorInfo& info,
                           const DeclaredBoundsError& error) {
  const double halfUnit = info.component == Component::Float ? 0 : 0.5 / getNormalizationDivisor(info);
  return error.size() <= halfUnit + context.topology().size *
                                        (info.compressed ? kCodecRoundingFraction : kJsonRoundingFraction);
}

std::string formatDeclaredBoundsError(const MeshContext& context, const DeclaredBoundsError& error,
                                      Diagnostic& diagnostic) {
  return fmt::format("{} too {}", context.formatLength(error.size(), diagnostic),
                     error.tooSmall >= error.tooLarge ? "small" : "wide");
}

void addStaleBoundsDiagnostic(Diagnostic diagnostic, Diagnostics& diagnostics) {
  diagnostic.notes.emplace_back(diagnostic.severity == Severity::Info
                                    ? "this has no visible effect, but the Khronos validator reports it"
                                    : "engines cull by these numbers, so the mesh can vanish while in view");
  diagnostic.help = "export again, and have any script that edits the data write its min and max too";
  diagnostics.push_back(std::move(diagnostic));
}

void checkBaseBounds(const MeshContext& context, Diagnostics& diagnostics) {
  const Mesh& mesh = context.mesh;
  if (std::ranges::any_of(context.asset.faults,
                          [&](const DataFault& fault) { return fault.mesh == mesh.index; }))
    return;
  for (const VertexBlock& block : mesh.blocks) {
    if (block.count == 0) continue;
    const AccessorInfo& info = block.attributes.find(kPosition)->second;
    if (info.storage == Storage::Zeros && !info.compressed && hasDeclaredBounds(info)) continue;
    Diagnostic diagnostic = context.createDiagnostic(kStaleBounds, {}, block.primitives.front());
    diagnostic.pointer += "/attributes/POSITION";
    diagnostic.message = "the base positions state no min and max";
    if (hasDeclaredBounds(info)) {
      Vec3 min = mesh.positions[block.first], max = min;
      for (const Vec3& position : std::span(mesh.positions).subspan(block.first, block.count)) {
        min = glm::min(min, position);
        max = glm::max(max, position);
      }
      const DeclaredBoundsError error = computeDeclaredBoundsError(
          info, Vec4(min * getNormalizationDivisor(info), 0), Vec4(max * getNormalizationDivisor(info), 0));
      if (isBoundsRoundingError(context, info, error)) continue;
      diagnostic.message = fmt::format("the stated bounds of the base positions are {}",
                                       formatDeclaredBoundsError(context, error, diagnostic));
    }
    addStaleBoundsDiagnostic(std::move(diagnostic), diagnostics);
    return;
  }
}

}  // namespace

void checkDeclaredBounds(const MeshAccessors& input, Diagnostics& diagnostics) {
  const MeshContext& context = input.context;
  checkBaseBounds(context, diagnostics);

  const auto computeError = [](const TargetAccessor* entry) {
    return computeDeclaredBoundsError(*entry->info, entry->scan.min, entry->scan.max);
  };
  AccessorGroup absent, wrong, inexact;
  for (const TargetAccessor& accessor : input.accessors) {
    const AccessorInfo& info = *accessor.info;
    if (!info.readable || !accessor.scan.problem.empty() || accessor.scan.nonFinite > 0) continue;
    const bool isPosition = accessor.attribute == kPosition;
    if (!hasDeclaredBounds(info)) {
      if (isPosition) absent.push_back(&accessor);
    } else if (const DeclaredBoundsError error = computeError(&accessor);
               info.storage != Storage::Zeros && error.size() > 0) {
      (isPosition && !isBoundsRoundingError(context, info, error) ? wrong : inexact).push_back(&accessor);
    }
  }
  sortDescending(wrong, [&](const TargetAccessor* entry) { return computeError(entry).size(); });

  for (const AccessorGroup* group : {&absent, &wrong, &inexact}) {
    if (group->empty()) continue;
    Diagnostic diagnostic = createAccessorDiagnostic(context, kStaleBounds, *group);
    const std::string names = formatTargetLabels(context.mesh, diagnostic.targets);
    if (group == &absent) {
      diagnostic.message = fmt::format("the min and max of {} are missing", names);
    } else if (group == &wrong) {
      diagnostic.message =
          fmt::format("the stated bounds of {} are {}{}", names, wrong.size() > 1 ? "up to " : "",
                      formatDeclaredBoundsError(context, computeError(wrong.front()), diagnostic));
      if (const ValueScan& scan = wrong.front()->scan; scan.min == Vec4(0) && scan.max == Vec4(0))
        diagnostic.notes.emplace_back("the deltas are all zeros, although the bounds describe a shape");
    } else {
      diagnostic.severity = Severity::Info;
      diagnostic.message = fmt::format("the stated bounds of {} are not exact", names);
    }
    addStaleBoundsDiagnostic(std::move(diagnostic), diagnostics);
  }
}

}  // namespace morphlint
