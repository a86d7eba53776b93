#include "rules/registry.hpp"

namespace morphlint {

constexpr Rule kUnreadable{
    .id = "unreadable",
    .severity = Severity::Error,
    .summary = "The file cannot be parsed, lacks a buffer, or requires an unknown extension",
    .impact =
        "Nothing in the file was checked. The usual causes are an unfinished copy, a Git LFS pointer in "
        "place of the file, a .gltf without its .bin, and another format under a glTF name.",
    .detection =
        "The container, the JSON, the buffers that meshes use, and the node tree. The message says what the "
        "file is instead, where that can be detected.",
    .limitations =
        "Images are never read, so missing or broken textures do not count, nor do faulty materials.",
    .remedy = "Follow the message. The other files are still checked, and the exit status is 2."};

Diagnostic createUnreadableDiagnostic(const InputError& error) {
  return {.rule = kUnreadable.id,
          .severity = kUnreadable.severity,
          .message = error.what(),
          .help = error.help(),
          .pointer = error.pointer()};
}

}  // namespace morphlint
