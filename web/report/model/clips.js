/** @import {PackedNode} from '../types.js' */
/** @import {Part} from './unpack.js' */
import { MathUtils, Matrix4, Quaternion, Vector3 } from 'three';

// morphlint has resampled CUBICSPLINE and STEP channels, so all tracks are linear.

/** @typedef {{part: Part, times: Float32Array, weights: Float32Array}} WeightTrack `weights` is target-major. */
/** @typedef {{node: number, path: 'translation' | 'rotation' | 'scale', times: Float32Array, values: Float32Array}} NodeTrack */
/** @typedef {{index: number, name: string, duration: number, tracks: WeightTrack[], moves: NodeTrack[]}} Clip */
/** @typedef {{name: string, duration: number, file?: Clip, reference?: Clip}} ClipPair */
/** @typedef {Matrix4[]} WorldMatrices World matrix by node index. */

/**
 * Returns the keyframes before and after `time`, and the interpolation fraction between them.
 * @param {Float32Array} times
 * @param {number} time
 */
function findKeyframes(times, time) {
  const key = Math.max(
    times.findLastIndex((start) => start <= time),
    0,
  );
  const next = Math.min(key + 1, times.length - 1);
  const interval = times[next] - times[key];
  return { key, next, fraction: interval > 0 ? Math.max(time - times[key], 0) / interval : 0 };
}

/**
 * Returns the weight of each target at `time`.
 * @param {WeightTrack} track
 * @param {number} time
 */
export function sampleWeights({ part, times, weights }, time) {
  const { key, next, fraction } = findKeyframes(times, time);
  return part.defaultWeights.map((_, target) =>
    MathUtils.lerp(weights[target * times.length + key], weights[target * times.length + next], fraction),
  );
}

/**
 * @param {NodeTrack} nodeTrack
 * @param {number} time
 */
function sampleNodeTrack({ path, times, values }, time) {
  const { key, next, fraction } = findKeyframes(times, time);
  const readRotation = (/** @type {number} */ index) => new Quaternion().fromArray(values, index * 4);
  const readVector = (/** @type {number} */ index) => new Vector3().fromArray(values, index * 3);
  return path === 'rotation'
    ? readRotation(key).slerp(readRotation(next), fraction).normalize().toArray()
    : readVector(key).lerp(readVector(next), fraction).toArray();
}

/**
 * Returns the world matrix of each node at `time`.
 * @param {PackedNode[]} nodes
 * @param {NodeTrack[]} nodeTracks Empty for the rest pose.
 * @returns {WorldMatrices}
 */
export function computeWorldMatrices(nodes, nodeTracks = [], time = 0) {
  const animatedNodes = new Map(nodes.map((node) => [node.index, { ...node }]));
  for (const nodeTrack of nodeTracks)
    Object.assign(animatedNodes.get(nodeTrack.node) ?? {}, {
      [nodeTrack.path]: sampleNodeTrack(nodeTrack, time),
    });
  /** @type {WorldMatrices} */
  const world = [];
  for (const { index, parent, matrix, translation, rotation, scale } of animatedNodes.values()) {
    world[index] = matrix
      ? new Matrix4().fromArray(matrix)
      : new Matrix4().compose(
          new Vector3().fromArray(translation),
          new Quaternion().fromArray(rotation),
          new Vector3().fromArray(scale),
        );
    if (parent !== undefined) world[index].premultiply(world[parent]);
  }
  return world;
}

/**
 * Pairs clips as the checker does: by name, then the remaining ones in order.
 * @param {Clip[]} fileClips
 * @param {Clip[]} referenceClips
 * @returns {ClipPair[]}
 */
export function pairClips(fileClips, referenceClips) {
  const unpaired = new Set(referenceClips);
  const takeClip = (/** @type {(clip: Clip) => boolean} */ predicate) => {
    const found = [...unpaired].find(predicate);
    if (found) unpaired.delete(found);
    return found;
  };
  const hasWeightTracks = (/** @type {Clip} */ clip) => clip.tracks.length > 0;
  const nameMatches = fileClips.map((file) => takeClip(({ name }) => name === file.name));
  const pairs = fileClips.map((file, index) => {
    const reference =
      nameMatches[index] ?? takeClip((clip) => hasWeightTracks(clip) === hasWeightTracks(file));
    return { name: file.name, duration: Math.max(file.duration, reference?.duration ?? 0), file, reference };
  });
  return [
    ...pairs,
    ...[...unpaired].map((reference) => ({ name: reference.name, duration: reference.duration, reference })),
  ];
}
