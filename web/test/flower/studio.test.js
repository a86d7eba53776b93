// Tests the studio without its generator. studio.release.js tests it with one.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  assertInView,
  getButton,
  pickCandidates,
  getPetalCounts,
  clickDownload,
  getWhorlPanel,
  withStudio,
} from './driver.js';
import { directory, runMorphlint, readPageSettings } from './cli.js';

const file = join(directory, 'whorls.html');
runMorphlint('flower', '--candidates', 3, '-o', file);
// Strip the generator, which only some builds embed.
writeFileSync(file, readFileSync(file, 'utf8').replace(/(id="generator">).*?(<\/script>)/s, '$1$2'));
const shapes = readPageSettings('whorls.html').candidates.map(({ shape }) => shape);
const [a, b, c] = shapes.map(({ petals }) => petals);

test('selected whorls and colors produce a recipe that the displayed command builds', () =>
  withStudio(file, async (page) => {
    assert.deepEqual(
      await page.locator('#candidates button').allTextContents(),
      [a, b, c].map((petals) => `${petals} petals `),
    );
    await page.waitForFunction(() => document.querySelector('#candidates img').naturalWidth > 0);
    await pickCandidates(page, 0, 2);
    await getButton(page, 'violet').click();
    await getWhorlPanel(page, 2).getByLabel('tip colour').fill('#123456');
    await getWhorlPanel(page, 2).getByRole('slider', { name: 'cup' }).fill('0.55');
    await page.getByLabel('shape').selectOption('stamens');
    const recipe = await clickDownload(page, 'Save recipe');
    writeFileSync(join(directory, recipe.name), recipe.bytes);

    const [, outer, inner] = runMorphlint('flower', '--recipe', recipe.name, '--print-recipe').split(
      '[[whorl]]',
    );
    assert.match(outer, new RegExp(`seed = ${shapes[0].seed}\n.*"#3a1580"`, 's'));
    assert.match(inner, /cup = 0\.55\n.*"#123456"\].*shape = "stamens"/s);

    assert.match(await page.innerText('#stage'), /cannot show the flower.*morphlint-flower\.html/s);
    assert.equal(await getButton(page, 'Save .glb').count(), 0);
    const command = await page.locator('#lack code').first().innerText();
    assert.match(runMorphlint(...command.split(' ').slice(1)), /2 whorls/);
    assert.match(
      await page.innerText('body'),
      /whorl is one ring of petals.*three colours run.*Cup is how far/s,
    );
  }));

test('every edit is undone in one step, also after a reload', () =>
  withStudio(file, async (page) => {
    assert.equal(new Set([a, b, c]).size, 3);
    await pickCandidates(page, 0, 1, 2);
    const getTipColorInput = (number) => getWhorlPanel(page, number).getByLabel('tip colour');
    await getTipColorInput(1).fill('#ff8000');
    await getButton(page, 'sky').click();
    assert.notEqual(await getTipColorInput(1).inputValue(), '#ff8000');
    await getButton(page, 'Undo').click();
    assert.equal(await getTipColorInput(1).inputValue(), '#ff8000');

    await getButton(getWhorlPanel(page, 1), 'Remove').dblclick();
    assert.deepEqual(await getPetalCounts(page), [b, c]);
    await page.keyboard.press('Control+z');
    assert.deepEqual(await getPetalCounts(page), [a, b, c]);

    const scale = getWhorlPanel(page, 1).getByRole('slider', { name: 'scale' });
    await scale.hover();
    await page.mouse.down();
    const { x, y } = await scale.boundingBox();
    await page.mouse.move(x, y, { steps: 3 });
    await page.mouse.up();
    assert.equal(await scale.inputValue(), '0.1');
    await getButton(page, 'Undo').click();
    assert.equal(await scale.inputValue(), '1');

    // Focus follows the whorl, so Enter moves the same one again.
    await getButton(getWhorlPanel(page, 1), 'Move inwards').click();
    await page.keyboard.press('Enter');
    await page.reload();
    assert.deepEqual(await getPetalCounts(page), [b, c, a]);
    assert.equal(await getTipColorInput(3).inputValue(), '#ff8000');
    assert.equal(await scale.inputValue(), '1');
    await getButton(page, 'Undo').click();
    assert.deepEqual(await getPetalCounts(page), [b, a, c]);
    await getButton(page, 'Redo').click();
    await getButton(page, 'Start again').click();
    assert.deepEqual(await getPetalCounts(page), []);
    await getButton(page, 'Undo').click();
    assert.deepEqual(await getPetalCounts(page), [b, c, a]);
  }));

test('on a phone, Save stays visible with the maximum number of whorls', () =>
  withStudio(
    file,
    async (page) => {
      await page
        .locator('#candidates button')
        .first()
        .evaluate((card) => {
          for (let click = 0; click < 20; click++) card.click();
        });
      assert.equal(await page.innerText('#full'), 'A flower has at most 12 whorls.');
      await page.locator('#tabs').getByText('Arrange and colour').click();
      await page.getByLabel('shape').selectOption('disc');
      await assertInView(getButton(page, 'Save recipe'));
      const { path } = await clickDownload(page, 'Save recipe');
      assert.match(
        runMorphlint('flower', '--recipe', path, '--resolution', 1, '-o', 'full.glb'),
        /12 whorls/,
      );
    },
    { width: 390, height: 660 },
  ));

test('shows a warning when localStorage is full', () =>
  withStudio(file, async (page) => {
    await page.evaluate(() => {
      Storage.prototype.setItem = () => {
        throw new DOMException('full', 'QuotaExceededError');
      };
    });
    await pickCandidates(page, 1);
    assert.deepEqual(await getPetalCounts(page), [b]);
    await assertInView(page.getByText('will not keep your work'));
  }));
