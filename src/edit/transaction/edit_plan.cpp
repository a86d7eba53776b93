#include "edit/transaction/edit_plan.hpp"

#include <fmt/format.h>

#include "base/text_format.hpp"
#include "geometry/pose/deform.hpp"
#include "geometry/transforms.hpp"

// A pose is a function of the base, the deltas, the skin, the weights and the node transforms. Comparing each
// of those covers the rest pose, every target and every time of every clip, without sampling poses.

namespace morphlint {
namespace {

/// Relative error of a value that was computed in double and stored as float, with room for a few additions.
constexpr double kRelativeRounding = 8 * std::numeric_limits<float>::epsilon();

struct VertexPair {
  Index input = 0, output = 0;
};

template <typename Value>
Value getOrZero(const std::vector<Value>& values, Index vertex) {
  return values.empty() ? Value(0) : values[vertex];
}

Influence getInfluence(const Mesh& mesh, Index vertex, std::size_t slot) {
  return slot < mesh.influencesPerVertex ? mesh.influences[vertex * mesh.influencesPerVertex + slot]
                                         : Influence();
}

/// Compares a mesh of the input with one mesh of the output that holds some or all of its vertices.
class MeshComparator {
 public:
  MeshComparator(const Mesh& input, const Mesh& output, const MeshEdit& edit)
      : input_(input), output_(output), edit_(edit) {}

  /// Appends the output's triangles, in input vertices, to the list of the primitive that they came from.
  /// Returns false if a primitive does not fit its source.
  bool pairVertices(std::span<const PrimitiveSource> sources, std::vector<std::vector<Triangle>>& triangles) {
    if (sources.size() != output_.primitives.size()) return false;
    std::set<std::pair<std::size_t, std::size_t>> pairedBlocks;
    for (std::size_t index = 0; index < sources.size(); ++index) {
      const std::vector<Index>& rows = sources[index].rows;
      const Primitive &from = input_.primitives[sources[index].primitive], &to = output_.primitives[index];
      const VertexBlock &fromBlock = input_.blocks[from.block], &toBlock = output_.blocks[to.block];
      if (from.material != to.material || toBlock.count != (rows.empty() ? fromBlock.count : rows.size()))
        return false;
      const auto getInputVertex = [&](Index vertex) {
        return fromBlock.first + (rows.empty() ? vertex - toBlock.first : rows[vertex - toBlock.first]);
      };
      for (Triangle corners : std::span(output_.triangles).subspan(to.firstTriangle, to.triangleCount)) {
        std::ranges::transform(corners, corners.begin(), getInputVertex);
        triangles[sources[index].primitive].push_back(corners);
      }
      if (rows.empty() && !pairedBlocks.emplace(from.block, to.block).second) continue;
      for (Index vertex = toBlock.first; vertex < toBlock.first + toBlock.count; ++vertex)
        pairs_.push_back({getInputVertex(vertex), vertex});
    }
    keepsNumbering_ = std::ranges::all_of(pairs_, [](VertexPair pair) { return pair.input == pair.output; });
    return true;
  }

  [[nodiscard]] bool isBasePreserved() const {
    std::vector<double> bakedWeights(input_.targetCount());
    for (const TargetWeight& removal : edit_.removed) bakedWeights[removal.target] = removal.weight;
    const std::vector<DVec3> expected = computeMorphedAttribute(input_, bakedWeights);
    const std::size_t slotCount = std::max(input_.influencesPerVertex, output_.influencesPerVertex);
    return std::ranges::all_of(pairs_, [&](VertexPair pair) {
      for (std::size_t slot = 0; slot < slotCount; ++slot) {
        const Influence a = getInfluence(input_, pair.input, slot),
                        b = getInfluence(output_, pair.output, slot);
        if (a.weight != b.weight || (a.weight != 0 && a.joint != b.joint)) return false;
      }
      const DVec3 &position = expected[pair.input], rest = input_.positions[pair.input];
      const double rounding = kRelativeRounding * (glm::length(position) + glm::length(rest));
      return glm::distance(position, DVec3(output_.positions[pair.output])) <= rounding &&
             (hasBakedTargets_ ||
              (getOrZero(input_.normals, pair.input) == getOrZero(output_.normals, pair.output) &&
               getOrZero(input_.tangents, pair.input) == getOrZero(output_.tangents, pair.output)));
    });
  }

  /// Returns the target of the input at which the changes of `attribute` exceed the plan's tolerance.
  [[nodiscard]] std::optional<std::size_t> findChangedTarget(std::string_view attribute) const {
    const bool isDirection = attribute == kNormal || attribute == kTangent;
    if (isDirection && hasBakedTargets_) return std::nullopt;  // they are rescaled with the base vectors
    const double tolerance = attribute == kPosition ? edit_.positionTolerance
                             : isDirection          ? edit_.directionTolerance
                                                    : 0;
    std::vector<double> errorSums(pairs_.size());
    for (std::size_t source = 0; source < input_.targetCount(); ++source) {
      if (std::ranges::contains(edit_.removed, source, &TargetWeight::target)) continue;
      const auto target = std::ranges::find(edit_.targets, source, &TargetEdit::shapeSource);
      const bool isKept = target != edit_.targets.end();
      if (isKept && (attribute == kPosition ? target->allowed.positions : target->allowed.otherAttributes))
        continue;
      const auto before = input_.readDeltas(source, attribute);
      const auto after = isKept && output_.hasTargets()
                             ? output_.readDeltas(target - edit_.targets.begin(), attribute)
                             : std::make_shared<const Deltas>();
      if (addErrors(*before, *after, errorSums) > tolerance * (1 + kRelativeRounding)) return source;
    }
    return std::nullopt;
  }

 private:
  /// Returns the largest of the sums, or 0 if the deltas are identical.
  double addErrors(const Deltas& before, const Deltas& after, std::vector<double>& errorSums) const {
    if (keepsNumbering_ && before.vertices == after.vertices && before.values == after.values) return 0;
    const std::vector<Vec3> expected = before.toDense(input_.vertexCount()),
                            actual = after.toDense(output_.vertexCount());
    double maxSum = 0;
    for (std::size_t index = 0; index < pairs_.size(); ++index) {
      const auto [input, output] = pairs_[index];
      errorSums[index] += glm::distance(DVec3(expected[input]), DVec3(actual[output]));
      maxSum = std::max(maxSum, errorSums[index]);
    }
    return maxSum;
  }

  const Mesh &input_, &output_;
  const MeshEdit& edit_;
  const bool hasBakedTargets_ =
      std::ranges::any_of(edit_.removed, [](const TargetWeight& removal) { return removal.weight != 0; });
  std::vector<VertexPair> pairs_;
  bool keepsNumbering_ = false;
};

bool hasSameTriangles(const Mesh& input, std::vector<std::vector<Triangle>> actualByPrimitive) {
  for (std::size_t index = 0; index < input.primitives.size(); ++index) {
    const Primitive& primitive = input.primitives[index];
    const auto triangles =
        std::span(input.triangles).subspan(primitive.firstTriangle, primitive.triangleCount);
    std::vector<Triangle> expected(std::from_range, triangles);
    std::vector<Triangle>& actual = actualByPrimitive[index];
    if (actual == expected) continue;
    std::ranges::sort(expected);
    std::ranges::sort(actual);
    if (actual != expected) return false;
  }
  return true;
}

/// Compares the vertices, triangles, deltas and target names of one mesh.
std::optional<std::string> findUnplannedMeshChange(const Mesh& input, const Asset& output,
                                                   const MeshEdit& edit) {
  const Mesh& edited = output.meshes[input.index];
  const std::string label = formatMeshLabel(input);
  if (edited.targetCount() != edit.targets.size()) return "the number of targets of " + label;
  for (std::size_t index = 0; index < edit.targets.size(); ++index) {
    const TargetEdit& target = edit.targets[index];
    if (target.weightSource && !target.allowed.name &&
        edited.targetNames[index] != input.targetNames[*target.weightSource])
      return fmt::format("the name of {} in {}", formatTargetLabel(input, *target.weightSource), label);
  }
  if (edit.renamesAttributes) return std::nullopt;

  std::set<std::string_view> attributes;
  for (const Mesh* mesh : {&input, &edited}) {
    for (const VertexBlock& block : mesh->blocks) {
      for (const AccessorMap& target : block.targets) attributes.insert_range(target | std::views::keys);
    }
  }
  std::vector<std::vector<Triangle>> triangles(input.primitives.size());
  for (const bool isStatic : {false, true}) {
    if (isStatic && !edit.staticMesh) break;
    MeshComparator comparator(input, isStatic ? output.meshes.at(*edit.staticMesh) : edited, edit);
    if (!comparator.pairVertices(isStatic ? edit.staticPrimitives : edit.primitives, triangles))
      return "the primitives of " + label;
    if (!comparator.isBasePreserved()) return "the base vertices of " + label;
    for (const std::string_view attribute : attributes) {
      if (const auto target = comparator.findChangedTarget(attribute))
        return fmt::format("the {} deltas of {} in {}", attribute, formatTargetLabel(input, *target), label);
    }
  }
  if (!hasSameTriangles(input, std::move(triangles))) return "the triangles of " + label;
  return std::nullopt;
}

/// A curve that gains keys is evaluated in double and stored as float.
constexpr double kWeightTolerance = 1e-4;
/// Relative to the distance from the origin: a baked pose is stored as float.
constexpr double kPoseTolerance = 1e-5;

bool hasSameWeights(std::span<const double> before, std::span<const double> after, const MeshEdit& edit) {
  for (std::size_t index = 0; index < edit.targets.size(); ++index) {
    const TargetEdit& target = edit.targets[index];
    if (!target.weightSource || target.allowed.weights) continue;
    const double expected = before[*target.weightSource];
    if (std::abs(after[index] - expected) > kWeightTolerance * std::max(1.0, std::abs(expected)))
      return false;
  }
  return true;
}

bool isNodePreserved(const Node& before, const Node& after) {
  return before.mesh == after.mesh && before.skin == after.skin && before.parent == after.parent &&
         before.visible == after.visible && computeLocalMatrix(before) == computeLocalMatrix(after);
}

/// Whether each instance of `mesh` has a node for `staticMesh` that the same transforms move.
bool hasStaticMeshInstances(const Asset& input, const Asset& output, std::size_t mesh,
                            std::size_t staticMesh) {
  auto added = output.nodes.begin();
  for (const std::size_t index : listMeshNodes(input, mesh)) {
    const Node& node = input.nodes[index];
    added = std::ranges::find(added, output.nodes.end(), staticMesh, &Node::mesh);
    if (added == output.nodes.end() || added->skin != node.skin || added->visible != node.visible)
      return false;
    if (!node.skin && (added->parent != index || computeLocalMatrix(*added) != Mat4(1))) return false;
    ++added;
  }
  return true;
}

bool isWeightTrackPreserved(const WeightTrack& before, const WeightTrack& after, const MeshEdit& edit) {
  std::vector<double> times = before.keyTimes();
  if (times.empty()) times = after.keyTimes();
  for (std::size_t key = 0; key < times.size(); ++key) {
    // The midpoint tells interpolations apart.
    for (const double time : {times[key], (times[key] + times[key > 0 ? key - 1 : 0]) / 2}) {
      if (!hasSameWeights(before.at(time), after.at(time), edit)) return false;
    }
  }
  return true;
}

bool isClipPreserved(const Asset& input, const Asset& output, std::size_t animation, const EditPlan& plan) {
  const Clip before(input, animation), after(output, animation);
  if (before.name() != after.name()) return false;
  for (std::size_t node = 0; node < input.nodes.size(); ++node) {
    const NodeMotion &a = before.getNodeMotion(node), &b = after.getNodeMotion(node);
    if (a.translation != b.translation || a.rotation != b.rotation || a.scale != b.scale) return false;
    // A malformed channel has no defined weights to keep.
    if (!before.malformed().empty() ||
        (!before.weightTracks().contains(node) && !after.weightTracks().contains(node)))
      continue;
    const auto getTrack = [&](const Asset& asset, const Clip& clip) {
      const auto track = clip.weightTracks().find(node);
      return track != clip.weightTracks().end() ? track->second : WeightTrack(getDefaultWeights(asset, node));
    };
    if (!isWeightTrackPreserved(getTrack(input, before), getTrack(output, after),
                                plan.meshes[*input.nodes[node].mesh]))
      return false;
  }
  return true;
}

std::optional<std::string> findSceneChange(const Asset& input, const Asset& output, const EditPlan& plan) {
  for (std::size_t node = 0; node < input.nodes.size(); ++node) {
    const auto mesh = input.nodes[node].mesh;
    if (!isNodePreserved(input.nodes[node], output.nodes[node])) return fmt::format("node {}", node);
    if (mesh &&
        !hasSameWeights(getDefaultWeights(input, node), getDefaultWeights(output, node), plan.meshes[*mesh]))
      return fmt::format("the default weights of node {}", node);
  }
  const auto isSameSkin = [](const Skin& a, const Skin& b) {
    return a.joints == b.joints && a.inverseBinds == b.inverseBinds;
  };
  if (!std::ranges::equal(input.skins, output.skins, isSameSkin)) return "a skin";
  for (std::size_t animation = 0; animation < input.animations.size(); ++animation) {
    if (animation >= output.animations.size() || !isClipPreserved(input, output, animation, plan))
      return formatClipLabel(input.animations[animation].name, animation);
  }
  return std::nullopt;
}

std::optional<std::string> findExpressionChange(const Asset& input, const Asset& output, const Patch& patch,
                                                const EditPlan& plan) {
  if (input.expressions.size() != output.expressions.size()) return "the number of VRM expressions";
  if (input.expressions.empty()) return std::nullopt;
  for (const Mesh& mesh : input.meshes) {
    for (const auto node : listBindNodes(input, mesh.index)) {
      for (std::size_t index = 0; index < input.expressions.size(); ++index) {
        const Expression &before = input.expressions[index], &after = output.expressions[index];
        const auto expected = getInstanceBindWeights(patch.original().json(), before, mesh, node);
        const auto actual = getInstanceBindWeights(patch.json, after, output.meshes[mesh.index], node);
        if (!hasSameWeights(expected, actual, plan.meshes[mesh.index]))
          return fmt::format("the VRM expression `{}`", before.name);
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> findBakedPoseChange(const Asset& input, const Asset& output,
                                               const EditPlan& plan) {
  const Pose &pose = *plan.bakedPose, rest = computeRestPose(output);
  for (std::size_t node = 0; node < input.nodes.size(); ++node) {
    // A clip may set the visibility.
    if (!pose.animation && input.nodes[node].visible != output.nodes[node].visible)
      return fmt::format("the visibility of node {}", node);
    // Instances, lights and cameras take their position from the node.
    for (int column = 0; column < 4 && !plan.flattensHierarchy; ++column) {
      const DVec4& expected = pose.world[node][column];
      if (glm::distance(expected, rest.world[node][column]) > kPoseTolerance * glm::length(expected))
        return fmt::format("the transform of node {}", node);
    }
    if (!input.nodes[node].mesh) continue;
    const std::vector<DVec3> expected = poseMesh(input, node, pose).positions;
    double scale = glm::length(DVec3(pose.world[node][3]));
    for (const DVec3& position : expected) scale = std::max(scale, glm::length(position));
    const auto isNear = [&](const DVec3& a, const DVec3& b) {
      return glm::distance(a, b) <= kPoseTolerance * scale;
    };
    if (!std::ranges::equal(expected, poseMesh(output, node, rest).positions, isNear))
      return fmt::format("the posed vertices of node {}", node);
  }
  return std::nullopt;
}

}  // namespace

MeshEdit::MeshEdit(const Mesh& mesh) : targets(mesh.targetCount()), primitives(mesh.primitives.size()) {
  for (std::size_t target = 0; target < targets.size(); ++target) targets[target] = {target, target};
  for (std::size_t primitive = 0; primitive < primitives.size(); ++primitive)
    primitives[primitive] = {primitive};
}

void MeshEdit::recordReorder(std::span<const TargetOrigin> origins) {
  std::vector<TargetEdit> rearranged;
  for (const TargetOrigin& origin : origins) {
    TargetEdit& target = rearranged.emplace_back(
        origin.dataSource < targets.size() ? targets[origin.dataSource] : TargetEdit());
    const TargetEdit weightOrigin = origin.weightSource ? targets[*origin.weightSource] : TargetEdit();
    target.weightSource = weightOrigin.weightSource;
    target.allowed.name = weightOrigin.allowed.name;
    target.allowed.weights = weightOrigin.allowed.weights;
  }
  targets = std::move(rearranged);
}

void MeshEdit::markAllowed(const TargetChanges& changes, std::span<const std::size_t> indices) {
  for (const std::size_t index : indices) {
    TargetChanges& allowed = targets.at(index).allowed;
    allowed.positions |= changes.positions;
    allowed.otherAttributes |= changes.otherAttributes;
    allowed.name |= changes.name;
    allowed.weights |= changes.weights;
  }
}

bool MeshEdit::isRenumbering(const Mesh& input) const {
  if (staticMesh || targets.size() < input.targetCount()) return true;
  for (std::size_t target = 0; target < input.targetCount(); ++target) {
    if (targets[target].weightSource != target) return true;
  }
  return std::ranges::any_of(primitives, [](const PrimitiveSource& source) { return !source.rows.empty(); });
}

std::optional<std::string> findUnplannedChange(const Asset& input, const Asset& output, const Patch& patch,
                                               const EditPlan& plan) {
  if (output.nodes.size() < input.nodes.size() || output.meshes.size() < input.meshes.size())
    return "the number of nodes or meshes";
  if (plan.bakedPose) return findBakedPoseChange(input, output, plan);
  for (const Mesh& mesh : input.meshes) {
    const MeshEdit& edit = plan.meshes[mesh.index];
    if (auto change = findUnplannedMeshChange(mesh, output, edit)) return change;
    if (edit.staticMesh && !hasStaticMeshInstances(input, output, mesh.index, *edit.staticMesh))
      return "the instances of " + formatMeshLabel(mesh);
  }
  if (auto change = findSceneChange(input, output, plan)) return change;
  return findExpressionChange(input, output, patch, plan);
}

}  // namespace morphlint
