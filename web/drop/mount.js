// Mounts the user's files in Emscripten's file system without loading them fully into memory.

/** @import {NamedFile} from './types.js' */

const BLOCK_BYTES = 4 << 20;
const MAX_BLOCKS = 32;
const EIO = 29;

/** A FIFO cache of file blocks. The loader makes many small reads, and each file read costs an IPC round trip. */
class BlockCache {
  /** @type {Map<string, Uint8Array>} In insertion order. */
  #blocks = new Map();
  // @ts-expect-error FileReaderSync exists only in workers.
  #reader = new FileReaderSync(); // eslint-disable-line no-undef

  /**
   * Returns the file's bytes from `position` to the end of its block.
   * @param {{ id: number, contents: Blob }} file
   * @param {number} position
   */
  readBlock({ id, contents }, position) {
    const start = position - (position % BLOCK_BYTES);
    const key = `${id} ${start}`;
    const block =
      this.#blocks.get(key) ??
      new Uint8Array(this.#reader.readAsArrayBuffer(contents.slice(start, start + BLOCK_BYTES)));
    this.#blocks.set(key, block);
    if (this.#blocks.size > MAX_BLOCKS) this.#blocks.delete([...this.#blocks.keys()][0]);
    return block.subarray(position - start);
  }
}

/**
 * Mounts each list of files at its key. Returns a set that collects the names of files whose reads fail. Browsers
 * refuse to read a file modified after selection, which must fail only that file's check.
 * @param {any} FS
 * @param {Record<string, NamedFile[]>} mounts
 */
export function mountFiles(FS, mounts) {
  const { WORKERFS } = FS.filesystems;
  for (const [directory, blobs] of Object.entries(mounts)) {
    FS.mkdir(directory);
    FS.mount(WORKERFS, { blobs }, directory);
  }
  const cache = new BlockCache();
  /** @type {Set<string>} */
  const unreadable = new Set();
  /** @type {(stream: any, memory: Int8Array, offset: number, length: number, position: number) => number} */
  const read = ({ node }, memory, offset, length, position) => {
    try {
      // A short read is valid.
      const bytes = cache.readBlock(node, position).subarray(0, length);
      memory.set(bytes, offset);
      return bytes.length;
    } catch {
      unreadable.add(node.name);
      throw new FS.ErrnoError(EIO);
    }
  };
  WORKERFS.stream_ops.read = read;
  return unreadable;
}
