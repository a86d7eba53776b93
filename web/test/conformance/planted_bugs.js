// Variants of each cause, as options of importer.js.
import { combineVectors } from './importer.js';

function memoize(compute) {
  const cache = new WeakMap();
  return (key) => cache.getOrInsertComputed(key, compute);
}

const computeSum = (values) => values.reduce((sum, value) => sum + value, 0);
const mapEachWeight = (map) => ({ mapWeights: (weights) => weights.map(map) });
const subtractBase = (delta, base) => combineVectors([delta, base], [1, -1]);
const addBase = (delta, base) => combineVectors([delta, base], [1, 1]);
/** Returns, by vertex, the first vertex at its position. */
const listFirstCopies = memoize((rows) =>
  rows.map((row) => rows.findIndex((other) => `${other}` === `${row}`)),
);
const listWeldedIndices = memoize((rows) =>
  listFirstCopies(rows).map((first, _, all) => [...new Set(all)].indexOf(first)),
);

/** Divides the weights by `computeNorm(weights)` if that exceeds `threshold`. */
const normalizeWeights = (computeNorm, threshold) => ({
  mapWeights: (weights) => {
    const norm = computeNorm(weights);
    return weights.map((weight) => (norm > threshold ? weight / norm : weight));
  },
});

/** `findSource(target, context)` returns the index of the weight that a target gets. */
const reorderWeights = (findSource) => ({
  mapWeights: (weights, context) =>
    weights.map((_, target) => weights[findSource(target, { ...context, count: weights.length })] ?? 0),
});

/** Keeps the `limit` targets with the lowest `getRank(weight, target)`. */
const limitTargets = (limit, getRank) => ({
  mapWeights: (weights) => {
    const order = [...weights.keys()].sort((a, b) => getRank(weights[a], a) - getRank(weights[b], b));
    return weights.map((weight, target) => (order.indexOf(target) < limit ? weight : 0));
  },
});

/** @type {Record<string, Record<string, import('./importer.js').Bugs>>} */
export const PLANTED_BUGS = {
  'deltas-read-as-positions': {
    always: { mapDelta: subtractBase },
    'in positions': { mapDelta: subtractBase, positionsOnly: true },
  },
  'base-added-again': {
    always: { mapDelta: addBase },
    'in positions': { mapDelta: addBase, positionsOnly: true },
  },
  'normalized-weights': {
    'above 1': normalizeWeights(computeSum, 1),
    always: normalizeWeights(computeSum, 0),
    'without a guard against 0': normalizeWeights(computeSum, -Infinity),
    'by magnitudes': normalizeWeights((weights) => computeSum(weights.map(Math.abs)), 1),
  },
  'clamped-weights': {
    'at both ends': mapEachWeight((weight) => Math.min(Math.max(weight, 0), 1)),
    'at 0': mapEachWeight((weight) => Math.max(weight, 0)),
    'at 1': mapEachWeight((weight) => Math.min(weight, 1)),
  },
  'target-order': {
    reversed: reorderWeights((target, { count }) => count - 1 - target),
    'rotated by 2': reorderWeights((target, { count }) => (target + 2) % count),
    'off by 1': reorderWeights((target) => target + 1),
    'off by 2': reorderWeights((target) => target - 2),
    'sorted by name': reorderWeights((target, { names }) => names.indexOf(names.toSorted()[target])),
    'sorted as text': reorderWeights((target, { count }) => [...Array(count).keys()].sort()[target]),
    'two swapped': { ...reorderWeights((target) => [1, 0][target] ?? target), positionsOnly: true },
    'in one primitive': reorderWeights((target, { primitive }) =>
      primitive && target > 1 ? 5 - target : target,
    ),
  },
  'vertex-remap': {
    'shifted by 1': { findDeltaRow: ({ vertex }) => vertex + 1 },
    'rotated by 5': { findDeltaRow: ({ vertex, base }) => (vertex + 5) % base.length },
    reversed: { findDeltaRow: ({ vertex, base }) => base.length - 1 - vertex },
    shuffled: { findDeltaRow: ({ vertex, base }) => (vertex * 7 + 3) % base.length, positionsOnly: true },
    'two swapped': { findDeltaRow: ({ vertex }) => [1, 0][vertex] ?? vertex },
    'differently in each target': {
      findDeltaRow: ({ vertex, target, base }) => (vertex * 3 + target) % base.length,
    },
    'by corner': { findDeltaRow: ({ corner, base }) => corner % base.length },
    'by welded index': {
      findDeltaRow: ({ vertex, base }) => listWeldedIndices(base)[vertex],
    },
    'welded regardless of deltas': { findDeltaRow: ({ vertex, base }) => listFirstCopies(base)[vertex] },
    'without sparse indices': { sparse: 'unindexed' },
    'from the first primitive': { sharesFirstDeltas: true },
  },
  'skinning-before-morphing': { always: { deltasAfter: ['skin'] } },
  'transform-before-morphing': {
    'without a skin': { deltasAfter: ['node'] },
    'with a skin too': { deltasAfter: ['node', 'skin'] },
  },
  'node-weights-ignored': {
    "for the mesh's": { selectDefaults: (node, mesh) => mesh.weights },
    'for zeros': { selectDefaults: (node, mesh) => (node.weights ? [] : mesh.weights) },
  },
  'default-weights-ignored': { always: { selectDefaults: (node) => node.weights } },
  'sparse-ignored': { always: { sparse: 'ignored' }, 'with the view': { sparse: 'zeros' } },
  'normals-not-morphed': { always: { ignoresNormalDeltas: true } },
  'target-limit': {
    'first 2': limitTargets(2, () => 0),
    'first 8': limitTargets(8, () => 0),
    'first 50': limitTargets(50, () => 0),
    'first 64 active': limitTargets(64, (weight) => (weight ? 0 : 1)),
    'largest 3': limitTargets(3, (weight) => -Math.abs(weight)),
    'largest 8': limitTargets(8, (weight) => -Math.abs(weight)),
    'last 16 active': limitTargets(16, (weight, target) => (weight ? -target : 1)),
  },
  'targets-ignored': { always: mapEachWeight(() => 0) },
  'percent-weights': { always: mapEachWeight((weight) => weight / 100) },
  'first-primitive-only': { always: reorderWeights((target, { primitive }) => (primitive ? -1 : target)) },
  'mesh-weights-preferred': { always: { selectDefaults: (node, mesh) => mesh.weights ?? node.weights } },
  'shared-instance-weights': {
    always: {
      selectDefaults: (node, mesh, nodes) =>
        nodes.findLast((other) => other.mesh === node.mesh).weights ?? mesh.weights,
    },
  },
  'skinned-node-transform': { always: { transformsSkinnedNode: true } },
  'omitted-attribute-as-base': {
    always: { omittedAsBase: ['POSITION', 'NORMAL'] },
    'in normals': { omittedAsBase: ['NORMAL'] },
  },
  'stride-ignored': { always: { ignoresStride: true } },
  'weight-channels-ignored': { always: { ignoresWeightChannels: true } },
  'step-as-linear': { always: { mapInterpolation: (mode) => mode.replace('STEP', 'LINEAR') } },
  'spline-as-linear': { always: { mapInterpolation: (mode) => mode.replace('CUBICSPLINE', 'LINEAR') } },
  'spline-tangents-unscaled': { always: { unscaledTangents: true } },
};

/** Bugs that the program does not simulate. */
export const UNKNOWN_BUGS = {
  'squared weights': mapEachWeight((weight) => weight * weight),
  'halved weights': mapEachWeight((weight) => weight / 2),
  'negated deltas': mapEachWeight((weight) => -weight),
  'small weights dropped': mapEachWeight((weight) => (weight < 0.3 ? 0 : weight * 0.9)),
};
