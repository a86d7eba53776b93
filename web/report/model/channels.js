/** @import {TargetPair, TargetId} from '../types.js' */
/** @import {Model, Part} from './unpack.js' */

/** @typedef {{part: Part, target: number}} TargetBinding */

/**
 * The targets that one slider drives. Same-named targets of different meshes share a channel.
 * @typedef {object} MorphChannel
 * @property {string} name
 * @property {string} referenceName Empty if the reference target is missing or unnamed.
 * @property {number} min
 * @property {number} max
 * @property {TargetBinding[]} file
 * @property {TargetBinding[]} reference
 */

/** @param {TargetId} id */
const getTargetKey = ({ mesh, target }) => `${mesh}/${target}`;

/**
 * Lists the targets of all meshes. Same-named targets of different meshes get the same `nameKey`.
 * @param {Model | null} model
 * @param {string} side Prefix that keeps unnamed targets distinct from those of the other model.
 */
function listTargets(model, side) {
  const parts = model?.parts.filter((part) => part.weights.length > 0) ?? [];
  const geometries = [...new Set(parts.map((part) => part.geometry))];
  return geometries.flatMap((geometry) => {
    /** @type {Map<string, number>} */
    const nameCounts = new Map();
    const instances = parts.filter((part) => part.geometry === geometry);
    const meshPrefix = geometries.length > 1 ? `${geometry.name || `mesh ${geometry.index}`}: ` : '';
    return geometry.targets.map(({ name, min, max }, target) => {
      nameCounts.set(name, (nameCounts.get(name) ?? 0) + 1);
      const id = getTargetKey({ mesh: geometry.index, target });
      return {
        id,
        name,
        nameKey: name ? `${nameCounts.get(name)}:${name}` : `${side} ${id}`,
        bindings: instances.map((part) => ({ part, target })),
        slider: { name: name || `${meshPrefix}target ${target}`, min, max },
      };
    });
  });
}

/**
 * Creates the channels of a file and its reference, in file order. Targets are grouped by the checker's `pairs`;
 * unpaired targets are grouped by name.
 * @param {Model} file
 * @param {Model | null} reference
 * @param {TargetPair[]} pairs
 * @returns {MorphChannel[]}
 */
export function createChannels(file, reference, pairs) {
  const fileEntries = listTargets(file, 'file');
  const referenceEntries = listTargets(reference, 'reference');
  const referenceNameKeys = new Map(referenceEntries.map(({ id, nameKey }) => [id, nameKey]));
  /** @type {Map<string, string>} File target id to the `nameKey` of its first paired reference target. */
  const pairedKeys = new Map();
  /** @type {Map<string, string>} Further pairs of one file target, which occur when meshes were merged. */
  const mergedKeys = new Map();
  for (const pair of pairs) {
    const nameKey = referenceNameKeys.get(getTargetKey(pair.reference));
    if (nameKey === undefined) continue;
    const first = pairedKeys.get(getTargetKey(pair.file));
    if (first === undefined) pairedKeys.set(getTargetKey(pair.file), nameKey);
    else mergedKeys.set(nameKey, first);
  }
  const paired = new Set(pairedKeys.values());
  const pairedKeysByName = new Map(
    fileEntries
      .filter(({ id }) => pairedKeys.has(id))
      .map(({ id, nameKey }) => [nameKey, pairedKeys.get(id)]),
  );

  /** @type {Map<string, MorphChannel>} */
  const channels = new Map();
  const ensureChannel = (
    /** @type {string} */ key,
    /** @type {(typeof fileEntries)[number]} */ { slider },
  ) => {
    const channel = channels.get(key) ?? { ...slider, referenceName: '', file: [], reference: [] };
    channels.set(key, channel);
    return channel;
  };
  for (const entry of fileEntries) {
    const key = pairedKeys.get(entry.id) ?? pairedKeysByName.get(entry.nameKey) ?? entry.nameKey;
    ensureChannel(key, entry).file.push(...entry.bindings);
  }
  for (const entry of referenceEntries) {
    const channel = ensureChannel(
      paired.has(entry.nameKey) ? entry.nameKey : (mergedKeys.get(entry.nameKey) ?? entry.nameKey),
      entry,
    );
    channel.reference.push(...entry.bindings);
    channel.referenceName ||= entry.name;
  }
  return [...channels.values()];
}

/**
 * Returns a function that finds the channel of a target in the model named by `side`.
 * @param {MorphChannel[]} channels
 * @param {'file' | 'reference'} side
 * @returns {(id: TargetId) => MorphChannel | undefined}
 */
export function createChannelLookup(channels, side) {
  const byTarget = new Map(
    channels.flatMap((channel) =>
      channel[side].map(({ part, target }) => [getTargetKey({ mesh: part.geometry.index, target }), channel]),
    ),
  );
  return (id) => byTarget.get(getTargetKey(id));
}
