// A glTF importer that shares no code with the program. Each member of `bugs` plants one bug.
import { readFileSync } from 'node:fs';

/** @typedef {number[]} Vector */
/** @typedef {Vector[]} Matrix The images of the three axes, then the translation. */

/**
 * @typedef {object} Bugs
 * @property {(weights: number[], context: { primitive: number, names: string[] }) => number[]} [mapWeights]
 * @property {(context: { vertex: number, corner: number, target: number, base: Vector[] }) => number} [findDeltaRow]
 * @property {(delta: Vector, base: Vector) => Vector} [mapDelta]
 * @property {(node: object, mesh: object, nodes: object[]) => number[] | undefined} [selectDefaults]
 * @property {(interpolation: string) => string} [mapInterpolation]
 * @property {'ignored' | 'zeros' | 'unindexed'} [sparse]
 * @property {('skin' | 'node')[]} [deltasAfter]
 * @property {string[]} [omittedAsBase] Attributes.
 * @property {boolean} [positionsOnly] Whether the normals are correct despite the bugs.
 * @property {boolean} [ignoresNormalDeltas]
 * @property {boolean} [ignoresStride]
 * @property {boolean} [ignoresWeightChannels]
 * @property {boolean} [unscaledTangents]
 * @property {boolean} [sharesFirstDeltas]
 * @property {boolean} [transformsSkinnedNode]
 */

const WIDTHS = { SCALAR: 1, VEC3: 3, VEC4: 4, MAT4: 16 };
const COMPONENTS = { 5123: ['readUInt16LE', 2], 5125: ['readUInt32LE', 4], 5126: ['readFloatLE', 4] };
const ZERO = [0, 0, 0];
const AXES = [0, 1, 2].map((axis) => ZERO.with(axis, 1));

/** @type {(vectors: Vector[], factors: number[]) => Vector} */
export const combineVectors = (vectors, factors) =>
  vectors[0].map((_, axis) => factors.reduce((sum, factor, index) => sum + factor * vectors[index][axis], 0));
const transformPoint = (matrix, point) => combineVectors(matrix, [...point, 1]);
const multiplyMatrices = (a, b) =>
  b.map((column, index) => combineVectors(a, [...column, index === 3 ? 1 : 0]));
const computeCross = (a, b) => [1, 2, 0].map((i) => a[i] * b[(i + 1) % 3] - a[(i + 1) % 3] * b[i]);
const unpackMatrix = (values) => [0, 4, 8, 12].map((start) => values.slice(start, start + 3));

/** @returns {Matrix} */
function computeLocalMatrix({ matrix, translation = ZERO, rotation = [0, 0, 0, 1], scale = [1, 1, 1] }) {
  if (matrix) return unpackMatrix(matrix);
  const [x, y, z, w] = rotation.map((value) => value / Math.hypot(...rotation));
  const columns = AXES.map((axis, index) => {
    const cross = computeCross([x, y, z], axis);
    const factors = [1, 2 * w, 2].map((factor) => factor * scale[index]);
    return combineVectors([axis, cross, computeCross([x, y, z], cross)], factors);
  });
  return [...columns, translation];
}

/** @type {(path: string, bugs: Bugs) => { json: object, readAccessor: (index: number) => Vector[] }} */
function loadGlb(path, bugs) {
  const bytes = readFileSync(path);
  const jsonEnd = 20 + bytes.readUInt32LE(12);
  const json = JSON.parse(bytes.toString('utf8', 20, jsonEnd));
  const readRows = ({ bufferView, byteOffset = 0, componentType }, count, width) => {
    const [method, size] = COMPONENTS[componentType];
    const view = json.bufferViews[bufferView];
    const stride = (!bugs.ignoresStride && view.byteStride) || size * width;
    const start = jsonEnd + 8 + (view.byteOffset ?? 0) + byteOffset;
    const rows = [];
    for (let row = 0; row < count; row++) {
      rows.push([]);
      for (let column = 0; column < width; column++)
        rows[row].push(bytes[method](start + row * stride + column * size));
    }
    return rows;
  };
  const readAccessor = (index) => {
    const accessor = json.accessors[index];
    const { count, sparse, componentType } = accessor;
    const isZero = accessor.bufferView === undefined || (sparse && bugs.sparse === 'zeros');
    const rows = isZero ? Array(count).fill(ZERO) : readRows(accessor, count, WIDTHS[accessor.type]);
    if (!sparse || bugs.sparse === 'ignored' || bugs.sparse === 'zeros') return rows;
    const values = readRows({ ...sparse.values, componentType }, sparse.count, 3);
    for (const [entry, [row]] of readRows(sparse.indices, sparse.count, 1).entries())
      rows[bugs.sparse === 'unindexed' ? entry : row] = values[entry];
    return rows;
  };
  return { json, readAccessor };
}

/** `time` must lie between two keys. */
function sampleChannel({ readAccessor }, { input, output, interpolation }, time, bugs) {
  const times = readAccessor(input).flat();
  const values = readAccessor(output).flat();
  const elementCount = interpolation === 'CUBICSPLINE' ? 3 : 1;
  const width = values.length / times.length / elementCount;
  const key = times.findLastIndex((start) => start <= time);
  const getElement = (offset) => {
    const start = (key * elementCount + (elementCount - 1) / 2 + offset) * width;
    return values.slice(start, start + width);
  };
  const interval = times[key + 1] - times[key];
  const t = (time - times[key]) / interval;
  const mode = bugs.mapInterpolation?.(interpolation) ?? interpolation;
  if (mode === 'STEP') return getElement(0);
  if (mode === 'LINEAR') return combineVectors([0, elementCount].map(getElement), [1 - t, t]);
  const scale = bugs.unscaledTangents ? 1 : interval;
  const blend = t * t * (3 - 2 * t);
  const factors = [1 - blend, scale * t * (1 - t) ** 2, scale * t * t * (t - 1), blend];
  return combineVectors([0, 1, 2, 3].map(getElement), factors);
}

/** Returns a function that gives the base value and the displacement of a corner. */
function createMorpher({ readAccessor }, mesh, primitive, attribute, weights, bugs) {
  const base = readAccessor(mesh.primitives[primitive].attributes[attribute]);
  const positions = readAccessor(mesh.primitives[primitive].attributes.POSITION);
  const { targets } = mesh.primitives[bugs.sharesFirstDeltas ? 0 : primitive];
  const fallback = bugs.omittedAsBase?.includes(attribute) && targets.some((target) => attribute in target);
  const applied = bugs.mapWeights?.(weights, { primitive, names: mesh.extras.targetNames }) ?? weights;
  const activeTargets = targets.flatMap((accessors, target) => {
    if (applied[target] === 0 || !(attribute in accessors || fallback)) return [];
    return [{ target, rows: attribute in accessors ? readAccessor(accessors[attribute]) : base }];
  });
  return (vertex, corner) => {
    const displacement = [0, 0, 0];
    for (const { target, rows } of activeTargets) {
      const stored = rows[bugs.findDeltaRow?.({ vertex, corner, target, base: positions }) ?? vertex] ?? ZERO;
      const delta = bugs.mapDelta?.(stored, base[vertex]) ?? stored;
      for (let axis = 0; axis < 3; axis++) displacement[axis] += applied[target] * delta[axis];
    }
    return [base[vertex], displacement];
  };
}

/**
 * Returns the position and normal of every triangle corner. The normals are not normalised.
 * @type {(path: string, testCase: object, bugs?: Bugs) => { positions: Vector[], normals: Vector[] }}
 */
export function poseCase(path, { weights, animation, time }, bugs = {}) {
  const file = loadGlb(path, bugs);
  const { nodes, meshes, skins, animations } = file.json;
  for (const { sampler, target } of animations?.[animation]?.channels ?? []) {
    if (target.path === 'weights' && bugs.ignoresWeightChannels) continue;
    const value = sampleChannel(file, animations[animation].samplers[sampler], time, bugs);
    nodes[target.node][target.path === 'weights' ? 'animatedWeights' : target.path] = value;
  }
  const computeWorldMatrix = (index) => {
    const parent = nodes.findIndex((node) => node.children?.includes(index));
    const local = computeLocalMatrix(nodes[index]);
    return parent < 0 ? local : multiplyMatrices(computeWorldMatrix(parent), local);
  };
  const normalBugs = bugs.ignoresNormalDeltas ? { mapDelta: () => ZERO } : bugs.positionsOnly ? {} : bugs;

  const result = { positions: [], normals: [] };
  for (const [index, node] of nodes.entries()) {
    const mesh = meshes[node.mesh];
    if (!mesh) continue;
    const defaults = bugs.selectDefaults
      ? bugs.selectDefaults(node, mesh, nodes)
      : (node.weights ?? mesh.weights);
    const given = weights ?? node.animatedWeights ?? defaults ?? [];
    const world = computeWorldMatrix(index);
    const skin = skins?.[node.skin];
    const palette = skin?.joints.map((joint, slot) =>
      multiplyMatrices(
        computeWorldMatrix(joint),
        unpackMatrix(file.readAccessor(skin.inverseBindMatrices)[slot]),
      ),
    );
    for (const [primitive, { attributes, indices, targets }] of mesh.primitives.entries()) {
      const padded = targets.map((_, target) => given[target] ?? 0);
      const morphPosition = createMorpher(file, mesh, primitive, 'POSITION', padded, bugs);
      const morphNormal = createMorpher(file, mesh, primitive, 'NORMAL', padded, normalBugs);
      const [joints, jointWeights] = skin
        ? [attributes.JOINTS_0, attributes.WEIGHTS_0].map(file.readAccessor)
        : [];
      for (const [corner, [vertex]] of file.readAccessor(indices).entries()) {
        const blendColumn = (column) =>
          combineVectors(
            joints[vertex].map((joint) => palette[joint][column]),
            jointWeights[vertex],
          );
        let matrix = skin ? [0, 1, 2, 3].map(blendColumn) : world;
        if (skin && bugs.transformsSkinnedNode) matrix = multiplyMatrices(world, matrix);
        const [base, displacement] = morphPosition(vertex, corner);
        const isLate = bugs.deltasAfter?.includes(skin ? 'skin' : 'node');
        const offset = isLate ? displacement : combineVectors(matrix, displacement);
        result.positions.push(combineVectors([transformPoint(matrix, base), offset], [1, 1]));
        result.normals.push(combineVectors(matrix, combineVectors(morphNormal(vertex, corner), [1, 1])));
      }
    }
  }
  return result;
}
