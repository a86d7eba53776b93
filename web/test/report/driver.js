import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';

/**
 * Writes `files` to a temporary directory, runs `morphlint report`, and calls `callback` with the page and `{
 * stdout, path, generateReport }`. `generateReport(newFiles)` adds files and runs morphlint again. Fails on any
 * console message, page error, dialog or network request.
 */
export async function withReport(browser, { files, args, motion = 'reduce', size = [1200, 640] }, callback) {
  const directory = mkdtempSync(join(tmpdir(), 'morphlint-page-'));
  const page = await browser.newPage({
    viewport: { width: size[0], height: size[1] },
    reducedMotion: motion,
  });
  const generateReport = (newFiles) => {
    for (const [name, text] of Object.entries(newFiles)) {
      mkdirSync(dirname(join(directory, name)), { recursive: true });
      writeFileSync(join(directory, name), text);
    }
    const result = spawnSync(process.env.MORPHLINT, ['report', ...args, '-o', 'page.html'], {
      cwd: directory,
    });
    assert.match(`${result.stdout}`, /^wrote page\.html/, `${result.stderr}`);
    return `${result.stdout}`;
  };
  try {
    const stdout = generateReport(files);
    const url = pathToFileURL(join(directory, 'page.html')).href;
    const pageErrors = [];
    page.on('pageerror', (error) => pageErrors.push(error.stack));
    page.on('dialog', (dialog) => pageErrors.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
    page.on('request', (request) => request.url() === url || pageErrors.push(`request: ${request.url()}`));
    page.on('console', (message) => {
      // Software rendering logs a performance warning on pixel readback.
      if (!message.text().includes('GPU stall')) pageErrors.push(`console: ${message.text()}`);
    });
    await page.goto(url);
    await page.locator('#loading').waitFor({ state: 'detached' });
    await callback(page, { stdout, generateReport, path: join(directory, 'page.html') });
    assert.deepEqual(pageErrors, []);
  } finally {
    await page.close();
    rmSync(directory, { recursive: true });
  }
}

export const getTexts = (page, selector) => page.locator(selector).allTextContents();
export const getCanvas = (page) => page.locator('.surface canvas');

/** Waits until the viewport or the contact sheet has finished rendering. */
export const waitForRender = (page) => page.locator('.views > [aria-busy=false]:not([hidden])').waitFor();

export async function clickButton(page, name) {
  await page.getByRole('button', { name, exact: true }).click();
  await waitForRender(page);
}

export async function selectFinding(page, headline) {
  await page.locator('.headline', { hasText: headline }).click();
  await waitForRender(page);
}

export const getSliderValue = async (page, name) =>
  Number(await page.getByRole('slider', { name, exact: true }).inputValue());

export async function setSlider(page, name, value) {
  await page.getByRole('slider', { name, exact: true }).fill(`${value}`);
  await waitForRender(page);
}

/** Returns the count of opaque pixels near `css`, and their centroid and extent as fractions of the canvas. */
export function findColor(canvas, css, tolerance = 24) {
  return canvas.evaluate(
    (source, [color, maxDifference]) => {
      const { width, height } = source;
      const context = new OffscreenCanvas(width, height).getContext('2d');
      context.drawImage(source, 0, 0);
      const { data } = context.getImageData(0, 0, width, height);
      const expected = [1, 3, 5].map((offset) => parseInt(color.slice(offset, offset + 2), 16));
      let [count, x, y] = [0, 0, 0];
      let [left, right, top, bottom] = [width, 0, height, 0];
      for (let pixel = 0; pixel < width * height; pixel++) {
        if (data[pixel * 4 + 3] < 255) continue;
        if (expected.some((value, channel) => Math.abs(data[pixel * 4 + channel] - value) > maxDifference))
          continue;
        count++;
        const [column, row] = [pixel % width, Math.floor(pixel / width)];
        x += column / width;
        y += row / height;
        [left, right] = [Math.min(left, column), Math.max(right, column)];
        [top, bottom] = [Math.min(top, row), Math.max(bottom, row)];
      }
      return {
        count,
        x: x / count,
        y: y / count,
        width: (right - left) / width,
        height: (bottom - top) / height,
      };
    },
    [css, tolerance],
  );
}

/** Waits for 5,000 pixels of color `css`. Textures load after the first frame. */
export async function waitForColor(page, css, tolerance) {
  const deadline = Date.now() + 30_000;
  while ((await findColor(getCanvas(page), css, tolerance)).count < 5000)
    assert.ok(Date.now() < deadline, `no ${css}`);
}

/** Returns the largest channel difference between the left and right halves of the canvas. */
export function compareHalves(page) {
  return getCanvas(page).evaluate((source) => {
    const half = Math.floor(source.width / 2);
    const context = new OffscreenCanvas(source.width, source.height).getContext('2d', {
      willReadFrequently: true,
    });
    context.drawImage(source, 0, 0);
    const left = context.getImageData(0, 0, half, source.height).data;
    const right = context.getImageData(source.width - half, 0, half, source.height).data;
    const isOpaque = (offset) => left[offset | 3] === 255 && right[offset | 3] === 255;
    return left.reduce(
      (max, value, offset) => (isOpaque(offset) ? Math.max(max, Math.abs(value - right[offset])) : max),
      0,
    );
  });
}
