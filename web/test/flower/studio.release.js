// Tests the studio with its generator, as built by `scripts/dist npm`. STUDIO overrides the page's path; MORPHLINT
// is the native executable to compare with.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { hasWhorlIntersection } from './intersections.js';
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

const file =
  process.env.STUDIO ?? fileURLToPath(new URL('../../../dist/morphlint-flower.html', import.meta.url));
const storedRecipe = fileURLToPath(new URL('../../../tests/flower/recipe_v1.toml', import.meta.url));

const waitForPreview = (page) => page.locator('#stage[aria-busy=false]').waitFor();
const setLowResolution = (page) => page.getByRole('slider', { name: 'resolution' }).fill('1');

function openRecipe(page, text, name = 'mine.toml') {
  return page.setInputFiles('#recipe-file', { name, mimeType: 'text/plain', buffer: Buffer.from(text) });
}

function buildNativeGlb(recipe) {
  runMorphlint('flower', '--recipe', recipe, '-o', 'native.glb', '--force');
  return readFileSync(join(directory, 'native.glb'));
}

/** Returns the count and the median hue in degrees of the view's reddish pixels. */
async function measurePetalPixels(page) {
  const screenshot = await page.locator('#view').screenshot();
  return page.evaluate(async (base64) => {
    const image = await createImageBitmap(await (await fetch(`data:image/png;base64,${base64}`)).blob());
    const context = new OffscreenCanvas(image.width, image.height).getContext('2d');
    context.drawImage(image, 0, 0);
    const { data } = context.getImageData(0, 0, image.width, image.height);
    const hues = [];
    for (let offset = 0; offset < data.length; offset += 4) {
      const [red, green, blue] = data.subarray(offset, offset + 3);
      if (red > 100 && red > green + 30) hues.push((60 * (green - blue)) / (red - blue));
    }
    return { count: hues.length, hue: hues.sort((x, y) => x - y)[hues.length >> 1] };
  }, screenshot.toString('base64'));
}

test("different whorls nest, and the saved .glb equals the command line's build of the saved recipe", () =>
  withStudio(file, async (page) => {
    await setLowResolution(page);
    await pickCandidates(page, 1, 0);
    await waitForPreview(page);
    // At this cup value the outer whorl intersects the inner.
    await getWhorlPanel(page, 1).getByRole('slider', { name: 'cup' }).fill('0.5');
    await page.getByText('Whorl 2 cuts through another.').waitFor();
    assert.ok(hasWhorlIntersection((await clickDownload(page, 'Save .glb')).bytes));
    await getButton(page, 'Nest them').click();
    await page.locator('#cutting').waitFor({ state: 'hidden' });

    await getButton(getWhorlPanel(page, 2), 'Move outwards').click();
    await pickCandidates(page, 2);
    // Do not wait for the preview: Save must wait for it.
    const [glb, recipe] = [await clickDownload(page, 'Save .glb'), await clickDownload(page, 'Save recipe')];
    assert.deepEqual([glb.name, recipe.name], ['flower.glb', 'flower.toml']);
    assert.equal(`${recipe.bytes}`.match(/\[\[whorl]]/g).length, 3);
    assert.equal(`${recipe.bytes}`, runMorphlint('flower', '--recipe', recipe.path, '--print-recipe'));
    assert.ok(glb.bytes.equals(buildNativeGlb(recipe.path)));
    assert.ok(!hasWhorlIntersection(glb.bytes));
  }));

test('a stored recipe opens unchanged and persists across a reload; an invalid one reports its line and cause', () =>
  withStudio(file, async (page) => {
    await openRecipe(page, readFileSync(storedRecipe));
    await getWhorlPanel(page, 2).waitFor();
    await waitForPreview(page);
    await openRecipe(page, 'version = 1\n[[whorl]]\npetal = 5', '<b>.toml');
    await page.getByText('<b>.toml:3: unknown key petal in a whorl; did you mean petals?').waitFor();
    await page.reload();
    assert.ok((await clickDownload(page, 'Save .glb')).bytes.equals(buildNativeGlb(storedRecipe)));
    await getButton(page, 'Undo').click();
    assert.deepEqual(await getPetalCounts(page), []);
  }));

test('the preview shows the selected color, orbits, and plays from bud to bloom', () =>
  withStudio(file, async (page) => {
    await setLowResolution(page);
    await pickCandidates(page, 5);
    for (const input of await getWhorlPanel(page, 1).getByLabel('colour').all()) await input.fill('#ff8000');
    await waitForPreview(page);
    const initial = await measurePetalPixels(page);
    assert.ok(Math.abs(initial.hue - 30) < 6, `the hue of #ff8000 is 30, not ${initial.hue}`);

    const scrubber = page.getByRole('slider', { name: 'From bud to bloom' });
    await scrubber.fill('0');
    assert.ok((await measurePetalPixels(page)).count < initial.count / 2);
    await getButton(page, 'Play').click();
    await page.waitForFunction(() => document.querySelector('#opening').value === '1');
    await getButton(page, 'Play').waitFor();
    const blooming = await measurePetalPixels(page);
    assert.ok(blooming.count > initial.count);

    const { x, y, height } = await page.locator('#view').boundingBox();
    await page.mouse.move(x + 10, y + 10);
    await page.mouse.down();
    await page.mouse.move(x + 10 + height / 4, y + 10);
    await page.mouse.up();
    const rotated = await measurePetalPixels(page);
    assert.ok(rotated.count < 0.9 * blooming.count);
    await page.locator('#view').press('-');
    assert.ok((await measurePetalPixels(page)).count < 0.9 * rotated.count);
  }));

test('on a phone, loading more candidates keeps the selection, and Save and the preview stay visible', () =>
  withStudio(
    file,
    async (page) => {
      const openArrangeTab = () => page.locator('#tabs').getByText('Arrange and colour').click();
      await openArrangeTab();
      await setLowResolution(page);
      await page.locator('#tabs').getByText('Pick whorls').click();
      await pickCandidates(page, 0);
      const cards = page.locator('#candidates button');
      const count = await cards.count();
      await getButton(page, 'More whorls').click();
      await pickCandidates(page, count);

      runMorphlint('flower', '--candidates', count + 1, '-o', 'longer.html');
      const { candidates } = readPageSettings('longer.html');
      const seeds = `${(await clickDownload(page, 'Save recipe')).bytes}`
        .match(/(?<=seed = )\d+/g)
        .map(Number);
      assert.deepEqual(seeds, [candidates[0].shape.seed, candidates[count].shape.seed]);
      await cards.nth(count).locator('img[src^="data:image/png"]').waitFor();

      await openArrangeTab();
      for (const viewport of [page.viewportSize(), { width: 844, height: 390 }]) {
        await page.setViewportSize(viewport);
        await page.getByLabel('shape').scrollIntoViewIfNeeded();
        for (const selector of ['#save-recipe', '#save-glb', '#view'])
          await assertInView(page.locator(selector));
      }
      await page.reload();
      await cards.nth(count).waitFor({ state: 'attached' });
    },
    { width: 390, height: 660 },
  ));
