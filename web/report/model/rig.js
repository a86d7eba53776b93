/** @import {PoseSource, TargetPair, TargetWeight} from '../types.js' */
/** @import {ClipPair} from './clips.js' */
/** @import {TargetBinding, MorphChannel} from './channels.js' */
/** @import {Model, Part} from './unpack.js' */
import { pairClips, computeWorldMatrices, sampleWeights } from './clips.js';
import { createChannelLookup, createChannels } from './channels.js';

/** @typedef {Map<Part, number[]>} Pose Weights of the file's and the reference's parts. Absent parts are zero. */
/** @typedef {{clip: ClipPair, time: number}} ClipTime */

/** The morph weights and node transforms of a file and its reference. Dispatches `change` on updates. */
export class Rig extends EventTarget {
  /**
   * @param {Model} file
   * @param {Model | null} reference
   * @param {TargetPair[]} pairs
   */
  constructor(file, reference, pairs) {
    super();
    this.file = file;
    this.reference = reference;
    this.parts = [...file.parts, ...(reference?.parts ?? [])];
    this.channels = createChannels(file, reference, pairs);
    this.findChannel = createChannelLookup(this.channels, 'file');
    this.findReferenceChannel = createChannelLookup(this.channels, 'reference');
    this.clips = pairClips(file.clips, reference?.clips ?? []);
  }

  /**
   * Returns a pose with the given channel weights and all others at zero.
   * @param {[MorphChannel | undefined, number][]} channelWeights
   * @returns {Pose}
   */
  createPose(channelWeights) {
    const pose = new Map();
    for (const [channel, weight] of channelWeights)
      if (channel) assignWeight(pose, getBindings(channel), weight);
    return pose;
  }

  /**
   * Returns a pose with only `channel` active, at weight 1 or the nearest limit of its range.
   * @param {MorphChannel} channel
   */
  createChannelPose(channel) {
    return this.createPose([[channel, channel.max > 0 ? Math.min(channel.max, 1) : channel.min]]);
  }

  /** @returns {Pose} */
  createDefaultPose() {
    return new Map(this.parts.map((part) => [part, [...part.defaultWeights]]));
  }

  /**
   * Returns the pose of the expression `name`. A reference without it copies the file's weights.
   * @param {string} name
   */
  createNamedPose(name) {
    const pose = new Map();
    const [filePose, referencePose] = [this.file, this.reference].map((model) =>
      model?.poses.find((item) => item.name === name),
    );
    applyTargetWeights(pose, this.file, filePose?.weights);
    if (referencePose) applyTargetWeights(pose, this.reference, referencePose.weights);
    else this.#copyWeightsToReference(pose);
    return pose;
  }

  /**
   * Samples each model's own clip. A reference without one copies the file's weights.
   * @param {ClipTime} clipTime
   */
  sampleClipPose({ clip: { file, reference }, time }) {
    const pose = this.createDefaultPose();
    for (const track of [...(file?.tracks ?? []), ...(reference?.tracks ?? [])])
      pose.set(track.part, sampleWeights(track, time));
    if (!reference) this.#copyWeightsToReference(pose);
    return pose;
  }

  /**
   * Returns the pose that `poseSource` names, overridden by the weights that the checker measured.
   * @param {PoseSource} poseSource
   * @returns {{pose: Pose, clipTime?: ClipTime}}
   */
  resolvePose({
    clip: fileClipIndex,
    referenceClip: referenceClipIndex,
    time = 0,
    expression,
    weights,
    referenceWeights,
  }) {
    const clip = this.clips.find(({ file, reference }) =>
      referenceClipIndex === undefined
        ? file && file.index === fileClipIndex
        : reference?.index === referenceClipIndex,
    );
    const clipTime = clip && { clip, time };
    const pose = clipTime
      ? this.sampleClipPose(clipTime)
      : expression === undefined
        ? this.createDefaultPose()
        : this.createNamedPose(expression);
    applyTargetWeights(pose, this.file, weights);
    applyTargetWeights(pose, this.reference, referenceWeights);
    return { pose, clipTime };
  }

  /**
   * @param {MorphChannel} channel
   * @param {number} weight
   */
  setWeight(channel, weight) {
    for (const { part, target } of getBindings(channel)) part.weights[target] = weight;
    this.#dispatchChange();
  }

  /** @param {Pose} pose */
  applyPose(pose, scale = 1) {
    this.#setWeights(pose, scale);
    this.#dispatchChange();
  }

  /**
   * Sets the node transforms from a clip, or to the rest pose if `clipTime` is omitted.
   * @param {ClipTime} [clipTime]
   */
  applyClipTime(clipTime) {
    this.#setWorldMatrices(clipTime);
    this.#dispatchChange();
  }

  /**
   * Runs `action` in a temporary pose, then restores the weights and transforms. Dispatches no event.
   * @template T
   * @param {{pose: Pose, clipTime?: ClipTime}} state
   * @param {() => T} action
   */
  runInPose({ pose, clipTime }, action) {
    const weights = new Map(this.parts.map((part) => [part, part.weights]));
    const savedMatrices = [this.file.worldMatrices, this.reference?.worldMatrices];
    this.#setWeights(pose);
    this.#setWorldMatrices(clipTime);
    const result = action();
    this.#setWeights(weights);
    this.file.worldMatrices = savedMatrices[0];
    if (this.reference) this.reference.worldMatrices = savedMatrices[1];
    return result;
  }

  /** @param {Pose} pose */
  #setWeights(pose, scale = 1) {
    for (const part of this.parts)
      part.weights = part.defaultWeights.map((_, target) => (pose.get(part)?.[target] ?? 0) * scale);
  }

  /** @param {ClipTime} [clipTime] */
  #setWorldMatrices(clipTime) {
    for (const side of /** @type {const} */ (['file', 'reference'])) {
      const [model, nodeTracks] = [this[side], clipTime?.clip[side]?.moves];
      if (model)
        model.worldMatrices = nodeTracks?.length
          ? computeWorldMatrices(model.nodes, nodeTracks, clipTime?.time)
          : undefined;
    }
  }

  /** @param {Pose} pose */
  #copyWeightsToReference(pose) {
    for (const { file, reference } of this.channels) {
      const weights = file.map(({ part, target }) => pose.get(part)?.[target] ?? 0);
      if (file.length > 0) assignWeight(pose, reference, weights.find(Boolean) ?? 0);
    }
  }

  #dispatchChange() {
    this.dispatchEvent(new Event('change'));
  }
}

/** @param {MorphChannel} channel */
const getBindings = (channel) => [...channel.file, ...channel.reference];

/**
 * Returns the first nonzero weight of `bindings`, or 0.
 * @param {TargetBinding[]} bindings
 */
export const getBoundWeight = (bindings) =>
  bindings.map(({ part, target }) => part.weights[target]).find(Boolean) ?? 0;

/**
 * @param {Pose} pose
 * @param {TargetBinding[]} bindings
 * @param {number} weight
 */
function assignWeight(pose, bindings, weight) {
  for (const { part, target } of bindings) {
    const weights = pose.get(part) ?? part.defaultWeights.map(() => 0);
    weights[target] = weight;
    pose.set(part, weights);
  }
}

/**
 * Sets only the listed targets, not same-named targets of other meshes.
 * @param {Pose} pose
 * @param {Model | null} model
 * @param {TargetWeight[]} targetWeights
 */
function applyTargetWeights(pose, model, targetWeights = []) {
  for (const { mesh, target, weight } of targetWeights) {
    const parts =
      model?.parts.filter(({ geometry }) => geometry.index === mesh && geometry.targets[target]) ?? [];
    assignWeight(
      pose,
      parts.map((part) => ({ part, target })),
      weight,
    );
  }
}
