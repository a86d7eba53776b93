#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "support/pipeline.hpp"

using namespace morphlint;
using namespace morphlint::test;

namespace {

/// A unit sheet without normals, whose one target lifts its middle by `height`.
MeshData makeLiftedSheet(float height, int cells = 16) {
  MeshData sheet = makeSheet(cells);
  sheet.primitives[0].normals.clear();
  addTarget(sheet, "lift", makeBump({0.5F, 0.5F, 0}, 0.6F, {0, 0, height}));
  return sheet;
}

/// `sheet` with its first target stored as normalised shorts, which saturate or wrap around.
GltfBuilder storeAsShorts(const MeshData& sheet, bool saturates) {
  constexpr float kMaxShort = 32767;
  std::vector<std::int16_t> values;
  for (const Vec3& delta : sheet.primitives[0].targets[0].positions) {
    const float height = saturates ? std::min(delta.z, 1.F) : delta.z;
    values.insert(values.end(), {0, 0, static_cast<std::int16_t>(std::lround(height * kMaxShort)), 0});
  }
  GltfBuilder file = makeScene(sheet);
  const std::size_t view = file.addView({reinterpret_cast<const char*>(values.data()), 2 * values.size()});
  file.json["bufferViews"][view]["byteStride"] = 8;
  const std::size_t accessor = file.json["meshes"][0]["primitives"][0]["targets"][0]["POSITION"];
  file.json["accessors"][accessor].update({{"bufferView", view},
                                           {"componentType", 5122},
                                           {"normalized", true},
                                           {"min", {0, 0, std::ranges::min(values)}},
                                           {"max", {0, 0, std::ranges::max(values)}}});
  file.json["extensionsUsed"] = file.json["extensionsRequired"] =
      nlohmann::json::array({"KHR_mesh_quantization"});
  return file;
}

Diagnostic requireOnlyFailure(const MeshData& head, std::string_view rule) {
  const FileResult result = compare(head, getSourceHead());
  CHECK(joinFailingRuleIds(result) == rule);
  return getDiagnostic(result, rule);
}

}  // namespace

TEST_CASE("the base in the rows that a target does not move is one diagnostic") {
  MeshData head = getSourceHead();
  for (std::size_t target = 0; target < kHeadTargetCount; ++target) {
    editDeltas(head, target, [&](const PrimitiveData& p, std::size_t v) {
      return p.targets[target].positions[v] == Vec3(0) ? p.positions[v] : p.targets[target].positions[v];
    });
  }
  const Diagnostic diagnostic = requireOnlyFailure(head, "absolute-positions");
  CHECK(diagnostic.targets.size() == kHeadTargetCount);
  CHECK(std::get<BaseInDeltas>(diagnostic.repairParameters).onlyEqualRows);
  CHECK_FALSE(contains(diagnostic.help, "sparse"));
  GltfBuilder file = makeScene(getSourceHead(), Storage::Sparse);
  const auto primitive = file.json["meshes"][0]["primitives"][1];
  const std::size_t base = primitive["attributes"]["POSITION"],
                    jaw = primitive["targets"][kJawOpen]["POSITION"];
  file.json["accessors"][jaw]["bufferView"] = file.json["accessors"][base]["bufferView"];
  const FileResult sparse = compare(file, makeScene(getSourceHead()));
  CHECK(contains(joinMessageAndNotes(sparse, "absolute-positions"), "sparse"));
}

TEST_CASE("a primitive of zeros is one diagnostic for all targets") {
  MeshData head = getSourceHead();
  for (TargetData& target : head.primitives[1].targets) std::ranges::fill(target.positions, Vec3(0));
  const Diagnostic diagnostic = requireOnlyFailure(head, "target-changed");
  CHECK(diagnostic.primitive == 1);
  CHECK(diagnostic.message.ends_with("only zero deltas in primitive 1"));
}

TEST_CASE("position deltas beyond the range of their type are reported as clamped or wrapped") {
  const MeshData high = makeLiftedSheet(1.4F), low = makeLiftedSheet(0.9F);
  CHECK(getDiagnostic(compare(storeAsShorts(high, true), makeScene(high)), "target-changed").message ==
        "`lift` has clamped deltas");
  const FileResult wrapped = compare(storeAsShorts(high, false), makeScene(high));
  CHECK(joinFailingRuleIds(wrapped) == "target-changed");
  CHECK(contains(getDiagnostic(wrapped, "target-changed").message, "wrapped around"));
  CHECK(joinFailingRuleIds(compare(storeAsShorts(low, true), makeScene(low))) == "");

  MeshData rescaled = low;
  for (Vec3& delta : rescaled.primitives[0].targets[0].positions) delta.z = std::min(delta.z, 0.5F);
  CHECK(getDiagnostic(compare(rescaled, low), "target-changed").message == "`lift` has clamped deltas");
}

TEST_CASE("normal deltas that are clamped to 1 are reported where that shows") {
  for (const float radians : {0.9F, 2.6F}) {
    MeshData page = makeSheet(12);
    addTarget(page, "turn", [&](const Vec3& p) {
      return Vec3(std::sin(radians * p.x) / radians - p.x, 0, (1 - std::cos(radians * p.x)) / radians);
    });
    MeshData clamped = page;
    for (Vec3& delta : clamped.primitives[0].targets[0].normals) delta = glm::clamp(delta, -1.F, 1.F);
    CHECK(joinFailingRuleIds(compare(clamped, page)) == (radians > 1 ? "wrong-normal-deltas" : ""));
  }
}

TEST_CASE("an offset, outliers and a mirrored pose are not a remap") {
  MeshData head = getSourceHead();
  std::vector<Vec3>& jaw = head.primitives[0].targets[kJawOpen].positions;
  SUBCASE("offset") {
    editDeltas(head, kJawOpen, [](const PrimitiveData& p, std::size_t v) {
      return p.targets[kJawOpen].positions[v] + Vec3(0.3F, 0, 0);
    });
    CHECK(requireOnlyFailure(head, "target-changed").message == "`jawOpen` also shifts the whole mesh");
  }
  SUBCASE("outliers") {
    for (const std::size_t vertex : {107, 211, 305}) jaw[vertex] += Vec3(0.02F, 0.03F, 0.04F);
    CHECK(contains(requireOnlyFailure(head, "target-changed").message, "at only 3 vertices"));
  }
  SUBCASE("mirrored base") {
    for (PrimitiveData& primitive : head.primitives) {
      for (std::size_t v = 0; v < primitive.positions.size(); ++v) {
        for (TargetData& target : primitive.targets) target.positions[v].x += 2 * primitive.positions[v].x;
        primitive.positions[v].x *= -1;
      }
      primitive.normals = {};
      primitive.tangents = {};
      for (TargetData& target : primitive.targets) target.normals = target.tangents = {};
    }
    CHECK(requireOnlyFailure(head, "delta-space").targets.size() == kHeadTargetCount);
  }
  SUBCASE("mirrored pose") {
    editDeltas(head, kSmileLeft, [](const PrimitiveData& p, std::size_t v) {
      return (p.positions[v] + p.targets[kSmileLeft].positions[v]) * Vec3(-1, 1, 1) - p.positions[v];
    });
    CHECK(contains(requireOnlyFailure(head, "delta-space").message, "mirrored along X"));
  }
}

TEST_CASE("a cause whose correction leaves a residual is not named") {
  MeshData head = getSourceHead();
  editDeltas(head, kJawOpen, [](const PrimitiveData& p, std::size_t v) {
    return p.targets[kJawOpen].positions[v] + p.positions[v] + (v == 107 ? Vec3(0.02F, 0, 0) : Vec3(0));
  });
  requireOnlyFailure(head, "target-changed");
}

TEST_CASE("an invisible difference is info, unless it is much of the target or exceeds a given tolerance") {
  const MeshData source = makeLiftedSheet(0.05F, 40);
  MeshData edited = source;
  std::vector<Vec3>& deltas = edited.primitives[0].targets[0].positions;
  deltas[deltas.size() / 2].z += 0.0015F;
  CHECK(getDiagnostic(compare(edited, source), "target-changed").severity == Severity::Info);

  const TempDir directory;
  CheckOptions options;
  options.reference.path = directory.write("reference.glb", makeScene(source).toGlb());
  options.reference.tolerance = 0.001;
  CHECK(joinFailingRuleIds(check(edited, options)) == "target-changed");

  const MeshData subtle = makeLiftedSheet(0.003F);
  MeshData halved = subtle;
  editDeltas(halved, 0, [](const PrimitiveData& p, std::size_t v) {
    return p.positions[v].x > 0.5F ? Vec3(0) : p.targets[0].positions[v];
  });
  CHECK(joinFailingRuleIds(compare(halved, subtle)) == "target-changed");
}

TEST_CASE("an occluded part that moves half as far is an error, and one occluded vertex is info") {
  MeshData source = makeLiftedSheet(0.05F, 40);
  PrimitiveData part = makeLiftedSheet(0, 2).primitives[0];
  for (Vec3& position : part.positions) position = position * 0.01F + Vec3(0.5F, 0.5F, 0.02F);
  std::ranges::fill(part.targets[0].positions, Vec3(0.02F, 0, 0));
  // A static sheet hides the part from below.
  PrimitiveData cover = makeLiftedSheet(0, 2).primitives[0];
  for (Vec3& position : cover.positions) position.z = -0.001F;
  source.primitives.insert(source.primitives.end(), {part, cover});

  MeshData weakened = source, displacedVertex = source;
  std::ranges::fill(weakened.primitives[1].targets[0].positions, Vec3(0.01F, 0, 0));
  CHECK(joinFailingRuleIds(compare(weakened, source)) == "target-changed");
  displacedVertex.primitives[1].targets[0].positions[4] = Vec3(0.01F, 0, 0);
  CHECK(getDiagnostic(compare(displacedVertex, source), "target-changed").severity == Severity::Info);
}

TEST_CASE("a displaced vertex of a point cloud is an error") {
  const auto makePointCloud = [](const MeshData& mesh) {
    GltfBuilder file = makeScene(mesh);
    file.json["meshes"][0]["primitives"][0]["mode"] = 0;
    return file;
  };
  const MeshData source = makeLiftedSheet(0.05F, 40);
  MeshData edited = source;
  std::vector<Vec3>& deltas = edited.primitives[0].targets[0].positions;
  deltas[deltas.size() / 2].z += 0.03F;
  CHECK(joinFailingRuleIds(compare(makePointCloud(edited), makePointCloud(source))) == "target-changed");
}

TEST_CASE("wrong positions in one target do not hide absolute normals in another") {
  MeshData head = getSourceHead(), reference = head;
  for (PrimitiveData& primitive : reference.primitives) {
    for (TargetData& target : primitive.targets) target.normals.clear();
  }
  for (PrimitiveData& primitive : head.primitives) {
    for (Vec3& delta : primitive.targets[kJawOpen].positions) delta *= 0.8F;
    for (TargetData& target : primitive.targets)
      std::ranges::transform(target.normals, primitive.normals, target.normals.begin(), std::plus());
  }
  CHECK(getDiagnostic(compare(head, reference), "absolute-normals").severity == Severity::Error);
}

TEST_CASE("a target that collapses a part is unchanged by subdivision") {
  MeshData source = makeLiftedSheet(0.1F, 8);
  PrimitiveData part = source.primitives[0];
  for (std::size_t v = 0; v < part.positions.size(); ++v) {
    part.positions[v] = part.positions[v] * 0.5F + Vec3(0.25F, 0.25F, 0.5F);
    part.targets[0].positions[v] = Vec3(0.5F, 0.5F, 0.25F) - part.positions[v];
  }
  source.primitives.push_back(part);
  MeshData subdivided = source;
  subdivide(subdivided);
  CHECK(joinFailingRuleIds(compare(subdivided, source)) == "");
}
