import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';

export const directory = mkdtempSync(join(tmpdir(), 'morphlint-flower-'));
after(() => rmSync(directory, { recursive: true }));

/** Runs morphlint in the temporary directory and returns its stdout. Throws on a nonzero exit code. */
export function runMorphlint(...args) {
  return execFileSync(process.env.MORPHLINT, args.map(String), { cwd: directory, encoding: 'utf8' });
}

/** Returns the settings JSON embedded in the studio page `name`. */
export function readPageSettings(name) {
  return JSON.parse(readFileSync(join(directory, name), 'utf8').match(/id="settings">(.*?)<\/script>/)[1]);
}
