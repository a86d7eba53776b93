#include "conformance/causes.hpp"

namespace morphlint::conformance {
namespace {

constexpr std::string_view kDisplacementRule =
    "a target stores displacements: position = base + Σ weight × delta";
constexpr std::string_view kWeightPrecedenceRule =
    "`node.weights` overrides `mesh.weights`, which overrides zeros";

}  // namespace

constexpr Cause kDeltasReadAsPositions{"deltas-read-as-positions", kDisplacementRule,
                                       "add weight × delta without subtracting the base; if the engine needs "
                                       "absolute shapes, give it base + delta"};
constexpr Cause kBaseAddedAgain{"base-added-again", kDisplacementRule,
                                "pass the deltas unchanged, or mark base + delta as an absolute shape"};
constexpr Cause kOmittedAttributeAsBase{"omitted-attribute-as-base",
                                        "an attribute that a target omits has zero deltas",
                                        "fill an omitted attribute with zeros, not with the base attribute"};
constexpr Cause kDeltasNotConverted{"deltas-not-converted",
                                    "deltas have the units and axes of the base attribute",
                                    "apply the conversion of the base positions to the deltas too"};
constexpr Cause kNormalizedWeights{"normalized-weights", "weights are independent, and may have any sum",
                                   "do not divide the weights by their sum; if the engine has a normalised "
                                   "blend mode, choose the additive one"};
constexpr Cause kClampedWeights{"clamped-weights", "a weight may be negative or exceed 1",
                                "remove the clamp, and skip a target only if its weight equals 0"};
constexpr Cause kPercentWeights{
    "percent-weights", "a weight of 1 applies a target in full",
    "multiply the weights by 100 for an engine that takes percentages, or set its full weight to 1"};
constexpr Cause kTargetsIgnored{
    "targets-ignored", kDisplacementRule,
    "load `primitive.targets`, and read the vertices after the engine has applied the weights"};
constexpr Cause kTargetLimit{"target-limit",
                             "the number of active targets is not limited; applying only the largest weights "
                             "is a permitted approximation, which changes the pose",
                             "store the deltas in a texture or a storage buffer, or sum them on the CPU"};
constexpr Cause kTargetOrder{
    "target-order", "weight i applies to `targets[i]` of every primitive",
    "keep the targets in an array in file order, and do not sort them or key them by name"};
constexpr Cause kVertexRemap{"vertex-remap", "row i of a target displaces vertex i of the same primitive",
                             "apply every reordering, split or weld of the vertices to the deltas too, and "
                             "weld only vertices with equal deltas"};
constexpr Cause kFirstPrimitiveOnly{"first-primitive-only",
                                    "the weights of a mesh apply to each of its primitives",
                                    "set the weights on every object that the importer creates for the mesh"};
constexpr Cause kNormalsNotMorphed{
    "normals-not-morphed", "normal = normalize(base normal + Σ weight × NORMAL delta)",
    "load the NORMAL accessor of each target, and add it with the weight of POSITION"};
constexpr Cause kSkinningBeforeMorphing{
    "skinning-before-morphing", "morphing precedes skinning",
    "add the deltas to the bind-pose vertex, and apply the joint matrices to the sum"};
constexpr Cause kTransformBeforeMorphing{"transform-before-morphing",
                                         "morphing precedes the node's transform",
                                         "add the deltas in mesh space; if the importer bakes a transform "
                                         "into the vertices, apply its 3×3 part to the deltas"};
constexpr Cause kSkinnedNodeTransform{
    "skinned-node-transform", "only the joints transform a skinned mesh; its node's transform is ignored",
    "do not apply the node's world matrix after skinning, or multiply the joint matrices by its inverse"};
constexpr Cause kNodeWeightsIgnored{"node-weights-ignored", kWeightPrecedenceRule,
                                    "initialise each instance from `node.weights` if that is present"};
constexpr Cause kDefaultWeightsIgnored{"default-weights-ignored", kWeightPrecedenceRule,
                                       "initialise a node without `weights` from `mesh.weights`"};
constexpr Cause kMeshWeightsPreferred{"mesh-weights-preferred", kWeightPrecedenceRule,
                                      "read `node.weights` first, and `mesh.weights` only if that is absent"};
constexpr Cause kSharedInstanceWeights{"shared-instance-weights",
                                       "weights belong to the node, so instances of one mesh may differ",
                                       "store the weights with each node, not with the shared mesh"};
constexpr Cause kSparseIgnored{
    "sparse-ignored",
    "`accessor.sparse` replaces rows of the accessor's buffer view, or of zeros if it has none",
    "read the view or start from zeros, then write each sparse value to the row that its index names"};
constexpr Cause kStrideIgnored{
    "stride-ignored", "the rows of an accessor are `byteStride` bytes apart",
    "read row i at `byteOffset` + i × `byteStride`, for targets as for base attributes"};
constexpr Cause kWeightChannelsIgnored{
    "weight-channels-ignored", "a channel with the path `weights` animates all weights of its node",
    "load such channels; their output has one value for each target at each key"};
constexpr Cause kStepAsLinear{"step-as-linear", "a STEP channel holds the value of the previous key",
                              "read `sampler.interpolation` for weight channels too"};
constexpr Cause kSplineAsLinear{
    "spline-as-linear", "a CUBICSPLINE channel is a Hermite spline through its keys",
    "evaluate the in-tangent, value and out-tangent of each key, or resample the curve on import"};
constexpr Cause kSplineTangentsUnscaled{"spline-tangents-unscaled",
                                        "CUBICSPLINE tangents are derivatives by time",
                                        "multiply both tangents by the time between the two keys"};

}  // namespace morphlint::conformance
