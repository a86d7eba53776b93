import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after } from 'node:test';
import { pathToFileURL } from 'node:url';
import { collectPageErrors, launchBrowser } from '../browser.js';

const browser = await launchBrowser();
after(() => browser.close());

/** Calls `callback` with the studio page. Fails on any console message, page error or network request. */
export async function withStudio(file, callback, viewport = { width: 1010, height: 420 }) {
  const page = await browser.newPage({ viewport, offline: true });
  page.setDefaultTimeout(120_000);
  const url = pathToFileURL(file).href;
  const pageErrors = collectPageErrors(page, url);
  try {
    await page.goto(url);
    await callback(page);
    assert.deepEqual(pageErrors, []);
  } finally {
    await page.close();
  }
}

export const getButton = (scope, name) => scope.getByRole('button', { name, exact: true });
export const getWhorlPanel = (page, number) =>
  page.getByRole('region', { name: `Whorl ${number}`, exact: true });

export async function pickCandidates(page, ...indices) {
  for (const index of indices) await page.locator('#candidates button').nth(index).click();
}

/** The petal counts of the picked whorls, outermost first. */
export async function getPetalCounts(page) {
  return (await page.locator('#whorls small').allTextContents()).map((text) => parseInt(text));
}

/** Clicks the button `name` and returns the downloaded file. */
export async function clickDownload(page, name) {
  const [download] = await Promise.all([page.waitForEvent('download'), getButton(page, name).click()]);
  const path = await download.path();
  return { name: download.suggestedFilename(), path, bytes: readFileSync(path) };
}

/** Asserts that the element is fully within the viewport and that its center is not covered. */
export async function assertInView(locator) {
  const isVisible = await locator.evaluate((element) => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    const onTop = element.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
    return onTop && left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
  });
  assert.ok(isVisible, `${locator} is out of view`);
}
