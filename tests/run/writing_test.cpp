#include <doctest/doctest.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <map>

#include "app/config/baseline.hpp"
#include "edit/fix/fix.hpp"
#include "gltf/fields.hpp"
#include "run/assets.hpp"

namespace morphlint::test {
namespace {

namespace fs = std::filesystem;

/// A directory with one file of each kind that a run may read.
struct ProjectFixture : TempDir {
  ProjectFixture() {
    GltfBuilder file = makeScene(makeBumpedSheet());
    file.json["meshes"][0]["weights"] = std::vector{0};
    file.json["buffers"][0]["uri"] = "a.data";
    file.json["images"] = {{{"uri", "skin.png"}}};
    write("a.gltf", file.json.dump());
    write("a.data", file.bin);
    write("skin.png", "skin");
    write("bad.glb", makeErrorGlb());
    write("ref.glb", makeValidGlb());
    write("list.txt", "bad.glb\n");
    write("settings.txt", "version = 1\n");
  }

  [[nodiscard]] CliRun run(const std::vector<std::string>& arguments) const {
    return runCli(arguments, path());
  }
  [[nodiscard]] std::string read(const fs::path& name) const { return readWholeFile(path() / name); }

  [[nodiscard]] std::map<fs::path, std::string> contents() const {
    std::map<fs::path, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(path())) {
      if (entry.is_regular_file()) files[entry.path()] = readWholeFile(entry.path());
    }
    return files;
  }

  /// The exit status of a command line with redirections of its own.
  [[nodiscard]] int runInShell(const std::string& arguments) const {
    const std::string command =
        fmt::format("cd '{}' && '{}' {} 2>/dev/null", path().string(), getProgramPath().string(), arguments);
    const int status = std::system(command.c_str());
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
};

}  // namespace

TEST_CASE("no output overwrites a file that the run reads or writes") {
  const ProjectFixture project;
  REQUIRE(project.run({"lock", "ref.glb", "-o", "terms.txt"}).status == 0);
  REQUIRE(project.run({"check", "bad.glb", "--baseline", "b.json", "--update-baseline"}).status == 0);
  project.write("r.morph.toml", project.run({"flower", "--print-recipe"}).out);
  fs::create_symlink("a.data", project.path() / "soft.json");
  fs::create_symlink("ref.glb", project.path() / "soft.glb");
  fs::create_symlink("a.data", project.path() / "data.glb");
  fs::create_directory_symlink(".", project.path() / "here");
  fs::create_hard_link(project.path() / "skin.png", project.path() / "hard.json");
  const auto before = project.contents();

  const auto commands = std::to_array<std::vector<std::string>>({
      {"check", "a.gltf", "-o", "a.data"},
      {"check", "a.gltf", "-o", "soft.json"},
      {"check", "a.gltf", "-o", "hard.json"},
      {"check", "a.gltf", "-o", "here/skin.png"},
      {"check", "bad.glb", "--reference", "a.gltf", "-o", "a.data"},
      {"check", "bad.glb", "--contract", "terms.txt", "-o", "terms.txt"},
      {"check", "bad.glb", "--config", "settings.txt", "-o", "settings.txt"},
      {"check", "--files-from", "list.txt", "-o", "list.txt"},
      {"check", "bad.glb", "--baseline", "b.json", "-o", "here/b.json"},
      {"check", "bad.glb", "--baseline", "new.json", "--update-baseline", "-o", "new.json"},
      {"lock", "a.gltf", "--force", "-o", "a.data"},
      {"fix", "bad.glb", "--reference", "ref.glb", "-o", "ref.glb", "--force"},
      {"fix", "bad.glb", "--reference", "ref.glb", "-o", "soft.glb", "--force"},
      {"fix", "bad.glb", "--reference", "a.gltf", "-o", "a.data", "--force"},
      {"fix", "bad.glb", "--reference", "bad.glb", "--in-place"},
      {"fix", "bad.glb", "--contract", "terms.txt", "-o", "terms.txt", "--force"},
      {"eval", "a.gltf", "-o", "data.glb", "--force"},
      {"flower", "--recipe", "r.morph.toml", "--contract", "-o", "r.glb", "--force"},
  });
  for (const std::vector<std::string>& command : commands) {
    INFO(fmt::to_string(fmt::join(command, " ")));
    const CliRun run = project.run(command);
    CHECK(run.status == 2);
    CHECK(contains(run.out + run.err, "cannot also be"));
    REQUIRE(project.contents() == before);
  }
  CHECK(project.run({"report", "a.gltf", "--force", "-o", "a.data"}).status == 2);
  CHECK(project.contents() == before);
}

TEST_CASE("a file that changed after it was read is not replaced") {
  const ProjectFixture project;
  // The filter is called between reading and writing, which is when an export may arrive.
  const auto repairWhile = [&](const char* asset, const std::function<void()>& change) {
    WriteGuard guard;
    AssetWriter writer(guard);
    bool changed = false;
    const EditInput file{.input = {project.path() / asset, asset}, .filter = [&](Diagnostics&) {
                           if (!std::exchange(changed, true)) change();
                         }};
    const FixResult result = fixFile(file, file.input.path, {.overwrite = Overwrite::Yes}, writer);
    return result.error ? std::string(result.error->what()) : "";
  };
  const auto exportOnto = [&](const char* name, const std::string& bytes) {
    const fs::path fresh = project.write("fresh", bytes);
    fs::last_write_time(fresh, fs::last_write_time(project.path() / name));
    fs::rename(fresh, project.path() / name);
  };

  CHECK(contains(repairWhile("bad.glb", [&] { exportOnto("bad.glb", makeWarningGlb()); }),
                 "changed after it was read"));
  CHECK(project.read("bad.glb") == makeWarningGlb());
  const std::string data = project.read("a.data");
  CHECK(contains(repairWhile("a.gltf", [&] { exportOnto("a.data", data); }), "a.data` changed"));
  CHECK(repairWhile("a.gltf", [] {}) == "");

  Baseline baseline(project.path() / "b.json", BaselineMode::Update);
  project.write("b.json", "another shard's");
  CHECK_THROWS_WITH(baseline.finish(), doctest::Contains("changed after it was read"));
  CHECK(project.read("b.json") == "another shard's");
}

TEST_CASE("files are written completely when stdout is closed") {
  const ProjectFixture project;
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  close(ends[0]);
  constexpr int kPipeEnd = 9;  // the highest that every shell can name
  REQUIRE(dup2(ends[1], kPipeEnd) == kPipeEnd);
  for (const std::string& redirection : {std::string(">&-"), fmt::format(">&{}", kPipeEnd)}) {
    INFO(redirection);
    CHECK(project.runInShell("check bad.glb ref.glb -o r.json " + redirection) == 1);
    CHECK(Json::parse(project.read("r.json"))["summary"]["files"] == 2);
    CHECK(project.runInShell("check bad.glb --baseline b.json --update-baseline " + redirection) == 0);
    CHECK(project.runInShell("fix bad.glb -o fixed.glb " + redirection) == 0);
    for (const char* name : {"r.json", "b.json", "fixed.glb"}) CHECK(fs::remove(project.path() / name));
    CHECK(project.contents().size() == 7);
    CHECK(project.runInShell("check ref.glb " + redirection) >= 2);
  }
  close(kPipeEnd);
  close(ends[1]);
}

TEST_CASE("an output named - is standard output") {
  const ProjectFixture project;
  const auto runToStdout = [&](std::vector<std::string> command) {
    command.insert(command.end(), {"-o", "-"});
    return project.run(command).out;
  };
  CHECK(Json::parse(runToStdout({"check", "ref.glb", "--format", "json"}))["summary"]["files"] == 1);
  CHECK(runToStdout({"fix", "ref.glb"}) == makeValidGlb());
  project.write("piped.toml", runToStdout({"lock", "ref.glb"}));
  project.write("fixed.glb", runToStdout({"fix", "bad.glb"}));
  project.write("posed.glb", runToStdout({"eval", "ref.glb"}));
  project.write("flower.glb", runToStdout({"flower"}));
  CHECK(project.run({"check", "fixed.glb", "--contract", "piped.toml"}).status == 0);
  CHECK(project.run({"check", "posed.glb", "flower.glb"}).status == 0);
  CHECK(project.run({"fix", "bad.glb", "ref.glb", "-o", "-"}).status == 2);
  CHECK(!exists(project.path() / "-"));
}

TEST_CASE("no name can inject a GitHub workflow command") {
  const TempDir directory;
  MeshData sheet = makeBumpedSheet();
  sheet.name = sheet.targetNames[0] = sheet.targetNames[1] = "::error::x";
  directory.write("::error::a.glb", makeScene(sheet).toGlb());
  directory.write("\u3000::error::b.glb", makeErrorGlb());
  const auto commands = std::to_array<std::vector<std::string>>({{"check", ".", "-v"},
                                                                 {"check", ".", "--format", "concise"},
                                                                 {"fix", ".", "--dry-run"},
                                                                 {"inspect", "::error::a.glb"}});
  for (const std::vector<std::string>& command : commands) {
    std::string text = "\n" + runCli(command, directory.path()).out;
    std::erase(text, ' ');
    CHECK(contains(text, "::error::"));
    CHECK(!contains(text, "\n::"));
    CHECK(!contains(text, "\n\u3000::"));
  }
  CHECK(runCli({"check", ".", "--format", "github"}, directory.path()).out.starts_with("::warning "));
}

TEST_CASE("a directory's summary counts the models that are not glTF") {
  const TempDir directory;
  directory.write("a.glb", makeValidGlb());
  for (const char* name : {"b.FBX", "sub/c.fbx", "d.blend", "e.usdz", "wip/f.fbx", "notes.txt"})
    directory.write(name, "");
  CHECK(contains(runCli({".", "--exclude", "wip"}, directory.path()).out,
                 "skipped 4 models that are not glTF (1 .blend, 2 .fbx and 1 .usdz)"));
  CHECK(Json::parse(runCli({".", "--format", "json"}, directory.path()).out)["summary"]["passedOver"] == 5);
}

TEST_CASE("a contract is found in either letter case") {
  const TempDir directory;
  directory.write("Head.glb", makeValidGlb());
  REQUIRE(runCli({"lock", "Head.glb", "-o", "HEAD.Morph.TOML"}, directory.path()).status == 0);
  MeshData sheet = makeBumpedSheet();
  sheet.targetNames[0] = "raise";
  directory.write("Head.glb", makeScene(sheet).toGlb());
  for (const char* named : {"Head.glb", "HEAD.Morph.TOML"})
    CHECK(contains(runCli({named}, directory.path()).out, "target-renamed"));
  CHECK(contains(runCli({"lock", "Head.glb"}, directory.path()).out, "updated HEAD.Morph.TOML"));

  directory.write("Head.glb", makeValidGlb());
  directory.write("HEAD.glb", makeValidGlb());
  CHECK(!contains(runCli({"Head.glb"}, directory.path()).out, "target-renamed"));
}

TEST_CASE("a contract never overwrites the configuration") {
  const TempDir directory;
  directory.write("a.glb", makeValidGlb());
  const fs::path config = directory.write("morphlint.toml", "version = 1\n");
  CHECK(runCli({"lock", "a.glb", "--force", "-o", "morphlint.toml"}, directory.path()).status == 2);
  CHECK(readWholeFile(config) == "version = 1\n");
}

TEST_CASE("locking a directory locks each asset in it") {
  const TempDir directory;
  directory.write("cast/a.glb", makeValidGlb());
  directory.write("cast/prop.glb", makeScene(makeSheet(2)).toGlb());
  directory.write("cast/sub/z.vrm", makeValidGlb());
  CHECK(runCli({"lock", "cast", "--range", "rise=-1:1"}, directory.path()).status == 0);
  CHECK(exists(directory.path() / "cast/a.morph.toml"));
  CHECK(!exists(directory.path() / "cast/prop.morph.toml"));

  REQUIRE(fs::remove(directory.path() / "cast/sub/z.morph.toml"));
  directory.write("cast/broken.glb", "no asset");
  directory.write("cast/a.vrm", makeValidGlb());
  const CliRun run = runCli({"lock", "cast"}, directory.path());
  CHECK(run.status == 2);
  CHECK(contains(run.err, "cannot lock cast/broken.glb"));
  CHECK(contains(run.err, "cannot also be the contract of `cast/a.vrm`"));
  CHECK(exists(directory.path() / "cast/sub/z.morph.toml"));
}

TEST_CASE("malformed JSON values get a readable error message") {
  const TempDir directory;
  GltfBuilder file = makeScene(makeBumpedSheet());
  file.json["nodes"].push_back(nullptr);
  directory.write("null.glb", file.toGlb());
  CHECK(contains(runCli({"eval", "null.glb", "-o", "out.glb"}, directory.path()).err,
                 "item 1 of `nodes` is not an object"));

  file = makeScene(makeBumpedSheet());
  file.json["bufferViews"].push_back(Json::object());
  directory.write("view.glb", file.toGlb());
  const CliRun run = runCli({"eval", "view.glb", "-o", "out.glb"}, directory.path());
  CHECK(run.status == 2);
  CHECK(!contains(run.err, "json.exception"));
}

}  // namespace morphlint::test
