// Valid assets that an engine may not support. `pose` holds the expected weights.
import { SCALE_TARGET, createTargets } from './assets.js';

const [P, N, T, C, UV, UV1] = ['POSITION', 'NORMAL', 'TANGENT', 'COLOR_0', 'TEXCOORD_0', 'TEXCOORD_1'];
const twoTargets = { targets: createTargets([P], [P]), pose: [0.5, 1] };
const withZeros = createTargets([P, N], [P, N]);
withZeros[0][N] = withZeros[0][N].map(() => [0, 0, 0]);

const ATTRIBUTE_SETS = {
  positions: twoTargets,
  'positions and normals': { targets: createTargets([P, N], [P, N]), pose: [1, 0.5] },
  'positions, normals and tangents': { targets: createTargets([P, N, T]), pose: [1] },
  'positions and colours': { targets: createTargets([P, C]), pose: [1] },
  'positions and UVs': { targets: createTargets([P, UV]), pose: [1] },
  'positions and second UVs': { targets: createTargets([P, UV1]), pose: [1] },
  'only normals': { targets: createTargets([N]), pose: [1] },
  'only tangents': { targets: createTargets([T]), pose: [1] },
  'only colours': { targets: createTargets([C]), pose: [1] },
  'only UVs': { targets: createTargets([UV]), pose: [1] },
  'normals absent from the first target': { targets: createTargets([P], [P, N], [P, N]), pose: [1, 0, 1] },
  'normals absent from the last target': { targets: createTargets([P, N], [P]), pose: [1, 1] },
  'positions absent from the first target': { targets: createTargets([N], [P, N]), pose: [0.5, 1] },
  'positions absent from the last target': { targets: createTargets([P, N], [N]), pose: [1, 0.5] },
  'colours absent from one target': { targets: createTargets([P, C], [P]), pose: [1, 1] },
  'zeros that take no space, as `fix` adds them': { targets: withZeros, pose: [1, 1] },
};
const ALSO_SKINNED = ['positions', 'only normals', 'positions absent from the last target'];

/** Exceeds MAX_ARRAY_TEXTURE_LAYERS on the GPUs that the test runs on. */
const EXCESS_TARGET_COUNT = 2049;

export const SCENARIOS = {
  ...ATTRIBUTE_SETS,
  ...Object.fromEntries(
    ALSO_SKINNED.map((name) => [`${name}, skinned`, { ...ATTRIBUTE_SETS[name], skinned: true }]),
  ),
  'weights on the node': { ...twoTargets, onNode: true },
  'names on the primitive': { ...twoTargets, namesOnPrimitive: true },
  'a clip': { ...twoTargets, clip: {} },
  "a pointer to a node's weights": { ...twoTargets, clip: { pointer: '/nodes/0/weights' } },
  "a pointer to a mesh's weights": { ...twoTargets, clip: { pointer: '/meshes/0/weights' } },
  'a pointer to one weight': {
    ...twoTargets,
    pose: [0, 1],
    clip: { pointer: '/nodes/0/weights/1', values: [1] },
  },
  'a pointer to a material': {
    ...twoTargets,
    pose: [0, 0],
    clip: { pointer: '/materials/0/pbrMetallicRoughness/baseColorFactor', values: [1, 1, 1, 1], width: 4 },
  },
  ...Object.fromEntries(
    ['sparse', 'KHR_mesh_quantization', 'EXT_meshopt_compression', 'KHR_meshopt_compression', 'draco'].map(
      (storage) => [`stored as ${storage}`, { ...twoTargets, storage }],
    ),
  ),
  'more targets than layers, the last twenty on': {
    targets: createTargets(...Array(EXCESS_TARGET_COUNT).fill([P])),
    pose: Array.from({ length: EXCESS_TARGET_COUNT }, (_, target) =>
      target >= EXCESS_TARGET_COUNT - 20 ? 0.1 : 0,
    ),
  },
};

const cullingTargets = [...createTargets([P], [P], [P]), SCALE_TARGET];

/** The last target of each is used by `probeCulling`. */
export const CULLING_SCENARIOS = {
  'at rest': { targets: cullingTargets, pose: [0, 0, 0, 0] },
  'with default weights': { targets: cullingTargets, pose: [1, 1, 0, 0] },
  quantised: { targets: cullingTargets, pose: [0, 0, 0, 0], storage: 'KHR_mesh_quantization' },
  skinned: { targets: cullingTargets, pose: [0, 0, 0, 0], skinned: true },
  'skinned, with default weights': { targets: cullingTargets, pose: [1, 1, 0, 0], skinned: true },
  'skinned, with weights on the node': {
    targets: cullingTargets,
    pose: [1, 0, 1, 0],
    skinned: true,
    onNode: true,
  },
};

const translating = { targets: Array(3).fill({ POSITION: Array(4).fill([10, 0, 0]) }), pose: [0, 0, 0] };
const ROTATION_90_Z = [0, 0, Math.SQRT1_2, Math.SQRT1_2];

/** With all weights at 1, the square is at `position`, far outside the engines' culling volumes. */
export const OUT_OF_BOUNDS_SCENARIOS = {
  plain: { ...translating, position: [30, 0] },
  skinned: {
    ...translating,
    skinned: true,
    joint: { rotation: ROTATION_90_Z, scale: [2, 2, 2] },
    position: [0, 60],
  },
  instanced: { ...translating, instance: [0, 40, 0], position: [30, 40] },
};
