/** @import {Bounds, PackedArray, PackedDeltas, PackedMesh, PackedModel, Primitive} from '../types.js' */
/** @import {Clip, WorldMatrices} from './clips.js' */
/** @import {SkinBinding} from './skin.js' */
import { MeshoptDecoder } from 'three/addons/libs/meshopt_decoder.module.js';

/** @typedef {{vertices: Uint32Array, values: Float32Array}} Deltas */
/** @typedef {{name: string, min: number, max: number, positions: Deltas, normals: Deltas}} Target */

/**
 * A decoded mesh in the rest pose. Missing attributes are empty arrays.
 * @typedef {object} MeshGeometry
 * @property {number} index
 * @property {string} name
 * @property {Float32Array} positions
 * @property {Float32Array} normals
 * @property {Float32Array} colors
 * @property {boolean} hasBlackVertexColors Whether `colors` was dropped because it would hide the textures.
 * @property {Float32Array} uvs
 * @property {Uint32Array} welds By vertex, the first vertex with the same position.
 * @property {Uint32Array} triangles
 * @property {Primitive[]} primitives
 * @property {Target[]} targets
 * @property {{neutral: Bounds, range: Bounds} | null} bounds
 * @property {SkinBinding | null} skin
 */

/**
 * A mesh instance with its current weights.
 * @typedef {{geometry: MeshGeometry, node: number | null, matrix: number[], defaultWeights: number[], weights: number[]}} Part
 */

/**
 * A decoded asset. `worldMatrices` is set only while a clip animates its nodes.
 * @typedef {Omit<PackedModel, 'meshes' | 'parts' | 'clips'> & {parts: Part[], clips: Clip[], worldMatrices?: WorldMatrices}} Model
 */

/** Vertex colors with a mean below this count as black. */
const BLACK_THRESHOLD = 0.02;

/** Must resolve before any `unpack` function is called. */
export const decoderReady = MeshoptDecoder.ready;

/** @param {string} data */
export function decodeBase64(data) {
  const text = atob(data);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/**
 * @param {PackedArray} packed
 * @param {'ATTRIBUTES' | 'INDICES' | 'TRIANGLES'} codec
 */
function decodeBuffer({ count, width, data }, codec) {
  const decoded = new Uint8Array(count * width * 4);
  if (count === 0) return decoded.buffer;
  MeshoptDecoder.decodeGltfBuffer(decoded, count, width * 4, decodeBase64(data), codec);
  return decoded.buffer;
}

/** @param {PackedArray} packed */
const unpackFloats = (packed) => new Float32Array(decodeBuffer(packed, 'ATTRIBUTES'));

/** @param {PackedArray} packed */
export const unpackIndices = (packed) => new Uint32Array(decodeBuffer(packed, 'INDICES'));

/** @param {PackedDeltas} deltas */
const unpackDeltas = ({ vertices, values }) => ({
  vertices: unpackIndices(vertices),
  values: unpackFloats(values),
});

/**
 * Black vertex colors on a textured mesh are usually a mask for a custom shader.
 * @param {Float32Array} colors
 * @param {Primitive[]} primitives
 */
const isBlackColorMask = (colors, primitives) =>
  primitives.every(({ texture }) => texture) &&
  colors.reduce((sum, value) => sum + value, 0) < BLACK_THRESHOLD * colors.length;

/**
 * @param {PackedMesh} mesh
 * @returns {MeshGeometry}
 */
function unpackMesh(mesh) {
  const colors = unpackFloats(mesh.colors);
  const hasBlackVertexColors = isBlackColorMask(colors, mesh.primitives);
  return {
    ...mesh,
    positions: unpackFloats(mesh.positions),
    normals: unpackFloats(mesh.normals),
    colors: hasBlackVertexColors ? new Float32Array() : colors,
    hasBlackVertexColors,
    uvs: unpackFloats(mesh.uvs),
    welds: unpackIndices(mesh.welds),
    triangles: new Uint32Array(decodeBuffer(mesh.triangles, 'TRIANGLES')),
    skin: mesh.skin && {
      nodes: mesh.skin.nodes,
      inverseBinds: unpackFloats(mesh.skin.inverseBinds),
      ends: unpackIndices(mesh.skin.ends),
      joints: unpackIndices(mesh.skin.joints),
      weights: unpackFloats(mesh.skin.weights),
    },
    targets: mesh.targets.map((target) => ({
      ...target,
      positions: unpackDeltas(target.positions),
      normals: unpackDeltas(target.normals),
    })),
  };
}

/**
 * Decodes the meshes and clips of a model. All weights start at zero.
 * @param {PackedModel} model
 * @returns {Model}
 */
export function unpackModel(model) {
  const geometries = model.meshes.map(unpackMesh);
  const parts = model.parts.map(({ mesh, node, matrix, weights }) => ({
    geometry: geometries[mesh],
    node,
    matrix,
    defaultWeights: weights,
    weights: weights.map(() => 0),
  }));
  const clips = model.clips.map((clip) => ({
    ...clip,
    tracks: clip.tracks.map(({ part, times, weights }) => ({
      part: parts[part],
      times: unpackFloats(times),
      weights: unpackFloats(weights),
    })),
    moves: clip.moves.map((nodeTrack) => ({
      ...nodeTrack,
      times: unpackFloats(nodeTrack.times),
      values: unpackFloats(nodeTrack.values),
    })),
  }));
  return { ...model, parts, clips };
}
