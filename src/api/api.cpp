#include <algorithm>
#include <morphlint/morphlint.hpp>
#include <stdexcept>

#include "base/ranges.hpp"
#include "check/check.hpp"
#include "comparison/contract/contract.hpp"
#include "edit/fix/fix.hpp"

namespace morphlint::inline v1 {
namespace {

MorphedMesh::Point toPublicPoint(const DVec3& point) {
  return {point.x, point.y, point.z};
}

Finding toPublicFinding(const Diagnostic& diagnostic) {
  using Level = Finding::Level;
  const Severity severity = diagnostic.severity;
  return {.rule = std::string(diagnostic.rule),
          .severity = severity == Severity::Error     ? Level::Error
                      : severity == Severity::Warning ? Level::Warning
                                                      : Level::Info,
          .message = diagnostic.message,
          .notes = diagnostic.notes,
          .help = diagnostic.help,
          .mesh = diagnostic.mesh,
          .primitive = diagnostic.primitive,
          .targets = diagnostic.targets,
          .targetNames = diagnostic.targetNames,
          .pointer = diagnostic.pointer,
          .measures = diagnostic.measures};
}

MorphedMesh toPublicMesh(const MeshResult& mesh) {
  const MeshBounds& bounds = mesh.bounds;
  return {.index = mesh.index,
          .name = mesh.name,
          .targets = mesh.targets,
          .neutral = {toPublicPoint(bounds.neutral.min), toPublicPoint(bounds.neutral.max)},
          .range = {toPublicPoint(bounds.range.min), toPublicPoint(bounds.range.max)},
          .sphereCenter = toPublicPoint(bounds.sphere.centre),
          .sphereRadius = bounds.sphere.radius};
}

CheckOptions toInternalOptions(const Options& options) {
  if (options.tolerance && options.reference.empty())
    throw std::invalid_argument("morphlint: `tolerance` has no effect without `reference`");
  CheckOptions internal{.reference = {options.reference, options.tolerance},
                        .contract = {.path = options.contract, .nameSets = options.require},
                        .collision = {.deep = options.deep},
                        .companions = options.with};
  for (const std::string& id : options.require) {
    if (!std::ranges::contains(listNameSetChoices(), id))
      throw std::invalid_argument("morphlint knows no name set " + id);
  }
  if (options.engine.empty()) return internal;
  internal.deformation.engine = findEngine(options.engine);
  if (!internal.deformation.engine)
    throw std::invalid_argument("morphlint knows no engine " + options.engine);
  return internal;
}

FileReport runPublicCheck(const std::filesystem::path& file, const CheckOptions& options) {
  const FileResult result = checkAndMarkFixable({file, file.filename()}, options).result;
  return {.checked = result.checked,
          .findings = mapToVector(result.diagnostics, toPublicFinding),
          .meshes = mapToVector(result.meshes, toPublicMesh)};
}

}  // namespace

bool FileReport::passed(Finding::Level failOn) const {
  return checked && std::ranges::none_of(
                        findings, [&](const Finding& diagnostic) { return diagnostic.severity >= failOn; });
}

FileReport check(const std::filesystem::path& file, const Options& options) {
  return runPublicCheck(file, toInternalOptions(options));
}

FileReport checkBytes(std::string_view asset, const std::vector<NamedBytes>& others, const Options& options) {
  // No URI or option can contain NUL, so this name cannot collide with one in `others`.
  const std::filesystem::path name = std::string(1, '\0');
  MemoryFileStore files;
  files.add(name, asset);
  for (const NamedBytes& other : others) files.add(other.name, other.bytes);
  CheckOptions internal = toInternalOptions(options);
  internal.loadOptions.files = &files;
  internal.loadOptions.allowOutsideFiles = true;  // only the supplied files are accessible
  internal.contract.discover = false;
  return runPublicCheck(name, internal);
}

std::string_view version() {
  return MORPHLINT_VERSION;
}

}  // namespace morphlint::inline v1
