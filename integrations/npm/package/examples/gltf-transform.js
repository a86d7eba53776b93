// node gltf-transform.js SOURCE OUT.glb [TRIANGLE_RATIO]
// Optimises an asset, and writes it only if its morph targets survived.

import { writeFile } from 'node:fs/promises';
import { NodeIO } from '@gltf-transform/core';
import { ALL_EXTENSIONS } from '@gltf-transform/extensions';
import { dedup, quantize, simplify, sparse, weld } from '@gltf-transform/functions';
import { MeshoptSimplifier } from 'meshoptimizer';
import { check } from 'morphlint';

const [source, output, ratio = '1'] = process.argv.slice(2);
const io = new NodeIO().registerExtensions(ALL_EXTENSIONS);
const document = await io.read(source);
const reference = await io.writeBinary(document);

await document.transform(dedup(), weld());
if (Number(ratio) < 1) {
  await document.transform(simplify({ simplifier: MeshoptSimplifier, ratio: Number(ratio), error: 1 }));
}
// Quantised normal and tangent deltas are clamped to ±1, so those of the targets stay floats.
await document.transform(quantize({ patternTargets: /^POSITION$/ }), sparse());
const optimised = await io.writeBinary(document);

const report = await check(optimised, { reference, failOn: 'warning' });
for (const { severity, rule, message } of report.diagnostics) console.log(`${severity}[${rule}]: ${message}`);
if (report.passed) await writeFile(output, optimised);
else process.exitCode = 1;
