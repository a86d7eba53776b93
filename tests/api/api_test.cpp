#include <doctest/doctest.h>

#include <morphlint/morphlint.hpp>

#include "run/assets.hpp"

namespace morphlint::test {
namespace {

TEST_CASE("the library returns diagnostics and bounds") {
  const TempDir dir;
  const FileReport report = v1::check(dir.write("a.glb", makeWarningGlb()));
  REQUIRE_FALSE(report.findings.empty());
  CHECK(report.findings[0].rule == "target-names");
  CHECK(report.findings[0].mesh == 0);
  CHECK(report.passed());
  CHECK_FALSE(report.passed(Finding::Level::Warning));
  REQUIRE(report.meshes.size() == 1);
  CHECK(report.meshes[0].neutral.max == MorphedMesh::Point{1, 1, 0});
  CHECK(report.meshes[0].range.max[2] > 0.02);
}

TEST_CASE("the library reports a bad file, and throws only for a bad option") {
  const TempDir dir;
  const FileReport report = v1::check(dir.path() / "gone.glb");
  CHECK_FALSE(report.checked);
  CHECK_FALSE(report.passed());
  CHECK(report.findings.at(0).rule == "unreadable");
  CHECK_FALSE(v1::check(dir.write("a.glb", makeValidGlb()), {.contract = "gone.toml"}).checked);
  CHECK_THROWS_AS((void)v1::check(dir.path() / "a.glb", {.engine = "quake"}), std::invalid_argument);
}

TEST_CASE("the library checks bytes in memory as it checks a file") {
  const std::string warned = makeWarningGlb(), valid = makeValidGlb();
  const FileReport inMemory = checkBytes(warned), onDisk = v1::check(TempDir().write("a.glb", warned));
  REQUIRE(inMemory.findings.size() == onDisk.findings.size());
  CHECK(inMemory.findings.at(0).message == onDisk.findings.at(0).message);
  CHECK(inMemory.meshes.at(0).range.max == onDisk.meshes.at(0).range.max);
  CHECK(checkBytes(valid, {{"good.glb", valid}}, {.reference = "good.glb"}).passed(Finding::Level::Warning));
  const std::string contract = "version = 1\n[[mesh]]\nname = 'Gone'\ntargets = [{name = 'lost'}]";
  CHECK(checkBytes(valid, {{"c.toml", contract}}, {.contract = "c.toml"}).findings.at(0).rule ==
        "target-missing");
  CHECK(checkBytes("").findings.at(0).message == "the file is empty");
}

TEST_CASE("an in-memory asset resolves buffers from the given files and never from disk") {
  const TempDir dir;
  const std::string onDisk = dir.write("data.bin", "four").generic_string();
  const auto makeGltfWithUri = [](const std::string& uri) {
    return R"({"asset": {"version": "2.0"}, "bufferViews": [{"buffer": 0, "byteLength": 4}],
               "buffers": [{"byteLength": 4, "uri": ")" +
           uri + R"("}]})";
  };
  CHECK(checkBytes(makeGltfWithUri("./my%20data.bin"), {{"my data.bin", "four"}}).checked);
  CHECK(contains(checkBytes(makeGltfWithUri(onDisk)).findings.at(0).message, "is missing"));
  const std::filesystem::path reference = dir.write("good.glb", makeValidGlb());
  CHECK_FALSE(checkBytes(makeValidGlb(), {}, {.reference = reference}).checked);
}

}  // namespace
}  // namespace morphlint::test
