#include <doctest/doctest.h>
#include <sys/resource.h>

#include <csignal>

#include "fix/fix_fixture.hpp"
#include "gltf/load.hpp"
#include "gltf/patch/patch.hpp"
#include "gltf/patch/save.hpp"
#include "gltf/patch/targets.hpp"

namespace morphlint::test {
namespace {

namespace fs = std::filesystem;

/// `art/head.gltf`, which needs a repair, with its buffer and two images, one of them outside its folder.
struct GltfFixFixture : FixFixture {
  GltfFixFixture() : FixFixture(makeAbsoluteHead()) {
    GltfBuilder file = makeScene(makeAbsoluteHead());
    file.json["buffers"][0]["uri"] = "my%20data.bin";
    file.json["images"] = {{{"uri", "maps/skin.png"}}, {{"uri", "../common.png"}}, {{"uri", "lost.png"}}};
    directory.write("art/head.gltf", file.json.dump(2));
    directory.write("art/my data.bin", file.bin);
    directory.write("art/maps/skin.png", "skin");
    directory.write("common.png", "common");
  }

  [[nodiscard]] std::map<fs::path, std::string> snapshot() const {
    std::map<fs::path, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(directory.path())) {
      if (entry.is_regular_file()) files[entry.path()] = readWholeFile(entry.path());
    }
    return files;
  }
};

/// Makes writes past a size fail, as they do on a full disk.
class ScopedFileSizeLimit {
 public:
  explicit ScopedFileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit capped{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &capped);
  }
  ~ScopedFileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }
  ScopedFileSizeLimit(const ScopedFileSizeLimit&) = delete;
  ScopedFileSizeLimit& operator=(const ScopedFileSizeLimit&) = delete;

 private:
  rlimit before_{};
  void (*handler_)(int);
};

}  // namespace

TEST_CASE("a .gltf repaired in place gets a new buffer, and its old one keeps its bytes") {
  const GltfFixFixture fixture;
  const std::size_t files = fixture.snapshot().size();
  const std::string buffer = fixture.readBytes("art/my data.bin");
  CHECK(fixture.run({"fix", "art", "--in-place"}).status == 0);
  CHECK(joinFailingRuleIds(fixture.checkAsset("art/head.gltf")).empty());
  CHECK(fixture.readJson("art/head.gltf")["buffers"][0]["uri"] == "head.bin");
  CHECK(fixture.readBytes("art/my data.bin") == buffer);
  CHECK(fixture.snapshot().size() == files + 1);
}

TEST_CASE("a buffer that another asset names is never replaced") {
  const GltfFixFixture fixture;
  fixture.directory.write("art/twin.gltf", fixture.readBytes("art/head.gltf"));
  const std::string buffer = fixture.readBytes("art/my data.bin");
  CHECK(fixture.run({"fix", "art/head.gltf", "--in-place"}).status == 0);
  CHECK(joinFailingRuleIds(fixture.checkAsset("art/head.gltf")).empty());
  CHECK(fixture.readBytes("art/my data.bin") == buffer);
}

TEST_CASE("a buffer stays for an asset above it, or elsewhere in the run, and for a second use") {
  for (const auto& [other, uri] : {std::pair("all.gltf", "art/my%20data.bin"),
                                   {"lod/far.gltf", "../art/my%20data.bin"},
                                   {"art/head.gltf", "my%20data.bin"}}) {
    const GltfFixFixture fixture;
    Json json = fixture.readJson("art/head.gltf");
    json["buffers"].push_back({{"uri", uri}, {"byteLength", 4}});
    fixture.directory.write("lod/far.gltf", "{}");
    fixture.directory.write(other, json.dump());
    const std::string buffer = fixture.readBytes("art/my data.bin");
    CHECK(contains(fixture.run({"fix", "art", "lod", "--in-place"}).out, "art/head.bin"));
    CHECK(joinFailingRuleIds(fixture.checkAsset("art/head.gltf")).empty());
    CHECK((fixture.readBytes("art/my data.bin") == buffer));
  }
}

TEST_CASE("assets whose files have the same names do not replace each other's, even with --force") {
  const GltfFixFixture fixture;
  GltfBuilder other = makeScene(makeAbsoluteHead(2));
  other.json["buffers"][0]["uri"] = "my%20data.bin";
  other.json["meshes"][0]["primitives"].erase(0);
  fixture.directory.write("more/twin.gltf", other.json.dump());
  fixture.directory.write("more/my data.bin", other.bin);

  CHECK(fixture.run({"fix", "art", "more", "-o", "both", "--force"}).status == 0);
  CHECK(joinFailingRuleIds(fixture.checkAsset("both/head.gltf")).empty());
  CHECK(joinFailingRuleIds(fixture.checkAsset("both/twin.gltf")).empty());

  // An unchanged buffer gets another name too.
  const std::string buffer = fixture.readBytes("art/my data.bin");
  CHECK(fixture.run({"fix", "more", "-o", "art", "--force", "--select", "stale-bounds"}).status == 0);
  CHECK((fixture.readBytes("art/my data.bin") == buffer));
  CHECK((fixture.readBytes("art/my data-1.bin") == other.bin));
  CHECK(fixture.readJson("art/twin.gltf")["buffers"][0]["uri"] == "my%20data-1.bin");
}

TEST_CASE("a linked .gltf is not repaired through the link") {
  const GltfFixFixture fixture;
  fixture.directory.write("alias/my data.bin", fixture.readBytes("art/my data.bin"));
  fs::create_symlink("../art/head.gltf", fixture / "alias/head.gltf");
  const auto before = fixture.snapshot();
  CHECK(contains(fixture.run({"fix", "alias", "--in-place"}).out, "is a link into another directory"));
  CHECK((fixture.snapshot() == before));
}

TEST_CASE("a file and a link to it are repaired once") {
  const FixFixture fixture(makeAbsoluteHead());
  fs::create_symlink("in.glb", fixture / "alias.glb");
  CHECK(contains(fixture.run({"fix", ".", "--in-place"}).out, "Made 1 change."));
  CHECK(fs::is_symlink(fixture / "alias.glb"));
  CHECK(joinFailingRuleIds(fixture.checkAsset("in.glb")).empty());
}

TEST_CASE("an output beside its input gets a buffer of its own, even with --force") {
  const GltfFixFixture fixture;
  const std::string buffer = fixture.readBytes("art/my data.bin");
  CHECK(fixture.run({"fix", "art/head.gltf", "-o", "art/my data.gltf", "--force"}).status == 0);
  CHECK(joinFailingRuleIds(fixture.checkAsset("art/my data.gltf")).empty());
  CHECK(fixture.readBytes("art/my data.bin") == buffer);
}

TEST_CASE("an output elsewhere brings its images along, or points back at them") {
  const GltfFixFixture fixture;
  CHECK(fixture.run({"fix", "art", "-o", "out/deep"}).status == 0);
  CHECK(joinFailingRuleIds(fixture.checkAsset("out/deep/head.gltf")).empty());
  CHECK(fixture.readBytes("out/deep/maps/skin.png") == "skin");
  CHECK(fixture.readJson("out/deep/head.gltf")["images"] ==
        R"([{"uri": "maps/skin.png"}, {"uri": "../../common.png"}, {"uri": "lost.png"}])"_json);
}

TEST_CASE("the output's extension chooses the container, and an embedded buffer stays embedded") {
  const GltfFixFixture fixture;
  GltfBuilder file = makeScene(makeAbsoluteHead());
  file.json["buffers"][0]["uri"] = encodeDataUri(file.bin);
  fixture.directory.write("embedded.gltf", file.json.dump());
  for (const auto& [from, to] :
       {std::pair("art/head.gltf", "a.glb"), {"in.glb", "b.gltf"}, {"embedded.gltf", "c.gltf"}}) {
    CHECK(fixture.run({"fix", from, "-o", to}).status == 0);
    CHECK(joinFailingRuleIds(fixture.checkAsset(to)).empty());
    CHECK(fixture.readBytes(to).starts_with("glTF") == std::string_view(to).ends_with(".glb"));
  }
  CHECK(isDataUri(fixture.readJson("c.gltf")["buffers"][0]["uri"].get<std::string>()));
}

TEST_CASE("a full disk leaves the original whole, and no other file") {
  const GltfFixFixture fixture;
  const auto before = fixture.snapshot();
  for (const char* name : {"art/head.gltf", "in.glb"}) {
    Patch patch(fixture / name, {});
    const Mesh mesh = fixture.readAsset(name).meshes[0];
    storeDeltas(patch, mesh, 0, kPosition, std::vector(mesh.vertexCount(), Vec3(1)));
    const ScopedFileSizeLimit cap(fixture.readBytes("art/my data.bin").size() / 2);
    WriteGuard guard;
    CHECK_THROWS_AS(AssetWriter(guard).save(patch, fixture / name, Overwrite::Yes), InputError);
  }
  CHECK(fixture.snapshot() == before);
}

TEST_CASE("nothing is written or replaced unasked") {
  const GltfFixFixture fixture;
  fixture.directory.write("taken.glb", "mine");
  fixture.directory.write("other/in.glb", fixture.readBytes("in.glb"));
  const auto before = fixture.snapshot();
  const auto getError = [&](const std::vector<std::string>& arguments) {
    const CliRun run = fixture.run(arguments);
    CHECK(run.status == 2);
    return run.out + run.err;
  };
  CHECK(contains(getError({"fix", "in.glb"}), "no output"));
  CHECK(contains(getError({"fix", "in.glb", "-o", "taken.glb"}), "--force"));
  CHECK(contains(getError({"fix", "in.glb", "-o", "./in.glb", "--force"}), "--in-place"));
  CHECK(
      contains(getError({"fix", "art/head.gltf", "-o", "art/my data.bin", "--force"}), "image of an input"));
  CHECK(contains(getError({"fix", "art", "-o", "new.glb"}), "a directory"));
  CHECK(contains(getError({"fix", "in.glb", "other", "-o", "both"}), "cannot also be the output for"));

  const CliRun dry = fixture.run({"fix", "in.glb", "--in-place", "--dry-run"});
  CHECK(dry.status == 0);
  CHECK(contains(dry.out, "absolute-positions"));
  CHECK(fixture.snapshot() == before);
}

TEST_CASE("a bad file does not stop the others") {
  const FixFixture fixture(makeAbsoluteHead());
  fixture.directory.write("broken.glb", "glTF");
  const CliRun run = fixture.run({"fix", ".", "--in-place"});
  CHECK(run.status == 2);
  CHECK(contains(run.out, "broken.glb"));
  CHECK(joinFailingRuleIds(fixture.checkAsset("in.glb")).empty());
}

TEST_CASE("--select and the configuration keep fix away from a finding") {
  const FixFixture fixture(makeAbsoluteHead());
  CHECK(fixture.fix({"--select", "stale-bounds"}).status == 0);
  CHECK(fixture.readBytes("out.glb") == fixture.readBytes("in.glb"));
  fixture.directory.write("morphlint.toml",
                          "version = 1\n[[override]]\ntargets = [\"jawOpen\"]\nignore = [\"absolute\"]\n");
  CHECK(fixture.fix().status == 0);
  CHECK(fixture.readBytes("out.glb") == fixture.readBytes("in.glb"));
}

}  // namespace morphlint::test
