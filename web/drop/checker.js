// Runs each job in a new worker. Terminating the worker cancels the job and frees its memory.

/** @import {CheckResult, CheckOptions, Progress, RepairResult} from './types.js' */
import { getReferencePath, getPathsToCheck } from './selection.js';

/** @typedef {{ signal?: AbortSignal, onProgress?: (progress: Progress) => void }} JobOptions */

/** @param {string} id The id of a data block written by bundle.js. */
const readBlockText = (id) => document.getElementById(id)?.textContent ?? '';

async function compileModule() {
  const { body } = await fetch(`data:;base64,${readBlockText('module')}`);
  const bytes = body?.pipeThrough(new DecompressionStream('gzip'));
  return WebAssembly.compile(await new Response(bytes).arrayBuffer());
}

const modulePromise = compileModule();
const workerUrl = URL.createObjectURL(new Blob([readBlockText('worker')], { type: 'text/javascript' }));

/**
 * Sends `request` to a new worker. Rejects with a `Failure`, or with the abort reason of `signal`.
 * @param {object} request
 * @param {Pick<CheckOptions, 'files' | 'references'>} inputs
 * @param {JobOptions} jobOptions
 * @returns {Promise<any>}
 */
async function runJob(request, { files, references }, { signal, onProgress } = {}) {
  const module = await modulePromise;
  signal?.throwIfAborted();
  const worker = new Worker(workerUrl);
  return new Promise((resolve, reject) => {
    signal?.addEventListener('abort', () => reject(signal.reason));
    worker.onerror = ({ message }) => reject({ error: message ?? 'the browser stopped the work', help: '' });
    worker.onmessage = ({ data: { progress, failure, response } }) => {
      if (progress) onProgress?.(progress);
      else if (failure) reject(failure);
      else resolve(response);
    };
    worker.postMessage({ module, request, files, references });
  }).finally(() => worker.terminate());
}

/** @param {CheckOptions} checkOptions */
const createRequest = ({ files, references, engine }) => ({
  paths: getPathsToCheck(files),
  reference: references.length > 0 ? `/reference/${getReferencePath(references)}` : '',
  engine,
});

/** @returns {Promise<{ engines: { id: string, name: string }[] }>} */
export const listEngines = () => runJob({ job: 'listEngines' }, { files: [], references: [] });

/**
 * Runs `morphlint report` on the selected files.
 * @param {CheckOptions} checkOptions
 * @param {JobOptions} jobOptions
 * @returns {Promise<CheckResult>}
 */
export const checkFiles = (checkOptions, jobOptions) =>
  runJob(
    { job: 'reportDirectory', ...createRequest(checkOptions), deep: checkOptions.deep },
    checkOptions,
    jobOptions,
  );

/**
 * Runs `morphlint fix` on copies of the files. Skips the deep search, whose findings have no repairs.
 * @param {CheckOptions} checkOptions
 * @param {{ only: string[], unsafe: boolean }} options
 * @param {JobOptions} jobOptions
 * @returns {Promise<RepairResult>}
 */
export const repairFiles = (checkOptions, options, jobOptions) =>
  runJob({ job: 'repairDirectory', ...createRequest(checkOptions), ...options }, checkOptions, jobOptions);
