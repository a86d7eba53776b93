#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "conformance/cases.hpp"
#include "geometry/pose/clip.hpp"
#include "gltf/load.hpp"
#include "gltf/patch/patch.hpp"

namespace morphlint::conformance {

using FileEdit = void (*)(Patch&);
using AssetEdit = void (*)(Asset&);
using WeightEdit = std::function<void(const Mesh&, std::vector<double>&)>;
/// Returns, by vertex, the vertex whose deltas it gets, or `kNoIndex`.
using VertexMap = std::function<std::vector<Index>(const Mesh&)>;

/// The space in which an importer adds deltas.
enum class DeltaSpace { Mesh, Node, Parent, World };

/// A free parameter of a bug, which is fitted to each case's result.
enum class Fit { TargetOrder, TargetSubset, VertexRemap };

/// How an importer deviates from the specification. The default value is a correct importer.
struct ImporterModel {
  std::vector<FileEdit> fileEdits;
  std::vector<AssetEdit> assetEdits;
  std::vector<WeightEdit> weightEdits;
  VertexMap mapVertices;
  /// The multiple of the base that is added to a target's deltas: if it has the attribute, and if it lacks
  /// it.
  double baseFactor = 0, omittedBaseFactor = 0;
  Mat3 deltaConversion{1};  // in the mesh's space
  DeltaSpace skinnedSpace = DeltaSpace::Mesh, rigidSpace = DeltaSpace::Mesh;
  bool transformsSkinnedNodes = false;
  std::vector<Fit> fits;
};

/// An asset that cases refer to. Thread-safe.
class CaseAsset {
 public:
  /// Throws an InputError if the file is unreadable, or the specification does not define its poses.
  CaseAsset(const std::filesystem::path& path, const LoadOptions& options);

  /// The visible nodes of the default scene that have a mesh.
  [[nodiscard]] const std::vector<std::size_t>& drawnNodes() const { return drawnNodes_; }
  /// The asset as it loads after `edits`.
  [[nodiscard]] std::shared_ptr<const Asset> getAsset(const std::vector<FileEdit>& edits = {}) const;

 private:
  struct EditedFile {
    std::vector<FileEdit> edits;
    std::string bytes;
    MemoryFileStore files;
    std::shared_ptr<const Asset> asset;
  };

  LoadOptions options_;
  std::shared_ptr<const Asset> original_;
  std::vector<std::size_t> drawnNodes_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<EditedFile>> editedFiles_;
};

/// One case as an importer poses it. Its rows are the vertices of each drawn node in turn.
struct Simulation {
  struct Instance {
    std::size_t node = 0;
    const Mesh* mesh = nullptr;
    Index firstRow = 0;
    std::vector<double> weights;
  };
  struct Row {
    DVec3 anchor{0};        // the world position without deltas
    DVec3 displacement{0};  // the weighted sum of the deltas
    Mat3 deltaMatrix{1};    // transforms `displacement` to world space
    Mat3 skinMatrix{1};     // transforms the mesh's vectors to world space
    bool isDrawn = true;

    [[nodiscard]] DVec3 computePosition() const { return anchor + deltaMatrix * displacement; }
  };

  std::shared_ptr<const Asset> asset;
  std::vector<Instance> instances;
  std::vector<Row> rows;

  [[nodiscard]] const Instance& findInstance(Index row) const;
};

/// Ignores `model.fits`. `entry.animation` must be in range.
Simulation simulateCase(const CaseAsset& source, const Case& entry, const ImporterModel& model = {});

/// By vertex: the weighted sum of the position deltas.
std::vector<DVec3> computeDisplacements(const Mesh& mesh, std::span<const double> weights);

/// How an importer morphs normals. The default value is correct.
struct NormalMorphing {
  bool ignoresDeltas = false;
  double baseFactor = 0, omittedBaseFactor = 0;  // as in `ImporterModel`
};

/// By row: the morphed normal in the mesh's space, not normalised. Zero if the vertex has none.
std::vector<DVec3> computeLocalNormals(const Simulation& simulation, const NormalMorphing& morphing);

}  // namespace morphlint::conformance
