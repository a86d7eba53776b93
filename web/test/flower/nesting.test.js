// PICKS=1001-1200 selects the seed range used for the figures in docs/flowers.md.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { hasWhorlIntersection } from './intersections.js';
import { directory, runMorphlint, readPageSettings } from './cli.js';

const [FIRST_SEED, LAST_SEED] = (process.env.PICKS ?? '3-5').split('-').map(Number);
const POSES = [
  ['bloom', 0],
  ['bloom', 1],
  ['bud', 0.5],
];
const MEASURED_POSES = [...POSES, ['bloom', 0.5], ['bud', 0.2], ['bud', 0.85], ['bud', 1], ['wilt', 1]];

/** Writes a recipe of a seed's first three candidates, with the studio's transforms before nesting. */
function writeThreeWhorlRecipe(seed) {
  runMorphlint('flower', '--candidates', 3, '--seed', seed, '-o', 'three.html', '--force');
  let rotation = 0;
  const whorls = readPageSettings('three.html').candidates.map(({ shape }, layer) => {
    if (layer > 0) rotation = Math.round(rotation + 180 / shape.petals);
    const keys = Object.entries({
      ...shape,
      turn: rotation,
      scale: [1, 0.85, 0.72][layer],
      cup: 0.16 * layer,
    });
    return `[[whorl]]\n${keys.map(([key, value]) => `${key} = ${value}\n`).join('')}`;
  });
  writeFileSync(join(directory, 'three.toml'), `version = 1\n${whorls.join('')}`);
}

function buildGlb(...flags) {
  runMorphlint('flower', '--recipe', 'three.toml', ...flags, '-o', 'three.glb', '--force');
  return readFileSync(join(directory, 'three.glb'));
}

test('nesting removes intersections between whorls of different shapes', (context) => {
  const results = (process.env.PICKS ? MEASURED_POSES : POSES).map((pose) => ({
    pose,
    stacked: [],
    nested: [],
  }));
  for (let seed = FIRST_SEED; seed <= LAST_SEED; seed++) {
    writeThreeWhorlRecipe(seed);
    const [stackedGlb, nestedGlb] = [buildGlb(), buildGlb('--nest')];
    for (const { pose, stacked, nested } of results) {
      if (hasWhorlIntersection(stackedGlb, ...pose)) stacked.push(seed);
      if (hasWhorlIntersection(nestedGlb, ...pose)) nested.push(seed);
    }
  }
  for (const { pose, stacked, nested } of results) {
    context.diagnostic(
      `${pose.join(' at ')}: ${stacked.length} cut as stacked, ${nested.length} once nested`,
    );
  }
  for (const { pose, stacked, nested } of results.slice(0, POSES.length)) {
    assert.notDeepEqual(stacked, [], `${pose}`);
    assert.ok(nested.length <= (LAST_SEED - FIRST_SEED) / 50, `${pose}: seeds ${nested}`);
  }
});
