// index.d.ts documents the exports. Requests to the module are JSON: the options, with the names of files in place
// of their bytes.

import { MorphlintError, loadCore, sendRequest, toUint8Array } from './loader.js';

export { MorphlintError };

/** @import { Bytes, CheckOptions, Companions, FixOptions, FixReport, OtherAsset, Report } from './index.d.ts' */

/** @param {Parameters<typeof loadCore>[0]} [source] */
export async function load(source) {
  await loadCore(source);
}

/**
 * Returns a file name that fits the content. An ASCII FBX file starts with a comment or its header record.
 * @param {Uint8Array} bytes
 */
function getDefaultName(bytes) {
  const start = String.fromCharCode(...bytes.subarray(0, 64));
  if (start.startsWith('glTF')) return 'asset.glb';
  return /^(\xEF\xBB\xBF)?\s*(Kaydara FBX|;|FBXHeaderExtension)/.test(start) ? 'asset.fbx' : 'asset.gltf';
}

/**
 * Adds an asset and its buffers to `inputFiles` under `directory`, and returns the asset's path.
 * @param {Map<string, Uint8Array>} inputFiles
 * @param {string} directory
 * @param {Bytes} bytes
 * @param {Companions} companions
 */
function addAsset(inputFiles, directory, bytes, { name, files = {} }) {
  const view = toUint8Array(bytes);
  const path = directory + (name?.replace(/^.*[/\\]/, '') || getDefaultName(view));
  for (const [other, content] of Object.entries(files))
    inputFiles.set(directory + other, toUint8Array(content));
  inputFiles.set(path, view);
  return path;
}

const FLAGS = [
  'deep',
  'engine',
  'require',
  'tolerance',
  'failOn',
  'select',
  'ignore',
  'unsafe',
  'includeInfo',
  'sparse',
  'dropEmpty',
  'writeBounds',
];

/**
 * @param {Bytes} bytes
 * @param {FixOptions} options
 * @param {'check' | 'fix'} job
 */
async function runJob(bytes, { name, files, reference, contract, with: parts = [], ...flags }, job) {
  const unknown = Object.keys(flags).find((flag) => !FLAGS.includes(flag));
  if (unknown) throw new TypeError(`morphlint has no option \`${unknown}\``);
  /** @type {Map<string, Uint8Array>} */
  const inputFiles = new Map();
  /** @type {Record<string, unknown> & { name: string }} */
  const request = { ...flags, job, name: addAsset(inputFiles, '', bytes, { name, files }) };
  /**
   * @param {string} directory
   * @param {OtherAsset} other
   */
  const addOtherAsset = (directory, other) => {
    const asset = typeof other === 'object' && 'bytes' in other ? other : { bytes: other };
    return addAsset(inputFiles, directory, asset.bytes, asset);
  };
  if (reference !== undefined) request.reference = addOtherAsset('(reference)/', reference);
  request.with = parts.map((part, index) => addOtherAsset(`(with ${index})/`, part));
  if (contract !== undefined) {
    inputFiles.set((request.contract = '(contract).morph.toml'), new TextEncoder().encode(contract));
  }

  const core = await loadCore();
  try {
    for (const [path, content] of inputFiles) {
      const address = core.ccall('addFile', 'number', ['string', 'number'], [path, content.length]) >>> 0;
      if (address === 0) throw new MorphlintError('there is not enough memory');
      core.HEAPU8.set(content, address);
    }
    const { written = [], ...response } = sendRequest(core, request);
    if (job === 'check') return response;

    /** @param {string} path */
    const readOutputFile = (path) => {
      const [data, size] = ['getFileData', 'getFileSize'].map(
        (getter) => core.ccall(getter, 'number', ['string'], [path]) >>> 0,
      );
      return /** @type {const} */ ([path, core.HEAPU8.slice(data, data + size)]);
    };
    const { [request.name]: repaired, ...buffers } = Object.fromEntries(written.map(readOutputFile));
    return { ...response, bytes: repaired ?? toUint8Array(bytes), files: buffers };
  } finally {
    core.ccall('releaseFiles');
  }
}

/**
 * @param {Bytes} bytes
 * @param {CheckOptions} [options]
 * @returns {Promise<Report>}
 */
export async function check(bytes, options = {}) {
  return runJob(bytes, options, 'check');
}

/**
 * @param {Bytes} bytes
 * @param {FixOptions} [options]
 * @returns {Promise<FixReport>}
 */
export async function fix(bytes, options = {}) {
  return runJob(bytes, options, 'fix');
}
