// The part of an adapter that is the same for every engine.
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/**
 * @typedef {object} Case An entry of cases.json. A null member leaves the file's own values.
 * @property {string} id
 * @property {string} asset
 * @property {number[] | null} weights
 * @property {number | null} animation
 * @property {number | null} time
 */

/** @typedef {{ positions: number[][], normals: number[][] }} Result All drawn vertices, in world space. */

/**
 * Writes the result of each case of the kit that the command line names. A case that throws gets no result.
 * @param {(glb: Uint8Array<ArrayBuffer>, testCase: Case) => Promise<Result>} poseCase
 */
export async function runKit(poseCase) {
  const [directory] = process.argv.slice(2);
  if (!directory) throw new Error('the first argument must be the directory of a conformance kit');
  const { cases } = JSON.parse(await readFile(join(directory, 'cases.json'), 'utf8'));
  await mkdir(join(directory, 'results'), { recursive: true });
  for (const entry of cases) {
    const testCase = { weights: null, animation: null, time: null, ...entry };
    const file = join(directory, 'results', `${testCase.id}.json`);
    await rm(file, { force: true });
    try {
      const glb = new Uint8Array(await readFile(join(directory, testCase.asset)));
      const { positions, normals } = await poseCase(glb, testCase);
      // Normals are optional, but must be complete.
      const result = normals.length === positions.length ? { positions, normals } : { positions };
      await writeFile(file, JSON.stringify(result));
    } catch (error) {
      console.error(`${testCase.id}: ${error}`);
      process.exitCode = 1;
    }
  }
}
