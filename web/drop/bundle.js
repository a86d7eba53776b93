// Usage: node bundle.js BUILD LICENSES OUTPUT. Writes morphlint.html from BUILD/core.mjs and BUILD/core.wasm.
import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';

const [buildDirectory, licensesPath, output] = process.argv.slice(2);

/** @type {import('esbuild').Plugin} */
const corePlugin = {
  name: 'core',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\.\/core\.mjs$/ }, () => ({ path: resolve(buildDirectory, 'core.mjs') })),
};

/** @param {string} entry */
async function bundleEntry(entry) {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL(entry, import.meta.url))],
    bundle: true,
    minify: true,
    // Chromium does not start module workers on file: URLs.
    format: 'iife',
    define: { 'import.meta.url': 'location.href' },
    target: 'es2022',
    legalComments: 'none',
    plugins: [corePlugin],
    write: false,
  });
  return outputFiles[0].text;
}

// Blocks all network requests. The report's iframe inherits this policy and adds its own.
const CONTENT_SECURITY_POLICY = `default-src 'none'; script-src 'unsafe-inline' 'wasm-unsafe-eval' blob:; style-src 'unsafe-inline';
  img-src data: blob:; connect-src data: blob:; worker-src blob:; frame-src blob:`;

const licenseText = readFileSync(licensesPath, 'utf8').replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const body = readFileSync(new URL('body.html', import.meta.url), 'utf8');
const module = gzipSync(readFileSync(resolve(buildDirectory, 'core.wasm')), { level: 9 });
writeFileSync(
  output,
  `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${CONTENT_SECURITY_POLICY}">
<link rel="icon" href="data:,">
<title>morphlint</title>
<style>${await bundleEntry('page.css')}</style>
${body.replace('<!--licences-->', () => licenseText)}
<script type="text/plain" id="module">${module.toString('base64')}</script>
<script type="text/plain" id="worker">${await bundleEntry('worker.js')}</script>
<script>${await bundleEntry('main.js')}</script>
`,
);
