#pragma once

#include "base/asset.hpp"
#include "flower/recipe.hpp"

namespace morphlint::flower {

inline constexpr double kMetresPerUnit = 0.06;

enum MaterialIndex : std::size_t { kPetalMaterial, kGreenMaterial, kCoreMaterial };

/// Throws an InputError if the whorls would have more than `kMaxQuads` quads.
void enforceQuadLimit(const Recipe& recipe);

/// Builds the flower and its targets, with the stem's base at the origin. Its primitives are the whorls,
/// core, calyx, stem and leaves, and each has a `MaterialIndex`. Enforces `kMaxQuads`.
MeshData buildPlantMesh(const Recipe& recipe);

// Whorls are tested at rest, at `bloom` 1, and at `bud` 0.35 and 0.7. Both functions enforce `kMaxQuads`.

/// The indices of the whorls that intersect an outer whorl.
std::vector<std::size_t> findIntersectingWhorls(const Recipe& recipe);

/// Changes cup, lift and scale of each whorl from `firstLayer` inwards by the minimum that removes its
/// intersections with outer whorls. A whorl with no intersection or no solution is unchanged.
void nestWhorls(Recipe& recipe, std::size_t firstLayer = 0);

/// An injectable fault that imitates an exporter bug, and leaves the file valid glTF.
struct Fault {
  std::string_view rule;         // the id of the rule that detects it
  std::string_view description;  // what `inject` does, for the user
  void (*modifyPrimitive)(PrimitiveData& part);
  int maxPrimitiveCount = std::numeric_limits<int>::max();  // to modify, from the outermost whorl

  void inject(MeshData& flower) const {
    std::ranges::for_each(flower.primitives | std::views::take(maxPrimitiveCount), modifyPrimitive);
  }
};

std::span<const Fault> getAllFaults();

/// Builds a .glb of a mesh from `buildPlantMesh`, with its materials and animations.
std::string buildFlowerGlb(const MeshData& flower);

/// The contract text of a fault-free flower, including its exclusive groups.
std::string formatFlowerContract(const Asset& flower);

/// Builds a small preview .glb of one whorl at scale 1.
std::string buildSampleGlb(const WhorlShape& shape);

/// Builds a .glb with each whorl's control cage as lines, at its scale and rotation. The attribute `_WEIGHT`
/// holds the weights.
std::string buildCageGlb(const Recipe& recipe);

}  // namespace morphlint::flower
