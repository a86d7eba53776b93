// What the helpers for each engine share. Matrices are 16 numbers, column by column.

/** @import { CorrectiveRule } from './correctives.d.ts' */
/** @typedef {{ min: number[], max: number[] }} Box */
/** @typedef {{ names: string[], get(target: number): number, set(target: number, weight: number): void }} Weights */

const AXES = [0, 1, 2];

/** @type {Map<string, (weight: number, driver: number) => number>} */
const ACTIVATIONS = new Map([
  ['product', (weight, driver) => weight * driver],
  ['minimum', (weight, driver) => Math.min(weight, driver)],
]);

/**
 * Returns `extras.morphBounds`, or undefined if it is missing, malformed or of an unknown version.
 * @param {any} extras
 * @returns {Box | undefined}
 */
export function readMorphBounds(extras) {
  const { version, min, max } = extras?.morphBounds ?? {};
  const isCorner = (/** @type {unknown} */ corner) =>
    Array.isArray(corner) && corner.length === AXES.length && corner.every(Number.isFinite);
  return version === 1 && isCorner(min) && isCorner(max) ? { min, max } : undefined;
}

/**
 * Bounds `box` under all `matrices`. A skinned vertex is a convex blend of these transforms, so it is inside.
 * @param {Box} box
 * @param {ArrayLike<number>[]} matrices
 * @returns {Box}
 */
export function transformBox(box, matrices) {
  if (matrices.length === 0) return box;
  const computeCorner = (/** @type {(a: number, b: number) => number} */ pick) =>
    AXES.map((row) =>
      matrices
        .map((matrix) =>
          AXES.reduce(
            (sum, column) => {
              const factor = matrix[4 * column + row];
              return sum + pick(factor * box.min[column], factor * box.max[column]);
            },
            matrix[12 + row],
          ),
        )
        .reduce((a, b) => pick(a, b)),
    );
  return { min: computeCorner(Math.min), max: computeCorner(Math.max) };
}

/**
 * Orders each step after the steps that set its drivers. Throws on a cycle.
 * @template {{ target: number, drivers: number[] }} Step
 * @param {Step[]} steps
 */
function sortTopologically(steps) {
  const [ordered, pending] = [/** @type {Step[]} */ ([]), [...steps]];
  while (pending.length > 0) {
    const readyIndex = pending.findIndex(
      ({ drivers }) => !pending.some(({ target }) => drivers.includes(target)),
    );
    if (readyIndex < 0) throw new Error('morphlint: a corrective depends on itself');
    ordered.push(...pending.splice(readyIndex, 1));
  }
  return ordered;
}

/**
 * Returns a function that sets the correctives of each mesh that has all the targets of their rule.
 * @param {Weights[]} meshes
 * @param {readonly CorrectiveRule[]} rules
 */
export function createCorrectiveUpdater(meshes, rules) {
  const unused = new Set(rules);
  const steps = meshes.flatMap((weights) => {
    const findTarget = (/** @type {string | number} */ key) => {
      const indexByName = weights.names.indexOf(String(key));
      return indexByName < 0 && /^\d+$/.test(String(key)) && Number(key) < weights.names.length
        ? Number(key)
        : indexByName;
    };
    const meshSteps = rules.flatMap((rule) => {
      const activate = ACTIVATIONS.get(rule.activation ?? 'product');
      if (!activate)
        throw new Error(`morphlint: the activation \`${rule.activation}\` is not product or minimum`);
      const [target, ...drivers] = [rule.target, ...rule.drivers].map(findTarget);
      if (target < 0 || drivers.includes(-1)) return [];
      unused.delete(rule);
      return [{ weights, target, drivers, activate }];
    });
    return sortTopologically(meshSteps);
  });
  const [unusedRule] = unused;
  if (unusedRule) throw new Error(`morphlint: no mesh has \`${unusedRule.target}\` and all its drivers`);

  return () => {
    for (const { weights, target, drivers, activate } of steps) {
      let weight = 1;
      for (const driver of drivers) weight = activate(weight, weights.get(driver));
      weights.set(target, weight);
    }
  };
}
