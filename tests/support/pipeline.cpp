#include "support/pipeline.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <utility>

namespace morphlint::test {
namespace {

/// Gives a primitive new vertices, each halfway between two of its old ones.
void blendVertices(PrimitiveData& primitive, const std::vector<std::pair<Index, Index>>& parents) {
  const auto blend = [&](auto& rows) {
    if (rows.empty()) return;
    const auto old = std::exchange(rows, {});
    for (const auto& [a, b] : parents) rows.push_back((old[a] + old[b]) * 0.5F);
  };
  blend(primitive.positions);
  blend(primitive.normals);
  blend(primitive.tangents);
  blend(primitive.uvs);
  for (TargetData& target : primitive.targets) {
    blend(target.positions);
    blend(target.normals);
    blend(target.tangents);
  }
}

}  // namespace

FileResult compare(const GltfBuilder& checked, const GltfBuilder& reference) {
  const TempDir directory;
  CheckOptions options;
  options.reference.path = directory.write("reference.glb", reference.toGlb());
  return check(checked, options);
}

FileResult compare(const MeshData& checked, const MeshData& reference) {
  return compare(makeScene(checked), makeScene(reference));
}

std::string joinMessageAndNotes(const FileResult& result, std::string_view rule) {
  const Diagnostic diagnostic = getDiagnostic(result, rule);
  std::string text = diagnostic.message;
  for (const std::string& note : diagnostic.notes) text += "\n" + note;
  return text;
}

const MeshData& getSourceHead() {
  static const MeshData kHead = makeHead(24);
  return kHead;
}

MeshData makeMouth() {
  constexpr int kCells = 12;
  MeshData mouth = makeSheet(kCells);
  PrimitiveData& sheet = mouth.primitives[0];
  sheet.normals.clear();
  const auto firstCopy = static_cast<Index>(sheet.positions.size());
  std::map<Index, Index> lowerLip;
  for (Triangle& triangle : sheet.triangles) {
    if (std::ranges::any_of(triangle, [&](Index corner) { return sheet.positions[corner].y > 0.5F; }))
      continue;
    for (Index& corner : triangle) {
      const Vec3 position = sheet.positions[corner];
      if (position.y != 0.5F || std::abs(position.x - 0.5F) > 0.3F) continue;
      const auto [copy, isNew] = lowerLip.try_emplace(corner, static_cast<Index>(sheet.positions.size()));
      if (isNew) sheet.positions.push_back(position);
      corner = copy->second;
    }
  }
  addTarget(mouth, "open", makeBump({0.5F, 0.5F, 0}, 0.33F, {0, -0.06F, 0}));
  editDeltas(mouth, 0, [&](const PrimitiveData& primitive, std::size_t vertex) {
    const bool lower = vertex >= firstCopy || primitive.positions[vertex].y < 0.5F;
    return lower ? primitive.targets[0].positions[vertex] : Vec3(0);
  });
  return mouth;
}

void editDeltas(MeshData& mesh, std::size_t target, const DeltaEdit& edit) {
  for (PrimitiveData& primitive : mesh.primitives) {
    std::vector<Vec3> edited(primitive.positions.size());
    for (std::size_t vertex = 0; vertex < edited.size(); ++vertex) edited[vertex] = edit(primitive, vertex);
    primitive.targets[target].positions = std::move(edited);
  }
}

void swapTargetData(MeshData& mesh, std::size_t a, std::size_t b) {
  for (PrimitiveData& primitive : mesh.primitives) std::swap(primitive.targets[a], primitive.targets[b]);
}

void removeTarget(MeshData& mesh, std::size_t target) {
  const auto offset = static_cast<std::ptrdiff_t>(target);
  for (PrimitiveData& primitive : mesh.primitives)
    primitive.targets.erase(primitive.targets.begin() + offset);
  mesh.targetNames.erase(mesh.targetNames.begin() + offset);
}

void shuffleMesh(MeshData& mesh, unsigned seed) {
  shuffleVertices(mesh, seed);
  std::mt19937 random(seed);
  for (PrimitiveData& primitive : mesh.primitives) std::ranges::shuffle(primitive.triangles, random);
}

void unweld(MeshData& mesh) {
  for (PrimitiveData& primitive : mesh.primitives) {
    std::vector<std::pair<Index, Index>> parents;
    for (Triangle& triangle : primitive.triangles) {
      for (Index& corner : triangle) {
        parents.emplace_back(corner, corner);
        corner = static_cast<Index>(parents.size() - 1);
      }
    }
    blendVertices(primitive, parents);
  }
}

void weld(MeshData& mesh) {
  for (PrimitiveData& primitive : mesh.primitives) {
    std::vector<std::pair<Index, Index>> parents;
    std::map<std::array<float, 3>, Index> kept;
    for (Triangle& triangle : primitive.triangles) {
      for (Index& corner : triangle) {
        const Vec3& position = primitive.positions[corner];
        const auto [entry, isNew] =
            kept.try_emplace({position.x, position.y, position.z}, static_cast<Index>(parents.size()));
        if (isNew) parents.emplace_back(corner, corner);
        corner = entry->second;
      }
    }
    blendVertices(primitive, parents);
  }
}

void subdivide(MeshData& mesh) {
  for (PrimitiveData& primitive : mesh.primitives) {
    std::vector<std::pair<Index, Index>> parents;
    std::map<std::pair<Index, Index>, Index> midpoints;
    const auto getMidpoint = [&](Index a, Index b) {
      const auto [entry, isNew] =
          midpoints.try_emplace(std::minmax(a, b), static_cast<Index>(parents.size()));
      if (isNew) parents.emplace_back(a, b);
      return entry->second;
    };
    for (const auto& [a, b, c] : std::exchange(primitive.triangles, {})) {
      const Index ab = getMidpoint(a, b), bc = getMidpoint(b, c), ca = getMidpoint(c, a);
      primitive.triangles.insert(primitive.triangles.end(), {{getMidpoint(a, a), ab, ca},
                                                             {getMidpoint(b, b), bc, ab},
                                                             {getMidpoint(c, c), ca, bc},
                                                             {ab, bc, ca}});
    }
    blendVertices(primitive, parents);
  }
}

void snapToGrid(MeshData& mesh, float step) {
  const auto snap = [&](std::vector<Vec3>& rows) {
    for (Vec3& row : rows) row = glm::round(row / step) * step;
  };
  for (PrimitiveData& primitive : mesh.primitives) {
    snap(primitive.positions);
    for (TargetData& target : primitive.targets) snap(target.positions);
  }
}

GltfBuilder makeSplitScene(const MeshData& mesh) {
  GltfBuilder file;
  for (const PrimitiveData& primitive : mesh.primitives) {
    file.addNode({{"mesh", file.addMesh({.primitives = {primitive}, .targetNames = mesh.targetNames})}});
  }
  return file;
}

}  // namespace morphlint::test
