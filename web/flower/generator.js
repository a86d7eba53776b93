// Client of the C++ generator, which runs as WebAssembly in a worker. See src/studio/requests.cpp.
import { getElement, settings } from './settings.js';

/** @import {Recipe, Shape} from './settings.js' */

/** @param {string} script */
function startGenerator(script) {
  const worker = new Worker(URL.createObjectURL(new Blob([script], { type: 'text/javascript' })));

  /**
   * @param {object} request
   * @returns {Promise<any>}
   */
  function sendRequest(request) {
    const { port1, port2 } = new MessageChannel();
    worker.postMessage(request, [port2]);
    return new Promise((resolve, reject) => {
      port1.onmessage = ({ data }) => {
        port1.close();
        if (data.error) reject(new Error([data.error, data.help].filter(Boolean).join('; ')));
        else resolve(data);
      };
    });
  }

  return {
    /** @type {(count: number) => Promise<{shapes: Shape[]}>} */
    candidates: (count) => sendRequest({ action: 'candidates', ...settings.draw, count }),
    /** @type {(shape: Shape) => Promise<{glb: ArrayBuffer}>} */
    sample: (shape) => sendRequest({ action: 'sample', shape }),
    /** @type {(text: string, name: string) => Promise<{recipe: Recipe}>} */
    open: (text, name) => sendRequest({ action: 'open', text, name }),
    /** @type {(recipe: Recipe) => Promise<{text: string}>} */
    write: (recipe) => sendRequest({ action: 'write', recipe }),
    /** @type {(recipe: Recipe, firstLayer: number) => Promise<{recipe: Recipe}>} */
    nest: (recipe, firstLayer) => sendRequest({ action: 'nest', recipe, firstLayer }),
    /** @type {(recipe: Recipe) => Promise<{glb: ArrayBuffer, cutting: number[]}>} */
    build: (recipe) => sendRequest({ action: 'build', recipe }),
  };
}

/** @typedef {ReturnType<typeof startGenerator>} Generator */

const script = getElement('generator').textContent;
/** Undefined if morphlint was built without Emscripten. */
export const generator = script ? startGenerator(script) : undefined;
