// Stock tinygltf as a second reader: it must load the samples and what we write, and return the same data.
#include <doctest/doctest.h>
#include <tiny_gltf.h>

#include <cstring>
#include <utility>

#include "gltf/load.hpp"
#include "support/harness.hpp"
#include "support/head.hpp"

namespace morphlint::test {
namespace {

tinygltf::Model loadWithTinygltf(const std::filesystem::path& path) {
  tinygltf::Model model;
  tinygltf::TinyGLTF loader;
  std::string error, warning;
  const bool loaded = path.extension() == ".gltf"
                          ? loader.LoadASCIIFromFile(&model, &error, &warning, path.string())
                          : loader.LoadBinaryFromFile(&model, &error, &warning, path.string());
  REQUIRE_MESSAGE(loaded, error);
  CHECK(error + warning == "");
  return model;
}

/// Throws where the bytes are not all in the buffer.
void copyTinygltfBytes(const tinygltf::Model& model, int view, std::size_t offset, void* into,
                       std::size_t bytes) {
  const tinygltf::BufferView& source = model.bufferViews.at(view);
  const std::vector<unsigned char>& data = model.buffers.at(source.buffer).data;
  std::ignore = data.at(source.byteOffset + offset + bytes - 1);
  std::memcpy(into, &data[source.byteOffset + offset], bytes);
}

/// tinygltf gives only the layout, so zeros, strides and sparse rows are applied here.
std::vector<float> readTinygltfFloats(const tinygltf::Model& model, int index) {
  const tinygltf::Accessor& accessor = model.accessors.at(index);
  REQUIRE(accessor.componentType == TINYGLTF_COMPONENT_TYPE_FLOAT);
  const std::size_t width = tinygltf::GetNumComponentsInType(accessor.type), rowBytes = width * sizeof(float);
  std::vector<float> values(accessor.count * width);
  for (std::size_t row = 0; row < accessor.count && accessor.bufferView >= 0; ++row) {
    const std::size_t stride = accessor.ByteStride(model.bufferViews.at(accessor.bufferView));
    copyTinygltfBytes(model, accessor.bufferView, accessor.byteOffset + row * stride, &values[row * width],
                      rowBytes);
  }
  const auto& sparse = accessor.sparse;
  for (std::size_t entry = 0; sparse.isSparse && std::cmp_less(entry, sparse.count); ++entry) {
    const std::size_t indexBytes = tinygltf::GetComponentSizeInBytes(sparse.indices.componentType);
    std::uint32_t row = 0;
    copyTinygltfBytes(model, sparse.indices.bufferView, sparse.indices.byteOffset + entry * indexBytes, &row,
                      indexBytes);
    copyTinygltfBytes(model, sparse.values.bufferView, sparse.values.byteOffset + entry * rowBytes,
                      &values.at(row * width), rowBytes);
  }
  return values;
}

/// A non-finite row becomes zero, as in morphlint's reader.
std::vector<Vec3> readTinygltfRows(const tinygltf::Model& model, int index) {
  const std::vector<float> values = readTinygltfFloats(model, index);
  std::vector<Vec3> rows;
  for (std::size_t at = 0; at < values.size(); at += 3) {
    const auto row = std::span(values).subspan(at, 3);
    rows.push_back(isAllFinite(row) ? Vec3(row[0], row[1], row[2]) : Vec3(0));
  }
  return rows;
}

bool isBlockEqual(const std::vector<Vec3>& actual, const VertexBlock& block,
                  const std::vector<Vec3>& expected) {
  return std::ranges::equal(std::span(actual).subspan(block.first, block.count), expected);
}

/// Returns how many accessors of deltas it compared number by number.
std::size_t compareTargets(const tinygltf::Model& model, const tinygltf::Primitive& parsed, const Mesh& mesh,
                           const VertexBlock& block) {
  std::size_t compared = 0;
  REQUIRE(parsed.targets.size() == block.targets.size());
  for (std::size_t target = 0; target < block.targets.size(); ++target) {
    CHECK(parsed.targets[target].size() == block.targets[target].size());
    for (const auto& entry : block.targets[target]) {
      const AccessorInfo& info = entry.second;
      const int index = parsed.targets[target].at(entry.first);
      CHECK(static_cast<std::size_t>(index) == info.index);
      CHECK(model.accessors.at(index).count == info.count);
      // The samples of these faults have no values to compare.
      if (!info.problem.empty() || info.count != block.count || !block.attributes.contains(entry.first))
        continue;
      const auto deltas = mesh.readDeltas(target, entry.first);
      CHECK(isBlockEqual(deltas->toDense(mesh.vertexCount()), block, readTinygltfRows(model, index)));
      ++compared;
    }
  }
  return compared;
}

std::size_t compareMesh(const tinygltf::Model& model, const Mesh& mesh) {
  const tinygltf::Mesh& parsed = model.meshes.at(mesh.index);
  CHECK(parsed.weights == mesh.weights);
  std::vector<std::string> names;
  for (int at = 0;
       parsed.extras.Has("targetNames") && std::cmp_less(at, parsed.extras.Get("targetNames").ArrayLen());
       ++at)
    names.push_back(parsed.extras.Get("targetNames").Get(at).Get<std::string>());
  CHECK(names == (mesh.nameLists.empty() ? std::vector<std::string>() : mesh.nameLists.front().names));

  std::size_t compared = 0;
  REQUIRE(parsed.primitives.size() == mesh.primitives.size());
  for (std::size_t index = 0; index < parsed.primitives.size(); ++index) {
    const VertexBlock& block = mesh.blocks[mesh.primitives[index].block];
    const tinygltf::Primitive& primitive = parsed.primitives[index];
    CHECK(isBlockEqual(mesh.positions, block, readTinygltfRows(model, primitive.attributes.at("POSITION"))));
    compared += compareTargets(model, primitive, mesh, block);
  }
  return compared;
}

std::size_t compareWithTinygltf(const std::filesystem::path& path) {
  INFO(path.filename().string());
  const tinygltf::Model model = loadWithTinygltf(path);
  const Asset asset = loadAsset(path, {.full = true});
  REQUIRE(model.meshes.size() == asset.meshes.size());
  REQUIRE(model.animations.size() == asset.animations.size());
  for (std::size_t index = 0; index < asset.animations.size(); ++index) {
    const tinygltf::Animation& parsed = model.animations[index];
    for (const Channel& channel : asset.animations[index].channels) {
      const tinygltf::AnimationSampler& sampler =
          parsed.samplers.at(parsed.channels.at(channel.index).sampler);
      CHECK(readTinygltfFloats(model, sampler.input) == channel.times);
      CHECK(readTinygltfFloats(model, sampler.output) == channel.values);
    }
  }
  std::size_t compared = 0;
  for (const Mesh& mesh : asset.meshes) compared += compareMesh(model, mesh);
  return compared;
}

/// Runs a command with `-o output`, and compares what it wrote.
std::size_t compareWritten(std::vector<std::string> command, const std::string& output) {
  const TempDir directory;
  command.insert(command.end(), {"-o", output});
  const CliRun run = runCli(command, directory.path());
  REQUIRE_MESSAGE(run.status <= 1, run.err);
  return compareWithTinygltf(directory.path() / output);
}

std::string getSamplePath(const std::string& name) {
  return (getSourceDirectory() / "testdata" / name).string();
}

}  // namespace

TEST_CASE("tinygltf finds the same targets and numbers in every sample, and in what fix makes of it") {
  std::size_t samples = 0, repaired = 0;
  for (const auto& entry : std::filesystem::directory_iterator(getSourceDirectory() / "testdata")) {
    if (entry.path().extension() != ".glb") continue;
    INFO(entry.path().filename().string());
    CHECK(compareWithTinygltf(entry.path()) >= kHeadTargetCount);
    ++samples;
    const TempDir directory;
    runCli({"fix", entry.path().string(), "--unsafe", "-o", "fixed.glb"}, directory.path());
    if (!std::filesystem::exists(directory.path() / "fixed.glb")) continue;
    CHECK(compareWithTinygltf(directory.path() / "fixed.glb") >= kHeadTargetCount);
    ++repaired;
  }
  CHECK(samples >= 20);
  CHECK(repaired >= samples / 2);
}

TEST_CASE("tinygltf reads each form in which fix writes") {
  const std::string remapped = getSamplePath("vertex-remap.glb"), empty = getSamplePath("empty-target.glb");
  CHECK(compareWritten({"fix", remapped, "--reference", getSamplePath("sound.glb")}, "restored.glb") > 0);
  CHECK(compareWritten({"fix", empty, "--drop-empty", "--sparse", "--write-bounds"}, "tidied.glb") > 0);
  CHECK(compareWritten({"fix", getSamplePath("absolute-positions.glb")}, "split.gltf") > 0);
}

TEST_CASE("tinygltf reads flowers and poses") {
  CHECK(compareWritten({"flower", "--resolution", "1"}, "flower.glb") > 0);
  CHECK(compareWritten({"flower", "--resolution", "1", "--fault", "vertex-remap"}, "faulty.glb") > 0);
  compareWritten({"flower", "--cage"}, "cage.glb");
  for (const char* output : {"posed.glb", "posed.gltf"})
    CHECK(compareWritten({"eval", getSamplePath("sound.glb"), "--weights", "jawOpen=0.5"}, output) == 0);
}

}  // namespace morphlint::test
