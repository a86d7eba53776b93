#include <fmt/format.h>

#include "base/system.hpp"
#include "support/head.hpp"
#include "testdata/samples.hpp"

namespace morphlint::test {
namespace {

constexpr int kSampleRings = 24;

void writeSamples(const std::filesystem::path& directory) {
  const auto write = [&](std::string_view name, const std::string& bytes) {
    writeWholeFile(directory / name, bytes, Overwrite::Yes);
  };
  const MeshData head = makeHead(kSampleRings);
  const std::string validGlb = makeNormalMappedScene(head).toGlb();
  write("sound.glb", validGlb);
  // Named like an unfinished download, so that checking the directory skips it.
  write("unreadable.glb.part", validGlb.substr(0, validGlb.size() / 16));
  for (const FileFault& fault : getFileFaults()) {
    GltfBuilder file = makeNormalMappedScene(head);
    fault.inject(file);
    write(fmt::format("{}.glb", fault.rule), file.toGlb());
  }
  for (const ShapeFault& fault : getShapeFaults()) {
    MeshData faulty = head;
    fault.inject(faulty);
    write(fmt::format("{}.glb", fault.rule), makeNormalMappedScene(faulty).toGlb());
  }
}

}  // namespace
}  // namespace morphlint::test

int main(int argc, char** argv) {
  try {
    morphlint::test::writeSamples(argc > 1 ? argv[1] : "testdata");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
