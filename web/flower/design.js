// The editable state of a flower, and its compound edits.
import { settings } from './settings.js';

/** @import {Palette, Recipe, Shape} from './settings.js' */
/**
 * @typedef {object} Design
 * @property {Recipe} recipe
 * @property {number} palette Index of the palette for new whorls.
 * @property {number} [unnested] The first layer that needs nesting.
 */

/** @returns {Design} */
export function createEmptyDesign() {
  const core = { shape: settings.coreShapes[0], size: 0.16, colors: [...settings.palettes[0].core] };
  return { recipe: { resolution: 2, shade: 0.4, whorls: [], core }, palette: 0 };
}

/**
 * Interpolates from the palette's outer colors at layer 0 to its inner colors at layer 3.
 * @param {Palette} palette
 * @param {number} layer
 */
function interpolateColors({ outer, inner }, layer) {
  const fraction = Math.min(layer / 3, 1);
  return outer.map((color, stop) =>
    color.replace(/\w\w/g, (digits, offset) => {
      const mixed =
        parseInt(digits, 16) * (1 - fraction) +
        parseInt(inner[stop].slice(offset, offset + 2), 16) * fraction;
      return Math.round(mixed).toString(16).padStart(2, '0');
    }),
  );
}

/**
 * Marks `layer` and all layers inside it as needing nesting.
 * @param {Design} design
 * @param {number} layer
 */
export function invalidateNesting(design, layer) {
  design.unnested = Math.min(layer, design.unnested ?? layer);
}

/**
 * Appends a whorl that is smaller and more cupped than the last, and rotated by half a petal.
 * @param {Design} design
 * @param {Shape} shape
 */
export function addWhorl(design, shape) {
  const { whorls } = design.recipe;
  const last = whorls.at(-1);
  const transform = last && {
    scale: Math.max(Math.round(last.scale * 85) / 100, settings.ranges.scale.min),
    turn: Math.round(last.turn + 180 / shape.petals) % 360,
    cup: Math.min(Math.round(last.cup * 100 + 16) / 100, settings.ranges.cup.max),
  };
  const colors = interpolateColors(settings.palettes[design.palette], whorls.length);
  invalidateNesting(design, whorls.length);
  whorls.push({ shape, scale: 1, turn: 0, cup: 0, lift: 0, colors, ...transform });
}

/**
 * @param {Design} design
 * @param {number} layer
 */
export function removeWhorl(design, layer) {
  design.recipe.whorls.splice(layer, 1);
  invalidateNesting(design, layer);
}

/**
 * Swaps the shape and colors of whorls `layer` and `layer + 1`, and resets their lift.
 * @param {Design} design
 * @param {number} layer
 */
export function swapWithInner(design, layer) {
  const [outer, inner] = design.recipe.whorls.slice(layer);
  design.recipe.whorls.splice(
    layer,
    2,
    { ...outer, shape: inner.shape, colors: inner.colors, lift: 0 },
    { ...inner, shape: outer.shape, colors: outer.colors, lift: 0 },
  );
  invalidateNesting(design, layer);
}

/**
 * @param {Design} design
 * @param {number} index
 */
export function applyPalette(design, index) {
  const palette = settings.palettes[index];
  design.palette = index;
  design.recipe.core.colors = [...palette.core];
  for (const [layer, whorl] of design.recipe.whorls.entries())
    whorl.colors = interpolateColors(palette, layer);
}
