// Runs the default kit with an independent importer, with each bug planted in turn, and with the adapters.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { validateBytes } from 'gltf-validator';
import { poseCase } from './importer.js';
import { PLANTED_BUGS, UNKNOWN_BUGS } from './planted_bugs.js';

const root = fileURLToPath(new URL('../../..', import.meta.url));
const directory = mkdtempSync(join(tmpdir(), 'morphlint-conformance-'));
after(() => rmSync(directory, { recursive: true }));
execFileSync(process.env.MORPHLINT, ['conformance', 'init', directory]);
const { cases } = JSON.parse(readFileSync(join(directory, 'cases.json'), 'utf8'));

/** Returns the report, with the exit `status`, the `causeIds` and the `failedIds`. */
function checkResults() {
  const { status, stdout } = spawnSync(process.env.MORPHLINT, [
    'conformance',
    'check',
    directory,
    '--format=json',
  ]);
  const report = JSON.parse(stdout);
  const failedIds = report.cases.filter(({ passed }) => !passed).map(({ id }) => id);
  return { ...report, status, failedIds, causeIds: report.causes.map(({ id }) => id).sort() };
}

/** `convertResult(result, id)` may change each result before it is written. */
function runImporter(bugs, convertResult = (result) => result) {
  for (const entry of cases) {
    const result = convertResult(poseCase(join(directory, entry.asset), entry, bugs), entry.id);
    writeFileSync(join(directory, 'results', `${entry.id}.json`), JSON.stringify(result));
  }
  return checkResults();
}

const convertVectors = (convert) => (result) => ({
  positions: result.positions.map(convert).reverse(),
  normals: result.normals.map(convert).reverse(),
});
/** Left-handed centimetres with Z up, printed with 5 digits. */
const convertToCentimetres = convertVectors(([x, y, z]) =>
  [x, z, y].map((value) => +(100 * value).toPrecision(5)),
);
const getFirstVariant = (cause) => Object.values(PLANTED_BUGS[cause])[0];

test('the assets are valid glTF', async () => {
  for (const asset of new Set(cases.map((entry) => entry.asset))) {
    const { issues } = await validateBytes(new Uint8Array(readFileSync(join(directory, asset))));
    assert.deepEqual(
      issues.messages.filter(({ severity }) => severity === 0),
      [],
      asset,
    );
  }
});

test('a correct importer passes, in any consistent units and axes', () => {
  const { status, causeIds } = runImporter({});
  assert.deepEqual({ status, causeIds }, { status: 0, causeIds: [] });
  const converted = runImporter({}, convertToCentimetres);
  assert.deepEqual(converted.failedIds, []);
  assert.deepEqual(converted.convention, { scale: 100, axes: ['x', 'z', 'y'], up: 'z', handedness: 'left' });
});

test('inconsistent units and a slightly wrong scale fail', () => {
  const mixed = runImporter({}, (result, id) => (id === 'neutral' ? convertToCentimetres(result) : result));
  assert.deepEqual([mixed.failedIds, mixed.causeIds], [['neutral'], []]);
  const scaled = runImporter(
    {},
    convertVectors((vector) => vector.map((value) => value * 1.01)),
  );
  assert.deepEqual([scaled.failedIds.length, scaled.causeIds], [cases.length, []]);
});

for (const [cause, variants] of Object.entries(PLANTED_BUGS)) {
  test(`each variant of ${cause} gets exactly that cause`, () => {
    for (const [index, [name, bugs]] of Object.entries(variants).entries()) {
      // In centimetres, percentages give the same positions as unconverted deltas.
      const converts = index % 2 === 0 && cause !== 'percent-weights';
      const report = runImporter(bugs, converts ? convertToCentimetres : undefined);
      assert.deepEqual([report.status, report.causeIds], [1, [cause]], name);
    }
  });
}

test('a wrong formula for only the normals gets its cause', () => {
  for (const cause of ['deltas-read-as-positions', 'base-added-again']) {
    const report = runImporter({}, (result, id) => {
      const entry = cases.find((other) => other.id === id);
      const { normals } = poseCase(join(directory, entry.asset), entry, getFirstVariant(cause));
      return { ...result, normals };
    });
    assert.deepEqual(report.causeIds, [cause]);
  }
});

test('results with 3 decimals pass, and get their cause', () => {
  const roundResult = convertVectors((vector) => vector.map((value) => +value.toFixed(3)));
  assert.deepEqual(runImporter({}, roundResult).failedIds, []);
  assert.deepEqual(runImporter(getFirstVariant('vertex-remap'), roundResult).causeIds, ['vertex-remap']);
});

test('deltas in the axes of glTF on a converted base get their cause', () => {
  const report = runImporter(
    { mapDelta: ([x, y, z]) => [-x, y, z] },
    convertVectors(([x, y, z]) => [-x, y, z]),
  );
  assert.deepEqual(report.causeIds, ['deltas-not-converted']);
});

test('two simultaneous bugs get both causes', () => {
  for (const causes of [
    ['clamped-weights', 'sparse-ignored'],
    ['normals-not-morphed', 'target-limit'],
    ['skinning-before-morphing', 'vertex-remap'],
    ['base-added-again', 'target-order'],
    ['target-order', 'vertex-remap'],
  ]) {
    assert.deepEqual(runImporter(Object.assign({}, ...causes.map(getFirstVariant))).causeIds, causes);
  }
});

test('an unknown bug fails without a cause', () => {
  for (const [name, bugs] of Object.entries(UNKNOWN_BUGS)) {
    const { status, causeIds } = runImporter(bugs);
    assert.deepEqual({ status, causeIds }, { status: 1, causeIds: [] }, name);
  }
});

test('the adapters get the results that docs/conformance.md states', () => {
  const adapters = join(directory, 'adapters');
  cpSync(join(root, 'integrations/conformance'), adapters, { recursive: true });
  rmSync(join(adapters, 'node_modules'), { recursive: true, force: true });
  symlinkSync(join(root, 'web/node_modules'), join(adapters, 'node_modules'));
  const runAdapter = (name) => {
    execFileSync(process.execPath, [join(adapters, name), directory]);
    const { failedIds, causeIds, convention } = checkResults();
    return { failedIds, causeIds, axes: convention.axes };
  };
  assert.deepEqual(runAdapter('three.js'), {
    failedIds: ['omitted-position', 'omitted-normal'],
    causeIds: ['omitted-attribute-as-base'],
    axes: ['x', 'y', 'z'],
  });
  assert.deepEqual(runAdapter('babylon.js'), { failedIds: [], causeIds: [], axes: ['-x', 'y', 'z'] });
});
