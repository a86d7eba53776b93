// Builds the tests' asset: a square sheet, 200 mm wide and facing +Z, with a round bump for each target.

const CELLS = 32;
const WIDTH = 0.2;
const BUMP_RADIUS = 0.05;
const BUMP_HEIGHT = 0.025;

const createGridPoints = (cells) =>
  Array.from({ length: (cells + 1) ** 2 }, (_, index) => [
    ((index % (cells + 1)) / cells - 0.5) * WIDTH,
    (Math.floor(index / (cells + 1)) / cells - 0.5) * WIDTH,
    0,
  ]);
const points = createGridPoints(CELLS);

const createGridIndices = (cells) =>
  Array.from({ length: cells ** 2 }, (_, cell) => {
    const low = cell + Math.floor(cell / cells);
    const high = low + cells + 1;
    return [low, low + 1, high + 1, low, high + 1, high];
  }).flat();

/** Creates a target with analytic normal deltas. Its steepest slope is atan(π/4), or 38°. */
export function createBump(name, centerX, centerY) {
  const rows = points.map(([x, y]) => {
    const distance = Math.hypot(x - centerX, y - centerY);
    if (distance >= BUMP_RADIUS) return { position: [0, 0, 0], normal: [0, 0, 0] };
    const phase = (Math.PI * distance) / BUMP_RADIUS;
    const slope = Math.atan(((BUMP_HEIGHT * Math.PI) / (2 * BUMP_RADIUS)) * Math.sin(phase));
    const outward = distance > 0 ? Math.sin(slope) / distance : 0;
    return {
      position: [0, 0, (BUMP_HEIGHT * (1 + Math.cos(phase))) / 2],
      normal: [(x - centerX) * outward, (y - centerY) * outward, Math.cos(slope) - 1],
    };
  });
  return { name, positions: rows.map((row) => row.position), normals: rows.map((row) => row.normal) };
}

export const clearNormalDeltas = (target) => ({
  ...target,
  normals: target.positions.map(() => [0, 0, 0]),
});

export const addBasePositions = (target) => ({
  ...target,
  positions: target.positions.map((delta, vertex) =>
    delta.map((value, axis) => value + points[vertex][axis]),
  ),
});

/** Creates a target with position deltas `computeDelta(point)` and zero normal deltas. */
export const createTarget = (name, computeDelta, cells = CELLS) =>
  clearNormalDeltas({ name, positions: createGridPoints(cells).map(computeDelta) });

/** Returns functions that append an accessor to a parsed .gltf file. */
function createAccessorWriters(file) {
  const addAccessor = (array, description) => {
    const { byteLength } = array;
    const uri = `data:application/octet-stream;base64,${Buffer.from(array.buffer).toString('base64')}`;
    const buffer = file.buffers.push({ byteLength, uri }) - 1;
    const bufferView = file.bufferViews.push({ buffer, byteLength }) - 1;
    return file.accessors.push({ bufferView, ...description }) - 1;
  };
  const addFloats = (rows) => {
    const computeExtreme = (select) =>
      rows[0].map((_, axis) => Math.fround(select(...rows.map((row) => row[axis]))));
    return addAccessor(new Float32Array(rows.flat()), {
      componentType: 5126,
      type: ['SCALAR', 'VEC2', 'VEC3', 'VEC4'][rows[0].length - 1],
      count: rows.length,
      min: computeExtreme(Math.min),
      max: computeExtreme(Math.max),
    });
  };
  return { addAccessor, addFloats };
}

/** Returns the .gltf text after applying `change(file, writers)`. */
export function editGltf(text, change) {
  const file = JSON.parse(text);
  change(file, createAccessorWriters(file));
  return JSON.stringify(file);
}

/** Returns .gltf text with one node per mesh. `transform` maps each grid point; `color` gives its COLOR_0. */
export function buildSheets(meshes) {
  const empty = { asset: { version: '2.0' }, buffers: [], bufferViews: [], accessors: [] };
  return editGltf(JSON.stringify(empty), (file, { addAccessor, addFloats }) => {
    file.scenes = [{ nodes: [...meshes.keys()] }];
    file.nodes = meshes.map((_, mesh) => ({ mesh }));
    file.meshes = meshes.map(({ name, targets, transform = (point) => point, color, cells = CELLS }) => {
      const [grid, indices] = [createGridPoints(cells), createGridIndices(cells)];
      const primitive = {
        attributes: {
          POSITION: addFloats(grid.map(transform)),
          NORMAL: addFloats(grid.map(() => [0, 0, 1])),
          TEXCOORD_0: addFloats(grid.map(([x, y]) => [x, y])),
          ...(color && { COLOR_0: addFloats(grid.map(color)) }),
        },
        indices: addAccessor(new Uint32Array(indices), {
          componentType: 5125,
          type: 'SCALAR',
          count: indices.length,
        }),
      };
      if (targets.length === 0) return { name, primitives: [primitive] };
      primitive.targets = targets.map(({ positions, normals }) => ({
        POSITION: addFloats(positions),
        NORMAL: addFloats(normals),
      }));
      const targetNames = targets.map((target) => target.name);
      return { name, primitives: [primitive], extras: targetNames.some(Boolean) ? { targetNames } : {} };
    });
  });
}

/** Adds a clip of one channel, with a key every `seconds`. Each key is a list of numbers. */
export const addClip = (
  text,
  { name, node = 0, path = 'weights', keys, interpolation = 'LINEAR', seconds = 1 },
) =>
  editGltf(text, (file, { addFloats }) => {
    const input = addFloats(keys.map((_, key) => [key * seconds]));
    const output = addFloats(path === 'weights' ? keys.flat().map((weight) => [weight]) : keys);
    (file.animations ??= []).push({
      name,
      samplers: [{ input, output, interpolation }],
      channels: [{ sampler: 0, target: { node, path } }],
    });
  });

/** Returns .gltf text with one mesh and a clip that raises the first weight from 0 to 1 in 2 seconds. */
export function buildSheet(
  targets,
  { meshName = 'Sheet', clipName = 'Rise', interpolation = 'LINEAR' } = {},
) {
  const keys = [0, 1].map((weight) => targets.map((_, target) => (target === 0 ? weight : 0)));
  return addClip(buildSheets([{ name: meshName, targets }]), {
    name: clipName,
    keys,
    interpolation,
    seconds: 2,
  });
}

/** Binds the lower half of the first sheet to node 1, and the upper half to its child, node 2. */
export const addSkin = (text) =>
  editGltf(text, (file, { addAccessor, addFloats }) => {
    const joints = new Uint16Array(points.flatMap(([, y]) => [y > 0 ? 1 : 0, 0, 0, 0]));
    Object.assign(file.meshes[0].primitives[0].attributes, {
      JOINTS_0: addAccessor(joints, { componentType: 5123, type: 'VEC4', count: points.length }),
      WEIGHTS_0: addFloats(points.map(() => [1, 0, 0, 0])),
    });
    file.nodes = [{ mesh: 0, skin: 0 }, { children: [2] }, {}];
    file.scenes = [{ nodes: [0, 1] }];
    file.skins = [{ joints: [1, 2] }];
  });

/** One pixel of #20c040. */
export const GREEN_PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVQI12NQOOAAAAIkASG34Xq7AAAAAElFTkSuQmCC',
  'base64',
);

/** Adds a base color texture to the first sheet. */
export const addTexture = (text, bytes, texture = { source: 0 }) =>
  editGltf(text, (file) => {
    file.meshes[0].primitives[0].material = 0;
    file.images = [{ uri: `data:application/octet-stream;base64,${bytes.toString('base64')}` }];
    file.textures = [texture];
    file.materials = [{ pbrMetallicRoughness: { baseColorTexture: { index: 0 } } }];
  });

/** Converts to VRM 1.0 with a green texture and an expression on the second target. */
export const convertToGreenVrm = (text, weight = 0.75) =>
  editGltf(addTexture(text, GREEN_PNG), (file) => {
    const happy = { morphTargetBinds: [{ node: 0, index: 1, weight }] };
    file.extensionsUsed = ['VRMC_vrm'];
    file.extensions = { VRMC_vrm: { specVersion: '1.0', expressions: { preset: { happy } } } };
  });

export const validTargets = [
  createBump('hill', -0.05, 0.05),
  createBump('knoll', 0.05, -0.05),
  createBump('mound', 0.05, 0.05),
];
export const faultyTargets = [
  validTargets[0],
  clearNormalDeltas(validTargets[1]),
  addBasePositions(validTargets[2]),
];
