#!/usr/bin/env node
// The `morphlint` command: the same C++ as the native program, on the files of Node.js.

import { createRequire } from 'node:module';
import { connectHost } from './host.js';
import { toPosixArgument } from './windows_paths.js';

// Status 1 would mean findings.
process.on('uncaughtException', (error) => {
  console.error(`error: morphlint stopped: ${error.message}`);
  process.exit(2);
});

const args = process.argv.slice(2);
await createRequire(import.meta.url)('./command.cjs')({
  arguments: process.platform === 'win32' ? args.map(toPosixArgument) : args,
  preRun: [connectHost],
});
