#include "testdata/samples.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <glm/gtc/matrix_transform.hpp>
#include <random>

#include "app/report/emitter.hpp"
#include "base/parallel.hpp"
#include "rules/registry.hpp"
#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {
namespace {

/// Every diagnostic's rule, severity and targets.
std::string formatAllDiagnostics(const FileResult& result) {
  std::string text;
  for (Diagnostic diagnostic : result.diagnostics) {
    std::ranges::sort(diagnostic.targets);
    text += fmt::format("{} {} {}\n", diagnostic.rule, getSeverityName(diagnostic.severity),
                        fmt::join(diagnostic.targets, ","));
  }
  return text;
}

Mat4 makeRandomTransform(std::mt19937& random, double scale) {
  std::uniform_real_distribution<double> uniform(-1, 1);
  const DVec3 axis = glm::normalize(DVec3{uniform(random), uniform(random), uniform(random)}),
              offset{uniform(random), uniform(random), uniform(random)};
  return glm::scale(glm::rotate(glm::translate(Mat4(1), 3 * scale * offset), 3 * uniform(random), axis),
                    DVec3(scale));
}

}  // namespace

TEST_CASE("each file of testdata has the diagnostic that it is named after, and no other") {
  const auto checkSample = [](const std::string& name) {
    return checkFile({getSourceDirectory() / "testdata" / name, name}).result;
  };
  CHECK(checkSample("sound.glb").diagnostics.empty());
  std::size_t samples = 0;
  for (const Rule* rule : getRules()) {
    const std::string name = fmt::format("{}.glb{}", rule->id, rule == &kUnreadable ? ".part" : "");
    if (!exists(getSourceDirectory() / "testdata" / name)) continue;
    CAPTURE(name);
    ++samples;
    const FileResult result = checkSample(name);
    REQUIRE_MESSAGE(result.diagnostics.size() == 1, formatAllDiagnostics(result));
    CHECK(result.diagnostics[0].rule == rule->id);
    CHECK(result.diagnostics[0].severity == rule->severity);
    CHECK_FALSE(result.diagnostics[0].help.empty());
  }
  CHECK(samples >= 24);
}

TEST_CASE("vertex order, rigid motion, scale and storage change no diagnostic") {
  const MeshData valid = makeHead(24);
  std::vector<ShapeFault> cases = getShapeFaults();
  cases.push_back({"sound", [](MeshData& /*head*/) {}});
  std::mt19937 random(1);
  for (const ShapeFault& fault : cases) {
    CAPTURE(fault.rule);
    MeshData head = valid;
    fault.inject(head);
    const std::string expected = formatAllDiagnostics(check(makeNormalMappedScene(head, Storage::Sparse)));
    CHECK(expected.starts_with(fault.rule == "sound" ? "" : fault.rule));

    shuffleVertices(head, random());
    CHECK(formatAllDiagnostics(check(makeNormalMappedScene(head, Storage::Dense))) == expected);
    for (const double scale : {1e-3, 1.0, 250.0}) {
      CAPTURE(scale);
      // The base that an absolute target holds is the one in the file, so that fault comes after the move.
      const bool holdsBase = fault.rule == kAbsolutePositions.id;
      MeshData moved = holdsBase ? valid : head;
      transformMesh(moved, makeRandomTransform(random, scale));
      if (holdsBase) fault.inject(moved);
      CHECK(formatAllDiagnostics(check(makeNormalMappedScene(moved))) == expected);
    }
  }
}

TEST_CASE("the number of threads changes no byte of a result") {
  const std::size_t previousCount = getThreadCount();
  for (const char* name : {"vertex-remap.glb", "missing-normal-deltas.glb", "stray-delta.glb"}) {
    const auto checkWithThreads = [&](std::size_t threads) {
      setThreadCount(threads);
      return formatJson(toJson(checkFile({getSourceDirectory() / "testdata" / name, name}).result));
    };
    CHECK(checkWithThreads(1) == checkWithThreads(5));
  }
  setThreadCount(previousCount);
}

}  // namespace morphlint::test
