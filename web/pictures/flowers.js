// Generates flowers and renders them into docs/images with a headless browser.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';

const scriptDirectory = fileURLToPath(new URL('.', import.meta.url));
const root = join(scriptDirectory, '../..');
const temporaryDirectory = mkdtempSync(join(tmpdir(), 'morphlint-pictures-'));

/** @param {number} seed */
function generateFlower(seed) {
  const file = join(temporaryDirectory, `${seed}.glb`);
  execFileSync(join(root, 'build/morphlint'), ['flower', '--seed', `${seed}`, '-o', file]);
  return file;
}

/** @type {Record<string, number>[]} */
const poses = [{ bud: 1 }, { bud: 0.75 }, { bud: 0.45 }, {}, { bloom: 1 }];
const seeds = Array.from({ length: 12 }, (_, i) => i + 1);

/** @type {Record<string, import('./render_sheet.js').Sheet>} */
const sheets = {
  'flower-blooming.jpg': {
    cells: poses.map((weights) => ({ file: generateFlower(3), weights, closeUp: false })),
    columns: 5,
    width: 380,
    height: 560,
  },
  'flower-seeds.jpg': {
    cells: seeds.map((seed) => ({ file: generateFlower(seed), weights: {}, closeUp: true })),
    columns: 6,
    width: 300,
    height: 300,
  },
};

const three = join(scriptDirectory, '../node_modules/three');
const imports = { three: `${three}/build/three.module.js`, 'three/addons/': `${three}/examples/jsm/` };
const body = `<script type="importmap">${JSON.stringify({ imports })}</script>`;

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
const page = await browser.newPage();
// Modules do not load from file: URLs, so requests to localhost are fulfilled from disk.
await page.route('**/*', (route) => {
  const path = decodeURIComponent(new URL(route.request().url()).pathname);
  return route.fulfill(path === '/' ? { contentType: 'text/html', body } : { path });
});
await page.goto('http://localhost/');
for (const [name, sheet] of Object.entries(sheets)) {
  const job = { script: join(scriptDirectory, 'render_sheet.js'), sheet };
  const url = await page.evaluate(async (args) => (await import(args.script)).renderSheet(args.sheet), job);
  writeFileSync(join(root, 'docs/images', name), Buffer.from(url.split(',')[1], 'base64'));
}

const studio = await browser.newPage({ viewport: { width: 1280, height: 780 } });
await studio.goto(pathToFileURL(join(root, 'dist/morphlint-flower.html')).href);
await studio.getByRole('slider', { name: 'resolution' }).fill('3');
await studio.getByLabel('shape').selectOption('stamens');
for (const index of [6, 4, 10, 9]) await studio.locator('#candidates button').nth(index).click();
await studio.getByRole('button', { name: 'sunset' }).click();
await studio.locator('#arrange h2').scrollIntoViewIfNeeded();
await studio.locator('#stage[aria-busy=false]').waitFor({ timeout: 0 });
await studio.screenshot({ path: join(root, 'docs/images/flower-studio.jpg'), quality: 88 });

await browser.close();
rmSync(temporaryDirectory, { recursive: true });
