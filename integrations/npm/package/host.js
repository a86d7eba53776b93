// Adds to Emscripten's direct use of Node's files what a command needs: terminals, slow pipes, drives and Ctrl-C.

import fs from 'node:fs';
import { toPosixPath, toWindowsPath } from './windows_paths.js';

/** @typedef {{ FS: any, ENV: Record<string, string | undefined>, ERRNO_CODES: Record<string, number> }} Program */

/** Emscripten's O_EXCL, with which the program opens only the files that it stages. */
const EXCLUSIVE = 0o200;
const RETRY_DELAY_MILLISECONDS = 2;

/**
 * @param {Record<string, Function>} FS
 * @param {string} name
 * @param {(original: Function, ...args: any[]) => unknown} wrapper
 */
function wrapMethod(FS, name, wrapper) {
  FS[name] = wrapper.bind(null, FS[name]);
}

/** @param {Program} program */
function connectStreams({ FS, ERRNO_CODES }) {
  /** @type {Record<number, NodeJS.WriteStream>} */
  const outputs = { 1: process.stdout, 2: process.stderr };
  wrapMethod(FS, 'createStream', (create, stream) => {
    const output = outputs[stream.nfd];
    const tty = output?.isTTY && { ops: { ioctl_tiocgwinsz: () => [output.rows, output.columns] } };
    return create({ ...stream, tty }, stream.nfd);
  });

  /** Node.js makes pipes non-blocking. @type {Parameters<typeof wrapMethod>[2]} */
  const retryOnEagain = (transfer, ...args) => {
    for (;;) {
      try {
        return transfer(...args);
      } catch (error) {
        if (/** @type {{ errno?: number }} */ (error).errno !== ERRNO_CODES.EAGAIN) throw error;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_DELAY_MILLISECONDS);
      }
    }
  };
  wrapMethod(FS, 'read', retryOnEagain);
  wrapMethod(FS, 'write', (write, stream, heap, offset, length, position) => {
    if (!stream.tty) return retryOnEagain(write, stream, heap, offset, length, position);
    // Only the stream converts UTF-8 and colour codes for a Windows console.
    outputs[stream.nfd].write(new Uint8Array(heap.buffer, offset, length).slice());
    return length;
  });
}

/** @param {Program} program */
function removeStagedFilesOnInterrupt({ FS }) {
  /** @type {string[]} */
  const staged = [];
  /** @param {string} signal */
  const handleSignal = (signal) => {
    for (const path of staged) fs.rmSync(path, { force: true });
    process.kill(process.pid, signal);
  };
  wrapMethod(FS, 'open', (open, path, flags, mode) => {
    const stream = open(path, flags, mode);
    // Register lazily: no listener runs while the program blocks on standard input.
    if (flags & EXCLUSIVE && staged.push(path) === 1) {
      for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => handleSignal(signal));
    }
    return stream;
  });
}

/**
 * Emscripten gives an open file the type of the link that led to it, and then will not list a linked directory.
 * @param {Program} program
 */
function followLinks({ FS }) {
  wrapMethod(FS, 'open', (open, path, flags, mode) => {
    const stream = open(path, flags, mode);
    stream.node.mode = FS.stat(path).mode;
    return stream;
  });
}

/** @param {Program} program */
function connectDrives({ FS }) {
  for (const name of ['open', 'stat', 'lookupPath', 'readdir', 'readlink', 'rmdir', 'unlink']) {
    wrapMethod(FS, name, (call, path, ...rest) => call(toWindowsPath(path), ...rest));
  }
  wrapMethod(FS, 'mkdir', (mkdir, path, mode) => mkdir(toWindowsPath(path), mode));
  wrapMethod(FS, 'rename', (rename, from, to) => rename(toWindowsPath(from), toWindowsPath(to)));
  for (const name of ['cwd', 'readlink']) wrapMethod(FS, name, (call, ...args) => toPosixPath(call(...args)));
}

/** @param {Program} program */
export function connectHost(program) {
  const { TERM, NO_COLOR } = process.env;
  const tempDirectory =
    process.platform === 'win32' ? toPosixPath(process.env.TEMP ?? '.') : process.env.TMPDIR;
  Object.assign(program.ENV, { TERM, NO_COLOR, TMPDIR: tempDirectory });
  connectStreams(program);
  followLinks(program);
  removeStagedFilesOnInterrupt(program);
  if (process.platform === 'win32') connectDrives(program);
}
