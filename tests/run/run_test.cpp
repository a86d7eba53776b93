#include "app/run/run.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <atomic>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "run/assets.hpp"

namespace morphlint::test {
namespace {

struct ManyFilesFixture {
  static constexpr std::size_t kCount = 400;
  TempDir dir;
  std::size_t threadsBefore = getThreadCount();

  ManyFilesFixture() {
    setThreadCount(3);
    for (std::size_t i = 0; i < kCount; ++i)
      dir.write(fmt::format("{:03}.glb", i), i % 50 == 0 ? makeErrorGlb() : "");
  }
  ~ManyFilesFixture() { setThreadCount(threadsBefore); }
};

TEST_CASE_FIXTURE(ManyFilesFixture, "results arrive in input order, with few buffered") {
  Run run({.paths = {dir.path()}});
  std::atomic<std::size_t> checked = 0;
  std::size_t delivered = 0, outOfOrder = 0, maxBuffered = 0, lastShown = 0;
  const RunOutcome outcome = run.check({
      .checked = [&](std::size_t, CheckedFile&) { ++checked; },
      .result =
          [&](std::size_t, const FileResult& result) {
            maxBuffered = std::max(maxBuffered, checked - delivered);
            outOfOrder += result.path.ends_with(fmt::format("{:03}.glb", delivered++)) ? 0 : 1;
          },
      .progress = [&](std::size_t done, std::size_t, std::string_view) { lastShown = done; },
  });
  CHECK(delivered == kCount);
  CHECK(outOfOrder == 0);
  CHECK(maxBuffered < kCount / 2);
  CHECK(lastShown == kCount);
  CHECK(outcome.summary.unchecked == kCount - 8);
}

TEST_CASE_FIXTURE(ManyFilesFixture, "output that fails ends the run, and writes no baseline") {
  const auto baseline = dir.path() / "known.json";
  Run run({.paths = {dir.path()}, .baseline = baseline, .baselineMode = BaselineMode::Update});
  std::atomic<std::size_t> checked = 0;
  const RunListener listener{.checked = [&](std::size_t, CheckedFile&) { ++checked; },
                             .result = [](std::size_t, const FileResult&) { throw InputError("closed"); }};
  CHECK_THROWS_AS(run.check(listener), InputError);
  CHECK(checked < kCount / 2);
  CHECK_FALSE(std::filesystem::exists(baseline));
}

struct WatcherFixture {
  TempDir dir;
  Watcher watcher{{.paths = {dir.path()}}};

  std::string pollChanges() {
    std::string names;
    if (const auto run = watcher.poll()) {
      for (const Input& input : run->inputs()) names += input.relative.string() + ";";
    }
    return names;
  }

  /// The files to check after a change is stable for one poll.
  std::string pollTwice() {
    CHECK(pollChanges().empty());
    return pollChanges();
  }
};

TEST_CASE_FIXTURE(WatcherFixture, "a watched file is checked once it has stopped growing") {
  CHECK(pollChanges().empty());
  dir.write("a.glb", "half");
  CHECK(pollChanges().empty());
  dir.write("a.glb", "half and the rest");
  CHECK(pollTwice() == "a.glb;");
  CHECK(pollTwice().empty());
}

TEST_CASE_FIXTURE(WatcherFixture, "a watched file is checked again when a dependency changes") {
  for (const char* name : {"a.glb", "b.gltf", "b.bin", "c.gltf"}) dir.write(name, "");
  CHECK(pollChanges() == "a.glb;b.gltf;c.gltf;");
  dir.write("a.morph.toml", "version = 1");
  CHECK(pollTwice() == "a.glb;");
  dir.write("buffer.bin", "data");
  CHECK(pollTwice() == "c.gltf;");
  dir.write("morphlint.toml", "version = ");
  CHECK_THROWS_AS(pollChanges(), InputError);
  dir.write("morphlint.toml", "version = 1\nexclude = ['c.gltf']");
  CHECK(pollTwice() == "a.glb;b.gltf;");
  dir.write("b.bin", "data");
  CHECK(pollTwice() == "b.gltf;");
}

}  // namespace
}  // namespace morphlint::test
