import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import validator from 'gltf-validator';
import { directory, runMorphlint } from './cli.js';

const SEED_COUNT = Number(process.env.SEEDS ?? 50);

/** Generates a file, and returns the Khronos validator's errors and warnings for it. */
async function generateAndValidate(...flags) {
  runMorphlint('flower', ...flags, '-o', 'flower.glb', '--force');
  const report = await validator.validateBytes(readFileSync(join(directory, 'flower.glb')));
  return report.issues.messages.filter(({ severity }) => severity <= 1);
}

test(`${SEED_COUNT} seeds pass the Khronos validator and morphlint`, async () => {
  for (let seed = 1; seed <= SEED_COUNT; seed++) {
    assert.deepEqual(await generateAndValidate('--seed', seed), [], `seed ${seed}`);
    const { files } = JSON.parse(runMorphlint('check', 'flower.glb', '--format', 'json'));
    const findings = files[0].diagnostics.filter(({ severity }) => severity !== 'info');
    assert.deepEqual(findings, [], `seed ${seed}`);
  }
});

test('the cage is valid glTF', async () => {
  assert.deepEqual(await generateAndValidate('--cage'), []);
});

test('a faulty flower is still valid glTF', async () => {
  for (const fault of ['absolute-positions', 'vertex-remap', 'target-order', 'missing-normal-deltas']) {
    assert.deepEqual(await generateAndValidate('--resolution', 1, '--fault', fault), [], fault);
  }
});
