#pragma once

#include <string_view>

namespace morphlint::conformance {

/// A kind of importer bug.
struct Cause {
  std::string_view id;
  std::string_view rule;  // of the glTF specification
  std::string_view help;  // what to change in the importer
};

extern const Cause kDeltasReadAsPositions, kBaseAddedAgain, kOmittedAttributeAsBase, kDeltasNotConverted;
extern const Cause kNormalizedWeights, kClampedWeights, kPercentWeights, kTargetsIgnored, kTargetLimit;
extern const Cause kTargetOrder, kVertexRemap, kFirstPrimitiveOnly, kNormalsNotMorphed;
extern const Cause kSkinningBeforeMorphing, kTransformBeforeMorphing, kSkinnedNodeTransform;
extern const Cause kNodeWeightsIgnored, kDefaultWeightsIgnored, kMeshWeightsPreferred, kSharedInstanceWeights;
extern const Cause kSparseIgnored, kStrideIgnored;
extern const Cause kWeightChannelsIgnored, kStepAsLinear, kSplineAsLinear, kSplineTangentsUnscaled;

}  // namespace morphlint::conformance
