// Handles one request, with the user's files mounted in the WebAssembly module's file system.

/** @import {NamedFile} from './types.js' */
import { MorphlintError, loadCore, sendRequest } from '../../integrations/npm/package/loader.js';
import { mountFiles } from './mount.js';

const OUTPUT_DIRECTORY = '/output';
const PROGRESS_INTERVAL_MS = 50;

/**
 * @param {any} FS
 * @param {string} path
 * @returns {NamedFile[]}
 */
function readOutputFiles(FS, path) {
  if (!FS.isDir(FS.stat(path).mode)) {
    return [{ name: path.slice(OUTPUT_DIRECTORY.length + 1), data: new Blob([FS.readFile(path)]) }];
  }
  /** @type {string[]} */
  const names = FS.readdir(path);
  return names.flatMap((name) =>
    name === '.' || name === '..' ? [] : readOutputFiles(FS, `${path}/${name}`),
  );
}

/** @param {{ module: WebAssembly.Module, request: object, files: NamedFile[], references: NamedFile[] }} job */
async function handleRequest({ module, request, files, references }) {
  const core = await loadCore(module);
  const unreadable = mountFiles(core.FS, { '/files': files, '/reference': references });
  core.FS.mkdir(OUTPUT_DIRECTORY);
  core.FS.chdir('/files');
  let nextProgressTime = 0;
  core.onProgress = (done, total, unit) => {
    if (performance.now() < nextProgressTime) return;
    nextProgressTime = performance.now() + PROGRESS_INTERVAL_MS;
    postMessage({ progress: { done, total, unit } });
  };
  const response = sendRequest(core, { ...request, output: OUTPUT_DIRECTORY });
  return { ...response, written: readOutputFiles(core.FS, OUTPUT_DIRECTORY), unreadable: [...unreadable] };
}

addEventListener('message', ({ data }) =>
  handleRequest(data).then(
    (response) => postMessage({ response }),
    (error) => {
      const help = error instanceof MorphlintError ? error.help : 'try fewer files, or the command line';
      postMessage({ failure: { error: error.message, help } });
    },
  ),
);
