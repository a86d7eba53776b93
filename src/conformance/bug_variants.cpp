#include "conformance/bug_variants.hpp"

#include <fmt/format.h>

#include <map>

#include "base/text_format.hpp"
#include "geometry/mesh_topology.hpp"

namespace morphlint::conformance {
namespace {

using BugVariants = std::vector<BugVariant>;

BugVariant createFileBug(const Cause& cause, std::string description, FileEdit edit) {
  return {&cause, std::move(description), [edit](ImporterModel& model) { model.fileEdits.push_back(edit); }};
}

BugVariant createAssetBug(const Cause& cause, std::string description, AssetEdit edit) {
  return {&cause, std::move(description), [edit](ImporterModel& model) { model.assetEdits.push_back(edit); }};
}

BugVariant createWeightBug(const Cause& cause, std::string description, WeightEdit edit) {
  return {&cause, std::move(description),
          [edit = std::move(edit)](ImporterModel& model) { model.weightEdits.push_back(edit); }};
}

BugVariant createVertexBug(const Cause& cause, std::string description, VertexMap map) {
  return {&cause, std::move(description),
          [map = std::move(map)](ImporterModel& model) { model.mapVertices = map; }};
}

BugVariant createFittedBug(const Cause& cause, std::string description, Fit fit) {
  return {&cause, std::move(description), [fit](ImporterModel& model) { model.fits.push_back(fit); }};
}

void addFormulaBugs(const CoordinateSystem& system, BugVariants& variants) {
  const auto addBaseBug = [&](const Cause& cause, const char* description, double factor, double omitted) {
    variants.push_back({&cause, description, [=](ImporterModel& model) {
                          model.baseFactor += factor;
                          model.omittedBaseFactor += omitted;
                        }});
  };
  for (const double omitted : {0.0, 1.0}) {
    addBaseBug(kDeltasReadAsPositions, "computes base + weight × (delta − base)", -1, -omitted);
    addBaseBug(kBaseAddedAgain, "computes base + weight × (base + delta)", 1, omitted);
  }
  addBaseBug(kOmittedAttributeAsBase, "uses the base attribute as the deltas of a target that omits it", 0,
             1);

  const auto addConversionBug = [&](const char* aspect, const Mat3& conversion) {
    if (conversion == Mat3(1)) return;
    variants.push_back({&kDeltasNotConverted,
                        fmt::format("converts the {} of the base, but not of the deltas", aspect),
                        [=](ImporterModel& model) { model.deltaConversion = conversion; }});
  };
  addConversionBug("axes", glm::transpose(system.axes));
  addConversionBug("units", Mat3(1 / system.scale));
  addConversionBug("units and axes", glm::transpose(system.axes) / system.scale);
}

void addStageOrderBugs(BugVariants& variants) {
  using enum DeltaSpace;
  const auto addBug = [&](const Cause& cause, const char* description, DeltaSpace skinned, DeltaSpace rigid) {
    variants.push_back({&cause, description, [=](ImporterModel& model) {
                          if (skinned != Mesh) model.skinnedSpace = skinned;
                          if (rigid != Mesh) model.rigidSpace = rigid;
                        }});
  };
  addBug(kSkinningBeforeMorphing, "adds the deltas after skinning", World, Mesh);
  addBug(kSkinningBeforeMorphing, "adds the deltas after skinning, in the node's space", Node, Mesh);
  addBug(kTransformBeforeMorphing, "adds the deltas after the node's transform", Mesh, World);
  addBug(kTransformBeforeMorphing, "adds the deltas after the node's local transform", Mesh, Parent);
  addBug(kTransformBeforeMorphing, "adds the deltas in world space, after the node's transform or the skin",
         World, World);
  variants.push_back({&kSkinnedNodeTransform, "applies the transform of a skinned mesh's node",
                      [](ImporterModel& model) { model.transformsSkinnedNodes = true; }});
}

void addNormalizationBugs(BugVariants& variants) {
  struct Norm {
    const char* name;
    double (*computeTerm)(double);
  };
  constexpr auto kNorms = std::to_array<Norm>(
      {{"their sum", [](double weight) { return weight; }},
       {"the sum of their magnitudes", [](double weight) { return std::abs(weight); }},
       {"the sum of the positive ones", [](double weight) { return std::max(weight, 0.0); }}});
  for (const double threshold : {1.0, 0.0}) {
    for (const Norm& norm : kNorms) {
      const auto normalize = [=](const Mesh&, std::vector<double>& weights) {
        double sum = 0;
        for (const double weight : weights) sum += norm.computeTerm(weight);
        if (sum <= threshold) return;
        for (double& weight : weights) weight /= sum;
      };
      variants.push_back(createWeightBug(
          kNormalizedWeights,
          fmt::format("divides the weights by {}{}", norm.name, threshold > 0 ? " if that exceeds 1" : ""),
          normalize));
    }
  }
}

void addWeightRangeBugs(BugVariants& variants) {
  const auto addBug = [&](const Cause& cause, const char* description, double (*mapWeight)(double)) {
    variants.push_back(createWeightBug(cause, description, [=](const Mesh&, std::vector<double>& weights) {
      std::ranges::transform(weights, weights.begin(), mapWeight);
    }));
  };
  addBug(kClampedWeights, "clamps the weights to [0, 1]",
         [](double weight) { return std::clamp(weight, 0.0, 1.0); });
  addBug(kClampedWeights, "treats negative weights as 0",
         [](double weight) { return std::max(weight, 0.0); });
  addBug(kClampedWeights, "clamps the weights to at most 1",
         [](double weight) { return std::min(weight, 1.0); });
  addBug(kTargetsIgnored, "applies no target", [](double) { return 0.0; });
  addBug(kPercentWeights, "treats the weights as percentages", [](double weight) { return weight / 100; });
}

/// The indices below `count` in stable ascending order of `getKey`.
template <typename GetKey>
std::vector<std::size_t> sortIndicesBy(std::size_t count, const GetKey& getKey) {
  std::vector<std::size_t> order = createIndices(count);
  std::ranges::stable_sort(order, {}, getKey);
  return order;
}

void addLimitBugs(std::span<const std::size_t> fittedLimits, BugVariants& variants) {
  struct Selection {
    const char* pattern;
    double (*computeRank)(double);  // the lowest are kept, and ties go by index
  };
  constexpr auto kSelections = std::to_array<Selection>(
      {{"the first {}", [](double) { return 0.0; }},
       {"the first {} with a non-zero weight", [](double weight) { return weight == 0 ? 1.0 : 0.0; }},
       {"the {} with the largest weight", [](double weight) { return -std::abs(weight); }},
       {"the {} with the largest signed weight", [](double weight) { return -weight; }}});
  std::vector<std::size_t> limits = {1, 2, 4, 8, 16, 32, 64, 128, 256};
  // A limit on the index also counts a target whose weight is 0.
  for (const std::size_t limit : fittedLimits) limits.insert(limits.end(), {limit, limit + 1});
  sortUnique(limits);
  for (const std::size_t limit : limits) {
    for (const Selection& selection : kSelections) {
      const auto applyLimit = [=](const Mesh&, std::vector<double>& weights) {
        const auto getRank = [&](std::size_t target) { return selection.computeRank(weights[target]); };
        const std::vector<std::size_t> order = sortIndicesBy(weights.size(), getRank);
        for (std::size_t rank = limit; rank < order.size(); ++rank) weights[order[rank]] = 0;
      };
      variants.push_back(createWeightBug(
          kTargetLimit,
          "applies only " + fmt::format(fmt::runtime(selection.pattern), formatCount(limit, "target")),
          applyLimit));
    }
  }
}

void addTargetOrderBugs(BugVariants& variants) {
  // `listTargets` returns, by weight, the target that gets it. A target that is out of range drops the
  // weight.
  const auto addBug = [&](std::string description,
                          const std::function<std::vector<std::size_t>(const Mesh&)>& listTargets) {
    const auto reorder = [=](const Mesh& mesh, std::vector<double>& weights) {
      const std::vector<std::size_t> targets = listTargets(mesh);
      std::vector<double> reordered(weights.size());
      for (const auto& [target, weight] : std::views::zip(targets, weights)) {
        if (target < reordered.size()) reordered[target] = weight;
      }
      weights = std::move(reordered);
    };
    variants.push_back(createWeightBug(kTargetOrder, std::move(description), reorder));
  };
  addBug("reverses the order of the targets", [](const Mesh& mesh) {
    return sortIndicesBy(mesh.targetCount(), [&](std::size_t target) { return mesh.targetCount() - target; });
  });
  addBug("sorts the targets by name", [](const Mesh& mesh) {
    return sortIndicesBy(mesh.targetCount(), [&](std::size_t target) { return mesh.targetNames[target]; });
  });
  addBug("sorts the targets by their index as text", [](const Mesh& mesh) {
    return sortIndicesBy(mesh.targetCount(), [](std::size_t target) { return std::to_string(target); });
  });
  for (const int offset : {1, -1}) {
    for (const bool wraps : {false, true}) {
      addBug(fmt::format("applies weight i to target i {} 1{}", offset > 0 ? "+" : "−",
                         wraps ? ", modulo the target count" : ""),
             [=](const Mesh& mesh) {
               const std::size_t count = mesh.targetCount();
               return mapToVector(createIndices(count), [&](std::size_t weight) {
                 const std::size_t target = weight + static_cast<std::size_t>(offset);
                 return wraps ? (target + count) % count : target;
               });
             });
    }
  }
}

/// `findSource(mesh, block, row)` returns the mesh vertex whose deltas that row of the block gets.
VertexMap createRowMap(Index (*findSource)(const Mesh&, const VertexBlock&, Index)) {
  return [=](const Mesh& mesh) {
    std::vector<Index> sources(mesh.vertexCount());
    for (const VertexBlock& block : mesh.blocks) {
      for (Index row = 0; row < block.count; ++row) sources[block.first + row] = findSource(mesh, block, row);
    }
    return sources;
  };
}

template <bool KeepsLast>
std::vector<Index> mapToWeldedVertices(const Mesh& mesh) {
  std::vector<Index> sources = createIndices<Index>(mesh.vertexCount());
  const MeshTopology topology(mesh);
  for (const VertexBlock& block : mesh.blocks) {
    for (Index vertex = block.first; vertex < block.first + block.count; ++vertex) {
      const Index point = topology.vertexToPoint[vertex];
      if (point == kNoIndex) continue;
      const auto copies = getVerticesInBlock(topology.pointVertices[point], block);
      sources[vertex] = KeepsLast ? copies.back() : copies.front();
    }
  }
  return sources;
}

void addVertexBugs(BugVariants& variants) {
  const auto addBug = [&](const Cause& cause, const char* description,
                          Index (*findSource)(const Mesh&, const VertexBlock&, Index)) {
    variants.push_back(createVertexBug(cause, description, createRowMap(findSource)));
  };
  addBug(kFirstPrimitiveOnly, "morphs only the first primitive of a mesh",
         [](const Mesh&, const VertexBlock& block, Index row) { return block.first == 0 ? row : kNoIndex; });
  addBug(
      kVertexRemap, "applies the deltas in reverse vertex order",
      [](const Mesh&, const VertexBlock& block, Index row) { return block.first + block.count - 1 - row; });
  addBug(
      kVertexRemap, "gives vertex i the deltas of vertex i + 1",
      [](const Mesh&, const VertexBlock& block, Index row) { return block.first + (row + 1) % block.count; });
  addBug(kVertexRemap, "gives vertex i the deltas of vertex i − 1",
         [](const Mesh&, const VertexBlock& block, Index row) {
           return block.first + (row + block.count - 1) % block.count;
         });
  addBug(kVertexRemap, "gives every primitive the deltas of the first",
         [](const Mesh& mesh, const VertexBlock&, Index row) {
           return row < mesh.blocks[0].count ? row : kNoIndex;
         });
  for (const auto map : {mapToWeldedVertices<false>, mapToWeldedVertices<true>})
    variants.push_back(createVertexBug(kVertexRemap, "welds vertices that have different deltas", map));
}

template <bool KeepsLast>
void shareInstanceWeights(Asset& asset) {
  std::map<std::size_t, std::vector<double>> weightsByMesh;
  for (const Node& node : asset.nodes) {
    if (node.mesh && (KeepsLast || !weightsByMesh.contains(*node.mesh)))
      weightsByMesh[*node.mesh] = node.weights;
  }
  for (Node& node : asset.nodes) {
    if (node.mesh) node.weights = weightsByMesh[*node.mesh];
  }
}

void addDefaultWeightBugs(BugVariants& variants) {
  variants.push_back(createAssetBug(kNodeWeightsIgnored, "ignores `node.weights`", [](Asset& asset) {
    for (Node& node : asset.nodes) node.weights.clear();
  }));
  variants.push_back(createAssetBug(kNodeWeightsIgnored, "uses zeros for `node.weights`", [](Asset& asset) {
    for (Node& node : asset.nodes) std::ranges::fill(node.weights, 0);
  }));
  variants.push_back(createAssetBug(kDefaultWeightsIgnored, "ignores `mesh.weights`", [](Asset& asset) {
    for (Mesh& mesh : asset.meshes) mesh.weights.clear();
  }));
  variants.push_back(
      createAssetBug(kMeshWeightsPreferred, "prefers `mesh.weights` to `node.weights`", [](Asset& asset) {
        for (Node& node : asset.nodes) {
          if (node.mesh && !asset.meshes[*node.mesh].weights.empty()) node.weights.clear();
        }
      }));
  variants.push_back(createAssetBug(kSharedInstanceWeights,
                                    "gives all nodes of a mesh the weights of the first",
                                    shareInstanceWeights<false>));
  variants.push_back(createAssetBug(kSharedInstanceWeights,
                                    "gives all nodes of a mesh the weights of the last",
                                    shareInstanceWeights<true>));
}

template <typename Edit>
void editSparseAccessors(Patch& patch, const Edit& edit) {
  for (Json& accessor : getJsonElements(patch.json, {"accessors"})) {
    if (accessor.contains("sparse")) edit(accessor);
  }
}

void addAccessorBugs(BugVariants& variants) {
  variants.push_back(createFileBug(kSparseIgnored, "ignores `accessor.sparse`", [](Patch& patch) {
    editSparseAccessors(patch, [](Json& accessor) { accessor.erase("sparse"); });
  }));
  variants.push_back(createFileBug(kSparseIgnored, "reads a sparse accessor as zeros", [](Patch& patch) {
    editSparseAccessors(patch, [](Json& accessor) {
      for (const char* key : {"sparse", "bufferView", "byteOffset"}) accessor.erase(key);
    });
  }));
  variants.push_back(
      createFileBug(kSparseIgnored, "ignores `accessor.sparse` if there is a buffer view", [](Patch& patch) {
        editSparseAccessors(patch, [](Json& accessor) {
          if (accessor.contains("bufferView")) accessor.erase("sparse");
        });
      }));
  variants.push_back(
      createFileBug(kSparseIgnored, "reads an accessor without a buffer view as zeros", [](Patch& patch) {
        editSparseAccessors(patch, [](Json& accessor) {
          if (!accessor.contains("bufferView")) accessor.erase("sparse");
        });
      }));
  variants.push_back(createFileBug(
      kVertexRemap, "writes sparse values to the first rows, ignoring their indices", [](Patch& patch) {
        editSparseAccessors(patch, [&](Json& accessor) {
          const std::size_t count = std::min(findJsonIndex(accessor, {"sparse", "count"}).value_or(0),
                                             findJsonIndex(accessor, {"count"}).value_or(0));
          const std::vector<Index> rows = createIndices<Index>(count);
          accessor["sparse"]["indices"] = {
              {"bufferView", patch.addView(std::string(toByteView<Index>(rows)), {}, std::nullopt)},
              {"componentType", Component::UInt}};
        });
      }));
  variants.push_back(createFileBug(kStrideIgnored, "ignores `byteStride`", [](Patch& patch) {
    for (Json& view : getJsonElements(patch.json, {"bufferViews"})) {
      if (getMeshoptKey(view).empty()) view.erase("byteStride");
    }
  }));
}

/// Calls `edit(channel, width)` for each channel with `interpolation`. A key has `width` values per tangent.
template <typename Edit>
void editChannels(Asset& asset, Interpolation interpolation, const Edit& edit) {
  const std::size_t elementsPerKey = interpolation == Interpolation::CubicSpline ? 3 : 1;
  for (Animation& animation : asset.animations) {
    for (Channel& channel : animation.channels) {
      if (channel.interpolation == interpolation && !channel.times.empty())
        edit(channel, channel.values.size() / channel.times.size() / elementsPerKey);
    }
  }
}

void removeTangents(Channel& channel, std::size_t width) {
  std::vector<float> values;
  for (std::size_t key = 0; key < channel.times.size(); ++key)
    values.append_range(std::span(channel.values).subspan((3 * key + 1) * width, width));
  channel.values = std::move(values);
  channel.interpolation = Interpolation::Linear;
}

/// Cancels the evaluator's multiplication by the key interval.
void divideTangentsByInterval(Channel& channel, std::size_t width) {
  for (std::size_t key = 0; key + 1 < channel.times.size(); ++key) {
    const float interval = channel.times[key + 1] - channel.times[key];
    // The out-tangent of a key is followed by the in-tangent of the next.
    for (float& tangent : std::span(channel.values).subspan((3 * key + 2) * width, 2 * width))
      tangent /= interval > 0 ? interval : 1;
  }
}

void addAnimationBugs(BugVariants& variants) {
  variants.push_back(createAssetBug(kWeightChannelsIgnored, "does not animate weights", [](Asset& asset) {
    for (Animation& animation : asset.animations)
      std::erase_if(animation.channels,
                    [](const Channel& channel) { return channel.path == ChannelPath::Weights; });
  }));
  variants.push_back(createAssetBug(kStepAsLinear, "interpolates STEP channels linearly", [](Asset& asset) {
    editChannels(asset, Interpolation::Step,
                 [](Channel& channel, std::size_t) { channel.interpolation = Interpolation::Linear; });
  }));
  variants.push_back(
      createAssetBug(kSplineAsLinear, "interpolates CUBICSPLINE channels linearly",
                     [](Asset& asset) { editChannels(asset, Interpolation::CubicSpline, removeTangents); }));
  variants.push_back(createAssetBug(
      kSplineTangentsUnscaled, "does not scale spline tangents by the key interval",
      [](Asset& asset) { editChannels(asset, Interpolation::CubicSpline, divideTangentsByInterval); }));
}

}  // namespace

std::vector<BugVariant> listBugVariants(const CoordinateSystem& system,
                                        std::span<const std::size_t> fittedLimits) {
  BugVariants variants;
  addFormulaBugs(system, variants);
  addStageOrderBugs(variants);
  addDefaultWeightBugs(variants);
  addAccessorBugs(variants);
  addAnimationBugs(variants);
  addNormalizationBugs(variants);
  addWeightRangeBugs(variants);
  addLimitBugs(fittedLimits, variants);
  addTargetOrderBugs(variants);
  addVertexBugs(variants);
  variants.push_back(
      createFittedBug(kTargetLimit, "applies only some of the active targets", Fit::TargetSubset));
  variants.push_back(createFittedBug(kTargetOrder, "applies weights to other targets", Fit::TargetOrder));
  variants.push_back(createFittedBug(kVertexRemap, "applies deltas to other vertices", Fit::VertexRemap));
  return variants;
}

}  // namespace morphlint::conformance
