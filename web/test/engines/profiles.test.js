// Renders small assets in each engine, and compares the result with morphlint's engine profile.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { buildSync } from 'esbuild';
import { launchBrowser } from '../browser.js';
import { buildMorphedGltf, getTargetNames, buildBakedGltf, createTargets } from './assets.js';
import { CULLING_SCENARIOS, OUT_OF_BOUNDS_SCENARIOS, SCENARIOS } from './scenarios.js';

const PACKAGES = { three: 'three', babylon: '@babylonjs/core', playcanvas: 'playcanvas' };
/** Out of 255. Half-float deltas shade slightly differently. */
const SHADE_TOLERANCE = 4;
/** Offset of a view's edge from the culling volume. The square is 2 units wide. */
const CULLING_MARGIN = 0.01;
/** An engine may hang on a file that it cannot load. */
const TEST_OPTIONS = { timeout: 120_000 };

const webDirectory = fileURLToPath(new URL('../..', import.meta.url));
const directory = mkdtempSync(join(tmpdir(), 'morphlint-engines-'));
const browser = await launchBrowser();
after(async () => {
  await browser.close();
  rmSync(directory, { recursive: true });
});

function runMorphlint(command, text, engine) {
  writeFileSync(join(directory, 'asset.gltf'), text);
  const args = [command, 'asset.gltf', '--engine', engine, '--format', 'json'];
  return JSON.parse(spawnSync(process.env.MORPHLINT, args, { cwd: directory, maxBuffer: 1e8 }).stdout);
}

function writeBounds(text) {
  writeFileSync(join(directory, 'asset.gltf'), text);
  spawnSync(process.env.MORPHLINT, ['fix', 'asset.gltf', '--in-place', '--write-bounds'], { cwd: directory });
  return readFileSync(join(directory, 'asset.gltf'), 'utf8');
}

/** Opens a page with `engine` loaded. Requests are served from web/ or aborted. */
async function openEnginePage(engine) {
  const page = await browser.newPage();
  const entryPoints = [join(webDirectory, `test/engines/hosts/${engine}.js`)];
  const [script] = buildSync({
    entryPoints,
    bundle: true,
    format: 'esm',
    write: false,
    external: ['node:*'],
  }).outputFiles;
  await page.route('**/*', (route) => {
    const { host, pathname } = new URL(route.request().url());
    if (host !== 'localhost') return route.abort();
    if (pathname === '/engine.js')
      return route.fulfill({ contentType: 'text/javascript', body: script.text });
    const body = '<!doctype html><meta charset="utf-8"><script type="module" src="engine.js"></script>';
    return route.fulfill(
      pathname === '/' ? { contentType: 'text/html', body } : { path: join(webDirectory, pathname) },
    );
  });
  await page.goto('http://localhost/');
  return page;
}

/** Classifies a scenario as `throws`, `differs` (from the baked image or the target names) or `plays`. */
async function classifyPlayback(page, scenario) {
  const renderAsset = (text) => page.evaluate((args) => globalThis.renderAsset(args), text);
  const expected = await renderAsset(buildBakedGltf(scenario));
  assert.ok(
    expected.pixels?.some((value) => value > 0),
    `the baked asset is not drawn: ${expected.exception}`,
  );
  const { exception, pixels, names } = await renderAsset(buildMorphedGltf(scenario));
  if (exception) {
    await page.reload();
    return { outcome: 'throws', detail: exception };
  }
  const mismatchCount = pixels.filter(
    (value, index) => Math.abs(value - expected.pixels[index]) > SHADE_TOLERANCE,
  ).length;
  const namesMatch = !names || isDeepStrictEqual(names, getTargetNames(scenario));
  return {
    outcome: mismatchCount === 0 && namesMatch ? 'plays' : 'differs',
    detail: `${mismatchCount} values off, named: ${namesMatch}`,
  };
}

/** Returns views whose edge is just inside or just outside each of the volume's four sides. */
function computeCullingProbes({ box, sphere }) {
  return [0, 1].flatMap((axis) =>
    [-1, 1].flatMap((side) => {
      const limit = sphere ? sphere.center[axis] + side * sphere.radius : box[side < 0 ? 'min' : 'max'][axis];
      return [true, false].map((inside) => {
        return { axis, side, inside, position: limit + side * (inside ? -CULLING_MARGIN : CULLING_MARGIN) };
      });
    }),
  );
}

const ENGINES_WITH_HELPERS = ['three', 'babylon'];
const EXPECTED_SEVERITIES = { throws: ['error'], differs: ['error', 'warning'], plays: ['none'] };

for (const [engine, packageName] of Object.entries(PACKAGES)) {
  describe(engine, () => {
    let page;
    before(async () => {
      page = await openEnginePage(engine);
    });
    after(() => page.close());

    test('the installed version matches the profile', () => {
      const { version } = JSON.parse(
        readFileSync(join(webDirectory, 'node_modules', packageName, 'package.json')),
      );
      const profile = runMorphlint('inspect', buildMorphedGltf(SCENARIOS.positions), engine).engine;
      assert.ok(version.startsWith(`${profile.version}.`), version);
    });

    for (const [name, scenario] of Object.entries(SCENARIOS)) {
      test(name, TEST_OPTIONS, async (context) => {
        const { outcome, detail } = await classifyPlayback(page, scenario);
        if (outcome !== 'plays') context.diagnostic(`${outcome}: ${detail}`);
        const { diagnostics } = runMorphlint('check', buildMorphedGltf(scenario), engine).files[0];
        const severities = diagnostics
          .filter(({ rule }) => rule === 'engine-limit')
          .map(({ severity }) => severity);
        const worstSeverity =
          ['error', 'warning'].find((severity) => severities.includes(severity)) ?? 'none';
        assert.ok(
          EXPECTED_SEVERITIES[outcome].includes(worstSeverity),
          `outcome: ${outcome} (${detail}); reported severity: ${worstSeverity}`,
        );
      });
    }

    for (const [name, scenario] of Object.entries(CULLING_SCENARIOS)) {
      test(`culling matches the profile: ${name}`, TEST_OPTIONS, async () => {
        const text = buildMorphedGltf(scenario);
        const edges = computeCullingProbes(runMorphlint('inspect', text, engine).meshes[0].culling[0]);
        const probe = [text, scenario.targets.length - 1, edges];
        assert.deepEqual(
          await page.evaluate((args) => globalThis.probeCulling(...args), probe),
          edges.map(({ inside }) => inside),
        );
      });
    }

    if (!ENGINES_WITH_HELPERS.includes(engine)) return;
    for (const [name, scenario] of Object.entries(OUT_OF_BOUNDS_SCENARIOS)) {
      test(`keeps a culled mesh on screen with the helper: ${name}`, TEST_OPTIONS, async () => {
        const probe = [writeBounds(buildMorphedGltf(scenario)), ...scenario.position];
        const drawn = await page.evaluate((args) => globalThis.probeBoundsHelper(...args), probe);
        assert.deepEqual(drawn, { before: false, applied: 1, after: true });
      });
    }

    test('drives correctives with the helper', TEST_OPTIONS, async () => {
      const text = buildMorphedGltf({
        targets: createTargets(...Array(4).fill(['POSITION'])),
        pose: [0.5, 0.25, 1, 1],
      });
      const applyCorrectives = (...rules) =>
        page.evaluate((args) => globalThis.applyCorrectives(...args), [text, rules]);
      const pair = { target: 'shape2', drivers: ['shape0', 'shape1'] };
      assert.deepEqual(await applyCorrectives({ ...pair, activation: 'minimum' }), [0.5, 0.25, 0.25, 1]);
      assert.deepEqual(
        await applyCorrectives({ target: 3, drivers: [0, '2'] }, pair),
        [0.5, 0.25, 0.125, 0.0625],
      );
      assert.match(await applyCorrectives({ ...pair, drivers: ['smile'] }), /no mesh has `shape2`/);
      assert.match(await applyCorrectives({ ...pair, activation: 'sum' }), /not product or minimum/);
      assert.match(
        await applyCorrectives(pair, { target: 'shape0', drivers: ['shape2'] }),
        /depends on itself/,
      );
    });
  });
}
