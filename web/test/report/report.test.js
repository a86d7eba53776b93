import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { MARKER_COLOR, SILHOUETTE_COLORS } from '../../report/view/palette.js';
import { launchBrowser } from '../browser.js';
import {
  convertToGreenVrm,
  createBump,
  faultyTargets,
  buildSheet,
  validTargets,
  addBasePositions,
  clearNormalDeltas,
} from './assets.js';
import {
  selectFinding,
  waitForRender,
  findColor,
  compareHalves,
  clickButton,
  setSlider,
  getTexts,
  getCanvas,
  getSliderValue,
  withReport,
} from './driver.js';

const faultyFile = { files: { 'faulty.gltf': buildSheet(faultyTargets) }, args: ['faulty.gltf'] };

// At the sheet's edge, face normals are off by half a cell, and a bump curves by 18° per cell.
const GRID_DEGREES = 9;

async function getNormalErrors(page) {
  return (await getTexts(page, '.caption')).map((caption) => Number(/(\d+)° off/.exec(caption)[1]));
}

describe('the report page', () => {
  let browser;
  before(async () => {
    browser = await launchBrowser();
  });
  after(() => browser.close());

  test('selecting a finding poses the mesh, frames it and marks the vertices', () =>
    withReport(browser, faultyFile, async (page) => {
      assert.deepEqual(await getTexts(page, '.bar .badge'), ['1 error', '1 warning']);
      assert.equal(await getSliderValue(page, 'mound'), 1, 'the most severe finding is open initially');

      await selectFinding(page, 'missing-normal-deltas');
      assert.deepEqual([await getSliderValue(page, 'knoll'), await getSliderValue(page, 'mound')], [1, 0]);
      assert.equal(await page.locator('.remedy:visible').count(), 1);
      await clickButton(page, 'Shaded');
      const close = await findColor(getCanvas(page), MARKER_COLOR);
      assert.ok(close.count > 100 && Math.hypot(close.x - 0.5, close.y - 0.5) < 0.1, JSON.stringify(close));

      await clickButton(page, 'Reset view');
      const far = await findColor(getCanvas(page), MARKER_COLOR);
      assert.ok(far.x > 0.58 && far.y > 0.58, `the knoll lies low on the right: ${JSON.stringify(far)}`);
      await clickButton(page, 'Marks');
      assert.equal((await findColor(getCanvas(page), MARKER_COLOR)).count, 0);

      await page.reload();
      assert.equal(await getSliderValue(page, 'knoll'), 1, 'the URL identifies the finding');
    }));

  test('the pose transition is animated and completes', () =>
    withReport(browser, { ...faultyFile, motion: 'no-preference' }, async (page) => {
      const start = await page
        .locator('.headline', { hasText: 'missing-normal-deltas' })
        .evaluate((button) => {
          button.click();
          return document.querySelector('input[aria-label=knoll]').valueAsNumber;
        });
      assert.ok(start < 0.5);
      await page.locator('.target', { hasText: 'knoll' }).getByText('1.00').waitFor();
    }));

  test('render modes report the displacement, normal error and bounds of the asset', () =>
    withReport(browser, faultyFile, async (page) => {
      await clickButton(page, 'Neutral');
      await clickButton(page, 'Displacement');
      assert.match(await page.locator('.legend').textContent(), /Nothing moves/);
      await setSlider(page, 'hill', 0.4);
      assert.deepEqual(await getTexts(page, '.caption'), ['Moves up to 10 mm']);

      await setSlider(page, 'hill', 1);
      await clickButton(page, 'Shading error');
      assert.ok((await getNormalErrors(page))[0] <= GRID_DEGREES, 'true normal deltas follow the surface');
      await clickButton(page, 'Lighting');
      assert.deepEqual(await getTexts(page, '.caption'), ['Stored normals', 'Recomputed normals']);
      const validDifference = await compareHalves(page);

      await setSlider(page, 'knoll', 1);
      assert.ok((await compareHalves(page)) > 2 * validDifference + 20);
      await clickButton(page, 'Shading error');
      assert.ok(Math.abs((await getNormalErrors(page))[0] - 38) <= 2, 'the steepest slope is 38°');
      const finding = await page.locator('.headline', { hasText: 'missing-normal-deltas' }).textContent();
      await setSlider(page, 'hill', 0);
      assert.equal((await getNormalErrors(page))[0], Number(/by (\d+)°/.exec(finding)[1]));
      await setSlider(page, 'hill', 1);

      await clickButton(page, 'Bounds');
      const legend = await getTexts(page, '.legend .key');
      assert.ok(legend.includes('Neutral200 mm × 200 mm × 0 mm'), `${legend}`);
      assert.ok(legend.includes('This pose200 mm × 200 mm × 25 mm'), `${legend}`);
      assert.ok(legend.includes('All poses400 mm × 400 mm × 25 mm'), `${legend}`);

      await clickButton(page, 'Wireframe');
      await clickButton(page, 'Neutral');
      await clickButton(page, 'Silhouette');
      assert.equal((await findColor(getCanvas(page), SILHOUETTE_COLORS.posed)).count, 0);
      const neutral = (await findColor(getCanvas(page), SILHOUETTE_COLORS.both)).count;
      await setSlider(page, 'mound', 1);
      const gained = (await findColor(getCanvas(page), SILHOUETTE_COLORS.posed)).count;
      assert.ok(
        Math.abs(gained / neutral - 3) < 0.3,
        `doubling the width adds 3 times the area: ${gained / neutral}`,
      );
    }));

  test('the contact sheet draws every target, and a tile opens it', () =>
    withReport(browser, faultyFile, async (page) => {
      await clickButton(page, 'Contact sheet');
      assert.deepEqual(await getTexts(page, '.tile bdi'), ['Neutral', 'hill', 'knoll', 'mound']);
      assert.deepEqual(await getTexts(page, '.amount'), ['', '25 mm', '25 mm', '141 mm']);
      assert.deepEqual(await getTexts(page, '.tile.error bdi, .tile.warning bdi'), ['knoll', 'mound']);
      const images = await page
        .locator('.tile canvas')
        .evaluateAll((all) => all.map((tile) => tile.toDataURL()));
      assert.equal(new Set(images).size, 4);

      await page.locator('.tile', { hasText: 'hill' }).click();
      await getCanvas(page).waitFor();
      assert.deepEqual([await getSliderValue(page, 'hill'), await getSliderValue(page, 'mound')], [1, 0]);
    }));

  test('clips scrub and play, and the reference plays its own', () => {
    const files = {
      'a.gltf': buildSheet(validTargets),
      'good.gltf': buildSheet(validTargets, { interpolation: 'STEP' }),
    };
    return withReport(browser, { files, args: ['a.gltf', '--reference', 'good.gltf'] }, async (page) => {
      await clickButton(page, 'Displacement');
      await setSlider(page, 'Time', 0.8);
      assert.equal(await getSliderValue(page, 'hill'), 0.8);
      assert.deepEqual(await getTexts(page, '.caption'), [
        'This file · Moves up to 20 mm',
        'Reference · Moves up to 0 mm',
      ]);
      await page.getByRole('button', { name: 'Play', exact: true }).click();
      await page.waitForFunction(() => document.querySelector('input[aria-label=hill]').valueAsNumber < 0.7);
      await setSlider(page, 'hill', 0.5);
      assert.ok(
        await page.getByRole('button', { name: 'Play', exact: true }).isVisible(),
        'a slider pauses it',
      );
    });
  });

  test('the reference is shown beside the file, with targets paired by name', () => {
    const files = {
      'a.gltf': buildSheet([faultyTargets[1], validTargets[0]]),
      'good.gltf': buildSheet(validTargets),
    };
    return withReport(browser, { files, args: ['a.gltf', '--reference', 'good.gltf'] }, async (page) => {
      assert.deepEqual(await getTexts(page, '.target :is(bdi, .tag:not(:empty))'), [
        'knoll',
        'hill',
        'mound',
        'reference only',
      ]);
      await selectFinding(page, 'target-missing');
      assert.equal(await getSliderValue(page, 'mound'), 1);

      await clickButton(page, 'Neutral');
      await setSlider(page, 'knoll', 1);
      await clickButton(page, 'Shading error');
      const [fileError, referenceError] = await getNormalErrors(page);
      assert.ok(fileError > 30 && referenceError <= GRID_DEGREES, `${fileError}° against ${referenceError}°`);
      await clickButton(page, 'Lighting');
      assert.equal(await page.locator('.caption').count(), 4);
      await clickButton(page, 'Reference');
      assert.equal(await page.locator('.caption').count(), 2);
    });
  });

  test('a VRM shows its texture, its expressions, and full target names with the common prefix dimmed', () => {
    const targets = validTargets.map((target) => ({
      ...target,
      name: `avatar_fbx:blendShape1.${target.name}`,
    }));
    const files = { 'a.vrm': convertToGreenVrm(buildSheet(targets)) };
    return withReport(browser, { files, args: ['a.vrm'] }, async (page) => {
      assert.deepEqual(
        await getTexts(page, '.target bdi'),
        targets.map(({ name }) => name),
      );
      assert.equal((await getTexts(page, '.target bdi .dim'))[0], 'avatar_fbx:blendShape1.');
      await clickButton(page, 'happy');
      assert.deepEqual(await getTexts(page, '.target .weight'), ['0.00', '0.75', '0.00']);
      assert.ok((await findColor(getCanvas(page), '#20c040', 50)).count > 10_000);
      await clickButton(page, 'Colour');
      assert.equal((await findColor(getCanvas(page), '#20c040', 50)).count, 0);
    });
  });

  test('without WebGL the findings can still be read', () =>
    withReport(browser, faultyFile, async (page) => {
      await page.addInitScript(() => {
        HTMLCanvasElement.prototype.getContext = () => null;
      });
      await page.reload();
      await page.getByText('This browser cannot draw 3D').waitFor();
      await page.locator('.headline', { hasText: 'missing-normal-deltas' }).click();
      assert.match(await page.locator('.finding:has(.remedy:visible)').textContent(), /knoll/);
    }));

  test('names are never parsed as HTML', () => {
    const names = {
      '</script><img src=x onerror=alert(1)>': '</script><img src=x onerror=alert(1)>',
      '<!--<script> "double" \'single\' &amp; `tick`': '<!--<script> "double" \'single\' &amp; `tick`',
      'two\nlines \x1b[31m': 'two\\nlines \\u001b[31m',
      まばたき左: 'まばたき左',
    };
    const shown = Object.values(names);
    const targets = Object.keys(names).map((name, index) =>
      clearNormalDeltas(createBump(name, index % 2 ? 0.05 : -0.05, index < 2 ? 0.05 : -0.05)),
    );
    const path = '<b>顔 "1"&\n.gltf';
    const files = {
      [path]: buildSheet([addBasePositions(targets[1]), targets[0], ...targets.slice(2)], {
        meshName: '<i>頭</i>',
        clipName: '</option><u>',
      }),
      'plain.gltf': buildSheet(validTargets),
    };
    return withReport(browser, { files, args: [path, 'plain.gltf'] }, async (page) => {
      await page.getByRole('link', { name: '<b>顔 "1"&\\n.gltf' }).click();
      await clickButton(page, 'Contact sheet');
      assert.equal(await page.title(), '<b>顔 "1"&\\n.gltf · morphlint');
      assert.deepEqual((await getTexts(page, '.target bdi')).sort(), [...shown].sort());
      assert.deepEqual((await getTexts(page, '.tile bdi')).sort(), ['Neutral', ...shown].sort());
      assert.ok((await getTexts(page, '.headline code')).includes(shown[1]));
      assert.ok((await getTexts(page, '.where bdi')).includes('<i>頭</i>'));
      assert.deepEqual(await getTexts(page, 'option'), ['</option><u>']);
      assert.equal(await page.locator('img, b, i, u').count(), 0);
    });
  });

  test('a directory of 1,000 files sorts, filters and opens, and the worst file includes its model', () => {
    const small = buildSheet(validTargets.slice(0, 1));
    const files = Object.fromEntries(Array.from({ length: 998 }, (_, n) => [`lib/prop${n}.gltf`, small]));
    Object.assign(files, { 'lib/zebra.gltf': buildSheet(faultyTargets), 'lib/yak.glb': 'not a model' });
    return withReport(browser, { files, args: ['lib', '--max-size', '1'] }, async (page) => {
      const getFirstRows = async () => (await getTexts(page, 'td.path')).slice(0, 3);
      assert.deepEqual(await getTexts(page, '.tally strong'), ['2', '0', '998']);
      assert.deepEqual(await getFirstRows(), ['lib/zebra.gltf', 'lib/yak.glb', 'lib/prop0.gltf']);
      await page.getByRole('button', { name: 'File', exact: true }).click();
      assert.deepEqual(await getFirstRows(), ['lib/prop0.gltf', 'lib/prop1.gltf', 'lib/prop2.gltf']);
      await page.locator('tbody tr').last().scrollIntoViewIfNeeded();
      await page.getByText('lib/prop399.gltf').waitFor();

      await page.getByRole('searchbox').fill('PROP997');
      await page.locator('td.path a').click();
      await page.getByText('Left out to keep this page small').waitFor();
      await page.goBack();
      await page.getByRole('searchbox').fill('');

      await page.locator('.chip', { hasText: 'missing-normal-deltas' }).click();
      assert.deepEqual(await getFirstRows(), ['lib/zebra.gltf']);
      await page.locator('td.path a').click();
      assert.equal(await getSliderValue(page, 'knoll'), 1, 'it opens at the rule filtered by');

      await page.getByRole('link', { name: 'All files' }).click();
      await page.locator('.chip', { hasText: 'missing-normal-deltas' }).click();
      await page.getByRole('button', { name: 'files with errors' }).click();
      await page.getByRole('link', { name: 'yak.glb' }).click();
      await page.getByText('Nothing to show').waitFor();
      assert.deepEqual(await getTexts(page, '.where'), ['unreadable']);
      await page.getByRole('link', { name: 'Next' }).click();
      await waitForRender(page);
      assert.equal(await page.locator('h1').textContent(), 'lib/zebra.gltf');
    });
  });
});
