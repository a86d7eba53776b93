#include <doctest/doctest.h>
#include <fnmatch.h>
#include <sys/resource.h>

#include <atomic>
#include <deque>
#include <random>

#include "app/paths.hpp"
#include "base/parallel.hpp"
#include "base/system.hpp"
#include "base/text_format.hpp"
#include "support/harness.hpp"

namespace morphlint::test {

TEST_CASE("nested loops visit every index once, within the number of threads") {
  const std::size_t previousCount = getThreadCount();
  setThreadCount(3);
  std::vector<int> visits(400);
  std::atomic<int> working = 0, tooMany = 0;
  parallelFor(20, [&](std::size_t outer) {
    parallelFor(20, [&](std::size_t inner) {
      tooMany += ++working > 3 ? 1 : 0;
      ++visits[outer * 20 + inner];
      --working;
    });
  });
  CHECK(visits == std::vector<int>(400, 1));
  CHECK(tooMany == 0);

  const auto failFromSeven = [](std::size_t index) {
    if (index >= 7) throw std::runtime_error(std::to_string(index));
  };
  CHECK_THROWS_WITH(parallelFor(100, failFromSeven), "7");
  setThreadCount(previousCount);
}

TEST_CASE("a staged file is written atomically, and overwrites only on request") {
  const TempDir directory;
  const std::filesystem::path path = directory.write("kept.txt", "old");
  StagedFile(path).write("abandoned");
  CHECK_THROWS_WITH(writeWholeFile(path, "new", Overwrite::No), doctest::Contains("exists already"));
  CHECK(readWholeFile(path) == "old");
  writeWholeFile(path, "new", Overwrite::Yes);
  CHECK(readWholeFile(path) == "new");
  CHECK(std::distance(std::filesystem::directory_iterator(directory.path()), {}) == 1);
}

TEST_CASE("more files can be open than the process's usual limit") {
  const TempDir directory;
  const std::filesystem::path path = directory.write("buffer.bin", "data");
  rlimit limit = {};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  limit.rlim_cur = 32;
  REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  std::deque<InputFile> files;
  while (files.size() < 64) files.emplace_back(path);
  CHECK(files.back().size() == 4);
}

TEST_CASE("wildcards match as the C library's do, but by characters") {
  const std::array steps{"a",    "b",    "-",     "]",    "*",    "*",   "?",          "[ab]",
                         "[!a]", "[^b]", "[a-c]", "[]a]", "[a-]", "\\*", "[[:digit:]]"};
  std::mt19937 random(1);
  int matched = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string pattern, text;
    for (auto length = random() % 5; length > 0; --length) pattern += steps[random() % steps.size()];
    for (auto length = random() % 5; length > 0; --length) text += "abc-]*1"[random() % 7];
    const bool expected = fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
    REQUIRE_MESSAGE(matchesWildcard(pattern, text) == expected, pattern, " on ", text);
    matched += expected ? 1 : 0;
  }
  CHECK(matched > 1000);
  CHECK(matchesWildcard("a[b", "a[b"));
  CHECK(matchesWildcard("?[あ-お]", "顔い"));
}

TEST_CASE("wildcards that the shell did not expand are expanded, unless they name a file") {
  const TempDir directory;
  std::filesystem::create_directories(directory.path() / "cast/old");
  for (const char* name : {"a[1].GLB", "b.glb", ".c.glb", "d.txt", "?.txt", "cast/e.glb", "cast/old/f.glb"})
    directory.write(name, "");
  const auto expand = [&](const std::string& pattern) {
    std::string names;
    for (const auto& path : expandWildcards(std::array{(directory.path() / pattern).string()}))
      names += path.lexically_relative(directory.path()).string() + " ";
    return names;
  };
  CHECK(expand("*.glb") == "a[1].GLB b.glb ");
  CHECK(expand("a[?].*") == "a[1].GLB ");
  CHECK(expand("*/e.glb") == "cast/e.glb ");
  CHECK(expand("cast/**/*.glb") == "cast/e.glb cast/old/f.glb ");
  CHECK(expand("?.txt") == "?.txt ");
  CHECK(expand("*.vrm") == "*.vrm ");
}

}  // namespace morphlint::test
