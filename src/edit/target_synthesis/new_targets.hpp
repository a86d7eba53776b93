#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "analysis/context.hpp"
#include "edit/target_synthesis/synthesis.hpp"
#include "geometry/collision/collision_scene.hpp"
#include "geometry/pose/clip.hpp"
#include "gltf/patch/targets.hpp"

namespace morphlint::synthesis {

/// The transaction of a command that adds targets. Its inputs must be undamaged, and its output gets a copy
/// of the input's contract that covers the new targets.
class SynthesisTransaction : public EditTransaction {
 public:
  SynthesisTransaction(const SynthesisRequest& request, AssetWriter& writer);

  /// Declares another asset that the command reads.
  void setSourceFile(const std::filesystem::path& source);
  /// Checks a temporary copy of the output, with the source as a companion, against the input's contract plus
  /// `extraToml`. `deep` enables the checks of `--deep`. The result is valid until the next check.
  const CheckedFile& checkPendingOutput(const std::string& extraToml, bool deep);
  /// Commits, and completes `result`. It fails if the output has an error. `deepDiagnostics` are those of the
  /// output that its last check did not search for.
  void finish(EditResult& result, const Diagnostics& deepDiagnostics = {});

 private:
  const EditOutput requestedOutput_;
  std::filesystem::path source_;
};

/// Converts world-space displacements to mesh-space deltas by inverting the node and skin transforms.
class MeshSpace {
 public:
  /// `worldMesh` must outlive it.
  MeshSpace(const Asset& asset, const collision::WorldMesh& worldMesh);

  /// `displacements` is indexed by point, in multiples of `unit`.
  [[nodiscard]] Deltas toLocalDeltas(std::span<const Vec3> displacements, double unit) const;

 private:
  const collision::WorldMesh& worldMesh_;
  std::vector<Mat3> fromWorld_;  // by point
};

struct NewTarget {
  std::string name;
  Deltas positions;
  std::vector<TargetWeight> pose;  // the pose for which its normal deltas are computed
  double weight = 0;               // default weight
};

/// Appends `targets` with POSITION and `attributes` deltas, and pads weight arrays and clips for them.
void appendTargets(EditTransaction& transaction, const MeshContext& context,
                   std::span<const NewTarget> targets, std::span<const std::string_view> attributes);

using Weights = std::vector<double>;
/// Computes all weights of a node from the concatenated weights of some tracks.
using WeightRule = std::function<Weights(const Weights&)>;

/// Bakes `rule`, applied to `tracks`, into keyframes. At least one track must have a curve. Weights that
/// `rule` passes through are reproduced exactly; for the others, keys are inserted to bound the error.
WeightKeys bakeWeights(std::span<const WeightTrack> tracks, const WeightRule& rule);

}  // namespace morphlint::synthesis
