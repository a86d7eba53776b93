#include "base/diagnostic.hpp"

#include <fmt/format.h>

#include "base/text_format.hpp"

namespace morphlint {

std::string getMeshKey(const Diagnostic& diagnostic) {
  return diagnostic.meshName.empty() && diagnostic.mesh ? fmt::format("#{}", *diagnostic.mesh)
                                                        : diagnostic.meshName;
}

std::vector<std::string> getTargetKeys(const Diagnostic& diagnostic) {
  std::vector<std::string> keys = diagnostic.targetNames;
  keys.resize(std::max(keys.size(), diagnostic.targets.size()));
  for (std::size_t i = 0; i < diagnostic.targets.size(); ++i) {
    if (keys[i].empty()) keys[i] = fmt::format("#{}", diagnostic.targets[i]);
  }
  return keys;
}

std::string getDiagnosticKey(const Diagnostic& diagnostic) {
  std::string key(diagnostic.rule);
  if (const std::string mesh = getMeshKey(diagnostic); !mesh.empty()) key += " " + mesh;
  std::vector<std::string> targets = getTargetKeys(diagnostic);
  std::ranges::sort(targets);
  return targets.empty() ? key : fmt::format("{}: {}", key, formatList(targets));
}

std::string getTargetKey(const Mesh& mesh, std::size_t target) {
  return mesh.targetNames[target].empty() ? fmt::format("#{}", target) : mesh.targetNames[target];
}

}  // namespace morphlint
