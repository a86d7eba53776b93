import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { collectPageErrors } from '../browser.js';

export const PAGE_URL = new URL('../../../dist/morphlint.html', import.meta.url);
const TIMEOUT_MS = 120_000;

/** Page object for morphlint.html, with a temporary directory of input files. */
class PageDriver {
  constructor(page, directory) {
    this.page = page;
    this.directory = directory;
    this.report = page.frameLocator('iframe');
  }

  writeFiles(files) {
    for (const [name, bytes] of Object.entries(files)) {
      mkdirSync(dirname(join(this.directory, name)), { recursive: true });
      writeFileSync(join(this.directory, name), bytes);
    }
  }

  readFile(name) {
    return readFileSync(join(this.directory, name));
  }

  /** Runs the native executable in the temporary directory. */
  runMorphlint(...args) {
    return spawnSync(process.env.MORPHLINT, args, { cwd: this.directory, encoding: 'utf8' });
  }

  getButton(name) {
    return this.page.getByRole('button', { name, exact: true });
  }

  /** Simulates an OS file drag that enters at the window's center and drops on `zone`. */
  async dropFiles(names, zone = 'Drop to check') {
    const session = await this.page.context().newCDPSession(this.page);
    const data = { items: [], files: names.map((name) => join(this.directory, name)), dragOperationsMask: 1 };
    const dispatchDrag = (type, x, y) => session.send('Input.dispatchDragEvent', { type, x, y, data });
    const { width, height } = this.page.viewportSize();
    const heading = this.page.getByRole('heading', { name: zone });
    await dispatchDrag('dragEnter', width / 2, height / 2);
    await heading.waitFor();
    const { x, y } = await heading.boundingBox();
    // Until the zones are painted, drag events go to the report's iframe.
    const deadline = Date.now() + TIMEOUT_MS;
    do {
      assert.ok(Date.now() < deadline, 'timed out waiting for the drop zone to receive the drag');
      await dispatchDrag('dragEnter', x, y);
      await dispatchDrag('dragOver', x, y);
    } while (!(await this.page.locator('.aimed', { has: heading }).isVisible()));
    await dispatchDrag('drop', x, y);
    await heading.waitFor({ state: 'hidden' });
  }

  /** Selects `names` in the file chooser that `open` triggers. */
  async chooseFiles(names, open) {
    const [chooser] = await Promise.all([this.page.waitForEvent('filechooser'), open()]);
    const previousElements = await this.page.locator('#result > *').elementHandles();
    await chooser.setFiles(names.map((name) => join(this.directory, name)));
    for (const element of previousElements) await element.waitForElementState('hidden');
  }

  async clickDownload(button) {
    const [download] = await Promise.all([this.page.waitForEvent('download'), button.click()]);
    return { name: download.suggestedFilename(), bytes: readFileSync(await download.path()) };
  }

  /** Returns the displayed report's findings as `rule: message` strings by path. */
  async getFindings() {
    await this.report.locator('.bar').waitFor();
    const { files } = JSON.parse(await this.report.locator('script#report').textContent());
    return summarizeFindings(files);
  }

  /** Returns the findings of the native executable, in the format of `getFindings`. */
  getExpectedFindings(...args) {
    this.runMorphlint('report', ...args, '-o', 'expected.html');
    const [, block] = this.readFile('expected.html')
      .toString()
      .match(/id="report">(.*?)<\/script>/s);
    return summarizeFindings(JSON.parse(block).files);
  }
}

const summarizeFindings = (files) =>
  Object.fromEntries(
    files.map(({ path, findings }) => [path, findings.map(({ rule, message }) => `${rule}: ${message}`)]),
  );

/** Calls `callback` with a PageDriver. Fails on any console message, page error or network request. */
export async function withPage(browser, { files, url = PAGE_URL.href, initScript, ...device }, callback) {
  const directory = mkdtempSync(join(tmpdir(), 'morphlint-drop-'));
  const viewport = { width: 1100, height: 560 };
  const page = await browser.newPage({ viewport, reducedMotion: 'reduce', ...device });
  page.setDefaultTimeout(TIMEOUT_MS);
  try {
    const pageErrors = collectPageErrors(page, url);
    page.on('filechooser', () => {}); // otherwise the first chooser may open before Playwright intercepts it
    if (initScript) await page.addInitScript(initScript);
    await page.goto(url);
    await page.locator('#starting').waitFor({ state: 'detached' });
    const driver = new PageDriver(page, directory);
    driver.writeFiles(files);
    await callback(driver);
    assert.deepEqual(pageErrors, []);
  } finally {
    await page.close();
    rmSync(directory, { recursive: true });
  }
}
