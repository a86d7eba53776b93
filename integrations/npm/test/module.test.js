// The installed ES module. tests/release/npm_test.py gives the project that holds it, with assets, in PROJECT.

import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import test from 'node:test';
import { pathToFileURL } from 'node:url';
import { NodeIO } from '@gltf-transform/core';
import { ALL_EXTENSIONS } from '@gltf-transform/extensions';
import { toPosixArgument, toWindowsPath } from '../package/windows_paths.js';

const project = process.env.PROJECT;
const installed = join(project, 'node_modules/morphlint');
const web = join(import.meta.dirname, '../../../web');
const { check, fix, MorphlintError } = await import(pathToFileURL(join(installed, 'index.js')));

const readProjectFile = (name) => fs.readFileSync(join(project, name));
const getErrorRules = (report) =>
  report.diagnostics
    .filter((diagnostic) => diagnostic.severity === 'error')
    .map((diagnostic) => diagnostic.rule);
const runCommand = (...args) =>
  spawnSync(process.execPath, [join(installed, 'bin.js'), ...args], { cwd: project, encoding: 'utf8' })
    .stdout;
const [sound, broken] = [readProjectFile('sound.glb'), readProjectFile('broken.glb')];

test('check() returns the same report as the command', async () => {
  const names = fs.readdirSync(project).filter((name) => name.endsWith('.glb'));
  assert.ok(names.includes('KHR_meshopt_compression.glb'));
  for (const expected of JSON.parse(runCommand('--format', 'json', ...names)).files) {
    const { passed, ...report } = await check(readProjectFile(expected.path), { name: expected.path });
    assert.deepEqual(report, expected);
    assert.equal(passed, getErrorRules(expected).length === 0);
    assert.ok(report.checked);
  }
});

test('options choose the rules and what fails', async () => {
  assert.deepEqual(getErrorRules(await check(new Uint8Array(broken).buffer)), ['absolute-positions']);
  assert.ok((await check(broken, { ignore: ['absolute-'] })).passed);
  assert.deepEqual((await check(broken, { select: ['seam-tear'] })).diagnostics, []);
  const torn = readProjectFile('seam-tear.glb');
  assert.ok((await check(torn, { deep: true, engine: 'three' })).checked);
  assert.ok(!(await check(torn, { failOn: 'warning' })).passed);
});

test('a reference and a contract show what the file alone does not', async () => {
  const io = new NodeIO().registerExtensions(ALL_EXTENSIONS);
  const document = await io.readBinary(sound);
  for (const mesh of document.getRoot().listMeshes()) {
    for (const primitive of mesh.listPrimitives()) primitive.listTargets()[0]?.setName('renamed');
  }
  const renamed = await io.writeBinary(document);
  assert.ok((await check(renamed)).passed);
  runCommand('lock', 'sound.glb', '-o', 'locked.toml');
  const contract = readProjectFile('locked.toml').toString();
  for (const options of [
    { reference: sound },
    { reference: { bytes: sound, name: 'a.glb' } },
    { contract },
  ]) {
    assert.ok((await check(sound, options)).passed);
    const report = await check(renamed, { ...options, failOn: 'warning' });
    assert.ok(report.checked && !report.passed);
  }
});

test('bad input is a finding, a bad option an exception, and the next call works', async () => {
  for (const bytes of [new Uint8Array(), sound.subarray(0, 500), new TextEncoder().encode('['.repeat(1e5))]) {
    const report = await check(bytes);
    assert.deepEqual([report.checked, report.passed, getErrorRules(report)], [false, false, ['unreadable']]);
    await assert.rejects(fix(bytes), MorphlintError);
  }
  await assert.rejects(check(sound, { engine: 'steam' }), /no engine `steam`/);
  await assert.rejects(check(sound, { ignore: ['nonsense'] }), MorphlintError);
  await assert.rejects(check(sound, { refrence: sound }), /no option `refrence`/);
  await assert.rejects(check('sound.glb'), TypeError);
  assert.ok((await check(sound)).passed);
});

test('fix() returns the bytes that the command writes, and does not modify its input', async () => {
  const before = Buffer.from(broken);
  const [repair, none] = await Promise.all([fix(broken), fix(sound)]);
  runCommand('fix', 'broken.glb', '-o', 'repaired/a.glb');
  assert.ok(
    readProjectFile('repaired/a.glb').equals(repair.bytes) &&
      broken.equals(before) &&
      sound.equals(none.bytes),
  );
  assert.match(repair.changes[0].cause, /absolute-positions/);
  assert.ok(repair.passed && (await check(repair.bytes)).passed);
  assert.deepEqual(none.changes, []);
});

test('a .gltf is checked and repaired with its buffers', async () => {
  const io = new NodeIO().registerExtensions(ALL_EXTENSIONS);
  const { json, resources } = await io.writeJSON(await io.readBinary(broken), { basename: 'my 顔' });
  const text = new TextEncoder().encode(JSON.stringify(json));
  assert.match((await check(text)).diagnostics[0].message, /my 顔\.bin/);
  assert.deepEqual(getErrorRules(await check(text, { files: resources })), ['absolute-positions']);
  const repair = await fix(text, { files: resources });
  assert.ok((await check(repair.bytes, { files: { ...resources, ...repair.files } })).passed);
  await assert.rejects(fix(text), /my 顔\.bin/); // nothing is left from the call before
});

test('the glTF-Transform example writes only what kept its targets', () => {
  const example = join(project, 'example/gate.mjs');
  fs.cpSync(join(installed, 'examples/gltf-transform.js'), example);
  fs.symlinkSync(join(import.meta.dirname, '../node_modules'), join(project, 'example/node_modules'));
  const runExample = (...args) =>
    spawnSync(process.execPath, [example, 'sound.glb', ...args], { cwd: project });
  assert.equal(runExample('example/good.glb').status, 0);
  const crushed = runExample('example/crushed.glb', '0.001');
  assert.match(crushed.stdout.toString(), /neutral-changed/);
  assert.deepEqual([crushed.status, fs.existsSync(join(project, 'example/crushed.glb'))], [1, false]);
  assert.ok(fs.existsSync(join(project, 'example/good.glb')));
});

test('the type declarations compile in a TypeScript project', () => {
  fs.writeFileSync(
    join(project, 'use.mts'),
    `import { check, fix } from 'morphlint';
     const rule: string = (await check((await fix(new Uint8Array())).bytes)).diagnostics[0].rule;
     // @ts-expect-error
     await check(rule);`,
  );
  const flags = ['--strict', '--noEmit', '--module', 'nodenext', 'use.mts'];
  execFileSync(join(web, 'node_modules/.bin/tsc'), flags, { cwd: project });
});

test('it bundles without Node.js, and works in a page and in a worker', async (context) => {
  const requireFromWeb = createRequire(join(web, 'package.json'));
  requireFromWeb('esbuild').buildSync({
    stdin: { contents: "export * from 'morphlint';", resolveDir: project },
    bundle: true,
    format: 'esm',
    outfile: join(project, 'bundle.js'),
  });
  const served = {
    '/': '<!doctype html>',
    '/bundle.js': readProjectFile('bundle.js'),
    '/core.wasm': readProjectFile('node_modules/morphlint/core.wasm'),
    '/broken.glb': broken,
    '/worker.js': `import { check } from './bundle.js';
      postMessage((await check(await (await fetch('broken.glb')).arrayBuffer())).passed);`,
  };
  const server = createServer(({ url }, response) => {
    response.setHeader('content-type', url.endsWith('.js') ? 'text/javascript' : 'text/html');
    response.end(served[url]);
  });
  await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
  context.after(() => server.close());
  const browser = await requireFromWeb('playwright-core').chromium.launch({
    executablePath: process.env.CHROMIUM,
  });
  context.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  const passedFlags = await page.evaluate(async () => {
    const morphlint = await import('/bundle.js');
    const bytes = await (await fetch('broken.glb')).arrayBuffer();
    const inWorker = await new Promise((resolve, reject) => {
      Object.assign(new Worker('worker.js', { type: 'module' }), { onmessage: resolve, onerror: reject });
    });
    const repaired = (await morphlint.fix(bytes)).bytes;
    return [inWorker.data, (await morphlint.check(bytes)).passed, (await morphlint.check(repaired)).passed];
  });
  assert.deepEqual(passedFlags, [false, false, true]);
});

test('Windows paths convert to POSIX paths and back', () => {
  for (const [input, posixPath, windowsPath] of [
    ['art\\顔.glb', 'art/顔.glb', 'art/顔.glb'],
    ['c:\\art\\a.glb', '/C:/art/a.glb', 'C:/art/a.glb'],
    ['\\\\?\\D:\\a.glb', '/D:/a.glb', 'D:/a.glb'],
    ['\\\\nas\\art\\a.glb', '/UNC:/nas/art/a.glb', '//nas/art/a.glb'],
  ]) {
    assert.equal(toPosixArgument(`--reference=${input}`), `--reference=${posixPath}`);
    assert.equal(toWindowsPath(toPosixArgument(input)), windowsPath);
  }
  assert.equal(toWindowsPath('/C:'), 'C:/');
});
