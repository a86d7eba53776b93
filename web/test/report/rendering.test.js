// Tests that the 3D view matches the diagnostics.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { HEAT_RAMP, MARKER_COLOR } from '../../report/view/palette.js';
import { launchBrowser } from '../browser.js';
import {
  convertToGreenVrm,
  createBump,
  editGltf,
  faultyTargets,
  GREEN_PNG,
  createTarget,
  buildSheet,
  buildSheets,
  validTargets,
  addClip,
  clearNormalDeltas,
  addSkin,
  addTexture,
} from './assets.js';
import {
  waitForColor,
  selectFinding,
  waitForRender,
  findColor,
  clickButton,
  setSlider,
  getTexts,
  getCanvas,
  getSliderValue,
  withReport,
} from './driver.js';

const size = [900, 480];
const createComparisonOptions = (asset, reference) => ({
  files: { 'a.gltf': asset, 'good.gltf': reference },
  args: ['a.gltf', '--reference', 'good.gltf'],
  size,
});
const createReportOptions = (text) => ({ files: { 'a.gltf': text }, args: ['a.gltf'], size });

const scaleTarget = (target, factor) => ({
  ...target,
  positions: target.positions.map((delta) => delta.map((value) => value * factor)),
});
const getLegendText = (page) => page.locator('.legend').textContent();
const countGreenPixels = async (page) => (await findColor(getCanvas(page), '#20c040', 50)).count;
const findRedPixels = (canvas) => findColor(canvas, '#d01010', 70);
const getDisplacements = async (page) =>
  (await getTexts(page, '.caption')).map((caption) => Number(/Moves up to ([\d.]+) mm/.exec(caption)[1]));

/** A small mesh far from the sheet. */
const earring = {
  name: 'Earring',
  transform: ([x, y]) => [x / 20 + 0.4, y / 10, 0],
  targets: [createTarget('swing', () => [0, 0, 0.004])],
};

describe('report rendering', () => {
  let browser;
  before(async () => {
    browser = await launchBrowser();
  });
  after(() => browser.close());

  test('unnamed, reordered targets share a slider with the reference targets that the checker paired', () => {
    const targets = validTargets.map((target, index) => scaleTarget(target, [0.4, 0.8, 1.2][index]));
    const unnamed = [targets[2], targets[0], targets[1]].map((target) => ({ ...target, name: '' }));
    const asset = buildSheets([{ name: 'Head-0', targets: unnamed }, earring]);
    return withReport(
      browser,
      createComparisonOptions(asset, buildSheets([earring, { name: 'Head', targets }])),
      async (page) => {
        assert.deepEqual(await getTexts(page, '.target .tag bdi'), ['mound', 'hill', 'knoll']);
        assert.equal(await page.locator('.target').count(), 4);
        await clickButton(page, 'Displacement');
        for (const [target, distance] of [30, 10, 20].entries()) {
          await clickButton(page, 'Neutral');
          await setSlider(page, `Head-0: target ${target}`, 1);
          assert.deepEqual(await getDisplacements(page), [distance, distance]);
        }
      },
    );
  });

  test('a misnamed target is compared with the reference target of that name', () => {
    const [low, high] = [scaleTarget(validTargets[0], 0.4), validTargets[1]];
    const swapped = [
      { ...high, name: low.name },
      { ...low, name: high.name },
    ];
    const [asset, reference] = [swapped, [low, high]].map((targets) =>
      buildSheets([{ name: 'Head', targets }]),
    );
    return withReport(browser, createComparisonOptions(asset, reference), async (page) => {
      await clickButton(page, 'hill');
      assert.deepEqual(await getDisplacements(page), [25, 10]);
    });
  });

  test("a weight finding shows each file's own weights at the reported time", () => {
    const head = buildSheets([{ name: 'Head', targets: validTargets }]);
    const addTalkClip = (text, low) =>
      addClip(text, {
        name: 'Talk',
        keys: [
          [0, 0, 0],
          [0, low, 0],
          [0, 0, 0],
        ],
      });
    const posed = editGltf(head, (file) => {
      file.meshes[0].weights = [0.4, 0, 0];
    });
    const asset = convertToGreenVrm(addTalkClip(head, 0), 0.2);
    return withReport(
      browser,
      createComparisonOptions(asset, convertToGreenVrm(addTalkClip(posed, -1), 0.8)),
      async (page) => {
        await selectFinding(page, 'between 0 and 1');
        await clickButton(page, 'Displacement');
        assert.deepEqual(await getTexts(page, '.caption'), [
          'This file · Talk at 1.00 s · Moves up to 0 mm',
          'Reference · Talk at 1.00 s · Moves up to 25 mm',
        ]);
        assert.deepEqual([await getSliderValue(page, 'knoll'), await getSliderValue(page, 'Time')], [0, 0.5]);
        assert.deepEqual(await getTexts(page, '.other-weight'), ['', 'reference at -1.00', '']);

        await setSlider(page, 'Time', 0.25);
        assert.equal(await getSliderValue(page, 'knoll'), 0, 'a slider holds this file’s weight');
        assert.deepEqual(await getTexts(page, '.other-weight'), ['', 'reference at -0.50', '']);

        await selectFinding(page, 'default-weights');
        assert.equal(await getSliderValue(page, 'hill'), 0);
        assert.deepEqual(await getTexts(page, '.other-weight'), ['reference at 0.40', '', '']);

        await selectFinding(page, 'VRM expression');
        assert.equal(await getSliderValue(page, 'knoll'), 0.2);
        assert.deepEqual(await getTexts(page, '.other-weight'), ['', 'reference at 0.80', '']);
      },
    );
  });

  test('each out-of-range target is shown at the time of its largest violation', () => {
    const keys = [
      [0, 0, 0],
      [2, 0.5, 0],
      [0, -0.5, 0],
    ];
    const text = addClip(buildSheets([{ name: 'Head', targets: validTargets }]), { name: 'Talk', keys });
    return withReport(browser, createReportOptions(text), async (page) => {
      assert.deepEqual(await getTexts(page, '.target .weight'), ['2.00', '0.50', '0.00']);
      await clickButton(page, 'knoll');
      assert.deepEqual(await getTexts(page, '.target .weight'), ['0.00', '-0.50', '0.00']);
      assert.deepEqual(await getTexts(page, '.caption'), ['Talk at 2.00 s']);
    });
  });

  test('markers cover all of an absolute target, and the legend gives shown and total counts', () =>
    withReport(browser, createReportOptions(buildSheet(faultyTargets)), async (page) => {
      await waitForRender(page);
      assert.match(await getLegendText(page), /300 of 1,088 vertices marked/);
      await clickButton(page, 'Marks');
      const whole = await findColor(getCanvas(page), '#b0a8a0', 70);
      await clickButton(page, 'Marks');
      const markers = await findColor(getCanvas(page), MARKER_COLOR);
      assert.ok(markers.width > 0.9 * whole.width && markers.height > 0.9 * whole.height);
    }));

  test('markers cover the whole region of an uneven fault, separately for each target', () => {
    const dense = { name: 'Head', cells: 64 };
    const createTilt = (factor) => createTarget('tilt', ([, y]) => [0, 0, factor * (y + 0.11)], dense.cells);
    const createCornerTarget = (factor) =>
      createTarget('nudge', ([x, y]) => [0, 0, x > 0.09 && y < -0.09 ? factor * 0.02 : 0], dense.cells);
    const [asset, reference] = [0.2, 0.1].map((factor) =>
      buildSheets([{ ...dense, targets: [createTilt(factor), createCornerTarget(factor)] }]),
    );
    return withReport(browser, createComparisonOptions(asset, reference), async (page) => {
      await clickButton(page, 'Shaded');
      await clickButton(page, 'Reference');
      assert.match(await getLegendText(page), /300 of 4,225 vertices marked/);
      const markers = await findColor(getCanvas(page), MARKER_COLOR);
      assert.ok(Math.abs(markers.y - 0.5) < 0.08 && markers.height > 0.6, JSON.stringify(markers));

      await clickButton(page, 'nudge');
      assert.match(await getLegendText(page), /^16 marked vertices/);
      assert.ok((await findColor(getCanvas(page), MARKER_COLOR)).count > 0);
    });
  });

  test('the camera frames the mesh that lost its targets', () => {
    const head = { name: 'Head', targets: validTargets, color: () => [0.8, 0, 0] };
    const asset = buildSheets([{ ...head, targets: [] }, earring]);
    return withReport(browser, createComparisonOptions(asset, buildSheets([head, earring])), async (page) => {
      await waitForRender(page);
      const markers = await findColor(getCanvas(page), MARKER_COLOR);
      assert.ok(Math.hypot(markers.x - 0.25, markers.y - 0.5) < 0.1, JSON.stringify(markers));
      await clickButton(page, 'Reset view');
      assert.ok((await findRedPixels(getCanvas(page))).count > 5000, 'the home framing includes the head');
    });
  });

  test('an upward-facing lip is viewed from the front', () => {
    // Fold the lowest quarter of the sheet forward, so that it faces up.
    const transform = ([x, y]) => (y < -0.05 ? [x, -0.05, -0.05 - y] : [x, y, 0]);
    const createLip = (lift) =>
      createTarget('lip', ([x, y]) => [0, Math.abs(x) < 0.02 && y < -0.06 ? lift : 0, 0]);
    const [asset, reference] = [0.002, 0.001].map((lift) =>
      buildSheets([
        { name: 'Head', transform, targets: [validTargets[0], validTargets[2], createLip(lift)] },
      ]),
    );
    return withReport(browser, createComparisonOptions(asset, reference), async (page) => {
      await waitForRender(page);
      const { width, height } = await getCanvas(page).boundingBox();
      const markers = await findColor(getCanvas(page), MARKER_COLOR);
      const flatness = (markers.height * height) / (markers.width * width);
      assert.ok(
        markers.count > 0 && flatness < 0.5,
        `a square patch seen from low down is flat: ${flatness}`,
      );
    });
  });

  test('textures fill the size budget left by the models, and the legend explains omitted ones', () => {
    // Decoders ignore bytes after the end of a PNG.
    const createPaddedPng = (fill) => Buffer.concat([GREEN_PNG, Buffer.alloc(250_000, fill)]);
    const ktx2 = Buffer.from('\xabKTX 20\xbb\r\n\x1a\n', 'latin1');
    const plain = buildSheet(validTargets.slice(0, 1));
    const files = {
      'lib/a.gltf': addTexture(plain, createPaddedPng(1)),
      'lib/b.gltf': addTexture(plain, createPaddedPng(2)),
      'lib/c.gltf': addTexture(plain, createPaddedPng(3)),
      'lib/d.gltf': addTexture(plain, createPaddedPng(1)),
      'lib/e.gltf': addTexture(plain, ktx2, { extensions: { KHR_texture_basisu: { source: 0 } } }),
      'lib/f.gltf': addTexture(plain, GREEN_PNG.subarray(0, 20)),
    };
    return withReport(
      browser,
      { files, args: ['lib', '--max-size', '1'], size },
      async (page, { stdout }) => {
        assert.match(stdout, /some textures are left out/);
        await page.getByRole('link', { name: 'a.gltf' }).click();
        for (const reason of ['', '', 'keep this page small', '', 'KTX2', 'missing or damaged']) {
          if (reason) await page.locator('.legend', { hasText: reason }).waitFor();
          else await waitForColor(page, '#20c040', 50);
          if (!reason) assert.equal(await getLegendText(page), '');
          await page.getByRole('link', { name: 'Next' }).press('Enter');
        }
      },
    );
  });

  test('black vertex colors over a texture are ignored, with a legend entry', () => {
    const masked = buildSheets([{ name: 'Face', targets: [validTargets[0]], color: () => [0, 0, 0] }]);
    return withReport(browser, createReportOptions(addTexture(masked, GREEN_PNG)), async (page) => {
      await waitForColor(page, '#20c040', 50);
      assert.match(await getLegendText(page), /Black vertex colours are not shown/);
    });
  });

  test('the Colour button is pressed only while textures are shown', () => {
    const targets = [
      validTargets[0],
      clearNormalDeltas(validTargets[1]),
      createTarget('idle', () => [0, 0, 0]),
    ];
    return withReport(browser, createReportOptions(convertToGreenVrm(buildSheet(targets))), async (page) => {
      const getColorPressed = () => page.getByRole('button', { name: 'Colour' }).getAttribute('aria-pressed');
      await selectFinding(page, 'missing-normal-deltas');
      assert.deepEqual(await getTexts(page, '.caption'), ['Stored normals', 'Recomputed normals']);
      await waitForColor(page, '#20c040', 50);
      assert.equal(await getColorPressed(), 'true');

      await selectFinding(page, 'empty-target');
      assert.deepEqual([await getColorPressed(), await countGreenPixels(page)], ['false', 0]);
      await clickButton(page, 'Colour');
      assert.ok((await getColorPressed()) === 'true' && (await countGreenPixels(page)) > 5000);
    });
  });

  test('a clip animates joints and nodes while the sliders control the weights', () => {
    const color = ([x, y]) => (x < -0.05 && y > 0.05 ? [0.8, 0, 0] : [0.3, 0.3, 0.3]);
    const skinned = addSkin(buildSheets([{ name: 'Head', targets: validTargets, color }]));
    const rotationClip = {
      path: 'rotation',
      keys: [
        [0, 0, 0, 1],
        [0, 0, -Math.SQRT1_2, Math.SQRT1_2],
      ],
    };
    const walkClip = {
      name: 'Walk',
      node: 1,
      path: 'translation',
      keys: [
        [0, 0, 0],
        [5, 0, 0],
      ],
    };
    const files = {
      'lib/rigid.gltf': addClip(buildSheets([{ name: 'Head', targets: validTargets, color }]), {
        ...rotationClip,
        name: 'Turn',
      }),
      'lib/skinned.gltf': addClip(addClip(skinned, { ...rotationClip, name: 'Turn', node: 2 }), walkClip),
    };
    return withReport(browser, { files, args: ['lib'], size }, async (page) => {
      for (const link of ['rigid.gltf', 'Next']) {
        await page.getByRole('link', { name: link }).click();
        await setSlider(page, 'hill', 1);
        const atRest = await findRedPixels(getCanvas(page));
        await setSlider(page, 'Time', 1);
        const rotated = await findRedPixels(getCanvas(page));
        assert.ok(atRest.x < 0.45 && rotated.x > 0.55 && rotated.y < 0.45, JSON.stringify([atRest, rotated]));

        await clickButton(page, 'Displacement');
        assert.deepEqual(await getDisplacements(page), [25]);
        assert.ok(
          (await findColor(getCanvas(page), HEAT_RAMP.at(-1), 70)).x > 0.5,
          'the bump follows its joint',
        );
        await clickButton(page, 'Shaded');
        await clickButton(page, 'Stop');
        assert.deepEqual(await findRedPixels(getCanvas(page)), atRest);
      }
      await page.getByLabel('Clip').selectOption('Walk');
      await page.getByRole('slider', { name: 'hill' }).fill('0.5');
      assert.ok(await page.getByRole('button', { name: 'Pause' }).isVisible());
      await setSlider(page, 'Time', 1);
      assert.equal(await getSliderValue(page, 'hill'), 0.5);
      assert.ok((await findRedPixels(getCanvas(page))).count > 300, 'the view follows a translated model');
    });
  });

  test('targets that displace the same small region share a close-up on the contact sheet', () => {
    const isInMouth = ([x, y]) => Math.abs(x) < 0.015 && Math.abs(y + 0.05) < 0.015;
    const color = (point) => (isInMouth(point) ? [0.8, 0, 0] : [0.3, 0.3, 0.3]);
    const createViseme = (name, delta) =>
      createTarget(name, (point) => (isInMouth(point) ? delta : [0, 0, 0]));
    const targets = [
      createViseme('aa', [0, -0.002, 0]),
      createViseme('ee', [0.002, 0, 0]),
      validTargets[0],
      createBump('dune', 0.05, 0.05),
    ];
    return withReport(
      browser,
      createReportOptions(buildSheets([{ name: 'Head', targets, color }])),
      async (page) => {
        const findMouthPixels = (name) =>
          findRedPixels(page.locator('.tile', { hasText: name }).locator('canvas'));
        await page.getByRole('button', { name: 'Shaded' }).click();
        await clickButton(page, 'Contact sheet');
        const [neutral, aa] = [await findMouthPixels('Neutral'), await findMouthPixels('aa')];
        assert.ok(aa.width > 0.4 && Math.abs(aa.width - neutral.width) < 0.05, JSON.stringify([neutral, aa]));
        assert.ok((await page.locator('.tile').first().boundingBox()).width >= 170);
        await clickButton(page, 'Close up');
        assert.ok((await findMouthPixels('aa')).width < 0.2);
      },
    );
  });
});
