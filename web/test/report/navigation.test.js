// Tests small screens, URL state, keyboard navigation and filters.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { launchBrowser } from '../browser.js';
import {
  faultyTargets,
  createTarget,
  buildSheet,
  buildSheets,
  validTargets,
  clearNormalDeltas,
} from './assets.js';
import {
  selectFinding,
  waitForRender,
  findColor,
  clickButton,
  getTexts,
  getCanvas,
  getSliderValue,
  withReport,
} from './driver.js';

const LONG_NAME = 'exports/characters/winter/grandmother-face.gltf';
const directoryReport = {
  files: {
    [LONG_NAME]: buildSheet(faultyTargets),
    'exports/m.gltf': buildSheet(validTargets),
    'exports/z.gltf': buildSheet(faultyTargets),
  },
  args: ['exports'],
  size: [900, 480],
};

const getTitle = (page) => page.locator('h1').textContent();
const getFocusedLabel = (page) =>
  page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);

/** Asserts that the element is within the viewport, not clipped and not covered. Returns its size. */
async function assertFullyVisible(locator) {
  const box = await locator.evaluate((element) => {
    const { left, right, top, bottom, width, height } = element.getBoundingClientRect();
    const inside = left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
    const uncovered = element.contains(document.elementFromPoint(left + width / 2, top + height / 2));
    return inside && uncovered && element.scrollWidth <= element.clientWidth + 1 && { width, height };
  });
  assert.ok(box, `${locator} is not all on screen`);
  return box;
}

describe('report navigation', () => {
  let browser;
  before(async () => {
    browser = await launchBrowser();
  });
  after(() => browser.close());

  test('on small screens the model and all controls are fully visible', () =>
    withReport(browser, { ...directoryReport, size: [390, 760] }, async (page) => {
      assert.ok((await assertFullyVisible(page.locator('td.path').first())).width > 170);
      await assertFullyVisible(page.getByRole('searchbox'));
      await page.getByRole('link', { name: 'grandmother' }).click();
      for (const [width, height] of [
        [390, 760],
        [844, 390],
        [800, 600],
      ]) {
        await page.setViewportSize({ width, height });
        await page.getByRole('button', { name: 'Findings' }).click();
        await selectFinding(page, 'missing-normal-deltas');
        const model = await assertFullyVisible(getCanvas(page));
        assert.ok(model.width >= 380 && model.height >= 250, JSON.stringify(model));
        await assertFullyVisible(page.locator('h1 bdi', { hasText: 'grandmother-face.gltf' }));
        await assertFullyVisible(page.getByRole('link', { name: 'Next' }));

        await page.locator('.file').getByRole('button', { name: 'Targets' }).click();
        assert.ok((await assertFullyVisible(page.getByLabel('Filter targets'))).width > 200);
        await assertFullyVisible(page.getByRole('slider', { name: 'hill' }));
        await clickButton(page, 'Display');
        await assertFullyVisible(page.getByRole('button', { name: 'Silhouette' }));
        await assertFullyVisible(page.getByRole('button', { name: 'Wireframe' }));
        await clickButton(page, 'Display');
      }
    }));

  test('the scrubber keeps its minimum width beside a long clip name', () => {
    const files = {
      'a.gltf': buildSheet(validTargets, { clipName: 'Armature|mixamo.com|idle_casual_loop' }),
    };
    return withReport(browser, { files, args: ['a.gltf'], size: [390, 480] }, async (page) => {
      for (const width of [390, 900, 1100, 1200, 1300]) {
        await page.setViewportSize({ width, height: 480 });
        assert.ok(
          (await assertFullyVisible(page.getByRole('slider', { name: 'Time' }))).width >= 100,
          `${width}`,
        );
        await assertFullyVisible(page.locator('.player .weight'));
      }
    });
  });

  test('an info finding opens initially, but poses the model only on request', () => {
    const files = { 'a.gltf': buildSheet([validTargets[0], createTarget('idle', () => [0, 0, 0])]) };
    return withReport(browser, { files, args: ['a.gltf'], size: [844, 390] }, async (page) => {
      assert.deepEqual(await getTexts(page, '.badge'), ['1 note']);
      assert.ok(await page.getByText('What to do').isVisible());
      assert.deepEqual(await getTexts(page, '.segments [aria-pressed=true]'), ['Shaded']);
      await clickButton(page, 'Show it on the model');
      assert.deepEqual(await getTexts(page, '.segments [aria-pressed=true]'), ['Displacement']);
      assert.match(await getFocusedLabel(page), /empty-target/);
    });
  });

  test('one cause in three meshes is one card, with a button for each mesh', () => {
    const meshes = ['Head', 'Teeth', 'Tongue'].map((name, index) => ({
      name,
      transform: ([x, y]) => [x + index * 0.3, y, 0],
      targets: [clearNormalDeltas(validTargets[index])],
    }));
    const options = {
      files: { 'a.gltf': buildSheets(meshes) },
      args: ['a.gltf'],
      size: directoryReport.size,
    };
    return withReport(browser, options, async (page, { stdout }) => {
      assert.deepEqual(await getTexts(page, '.where'), ['missing-normal-deltas · Head, Teeth, Tongue']);
      assert.deepEqual(await getTexts(page, '.badge'), ['3 warnings']);
      assert.match(stdout, /0 errors, 3 warnings\n/);
      await page.locator('.meshes button', { hasText: 'Tongue' }).click();
      assert.match(await page.locator('.sentence').textContent(), /mound/);
      await page.reload();
      assert.deepEqual([await getSliderValue(page, 'hill'), await getSliderValue(page, 'mound')], [0, 1]);
    });
  });

  test('a bookmark stays valid when files are added, and a reload keeps the filters', () =>
    withReport(browser, directoryReport, async (page, { generateReport }) => {
      await page.getByRole('button', { name: 'files with errors' }).click();
      await page.getByRole('button', { name: 'File', exact: true }).click();
      await page.getByRole('searchbox').fill('z.');
      await page.getByRole('link', { name: 'z.gltf' }).click();
      await selectFinding(page, 'missing-normal-deltas');
      await page.getByLabel('Filter targets').fill('kno');

      generateReport({
        'exports/a.gltf': buildSheet(faultyTargets),
        'exports/z.gltf': buildSheet([validTargets[0], faultyTargets[1]]),
      });
      await page.reload();
      assert.equal(await getSliderValue(page, 'knoll'), 1);
      assert.equal(await getTitle(page), 'exports/z.gltf');
      assert.deepEqual(await getTexts(page, '.target:visible bdi'), ['knoll']);

      await page.getByRole('link', { name: 'All files' }).click();
      assert.equal(await page.getByRole('searchbox').inputValue(), 'z.');
      assert.deepEqual(
        await getTexts(page, '.tally.error[aria-pressed=true] strong, [aria-sort=ascending]'),
        ['2', 'File'],
      );
      await page.getByText('No file matches.').waitFor();
      await page.getByRole('button', { name: 'Show all files' }).click();
      assert.equal(await page.locator('td.path').count(), 4);

      await page.goto(page.url().replace(/#.*/, '#file=exports/gone.gltf'));
      await page.getByText('This report does not have the file “exports/gone.gltf”.').waitFor();
    }));

  test('keyboard navigation preserves focus, and keys zoom', () =>
    withReport(browser, directoryReport, async (page) => {
      await page.getByRole('link', { name: 'grandmother' }).press('Enter');
      assert.match(await getFocusedLabel(page), /absolute-positions/);
      await page.getByRole('link', { name: 'Next' }).press('Enter');
      await page.keyboard.press('Enter');
      assert.deepEqual([await getTitle(page), await getFocusedLabel(page)], ['exports/m.gltf', 'Next']);

      await clickButton(page, 'Contact sheet');
      await page.locator('.tile', { hasText: 'hill' }).press('Enter');
      assert.equal(await getFocusedLabel(page), '3D view');
      await clickButton(page, 'Reset view');
      const measureAreaAfterKey = async (key) => {
        await page.locator('.surface').press(key);
        await waitForRender(page);
        return (await findColor(getCanvas(page), '#808080', 255)).count;
      };
      const [far, further, back] = [
        await measureAreaAfterKey('-'),
        await measureAreaAfterKey('-'),
        await measureAreaAfterKey('+'),
      ];
      assert.ok(further < 0.75 * far && Math.abs(back / far - 1) < 0.02, `${[far, further, back]}`);

      await page.getByRole('link', { name: 'All files' }).press('Enter');
      assert.equal(await getFocusedLabel(page), 'exports/m.gltf');
      await page.getByRole('link', { name: 'z.gltf' }).click();
      await page.goBack();
      await page.locator('td.path a:focus', { hasText: 'z.gltf' }).waitFor();
    }));

  test('the filter ignores word separators, and long names are not truncated', () => {
    const names = ['jawOpen', 'Jaw_Open_Wide', 'leftUpperLipCornerRaiserCorrective_whileSmilingWidely'];
    const targets = validTargets.map((target, index) => ({ ...target, name: names[index] }));
    const options = {
      files: { 'a.gltf': buildSheet(targets) },
      args: ['a.gltf'],
      size: directoryReport.size,
    };
    return withReport(browser, options, async (page) => {
      await assertFullyVisible(page.locator('.target bdi', { hasText: names[2] }));
      await page.getByLabel('Filter targets').fill('jaw open');
      assert.deepEqual(await getTexts(page, '.target:visible bdi'), names.slice(0, 2));
      await page.getByLabel('Filter targets').fill('jaw shut');
      await page.getByText('No target matches “jaw shut”.').waitFor();
    });
  });

  test('navigation works in a sandboxed srcdoc iframe', () =>
    withReport(browser, directoryReport, async (page, { path }) => {
      await page.goto('about:blank');
      await page.setContent('<iframe sandbox="allow-scripts" width="900" height="480"></iframe>');
      await page
        .locator('iframe')
        .evaluate((frame, html) => (frame.srcdoc = html), readFileSync(path, 'utf8'));
      const frame = page.frameLocator('iframe');
      await frame.getByRole('link', { name: 'z.gltf' }).click();
      await selectFinding(frame, 'missing-normal-deltas');
      assert.equal(await getSliderValue(frame, 'knoll'), 1);
      await frame.getByRole('link', { name: 'All files' }).click();
      assert.equal(await getTitle(frame), '3 files');
    }));
});
