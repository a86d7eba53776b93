#!/usr/bin/env node
// Runs the Khronos glTF validator on the given files in one process, and prints each one's number of errors.

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const validator = createRequire(import.meta.url)('gltf-validator');

for (const file of process.argv.slice(2)) {
  /** @param {string} uri */
  const externalResourceFunction = async (uri) => readFileSync(join(dirname(file), decodeURIComponent(uri)));
  const report = await validator.validateBytes(readFileSync(file), { externalResourceFunction });
  console.log(`${report.issues.numErrors}\t${file}`);
}
