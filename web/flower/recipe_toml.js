import { settings } from './settings.js';

/** @param {object} values */
const formatKeyValues = (values) =>
  Object.entries(values)
    .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`)
    .join('');

/**
 * Serializes a recipe when the generator is unavailable. JSON numbers, strings and arrays are valid TOML.
 * @param {import('./settings.js').Recipe} recipe
 */
export function formatRecipeToml({ whorls, core, ...globalValues }) {
  return [
    formatKeyValues({ version: settings.version, ...globalValues }),
    ...whorls.map(({ shape, ...rest }) => `[[whorl]]\n${formatKeyValues({ ...shape, ...rest })}`),
    `[core]\n${formatKeyValues(core)}`,
  ].join('\n');
}
