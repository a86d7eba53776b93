#include <doctest/doctest.h>

#include <glm/gtc/matrix_transform.hpp>

#include "comparison/reference/reference_mesh.hpp"
#include "support/pipeline.hpp"

using namespace morphlint;
using namespace morphlint::test;

namespace {

Mat4 makeCentimetreZUpMatrix() {
  return glm::scale(glm::rotate(Mat4(1), glm::radians(90.0), DVec3(1, 0, 0)), DVec3(100));
}

MeshData halveJawDeltas(MeshData mesh) {
  editDeltas(mesh, kJawOpen,
             [](const PrimitiveData& p, std::size_t v) { return p.targets[kJawOpen].positions[v] / 2.F; });
  return mesh;
}

MeshData makeHillSheet(int cells) {
  MeshData sheet = makeSheet(cells);
  addTarget(sheet, "hill", makeBump({0.4F, 0.6F, 0}, 0.35F, {0, 0, 0.1F}));
  return sheet;
}

}  // namespace

TEST_CASE("harmless changes are not reported, and hide no damage") {
  std::function<GltfBuilder(MeshData)> process;
  const auto edit = [&](const std::function<void(MeshData&)>& change) {
    process = [change](MeshData mesh) {
      change(mesh);
      shuffleMesh(mesh);
      return makeScene(mesh);
    };
  };
  SUBCASE("nothing") {
    process = [](const MeshData& mesh) { return makeScene(mesh, Storage::Sparse); };
  }
  SUBCASE("renumbering") {
    process = [](MeshData mesh) {
      shuffleVertices(mesh, 3);
      return makeScene(mesh);
    };
  }
  SUBCASE("reordered primitives without a name") {
    edit([](MeshData& mesh) {
      std::swap(mesh.primitives[0], mesh.primitives[1]);
      mesh.name.clear();
    });
  }
  SUBCASE("welding") {
    edit(weld);
  }
  SUBCASE("unwelding") {
    edit(unweld);
  }
  SUBCASE("subdivision") {
    edit(subdivide);
  }
  SUBCASE("rounding that the file does not declare") {
    edit([](MeshData& mesh) { snapToGrid(mesh, 2e-4F); });
  }
  SUBCASE("normals and their deltas shortened alike") {
    edit([](MeshData& mesh) {
      for (PrimitiveData& primitive : mesh.primitives) {
        for (Vec3& normal : primitive.normals) normal /= 8;
        for (TargetData& target : primitive.targets) {
          for (Vec3& delta : target.normals) delta /= 8;
        }
      }
    });
  }
  SUBCASE("splitting") {
    process = makeSplitScene;
  }
  SUBCASE("a transform moved into the node") {
    process = [](MeshData mesh) {
      transformMesh(mesh, glm::translate(glm::scale(Mat4(1), DVec3(4000)), DVec3(0, -1.5, 0)));
      shuffleMesh(mesh);
      GltfBuilder file = makeScene(mesh);
      file.json["nodes"][0].update({{"translation", {0, 1.5, 0}}, {"scale", {2.5e-4, 2.5e-4, 2.5e-4}}});
      return file;
    };
  }
  SUBCASE("a rotation by any angle") {
    edit([](MeshData& mesh) {
      transformMesh(mesh, glm::rotate(Mat4(1), 0.6, glm::normalize(DVec3(1, 2, 3))));
    });
  }
  CHECK(joinFailingRuleIds(compare(process(getSourceHead()), makeScene(getSourceHead()))) == "");
  const FileResult damaged = compare(process(halveJawDeltas(getSourceHead())), makeScene(getSourceHead()));
  CHECK(getDiagnostic(damaged, "target-changed").message == "`jawOpen` is at half strength");
}

TEST_CASE("meshes merged into one match their sources") {
  CHECK(joinFailingRuleIds(compare(makeScene(getSourceHead()), makeSplitScene(getSourceHead()))) == "");
  CHECK(joinFailingRuleIds(compare(makeScene(halveJawDeltas(getSourceHead())),
                                   makeSplitScene(getSourceHead()))) == "target-changed");
}

TEST_CASE("a change of units and axes is reported once") {
  MeshData head = getSourceHead();
  transformMesh(head, makeCentimetreZUpMatrix());
  shuffleMesh(head);
  for (const GltfBuilder& file : {makeScene(head), makeSplitScene(head)}) {
    const FileResult result = compare(file, makeScene(getSourceHead()));
    CHECK(joinFailingRuleIds(result) == "neutral-changed");
    CHECK(contains(joinMessageAndNotes(result, "neutral-changed"),
                   "100 times as large and rotated 90° about X"));
  }
}

TEST_CASE("an inner part that was split off follows the model's change of units") {
  MeshData source = getSourceHead(), inner = makeHead(10);
  transformMesh(inner, glm::scale(glm::translate(Mat4(1), DVec3(0.01, 1.2, 0)), DVec3(0.25)));
  source.primitives.push_back(inner.primitives[0]);
  MeshData outer = getSourceHead();
  inner.primitives.pop_back();
  transformMesh(outer, makeCentimetreZUpMatrix());
  transformMesh(inner, makeCentimetreZUpMatrix());
  GltfBuilder file = makeScene(outer);
  file.addNode({{"mesh", file.addMesh(inner)}});
  CHECK(joinFailingRuleIds(compare(file, makeScene(source))) == "neutral-changed");
}

TEST_CASE("identical meshes are paired by world position") {
  const auto makePair = [](bool reversed) {
    GltfBuilder file;
    for (const float side : {reversed ? 2.F : -2.F, reversed ? -2.F : 2.F}) {
      MeshData sheet = makeSheet(6);
      addTarget(sheet, "lift", makeBump({0.5F, 0.5F, 0}, 0.4F, {0, 0, 0.05F * side}));
      file.addNode({{"mesh", file.addMesh(sheet)}, {"translation", {side, 0, 0}}});
    }
    return file;
  };
  CHECK(joinFailingRuleIds(compare(makePair(true), makePair(false))) == "");
}

TEST_CASE("coincident lip vertices are matched by their triangles") {
  MeshData mouth = makeMouth();
  SUBCASE("reordered") {
    for (unsigned seed = 0; seed < 4; ++seed) {
      shuffleMesh(mouth, seed);
      CHECK(joinFailingRuleIds(compare(mouth, makeMouth())) == "");
    }
  }
  SUBCASE("subdivided") {
    subdivide(mouth);
    CHECK(joinFailingRuleIds(compare(mouth, makeMouth())) == "");
  }
  SUBCASE("welded") {
    weld(mouth);
    CHECK(joinFailingRuleIds(compare(mouth, makeMouth())) == "vertex-remap");
    shuffleMesh(mouth);
    CHECK(getDiagnostic(compare(mouth, makeMouth()), "vertex-remap").message ==
          "`open` no longer separates vertices that were welded");
  }
}

TEST_CASE("coincident layers are matched by their deltas") {
  MeshData layers = makeSheet(5), upper = makeSheet(5);
  addTarget(layers, "part", makeBump({0.5F, 0.5F, 0}, 0.9F, {0, 0, -0.1F}));
  addTarget(upper, "part", makeBump({0.5F, 0.5F, 0}, 0.9F, {0, 0, 0.1F}));
  layers.primitives.push_back(upper.primitives[0]);
  MeshData reordered = layers;
  shuffleMesh(reordered);
  CHECK(joinFailingRuleIds(compare(reordered, layers)) == "");
}

TEST_CASE("another tessellation is matched to the surface") {
  CHECK(joinFailingRuleIds(compare(makeHillSheet(10), makeHillSheet(30))) == "");
  CHECK(joinFailingRuleIds(compare(makeHillSheet(23), makeHillSheet(12))) == "");
  CHECK(joinFailingRuleIds(compare(makeHead(19), getSourceHead())) == "");
}

TEST_CASE("a target whose vertices were simplified away has changed") {
  const auto addSmallBump = [](MeshData sheet) {
    addTarget(sheet, "pimple", makeBump({0.55F, 0.55F, 0}, 0.04F, {0, 0, 0.03F}));
    return sheet;
  };
  const FileResult result = compare(addSmallBump(makeHillSheet(10)), addSmallBump(makeHillSheet(20)));
  CHECK(getDiagnostic(result, "target-changed").message ==
        "`pimple` deviates from the reference after remeshing");
}

TEST_CASE("a dissimilar mesh of the same name is compared, and marked as uncertain") {
  MeshData other = makeHillSheet(8);
  other.name = getSourceHead().name;
  const FileResult result = compare(other, getSourceHead());
  CHECK(contains(getDiagnostic(result, "neutral-changed").message, "differs too much from the reference"));
  CHECK(hasDiagnostic(result, "target-missing"));
}

TEST_CASE("deltas are transferred to a mesh in other units that has no targets") {
  MeshData expectedMesh = getSourceHead();
  transformMesh(expectedMesh, glm::scale(Mat4(1), DVec3(100)));
  shuffleMesh(expectedMesh);
  MeshData bare = expectedMesh;
  while (!bare.targetNames.empty()) removeTarget(bare, 0);

  const Asset checked = load(makeScene(bare)), truth = load(makeScene(expectedMesh));
  const AssetContext context(checked);
  const Comparison comparison =
      compareWithReference(context, std::make_shared<Asset>(load(makeScene(getSourceHead()))));
  const ReferenceMeshComparison* mesh = toReferenceComparison(comparison.meshes.at(0).get());
  REQUIRE(mesh != nullptr);
  CHECK_FALSE(mesh->resampled);
  CHECK_FALSE(mesh->expected[kJawOpen].index);
  for (const std::string_view attribute : {kPosition, kNormal, kTangent}) {
    const Deltas transferred = mesh->transferDeltas(kJawOpen, attribute);
    const auto expectedDeltas = truth.meshes[0].readDeltas(kJawOpen, attribute);
    float worst = 0;
    for (Index vertex = 0; vertex < checked.meshes[0].vertexCount(); ++vertex) {
      if (checked.meshes[0].drawn[vertex] != 0)
        worst = std::max(worst, glm::distance(transferred.at(vertex), expectedDeltas->at(vertex)));
    }
    CHECK(worst < 1e-3);
  }
}

TEST_CASE("the closest point on a surface matches brute force") {
  const Asset asset = load(makeScene(makeHead(10)));
  const MeshTopology surface(asset.meshes[0]);
  const SearchableMesh shape(asset.meshes[0], Mat4(1), [&]() -> const MeshTopology& { return surface; });
  for (std::size_t n = 0; n < 60; ++n) {
    const Vec3 offset(getLowDiscrepancyIndex(n, 31), getLowDiscrepancyIndex(n * n, 29),
                      getLowDiscrepancyIndex(7 * n + 3, 37));
    const Vec3 location = Vec3(-0.15F, 1.45F, -0.18F) + offset * 0.01F;
    float minDistance = 1;
    for (const Triangle& triangle : shape.mesh.triangles)
      minDistance = std::min(minDistance, shape.projectOntoTriangle(triangle, location).distance);
    CHECK(shape.findClosest(location, 1).value_or(ClosestPoint()).distance == doctest::Approx(minDistance));
  }

  // A query point beyond the first vertex has no weight on the other two, also if the area is zero.
  const auto [a, b, c] = shape.mesh.triangles[shape.mesh.triangles.size() / 2];
  const std::vector<Vec3>& positions = shape.mesh.positions;
  const Vec3 outside = positions[a] + normalizeOrZero(positions[a] - positions[b]) +
                       normalizeOrZero(positions[a] - positions[c]);
  CHECK(shape.projectOntoTriangle({a, b, c}, outside).barycentric == Vec3(1, 0, 0));
  CHECK(shape.projectOntoTriangle({a, a, a}, outside).barycentric == Vec3(1, 0, 0));
}

TEST_CASE("deltas rotated by a pose baked into the mesh cause no error") {
  MeshData twisted = getSourceHead();
  for (PrimitiveData& primitive : twisted.primitives) {
    for (std::size_t vertex = 0; vertex < primitive.positions.size(); ++vertex) {
      const glm::mat3 rotation(
          glm::rotate(glm::mat4(1), 4 * (primitive.positions[vertex].y - 1.6F), Vec3(0, 1, 0)));
      primitive.positions[vertex] = rotation * primitive.positions[vertex];
      for (TargetData& target : primitive.targets)
        target.positions[vertex] = rotation * target.positions[vertex];
    }
  }
  const FileResult result = compare(twisted, getSourceHead());
  CHECK(contains(joinMessageAndNotes(result, "target-changed"), "a pose was baked in"));
  CHECK(!std::ranges::contains(result.diagnostics, Severity::Error, &Diagnostic::severity));
}

TEST_CASE("reordered unnamed meshes are paired by position") {
  const auto makeRow = [](const std::vector<int>& locations, int weakened) {
    GltfBuilder file;
    for (const int location : locations) {
      MeshData sheet = makeSheet(4);
      sheet.name = "";
      addTarget(sheet, "hill",
                makeBump({0.5F, 0.5F, 0}, 0.6F,
                         {0, 0, 0.02F * static_cast<float>(location == weakened ? 1 : 2 + location)}));
      file.addNode({{"mesh", file.addMesh(sheet)}, {"translation", {2 * location, 0, 0}}});
    }
    return file;
  };
  CHECK(joinFailingRuleIds(compare(makeRow({2, 0, 1}, -1), makeRow({0, 1, 2}, -1))) == "");
  CHECK(getDiagnostic(compare(makeRow({2, 0, 1}, 0), makeRow({0, 1, 2}, -1)), "target-changed").mesh == 1);
}
