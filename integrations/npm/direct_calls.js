/* global addToLibrary, ERRNO_CODES, fs, wasmMemory */

// Linked into the command, in place of Emscripten's own versions. Those would make every thread queue for the main
// one to read, and would never reach the disk on a sync. host.js numbers files as Node.js does, which these rely on.
addToLibrary({
  fd_pread__proxy: 'none',
  fd_pread__deps: ['$ERRNO_CODES'],
  fd_pread: (file, iovecs, iovecCount, offset, bytesReadPointer) => {
    const memory = new DataView(wasmMemory.buffer);
    const destination = new Uint8Array(
      memory.buffer,
      memory.getUint32(iovecs, true),
      memory.getUint32(iovecs + 4, true),
    );
    try {
      memory.setUint32(bytesReadPointer, fs.readSync(file, destination, 0, destination.length, offset), true);
      return 0;
    } catch (error) {
      return ERRNO_CODES[error.code] ?? ERRNO_CODES.EIO;
    }
  },

  fd_sync__deps: ['$ERRNO_CODES'],
  fd_sync: (file) => {
    try {
      fs.fsyncSync(file);
      return 0;
    } catch (error) {
      return ERRNO_CODES[error.code] ?? ERRNO_CODES.EIO;
    }
  },

  // Each thread is a worker, which takes longer to start than more of them would save.
  emscripten_num_logical_cores: () => Math.min(require('node:os').availableParallelism(), 8),
});
