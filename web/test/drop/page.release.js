// Tests dist/morphlint.html, and so runs from `scripts/test-releases npm`.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { after, test } from 'node:test';
import { unzipSync } from 'fflate';
import { launchBrowser } from '../browser.js';
import { convertToGreenVrm, createBump, buildSheet, addBasePositions } from '../report/assets.js';
import { waitForRender, findColor } from '../report/driver.js';
import { PAGE_URL, withPage } from './driver.js';

const browser = await launchBrowser();
after(() => browser.close());

const readSample = (name) => readFileSync(new URL(`../../../testdata/${name}.glb`, import.meta.url));
const [left, right] = [createBump('left', -0.04, 0), createBump('right', 0.04, 0.02)];
const listRuleIds = (findings) =>
  Object.values(findings).flatMap((list) => list.map((text) => text.split(':')[0]));

/** Moves the buffers and the texture of a .gltf into external files. */
function externalizeResources(text) {
  const [file, resources] = [JSON.parse(text), {}];
  const externalize = (item, name) => {
    resources[name] = Buffer.from(item.uri.split(',')[1], 'base64');
    item.uri = encodeURI(name);
  };
  file.buffers.forEach((buffer, index) => externalize(buffer, `part ${index}.bin`));
  externalize(file.images[0], 'skin.png');
  // Pad so that the positions straddle a boundary of the worker's 4 MiB blocks.
  const padding = Buffer.alloc((4 << 20) - 1000);
  resources['part 0.bin'] = Buffer.concat([padding, resources['part 0.bin']]);
  file.buffers[0].byteLength += file.bufferViews[0].byteOffset = padding.length;
  return { text: JSON.stringify(file), resources };
}

test('keyboard input: the report and repair of a .glb match the command line', () =>
  withPage(browser, { files: { '顔 #1.glb': readSample('absolute-positions') } }, async (driver) => {
    const { page } = driver;
    await page.keyboard.press('Tab');
    await driver.chooseFiles(['顔 #1.glb'], () => page.keyboard.press('Enter'));
    assert.deepEqual(await driver.getFindings(), driver.getExpectedFindings('顔 #1.glb'));
    await waitForRender(driver.report);
    const remedy = driver.report.locator('.remedy');
    assert.match(await remedy.evaluate((box) => getComputedStyle(box, '::after').content), /press Repair/);

    const saved = await driver.clickDownload(driver.getButton('Save report'));
    const extractViewer = (bytes) => bytes.toString().split('id="report">')[0];
    assert.equal(saved.name, '顔 #1-report.html');
    assert.ok(extractViewer(saved.bytes) === extractViewer(driver.readFile('expected.html')));

    await driver.getButton('Repair').press('Enter');
    const repaired = await driver.clickDownload(driver.getButton('Download 顔 #1-repaired.glb'));
    assert.equal(driver.runMorphlint('fix', '顔 #1.glb', '-o', 'fixed.glb').status, 0);
    assert.ok(repaired.bytes.equals(driver.readFile('fixed.glb')));
    await page.keyboard.press('Escape');
    await page.locator('#repair:focus').waitFor();
  }));

test('buffers and a texture are added to a selected .gltf, and included in the repaired archive', () => {
  const { text, resources } = externalizeResources(
    convertToGreenVrm(buildSheet([addBasePositions(left), right])),
  );
  return withPage(browser, { files: { 'sheet.gltf': text } }, async (driver) => {
    await driver.dropFiles(['sheet.gltf']);
    assert.match((await driver.getFindings())['sheet.gltf'][0], /part \d+\.bin/);
    driver.writeFiles(resources);
    await driver.dropFiles(Object.keys(resources));
    assert.deepEqual(await driver.getFindings(), driver.getExpectedFindings('sheet.gltf'));
    assert.ok(
      (await driver.clickDownload(driver.getButton('Save report'))).bytes.includes(
        resources['skin.png'].toString('base64'),
      ),
    );

    await driver.getButton('Repair').click();
    const archive = unzipSync(
      (await driver.clickDownload(driver.getButton('Download sheet-repaired.zip'))).bytes,
    );
    assert.deepEqual(Buffer.from(archive['skin.png']), resources['skin.png']);
    driver.writeFiles(archive);
    assert.equal(driver.runMorphlint('sheet.gltf').status, 0);
  });
});

const library = {
  'art/a.gltf': buildSheet([left, right]),
  'art/cut.glb': readSample('sound').subarray(0, 900),
  'art/model.fbx': 'Kaydara FBX Binary  ',
  'art/deeper/z.vrm': readSample('dangling-bind'),
};

/** Locks a.gltf, swaps its targets, calls `submitFiles`, and checks the report of the directory. */
async function checkLibrary(driver, submitFiles) {
  driver.runMorphlint('lock', 'art/a.gltf');
  driver.writeFiles({ 'art/a.gltf': buildSheet([right, left]) });
  await submitFiles();
  const findings = await driver.getFindings();
  assert.deepEqual(findings, driver.getExpectedFindings('art'));
  for (const rule of ['target-order', 'unreadable', 'dangling-bind'])
    assert.ok(listRuleIds(findings).includes(rule), rule);
  await driver.page.getByText('Skipped 1 model that is not glTF (1 .fbx).').waitFor();
}

test('unsafe repairs are applied only when enabled', () =>
  withPage(browser, { files: { 'a.glb': readSample('delta-space') } }, async (driver) => {
    await driver.dropFiles(['a.glb']);
    await driver.getButton('Repair').click();
    await driver.page.getByText('ticking the box below applies it').waitFor();
    await driver.page.getByText('Nothing was repaired.').waitFor();
    await driver.page.getByLabel('rest on a guess').check();
    const { bytes } = await driver.clickDownload(driver.getButton('Download a-repaired.glb'));
    driver.runMorphlint('fix', '--unsafe', 'a.glb', '-o', 'fixed.glb');
    assert.ok(bytes.equals(driver.readFile('fixed.glb')));
  }));

test('a directory is checked with its contracts despite an unreadable file, and its report is navigable', () =>
  withPage(browser, { files: library }, async (driver) => {
    await checkLibrary(driver, () => driver.dropFiles(['art']));
    await driver.report.getByRole('link', { name: 'a.gltf' }).first().click();
    await waitForRender(driver.report);
    await driver.page.evaluate(() => history.back());
    await driver.report.locator('.surface').waitFor({ state: 'hidden' });

    await driver.report.getByRole('searchbox').fill('cut');
    await driver.report.getByRole('link', { name: 'cut.glb' }).click();
    await driver.report.getByText('Nothing to show').waitFor();
    await driver.page.getByLabel('Engine').selectOption('Godot');
    await driver.getFindings();
    assert.equal(await driver.report.locator('h1').textContent(), 'art/cut.glb');
    await driver.report.getByRole('link', { name: 'All files' }).click();
    assert.equal(await driver.report.getByRole('searchbox').inputValue(), 'cut');
  }));

test('reads a directory over plain HTTP in a browser without file system handles', async (context) => {
  const server = createServer((_, response) => response.end(readFileSync(PAGE_URL)));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  context.after(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}/`;
  const initScript = () => delete DataTransferItem.prototype.getAsFileSystemHandle;
  await withPage(browser, { files: library, url, initScript }, (driver) =>
    checkLibrary(driver, () => driver.dropFiles(['art'])),
  );
});

test('a file dropped on the reference zone is the reference until it is removed', () => {
  const files = {
    'new/a.gltf': convertToGreenVrm(buildSheet([right, left])),
    'old/a.gltf': buildSheet([left, right]),
    'old/b.glb': '',
  };
  return withPage(browser, { files }, async (driver) => {
    await driver.dropFiles(['new/a.gltf']);
    const withoutReference = await driver.getFindings();
    await waitForRender(driver.report);
    assert.ok((await findColor(driver.report.locator('.surface canvas'), '#20c040', 70)).count > 100);
    assert.ok(await driver.getButton('No repairs').isDisabled());

    const withReference = driver.getExpectedFindings('new/a.gltf', '--reference', 'old/a.gltf')['new/a.gltf'];
    assert.match(withReference[0], /^target-order/);
    await driver.dropFiles(['old/a.gltf'], 'Drop as the reference');
    assert.deepEqual((await driver.getFindings())['a.gltf'], withReference);
    await driver.getButton('Remove the reference').click();
    assert.deepEqual(await driver.getFindings(), withoutReference);
    await driver.dropFiles(['old'], 'Drop as the reference');
    assert.deepEqual((await driver.getFindings())['a.gltf'], withReference);
  });
});

test('the deep search shows progress, can be cancelled, and matches the command line', () => {
  const file = JSON.parse(buildSheet([left, right]));
  const { attributes, indices } = file.meshes[0].primitives[0];
  const mesh = file.meshes.push({ name: 'Lid', primitives: [{ attributes, indices }] }) - 1;
  file.scenes[0].nodes.push(file.nodes.push({ mesh, translation: [0, 0, 0.01] }) - 1);
  return withPage(browser, { files: { 'a.gltf': JSON.stringify(file) } }, async (driver) => {
    const { page } = driver;
    await page.getByLabel('Deep search').check();
    // Cancel from within the page, so that the search cannot finish first.
    await page.evaluate(() => {
      const observer = new MutationObserver(() => {
        if (!/\d+ of \d+ poses/.test(document.querySelector('.count')?.textContent)) return;
        observer.disconnect();
        document.querySelector('.notice button').click();
      });
      observer.observe(document.body, { subtree: true, childList: true });
    });
    await driver.dropFiles(['a.gltf']);
    await page.getByText('Cancelled').waitFor();
    await Promise.all(page.workers().map((worker) => worker.waitForEvent('close')));

    await driver.getButton('Start again').click();
    const findings = await driver.getFindings();
    assert.deepEqual(findings, driver.getExpectedFindings('a.gltf', '--deep'));
    assert.ok(listRuleIds(findings).includes('attachment'));
  });
});

test('invalid inputs show an error, and the page stays usable', () => {
  const files = {
    'head.fbx': 'Kaydara FBX Binary  \0',
    'set/a.glb': readSample('sound'),
    'set/morphlint.toml': 'version = 1\ndeap = true',
  };
  return withPage(browser, { files }, async (driver) => {
    await driver.dropFiles(['head.fbx']);
    assert.deepEqual(await driver.getFindings(), driver.getExpectedFindings('head.fbx'));
    await driver.dropFiles(['set']);
    assert.match(await driver.page.getByRole('alert').textContent(), /morphlint\.toml.*deap/i);

    await driver.dropFiles(['set/a.glb']);
    await driver.getFindings();
    driver.writeFiles({ 'set/a.glb': readSample('dangling-bind') });
    await driver.page.getByLabel('Engine').selectOption('three.js');
    await driver.page.getByText('a.glb has changed or gone since you chose it').waitFor();
  });
});

test('on a phone, buttons select a directory and an engine, and the report fills most of the screen', () => {
  const viewport = { width: 390, height: 700 };
  const file = JSON.parse(buildSheet([left, right]));
  file.meshes[0].primitives[0].targets[0].TEXCOORD_0 = file.meshes[0].primitives[0].attributes.TEXCOORD_0;
  const files = { 'art/a.gltf': JSON.stringify(file) };
  return withPage(browser, { files, viewport, hasTouch: true }, async (driver) => {
    const { page } = driver;
    await driver.chooseFiles(['art'], () => driver.getButton('Choose a folder').first().tap());
    const withoutEngine = await driver.getFindings();
    await driver.getButton('Files and options').tap();
    await page.getByLabel('Engine').focus();
    await page.getByLabel('Engine').selectOption('Godot');
    const findings = await driver.getFindings();
    assert.deepEqual(findings, driver.getExpectedFindings('art', '--engine', 'godot'));
    assert.notDeepEqual(findings, withoutEngine);

    assert.ok((await page.locator('iframe').boundingBox()).height > 0.9 * viewport.height);
    await page.locator('#toggle:focus').waitFor();
    const { x, width } = await driver.getButton('Save').boundingBox();
    assert.ok(x + width <= viewport.width);
    assert.ok(await page.locator('#options').isHidden());
  });
});

test('the page includes third-party licenses', () => {
  const text = readFileSync(PAGE_URL, 'utf8');
  for (const name of ['draco', 'tinygltf', 'meshoptimizer', 'three', 'fflate', 'musl', 'libcxx']) {
    assert.match(text, new RegExp(`^======== ${name}\n\n[^=]{200}|^======== ${name}\n\n===`, 'm'), name);
  }
});
