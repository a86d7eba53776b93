// Loads the WebAssembly module, and sends requests to it. Both index.js and the worker of morphlint.html depend on it.

// @ts-ignore The build writes it.
import createCore from './core.mjs';

/** @import { Bytes } from './index.d.ts' */
/**
 * @typedef {object} Core
 * @property {Function} ccall
 * @property {Uint8Array} HEAPU8
 * @property {any} FS Emscripten's file system.
 * @property {(done: number, total: number, unit: string) => void} [onProgress]
 */

export class MorphlintError extends Error {
  /**
   * @param {string} message
   * @param {string} [help]
   */
  constructor(message, help = '') {
    super(message);
    this.name = 'MorphlintError';
    this.help = help;
  }
}

/** @type {WebAssembly.Module | undefined} */
let compiledModule;
/** @type {Promise<Core> | undefined} */
let corePromise;

/** @param {URL | string | Bytes | WebAssembly.Module} source */
async function compileModule(source) {
  if (source instanceof WebAssembly.Module) return source;
  if (typeof source !== 'string' && !(source instanceof URL))
    return WebAssembly.compile(toUint8Array(source).slice());
  // Not an import, which a bundler would try to follow.
  const fs = globalThis.process?.getBuiltinModule?.('node:fs');
  if (fs && String(source).startsWith('file:')) return WebAssembly.compile(fs.readFileSync(new URL(source)));
  const response = await fetch(source);
  if (!response.ok) throw new MorphlintError(`cannot load ${source}: status ${response.status}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

/**
 * @param {Parameters<typeof compileModule>[0]} [source]
 * @returns {Promise<Core>}
 */
async function instantiateCore(source) {
  const module = (compiledModule = await compileModule(
    source ?? compiledModule ?? new URL('./core.wasm', import.meta.url),
  ));
  return new Promise((resolve, reject) => {
    /**
     * @param {WebAssembly.Imports} imports
     * @param {(instance: WebAssembly.Instance) => void} receive
     */
    const instantiateWasm = (imports, receive) =>
      WebAssembly.instantiate(module, imports).then(receive, reject);
    createCore({ instantiateWasm }).then(resolve, reject);
  });
}

/**
 * Returns the cached instance. Creates one on the first call, after a failure, or if `source` is given.
 * @param {Parameters<typeof compileModule>[0]} [source]
 */
export function loadCore(source) {
  if (source || !corePromise) {
    corePromise = instantiateCore(source);
    corePromise.catch(() => (corePromise = undefined));
  }
  return corePromise;
}

/** @param {Bytes} bytes */
export function toUint8Array(bytes) {
  if (ArrayBuffer.isView(bytes)) return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  if (typeof bytes?.byteLength === 'number') return new Uint8Array(bytes);
  throw new TypeError('morphlint takes the bytes of a file, as a Uint8Array or an ArrayBuffer');
}

/**
 * Returns the module's response to `request`. Throws MorphlintError if the response is an error.
 * @param {Core} core
 * @param {Record<string, unknown>} request
 */
export function sendRequest(core, request) {
  try {
    const response = JSON.parse(core.ccall('runRequest', 'string', ['string'], [JSON.stringify(request)]));
    if (response.error) throw new MorphlintError(response.error, response.help);
    return response;
  } catch (error) {
    if (!(error instanceof MorphlintError)) corePromise = undefined; // after a trap, its memory cannot be trusted
    throw error;
  }
}
