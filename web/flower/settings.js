/** @typedef {{seed: number, petals: number, rings: number}} Shape */
/** @typedef {{shape: Shape, scale: number, turn: number, cup: number, lift: number, colors: string[]}} Whorl */
/** @typedef {{shape: string, size: number, colors: string[]}} Core */
/** @typedef {{resolution: number, shade: number, whorls: Whorl[], core: Core}} Recipe */
/** @typedef {{name: string, outer: string[], inner: string[], core: string[]}} Palette */
/**
 * @typedef {object} Settings The JSON that morphlint embeds in the page.
 * @property {number} version
 * @property {number} maxWhorls
 * @property {string[]} coreShapes
 * @property {Record<string, {min: number, max: number}>} ranges
 * @property {Palette[]} palettes
 * @property {{seed: number, petals?: number, rings?: number}} draw Parameters for sampling random candidates.
 * @property {{shape: Shape, sample: string}[]} candidates Initial candidates, each with a .glb data URL.
 */

/** @param {string} id */
export const getElement = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const getInput = (id) => /** @type {HTMLInputElement} */ (getElement(id));

/** @type {Settings} */
export const settings = JSON.parse(getElement('settings').textContent);

/** @param {Shape} shape */
export const getShapeKey = ({ seed, petals, rings }) => `${seed}/${petals}/${rings}`;
