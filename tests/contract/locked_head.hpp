#pragma once

#include <functional>
#include <string>

#include "comparison/contract/contract.hpp"
#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {

inline const MeshData& getHeadToLock() {
  static const MeshData kHead = makeHead(24);
  return kHead;
}

inline std::string lockScene(const GltfBuilder& file) {
  const Asset asset = load(file);
  return formatContract(AssetContext(asset));
}

inline const std::string& getHeadContract() {
  static const std::string kText = lockScene(makeScene(getHeadToLock()));
  return kText;
}

inline FileResult checkAgainst(std::string_view contract, const GltfBuilder& file) {
  const TempDir directory;
  return check(file, {.contract = {.path = directory.write("head.morph.toml", contract)}});
}

/// Checks the head after `edit` against the contract of the unedited head.
inline FileResult checkEditedHead(const std::function<void(MeshData&)>& edit) {
  MeshData head = getHeadToLock();
  edit(head);
  return checkAgainst(getHeadContract(), makeScene(head));
}

/// Calls `edit` on each primitive's list of targets.
inline void editTargetLists(MeshData& mesh, const std::function<void(std::vector<TargetData>&)>& edit) {
  for (PrimitiveData& primitive : mesh.primitives) edit(primitive.targets);
}

inline void dropLockedTarget(MeshData& mesh, std::ptrdiff_t target) {
  editTargetLists(mesh, [&](auto& targets) { targets.erase(targets.begin() + target); });
  mesh.targetNames.erase(mesh.targetNames.begin() + target);
}

/// Replaces the first `before` that follows `anchor`.
inline std::string replaceAfterAnchor(std::string text, std::string_view anchor, std::string_view before,
                                      std::string_view after) {
  return text.replace(text.find(before, text.find(anchor)), before.size(), after);
}

}  // namespace morphlint::test
