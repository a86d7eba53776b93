#include "app/config/baseline.hpp"

#include <doctest/doctest.h>

#include <array>

#include "base/error.hpp"
#include "base/system.hpp"
#include "support/diagnostics.hpp"
#include "support/harness.hpp"

namespace morphlint::test {
namespace {

/// A directory with cast/head.glb and a copy of the stored baseline.
struct BaselineFixture {
  TempDir dir;
  std::string stored = readWholeFile(getSourceDirectory() / "testdata/baseline-v1.json");
  std::filesystem::path file = dir.write("known.json", stored);
  std::filesystem::path asset = dir.write("cast/head.glb", "");
  std::string remarks;

  /// Returns the keys of the diagnostics that the baseline does not accept.
  std::string run(Diagnostics diagnostics, BaselineMode mode = BaselineMode::Apply,
                  std::string_view skippedRule = "") {
    Baseline baseline(file, mode);
    baseline.filter(asset, diagnostics, Severity::Warning,
                    [&](std::string_view rule) { return rule != skippedRule; });
    remarks.clear();
    for (const std::string& remark : baseline.finish()) remarks += remark + "\n";
    return joinDiagnosticKeys(diagnostics);
  }
};

Diagnostic makeAcceptedTear() {
  return makeHeadDiagnostic("seam-tear", {"あ", "jawOpen"});
}

Diagnostic makeAcceptedCount() {
  return makeHeadDiagnostic("weight-count", {}, Severity::Error);
}

TEST_CASE_FIXTURE(BaselineFixture, "a version 1 baseline accepts its diagnostics and round-trips") {
  CHECK(run({makeAcceptedTear(), makeAcceptedCount()}).empty());
  CHECK(contains(remarks, "accepts 2 findings"));
  CHECK_FALSE(contains(remarks, "gone"));
  std::filesystem::remove(file);
  CHECK(run({makeAcceptedCount(), makeAcceptedTear()}, BaselineMode::Update).empty());
  CHECK(readWholeFile(file) == stored);
}

TEST_CASE_FIXTURE(BaselineFixture, "a baseline with a BOM and CRLF is accepted") {
  dir.write("known.json",
            "\xEF\xBB\xBF{\"version\": 1, \"accepted\": [\r\n"
            R"({"mesh": "Head", "path": "./cast/head.glb", "rule": "weight-count", "severity": "error"})"
            "\r\n]}\r\n");
  CHECK(run({makeAcceptedCount()}).empty());
}

TEST_CASE_FIXTURE(BaselineFixture, "a diagnostic with fewer targets or lower severity stays accepted") {
  CHECK(run({makeHeadDiagnostic("seam-tear", {"jawOpen"})}).empty());
  CHECK(run({makeHeadDiagnostic("seam-tear", {"jawOpen"}),
             makeHeadDiagnostic("seam-tear", {"あ"}, Severity::Info)})
            .empty());
}

TEST_CASE_FIXTURE(BaselineFixture, "a diagnostic with more targets, repeats or higher severity is new") {
  CHECK(run({makeHeadDiagnostic("seam-tear", {"jawOpen", "smile", "あ"}), makeAcceptedCount()}) ==
        "warning seam-tear Head: jawOpen, smile and あ");
  CHECK_FALSE(contains(remarks, "gone"));
  CHECK(run({makeAcceptedCount(), makeAcceptedCount()}) == "error weight-count Head");
  CHECK(run({makeHeadDiagnostic("seam-tear", {"jawOpen"}, Severity::Error)}) ==
        "error seam-tear Head: jawOpen");
  CHECK(readWholeFile(file) == stored);
}

TEST_CASE_FIXTURE(BaselineFixture, "stale entries are reported, and pruning accepts nothing new") {
  run({makeAcceptedTear()});
  CHECK(contains(remarks, "`--prune-baseline` removes: weight-count in `cast/head.glb`"));
  CHECK(run({makeAcceptedTear(), makeHeadDiagnostic("stray-delta")}, BaselineMode::Prune) ==
        "warning stray-delta Head");
  CHECK(run({makeAcceptedTear(), makeAcceptedCount(), makeHeadDiagnostic("stray-delta")}) ==
        "error weight-count Head; warning stray-delta Head");
}

TEST_CASE_FIXTURE(BaselineFixture, "entries of skipped rules and files are kept") {
  run({makeAcceptedTear()}, BaselineMode::Update, "weight-count");
  CHECK(readWholeFile(file) == stored);
  asset = dir.write("other.glb", "");
  run({}, BaselineMode::Update);
  CHECK(readWholeFile(file) == stored);

  std::filesystem::remove(dir.path() / "cast/head.glb");
  run({}, BaselineMode::Prune);
  CHECK(parseBaseline(readWholeFile(file), "").empty());
}

TEST_CASE_FIXTURE(BaselineFixture, "an unreadable file is never accepted") {
  const Diagnostic unreadable{.rule = "unreadable", .severity = Severity::Error};
  CHECK(run({unreadable}, BaselineMode::Update) == "error unreadable");
  dir.write("known.json",
            R"({"version":1,"accepted":[{"path":"cast/head.glb","rule":"unreadable","severity":"error"}]})");
  CHECK(run({unreadable}) == "error unreadable");
}

TEST_CASE_FIXTURE(BaselineFixture, "special characters and unnamed targets round-trip in a baseline") {
  Diagnostic odd = makeHeadDiagnostic("seam-tear", {"\"\n\x1b[31m\xff", ""});
  odd.targets = {0, 7};
  odd.meshName.clear();
  asset = dir.write("\xff\n.glb", "");
  run({odd, makeAcceptedCount(), makeAcceptedCount()}, BaselineMode::Update);
  CHECK(run({odd, makeAcceptedCount(), makeAcceptedCount()}).empty());
  odd.targets = {0, 8};
  CHECK_FALSE(run({odd}).empty());
}

TEST_CASE_FIXTURE(BaselineFixture, "an invalid baseline is rejected and not modified") {
  const auto cases = std::to_array<std::pair<std::string, const char*>>({
      {R"({"name": "my-game"})", "not a valid baseline"},
      {R"({"version": 2})", "version 2"},
      {R"({"version": 1, "accepted": [{"path": 3}]})", "in row 1 of `accepted`"},
      {R"({"version": 1, "accepted": [{"path": "a.glb", "target": ["a"]}]})", "`target` is unknown"},
      {R"({"version": 1, "accepted": [], "why": "old"})", "`why` is unknown"},
      {R"({"version": "1", "accepted": []})", "`version` must be"},
      {"{\n<<<<<<< HEAD\n", "merge conflict"},
      {std::string(100'000, '['), "not a valid baseline"},
  });
  for (const auto& [text, expected] : cases) {
    dir.write("known.json", text);
    std::string message;
    try {
      run({}, BaselineMode::Update);
    } catch (const InputError& error) {
      message = error.what();
    }
    CHECK_MESSAGE(contains(message, expected), message);
    CHECK(readWholeFile(file) == text);
  }
  std::filesystem::remove(file);
  CHECK_THROWS_AS(run({}), InputError);
}

}  // namespace
}  // namespace morphlint::test
